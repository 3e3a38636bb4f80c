//! Copying ops and regions, within a module or from one into another.

use rustc_hash::FxHashMap;

use crate::{Block, Builder, Ir, Op, OpState, Position, Region, Traits, Value};

/// Which values and blocks stand for which in a copy. Values that it lacks stand for themselves.
#[derive(Clone, Default)]
pub struct Mapping {
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Mapping {
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    pub fn insert_all(&mut self, old: &[Value], new: &[Value]) {
        self.values.extend(old.iter().copied().zip(new.iter().copied()));
    }

    pub fn get(&self, old: Value) -> Option<Value> {
        self.values.get(&old).copied()
    }

    pub fn apply(&self, old: Value) -> Value {
        self.get(old).unwrap_or(old)
    }

    pub fn apply_all(&self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.apply(value)).collect()
    }
}

/// Copies from `source`, or within `target` if there is none.
struct Copier<'a> {
    source: Option<&'a Ir>,
    target: &'a mut Ir,
    mapping: &'a mut Mapping,
}

impl Copier<'_> {
    fn source(&self) -> &Ir {
        self.source.unwrap_or(self.target)
    }

    fn op(&mut self, op: Op) -> Op {
        let mut state = OpState::like(self.source(), op);
        for operand in &mut state.operands {
            *operand = self.mapping.apply(*operand);
        }
        for successor in &mut state.successors {
            *successor = self.mapping.blocks.get(successor).copied().unwrap_or(*successor);
        }
        for index in 0..self.source().regions(op).len() {
            state.regions.push(self.region(self.source().regions(op)[index]));
        }
        let copy = self.target.new_op(state, self.source().loc(op));
        self.mapping.insert_all(self.source.unwrap_or(self.target).results(op), self.target.results(copy));
        copy
    }

    fn region(&mut self, region: Region) -> Region {
        let copy = self.target.new_region();
        let mut blocks = self.source().blocks(region).to_vec();
        for &block in &blocks {
            let new = self.target.new_block(&self.source().types_of(self.source().arguments(block)));
            self.target.append_block(copy, new);
            self.mapping.insert_all(self.source.unwrap_or(self.target).arguments(block), self.target.arguments(new));
            self.mapping.blocks.insert(block, new);
        }
        let is_graph = |owner| self.source().def(owner).traits.intersects(Traits::GRAPH_REGIONS | Traits::UNREGISTERED);
        let mut is_unordered = self.source().region_parent(region).is_some_and(is_graph);
        if blocks.len() > 1 {
            // Definitions must be copied before their uses, which the written order does not promise.
            let reachable = crate::dominance::reverse_postorder(self.source(), region);
            is_unordered |= reachable.len() < blocks.len();
            let rank: FxHashMap<Block, usize> = reachable.into_iter().zip(0..).collect();
            blocks.sort_by_key(|block| rank.get(block).copied().unwrap_or(usize::MAX));
        }
        let stand_ins = if is_unordered { self.stand_ins(&blocks) } else { Vec::new() };
        for block in blocks {
            let end = Position::End(self.mapping.blocks[&block]);
            let mut next = self.source().first_op(block);
            while let Some(op) = next {
                let new = self.op(op);
                self.target.move_op(new, end);
                next = self.source().next_op(op);
            }
        }
        for (original, stand_in) in stand_ins {
            self.target.replace_uses(stand_in, self.mapping.apply(original));
        }
        copy
    }

    /// In a graph region, and in blocks that never run, a use may come before its definition. Until
    /// they are copied, the results in such blocks map to stand-ins.
    fn stand_ins(&mut self, blocks: &[Block]) -> Vec<(Value, Value)> {
        let source = self.source();
        let results: Vec<Value> =
            blocks.iter().flat_map(|&block| source.ops(block)).flat_map(|op| source.results(op)).copied().collect();
        let holder = self.target.new_block(&self.source().types_of(&results));
        self.mapping.insert_all(&results, self.target.arguments(holder));
        results.into_iter().zip(self.target.arguments(holder).iter().copied()).collect()
    }
}

impl Ir {
    /// Copies a region, for an op that is yet to be created.
    pub fn clone_region(&mut self, region: Region, mapping: &mut Mapping) -> Region {
        Copier { source: None, target: self, mapping }.region(region)
    }
}

impl Builder<'_> {
    /// Copies `op` to here, and records its results in `mapping`.
    pub fn clone_op(&mut self, op: Op, mapping: &mut Mapping) -> Op {
        let position = self.position;
        let copy = Copier { source: None, target: self, mapping }.op(op);
        self.move_op(copy, position);
        copy
    }

    /// Copies `op` from another module. `mapping` must hold every value that it takes from outside.
    pub fn import_op(&mut self, source: &Ir, op: Op, mapping: &mut Mapping) -> Op {
        let position = self.position;
        let copy = Copier { source: Some(source), target: self, mapping }.op(op);
        self.move_op(copy, position);
        copy
    }

    /// Copies the ops of `block` but its terminator, and returns what the terminator would pass on.
    pub fn clone_body(&mut self, block: Block, arguments: &[Value], mapping: &mut Mapping) -> Vec<Value> {
        mapping.insert_all(self.arguments(block), arguments);
        let terminator = self.terminator(block);
        for op in self.ops(block).take_while(|&op| op != terminator).collect::<Vec<_>>() {
            self.clone_op(op, mapping);
        }
        mapping.apply_all(self.operands(terminator))
    }
}

impl Clone for Ir {
    /// Copies what is alive. Handles of the original mean nothing in the copy.
    fn clone(&self) -> Ir {
        let mut copy = Ir::new(self.registry().clone());
        let root = Copier { source: Some(self), target: &mut copy, mapping: &mut Mapping::default() }.op(self.root());
        copy.set_root(root);
        copy
    }
}
