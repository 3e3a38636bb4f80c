//! The conversions between number types.

use tilery_ir::FloatKind;
use tilery_ir::attr::{sign_extend, zero_extend};

use super::float::{decode, kind_of};
use super::integer::promised;
use super::{Conversion, Outcome, ScalarOp, Undefined, width};
use crate::arith::Rounding;

pub(super) fn eval(op: &ScalarOp, conversion: Conversion, operands: &[u128]) -> Outcome {
    use Conversion::*;
    let (from, to) = (width(op.first), width(op.output));
    let (unsigned, signed) = (zero_extend(operands[0] as i128, from), sign_extend(operands[0] as i128, from));
    let real = || decode(kind_of(op.first), unsigned);
    let rounded = |value| round(value, kind_of(op.output), Rounding::ALL[usize::from(op.case)]);
    let scale = || FloatKind::F8E8M0FNU.decode(FloatKind::F8E8M0FNU.encode(decode(kind_of(op.last), operands[1])));
    let bits = match conversion {
        ExtSI | IndexCast => signed as u128,
        ExtUI | IndexCastUI | Bitcast => unsigned,
        TruncI => promised(op, unsigned, || (Some(signed), Some(unsigned)))?,
        ExtF | TruncF => rounded(real()),
        ScalingExtF => rounded(real() * scale()),
        ScalingTruncF => rounded(real() / scale()),
        SIToFP if signed < 0 => rounded(-from_integer(signed.unsigned_abs(), kind_of(op.output))),
        SIToFP | UIToFP => rounded(from_integer(unsigned, kind_of(op.output))),
        FPToSI | FPToUI => {
            let (whole, span) = (real().trunc(), libm::scalbn(1.0, to as i32));
            match conversion {
                FPToSI if (-span / 2.0..span / 2.0).contains(&whole) => whole as i128 as u128,
                FPToUI if (0.0..span).contains(&whole) => whole as u128,
                _ => return Err(Undefined::Poison),
            }
        }
    };
    Ok(zero_extend(bits as i128, to))
}

/// An `f64` that rounds to the same `kind` as `value` does. What it drops leaves its last bit set.
fn from_integer(value: u128, kind: FloatKind) -> f64 {
    let excess = (128 - value.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    if kind == FloatKind::F64 || excess == 0 {
        return value as f64;
    }
    ((value >> excess | u128::from(value.trailing_zeros() < excess)) << excess) as f64
}

fn round(value: f64, kind: FloatKind, rounding: Rounding) -> u128 {
    let nearest = kind.encode(value);
    if rounding == Rounding::NearestEven || !value.is_finite() || kind.decode(nearest) == value {
        return nearest;
    }
    // The two neighbours of the magnitude, whose patterns are consecutive.
    let magnitude = kind.encode(value.abs());
    let below = if kind.decode(magnitude) <= value.abs() { magnitude } else { magnitude.saturating_sub(1) };
    let goes_up = match rounding {
        Rounding::Upward => value > 0.0,
        Rounding::Downward => value < 0.0,
        Rounding::TowardZero => false,
        _ => magnitude > below || 2.0 * value.abs() == kind.decode(below) + kind.decode(below + 1),
    };
    let chosen = (below + u128::from(goes_up)).min(kind.encode(f64::INFINITY));
    kind.encode(kind.decode(chosen).copysign(value))
}
