//! The globals of the `ml_program` dialect: variables that hold values, such as tensors.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Ir, Op, Symbols, Value, ensure, ops};

ops! {
    /// A variable, or without `mutable` a constant.
    Global = "ml_program.global" {
        attrs: {
            sym_name: One = SymbolName,
            r#type: One = TypeAttr,
            is_mutable: Opt = Unit,
            value: Opt = Any,
            sym_visibility: Opt = Where(crate::func::is_visibility, "\"public\", \"private\" or \"nested\""),
        },
        traits: [SYMBOL],
        syntax: "{@visibility} {?mutable{is_mutable}?} {sym_name}{?({value})?} : {type} {attrs}",
        directives: [Directive { name: "visibility", parse: parse_visibility, print: print_visibility, attrs: &["sym_visibility"] }],
        verify: verify_global,
    }

    /// The current value of a global.
    GlobalLoad = "ml_program.global_load" {
        results: { result: One = Any },
        attrs: { global: One = SymbolRef },
        // Two loads are not interchangeable, and an unused one can go.
        effects: [Allocates],
        syntax: "{global} {attrs} : {result:type}",
        name_hint: global_name,
        verify_symbols: verify_access,
    }

    /// The value of a global that is not mutable.
    GlobalLoadConst = "ml_program.global_load_const" {
        results: { result: One = Any },
        attrs: { global: One = SymbolRef },
        syntax: "{global} {attrs} : {result:type}",
        name_hint: global_name,
        verify_symbols: verify_access,
    }

    /// Gives a mutable global a new value.
    GlobalStore = "ml_program.global_store" {
        operands: { value: One = Any },
        attrs: { global: One = SymbolRef },
        effects: [Unknown],
        syntax: "{global} = {value} {attrs} : {value:type}",
        verify_symbols: verify_access,
    }
}

fn parse_visibility(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let word = p.keyword()?;
    p.set_attr("sym_visibility", Attr::string(word));
    Ok(())
}

fn print_visibility(p: &mut Printer<'_>, op: Op) {
    let word = Global { op }.sym_visibility(p.ir).map_or("public", Attr::str);
    p.text(word);
}

fn global_name(ir: &Ir, op: Op, _: Value) -> Option<String> {
    let name = ir.attr(op, "global")?.as_symbol()?;
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
    (is_plain && name.starts_with(|first: char| !first.is_ascii_digit())).then(|| name.to_owned())
}

fn verify_global(ir: &Ir, op: Global) -> Verified {
    ensure!(ir, op, op.is_mutable(ir).or(op.value(ir)).is_some(), "is not mutable, so it needs a value");
    Ok(())
}

fn verify_access(ir: &Ir, op: Op, symbols: &Symbols) -> Verified {
    let name = GlobalLoad { op }.global(ir);
    let global = symbols.get(name.symbol_name()).and_then(|op| ir.get::<Global>(op));
    let global = global.ok_or_else(|| ir.error(op, format!("finds no global {name}")))?;
    let (found, wanted) = (ir.type_of([ir.operands(op), ir.results(op)].concat()[0]), global.r#type(ir).ty());
    ensure!(ir, op, found == wanted, "has the type {found}, but {name} has {wanted}");
    match global.is_mutable(ir) {
        Some(_) => ensure!(ir, op, !ir.is(op, &GlobalLoadConst), "cannot read {name}, which is mutable"),
        None => ensure!(ir, op, !ir.is(op, &GlobalStore), "cannot write {name}, which is not mutable"),
    }
    Ok(())
}
