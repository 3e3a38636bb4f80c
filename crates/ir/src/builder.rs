//! Creating ops at a place in a block.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::decl::Arity;
use crate::{Attr, Attrs, Block, Constraint, Folded, Ir, Loc, Op, OpDef, Region, Rewritten, Type, Value};

/// Creates ops at one position and with one location. It also is the [`Ir`] that it changes.
pub struct Builder<'ir> {
    ir: &'ir mut Ir,
    pub position: Position,
    pub loc: Loc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Before(Op),
    End(Block),
}

impl Position {
    pub fn after(ir: &Ir, op: Op) -> Position {
        let end = || Position::End(ir.parent_block(op).expect("the op is in a block"));
        ir.next_op(op).map_or_else(end, Position::Before)
    }

    pub fn start(ir: &Ir, block: Block) -> Position {
        ir.first_op(block).map_or(Position::End(block), Position::Before)
    }

    /// The first place at which `value` exists.
    pub fn after_value(ir: &Ir, value: Value) -> Position {
        match ir.value_def(value) {
            crate::ValueDef::Result(op, _) => Position::after(ir, op),
            crate::ValueDef::Argument(block, _) => Position::start(ir, block),
        }
    }

    pub fn block(self, ir: &Ir) -> Block {
        match self {
            Position::Before(op) => ir.parent_block(op).expect("the op is in a block"),
            Position::End(block) => block,
        }
    }
}

impl<'ir> Builder<'ir> {
    pub fn new(ir: &'ir mut Ir, position: Position, loc: Loc) -> Self {
        Self { ir, position, loc }
    }

    /// Builds just before `op`, with its location.
    pub fn before(ir: &'ir mut Ir, op: impl Into<Op>) -> Self {
        let op = op.into();
        Self { loc: ir.loc(op), position: Position::Before(op), ir }
    }

    /// Builds just after `op`, with its location.
    pub fn after(ir: &'ir mut Ir, op: impl Into<Op>) -> Self {
        let op = op.into();
        Self { loc: ir.loc(op), position: Position::after(ir, op), ir }
    }

    /// A builder for another position, with the same location.
    pub fn at(&mut self, position: Position) -> Builder<'_> {
        Builder { ir: self.ir, position, loc: self.loc }
    }

    /// Creates an op. If `state` has no result types, they come from the declaration where they can.
    pub fn create(&mut self, mut state: OpState) -> Op {
        if state.results.is_empty() {
            state.infer_results(self.ir);
        }
        let op = self.ir.new_op(state, self.loc);
        self.ir.move_op(op, self.position);
        op
    }

    /// Creates an op and returns its first result.
    #[track_caller]
    pub fn value(&mut self, state: OpState) -> Value {
        let op = self.create(state);
        *self.results(op).first().expect("the op's result type must be given, as it cannot be inferred")
    }

    /// Like [`Self::value`], but gives an existing value or a constant if the op folds.
    #[track_caller]
    pub fn folded(&mut self, state: OpState) -> Value {
        let value = self.value(state);
        let op = self.defining_op(value).expect("a result has an op");
        match self.fold(op) {
            Some(values) => {
                self.ir.erase_op(op);
                values[0]
            }
            None => value,
        }
    }

    /// The values that the results of `op` fold to. Constants are created at this builder's position.
    pub fn fold(&mut self, op: Op) -> Option<SmallVec<Value, 2>> {
        enum Replacement {
            Existing(Value),
            New(OpState),
        }
        let def = self.def(op);
        let folds = def.fold?(self.ir, op)?;
        debug_assert_eq!(folds.len(), self.results(op).len(), "{} folds each result", def.name);
        let plan = |(folded, &result): (Folded, &Value)| match folded {
            Folded::Value(value) => {
                let fits = value != result && self.type_of(value) == self.type_of(result);
                fits.then_some(Replacement::Existing(value))
            }
            Folded::Constant(attr) => {
                (self.registry().materialize)(attr, self.type_of(result), def).map(Replacement::New)
            }
        };
        let plans: Option<SmallVec<_, 1>> = folds.into_iter().zip(self.results(op)).map(plan).collect();
        let build = |replacement| match replacement {
            Replacement::Existing(value) => value,
            Replacement::New(state) => self.value(state),
        };
        Some(plans?.into_iter().map(build).collect())
    }

    /// Builds a region of one block, for an op that is yet to be created.
    pub fn region(&mut self, arguments: &[Type], fill: impl FnOnce(&mut Builder<'_>, &[Value])) -> Region {
        let (region, block) = self.ir.new_region_with_block(arguments);
        let arguments = self.arguments(block).to_vec();
        fill(&mut self.at(Position::End(block)), &arguments);
        region
    }

    /// Ends a rewrite by sending the uses of the results of `op` to `values`.
    pub fn replace(&mut self, op: impl Into<Op>, values: &[Value]) -> Rewritten {
        let op = op.into();
        self.step_past(op);
        self.ir.replace_op(op, values);
        Rewritten(())
    }

    /// Ends a rewrite by creating an op with the results that `op` had.
    pub fn replace_with(&mut self, op: impl Into<Op>, mut state: OpState) -> Rewritten {
        let op = op.into();
        if state.results.is_empty() {
            state.results = self.results(op).iter().map(|&result| self.type_of(result)).collect();
        }
        let new = self.create(state);
        let results = self.results(new).to_vec();
        self.replace(op, &results)
    }

    /// Ends a rewrite by erasing `op`.
    pub fn erase(&mut self, op: impl Into<Op>) -> Rewritten {
        let op = op.into();
        self.step_past(op);
        self.ir.erase_op(op);
        Rewritten(())
    }

    /// Ends a rewrite that changed ops in place.
    pub fn done(&mut self) -> Rewritten {
        Rewritten(())
    }

    fn step_past(&mut self, op: Op) {
        if self.position == Position::Before(op) {
            self.position = Position::after(self.ir, op);
        }
    }
}

