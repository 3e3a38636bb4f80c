//! Computes ahead of a nest what follows from a few of its positions alone.
//!
//! An average that leaves out the padding, for one, counts each window's elements in 64-bit integers, and would do so
//! again for every channel.

use super::{Graph, Source, Step};
use crate::nest::{Access, Facts, Index, Nest, Node, NodeId, NodeKind, Var, position};

/// Fewer ops than this cost no more than a load.
const FEWEST_OPS: usize = 4;
const LEAST_REUSE: f64 = 4.0;
/// A larger table would not stay in the cache.
const LARGEST_TABLE: f64 = 32768.0;

pub fn hoist_positions(graph: &mut Graph) {
    let mut hoisted: Vec<Step> = Vec::new();
    for writers in std::mem::take(&mut graph.steps).chunk_by_mut(|a, b| a.nest.store.tensor == b.nest.store.tensor) {
        for step in writers.iter_mut().filter(|step| step.nest.nodes.iter().any(is_position)) {
            let (nest, is_known) = (&step.nest, follow_from_positions(&step.nest));
            let (facts, mut is_wanted) = (Facts::of(nest), vec![false; nest.nodes.len()]);
            is_wanted[nest.result] = true;
            for user in (0..nest.nodes.len()).filter(|&id| !is_known[id]) {
                nest.nodes[user].operands.iter().for_each(|&operand| is_wanted[operand] = true);
            }
            step.nest = nest.rewritten(|body, id, node| {
                let table = (is_known[id] && is_wanted[id]).then(|| table(graph, nest, &facts, id)).flatten();
                let Some((table, access)) = table else { return body.add(node) };
                hoisted.push(Step { nest: table, anchor: step.anchor });
                body.add(Node::leaf(NodeKind::Load(access), node.ty))
            });
        }
        graph.steps.append(&mut hoisted);
        graph.steps.extend_from_slice(writers);
    }
}

fn is_position(node: &Node) -> bool {
    matches!(node.kind, NodeKind::Position(_))
}

fn follow_from_positions(nest: &Nest) -> Vec<bool> {
    nest.nodes.iter().fold(Vec::new(), |mut is_known, node| {
        let mut own = matches!(node.kind, NodeKind::Position(_) | NodeKind::Constant(_) | NodeKind::Apply(..));
        if let NodeKind::Position(index) = &node.kind {
            index.for_each_var(&mut |var| own &= matches!(var, Var::Loop(_)));
        }
        is_known.push(own && node.operands.iter().all(|&operand| is_known[operand]));
        is_known
    })
}

/// The nest that stores a node's values, and how to read them, if that pays.
fn table(graph: &mut Graph, nest: &Nest, facts: &Facts, id: NodeId) -> Option<(Nest, Access)> {
    let loops: Vec<usize> = (0..nest.loops.len()).filter(|&d| facts.varies[id].contains(d)).collect();
    let shape: Vec<Index> = loops.iter().map(|&d| nest.static_extent(d).map(Index::constant)).collect::<Option<_>>()?;
    let mut table = Nest { result: id, ..nest.clone() }.pruned();
    let (size, ops) =
        (nest.volume(loops.iter().copied()), table.nodes.iter().filter(|node| !node.operands.is_empty()).count());
    let uses = if facts.is_in_step[id] { nest.volume(0..nest.loops.len()) } else { nest.volume(nest.parallel_loops()) };
    if ops < FEWEST_OPS || loops.is_empty() || size > LARGEST_TABLE || size * LEAST_REUSE > uses {
        return None;
    }
    let tensor = graph.add_tensor(shape, nest.nodes[id].ty, Source::Computed);
    table.store = Access { tensor, indices: loops.iter().copied().map(position).collect() };
    table.loops.iter_mut().for_each(|looped| looped.is_reduction = false);
    Some((table.reordered(&loops), table.store))
}
