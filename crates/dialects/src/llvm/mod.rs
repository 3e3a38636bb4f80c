//! The part of the `llvm` dialect that lowering produces. Its ops are read, verified, simplified and
//! printed, but not run.

mod arithmetic;
mod intrinsics;
mod keywords;
mod memory;
mod symbols;
pub mod types;
mod values;

pub use arithmetic::*;
pub use intrinsics::*;
pub use memory::*;
pub use symbols::*;
pub use values::*;

use tilery_ir::{Constraint, OpDef, Registry};

pub static OPS: [&[&OpDef]; 5] = [arithmetic::OPS, intrinsics::OPS, memory::OPS, symbols::OPS, values::OPS];

pub(crate) fn register(registry: &mut Registry) {
    for ops in OPS {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&keywords::FASTMATH, &keywords::LINKAGE, &keywords::CONVENTION, &keywords::TAIL_CALL]);
    registry.spell_types_with(types::normalize);
}

const VALUE: Constraint = Constraint::Where(types::is_value, "a type that LLVM has");
const POINTER: Constraint = Constraint::Where(types::is_pointer, "a pointer");
const POINTERS: Constraint = Constraint::Where(|ty| types::is_made_of(ty, types::is_pointer), "made of pointers");
const INTEGER: Constraint = Constraint::Where(tilery_ir::Type::is_signless_int, "a signless integer");
const INTEGERS: Constraint =
    Constraint::Where(|ty| types::is_made_of(ty, tilery_ir::Type::is_signless_int), "made of signless integers");
const FLOATS: Constraint = Constraint::Where(|ty| types::is_made_of(ty, tilery_ir::Type::is_float), "made of floats");
const BOOLS: Constraint = Constraint::Where(|ty| types::is_made_of(ty, |ty| ty == tilery_ir::Type::I1), "made of i1");
const VECTOR: Constraint = Constraint::Where(|ty| ty.is_vector() && types::is_value(ty), "a vector of rank 1");
