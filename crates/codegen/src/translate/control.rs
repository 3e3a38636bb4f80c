//! Blocks, branches, loops and failures.

use tilery_dialects::{cf, func, scf, ub};
use tilery_ir::dominance::reverse_postorder;
use tilery_ir::{Block, Diagnostic, Op, Region, Value};

use super::values::Format;
use super::{Translated, Translator};
use crate::emitter::{Condition, Emitter, Primitive, Relation};

impl<'a, E: Emitter> Translator<'a, E> {
    /// Translates a function's body; its entry block's arguments are defined already.
    pub(super) fn blocks(&mut self, body: Region) -> Translated {
        let ir = self.ir;
        let blocks = reverse_postorder(ir, body);
        for &block in &blocks[1..] {
            let label = self.block_for(ir.arguments(block));
            self.labels.insert(block, label);
        }
        for block in blocks {
            if let Some(&label) = self.labels.get(&block) {
                self.e.enter(label);
            }
            ir.ops(block).try_for_each(|op| self.op(op))?;
        }
        for (label, status) in std::mem::take(&mut self.failures) {
            self.e.enter(label);
            self.e.leave(status);
        }
        Ok(())
    }

    /// Translates `op` if it is of this family.
    pub(super) fn control_op(&mut self, op: Op) -> Translated<bool> {
        let ir = self.ir;
        if let Some(looped) = ir.get::<scf::For>(op) {
            self.for_loop(looped)?;
        } else if let Some(looped) = ir.get::<scf::While>(op) {
            self.while_loop(looped)?;
        } else if let Some(branch) = ir.get::<scf::If>(op) {
            let (condition, join) = (self.condition(branch.condition(ir)), self.block_for(ir.results(op)));
            for (label, block) in
                self.fork(condition).into_iter().zip([Some(branch.then_block(ir)), branch.else_block(ir)])
            {
                self.e.enter(label);
                let yielded = block.map_or(Ok(&[][..]), |block| self.body(block))?;
                self.jump(join, yielded);
            }
            self.e.enter(join);
        } else if let Some(assertion) = ir.get::<cf::Assert>(op) {
            let message = assertion.msg(ir).as_str().unwrap_or("an assertion failed");
            let holds = self.condition(assertion.condition(ir));
            self.require(holds, Diagnostic::new(ir.loc(op), message));
        } else if ir.is(op, &cf::Br) {
            self.jump(self.labels[&ir.successors(op)[0]], ir.operands(op));
        } else if let Some(branch) = ir.get::<cf::CondBr>(op) {
            let condition = self.condition(branch.condition(ir));
            for (index, edge) in self.fork(condition).into_iter().enumerate() {
                let (block, arguments) = cf::target(ir, op, index);
                self.e.enter(edge);
                self.jump(self.labels[&block], arguments);
            }
        } else if ir.is(op, &func::Return) {
            self.leave_with(ir.operands(op));
        } else if ir.is(op, &ub::Unreachable) {
            let status = self.word(self.linker.failure(ir.error(op, "was reached")) as i64);
            self.e.leave(status);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Goes on only if `holds`, and else returns `status`.
    pub(super) fn require_or_return(&mut self, holds: Condition<E::Reg>, status: E::Reg) {
        let [passed, failed] = self.fork(holds);
        self.failures.push((failed, status));
        self.e.enter(passed);
    }

    pub(super) fn require(&mut self, holds: Condition<E::Reg>, otherwise: Diagnostic) {
        let status = self.word(self.linker.failure(otherwise) as i64);
        self.require_or_return(holds, status);
    }

    pub(super) fn fork(&mut self, condition: Condition<E::Reg>) -> [E::Label; 2] {
        let [then, otherwise] = [(); 2].map(|()| self.e.block(&[]).0);
        self.e.branch(condition, then, otherwise);
        [then, otherwise]
    }

    /// A new block whose parameters are these values.
    fn block_for(&mut self, values: &[Value]) -> E::Label {
        let (label, regs) = self.e.block(&self.kinds(values));
        self.define_all(values, &regs);
        label
    }

    fn jump(&mut self, to: E::Label, values: &[Value]) {
        let regs = self.all_regs(values);
        self.e.jump(to, &regs);
    }

    /// Translates a block up to its terminator, and returns that one's operands.
    fn body(&mut self, block: Block) -> Translated<&'a [Value]> {
        let (ir, terminator) = (self.ir, self.ir.terminator(block));
        ir.ops(block).take_while(|&op| op != terminator).try_for_each(|op| self.op(op))?;
        self.attribute_to(terminator);
        Ok(ir.operands(terminator))
    }

    /// The test is at the bottom, so that a trip takes one branch.
    fn for_loop(&mut self, looped: scf::For) -> Translated {
        let ir = self.ir;
        let [lower, upper, step] =
            [looped.lower_bound(ir), looped.upper_bound(ir), looped.step(ir)].map(|bound| self.reg(bound));
        let below = if looped.is_unsigned(ir) { Relation::LessUnsigned } else { Relation::Less };
        let (head, exit) = (self.block_for(ir.arguments(looped.body(ir))), self.block_for(ir.results(looped)));
        let inits = self.all_regs(looped.init_args(ir));
        if looped.trip_count(ir).is_none_or(|trips| trips == 0) {
            let [enter, skip] = self.fork(Condition(below, lower, upper));
            self.e.enter(skip);
            self.e.jump(exit, &inits);
            self.e.enter(enter);
        }
        self.e.jump(head, &[&[lower], &inits[..]].concat());
        self.e.enter(head);
        let yielded = self.body(looped.body(ir))?;
        let (yielded, counter) = (self.all_regs(yielded), self.reg(looped.induction_var(ir)));
        let format = self.format(looped.induction_var(ir));
        let is_small = |bound| ir.constant_int(bound).is_some_and(|bound| (0..1 << 60).contains(&bound));
        let cannot_wrap = ir.constant_int(looped.step(ir)) == Some(1)
            || (is_small(looped.step(ir)) && is_small(looped.upper_bound(ir)));
        let distance = (!cannot_wrap || format != Format::WORD).then(|| {
            let distance = self.apply(Primitive::Sub, format, &[upper], &[counter]);
            (self.unsigned(format, distance)[0], self.unsigned(format, [step][..].into())[0])
        });
        let next = self.apply(Primitive::Add, format, &[counter], &[step]);
        let next = self.normalize(format, next)[0];
        let goes_on = distance.map_or(Condition(below, next, upper), |(distance, step)| {
            Condition(Relation::GreaterUnsigned, distance, step)
        });
        let [again, done] = self.fork(goes_on);
        self.e.enter(again);
        self.e.jump(head, &[&[next], &yielded[..]].concat());
        self.e.enter(done);
        self.e.jump(exit, &yielded);
        self.e.enter(exit);
        // What follows may be short of registers, and must not make the loop keep its own sums on the stack.
        for &result in ir.results(looped) {
            let kind = self.format(result).kind;
            if !kind.is_scalar()
                && !kind.is_mask()
                && ir.users(result).any(|user| !ir.is(user, &scf::Yield) && !ir.is(user, &scf::For))
            {
                let regs = self.regs(result).into_iter().map(|reg| self.e.detach(reg)).collect();
                self.define(result, regs);
            }
        }
        Ok(())
    }

    fn while_loop(&mut self, looped: scf::While) -> Translated {
        let ir = self.ir;
        let head = self.block_for(ir.arguments(looped.before_block(ir)));
        self.jump(head, looped.inits(ir));
        self.e.enter(head);
        let tested = self.body(looped.before_block(ir))?;
        let (goes_on, passed) = (self.condition(tested[0]), self.all_regs(&tested[1..]));
        let [again, done] = self.fork(goes_on);
        self.define_all(ir.arguments(looped.after_block(ir)), &passed);
        self.define_all(ir.results(looped), &passed);
        self.e.enter(again);
        let yielded = self.body(looped.after_block(ir))?;
        self.jump(head, yielded);
        self.e.enter(done);
        Ok(())
    }
}
