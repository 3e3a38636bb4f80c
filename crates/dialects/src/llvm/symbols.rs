//! Functions, globals, calls and branches.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Ir, Op, Symbols, Type, ensure, ops};

use super::keywords::{
    CONVENTION, FASTMATH, LINKAGE, TAIL_CALL, UNNAMED_ADDR, VISIBILITY, case_of, parse_word, print_word, word,
};
use super::types::{self, Function};
use super::{INTEGER, POINTER, VALUE};
use crate::{cf, func, regions};

ops! {
    /// A function, or without a body the declaration of one.
    Func = "llvm.func" {
        attrs: {
            sym_name: One = SymbolName,
            function_type: One = Where(|attr| attr.as_type().and_then(Function::of).is_some(), "an !llvm.func"),
            linkage: Opt = Enum(&LINKAGE),
            CConv: Opt = Enum(&CONVENTION),
            visibility_: Opt = Keyword(&VISIBILITY, Type::I64),
            unnamed_addr: Opt = Keyword(&UNNAMED_ADDR, Type::I64),
            sym_visibility: Opt = Str,
            arg_attrs: Opt = Array,
            res_attrs: Opt = Array,
        },
        regions: { body: One },
        traits: [ISOLATED, SYMBOL],
        parse: parse_func,
        print: print_func,
        verify: verify_func,
    }

    /// A variable or a constant in memory. Its region, if it has one, computes its first value.
    Global = "llvm.mlir.global" {
        attrs: {
            sym_name: One = SymbolName,
            global_type: One = TypeAttr,
            value: Opt = Any,
            constant: Opt = Unit,
            thread_local_: Opt = Unit,
            linkage: Opt = Enum(&LINKAGE),
            visibility_: Opt = Keyword(&VISIBILITY, Type::I64),
            unnamed_addr: Opt = Keyword(&UNNAMED_ADDR, Type::I64),
            addr_space: Opt = Int(Type::I32),
            alignment: Opt = Int(Type::I64),
        },
        regions: { initializer: One },
        traits: [ISOLATED, SYMBOL],
        syntax: "{@linkage} {@visibility_} {?thread_local{thread_local_}?} {@unnamed_addr} {?constant{constant}?} \
                 {sym_name}({@value}) {attrs} {@type} {?{initializer}?}",
        directives: [GLOBAL_LINKAGE, word!("visibility_"), word!("unnamed_addr"), GLOBAL_VALUE, GLOBAL_TYPE],
        verify: verify_global,
    }

    /// The address of a global or a function.
    AddressOf = "llvm.mlir.addressof" {
        results: { result: One = POINTER },
        attrs: { global_name: One = SymbolRef },
        traits: [CONSTANT],
        syntax: "{global_name} {attrs} : {result:type}",
        verify_symbols: verify_address,
    }

    /// Calls a function by name, or else through the first operand.
    Call = "llvm.call" {
        operands: { arguments: Many = VALUE, bundle_operands: Many = VALUE },
        results: { result: Opt = VALUE },
        attrs: {
            callee: Opt = SymbolRef,
            var_callee_type: Opt = TypeAttr,
            CConv: Opt = Enum(&CONVENTION),
            TailCallKind: Opt = Enum(&TAIL_CALL),
            fastmathFlags: Opt = Enum(&FASTMATH),
            op_bundle_sizes: One = DenseArray(Type::I32),
            op_bundle_tags: Opt = Array,
        },
        effects: [Unknown],
        syntax: "{@CConv} {@TailCallKind} {@callee} {?vararg({var_callee_type})?} {@bundles} {attrs} : {@types}",
        directives: [word!("CConv"), word!("TailCallKind"), CALLEE, BUNDLES, CALL_TYPES],
        verify: verify_bundles,
        verify_symbols: verify_call,
    }

    /// Leaves the function.
    Return = "llvm.return" {
        operands: { value: Opt = VALUE },
        traits: [TERMINATOR],
        syntax: "{attrs} {?{value} : {value:type}?}",
        verify: verify_return,
    }

    /// Ends a block that never runs.
    Unreachable = "llvm.unreachable" {
        traits: [TERMINATOR],
        syntax: "{attrs}",
    }

    /// As `cf.br`.
    Br = "llvm.br" {
        operands: { dest_operands: Many = VALUE },
        successors: { dest: One },
        traits: [TERMINATOR],
        syntax: "{dest:args=dest_operands} {attrs}",
        successor_operands: cf::all_operands,
    }

    /// As `cf.cond_br`.
    CondBr = "llvm.cond_br" {
        operands: { condition: One = Bool, true_operands: Many = VALUE, false_operands: Many = VALUE },
        attrs: { branch_weights: Opt = DenseArray(Type::I32) },
        successors: { true_dest: One, false_dest: One },
        traits: [TERMINATOR],
        syntax: "{condition}{? weights({branch_weights})?}, {true_dest:args=true_operands}, \
                 {false_dest:args=false_operands} {attrs}",
        successor_operands: cf::branch_operands,
        verify: cf::verify_weights,
    }

    /// As `cf.switch`.
    Switch = "llvm.switch" {
        operands: { flag: One = INTEGER, default_operands: Many = VALUE, case_operands: Many = VALUE },
        attrs: { case_values: Opt = Typed, case_operand_segments: One = DenseArray(Type::I32) },
        successors: { default_dest: One, case_dests: Many },
        traits: [TERMINATOR],
        syntax: "{flag} : {flag:type}, {default_dest:args=default_operands} [{@cases}] {attrs}",
        directives: [CASES],
        successor_operands: cf::switch_operands,
        verify: cf::verify_switch,
    }
}

