//! The `builtin` dialect.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::{Diagnostic, Ir, Type, Value, ensure, ops};

ops! {
    /// A container of functions and globals.
    Module = "builtin.module" {
        attrs: { sym_name: Opt = SymbolName, sym_visibility: Opt = Str },
        regions: { body: One },
        traits: [ISOLATED, SINGLE_BLOCK, NO_TERMINATOR, GRAPH_REGIONS, SYMBOL_TABLE],
        syntax: "{?{sym_name}?} {attrs:keyword} {body}{@block}",
        directives: [BLOCK],
        default_dialect: "builtin",
        verify: verify_module,
    }

    /// Stands for a conversion between types that a later pass is to remove.
    UnrealizedCast = "builtin.unrealized_conversion_cast" {
        operands: { inputs: Many = Any },
        results: { outputs: Many = Any },
        syntax: "{?{inputs} : {inputs:type}?} to {outputs:type} {attrs}",
        verify: verify_cast,
        fold: fold_cast,
    }
}

/// Gives an empty body its one block.
pub(crate) const BLOCK: Directive = Directive { name: "block", parse: ensure_block, print: |_, _| {}, attrs: &[] };

fn ensure_block(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let body = p.state.regions[0];
    if p.ir.entry(body).is_none() {
        let block = p.ir.new_block(&[]);
        p.ir.append_block(body, block);
    }
    Ok(())
}

fn verify_module(ir: &Ir, module: Module) -> Result<(), Diagnostic> {
    let is_plain = ir.entry(module.body(ir)).is_some_and(|block| ir.arguments(block).is_empty());
    ensure!(ir, module, is_plain, "holds one block without arguments");
    for (name, _) in ir.attrs(module).iter() {
        let is_allowed = name.contains('.') || Module.declares_attr(name);
        ensure!(ir, module, is_allowed, "takes only attributes with a dialect's prefix, unlike '{name}'");
    }
    Ok(())
}

fn verify_cast(ir: &Ir, cast: UnrealizedCast) -> Result<(), Diagnostic> {
    ensure!(ir, cast, !cast.outputs(ir).is_empty(), "needs a result");
    Ok(())
}

fn fold_cast(ir: &Ir, cast: UnrealizedCast) -> Option<Vec<Value>> {
    let fits = |values: &&[Value]| ir.types_of(values) == ir.types_of(cast.outputs(ir));
    let inputs = cast.inputs(ir);
    let earlier = ir.producer::<UnrealizedCast>(*inputs.first()?).filter(|earlier| earlier.outputs(ir) == inputs);
    [Some(inputs), earlier.map(|earlier| earlier.inputs(ir))].into_iter().flatten().find(fits).map(<[Value]>::to_vec)
}

/// Whether two types differ at most in the signedness of their integers, or in `index` for `i64`.
pub fn is_same_data(a: Type, b: Type) -> bool {
    let (x, y) = (a.element(), b.element());
    a == b || (x.is_int_or_index() && y.is_int_or_index() && x.bits() == y.bits() && a.with_element(y) == b)
}
