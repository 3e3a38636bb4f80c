//! The `affine` dialect. What its ops compute is given here as formulas, which the folder, the
//! interpreter and the lowering all read.

mod apply;
mod control;
mod memory;
mod operands;

pub use apply::{Apply, DelinearizeIndex, LinearizeIndex, Max, Min, result_formulas};
pub use control::{For, If, Parallel, Yield, loop_bounds};
pub use memory::{Access, DmaStart, DmaWait, Load, Prefetch, Store, VectorLoad, VectorStore, accesses};
pub use operands::{Role, restricts_operands, role};

use tilery_ir::{AffineMap, IndexExpr, Value};

pub(crate) fn register(registry: &mut tilery_ir::Registry) {
    for ops in [apply::OPS, control::OPS, memory::OPS] {
        registry.add_ops(ops);
    }
}

/// Gives the formula of an operand: a constant, the value itself, or what it is computed from.
pub type OfInput<'f> = &'f mut dyn FnMut(Value) -> IndexExpr;

/// The results of `map` for these operands.
pub fn apply_map(map: &AffineMap, inputs: &[Value], of_input: OfInput<'_>) -> Vec<IndexExpr> {
    map.apply(&inputs.iter().map(|&input| of_input(input)).collect::<Vec<_>>())
}
