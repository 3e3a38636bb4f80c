//! Has a contraction of 8-bit integers take four steps at once, on a processor with an instruction for that.
//!
//! The instruction multiplies unsigned bytes by signed ones, so both operands are copied into words of four such
//! bytes. That shifts the zero point of an operand of the other kind by 128. Zero points leave the sum by
//! `Σ (a - p)(b - q) = Σ ab - p Σ b - q Σ a + n p q`, which is exact, as integers wrap around.

use tilery_dialects::{arith, rt};
use tilery_ir::{Attr, Attrs, OpDef, Type};

use super::widen::is_reused;
use super::{Graph, Source, Step};
use crate::Machine;
use crate::nest::{Access, Accumulator, Body, Facts, Index, Nest, Node, NodeId, NodeKind, Var, position};

pub fn contract_bytes(graph: &mut Graph, machine: &Machine) {
    for mut step in std::mem::take(&mut graph.steps) {
        if let Some(product) = Product::of(graph, &step.nest, machine).filter(|_| machine.has_byte_dot) {
            step.nest = product.in_words(graph, &step);
        }
        graph.steps.push(step);
    }
}

struct Product {
    factors: [Factor; 2],
    /// The reduction loop along which bytes are packed.
    along: usize,
}

/// `extend(load) - zero_point`
struct Factor {
    access: Access,
    is_signed: bool,
    zero_point: Option<NodeId>,
}

impl Factor {
    fn of(nest: &Nest, id: NodeId) -> Option<Factor> {
        let node = &nest.nodes[id];
        let (extended, zero_point) = match node.operands[..] {
            [extended, zero_point] if node.is(&arith::SubI) => (&nest.nodes[extended], Some(zero_point)),
            _ => (node, None),
        };
        let load = &nest.nodes
            [*extended.operands.first().filter(|_| extended.is(&arith::ExtSI) || extended.is(&arith::ExtUI))?];
        let access = load.access().filter(|_| load.ty == Type::I8 && load.operands.is_empty())?.clone();
        let is_fixed = |id: NodeId| {
            let (is_needed, facts) = (nest.needed_by([id]), Facts::of(nest));
            let is_plain =
                (0..nest.nodes.len()).all(|id| !is_needed[id] || !matches!(nest.nodes[id].kind, NodeKind::Checked(..)));
            is_plain && nest.reduction_loops().all(|d| !facts.varies[id].contains(d))
        };
        zero_point.is_none_or(is_fixed).then_some(Factor { access, is_signed: extended.is(&arith::ExtSI), zero_point })
    }

    /// The only axis that loop `d` runs along.
    fn axis(&self, d: usize) -> Option<usize> {
        let mut axes = (0..self.access.indices.len()).filter(|&axis| self.access.indices[axis].mentions(Var::Loop(d)));
        axes.next().filter(|&axis| axes.next().is_none() && self.access.indices[axis] == position(d))
    }
}

impl Product {
    fn of(graph: &Graph, nest: &Nest, machine: &Machine) -> Option<Product> {
        let factors = nest.summed_product(&arith::AddI, &arith::MulI).filter(|&id| nest.nodes[id].ty == Type::I32)?;
        let factors =
            [Factor::of(nest, nest.nodes[factors].operands[0])?, Factor::of(nest, nest.nodes[factors].operands[1])?];
        let fits = |&d: &usize| {
            nest.static_extent(d).is_some_and(|extent| extent > 0 && extent % 4 == 0)
                && factors.iter().all(|factor| factor.axis(d).is_some())
        };
        let along = nest.reduction_loops().filter(fits).max_by_key(|&d| nest.static_extent(d))?;
        // A constant is packed just once.
        let pays = |factor: &Factor| {
            let tensor = &graph.tensors[factor.access.tensor];
            tensor.is_constant() || is_reused(nest, tensor, machine)
        };
        factors.iter().all(pays).then_some(Product { factors, along })
    }

