//! Splits single iterations off loops.

use tilery_dialects::{affine, indices, scf};
use tilery_ir::{Attr, Builder, IndexExpr, Ir, Mapping, Op};

pub(super) fn peel_loops(ir: &mut Ir, root: Op, takes_first: bool, skips_partial: bool) {
    let mut loops = ir.find_all::<scf::For>(root);
    // Inner loops that are peeled first are copied into the outer loop's partial iteration.
    if !skips_partial {
        loops.reverse();
    }
    for op in loops {
        if takes_first {
            peel_first_iteration(ir, op)
        } else {
            peel_last_iteration(ir, op)
        };
    }
}

/// Makes `op` run only whole steps, and returns a copy after it that runs the rest. Returns `None` if
/// there is no rest, or if the loop does not count with signed indices.
pub fn peel_last_iteration(ir: &mut Ir, op: scf::For) -> Option<scf::For> {
    let [lower, upper, step] = bounds(ir, op)?;
    // A loop that does not run may have any step.
    let rest = (upper.clone() - &lower).maximum(0).modulo(step.clone().maximum(1));
    if rest.is(0) || (upper.clone() - &lower).modulo(&step).is(0) {
        return None;
    }
    let [whole, partial] = split(ir, op, &(upper.clone() - rest));
    let [room, partial_room] = [whole, partial].map(|op| upper.clone() - IndexExpr::var(op.induction_var(ir)));
    apply_fact(ir, whole, &(room - &step));
    apply_fact(ir, partial, &(step - partial_room));
    Some(partial)
}

/// Makes `op` run only its first iteration, and returns a copy after it that runs the others.
pub fn peel_first_iteration(ir: &mut Ir, op: scf::For) -> Option<scf::For> {
    let [lower, upper, step] = bounds(ir, op).filter(|_| op.trip_count(ir).is_none_or(|count| count > 1))?;
    Some(split(ir, op, &(lower + step.maximum(1)).minimum(upper))[1])
}

fn bounds(ir: &Ir, op: scf::For) -> Option<[IndexExpr; 3]> {
    let bounds = [0, 1, 2].map(|index| indices::of(ir, ir.operands(op)[index]));
    let advances = bounds[2].as_constant().is_none_or(|step| step > 0);
    (ir.type_of(op.step(ir)).is_index() && !op.is_unsigned(ir) && advances).then_some(bounds)
}

/// If the loop does not run at all, `middle` must be its upper bound.
fn split(ir: &mut Ir, op: scf::For, middle: &IndexExpr) -> [scf::For; 2] {
    let middle = indices::build(&mut Builder::before(ir, op), middle);
    let second = scf::For { op: Builder::after(ir, op).clone_op(op.op, &mut Mapping::default()) };
    let results = op.results(ir).to_vec();
    for (index, &result) in results.iter().enumerate() {
        ir.replace_uses(result, second.results(ir)[index]);
    }
    ir.set_operands_named(op, "upper_bound", &[middle]);
    ir.set_operands_named(second, "lower_bound", &[middle]);
    ir.set_operands_named(second, "init_args", &results);
    [op, second]
}

/// Drops the results of the minima and maxima in the loop that cannot win, given that `fact` is at least 0.
fn apply_fact(ir: &mut Ir, op: scf::For, fact: &IndexExpr) {
    for inner in ir.descendants(op.op) {
        let sign = match ir.def(inner) {
            def if def == &affine::Min => 1,
            def if def == &affine::Max => -1,
            _ => continue,
        };
        let map = affine::Min { op: inner }.map(ir).map();
        let mut sides = affine::apply_map(map, ir.operands(inner), &mut |input| indices::of(ir, input));
        let loses = |a: &IndexExpr, b: &IndexExpr| {
            ((a.clone() - b) * sign - fact).as_constant().is_some_and(|slack| slack >= 0)
        };
        let loser = (0..sides.len()).find(|&a| (0..sides.len()).any(|b| a != b && loses(&sides[a], &sides[b])));
        if let Some(loser) = loser {
            sides.remove(loser);
            let (map, inputs) = indices::to_map(&mut Builder::before(ir, inner), &sides);
            ir.set_attr(inner, "map", Attr::Map(map));
            ir.set_operands_named(inner, "inputs", &inputs);
        }
    }
}
