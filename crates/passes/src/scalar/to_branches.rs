//! Lowers `scf` to blocks and branches.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{cf, scf};
use tilery_ir::{Block, Builder, Diagnostic, Ir, Op, OpState, Position, Traits, Value};

use super::lower_control::{forall_to_for, parallel_to_for, switch_to_if};

/// Lowers every scf op that stands in a region which may have several blocks.
pub fn scf_to_cf(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    for op in ir.descendants(root) {
        if ir.is_erased(op) {
            continue;
        }
        let b = &mut Builder::before(ir, op);
        if let Some(op) = b.get(op) {
            forall_to_for(b, op)?;
        } else if let Some(op) = b.get(op) {
            parallel_to_for(b, op);
        } else if let Some(op) = b.get(op) {
            switch_to_if(b, op);
        }
    }
    flatten_inside(ir, root);
    Ok(())
}

/// Later ops go first, so that each split of a block moves few ops.
fn flatten_inside(ir: &mut Ir, owner: Op) {
    let may_branch = !ir.def(owner).has(Traits::SINGLE_BLOCK);
    let mut pending: Vec<Op> = ir.children(owner).collect();
    while let Some(op) = pending.pop() {
        if may_branch && can_flatten(ir, op) {
            pending.extend(ir.children(op).filter(|&inner| !ir.regions(inner).is_empty()));
            flatten(ir, op);
        } else {
            flatten_inside(ir, op);
        }
    }
}

/// Flattens `op`, and first the ops around it that allow only one block.
pub(super) fn flatten_up_to_function(ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
    if let Some(parent) = ir.parent_op(op).filter(|&parent| ir.def(parent).has(Traits::SINGLE_BLOCK)) {
        if !can_flatten(ir, parent) {
            return Err(ir.error(op, format!("has branches, which cannot be compiled inside '{}'", ir.name(parent))));
        }
        flatten_up_to_function(ir, parent)?;
    }
    flatten(ir, op);
    Ok(())
}

fn can_flatten(ir: &Ir, op: Op) -> bool {
    [&scf::For, &scf::While, &scf::If, &scf::ExecuteRegion].contains(&ir.def(op))
}

/// Moves the blocks of `op` into the region around it.
pub(crate) fn flatten(ir: &mut Ir, op: Op) {
    let start = ir.parent_block(op).expect("the op is in a block");
    let outer = ir.parent_region(start).expect("the block is in a region");
    let entries: Vec<Option<Block>> = ir.regions(op).iter().map(|&region| ir.entry(region)).collect();
    let first = entries[0].expect("the first region has a block");
    let mut blocks: Vec<Block> = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect();
    let (operands, exit) = (ir.operands(op).to_vec(), ir.split_block(op));
    let b = &mut Builder::before(ir, op);
    b.position = Position::End(start);
    let results: Vec<Value> = if let Some(op) = b.get::<scf::For>(op) {
        let header = add_loop_header(b, op, exit);
        blocks.insert(0, header);
        b.arguments(header)[1..].to_vec()
    } else if let Some(op) = b.get::<scf::While>(op) {
        let (condition, after) = (op.condition(b), op.after_block(b));
        let (goes_on, passed) = (condition.condition(b), condition.args(b).to_vec());
        cf::br(b, first, &operands);
        yield_to(b, after, first);
        replace_terminator(b, first, cf::CondBr::on(goes_on, &passed, &[]).successor(after).successor(exit));
        passed
    } else {
        match entries[..] {
            [_, otherwise] => cf::cond_br(b, operands[0], (first, &[]), (otherwise.unwrap_or(exit), &[])),
            _ => cf::br(b, first, &[]),
        };
        blocks.iter().for_each(|&block| yield_to(b, block, exit));
        b.types_of(b.results(op)).into_iter().map(|ty| b.add_argument(exit, ty)).collect()
    };
    let index = ir.blocks(outer).iter().position(|&block| block == exit).expect("the split made this block");
    for (offset, block) in blocks.into_iter().enumerate() {
        ir.insert_block(outer, index + offset, block);
    }
    ir.replace_op(op, &results);
}

fn replace_terminator(ir: &mut Ir, block: Block, state: OpState) {
    let last = ir.terminator(block);
    Builder::before(ir, last).replace_with(last, state);
}

fn yield_to(ir: &mut Ir, block: Block, target: Block) {
    if ir.is(ir.terminator(block), &scf::Yield) {
        replace_terminator(ir, block, cf::Br::on(scf::yielded(ir, block)).successor(target));
    }
}

/// Makes the block that tests the index, and wires the start, the body and the exit to it.
fn add_loop_header(b: &mut Builder<'_>, op: scf::For, exit: Block) -> Block {
    let (body, upper, step) = (op.body(b), op.upper_bound(b), op.step(b));
    let types = b.types_of(b.arguments(body));
    let header = b.new_block(&types);
    let (arguments, initial) = (b.arguments(header).to_vec(), [&[op.lower_bound(b)], op.init_args(b)].concat());
    cf::br(b, header, &initial);
    for (index, &argument) in arguments.iter().enumerate().rev() {
        let old = b.arguments(body)[index];
        b.replace_uses(old, argument);
        b.remove_argument(body, index);
    }
    b.position = Position::End(header);
    let predicate = if op.is_unsigned(b) { IntPredicate::Ult } else { IntPredicate::Slt };
    let goes_on = arith::cmpi(b, predicate, arguments[0], upper);
    cf::cond_br(b, goes_on, (body, &[]), (exit, &[]));
    b.position = Position::Before(b.terminator(body));
    // A narrow index could step past the end of its type, and come back below the bound.
    let step = if types[0].is_index() || arith::is_int(b, step, 1) {
        step
    } else {
        let rest = arith::binary(b, &arith::SubI, upper, arguments[0]);
        arith::binary(b, &arith::MinUI, step, rest)
    };
    let next = [&[arith::binary(b, &arith::AddI, arguments[0], step)], scf::yielded(b, body)].concat();
    replace_terminator(b, body, cf::Br::on(&next).successor(header));
    header
}