    fn in_words(self, graph: &mut Graph, step: &Step) -> Nest {
        let (mut nest, mut body) = (step.nest.clone(), Body::default());
        let ids = body.import(&nest, |body, _, node| body.add(node));
        let count = nest.reduction_loops().fold(Index::constant(1), |count, d| count * &nest.loops[d].extent);
        nest.loops[self.along].extent = nest.loops[self.along].extent.clone().floor_div(4);
        let mut factors = self.factors;
        factors.sort_by_key(|factor| factor.is_signed);
        let mut parts = Vec::new();
        for (factor, must_be_signed) in factors.iter().zip([false, true]) {
            let is_flipped = factor.is_signed != must_be_signed;
            let words = packed(graph, step, factor, self.along, is_flipped);
            let shift = is_flipped.then(|| int(&mut body, if must_be_signed { -128 } else { 128 }));
            let zero_point = factor
                .zero_point
                .map(|id| ids[id])
                .into_iter()
                .chain(shift)
                .reduce(|a, b| apply(&mut body, &arith::AddI, &[a, b]));
            parts.push((words, zero_point));
        }
        let mut initial = ids[nest.accumulators[0].initial];
        for (place, (words, _)) in parts.iter().enumerate() {
            let Some(other) = parts[1 - place].1 else { continue };
            let total = summed(graph, &nest, step, words, place);
            let total = body.add(Node::leaf(NodeKind::Load(total), Type::I32));
            let excess = apply(&mut body, &arith::MulI, &[other, total]);
            initial = apply(&mut body, &arith::SubI, &[initial, excess]);
        }
        if let Some((p, q)) = parts[0].1.zip(parts[1].1) {
            let count = body.add(Node::leaf(NodeKind::Position(count), Type::INDEX));
            let (count, both) =
                (apply(&mut body, &arith::IndexCast, &[count]), apply(&mut body, &arith::MulI, &[p, q]));
            let lacking = apply(&mut body, &arith::MulI, &[count, both]);
            initial = apply(&mut body, &arith::AddI, &[initial, lacking]);
        }
        let leaves = [NodeKind::Load(parts[0].0.clone()), NodeKind::Load(parts[1].0.clone()), NodeKind::Running(0)];
        let operands = leaves.map(|kind| body.add(Node::leaf(kind, Type::I32)));
        let accumulators = vec![Accumulator { initial, next: apply(&mut body, &rt::DotBytes, &operands) }];
        Nest { nodes: body.nodes, accumulators, result: ids[nest.result], ..nest }.pruned().without_unit_loops()
    }
}

fn int(body: &mut Body, value: i64) -> NodeId {
    body.constant(Attr::integer(value, Type::I32))
}

fn apply(body: &mut Body, def: &'static OpDef, operands: &[NodeId]) -> NodeId {
    body.apply(def, Attrs::default(), operands, Type::I32)
}

/// Adds the step that packs a factor, and returns how the contraction reads the words.
fn packed(graph: &mut Graph, step: &Step, factor: &Factor, d: usize, is_flipped: bool) -> Access {
    let (axis, mut shape) =
        (factor.axis(d).expect("it was checked"), graph.tensors[factor.access.tensor].shape.clone());
    shape[axis] = step.nest.loops[d].extent.clone().floor_div(4);
    let mut body = Body::default();
    let mut word = int(&mut body, if is_flipped { 0x8080_8080u32 as i32 as i64 } else { 0 });
    for byte in 0..4 {
        let mut access = Access::identity(factor.access.tensor, shape.len());
        access.indices[axis] = position(axis) * 4 + byte;
        let load = body.add(Node::leaf(NodeKind::Load(access), Type::I8));
        let operands = [apply(&mut body, &arith::ExtUI, &[load]), int(&mut body, 8 * byte)];
        let shifted = apply(&mut body, &arith::ShLI, &operands);
        word = apply(&mut body, &arith::XOrI, &[word, shifted]);
    }
    let tensor = graph.add_tensor(shape.clone(), Type::I32, Source::Computed);
    let shell = Nest::of_leaf(&shape, body.nodes[0].clone(), Access::identity(tensor, shape.len()));
    graph.steps.push(Step {
        nest: Nest { nodes: body.nodes, result: word, ..shell }.without_unit_loops(),
        anchor: step.anchor,
    });
    Access { tensor, indices: factor.access.indices.clone() }
}

/// Adds the step that sums the bytes of the operand at this `place`, and returns how the contraction reads the sums.
fn summed(graph: &mut Graph, contraction: &Nest, step: &Step, words: &Access, place: usize) -> Access {
    let is_own = |d: &usize| words.indices.iter().any(|index| index.mentions(Var::Loop(*d)));
    let axes: Vec<usize> = contraction.parallel_loops().filter(is_own).collect();
    let tensor = graph.add_tensor(
        axes.iter().map(|&d| contraction.loops[d].extent.clone()).collect(),
        Type::I32,
        Source::Computed,
    );
    let (store, mut body) = (Access { tensor, indices: axes.iter().copied().map(position).collect() }, Body::default());
    let [load, running, result] = [NodeKind::Load(words.clone()), NodeKind::Running(0), NodeKind::Reduced(0)]
        .map(|kind| body.add(Node::leaf(kind, Type::I32)));
    let mut operands = [load, int(&mut body, 0x0101_0101), running];
    operands.swap(0, place);
    let accumulators =
        vec![Accumulator { initial: int(&mut body, 0), next: apply(&mut body, &rt::DotBytes, &operands) }];
    let nest = Nest { nodes: body.nodes, accumulators, result, store: store.clone(), ..contraction.clone() };
    let loops: Vec<usize> = axes.into_iter().chain(contraction.reduction_loops()).collect();
    graph.steps.push(Step { nest: nest.reordered(&loops).without_unit_loops(), anchor: step.anchor });
    store
}
