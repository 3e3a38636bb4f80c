//! Canonical forms of loops.

use tilery_dialects::{affine, arith, indices, scf, shaped, tensor};
use tilery_ir::{Attr, Block, DYNAMIC, IndexExpr, Ir, Match, NoMatch, Op, Patterns, Position, Rewrite, Value};

use super::control::{is_bare, keep_arguments, keep_operands, keep_results, kept};
use crate::scalar::{inline_yielding, parallel_to_for, replace_by_block};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for (def, inits) in [(&scf::For, "init_args"), (&affine::For, "inits")] {
        patterns.add_for(def, move |m, op| unroll_short_loop(m, op, inits));
        patterns.add_for(def, move |m, op| drop_carried_values(m, op, inits));
    }
    patterns.add(drop_while_arguments).add(drop_while_results).add(assume_while_condition).add(inline_false_while);
    patterns.add(drop_parallel_indices).add(merge_parallel_nest).add(simplify_forall_bounds).add(drop_forall_outputs);
}

/// How often a loop from `lower` to `upper` runs, if their formulas decide that.
fn trips(lower: &IndexExpr, upper: &IndexExpr, step: &IndexExpr) -> Option<u128> {
    match (lower.as_constant(), upper.as_constant(), (upper.clone() - lower).as_constant()?) {
        (Some(lower), Some(upper), _) => {
            scf::trip_count(lower.into(), upper.into(), step.as_constant().unwrap_or(0).into())
        }
        (.., span) => scf::trip_count(0, span.into(), step.as_constant().unwrap_or(0).into()),
    }
}

/// The first index and the number of iterations of an `scf.for` or `affine.for`.
fn extent(ir: &Ir, op: Op) -> Option<(IndexExpr, u128)> {
    let Some(op) = ir.get::<scf::For>(op) else {
        let [mut lower, upper, step] = affine::loop_bounds(ir, op, &mut |value| indices::shallow(ir, value));
        return trips(&lower[0], &upper[0], &step[0]).map(|count| (lower.swap_remove(0), count));
    };
    let (lower, upper) = (op.lower_bound(ir), op.upper_bound(ir));
    let by_distance = || {
        let sum = ir.producer::<arith::AddI>(upper).filter(|sum| sum.lhs(ir) == lower && ir.type_of(lower).is_index());
        let upper =
            sum.map_or_else(|| indices::of(ir, upper), |sum| indices::of(ir, lower) + indices::of(ir, sum.rhs(ir)));
        trips(&indices::of(ir, lower), &upper, &indices::shallow(ir, op.step(ir)))
    };
    let count = op.trip_count(ir).or_else(|| (!op.is_unsigned(ir)).then(by_distance)?)?;
    Some((IndexExpr::var(lower), count))
}

/// A loop of no iterations is its initial values, and one of a single iteration is its body. So is one
/// that only yields values from outside.
fn unroll_short_loop(m: Match<'_>, op: Op, inits: &str) -> Rewrite {
    let (first, count) = extent(&m, op).ok_or(NoMatch("the number of iterations is not known"))?;
    let (body, inits) = (m.body(op), m.operands_named(op, inits).to_vec());
    let is_constant = || is_bare(&m, body) && m.arguments(body).iter().all(|&argument| m.is_unused(argument));
    m.require(count <= 1 || is_constant(), "the loop runs several times")?;
    let mut b = m.rewrite();
    if count == 0 {
        return Ok(b.replace(op, &inits));
    }
    let arguments = [vec![indices::build(&mut b, &first)], inits].concat();
    replace_by_block(&mut b, op, body, &arguments);
    Ok(b.done())
}

/// Whether a carried value serves only to compute its own next value, which operand `slot` of the
/// block's terminator takes.
fn only_feeds_itself(ir: &Ir, argument: Value, block: Block, slot: usize) -> bool {
    const MOST_USES: usize = 32;
    let (mut uses, mut next) = (ir.uses(argument).iter().take(MOST_USES + 1).copied().collect::<Vec<_>>(), 0);
    while let Some(&usage) = uses.get(next).filter(|_| uses.len() <= MOST_USES) {
        next += 1;
        if usage.op == ir.terminator(block) {
            if usage.index as usize != slot {
                return false;
            }
        } else if ir.parent_block(usage.op) == Some(block) && ir.regions(usage.op).is_empty() && ir.is_pure(usage.op) {
            uses.extend(ir.results(usage.op).iter().flat_map(|&result| ir.uses(result)).take(MOST_USES + 1));
        } else {
            return false;
        }
    }
    next == uses.len()
}

