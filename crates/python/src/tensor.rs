//! An array that tilery made, as Python sees it.

use std::ptr::null_mut;
use std::sync::Arc;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyTuple};
use tilery::Array;

use crate::argument::Argument;
use crate::dlpack::{self, Dtype};
use crate::raise;

/// Memory that any library takes without a copy, as in `torch.from_dlpack(tensor)`.
#[pyclass(frozen, module = "tilery")]
pub struct Tensor {
    pub array: Arc<Array>,
    /// The array's first byte, which Python may write to.
    pub address: usize,
}

impl Tensor {
    pub fn new(mut array: Array) -> Tensor {
        Tensor { address: array.address() as usize, array: Arc::new(array) }
    }

    /// A NumPy array on the same memory.
    pub fn into_numpy<'py>(self, dtype: Bound<'py, PyArrayDescr>) -> PyResult<Bound<'py, PyAny>> {
        let (py, data) = (dtype.py(), self.address as *mut _);
        let owner = Bound::new(py, self)?;
        let shape = owner.get().array.shape();
        // SAFETY: the shape and the dtype are those of the memory, whose sizes fit an `isize` and are only read. NumPy
        // takes over the references to the dtype and to the owner, which keeps the memory alive.
        unsafe {
            let (class, sizes) =
                (npyffi::get_type_object(py, NpyTypes::PyArray_Type), shape.as_ptr().cast_mut().cast());
            let (dtype, rank, flags) = (dtype.into_dtype_ptr(), shape.len() as i32, NPY_ARRAY_WRITEABLE);
            let array =
                PY_ARRAY_API.PyArray_NewFromDescr(py, class, dtype, rank, sizes, null_mut(), data, flags, null_mut());
            let array = Bound::from_owned_ptr_or_err(py, array)?;
            match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_ptr().cast(), owner.into_ptr()) {
                0 => Ok(array),
                _ => Err(PyErr::fetch(py)),
            }
        }
    }
}

#[pymethods]
impl Tensor {
    /// From row-major bytes, and the name of their MLIR type.
    #[new]
    fn from_bytes(shape: Vec<usize>, element: &str, data: &[u8]) -> PyResult<Tensor> {
        let element = tilery::ir::parse::parse_type(element, tilery::dialects::registry());
        let element = element.map_err(|error| PyValueError::new_err(error.message))?;
        Array::from_bytes(&shape, element, data).map(Tensor::new).map_err(raise)
    }

    /// A copy of anything that a function takes.
    #[staticmethod]
    fn copy_of(value: &Bound<'_, PyAny>) -> PyResult<Tensor> {
        Argument::of(value, None)?.to_array().map(Tensor::new)
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.array.shape())
    }

    /// The MLIR type of the elements.
    #[getter]
    fn element(&self) -> String {
        self.array.element().to_string()
    }

    fn tobytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, self.array.bytes())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        if stream.is_some() || dl_device.is_some_and(|device| device.0 != dlpack::CPU) {
            return Err(PyBufferError::new_err("this tensor can only be used on the CPU"));
        }
        if copy == Some(true) {
            let copy =
                Array::from_bytes(self.array.shape(), self.array.element(), self.array.bytes()).map_err(raise)?;
            return Tensor::new(copy).__dlpack__(py, None, max_version, None, None);
        }
        let dtype = Dtype::of(self.array.element());
        let dtype = dtype.ok_or_else(|| PyBufferError::new_err(format!("DLPack has no {}", self.array.element())))?;
        let is_versioned = max_version.is_some_and(|version| version.0 >= 1);
        dlpack::lend(py, self.array.clone(), (self.address as *mut u8, dtype, self.array.shape()), is_versioned)
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        (dlpack::CPU, 0)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> (&[usize], String, Bound<'py, PyBytes>) {
        (self.array.shape(), self.element(), self.tobytes(py))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.array)
    }
}
