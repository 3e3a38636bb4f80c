//! Lowers structured ops on buffers to loops of loads and stores.

use tilery_dialects::linalg::{IteratorType, Structured};
use tilery_dialects::{arith, indices, memref, scf};
use tilery_ir::{AffineMap, Builder, Diagnostic, IndexExpr, Ir, Op, Value};

use super::inline_body;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopKind {
    Sequential,
    /// Each run of parallel loops becomes one `scf.parallel`.
    Parallel,
}

/// Turns each structured op into `scf.for` loops, nested in the order of its own. Any other linalg op, or one
/// on tensors, is an error.
pub fn to_loops(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    to_loops_of(ir, root, LoopKind::Sequential);
    let left = ir.descendants(root).into_iter().find(|&op| ir.def(op).dialect() == "linalg");
    left.map_or(Ok(()), |op| Err(ir.error(op, "must be decomposed and bufferized before it can become loops")))
}

/// Lowers the structured ops on buffers, and leaves the others.
pub fn to_loops_of(ir: &mut Ir, root: Op, kind: LoopKind) {
    for op in ir.descendants(root) {
        op_to_loops(ir, op, kind);
    }
}

/// Gives the new loops, outermost first; `None` if `op` is not a structured op on buffers.
pub fn op_to_loops(ir: &mut Ir, op: Op, kind: LoopKind) -> Option<Vec<Op>> {
    let structured = Structured::of(ir, op).filter(|structured| structured.is_on_buffers(ir))?;
    let mut b = Builder::before(ir, op);
    let ranges = structured.ranges(&mut b);
    let ranges = indices::build_all(&mut b, &ranges);
    let [zero, one] = [0, 1].map(|value| arith::index_constant(&mut b, value));
    let (mut loops, mut steps) = (Vec::new(), Vec::new());
    while steps.len() < ranges.len() {
        let is_parallel = |iterator: &&IteratorType| kind == LoopKind::Parallel && **iterator == IteratorType::Parallel;
        let run = structured.iterators[steps.len()..].iter().take_while(is_parallel).count();
        let new = match &ranges[steps.len()..] {
            [range, ..] if run == 0 => scf::For::build(&mut b, zero, *range, one, &[], |_, _, _| Vec::new()).op,
            rest => scf::Parallel::build(&mut b, &vec![zero; run], &rest[..run], &vec![one; run], |_, _| {}).op,
        };
        steps.extend(b.arguments(b.body(new)));
        b.position = tilery_ir::Position::start(&b, b.body(new));
        loops.push(new);
    }
    one_step(&mut b, &structured, &steps);
    b.erase(op);
    Some(loops)
}

fn one_step(b: &mut Builder<'_>, structured: &Structured, steps: &[Value]) {
    let point: Vec<IndexExpr> = steps.iter().copied().map(IndexExpr::var).collect();
    let place = |b: &mut Builder<'_>, map: &AffineMap| indices::build_all(b, &map.apply(&point));
    for index in structured.index_ops(b) {
        let step = steps[index.position(b)];
        b.replace_op(index, &[step]);
    }
    let mut elements = Vec::new();
    for (index, (operand, map)) in structured.operands().zip(&structured.maps).enumerate() {
        let is_loaded = b.type_of(operand).is_memref() && structured.body_uses(b, index);
        let place = is_loaded.then(|| place(b, map));
        elements.push(place.map_or(operand, |place| b.value(memref::Load::on(operand, &place))));
    }
    let values = inline_body(b, structured.body, &elements);
    for ((value, &output), map) in values.into_iter().zip(&structured.outputs).zip(structured.output_maps()) {
        let place = place(b, map);
        b.create(memref::Store::on(value, output, &place));
    }
}
