//! Branches and assertions.

use rustc_hash::FxHashSet;
use tilery_dialects::{arith, cf, llvm, scf};
use tilery_ir::{Builder, Ir, Op, OpDef, OpState, Position, Type};

use super::types::{lower, lower_operands, lowered};
use super::{Context, Converted};
use crate::bridge::retype;

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let def: &'static OpDef = match b.name(op) {
        "cf.br" => &llvm::Br,
        "cf.cond_br" => &llvm::CondBr,
        "cf.switch" => &llvm::Switch,
        _ => return Some(assert(b, cx, b.get(op)?)),
    };
    // All branches to a block must agree on its types, so a region is converted whole or not at all.
    let region = b.parent_region(b.parent_block(op)?)?;
    let is_convertible = cx.convertible_regions.entry(region).or_insert_with(|| {
        let mut arguments = b.blocks(region)[1..].iter().flat_map(|&block| b.arguments(block));
        arguments.all(|&argument| lowered(b.type_of(argument)).is_some())
    });
    is_convertible.then_some(())?;
    let mut state = OpState { def, ..OpState::like(b, op) };
    for &block in &state.successors {
        lower_arguments(b, block);
    }
    state.operands = lower_operands(b, op).into();
    b.create(state);
    Some(Vec::new())
}

pub(super) fn lower_arguments(b: &mut Builder<'_>, block: tilery_ir::Block) {
    for argument in b.arguments(block).to_vec() {
        let (ty, loc) = (lower(b.type_of(argument)), b.loc);
        retype(b, argument, ty, loc);
    }
}

fn assert(b: &mut Builder<'_>, cx: &mut Context, op: cf::Assert) -> Vec<tilery_ir::Value> {
    let (message, holds) = (op.msg(b).clone(), op.condition(b));
    let (message, fails) = (cx.library.string(b, &message), arith::not(b, holds));
    let branch = scf::If::build_then(b, fails, |_| {});
    let end = b.terminator(branch.then_block(b));
    let b = &mut b.at(Position::Before(end));
    cx.library.call(b, "puts", &[message], &[Type::I32]);
    // `abort` flushes nothing.
    let all_streams = b.value(llvm::Zero::on().result(llvm::types::pointer()));
    cx.library.call(b, "fflush", &[all_streams], &[Type::I32]);
    cx.library.call(b, "abort", &[], &[]);
    Vec::new()
}

/// LLVM's phi nodes cannot tell two edges between the same blocks apart, so all but one get a block of their own.
pub(super) fn separate_edges(ir: &mut Ir, root: Op) {
    for op in ir.descendants(root).into_iter().filter(|&op| ir.def(op).dialect() == "llvm").collect::<Vec<_>>() {
        let mut seen = FxHashSet::default();
        for (index, target) in ir.successors(op).to_vec().into_iter().enumerate() {
            if !seen.insert(target) && !ir.arguments(target).is_empty() {
                let (between, loc) = (ir.new_block(&ir.types_of(ir.arguments(target))), ir.loc(op));
                ir.append_block(ir.parent_region(target).expect("a successor is in a region"), between);
                let branch = llvm::Br::on(ir.arguments(between)).successor(target);
                Builder::new(ir, Position::End(between), loc).create(branch);
                ir.set_successor(op, index, between);
            }
        }
    }
}