const CASES: Directive = Directive {
    parse: |p| {
        let has_cases = !p.is_next("]");
        cf::parse_case_list(p, has_cases)
    },
    print: |p, op| cf::print_case_list(p, op, true),
    ..cf::CASES
};

const FUNC_WORDS: [&str; 4] = ["linkage", "visibility_", "unnamed_addr", "CConv"];

impl Func {
    pub fn signature(self, ir: &Ir) -> Function {
        Function::of(self.function_type(ir).ty()).expect("the verifier checked the function's type")
    }
}

fn parse_func(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    FUNC_WORDS.into_iter().try_for_each(|name| parse_word(p, name))?;
    let name = p.symbol_name()?;
    p.set_attr("sym_name", Attr::string(&name));
    let func::Signature { arguments, inputs, results, is_variadic } = func::parse_signature(p)?;
    if results.len() > 1 || !inputs.iter().chain(&results).all(|&ty| types::is_value(ty)) {
        return Err(p.op_error("takes only types that LLVM has, and at most one result"));
    }
    p.set_attr("function_type", Attr::Type(Function { inputs, results, is_variadic }.ty()));
    p.attrs_with_keyword()?;
    func::parse_body(p, &arguments)
}

fn print_func(p: &mut Printer<'_>, op: Func) {
    let (ir, signature) = (p.ir, op.signature(p.ir));
    FUNC_WORDS.into_iter().for_each(|name| print_word(p, op.op, name));
    p.space().symbol(op.sym_name(ir).str());
    func::print_signature(p, op.op, &signature.inputs, signature.is_variadic, &signature.results);
    p.attrs_with_keyword(op, &[FUNC_WORDS, ["sym_name", "function_type", "arg_attrs", "res_attrs"]].concat());
    func::print_body(p, op.op);
}

fn verify_func(ir: &Ir, op: Func) -> Verified {
    if ir.entry(op.body(ir)).is_some() {
        return regions::verify_entry(ir, op.op, op.body(ir), &op.signature(ir).inputs).map(drop);
    }
    let is_external = matches!(LINKAGE.keyword_of(case_of(ir, op.op, "linkage")), Some("external" | "extern_weak"));
    ensure!(ir, op, is_external, "has no body, so its linkage must be external");
    Ok(())
}

fn verify_return(ir: &Ir, op: Return) -> Verified {
    if let Some(func) = ir.parent_op(op).and_then(|parent| ir.get::<Func>(parent)) {
        let (found, wanted) = (ir.types_of(ir.operands(op)), func.signature(ir).results);
        ensure!(ir, op, found == wanted, "returns {found:?}, but its function returns {wanted:?}");
    }
    Ok(())
}

