//! The `tensor` dialect: making, reading, slicing and reshaping immutable arrays.

mod create;
mod indexed;
mod reshape;

pub use create::{Concat, Empty, FromElements, Generate, Pad, Splat, Yield, empty, empty_like, pad};
pub use indexed::{
    Extract, ExtractSlice, Gather, Insert, InsertSlice, ParallelInsertSlice, Scatter, insert_slice,
    parallel_insert_slice,
};
pub use reshape::{Bitcast, Cast, CollapseShape, Dim, ExpandShape, Rank, Reshape};

pub(crate) fn register(registry: &mut tilery_ir::Registry) {
    [create::OPS, indexed::OPS, reshape::OPS].into_iter().for_each(|ops| registry.add_ops(ops));
}
