//! Computes a producer tile by tile, inside the loops that take slices of its result.

use std::iter::zip;

use tilery_dialects::linalg::Structured;
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{indices, scf, tensor};
use tilery_ir::{Builder, Diagnostic, IndexExpr, Ir, Mapping, Op, Value, ValueDef, ensure};

use super::tile::{Span, Tiled, build_tile, is_increasing, tile_using_for};

/// Tiles `op`, and then fuses each producer that can be, and their producers in turn.
pub fn tile_and_fuse(ir: &mut Ir, op: Op, sizes: &[i64], interchange: &[i64]) -> Result<Tiled, Diagnostic> {
    let tiled = tile_using_for(ir, op, sizes, interchange)?;
    let mut consumers = vec![tiled.op];
    while let Some(consumer) = consumers.pop() {
        for operand in ir.operands(consumer).to_vec() {
            consumers.extend(
                ir.producer(operand)
                    .filter(|slice: &tensor::ExtractSlice| !ir.is_erased(slice.op))
                    .and_then(|slice| fuse_into_slice(ir, slice)),
            );
        }
    }
    Ok(tiled)
}

/// Gives the copies of `producer` that now stand inside `container`: a tile for each slice that is taken of it
/// there, or else the whole op before its first use. A loop's initial value stays outside unless its tiles
/// provably cover it.
pub fn fuse_into(ir: &mut Ir, producer: Op, container: Op) -> Result<Vec<Op>, Diagnostic> {
    let is_of_producer =
        |slice: &tensor::ExtractSlice| ir.defining_op(origin(ir, slice.source(ir)).0) == Some(producer);
    let slices: Vec<tensor::ExtractSlice> = ir.find_all(container).into_iter().filter(is_of_producer).collect();
    let tiles: Vec<Op> = slices.into_iter().filter_map(|slice| fuse_into_slice(ir, slice)).collect();
    if !tiles.is_empty() {
        return Ok(tiles);
    }
    let uses_result = |&op: &Op| ir.operands(op).iter().any(|operand| ir.results(producer).contains(operand));
    let user = ir
        .descendants(container)
        .into_iter()
        .find(uses_result)
        .and_then(|user| ir.ancestor_in(ir.body(container), user));
    if user.is_none() && uses_result(&container) {
        return Ok(Vec::new());
    }
    ensure!(
        ir,
        producer,
        user.is_some() && ir.is_pure(producer),
        "is not used inside the loop in a way that lets it be fused"
    );
    let copy = Builder::before(ir, user.unwrap_or(container)).clone_op(producer, &mut Mapping::default());
    for (old, new) in zip(ir.results(producer).to_vec(), ir.results(copy).to_vec()) {
        ir.replace_uses_if(old, new, |ir, usage| ir.ancestor_in(ir.body(container), usage.op).is_some());
    }
    erase_if_dead(ir, producer);
    Ok(vec![copy])
}

fn erase_if_dead(ir: &mut Ir, op: Op) {
    if ir.is_dead(op) {
        ir.erase_op(op);
    }
}

/// What a tensor was before any loop carried it, and those loops with its operand position in each, innermost first.
fn origin(ir: &Ir, mut tensor: Value) -> (Value, Vec<(Op, usize)>) {
    let mut carriers = Vec::new();
    while let ValueDef::Argument(block, index) = ir.value_def(tensor)
        && let Some(op) = ir.block_parent_op(block).filter(|&op| ir.is(op, &scf::For) || ir.is(op, &scf::Forall))
    {
        let operand = ir.operands(op).len() + index - ir.arguments(block).len();
        carriers.push((op, operand));
        tensor = ir.operands(op)[operand];
    }
    (tensor, carriers)
}

