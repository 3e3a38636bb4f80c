//! Gathers consecutive steps that work on the same rows, so that one task takes a few rows through all of
//! them while those rows are in its cache.
//!
//! That makes one kernel of a softmax, a normalization, an attention head, or a depthwise convolution with
//! its padding. What the steps pass to each other shrinks to a scratch buffer for those rows.

use rustc_hash::FxHashMap;
use tilery_ir::formula::Bounds;

use super::halo::{Feeder, halos};
use super::pack::Packing;
use super::{Graph, Source, element_bytes};
use crate::nest::{Access, Facts, Index, LARGEST_EXTENT, Nest, TensorId, Var, likely, position};
use crate::{Machine, Options};

/// The most tensors that one kernel writes.
const MOST_MEMBERS: usize = 16;
/// A group is cut into this many tasks at least, unless it is small. It is not the number of threads,
/// because the results must not depend on that.
const FEWEST_TASKS: i64 = 8;

/// Steps that become one kernel, by their positions in [`Graph::steps`].
pub struct Group {
    pub rows: Option<Rows>,
    /// The steps that each task runs on its block of rows.
    pub members: Vec<usize>,
    /// The steps that are cut between the tasks each in its own way. No step of the group reads what they write.
    pub whole: Vec<usize>,
}

#[derive(Clone)]
pub struct Rows {
    /// The extents of the dimensions that all members share, outermost first.
    pub extents: Vec<Index>,
    /// How many rows a task takes in the last of them; in the others it takes one.
    pub block: i64,
    /// For each member, its loop for each dimension.
    pub loops: Vec<Vec<usize>>,
    /// For each tensor and dimension, the axis that runs along it, where a member shows one.
    pub axes: FxHashMap<(TensorId, usize), usize>,
    pub feeder: Option<Feeder>,
}

impl Rows {
    pub fn block_of(&self, g: usize) -> i64 {
        if g + 1 == self.extents.len() { self.block } else { 1 }
    }

    pub fn blocks(&self, g: usize) -> Index {
        self.extents[g].clone().ceil_div(self.block_of(g))
    }

    /// A task's first row. The last block of a static extent overlaps the one before, so that all are alike. The
    /// two tasks then store the same bits in those rows.
    pub fn start(&self, g: usize) -> Index {
        let start = Index::var(Var::Row(g)) * self.block_of(g);
        match self.extents[g].as_constant() {
            Some(extent) if extent % self.block_of(g) != 0 => start.minimum((extent - self.block_of(g)).max(0)),
            _ => start,
        }
    }

    /// How many rows a task has.
    pub fn count(&self, g: usize) -> Index {
        let (block, extent) = (self.block_of(g), self.extents[g].clone());
        match extent.as_constant() {
            Some(extent) => extent.min(block).into(),
            None if extent.clone().modulo(block).is(0) => block.into(),
            None => (extent - self.start(g)).minimum(block),
        }
    }

    pub fn simplified(&self, index: &Index) -> Index {
        index.simplify_within(&|var| match var {
            Var::Row(g) => Bounds { min: 0, max: self.blocks(g).as_constant().unwrap_or(LARGEST_EXTENT).max(1) - 1 },
            _ => Bounds::ANY,
        })
    }
}

pub fn group(graph: &Graph, options: &Options) -> Vec<Group> {
    let alone = |whole: Vec<usize>| Group { rows: None, members: Vec::new(), whole };
    let is_prepared = |step: &usize| graph.tensors[graph.steps[*step].nest.store.tensor].is_constant();
    let (prepared, steps): (Vec<usize>, Vec<usize>) = (0..graph.steps.len()).partition(is_prepared);
    let mut groups: Vec<Group> = prepared.into_iter().map(|step| alone(vec![step])).collect();
    // The steps that write one tensor are never parted.
    let writers: Vec<&[usize]> =
        steps.chunk_by(|&a, &b| graph.steps[a].nest.store.tensor == graph.steps[b].nest.store.tensor).collect();
    let packed = graph.steps.iter().map(|step| packed_bytes(graph, &step.nest, options)).collect();
    let grouper =
        Grouper { graph, machine: &options.machine, writers: &writers, packed, last_reader: graph.last_readers() };
    let mut start = 0;
    while start < writers.len() {
        let found = [grouper.fed_by(start), grouper.longest_from(start, None)]
            .into_iter()
            .flatten()
            .max_by_key(|(end, group)| (*end, group.rows.as_ref().map(|rows| rows.extents.len())));
        let (end, group) = found.unwrap_or_else(|| (start + 1, alone(writers[start].to_vec())));
        groups.push(group);
        start = end;
    }
    groups
}

