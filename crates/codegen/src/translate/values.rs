//! How values lie in registers.
//!
//! An integer takes a word, or a lane of 32 or 64 bits, and is kept sign-extended; that also keeps its
//! unsigned order. An `i1` is 0 or 1, and a vector of them is a mask. Floats other than f32 and f64 are
//! the integers of their width. A vector with 64-bit lanes takes two registers.

use smallvec::SmallVec;
use tilery_dialects::func::Func;
use tilery_ir::attr::sign_extend;
use tilery_ir::{Attr, Type, Value};

use super::{Translated, Translator};
use crate::emitter::{Address, Condition, Emitter, Kind, Primitive, Relation};

pub type Regs<R> = SmallVec<R, 2>;

#[derive(Clone)]
pub enum Item<R> {
    Regs(Regs<R>),
    /// A word plus a constant, which an address can hold for free.
    Offset(R, i32),
    /// An `i1` that a branch or a select can test directly.
    Test(Condition<R>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    pub kind: Kind,
    /// The width of an element's type.
    pub bits: u32,
}

impl Format {
    pub const MASK: Format = Format { kind: Kind::Mask32, bits: 1 };
    pub const WORD: Format = Format { kind: Kind::Word, bits: 64 };

    pub fn of(ty: Type) -> Format {
        let (element, bits) = (ty.element(), ty.element().bits().unwrap_or(64));
        let scalar = match element {
            _ if ty.is_memref() => return Format::WORD,
            _ if element == Type::F32 => Format { kind: Kind::F32, bits },
            _ if element == Type::F64 => Format { kind: Kind::F64, bits },
            _ => Format { kind: Kind::Word, bits },
        };
        if ty.is_vector() { scalar.vector() } else { scalar }
    }

    pub fn vector(self) -> Format {
        let kind = match (self.kind.scalar(), self.bits) {
            (Kind::F32, _) => Kind::F32s,
            (Kind::F64, _) => Kind::F64s,
            (_, 1) => Kind::Mask32,
            (_, ..=32) => Kind::I32s,
            _ => Kind::I64s,
        };
        Format { kind, ..self }
    }

    pub fn scalar(self) -> Format {
        Format { kind: self.kind.scalar(), ..self }
    }

    /// Integers of `bits`, as a scalar or a vector like this.
    pub fn ints(self, bits: u32) -> Format {
        let scalar = Format { kind: Kind::Word, bits };
        if self.kind.is_scalar() { scalar } else { scalar.vector() }
    }

    pub fn registers(self) -> usize {
        if matches!(self.kind, Kind::I64s | Kind::F64s) { 2 } else { 1 }
    }

    /// The bytes of an element in memory.
    pub fn bytes(self) -> usize {
        (self.bits as usize).div_ceil(8).next_power_of_two()
    }

    /// The bits of a lane that lie above the element.
    pub fn spare_bits(self) -> u32 {
        8 * self.kind.lane_bytes() as u32 - self.bits
    }

    fn canonical(self, bits: u128) -> u64 {
        if self.bits == 1 { bits as u64 & 1 } else { sign_extend(bits as i128, self.bits) as u64 }
    }
}

impl<E: Emitter> Translator<'_, E> {
    /// Refuses the types that the low form lacks, so that nothing else has to.
    pub(super) fn check_types(&self, func: Func) -> Translated {
        let ir = self.ir;
        let is_number = |ty: Type| ty.bits().is_some_and(|bits| (1..=64).contains(&bits));
        let fits = |ty: Type| match ty.shape() {
            [_] if ty.is_memref() => ty.has_identity_layout() && ty.element().bits().is_some(),
            &[lanes] => {
                ty.is_vector() && !ty.is_scalable() && lanes as usize == self.e.lanes() && is_number(ty.element())
            }
            _ => is_number(ty),
        };
        let mut problem = Ok(());
        ir.any_op(func.op, &mut |op| {
            let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
            let values = ir.results(op).iter().chain(blocks.flat_map(|&block| ir.arguments(block)));
            if let Some(ty) = values.map(|&value| ir.type_of(value)).find(|&ty| !fits(ty)) {
                problem =
                    Err(ir.error(op, format!("has a value of type {ty}, which cannot be compiled to machine code")));
            }
            problem.is_err()
        });
        problem
    }

