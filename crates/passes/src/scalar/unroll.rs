//! Repeats the body of a loop, so that it takes fewer trips.

use tilery_dialects::{indices, scf};
use tilery_ir::{Builder, Diagnostic, IndexExpr, Ir, Mapping, ensure};

/// Puts a loop with `factor` copies of the body before `op`, which is left with the trips that remain, if any.
pub fn unroll(ir: &mut Ir, op: scf::For, factor: i64) -> Result<(), Diagnostic> {
    const MOST_COPIES: i64 = 1 << 12;
    ensure!(ir, op, (1..=MOST_COPIES).contains(&factor), "can be unrolled 1 to {MOST_COPIES} times, not {factor}");
    ensure!(
        ir,
        op,
        ir.type_of(op.induction_var(ir)).is_index() && !op.is_unsigned(ir),
        "must count with signed indices to be unrolled"
    );
    let [lower, upper, step] = [0, 1, 2].map(|bound| indices::of(ir, ir.operands(op)[bound]));
    let trips = (upper - &lower).maximum(0).ceil_div(&step);
    let (stride, has_rest) = (step.clone() * factor, !trips.clone().modulo(factor).is(0));
    let (body, inits, b) = (op.body(ir), op.init_args(ir).to_vec(), &mut Builder::before(ir, op));
    let [start, end, stride] =
        [lower.clone(), lower + trips.floor_div(factor) * &stride, stride].map(|bound| indices::build(b, &bound));
    let unrolled = scf::For::build(b, start, end, stride, &inits, |b, index, carried| {
        (0..factor).fold(carried.to_vec(), |carried, copy| {
            let index = indices::build(b, &(IndexExpr::var(index) + step.clone() * copy));
            b.clone_body(body, &[&[index], &carried[..]].concat(), &mut Mapping::default())
        })
    });
    let results = unrolled.results(b).to_vec();
    if has_rest {
        b.set_operand(op, 0, end);
        b.set_operands_named(op, "init_args", &results);
    } else {
        b.replace(op, &results);
    }
    Ok(())
}
