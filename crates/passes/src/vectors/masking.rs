//! Moves a `vector.mask` into the op that it masks.

use tilery_dialects::vector::{self, Kind, Mask, Transfer};
use tilery_dialects::{arith, scalar};
use tilery_ir::{Attr, Builder, Type, Value};

use super::transfer::from_memory_order;
use super::{arithmetic, both};

/// Gives the values that stand for the results of `op`. Only a contraction is lowered on the way.
pub(crate) fn unmask(b: &mut Builder<'_>, op: Mask) -> Vec<Value> {
    let (mask, passthru) = (op.mask(b), op.passthru(b));
    let Some(inner) = op.masked(b) else {
        let yielded = b.operands(b.terminator(b.body(op))).to_vec();
        let Some(passthru) = passthru else { return yielded };
        let is_set = if b.type_of(passthru).is_vector() { mask } else { super::transfer::only_element(b, mask) };
        return vec![arith::select(b, is_set, yielded[0], passthru)];
    };
    if let Some(contract) = b.get(inner) {
        return vec![arithmetic::contract(b, contract, Some(mask))];
    }
    let transfer = Transfer::of(b, inner);
    if transfer.is_some() {
        b.set_operands_named(inner, "mask", &[mask]);
    } else if let Some(gather) = b.get::<vector::Gather>(inner) {
        let own = gather.mask(b);
        let joint = both(b, Some(mask), own);
        b.set_operands_named(inner, "mask", &[joint]);
    } else if !b.is(inner, &vector::OuterProduct) {
        let (source, kind) = (b.operands(inner)[0], Kind::of(b, inner));
        let ty = b.type_of(source);
        let neutral = neutral(b, kind, ty);
        let chosen = arith::select(b, mask, source, neutral);
        b.set_operand(inner, 0, chosen);
    }
    let position = b.position;
    b.move_op(inner, position);
    let Some(&result) = b.results(inner).first() else { return Vec::new() };
    let Some(fallback) = passthru.or_else(|| b.get::<vector::OuterProduct>(inner)?.acc(b)) else { return vec![result] };
    let mask = transfer.map_or(mask, |transfer| from_memory_order(b, &transfer, mask));
    vec![arith::select(b, mask, result, fallback)]
}

/// The value of type `ty` that changes nothing when it is combined by `kind`.
pub(super) fn neutral(b: &mut Builder<'_>, kind: Kind, ty: Type) -> Value {
    let neutral = kind.op(b, ty.element()).and_then(|def| scalar::neutral(def, ty.element()));
    arith::constant(b, Attr::splat(neutral.expect("the verifier matched the kind and the type"), ty))
}
