//! The functions on floats.
//!
//! Narrower floats are computed in `f64` and then rounded. For the four operations and the square
//! root that is exact, as `f64` has more than twice their precision.

use tilery_ir::attr::{sign_extend, zero_extend};
use tilery_ir::{FloatKind, Type};

use super::{FloatFunction, ScalarOp, width};
use crate::arith::FloatPredicate;

pub(super) fn kind_of(ty: Type) -> FloatKind {
    ty.float_kind().expect("the op works on floats")
}

#[inline]
pub(super) fn decode(kind: FloatKind, bits: u128) -> f64 {
    kind.decode(zero_extend(bits as i128, kind.bits()))
}

pub(super) fn eval(op: &ScalarOp, function: FloatFunction, operands: &[u128]) -> u128 {
    use FloatFunction::*;
    let kind = kind_of(op.first);
    let operand = |index: usize| decode(kind, operands[index]);
    let x = operand(0);
    let value = match function {
        // These only touch the sign, so a NaN keeps its payload.
        NegF | AbsF | CopySign if kind.bits() > 8 => {
            let sign = 1 << (kind.bits() - 1);
            let signed = if function == AbsF { 0 } else { operands.get(1).map_or(!operands[0], |&rhs| rhs) };
            return operands[0] & (sign - 1) | signed & sign;
        }
        CmpF => return FloatPredicate::ALL[usize::from(op.case)].holds(x.partial_cmp(&operand(1))).into(),
        IsNaN => return x.is_nan().into(),
        IsInf => return x.is_infinite().into(),
        IsFinite => return x.is_finite().into(),
        IsNormal => return (x.is_finite() && x.abs() >= kind.smallest_normal()).into(),
        Fma if kind == FloatKind::F32 => (x as f32).mul_add(operand(1) as f32, operand(2) as f32).into(),
        Fma => x.mul_add(operand(1), operand(2)),
        ClampF => minimum(-minimum(-x, -operand(1)), operand(2)),
        FPowI => integer_power(x, sign_extend(operands[1] as i128, width(op.last))),
        SinCos if op.result == 1 => libm::cos(x),
        _ => apply(function, x, operand(operands.len() - 1)),
    };
    kind.encode(value)
}

/// A function of one or two reals that gives a real.
pub(crate) fn apply(function: FloatFunction, x: f64, y: f64) -> f64 {
    use FloatFunction::*;
    match function {
        AddF => x + y,
        SubF => x - y,
        MulF => x * y,
        DivF => x / y,
        RemF => libm::fmod(x, y),
        NegF => -x,
        MaxNumF | MinNumF if x.is_nan() => y,
        MaxNumF | MinNumF if y.is_nan() => x,
        MaximumF | MaxNumF => -minimum(-x, -y),
        MinimumF | MinNumF => minimum(x, y),
        AbsF => x.abs(),
        CopySign => x.copysign(y),
        // As in x86's instruction, an infinite exponent outweighs a NaN.
        Scale if !y.is_finite() => libm::exp2(y) * if x.is_nan() { 1.0 } else { x },
        Scale => libm::scalbn(x, y.floor().clamp(-5000.0, 5000.0) as i32),
        Ceil => x.ceil(),
        Floor => x.floor(),
        Round => x.round(),
        RoundEven => x.round_ties_even(),
        Trunc => x.trunc(),
        Sqrt => x.sqrt(),
        Rsqrt => 1.0 / x.sqrt(),
        Cbrt => libm::cbrt(x),
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        ExpM1 => libm::expm1(x),
        Log => libm::log(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        PowF => libm::pow(x, y),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Sin | SinCos => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Atan2 => libm::atan2(x, y),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Tanh => libm::tanh(x),
        Asinh => libm::asinh(x),
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        CmpF | IsNaN | IsInf | IsFinite | IsNormal | Fma | ClampF | FPowI => {
            unreachable!("{function:?} is not a function of two reals")
        }
    }
}

fn minimum(x: f64, y: f64) -> f64 {
    if x.is_nan() || x < y || (x == y && x.is_sign_negative()) { x } else { y }
}

/// The sign is taken apart, as a large exponent loses its parity on the way to `f64`.
fn integer_power(x: f64, exponent: i128) -> f64 {
    libm::pow(x.abs(), exponent as f64).copysign(if exponent & 1 == 1 { x } else { 1.0 })
}
