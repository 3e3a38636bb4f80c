//! The decisions for one nest. The constants for hardware are the usual ones, and were not tuned on any.

use rustc_hash::FxHashSet;
use tilery_dialects::{arith, math};
use tilery_ir::Type;

use super::Device;
use crate::kernel::step_length;
use crate::nest::{Facts, Index, Nest, NodeId, NodeKind, Var, divisions, likely};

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
    /// They compute a block along two `loops`, with `threads` along each. What a stretch of the reduction reads is
    /// copied to shared memory first. With `factors`, subgroups multiply those two loads as matrices.
    Staged {
        loops: [usize; 2],
        threads: [i64; 2],
        factors: Option<[NodeId; 2]>,
    },
}

/// The steps of the reduction that are in shared memory at once, and the side of a subgroup's matrix.
pub const DEPTH: i64 = 16;
/// The side of the block of a workgroup that multiplies matrices.
pub const BLOCK: i64 = 64;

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
            Team::Staged { .. } => units,
        };
        plan
    }

    /// How many threads of one workgroup lie along a loop of a staged plan.
    pub fn threads_along(&self, d: usize) -> i64 {
        let Team::Staged { loops, threads, .. } = self.team else { return 1 };
        loops.iter().position(|&own| own == d).map_or(1, |side| threads[side])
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

fn with_one_reduction_loop(nest: &Nest) -> Nest {
    let mut nest = nest.clone();
    while let [outer, inner, ..] = nest.reduction_loops().collect::<Vec<_>>()[..] {
        nest = nest.merged(outer, inner);
    }
    nest
}

/// Which of the reduction's loads change along loop `d`.
fn readers(nest: &Nest, facts: &Facts, d: usize) -> Vec<bool> {
    facts.step_loads(nest).into_iter().map(|id| facts.varies[id].contains(d)).collect()
}

/// Merges the parallel loops along which the same loads change, as a convolution's rows and columns.
fn with_merged_sides(mut nest: Nest) -> Nest {
    loop {
        let (facts, mut loops) = (Facts::of(&nest), nest.parallel_loops().collect::<Vec<_>>());
        loops.sort_by_key(|&d| step_length(nest.store.offset(), d));
        let mut pairs = (0..loops.len()).flat_map(|inner| (inner + 1..loops.len()).map(move |outer| (outer, inner)));
        match pairs.find(|&(outer, inner)| readers(&nest, &facts, loops[outer]) == readers(&nest, &facts, loops[inner]))
        {
            Some((outer, inner)) => nest = nest.merged(loops[outer], loops[inner]),
            None => return nest,
        }
    }
}

fn staged(nest: &Nest, device: &Device) -> Option<(Nest, Vec<i64>, Team)> {
    let is_worth_it = device.is_hardware && nest.accumulators.len() == 1 && nest.volume(nest.reduction_loops()) >= 4.0;
    let nest = is_worth_it.then(|| with_merged_sides(with_one_reduction_loop(nest)))?;
    let facts = Facts::of(&nest);
    let loads = facts.step_loads(&nest);
    loads.iter().all(|&id| nest.nodes[id].operands.is_empty()).then_some(())?;
    let mut sides: Vec<usize> = nest
        .parallel_loops()
        .filter(|&d| likely(&nest.loops[d].extent) >= 4 && readers(&nest, &facts, d).contains(&true))
        .collect();
    sides.sort_by_key(|&d| step_length(nest.store.offset(), d));
    let are_apart =
        |&[a, b]: &[usize; 2]| loads.iter().all(|&id| !(facts.varies[id].contains(a) && facts.varies[id].contains(b)));
    let loops = sides.iter().flat_map(|&a| sides.iter().map(move |&b| [a, b])).find(are_apart)?;
    let (threads, mut tile) = ([device.workgroup / 8, 8], vec![1; nest.loops.len()]);
    let has_room = device.shared_bytes >= BLOCK * BLOCK * 4 + 2 * BLOCK * DEPTH * 2;
    let factors = half_factors(&nest).filter(|_| device.matrix_subgroup.is_some() && has_room).and_then(|[a, b]| {
        [[a, b], [b, a]].into_iter().find(|pair| (0..2).all(|side| facts.varies[pair[side]].contains(loops[side])))
    });
    for (d, threads) in loops.into_iter().zip(threads) {
        tile[d] = BLOCK / threads;
    }
    // Smaller blocks, where they would be half empty or too few.
    while factors.is_none() {
        let count = |d: usize| nest.volume([d]) / tile[d] as f64;
        let is_idle = nest.parallel_loops().map(count).product::<f64>() < device.enough_threads as f64 / 4.0;
        let is_wasteful =
            |&side: &usize| tile[loops[side]] > 2 && (is_idle || count(loops[side]) <= threads[side] as f64 / 2.0);
        let Some(side) = (0..2).filter(is_wasteful).max_by_key(|&side| tile[loops[side]]) else { break };
        tile[loops[side]] /= 2;
    }
    let bytes: i64 = loads.iter().map(|&id| (BLOCK + 1) * DEPTH * crate::graph::element_bytes(nest.nodes[id].ty)).sum();
    (bytes <= device.shared_bytes).then_some((nest, tile, Team::Staged { loops, threads, factors }))
}

/// The two loads, if each step adds the product of two `f16` to an `f32`. Such a product is exact.
fn half_factors(nest: &Nest) -> Option<[NodeId; 2]> {
    let step =
        Some(&nest.nodes[nest.accumulators[0].next]).filter(|step| step.is(&math::Fma) && step.ty == Type::F32)?;
    let half = |side: usize| {
        let load = Some(&nest.nodes[step.operands[side]]).filter(|factor| factor.is(&arith::ExtF))?.operands[0];
        (nest.nodes[load].access().is_some() && nest.nodes[load].ty == Type::F16).then_some(load)
    };
    (nest.nodes[step.operands[2]].kind == NodeKind::Running(0)).then_some([half(0)?, half(1)?])
}

fn in_parts(nest: &Nest, device: &Device) -> Option<(Nest, Vec<i64>, Team)> {
    let (length, results) = (nest.volume(nest.reduction_loops()), nest.volume(nest.parallel_loops()));
    let bytes: i64 = nest.accumulators.iter().map(|sum| crate::graph::element_bytes(nest.nodes[sum.next].ty)).sum();
    let can_split = nest.is_reduction() && length >= 16.0 && bytes * device.workgroup <= device.shared_bytes;
    let is_dynamic = nest.reduction_loops().any(|d| nest.static_extent(d).is_none());
    let nest = can_split.then(|| with_one_reduction_loop(nest))?;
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
    let wanted = (device.enough_threads as f64 / results.max(1.0)).max(for_speed).min(length / 8.0).max(for_limit);
    let parts = (wanted.min(device.workgroup as f64) as u64).next_power_of_two() as i64;
    let tile = vec![1; nest.loops.len()];
    (parts > 1).then_some((nest, tile, Team::Parts { parts, is_along }))
}

/// In ops: on lavapipe with 8 lanes, each lane of a load is a branch and a scalar load.
const LOAD_COST: f64 = 30.0;
const CACHE_LINE_COST: f64 = 10.0;
const THREAD_COST: f64 = 200.0;
/// Drivers compile a longer kernel too slowly.
const MOST_OPS: f64 = 2500.0;
const MOST_UNROLLED: i64 = 9;

/// The tile of up to two parallel loops that costs least for each result.
fn best_tile(nest: &Nest, device: &Device) -> Vec<i64> {
    let (facts, plain) = (Facts::of(nest), vec![1; nest.loops.len()]);
    let most_cells = match (nest.is_reduction(), device.is_hardware) {
        (true, _) => (if device.is_hardware { 16 } else { 64 }) / nest.accumulators.len() as i64,
        (false, true) => 4,
        (false, false) => 16,
    };
    let mut tiles = vec![plain.clone()];
    let mut unrolled = plain.clone();
    for d in nest.reduction_loops().rev() {
        unrolled[d] =
            nest.static_extent(d).filter(|&trips| (1..=MOST_UNROLLED).contains(&trips)).unwrap_or(MOST_UNROLLED + 1);
        if unrolled.iter().product::<i64>() > MOST_UNROLLED {
            break;
        }
        tiles.push(unrolled.clone());
    }
    let sizes = |d: usize| [2, 3, 4, 6, 7, 8].into_iter().filter(move |&size| size <= likely(&nest.loops[d].extent));
    for d in nest.parallel_loops() {
        let open = tiles.iter().filter(|tile| nest.parallel_loops().filter(|&other| tile[other] > 1).count() < 2);
        let grown = open.flat_map(|tile| sizes(d).map(move |size| [&tile[..d], &[size], &tile[d + 1..]].concat()));
        let fits = |tile: &Vec<i64>| nest.parallel_loops().map(|d| tile[d]).product::<i64>() <= most_cells;
        tiles.extend(grown.filter(fits).collect::<Vec<_>>());
    }
    let costs = tiles.into_iter().filter_map(|tile| Some((cost(nest, &facts, &tile, device)?, tile)));
    costs.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(plain, |best| best.1)
}

fn cost(nest: &Nest, facts: &Facts, tile: &[i64], device: &Device) -> Option<f64> {
    // The work of one trip of the reduction, and that before and after it.
    let (mut size, mut work) = (0.0, [0.0, THREAD_COST]);
    let store = [(nest.result, Some(&nest.store), false)];
    for (id, access, is_in_step) in
        nest.nodes.iter().enumerate().map(|(id, node)| (id, node.access(), facts.is_in_step[id])).chain(store)
    {
        let varies = |d: usize| {
            access.is_some_and(|access| access.offset().mentions(Var::Loop(d))) || facts.varies[id].contains(d)
        };
        let loops =
            (0..tile.len()).filter(|&d| tile[d] > 1 && varies(d) && (is_in_step || !nest.loops[d].is_reduction));
        let (copies, weight, lines) = match access {
            Some(access) => {
                let (elements, lines) = distinct(access.offset(), tile, loops);
                (elements, LOAD_COST, lines)
            }
            None if nest.nodes[id].operands.is_empty() => continue,
            None => {
                (loops.map(|d| tile[d] as f64).product(), if nest.nodes[id].is_function() { 30.0 } else { 1.0 }, 0.0)
            }
        };
        size += copies * if access.is_some() { 8.0 } else { weight };
        work[usize::from(!is_in_step)] += copies * weight + lines * CACHE_LINE_COST;
    }
    let count = |d: usize| (nest.volume([d]) / tile[d] as f64).ceil();
    let (threads, trips): (f64, f64) =
        (nest.parallel_loops().map(count).product(), nest.reduction_loops().map(count).product());
    (size <= MOST_OPS).then(|| threads.max(device.enough_threads as f64) * (trips * (work[0] + 10.0) + work[1]))
}

/// How many elements, and about how many cache lines, an access touches in a tile along `loops`.
fn distinct(offset: &Index, tile: &[i64], loops: impl Iterator<Item = usize>) -> (f64, f64) {
    let mut offsets = vec![0i64];
    for d in loops {
        let step = Some(offset.factor_of(Var::Loop(d))).filter(|&step| step != 0 && divisions(offset) == 0);
        let step = step.unwrap_or(1 << (16 + 4 * (d % 10)));
        offsets = offsets
            .iter()
            .flat_map(|&at| (0..tile[d]).map(move |cell| at.wrapping_add(step.wrapping_mul(cell))))
            .collect();
    }
    let count = |unit: i64| offsets.iter().map(|at| at / unit).collect::<FxHashSet<_>>().len() as f64;
    (count(1), count(16))
}
