//! A function as x86 instructions over virtual registers, in the form that regalloc2 reads.

use iced_x86::Code;
use regalloc2::{Block, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, VReg};
use smallvec::SmallVec;
use tilery_ir::Op;

use super::Level;

pub const GENERAL: RegClass = RegClass::Int;
pub const VECTOR: RegClass = RegClass::Vector;
/// regalloc2 has three classes, and floats live in vector registers, which leaves this one for masks.
pub const MASK: RegClass = RegClass::Float;

pub const RAX: PReg = PReg::new(0, GENERAL);
pub const RDX: PReg = PReg::new(2, GENERAL);
pub const ARGUMENTS: [PReg; 3] = [PReg::new(7, GENERAL), PReg::new(6, GENERAL), RDX];
const CALLER_SAVED: [usize; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];
pub const CALLEE_SAVED: [usize; 5] = [3, 12, 13, 14, 15];

pub struct VirtualCode {
    pub level: Level,
    pub instructions: Vec<Instruction>,
    pub operands: Vec<Operand>,
    /// In the order of their layout.
    pub blocks: Vec<BasicBlock>,
    pub register_count: usize,
    /// Constants, which lie just before the code.
    pub pool: Vec<u8>,
    /// What new instructions are attributed to.
    pub origin: Option<Op>,
}

#[derive(Default)]
pub struct BasicBlock {
    pub instructions: std::ops::Range<usize>,
    pub parameters: Vec<VReg>,
    pub successors: SmallVec<Block, 2>,
    pub predecessors: SmallVec<Block, 2>,
    /// What the block's jump passes on.
    pub arguments: Vec<VReg>,
}

pub struct Instruction {
    pub action: Action,
    pub operands: std::ops::Range<usize>,
    pub origin: Option<Op>,
}

pub enum Action {
    Encode {
        code: Code,
        fields: SmallVec<Field, 4>,
        mask: Option<(u8, Masking)>,
    },
    /// Defines the registers in which the parameters arrive.
    Arrive,
    /// Calls its first operand.
    Call,
    Jump,
    /// Goes to the first successor on the first jump's condition; the second is its opposite.
    Branch(Code, Code),
    Return,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    Merge,
    Zero,
}

/// One operand as the encoding has it. Registers are positions among the instruction's operands.
#[derive(Clone, Copy)]
pub enum Field {
    Register(u8, Width),
    /// Without a base, the address is in the frame.
    Memory {
        base: Option<u8>,
        index: Option<(u8, u8, Width)>,
        offset: i32,
    },
    Pool(u32, Width),
    Immediate(i64),
}

/// The name by which an instruction uses a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Byte,
    Half,
    Double,
    Quad,
    Xmm,
    Ymm,
    Zmm,
    K,
}

impl Width {
    pub fn class(self) -> RegClass {
        match self {
            Width::Byte | Width::Half | Width::Double | Width::Quad => GENERAL,
            Width::Xmm | Width::Ymm | Width::Zmm => VECTOR,
            Width::K => MASK,
        }
    }
}

impl VirtualCode {
    pub fn push(&mut self, action: Action, operands: &[Operand]) {
        let start = self.operands.len();
        self.operands.extend_from_slice(operands);
        self.instructions.push(Instruction { action, operands: start..self.operands.len(), origin: self.origin });
    }

    fn caller_saved(&self) -> [PRegSet; 3] {
        let mut sets = [PRegSet::empty(); 3];
        sets[GENERAL as usize] = CALLER_SAVED.iter().map(|&number| PReg::new(number, GENERAL)).collect();
        sets[VECTOR as usize] = (0..self.level.vector_registers()).map(|number| PReg::new(number, VECTOR)).collect();
        // As a mask, k0 means "no mask".
        sets[MASK as usize] = (1..8).map(|number| PReg::new(number, MASK)).collect();
        sets
    }

    pub fn environment(&self) -> MachineEnv {
        let mut callee_saved = [PRegSet::empty(); 3];
        callee_saved[GENERAL as usize] = CALLEE_SAVED.iter().map(|&number| PReg::new(number, GENERAL)).collect();
        MachineEnv {
            preferred_regs_by_class: self.caller_saved(),
            non_preferred_regs_by_class: callee_saved,
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        }
    }
}

impl regalloc2::Function for VirtualCode {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let range = &self.blocks[block.index()].instructions;
        InstRange::new(Inst::new(range.start), Inst::new(range.end))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].action, Action::Return)
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.instructions[inst.index()].action, Action::Jump | Action::Branch(..))
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.instructions[inst.index()].operands.clone()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let mut clobbers = PRegSet::empty();
        if let Action::Call = self.instructions[inst.index()].action {
            self.caller_saved().into_iter().for_each(|set| clobbers.union_from(set));
            clobbers.remove(RAX);
        }
        clobbers
    }

    fn num_vregs(&self) -> usize {
        self.register_count
    }

    /// In units of 8 bytes.
    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { self.level.vector_bytes() / 8 } else { 1 }
    }
}
