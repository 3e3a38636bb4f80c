//! Cuts a nest into tasks.

use super::plan::{Cut, Plan};
use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{Index, LoopSet};

impl Plan {
    /// `instructions` is what the choice of the vector loop expects. A core gets through about three a cycle, or
    /// eight where a register tile shares them, and moves about 24 bytes a cycle beyond its first cache.
    pub(super) fn guess_cycles(&self, instructions: f64, is_contraction: bool, machine: &Machine) -> f64 {
        let nest = &self.nest;
        let moved = |index: &Index, ty| {
            let own = LoopSet::of(index);
            nest.volume((0..nest.loops.len()).filter(|&d| own.contains(d))) * element_bytes(ty) as f64
        };
        let loads = nest.loads().filter(|&(id, _)| nest.estimate.is_none() || !self.facts.is_in_step[id]);
        let read = loads.map(|(id, access)| moved(access.offset(), nest.nodes[id].ty)).fold(0.0, f64::max);
        let vectors = nest.volume(nest.parallel_loops()) / machine.lanes as f64;
        let functions = (0..nest.nodes.len()).filter(|&id| nest.nodes[id].is_function());
        let steps = |id: usize| if self.facts.is_in_step[id] { nest.volume(nest.reduction_loops()) } else { 1.0 };
        let computing = match nest.estimate {
            Some(_) => vectors * nest.nodes.len() as f64 / 6.0,
            None => instructions / if is_contraction { 8.0 } else { 3.0 },
        };
        computing
            + 6.0 * vectors * functions.map(steps).sum::<f64>()
            + (read + moved(nest.store.offset(), nest.nodes[nest.result].ty)) / 24.0
    }

    /// Cuts `loops`, outermost first, until there are about `wanted` tasks.
    pub(super) fn cut(&mut self, loops: &[usize], mut wanted: i64, machine: &Machine) {
        for (place, &d) in loops.iter().enumerate() {
            if wanted <= 1 {
                return;
            }
            let (extent, tile) = (self.nest.loops[d].extent.clone(), self.tiles[d]);
            let is_first = self.cuts.is_empty() && wanted >= 4 * machine.threads;
            let tiles = extent.clone().ceil_div(tile).maximum(1);
            let inner =
                self.nest.volume(loops[place + 1..].iter().copied().chain(self.nest.reduction_loops())) * tile as f64;
            let per_task = match tiles.as_constant() {
                Some(count) => Index::constant(even_share(count, wanted, machine.threads)),
                // A dynamic extent may be 1, so where one trip is much work the inner loops are cut too.
                None if inner * self.nest.nodes.len() as f64 >= (3 * machine.smallest_task * machine.lanes) as f64 => {
                    Index::constant(1)
                }
                None => tiles.clone().ceil_div(wanted),
            };
            let count = if per_task.as_constant().is_some() {
                tiles.clone().ceil_div(&per_task)
            } else {
                tiles.minimum(wanted)
            };
            wanted = match count.as_constant() {
                // A few long tasks that the threads cannot share evenly are each cut once more.
                Some(count)
                    if per_task.is(1)
                        && is_first
                        && count % machine.threads != 0
                        && count < 12 * machine.threads
                        && self.staged.is_none()
                        && self.reduction_block.is_none() =>
                {
                    ((wanted + count / 2) / count).max(machine.threads) / machine.threads * machine.threads
                }
                Some(count) if per_task.is(1) => (wanted + count / 2) / count,
                None if per_task.is(1) => wanted / 4,
                _ => 1,
            };
            if !count.is(1) {
                self.cuts.push(Cut { along: d, size: per_task * tile, count });
            }
        }
    }
}

/// How many of `count` tiles a task takes, so that there are about `wanted` tasks and the threads end together.
fn even_share(count: i64, wanted: i64, threads: i64) -> i64 {
    let (most, up) = (((count + wanted / 2) / wanted).max(1), |a: i64, b: i64| (a + b - 1) / b);
    let shares = (up(most, 2)..=most).rev().take(16);
    // Below a hundredth, larger tasks matter more.
    shares.min_by_key(|&share| up(up(count, share), threads) * share * threads * 100 / count).unwrap_or(most)
}