fn packed_bytes(graph: &Graph, nest: &Nest, options: &Options) -> i64 {
    let Some(packing) = Packing::of(graph, &graph.flattened(nest), options) else { return 0 };
    let tensors = packing.loads.iter().filter_map(|&id| Some(&graph.tensors[packing.nest.nodes[id].access()?.tensor]));
    tensors.map(super::Tensor::likely_bytes).sum()
}

struct Grouper<'a> {
    graph: &'a Graph,
    machine: &'a Machine,
    writers: &'a [&'a [usize]],
    /// For each step, the bytes of the constants that it reads packed.
    packed: Vec<i64>,
    last_reader: Vec<usize>,
}

impl Grouper<'_> {
    fn nests(&self, steps: &[usize]) -> Vec<&Nest> {
        steps.iter().map(|&step| &self.graph.steps[step].nest).collect()
    }

    /// The group after `start`, if its tasks can each make the part of that tensor which they read.
    fn fed_by(&self, start: usize) -> Option<(usize, Group)> {
        let (steps, next) = (self.writers[start], self.writers.get(start + 1)?);
        let (nests, tensor) = (self.nests(steps), self.graph.steps[steps[0]].nest.store.tensor);
        let is_light = nests.iter().all(|nest| !nest.is_reduction()) && self.graph.tensors[tensor].is_private();
        let is_read_next = self.graph.steps[next[0]].nest.loads().any(|load| load.1.tensor == tensor);
        let feeder = (is_light && is_read_next).then(|| Feeder { tensor, steps: steps.to_vec(), halos: Vec::new() })?;
        self.longest_from(start + 1, Some(feeder))
    }

    /// Returns where the group ends, too.
    fn longest_from(&self, start: usize, feeder: Option<Feeder>) -> Option<(usize, Group)> {
        let first = &self.graph.steps[self.writers[start][0]].nest;
        let (leading, least) = (leading_loops(first), if feeder.is_some() { 1 } else { 2 });
        let extents = leading.iter().map(|&d| first.loops[d].extent.clone()).collect();
        let mut rows = Rows { extents, block: 1, loops: Vec::new(), axes: FxHashMap::default(), feeder };
        note_axes(&mut rows, first, &leading);
        let (mut best, mut written, mut members) = (None, Vec::new(), Vec::new());
        for end in start + 1..=self.writers.len().min(start + MOST_MEMBERS) {
            let steps = self.writers[end - 1];
            let id = self.graph.steps[steps[0]].nest.store.tensor;
            // Borders have no rows in common with the rest, so a group that fills them ends there.
            let has_borders = matches!(self.graph.tensors[id].source, Source::Padded);
            for count in [steps.len(), 1].into_iter().take(1 + usize::from(has_borders)).rev() {
                let (mut rows, mut written, members) =
                    (rows.clone(), written.clone(), [&members, &steps[..count]].concat());
                let joins = steps[..count].iter().all(|&step| self.join(&mut rows, step, &mut written));
                let is_read = |tensor: &TensorId| {
                    self.nests(&members).iter().any(|nest| nest.loads().any(|load| load.1.tensor == *tensor))
                };
                // A step that only shares its input with the others is worth keeping if a later one joins them.
                if joins && end >= start + least && written.iter().filter(|&&tensor| tensor != id).all(is_read) {
                    let group = |rows| {
                        (end, Group { rows: Some(rows), members: members.clone(), whole: steps[count..].to_vec() })
                    };
                    best = self.sized(rows, &members).map(group).or(best);
                }
            }
            if self.graph.tensors[id].escapes_as.is_some()
                || !steps.iter().all(|&step| self.join(&mut rows, step, &mut written))
            {
                break;
            }
            members.extend(steps);
        }
        best
    }

    fn join(&self, rows: &mut Rows, step: usize, written: &mut Vec<TensorId>) -> bool {
        let nest = &self.graph.steps[step].nest;
        let is_update = matches!(self.graph.tensors[nest.store.tensor].source, Source::Updated(_));
        let batches = if self.packed[step] > 0 { Vec::new() } else { batch_loops(nest) };
        !is_update && self.shares_little(step) && join(rows, nest, written, &batches)
    }

    /// A contraction reads the operand that it shares between rows once for each task.
    fn shares_little(&self, step: usize) -> bool {
        let nest = &self.graph.steps[step].nest;
        let facts = Facts::of(nest);
        let is_modest = |id: usize| {
            let own = nest.parallel_loops().filter(|&d| facts.varies[id].contains(d));
            let shared =
                own.clone().filter(|&d| facts.step_loads(nest).iter().any(|&other| !facts.varies[other].contains(d)));
            nest.volume(shared.chain(nest.reduction_loops())) * element_bytes(nest.nodes[id].ty) as f64
                <= self.machine.l2 as f64
        };
        // With few rows, what matters is to fetch each weight just once, and ahead of its use.
        let uses = nest.volume(0..nest.loops.len()) * 4.0 / self.packed[step] as f64;
        uses >= (14 * self.machine.balance) as f64
            && (!is_contraction(nest) || facts.step_loads(nest).into_iter().any(is_modest))
    }

    /// Decides how many rows a task takes; `None` if the group would do worse than its steps alone.
    fn sized(&self, mut rows: Rows, members: &[usize]) -> Option<Rows> {
        let (nests, weights) = (self.nests(members), members.iter().map(|&step| self.packed[step]).sum::<i64>());
        let mut tensors: Vec<TensorId> =
            nests.iter().flat_map(|nest| nest.accesses().map(|access| access.tensor)).collect();
        tensors.sort_unstable();
        tensors.dedup();
        let stores = |step: &usize| self.graph.steps[*step].nest.store.tensor;
        for step in members.iter().filter(|step| members.contains(&self.last_reader[stores(step)])) {
            let old = self.graph.overwritten_by(*step, &self.last_reader);
            tensors.retain(|&tensor| tensor != stores(step) || members.iter().all(|other| Some(stores(other)) != old));
        }
        if let Some(mut feeder) = rows.feeder.take() {
            feeder.halos = halos(&rows, &nests, feeder.tensor, &self.nests(&feeder.steps));
            rows.extents.truncate(feeder.halos.len());
            rows.axes.extend(feeder.halos.iter().enumerate().map(|(g, halo)| ((feeder.tensor, g), halo.axis)));
            rows.feeder = Some(feeder);
        }
        if rows.extents.is_empty() || weights > self.machine.l2 / 2 {
            return None;
        }
        let shape = |tensor: TensorId| &self.graph.tensors[tensor].shape;
        // The bytes that one row touches, if the dimensions before `count` are shared.
        let row_bytes = |rows: &Rows, count: usize| {
            let along = |tensor: TensorId| {
                (0..count).filter_map(move |g| rows.axes.get(&(tensor, g)).copied()).collect::<Vec<_>>()
            };
            let own = tensors.iter().filter(|&&tensor| rows.axes.contains_key(&(tensor, count - 1)));
            let bytes = |&tensor: &TensorId| {
                let sizes = shape(tensor).iter().enumerate().filter(|(axis, _)| !along(tensor).contains(axis));
                sizes.fold(element_bytes(self.graph.tensors[tensor].element), |bytes, (_, size)| {
                    bytes.saturating_mul(likely(size))
                })
            };
            own.map(bytes).fold(1, i64::saturating_add)
        };
        let is_contiguous = |rows: &Rows, g: usize| {
            let spans_more = |tensor: TensorId| {
                likely(&self.graph.tensors[tensor].size()) > rows.extents.iter().map(likely).product::<i64>()
            };
            tensors.iter().any(|&tensor| {
                rows.axes.get(&(tensor, g)).is_some_and(|axis| axis + 1 == shape(tensor).len()) && spans_more(tensor)
            })
        };
        let contracts = nests.iter().copied().any(is_contraction);
        let budget = if contracts { self.machine.l2 / 4 } else { self.machine.l1 * 2 / 3 };
        // Where a row is much work, a dynamic extent may well be 1.
        let outer = |rows: &Rows, count: usize| {
            let is_heavy = contracts && row_bytes(rows, count) > self.machine.l1;
            let guess = |extent: &Index| if is_heavy { extent.as_constant().unwrap_or(1) } else { likely(extent) };
            rows.extents[..count].iter().map(guess).fold(1, i64::saturating_mul)
        };
        let is_fine_enough = |&count: &usize| {
            is_contiguous(&rows, count - 1)
                || (row_bytes(&rows, count) <= budget && outer(&rows, count) >= FEWEST_TASKS)
        };
        let count = (1..rows.extents.len()).find(is_fine_enough).unwrap_or(rows.extents.len());
        let (bytes, extent, all) = (row_bytes(&rows, count), likely(&rows.extents[count - 1]), outer(&rows, count));
        let is_small = bytes.saturating_mul(all) <= self.machine.l1 * 2 && weights == 0;
        let for_tasks = if is_small { extent } else { (all / FEWEST_TASKS).max(1) };
        let wanted = (budget / bytes).min(for_tasks).min(extent).max(1);
        let step = if is_contiguous(&rows, count - 1) { 4 * self.machine.lanes } else { 1 };
        rows.block = even_block(extent, all / extent.max(1), wanted, step);
        rows.extents.truncate(count);
        rows.loops.iter_mut().for_each(|loops| loops.truncate(count));
        rows.feeder.iter_mut().for_each(|feeder| feeder.halos.truncate(count));
        let tasks = (all + rows.block - 1) / rows.block;
        let is_good = bytes.saturating_mul(rows.block) <= 2 * self.machine.l2
            && (is_small || tasks >= FEWEST_TASKS / 2)
            && (weights == 0 || rows.extents[count - 1].as_constant().is_some() || rows.block == 1)
            && rows.feeder.as_ref().is_none_or(|feeder| self.is_cheap(feeder, &rows, members, contracts));
        is_good.then_some(rows)
    }

    /// Whether the feeder's tensor can do with scratch, and the tasks do not make too much of it twice.
    fn is_cheap(&self, feeder: &Feeder, rows: &Rows, members: &[usize], contracts: bool) -> bool {
        let shape = &self.graph.tensors[feeder.tensor].shape;
        let is_static =
            |axis: usize| shape[axis].as_constant().is_some() || feeder.halos.iter().any(|halo| halo.axis == axis);
        let repeats = |(g, halo): (usize, &super::halo::Halo)| {
            halo.span(rows.block_of(g)) as f64 / (rows.block_of(g) * halo.stride) as f64
        };
        members.contains(&self.last_reader[feeder.tensor])
            && (0..shape.len()).all(is_static)
            && feeder.halos.iter().enumerate().map(repeats).product::<f64>() <= if contracts { 4.5 } else { 1.5 }
    }
}

