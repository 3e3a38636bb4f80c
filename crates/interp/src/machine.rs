//! The state of a running program, and the loop that steps through its blocks.

use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tilery_dialects::func::Func;
use tilery_dialects::scalar::ScalarOp;
use tilery_dialects::scf;
use tilery_ir::attr::sign_extend;
use tilery_ir::types::Shape;
use tilery_ir::{Block, DYNAMIC, Diagnostic, Ir, Op, Region, Symbols, Traits, Value};

use crate::handlers::Handler;
use crate::{Accelerator, Array, Datum, MemRef, Memory, Scalar, ops};

/// Why a program stops early. A plain message completes a sentence that starts with the name of the
/// op whose handler returns it.
#[derive(Debug)]
pub enum Fault {
    Message(String),
    Located(Diagnostic),
}

pub type Run<T> = Result<T, Fault>;

pub(crate) const TOO_LONG: &str = "runs for too long";

/// How many blocks may be running at once, counting those of callers.
const MOST_DEPTH: usize = 30_000;

pub struct Machine<'a> {
    pub ir: &'a Ir,
    pub memory: Memory,
    /// The value of each global that has been used, by the op that defines it.
    pub globals: FxHashMap<Op, Datum>,
    /// Whether the clock stands still, so that two runs can be compared.
    pub(crate) is_repeatable: bool,
    /// Inside a GPU kernel, which of its threads is running.
    pub(crate) thread: Option<Arc<ops::Thread>>,
    pub(crate) accelerator: Option<&'a dyn Accelerator>,
    out: &'a mut dyn Write,
    values: SecondaryMap<Value, Option<Datum>>,
    plans: SecondaryMap<Op, Option<Plan>>,
    constants: FxHashMap<Op, Datum>,
    symbols: FxHashMap<Op, Symbols>,
    is_running: SecondaryMap<Op, bool>,
    depth: usize,
    steps_left: u64,
}

/// How an op runs, decided when it first does.
#[derive(Clone, Copy)]
enum Plan {
    Elementwise(ScalarOp),
    Handler(&'static Handler),
    Constant,
}

/// Running things.
impl<'a> Machine<'a> {
    pub(crate) fn new(ir: &'a Ir, out: &'a mut dyn Write, steps_left: u64) -> Self {
        let (memory, globals, values, plans, constants, symbols, is_running) = Default::default();
        Machine {
            ir,
            memory,
            globals,
            is_repeatable: steps_left != u64::MAX,
            thread: None,
            accelerator: None,
            out,
            values,
            plans,
            constants,
            symbols,
            is_running,
            depth: 0,
            steps_left,
        }
    }

    pub fn call(&mut self, func: Func, arguments: Vec<Datum>) -> Run<Vec<Datum>> {
        if func.entry(self.ir).is_none() {
            return ops::call_external(self, func, &arguments);
        }
        // There is one slot for each value, so a recursive call must put its caller's aside.
        let was_running = std::mem::replace(&mut self.is_running[func.op], true);
        let saved = if was_running { self.remove_values_inside(func.op) } else { Vec::new() };
        let height = self.memory.stack_height();
        let results = self.run_region(func.body(self.ir), arguments)?;
        self.memory.unwind_stack(height);
        saved.into_iter().for_each(|(value, datum)| self.set(value, datum));
        self.is_running[func.op] = was_running;
        Ok(results)
    }

    fn remove_values_inside(&mut self, func: Op) -> Vec<(Value, Datum)> {
        let (ir, mut saved) = (self.ir, Vec::new());
        ir.walk(func, &mut |op| {
            saved.extend(ir.values_defined_by(op).filter_map(|value| Some((value, self.values[value].take()?))));
        });
        saved
    }

    /// Runs a region, following its branches, and returns the operands of the terminator that leaves it.
    pub fn run_region(&mut self, region: Region, mut arguments: Vec<Datum>) -> Run<Vec<Datum>> {
        let ir = self.ir;
        let Some(mut block) = ir.entry(region) else { return Ok(Vec::new()) };
        loop {
            self.set_all(ir.arguments(block), arguments);
            self.run_body(block)?;
            let last = ir.terminator(block);
            let successor = ops::successor(self, last).map_err(|fault| fault.at(ir, last))?;
            let Some(index) = successor else { return Ok(self.take_all(last, ir.operands(last))) };
            arguments = self.take_all(last, &ir.operands(last)[ir.successor_operands(last, index)]);
            block = ir.successors(last)[index];
        }
    }

