//! The functions. Each reduces its argument to a small range, where a fitted polynomial is exact enough.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use tilery_dialects::arith::FloatPredicate::{Oeq, Oge, Ogt, Olt};
use tilery_dialects::{arith, math, rt};
use tilery_ir::Value;

use super::coefficients::*;
use super::lanes::Lanes;

/// `e^x` as `2^n * e^r`.
struct Reduced {
    /// Its lowest bits are `n` plus the offset that was asked for.
    n_bits: Value,
    n: Value,
    r: Value,
}

/// Adding this to a float of less than half its size rounds to an integer, and leaves that in the lowest bits.
fn rounder(l: &Lanes<'_, '_>) -> f64 {
    1.5 * (1u64 << l.mantissa_bits()) as f64
}

fn reduce(l: &mut Lanes<'_, '_>, x: Value, offset: i64) -> Reduced {
    // The first part has so few bits that its product with `n` is exact.
    let (high, low) = l.by_width((0.693359375, LN_2 - 0.693359375), (0.6931471803691238, 1.908_214_929_270_587_7e-10));
    let shift = rounder(l) + offset as f64;
    let shifted = l.mul_add(x, LOG2_E, shift);
    let n = l.sub(shifted, shift);
    let r = l.mul_add(n, -high, x);
    Reduced { n_bits: l.bits(shifted), n, r: l.mul_add(n, -low, r) }
}

/// The float whose exponent field is the lowest bits of `bits`.
fn with_exponent(l: &mut Lanes<'_, '_>, bits: Value) -> Value {
    let shifted = l.op(&arith::ShLI, bits, l.mantissa_bits());
    l.float(shifted)
}

fn exp_near_zero(l: &mut Lanes<'_, '_>, r: Value) -> Value {
    l.polynomial(r, &exp_coefficients(l))
}

fn exp_coefficients(l: &Lanes<'_, '_>) -> Vec<f64> {
    [&[1.0, 1.0][..], l.by_width(EXP_32, EXP_64)].concat()
}

/// Scales in two steps, which reaches the denormals and overflows where it should. The offset is twice the bias.
fn scale_widely(l: &mut Lanes<'_, '_>, reduced: Reduced) -> Value {
    if l.instructions.has_scale {
        let near = exp_near_zero(l, reduced.r);
        return l.op(&rt::Scale, near, reduced.n);
    }
    let first = l.op(&arith::ShRUI, reduced.n_bits, 1);
    let second = l.op(&arith::SubI, reduced.n_bits, first);
    let near = exp_near_zero(l, reduced.r);
    [first, second].into_iter().fold(near, |product, half| {
        let scale = with_exponent(l, half);
        l.mul(product, scale)
    })
}

pub fn exp(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let x = l.at_least(x, l.by_width(-105.0, -747.0));
    let x = l.at_most(x, l.by_width(89.0, 710.0));
    let reduced = reduce(l, x, 2 * l.bias());
    scale_widely(l, reduced)
}

/// The same bits as [`exp`] for an `x` that is not positive. One scale spans those results, denormals included, if it
/// is larger by what the polynomial is smaller.
pub fn exp_up_to_one(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    const HEADROOM: i32 = 64;
    let x = l.at_least(x, l.by_width(-105.0, -747.0));
    let reduced = reduce(l, x, l.bias() + i64::from(HEADROOM));
    if l.instructions.has_scale {
        return scale_widely(l, reduced);
    }
    let smaller: Vec<f64> = exp_coefficients(l).iter().map(|coefficient| coefficient / 2f64.powi(HEADROOM)).collect();
    let (near, scale) = (l.polynomial(reduced.r, &smaller), with_exponent(l, reduced.n_bits));
    l.mul(near, scale)
}

pub fn exp2(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let x = l.at_least(x, l.by_width(-152.0, -1077.0));
    let x = l.at_most(x, l.by_width(129.0, 1025.0));
    let shift = rounder(l) + 2.0 * l.bias() as f64;
    let shifted = l.add(x, shift);
    let n = l.sub(shifted, shift);
    let fraction = l.sub(x, n);
    let reduced = Reduced { n_bits: l.bits(shifted), n, r: l.mul(fraction, LN_2) };
    scale_widely(l, reduced)
}

