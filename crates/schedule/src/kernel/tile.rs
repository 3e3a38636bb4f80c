//! Writes one tile: its accumulators, the reduction loops around their steps, and its results.
//!
//! A tile is a few rows of a few vectors. Each node is computed once for all the places in the tile
//! between which it does not change, which is all that a matrix product's reuse of registers comes to.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, FASTMATH};
use tilery_dialects::{cf, memref, scalar, vector};
use tilery_ir::{Attr, OpState, Type, Value};

use super::loops::{Place, Writer};
use super::scopes::ControlFlow;
use crate::graph::element_bytes;
use crate::nest::{Index, NodeId, NodeKind, Var, at};

/// A place in a tile: its row, and its vector in that row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub row: i64,
    pub column: i64,
}

/// Computes nodes for the cells of a tile, at one step of the reduction or outside it.
pub struct Evaluator<'p> {
    pub place: &'p Place<'p>,
    /// The loop that lanes run along, or `None` where the code is scalar.
    pub vector: Option<usize>,
    /// The position of the first cell's first lane.
    pub origin: Vec<Index>,
    /// The accumulators' values, by cell and then by number.
    sums: &'p [Value],
    columns: i64,
    pub known: FxHashMap<(NodeId, Cell, bool), Value>,
}

impl Place<'_> {
    pub fn rows(&self) -> i64 {
        self.plan.unrolled.map_or(1, |d| self.tiles[d].size)
    }

    fn columns(&self, vector: Option<usize>, lanes: i64) -> i64 {
        vector.map_or(1, |d| (self.tiles[d].size + lanes - 1) / lanes)
    }

    fn cells(&self, columns: i64) -> impl Iterator<Item = Cell> + use<> {
        (0..self.rows()).flat_map(move |row| (0..columns).map(move |column| Cell { row, column }))
    }
}

