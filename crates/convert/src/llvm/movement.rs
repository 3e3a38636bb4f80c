//! The vector ops that only rearrange elements, as shuffles of rows.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::vector::{self, Movement, POISON_INDEX};
use tilery_dialects::{indices, llvm, permutation};
use tilery_ir::{Attr, Builder, IndexExpr, Op, Type, Value};

use super::Converted;
use super::descriptor::word;
use super::types::{from_rows, integer, lower, lower_value, member, outer_shape, poison, row, row_type, with_member};

pub(super) fn convert(b: &mut Builder<'_>, op: Op) -> Converted {
    let (source, ty) = (b.operands(op)[0], b.type_of(b.result(op)));
    let value = match b.name(op) {
        "vector.extract" | "vector.insert" => extract_or_insert(b, op),
        "vector.broadcast" if !b.type_of(source).is_vector() => {
            let scalar = lower_value(b, source);
            let row = splat(b, scalar, row_type(ty));
            from_rows(b, ty, |_, _| row)
        }
        "vector.broadcast" if ty.is_scalable() && ty.shape().ends_with(b.type_of(source).shape()) => {
            let from = b.type_of(source);
            from.is_scalable().then_some(())?;
            from_rows(b, ty, |b, position| row(b, source, &position[ty.rank() - from.rank()..]))
        }
        _ => {
            let mut weaver =
                Weaver { op, movement: Movement::of(b, op)?, rows: FxHashMap::default(), woven: FxHashMap::default() };
            return Some((0..b.results(op).len()).map(|result| weaver.result(b, result)).collect());
        }
    };
    Some(vec![value])
}

pub(super) fn splat(b: &mut Builder<'_>, scalar: Value, row: Type) -> Value {
    let (unset, zero) = (poison(b, row), integer(b, 0, Type::I32));
    let first = b.value(llvm::InsertElement::on(unset, scalar, zero));
    if row.shape() == [1] && !row.is_scalable() {
        first
    } else {
        shuffle(b, first, unset, vec![0; row.shape()[0] as usize], row)
    }
}

fn shuffle(b: &mut Builder<'_>, first: Value, second: Value, picks: Vec<i64>, ty: Type) -> Value {
    b.value(llvm::ShuffleVector::on(first, second).attr("mask", Attr::DenseArray(Type::I32, picks.into())).result(ty))
}

fn extract_or_insert(b: &mut Builder<'_>, op: Op) -> Value {
    let (operands, result) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    let (part, whole) = if b.is(op, &vector::Insert) { (Some(operands[0]), operands[1]) } else { (None, operands[0]) };
    let entries = b.attr(op, "static_position").map_or(&[][..], Attr::ints);
    let (mut position, ty) =
        (indices::shallow_mixed(b, entries, b.operands_named(op, "dynamic_position")), b.type_of(whole));
    let is_outside = |(at, &size): (&IndexExpr, &i64)| {
        at.as_constant().is_some_and(|at| at <= POISON_INDEX || (at >= size && !ty.is_scalable()))
    };
    if position.iter().zip(ty.shape()).any(is_outside) {
        return poison(b, lower(result));
    }
    let moved = part.map_or(result, |part| b.type_of(part));
    let lane = (position.len() == ty.rank() && !(moved.is_vector() && ty.rank() == 0))
        .then(|| position.pop().unwrap_or(0.into()));
    let lane = lane.map(|lane| word(b, &lane));
    let inner = if lane.is_some() { row_type(ty) } else { lower(moved) };
    let (whole, part) = (lower_value(b, whole), part.map(|part| lower_value(b, part)));
    // A member of an array is chosen by constants only, so each that a dynamic index may mean is a candidate.
    let counts: Vec<i64> =
        position.iter().zip(ty.shape()).map(|(at, &size)| at.as_constant().map_or(size, |_| 1)).collect();
    let mut chosen = part.map(|_| whole);
    for candidate in permutation::positions(&counts) {
        let at: Vec<i64> =
            position.iter().zip(&candidate).map(|(at, &free)| at.as_constant().unwrap_or(free)).collect();
        let is_meant = is_at(b, &position, &at);
        let pick = |b: &mut Builder<'_>, new, old| {
            is_meant.map_or(new, |is_meant| b.value(llvm::Select::on(is_meant, new, old)))
        };
        let old = member(b, whole, &at, inner);
        chosen = Some(match part {
            None => chosen.map_or(old, |earlier| pick(b, old, earlier)),
            Some(part) => {
                let new = lane.map_or(part, |lane| {
                    let scalar = if moved.is_vector() { lane_of(b, part, 0) } else { part };
                    b.value(llvm::InsertElement::on(old, scalar, lane))
                });
                let new = pick(b, new, old);
                with_member(b, chosen.unwrap_or(whole), &at, new)
            }
        });
    }
    let chosen = chosen.expect("a vector has an element");
    let Some(lane) = lane.filter(|_| part.is_none()) else { return chosen };
    let scalar = b.value(llvm::ExtractElement::on(chosen, lane));
    if moved.is_vector() { splat(b, scalar, lower(moved)) } else { scalar }
}

