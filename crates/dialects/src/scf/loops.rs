//! The sequential loops.

use tilery_ir::attr::sign_extend;
use tilery_ir::parse::{Argument, OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{Block, Builder, Ir, Type, Value, ensure, ops};

use super::{Yield, yielded, yielding_region};
use crate::regions::{self, verify_entry, verify_yield};

ops! {
    /// Counts from `lower_bound` up to but not including `upper_bound`, carrying values along.
    For = "scf.for" {
        operands: {
            lower_bound: One = Where(|ty| ty.is_signless_int() || ty.is_index(), "a signless integer or an index"),
            upper_bound: One = SameAs("lower_bound"),
            step: One = SameAs("lower_bound"),
            init_args: Many = Any,
        },
        results: { results: Many = EachAs("init_args") },
        attrs: { unsignedCmp: Opt = Unit },
        regions: { region: One },
        traits: [SINGLE_BLOCK, MAY_FAIL],
        implicit_terminator: Yield,
        parse: parse_for,
        print: print_for,
        verify: verify_for,
    }

    /// Runs `before`, and then `after` and `before` again for as long as the condition holds.
    While = "scf.while" {
        operands: { inits: Many = Any },
        results: { results: Many = Any },
        regions: { before: One, after: One },
        traits: [SINGLE_BLOCK, MAY_FAIL],
        parse: parse_while,
        print: print_while,
        verify: verify_while,
    }

    /// Passes `args` to the loop's second region if the condition holds, and else out of the loop.
    Condition = "scf.condition" {
        operands: { condition: One = Bool, args: Many = Any },
        traits: [TERMINATOR],
        parents: ["scf.while"],
        syntax: "({condition}) {attrs} {?{args} : {args:type}?}",
    }
}

impl For {
    /// `body` is given the index and the carried values, and returns the next carried values.
    pub fn build(
        b: &mut Builder<'_>,
        lower: Value,
        upper: Value,
        step: Value,
        inits: &[Value],
        body: impl FnOnce(&mut Builder<'_>, Value, &[Value]) -> Vec<Value>,
    ) -> For {
        let types = [vec![b.type_of(lower)], b.types_of(inits)].concat();
        let region = yielding_region(b, &types, |b, arguments| body(b, arguments[0], &arguments[1..]));
        For { op: b.create(For::on(lower, upper, step, inits).region(region)) }
    }

    pub fn body(self, ir: &Ir) -> Block {
        ir.body(self)
    }

    pub fn induction_var(self, ir: &Ir) -> Value {
        ir.arguments(self.body(ir))[0]
    }

    /// The body's arguments for the carried values.
    pub fn iter_args(self, ir: &Ir) -> &[Value] {
        &ir.arguments(self.body(ir))[1..]
    }

    pub fn yielded(self, ir: &Ir) -> &[Value] {
        yielded(ir, self.body(ir))
    }

    pub fn is_unsigned(self, ir: &Ir) -> bool {
        self.unsignedCmp(ir).is_some()
    }

    /// The number that a bound with this bit pattern stands for.
    pub fn bound_value(self, ir: &Ir, bits: u128) -> i128 {
        let width = ir.type_of(self.step(ir)).bits().unwrap_or(64);
        if self.is_unsigned(ir) { bits as i128 } else { sign_extend(bits as i128, width) }
    }

    /// How often the body runs, if constants decide that.
    pub fn trip_count(self, ir: &Ir) -> Option<u128> {
        let constant = |value| Some(self.bound_value(ir, ir.constant(value)?.as_bits()?));
        if self.lower_bound(ir) == self.upper_bound(ir) {
            return Some(0);
        }
        let (lower, upper) = (constant(self.lower_bound(ir))?, constant(self.upper_bound(ir))?);
        if upper <= lower { Some(0) } else { trip_count(lower, upper, constant(self.step(ir))?) }
    }
}

/// How many of `lower`, `lower + step`, .. lie below `upper`; `None` if there is no end to them.
pub fn trip_count(lower: i128, upper: i128, step: i128) -> Option<u128> {
    if upper <= lower { Some(0) } else { (step > 0).then(|| upper.abs_diff(lower).div_ceil(step as u128)) }
}

impl While {
    /// `before` returns the condition and the values to pass on; `after` returns the next `inits`.
    pub fn build(
        b: &mut Builder<'_>,
        inits: &[Value],
        before: impl FnOnce(&mut Builder<'_>, &[Value]) -> (Value, Vec<Value>),
        after: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> While {
        let (inputs, mut results) = (b.types_of(inits), Vec::new());
        let before = b.region(&inputs, |b, arguments| {
            let (condition, values) = before(b, arguments);
            results = b.types_of(&values);
            b.create(Condition::on(condition, &values));
        });
        let after = yielding_region(b, &results, after);
        While { op: b.create(While::on(inits).results(&results).region(before).region(after)) }
    }

    pub fn before_block(self, ir: &Ir) -> Block {
        ir.blocks(self.before(ir))[0]
    }

    pub fn after_block(self, ir: &Ir) -> Block {
        ir.blocks(self.after(ir))[0]
    }

    pub fn condition(self, ir: &Ir) -> Condition {
        Condition { op: ir.terminator(self.before_block(ir)) }
    }

    pub fn yielded(self, ir: &Ir) -> &[Value] {
        yielded(ir, self.after_block(ir))
    }
}

fn parse_for(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.eat("unsigned") {
        p.set_attr("unsignedCmp", tilery_ir::Attr::Unit);
    }
    let name = p.value_ref()?;
    for (before, group) in [("=", "lower_bound"), ("to", "upper_bound"), ("step", "step")] {
        p.expect(before)?;
        p.operands(group)?;
    }
    let mut arguments = regions::parse_carried(p, "iter_args", "init_args")?;
    let ty = if p.eat(":") { p.ty()? } else { Type::INDEX };
    p.add_types("lower_bound", [ty]);
    arguments.insert(0, Argument { name, ty });
    p.region(&arguments)?;
    p.attrs()
}

fn print_for(p: &mut Printer<'_>, op: For) {
    let ir = p.ir;
    p.text(if op.is_unsigned(ir) { " unsigned " } else { " " });
    p.value(op.induction_var(ir));
    for (before, &value) in [" = ", " to ", " step "].into_iter().zip(ir.operands(op)) {
        p.text(before);
        p.value(value);
    }
    regions::print_assignments(p, "iter_args", op.iter_args(ir), op.init_args(ir));
    regions::print_result_types(p, op.op);
    if !ir.type_of(op.step(ir)).is_index() {
        p.text("  : ");
        p.types_of(&[op.step(ir)]);
    }
    regions::print_region(p, op.region(ir));
    p.attrs(op, &["unsignedCmp"]);
}

fn verify_for(ir: &Ir, op: For) -> Verified {
    let body = verify_entry(ir, op.op, op.region(ir), &ir.types_of(&ir.operands(op)[2..]))?;
    verify_yield(ir, op.op, body, &Yield, op.results(ir))
}

fn parse_while(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let names = if p.peek() == b'(' { regions::parse_assignments(p, "inits")? } else { Vec::new() };
    p.expect(":")?;
    let (inputs, results) = p.signature()?;
    let arguments = regions::bind(p, "inits", names, &inputs)?;
    p.add_types("results", results);
    p.region(&arguments)?;
    p.expect("do")?;
    p.region(&[])?;
    p.attrs_with_keyword()
}

fn print_while(p: &mut Printer<'_>, op: While) {
    let ir = p.ir;
    regions::print_assignments(p, "", ir.arguments(op.before_block(ir)), op.inits(ir));
    p.text(" : ");
    p.op_signature(op);
    regions::print_region(p, op.before(ir));
    p.text(" do ");
    p.region(op.after(ir), RegionStyle { arguments: true, terminator: true });
    p.attrs_with_keyword(op, &[]);
}

fn verify_while(ir: &Ir, op: While) -> Verified {
    let results = ir.types_of(op.results(ir));
    let before = verify_entry(ir, op.op, op.before(ir), &ir.types_of(op.inits(ir)))?;
    let after = verify_entry(ir, op.op, op.after(ir), &results)?;
    ensure!(ir, op, ir.is(ir.terminator(before), &Condition), "must end its first region with 'scf.condition'");
    let passed = ir.types_of(op.condition(ir).args(ir));
    ensure!(ir, op, passed == results, "needs its condition to pass on {results:?}, but it passes {passed:?}");
    verify_yield(ir, op.op, after, &Yield, op.inits(ir))
}
