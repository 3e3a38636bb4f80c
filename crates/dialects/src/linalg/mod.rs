//! The `linalg` dialect: ops that run a scalar body over a space of loops.
//!
//! Passes see every such op through [`Structured`]. The named ops are rows of the table in `named.rs`.

mod bodies;
mod composite;
mod generic;
mod named;
mod pack;
mod structured;
pub(crate) mod syntax;

pub use bodies::{Function, unsigned_cast};
pub use composite::{
    Sandwich, Softmax, Winograd, WinogradFilterTransform, WinogradInputTransform, WinogradOutputTransform,
};
pub use generic::{Broadcast, Generic, Index, Map, Reduce, Transpose, Yield, broadcast, transpose};
pub use named::*;
pub use pack::{Pack, Tiling, UnPack, can_pack};
pub use structured::{Structured, element_of, is_structured, is_structured_kind, shape_of};

pub use crate::iteration::IteratorType;

use tilery_ir::{Builder, Registry, Value};

pub(crate) fn register(registry: &mut Registry) {
    for ops in [composite::OPS, generic::OPS, named::OPS, pack::OPS] {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&generic::ITERATOR, &bodies::CAST, &bodies::FUNCTION]);
}

/// Sets every element of `output`. Gives the new tensor, or the memref itself.
pub fn fill(b: &mut Builder<'_>, value: Value, output: Value) -> Value {
    updated(b, &Fill, value, output)
}

/// Copies between two values of one shape and element type. Gives the new tensor, or the memref itself.
pub fn copy(b: &mut Builder<'_>, source: Value, output: Value) -> Value {
    updated(b, &Copy, source, output)
}

fn updated(b: &mut Builder<'_>, def: &'static tilery_ir::OpDef, input: Value, output: Value) -> Value {
    let op = build_named(b, tilery_ir::OpState::new(def).group(&[input]).group(&[output]));
    b.results(op.expect("the input has the output's element type")).first().copied().unwrap_or(output)
}
