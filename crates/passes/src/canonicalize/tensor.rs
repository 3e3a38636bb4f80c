//! Canonical forms of tensor ops.

use std::iter::zip;

use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{arith, indices, scf, tensor, vector};
use tilery_ir::types::{Shape, compatible_shapes, static_add};
use tilery_ir::{
    Attr, DYNAMIC, IndexExpr, Ir, Mapping, Match, Op, OpState, Patterns, Position, Rewrite, Type, Use, Value,
};

use super::shaped::{can_cast, gains_constants, join_shapes, replace_by_cast, retype_result, static_shape};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    patterns.add(cast_into_producer).add(bitcast_of_bitcast).add(reshape_of_reshape);
    patterns.add(extract_of_cast).add(extract_of_generate).add(extract_of_index_cast);
    patterns.add(overwritten_insertion).add(refine_pad).add(pad_of_pad).add(refine_concat);
    for def in [&tensor::ExpandShape, &tensor::CollapseShape] {
        patterns.add_for(def, reshape_of_list);
    }
    for def in [&tensor::InsertSlice, &tensor::ParallelInsertSlice] {
        patterns.add_for(def, refine_insertion);
    }
    for def in [&scf::For, &scf::Forall] {
        patterns.add_for(def, carry_uncast);
    }
    for def in [&tensor::Insert, &vector::TransferWrite] {
        patterns.add_for(def, write_into_cast);
    }
}

/// An empty tensor, a slice or a pad can have the more static type itself.
fn cast_into_producer(m: Match<'_>, cast: tensor::Cast) -> Rewrite {
    let (source, ty) = (cast.source(&m), m.type_of(cast.result(&m)));
    let (producer, from) = (m.defining_op(source).ok_or(m.reject("the source has no producer"))?, m.type_of(source));
    m.require(ty.is_ranked() && from != ty && shaped::is_relaxation(ty, from), "the cast adds nothing")?;
    if m.is(producer, &tensor::Empty) {
        let sizes = indices::shallow_mixed(&m, from.shape(), m.operands(producer));
        let mut b = m.rewrite();
        let sizes = indices::build_dynamic(&mut b, ty.shape(), &sizes);
        return Ok(b.replace_with(cast, tensor::Empty::on(&sizes)));
    }
    if m.is(producer, &tensor::ExtractSlice) {
        let (whole, slices) = (m.operands(producer)[0], shaped::shallow_slices(&m, producer));
        m.require(
            gains_constants(&m, producer, m.type_of(whole), &slices, ty.shape()).is_some(),
            "the slice would be out of bounds",
        )?;
        let mut b = m.rewrite();
        let sliced = shaped::slice_as(&mut b, whole, &slices, ty);
        return Ok(b.replace(cast, &[sliced]));
    }
    m.require(m.is(producer, &tensor::Pad) && m.has_one_use(source), "the producer cannot take the type")?;
    let mut b = m.rewrite();
    b.set_type(source, ty);
    Ok(b.replace(cast, &[source]))
}

fn bitcast_of_bitcast(m: Match<'_>, cast: tensor::Bitcast) -> Rewrite {
    let source = m.producer::<tensor::Bitcast>(cast.source(&m)).ok_or(m.reject("the source is no bitcast"))?.source(&m);
    m.require(can_cast(m.type_of(source), m.type_of(cast.result(&m))), "the shapes contradict each other")?;
    Ok(m.rewrite().replace_with(cast, tensor::Bitcast::on(source)))
}

fn reshape_of_reshape(m: Match<'_>, reshape: tensor::Reshape) -> Rewrite {
    let source =
        m.producer::<tensor::Reshape>(reshape.source(&m)).ok_or(m.reject("the source is no reshape"))?.source(&m);
    let counts = m.type_of(source).element_count().zip(m.type_of(reshape.result(&m)).element_count());
    m.require(counts.is_none_or(|(a, b)| a == b), "the shapes contradict each other")?;
    let state = tensor::Reshape::on(source, reshape.shape(&m));
    Ok(m.rewrite().replace_with(reshape, state))
}

