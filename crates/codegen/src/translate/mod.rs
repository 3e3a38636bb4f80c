//! Walks a function in low form and has an [`Emitter`] build it.
//!
//! `values` says how each type lies in registers. `control`, `calls`, `memory`, `arithmetic`, `casts` and
//! `vectors` each translate one family of ops. `composed` builds what back ends lack from what they have, and
//! `strides` takes the gathers and scatters whose lanes lie evenly apart.

mod arithmetic;
mod calls;
mod casts;
mod composed;
mod control;
mod memory;
mod strides;
mod values;
mod vectors;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tilery_dialects::func::Func;
use tilery_dialects::scalar::ScalarOp;
use tilery_dialects::{arith, ub};
use tilery_ir::{Block, Diagnostic, Ir, Op, Value};

use crate::Linker;
use crate::emitter::{Address, Emitter, Kind, MachineCode};
use values::Item;

type Translated<T = ()> = Result<T, Diagnostic>;

pub fn translate<E: Emitter>(ir: &Ir, func: Func, emitter: E, linker: &Linker<'_>) -> Translated<MachineCode> {
    let [context, slots, scratch] = emitter.parameters();
    let mut translator = Translator {
        ir,
        e: emitter,
        linker,
        op: func.op,
        items: SecondaryMap::new(),
        labels: FxHashMap::default(),
        failures: Vec::new(),
        context,
        slots,
        scratch,
        scratch_used: 0,
        scratch_bytes: 0,
        slot_bytes: 64,
    };
    translator.check_types(func)?;
    translator.function(func)?;
    let frame_bytes = SLOTS + translator.slot_bytes;
    translator.e.finish(frame_bytes).map_err(|problem| ir.error(func, format!("cannot be compiled: {problem}")))
}

/// The frame starts with room for this many vectors, through which lanes are reached one by one.
const LANE_AREAS: usize = 4;
const LANE_AREA_BYTES: usize = 128;
/// Then come the slots for the calls that the function makes.
const SLOTS: usize = LANE_AREAS * LANE_AREA_BYTES;

struct Translator<'a, E: Emitter> {
    ir: &'a Ir,
    e: E,
    linker: &'a Linker<'a>,
    /// The op that is being translated.
    op: Op,
    items: SecondaryMap<Value, Option<Item<E::Reg>>>,
    labels: FxHashMap<Block, E::Label>,
    /// The blocks that return an error, which are laid out last.
    failures: Vec<(E::Label, E::Reg)>,
    context: E::Reg,
    slots: E::Reg,
    scratch: E::Reg,
    /// How much of the scratch the `memref.alloca`s so far take, and all of them together.
    scratch_used: usize,
    scratch_bytes: usize,
    slot_bytes: usize,
}

impl<E: Emitter> Translator<'_, E> {
    fn op(&mut self, op: Op) -> Translated {
        self.op = op;
        self.attribute_to(op);
        let ir = self.ir;
        if let Some(constant) = ir.get::<arith::Constant>(op) {
            let regs = self.constant(constant.value(ir))?;
            self.define(ir.result(op), regs);
        } else if ir.is(op, &ub::Poison) {
            let regs = self.uniform(self.format(ir.result(op)), 0);
            self.define(ir.result(op), regs);
        } else if let (Some(scalar), [_]) = (ScalarOp::of(ir, op), ir.results(op)) {
            self.elementwise(op, scalar);
        } else if !(self.memory_op(op)? || self.vector_op(op) || self.control_op(op)? || self.call_op(op)) {
            return Err(self.unsupported());
        }
        Ok(())
    }

    fn attribute_to(&mut self, op: Op) {
        if self.linker.keeps_origins {
            self.e.attribute_to(op);
        }
    }

    fn unsupported(&self) -> Diagnostic {
        self.ir.error(self.op, "cannot be compiled to machine code")
    }

    fn word(&mut self, value: i64) -> E::Reg {
        self.e.constant(Kind::Word, &[value as u64])
    }

    fn lane_area(area: usize) -> Address<E::Reg> {
        Address::in_frame(area * LANE_AREA_BYTES)
    }
}
