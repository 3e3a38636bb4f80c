//! Canonical forms of structured branches and of calls.

use tilery_dialects::{arith, cf, func, llvm, scf};
use tilery_ir::{Attr, Block, Builder, Ir, Match, NoMatch, Op, Patterns, Position, Region, Rewrite, Value};

use super::arith::complemented;
use crate::scalar::{inline_yielding, replace_by_block};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    patterns.add(drop_true_assertion).add(call_directly).add(inline_region).add(choose_case).add(drop_unused_load);
    patterns.add(make_offsets_static);
    patterns.add(choose_branch).add(swap_branches).add(assume_condition).add(select_outer_values);
    patterns.add_for(&scf::If, drop_unused_results).add_for(&scf::IndexSwitch, drop_unused_results);
    patterns.add_for(&scf::If, drop_empty_else).add(merge_with_previous).add(merge_with_inner);
}

/// The items whose flag is set.
pub(super) fn kept<T: Copy>(items: &[T], keep: &[bool]) -> Vec<T> {
    items.iter().zip(keep).filter(|(_, keep)| **keep).map(|(item, _)| *item).collect()
}

/// Drops from the operand group `name` those whose flag is not set.
pub(super) fn keep_operands(ir: &mut Ir, op: Op, name: &str, keep: &[bool]) {
    let values = kept(ir.operands_named(op, name), keep);
    ir.set_operands_named(op, name, &values);
}

/// Drops unused arguments, of those from number `first` on.
pub(super) fn keep_arguments(ir: &mut Ir, block: Block, first: usize, keep: &[bool]) {
    (0..keep.len()).rev().filter(|&index| !keep[index]).for_each(|index| ir.remove_argument(block, first + index));
}

/// Ends a rewrite by dropping unused results.
pub(super) fn keep_results(b: &mut Builder<'_>, op: Op, keep: &[bool]) -> Rewrite {
    (0..keep.len()).rev().filter(|&index| !keep[index]).for_each(|index| b.remove_result(op, index));
    Ok(b.done())
}

/// Whether the block holds nothing but its terminator.
pub(super) fn is_bare(ir: &Ir, block: Block) -> bool {
    ir.first_op(block) == ir.last_op(block)
}

pub(super) fn is_used_in(ir: &Ir, user: Op, block: Block) -> bool {
    ir.ancestor_in(block, user).is_some()
}

/// Replaces a truth value by a constant within a block.
pub(super) fn assume(b: &mut Builder<'_>, condition: Value, block: Block, holds: bool) {
    let start = Position::start(b, block);
    let known = arith::bool_constant(&mut b.at(start), holds);
    b.replace_uses_if(condition, known, |ir, usage| is_used_in(ir, usage.op, block));
}

fn drop_true_assertion(m: Match<'_>, op: cf::Assert) -> Rewrite {
    m.require(arith::is_int(&m, op.condition(&m), 1), "the condition may be false")?;
    Ok(m.rewrite().erase(op))
}

fn drop_unused_load(m: Match<'_>, op: llvm::Load) -> Rewrite {
    m.require(op.is_plain(&m) && m.is_unused(op.result(&m)), "the load matters")?;
    Ok(m.rewrite().erase(op))
}

fn make_offsets_static(m: Match<'_>, op: llvm::GetElementPtr) -> Rewrite {
    /// LLVM keeps a constant index in 29 bits.
    const STATIC: std::ops::Range<i64> = -(1 << 28)..1 << 28;
    let constants =
        op.dynamic_indices(&m).iter().map(|&index| m.constant_int(index).filter(|index| STATIC.contains(index)));
    let keep: Vec<bool> = constants.clone().map(|constant| constant.is_none()).collect();
    m.require(keep.contains(&false), "no index is constant")?;
    let mut entries = op.rawConstantIndices(&m).ints().to_vec();
    for (entry, constant) in entries.iter_mut().filter(|entry| **entry == llvm::DYNAMIC_INDEX).zip(constants) {
        *entry = constant.unwrap_or(*entry);
    }
    let mut b = m.rewrite();
    b.set_attr(op, "rawConstantIndices", Attr::DenseArray(tilery_ir::Type::I32, entries.into()));
    keep_operands(&mut b, op.op, "dynamic_indices", &keep);
    Ok(b.done())
}

