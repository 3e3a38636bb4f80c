//! The op graph: ops, values, blocks and regions in dense arenas, reached by `Copy` handles.
//!
//! A handle is never reused, so one that outlives its op is detectably erased. Every change goes
//! through a method here, which keeps the use lists true.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

use crate::decl::group_range;
use crate::few::Few;
use crate::{Attr, Attrs, Diagnostic, Effect, Loc, OpDef, OpHandle, OpState, Position, Registry, Traits, Type};

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

handles! {
    Op "op";
    /// An op's result or a block's argument.
    Value "value";
    Block "block";
    Region "region";
}

/// A place in a use list.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Slot(u32);
entity_impl!(Slot);

/// One operand of one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    pub op: Op,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueDef {
    Result(Op, usize),
    Argument(Block, usize),
}

/// A module and everything in it.
pub struct Ir {
    ops: PrimaryMap<Op, OpData>,
    values: PrimaryMap<Value, ValueData>,
    blocks: PrimaryMap<Block, BlockData>,
    regions: PrimaryMap<Region, RegionData>,
    root: Op,
    registry: Arc<Registry>,
    /// While a rewrite driver runs: the ops that may have new chances to be rewritten.
    pub(crate) touched: Option<Vec<Op>>,
}

struct OpData {
    def: &'static OpDef,
    loc: Loc,
    parent: PackedOption<Block>,
    previous: PackedOption<Op>,
    next: PackedOption<Op>,
    /// The position in the block, valid while the block is `numbered`; or [`ERASED`].
    order: AtomicU32,
    operands: Few<Value>,
    /// For each operand, its place in that value's use list.
    use_slots: Few<Slot>,
    results: Few<Value>,
    attrs: Attrs,
    rare: Option<Box<RareParts>>,
}

const ERASED: u32 = u32::MAX;

#[derive(Default)]
struct RareParts {
    regions: Few<Region>,
    successors: Few<Block>,
    /// The size of each operand group, where the declaration leaves it open.
    segments: SmallVec<[u32; 4]>,
}

struct ValueData {
    ty: Type,
    /// The number of an op or of a block; an enum would make each value 8 bytes larger.
    owner: u32,
    /// Twice the position among the results or the arguments, plus 1 for an argument.
    place: u32,
    uses: SmallVec<[Use; 2]>,
}

impl ValueData {
    #[inline]
    fn owner(&self) -> Owner {
        if self.place & 1 == 0 { Owner::Op(Op(self.owner)) } else { Owner::Block(Block(self.owner)) }
    }

    fn index(&self) -> usize {
        (self.place / 2) as usize
    }

    fn set_index(&mut self, index: usize) {
        self.place = 2 * index as u32 + (self.place & 1);
    }
}

#[derive(Clone, Copy)]
enum Owner {
    Op(Op),
    Block(Block),
}

#[derive(Default)]
struct BlockData {
    parent: PackedOption<Region>,
    first: PackedOption<Op>,
    last: PackedOption<Op>,
    numbered: AtomicBool,
    arguments: SmallVec<[Value; 4]>,
}

#[derive(Default)]
struct RegionData {
    parent: PackedOption<Op>,
    blocks: SmallVec<[Block; 2]>,
}

/// Reading ops.
impl Ir {
    /// The top-level module.
    pub fn root(&self) -> Op {
        self.root
    }

    /// The block that holds the top-level ops.
    pub fn top(&self) -> Block {
        self.body(self.root)
    }

    pub fn registry(&self) -> &Arc<Registry> {
        &self.registry
    }

