//! Structured ops as affine loops, for pipelines that go on with the affine dialect.

use tilery_dialects::affine::{self, Role};
use tilery_dialects::{indices, memref, scf};
use tilery_ir::{AffineMap, Attr, Builder, Diagnostic, Ir, Op, OpState, Value};
use tilery_passes::Pass;

use crate::bridge::Watermark;

pub(crate) static PASSES: &[Pass] = &[Pass {
    name: "convert-linalg-to-affine-loops",
    about: "Lower structured ops on buffers to affine.for, or to scf.for where a bound is not affine",
    options: &[],
    run: |ir, root, _| to_affine_loops(ir, root),
}];

fn to_affine_loops(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let start = Watermark::of(ir, root);
    tilery_passes::structured::to_loops(ir, root)?;
    // Outer ops come first, so a loop's index is a dimension by the time that it is used.
    for op in ir.descendants(root) {
        if start.is_new(op) && !ir.is_erased(op) {
            let b = &mut Builder::before(ir, op);
            let state = b.get(op).and_then(|looped| raise_loop(b, looped)).or_else(|| raise_access(b, op));
            state.into_iter().for_each(|state| _ = b.replace_with(op, state));
        }
    }
    start.tidy(ir, root);
    Ok(())
}

/// The map that gives `values`, and its operands, if those may be a map's.
fn as_map(b: &mut Builder<'_>, values: &[Value]) -> Option<(AffineMap, Vec<Value>)> {
    let formulas = indices::of_all(b, values);
    let (map, inputs) = indices::to_map(b, &formulas);
    let are_symbols = inputs[map.dim_count()..].iter().all(|&input| affine::role(b, input) == Role::Symbol);
    (are_symbols && map.results().iter().all(|result| result.is_affine())).then_some((map, inputs))
}

fn raise_loop(b: &mut Builder<'_>, op: scf::For) -> Option<OpState> {
    let (step, body) = (b.constant_int(op.step(b)).filter(|_| op.init_args(b).is_empty())?, op.region(b));
    let [lower, upper] = [op.lower_bound(b), op.upper_bound(b)].map(|bound| as_map(b, &[bound]));
    let ((lower, upper), end) = (lower.zip(upper)?, b.terminator(op.body(b)));
    Builder::before(b, end).replace_with(end, affine::Yield::on(&[]));
    let state = affine::For::on(&lower.1, &upper.1, &[]).attr("step", Attr::index(step)).region(b.take_region(body));
    Some(state.attr("lowerBoundMap", Attr::Map(lower.0)).attr("upperBoundMap", Attr::Map(upper.0)))
}

fn raise_access(b: &mut Builder<'_>, op: Op) -> Option<OpState> {
    let (operands, is_store) = (b.operands(op).to_vec(), b.is(op, &memref::Store));
    (is_store || b.is(op, &memref::Load)).then_some(())?;
    let (map, inputs) = as_map(b, &operands[1 + usize::from(is_store)..])?;
    let state = if is_store {
        affine::Store::on(operands[0], operands[1], &inputs)
    } else {
        affine::Load::on(operands[0], &inputs)
    };
    Some(state.attr("map", Attr::Map(map)))
}