impl Deref for Builder<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Ir {
        self.ir
    }
}

/// An op that is yet to be created.
#[derive(Clone)]
pub struct OpState {
    pub def: &'static OpDef,
    pub operands: SmallVec<Value, 4>,
    /// The size of each operand group.
    pub segments: SmallVec<u32, 6>,
    pub results: SmallVec<Type, 2>,
    pub attrs: Attrs,
    pub regions: SmallVec<Region, 2>,
    pub successors: SmallVec<Block, 2>,
}

impl OpState {
    pub fn new(def: &'static OpDef) -> Self {
        let (operands, segments, results, attrs, regions, successors) = Default::default();
        Self { def, operands, segments, results, attrs, regions, successors }
    }

    /// A copy of `op`, without its regions.
    pub fn like(ir: &Ir, op: impl Into<Op>) -> Self {
        let op = op.into();
        Self {
            def: ir.def(op),
            operands: ir.operands(op).into(),
            segments: ir.segments(op).into(),
            results: ir.results(op).iter().map(|&result| ir.type_of(result)).collect(),
            attrs: ir.attrs(op).clone(),
            regions: SmallVec::new(),
            successors: ir.successors(op).into(),
        }
    }

    /// Adds the next operand group. Where at most one group varies in size, one call can add them all.
    pub fn group(mut self, values: &[Value]) -> Self {
        self.operands.extend(values);
        self.segments.push(values.len() as u32);
        self
    }

    pub fn result(mut self, ty: Type) -> Self {
        self.results.push(ty);
        self
    }

    /// Sets all result types.
    pub fn results(mut self, types: &[Type]) -> Self {
        self.results = types.into();
        self
    }

    pub fn attr(mut self, name: &'static str, attr: Attr) -> Self {
        self.attrs.set(name, attr);
        self
    }

    pub fn optional_attr(self, name: &'static str, attr: Option<Attr>) -> Self {
        attr.into_iter().fold(self, |state, attr| state.attr(name, attr))
    }

    pub fn region(mut self, region: Region) -> Self {
        self.regions.push(region);
        self
    }

    pub fn successor(mut self, block: Block) -> Self {
        self.successors.push(block);
        self
    }

    fn operands_named(&self, name: &str) -> Option<&[Value]> {
        let group = self.def.operands.iter().position(|group| group.name == name)?;
        if !self.def.has_segments() {
            return self.operands.get(crate::decl::group_range(self.def.operands, group, self.operands.len()));
        }
        let start = self.segments[..group].iter().sum::<u32>() as usize;
        Some(&self.operands[start..][..self.segments[group] as usize])
    }

    fn infer_results(&mut self, ir: &Ir) {
        let type_of = |name: &str, index: usize| match self.operands_named(name) {
            Some(values) => values.get(index).map(|&value| ir.type_of(value)),
            None => self.attrs.get(name)?.value_type(),
        };
        let mut results = SmallVec::new();
        for group in self.def.results {
            match (group.arity, group.constraint) {
                (Arity::One, Constraint::Any | Constraint::Where(..)) => {
                    // An operand may be declared to have the type of this result.
                    let mut twins = self.def.operands.iter();
                    let twin = twins.find(|o| matches!(o.constraint, Constraint::SameAs(name) if name == group.name));
                    results.extend(twin.and_then(|twin| type_of(twin.name, 0)));
                }
                (Arity::One, constraint) => results.extend(constraint.infer(0, type_of)),
                (_, Constraint::EachAs(name)) => results.extend((0..).map_while(|i| type_of(name, i))),
                _ => {}
            }
        }
        self.results = results;
    }
}
