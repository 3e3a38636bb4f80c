//! Canonical forms of linalg ops.

use std::iter::zip;

use tilery_dialects::linalg::{self, Structured, Tiling};
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{permutation, tensor};
use tilery_ir::types::compatible_shapes;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Match, Op, OpState, Patterns, Rewrite, Type, Value};

use crate::structured::{drop_unneeded_operands, replace_casting};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for def in tilery_dialects::registry().ops().into_iter().filter(|def| linalg::is_structured_kind(def)) {
        patterns
            .add_for(def, no_steps)
            .add_for(def, only_copies)
            .add_for(def, refine_operands)
            .add_for(def, share_static_sizes);
    }
    for def in [&tensor::CollapseShape, &tensor::ExpandShape, &tensor::Pad, &tensor::Concat] {
        patterns.add_for(def, reshaped_fill);
    }
    for def in [&linalg::Copy, &linalg::Transpose, &linalg::Pack] {
        patterns.add_for(def, moved_fill);
    }
    for def in [&linalg::Copy, &linalg::UnPack] {
        patterns.add_for(def, overwritten_result);
    }
    patterns.add(drop_unneeded_operands).add(element_of_fill).add(pad_into_fill).add(cast_of_result);
    patterns.add(transpose_of_transpose).add(broadcast_of_broadcast).add(transpose_of_broadcast);
    for def in [&linalg::Pack, &linalg::UnPack] {
        patterns.add_for(def, packing_of_splat).add_for(def, share_untiled_sizes);
    }
    patterns.add_for(&linalg::Pack, inverse_packing).add_for(&linalg::UnPack, inverse_packing).add(needless_padding);
    patterns.add_for(&linalg::Pack, refine_packing).add_for(&linalg::UnPack, refine_packing).add(slice_of_unpack);
}

fn structured(ir: &Ir, op: Op) -> Structured {
    Structured::of(ir, op).expect("the pattern was added for structured ops")
}

fn no_steps(m: Match<'_>, op: Op) -> Rewrite {
    m.require(m.operands(op).iter().any(|&operand| m.type_of(operand).shape().contains(&0)), "no operand is empty")?;
    let old = structured(&m, op);
    m.require(old.static_ranges(&m).contains(&0), "every loop takes a step")?;
    let kept = old.outputs[..m.results(op).len()].to_vec();
    Ok(m.rewrite().replace(op, &kept))
}

/// An op whose results are some of its operands as they are.
fn only_copies(m: Match<'_>, op: Op) -> Rewrite {
    let body = m.body(op);
    m.require(m.first_op(body) == m.last_op(body), "the body computes something")?;
    let old = structured(&m, op);
    let copied = |(&yielded, map): (&Value, &tilery_ir::AffineMap)| {
        let operand = m.arguments(body).iter().position(|&argument| argument == yielded)?;
        let source = m.operands(op)[operand];
        (old.maps[operand] == *map
            && map.is_permutation()
            && linalg::element_of(m.type_of(source)) != m.type_of(source))
        .then_some(source)
    };
    let sources: Option<Vec<Value>> = zip(old.yielded(&m), old.output_maps()).map(copied).collect();
    let sources = sources.ok_or(m.reject("an element moves"))?;
    if old.is_on_buffers(&m) {
        m.require(sources == old.outputs, "one buffer is copied to another")?;
        return Ok(m.rewrite().erase(op));
    }
    let casts = |(&source, &result): (&Value, &Value)| {
        let (from, to) = (m.type_of(source), m.type_of(result));
        compatible_shapes(from.shape(), to.shape()) && from.encoding() == to.encoding()
    };
    m.require(zip(&sources, m.results(op)).all(casts), "a result has another kind of type")?;
    // A named copy is there to make a new tensor.
    m.require(!m.is(op, &linalg::Copy) || sources == old.outputs, "the copy is meant")?;
    Ok(replace_casting(&mut m.rewrite(), op, &sources))
}

