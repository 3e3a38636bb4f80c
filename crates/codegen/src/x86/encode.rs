//! Assigns registers and writes the bytes: the constants, the frame, the instructions and the jumps.

use iced_x86::{Code, Encoder, IcedError, Instruction, OpKind, Register};
use regalloc2::{Algorithm, Allocation, Block, Edit, InstOrEdit, Output, RegallocOptions};

use super::Level;
use super::code::{Action, CALLEE_SAVED, Field, GENERAL, MASK, Masking, VECTOR, VirtualCode, Width};
use crate::emitter::MachineCode;

const PAGE: usize = 4096;

pub fn encode(code: &VirtualCode, frame_bytes: usize) -> Result<MachineCode, String> {
    let environment = code.environment();
    let options =
        RegallocOptions { algorithm: Algorithm::Ion, validate_ssa: cfg!(debug_assertions), verbose_log: false };
    let output = regalloc2::run(code, &environment, &options).map_err(|error| error.to_string())?;
    if cfg!(debug_assertions) {
        let mut checker = regalloc2::checker::Checker::new(code, &environment);
        checker.prepare(&output);
        checker.run().map_err(|errors| format!("{errors:?}"))?;
    }
    let mut bytes = code.pool.clone();
    bytes.resize(bytes.len().next_multiple_of(64), 0);
    let (entry, mut encoder) = (bytes.len(), Encoder::new(64));
    encoder.set_buffer(bytes);
    let spill_base = frame_bytes.next_multiple_of(64);
    let mut assembler =
        Assembler { code, output: &output, encoder, at: entry, spill_base, jumps: Vec::new(), origins: Vec::new() };
    let starts = assembler.function().map_err(|error| error.to_string())?;
    let mut bytes = assembler.encoder.take_buffer();
    for &(end, target) in &assembler.jumps {
        let distance = starts[target.index()] as i64 - end as i64;
        bytes[end - 4..end].copy_from_slice(&(distance as i32).to_le_bytes());
    }
    let spills_in_loops = assembler.spills_in_innermost_loops();
    Ok(MachineCode { bytes, entry, spills_in_loops, origins: assembler.origins, ..MachineCode::default() })
}

struct Assembler<'a> {
    code: &'a VirtualCode,
    output: &'a Output,
    encoder: Encoder,
    at: usize,
    spill_base: usize,
    /// The end of each jump, and where it goes.
    jumps: Vec<(usize, Block)>,
    origins: Vec<(usize, Option<tilery_ir::Op>)>,
}

type Encoded = Result<(), IcedError>;

fn register(number: usize, width: Width) -> Register {
    let first = match width {
        // SPL and the registers after it follow the four high-byte registers.
        Width::Byte if number >= 4 => return Register::SPL + (number as u32 - 4),
        Width::Byte => Register::AL,
        Width::Half => Register::AX,
        Width::Double => Register::EAX,
        Width::Quad => Register::RAX,
        Width::Xmm => Register::XMM0,
        Width::Ymm => Register::YMM0,
        Width::Zmm => Register::ZMM0,
        Width::K => Register::K0,
    };
    first + number as u32
}

fn assigned(allocation: Allocation, width: Width) -> Register {
    register(allocation.as_reg().expect("every operand asks for a register").hw_enc(), width)
}

fn in_frame(offset: usize) -> iced_x86::MemoryOperand {
    iced_x86::MemoryOperand::with_base_displ(Register::RSP, offset as i64)
}

