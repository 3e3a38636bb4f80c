//! The values of a running program.

use std::sync::Arc;

use tilery_dialects::func::Func;
use tilery_dialects::{scalar, ub};
use tilery_ir::types::compatible_shapes;
use tilery_ir::{Attr, Type};

use crate::{Array, MemRef, Remote, Run};

/// A number's bit pattern, zero-extended, or `None` for poison. A complex number is its two parts as
/// they lie in memory.
pub type Scalar = Option<u128>;

#[derive(Clone, Debug)]
pub enum Datum {
    /// Also the poison of a type that has no other, such as a memref.
    Scalar(Scalar),
    /// A tensor or a vector.
    Array(Array),
    MemRef(Arc<MemRef>),
    Function(Func),
    /// A tensor that an accelerator holds. No handler sees one that needs its elements.
    Remote(Arc<Remote>),
}

impl Datum {
    pub const POISON: Datum = Datum::Scalar(None);

    pub fn bits(bits: u128) -> Datum {
        Datum::Scalar(Some(bits))
    }

    pub fn index(value: i64) -> Datum {
        Datum::bits((value as u64).into())
    }

    /// The poison of `ty`; a tensor or vector of static shape has it in every element.
    pub fn poison(ty: Type) -> Run<Datum> {
        let is_array = ty.has_static_shape() && !ty.is_memref();
        Ok(if is_array { Array::filled(ty.shape(), ty.element(), &Datum::POISON)?.into() } else { Datum::POISON })
    }

    /// The value of type `ty` that a constant attribute spells.
    pub fn from_attr(attr: &Attr, ty: Type) -> Run<Datum> {
        let is_held = !ty.is_scalar() || ty.bits() <= Some(128);
        match attr {
            Attr::Elements(elements) => Array::from_elements(elements).map(Datum::Array),
            _ if ub::is_poison_attr(attr) => Datum::poison(ty),
            _ => match scalar::bits_of(attr).filter(|_| is_held) {
                Some(bits) => Ok(Datum::bits(bits)),
                None => Err(format!("holds a constant of type {ty} that cannot be interpreted").into()),
            },
        }
    }

    /// A value of type `ty` and this shape (empty for a scalar), from little-endian, row-major bytes.
    pub fn from_bytes(ty: Type, shape: &[i64], bytes: Vec<u8>) -> Run<Datum> {
        let array = Array::from_bytes(shape, ty.element(), bytes)?;
        Ok(if ty.is_shaped() { array.into() } else { array.get(0) })
    }

    /// This tensor or vector, or this scalar of type `ty` as an array of rank 0.
    pub fn into_array(self, ty: Type) -> Run<Array> {
        match self {
            Datum::Array(array) => Ok(array),
            Datum::Scalar(_) if !ty.is_shaped() => Array::filled(&[], ty, &self),
            _ => Err(format!("has no elements for this {ty}").into()),
        }
    }

    /// The scalar that this is; anything else counts as poison.
    pub fn scalar(&self) -> Scalar {
        if let Datum::Scalar(scalar) = self { *scalar } else { None }
    }

    pub fn as_array(&self) -> Option<&Array> {
        if let Datum::Array(array) = self { Some(array) } else { None }
    }

    pub fn as_memref(&self) -> Option<&Arc<MemRef>> {
        if let Datum::MemRef(view) = self { Some(view) } else { None }
    }

    pub(crate) fn fits(&self, ty: Type) -> bool {
        match self {
            Datum::Scalar(_) => !ty.is_shaped() && ty.byte_size().is_some(),
            Datum::Array(array) => {
                let has_shape = !ty.is_ranked() || compatible_shapes(array.shape(), ty.shape());
                ty.is_shaped() && array.element() == ty.element() && has_shape
            }
            Datum::Remote(tensor) => ty.is_tensor() && compatible_shapes(&tensor.shape, ty.shape()),
            Datum::MemRef(_) | Datum::Function(_) => false,
        }
    }
}

impl From<Scalar> for Datum {
    fn from(scalar: Scalar) -> Self {
        Datum::Scalar(scalar)
    }
}

impl From<i64> for Datum {
    fn from(index: i64) -> Self {
        Datum::index(index)
    }
}

impl From<bool> for Datum {
    fn from(value: bool) -> Self {
        Datum::bits(value.into())
    }
}

impl From<Array> for Datum {
    fn from(array: Array) -> Self {
        Datum::Array(array)
    }
}

impl From<MemRef> for Datum {
    fn from(view: MemRef) -> Self {
        Datum::MemRef(Arc::new(view))
    }
}

impl From<Arc<MemRef>> for Datum {
    fn from(view: Arc<MemRef>) -> Self {
        Datum::MemRef(view)
    }
}
