//! Elementwise ops that are a few primitives on integers and floats. They work on scalars and vectors alike.

use tilery_dialects::scalar::{FloatFunction, IntFunction};

use super::Translator;
use super::values::{Format, Regs};
use crate::emitter::Primitive::{self, Add, And, Mul, Or, ShiftLeft, ShiftRight, ShiftRightUnsigned, Sub, Xor};
use crate::emitter::{Emitter, Relation};

fn float_bits(format: Format, value: f64) -> u64 {
    if format.bits == 32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

impl<E: Emitter> Translator<'_, E> {
    /// Applies primitives with constants, one after the other.
    fn chain(&mut self, format: Format, start: &[E::Reg], steps: &[(Primitive, u64)]) -> Regs<E::Reg> {
        steps.iter().fold(start.into(), |regs, &(primitive, bits)| self.apply_constant(primitive, format, &regs, bits))
    }

    fn compare_constant(&mut self, relation: Relation, format: Format, a: &[E::Reg], bits: u64) -> E::Reg {
        let constant = self.uniform(format, bits);
        self.compare(relation, false, format, a, &constant)
    }

    pub(super) fn count_bits(&mut self, function: IntFunction, format: Format, a: &[E::Reg]) -> Regs<E::Reg> {
        let shifts = || [1, 2, 4, 8, 16, 32].into_iter().filter(|&shift| shift < u64::from(format.bits));
        // Zeros are counted by making ones of them, and of nothing else.
        let counted = match function {
            IntFunction::CountLeadingZeros => {
                let smeared = shifts().fold(self.unsigned(format, a.into()), |regs, shift| {
                    let shifted = self.apply_constant(ShiftRightUnsigned, format, &regs, shift);
                    self.apply(Or, format, &regs, &shifted)
                });
                self.apply_constant(Xor, format, &smeared, u64::MAX)
            }
            IntFunction::CountTrailingZeros => {
                let (lower, inverse) =
                    (self.apply_constant(Sub, format, a, 1), self.apply_constant(Xor, format, a, u64::MAX));
                self.apply(And, format, &lower, &inverse)
            }
            _ => a.into(),
        };
        // Each step adds neighbouring fields into fields twice as wide.
        shifts().fold(self.unsigned(format, counted), |regs, shift| {
            let low_fields = u64::MAX / ((1 << shift) + 1);
            let high = self.chain(format, &regs, &[(ShiftRightUnsigned, shift), (And, low_fields)]);
            let low = self.apply_constant(And, format, &regs, low_fields);
            self.apply(Add, format, &high, &low)
        })
    }

    pub(super) fn dot_bytes(&mut self, format: Format, [unsigned, signed, sum]: [&[E::Reg]; 3]) -> Regs<E::Reg> {
        let top = 8 * format.kind.lane_bytes() as u64 - 8;
        let total = [0, 8, 16, 24].into_iter().fold(sum.into(), |sum: Regs<_>, shift| {
            let a = self.chain(format, unsigned, &[(ShiftRight, shift), (And, 0xFF)]);
            let b = self.chain(format, signed, &[(ShiftLeft, top - shift), (ShiftRight, top)]);
            let product = self.apply(Mul, format, &a, &b);
            self.apply(Add, format, &sum, &product)
        });
        self.normalize(format, total)
    }

    pub(super) fn classify(&mut self, function: FloatFunction, format: Format, a: &[E::Reg]) -> Regs<E::Reg> {
        let magnitude = self.apply_constant(And, format, a, (1 << (format.bits - 1)) - 1);
        let relation = if function == FloatFunction::IsInf { Relation::Equal } else { Relation::Less };
        let holds = self.compare_constant(relation, format, &magnitude, float_bits(format, f64::INFINITY));
        if function != FloatFunction::IsNormal {
            return Regs::from([holds]);
        }
        let least = if format.bits == 32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let is_large = self.compare_constant(Relation::GreaterOrEqual, format, &magnitude, float_bits(format, least));
        self.apply(And, format.ints(1), &[holds], &[is_large])
    }

    /// Adding the float just below a half carries exactly the ties and what lies above them.
    pub(super) fn round_away(&mut self, format: Format, a: &[E::Reg]) -> Option<Regs<E::Reg>> {
        let nudge = self.chain(format, a, &[(And, 1 << (format.bits - 1)), (Or, float_bits(format, 0.5) - 1)]);
        let sum = self.apply(Add, format, a, &nudge);
        self.try_apply(Primitive::Trunc, format, &[&sum])
    }

    /// From the bits of an f16, sign-extended, to an f32.
    pub(super) fn widen_half(&mut self, halves: &[E::Reg], floats: Format) -> Regs<E::Reg> {
        let ints = floats.ints(32);
        let moved = self.chain(ints, halves, &[(And, 0x7FFF), (ShiftLeft, 13)]);
        // The product mends the exponent's bias, also of a denormal.
        let small = self.reinterpret(ints, &moved, floats);
        let scaled = self.apply_constant(Mul, floats, &small, float_bits(floats, 2f64.powi(112)));
        let (finite, special) =
            (self.reinterpret(floats, &scaled, ints), self.apply_constant(Or, ints, &moved, 0x7F80_0000));
        let is_finite = self.compare_constant(Relation::Less, ints, &moved, 0x7C00 << 13);
        let (magnitude, sign) =
            (self.select(is_finite, ints, &finite, &special), self.apply_constant(And, ints, halves, !0x7FFF_FFFF));
        let bits = self.apply(Or, ints, &magnitude, &sign);
        self.reinterpret(ints, &bits, floats)
    }

    /// From an f32 to the bits of the nearest f16, sign-extended.
    pub(super) fn round_to_half(&mut self, floats: Format, regs: &[E::Reg]) -> Regs<E::Reg> {
        const INFINITY: u64 = 0x7C00;
        let (ints, half) = (floats.ints(32), float_bits(floats, 0.5));
        let bits = self.reinterpret(floats, regs, ints);
        let magnitude = self.apply_constant(And, ints, &bits, 0x7FFF_FFFF);
        let last = self.chain(ints, &magnitude, &[(ShiftRight, 13), (And, 1)]);
        let rebiased = self.apply_constant(Sub, ints, &magnitude, (112 << 23) - 0xFFF);
        let sum = self.apply(Add, ints, &rebiased, &last);
        let normal = self.chain(ints, &sum, &[(ShiftRight, 13), (Primitive::Smaller, INFINITY)]);
        // The last place of a half, as an f32, is that of a denormal f16, so the addition does the rounding.
        let small = self.reinterpret(ints, &magnitude, floats);
        let small = self.apply_constant(Add, floats, &small, half);
        let small = self.reinterpret(floats, &small, ints);
        let denormal = self.apply_constant(Sub, ints, &small, half);
        let is_small = self.compare_constant(Relation::Less, ints, &magnitude, 113 << 23);
        let (number, nan) = (self.select(is_small, ints, &denormal, &normal), self.uniform(ints, INFINITY | 0x200));
        let is_nan = self.compare_constant(Relation::Greater, ints, &magnitude, 0x7F80_0000);
        let (rounded, sign) =
            (self.select(is_nan, ints, &nan, &number), self.chain(ints, &bits, &[(ShiftRight, 16), (And, !0x7FFF)]));
        self.apply(Or, ints, &rounded, &sign)
    }

    /// Shrinks the lowest `lost` bits to the next one, which then says whether any was set. Rounding the result
    /// further gives what rounding the whole would.
    pub(super) fn with_sticky_bit(&mut self, format: Format, ints: &[E::Reg], lost: u32) -> Regs<E::Reg> {
        let low = (1 << lost) - 1;
        let carried = self.chain(format, ints, &[(And, low), (Add, low)]);
        let sticky = self.apply(Or, format, ints, &carried);
        self.apply_constant(And, format, &sticky, !low)
    }

    /// Converts unsigned integers that fill their lanes. The large ones are halved on the way.
    pub(super) fn unsigned_to_float(&mut self, from: Format, ints: &[E::Reg], to: Format) -> Option<Regs<E::Reg>> {
        let sticky = self.with_sticky_bit(from, ints, 1);
        let (halved, is_large) = (
            self.apply_constant(ShiftRightUnsigned, from, &sticky, 1),
            self.compare_constant(Relation::Less, from, ints, 0),
        );
        let signed = self.select(is_large, from, &halved, ints);
        let floats: Regs<_> =
            signed.iter().map(|&part| self.e.convert(from.kind, to.kind, part)).collect::<Option<_>>()?;
        let doubled = self.apply(Add, to, &floats, &floats);
        Some(self.select(is_large, to, &doubled, &floats))
    }

    /// Converts to unsigned integers that fill their lanes. The large ones lose their top bit on the way.
    pub(super) fn float_to_unsigned(&mut self, from: Format, floats: &[E::Reg], to: Format) -> Option<Regs<E::Reg>> {
        let (top, limit) = (1 << (to.bits - 1), float_bits(from, 2f64.powi(to.bits as i32 - 1)));
        let (lowered, is_large) = (
            self.apply_constant(Sub, from, floats, limit),
            self.compare_constant(Relation::GreaterOrEqual, from, floats, limit),
        );
        let small = self.select(is_large, from, &lowered, floats);
        let ints: Regs<_> =
            small.iter().map(|&part| self.e.convert(from.kind, to.kind, part)).collect::<Option<_>>()?;
        let raised = self.apply_constant(Xor, to, &ints, top);
        Some(self.select(is_large, to, &raised, &ints))
    }
}
