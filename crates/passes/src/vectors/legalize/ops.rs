//! What each op becomes, piece by piece.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::vector::{self, Kind, Movement};
use tilery_dialects::{indices, permutation, ub};
use tilery_ir::{Attr, Builder, Elements, IndexExpr, Op, OpState, Traits, Type, Value};

use super::Legalizer;
use crate::vectors::arithmetic::{combine, may_reorder};
use crate::vectors::lanes::{Lane, Weaver};
use crate::vectors::masking::neutral;
use crate::vectors::{access, both, rows, table};

impl Legalizer {
    /// Builds the pieces of the results of `op`, one result after another.
    pub(super) fn lower(&mut self, b: &mut Builder<'_>, op: Op) -> Option<Vec<Value>> {
        if b.def(op).has(Traits::ELEMENTWISE) {
            return Some(self.elementwise(b, op));
        }
        if let Some(movement) = Movement::of(b, op) {
            return Some(self.moved(b, op, &movement));
        }
        let ty = b.results(op).first().map_or(Type::NONE, |&result| b.type_of(result));
        let (piece, count) = (self.piece_type(ty), self.piece_count(ty));
        Some(match b.name(op) {
            "ub.poison" => vec![ub::poison(b, piece); count],
            "arith.constant" => {
                let elements = b.attr(op, "value")?.as_elements()?.clone();
                self.constant(b, &elements)?
            }
            "vector.step" => {
                (0..count).map(|index| table(b, piece, |lane| (index * self.lanes) as i64 + lane)).collect()
            }
            "vector.constant_mask" | "vector.create_mask" => {
                let constants = b.attr(op, "mask_dim_sizes").map(|counts| crate::vectors::formulas(counts.ints()));
                self.mask(b, ty, &constants.unwrap_or_else(|| indices::of_all(b, b.operands(op))))
            }
            "vector.extract" | "vector.insert" => self.at_dynamic_position(b, op),
            "vector.reduction" => vec![self.reduction(b, vector::Reduction { op })],
            "vector.load" | "vector.store" | "vector.maskedload" | "vector.maskedstore" | "vector.gather"
            | "vector.scatter" => access::is_row_access(b, op).then(|| self.access(b, op))?,
            _ => return None,
        })
    }

    fn lane(&self, b: &Builder<'_>, value: Value, element: usize) -> Lane {
        let ty = b.type_of(value);
        let (row, column) = (element / rows(ty).1 as usize, element % rows(ty).1 as usize);
        match ty.is_vector() {
            true => {
                Lane::Of(self.piece(value, row * self.pieces_per_row(ty) + column / self.lanes), column % self.lanes)
            }
            false => Lane::Scalar(value),
        }
    }

    fn mask_type(&self) -> Type {
        Type::vector(&[self.lanes as i64], Type::I1)
    }

    /// The mask of the first `count` lanes, unless that is all of them.
    fn first_lanes(&self, b: &mut Builder<'_>, count: usize) -> Option<Value> {
        (count < self.lanes).then(|| arith::constant(b, vector::constant_mask_value(&[count as i64], self.mask_type())))
    }

    fn constant(&mut self, b: &mut Builder<'_>, elements: &Elements) -> Option<Vec<Value>> {
        let (ty, piece, count) = (elements.ty(), self.piece_type(elements.ty()), self.piece_count(elements.ty()));
        if elements.is_splat() {
            return Some(vec![arith::constant(b, Attr::Elements(elements.with_type(piece))); count]);
        }
        let (bytes, size) = (elements.to_bytes().ok()?, ty.element().byte_size()?);
        let build = |index: usize| {
            let held = self.elements_of(ty, index);
            let mut own = bytes[held.start * size..held.end * size].to_vec();
            own.resize(self.lanes * size, 0);
            let value = arith::constant(b, Attr::Elements(Elements::from_bytes(piece, own)));
            self.set_lanes.insert(value, held.len());
            value
        };
        Some((0..count).map(build).collect())
    }

    fn mask(&mut self, b: &mut Builder<'_>, ty: Type, counts: &[IndexExpr]) -> Vec<Value> {
        let ((outer, length), mut pieces) = (rows(ty), Vec::new());
        let inner = counts[outer.len()].clone();
        // Clamping keeps the lanes past the row's end clear, and the subtractions below from wrapping.
        let inner = if length as usize == self.lanes { inner } else { inner.minimum(length) };
        let inner = if length as usize > self.lanes { inner.maximum(0) } else { inner };
        let (inner, outer_counts) = (indices::build(b, &inner), indices::build_all(b, &counts[..outer.len()]));
        for position in permutation::positions(outer) {
            let count = position.iter().zip(&outer_counts).fold(inner, |count, (&at, &limit)| {
                let [at, zero] = [at, 0].map(|constant| arith::index_constant(b, constant));
                let is_set = arith::cmpi(b, IntPredicate::Slt, at, limit);
                arith::select(b, is_set, count, zero)
            });
            for start in (0..length).step_by(self.lanes) {
                let left = indices::shallow(b, count) - start;
                let piece = match left.as_constant() {
                    Some(left) => arith::constant(b, vector::constant_mask_value(&[left], self.mask_type())),
                    None => vector::create_mask(b, &[left], self.mask_type().shape()),
                };
                self.set_lanes.insert(piece, (length - start) as usize);
                pieces.push(piece);
            }
        }
        pieces
    }