fn reshape_of_list(m: Match<'_>, op: Op) -> Rewrite {
    let is_list = |inner: &Op| m.is(*inner, &tensor::FromElements) || m.is(*inner, &tensor::Splat);
    let list = m.defining_op(m.operands(op)[0]).filter(is_list).ok_or(m.reject("the source is not made of scalars"))?;
    m.require(
        m.type_of(m.result(op)).has_static_shape() && m.type_of(m.result(list)).has_static_shape(),
        "a shape is dynamic",
    )?;
    let state = OpState::like(&m, list).results(&[]);
    Ok(m.rewrite().replace_with(op, state))
}

fn extract_of_cast(m: Match<'_>, extract: tensor::Extract) -> Rewrite {
    let source = m.producer::<tensor::Cast>(extract.tensor(&m)).ok_or(m.reject("the source is no cast"))?.source(&m);
    m.require(m.type_of(source).is_ranked(), "the cast gives the rank")?;
    let mut b = m.rewrite();
    b.set_operand(extract, 0, source);
    Ok(b.done())
}

fn extract_of_generate(m: Match<'_>, extract: tensor::Extract) -> Rewrite {
    let generate = m.producer::<tensor::Generate>(extract.tensor(&m)).filter(|generate| m.is_pure(generate.op));
    let (body, index) =
        (m.body(generate.ok_or(m.reject("the source is no pure generate"))?), extract.indices(&m).to_vec());
    let mut b = m.rewrite();
    let element = b.clone_body(body, &index, &mut Mapping::default());
    Ok(b.replace(extract, &element))
}

fn extract_of_index_cast(m: Match<'_>, extract: tensor::Extract) -> Rewrite {
    let cast = m.producer::<arith::IndexCast>(extract.tensor(&m)).ok_or(m.reject("the source is no index_cast"))?;
    let state = tensor::Extract::on(m.operands(cast)[0], extract.indices(&m));
    let mut b = m.rewrite();
    let element = b.value(state);
    Ok(b.replace_with(extract, arith::IndexCast::on(element)))
}

fn write_into_cast(m: Match<'_>, op: Op) -> Rewrite {
    let dest = shaped::before_relaxing_cast(&m, m.operands(op)[1]).filter(|&dest| m.type_of(dest).is_tensor());
    let dest =
        dest.filter(|_| vector::masking(&m, op).is_none()).ok_or(m.reject("the destination is no relaxing cast"))?;
    let (ty, mut b) = (m.type_of(dest), m.rewrite());
    b.set_operand(op, 1, dest);
    Ok(retype_result(&mut b, op, ty))
}

/// A loop carries the source of a cast, if it provably keeps that tensor's sizes.
fn carry_uncast(m: Match<'_>, op: Op) -> Rewrite {
    let (body, count) = (m.body(op), m.results(op).len());
    let (first, end) = (m.operands(op).len() - count, m.terminator(body));
    let candidate = |slot: usize| {
        let source = shaped::before_relaxing_cast(&m, m.operands(op)[first + slot])?;
        let (argument, ty) = (m.arguments(body)[m.arguments(body).len() - count + slot], m.type_of(source));
        let keeps_size =
            |&yielded: &Value, d| shaped::trace_size(&m, yielded, d) == shaped::trace_size(&m, argument, d);
        let keeps_sizes =
            m.operands(end).get(slot).is_none_or(|yielded| (0..ty.rank()).all(|d| keeps_size(yielded, d)));
        let stays_valid = |usage: &Use| {
            let shape = m.type_of(m.operands(usage.op)[0]).shape();
            !is_shared_write(&m, *usage)
                || gains_constants(&m, usage.op, ty, &shaped::shallow_slices(&m, usage.op), shape).is_some()
        };
        (ty.is_tensor() && m.type_of(argument).is_ranked() && m.uses(argument).iter().all(stays_valid) && keeps_sizes)
            .then_some((slot, source, argument))
    };
    let (slot, source, argument) = (0..count).find_map(candidate).ok_or(m.reject("no such tensor is carried"))?;
    let (old, new, mut b) = (m.type_of(argument), m.type_of(source), m.rewrite());
    b.set_operand(op, first + slot, source);
    if let Some(&yielded) = b.operands(end).get(slot) {
        let yielded = shaped::cast(&mut b.at(Position::Before(end)), yielded, new);
        b.set_operand(end, slot, yielded);
    }
    for value in [argument, b.results(op)[slot]] {
        b.set_type(value, new);
        let position = Position::after_value(&b, value);
        let cast = shaped::cast(&mut b.at(position), value, old);
        b.replace_uses_if(value, cast, |ir, usage| {
            Some(usage.op) != ir.defining_op(cast) && !is_shared_write(ir, usage)
        });
    }
    Ok(b.done())
}

