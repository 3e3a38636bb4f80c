//! Gives each nest copies of its constants that lie in the order in which it reads them.

use rustc_hash::FxHashMap;

use super::work::Work;
use super::{Graph, Source};
use crate::Options;
use crate::kernel::{Contraction, Freedom, choose_vector_loop, ordered_for_locality, sliding_window};
use crate::nest::{Access, Facts, Index, Loop, Nest, NodeId, NodeKind, TensorId, Var, likely, position, stride};

/// Returns the work with that of packing added, after what it reads.
pub fn pack_constants(graph: &mut Graph, work: Vec<Work>, options: &Options) -> Vec<Work> {
    let mut packer = Packer { graph, options, packed: FxHashMap::default(), work: Vec::new() };
    for mut own in work {
        for number in 0..own.nests.len() {
            if let Some(nest) = packer.with_packed_constants(&own.nests[number], &own) {
                own.nests[number] = nest;
            }
        }
        packer.work.push(own);
    }
    packer.work
}

/// The constants that a flattened nest would rather read packed.
pub struct Packing {
    /// With its loops in their final order.
    pub nest: Nest,
    pub loads: Vec<NodeId>,
    vector: usize,
}

impl Packing {
    pub fn of(graph: &Graph, flat: &Nest, options: &Options) -> Option<Packing> {
        let is_constant = |tensor: TensorId| options.prepares_constants && graph.tensors[tensor].is_constant();
        if is_constant(flat.store.tensor) || !flat.loads().any(|load| is_constant(load.1.tensor)) {
            return None;
        }
        let (nest, machine) = (ordered_for_locality(flat, &is_constant), &options.machine);
        let (facts, freedom) = (Facts::of(&nest), Freedom { is_store_free: false, can_repack: &is_constant });
        let vector = choose_vector_loop(&nest, &facts, machine, &freedom).0.filter(|&d| !nest.loops[d].is_reduction)?;
        let streamed = Contraction::of(&nest, &facts, Some(vector)).map(|contraction| contraction.streamed);
        let is_wanted = |&(id, access): &(NodeId, &Access)| {
            let own = (0..nest.loops.len()).filter(|&d| facts.varies[id].contains(d));
            let mut is_static = own.clone().all(|d| nest.static_extent(d).is_some());
            access.offset().for_each_var(&mut |var| is_static &= !matches!(var, Var::Param(_)));
            let is_no_larger = (1.0..=likely(&graph.tensors[access.tensor].size()) as f64).contains(&nest.volume(own));
            let is_scattered = streamed == Some(id) || stride(access.offset(), vector, machine.lanes) != Some(1);
            is_constant(access.tensor)
                && nest.nodes[id].operands.is_empty()
                && facts.varies[id].contains(vector)
                && is_static
                && is_no_larger
                && is_scattered
        };
        let loads: Vec<NodeId> = nest.loads().filter(is_wanted).map(|load| load.0).collect();
        (!loads.is_empty()).then_some(Packing { nest, loads, vector })
    }
}

struct Packer<'a> {
    graph: &'a mut Graph,
    options: &'a Options,
    /// The tensor that each packing nest has made already.
    packed: FxHashMap<Nest, TensorId>,
    work: Vec<Work>,
}

impl Packer<'_> {
    fn with_packed_constants(&mut self, flat: &Nest, work: &Work) -> Option<Nest> {
        let Packing { mut nest, loads, vector } = Packing::of(self.graph, flat, self.options)?;
        let (facts, threads) = (Facts::of(&nest), if work.rows.is_empty() { self.options.machine.threads } else { 1 });
        let machine = crate::Machine { threads, ..self.options.machine };
        let width = match Contraction::of(&nest, &facts, Some(vector)) {
            Some(contraction) => contraction.tile(&nest, &machine, None, true).width,
            None if sliding_window(&nest, &facts, vector).is_some() => machine.lanes,
            None => {
                (nest.static_extent(vector)? + machine.lanes - 1).min(4 * machine.lanes) / machine.lanes * machine.lanes
            }
        };
        for id in loads {
            nest.nodes[id].kind = NodeKind::Load(self.pack(work, &nest, id, (vector, width))?);
        }
        Some(Nest { panel: Some((vector, width)), ..nest })
    }

    /// Packs a load's elements into panels of `width` along the vector loop. Within a panel they follow
    /// the reduction, so that a tile reads one stream.
    fn pack(&mut self, work: &Work, nest: &Nest, id: NodeId, (vector, width): (usize, i64)) -> Option<Access> {
        // For the copy, the blocks of rows are loops like the others.
        let (mut loops, first) = (nest.loops.clone(), nest.loops.len());
        loops.extend(work.rows.iter().map(|count| Loop { extent: count.clone(), is_reduction: false }));
        let as_loop = |var| if let Var::Row(g) = var { position(first + g) } else { Index::var(var) };
        let load = nest.nodes[id].clone().map_indices(&|index| index.substitute(&mut { as_loop }));
        let varies = |d: usize| load.access().is_some_and(|access| access.offset().mentions(Var::Loop(d)));
        let extents: Vec<Index> =
            (0..loops.len()).map(|d| if varies(d) { loops[d].extent.clone() } else { 1.into() }).collect();
        if extents.iter().any(|extent| extent.as_constant().is_none()) {
            return None;
        }
        let own = |loops: &mut dyn Iterator<Item = usize>| {
            loops.filter(|&d| varies(d) && d != vector).map(|d| (position(d), extents[d].clone())).collect::<Vec<_>>()
        };
        let panels = vec![(position(vector).floor_div(width), extents[vector].clone().ceil_div(width))];
        let lanes = vec![(position(vector).modulo(width), Index::constant(width))];
        let outer = own(&mut (first..loops.len()).chain(nest.parallel_loops()));
        let (indices, shape): (Vec<Index>, Vec<Index>) =
            [outer, panels, own(&mut nest.reduction_loops()), lanes].concat().into_iter().unzip();
        let offset = Access { tensor: 0, indices }.flat_offset(&shape);
        let (store, ty) = (Access { tensor: 0, indices: vec![offset.clone()] }, load.ty);
        let tensor =
            *self.packed.entry(Nest::of_leaf(&extents, load, store).without_unit_loops()).or_insert_with_key(|copy| {
                let tensor = self.graph.add_tensor(shape, ty, Source::Prepared);
                self.work.push(Work::of_nest(
                    Nest { store: Access { tensor, ..copy.store.clone() }, ..copy.clone() },
                    work.anchor,
                ));
                tensor
            });
        let as_row = |var| {
            Index::var(
                if let Var::Loop(d) = var
                    && d >= first
                {
                    Var::Row(d - first)
                } else {
                    var
                },
            )
        };
        Some(Access { tensor, indices: vec![offset.substitute(&mut { as_row })] })
    }
}
