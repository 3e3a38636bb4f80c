//! Writes named ops as `linalg.generic`.

use tilery_dialects::linalg::{Generic, Structured};
use tilery_ir::{Builder, Ir, Op};

pub fn generalize(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root) {
        generalize_op(ir, op);
    }
}

/// The `linalg.generic` that `op` is or has been replaced by; `None` if it is not structured.
pub fn generalize_op(ir: &mut Ir, op: Op) -> Option<Generic> {
    ir.get(op).or_else(|| {
        let named = Structured::of(ir, op)?;
        let mut b = Builder::before(ir, op);
        let generic = named.build_generic(&mut b);
        let results = generic.results(&b).to_vec();
        b.replace(op, &results);
        Some(generic)
    })
}
