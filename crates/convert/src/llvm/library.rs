//! The functions and strings that converted code needs beside it in its module.

use rustc_hash::FxHashMap;
use tilery_dialects::func;
use tilery_dialects::llvm::{self, types::Function};
use tilery_ir::{Attr, Builder, Diagnostic, Op, OpState, Position, Symbols, Type, Value};

use super::types;

#[derive(Default)]
pub(super) struct Library {
    tables: FxHashMap<Op, Symbols>,
    /// Declare functions with `func.func`, not `llvm.func`.
    is_plain: bool,
    /// The first call of a function whose name the program uses for something else.
    pub conflict: Option<Diagnostic>,
}

impl Library {
    pub fn of_plain_functions() -> Library {
        Library { is_plain: true, ..Library::default() }
    }

    /// The module around the builder's position, and its symbols.
    fn table(&mut self, b: &Builder<'_>) -> (Op, &mut Symbols) {
        let table = b.block_parent_op(b.position.block(b)).map_or(b.root(), |op| b.symbol_table(op));
        (table, self.tables.entry(table).or_insert_with(|| Symbols::of(b, table)))
    }

    pub fn find(&mut self, b: &Builder<'_>, name: &str) -> Option<Op> {
        self.table(b).1.get(name).filter(|&op| !b.is_erased(op))
    }

    /// To be called when ops have taken the names of others.
    pub fn forget_symbols(&mut self) {
        self.tables.clear();
    }

    /// Calls the function `name`, which is declared if the module lacks it.
    pub fn call(&mut self, b: &mut Builder<'_>, name: &str, arguments: &[Value], results: &[Type]) -> Vec<Value> {
        let inputs = b.types_of(arguments);
        let ty = Function { inputs: inputs.clone(), results: results.to_vec(), is_variadic: false }.ty();
        let callee = self.find(b, name).unwrap_or_else(|| {
            let state = match self.is_plain {
                true => func::Func::on()
                    .attr("function_type", Attr::Type(Type::function(&*inputs, results)))
                    .attr("sym_visibility", Attr::string("private")),
                false => llvm::Func::on().attr("function_type", Attr::Type(ty)),
            };
            self.add(b, name, state).0
        });
        let found = b.attr(callee, "function_type").map(Attr::ty);
        let call = if found == Some(Type::function(&*inputs, results)) {
            func::Call::build(b, name, arguments, results).op
        } else {
            if found != Some(ty) && self.conflict.is_none() {
                self.conflict = Some(b.error(callee, format!("takes the name of the library function {name}, a {ty}")));
            }
            b.create(call(arguments, results).attr("callee", Attr::symbol(name)))
        };
        b.results(call).to_vec()
    }

    /// The address of a constant that holds `text` and a zero byte.
    pub fn string(&mut self, b: &mut Builder<'_>, text: &Attr) -> Value {
        let Attr::Str(text) = text else { unreachable!("the verifier checked for a string") };
        let bytes = [&text[..], &[0]].concat();
        let state = llvm::Global::on()
            .attr("global_type", Attr::Type(llvm::types::array(bytes.len(), Type::I8)))
            .attr("value", Attr::Str(bytes.into()))
            .attr("constant", Attr::Unit)
            .attr("linkage", types::case(b, "llvm.linkage", &["private"]))
            .attr("addr_space", Attr::integer(0, Type::I32));
        let name = self.add(b, "string", state).1;
        b.value(llvm::AddressOf::on().attr("global_name", Attr::symbol(&name)).result(llvm::types::pointer()))
    }

    fn add(&mut self, b: &mut Builder<'_>, name: &str, state: OpState) -> (Op, String) {
        let (table, symbols) = self.table(b);
        let (start, region) = (Position::start(b, b.body(table)), b.new_region());
        let op = b.at(start).create(state.attr("sym_name", Attr::string(name)).region(region));
        (op, symbols.insert(b, op))
    }
}

/// A call through the first argument, unless it is given a `callee`.
pub(super) fn call(arguments: &[Value], results: &[Type]) -> OpState {
    llvm::Call::on(arguments, &[]).attr("op_bundle_sizes", Attr::DenseArray(Type::I32, [].into())).results(results)
}
