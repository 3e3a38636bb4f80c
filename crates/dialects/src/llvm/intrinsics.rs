//! LLVM's intrinsic functions.

use tilery_ir::{Constraint, Type, ops};

use super::keywords::{EXCEPTIONS, FASTMATH, ROUNDING};
use super::memory::with_flag;
use super::symbols::{BUNDLES, verify_bundles};
use super::{BOOLS, FLOATS, INTEGER, INTEGERS, POINTER, POINTERS, VALUE, VECTOR, types};

const VECTOR_OF_FLOATS: Constraint =
    Constraint::Where(|ty| ty.is_vector() && types::is_made_of(ty, Type::is_float), "a vector of floats");
const VECTOR_OF_INTEGERS: Constraint =
    Constraint::Where(|ty| ty.is_vector() && types::is_made_of(ty, Type::is_signless_int), "a vector of integers");

fn pair(ty: Type) -> Type {
    types::structure(&[ty, ty])
}

/// Each family has its operands, results, attributes and effects, and its template unless it is written
/// in generic form.
macro_rules! intrinsics {
    (@rows $($Op:ident $name:literal $operands:tt $results:tt $attrs:tt $effects:tt [$($syntax:literal)?])* ; $($rest:tt)*) => {
        ops! {
            $(#[doc = "LLVM's intrinsic of this name."] $Op = $name {
                operands: $operands,
                results: $results,
                attrs: $attrs,
                effects: $effects,
                $(syntax: $syntax,)?
            })*
            $($rest)*
        }
    };
    ([$($operands:tt $results:tt $attrs:tt $effects:tt $syntax:tt { $($Op:ident $name:literal),* })*] $($rest:tt)*) => {
        intrinsics! { @rows $($($Op $name $operands $results $attrs $effects $syntax)*)* ; $($rest)* }
    };
}

