//! Memrefs as MLIR's descriptors.
//!
//! A ranked one is `{allocated, aligned, offset, sizes, strides}`. An unranked one is `{rank, address}`, where a
//! ranked one lies at the address.

use tilery_dialects::{indices, llvm};
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Type, Value};
use tilery_passes::buffers::StridedView;
use tilery_passes::scalar::build_arithmetic;

use super::access::{self, advance};
use super::types::{integer, lower, lower_value, member, pointer_for, poison, structure, with_member};
use crate::bridge::cast;

pub(super) struct Descriptor {
    pub allocated: Value,
    /// Its buffer is the aligned pointer.
    pub view: StridedView,
}

impl Descriptor {
    pub fn row_major(allocated: Value, aligned: Value, sizes: Vec<IndexExpr>) -> Descriptor {
        Descriptor { allocated, view: StridedView::row_major(aligned, sizes) }
    }

    /// Reads what the type leaves open. Of an unranked memref, it gives the pointers and the offset.
    pub fn of(b: &mut Builder<'_>, memref: Value) -> Descriptor {
        let ty = b.type_of(memref);
        let pointer = pointer_for(ty).expect("the memory space was checked");
        let Some(layout) = ty.strided() else {
            let unranked = Unranked::of(b, memref);
            let [allocated, buffer] = [0, 1].map(|field| unranked.load(b, field.into(), pointer));
            let offset = IndexExpr::var(unranked.load(b, 2.into(), Type::INDEX));
            return Descriptor { allocated, view: StridedView { buffer, offset, sizes: vec![], strides: vec![] } };
        };
        let whole = lower_value(b, memref);
        let [allocated, buffer] = [0, 1].map(|field| member(b, whole, &[field], pointer));
        let mut number = |typed: i64, position: &[i64]| match typed {
            DYNAMIC => {
                let word = member(b, whole, position, Type::I64);
                formula(b, word)
            }
            _ => typed.into(),
        };
        let offset = number(layout.offset, &[2]);
        let sizes = (0..).zip(ty.shape()).map(|(d, &size)| number(size, &[3, d])).collect();
        let strides = (0..).zip(&layout.strides).map(|(d, &stride)| number(stride, &[4, d])).collect();
        Descriptor { allocated, view: StridedView { buffer, offset, sizes, strides } }
    }

    pub fn build(&self, b: &mut Builder<'_>, ty: Type) -> Value {
        let view = &self.view;
        let mut fields = vec![self.allocated, view.buffer];
        fields.extend([&view.offset].into_iter().chain(&view.sizes).chain(&view.strides).map(|number| word(b, number)));
        pack(b, &fields, ty)
    }

    /// The address of the element at `indices` of a memref of `element`s.
    pub fn address(&self, b: &mut Builder<'_>, indices: &[Value], element: Type) -> Value {
        let indices: Vec<IndexExpr> = indices.iter().map(|&index| indices::shallow(b, index)).collect();
        let position = word(b, &self.view.position(&indices));
        advance(b, self.view.buffer, position, access::stored(element))
    }
}

/// The positions and types of the fields, in the order in which a call passes them.
pub(super) fn fields(ty: Type) -> Vec<(Vec<i64>, Type)> {
    let pointer = pointer_for(ty).expect("the memory space was checked");
    if !ty.is_ranked() {
        return vec![(vec![0], Type::I64), (vec![1], llvm::types::pointer())];
    }
    let lists = [3, 4].into_iter().flat_map(|list| (0..ty.rank() as i64).map(move |d| (vec![list, d], Type::I64)));
    [(vec![0], pointer), (vec![1], pointer), (vec![2], Type::I64)].into_iter().chain(lists).collect()
}

pub(super) fn pack(b: &mut Builder<'_>, values: &[Value], ty: Type) -> Value {
    let unset = poison(b, lower(ty));
    fields(ty).into_iter().zip(values).fold(unset, |whole, (field, &value)| with_member(b, whole, &field.0, value))
}

pub(super) fn unpack(b: &mut Builder<'_>, whole: Value, ty: Type) -> Vec<Value> {
    fields(ty).into_iter().map(|(position, ty)| member(b, whole, &position, ty)).collect()
}

/// The formula of an `i64` or an index.
pub(super) fn formula(b: &mut Builder<'_>, word: Value) -> IndexExpr {
    b.constant_int(word).map_or_else(|| IndexExpr::var(cast(b, word, Type::INDEX)), IndexExpr::constant)
}

/// The `i64` that a formula gives.
pub(super) fn word(b: &mut Builder<'_>, formula: &IndexExpr) -> Value {
    if let Some(constant) = formula.as_constant() {
        return integer(b, constant, Type::I64);
    }
    let index = build_arithmetic(b, formula);
    cast(b, index, Type::I64)
}

pub(super) fn stack_slots(b: &mut Builder<'_>, count: &IndexExpr, ty: Type) -> Value {
    let count = word(b, count);
    b.value(llvm::Alloca::on(count).attr("elem_type", Attr::Type(ty)).result(llvm::types::pointer()))
}

/// The address of a copy of `value` on the stack.
pub(super) fn spill(b: &mut Builder<'_>, value: Value) -> Value {
    let slot = stack_slots(b, &1.into(), b.type_of(value));
    b.create(llvm::Store::on(value, slot));
    slot
}

/// The ranked descriptor behind an unranked one, seen as words of 64 bits.
pub(super) struct Unranked {
    pub rank: IndexExpr,
    pub address: Value,
}

impl Unranked {
    /// A ranked memref is copied to the stack for this.
    pub fn of(b: &mut Builder<'_>, memref: Value) -> Unranked {
        let (ty, whole) = (b.type_of(memref), lower_value(b, memref));
        if ty.is_ranked() {
            return Unranked { rank: (ty.rank() as i64).into(), address: spill(b, whole) };
        }
        let rank = member(b, whole, &[0], Type::I64);
        Unranked { rank: formula(b, rank), address: member(b, whole, &[1], llvm::types::pointer()) }
    }

    pub fn on_stack(b: &mut Builder<'_>, rank: IndexExpr) -> Unranked {
        Unranked { address: stack_slots(b, &(rank.clone() * 2 + 3), Type::I64), rank }
    }

    /// Copies the ranked descriptor to `address`.
    pub fn moved_to(&self, b: &mut Builder<'_>, address: Value) -> Unranked {
        let bytes = self.bytes(b);
        access::copy_bytes(b, address, self.address, bytes);
        Unranked { rank: self.rank.clone(), address }
    }

    pub fn bytes(&self, b: &mut Builder<'_>) -> Value {
        word(b, &(self.rank.clone() * 16 + 24))
    }

    pub fn build(&self, b: &mut Builder<'_>) -> Value {
        let rank = word(b, &self.rank);
        structure(b, &[rank, self.address])
    }

    pub fn load(&self, b: &mut Builder<'_>, field: IndexExpr, ty: Type) -> Value {
        let address = self.field(b, &field);
        let value = b.value(llvm::Load::on(address).result(lower(ty)));
        cast(b, value, ty)
    }

    pub fn store(&self, b: &mut Builder<'_>, field: IndexExpr, value: Value) {
        let (address, value) = (self.field(b, &field), lower_value(b, value));
        b.create(llvm::Store::on(value, address));
    }

    fn field(&self, b: &mut Builder<'_>, field: &IndexExpr) -> Value {
        let position = word(b, field);
        advance(b, self.address, position, Type::I64)
    }
}
