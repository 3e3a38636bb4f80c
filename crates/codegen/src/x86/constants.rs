//! Loads a vector constant once for several instructions of a block, where a register is free for that long.
//!
//! A polynomial has about as many constants as instructions, so without this it waits for its loads.

use std::collections::BTreeMap;

use iced_x86::Code;
use regalloc2::{Operand, OperandKind, VReg};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Action, Field, Instruction, VECTOR, VirtualCode, Width};

/// Registers that are left free, as the count of live values is only an estimate.
const MARGIN: usize = 2;
/// Uses at most this many instructions apart may share a register even if all uses cannot.
const NEAR: usize = 6;

pub fn share(mut code: VirtualCode) -> VirtualCode {
    let (mut pressure, last_uses) = liveness(&code);
    let most = code.level.vector_registers() - MARGIN;
    // For each instruction that uses a shared constant, its register, and whether the load comes just before it.
    let mut shared: FxHashMap<usize, (VReg, bool)> = FxHashMap::default();
    for block in &code.blocks {
        let mut uses: BTreeMap<u32, Vec<usize>> = BTreeMap::new();
        for at in block.instructions.clone() {
            // A loaded constant that lives on, such as a sum's first value, keeps its own register.
            let is_passing = loaded_into(&code, at).is_none_or(|own| {
                last_uses[own.vreg()] <= at + NEAR.min(block.instructions.end - at - 1)
                    && !block.arguments.contains(&own)
            });
            if let Some((_, offset, _)) = pooled(&code.instructions[at]).filter(|_| is_passing) {
                uses.entry(offset).or_default().push(at);
            }
        }
        let clusters: Vec<&[usize]> = uses.values().flat_map(|uses| uses.chunk_by(|a, b| b - a <= NEAR)).collect();
        for uses in clusters.into_iter().filter(|uses| uses.len() > 1) {
            let span = &mut pressure[uses[0]..=uses[uses.len() - 1]];
            if span.iter().all(|&live| live < most) {
                span.iter_mut().for_each(|live| *live += 1);
                let register = VReg::new(code.register_count, VECTOR);
                code.register_count += 1;
                shared.extend(uses.iter().map(|&at| (at, (register, at == uses[0]))));
            }
        }
    }
    if shared.is_empty() { code } else { rewritten(code, &shared) }
}

/// How many vectors are live at each instruction, and where each register is last used, going by the layout alone.
fn liveness(code: &VirtualCode) -> (Vec<usize>, Vec<usize>) {
    let (mut starts, mut ends) = (vec![None; code.register_count], vec![0; code.register_count]);
    for block in &code.blocks {
        let (first, last) = (block.instructions.start, block.instructions.end - 1);
        block.parameters.iter().filter(|own| own.class() == VECTOR).for_each(|own| starts[own.vreg()] = Some(first));
        for at in block.instructions.clone() {
            for operand in
                code.operands[code.instructions[at].operands.clone()].iter().filter(|own| own.class() == VECTOR)
            {
                let number = operand.vreg().vreg();
                if operand.kind() == OperandKind::Def {
                    starts[number] = Some(at);
                }
                // The block may be a loop, whose next trip needs the value again.
                ends[number] = if starts[number] < Some(first) { last } else { at };
            }
        }
        block.arguments.iter().for_each(|own| ends[own.vreg()] = last);
    }
    let mut changes = vec![0isize; code.instructions.len()];
    for (start, &end) in
        starts.iter().zip(&ends).filter_map(|(start, end)| Some((start.filter(|start| start < end)?, end)))
    {
        changes[start] += 1;
        changes[end] -= 1;
    }
    let add = |live: &mut isize, change: isize| {
        *live += change;
        Some(*live as usize)
    };
    (changes.into_iter().scan(0, add).collect(), ends)
}

/// The field in which an instruction reads a whole vector from the pool, its offset there, and its width.
fn pooled(instruction: &Instruction) -> Option<(usize, u32, Width)> {
    let Action::Encode { fields, .. } = &instruction.action else { return None };
    fields.iter().enumerate().find_map(|(place, field)| match *field {
        Field::Pool(offset, width @ (Width::Ymm | Width::Zmm)) => Some((place, offset, width)),
        _ => None,
    })
}

fn load_code(code: &VirtualCode) -> Code {
    code.level.pick((Code::VEX_Vmovups_ymm_ymmm256, Code::EVEX_Vmovups_zmm_k1z_zmmm512))
}

/// The result of an instruction that only copies.
fn loaded_into(code: &VirtualCode, at: usize) -> Option<VReg> {
    let instruction = &code.instructions[at];
    matches!(instruction.action, Action::Encode { code: own, mask: None, .. } if own == load_code(code))
        .then(|| code.operands[instruction.operands.start].vreg())
}

fn rewritten(mut code: VirtualCode, shared: &FxHashMap<usize, (VReg, bool)>) -> VirtualCode {
    let renamed: FxHashMap<VReg, VReg> =
        shared.iter().filter_map(|(&at, own)| Some((loaded_into(&code, at)?, own.0))).collect();
    let (old, old_operands) = (std::mem::take(&mut code.instructions), std::mem::take(&mut code.operands));
    let mut places = Vec::with_capacity(old.len() + 1);
    for (at, mut instruction) in old.into_iter().enumerate() {
        places.push(code.instructions.len());
        code.origin = instruction.origin;
        let mut operands = old_operands[instruction.operands.clone()].to_vec();
        if let Some((&(register, is_first), (place, offset, width))) = shared.get(&at).zip(pooled(&instruction)) {
            if is_first {
                let fields = SmallVec::from([Field::Register(0, width), Field::Pool(offset, width)]);
                code.push(Action::Encode { code: load_code(&code), fields, mask: None }, &[Operand::reg_def(register)]);
            }
            if operands[0].kind() == OperandKind::Def && renamed.contains_key(&operands[0].vreg()) {
                continue;
            }
            if let Action::Encode { fields, .. } = &mut instruction.action {
                fields[place] = Field::Register(operands.len() as u8, width);
            }
            operands.push(Operand::reg_use(register));
        }
        for operand in &mut operands {
            let register = renamed.get(&operand.vreg()).copied().unwrap_or(operand.vreg());
            *operand = Operand::new(register, operand.constraint(), operand.kind(), operand.pos());
        }
        code.push(instruction.action, &operands);
    }
    places.push(code.instructions.len());
    code.blocks
        .iter_mut()
        .for_each(|block| block.instructions = places[block.instructions.start]..places[block.instructions.end]);
    code
}
