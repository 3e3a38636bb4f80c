//! The `vector` dialect, but for the ops that reach memory.

use std::iter::zip;

use tilery_dialects::scalar;
use tilery_dialects::vector::{self, Kind, Movement, Punctuation};
use tilery_dialects::{math, permutation};
use tilery_ir::attr::sign_extend;
use tilery_ir::types::Shape;
use tilery_ir::{Attr, Op, Type, Value};

use super::elementwise::calculate;
use crate::{Array, Datum, Handlers, Machine, Run, Scalar, for_each_index};

pub(super) fn register(handlers: &mut Handlers) {
    for &def in vector::MOVEMENTS {
        handlers.add_for(def, rearrange);
    }
    handlers.add_for(&vector::CreateMask, make_mask).add_for(&vector::ConstantMask, make_mask);
    handlers.add_for(&vector::Reduction, reduce).add_for(&vector::MultiReduction, reduce);
    handlers.add(bitcast).add(step).add(mask).add(print).add(fma).add(contract).add(outer_product).add(scan);
}

/// The shape of a vector of fixed length; empty for a scalar.
pub(super) fn fixed_shape(ty: Type) -> Run<&'static [i64]> {
    if ty.is_scalable() { Err("has a scalable vector, which cannot be interpreted".into()) } else { Ok(ty.shape()) }
}

/// The result of `op`, a vector or a scalar, from each of its elements.
fn result_from(m: &Machine<'_>, op: impl Into<Op>, mut element: impl FnMut(usize) -> Run<Scalar>) -> Run<Datum> {
    let ty = m.ir.type_of(m.ir.result(op));
    if ty.is_vector() {
        Array::from_scalars(fixed_shape(ty)?, ty.element(), element).map(Datum::Array)
    } else {
        element(0).map(Datum::Scalar)
    }
}

/// An element of a vector in row-major order; a scalar is all of its elements.
pub(super) fn element(m: &Machine<'_>, value: Value, position: usize) -> Scalar {
    m.get(value).as_array().map_or(m.scalar(value), |array| array.scalar(position))
}

pub(super) fn is_set(m: &Machine<'_>, mask: Option<Value>, position: usize) -> Run<bool> {
    mask.map_or(Ok(true), |mask| Ok(element(m, mask, position).ok_or("depends on a poison mask")? == 1))
}

/// The mask that a `vector.mask` around `op` gives it.
pub(super) fn outer_mask(m: &Machine<'_>, op: impl Into<Op>) -> Option<Value> {
    vector::masking(m.ir, op.into()).map(|mask| mask.mask(m.ir))
}

fn rearrange(m: &mut Machine<'_>, op: Op) -> Run<Vec<Datum>> {
    let index = |value| Some(m.index(value).unwrap_or(vector::POISON_INDEX));
    let movement = Movement::with_indices(m.ir, op, index).ok_or("has a vector that is scalable or too large")?;
    let moved = |result, position| {
        Ok(movement.origin(result, position).and_then(|from| element(m, m.ir.operands(op)[from.operand], from.element)))
    };
    (0..m.ir.results(op).len()).map(|result| result_from(m, op, |position| moved(result, position))).collect()
}

fn bitcast(m: &mut Machine<'_>, op: vector::BitCast) -> Run<Datum> {
    let source = op.source(m.ir);
    let [old, new] = [source, op.result(m.ir)].map(|value| m.ir.type_of(value).element().bits().unwrap_or(0) as usize);
    if old.max(new) > 128 {
        return Err("has elements of more than 128 bits, which cannot be interpreted".into());
    }
    let bit = |at: usize| Some(element(m, source, at / old)? >> (at % old) & 1);
    result_from(m, op, |position| Ok((0..new).try_fold(0, |bits, at| Some(bits | bit(position * new + at)? << at))))
}

fn step(m: &mut Machine<'_>, op: vector::Step) -> Run<Datum> {
    result_from(m, op, |position| Ok(Some(position as u128)))
}

fn make_mask(m: &mut Machine<'_>, op: Op) -> Run<Datum> {
    let ty = m.ir.type_of(m.ir.result(op));
    let counts =
        m.ir.attr(op, "mask_dim_sizes").map_or_else(|| m.indices(m.ir.operands(op)), |counts| Ok(counts.ints().into()));
    let Ok(counts): Run<Shape> = counts else { return Datum::poison(ty) };
    result_from(m, op, |position| {
        let position = permutation::unflatten(position, ty.shape());
        Ok(Some(zip(position.iter().chain(&[0]), &counts).all(|(at, count)| at < count).into()))
    })
}

