//! The `func` dialect: functions, calls and returns.

use std::sync::Arc;

use tilery_ir::decl::Directive;
use tilery_ir::parse::{Argument, OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::{Attr, Attrs, Block, Builder, Constraint, Diagnostic, Ir, Op, Symbols, Type, Value, ensure, ops};

ops! {
    /// A function, or without a body the declaration of one.
    Func = "func.func" {
        attrs: {
            sym_name: One = SymbolName,
            function_type: One = Where(|attr| attr.as_type().and_then(Type::signature).is_some(), "a function type"),
            sym_visibility: Opt = Where(is_visibility, "\"public\", \"private\" or \"nested\""),
            arg_attrs: Opt = Array,
            res_attrs: Opt = Array,
            no_inline: Opt = Unit,
        },
        regions: { body: One },
        traits: [ISOLATED, SYMBOL],
        default_dialect: "func",
        parse: parse_func,
        print: print_func,
        verify: verify_func,
    }

    /// Leaves the function with these results.
    Return = "func.return" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["func.func"],
        syntax: "{attrs} {?{values} : {values:type}?}",
        verify: verify_return,
    }

    /// Calls a function by name.
    Call = "func.call" {
        operands: { arguments: Many = Any },
        results: { results: Many = Any },
        attrs: { callee: One = SymbolRef, arg_attrs: Opt = Array, res_attrs: Opt = Array, no_inline: Opt = Unit },
        effects: [Unknown],
        syntax: "{callee}({arguments}) {attrs} : {signature}",
        verify_symbols: verify_callee,
    }

    /// A function as a value.
    Constant = "func.constant" {
        results: { result: One = FUNCTION },
        attrs: { value: One = SymbolRef },
        traits: [CONSTANT],
        syntax: "{attrs} {value} : {result:type}",
        name_hint: "f",
        verify_symbols: verify_reference,
    }

    /// Calls a function that is a value.
    CallIndirect = "func.call_indirect" {
        operands: { callee: One = FUNCTION, arguments: Many = Any },
        results: { results: Many = Any },
        attrs: { arg_attrs: Opt = Array, res_attrs: Opt = Array },
        effects: [Unknown],
        syntax: "{callee}({arguments}) {attrs} : {callee:type}{@types}",
        directives: [Directive { name: "types", parse: take_callee_types, print: |_, _| {}, attrs: &[] }],
        verify: verify_indirect,
    }
}

const FUNCTION: Constraint = Constraint::Where(|ty| ty.signature().is_some(), "a function");

impl Func {
    /// Creates a function with an empty entry block.
    pub fn build(b: &mut Builder<'_>, name: &str, inputs: &[Type], results: &[Type]) -> Func {
        let (body, _) = b.new_region_with_block(inputs);
        let state = Func::on().attr("sym_name", Attr::string(name)).region(body);
        Func { op: b.create(state.attr("function_type", Attr::Type(Type::function(inputs, results)))) }
    }

    pub fn name(self, ir: &Ir) -> &str {
        self.sym_name(ir).str()
    }

    pub fn inputs(self, ir: &Ir) -> &'static [Type] {
        self.signature(ir).0
    }

    pub fn result_types(self, ir: &Ir) -> &'static [Type] {
        self.signature(ir).1
    }

    fn signature(self, ir: &Ir) -> (&'static [Type], &'static [Type]) {
        self.function_type(ir).ty().signature().expect("the verifier checked the function's type")
    }

    /// Changes the function's type; the caller keeps its body and its calls in step.
    pub fn set_signature(self, ir: &mut Ir, inputs: &[Type], results: &[Type]) {
        ir.set_attr(self, "function_type", Attr::Type(Type::function(inputs, results)));
    }

    /// The entry block, unless this is a declaration.
    pub fn entry(self, ir: &Ir) -> Option<Block> {
        ir.entry(self.body(ir))
    }

    pub fn argument_attr<'ir>(self, ir: &'ir Ir, index: usize, name: &str) -> Option<&'ir Attr> {
        self.arg_attrs(ir)?.items().get(index)?.as_dict()?.get(name)
    }
}

impl Call {
    pub fn build(b: &mut Builder<'_>, callee: &str, arguments: &[Value], results: &[Type]) -> Call {
        Call { op: b.create(Call::on(arguments).attr("callee", Attr::symbol(callee)).results(results)) }
    }

    pub fn target(self, ir: &Ir, symbols: &Symbols) -> Option<Func> {
        ir.get(symbols.get(self.callee(ir).symbol_name())?)
    }
}

