//! The `transform` dialect: schedules, whose values are handles to the ops of the program beside them.
//!
//! Every op here has unknown effects, so that no pass drops or merges a step of a schedule.

mod patterns;
mod steps;

pub use patterns::OPS as PATTERNS;
pub use steps::{INTERFACES, LAYOUTS};

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Constraint, EnumDef, Ir, Op, Registry, Type, TypeKind, ensure, ops};

use crate::func::{self, Func};
use crate::regions::verify_entry;

const HANDLE: Constraint = Constraint::Where(is_handle, "a handle such as !transform.any_op");
static FAILURES: EnumDef =
    EnumDef { name: "transform.failures", cases: &[("propagate", 1), ("suppress", 2)], separator: None };

ops! {
    /// A schedule, or a part of one. `@__transform_main` is given the module.
    NamedSequence = "transform.named_sequence" {
        attrs: {
            sym_name: One = SymbolName,
            function_type: One = Where(|attr| attr.as_type().and_then(Type::signature).is_some(), "a function type"),
            sym_visibility: Opt = Str,
            arg_attrs: Opt = Array,
            res_attrs: Opt = Array,
        },
        regions: { body: One },
        traits: [ISOLATED, SYMBOL, SINGLE_BLOCK],
        parse: func::parse_func,
        print: print_sequence,
        verify: verify_named_sequence,
    }

    /// Runs its body on one handle, by default the module.
    Sequence = "transform.sequence" {
        operands: { root: Opt = HANDLE },
        results: { results: Many = HANDLE },
        attrs: { failure_propagation_mode: One = Keyword(&FAILURES, Type::I32) },
        regions: { body: One },
        traits: [SINGLE_BLOCK],
        syntax: "{?{root} : {root:type}?} {?-> {results:type}?} failures({failure_propagation_mode}) {attrs:keyword} {body}",
        effects: [Unknown],
        implicit_terminator: Yield,
        verify: verify_body,
    }

    /// Runs its body on each op of a handle, and joins what it yields.
    Foreach = "transform.foreach" {
        operands: { target: One = HANDLE },
        results: { results: Many = HANDLE },
        regions: { body: One },
        traits: [SINGLE_BLOCK],
        syntax: "{target} : {target:type} {?-> {results:type}?} {body} {attrs}",
        effects: [Unknown],
        implicit_terminator: Yield,
        verify: verify_body,
    }

    /// Runs a named sequence.
    Include = "transform.include" {
        operands: { arguments: Many = HANDLE },
        results: { results: Many = HANDLE },
        attrs: { target: One = SymbolRef, failure_propagation_mode: One = Keyword(&FAILURES, Type::I32) },
        syntax: "{target} failures({failure_propagation_mode}) ({arguments}) {attrs} : {signature}",
        effects: [Unknown],
        verify_symbols: verify_include,
    }

    /// Ends a sequence.
    Yield = "transform.yield" {
        operands: { values: Many = HANDLE },
        traits: [TERMINATOR],
        syntax: "{values} {attrs} {?: {values:type}?}",
    }

    /// The same ops under another type of handle.
    Cast = "transform.cast" {
        operands: { input: One = HANDLE },
        results: { output: One = HANDLE },
        syntax: "{input} {attrs} : {input:type} to {output:type}",
        effects: [Unknown],
    }

    /// The ops of several handles in one.
    MergeHandles = "transform.merge_handles" {
        operands: { handles: Many = SameAs("result") },
        results: { result: One = HANDLE },
        attrs: { deduplicate: Opt = Unit },
        syntax: "{?deduplicate{deduplicate}?} {handles} {attrs} : {result:type}",
        effects: [Unknown],
    }

    /// Gives each op a unit attribute, by which it can be matched later.
    Annotate = "transform.annotate" {
        operands: { target: One = HANDLE },
        attrs: { name: One = SymbolName },
        syntax: "{target} {@name} {attrs} : {target:type}",
        directives: [Directive { name: "name", parse: parse_name, print: print_name, attrs: &["name"] }],
        effects: [Unknown],
    }

    /// Applies the sets of patterns that its region lists, in that order, inside each op.
    ApplyPatterns = "transform.apply_patterns" {
        operands: { target: One = HANDLE },
        attrs: { apply_cse: Opt = Unit },
        regions: { patterns: One },
        traits: [SINGLE_BLOCK, NO_TERMINATOR],
        syntax: "to {target} {patterns} {attrs} : {target:type}",
        effects: [Unknown],
    }
}

pub(crate) fn register(registry: &mut Registry) {
    for ops in [OPS, patterns::OPS, steps::OPS] {
        registry.add_ops(ops);
    }
}

fn is_handle(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Opaque(text) if text.starts_with("transform."))
}

/// The name that each op of a `!transform.op<"name">` must have.
pub fn required_name(handle: Type) -> Option<&'static str> {
    let TypeKind::Opaque(text) = handle.kind() else { return None };
    text.strip_prefix("transform.op<\"")?.strip_suffix("\">")
}

fn parse_name(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let name = p.attr()?;
    p.set_attr("name", name);
    Ok(())
}

fn print_name(p: &mut tilery_ir::print::Printer<'_>, op: Op) {
    let ir = p.ir;
    p.attr(Annotate { op }.name(ir));
}

fn print_sequence(p: &mut tilery_ir::print::Printer<'_>, op: Op) {
    func::print_func(p, Func { op });
}

fn verify_yielded(ir: &Ir, op: Op, results: &[Type]) -> Verified {
    let end = ir.terminator(ir.body(op));
    ensure!(ir, op, ir.is(end, &Yield) && ir.types_of(ir.operands(end)) == results, "must end by yielding {results:?}");
    Ok(())
}

fn verify_named_sequence(ir: &Ir, sequence: NamedSequence) -> Verified {
    let (inputs, results) = sequence.function_type(ir).ty().signature().unwrap_or_default();
    verify_entry(ir, sequence.op, sequence.body(ir), inputs)?;
    verify_yielded(ir, sequence.op, results)
}

fn verify_body(ir: &Ir, op: Op) -> Verified {
    let takes_handle = |block| matches!(ir.arguments(block), &[argument] if is_handle(ir.type_of(argument)));
    ensure!(ir, op, ir.entry(ir.regions(op)[0]).is_some_and(takes_handle), "needs a body that takes one handle");
    verify_yielded(ir, op, &ir.types_of(ir.results(op)))
}

fn verify_include(ir: &Ir, include: Include, symbols: &tilery_ir::Symbols) -> Verified {
    let ty = Attr::Type(Type::function(ir.types_of(ir.operands(include)), ir.types_of(ir.results(include))));
    let target = symbols.get(include.target(ir).symbol_name()).and_then(|op| ir.get::<NamedSequence>(op));
    ensure!(
        ir,
        include,
        target.is_some_and(|target| *target.function_type(ir) == ty),
        "needs a named sequence of type {ty}"
    );
    Ok(())
}
