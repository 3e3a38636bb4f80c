//! Math ops as intrinsics, as calls of the C library, or as plain arithmetic.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::scalar::{FloatFunction, Function, IntFunction};
use tilery_dialects::{llvm, math};
use tilery_ir::{Attr, Builder, Diagnostic, Ir, Op, OpDef, OpState, Type, Value};

use super::library::Library;
use super::scalars::{by_elements, by_rows, has_foreign_floats};
use super::{Context, Converted};

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    use {FloatFunction::*, IntFunction::*};
    if has_foreign_floats(b, op) {
        return None;
    }
    let flagged = |def, name| OpState::new(def).attr(name, Attr::bool(false));
    // LLVM's bits for the classes of floats.
    let class = |bits: i32| OpState::new(&llvm::IsFpclass).attr("bit", Attr::integer(bits, Type::I32));
    let model = match *b.def(op).interface()? {
        Function::Int(AbsI) => flagged(&llvm::Abs, "is_int_min_poison"),
        Function::Int(CountLeadingZeros) => flagged(&llvm::Ctlz, "is_zero_poison"),
        Function::Int(CountTrailingZeros) => flagged(&llvm::Cttz, "is_zero_poison"),
        Function::Int(CtPop) => OpState::new(&llvm::Ctpop),
        Function::Float(IsNaN) => class(0x003),
        Function::Float(IsInf) => class(0x204),
        Function::Float(IsFinite) => class(0x1F8),
        Function::Float(IsNormal) => class(0x108),
        Function::Float(function) if intrinsic(function).is_some() => OpState::new(intrinsic(function)?),
        _ => return expand(b, op).or_else(|| call_libm(b, &mut cx.library, op).map(|value| vec![value])),
    };
    Some(vec![by_rows(b, op, model)])
}

fn intrinsic(function: FloatFunction) -> Option<&'static OpDef> {
    use FloatFunction::*;
    Some(match function {
        AbsF => &llvm::Fabs,
        Ceil => &llvm::Ceil,
        Floor => &llvm::Floor,
        Round => &llvm::Round,
        RoundEven => &llvm::Roundeven,
        Trunc => &llvm::FTrunc,
        Sqrt => &llvm::Sqrt,
        Exp => &llvm::Exp,
        Exp2 => &llvm::Exp2,
        Log => &llvm::Log,
        Log2 => &llvm::Log2,
        Log10 => &llvm::Log10,
        Sin => &llvm::Sin,
        Cos => &llvm::Cos,
        Tan => &llvm::Tan,
        Asin => &llvm::Asin,
        Acos => &llvm::Acos,
        Atan => &llvm::Atan,
        Atan2 => &llvm::Atan2,
        Sinh => &llvm::Sinh,
        Cosh => &llvm::Cosh,
        Tanh => &llvm::Tanh,
        CopySign => &llvm::Copysign,
        PowF => &llvm::Pow,
        Fma => &llvm::Fma,
        _ => return None,
    })
}

/// The ops that neither LLVM nor C has, in terms of others.
fn expand(b: &mut Builder<'_>, op: Op) -> Converted {
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    Some(match b.name(op) {
        "math.rsqrt" => {
            let (one, root) = (arith::float_constant(b, 1.0, ty), arith::unary(b, &math::Sqrt, operands[0]));
            vec![arith::binary(b, &arith::DivF, one, root)]
        }
        "math.clampf" => {
            let above = arith::binary(b, &arith::MaximumF, operands[0], operands[1]);
            vec![arith::binary(b, &arith::MinimumF, above, operands[2])]
        }
        "math.sincos" => vec![arith::unary(b, &math::Sin, operands[0]), arith::unary(b, &math::Cos, operands[0])],
        "math.ipowi" | "math.fpowi" => vec![power(b, operands[0], operands[1])],
        _ => return None,
    })
}

/// Replaces `math.ipowi` and `math.fpowi` by arithmetic.
pub(super) fn expand_powers(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        if matches!(ir.name(op), "math.ipowi" | "math.fpowi") && !ir.type_of(ir.result(op)).is_tensor() {
            let b = &mut Builder::before(ir, op);
            expand(b, op).into_iter().for_each(|results| _ = b.replace(op, &results));
        }
    }
}

