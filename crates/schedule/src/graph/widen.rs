//! Converts a contraction's narrow operands ahead of it.
//!
//! A product of f16 or i8 tensors extends each element every time that it uses it, and the conversions compete
//! with the multiplications for the processor. Where an element is used often, it is cheaper to store it wide.

use super::{Graph, Source, Step, Tensor};
use crate::Machine;
use crate::nest::{Access, Facts, Nest, Node, NodeKind, likely};

/// Whether `nest` reads each element often enough to pay for a converted copy.
pub fn is_reused(nest: &Nest, tensor: &Tensor, machine: &Machine) -> bool {
    nest.volume(0..nest.loops.len()) >= (machine.balance * 2 / 3).max(2) as f64 * likely(&tensor.size()) as f64
}

pub fn widen_operands(graph: &mut Graph, machine: &Machine) {
    for step in std::mem::take(&mut graph.steps) {
        let (nest, facts) = (&step.nest, Facts::of(&step.nest));
        let widened = |graph: &mut Graph, id: usize| {
            let (node, &[operand]) = (&nest.nodes[id], &nest.nodes[id].operands[..]) else { return None };
            let access = nest.nodes[operand]
                .access()
                .filter(|_| nest.nodes[operand].operands.is_empty() && facts.is_in_step[id])?;
            let source = &graph.tensors[access.tensor];
            let is_extension = matches!(node.kind, NodeKind::Apply(..))
                && source.element.bits() < Some(32)
                && node.ty.bits() == Some(32);
            if !is_extension || !is_reused(nest, source, machine) {
                return None;
            }
            let (shape, narrow) = (source.shape.clone(), source.element);
            let tensor = graph.add_tensor(shape.clone(), node.ty, Source::Computed);
            let load = Node::leaf(NodeKind::Load(Access::identity(access.tensor, shape.len())), narrow);
            let mut copy = Nest::of_leaf(&shape, load, Access::identity(tensor, shape.len()));
            copy.nodes.push(Node { operands: [0][..].into(), ..node.clone() });
            graph.steps.push(Step { nest: Nest { result: 1, ..copy }.without_unit_loops(), anchor: step.anchor });
            Some(Node::leaf(NodeKind::Load(Access { tensor, indices: access.indices.clone() }), node.ty))
        };
        let nest = nest.rewritten(|body, id, node| body.add(widened(graph, id).unwrap_or(node)));
        graph.steps.push(Step { nest, anchor: step.anchor });
    }
}