fn fuse_into_slice(ir: &mut Ir, slice: tensor::ExtractSlice) -> Option<Op> {
    let (source, slices) = (slice.source(ir), shaped::slices(ir, slice));
    let (result, carriers) = origin(ir, source);
    let mut producer = Structured::of(ir, ir.defining_op(result)?).filter(|producer| ir.is_pure(producer.op))?;
    let output = ir.value_index(result);
    let loops = producer.output_maps()[output].as_projection()?;
    let is_plain = producer.maps.iter().flat_map(|map| map.results()).all(is_increasing)
        && slices.iter().all(|slice| slice.step.is(1));
    if !is_plain || !(carriers.is_empty() || is_visited_once(ir, slice, &slices, &carriers)) {
        return None;
    }
    // The loops then carry the producer's own output, and each trip computes its part of that.
    if let Some(&(outermost, operand)) = carriers.last() {
        ir.set_operand(outermost, operand, std::mem::replace(&mut producer.outputs[output], source));
    }
    let b = &mut Builder::before(ir, slice);
    let mut spans: Vec<Span> = producer.ranges(b).into_iter().map(Span::whole).collect();
    for (d, slice) in zip(loops, &slices) {
        spans[d] = Span { start: slice.start.clone(), size: slice.size.clone(), is_whole: false };
    }
    let (tile, _) = build_tile(b, &producer, &spans);
    let (mut part, ty) = (b.results(tile)[output], b.type_of(slice.result(b)));
    if ty.rank() < slices.len() {
        let all: Vec<Slice> = slices.into_iter().map(|slice| Slice { start: 0.into(), ..slice }).collect();
        part = shaped::slice_as(b, part, &all, ty);
    }
    super::replace_casting(b, slice.op, &[part]);
    erase_if_dead(ir, producer.op);
    Some(tile)
}

/// Whether the trips of the loops that carry a tensor take each of its elements exactly once by `slice`, and
/// use it otherwise only to put that slice back.
fn is_visited_once(ir: &Ir, slice: tensor::ExtractSlice, slices: &[Slice], carriers: &[(Op, usize)]) -> bool {
    const MOST_TRIPS: i64 = 1 << 16;
    let (source, mut counters) = (slice.source(ir), Vec::new());
    for &(op, _) in carriers {
        let bounds = ir.get::<scf::Forall>(op).map_or_else(
            || [0, 1, 2].map(|bound| vec![indices::of(ir, ir.operands(op)[bound])]),
            |forall| forall.bounds(ir),
        );
        let constants = |d: usize| bounds.each_ref().map(|list| list[d].as_constant());
        counters.extend((0..bounds[0].len()).map(|d| (ir.arguments(ir.body(op))[d], constants(d))));
    }
    let mut covers = |(d, slice): (usize, &Slice)| {
        let (start, size) = (in_full(ir, &slice.start, 4), in_full(ir, &slice.size, 4));
        let Some(counter) = counters.iter().position(|counter| start.mentions(counter.0)) else {
            return start.is(0) && shaped::is_size_of(ir, &size, source, d);
        };
        let (index, [Some(lower), Some(upper), Some(step @ 1..)]) = counters.remove(counter) else { return false };
        let at = |formula: &IndexExpr, trip: i64| {
            formula
                .substitute(&mut |value| if value == index { trip.into() } else { IndexExpr::var(value) })
                .as_constant()
        };
        let next = |end: i64, trip| end.checked_add(at(&size, trip).filter(|_| at(&start, trip) == Some(end))?);
        upper.saturating_sub(lower) / step < MOST_TRIPS
            && (lower..upper).step_by(step as usize).try_fold(0, next) == Some(ir.type_of(source).shape()[d])
    };
    let puts_back = |op: Op| {
        (ir.is(op, &tensor::InsertSlice) || ir.is(op, &tensor::ParallelInsertSlice)) && shaped::slices(ir, op) == slices
    };
    let is_passed_straight =
        carriers[..carriers.len() - 1].iter().all(|&(op, operand)| ir.has_one_use(ir.operands(op)[operand]));
    slices.iter().enumerate().all(&mut covers)
        && counters.is_empty()
        && is_passed_straight
        && matches!(ir.users(source).filter(|&op| op != slice.op).collect::<Vec<_>>()[..], [op] if puts_back(op) && ir.parent_block(slice) == ir.defining_block(source))
}

/// `formula` with the minima and maxima that it names written out, so many levels deep.
fn in_full(ir: &Ir, formula: &IndexExpr, depth: usize) -> IndexExpr {
    let mut inner = |input| in_full(ir, &indices::of(ir, input), depth - 1);
    let mut expand = |value| indices::of_affine_op(ir, ir.defining_op(value).filter(|_| depth > 0)?, &mut inner);
    formula.substitute(&mut |value| expand(value).unwrap_or_else(|| IndexExpr::var(value)))
}
