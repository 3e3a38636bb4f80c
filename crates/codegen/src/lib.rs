//! From the low form to machine code, or to LLVM IR.
//!
//! `translate` walks a function and drives an `Emitter`, of which there are three:
//! `x86` for vector code on processors with AVX2 or AVX-512, `cranelift` for all other machine code, and `llvm`.
//! A [`Linker`] collects the compiled modules, on any number of threads. It makes an [`Executable`] to run here, or
//! a [`Standalone`] program to write to a file.

mod cranelift;
mod emitter;
mod executable;
mod link;
mod listing;
mod llvm;
mod services;
pub mod slots;
mod standalone;
mod target;
mod translate;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use executable::{Executable, Statistics};
pub use link::{InitialValue, Linker};
pub use listing::{Instruction, disassemble, list_functions};
pub use standalone::{Entry, Standalone};
pub use target::{Architecture, Level, Processor, Target};

use emitter::Kind;

/// A constant as it lies in a vector register of `length` bytes.
fn vector_bytes(kind: Kind, lanes: &[u64], length: usize) -> Vec<u8> {
    let stored = |&lane: &u64| if kind.is_mask() { lane.wrapping_neg() } else { lane }.to_le_bytes();
    lanes.iter().cycle().flat_map(|lane| stored(lane).into_iter().take(kind.lane_bytes())).take(length).collect()
}