/// Whether the op would still be valid with operands of these types.
fn sizes_agree(ir: &Ir, op: &Structured, types: &[Type]) -> bool {
    let is_exact = ir.def(op.op).interface::<linalg::Row>().is_none() && !ir.is(op.op, &linalg::Generic);
    let mut ranges: Vec<Option<i64>> = vec![None; op.loop_count()];
    let dims = || zip(&op.maps, types).flat_map(|(map, &ty)| zip(map.results(), linalg::shape_of(ty)));
    let agree = dims()
        .filter(|(_, size)| is_exact || **size != DYNAMIC)
        .all(|(expr, &size)| expr.as_dim().is_none_or(|d| *ranges[d].get_or_insert(size) == size));
    let last: Option<Vec<i64>> =
        ranges.iter().map(|range| range.filter(|&range| range > 0).map(|range| range - 1)).collect();
    let fits = |step: &[i64]| {
        dims().all(|(expr, &size)| size == DYNAMIC || expr.evaluate(step, &[]).is_none_or(|at| (0..size).contains(&at)))
    };
    agree && last.is_none_or(|last| fits(&last) && fits(&vec![0; last.len()]))
}

/// Gives `op` other operands and the results that go with them, which are cast back for their users.
fn retype(b: &mut Builder<'_>, op: Op, operands: &[Value], results: &[Type]) -> tilery_ir::Rewritten {
    let mut state = OpState::like(b, op).results(results);
    state.operands = operands.into();
    state.regions = b.regions(op).to_vec().into_iter().map(|region| b.take_region(region)).collect();
    let new = b.create(state);
    let results = b.results(new).to_vec();
    replace_casting(b, op, &results)
}

fn without_casts(ir: &Ir, op: Op) -> Option<Vec<Value>> {
    let source = |operand| shaped::before_relaxing_cast(ir, operand).filter(|&source| ir.type_of(source).is_ranked());
    let operands = ir.operands(op).iter();
    operands
        .clone()
        .any(|&operand| source(operand).is_some())
        .then(|| operands.map(|&operand| source(operand).unwrap_or(operand)).collect())
}

fn refine_operands(m: Match<'_>, op: Op) -> Rewrite {
    let operands = without_casts(&m, op).ok_or(m.reject("no operand is a relaxing cast"))?;
    let types = m.types_of(&operands);
    m.require(sizes_agree(&m, &structured(&m, op), &types), "the sizes would disagree")?;
    let results = &types[types.len() - m.results(op).len()..];
    Ok(retype(&mut m.rewrite(), op, &operands, results))
}

/// Casts each tensor to the sizes that the types of the other operands tell.
fn share_static_sizes(m: Match<'_>, op: Op) -> Rewrite {
    let is_open = |&operand: &Value| m.type_of(operand).is_tensor() && !m.type_of(operand).has_static_shape();
    m.require(m.operands(op).iter().any(is_open), "no tensor has a dynamic size")?;
    let old = structured(&m, op);
    let ranges = old.static_ranges(&m);
    let refined = |(operand, map): (Value, &tilery_ir::AffineMap)| {
        let ty = m.type_of(operand);
        let size = |(expr, &size): (&tilery_ir::AffineExpr, &i64)| {
            expr.as_dim().filter(|_| size == DYNAMIC).map_or(size, |d| ranges[d])
        };
        if ty.is_tensor() { ty.with_shape(&zip(map.results(), ty.shape()).map(size).collect::<Vec<_>>()) } else { ty }
    };
    let types: Vec<Type> = old.operands().zip(&old.maps).map(refined).collect();
    m.require(types != m.types_of(m.operands(op)) && sizes_agree(&m, &old, &types), "nothing more is known")?;
    let mut b = m.rewrite();
    let operands: Vec<Value> =
        old.operands().zip(&types).map(|(operand, &ty)| shaped::cast(&mut b, operand, ty)).collect();
    Ok(retype(&mut b, op, &operands, &types[old.inputs.len()..]))
}

/// A dimension that is not cut has one size on both sides.
fn share_untiled_sizes(m: Match<'_>, op: Op) -> Rewrite {
    let (mut operands, tiling, plain) =
        (m.operands(op).to_vec(), Tiling::of(&m, op), usize::from(m.is(op, &linalg::UnPack)));
    let mut shapes = [0, 1].map(|side| m.type_of(operands[side]).shape().to_vec());
    for (outer, &d) in tiling.outer.iter().enumerate().filter(|(_, d)| !tiling.inner.contains(d)) {
        let known = shapes[plain][d as usize].max(shapes[1 - plain][outer]);
        (shapes[plain][d as usize], shapes[1 - plain][outer]) = (known, known);
    }
    let types = [0, 1].map(|side| m.type_of(operands[side]).with_shape(&shapes[side]));
    m.require(types[..] != m.types_of(&operands[..2]), "nothing more is known")?;
    let mut b = m.rewrite();
    zip(&mut operands, types).for_each(|(operand, ty)| *operand = shaped::cast(&mut b, *operand, ty));
    Ok(retype(&mut b, op, &operands, &types[1..]))
}

