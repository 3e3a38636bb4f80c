//! The ops that make and free buffers.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::types::Shape;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Layout, Op, Symbols, Type, Value, ensure, ops};

use super::ALIGNMENT;
use crate::{indices, shaped};

ops! {
    /// A new buffer on the heap. `symbols` fill the dynamic places of the layout.
    Alloc = "memref.alloc" {
        operands: { sizes: Many = Index, symbols: Many = Index },
        results: { result: One = MemRef },
        attrs: { alignment: Opt = ALIGNMENT },
        effects: [Allocates],
        syntax: "({sizes}){?[{symbols}]?} {attrs} : {result:type}",
        name_hint: "alloc",
        verify: verify_alloc,
    }

    /// A new buffer that lives until its function or `memref.alloca_scope` ends.
    Alloca = "memref.alloca" {
        operands: { sizes: Many = Index, symbols: Many = Index },
        results: { result: One = MemRef },
        attrs: { alignment: Opt = ALIGNMENT },
        effects: [Allocates],
        syntax: "({sizes}){?[{symbols}]?} {attrs} : {result:type}",
        name_hint: "alloca",
        verify: verify_alloc,
    }

    /// A buffer of another length that starts with the elements of `source`, which is freed.
    Realloc = "memref.realloc" {
        operands: { source: One = MemRef, sizes: Many = Index },
        results: { result: One = MemRef },
        attrs: { alignment: Opt = ALIGNMENT },
        effects: [Reads("source"), Frees("source"), Allocates],
        syntax: "{source}{?({sizes})?} {attrs} : {source:type} to {result:type}",
        verify: verify_realloc,
    }

    /// Frees the heap buffer that `memref` is a view of.
    Dealloc = "memref.dealloc" {
        operands: { memref: One = AnyMemRef },
        effects: [Frees("memref")],
        syntax: "{memref} {attrs} : {memref:type}",
    }

    /// Runs its region, and then frees what `memref.alloca` made in it.
    AllocaScope = "memref.alloca_scope" {
        results: { results: Many = Any },
        regions: { body: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: AllocaScopeReturn,
        parse: parse_scope,
        print: print_scope,
        verify: verify_scope,
    }

    /// Gives the results of a `memref.alloca_scope`.
    AllocaScopeReturn = "memref.alloca_scope.return" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["memref.alloca_scope"],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }

    /// A named buffer that lives as long as the module. A unit `initial_value` leaves it unspecified.
    Global = "memref.global" {
        attrs: {
            sym_name: One = SymbolName,
            sym_visibility: Opt = Str,
            r#type: One = TypeAttr,
            initial_value: Opt = Any,
            constant: Opt = Unit,
            alignment: Opt = ALIGNMENT,
        },
        traits: [SYMBOL],
        syntax: "{?{sym_visibility}?} {?constant{constant}?} {sym_name} : {type} {@initial_value} {attrs}",
        directives: [INITIAL_VALUE],
        verify: verify_global,
    }

    /// The buffer of a `memref.global`.
    GetGlobal = "memref.get_global" {
        results: { result: One = MemRef },
        attrs: { name: One = SymbolRef },
        syntax: "{name} : {result:type} {attrs}",
        verify_symbols: verify_get_global,
    }
}

/// A new row-major buffer.
pub fn alloc(b: &mut Builder<'_>, sizes: &[IndexExpr], element: Type) -> Value {
    alloc_as(b, sizes, Type::memref(&sizes.iter().map(shaped::static_size).collect::<Shape>(), element))
}

/// A new buffer of type `ty`, whose layout needs no symbols. Only the dynamic ones of `sizes` are used.
pub fn alloc_as(b: &mut Builder<'_>, sizes: &[IndexExpr], ty: Type) -> Value {
    let dynamic = indices::build_dynamic(b, ty.shape(), sizes);
    b.value(Alloc::on(&dynamic, &[]).result(ty))
}

impl GetGlobal {
    pub fn target(self, ir: &Ir, symbols: &Symbols) -> Option<Global> {
        ir.get(symbols.get(self.name(ir).symbol_name())?)
    }
}

