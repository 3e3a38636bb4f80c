//! Chooses instructions.
//!
//! A scalar float is kept in every lane of a vector register. That makes a splat free, and scalar
//! arithmetic the same instructions as vector arithmetic. AVX2 has no mask registers, so there a mask is
//! a vector whose lanes are all ones or all zeros.

use iced_x86::Code::{self, *};
use regalloc2::{Block, Operand};

use super::builder::Arg::{self, *};
use super::builder::{CodeBuilder, Reg};
use super::code::Width::{self, Byte, Double, Half, K, Quad, Xmm, Ymm, Zmm};
use super::code::{ARGUMENTS, Action, GENERAL, MASK, Masking, RAX, RDX, VECTOR};
use super::crossings::{self, Crossings};
use super::{Level, opcodes};
use crate::emitter::{Address, Condition, Emitter, Kind, MachineCode, Primitive, Relation};

pub struct X86Emitter {
    b: CodeBuilder,
    level: Level,
    /// A whole vector register, and its low half.
    full: Width,
    half: Width,
    parameters: [Reg; 3],
    crossings: Crossings,
}

fn as_vector(kind: Kind) -> Kind {
    match kind {
        Kind::F32 => Kind::F32s,
        Kind::F64 => Kind::F64s,
        _ => kind,
    }
}

fn small(reg: Reg) -> Option<i32> {
    if let Reg::Word(value) = reg { i32::try_from(value).ok() } else { None }
}

impl X86Emitter {
    pub fn new(level: Level) -> Self {
        let mut b = CodeBuilder::new(level);
        let registers = ARGUMENTS.map(|_| b.fresh(GENERAL));
        let arrivals: [Operand; 3] = std::array::from_fn(|i| Operand::reg_fixed_def(registers[i], ARGUMENTS[i]));
        b.push(Action::Arrive, &arrivals);
        let (full, half) = level.pick(((Ymm, Xmm), (Zmm, Ymm)));
        Self { b, level, full, half, parameters: registers.map(Reg::Virtual), crossings: Crossings::default() }
    }

    fn has_masks(&self) -> bool {
        self.level == Level::Avx512
    }

    fn either(&mut self, forms: (Code, Code), args: &[Arg]) -> Reg {
        self.b.emit(self.level.pick(forms), args)
    }

    fn binary(&mut self, code: Code, a: Reg, b: Reg) -> Reg {
        self.b.emit(code, &[Out(self.full), In(a, self.full), InOrMemory(b, self.full)])
    }

    fn known(&mut self, primitive: Primitive, kind: Kind, operands: &[Reg]) -> Reg {
        self.apply(primitive, kind, operands).expect("both levels have this operation")
    }

    fn on_words(&mut self, primitive: Primitive, a: Reg, b: Reg) -> Option<Reg> {
        use Primitive::*;
        let picks_by = match primitive {
            Add => {
                let (index, offset) = small(b).map_or((Some((b, 1)), 0), |offset| (None, offset));
                return Some(self.address(Address { base: Some(a), index, offset }));
            }
            Div | Rem | DivUnsigned | RemUnsigned => return Some(self.divide(primitive, a, b)),
            Smaller => Some(Relation::Less),
            Larger => Some(Relation::Greater),
            SmallerUnsigned => Some(Relation::LessUnsigned),
            LargerUnsigned => Some(Relation::GreaterUnsigned),
            _ => None,
        };
        if let Some(relation) = picks_by {
            return Some(self.choose(Condition(relation, a, b), Kind::Word, a, b));
        }
        let (on_register, on_immediate) = opcodes::on_words(primitive)?;
        let is_shift = matches!(primitive, ShiftLeft | ShiftRight | ShiftRightUnsigned);
        Some(match small(b).map(i64::from) {
            Some(factor) if primitive == Mul => self.b.emit(on_immediate, &[Out(Quad), In(a, Quad), Imm(factor)]),
            Some(value) => self.b.emit(on_immediate, &[InOut(a, Quad), Imm(if is_shift { value & 63 } else { value })]),
            None if is_shift => self.b.emit(on_register, &[Out(Quad), In(a, Quad), In(b, Quad)]),
            None => self.b.emit(on_register, &[InOut(a, Quad), In(b, Quad)]),
        })
    }

