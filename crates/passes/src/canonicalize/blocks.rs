//! Simplifies regions of several blocks. These rewrites need each block's predecessors, so they work on
//! a whole region at a time instead of being patterns.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::{arith, cf, func, scf};
use tilery_ir::dominance::{block_successors, reverse_postorder};
use tilery_ir::{Attr, Block, Builder, Ir, Op, Position, Region, Traits, Value};

use super::control::{MOST_USES, assume, is_bare, is_used_in, keep_arguments, kept};

/// The functions inside `root` that have a region of several blocks, or else `root` if it has one.
pub(super) fn branching_scopes(ir: &Ir, root: Op) -> Vec<Op> {
    let mut scopes = Vec::new();
    ir.walk(root, &mut |op| {
        if ir.regions(op).iter().any(|&region| ir.blocks(region).len() > 1) {
            scopes.extend(ir.ancestors(op).find(|&outer| outer == root || ir.def(outer).has(Traits::ISOLATED)));
        }
    });
    scopes.dedup();
    scopes
}

/// Says whether anything changed.
pub(super) fn simplify_blocks(ir: &mut Ir, root: Op) -> bool {
    let mut changed = dissolve_regions(ir, root);
    let mut regions = Vec::new();
    ir.walk(root, &mut |op| regions.extend(ir.regions(op).iter().filter(|&&region| ir.blocks(region).len() > 1)));
    for region in regions {
        let is_known = |&block: &Block| ir.last_op(block).is_some_and(|last| ir.def(last).has(Traits::TERMINATOR));
        if ir.blocks(region).iter().all(is_known) {
            let steps = [
                skip_empty_blocks,
                decide_branches,
                erase_unreachable,
                merge_blocks,
                drop_dead_arguments,
                assume_conditions,
            ];
            changed |= steps.into_iter().fold(false, |changed, step| step(ir, region) | changed);
        }
    }
    changed
}

/// Moves the blocks of each `scf.execute_region` into the region around it, where that may branch. Later
/// ops go first, so that each split of a block moves few ops.
fn dissolve_regions(ir: &mut Ir, root: Op) -> bool {
    let may_branch = |parent| ir.is(parent, &func::Func) || ir.is(parent, &scf::ExecuteRegion);
    let mut ops = ir.find_all::<scf::ExecuteRegion>(root);
    ops.retain(|&op| op.no_inline(ir).is_none() && ir.parent_op(op).is_some_and(may_branch));
    ops.iter().rev().for_each(|op| crate::scalar::flatten(ir, op.op));
    !ops.is_empty()
}

/// For each block, the branches to it, each with the number of that successor.
fn incoming(ir: &Ir, region: Region) -> FxHashMap<Block, Vec<(Op, usize)>> {
    let mut edges = FxHashMap::<Block, Vec<_>>::default();
    for &block in ir.blocks(region) {
        for (index, &successor) in block_successors(ir, block).iter().enumerate() {
            edges.entry(successor).or_default().push((ir.terminator(block), index));
        }
    }
    edges
}

fn terminators(ir: &Ir, region: Region) -> Vec<Op> {
    ir.blocks(region).iter().map(|&block| ir.terminator(block)).collect()
}

/// Sends branches past the blocks that only jump on.
fn skip_empty_blocks(ir: &mut Ir, region: Region) -> bool {
    let forwards = |ir: &Ir, block: Block| is_bare(ir, block) && ir.is(ir.terminator(block), &cf::Br);
    let mut changed = false;
    for branch in terminators(ir, region).into_iter().filter(|&op| ir.def(op).dialect() == "cf").collect::<Vec<_>>() {
        for index in 0..ir.successors(branch).len() {
            let (via, passed) = cf::target(ir, branch, index);
            let is_local = |&argument: &Value| ir.users(argument).all(|user| user == ir.terminator(via));
            // Taking the last block of a chain first keeps a cycle of them from being followed for ever.
            let onward = forwards(ir, via).then(|| cf::target(ir, ir.terminator(via), 0));
            let Some((target, operands)) =
                onward.filter(|onward| !forwards(ir, onward.0) && ir.arguments(via).iter().all(is_local))
            else {
                continue;
            };
            let substitute = |&value: &Value| {
                if ir.defining_block(value) == Some(via) { passed[ir.value_index(value)] } else { value }
            };
            let operands: Vec<Value> = operands.iter().map(substitute).collect();
            cf::set_target(ir, branch, index, (target, &operands));
            changed = true;
        }
    }
    changed
}