/// Whether the dynamic entries of `position` are those of `at`, if it has any.
fn is_at(b: &mut Builder<'_>, position: &[IndexExpr], at: &[i64]) -> Option<Value> {
    position.iter().zip(at).filter_map(|(index, &at)| Some((index.as_var()?, at))).fold(None, |all, (index, at)| {
        let at = arith::index_constant(b, at);
        let is_equal = arith::cmpi(b, IntPredicate::Eq, index, at);
        Some(all.map_or(is_equal, |all| arith::binary(b, &arith::AndI, all, is_equal)))
    })
}

fn lane_of(b: &mut Builder<'_>, row: Value, lane: i64) -> Value {
    let lane = integer(b, lane, Type::I64);
    b.value(llvm::ExtractElement::on(row, lane))
}

/// A row or a scalar, and a lane of it; `None` is poison.
type Lane = Option<(Value, i64)>;

/// Builds the results of a movement, each distinct row once.
struct Weaver {
    op: Op,
    movement: Movement,
    rows: FxHashMap<(usize, usize), Value>,
    woven: FxHashMap<Vec<Lane>, Value>,
}

impl Weaver {
    fn result(&mut self, b: &mut Builder<'_>, result: usize) -> Value {
        let ty = b.type_of(b.results(self.op)[result]);
        let length = ty.shape().last().map_or(1, |&length| length as usize);
        from_rows(b, ty, |b, position| {
            let first = permutation::flatten(position, outer_shape(ty)) * length;
            let lanes: Vec<Lane> = (first..first + length).map(|element| self.lane(b, result, element)).collect();
            *self.woven.entry(lanes).or_insert_with_key(|lanes| weave(b, lanes, row_type(ty)))
        })
    }

    fn lane(&mut self, b: &mut Builder<'_>, result: usize, element: usize) -> Lane {
        let origin = self.movement.origin(result, element)?;
        let operand = b.operands(self.op)[origin.operand];
        let ty = b.type_of(operand);
        let length = ty.shape().last().map_or(1, |&length| length as usize);
        let number = origin.element / length;
        let read = || row(b, operand, &permutation::unflatten(number, outer_shape(ty)));
        Some((*self.rows.entry((origin.operand, number)).or_insert_with(read), (origin.element % length) as i64))
    }
}

fn weave(b: &mut Builder<'_>, lanes: &[Lane], ty: Type) -> Value {
    let scalar = |b: &mut Builder<'_>, (source, lane)| {
        if b.type_of(source).is_vector() { lane_of(b, source, lane) } else { source }
    };
    let mut sources = lanes.iter().flatten().map(|lane| lane.0);
    let Some(first) = sources.next() else { return poison(b, ty) };
    if !ty.is_vector() {
        return lanes[0].map_or(first, |lane| scalar(b, lane));
    }
    let (second, from) = (sources.find(|&source| source != first).unwrap_or(first), b.type_of(first));
    if from.is_vector() && sources.all(|source| source == first || source == second) {
        // A shuffle takes two rows of one length.
        let length = from.shape()[0].max(b.type_of(second).shape()[0]);
        let pick = |lane: &Lane| lane.map_or(-1, |(source, lane)| if source == first { lane } else { length + lane });
        let picks: Vec<i64> = lanes.iter().map(pick).collect();
        if from == ty && picks.iter().copied().eq(0..ty.shape()[0]) {
            return first;
        }
        let [first, second] = [first, second].map(|source| match b.type_of(source).shape()[0] {
            own if own == length => source,
            own => shuffle(
                b,
                source,
                source,
                (0..length).map(|lane| lane.min(own - 1)).collect(),
                from.with_shape(&[length]),
            ),
        });
        return shuffle(b, first, second, picks, ty);
    }
    let unset = poison(b, ty);
    (0..).zip(lanes).filter_map(|(at, lane)| Some((at, (*lane)?))).fold(unset, |row, (at, lane)| {
        let (scalar, at) = (scalar(b, lane), integer(b, at, Type::I64));
        b.value(llvm::InsertElement::on(row, scalar, at))
    })
}