impl Assembler<'_> {
    fn emit(&mut self, instruction: Instruction) -> Encoded {
        self.at += self.encoder.encode(&instruction, self.at as u64)?;
        Ok(())
    }

    fn function(&mut self) -> Result<Vec<usize>, IcedError> {
        self.prologue()?;
        let blocks: Vec<Block> =
            (0..self.code.blocks.len()).map(Block::new).filter(|&block| !self.is_passed_through(block)).collect();
        let mut starts = vec![0; self.code.blocks.len()];
        for (position, &block) in blocks.iter().enumerate() {
            starts[block.index()] = self.at;
            for item in self.output.block_insts_and_edits(self.code, block) {
                match item {
                    InstOrEdit::Edit(&Edit::Move { from, to }) => self.transfer(from, to)?,
                    InstOrEdit::Inst(inst) => {
                        self.origins.extend(self.code.instructions[inst.index()].origin.map(|op| (self.at, Some(op))));
                        self.instruction(inst, block, blocks.get(position + 1).copied())?
                    }
                }
            }
        }
        Ok(starts)
    }

    /// Whether the block is only a jump that a branch can make by itself.
    fn is_passed_through(&self, block: Block) -> bool {
        let data = &self.code.blocks[block.index()];
        let follows_branch =
            matches!(data.predecessors[..], [only] if self.code.blocks[only.index()].successors.len() == 2);
        follows_branch
            && data.successors.len() == 1
            && self.output.block_insts_and_edits(self.code, block).nth(1).is_none()
    }

    fn prologue(&mut self) -> Encoded {
        self.emit(Instruction::with1(Code::Push_r64, Register::RBP)?)?;
        self.emit(Instruction::with2(Code::Mov_r64_rm64, Register::RBP, Register::RSP)?)?;
        for number in CALLEE_SAVED {
            self.emit(Instruction::with1(Code::Push_r64, register(number, Width::Quad))?)?;
        }
        self.emit(Instruction::with2(Code::And_rm64_imm8, Register::RSP, -64)?)?;
        // A large frame is taken page by page, so that it cannot jump over the stack's guard.
        let mut rest = (self.spill_base + 8 * self.output.num_spillslots).next_multiple_of(64);
        while rest > 0 {
            let step = rest.min(PAGE - 64);
            self.emit(Instruction::with2(Code::Sub_rm64_imm32, Register::RSP, step as i32)?)?;
            self.emit(Instruction::with2(Code::Mov_rm64_r64, in_frame(0), Register::RAX)?)?;
            rest -= step;
        }
        Ok(())
    }

    fn epilogue(&mut self) -> Encoded {
        let saved = iced_x86::MemoryOperand::with_base_displ(Register::RBP, -8 * CALLEE_SAVED.len() as i64);
        self.emit(Instruction::with(Code::VEX_Vzeroupper))?;
        self.emit(Instruction::with2(Code::Lea_r64_m, Register::RSP, saved)?)?;
        for number in CALLEE_SAVED.into_iter().rev() {
            self.emit(Instruction::with1(Code::Pop_r64, register(number, Width::Quad))?)?;
        }
        self.emit(Instruction::with1(Code::Pop_r64, Register::RBP)?)?;
        self.emit(Instruction::with(Code::Retnq))
    }

    fn transfer(&mut self, from: Allocation, to: Allocation) -> Encoded {
        let class = from.as_reg().or(to.as_reg()).expect("regalloc2 never moves from stack to stack").class();
        let (load, store, width) = match (class, self.code.level) {
            (GENERAL, _) => (Code::Mov_r64_rm64, Code::Mov_rm64_r64, Width::Quad),
            (MASK, _) => (Code::VEX_Kmovw_kr_km16, Code::VEX_Kmovw_m16_kr, Width::K),
            (VECTOR, Level::Avx2) => (Code::VEX_Vmovaps_ymm_ymmm256, Code::VEX_Vmovaps_ymmm256_ymm, Width::Ymm),
            (VECTOR, Level::Avx512) => {
                (Code::EVEX_Vmovaps_zmm_k1z_zmmm512, Code::EVEX_Vmovaps_zmmm512_k1z_zmm, Width::Zmm)
            }
        };
        let slot = |slot: regalloc2::SpillSlot| in_frame(self.spill_base + 8 * slot.index());
        self.emit(match (from.as_stack(), to.as_stack()) {
            (Some(from), _) => Instruction::with2(load, assigned(to, width), slot(from))?,
            (_, Some(to)) => Instruction::with2(store, slot(to), assigned(from, width))?,
            _ => Instruction::with2(load, assigned(to, width), assigned(from, width))?,
        })
    }

    fn instruction(&mut self, inst: regalloc2::Inst, block: Block, next: Option<Block>) -> Encoded {
        let registers = self.output.inst_allocs(inst);
        let target = |index: usize| {
            let successor = self.code.blocks[block.index()].successors[index];
            if self.is_passed_through(successor) {
                self.code.blocks[successor.index()].successors[0]
            } else {
                successor
            }
        };
        match self.code.instructions[inst.index()].action {
            Action::Encode { code, ref fields, mask } => self.emit(build(code, fields, mask, registers)?),
            Action::Arrive => Ok(()),
            Action::Call => {
                self.emit(Instruction::with(Code::VEX_Vzeroupper))?;
                self.emit(Instruction::with1(Code::Call_rm64, assigned(registers[0], Width::Quad))?)
            }
            Action::Return => self.epilogue(),
            Action::Jump => self.jump(Code::Jmp_rel32_64, target(0), next),
            Action::Branch(_, unless) if Some(target(0)) == next => self.jump(unless, target(1), next),
            Action::Branch(when, _) => {
                let (then, otherwise) = (target(0), target(1));
                self.jump(when, then, next)?;
                self.jump(Code::Jmp_rel32_64, otherwise, next)
            }
        }
    }

    fn jump(&mut self, code: Code, to: Block, next: Option<Block>) -> Encoded {
        if Some(to) != next {
            self.emit(Instruction::with_branch(code, self.at as u64)?)?;
            self.jumps.push((self.at, to));
        }
        Ok(())
    }

    /// Counts in loops that consist of one block and its back edge.
    fn spills_in_innermost_loops(&self) -> usize {
        let is_vector_spill = |item: &InstOrEdit<'_>| match *item {
            InstOrEdit::Edit(&Edit::Move { from, to }) => {
                from.is_stack() != to.is_stack()
                    && from.as_reg().or(to.as_reg()).is_some_and(|reg| reg.class() == VECTOR)
            }
            InstOrEdit::Inst(_) => false,
        };
        let blocks = &self.code.blocks;
        let loops = (1..blocks.len()).filter(|&edge| blocks[edge].successors[..] == blocks[edge].predecessors[..]);
        let parts =
            loops.flat_map(|edge| blocks[edge].successors.first().map(|&body| [body, Block::new(edge)])).flatten();
        parts.map(|block| self.output.block_insts_and_edits(self.code, block).filter(is_vector_spill).count()).sum()
    }
}