const VISIBILITIES: [&str; 3] = ["public", "private", "nested"];

pub(crate) fn is_visibility(attr: &Attr) -> bool {
    attr.as_str().is_some_and(|text| VISIBILITIES.contains(&text))
}

pub(crate) fn parse_func(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if let Some(visibility) = VISIBILITIES.into_iter().find(|word| p.eat(word)) {
        p.set_attr("sym_visibility", Attr::string(visibility));
    }
    let name = p.symbol_name()?;
    p.set_attr("sym_name", Attr::string(&name));
    let signature = parse_signature(p)?;
    if signature.is_variadic {
        return Err(p.op_error("takes a fixed number of arguments"));
    }
    p.set_attr("function_type", Attr::Type(Type::function(&signature.inputs[..], &signature.results[..])));
    p.attrs_with_keyword()?;
    parse_body(p, &signature.arguments)
}

/// The parameters and results of any op that is written like a function.
pub struct Signature {
    /// Empty if the parameters have no names.
    pub arguments: Vec<Argument>,
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
    /// Whether the parameters end in `...`.
    pub is_variadic: bool,
}

/// Reads `(%a: t {..}) -> (u {..})`, and sets `arg_attrs` and `res_attrs`.
pub fn parse_signature(p: &mut OpParser<'_, '_>) -> Parsed<Signature> {
    let unnamed = |p: &mut tilery_ir::parse::Parser<'_>| {
        let entry = (p.ty()?, if p.peek() == b'{' { p.dictionary()? } else { Attrs::default() });
        p.skip_location().map(|()| entry)
    };
    let mut arguments = Vec::new();
    p.expect("(")?;
    let are_named = p.peek_value();
    let mut inputs = p.list_until(")", |p| {
        if p.eat("...") {
            return Ok(None);
        }
        if !are_named {
            return unnamed(p).map(Some);
        }
        let (argument, attrs) = p.argument()?;
        arguments.push(argument);
        Ok(Some((argument.ty, attrs)))
    })?;
    let is_variadic = inputs.pop_if(|last| last.is_none()).is_some();
    let inputs = inputs.into_iter().collect::<Option<_>>().ok_or_else(|| p.op_error("has parameters after '...'"))?;
    let results = match p.eat("->") {
        true if p.eat("(") => p.list_until(")", unnamed)?,
        true => vec![(p.ty()?, Attrs::default())],
        false => Vec::new(),
    };
    let [inputs, results] = [("arg_attrs", inputs), ("res_attrs", results)].map(|(name, entries)| {
        let (types, attrs): (Vec<Type>, Vec<Attrs>) = entries.into_iter().unzip();
        if attrs.iter().any(|attrs| !attrs.is_empty()) {
            p.set_attr(name, Attr::array(attrs.into_iter().map(|attrs| Attr::Dict(Arc::new(attrs)))));
        }
        types
    });
    Ok(Signature { arguments, inputs, results, is_variadic })
}

/// Reads a function's body, if it has one.
pub fn parse_body(p: &mut OpParser<'_, '_>, arguments: &[Argument]) -> Parsed<()> {
    if p.peek() != b'{' {
        p.empty_region();
        return Ok(());
    }
    let body = p.region(arguments)?;
    p.ir.entry(body).map(drop).ok_or_else(|| p.op_error("has an empty body"))
}

pub(crate) fn print_func(p: &mut Printer<'_>, func: Func) {
    let ir = p.ir;
    if let Some(visibility) = func.sym_visibility(ir) {
        p.space().text(visibility.str());
    }
    p.space().symbol(func.name(ir));
    print_signature(p, func.op, func.inputs(ir), false, func.result_types(ir));
    p.attrs_with_keyword(func, &["sym_name", "function_type", "sym_visibility", "arg_attrs", "res_attrs"]);
    print_body(p, func.op);
}