/// By squaring, with one step for each bit of the exponent and no branch. Narrow floats are multiplied as `f64`.
fn power(b: &mut Builder<'_>, base: Value, exponent: Value) -> Value {
    let (ty, exponents) = (b.type_of(base), b.type_of(exponent));
    let is_float = ty.element().is_float();
    let wide = if is_float && ty.element().bits() < Some(64) { ty.with_element(Type::F64) } else { ty };
    let times: &OpDef = if is_float { &arith::MulF } else { &arith::MulI };
    let one = if is_float { arith::float_constant(b, 1.0, wide) } else { arith::int_constant(b, 1, wide) };
    let [zero, low_bit] = [0, 1].map(|value| arith::int_constant(b, value, exponents));
    let (is_negative, negated) =
        (arith::cmpi(b, IntPredicate::Slt, exponent, zero), arith::binary(b, &arith::SubI, zero, exponent));
    let (mut rest, mut square, mut product) =
        (arith::select(b, is_negative, negated, exponent), arith::convert(b, base, wide, false), one);
    for step in 0..exponents.element().bits().unwrap_or(0) {
        if step > 0 {
            (rest, square) = (arith::binary(b, &arith::ShRUI, rest, low_bit), arith::binary(b, times, square, square));
        }
        if arith::is_int(b, rest, 0) {
            break;
        }
        let bit = arith::binary(b, &arith::AndI, rest, low_bit);
        let (is_set, grown) = (arith::cmpi(b, IntPredicate::Ne, bit, zero), arith::binary(b, times, product, square));
        product = arith::select(b, is_set, grown, product);
    }
    let inverse = if is_float {
        arith::binary(b, &arith::DivF, one, product)
    } else {
        // Only 1 and -1 have a whole inverse.
        let minus_one = arith::int_constant(b, -1, ty);
        let [is_one, is_minus_one] = [one, minus_one].map(|unit| arith::cmpi(b, IntPredicate::Eq, base, unit));
        let is_unit = arith::binary(b, &arith::OrI, is_one, is_minus_one);
        arith::select(b, is_unit, product, zero)
    };
    let result = arith::select(b, is_negative, inverse, product);
    arith::convert(b, result, ty, false)
}

/// Replaces each math op that the C library has by `func.call`s.
pub(super) fn to_libm(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let mut library = Library::of_plain_functions();
    for op in ir.descendants(root) {
        if ir.def(op).dialect() == "math" {
            let b = &mut Builder::before(ir, op);
            let result = match b.name(op) {
                "math.rsqrt" if !b.type_of(b.result(op)).is_tensor() => reciprocal_root(b, &mut library, op),
                _ => call_libm(b, &mut library, op),
            };
            result.into_iter().for_each(|result| _ = b.replace(op, &[result]));
        }
    }
    library.conflict.map_or(Ok(()), Err)
}

fn reciprocal_root(b: &mut Builder<'_>, library: &mut Library, op: Op) -> Option<Value> {
    let (ty, root) = (b.type_of(b.result(op)), call_named(b, library, op, "sqrt")?);
    let one = arith::float_constant(b, 1.0, ty);
    Some(arith::binary(b, &arith::DivF, one, root))
}

fn call_libm(b: &mut Builder<'_>, library: &mut Library, op: Op) -> Option<Value> {
    const SAME_NAME: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 \
                             floor fma log log10 log1p log2 round roundeven sin sinh sqrt tan tanh trunc";
    let name = match b.name(op).trim_start_matches("math.") {
        "absf" => "fabs",
        "powf" => "pow",
        name => SAME_NAME.split_whitespace().find(|&known| known == name)?,
    };
    call_named(b, library, op, name)
}

fn call_named(b: &mut Builder<'_>, library: &mut Library, op: Op, name: &str) -> Option<Value> {
    let ty = b.type_of(b.result(op));
    let (name, wide) = match ty.element().bits()? {
        _ if ty.is_tensor() || ty.is_scalable() => return None,
        ..=32 => (format!("{name}f"), Type::F32),
        64 => (name.to_owned(), Type::F64),
        _ => return None,
    };
    Some(by_elements(b, op, |b, inputs| {
        let inputs: Vec<Value> = inputs.iter().map(|&input| arith::convert(b, input, wide, false)).collect();
        let result = library.call(b, &name, &inputs, &[wide])[0];
        arith::convert(b, result, ty, false)
    }))
}
