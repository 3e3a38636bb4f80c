//! The `.safetensors` format, which holds several arrays and has bf16.

use std::io::{self, Write};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use tilery_ir::diagnostic::suggest;
use tilery_ir::{FloatKind, Source, Type};

use super::{as_stored, message, unsigned};
use crate::Array;

fn dtypes() -> [(Type, Dtype); 16] {
    [
        (Type::F32, Dtype::F32),
        (Type::F64, Dtype::F64),
        (Type::F16, Dtype::F16),
        (Type::BF16, Dtype::BF16),
        (Type::float(FloatKind::F8E5M2), Dtype::F8_E5M2),
        (Type::float(FloatKind::F8E4M3FN), Dtype::F8_E4M3),
        (Type::I1, Dtype::BOOL),
        (Type::I8, Dtype::I8),
        (Type::I16, Dtype::I16),
        (Type::I32, Dtype::I32),
        (Type::I64, Dtype::I64),
        (unsigned(8), Dtype::U8),
        (unsigned(16), Dtype::U16),
        (unsigned(32), Dtype::U32),
        (unsigned(64), Dtype::U64),
        (Type::complex(Type::F32), Dtype::C64),
    ]
}

pub fn dtype(element: Type) -> Option<Dtype> {
    dtypes().into_iter().find(|row| row.0 == as_stored(element)).map(|row| row.1)
}

/// The tensor `name`, or all of them in the order of their names, where `x_2` comes before `x_10`.
pub fn read(path: &Path, name: Option<&str>) -> Result<Vec<Array>, String> {
    let file = Source::open(path).map_err(|error| error.to_string())?;
    let tensors =
        SafeTensors::deserialize(file.bytes()).map_err(|error| format!("this is not a .safetensors file: {error}"))?;
    let mut names = name.map_or_else(|| tensors.names(), |name| vec![name]);
    names.sort_by_key(|name| (name.trim_end_matches(|c: char| c.is_ascii_digit()), name.len(), *name));
    let array = |name: &str| {
        let view = tensors
            .tensor(name)
            .map_err(|_| format!("there is no tensor '{name}'{}", suggest(name, tensors.names())))?;
        let found = dtypes().into_iter().find(|row| row.1 == view.dtype());
        let element =
            found.ok_or_else(|| format!("the tensor '{name}' holds {}, which cannot be read", view.dtype()))?.0;
        Array::from_bytes(view.shape(), element, view.data()).map_err(message)
    };
    names.into_iter().map(array).collect()
}

/// The tensors are called `result_0`, `result_1` and so on.
pub fn write(arrays: &[Array], out: &mut dyn Write) -> io::Result<()> {
    let mut views = Vec::new();
    for (number, array) in arrays.iter().enumerate() {
        let dtype = dtype(array.element()).expect("the output's type was checked");
        views.push((
            format!("result_{number}"),
            TensorView::new(dtype, array.shape().to_vec(), array.bytes()).map_err(io::Error::other)?,
        ));
    }
    out.write_all(&safetensors::serialize(views, None).map_err(io::Error::other)?)
}