    fn divide(&mut self, primitive: Primitive, a: Reg, b: Reg) -> Reg {
        let (code, high) = match primitive {
            Primitive::Div | Primitive::Rem => {
                (Idiv_rm64, self.known(Primitive::ShiftRight, Kind::Word, &[a, Reg::Word(63)]))
            }
            _ => (Div_rm64, Reg::Word(0)),
        };
        let (wanted, other) =
            if matches!(primitive, Primitive::Div | Primitive::DivUnsigned) { (RAX, RDX) } else { (RDX, RAX) };
        self.b
            .emit(code, &[LateIn(b, Quad), FixedIn(a, RAX), FixedIn(high, RDX), FixedOut(wanted), FixedScratch(other)])
    }

    fn fma(&mut self, kind: Kind, [mut a, mut b, addend]: [Reg; 3]) -> Reg {
        let w = self.full;
        if !matches!(a, Reg::Virtual(_)) {
            (a, b) = (b, a);
        }
        match (b, addend) {
            (Reg::Virtual(_), Reg::Pooled(..)) => {
                self.b.emit(opcodes::fma(self.level, false, kind), &[InOut(a, w), In(b, w), InOrMemory(addend, w)])
            }
            _ => self.b.emit(opcodes::fma(self.level, true, kind), &[InOut(addend, w), In(a, w), InOrMemory(b, w)]),
        }
    }

    /// The processor's own minimum and maximum return the second operand for NaN and for equal zeros.
    fn ieee_extreme(&mut self, primitive: Primitive, kind: Kind, a: Reg, b: Reg) -> Reg {
        let w = self.full;
        if let (Some(range), Some(mode)) = (opcodes::lanewise(self.level, primitive, kind), opcodes::mode(primitive)) {
            let unordered = self.compare(Relation::Ordered, true, kind, a, b);
            let extreme = self.b.emit(range, &[Out(w), In(a, w), InOrMemory(b, w), Imm(mode)]);
            let add = opcodes::lanewise(self.level, Primitive::Add, kind).expect("floats can be added");
            return self.b.emit(add, &[InOut(extreme, w), Mask(unordered, Masking::Merge), In(a, w), InOrMemory(b, w)]);
        }
        let plain = if primitive == Primitive::Minimum { Primitive::Smaller } else { Primitive::Larger };
        let both_ways = [self.known(plain, kind, &[a, b]), self.known(plain, kind, &[b, a])];
        if primitive == Primitive::Minimum {
            return self.known(Primitive::Or, kind, &both_ways);
        }
        let parts = [self.known(Primitive::And, kind, &both_ways), self.compare(Relation::Ordered, true, kind, a, b)];
        self.known(Primitive::Or, kind, &parts)
    }

    fn half_precision(&mut self, primitive: Primitive, value: Reg) -> Reg {
        let (full, half) = (self.full, self.half);
        if primitive == Primitive::HalfToFloat {
            let packed = self.pack(value, 2);
            return self.either(
                (VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae),
                &[Out(full), In(packed, half)],
            );
        }
        let forms = (VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae);
        let packed = self.either(forms, &[Out(half), In(value, full), Imm(0)]);
        self.either((VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256), &[Out(full), In(packed, half)])
    }

    /// Moves the low `bytes` of each 32-bit lane together, at the bottom of the register.
    fn pack(&mut self, value: Reg, bytes: usize) -> Reg {
        if self.has_masks() {
            let (code, width) =
                if bytes == 1 { (EVEX_Vpmovdb_xmmm128_k1z_zmm, Xmm) } else { (EVEX_Vpmovdw_ymmm256_k1z_zmm, Ymm) };
            return self.b.emit(code, &[Out(width), In(value, Zmm)]);
        }
        let kept = (0..16).filter(|byte| usize::from(byte % 4) < bytes).cycle().take(32);
        let control = self.b.pooled(kept.collect(), VECTOR);
        let in_each_half = self.binary(VEX_Vpshufb_ymm_ymm_ymmm256, value, control);
        let picks = if bytes == 1 { [0, 4, 0, 4, 0, 4, 0, 4] } else { [0, 1, 4, 5, 0, 1, 4, 5] };
        self.permute(in_each_half, &picks)
    }

    fn picks(&mut self, picks: &[u8]) -> Reg {
        self.constant(Kind::I32s, &picks.iter().map(|&pick| u64::from(pick)).collect::<Vec<_>>())
    }

