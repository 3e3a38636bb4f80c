//! The `linalg` dialect.

use std::iter::zip;

use tilery_dialects::linalg::{self, Structured, Tiling, Winograd};
use tilery_dialects::{arith, math, permutation};
use tilery_ir::types::Shape;
use tilery_ir::{AffineMap, Attr, Op};

use super::contents::Contents;
use super::elementwise::calculate;
use crate::{Array, Datum, Handlers, Machine, Run, Scalar, for_each_index};

pub(super) fn register(handlers: &mut Handlers) {
    for def in tilery_dialects::registry().ops().into_iter().filter(|def| linalg::is_structured_kind(def)) {
        handlers.add_for(def, structured);
    }
    // The enclosing op sets the result before each step.
    handlers.add_for(&linalg::Index, |_, _| Ok(()));
    handlers.add(softmax).add(pack).add(unpack);
    for def in [&linalg::WinogradFilterTransform, &linalg::WinogradInputTransform, &linalg::WinogradOutputTransform] {
        handlers.add_for(def, winograd);
    }
}

fn place(map: &AffineMap, step: &[i64]) -> Run<Shape> {
    map.results().iter().map(|expr| expr.evaluate(step, &[]).ok_or_else(|| "divides by zero in a map".into())).collect()
}

fn ranges(m: &Machine<'_>, op: &Structured) -> Run<Shape> {
    let range = |d: usize| {
        let sizes: Vec<i64> =
            op.range_sources(d).map(|(operand, dim)| Ok(m.shape(operand)?[dim])).collect::<Run<_>>()?;
        match sizes.iter().find(|&&size| size != sizes[0]) {
            Some(other) => {
                Err(format!("has operands whose sizes {} and {other} disagree in loop {d}", sizes[0]).into())
            }
            None => Ok(sizes[0]),
        }
    };
    (0..op.loop_count()).map(range).collect()
}

fn structured(m: &mut Machine<'_>, op: Op) -> Run<Vec<Datum>> {
    let (ir, op) = (m.ir, Structured::of(m.ir, op).expect("the op is structured"));
    let (ranges, index_ops) = (ranges(m, &op)?, op.index_ops(ir));
    let mut operands: Vec<Contents> = op.inputs.iter().map(|&input| Contents::of(m, input)).collect::<Run<_>>()?;
    for &output in &op.outputs {
        operands.push(Contents::take(m, op.op, output)?);
    }
    let is_used: Vec<bool> = (0..operands.len()).map(|operand| op.body_uses(ir, operand)).collect();
    for_each_index(&ranges, |step| {
        index_ops.iter().for_each(|index| m.set(index.result(ir), step[index.position(ir)].into()));
        for (((operand, map), &argument), _) in
            zip(zip(zip(&operands, &op.maps), ir.arguments(op.body)), &is_used).filter(|pair| *pair.1)
        {
            m.set(argument, operand.get(m, &place(map, step)?)?);
        }
        m.run_body(op.body)?;
        for ((output, map), &value) in zip(zip(&mut operands[op.inputs.len()..], op.output_maps()), op.yielded(ir)) {
            output.set(m, &place(map, step)?, &m.get(value).clone())?;
        }
        Ok(())
    })?;
    Ok(operands.drain(op.inputs.len()..).filter_map(Contents::into_tensor).collect())
}

fn softmax(m: &mut Machine<'_>, op: linalg::Softmax) -> Run<Vec<Datum>> {
    let (ir, axis) = (m.ir, op.dimension(m.ir).int() as usize);
    let (shape, ty) = (m.shape(op.inputs(ir))?, ir.type_of(op.inputs(ir)).element());
    if m.shape(op.outputs(ir))? != shape || !ty.is_float() || ir.type_of(op.outputs(ir)).element() != ty {
        return Err("needs an input and an output of one shape and one float type".into());
    }
    let (input, mut output) = (Contents::of(m, op.inputs(ir))?, Contents::take(m, op.op, op.outputs(ir))?);
    let mut rows = shape.clone();
    rows[axis] = 1;
    for_each_index(&rows, |start| {
        let places = || (0..shape[axis]).map(|index| [&start[..axis], &[index], &start[axis + 1..]].concat());
        let fold = |def, start: f64, row: &[Scalar]| {
            row.iter().try_fold(Attr::real(start, ty).as_bits(), |sum, &x| calculate(def, ty, [sum, x]))
        };
        let row: Vec<Scalar> = places().map(|at| Ok(input.get(m, &at)?.scalar())).collect::<Run<_>>()?;
        let top = fold(&arith::MaximumF, f64::NEG_INFINITY, &row)?;
        let power = |&x: &Scalar| calculate(&math::Exp, ty, [calculate(&arith::SubF, ty, [x, top])?]);
        let powers: Vec<Scalar> = row.iter().map(power).collect::<Run<_>>()?;
        let sum = fold(&arith::AddF, 0.0, &powers)?;
        zip(places(), powers)
            .try_for_each(|(at, power)| output.set(m, &at, &calculate(&arith::DivF, ty, [power, sum])?.into()))
    })?;
    Ok(output.into_tensor().into_iter().collect())
}

