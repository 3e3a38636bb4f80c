//! The `index` dialect: arithmetic on indices, which have 64 bits on every target. Each op computes
//! the same function as an op of `arith`.

use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Constraint, EnumDef, Ir, Op, Type, Value, ensure, ops};

use crate::arith::{INT_PREDICATE, folds};
use crate::scalar::{Conversion, Function, IntFunction};

pub static PREDICATE: EnumDef = EnumDef { name: "index cmp_predicate", cases: INT_PREDICATE.cases, separator: None };

const INTEGER: Constraint = Constraint::Where(Type::is_int_or_index, "an integer or an index");

macro_rules! index_ops {
    ({ $($Op:ident $name:literal $Function:ident [$($traits:ident),*] $doc:literal;)* } $($rest:tt)*) => {
        ops! {
            $(#[doc = $doc] $Op = $name {
                operands: { lhs: One = Index, rhs: One = Index },
                results: { result: One = Index },
                traits: [$($traits),*],
                syntax: "{lhs}, {rhs} {attrs}",
                interfaces: [&Function::Int(IntFunction::$Function)],
                fold: (folds::integer),
            })*
            $($rest)*
        }
    };
}

index_ops! {
    {
        Add "index.add" AddI [COMMUTATIVE] "As `arith.addi`.";
        Sub "index.sub" SubI [] "As `arith.subi`.";
        Mul "index.mul" MulI [COMMUTATIVE] "As `arith.muli`.";
        DivS "index.divs" DivSI [MAY_FAIL] "As `arith.divsi`.";
        DivU "index.divu" DivUI [MAY_FAIL] "As `arith.divui`.";
        CeilDivS "index.ceildivs" CeilDivSI [MAY_FAIL] "As `arith.ceildivsi`.";
        CeilDivU "index.ceildivu" CeilDivUI [MAY_FAIL] "As `arith.ceildivui`.";
        FloorDivS "index.floordivs" FloorDivSI [MAY_FAIL] "As `arith.floordivsi`.";
        RemS "index.rems" RemSI [MAY_FAIL] "As `arith.remsi`.";
        RemU "index.remu" RemUI [MAY_FAIL] "As `arith.remui`.";
        MaxS "index.maxs" MaxSI [COMMUTATIVE] "As `arith.maxsi`.";
        MaxU "index.maxu" MaxUI [COMMUTATIVE] "As `arith.maxui`.";
        MinS "index.mins" MinSI [COMMUTATIVE] "As `arith.minsi`.";
        MinU "index.minu" MinUI [COMMUTATIVE] "As `arith.minui`.";
        Shl "index.shl" ShLI [] "As `arith.shli`.";
        ShrS "index.shrs" ShRSI [] "As `arith.shrsi`.";
        ShrU "index.shru" ShRUI [] "As `arith.shrui`.";
        And "index.and" AndI [COMMUTATIVE] "As `arith.andi`.";
        Or "index.or" OrI [COMMUTATIVE] "As `arith.ori`.";
        XOr "index.xor" XOrI [COMMUTATIVE] "As `arith.xori`.";
    }

    /// As `arith.cmpi`.
    Cmp = "index.cmp" {
        operands: { lhs: One = Index, rhs: One = Index },
        results: { result: One = Bool },
        attrs: { pred: One = Enum(&PREDICATE) },
        syntax: "{@pred}({lhs}, {rhs}) {attrs}",
        directives: [tilery_ir::decl::Directive {
            name: "pred",
            parse: |p| p.enum_case(&PREDICATE).map(|case| p.set_attr("pred", Attr::Enum(&PREDICATE, case))),
            print: print_predicate,
            attrs: &["pred"],
        }],
        interfaces: [&Function::Int(IntFunction::CmpI)],
        fold: folds::cmpi,
    }

    /// As `arith.index_cast`.
    CastS = "index.casts" {
        operands: { input: One = INTEGER },
        results: { result: One = INTEGER },
        syntax: "{input} {attrs} : {input:type} to {result:type}",
        interfaces: [&Function::Convert(Conversion::IndexCast)],
        verify: verify_cast,
        fold: fold_cast,
    }

    /// As `arith.index_castui`.
    CastU = "index.castu" {
        operands: { input: One = INTEGER },
        results: { result: One = INTEGER },
        syntax: "{input} {attrs} : {input:type} to {result:type}",
        interfaces: [&Function::Convert(Conversion::IndexCastUI)],
        verify: verify_cast,
        fold: fold_cast,
    }

    /// The number of bits in an index.
    SizeOf = "index.sizeof" {
        results: { result: One = Index },
        syntax: "{attrs}",
        fold: fold_size,
    }

    /// An index.
    Constant = "index.constant" {
        results: { result: One = Index },
        attrs: { value: One = Int(Type::INDEX) },
        traits: [CONSTANT],
        syntax: "{attrs} {value}",
        name_hint: constant_name,
    }

    /// A truth value.
    BoolConstant = "index.bool.constant" {
        results: { result: One = Bool },
        attrs: { value: One = Int(Type::I1) },
        traits: [CONSTANT],
        syntax: "{attrs} {value}",
        name_hint: constant_name,
    }
}

fn verify_cast(ir: &Ir, op: Op) -> Verified {
    let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    ensure!(ir, op, from.is_index() != to.is_index(), "converts between an index and an integer, not {from} to {to}");
    Ok(())
}

fn fold_cast(ir: &Ir, op: Op) -> Option<tilery_ir::Folded> {
    let ty = ir.type_of(ir.result(op));
    folds::cast(ir, op).filter(|_| ty.is_index() || ty.is_signless_int())
}

fn fold_size(_: &Ir, _: Op) -> Option<Attr> {
    Type::INDEX.bits().map(|bits| Attr::index(bits.into()))
}

fn constant_name(ir: &Ir, op: Op, _: Value) -> Option<String> {
    let value = ir.attr(op, "value")?;
    Some(value.as_bool().map_or_else(|| format!("idx{}", value.int()), |value| value.to_string()))
}

fn print_predicate(p: &mut tilery_ir::print::Printer<'_>, op: Op) {
    let case = Cmp { op }.pred(p.ir).case();
    p.enum_case(&PREDICATE, case);
}