/// Casts the output instead of the result, where that tells more and may fold into the output's producer.
fn cast_of_result(m: Match<'_>, cast: tensor::Cast) -> Rewrite {
    let (result, ty) = (cast.source(&m), m.type_of(cast.result(&m)));
    let is_refining = ty.is_ranked() && ty != m.type_of(result) && shaped::is_relaxation(ty, m.type_of(result));
    let producer = m.defining_op(result).filter(|&op| is_refining && m.parent_block(op) == m.parent_block(cast));
    let old =
        producer.and_then(|op| Structured::of(&m, op)).ok_or(m.reject("no structured op in this block is refined"))?;
    let (index, mut operands) = (old.inputs.len() + m.value_index(result), m.operands(old.op).to_vec());
    let mut types = m.types_of(&operands);
    types[index] = ty;
    m.require(sizes_agree(&m, &old, &types), "the sizes would disagree")?;
    let mut b = m.rewrite();
    b.position = tilery_ir::Position::Before(old.op);
    operands[index] = shaped::cast(&mut b, operands[index], ty);
    Ok(retype(&mut b, old.op, &operands, &types[old.inputs.len()..]))
}

/// The value in every element of a tensor that a `linalg.fill` made, and that op.
fn filled(ir: &Ir, tensor: Value) -> Option<(Value, linalg::Fill)> {
    ir.producer::<linalg::Fill>(tensor).map(|fill| (fill.inputs(ir)[0], fill))
}

fn is_same(ir: &Ir, a: Value, b: Value) -> bool {
    a == b || (ir.constant(a).is_some() && ir.constant(a) == ir.constant(b))
}

fn element_of_fill(m: Match<'_>, op: tensor::Extract) -> Rewrite {
    let (value, _) = filled(&m, op.tensor(&m)).ok_or(m.reject("the tensor is no fill"))?;
    Ok(m.rewrite().replace(op, &[value]))
}

/// Fills after the reshape, the pad or the concatenation rather than before.
pub(crate) fn reshaped_fill(m: Match<'_>, op: Op) -> Rewrite {
    let (value, _) = filled(&m, m.operands(op)[0]).ok_or(m.reject("the source is no fill"))?;
    let mut state = OpState::like(&m, op);
    for operand in state.operands.iter_mut().filter(|operand| m.type_of(**operand).is_tensor()) {
        let (_, fill) =
            filled(&m, *operand).filter(|other| is_same(&m, other.0, value)).ok_or(m.reject("the parts differ"))?;
        *operand = fill.outputs(&m)[0];
    }
    let pad = m.get::<tensor::Pad>(op);
    m.require(
        pad.is_none_or(|pad| pad.invariant_value(&m).is_some_and(|border| is_same(&m, border, value))),
        "the border differs",
    )?;
    let (result, mut b) = (m.result(op), m.rewrite());
    let output = if pad.is_some() { tensor::empty_like(&mut b, result) } else { b.value(state) };
    let new = linalg::fill(&mut b, value, output);
    Ok(b.replace(op, &[new]))
}

fn moved_fill(m: Match<'_>, op: Op) -> Rewrite {
    let (value, _) = filled(&m, m.operands(op)[0]).ok_or(m.reject("the source is no fill"))?;
    let (output, padding) = (m.operands(op)[1], m.get::<linalg::Pack>(op).and_then(|pack| pack.padding_value(&m)));
    m.require(m.type_of(output).element() == m.type_of(value), "the elements are converted")?;
    m.require(padding.is_none_or(|padding| is_same(&m, padding, value)), "the padding differs")?;
    let mut b = m.rewrite();
    let new = linalg::fill(&mut b, value, output);
    Ok(b.replace(op, &[new]))
}

/// An op that writes all of its output need not wait for another to fill it.
fn overwritten_result(m: Match<'_>, op: Op) -> Rewrite {
    let output = m.operands(op)[1];
    let earlier = m.defining_op(output).filter(|&earlier| m.is(earlier, &linalg::Fill) || m.is(op, &linalg::UnPack));
    let earlier =
        earlier.and_then(|earlier| Structured::of(&m, earlier)).ok_or(m.reject("the output is not computed"))?;
    let (init, mut b) = (earlier.outputs[m.value_index(output)], m.rewrite());
    b.set_operand(op, 1, init);
    Ok(b.done())
}