impl Writer<'_> {
    pub fn tile(&mut self, place: &Place<'_>) {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let across = plan.vector.filter(|&d| nest.loops[d].is_reduction);
        let vector = plan.vector.filter(|_| across.is_none());
        let columns = place.columns(vector, self.machine.lanes);
        let reductions: Vec<usize> = nest.reduction_loops().collect();
        if !nest.is_reduction() {
            return self.finish(place, vector, &[]);
        }
        if let Some(d) = across {
            let sums = self.reduce_across_lanes(place, &reductions, plan.tiles[d] / self.machine.lanes);
            return self.finish(place, None, &sums);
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

    /// Goes column by column, so that what a column shares, such as its bias, is short-lived.
    fn finish(&mut self, place: &Place<'_>, vector: Option<usize>, sums: &[Value]) {
        let columns = place.columns(vector, self.machine.lanes);
        for column in 0..columns {
            let mut evaluator = Evaluator::new(place, vector, sums, columns);
            for cell in (0..place.rows()).map(|row| Cell { row, column }) {
                let result = evaluator.value(self, place.plan.nest.result, cell);
                evaluator.store(self, cell, result);
            }
        }
    }

    /// Each lane of each of a row's `columns` vectors has a partial result, and they are combined at the end.
    fn reduce_across_lanes(&mut self, place: &Place<'_>, reductions: &[usize], columns: i64) -> Vec<Value> {
        let (nest, count) = (&place.plan.nest, place.plan.nest.accumulators.len());
        let combiners =
            place.plan.facts.combiners.as_ref().expect("lanes only share a reduction that can be reordered");
        let neutral = |number: usize| {
            scalar::neutral(combiners[number], nest.nodes[nest.accumulators[number].next].ty).expect("it was checked")
        };
        let initial = place.cells(columns).flat_map(|_| 0..count).map(|number| self.s.splat(neutral(number))).collect();
        let partial = self.reduce(place, reductions, columns, initial);
        let mut evaluator = Evaluator::new(place, None, &[], 1);
        let mut sums = Vec::new();
        for (row, partial) in (0..).zip(partial.chunks(columns as usize * count)) {
            for (number, &def) in combiners.iter().enumerate() {
                let mut parts: Vec<Value> = partial.iter().skip(number).step_by(count).copied().collect();
                while let [a, b, ..] = parts[..] {
                    parts.push(arith::binary(&mut self.s.b(), def, a, b));
                    parts.drain(..2);
                }
                let (kind, ty) = (
                    vector::Kind::of_op_name(def.name).expect("every op with a neutral is a kind"),
                    self.s.type_of(parts[0]).element(),
                );
                let state = vector::Reduction::on(parts[0], None).attr("kind", kind.attr()).result(ty);
                let reassociate = ty
                    .is_float()
                    .then(|| FASTMATH.value_of("reassoc").map(|flag| Attr::Enum(&FASTMATH, flag)))
                    .flatten();
                let total = self.s.b().value(state.optional_attr("fastmath", reassociate));
                let initial = evaluator.value(self, nest.accumulators[number].initial, Cell { row, column: 0 });
                sums.push(arith::binary(&mut self.s.b(), def, initial, total));
            }
        }
        sums
    }

    fn reduce(&mut self, place: &Place<'_>, loops: &[usize], columns: i64, sums: Vec<Value>) -> Vec<Value> {
        let Some((&d, inner)) = loops.split_first() else { return self.step(place, columns, sums) };
        self.each_tile(place, d, sums, &mut |this, place, sums| {
            if place.plan.vector == Some(d) {
                return this.reduce(place, inner, columns, sums);
            }
            if inner.is_empty() {
                this.prefetch(place, d);
            }
            (0..place.tiles[d].size).fold(sums, |sums, trip| {
                let mut place = place.clone();
                place.tiles[d].start += trip;
                this.reduce(&place, inner, columns, sums)
            })
        })
    }

    fn step(&mut self, place: &Place<'_>, columns: i64, sums: Vec<Value>) -> Vec<Value> {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (mut evaluator, mut next) = (Evaluator::new(place, plan.vector, &sums, columns), sums.clone());
        let is_across = plan.vector.is_some_and(|d| nest.loops[d].is_reduction);
        for cell in place.cells(place.columns(plan.vector, self.machine.lanes)) {
            for (number, accumulator) in nest.accumulators.iter().enumerate() {
                let (slot, value) = (evaluator.slot(cell, number), evaluator.value(self, accumulator.next, cell));
                let mask = is_across.then(|| evaluator.mask(self, cell)).flatten();
                next[slot] = mask.map_or(value, |mask| arith::select(&mut self.s.b(), mask, value, sums[slot]));
            }
        }
        next
    }

    /// Fetches this pass's share of the block after the current one, for the steps of one tile of loop `d`.
    fn prefetch(&mut self, place: &Place<'_>, d: usize) {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (Some(prefetch), Some(vector), Some(steps)) = (&plan.prefetch, plan.vector, plan.panel_steps()) else {
            return;
        };
        let (load, width) = (&nest.nodes[prefetch.load], plan.tiles[vector]);
        let Some(access) = load.access() else { return };
        let tiles_of = |d: usize| (crate::nest::likely(&nest.loops[d].extent) + plan.tiles[d] - 1) / plan.tiles[d];
        let pass = prefetch.rows.iter().fold(Index::constant(0), |pass, &d| {
            pass * tiles_of(d) + place.tiles[d].start.clone().floor_div(plan.tiles[d])
        });
        let passes: i64 = prefetch.rows.iter().map(|&d| tiles_of(d)).product();
        let (rate, line) = ((width + passes - 1) / passes.max(1), 64 / element_bytes(load.ty));
        let mut block_start = place.positions();
        let mut step = Index::constant(0);
        for r in nest.reduction_loops() {
            block_start[r] = place.ranges[r].0.clone();
            step = step * nest.static_extent(r).unwrap_or(1) + &place.tiles[r].start - &block_start[r];
        }
        let next = at(access.offset(), &block_start) + steps * width + (pass * steps + step) * rate;
        for ahead in (0..rate * place.tiles[d].size).step_by(line as usize) {
            let (buffer, index) = (self.buffers[access.tensor], self.s.index(&(next.clone() + ahead)));
            let state = memref::Prefetch::on(buffer, &[index])
                .attr("isWrite", Attr::bool(false))
                .attr("isDataCache", Attr::bool(true));
            self.s.b().create(state.attr("localityHint", Attr::integer(2, Type::I32)));
        }
    }
}

impl<'p> Evaluator<'p> {
    fn new(place: &'p Place<'p>, vector: Option<usize>, sums: &'p [Value], columns: i64) -> Self {
        Evaluator { place, vector, origin: place.positions(), sums, columns, known: FxHashMap::default() }
    }

