//! The part of the `spirv` dialect that compute shaders need. Its ops are read, verified, printed and written as
//! binary modules, but not interpreted.

mod arithmetic;
pub mod keywords;
mod structure;
pub mod types;
mod values;

pub use arithmetic::*;
pub use structure::*;
pub use values::*;

use tilery_ir::Registry;

/// How an op is encoded, if that is its type, its result and its operands, in that order.
#[derive(Clone, Copy)]
pub enum Instruction {
    Core(u32),
    /// Of the extended set `GLSL.std.450`.
    Glsl(u32),
}

pub static OPS: [&[&tilery_ir::OpDef]; 3] = [arithmetic::OPS, structure::OPS, values::OPS];

pub(crate) fn register(registry: &mut Registry) {
    for ops in OPS {
        registry.add_ops(ops);
    }
    registry.add_enums(keywords::ALL);
}
