//! Common subexpression elimination.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tilery_ir::dominance::Dominators;
use tilery_ir::{Block, Effect, Ir, Mapping, Op, Region, Traits, Value};

/// Replaces each op by an equal one that dominates it, and drops the ops that are left unused.
///
/// Ops that read memory are merged within a block, if nothing between them can write.
pub fn cse(ir: &mut Ir, root: Op) {
    Known::default().regions(ir, root);
    erase_dead_ops(ir, root);
}

/// Erases the ops inside `root` whose results are unused and which have no effect.
pub fn erase_dead_ops(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root).into_iter().rev() {
        if ir.is_dead(op) {
            ir.erase_op(op);
        }
    }
}

/// The strongest thing that an op does, or any op inside it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Behaviour {
    Pure,
    Reads,
    /// Changes no buffer, but cannot be merged.
    Unique,
    Writes,
}

/// The ops that dominate the one being visited.
#[derive(Default)]
struct Known {
    /// For each hash, the last of the entries that have it.
    latest: FxHashMap<u64, usize>,
    entries: Vec<Entry>,
    /// The entries before this one lie outside an isolated op.
    floor: usize,
    /// Counts the stretches of a block in which memory does not change.
    stretches: u64,
}

struct Entry {
    op: Op,
    hash: u64,
    shadowed: Option<usize>,
}

impl Known {
    fn regions(&mut self, ir: &mut Ir, op: Op) -> Behaviour {
        let outer_floor = self.floor;
        // An op under a mask is not the same as its twin outside.
        if ir.def(op).traits.intersects(Traits::ISOLATED | Traits::UNREGISTERED)
            || ir.is(op, &tilery_dialects::vector::Mask)
        {
            self.floor = self.entries.len();
        }
        let behaviour = (0..ir.regions(op).len()).map(|index| self.region(ir, op, index)).max();
        self.floor = outer_floor;
        behaviour.unwrap_or(Behaviour::Pure)
    }

    fn region(&mut self, ir: &mut Ir, op: Op, index: usize) -> Behaviour {
        let (region, height) = (ir.regions(op)[index], self.entries.len());
        let behaviour = match *ir.blocks(region) {
            [] => Behaviour::Pure,
            [block] => self.block(ir, block),
            _ => self.dominator_tree(ir, region),
        };
        self.forget(height);
        behaviour
    }

    fn dominator_tree(&mut self, ir: &mut Ir, region: Region) -> Behaviour {
        let dominators = Dominators::new(ir, region);
        let mut children = FxHashMap::<Option<Block>, Vec<Block>>::default();
        for &block in dominators.order() {
            children.entry(dominators.immediate(block)).or_default().push(block);
        }
        let mut stack = vec![(dominators.order()[0], self.entries.len())];
        let mut behaviour = Behaviour::Unique;
        while let Some((block, height)) = stack.pop() {
            self.forget(height);
            behaviour = behaviour.max(self.block(ir, block));
            stack.extend(children.get(&Some(block)).into_iter().flatten().map(|&child| (child, self.entries.len())));
        }
        behaviour
    }

    fn block(&mut self, ir: &mut Ir, block: Block) -> Behaviour {
        let (mut strongest, mut stretch, mut next) = (Behaviour::Pure, self.new_stretch(), ir.first_op(block));
        while let Some(op) = next {
            next = ir.next_op(op);
            let own = ir.own_effects(op).map(|effect| match effect {
                Effect::Reads(_) => Behaviour::Reads,
                Effect::Allocates | Effect::Observable => Behaviour::Unique,
                Effect::Writes(_) | Effect::Frees(_) | Effect::Unknown => Behaviour::Writes,
            });
            let behaviour = own.max().unwrap_or(Behaviour::Pure).max(self.regions(ir, op));
            strongest = strongest.max(behaviour);
            match behaviour {
                Behaviour::Pure => self.merge(ir, op, 0),
                Behaviour::Reads => self.merge(ir, op, stretch),
                Behaviour::Unique => {}
                Behaviour::Writes => stretch = self.new_stretch(),
            }
        }
        strongest
    }