    fn slot(&self, cell: Cell, number: usize) -> usize {
        (cell.row * self.columns + cell.column) as usize * self.place.plan.nest.accumulators.len() + number
    }

    /// The position of one lane of a cell.
    pub fn positions(&self, cell: Cell, lane: impl Into<Index>, lanes: i64) -> Vec<Index> {
        let mut positions = self.origin.clone();
        if let Some(d) = self.place.plan.unrolled {
            positions[d] += cell.row;
        }
        if let Some(d) = self.vector {
            positions[d] += lane.into() + cell.column * lanes;
        }
        positions
    }

    /// How many lanes of a cell are in use. It may be more than there are, or less than none.
    pub fn active_lanes(&self, cell: Cell, lanes: i64) -> Index {
        self.vector.map_or(1.into(), |d| self.place.tiles[d].count.clone() - cell.column * lanes)
    }

    pub fn mask(&self, w: &mut Writer<'_>, cell: Cell) -> Option<Value> {
        self.vector.and_then(|_| w.s.mask(&self.active_lanes(cell, w.machine.lanes)))
    }

    pub fn varies_by_lane(&self, id: NodeId) -> bool {
        self.vector.is_some_and(|d| self.place.plan.facts.varies[id].contains(d))
    }

    /// A node as a vector, or as a scalar where the code is scalar.
    fn value(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        self.node(w, id, cell, self.vector.is_some())
    }

    pub fn node(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell, as_vector: bool) -> Value {
        let plan = self.place.plan;
        let varies_by_row = plan.unrolled.is_some_and(|d| plan.facts.varies[id].contains(d));
        let cell = Cell {
            row: if varies_by_row { cell.row } else { 0 },
            column: if self.varies_by_lane(id) { cell.column } else { 0 },
        };
        if let Some(&value) = self.known.get(&(id, cell, as_vector)) {
            return value;
        }
        let value = self.compute(w, id, cell, as_vector);
        self.known.insert((id, cell, as_vector), value);
        value
    }

    fn compute(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell, as_vector: bool) -> Value {
        let node = &self.place.plan.nest.nodes[id];
        match &node.kind {
            NodeKind::Constant(attr) if as_vector => w.s.splat(attr.clone()),
            NodeKind::Constant(attr) => w.s.constant(attr.clone()),
            NodeKind::Running(number) | NodeKind::Reduced(number) => self.sums[self.slot(cell, *number)],
            // Floats are computed in vectors even where all lanes agree: those have the fast math functions.
            NodeKind::Apply(def, attrs) if !as_vector || self.varies_by_lane(id) || node.ty.is_float() => {
                let operands: Vec<Value> =
                    node.operands.iter().map(|&operand| self.node(w, operand, cell, as_vector)).collect();
                let ty = if as_vector { w.s.vector_type(node.ty) } else { node.ty };
                w.s.b().value(OpState { attrs: attrs.clone(), ..OpState::new(def).group(&operands).result(ty) })
            }
            NodeKind::Checked(loc, message) => {
                let holds = self.holds_in_all_lanes(w, node.operands[0], cell);
                let mut b = w.s.b();
                b.loc = *loc;
                cf::assert(&mut b, holds, message);
                self.node(w, node.operands[1], cell, as_vector)
            }
            _ if as_vector && !self.varies_by_lane(id) => {
                let scalar = self.node(w, id, cell, false);
                w.s.broadcast(scalar)
            }
            NodeKind::Load(_) => self.load(w, id, cell),
            NodeKind::Position(index) if as_vector => self.in_lanes(w, index, cell),
            NodeKind::Position(index) => w.s.index(&at(index, &self.positions(cell, 0, w.machine.lanes))),
            NodeKind::Param(number) => w.s.value_of(Var::Param(*number)),
            NodeKind::Apply(..) => unreachable!("the arms above take every application"),
        }
    }

    fn holds_in_all_lanes(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        let mut holds = self.node(w, id, cell, self.varies_by_lane(id));
        if !self.varies_by_lane(id) {
            return holds;
        }
        if let Some(mask) = self.mask(w, cell) {
            let yes = w.s.splat(Attr::bool(true));
            holds = arith::select(&mut w.s.b(), mask, holds, yes);
        }
        w.s.b().value(vector::Reduction::on(holds, None).attr("kind", vector::Kind::And.attr()).result(Type::I1))
    }
}
