//! Writes the ops that stand for several others as structured ops, slices and reshapes.

use std::iter::zip;

use tilery_dialects::linalg::{self, Generic, IteratorType, Tiling, Winograd};
use tilery_dialects::shaped::{self, Groups, Slice};
use tilery_dialects::{arith, indices, math, memref, permutation, scf, tensor};
use tilery_ir::{
    AffineMap, Attr, Builder, Diagnostic, Elements, IndexExpr, Ir, Op, OpDef, OpState, Traits, Type, Value, ensure,
};

use super::destination::tabulate;
use super::replace_casting;

/// Rewrites softmax, pack, unpack and the Winograd transforms; concat, gather, scatter and static
/// reshapes of tensors; and elementwise ops on tensors.
pub fn decompose(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    ir.descendants(root).into_iter().try_for_each(|op| decompose_op(ir, op).map(drop))
}

/// Gives the values that now stand for the results of `op`, or `None` if it has no parts.
pub fn decompose_op(ir: &mut Ir, op: Op) -> Result<Option<Vec<Value>>, Diagnostic> {
    let b = &mut Builder::before(ir, op);
    let values = match b.name(op) {
        "linalg.softmax" => softmax(b, linalg::Softmax { op })?,
        "linalg.pack" => vec![pack(b, linalg::Pack { op })],
        "linalg.unpack" => vec![unpack(b, linalg::UnPack { op })],
        name if name.starts_with("linalg.winograd") => vec![winograd(b, op)?],
        "tensor.concat" => vec![concat(b, tensor::Concat { op })],
        "tensor.gather" => vec![gather(b, tensor::Gather { op })],
        "tensor.scatter" => vec![scatter(b, tensor::Scatter { op })],
        "tensor.reshape" if is_static_reshape(b, op) => vec![reshape(b, op)],
        _ if is_elementwise_on_tensors(b, op) => elementwise(b, op),
        _ => return Ok(None),
    };
    replace_casting(b, op, &values);
    Ok(Some(values))
}

pub fn elementwise_to_generics(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        if is_elementwise_on_tensors(ir, op) {
            let b = &mut Builder::before(ir, op);
            let values = elementwise(b, op);
            b.replace(op, &values);
        }
    }
}

fn is_elementwise_on_tensors(ir: &Ir, op: Op) -> bool {
    let mut types = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.type_of(value));
    ir.def(op).has(Traits::ELEMENTWISE)
        && !ir.operands(op).is_empty()
        && types.all(|ty| ty.is_tensor() && ty.is_ranked())
}

/// An empty tensor of type `ty`, with `sizes` where that is dynamic.
fn empty_of(b: &mut Builder<'_>, ty: Type, sizes: &[IndexExpr]) -> Value {
    let dynamic = indices::build_dynamic(b, ty.shape(), sizes);
    b.value(tensor::Empty::on(&dynamic).result(ty))
}

fn elementwise(b: &mut Builder<'_>, op: Op) -> Vec<Value> {
    let mut state = OpState::like(b, op);
    let (inputs, sizes) = (state.operands.clone(), shaped::sizes(b, state.operands[0]));
    let outputs: Vec<Value> = state.results.iter().map(|&ty| empty_of(b, ty, &sizes)).collect();
    let maps = vec![AffineMap::identity(sizes.len()); inputs.len() + outputs.len()];
    let generic =
        Generic::build(b, &inputs, &outputs, &maps, &vec![IteratorType::Parallel; sizes.len()], |b, elements| {
            state.operands = elements[..inputs.len()].into();
            state.results.iter_mut().for_each(|ty| *ty = ty.element());
            let scalar = b.create(state);
            b.results(scalar).to_vec()
        });
    generic.results(b).to_vec()
}

/// The element type of both operands, which must be one of floats.
fn float_element(ir: &Ir, op: Op) -> Result<Type, Diagnostic> {
    let [input, output] = [0, 1].map(|operand| ir.type_of(ir.operands(op)[operand]).element());
    ensure!(ir, op, input == output && input.is_float(), "can only be computed on floats of one type");
    Ok(input)
}

