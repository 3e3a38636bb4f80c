//! Choosing what `tensor.empty` stands for.

use tilery_dialects::{bufferization, tensor};
use tilery_ir::{Builder, Ir, Op, OpState};

/// Gives each use of a `tensor.empty` one of its own, right before it, so that its buffer lives no longer than it must.
pub(super) fn unshare_empty_tensors(ir: &mut Ir, root: Op) {
    for empty in ir.find_all::<tensor::Empty>(root) {
        for usage in ir.uses(empty.result(ir)).to_vec() {
            let anchor = super::anchor(ir, usage.op);
            let (state, loc) = (OpState::like(ir, empty), ir.loc(empty));
            let own = Builder::new(ir, tilery_ir::Position::Before(anchor), loc).value(state);
            ir.set_operand(usage.op, usage.index as usize, own);
        }
        ir.erase_op(empty);
    }
}

/// Turns each `tensor.empty` into a `bufferization.alloc_tensor`.
pub fn empty_to_alloc_tensor(ir: &mut Ir, root: Op) {
    for empty in ir.find_all::<tensor::Empty>(root) {
        let state = bufferization::AllocTensor::on(empty.sizes(ir), None, None);
        Builder::before(ir, empty).replace_with(empty, state);
    }
}