fn is_shared_write(ir: &Ir, usage: Use) -> bool {
    ir.is(usage.op, &tensor::ParallelInsertSlice) && usage.index == 1
}

fn overwritten_insertion(m: Match<'_>, insert: tensor::InsertSlice) -> Rewrite {
    let earlier =
        m.producer::<tensor::InsertSlice>(insert.dest(&m)).ok_or(m.reject("the destination is no insertion"))?;
    m.require(shaped::shallow_slices(&m, earlier) == shaped::shallow_slices(&m, insert), "the slices differ")?;
    let (dest, mut b) = (earlier.dest(&m), m.rewrite());
    b.set_operand(insert, 1, dest);
    Ok(b.done())
}

/// Moves constants into the lists, and looks through casts of both operands.
fn refine_insertion(m: Match<'_>, op: Op) -> Rewrite {
    let [source, dest] = [0, 1]
        .map(|operand| shaped::before_relaxing_cast(&m, m.operands(op)[operand]).unwrap_or(m.operands(op)[operand]));
    let (slices, from): (Vec<Slice>, _) = (shaped::shallow_slices(&m, op), m.type_of(source));
    m.require(compatible_shapes(from.shape(), &static_shape(&slices)), "the sizes contradict each other")?;
    let shape = join_shapes(from.shape(), &static_shape(&slices));
    let gains = gains_constants(&m, op, m.type_of(dest), &slices, &shape);
    m.require(gains.is_some_and(|gains| gains || [source, dest] != m.operands(op)[..2]), "nothing more is static")?;
    let mut b = m.rewrite();
    if b.is(op, &tensor::InsertSlice) {
        let source = shaped::cast(&mut b, source, from.with_shape(&shape));
        let inserted = tensor::insert_slice(&mut b, source, dest, &slices);
        return Ok(replace_by_cast(&mut b, op, inserted));
    }
    let outside = Position::Before(b.parent_op(op).expect("the op is in an in_parallel"));
    let source = shaped::cast(&mut b.at(outside), source, from.with_shape(&shape));
    tensor::parallel_insert_slice(&mut b, source, dest, &slices);
    Ok(b.erase(op))
}

fn widths(ir: &Ir, pad: tensor::Pad) -> [Vec<IndexExpr>; 2] {
    [(pad.static_low(ir), pad.low(ir)), (pad.static_high(ir), pad.high(ir))]
        .map(|(list, values)| indices::shallow_mixed(ir, list.ints(), values))
}

/// Gives `pad` this source and these widths, and the most static type that follows.
fn rebuild_pad(m: Match<'_>, pad: tensor::Pad, source: Value, widths: [Vec<IndexExpr>; 2]) -> Rewrite {
    let ty = m.type_of(pad.result(&m));
    let lists = widths.each_ref().map(|list| list.iter().map(shaped::static_size).collect::<Shape>());
    let sums: Shape = zip(m.type_of(source).shape(), zip(&lists[0], &lists[1]))
        .map(|(&size, (&low, &high))| static_add(size, static_add(low, high)))
        .collect();
    m.require(compatible_shapes(&sums, ty.shape()), "the sizes contradict each other")?;
    let mut b = m.rewrite();
    b.set_operand(pad, 0, source);
    for ((group, attr), (list, widths)) in zip([("low", "static_low"), ("high", "static_high")], zip(lists, widths)) {
        let values = indices::build_dynamic(&mut b, &list, &widths);
        b.set_operands_named(pad, group, &values);
        b.set_attr(pad, attr, Attr::i64_array(&list));
    }
    Ok(retype_result(&mut b, pad.op, ty.with_shape(&join_shapes(&sums, ty.shape()))))
}

