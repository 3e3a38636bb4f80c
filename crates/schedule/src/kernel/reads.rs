//! Gets a cell's elements from memory and back, in the cheapest way that their spacing allows.

use tilery_dialects::vector::{self, Transfer};
use tilery_dialects::{arith, memref};
use tilery_ir::formula::{Operator, Term};
use tilery_ir::{Attr, Elements, Type, Value};

use super::evaluate::Evaluator;
use super::loops::Writer;
use super::tile::Cell;
use super::vector_loop::LONGEST_SHUFFLED_STRIDE;
use crate::nest::{Index, NodeId, Var, at, covering_runs, lane_offsets, stride};

impl Writer<'_> {
    fn transfer(&mut self, buffer: usize, index: Value, count: &Index) -> Transfer {
        let base = self.buffers[buffer];
        let transfer = Transfer::trailing(base, &[index], self.s.vector_type(self.s.type_of(base).element()));
        Transfer { in_bounds: vec![true], mask: self.s.mask(count), ..transfer }
    }

    /// Reads `count` contiguous elements, and zeros for the other lanes.
    fn read_run(&mut self, buffer: usize, index: Value, count: &Index) -> Value {
        let transfer = self.transfer(buffer, index, count);
        let zero = self.s.constant(Attr::from_bits(0, transfer.vector.element()));
        transfer.build_read(&mut self.s.b(), zero)
    }

    pub fn shuffle(&mut self, a: Value, b: Value, pick: impl Fn(i64) -> i64) -> Value {
        let picks: Vec<i64> = (0..self.machine.lanes).map(pick).collect();
        vector::shuffle(&mut self.s.b(), a, b, &picks)
    }

    /// Reads `span` elements in whole vectors, and gives each lane the one that it `picks`.
    fn read_picks(
        &mut self,
        buffer: usize,
        address: impl Fn(&mut Self, i64) -> Value,
        span: &Index,
        picks: &[i64],
    ) -> Value {
        let lanes = self.machine.lanes;
        let end = self.s.bounds(span).max.max(1);
        let firsts = covering_runs(picks.iter().copied().filter(|&pick| pick < end), lanes);
        let part_of = |lane: i64| firsts.partition_point(|&first| first <= picks[lane as usize]) - 1;
        // The last of several runs overlaps the one before, which saves it a mask.
        let start = |part: usize| {
            span.as_constant().filter(|_| part > 0).map_or(firsts[part], |span| firsts[part].min(span - lanes))
        };
        let read = |this: &mut Self, part: usize| {
            let index = address(this, start(part));
            this.read_run(buffer, index, &(span.clone() - start(part)))
        };
        let place = |lane: i64| (picks[lane as usize] - start(part_of(lane))).min(lanes - 1);
        let mut merged = read(self, 0);
        if firsts.len() == 1 && (0..lanes).any(|lane| place(lane) != lane) {
            return self.shuffle(merged, merged, place);
        }
        for part in 1..firsts.len() {
            let run = read(self, part);
            merged = self.shuffle(merged, run, |lane| match part_of(lane) {
                own if own == part => lanes + place(lane),
                _ if part == 1 => place(lane),
                _ => lane,
            });
        }
        merged
    }

    fn lane_constants(&mut self, element: Type, lane: impl Fn(i64) -> i64) -> Value {
        let bits = (0..self.machine.lanes).map(|number| Attr::integer(lane(number), element).as_bits().unwrap_or(0));
        self.s.constant(Attr::Elements(Elements::from_bits(self.s.vector_type(element), bits)))
    }

    /// Transposes a square of vectors with the shuffles that processors have cheap forms of: first within
    /// groups of four lanes, then whole groups.
    fn transpose(&mut self, rows: &[Value]) -> Vec<Value> {
        let lanes = self.machine.lanes;
        let in_groups =
            |this: &mut Self, a, b, picks: [i64; 4]| this.shuffle(a, b, |lane| picks[lane as usize % 4] + lane / 4 * 4);
        let mut quarters: [Vec<Value>; 4] = Default::default();
        for four in rows.chunks(4) {
            for (half, lane) in [0, 2].into_iter().enumerate() {
                let interleaved = [lane, lanes + lane, lane + 1, lanes + lane + 1];
                let (upper, lower) =
                    (in_groups(self, four[0], four[1], interleaved), in_groups(self, four[2], four[3], interleaved));
                for (pair, lane) in [0, 2].into_iter().enumerate() {
                    quarters[2 * half + pair].push(in_groups(
                        self,
                        upper,
                        lower,
                        [lane, lane + 1, lanes + lane, lanes + lane + 1],
                    ));
                }
            }
        }
        for quarter in &mut quarters {
            for _ in 0..quarter.len().ilog2() {
                let parts =
                    [0, 4].into_iter().flat_map(|odd| quarter.chunks(2).map(move |pair| (pair[0], pair[1], odd)));
                *quarter = parts.map(|(a, b, odd)| self.shuffle(a, b, |lane| lane / 4 * 8 + odd + lane % 4)).collect();
            }
        }
        (0..rows.len()).map(|column| quarters[column % 4][column / 4]).collect()
    }
}

