//! Writes a reduction whose steps run side by side in the lanes of vectors.

use tilery_dialects::{arith, scalar, vector};
use tilery_ir::{OpDef, Type, Value};

use super::evaluate::Evaluator;
use super::loops::{Place, Writer};
use super::tile::Cell;

impl Writer<'_> {
    /// Each lane of each of a row's vectors along loop `d` has a partial result. Returns the scalars that they
    /// combine to, by row and then by accumulator.
    pub fn reduce_across_lanes(&mut self, place: &Place<'_>, d: usize) -> Vec<Value> {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (columns, count) = (plan.tiles[d] / self.machine.lanes, nest.accumulators.len());
        let combiners = plan.facts.combiners.as_ref().expect("lanes only share a reduction that can be reordered");
        let neutral = |number: usize| {
            scalar::neutral(combiners[number], nest.nodes[nest.accumulators[number].next].ty).expect("it was checked")
        };
        let initial = place.cells(columns).flat_map(|_| 0..count).map(|number| self.s.splat(neutral(number))).collect();
        let reductions: Vec<usize> = nest.reduction_loops().collect();
        let inside = self.hoist(place, &reductions, &plan.facts.is_in_step);
        let partial = self.reduce(&inside, &reductions, columns, initial);
        let (mut evaluator, mut sums) =
            (Evaluator::new(place, None, &[], 1), partial[..partial.len() / columns as usize].to_vec());
        for (number, &def) in combiners.iter().enumerate() {
            let of_row = |row: &[Value]| {
                self.combined(def, &row.iter().skip(number).step_by(count).copied().collect::<Vec<_>>())
            };
            let rows = partial.chunks(columns as usize * count).map(of_row).collect();
            for (row, total) in self.totals(def, rows).into_iter().enumerate() {
                let initial =
                    evaluator.value(self, nest.accumulators[number].initial, Cell { row: row as i64, column: 0 });
                sums[row * count + number] = arith::binary(&mut self.s.b(), def, initial, total);
            }
        }
        sums
    }

    /// Combines values pairwise.
    pub fn combined(&mut self, def: &'static OpDef, values: &[Value]) -> Value {
        let [first, second] = match values {
            [only] => return *only,
            _ => <[_; 2]>::from(values.split_at(values.len() / 2)).map(|half| self.combined(def, half)),
        };
        arith::binary(&mut self.s.b(), def, first, second)
    }

    /// Combines the lanes of each vector. Each round halves the lanes that a row has, so two rows go on in one vector.
    fn totals(&mut self, def: &'static OpDef, mut rows: Vec<Value>) -> Vec<Value> {
        let (lanes, element) = (self.machine.lanes, self.s.type_of(rows[0]).element());
        if element == Type::I1 {
            let kind = vector::Kind::of_op_name(def.name).expect("every op with a neutral is a kind");
            let total =
                |row| self.s.b().value(vector::Reduction::on(row, None).attr("kind", kind.attr()).result(element));
            return rows.into_iter().map(total).collect();
        }
        let mut places = vec![0; rows.len()];
        for round in 0..lanes.ilog2() {
            let half = lanes >> (round + 1);
            places.iter_mut().enumerate().for_each(|(row, lane)| *lane += half * (row as i64 >> round & 1));
            let fold = |pair: &[Value]| {
                let (a, b) = (pair[0], pair[pair.len() - 1]);
                let side = |lane: i64| if lane & half == 0 { 0 } else { lanes };
                let own = if pair.len() == 1 { a } else { self.shuffle(a, b, |lane| side(lane) + lane) };
                let partner = self.shuffle(a, b, |lane| side(lane) * (pair.len() as i64 - 1) + (lane ^ half));
                arith::binary(&mut self.s.b(), def, own, partner)
            };
            rows = rows.chunks(2).map(fold).collect();
        }
        let take = |lane: i64| {
            let first = if lane == 0 { rows[0] } else { self.shuffle(rows[0], rows[0], |_| lane) };
            vector::extract(&mut self.s.b(), first, &[0.into()])
        };
        places.into_iter().map(take).collect()
    }
}
