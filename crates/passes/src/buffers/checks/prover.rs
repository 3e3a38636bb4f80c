//! Proves that formulas over indices and sizes are not negative.

use tilery_dialects::shaped::{self, SizeExpr, SizeVar};
use tilery_dialects::{arith, indices, memref, scf, tensor};
use tilery_ir::formula::{Bounds, Operator, Term};
use tilery_ir::{IndexExpr, Ir, Value};

/// The work budget of reading one formula, and of proving one.
const MOST_STEPS: usize = 64;
/// No tensor or memref has a larger size, as its elements must fit the address space.
const LARGEST_SIZE: i64 = 1 << 48;

/// `formula`, with the arithmetic that made its values written out.
pub(crate) fn read(ir: &Ir, formula: &SizeExpr) -> SizeExpr {
    expand(ir, formula, &mut { MOST_STEPS })
}

fn expand(ir: &Ir, formula: &SizeExpr, budget: &mut usize) -> SizeExpr {
    formula.substitute(&mut |var| match var {
        SizeVar::Index(value) if *budget > 0 => {
            *budget -= 1;
            let expanded = definition(ir, value).map(|definition| expand(ir, &definition, budget));
            expanded.filter(|expanded| expanded.size(MOST_STEPS) < MOST_STEPS).unwrap_or(SizeExpr::var(var))
        }
        _ => SizeExpr::var(var),
    })
}

fn definition(ir: &Ir, value: Value) -> Option<SizeExpr> {
    let op = ir.defining_op(value).filter(|_| ir.type_of(value).is_index())?;
    let (def, operand) = (ir.def(op), |index: usize| indices::shallow(ir, ir.operands(op)[index]));
    let formula: IndexExpr = match () {
        () if ir.constant_int(value).is_some() => indices::shallow(ir, value),
        () if def == &arith::AddI => operand(0) + operand(1),
        () if def == &arith::SubI => operand(0) - operand(1),
        () if def == &arith::MulI => operand(0) * operand(1),
        () if def == &arith::MinSI => operand(0).minimum(operand(1)),
        () if def == &arith::MaxSI => operand(0).maximum(operand(1)),
        () if def == &tensor::Dim || def == &memref::Dim => IndexExpr::var(value),
        () => indices::of_affine_op(ir, op, &mut |input| indices::shallow(ir, input))?,
    };
    Some(shaped::trace_index(ir, &formula)).filter(|traced| traced.as_var() != Some(SizeVar::Index(value)))
}

pub(super) fn is_not_negative(ir: &Ir, formula: &SizeExpr) -> bool {
    prove(ir, formula, &mut { MOST_STEPS })
}

fn prove(ir: &Ir, formula: &SizeExpr, budget: &mut usize) -> bool {
    if formula.bounds(&|var| bounds_of(ir, var)).min >= 0 {
        return true;
    }
    let Some(rest) = budget.checked_sub(1) else { return false };
    *budget = rest;
    for (term, factor) in formula.terms() {
        if let Term::Apply(operator @ (Operator::Min | Operator::Max), sides) = term {
            let others = formula.clone() - SizeExpr::of_term(term.clone(), *factor);
            let holds_for = |side: &SizeExpr| prove(ir, &(others.clone() + side.clone() * *factor), budget);
            let is_best_of = (*operator == Operator::Max) == (*factor > 0);
            return if is_best_of { sides.iter().any(holds_for) } else { sides.iter().all(holds_for) };
        }
    }
    // An inner loop's bounds may mention an outer loop's index, so the inner one goes first.
    let mut loops = Vec::new();
    formula.for_each_var(&mut |var| loops.extend(loop_of(ir, var)));
    let innermost = loops.into_iter().max_by_key(|repeat| ir.ancestors(repeat.op).count());
    let Some(mut trips) = innermost.and_then(|repeat| Trips::of(ir, repeat)) else { return false };
    if !trips.last.is_linear() {
        trips.last = trips.first.clone() + &trips.length - 1;
    }
    trips.least_value(formula).is_some_and(|least| prove(ir, &least, budget))
}

fn loop_of(ir: &Ir, var: SizeVar) -> Option<scf::For> {
    let SizeVar::Index(value) = var else { return None };
    let repeat = ir.get::<scf::For>(ir.block_parent_op(ir.defining_block(value)?)?)?;
    (repeat.induction_var(ir) == value && !repeat.is_unsigned(ir)).then_some(repeat)
}

fn bounds_of(ir: &Ir, var: SizeVar) -> Bounds {
    match (var, loop_of(ir, var)) {
        (SizeVar::Dim(..), _) => Bounds { min: 0, max: LARGEST_SIZE },
        (_, Some(repeat)) => {
            let min = ir.constant_int(repeat.lower_bound(ir)).unwrap_or(i64::MIN);
            Bounds {
                min,
                max: ir.constant_int(repeat.upper_bound(ir)).map_or(i64::MAX, |end| end.saturating_sub(1).max(min)),
            }
        }
        _ => Bounds::ANY,
    }
}

/// The values that the index of an `scf.for` takes.
pub(super) struct Trips {
    index: SizeVar,
    first: SizeExpr,
    last: SizeExpr,
    /// The upper bound less the lower. The loop runs if this is positive.
    pub length: SizeExpr,
}

impl Trips {
    pub fn of(ir: &Ir, repeat: scf::For) -> Option<Trips> {
        let index = SizeVar::Index(repeat.induction_var(ir));
        let step = ir.constant_int(repeat.step(ir)).filter(|&step| step > 0);
        let step = step.filter(|_| ir.type_of(repeat.step(ir)).is_index() && !repeat.is_unsigned(ir))?;
        let [first, end] = [repeat.lower_bound(ir), repeat.upper_bound(ir)]
            .map(|bound| read(ir, &SizeExpr::var(SizeVar::Index(bound))));
        let length = end - &first;
        Some(Trips { index, last: (length.clone() - 1).floor_div(step) * step + &first, first, length })
    }

    /// The least value of `formula` over all trips, if it is linear in the index.
    pub fn least_value(&self, formula: &SizeExpr) -> Option<SizeExpr> {
        /// A larger factor could wrap around between the first trip and the last.
        const LARGEST_FACTOR: u64 = 1 << 16;
        let factor = formula.factor_of(self.index);
        let rest = formula.clone() - SizeExpr::var(self.index) * factor;
        let extreme = if factor > 0 { &self.first } else { &self.last };
        (!rest.mentions(self.index) && factor.unsigned_abs() <= LARGEST_FACTOR).then(|| rest + extreme.clone() * factor)
    }
}
