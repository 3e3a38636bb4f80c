//! Loop-invariant code motion.

use tilery_dialects::scalar::{Function, IntFunction};
use tilery_dialects::{affine, arith, scf};
use tilery_ir::affine::AffineOp;
use tilery_ir::{AffineExpr, Attr, Ir, Op, OpDef, Position, Traits};

static LOOPS: [&OpDef; 6] = [&scf::For, &scf::While, &scf::Parallel, &scf::Forall, &affine::For, &affine::Parallel];

/// Moves each op that computes the same in every iteration out of its loops. As a loop may not run
/// at all, only ops that cannot fail are moved.
pub fn hoist_invariants(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root).into_iter().rev() {
        if LOOPS.contains(&ir.def(op)) {
            hoist_from(ir, op);
        }
    }
}

fn hoist_from(ir: &mut Ir, owner: Op) {
    for op in ir.children(owner).collect::<Vec<_>>() {
        let body = ir.parent_block(op);
        let varies = &mut |inner| {
            ir.operands(inner).iter().any(|&operand| ir.defining_block(operand) == body) || !is_harmless(ir, inner)
        };
        if !ir.def(op).has(Traits::TERMINATOR) && !ir.any_op(op, varies) {
            ir.move_op(op, Position::Before(owner));
        }
    }
}

/// Whether `op` itself, apart from its regions, can run where the program would not have run it.
pub fn is_harmless(ir: &Ir, op: Op) -> bool {
    if ir.own_effects(op).next().is_some() {
        return false;
    }
    if ir.def(op).dialect() == "affine" {
        return affine_op_is_harmless(ir, op);
    }
    let last_constant = || arith::uniform_constant(ir, *ir.operands(op).last()?)?.as_int();
    match ir.def(op).interface() {
        _ if !ir.def(op).has(Traits::MAY_FAIL) => true,
        Some(Function::Int(IntFunction::IPowI)) => last_constant().is_some_and(|exponent| exponent >= 0),
        Some(Function::Int(_)) => last_constant().is_some_and(|divisor| divisor != 0),
        _ => ir.get::<scf::For>(op).is_some_and(|op| ir.constant_int(op.step(ir)).is_some_and(|step| step > 0)),
    }
}

fn affine_op_is_harmless(ir: &Ir, op: Op) -> bool {
    fn may_divide_by_zero(expr: &AffineExpr) -> bool {
        let AffineExpr::Binary(op, sides) = expr else { return false };
        let divides = !matches!(op, AffineOp::Add | AffineOp::Mul);
        (divides && sides[1].as_constant().is_none_or(|by| by <= 0)) || sides.iter().any(may_divide_by_zero)
    }
    let mut maps = ir.attrs(op).iter().filter_map(|(_, attr)| attr.as_map().or(Attr::as_set(attr).map(|set| &set.map)));
    let has_dynamic_basis = ir.is(op, &affine::DelinearizeIndex) && ir.operands(op).len() > 1;
    !has_dynamic_basis && !maps.any(|map| map.results().iter().any(may_divide_by_zero))
}