    /// Runs a block that does not branch, and returns the operands of its terminator.
    pub fn run_block(&mut self, block: Block, arguments: impl IntoIterator<Item = Datum>) -> Run<Vec<Datum>> {
        self.set_all(self.ir.arguments(block), arguments);
        self.run_body(block)?;
        let last = self.ir.terminator(block);
        Ok(self.take_all(last, self.ir.operands(last)))
    }

    /// Runs the ops of a block, up to its terminator if it has one.
    pub fn run_body(&mut self, block: Block) -> Run<()> {
        let ir = self.ir;
        if self.depth == MOST_DEPTH {
            return Err(format!("recurses more than {MOST_DEPTH} blocks deep").into());
        }
        self.count_step()?;
        self.depth += 1;
        for op in ir.ops(block).take_while(|&op| !ir.def(op).has(Traits::TERMINATOR)) {
            self.run_op(op)?;
        }
        self.depth -= 1;
        Ok(())
    }

    pub(crate) fn count_step(&mut self) -> Run<()> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or(TOO_LONG)?;
        Ok(())
    }

    pub fn run_op(&mut self, op: Op) -> Run<()> {
        if let Some(accelerator) = self.accelerator
            && crate::accelerator::offer(self, accelerator, op).map_err(|fault| fault.at(self.ir, op))?
        {
            return Ok(());
        }
        let done = match self.plans[op].or_else(|| self.plan(op)) {
            Some(Plan::Elementwise(scalar)) => ops::elementwise(self, op, scalar),
            Some(Plan::Handler(handler)) => handler(self, op),
            Some(Plan::Constant) => self.constant(op),
            None => {
                let types = self.ir.types_of(self.ir.operands(op));
                Err(format!(
                    "cannot be interpreted{}",
                    if types.is_empty() { String::new() } else { format!(" on {types:?}") }
                )
                .into())
            }
        };
        done.map_err(|fault| Fault::Located(fault.at(self.ir, op)))
    }

    fn plan(&mut self, op: Op) -> Option<Plan> {
        let def = self.ir.def(op);
        let plan = (ops::handlers().get(def).map(Plan::Handler))
            .or(def.has(Traits::CONSTANT).then_some(Plan::Constant))
            .or_else(|| ScalarOp::of(self.ir, op).map(Plan::Elementwise));
        self.plans[op] = plan;
        plan
    }

    fn constant(&mut self, op: Op) -> Run<()> {
        let (ir, result) = (self.ir, self.ir.result(op));
        if let Entry::Vacant(entry) = self.constants.entry(op) {
            let attr = ir.constant(result).ok_or("has no value")?;
            entry.insert(Datum::from_attr(attr, ir.type_of(result))?);
        }
        self.set(result, self.constants[&op].clone());
        Ok(())
    }

    /// The op that defines `name`, as seen from `user`.
    pub fn symbol(&mut self, user: Op, name: &str) -> Run<Op> {
        let table = self.ir.symbol_table(user);
        let symbols = self.symbols.entry(table).or_insert_with(|| Symbols::of(self.ir, table));
        symbols.get(name).ok_or_else(|| format!("finds no symbol @{name}").into())
    }

    pub fn print(&mut self, text: impl AsRef<[u8]>) -> Run<()> {
        self.out.write_all(text.as_ref()).map_err(|error| format!("cannot print: {error}").into())
    }
}