    #[inline]
    pub fn def(&self, op: impl Into<Op>) -> &'static OpDef {
        self.ops[op.into()].def
    }

    pub fn name(&self, op: impl Into<Op>) -> &'static str {
        self.def(op).name
    }

    #[inline]
    pub fn is(&self, op: Op, def: &'static OpDef) -> bool {
        self.def(op) == def
    }

    /// The typed handle, if `op` is of that kind.
    #[inline]
    pub fn get<T: OpHandle>(&self, op: Op) -> Option<T> {
        self.is(op, T::def()).then(|| T::unchecked(op))
    }

    pub fn loc(&self, op: impl Into<Op>) -> Loc {
        self.ops[op.into()].loc
    }

    /// An error at `op`, which names it.
    pub fn error(&self, op: impl Into<Op>, message: impl std::fmt::Display) -> Diagnostic {
        let op = op.into();
        Diagnostic::new(self.loc(op), format!("'{}' {message}", self.name(op)))
    }

    pub fn is_erased(&self, op: Op) -> bool {
        self.ops[op].order.load(Relaxed) == ERASED
    }

    #[inline]
    pub fn operands(&self, op: impl Into<Op>) -> &[Value] {
        &self.ops[op.into()].operands
    }

    #[inline]
    pub fn results(&self, op: impl Into<Op>) -> &[Value] {
        &self.ops[op.into()].results
    }

    /// The first result.
    #[inline]
    pub fn result(&self, op: impl Into<Op>) -> Value {
        self.results(op)[0]
    }

    /// The operand positions of the group with this index.
    pub fn operand_range(&self, op: Op, group: usize) -> Range<usize> {
        let data = &self.ops[op];
        match self.segments(op) {
            [] => group_range(data.def.operands, group, data.operands.len()),
            sizes => {
                let start = sizes[..group].iter().sum::<u32>() as usize;
                start..start + sizes[group] as usize
            }
        }
    }

    pub fn operand_group(&self, op: Op, group: usize) -> &[Value] {
        &self.operands(op)[self.operand_range(op, group)]
    }

    /// The operand group `name`, for code that serves several kinds of op.
    pub fn operands_named(&self, op: Op, name: &str) -> &[Value] {
        self.operand_group(op, self.def(op).operand_group(name))
    }

    pub fn result_group(&self, op: Op, group: usize) -> &[Value] {
        let results = self.results(op);
        &results[group_range(self.def(op).results, group, results.len())]
    }

    /// The size of each operand group, if the declaration leaves it open; else empty.
    pub fn segments(&self, op: Op) -> &[u32] {
        self.ops[op].rare.as_ref().map_or(&[], |rare| &rare.segments)
    }

    #[inline]
    pub fn attrs(&self, op: impl Into<Op>) -> &Attrs {
        &self.ops[op.into()].attrs
    }

    #[inline]
    pub fn attr(&self, op: impl Into<Op>, name: &str) -> Option<&Attr> {
        self.attrs(op).get(name)
    }

    #[inline]
    pub fn regions(&self, op: impl Into<Op>) -> &[Region] {
        self.ops[op.into()].rare.as_ref().map_or(&[], |rare| &rare.regions)
    }

    /// The entry block of the first region.
    pub fn body(&self, op: impl Into<Op>) -> Block {
        self.blocks(self.regions(op)[0])[0]
    }

    pub fn successors(&self, op: impl Into<Op>) -> &[Block] {
        self.ops[op.into()].rare.as_ref().map_or(&[], |rare| &rare.successors)
    }

    /// The operand positions that become the arguments of successor `index`.
    pub fn successor_operands(&self, op: Op, index: usize) -> Range<usize> {
        self.def(op).successor_operands.map_or(0..0, |range| range(self, op, index))
    }

    pub fn parent_block(&self, op: impl Into<Op>) -> Option<Block> {
        self.ops[op.into()].parent.expand()
    }

    pub fn parent_op(&self, op: impl Into<Op>) -> Option<Op> {
        self.block_parent_op(self.parent_block(op)?)
    }

    /// `op` and the ops around it, from the inside out.
    pub fn ancestors(&self, op: Op) -> impl Iterator<Item = Op> {
        std::iter::successors(Some(op), |&op| self.parent_op(op))
    }

    /// The op in `block` that is or encloses `op`.
    pub fn ancestor_in(&self, block: Block, op: Op) -> Option<Op> {
        self.ancestors(op).find(|&op| self.parent_block(op) == Some(block))
    }

    pub fn next_op(&self, op: Op) -> Option<Op> {
        self.ops[op].next.expand()
    }

    pub fn previous_op(&self, op: Op) -> Option<Op> {
        self.ops[op].previous.expand()
    }

    /// Whether `a` comes before `b` in the block that they share. The first query after an insertion
    /// renumbers the block.
    pub fn is_before(&self, a: Op, b: Op) -> bool {
        let block = self.parent_block(a).expect("only ops in a block have an order");
        debug_assert_eq!(self.parent_block(b), Some(block));
        if !self.blocks[block].numbered.load(Relaxed) {
            for (position, op) in self.ops(block).enumerate() {
                self.ops[op].order.store(position as u32, Relaxed);
            }
            self.blocks[block].numbered.store(true, Relaxed);
        }
        self.ops[a].order.load(Relaxed) < self.ops[b].order.load(Relaxed)
    }

    /// Calls `visit` on `op` and then on each op inside it.
    pub fn walk(&self, op: Op, visit: &mut impl FnMut(Op)) {
        visit(op);
        self.children(op).for_each(|child| self.walk(child, visit));
    }

    /// Whether `test` holds for `op` or any op inside it.
    pub fn any_op(&self, op: Op, test: &mut impl FnMut(Op) -> bool) -> bool {
        test(op) || self.children(op).any(|child| self.any_op(child, test))
    }

    /// The ops directly inside `op`.
    pub fn children(&self, op: Op) -> impl Iterator<Item = Op> {
        self.regions(op).iter().flat_map(|&region| self.blocks(region)).flat_map(|&block| self.ops(block))
    }

    /// The ops inside `op`, each before those inside it: a list to work through while changing the IR.
    pub fn descendants(&self, op: Op) -> Vec<Op> {
        let mut found = Vec::new();
        self.children(op).for_each(|child| self.walk(child, &mut |op| found.push(op)));
        found
    }

    /// The ops of one kind inside `op`.
    pub fn find_all<T: OpHandle>(&self, op: Op) -> Vec<T> {
        let mut found = Vec::new();
        self.children(op).for_each(|child| self.walk(child, &mut |op| found.extend(self.get::<T>(op))));
        found
    }

    /// The effects of `op` itself, without those on groups that hold no memref.
    pub fn own_effects(&self, op: Op) -> impl Iterator<Item = Effect> {
        self.def(op).effects.iter().copied().filter(move |effect| match effect {
            Effect::Reads(group) | Effect::Writes(group) | Effect::Frees(group) => {
                self.operands_named(op, group).iter().any(|&value| self.type_of(value).is_memref())
            }
            _ => true,
        })
    }

    /// Whether `op` and everything in it does nothing but compute its results.
    pub fn is_pure(&self, op: Op) -> bool {
        !self.any_op(op, &mut |op| self.own_effects(op).next().is_some())
    }

    /// Whether `op` can be erased: its results are unused, and it at most reads and allocates.
    pub fn is_dead(&self, op: Op) -> bool {
        let matters = |effect| !matches!(effect, Effect::Reads(_) | Effect::Allocates);
        !self
            .def(op)
            .traits
            .intersects(Traits::TERMINATOR | Traits::PART_OF_PARENT | Traits::SYMBOL | Traits::SYMBOL_TABLE)
            && self.results(op).iter().all(|&result| self.is_unused(result))
            && !self.any_op(op, &mut |op| self.own_effects(op).any(matters))
    }
}