impl Evaluator<'_> {
    fn offset_in(&self, w: &mut Writer<'_>, offset: &Index, cell: Cell, lane: i64) -> Index {
        at(offset, &self.positions(cell, lane, w.machine.lanes))
    }

    pub fn store(&self, w: &mut Writer<'_>, cell: Cell, value: Value) {
        let store = &self.place.plan.nest.store;
        let offset = self.offset_in(w, store.offset(), cell, 0);
        let (index, buffer) = (w.s.index(&offset), w.buffers[store.tensor]);
        match self.vector {
            Some(_) => drop(
                w.transfer(store.tensor, index, &self.active_lanes(cell, w.machine.lanes))
                    .build_write(&mut w.s.b(), value),
            ),
            None => drop(w.s.b().create(memref::Store::on(value, buffer, &[index]))),
        }
    }

    /// Reads back what [`Self::store`] wrote.
    pub fn read_output(&self, w: &mut Writer<'_>, cell: Cell) -> Value {
        let store = &self.place.plan.nest.store;
        let offset = self.offset_in(w, store.offset(), cell, 0);
        let index = w.s.index(&offset);
        w.read_run(store.tensor, index, &self.active_lanes(cell, w.machine.lanes))
    }

    /// As [`Self::load`], unless another cell or step has just read the same elements.
    pub fn load_once(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        let (plan, node) = (self.place.plan, &self.place.plan.nest.nodes[id]);
        let may_recur = w.loaded.is_some() && node.operands.is_empty() && !plan.keeps_width;
        let Some(access) = node.access().filter(|access| may_recur && access.offset().is_linear()) else {
            return self.load(w, id, cell);
        };
        let key = (id, self.offset_in(w, access.offset(), cell, 0), cell.column);
        let known = w.loaded.as_ref().and_then(|loaded| loaded.get(&key).copied());
        let value = known.unwrap_or_else(|| self.load(w, id, cell));
        w.loaded.get_or_insert_default().insert(key, value);
        value
    }

    /// A scalar if the load is the same in all lanes, and else a vector.
    fn load(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        let (place, lanes) = (self.place, w.machine.lanes);
        let node = &place.plan.nest.nodes[id];
        let staged = place.staged.as_ref().filter(|staged| staged.0 == id).map(|staged| &staged.1);
        let access = staged.or(node.access()).expect("the node is a load");
        let (scattered, shared): (Vec<NodeId>, Vec<NodeId>) =
            node.operands.iter().partition(|&&extra| self.varies_by_lane(extra));
        let shared =
            self.sum(w, &shared, cell, false).map(|extra| arith::convert(&mut w.s.b(), extra, Type::INDEX, false));
        let address = |w: &mut Writer<'_>, offset: &Index| {
            let index = w.s.index(offset);
            shared.map_or(index, |extra| arith::binary(&mut w.s.b(), &arith::AddI, extra, index))
        };
        let (first, count, buffer) =
            (self.offset_in(w, access.offset(), cell, 0), self.active_lanes(cell, lanes), w.buffers[access.tensor]);
        let Some(d) = self.vector.filter(|_| self.varies_by_lane(id)) else {
            let index = address(w, &first);
            return w.s.b().value(memref::Load::on(buffer, &[index]));
        };
        let is_across = |across: usize| {
            place.plan.tiles[across] == lanes && place.rows() > 2 && stride(access.offset(), across, lanes) == Some(1)
        };
        let step = stride(access.offset(), d, lanes);
        if let (Some(step @ 1..=LONGEST_SHUFFLED_STRIDE), []) = (step, &scattered[..]) {
            let (span, picks) = (
                w.s.simplified(&((count.minimum(lanes) - 1) * step + 1)),
                (0..lanes).map(|lane| lane * step).collect::<Vec<_>>(),
            );
            return w.read_picks(access.tensor, |w, ahead| address(w, &(first.clone() + ahead)), &span, &picks);
        }
        let is_near =
            |picks: &Vec<i64>| covering_runs(picks.iter().copied(), lanes).len() as i64 <= LONGEST_SHUFFLED_STRIDE;
        let is_transposed = place.plan.unrolled.is_some_and(is_across) && node.operands.is_empty();
        let near = lane_offsets(access.offset(), d, lanes)
            .filter(|picks| scattered.is_empty() && is_near(picks) && !is_transposed);
        if let (Some(mut picks), Some(count @ 1..)) = (near, count.as_constant()) {
            let used = &picks[..count.min(lanes) as usize];
            let (low, high) = used.iter().fold((0, 0), |(low, high), &pick| (pick.min(low), pick.max(high)));
            picks.iter_mut().skip(count as usize).for_each(|unused| *unused = 0);
            picks.iter_mut().for_each(|pick| *pick -= low);
            let address = |w: &mut Writer<'_>, ahead| address(w, &(first.clone() + low + ahead));
            return w.read_picks(access.tensor, address, &(high - low + 1).into(), &picks);
        }
        let (base, offsets) = match (step, count.as_constant()) {
            (_, Some(count)) if is_transposed => {
                let top = Cell { row: 0, ..cell };
                let read = |lane| {
                    let offset = self.offset_in(w, access.offset(), top, lane);
                    let index = w.s.index(&offset);
                    w.read_run(access.tensor, index, &place.rows().into())
                };
                let mut runs: Vec<Value> = (0..count.min(lanes)).map(read).collect();
                runs.resize(lanes as usize, runs[0]);
                let rows = w.transpose(&runs);
                self.known.extend((0..).zip(&rows).map(|(row, &value)| ((id, Cell { row, ..cell }, true), value)));
                return rows[cell.row as usize];
            }
            (Some(0), _) if !scattered.is_empty() => {
                (address(w, &first), self.sum(w, &scattered, cell, true).expect("there is an offset"))
            }
            (Some(step), _) if step.unsigned_abs() < 1 << 24 && scattered.is_empty() => {
                (address(w, &first), w.lane_constants(Type::I32, |lane| lane * step))
            }
            _ => {
                let (base, own) = (address(w, &0.into()), self.in_lanes(w, access.offset(), cell));
                let extra = self.sum(w, &scattered, cell, true);
                let add = |extra| {
                    let (ty, mut b) = (w.s.type_of(extra), w.s.b());
                    let own = arith::convert(&mut b, own, ty, false);
                    arith::binary(&mut b, &arith::AddI, own, extra)
                };
                (base, extra.map_or(own, add))
            }
        };
        let mask = self.mask(w, cell).unwrap_or_else(|| w.s.splat(Attr::bool(true)));
        let (zeros, ty) = (w.s.splat(Attr::from_bits(0, node.ty)), w.s.vector_type(node.ty));
        w.s.b().value(vector::Gather::on(buffer, &[base], offsets, mask, zeros).result(ty))
    }

    fn sum(&mut self, w: &mut Writer<'_>, offsets: &[NodeId], cell: Cell, as_vector: bool) -> Option<Value> {
        let values: Vec<Value> = offsets.iter().map(|&id| self.node(w, id, cell, as_vector)).collect();
        (!values.is_empty()).then(|| w.combined(&arith::AddI, &values))
    }

    /// The value of a formula in each lane of a cell.
    pub fn in_lanes(&self, w: &mut Writer<'_>, index: &Index, cell: Cell) -> Value {
        let d = self.vector.expect("only vector code has lanes");
        let is_varying = |term: &Term<Var>| matches!(term, Term::Apply(_, sides) if sides.iter().any(|side| side.mentions(Var::Loop(d))));
        let irregular: Vec<_> = index.terms().iter().filter(|term| is_varying(&term.0)).collect();
        let regular =
            irregular.iter().fold(index.clone(), |rest, (term, factor)| rest - Index::of_term(term.clone(), *factor));
        let first = self.offset_in(w, &regular, cell, 0);
        let (first, step) = (w.s.index(&first), regular.factor_of(Var::Loop(d)));
        let (first, steps) = (w.s.broadcast(first), w.lane_constants(Type::INDEX, |lane| lane.wrapping_mul(step)));
        let mut sum = arith::binary(&mut w.s.b(), &arith::AddI, first, steps);
        for (term, factor) in irregular {
            let Term::Apply(operator, sides) = term else { continue };
            let (a, b, factor) =
                (self.in_lanes(w, &sides[0], cell), self.in_lanes(w, &sides[1], cell), w.s.splat(Attr::index(*factor)));
            let power = sides[1].as_constant().filter(|by| *by > 0 && by.count_ones() == 1);
            let shift = power.map(|by| w.s.splat(Attr::index(by.ilog2().into())));
            let mut builder = w.s.b();
            let mut apply = |def, a, b| arith::binary(&mut builder, def, a, b);
            let (divide, by) = shift.map_or((&arith::FloorDivSI, b), |shift| (&arith::ShRSI, shift));
            let value = match operator {
                Operator::Mul => apply(&arith::MulI, a, b),
                Operator::Min => apply(&arith::MinSI, a, b),
                Operator::Max => apply(&arith::MaxSI, a, b),
                Operator::CeilDiv => apply(&arith::CeilDivSI, a, b),
                Operator::FloorDiv => apply(divide, a, by),
                Operator::Mod => {
                    let quotient = apply(divide, a, by);
                    let whole = apply(&arith::MulI, quotient, b);
                    apply(&arith::SubI, a, whole)
                }
            };
            let scaled = apply(&arith::MulI, value, factor);
            sum = apply(&arith::AddI, sum, scaled);
        }
        sum
    }
}
