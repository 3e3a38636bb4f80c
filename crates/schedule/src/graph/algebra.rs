//! Rewrites inside a fused body. All are exact, but for the contraction to a fused multiply-add.

use tilery_dialects::{arith, math};
use tilery_ir::{Attr, Attrs, Type};

use crate::Machine;
use crate::nest::{Accumulator, Body, Nest, Node, NodeId, NodeKind};

pub fn simplify(nest: &Nest, machine: &Machine) -> Nest {
    let narrowed = with_narrow_sum(nest);
    let nest = narrowed.as_ref().unwrap_or(nest);
    let mut uses = vec![0; nest.nodes.len()];
    let roots = nest.accumulators.iter().flat_map(|accumulator| [accumulator.initial, accumulator.next]);
    nest.nodes.iter().flat_map(|node| node.operands.iter().copied()).chain(roots).for_each(|id| uses[id] += 1);
    nest.rewritten(|body, id, node| {
        let is_only_use = |place: usize| uses[nest.nodes[id].operands[place]] == 1;
        let contracted = machine.has_fma.then(|| contract(body, &node, is_only_use)).flatten();
        contracted
            .or_else(|| narrow(body, &node))
            .or_else(|| multiply_instead(body, &node))
            .unwrap_or_else(|| body.add(node))
    })
}

/// Adds up in 32 bits a sum of 64 that is only truncated, as PyTorch's integer products are.
fn with_narrow_sum(nest: &Nest) -> Option<Nest> {
    let &[accumulator] = &nest.accumulators[..] else { return None };
    let reads_sum = |node: &Node| node.operands.iter().any(|&id| nest.nodes[id].kind == NodeKind::Reduced(0));
    let keeps_low_half = |node: &Node| node.is(&arith::TruncI) && node.ty.bits() <= Some(32);
    if nest.nodes[accumulator.next].ty != Type::I64
        || nest.nodes[nest.result].kind == NodeKind::Reduced(0)
        || !nest.nodes.iter().filter(|node| reads_sum(node)).all(keeps_low_half)
    {
        return None;
    }
    // For each node of 64 bits, its low half, where that follows from low halves.
    let (mut body, mut low): (Body, Vec<Option<NodeId>>) = Default::default();
    let ids = body.import(nest, |body, id, node| {
        let halves: Option<Vec<NodeId>> = nest.nodes[id].operands.iter().map(|&operand| low[operand]).collect();
        let mut convert = |def, from: NodeId, to| {
            if body.nodes[from].ty == to { from } else { body.apply(def, Attrs::default(), &[from], to) }
        };
        if let Some(&[half]) = halves.as_deref().filter(|_| keeps_low_half(&node)) {
            low.push(None);
            return convert(&arith::TruncI, half, node.ty);
        }
        let source = nest.nodes[id].operands.first().map(|&operand| nest.nodes[operand].ty);
        let half = match &node.kind {
            _ if node.ty != Type::I64 => None,
            NodeKind::Apply(def, _)
                if [&arith::ExtSI, &arith::ExtUI].contains(def) && source.and_then(Type::bits) <= Some(32) =>
            {
                Some(convert(def, node.operands[0], Type::I32))
            }
            NodeKind::Apply(def, _) if [&arith::AddI, &arith::SubI, &arith::MulI].contains(def) => {
                halves.map(|halves| body.apply(def, Attrs::default(), &halves, Type::I32))
            }
            NodeKind::Constant(attr) => {
                attr.as_int().map(|value| body.constant(Attr::integer(value as i32 as i64, Type::I32)))
            }
            kind @ (NodeKind::Running(_) | NodeKind::Reduced(_)) => Some(body.add(Node::leaf(kind.clone(), Type::I32))),
            _ => None,
        };
        low.push(half);
        body.add(node)
    });
    let accumulators = vec![Accumulator { initial: low[accumulator.initial]?, next: low[accumulator.next]? }];
    let narrow = Nest { nodes: body.nodes, accumulators, result: ids[nest.result], ..nest.clone() }.pruned();
    let is_wide =
        |node: &Node| node.ty == Type::I64 && matches!(node.kind, NodeKind::Running(_) | NodeKind::Reduced(_));
    (!narrow.nodes.iter().any(is_wide)).then_some(narrow)
}

/// `a * b + c`, rounded once.
fn contract(body: &mut Body, node: &Node, is_only_use: impl Fn(usize) -> bool) -> Option<NodeId> {
    if !node.is(&arith::AddF) || (node.ty != Type::F32 && node.ty != Type::F64) {
        return None;
    }
    let place =
        [1, 0].into_iter().find(|&place| body.nodes[node.operands[place]].is(&arith::MulF) && is_only_use(place))?;
    let factors = &body.nodes[node.operands[place]].operands;
    Some(body.apply(&math::Fma, Attrs::default(), &[factors[0], factors[1], node.operands[1 - place]], node.ty))
}

/// Does without the wider type in `truncf(extf(x))`, and in comparing `extf(x)` with what fits the type of `x`.
fn narrow(body: &mut Body, node: &Node) -> Option<NodeId> {
    let extended = body.nodes.get(*node.operands.first()?).filter(|first| first.is(&arith::ExtF))?;
    let (source, ty) = (extended.operands[0], body.nodes[extended.operands[0]].ty);
    if node.is(&arith::TruncF) {
        return (node.ty == ty).then_some(source);
    }
    let bound =
        body.nodes[*node.operands.get(1).filter(|_| node.is(&arith::CmpF) && ty == Type::F32)?].constant()?.as_f64()?;
    let narrowed = Some(Attr::real(bound, ty)).filter(|narrowed| narrowed.as_f64() == Some(bound))?;
    let bound = body.constant(narrowed);
    Some(body.add(Node { operands: [source, bound][..].into(), ..node.clone() }))
}

/// Dividing by a power of two is multiplying by its reciprocal, if that is a normal number too.
fn multiply_instead(body: &mut Body, node: &Node) -> Option<NodeId> {
    let divisor = body.nodes[*node.operands.get(1).filter(|_| node.is(&arith::DivF))?].constant()?.as_f64()?;
    let is_power_of_two = divisor.to_bits() << 12 == 0 && (1.0 / 16384.0..=16384.0).contains(&divisor.abs());
    let reciprocal = is_power_of_two.then(|| body.constant(Attr::real(1.0 / divisor, node.ty)))?;
    Some(body.apply(&arith::MulF, Attrs::default(), &[node.operands[0], reciprocal], node.ty))
}
