//! DLPack, by which array libraries lend each other their memory.

use std::ffi::{CStr, c_void};

use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule};
use pyo3::{ffi, intern};
use tilery::Type;
use tilery::ir::{Signedness, TypeKind};

pub const CPU: i32 = 1;
const PLAIN: &CStr = c"dltensor";
const VERSIONED: &CStr = c"dltensor_versioned";
/// The flags that say that writes would not reach the lender: the memory is read-only, or is a copy.
const NOT_WRITABLE: u64 = 0b11;

#[repr(C)]
pub struct Descriptor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    dtype: Dtype,
    shape: *const i64,
    /// In elements; null for row-major.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dtype {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
struct Managed {
    tensor: Descriptor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Versioned)>,
    flags: u64,
    tensor: Descriptor,
}

const INT: u8 = 0;
const UNSIGNED: u8 = 1;
const FLOAT: u8 = 2;
const BFLOAT: u8 = 4;
const COMPLEX: u8 = 5;
const BOOL: u8 = 6;

impl Dtype {
    /// From one of NumPy's kinds, and the bytes of an element.
    pub fn from_kind(kind: u8, size: usize) -> Option<Dtype> {
        let code = b"iuf..cb".iter().position(|&known| known == kind)?;
        Some(Dtype { code: code as u8, bits: u8::try_from(8 * size).ok()?, lanes: 1 })
    }

    /// NumPy's name for it, as in `f4`.
    pub fn numpy_name(self) -> Option<String> {
        (self.code != BFLOAT).then(|| format!("{}{}", b"iuf..cb"[usize::from(self.code)] as char, self.bits / 8))
    }

    pub fn of(ty: Type) -> Option<Dtype> {
        let code = match ty.kind() {
            TypeKind::Int(1, _) => BOOL,
            TypeKind::Int(8 | 16 | 32 | 64, Signedness::Unsigned) => UNSIGNED,
            TypeKind::Int(8 | 16 | 32 | 64, _) | TypeKind::Index => INT,
            TypeKind::Complex(part) if [Type::F32, Type::F64].contains(part) => COMPLEX,
            _ if ty == Type::BF16 => BFLOAT,
            _ if [Type::F16, Type::F32, Type::F64].contains(&ty) => FLOAT,
            _ => return None,
        };
        Some(Dtype { code, bits: 8 * ty.byte_size()? as u8, lanes: 1 })
    }

    pub fn to_type(self) -> Option<Type> {
        Some(match (self.code, self.bits) {
            _ if self.lanes != 1 => return None,
            (FLOAT, 32) => Type::F32,
            (FLOAT, 64) => Type::F64,
            (FLOAT, 16) => Type::F16,
            (BFLOAT, 16) => Type::BF16,
            (BOOL, 8) => Type::I1,
            (INT, 8 | 16 | 32 | 64) => Type::int(self.bits.into()),
            (UNSIGNED, 8 | 16 | 32 | 64) => Type::new(TypeKind::Int(self.bits.into(), Signedness::Unsigned)),
            (COMPLEX, 64) => Type::complex(Type::F32),
            (COMPLEX, 128) => Type::complex(Type::F64),
            _ => return None,
        })
    }
}

/// Another library's tensor. The capsule is never marked as used, so dropping it ends the loan.
pub struct Loan<'py> {
    pub capsule: Bound<'py, PyCapsule>,
    tensor: *const Descriptor,
    pub is_writable: bool,
}

