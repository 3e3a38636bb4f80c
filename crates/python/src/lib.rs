//! The module `tilery._native`. The package around it is in `python/tilery`.

mod argument;
mod dlpack;
mod function;
mod guard;
mod tensor;

use std::ffi::OsString;
use std::process::ExitCode;

use pyo3::prelude::*;

pyo3::import_exception!(tilery, Error);

fn raise(error: tilery::Error) -> PyErr {
    Error::new_err(error.to_string())
}

/// Runs the `tilery` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| tilery::command::main(arguments));
    (0..=u8::MAX).find(|&code| ExitCode::from(code) == status).unwrap_or(1)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{command, function::Function, guard::after_fork, guard::before_fork, tensor::Tensor};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
