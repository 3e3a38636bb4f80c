//! Nests that are like a product of matrices, and the block of results that a workgroup should take of one.
//!
//! Costs are in cycles of one multiprocessor, which has a scheduler for each of a workgroup's four subgroups. The
//! constants are estimates for NVIDIA's GPUs, and were not fitted on any.

use tilery_dialects::{arith, math};
use tilery_ir::Type;

use super::Device;
use crate::graph::element_bytes;
use crate::kernel::step_length;
use crate::nest::{Facts, Nest, NodeId, NodeKind, likely};

/// The side of a subgroup's matrix.
pub const MATRIX: i64 = 16;
/// The side of the block of a workgroup that multiplies matrices.
pub const MATRIX_BLOCK: i64 = 64;

/// For four elements from shared memory, for one from memory into that, and for a result.
const READ_CYCLES: f64 = 4.0;
const FETCH_CYCLES: f64 = 8.0;
const STORE_CYCLES: f64 = 20.0;
const BARRIER_CYCLES: f64 = 30.0;
const MEMORY_LATENCY: f64 = 700.0;
/// How long a workgroup that runs alone waits for its own results, as a share of its work.
const IDLE_SHARE: f64 = 0.7;

/// No load changes along both `loops`, so a block of results needs little of each.
pub struct Product {
    /// With one reduction loop.
    pub nest: Nest,
    pub loops: [usize; 2],
    /// The two loads, if subgroups multiply them as matrices.
    pub factors: Option<[NodeId; 2]>,
    /// For each of `loops`, the bytes of an element of each load that changes along it.
    loads: [Vec<i64>; 2],
    /// Of a step, for one result.
    ops: i64,
}

/// Along each of a product's loops, the threads of a workgroup and the results of a thread.
#[derive(Clone, Copy)]
pub struct Block {
    pub threads: [i64; 2],
    pub tile: [i64; 2],
    /// The steps of the reduction that are in shared memory at once.
    pub depth: i64,
}

impl Block {
    pub fn width(&self, side: usize) -> i64 {
        self.threads[side] * self.tile[side]
    }
}

/// The distance between steps in shared memory. The gap spreads a column over the banks, and keeps rows aligned to 16
/// bytes, so that a thread reads four elements at once.
pub fn pitch(width: i64, element_bytes: i64) -> i64 {
    width + 16 / element_bytes
}

impl Product {
    pub fn of(nest: &Nest, device: &Device) -> Option<Product> {
        let is_worth_it =
            device.is_hardware && nest.accumulators.len() == 1 && nest.volume(nest.reduction_loops()) >= 4.0;
        let nest = is_worth_it.then(|| with_merged_sides(nest.with_one_reduction_loop()))?;
        let facts = Facts::of(&nest);
        let loads = facts.step_loads(&nest);
        loads.iter().all(|&id| nest.nodes[id].operands.is_empty()).then_some(())?;
        let mut sides: Vec<usize> = nest
            .parallel_loops()
            .filter(|&d| likely(&nest.loops[d].extent) >= 4 && readers(&nest, &facts, d).contains(&true))
            .collect();
        sides.sort_by_key(|&d| step_length(nest.store.offset(), d));
        let are_apart = |&[a, b]: &[usize; 2]| {
            loads.iter().all(|&id| !(facts.varies[id].contains(a) && facts.varies[id].contains(b)))
        };
        let loops = sides.iter().flat_map(|&a| sides.iter().map(move |&b| [a, b])).find(are_apart)?;
        let has_matrices = device.matrix_subgroup.is_some() && device.shared_bytes >= 32 << 10;
        let factors = half_factors(&nest).filter(|_| has_matrices).and_then(|[a, b]| {
            [[a, b], [b, a]].into_iter().find(|pair| (0..2).all(|side| facts.varies[pair[side]].contains(loops[side])))
        });
        let along = |d: usize| {
            let own = loads.iter().filter(|&&id| facts.varies[id].contains(d));
            own.map(|&id| element_bytes(nest.nodes[id].ty)).collect()
        };
        let in_step = nest.nodes.iter().zip(&facts.is_in_step).filter(|(node, is)| **is && !node.operands.is_empty());
        let ops = in_step.map(|(node, _)| if node.is_function() { 30 } else { 1 }).sum();
        Some(Product { loads: loops.map(along), nest, loops, factors, ops })
    }

