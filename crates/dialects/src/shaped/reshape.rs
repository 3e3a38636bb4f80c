//! `expand_shape` and `collapse_shape`: which dimensions are split or joined, and the types that result.

use std::iter::zip;
use std::ops::Range;

use tilery_ir::types::{Shape, static_mul};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, Folded, IndexExpr, Ir, Layout, Op, OpState, Strided, Type, Value, ensure};

use super::slice::static_size;
use super::{cast, is_size_of};
use crate::{indices, memref, tensor};

/// For each dimension of the collapsed value, the dimensions of the expanded value that it covers.
pub type Groups = Vec<Range<usize>>;

/// The `reassociation` of an `expand_shape` or `collapse_shape`.
pub fn groups(ir: &Ir, op: impl Into<Op>) -> Groups {
    read_groups(ir, op.into()).expect("the verifier checked the reassociation")
}

/// The sizes of the result of an `expand_shape`.
pub fn output_shape(ir: &Ir, op: impl Into<Op>) -> Vec<IndexExpr> {
    let op = op.into();
    let written = indices::shallow_mixed(ir, static_output_shape(ir, op), ir.operands_named(op, "output_shape"));
    let typed = ir.type_of(ir.result(op)).shape();
    zip(written, typed).map(|(written, &typed)| if typed == DYNAMIC { written } else { typed.into() }).collect()
}

pub fn groups_attr(groups: &[Range<usize>]) -> Attr {
    Attr::array(groups.iter().map(|group| Attr::array(group.clone().map(|d| Attr::i64(d as i64)))))
}

/// Groups that collapse the shape `expanded` to `collapsed`, if the static sizes leave no doubt.
pub fn groups_between(expanded: &[i64], collapsed: &[i64]) -> Option<Groups> {
    let dynamic_count = |shape: &[i64]| shape.iter().filter(|&&size| size == DYNAMIC).count();
    if dynamic_count(collapsed) > 1 || expanded.contains(&0) {
        return None;
    }
    // Static sizes are matched from both ends, and a dynamic one takes what lies between.
    let take = |sizes: &mut dyn Iterator<Item = &i64>, wanted: i64| {
        let mut products = sizes.scan(1, |product, &size| {
            *product = static_mul(*product, size);
            Some(*product)
        });
        products.position(|product| product == wanted).map(|last| last + 1)
    };
    let middle = collapsed.iter().position(|&size| size == DYNAMIC).unwrap_or(collapsed.len());
    let (mut groups, mut tail, mut rest) = (Groups::new(), Groups::new(), 0..expanded.len());
    for &size in &collapsed[..middle] {
        groups.push(rest.start..rest.start + take(&mut expanded[rest.clone()].iter(), size)?);
        rest.start = groups.last()?.end;
    }
    for &size in collapsed.iter().skip(middle + 1).rev() {
        tail.push(rest.end - take(&mut expanded[rest.clone()].iter().rev(), size)?..rest.end);
        rest.end = tail.last()?.start;
    }
    if middle < collapsed.len() {
        groups.push(Some(rest).filter(|rest| expanded[rest.clone()].contains(&DYNAMIC))?);
    } else if expanded[rest.clone()].iter().any(|&size| size != 1) {
        return None;
    } else if let Some(last) = groups.last_mut() {
        last.end = rest.end;
    }
    groups.extend(tail.into_iter().rev());
    Some(groups)
}

/// Builds a `collapse_shape`, unless it would change nothing. A memref's layout must allow it.
pub fn collapse(b: &mut Builder<'_>, source: Value, groups: &[Range<usize>]) -> Value {
    let from = b.type_of(source);
    if from.rank() == groups.len() {
        return source;
    }
    let ty = collapsed_type(from, groups).expect("the caller checked that the layout can be collapsed");
    let state = if ty.is_tensor() { tensor::CollapseShape::on(source) } else { memref::CollapseShape::on(source) };
    b.value(state.attr("reassociation", groups_attr(groups)).result(ty))
}

/// Builds an `expand_shape` to `sizes`, with a type as static as they allow.
pub fn expand(b: &mut Builder<'_>, source: Value, groups: &[Range<usize>], sizes: &[IndexExpr]) -> Value {
    expand_as(b, source, groups, sizes, &sizes.iter().map(static_size).collect::<Shape>())
}

