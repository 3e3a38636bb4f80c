//! Which values own an allocation, which borrow from which, and what each edge passes on.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tilery_dialects::{func, memref};
use tilery_ir::{Block, Effect, Ir, Op, Traits, Type, Use, Value};

use super::{Returns, is_manual_result};
use crate::buffers::flow::{Control, Edge, Join, block_joins};
use crate::buffers::freed::Freed;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owns {
    Never,
    Sometimes,
    Always,
}

pub(super) struct Ownership {
    /// Inner ones come before outer ones.
    pub joins: Vec<Join>,
    /// For allocations and the outputs of joins; `None` while no edge has been looked at.
    owners: FxHashMap<Value, Option<Owns>>,
    /// For the outputs of joins, the values whose allocations they may be views of.
    borrowed: FxHashMap<Value, SmallVec<Value, 2>>,
    /// The values that are among those of `borrowed`.
    lent: FxHashSet<Value>,
    handovers: FxHashMap<Op, Handover>,
}

/// How ownership moves where a block ends or a loop begins.
#[derive(Default)]
pub(super) struct Handover {
    /// The edges from here, which all pass the same values, and the numbers of their joins.
    pub edges: Vec<(Edge, usize)>,
    pub values: Vec<Value>,
    /// For each slot, the owner that it is known to be a view of and takes over from.
    pub moved: Vec<Option<Value>>,
    /// The other owners that some slots may be views of.
    pub uncertain: Vec<(Value, Vec<usize>)>,
    /// The slots that are views of an allocation which an earlier slot has taken.
    pub repeats: Vec<usize>,
    /// For each slot, the values outside the block and the other slots that it may borrow from.
    outer: Vec<Vec<Value>>,
    siblings: Vec<Vec<usize>>,
}

impl Ownership {
    pub fn of(
        ir: &Ir,
        function: Op,
        returns: Returns,
        freed: &Freed,
        is_source: &dyn Fn(&Ir, Value) -> bool,
    ) -> Ownership {
        let (owners, borrowed, lent, handovers) = Default::default();
        let mut this = Ownership { joins: Vec::new(), owners, borrowed, lent, handovers };
        collect_joins(ir, function, &mut this.joins);
        for join in &this.joins {
            for output in join.slots(ir, Type::is_memref).into_iter().flat_map(|slot| join.outputs(ir, slot)) {
                this.owners.insert(output, None);
                this.borrowed.insert(output, SmallVec::new());
            }
        }
        let (ops, escaped) = (ir.descendants(function), this.escaped(ir, function, returns, freed));
        let sources = ops.iter().flat_map(|&op| ir.results(op)).filter(|&&value| is_source(ir, value));
        this.owners.extend(
            sources.map(|&value| (value, Some(if escaped.contains(&value) { Owns::Never } else { Owns::Always }))),
        );
        // Facts only ever grow, and each round passes them through all loops at once.
        while (0..this.joins.len()).fold(false, |changed, join| this.update(ir, join) | changed) {}
        for (number, join) in this.joins.iter().enumerate() {
            for &edge in &join.edges {
                let handover = this.handover(ir, edge);
                this.handovers.entry(edge.op()).or_insert(handover).edges.push((edge, number));
            }
        }
        for &end in ops.iter().filter(|&&op| ir.is(op, &func::Return) && returns != Returns::Unmanaged) {
            let handover = this.handover(ir, Edge::Operands(end, 0));
            this.handovers.insert(end, handover);
        }
        this
    }

    pub fn owns(&self, value: Value) -> Owns {
        self.owners.get(&value).copied().flatten().unwrap_or(Owns::Never)
    }

    pub fn take_handover(&mut self, op: Op) -> Option<Handover> {
        self.handovers.remove(&op)
    }

