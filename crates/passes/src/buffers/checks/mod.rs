//! Run-time checks, as `cf.assert`s at the location of the op that needs them.
//!
//! A check is that some formula is not negative. [`prover`] drops those that must hold, and one that is linear in a
//! loop's index is made once before the loop, for the first or the last trip.

mod memory;
mod prover;
mod shapes;
mod transfers;

use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::shaped::{self, SizeExpr, SizeVar, Slice};
use tilery_dialects::{cf, indices, math, scf};
use tilery_ir::{Attr, Builder, Effect, Folded, IndexExpr, Ir, Op, Position, Type, Value};

pub use memory::insert_checks;
use prover::Trips;
pub(super) use prover::read as read_formula;
pub use shapes::check_tensor_shapes;
pub use transfers::check_transfers;

/// Erases the checks whose conditions have come to be constants that hold, once sizes and strides are spelled out.
pub fn erase_settled_checks(ir: &mut Ir, root: Op) {
    for check in ir.find_all::<cf::Assert>(root) {
        let condition = check.condition(ir);
        let folds = ir.defining_op(condition).and_then(|op| ir.def(op).fold?(ir, op));
        let folded = if let Some([Folded::Constant(attr)]) = folds.as_deref() { Some(attr) } else { None };
        if ir.constant(condition).or(folded).and_then(Attr::as_bool) == Some(true) {
            ir.erase_op(check.op);
        }
    }
}

/// Remembers which loops a check may leave.
#[derive(Default)]
struct Loops(rustc_hash::FxHashMap<Op, bool>);

impl Loops {
    /// Failing before such a loop cannot be told from failing in it.
    fn is_silent(&mut self, ir: &Ir, repeat: Op) -> bool {
        let shows = |op: Op| {
            let is_seen = ir.own_effects(op).any(|effect| matches!(effect, Effect::Observable | Effect::Unknown));
            (is_seen && !ir.is(op, &cf::Assert)) || ir.is(op, &scf::While)
        };
        *self.0.entry(repeat).or_insert_with(|| !ir.any_op(repeat, &mut { shows }))
    }
}

/// Builds the checks for one op.
struct Checker<'a, 'ir> {
    b: Builder<'ir>,
    op: Op,
    loops: &'a mut Loops,
}

impl<'a, 'ir> Checker<'a, 'ir> {
    fn new(ir: &'ir mut Ir, op: Op, loops: &'a mut Loops) -> Self {
        let (position, loc) = (Position::Before(super::anchor(ir, op)), ir.loc(op));
        Checker { b: Builder::new(ir, position, loc), op, loops }
    }

    fn value(&self, value: Value) -> SizeExpr {
        prover::read(&self.b, &SizeExpr::var(SizeVar::Index(value)))
    }

    fn index(&self, index: &IndexExpr) -> SizeExpr {
        prover::read(&self.b, &index.substitute(&mut |value| SizeExpr::var(SizeVar::Index(value))))
    }

    fn size(&self, value: Value, d: usize) -> SizeExpr {
        prover::read(&self.b, &shaped::trace_size(&self.b, value, d))
    }

    fn sizes(&self, value: Value) -> Vec<SizeExpr> {
        (0..self.b.type_of(value).rank()).map(|d| self.size(value, d)).collect()
    }

    /// `problem` completes a sentence that starts with the op's name.
    fn assert(&mut self, holds: Value, problem: &str) {
        let message = format!("'{}' {problem}", self.b.name(self.op));
        cf::assert(&mut self.b, holds, &message);
    }

    fn build(&mut self, formula: &SizeExpr) -> Value {
        let formula = shaped::build_size(&mut self.b, formula);
        indices::build(&mut self.b, &formula)
    }

    fn compare(&mut self, predicate: IntPredicate, x: &SizeExpr, y: &SizeExpr) -> Value {
        let [x, y] = [x, y].map(|formula| self.build(formula));
        arith::cmpi(&mut self.b, predicate, x, y)
    }

    fn equal(&mut self, x: &SizeExpr, y: &SizeExpr, problem: &str) {
        if x != y {
            let holds = self.compare(IntPredicate::Eq, x, y);
            self.assert(holds, problem);
        }
    }

    /// Checks that `formula` is not negative, unless one of `counts` is not positive.
    fn not_negative(&mut self, formula: SizeExpr, counts: &[SizeExpr], problem: &str) {
        if prover::is_not_negative(&self.b, &formula)
            || counts.iter().any(|count| count.as_constant().is_some_and(|n| n <= 0))
        {
            return;
        }
        let (mut formula, mut counts, mut anchor) = (formula, counts.to_vec(), super::anchor(&self.b, self.op));
        while let Some(repeat) = self.b.parent_op(anchor).and_then(|parent| self.b.get::<scf::For>(parent)) {
            let Some(trips) = Trips::of(&self.b, repeat) else { break };
            let Some(worst) = trips.least_value(&formula) else { break };
            let mut is_invariant = true;
            for part in counts.iter().chain([&worst]) {
                part.for_each_var(&mut |(SizeVar::Index(value) | SizeVar::Dim(value, _))| {
                    is_invariant &= !self.b.is_defined_inside(value, repeat.op)
                });
            }
            if !is_invariant || !self.loops.is_silent(&self.b, repeat.op) {
                break;
            }
            counts.push(trips.length);
            (formula, anchor) = (worst, repeat.op);
        }
        let position = std::mem::replace(&mut self.b.position, Position::Before(anchor));
        let mut holds = self.compare(IntPredicate::Sge, &formula, &0.into());
        for count in &counts {
            let is_idle = self.compare(IntPredicate::Sle, count, &0.into());
            holds = arith::binary(&mut self.b, &arith::OrI, holds, is_idle);
        }
        self.assert(holds, problem);
        self.b.position = position;
    }

