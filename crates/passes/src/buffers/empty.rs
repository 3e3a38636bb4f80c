//! Choosing what `tensor.empty` stands for.

use tilery_dialects::{bufferization, scf, shaped, tensor};
use tilery_ir::{Attr, Builder, Ir, Op, OpState, Use, Value};

/// Where a tensor is computed into a `tensor.empty` and then inserted somewhere, computes it into that slice instead,
/// so that bufferization needs neither a temporary nor a copy.
pub fn eliminate_empty_tensors(ir: &mut Ir, root: Op) {
    // The last insertion goes first, as its slice may become the destination of an earlier one.
    for op in ir.descendants(root).into_iter().rev() {
        let is_slice = ir.is(op, &tensor::InsertSlice) || ir.is(op, &tensor::ParallelInsertSlice);
        let materialize = ir.get::<bufferization::MaterializeInDestination>(op);
        if ir.is_erased(op)
            || !(is_slice || materialize.is_some_and(|op| op.result(ir).is_some() || op.restrict(ir).is_some()))
        {
            continue;
        }
        let (source, dest) = (ir.operands(op)[0], ir.operands(op)[1]);
        let Some(usage) = empty_behind(ir, source).filter(|_| ir.type_of(dest).is_ranked()) else { continue };
        let (empty, anchor) = (ir.operands(usage.op)[usage.index as usize], super::anchor(ir, usage.op));
        if !ir.operands(op)[1..].iter().all(|&value| super::is_available(ir, value, anchor)) {
            continue;
        }
        let (b, ty) = (&mut Builder::before(ir, anchor), |b: &Builder<'_>, value| b.type_of(value));
        let target = match materialize {
            None => shaped::slice_as(b, dest, &shaped::shallow_slices(b, op), ty(b, source)),
            Some(_) if ty(b, dest).is_tensor() => dest,
            Some(_) => {
                // The promise that nothing else is made of the buffer moves to the new tensor.
                b.remove_attr(op, "restrict");
                let state = bufferization::ToTensor::on(dest).attr("restrict", Attr::Unit).attr("writable", Attr::Unit);
                b.value(state.result(ty(b, source).with_shape(ty(b, dest).shape())))
            }
        };
        let target = shaped::cast(b, target, ty(b, empty));
        ir.set_operand(usage.op, usage.index as usize, target);
        ir.defining_op(empty).filter(|_| ir.is_unused(empty)).into_iter().for_each(|empty| ir.erase_op(empty));
    }
}

/// The use of a `tensor.empty` at the start of the chain of destinations that `value` is computed in.
fn empty_behind(ir: &Ir, mut value: Value) -> Option<Use> {
    /// Without a limit, a chain of insertions would take quadratic time.
    const MOST_STEPS: usize = 256;
    for _ in 0..MOST_STEPS {
        let op = ir.defining_op(value)?;
        let index = match ir.get::<scf::For>(op) {
            Some(_) if ir.type_of(value).has_static_shape() => {
                ir.operands(op).len() - ir.results(op).len() + ir.value_index(value)
            }
            _ if ir.is(op, &tensor::Cast) => 0,
            _ => shaped::destination_of(ir, value)?,
        };
        value = ir.operands(op)[index];
        if ir.producer::<tensor::Empty>(value).is_some() {
            return Some(Use { op, index: index as u32 });
        }
    }
    None
}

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