    /// The quickest block and its cycles, if the reduction were cut into `parts` for as many workgroups.
    pub fn best_block(&self, parts: i64, device: &Device) -> Option<(Block, f64)> {
        let size = device.workgroup;
        let shapes: Vec<([i64; 2], [i64; 2])> = match self.factors {
            Some(_) => vec![([size / 8, 8], [MATRIX_BLOCK * 8 / size, MATRIX_BLOCK / 8])],
            // More than four neighbouring elements for each of neighbouring threads would meet in the banks.
            None => [8, 16, 32]
                .into_iter()
                .flat_map(|across| [1, 2, 4].map(|near| (across, near)))
                .flat_map(|(across, near)| [1, 2, 4, 8, 16].map(|far| ([across, size / across], [near, far])))
                .collect(),
        };
        let blocks =
            shapes.into_iter().flat_map(|(threads, tile)| [8, 16, 32].map(|depth| Block { threads, tile, depth }));
        let costs = blocks.filter(|block| self.fits(block, device));
        costs.map(|block| (block, self.cycles(&block, parts, device))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Whether the steps of a stretch are few enough instructions to be spelled out.
    pub fn can_unroll(&self, block: &Block) -> bool {
        block.tile[0] * block.tile[1] * self.ops * block.depth <= 1024
    }

    /// How many elements each thread fetches for a stretch.
    fn fetched(&self, block: &Block, device: &Device) -> i64 {
        (0..2).map(|side| self.loads[side].len() as i64 * block.width(side)).sum::<i64>() * block.depth
            / device.workgroup
    }

    fn fits(&self, block: &Block, device: &Device) -> bool {
        let staged = |side: usize| self.loads[side].iter().map(move |&bytes| pitch(block.width(side), bytes) * bytes);
        let sums = if self.factors.is_some() { MATRIX_BLOCK * MATRIX_BLOCK * 4 } else { 0 };
        let is_whole = (0..2).all(|side| block.width(side) * block.depth >= device.workgroup);
        let cells = block.tile[0] * block.tile[1];
        let is_small = (self.factors.is_some() && block.depth >= MATRIX)
            || (self.factors.is_none() && cells * self.ops.max(self.nest.nodes.len() as i64 / 16) <= 128);
        is_whole
            && is_small
            && self.fetched(block, device) <= 32
            && (0..2).flat_map(staged).sum::<i64>() * block.depth + sums <= device.shared_bytes
    }

    fn cycles(&self, block: &Block, parts: i64, device: &Device) -> f64 {
        let (nest, cells) = (&self.nest, (block.tile[0] * block.tile[1]) as f64);
        let count = |d: usize| {
            let width = self.loops.iter().position(|&own| own == d).map_or(1, |side| block.width(side));
            (nest.volume([d]) / width as f64).ceil()
        };
        let blocks = parts as f64 * nest.parallel_loops().map(count).product::<f64>();
        let resident = (blocks / device.multiprocessors as f64).ceil();
        let reads: usize = (0..2).map(|side| self.loads[side].len() * (block.tile[side] as usize).div_ceil(4)).sum();
        let step = match self.factors {
            Some(_) => 4.0,
            None => cells * self.ops as f64 + READ_CYCLES * reads as f64,
        };
        let stretch = step * block.depth as f64 + FETCH_CYCLES * self.fetched(block, device) as f64 + BARRIER_CYCLES;
        // About four workgroups fit in a multiprocessor, and wait for memory together.
        let stretch = ((resident + IDLE_SHARE) * stretch).max(MEMORY_LATENCY * (resident / 4.0).ceil());
        let stretches = (nest.volume(nest.reduction_loops()) / (parts * block.depth) as f64).ceil();
        (stretches + 1.0) * stretch + resident * cells * STORE_CYCLES
    }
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
