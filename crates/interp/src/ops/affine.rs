//! The `affine` dialect.

use tilery_dialects::affine;
use tilery_ir::types::Shape;
use tilery_ir::{AffineMap, Op, Value};

use crate::{Datum, Handlers, Machine, Run};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add_for(&affine::Apply, |m, op| choose(m, op, i64::min));
    handlers.add_for(&affine::Min, |m, op| choose(m, op, i64::min));
    handlers.add_for(&affine::Max, |m, op| choose(m, op, i64::max));
}

fn evaluate(m: &Machine<'_>, map: &AffineMap, inputs: &[Value]) -> Run<Shape> {
    let inputs = m.indices(inputs)?;
    let (dims, symbols) = inputs.split_at(map.dim_count());
    let results: Option<Shape> = map.results().iter().map(|result| result.evaluate(dims, symbols)).collect();
    results.ok_or_else(|| "divides by zero, or takes a modulus that is not positive".into())
}

fn choose(m: &mut Machine<'_>, op: Op, pick: fn(i64, i64) -> i64) -> Run<Datum> {
    let inputs = m.ir.operands(op);
    if inputs.iter().any(|&input| m.scalar(input).is_none()) {
        return Ok(Datum::POISON);
    }
    let results = evaluate(m, affine::Apply { op }.map(m.ir).map(), inputs)?;
    Ok(results.into_iter().reduce(pick).map_or(Datum::POISON, Datum::index))
}
