//! The op graph: ops, values, blocks and regions in dense arenas, reached by `Copy` handles.
//!
//! A handle is never reused, so one that outlives its op is detectably erased. Every change goes
//! through a method here, which keeps the use lists true.

mod edit;
mod query;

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
    /// If this is set, passes add why they made each copy and allocation.
    pub remarks: Option<Vec<crate::remark::Remark>>,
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
    segments: SmallVec<u32, 4>,
}

struct ValueData {
    ty: Type,
    /// The number of an op or of a block; an enum would make each value 8 bytes larger.
    owner: u32,
    /// Twice the position among the results or the arguments, plus 1 for an argument.
    place: u32,
    uses: SmallVec<Use, 2>,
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
    arguments: SmallVec<Value, 4>,
}

#[derive(Default)]
struct RegionData {
    parent: PackedOption<Op>,
    blocks: SmallVec<Block, 2>,
}
