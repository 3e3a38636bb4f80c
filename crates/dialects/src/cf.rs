//! The `cf` dialect: branches between blocks, and assertions.

use std::ops::Range;

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Block, Builder, Elements, Ir, Op, Type, Value, ensure, ops};

ops! {
    /// Ends the program with an error unless the condition holds.
    Assert = "cf.assert" {
        operands: { condition: One = Bool },
        attrs: { msg: One = Str },
        effects: [Observable],
        syntax: "{condition}, {msg} {attrs}",
    }

    /// Jumps to a block.
    Br = "cf.br" {
        operands: { dest_operands: Many = Any },
        successors: { dest: One },
        traits: [TERMINATOR],
        syntax: "{dest:args=dest_operands} {attrs}",
        successor_operands: all_operands,
    }

    /// Jumps to one of two blocks.
    CondBr = "cf.cond_br" {
        operands: { condition: One = Bool, true_operands: Many = Any, false_operands: Many = Any },
        attrs: { branch_weights: Opt = DenseArray(Type::I32) },
        successors: { true_dest: One, false_dest: One },
        traits: [TERMINATOR],
        syntax: "{condition}{? weights({branch_weights})?}, {true_dest:args=true_operands}, \
                 {false_dest:args=false_operands} {attrs}",
        successor_operands: branch_operands,
        verify: verify_weights,
    }

    /// Jumps to the block of the case that equals `flag`, or else to the default.
    Switch = "cf.switch" {
        operands: {
            flag: One = Where(Type::is_int, "an integer"),
            default_operands: Many = Any,
            case_operands: Many = Any,
        },
        attrs: { case_values: Opt = Typed, case_operand_segments: One = DenseArray(Type::I32) },
        successors: { default_dest: One, case_dests: Many },
        traits: [TERMINATOR],
        syntax: "{flag} : {flag:type}, [{@cases}] {attrs}",
        directives: [CASES],
        successor_operands: switch_operands,
        verify: verify_switch,
    }
}

/// Asserts `condition`, unless it is the constant `true`.
pub fn assert(b: &mut Builder<'_>, condition: Value, message: &str) {
    if b.constant(condition).and_then(Attr::as_bool) != Some(true) {
        b.create(Assert::on(condition).attr("msg", Attr::string(message)));
    }
}

/// A block, and the values for its arguments.
pub type Target<'v> = (Block, &'v [Value]);

pub fn br(b: &mut Builder<'_>, dest: Block, operands: &[Value]) -> Op {
    b.create(Br::on(operands).successor(dest))
}

pub fn cond_br(b: &mut Builder<'_>, condition: Value, then: Target<'_>, otherwise: Target<'_>) -> Op {
    b.create(CondBr::on(condition, then.1, otherwise.1).successor(then.0).successor(otherwise.0))
}

/// Successor number `index` of any branch, with its operands.
pub fn target(ir: &Ir, branch: Op, index: usize) -> Target<'_> {
    (ir.successors(branch)[index], &ir.operands(branch)[ir.successor_operands(branch, index)])
}

/// Changes successor number `index` of a branch, and its operands.
pub fn set_target(ir: &mut Ir, branch: Op, index: usize, (block, values): Target<'_>) {
    let (groups, old) = (ir.def(branch).operands, ir.successor_operands(branch, index));
    let group = (index + 1).min(groups.len() - 1);
    let range = ir.operand_range(branch, group);
    let operands =
        [&ir.operands(branch)[range.start..old.start], values, &ir.operands(branch)[old.end..range.end]].concat();
    ir.set_operands_named(branch, groups[group].name, &operands);
    ir.set_successor(branch, index, block);
    if let Some(mut sizes) = ir.attr(branch, "case_operand_segments").and_then(Attr::to_ints).filter(|_| index > 0) {
        sizes[index - 1] = values.len() as i64;
        ir.set_attr(branch, "case_operand_segments", Attr::DenseArray(Type::I32, sizes.into()));
    }
}

