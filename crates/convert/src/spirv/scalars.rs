//! The ops of arith, index, math and ub. Where SPIR-V's instruction leaves a case undefined that the op defines, the
//! op is written with others.

use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::scalar::{Conversion, FloatFunction, Function, IntFunction};
use tilery_dialects::{index, math, spirv};
use tilery_ir::{Attr, Builder, Elements, Op, OpDef, OpState, Type, Value};
use tilery_passes::scalar::{expand_division, expand_extreme, expand_two_results};

use super::{Context, Converted};
use crate::bridge::cast;

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    if b.name(op) == "ub.unreachable" {
        b.create(spirv::Unreachable::on());
        return Some(Vec::new());
    }
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(*b.results(op).first()?));
    (!ty.is_memref()).then_some(())?;
    let value = match b.name(op) {
        "ub.poison" => b.value(spirv::Undef::on().result(cx.lower(ty))),
        "arith.constant" | "index.constant" | "index.bool.constant" => {
            constant(b, &b.attr(op, "value")?.clone(), cx.lower(ty))?
        }
        "arith.select" => {
            let mask = ty.with_element(Type::I1);
            let condition =
                if ty.is_vector() { tilery_dialects::vector::broadcast(b, operands[0], mask) } else { operands[0] };
            cx.apply(b, &spirv::Select, &[condition, operands[1], operands[2]], ty)
        }
        "index.cmp" => arith::cmpi(b, IntPredicate::of(index::Cmp { op }.pred(b)), operands[0], operands[1]),
        _ if b.results(op).len() == 2 => return expand_two_results(b, op),
        _ => match *b.def(op).interface()? {
            Function::Int(function) if b.type_of(operands[0]).element() == Type::I1 => {
                on_booleans(b, cx, op, function)?
            }
            Function::Int(function) => on_integers(b, cx, op, function)?,
            Function::Float(function) => on_floats(b, cx, op, function)?,
            Function::Convert(conversion) => convert_number(b, cx, op, conversion)?,
            _ => return None,
        },
    };
    Some(vec![value])
}

fn constant(b: &mut Builder<'_>, value: &Attr, ty: Type) -> Option<Value> {
    let narrowed = |scalar: &Attr| Some(Attr::from_bits(scalar.as_bits()?, ty.element()));
    let value = match value.as_elements() {
        Some(elements) if ty.is_vector() => {
            let lanes = (0..elements.len()).map(|lane| narrowed(&elements.get(lane)?)?.as_bits());
            Attr::Elements(Elements::from_bits(ty, lanes.collect::<Option<Vec<u128>>>()?))
        }
        Some(elements) => narrowed(&elements.get(0)?)?,
        None => narrowed(value)?,
    };
    Some(b.value(spirv::Constant::on().attr("value", value)))
}

fn on_booleans(b: &mut Builder<'_>, cx: &Context, op: Op, function: IntFunction) -> Option<Value> {
    use IntFunction::*;
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    let predicate = b.attr(op, "predicate").map(IntPredicate::of);
    let def: &'static OpDef = match (function, predicate) {
        (AndI | MulI | MinUI | MaxSI, _) => &spirv::LogicalAnd,
        (OrI | MaxUI | MinSI, _) => &spirv::LogicalOr,
        (XOrI | AddI | SubI, _) | (_, Some(IntPredicate::Ne)) => &spirv::LogicalNotEqual,
        (_, Some(IntPredicate::Eq)) => &spirv::LogicalEqual,
        // The only shift or divisor that is defined changes nothing.
        (AbsI | CtPop | ShLI | ShRSI | ShRUI | DivSI | DivUI | CeilDivSI | CeilDivUI | FloorDivSI, _) => {
            return Some(operands[0]);
        }
        (CountLeadingZeros | CountTrailingZeros, _) => return Some(arith::not(b, operands[0])),
        (RemSI | RemUI, _) => return Some(arith::zero(b, ty)),
        (_, predicate) => {
            let predicate = predicate?;
            let [x, y] = [0, 1].map(|side| arith::convert(b, operands[side], Type::I32, !predicate.is_signed()));
            return Some(arith::cmpi(b, predicate, x, y));
        }
    };
    Some(cx.apply(b, def, &operands, ty))
}