    fn permute(&mut self, value: Reg, picks: &[u8]) -> Reg {
        let picks = self.picks(picks);
        self.binary(self.level.pick((VEX_Vpermps_ymm_ymm_ymmm256, EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32)), picks, value)
    }

    /// The shuffles that need no control vector: those that do the same in each group of four lanes, and
    /// those that move whole groups.
    fn shuffle_by_immediate(&mut self, a: Reg, b: Reg, picks: &[u8]) -> Option<Reg> {
        let (lanes, w) = (picks.len() as u8, self.full);
        let source = |pick: u8| if pick < lanes { a } else { b };
        let two_bits = |fields: [u8; 4]| fields.iter().rev().fold(0, |bits, &field| bits << 2 | i64::from(field & 3));
        if (0..picks.len())
            .all(|lane| picks[lane] == picks[lane % 4] + lane as u8 / 4 * 4 && picks[lane % 4] % lanes < 4)
        {
            let first = [picks[0], picks[1], picks[2], picks[3]];
            let interleave = match first.map(|pick| pick % lanes) {
                [0, 0, 1, 1] => Some((VEX_Vunpcklps_ymm_ymm_ymmm256, EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32)),
                [2, 2, 3, 3] => Some((VEX_Vunpckhps_ymm_ymm_ymmm256, EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32)),
                _ => None,
            };
            return match (first.map(source), interleave) {
                ([p, q, r, s], Some(forms)) if p == r && q == s => Some(self.binary(self.level.pick(forms), p, q)),
                ([p, q, r, s], _) if p == q && r == s => {
                    let forms = (VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8);
                    Some(self.either(forms, &[Out(w), In(p, w), In(r, w), Imm(two_bits(first))]))
                }
                _ => None,
            };
        }
        let moves_groups =
            picks.chunks(4).all(|group| group[0] % 4 == 0 && group.iter().copied().eq(group[0]..group[0] + 4));
        match *picks.iter().step_by(4).copied().collect::<Vec<_>>() {
            [low, high] if moves_groups => {
                let control = i64::from(low / 4) | i64::from(high / 4) << 4;
                Some(self.b.emit(VEX_Vperm2f128_ymm_ymm_ymmm256_imm8, &[Out(w), In(a, w), In(b, w), Imm(control)]))
            }
            [p, q, r, s] if moves_groups && source(p) == source(q) && source(r) == source(s) => {
                let args =
                    [Out(w), In(source(p), w), In(source(r), w), Imm(two_bits([p, q, r, s].map(|pick| pick / 4)))];
                Some(self.b.emit(EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, &args))
            }
            _ => None,
        }
    }

    fn compare_ints_without_masks(&mut self, relation: Relation, negate: bool, kind: Kind, a: Reg, b: Reg) -> Reg {
        use Relation::*;
        let [a, b] = [a, b].map(|side| match relation {
            LessUnsigned | LessOrEqualUnsigned | GreaterUnsigned | GreaterOrEqualUnsigned => {
                let sign = self.constant(kind, &[1 << (8 * kind.lane_bytes() - 1)]);
                self.known(Primitive::Xor, kind, &[side, sign])
            }
            _ => side,
        });
        let (equal, greater) = match kind {
            Kind::I32s => (VEX_Vpcmpeqd_ymm_ymm_ymmm256, VEX_Vpcmpgtd_ymm_ymm_ymmm256),
            _ => (VEX_Vpcmpeqq_ymm_ymm_ymmm256, VEX_Vpcmpgtq_ymm_ymm_ymmm256),
        };
        let (holds, is_opposite) = match relation {
            Equal | NotEqual | Ordered => (self.binary(equal, a, b), relation == NotEqual),
            Greater | GreaterUnsigned => (self.binary(greater, a, b), false),
            LessOrEqual | LessOrEqualUnsigned => (self.binary(greater, a, b), true),
            Less | LessUnsigned => (self.binary(greater, b, a), false),
            GreaterOrEqual | GreaterOrEqualUnsigned => (self.binary(greater, b, a), true),
        };
        if is_opposite == negate {
            return holds;
        }
        let ones = self.constant(kind.mask(), &[1]);
        self.known(Primitive::Xor, kind, &[holds, ones])
    }

    fn set_flags(&mut self, Condition(_, a, b): Condition<Reg>) {
        match small(b) {
            Some(value) => self.b.emit(Cmp_rm64_imm32, &[In(a, Quad), Imm(value.into())]),
            None => self.b.emit(Cmp_r64_rm64, &[In(a, Quad), In(b, Quad)]),
        };
    }

