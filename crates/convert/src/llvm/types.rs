//! What each type becomes, and the building blocks for values of those types.

use tilery_dialects::llvm::{self, types};
use tilery_dialects::{permutation, vector};
use tilery_ir::{Attr, Builder, FloatKind, Op, Type, TypeKind, Value};

use crate::bridge::cast;

pub(super) fn lowered(ty: Type) -> Option<Type> {
    Some(match ty.kind() {
        TypeKind::Index => Type::I64,
        TypeKind::Int(bits @ 1.., _) => Type::int(*bits),
        TypeKind::Float(kind) if is_native(*kind) => ty,
        TypeKind::Float(kind) => Type::int(kind.bits()),
        TypeKind::Complex(part) => types::structure(&[lowered(*part)?; 2]),
        TypeKind::Function { .. } => types::pointer(),
        TypeKind::Vector { shape, element, scalable } => {
            let outer = outer_shape(ty);
            let row = if shape.is_empty() { Type::vector(&[1], *element) } else { vector::inner_type(ty, outer.len()) };
            (*scalable == 0 || *scalable == 1 << outer.len()).then_some(())?;
            nested(outer, row.with_element(lowered(*element)?))
        }
        TypeKind::MemRef { shape, element, .. } => {
            ty.strided().and(lowered(*element))?;
            let (pointer, list) = (pointer_for(ty)?, types::array(shape.len(), Type::I64));
            types::structure(&[pointer, pointer, Type::I64, list, list][..if shape.is_empty() { 3 } else { 5 }])
        }
        TypeKind::UnrankedMemRef { element, .. } => {
            pointer_for(ty).and(lowered(*element))?;
            types::structure(&[Type::I64, types::pointer()])
        }
        _ => Some(ty).filter(|&ty| types::is_value(ty))?,
    })
}

/// For types that the driver has checked.
pub(super) fn lower(ty: Type) -> Type {
    lowered(ty).unwrap_or_else(|| panic!("{ty} was checked to have a type in LLVM"))
}

pub(super) fn lower_value(b: &mut Builder<'_>, value: Value) -> Value {
    let ty = lower(b.type_of(value));
    cast(b, value, ty)
}

pub(super) fn lower_operands(b: &mut Builder<'_>, op: Op) -> Vec<Value> {
    (0..b.operands(op).len()).map(|index| lower_value(b, b.operands(op)[index])).collect()
}

/// Whether LLVM computes with floats of this kind. The others are only moved, as integers.
pub(super) fn is_native(kind: FloatKind) -> bool {
    matches!(kind.name(), "f16" | "bf16" | "f32" | "f64" | "f80" | "f128")
}

pub(super) fn address_space(memref: Type) -> Option<i64> {
    memref.memory_space().map_or(Some(0), Attr::as_int)
}

pub(super) fn pointer_for(memref: Type) -> Option<Type> {
    address_space(memref)
        .map(|space| if space == 0 { types::pointer() } else { types::named(&format!("ptr<{space}>")) })
}

/// Arrays of arrays of `inner`.
pub(super) fn nested(shape: &[i64], inner: Type) -> Type {
    shape.iter().rev().fold(inner, |inner, &size| types::array(size as usize, inner))
}

/// The dimensions of a vector that become arrays.
pub(super) fn outer_shape(ty: Type) -> &'static [i64] {
    ty.shape().split_last().map_or(&[], |(_, outer)| outer)
}

/// The LLVM vector that holds one row of `ty`. A scalar is its own row.
pub(super) fn row_type(ty: Type) -> Type {
    lower(if ty.rank() > 1 { vector::inner_type(ty, ty.rank() - 1) } else { ty })
}

pub(super) fn member(b: &mut Builder<'_>, whole: Value, position: &[i64], ty: Type) -> Value {
    if position.is_empty() {
        return whole;
    }
    b.folded(llvm::ExtractValue::on(whole).attr("position", Attr::i64_array(position)).result(ty))
}

pub(super) fn with_member(b: &mut Builder<'_>, whole: Value, position: &[i64], part: Value) -> Value {
    if position.is_empty() {
        return part;
    }
    b.value(llvm::InsertValue::on(whole, part).attr("position", Attr::i64_array(position)))
}

pub(super) fn poison(b: &mut Builder<'_>, ty: Type) -> Value {
    b.value(llvm::Poison::on().result(ty))
}

pub(super) fn structure(b: &mut Builder<'_>, fields: &[Value]) -> Value {
    let unset = poison(b, types::structure(&b.types_of(fields)));
    (0..).zip(fields).fold(unset, |whole, (index, &field)| with_member(b, whole, &[index], field))
}

/// The row at `position` of a vector that still has its old type.
pub(super) fn row(b: &mut Builder<'_>, vector: Value, position: &[i64]) -> Value {
    let (ty, whole) = (b.type_of(vector), lower_value(b, vector));
    member(b, whole, if ty.rank() > 1 { position } else { &[] }, row_type(ty))
}

/// Builds a vector or a scalar of the old type `ty` from its rows.
pub(super) fn from_rows(
    b: &mut Builder<'_>,
    ty: Type,
    mut row: impl FnMut(&mut Builder<'_>, &[i64]) -> Value,
) -> Value {
    if ty.rank() <= 1 {
        return row(b, &[]);
    }
    let unset = poison(b, lower(ty));
    permutation::positions(outer_shape(ty)).fold(unset, |whole, position| {
        let row = row(b, &position);
        with_member(b, whole, &position, row)
    })
}

pub(super) fn integer(b: &mut Builder<'_>, value: i64, ty: Type) -> Value {
    b.value(llvm::Constant::on().attr("value", Attr::splat(Attr::integer(value, ty.element()), ty)).result(ty))
}

/// Extends or truncates integers to the elements of `to`.
pub(super) fn resize(b: &mut Builder<'_>, value: Value, to: Type, is_unsigned: bool) -> Value {
    let from = b.type_of(value);
    let state = match from.element().bits().cmp(&to.element().bits()) {
        std::cmp::Ordering::Equal => return value,
        std::cmp::Ordering::Greater => llvm::Trunc::on(value),
        std::cmp::Ordering::Less if is_unsigned => llvm::ZExt::on(value),
        std::cmp::Ordering::Less => llvm::SExt::on(value),
    };
    b.value(state.result(from.with_element(to.element())))
}

/// A case of one of the dialect's enums.
pub(super) fn case(b: &Builder<'_>, name: &str, words: &[&str]) -> Attr {
    let def = b.registry().enum_def(name).expect("the llvm dialect registers this enum");
    Attr::Enum(def, words.iter().map(|word| def.value_of(word).expect("the enum has this case")).sum())
}
