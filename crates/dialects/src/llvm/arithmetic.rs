//! Arithmetic, comparisons and conversions.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, AttrKind, Constraint, Ir, Op, Type, Value, ensure, ops};

use super::keywords::{FASTMATH, FLOAT_PREDICATE, case_of};
use super::{BOOLS, FLOATS, INTEGERS, POINTERS, VALUE, types};
use crate::arith::{self, INT_PREDICATE, bool_like};

const COMPARABLE: Constraint = Constraint::Where(
    |ty| types::is_made_of(ty, |ty| ty.is_signless_int() || types::is_pointer(ty)),
    "made of integers or pointers",
);

macro_rules! arithmetic_ops {
    (
        binary: $($syntax:literal $operand:ident $attrs:tt $traits:tt { $($Op:ident $name:literal),* })*,
        casts: $($cast_syntax:literal $cast_attrs:tt { $($Cast:ident $cast_name:literal $from:ident $to:ident),* })*;
        $($rest:tt)*
    ) => {
        ops! {
            $($(#[doc = "LLVM's instruction of this name."] $Op = $name {
                operands: { lhs: One = SameAs("result"), rhs: One = SameAs("result") },
                results: { result: One = $operand },
                attrs: $attrs,
                traits: $traits,
                syntax: $syntax,
                directives: [OVERFLOW],
            })*)*
            $($(#[doc = "LLVM's conversion of this name."] $Cast = $cast_name {
                operands: { input: One = $from },
                results: { result: One = $to },
                attrs: $cast_attrs,
                syntax: $cast_syntax,
                directives: [OVERFLOW],
                verify: verify_cast,
                fold: fold_cast,
            })*)*
            $($rest)*
        }
    };
}

arithmetic_ops! {
    binary:
    "{lhs}, {rhs} {@overflow} {attrs} : {result:type}" INTEGERS { overflowFlags: Opt = Int(Type::I32) } [COMMUTATIVE] {
        Add "llvm.add", Mul "llvm.mul"
    }
    "{lhs}, {rhs} {@overflow} {attrs} : {result:type}" INTEGERS { overflowFlags: Opt = Int(Type::I32) } [] {
        Sub "llvm.sub", Shl "llvm.shl"
    }
    "{?exact{isExact}?} {lhs}, {rhs} {attrs} : {result:type}" INTEGERS { isExact: Opt = Unit } [MAY_FAIL] {
        UDiv "llvm.udiv", SDiv "llvm.sdiv"
    }
    "{?exact{isExact}?} {lhs}, {rhs} {attrs} : {result:type}" INTEGERS { isExact: Opt = Unit } [] {
        LShr "llvm.lshr", AShr "llvm.ashr"
    }
    "{?disjoint{isDisjoint}?} {lhs}, {rhs} {attrs} : {result:type}" INTEGERS { isDisjoint: Opt = Unit } [] { Or "llvm.or" }
    "{lhs}, {rhs} {attrs} : {result:type}" INTEGERS {} [MAY_FAIL] { URem "llvm.urem", SRem "llvm.srem" }
    "{lhs}, {rhs} {attrs} : {result:type}" INTEGERS {} [] { And "llvm.and", XOr "llvm.xor" }
    "{lhs}, {rhs} {attrs} : {result:type}" FLOATS { fastmathFlags: Opt = Enum(&FASTMATH) } [] {
        FAdd "llvm.fadd", FSub "llvm.fsub", FMul "llvm.fmul", FDiv "llvm.fdiv", FRem "llvm.frem"
    },
    casts:
    "{input} {attrs} : {input:type} to {result:type}" {} {
        SExt "llvm.sext" INTEGERS INTEGERS, FPExt "llvm.fpext" FLOATS FLOATS, FPTrunc "llvm.fptrunc" FLOATS FLOATS,
        SIToFP "llvm.sitofp" INTEGERS FLOATS, FPToSI "llvm.fptosi" FLOATS INTEGERS, FPToUI "llvm.fptoui" FLOATS INTEGERS,
        PtrToInt "llvm.ptrtoint" POINTERS INTEGERS, IntToPtr "llvm.inttoptr" INTEGERS POINTERS,
        AddrSpaceCast "llvm.addrspacecast" POINTERS POINTERS, Bitcast "llvm.bitcast" VALUE VALUE
    }
    "{?nneg{nonNeg}?} {input} {attrs} : {input:type} to {result:type}" { nonNeg: Opt = Unit } {
        ZExt "llvm.zext" INTEGERS INTEGERS, UIToFP "llvm.uitofp" INTEGERS FLOATS
    }
    "{input} {@overflow} {attrs} : {input:type} to {result:type}" { overflowFlags: Opt = Int(Type::I32) } {
        Trunc "llvm.trunc" INTEGERS INTEGERS
    };

    /// Flips the sign.
    FNeg = "llvm.fneg" {
        operands: { operand: One = SameAs("result") },
        results: { result: One = FLOATS },
        attrs: { fastmathFlags: Opt = Enum(&FASTMATH) },
        syntax: "{operand} {attrs} : {result:type}",
    }

    /// Compares two integers or pointers.
    ICmp = "llvm.icmp" {
        operands: { lhs: One = COMPARABLE, rhs: One = SameAs("lhs") },
        results: { result: One = Derived("lhs", bool_like) },
        attrs: { predicate: One = Keyword(&INT_PREDICATE, Type::I64) },
        syntax: "{@predicate} {lhs}, {rhs} {attrs} : {lhs:type}",
        directives: [PREDICATE],
    }

    /// Compares two floats.
    FCmp = "llvm.fcmp" {
        operands: { lhs: One = FLOATS, rhs: One = SameAs("lhs") },
        results: { result: One = Derived("lhs", bool_like) },
        attrs: { predicate: One = Keyword(&FLOAT_PREDICATE, Type::I64), fastmathFlags: Opt = Enum(&FASTMATH) },
        syntax: "{@predicate} {lhs}, {rhs} {attrs} : {lhs:type}",
        directives: [PREDICATE],
    }

    /// One of two values.
    Select = "llvm.select" {
        operands: { condition: One = BOOLS, true_value: One = SameAs("result"), false_value: One = SameAs("result") },
        results: { result: One = VALUE },
        attrs: { fastmathFlags: Opt = Enum(&FASTMATH) },
        syntax: "{condition}, {true_value}, {false_value} {attrs} : {condition:type}, {result:type}",
    }

    /// Its operand, or some fixed value if that is poison.
    Freeze = "llvm.freeze" {
        operands: { operand: One = VALUE },
        results: { result: One = SameAs("operand") },
        syntax: "{operand} {attrs} : {operand:type}",
    }
}