    fn broadcast(&mut self, kind: Kind, source: Arg) -> Reg {
        let forms = match kind.lane_bytes() {
            4 => (VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32),
            _ => (VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64),
        };
        let splat = self.either(forms, &[Out(self.full), source]);
        self.crossings.note_equal_lanes(splat);
        splat
    }

    fn load_code(&self, kind: Kind, bytes: usize) -> Code {
        self.level.pick(match (bytes, kind.lane_bytes()) {
            (1, _) => (VEX_Vpmovsxbd_ymm_xmmm64, EVEX_Vpmovsxbd_zmm_k1z_xmmm128),
            (2, _) => (VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256),
            (_, 4) => (VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512),
            _ => (VEX_Vmovupd_ymm_ymmm256, EVEX_Vmovupd_zmm_k1z_zmmm512),
        })
    }

    fn store_code_with_masks(bytes: usize) -> Code {
        match bytes {
            1 => EVEX_Vpmovdb_xmmm128_k1z_zmm,
            2 => EVEX_Vpmovdw_ymmm256_k1z_zmm,
            4 => EVEX_Vmovups_zmmm512_k1z_zmm,
            _ => EVEX_Vmovupd_zmmm512_k1z_zmm,
        }
    }

    fn end_block(&mut self, action: Action, successors: &[Block]) {
        self.b.push(action, &[]);
        self.b.current().successors = successors.into();
    }
}

impl Emitter for X86Emitter {
    type Reg = Reg;
    type Label = Block;

    fn lanes(&self) -> usize {
        self.level.vector_bytes() / 4
    }

    fn parameters(&self) -> [Reg; 3] {
        self.parameters
    }

    fn constant(&mut self, kind: Kind, lanes: &[u64]) -> Reg {
        if kind == Kind::Word {
            return Reg::Word(lanes[0] as i64);
        }
        if kind.is_mask() && self.has_masks() {
            let bits = (0..16).fold(0u16, |bits, lane| bits | (lanes[lane % lanes.len()] as u16) << lane);
            return self.b.pooled(bits.to_le_bytes().into(), MASK);
        }
        self.b.pooled(crate::vector_bytes(kind, lanes, self.level.vector_bytes()), VECTOR)
    }

    fn apply(&mut self, primitive: Primitive, kind: Kind, operands: &[Reg]) -> Option<Reg> {
        use Primitive::*;
        let (kind, w) = (as_vector(kind), self.full);
        if kind == Kind::F32s
            && matches!(primitive, Add | Mul | Fma | Minimum | Maximum | Xor)
            && let Some(undone) = self.crossings.undone(&self.b, operands)
        {
            let result = self.apply(primitive, kind, &undone)?;
            return Some(self.crossings.cross(&mut self.b, result));
        }
        let (mut a, mut b) = (operands[0], operands[operands.len().min(2) - 1]);
        if matches!(primitive, Add | Mul | And | Or | Xor) && !matches!(a, Reg::Virtual(_)) {
            (a, b) = (b, a);
        }
        match primitive {
            _ if kind == Kind::Word => return self.on_words(primitive, a, b),
            And | Or | Xor if kind.is_mask() && self.has_masks() => {
                let code = [(And, VEX_Kandw_kr_kr_kr), (Or, VEX_Korw_kr_kr_kr), (Xor, VEX_Kxorw_kr_kr_kr)];
                let code = code.into_iter().find(|entry| entry.0 == primitive)?.1;
                return Some(self.b.emit(code, &[Out(K), In(a, K), In(b, K)]));
            }
            DotBytes if self.level.has_byte_dot() => {
                let args = [InOut(operands[2], w), In(a, w), InOrMemory(b, w)];
                return Some(self.b.emit(EVEX_Vpdpbusd_zmm_k1z_zmm_zmmm512b32, &args));
            }
            Fma => return Some(self.fma(kind, [a, b, operands[2]])),
            Minimum | Maximum => return Some(self.ieee_extreme(primitive, kind, a, b)),
            HalfToFloat | FloatToHalf => return Some(self.half_precision(primitive, a)),
            _ => {}
        }
        let uniform =
            self.b.known_bytes(b).filter(|bytes| bytes.chunks(kind.lane_bytes()).all(|lane| lane[0] == bytes[0]));
        if let (Some(code), Some(bytes)) = (opcodes::shift_by_immediate(self.level, primitive, kind), uniform) {
            return Some(self.b.emit(code, &[Out(w), In(a, w), Imm(bytes[0].into())]));
        }
        let code = opcodes::lanewise(self.level, primitive, kind)?;
        Some(match (operands.len(), opcodes::mode(primitive)) {
            (1, Some(mode)) => self.b.emit(code, &[Out(w), InOrMemory(a, w), Imm(mode)]),
            (1, None) => self.b.emit(code, &[Out(w), InOrMemory(a, w)]),
            _ => self.binary(code, a, b),
        })
    }