fn verify_alloc(ir: &Ir, op: Op) -> Verified {
    let ty = ir.type_of(ir.result(op));
    let wanted = match ty.layout() {
        Some(Layout::Map(map)) => map.symbol_count(),
        Some(Layout::Strided(layout)) => {
            layout.strides.iter().chain([&layout.offset]).filter(|&&s| s == DYNAMIC).count()
        }
        _ => 0,
    };
    let found = ir.operands_named(op, "symbols").len();
    ensure!(ir, op, found == wanted, "needs {wanted} symbols for the layout of {ty}, but has {found}");
    shaped::verify_dynamic_sizes(ir, op)
}

fn verify_realloc(ir: &Ir, op: Realloc) -> Verified {
    let (from, to) = (ir.type_of(op.source(ir)), ir.type_of(op.result(ir)));
    let are_flat = [from, to].iter().all(|ty| ty.rank() == 1 && ty.has_identity_layout());
    ensure!(ir, op, are_flat, "needs memrefs of rank 1 with the identity layout");
    ensure!(ir, op, from.with_shape(to.shape()) == to, "can change only the length, not {from} to {to}");
    shaped::verify_dynamic_sizes(ir, op.op)
}

fn parse_scope(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let results = p.arrow_types()?;
    p.add_types("results", results);
    p.region(&[])?;
    p.attrs()
}

fn print_scope(p: &mut Printer<'_>, scope: AllocaScope) {
    let (results, body) = (p.ir.types_of(scope.results(p.ir)), scope.body(p.ir));
    p.text("  ");
    if !results.is_empty() {
        p.text("-> ");
        p.bracketed_types(&results);
        p.space();
    }
    p.region(body, RegionStyle { arguments: false, terminator: p.needs_terminator(body) });
    p.attrs(scope, &[]);
}

fn verify_scope(ir: &Ir, scope: AllocaScope) -> Verified {
    let body = ir.entry(scope.body(ir)).filter(|&body| ir.arguments(body).is_empty());
    let body = body.ok_or_else(|| ir.error(scope, "needs a body without arguments"))?;
    let (found, wanted) = (ir.types_of(ir.operands(ir.terminator(body))), ir.types_of(scope.results(ir)));
    ensure!(ir, scope, found == wanted, "has the results {wanted:?}, but its body gives {found:?}");
    Ok(())
}

const INITIAL_VALUE: Directive = Directive {
    name: "initial_value",
    parse: parse_initial_value,
    print: print_initial_value,
    attrs: &["initial_value"],
};

fn parse_initial_value(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let ty = p.state.attrs.get("type").and_then(Attr::as_type).filter(|ty| ty.is_memref() && ty.has_static_shape());
    let ty = ty.ok_or_else(|| p.op_error("needs a memref type with a static shape"))?;
    if p.eat("=") {
        let value = if p.eat("uninitialized") {
            Attr::Unit
        } else {
            p.untyped_elements(Type::tensor(ty.shape(), ty.element()))?
        };
        p.set_attr("initial_value", value);
    }
    Ok(())
}

fn print_initial_value(p: &mut Printer<'_>, op: Op) {
    match p.ir.attr(op, "initial_value") {
        None => {}
        Some(Attr::Unit) => p.text("= uninitialized"),
        Some(value) => {
            p.text("= ");
            p.untyped_attr(value);
        }
    }
}

fn verify_global(ir: &Ir, global: Global) -> Verified {
    let ty = global.r#type(ir).ty();
    ensure!(ir, global, ty.is_memref() && ty.has_static_shape(), "needs a memref type with a static shape");
    let visibility = global.sym_visibility(ir).map(Attr::as_str);
    let is_known = matches!(visibility, None | Some(Some("public" | "private" | "nested")));
    ensure!(ir, global, is_known, "must be \"public\", \"private\" or \"nested\"");
    let fits = |value: &Attr| {
        let has_shape =
            |found: Type| found.is_shaped() && found.shape() == ty.shape() && found.element() == ty.element();
        *value == Attr::Unit || value.value_type().is_some_and(has_shape)
    };
    ensure!(
        ir,
        global,
        global.initial_value(ir).is_none_or(fits),
        "needs an initial value with the shape and elements of {ty}"
    );
    Ok(())
}

fn verify_get_global(ir: &Ir, op: GetGlobal, symbols: &Symbols) -> Verified {
    let name = op.name(ir);
    let global = op.target(ir, symbols).ok_or_else(|| ir.error(op, format!("finds no memref.global {name}")))?;
    let (found, wanted) = (ir.type_of(op.result(ir)), global.r#type(ir).ty());
    ensure!(ir, op, found == wanted, "gives a {found}, but {name} is a {wanted}");
    Ok(())
}