/// Builds an `expand_shape` to `sizes` whose type has `shape`, with the casts that this takes.
pub fn expand_as(
    b: &mut Builder<'_>,
    source: Value,
    groups: &[Range<usize>],
    sizes: &[IndexExpr],
    shape: &[i64],
) -> Value {
    let from = b.type_of(source);
    let needed = collapsed_shape(shape, groups);
    if !tilery_ir::types::compatible_shapes(&needed, from.shape()) {
        // The sizes disagree, which is only an error if the op runs.
        let relaxed = cast(b, source, with_sizes(from, &vec![DYNAMIC; from.rank()]));
        return expand_as(b, relaxed, groups, sizes, shape);
    }
    let source = cast(b, source, with_sizes(from, &needed));
    if shape.len() == from.rank() {
        return source;
    }
    let def = if from.is_tensor() { &tensor::ExpandShape } else { &memref::ExpandShape };
    let ty = expanded_type(b.type_of(source), groups, shape).expect("only a strided layout can be expanded");
    let state = OpState::new(def).group(&[source]).group(&indices::build_dynamic(b, shape, sizes));
    let state = state.attr("reassociation", groups_attr(groups)).attr("static_output_shape", Attr::i64_array(shape));
    b.value(state.result(ty))
}

/// `ty` with another shape of the same rank, and the same layout.
pub fn with_sizes(ty: Type, shape: &[i64]) -> Type {
    ty.layout().map_or(ty.with_shape(shape), |layout| ty.with_shape(shape).with_layout(layout.clone()))
}

/// MLIR takes `strided<[1]>` for the identity layout, as their affine maps are the same.
fn is_row_major(ty: Type) -> bool {
    ty.is_tensor()
        || ty.has_identity_layout()
        || ty.strided().is_some_and(|layout| layout.offset == 0 && layout.strides[..] == [1])
}

fn collapsed_shape(shape: &[i64], groups: &[Range<usize>]) -> Shape {
    groups.iter().map(|group| shape[group.clone()].iter().copied().fold(1, static_mul)).collect()
}

/// The type that collapsing gives, unless a memref's strides rule it out.
pub fn collapsed_type(from: Type, groups: &[Range<usize>]) -> Option<Type> {
    let plain = from.with_shape(&collapsed_shape(from.shape(), groups));
    if is_row_major(from) {
        return Some(plain);
    }
    let (shape, layout) = (from.shape(), from.strided()?);
    let stride_of = |group: &Range<usize>| {
        // The stride of a dimension of size 1 means nothing, and a dynamic size may be 1.
        let inner = group.clone().rfind(|&d| shape[d] != 1).unwrap_or(group.start);
        if shape[inner] == DYNAMIC && inner > group.start { DYNAMIC } else { layout.strides[inner] }
    };
    let strides: Shape = groups.iter().map(stride_of).collect();
    let fits = zip(groups, &strides).all(|(group, &stride)| {
        let mut wanted = stride;
        (group.start + 1..group.end).rev().all(|d| {
            wanted = static_mul(wanted, shape[d]);
            let found = layout.strides[d - 1];
            shape[d - 1] == 1 || found == wanted || found == DYNAMIC || wanted == DYNAMIC
        })
    });
    fits.then(|| plain.with_layout(Layout::Strided(Strided { offset: layout.offset, strides })))
}

/// Whether every memref of type `from` has strides that let it be collapsed.
pub fn is_contiguous_collapse(from: Type, groups: &[Range<usize>]) -> bool {
    let Some(layout) = from.strided() else { return false };
    let is_contiguous = |group: &Range<usize>| {
        let dims: Vec<usize> = group.clone().filter(|&d| from.shape()[d] != 1).collect();
        dims.windows(2).all(|pair| {
            let wanted = static_mul(layout.strides[pair[1]], from.shape()[pair[1]]);
            wanted != DYNAMIC && layout.strides[pair[0]] == wanted
        })
    };
    from.has_identity_layout() || (groups.iter().all(is_contiguous) && collapsed_type(from, groups).is_some())
}

/// The type that expanding to `shape` gives, unless a memref's layout is not strided.
pub fn expanded_type(from: Type, groups: &[Range<usize>], shape: &[i64]) -> Option<Type> {
    if is_row_major(from) {
        return Some(from.with_shape(shape));
    }
    let (layout, mut strides): (_, Shape) = (from.strided()?, std::iter::repeat_n(1, shape.len()).collect());
    for (group, mut stride) in zip(groups, layout.strides) {
        for d in group.clone().rev() {
            strides[d] = stride;
            stride = static_mul(stride, shape[d]);
        }
    }
    Some(from.with_shape(shape).with_layout(Layout::Strided(Strided { offset: layout.offset, strides })))
}