    fn convert(&mut self, from: Kind, to: Kind, value: Reg) -> Option<Reg> {
        let (forms, source) = match (from, to) {
            (Kind::F32, Kind::F64) => return Some(self.widen(Kind::F32s, value, 0)),
            (Kind::F32, Kind::Word) => {
                return Some(self.either(
                    (VEX_Vcvttss2si_r64_xmmm32, EVEX_Vcvttss2si_r64_xmmm32_sae),
                    &[Out(Quad), In(value, Xmm)],
                ));
            }
            (Kind::F64, Kind::Word) => {
                return Some(self.either(
                    (VEX_Vcvttsd2si_r64_xmmm64, EVEX_Vcvttsd2si_r64_xmmm64_sae),
                    &[Out(Quad), In(value, Xmm)],
                ));
            }
            (Kind::F64, Kind::F32) => ((VEX_Vcvtsd2ss_xmm_xmm_xmmm64, EVEX_Vcvtsd2ss_xmm_k1z_xmm_xmmm64_er), Xmm),
            (Kind::Word, Kind::F32) => ((VEX_Vcvtsi2ss_xmm_xmm_rm64, EVEX_Vcvtsi2ss_xmm_xmm_rm64_er), Quad),
            (Kind::Word, Kind::F64) => ((VEX_Vcvtsi2sd_xmm_xmm_rm64, EVEX_Vcvtsi2sd_xmm_xmm_rm64_er), Quad),
            _ => {
                return Some(
                    self.b.emit(opcodes::conversion(self.level, from, to)?, &[Out(self.full), In(value, self.full)]),
                );
            }
        };
        let low = self.either(forms, &[Out(Xmm), In(Reg::ZeroVector, Xmm), In(value, source)]);
        Some(self.first_lane(to, low))
    }

    fn reinterpret(&mut self, from: Kind, to: Kind, value: Reg) -> Reg {
        match (from, to) {
            (Kind::Word, Kind::F32) => self.splat(Kind::I32s, value),
            (Kind::Word, Kind::F64) => self.splat(Kind::I64s, value),
            (Kind::F32 | Kind::F64, Kind::Word) => {
                let bits = self.either((VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm), &[Out(Quad), In(value, Xmm)]);
                if from == Kind::F32 { self.b.emit(Movsxd_r64_rm32, &[Out(Quad), In(bits, Double)]) } else { bits }
            }
            _ => value,
        }
    }

    fn widen(&mut self, from: Kind, mut value: Reg, half: usize) -> Reg {
        if from.is_mask() && self.has_masks() {
            return if half == 0 {
                value
            } else {
                self.b.emit(VEX_Kshiftrw_kr_kr_imm8, &[Out(K), In(value, K), Imm(8)])
            };
        }
        if let Some(count) = self.b.leading_lanes(value, from).filter(|_| from.is_mask()) {
            return self.constant(Kind::Mask64, &[0, 1, 2, 3].map(|lane| u64::from(4 * half + lane < count)));
        }
        if half == 1 {
            let forms = (VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf32x8_ymmm256_k1z_zmm_imm8);
            value = self.either(forms, &[Out(self.half), In(value, self.full), Imm(1)]);
        }
        let forms = match from {
            Kind::F32s => (VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae),
            _ => (VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256),
        };
        self.either(forms, &[Out(self.full), In(value, self.half)])
    }

