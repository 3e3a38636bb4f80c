//! The decisions for one nest: how its threads work together, and what each of them computes.

use std::fmt;

use super::Device;
use super::product::{Block, Product};
use super::thread_tile::best_tile;
use crate::kernel::step_length;
use crate::nest::{Facts, Index, Nest, NodeId};

pub struct Plan {
    pub nest: Nest,
    pub facts: Facts,
    /// For each parallel loop, the results of one thread. For a reduction loop, 1 or else all its trips, unrolled.
    pub tile: Vec<i64>,
    /// The parallel loops. Neighbouring threads differ in the first.
    pub order: Vec<usize>,
    pub team: Team,
    pub workgroups: Index,
}

/// How the threads of a workgroup work together.
#[derive(Clone, Copy)]
pub enum Team {
    Alone,
    /// `parts` threads share each result's reduction, which is one loop. They are neighbours if `is_along`.
    Parts {
        parts: i64,
        is_along: bool,
    },
    Staged(Staging),
}

/// The threads compute a block of a [`Product`]. What a stretch of the reduction reads is copied to shared memory first.
#[derive(Clone, Copy)]
pub struct Staging {
    pub loops: [usize; 2],
    pub block: Block,
    pub factors: Option<[NodeId; 2]>,
    /// Whether the steps of a stretch are spelled out.
    pub is_unrolled: bool,
}

impl Plan {
    pub fn of(nest: &Nest, device: &Device) -> Plan {
        let nest = nest.coalesced();
        let (nest, tile, team) = staged(&nest, device).or_else(|| in_parts(&nest, device)).unwrap_or_else(|| {
            let tile = best_tile(&nest, device);
            (nest, tile, Team::Alone)
        });
        let mut order: Vec<usize> = nest.parallel_loops().collect();
        order.sort_by_key(|&d| step_length(nest.store.offset(), d));
        let mut plan = Plan { facts: Facts::of(&nest), nest, tile, order, team, workgroups: 0.into() };
        let units = plan.order.iter().fold(Index::constant(1), |units, &d| units * plan.units(d));
        plan.workgroups = match team {
            Team::Alone => units.ceil_div(device.workgroup),
            Team::Parts { parts, .. } => units.ceil_div(device.workgroup / parts),
            Team::Staged(_) => units,
        };
        plan
    }

    /// How many threads of one workgroup lie along a loop of a staged plan.
    pub fn threads_along(&self, d: usize) -> i64 {
        let Team::Staged(Staging { loops, block, .. }) = self.team else { return 1 };
        loops.iter().position(|&own| own == d).map_or(1, |side| block.threads[side])
    }

    /// How many tiles a parallel loop has, or in a staged plan how many blocks.
    pub fn units(&self, d: usize) -> Index {
        self.nest.loops[d].extent.clone().maximum(0).ceil_div(self.tile[d] * self.threads_along(d))
    }

    /// Whether one thread may make more trips than this.
    pub fn may_exceed(&self, trips: i64) -> bool {
        let parts = if let Team::Parts { parts, .. } = self.team { parts } else { 1 };
        let is_dynamic = self.nest.reduction_loops().any(|d| self.nest.static_extent(d).is_none());
        // The trips of outer loops count too.
        is_dynamic || 4.0 * self.nest.volume(self.nest.reduction_loops()) > (trips * parts) as f64
    }
}

/// Each parallel loop's trips and, after a slash, those of a thread's tile.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.nest.outline(&self.tile, None))?;
        match self.team {
            Team::Alone => Ok(()),
            Team::Parts { parts, .. } => write!(f, " in {parts} parts"),
            Team::Staged(Staging { block, factors, .. }) => {
                let way = if factors.is_some() { ", as matrices" } else { "" };
                write!(f, " in blocks of {} x {} x {}{way}", block.width(1), block.width(0), block.depth)
            }
        }
    }
}

