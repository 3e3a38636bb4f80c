//! Where the contents of each tensor are read.
//!
//! Ops and blocks are numbered in the order of the walk. An op that only passes a tensor on, like a slice or a
//! yield, reads it just if something reads what comes out. Nothing reads a tensor whose elements are unspecified.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use tilery_dialects::interfaces::DestinationStyle;
use tilery_dialects::{bufferization, func, scf, shaped, tensor, ub, vector};
use tilery_ir::{Block, Ir, Op, Traits, Use, Value};

use super::{Module, is_view};
use crate::buffers::flow::{Control, Join, ordered_blocks};

#[derive(Default)]
pub(super) struct Liveness {
    /// The position of each op, and the last position inside it.
    ops: FxHashMap<Op, (u32, u32)>,
    blocks: FxHashMap<Block, (u32, u32)>,
    /// In the order of their positions.
    reads: FxHashMap<Value, SmallVec<Read, 2>>,
    unspecified: FxHashSet<Value>,
    /// The slicing ops that select all of their larger tensor, as it is.
    whole_slices: FxHashSet<Op>,
    /// For each tensor, the positions of the ops that overwrite it unread.
    overwrites: FxHashMap<Value, SmallVec<u32, 2>>,
    /// The operands that were tensors before any value changed its type.
    tensors: FxHashSet<(Op, u32)>,
    /// The operands that are read, or would be if their tensors had any contents.
    reading: FxHashSet<(Op, u32)>,
}

#[derive(Clone, Copy)]
pub(super) struct Read {
    pub position: u32,
    pub op: Op,
    pub operand: usize,
}

impl Liveness {
    /// Also erases the blocks that cannot be reached.
    pub fn of(ir: &mut Ir, module: &Module<'_>, owner: Op) -> Liveness {
        let (liveness, certain, passed_to, conditional) = Default::default();
        let mut walk = Walk { module, liveness, next: 1, certain, passed_to, conditional };
        walk.op(ir, owner);
        let Walk { mut liveness, mut certain, mut passed_to, conditional, .. } = walk;
        certain.retain(|usage| !conditional.contains(&(usage.op, usage.index)));
        while let Some(Use { op, index }) = certain.pop() {
            let tensor = ir.operands(op)[index as usize];
            if liveness.reading.insert((op, index)) && !liveness.unspecified.contains(&tensor) {
                let read = Read { position: liveness.position(op), op, operand: index as usize };
                liveness.reads.entry(tensor).or_default().push(read);
            }
            certain.extend(passed_to.remove(&tensor).unwrap_or_default());
        }
        liveness.reads.values_mut().for_each(|reads| reads.sort_by_key(|read| read.position));
        liveness
    }

    pub fn position(&self, op: Op) -> u32 {
        self.ops[&op].0
    }

    pub fn end(&self, op: Op) -> u32 {
        self.ops[&op].1
    }

    /// The position of a block's arguments, and that of the last thing in it.
    pub fn span(&self, block: Block) -> (u32, u32) {
        self.blocks[&block]
    }

    /// Whether the walk met `op`, so that it is neither new nor part of another function.
    pub fn knows(&self, op: Op) -> bool {
        self.ops.contains_key(&op)
    }

    pub fn is_tensor(&self, op: Op, operand: usize) -> bool {
        self.tensors.contains(&(op, operand as u32))
    }

    pub fn reads(&self, tensor: Value) -> &[Read] {
        self.reads.get(&tensor).map_or(&[], |reads| reads)
    }

    pub fn is_read(&self, tensor: Value) -> bool {
        self.reads.contains_key(&tensor)
    }

    pub fn is_whole_slice(&self, op: Op) -> bool {
        self.whole_slices.contains(&op)
    }

    /// The position of the first op after `position` that overwrites `tensor` unread.
    pub fn next_overwrite(&self, tensor: Value, position: u32) -> Option<u32> {
        let positions = self.overwrites.get(&tensor)?;
        positions.get(positions.partition_point(|&other| other <= position)).copied()
    }

    pub fn is_unspecified(&self, tensor: Value) -> bool {
        self.unspecified.contains(&tensor)
    }

    /// Whether the contents of this operand matter to `op`.
    pub fn needs(&self, ir: &Ir, op: Op, operand: usize) -> bool {
        self.reading.contains(&(op, operand as u32)) && !self.is_unspecified(ir.operands(op)[operand])
    }
}

struct Walk<'m, 'a> {
    module: &'m Module<'a>,
    liveness: Liveness,
    next: u32,
    /// The uses that read, less those that are `conditional`.
    certain: Vec<Use>,
    /// For each tensor, the uses that read as soon as it is read.
    passed_to: FxHashMap<Value, SmallVec<Use, 2>>,
    conditional: FxHashSet<(Op, u32)>,
}