    /// The values whose allocations `value` may be a view of.
    pub fn lenders(&self, ir: &Ir, value: Value) -> SmallVec<Value, 2> {
        if let Some(lenders) = self.borrowed.get(&value) {
            return lenders.clone();
        }
        if let Some(source) = memref::view_source(ir, value) {
            return [source].into_iter().collect();
        }
        let is_new = |op: &Op| self.owners.contains_key(&value) || ir.def(*op).effects.contains(&Effect::Allocates);
        let Some(op) = ir.defining_op(value).filter(|op| !is_new(op)) else { return SmallVec::new() };
        let used = ir.operands(op).iter().copied().chain(ir.captures(op));
        used.filter(|&value| ir.type_of(value).is_memref() || ir.type_of(value).is_tensor()).collect()
    }

    /// The values that may be freed by hand, or go where their uses cannot be followed.
    fn escaped(&self, ir: &Ir, function: Op, returns: Returns, freed: &Freed) -> FxHashSet<Value> {
        let mut incoming = FxHashMap::<Value, Vec<Value>>::default();
        for join in &self.joins {
            for slot in join.slots(ir, Type::is_memref) {
                let sources: Vec<Value> = join.edges.iter().map(|edge| edge.values(ir)[slot]).collect();
                incoming.extend(join.outputs(ir, slot).into_iter().map(|output| (output, sources.clone())));
            }
        }
        let on_edges: FxHashSet<Op> = self.joins.iter().flat_map(|join| &join.edges).map(|edge| edge.op()).collect();
        let mut pending = Vec::new();
        ir.walk(function, &mut |op| {
            pending.extend(freed.by(ir, op));
            for (index, &operand) in
                ir.operands(op).iter().enumerate().filter(|(_, value)| ir.type_of(**value).is_memref())
            {
                let is_lost = match ir.is(op, &func::Return) {
                    true => returns == Returns::Unmanaged || is_manual_result(ir, op, index),
                    false => ir.def(op).has(Traits::TERMINATOR) && !on_edges.contains(&op),
                };
                // A `memref.view` has another address than its source, so ownership cannot be passed through it.
                let is_shifted = ir.producer::<memref::View>(operand).is_some() && on_edges.contains(&op);
                pending.extend((is_lost || is_shifted || (index == 0 && ir.is(op, &memref::Store))).then_some(operand));
            }
        });
        let mut escaped = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if escaped.insert(value) {
                pending.extend(incoming.remove(&value).unwrap_or_else(|| self.lenders(ir, value).to_vec()));
            }
        }
        escaped
    }

    /// Adds what the edges of a join say about its outputs, and tells whether any of it was new.
    fn update(&mut self, ir: &Ir, join: usize) -> bool {
        let (join, mut changed) = (self.joins[join].clone(), false);
        let slots = join.slots(ir, Type::is_memref);
        for &edge in join.edges.iter().filter(|_| !slots.is_empty()) {
            let handover = self.handover(ir, edge);
            for &slot in &slots {
                let owns = match handover.moved[slot] {
                    _ if handover.uncertain.iter().any(|entry| entry.1.contains(&slot)) => Some(Owns::Sometimes),
                    Some(owner) => self.owners[&owner],
                    None => Some(Owns::Never),
                };
                for target in &join.targets {
                    let (values, output) = (target.values(ir), target.values(ir)[slot]);
                    let before = self.owners[&output];
                    let after = if before.zip(owns).is_some_and(|(a, b)| a != b) {
                        Some(Owns::Sometimes)
                    } else {
                        before.or(owns)
                    };
                    changed |= self.owners.insert(output, after) != Some(after);
                    let lenders = self.borrowed.entry(output).or_default();
                    for lender in handover.outer[slot]
                        .iter()
                        .copied()
                        .chain(handover.siblings[slot].iter().map(|&other| values[other]))
                    {
                        if lender != output && !lenders.contains(&lender) {
                            lenders.push(lender);
                            self.lent.insert(lender);
                            changed = true;
                        }
                    }
                }
            }
        }
        changed
    }

    fn handover(&self, ir: &Ir, edge: Edge) -> Handover {
        let (op, values) = (edge.op(), edge.values(ir).to_vec());
        let block = ir.parent_block(op).expect("an edge starts in a block");
        let count = values.len();
        let (moved, outer, siblings) = (vec![None; count], vec![Vec::new(); count], vec![Vec::new(); count]);
        let mut handover = Handover { moved, outer, siblings, ..Handover::default() };
        let slots: Vec<usize> = (0..count).filter(|&slot| ir.type_of(values[slot]).is_memref()).collect();
        if !ir.def(op).has(Traits::TERMINATOR) {
            for slot in slots {
                let usage = Use { op, index: (edge.range(ir).start + slot) as u32 };
                let owner =
                    self.owner_under(ir, values[slot], block).filter(|&owner| self.ends_at(ir, owner, usage, block));
                handover.moved[slot] = owner;
                handover.outer[slot] = owner.map_or(vec![values[slot]], |owner| self.lenders(ir, owner).to_vec());
            }
            return Handover { values, ..handover };
        }
        let mut takers = FxHashMap::default();
        for &slot in &slots {
            let Some(owner) = self.owner_under(ir, values[slot], block) else { continue };
            if *takers.entry(owner).or_insert(slot) == slot {
                handover.moved[slot] = Some(owner);
            } else if self.owns(owner) == Owns::Always {
                handover.repeats.push(slot);
            }
        }
        let mut numbers = FxHashMap::default();
        for slot in slots {
            let (mut pending, mut seen) = (vec![values[slot]], FxHashSet::default());
            while let Some(value) = pending.pop() {
                if !ir.type_of(value).is_memref() || !seen.insert(value) {
                    continue;
                }
                if ir.defining_block(value) != Some(block) {
                    handover.outer[slot].push(value);
                    continue;
                }
                pending.extend(self.lenders(ir, value));
                if let Some(&taker) = takers.get(&value) {
                    handover.siblings[slot].push(taker);
                } else if self.owns(value) != Owns::Never {
                    let number = *numbers.entry(value).or_insert_with(|| {
                        handover.uncertain.push((value, Vec::new()));
                        handover.uncertain.len() - 1
                    });
                    handover.siblings[slot].extend(&handover.uncertain[number].1);
                    handover.uncertain[number].1.push(slot);
                }
            }
        }
        Handover { values, ..handover }
    }

    /// The value in `block` that `value` is a plain view of, if it may own its allocation.
    fn owner_under(&self, ir: &Ir, value: Value, block: Block) -> Option<Value> {
        let root = memref::view_root(ir, value);
        let may_own = self.owners.get(&root).is_some_and(|&owns| owns != Some(Owns::Never));
        (may_own && ir.defining_block(root) == Some(block)).then_some(root)
    }

    /// Whether nothing uses `owner`, or what borrows from it, after `last` or during its op.
    fn ends_at(&self, ir: &Ir, owner: Value, last: Use, block: Block) -> bool {
        let (mut pending, mut seen) = (vec![owner], FxHashSet::default());
        while let Some(value) = pending.pop() {
            if self.lent.contains(&value) {
                return false;
            }
            for usage in ir.uses(value).iter().filter(|&&usage| usage != last) {
                let is_earlier = ir.ancestor_in(block, usage.op).is_some_and(|user| ir.is_before(user, last.op));
                if !is_earlier || ir.def(usage.op).has(Traits::TERMINATOR) {
                    return false;
                }
                let may_borrow =
                    |result: &&Value| ir.type_of(**result).is_shaped() && !ir.type_of(**result).is_vector();
                pending.extend(ir.results(usage.op).iter().filter(may_borrow).filter(|&&result| seen.insert(result)));
            }
        }
        true
    }
}

fn collect_joins(ir: &Ir, op: Op, joins: &mut Vec<Join>) {
    for &region in ir.regions(op) {
        let blocks = ir.blocks(region);
        let mut starts = block_joins(ir, blocks);
        for block in blocks {
            joins.extend(starts.remove(block));
            ir.ops(*block).for_each(|inner| collect_joins(ir, inner, joins));
        }
    }
    let has_memrefs = |join: &Join| !join.slots(ir, Type::is_memref).is_empty();
    joins.extend(Control::of(ir, op).into_iter().flat_map(Control::into_joins).filter(has_memrefs));
}
