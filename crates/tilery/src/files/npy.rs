//! NumPy's `.npy` format, in either byte order and either order of axes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::{DType, NpyHeader, Order};
use tilery_ir::Type;

use super::{as_stored, message, unsigned};
use crate::Array;

/// Each type with its descriptor, but for the byte order.
fn descriptors() -> [(Type, &'static str); 14] {
    [
        (Type::F32, "f4"),
        (Type::F64, "f8"),
        (Type::F16, "f2"),
        (Type::I1, "b1"),
        (Type::I8, "i1"),
        (Type::I16, "i2"),
        (Type::I32, "i4"),
        (Type::I64, "i8"),
        (unsigned(8), "u1"),
        (unsigned(16), "u2"),
        (unsigned(32), "u4"),
        (unsigned(64), "u8"),
        (Type::complex(Type::F32), "c8"),
        (Type::complex(Type::F64), "c16"),
    ]
}

pub fn descriptor(element: Type) -> Option<&'static str> {
    descriptors().into_iter().find(|row| row.0 == as_stored(element)).map(|row| row.1)
}

pub fn read(path: &Path) -> Result<Array, String> {
    let mut file = BufReader::new(File::open(path).map_err(|error| error.to_string())?);
    let header = NpyHeader::from_reader(&mut file).map_err(|error| format!("this is not a .npy file: {error}"))?;
    let DType::Plain(plain) = header.dtype() else { return Err("this array holds records, not numbers".into()) };
    let text = plain.to_string();
    let found = descriptors().into_iter().find(|row| row.1 == &text[1..]);
    let element = found.ok_or_else(|| format!("this array holds '{text}', which is no MLIR type"))?.0;
    let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
    let mut array = Array::zeros(&shape, element).map_err(message)?;
    file.read_exact(array.bytes_mut())
        .map_err(|error| format!("this file ends before its {} does: {error}", array.ty()))?;
    if text.starts_with('>') {
        let part = element.complex_part().unwrap_or(element).byte_size().unwrap_or(1);
        array.bytes_mut().chunks_exact_mut(part).for_each(<[u8]>::reverse);
    }
    if element == Type::I1 {
        array.bytes_mut().iter_mut().for_each(|byte| *byte = (*byte != 0).into());
    }
    if header.order() == Order::C {
        return Ok(array);
    }
    let strides: Vec<i64> = header.strides().iter().map(|&stride| stride as i64).collect();
    let mut ordered = Array::zeros(&shape, element).map_err(message)?;
    ordered.copy_view(array.bytes(), 0, &strides).expect("the strides are those of the shape");
    Ok(ordered)
}

/// npyz writes element by element and lacks f16, so this writes the header and then all bytes at once.
pub fn write(array: &Array, out: &mut dyn Write) -> io::Result<()> {
    const PREAMBLE: usize = 12;
    let descriptor = descriptor(array.element()).expect("the output's type was checked");
    let shape: String = array.shape().iter().map(|extent| format!("{extent}, ")).collect();
    let order = if array.element_size() == 1 { '|' } else { '<' };
    let header = format!("{{'descr': '{order}{descriptor}', 'fortran_order': False, 'shape': ({shape}), }}");
    // Version 1 has two bytes for the header's length, and version 2 has four.
    let is_short = header.len() < 60_000;
    let preamble = if is_short { PREAMBLE - 2 } else { PREAMBLE };
    let length = (preamble + header.len() + 1).next_multiple_of(64) - preamble;
    out.write_all(if is_short { b"\x93NUMPY\x01\x00" } else { b"\x93NUMPY\x02\x00" })?;
    out.write_all(&(length as u32).to_le_bytes()[..preamble - 8])?;
    out.write_all(format!("{header}{}\n", " ".repeat(length - 1 - header.len())).as_bytes())?;
    out.write_all(array.bytes())
}
