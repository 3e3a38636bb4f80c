//! Finds the memory behind a Python value, and copies it only if it is not in row-major order.

use std::ops::Range;
use std::ptr::NonNull;

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyFloat, PyInt};
use smallvec::SmallVec;
use tilery::{Array, AsView, Type, View};

use crate::dlpack::{Dtype, Loan};
use crate::raise;
use crate::tensor::Tensor;

pub struct Argument {
    element: Type,
    shape: SmallVec<usize, 4>,
    memory: Memory,
}

enum Memory {
    /// The caller's, which the object keeps alive.
    Lent {
        bytes: Range<usize>,
        is_writable: bool,
        _owner: Py<PyAny>,
    },
    Copy(Box<Array>),
    Number([u8; 8]),
}

impl Argument {
    /// A number or a list becomes an array of the `wanted` elements, if it fits them.
    pub fn of(value: &Bound<'_, PyAny>, wanted: Option<Type>) -> PyResult<Argument> {
        let py = value.py();
        if let Ok(array) = value.cast::<PyUntypedArray>() {
            return Argument::of_numpy(array);
        }
        if let Some(number) = wanted.and_then(|wanted| Argument::of_number(value, wanted)) {
            return Ok(number);
        }
        if let Ok(tensor) = value.cast::<Tensor>().map(Bound::get) {
            return Ok(Argument::lent(
                value,
                tensor.address,
                tensor.array.element(),
                tensor.array.shape().into(),
                true,
            ));
        }
        if value.is_instance_of::<PyCapsule>() || value.hasattr(intern!(py, "__dlpack__"))? {
            return Argument::of_loan(&Loan::of(value)?);
        }
        let dtype = wanted.and_then(Dtype::of).and_then(Dtype::numpy_name);
        let array = py.import("tilery._arrays")?.call_method1("convert", (value, dtype))?;
        Ok(Argument::of_numpy(array.cast()?)?.read_only())
    }

    fn lent(
        owner: &Bound<'_, PyAny>,
        start: usize,
        element: Type,
        shape: SmallVec<usize, 4>,
        is_writable: bool,
    ) -> Self {
        let length = shape.iter().product::<usize>() * element.byte_size().expect("arrays hold numbers");
        let start = if length == 0 { NonNull::<u128>::dangling().as_ptr() as usize } else { start };
        let memory = Memory::Lent { bytes: start..start + length, is_writable, _owner: owner.clone().unbind() };
        Argument { element, shape, memory }
    }

    /// Writes to a converted value would not reach the caller.
    fn read_only(mut self) -> Argument {
        if let Memory::Lent { is_writable, .. } = &mut self.memory {
            *is_writable = false;
        }
        self
    }

    fn of_numpy(array: &Bound<'_, PyUntypedArray>) -> PyResult<Argument> {
        let dtype = array.dtype();
        let element = match Dtype::from_kind(dtype.kind(), dtype.itemsize()).and_then(Dtype::to_type) {
            Some(element) => element,
            // The package ml_dtypes adds this one.
            None if dtype.to_string() == "bfloat16" => Type::BF16,
            None => return Err(PyTypeError::new_err(format!("an array of {dtype} cannot be passed"))),
        };
        if !array.is_c_contiguous() || !array.is_aligned() || dtype.is_native_byteorder() == Some(false) {
            let copy = array.py().import("tilery._arrays")?.call_method1("row_major", (array,))?;
            return Ok(Argument::of_numpy(copy.cast()?)?.read_only());
        }
        // SAFETY: this is an array, and is alive.
        let fields = unsafe { &*_PyArray_GET_ITEM_DATA(array.as_array_ptr()) };
        Ok(Argument::lent(
            array,
            fields.data as usize,
            element,
            array.shape().into(),
            fields.flags & NPY_ARRAY_WRITEABLE != 0,
        ))
    }