/// Unlike a function, a global spells its default linkage, and always has an address space.
const GLOBAL_LINKAGE: Directive = Directive {
    print: |p, op| {
        let case = case_of(p.ir, op, "linkage");
        p.enum_case(&LINKAGE, case);
    },
    ..word!("linkage")
};

const GLOBAL_VALUE: Directive = Directive {
    name: "value",
    parse: |p| if p.is_next(")") { Ok(()) } else { p.attr().map(|value| p.set_attr("value", value)) },
    print: |p, op| Global { op }.value(p.ir).into_iter().for_each(|value| p.attr(value)),
    attrs: &["value"],
};

const GLOBAL_TYPE: Directive =
    Directive { name: "type", parse: parse_global_type, print: print_global_type, attrs: &["global_type"] };

fn string_type(value: Option<&Attr>) -> Option<Type> {
    if let Attr::Str(bytes) = value? { Some(types::array(bytes.len(), Type::I8)) } else { None }
}

fn parse_global_type(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let ty = match string_type(p.state.attrs.get("value")) {
        Some(ty) if !p.is_next(":") => ty,
        _ => p.colon_type()?,
    };
    p.set_attr("global_type", Attr::Type(ty));
    for (name, default) in [("linkage", Attr::Enum(&LINKAGE, 0)), ("addr_space", Attr::integer(0, Type::I32))] {
        let given = p.state.attrs.remove(name);
        p.set_attr(name, given.unwrap_or(default));
    }
    Ok(())
}

fn print_global_type(p: &mut Printer<'_>, op: Op) {
    let (ir, op) = (p.ir, Global { op });
    if string_type(op.value(ir)).is_none() {
        p.text(": ");
        p.attr(op.global_type(ir));
    }
}

fn verify_global(ir: &Ir, op: Global) -> Verified {
    let ty = op.global_type(ir).ty();
    ensure!(ir, op, types::is_value(ty), "needs a type that LLVM has, not {ty}");
    ensure!(ir, op, string_type(op.value(ir)).is_none_or(|wanted| wanted == ty), "holds a string, which is no {ty}");
    if let Some(block) = ir.entry(op.initializer(ir)) {
        let computes = ir.types_of(ir.operands(ir.terminator(block))) == [ty];
        ensure!(ir, op, computes && op.value(ir).is_none(), "needs either a value or a region that returns {ty}");
    }
    Ok(())
}

fn verify_address(ir: &Ir, op: AddressOf, symbols: &Symbols) -> Verified {
    let name = op.global_name(ir);
    let target = symbols.get(name.symbol_name()).filter(|&target| ir.is(target, &Global) || ir.is(target, &Func));
    let target = target.ok_or_else(|| ir.error(op, format!("finds no global or function {name} of its dialect")))?;
    let space = types::address_space(ir.type_of(op.result(ir)));
    ensure!(
        ir,
        op,
        space == Some(case_of(ir, target, "addr_space").into()),
        "needs a pointer into the address space of {name}"
    );
    Ok(())
}

const CALLEE: Directive = Directive { name: "callee", parse: parse_callee, print: print_callee, attrs: &["callee"] };
const CALL_TYPES: Directive = Directive { name: "types", parse: parse_call_types, print: print_call_types, attrs: &[] };

fn parse_callee(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.peek_value() {
        p.operands("arguments")?;
    } else {
        let name = p.symbol_name()?;
        p.set_attr("callee", Attr::symbol(&name));
    }
    p.expect("(")?;
    p.operands("arguments")?;
    p.expect(")")
}

impl Call {
    /// The pointer that is called, if any, and the arguments proper.
    fn split(self, ir: &Ir) -> (&[tilery_ir::Value], &[tilery_ir::Value]) {
        self.arguments(ir).split_at(usize::from(self.callee(ir).is_none()))
    }
}

