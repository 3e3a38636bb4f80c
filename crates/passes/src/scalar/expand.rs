//! Writes scalar ops in terms of simpler ones.

use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::scalar::{Conversion, FloatFunction, Function, IntFunction};
use tilery_dialects::{index, math};
use tilery_ir::{Builder, FloatKind, Ir, Op, OpDef, OpState, Type, Value};

/// Replaces each op inside `root` for which `expand` builds results.
pub(super) fn expand_all(ir: &mut Ir, root: Op, expand: impl Fn(&mut Builder<'_>, Op) -> Option<Vec<Value>>) {
    for op in ir.descendants(root) {
        let b = &mut Builder::before(ir, op);
        if let Some(results) = expand(b, op) {
            b.replace(op, &results);
        }
    }
}

/// Expands rounding divisions, minima and maxima, and scaling conversions.
pub fn expand_arith(ir: &mut Ir, root: Op) {
    expand_all(ir, root, |b, op| {
        let is_fixed = |ty: Type| !ty.is_shaped() || ty.has_static_shape();
        let applies = b.def(op).dialect() == "arith" && is_fixed(b.type_of(b.result(op)));
        applies.then(|| division(b, op).or_else(|| extreme(b, op)).or_else(|| scaling(b, op)))?.map(|value| vec![value])
    });
}

pub fn index_to_arith(ir: &mut Ir, root: Op) {
    expand_all(ir, root, |b, op| {
        let def = Some(b.def(op)).filter(|def| def.dialect() == "index")?;
        let value = match (b.attr(op, "value").cloned(), b.get::<index::Cmp>(op)) {
            (Some(value), _) if b.operands(op).is_empty() => arith::constant(b, value),
            (_, Some(op)) => {
                let (predicate, x, y) = (IntPredicate::of(op.pred(b)), op.lhs(b), op.rhs(b));
                arith::cmpi(b, predicate, x, y)
            }
            _ if def == &index::SizeOf => b.fold(op)?[0],
            _ => {
                let is_signless = |&value: &Value| b.type_of(value).is_index() || b.type_of(value).is_signless_int();
                b.operands(op).iter().chain(b.results(op)).all(is_signless).then_some(())?;
                let state = OpState { def: arith::op_computing(*def.interface()?)?, ..OpState::like(b, op) };
                b.value(state)
            }
        };
        Some(vec![value])
    });
}

fn constant_like(b: &mut Builder<'_>, value: i64, model: Value) -> Value {
    let ty = b.type_of(model);
    arith::int_constant(b, value, ty)
}

fn with_constant(b: &mut Builder<'_>, def: &'static OpDef, x: Value, constant: i64) -> Value {
    let y = constant_like(b, constant, x);
    arith::binary(b, def, x, y)
}

/// Divides towards zero, and then corrects an inexact quotient that lies on the wrong side.
pub fn division(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let (divide, wrong_side, correct): (&OpDef, _, &OpDef) = match b.def(op).interface()? {
        Function::Int(IntFunction::CeilDivUI) => (&arith::DivUI, None, &arith::AddI),
        Function::Int(IntFunction::CeilDivSI) => (&arith::DivSI, Some(IntPredicate::Sge), &arith::AddI),
        Function::Int(IntFunction::FloorDivSI) => (&arith::DivSI, Some(IntPredicate::Slt), &arith::SubI),
        _ => return None,
    };
    let (x, y) = (b.operands(op)[0], b.operands(op)[1]);
    let quotient = arith::binary(b, divide, x, y);
    let product = arith::binary(b, &arith::MulI, quotient, y);
    let mut is_off = arith::cmpi(b, IntPredicate::Ne, product, x);
    if let Some(predicate) = wrong_side {
        let (signs, zero) = (arith::binary(b, &arith::XOrI, x, y), constant_like(b, 0, x));
        let is_on_wrong_side = arith::cmpi(b, predicate, signs, zero);
        is_off = arith::binary(b, &arith::AndI, is_off, is_on_wrong_side);
    }
    let corrected = with_constant(b, correct, quotient, 1);
    Some(arith::select(b, is_off, corrected, quotient))
}

/// A minimum or a maximum as comparisons and a choice.
pub fn extreme(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    use {FloatFunction::*, IntFunction::*};
    let &[x, y] = b.operands(op) else { return None };
    let takes_x = match *b.def(op).interface()? {
        Function::Int(MaxSI) => arith::cmpi(b, IntPredicate::Sgt, x, y),
        Function::Int(MaxUI) => arith::cmpi(b, IntPredicate::Ugt, x, y),
        Function::Int(MinSI) => arith::cmpi(b, IntPredicate::Slt, x, y),
        Function::Int(MinUI) => arith::cmpi(b, IntPredicate::Ult, x, y),
        Function::Float(function @ (MaximumF | MinimumF | MaxNumF | MinNumF)) => {
            let is_max = matches!(function, MaximumF | MaxNumF);
            let bits = Type::int(b.type_of(x).element().bits()?);
            let [x_bits, y_bits] = [x, y].map(|value| arith::cast(b, &arith::Bitcast, value, bits));
            // Equal floats differ at most in the sign of zero, which their bits show.
            let by_sign = arith::cmpi(b, if is_max { IntPredicate::Sgt } else { IntPredicate::Slt }, x_bits, y_bits);
            let by_value = arith::cmpf(b, if is_max { FloatPredicate::Ogt } else { FloatPredicate::Olt }, x, y);
            let are_equal = arith::cmpf(b, FloatPredicate::Oeq, x, y);
            let wins = arith::select(b, are_equal, by_sign, by_value);
            let decisive = if matches!(function, MaximumF | MinimumF) { x } else { y };
            let is_nan = arith::cmpf(b, FloatPredicate::Uno, decisive, decisive);
            arith::binary(b, &arith::OrI, wins, is_nan)
        }
        _ => return None,
    };
    Some(arith::select(b, takes_x, x, y))
}

/// In `f64`, scaling by a power of two is exact.
pub(super) fn scaling(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let scale_by: &OpDef = match b.def(op).interface()? {
        Function::Convert(Conversion::ScalingExtF) => &arith::MulF,
        Function::Convert(Conversion::ScalingTruncF) => &arith::DivF,
        _ => return None,
    };
    let (input, scale, ty) = (b.operands(op)[0], b.operands(op)[1], b.type_of(b.result(op)));
    let exponent = arith::convert(b, scale, Type::float(FloatKind::F8E8M0FNU), false);
    let [input, scale] = [input, exponent].map(|value| arith::convert(b, value, Type::F64, false));
    let scaled = arith::binary(b, scale_by, input, scale);
    Some(match b.attr(op, "roundingmode").cloned().filter(|_| ty.element().bits() < Some(64)) {
        Some(mode) => b.value(arith::TruncF::on(scaled).attr("roundingmode", mode).result(ty)),
        None => arith::convert(b, scaled, ty, false),
    })
}

/// Computes each result of an op with two of them on its own. Integers have at most 64 bits.
pub fn two_results(b: &mut Builder<'_>, op: Op) -> Option<Vec<Value>> {
    let (x, y) = (*b.operands(op).first()?, *b.operands(op).last()?);
    Some(match *b.def(op).interface()? {
        Function::Float(FloatFunction::SinCos) => vec![arith::unary(b, &math::Sin, x), arith::unary(b, &math::Cos, x)],
        Function::Int(IntFunction::AddUIExtended) => {
            let sum = arith::binary(b, &arith::AddI, x, y);
            vec![sum, arith::cmpi(b, IntPredicate::Ult, sum, x)]
        }
        Function::Int(function @ (IntFunction::MulSIExtended | IntFunction::MulUIExtended)) => {
            vec![arith::binary(b, &arith::MulI, x, y), high_half(b, x, y, function == IntFunction::MulUIExtended)]
        }
        _ => return None,
    })
}

fn high_half(b: &mut Builder<'_>, x: Value, y: Value, is_unsigned: bool) -> Value {
    let ty = b.type_of(x).element();
    let width = i64::from(ty.bits().unwrap_or(64));
    let [x, y] = [x, y].map(|value| arith::convert(b, value, Type::I64, is_unsigned));
    let mut parts = Vec::new();
    if width < 64 {
        let low = arith::binary(b, &arith::MulI, x, y);
        parts.push(with_constant(b, &arith::ShRUI, low, width));
    }
    if width > 32 {
        let high = high_word(b, x, y, is_unsigned);
        parts.push(with_constant(b, &arith::ShLI, high, 64 - width));
    }
    let half = parts.into_iter().reduce(|low, high| arith::binary(b, &arith::OrI, low, high));
    arith::convert(b, half.expect("one of the two words holds the half"), ty, true)
}

/// Bits 64 to 127 of a product, by long multiplication of 32-bit digits.
fn high_word(b: &mut Builder<'_>, x: Value, y: Value, is_unsigned: bool) -> Value {
    let shift: &OpDef = if is_unsigned { &arith::ShRUI } else { &arith::ShRSI };
    let digits = |b: &mut Builder<'_>, value| {
        (with_constant(b, shift, value, 32), with_constant(b, &arith::AndI, value, 0xFFFF_FFFF))
    };
    let mul_add = |b: &mut Builder<'_>, x, y, carry| {
        let product = arith::binary(b, &arith::MulI, x, y);
        arith::binary(b, &arith::AddI, product, carry)
    };
    let ((x_high, x_low), (y_high, y_low)) = (digits(b, x), digits(b, y));
    let lowest = arith::binary(b, &arith::MulI, x_low, y_low);
    let carry = with_constant(b, &arith::ShRUI, lowest, 32);
    let first = mul_add(b, x_high, y_low, carry);
    let (first_high, first_low) = digits(b, first);
    let second = mul_add(b, x_low, y_high, first_low);
    let (top, second_high) = (mul_add(b, x_high, y_high, first_high), with_constant(b, shift, second, 32));
    arith::binary(b, &arith::AddI, top, second_high)
}
