//! The ops that ask for a tensor's shape, or give its elements another shape or type.

use tilery_ir::types::compatible_shapes;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Folded, Ir, Op, Type, ensure, ops};

use super::FromElements;
use crate::{indices, shaped};

ops! {
    /// The size of one dimension.
    Dim = "tensor.dim" {
        operands: { source: One = AnyTensor, index: One = Index },
        results: { result: One = Index },
        syntax: "{attrs} {source}, {index} : {source:type}",
        name_hint: "dim",
        verify: shaped::verify_dim,
        fold: shaped::fold_dim,
    }

    /// The number of dimensions.
    Rank = "tensor.rank" {
        operands: { tensor: One = AnyTensor },
        results: { result: One = Index },
        syntax: "{tensor} {attrs} : {tensor:type}",
        name_hint: "rank",
        fold: shaped::fold_rank,
    }

    /// The same tensor under a type that says more, or less, about its shape.
    Cast = "tensor.cast" {
        operands: { source: One = AnyTensor },
        results: { result: One = AnyTensor },
        traits: [MAY_FAIL],
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        name_hint: "cast",
        verify: verify_cast,
        fold: fold_with_same_elements,
    }

    /// The same bits as elements of another type.
    Bitcast = "tensor.bitcast" {
        operands: { source: One = AnyTensor },
        results: { result: One = AnyTensor },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_cast,
        fold: shaped::fold_to_source,
    }

    /// The same elements in the shape that a tensor of sizes gives.
    Reshape = "tensor.reshape" {
        operands: { source: One = AnyTensor, shape: One = Tensor },
        results: { result: One = AnyTensor },
        traits: [MAY_FAIL],
        syntax: "{source}({shape}) {attrs} : {signature}",
        name_hint: "reshape",
        verify: verify_reshape,
        fold: fold_reshape,
    }

    /// The same elements with dimensions split.
    ExpandShape = "tensor.expand_shape" {
        operands: { src: One = Tensor, output_shape: Many = Index },
        results: { result: One = Tensor },
        attrs: { reassociation: One = Array, static_output_shape: One = DenseArray(Type::I64) },
        traits: [MAY_FAIL],
        syntax: "{src} {reassociation} output_shape {output_shape:mixed=static_output_shape} {attrs} : {src:type} into {result:type}",
        name_hint: "expanded",
        verify: shaped::verify_expand,
        fold: shaped::fold_reshape,
    }

    /// The same elements with adjacent dimensions joined.
    CollapseShape = "tensor.collapse_shape" {
        operands: { src: One = Tensor },
        results: { result: One = Tensor },
        attrs: { reassociation: One = Array },
        syntax: "{src} {reassociation} {attrs} : {src:type} into {result:type}",
        name_hint: "collapsed",
        verify: shaped::verify_collapse,
        fold: shaped::fold_reshape,
    }
}

fn verify_cast(ir: &Ir, op: Op) -> Verified {
    let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    let width = |ty: Type| ty.element().bits().filter(|_| !ty.element().is_index());
    let elements_fit = match ir.is(op, &Cast) {
        true => from.element() == to.element(),
        false => width(from).is_some() && width(from) == width(to),
    };
    let shapes_fit = !from.is_ranked() || !to.is_ranked() || compatible_shapes(from.shape(), to.shape());
    ensure!(ir, op, elements_fit && shapes_fit, "cannot turn {from} into {to}");
    Ok(())
}

fn verify_reshape(ir: &Ir, op: Reshape) -> Verified {
    let (from, to) = (ir.type_of(op.source(ir)), ir.type_of(op.result(ir)));
    let counts = from.element_count().zip(to.element_count());
    ensure!(
        ir,
        op,
        counts.is_none_or(|(a, b)| a == b),
        "has {from} and {to}, which differ in their number of elements"
    );
    shaped::verify_shape_operand(ir, op.op)
}

fn fold_with_same_elements(ir: &Ir, op: Op) -> Option<Folded> {
    let (source, ty) = (ir.operands(op)[0], ir.type_of(ir.result(op)));
    match ir.constant(source).and_then(Attr::as_elements) {
        Some(elements) if ty.has_static_shape() => Some(Attr::Elements(elements.with_type(ty)).into()),
        _ => Some(source.into()),
    }
}

fn fold_reshape(ir: &Ir, reshape: Reshape) -> Option<Folded> {
    let (source, ty) = (reshape.source(ir), ir.type_of(reshape.result(ir)));
    let repeats_sizes = |list: FromElements| {
        let sizes = indices::of_all(ir, list.elements(ir));
        ir.type_of(source) == ty && sizes.iter().enumerate().all(|(d, size)| shaped::is_size_of(ir, size, source, d))
    };
    let is_decided =
        ty.is_ranked() && (ty.dynamic_dim_count() < 2 || ir.producer(reshape.shape(ir)).is_some_and(repeats_sizes));
    fold_with_same_elements(ir, reshape.op).filter(|_| is_decided)
}
