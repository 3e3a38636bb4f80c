//! The ops that make vectors and move lanes, and the loops over lanes that stand in for what a processor
//! lacks.

use tilery_dialects::{indices, vector};
use tilery_ir::{Op, Type, Value};

use super::arithmetic::Operands;
use super::values::{Format, Regs};
use super::{LANE_AREAS, Translator};
use crate::emitter::{Address, Condition, Emitter, Kind, Primitive, Relation};

impl<E: Emitter> Translator<'_, E> {
    /// Translates `op` if it is of this family.
    pub(super) fn vector_op(&mut self, op: Op) -> bool {
        let ir = self.ir;
        let (&[result], operands) = (ir.results(op), ir.operands(op)) else { return false };
        let format = self.format(result);
        let regs = if ir.is(op, &vector::Broadcast) {
            let source = self.regs(operands[0]);
            let is_spread = ir.type_of(operands[0]).is_vector() || self.is_loaded_as_splat(operands[0]);
            if is_spread { source } else { self.splat(format, source[0]) }
        } else if ir.is(op, &vector::Fma) {
            let parts = [0, 1, 2].map(|index| self.regs(operands[index]));
            self.try_apply(Primitive::Fma, format, &[&parts[0], &parts[1], &parts[2]]).unwrap_or_else(|| {
                let scalar =
                    tilery_dialects::scalar::ScalarOp::uniform(&tilery_dialects::math::Fma, ir.type_of(result));
                let scalar = scalar.expect("the types were checked");
                let operands = parts.into_iter().map(|part| (format, part)).collect();
                self.map_lanes(&operands, format, |this, lanes| this.evaluate(scalar, lanes, format.scalar()))
            })
        } else if ir.is(op, &vector::Reduction) && ir.type_of(result) == Type::I1 {
            let (mask, is_and) = (self.regs(operands[0]), vector::Kind::of(ir, op) == vector::Kind::And);
            Regs::from([self.e.test_lanes(mask[0], is_and)])
        } else if ir.is(op, &vector::Step) {
            self.iota(format)
        } else if ir.is(op, &vector::CreateMask) {
            self.mask_of_count(operands[0])
        } else if let Some(shuffle) = ir.get::<vector::Shuffle>(op) {
            let sources = self.all_regs(operands);
            self.shuffle(format, sources, shuffle.mask(ir).ints())
        } else if ir.is(op, &vector::Extract) && !ir.type_of(result).is_vector() {
            self.extract(op, format.vector())
        } else if ir.is(op, &vector::Insert) && !ir.type_of(operands[0]).is_vector() {
            let (lane, value, dest) = (self.lane_position(op), self.reg(operands[0]), self.regs(operands[1]));
            self.store_value(format, &dest, None, Self::lane_area(0));
            self.store_value(format.scalar(), &[value], None, Self::lane_in(0, format, lane));
            self.load_value(format, None, Self::lane_area(0))
        } else {
            return false;
        };
        self.define(result, regs);
        true
    }

    fn splat(&mut self, format: Format, scalar: E::Reg) -> Regs<E::Reg> {
        if !format.kind.is_mask() {
            return std::iter::repeat_n(self.e.splat(format.kind, scalar), format.registers()).collect();
        }
        let ints = self.e.splat(Kind::I32s, scalar);
        Regs::from([self.ints_to_mask(format.ints(32), &[ints])])
    }

    fn iota(&mut self, format: Format) -> Regs<E::Reg> {
        self.lanes_constant(format, &(0..self.e.lanes() as u64).collect::<Vec<_>>())
    }

    fn mask_of_count(&mut self, count: Value) -> Regs<E::Reg> {
        let lanes = self.e.lanes() as i64;
        if let Some(count) = self.ir.constant_int(count) {
            return self
                .lanes_constant(Format::MASK, &(0..lanes).map(|lane| (lane < count).into()).collect::<Vec<_>>());
        }
        let (count, ints) = (self.regs(count), Format::MASK.ints(32));
        let at_most = self.apply_constant(Primitive::Smaller, Format::WORD, &count, lanes as u64);
        let clamped = self.apply_constant(Primitive::Larger, Format::WORD, &at_most, 0);
        let (counts, positions) = (self.splat(ints, clamped[0]), self.iota(ints));
        Regs::from([self.compare(Relation::Greater, false, ints, &counts, &positions)])
    }

    /// A position out of range gives poison, but must not reach outside the frame.
    fn lane_position(&mut self, op: Op) -> E::Reg {
        let (ir, last) = (self.ir, self.e.lanes() as u64 - 1);
        let position = match ir.operands_named(op, "dynamic_position") {
            [dynamic] => self.reg(*dynamic),
            _ => self.word(self.static_position(op).unwrap_or(0)),
        };
        self.apply_constant(Primitive::And, Format::WORD, &[position], last)[0]
    }

    fn static_position(&self, op: Op) -> Option<i64> {
        let entries = self.ir.attr(op, "static_position")?.ints();
        indices::of_mixed(self.ir, entries, self.ir.operands_named(op, "dynamic_position"))[0].as_constant()
    }

    fn extract(&mut self, op: Op, format: Format) -> Regs<E::Reg> {
        let source = self.regs(self.ir.operands(op)[0]);
        if format.kind.is_float() && self.static_position(op) == Some(0) {
            return Regs::from([self.e.first_lane(format.kind, source[0])]);
        }
        let lane = self.lane_position(op);
        self.store_value(format, &source, None, Self::lane_area(0));
        self.load_value(format.scalar(), None, Self::lane_in(0, format, lane))
    }

    /// `sources` are the registers of both operands.
    pub(super) fn shuffle(&mut self, format: Format, sources: Vec<E::Reg>, picks: &[i64]) -> Regs<E::Reg> {
        if format.kind.is_mask() {
            let (ints, sources) = (format.ints(32), sources.into_iter().map(|mask| self.mask_to_ints(mask)).collect());
            let shuffled = self.shuffle(ints, sources, picks);
            return Regs::from([self.ints_to_mask(ints, &shuffled)]);
        }
        // A 64-bit lane moves as two of 32 bits. A poison lane may as well stay where it is.
        let (lanes, width) = (self.e.lanes(), format.registers());
        let picks = picks.iter().enumerate().map(|(lane, &pick)| usize::try_from(pick).unwrap_or(lane));
        let picks: Vec<usize> = picks.flat_map(|pick| pick * width..(pick + 1) * width).collect();
        let gather_register = |picks: &[usize]| {
            let mut used: Vec<usize> = picks.iter().map(|pick| pick / lanes).collect();
            used.sort_unstable();
            used.dedup();
            // Each step merges one more source into the lanes that are in place.
            let mut places: Vec<usize> = picks.iter().map(|pick| pick % lanes).collect();
            let mut merged = sources[used[0]];
            for &source in if used.len() == 1 { &used[..] } else { &used[1..] } {
                let shift = |lane: usize| if picks[lane] / lanes == source && used.len() > 1 { lanes } else { 0 };
                let step: Vec<u8> = (0..lanes).map(|lane| (places[lane] + shift(lane)) as u8).collect();
                if !step.iter().map(|&pick| usize::from(pick)).eq(0..lanes) {
                    merged = self.e.shuffle(format.kind, merged, sources[source], &step);
                }
                (0..lanes).filter(|&lane| picks[lane] / lanes <= source).for_each(|lane| places[lane] = lane);
            }
            merged
        };
        picks.chunks(lanes).map(gather_register).collect()
    }

    pub(super) fn lane_in(area: usize, format: Format, lane: E::Reg) -> Address<E::Reg> {
        Address { index: Some((lane, format.bytes() as u8)), ..Self::lane_area(area) }
    }

    /// Emits a loop in which `body` gets the lane's number.
    pub(super) fn for_each_lane(&mut self, body: impl FnOnce(&mut Self, E::Reg)) {
        let ((head, lane), (again, _), (done, _)) = (self.e.block(&[Kind::Word]), self.e.block(&[]), self.e.block(&[]));
        let zero = self.word(0);
        self.e.jump(head, &[zero]);
        self.e.enter(head);
        body(self, lane[0]);
        let (next, lanes) =
            (self.apply_constant(Primitive::Add, Format::WORD, &lane, 1), self.word(self.e.lanes() as i64));
        self.e.branch(Condition(Relation::Less, next[0], lanes), again, done);
        self.e.enter(again);
        self.e.jump(head, &next);
        self.e.enter(done);
    }

    /// Computes a vector by running `compute` on the operands' lanes.
    pub(super) fn map_lanes(
        &mut self,
        operands: &Operands<E::Reg>,
        result: Format,
        compute: impl FnOnce(&mut Self, &Operands<E::Reg>) -> Regs<E::Reg>,
    ) -> Regs<E::Reg> {
        for (area, (format, regs)) in operands.iter().enumerate() {
            self.store_value(*format, regs, None, Self::lane_area(area));
        }
        self.for_each_lane(|this, lane| {
            let formats = operands.iter().map(|operand| operand.0.scalar()).enumerate();
            let lanes = formats
                .map(|(area, format)| (format, this.load_value(format, None, Self::lane_in(area, format, lane))))
                .collect();
            let value = compute(this, &lanes);
            this.store_value(result.scalar(), &value, None, Self::lane_in(LANE_AREAS - 1, result, lane));
        });
        self.load_value(result, None, Self::lane_area(LANE_AREAS - 1))
    }
}
