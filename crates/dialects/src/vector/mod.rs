//! The `vector` dialect: values of a fixed shape that live in registers.
//!
//! Scalable vectors have no semantics here: the pass `fix-vector-scale` gives them a length before they run.

mod combine;
mod mask;
mod memory;
mod movement;
mod origin;
mod print;
mod transfer;

pub use combine::{Contract, Fma, Kind, MultiReduction, OuterProduct, Reduction, Scan};
pub use mask::{ConstantMask, CreateMask, Mask, Yield, constant_mask_value, masking};
pub use memory::{CompressStore, ExpandLoad, Gather, Load, MaskedLoad, MaskedStore, Scatter, Store, TypeCast};
pub use movement::{
    BitCast, Broadcast, Deinterleave, Extract, ExtractStridedSlice, FromElements, Insert, InsertStridedSlice,
    Interleave, POISON_INDEX, ScalableExtract, ScalableInsert, ShapeCast, Shuffle, Step, ToElements, Transpose, VScale,
};
pub use origin::{MOST_TRACED, MOVEMENTS, Movement, Origin, constant_progression, splat_source, trace, uniform_source};
pub use print::{Print, Punctuation};
pub use transfer::{Transfer, TransferRead, TransferWrite, minor_identity};

use tilery_ir::{Attr, Builder, IndexExpr, Registry, Type, TypeKind, Value};

use crate::indices;

pub(crate) fn register(registry: &mut Registry) {
    for ops in [combine::OPS, mask::OPS, memory::OPS, movement::OPS, print::OPS, transfer::OPS] {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&combine::KIND, &combine::ITERATOR, &print::PUNCTUATION]);
}

/// Repeats a scalar or a vector to fill `ty`.
pub fn broadcast(b: &mut Builder<'_>, source: Value, ty: Type) -> Value {
    if b.type_of(source) == ty { source } else { b.folded(Broadcast::on(source).result(ty)) }
}

/// The element or the smaller vector at a position in the leading dimensions.
pub fn extract(b: &mut Builder<'_>, source: Value, position: &[IndexExpr]) -> Value {
    let ty = inner_type(b.type_of(source), position.len());
    let (entries, dynamic) = indices::build_mixed(b, position);
    b.folded(Extract::on(source, &dynamic).attr("static_position", entries).result(ty))
}

pub fn insert(b: &mut Builder<'_>, part: Value, dest: Value, position: &[IndexExpr]) -> Value {
    let (entries, dynamic) = indices::build_mixed(b, position);
    b.folded(Insert::on(part, dest, &dynamic).attr("static_position", entries))
}

/// Picks entries of the leading dimension, counting through `first` and on through `second`.
pub fn shuffle(b: &mut Builder<'_>, first: Value, second: Value, picks: &[i64]) -> Value {
    let source = b.type_of(first);
    let shape = [&[picks.len() as i64], source.shape().get(1..).unwrap_or_default()].concat();
    b.folded(Shuffle::on(first, second).attr("mask", Attr::i64_array(picks)).result(source.with_shape(&shape)))
}

pub fn shape_cast(b: &mut Builder<'_>, source: Value, shape: &[i64]) -> Value {
    let ty = b.type_of(source).with_shape(shape);
    b.folded(ShapeCast::on(source).result(ty))
}

/// Dimension `d` of the result is dimension `permutation[d]` of `source`.
pub fn transpose(b: &mut Builder<'_>, source: Value, permutation: &[usize]) -> Value {
    let ty = b.type_of(source);
    let shape: Vec<i64> = permutation.iter().map(|&d| ty.shape()[d]).collect();
    let permutation: Vec<i64> = permutation.iter().map(|&d| d as i64).collect();
    b.folded(Transpose::on(source).attr("permutation", Attr::i64_array(&permutation)).result(ty.with_shape(&shape)))
}

/// The box of the leading dimensions that starts at `offsets`.
pub fn extract_box(b: &mut Builder<'_>, source: Value, offsets: &[i64], sizes: &[i64]) -> Value {
    let ty = b.type_of(source);
    let ty = ty.with_shape(&[sizes, &ty.shape()[sizes.len()..]].concat());
    let state = ExtractStridedSlice::on(source).attr("offsets", i64_list(offsets)).attr("sizes", i64_list(sizes));
    b.folded(state.attr("strides", i64_list(&vec![1; sizes.len()])).result(ty))
}

fn i64_list(entries: &[i64]) -> Attr {
    Attr::array(entries.iter().copied().map(Attr::i64))
}

/// The mask of this shape whose first `counts[d]` entries along each dimension are set.
pub fn create_mask(b: &mut Builder<'_>, counts: &[IndexExpr], shape: &[i64]) -> Value {
    let counts = indices::build_all(b, counts);
    b.folded(CreateMask::on(&counts).result(Type::vector(shape, Type::I1)))
}

/// The type of what lies at a position of `depth` indices: a smaller vector, or the element.
pub fn inner_type(vector: Type, depth: usize) -> Type {
    if depth >= vector.rank() { vector.element() } else { vector_of(&dims(vector)[depth..], vector.element()) }
}

/// A size, and whether it is scalable.
type Dim = (i64, bool);

fn dims(ty: Type) -> Vec<Dim> {
    let scalable = if let TypeKind::Vector { scalable, .. } = ty.kind() { *scalable } else { 0 };
    ty.shape().iter().enumerate().map(|(d, &size)| (size, d < 64 && scalable >> d & 1 == 1)).collect()
}

fn vector_of(dims: &[Dim], element: Type) -> Type {
    let scalable = dims.iter().take(64).enumerate().map(|(d, dim)| u64::from(dim.1) << d).sum();
    Type::new(TypeKind::Vector { shape: dims.iter().map(|dim| dim.0).collect(), element, scalable })
}

fn is_mask(ty: Type) -> bool {
    ty.is_vector() && ty.element() == Type::I1
}

/// Whether `ty` is a vector of at least one dimension.
fn has_dimensions(ty: Type) -> bool {
    ty.is_vector() && ty.rank() > 0
}

const MASK: tilery_ir::Constraint = tilery_ir::Constraint::Where(is_mask, "a vector of i1");
const RANKED: tilery_ir::Constraint = tilery_ir::Constraint::Where(has_dimensions, "a vector with a dimension");
const STORAGE: tilery_ir::Constraint =
    tilery_ir::Constraint::Where(|ty| ty.is_ranked() && !ty.is_vector(), "a ranked tensor or memref");
