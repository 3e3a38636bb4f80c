//! Slices: what `tensor.extract_slice`, `insert_slice`, `parallel_insert_slice` and `memref.subview` select.

use std::iter::zip;

use tilery_ir::types::{Shape, static_add, static_mul};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Layout, Op, OpState, Strided, Type, Value, ensure};

use super::{cast, is_size_of};
use crate::{indices, memref, tensor};

/// The positions `start + i * step` for `i` below `size`, in one dimension of the larger value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub start: IndexExpr,
    pub size: IndexExpr,
    pub step: IndexExpr,
    /// The size is 1, and the smaller value lacks this dimension.
    pub is_dropped: bool,
}

impl Slice {
    pub fn new(start: impl Into<IndexExpr>, size: impl Into<IndexExpr>) -> Slice {
        Slice { start: start.into(), size: size.into(), step: 1.into(), is_dropped: false }
    }

    pub fn whole(size: impl Into<IndexExpr>) -> Slice {
        Slice::new(0, size)
    }

    /// One position, with its dimension dropped.
    pub fn at(index: impl Into<IndexExpr>) -> Slice {
        Slice { is_dropped: true, ..Slice::new(index, 1) }
    }

    /// The slices that select `inner` of what `outer` selects.
    pub fn compose(outer: &[Slice], inner: &[Slice]) -> Vec<Slice> {
        let mut inner = inner.iter();
        let mut compose = |outer: &Slice| match (!outer.is_dropped).then(|| inner.next()).flatten() {
            None => outer.clone(),
            Some(inner) => Slice {
                start: outer.start.clone() + inner.start.clone() * &outer.step,
                step: outer.step.clone() * &inner.step,
                ..inner.clone()
            },
        };
        outer.iter().map(&mut compose).collect()
    }

    /// Where the element at `indices` of the smaller value lies in the larger.
    pub fn locate(slices: &[Slice], indices: &[IndexExpr]) -> Vec<IndexExpr> {
        let inner: Vec<Slice> = indices.iter().map(Slice::at).collect();
        Slice::compose(slices, &inner).into_iter().map(|slice| slice.start).collect()
    }
}

const LISTS: [(&str, &str); 3] =
    [("offsets", "static_offsets"), ("sizes", "static_sizes"), ("strides", "static_strides")];

/// One slice for each dimension of the larger value of a slicing op.
pub fn slices(ir: &Ir, op: impl Into<Op>) -> Vec<Slice> {
    let op = op.into();
    read_slices(ir, op, slice_lists(ir, op))
}

/// Like [`slices`], but each part is a constant or an operand, so that building it again takes no new op.
pub fn shallow_slices(ir: &Ir, op: impl Into<Op>) -> Vec<Slice> {
    let op = op.into();
    read_slices(ir, op, shallow_slice_lists(ir, op))
}

/// Like [`shallow_slices`], but an operand stays one even if it is a constant, so that types come out as they are.
pub fn literal_slices(ir: &Ir, op: Op) -> Vec<Slice> {
    let entries = static_lists(ir, op);
    let list = |list: usize| indices::mixed_with(entries[list], ir.operands_named(op, LISTS[list].0), IndexExpr::var);
    read_slices(ir, op, std::array::from_fn(list))
}

pub fn shallow_slice_lists(ir: &Ir, op: Op) -> [Vec<IndexExpr>; 3] {
    let entries = static_lists(ir, op);
    std::array::from_fn(|list| indices::shallow_mixed(ir, entries[list], ir.operands_named(op, LISTS[list].0)))
}

fn read_slices(ir: &Ir, op: Op, [starts, sizes, steps]: [Vec<IndexExpr>; 3]) -> Vec<Slice> {
    let (mut larger, mut smaller) = sides(ir, op);
    if !ir.is(op, &memref::SubView) {
        // Bufferization reads ops whose operands have become memrefs.
        [larger, smaller] = [larger, smaller].map(|ty| Type::tensor(ty.shape(), ty.element()));
    }
    let full = full_type(larger, static_lists(ir, op));
    let dropped = dropped_dims(full, smaller).expect("the verifier matched the two types");
    let slice = |((start, size), (step, is_dropped))| Slice { start, size, step, is_dropped };
    zip(zip(starts, sizes), zip(steps, dropped)).map(slice).collect()
}

