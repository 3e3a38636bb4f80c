//! Chooses how each tensor lies in memory, and what is computed before the program runs.
//!
//! The producer decides: a tensor's axes are ordered as its nest finds best to write them, and readers
//! adapt. So a convolution that runs along its output channels leaves them innermost for the whole
//! network, and a transpose that fusion has absorbed stays absorbed. Constants are the exception: they
//! are packed for their reader.

use rustc_hash::FxHashMap;

use super::{Graph, Source, Step};
use crate::Options;
use crate::kernel::{Contraction, Freedom, choose_vector_loop, ordered_for_locality};
use crate::nest::{Access, Facts, Index, Nest, Node, NodeKind, TensorId, Var, likely, position, stride};

pub fn lay_out(graph: &mut Graph, options: &Options) {
    let mut orders: Vec<Option<Vec<usize>>> = vec![None; graph.tensors.len()];
    let steps = std::mem::take(&mut graph.steps);
    let mut layouter = Layouter { graph, options, packed: FxHashMap::default() };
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
            let order = layouter.axis_order(&step.nest);
            let tensor = &mut layouter.graph.tensors[id];
            if tensor.is_private() {
                tensor.shape = permuted(&tensor.shape, &order);
                step.nest.store.indices = permuted(&step.nest.store.indices, &order);
                orders[id] = Some(order);
            } else if layouter.is_better_transposed(&step.nest) {
                step = layouter.through_temporary(step, &order);
            }
        }
        layouter.push(step);
    }
}

fn permuted(items: &[Index], order: &[usize]) -> Vec<Index> {
    order.iter().map(|&axis| items[axis].clone()).collect()
}

struct Layouter<'a> {
    graph: &'a mut Graph,
    options: &'a Options,
    /// The tensor that each packing nest has made already.
    packed: FxHashMap<Nest, TensorId>,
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
            if Some(d) == vector { (false, -1) } else { (is_batch(d), crate::kernel::step_length(access.offset(), d)) }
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

    /// Makes `step` write a tensor of its own with this order of axes, and returns the step that copies it.
    fn through_temporary(&mut self, mut step: Step, order: &[usize]) -> Step {
        let target = step.nest.store.tensor;
        let (shape, element) = (self.graph.tensors[target].shape.clone(), self.graph.tensors[target].element);
        let tensor = self.graph.add_tensor(permuted(&shape, order), element, Source::Computed);
        let store = Access::identity(target, shape.len());
        let load = Node::leaf(NodeKind::Load(Access { tensor, indices: permuted(&store.indices, order) }), element);
        let copy = Step { nest: Nest::of_leaf(&shape, load, store), anchor: step.anchor };
        step.nest.store = Access { tensor, indices: permuted(&step.nest.store.indices, order) };
        self.push(step);
        copy
    }

    fn push(&mut self, mut step: Step) {
        let is_prepared = self.graph.tensors[step.nest.store.tensor].is_constant();
        if !is_prepared && step.nest.loads().any(|load| self.is_constant(load.1.tensor)) {
            step.nest = self.with_packed_constants(&step).unwrap_or(step.nest);
        }
        self.graph.steps.push(step);
    }

    /// The step's nest, reading copies of its constants that lie in the order in which it reads them.
    fn with_packed_constants(&mut self, step: &Step) -> Option<Nest> {
        let machine = &self.options.machine;
        let mut nest = ordered_for_locality(&self.graph.flattened(&step.nest), &|tensor| self.is_constant(tensor));
        let is_packable = |this: &Self, nest: &Nest, id: usize| {
            let (access, varies) = (nest.nodes[id].access()?, Facts::of(nest).varies[id]);
            let mut is_static = (0..nest.loops.len()).all(|d| !varies.contains(d) || nest.static_extent(d).is_some());
            access.offset().for_each_var(&mut |var| is_static &= matches!(var, Var::Loop(_)));
            let volume = nest.volume((0..nest.loops.len()).filter(|&d| varies.contains(d)));
            let is_no_larger = volume > 0.0 && volume <= likely(&this.graph.tensors[access.tensor].size()) as f64;
            (this.is_constant(access.tensor) && nest.nodes[id].operands.is_empty() && is_static && is_no_larger)
                .then_some(id)
        };
        let vector = self.choose(&nest, false).0.filter(|&d| !nest.loops[d].is_reduction)?;
        let facts = Facts::of(&nest);
        let contraction = Contraction::of(&nest, &facts, Some(vector));
        let is_scattered = |&(id, access): &(usize, &Access)| {
            let is_streamed = contraction.as_ref().is_some_and(|contraction| contraction.streamed == id);
            facts.varies[id].contains(vector)
                && (is_streamed || stride(access.offset(), vector, machine.lanes) != Some(1))
        };
        let chosen: Vec<usize> =
            nest.loads().filter(is_scattered).filter_map(|load| is_packable(self, &nest, load.0)).collect();
        if chosen.is_empty() {
            return None;
        }
        let whole = nest.static_extent(vector)?.div_euclid(machine.lanes) * machine.lanes + machine.lanes;
        let width = contraction
            .map_or(whole.min(4 * machine.lanes), |contraction| contraction.tile(&nest, machine, None).width);
        for id in chosen {
            nest.nodes[id].kind = NodeKind::Load(self.pack(step, &nest, id, vector, width));
        }
        nest.panel = Some((vector, width));
        Some(nest)
    }

    /// Packs a load's elements into panels of `width` along the vector loop. Within a panel they follow
    /// the reduction, so that a tile reads one stream.
    fn pack(&mut self, step: &Step, nest: &Nest, id: usize, vector: usize, width: i64) -> Access {
        let (varies, load) = (Facts::of(nest).varies[id], &nest.nodes[id]);
        let extent = |d: usize| nest.loops[d].extent.clone();
        let own = |loops: &mut dyn Iterator<Item = usize>| {
            loops.filter(|&d| varies.contains(d) && d != vector).map(|d| (position(d), extent(d))).collect::<Vec<_>>()
        };
        let panels = [(position(vector).floor_div(width), extent(vector).ceil_div(width))];
        let lanes = [(position(vector).modulo(width), Index::constant(width))];
        let axes =
            [own(&mut nest.parallel_loops()), panels.into(), own(&mut nest.reduction_loops()), lanes.into()].concat();
        let (indices, shape): (Vec<Index>, Vec<Index>) = axes.into_iter().unzip();
        let mut access = Access { tensor: 0, indices };
        access.indices = vec![access.flat_offset(&shape)];
        let extents: Vec<Index> =
            (0..nest.loops.len()).map(|d| if varies.contains(d) { extent(d) } else { 1.into() }).collect();
        let copy = Nest::of_leaf(&extents, load.clone(), access.clone()).without_unit_loops();
        access.tensor = *self.packed.entry(copy).or_insert_with_key(|copy| {
            let tensor = self.graph.add_tensor(shape, load.ty, Source::Prepared);
            let nest = Nest { store: Access { tensor, ..copy.store.clone() }, ..copy.clone() };
            self.graph.steps.push(Step { nest, anchor: step.anchor });
            tensor
        });
        access
    }
}