fn on_integers(b: &mut Builder<'_>, cx: &Context, op: Op, function: IntFunction) -> Option<Value> {
    use {IntFunction::*, spirv::*};
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    let (x, bits) = (operands[0], cx.lower(ty).element().bits()?);
    let shifted = |b: &mut Builder<'_>, value: Value, distance: u32| {
        let distance = arith::int_constant(b, distance.into(), ty);
        arith::binary(b, &arith::ShRUI, value, distance)
    };
    let def: &'static OpDef = match function {
        AddI => &IAdd,
        SubI => &ISub,
        MulI => &IMul,
        DivSI => &SDiv,
        DivUI => &UDiv,
        RemUI => &UMod,
        ShLI => &ShiftLeftLogical,
        ShRSI => &ShiftRightArithmetic,
        ShRUI => &ShiftRightLogical,
        AndI => &BitwiseAnd,
        OrI => &BitwiseOr,
        XOrI => &BitwiseXor,
        MaxSI => &GlSMax,
        MaxUI => &GlUMax,
        MinSI => &GlSMin,
        MinUI => &GlUMin,
        AbsI => &GlSAbs,
        CmpI => [
            &IEqual,
            &INotEqual,
            &SLessThan,
            &SLessThanEqual,
            &SGreaterThan,
            &SGreaterThanEqual,
            &ULessThan,
            &ULessThanEqual,
            &UGreaterThan,
            &UGreaterThanEqual,
        ][b.attr(op, "predicate")?.case() as usize],
        // Vulkan leaves the remainder of negative numbers undefined.
        RemSI => {
            let quotient = arith::binary(b, &arith::DivSI, x, operands[1]);
            let product = arith::binary(b, &arith::MulI, quotient, operands[1]);
            return Some(arith::binary(b, &arith::SubI, x, product));
        }
        // Vulkan counts the bits of 32-bit words only.
        CtPop if bits == 32 => &BitCount,
        CtPop => {
            let counts = (0..bits.div_ceil(32)).map(|word| {
                let word = shifted(b, x, 32 * word);
                let word = arith::convert(b, word, Type::I32, true);
                arith::unary(b, &math::CtPop, word)
            });
            let total =
                counts.collect::<Vec<_>>().into_iter().reduce(|low, high| arith::binary(b, &arith::AddI, low, high))?;
            return Some(arith::convert(b, total, ty, true));
        }
        CountLeadingZeros | CountTrailingZeros => {
            let all = arith::int_constant(b, -1, ty);
            let mut spread = if function == CountLeadingZeros {
                x
            } else {
                let negated = arith::binary(b, &arith::MulI, x, all);
                arith::binary(b, &arith::OrI, x, negated)
            };
            for step in (0..bits.ilog2()).filter(|_| function == CountLeadingZeros) {
                let lower = shifted(b, spread, 1 << step);
                spread = arith::binary(b, &arith::OrI, spread, lower);
            }
            let zeros = arith::binary(b, &arith::XOrI, spread, all);
            return Some(arith::unary(b, &math::CtPop, zeros));
        }
        _ => return expand_division(b, op),
    };
    Some(cx.apply(b, def, &operands, ty))
}

fn on_floats(b: &mut Builder<'_>, cx: &Context, op: Op, function: FloatFunction) -> Option<Value> {
    use {FloatFunction::*, spirv::*};
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    let is_double = b.type_of(operands[0]).element() == Type::F64;
    let def: &'static OpDef = match function {
        AddF => &FAdd,
        SubF => &FSub,
        MulF => &FMul,
        DivF => &FDiv,
        RemF => &FRem,
        NegF => &FNegate,
        AbsF => &GlFAbs,
        Ceil => &GlCeil,
        Floor => &GlFloor,
        RoundEven => &GlRoundEven,
        Sqrt => &GlSqrt,
        Rsqrt => &GlInverseSqrt,
        Fma => &GlFma,
        IsNaN => &IsNan,
        FloatFunction::IsInf => &spirv::IsInf,
        CmpF => return compare(b, cx, arith::CmpF { op }),
        MaximumF | MinimumF | MaxNumF | MinNumF => return expand_extreme(b, op),
        // GLSL has the elementary functions for 16 and 32 bits only.
        Exp if !is_double => &GlExp,
        Exp2 if !is_double => &GlExp2,
        Log if !is_double => &GlLog,
        Log2 if !is_double => &GlLog2,
        Sin if !is_double => &GlSin,
        Cos if !is_double => &GlCos,
        Tan if !is_double => &GlTan,
        Asin if !is_double => &GlAsin,
        Acos if !is_double => &GlAcos,
        Atan if !is_double => &GlAtan,
        Sinh if !is_double => &GlSinh,
        Cosh if !is_double => &GlCosh,
        Tanh if !is_double => &GlTanh,
        PowF if !is_double => {
            let size = arith::unary(b, &math::AbsF, operands[0]);
            let magnitude = cx.apply(b, &GlPow, &[size, operands[1]], ty);
            return Some(signed_power(b, operands[0], operands[1], magnitude));
        }
        _ => return expand_float(b, function, &operands),
    };
    let mut state = OpState::new(def).group(&cx.values(b, &operands)).result(cx.lower(ty));
    // Without this, a driver may fuse and reorder as it likes.
    if matches!(function, AddF | SubF | MulF | DivF | NegF) && !arith::has_flags(b, op, arith::CONTRACT) {
        state.attrs.set("no_contraction", Attr::Unit);
    }
    Some(b.value(state))
}

