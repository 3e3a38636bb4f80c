//! Moves a reshape past a structured op or a pad by giving that op more loops, so that the ops on the two
//! sides of the reshape meet.

use std::iter::zip;

use tilery_dialects::linalg::{self, Structured};
use tilery_dialects::shaped::{self, Groups};
use tilery_dialects::tensor;
use tilery_ir::{AffineMap, Builder, IndexExpr, Ir, Match, Op, Patterns, Position, Rewrite, Value};

use super::{reindex, replace_casting};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    patterns.add(expand_producer).add(pad_before_collapse).add_for_any(expand_consumer);
}

fn expandable(ir: &Ir, op: Op) -> Option<Structured> {
    let is_plain = |operand: Value| ir.type_of(operand).encoding().is_none();
    let picks_loops = |op: &Structured| op.maps.iter().all(|map| map.as_projection().is_some());
    Structured::of(ir, op)
        .filter(|op| op.is_on_tensors(ir) && !op.outputs.is_empty() && op.operands().all(is_plain) && picks_loops(op))
}

/// `op(collapse(x))` becomes `collapse(op(x))`.
fn expand_consumer(m: Match<'_>, op: Op) -> Rewrite {
    m.require(linalg::is_structured(&m, op), "the op is not structured")?;
    let collapsed = |(index, &input): (usize, &Value)| {
        let collapse = m.producer::<tensor::CollapseShape>(input)?;
        (m.has_one_use(input) && m.type_of(input).rank() > 0).then_some((index, collapse))
    };
    let (input, collapse) = m
        .operands_named(op, "inputs")
        .iter()
        .enumerate()
        .find_map(collapsed)
        .ok_or(m.reject("no input is collapsed"))?;
    let old = expandable(&m, op).ok_or(m.reject("the maps do more than pick loops"))?;
    let (source, groups, mut b) = (collapse.src(&m), shaped::groups(&m, collapse), m.rewrite());
    let sizes = shaped::sizes(&mut b, source);
    let results = expand_loops(&mut b, &old, input, &groups, &sizes, Some(source));
    Ok(replace_casting(&mut b, op, &results))
}

/// `expand(op(x))` becomes `op(expand(x))`.
fn expand_producer(m: Match<'_>, reshape: tensor::ExpandShape) -> Rewrite {
    let (result, ty) = (reshape.src(&m), m.type_of(reshape.result(&m)));
    let producer = m.defining_op(result).filter(|_| m.has_one_use(result) && m.type_of(result).rank() > 0);
    let old =
        producer.and_then(|op| expandable(&m, op)).ok_or(m.reject("the source is no structured op with one use"))?;
    // Dynamic sizes may only be known at the reshape.
    let can_move = old.outputs.len() == 1 && m.parent_block(old.op) == m.parent_block(reshape) && m.is_pure(old.op);
    m.require(ty.has_static_shape() || can_move, "the op cannot move to the reshape")?;
    let (groups, sizes, output, mut b) =
        (shaped::groups(&m, reshape), shaped::output_shape(&m, reshape), m.value_index(result), m.rewrite());
    if ty.has_static_shape() {
        b.position = Position::Before(old.op);
    }
    let collapsed = expand_loops(&mut b, &old, old.inputs.len() + output, &groups, &sizes, None);
    let expanded =
        b.producer::<tensor::CollapseShape>(collapsed[output]).map_or(collapsed[output], |collapse| collapse.src(&b));
    let expanded = shaped::cast(&mut b, expanded, ty);
    b.replace(reshape, &[expanded]);
    Ok(replace_casting(&mut b, old.op, &collapsed))
}

/// Builds `old` with its loops split as the dimensions of one operand are split into `sizes`, and gives its
/// results in their old shapes. `expanded` is that operand after the split, if it is at hand.
fn expand_loops(
    b: &mut Builder<'_>,
    old: &Structured,
    operand: usize,
    groups: &Groups,
    sizes: &[IndexExpr],
    expanded: Option<Value>,
) -> Vec<Value> {
    let picked = |map: &AffineMap| map.as_projection().expect("each map picks loops");
    let mut parts: Vec<Vec<IndexExpr>> = old.ranges(b).into_iter().map(|range| vec![range]).collect();
    for (d, group) in zip(picked(&old.maps[operand]), groups).filter(|(_, group)| group.len() > 1) {
        parts[d] = sizes[group.clone()].to_vec();
    }
    let spans = |loops: &[usize]| -> Groups {
        loops.iter().scan(0, |end, &d| Some(std::mem::replace(end, *end + parts[d].len())..*end)).collect()
    };
    let loops = spans(&(0..parts.len()).collect::<Vec<_>>());
    let mut new = old.clone();
    new.iterators = zip(&old.iterators, &parts).flat_map(|(&iterator, part)| vec![iterator; part.len()]).collect();
    for (index, (value, map)) in zip(new.inputs.iter_mut().chain(&mut new.outputs), &mut new.maps).enumerate() {
        let own = picked(map);
        let sizes: Vec<IndexExpr> = own.iter().flat_map(|&d| parts[d].clone()).collect();
        *value = match expanded.filter(|_| index == operand) {
            Some(expanded) => expanded,
            None if sizes.len() == own.len() => *value,
            None => shaped::expand(b, *value, &spans(&own), &sizes),
        };
        *map = AffineMap::projection(new.iterators.len(), own.iter().flat_map(|&d| loops[d].clone()));
    }
    reindex(b, old, |d, index| {
        zip(loops[d].clone(), &parts[d]).fold(0.into(), |flat: IndexExpr, (inner, size)| flat * size + index(inner))
    });
    let results = match b.get::<linalg::Fill>(old.op) {
        Some(_) => vec![linalg::fill(b, new.inputs[0], new.outputs[0])],
        None => new.build_generic(b).results(b).to_vec(),
    };
    zip(results, old.output_maps()).map(|(result, map)| shaped::collapse(b, result, &spans(&picked(map)))).collect()
}

/// `pad(collapse(x))` becomes `collapse(pad(x))`, if no collapsed dimension is padded.
fn pad_before_collapse(m: Match<'_>, pad: tensor::Pad) -> Rewrite {
    let collapse = m.producer::<tensor::CollapseShape>(pad.source(&m)).filter(|_| m.has_one_use(pad.source(&m)));
    let (collapse, value) =
        collapse.zip(pad.invariant_value(&m)).ok_or(m.reject("the source is not collapsed, or the border varies"))?;
    let (groups, widths) = (shaped::groups(&m, collapse), [pad.low_pad(&m), pad.high_pad(&m)]);
    let is_untouched =
        widths.iter().all(|side| zip(side, &groups).all(|(width, group)| group.len() == 1 || width.is(0)));
    m.require(is_untouched && !groups.is_empty() && pad.nofold(&m).is_none(), "a collapsed dimension is padded")?;
    let [low, high] =
        widths.map(|side| zip(side, &groups).flat_map(|(width, group)| vec![width; group.len()]).collect::<Vec<_>>());
    let (source, mut b) = (collapse.src(&m), m.rewrite());
    if let Some(constant) = b.defining_op(value).filter(|_| b.is_defined_inside(value, pad.op)) {
        b.move_op(constant, Position::Before(pad.op));
    }
    let padded = tensor::pad(&mut b, source, &low, &high, value);
    let collapsed = shaped::collapse(&mut b, padded, &groups);
    Ok(replace_casting(&mut b, pad.op, &[collapsed]))
}
