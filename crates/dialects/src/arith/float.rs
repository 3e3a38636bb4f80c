//! Arithmetic on floats.

use tilery_ir::{Ir, ops};

use super::{FASTMATH, FLOAT_LIKE, FLOAT_PREDICATE, FloatPredicate, bool_like, folds};
use crate::scalar::{FloatFunction, Function};

macro_rules! float_ops {
    ({ $($Op:ident $name:literal [$($traits:ident),*] $doc:literal;)* } $($rest:tt)*) => {
        ops! {
            $(#[doc = $doc] $Op = $name {
                operands: { lhs: One = SameAs("result"), rhs: One = SameAs("result") },
                results: { result: One = FLOAT_LIKE },
                attrs: { fastmath: Opt = Enum(&FASTMATH) },
                traits: [ELEMENTWISE, $($traits),*],
                syntax: "{lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {result:type}",
                interfaces: [&Function::Float(FloatFunction::$Op)],
                fold: (folds::float),
            })*
            $($rest)*
        }
    };
}

float_ops! {
    {
        AddF "arith.addf" [COMMUTATIVE] "The sum.";
        SubF "arith.subf" [] "The difference.";
        MulF "arith.mulf" [COMMUTATIVE] "The product.";
        DivF "arith.divf" [] "The quotient.";
        RemF "arith.remf" [] "The remainder, with the sign of the dividend.";
        MaximumF "arith.maximumf" [COMMUTATIVE] "The greater number, or NaN if either is; -0 is less than +0.";
        MinimumF "arith.minimumf" [COMMUTATIVE] "The lesser number, or NaN if either is; -0 is less than +0.";
        MaxNumF "arith.maxnumf" [COMMUTATIVE] "The greater number, or the other if one is NaN.";
        MinNumF "arith.minnumf" [COMMUTATIVE] "The lesser number, or the other if one is NaN.";
    }

    /// Flips the sign.
    NegF = "arith.negf" {
        operands: { operand: One = SameAs("result") },
        results: { result: One = FLOAT_LIKE },
        attrs: { fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{operand} {?fastmath{fastmath}?} {attrs} : {result:type}",
        interfaces: [&Function::Float(FloatFunction::NegF)],
        fold: folds::unary,
    }

    /// Compares two floats.
    CmpF = "arith.cmpf" {
        operands: { lhs: One = FLOAT_LIKE, rhs: One = SameAs("lhs") },
        results: { result: One = Derived("lhs", bool_like) },
        attrs: { predicate: One = Keyword(&FLOAT_PREDICATE, tilery_ir::Type::I64), fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{predicate}, {lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {lhs:type}",
        interfaces: [&Function::Float(FloatFunction::CmpF)],
        fold: folds::cmpf,
    }
}

impl CmpF {
    pub fn kind(self, ir: &Ir) -> FloatPredicate {
        FloatPredicate::of(self.predicate(ir))
    }
}