/// Reading and writing values.
impl Machine<'_> {
    #[inline]
    pub fn get(&self, value: Value) -> &Datum {
        self.values[value].as_ref().expect("a value is defined before it is used, and not taken before its last use")
    }

    pub fn get_all(&self, values: &[Value]) -> Vec<Datum> {
        values.iter().map(|&value| self.get(value).clone()).collect()
    }

    #[inline]
    pub fn set(&mut self, value: Value, datum: Datum) {
        self.values[value] = Some(datum);
    }

    pub fn set_all(&mut self, values: &[Value], data: impl IntoIterator<Item = Datum>) {
        values.iter().zip(data).for_each(|(&value, datum)| self.set(value, datum));
    }

    /// An operand of `user`, moved out if nothing reads it later, so that it can be changed without a
    /// copy. The handler must not read the value again.
    pub fn take(&mut self, user: impl Into<Op>, value: Value) -> Datum {
        let user = user.into();
        match self.get(value) {
            Datum::Array(_) | Datum::Remote(_) if self.is_last_use(user, value) => self.remove(value),
            datum => datum.clone(),
        }
    }

    pub fn take_all(&mut self, user: impl Into<Op>, values: &[Value]) -> Vec<Datum> {
        let user = user.into();
        values.iter().map(|&value| self.take(user, value)).collect()
    }

    pub fn take_array(&mut self, user: impl Into<Op>, value: Value) -> Run<Array> {
        self.take(user, value).into_array(self.ir.type_of(value))
    }

    /// Moves a value out, for a handler that will [`set`](Self::set) it again.
    pub fn remove(&mut self, value: Value) -> Datum {
        self.values[value].take().expect("a value is defined before it is used")
    }

    /// Swaps what `values` hold with `others`.
    pub(crate) fn exchange(&mut self, values: &[Value], others: &mut [Option<Datum>]) {
        values.iter().zip(others).for_each(|(&value, other)| std::mem::swap(&mut self.values[value], other));
    }

    fn is_last_use(&self, user: Op, value: Value) -> bool {
        const MOST_USES: usize = 16;
        let ir = self.ir;
        let Some(block) = ir.parent_block(user).filter(|&block| ir.defining_block(value) == Some(block)) else {
            return false;
        };
        // An `scf.forall` reads its shared outputs after each iteration.
        let is_shared = ir.defining_op(value).is_none() && ir.parent_op(user).is_some_and(|op| ir.is(op, &scf::Forall));
        let is_earlier = |other| ir.ancestor_in(block, other).is_some_and(|other| ir.is_before(other, user));
        !is_shared
            && ir.uses(value).len() <= MOST_USES
            && ir.users(value).filter(|&other| !is_earlier(other)).count() == 1
    }

    #[inline]
    pub fn scalar(&self, value: Value) -> Scalar {
        self.get(value).scalar()
    }

    /// The bits of a scalar that decides what happens, so that poison is an error.
    pub fn bits(&self, value: Value) -> Run<u128> {
        self.scalar(value).ok_or_else(|| "depends on a poison value".into())
    }

    pub fn condition(&self, value: Value) -> Run<bool> {
        Ok(self.bits(value)? == 1)
    }

    /// An index, or any integer as a signed one.
    pub fn index(&self, value: Value) -> Run<i64> {
        Ok(sign_extend(self.bits(value)? as i128, self.ir.type_of(value).bits().unwrap_or(64)) as i64)
    }

    pub fn indices(&self, values: &[Value]) -> Run<Shape> {
        values.iter().map(|&value| self.index(value)).collect()
    }

    /// A list such as `[%a, 3]`, or a shape, where `values` fill the dynamic places of `entries`.
    pub fn mixed(&self, entries: &[i64], values: &[Value]) -> Run<Shape> {
        let mut values = values.iter();
        let mut next = || self.index(*values.next().expect("the verifier counted the dynamic entries"));
        entries.iter().map(|&entry| if entry == DYNAMIC { next() } else { Ok(entry) }).collect()
    }

    /// A tensor or a vector. The copy is cheap.
    pub fn array(&self, value: Value) -> Run<Array> {
        self.get(value).as_array().cloned().ok_or_else(|| "uses a poison value of unknown shape".into())
    }

    pub fn memref(&self, value: Value) -> Run<Arc<MemRef>> {
        self.get(value).as_memref().cloned().ok_or_else(|| "uses a poison memref".into())
    }

    /// The sizes of a tensor, vector or memref; empty for a scalar.
    pub fn shape(&self, value: Value) -> Run<Shape> {
        match self.get(value) {
            Datum::MemRef(view) => Ok(view.sizes.clone()),
            Datum::Remote(tensor) => Ok(tensor.shape.clone()),
            _ if !self.ir.type_of(value).is_shaped() => Ok(Shape::new()),
            _ => self.array(value).map(|array| array.shape().into()),
        }
    }
}

impl Fault {
    /// The error, at `op` unless it has a place already.
    pub fn at(self, ir: &Ir, op: Op) -> Diagnostic {
        match self {
            Fault::Message(message) => ir.error(op, message),
            Fault::Located(diagnostic) => diagnostic,
        }
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Fault::Message(message) | Fault::Located(Diagnostic { message, .. }) => f.write_str(message),
        }
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Fault::Message(message)
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Fault::Message(message.to_owned())
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Fault::Located(diagnostic)
    }
}
