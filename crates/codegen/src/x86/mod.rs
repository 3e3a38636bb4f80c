//! The x86 back end, for AVX-512 and AVX2 under the System V convention.
//!
//! `select` picks instructions over virtual registers, `crossings` saves permutations, `constants` gives spare registers
//! to constants, regalloc2 assigns real ones, and `encode` lays the code out. Nothing is reordered, so the code keeps the
//! schedule that the kernel was written in.

mod builder;
mod code;
mod constants;
mod crossings;
mod decode;
mod encode;
mod opcodes;
mod partial;
mod select;

use crate::Level;
pub use decode::disassemble;
pub use select::X86Emitter;
