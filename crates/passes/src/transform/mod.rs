//! Runs schedules written in the `transform` dialect. Each step calls the function that a pass would call.

mod patterns;
mod steps;

use std::iter::zip;

use rustc_hash::FxHashMap;
use tilery_dialects::builtin;
use tilery_dialects::transform::{self, Foreach, Include, NamedSequence, Sequence};
use tilery_ir::{Attr, Diagnostic, Ir, Op, Symbols, Value, ensure};

use crate::{Pass, PassOption};

const MAIN: &str = "__transform_main";

pub(crate) static PASSES: &[Pass] = &[
    Pass {
        name: "transform-interpreter",
        about: "Run a schedule that the module carries",
        options: &[PassOption { name: "entry-point", about: "The named sequence to run", default: MAIN, choices: &[] }],
        run: |ir, root, options| {
            let name = options.text("entry-point");
            let entry = find_sequence(ir, root, name)
                .ok_or_else(|| ir.error(root, format!("has no 'transform.named_sequence @{name}'")))?;
            interpret(ir, entry, root)
        },
    },
    crate::pass::pass!("test-transform-dialect-erase-schedule", "Remove the module's schedules", erase_schedules),
];

/// Runs the module's `@__transform_main`, if it has one, and removes all schedules.
pub fn apply_schedule(ir: &mut Ir) -> Result<(), Diagnostic> {
    let root = ir.root();
    if let Some(entry) = find_sequence(ir, root, MAIN) {
        interpret(ir, entry, root)?;
    }
    erase_schedules(ir, root);
    Ok(())
}

fn find_sequence(ir: &Ir, module: Op, name: &str) -> Option<NamedSequence> {
    ir.children(module).find_map(|op| match ir.is(op, &builtin::Module) {
        true => find_sequence(ir, op, name),
        false => ir.get(op).filter(|_| ir.symbol_name(op) == Some(name)),
    })
}

fn erase_schedules(ir: &mut Ir, module: Op) {
    for op in ir.children(module).collect::<Vec<_>>() {
        let is_module = ir.is(op, &builtin::Module);
        if is_module {
            erase_schedules(ir, op);
        }
        let was_schedule =
            is_module && ir.attr(op, "transform.with_named_sequence").is_some() && ir.children(op).next().is_none();
        if was_schedule || ir.def(op).dialect() == "transform" {
            ir.erase_op(op);
        }
    }
}

/// Runs a sequence that takes one handle on `root`.
pub fn interpret(ir: &mut Ir, entry: NamedSequence, root: Op) -> Result<(), Diagnostic> {
    ensure!(ir, entry, ir.arguments(ir.body(entry)).len() == 1, "must take one handle, that of the module");
    Interpreter { ir, root, handles: FxHashMap::default(), running: Vec::new() }
        .body(entry.op, vec![vec![root]])
        .map(drop)
}

/// The ops of each of several handles. A handle to a value holds the op that defines it.
type Handles = Vec<Vec<Op>>;

struct Interpreter<'ir> {
    ir: &'ir mut Ir,
    root: Op,
    handles: FxHashMap<Value, Vec<Op>>,
    running: Vec<Op>,
}

impl Interpreter<'_> {
    fn body(&mut self, owner: Op, arguments: Handles) -> Result<Handles, Diagnostic> {
        ensure!(self.ir, owner, !self.running.contains(&owner), "includes itself");
        let block = self.ir.body(owner);
        let (steps, end): (Vec<Op>, Op) = (self.ir.ops(block).collect(), self.ir.terminator(block));
        self.bind(owner, self.ir.arguments(block).to_vec(), arguments)?;
        self.running.push(owner);
        let done = steps.into_iter().filter(|&step| step != end).try_for_each(|step| {
            let results = self.step(step)?;
            ensure!(self.ir, owner, !self.ir.is_erased(step), "was removed by one of its own steps");
            self.bind(step, self.ir.results(step).to_vec(), results)
        });
        self.running.pop();
        done.and_then(|()| self.operands(end))
    }

    fn bind(&mut self, step: Op, handles: Vec<Value>, found: Handles) -> Result<(), Diagnostic> {
        let ir = &*self.ir;
        ensure!(
            ir,
            step,
            handles.len() == found.len(),
            "gives {} handles, but has {} results",
            found.len(),
            handles.len()
        );
        for (handle, ops) in zip(handles, found) {
            if let Some(name) = transform::required_name(ir.type_of(handle))
                && let Some(&other) = ops.iter().find(|&&op| ir.name(op) != name)
            {
                return Err(ir.error(step, format!("puts a '{}' into a handle for '{name}'", ir.name(other))));
            }
            self.handles.insert(handle, ops);
        }
        Ok(())
    }

    fn operands(&self, step: Op) -> Result<Handles, Diagnostic> {
        let handles: Handles =
            self.ir.operands(step).iter().map(|handle| self.handles.get(handle).cloned().unwrap_or_default()).collect();
        let is_stale = handles.iter().flatten().any(|&op| self.ir.is_erased(op));
        ensure!(self.ir, step, !is_stale, "is given a handle to an op that an earlier step has replaced");
        Ok(handles)
    }

    fn step(&mut self, step: Op) -> Result<Handles, Diagnostic> {
        let (operands, count) = (self.operands(step)?, self.ir.results(step).len());
        let ir = &*self.ir;
        let suppresses = ir.attr(step, "failure_propagation_mode").and_then(Attr::as_case) == Some(2);
        let done = if let Some(include) = ir.get::<Include>(step) {
            let target = Symbols::of(ir, ir.symbol_table(step)).get(include.target(ir).symbol_name());
            self.body(target.ok_or_else(|| ir.error(step, "includes a sequence that is gone"))?, operands)
        } else if ir.is(step, &Sequence) {
            self.body(step, vec![operands.into_iter().next().unwrap_or(vec![self.root])])
        } else if ir.is(step, &Foreach) {
            let yields: Result<Vec<Handles>, _> =
                operands[0].iter().map(|&op| self.body(step, vec![vec![op]])).collect();
            yields.map(|yields| join(yields, count))
        } else {
            let done = steps::apply(self.ir, step, &operands)?;
            // A schedule can ask for what makes no sense, and the passes that follow rely on valid IR.
            tilery_ir::verify::verify(self.ir).map(|()| done)
        };
        if suppresses {
            done.or_else(|_| tilery_ir::verify::verify(self.ir).map(|()| vec![Vec::new(); count]))
        } else {
            done
        }
    }
}

/// Joins what a step gave for each of its targets, handle by handle.
fn join(results: Vec<Handles>, count: usize) -> Handles {
    let mut joined = vec![Vec::new(); results.first().map_or(count, Vec::len)];
    results.into_iter().for_each(|handles| zip(&mut joined, handles).for_each(|(all, ops)| all.extend(ops)));
    joined
}
