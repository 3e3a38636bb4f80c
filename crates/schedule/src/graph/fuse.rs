//! Merges nests, so that intermediate tensors are never stored.
//!
//! Steps are visited last to first, so each one's users are final when it is reached. It then vanishes
//! into all of them or into none: an elementwise step is recomputed where it is read, and a reduction
//! takes its one reader as its epilogue.

use std::collections::BTreeSet;

use tilery_dialects::{arith, math};

use super::{Graph, Source, Step};
use crate::nest::{Access, Body, Facts, Index, LoopSet, Nest, Node, NodeKind, TensorId, at, divisions, position};

/// A body grows no larger than this, which bounds the code of a tile and the time to fuse a long chain.
const MOST_NODES: usize = 96;

pub fn fuse(graph: &mut Graph) {
    let (is_constant, mut is_reduced) = (graph.constant_tensors(), vec![false; graph.tensors.len()]);
    for step in &graph.steps {
        is_reduced[step.nest.store.tensor] = step.nest.is_reduction()
            || (step.nest.is_movement() && step.nest.loads().any(|load| is_reduced[load.1.tensor]));
    }
    let steps = std::mem::take(&mut graph.steps);
    let mut fuser =
        Fuser { users: vec![BTreeSet::new(); graph.tensors.len()], graph, kept: Vec::new(), is_constant, is_reduced };
    steps.into_iter().rev().for_each(|step| fuser.visit(step));
    fuser.graph.steps = fuser.kept.into_iter().rev().collect();
}

struct Fuser<'g> {
    graph: &'g mut Graph,
    /// Last first.
    kept: Vec<Step>,
    /// For each tensor, the kept steps that read it.
    users: Vec<BTreeSet<usize>>,
    is_constant: Vec<bool>,
    /// Whether a tensor is a reduction's result, or a view of one.
    is_reduced: Vec<bool>,
}

