//! The `affine` dialect.

mod apply;

pub use apply::{Apply, Max, Min};

pub(crate) fn register(registry: &mut tilery_ir::Registry) {
    registry.add_ops(apply::OPS);
}