    fn elementwise(&self, b: &mut Builder<'_>, op: Op) -> Vec<Value> {
        let (mut model, ty) = (OpState::like(b, op), b.type_of(b.result(op)));
        model.results.iter_mut().for_each(|ty| *ty = self.piece_type(*ty));
        let mut splats = Weaver::default();
        let mut results = vec![Vec::new(); model.results.len()];
        for index in 0..self.piece_count(ty) {
            let mut state = model.clone();
            for operand in &mut state.operands {
                let own = b.type_of(*operand);
                *operand = match ty.is_vector() && !own.is_vector() {
                    true => splats.piece(b, self.piece_type(ty).with_element(own), vec![Lane::Scalar(*operand)]),
                    false => self.piece(*operand, index),
                };
            }
            // Lanes that hold anything must not divide by zero.
            if let (true, Some(last)) =
                (b.def(op).has(Traits::MAY_FAIL) && ty.element().is_int_or_index(), state.operands.last_mut())
                && let Some(used) = self.first_lanes(b, self.elements_of(ty, index).len())
            {
                let one = arith::int_constant(b, 1, self.piece_type(b.type_of(*last)));
                *last = arith::select(b, used, *last, one);
            }
            let new = b.create(state);
            results.iter_mut().zip(b.results(new)).for_each(|(pieces, &piece)| pieces.push(piece));
        }
        results.concat()
    }