    pub(super) fn format(&self, value: Value) -> Format {
        Format::of(self.ir.type_of(value))
    }

    pub(super) fn define(&mut self, value: Value, regs: Regs<E::Reg>) {
        self.items[value] = Some(Item::Regs(regs));
    }

    /// Hands out `regs` in order to the values that they hold.
    pub(super) fn define_all(&mut self, values: &[Value], mut regs: &[E::Reg]) {
        for &value in values {
            let own = regs.split_off(..self.format(value).registers()).expect("one register for each part");
            self.define(value, own.into());
        }
    }

    pub(super) fn item(&self, value: Value) -> Item<E::Reg> {
        self.items[value].clone().expect("definitions are translated before their uses")
    }

    pub(super) fn regs(&mut self, value: Value) -> Regs<E::Reg> {
        match self.item(value) {
            Item::Regs(regs) => regs,
            Item::Offset(base, offset) => {
                Regs::from([self.e.address(Address { base: Some(base), index: None, offset })])
            }
            Item::Test(Condition(relation, a, b)) => Regs::from([self.e.compare(relation, false, Kind::Word, a, b)]),
        }
    }

    pub(super) fn reg(&mut self, value: Value) -> E::Reg {
        self.regs(value)[0]
    }

    pub(super) fn all_regs(&mut self, values: &[Value]) -> Vec<E::Reg> {
        values.iter().flat_map(|&value| self.regs(value)).collect()
    }

    pub(super) fn kinds(&self, values: &[Value]) -> Vec<Kind> {
        let formats = values.iter().map(|&value| self.format(value));
        formats.flat_map(|format| std::iter::repeat_n(format.kind, format.registers())).collect()
    }

    pub(super) fn condition(&mut self, value: Value) -> Condition<E::Reg> {
        match self.item(value) {
            Item::Test(condition) => condition,
            _ => Condition(Relation::NotEqual, self.reg(value), self.word(0)),
        }
    }

    /// The same bit pattern in every lane.
    pub(super) fn uniform(&mut self, format: Format, bits: u64) -> Regs<E::Reg> {
        std::iter::repeat_n(self.e.constant(format.kind, &[bits]), format.registers()).collect()
    }

    pub(super) fn lanes_constant(&mut self, format: Format, lanes: &[u64]) -> Regs<E::Reg> {
        lanes.chunks(lanes.len() / format.registers()).map(|part| self.e.constant(format.kind, part)).collect()
    }

