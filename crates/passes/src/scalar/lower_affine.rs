//! Lowers the `affine` dialect to `arith`, `scf`, `memref` and `vector`.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{affine, indices, memref, scalar, scf, vector};
use tilery_ir::formula::{Operator, Term};
use tilery_ir::{AffineMap, Builder, IndexExpr, Ir, Op, OpDef, OpState, Region, Type, Value};

pub fn lower_affine(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        if !ir.is_erased(op) && ir.def(op).dialect() == "affine" {
            lower(&mut Builder::before(ir, op), op);
        }
    }
}

fn lower(b: &mut Builder<'_>, op: Op) {
    if let Some(formulas) = affine::result_formulas(b, op, &mut |value| indices::shallow(b, value)) {
        let values = build_all(b, &formulas);
        b.replace(op, &values);
    } else if let Some(op) = b.get(op) {
        lower_for(b, op);
    } else if let Some(op) = b.get(op) {
        lower_if(b, op);
    } else if let Some(op) = b.get(op) {
        lower_parallel(b, op);
    } else if !b.is(op, &affine::Yield) {
        lower_access(b, op);
    }
}

fn build_all(b: &mut Builder<'_>, formulas: &[IndexExpr]) -> Vec<Value> {
    formulas.iter().map(|formula| build_arithmetic(b, formula)).collect()
}

/// Builds a formula from arith ops.
///
/// Terms are added from the outermost to the innermost, so that the first sums can leave the inner
/// loops, and the constant comes last, where a back end can make it a displacement.
pub fn build_arithmetic(b: &mut Builder<'_>, formula: &IndexExpr) -> Value {
    let mut terms: Vec<(Value, i64)> =
        formula.terms().iter().map(|(term, factor)| (build_term(b, term), *factor)).collect();
    let mut depths = formula.terms().iter().map(|(term, factor)| (depth(b, term), *factor < 0));
    terms.sort_by_cached_key(|_| depths.next());
    let (mut sum, mut constant) = (None, formula.constant_part());
    for (value, factor) in terms {
        if sum.is_none() && factor == -1 {
            sum = Some(arith::index_constant(b, std::mem::take(&mut constant)));
        }
        let subtracts = sum.is_some() && factor < 0;
        let scaled = match if subtracts { factor.wrapping_neg() } else { factor } {
            1 => value,
            factor => with_constant(b, &arith::MulI, value, factor),
        };
        let combine = if subtracts { &arith::SubI } else { &arith::AddI };
        sum = Some(sum.map_or(scaled, |sum| arith::binary(b, combine, sum, scaled)));
    }
    match sum {
        None => arith::index_constant(b, constant),
        Some(sum) if constant == 0 => sum,
        Some(sum) => with_constant(b, &arith::AddI, sum, constant),
    }
}

/// How many ops enclose the innermost value that the term mentions.
fn depth(ir: &Ir, term: &Term<Value>) -> usize {
    let mut deepest = 0;
    IndexExpr::of_term(term.clone(), 1).for_each_var(&mut |value| {
        let owner = ir.defining_block(value).and_then(|block| ir.block_parent_op(block));
        deepest = deepest.max(owner.map_or(0, |owner| ir.ancestors(owner).count()));
    });
    deepest
}

fn with_constant(b: &mut Builder<'_>, def: &'static OpDef, x: Value, constant: i64) -> Value {
    let y = arith::index_constant(b, constant);
    arith::binary(b, def, x, y)
}

fn build_term(b: &mut Builder<'_>, term: &Term<Value>) -> Value {
    let (operator, sides) = match term {
        Term::Var(value) => return *value,
        Term::Apply(operator, sides) => (*operator, sides),
    };
    let x = build_arithmetic(b, &sides[0]);
    let def = match (operator, sides[1].as_constant()) {
        (Operator::FloorDiv, Some(by @ 1..)) => return floor_div(b, x, by),
        (Operator::CeilDiv, Some(by @ 1..)) => {
            let below = with_constant(b, &arith::AddI, x, -1);
            let quotient = floor_div(b, below, by);
            return with_constant(b, &arith::AddI, quotient, 1);
        }
        (Operator::Mod, Some(by @ 1..)) if by.count_ones() == 1 => return with_constant(b, &arith::AndI, x, by - 1),
        (Operator::Mod, Some(by @ 1..)) => {
            let quotient = floor_div(b, x, by);
            let multiple = with_constant(b, &arith::MulI, quotient, by);
            return arith::binary(b, &arith::SubI, x, multiple);
        }
        (Operator::Mod, _) => {
            let y = build_arithmetic(b, &sides[1]);
            let remainder = arith::binary(b, &arith::RemSI, x, y);
            let sign = with_constant(b, &arith::ShRSI, remainder, 63);
            let correction = arith::binary(b, &arith::AndI, sign, y);
            return arith::binary(b, &arith::AddI, remainder, correction);
        }
        (Operator::FloorDiv, _) => &arith::FloorDivSI,
        (Operator::CeilDiv, _) => &arith::CeilDivSI,
        (Operator::Mul, _) => &arith::MulI,
        (Operator::Min, _) => &arith::MinSI,
        (Operator::Max, _) => &arith::MaxSI,
    };
    let y = build_arithmetic(b, &sides[1]);
    arith::binary(b, def, x, y)
}