fn call_directly(m: Match<'_>, op: func::CallIndirect) -> Rewrite {
    let callee = m.producer::<func::Constant>(op.callee(&m)).ok_or(NoMatch("the callee is not constant"))?;
    let state = func::Call::on(op.arguments(&m)).attr("callee", callee.value(&m).clone());
    Ok(m.rewrite().replace_with(op, state))
}

fn inline_region(m: Match<'_>, op: scf::ExecuteRegion) -> Rewrite {
    m.require(op.no_inline(&m).is_none(), "the op is marked to stay")?;
    let (region, block) = (op.region(&m), m.body(op));
    m.require(m.blocks(region).len() == 1 && m.is(m.terminator(block), &scf::Yield), "the region branches")?;
    take_region_instead(m, op.op, region)
}

/// Replaces `op` by the contents of one of its regions.
pub(super) fn take_region_instead(m: Match<'_>, op: Op, region: Region) -> Rewrite {
    let mut b = m.rewrite();
    match b.entry(region) {
        Some(block) => replace_by_block(&mut b, op, block, &[]),
        None => b.erase_op(op),
    }
    Ok(b.done())
}

fn choose_case(m: Match<'_>, op: scf::IndexSwitch) -> Rewrite {
    let arg = m.constant_int(op.arg(&m)).or(op.case_regions(&m).is_empty().then_some(0));
    let region = op.region_for(&m, arg.ok_or(NoMatch("the case is not known"))?);
    take_region_instead(m, op.op, region)
}

fn choose_branch(m: Match<'_>, op: scf::If) -> Rewrite {
    let holds = m.constant(op.condition(&m)).and_then(Attr::as_bool).ok_or(NoMatch("the condition is not known"))?;
    let region = m.regions(op)[usize::from(!holds)];
    take_region_instead(m, op.op, region)
}

fn swap_branches(m: Match<'_>, op: scf::If) -> Rewrite {
    let plain = complemented(&m, op.condition(&m)).filter(|_| op.else_block(&m).is_some());
    let (plain, mut b) = (plain.ok_or(NoMatch("the condition is no complement"))?, m.rewrite());
    let (then, otherwise) = (op.then_region(&b), op.else_region(&b));
    let state = scf::If::on(plain).region(b.take_region(otherwise)).region(b.take_region(then));
    Ok(b.replace_with(op, state))
}

/// A condition with more uses than this is not followed, as each of its branches would look at all of them.
pub(super) const MOST_USES: usize = 64;

fn assume_condition(m: Match<'_>, op: scf::If) -> Rewrite {
    let condition = op.condition(&m);
    m.require(
        m.constant(condition).is_none() && m.uses(condition).len() <= MOST_USES,
        "the condition is not followed",
    )?;
    let blocks = [Some(op.then_block(&m)), op.else_block(&m)].into_iter().flatten().zip([true, false]);
    let mut blocks = blocks.filter(|&(block, _)| m.users(condition).any(|user| is_used_in(&m, user, block)));
    let (block, holds) = blocks.next().ok_or(NoMatch("the branches do not use the condition"))?;
    let mut b = m.rewrite();
    assume(&mut b, condition, block, holds);
    Ok(b.done())
}

/// A result that both branches take from outside is a `select`.
fn select_outer_values(m: Match<'_>, op: scf::If) -> Rewrite {
    let blocks = [op.then_block(&m), op.else_block(&m).ok_or(NoMatch("there is one branch"))?];
    let choices = |index: usize| blocks.map(|block| scf::yielded(&m, block)[index]);
    let is_outer =
        |index| choices(index).iter().zip(blocks).all(|(&value, block)| m.defining_block(value) != Some(block));
    let chosen = (0..op.results(&m).len()).filter(|&index| !m.is_unused(op.results(&m)[index]) && is_outer(index));
    let chosen: Vec<_> = chosen.map(|index| (op.results(&m)[index], choices(index))).collect();
    m.require(!chosen.is_empty(), "each result is computed in a branch")?;
    let (condition, mut b) = (op.condition(&m), m.rewrite());
    for (result, [then, otherwise]) in chosen {
        let selected = arith::select(&mut b, condition, then, otherwise);
        b.replace_uses(result, selected);
    }
    Ok(b.done())
}

