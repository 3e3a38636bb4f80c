//! Cuts a long reduction with few results into parts, so that threads or workgroups can share it, and each reads one
//! stretch.
//!
//! On a processor the number of parts depends on the sizes alone, so the result is the same for any number of threads.

use tilery_dialects::scalar;
use tilery_ir::Attrs;

use super::{Graph, Source, Step};
use crate::kernel::step_length;
use crate::nest::{Access, Facts, Index, Loop, Nest, Node, NodeKind, position};
use crate::{Device, Machine, workgroups};

/// A reduction with this many results has enough work for each thread as it is.
const ENOUGH_RESULTS: f64 = 32.0;
const MOST_PARTS: i64 = 64;

pub fn split_long_reductions(graph: &mut Graph, machine: &Machine, device: Option<&Device>) {
    for mut step in std::mem::take(&mut graph.steps) {
        let cut = match device.filter(|device| device.is_hardware) {
            Some(device) => cut_for_workgroups(graph, &step.nest, device),
            None => cut_for_tasks(graph, &step.nest, machine),
        };
        if let Some((partial, rest)) = cut.and_then(|(d, parts)| split(graph, &step.nest, d, parts)) {
            graph.steps.push(Step { nest: partial, anchor: step.anchor });
            step.nest = rest;
        }
        graph.steps.push(step);
    }
}

/// Whether loop `d` runs over the rows of a matrix, of which tasks that took a few columns would each read a little.
fn sums_columns(graph: &Graph, nest: &Nest, d: usize) -> bool {
    let (flat, facts) = (graph.flattened(nest), Facts::of(nest));
    flat.loads().any(|(id, access)| {
        let is_outermost =
            |own: usize| (1..=step_length(access.offset(), d)).contains(&step_length(access.offset(), own));
        facts.is_in_step[id] && !graph.tensors[access.tensor].is_constant() && (0..flat.loops.len()).all(is_outermost)
    })
}

/// The loop to cut, and into how many parts.
fn cut_for_workgroups(graph: &Graph, nest: &Nest, device: &Device) -> Option<(usize, i64)> {
    // The steps that write one tensor must stay together, and the interior of a padded one is the first.
    matches!(graph.tensors[nest.store.tensor].source, Source::Computed | Source::Padded).then_some(())?;
    let (extent, d) = nest.reduction_loops().rev().filter_map(|d| Some((nest.static_extent(d)?, d))).max()?;
    let divisors = (1..=extent.min(4 * MOST_PARTS)).filter(|parts| extent % parts == 0);
    Some((d, workgroups::best_parts(&graph.flattened(nest), divisors, device).filter(|&parts| parts > 1)?))
}

fn cut_for_tasks(graph: &Graph, nest: &Nest, machine: &Machine) -> Option<(usize, i64)> {
    let d = nest.reduction_loops().next()?;
    let (extent, work) = (nest.static_extent(d)?, nest.volume(0..nest.loops.len()) / machine.lanes as f64);
    let most = match nest.volume(nest.parallel_loops()) {
        _ if !matches!(graph.tensors[nest.store.tensor].source, Source::Computed) => return None,
        ..ENOUGH_RESULTS => MOST_PARTS,
        results if results <= machine.l1 as f64 / 6.0 && sums_columns(graph, nest, d) => {
            (MOST_PARTS / 4).min(extent / 32)
        }
        _ => return None,
    };
    let most = most.min((work / (3 * machine.smallest_task) as f64) as i64);
    Some((d, (2..=most).rev().find(|parts| extent % parts == 0)?))
}

/// The nest that reduces each part, and the one that combines the parts and finishes.
fn split(graph: &mut Graph, nest: &Nest, d: usize, parts: i64) -> Option<(Nest, Nest)> {
    let (&[accumulator], extent) = (&nest.accumulators[..], nest.static_extent(d)?) else { return None };
    let (combiner, ty) = (Facts::of(nest).combiners?[0], nest.nodes[accumulator.next].ty);
    let (neutral, part) = (scalar::neutral(combiner, ty)?, nest.loops.len());

    let mut loops = nest.loops.clone();
    loops[d].extent = (extent / parts).into();
    loops.push(Loop { extent: parts.into(), is_reduction: false });
    let positions: Vec<Index> = (0..part)
        .map(|own| if own == d { position(part) * (extent / parts) + position(d) } else { position(own) })
        .collect();
    let axes: Vec<usize> = [part].into_iter().chain(nest.parallel_loops()).collect();
    let tensor = graph.add_tensor(axes.iter().map(|&axis| loops[axis].extent.clone()).collect(), ty, Source::Computed);
    let access = Access { tensor, indices: axes.into_iter().map(position).collect() };
    let mut partial = nest.with_loops(loops.clone(), &positions);
    partial.nodes.extend([NodeKind::Constant(neutral), NodeKind::Reduced(0)].map(|kind| Node::leaf(kind, ty)));
    (partial.accumulators[0].initial, partial.result, partial.store) =
        (partial.nodes.len() - 2, partial.nodes.len() - 1, access.clone());

    let mut rest = Nest { loops, ..nest.clone() };
    nest.reduction_loops().for_each(|own| rest.loops[own].extent = 1.into());
    rest.loops[part].is_reduction = true;
    let first = rest.nodes.len();
    rest.nodes.extend([NodeKind::Running(0), NodeKind::Load(access)].map(|kind| Node::leaf(kind, ty)));
    let combined = Node::leaf(NodeKind::Apply(combiner, Attrs::default()), ty);
    rest.nodes.push(Node { operands: [first, first + 1][..].into(), ..combined });
    rest.accumulators[0].next = first + 2;
    Some((partial.pruned().without_unit_loops(), rest.pruned().without_unit_loops()))
}
