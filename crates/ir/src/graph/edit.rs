//! Changing the op graph, with the use lists kept true.

use super::*;

impl Ir {
    /// An empty module.
    pub fn new(registry: Arc<Registry>) -> Ir {
        let (ops, values, blocks, regions) = Default::default();
        let mut ir = Ir { ops, values, blocks, regions, root: Op(0), registry, touched: None, remarks: None };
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
