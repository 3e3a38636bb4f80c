//! Changes the order of a structured op's loops, or the shape in which it sees its operands.

use std::iter::zip;

use tilery_dialects::linalg::{Generic, IteratorType, Structured, Tiling};
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{arith, indices, permutation, tensor};
use tilery_ir::affine::AffineVar;
use tilery_ir::formula::Bounds;
use tilery_ir::{AffineExpr, AffineMap, Attr, Builder, Diagnostic, IndexExpr, Ir, Mapping, Op, Type, Value, ensure};

use super::tile::is_increasing;
use super::{expect_structured, reindex, replace_casting};
use crate::scalar::is_harmless;

/// Loop `d` of the new op is loop `order[d]` of the old one.
pub fn interchange(ir: &mut Ir, op: Op, order: &[i64]) -> Result<Generic, Diagnostic> {
    let mut new = expect_structured(ir, op)?;
    ensure!(
        ir,
        op,
        permutation::is_valid(order, new.loop_count()),
        "has {} loops, of which {order:?} is no order",
        new.loop_count()
    );
    let places = permutation::inverse(order);
    reindex(ir, &new, |d, index| index(places[d] as usize));
    let rename = |var| if let AffineVar::Dim(d) = var { AffineExpr::Dim(places[d] as usize) } else { var.into() };
    new.maps.iter_mut().for_each(|map| *map = map.substitute(order.len(), 0, rename));
    new.iterators = permutation::apply(&new.iterators, order);
    let b = &mut Builder::before(ir, op);
    let generic = new.build_generic(b);
    let results = generic.results(b).to_vec();
    b.replace(op, &results);
    Ok(generic)
}

/// A constant that `size` never exceeds, as the minima that tiling makes tell.
pub(super) fn upper_bound(ir: &Ir, size: &IndexExpr) -> Option<i64> {
    let of_value = |value: Value| {
        let formula = ir
            .defining_op(value)
            .and_then(|op| indices::of_affine_op(ir, op, &mut |input| indices::shallow(ir, input)));
        formula.map_or(Bounds::ANY, |formula| formula.bounds(&|_| Bounds::ANY))
    };
    Some(size.bounds(&of_value).max).filter(|&bound| bound < i64::MAX / 2)
}

#[derive(Default)]
pub struct PadOptions {
    /// The loops to pad, each with the number that its range becomes a multiple of.
    pub loops: Vec<(usize, i64)>,
    /// For each operand, a value that leaves the results as they are; zero if it is missing.
    pub values: Vec<Attr>,
    /// For each operand, whether it is copied even if nothing is added.
    pub nofold: Vec<bool>,
}

pub struct Padded {
    pub op: Op,
    pub pads: Vec<Op>,
    /// For each result, the slice without the padding and the output that it stands for.
    pub results: Vec<(Value, Value)>,
}

