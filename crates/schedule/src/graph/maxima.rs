//! Rewrites around the maxima of rows, as softmax and pooling have them. All are exact.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::{math, rt};
use tilery_ir::{Attr, Attrs, OpDef, Type};

use super::{Graph, Source};
use crate::Machine;
use crate::nest::{Body, Facts, Index, Nest, Node, NodeId, NodeKind, at, position};

/// A maximum is a few steps before those that gain from it.
const FURTHEST: usize = 8;

pub fn simplify(graph: &mut Graph, machine: &Machine) {
    for number in 0..graph.steps.len() {
        let (nest, earlier) = (&graph.steps[number].nest, &graph.steps[number.saturating_sub(FURTHEST)..number]);
        let is_whole = |nest: &&Nest| matches!(graph.tensors[nest.store.tensor].source, Source::Computed);
        let mut maxima = earlier.iter().map(|step| &step.nest).filter(is_whole);
        let marked = |maximum| with_bounded_powers(graph, nest, maximum);
        if let Some(better) = maxima.find_map(|maximum| from_maximum(nest, maximum).or_else(|| marked(maximum))) {
            graph.steps[number].nest = better;
        }
    }
    for step in graph.steps.iter_mut().filter(|_| machine.has_slow_maximum) {
        if let Some(mirrored) = as_minimum(&step.nest) {
            step.nest = mirrored;
        }
    }
}

/// Answers whether all of a row is minus infinity from the row's maximum. PyTorch's attention asks this after its
/// softmax. The pass over the scores goes, and they can be overwritten.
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

/// Marks each `exp` of an element less the maximum of its row, which cannot overflow.
fn with_bounded_powers(graph: &Graph, nest: &Nest, maximum: &Nest) -> Option<Nest> {
    folding(maximum, &arith::MaximumF)?;
    let is_bounded = |power: &Node| {
        let difference =
            power.is(&math::Exp).then(|| &nest.nodes[power.operands[0]]).filter(|node| node.is(&arith::SubF))?;
        let greatest = Some(&nest.nodes[difference.operands[1]]).filter(|load| load.operands.is_empty())?.access()?;
        let shape = &graph.tensors[Some(greatest.tensor).filter(|&tensor| tensor == maximum.store.tensor)?].shape;
        let row = maximum.locate(&maximum.store, shape, &greatest.indices)?;
        is_in_row(graph, (nest, difference.operands[0]), maximum, row).then_some(())
    };
    let mut marked = None;
    for (id, _) in nest.nodes.iter().enumerate().filter(|(_, node)| is_bounded(node).is_some()) {
        if let NodeKind::Apply(_, attrs) = &mut marked.get_or_insert_with(|| nest.clone()).nodes[id].kind {
            attrs.set(rt::NEVER_POSITIVE, Attr::Unit);
        }
    }
    marked
}

/// Whether a node is one of the values that `maximum` folds, where its parallel loops are at `positions`.
fn is_in_row(graph: &Graph, (nest, id): (&Nest, NodeId), maximum: &Nest, mut positions: Vec<Index>) -> bool {
    let Some(element) = maximum.folded_by(&arith::MaximumF) else { return false };
    // The same ops, on loads that are paired up. Only short bodies are followed.
    let (mut open, mut loads, mut visits) = (vec![(id, element)], Vec::new(), 0..16);
    while let Some((own, other)) = open.pop() {
        let (own, other) = (&nest.nodes[own], &maximum.nodes[other]);
        match (&own.kind, &other.kind) {
            _ if own.ty != other.ty || own.operands.len() != other.operands.len() || visits.next().is_none() => {
                return false;
            }
            (NodeKind::Load(a), NodeKind::Load(b)) if a.tensor == b.tensor && own.operands.is_empty() => {
                loads.push((a, b))
            }
            (NodeKind::Apply(..) | NodeKind::Constant(_) | NodeKind::Param(_), _) if own.kind == other.kind => {
                open.extend(own.operands.iter().copied().zip(other.operands.iter().copied()))
            }
            _ => return false,
        }
    }
    // A loop that runs along a whole axis passes whichever element the node has there.
    for d in maximum.reduction_loops() {
        let mut axes =
            loads.iter().flat_map(|(a, b)| a.indices.iter().zip(&b.indices).zip(&graph.tensors[a.tensor].shape));
        match axes.find(|&((_, theirs), size)| *theirs == position(d) && *size == maximum.loops[d].extent) {
            Some(((own, _), _)) => positions[d] = own.clone(),
            None => return false,
        }
    }
    loads.iter().all(|(a, b)| a.indices.iter().zip(&b.indices).all(|(own, theirs)| *own == at(theirs, &positions)))
}

/// `max(a, b)` is `-min(-a, -b)`, for NaN and both zeros too.
fn as_minimum(nest: &Nest) -> Option<Nest> {
    let (element, next) = (nest.folded_by(&arith::MaximumF)?, nest.accumulators[0].next);
    let ty = Some(nest.nodes[next].ty).filter(|ty| [Type::F32, Type::F64].contains(ty))?;
    Facts::of(nest).combiners?;
    let negated = |body: &mut Body, id: NodeId| match body.nodes[id].constant().and_then(Attr::as_f64) {
        Some(value) => body.constant(Attr::real(-value, ty)),
        None => body.apply(&arith::NegF, Attrs::default(), &[id], ty),
    };
    let mirrored = nest.rewritten(|body, id, mut node| {
        if id == next {
            let place = usize::from(nest.nodes[id].operands[1] == element);
            (node.kind, node.operands[place]) =
                (NodeKind::Apply(&arith::MinimumF, Attrs::default()), negated(body, node.operands[place]));
        }
        let (is_result, new) = (node.kind == NodeKind::Reduced(0), body.add(node));
        if is_result { negated(body, new) } else { new }
    });
    Some(mirrored.with_initial(negated))
}

/// The start, and what each step combines with it, if the nest only folds with `op`.
fn folding<'n>(nest: &'n Nest, op: &'static OpDef) -> Option<(&'n Node, &'n Node)> {
    let operand = nest.folded_by(op).filter(|_| nest.nodes[nest.result].kind == NodeKind::Reduced(0))?;
    Some((&nest.nodes[nest.accumulators[0].initial], &nest.nodes[operand]))
}
