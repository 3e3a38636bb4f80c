//! The functions on integers of up to 128 bits.

use tilery_ir::attr::{sign_extend, zero_extend};

use super::Undefined::{Fault, Poison};
use super::{IntFunction, Outcome, ScalarOp, width};
use crate::arith::{IntPredicate, NO_SIGNED_WRAP, NO_UNSIGNED_WRAP};

pub(super) fn eval(op: &ScalarOp, function: IntFunction, operands: &[u128]) -> Outcome {
    use IntFunction::*;
    let bits = width(op.first);
    let wrap = |value: u128| zero_extend(value as i128, bits);
    let (a, b) = (wrap(operands[0]), wrap(operands[operands.len() - 1]));
    let (x, y) = (sign_extend(a as i128, bits), sign_extend(b as i128, bits));
    let exact = |is_exact: bool| if is_exact || op.promises == 0 { Ok(()) } else { Err(Poison) };
    let value = match function {
        DivSI | DivUI | CeilDivSI | CeilDivUI | FloorDivSI | RemSI | RemUI if b == 0 => {
            return Err(Fault("divides by zero"));
        }
        DivSI | CeilDivSI | FloorDivSI if y == -1 && a == 1 << (bits - 1) => return Err(Poison),
        ShLI | ShRSI | ShRUI if b >= bits.into() => return Err(Poison),
        AddI => promised(op, a.wrapping_add(b), || (x.checked_add(y), a.checked_add(b)))?,
        SubI => promised(op, a.wrapping_sub(b), || (x.checked_sub(y), a.checked_sub(b)))?,
        MulI => promised(op, a.wrapping_mul(b), || (x.checked_mul(y), a.checked_mul(b)))?,
        ShLI => promised(op, a << b, || (Some(x << b).filter(|s| s >> b == x), Some(a << b).filter(|s| s >> b == a)))?,
        ShRSI => exact(a >> b << b == a).map(|()| (x >> b) as u128)?,
        ShRUI => exact(a >> b << b == a).map(|()| a >> b)?,
        DivSI => exact(x % y == 0).map(|()| (x / y) as u128)?,
        DivUI => exact(a.is_multiple_of(b)).map(|()| a / b)?,
        CeilDivSI => (x / y + i128::from(x % y != 0 && (x < 0) == (y < 0))) as u128,
        FloorDivSI => (x / y - i128::from(x % y != 0 && (x < 0) != (y < 0))) as u128,
        CeilDivUI => a.div_ceil(b),
        RemSI => x.wrapping_rem(y) as u128,
        RemUI => a % b,
        AndI => a & b,
        OrI => a | b,
        XOrI => a ^ b,
        MaxSI => x.max(y) as u128,
        MinSI => x.min(y) as u128,
        MaxUI => a.max(b),
        MinUI => a.min(b),
        CmpI => {
            let predicate = IntPredicate::ALL[usize::from(op.case)];
            return Ok(predicate.holds(if predicate.is_signed() { x.cmp(&y) } else { a.cmp(&b) }).into());
        }
        AddUIExtended if op.result == 0 => a.wrapping_add(b),
        AddUIExtended => (wrap(a.wrapping_add(b)) < a).into(),
        MulSIExtended | MulUIExtended if op.result == 0 => a.wrapping_mul(b),
        MulUIExtended => high_half(a, b, bits),
        // A negative factor, read as unsigned, is too large by 2^bits.
        MulSIExtended => high_half(a, b, bits).wrapping_sub(b * u128::from(x < 0)).wrapping_sub(a * u128::from(y < 0)),
        AbsI => x.unsigned_abs(),
        CountLeadingZeros => (a.leading_zeros() - (128 - bits)).into(),
        CountTrailingZeros => a.trailing_zeros().min(bits).into(),
        CtPop => a.count_ones().into(),
        DotBytes => {
            let product = |shift: u32| i128::from((a >> shift) as u8) * i128::from((operands[1] >> shift) as i8);
            b.wrapping_add([0, 8, 16, 24].map(product).iter().sum::<i128>() as u128)
        }
        IPowI => power(x, y)?,
    };
    Ok(wrap(value))
}

/// `wrapped`, unless the op promises not to wrap and its true signed or unsigned result does not fit.
#[inline]
pub(super) fn promised(op: &ScalarOp, wrapped: u128, exact: impl Fn() -> (Option<i128>, Option<u128>)) -> Outcome {
    if op.promises == 0 {
        return Ok(wrapped);
    }
    let (promises, bits, (signed, unsigned)) = (u32::from(op.promises), width(op.output), exact());
    let is_broken = (promises & NO_SIGNED_WRAP != 0 && signed != Some(sign_extend(wrapped as i128, bits)))
        || (promises & NO_UNSIGNED_WRAP != 0 && unsigned != Some(zero_extend(wrapped as i128, bits)));
    if is_broken { Err(Poison) } else { Ok(wrapped) }
}

/// The unsigned product shifted right by `bits`.
fn high_half(a: u128, b: u128, bits: u32) -> u128 {
    let (low, high) = a.carrying_mul(b, 0);
    low.unbounded_shr(bits) | high.unbounded_shl(128 - bits)
}

fn power(base: i128, exponent: i128) -> Outcome {
    match base {
        0 if exponent < 0 => return Err(Fault("raises zero to a negative power")),
        ..=-2 | 2.. if exponent < 0 => return Ok(0),
        _ => {}
    }
    let (mut product, mut square, mut rest) = (1i128, base, exponent.unsigned_abs());
    while rest > 0 {
        if rest & 1 == 1 {
            product = product.wrapping_mul(square);
        }
        (square, rest) = (square.wrapping_mul(square), rest >> 1);
    }
    Ok(product as u128)
}