    fn moved(&self, b: &mut Builder<'_>, op: Op, movement: &Movement) -> Vec<Value> {
        let (mut weaver, mut pieces) = (Weaver::default(), Vec::new());
        for (result, ty) in b.types_of(b.results(op)).into_iter().enumerate() {
            let lane = |b: &Builder<'_>, element| match movement.origin(result, element) {
                Some(origin) => self.lane(b, b.operands(op)[origin.operand], origin.element),
                None => Lane::Anything,
            };
            if !ty.is_vector() {
                pieces.push(lane(b, 0).scalar(b, ty));
                continue;
            }
            if let Some(rows) = self.with_rows_replaced(b, op, movement) {
                return rows;
            }
            for index in 0..self.piece_count(ty) {
                let lanes = self.elements_of(ty, index).map(|element| lane(b, element)).collect();
                pieces.push(weaver.piece(b, self.piece_type(ty), lanes));
            }
        }
        pieces
    }

    /// The result of inserting whole rows. Vectors are put together this way, so it must not take time for
    /// each element.
    fn with_rows_replaced(&self, b: &Builder<'_>, op: Op, movement: &Movement) -> Option<Vec<Value>> {
        let insert = b.get::<vector::Insert>(op).filter(|insert| b.type_of(insert.value(b)).is_vector())?;
        let (ty, new) = (b.type_of(insert.dest(b)), self.pieces_of(insert.value(b)));
        let start = movement.overwritten()?.start / rows(ty).1 as usize * self.pieces_per_row(ty);
        let mut pieces = self.pieces_of(insert.dest(b)).into_vec();
        pieces[start..][..new.len()].copy_from_slice(&new);
        Some(pieces)
    }

    /// An extract or insert that chooses its pieces by selects.
    fn at_dynamic_position(&self, b: &mut Builder<'_>, op: Op) -> Vec<Value> {
        let inserted = b.get::<vector::Insert>(op).map(|insert| insert.value(b));
        let whole = b.operands(op)[usize::from(inserted.is_some())];
        let (ty, pieces) = (b.type_of(whole), self.pieces_of(whole));
        let entries = vector::Extract { op }.static_position(b).ints();
        let mut position = indices::of_mixed(b, entries, b.operands_named(op, "dynamic_position"));
        let mut sizes = ty.shape()[..position.len()].to_vec();
        let mut lane = None;
        if let Some(column) = position.last_mut().filter(|_| sizes.len() == ty.rank()) {
            let (per_row, lanes) = (self.pieces_per_row(ty) as i64, self.lanes as i64);
            lane = Some([if per_row == 1 { column.clone() } else { column.clone().modulo(lanes) }]);
            *column = if per_row == 1 { 0.into() } else { column.clone().floor_div(lanes) };
            sizes[ty.rank() - 1] = per_row;
        }
        let chosen =
            position.iter().zip(&sizes).fold(IndexExpr::constant(0), |flat, (index, &size)| flat * size + index);
        let chosen = indices::build(b, &chosen);
        let groups: Vec<&[Value]> = pieces.chunks(pieces.len() / sizes.iter().product::<i64>() as usize).collect();
        let choose = |b: &mut Builder<'_>, group: usize, then: &[Value], otherwise: &[Value]| -> Vec<Value> {
            let number = arith::index_constant(b, group as i64);
            let is_chosen = arith::cmpi(b, IntPredicate::Eq, chosen, number);
            let is_chosen = vector::broadcast(b, is_chosen, self.mask_type());
            then.iter().zip(otherwise).map(|(&then, &otherwise)| arith::select(b, is_chosen, then, otherwise)).collect()
        };
        let Some(inserted) = inserted else {
            let found =
                (1..groups.len()).fold(groups[0].to_vec(), |found, group| choose(b, group, groups[group], &found));
            let Some(lane) = lane else { return found };
            let (element, result) = (vector::extract(b, found[0], &lane), self.piece_type(b.type_of(b.result(op))));
            return vec![vector::broadcast(b, element, result)];
        };
        let update = |(group, old): (usize, &&[Value])| {
            let new = match &lane {
                Some(lane) => vec![vector::insert(b, inserted, old[0], lane)],
                None => self.pieces_of(inserted).into_vec(),
            };
            choose(b, group, &new, old)
        };
        groups.iter().enumerate().flat_map(update).collect()
    }

    fn reduction(&self, b: &mut Builder<'_>, op: vector::Reduction) -> Value {
        let (source, kind, acc, element) = (op.source(b), Kind::of(b, op), op.acc(b), b.type_of(op.result(b)));
        let (ty, length) = (self.piece_type(b.type_of(source)), rows(b.type_of(source)).1 as usize);
        if !may_reorder(b, op) {
            let sum = (0..length).fold(acc, |sum, index| {
                let next = self.lane(b, source, index).scalar(b, element);
                Some(sum.map_or(next, |sum| combine(b, kind, sum, next)))
            });
            return sum.expect("a vector has an element");
        }
        let (mut pieces, mut width) = (self.pieces_of(source), length.next_power_of_two().min(self.lanes));
        if let Some(last) = pieces.last_mut().filter(|_| !length.is_multiple_of(width))
            && let Some(used) = self.first_lanes(b, length % self.lanes)
        {
            let neutral = neutral(b, kind, ty);
            *last = arith::select(b, used, *last, neutral);
        }
        while pieces.len() > 1 {
            pieces = pieces
                .chunks(2)
                .map(|pair| pair.get(1).map_or(pair[0], |&next| combine(b, kind, pair[0], next)))
                .collect();
        }
        let mut sums = pieces[0];
        // Back ends test a whole mask at once.
        if element == Type::I1 && matches!(kind, Kind::And | Kind::Or) && width == self.lanes {
            let sum = b.value(vector::Reduction::on(sums, None).attr("kind", kind.attr()).result(element));
            return acc.map_or(sum, |acc| combine(b, kind, acc, sum));
        }
        while width > 1 {
            width /= 2;
            let partners =
                vector::shuffle(b, sums, sums, &(0..self.lanes).map(|lane| (lane ^ width) as i64).collect::<Vec<_>>());
            sums = combine(b, kind, sums, partners);
        }
        let sum = Lane::Of(sums, 0).scalar(b, element);
        acc.map_or(sum, |acc| combine(b, kind, acc, sum))
    }

    fn access(&self, b: &mut Builder<'_>, op: Op) -> Vec<Value> {
        let [base, mask, offsets, stored, fallback] =
            ["base", "mask", "offsets", "value", "pass_thru"].map(|name| access::named(b, op, name));
        let (base, start) = (base.expect("an access has a base"), b.operands_named(op, "indices").to_vec());
        let (ty, mut loaded) = (access::moved_type(b, op), Vec::new());
        for index in 0..self.piece_count(ty) {
            let (held, piece) = (self.elements_of(ty, index), |value| self.piece(value, index));
            let mask = match mask.map(piece) {
                Some(mask) if self.set_lanes.get(&mask).is_some_and(|&count| count <= held.len()) => Some(mask),
                mask => {
                    let used = self.first_lanes(b, held.len());
                    mask.map(|mask| both(b, used, mask)).or(used)
                }
            };
            let mut at = start.clone();
            if let Some(last) = at.last_mut().filter(|_| offsets.is_none()) {
                let shifted = indices::shallow(b, *last) + held.start as i64;
                *last = indices::build(b, &shifted);
            }
            let offsets = offsets.map(piece).map(|offsets| {
                let is_narrow = b.type_of(offsets).element().bits() <= Some(32);
                arith::convert(b, offsets, if is_narrow { Type::I32 } else { Type::INDEX }, false)
            });
            let data = stored.or(fallback).map(piece).or_else(|| mask.map(|_| arith::zero(b, self.piece_type(ty))));
            let state = match (stored.is_some(), offsets, mask.zip(data)) {
                (false, Some(offsets), Some((mask, data))) => vector::Gather::on(base, &at, offsets, mask, data),
                (true, Some(offsets), Some((mask, data))) => vector::Scatter::on(base, &at, offsets, mask, data),
                (false, None, Some((mask, data))) => vector::MaskedLoad::on(base, &at, mask, data),
                (true, None, Some((mask, data))) => vector::MaskedStore::on(base, &at, mask, data),
                (_, _, None) => match data {
                    Some(data) => vector::Store::on(data, base, &at),
                    None => vector::Load::on(base, &at).result(self.piece_type(ty)),
                },
            };
            let new = b.create(state);
            loaded.extend(b.results(new));
        }
        loaded
    }
}
