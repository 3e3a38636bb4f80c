//! Writes the ops that make a tensor out of nothing as ops that compute into a `tensor.empty`.

use std::iter::zip;

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::linalg::{self, Generic, Index};
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{bufferization, indices, permutation, scf, tensor};
use tilery_ir::{AffineMap, Block, Builder, IndexExpr, Ir, Op, Type, Value};

use super::inline_body;
use crate::scalar::is_harmless;

/// Rewrites each `tensor.pad`, `generate`, `splat` and `from_elements`.
pub fn to_destination_style(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        if !ir.is_erased(op) {
            into_destination_style(ir, op);
        }
    }
}

/// Gives the op that now produces the tensor; `None` if `op` is none of those four.
pub fn into_destination_style(ir: &mut Ir, op: Op) -> Option<Op> {
    let b = &mut Builder::before(ir, op);
    let tensor = if let Some(pad) = b.get(op) {
        padded(b, pad)
    } else if b.is(op, &tensor::Generate) || b.is(op, &tensor::Splat) {
        let (sizes, ty) = (b.operands_named(op, "sizes").to_vec(), b.type_of(b.result(op)));
        let empty = b.value(tensor::Empty::on(&sizes).result(ty));
        match b.get::<tensor::Splat>(op).map(|splat| splat.input(b)) {
            Some(value) => linalg::fill(b, value, empty),
            None => {
                let body = b.body(op);
                tabulate(b, empty, |b, position| inline_body(b, body, position)[0])
            }
        }
    } else {
        listed(b, b.get(op)?)
    };
    b.replace(op, &[tensor]);
    b.defining_op(tensor)
}

/// Computes each element of `output` from its position.
pub(super) fn tabulate(
    b: &mut Builder<'_>,
    output: Value,
    element: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value,
) -> Value {
    let rank = b.type_of(output).rank();
    Generic::compute(b, &[], output, &[AffineMap::identity(rank)], |b, _| {
        let position: Vec<Value> = (0..rank).map(|d| Index::build(b, d)).collect();
        element(b, &position)
    })
}

fn listed(b: &mut Builder<'_>, list: tensor::FromElements) -> Value {
    let (ty, elements) = (b.type_of(list.result(b)), list.elements(b).to_vec());
    let longest = if elements.is_empty() { 0 } else { ty.shape().iter().copied().max().unwrap_or(0) };
    let constants: Vec<Value> = (0..longest).map(|index| arith::index_constant(b, index)).collect();
    let empty = b.value(tensor::Empty::on(&[]).result(ty));
    elements.into_iter().enumerate().fold(empty, |tensor, (flat, element)| {
        let position = permutation::apply(&constants, &permutation::unflatten(flat, ty.shape()));
        b.value(tensor::Insert::on(element, tensor, &position))
    })
}

fn padded(b: &mut Builder<'_>, pad: tensor::Pad) -> Value {
    let (source, ty, low, high) = (pad.source(b), b.type_of(pad.result(b)), pad.low_pad(b), pad.high_pad(b));
    let inner = shaped::sizes(b, source);
    let sizes: Vec<IndexExpr> =
        zip(&inner, zip(&low, &high)).map(|(size, (low, high))| size.clone() + low + high).collect();
    let dynamic = indices::build_dynamic(b, ty.shape(), &sizes);
    if pad.nofold(b).is_some() && low.iter().chain(&high).all(|width| width.is(0)) {
        // Unlike a `tensor.empty`, this is never merged into another tensor, so the copy stays.
        let fresh = b.value(bufferization::AllocTensor::on(&dynamic, None, None).result(ty));
        return linalg::copy(b, source, fresh);
    }
    let empty = b.value(tensor::Empty::on(&dynamic).result(ty));
    let slices: Vec<Slice> = zip(low, inner).map(|(start, size)| Slice::new(start, size)).collect();
    let border = fill_border(b, pad, empty, &slices);
    tensor::insert_slice(b, source, border, &slices)
}

/// Sets at least the elements of `output`, a tensor or a memref, that lie outside `inner`. Uses up the pad's body.
pub(crate) fn fill_border(b: &mut Builder<'_>, pad: tensor::Pad, output: Value, inner: &[Slice]) -> Value {
    let body = b.body(pad);
    let is_safe = can_run_anywhere(b, body);
    if is_safe && b.arguments(body).iter().all(|&index| b.is_unused(index)) {
        let value = inline_body(b, body, &[])[0];
        return linalg::fill(b, value, output);
    }
    let element = b.type_of(output).element();
    tabulate(b, output, |b, position| {
        if is_safe {
            return inline_body(b, body, position)[0];
        }
        let is_border = lies_outside(b, position, inner);
        let unspecified = |b: &mut Builder<'_>| vec![tilery_dialects::ub::poison(b, element)];
        scf::If::build(b, is_border, &[element], |b| inline_body(b, body, position), unspecified).results(b)[0]
    })
}

/// Whether a pad's body may also be run for positions that are not padding.
fn can_run_anywhere(ir: &Ir, body: Block) -> bool {
    ir.ops(body).all(|op| op == ir.terminator(body) || !ir.any_op(op, &mut |op| !is_harmless(ir, op)))
}

fn lies_outside(b: &mut Builder<'_>, position: &[Value], inner: &[Slice]) -> Value {
    let never = arith::zero(b, Type::I1);
    zip(position, inner).fold(never, |earlier, (&index, slice)| {
        let [offset, size] =
            [IndexExpr::var(index) - &slice.start, slice.size.clone()].map(|formula| indices::build(b, &formula));
        let is_outside = arith::cmpi(b, IntPredicate::Uge, offset, size);
        arith::binary(b, &arith::OrI, earlier, is_outside)
    })
}