/// Reading values, blocks and regions.
impl Ir {
    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn types_of(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.type_of(value)).collect()
    }

    pub fn value_def(&self, value: Value) -> ValueDef {
        let data = &self.values[value];
        match data.owner() {
            Owner::Op(op) => ValueDef::Result(op, data.index()),
            Owner::Block(block) => ValueDef::Argument(block, data.index()),
        }
    }

    /// The value's position among its op's results or its block's arguments.
    pub fn value_index(&self, value: Value) -> usize {
        self.values[value].index()
    }

    #[inline]
    pub fn defining_op(&self, value: Value) -> Option<Op> {
        if let Owner::Op(op) = self.values[value].owner() { Some(op) } else { None }
    }

    /// The op that produces `value`, if it is of that kind.
    #[inline]
    pub fn producer<T: OpHandle>(&self, value: Value) -> Option<T> {
        self.get(self.defining_op(value)?)
    }

    /// The block that defines `value`, unless its op is in none.
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.values[value].owner() {
            Owner::Op(op) => self.parent_block(op),
            Owner::Block(block) => Some(block),
        }
    }

    /// Whether `value` is defined somewhere in the regions of `op`.
    pub fn is_defined_inside(&self, value: Value, op: Op) -> bool {
        let owner = self.defining_block(value).and_then(|block| self.block_parent_op(block));
        owner.is_some_and(|owner| self.ancestors(owner).any(|ancestor| ancestor == op))
    }

    /// The arguments of the op's blocks, and its results.
    pub fn values_defined_by(&self, op: Op) -> impl Iterator<Item = Value> {
        let blocks = self.regions(op).iter().flat_map(|&region| self.blocks(region));
        blocks.flat_map(|&block| self.arguments(block)).chain(self.results(op)).copied()
    }

    /// The values from outside that the regions of `op` use, in the order of their first use.
    pub fn captures(&self, op: Op) -> Vec<Value> {
        let mut seen = rustc_hash::FxHashSet::default();
        let used = self.descendants(op).into_iter().flat_map(|inner| self.operands(inner));
        used.copied().filter(|&value| seen.insert(value) && !self.is_defined_inside(value, op)).collect()
    }

    pub fn constant(&self, value: Value) -> Option<&Attr> {
        let op = self.defining_op(value)?;
        if self.def(op).has(Traits::CONSTANT) { self.attr(op, "value") } else { None }
    }

    /// The value of a constant scalar integer or index, sign-extended.
    pub fn constant_int(&self, value: Value) -> Option<i64> {
        self.constant(value)?.as_int()
    }

    /// The uses of `value`, in no particular order.
    #[inline]
    pub fn uses(&self, value: Value) -> &[Use] {
        &self.values[value].uses
    }

    /// The op of each use; an op comes once for each of its operands that is `value`.
    pub fn users(&self, value: Value) -> impl Iterator<Item = Op> {
        self.uses(value).iter().map(|usage| usage.op)
    }

    pub fn is_unused(&self, value: Value) -> bool {
        self.uses(value).is_empty()
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.uses(value).len() == 1
    }

    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.blocks[block].arguments
    }

    pub fn ops(&self, block: Block) -> impl Iterator<Item = Op> {
        std::iter::successors(self.first_op(block), |&op| self.next_op(op))
    }

    pub fn first_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].first.expand()
    }

    pub fn last_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].last.expand()
    }

    /// The last op of a verified block.
    #[track_caller]
    pub fn terminator(&self, block: Block) -> Op {
        self.last_op(block).expect("a verified block ends in a terminator")
    }

    pub fn parent_region(&self, block: Block) -> Option<Region> {
        self.blocks[block].parent.expand()
    }

    pub fn block_parent_op(&self, block: Block) -> Option<Op> {
        self.region_parent(self.parent_region(block)?)
    }

    pub fn blocks(&self, region: Region) -> &[Block] {
        &self.regions[region].blocks
    }

    pub fn entry(&self, region: Region) -> Option<Block> {
        self.blocks(region).first().copied()
    }

    pub fn region_parent(&self, region: Region) -> Option<Op> {
        self.regions[region].parent.expand()
    }
}