/// For a negative `x`, the quotient is `!(!x / by)`; the sign mask does both complements or neither.
fn floor_div(b: &mut Builder<'_>, x: Value, by: i64) -> Value {
    if by.count_ones() == 1 {
        return with_constant(b, &arith::ShRSI, x, by.trailing_zeros().into());
    }
    if is_counter(b, x) {
        return with_constant(b, &arith::DivUI, x, by);
    }
    let sign = with_constant(b, &arith::ShRSI, x, 63);
    let magnitude = arith::binary(b, &arith::XOrI, x, sign);
    let quotient = with_constant(b, &arith::DivUI, magnitude, by);
    arith::binary(b, &arith::XOrI, quotient, sign)
}

/// Whether `value` is the index of a loop that starts at zero or above.
fn is_counter(ir: &Ir, value: Value) -> bool {
    let owner = ir.defining_block(value).and_then(|block| ir.get::<scf::For>(ir.block_parent_op(block)?));
    let owner = owner.filter(|op| op.induction_var(ir) == value && !op.is_unsigned(ir));
    owner.and_then(|op| ir.constant_int(op.lower_bound(ir))).is_some_and(|lower| lower >= 0)
}

fn apply(ir: &Ir, map: &AffineMap, inputs: &[Value]) -> Vec<IndexExpr> {
    affine::apply_map(map, inputs, &mut |input| indices::shallow(ir, input))
}

/// The values of the lower bounds, the upper bounds and the steps.
fn build_bounds(b: &mut Builder<'_>, op: Op) -> [Vec<Value>; 3] {
    affine::loop_bounds(b, op, &mut |value| indices::shallow(b, value)).map(|list| build_all(b, &list))
}

/// Takes a region of `op` for an scf op.
fn take_region(ir: &mut Ir, op: Op, index: usize) -> Region {
    let region = ir.take_region(ir.regions(op)[index]);
    if let Some(last) = ir.entry(region).map(|block| ir.terminator(block)) {
        let state = scf::Yield::on(ir.operands(last));
        Builder::before(ir, last).replace_with(last, state);
    }
    region
}

fn lower_for(b: &mut Builder<'_>, op: affine::For) {
    let [lower, upper, step] = build_bounds(b, op.op);
    let state = scf::For::on(lower[0], upper[0], step[0], op.inits(b)).region(take_region(b, op.op, 0));
    b.replace_with(op, state);
}

fn lower_if(b: &mut Builder<'_>, op: affine::If) {
    let set = op.condition(b).set().clone();
    let (zero, mut holds) = (arith::index_constant(b, 0), arith::bool_constant(b, true));
    for (formula, &is_equality) in apply(b, &set.map, op.inputs(b)).iter().zip(set.equalities.iter()) {
        let value = build_arithmetic(b, formula);
        let test = arith::cmpi(b, if is_equality { IntPredicate::Eq } else { IntPredicate::Sge }, value, zero);
        holds = arith::binary(b, &arith::AndI, holds, test);
    }
    let state = scf::If::on(holds).region(take_region(b, op.op, 0)).region(take_region(b, op.op, 1));
    b.replace_with(op, state);
}

fn lower_parallel(b: &mut Builder<'_>, op: affine::Parallel) {
    let [mut lower, mut upper, mut steps] = build_bounds(b, op.op);
    let (body, kinds) = (b.body(op), op.kinds(b));
    if steps.is_empty() {
        // An `scf.parallel` needs an index.
        b.add_argument(body, Type::INDEX);
        [lower, upper, steps] = [0, 1, 1].map(|value| vec![arith::index_constant(b, value)]);
    }
    let (last, mut inits) = (b.terminator(body), Vec::new());
    let mut reduce = scf::Reduce::on(b.operands(last));
    for (kind, ty) in kinds.into_iter().zip(b.types_of(op.results(b))) {
        let start = kind.op().and_then(|def| scalar::neutral(def, ty));
        inits.push(match start {
            Some(start) => arith::constant(b, start),
            None => tilery_dialects::ub::poison(b, ty),
        });
        reduce = reduce.region(b.region(&[ty, ty], |b, pair| {
            let total = kind.op().map_or(pair[1], |def| arith::binary(b, def, pair[0], pair[1]));
            b.create(scf::ReduceReturn::on(total));
        }));
    }
    Builder::before(b, last).replace_with(last, reduce);
    let region = op.region(b);
    let state = scf::Parallel::on(&lower, &upper, &steps, &inits).region(b.take_region(region));
    b.replace_with(op, state);
}

/// The plain op has the same operands in the same order, with indices in place of each map's inputs.
fn lower_access(b: &mut Builder<'_>, op: Op) {
    let pairs: [(&OpDef, &'static OpDef); 7] = [
        (&affine::Load, &memref::Load),
        (&affine::Store, &memref::Store),
        (&affine::VectorLoad, &vector::Load),
        (&affine::VectorStore, &vector::Store),
        (&affine::Prefetch, &memref::Prefetch),
        (&affine::DmaStart, &memref::DmaStart),
        (&affine::DmaWait, &memref::DmaWait),
    ];
    let (_, plain) = pairs.into_iter().find(|pair| pair.0 == b.def(op)).expect("the other affine ops were lowered");
    let mut state = OpState { def: plain, ..OpState::like(b, op) };
    for access in affine::accesses(b, op).into_iter().rev() {
        let formulas = apply(b, &access.map, &b.operands(op)[access.inputs.clone()]);
        state.operands.splice(access.inputs.clone(), build_all(b, &formulas));
        state.attrs.remove(access.attr);
    }
    if plain == &memref::DmaStart {
        // The count comes before the tag here, not after it.
        let tag = state.operands.iter().rposition(|&operand| b.type_of(operand).is_memref()).unwrap_or(0);
        let count = tag + 1 + b.type_of(state.operands[tag]).rank();
        state.operands[tag..=count].rotate_right(1);
    }
    b.replace_with(op, state);
}