    fn new_stretch(&mut self) -> u64 {
        self.stretches += 1;
        self.stretches
    }

    fn merge(&mut self, ir: &mut Ir, op: Op, stretch: u64) {
        if ir.results(op).is_empty() {
            return;
        }
        // The sum keeps the hashes of one op in two stretches apart for certain.
        let hash = fingerprint(ir, op).wrapping_add(stretch);
        let shadowed = self.latest.get(&hash).copied();
        let candidates = std::iter::successors(shadowed, |&index| self.entries[index].shadowed);
        let mut candidates = candidates.take_while(|&index| index >= self.floor).map(|index| self.entries[index].op);
        if let Some(twin) = candidates.find(|&other| are_equivalent(ir, other, op, &mut Mapping::default())) {
            let results: SmallVec<Value, 2> = ir.results(twin).into();
            return ir.replace_op(op, &results);
        }
        self.latest.insert(hash, self.entries.len());
        self.entries.push(Entry { op, hash, shadowed });
    }

    fn forget(&mut self, height: usize) {
        for entry in self.entries.drain(height..).rev() {
            match entry.shadowed {
                Some(index) => self.latest.insert(entry.hash, index),
                None => self.latest.remove(&entry.hash),
            };
        }
    }
}

/// The operands in an order that does not depend on how a commutative op was written.
fn ordered_operands(ir: &Ir, op: Op, mapping: &Mapping) -> SmallVec<Value, 4> {
    let mut operands: SmallVec<Value, 4> = ir.operands(op).iter().map(|&value| mapping.apply(value)).collect();
    if ir.def(op).has(Traits::COMMUTATIVE) && operands.len() >= 2 {
        operands[..2].sort();
    }
    operands
}

fn fingerprint(ir: &Ir, op: Op) -> u64 {
    let mut hasher = FxBuildHasher.build_hasher();
    (ir.def(op), ordered_operands(ir, op, &Mapping::default()), ir.type_of(ir.result(op))).hash(&mut hasher);
    ir.attrs(op).iter().for_each(|(_, attr)| attr.hash(&mut hasher));
    // What the regions take from outside tells apart loops that have the same operands.
    for inner in ir.children(op) {
        let is_outer = |value: &&Value| ir.defining_block(**value) != ir.parent_block(inner);
        ir.def(inner).hash(&mut hasher);
        ir.constant(ir.results(inner).first().copied().unwrap_or(ir.result(op))).hash(&mut hasher);
        ordered_operands(ir, inner, &Mapping::default())
            .iter()
            .filter(is_outer)
            .for_each(|value| value.hash(&mut hasher));
    }
    hasher.finish()
}

/// Whether `b` is a copy of `a`, given which values of `a` stand for which of `b`. Regions must have
/// at most one block.
pub fn are_equivalent(ir: &Ir, a: Op, b: Op, mapping: &mut Mapping) -> bool {
    let same_types = |a: &[Value], b: &[Value]| a.iter().map(|&v| ir.type_of(v)).eq(b.iter().map(|&v| ir.type_of(v)));
    let heads_match = ir.def(a) == ir.def(b)
        && ordered_operands(ir, a, mapping) == ordered_operands(ir, b, &Mapping::default())
        && ir.segments(a) == ir.segments(b)
        && ir.attrs(a) == ir.attrs(b)
        && same_types(ir.results(a), ir.results(b))
        && ir.regions(a).len() == ir.regions(b).len();
    heads_match
        && ir.regions(a).iter().zip(ir.regions(b)).all(|(&a, &b)| match (ir.blocks(a), ir.blocks(b)) {
            ([], []) => true,
            (&[a], &[b]) if same_types(ir.arguments(a), ir.arguments(b)) && ir.ops(a).count() == ir.ops(b).count() => {
                mapping.insert_all(ir.arguments(a), ir.arguments(b));
                ir.ops(a).zip(ir.ops(b)).all(|(a, b)| {
                    mapping.insert_all(ir.results(a), ir.results(b));
                    are_equivalent(ir, a, b, mapping)
                })
            }
            _ => false,
        })
}