impl Fuser<'_> {
    fn visit(&mut self, step: Step) {
        let id = step.nest.store.tensor;
        if matches!(self.graph.tensors[id].source, Source::Computed) && !self.graph.tensors[id].is_pinned {
            if !step.nest.is_movement() {
                self.read_from_padded(id);
            }
            let fused = self.users[id].iter().map(|&user| self.fused(&self.kept[user].nest, &step.nest));
            if let Some(nests) = fused.collect::<Option<Vec<Nest>>>() {
                for (user, nest) in std::mem::take(&mut self.users[id]).into_iter().zip(nests) {
                    self.kept[user].nest = nest;
                    self.note_reads(user, &step.nest);
                }
            }
        }
        let tensor = &self.graph.tensors[id];
        if tensor.escapes_as.is_some() || tensor.is_pinned || !self.users[id].is_empty() {
            self.note_reads(self.kept.len(), &step.nest);
            self.kept.push(step);
        }
    }

    fn note_reads(&mut self, user: usize, nest: &Nest) {
        for (_, access) in nest.loads() {
            self.users[access.tensor].insert(user);
        }
    }

    /// If the first reader of a tensor pads it, the others read the padded one, and leave that reader
    /// free to compute the tensor in place.
    fn read_from_padded(&mut self, id: TensorId) {
        let Some(&first) = self.users[id].last().filter(|_| self.users[id].len() > 1) else { return };
        let (copy, shape) = (self.kept[first].nest.clone(), &self.graph.tensors[id].shape);
        let Some(read) = copy.nodes[0].access().filter(|_| copy.is_movement()) else { return };
        let volume = copy.loops.iter().fold(Index::constant(1), |volume, looped| volume * &looped.extent);
        let is_whole = copy.locate(read, shape, &read.indices).is_some() && volume == self.graph.tensors[id].size();
        if !is_whole || !matches!(self.graph.tensors[copy.store.tensor].source, Source::Padded) {
            return;
        }
        for user in std::mem::replace(&mut self.users[id], [first].into()).into_iter().filter(|&user| user != first) {
            for access in self.kept[user].nest.accesses_mut().filter(|access| access.tensor == id) {
                let positions = copy.locate(read, shape, &access.indices).expect("the copy reads the whole tensor");
                *access = Access {
                    tensor: copy.store.tensor,
                    indices: copy.store.indices.iter().map(|index| at(index, &positions)).collect(),
                };
            }
            self.users[copy.store.tensor].insert(user);
        }
    }

    /// `user` with `producer` inside it, if that is both possible and better.
    fn fused(&self, user: &Nest, producer: &Nest) -> Option<Nest> {
        let (id, tensor) = (producer.store.tensor, &self.graph.tensors[producer.store.tensor]);
        let reads: Vec<_> = user.loads().filter(|load| load.1.tensor == id).collect();
        if !producer.is_movement() {
            let facts = Facts::of(user);
            let is_read_once = reads.iter().all(|&(node, access)| match facts.is_in_step[node] {
                true => user.is_one_to_one(access, 0..user.loops.len()),
                false => user.is_one_to_one(access, user.parallel_loops()),
            });
            let has_one_reader = reads.len() == 1 && self.users[id].len() == 1 && tensor.escapes_as.is_none();
            let stays_constant =
                self.is_constant[id] && producer.loads().next().is_some() && !self.is_constant[user.store.tensor];
            let is_small = user.nodes.len() + producer.nodes.len() * reads.len() <= MOST_NODES;
            if !(is_read_once && (has_one_reader || self.is_cheap(producer)) && is_small) || stays_constant {
                return None;
            }
        }
        // A reader that takes only some of a reduction's results has too few of them to share its loads.
        if producer.is_reduction()
            && (user.is_reduction() || user.locate(reads[0].1, &tensor.shape, &reads[0].1.indices).is_none())
        {
            return None;
        }
        let fused = self.substituted(user, producer)?.split_for_divisions();
        let is_view = producer.is_movement() && producer.indices().any(|index| divisions(index) > 0);
        (is_view || self.irregular_loads(&fused) <= self.irregular_loads(user) + self.irregular_loads(producer))
            .then_some(fused)
    }

    /// Whether computing this again for each reader beats storing it: one step on one tensor, and not a
    /// step that a reduction would take for free.
    fn is_cheap(&self, nest: &Nest) -> bool {
        let costs_a_cycle = |node: &Node| match node.kind {
            NodeKind::Apply(def, _) => {
                def.dialect() == "arith" && def != &arith::DivF && def != &arith::RemF || def == &math::AbsF
            }
            _ => true,
        };
        let loads: Vec<_> = nest.loads().collect();
        let steps = nest.nodes.iter().filter(|node| !node.operands.is_empty()).count();
        let is_alone = loads.len() <= 1 && loads.iter().all(|load| !self.is_reduced[load.1.tensor]);
        !nest.is_reduction() && is_alone && steps == 1 && nest.nodes.iter().all(costs_a_cycle)
    }

    fn irregular_loads(&self, nest: &Nest) -> usize {
        nest.loads()
            .filter(|(_, access)| divisions(&access.flat_offset(&self.graph.tensors[access.tensor].shape)) > 0)
            .count()
    }

    /// `user` with each load of the producer's tensor replaced by the producer's expression.
    fn substituted(&self, user: &Nest, producer: &Nest) -> Option<Nest> {
        let (id, shape) = (producer.store.tensor, &self.graph.tensors[producer.store.tensor].shape);
        let mut fused = user.clone();
        let first_reduction = fused.loops.len();
        fused.loops.extend(producer.reduction_loops().map(|d| producer.loops[d].clone()));
        let own: Vec<Index> = (0..shape.len()).map(position).collect();
        if fused.loops.len() > LoopSet::CAPACITY / 2 || producer.locate(&producer.store, shape, &own).is_none() {
            return None;
        }
        let (mut body, mut accumulators) = (Body::default(), Vec::new());
        let ids = body.import(user, |body, _, node| {
            let Some(access) = node.access().filter(|access| access.tensor == id) else { return body.add(node) };
            let mut positions =
                producer.locate(&producer.store, shape, &access.indices).expect("the store was located above");
            producer.reduction_loops().zip(first_reduction..).for_each(|(d, new)| positions[d] = position(new));
            let place = |index: &Index| at(index, &positions).simplify_within(&|var| fused.bounds(var));
            let ids = body.import(producer, |body, _, node| body.add(node.map_indices(&place)));
            accumulators = producer.accumulators.iter().map(|accumulator| accumulator.renumbered(&ids)).collect();
            ids[producer.result]
        });
        accumulators.extend(user.accumulators.iter().map(|accumulator| accumulator.renumbered(&ids)));
        // Long chains of reshapes and transposes could otherwise double a formula with each link.
        let nest = Nest { nodes: body.nodes, accumulators, result: ids[user.result], ..fused }.pruned();
        let is_simple = nest.indices().all(|index| index.size(64) < 64);
        is_simple.then_some(nest)
    }
}
