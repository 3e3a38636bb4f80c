//! Turns a group into the flat nests of one task.

use tilery_ir::Op;

use super::Graph;
use super::group::{Group, Rows};
use super::halo::restrict_to_halos;
use crate::nest::{Index, Nest, NodeKind, TensorId, at, position};

/// A kernel whose accesses still name the graph's tensors.
pub struct Work {
    /// As in a [`Kernel`](crate::kernel::Kernel).
    pub rows: Vec<Index>,
    pub by_rows: usize,
    pub nests: Vec<Nest>,
    /// The tensors that only exist in parts, and the shape of a part.
    pub scratch: Vec<(TensorId, Vec<Index>)>,
    pub anchor: Op,
}

impl Work {
    pub fn of_groups(graph: &Graph, groups: &[Group]) -> Vec<Work> {
        let last_reader = graph.last_readers();
        groups.iter().map(|group| Work::of(graph, group, &last_reader)).collect()
    }

    pub fn of_nest(nest: Nest, anchor: Op) -> Work {
        Work { rows: Vec::new(), by_rows: 0, nests: vec![nest], scratch: Vec::new(), anchor }
    }

    fn of(graph: &Graph, group: &Group, last_reader: &[usize]) -> Work {
        let nest_of = |step: &usize| graph.steps[*step].nest.clone();
        let anchor = graph.steps[*group.whole.last().or(group.members.last()).expect("a group has a step")].anchor;
        let mut work = Work { rows: Vec::new(), by_rows: 0, nests: Vec::new(), scratch: Vec::new(), anchor };
        if let Some(rows) = &group.rows {
            work.rows = (0..rows.extents.len()).map(|g| rows.blocks(g)).collect();
            if let Some(feeder) = &rows.feeder {
                let mut shape = graph.tensors[feeder.tensor].shape.clone();
                (0..).zip(&feeder.halos).for_each(|(g, halo)| shape[halo.axis] = halo.span(rows.block_of(g)).into());
                work.scratch.push((feeder.tensor, shape));
                for mut nest in feeder.steps.iter().map(nest_of) {
                    let positions = restrict_to_halos(&mut nest, rows, &feeder.halos);
                    work.add(graph, nest, &positions);
                }
            }
            for (mut nest, loops) in group.members.iter().map(nest_of).zip(&rows.loops) {
                let id = nest.store.tensor;
                let is_inner = graph.tensors[id].is_private() && group.members.contains(&last_reader[id]);
                if is_inner && work.scratch.iter().all(|entry| entry.0 != id) {
                    work.scratch.extend(block_shape(rows, id, &graph.tensors[id].shape).map(|shape| (id, shape)));
                }
                let positions = restrict_to_block(&mut nest, rows, loops);
                work.add(graph, nest, &positions);
            }
            work.by_rows = work.nests.len();
            // Later steps first, so that a whole chain ends up in the scratch of its first.
            for &step in group.members.iter().rev() {
                if let Some(old) = graph.overwritten_by(step, last_reader) {
                    work.share_scratch(graph.steps[step].nest.store.tensor, old);
                }
            }
        }
        work.nests.extend(group.whole.iter().map(|&step| graph.flattened(&graph.steps[step].nest)));
        work
    }

    fn share_scratch(&mut self, new: TensorId, old: TensorId) {
        let shape_of = |id: TensorId| self.scratch.iter().find(|entry| entry.0 == id).map(|entry| &entry.1);
        if shape_of(new).is_some() && shape_of(new) == shape_of(old) {
            self.scratch.retain(|entry| entry.0 != new);
            self.nests
                .iter_mut()
                .flat_map(Nest::accesses_mut)
                .filter(|access| access.tensor == new)
                .for_each(|access| access.tensor = old);
        }
    }

    /// `positions` has each loop's position in the whole, which is what all but the scratch is indexed by.
    fn add(&mut self, graph: &Graph, mut nest: Nest, positions: &[Index]) {
        for access in nest.accesses_mut() {
            access.indices = vec![match self.scratch.iter().find(|entry| entry.0 == access.tensor) {
                Some((_, shape)) => access.flat_offset(shape),
                None => at(&access.flat_offset(&graph.tensors[access.tensor].shape), positions),
            }];
        }
        for node in &mut nest.nodes {
            if let NodeKind::Position(index) = &mut node.kind {
                *index = at(index, positions);
            }
        }
        self.nests.push(nest);
    }
}

/// The shape of one task's part of a tensor, if that is static.
fn block_shape(rows: &Rows, id: TensorId, shape: &[Index]) -> Option<Vec<Index>> {
    let mut shape = shape.to_vec();
    for g in 0..rows.extents.len() {
        shape[*rows.axes.get(&(id, g))?] = rows.block_of(g).into();
    }
    shape.iter().all(|size| size.as_constant().is_some()).then_some(shape)
}

/// Makes a member's shared `loops` run over one block, and returns each loop's position in the whole.
fn restrict_to_block(nest: &mut Nest, rows: &Rows, loops: &[usize]) -> Vec<Index> {
    let mut positions: Vec<Index> = (0..nest.loops.len()).map(position).collect();
    for (g, &d) in loops.iter().enumerate() {
        nest.loops[d].extent = rows.count(g);
        positions[d] += rows.start(g);
    }
    for access in nest.accesses_mut() {
        let halos = rows.feeder.iter().filter(|feeder| feeder.tensor == access.tensor).flat_map(|feeder| &feeder.halos);
        halos.for_each(|halo| access.indices[halo.axis] += -halo.first);
    }
    positions
}
