//! Frees each buffer once, right after its last use.
//!
//! An allocation is owned by one value at a time: first the result that made it, then each block argument or result
//! that it is passed to. Other values only borrow it, which keeps the owner alive. [`ownership`] finds out which
//! values own always, never or sometimes; only the last kind gets a flag at run time.

mod ownership;
mod threading;

use std::iter::zip;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{bufferization, func, memref, scf};
use tilery_ir::{Attr, Block, Builder, Ir, Op, Position, Traits, Type, Value};

use super::flow::Edge;
use super::freed::Freed;
use ownership::{Handover, Ownership, Owns};

/// On an allocation that the program frees itself, or not at all.
pub(super) const MANUAL: &str = "bufferization.manual_deallocation";
/// On a call or a return: the positions of the memrefs whose ownership does not go with them.
const MANUAL_RESULTS: &str = "bufferization.manual_results";

/// Frees the allocations in the functions inside `root`, apart from those that are freed or marked by hand.
///
/// A function does not own its arguments, and its caller owns each memref that it returns.
pub fn deallocate(ir: &mut Ir, root: Op) {
    let calls = ir.find_all::<func::Call>(ir.symbol_table(root));
    let called: FxHashSet<Attr> = calls.iter().map(|call| call.callee(ir).clone()).collect();
    let freed = Freed::of(ir, root);
    for function in super::functions(ir, root) {
        let is_called = called.contains(&Attr::symbol(function.name(ir)));
        let returns = if is_called { Returns::Distinct } else { Returns::Owned };
        free_in_function(ir, function, returns, &freed, &is_new_allocation);
    }
}

/// What a function's results promise.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Returns {
    /// Nothing: what reaches a return is never freed.
    Unmanaged,
    /// The caller owns them, but one allocation may come twice.
    Owned,
    Distinct,
}

/// Frees the values for which `is_source` holds.
pub(super) fn free_in_function(
    ir: &mut Ir,
    function: func::Func,
    returns: Returns,
    freed: &Freed,
    is_source: &dyn Fn(&Ir, Value) -> bool,
) {
    let has_sources = ir.any_op(function.op, &mut |op| ir.results(op).iter().any(|&result| is_source(ir, result)));
    if has_sources {
        threading::localize_memrefs(ir, function.op);
    } else if !function.result_types(ir).iter().any(|ty| ty.is_memref()) {
        return;
    }
    let ownership = Ownership::of(ir, function.op, returns, freed, is_source);
    let mut freer = Freer { ownership, returns, flags: FxHashMap::default(), pushes: Vec::new() };
    for join in freer.ownership.joins.clone() {
        for slot in join.slots(ir, Type::is_memref) {
            let outputs = join.outputs(ir, slot);
            if freer.ownership.owns(outputs[0]) == Owns::Sometimes {
                freer.flags.extend(zip(outputs, join.add_outputs(ir, Type::I1)));
            }
        }
    }
    freer.regions(ir, function.op);
    freer.pushes.into_iter().for_each(|(edge, flags)| edge.push(ir, &flags));
}

/// Marks all memrefs that exist now as the program's own business.
pub(super) fn mark_manual(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        let passed = if ir.is(op, &func::Return) { ir.operands(op) } else { ir.results(op) };
        let positions: Vec<i64> =
            zip(0.., passed).filter(|(_, value)| ir.type_of(**value).is_memref()).map(|pair| pair.0).collect();
        if positions.is_empty() {
            continue;
        }
        if ir.def(op).dialect() == "func" {
            ir.set_attr(op, MANUAL_RESULTS, Attr::i64_array(&positions));
        } else if allocates(ir, op) {
            ir.set_attr(op, MANUAL, Attr::Unit);
        }
    }
}

fn allocates(ir: &Ir, op: Op) -> bool {
    [&memref::Alloc, &memref::Realloc, &bufferization::Clone].contains(&ir.def(op))
}

fn is_manual_result(ir: &Ir, op: Op, position: usize) -> bool {
    ir.attr(op, MANUAL_RESULTS).and_then(Attr::as_ints).is_some_and(|manual| manual.contains(&(position as i64)))
}

fn is_new_allocation(ir: &Ir, value: Value) -> bool {
    let Some(op) = ir.defining_op(value).filter(|_| ir.type_of(value).is_memref()) else { return false };
    match ir.def(op).dialect() {
        "func" => !is_manual_result(ir, op, ir.value_index(value)),
        _ => allocates(ir, op) && ir.attr(op, MANUAL).is_none(),
    }
}

struct Freer {
    ownership: Ownership,
    returns: Returns,
    /// For each value that owns sometimes, the `i1` that says whether it does.
    flags: FxHashMap<Value, Value>,
    /// The flags for each edge. They are added last, as they would shift what the analysis refers to.
    pushes: Vec<(Edge, Vec<Value>)>,
}

impl Freer {
    /// Frees what the regions of `op` own, and returns the buffers from outside that they use.
    fn regions(&mut self, ir: &mut Ir, op: Op) -> Vec<Value> {
        let blocks: Vec<Block> = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect();
        blocks.into_iter().flat_map(|block| self.block(ir, block)).collect()
    }

