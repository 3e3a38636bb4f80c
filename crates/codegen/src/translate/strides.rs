//! Gathers and scatters whose offsets are each lane's number times a stride.

use tilery_dialects::{arith, vector};
use tilery_ir::{Op, Value};

use super::Translator;
use super::memory::DATA;
use super::values::{Format, Regs};
use crate::emitter::{Address, Condition, Emitter, Kind, Primitive, Relation, Strided};

/// Up to this stride, loading all that lies between the lanes and shuffling beats a gather.
const LONGEST_SHUFFLED: i64 = 4;

#[derive(Clone, Copy)]
enum Stride {
    Known(i64),
    Of(Value),
}

impl<E: Emitter> Translator<'_, E> {
    /// `None` if a plain gather does as well.
    pub(super) fn gather_by_stride(&mut self, op: Op, format: Format, first: Address<E::Reg>) -> Option<Regs<E::Reg>> {
        let (stride, is_full) = self.stride_of(op, format)?;
        if let Stride::Known(stride) = stride
            && is_full
            && (1..=LONGEST_SHUFFLED).contains(&stride.abs())
            && !self.e.has_strided_access()
        {
            return Some(self.load_and_shuffle(format, first, stride));
        }
        if self.e.has_strided_access() {
            let parts = self.strided_parts(op, format, first, stride).into_iter();
            return Some(
                parts.map(|(mask, from)| self.e.load_strided(format.kind, format.bytes(), mask, from)).collect(),
            );
        }
        if let (Stride::Known(stride), 32) = (stride, format.bits) {
            let offsets: Vec<u64> = (0..self.e.lanes() as i64).map(|lane| (lane * stride) as u64).collect();
            let (mask, base) = (self.reg(self.ir.operands_named(op, "mask")[0]), self.e.address(first));
            let offsets = self.e.constant(Kind::I32s, &offsets);
            if let Some(gathered) = self.e.gather(mask, base, offsets) {
                return Some(Regs::from([self.e.reinterpret(Kind::I32s, format.kind, gathered)]));
            }
        }
        is_full.then(|| {
            self.each_strided_lane(format, first, stride, |this, lane, element| {
                this.copy_element(format, element, lane)
            });
            self.load_value(format, None, Self::lane_area(DATA))
        })
    }

    pub(super) fn scatter_by_stride(
        &mut self,
        op: Op,
        format: Format,
        value: &[E::Reg],
        first: Address<E::Reg>,
    ) -> bool {
        let Some((stride, is_full)) = self.stride_of(op, format) else { return false };
        if self.e.has_strided_access() {
            let parts = self.strided_parts(op, format, first, stride);
            let moves = Condition(Relation::NotEqual, parts[0].1.stride, self.word(0));
            let ([apart, together], join) = (self.fork(moves), self.e.block(&[]).0);
            self.e.enter(apart);
            for ((mask, to), &part) in parts.into_iter().zip(value) {
                self.e.store_strided(format.kind, format.bytes(), mask, part, to);
            }
            self.e.jump(join, &[]);
            // Lanes that meet must be stored in order, which no strided store promises.
            self.e.enter(together);
            self.scatter(op, format, value);
            self.e.jump(join, &[]);
            self.e.enter(join);
            return true;
        }
        if is_full {
            self.store_value(format, value, None, Self::lane_area(DATA));
            self.each_strided_lane(format, first, stride, |this, lane, element| {
                this.copy_element(format, lane, element)
            });
        }
        is_full
    }

    /// The stride in elements, and whether every lane is known to be active.
    fn stride_of(&self, op: Op, format: Format) -> Option<(Stride, bool)> {
        let ir = self.ir;
        let [offsets, mask] = ["offsets", "mask"].map(|name| ir.operands_named(op, name)[0]);
        let known = |value: Value| match ir.producer::<vector::Step>(value) {
            Some(_) => Some(1),
            None => vector::constant_progression(ir, value).filter(|pair| pair.0 == 0).map(|pair| pair.1),
        };
        // A narrower product might wrap where the addresses do not.
        let product = || {
            let product = ir.producer::<arith::MulI>(offsets).filter(|_| self.format(offsets).bits == 64)?;
            (known(product.lhs(ir)) == Some(1)).then_some(())?;
            let constant = ir.constant(product.rhs(ir)).and_then(|attr| attr.as_uniform()?.as_int());
            let scalar = || ir.producer::<vector::Broadcast>(product.rhs(ir)).map(|broadcast| broadcast.source(ir));
            let is_plain = |&scalar: &Value| !ir.type_of(scalar).is_vector() && !self.is_loaded_as_splat(scalar);
            constant.map(Stride::Known).or_else(|| scalar().filter(is_plain).map(Stride::Of))
        };
        let stride = known(offsets).map(Stride::Known).or_else(product)?;
        let is_moderate = !matches!(stride, Stride::Known(stride) if stride.unsigned_abs() >= 1 << 24);
        let is_full = ir.constant(mask).and_then(|attr| attr.as_uniform()?.as_bits()) == Some(1);
        (is_moderate && format.bits as usize == 8 * format.bytes()).then_some((stride, is_full))
    }

    fn stride_in_bytes(&mut self, format: Format, stride: Stride) -> E::Reg {
        match stride {
            Stride::Known(stride) => self.word(stride * format.bytes() as i64),
            Stride::Of(value) => {
                let stride = self.regs(value);
                self.apply_constant(Primitive::Mul, Format::WORD, &stride, format.bytes() as u64)[0]
            }
        }
    }

    /// The mask and the place of each register.
    fn strided_parts(
        &mut self,
        op: Op,
        format: Format,
        first: Address<E::Reg>,
        stride: Stride,
    ) -> Vec<(E::Reg, Strided<E::Reg>)> {
        let (first, stride) = (self.e.address(first), self.stride_in_bytes(format, stride));
        let mask = self.reg(self.ir.operands_named(op, "mask")[0]);
        let masks = self.mask_parts(format, mask);
        let place = |(part, mask): (usize, E::Reg)| {
            let skipped =
                self.apply_constant(Primitive::Mul, Format::WORD, &[stride], (part * self.e.lanes() / 2) as u64);
            (mask, Strided { first: self.apply(Primitive::Add, Format::WORD, &[first], &skipped)[0], stride })
        };
        masks.into_iter().enumerate().map(place).collect()
    }

    /// Reads nothing beyond the first and the last lane: the last load overlaps the one before it.
    fn load_and_shuffle(&mut self, format: Format, first: Address<E::Reg>, stride: i64) -> Regs<E::Reg> {
        let lanes = self.e.lanes() as i64;
        let (lowest, span) = ((stride * (lanes - 1)).min(0), stride.abs() * (lanes - 1) + 1);
        let starts: Vec<i64> = (0..span).step_by(lanes as usize).map(|start| start.min(span - lanes)).collect();
        let at =
            |start: i64| Address { offset: first.offset + ((lowest + start) * format.bytes() as i64) as i32, ..first };
        let sources = starts.iter().flat_map(|&start| self.load_value(format, None, at(start))).collect();
        let pick = |place: i64| place / lanes * lanes + place - starts[(place / lanes) as usize];
        self.shuffle(format, sources, &(0..lanes).map(|lane| pick(lane * stride - lowest)).collect::<Vec<_>>())
    }

    /// Gives `visit` each lane's place in the data area and in the buffer, with no loop.
    fn each_strided_lane(
        &mut self,
        format: Format,
        first: Address<E::Reg>,
        stride: Stride,
        visit: impl Fn(&mut Self, Address<E::Reg>, Address<E::Reg>),
    ) {
        let (mut element, stride) = (self.e.address(first), self.stride_in_bytes(format, stride));
        for lane in 0..self.e.lanes() {
            visit(self, Self::lane_area(DATA).plus(lane * format.bytes()), Address::at(element, 0));
            element = self.apply(Primitive::Add, Format::WORD, &[element], &[stride])[0];
        }
    }
}
