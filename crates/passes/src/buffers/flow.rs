//! How values travel through loops, branches and blocks, in one form for all of them.
//!
//! A [`Join`] is a list of slots. Each of its edges passes a value into every slot, and each of its targets
//! has a value that comes out of every slot. An `scf.for` is one join: its initial values and its yield are the
//! edges, and its iteration arguments and its results are the targets.

use rustc_hash::FxHashMap;
use tilery_dialects::{affine, cf, memref, scf, vector};
use tilery_ir::dominance::reverse_postorder;
use tilery_ir::{Attr, Block, Builder, Ir, Op, Position, Region, Traits, Type, Value};

#[derive(Clone)]
pub(crate) struct Join {
    pub edges: Vec<Edge>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Edge {
    /// The operands of an op, from this position on.
    Operands(Op, usize),
    /// The operands for the successor with this number.
    Successor(Op, usize),
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// The arguments of a block, from this position on.
    Arguments(Block, usize),
    Results(Op),
}

/// The ops whose regions pass values on.
pub(crate) enum Control {
    /// Runs its body any number of times. The first edge enters the loop, and the second repeats it.
    For(Join),
    /// The join at the loop's head, with edges as for `For`, and the one after its condition.
    While(Join, Join),
    /// Runs one of its regions, once.
    Choice(Join),
}

impl Control {
    pub fn of(ir: &Ir, op: Op) -> Option<Control> {
        let regions = ir.regions(op);
        if regions.is_empty() {
            return None;
        }
        if ir.is(op, &scf::For) || ir.is(op, &affine::For) {
            let (body, first) = (ir.body(op), ir.operands(op).len() - ir.results(op).len());
            let edges = vec![Edge::Operands(op, first), Edge::Operands(ir.terminator(body), 0)];
            return Some(Control::For(Join { edges, targets: vec![Target::Arguments(body, 1), Target::Results(op)] }));
        }
        if let Some(repeat) = ir.get::<scf::While>(op) {
            let (before, after) = (repeat.before_block(ir), repeat.after_block(ir));
            let edges = vec![Edge::Operands(op, 0), Edge::Operands(ir.terminator(after), 0)];
            let head = Join { edges, targets: vec![Target::Arguments(before, 0)] };
            let edges = vec![Edge::Operands(ir.terminator(before), 1)];
            let exit = Join { edges, targets: vec![Target::Arguments(after, 0), Target::Results(op)] };
            return Some(Control::While(head, exit));
        }
        let is_choice =
            [&scf::If, &scf::IndexSwitch, &scf::ExecuteRegion, &memref::AllocaScope, &affine::If, &vector::Mask]
                .contains(&ir.def(op));
        is_choice.then(|| {
            let ends = regions.iter().flat_map(|&region| ir.blocks(region)).map(|&block| ir.terminator(block));
            let yields =
                ends.filter(|&end| ir.successors(end).is_empty() && ir.operands(end).len() == ir.results(op).len());
            let edges = yields.map(|end| Edge::Operands(end, 0)).collect();
            Control::Choice(Join { edges, targets: vec![Target::Results(op)] })
        })
    }

    pub fn into_joins(self) -> Vec<Join> {
        match self {
            Control::For(join) | Control::Choice(join) => vec![join],
            Control::While(head, exit) => vec![head, exit],
        }
    }
}

/// The blocks of a region, each before its successors except along back edges. Unreachable ones are erased.
pub(crate) fn ordered_blocks(ir: &mut Ir, region: Region) -> Vec<Block> {
    if ir.blocks(region).len() < 2 {
        return ir.blocks(region).to_vec();
    }
    let order = reverse_postorder(ir, region);
    if order.len() < ir.blocks(region).len() {
        let reachable: rustc_hash::FxHashSet<Block> = order.iter().copied().collect();
        for block in ir.blocks(region).to_vec().into_iter().filter(|block| !reachable.contains(block)) {
            ir.erase_block(block);
        }
    }
    order
}

/// The join at the start of each block that some branch leads to.
pub(crate) fn block_joins(ir: &Ir, blocks: &[Block]) -> FxHashMap<Block, Join> {
    let mut joins = FxHashMap::<Block, Join>::default();
    for branch in blocks.iter().filter_map(|&block| ir.last_op(block)) {
        for (index, &block) in ir.successors(branch).iter().enumerate() {
            let join = joins
                .entry(block)
                .or_insert_with(|| Join { edges: Vec::new(), targets: vec![Target::Arguments(block, 0)] });
            join.edges.extend((!ir.def(branch).has(Traits::UNREGISTERED)).then_some(Edge::Successor(branch, index)));
        }
    }
    joins.retain(|_, join| !join.edges.is_empty());
    joins
}

impl Join {
    /// The slots whose type passes `test`.
    pub fn slots(&self, ir: &Ir, test: fn(Type) -> bool) -> Vec<usize> {
        let values = self.targets[0].values(ir);
        (0..values.len()).filter(|&slot| test(ir.type_of(values[slot]))).collect()
    }

