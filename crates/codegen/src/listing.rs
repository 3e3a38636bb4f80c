//! Machine code as text.

use tilery_ir::{Diagnostic, Ir, Loc};

use crate::emitter::MachineCode;
#[cfg(target_arch = "x86_64")]
pub use crate::x86::disassemble;
use crate::{Linker, Target};

pub struct Instruction {
    pub offset: usize,
    pub text: String,
    /// The offset that it branches to.
    pub target: Option<usize>,
    /// The location of the op that it was made for, where that was asked for and is known.
    pub origin: Option<Loc>,
}

/// Compiles a module in low form for the host, only to show each function's instructions. Only x86-64 has any.
pub fn list_functions(ir: &Ir, target: &Target) -> Result<Vec<(String, Vec<Instruction>)>, Diagnostic> {
    let mut linker = Linker::new(target);
    linker.keeps_origins = true;
    linker.add_module(ir)?;
    let list = |(name, code): (String, MachineCode)| {
        let mut instructions = disassemble(&code.bytes, code.entry);
        for instruction in &mut instructions {
            let before = &code.origins[..code.origins.partition_point(|origin| origin.0 <= instruction.offset)];
            instruction.origin = before.last().and_then(|origin| origin.1).map(|op| ir.loc(op));
        }
        (name, instructions)
    };
    Ok(linker.into_linked().functions.into_iter().filter(|_| cfg!(target_arch = "x86_64")).map(list).collect())
}

/// Other hosts have no disassembler, and make no x86 code.
#[cfg(not(target_arch = "x86_64"))]
pub fn disassemble(_: &[u8], _entry: usize) -> Vec<Instruction> {
    Vec::new()
}
