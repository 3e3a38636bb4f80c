//! The tile of results of a thread that works alone.

use rustc_hash::FxHashSet;

use super::Device;
use crate::kernel::step_length;
use crate::nest::{Facts, Index, Nest, Var, divisions, likely};

/// Costs are in ops. On lavapipe with 8 lanes, each lane of a load is a branch and a scalar load.
const LOAD_COST: f64 = 30.0;
const CACHE_LINE_COST: f64 = 10.0;
const THREAD_COST: f64 = 200.0;
/// On hardware, an access of a subgroup takes a turn for each line of 32 elements, and memory comes in sectors of 8.
const TURN_COST: f64 = 4.0;
const SECTOR_COST: f64 = 4.0;
const HARDWARE_THREAD_COST: f64 = 40.0;
/// Drivers compile a longer kernel too slowly.
const MOST_OPS: f64 = 2500.0;
const MOST_UNROLLED: i64 = 9;

/// The tile of up to two parallel loops that costs least for each result.
pub fn best_tile(nest: &Nest, device: &Device) -> Vec<i64> {
    let (facts, plain) = (Facts::of(nest), vec![1; nest.loops.len()]);
    let most_cells = match (nest.is_reduction(), device.is_hardware) {
        (true, _) => (if device.is_hardware { 16 } else { 64 }) / nest.accumulators.len() as i64,
        (false, true) => 8,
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
    let (mut size, mut work) = (0.0, [0.0, if device.is_hardware { HARDWARE_THREAD_COST } else { THREAD_COST }]);
    let lanes = nest.parallel_loops().min_by_key(|&d| step_length(nest.store.offset(), d));
    let store = [(nest.result, Some(&nest.store), false)];
    for (id, access, is_in_step) in
        nest.nodes.iter().enumerate().map(|(id, node)| (id, node.access(), facts.is_in_step[id])).chain(store)
    {
        let varies = |d: usize| {
            access.is_some_and(|access| access.offset().mentions(Var::Loop(d))) || facts.varies[id].contains(d)
        };
        let loops =
            (0..tile.len()).filter(|&d| tile[d] > 1 && varies(d) && (is_in_step || !nest.loops[d].is_reduction));
        let (copies, cost) = match access {
            Some(access) => access_cost(access.offset(), tile, loops, lanes, device),
            None if nest.nodes[id].operands.is_empty() => continue,
            None => {
                let weight = if nest.nodes[id].is_function() { 30.0 } else { 1.0 };
                (0.0, weight * loops.map(|d| tile[d] as f64).product::<f64>())
            }
        };
        size += if access.is_some() { 8.0 * copies } else { cost };
        work[usize::from(!is_in_step)] += cost;
    }
    let count = |d: usize| (nest.volume([d]) / tile[d] as f64).ceil();
    let (threads, trips): (f64, f64) =
        (nest.parallel_loops().map(count).product(), nest.reduction_loops().map(count).product());
    (size <= MOST_OPS).then(|| threads.max(device.enough_threads as f64) * (trips * (work[0] + 10.0) + work[1]))
}

/// How many elements an access touches in a tile along `loops`, and at what cost. Neighbouring threads differ in `lanes`.
fn access_cost(
    offset: &Index,
    tile: &[i64],
    loops: impl Iterator<Item = usize>,
    lanes: Option<usize>,
    device: &Device,
) -> (f64, f64) {
    let step = |d: usize| {
        let step = Some(offset.factor_of(Var::Loop(d))).filter(|&step| step != 0 && divisions(offset) == 0);
        step.unwrap_or(1 << (16 + 4 * (d % 10)))
    };
    let spread = |offsets: &[i64], step: i64, count: i64| -> Vec<i64> {
        offsets.iter().flat_map(|&at| (0..count).map(move |cell| at.wrapping_add(step.wrapping_mul(cell)))).collect()
    };
    let count = |offsets: &[i64], unit: i64| offsets.iter().map(|at| at / unit).collect::<FxHashSet<_>>().len() as f64;
    let offsets = loops.fold(vec![0], |offsets, d| spread(&offsets, step(d), tile[d]));
    let elements = count(&offsets, 1);
    if !device.is_hardware {
        return (elements, elements * LOAD_COST + count(&offsets, 16) * CACHE_LINE_COST);
    }
    let stride = lanes.map_or(0, |d| step_length(offset, d).saturating_mul(tile[d]));
    let turns = stride.clamp(1, 32) as f64;
    // Eight lanes show how all of them share sectors.
    let sectors = count(&spread(&offsets, stride, 8), 8) * if stride > 0 { 4.0 } else { 1.0 };
    (elements, elements * (2.0 + turns * TURN_COST) + sectors * SECTOR_COST)
}
