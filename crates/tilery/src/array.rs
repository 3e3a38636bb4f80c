//! The data that functions take and return.

use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_dialects::scalar;
use tilery_ir::{Signedness, Type, TypeKind};
use tilery_runtime::{Allocator, Buffer};

use crate::{Error, View};

/// A tensor, or with no dimensions a scalar: little-endian elements in row-major order.
pub struct Array {
    element: Type,
    shape: SmallVec<usize, 4>,
    data: Buffer,
}

/// A Rust type that an [`Array`] or a [`View`](crate::View) can be made from and read as.
///
/// # Safety
///
/// Any bytes must be a value of the type, laid out as one of [`Element::ty`] is.
pub unsafe trait Element: Copy {
    fn ty() -> Type;
}

macro_rules! elements {
    ($($Rust:ty => $ty:expr),*) => {$(
        // SAFETY: this is a plain number of that type.
        unsafe impl Element for $Rust {
            #[inline]
            fn ty() -> Type {
                $ty
            }
        }
    )*};
}

elements!(f32 => Type::F32, f64 => Type::F64, i8 => Type::I8, i16 => Type::I16, i32 => Type::I32, i64 => Type::I64);
elements!(u8 => unsigned(8), u16 => unsigned(16), u32 => unsigned(32), u64 => unsigned(64));

fn unsigned(bits: u32) -> Type {
    Type::new(TypeKind::Int(bits, Signedness::Unsigned))
}

/// `None` if no array could be as large, or hold such elements.
#[inline]
pub(crate) fn byte_length(shape: &[usize], element: Type) -> Option<usize> {
    let length = shape.iter().try_fold(element.byte_size().filter(|_| !element.is_shaped())?, |length, &extent| {
        length.checked_mul(extent.max(1)).filter(|&length| length <= isize::MAX as usize)
    })?;
    Some(if shape.contains(&0) { 0 } else { length })
}

impl Array {
    pub fn zeros(shape: &[usize], element: Type) -> Result<Array, Error> {
        if element.byte_size().is_none() || !scalar::is_supported(element) || element.is_shaped() {
            return Err(Error::new(format!("an array cannot hold {element}")));
        }
        let data = byte_length(shape, element).and_then(Buffer::zeroed);
        let data =
            data.ok_or_else(|| Error::new(format!("there is not enough memory for an array of {shape:?} {element}")))?;
        Ok(Array { element, shape: shape.into(), data })
    }

    pub fn from_bytes(shape: &[usize], element: Type, bytes: &[u8]) -> Result<Array, Error> {
        let mut array = Array::zeros(shape, element)?;
        if array.data.len() != bytes.len() {
            return Err(Error::new(format!("a {} has {} bytes, not {}", array.ty(), array.data.len(), bytes.len())));
        }
        array.data.copy_from_slice(bytes);
        Ok(array)
    }

    pub fn from_slice<T: Element>(shape: &[usize], values: &[T]) -> Result<Array, Error> {
        let mut array = Array::zeros(shape, T::ty())?;
        if array.len() != values.len() {
            return Err(Error::new(format!("a {} has {} elements, not {}", array.ty(), array.len(), values.len())));
        }
        array.data.copy_from_slice(View::new(shape, values)?.bytes());
        Ok(array)
    }

    /// An array to be filled, which may hold what an earlier one of the allocator held.
    #[inline]
    pub(crate) fn recycled(allocator: &Arc<Allocator>, shape: &[i64], element: Type) -> Option<Array> {
        let mut sizes = SmallVec::new();
        shape.iter().for_each(|&size| sizes.push(size as usize));
        Some(Array { data: allocator.allocate(byte_length(&sizes, element)?)?, shape: sizes, element })
    }

    /// `data` holds exactly the elements.
    pub(crate) fn from_buffer(shape: SmallVec<usize, 4>, element: Type, data: Buffer) -> Array {
        Array { element, shape, data }
    }

    /// The elements where they lie, if they are of this type.
    pub fn as_slice<T: Element>(&self) -> Option<&[T]> {
        // SAFETY: any bytes are a `T`, and a buffer is aligned for any of them.
        holds(self.element, T::ty()).then(|| unsafe { self.data.align_to().1 })
    }