/// Drops the carried values that never change, that repeat another, or that nothing needs.
fn drop_carried_values(m: Match<'_>, op: Op, group: &str) -> Rewrite {
    let (body, last) = (m.body(op), m.terminator(m.body(op)));
    let (inits, arguments, yielded) = (m.operands_named(op, group), &m.arguments(body)[1..], m.operands(last));
    let mut first_with = rustc_hash::FxHashMap::default();
    let stand_ins = |index: usize| {
        let (init, result) = (inits[index], m.results(op)[index]);
        let is_needless = || m.is_unused(result) && only_feeds_itself(&m, arguments[index], body, index);
        if yielded[index] == arguments[index] || yielded[index] == init || is_needless() {
            return Some([init, init]);
        }
        let twin = *first_with.entry((init, yielded[index])).or_insert(index);
        (twin != index).then(|| [arguments[twin], m.results(op)[twin]])
    };
    let stand_ins: Vec<Option<[Value; 2]>> = (0..inits.len()).map(stand_ins).collect();
    let keep: Vec<bool> = stand_ins.iter().map(Option::is_none).collect();
    m.require(keep.contains(&false), "each carried value is needed")?;
    let mut b = m.rewrite();
    for (index, [inside, outside]) in stand_ins.into_iter().enumerate().filter_map(|(index, pair)| Some((index, pair?)))
    {
        let (argument, result) = (b.arguments(body)[1 + index], b.results(op)[index]);
        b.replace_uses(argument, inside);
        b.replace_uses(result, outside);
    }
    keep_operands(&mut b, last, "values", &keep);
    keep_operands(&mut b, op, group, &keep);
    keep_arguments(&mut b, body, 1, &keep);
    keep_results(&mut b, op, &keep)
}

/// Drops the arguments of the first region that are unused or never change.
fn drop_while_arguments(m: Match<'_>, op: scf::While) -> Rewrite {
    let (before, after) = (op.before_block(&m), op.after_block(&m));
    let varies = |index: usize| {
        let (init, argument, next) = (op.inits(&m)[index], m.arguments(before)[index], op.yielded(&m)[index]);
        let is_passed_on = m.defining_op(next).is_none() && m.defining_block(next) == Some(after);
        let origin = if is_passed_on { op.condition(&m).args(&m)[m.value_index(next)] } else { next };
        !m.is_unused(argument) && origin != init && origin != argument
    };
    let keep: Vec<bool> = (0..op.inits(&m).len()).map(varies).collect();
    m.require(keep.contains(&false), "each argument varies")?;
    let (last, mut b) = (m.terminator(after), m.rewrite());
    for index in (0..keep.len()).filter(|&index| !keep[index]) {
        let (argument, init) = (b.arguments(before)[index], op.inits(&b)[index]);
        b.replace_uses(argument, init);
    }
    keep_operands(&mut b, last, "values", &keep);
    keep_operands(&mut b, op.op, "inits", &keep);
    keep_arguments(&mut b, before, 0, &keep);
    Ok(b.done())
}

/// Drops the values that the condition passes on if they are unused, come from outside or come twice.
fn drop_while_results(m: Match<'_>, op: scf::While) -> Rewrite {
    let (condition, before, after) = (op.condition(&m), op.before_block(&m), op.after_block(&m));
    let users = |ir: &Ir, index: usize| [ir.arguments(after)[index], op.results(ir)[index]];
    let mut first_with = rustc_hash::FxHashMap::default();
    let stand_ins = |(index, &passed): (usize, &Value)| {
        if m.defining_block(passed) != Some(before) || users(&m, index).iter().all(|&value| m.is_unused(value)) {
            return Some([passed; 2]);
        }
        let twin = *first_with.entry(passed).or_insert(index);
        (twin != index).then(|| users(&m, twin))
    };
    let stand_ins: Vec<_> = condition.args(&m).iter().enumerate().map(stand_ins).collect();
    let keep: Vec<bool> = stand_ins.iter().map(Option::is_none).collect();
    m.require(keep.contains(&false), "each value is needed")?;
    let mut b = m.rewrite();
    for (index, new) in stand_ins.into_iter().enumerate() {
        users(&b, index).into_iter().zip(new.into_iter().flatten()).for_each(|(old, new)| b.replace_uses(old, new));
    }
    keep_operands(&mut b, condition.op, "args", &keep);
    keep_arguments(&mut b, after, 0, &keep);
    keep_results(&mut b, op.op, &keep)
}