    fn narrow(&mut self, to: Kind, [low, high]: [Reg; 2]) -> Reg {
        let (full, half) = (self.full, self.half);
        if to.is_mask() && self.has_masks() {
            return self.b.emit(VEX_Kunpckbw_kr_kr_kr, &[Out(K), In(high, K), In(low, K)]);
        }
        if to != Kind::F32s {
            let even: Vec<u8> = (0..self.lanes() as u8).map(|lane| 2 * lane).collect();
            return self.shuffle(to, low, high, &even);
        }
        let round = (VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er);
        let [low, high] = [low, high].map(|part| self.either(round, &[Out(half), In(part, full)]));
        let join = (VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8);
        self.either(join, &[Out(full), In(low, full), In(high, half), Imm(1)])
    }

    fn compare(&mut self, relation: Relation, negate: bool, kind: Kind, a: Reg, b: Reg) -> Reg {
        use Relation::*;
        if kind == Kind::Word {
            return self.choose(Condition(relation, a, b), kind, Reg::Word((!negate).into()), Reg::Word(negate.into()));
        }
        let is_unsigned =
            matches!(relation, LessUnsigned | LessOrEqualUnsigned | GreaterUnsigned | GreaterOrEqualUnsigned);
        let code = match (as_vector(kind), is_unsigned) {
            (Kind::F32s, _) => {
                self.level.pick((VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae))
            }
            (Kind::F64s, _) => {
                self.level.pick((VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae))
            }
            _ if !self.has_masks() => return self.compare_ints_without_masks(relation, negate, kind, a, b),
            (Kind::I32s, false) => EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8,
            (Kind::I32s, true) => EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8,
            (_, false) => EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8,
            (_, true) => EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8,
        };
        let (w, out) = (self.full, self.level.pick((Ymm, K)));
        let mask = self.b.emit(
            code,
            &[Out(out), In(a, w), InOrMemory(b, w), Imm(opcodes::predicate(relation, negate, kind.is_float()))],
        );
        if !kind.is_scalar() {
            return mask;
        }
        let bits = self.either((VEX_Vmovmskps_r32_ymm, VEX_Kmovw_r32_kr), &[Out(Double), In(mask, out)]);
        self.known(Primitive::And, Kind::Word, &[bits, Reg::Word(1)])
    }

    fn test_lanes(&mut self, mask: Reg, all: bool) -> Reg {
        let bits =
            self.either((VEX_Vmovmskps_r32_ymm, VEX_Kmovw_r32_kr), &[Out(Double), In(mask, self.level.pick((Ymm, K)))]);
        self.compare(Relation::Equal, !all, Kind::Word, bits, Reg::Word(if all { (1 << self.lanes()) - 1 } else { 0 }))
    }

    fn choose(&mut self, condition: Condition<Reg>, kind: Kind, then: Reg, otherwise: Reg) -> Reg {
        if kind == Kind::Word {
            // The moves that may come between these two leave the flags alone.
            self.set_flags(condition);
            return self.b.emit(opcodes::on_flags(condition.0).2, &[InOut(otherwise, Quad), In(then, Quad)]);
        }
        let all_or_none = self.choose(condition, Kind::Word, Reg::Word(-1), Reg::Word(0));
        let mask = match self.level {
            Level::Avx512 => self.b.emit(VEX_Kmovw_kr_r32, &[Out(K), In(all_or_none, Double)]),
            Level::Avx2 => self.splat(Kind::I32s, all_or_none),
        };
        self.blend(mask, kind, then, otherwise)
    }

    fn blend(&mut self, mask: Reg, kind: Kind, then: Reg, otherwise: Reg) -> Reg {
        let (w, bytes) = (self.full, kind.lane_bytes());
        match (self.level, otherwise) {
            (Level::Avx2, Reg::ZeroVector) => self.known(Primitive::And, kind, &[mask, then]),
            (Level::Avx2, _) => self
                .b
                .emit(VEX_Vblendvps_ymm_ymm_ymmm256_ymm, &[Out(w), In(otherwise, w), InOrMemory(then, w), In(mask, w)]),
            (Level::Avx512, Reg::ZeroVector) => {
                self.b.emit(self.load_code(kind, bytes), &[Out(w), Mask(mask, Masking::Zero), InOrMemory(then, w)])
            }
            (Level::Avx512, _) => {
                let code = if bytes == 4 {
                    EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32
                } else {
                    EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64
                };
                self.b.emit(code, &[Out(w), Mask(mask, Masking::Merge), In(otherwise, w), InOrMemory(then, w)])
            }
        }
    }

    fn detach(&mut self, vector: Reg) -> Reg {
        self.b.emit(self.load_code(Kind::I32s, 4), &[Out(self.full), InOrMemory(vector, self.full)])
    }

