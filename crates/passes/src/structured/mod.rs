//! Passes on linalg ops and the tensor ops around them.

mod decompose;
mod destination;
mod expand;
mod fuse;
mod generalize;
mod layout;
mod loops;
mod operands;
mod passes;
mod specialize;
mod tile;
mod tile_fusion;
mod tm_tensor;
mod unit_dims;
mod vectorize;

pub use decompose::{decompose, decompose_op, elementwise_to_generics};
pub use destination::{into_destination_style, to_destination_style};
pub use fuse::{add_fusion_patterns, fuse_elementwise};
pub use generalize::{generalize, generalize_op};
pub use layout::{PadOptions, Padded, interchange, pack_operands, pad_operands};
pub use loops::{LoopKind, op_to_loops, to_loops, to_loops_of};
pub use operands::{drop_unneeded_operands, inline_uniform_input};
pub(crate) use passes::PASSES;
pub use specialize::{specialize, specialize_op};
pub use tile::{Shares, Tiled, TiledReduction, tile_reduction, tile_using_for, tile_using_forall};
pub use tile_fusion::{fuse_into, tile_and_fuse};
pub use tm_tensor::lower_tm_tensor;
pub use unit_dims::{UnitDimOptions, add_empty_patterns, add_unit_dim_patterns, fold_unit_dims};
pub use vectorize::vectorize;

use tilery_dialects::linalg::{Index, Structured};
use tilery_dialects::{indices, shaped};
use tilery_ir::{Block, Builder, IndexExpr, Ir, Op, Value};

fn expect_structured(ir: &Ir, op: Op) -> Result<Structured, tilery_ir::Diagnostic> {
    Structured::of(ir, op).ok_or_else(|| ir.error(op, "is not a structured op"))
}

/// Replaces `op` by `values`, cast to the types of its results.
pub(crate) fn replace_casting(b: &mut Builder<'_>, op: Op, values: &[Value]) -> tilery_ir::Rewritten {
    let types = b.types_of(b.results(op));
    let values: Vec<Value> = values.iter().zip(types).map(|(&value, ty)| shaped::cast(b, value, ty)).collect();
    b.replace(op, &values)
}

/// Replaces `changed.op` by a `linalg.generic` of the parts in `changed`.
fn replace_by_generic(b: &mut Builder<'_>, changed: &Structured) -> tilery_ir::Rewritten {
    let results = changed.build_generic(b).results(b).to_vec();
    replace_casting(b, changed.op, &results)
}

/// Replaces each `linalg.index` of `structured` by a formula. `position` is given the old loop, and a way
/// to get the index of a loop of the op that the body is about to become part of.
fn reindex(
    ir: &mut Ir,
    structured: &Structured,
    position: impl Fn(usize, &mut dyn FnMut(usize) -> IndexExpr) -> IndexExpr,
) {
    for index in structured.index_ops(ir) {
        let (old, mut b) = (index.position(ir), Builder::before(ir, index));
        let formula = position(old, &mut |d| IndexExpr::var(Index::build(&mut b, d)));
        let value = indices::build(&mut b, &formula);
        b.replace(index, &[value]);
    }
}

/// Moves the ops of `body` to `b`, and gives what it yields.
fn inline_body(b: &mut Builder<'_>, body: Block, arguments: &[Value]) -> Vec<Value> {
    let position = b.position;
    crate::scalar::inline_yielding(b, body, arguments, position)
}
