//! Modules, globals, functions, and structured control flow.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, AttrKind, Ir, Op, Symbols, Type, ensure, ops};

use super::arithmetic::VALUE;
use super::keywords::{
    ADDRESSING, EXECUTION_MODE, EXECUTION_MODEL, FUNCTION_CONTROL, LOOP_CONTROL, MEMORY_MODEL, SELECTION_CONTROL,
};
use super::values::{NUMBERS, POINTER};
use super::{Instruction, types};
use crate::{cf, func, regions};

/// A directive, named like its attribute, that spells an enum as a word between these quotes.
macro_rules! word {
    ($name:literal, $quote:literal) => {
        Directive {
            name: $name,
            parse: |p| parse_word(p, $name),
            print: |p, op| print_word(p, op, $name, $quote),
            attrs: &[$name],
        }
    };
}

ops! {
    /// What becomes one binary module. `vce_triple` has the version, capabilities and extensions that it needs.
    Module = "spirv.module" {
        attrs: {
            addressing_model: One = Enum(&ADDRESSING),
            memory_model: One = Enum(&MEMORY_MODEL),
            vce_triple: Opt = Any,
            sym_name: Opt = SymbolName,
        },
        regions: { body: One },
        traits: [ISOLATED, SINGLE_BLOCK, NO_TERMINATOR, GRAPH_REGIONS, SYMBOL_TABLE],
        syntax: "{?{sym_name}?} {@addressing_model} {@memory_model} {?requires {vce_triple}?} {attrs:keyword} {body}{@block}",
        directives: [word!("addressing_model", ""), word!("memory_model", ""), crate::builtin::BLOCK],
    }

    /// A buffer that the host binds, a built-in input, or shared memory.
    GlobalVariable = "spirv.GlobalVariable" {
        attrs: {
            sym_name: One = SymbolName,
            r#type: One = Where(|attr| attr.as_type().and_then(types::as_pointer).is_some(), "a !spirv.ptr"),
            descriptor_set: Opt = Int(Type::I32),
            binding: Opt = Int(Type::I32),
            built_in: Opt = Str,
        },
        traits: [SYMBOL],
        syntax: "{sym_name} {?bind({descriptor_set}, {binding})?} {?built_in({built_in})?} {attrs} : {type}",
        verify: verify_binding,
    }

    /// The pointer to a global variable.
    AddressOf = "spirv.mlir.addressof" {
        results: { result: One = POINTER },
        attrs: { variable: One = SymbolRef },
        syntax: "{variable} {attrs} : {result:type}",
        verify_symbols: verify_address,
    }

    /// Makes a function a shader, and lists the variables through which it meets the outside.
    EntryPoint = "spirv.EntryPoint" {
        attrs: { execution_model: One = Enum(&EXECUTION_MODEL), r#fn: One = SymbolRef, interface: One = Array },
        effects: [Observable],
        syntax: "{@execution_model} {fn}{@list}",
        directives: [word!("execution_model", "\""), TRAILING],
    }

    /// How a shader runs, such as the size of its workgroups.
    ExecutionMode = "spirv.ExecutionMode" {
        attrs: { r#fn: One = SymbolRef, execution_mode: One = Enum(&EXECUTION_MODE), values: One = NUMBERS },
        effects: [Observable],
        syntax: "{fn} {@execution_mode}{@list}",
        directives: [word!("execution_mode", "\""), TRAILING],
    }

    /// A function.
    Func = "spirv.func" {
        attrs: {
            sym_name: One = SymbolName,
            function_type: One = Where(|attr| attr.as_type().and_then(Type::signature).is_some(), "a function type"),
            function_control: One = Enum(&FUNCTION_CONTROL),
            arg_attrs: Opt = Array,
            res_attrs: Opt = Array,
        },
        regions: { body: One },
        traits: [ISOLATED, SYMBOL],
        parse: parse_func,
        print: print_func,
        verify: verify_func,
    }

    /// Calls a function.
    FunctionCall = "spirv.FunctionCall" {
        operands: { arguments: Many = VALUE },
        results: { result: Opt = VALUE },
        attrs: { callee: One = SymbolRef },
        effects: [Unknown],
        syntax: "{callee}({arguments}) {attrs} : {signature}",
        verify_symbols: verify_call,
    }

    /// Leaves a function without a result.
    Return = "spirv.Return" {
        traits: [TERMINATOR],
        syntax: "{attrs}",
        interfaces: [&Instruction::Core(253)],
    }

    /// Leaves a function with its result.
    ReturnValue = "spirv.ReturnValue" {
        operands: { value: One = VALUE },
        traits: [TERMINATOR],
        syntax: "{value} {attrs} : {value:type}",
        interfaces: [&Instruction::Core(254)],
    }

    /// Ends a block that never runs.
    Unreachable = "spirv.Unreachable" {
        traits: [TERMINATOR],
        syntax: "{attrs}",
        interfaces: [&Instruction::Core(255)],
    }

    /// As `cf.br`.
    Branch = "spirv.Branch" {
        operands: { dest_operands: Many = VALUE },
        successors: { dest: One },
        traits: [TERMINATOR],
        syntax: "{dest:args=dest_operands} {attrs}",
        successor_operands: cf::all_operands,
    }

    /// As `cf.cond_br`.
    BranchConditional = "spirv.BranchConditional" {
        operands: { condition: One = Bool, true_operands: Many = VALUE, false_operands: Many = VALUE },
        successors: { true_dest: One, false_dest: One },
        traits: [TERMINATOR],
        syntax: "{condition}, {true_dest:args=true_operands}, {false_dest:args=false_operands} {attrs}",
        successor_operands: cf::branch_operands,
    }

    /// A loop. Its blocks are an entry, the header, the body, the one that goes back to the header, and the exit.
    Loop = "spirv.mlir.loop" {
        results: { results: Many = VALUE },
        attrs: { loop_control: One = Enum(&LOOP_CONTROL) },
        regions: { body: One },
        parse: parse_construct,
        print: print_construct,
        verify: verify_construct,
    }

    /// A choice. Its first block branches, and the ways meet in its last.
    Selection = "spirv.mlir.selection" {
        results: { results: Many = VALUE },
        attrs: { selection_control: One = Enum(&SELECTION_CONTROL) },
        regions: { body: One },
        parse: parse_construct,
        print: print_construct,
        verify: verify_construct,
    }

    /// Ends a loop or a selection, and gives its results.
    Merge = "spirv.mlir.merge" {
        operands: { values: Many = VALUE },
        traits: [TERMINATOR],
        parents: ["spirv.mlir.loop", "spirv.mlir.selection"],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }
}

fn enum_of(def: &tilery_ir::OpDef, name: &str) -> &'static tilery_ir::EnumDef {
    match def.attrs.iter().find(|attr| attr.name == name).map(|attr| attr.kind) {
        Some(AttrKind::Enum(def)) => def,
        _ => unreachable!("{name} is declared as an enum"),
    }
}

fn parse_word(p: &mut OpParser<'_, '_>, name: &'static str) -> Parsed<()> {
    let def = enum_of(p.def(), name);
    p.enum_case(def).map(|case| p.set_attr(name, Attr::Enum(def, case)))
}

fn print_word(p: &mut Printer<'_>, op: Op, name: &str, quote: &str) {
    let (def, case) = (enum_of(p.ir.def(op), name), p.ir.attr(op, name).map_or(0, Attr::case));
    write!(p.space(), "{quote}");
    p.enum_case(def, case);
    write!(p, "{quote}");
}

/// The op's last attribute, with a comma before each of its symbols or numbers.
const TRAILING: Directive = Directive {
    name: "list",
    parse: |p| {
        let mut items = Vec::new();
        while p.eat(",") {
            items.push(if p.peek() == b'@' { p.attr()? } else { Attr::integer(p.integer()?, Type::I32) });
        }
        p.set_attr(p.def().attrs[2].name, Attr::array(items));
        Ok(())
    },
    print: |p, op| {
        for item in p.ir.attr(op, p.ir.def(op).attrs[2].name).map_or(&[][..], Attr::items) {
            p.text(", ");
            p.untyped_attr(item);
        }
    },
    attrs: &[],
};

fn verify_binding(ir: &Ir, op: GlobalVariable) -> Verified {
    ensure!(ir, op, op.descriptor_set(ir).is_some() == op.binding(ir).is_some(), "needs both a set and a binding");
    Ok(())
}

fn verify_address(ir: &Ir, op: AddressOf, symbols: &Symbols) -> Verified {
    let (name, ty) = (op.variable(ir), ir.type_of(op.result(ir)));
    let variable = symbols.get(name.symbol_name()).and_then(|op| ir.get::<GlobalVariable>(op));
    ensure!(
        ir,
        op,
        variable.is_some_and(|variable| variable.r#type(ir).ty() == ty),
        "finds no variable {name} of type {ty}"
    );
    Ok(())
}

fn verify_call(ir: &Ir, op: FunctionCall, symbols: &Symbols) -> Verified {
    let (name, ty) = (op.callee(ir), Type::function(ir.types_of(op.arguments(ir)), ir.types_of(ir.results(op))));
    let callee = symbols.get(name.symbol_name()).and_then(|callee| ir.attr(callee, "function_type")?.as_type());
    ensure!(ir, op, callee == Some(ty), "finds no function {name} of type {ty}");
    Ok(())
}

fn parse_func(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let name = p.symbol_name()?;
    p.set_attr("sym_name", Attr::string(&name));
    let func::Signature { arguments, inputs, results, .. } = func::parse_signature(p)?;
    p.set_attr("function_type", Attr::Type(Type::function(inputs, results)));
    parse_word(p, "function_control")?;
    p.attrs_with_keyword()?;
    func::parse_body(p, &arguments)
}

fn print_func(p: &mut Printer<'_>, op: Op) {
    let (ir, plain) = (p.ir, func::Func { op });
    p.space().symbol(plain.name(ir));
    func::print_signature(p, op, plain.inputs(ir), false, plain.result_types(ir));
    print_word(p, op, "function_control", "\"");
    p.attrs_with_keyword(op, &["sym_name", "function_type", "function_control", "arg_attrs", "res_attrs"]);
    func::print_body(p, op);
}

fn verify_func(ir: &Ir, op: Func) -> Verified {
    let plain = func::Func { op: op.op };
    ensure!(ir, op, plain.result_types(ir).len() <= 1, "has at most one result");
    plain.entry(ir).map_or(Ok(()), |_| regions::verify_entry(ir, op.op, op.body(ir), plain.inputs(ir)).map(drop))
}

fn parse_construct(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let name = p.def().attrs[0].name;
    p.set_attr(name, Attr::Enum(enum_of(p.def(), name), 0));
    if p.eat("control") {
        p.expect("(").and_then(|()| parse_word(p, name)).and_then(|()| p.expect(")"))?;
    }
    let results = if p.eat("->") { p.types()? } else { Vec::new() };
    p.add_types("results", results);
    p.region(&[]).map(drop)
}

fn print_construct(p: &mut Printer<'_>, op: Op) {
    let ir = p.ir;
    if let Some(Attr::Enum(def, case @ 1..)) = ir.attr(op, ir.def(op).attrs[0].name) {
        p.text(" control(");
        p.enum_case(def, *case);
        p.text(")");
    }
    if !ir.results(op).is_empty() {
        p.text(" -> ");
        p.types_of(ir.results(op));
    }
    p.space();
    p.region(ir.regions(op)[0], RegionStyle { arguments: false, terminator: true });
}

fn verify_construct(ir: &Ir, op: Op) -> Verified {
    let (blocks, fewest) = (ir.blocks(ir.regions(op)[0]), if ir.is(op, &Loop) { 4 } else { 2 });
    ensure!(ir, op, blocks.len() >= fewest && ir.arguments(blocks[0]).is_empty(), "needs at least {fewest} blocks");
    let (last, others) = (blocks[blocks.len() - 1], &blocks[..blocks.len() - 1]);
    let merges = |&block: &tilery_ir::Block| ir.is(ir.terminator(block), &Merge);
    ensure!(ir, op, merges(&last) && !others.iter().any(merges), "needs a spirv.mlir.merge in its last block alone");
    regions::verify_yield(ir, op, last, &Merge, ir.results(op))
}
