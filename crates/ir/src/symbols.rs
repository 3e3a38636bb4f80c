//! Looking up the functions and globals of a module by name.

use rustc_hash::FxHashMap;

use crate::{Attr, Ir, Op, Traits};

/// The symbols that one symbol table defined when this was made.
pub struct Symbols {
    by_name: FxHashMap<String, Op>,
    next_suffix: usize,
}

impl Symbols {
    /// The symbols directly inside `table`.
    pub fn of(ir: &Ir, table: Op) -> Symbols {
        let named = ir.children(table).filter_map(|op| Some((ir.symbol_name(op)?.to_owned(), op)));
        Symbols { by_name: named.collect(), next_suffix: 0 }
    }

    pub fn get(&self, name: &str) -> Option<Op> {
        self.by_name.get(name).copied()
    }

    /// Adds `op` under its `sym_name`, changed if it is taken, and returns that name.
    pub fn insert(&mut self, ir: &mut Ir, op: Op) -> String {
        let wanted = ir.symbol_name(op).expect("a symbol has a name");
        let mut name = wanted.to_owned();
        while self.by_name.get(&name).is_some_and(|&other| other != op) {
            name = format!("{wanted}_{}", self.next_suffix);
            self.next_suffix += 1;
        }
        ir.set_attr(op, "sym_name", Attr::string(&name));
        self.by_name.insert(name.clone(), op);
        name
    }
}

impl Ir {
    pub fn symbol_name(&self, op: impl Into<Op>) -> Option<&str> {
        self.attr(op, "sym_name")?.as_str()
    }

    /// Whether the symbol can be used from outside its module.
    pub fn is_public(&self, op: impl Into<Op>) -> bool {
        matches!(self.attr(op, "sym_visibility").and_then(Attr::as_str), None | Some("public"))
    }

    /// The nearest symbol table that is or encloses `op`.
    pub fn symbol_table(&self, op: Op) -> Op {
        self.ancestors(op).find(|&op| self.def(op).has(Traits::SYMBOL_TABLE)).unwrap_or(self.root())
    }
}
