//! Bytes that know which of them hold poison. Tensors, vectors and buffers are all made of these.

use std::ops::Range;

use tilery_ir::Type;
use tilery_ir::attr::zero_extend;

use crate::{Array, Datum, Run, Scalar};

#[derive(Clone, Debug, Default)]
pub(crate) struct Storage {
    pub bytes: Vec<u8>,
    /// One for each byte.
    pub defined: Vec<bool>,
}

/// The most that one tensor or buffer may take. Reserving more could succeed, and then kill the
/// process when it is filled.
const MOST_BYTES: usize = 1 << 32;

impl Storage {
    pub fn poison(length: usize) -> Run<Storage> {
        let mut storage = Storage::default();
        let has_room = length <= MOST_BYTES
            && storage.bytes.try_reserve_exact(length).is_ok()
            && storage.defined.try_reserve_exact(length).is_ok();
        if !has_room {
            return Err(format!("cannot allocate {length} bytes").into());
        }
        storage.bytes.resize(length, 0);
        storage.defined.resize(length, false);
        Ok(storage)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Storage {
        Storage { defined: vec![true; bytes.len()], bytes }
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// The number of type `ty` in `place`.
    #[inline]
    pub fn scalar(&self, place: Range<usize>, ty: Type) -> Scalar {
        if self.defined[place.clone()].contains(&false) {
            return None;
        }
        let mut wide = [0; 16];
        wide[..place.len()].copy_from_slice(&self.bytes[place]);
        Some(zero_extend(i128::from_le_bytes(wide), ty.bits().unwrap_or(128)))
    }

    #[inline]
    pub fn set_scalar(&mut self, place: Range<usize>, scalar: Scalar) {
        self.bytes[place.clone()].copy_from_slice(&scalar.unwrap_or(0).to_le_bytes()[..place.len()]);
        self.defined[place].fill(scalar.is_some());
    }

    /// The number or vector of type `ty` in `place`.
    pub fn get(&self, place: Range<usize>, ty: Type) -> Datum {
        if !ty.is_vector() {
            return Datum::Scalar(self.scalar(place, ty));
        }
        let lanes = Storage { bytes: self.bytes[place.clone()].to_vec(), defined: self.defined[place].to_vec() };
        Array::from_storage(ty.shape(), ty.element(), lanes).into()
    }

    pub fn set(&mut self, place: Range<usize>, datum: &Datum) {
        match datum {
            Datum::Array(lanes) => {
                for lane in 0..lanes.len() {
                    let (source, from) = lanes.place(lane);
                    self.copy(place.start + lane * from.len(), source, from);
                }
            }
            Datum::Scalar(scalar @ Some(_)) => self.set_scalar(place, *scalar),
            _ => self.defined[place].fill(false),
        }
    }

    pub fn copy(&mut self, start: usize, source: &Storage, from: Range<usize>) {
        self.bytes[start..][..from.len()].copy_from_slice(&source.bytes[from.clone()]);
        self.defined[start..][..from.len()].copy_from_slice(&source.defined[from]);
    }
}

/// The bytes of one element, which must be a number of up to 128 bits or a vector of such.
pub(crate) fn element_size(element: Type) -> Run<usize> {
    let is_held = element.element().byte_size().is_some_and(|size| size <= 16) && !element.is_scalable();
    let size = element.byte_size().filter(|_| is_held);
    size.ok_or_else(|| format!("has elements of type {element}, which cannot be interpreted").into())
}

/// The number of elements of a shape, if their bytes can be counted.
pub(crate) fn element_count(shape: &[i64], element_size: usize) -> Run<usize> {
    if let Some(size) = shape.iter().find(|&&size| size < 0) {
        return Err(format!("has the negative size {size}").into());
    }
    if shape.contains(&0) {
        return Ok(0);
    }
    let count = shape.iter().try_fold(1i64, |count, &size| count.checked_mul(size));
    let count = count.filter(|count| count.checked_mul(element_size as i64).is_some());
    count.map(|count| count as usize).ok_or_else(|| format!("has the shape {shape:?}, whose size overflows").into())
}