pub(super) fn drop_unused_results(m: Match<'_>, op: Op) -> Rewrite {
    let keep: Vec<bool> = m.results(op).iter().map(|&result| !m.is_unused(result)).collect();
    m.require(keep.contains(&false), "each result is used")?;
    let mut b = m.rewrite();
    for last in b.regions(op).iter().map(|&region| b.terminator(b.blocks(region)[0])).collect::<Vec<_>>() {
        keep_operands(&mut b, last, "values", &keep);
    }
    keep_results(&mut b, op, &keep)
}

pub(super) fn drop_empty_else(m: Match<'_>, op: Op) -> Rewrite {
    let block = m.entry(m.regions(op)[1]).filter(|&block| m.results(op).is_empty() && is_bare(&m, block));
    let (block, mut b) = (block.ok_or(NoMatch("the second branch does something"))?, m.rewrite());
    b.erase_block(block);
    Ok(b.done())
}

/// Two branches in a row on one condition, or on its complement, are one.
fn merge_with_previous(m: Match<'_>, second: scf::If) -> Rewrite {
    let first =
        m.previous_op(second.op).and_then(|op| m.get::<scf::If>(op)).ok_or(NoMatch("no branch comes before"))?;
    let (condition, other) = (first.condition(&m), second.condition(&m));
    let is_opposite = complemented(&m, other) == Some(condition) || complemented(&m, condition) == Some(other);
    m.require(condition == other || is_opposite, "the conditions differ")?;
    let (earlier, mut b) = (first.results(&m).to_vec(), m.rewrite());
    // The first grows in place, so that a run of branches takes linear time.
    for side in 0..2 {
        let Some(block) = b.entry(b.regions(second)[side ^ usize::from(is_opposite)]) else { continue };
        let region = b.regions(first)[side];
        if b.entry(region).is_none() {
            let empty = b.new_block(&[]);
            b.append_block(region, empty);
            b.at(Position::End(empty)).create(scf::Yield::on(&[]));
        }
        let last = b.terminator(b.blocks(region)[0]);
        let mut yielded = b.operands(last).to_vec();
        for (&result, &value) in earlier.iter().zip(&yielded) {
            b.replace_uses_if(result, value, |ir, usage| is_used_in(ir, usage.op, block));
        }
        yielded.extend(inline_yielding(&mut b, block, &[], Position::Before(last)));
        b.set_operands_named(last, "values", &yielded);
    }
    let results: Vec<Value> = b.types_of(second.results(&b)).into_iter().map(|ty| b.add_result(first.op, ty)).collect();
    Ok(b.replace(second, &results))
}

/// A branch that holds only another is one branch on both conditions, if neither does anything otherwise.
fn merge_with_inner(m: Match<'_>, outer: scf::If) -> Rewrite {
    let block = outer.then_block(&m);
    let inner = m.first_op(block).filter(|&op| m.next_op(op) == m.last_op(block)).and_then(|op| m.get::<scf::If>(op));
    let inner = inner.ok_or(NoMatch("the branch holds more than another"))?;
    let fallback = |op: scf::If| {
        op.else_block(&m).map_or(Some(&[][..]), |block| is_bare(&m, block).then(|| scf::yielded(&m, block)))
    };
    let passes_on = scf::yielded(&m, block) == inner.results(&m);
    m.require(
        passes_on && fallback(outer).is_some() && fallback(outer) == fallback(inner),
        "the other branches differ",
    )?;
    let (conditions, mut b) = ([outer.condition(&m), inner.condition(&m)], m.rewrite());
    // The inner condition may be poison where the outer is false, and `select` passes that over.
    let never = arith::bool_constant(&mut b, false);
    let both = arith::select(&mut b, conditions[0], conditions[1], never);
    let (then, otherwise) = (inner.then_region(&b), outer.else_region(&b));
    let state = scf::If::on(both).region(b.take_region(then)).region(b.take_region(otherwise));
    Ok(b.replace_with(outer, state))
}
