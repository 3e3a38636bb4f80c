//! Chooses the tile of a nest that is not a contraction: enough independent vectors to hide the latency of an
//! operation, and no more code than that takes.

use super::plan::{Level, Plan, step_length};
use super::vector_loop::transposing_loop;
use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{Facts, Nest, NodeId, Var};

/// A parallel loop and a reduction loop along which the windows of a pooling or a depthwise convolution overlap,
/// so that neighbouring results can share their loads.
pub fn sliding_window(nest: &Nest, facts: &Facts, vector: usize) -> Option<(usize, usize)> {
    let loads = facts.step_loads(nest).into_iter().filter(|&id| nest.nodes[id].operands.is_empty());
    let offsets: Vec<_> = loads.filter_map(|id| Some(nest.nodes[id].access()?.offset())).collect();
    let overlaps = |&(d, r): &(usize, usize)| {
        let taps = nest.static_extent(r).filter(|taps| (2..=11).contains(taps)).unwrap_or(0);
        let slides = |(far, near): (i64, i64)| near > 0 && far > 0 && far % near == 0 && far / near < taps;
        d != vector
            && offsets.iter().any(|offset| slides((offset.factor_of(Var::Loop(d)), offset.factor_of(Var::Loop(r)))))
    };
    let mut pairs = nest.parallel_loops().rev().flat_map(|d| nest.reduction_loops().map(move |r| (d, r)));
    pairs.find(overlaps).filter(|_| facts.combiners.is_some() && nest.estimate.is_none())
}

impl Plan {
    pub(super) fn choose_tiles(&mut self, machine: &Machine) {
        let (nest, lanes) = (&self.nest, machine.lanes);
        let Some(vector) = self.vector else { return };
        let hot = (0..nest.nodes.len()).filter(|&id| self.facts.is_in_step[id] || !nest.is_reduction());
        let gathers = hot.clone().any(|id| nest.nodes[id].access().is_some() && !nest.nodes[id].operands.is_empty());
        let is_heavy = gathers || hot.count() > if nest.is_reduction() { 16 } else { 32 };
        if let Some(across) = nest.loads().find_map(|load| transposing_loop(nest, load.0, vector, lanes)) {
            (self.unrolled, self.tiles[across], self.tiles[vector]) = (Some(across), lanes, lanes);
            self.levels.sort_by_key(|&level| {
                [Level::Loop(across), Level::Loop(vector)].iter().position(|&inner| inner == level)
            });
        } else if !nest.is_reduction() {
            self.tiles[vector] = lanes * self.vectors_needed(lanes).min(if is_heavy { 2 } else { 4 });
        } else if nest.loops[vector].is_reduction {
            self.tile_across_lanes(vector, self.chains(is_heavy), lanes);
        } else if let Some(loops) = sliding_window(nest, &self.facts, vector).filter(|_| !is_heavy) {
            self.tile_sliding_window(loops, machine);
        } else {
            self.tile_along_lanes(vector, is_heavy, lanes);
        }
    }

    fn vectors_needed(&self, lanes: i64) -> i64 {
        self.vector.map_or(1, |vector| (self.extent(vector) + lanes - 1) / lanes)
    }

    /// How many vectors of results a tile accumulates at once.
    fn chains(&self, is_heavy: bool) -> i64 {
        let registers = |next: NodeId| (element_bytes(self.nest.nodes[next].ty) / 4).max(1);
        let registers: i64 = self.nest.accumulators.iter().map(|accumulator| registers(accumulator.next)).sum();
        (8 / registers).clamp(1, if is_heavy { 4 } else { 8 })
    }

    /// Rows share the work of combining their lanes, which is most of what a short row takes.
    fn tile_across_lanes(&mut self, vector: usize, chains: i64, lanes: i64) {
        let (needed, across) = (self.vectors_needed(lanes), self.nest.parallel_loops().next_back());
        let rows =
            across.map_or(1, |d| self.extent(d).min(if needed > 64 { chains / 2 } else { chains }).clamp(1, lanes));
        self.tiles[vector] = lanes * (chains / rows).clamp(1, needed);
        if let Some(d) = across {
            (self.unrolled, self.tiles[d]) = (Some(d), rows);
        }
    }

    /// A column of results takes one column of the window at a time, and loads each element of it once.
    fn tile_sliding_window(&mut self, (d, r): (usize, usize), machine: &Machine) {
        let mut order: Vec<usize> = (0..self.nest.loops.len()).filter(|&other| other != r).collect();
        order.push(r);
        *self = Plan::plain(self.nest.reordered(&order), self.vector);
        let vector = self.vector.expect("the window was found for a vector loop");
        let most = (self.chains(false) * machine.vector_registers.min(24) / 24).max(1);
        let rows = (most / 2 + 1..=most).rev().find(|rows| self.extent(d) % rows == 0).unwrap_or(most);
        (self.unrolled, self.tiles[d], self.tiles[vector]) = (Some(d), rows.min(self.extent(d)), machine.lanes);
        self.unroll_reductions(11, 1);
    }

    fn tile_along_lanes(&mut self, vector: usize, is_heavy: bool, lanes: i64) {
        let (nest, chains, needed) = (&self.nest, self.chains(is_heavy), self.vectors_needed(lanes));
        let vectors = nest.panel.map_or(needed.min(4).min(chains), |panel| panel.1 / lanes);
        self.tiles[vector] = lanes * vectors;
        let loads = self.facts.step_loads(nest);
        let shares_loads = |d: &usize| loads.iter().any(|&id| !self.facts.varies[id].contains(*d));
        if let Some(d) = nest.parallel_loops().rev().find(|&d| d != vector).filter(|d| shares_loads(d) || vectors < 4) {
            (self.unrolled, self.tiles[d]) = (Some(d), (chains / vectors).clamp(1, self.extent(d)));
        }
        if nest.estimate.is_some() {
            return;
        }
        // Summing down the columns of a wide matrix: a few rows at a time, so that they are read in order.
        let outermost = nest.reduction_loops().next();
        let is_far = |id: &NodeId| {
            outermost.zip(nest.nodes[*id].access()).is_some_and(|(d, access)| step_length(access.offset(), d) >= 256)
        };
        if self.can_block_reduction()
            && needed >= 4 * vectors
            && loads.iter().any(is_far)
            && outermost.is_some_and(|d| self.extent(d) >= 64)
        {
            self.reduction_block = Some(8);
            self.levels.insert(self.levels.len() - 1, Level::ReductionBlocks);
        }
        self.unroll_reductions(if is_heavy { 1 } else { 9 }, 1);
    }
}
