//! What each op does, one file for each dialect.

mod affine;
mod contents;
mod control;
mod elementwise;
mod functions;
mod gpu;
mod grid;
mod linalg;
mod memref;
mod tensor;
mod vector;
mod vector_memory;

use std::sync::LazyLock;

pub(crate) use control::successor;
pub(crate) use elementwise::elementwise;
pub(crate) use functions::call_external;
pub(crate) use grid::Thread;
pub(crate) use tensor::{check_shape, regrouped_shape};

use crate::Handlers;

pub(crate) fn handlers() -> &'static Handlers {
    static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
        let mut handlers = Handlers::default();
        affine::register(&mut handlers);
        control::register(&mut handlers);
        elementwise::register(&mut handlers);
        functions::register(&mut handlers);
        gpu::register(&mut handlers);
        memref::register(&mut handlers);
        tensor::register(&mut handlers);
        linalg::register(&mut handlers);
        vector::register(&mut handlers);
        vector_memory::register(&mut handlers);
        handlers
    });
    &HANDLERS
}
