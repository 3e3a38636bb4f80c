//! Buffers, loads and stores. A flat buffer is just the address of its first element.

use tilery_dialects::{memref, vector};
use tilery_ir::{Op, Value};

use super::values::{Format, Item, Regs};
use super::{Translated, Translator};
use crate::emitter::{Address, Condition, Emitter, Kind, Primitive, Relation};
use crate::link::Import;
use crate::services::Service;

/// Which lane areas the fallbacks use for the data, the mask and the offsets.
pub(super) const DATA: usize = 0;
const MASK: usize = 1;
const OFFSETS: usize = 2;

impl<E: Emitter> Translator<'_, E> {
    /// Translates `op` if it is of this family.
    pub(super) fn memory_op(&mut self, op: Op) -> Translated<bool> {
        let ir = self.ir;
        let named = |name| ir.operands_named(op, name)[0];
        if let Some(regs) = self.read(op) {
            self.define(ir.result(op), regs);
        } else if let Some(buffer) = self.buffer(op)? {
            self.define(ir.result(op), Regs::from([buffer]));
        } else if ir.is(op, &memref::Store) || ir.is(op, &vector::Store) || ir.is(op, &vector::MaskedStore) {
            let (value, address) =
                (self.regs(named("value")), self.element(ir.operands_named(op, "indices")[0], self.base(op)));
            let mask = ir.is(op, &vector::MaskedStore).then(|| self.reg(named("mask")));
            self.store_value(self.format(named("value")), &value, mask, address);
        } else if ir.is(op, &vector::Scatter) {
            let (format, value) = (self.format(named("value")), self.regs(named("value")));
            let address = self.element(named("indices"), self.base(op));
            if !self.scatter_by_stride(op, format, &value, address) {
                self.scatter(op, format, &value);
            }
        } else if let Some(prefetch) = ir.get::<memref::Prefetch>(op) {
            let address = self.element(named("indices"), named("memref"));
            self.e.prefetch(address, prefetch.localityHint(ir).int() == 3);
        } else if ir.is(op, &memref::Dealloc) {
            let buffer = self.reg(named("memref"));
            self.call_service(Service::Free, &[buffer], Some("frees a buffer that is not allocated"));
        } else if ir.is(op, &memref::Copy) {
            let bytes = self.static_bytes(named("source")).ok_or_else(|| self.unsupported())?;
            let arguments = [self.reg(named("source")), self.reg(named("target")), self.word(bytes as i64)];
            self.call_service(Service::Copy, &arguments, None);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// The memref operand of an access.
    fn base(&self, op: Op) -> Value {
        *self
            .ir
            .operands(op)
            .iter()
            .find(|&&operand| self.ir.type_of(operand).is_memref())
            .expect("an access has a buffer")
    }

    /// The bytes of a buffer of static size, if they are few enough to count.
    pub(super) fn static_bytes(&self, buffer: Value) -> Option<usize> {
        let ty = self.ir.type_of(buffer);
        ty.element_count()?.checked_mul(ty.element().byte_size()?)
    }

    fn buffer(&mut self, op: Op) -> Translated<Option<E::Reg>> {
        let (ir, operands) = (self.ir, self.ir.operands(op));
        Ok(Some(if ir.is(op, &memref::Cast) || ir.is(op, &memref::ExtractAlignedPointerAsIndex) {
            self.reg(operands[0])
        } else if ir.is(op, &memref::View) {
            let address = self.element(operands[1], operands[0]);
            self.e.address(address)
        } else if let Some(global) = ir.get::<memref::GetGlobal>(op) {
            self.import(Import::Symbol(global.name(ir).symbol_name().to_owned()))
        } else if ir.is(op, &memref::Alloca) {
            let start = self.scratch_used;
            self.scratch_used += self.alloca_bytes(op);
            self.e.address(Address::at(self.scratch, start))
        } else if ir.is(op, &memref::Alloc) {
            let ty = ir.type_of(ir.result(op));
            let count = operands.first().map(|&count| self.reg(count)).unwrap_or_else(|| self.word(ty.shape()[0]));
            // A count too large to multiply is still too large to allocate after this.
            let count = self.apply_constant(Primitive::SmallerUnsigned, Format::WORD, &[count], 1 << 56);
            let element = ty.element().byte_size().ok_or_else(|| self.unsupported())?;
            let bytes = self.apply_constant(Primitive::Mul, Format::WORD, &count, element as u64);
            self.call_service(Service::Allocate, &bytes, Some("asks for more memory than there is"));
            self.e.load(Kind::Word, 8, Self::slot(0))
        } else {
            return Ok(None);
        }))
    }

    /// Beyond the cap, the function's check of its scratch fails anyway.
    pub(super) fn alloca_bytes(&self, op: Op) -> usize {
        self.static_bytes(self.ir.result(op)).unwrap_or(usize::MAX).min(1 << 40).next_multiple_of(64)
    }

    fn element(&mut self, index: Value, buffer: Value) -> Address<E::Reg> {
        let (base, bytes) = (Some(self.reg(buffer)), Format::of(self.ir.type_of(buffer).element()).bytes() as i32);
        let near = self.ir.constant_int(index).filter(|index| index.unsigned_abs() < 1 << 26);
        match (near, self.item(index)) {
            (Some(index), _) => Address { base, index: None, offset: index as i32 * bytes },
            (_, Item::Offset(index, offset)) => {
                Address { base, index: Some((index, bytes as u8)), offset: offset * bytes }
            }
            _ => Address { base, index: Some((self.reg(index), bytes as u8)), offset: 0 },
        }
    }

    /// Whether `value` is loaded only to be broadcast, which the load then does itself.
    pub(super) fn is_loaded_as_splat(&self, value: Value) -> bool {
        let ir = self.ir;
        ir.producer::<memref::Load>(value).is_some()
            && matches!(self.format(value).bits, 32 | 64)
            && ir.users(value).all(|user| ir.is(user, &vector::Broadcast))
            && !ir.is_unused(value)
    }

    fn read(&mut self, op: Op) -> Option<Regs<E::Reg>> {
        let ir = self.ir;
        let is_masked = ir.is(op, &vector::MaskedLoad) || ir.is(op, &vector::Gather);
        if !(is_masked || ir.is(op, &memref::Load) || ir.is(op, &vector::Load)) {
            return None;
        }
        let named = |name| ir.operands_named(op, name)[0];
        let (format, address) = (self.format(ir.result(op)), self.element(named("indices"), self.base(op)));
        if self.is_loaded_as_splat(ir.result(op)) {
            return Some(
                std::iter::repeat_n(self.e.load_splat(format.vector().kind, address), format.vector().registers())
                    .collect(),
            );
        }
        if !is_masked {
            return Some(self.load_value(format, None, address));
        }
        let mask = self.reg(named("mask"));
        let loaded = if ir.is(op, &vector::Gather) {
            self.gather(op, format, mask, address)
        } else {
            self.load_value(format, Some(mask), address)
        };
        if ir.constant(named("pass_thru")).and_then(|attr| attr.as_uniform()?.as_bits()) == Some(0) {
            return Some(loaded);
        }
        let pass_thru = self.regs(named("pass_thru"));
        Some(self.select(mask, format, &loaded, &pass_thru))
    }

    fn gather(&mut self, op: Op, format: Format, mask: E::Reg, address: Address<E::Reg>) -> Regs<E::Reg> {
        if let Some(regs) = self.gather_by_stride(op, format, address) {
            return regs;
        }
        let offsets = self.ir.operands_named(op, "offsets")[0];
        if format.bits == 32 && self.format(offsets).kind == Kind::I32s {
            let (base, offsets) = (self.e.address(address), self.reg(offsets));
            if let Some(gathered) = self.e.gather(mask, base, offsets) {
                return Regs::from([self.e.reinterpret(Kind::I32s, format.kind, gathered)]);
            }
        }
        self.clear_data_area(format);
        self.each_indexed_lane(op, format, |this, lane, element| this.copy_element(format, element, lane));
        self.load_value(format, None, Self::lane_area(DATA))
    }

    pub(super) fn scatter(&mut self, op: Op, format: Format, value: &[E::Reg]) {
        self.store_value(format, value, None, Self::lane_area(DATA));
        self.each_indexed_lane(op, format, |this, lane, element| this.copy_element(format, lane, element));
    }

    /// For each active lane of a gather or scatter, gives `visit` its place in the data area and in the buffer.
    fn each_indexed_lane(
        &mut self,
        op: Op,
        format: Format,
        visit: impl FnOnce(&mut Self, Address<E::Reg>, Address<E::Reg>),
    ) {
        let named = |name| self.ir.operands_named(op, name)[0];
        let (indices, mask, offsets) = (named("indices"), named("mask"), named("offsets"));
        let (address, mask) = (self.element(indices, self.base(op)), self.reg(mask));
        let (base, offset_format, offsets) = (self.e.address(address), self.format(offsets), self.regs(offsets));
        self.store_value(offset_format, &offsets, None, Self::lane_area(OFFSETS));
        self.each_active_lane(mask, |this, lane| {
            let offset = this.load_value(offset_format.scalar(), None, Self::lane_in(OFFSETS, offset_format, lane))[0];
            let element = Address { base: Some(base), index: Some((offset, format.bytes() as u8)), offset: 0 };
            visit(this, Self::lane_in(DATA, format, lane), element);
        });
    }

    fn each_active_lane(&mut self, mask: E::Reg, visit: impl FnOnce(&mut Self, E::Reg)) {
        self.store_value(Format::MASK, &[mask], None, Self::lane_area(MASK));
        self.for_each_lane(|this, lane| {
            let is_active = this.e.load(Kind::Word, 1, Self::lane_in(MASK, Format::MASK, lane));
            let [active, inactive, next] = [(); 3].map(|()| this.e.block(&[]).0);
            let condition = Condition(Relation::NotEqual, is_active, this.word(0));
            this.e.branch(condition, active, inactive);
            this.e.enter(active);
            visit(this, lane);
            this.e.jump(next, &[]);
            this.e.enter(inactive);
            this.e.jump(next, &[]);
            this.e.enter(next);
        });
    }

    pub(super) fn copy_element(&mut self, format: Format, from: Address<E::Reg>, to: Address<E::Reg>) {
        let bits = self.e.load(Kind::Word, format.bytes(), from);
        self.e.store(Kind::Word, format.bytes(), bits, to);
    }

    fn clear_data_area(&mut self, format: Format) {
        let zeros = self.uniform(format, 0);
        self.store_value(format, &zeros, None, Self::lane_area(DATA));
    }

    /// For each active lane, gives `visit` its place in the data area and its place from `start` on.
    fn each_masked_element(
        &mut self,
        format: Format,
        mask: E::Reg,
        start: Address<E::Reg>,
        visit: impl FnOnce(&mut Self, Address<E::Reg>, Address<E::Reg>),
    ) {
        let base = Some(self.e.address(start));
        self.each_active_lane(mask, |this, lane| {
            visit(
                this,
                Self::lane_in(DATA, format, lane),
                Address { base, index: Some((lane, format.bytes() as u8)), offset: 0 },
            );
        });
    }

    /// Lanes that `mask` leaves out are zero.
    pub(super) fn load_value(&mut self, format: Format, mask: Option<E::Reg>, from: Address<E::Reg>) -> Regs<E::Reg> {
        if format.kind.is_mask() {
            let bytes = self.load_value(format.ints(8), mask, from);
            return Regs::from([self.ints_to_mask(format.ints(8), &bytes)]);
        }
        let (bytes, step) = (format.bytes(), 4 * self.e.lanes());
        let regs = match mask {
            None => {
                (0..format.registers()).map(|part| self.e.load(format.kind, bytes, from.plus(part * step))).collect()
            }
            Some(mask) => {
                let parts = self.mask_parts(format, mask).into_iter().enumerate();
                let direct =
                    parts.map(|(part, mask)| self.e.load_masked(format.kind, bytes, mask, from.plus(part * step)));
                direct.collect::<Option<_>>().unwrap_or_else(|| {
                    self.clear_data_area(format);
                    self.each_masked_element(format, mask, from, |this, lane, element| {
                        this.copy_element(format, element, lane)
                    });
                    self.load_value(format, None, Self::lane_area(DATA))
                })
            }
        };
        if format.bits as usize == 8 * bytes { regs } else { self.normalize(format, regs) }
    }

    pub(super) fn store_value(&mut self, format: Format, regs: &[E::Reg], mask: Option<E::Reg>, to: Address<E::Reg>) {
        if format.kind.is_mask() {
            let bytes = self.mask_to_ints(regs[0]);
            return self.store_value(format.ints(8), &[bytes], mask, to);
        }
        let (bytes, step) = (format.bytes(), 4 * self.e.lanes());
        let regs = if format.bits as usize == 8 * bytes { regs.into() } else { self.unsigned(format, regs.into()) };
        let Some(mask) = mask else {
            return regs
                .iter()
                .enumerate()
                .for_each(|(part, &reg)| self.e.store(format.kind, bytes, reg, to.plus(part * step)));
        };
        let masks = self.mask_parts(format, mask);
        if !(0..regs.len())
            .all(|part| self.e.store_masked(format.kind, bytes, masks[part], regs[part], to.plus(part * step)))
        {
            self.store_value(format, &regs, None, Self::lane_area(DATA));
            self.each_masked_element(format, mask, to, |this, lane, element| this.copy_element(format, lane, element));
        }
    }
}