/// Inserting a padded tensor into a fill of the same value is inserting the tensor itself.
fn pad_into_fill(m: Match<'_>, op: tensor::InsertSlice) -> Rewrite {
    let pad = m.producer::<tensor::Pad>(op.source(&m)).ok_or(m.reject("the source is no pad"))?;
    let (dest, source, outer) = (op.dest(&m), pad.source(&m), shaped::slices(&m, op));
    let is_same_value =
        filled(&m, dest).zip(pad.invariant_value(&m)).is_some_and(|(fill, border)| is_same(&m, fill.0, border));
    m.require(is_same_value, "the destination is not filled with the border's value")?;
    let (low, mut b) = (pad.low_pad(&m), m.rewrite());
    let inner: Vec<Slice> =
        zip(low, shaped::sizes(&mut b, source)).map(|(start, size)| Slice::new(start, size)).collect();
    let new = tensor::insert_slice(&mut b, source, dest, &Slice::compose(&outer, &inner));
    Ok(b.replace(op, &[new]))
}

fn transpose_of_transpose(m: Match<'_>, op: linalg::Transpose) -> Rewrite {
    let earlier = m.producer::<linalg::Transpose>(op.inputs(&m)).ok_or(m.reject("the input is no transpose"))?;
    let order = permutation::apply(earlier.permutation(&m).ints(), op.permutation(&m).ints());
    let (input, output, mut b) = (earlier.inputs(&m), op.outputs(&m), m.rewrite());
    let new = linalg::transpose(&mut b, input, output, &order);
    Ok(b.replace(op, &[new]))
}

fn broadcast_of_broadcast(m: Match<'_>, op: linalg::Broadcast) -> Rewrite {
    let earlier = m.producer::<linalg::Broadcast>(op.inputs(&m)).ok_or(m.reject("the input is no broadcast"))?;
    let (input, output, mut added) = (earlier.inputs(&m), op.outputs(&m), op.dimensions(&m).ints().to_vec());
    let kept: Vec<i64> = (0..m.type_of(output).rank() as i64).filter(|d| !added.contains(d)).collect();
    added.extend(permutation::apply(&kept, earlier.dimensions(&m).ints()));
    added.sort_unstable();
    let mut b = m.rewrite();
    let new = linalg::broadcast(&mut b, input, output, &added);
    Ok(b.replace(op, &[new]))
}

/// Transposes the smaller tensor, and broadcasts afterwards.
fn transpose_of_broadcast(m: Match<'_>, op: linalg::Transpose) -> Rewrite {
    let earlier = m.producer::<linalg::Broadcast>(op.inputs(&m)).filter(|_| m.has_one_use(op.inputs(&m)));
    let earlier = earlier.ok_or(m.reject("the input is no broadcast with one use"))?;
    let (input, output, added) = (earlier.inputs(&m), op.outputs(&m), earlier.dimensions(&m).ints());
    let (repeated, kept): (Vec<(i64, &i64)>, Vec<_>) =
        zip(0.., op.permutation(&m).ints()).partition(|(_, d)| added.contains(d));
    let order: Vec<i64> =
        kept.iter().map(|&(_, d)| d - added.iter().filter(|&other| other < d).count() as i64).collect();
    let (repeated, ty, mut b) = (repeated.iter().map(|dim| dim.0).collect::<Vec<_>>(), m.type_of(input), m.rewrite());
    let (shape, sizes) =
        (permutation::apply(ty.shape(), &order), permutation::apply(&shaped::sizes(&mut b, input), &order));
    let dynamic = tilery_dialects::indices::build_dynamic(&mut b, &shape, &sizes);
    let small = b.value(tensor::Empty::on(&dynamic).result(ty.with_shape(&shape)));
    let turned = linalg::transpose(&mut b, input, small, &order);
    let new = linalg::broadcast(&mut b, turned, output, &repeated);
    Ok(b.replace(op, &[new]))
}

fn packing_of_splat(m: Match<'_>, op: Op) -> Rewrite {
    let (scalar, ty) = (m.constant(m.operands(op)[0]).and_then(Attr::as_uniform), m.type_of(m.result(op)));
    let padding = m.get::<linalg::Pack>(op).and_then(|pack| pack.padding_value(&m));
    let pads_alike = |scalar: &Attr| padding.is_none_or(|padding| m.constant(padding) == Some(scalar));
    let scalar = scalar
        .filter(|scalar| ty.has_static_shape() && pads_alike(scalar))
        .ok_or(m.reject("the result is no splat"))?;
    Ok(m.rewrite().replace_with(op, tilery_dialects::arith::Constant::on().attr("value", Attr::splat(scalar, ty))))
}

