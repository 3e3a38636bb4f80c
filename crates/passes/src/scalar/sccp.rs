//! Sparse conditional constant propagation, on the scalars within each function.
//!
//! It starts from the guess that no block runs and no value varies, and gives up as little of that as
//! it must. So it finds constants that pass through loops, which folding alone cannot.

use cranelift_entity::{EntitySet, SecondaryMap};
use tilery_dialects::scalar::{self, Function, ScalarOp};
use tilery_dialects::{arith, cf, scf};
use tilery_ir::{Block, Builder, Ir, Op, Position, Region, Traits, Value};

pub fn propagate_constants(ir: &mut Ir, root: Op) {
    let mut solver = Solver { ir, facts: SecondaryMap::new(), reached: EntitySet::new(), pending: Vec::new() };
    solver.give_up(root);
    while let Some(op) = solver.pending.pop() {
        solver.visit(op);
    }
    let facts = solver.facts;
    for op in ir.descendants(root).into_iter().chain([root]) {
        for value in ir.values_defined_by(op).collect::<Vec<_>>() {
            let ty = ir.type_of(value);
            let is_spelled = ir.constant(value).is_none() && (ty.is_float() || ty.is_index() || ty.is_signless_int());
            if let (Fact::Constant(bits), true) = (facts[value], is_spelled && !ir.is_unused(value)) {
                let (position, loc) = (Position::after_value(ir, value), ir.loc(op));
                let constant = arith::constant(&mut Builder::new(ir, position, loc), scalar::attr_of(bits, ty));
                ir.replace_uses(value, constant);
            }
        }
    }
    super::erase_dead_ops(ir, root);
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Fact {
    #[default]
    NotYetComputed,
    Constant(u128),
    Varies,
}

struct Solver<'ir> {
    ir: &'ir Ir,
    facts: SecondaryMap<Value, Fact>,
    reached: EntitySet<Block>,
    pending: Vec<Op>,
}

impl Solver<'_> {
    fn learn(&mut self, value: Value, fact: Fact) {
        let old = self.facts[value];
        if fact == Fact::NotYetComputed || fact == old || old == Fact::Varies {
            return;
        }
        self.facts[value] = if old == Fact::NotYetComputed { fact } else { Fact::Varies };
        let is_reached = |&user: &Op| self.ir.parent_block(user).is_some_and(|block| self.reached.contains(block));
        self.pending.extend(self.ir.users(value).filter(is_reached));
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.learn(to, self.facts[from]));
    }

    fn reach(&mut self, block: Block) {
        if self.reached.insert(block) {
            let start = self.pending.len();
            self.pending.extend(self.ir.ops(block));
            self.pending[start..].reverse();
        }
    }

    fn enter(&mut self, region: Region, arguments: &[Value]) {
        if let Some(block) = self.ir.entry(region) {
            self.flow(arguments, self.ir.arguments(block));
            self.reach(block);
        }
    }

    /// Assumes nothing about what an op computes, or about where it leads.
    fn give_up(&mut self, op: Op) {
        let ir = self.ir;
        for block in
            ir.regions(op).iter().filter_map(|&region| ir.entry(region)).chain(ir.successors(op).iter().copied())
        {
            ir.arguments(block).iter().for_each(|&argument| self.learn(argument, Fact::Varies));
            self.reach(block);
        }
        ir.results(op).iter().for_each(|&result| self.learn(result, Fact::Varies));
    }

    /// Which of `count` ways the op's first operand can choose; `choose` gives the way for a constant.
    fn ways(&self, op: Op, count: usize, choose: impl Fn(u128) -> usize) -> std::ops::Range<usize> {
        match self.facts[self.ir.operands(op)[0]] {
            Fact::NotYetComputed => 0..0,
            Fact::Constant(bits) => choose(bits)..choose(bits) + 1,
            Fact::Varies => 0..count,
        }
    }

    fn visit(&mut self, op: Op) {
        let (ir, def, operands) = (self.ir, self.ir.def(op), self.ir.operands(op));
        let by_truth = |bits| usize::from(bits == 0);
        if def.dialect() == "cf" && def.has(Traits::TERMINATOR) {
            let choose =
                |bits| ir.get::<cf::Switch>(op).map_or(by_truth(bits), |switch| switch.successor_for(ir, bits));
            for index in if def == &cf::Br { 0..1 } else { self.ways(op, ir.successors(op).len(), choose) } {
                let (block, passed) = cf::target(ir, op, index);
                self.flow(passed, ir.arguments(block));
                self.reach(block);
            }
        } else if def == &scf::If || def == &scf::IndexSwitch {
            let case =
                |switch: scf::IndexSwitch, bits| switch.cases(ir).ints().iter().position(|&case| case == bits as i64);
            let choose =
                |bits| ir.get(op).map_or(by_truth(bits), |switch| case(switch, bits).map_or(0, |index| index + 1));
            self.ways(op, ir.regions(op).len(), choose).for_each(|index| self.enter(ir.regions(op)[index], &[]));
        } else if def == &scf::While || def == &scf::ExecuteRegion {
            self.enter(ir.regions(op)[0], operands);
        } else if let Some(op) = ir.get::<scf::For>(op) {
            self.learn(op.induction_var(ir), Fact::Varies);
            self.carry(op, op.init_args(ir));
            self.reach(op.body(ir));
        } else if let Some(parent) = ir.parent_op(op).filter(|_| def == &scf::Yield || def == &scf::Condition) {
            self.leave(op, parent);
        } else if def.has(Traits::CONSTANT) && def.dialect() != "llvm" {
            let bits = ir.constant(ir.result(op)).and_then(scalar::bits_of);
            self.learn(
                ir.result(op),
                bits.filter(|_| scalar::is_supported(ir.type_of(ir.result(op)))).map_or(Fact::Varies, Fact::Constant),
            );
        } else if let Some(scalar) = ScalarOp::of(ir, op).filter(|_| ir.results(op).len() == 1) {
            self.compute(op, scalar);
        } else {
            self.give_up(op);
        }
    }

    fn carry(&mut self, op: scf::For, values: &[Value]) {
        self.flow(values, op.iter_args(self.ir));
        self.flow(values, op.results(self.ir));
    }

    fn leave(&mut self, last: Op, parent: Op) {
        let (ir, operands) = (self.ir, self.ir.operands(last));
        match (ir.get::<scf::For>(parent), ir.get::<scf::While>(parent)) {
            (Some(op), _) => self.carry(op, operands),
            (_, Some(op)) if ir.is(last, &scf::Yield) => self.enter(op.before(ir), operands),
            (_, Some(op)) => self.ways(last, 2, |bits| usize::from(bits == 0)).for_each(|way| match way {
                0 => self.enter(op.after(ir), &operands[1..]),
                _ => self.flow(&operands[1..], op.results(ir)),
            }),
            _ => self.flow(operands, ir.results(parent)),
        }
    }

    fn compute(&mut self, op: Op, scalar: ScalarOp) {
        let (operands, result) = (self.ir.operands(op), self.ir.result(op));
        if scalar.function == Function::Select {
            let ways = self.ways(op, 2, |bits| usize::from(bits == 0));
            return ways.for_each(|way| self.learn(result, self.facts[operands[1 + way]]));
        }
        let mut bits = Vec::new();
        for &operand in operands {
            match self.facts[operand] {
                Fact::Constant(constant) => bits.push(constant),
                other => return self.learn(result, other),
            }
        }
        self.learn(result, scalar.without_promises().eval(&bits).map_or(Fact::Varies, Fact::Constant));
    }
}
