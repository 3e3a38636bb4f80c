//! The order of blocks in a region, and which of them dominate which.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Block, Ir, Region};

pub fn block_successors(ir: &Ir, block: Block) -> &[Block] {
    ir.last_op(block).map_or(&[], |op| ir.successors(op))
}

/// The blocks that the entry can reach, each before its successors except along back edges.
pub fn reverse_postorder(ir: &Ir, region: Region) -> Vec<Block> {
    let mut order = Vec::new();
    let mut seen: FxHashSet<Block> = ir.entry(region).into_iter().collect();
    let mut stack: Vec<_> = ir.entry(region).map(|entry| (entry, block_successors(ir, entry))).into_iter().collect();
    while let Some((block, successors)) = stack.pop() {
        let Some((&next, rest)) = successors.split_last() else {
            order.push(block);
            continue;
        };
        stack.push((block, rest));
        if seen.insert(next) {
            stack.push((next, block_successors(ir, next)));
        }
    }
    order.reverse();
    order
}

/// The dominator tree of one region.
pub struct Dominators {
    order: Vec<Block>,
    rank: FxHashMap<Block, usize>,
    /// By rank; the entry is its own parent.
    parent: Vec<usize>,
    /// By rank: the range that each block's subtree takes in a walk of the tree.
    span: Vec<(usize, usize)>,
}

impl Dominators {
    pub fn new(ir: &Ir, region: Region) -> Self {
        let order = reverse_postorder(ir, region);
        let rank: FxHashMap<Block, usize> = order.iter().copied().zip(0..).collect();
        const UNKNOWN: usize = usize::MAX;
        let mut parent: Vec<usize> = (0..order.len()).map(|i| if i == 0 { 0 } else { UNKNOWN }).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (from, &block) in order.iter().enumerate() {
                for to in block_successors(ir, block).iter().map(|successor| rank[successor]) {
                    let (mut a, mut b) = (from, if parent[to] == UNKNOWN { from } else { parent[to] });
                    while a != b {
                        if a > b { a = parent[a] } else { b = parent[b] }
                    }
                    changed |= std::mem::replace(&mut parent[to], a) != a;
                }
            }
        }
        let mut size = vec![1; order.len()];
        for i in (1..order.len()).rev() {
            size[parent[i]] += size[i];
        }
        let mut span = vec![(0, order.len()); order.len()];
        let mut next_free = vec![1; order.len()];
        for i in 1..order.len() {
            let start = next_free[parent[i]];
            next_free[parent[i]] += size[i];
            (span[i], next_free[i]) = ((start, start + size[i]), start + 1);
        }
        Self { order, rank, parent, span }
    }

    /// The reachable blocks, each after its dominators.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank.contains_key(&block)
    }

    pub fn immediate(&self, block: Block) -> Option<Block> {
        self.rank.get(&block).filter(|&&rank| rank > 0).map(|&rank| self.order[self.parent[rank]])
    }

    /// Whether every path to `b` passes `a`. This holds for any `a` if no path leads to `b`.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        match (self.rank.get(&a), self.rank.get(&b)) {
            (_, None) => true,
            (None, _) => false,
            (Some(&a), Some(&b)) => (self.span[a].0..self.span[a].1).contains(&self.span[b].0),
        }
    }
}