/// The tile sizes of a pack or unpack, checked against its two shapes.
fn tile_sizes(m: &Machine<'_>, op: Op, tiling: &Tiling, plain: &[i64], packed: &[i64]) -> Run<Shape> {
    let tiles = m.mixed(linalg::Pack { op }.static_inner_tiles(m.ir).ints(), m.ir.operands_named(op, "inner_tiles"))?;
    let covers = |(&d, &count): (&i64, &i64)| {
        let tile = tiling.tile_of(d as usize).map_or(1, |tile| tiles[tile]);
        tile > 0 && count.saturating_mul(tile) >= plain[d as usize] && (tile > 1 || count == plain[d as usize])
    };
    if packed[plain.len()..] == tiles[..] && zip(&tiling.outer, packed).all(covers) {
        return Ok(tiles);
    }
    Err(format!("cannot hold the shape {plain:?} in tiles of {tiles:?} in the shape {packed:?}").into())
}

fn pack(m: &mut Machine<'_>, op: linalg::Pack) -> Run<Array> {
    let (ir, tiling) = (m.ir, Tiling::of(m.ir, op));
    let (source, shape) = (m.array(op.source(ir))?, m.shape(op.dest(ir))?);
    let (tiles, order) = (tile_sizes(m, op.op, &tiling, source.shape(), &shape)?, permutation::inverse(&tiling.outer));
    Array::from_fn(&shape, source.element(), |packed| {
        let mut plain = permutation::apply(packed, &order);
        for ((&d, tile), within) in zip(zip(&tiling.inner, &tiles), &packed[order.len()..]) {
            plain[d as usize] = plain[d as usize] * tile + within;
        }
        match op.padding_value(ir) {
            Some(padding) if zip(&plain, source.shape()).any(|(at, size)| at >= size) => Ok(m.get(padding).clone()),
            _ => source.get_at(&plain),
        }
    })
}

fn unpack(m: &mut Machine<'_>, op: linalg::UnPack) -> Run<Array> {
    let (ir, tiling) = (m.ir, Tiling::of(m.ir, op));
    let (source, shape) = (m.array(op.source(ir))?, m.shape(op.dest(ir))?);
    let tiles = tile_sizes(m, op.op, &tiling, &shape, source.shape())?;
    Array::from_fn(&shape, source.element(), |plain| {
        let outer = |&d: &i64| plain[d as usize] / tiling.tile_of(d as usize).map_or(1, |tile| tiles[tile]);
        let inner = zip(&tiling.inner, &tiles).map(|(&d, tile)| plain[d as usize] % tile);
        source.get_at(&tiling.outer.iter().map(outer).chain(inner).collect::<Shape>())
    })
}

fn winograd(m: &mut Machine<'_>, op: Op) -> Run<Array> {
    let (input, old) = (m.array(m.ir.operands(op)[0])?, m.array(m.ir.operands(op)[1])?);
    let (sandwich, ty) = (Winograd::sandwich(m.ir, op), old.element());
    if !ty.is_float() || input.element() != ty {
        return Err("can only be computed on floats of one type".into());
    }
    Array::from_fn(old.shape(), ty, |position| {
        let mut sum = if sandwich.accumulates { old.get_at(position)?.scalar() } else { Some(0) };
        for_each_index(&sandwich.matrices.each_ref().map(|rows| rows[0].len() as i64), |columns| {
            let step = [position, columns].concat();
            let entry = |side: usize| {
                let at = place(&sandwich.maps[1 + side], &step)?;
                let row = sandwich.matrices[side].get(at[0] as usize).ok_or("has an output that is too large")?;
                Ok::<_, crate::Fault>(Attr::real(row[at[1] as usize], ty).as_bits())
            };
            let weight = calculate(&arith::MulF, ty, [entry(0)?, entry(1)?])?;
            let product =
                calculate(&arith::MulF, ty, [input.get_at(&place(&sandwich.maps[0], &step)?)?.scalar(), weight])?;
            sum = calculate(&arith::AddF, ty, [sum, product])?;
            Ok(())
        })?;
        Ok(sum.into())
    })
}
