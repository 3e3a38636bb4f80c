//! Writes one tile: its accumulators, the reduction loops around their steps, and its results.
//!
//! A tile is a few rows of a few vectors. Each node is computed once for all the places in the tile
//! between which it does not change, which is all that a matrix product's reuse of registers comes to.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::math;
use tilery_ir::{Attr, Value};

use super::evaluate::Evaluator;
use super::loops::{Place, Writer};
use super::scopes::ControlFlow;
use crate::nest::NodeId;

/// A place in a tile: its row, and its vector in that row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub row: i64,
    pub column: i64,
}

impl Place<'_> {
    pub fn rows(&self) -> i64 {
        self.plan.unrolled.map_or(1, |d| self.tiles[d].size)
    }

    fn columns(&self, vector: Option<usize>, lanes: i64) -> i64 {
        vector.map_or(1, |d| (self.tiles[d].size + lanes - 1) / lanes)
    }

    pub fn cells(&self, columns: i64) -> impl Iterator<Item = Cell> + use<> {
        (0..self.rows()).flat_map(move |row| (0..columns).map(move |column| Cell { row, column }))
    }
}

impl Writer<'_> {
    pub fn tile(&mut self, place: &Place<'_>) {
        let (plan, nest) = (place.plan, &place.plan.nest);
        if let Some(d) = plan.vector.filter(|&d| nest.loops[d].is_reduction) {
            let sums = self.reduce_across_lanes(place, d);
            return self.finish(place, None, &sums);
        }
        let (vector, columns) = (plan.vector, place.columns(plan.vector, self.machine.lanes));
        let reductions: Vec<usize> = nest.reduction_loops().collect();
        self.prefetch_streams(place, &plan.loops_in_order());
        if !nest.is_reduction() {
            return self.finish(place, vector, &[]);
        }
        if let Some(estimate) = nest.estimate {
            let sums = self.estimated(place, estimate, &reductions, columns);
            return self.finish(place, vector, &sums);
        }
        let block = reductions
            .first()
            .filter(|_| plan.reduction_block.is_some())
            .map(|&d| (&place.ranges[d], &nest.loops[d].extent));
        let (first, end, extent) = block.map_or((0.into(), 0.into(), 0.into()), |((first, end), extent)| {
            (first.clone(), end.clone(), extent.clone())
        });
        let initial = self.if_less(&first, &1.into(), |this, is_first| {
            let mut evaluator = Evaluator::new(place, vector, &[], columns);
            let start = |cell| match is_first {
                true => nest
                    .accumulators
                    .iter()
                    .map(|accumulator| evaluator.value(this, accumulator.initial, cell))
                    .collect(),
                false => vec![evaluator.read_output(this, cell)],
            };
            place.cells(columns).flat_map(start).collect()
        });
        let sums = self.reduce(place, &reductions, columns, initial);
        self.if_less(&end, &extent, |this, goes_on| {
            match goes_on {
                true => place
                    .cells(columns)
                    .zip(&sums)
                    .for_each(|(cell, &sum)| Evaluator::new(place, vector, &[], columns).store(this, cell, sum)),
                false => this.finish(place, vector, &sums),
            }
            Vec::new()
        });
    }

    /// The estimates of a tile's sums, or the sums themselves for those that are not finite.
    fn estimated(&mut self, place: &Place<'_>, estimate: NodeId, reductions: &[usize], columns: i64) -> Vec<Value> {
        let in_each_cell = |this: &mut Self, id: NodeId| -> Vec<Value> {
            let mut evaluator = Evaluator::new(place, place.plan.vector, &[], columns);
            place.cells(columns).map(|cell| evaluator.value(this, id, cell)).collect()
        };
        let is_finite = |this: &mut Self, value: Value| {
            let ty = this.s.type_of(value);
            let infinity = Attr::real(f64::INFINITY, ty.element());
            let infinity = if ty.is_vector() { this.s.splat(infinity) } else { this.s.constant(infinity) };
            let size = arith::unary(&mut this.s.b(), &math::AbsF, value);
            arith::cmpf(&mut this.s.b(), FloatPredicate::Olt, size, infinity)
        };
        let estimates = in_each_cell(self, estimate);
        let total = self.combined(&arith::AddF, &estimates);
        let are_finite = is_finite(self, total);
        let are_finite = self.s.all(are_finite);
        self.branch(are_finite, |this, are_finite| {
            if are_finite {
                return estimates.clone();
            }
            let initial = in_each_cell(this, place.plan.nest.accumulators[0].initial);
            let sums = this.reduce(place, reductions, columns, initial);
            let choose = |(&estimate, sum): (&Value, Value)| {
                let stands = is_finite(this, estimate);
                arith::select(&mut this.s.b(), stands, estimate, sum)
            };
            estimates.iter().zip(sums).map(choose).collect()
        })
    }

    /// Goes column by column, so that what a column shares, such as its bias, is short-lived.
    fn finish(&mut self, place: &Place<'_>, vector: Option<usize>, sums: &[Value]) {
        let (columns, result) = (place.columns(vector, self.machine.lanes), place.plan.nest.result);
        let cells: Vec<Cell> =
            (0..columns).flat_map(|column| (0..place.rows()).map(move |row| Cell { row, column })).collect();
        let together = self.lockstep(sums.len());
        for cells in cells.chunks(together.next_multiple_of(place.rows() as usize)) {
            let mut evaluator = Evaluator::new(place, vector, sums, columns);
            for cells in cells.chunks(together) {
                evaluator.compute_functions(self, &[result], cells);
                for &cell in cells {
                    let value = evaluator.value(self, result, cell);
                    evaluator.store(self, cell, value);
                }
            }
        }
    }

    /// How many cells there are registers for, while their math functions are computed side by side.
    fn lockstep(&self, live_sums: usize) -> usize {
        if self.machine.vector_registers as usize - live_sums.min(8) >= 16 { 4 } else { 2 }
    }

    pub fn reduce(&mut self, place: &Place<'_>, loops: &[usize], columns: i64, sums: Vec<Value>) -> Vec<Value> {
        let Some((&d, inner)) = loops.split_first() else { return self.step(place, columns, sums) };
        self.each_tile(place, d, sums, &mut |this, place, sums| {
            let plan = place.plan;
            if inner.is_empty() && plan.vector.is_some_and(|vector| plan.nest.loops[vector].is_reduction) {
                this.prefetch_streams(place, &[plan.loops_in_order(), plan.nest.reduction_loops().collect()].concat());
            }
            if plan.vector == Some(d) {
                return this.reduce(place, inner, columns, sums);
            }
            if inner.is_empty() {
                this.prefetch_panel(place, d);
                this.loaded = Some(Default::default());
            }
            let sums = (0..place.tiles[d].size).fold(sums, |sums, trip| {
                let mut place = place.clone();
                place.tiles[d].start += trip;
                this.reduce(&place, inner, columns, sums)
            });
            this.loaded = None;
            sums
        })
    }

    fn step(&mut self, place: &Place<'_>, columns: i64, sums: Vec<Value>) -> Vec<Value> {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (mut evaluator, mut next) = (Evaluator::new(place, plan.vector, &sums, columns), sums.clone());
        let is_across = plan.vector.is_some_and(|d| nest.loops[d].is_reduction);
        let cells: Vec<Cell> = place.cells(place.columns(plan.vector, self.machine.lanes)).collect();
        let roots: Vec<NodeId> = nest.accumulators.iter().map(|accumulator| accumulator.next).collect();
        for cells in cells.chunks(self.lockstep(sums.len())) {
            evaluator.compute_functions(self, &roots, cells);
            for (&cell, (number, &root)) in
                cells.iter().flat_map(|cell| std::iter::repeat(cell).zip(roots.iter().enumerate()))
            {
                let (slot, value) = (evaluator.slot(cell, number), evaluator.value(self, root, cell));
                let mask = is_across.then(|| evaluator.mask(self, cell)).flatten();
                next[slot] = mask.map_or(value, |mask| arith::select(&mut self.s.b(), mask, value, sums[slot]));
            }
        }
        next
    }
}