    fn splat(&mut self, kind: Kind, scalar: Reg) -> Reg {
        match scalar {
            _ if kind.is_float() => scalar,
            Reg::Word(value) => self.constant(kind, &[value as u64]),
            _ => {
                let low = self.either((VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64), &[Out(Xmm), In(scalar, Quad)]);
                self.first_lane(kind, low)
            }
        }
    }

    fn first_lane(&mut self, kind: Kind, vector: Reg) -> Reg {
        self.broadcast(kind, In(vector, Xmm))
    }

    fn shuffle(&mut self, _: Kind, a: Reg, b: Reg, picks: &[u8]) -> Reg {
        let (lanes, w) = (picks.len() as u8, self.full);
        if let Some(shuffled) = self.shuffle_by_immediate(a, b, picks) {
            return shuffled;
        }
        // Both permutes look only at the low bits of a pick.
        if a == b || picks.iter().all(|&pick| pick / lanes == picks[0] / lanes) {
            return self.permute(if picks[0] < lanes { a } else { b }, picks);
        }
        if self.has_masks() {
            let picks = self.picks(picks);
            return self.b.emit(EVEX_Vpermi2ps_zmm_k1z_zmm_zmmm512b32, &[InOut(picks, w), In(a, w), InOrMemory(b, w)]);
        }
        // Every other lane of two registers, for one. On Zen 3, each of the permutes below takes as long as both steps.
        let crossed = [0, 1, 4, 5, 2, 3, 6, 7].map(|lane| picks[lane]);
        if let Some(halves) = self.shuffle_by_immediate(a, b, &crossed) {
            return self.crossings.cross(&mut self.b, halves);
        }
        let from_b = picks.iter().rev().fold(0, |bits, &pick| bits << 1 | i64::from(pick >= lanes));
        let (a, b) = (self.permute(a, picks), self.permute(b, picks));
        self.b.emit(VEX_Vblendps_ymm_ymm_ymmm256_imm8, &[Out(w), In(a, w), In(b, w), Imm(from_b)])
    }

    fn address(&mut self, address: Address<Reg>) -> Reg {
        self.b.emit(Lea_r64_m, &[Out(Quad), Memory(address)])
    }

    fn load(&mut self, kind: Kind, bytes: usize, from: Address<Reg>) -> Reg {
        match kind {
            Kind::Word => {
                let code = [Movsx_r64_rm8, Movsx_r64_rm16, Movsxd_r64_rm32, Mov_r64_rm64][bytes.ilog2() as usize];
                self.b.emit(code, &[Out(Quad), Memory(from)])
            }
            Kind::F32 | Kind::F64 => self.load_splat(kind, from),
            _ => self.b.emit(self.load_code(kind, bytes), &[Out(self.full), Memory(from)]),
        }
    }

    fn store(&mut self, kind: Kind, bytes: usize, mut value: Reg, to: Address<Reg>) {
        let (code, width) = match kind {
            Kind::Word => [(Mov_rm8_r8, Byte), (Mov_rm16_r16, Half), (Mov_rm32_r32, Double), (Mov_rm64_r64, Quad)]
                [bytes.ilog2() as usize],
            Kind::F32 => (self.level.pick((VEX_Vmovss_m32_xmm, EVEX_Vmovss_m32_k1_xmm)), Xmm),
            Kind::F64 => (self.level.pick((VEX_Vmovsd_m64_xmm, EVEX_Vmovsd_m64_k1_xmm)), Xmm),
            _ if self.has_masks() => (Self::store_code_with_masks(bytes), Zmm),
            _ if bytes >= 4 => (VEX_Vmovups_ymmm256_ymm, Ymm),
            _ => {
                value = self.pack(value, bytes);
                (if bytes == 1 { VEX_Vmovq_xmmm64_xmm } else { VEX_Vmovups_xmmm128_xmm }, Xmm)
            }
        };
        self.b.emit(code, &[Memory(to), In(value, width)]);
    }

    fn load_splat(&mut self, kind: Kind, from: Address<Reg>) -> Reg {
        self.broadcast(kind, Memory(from))
    }

