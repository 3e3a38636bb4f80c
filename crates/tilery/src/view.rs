//! Arrays in the caller's memory.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use smallvec::SmallVec;
use tilery_ir::Type;

use crate::array::byte_length;
use crate::{Array, Element, Error};

/// Borrowed elements in row-major order. One that is made from a mutable borrow is writable, so it can take a
/// result or be donated.
pub struct View<'a> {
    element: Type,
    shape: SmallVec<usize, 5>,
    bytes: NonNull<[u8]>,
    is_writable: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

// SAFETY: a view is a `&[u8]` or a `&mut [u8]`, and gives out the latter only through `&mut self`.
unsafe impl Send for View<'_> {}
// SAFETY: as above.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    #[inline]
    pub fn new<T: Element>(shape: &[usize], values: &'a [T]) -> Result<Self, Error> {
        View::checked(shape, T::ty(), as_bytes(NonNull::from(values)), false)
    }

    #[inline]
    pub fn new_mut<T: Element>(shape: &[usize], values: &'a mut [T]) -> Result<Self, Error> {
        View::checked(shape, T::ty(), as_bytes(NonNull::from(values)), true)
    }

    /// For elements that Rust has no type for, such as `f16`, and for booleans, which take a byte each.
    #[inline]
    pub fn from_bytes(shape: &[usize], element: Type, bytes: &'a [u8]) -> Result<Self, Error> {
        View::checked(shape, element, bytes.into(), false)
    }

    #[inline]
    pub fn from_bytes_mut(shape: &[usize], element: Type, bytes: &'a mut [u8]) -> Result<Self, Error> {
        View::checked(shape, element, bytes.into(), true)
    }

    #[inline]
    fn checked(shape: &[usize], element: Type, bytes: NonNull<[u8]>, is_writable: bool) -> Result<Self, Error> {
        if byte_length(shape, element) != Some(bytes.len()) {
            return Err(Error::new(format!("{} bytes are not an array of {shape:?} {element}", bytes.len())));
        }
        Ok(View { element, shape: SmallVec::from(shape), bytes, is_writable, borrow: PhantomData })
    }

    #[inline]
    pub fn element(&self) -> Type {
        self.element
    }

    #[inline]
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

    #[inline]
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are borrowed for longer than `self` is.
        unsafe { self.bytes.as_ref() }
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        // SAFETY: a writable view comes from a mutable borrow, and any bytes are a value of an `Element`.
        if self.is_writable { Some(unsafe { self.bytes.as_mut() }) } else { None }
    }

    /// Compiled code may write through this if the view is writable.
    #[inline]
    pub(crate) fn address(&self) -> *mut u8 {
        self.bytes.as_ptr().cast()
    }

    pub fn to_array(&self) -> Result<Array, Error> {
        Array::from_bytes(&self.shape, self.element, self.bytes())
    }
}

#[inline]
fn as_bytes<T>(values: NonNull<[T]>) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(values.cast(), values.len() * size_of::<T>())
}

/// What owns an array, and so can be [bound](crate::Module::bind) to an argument.
pub trait AsView {
    fn view(&self) -> View<'_>;
}

impl AsView for Array {
    fn view(&self) -> View<'_> {
        View::from_bytes(self.shape(), self.element(), self.bytes()).expect("an array holds its elements")
    }
}

impl<T: AsView + ?Sized> AsView for Arc<T> {
    fn view(&self) -> View<'_> {
        (**self).view()
    }
}

#[cfg(feature = "ndarray")]
mod with_ndarray {
    use ndarray::{ArrayView, ArrayViewD, ArrayViewMut, Dimension};

    use super::*;

    fn not_row_major() -> Error {
        Error::new("this view is not in row-major order; `as_standard_layout` gives one that is")
    }

    impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a> {
        type Error = Error;

        fn try_from(view: ArrayView<'a, T, D>) -> Result<Self, Error> {
            View::new(view.shape(), view.to_slice().ok_or_else(not_row_major)?)
        }
    }

    impl<'a, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for View<'a> {
        type Error = Error;

        fn try_from(view: ArrayViewMut<'a, T, D>) -> Result<Self, Error> {
            View::new_mut(view.raw_dim().slice(), view.into_slice().ok_or_else(not_row_major)?)
        }
    }

    impl Array {
        /// The elements where they lie, if they are of this type.
        pub fn as_ndarray<T: Element>(&self) -> Option<ArrayViewD<'_, T>> {
            ArrayView::from_shape(self.shape(), self.as_slice()?).ok()
        }
    }
}