/// Changing the graph.
impl Ir {
    /// An empty module.
    pub fn new(registry: Arc<Registry>) -> Ir {
        let (ops, values, blocks, regions) = Default::default();
        let mut ir = Ir { ops, values, blocks, regions, root: Op(0), registry, touched: None };
        let (region, _) = ir.new_region_with_block(&[]);
        ir.root = ir.new_op(OpState::new(ir.registry.module).region(region), Loc::default());
        ir
    }

    pub(crate) fn set_root(&mut self, root: Op) {
        self.root = root;
    }

    /// Creates an op that is in no block yet.
    pub fn new_op(&mut self, mut state: OpState, loc: Loc) -> Op {
        let op = self.ops.next_key();
        if !state.def.has_segments() {
            state.segments.clear();
        }
        let has_rare = !(state.regions.is_empty() && state.successors.is_empty() && state.segments.is_empty());
        for &region in &state.regions {
            self.regions[region].parent = op.into();
        }
        let OpState { def, operands, segments, results, attrs, regions, successors } = state;
        let results = results.iter().enumerate().map(|(i, &ty)| self.new_value(ty, Owner::Op(op), i)).collect();
        self.ops.push(OpData {
            def,
            loc,
            parent: None.into(),
            previous: None.into(),
            next: None.into(),
            order: AtomicU32::new(0),
            operands: operands.into_iter().collect(),
            use_slots: Few::default(),
            results,
            attrs,
            rare: has_rare.then(|| {
                Box::new(RareParts {
                    regions: regions.into_iter().collect(),
                    successors: successors.into_iter().collect(),
                    segments: segments[..].into(),
                })
            }),
        });
        self.link_operands(op);
        self.touch(op);
        op
    }