impl Switch {
    pub fn build(b: &mut Builder<'_>, flag: Value, default: Target<'_>, cases: &[(u128, Target<'_>)]) -> Switch {
        let operands: Vec<Value> = cases.iter().flat_map(|(_, target)| target.1).copied().collect();
        let sizes = cases.iter().map(|(_, target)| target.1.len() as i64).collect();
        let mut state = Switch::on(flag, default.1, &operands)
            .optional_attr("case_values", case_values(b.type_of(flag), cases.iter().map(|case| case.0).collect()))
            .attr("case_operand_segments", Attr::DenseArray(Type::I32, sizes))
            .successor(default.0);
        state.successors.extend(cases.iter().map(|(_, target)| target.0));
        Switch { op: b.create(state) }
    }

    /// The bit pattern of each case; case `i` is successor `i + 1`.
    pub fn cases(self, ir: &Ir) -> Vec<u128> {
        let Some(values) = self.case_values(ir).and_then(Attr::as_elements) else { return Vec::new() };
        (0..self.case_dests(ir).len()).filter_map(|index| values.scalar_bits(index)).collect()
    }

    /// The number of the successor that is taken for this flag.
    pub fn successor_for(self, ir: &Ir, flag: u128) -> usize {
        self.cases(ir).iter().position(|&case| case == flag).map_or(0, |index| index + 1)
    }
}

fn case_values(ty: Type, cases: Vec<u128>) -> Option<Attr> {
    (!cases.is_empty()).then(|| Attr::Elements(Elements::from_bits(Type::vector(&[cases.len() as i64], ty), cases)))
}

pub(crate) fn all_operands(ir: &Ir, op: Op, _: usize) -> Range<usize> {
    0..ir.operands(op).len()
}

pub(crate) fn branch_operands(ir: &Ir, op: Op, successor: usize) -> Range<usize> {
    ir.operand_range(op, 1 + successor)
}

pub(crate) fn switch_operands(ir: &Ir, op: Op, successor: usize) -> Range<usize> {
    let Some(case) = successor.checked_sub(1) else { return ir.operand_range(op, 1) };
    let sizes = Switch { op }.case_operand_segments(ir).ints();
    let start = ir.operand_range(op, 2).start + sizes[..case].iter().sum::<i64>() as usize;
    start..start + sizes[case] as usize
}

pub(crate) fn verify_weights(ir: &Ir, op: Op) -> Verified {
    let weights = ir.attr(op, "branch_weights").map_or(&[][..], Attr::ints);
    let fits = weights.len() == ir.successors(op).len() && weights.iter().any(|&weight| weight != 0);
    ensure!(ir, op, weights.is_empty() || fits, "needs one weight for each successor, and not only zeros");
    Ok(())
}

pub(crate) fn verify_switch(ir: &Ir, op: Op) -> Verified {
    let switch = Switch { op };
    let (count, flag) = (switch.case_dests(ir).len(), ir.type_of(switch.flag(ir)));
    let values = switch.case_values(ir).and_then(Attr::as_elements);
    let has_values = values.map_or(count == 0, |values| values.len() == count && values.ty().element() == flag);
    ensure!(ir, op, has_values && switch.cases(ir).len() == count, "needs one {flag} for each of its {count} cases");
    let sizes = switch.case_operand_segments(ir).ints();
    let adds_up =
        sizes.iter().all(|&size| size >= 0) && sizes.iter().sum::<i64>() == switch.case_operands(ir).len() as i64;
    ensure!(ir, op, sizes.len() == count && adds_up, "needs the number of operands of each case");
    Ok(())
}

pub(crate) const CASES: Directive = Directive {
    name: "cases",
    parse: parse_cases,
    print: print_cases,
    attrs: &["case_values", "case_operand_segments"],
};

fn parse_cases(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.expect("default")?;
    p.expect(":")?;
    parse_target(p, "default_operands")?;
    let is_more = p.eat(",");
    parse_case_list(p, is_more)
}

/// Reads `1: ^a(%x : t), 2: ^b`, if there are any cases.
pub(crate) fn parse_case_list(p: &mut OpParser<'_, '_>, mut is_more: bool) -> Parsed<()> {
    let ty = p.given_types("flag")[0];
    if !ty.is_int() {
        return Err(p.op_error(format!("needs an integer to switch on, not {ty}")));
    }
    let (mut values, mut sizes) = (Vec::new(), Vec::new());
    while is_more {
        values.push(p.scalar_bits(ty)?);
        p.expect(":")?;
        sizes.push(parse_target(p, "case_operands")? as i64);
        is_more = p.eat(",");
    }
    if let Some(values) = case_values(ty, values) {
        p.set_attr("case_values", values);
    }
    p.set_attr("case_operand_segments", Attr::DenseArray(Type::I32, sizes.into()));
    Ok(())
}

/// Reads `^a(%x : t)`, and returns the number of its operands.
fn parse_target(p: &mut OpParser<'_, '_>, group: &str) -> Parsed<usize> {
    let (block, before) = (p.block_ref()?, p.operand_count(group));
    p.state.successors.push(block);
    if p.eat("(") {
        p.typed_operands(group)?;
        p.expect(")")?;
    }
    Ok(p.operand_count(group) - before)
}

fn print_cases(p: &mut Printer<'_>, op: Op) {
    let (block, operands) = target(p.ir, op, 0);
    p.newline(1);
    p.text("default: ");
    p.successor(block, operands);
    print_case_list(p, op, false);
}

/// `llvm.switch` has no default in its list, and spells its cases as signed numbers.
pub(crate) fn print_case_list(p: &mut Printer<'_>, op: Op, is_llvm: bool) {
    let width = p.ir.type_of(Switch { op }.flag(p.ir)).bits().unwrap_or(64);
    let cases = Switch { op }.cases(p.ir);
    for (index, case) in cases.iter().enumerate() {
        let (block, operands) = target(p.ir, op, index + 1);
        p.text(if index == 0 && is_llvm { "" } else { "," });
        p.newline(1);
        match is_llvm {
            true => write!(p, "{}: ", tilery_ir::attr::sign_extend(*case as i128, width)),
            false => write!(p, "{case}: "),
        }
        p.successor(block, operands);
    }
    if is_llvm || !cases.is_empty() {
        p.newline(0);
    }
}
