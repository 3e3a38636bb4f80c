//! The `scf` and `cf` dialects. Parallel loops run in row-major order.

use tilery_dialects::{cf, scf, ub};
use tilery_ir::attr::zero_extend;
use tilery_ir::{Attr, Op, Traits};

use crate::{Datum, Handlers, Machine, Run, for_each_index};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add(assert).add(branch).add(switch).add(execute_region);
    handlers.add(for_loop).add(while_loop).add(forall).add(parallel);
}

/// The number of the successor that a terminator takes, or `None` if it leaves its region.
pub(crate) fn successor(m: &mut Machine<'_>, op: Op) -> Run<Option<usize>> {
    let ir = m.ir;
    if let Some(branch) = ir.get::<cf::CondBr>(op) {
        Ok(Some(usize::from(!m.condition(branch.condition(ir))?)))
    } else if let Some(switch) = ir.get::<cf::Switch>(op) {
        Ok(Some(switch.successor_for(ir, m.bits(switch.flag(ir))?)))
    } else if ir.is(op, &cf::Br) {
        Ok(Some(0))
    } else if ir.is(op, &ub::Unreachable) {
        Err("was reached".into())
    } else if ir.successors(op).is_empty()
        && ir.def(op).has(Traits::TERMINATOR)
        && !matches!(ir.def(op).dialect(), "llvm" | "spirv")
    {
        Ok(None)
    } else {
        Err("cannot be interpreted".into())
    }
}

fn assert(m: &mut Machine<'_>, op: cf::Assert) -> Run<()> {
    match op.msg(m.ir) {
        Attr::Str(message) if !m.condition(op.condition(m.ir))? => {
            Err(format!("failed: {}", String::from_utf8_lossy(message)).into())
        }
        _ => Ok(()),
    }
}

fn branch(m: &mut Machine<'_>, op: scf::If) -> Run<Vec<Datum>> {
    let region = if m.condition(op.condition(m.ir))? { op.then_region(m.ir) } else { op.else_region(m.ir) };
    m.run_region(region, Vec::new())
}

fn switch(m: &mut Machine<'_>, op: scf::IndexSwitch) -> Run<Vec<Datum>> {
    m.run_region(op.region_for(m.ir, m.index(op.arg(m.ir))?), Vec::new())
}

fn execute_region(m: &mut Machine<'_>, op: scf::ExecuteRegion) -> Run<Vec<Datum>> {
    m.run_region(op.region(m.ir), Vec::new())
}

fn trip_count(lower: i128, upper: i128, step: i128) -> Run<i64> {
    let count =
        scf::trip_count(lower, upper, step).ok_or_else(|| format!("has the step {step}, which is not positive"))?;
    Ok(i64::try_from(count).unwrap_or(i64::MAX))
}

fn for_loop(m: &mut Machine<'_>, op: scf::For) -> Run<Vec<Datum>> {
    let ir = m.ir;
    let bound = |value| m.bits(value).map(|bits| op.bound_value(ir, bits));
    let (lower, upper, step) = (bound(op.lower_bound(ir))?, bound(op.upper_bound(ir))?, bound(op.step(ir))?);
    let width = ir.type_of(op.step(ir)).bits().unwrap_or(64);
    let mut carried = m.take_all(op, op.init_args(ir));
    for trip in 0..trip_count(lower, upper, step)? {
        let index = Datum::bits(zero_extend(lower.wrapping_add(step.wrapping_mul(trip.into())), width));
        carried = m.run_block(op.body(ir), [index].into_iter().chain(carried))?;
    }
    Ok(carried)
}

fn while_loop(m: &mut Machine<'_>, op: scf::While) -> Run<Vec<Datum>> {
    let ir = m.ir;
    let mut carried = m.take_all(op, op.inits(ir));
    loop {
        let passed = m.run_block(op.before_block(ir), carried)?.split_off(1);
        if !m.condition(op.condition(ir).condition(ir))? {
            return Ok(passed);
        }
        carried = m.run_block(op.after_block(ir), passed)?;
    }
}

/// Calls `visit` with the indices of each point of a grid, given its lower bounds, upper bounds and steps.
pub(super) fn for_each_point(
    [lower, upper, steps]: [&[i64]; 3],
    mut visit: impl FnMut(Vec<Datum>) -> Run<()>,
) -> Run<()> {
    let dims = 0..steps.len();
    if dims.clone().any(|d| upper[d] <= lower[d]) {
        return Ok(());
    }
    let trips = dims.clone().map(|d| trip_count(lower[d].into(), upper[d].into(), steps[d].into()));
    for_each_index(&trips.collect::<Run<Vec<_>>>()?, |trips| {
        visit(dims.clone().map(|d| Datum::index(lower[d].wrapping_add(trips[d].wrapping_mul(steps[d])))).collect())
    })
}

/// The ops in the terminator update the shared outputs, with [`Machine::remove`] and [`Machine::set`].
fn forall(m: &mut Machine<'_>, op: scf::Forall) -> Run<Vec<Datum>> {
    let ir = m.ir;
    let [lower, upper, steps] = op.mixed_bounds(ir).map(|(entries, values)| m.mixed(entries, values));
    let outputs = m.take_all(op, op.outputs(ir));
    m.set_all(op.shared_outs(ir), outputs);
    for_each_point([&lower?, &upper?, &steps?], |indices| {
        m.set_all(op.induction_vars(ir), indices);
        m.run_body(op.body(ir))?;
        m.run_body(op.writes_block(ir))
    })?;
    Ok(op.shared_outs(ir).iter().map(|&output| m.remove(output)).collect())
}

fn parallel(m: &mut Machine<'_>, op: scf::Parallel) -> Run<Vec<Datum>> {
    let ir = m.ir;
    let [lower, upper, steps] = [op.lower_bound(ir), op.upper_bound(ir), op.step(ir)].map(|list| m.indices(list));
    let mut totals = m.get_all(op.init_vals(ir));
    for_each_point([&lower?, &upper?, &steps?], |indices| {
        let values = m.run_block(ir.body(op), indices)?;
        for ((total, value), &region) in totals.iter_mut().zip(values).zip(op.reduce(ir).reductions(ir)) {
            *total = m.run_region(region, vec![total.clone(), value])?.swap_remove(0);
        }
        Ok(())
    })?;
    Ok(totals)
}
