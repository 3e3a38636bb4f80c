//! Plans a contraction around its register tile: the cache blocks, the staging of an operand that is not packed,
//! the prefetching of one that is, and what the tasks share.

use super::Contraction;
use super::plan::{Cut, Level, Plan, Prefetch, step_length};
use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{NodeId, stride};

impl Plan {
    pub(super) fn block_contraction(&mut self, mut contraction: Contraction, machine: &Machine, wanted: i64) {
        let tile =
            contraction.tile(&self.nest, machine, self.nest.panel.map(|panel| panel.1), self.nest.panel.is_some());
        while let (true, &[.., outer, inner]) = (tile.merges_rows, &contraction.rows[..]) {
            let vector = contraction.vector - usize::from(outer < contraction.vector);
            *self = Plan::plain(self.nest.merged(outer, inner), Some(vector));
            contraction =
                Contraction::of(&self.nest, &self.facts, self.vector).expect("merging rows leaves a contraction");
        }
        let Contraction { vector, streamed, ref rows, .. } = contraction;
        (self.tiles[vector], self.unrolled, self.keeps_width) = (tile.width, rows.last().copied(), true);
        if let Some(d) = self.unrolled {
            self.tiles[d] = tile.rows;
        }
        let (height, steps) = (self.nest.volume(rows.iter().copied()), self.nest.volume(self.nest.reduction_loops()));
        let bytes = element_bytes(self.nest.nodes[streamed].ty) as f64;
        let (passes, panel_bytes) = (height / tile.rows as f64, steps * tile.width as f64 * bytes);
        self.unroll_reductions(7, if tile.rows * tile.width >= 16 * machine.lanes { 2 } else { 4 });
        let is_packed = self.nest.panel.is_some()
            && self.nest.nodes[streamed]
                .access()
                .is_some_and(|access| crate::nest::divisions(access.offset()) > 0 || self.extent(vector) <= tile.width);
        let wants_staging = !is_packed && self.is_worth_staging(streamed, passes, machine);
        if let Some(d) = self.nest.reduction_loops().next().filter(|_| self.can_block_reduction() && passes > 1.0) {
            let is_unbounded = wants_staging && self.nest.static_extent(d).is_none();
            if panel_bytes > machine.l2 as f64 / 4.0 || is_unbounded {
                let per_trip = panel_bytes / self.extent(d) as f64;
                let most = ((machine.l2 as f64 / 6.0 / per_trip) as i64 / self.tiles[d]).max(1) * self.tiles[d];
                let even =
                    (most / 2 + 1..=most).rev().find(|block| self.extent(d) % block == 0 && block % self.tiles[d] == 0);
                self.reduction_block = Some(even.filter(|_| !is_unbounded).unwrap_or(most));
            }
        }
        self.staged = (wants_staging && self.panel_steps().is_some_and(|steps| steps * tile.width <= 1 << 20))
            .then_some(streamed);
        let shared: Vec<usize> = self.nest.parallel_loops().filter(|d| *d != vector && !rows.contains(d)).collect();
        self.levels = shared.iter().chain([&vector]).copied().map(Level::Loop).collect();
        self.levels.extend(
            self.reduction_block.map(|_| Level::ReductionBlocks).into_iter().chain(self.staged.map(|_| Level::Staging)),
        );
        self.levels.extend(rows.iter().copied().map(Level::Loop));

        let streamed_bytes = steps * self.extent(vector) as f64 * bytes;
        let panels = [&shared[..], &[vector]].concat();
        let batches = self.nest.volume(shared.iter().copied().filter(|&d| self.facts.varies[streamed].contains(d)));
        let is_cut_by_rows = self.staged.is_none() && contraction.is_cut_by_rows(&self.nest, machine);
        let parts = if is_packed { contraction.row_parts(&self.nest, machine) } else { 1 };
        let stays_cached = is_cut_by_rows && streamed_bytes * batches <= machine.l2 as f64 / 2.0;
        self.prefetch = (is_packed && passes > 1.0 && !stays_cached).then(|| Prefetch {
            load: streamed,
            rows: rows.clone(),
            is_per_part: parts > 1,
        });
        if parts > 1 && wanted >= parts {
            let (d, share) = (rows[0], (self.tile_count(rows[0]) + parts - 1) / parts);
            self.cuts.push(Cut {
                along: d,
                size: (share * self.tiles[d]).into(),
                count: ((self.tile_count(d) + share - 1) / share).into(),
            });
            return self.cut(&panels, wanted / parts, &Machine { threads: machine.threads / parts, ..*machine });
        }
        if is_cut_by_rows {
            // The streamed operand stays in the cache, so a task takes a few rows past all of it.
            let for_cache = (height * steps * bytes / (machine.l2 as f64 / 8.0)) as i64
                * self.nest.volume(shared.iter().copied()) as i64;
            return self.cut(&[&shared[..], &rows[..]].concat(), wanted.max(for_cache), machine);
        }
        // Each task that shares a panel stages it again, so rows are only cut to keep all threads busy.
        let panel_count = panels.iter().map(|&d| self.tile_count(d)).product::<i64>();
        let is_even = |tasks: i64| tasks * 10 >= (tasks + machine.threads - 1) / machine.threads * machine.threads * 9;
        // Nor does one pass over a panel leave all its blocks in the cache.
        let is_whole_enough = self.reduction_block.is_some() && panel_count >= 2 * machine.threads;
        let enough =
            (1..=machine.threads).map(|cuts| panel_count * cuts).find(|&tasks| is_even(tasks)).unwrap_or(wanted);
        self.cut(
            &[&panels[..], &rows[..]].concat(),
            if self.staged.is_some() || is_whole_enough { wanted.min(enough) } else { wanted },
            machine,
        );
    }

    /// Whether the streamed operand is not contiguous along the vector, or is read often enough to pay for
    /// bringing its rows together.
    fn is_worth_staging(&self, streamed: NodeId, passes: f64, machine: &Machine) -> bool {
        let (nest, vector) = (&self.nest, self.vector.expect("a contraction has a vector loop"));
        let (Some(access), Some(inner)) = (nest.nodes[streamed].access(), nest.reduction_loops().next_back()) else {
            return false;
        };
        let distance = step_length(access.offset(), inner);
        let span =
            distance as f64 * nest.volume(nest.reduction_loops()) * element_bytes(nest.nodes[streamed].ty) as f64;
        let is_scattered =
            distance > self.tiles[vector] && (span > machine.l1 as f64 * 2.0 || distance % machine.lanes != 0);
        stride(access.offset(), vector, machine.lanes) != Some(1) || (is_scattered && passes >= 4.0)
    }

    /// The steps of the reduction that one block has at most, if that is known.
    pub fn panel_steps(&self) -> Option<i64> {
        let mut extents = self.nest.reduction_loops().map(|d| self.nest.static_extent(d));
        let first = extents.next().map_or(Some(1), |extent| self.reduction_block.or(extent))?;
        extents.try_fold(first, |steps, extent| steps.checked_mul(extent?))
    }
}