/// `e^r - 1` for a reduced `r`.
fn excess(l: &mut Lanes<'_, '_>, r: Value) -> Value {
    let (square, tail) = (l.mul(r, r), l.polynomial(r, l.by_width(EXP_32, EXP_64)));
    l.mul_add(square, tail, r)
}

pub fn exp_minus_one(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let clamped = l.at_least(x, -40.0);
    let clamped = l.at_most(clamped, l.by_width(89.0, 710.0));
    // Half the scale still fits where the result does.
    let reduced = reduce(l, clamped, l.bias() - 1);
    let (half_scale, excess) = (with_exponent(l, reduced.n_bits), excess(l, reduced.r));
    let offset = l.sub(half_scale, 0.5);
    let half = l.mul_add(half_scale, excess, offset);
    let (value, magnitude) = (l.add(half, half), l.abs(x));
    let is_tiny = l.test(magnitude, Olt, 1e-20);
    l.select(is_tiny, x, value)
}

/// `(e^2x - 1) / (e^2x + 1)`
pub fn tanh(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let magnitude = l.abs(x);
    let magnitude = l.at_most(magnitude, 20.0);
    let doubled = l.add(magnitude, magnitude);
    let reduced = reduce(l, doubled, l.bias());
    let (scale, excess) = (with_exponent(l, reduced.n_bits), excess(l, reduced.r));
    let offset = l.sub(scale, 1.0);
    let above = l.mul_add(scale, excess, offset);
    let below = l.add(above, 2.0);
    let value = l.div(above, below);
    l.op(&math::CopySign, value, x)
}

pub fn erf(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let magnitude = l.abs(x);
    let magnitude = l.at_most(magnitude, l.by_width(4.0, 6.0));
    let square = l.mul(magnitude, magnitude);
    let tail = l.polynomial(square, l.by_width(ERF_NEAR_32, ERF_NEAR_64));
    let near = l.mul_add(tail, magnitude, magnitude);
    let beyond = l.sub(magnitude, 1.0);
    let logarithm = l.polynomial(beyond, l.by_width(ERF_FAR_32, ERF_FAR_64));
    // The offset's highest bit lands in the sign, which makes the scale negative.
    let reduced = reduce(l, logarithm, l.bias() + 2 * (l.bias() + 1));
    let (scale, complement) = (with_exponent(l, reduced.n_bits), exp_near_zero(l, reduced.r));
    let (far, is_far) = (l.mul_add(scale, complement, 1.0), l.test(magnitude, Ogt, 1.0));
    let value = l.select(is_far, far, near);
    l.op(&math::CopySign, value, x)
}

/// A positive, finite, normal `x` as `2^n * m` with `m` near 1. Returns `n` and `ln(m)`.
fn split_logarithm(l: &mut Lanes<'_, '_>, x: Value) -> (Value, Value) {
    let pattern = |l: &Lanes<'_, '_>, value: f64| l.by_width((value as f32).to_bits().into(), value.to_bits() as i64);
    let (least, bits) = (pattern(l, FRAC_1_SQRT_2), l.bits(x));
    let carried = l.op(&arith::AddI, bits, pattern(l, 1.0) - least);
    let field = l.op(&arith::ShRUI, carried, l.mantissa_bits());
    let shifted = l.op(&arith::OrI, field, pattern(l, rounder(l)));
    let shifted = l.float(shifted);
    let n = l.sub(shifted, rounder(l) + l.bias() as f64);
    let fraction = l.op(&arith::AndI, carried, (1i64 << l.mantissa_bits()) - 1);
    let m = l.op(&arith::AddI, fraction, least);
    let m = l.float(m);
    // ln(m) = 2 atanh(s) for s = f / (2 + f), and 2s = f - s f, which keeps the leading term exact.
    let (f, sum) = (l.sub(m, 1.0), l.add(m, 1.0));
    let s = l.div(f, sum);
    let square = l.mul(s, s);
    let (tail, negated) = (l.polynomial(square, l.by_width(LOG_32, LOG_64)), l.sub(1.0, m));
    let correction = l.mul_add(square, tail, negated);
    (n, l.mul_add(s, correction, f))
}

