//! What tensors and memrefs have in common: sizes, slices, reshapes and casts.
//!
//! The builders here take either, and create the op of the matching dialect.

mod reshape;
mod sizes;
mod slice;

pub use reshape::{
    Groups, collapse, collapsed_type, expand, expand_as, expanded_type, groups, groups_attr, groups_between,
    is_contiguous_collapse, output_shape, with_sizes,
};
pub(crate) use reshape::{fold_reshape, verify_collapse, verify_expand};
pub(crate) use sizes::fold_dim;
pub use sizes::{
    SizeExpr, SizeVar, as_dim, build_size, destination_of, dim, is_size_of, shallow_size, size, sizes, trace_index,
    trace_size,
};
pub use slice::static_size;
pub use slice::{
    Slice, is_whole, literal_slices, shallow_slice_lists, shallow_slices, slice, slice_as, slice_lists,
    slice_with_shape, sliced_type, slices, with_slices, written_lists,
};
pub(crate) use slice::{verify_lists, verify_slice};

use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, Ir, Op, Type, Value, ensure};

use crate::{memref, tensor};

/// `value` as a `ty`: itself, or a `tensor.cast` or `memref.cast` of it.
pub fn cast(b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
    match b.type_of(value) {
        found if found == ty => value,
        _ if ty.is_tensor() => b.value(tensor::Cast::on(value).result(ty)),
        _ => b.value(memref::Cast::on(value).result(ty)),
    }
}

/// Whether every value of type `from` is also one of type `to`, so that a cast only forgets.
pub fn is_relaxation(from: Type, to: Type) -> bool {
    let forgets = |from: &[i64], to: &[i64]| from.iter().zip(to).all(|(from, to)| from == to || *to == DYNAMIC);
    let forgets_layout = || match (from.strided(), to.strided()) {
        (Some(a), Some(b)) => {
            // The dynamic strides of an identity layout are not arbitrary.
            let is_implied = !to.has_identity_layout() || from.has_identity_layout() || !b.strides.contains(&DYNAMIC);
            is_implied && forgets(&[a.offset], &[b.offset]) && forgets(&a.strides, &b.strides)
        }
        _ => from.layout() == to.layout(),
    };
    let ranks_agree = from.is_ranked() && from.rank() == to.rank() && from.encoding() == to.encoding();
    !to.is_ranked() || (ranks_agree && forgets(from.shape(), to.shape()) && forgets_layout())
}

/// The source of the cast that made `value`, if the source's type says at least as much.
pub fn before_relaxing_cast(ir: &Ir, value: Value) -> Option<Value> {
    let cast = ir.defining_op(value).filter(|&op| ir.is(op, &tensor::Cast) || ir.is(op, &memref::Cast))?;
    let source = ir.operands(cast)[0];
    (ir.type_of(source).is_ranked() && is_relaxation(ir.type_of(source), ir.type_of(value))).then_some(source)
}

/// Folds an op to its first operand; the folder refuses if the types differ.
pub(crate) fn fold_to_source(ir: &Ir, op: Op) -> Option<Value> {
    Some(ir.operands(op)[0])
}

pub(crate) fn fold_rank(ir: &Ir, op: Op) -> Option<Attr> {
    let ty = ir.type_of(ir.operands(op)[0]);
    ty.is_ranked().then(|| Attr::index(ty.rank() as i64))
}

pub(crate) fn verify_dim(ir: &Ir, op: Op) -> Verified {
    let ty = ir.type_of(ir.operands(op)[0]);
    ensure!(ir, op, !ty.is_ranked() || ty.rank() > 0, "asks for a dimension of {ty}, which has none");
    Ok(())
}

/// Checks that the operand group `indices` has an index for each dimension of the operand `accessed`.
pub(crate) fn verify_indices(ir: &Ir, op: Op, accessed: &str) -> Verified {
    let (ty, found) = (ir.type_of(ir.operands_named(op, accessed)[0]), ir.operands_named(op, "indices").len());
    ensure!(ir, op, found == ty.rank(), "needs {} indices for {ty}, but has {found}", ty.rank());
    Ok(())
}

/// Checks that the operand group `sizes` has a size for each dynamic dimension of the result.
pub(crate) fn verify_dynamic_sizes(ir: &Ir, op: Op) -> Verified {
    let (ty, found) = (ir.type_of(ir.result(op)), ir.operands_named(op, "sizes").len());
    let wanted = ty.dynamic_dim_count();
    ensure!(ir, op, found == wanted, "needs {wanted} dynamic sizes for {ty}, but has {found}");
    Ok(())
}

/// The rules that `tensor.reshape` and `memref.reshape` share.
pub(crate) fn verify_shape_operand(ir: &Ir, op: Op) -> Verified {
    let [source, shape, result] = [ir.operands(op)[0], ir.operands(op)[1], ir.result(op)].map(|v| ir.type_of(v));
    let is_list = shape.rank() == 1 && (shape.element().is_signless_int() || shape.element().is_index());
    ensure!(ir, op, is_list, "needs a shape of rank 1 that holds integers, not {shape}");
    ensure!(ir, op, source.element() == result.element(), "cannot change the element type");
    let fits = !result.is_ranked() || shape.shape()[0] == result.rank() as i64;
    ensure!(ir, op, fits, "needs a shape of static length {} for {result}", result.rank());
    Ok(())
}
