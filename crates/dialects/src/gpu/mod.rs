//! The `gpu` dialect: kernels, their launches, and what their threads do together.

mod host;
mod kernels;
mod matrix;
mod threads;

pub use host::*;
pub use kernels::*;
pub use matrix::*;
pub use threads::*;

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::{Attr, AttrKind, Constraint, Op, Registry, Type, TypeKind};

crate::keywords! {
    /// Who shares a buffer.
    AddressSpace, ADDRESS_SPACE = "gpu.address_space" { Global = "global", Workgroup = "workgroup", Private = "private" }
}

impl AddressSpace {
    pub fn attr(self) -> Attr {
        Attr::Enum(&ADDRESS_SPACE, self as u32)
    }
}

pub static OPS: [&[&tilery_ir::OpDef]; 4] = [host::OPS, kernels::OPS, matrix::OPS, threads::OPS];

pub(crate) fn register(registry: &mut Registry) {
    for ops in OPS {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&ADDRESS_SPACE, &DIMENSION, &REDUCTION, &SHUFFLE_MODE, &MATRIX_FUNCTION]);
}

const TOKEN: Constraint = Constraint::Where(|ty| ty == token(), "a !gpu.async.token");

fn token() -> Type {
    Type::new(TypeKind::Opaque("gpu.async.token".into()))
}

/// `async [%a, %b]`, for the result `token` and the operands `dependencies`.
const ASYNC: Directive = Directive { name: "async", parse: parse_async, print: print_async, attrs: &[] };

fn parse_async(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.eat("async") {
        p.add_types("token", [token()]);
    }
    if p.eat("[") {
        p.operands("dependencies")?;
        p.add_types("dependencies", vec![token(); p.operand_count("dependencies")]);
        p.expect("]")?;
    }
    Ok(())
}

fn print_async(p: &mut Printer<'_>, op: Op) {
    let ir = p.ir;
    if ir.results(op).last().is_some_and(|&last| ir.type_of(last) == token()) {
        p.space().text("async");
    }
    if let dependencies @ [_, ..] = ir.operands_named(op, "dependencies") {
        p.space().text("[");
        p.values(dependencies);
        p.text("]");
    }
}

/// The op's first attribute, an enum, as a bare word.
const WORD: Directive = Directive {
    name: "word",
    parse: |p| {
        let declared = &p.def().attrs[0];
        let AttrKind::Enum(def) = declared.kind else { unreachable!("the first attribute is an enum") };
        if declared.arity == tilery_ir::decl::Arity::One || !p.peek_value() {
            let case = p.enum_case(def)?;
            p.set_attr(declared.name, Attr::Enum(def, case));
        }
        Ok(())
    },
    print: |p, op| {
        if let Some(Attr::Enum(def, case)) = p.ir.attr(op, p.ir.def(op).attrs[0].name) {
            p.enum_case(def, *case);
        }
    },
    attrs: &["dimension", "op", "mode", "opType"],
};
