//! The operands of a map: how they are spelled, and which values may be dimensions and symbols.

use tilery_ir::parse::{OpParser, Parsed, Parser, ValueRef};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineExpr, AffineMap, Ir, Op, OpDef, Traits, Value, ValueDef, ensure};

use super::{Apply, DelinearizeIndex, For, LinearizeIndex, Max, Min, Parallel, Yield};

/// What a value may be to an affine op. A symbol may also be used as a dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// The same throughout the affine loops of its function.
    Symbol,
    /// An affine function of the indices of affine loops.
    Dimension,
    Neither,
}

pub fn role(ir: &Ir, value: Value) -> Role {
    role_within(ir, value, &mut 256)
}

/// Once the budget is spent, values get the benefit of the doubt: no pass relies on their roles.
fn role_within(ir: &Ir, value: Value, budget: &mut usize) -> Role {
    let owner = ir.defining_block(value).and_then(|block| ir.block_parent_op(block));
    let is_top = |owner: &Op| ir.def(*owner).traits.intersects(Traits::ISOLATED | Traits::UNREGISTERED);
    let Some(owner) = owner.filter(|owner| *budget > 0 && !is_top(owner)) else { return Role::Symbol };
    *budget -= 1;
    match ir.value_def(value) {
        ValueDef::Argument(_, index) if ir.is(owner, &Parallel) || (ir.is(owner, &For) && index == 0) => {
            Role::Dimension
        }
        ValueDef::Argument(..) => Role::Neither,
        ValueDef::Result(op, _) if ir.name(op).ends_with(".dim") => Role::Symbol,
        ValueDef::Result(op, _) if ir.regions(op).is_empty() && ir.is_pure(op) => {
            let widest = ir.operands(op).iter().map(|&operand| role_within(ir, operand, budget)).max();
            let keeps_dimensions = [&Apply, &DelinearizeIndex, &LinearizeIndex].contains(&ir.def(op));
            match widest.unwrap_or(Role::Symbol) {
                Role::Dimension if !keeps_dimensions => Role::Neither,
                role => role,
            }
        }
        ValueDef::Result(..) => Role::Neither,
    }
}

/// Whether this is an affine op that takes only dimensions and symbols as the inputs of its maps.
pub fn restricts_operands(def: &OpDef) -> bool {
    def.dialect() == "affine" && ![&Apply, &Min, &Max, &DelinearizeIndex, &LinearizeIndex, &Yield].contains(&def)
}

pub(super) fn verify_inputs(ir: &Ir, op: Op, map: &AffineMap, inputs: &[Value]) -> Verified {
    let (wanted, found) = (map.input_count(), inputs.len());
    ensure!(ir, op, wanted == found, "has a map of {wanted} inputs, but {found} operands for it");
    ensure!(ir, op, inputs.iter().all(|&input| ir.type_of(input).is_index()), "needs indices as its map's inputs");
    if restricts_operands(ir.def(op)) {
        let is_access = ir.regions(op).is_empty();
        for (index, &input) in inputs.iter().enumerate() {
            let (widest, name) = match is_access || index < map.dim_count() {
                true => (Role::Dimension, "an affine function of the indices of affine loops"),
                false => (Role::Symbol, "the same throughout its function's loops"),
            };
            ensure!(ir, op, role(ir, input) <= widest, "needs input {index} of its map to be {name}");
        }
    }
    Ok(())
}

/// Reads `(%d)[%s]` into the operand group `name`.
pub(super) fn parse_inputs(p: &mut OpParser<'_, '_>, name: &str, map: Option<&AffineMap>) -> Parsed<()> {
    let dims = p.delimited("(", ")", |p| p.value_ref())?;
    let symbols = if p.eat("[") { p.list_until("]", |p| p.value_ref())? } else { Vec::new() };
    if map.is_some_and(|map| map.dim_count() != dims.len()) {
        return Err(p.op_error("needs one value in round brackets for each dimension of its map"));
    }
    p.add_operands(name, dims.into_iter().chain(symbols));
    Ok(())
}

pub(super) fn print_inputs(p: &mut Printer<'_>, map: &AffineMap, inputs: &[Value]) {
    let (dims, symbols) = inputs.split_at(map.dim_count());
    p.text("(");
    p.values(dims);
    p.text(")");
    if !symbols.is_empty() {
        p.text("[");
        p.values(symbols);
        p.text("]");
    }
}

/// Collects the inputs of a map that is written over values, as in `%i + symbol(%n)`.
#[derive(Default)]
pub(super) struct InlineMap {
    dims: Vec<ValueRef>,
    symbols: Vec<ValueRef>,
}

impl InlineMap {
    pub fn expr(&mut self, p: &mut Parser<'_>) -> Parsed<AffineExpr> {
        p.affine_expr(&mut |p| {
            let is_symbol = p.eat("symbol");
            let value = if is_symbol { p.expect("(").and_then(|()| p.value_ref()) } else { p.value_ref() }?;
            if is_symbol {
                p.expect(")")?;
            }
            let position = |known: &[ValueRef]| known.iter().position(|&other| p.is_same_value(value, other));
            let known = position(&self.dims).map(AffineExpr::Dim).or(position(&self.symbols).map(AffineExpr::Symbol));
            Ok(known.unwrap_or_else(|| {
                let list = if is_symbol { &mut self.symbols } else { &mut self.dims };
                list.push(value);
                (if is_symbol { AffineExpr::Symbol } else { AffineExpr::Dim })(list.len() - 1)
            }))
        })
    }

    pub fn finish(self, results: Vec<AffineExpr>) -> (AffineMap, Vec<ValueRef>) {
        (AffineMap::new(self.dims.len(), self.symbols.len(), results), [self.dims, self.symbols].concat())
    }
}

/// Writes some of a map's results over its operands.
pub(super) fn print_inline(p: &mut Printer<'_>, map: &AffineMap, results: &[AffineExpr], inputs: &[Value]) {
    let (dims, symbols) = inputs.split_at(map.dim_count());
    p.each(results, |p, result| p.affine_expr_of(result, dims, symbols));
}