fn mask(m: &mut Machine<'_>, op: vector::Mask) -> Run<Vec<Datum>> {
    let (ir, body) = (m.ir, m.ir.body(op));
    let Some(passthru) = op.passthru(ir).filter(|_| op.masked(ir).is_none()) else { return m.run_block(body, []) };
    let source = |position| {
        Ok(if is_set(m, Some(op.mask(ir)), position)? { ir.operands(ir.terminator(body))[0] } else { passthru })
    };
    result_from(m, op, |position| source(position).map(|source| element(m, source, position)))
        .map(|chosen| vec![chosen])
}

fn print(m: &mut Machine<'_>, op: vector::Print) -> Run<()> {
    fn spell(m: &Machine<'_>, source: Value, shape: &[i64], position: usize, text: &mut String) {
        let Some((&size, inner)) = shape.split_first() else {
            let spelled = element(m, source, position).map(|bits| scalar::format(bits, m.ir.type_of(source).element()));
            return text.push_str(spelled.as_deref().unwrap_or("poison"));
        };
        for index in 0..size as usize {
            text.push_str(if index == 0 { Punctuation::Open.text() } else { Punctuation::Comma.text() });
            spell(m, source, inner, position * size as usize + index, text);
        }
        text.push_str(Punctuation::Close.text());
    }
    if let Some(Attr::Str(bytes)) = op.stringLiteral(m.ir) {
        return m.print(bytes);
    }
    let mut text = String::new();
    if let Some(source) = op.source(m.ir) {
        let ty = m.ir.type_of(source);
        spell(m, source, if ty.is_vector() && ty.rank() == 0 { &[1] } else { fixed_shape(ty)? }, 0, &mut text);
    }
    m.print(text + op.mark(m.ir).text())
}

fn fma(m: &mut Machine<'_>, op: vector::Fma) -> Run<Datum> {
    let (ty, operands) = (m.ir.type_of(op.result(m.ir)), m.ir.operands(op));
    result_from(m, op, |position| {
        calculate(&math::Fma, ty, operands.iter().map(|&operand| element(m, operand, position)))
    })
}

fn combine(m: &Machine<'_>, kind: Kind, ty: Type, x: Scalar, y: Scalar) -> Run<Scalar> {
    calculate(kind.op(m.ir, ty.element()).expect("the verifier matched the kind and the type"), ty, [x, y])
}

/// Combines `sum` with a product. Where a vector of floats is added to, that rounds once.
fn add_product(m: &Machine<'_>, kind: Kind, ty: Type, sum: Scalar, [x, y]: [Scalar; 2]) -> Run<Scalar> {
    match kind == Kind::Add && ty.is_vector() && ty.element().is_float() {
        true => calculate(&math::Fma, ty, [x, y, sum]),
        false => combine(m, kind, ty, sum, combine(m, Kind::Mul, ty, x, y)?),
    }
}

/// The elements of `acc`, each updated in the steps of `sizes` that `kept` picks it by and a mask allows.
fn accumulate(
    m: &Machine<'_>,
    op: Op,
    sizes: &[i64],
    kept: &[i64],
    start: impl Fn(usize) -> Scalar,
    update: impl Fn(Scalar, &[i64]) -> Run<Scalar>,
) -> Run<Datum> {
    let (shape, mask) = (fixed_shape(m.ir.type_of(m.ir.result(op)))?, outer_mask(m, op));
    let mut sums: Vec<Scalar> = (0..shape.iter().product::<i64>() as usize).map(start).collect();
    for_each_index(sizes, |step| {
        if is_set(m, mask, permutation::flatten(step, sizes))? {
            let sum = &mut sums[permutation::flatten(&permutation::apply(step, kept), shape)];
            *sum = update(*sum, step)?;
        }
        Ok(())
    })?;
    result_from(m, op, |position| Ok(sums[position]))
}