/// A multiple of `step`, and about `wanted` or less, that cuts each of `repeats` times `extent` rows into tasks which
/// two threads, or eight, share evenly.
fn even_block(extent: i64, repeats: i64, wanted: i64, step: i64) -> i64 {
    let up = |a: i64, b: i64| (a + b - 1) / b;
    let time = |block: &i64| {
        let tasks = repeats.max(1).saturating_mul(up(extent, *block)).min(1 << 40);
        (6 * up(tasks, 2) + 8 * up(tasks, 8)) as f64 * (*block as f64 + 0.3 + wanted as f64 / 20.0)
    };
    let most = up(wanted, step);
    let blocks = (up(most, 2)..=most).rev().take(64).map(|steps| steps * step);
    blocks.min_by(|a, b| time(a).total_cmp(&time(b))).filter(|_| wanted < extent).unwrap_or(most * step)
}

fn is_contraction(nest: &Nest) -> bool {
    let facts = Facts::of(nest);
    let loads = facts.step_loads(nest);
    let lacks =
        |a: usize, b: usize| nest.parallel_loops().any(|d| facts.varies[a].contains(d) && !facts.varies[b].contains(d));
    nest.estimate.is_none() && loads.iter().any(|&a| loads.iter().any(|&b| lacks(a, b) && lacks(b, a)))
}