    pub(super) fn constant(&mut self, attr: &Attr) -> Translated<Regs<E::Reg>> {
        let format = Format::of(attr.value_type().ok_or_else(|| self.unsupported())?);
        if let Some(bits) = attr.as_uniform().and_then(|one| one.as_bits()) {
            return Ok(self.uniform(format, format.canonical(bits)));
        }
        let bytes = attr.as_elements().ok_or_else(|| self.unsupported())?.to_bytes()?;
        let lane =
            |bytes: &[u8]| format.canonical(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)));
        Ok(self.lanes_constant(format, &bytes.chunks(format.bytes()).map(lane).collect::<Vec<_>>()))
    }

    /// Applies a primitive to each register of its operands.
    pub(super) fn try_apply(
        &mut self,
        primitive: Primitive,
        format: Format,
        operands: &[&[E::Reg]],
    ) -> Option<Regs<E::Reg>> {
        let parts = |part: usize| operands.iter().map(|operand| operand[part]).collect::<SmallVec<_, 3>>();
        (0..format.registers()).map(|part| self.e.apply(primitive, format.kind, &parts(part))).collect()
    }

    /// For the primitives that every back end has.
    pub(super) fn apply(&mut self, primitive: Primitive, format: Format, a: &[E::Reg], b: &[E::Reg]) -> Regs<E::Reg> {
        self.try_apply(primitive, format, &[a, b]).expect("every back end has this primitive")
    }

    pub(super) fn apply_constant(
        &mut self,
        primitive: Primitive,
        format: Format,
        a: &[E::Reg],
        bits: u64,
    ) -> Regs<E::Reg> {
        let constant = self.uniform(format, bits);
        self.apply(primitive, format, a, &constant)
    }

    /// Restores the form in which integers are kept, after an op that may have changed the spare bits.
    pub(super) fn normalize(&mut self, format: Format, regs: Regs<E::Reg>) -> Regs<E::Reg> {
        match format.kind {
            _ if format.kind.is_float() || format.kind.is_mask() || format.spare_bits() == 0 => regs,
            Kind::Word if format.bits == 1 => self.apply_constant(Primitive::And, format, &regs, 1),
            // Not every processor shifts 64-bit lanes arithmetically.
            Kind::I64s => {
                let (low, sign) = (self.unsigned(format, regs), 1 << (format.bits - 1));
                let flipped = self.apply_constant(Primitive::Xor, format, &low, sign);
                self.apply_constant(Primitive::Sub, format, &flipped, sign)
            }
            _ => {
                let high = self.apply_constant(Primitive::ShiftLeft, format, &regs, format.spare_bits().into());
                self.apply_constant(Primitive::ShiftRight, format, &high, format.spare_bits().into())
            }
        }
    }

    /// Clears the spare bits.
    pub(super) fn unsigned(&mut self, format: Format, regs: Regs<E::Reg>) -> Regs<E::Reg> {
        if format.spare_bits() == 0 || format.bits == 1 {
            return regs;
        }
        self.apply_constant(Primitive::And, format, &regs, (1 << format.bits) - 1)
    }

    /// Gives a mask for vectors, and 0 or 1 for scalars.
    pub(super) fn compare(
        &mut self,
        relation: Relation,
        negate: bool,
        format: Format,
        a: &[E::Reg],
        b: &[E::Reg],
    ) -> E::Reg {
        let parts: Regs<_> =
            (0..format.registers()).map(|i| self.e.compare(relation, negate, format.kind, a[i], b[i])).collect();
        if let [low, high] = parts[..] { self.e.narrow(Kind::Mask32, [low, high]) } else { parts[0] }
    }

    /// The mask for each register of a vector.
    pub(super) fn mask_parts(&mut self, format: Format, mask: E::Reg) -> Regs<E::Reg> {
        if format.registers() == 1 {
            Regs::from([mask])
        } else {
            (0..2).map(|half| self.e.widen(Kind::Mask32, mask, half)).collect()
        }
    }

    /// Picks by what [`Self::compare`] gives.
    pub(super) fn select(
        &mut self,
        holds: E::Reg,
        format: Format,
        then: &[E::Reg],
        otherwise: &[E::Reg],
    ) -> Regs<E::Reg> {
        if format.kind.is_scalar() {
            let condition = Condition(Relation::NotEqual, holds, self.word(0));
            return Regs::from([self.e.choose(condition, format.kind, then[0], otherwise[0])]);
        }
        if format.kind.is_mask() {
            let differ = self.apply(Primitive::Xor, format, then, otherwise);
            let flips = self.apply(Primitive::And, format, &differ, &[holds]);
            return self.apply(Primitive::Xor, format, otherwise, &flips);
        }
        let masks = self.mask_parts(format, holds);
        (0..masks.len()).map(|part| self.e.blend(masks[part], format.kind, then[part], otherwise[part])).collect()
    }

    /// A mask as 32-bit lanes of 0 and 1.
    pub(super) fn mask_to_ints(&mut self, mask: E::Reg) -> E::Reg {
        let [one, zero] = [1, 0].map(|lane| self.e.constant(Kind::I32s, &[lane]));
        self.e.blend(mask, Kind::I32s, one, zero)
    }

    /// The lowest bit of each lane, as a mask.
    pub(super) fn ints_to_mask(&mut self, format: Format, regs: &[E::Reg]) -> E::Reg {
        let (lowest, zero) = (self.apply_constant(Primitive::And, format, regs, 1), self.uniform(format, 0));
        self.compare(Relation::NotEqual, false, format, &lowest, &zero)
    }
}