intrinsics! {[
    { x: One = SameAs("result") }
    { result: One = FLOATS } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}) {attrs} : {signature}"] {
        Sqrt "llvm.intr.sqrt", Exp "llvm.intr.exp", Exp2 "llvm.intr.exp2", Exp10 "llvm.intr.exp10",
        Log "llvm.intr.log", Log2 "llvm.intr.log2", Log10 "llvm.intr.log10", Sin "llvm.intr.sin", Cos "llvm.intr.cos",
        Tan "llvm.intr.tan", Asin "llvm.intr.asin", Acos "llvm.intr.acos", Atan "llvm.intr.atan",
        Sinh "llvm.intr.sinh", Cosh "llvm.intr.cosh", Tanh "llvm.intr.tanh", Fabs "llvm.intr.fabs",
        Ceil "llvm.intr.ceil", Floor "llvm.intr.floor", Round "llvm.intr.round", Roundeven "llvm.intr.roundeven",
        FTrunc "llvm.intr.trunc", Rint "llvm.intr.rint", Nearbyint "llvm.intr.nearbyint"
    }
    { x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = FLOATS } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}, {y}) {attrs} : {signature}"] {
        Pow "llvm.intr.pow", Atan2 "llvm.intr.atan2", Copysign "llvm.intr.copysign", Maxnum "llvm.intr.maxnum",
        Minnum "llvm.intr.minnum", Maximum "llvm.intr.maximum", Minimum "llvm.intr.minimum"
    }
    { x: One = SameAs("result"), y: One = SameAs("result"), z: One = SameAs("result") }
    { result: One = FLOATS } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}, {y}, {z}) {attrs} : {signature}"] {
        Fma "llvm.intr.fma", Fmuladd "llvm.intr.fmuladd"
    }
    { x: One = SameAs("result"), power: One = INTEGERS }
    { result: One = FLOATS } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}, {power}) {attrs} : {signature}"] {
        Powi "llvm.intr.powi", Ldexp "llvm.intr.ldexp"
    }
    { x: One = FLOATS }
    { result: One = Derived("x", pair) } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}) {attrs} : {signature}"] {
        Sincos "llvm.intr.sincos"
    }
    { x: One = SameAs("result") }
    { result: One = INTEGERS } {} [] ["({x}) {attrs} : {signature}"] {
        Ctpop "llvm.intr.ctpop", Bswap "llvm.intr.bswap", Bitreverse "llvm.intr.bitreverse"
    }
    { x: One = SameAs("result"), y: One = SameAs("result") }
    { result: One = INTEGERS } {} [] ["({x}, {y}) {attrs} : {signature}"] {
        SMin "llvm.intr.smin", SMax "llvm.intr.smax", UMin "llvm.intr.umin", UMax "llvm.intr.umax",
        SaddSat "llvm.intr.sadd.sat", UaddSat "llvm.intr.uadd.sat", SsubSat "llvm.intr.ssub.sat",
        UsubSat "llvm.intr.usub.sat"
    }
    { x: One = SameAs("result"), y: One = SameAs("result"), z: One = SameAs("result") }
    { result: One = INTEGERS } {} [] ["({x}, {y}, {z}) {attrs} : {signature}"] {
        Fshl "llvm.intr.fshl", Fshr "llvm.intr.fshr"
    }
    { x: One = VECTOR_OF_FLOATS }
    { result: One = ElementOf("x") } { fastmathFlags: Opt = Enum(&FASTMATH) } [] ["({x}) {attrs} : {signature}"] {
        VectorReduceFmax "llvm.intr.vector.reduce.fmax", VectorReduceFmin "llvm.intr.vector.reduce.fmin",
        VectorReduceFmaximum "llvm.intr.vector.reduce.fmaximum",
        VectorReduceFminimum "llvm.intr.vector.reduce.fminimum"
    }
    { x: One = SameAs("result") }
    { result: One = INTEGERS } { is_zero_poison: One = Int(Type::I1) } [] [] {
        Ctlz "llvm.intr.ctlz", Cttz "llvm.intr.cttz"
    }
    { x: One = SameAs("result") }
    { result: One = INTEGERS } { is_int_min_poison: One = Int(Type::I1) } [] [] {
        Abs "llvm.intr.abs"
    }
    { x: One = FLOATS }
    { result: One = BOOLS } { bit: One = Int(Type::I32) } [] [] {
        IsFpclass "llvm.intr.is.fpclass"
    }
    { x: One = INTEGERS, y: One = SameAs("x") }
    { result: One = Derived("x", with_flag) } {} [] [] {
        SaddWithOverflow "llvm.intr.sadd.with.overflow", UaddWithOverflow "llvm.intr.uadd.with.overflow",
        SsubWithOverflow "llvm.intr.ssub.with.overflow", UsubWithOverflow "llvm.intr.usub.with.overflow",
        SmulWithOverflow "llvm.intr.smul.with.overflow", UmulWithOverflow "llvm.intr.umul.with.overflow"
    }
    { x: One = VECTOR_OF_INTEGERS }
    { result: One = ElementOf("x") } {} [] [] {
        VectorReduceAdd "llvm.intr.vector.reduce.add", VectorReduceMul "llvm.intr.vector.reduce.mul",
        VectorReduceAnd "llvm.intr.vector.reduce.and", VectorReduceOr "llvm.intr.vector.reduce.or",
        VectorReduceXor "llvm.intr.vector.reduce.xor", VectorReduceSmax "llvm.intr.vector.reduce.smax",
        VectorReduceSmin "llvm.intr.vector.reduce.smin", VectorReduceUmax "llvm.intr.vector.reduce.umax",
        VectorReduceUmin "llvm.intr.vector.reduce.umin"
    }
    { start: One = ElementOf("x"), x: One = VECTOR_OF_FLOATS }
    { result: One = ElementOf("x") } { fastmathFlags: Opt = Enum(&FASTMATH) } [] [] {
        VectorReduceFadd "llvm.intr.vector.reduce.fadd", VectorReduceFmul "llvm.intr.vector.reduce.fmul"
    }
    { start: One = ElementOf("x"), x: One = VECTOR, mask: One = BOOLS, length: One = Is(Type::I32) }
    { result: One = ElementOf("x") } {} [] [] {
        VpReduceAdd "llvm.intr.vp.reduce.add", VpReduceMul "llvm.intr.vp.reduce.mul",
        VpReduceAnd "llvm.intr.vp.reduce.and", VpReduceOr "llvm.intr.vp.reduce.or",
        VpReduceXor "llvm.intr.vp.reduce.xor", VpReduceSmax "llvm.intr.vp.reduce.smax",
        VpReduceSmin "llvm.intr.vp.reduce.smin", VpReduceUmax "llvm.intr.vp.reduce.umax",
        VpReduceUmin "llvm.intr.vp.reduce.umin", VpReduceFadd "llvm.intr.vp.reduce.fadd",
        VpReduceFmul "llvm.intr.vp.reduce.fmul", VpReduceFmax "llvm.intr.vp.reduce.fmax",
        VpReduceFmin "llvm.intr.vp.reduce.fmin"
    }
    { target: One = POINTER, source: One = POINTER, length: One = INTEGER }
    {} { isVolatile: One = Int(Type::I1) } [Unknown] [] {
        Memcpy "llvm.intr.memcpy", Memmove "llvm.intr.memmove"
    }
    { target: One = POINTER, byte: One = Is(Type::I8), length: One = INTEGER }
    {} { isVolatile: One = Int(Type::I1) } [Unknown] [] {
        Memset "llvm.intr.memset"
    }
    { address: One = POINTER }
    {} { rw: One = Int(Type::I32), hint: One = Int(Type::I32), cache: One = Int(Type::I32) } [Unknown] [] {
        Prefetch "llvm.intr.prefetch"
    }
    { address: One = POINTER, mask: One = BOOLS, otherwise: One = VECTOR }
    { result: One = VECTOR } {} [Unknown] [] {
        MaskedExpandload "llvm.intr.masked.expandload"
    }
    { value: One = VECTOR, address: One = POINTER, mask: One = BOOLS }
    {} {} [Unknown] [] {
        MaskedCompressstore "llvm.intr.masked.compressstore"
    }
    { address: One = POINTERS, mask: One = BOOLS, otherwise: Opt = VECTOR }
    { result: One = VECTOR } { alignment: One = Int(Type::I32) } [Unknown] ["{address}, {mask}{?, {otherwise}?} {attrs} : {signature}"] {
        MaskedLoad "llvm.intr.masked.load", MaskedGather "llvm.intr.masked.gather"
    }
    { value: One = VECTOR, address: One = POINTERS, mask: One = BOOLS }
    {} { alignment: One = Int(Type::I32) } [Unknown] ["{value}, {address}, {mask} {attrs} : {value:type}, {mask:type} into {address:type}"] {
        MaskedStore "llvm.intr.masked.store", MaskedScatter "llvm.intr.masked.scatter"
    }
    { address: One = POINTER }
    {} {} [Unknown] ["{address} {attrs} : {address:type}"] {
        Stackrestore "llvm.intr.stackrestore", LifetimeStart "llvm.intr.lifetime.start",
        LifetimeEnd "llvm.intr.lifetime.end"
    }
    {}
    { result: One = POINTER } {} [Unknown] ["{attrs} : {result:type}"] {
        Stacksave "llvm.intr.stacksave"
    }
    {}
    { result: One = VECTOR_OF_INTEGERS } {} [] ["{attrs} : {result:type}"] {
        Stepvector "llvm.intr.stepvector"
    }
    {}
    { result: One = INTEGER } {} [] [] {
        Vscale "llvm.intr.vscale"
    }
    { source: One = VECTOR }
    { result: One = VECTOR } { pos: One = Int(Type::I64) } [] ["{source}[{pos}] {attrs} : {result:type} from {source:type}"] {
        VectorExtract "llvm.intr.vector.extract"
    }
    { dest: One = VECTOR, source: One = VECTOR }
    { result: One = SameAs("dest") } { pos: One = Int(Type::I64) } [] ["{source}, {dest}[{pos}] {attrs} : {source:type} into {dest:type}"] {
        VectorInsert "llvm.intr.vector.insert"
    }
    {}
    {} {} [Unknown] ["{attrs}"] {
        Trap "llvm.intr.trap", Debugtrap "llvm.intr.debugtrap"
    }
    { matrix: One = VECTOR }
    { result: One = VECTOR } { rows: One = Int(Type::I32), columns: One = Int(Type::I32) } [] ["{matrix} {attrs} : {matrix:type} into {result:type}"] {
        MatrixTranspose "llvm.intr.matrix.transpose"
    }
    { lhs: One = VECTOR, rhs: One = VECTOR }
    { result: One = VECTOR } { lhs_rows: One = Int(Type::I32), lhs_columns: One = Int(Type::I32), rhs_columns: One = Int(Type::I32) } [] ["{lhs}, {rhs} {attrs} : {signature}"] {
        MatrixMultiply "llvm.intr.matrix.multiply"
    }]

    /// Tells the optimizer that a condition, and what the bundles say, holds.
    Assume = "llvm.intr.assume" {
        operands: { condition: One = Bool, bundle_operands: Many = VALUE },
        attrs: { op_bundle_sizes: One = DenseArray(Type::I32), op_bundle_tags: Opt = Array },
        effects: [Observable],
        syntax: "{condition} {@bundles} {attrs} : {condition:type}",
        directives: [BUNDLES],
        verify: verify_bundles,
    }

    /// Rounds a float to a narrower type in a given direction.
    ConstrainedFPTrunc = "llvm.intr.experimental.constrained.fptrunc" {
        operands: { input: One = FLOATS },
        results: { result: One = FLOATS },
        attrs: {
            roundingmode: One = Keyword(&ROUNDING, Type::I64),
            fpExceptionBehavior: One = Keyword(&EXCEPTIONS, Type::I64),
        },
        syntax: "{input} {roundingmode} {fpExceptionBehavior} {attrs} : {input:type} to {result:type}",
    }
}