/// Pads each chosen loop to the constant that bounds its range, if there is one, and on to its multiple.
pub fn pad_operands(ir: &mut Ir, op: Op, options: &PadOptions) -> Result<Padded, Diagnostic> {
    let old = expect_structured(ir, op)?;
    let is_valid = options.loops.iter().all(|&(d, multiple)| d < old.loop_count() && multiple > 0);
    ensure!(ir, op, is_valid && old.is_on_tensors(ir), "must be on tensors, and have the loops that are to be padded");
    ensure!(
        ir,
        op,
        old.maps.iter().flat_map(AffineMap::results).all(is_increasing),
        "needs maps that grow with its loops"
    );
    let mut given = zip(old.operands(), &options.values);
    let fits = |(operand, value): (Value, &Attr)| {
        value.value_type() == Some(ir.type_of(operand).element()) && value.as_bits().is_some()
    };
    ensure!(ir, op, given.all(fits) && has_numbers(ir, &old), "needs a padding value of each operand's element type");
    let b = &mut Builder::before(ir, op);
    let mut ranges = old.ranges(b);
    for &(d, multiple) in &options.loops {
        ranges[d] = upper_bound(b, &ranges[d]).map_or(ranges[d].clone(), IndexExpr::from).ceil_div(multiple) * multiple;
    }
    let lasts: Vec<IndexExpr> = ranges.into_iter().map(|range| range - 1).collect();
    let (mut operands, mut pads) = (Vec::new(), Vec::new());
    for (index, (operand, map)) in old.operands().zip(&old.maps).enumerate() {
        let (ty, nofold) = (b.type_of(operand), options.nofold.get(index) == Some(&true));
        let sizes = if ty.is_tensor() { shaped::sizes(b, operand) } else { Vec::new() };
        let is_padded = |expr: &AffineExpr| options.loops.iter().any(|padded| expr.uses_dim(padded.0));
        let wanted =
            |((expr, last), size): ((&AffineExpr, IndexExpr), &IndexExpr)| match (is_padded(expr), expr.as_dim()) {
                (false, _) => size.clone(),
                (true, Some(_)) => last + 1,
                (true, None) => (last + 1).maximum(size),
            };
        let wanted: Vec<IndexExpr> = zip(zip(map.results(), map.apply(&lasts)), &sizes).map(wanted).collect();
        if !ty.is_tensor() || (wanted == sizes && !nofold) {
            operands.push(operand);
            continue;
        }
        let high: Vec<IndexExpr> = zip(&wanted, sizes).map(|(wanted, size)| wanted.clone() - size).collect();
        let value = arith::constant(b, options.values.get(index).cloned().unwrap_or(Attr::from_bits(0, ty.element())));
        let padded = tensor::pad(b, operand, &vec![0.into(); high.len()], &high, value);
        b.set_type(padded, ty.with_shape(&indices::static_parts(&wanted)));
        pads.extend(b.defining_op(padded));
        pads.last().filter(|_| nofold).into_iter().for_each(|&pad| b.set_attr(pad, "nofold", Attr::Unit));
        operands.push(padded);
    }
    let new = b.clone_op(op, &mut Mapping::default());
    operands.iter().enumerate().for_each(|(index, &operand)| b.set_operand(new, index, operand));
    let mut results = Vec::new();
    for ((result, &padded), &output) in zip(zip(b.results(new).to_vec(), &operands[old.inputs.len()..]), &old.outputs) {
        let [large, small] = [padded, output].map(|value| b.type_of(value));
        b.set_type(result, large);
        let corner: Vec<Slice> = shaped::sizes(b, output).into_iter().map(Slice::whole).collect();
        results.push((shaped::slice_as(b, result, &corner, small), output));
    }
    b.replace(op, &results.iter().map(|result| result.0).collect::<Vec<_>>());
    Ok(Padded { op: new, pads, results })
}

fn has_numbers(ir: &Ir, op: &Structured) -> bool {
    let is_number = |ty: Type| ty.is_float() || ty.is_index() || ty.is_signless_int();
    op.operands().all(|operand| is_number(ir.type_of(operand).element()))
}

