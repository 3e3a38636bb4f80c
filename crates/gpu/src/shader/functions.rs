//! Which ops a shader can do, and the math functions in it.
//!
//! Vulkan's own `exp`, `log` and `sin` may be wrong in half their digits, so shaders have the same polynomials as
//! vector code on the processor.

use tilery_convert::spirv::signed_power;
use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::scalar::{Conversion, FloatFunction, Function, IntFunction};
use tilery_dialects::{cf, math};
use tilery_ir::{Builder, Ir, Op, Type, Value};
use tilery_passes::approximate::{Instructions, approximate_scalar, approximate_sine, small_exponent};

/// A driver may or may not fuse a multiply-add, so no polynomial relies on it.
const INSTRUCTIONS: Instructions = Instructions { has_fma: false, has_scale: false };

/// Whether a shader can do `op` and all that is in it as they are defined. The interpreter runs the other ops.
pub(super) fn has_shader_form(ir: &Ir, op: Op) -> bool {
    !ir.any_op(op, &mut |op| {
        let mut elements = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.type_of(value).element());
        let has_types = elements.all(|ty| matches!(ty.bits(), Some(1 | 8 | 16 | 32 | 64)));
        !(has_types
            && ir.def(op).dialect() != "rt"
            && ir.def(op).interface().is_none_or(|&function| can_compute(ir, op, function)))
    })
}

fn can_compute(ir: &Ir, op: Op, function: Function) -> bool {
    use {Conversion::*, FloatFunction::*};
    let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    match function {
        Function::Int(function) => function != IntFunction::IPowI,
        Function::Float(PowF | FPowI) if small_exponent(ir, ir.operands(op)[1]).is_some() => true,
        Function::Float(PowF | Sin | Cos) => from != Type::F64,
        Function::Float(IsNormal) => from.bits() > Some(16),
        Function::Float(function) => !matches!(
            function,
            RemF | FPowI
                | Cbrt
                | Erfc
                | SinCos
                | Tan
                | Asin
                | Acos
                | Atan
                | Atan2
                | Sinh
                | Cosh
                | Asinh
                | Acosh
                | Atanh
        ),
        // These would round twice, on their way through `f32`.
        Function::Convert(TruncF) => ir.attr(op, "roundingmode").is_none() && (from == Type::F32 || to == Type::F32),
        Function::Convert(SIToFP | UIToFP) => to != Type::BF16 || from.bits() <= Some(16),
        Function::Convert(conversion) => !matches!(conversion, ScalingExtF | ScalingTruncF),
        _ => true,
    }
}

pub(super) fn expand(ir: &mut Ir, root: Op) {
    for rule in [in_terms_of_others, |b: &mut Builder<'_>, op| approximate_scalar(b, op, INSTRUCTIONS)] {
        for op in ir.descendants(root) {
            if ir.def(op).dialect() == "math" {
                let b = &mut Builder::before(ir, op);
                rule(b, op).into_iter().for_each(|value| _ = b.replace(op, &[value]));
            }
        }
    }
}

fn in_terms_of_others(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    Some(match b.name(op) {
        "math.rsqrt" => {
            let (one, root) = (arith::float_constant(b, 1.0, ty), arith::unary(b, &math::Sqrt, operands[0]));
            arith::binary(b, &arith::DivF, one, root)
        }
        // Vulkan lets these lose the sign of a zero result, and Mesa does. It is always the operand's.
        "math.ceil" | "math.floor" | "math.round" | "math.roundeven" | "math.trunc" => {
            let rounded = match ty == Type::F64 && b.is(op, &math::RoundEven) {
                true => nearest_even(b, operands[0]),
                false => arith::unary(b, b.def(op), operands[0]),
            };
            arith::binary(b, &math::CopySign, rounded, operands[0])
        }
        "math.powf" if small_exponent(b, operands[1]).is_none() => {
            let [x, y] = [0, 1].map(|side| arith::convert(b, operands[side], Type::F64, false));
            let size = arith::unary(b, &math::AbsF, x);
            let logarithm = arith::unary(b, &math::Log, size);
            let product = arith::binary(b, &arith::MulF, logarithm, y);
            let magnitude = arith::unary(b, &math::Exp, product);
            let magnitude = arith::convert(b, magnitude, ty, false);
            signed_power(b, operands[0], operands[1], magnitude)
        }
        name @ ("math.sin" | "math.cos") => {
            let (value, is_handled) = approximate_sine(b, operands[0], name == "math.cos", INSTRUCTIONS);
            let nan_unless_finite = arith::binary(b, &arith::SubF, operands[0], operands[0]);
            let is_nan = arith::cmpf(b, FloatPredicate::Uno, nan_unless_finite, nan_unless_finite);
            let is_right = arith::binary(b, &arith::OrI, is_handled, is_nan);
            cf::assert(b, is_right, &format!("'{name}' takes only arguments below a million on the GPU"));
            arith::select(b, is_handled, value, nan_unless_finite)
        }
        _ => return None,
    })
}

/// Mesa's own for `f64` takes -1.5 to -1.
fn nearest_even(b: &mut Builder<'_>, x: Value) -> Value {
    let [half, one] = [0.5, 1.0].map(|value| arith::float_constant(b, value, Type::F64));
    let size = arith::unary(b, &math::AbsF, x);
    let below = arith::unary(b, &math::Floor, size);
    let (excess, halved) = (arith::binary(b, &arith::SubF, size, below), arith::binary(b, &arith::MulF, below, half));
    let whole_half = arith::unary(b, &math::Floor, halved);
    let is_even = arith::cmpf(b, FloatPredicate::Oeq, halved, whole_half);
    let [if_even, if_odd] = [FloatPredicate::Ogt, FloatPredicate::Oge].map(|test| arith::cmpf(b, test, excess, half));
    let (goes_up, above) = (arith::select(b, is_even, if_even, if_odd), arith::binary(b, &arith::AddF, below, one));
    arith::select(b, goes_up, above, below)
}
