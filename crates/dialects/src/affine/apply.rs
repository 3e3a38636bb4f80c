//! The ops that evaluate an affine map.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::{Attr, Diagnostic, Folded, IndexExpr, Ir, Op, ensure, ops};

use crate::indices;

ops! {
    /// The result of a map for some dimensions and symbols.
    Apply = "affine.apply" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold_map,
    }

    /// The least result of a map.
    Min = "affine.min" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold_map,
    }

    /// The greatest result of a map.
    Max = "affine.max" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold_map,
    }
}

const INPUTS: Directive = Directive { name: "inputs", parse: parse_inputs, print: print_inputs, attrs: &[] };

fn parse_inputs(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let dims = p.delimited("(", ")", |p| p.value_ref())?;
    let symbols = if p.eat("[") { p.list_until("]", |p| p.value_ref())? } else { Vec::new() };
    if p.state.attrs.get("map").and_then(Attr::as_map).is_some_and(|map| map.dim_count() != dims.len()) {
        return Err(p.op_error("needs one value in round brackets for each dimension of its map"));
    }
    p.add_operands("inputs", dims.into_iter().chain(symbols));
    Ok(())
}

fn print_inputs(p: &mut Printer<'_>, op: Op) {
    let (dims, symbols) = p.ir.operands(op).split_at(Apply { op }.map(p.ir).map().dim_count());
    p.text("(");
    p.values(dims);
    p.text(")");
    if !symbols.is_empty() {
        p.text("[");
        p.values(symbols);
        p.text("]");
    }
}

fn verify_map(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    let map = Apply { op }.map(ir).map();
    let (wanted, found) = (map.input_count(), ir.operands(op).len());
    ensure!(ir, op, wanted == found, "has a map of {wanted} inputs, but {found} operands");
    ensure!(ir, op, !map.results().is_empty(), "needs a map with a result");
    ensure!(ir, op, map.results().len() == 1 || !ir.is(op, &Apply), "needs a map with one result");
    Ok(())
}

fn fold_map(ir: &Ir, op: Op) -> Option<Folded> {
    let formula = indices::of_affine_op(ir, op, &mut |value| indices::shallow(ir, value))?;
    formula.as_constant().map(|value| Attr::index(value).into()).or(IndexExpr::as_var(&formula).map(Folded::Value))
}