/// If the condition is passed on, it is true in the second region and false after the loop.
fn assume_while_condition(m: Match<'_>, op: scf::While) -> Rewrite {
    let condition = op.condition(&m);
    let index = condition.args(&m).iter().position(|&passed| passed == condition.condition(&m));
    let users = index.map(|index| [m.arguments(op.after_block(&m))[index], op.results(&m)[index]]);
    let users = users.filter(|users| users.iter().any(|&value| !m.is_unused(value)));
    let (users, mut b) = (users.ok_or(NoMatch("the condition is not used again"))?, m.rewrite());
    for (value, holds) in users.into_iter().zip([true, false]) {
        let known = arith::bool_constant(&mut b, holds);
        b.replace_uses(value, known);
    }
    Ok(b.done())
}

fn inline_false_while(m: Match<'_>, op: scf::While) -> Rewrite {
    m.require(arith::is_int(&m, op.condition(&m).condition(&m), 0), "the loop may go on")?;
    let (before, inits, mut b) = (op.before_block(&m), op.inits(&m).to_vec(), m.rewrite());
    let passed = inline_yielding(&mut b, before, &inits, Position::Before(op.op));
    Ok(b.replace(op, &passed[1..]))
}

/// For each index, whether it takes more than one value; `None` if the loop does not run at all.
fn varying_indices([lower, upper, steps]: &[Vec<IndexExpr>; 3]) -> Option<Vec<bool>> {
    let counts: Vec<_> = (0..steps.len()).map(|d| trips(&lower[d], &upper[d], &steps[d])).collect();
    (!counts.contains(&Some(0))).then(|| counts.iter().map(|&count| count != Some(1)).collect())
}

const PARALLEL_BOUNDS: [&str; 3] = ["lower_bound", "upper_bound", "step"];

fn drop_parallel_indices(m: Match<'_>, op: scf::Parallel) -> Rewrite {
    let keep = varying_indices(&PARALLEL_BOUNDS.map(|group| indices::of_all(&m, m.operands_named(op.op, group))));
    m.require(keep.as_ref().is_none_or(|keep| keep.contains(&false)), "each index varies")?;
    let (body, inits, mut b) = (m.body(op), op.init_vals(&m).to_vec(), m.rewrite());
    let Some(keep) = keep else { return Ok(b.replace(op, &inits)) };
    if !keep.contains(&true) {
        parallel_to_for(&mut b, op);
        return Ok(b.done());
    }
    for d in (0..keep.len()).filter(|&d| !keep[d]) {
        let (index, first) = (b.arguments(body)[d], op.lower_bound(&b)[d]);
        b.replace_uses(index, first);
    }
    PARALLEL_BOUNDS.into_iter().for_each(|group| keep_operands(&mut b, op.op, group, &keep));
    keep_arguments(&mut b, body, 0, &keep);
    Ok(b.done())
}

fn merge_parallel_nest(m: Match<'_>, outer: scf::Parallel) -> Rewrite {
    let body = m.body(outer);
    let inner =
        m.first_op(body).filter(|&op| m.next_op(op) == m.last_op(body)).and_then(|op| m.get::<scf::Parallel>(op));
    let inner = inner.ok_or(NoMatch("the body holds more than a loop"))?;
    m.require(outer.results(&m).is_empty() && inner.results(&m).is_empty(), "there are reductions")?;
    m.require(m.operands(inner).iter().all(|&bound| m.defining_block(bound) != Some(body)), "the bounds vary")?;
    let [lower, upper, steps] =
        PARALLEL_BOUNDS.map(|group| [outer.op, inner.op].map(|op| m.operands_named(op, group)).concat());
    let mut b = m.rewrite();
    scf::Parallel::build(&mut b, &lower, &upper, &steps, |b, indices| {
        let (outer_indices, block, end) = (outer.induction_vars(b).to_vec(), b.body(inner), b.position);
        outer_indices.iter().zip(indices).for_each(|(&old, &new)| b.replace_uses(old, new));
        inline_yielding(b, block, &indices[outer_indices.len()..], end);
    });
    Ok(b.erase(outer))
}