    fn load_masked(&mut self, kind: Kind, bytes: usize, mask: Reg, from: Address<Reg>) -> Option<Reg> {
        match self.level {
            Level::Avx512 => {
                Some(self.b.emit(self.load_code(kind, bytes), &[Out(Zmm), Mask(mask, Masking::Zero), Memory(from)]))
            }
            Level::Avx2 if bytes >= 4 => {
                Some(self.b.emit(VEX_Vmaskmovps_ymm_ymm_m256, &[Out(Ymm), In(mask, Ymm), Memory(from)]))
            }
            Level::Avx2 => {
                let count = self.b.leading_lanes(mask, kind).filter(|&count| count < self.lanes())?;
                let packed = self.b.load_start(count * bytes, from);
                Some(self.b.emit(self.load_code(kind, bytes), &[Out(Ymm), In(packed, Xmm)]))
            }
        }
    }

    fn store_masked(&mut self, kind: Kind, bytes: usize, mask: Reg, value: Reg, to: Address<Reg>) -> bool {
        if let Some(count) = (!self.has_masks()).then(|| self.b.leading_lanes(mask, kind)).flatten() {
            let packed = if bytes < 4 { self.pack(value, bytes) } else { value };
            match count * bytes {
                32 => self.store(kind, bytes, value, to),
                length => self.b.store_start(packed, length, to),
            }
            return true;
        }
        match self.level {
            Level::Avx512 => self
                .b
                .emit(Self::store_code_with_masks(bytes), &[Memory(to), Mask(mask, Masking::Merge), In(value, Zmm)]),
            Level::Avx2 if bytes >= 4 => {
                self.b.emit(VEX_Vmaskmovps_m256_ymm_ymm, &[Memory(to), In(mask, Ymm), In(value, Ymm)])
            }
            Level::Avx2 => return false,
        };
        true
    }

    fn gather(&mut self, mask: Reg, base: Reg, offsets: Reg) -> Option<Reg> {
        let (w, forms) = (self.full, (VEX_Vgatherdps_ymm_vm32y_ymm, EVEX_Vgatherdps_zmm_k1_vm32z));
        let mask = Consumed(mask, self.level.pick((Ymm, K)));
        Some(self.either(forms, &[InOut(Reg::ZeroVector, w), Gathered(base, offsets, w), mask]))
    }

    fn prefetch(&mut self, address: Address<Reg>, into_first_level: bool) {
        self.b.emit(if into_first_level { Prefetcht0_m8 } else { Prefetcht1_m8 }, &[Memory(address)]);
    }

    fn block(&mut self, parameters: &[Kind]) -> (Block, Vec<Reg>) {
        let has_masks = self.has_masks();
        let class = |kind: Kind| match kind {
            Kind::Word => GENERAL,
            _ if kind.is_mask() && has_masks => MASK,
            _ => VECTOR,
        };
        let registers: Vec<_> = parameters.iter().map(|&kind| self.b.fresh(class(kind))).collect();
        (self.b.block(registers.clone()), registers.into_iter().map(Reg::Virtual).collect())
    }

    fn enter(&mut self, block: Block) {
        self.b.enter(block);
    }

    fn jump(&mut self, to: Block, arguments: &[Reg]) {
        self.b.current().arguments = arguments.iter().map(|&argument| self.b.in_register(argument)).collect();
        self.end_block(Action::Jump, &[to]);
    }

    fn branch(&mut self, condition: Condition<Reg>, then: Block, otherwise: Block) {
        self.set_flags(condition);
        let (when, unless, _) = opcodes::on_flags(condition.0);
        self.end_block(Action::Branch(when, unless), &[then, otherwise]);
    }

    fn call(&mut self, function: Reg, arguments: [Reg; 3]) -> Reg {
        let status = self.b.fresh(GENERAL);
        let mut operands = vec![Operand::reg_use(self.b.in_register(function)), Operand::reg_fixed_def(status, RAX)];
        operands.extend((0..3).map(|i| Operand::reg_fixed_use(self.b.in_register(arguments[i]), ARGUMENTS[i])));
        self.b.push(Action::Call, &operands);
        Reg::Virtual(status)
    }

    fn leave(&mut self, status: Reg) {
        let status = self.b.in_register(status);
        self.b.push(Action::Return, &[Operand::reg_fixed_use(status, RAX)]);
    }

    fn attribute_to(&mut self, op: tilery_ir::Op) {
        self.b.attribute_to(op);
    }

    fn finish(self, frame_bytes: usize) -> Result<MachineCode, String> {
        super::encode::encode(&super::constants::share(crossings::without_unused(self.b.finish())), frame_bytes)
    }
}
