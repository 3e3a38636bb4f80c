//! Moves allocations to where they cost less: out of loops, out of branches, or onto the stack.

use tilery_dialects::shaped::{self, SizeVar};
use tilery_dialects::{arith, indices, memref, scf};
use tilery_ir::{Builder, Ir, Op, OpState, Position, Value};

use super::flow::Control;
use super::freed::Freed;

/// Lets all trips of a sequential loop share a buffer that none of them passes on. Its deallocation moves with it.
pub fn hoist_from_loops(ir: &mut Ir, root: Op) {
    hoist(ir, root, |control| !matches!(control, Control::Choice(_)));
}

/// Allocates before a branch what one of its regions keeps to itself.
pub fn hoist_from_branches(ir: &mut Ir, root: Op) {
    hoist(ir, root, |control| matches!(control, Control::Choice(_)));
}

fn hoist(ir: &mut Ir, root: Op, may_leave: fn(&Control) -> bool) {
    let freed = Freed::of(ir, root);
    for alloc in ir.find_all::<memref::Alloc>(root) {
        let Some(free) = local_deallocation(ir, alloc, &freed) else { continue };
        let can_leave = |&outer: &Op| {
            outer != root
                && Control::of(ir, outer).is_some_and(|control| may_leave(&control))
                && !ir.is(outer, &scf::ExecuteRegion)
                && ir.operands(alloc).iter().all(|&size| !ir.is_defined_inside(size, outer))
        };
        let Some(outermost) = ir.ancestors(alloc.op).skip(1).take_while(can_leave).last() else { continue };
        ir.move_op(alloc, Position::Before(outermost));
        free.into_iter().for_each(|free| ir.move_op(free, Position::after(ir, outermost)));
        // Where the region never ran, a negative size did no harm.
        for (index, size) in alloc.sizes(ir).to_vec().into_iter().enumerate() {
            let formula = shaped::trace_index(ir, &indices::shallow(ir, size));
            if !(matches!(formula.as_var(), Some(SizeVar::Dim(..)))
                || formula.as_constant().is_some_and(|size| size >= 0))
            {
                let b = &mut Builder::before(ir, alloc);
                let zero = arith::index_constant(b, 0);
                let clamped = arith::binary(b, &arith::MaxSI, size, zero);
                ir.set_operand(alloc, index, clamped);
            }
        }
    }
}

/// Turns each allocation of at most `most_bytes` that is in no loop and is not passed on into a `memref.alloca`.
pub fn promote_to_stack(ir: &mut Ir, root: Op, most_bytes: usize) {
    let freed = Freed::of(ir, root);
    for alloc in ir.find_all::<memref::Alloc>(root) {
        let ty = ir.type_of(alloc.result(ir));
        let bytes = ty.element_count().and_then(|count| count.checked_mul(ty.element().byte_size()?));
        let runs_once = |op: Op| matches!(Control::of(ir, op), Some(Control::Choice(_)));
        let scope = ir.ancestors(alloc.op).skip(1).find(|&op| !runs_once(op) || ir.is(op, &memref::AllocaScope));
        let fits = bytes.is_some_and(|bytes| bytes <= most_bytes)
            && scope.is_some_and(|op| ir.is(op, &tilery_dialects::func::Func));
        if let Some(free) = local_deallocation(ir, alloc, &freed).filter(|_| fits) {
            free.into_iter().for_each(|free| ir.erase_op(free));
            let state = OpState { def: &memref::Alloca, ..OpState::like(ir, alloc) };
            Builder::before(ir, alloc).replace_with(alloc, state);
        }
    }
}

/// For a buffer that stays in its block and that nothing else may free: the `memref.dealloc` of it there, if any.
fn local_deallocation(ir: &Ir, alloc: memref::Alloc, freed: &Freed) -> Option<Option<Op>> {
    fn frees_of(ir: &Ir, value: Value, freed: &Freed, found: &mut Vec<Op>) {
        for user in ir.users(value) {
            found.extend(freed.by(ir, user).contains(&value).then_some(user));
            let views = ir.results(user).iter().filter(|&&result| memref::view_source(ir, result) == Some(value));
            views.for_each(|&view| frees_of(ir, view, freed, found));
        }
    }
    let (buffer, mut frees) = (alloc.result(ir), Vec::new());
    frees_of(ir, buffer, freed, &mut frees);
    let is_direct = |&free: &Op| {
        ir.is(free, &memref::Dealloc)
            && ir.operands(free) == [buffer]
            && ir.parent_block(free) == ir.parent_block(alloc)
    };
    let is_merged = ir.users(buffer).any(|user| {
        ir.is(user, &arith::Select)
            || !ir.regions(user).is_empty() && ir.results(user).iter().any(|&result| ir.type_of(result).is_memref())
    });
    (frees.len() < 2 && frees.iter().all(is_direct) && !is_merged && !super::is_passed_on(ir, buffer))
        .then(|| frees.pop())
}