/// Makes constant bounds static, and drops the indices that take one value unless they are mapped to
/// processors.
fn simplify_forall_bounds(m: Match<'_>, op: scf::Forall) -> Rewrite {
    let (bounds, body, outputs) = (op.bounds(&m), op.body(&m), op.outputs(&m).to_vec());
    let is_mapped = op.mapping(&m).is_some_and(|mapping| !mapping.items().is_empty());
    let Some(keep) = varying_indices(&bounds) else { return Ok(m.rewrite().replace(op, &outputs)) };
    let keep = if is_mapped { vec![true; keep.len()] } else { keep };
    let is_constant = |&value: &Value| m.constant_int(value).is_some_and(|constant| constant != DYNAMIC);
    let has_constants = op.mixed_bounds(&m).iter().any(|(_, values)| values.iter().any(is_constant));
    m.require(has_constants || keep.contains(&false) || keep.is_empty(), "the bounds are as simple as they get")?;
    let mut b = m.rewrite();
    for d in (0..keep.len()).filter(|&d| !keep[d]) {
        let (index, first) = (b.arguments(body)[d], indices::build(&mut b, &bounds[0][d]));
        b.replace_uses(index, first);
    }
    keep_arguments(&mut b, body, 0, &keep);
    if !keep.contains(&true) {
        let (writes, mut results) = (b.ops(op.writes_block(&b)).collect::<Vec<_>>(), outputs.clone());
        let slots: Vec<usize> = writes.iter().map(|&write| b.value_index(b.operands(write)[1])).collect();
        let last = b.terminator(body);
        b.inline_block(body, &outputs, Position::Before(op.op));
        for (write, slot) in writes.into_iter().zip(slots) {
            let (source, slices) = (b.operands(write)[0], shaped::slices(&b, write));
            results[slot] = tensor::insert_slice(&mut b, source, results[slot], &slices);
        }
        b.erase_op(last);
        return Ok(b.replace(op, &results));
    }
    let positions = kept(&(0..keep.len()).collect::<Vec<_>>(), &keep);
    for ((group, attr), list) in scf::FORALL_LISTS.into_iter().zip(bounds) {
        let (entries, values): (Attr, _) =
            indices::build_mixed(&mut b, &positions.iter().map(|&d| list[d].clone()).collect::<Vec<_>>());
        b.set_attr(op, attr, entries);
        b.set_operands_named(op, group, &values);
    }
    Ok(b.done())
}

/// Drops the outputs that are not written, and those whose result is unused.
fn drop_forall_outputs(m: Match<'_>, op: scf::Forall) -> Rewrite {
    let (body, writes) = (op.body(&m), op.writes_block(&m));
    let writes_to =
        |ir: &Ir, shared: Value| ir.ops(writes).filter(|&write| ir.operands(write)[1] == shared).collect::<Vec<_>>();
    let is_needed = |(&shared, &result)| !m.is_unused(result) && !writes_to(&m, shared).is_empty();
    let keep: Vec<bool> = op.shared_outs(&m).iter().zip(op.results(&m)).map(is_needed).collect();
    m.require(keep.contains(&false), "each output is needed")?;
    let (rank, mut b) = (op.rank(&m), m.rewrite());
    for index in (0..keep.len()).filter(|&index| !keep[index]) {
        let (shared, result, output) = (op.shared_outs(&b)[index], op.results(&b)[index], op.outputs(&b)[index]);
        writes_to(&b, shared).into_iter().for_each(|write| b.erase_op(write));
        b.replace_uses(shared, output);
        b.replace_uses(result, output);
    }
    keep_operands(&mut b, op.op, "outputs", &keep);
    keep_arguments(&mut b, body, rank, &keep);
    keep_results(&mut b, op.op, &keep)
}
