//! From tensors to buffers, and from buffers to flat memory.

mod aliases;
mod bufferize;
mod carry;
mod checks;
mod deallocate;
mod empty;
mod flatten;
pub(crate) mod flow;
mod freed;
mod hoist;
mod loops;
mod lower;
mod passes;
mod plan;
mod strided;

pub use aliases::fold_alias_ops;
pub use bufferize::{AllocationOptions, BoundaryLayout, BufferizeOptions, CopyOp, bufferize, bufferize_to_allocation};
pub use carry::carry_stored_values;
pub use checks::{check_tensor_shapes, check_transfers, erase_settled_checks, insert_checks};
pub use deallocate::deallocate;
pub use empty::{eliminate_empty_tensors, empty_to_alloc_tensor, zero_visible_empty_tensors};
pub use flatten::{flatten, flatten_with_lanes};
pub use hoist::{hoist_from_branches, hoist_from_loops, promote_to_stack};
pub use lower::{expand_reallocs, lower_clones, lower_deallocations, lower_memref_ops};
pub(crate) use passes::PASSES;
pub use plan::plan_memory;
pub use strided::{StridedView, expand_strided_metadata};

use rustc_hash::FxHashSet;
use tilery_dialects::func::Func;
use tilery_dialects::{memref, scf, vector};
use tilery_ir::{Ir, Op, Traits, Value};

/// The op before which code for `op` goes: itself, or the op around it if that can hold nothing else.
fn anchor(ir: &Ir, op: Op) -> Op {
    ir.parent_op(op).filter(|&parent| ir.is(parent, &vector::Mask) || ir.is(parent, &scf::InParallel)).unwrap_or(op)
}

/// Whether `value` is defined before `op`, in its block or in one around it.
fn is_available(ir: &Ir, value: Value, op: Op) -> bool {
    let user = ir.defining_block(value).and_then(|block| ir.ancestor_in(block, op));
    user.is_some_and(|user| ir.defining_op(value).is_none_or(|producer| ir.is_before(producer, user)))
}

/// Whether a buffer, or anything that may be a view of it, is yielded, returned, stored or passed to another block.
fn is_passed_on(ir: &Ir, buffer: Value) -> bool {
    let (mut pending, mut seen) = (vec![buffer], FxHashSet::default());
    while let Some(value) = pending.pop() {
        for usage in ir.uses(value) {
            if ir.def(usage.op).has(Traits::TERMINATOR) || (ir.is(usage.op, &memref::Store) && usage.index == 0) {
                return true;
            }
            let may_be_view = |&&result: &&Value| ir.type_of(result).is_memref() || ir.type_of(result).is_tensor();
            pending.extend(ir.results(usage.op).iter().filter(may_be_view).filter(|&&result| seen.insert(result)));
        }
    }
    false
}

/// The functions in `root` and in the modules inside it, or `root` itself if it is one.
pub(crate) fn functions(ir: &Ir, root: Op) -> Vec<Func> {
    match ir.get(root) {
        Some(function) => vec![function],
        None if ir.def(root).has(Traits::SYMBOL_TABLE) => ir.children(root).flat_map(|op| functions(ir, op)).collect(),
        None => Vec::new(),
    }
}