fn softmax(b: &mut Builder<'_>, op: linalg::Softmax) -> Result<Vec<Value>, Diagnostic> {
    let (input, output, axis) = (op.inputs(b), op.outputs(b), op.dimension(b).int() as usize);
    let (element, is_tensor) = (float_element(b, op.op)?, b.type_of(output).is_tensor());
    let mut sizes = shaped::sizes(b, input);
    let (whole, row) =
        (AffineMap::identity(sizes.len()), AffineMap::projection(sizes.len(), (0..sizes.len()).filter(|&d| d != axis)));
    sizes.remove(axis);
    let reduce = |b: &mut Builder<'_>, source: Value, def: &'static OpDef, start: f64| {
        let storage = if is_tensor { tensor::empty(b, &sizes, element) } else { memref::alloc(b, &sizes, element) };
        let start = arith::float_constant(b, start, element);
        let init = linalg::fill(b, start, storage);
        Generic::compute(b, &[source], init, &[whole.clone(), row.clone()], |b, x| arith::binary(b, def, x[0], x[1]))
    };
    let maps = [whole.clone(), row.clone(), whole.clone()];
    let top = reduce(b, input, &arith::MaximumF, f64::NEG_INFINITY);
    let powers = Generic::compute(b, &[input, top], output, &maps, |b, x| {
        let shifted = arith::binary(b, &arith::SubF, x[0], x[1]);
        arith::unary(b, &math::Exp, shifted)
    });
    let sum = reduce(b, powers, &arith::AddF, 0.0);
    let result = Generic::compute(b, &[powers, sum], output, &maps, |b, x| arith::binary(b, &arith::DivF, x[0], x[1]));
    if !is_tensor {
        [top, sum].into_iter().for_each(|buffer| _ = b.create(memref::Dealloc::on(buffer)));
    }
    Ok(is_tensor.then_some(result).into_iter().collect())
}

/// The form between the plain and the packed one, in which each tile follows the dimension that it
/// cuts: its dimensions for each plain one, and the packed dimension behind each of its own.
fn split_form(tiling: &Tiling) -> (Groups, Vec<i64>) {
    let (mut groups, mut order) = (Groups::new(), Vec::new());
    for (d, outer) in permutation::inverse(&tiling.outer).into_iter().enumerate() {
        let start = order.len();
        order.push(outer);
        order.extend(tiling.tile_of(d).map(|tile| (tiling.outer.len() + tile) as i64));
        groups.push(start..order.len());
    }
    (groups, order)
}

fn pack(b: &mut Builder<'_>, op: linalg::Pack) -> Value {
    let (tiling, mut source, dest) = (Tiling::of(b, op), op.source(b), op.dest(b));
    let (groups, order) = split_form(&tiling);
    let sizes = permutation::apply(&shaped::sizes(b, dest), &order);
    if let Some(value) = op.padding_value(b) {
        let missing = |(group, size): (&std::ops::Range<usize>, IndexExpr)| match &sizes[group.clone()] {
            [count, tile] => count.clone() * tile - size,
            _ => 0.into(),
        };
        let high: Vec<IndexExpr> = zip(&groups, shaped::sizes(b, source)).map(missing).collect();
        if !high.iter().all(|width| width.is(0)) {
            source = tensor::pad(b, source, &vec![0.into(); high.len()], &high, value);
        }
    }
    let shape = permutation::apply(b.type_of(dest).shape(), &order);
    let split = shaped::expand_as(b, source, &groups, &sizes, &shape);
    linalg::transpose(b, split, dest, &permutation::inverse(&order))
}

fn unpack(b: &mut Builder<'_>, op: linalg::UnPack) -> Value {
    let (source, dest, (groups, order)) = (op.source(b), op.dest(b), split_form(&Tiling::of(b, op)));
    let (ty, sizes) = (b.type_of(source), permutation::apply(&shaped::sizes(b, source), &order));
    let empty = empty_of(b, ty.with_shape(&permutation::apply(ty.shape(), &order)), &sizes);
    let split = linalg::transpose(b, source, empty, &order);
    let padded = shaped::collapse(b, split, &groups);
    let slices: Vec<Slice> = shaped::sizes(b, dest).into_iter().map(Slice::whole).collect();
    if shaped::is_whole(b, &slices, padded) { padded } else { shaped::slice(b, padded, &slices) }
}

fn winograd(b: &mut Builder<'_>, op: Op) -> Result<Value, Diagnostic> {
    let (element, sandwich) = (float_element(b, op)?, Winograd::sandwich(b, op));
    let (input, mut output) = (b.operands(op)[0], b.operands(op)[1]);
    let [left, right] = sandwich.matrices.map(|rows| {
        let ty = Type::tensor(&[rows.len() as i64, rows[0].len() as i64], element);
        let bits = rows.iter().flatten().filter_map(|&entry| Attr::real(entry, element).as_bits());
        arith::constant(b, Attr::Elements(Elements::from_bits(ty, bits)))
    });
    if !sandwich.accumulates {
        let zero = arith::zero(b, element);
        output = linalg::fill(b, zero, output);
    }
    let rank = b.type_of(output).rank();
    let maps = [&sandwich.maps[..], &[AffineMap::projection(rank + 2, 0..rank)]].concat();
    Ok(Generic::compute(b, &[input, left, right], output, &maps, |b, x| {
        let weight = arith::binary(b, &arith::MulF, x[1], x[2]);
        let product = arith::binary(b, &arith::MulF, x[0], weight);
        arith::binary(b, &arith::AddF, x[3], product)
    }))
}

