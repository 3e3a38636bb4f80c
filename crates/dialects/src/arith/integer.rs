//! Arithmetic on integers and indices.

use tilery_ir::{Ir, Op, Value, ops};

use super::{INT_LIKE, INT_PREDICATE, IntPredicate, OVERFLOW, bool_like, folds};
use crate::scalar::{Function, IntFunction};

/// Each row has the op's extra traits, its attributes, and how these are spelled.
macro_rules! integer_ops {
    ($($syntax:literal $attrs:tt { $($Op:ident $name:literal [$($traits:ident),*] $doc:literal;)* })* ; $($rest:tt)*) => {
        ops! {
            $($(#[doc = $doc] $Op = $name {
                operands: { lhs: One = SameAs("result"), rhs: One = SameAs("result") },
                results: { result: One = INT_LIKE },
                attrs: $attrs,
                traits: [ELEMENTWISE, $($traits),*],
                syntax: $syntax,
                interfaces: [&Function::Int(IntFunction::$Op)],
                fold: (folds::integer),
            })*)*
            $($rest)*
        }
    };
}

integer_ops! {
    "{lhs}, {rhs} {?overflow{overflowFlags}?} {attrs} : {result:type}" { overflowFlags: Opt = Enum(&OVERFLOW) } {
        AddI "arith.addi" [COMMUTATIVE] "The sum, which wraps around.";
        SubI "arith.subi" [] "The difference, which wraps around.";
        MulI "arith.muli" [COMMUTATIVE] "The product, which wraps around.";
        ShLI "arith.shli" [] "Shifts left; poison if by the width or more.";
    }
    "{lhs}, {rhs} {?exact{isExact}?} {attrs} : {result:type}" { isExact: Opt = Unit } {
        DivSI "arith.divsi" [MAY_FAIL] "The signed quotient, rounded towards zero.";
        DivUI "arith.divui" [MAY_FAIL] "The unsigned quotient, rounded down.";
        ShRSI "arith.shrsi" [] "Shifts right, repeating the sign; poison if by the width or more.";
        ShRUI "arith.shrui" [] "Shifts right, filling with zeros; poison if by the width or more.";
    }
    "{lhs}, {rhs} {attrs} : {result:type}" {} {
        CeilDivSI "arith.ceildivsi" [MAY_FAIL] "The signed quotient, rounded up.";
        CeilDivUI "arith.ceildivui" [MAY_FAIL] "The unsigned quotient, rounded up.";
        FloorDivSI "arith.floordivsi" [MAY_FAIL] "The signed quotient, rounded down.";
        RemSI "arith.remsi" [MAY_FAIL] "The signed remainder, with the sign of the dividend.";
        RemUI "arith.remui" [MAY_FAIL] "The unsigned remainder.";
        AndI "arith.andi" [COMMUTATIVE] "Bitwise and.";
        OrI "arith.ori" [COMMUTATIVE] "Bitwise or.";
        XOrI "arith.xori" [COMMUTATIVE] "Bitwise exclusive or.";
        MaxSI "arith.maxsi" [COMMUTATIVE] "The greater of two signed numbers.";
        MaxUI "arith.maxui" [COMMUTATIVE] "The greater of two unsigned numbers.";
        MinSI "arith.minsi" [COMMUTATIVE] "The lesser of two signed numbers.";
        MinUI "arith.minui" [COMMUTATIVE] "The lesser of two unsigned numbers.";
    };

    /// Compares two integers.
    CmpI = "arith.cmpi" {
        operands: { lhs: One = INT_LIKE, rhs: One = SameAs("lhs") },
        results: { result: One = Derived("lhs", bool_like) },
        attrs: { predicate: One = Keyword(&INT_PREDICATE, tilery_ir::Type::I64) },
        traits: [ELEMENTWISE],
        syntax: "{predicate}, {lhs}, {rhs} {attrs} : {lhs:type}",
        interfaces: [&Function::Int(IntFunction::CmpI)],
        fold: folds::cmpi,
    }

    /// The unsigned sum, and whether it wrapped around.
    AddUIExtended = "arith.addui_extended" {
        operands: { lhs: One = SameAs("sum"), rhs: One = SameAs("sum") },
        results: { sum: One = INT_LIKE, overflow: One = Derived("lhs", bool_like) },
        traits: [ELEMENTWISE, COMMUTATIVE],
        syntax: "{lhs}, {rhs} {attrs} : {sum:type}, {overflow:type}",
        interfaces: [&Function::Int(IntFunction::AddUIExtended)],
        name_hint: declared_name,
        fold: folds::extended,
    }

    /// Both halves of the signed product.
    MulSIExtended = "arith.mulsi_extended" {
        operands: { lhs: One = INT_LIKE, rhs: One = SameAs("lhs") },
        results: { low: One = SameAs("lhs"), high: One = SameAs("lhs") },
        traits: [ELEMENTWISE, COMMUTATIVE],
        syntax: "{lhs}, {rhs} {attrs} : {lhs:type}",
        interfaces: [&Function::Int(IntFunction::MulSIExtended)],
        name_hint: declared_name,
        fold: folds::extended,
    }

    /// Both halves of the unsigned product.
    MulUIExtended = "arith.mului_extended" {
        operands: { lhs: One = INT_LIKE, rhs: One = SameAs("lhs") },
        results: { low: One = SameAs("lhs"), high: One = SameAs("lhs") },
        traits: [ELEMENTWISE, COMMUTATIVE],
        syntax: "{lhs}, {rhs} {attrs} : {lhs:type}",
        interfaces: [&Function::Int(IntFunction::MulUIExtended)],
        name_hint: declared_name,
        fold: folds::extended,
    }
}

impl CmpI {
    pub fn kind(self, ir: &Ir) -> IntPredicate {
        IntPredicate::of(self.predicate(ir))
    }
}

/// Names each result as its declaration does.
pub(crate) fn declared_name(ir: &Ir, op: Op, result: Value) -> Option<String> {
    Some(ir.def(op).results[ir.value_index(result)].name.to_owned())
}
