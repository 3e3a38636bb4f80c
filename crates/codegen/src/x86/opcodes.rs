//! Which instruction does what. Pairs are the AVX2 form and the AVX-512 form.

use iced_x86::Code::{self, *};
use iced_x86::OpKind;

use super::Level;
use crate::emitter::Kind::{self, F32s, F64s, I32s, I64s};
use crate::emitter::Primitive::{self, *};
use crate::emitter::Relation;

impl Level {
    pub(super) fn pick<T>(self, (avx2, avx512): (T, T)) -> T {
        if self == Level::Avx512 { avx512 } else { avx2 }
    }

    fn available(self, forms: (Code, Code)) -> Option<Code> {
        Some(self.pick(forms)).filter(|&code| code != INVALID)
    }
}

#[rustfmt::skip]
pub fn lanewise(level: Level, primitive: Primitive, kind: Kind) -> Option<Code> {
    level.available(match (primitive, kind) {
        (Add, F32s) => (VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er),
        (Add, F64s) => (VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er),
        (Sub, F32s) => (VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er),
        (Sub, F64s) => (VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er),
        (Mul, F32s) => (VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er),
        (Mul, F64s) => (VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er),
        (Div, F32s) => (VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er),
        (Div, F64s) => (VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er),
        (Smaller, F32s) => (VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae),
        (Smaller, F64s) => (VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae),
        (Larger, F32s) => (VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae),
        (Larger, F64s) => (VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae),
        (Sqrt, F32s) => (VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er),
        (Sqrt, F64s) => (VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er),
        (Floor | Ceil | Trunc | RoundEven, F32s) => (VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae),
        (Floor | Ceil | Trunc | RoundEven, F64s) => (VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae),
        (Minimum | Maximum, F32s) => (INVALID, EVEX_Vrangeps_zmm_k1z_zmm_zmmm512b32_imm8_sae),
        (Minimum | Maximum, F64s) => (INVALID, EVEX_Vrangepd_zmm_k1z_zmm_zmmm512b64_imm8_sae),
        (Scale, F32s) => (INVALID, EVEX_Vscalefps_zmm_k1z_zmm_zmmm512b32_er),
        (Scale, F64s) => (INVALID, EVEX_Vscalefpd_zmm_k1z_zmm_zmmm512b64_er),
        (And, _) => (VEX_Vandps_ymm_ymm_ymmm256, EVEX_Vandps_zmm_k1z_zmm_zmmm512b32),
        (Or, _) => (VEX_Vorps_ymm_ymm_ymmm256, EVEX_Vorps_zmm_k1z_zmm_zmmm512b32),
        (Xor, _) => (VEX_Vxorps_ymm_ymm_ymmm256, EVEX_Vxorps_zmm_k1z_zmm_zmmm512b32),
        (Add, I32s) => (VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32),
        (Add, I64s) => (VEX_Vpaddq_ymm_ymm_ymmm256, EVEX_Vpaddq_zmm_k1z_zmm_zmmm512b64),
        (Sub, I32s) => (VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32),
        (Sub, I64s) => (VEX_Vpsubq_ymm_ymm_ymmm256, EVEX_Vpsubq_zmm_k1z_zmm_zmmm512b64),
        (Mul, I32s) => (VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32),
        (Mul, I64s) => (INVALID, EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64),
        (ShiftLeft, I32s) => (VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32),
        (ShiftLeft, I64s) => (VEX_Vpsllvq_ymm_ymm_ymmm256, EVEX_Vpsllvq_zmm_k1z_zmm_zmmm512b64),
        (ShiftRight, I32s) => (VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32),
        (ShiftRight, I64s) => (INVALID, EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64),
        (ShiftRightUnsigned, I32s) => (VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32),
        (ShiftRightUnsigned, I64s) => (VEX_Vpsrlvq_ymm_ymm_ymmm256, EVEX_Vpsrlvq_zmm_k1z_zmm_zmmm512b64),
        (Smaller, I32s) => (VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32),
        (Smaller, I64s) => (INVALID, EVEX_Vpminsq_zmm_k1z_zmm_zmmm512b64),
        (Larger, I32s) => (VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32),
        (Larger, I64s) => (INVALID, EVEX_Vpmaxsq_zmm_k1z_zmm_zmmm512b64),
        (SmallerUnsigned, I32s) => (VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32),
        (SmallerUnsigned, I64s) => (INVALID, EVEX_Vpminuq_zmm_k1z_zmm_zmmm512b64),
        (LargerUnsigned, I32s) => (VEX_Vpmaxud_ymm_ymm_ymmm256, EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32),
        (LargerUnsigned, I64s) => (INVALID, EVEX_Vpmaxuq_zmm_k1z_zmm_zmmm512b64),
        _ => return None,
    })
}

#[rustfmt::skip]
pub fn shift_by_immediate(level: Level, primitive: Primitive, kind: Kind) -> Option<Code> {
    level.available(match (primitive, kind) {
        (ShiftLeft, I32s) => (VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8),
        (ShiftLeft, I64s) => (VEX_Vpsllq_ymm_ymm_imm8, EVEX_Vpsllq_zmm_k1z_zmmm512b64_imm8),
        (ShiftRight, I32s) => (VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8),
        (ShiftRight, I64s) => (INVALID, EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8),
        (ShiftRightUnsigned, I32s) => (VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8),
        (ShiftRightUnsigned, I64s) => (VEX_Vpsrlq_ymm_ymm_imm8, EVEX_Vpsrlq_zmm_k1z_zmmm512b64_imm8),
        _ => return None,
    })
}