fn refine_pad(m: Match<'_>, pad: tensor::Pad) -> Rewrite {
    let (source, widths) = (pad.source(&m), widths(&m, pad));
    if pad.nofold(&m).is_none() && widths.iter().flatten().all(|width| width.is(0)) {
        return Ok(replace_by_cast(&mut m.rewrite(), pad, source));
    }
    let uncast = shaped::before_relaxing_cast(&m, source);
    let has_constant = m.operands(pad)[1..].iter().any(|&width| m.constant_int(width).is_some_and(|width| width >= 0));
    m.require(uncast.is_some() || has_constant, "nothing more is static")?;
    rebuild_pad(m, pad, uncast.unwrap_or(source), widths)
}

fn pad_of_pad(m: Match<'_>, pad: tensor::Pad) -> Rewrite {
    let inner = m
        .producer::<tensor::Pad>(pad.source(&m))
        .filter(|inner| inner.nofold(&m).is_none() && pad.nofold(&m).is_none());
    let inner = inner.ok_or(m.reject("the source is no pad that may fold"))?;
    let values = pad.invariant_value(&m).zip(inner.invariant_value(&m));
    m.require(
        values.is_some_and(|(a, b)| a == b || m.constant(a).is_some_and(|a| Some(a) == m.constant(b))),
        "the borders differ",
    )?;
    let (outer, source) = (widths(&m, pad), inner.source(&m));
    let mut sums = widths(&m, inner);
    zip(sums.iter_mut().flatten(), outer.iter().flatten()).for_each(|(sum, width)| *sum += width);
    rebuild_pad(m, pad, source, sums)
}

/// Drops empty inputs, looks through casts, and makes the result as static as the inputs.
fn refine_concat(m: Match<'_>, concat: tensor::Concat) -> Rewrite {
    let (axis, ty) = (concat.axis(&m), m.type_of(concat.result(&m)));
    let uncast = |&input: &Value| shaped::before_relaxing_cast(&m, input).unwrap_or(input);
    let mut inputs: Vec<Value> = concat.inputs(&m).iter().map(uncast).collect();
    let (mut shape, mut length) = (Shape::from(ty.shape()), 0);
    shape[axis] = DYNAMIC;
    for input in m.types_of(&inputs) {
        m.require(compatible_shapes(input.shape(), &shape), "the sizes contradict each other")?;
        shape = join_shapes(&shape, input.shape());
        (shape[axis], length) = (DYNAMIC, static_add(length, input.shape()[axis]));
    }
    m.require(compatible_shapes(&[length], &ty.shape()[axis..=axis]), "the sizes contradict each other")?;
    shape[axis] = length.max(ty.shape()[axis]);
    let first = inputs[0];
    inputs.retain(|&input| m.type_of(input).shape()[axis] != 0);
    if inputs.len() < 2 {
        return Ok(replace_by_cast(&mut m.rewrite(), concat, inputs.pop().unwrap_or(first)));
    }
    let refined = |input: Value| {
        let mut own = shape.clone();
        own[axis] = m.type_of(input).shape()[axis];
        m.type_of(input).with_shape(&own)
    };
    let types: Vec<Type> = inputs.iter().copied().map(refined).collect();
    m.require(types != m.types_of(concat.inputs(&m)) || shape[..] != *ty.shape(), "nothing more is static")?;
    let mut b = m.rewrite();
    let inputs: Vec<Value> = zip(inputs, types).map(|(input, ty)| shaped::cast(&mut b, input, ty)).collect();
    b.set_operands_named(concat, "inputs", &inputs);
    Ok(retype_result(&mut b, concat.op, ty.with_shape(&shape)))
}