/// Whether every tile of a tensor of this shape is complete.
fn divides(tiling: &Tiling, plain: &[i64]) -> bool {
    let is_whole = |(&d, tile): (&i64, &IndexExpr)| match (plain[d as usize], tile.as_constant()) {
        (_, Some(1)) => true,
        (size @ 0.., Some(tile @ 1..)) => size % tile == 0,
        _ => false,
    };
    zip(&tiling.inner, &tiling.sizes).all(is_whole)
}

/// Unpacking what was packed, or packing what was unpacked without loss, gives the first tensor.
fn inverse_packing(m: Match<'_>, op: Op) -> Rewrite {
    let inverse = if m.is(op, &linalg::Pack) { &linalg::UnPack } else { &linalg::Pack };
    let earlier = m
        .defining_op(m.operands(op)[0])
        .filter(|&earlier| m.is(earlier, inverse) && Tiling::of(&m, earlier) == Tiling::of(&m, op));
    let earlier = earlier.ok_or(m.reject("the source is not packed the other way"))?;
    let (first, pack) =
        (m.operands(earlier)[0], linalg::Pack { op: if m.is(op, &linalg::Pack) { op } else { earlier } });
    let has_same_sizes = m.type_of(first).has_static_shape() && pack.op == earlier;
    m.require(m.type_of(first) == m.type_of(m.result(op)), "the types differ")?;
    m.require(pack.padding_value(&m).is_none() || has_same_sizes, "padding may replace or add elements")?;
    Ok(m.rewrite().replace(op, &[first]))
}

fn needless_padding(m: Match<'_>, op: linalg::Pack) -> Rewrite {
    m.require(op.padding_value(&m).is_some(), "there is no padding")?;
    let is_static = m.type_of(op.dest(&m)).has_static_shape();
    m.require(is_static && divides(&Tiling::of(&m, op), m.type_of(op.source(&m)).shape()), "a tile may be incomplete")?;
    let mut b = m.rewrite();
    b.set_operands_named(op, "padding_value", &[]);
    Ok(b.done())
}

fn refine_packing(m: Match<'_>, op: Op) -> Rewrite {
    let operands = without_casts(&m, op).ok_or(m.reject("no operand is a relaxing cast"))?;
    let (pack, mut tiling) = (m.get::<linalg::Pack>(op), Tiling::of(&m, op));
    let [source, dest] = [operands[0], operands[1]];
    let [plain, packed] =
        if pack.is_some() { [source, dest] } else { [dest, source] }.map(|value| m.type_of(value).shape());
    for (size, &known) in zip(&mut tiling.sizes, &packed[plain.len()..]).filter(|(_, known)| **known != DYNAMIC) {
        *size = known.into();
    }
    let padding = pack.and_then(|pack| pack.padding_value(&m));
    let is_whole = pack.is_none() || padding.is_some();
    m.require(linalg::can_pack(&tiling, plain, packed, is_whole), "the sizes would disagree")?;
    let mut b = m.rewrite();
    let new = if pack.is_some() {
        tiling.pack_into(&mut b, source, dest, padding)
    } else {
        tiling.unpack_into(&mut b, source, dest)
    };
    Ok(replace_casting(&mut b, op, &[new]))
}

/// Unpacks straight into the smaller tensor, if that still needs every tile.
fn slice_of_unpack(m: Match<'_>, op: tensor::ExtractSlice) -> Rewrite {
    let unpack = m.producer::<linalg::UnPack>(op.source(&m)).filter(|_| m.has_one_use(op.source(&m)));
    let unpack = unpack.ok_or(m.reject("the source is no unpack with one use"))?;
    let (slices, tiling, ty) = (shaped::slices(&m, op), Tiling::of(&m, unpack), m.type_of(op.result(&m)));
    let (source, dest) = (unpack.source(&m), unpack.dest(&m));
    let is_corner = slices.iter().all(|slice| slice.start.is(0) && slice.step.is(1) && !slice.is_dropped);
    let is_static = ty.has_static_shape() && m.type_of(source).has_static_shape();
    m.require(
        is_corner && is_static && linalg::can_pack(&tiling, ty.shape(), m.type_of(source).shape(), true),
        "tiles would be lost",
    )?;
    let mut b = m.rewrite();
    let dest = shaped::slice(&mut b, dest, &slices);
    let new = tiling.unpack_into(&mut b, source, dest);
    Ok(b.replace(op, &[new]))
}