fn concat(b: &mut Builder<'_>, op: tensor::Concat) -> Value {
    let (axis, inputs, ty) = (op.axis(b), op.inputs(b).to_vec(), b.type_of(op.result(b)));
    let lengths: Vec<IndexExpr> = inputs.iter().map(|&input| shaped::size(b, input, axis)).collect();
    let mut sizes = shaped::sizes(b, inputs[0]);
    sizes[axis] = lengths.iter().fold(0.into(), |sum: IndexExpr, length| sum + length);
    let (mut joined, mut start) = (empty_of(b, ty, &sizes), IndexExpr::constant(0));
    let mut slices: Vec<Slice> = sizes.into_iter().map(Slice::whole).collect();
    for (input, length) in zip(inputs, lengths) {
        slices[axis] = Slice::new(&start, &length);
        // Naming the sum keeps the formulas of a long list short.
        start += length;
        if start.terms().len() > 1 {
            start = IndexExpr::var(indices::build(b, &start));
        }
        joined = tensor::insert_slice(b, input, joined, &slices);
    }
    joined
}

/// Where the element at `position` of the gathered or scattered parts lies in a whole of this rank.
fn place_in_whole(
    b: &mut Builder<'_>,
    coordinates: Value,
    picked: &[i64],
    rank: usize,
    position: &[Value],
) -> Vec<Value> {
    let (outer, inner) = position.split_at(b.type_of(coordinates).rank() - 1);
    let (keeps_picked, mut inner) = (inner.len() == rank, inner.iter().copied());
    let index = |d: usize| {
        let which = picked.iter().position(|&other| other == d as i64);
        let own = if which.is_none() || keeps_picked { inner.next() } else { None };
        let Some(which) = which else { return own.expect("the parts have each dimension that is not picked") };
        let at = [outer, &[arith::index_constant(b, which as i64)]].concat();
        let coordinate = b.value(tensor::Extract::on(coordinates, &at));
        arith::convert(b, coordinate, Type::INDEX, false)
    };
    (0..rank).map(index).collect()
}

fn gather(b: &mut Builder<'_>, op: tensor::Gather) -> Value {
    let (source, coordinates, ty) = (op.source(b), op.indices(b), b.type_of(op.result(b)));
    let (picked, mut sizes, whole) =
        (op.gather_dims(b).ints().to_vec(), shaped::sizes(b, coordinates), shaped::sizes(b, source));
    sizes.pop();
    let (rank, keeps_picked) = (whole.len(), ty.rank() == sizes.len() + whole.len());
    sizes.extend(
        zip(0.., whole)
            .filter_map(|(d, size)| if picked.contains(&d) { keeps_picked.then(|| 1.into()) } else { Some(size) }),
    );
    let empty = empty_of(b, ty, &sizes);
    tabulate(b, empty, |b, position| {
        let place = place_in_whole(b, coordinates, &picked, rank, position);
        b.value(tensor::Extract::on(source, &place))
    })
}

fn scatter(b: &mut Builder<'_>, op: tensor::Scatter) -> Value {
    fn from_dimension(b: &mut Builder<'_>, op: tensor::Scatter, position: &[Value], dest: Value) -> Value {
        let (source, coordinates, picked) = (op.source(b), op.indices(b), op.scatter_dims(b).ints().to_vec());
        if position.len() == b.type_of(source).rank() {
            let rank = b.type_of(dest).rank();
            let place = place_in_whole(b, coordinates, &picked, rank, position);
            let element = b.value(tensor::Extract::on(source, position));
            return b.value(tensor::Insert::on(element, dest, &place));
        }
        let [lower, upper, step] =
            [0.into(), shaped::size(b, source, position.len()), 1.into()].map(|bound| indices::build(b, &bound));
        let body = |b: &mut Builder<'_>, index, carried: &[Value]| {
            vec![from_dimension(b, op, &[position, &[index]].concat(), carried[0])]
        };
        scf::For::build(b, lower, upper, step, &[dest], body).results(b)[0]
    }
    let dest = op.dest(b);
    from_dimension(b, op, &[], dest)
}

fn is_static_reshape(ir: &Ir, op: Op) -> bool {
    let [source, result] = [ir.operands(op)[0], ir.result(op)].map(|value| ir.type_of(value).element_count());
    source.is_some() && source == result
}

fn reshape(b: &mut Builder<'_>, op: Op) -> Value {
    let (source, to) = (b.operands(op)[0], b.type_of(b.result(op)).shape());
    // The one group of all dimensions, or none if either side has rank 0.
    let rank = b.type_of(source).rank();
    let all = |count: usize| -> Groups { (rank > 0 && !to.is_empty()).then_some(0..count).into_iter().collect() };
    let flat = shaped::collapse(b, source, &all(rank));
    shaped::expand(b, flat, &all(to.len()), &to.iter().map(|&size| size.into()).collect::<Vec<_>>())
}
