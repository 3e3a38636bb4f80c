//! Lowers the ops that rearrange vectors of several dimensions to ops that make one row.

use tilery_dialects::permutation::{flatten, unflatten};
use tilery_dialects::vector::{self, Movement};
use tilery_ir::{Builder, Ir, Op, OpDef, Value};

use super::to_1d::can_unroll;
use super::{assemble, formulas, part, rows};

/// Lowers the broadcasts, transposes or shape casts that `kinds` names. A broadcast makes each distinct row
/// once, and the others are put together from elements.
pub fn lower_movements(ir: &mut Ir, root: Op, kinds: &[&'static OpDef]) {
    for op in ir.descendants(root) {
        let applies = kinds.contains(&ir.def(op)) && can_unroll(ir, op) && ir.type_of(ir.result(op)).rank() > 1;
        if let Some(movement) = applies.then(|| Movement::of(ir, op)).flatten() {
            let b = &mut Builder::before(ir, op);
            let result = by_rows(b, op, &movement);
            b.replace(op, &[result]);
        }
    }
}

fn by_rows(b: &mut Builder<'_>, op: Op, movement: &Movement) -> Value {
    let (source, ty) = (b.operands(op)[0], b.type_of(b.result(op)));
    let (from, length) = (b.type_of(source).shape(), rows(ty).1 as usize);
    let (row_type, mut built) = (vector::inner_type(ty, ty.rank() - 1), rustc_hash::FxHashMap::default());
    let origin = |element| unflatten(movement.origin(0, element).expect("these ops make no poison").element, from);
    assemble(b, ty, ty.rank() - 1, |b, position| {
        let first = flatten(position, ty.shape());
        if b.is(op, &vector::Broadcast) {
            return *built.entry(origin(first)).or_insert_with_key(|at| {
                let row = part(b, source, &at[..at.len().saturating_sub(1)]);
                vector::broadcast(b, row, row_type)
            });
        }
        let elements: Vec<Value> =
            (first..first + length).map(|element| vector::extract(b, source, &formulas(&origin(element)))).collect();
        b.value(vector::FromElements::on(&elements).result(row_type))
    })
}
