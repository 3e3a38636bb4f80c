//! How values lie in memory: as the interpreter has them, with no padding inside a vector and at least a byte for
//! each lane. LLVM itself pads rows to a power of two and packs bits, which would break views of the same buffer.

use tilery_dialects::{llvm, permutation};
use tilery_ir::{Attr, Builder, IndexExpr, Ir, Op, OpState, Type, Value};

use super::descriptor::{formula, word};
use super::types::{from_rows, integer, lower, outer_shape, resize, row, row_type};

/// The type that spaces the elements of a memref of `element`s.
pub(super) fn stored(element: Type) -> Type {
    match element.element_count().filter(|_| element.is_vector() && !element.is_scalable()) {
        Some(count) => llvm::types::array(count, in_memory(lower(element.element()))),
        None => lower(element),
    }
}

/// A row with each integer widened to the bytes that it takes.
pub(super) fn in_memory(row: Type) -> Type {
    match row.element().byte_size().filter(|_| row.element().is_int()) {
        Some(bytes) => row.with_element(Type::int(8 * bytes as u32)),
        None => row,
    }
}

pub(super) fn widen(b: &mut Builder<'_>, row: Value) -> Value {
    resize(b, row, in_memory(b.type_of(row)), true)
}

/// The bytes that `count` elements take.
pub(super) fn bytes(b: &mut Builder<'_>, count: &IndexExpr, element: Type) -> IndexExpr {
    if let Some(size) = element.byte_size().filter(|_| !element.is_scalable()) {
        return count.clone() * size as i64;
    }
    let (null, count) = (b.value(llvm::Zero::on().result(llvm::types::pointer())), word(b, count));
    let end = advance(b, null, count, stored(element));
    let bytes = b.value(llvm::PtrToInt::on(end).result(Type::I64));
    formula(b, bytes)
}

/// The address `count` values of type `ty` after `base`. With a vector of counts, a vector of addresses.
pub(super) fn advance(b: &mut Builder<'_>, base: Value, count: Value, ty: Type) -> Value {
    let state = llvm::GetElementPtr::on(base, &[count]).attr("elem_type", Attr::Type(ty));
    let entries = Attr::DenseArray(Type::I32, [llvm::DYNAMIC_INDEX].into());
    b.folded(state.attr("rawConstantIndices", entries).result(b.type_of(count).with_element(b.type_of(base))))
}

pub(super) fn copy_bytes(b: &mut Builder<'_>, target: Value, source: Value, bytes: Value) {
    b.create(llvm::Memmove::on(target, source, bytes).attr("isVolatile", Attr::bool(false)));
}

/// What `op` promises of the address of a vector of type `ty`, or else the alignment of one lane.
pub(super) fn alignment(ir: &Ir, op: Op, ty: Type) -> i64 {
    let promised = ir.attr(op, "alignment").filter(|_| ty.rank() <= 1).map(Attr::int);
    promised.unwrap_or(lower(ty.element()).byte_size().unwrap_or(1) as i64)
}

fn with_hints(ir: &Ir, op: Op, ty: Type, state: OpState) -> OpState {
    let is_aligned = ty.is_vector() || ir.attr(op, "alignment").is_some();
    let is_streamed = ir.attr(op, "nontemporal").and_then(Attr::as_bool) == Some(true);
    let state = state.optional_attr("alignment", is_aligned.then(|| Attr::i64(alignment(ir, op, ty))));
    state.optional_attr("nontemporal", is_streamed.then_some(Attr::Unit))
}

fn row_address(b: &mut Builder<'_>, address: Value, ty: Type, position: &[i64]) -> Value {
    if position.is_empty() {
        return address;
    }
    let number = permutation::flatten(position, outer_shape(ty)) as i64;
    let number = integer(b, number, Type::I64);
    advance(b, address, number, stored(row_type(ty)))
}

/// Loads a value of the old type `ty`, with the hints of `op`.
pub(super) fn load(b: &mut Builder<'_>, op: Op, address: Value, ty: Type) -> Value {
    if !ty.is_vector() {
        let value = b.value(with_hints(b, op, ty, llvm::Load::on(address).result(in_memory(lower(ty)))));
        return resize(b, value, lower(ty), true);
    }
    from_rows(b, ty, |b, position| {
        let address = row_address(b, address, ty, position);
        let row = b.value(with_hints(b, op, ty, llvm::Load::on(address).result(in_memory(row_type(ty)))));
        resize(b, row, row_type(ty), true)
    })
}

pub(super) fn store(b: &mut Builder<'_>, op: Op, address: Value, value: Value) {
    let ty = b.type_of(value);
    for position in permutation::positions(if ty.is_vector() { outer_shape(ty) } else { &[] }) {
        let row = if ty.is_vector() { row(b, value, &position) } else { super::types::lower_value(b, value) };
        let (row, address) = (widen(b, row), row_address(b, address, ty, &position));
        b.create(with_hints(b, op, ty, llvm::Store::on(row, address)));
    }
}
