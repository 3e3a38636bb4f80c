//! Recognizes the nests that gain from a two-dimensional register tile, and picks the tile.
//!
//! It is the index formulas that tell: one load changes along the vector loop, and another changes along
//! loops in which the first does not. Matrix products and convolutions of every layout are such nests,
//! whatever their body computes.

use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{Facts, Nest, NodeId, likely};

pub struct Contraction {
    pub vector: usize,
    /// The load that is read in vectors, and shared by all rows of a tile.
    pub streamed: NodeId,
    /// The load that is read in scalars, each shared by all vectors of its row.
    pub broadcast: Option<NodeId>,
    /// The loops along which only the broadcast load changes.
    pub rows: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct RegisterTile {
    pub rows: i64,
    /// In elements; a multiple of the lanes.
    pub width: i64,
    /// Whether the rows run over all row loops as one, or over the innermost alone.
    pub merges_rows: bool,
}

impl Contraction {
    pub fn of(nest: &Nest, facts: &Facts, vector: Option<usize>) -> Option<Contraction> {
        let vector = vector.filter(|&d| !nest.loops[d].is_reduction && nest.estimate.is_none())?;
        let loads = facts.step_loads(nest).into_iter().filter(|&id| nest.nodes[id].operands.is_empty());
        let (along, across): (Vec<NodeId>, Vec<NodeId>) = loads.partition(|&id| facts.varies[id].contains(vector));
        let is_row = |d: &usize| along.iter().all(|&id| !facts.varies[id].contains(*d));
        let size = |id: &NodeId| nest.volume((0..nest.loops.len()).filter(|&d| facts.varies[*id].contains(d))) as i64;
        let (streamed, broadcast) = (along.iter().copied().max_by_key(size)?, across.iter().copied().max_by_key(size));
        let rows: Vec<usize> = nest
            .parallel_loops()
            .filter(is_row)
            .filter(|&d| broadcast.is_some_and(|id| facts.varies[id].contains(d)))
            .collect();
        // A depthwise convolution has a broadcast load too, but that one changes along no loop of its own.
        let is_shared = |id: NodeId| {
            nest.parallel_loops().all(|d| !facts.varies[id].contains(d) || rows.contains(&d)) || !rows.is_empty()
        };
        let gains_more_by_sliding = rows.is_empty() && super::sliding_window(nest, facts, vector).is_some();
        (broadcast.is_some_and(is_shared) && !gains_more_by_sliding).then_some(Contraction {
            vector,
            streamed,
            broadcast,
            rows,
        })
    }

    /// The tile that takes the fewest cycles, among those of the given `width` if there is one.
    pub fn tile(&self, nest: &Nest, machine: &Machine, width: Option<i64>, is_packed: bool) -> RegisterTile {
        let parts = if is_packed { self.row_parts(nest, machine) } else { 1 };
        let widest = nest
            .accumulators
            .iter()
            .map(|accumulator| element_bytes(nest.nodes[accumulator.next].ty))
            .max()
            .unwrap_or(4);
        let per_vector = (widest / 4).max(1);
        // With no register to spare, the allocator does not always find the way that spills nothing.
        let registers = (machine.vector_registers - 1) / per_vector - i64::from(!machine.has_fma);
        let fits = |rows: i64, vectors: i64| {
            rows * vectors * nest.accumulators.len() as i64 + if rows == 1 { 1 } else { vectors } < registers
        };
        let is_static = self.rows.iter().all(|&d| nest.static_extent(d).is_some());
        let mut tiles = Vec::new();
        for vectors in width.map_or(1..=8, |width| width / machine.lanes..=width / machine.lanes) {
            for merges_rows in [false, true].into_iter().take(if is_static && self.rows.len() > 1 { 2 } else { 1 }) {
                let tallest = if self.rows.is_empty() { 1 } else { self.most_rows(nest, merges_rows) };
                let heights = (1..=tallest).filter(|&rows| rows == 1 || fits(rows, vectors));
                let is_allowed = vectors == 1 || width.is_some() || fits(1, vectors);
                tiles.extend(heights.filter(|_| is_allowed).map(|rows| RegisterTile {
                    rows,
                    width: vectors * machine.lanes,
                    merges_rows,
                }));
            }
        }
        let cycles = |tile: &RegisterTile| {
            self.cycles(nest, machine, tile, per_vector as f64) * self.imbalance(nest, machine, tile, parts as f64)
        };
        tiles.into_iter().min_by(|a, b| cycles(a).total_cmp(&cycles(b))).expect("one row of one vector always fits")
    }

