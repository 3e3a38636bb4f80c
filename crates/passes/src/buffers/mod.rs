//! From tensors to buffers, and from buffers to flat memory.

mod bufferize;
mod checks;
mod deallocate;
mod empty;
mod flatten;
mod flow;
mod loops;
mod lower;
mod passes;
mod plan;
mod strided;

pub use bufferize::{BoundaryLayout, BufferizeOptions, bufferize};
pub use checks::{check_tensor_shapes, insert_checks};
pub use deallocate::deallocate;
pub use empty::empty_to_alloc_tensor;
pub use flatten::flatten;
pub use lower::{expand_reallocs, lower_clones, lower_deallocations, lower_memref_ops};
pub(crate) use passes::PASSES;
pub use plan::plan_memory;
pub use strided::{StridedView, expand_strided_metadata};

use tilery_dialects::func::Func;
use tilery_dialects::{scf, vector};
use tilery_ir::{Ir, Op, Traits};

/// The op before which code for `op` goes: itself, or the op around it if that can hold nothing else.
fn anchor(ir: &Ir, op: Op) -> Op {
    ir.parent_op(op).filter(|&parent| ir.is(parent, &vector::Mask) || ir.is(parent, &scf::InParallel)).unwrap_or(op)
}

/// The functions in `root` and in the modules inside it, or `root` itself if it is one.
fn functions(ir: &Ir, root: Op) -> Vec<Func> {
    match ir.get(root) {
        Some(function) => vec![function],
        None if ir.def(root).has(Traits::SYMBOL_TABLE) => ir.children(root).flat_map(|op| functions(ir, op)).collect(),
        None => Vec::new(),
    }
}