/// The loops along which both operands of a contraction change.
fn batch_loops(nest: &Nest) -> Vec<usize> {
    let facts = Facts::of(nest);
    let is_batch = |d: &usize| facts.step_loads(nest).iter().all(|&id| facts.varies[id].contains(*d));
    if is_contraction(nest) { nest.parallel_loops().filter(is_batch).collect() } else { Vec::new() }
}

/// The loops that each run along one axis of the store, outermost first, up to the first axis without one.
fn leading_loops(nest: &Nest) -> Vec<usize> {
    let moving = nest.store.indices.iter().filter(|index| index.as_constant().is_none());
    let loops = moving.map_while(|index| match (index.clone() - index.constant_part()).as_var() {
        Some(Var::Loop(d)) => Some(d),
        _ => None,
    });
    loops.collect()
}

fn note_axes(rows: &mut Rows, nest: &Nest, loops: &[usize]) {
    for access in nest.accesses() {
        for (g, &d) in loops.iter().enumerate() {
            if let Some(axis) = access.indices.iter().position(|index| *index == position(d)) {
                rows.axes.entry((access.tensor, g)).or_insert(axis);
            }
        }
    }
}

/// Adds a member, keeping those shared dimensions along which it stays within its own rows of every tensor
/// that the group writes. False if none is left.
fn join(rows: &mut Rows, nest: &Nest, written: &mut Vec<TensorId>, batches: &[usize]) -> bool {
    let mut loops = Vec::new();
    for g in 0..rows.extents.len() {
        let index_in = |access: &Access| Some(access.indices.get(*rows.axes.get(&(access.tensor, g))?)?.clone());
        let mut inside = nest.accesses().filter(|access| written.contains(&access.tensor));
        let shown =
            nest.accesses().filter_map(|access| Some((!written.contains(&access.tensor), index_in(access)?.as_var()?)));
        let first = rows.loops.is_empty().then(|| Var::Loop(leading_loops(nest)[g]));
        let Some(Var::Loop(d)) = first.or(shown.min().map(|shown| shown.1)) else { break };
        let is_direct =
            nest.loads().all(|(id, access)| nest.nodes[id].operands.is_empty() || !written.contains(&access.tensor));
        let fits = !nest.loops[d].is_reduction && nest.loops[d].extent == rows.extents[g] && !loops.contains(&d);
        if !(fits && is_direct && inside.all(|access| index_in(access) == Some(position(d)))) {
            break;
        }
        loops.push(d);
    }
    // A task that took a few rows of every batch would read all of the other operand.
    if !batches.iter().all(|d| loops.iter().take(batches.len()).any(|own| own == d)) {
        loops.truncate(loops.iter().take_while(|d| batches.contains(d)).count());
    }
    rows.extents.truncate(loops.len());
    rows.axes.retain(|&(tensor, g), _| g < loops.len() && (tensor != nest.store.tensor || written.contains(&tensor)));
    note_axes(rows, nest, &loops);
    rows.loops.push(loops);
    written.push(nest.store.tensor);
    !rows.extents.is_empty()
}