    /// Whether the streamed operand stays in the cache, so that a task may as well take a few rows past all of it.
    pub fn is_cut_by_rows(&self, nest: &Nest, machine: &Machine) -> bool {
        let (width, height) = (nest.volume([self.vector]), nest.volume(self.rows.iter().copied()));
        let bytes = nest.volume(nest.reduction_loops()) * width * element_bytes(nest.nodes[self.streamed].ty) as f64;
        bytes <= machine.l2 as f64 / 2.0 && height > width
    }

    /// Into how many parts to cut the rows before anything else. A thread that keeps its rows from one kernel to the
    /// next finds them in its own cache, which is worth reading all weights for, if it uses them often enough.
    pub fn row_parts(&self, nest: &Nest, machine: &Machine) -> i64 {
        let is_static = self.rows.iter().all(|&d| nest.static_extent(d).is_some());
        let is_plain = nest.parallel_loops().count() == self.rows.len() + 1;
        if !is_static || self.rows.is_empty() || (is_plain && self.is_cut_by_rows(nest, machine)) {
            return 1;
        }
        let most = nest.volume(self.rows.iter().copied()) as i64 / (machine.balance * 4 / 3).max(1);
        (1..=most.min(machine.threads)).rev().find(|parts| machine.threads % parts == 0).unwrap_or(1)
    }

    /// How much more than its share the busiest thread gets, where tasks are made of few of these tiles.
    fn imbalance(
        &self,
        nest: &Nest,
        machine: &Machine,
        &RegisterTile { rows, width, merges_rows }: &RegisterTile,
        parts: f64,
    ) -> f64 {
        if parts > 1.0 {
            let is_flat = merges_rows || self.rows.len() == 1;
            let (extent, tile) = if is_flat {
                (nest.volume(self.rows.iter().copied()), rows as f64)
            } else {
                (nest.volume([self.rows[0]]), 1.0)
            };
            return ((extent / tile).ceil() / parts).ceil() * tile * parts / extent;
        }
        let (extent, threads) = (nest.volume([self.vector]), machine.threads as f64);
        let panels = (extent / width as f64).ceil();
        let is_by_panels = nest.parallel_loops().count() == self.rows.len() + 1 && !self.is_cut_by_rows(nest, machine);
        if !is_by_panels || machine.threads == 1 || panels < 3.0 * threads {
            return 1.0;
        }
        (panels / threads).ceil() * threads * width as f64 / extent
    }

    /// Rows at unknown distances take an address register each, and rows a multiple of 2 KB apart share a
    /// few sets of the first-level cache.
    fn most_rows(&self, nest: &Nest, merges_rows: bool) -> i64 {
        let (Some(&inner), Some(load)) = (self.rows.last(), self.broadcast.map(|id| &nest.nodes[id])) else { return 1 };
        let distance = load.access().and_then(|access| crate::nest::stride(access.offset(), inner, 2));
        if merges_rows || distance.is_none_or(|distance| distance * element_bytes(load.ty) % 2048 == 0) {
            8
        } else {
            14
        }
    }

    /// A core does two multiply-adds and two loads a cycle, with a latency of four, and gets half a vector a
    /// cycle from its second-level cache. Measured on Zen 5; Intel's cores since Skylake are alike.
    fn cycles(&self, nest: &Nest, machine: &Machine, tile: &RegisterTile, per_vector: f64) -> f64 {
        let steps = nest.volume(nest.reduction_loops());
        let one = |rows: i64, vectors: i64| {
            let (rows, vectors) = (rows as f64, vectors as f64 * per_vector);
            let step = (rows * vectors / 2.0).max((rows + vectors) / 2.0).max(2.0 * vectors).max(4.0)
                + (rows + 2.0 * vectors) / 16.0;
            steps * step + 20.0 + rows * vectors + if tile.merges_rows { 8.0 * rows } else { 0.0 }
        };
        let cut = |extent: i64, size: i64| [(extent / size, size), ((extent % size).min(1), extent % size)];
        let all_rows = nest.volume(self.rows.iter().copied()).max(1.0);
        let height = if tile.merges_rows {
            all_rows as i64
        } else {
            self.rows.last().map_or(1, |&d| likely(&nest.loops[d].extent).max(1))
        };
        let vectors = (likely(&nest.loops[self.vector].extent) + machine.lanes - 1) / machine.lanes;
        let parts = cut(height, tile.rows)
            .into_iter()
            .flat_map(|rows| cut(vectors, tile.width / machine.lanes).map(|vectors| (rows, vectors)));
        parts.map(|(rows, vectors)| rows.0 as f64 * vectors.0 as f64 * one(rows.1, vectors.1)).sum::<f64>() * all_rows
            / height as f64
    }
}