/// The two inputs of a body that does nothing but add their product to its one output.
pub(super) fn factors(ir: &Ir, op: &Structured) -> Option<[usize; 2]> {
    let is_any = |op: Op, defs: &[&'static tilery_ir::OpDef]| defs.contains(&ir.def(op));
    let sum = (op.outputs.len() == 1)
        .then(|| op.combiner(ir, 0))?
        .filter(|&sum| is_any(sum, &[&arith::AddF, &arith::AddI]))?;
    let product = ir
        .operands(sum)
        .iter()
        .find_map(|&term| ir.defining_op(term))
        .filter(|&op| is_any(op, &[&arith::MulF, &arith::MulI]))?;
    let input = |factor: Value| {
        let widening = ir.defining_op(factor).filter(|&op| is_any(op, &[&arith::ExtF, &arith::ExtSI]));
        let narrow = widening.map_or(factor, |op| ir.operands(op)[0]);
        ir.arguments(op.body)[..op.inputs.len()].iter().position(|&argument| argument == narrow)
    };
    let factors = [input(ir.operands(product)[0])?, input(ir.operands(product)[1])?];
    let is_shared =
        |d: usize| op.iterators[d] == IteratorType::Parallel || factors.iter().all(|&input| op.maps[input].uses_dim(d));
    ((0..op.loop_count()).all(is_shared) && ir.ops(op.body).all(|op| ir.is_pure(op))).then_some(factors)
}

/// Gives the op an inner loop for each size that is not 0, and packs its operands to match.
pub fn pack_operands(ir: &mut Ir, op: Op, sizes: &[i64]) -> Result<Generic, Diagnostic> {
    let mut new = expect_structured(ir, op)?;
    let count = new.loop_count();
    ensure!(
        ir,
        op,
        sizes.len() == count && sizes.iter().all(|&size| size >= 0),
        "needs a size for each of its {count} loops"
    );
    let (cut, ranges): (Vec<usize>, _) = ((0..count).filter(|&d| sizes[d] > 0).collect(), new.static_ranges(ir));
    let is_alone = |expr: &AffineExpr| expr.as_dim().is_some() || !cut.iter().any(|&d| expr.uses_dim(d));
    let is_plain =
        new.is_on_tensors(ir) && has_numbers(ir, &new) && new.maps.iter().flat_map(AffineMap::results).all(is_alone);
    ensure!(ir, op, is_plain, "must be on tensors of numbers, and index them by the packed loops alone");
    let is_ragged = |d: usize| ranges[d] < 0 || ranges[d] % sizes[d] != 0;
    let is_safe = !ir.any_op(op, &mut |inner| !is_harmless(ir, inner));
    let takes_zeros = |&d: &usize| {
        !is_ragged(d) || (is_safe && (new.iterators[d] == IteratorType::Parallel || factors(ir, &new).is_some()))
    };
    ensure!(
        ir,
        op,
        cut.iter().all(takes_zeros),
        "cannot be packed, as the zeros that fill its last tiles could change its result"
    );

    let inner_loop = |d: usize| cut.iter().position(|&other| other == d).map(|position| count + position);
    reindex(ir, &new, |d, index| inner_loop(d).map_or(0.into(), &mut *index) + index(d) * sizes[d].max(1));
    let (b, outputs, mut tilings) = (&mut Builder::before(ir, op), new.outputs.clone(), Vec::new());
    for (operand, map) in zip(new.inputs.iter_mut().chain(&mut new.outputs), &mut new.maps) {
        let dims = |&d: &usize| {
            zip(0.., map.results()).filter(move |(_, expr)| expr.as_dim() == Some(d)).map(move |(dim, _)| (dim, d))
        };
        let (inner, loops): (Vec<i64>, Vec<usize>) = cut.iter().flat_map(dims).unzip();
        let tiling = Tiling {
            outer: (0..map.results().len() as i64).collect(),
            inner,
            sizes: loops.iter().map(|&d| sizes[d].into()).collect(),
        };
        if !loops.is_empty() {
            let element = b.type_of(*operand).element();
            let padding = loops.iter().any(|&d| is_ragged(d)).then(|| arith::zero(b, element));
            *operand = tiling.pack(b, *operand, padding);
        }
        let added = loops.into_iter().filter_map(inner_loop).map(AffineExpr::Dim);
        *map = AffineMap::new(count + cut.len(), 0, map.results().iter().cloned().chain(added));
        tilings.push(tiling);
    }
    let inner_iterators: Vec<IteratorType> = cut.iter().map(|&d| new.iterators[d]).collect();
    new.iterators.extend(inner_iterators);
    let generic = new.build_generic(b);
    let packed = generic.results(b).to_vec();
    let unpack = |((result, output), tiling): ((Value, Value), &Tiling)| {
        if tiling.inner.is_empty() { result } else { tiling.unpack_into(b, result, output) }
    };
    let results: Vec<Value> = zip(zip(packed, outputs), &tilings[new.inputs.len()..]).map(unpack).collect();
    replace_casting(b, op, &results);
    Ok(generic)
}
