//! One way to read and write the elements of an operand that may be a tensor or a memref.

use std::iter::zip;
use std::sync::Arc;

use tilery_dialects::permutation;
use tilery_ir::types::Shape;
use tilery_ir::{Op, Value};

use crate::{Array, Datum, Machine, MemRef, Run};

pub(super) enum Contents {
    Tensor(Array),
    Buffer(Arc<MemRef>),
    /// A scalar or a vector, which is its own only element.
    Whole(Datum),
}

impl Contents {
    pub fn of(m: &Machine<'_>, value: Value) -> Run<Contents> {
        match m.ir.type_of(value) {
            ty if ty.is_tensor() => m.array(value).map(Contents::Tensor),
            ty if ty.is_memref() => m.memref(value).map(Contents::Buffer),
            _ => Ok(Contents::Whole(m.get(value).clone())),
        }
    }

    /// For an operand that `user` writes.
    pub fn take(m: &mut Machine<'_>, user: Op, value: Value) -> Run<Contents> {
        if m.ir.type_of(value).is_tensor() {
            m.take_array(user, value).map(Contents::Tensor)
        } else {
            Contents::of(m, value)
        }
    }

    pub fn into_tensor(self) -> Option<Datum> {
        if let Contents::Tensor(array) = self { Some(array.into()) } else { None }
    }

    pub fn get(&self, m: &Machine<'_>, indices: &[i64]) -> Run<Datum> {
        match self {
            Contents::Tensor(array) => array.get_at(indices),
            Contents::Buffer(view) => m.memory.load(view, indices),
            Contents::Whole(datum) => Ok(datum.clone()),
        }
    }

    pub fn set(&mut self, m: &mut Machine<'_>, indices: &[i64], value: &Datum) -> Run<()> {
        match self {
            Contents::Tensor(array) => array.set_at(indices, value),
            Contents::Buffer(view) => m.memory.store(view, indices, value),
            Contents::Whole(_) => unreachable!("only tensors and memrefs are written"),
        }
    }

    /// Like [`Self::get`], but an index may run on past its dimension, as a vector's may.
    pub fn get_loosely(&self, m: &Machine<'_>, indices: &[i64]) -> Run<Datum> {
        match self {
            Contents::Buffer(view) => m.memory.load_offset(view, offset(view.offset, &view.strides, indices)?),
            _ => self.get(m, &self.carried(indices)?),
        }
    }

    pub fn set_loosely(&mut self, m: &mut Machine<'_>, indices: &[i64], value: &Datum) -> Run<()> {
        match self {
            Contents::Buffer(view) => m.memory.store_offset(view, offset(view.offset, &view.strides, indices)?, value),
            _ => self.set(m, &self.carried(indices)?, value),
        }
    }

    /// The indices of the element of a tensor that `indices` reach in row-major order, if there is one.
    fn carried(&self, indices: &[i64]) -> Run<Shape> {
        let Contents::Tensor(array) = self else { return Ok(indices.into()) };
        let flat = offset(0, &tilery_ir::Strided::row_major(array.shape()).strides, indices)?;
        let is_inside = usize::try_from(flat).is_ok_and(|flat| flat < array.len());
        Ok(if is_inside { permutation::unflatten(flat as usize, array.shape()) } else { indices.into() })
    }
}

/// An index beyond the strides counts elements, as in a gather from a memref of rank 0.
fn offset(start: i64, strides: &[i64], indices: &[i64]) -> Run<i64> {
    let step = |offset: i64, (index, &stride): (&i64, &i64)| offset.checked_add(index.checked_mul(stride)?);
    zip(indices, strides.iter().chain(&[1])).try_fold(start, step).ok_or_else(|| "overflows an address".into())
}