fn print_callee(p: &mut Printer<'_>, op: Op) {
    let (ir, op) = (p.ir, Call { op });
    op.callee(ir).into_iter().for_each(|callee| p.attr(callee));
    p.values(op.split(ir).0);
    p.text("(");
    p.values(op.split(ir).1);
    p.text(")");
}

fn parse_call_types(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.state.attrs.get("callee").is_none() {
        let pointer = p.ty()?;
        p.add_types("arguments", [pointer]);
        p.expect(",")?;
    }
    let (inputs, results) = p.signature()?;
    p.add_types("arguments", inputs);
    p.add_types("result", results);
    Ok(())
}

fn print_call_types(p: &mut Printer<'_>, op: Op) {
    let (ir, (pointer, arguments)) = (p.ir, Call { op }.split(p.ir));
    if !pointer.is_empty() {
        p.types_of(pointer);
        p.text(", ");
    }
    p.signature(&ir.types_of(arguments), &ir.types_of(ir.results(op)));
}

fn verify_call(ir: &Ir, op: Call, symbols: &Symbols) -> Verified {
    let Some(name) = op.callee(ir) else {
        let has_pointer = op.arguments(ir).first().is_some_and(|&first| types::is_pointer(ir.type_of(first)));
        ensure!(ir, op, has_pointer, "needs a function's name or a pointer to call");
        return Ok(());
    };
    let callee = symbols.get(name.symbol_name()).and_then(|op| ir.get::<Func>(op));
    let callee = callee.ok_or_else(|| ir.error(op, format!("finds no function {name} of its dialect")))?.signature(ir);
    let found = ir.types_of(op.arguments(ir));
    let takes = if callee.is_variadic {
        found.starts_with(&callee.inputs) && op.var_callee_type(ir).is_some()
    } else {
        found == callee.inputs
    };
    ensure!(
        ir,
        op,
        takes && ir.types_of(ir.results(op)) == callee.results,
        "does not fit {name}, which is a {}",
        callee.ty()
    );
    Ok(())
}

/// `["tag"(%a : t), ..]`, for the group `bundle_operands`.
pub(super) const BUNDLES: Directive = Directive {
    name: "bundles",
    parse: parse_bundles,
    print: print_bundles,
    attrs: &["op_bundle_sizes", "op_bundle_tags"],
};

fn parse_bundles(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let (mut tags, mut sizes) = (Vec::new(), Vec::new());
    if p.eat("[") {
        while !p.eat("]") {
            let before = p.operand_count("bundle_operands");
            tags.push(Attr::Str(p.string()?.into()));
            p.expect("(")?;
            p.typed_operands("bundle_operands")?;
            p.expect(")")?;
            p.eat(",");
            sizes.push((p.operand_count("bundle_operands") - before) as i64);
        }
        p.set_attr("op_bundle_tags", Attr::array(tags));
    }
    p.set_attr("op_bundle_sizes", Attr::DenseArray(Type::I32, sizes.into()));
    Ok(())
}

fn bundles(ir: &Ir, op: Op) -> (&[Attr], &[i64]) {
    (Call { op }.op_bundle_tags(ir).map_or(&[], Attr::items), Call { op }.op_bundle_sizes(ir).ints())
}

fn print_bundles(p: &mut Printer<'_>, op: Op) {
    let ((tags, sizes), mut operands) = (bundles(p.ir, op), p.ir.operands_named(op, "bundle_operands"));
    if !tags.is_empty() {
        p.text("[");
        p.each(tags.iter().zip(sizes), |p, (tag, &size)| {
            p.attr(tag);
            p.text("(");
            p.typed_values(operands.split_off(..size as usize).unwrap_or_default());
            p.text(")");
        });
        p.text("]");
    }
}

pub(super) fn verify_bundles(ir: &Ir, op: Op) -> Verified {
    let (tags, sizes) = bundles(ir, op);
    let adds_up = sizes.iter().all(|&size| size >= 0)
        && sizes.iter().sum::<i64>() == ir.operands_named(op, "bundle_operands").len() as i64;
    ensure!(ir, op, adds_up && tags.len() == sizes.len(), "needs a tag and a size for each bundle of operands");
    Ok(())
}