fn build(
    code: Code,
    fields: &[Field],
    mask: Option<(u8, Masking)>,
    registers: &[Allocation],
) -> Result<Instruction, IcedError> {
    let named = |position: u8, width| assigned(registers[usize::from(position)], width);
    let mut instruction = Instruction::default();
    instruction.set_code(code);
    for (operand, field) in (0..).zip(fields) {
        match *field {
            Field::Register(position, width) => instruction.set_op_register(operand, named(position, width)),
            Field::Memory { base, index, offset } => {
                instruction.set_op_kind(operand, OpKind::Memory);
                instruction.set_memory_base(base.map_or(Register::RSP, |base| named(base, Width::Quad)));
                if let Some((index, scale, width)) = index {
                    instruction.set_memory_index(named(index, width));
                    instruction.set_memory_index_scale(scale.into());
                }
                instruction.set_memory_displacement64(i64::from(offset) as u64);
                // A size of 1 asks for the shortest form that fits.
                instruction.set_memory_displ_size(u32::from(offset != 0));
            }
            Field::Pool(offset, _) => {
                instruction.set_op_kind(operand, OpKind::Memory);
                instruction.set_memory_base(Register::RIP);
                instruction.set_memory_displacement64(offset.into());
                instruction.set_memory_displ_size(8);
            }
            Field::Immediate(value) => {
                instruction.set_op_kind(operand, super::opcodes::immediate_kind(code));
                instruction.try_set_immediate_i64(operand, value)?;
            }
        }
    }
    if let Some((position, masking)) = mask {
        instruction.set_op_mask(named(position, Width::K));
        instruction.set_zeroing_masking(masking == Masking::Zero);
    }
    Ok(instruction)
}
