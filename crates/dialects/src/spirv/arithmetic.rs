//! The instructions that compute one value from others.

use tilery_ir::{Constraint, Type, ops};

use super::Instruction;
use super::types::{is_made_of, is_value};
use crate::arith::bool_like;

pub(super) const VALUE: Constraint = Constraint::Where(is_value, "a type that SPIR-V has");
pub(super) const VECTOR: Constraint =
    Constraint::Where(|ty| ty.is_vector() && is_value(ty), "a vector that SPIR-V has");
pub(super) const INTEGERS: Constraint =
    Constraint::Where(|ty| is_made_of(ty, |ty| ty.is_int() && ty != Type::I1), "made of integers of 8 to 64 bits");
const FLOATS: Constraint = Constraint::Where(|ty| is_made_of(ty, Type::is_float), "made of floats");
const BOOLS: Constraint = Constraint::Where(|ty| is_made_of(ty, |ty| ty == Type::I1), "made of i1");

/// Each family has its operands, its result and its template, and each member its encoding.
macro_rules! instructions {
    ($($operands:tt $results:tt $syntax:literal { $($Op:ident $name:literal $set:ident $code:literal,)* })*) => {
        ops! {
            $($(#[doc = "SPIR-V's instruction of this name."] $Op = $name {
                operands: $operands,
                results: $results,
                syntax: $syntax,
                interfaces: [&Instruction::$set($code)],
            })*)*
        }
    };
}

