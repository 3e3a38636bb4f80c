//! Lowers the globals of `ml_program` to those of `memref`.

use tilery_dialects::{arith, bufferization, memref, ml_program, shaped};
use tilery_ir::{Attr, Builder, Diagnostic, Elements, Ir, Op, Symbols, Type, ensure};

/// Runs before bufferization. A constant global becomes a constant at each of its loads.
pub fn lower_ml_globals(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let globals = ir.find_all::<ml_program::Global>(root);
    if globals.is_empty() {
        return Ok(());
    }
    let mut tables = rustc_hash::FxHashMap::default();
    for op in ir.descendants(root) {
        if ir.def(op).dialect() == "ml_program" && !ir.is(op, &ml_program::Global) {
            let table = ir.symbol_table(op);
            let name = ml_program::GlobalLoad { op }.global(ir).symbol_name();
            let global = tables.entry(table).or_insert_with(|| Symbols::of(ir, table)).get(name);
            let global = ml_program::Global { op: global.expect("the verifier found the global") };
            lower_access(&mut Builder::before(ir, op), op, global)?;
        }
    }
    for global in globals {
        let b = &mut Builder::before(ir, global);
        if let (Some(_), Ok((ty, initial))) = (global.is_mutable(b), storage(b, global)) {
            let state = memref::Global::on().attr("sym_name", global.sym_name(b).clone()).attr("type", Attr::Type(ty));
            let visibility = global.sym_visibility(b).cloned();
            b.create(state.attr("initial_value", initial).optional_attr("sym_visibility", visibility));
        }
        b.erase(global);
    }
    Ok(())
}

/// The memref that holds a global, and its `initial_value`.
fn storage(ir: &Ir, global: ml_program::Global) -> Result<(Type, Attr), Diagnostic> {
    let ty = global.r#type(ir).ty();
    let is_held = ty.is_scalar() || (ty.is_tensor() && ty.has_static_shape());
    ensure!(ir, global, is_held, "can only be compiled as a number or a tensor of static shape, not as {ty}");
    let initial = match global.value(ir) {
        None => Attr::Unit,
        Some(value @ Attr::Elements(elements)) if elements.ty() == ty => value.clone(),
        Some(value) if value.as_bits().is_some() && value.value_type() == Some(ty) => {
            Attr::Elements(Elements::splat(Type::tensor(&[], ty), value))
        }
        Some(_) => return Err(ir.error(global, format!("has a value that is not a constant {ty}"))),
    };
    Ok((Type::memref(ty.shape(), ty.element()), initial))
}

fn lower_access(b: &mut Builder<'_>, op: Op, global: ml_program::Global) -> Result<(), Diagnostic> {
    let ty = global.r#type(b).ty();
    let is_spelled = |value: &&Attr| value.as_bits().is_some() || value.as_elements().is_some();
    let fits = |value: &&Attr| value.value_type().is_some_and(|found| found == ty || shaped::is_relaxation(found, ty));
    if let Some(value) =
        global.value(b).filter(is_spelled).filter(fits).filter(|_| global.is_mutable(b).is_none()).cloned()
    {
        let constant = arith::constant(b, value);
        let result = shaped::cast(b, constant, ty);
        b.replace(op, &[result]);
        return Ok(());
    }
    let (stored, name) = (storage(b, global)?.0, Attr::symbol(global.sym_name(b).str()));
    let buffer = b.value(memref::GetGlobal::on().attr("name", name).result(stored));
    let state = match (b.operands(op).first().copied(), ty.is_tensor()) {
        (None, false) => memref::Load::on(buffer, &[]),
        (Some(value), false) => memref::Store::on(value, buffer, &[]),
        // The loaded value must outlast later stores, so it is a copy.
        (None, true) => {
            let view = b.value(bufferization::ToTensor::on(buffer).attr("restrict", Attr::Unit).result(ty));
            bufferization::AllocTensor::on(&[], Some(view), None)
        }
        (Some(value), true) => bufferization::MaterializeInDestination::on(value, buffer).attr("writable", Attr::Unit),
    };
    b.replace_with(op, state);
    Ok(())
}