fn read_groups(ir: &Ir, op: Op) -> Option<Groups> {
    let mut next = 0;
    let read = |group: &Attr| {
        let (dims, start) = (group.as_array()?, next);
        next += dims.len();
        let is_run = !dims.is_empty() && zip(dims, start..).all(|(dim, d)| *dim == Attr::i64(d as i64));
        is_run.then_some(start..next)
    };
    ir.attr(op, "reassociation")?.as_array()?.iter().map(read).collect()
}

fn static_output_shape(ir: &Ir, op: Op) -> &[i64] {
    ir.attr(op, "static_output_shape").expect("an expand_shape has an output shape").ints()
}

fn verify_groups(ir: &Ir, op: Op, expanded: Type, collapsed: Type) -> Result<Groups, tilery_ir::Diagnostic> {
    let groups =
        read_groups(ir, op).ok_or_else(|| ir.error(op, "needs groups of consecutive dimensions, from 0 up"))?;
    ensure!(ir, op, groups.len() == collapsed.rank(), "needs one group for each dimension of {collapsed}");
    match groups.last() {
        Some(last) => ensure!(ir, op, last.end == expanded.rank(), "needs groups that cover {expanded} exactly"),
        None => ensure!(ir, op, expanded.element_count() == Some(1), "needs sizes of 1 opposite a rank of 0"),
    }
    let fits = collapsed_shape(expanded.shape(), &groups)[..] == *collapsed.shape();
    ensure!(ir, op, fits, "has groups of {expanded} whose products are not the sizes of {collapsed}");
    ensure!(ir, op, expanded.element() == collapsed.element(), "cannot change the element type");
    Ok(groups)
}

fn verify_layout(ir: &Ir, op: Op, wanted: Option<Type>) -> Verified {
    let wanted = wanted.ok_or_else(|| ir.error(op, "cannot reshape this layout without moving elements"))?;
    let found = ir.type_of(ir.result(op));
    ensure!(ir, op, found.is_tensor() || found == wanted, "gives a {wanted}, not a {found}");
    Ok(())
}

pub(crate) fn verify_collapse(ir: &Ir, op: Op) -> Verified {
    let source = ir.type_of(ir.operands(op)[0]);
    let groups = verify_groups(ir, op, source, ir.type_of(ir.result(op)))?;
    verify_layout(ir, op, collapsed_type(source, &groups))
}

pub(crate) fn verify_expand(ir: &Ir, op: Op) -> Verified {
    let (source, result) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    let groups = verify_groups(ir, op, result, source)?;
    let written = static_output_shape(ir, op);
    ensure!(ir, op, written.len() == result.rank(), "needs an output size for each dimension of {result}");
    let places = written.iter().filter(|&&size| size == DYNAMIC).count();
    ensure!(ir, op, places + 1 == ir.operands(op).len(), "needs {places} values for its dynamic output sizes");
    let agrees = |(&written, &typed): (&i64, &i64)| {
        written == typed || (typed == DYNAMIC && written >= 0) || (written == DYNAMIC && result.is_tensor())
    };
    ensure!(ir, op, zip(written, result.shape()).all(agrees), "has output sizes other than those of {result}");
    verify_layout(ir, op, expanded_type(source, &groups, result.shape()))
}

pub(crate) fn fold_reshape(ir: &Ir, op: Op) -> Option<Folded> {
    let (source, ty) = (ir.operands(op)[0], ir.type_of(ir.result(op)));
    if ir.type_of(source) == ty {
        return Some(source.into());
    }
    if let Some(elements) = ir.constant(source).and_then(Attr::as_elements) {
        return ty.has_static_shape().then(|| Attr::Elements(elements.with_type(ty)).into());
    }
    let inner = ir.defining_op(source).filter(|&inner| ir.attr(inner, "reassociation").is_some())?;
    let origin = *ir.operands(inner).first().filter(|&&origin| ir.type_of(origin) == ty)?;
    if ir.def(inner).dialect() != ir.def(op).dialect() {
        return None;
    }
    let groups = groups(ir, op);
    let is_certain = |group: &Range<usize>| ty.shape()[group.clone()].iter().filter(|&&s| s == DYNAMIC).count() < 2;
    let undoes = match ty.rank() < ir.type_of(source).rank() {
        _ if ty.dynamic_dim_count() < 2 => true,
        true => groups == self::groups(ir, inner),
        false if groups == self::groups(ir, inner) && groups.iter().all(is_certain) => true,
        false => output_shape(ir, op).iter().enumerate().all(|(d, size)| is_size_of(ir, size, origin, d)),
    };
    undoes.then_some(origin.into())
}