instructions! {
    { x: One = SameAs("result") }
    { result: One = FLOATS } "{x} {attrs} : {result:type}" {
        FNegate "spirv.FNegate" Core 127, GlRoundEven "spirv.GL.RoundEven" Glsl 2, GlFAbs "spirv.GL.FAbs" Glsl 4,
        GlFloor "spirv.GL.Floor" Glsl 8, GlCeil "spirv.GL.Ceil" Glsl 9, GlSin "spirv.GL.Sin" Glsl 13,
        GlCos "spirv.GL.Cos" Glsl 14, GlTan "spirv.GL.Tan" Glsl 15, GlAsin "spirv.GL.Asin" Glsl 16,
        GlAcos "spirv.GL.Acos" Glsl 17, GlAtan "spirv.GL.Atan" Glsl 18, GlSinh "spirv.GL.Sinh" Glsl 19,
        GlCosh "spirv.GL.Cosh" Glsl 20, GlTanh "spirv.GL.Tanh" Glsl 21, GlExp "spirv.GL.Exp" Glsl 27,
        GlLog "spirv.GL.Log" Glsl 28, GlExp2 "spirv.GL.Exp2" Glsl 29, GlLog2 "spirv.GL.Log2" Glsl 30,
        GlSqrt "spirv.GL.Sqrt" Glsl 31, GlInverseSqrt "spirv.GL.InverseSqrt" Glsl 32,
    }
    { x: One = SameAs("result") }
    { result: One = INTEGERS } "{x} {attrs} : {result:type}" {
        SNegate "spirv.SNegate" Core 126, Not "spirv.Not" Core 200, BitCount "spirv.BitCount" Core 205,
        GlSAbs "spirv.GL.SAbs" Glsl 5,
    }
    { x: One = SameAs("result") }
    { result: One = BOOLS } "{x} {attrs} : {result:type}" {
        LogicalNot "spirv.LogicalNot" Core 168,
    }
    { x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = FLOATS } "{x}, {y} {attrs} : {result:type}" {
        FAdd "spirv.FAdd" Core 129, FSub "spirv.FSub" Core 131, FMul "spirv.FMul" Core 133,
        FDiv "spirv.FDiv" Core 136, FRem "spirv.FRem" Core 140, GlPow "spirv.GL.Pow" Glsl 26,
        GlFMin "spirv.GL.FMin" Glsl 37, GlFMax "spirv.GL.FMax" Glsl 40,
    }
    { x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = INTEGERS } "{x}, {y} {attrs} : {result:type}" {
        IAdd "spirv.IAdd" Core 128, ISub "spirv.ISub" Core 130, IMul "spirv.IMul" Core 132,
        UDiv "spirv.UDiv" Core 134, SDiv "spirv.SDiv" Core 135, UMod "spirv.UMod" Core 137,
        SRem "spirv.SRem" Core 138, SMod "spirv.SMod" Core 139, BitwiseOr "spirv.BitwiseOr" Core 197,
        BitwiseXor "spirv.BitwiseXor" Core 198, BitwiseAnd "spirv.BitwiseAnd" Core 199,
        GlUMin "spirv.GL.UMin" Glsl 38, GlSMin "spirv.GL.SMin" Glsl 39, GlUMax "spirv.GL.UMax" Glsl 41,
        GlSMax "spirv.GL.SMax" Glsl 42,
    }
    { x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = BOOLS } "{x}, {y} {attrs} : {result:type}" {
        LogicalEqual "spirv.LogicalEqual" Core 164, LogicalNotEqual "spirv.LogicalNotEqual" Core 165,
        LogicalOr "spirv.LogicalOr" Core 166, LogicalAnd "spirv.LogicalAnd" Core 167,
    }
    { x: One = SameAs("result"), y: One = INTEGERS }
    { result: One = INTEGERS } "{x}, {y} {attrs} : {result:type}, {y:type}" {
        ShiftRightLogical "spirv.ShiftRightLogical" Core 194,
        ShiftRightArithmetic "spirv.ShiftRightArithmetic" Core 195,
        ShiftLeftLogical "spirv.ShiftLeftLogical" Core 196,
    }
    { x: One = SameAs("result"), y: One = SameAs("result"), z: One = SameAs("result") }
    { result: One = FLOATS } "{x}, {y}, {z} {attrs} : {result:type}" {
        GlFma "spirv.GL.Fma" Glsl 50,
    }
    { x: One = INTEGERS, y: One = SameAs("x") }
    { result: One = Derived("x", bool_like) } "{x}, {y} {attrs} : {x:type}" {
        IEqual "spirv.IEqual" Core 170, INotEqual "spirv.INotEqual" Core 171,
        UGreaterThan "spirv.UGreaterThan" Core 172, SGreaterThan "spirv.SGreaterThan" Core 173,
        UGreaterThanEqual "spirv.UGreaterThanEqual" Core 174, SGreaterThanEqual "spirv.SGreaterThanEqual" Core 175,
        ULessThan "spirv.ULessThan" Core 176, SLessThan "spirv.SLessThan" Core 177,
        ULessThanEqual "spirv.ULessThanEqual" Core 178, SLessThanEqual "spirv.SLessThanEqual" Core 179,
    }
    { x: One = FLOATS, y: One = SameAs("x") }
    { result: One = Derived("x", bool_like) } "{x}, {y} {attrs} : {x:type}" {
        FOrdEqual "spirv.FOrdEqual" Core 180, FUnordEqual "spirv.FUnordEqual" Core 181,
        FOrdNotEqual "spirv.FOrdNotEqual" Core 182, FUnordNotEqual "spirv.FUnordNotEqual" Core 183,
        FOrdLessThan "spirv.FOrdLessThan" Core 184, FUnordLessThan "spirv.FUnordLessThan" Core 185,
        FOrdGreaterThan "spirv.FOrdGreaterThan" Core 186, FUnordGreaterThan "spirv.FUnordGreaterThan" Core 187,
        FOrdLessThanEqual "spirv.FOrdLessThanEqual" Core 188,
        FUnordLessThanEqual "spirv.FUnordLessThanEqual" Core 189,
        FOrdGreaterThanEqual "spirv.FOrdGreaterThanEqual" Core 190,
        FUnordGreaterThanEqual "spirv.FUnordGreaterThanEqual" Core 191,
    }
    { x: One = FLOATS }
    { result: One = Derived("x", bool_like) } "{x} {attrs} : {x:type}" {
        IsNan "spirv.IsNan" Core 156, IsInf "spirv.IsInf" Core 157,
    }
    { x: One = FLOATS }
    { result: One = INTEGERS } "{x} {attrs} : {x:type} to {result:type}" {
        ConvertFToU "spirv.ConvertFToU" Core 109, ConvertFToS "spirv.ConvertFToS" Core 110,
    }
    { x: One = INTEGERS }
    { result: One = FLOATS } "{x} {attrs} : {x:type} to {result:type}" {
        ConvertSToF "spirv.ConvertSToF" Core 111, ConvertUToF "spirv.ConvertUToF" Core 112,
    }
    { x: One = INTEGERS }
    { result: One = INTEGERS } "{x} {attrs} : {x:type} to {result:type}" {
        UConvert "spirv.UConvert" Core 113, SConvert "spirv.SConvert" Core 114,
    }
    { x: One = FLOATS }
    { result: One = FLOATS } "{x} {attrs} : {x:type} to {result:type}" {
        FConvert "spirv.FConvert" Core 115,
    }
    { x: One = VALUE }
    { result: One = VALUE } "{x} {attrs} : {x:type} to {result:type}" {
        Bitcast "spirv.Bitcast" Core 124,
    }
    { condition: One = BOOLS, x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = VALUE } "{condition}, {x}, {y} {attrs} : {condition:type}, {result:type}" {
        Select "spirv.Select" Core 169,
    }
    { vector: One = VECTOR, index: One = INTEGERS }
    { result: One = ElementOf("vector") } "{vector}[{index}] {attrs} : {vector:type}, {index:type}" {
        VectorExtractDynamic "spirv.VectorExtractDynamic" Core 77,
    }
    { vector: One = VECTOR, value: One = ElementOf("vector"), index: One = INTEGERS }
    { result: One = SameAs("vector") } "{value}, {vector}[{index}] {attrs} : {vector:type}, {index:type}" {
        VectorInsertDynamic "spirv.VectorInsertDynamic" Core 78,
    }
}
