//! From the low form to machine code.
//!
//! [`translate`] walks a function and drives an [`Emitter`](emitter::Emitter), of which there are two:
//! [`x86`] for vector code on processors with AVX2 or AVX-512, and [`cranelift`] for everything else.
//! A [`Linker`] collects the compiled modules, on any number of threads, and makes an [`Executable`].

mod cranelift;
mod emitter;
mod executable;
mod link;
mod services;
mod translate;
mod x86;

pub use executable::{Executable, Statistics};
pub use link::{InitialValue, Linker};
pub use x86::Level;

use emitter::Kind;

/// The code generators for one processor.
pub struct Target {
    x86: Option<Level>,
    cranelift: cranelift::Isa,
}

impl Target {
    /// Uses the x86 emitter at `level`, which the host must have, for functions with vectors.
    pub fn x86(level: Level) -> Result<Target, String> {
        if Level::of_host().is_none_or(|host| host.vector_bytes() < level.vector_bytes()) {
            return Err(format!("this processor does not have {level:?}"));
        }
        Ok(Target { x86: Some(level), cranelift: cranelift::Isa::host(true)? })
    }

    /// Uses Cranelift alone, with the host's extensions or without any.
    pub fn cranelift(with_extensions: bool) -> Result<Target, String> {
        Ok(Target { x86: None, cranelift: cranelift::Isa::host(with_extensions)? })
    }

    /// The lanes of every vector in the low form.
    pub fn lanes(&self) -> usize {
        self.x86.map_or(16, Level::vector_bytes) / 4
    }

    pub fn vector_registers(&self) -> usize {
        self.x86.map_or(if cfg!(target_arch = "x86_64") { 16 } else { 32 }, Level::vector_registers)
    }

    /// Whether `rt.scale` is one instruction.
    pub fn has_scale(&self) -> bool {
        self.x86 == Some(Level::Avx512)
    }

    /// Whether `rt.dot_bytes` is one instruction.
    pub fn has_byte_dot(&self) -> bool {
        self.x86.is_some_and(Level::has_byte_dot)
    }

    pub fn has_fma(&self) -> bool {
        self.x86.is_some() || self.cranelift.has_fma()
    }
}

/// A constant as it lies in a vector register of `length` bytes.
fn vector_bytes(kind: Kind, lanes: &[u64], length: usize) -> Vec<u8> {
    let stored = |&lane: &u64| if kind.is_mask() { lane.wrapping_neg() } else { lane }.to_le_bytes();
    lanes.iter().cycle().flat_map(|lane| stored(lane).into_iter().take(kind.lane_bytes())).take(length).collect()
}
