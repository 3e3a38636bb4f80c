//! Vectorizes the innermost loops that a program spells out.
//!
//! Each element is still computed as it is written. The vector loop goes before the original one, which takes the
//! trips that are left: the last few, or all of them if the buffers turn out to overlap in a way that matters.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::scalar::{self, FloatFunction, Function, IntFunction};
use tilery_dialects::{indices, memref, scf, vector};
use tilery_ir::{Builder, IndexExpr, Ir, Mapping, Op, OpDef, OpState, Type, Value};

use crate::buffers::StridedView;
use crate::scalar::is_harmless;

/// The check for overlaps grows with the square of this.
const MOST_ACCESSES: usize = 32;

/// Bounds must have been checked by now, as a loop that asserts anything is left alone.
pub fn vectorize_loops(ir: &mut Ir, root: Op, lanes: usize) {
    for looped in ir.find_all::<scf::For>(root) {
        if let Some(shape) = LoopShape::of(ir, looped, lanes as i64) {
            shape.vectorize(&mut Builder::before(ir, looped));
        }
    }
}

struct LoopShape {
    looped: scf::For,
    lanes: i64,
    body: Vec<Op>,
    /// How much a value of the body grows with each trip, where that is constant.
    steps: FxHashMap<Value, i64>,
    accesses: Vec<Access>,
    /// For each carried integer, the op that folds each trip into it.
    combiners: Vec<&'static OpDef>,
}

struct Access {
    buffer: Value,
    indices: Vec<Value>,
    writes: bool,
    /// Whether each trip takes the next element, and not the same.
    advances: bool,
}

impl LoopShape {
    fn of(ir: &Ir, looped: scf::For, lanes: i64) -> Option<LoopShape> {
        let (counter, terminator) = (looped.induction_var(ir), ir.terminator(looped.body(ir)));
        let counts_up =
            ir.type_of(counter).is_index() && ir.constant_int(looped.step(ir)) == Some(1) && !looped.is_unsigned(ir);
        if !counts_up || looped.trip_count(ir).is_some_and(|trips| trips < lanes as u128) {
            return None;
        }
        // Several vectors a trip, if that leaves no more trips over.
        let fits =
            |several: &i64| looped.trip_count(ir).is_some_and(|trips| trips % (*several as u128) < lanes as u128);
        let lanes = [4 * lanes, 2 * lanes].into_iter().find(fits).unwrap_or(lanes);
        let combiner = |(&carried, &next): (&Value, &Value)| {
            let (op, ty) = (ir.defining_op(next)?, ir.type_of(next));
            let is_private =
                ir.uses(next).len() == 1 && ir.uses(carried).len() == 1 && ir.operands(op).contains(&carried);
            (is_private && ty.is_signless_int() && scalar::neutral(ir.def(op), ty).is_some()).then(|| ir.def(op))
        };
        let combiners = looped.iter_args(ir).iter().zip(looped.yielded(ir)).map(combiner).collect::<Option<_>>()?;
        let body: Vec<Op> = ir.ops(looped.body(ir)).filter(|&op| op != terminator).collect();
        let mut shape = LoopShape {
            looped,
            lanes,
            body: body.clone(),
            steps: [(counter, 1)].into_iter().collect(),
            accesses: Vec::new(),
            combiners,
        };
        body.into_iter().try_for_each(|op| shape.admit(ir, op))?;
        Some(shape).filter(|shape| {
            shape.accesses.len() <= MOST_ACCESSES && shape.accesses.iter().any(|access| access.advances)
        })
    }

    fn step(&self, ir: &Ir, value: Value) -> Option<i64> {
        if ir.is_defined_inside(value, self.looped.op) { self.steps.get(&value).copied() } else { Some(0) }
    }