    pub fn to_vec<T: Element>(&self) -> Option<Vec<T>> {
        self.as_slice().map(<[T]>::to_vec)
    }

    pub fn view_mut(&mut self) -> View<'_> {
        View::from_bytes_mut(&self.shape, self.element, &mut self.data).expect("an array holds its elements")
    }

    /// The first byte, for compiled or foreign code to read and write.
    pub fn address(&mut self) -> *mut u8 {
        self.data.address()
    }

    pub fn element(&self) -> Type {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of a tensor with this shape and these elements.
    pub fn ty(&self) -> Type {
        Type::tensor(&self.signed_shape(), self.element)
    }

    pub(crate) fn signed_shape(&self) -> Vec<i64> {
        self.shape.iter().map(|&extent| extent as i64).collect()
    }

    pub fn len(&self) -> usize {
        self.data.len() / self.element_size()
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.data
    }

    pub fn element_size(&self) -> usize {
        self.element.byte_size().expect("an array holds numbers")
    }

    /// The bit pattern of the element at this row-major position.
    pub fn bits(&self, position: usize) -> u128 {
        let size = self.element_size();
        self.data[position * size..][..size].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    pub fn set_bits(&mut self, position: usize, bits: u128) {
        let size = self.element_size();
        self.data[position * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// Gathers the elements of a strided view of `source`. `None` if the view reaches outside it.
    pub fn copy_view(&mut self, source: &[u8], offset: i64, strides: &[i64]) -> Option<()> {
        let size = self.element_size();
        let (mut index, mut position) = (vec![0; self.shape.len()], offset);
        for element in self.data.chunks_exact_mut(size) {
            element.copy_from_slice(source.get(usize::try_from(position).ok()?.checked_mul(size)?..)?.get(..size)?);
            for axis in (0..index.len()).rev() {
                (index[axis], position) = (index[axis] + 1, position.wrapping_add(strides[axis]));
                if index[axis] < self.shape[axis] {
                    break;
                }
                (index[axis], position) =
                    (0, position.wrapping_sub(strides[axis].wrapping_mul(self.shape[axis] as i64)));
            }
        }
        Some(())
    }

    fn write_part(&self, f: &mut fmt::Formatter<'_>, axis: usize, start: usize) -> fmt::Result {
        /// An array with more elements shows only those at its edges.
        const MOST_SHOWN: usize = 200;
        const EDGE: usize = 3;
        let Some(&extent) = self.shape.get(axis) else {
            return match self.element.complex_part() {
                Some(part) => write!(
                    f,
                    "({})",
                    scalar::split(self.bits(start), part).map(|bits| scalar::format(bits, part)).join(", ")
                ),
                None => f.write_str(&scalar::format(self.bits(start), self.element)),
            };
        };
        let separator =
            if axis + 1 == self.shape.len() { ", ".to_owned() } else { format!(",\n{}", " ".repeat(axis + 1)) };
        let gap = if self.len() > MOST_SHOWN && extent > 2 * EDGE { EDGE..extent - EDGE } else { extent..extent };
        f.write_str("[")?;
        for index in (0..gap.start).chain(gap.end..extent) {
            if index > 0 {
                write!(f, "{separator}{}", if index == gap.end { format!("...{separator}") } else { String::new() })?;
            }
            self.write_part(f, axis + 1, start * extent + index)?;
        }
        f.write_str("]")
    }
}

/// Whether elements of the type `found` can be passed where `wanted` is: an integer that has no sign in
/// the program may have either in a file, and an `index` is an `i64`.
#[inline]
pub(crate) fn holds(found: Type, wanted: Type) -> bool {
    if found == wanted {
        return true;
    }
    let sign = |ty: Type| if let TypeKind::Int(_, sign) = *ty.kind() { sign } else { Signedness::Signless };
    let agree = sign(wanted) == Signedness::Signless
        || (sign(wanted) == Signedness::Unsigned) == (sign(found) == Signedness::Unsigned);
    found.is_int_or_index() && wanted.is_int_or_index() && found.bits() == wanted.bits() && agree
}

/// Nested lists, with the middle of a large array left out.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { f.write_str("[]") } else { self.write_part(f, 0, 0) }
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.ty())
    }
}