impl<'py> Loan<'py> {
    /// `object` is a capsule, or has `__dlpack__`.
    pub fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let (py, method) = (object.py(), intern!(object.py(), "__dlpack__"));
        let capsule = match object.cast::<PyCapsule>() {
            Ok(capsule) => capsule.clone(),
            Err(_) => match object.call_method(method, (), Some(&[("max_version", (1, 0))].into_py_dict(py)?)) {
                Err(error) if error.is_instance_of::<PyTypeError>(py) => object.call_method0(method)?.cast_into()?,
                capsule => capsule?.cast_into()?,
            },
        };
        let (tensor, is_writable) = if capsule.is_valid_checked(Some(VERSIONED)) {
            // SAFETY: a capsule of this name holds this struct, whose first field is the same in every version.
            let managed = unsafe { capsule.pointer_checked(Some(VERSIONED))?.cast::<Versioned>().as_ref() };
            if managed.version[0] != 1 {
                return Err(PyBufferError::new_err(format!("DLPack {} is not supported", managed.version[0])));
            }
            (&raw const managed.tensor, managed.flags & NOT_WRITABLE == 0)
        } else {
            (capsule.pointer_checked(Some(PLAIN))?.cast::<Descriptor>().as_ptr().cast_const(), true)
        };
        let loan = Loan { capsule, tensor, is_writable };
        if loan.tensor().device[0] == CPU {
            Ok(loan)
        } else {
            Err(PyBufferError::new_err("this tensor is not on the CPU"))
        }
    }

    fn tensor(&self) -> &Descriptor {
        // SAFETY: the capsule keeps it alive.
        unsafe { &*self.tensor }
    }

    fn per_axis(&self, list: *const i64) -> Option<&[i64]> {
        // SAFETY: a list that is there has an entry for each axis.
        (!list.is_null()).then(|| unsafe { std::slice::from_raw_parts(list, self.tensor().rank as usize) })
    }

    pub fn address(&self) -> *mut u8 {
        self.tensor().data.wrapping_add(self.tensor().byte_offset as usize)
    }

    pub fn dtype(&self) -> Dtype {
        self.tensor().dtype
    }

    pub fn shape(&self) -> &[i64] {
        self.per_axis(self.tensor().shape).unwrap_or_default()
    }

    /// `None` if the elements are in row-major order.
    pub fn strides(&self) -> Option<&[i64]> {
        let (strides, mut dense) = (self.per_axis(self.tensor().strides)?, 1);
        let mut axes = self.shape().iter().zip(strides).rev();
        let is_dense = axes.all(|(&size, &stride)| (stride == dense || size == 1, dense *= size).0);
        (!is_dense && !self.shape().contains(&0)).then_some(strides)
    }
}

/// Lends memory that `owner` keeps alive, in the versioned form or the older one.
pub fn lend<'py>(
    py: Python<'py>,
    owner: impl Send + 'static,
    (data, dtype, shape): (*mut u8, Dtype, &[usize]),
    is_versioned: bool,
) -> PyResult<Bound<'py, PyCapsule>> {
    type Context = (Vec<i64>, Box<dyn Send>);
    unsafe extern "C" fn delete<T: Header>(managed: *mut T) {
        // SAFETY: both boxes were made below, and DLPack calls this once.
        unsafe { drop(Box::from_raw(Box::from_raw(managed).context().cast::<Context>())) }
    }
    /// Whoever takes the tensor renames the capsule, and calls the deleter in time.
    unsafe extern "C" fn delete_unused<T: Header>(capsule: *mut ffi::PyObject) {
        // SAFETY: under this name the capsule still owns what it was made with.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, T::NAME.as_ptr()) != 0 {
                delete(ffi::PyCapsule_GetPointer(capsule, T::NAME.as_ptr()).cast::<T>());
            }
        }
    }
    fn wrap<T: Header>(py: Python<'_>, managed: T) -> PyResult<Bound<'_, PyCapsule>> {
        let pointer = std::ptr::NonNull::from(Box::leak(Box::new(managed))).cast();
        // SAFETY: the pointer is what the name says, and lives until it is deleted.
        unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, T::NAME, Some(delete_unused::<T>)) }
    }
    let strides = (0..shape.len()).map(|axis| shape[axis + 1..].iter().product());
    let numbers: Vec<i64> = shape.iter().copied().chain(strides).map(|number| number as i64).collect();
    let (rank, strides, shape) = (shape.len() as i32, numbers[shape.len()..].as_ptr(), numbers.as_ptr());
    let tensor = Descriptor { data, device: [CPU, 0], rank, dtype, shape, strides, byte_offset: 0 };
    let context = Box::into_raw(Box::<Context>::new((numbers, Box::new(owner)))).cast();
    match is_versioned {
        true => wrap(py, Versioned { version: [1, 0], context, deleter: Some(delete), flags: 0, tensor }),
        false => wrap(py, Managed { tensor, context, deleter: Some(delete) }),
    }
}

trait Header {
    const NAME: &'static CStr;
    fn context(&self) -> *mut c_void;
}

impl Header for Managed {
    const NAME: &'static CStr = PLAIN;

    fn context(&self) -> *mut c_void {
        self.context
    }
}

impl Header for Versioned {
    const NAME: &'static CStr = VERSIONED;

    fn context(&self) -> *mut c_void {
        self.context
    }
}