fn compare(b: &mut Builder<'_>, cx: &Context, op: arith::CmpF) -> Option<Value> {
    use {FloatPredicate::*, spirv::*};
    let (x, y, ty) = (op.lhs(b), op.rhs(b), b.type_of(op.result(b)));
    let def: &'static OpDef = match op.kind(b) {
        kind @ (False | True) => return Some(arith::int_constant(b, (kind == True).into(), ty)),
        kind @ (Ord | Uno) => {
            let [x, y] = [x, y].map(|side| cx.apply(b, &IsNan, &[side], ty));
            let either = arith::binary(b, &arith::OrI, x, y);
            return Some(if kind == Uno { either } else { arith::not(b, either) });
        }
        Oeq => &FOrdEqual,
        Ogt => &FOrdGreaterThan,
        Oge => &FOrdGreaterThanEqual,
        Olt => &FOrdLessThan,
        Ole => &FOrdLessThanEqual,
        One => &FOrdNotEqual,
        Ueq => &FUnordEqual,
        Ugt => &FUnordGreaterThan,
        Uge => &FUnordGreaterThanEqual,
        Ult => &FUnordLessThan,
        Ule => &FUnordLessThanEqual,
        Une => &FUnordNotEqual,
    };
    Some(cx.apply(b, def, &[x, y], ty))
}

fn copy_sign(b: &mut Builder<'_>, magnitude: Value, sign: Value) -> Value {
    b.value(math::CopySign::on(magnitude, sign))
}

fn expand_float(b: &mut Builder<'_>, function: FloatFunction, operands: &[Value]) -> Option<Value> {
    use {FloatFunction::*, FloatPredicate::*};
    let (x, ty) = (operands[0], b.type_of(operands[0]));
    let (kind, size) = (ty.element().float_kind()?, arith::unary(b, &math::AbsF, x));
    let number = |b: &mut Builder<'_>, value: f64| arith::float_constant(b, value, ty);
    Some(match function {
        Trunc | Round => {
            let mut whole = arith::unary(b, &math::Floor, size);
            if function == Round {
                let (rest, half, one) = (arith::binary(b, &arith::SubF, size, whole), number(b, 0.5), number(b, 1.0));
                let (is_high, next) = (arith::cmpf(b, Oge, rest, half), arith::binary(b, &arith::AddF, whole, one));
                whole = arith::select(b, is_high, next, whole);
            }
            copy_sign(b, whole, x)
        }
        CopySign => {
            let integers = ty.with_element(Type::int(kind.bits()));
            let [low, high] =
                [(x, !(-1 << (kind.bits() - 1))), (operands[1], -1 << (kind.bits() - 1))].map(|(value, mask)| {
                    let (bits, mask) =
                        (arith::cast(b, &arith::Bitcast, value, integers), arith::int_constant(b, mask, integers));
                    arith::binary(b, &arith::AndI, bits, mask)
                });
            let bits = arith::binary(b, &arith::OrI, low, high);
            arith::cast(b, &arith::Bitcast, bits, ty)
        }
        IsFinite | IsNormal => {
            let (least, infinity) =
                (number(b, if function == IsNormal { kind.smallest_normal() } else { 0.0 }), number(b, f64::INFINITY));
            let (is_above, is_below) = (arith::cmpf(b, Oge, size, least), arith::cmpf(b, Olt, size, infinity));
            arith::binary(b, &arith::AndI, is_above, is_below)
        }
        ClampF => {
            let above = arith::binary(b, &arith::MaximumF, x, operands[1]);
            arith::binary(b, &arith::MinimumF, above, operands[2])
        }
        _ => return None,
    })
}

