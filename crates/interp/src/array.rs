//! Tensors and vectors. They are values: a copy shares its storage until one side is changed.

use std::ops::Range;
use std::sync::Arc;

use tilery_ir::elements::Data;
use tilery_ir::types::Shape;
use tilery_ir::{Elements, Type};

use crate::storage::{Storage, element_count, element_size};
use crate::{Datum, Run, Scalar};

/// Elements in row-major order. A *position* counts them in that order; *indices* has one entry for
/// each dimension.
#[derive(Clone, Debug)]
pub struct Array {
    shape: Shape,
    element: Type,
    element_size: u32,
    /// Whether the storage holds just one element, which stands for all.
    is_splat: bool,
    storage: Arc<Storage>,
}

impl Array {
    /// An array with `value` in every element. It takes no memory until an element is set.
    pub fn filled(shape: &[i64], element: Type, value: &Datum) -> Run<Array> {
        let size = element_size(element)?;
        element_count(shape, size)?;
        let mut one = Storage::poison(size)?;
        one.set(0..size, value);
        Ok(Array { is_splat: true, ..Array::from_storage(shape, element, one) })
    }

    pub fn poison(shape: &[i64], element: Type) -> Run<Array> {
        Array::filled(shape, element, &Datum::POISON)
    }

    /// Computes each element from its indices.
    pub fn from_fn(shape: &[i64], element: Type, mut value: impl FnMut(&[i64]) -> Run<Datum>) -> Run<Array> {
        let (mut array, mut position) = (Array::poison(shape, element)?.expanded()?, 0);
        for_each_index(shape, |indices| {
            position += 1;
            array.set(position - 1, &value(indices)?)
        })?;
        Ok(array)
    }

    /// Computes each number from its position.
    pub fn from_scalars(shape: &[i64], element: Type, mut value: impl FnMut(usize) -> Run<Scalar>) -> Run<Array> {
        let size = element_size(element)?;
        let count = element_count(shape, size)?;
        let mut storage = Storage::poison(count * size)?;
        for position in 0..count {
            storage.set_scalar(position * size..(position + 1) * size, value(position)?);
        }
        Ok(Array::from_storage(shape, element, storage))
    }

    /// Takes little-endian bytes, [`Type::byte_size`] for each element.
    pub fn from_bytes(shape: &[i64], element: Type, bytes: Vec<u8>) -> Run<Array> {
        let size = element_size(element)?;
        if element_count(shape, size)? * size != bytes.len() {
            return Err(format!("is given {} bytes for {shape:?} elements of {element}", bytes.len()).into());
        }
        Ok(Array::from_storage(shape, element, Storage::from_bytes(bytes)))
    }

    pub fn from_elements(elements: &Elements) -> Run<Array> {
        let (shape, element) = (elements.ty().shape(), elements.ty().element());
        if elements.ty().is_scalable() {
            return Err("has a scalable vector, which cannot be interpreted".into());
        }
        if let Data::Splat(one) = elements.data() {
            return Array::filled(shape, element, &Array::from_bytes(&[], element, one.clone())?.get(0));
        }
        let size = element_size(element)?;
        let mut storage = Storage::poison(element_count(shape, size)? * size)?;
        elements.read_into(0, &mut storage.bytes)?;
        storage.defined.fill(true);
        Ok(Array::from_storage(shape, element, storage))
    }