/// The logarithm to the base in which 2 has the logarithm `of_two`, and e has `of_e`.
pub fn log(l: &mut Lanes<'_, '_>, x: Value, of_two: f64, of_e: f64) -> Value {
    const LIFT: i32 = 64;
    let is_denormal = l.test(x, Olt, l.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let lifted = l.mul(x, 2f64.powi(LIFT));
    let (normal, lift) = (l.select(is_denormal, lifted, x), l.select(is_denormal, f64::from(LIFT), 0.0));
    let (n, rest) = split_logarithm(l, normal);
    let (n, rest) = (l.sub(n, lift), if of_e == 1.0 { rest } else { l.mul(rest, of_e) });
    let value = l.mul_add(n, of_two, rest);
    let (is_finite, is_negative, is_zero) = (l.test(x, Olt, f64::INFINITY), l.test(x, Olt, 0.0), l.test(x, Oeq, 0.0));
    let value = l.select(is_finite, value, x);
    let value = l.select(is_negative, f64::NAN, value);
    l.select(is_zero, f64::NEG_INFINITY, value)
}

/// Corrects `ln(1 + x)` by what the addition rounded away.
pub fn log_of_one_plus(l: &mut Lanes<'_, '_>, x: Value) -> Value {
    let sum = l.add(x, 1.0);
    let (plain, kept) = (log(l, sum, LN_2, 1.0), l.sub(sum, 1.0));
    let lost = l.sub(x, kept);
    let correction = l.div(lost, sum);
    let (corrected, is_number) = (l.add(plain, correction), l.test(correction, Oeq, correction));
    let (value, is_tiny) = (l.select(is_number, corrected, plain), l.test(sum, Oeq, 1.0));
    l.select(is_tiny, x, value)
}

/// The sine or cosine of f32 lanes, by way of f64, and the lanes in which that holds.
pub fn sine(single: &mut Lanes<'_, '_>, x: Value, is_cosine: bool) -> (Value, Value) {
    // Pi in three parts, of which the first two multiply exactly by a number of half turns below 2^22.
    const PI_PARTS: [f64; 3] = [3.141592651605606, 1.984187036896401e-09, 1.224_646_799_147_353_2e-16];
    const _: () = assert!(PI_PARTS[0] + PI_PARTS[1] == PI);
    let l = &mut single.doubled();
    let wide = l.convert(x);
    let turns = l.mul_add(wide, FRAC_1_PI, if is_cosine { 0.5 } else { 0.0 });
    let shifted = l.add(turns, rounder(l));
    let n = l.sub(shifted, rounder(l));
    let n = if is_cosine { l.sub(n, 0.5) } else { n };
    let r = PI_PARTS.into_iter().fold(wide, |r, part| l.mul_add(n, -part, r));
    let square = l.mul(r, r);
    let factor = l.polynomial(square, &[&[1.0][..], SINE].concat());
    let (magnitude, parity) = (l.mul(r, factor), l.bits(shifted));
    let (magnitude, sign) = (l.bits(magnitude), l.op(&arith::ShLI, parity, 63));
    let signed = l.op(&arith::XOrI, magnitude, sign);
    let signed = l.float(signed);
    let size = single.abs(x);
    (single.convert(signed), single.test(size, Olt, 1e6))
}

/// `x^y` of f32 lanes, by way of f64, and the lanes in which that holds: those with a positive, finite `x`
/// and a finite `y`.
pub fn power(single: &mut Lanes<'_, '_>, x: Value, y: Value) -> (Value, Value) {
    let l = &mut single.doubled();
    let (base, exponent) = (l.convert(x), l.convert(y));
    let (n, rest) = split_logarithm(l, base);
    let logarithm = l.mul_add(n, LN_2, rest);
    let product = l.mul(logarithm, exponent);
    let value = exp(l, product);
    let size = single.abs(y);
    let tests = [
        single.test(x, Ogt, 0.0),
        single.test(f64::from(f32::MAX), Oge, x),
        single.test(f64::from(f32::MAX), Oge, size),
    ];
    let is_handled = single.op(&arith::AndI, tests[0], tests[1]);
    (single.convert(value), single.op(&arith::AndI, is_handled, tests[2]))
}

pub fn small_power(l: &mut Lanes<'_, '_>, x: Value, exponent: i64) -> Value {
    match exponent {
        -1 => l.div(1.0, x),
        _ => (1..exponent).fold(x, |product, _| l.mul(product, x)),
    }
}
