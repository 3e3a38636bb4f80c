//! The ops that make a new tensor.

use std::iter::zip;

use tilery_ir::types::{Shape, compatible_shapes, static_add};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, Elements, IndexExpr, Ir, Op, Type, Value, ensure, ops};

use crate::{indices, shaped};

ops! {
    /// A tensor whose elements are unspecified.
    Empty = "tensor.empty" {
        operands: { sizes: Many = Index },
        results: { result: One = Tensor },
        syntax: "({sizes}) {attrs} : {result:type}",
        verify: shaped::verify_dynamic_sizes,
    }

    /// A tensor of the given elements, in row-major order.
    FromElements = "tensor.from_elements" {
        operands: { elements: Many = ElementOf("result") },
        results: { result: One = Tensor },
        syntax: "{elements} {attrs} : {result:type}",
        name_hint: "from_elements",
        verify: verify_from_elements,
        fold: fold_from_elements,
    }

    /// A tensor whose elements are all `input`.
    Splat = "tensor.splat" {
        operands: { input: One = ElementOf("result"), sizes: Many = Index },
        results: { result: One = Tensor },
        syntax: "{input}{?[{sizes}]?} {attrs} : {result:type}",
        name_hint: "splat",
        verify: shaped::verify_dynamic_sizes,
        fold: fold_splat,
    }

    /// A tensor whose elements the region computes from their indices.
    Generate = "tensor.generate" {
        operands: { sizes: Many = Index },
        results: { result: One = Tensor },
        regions: { body: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        syntax: "{sizes} {body} {attrs} : {result:type}",
        name_hint: "generated",
        verify: verify_generate,
    }

    /// A tensor with a border, whose elements the region computes from their indices in the result.
    Pad = "tensor.pad" {
        operands: { source: One = Tensor, low: Many = Index, high: Many = Index },
        results: { result: One = Tensor },
        attrs: { static_low: One = DenseArray(Type::I64), static_high: One = DenseArray(Type::I64), nofold: Opt = Unit },
        regions: { body: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        syntax: "{source} {?nofold{nofold}?} low{low:mixed=static_low} high{high:mixed=static_high} {body} {attrs} : {source:type} to {result:type}",
        name_hint: "padded",
        verify: verify_pad,
        fold: fold_pad,
    }

    /// Gives the element that a `tensor.generate` or `tensor.pad` asked for.
    Yield = "tensor.yield" {
        operands: { value: One = Any },
        traits: [TERMINATOR],
        parents: ["tensor.generate", "tensor.pad"],
        syntax: "{value} {attrs} : {value:type}",
    }

    /// The inputs, one after the other along a dimension.
    Concat = "tensor.concat" {
        operands: { inputs: Many = Tensor },
        results: { result: One = Tensor },
        attrs: { dim: One = Int(Type::I64) },
        traits: [MAY_FAIL],
        syntax: "dim({dim}) {inputs} {attrs} : {signature}",
        name_hint: "concat",
        verify: verify_concat,
        fold: fold_concat,
    }
}

pub fn empty(b: &mut Builder<'_>, sizes: &[IndexExpr], element: Type) -> Value {
    let shape: Shape = sizes.iter().map(shaped::static_size).collect();
    let dynamic = indices::build_dynamic(b, &shape, sizes);
    b.value(Empty::on(&dynamic).result(Type::tensor(&shape, element)))
}

/// An empty tensor with the type and the sizes of `model`.
pub fn empty_like(b: &mut Builder<'_>, model: Value) -> Value {
    let (ty, sizes) = (b.type_of(model), shaped::sizes(b, model));
    let dynamic = indices::build_dynamic(b, ty.shape(), &sizes);
    b.value(Empty::on(&dynamic).result(ty))
}

/// Builds a `tensor.pad` whose border is `value`.
pub fn pad(b: &mut Builder<'_>, source: Value, low: &[IndexExpr], high: &[IndexExpr], value: Value) -> Value {
    let ((static_low, low), (static_high, high)) = (indices::build_mixed(b, low), indices::build_mixed(b, high));
    let from = b.type_of(source);
    let ty = from.with_shape(&padded_shape(from.shape(), static_low.ints(), static_high.ints()));
    let body = b.region(&vec![Type::INDEX; ty.rank()], |b, _| _ = b.create(Yield::on(value)));
    let state = Pad::on(source, &low, &high).attr("static_low", static_low).attr("static_high", static_high);
    b.value(state.region(body).result(ty))
}

impl Pad {
    pub fn low_pad(self, ir: &Ir) -> Vec<IndexExpr> {
        indices::of_mixed(ir, self.static_low(ir).ints(), self.low(ir))
    }

    pub fn high_pad(self, ir: &Ir) -> Vec<IndexExpr> {
        indices::of_mixed(ir, self.static_high(ir).ints(), self.high(ir))
    }

    /// The border's value, if it is a constant (which may lie inside the region) or comes from outside.
    pub fn invariant_value(self, ir: &Ir) -> Option<Value> {
        let value = ir.operands(ir.terminator(ir.body(self)))[0];
        (ir.constant(value).is_some() || !ir.is_defined_inside(value, self.op)).then_some(value)
    }
}

impl Concat {
    pub fn axis(self, ir: &Ir) -> usize {
        self.dim(ir).int() as usize
    }
}

fn padded_shape(shape: &[i64], low: &[i64], high: &[i64]) -> Shape {
    zip(shape, zip(low, high)).map(|(&size, (&low, &high))| static_add(size, static_add(low, high))).collect()
}

fn verify_from_elements(ir: &Ir, op: FromElements) -> Verified {
    let (ty, found) = (ir.type_of(op.result(ir)), op.elements(ir).len());
    ensure!(ir, op, ty.element_count() == Some(found), "cannot make a {ty} of {found} elements");
    Ok(())
}

fn verify_element_body(ir: &Ir, op: Op) -> Verified {
    let ty = ir.type_of(ir.result(op));
    let body = ir.entry(ir.regions(op)[0]).ok_or_else(|| ir.error(op, "needs a body"))?;
    let takes_indices = ir.types_of(ir.arguments(body)) == vec![Type::INDEX; ty.rank()];
    ensure!(ir, op, takes_indices, "needs a body that takes {} indices", ty.rank());
    let yielded = ir.types_of(ir.operands(ir.terminator(body)));
    ensure!(ir, op, yielded == [ty.element()], "must yield an {}, not {yielded:?}", ty.element());
    Ok(())
}

fn verify_generate(ir: &Ir, op: Op) -> Verified {
    shaped::verify_dynamic_sizes(ir, op)?;
    verify_element_body(ir, op)
}

fn verify_pad(ir: &Ir, pad: Pad) -> Verified {
    let (source, result) = (ir.type_of(pad.source(ir)), ir.type_of(pad.result(ir)));
    let (low, high) = (pad.static_low(ir).ints(), pad.static_high(ir).ints());
    for (entries, values) in [(low, pad.low(ir)), (high, pad.high(ir))] {
        ensure!(ir, pad, entries.len() == source.rank(), "needs a low and a high width for each dimension of {source}");
        let places = entries.iter().filter(|&&entry| entry == DYNAMIC).count();
        ensure!(ir, pad, places == values.len(), "has {places} dynamic widths, but {} values for them", values.len());
    }
    let shape = padded_shape(source.shape(), low, high);
    let agrees = |(&wanted, &found): (&i64, &i64)| wanted == found || wanted == DYNAMIC;
    let fits = result.rank() == source.rank() && zip(&shape, result.shape()).all(agrees);
    ensure!(ir, pad, fits && result.element() == source.element(), "cannot pad {source} to {result} with these widths");
    verify_element_body(ir, pad.op)
}

fn verify_concat(ir: &Ir, concat: Concat) -> Verified {
    let (result, axis) = (ir.type_of(concat.result(ir)), concat.axis(ir));
    ensure!(ir, concat, !concat.inputs(ir).is_empty(), "needs an input");
    ensure!(ir, concat, axis < result.rank(), "joins along a dimension that {result} lacks");
    let (mut shape, mut length) = (Shape::from(result.shape()), 0);
    shape[axis] = DYNAMIC;
    for input in ir.types_of(concat.inputs(ir)) {
        let fits = input.element() == result.element() && compatible_shapes(input.shape(), &shape);
        ensure!(ir, concat, fits, "has an input {input} that does not fit the others and {result}");
        zip(&mut shape, input.shape()).for_each(|(known, &size)| *known = size.max(*known));
        (shape[axis], length) = (DYNAMIC, static_add(length, input.shape()[axis]));
    }
    let fits = compatible_shapes(&[length], &[result.shape()[axis]]);
    ensure!(ir, concat, fits, "has inputs whose sizes add up to {length}, unlike {result}");
    Ok(())
}

fn fold_from_elements(ir: &Ir, op: FromElements) -> Option<Attr> {
    let ty = ir.type_of(op.result(ir));
    let mut bits = Vec::new();
    for &element in op.elements(ir) {
        let constant = ir.constant(element)?;
        for scalar in constant.as_array().unwrap_or(std::slice::from_ref(constant)) {
            bits.push(scalar.as_bits()?);
        }
    }
    ty.element()
        .complex_part()
        .unwrap_or(ty.element())
        .is_scalar()
        .then(|| Attr::Elements(Elements::from_bits(ty, bits)))
}

fn fold_splat(ir: &Ir, splat: Splat) -> Option<Attr> {
    let (ty, scalar) = (ir.type_of(splat.result(ir)), ir.constant(splat.input(ir))?);
    (ty.has_static_shape() && scalar.as_bits().is_some()).then(|| Attr::splat(scalar.clone(), ty))
}

fn fold_pad(ir: &Ir, pad: Pad) -> Option<Value> {
    let has_no_border = || pad.low_pad(ir).iter().chain(&pad.high_pad(ir)).all(|width| width.is(0));
    let keeps_size = ir.type_of(pad.result(ir)).has_static_shape() || has_no_border();
    (pad.nofold(ir).is_none() && keeps_size).then(|| pad.source(ir))
}

fn fold_concat(ir: &Ir, concat: Concat) -> Option<Value> {
    if let &[only] = concat.inputs(ir) { Some(only) } else { None }
}
