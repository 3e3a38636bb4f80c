//! Syntax and rules that ops with regions share, whatever their dialect.

use tilery_ir::parse::{Argument, OpParser, Parsed, ValueRef};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{Block, Ir, Op, OpDef, Region, Type, Value, ensure};

/// Reads `(%a = %x, %b = %y)`. The values go to the operand group `name`; the new names are returned.
pub fn parse_assignments(p: &mut OpParser<'_, '_>, name: &str) -> Parsed<Vec<ValueRef>> {
    let pairs = p.delimited("(", ")", |p| {
        let argument = p.value_ref()?;
        p.expect("=")?;
        Ok((argument, p.value_ref()?))
    })?;
    p.add_operands(name, pairs.iter().map(|pair| pair.1));
    Ok(pairs.into_iter().map(|pair| pair.0).collect())
}

/// Gives the names from [`parse_assignments`], and their values in the group `name`, their types.
pub fn bind(p: &mut OpParser<'_, '_>, name: &str, names: Vec<ValueRef>, types: &[Type]) -> Parsed<Vec<Argument>> {
    if names.len() != types.len() {
        return Err(p.op_error(format!("carries {} values, but gives {} types", names.len(), types.len())));
    }
    p.add_types(name, types.iter().copied());
    Ok(names.into_iter().zip(types).map(|(name, &ty)| Argument { name, ty }).collect())
}

/// Reads `keyword(%a = %x) -> (t)` if it is there, for a loop whose results are its carried values.
pub fn parse_carried(p: &mut OpParser<'_, '_>, keyword: &str, name: &str) -> Parsed<Vec<Argument>> {
    if !p.eat(keyword) {
        return Ok(Vec::new());
    }
    let names = parse_assignments(p, name)?;
    let types = p.arrow_types()?;
    bind(p, name, names, &types)
}

/// Reads `(%i, %j)`, the names of a loop's indices.
pub fn parse_indices(p: &mut OpParser<'_, '_>) -> Parsed<Vec<Argument>> {
    p.delimited("(", ")", |p| Ok(Argument { name: p.value_ref()?, ty: Type::INDEX }))
}

/// Writes ` keyword(%a = %x, %b = %y)`, if there are any values.
pub fn print_assignments(p: &mut Printer<'_>, keyword: &str, arguments: &[Value], values: &[Value]) {
    if !values.is_empty() {
        write!(p.space(), "{keyword}(");
        p.each(arguments.iter().zip(values), |p, (&argument, &value)| {
            p.value(argument);
            p.text(" = ");
            p.value(value);
        });
        p.text(")");
    }
}

/// Writes ` -> (t, u)`, always with brackets, if the op has results.
pub fn print_result_types(p: &mut Printer<'_>, op: Op) {
    if !p.ir.results(op).is_empty() {
        p.space().text("-> ");
        let types = p.ir.types_of(p.ir.results(op));
        p.bracketed_types(&types);
    }
}

/// Writes ` (%a, %b)`.
pub fn print_bracketed(p: &mut Printer<'_>, values: &[Value]) {
    p.space().text("(");
    p.values(values);
    p.text(")");
}

/// Writes a region whose arguments the op has named already.
pub fn print_region(p: &mut Printer<'_>, region: Region) {
    p.space();
    p.region(region, RegionStyle { arguments: false, terminator: p.needs_terminator(region) });
}

/// The entry block of a region, which must take these types.
pub fn verify_entry(ir: &Ir, op: Op, region: Region, wanted: &[Type]) -> Result<Block, tilery_ir::Diagnostic> {
    let block = ir.entry(region).ok_or_else(|| ir.error(op, "has a region without a block"))?;
    let found = ir.types_of(ir.arguments(block));
    ensure!(ir, op, found == wanted, "needs a region that takes {wanted:?}, but it takes {found:?}");
    Ok(block)
}

/// Checks that `block` ends in a `def` that passes on values of the types of `values`.
pub fn verify_yield(ir: &Ir, op: Op, block: Block, def: &'static OpDef, values: &[Value]) -> Verified {
    let last = ir.terminator(block);
    ensure!(ir, op, ir.is(last, def), "must end its region with '{}'", def.name);
    let (found, wanted) = (ir.types_of(ir.operands(last)), ir.types_of(values));
    ensure!(ir, op, found == wanted, "needs its region to yield {wanted:?}, but it yields {found:?}");
    Ok(())
}