    /// Walks backwards, so the first use of an owner that it meets is the last.
    fn block(&mut self, ir: &mut Ir, block: Block) -> Vec<Value> {
        let ops: Vec<Op> = ir.ops(block).collect();
        let mut walk = Walk { block, seen: FxHashSet::default(), given: FxHashSet::default(), outer: Vec::new() };
        // An address can be used in ways that leave no trace, so its buffer lives to the end of the block.
        let pointers = ops.iter().filter(|&&op| ir.is(op, &memref::ExtractAlignedPointerAsIndex));
        let mut used: Vec<Value> = pointers.map(|&op| ir.operands(op)[0]).collect();
        for &op in ops.iter().rev() {
            let is_last = ir.def(op).has(Traits::TERMINATOR);
            let position = if is_last { Position::Before(op) } else { Position::after(ir, op) };
            used.extend(ir.operands(op).iter().chain(ir.results(op)));
            used.extend(self.regions(ir, op));
            self.hand_over(ir, op, &mut walk.given);
            self.free_last_used(&mut Builder::before(ir, op).at(position), &mut walk, &mut used);
        }
        used.extend(ir.arguments(block));
        if let Some(first) = ir.first_op(block) {
            self.free_last_used(&mut Builder::before(ir, first), &mut walk, &mut used);
        }
        walk.outer
    }

    fn free_last_used(&mut self, b: &mut Builder<'_>, walk: &mut Walk, used: &mut Vec<Value>) {
        while let Some(value) = used.pop() {
            let ty = b.type_of(value);
            if !(ty.is_memref() || ty.is_tensor()) || !walk.seen.insert(value) {
                continue;
            }
            if b.defining_block(value) != Some(walk.block) {
                walk.outer.push(value);
                continue;
            }
            used.extend(self.ownership.lenders(b, value));
            if self.ownership.owns(value) != Owns::Never && !walk.given.contains(&value) {
                let flag = self.flag(value);
                free_if(b, flag, value);
            }
        }
    }

    fn flag(&self, owner: Value) -> Flag {
        self.flags
            .get(&owner)
            .map_or(Flag::Known(self.ownership.owns(owner) == Owns::Always), |&flag| Flag::Value(flag))
    }

    /// Passes ownership along the edges that start at `op`, and adds the owners that gave it up to `given`.
    fn hand_over(&mut self, ir: &mut Ir, op: Op, given: &mut FxHashSet<Value>) {
        let Some(handover) = self.ownership.take_handover(op) else { return };
        let b = &mut Builder::before(ir, op);
        given.extend(handover.moved.iter().flatten().chain(handover.uncertain.iter().map(|entry| &entry.0)));
        let flags = self.slot_flags(b, &handover);
        for &(edge, join) in &handover.edges {
            let target = self.ownership.joins[join].targets[0];
            let has_flag = |slot: &usize| self.flags.contains_key(&target.values(b)[*slot]);
            let slots: Vec<usize> = (0..flags.len()).filter(has_flag).collect();
            self.pushes.push((edge, slots.into_iter().map(|slot| flags[slot].build(b)).collect()));
        }
        if !b.is(op, &func::Return) {
            return;
        }
        for (slot, (&value, flag)) in zip(&handover.values, flags).enumerate() {
            let ty = b.type_of(value);
            let is_repeat = self.returns == Returns::Owned && handover.repeats.contains(&slot);
            if !ty.is_memref() || is_repeat || is_manual_result(b, op, slot) {
                continue;
            }
            let clone = |b: &mut Builder<'_>| vec![b.value(bufferization::Clone::on(value).result(ty))];
            let owned = match flag {
                Flag::Known(true) => continue,
                Flag::Known(false) => clone(b)[0],
                Flag::Value(flag) => {
                    let choice = scf::If::build(b, flag, &[ty], |_| vec![value], clone);
                    b.result(choice)
                }
            };
            b.set_operand(op, slot, owned);
        }
    }

    /// Whether each slot gets an allocation to own. An owner that no slot turns out to share is freed.
    fn slot_flags(&self, b: &mut Builder<'_>, handover: &Handover) -> Vec<Flag> {
        let mut flags: Vec<Flag> =
            handover.moved.iter().map(|owner| owner.map_or(Flag::Known(false), |owner| self.flag(owner))).collect();
        let mut unclaimed = Vec::new();
        for (owner, slots) in &handover.uncertain {
            let mut left = self.flag(*owner).build(b);
            for &slot in slots {
                let [x, y] = [*owner, handover.values[slot]]
                    .map(|value| b.value(memref::ExtractAlignedPointerAsIndex::on(value)));
                let is_same = arith::cmpi(b, IntPredicate::Eq, x, y);
                let (taken, before) = (arith::binary(b, &arith::AndI, left, is_same), flags[slot].build(b));
                flags[slot] = Flag::Value(arith::binary(b, &arith::OrI, before, taken));
                left = arith::binary(b, &arith::XOrI, left, taken);
            }
            unclaimed.push((left, *owner));
        }
        unclaimed.into_iter().for_each(|(left, owner)| free_if(b, Flag::Value(left), owner));
        flags
    }
}

/// The state of the walk through one block.
struct Walk {
    block: Block,
    seen: FxHashSet<Value>,
    /// The owners that passed their allocations on.
    given: FxHashSet<Value>,
    outer: Vec<Value>,
}

#[derive(Clone, Copy)]
enum Flag {
    Known(bool),
    Value(Value),
}

impl Flag {
    fn build(self, b: &mut Builder<'_>) -> Value {
        match self {
            Flag::Known(value) => arith::bool_constant(b, value),
            Flag::Value(value) => value,
        }
    }
}

fn free_if(b: &mut Builder<'_>, flag: Flag, buffer: Value) {
    let free = |b: &mut Builder<'_>| _ = b.create(memref::Dealloc::on(buffer));
    match flag {
        Flag::Known(false) => {}
        Flag::Known(true) => free(b),
        Flag::Value(flag) => _ = scf::If::build_then(b, flag, free),
    }
}
