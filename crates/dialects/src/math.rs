//! The `math` dialect: elementary functions.

use tilery_ir::ops;

use crate::arith::{FASTMATH, FLOAT_LIKE, INT_LIKE, bool_like, declared_name, folds, verify_same_shapes};
use crate::scalar::{FloatFunction, Function, IntFunction};

macro_rules! math_ops {
    (
        floats: $($syntax:literal $operands:tt $results:tt { $($Op:ident $name:literal $doc:literal;)* })*,
        integers: { $($IntOp:ident $int_name:literal $int_doc:literal;)* }
        $($rest:tt)*
    ) => {
        ops! {
            $($(#[doc = $doc] $Op = $name {
                operands: $operands,
                results: $results,
                attrs: { fastmath: Opt = Enum(&FASTMATH) },
                traits: [ELEMENTWISE],
                syntax: $syntax,
                interfaces: [&Function::Float(FloatFunction::$Op)],
                fold: (folds::unary),
            })*)*
            $(#[doc = $int_doc] $IntOp = $int_name {
                operands: { operand: One = SameAs("result") },
                results: { result: One = INT_LIKE },
                traits: [ELEMENTWISE],
                syntax: "{operand} {attrs} : {result:type}",
                interfaces: [&Function::Int(IntFunction::$IntOp)],
                fold: (folds::unary),
            })*
            $($rest)*
        }
    };
}

math_ops! {
    floats:
    "{operand} {?fastmath{fastmath}?} {attrs} : {result:type}"
    { operand: One = SameAs("result") } { result: One = FLOAT_LIKE } {
        AbsF "math.absf" "Clears the sign.";
        Ceil "math.ceil" "Rounds up to a whole number.";
        Floor "math.floor" "Rounds down to a whole number.";
        Round "math.round" "Rounds to the nearest whole number, halves away from zero.";
        RoundEven "math.roundeven" "Rounds to the nearest whole number, halves to the even one.";
        Trunc "math.trunc" "Rounds towards zero to a whole number.";
        Sqrt "math.sqrt" "The square root.";
        Rsqrt "math.rsqrt" "One over the square root.";
        Cbrt "math.cbrt" "The cube root.";
        Exp "math.exp" "e to this power.";
        Exp2 "math.exp2" "2 to this power.";
        ExpM1 "math.expm1" "e to this power, minus one.";
        Log "math.log" "The natural logarithm.";
        Log2 "math.log2" "The logarithm to base 2.";
        Log10 "math.log10" "The logarithm to base 10.";
        Log1p "math.log1p" "The natural logarithm of one plus this.";
        Erf "math.erf" "The error function.";
        Erfc "math.erfc" "One minus the error function.";
        Sin "math.sin" "The sine.";
        Cos "math.cos" "The cosine.";
        Tan "math.tan" "The tangent.";
        Asin "math.asin" "The inverse sine.";
        Acos "math.acos" "The inverse cosine.";
        Atan "math.atan" "The inverse tangent.";
        Sinh "math.sinh" "The hyperbolic sine.";
        Cosh "math.cosh" "The hyperbolic cosine.";
        Tanh "math.tanh" "The hyperbolic tangent.";
        Asinh "math.asinh" "The inverse hyperbolic sine.";
        Acosh "math.acosh" "The inverse hyperbolic cosine.";
        Atanh "math.atanh" "The inverse hyperbolic tangent.";
    }
    "{operand} {?fastmath{fastmath}?} {attrs} : {operand:type}"
    { operand: One = FLOAT_LIKE } { result: One = Derived("operand", bool_like) } {
        IsNaN "math.isnan" "Whether this is NaN.";
        IsInf "math.isinf" "Whether this is an infinity.";
        IsFinite "math.isfinite" "Whether this is neither NaN nor an infinity.";
        IsNormal "math.isnormal" "Whether this is finite, and neither zero nor denormal.";
    }
    "{lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {result:type}"
    { lhs: One = SameAs("result"), rhs: One = SameAs("result") } { result: One = FLOAT_LIKE } {
        Atan2 "math.atan2" "The angle of the point (`rhs`, `lhs`).";
        CopySign "math.copysign" "`lhs` with the sign of `rhs`.";
        PowF "math.powf" "`lhs` to the power `rhs`.";
    }
    "{a}, {b}, {c} {?fastmath{fastmath}?} {attrs} : {result:type}"
    { a: One = SameAs("result"), b: One = SameAs("result"), c: One = SameAs("result") } { result: One = FLOAT_LIKE } {
        Fma "math.fma" "`a * b + c`, rounded once.";
    }
    "{value} to [{min}, {max}] {?fastmath{fastmath}?} {attrs} : {result:type}"
    { value: One = SameAs("result"), min: One = SameAs("result"), max: One = SameAs("result") }
    { result: One = FLOAT_LIKE } {
        ClampF "math.clampf" "The number between `min` and `max` that is nearest to `value`.";
    },
    integers: {
        AbsI "math.absi" "The magnitude of a signed integer, which wraps around.";
        CountLeadingZeros "math.ctlz" "The number of zero bits above the highest one.";
        CountTrailingZeros "math.cttz" "The number of zero bits below the lowest one.";
        CtPop "math.ctpop" "The number of one bits.";
    }

    /// A signed integer to a signed power.
    IPowI = "math.ipowi" {
        operands: { lhs: One = SameAs("result"), rhs: One = SameAs("result") },
        results: { result: One = INT_LIKE },
        traits: [ELEMENTWISE, MAY_FAIL],
        syntax: "{lhs}, {rhs} {attrs} : {result:type}",
        interfaces: [&Function::Int(IntFunction::IPowI)],
        fold: folds::constants,
    }

    /// A float to a signed integer power.
    FPowI = "math.fpowi" {
        operands: { lhs: One = FLOAT_LIKE, rhs: One = INT_LIKE },
        results: { result: One = SameAs("lhs") },
        attrs: { fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {lhs:type}, {rhs:type}",
        interfaces: [&Function::Float(FloatFunction::FPowI)],
        verify: verify_same_shapes,
        fold: folds::constants,
    }

    /// The sine and the cosine.
    SinCos = "math.sincos" {
        operands: { operand: One = FLOAT_LIKE },
        results: { sin: One = SameAs("operand"), cos: One = SameAs("operand") },
        attrs: { fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{operand} {?fastmath{fastmath}?} {attrs} : {operand:type}",
        interfaces: [&Function::Float(FloatFunction::SinCos)],
        name_hint: declared_name,
        fold: folds::extended,
    }
}