/// The offsets, sizes and strides of a slicing op or a `memref.reinterpret_cast`.
pub fn slice_lists(ir: &Ir, op: Op) -> [Vec<IndexExpr>; 3] {
    let entries = static_lists(ir, op);
    std::array::from_fn(|list| indices::of_mixed(ir, entries[list], ir.operands_named(op, LISTS[list].0)))
}

/// Whether `slices` provably select all of `value`, in order. Dimensions may still be dropped.
pub fn is_whole(ir: &Ir, slices: &[Slice], value: Value) -> bool {
    let mut dimensions = slices.iter().enumerate();
    dimensions.all(|(d, s)| s.start.is(0) && (s.step.is(1) || s.size.is(1)) && is_size_of(ir, &s.size, value, d))
}

/// Builds a `tensor.extract_slice` or `memref.subview`, with a type as static as `slices` allow.
pub fn slice(b: &mut Builder<'_>, source: Value, slices: &[Slice]) -> Value {
    let kept = slices.iter().filter(|slice| !slice.is_dropped);
    let shape: Shape = kept.map(|slice| static_size(&slice.size)).collect();
    slice_with_shape(b, source, slices, &shape)
}

/// Like [`slice()`], for a result of type `ty`; a memref gets a cast if its layout comes out otherwise.
pub fn slice_as(b: &mut Builder<'_>, source: Value, slices: &[Slice], ty: Type) -> Value {
    let sliced = slice_with_shape(b, source, slices, ty.shape());
    let found = b.type_of(sliced);
    if found.strided() == ty.strided() {
        b.set_type(sliced, ty);
    }
    cast(b, sliced, ty)
}

/// Like [`slice()`], for a result with this shape.
pub fn slice_with_shape(b: &mut Builder<'_>, source: Value, slices: &[Slice], shape: &[i64]) -> Value {
    let larger = b.type_of(source);
    let def = if larger.is_tensor() { &tensor::ExtractSlice } else { &memref::SubView };
    let state = with_slices(b, OpState::new(def).group(&[source]), larger, slices, shape);
    b.value(state.result(sliced_type(larger, slices, shape)))
}

/// The type of the part of a `larger` that `slices` select, given its shape.
pub fn sliced_type(larger: Type, slices: &[Slice], shape: &[i64]) -> Type {
    let lists = written_lists(larger, slices, shape);
    let Some(Strided { offset, strides }) = full_type(larger, lists.each_ref().map(|list| &list[..])).strided() else {
        return larger.with_shape(shape);
    };
    let strides = zip(strides, slices).filter(|(_, slice)| !slice.is_dropped).map(|(stride, _)| stride).collect();
    larger.with_shape(shape).with_layout(Layout::Strided(Strided { offset, strides }))
}

/// Adds the three lists to a slicing op that has its other operands. `shape` is that of the smaller value.
pub fn with_slices(b: &mut Builder<'_>, mut state: OpState, larger: Type, slices: &[Slice], shape: &[i64]) -> OpState {
    let parts: [fn(&Slice) -> &IndexExpr; 3] = [|s| &s.start, |s| &s.size, |s| &s.step];
    for ((entries, part), (_, attr)) in zip(zip(written_lists(larger, slices, shape), parts), LISTS) {
        let formulas: Vec<IndexExpr> = slices.iter().map(part).cloned().collect();
        state = state.group(&indices::build_dynamic(b, &entries, &formulas)).attr(attr, Attr::i64_array(&entries));
    }
    state
}

/// A size as a type can hold it. A negative one stays a value, to be refused if the op ever runs.
pub fn static_size(size: &IndexExpr) -> i64 {
    size.as_constant().filter(|&size| size >= 0).unwrap_or(DYNAMIC)
}

/// The static lists for `slices`. An offset that the verifier would refuse stays a value, as the op may never run.
pub fn written_lists(larger: Type, slices: &[Slice], shape: &[i64]) -> [Shape; 3] {
    let (mut lists, mut shape): ([Shape; 3], _) = (Default::default(), shape.iter());
    for (slice, &extent) in zip(slices, larger.shape()) {
        let size = if slice.is_dropped { 1 } else { *shape.next().expect("a size for each slice that is kept") };
        let (start, step) = (static_size(&slice.start), slice.step.as_constant().unwrap_or(DYNAMIC));
        let start = if may_be_within(extent, start, size, step) { start } else { DYNAMIC };
        zip(&mut lists, [start, size, step]).for_each(|(list, entry)| list.push(entry));
    }
    lists
}