fn staged(nest: &Nest, device: &Device) -> Option<(Nest, Vec<i64>, Team)> {
    let product = Product::of(nest, device)?;
    let (block, mut tile) = (product.best_block(1, device)?.0, vec![1; product.nest.loops.len()]);
    let (Product { loops, factors, .. }, is_unrolled) = (&product, product.can_unroll(&block));
    (0..2).for_each(|side| tile[loops[side]] = block.tile[side]);
    let team = Team::Staged(Staging { loops: *loops, block, factors: *factors, is_unrolled });
    Some((product.nest, tile, team))
}

/// Into which of these numbers of parts to cut a reduction, for workgroups of their own. A second launch sums them.
pub fn best_parts(nest: &Nest, choices: impl Iterator<Item = i64>, device: &Device) -> Option<i64> {
    let nest = nest.coalesced();
    let (length, results) = (nest.volume(nest.reduction_loops()), nest.volume(nest.parallel_loops()));
    let product = Product::of(&nest, device).filter(|product| product.best_block(1, device).is_some());
    let team = match in_parts(&nest, device) {
        Some((_, _, Team::Parts { parts, .. })) => parts as f64,
        _ => 1.0,
    };
    let cycles = |parts: i64| {
        let own = match product.as_ref().and_then(|product| product.best_block(parts, device)) {
            Some((_, cycles)) => cycles,
            None => {
                let threads = (results * team * parts as f64).min(device.enough_threads as f64);
                results * length / threads * TRIP_CYCLES
            }
        };
        let sums = results * parts as f64 / device.multiprocessors as f64 * PARTIAL_SUM_CYCLES;
        own + if parts > 1 { device.launch_cycles as f64 + sums } else { 0.0 }
    };
    choices.min_by(|&a, &b| cycles(a).total_cmp(&cycles(b)))
}

/// What a thread waits for a load, where a few are on their way together.
const TRIP_CYCLES: f64 = 150.0;
/// What a multiprocessor takes to store a partial sum and to load it again.
const PARTIAL_SUM_CYCLES: f64 = 0.3;

fn in_parts(nest: &Nest, device: &Device) -> Option<(Nest, Vec<i64>, Team)> {
    let (length, results) = (nest.volume(nest.reduction_loops()), nest.volume(nest.parallel_loops()));
    let bytes: i64 = nest.accumulators.iter().map(|sum| crate::graph::element_bytes(nest.nodes[sum.next].ty)).sum();
    let can_split = nest.is_reduction() && length >= 16.0 && bytes * device.workgroup <= device.shared_bytes;
    let is_dynamic = nest.reduction_loops().any(|d| nest.static_extent(d).is_none());
    let nest = can_split.then(|| nest.with_one_reduction_loop())?;
    let (facts, k) = (Facts::of(&nest), nest.reduction_loops().next()?);
    facts.combiners.as_ref()?;
    let main =
        facts.step_loads(&nest).into_iter().find(|&id| nest.parallel_loops().all(|d| facts.varies[id].contains(d)));
    let is_along =
        main.and_then(|id| nest.nodes[id].access()).is_some_and(|access| step_length(access.offset(), k) == 1);
    let for_speed = if is_along && device.is_hardware { 32.0 } else { 1.0 };
    let for_limit = device
        .most_trips
        .map_or(1.0, |most| if is_dynamic && main.is_some() { length } else { 4.0 * length / most as f64 });
    let wanted = (device.enough_threads as f64 / results.max(1.0)).max(for_speed).min(length / 8.0);
    // Eight neighbouring results are read at once.
    let most = if is_along || !device.is_hardware { wanted } else { device.workgroup as f64 / results.min(8.0) };
    let wanted = wanted.min(most).max(for_limit);
    let parts = (wanted.min(device.workgroup as f64) as u64).next_power_of_two() as i64;
    let tile = vec![1; nest.loops.len()];
    (parts > 1).then_some((nest, tile, Team::Parts { parts, is_along }))
}
