//! Answers whether all of a row is minus infinity from the row's maximum, where that is computed anyway.
//!
//! PyTorch's attention asks this after its softmax. The pass over the scores goes, and they can be overwritten.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_ir::OpDef;

use super::{Graph, Source};
use crate::nest::{Nest, Node, NodeKind};

/// The maximum is a few steps before the question.
const FURTHEST: usize = 8;

pub fn test_maxima_instead(graph: &mut Graph) {
    for number in 0..graph.steps.len() {
        let (nest, earlier) = (&graph.steps[number].nest, &graph.steps[number.saturating_sub(FURTHEST)..number]);
        let whole =
            earlier.iter().filter(|step| matches!(graph.tensors[step.nest.store.tensor].source, Source::Computed));
        if let Some(test) = whole.into_iter().find_map(|step| from_maximum(nest, &step.nest)) {
            graph.steps[number].nest = test;
        }
    }
}

fn from_maximum(nest: &Nest, maximum: &Nest) -> Option<Nest> {
    let is_lowest = |node: &Node| node.constant().and_then(|attr| attr.as_f64()) == Some(f64::NEG_INFINITY);
    let ((start, test), (lowest, element)) = (folding(nest, &arith::AndI)?, folding(maximum, &arith::MaximumF)?);
    let (NodeKind::Apply(_, attrs), &[tested, bound]) = (&test.kind, &test.operands[..]) else { return None };
    let is_equality = test.is(&arith::CmpF) && FloatPredicate::of(attrs.get("predicate")?) == FloatPredicate::Oeq;
    let is_same_row = nest.loops == maximum.loops && nest.nodes[tested] == *element && element.operands.is_empty();
    let applies = is_equality
        && is_same_row
        && is_lowest(&nest.nodes[bound])
        && is_lowest(lowest)
        && start.constant()?.as_bits() == Some(1);
    let load = Node::leaf(NodeKind::Load(maximum.store.clone()), element.ty);
    let nodes = vec![load, lowest.clone(), Node { operands: [0, 1][..].into(), ..test.clone() }];
    applies.then(|| {
        Nest { nodes, accumulators: Vec::new(), result: 2, ..nest.clone() }
            .reordered(&nest.parallel_loops().collect::<Vec<_>>())
    })
}

/// The start, and what each step combines with it, if the nest only folds with `op`.
fn folding<'n>(nest: &'n Nest, op: &'static OpDef) -> Option<(&'n Node, &'n Node)> {
    let operand = nest.folded_by(op).filter(|_| nest.nodes[nest.result].kind == NodeKind::Reduced(0))?;
    Some((&nest.nodes[nest.accumulators[0].initial], &nest.nodes[operand]))
}