    fn below(&mut self, index: &SizeExpr, size: &SizeExpr, counts: &[SizeExpr], problem: &str) {
        self.not_negative(index.clone(), counts, problem);
        self.not_negative(size.clone() - index - 1, counts, problem);
    }

    /// Checks that sizes are not negative, and that multiplying them does not wrap around.
    fn shape(&mut self, sizes: &[SizeExpr]) {
        sizes.iter().for_each(|size| self.not_negative(size.clone(), &[], "has a negative size"));
        self.small_product(sizes, "has a size that overflows");
    }

    /// Checks that a product is so far from wrapping around that a few of them can still be added up.
    fn small_product(&mut self, factors: &[SizeExpr], problem: &str) {
        const LIMIT: i64 = 1 << 59;
        let known = factors.iter().filter_map(SizeExpr::as_constant).fold(1, i64::saturating_mul).saturating_abs();
        let open: Vec<&SizeExpr> = factors.iter().filter(|factor| factor.as_constant().is_none()).collect();
        let Some(limit) = LIMIT.checked_div(known) else { return };
        match open[..] {
            [] => self.not_negative((limit - 1).into(), &[], problem),
            [factor] => [factor.clone(), -factor.clone()]
                .into_iter()
                .for_each(|side| self.not_negative(side + limit, &[], problem)),
            _ => {
                // A product of floats cannot wrap around.
                let mut product = arith::float_constant(&mut self.b, 1.0, Type::F64);
                for factor in open {
                    let factor = self.build(factor);
                    let factor = arith::convert(&mut self.b, factor, Type::F64, false);
                    product = arith::binary(&mut self.b, &arith::MulF, product, factor);
                }
                let (size, limit) = (
                    arith::unary(&mut self.b, &math::AbsF, product),
                    arith::float_constant(&mut self.b, limit as f64, Type::F64),
                );
                let holds = arith::cmpf(&mut self.b, FloatPredicate::Ole, size, limit);
                self.assert(holds, problem);
            }
        }
    }

    fn element(&mut self, accessed: Value, indices: &[Value]) {
        for (d, &index) in indices.iter().enumerate() {
            self.below(&self.value(index), &self.size(accessed, d), &[], &format!("is out of bounds in dimension {d}"));
        }
    }

    fn slices(&mut self, larger: Value, slices: &[Slice]) {
        for (d, slice) in slices.iter().enumerate() {
            let [start, size, step] = [&slice.start, &slice.size, &slice.step].map(|part| self.index(part));
            let (extent, problem) = (self.size(larger, d), format!("is out of bounds in dimension {d}"));
            if start.is(0) && step.is(1) && size == extent {
                continue;
            }
            self.not_negative(size.clone(), &[], &format!("has a negative size in dimension {d}"));
            let last = start.clone() + (size.clone() - 1) * &step;
            let counts = [size.clone()];
            self.below(&start, &extent, &counts, &problem);
            if step.is(1) {
                self.not_negative(extent - last - 1, &counts, &problem);
            } else if !size.is(1) {
                self.small_product(&[size.clone() - 1, step], &problem);
                self.below(&last, &extent, &counts, &problem);
            }
        }
    }

    /// Checks the sizes of a result against those of the operand that it is cast from.
    fn cast_sizes(&mut self, source: Value) {
        let (from, to) = (self.b.type_of(source), self.b.type_of(self.b.result(self.op)));
        for (d, &size) in to.shape().iter().enumerate().filter(|&(_, &size)| size != tilery_ir::DYNAMIC) {
            let found = if from.is_ranked() { self.size(source, d) } else { SizeExpr::var(SizeVar::Dim(source, d)) };
            self.equal(&found, &size.into(), &format!("needs the size {size} in dimension {d}"));
        }
    }

    fn expansion(&mut self, source: Value) {
        let sizes: Vec<SizeExpr> = shaped::output_shape(&self.b, self.op).iter().map(|size| self.index(size)).collect();
        self.shape(&sizes);
        for (d, group) in shaped::groups(&self.b, self.op).into_iter().enumerate() {
            self.equal(
                &product(&sizes[group]),
                &self.size(source, d),
                &format!("has sizes that do not make up dimension {d}"),
            );
        }
    }
}

fn product(sizes: &[SizeExpr]) -> SizeExpr {
    sizes.iter().fold(1.into(), |product: SizeExpr, size| product * size)
}