impl Walk<'_, '_> {
    fn op(&mut self, ir: &mut Ir, op: Op) {
        let start = self.step();
        let is_bufferized = self.module.handles(ir, op);
        if is_bufferized && makes_unspecified(ir, op, &self.liveness.unspecified) {
            self.liveness.unspecified.insert(ir.result(op));
        }
        if let Some(larger) = [&tensor::ExtractSlice, &tensor::InsertSlice, &tensor::ParallelInsertSlice]
            .iter()
            .position(|def| ir.is(op, def))
        {
            let slices = shaped::slices(ir, op);
            if slices.iter().all(|slice| !slice.is_dropped)
                && shaped::is_whole(ir, &slices, ir.operands(op)[larger.min(1)])
            {
                self.liveness.whole_slices.insert(op);
            }
        }
        for (index, &operand) in ir.operands(op).iter().enumerate() {
            let usage = Use { op, index: index as u32 };
            if !ir.type_of(operand).is_tensor() {
                continue;
            }
            self.liveness.tensors.insert((op, usage.index));
            match if is_bufferized { self.role(ir, op, index) } else { Role::Reads } {
                Role::Ignores if ir.def(op).interface::<DestinationStyle>().is_some() => {
                    self.liveness.overwrites.entry(operand).or_default().push(start);
                }
                Role::Ignores => {}
                Role::Reads => self.certain.push(usage),
                Role::PassesTo(result) => self.passed_to.entry(result).or_default().push(usage),
            }
        }
        for index in 0..ir.regions(op).len() {
            let blocks = ordered_blocks(ir, ir.regions(op)[index]);
            blocks.iter().for_each(|&block| self.block(ir, block));
            self.module.block_joins(ir, &blocks).values().for_each(|join| self.join(ir, join, false));
        }
        let surely_runs =
            || ir.get::<scf::For>(op).and_then(|repeat| repeat.trip_count(ir)).is_some_and(|trips| trips > 0);
        for join in Control::of(ir, op).filter(|_| is_bufferized).map_or(Vec::new(), Control::into_joins) {
            self.join(ir, &join, surely_runs());
            for slot in join.slots(ir, tilery_ir::Type::is_tensor).into_iter().filter(|_| join.targets.len() == 1) {
                if join.edges.iter().all(|edge| self.liveness.is_unspecified(edge.values(ir)[slot])) {
                    self.liveness.unspecified.extend(join.outputs(ir, slot));
                }
            }
        }
        self.liveness.ops.insert(op, (start, self.next - 1));
    }

    fn step(&mut self) -> u32 {
        self.next += 1;
        self.next - 1
    }

    fn block(&mut self, ir: &mut Ir, block: Block) {
        let start = self.step();
        for op in ir.ops(block).collect::<Vec<_>>() {
            if !ir.is(op, &func::Func) && !ir.def(op).has(Traits::SYMBOL_TABLE) {
                self.op(ir, op);
            }
        }
        self.liveness.blocks.insert(block, (start, self.next - 1));
    }

    /// If `surely_runs`, the first edge reaches only the first target.
    fn join(&mut self, ir: &Ir, join: &Join, surely_runs: bool) {
        for slot in join.slots(ir, tilery_ir::Type::is_tensor) {
            let outputs = join.outputs(ir, slot);
            for (number, edge) in join.edges.iter().enumerate() {
                let usage = Use { op: edge.op(), index: (edge.range(ir).start + slot) as u32 };
                self.conditional.insert((usage.op, usage.index));
                for &output in &outputs[..if surely_runs && number == 0 { 1 } else { outputs.len() }] {
                    self.passed_to.entry(output).or_default().push(usage);
                }
            }
        }
    }

    fn role(&mut self, ir: &Ir, op: Op, operand: usize) -> Role {
        let def = ir.def(op);
        let reads_if = |condition| if condition { Role::Reads } else { Role::Ignores };
        if let Some(style) = def.interface::<DestinationStyle>() {
            let outputs = ir.operand_range(op, def.operand_group("outputs"));
            return reads_if(!outputs.contains(&operand) || (style.reads_output)(ir, op, operand - outputs.start));
        }
        if let Some(summary) = self.module.callee(ir, op) {
            return reads_if(summary.arguments[operand].is_read);
        }
        let is_overwritten = || shaped::is_whole(ir, &shaped::slices(ir, op), ir.operands(op)[1]);
        let is_covered = || {
            vector::masking(ir, op).is_none() && vector::Transfer::of(ir, op).is_some_and(|write| write.covers_base(ir))
        };
        match operand {
            0 if is_view(ir, op) => Role::PassesTo(ir.result(op)),
            0 if def == &tensor::Dim || def == &tensor::Rank || def == &bufferization::DeallocTensor => Role::Ignores,
            1 if def == &bufferization::MaterializeInDestination => Role::Ignores,
            1 if def == &tensor::InsertSlice && is_overwritten() => Role::Ignores,
            1 if def == &tensor::Insert && ir.type_of(ir.result(op)).element_count() == Some(1) => Role::Ignores,
            1 if def == &vector::TransferWrite && is_covered() => Role::Ignores,
            1 if def == &tensor::InsertSlice || def == &tensor::Insert || def == &vector::TransferWrite => {
                ir.results(op).first().map_or(Role::Reads, |&result| Role::PassesTo(result))
            }
            _ => Role::Reads,
        }
    }
}

enum Role {
    Reads,
    Ignores,
    PassesTo(Value),
}

fn makes_unspecified(ir: &Ir, op: Op, unspecified: &FxHashSet<Value>) -> bool {
    ir.is(op, &tensor::Empty)
        || ir.get::<bufferization::AllocTensor>(op).is_some_and(|alloc| alloc.copy(ir).is_none())
        || (is_view(ir, op) && unspecified.contains(&ir.operands(op)[0]))
        || ir.results(op).first().is_some_and(|&result| ub::is_poison(ir, result))
}