    fn new_value(&mut self, ty: Type, owner: Owner, index: usize) -> Value {
        let (owner, place) = match owner {
            Owner::Op(op) => (op.0, 2 * index as u32),
            Owner::Block(block) => (block.0, 2 * index as u32 + 1),
        };
        self.values.push(ValueData { ty, owner, place, uses: SmallVec::new() })
    }

    fn touch(&mut self, op: Op) {
        if let Some(touched) = &mut self.touched {
            touched.push(op);
        }
    }

    fn add_use(&mut self, value: Value, usage: Use) -> Slot {
        let uses = &mut self.values[value].uses;
        uses.push(usage);
        Slot(uses.len() as u32 - 1)
    }

    fn remove_use(&mut self, op: Op, index: usize) {
        let (value, slot) = (self.ops[op].operands[index], self.ops[op].use_slots[index]);
        let uses = &mut self.values[value].uses;
        uses.swap_remove(slot.0 as usize);
        if let Some(&moved) = uses.get(slot.0 as usize) {
            self.ops[moved.op].use_slots[moved.index as usize] = slot;
        }
        // A value that lost its last use but one may now be fused, and one that lost its last is dead.
        if let (Some(touched), [] | [_]) = (&mut self.touched, &self.values[value].uses[..]) {
            touched.extend(self.values[value].uses.iter().map(|usage| usage.op));
            match self.values[value].owner() {
                Owner::Op(producer) => touched.push(producer),
                Owner::Block(block) => {
                    touched.extend(self.blocks[block].parent.expand().and_then(|r| self.regions[r].parent.expand()))
                }
            }
        }
    }

    fn link_operands(&mut self, op: Op) {
        for index in 0..self.ops[op].operands.len() {
            let slot = self.add_use(self.ops[op].operands[index], Use { op, index: index as u32 });
            self.ops[op].use_slots.push(slot);
        }
    }

    fn unlink_operands(&mut self, op: Op) {
        for index in 0..self.ops[op].operands.len() {
            self.remove_use(op, index);
        }
        self.ops[op].use_slots = Few::default();
    }

    pub fn set_operand(&mut self, op: impl Into<Op>, index: usize, value: Value) {
        let op = op.into();
        self.remove_use(op, index);
        self.ops[op].operands[index] = value;
        self.ops[op].use_slots[index] = self.add_use(value, Use { op, index: index as u32 });
        self.touch(op);
    }

    /// Replaces the operand group `name`, which may change its size.
    pub fn set_operands_named(&mut self, op: impl Into<Op>, name: &str, values: &[Value]) {
        let op = op.into();
        let group = self.def(op).operand_group(name);
        let range = self.operand_range(op, group);
        self.unlink_operands(op);
        let data = &mut self.ops[op];
        data.operands =
            data.operands[..range.start].iter().chain(values).chain(&data.operands[range.end..]).copied().collect();
        if let Some(size) = data.rare.as_mut().and_then(|rare| rare.segments.get_mut(group)) {
            *size = values.len() as u32;
        }
        self.link_operands(op);
        self.touch(op);
    }

