//! x86 machine code as text.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic};

use crate::Instruction;

/// The instructions of the x86-64 function that starts at `entry`, in Intel's syntax, each with its offset in
/// `bytes`. Branches name such offsets.
pub fn disassemble(bytes: &[u8], entry: usize) -> Vec<Instruction> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);
    let (mut lines, mut furthest) = (Vec::new(), 0);
    for instruction in Decoder::with_ip(64, &bytes[entry..], entry as u64, DecoderOptions::NONE) {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        let target = Some(instruction.near_branch_target() as usize).filter(|&target| target > 0);
        lines.push(Instruction { offset: instruction.ip() as usize, text, target, origin: None });
        furthest = instruction.near_branch_target().max(furthest);
        // What follows the last instruction that can be reached is constants, or another function.
        let ends = matches!(instruction.mnemonic(), Mnemonic::Ret | Mnemonic::Jmp | Mnemonic::Ud2);
        if ends && furthest < instruction.next_ip() {
            break;
        }
    }
    lines
}
