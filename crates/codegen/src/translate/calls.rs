//! Entering, leaving and calling functions, by the runtime's convention.
//!
//! A scalar takes one slot, and lies there as it would in memory. A vector takes as many slots as it fills.

use std::mem::offset_of;

use tilery_dialects::func::{self, Func};
use tilery_dialects::scalar::ScalarOp;
use tilery_dialects::{memref, rt, vector};
use tilery_ir::{Op, Type, Value};
use tilery_runtime::Context;

use super::arithmetic::Operands;
use super::values::{Format, Regs};
use super::{SLOTS, Translated, Translator};
use crate::emitter::{Address, Condition, Emitter, Kind, Primitive, Relation};
use crate::link::Import;
use crate::services::Service;

impl<E: Emitter> Translator<'_, E> {
    pub(super) fn function(&mut self, func: Func) -> Translated {
        let ir = self.ir;
        let allocas = ir.find_all::<memref::Alloca>(func.op);
        self.scratch_bytes = allocas.iter().map(|alloca| self.alloca_bytes(alloca.op)).sum();
        if let Some(first) = allocas.first() {
            let (end, limit) = (self.free_scratch(), self.context_field(offset_of!(Context, scratch_end)));
            self.require(
                Condition(Relation::LessOrEqualUnsigned, end, limit),
                ir.error(*first, "does not fit on the stack"),
            );
        }
        let entry = func.entry(ir).expect("only definitions are translated");
        self.receive(ir.arguments(entry), Address::at(self.slots, 0));
        self.blocks(func.body(ir))
    }

    pub(super) fn leave_with(&mut self, results: &[Value]) {
        self.send(results, Address::at(self.slots, 0));
        let success = self.word(0);
        self.e.leave(success);
    }

    /// Translates `op` if it is of this family.
    pub(super) fn call_op(&mut self, op: Op) -> bool {
        let ir = self.ir;
        let callee = || Import::Symbol(ir.attr(op, "callee").expect("a call has a callee").symbol_name().to_owned());
        if ir.is(op, &func::Call) {
            let (frame, limit) =
                (self.e.address(Address::in_frame(0)), self.context_field(offset_of!(Context, stack_limit)));
            self.require(
                Condition(Relation::GreaterUnsigned, frame, limit),
                ir.error(op, "is nested too deeply in other calls"),
            );
            self.reserve_slots(self.slot_count(ir.operands(op)).max(self.slot_count(ir.results(op))));
            self.send(ir.operands(op), Self::slot(0));
            let status = self.call(callee());
            self.pass_on(status);
            self.receive(ir.results(op), Self::slot(0));
        } else if ir.is(op, &rt::Parallel) {
            let length = self.slot_count(ir.operands(op));
            self.reserve_slots(2 + length);
            self.send(ir.operands(op), Self::slot(2));
            let header = [self.import(callee()), self.word(length as i64)];
            let status = self.call_service(Service::Parallel, &header, None);
            self.pass_on(status);
        } else if let Some(print) = ir.get::<vector::Print>(op) {
            self.print(print);
        } else {
            return false;
        }
        true
    }

    fn print(&mut self, print: vector::Print) {
        let ir = self.ir;
        if let Some(value) = print.source(ir) {
            // A narrow float prints as the same f32 does, which a standalone program can print too.
            let (own, regs) = (ir.type_of(value), self.regs(value));
            let single = self.resize_float(regs.clone(), [own, Type::F32], true).filter(|_| own != Type::F64);
            let (ty, regs) = single.map_or((own, regs), |single| (Type::F32, single));
            self.store_value(Format::of(ty), &regs, None, Self::slot(1));
            let ty = self.import(Import::Type(ty));
            self.call_service(Service::PrintScalar, &[ty], None);
        }
        let text = match print.stringLiteral(ir) {
            Some(tilery_ir::Attr::Str(text)) => text,
            _ => print.mark(ir).text().as_bytes(),
        };
        let arguments = [self.import(Import::Text(text.to_vec())), self.word(text.len() as i64)];
        self.call_service(Service::PrintText, &arguments, None);
    }

    /// Has the table of scalar semantics compute an op.
    pub(super) fn evaluate(&mut self, scalar: ScalarOp, operands: &Operands<E::Reg>, result: Format) -> Regs<E::Reg> {
        let mut arguments =
            vec![self.import(Import::Evaluator(scalar.without_promises())), self.word(operands.len() as i64)];
        for (format, regs) in operands {
            let bits = self.reinterpret(*format, regs, format.ints(format.bits));
            arguments.extend(self.unsigned(format.ints(format.bits), bits));
        }
        self.call_service(Service::Evaluate, &arguments, None);
        self.load_value(result, None, Self::slot(0))
    }

    /// Puts `words` in the first slots and calls. With a `failure`, any status but success becomes that error.
    pub(super) fn call_service(&mut self, service: Service, words: &[E::Reg], failure: Option<&str>) -> E::Reg {
        for (index, &word) in words.iter().enumerate() {
            self.e.store(Kind::Word, 8, word, Self::slot(index));
        }
        let status = self.call(Import::Service(service));
        if let Some(failure) = failure {
            let succeeded = Condition(Relation::Equal, status, self.word(0));
            self.require(succeeded, self.ir.error(self.op, failure));
        }
        status
    }

    fn call(&mut self, callee: Import) -> E::Reg {
        let (function, slots, scratch) = (self.import(callee), self.e.address(Self::slot(0)), self.free_scratch());
        self.e.call(function, [self.context, slots, scratch])
    }

    fn pass_on(&mut self, status: E::Reg) {
        let succeeded = Condition(Relation::Equal, status, self.word(0));
        self.require_or_return(succeeded, status);
    }

    pub(super) fn import(&mut self, import: Import) -> E::Reg {
        let (table, place) =
            (self.context_field(offset_of!(Context, table)), self.linker.import(import, self.ir.loc(self.op)));
        self.e.load(Kind::Word, 8, Address::at(table, 8 * place))
    }

    fn context_field(&mut self, offset: usize) -> E::Reg {
        self.e.load(Kind::Word, 8, Address::at(self.context, offset))
    }

    /// The first byte of the scratch that this function does not use.
    fn free_scratch(&mut self) -> E::Reg {
        match self.scratch_bytes {
            0 => self.scratch,
            bytes => self.apply_constant(Primitive::Add, Format::WORD, &[self.scratch], bytes as u64)[0],
        }
    }

    pub(super) fn slot(index: usize) -> Address<E::Reg> {
        Address::in_frame(SLOTS + 8 * index)
    }

    fn reserve_slots(&mut self, count: usize) {
        self.slot_bytes = self.slot_bytes.max(8 * count);
    }

    fn slot_count(&self, values: &[Value]) -> usize {
        let lanes = |format: Format| if format.kind.is_scalar() { 1 } else { self.e.lanes() };
        values.iter().map(|&value| self.format(value)).map(|format| (lanes(format) * format.bytes()).div_ceil(8)).sum()
    }

    fn send(&mut self, values: &[Value], mut slot: Address<E::Reg>) {
        for &value in values {
            let regs = self.regs(value);
            self.store_value(self.format(value), &regs, None, slot);
            slot = slot.plus(8 * self.slot_count(&[value]));
        }
    }

    fn receive(&mut self, values: &[Value], mut slot: Address<E::Reg>) {
        for &value in values {
            if !self.ir.is_unused(value) {
                let regs = self.load_value(self.format(value), None, slot);
                self.define(value, regs);
            }
            slot = slot.plus(8 * self.slot_count(&[value]));
        }
    }
}