fn may_be_within(extent: i64, start: i64, size: i64, step: i64) -> bool {
    if extent == DYNAMIC || start == DYNAMIC {
        return true;
    }
    let last = i128::from(start) + i128::from(size.saturating_sub(1)) * i128::from(step);
    start < extent && (size == DYNAMIC || step == DYNAMIC || last < extent.into())
}

fn static_lists(ir: &Ir, op: Op) -> [&[i64]; 3] {
    LISTS.map(|(_, name)| ir.attr(op, name).expect("a slicing op has its lists").ints())
}

/// The types of the larger and of the smaller value.
fn sides(ir: &Ir, op: Op) -> (Type, Type) {
    let source = ir.type_of(ir.operands(op)[0]);
    let is_insertion = ir.is(op, &tensor::InsertSlice) || ir.is(op, &tensor::ParallelInsertSlice);
    if is_insertion { (ir.type_of(ir.operands(op)[1]), source) } else { (source, ir.type_of(ir.result(op))) }
}

/// The slice's type before any dimension is dropped.
fn full_type(larger: Type, [starts, sizes, steps]: [&[i64]; 3]) -> Type {
    let Some(layout) = larger.strided() else { return larger.with_shape(sizes) };
    let times = |a, b| if a == 0 || b == 0 { 0 } else { static_mul(a, b) };
    let offset = zip(starts, &layout.strides).fold(layout.offset, |sum, (&a, &b)| static_add(sum, times(a, b)));
    let strides = zip(steps, &layout.strides).map(|(&a, &b)| times(a, b)).collect();
    larger.with_shape(sizes).with_layout(Layout::Strided(Strided { offset, strides }))
}

/// Which dimensions of `full` the type `smaller` lacks. Where several could be, the later ones are.
fn dropped_dims(full: Type, smaller: Type) -> Option<Vec<bool>> {
    let dimensions = |ty: Type| {
        let strides = ty.strided().map(|layout| layout.strides);
        ty.shape().iter().enumerate().map(move |(d, &size)| (size, strides.as_ref().map(|strides| strides[d])))
    };
    let mut wanted = dimensions(smaller).peekable();
    let decide =
        |dimension: (i64, _)| wanted.next_if_eq(&dimension).map(|_| false).or((dimension.0 == 1).then_some(true));
    let dropped: Option<Vec<bool>> = dimensions(full).map(decide).collect();
    dropped.filter(|_| wanted.peek().is_none())
}

/// Checks the lists' lengths and their dynamic places.
pub(crate) fn verify_lists(ir: &Ir, op: Op, lengths: [usize; 3]) -> Verified {
    for ((entries, (name, _)), wanted) in zip(zip(static_lists(ir, op), LISTS), lengths) {
        ensure!(ir, op, entries.len() == wanted, "needs {wanted} {name}, but has {}", entries.len());
        let (places, found) = (entries.iter().filter(|&&e| e == DYNAMIC).count(), ir.operands_named(op, name).len());
        ensure!(ir, op, places == found, "has {places} dynamic {name}, but {found} values for them");
        let is_valid = name == "strides" || entries.iter().all(|&entry| entry >= 0 || entry == DYNAMIC);
        ensure!(ir, op, is_valid, "cannot have negative {name}");
    }
    Ok(())
}

pub(crate) fn verify_slice(ir: &Ir, op: Op) -> Verified {
    let (larger, smaller) = sides(ir, op);
    verify_lists(ir, op, [larger.rank(); 3])?;
    let are_strided = larger.is_tensor() || (larger.strided().is_some() && smaller.strided().is_some());
    ensure!(ir, op, are_strided, "needs strided layouts");
    let lists @ [starts, sizes, steps] = static_lists(ir, op);
    let (full, offset) = (full_type(larger, lists), |ty: Type| ty.strided().map(|layout| layout.offset));
    let fits = full.element() == smaller.element()
        && full.memory_space() == smaller.memory_space()
        && offset(full) == offset(smaller)
        && dropped_dims(full, smaller).is_some();
    ensure!(ir, op, fits, "selects a {full}, and {smaller} is not that less some dimensions of size 1");
    for (d, &extent) in larger.shape().iter().enumerate() {
        let is_within = may_be_within(extent, starts[d], sizes[d], steps[d]);
        ensure!(ir, op, is_within, "reaches outside {larger} in dimension {d}");
    }
    Ok(())
}
