//! Puts off AVX2's slow permutation across the halves of a register, with which every other lane of two is gathered.
//!
//! An operation on lanes that all wait for that permutation is done before it instead. A window with a stride of two
//! then needs one for each result, and not one for each load.

use iced_x86::Code;
use regalloc2::{OperandKind, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builder::{Arg, CodeBuilder, Reg};
use super::code::{Action, VirtualCode, Width};

const CROSS: Code = Code::VEX_Vpermpd_ymm_ymmm256_imm8;

#[derive(Default)]
pub struct Crossings {
    /// What each register was before it was crossed. One with equal lanes is its own.
    before: FxHashMap<VReg, Reg>,
}

impl Crossings {
    /// Swaps the two middle quarters.
    pub fn cross(&mut self, b: &mut CodeBuilder, value: Reg) -> Reg {
        let crossed = b.emit(CROSS, &[Arg::Out(Width::Ymm), Arg::In(value, Width::Ymm), Arg::Imm(0b11_01_10_00)]);
        self.before.insert(b.in_register(crossed), value);
        crossed
    }

    pub fn note_equal_lanes(&mut self, splat: Reg) {
        if let Reg::Virtual(register) = splat {
            self.before.insert(register, splat);
        }
    }

    /// The operands as they were before, if some were crossed and the others would not change.
    pub fn undone(&self, b: &CodeBuilder, operands: &[Reg]) -> Option<Vec<Reg>> {
        let before = |&operand: &Reg| match operand {
            Reg::Virtual(register) => self.before.get(&register).copied(),
            _ => b.known_bytes(operand).is_none_or(|bytes| bytes[8..16] == bytes[16..24]).then_some(operand),
        };
        let was_crossed = operands.iter().any(|operand| before(operand).is_some_and(|old| old != *operand));
        was_crossed.then(|| operands.iter().map(before).collect())?
    }
}

/// Drops the crossings whose results nothing needs.
pub fn without_unused(mut code: VirtualCode) -> VirtualCode {
    let is_crossing = |action: &Action| matches!(action, Action::Encode { code: CROSS, .. });
    if !code.instructions.iter().any(|instruction| is_crossing(&instruction.action)) {
        return code;
    }
    let read = code.operands.iter().filter(|operand| operand.kind() == OperandKind::Use).map(|operand| operand.vreg());
    let used: FxHashSet<VReg> = read.chain(code.blocks.iter().flat_map(|block| block.arguments.clone())).collect();
    let mut instructions = std::mem::take(&mut code.instructions).into_iter();
    for block in &mut code.blocks {
        let (start, own) = (code.instructions.len(), instructions.by_ref().take(block.instructions.len()));
        code.instructions.extend(own.filter(|instruction| {
            !is_crossing(&instruction.action) || used.contains(&code.operands[instruction.operands.start].vreg())
        }));
        block.instructions = start..code.instructions.len();
    }
    code
}
