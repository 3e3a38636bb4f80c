//! Appends instructions to a function, and keeps constants out of registers.
//!
//! regalloc2 does not rematerialize, so a constant that lived in a register would be spilled in favour
//! of nothing. Here a constant has no register: each use is an immediate, a memory operand or a fresh load.

use iced_x86::Code::{self, *};
use regalloc2::{Block, Operand, OperandConstraint, OperandKind, OperandPos, PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Level;
use super::code::{Action, BasicBlock, Field, GENERAL, MASK, Masking, VECTOR, VirtualCode, Width};
use crate::emitter::Address;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reg {
    Virtual(VReg),
    Word(i64),
    /// A vector or a mask at this offset in the pool.
    Pooled(u32, RegClass),
    ZeroVector,
}

/// One operand of an instruction that is being built.
#[derive(Clone, Copy)]
pub enum Arg {
    /// The result.
    Out(Width),
    /// The result, which replaces this input.
    InOut(Reg, Width),
    /// The same register as the first operand.
    Again(Width),
    In(Reg, Width),
    /// An input in a place that may also be a memory operand.
    InOrMemory(Reg, Width),
    Memory(Address<Reg>),
    /// A base register plus four times the lanes of a vector.
    Gathered(Reg, Reg, Width),
    Imm(i64),
    Mask(Reg, Masking),
    /// An input that the instruction destroys, in its mask field or as an operand.
    Consumed(Reg, Width),
    /// An input and an output in registers that the encoding implies.
    FixedIn(Reg, PReg),
    FixedOut(PReg),
    FixedScratch(PReg),
    /// An input that must not share a register with an output.
    LateIn(Reg, Width),
}

pub struct CodeBuilder {
    code: VirtualCode,
    pool_offsets: FxHashMap<Vec<u8>, u32>,
    /// By label; `VirtualCode::blocks` is filled from these at the end.
    blocks: Vec<BasicBlock>,
    layout: Vec<Block>,
}

impl CodeBuilder {
    pub fn new(level: Level) -> Self {
        let (instructions, operands, blocks, pool) = Default::default();
        let code = VirtualCode { level, instructions, operands, blocks, register_count: 0, pool, origin: None };
        Self {
            code,
            pool_offsets: FxHashMap::default(),
            blocks: vec![BasicBlock::default()],
            layout: vec![Block::new(0)],
        }
    }

    pub fn attribute_to(&mut self, op: tilery_ir::Op) {
        self.code.origin = Some(op);
    }

    pub fn fresh(&mut self, class: RegClass) -> VReg {
        self.code.register_count += 1;
        VReg::new(self.code.register_count - 1, class)
    }

    pub fn pooled(&mut self, bytes: Vec<u8>, class: RegClass) -> Reg {
        if class == VECTOR && bytes.iter().all(|&byte| byte == 0) {
            return Reg::ZeroVector;
        }
        let pool = &mut self.code.pool;
        let offset = *self.pool_offsets.entry(bytes).or_insert_with_key(|bytes| {
            pool.resize(pool.len().next_multiple_of(bytes.len()), 0);
            pool.extend_from_slice(bytes);
            (pool.len() - bytes.len()) as u32
        });
        Reg::Pooled(offset, class)
    }

    /// The bytes of a constant vector.
    pub fn known_bytes(&self, reg: Reg) -> Option<&[u8]> {
        let Reg::Pooled(offset, VECTOR) = reg else { return None };
        Some(&self.code.pool[offset as usize..][..self.code.level.vector_bytes()])
    }

    pub fn in_register(&mut self, reg: Reg) -> VReg {
        let level = self.code.level;
        let full = level.pick((Width::Ymm, Width::Zmm));
        let loaded = match reg {
            Reg::Virtual(register) => return register,
            Reg::Word(value) => {
                let code = if i32::try_from(value).is_ok() { Mov_rm64_imm32 } else { Mov_r64_imm64 };
                self.emit(code, &[Arg::Out(Width::Quad), Arg::Imm(value)])
            }
            Reg::Pooled(_, MASK) => self.emit(VEX_Kmovw_kr_km16, &[Arg::Out(Width::K), Arg::InOrMemory(reg, Width::K)]),
            Reg::Pooled(..) => {
                let code = level.pick((VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512));
                self.emit(code, &[Arg::Out(full), Arg::InOrMemory(reg, full)])
            }
            Reg::ZeroVector => {
                let code = level.pick((VEX_Vxorps_xmm_xmm_xmmm128, EVEX_Vxorps_xmm_k1z_xmm_xmmm128b32));
                self.emit(code, &[Arg::Out(Width::Xmm), Arg::Again(Width::Xmm), Arg::Again(Width::Xmm)])
            }
        };
        self.in_register(loaded)
    }

    /// Appends an instruction, and returns its result if it has one.
    pub fn emit(&mut self, code: Code, args: &[Arg]) -> Reg {
        let (mut operands, mut fields, mut mask) = (SmallVec::<Operand, 6>::new(), SmallVec::new(), None);
        let mut result = Reg::Word(0);
        for &arg in args {
            let position = operands.len() as u8;
            let mut define = |this: &mut Self, class| {
                let register = this.fresh(class);
                result = Reg::Virtual(register);
                register
            };
            match arg {
                Arg::Out(width) => operands.push(Operand::reg_def(define(self, width.class()))),
                Arg::InOut(input, width) => {
                    operands.push(Operand::reg_reuse_def(define(self, width.class()), operands.len() + 1));
                    operands.push(Operand::reg_use(self.in_register(input)));
                }
                Arg::Consumed(input, width) => {
                    operands.push(Operand::reg_reuse_def(self.fresh(width.class()), operands.len() + 1));
                    operands.push(Operand::reg_use(self.in_register(input)));
                }
                Arg::InOrMemory(Reg::Pooled(offset, _), width) => fields.push(Field::Pool(offset, width)),
                Arg::In(input, _) | Arg::InOrMemory(input, _) | Arg::Mask(input, _) => {
                    operands.push(Operand::reg_use(self.in_register(input)));
                }
                Arg::LateIn(input, _) => operands.push(Operand::reg_use_at_end(self.in_register(input))),
                Arg::Again(width) => fields.push(Field::Register(0, width)),
                Arg::Imm(value) => fields.push(Field::Immediate(value)),
                Arg::Memory(address) => fields.push(self.memory(address, &mut operands)),
                Arg::Gathered(base, offsets, width) => {
                    operands.extend([base, offsets].map(|input| Operand::reg_use_at_end(self.in_register(input))));
                    fields.push(Field::Memory {
                        base: Some(position),
                        index: Some((position + 1, 4, width)),
                        offset: 0,
                    });
                }
                Arg::FixedIn(input, fixed) => operands.push(Operand::reg_fixed_use(self.in_register(input), fixed)),
                Arg::FixedOut(fixed) => operands.push(Operand::reg_fixed_def(define(self, GENERAL), fixed)),
                Arg::FixedScratch(fixed) => {
                    let constraint = OperandConstraint::FixedReg(fixed);
                    operands.push(Operand::new(self.fresh(GENERAL), constraint, OperandKind::Def, OperandPos::Late));
                }
            }
            match arg {
                Arg::InOrMemory(Reg::Pooled(..), _) => {}
                Arg::Mask(_, masking) => mask = Some((position, masking)),
                Arg::Consumed(_, Width::K) => mask = Some((position, Masking::Merge)),
                Arg::Out(width)
                | Arg::InOut(_, width)
                | Arg::Consumed(_, width)
                | Arg::In(_, width)
                | Arg::InOrMemory(_, width)
                | Arg::LateIn(_, width) => fields.push(Field::Register(position, width)),
                _ => {}
            }
        }
        self.push(Action::Encode { code, fields, mask }, &operands);
        result
    }

    fn memory(&mut self, mut address: Address<Reg>, operands: &mut SmallVec<Operand, 6>) -> Field {
        if let Some((Reg::Word(index), scale)) = address.index
            && let Ok(offset) = i32::try_from(i128::from(index) * i128::from(scale) + i128::from(address.offset))
        {
            (address.index, address.offset) = (None, offset);
        }
        let mut add = |input| {
            operands.push(Operand::reg_use(self.in_register(input)));
            operands.len() as u8 - 1
        };
        let base = address.base.map(&mut add);
        Field::Memory {
            base,
            index: address.index.map(|(index, scale)| (add(index), scale, Width::Quad)),
            offset: address.offset,
        }
    }

    pub fn push(&mut self, action: Action, operands: &[Operand]) {
        self.code.push(action, operands);
        self.current().instructions.end = self.code.instructions.len();
    }

    pub fn current(&mut self) -> &mut BasicBlock {
        let label = self.layout.last().expect("the entry block is always there");
        &mut self.blocks[label.index()]
    }

    pub fn block(&mut self, parameters: Vec<VReg>) -> Block {
        self.blocks.push(BasicBlock { parameters, ..BasicBlock::default() });
        Block::new(self.blocks.len() - 1)
    }

    pub fn enter(&mut self, label: Block) {
        self.layout.push(label);
        self.current().instructions = self.code.instructions.len()..self.code.instructions.len();
    }

    /// Numbers the blocks in the order of their layout, from which regalloc2 tells the loops.
    pub fn finish(mut self) -> VirtualCode {
        let mut numbers = vec![Block::invalid(); self.blocks.len()];
        for (number, label) in self.layout.iter().enumerate() {
            numbers[label.index()] = Block::new(number);
            self.code.blocks.push(std::mem::take(&mut self.blocks[label.index()]));
        }
        for number in 0..self.code.blocks.len() {
            for position in 0..self.code.blocks[number].successors.len() {
                let successor = numbers[self.code.blocks[number].successors[position].index()];
                self.code.blocks[number].successors[position] = successor;
                self.code.blocks[successor.index()].predecessors.push(Block::new(number));
            }
        }
        self.code
    }
}
