//! The `memref` dialect.

pub(crate) fn register(_registry: &mut tilery_ir::Registry) {}
