//! Which operands an op frees, also by way of the function that it calls.

use rustc_hash::FxHashSet;
use tilery_dialects::{func, memref};
use tilery_ir::{Attr, Effect, Ir, Op, Value};

/// The arguments that functions free, directly or through a view, by name and position.
#[derive(Default)]
pub(super) struct Freed(FxHashSet<(Attr, usize)>);

impl Freed {
    pub fn of(ir: &Ir, root: Op) -> Freed {
        let (mut freed, functions) = (Freed::default(), super::functions(ir, ir.symbol_table(root)));
        loop {
            let mut found = Vec::new();
            for &function in &functions {
                ir.walk(function.op, &mut |op| {
                    let roots = freed.by(ir, op).into_iter().map(|value| memref::view_root(ir, value));
                    let arguments = roots.filter(|&root| {
                        ir.defining_op(root).is_none() && ir.defining_block(root) == function.entry(ir)
                    });
                    found.extend(arguments.map(|argument| (Attr::symbol(function.name(ir)), ir.value_index(argument))));
                });
            }
            let known = freed.0.len();
            freed.0.extend(found);
            if freed.0.len() == known {
                return freed;
            }
        }
    }

    pub fn by(&self, ir: &Ir, op: Op) -> Vec<Value> {
        if let Some(call) = ir.get::<func::Call>(op).filter(|_| !self.0.is_empty()) {
            let is_freed = |(index, _): &(usize, &Value)| self.0.contains(&(call.callee(ir).clone(), *index));
            return ir.operands(op).iter().enumerate().filter(is_freed).map(|pair| *pair.1).collect();
        }
        let groups = ir
            .def(op)
            .effects
            .iter()
            .filter_map(|effect| if let Effect::Frees(group) = effect { Some(group) } else { None });
        groups.flat_map(|group| ir.operands_named(op, group)).copied().collect()
    }
}