pub fn print_signature(p: &mut Printer<'_>, op: Op, inputs: &[Type], is_variadic: bool, results: &[Type]) {
    let ir = p.ir;
    let attrs_of = |name, index: usize| ir.attr(op, name)?.items().get(index)?.as_dict().filter(|a| !a.is_empty());
    let entries = |p: &mut Printer<'_>, name, types: &[Type], block: Option<Block>| {
        p.text("(");
        p.each(types.iter().enumerate(), |p, (index, &ty)| {
            match block {
                Some(block) => p.argument(ir.arguments(block)[index]),
                None => p.ty(ty),
            }
            if let Some(attrs) = attrs_of(name, index) {
                p.space().dictionary(attrs.iter());
            }
        });
        if is_variadic && name == "arg_attrs" {
            p.text(if types.is_empty() { "..." } else { ", ..." });
        }
        p.text(")");
    };
    entries(p, "arg_attrs", inputs, ir.entry(ir.regions(op)[0]));
    if (0..results.len()).any(|index| attrs_of("res_attrs", index).is_some()) {
        p.text(" -> ");
        entries(p, "res_attrs", results, None);
    } else {
        p.arrow_types(results);
    }
}

pub fn print_body(p: &mut Printer<'_>, op: Op) {
    let body = p.ir.regions(op)[0];
    if p.ir.entry(body).is_some() {
        p.space();
        p.region(body, RegionStyle { arguments: false, terminator: true });
    }
}

fn verify_func(ir: &Ir, func: Func) -> Result<(), Diagnostic> {
    let in_table = ir.parent_op(func).is_none_or(|parent| {
        ir.def(parent).traits.intersects(tilery_ir::Traits::SYMBOL_TABLE | tilery_ir::Traits::UNREGISTERED)
    });
    ensure!(ir, func, in_table, "must be directly inside a module");
    match func.entry(ir).map(|entry| ir.types_of(ir.arguments(entry))) {
        Some(found) => ensure!(ir, func, found == func.inputs(ir), "has a body that takes {found:?}, unlike its type"),
        None => ensure!(ir, func, !ir.is_public(func), "has no body, so it must be private"),
    }
    for (list, types) in [(func.arg_attrs(ir), func.inputs(ir)), (func.res_attrs(ir), func.result_types(ir))] {
        let Some(list) = list.map(Attr::items) else { continue };
        let has_prefixes = |attr: &Attr| attr.as_dict().is_some_and(|d| d.iter().all(|(name, _)| name.contains('.')));
        let fits = list.len() == types.len() && list.iter().all(has_prefixes);
        ensure!(ir, func, fits, "takes for each argument and result only attributes with a dialect's prefix");
    }
    Ok(())
}

fn verify_return(ir: &Ir, ret: Return) -> Result<(), Diagnostic> {
    let func = Func { op: ir.parent_op(ret).expect("the parent was checked") };
    let (found, wanted) = (ir.types_of(ret.values(ir)), func.result_types(ir));
    ensure!(ir, ret, found == wanted, "returns {found:?}, but @{} returns {wanted:?}", func.name(ir));
    Ok(())
}

fn verify_callee(ir: &Ir, call: Call, symbols: &Symbols) -> Result<(), Diagnostic> {
    let callee = call.callee(ir);
    let func = resolve(ir, call.op, callee, symbols)?;
    let found = Type::function(ir.types_of(call.arguments(ir)), ir.types_of(call.results(ir)));
    let wanted = func.function_type(ir).ty();
    ensure!(ir, call, found == wanted, "has the type {found}, but {callee} has {wanted}");
    Ok(())
}

/// The function that `user` refers to by `name`.
pub fn resolve(ir: &Ir, user: Op, name: &Attr, symbols: &Symbols) -> Result<Func, Diagnostic> {
    let found = symbols.get(name.symbol_name()).and_then(|op| ir.get(op));
    found.ok_or_else(|| ir.error(user, format!("finds no function {name}")))
}

fn verify_reference(ir: &Ir, constant: Constant, symbols: &Symbols) -> Result<(), Diagnostic> {
    let (name, found) = (constant.value(ir), ir.type_of(constant.result(ir)));
    let wanted = resolve(ir, constant.op, name, symbols)?.function_type(ir).ty();
    ensure!(ir, constant, found == wanted, "has the type {found}, but {name} has {wanted}");
    Ok(())
}

fn take_callee_types(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let (inputs, results) =
        p.given_types("callee")[0].signature().ok_or_else(|| p.op_error("needs a function type"))?;
    p.add_types("arguments", inputs.iter().copied());
    p.add_types("results", results.iter().copied());
    Ok(())
}

fn verify_indirect(ir: &Ir, call: CallIndirect) -> Result<(), Diagnostic> {
    let found = Type::function(ir.types_of(call.arguments(ir)), ir.types_of(call.results(ir)));
    let wanted = ir.type_of(call.callee(ir));
    ensure!(ir, call, found == wanted, "has the type {found}, but its callee has {wanted}");
    Ok(())
}