    pub fn add_result(&mut self, op: Op, ty: Type) -> Value {
        let value = self.new_value(ty, Owner::Op(op), self.results(op).len());
        self.ops[op].results.push(value);
        value
    }

    /// Removes a result whose uses are gone, or about to go.
    pub fn remove_result(&mut self, op: Op, index: usize) {
        let results = &mut self.ops[op].results;
        *results = results[..index].iter().chain(&results[index + 1..]).copied().collect();
        for (index, &later) in self.ops[op].results.iter().enumerate().skip(index) {
            self.values[later].set_index(index);
        }
        self.touch(op);
    }

    pub fn set_attr(&mut self, op: impl Into<Op>, name: &'static str, attr: Attr) {
        let op = op.into();
        self.ops[op].attrs.set(name, attr);
        self.touch(op);
    }

    pub fn remove_attr(&mut self, op: impl Into<Op>, name: &str) -> Option<Attr> {
        let op = op.into();
        self.touch(op);
        self.ops[op].attrs.remove(name)
    }

    pub fn set_successor(&mut self, op: Op, index: usize, block: Block) {
        self.ops[op].rare.as_mut().expect("the op has successors").successors[index] = block;
        self.touch(op);
    }

    /// Changes a value's type in place; the caller keeps its definition and its users valid.
    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value].ty = ty;
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        while let Some(&usage) = self.uses(old).last().filter(|_| old != new) {
            self.set_operand(usage.op, usage.index as usize, new);
        }
    }

    pub fn replace_uses_if(&mut self, old: Value, new: Value, test: impl Fn(&Ir, Use) -> bool) {
        let chosen: Vec<Use> = self.uses(old).iter().copied().filter(|&usage| test(self, usage)).collect();
        for usage in chosen {
            self.set_operand(usage.op, usage.index as usize, new);
        }
    }

    /// Sends the uses of the results of `op` to `values`, and erases it.
    pub fn replace_op(&mut self, op: impl Into<Op>, values: &[Value]) {
        let op = op.into();
        assert_eq!(self.results(op).len(), values.len(), "one replacement for each result of {}", self.name(op));
        for (index, &value) in values.iter().enumerate() {
            self.replace_uses(self.results(op)[index], value);
        }
        self.erase_op(op);
    }

    /// Puts `op` at `position`, taking it from wherever it was.
    pub fn move_op(&mut self, op: impl Into<Op>, position: Position) {
        let op = op.into();
        if position == Position::Before(op) {
            return;
        }
        self.detach_op(op);
        let (block, previous, next) = match position {
            Position::Before(next) => {
                let block = self.parent_block(next).expect("ops are inserted beside an op in a block");
                (block, self.previous_op(next), Some(next))
            }
            Position::End(block) => (block, self.last_op(block), None),
        };
        let data = &mut self.ops[op];
        (data.parent, data.previous, data.next) = (block.into(), previous.into(), next.into());
        *self.link_after(block, previous) = op.into();
        *self.link_before(block, next) = op.into();
        *self.blocks[block].numbered.get_mut() = false;
    }

    fn link_after(&mut self, block: Block, previous: Option<Op>) -> &mut PackedOption<Op> {
        previous.map_or(&mut self.blocks[block].first, |op| &mut self.ops[op].next)
    }

    fn link_before(&mut self, block: Block, next: Option<Op>) -> &mut PackedOption<Op> {
        next.map_or(&mut self.blocks[block].last, |op| &mut self.ops[op].previous)
    }

    /// Takes `op` out of its block, with its operands and results intact.
    pub fn detach_op(&mut self, op: Op) {
        let data = &mut self.ops[op];
        if let Some(block) = data.parent.take() {
            let (previous, next) = (data.previous.take(), data.next.take());
            *self.link_after(block, previous) = next.into();
            *self.link_before(block, next) = previous.into();
        }
    }

    /// Erases `op` and everything in it. Uses of its results must be gone, or be about to go.
    pub fn erase_op(&mut self, op: impl Into<Op>) {
        let op = op.into();
        self.detach_op(op);
        self.unlink_operands(op);
        for index in 0..self.regions(op).len() {
            for block in self.blocks(self.regions(op)[index]).to_vec() {
                self.erase_block(block);
            }
        }
        let data = &mut self.ops[op];
        (data.operands, data.attrs, data.rare) = (Few::default(), Attrs::default(), None);
        *data.order.get_mut() = ERASED;
    }

    pub fn new_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    /// Creates a block that is in no region yet.
    pub fn new_block(&mut self, arguments: &[Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in arguments {
            self.add_argument(block, ty);
        }
        block
    }

    pub fn new_region_with_block(&mut self, arguments: &[Type]) -> (Region, Block) {
        let (region, block) = (self.new_region(), self.new_block(arguments));
        self.append_block(region, block);
        (region, block)
    }

    pub fn add_argument(&mut self, block: Block, ty: Type) -> Value {
        self.insert_argument(block, self.arguments(block).len(), ty)
    }

    pub fn insert_argument(&mut self, block: Block, index: usize, ty: Type) -> Value {
        let value = self.new_value(ty, Owner::Block(block), index);
        self.blocks[block].arguments.insert(index, value);
        self.renumber_arguments(block, index);
        value
    }

    /// Removes an argument that has no uses.
    pub fn remove_argument(&mut self, block: Block, index: usize) {
        self.blocks[block].arguments.remove(index);
        self.renumber_arguments(block, index);
    }

    fn renumber_arguments(&mut self, block: Block, from: usize) {
        for (index, &argument) in self.blocks[block].arguments.iter().enumerate().skip(from) {
            self.values[argument].set_index(index);
        }
    }

    pub fn append_block(&mut self, region: Region, block: Block) {
        self.detach_block(block);
        self.insert_block(region, self.blocks(region).len(), block);
    }

    /// Makes `block` the block number `index` of `region`, taking it from wherever it was.
    pub fn insert_block(&mut self, region: Region, index: usize, block: Block) {
        self.detach_block(block);
        self.regions[region].blocks.insert(index, block);
        self.blocks[block].parent = region.into();
    }

    pub fn detach_block(&mut self, block: Block) {
        if let Some(region) = self.blocks[block].parent.take() {
            let blocks = &mut self.regions[region].blocks;
            let index = blocks.iter().position(|&other| other == block).expect("a region lists its blocks");
            blocks.remove(index);
        }
    }

    pub fn erase_block(&mut self, block: Block) {
        while let Some(op) = self.last_op(block) {
            self.erase_op(op);
        }
        self.detach_block(block);
    }

    /// Moves the blocks of `region` into a new region, for an op that takes its place.
    pub fn take_region(&mut self, region: Region) -> Region {
        let blocks = std::mem::take(&mut self.regions[region].blocks);
        let taken = self.regions.next_key();
        for &block in &blocks {
            self.blocks[block].parent = taken.into();
        }
        self.regions.push(RegionData { parent: None.into(), blocks })
    }

    /// Moves the ops of `block` to `position`, with `arguments` for its arguments, and erases it.
    pub fn inline_block(&mut self, block: Block, arguments: &[Value], position: Position) {
        for (index, &value) in arguments.iter().enumerate() {
            self.replace_uses(self.arguments(block)[index], value);
        }
        while let Some(op) = self.first_op(block) {
            self.move_op(op, position);
            self.touch(op);
        }
        self.detach_block(block);
    }

    /// Moves `op` and the ops after it to a new block, which follows theirs in the region.
    pub fn split_block(&mut self, op: Op) -> Block {
        let old = self.parent_block(op).expect("only a block can be split");
        let new = self.new_block(&[]);
        if let Some(region) = self.parent_region(old) {
            let index = self.blocks(region).iter().position(|&block| block == old);
            self.insert_block(region, index.map_or(0, |index| index + 1), new);
        }
        let mut next = Some(op);
        while let Some(op) = next {
            next = self.next_op(op);
            self.move_op(op, Position::End(new));
        }
        new
    }
}
