//! Chooses how each tensor lies in memory, and what is computed before the program runs.
//!
//! The producer decides: a tensor's axes are ordered as its nest finds best to write them, and readers
//! adapt. So a convolution that runs along its output channels leaves them innermost for the whole
//! network, and a transpose that fusion has absorbed stays absorbed.

use super::{Graph, Source, Step};
use crate::Options;
use crate::kernel::{Contraction, Freedom, choose_vector_loop, step_length};
use crate::nest::{Access, Facts, Index, Nest, Node, NodeKind, TensorId, Var, likely, position};

pub fn lay_out(graph: &mut Graph, options: &Options) {
    let mut orders: Vec<Option<Vec<usize>>> = vec![None; graph.tensors.len()];
    let steps = std::mem::take(&mut graph.steps);
    let mut layouter = Layouter { graph, options };
    for mut step in steps {
        for access in step.nest.accesses_mut() {
            if let Some(order) = &orders[access.tensor] {
                access.indices = permuted(&access.indices, order);
            }
        }
        let id = step.nest.store.tensor;
        if layouter.can_be_prepared(&step.nest) {
            layouter.graph.tensors[id].source = Source::Prepared;
        } else if orders[id].is_none() {
            let order = layouter.graph.tensors[id].order.clone().unwrap_or_else(|| layouter.axis_order(&step.nest));
            let tensor = &mut layouter.graph.tensors[id];
            if tensor.is_private() {
                tensor.shape = permuted(&tensor.shape, &order);
                step.nest.store.indices = permuted(&step.nest.store.indices, &order);
                orders[id] = Some(order);
            } else if layouter.is_better_transposed(&step.nest) {
                step = layouter.through_temporary(step, &order);
            }
        }
        layouter.graph.steps.push(step);
    }
}

fn permuted(items: &[Index], order: &[usize]) -> Vec<Index> {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

struct Layouter<'a> {
    graph: &'a mut Graph,
    options: &'a Options,
}

impl Layouter<'_> {
    fn is_constant(&self, tensor: TensorId) -> bool {
        self.options.prepares_constants && self.graph.tensors[tensor].is_constant()
    }

    /// A result much larger than its sources, such as a fill, is cheaper to make again than to keep.
    fn can_be_prepared(&self, nest: &Nest) -> bool {
        const SMALL: i64 = 1 << 16;
        let tensor = &self.graph.tensors[nest.store.tensor];
        let mut is_static = tensor.size().as_constant().is_some();
        let formulas = nest.indices().chain(nest.loops.iter().map(|looped| &looped.extent));
        formulas.for_each(|index| index.for_each_var(&mut |var| is_static &= matches!(var, Var::Loop(_))));
        let is_closed = |node: &Node| !matches!(node.kind, NodeKind::Param(_) | NodeKind::Checked(..));
        let read: i64 = nest.loads().map(|load| likely(&self.graph.tensors[load.1.tensor].size())).sum();
        let is_worth_keeping = !matches!(nest.nodes[..], [Node { kind: NodeKind::Constant(_), .. }])
            && likely(&tensor.size()) <= 2 * read + SMALL;
        self.options.prepares_constants
            && matches!(tensor.source, Source::Computed)
            && is_static
            && is_worth_keeping
            && nest.nodes.iter().all(is_closed)
            && nest.loads().all(|load| self.is_constant(load.1.tensor))
    }

    fn choose(&self, flat: &Nest, is_store_free: bool) -> (Option<usize>, f64) {
        let freedom = Freedom { is_store_free, can_repack: &|tensor| self.is_constant(tensor) };
        choose_vector_loop(flat, &Facts::of(flat), &self.options.machine, &freedom)
    }

    /// The stored tensor's axes follow those of the nest's main input, and the vector loop goes last.
    fn axis_order(&self, nest: &Nest) -> Vec<usize> {
        let (flat, mut order) = (self.graph.flattened(nest), (0..nest.store.indices.len()).collect::<Vec<_>>());
        let facts = Facts::of(&flat);
        let vector =
            flat.is_reduction().then(|| self.choose(&flat, true).0).flatten().filter(|&d| !flat.loops[d].is_reduction);
        let spread = |id: usize| flat.volume(flat.parallel_loops().filter(|&d| facts.varies[id].contains(d)));
        let rank = |&(id, _): &(usize, &Access)| {
            let is_broadcast = vector.is_some_and(|d| !facts.varies[id].contains(d));
            (
                facts.is_in_step[id],
                is_broadcast && Contraction::of(&flat, &facts, vector).is_some(),
                spread(id) as i64,
                std::cmp::Reverse(id),
            )
        };
        let inputs =
            flat.loads().filter(|&(id, access)| !self.is_constant(access.tensor) && flat.nodes[id].operands.is_empty());
        let Some((main, access)) = inputs.max_by_key(rank) else { return order };
        if !flat.is_reduction() && spread(main) < flat.volume(flat.parallel_loops()) {
            return order;
        }
        // The batches of a contraction go first, so that each is whole for a reader that takes one at a time.
        let contraction = Contraction::of(&flat, &facts, vector);
        let is_batch = |d: usize| {
            contraction.as_ref().is_some_and(|c| facts.varies[c.streamed].contains(d) && facts.varies[main].contains(d))
        };
        let distance = |d: usize| {
            if Some(d) == vector { (false, -1) } else { (is_batch(d), step_length(access.offset(), d)) }
        };
        let nearness = |axis: &usize| {
            flat.parallel_loops().filter(|&d| nest.store.indices[*axis].mentions(Var::Loop(d))).map(distance).min()
        };
        order.sort_by_key(|axis| std::cmp::Reverse(nearness(axis).unwrap_or((true, i64::MAX))));
        order
    }

    /// Whether a reduction gains more by running along its best loop than transposing its result costs.
    fn is_better_transposed(&self, nest: &Nest) -> bool {
        const TRANSPOSE_COST: f64 = 12.0;
        let flat = self.graph.flattened(nest);
        let copy = flat.volume(flat.parallel_loops()) * TRANSPOSE_COST / self.options.machine.lanes as f64;
        let is_whole = matches!(self.graph.tensors[nest.store.tensor].source, Source::Computed);
        flat.is_reduction()
            && is_whole
            && 1.05 * self.choose(&flat, true).1 + copy < self.choose(&flat.coalesced(), false).1
    }

    /// Makes `step` write a tensor of its own, whose axes are its loops in this `order` of the target's axes, and
    /// returns the step that copies it.
    fn through_temporary(&mut self, mut step: Step, order: &[usize]) -> Step {
        let nest = &mut step.nest;
        let (indices, element) = (permuted(&nest.store.indices, order), self.graph.tensors[nest.store.tensor].element);
        let mut loops: Vec<usize> = nest.parallel_loops().collect();
        loops.sort_by_key(|&d| {
            let axis = indices.iter().position(|index| index.mentions(Var::Loop(d)));
            (axis, axis.map(|axis| -step_length(&indices[axis], d)))
        });
        let tensor = self.graph.add_tensor(
            loops.iter().map(|&d| nest.loops[d].extent.clone()).collect(),
            element,
            Source::Computed,
        );
        let access = Access { tensor, indices: loops.iter().copied().map(position).collect() };
        let extents: Vec<Index> = nest.loops.iter().map(|looped| looped.extent.clone()).collect();
        let (load, target) =
            (Node::leaf(NodeKind::Load(access.clone()), element), std::mem::replace(&mut nest.store, access));
        let copy = Step { nest: Nest::of_leaf(&extents, load, target).reordered(&loops), anchor: step.anchor };
        self.graph.steps.push(step);
        copy
    }
}
