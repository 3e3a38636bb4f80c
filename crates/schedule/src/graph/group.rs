//! Gathers consecutive steps that work on the same rows, so that one task takes a few rows through all of
//! them while those rows are in its cache.
//!
//! That makes one kernel of a softmax, a normalization, an attention head, or a depthwise convolution with
//! its padding. What the steps pass to each other shrinks to a scratch buffer for those rows.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Graph, Source, element_bytes};
use crate::Machine;
use crate::nest::{Facts, Index, Nest, TensorId, Var, likely, position};

/// The most steps in one kernel.
const MOST_MEMBERS: usize = 16;
/// A group is cut into this many tasks at least, unless it is small. It is not the number of threads,
/// because the results must not depend on that.
const FEWEST_TASKS: i64 = 8;

/// Steps that become one kernel.
pub struct Group {
    /// Positions in [`Graph::steps`].
    pub members: Vec<usize>,
    /// Without rows, the first member is the work, and the others fill its borders.
    pub rows: Option<Rows>,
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
}

pub fn group(graph: &Graph, machine: &Machine) -> Vec<Group> {
    let is_prepared = |step: &usize| graph.tensors[graph.steps[*step].nest.store.tensor].is_constant();
    let (prepared, steps): (Vec<usize>, Vec<usize>) = (0..graph.steps.len()).partition(is_prepared);
    let mut groups: Vec<Group> = prepared.into_iter().map(|step| Group { members: vec![step], rows: None }).collect();
    // The steps that write one tensor are never parted.
    let writers: Vec<&[usize]> =
        steps.chunk_by(|&a, &b| graph.steps[a].nest.store.tensor == graph.steps[b].nest.store.tensor).collect();
    let mut start = 0;
    while start < writers.len() {
        let grouper = Grouper { graph, machine, writers: &writers };
        let (end, rows) = grouper.longest_from(start).map_or((start + 1, None), |(end, rows)| (end, Some(rows)));
        groups.push(Group { members: writers[start..end].concat(), rows });
        start = end;
    }
    groups
}

struct Grouper<'a> {
    graph: &'a Graph,
    machine: &'a Machine,
    writers: &'a [&'a [usize]],
}

