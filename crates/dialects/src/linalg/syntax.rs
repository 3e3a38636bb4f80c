//! The parts of the custom form that linalg ops share.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::{Op, Type};

use super::element_of;

/// `ins(%a : t) outs(%b : u)`, where an empty group is left out.
pub(crate) const OPERANDS: Directive =
    Directive { name: "operands", parse: parse_operands, print: print_operands, attrs: &[] };

const GROUPS: [(&str, &str); 2] = [("ins", "inputs"), ("outs", "outputs")];

pub(super) fn parse_operands(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    for (keyword, group) in GROUPS {
        if p.eat(keyword) {
            p.expect("(")?;
            p.typed_operands(group)?;
            p.expect(")")?;
        }
    }
    Ok(())
}

pub(super) fn print_operands(p: &mut Printer<'_>, op: Op) {
    for (keyword, group) in GROUPS {
        let values = p.ir.operands_named(op, group);
        if !values.is_empty() {
            write!(p.space(), "{keyword}(");
            p.typed_values(values);
            p.text(")");
        }
    }
}

pub(super) fn parse_results(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.state.results = p.arrow_types()?.into();
    Ok(())
}

pub(super) fn print_results(p: &mut Printer<'_>, op: Op) {
    if !p.ir.results(op).is_empty() {
        p.text(" -> ");
        let types = p.ir.types_of(p.ir.results(op));
        p.result_types(&types);
    }
}

/// Gives the op a result for each output that is a tensor.
pub(super) fn imply_results(p: &mut OpParser<'_, '_>) {
    p.state.results = p.given_types("outputs").into_iter().filter(|ty| ty.is_tensor()).collect();
}

/// The types of the body's arguments, once the operands are read.
pub(super) fn argument_types(p: &OpParser<'_, '_>) -> Vec<Type> {
    GROUPS.into_iter().flat_map(|(_, group)| p.given_types(group)).map(element_of).collect()
}