    /// What comes out of a slot, for each target.
    pub fn outputs(&self, ir: &Ir, slot: usize) -> Vec<Value> {
        self.targets.iter().map(|target| target.values(ir)[slot]).collect()
    }

    /// Adds a slot to the targets; the caller pushes a value onto each edge.
    pub fn add_outputs(&self, ir: &mut Ir, ty: Type) -> Vec<Value> {
        let add = |target: &Target| match *target {
            Target::Arguments(block, _) => ir.add_argument(block, ty),
            Target::Results(op) => ir.add_result(op, ty),
        };
        self.targets.iter().map(add).collect()
    }

    /// Removes a slot whose outputs are no longer used.
    pub fn remove(&self, ir: &mut Ir, slot: usize) {
        for edge in &self.edges {
            edge.edit(ir, |values| _ = values.remove(slot));
        }
        for target in &self.targets {
            match *target {
                Target::Arguments(block, first) => ir.remove_argument(block, first + slot),
                Target::Results(op) => ir.remove_result(op, slot),
            }
        }
    }
}

impl Target {
    pub fn values(self, ir: &Ir) -> &[Value] {
        match self {
            Target::Arguments(block, first) => &ir.arguments(block)[first..],
            Target::Results(op) => ir.results(op),
        }
    }
}

impl Edge {
    pub fn op(self) -> Op {
        let (Edge::Operands(op, _) | Edge::Successor(op, _)) = self;
        op
    }

    /// The operand positions of the slots.
    pub fn range(self, ir: &Ir) -> std::ops::Range<usize> {
        match self {
            Edge::Operands(op, first) => first..ir.operands(op).len(),
            Edge::Successor(op, index) => ir.successor_operands(op, index),
        }
    }

    pub fn values(self, ir: &Ir) -> &[Value] {
        &ir.operands(self.op())[self.range(ir)]
    }

    pub fn set(self, ir: &mut Ir, slot: usize, value: Value) {
        ir.set_operand(self.op(), self.range(ir).start + slot, value);
    }

    pub fn push(self, ir: &mut Ir, new: &[Value]) {
        if !new.is_empty() {
            self.edit(ir, |values| values.extend(new));
        }
    }

    fn edit(self, ir: &mut Ir, change: impl FnOnce(&mut Vec<Value>)) {
        let (op, range) = (self.op(), self.range(ir));
        let last = ir.def(op).operands.len() - 1;
        let group = if let Edge::Successor(_, index) = self { last.min(1 + index) } else { last };
        let whole = ir.operand_range(op, group);
        let mut values = self.values(ir).to_vec();
        change(&mut values);
        if let (Edge::Successor(_, case @ 1..), Some(switch)) = (self, ir.get::<cf::Switch>(op)) {
            let mut sizes = switch.case_operand_segments(ir).ints().to_vec();
            sizes[case - 1] = values.len() as i64;
            ir.set_attr(op, "case_operand_segments", Attr::DenseArray(Type::I32, sizes.into()));
        }
        let operands = ir.operands(op);
        let values = [&operands[whole.start..range.start], &values, &operands[range.end..whole.end]].concat();
        ir.set_operands_named(op, ir.def(op).operands[group].name, &values);
    }
}

/// Gives each edge of a branch with several successors a block of its own, so that code can run on it alone.
pub(crate) fn split_edges(ir: &mut Ir, region: Region) {
    for block in ir.blocks(region).to_vec() {
        let branch = ir.terminator(block);
        let count = if ir.def(branch).dialect() == "cf" { ir.successors(branch).len() } else { 0 };
        for index in (0..count).filter(|_| count > 1) {
            let (edge, target, middle) =
                (Edge::Successor(branch, index), ir.successors(branch)[index], ir.new_block(&[]));
            let values = edge.values(ir).to_vec();
            ir.append_block(region, middle);
            cf::br(&mut Builder::before(ir, branch).at(Position::End(middle)), target, &values);
            edge.edit(ir, Vec::clear);
            ir.set_successor(branch, index, middle);
        }
    }
}
