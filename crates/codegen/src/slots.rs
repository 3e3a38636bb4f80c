//! How an array lies in the slots of a call: its buffer, the buffer's length, and then whatever its type leaves
//! dynamic of its offset, its sizes and its strides.

use tilery_ir::{Strided, Type};

/// The bytes of the scalars that a buffer's length counts.
pub fn scalar_size(ty: Type) -> usize {
    ty.element().complex_part().unwrap_or(ty.element()).byte_size().expect("the entry takes numbers")
}

/// The offset, sizes and strides as the type has them. Those that follow from the sizes are 0.
pub fn declared_layout(ty: Type) -> impl Iterator<Item = i64> {
    let layout = ty.strided().filter(|_| !ty.has_identity_layout());
    let layout = layout.unwrap_or(Strided { offset: 0, strides: ty.shape().iter().map(|_| 0).collect() });
    [layout.offset].into_iter().chain(ty.shape().iter().copied()).chain(layout.strides)
}