    /// `None` if the op cannot be done for several trips at once.
    fn admit(&mut self, ir: &Ir, op: Op) -> Option<()> {
        let is_number = |value: &Value| {
            let ty = ir.type_of(*value);
            [Type::F32, Type::F64, Type::INDEX].contains(&ty) || (ty.is_signless_int() && ty.bits() <= Some(64))
        };
        if ir.is(op, &memref::Load) || ir.is(op, &memref::Store) {
            let (buffer, indices) = (ir.operands_named(op, "memref")[0], ir.operands_named(op, "indices").to_vec());
            let (layout, writes) = (ir.type_of(buffer).strided()?, ir.results(op).is_empty());
            let steps: Vec<i64> = indices.iter().map(|&index| self.step(ir, index)).collect::<Option<_>>()?;
            let advances = steps.last() == Some(&1) && layout.strides.last() == Some(&1);
            let moved = if writes { ir.operands(op)[0] } else { ir.result(op) };
            let fits = steps.iter().rev().skip(usize::from(advances)).all(|&step| step == 0) && (advances || !writes);
            self.accesses.push(Access { buffer, indices, writes, advances });
            return (fits
                && is_number(&moved)
                && matches!(ir.type_of(moved).bits(), None | Some(8 | 16 | 32 | 64))
                && self.step(ir, buffer) == Some(0))
            .then_some(());
        }
        if !is_harmless(ir, op) || !ir.regions(op).is_empty() {
            return None;
        }
        if let Some(step) = self.step_of_result(ir, op) {
            self.steps.extend(ir.results(op).iter().map(|&result| (result, step)));
            return Some(());
        }
        let is_plain = ir.results(op).len() == 1 && ir.operands(op).iter().chain(ir.results(op)).all(is_number);
        (is_plain && is_fast_in_lanes(*ir.def(op).interface::<Function>()?)).then_some(())
    }

    fn step_of_result(&self, ir: &Ir, op: Op) -> Option<i64> {
        let steps: Vec<i64> = ir.operands(op).iter().map(|&operand| self.step(ir, operand)).collect::<Option<_>>()?;
        let factor = |place: usize| ir.constant_int(ir.operands(op)[place]);
        match steps[..] {
            _ if steps.iter().all(|&step| step == 0) => Some(0),
            [a, b] if ir.is(op, &arith::AddI) => a.checked_add(b),
            [a, b] if ir.is(op, &arith::SubI) => a.checked_sub(b),
            [a, 0] if ir.is(op, &arith::MulI) => a.checked_mul(factor(1)?),
            [0, b] if ir.is(op, &arith::MulI) => b.checked_mul(factor(0)?),
            _ => None,
        }
    }

    fn vectorize(&self, b: &mut Builder<'_>) {
        let (looped, lower) = (self.looped, self.looped.lower_bound(b));
        let (upper, [zero, lanes, whole]) =
            (looped.upper_bound(b), [0, self.lanes, -self.lanes].map(|n| arith::index_constant(b, n)));
        let (trips, runs) =
            (arith::binary(b, &arith::SubI, upper, lower), arith::cmpi(b, IntPredicate::Slt, lower, upper));
        let is_safe =
            self.overlaps(b, trips).into_iter().fold(runs, |all, holds| arith::binary(b, &arith::AndI, all, holds));
        let trips = arith::binary(b, &arith::AndI, trips, whole);
        let trips = arith::select(b, is_safe, trips, zero);
        let (end, inits) = (arith::binary(b, &arith::AddI, lower, trips), looped.init_args(b).to_vec());
        let neutral = |(def, &init): (&&'static OpDef, &Value)| {
            let neutral = scalar::neutral(def, b.type_of(init)).expect("it was checked");
            let neutral = arith::constant(b, neutral);
            self.spread(b, neutral, 0)
        };
        let neutrals: Vec<Value> = self.combiners.iter().zip(&inits).map(neutral).collect();
        let wide =
            scf::For::build(b, lower, end, lanes, &neutrals, |b, counter, carried| self.wide_body(b, counter, carried));
        b.set_operand(looped, 0, end);
        let total = |(number, def): (usize, &&'static OpDef)| {
            let (kind, partial) =
                (vector::Kind::of_op_name(def.name).expect("it has a neutral"), b.results(wide)[number]);
            let ty = b.type_of(inits[number]);
            let total =
                b.value(vector::Reduction::on(partial, Some(inits[number])).attr("kind", kind.attr()).result(ty));
            b.set_operand(looped, 3 + number, total);
        };
        self.combiners.iter().enumerate().for_each(total);
    }

