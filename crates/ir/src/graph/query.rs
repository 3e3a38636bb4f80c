//! Reading the op graph.

use super::*;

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
