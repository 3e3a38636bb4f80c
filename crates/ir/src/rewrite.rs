//! Patterns, and the driver that applies them and folds until nothing changes.
//!
//! A pattern is a function. A [`Match`] only reads, and [`Match::rewrite`] consumes it, so a pattern
//! cannot give up after it has changed the IR.

use std::ops::Deref;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

use crate::{Attr, Block, Builder, Ir, Op, OpDef, OpHandle, Position, Traits, Type};

/// A look at the IR around one op.
pub struct Match<'ir> {
    ir: &'ir mut Ir,
    op: Op,
}

/// Proof that a pattern finished its rewrite.
pub struct Rewritten(pub(crate) ());

/// Why a pattern does not apply.
#[derive(Clone, Copy, Debug)]
pub struct NoMatch(pub &'static str);

pub type Rewrite = Result<Rewritten, NoMatch>;

impl<'ir> Match<'ir> {
    /// For applying one pattern to one op, without the driver.
    pub fn new(ir: &'ir mut Ir, op: impl Into<Op>) -> Self {
        Self { ir, op: op.into() }
    }

    pub fn reject(&self, reason: &'static str) -> NoMatch {
        NoMatch(reason)
    }

    pub fn require(&self, holds: bool, otherwise: &'static str) -> Result<(), NoMatch> {
        if holds { Ok(()) } else { Err(NoMatch(otherwise)) }
    }

    /// Commits to the rewrite. The builder stands before the matched op.
    pub fn rewrite(self) -> Builder<'ir> {
        Builder::before(self.ir, self.op)
    }
}

impl Deref for Match<'_> {
    type Target = Ir;

    fn deref(&self) -> &Ir {
        self.ir
    }
}

type Pattern<'p> = Box<dyn Fn(Match<'_>, Op) -> Rewrite + Send + Sync + 'p>;

/// Patterns, tried in the order in which they were added; those for any op come last.
#[derive(Default)]
pub struct Patterns<'p> {
    by_op: FxHashMap<&'static OpDef, Vec<Pattern<'p>>>,
    for_any: Vec<Pattern<'p>>,
}