fn reduce(m: &mut Machine<'_>, op: Op) -> Run<Datum> {
    let (ir, kind, source) = (m.ir, Kind::of(m.ir, op), m.ir.operands(op)[0]);
    let (sizes, ty) = (fixed_shape(ir.type_of(source))?, ir.type_of(source).element());
    let reduced = ir.get::<vector::MultiReduction>(op).map_or(&[0][..], |op| op.reduction_dims(ir).ints());
    let kept: Vec<i64> = (0..sizes.len() as i64).filter(|d| !reduced.contains(d)).collect();
    let neutral = kind.op(ir, ty).and_then(|def| scalar::neutral(def, ty)?.as_bits());
    let start = |position| ir.operands(op).get(1).map_or(neutral, |&acc| element(m, acc, position));
    accumulate(m, op, sizes, &kept, start, |sum, step| {
        combine(m, kind, ty, sum, element(m, source, permutation::flatten(step, sizes)))
    })
}

/// Converts a factor to the accumulator's type; integers are signed.
fn widen(bits: u128, from: Type, to: Type) -> Run<u128> {
    let signed = || sign_extend(bits as i128, from.bits().unwrap_or(64));
    let attr = match (from.float_kind(), to.is_float()) {
        _ if from == to => return Ok(bits),
        (Some(kind), true) => Attr::real(kind.decode(bits), to),
        (Some(kind), false) => Attr::integer(kind.decode(bits) as i128, to),
        (None, true) => Attr::real(signed() as f64, to),
        (None, false) => Attr::integer(signed(), to),
    };
    attr.as_bits().filter(|_| scalar::is_supported(from)).ok_or_else(|| format!("cannot convert {from}").into())
}

fn contract(m: &mut Machine<'_>, op: vector::Contract) -> Run<Datum> {
    let (ir, kind, ty) = (m.ir, Kind::of(m.ir, op), m.ir.type_of(op.result(m.ir)));
    let loops = |map: &tilery_ir::AffineMap| map.as_projection().into_iter().flatten().map(|d| d as i64).collect();
    let picks: Vec<Vec<i64>> = op.maps(ir).iter().map(loops).collect();
    let factor = |side: usize, step: &[i64]| {
        let (value, from) = (ir.operands(op)[side], ir.type_of(ir.operands(op)[side]));
        let bits = element(m, value, permutation::flatten(&permutation::apply(step, &picks[side]), fixed_shape(from)?));
        bits.map(|bits| widen(bits, from.element(), ty.element())).transpose()
    };
    let update = |sum, step: &[i64]| add_product(m, kind, ty, sum, [factor(0, step)?, factor(1, step)?]);
    accumulate(m, op.op, &op.loop_sizes(ir), &picks[2], |position| element(m, op.acc(ir), position), update)
}

fn outer_product(m: &mut Machine<'_>, op: vector::OuterProduct) -> Run<Datum> {
    let (ir, ty) = (m.ir, m.ir.type_of(op.result(m.ir)));
    let columns = ty.shape().get(1).map_or(1, |&size| size as usize);
    result_from(m, op, |position| {
        let [x, y] = [element(m, op.lhs(ir), position / columns), element(m, op.rhs(ir), position % columns)];
        match (op.acc(ir).map(|acc| element(m, acc, position)), is_set(m, outer_mask(m, op), position)?) {
            (Some(sum), true) => add_product(m, Kind::of(ir, op), ty, sum, [x, y]),
            (None, true) => combine(m, Kind::Mul, ty, x, y),
            (sum, false) => Ok(sum.flatten()),
        }
    })
}

fn scan(m: &mut Machine<'_>, op: vector::Scan) -> Run<Vec<Array>> {
    let (ir, source, initial) = (m.ir, m.array(op.source(m.ir))?, m.array(op.initial_value(m.ir))?);
    let (axis, is_inclusive, ty) =
        (op.reduction_dim(ir).int() as usize, op.inclusive(ir).as_bool() == Some(true), source.element());
    let (mut scanned, mut last) = (source.clone(), initial.clone());
    for_each_index(initial.shape(), |others| {
        let at = |index: i64| [&others[..axis], &[index], &others[axis..]].concat();
        let mut running = if is_inclusive { source.get_at(&at(0))? } else { initial.get_at(others)? };
        for index in 0..source.shape()[axis] {
            if index > 0 {
                let next = source.get_at(&at(index - i64::from(!is_inclusive)))?;
                running = combine(m, Kind::of(ir, op), ty, running.scalar(), next.scalar())?.into();
            }
            scanned.set_at(&at(index), &running)?;
        }
        last.set_at(others, &running)
    })?;
    Ok(vec![scanned, last])
}