const OVERFLOW: Directive =
    Directive { name: "overflow", parse: parse_overflow, print: print_overflow, attrs: &["overflowFlags"] };

fn parse_overflow(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.eat("overflow") {
        let flags = p.angled(|p| p.enum_case(&arith::OVERFLOW))?;
        p.set_attr("overflowFlags", Attr::integer(flags, Type::I32));
    }
    Ok(())
}

fn print_overflow(p: &mut Printer<'_>, op: Op) {
    if let flags @ 1.. = case_of(p.ir, op, "overflowFlags") {
        p.text("overflow");
        p.attr_of_kind(&Attr::Enum(&arith::OVERFLOW, flags), AttrKind::Enum(&arith::OVERFLOW));
    }
}

/// The first attribute of a comparison, in quotes.
const PREDICATE: Directive = Directive {
    name: "predicate",
    parse: |p| {
        let kind = p.def().attrs[0].kind;
        p.attr_of_kind(kind).map(|predicate| p.set_attr("predicate", predicate))
    },
    print: |p, op| {
        let (cases, case) =
            (if p.ir.is(op, &ICmp) { &INT_PREDICATE } else { &FLOAT_PREDICATE }, case_of(p.ir, op, "predicate"));
        p.string(cases.keyword_of(case).unwrap_or_default().as_bytes());
    },
    attrs: &["predicate"],
};

fn verify_cast(ir: &Ir, op: Op) -> Verified {
    let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    let holds = match ir.def(op) {
        def if def == &Bitcast => {
            let keeps_kind = types::is_pointer(from.element()) == types::is_pointer(to.element());
            keeps_kind && !types::is_aggregate(from) && !types::is_aggregate(to)
        }
        def if def == &SExt || def == &ZExt => {
            from.shape() == to.shape() && from.element().bits() < to.element().bits()
        }
        _ => true,
    };
    ensure!(ir, op, holds, "cannot convert {from} to {to}");
    Ok(())
}

fn fold_cast(ir: &Ir, op: Op) -> Option<Value> {
    let input = (ir.is(op, &Bitcast) || ir.is(op, &AddrSpaceCast)).then(|| ir.operands(op)[0])?;
    let earlier = ir.defining_op(input).filter(|&inner| ir.is(inner, ir.def(op))).map(|inner| ir.operands(inner)[0]);
    [input].into_iter().chain(earlier).find(|&value| ir.type_of(value) == ir.type_of(ir.result(op)))
}