    pub(crate) fn from_storage(shape: &[i64], element: Type, storage: Storage) -> Array {
        let element_size = element.byte_size().expect("stored elements have a size") as u32;
        Array { shape: shape.into(), element, element_size, is_splat: false, storage: Arc::new(storage) }
    }

    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    pub fn element(&self) -> Type {
        self.element
    }

    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |count: usize, &size| count.wrapping_mul(size as usize))
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements are known to be all the same.
    pub fn is_splat(&self) -> bool {
        self.is_splat
    }

    /// The position of the element at `indices`, which are checked.
    pub fn position(&self, indices: &[i64]) -> Run<usize> {
        check_bounds(indices, &self.shape)?;
        Ok(indices.iter().zip(&self.shape).fold(0, |position, (index, size)| position * size + index) as usize)
    }

    #[inline]
    pub(crate) fn place(&self, position: usize) -> (&Storage, Range<usize>) {
        let (size, position) = (self.element_size as usize, if self.is_splat { 0 } else { position });
        (&self.storage, position * size..(position + 1) * size)
    }

    /// An element: a number, or a vector in a tensor of vectors.
    pub fn get(&self, position: usize) -> Datum {
        self.storage.get(self.place(position).1, self.element)
    }

    /// An element that is a number.
    #[inline]
    pub fn scalar(&self, position: usize) -> Scalar {
        self.storage.scalar(self.place(position).1, self.element)
    }

    pub fn get_at(&self, indices: &[i64]) -> Run<Datum> {
        self.position(indices).map(|position| self.get(position))
    }

    pub fn set(&mut self, position: usize, value: &Datum) -> Run<()> {
        if self.is_splat {
            *self = self.expanded()?;
        }
        let place = self.place(position).1;
        Arc::make_mut(&mut self.storage).set(place, value);
        Ok(())
    }

    pub fn set_at(&mut self, indices: &[i64], value: &Datum) -> Run<()> {
        self.set(self.position(indices)?, value)
    }

    /// The same elements in another shape.
    pub fn reshaped(self, shape: &[i64]) -> Run<Array> {
        if element_count(shape, self.element_size as usize)? != self.len() {
            return Err(format!("cannot give the shape {shape:?} to {} elements", self.len()).into());
        }
        Ok(Array { shape: shape.into(), ..self })
    }

    /// The same bytes as other elements in another shape.
    pub fn reinterpreted(&self, shape: &[i64], element: Type) -> Run<Array> {
        let (storage, size) = (self.expanded()?.storage, element_size(element)?);
        if element_count(shape, size)? * size != storage.len() {
            return Err(format!("cannot read {} bytes as {shape:?} elements of {element}", storage.len()).into());
        }
        Ok(Array { storage, ..Array::from_storage(shape, element, Storage::default()) })
    }

    /// The little-endian bytes of all elements, and for each element whether any of it is poison.
    pub fn to_bytes(&self) -> Run<(Vec<u8>, Vec<bool>)> {
        let storage = Arc::unwrap_or_clone(self.expanded()?.storage);
        let poison = storage.defined.chunks(self.element_size.max(1) as usize).map(|bytes| bytes.contains(&false));
        let poison = poison.collect();
        Ok((storage.bytes, poison))
    }

    /// The same array with storage for every element.
    fn expanded(&self) -> Run<Array> {
        if !self.is_splat {
            return Ok(self.clone());
        }
        let size = self.element_size as usize;
        let mut storage = Storage::poison(self.len() * size)?;
        if self.storage.defined.contains(&true) {
            (0..self.len()).for_each(|position| storage.copy(position * size, &self.storage, 0..size));
        }
        Ok(Array::from_storage(&self.shape, self.element, storage))
    }
}

pub(crate) fn check_bounds(indices: &[i64], shape: &[i64]) -> Run<()> {
    let is_inside = indices.iter().zip(shape).all(|(index, &size)| (0..size).contains(index));
    if is_inside && indices.len() == shape.len() {
        return Ok(());
    }
    Err(format!("accesses {indices:?}, which is out of bounds for the shape {shape:?}").into())
}

/// Calls `visit` with the indices of each element of a shape, in row-major order.
pub fn for_each_index(shape: &[i64], mut visit: impl FnMut(&[i64]) -> Run<()>) -> Run<()> {
    if shape.iter().any(|&size| size <= 0) {
        return Ok(());
    }
    let mut indices: Shape = std::iter::repeat_n(0, shape.len()).collect();
    loop {
        visit(&indices)?;
        let Some(d) = (0..shape.len()).rfind(|&d| indices[d] + 1 < shape[d]) else { return Ok(()) };
        indices[d] += 1;
        indices[d + 1..].fill(0);
    }
}