    /// The common cases, which need not go through NumPy.
    fn of_number(value: &Bound<'_, PyAny>, element: Type) -> Option<Argument> {
        let bits = if let Ok(float) = value.cast_exact::<PyFloat>() {
            let value = float.value();
            [(Type::F32, (value as f32).to_bits().into()), (Type::F64, value.to_bits())]
                .into_iter()
                .find(|way| way.0 == element)?
                .1
        } else {
            let int: i64 = value.cast_exact::<PyInt>().ok()?.extract().ok()?;
            ([Type::I64, Type::INDEX].contains(&element) || (element == Type::I32 && i32::try_from(int).is_ok()))
                .then_some(int as u64)?
        };
        Some(Argument { element, shape: SmallVec::new(), memory: Memory::Number(bits.to_le_bytes()) })
    }

    fn of_loan(loan: &Loan<'_>) -> PyResult<Argument> {
        let element = loan.dtype().to_type();
        let element =
            element.ok_or_else(|| PyTypeError::new_err(format!("a tensor of {:?} cannot be passed", loan.dtype())))?;
        let shape = loan.shape().iter().map(|&size| size as usize).collect();
        let Some(strides) = loan.strides() else {
            return Ok(Argument::lent(&loan.capsule, loan.address() as usize, element, shape, loan.is_writable));
        };
        let reaches = || loan.shape().iter().zip(strides).map(|(size, stride)| (size - 1) * stride);
        let (before, after): (i64, i64) =
            (reaches().map(|reach| -reach.min(0)).sum(), reaches().map(|reach| reach.max(0)).sum());
        let mut copy = Array::zeros(&shape, element).map_err(raise)?;
        let (size, count) = (copy.element_size(), (before + 1 + after) as usize);
        // SAFETY: the lender has all the memory from its lowest element to its highest.
        let whole = unsafe { std::slice::from_raw_parts(loan.address().sub(before as usize * size), count * size) };
        copy.copy_view(whole, before, strides).ok_or_else(|| PyBufferError::new_err("the strides are out of range"))?;
        Ok(Argument { element, shape, memory: Memory::Copy(Box::new(copy)) })
    }

    pub fn is_writable(&self) -> bool {
        matches!(self.memory, Memory::Lent { is_writable: true, .. })
    }

    pub fn overlaps(&self, other: &Argument) -> bool {
        match (&self.memory, &other.memory) {
            (Memory::Lent { bytes: a, .. }, Memory::Lent { bytes: b, .. }) => a.start.max(b.start) < a.end.min(b.end),
            _ => false,
        }
    }

    pub fn to_array(&self) -> PyResult<Array> {
        self.view().to_array().map_err(raise)
    }

    /// Stops using the caller's memory.
    pub fn copy(&mut self) -> PyResult<()> {
        self.memory = Memory::Copy(Box::new(self.to_array()?));
        Ok(())
    }

    /// # Safety
    ///
    /// No other view of the same memory may be in use.
    pub unsafe fn view_mut(&self) -> View<'_> {
        let Memory::Lent { bytes, is_writable: true, .. } = &self.memory else { return self.view() };
        // SAFETY: the owner lends these bytes for writing, and the caller promises the rest.
        let bytes = unsafe { std::slice::from_raw_parts_mut(bytes.start as *mut u8, bytes.len()) };
        View::from_bytes_mut(&self.shape, self.element, bytes).expect("the bytes were counted")
    }
}

impl AsView for Argument {
    fn view(&self) -> View<'_> {
        let bytes = match &self.memory {
            // SAFETY: the owner keeps these bytes alive. As with NumPy's own functions, it is for the program not to
            // write to them from another thread meanwhile.
            Memory::Lent { bytes, .. } => unsafe { std::slice::from_raw_parts(bytes.start as *const u8, bytes.len()) },
            Memory::Copy(array) => array.bytes(),
            Memory::Number(bytes) => &bytes[..self.element.byte_size().expect("this is a number")],
        };
        View::from_bytes(&self.shape, self.element, bytes).expect("the bytes were counted")
    }
}
