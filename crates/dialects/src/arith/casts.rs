//! Conversions between number types.

use tilery_ir::decl::is_like;
use tilery_ir::verify::Verified;
use tilery_ir::{Constraint, Ir, Op, Type, ensure, ops};

use super::{FASTMATH, FLOAT_LIKE, OVERFLOW, ROUNDING, folds, verify_same_shapes};
use crate::scalar::{Conversion, Function};

const FIXED: Constraint = Constraint::Where(|ty| is_like(ty, Type::is_signless_int), "made of signless integers");
const INDEXABLE: Constraint = Constraint::Where(
    |ty| ty.element().is_signless_int() || ty.element().is_index(),
    "made of signless integers or indices",
);
const BITS: Constraint = Constraint::Where(
    |ty| ty.element().is_signless_int() || ty.element().is_float(),
    "made of signless integers or floats",
);

macro_rules! casts {
    ($($syntax:literal $attrs:tt { $($Op:ident $name:literal $from:ident $to:ident $doc:literal;)* })* ; $($rest:tt)*) => {
        ops! {
            $($(#[doc = $doc] $Op = $name {
                operands: { input: One = $from },
                results: { result: One = $to },
                attrs: $attrs,
                traits: [ELEMENTWISE],
                syntax: $syntax,
                interfaces: [&Function::Convert(Conversion::$Op)],
                verify: verify_cast,
                fold: (folds::cast),
            })*)*
            $($rest)*
        }
    };
}

casts! {
    "{input} {attrs} : {input:type} to {result:type}" {} {
        ExtSI "arith.extsi" FIXED FIXED "Widens an integer, repeating its sign.";
        ExtUI "arith.extui" FIXED FIXED "Widens an integer with zeros.";
        SIToFP "arith.sitofp" FIXED FLOAT_LIKE "The float nearest to a signed integer.";
        UIToFP "arith.uitofp" FIXED FLOAT_LIKE "The float nearest to an unsigned integer.";
        FPToSI "arith.fptosi" FLOAT_LIKE FIXED "Rounds towards zero to a signed integer; poison if it does not fit.";
        FPToUI "arith.fptoui" FLOAT_LIKE FIXED "Rounds towards zero to an unsigned integer; poison if it does not fit.";
        IndexCast "arith.index_cast" INDEXABLE INDEXABLE "Converts between an index and a signed integer.";
        IndexCastUI "arith.index_castui" INDEXABLE INDEXABLE "Converts between an index and an unsigned integer.";
        Bitcast "arith.bitcast" BITS BITS "The same bits as another type.";
    }
    "{input} {?overflow{overflowFlags}?} {attrs} : {input:type} to {result:type}" {
        overflowFlags: Opt = Enum(&OVERFLOW)
    } {
        TruncI "arith.trunci" FIXED FIXED "Keeps the low bits of an integer.";
    }
    "{input} {?fastmath{fastmath}?} {attrs} : {input:type} to {result:type}" { fastmath: Opt = Enum(&FASTMATH) } {
        ExtF "arith.extf" FLOAT_LIKE FLOAT_LIKE "Widens a float.";
    }
    "{input} {?{roundingmode}?} {?fastmath{fastmath}?} {attrs} : {input:type} to {result:type}" {
        roundingmode: Opt = Keyword(&ROUNDING, Type::I32), fastmath: Opt = Enum(&FASTMATH)
    } {
        TruncF "arith.truncf" FLOAT_LIKE FLOAT_LIKE "Rounds a float to a narrower type.";
    };

    /// Widens a float, and multiplies it by the power of two in `scale`.
    ScalingExtF = "arith.scaling_extf" {
        operands: { input: One = FLOAT_LIKE, scale: One = FLOAT_LIKE },
        results: { result: One = FLOAT_LIKE },
        attrs: { fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{input}, {scale} {?fastmath{fastmath}?} {attrs} : {input:type}, {scale:type} to {result:type}",
        interfaces: [&Function::Convert(Conversion::ScalingExtF)],
        verify: verify_cast,
        fold: folds::constants,
    }

    /// Divides a float by the power of two in `scale`, and rounds it to a narrower type.
    ScalingTruncF = "arith.scaling_truncf" {
        operands: { input: One = FLOAT_LIKE, scale: One = FLOAT_LIKE },
        results: { result: One = FLOAT_LIKE },
        attrs: { roundingmode: Opt = Keyword(&ROUNDING, Type::I32), fastmath: Opt = Enum(&FASTMATH) },
        traits: [ELEMENTWISE],
        syntax: "{input}, {scale} {?{roundingmode}?} {?fastmath{fastmath}?} {attrs} : \
                 {input:type}, {scale:type} to {result:type}",
        interfaces: [&Function::Convert(Conversion::ScalingTruncF)],
        verify: verify_cast,
        fold: folds::constants,
    }
}

fn verify_cast(ir: &Ir, op: Op) -> Verified {
    use Conversion::*;
    verify_same_shapes(ir, op)?;
    let (from, to) = (ir.type_of(ir.operands(op)[0]).element(), ir.type_of(ir.result(op)).element());
    let (holds, wanted) = match ir.def(op).interface() {
        Some(Function::Convert(ExtSI | ExtUI | ExtF | ScalingExtF)) => (from.bits() < to.bits(), "to a wider type"),
        Some(Function::Convert(TruncI | TruncF | ScalingTruncF)) => (from.bits() > to.bits(), "to a narrower type"),
        Some(Function::Convert(IndexCast | IndexCastUI)) => {
            (from.is_index() != to.is_index(), "between an index and an integer")
        }
        Some(Function::Convert(Bitcast)) => (from.bits() == to.bits(), "to a type of the same width"),
        _ => return Ok(()),
    };
    ensure!(ir, op, holds, "converts {wanted}, not {from} to {to}");
    Ok(())
}
