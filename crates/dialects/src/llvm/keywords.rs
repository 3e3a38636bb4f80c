//! The enums of the dialect, and the directives that spell them as bare words.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::{Attr, AttrKind, EnumDef, Op};

macro_rules! enums {
    ($($NAME:ident $name:literal $separator:expr => [$($word:literal $value:literal),* $(,)?];)*) => {$(
        pub(super) static $NAME: EnumDef = EnumDef { name: $name, cases: &[$(($word, $value)),*], separator: $separator };
    )*};
}

enums! {
    FASTMATH "llvm.fastmath" Some(", ") => [
        "none" 0, "fast" 127, "nnan" 1, "ninf" 2, "nsz" 4, "arcp" 8, "contract" 16, "afn" 32, "reassoc" 64,
    ];
    LINKAGE "llvm.linkage" None => [
        "external" 0, "available_externally" 1, "linkonce" 2, "linkonce_odr" 3, "weak" 4, "weak_odr" 5,
        "appending" 6, "internal" 7, "private" 8, "extern_weak" 9, "common" 10,
    ];
    CONVENTION "llvm.cconv" None => [
        "ccc" 0, "fastcc" 8, "coldcc" 9, "preserve_mostcc" 14, "preserve_allcc" 15, "swiftcc" 16, "tailcc" 18,
        "ptx_kernelcc" 71, "ptx_devicecc" 72, "spir_funccc" 75, "spir_kernelcc" 76, "amdgpu_kernelcc" 91,
    ];
    TAIL_CALL "llvm.tailcallkind" None => ["none" 0, "tail" 1, "musttail" 2, "notail" 3];
    VISIBILITY "llvm.visibility" None => ["default" 0, "hidden" 1, "protected" 2];
    UNNAMED_ADDR "llvm.unnamed_addr" None => ["named_addr" 0, "local_unnamed_addr" 1, "unnamed_addr" 2];
    NO_WRAP "llvm.gep_no_wrap_flags" Some("|") => ["none" 0, "inbounds" 3, "nusw" 2, "nuw" 4];
    ORDERING "llvm.atomic_ordering" None => [
        "not_atomic" 0, "unordered" 1, "monotonic" 2, "acquire" 4, "release" 5, "acq_rel" 6, "seq_cst" 7,
    ];
    ATOMIC_OP "llvm.atomic_bin_op" None => [
        "xchg" 0, "add" 1, "sub" 2, "_and" 3, "nand" 4, "_or" 5, "_xor" 6, "max" 7, "min" 8, "umax" 9, "umin" 10,
        "fadd" 11, "fsub" 12, "fmax" 13, "fmin" 14, "uinc_wrap" 15, "udec_wrap" 16, "usub_cond" 17, "usub_sat" 18,
        "fmaximum" 19, "fminimum" 20,
    ];
    FLOAT_PREDICATE "llvm.fcmp_predicate" None => [
        "_false" 0, "oeq" 1, "ogt" 2, "oge" 3, "olt" 4, "ole" 5, "one" 6, "ord" 7,
        "ueq" 8, "ugt" 9, "uge" 10, "ult" 11, "ule" 12, "une" 13, "uno" 14, "_true" 15,
    ];
    ROUNDING "llvm.rounding_mode" None => [
        "towardzero" 0, "tonearest" 1, "upward" 2, "downward" 3, "tonearestaway" 4, "dynamic" 7,
    ];
    EXCEPTIONS "llvm.fp_exception_behavior" None => ["ignore" 0, "maytrap" 1, "strict" 2];
}

/// The case that the attribute holds, or 0 if it is left out.
pub(super) fn case_of(ir: &tilery_ir::Ir, op: Op, name: &str) -> u32 {
    ir.attr(op, name).and_then(Attr::as_case).unwrap_or(0)
}

fn declaration(def: &tilery_ir::OpDef, name: &str) -> AttrKind {
    def.attrs.iter().find(|attr| attr.name == name).expect("the op declares this attribute").kind
}

/// Reads the enum attribute `name` as a bare word, if one of its words is next.
pub(super) fn parse_word(p: &mut OpParser<'_, '_>, name: &'static str) -> Parsed<()> {
    let attr = match declaration(p.def(), name) {
        AttrKind::Enum(def) if def.value_of(p.peek_keyword()).is_some() => Attr::Enum(def, p.enum_case(def)?),
        kind @ AttrKind::Keyword(def, _) if def.value_of(p.peek_keyword()).is_some() => p.attr_of_kind(kind)?,
        _ => return Ok(()),
    };
    p.set_attr(name, attr);
    Ok(())
}

/// Writes the enum attribute `name` as a bare word, unless it has the default case 0.
pub(super) fn print_word(p: &mut Printer<'_>, op: Op, name: &str) {
    if let (AttrKind::Enum(def) | AttrKind::Keyword(def, _), case @ 1..) =
        (declaration(p.ir.def(op), name), case_of(p.ir, op, name))
    {
        p.space().enum_case(def, case);
    }
}

/// A directive, named like its attribute, for [`parse_word`] and [`print_word`].
macro_rules! word {
    ($name:literal) => {
        tilery_ir::decl::Directive {
            name: $name,
            parse: |p| super::keywords::parse_word(p, $name),
            print: |p, op| super::keywords::print_word(p, op, $name),
            attrs: &[$name],
        }
    };
}

pub(super) use word;