/// Turns the branches that have only one way to go into jumps, and drops cases that equal the default.
fn decide_branches(ir: &mut Ir, region: Region) -> bool {
    let mut changed = false;
    for op in terminators(ir, region) {
        let (is_two_way, switch) = (ir.is(op, &cf::CondBr), ir.get::<cf::Switch>(op));
        let Some(&flag) = ir.operands(op).first().filter(|_| is_two_way || switch.is_some()) else { continue };
        let targets: Vec<(Block, Vec<Value>)> = (0..ir.successors(op).len())
            .map(|index| cf::target(ir, op, index))
            .map(|(block, values)| (block, values.to_vec()))
            .collect();
        let known = ir.constant(flag).and_then(Attr::as_bits);
        let taken = known.map(|bits| switch.map_or(usize::from(bits == 0), |switch| switch.successor_for(ir, bits)));
        let b = &mut Builder::before(ir, op);
        if let Some(index) = taken.or(targets.iter().all(|target| *target == targets[0]).then_some(0)) {
            cf::br(b, targets[index].0, &targets[index].1);
        } else if is_two_way && targets[0].0 == targets[1].0 {
            let pairs = targets[0].1.iter().zip(&targets[1].1);
            let chosen: Vec<Value> = pairs.map(|(&then, &otherwise)| arith::select(b, flag, then, otherwise)).collect();
            cf::br(b, targets[0].0, &chosen);
        } else if let Some(switch) = switch.filter(|_| targets[1..].contains(&targets[0])) {
            let mut seen = FxHashSet::default();
            let cases = switch
                .cases(b)
                .into_iter()
                .zip(&targets[1..])
                .filter(|(case, target)| seen.insert(*case) && **target != targets[0]);
            let cases: Vec<_> = cases.map(|(case, target)| (case, (target.0, &target.1[..]))).collect();
            cf::Switch::build(b, flag, (targets[0].0, &targets[0].1), &cases);
        } else {
            continue;
        }
        b.erase(op);
        changed = true;
    }
    changed
}

fn erase_unreachable(ir: &mut Ir, region: Region) -> bool {
    let reachable: FxHashSet<Block> = reverse_postorder(ir, region).into_iter().collect();
    let lost: Vec<Block> = ir.blocks(region).iter().copied().filter(|block| !reachable.contains(block)).collect();
    lost.iter().for_each(|&block| ir.erase_block(block));
    !lost.is_empty()
}

/// Joins each block to the one before it, if that is the only way to it and leads nowhere else.
fn merge_blocks(ir: &mut Ir, region: Region) -> bool {
    let (edges, mut changed) = (incoming(ir, region), false);
    for block in reverse_postorder(ir, region) {
        let Some(&[(branch, index)]) = edges.get(&block).map(Vec::as_slice) else { continue };
        let passed = cf::target(ir, branch, index).1.to_vec();
        if ir.successors(branch).len() == 1 && ir.operands(branch).len() == passed.len() {
            ir.inline_block(block, &passed, Position::Before(branch));
            ir.erase_op(branch);
            changed = true;
        }
    }
    changed
}

/// Drops the arguments that are given the same value on every way in, and those that nothing needs
/// except to pass them on to other such arguments.
fn drop_dead_arguments(ir: &mut Ir, region: Region) -> bool {
    let (edges, blocks) = (incoming(ir, region), ir.blocks(region).iter().skip(1).copied().collect::<Vec<_>>());
    let sources = |ir: &Ir, block: Block, slot: usize| -> Vec<Value> {
        edges[&block].iter().map(|&(branch, index)| cf::target(ir, branch, index).1[slot]).collect()
    };
    for &block in &blocks {
        for (slot, argument) in ir.arguments(block).to_vec().into_iter().enumerate() {
            let others: FxHashSet<Value> =
                sources(ir, block, slot).into_iter().filter(|&source| source != argument).collect();
            others.iter().filter(|_| others.len() == 1).for_each(|&only| ir.replace_uses(argument, only));
        }
    }
    let is_passed_on = |op: Op, operand: usize| {
        // What a branch in a nested region passes on is read there.
        ir.parent_block(op).and_then(|block| ir.parent_region(block)) == Some(region)
            && (0..ir.successors(op).len()).any(|index| ir.successor_operands(op, index).contains(&operand))
    };
    let is_read =
        |&argument: &Value| ir.uses(argument).iter().any(|usage| !is_passed_on(usage.op, usage.index as usize));
    let mut pending: Vec<Value> =
        blocks.iter().flat_map(|&block| ir.arguments(block)).copied().filter(is_read).collect();
    let mut live = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let block =
            ir.defining_block(value).filter(|block| ir.defining_op(value).is_none() && edges.contains_key(block));
        if let Some(block) = block.filter(|_| live.insert(value)) {
            pending.extend(sources(ir, block, ir.value_index(value)));
        }
    }
    let keeps = blocks
        .into_iter()
        .map(|block| (block, ir.arguments(block).iter().map(|value| live.contains(value)).collect::<Vec<_>>()));
    let keeps: Vec<_> = keeps.filter(|(_, keep)| keep.contains(&false)).collect();
    for (block, keep) in &keeps {
        for &(branch, index) in &edges[block] {
            let operands = kept(cf::target(ir, branch, index).1, keep);
            cf::set_target(ir, branch, index, (*block, &operands));
        }
        keep_arguments(ir, *block, 0, keep);
    }
    !keeps.is_empty()
}

/// In a block that only one side of a branch leads to, the condition is known.
fn assume_conditions(ir: &mut Ir, region: Region) -> bool {
    let (edges, mut changed) = (incoming(ir, region), false);
    for block in ir.blocks(region).to_vec() {
        let Some(&[(branch, index)]) = edges.get(&block).map(Vec::as_slice) else { continue };
        let condition = ir
            .get::<cf::CondBr>(branch)
            .map(|branch| branch.condition(ir))
            .filter(|&value| ir.constant(value).is_none() && ir.uses(value).len() <= MOST_USES);
        if let Some(condition) =
            condition.filter(|&condition| ir.users(condition).any(|user| is_used_in(ir, user, block)))
        {
            assume(&mut Builder::before(ir, branch), condition, block, index == 0);
            changed = true;
        }
    }
    changed
}
