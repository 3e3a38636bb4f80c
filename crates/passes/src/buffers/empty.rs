//! Choosing what `tensor.empty` stands for.

use tilery_dialects::interfaces::DestinationStyle;
use tilery_dialects::shaped::{self, SizeExpr, Slice};
use tilery_dialects::{arith, bufferization, complex, linalg, scf, tensor};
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

/// Fills with zeros each `tensor.empty` whose elements may be seen, so that no result shows what was on the heap.
pub fn zero_visible_empty_tensors(ir: &mut Ir, root: Op) {
    for empty in ir.find_all::<tensor::Empty>(root) {
        let (value, ty) = (empty.result(ir), ir.type_of(empty.result(ir)));
        let visible: Vec<Use> = ir.uses(value).iter().copied().filter(|&usage| shows_elements(ir, usage)).collect();
        if visible.is_empty() || ty.element().byte_size().is_none() {
            continue;
        }
        let b = &mut Builder::after(ir, empty);
        let zero = match ty.element().complex_part() {
            Some(part) => {
                let zero = arith::zero(b, part);
                b.value(complex::Create::on(zero, zero).result(ty.element()))
            }
            None if ty.element().is_int() && !ty.element().is_signless_int() => continue,
            None => arith::zero(b, ty.element()),
        };
        let zeros = match ty.element().is_vector() {
            true => b.value(tensor::Splat::on(zero, empty.sizes(b)).result(ty)),
            false => linalg::fill(b, zero, value),
        };
        visible.into_iter().for_each(|usage| ir.set_operand(usage.op, usage.index as usize, zeros));
    }
}

/// Whether what comes of a use may depend on the elements of its tensor.
fn shows_elements(ir: &Ir, Use { op, index }: Use) -> bool {
    let (def, index) = (ir.def(op), index as usize);
    if let Some(style) = def.interface::<DestinationStyle>() {
        let output = index.checked_sub(ir.operand_range(op, def.operand_group("outputs")).start);
        let is_ignored = || linalg::Structured::of(ir, op).is_some_and(|structured| !structured.body_uses(ir, index));
        return output.map_or_else(|| !is_ignored(), |output| (style.reads_output)(ir, op, output));
    }
    match (def.name, index) {
        ("tensor.dim" | "tensor.rank", _) | ("bufferization.materialize_in_destination", 1) => false,
        ("tensor.extract_slice" | "tensor.cast" | "tensor.expand_shape" | "tensor.collapse_shape", _) => {
            ir.uses(ir.result(op)).iter().any(|&usage| shows_elements(ir, usage))
        }
        ("tensor.insert_slice", 1) => !insertions_cover(ir, tensor::InsertSlice { op }),
        _ => true,
    }
}

/// Whether a chain of insertions lays its slices end to end along one dimension, over the whole destination.
fn insertions_cover(ir: &Ir, first: tensor::InsertSlice) -> bool {
    let (dest, slices) = (first.dest(ir), shaped::slices(ir, first));
    let is_whole =
        |d: usize, slice: &Slice| slice.start.is(0) && slice.step.is(1) && shaped::is_size_of(ir, &slice.size, dest, d);
    let Some(axis) = (0..slices.len()).find(|&d| !is_whole(d, &slices[d])) else { return true };
    let next = |insert: &tensor::InsertSlice| match ir.uses(insert.result(ir)) {
        &[Use { op, index: 1 }] => ir.get(op),
        _ => None,
    };
    let mut end = SizeExpr::from(0);
    for insert in std::iter::successors(Some(first), next) {
        let slices = shaped::slices(ir, insert);
        let continues = shaped::trace_index(ir, &slices[axis].start) == end && slices[axis].step.is(1);
        if !continues || !slices.iter().enumerate().all(|(d, slice)| d == axis || is_whole(d, slice)) {
            return false;
        }
        end += shaped::trace_index(ir, &slices[axis].size);
    }
    end == shaped::trace_size(ir, dest, axis)
}

/// Turns each `tensor.empty` into a `bufferization.alloc_tensor`.
pub fn empty_to_alloc_tensor(ir: &mut Ir, root: Op) {
    for empty in ir.find_all::<tensor::Empty>(root) {
        let state = bufferization::AllocTensor::on(empty.sizes(ir), None, None);
        Builder::before(ir, empty).replace_with(empty, state);
    }
}