    /// The conditions under which no access touches what an earlier one in the body touches on a later trip, but
    /// within one vector.
    fn overlaps(&self, b: &mut Builder<'_>, trips: Value) -> Vec<Value> {
        let mut first_trip = Mapping::default();
        first_trip.insert(self.looped.induction_var(b), self.looped.lower_bound(b));
        for &op in &self.body {
            if b.results(op).first().is_some_and(|result| self.steps.contains_key(result)) {
                b.clone_op(op, &mut first_trip);
            }
        }
        let mut place = |access: &Access| {
            let buffer = first_trip.apply(access.buffer);
            let (view, size) =
                (StridedView::of(b, buffer), b.type_of(buffer).element().byte_size().unwrap_or(1) as i64);
            let at: Vec<IndexExpr> =
                access.indices.iter().map(|&index| indices::shallow(b, first_trip.apply(index))).collect();
            (
                view.position(&at) * size
                    + IndexExpr::var(b.value(memref::ExtractAlignedPointerAsIndex::on(view.buffer))),
                size,
            )
        };
        let places: Vec<(IndexExpr, i64)> = self.accesses.iter().map(&mut place).collect();
        let mut conditions = Vec::new();
        for (first, second) in (0..places.len()).flat_map(|second| (0..second).map(move |first| (first, second))) {
            let ([x, y], [(from, size), (to, other)]) =
                ([first, second].map(|n| &self.accesses[n]), [&places[first], &places[second]]);
            let reach =
                |access: &Access, size: i64| if access.advances { IndexExpr::var(trips) * size } else { size.into() };
            // The distance must not lie strictly between these two.
            let (low, high) = match x.advances && y.advances && size == other {
                true => (0.into(), (size * self.lanes).into()),
                false => (-reach(y, *other), reach(x, *size)),
            };
            if x.writes || y.writes {
                let [distance, width] =
                    [to.clone() - from - &low - 1, high - &low - 1].map(|formula| indices::build(b, &formula));
                conditions.push(arith::cmpi(b, IntPredicate::Uge, distance, width));
            }
        }
        conditions
    }

    /// The vector of a value that grows by `step` with each trip.
    fn spread(&self, b: &mut Builder<'_>, first: Value, step: i64) -> Value {
        let ty = Type::vector(&[self.lanes], b.type_of(first));
        let same = vector::broadcast(b, first, ty);
        if step == 0 {
            return same;
        }
        let growth = super::table(b, ty, |lane| lane.wrapping_mul(step));
        arith::binary(b, &arith::AddI, same, growth)
    }

    fn wide_body(&self, b: &mut Builder<'_>, counter: Value, carried: &[Value]) -> Vec<Value> {
        let (mut scalars, mut accesses) = (Mapping::default(), self.accesses.iter());
        let mut vectors: FxHashMap<Value, Value> =
            self.looped.iter_args(b).iter().copied().zip(carried.iter().copied()).collect();
        scalars.insert(self.looped.induction_var(b), counter);
        for &op in &self.body {
            let access = (b.is(op, &memref::Load) || b.is(op, &memref::Store)).then(|| accesses.next()).flatten();
            let result = b.results(op).first().copied();
            if access.map_or(result.is_none_or(|result| self.steps.contains_key(&result)), |access| !access.advances) {
                b.clone_op(op, &mut scalars);
                continue;
            }
            let mut wide = |b: &mut Builder<'_>, value: Value| {
                *vectors.entry(value).or_insert_with(|| {
                    self.spread(b, scalars.apply(value), self.steps.get(&value).copied().unwrap_or(0))
                })
            };
            let (operands, ty) =
                (b.operands(op).to_vec(), result.map(|result| Type::vector(&[self.lanes], b.type_of(result))));
            let state = match access {
                Some(access) => {
                    let (buffer, at) = (
                        scalars.apply(access.buffer),
                        access.indices.iter().map(|&index| scalars.apply(index)).collect::<Vec<_>>(),
                    );
                    if access.writes {
                        vector::Store::on(wide(b, operands[0]), buffer, &at)
                    } else {
                        vector::Load::on(buffer, &at)
                    }
                }
                None => {
                    let operands: Vec<Value> = operands.into_iter().map(|operand| wide(b, operand)).collect();
                    // A partial sum may wrap around where the whole one does not.
                    let attrs = b
                        .attrs(op)
                        .iter()
                        .filter(|(name, _)| *name != "overflowFlags")
                        .map(|(name, attr)| (name, attr.clone()));
                    OpState { attrs: attrs.collect(), ..OpState::new(b.def(op)).group(&operands) }
                }
            };
            let made = b.create(state.results(ty.as_slice()));
            vectors.extend(result.zip(b.results(made).first().copied()));
        }
        self.looped.yielded(b).iter().map(|next| vectors[next]).collect()
    }
}

/// The others would be computed lane by lane, or differently.
fn is_fast_in_lanes(function: Function) -> bool {
    use {FloatFunction::*, IntFunction::*};
    matches!(
        function,
        Function::Int(
            AddI | SubI | MulI | AndI | OrI | XOrI | ShLI | ShRSI | ShRUI | MaxSI | MaxUI | MinSI | MinUI | CmpI | AbsI
        ) | Function::Float(AddF | SubF | MulF | DivF | NegF | MaximumF | MinimumF | MaxNumF | MinNumF | CmpF)
            | Function::Float(AbsF | CopySign | Fma | Ceil | Floor | RoundEven | Trunc | Sqrt)
            | Function::Convert(_)
            | Function::Select
    )
}
