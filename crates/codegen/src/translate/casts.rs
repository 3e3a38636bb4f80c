//! Conversions between element types.

use tilery_dialects::scalar::Conversion;
use tilery_ir::Type;

use super::Translator;
use super::values::{Format, Regs};
use crate::emitter::{Emitter, Kind, Primitive, Relation};

impl<E: Emitter> Translator<'_, E> {
    /// `None` if the back end cannot do it directly.
    pub(super) fn cast(
        &mut self,
        conversion: Conversion,
        from: Format,
        regs: Regs<E::Reg>,
        to: Format,
    ) -> Option<Regs<E::Reg>> {
        use Conversion::*;
        match conversion {
            ExtSI | TruncI | IndexCast => Some(self.resize(from, regs, to, true)),
            ExtUI | IndexCastUI => Some(self.resize(from, regs, to, false)),
            Bitcast => Some(self.reinterpret(from, &regs, to)),
            ExtF | TruncF if self.ir.attr(self.op, "roundingmode").is_none() => {
                let element = |value| self.ir.type_of(value).element();
                self.resize_float(
                    regs,
                    [element(self.ir.operands(self.op)[0]), element(self.ir.result(self.op))],
                    from.kind.is_scalar(),
                )
            }
            SIToFP if from.kind == Kind::I64s && to.kind == Kind::F32s => {
                let exact = self.rounded_to_odd(from, regs);
                let [low, high] = [0, 1].map(|half| self.e.convert(Kind::I64s, Kind::F64s, exact[half]));
                Some(Regs::from([self.e.narrow(Kind::F32s, [low?, high?])]))
            }
            FPToSI if from.kind == Kind::F32s && to.kind == Kind::I64s => {
                let doubles = (0..2).map(|half| self.e.widen(Kind::F32s, regs[0], half)).collect();
                self.cast(conversion, Format { kind: Kind::F64s, bits: 64 }, doubles, to)
            }
            SIToFP | UIToFP if to.kind.is_float() => {
                let through = self.matching_ints(to);
                if from.bits + u32::from(conversion == UIToFP) > through.bits {
                    return if from == through { self.unsigned_to_float(from, &regs, to) } else { None };
                }
                let ints = self.resize(from, regs, through, conversion == SIToFP);
                ints.iter().map(|&part| self.e.convert(through.kind, to.kind, part)).collect()
            }
            FPToSI | FPToUI if from.kind.is_float() => {
                let through = self.matching_ints(from);
                if to.bits + u32::from(conversion == FPToUI) > through.bits {
                    return if to == through { self.float_to_unsigned(from, &regs, to) } else { None };
                }
                let ints =
                    regs.iter().map(|&part| self.e.convert(from.kind, through.kind, part)).collect::<Option<_>>()?;
                Some(self.resize(through, ints, to, true))
            }
            _ => None,
        }
    }

    /// Makes integers fit an f64 without changing the f32 that they round to: in those too long for it, the
    /// lowest bits shrink to one that says whether any was set.
    fn rounded_to_odd(&mut self, format: Format, ints: Regs<E::Reg>) -> Regs<E::Reg> {
        let short = self.with_sticky_bit(format, &ints, 11);
        let (shifted, span) =
            (self.apply_constant(Primitive::Add, format, &ints, 1 << 53), self.uniform(format, 1 << 54));
        let fits = self.compare(Relation::LessUnsigned, false, format, &shifted, &span);
        self.select(fits, format, &ints, &short)
    }

    /// The integers that floats of this format convert to and from in one step.
    fn matching_ints(&self, floats: Format) -> Format {
        floats.ints(if floats.kind.is_scalar() { 64 } else { floats.bits })
    }

    pub(super) fn reinterpret(&mut self, from: Format, regs: &[E::Reg], to: Format) -> Regs<E::Reg> {
        regs.iter().map(|&part| self.e.reinterpret(from.kind, to.kind, part)).collect()
    }

    pub(super) fn resize(
        &mut self,
        mut from: Format,
        mut regs: Regs<E::Reg>,
        to: Format,
        is_signed: bool,
    ) -> Regs<E::Reg> {
        if from == to {
            return regs;
        }
        if to.kind.is_mask() {
            return Regs::from([self.ints_to_mask(from, &regs)]);
        }
        if from.bits == 1 {
            let [set, clear] = [if is_signed { u64::MAX } else { 1 }, 0].map(|bits| self.uniform(to, bits));
            return self.select(regs[0], to, &set, &clear);
        }
        match (from.kind, to.kind) {
            (Kind::I32s, Kind::I64s) => regs = (0..2).map(|half| self.e.widen(Kind::I32s, regs[0], half)).collect(),
            (Kind::I64s, Kind::I32s) => regs = Regs::from([self.e.narrow(Kind::I32s, [regs[0], regs[1]])]),
            _ => {}
        }
        from.kind = to.kind;
        match to.bits < from.bits {
            true => self.normalize(to, regs),
            false if is_signed => regs,
            false => self.unsigned(from, regs),
        }
    }

    pub(super) fn resize_float(
        &mut self,
        regs: Regs<E::Reg>,
        types: [Type; 2],
        is_scalar: bool,
    ) -> Option<Regs<E::Reg>> {
        let [source, target] = types;
        let [from, to] = types.map(Format::of).map(|format| if is_scalar { format } else { format.vector() });
        match (from.kind, to.kind) {
            (Kind::F32, Kind::F64) | (Kind::F64, Kind::F32) => {
                Some(Regs::from([self.e.convert(from.kind, to.kind, regs[0])?]))
            }
            (Kind::F32s, Kind::F64s) => Some((0..2).map(|half| self.e.widen(Kind::F32s, regs[0], half)).collect()),
            (Kind::F64s, Kind::F32s) => Some(Regs::from([self.e.narrow(Kind::F32s, [regs[0], regs[1]])])),
            (_, Kind::F32 | Kind::F32s) if source == Type::BF16 => {
                let bits = self.apply_constant(Primitive::ShiftLeft, from, &regs, 16);
                Some(self.reinterpret(from, &bits, to))
            }
            (Kind::F32 | Kind::F32s, _) if target == Type::BF16 => Some(self.round_to_bfloat(from, &regs)),
            (_, Kind::F32 | Kind::F32s) if source == Type::F16 => {
                let direct = (!is_scalar).then(|| self.try_apply(Primitive::HalfToFloat, from, &[&regs])).flatten();
                Some(direct.map(|bits| self.reinterpret(from, &bits, to)).unwrap_or_else(|| self.widen_half(&regs, to)))
            }
            (Kind::F32 | Kind::F32s, _) if target == Type::F16 => {
                let bits = self.reinterpret(from, &regs, from.ints(32));
                let direct = (!is_scalar).then(|| self.try_apply(Primitive::FloatToHalf, to, &[&bits])).flatten();
                Some(direct.unwrap_or_else(|| self.round_to_half(from, &regs)))
            }
            (Kind::F64, _) if [Type::F16, Type::BF16].contains(&target) => {
                // With 13 bits left, the step to f32 is exact wherever it matters.
                let bits = self.reinterpret(from, &regs, Format::WORD);
                let short = self.with_sticky_bit(Format::WORD, &bits, 40);
                let short = self.reinterpret(Format::WORD, &short, from);
                let single = self.resize_float(short, [source, Type::F32], true)?;
                self.resize_float(single, [Type::F32, target], true)
            }
            (_, Kind::F64) if [Type::F16, Type::BF16].contains(&source) => {
                let single = self.resize_float(regs, [source, Type::F32], true)?;
                self.resize_float(single, [Type::F32, target], true)
            }
            _ => None,
        }
    }

    /// Adds just under half a unit of the kept part, and its last bit, which rounds ties to even.
    fn round_to_bfloat(&mut self, from: Format, floats: &[E::Reg]) -> Regs<E::Reg> {
        const QUIET_NAN: u64 = 0x7FC0;
        let ints = from.ints(32);
        let bits = self.reinterpret(from, floats, ints);
        let high = self.apply_constant(Primitive::ShiftRight, ints, &bits, 16);
        let last = self.apply_constant(Primitive::And, ints, &high, 1);
        let bias = self.apply_constant(Primitive::Add, ints, &last, 0x7FFF);
        let sum = self.apply(Primitive::Add, ints, &bits, &bias);
        let rounded = self.apply_constant(Primitive::ShiftRight, ints, &sum, 16);
        let (is_number, nan) =
            (self.compare(Relation::Ordered, false, from, floats, floats), self.uniform(ints, QUIET_NAN));
        self.select(is_number, ints, &rounded, &nan)
    }
}