impl Grouper<'_> {
    fn nests(&self, range: Range<usize>) -> impl Iterator<Item = &Nest> + Clone {
        self.writers[range].iter().flat_map(|steps| steps.iter().map(|&step| &self.graph.steps[step].nest))
    }

    fn longest_from(&self, start: usize) -> Option<(usize, Rows)> {
        let first = self.nests(start..start + 1).next()?;
        let leading = first.store.indices.iter().filter(|index| !index.is(0)).map_while(|index| match index.as_var() {
            Some(Var::Loop(d)) => Some(d),
            _ => None,
        });
        let leading: Vec<usize> = leading.collect();
        let extents = leading.iter().map(|&d| first.loops[d].extent.clone()).collect();
        let mut rows = Rows { extents, block: 1, loops: Vec::new(), axes: FxHashMap::default() };
        note_axes(&mut rows, first, &leading);
        let (mut best, mut written) = (None, Vec::new());
        for end in start + 1..=self.writers.len().min(start + MOST_MEMBERS) {
            let mut members = self.nests(end - 1..end);
            let id = members.clone().next()?.store.tensor;
            if !members.all(|nest| self.can_join(nest) && join(&mut rows, nest, &mut written)) {
                break;
            }
            let is_read_inside = |tensor: &TensorId| {
                self.nests(start..end).any(|nest| nest.loads().any(|load| load.1.tensor == *tensor))
            };
            // A step that only shares its input with the others is worth keeping if a later one joins them.
            if end > start + 1 && written.iter().filter(|&&tensor| tensor != id).all(is_read_inside) {
                best = self.sized(rows.clone(), start..end).map(|rows| (end, rows)).or(best);
            }
            if self.graph.tensors[id].escapes_as.is_some() {
                break;
            }
        }
        best
    }

    /// A contraction reads the operand that it shares between rows once for each task.
    fn can_join(&self, nest: &Nest) -> bool {
        let is_update = matches!(self.graph.tensors[nest.store.tensor].source, Source::Updated(_));
        let facts = Facts::of(nest);
        let is_modest = |id: usize| {
            let own = nest.parallel_loops().filter(|&d| facts.varies[id].contains(d));
            let shared =
                own.clone().filter(|&d| facts.step_loads(nest).iter().any(|&other| !facts.varies[other].contains(d)));
            nest.volume(shared.chain(nest.reduction_loops())) * element_bytes(nest.nodes[id].ty) as f64
                <= self.machine.l2 as f64
        };
        nest.panel.is_none()
            && !is_update
            && (!is_contraction(nest) || facts.step_loads(nest).into_iter().any(is_modest))
    }

    /// Decides how many rows a task takes; `None` if the group would do worse than its steps alone.
    fn sized(&self, mut rows: Rows, range: Range<usize>) -> Option<Rows> {
        let nests = self.nests(range);
        let mut tensors: Vec<TensorId> =
            nests.clone().flat_map(|nest| nest.accesses().map(|access| access.tensor)).collect();
        tensors.sort_unstable();
        tensors.dedup();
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
        let budget = if nests.clone().any(is_contraction) { self.machine.l2 / 4 } else { self.machine.l1 * 2 / 3 };
        let outer = |rows: &Rows, count: usize| rows.extents[..count].iter().map(likely).product::<i64>();
        let is_fine_enough = |&count: &usize| {
            is_contiguous(&rows, count - 1)
                || (row_bytes(&rows, count) <= budget && outer(&rows, count) >= FEWEST_TASKS)
        };
        let count = (1..rows.extents.len()).find(is_fine_enough).unwrap_or(rows.extents.len());
        let (bytes, extent) = (row_bytes(&rows, count), likely(&rows.extents[count - 1]));
        let is_small = bytes.saturating_mul(outer(&rows, count)) <= self.machine.l1 * 2;
        let for_tasks = if is_small { extent } else { (outer(&rows, count) / FEWEST_TASKS).max(1) };
        let wanted = (budget / bytes).min(for_tasks).min(extent).max(1);
        let step = if is_contiguous(&rows, count - 1) { 4 * self.machine.lanes } else { 1 };
        let divides = |block: &i64| block % step == 0 && extent % block == 0;
        rows.block = (wanted / 2 + 1..=wanted).rev().find(divides).unwrap_or((wanted + step - 1) / step * step);
        rows.extents.truncate(count);
        rows.loops.iter_mut().for_each(|loops| loops.truncate(count));
        let tasks = outer(&rows, count - 1) * ((extent + rows.block - 1) / rows.block);
        (bytes.saturating_mul(rows.block) <= 2 * self.machine.l2 && (is_small || tasks >= FEWEST_TASKS / 2))
            .then_some(rows)
    }
}

fn is_contraction(nest: &Nest) -> bool {
    let facts = Facts::of(nest);
    let loads = facts.step_loads(nest);
    let lacks =
        |a: usize, b: usize| nest.parallel_loops().any(|d| facts.varies[a].contains(d) && !facts.varies[b].contains(d));
    loads.iter().any(|&a| loads.iter().any(|&b| lacks(a, b) && lacks(b, a)))
}

/// The loops along which both operands of a contraction change.
fn batch_loops(nest: &Nest) -> Vec<usize> {
    let facts = Facts::of(nest);
    let is_batch = |d: &usize| facts.step_loads(nest).iter().all(|&id| facts.varies[id].contains(*d));
    if is_contraction(nest) { nest.parallel_loops().filter(is_batch).collect() } else { Vec::new() }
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
fn join(rows: &mut Rows, nest: &Nest, written: &mut Vec<TensorId>) -> bool {
    let mut loops = Vec::new();
    for g in 0..rows.extents.len() {
        let index_in =
            |access: &'_ crate::nest::Access| Some(access.indices.get(*rows.axes.get(&(access.tensor, g))?)?.clone());
        let mut inside = nest.accesses().filter(|access| written.contains(&access.tensor));
        let shown =
            nest.accesses().filter_map(|access| Some((!written.contains(&access.tensor), index_in(access)?.as_var()?)));
        let Some((_, Var::Loop(d))) = shown.min() else { break };
        let is_direct =
            nest.loads().all(|(id, access)| nest.nodes[id].operands.is_empty() || !written.contains(&access.tensor));
        let fits = !nest.loops[d].is_reduction && nest.loops[d].extent == rows.extents[g] && !loops.contains(&d);
        if !(fits && is_direct && inside.all(|access| index_in(access) == Some(position(d)))) {
            break;
        }
        loops.push(d);
    }
    // A task that took a few rows of every batch would read all of the other operand.
    let batches = batch_loops(nest);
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
