//! Writes the prefetches that a plan asks for. They are hints, so they may reach past the end of a buffer.

use tilery_dialects::memref;
use tilery_ir::{Attr, Type};

use super::loops::{Place, Writer};
use super::plan::Cut;
use crate::graph::element_bytes;
use crate::nest::{Index, at, likely};

/// More at once would wait for each other.
const MOST_LINES: i64 = 48;

impl Place<'_> {
    /// How many tiles of `loops` come before this one, and how many there are.
    fn progress(&self, loops: &[usize]) -> (Index, i64) {
        loops.iter().fold((0.into(), 1), |(before, count): (Index, i64), &d| {
            let own = self.plan.tile_count(d);
            (before * own + self.tiles[d].start.clone().floor_div(self.plan.tiles[d]), count.saturating_mul(own))
        })
    }
}

impl Writer<'_> {
    fn prefetch(&mut self, buffer: usize, offset: &Index, into_first_level: bool) {
        let state = memref::Prefetch::on(self.buffers[buffer], &[self.s.index(offset)])
            .attr("isWrite", Attr::bool(false))
            .attr("isDataCache", Attr::bool(true));
        self.s.b().create(state.attr("localityHint", Attr::integer(2 + i64::from(into_first_level), Type::I32)));
    }

    /// Fetches this pass's share of the block after the current one, for the steps of one tile of loop `d`.
    pub fn prefetch_panel(&mut self, place: &Place<'_>, d: usize) {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (Some(prefetch), Some(vector), Some(steps)) = (&plan.prefetch, plan.vector, plan.panel_steps()) else {
            return;
        };
        let (load, width) = (&nest.nodes[prefetch.load], plan.tiles[vector]);
        let Some(access) = load.access() else { return };
        let (mut pass, mut passes) = place.progress(&prefetch.rows);
        if let Some(Cut { along, size, .. }) =
            plan.cuts.first().filter(|cut| prefetch.is_per_part && prefetch.rows[0] == cut.along)
        {
            let per_tile = passes / plan.tile_count(*along);
            pass = pass - place.ranges[*along].0.clone().floor_div(plan.tiles[*along]) * per_tile;
            passes = likely(size) / plan.tiles[*along] * per_tile;
        }
        let (rate, line) = ((width - 1) / passes + 1, 64 / element_bytes(load.ty));
        let mut block_start = place.positions();
        let mut step = Index::constant(0);
        for r in nest.reduction_loops() {
            block_start[r] = place.ranges[r].0.clone();
            step = step * nest.static_extent(r).unwrap_or(1) + &place.tiles[r].start - &block_start[r];
        }
        let next = at(access.offset(), &block_start) + steps * width + (pass * steps + step) * rate;
        for ahead in (0..rate * place.tiles[d].size).step_by(line as usize) {
            self.prefetch(access.tensor, &(next.clone() + ahead), false);
        }
    }

    /// Fetches the share of each stream that falls to this tile of `loops`.
    pub fn prefetch_streams(&mut self, place: &Place<'_>, loops: &[usize]) {
        let up = |a: i64, b: i64| (a - 1) / b + 1;
        for stream in &place.plan.streams {
            let (number, count) = place.progress(loops);
            let (runs, lines) =
                (up(stream.runs, count), up(up(stream.length, stream.line), (count / stream.runs).max(1)));
            let tiles_per_run = up(stream.length, lines * stream.line);
            let run = if stream.runs == 1 { 0.into() } else { number.clone().floor_div(tiles_per_run) };
            let first = run.clone() * (runs * stream.pitch)
                + (number - run * tiles_per_run) * (lines * stream.line)
                + &stream.start;
            let offsets = (0..runs).flat_map(|run| (0..lines).map(move |line| run * stream.pitch + line * stream.line));
            for offset in offsets.take(MOST_LINES as usize) {
                self.prefetch(stream.buffer, &(first.clone() + offset), stream.fits_first_level);
            }
        }
    }
}