/// The form that overwrites the addend, or the one that overwrites a factor.
#[rustfmt::skip]
pub fn fma(level: Level, into_addend: bool, kind: Kind) -> Code {
    level.pick(match (into_addend, kind) {
        (true, F32s) => (VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er),
        (true, _) => (VEX_Vfmadd231pd_ymm_ymm_ymmm256, EVEX_Vfmadd231pd_zmm_k1z_zmm_zmmm512b64_er),
        (false, F32s) => (VEX_Vfmadd213ps_ymm_ymm_ymmm256, EVEX_Vfmadd213ps_zmm_k1z_zmm_zmmm512b32_er),
        (false, _) => (VEX_Vfmadd213pd_ymm_ymm_ymmm256, EVEX_Vfmadd213pd_zmm_k1z_zmm_zmmm512b64_er),
    })
}

#[rustfmt::skip]
pub fn conversion(level: Level, from: Kind, to: Kind) -> Option<Code> {
    level.available(match (from, to) {
        (I32s, F32s) => (VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er),
        (F32s, I32s) => (VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae),
        (I64s, F64s) => (INVALID, EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er),
        (F64s, I64s) => (INVALID, EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae),
        _ => return None,
    })
}

/// The immediate of `vroundps`, `vrndscaleps` and `vrangeps`.
pub fn mode(primitive: Primitive) -> Option<i64> {
    const NO_INEXACT_EXCEPTION: i64 = 8;
    const SIGN_OF_RESULT: i64 = 4;
    Some(match primitive {
        RoundEven => NO_INEXACT_EXCEPTION,
        Floor => NO_INEXACT_EXCEPTION | 1,
        Ceil => NO_INEXACT_EXCEPTION | 2,
        Trunc => NO_INEXACT_EXCEPTION | 3,
        Minimum => SIGN_OF_RESULT,
        Maximum => SIGN_OF_RESULT | 1,
        _ => return None,
    })
}

/// The forms on a register and on an immediate, which overwrite their first operand.
pub fn on_words(primitive: Primitive) -> Option<(Code, Code)> {
    Some(match primitive {
        Sub => (Sub_r64_rm64, Sub_rm64_imm32),
        And => (And_r64_rm64, And_rm64_imm32),
        Or => (Or_r64_rm64, Or_rm64_imm32),
        Xor => (Xor_r64_rm64, Xor_rm64_imm32),
        Mul => (Imul_r64_rm64, Imul_r64_rm64_imm32),
        ShiftLeft => (VEX_Shlx_r64_rm64_r64, Shl_rm64_imm8),
        ShiftRight => (VEX_Sarx_r64_rm64_r64, Sar_rm64_imm8),
        ShiftRightUnsigned => (VEX_Shrx_r64_rm64_r64, Shr_rm64_imm8),
        _ => return None,
    })
}

/// What acts on the flags after a `cmp`: the jump, the opposite jump, and the conditional move.
pub fn on_flags(relation: Relation) -> (Code, Code, Code) {
    match relation {
        Relation::Equal => (Je_rel32_64, Jne_rel32_64, Cmove_r64_rm64),
        Relation::NotEqual => (Jne_rel32_64, Je_rel32_64, Cmovne_r64_rm64),
        Relation::Less => (Jl_rel32_64, Jge_rel32_64, Cmovl_r64_rm64),
        Relation::LessOrEqual => (Jle_rel32_64, Jg_rel32_64, Cmovle_r64_rm64),
        Relation::Greater => (Jg_rel32_64, Jle_rel32_64, Cmovg_r64_rm64),
        Relation::GreaterOrEqual => (Jge_rel32_64, Jl_rel32_64, Cmovge_r64_rm64),
        Relation::LessUnsigned => (Jb_rel32_64, Jae_rel32_64, Cmovb_r64_rm64),
        Relation::LessOrEqualUnsigned => (Jbe_rel32_64, Ja_rel32_64, Cmovbe_r64_rm64),
        Relation::GreaterUnsigned => (Ja_rel32_64, Jbe_rel32_64, Cmova_r64_rm64),
        Relation::GreaterOrEqualUnsigned => (Jae_rel32_64, Jb_rel32_64, Cmovae_r64_rm64),
        Relation::Ordered => unreachable!("integers are always ordered"),
    }
}

/// The immediate of `vcmpps`, and of `vpcmpd`, where flipping bit 2 negates it.
pub fn predicate(relation: Relation, negate: bool, is_float: bool) -> i64 {
    let (on_floats, on_ints) = match relation {
        Relation::Equal => (0x0, 0),
        Relation::NotEqual => (0xC, 4),
        Relation::Less | Relation::LessUnsigned => (0x1, 1),
        Relation::LessOrEqual | Relation::LessOrEqualUnsigned => (0x2, 2),
        Relation::Greater | Relation::GreaterUnsigned => (0xE, 6),
        Relation::GreaterOrEqual | Relation::GreaterOrEqualUnsigned => (0xD, 5),
        Relation::Ordered => (0x7, 7),
    };
    (if is_float { on_floats } else { on_ints }) ^ (i64::from(negate) << 2)
}

pub fn immediate_kind(code: Code) -> OpKind {
    match code {
        Mov_r64_imm64 => OpKind::Immediate64,
        Mov_rm64_imm32 | Sub_rm64_imm32 | And_rm64_imm32 | Or_rm64_imm32 | Xor_rm64_imm32 | Cmp_rm64_imm32
        | Imul_r64_rm64_imm32 => OpKind::Immediate32to64,
        _ => OpKind::Immediate8,
    }
}