impl<'p> Patterns<'p> {
    /// Adds a pattern for the kind of op that its handle names.
    pub fn add<T: OpHandle>(&mut self, pattern: impl Fn(Match<'_>, T) -> Rewrite + Send + Sync + 'p) -> &mut Self {
        self.add_for(T::def(), move |m, op| pattern(m, T::unchecked(op)))
    }

    pub fn add_for(
        &mut self,
        def: &'static OpDef,
        pattern: impl Fn(Match<'_>, Op) -> Rewrite + Send + Sync + 'p,
    ) -> &mut Self {
        self.by_op.entry(def).or_default().push(Box::new(pattern));
        self
    }

    pub fn add_for_any(&mut self, pattern: impl Fn(Match<'_>, Op) -> Rewrite + Send + Sync + 'p) -> &mut Self {
        self.for_any.push(Box::new(pattern));
        self
    }

    /// Applies the first pattern that matches `op`.
    pub fn apply_to(&self, ir: &mut Ir, op: Op) -> bool {
        let mut patterns = self.by_op.get(ir.def(op)).into_iter().flatten().chain(&self.for_any);
        patterns.any(|pattern| pattern(Match { ir, op }, op).is_ok())
    }

    /// Rewrites the ops inside `root` until nothing changes, and says whether anything did.
    ///
    /// On the way, dead ops are erased, ops are folded, and constants are merged at the top of their
    /// function.
    pub fn apply(&self, ir: &mut Ir, root: Op) -> bool {
        let outer = ir.touched.replace(Vec::new());
        let mut driver = Driver { root, stack: Vec::new(), queued: EntitySet::new(), constants: Default::default() };
        let mut ops = ir.descendants(root);
        // Patterns that undo each other would never end, and the IR is valid after every step.
        let mut budget = 10_000 + 1_000 * ops.len();
        driver.push_all(&mut ops);
        let mut changed = false;
        while let Some(op) = driver.stack.pop().filter(|_| budget > 0) {
            driver.queued.remove(op);
            if ir.is_erased(op) || ir.parent_block(op).is_none() {
                continue;
            }
            let parent = ir.parent_op(op).filter(|_| ir.def(op).has(Traits::TERMINATOR));
            if driver.simplify(ir, op) || self.apply_to(ir, op) {
                changed = true;
                budget -= 1;
                driver.requeue(ir, parent);
            }
        }
        ir.touched = outer;
        changed
    }
}

struct Driver {
    root: Op,
    stack: Vec<Op>,
    queued: EntitySet<Op>,
    constants: FxHashMap<(Block, &'static OpDef, Attr, Type), Op>,
}

impl Driver {
    /// Queues `ops` so that the first is taken first, and empties the list.
    fn push_all(&mut self, ops: &mut Vec<Op>) {
        for op in ops.drain(..).rev() {
            if self.queued.insert(op) {
                self.stack.push(op);
            }
        }
    }

    fn requeue(&mut self, ir: &mut Ir, also: Option<Op>) {
        let mut touched = ir.touched.take().unwrap_or_default();
        touched.retain(|&op| !ir.is_erased(op));
        for index in 0..touched.len() {
            let op = touched[index];
            // What a region yields decides much about its op, and what an op is, much about its users.
            if ir.def(op).has(Traits::TERMINATOR) {
                touched.extend(ir.parent_op(op));
            } else if !ir.def(op).has(Traits::CONSTANT) && !self.queued.contains(op) {
                touched.extend(ir.results(op).iter().flat_map(|&result| ir.users(result)));
            }
        }
        touched.extend(also);
        let root = self.root;
        touched.retain(|&op| op != root && (root == ir.root() || ir.ancestors(op).any(|outer| outer == root)));
        self.push_all(&mut touched);
        ir.touched = Some(touched);
    }

    fn simplify(&mut self, ir: &mut Ir, op: Op) -> bool {
        if ir.is_dead(op) {
            ir.erase_op(op);
            return true;
        }
        let def = ir.def(op);
        if def.has(Traits::CONSTANT) {
            return self.merge_constant(ir, op);
        }
        if let (true, &[a, b, ..]) = (def.has(Traits::COMMUTATIVE), ir.operands(op))
            && ir.constant(a).is_some()
            && ir.constant(b).is_none()
        {
            ir.set_operand(op, 0, b);
            ir.set_operand(op, 1, a);
            return true;
        }
        let Some(values) = def.fold.and_then(|_| Builder::before(ir, op).fold(op)) else { return false };
        ir.replace_op(op, &values);
        true
    }

    fn merge_constant(&mut self, ir: &mut Ir, op: Op) -> bool {
        let is_home =
            |outer: Op| outer == self.root || ir.def(outer).traits.intersects(Traits::ISOLATED | Traits::UNREGISTERED);
        let outermost = ir.ancestors(op).find(|&inner| ir.parent_op(inner).is_none_or(is_home));
        let region = outermost.and_then(|op| ir.parent_region(ir.parent_block(op)?));
        let Some(home) = region.and_then(|region| ir.entry(region)) else { return false };
        let key_of = |op: Op| {
            let value = ir.attr(op, "value").or(ir.attrs(op).iter().next().map(|(_, attr)| attr));
            (home, ir.def(op), value.cloned().unwrap_or(Attr::Unit), ir.type_of(ir.result(op)))
        };
        let key = key_of(op);
        match self.constants.get(&key) {
            Some(&first) if first == op => false,
            Some(&first) if ir.parent_block(first) == Some(home) => {
                ir.replace_op(op, &[ir.result(first)]);
                true
            }
            _ => {
                let is_settled = |other: Op| {
                    ir.def(other).has(Traits::CONSTANT) && self.constants.get(&key_of(other)) == Some(&other)
                };
                if ir.parent_block(op) != Some(home) || !ir.previous_op(op).is_none_or(is_settled) {
                    ir.move_op(op, Position::start(ir, home));
                }
                self.constants.insert(key, op);
                false
            }
        }
    }
}