/// `x^y` with all of C's special cases, given `|x|^y` for a finite `y` and a finite `x` that is not zero.
pub fn signed_power(b: &mut Builder<'_>, x: Value, y: Value, magnitude: Value) -> Value {
    use FloatPredicate::*;
    let ty = b.type_of(x);
    let [zero, half, one, infinity, nan] =
        [0.0, 0.5, 1.0, f64::INFINITY, f64::NAN].map(|value| arith::float_constant(b, value, ty));
    let (size, reach, halved) =
        (arith::unary(b, &math::AbsF, x), arith::unary(b, &math::AbsF, y), arith::binary(b, &arith::MulF, y, half));
    let [floor, halved_floor] = [y, halved].map(|value| arith::unary(b, &math::Floor, value));
    let [
        is_zero,
        is_huge,
        is_far,
        is_growing,
        is_rising,
        is_whole,
        has_half,
        is_negative,
        is_unknown,
        is_unit,
        is_one,
        is_flat,
    ] = [
        (size, Oeq, zero),
        (size, Oeq, infinity),
        (reach, Oeq, infinity),
        (size, Ogt, one),
        (y, Ogt, zero),
        (y, Oeq, floor),
        (halved, One, halved_floor),
        (x, Olt, zero),
        (x, Uno, y),
        (size, Oeq, one),
        (x, Oeq, one),
        (y, Oeq, zero),
    ]
    .map(|(x, predicate, y)| arith::cmpf(b, predicate, x, y));
    let mut either = |x, y| arith::binary(b, &arith::OrI, x, y);
    let (is_edge, is_trivial, is_real) = (either(is_zero, is_huge), either(is_one, is_flat), either(is_whole, is_huge));
    let is_extreme = either(is_edge, is_far);
    let vanishes = arith::binary(b, &arith::XOrI, is_growing, is_rising);
    let (is_odd, limit) =
        (arith::binary(b, &arith::AndI, is_whole, has_half), arith::select(b, vanishes, zero, infinity));
    let magnitude = arith::select(b, is_extreme, limit, magnitude);
    let magnitude = arith::select(b, is_unit, one, magnitude);
    let signed = copy_sign(b, magnitude, x);
    let power = arith::select(b, is_odd, signed, magnitude);
    let of_negative = arith::select(b, is_real, power, nan);
    let power = arith::select(b, is_negative, of_negative, power);
    let power = arith::select(b, is_unknown, nan, power);
    arith::select(b, is_trivial, one, power)
}

fn convert_number(b: &mut Builder<'_>, cx: &Context, op: Op, conversion: Conversion) -> Option<Value> {
    use Conversion::*;
    let (x, ty) = (b.operands(op)[0], b.type_of(b.result(op)));
    let (from, to) = (cx.lower(b.type_of(x)), cx.lower(ty));
    let is_unsigned = matches!(conversion, ExtUI | UIToFP | IndexCastUI);
    if from == to {
        return Some(cx.value(b, x));
    }
    if from.element() == Type::I1 {
        let (set, clear) = (if is_unsigned { 1 } else { -1 }, arith::zero(b, ty));
        let set = if to.element().is_float() {
            arith::float_constant(b, set as f64, ty)
        } else {
            arith::int_constant(b, set, ty)
        };
        return Some(arith::select(b, x, set, clear));
    }
    if to.element() == Type::I1 {
        let number = if from.element().is_float() { arith::convert(b, x, Type::I32, false) } else { x };
        let one = arith::int_constant(b, 1, b.type_of(number));
        let low = arith::binary(b, &arith::AndI, number, one);
        return Some(arith::cmpi(b, IntPredicate::Eq, low, one));
    }
    let def: &'static OpDef = match conversion {
        ExtUI | IndexCastUI => &spirv::UConvert,
        ExtSI | TruncI | IndexCast => &spirv::SConvert,
        SIToFP => &spirv::ConvertSToF,
        UIToFP => &spirv::ConvertUToF,
        FPToSI => &spirv::ConvertFToS,
        FPToUI => &spirv::ConvertFToU,
        ExtF | TruncF if b.attr(op, "roundingmode").is_none() => &spirv::FConvert,
        Bitcast => &spirv::Bitcast,
        _ => return None,
    };
    let converted = cx.apply(b, def, &[x], ty);
    Some(cast(b, converted, to))
}
