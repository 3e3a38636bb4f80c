//! Functions, and scf as SPIR-V's structured control flow. Carried values are block arguments.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::spirv::keywords::{FUNCTION_CONTROL, LOOP_CONTROL, SELECTION_CONTROL};
use tilery_dialects::{func, scf, spirv};
use tilery_ir::{Attr, Block, Builder, Op, OpDef, OpState, Position, Type, Value};

use super::{Context, Converted};
use crate::bridge::{cast, retype};

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let (operands, results) = (b.operands(op).to_vec(), b.types_of(b.results(op)));
    let results: Vec<Type> = results.into_iter().map(|ty| cx.lower(ty)).collect();
    let carries_pointer = b.values_defined_by(op).any(|value| b.type_of(value).is_memref());
    let named = b.symbol_name(op).or_else(|| b.attr(op, "callee")?.as_symbol());
    let state = match b.name(op) {
        _ if named.is_some_and(|name| cx.kept.contains(name)) => return None,
        "func.func" => return function(b, cx, op).map(|_| Vec::new()),
        "func.return" => return leave(b, cx, op),
        "func.call" if results.len() <= 1 => {
            spirv::FunctionCall::on(&cx.values(b, &operands)).attr("callee", b.attr(op, "callee")?.clone())
        }
        // Without variable pointers, a pointer cannot be chosen at run time.
        _ if carries_pointer => return None,
        "cf.br" | "cf.cond_br" => {
            let def: &'static OpDef =
                if operands.is_empty() || b.name(op) == "cf.br" { &spirv::Branch } else { &spirv::BranchConditional };
            let state = OpState {
                def,
                operands: cx.values(b, &operands).into(),
                attrs: Default::default(),
                ..OpState::like(b, op)
            };
            state.successors.iter().for_each(|&block| lower_arguments(b, cx, block));
            state
        }
        "scf.if" => selection(b, cx, scf::If { op }, &results),
        "scf.for" => counted_loop(b, cx, scf::For { op }),
        "scf.while" => open_loop(b, cx, scf::While { op }, &results),
        _ => return None,
    };
    let new = b.create(state.results(&results));
    Some(b.results(new).to_vec())
}

fn lower_arguments(b: &mut Builder<'_>, cx: &Context, block: Block) {
    for argument in b.arguments(block).to_vec() {
        let (ty, loc) = (cx.lower(b.type_of(argument)), b.loc);
        retype(b, argument, ty, loc);
    }
}

/// Moves the body of a `func.func` or a `gpu.func` into a new `spirv.func`.
pub(super) fn function(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Option<Op> {
    let old = func::Func { op };
    let lowered = |types: &[Type]| types.iter().map(|&ty| cx.lowered(ty)).collect::<Option<Vec<Type>>>();
    let ty =
        Type::function(lowered(old.inputs(b))?, lowered(old.result_types(b)).filter(|results| results.len() <= 1)?);
    let mut state = spirv::Func::on().attr("function_control", Attr::Enum(&FUNCTION_CONTROL, 0));
    for (name, attr) in
        b.attrs(op).iter().filter(|(name, _)| name.starts_with("spirv.") || spirv::Func.declares_attr(name))
    {
        state.attrs.set(name, attr.clone());
    }
    let body = old.body(b);
    let body = b.take_region(body);
    b.entry(body).into_iter().for_each(|entry| lower_arguments(b, cx, entry));
    Some(b.create(state.attr("function_type", Attr::Type(ty)).region(body)))
}

pub(super) fn leave(b: &mut Builder<'_>, cx: &Context, op: Op) -> Converted {
    b.is(b.parent_op(op)?, &spirv::Func).then_some(())?;
    let result = b.operands(op).first().copied().map(|value| cx.value(b, value));
    b.create(result.map_or(spirv::Return::on(), spirv::ReturnValue::on));
    Some(Vec::new())
}

/// Puts the ops of `old` into `new`, with these arguments, and returns the lowered operands of its terminator.
fn adopt(b: &mut Builder<'_>, cx: &Context, old: Block, new: Block, arguments: &[Value]) -> Vec<Value> {
    let b = &mut b.at(Position::End(new));
    let types = b.types_of(b.arguments(old));
    let arguments: Vec<Value> = arguments.iter().zip(types).map(|(&value, ty)| cast(b, value, ty)).collect();
    b.inline_block(old, &arguments, Position::End(new));
    let end = b.terminator(new);
    let given = b.operands(end).to_vec();
    b.erase_op(end);
    cx.values(b, &given)
}

fn end_with(b: &mut Builder<'_>, block: Block, state: OpState) {
    b.at(Position::End(block)).create(state);
}

fn branch(b: &mut Builder<'_>, from: Block, to: Block, operands: &[Value]) {
    end_with(b, from, spirv::Branch::on(operands).successor(to));
}

/// A new region with blocks that take these types.
fn blocks<const N: usize>(b: &mut Builder<'_>, arguments: [&[Type]; N]) -> (tilery_ir::Region, [Block; N]) {
    let (region, blocks) = (b.new_region(), arguments.map(|types| b.new_block(types)));
    blocks.into_iter().for_each(|block| b.append_block(region, block));
    (region, blocks)
}

fn selection(b: &mut Builder<'_>, cx: &Context, op: scf::If, results: &[Type]) -> OpState {
    let (region, [header, then, otherwise, merge]) = blocks(b, [&[], &[], &[], results]);
    end_with(b, header, spirv::BranchConditional::on(op.condition(b), &[], &[]).successor(then).successor(otherwise));
    for (old, new) in [(Some(op.then_block(b)), then), (op.else_block(b), otherwise)] {
        let yielded = old.map_or(Vec::new(), |old| adopt(b, cx, old, new, &[]));
        branch(b, new, merge, &yielded);
    }
    end_with(b, merge, spirv::Merge::on(b.arguments(merge)));
    spirv::Selection::on().attr("selection_control", Attr::Enum(&SELECTION_CONTROL, 0)).region(region)
}

fn counted_loop(b: &mut Builder<'_>, cx: &Context, op: scf::For) -> OpState {
    let operands = cx.operands(b, op.op);
    let (end, step, first) = (operands[1], operands[2], [&operands[..1], &operands[3..]].concat());
    let (region, [entry, header, body, latch, merge]) = blocks(b, [&[], &b.types_of(&first), &[], &[], &[]]);
    let (carried, predicate) =
        (b.arguments(header).to_vec(), if op.is_unsigned(b) { IntPredicate::Ult } else { IntPredicate::Slt });
    branch(b, entry, header, &first);
    let goes_on = arith::cmpi(&mut b.at(Position::End(header)), predicate, carried[0], end);
    end_with(b, header, spirv::BranchConditional::on(goes_on, &[], &[]).successor(body).successor(merge));
    let mut next = adopt(b, cx, op.body(b), body, &carried);
    branch(b, body, latch, &[]);
    next.insert(0, arith::binary(&mut b.at(Position::End(latch)), &arith::AddI, carried[0], step));
    branch(b, latch, header, &next);
    end_with(b, merge, spirv::Merge::on(&carried[1..]));
    let control = b
        .attr(op, "spirv.loop_control")
        .filter(|hint| matches!(hint, Attr::Enum(def, _) if std::ptr::eq(*def, &LOOP_CONTROL)));
    spirv::Loop::on().attr("loop_control", control.cloned().unwrap_or(Attr::Enum(&LOOP_CONTROL, 0))).region(region)
}

fn open_loop(b: &mut Builder<'_>, cx: &Context, op: scf::While, results: &[Type]) -> OpState {
    let first = cx.operands(b, op.op);
    let (region, [entry, header, test, body, latch, merge]) =
        blocks(b, [&[], &b.types_of(&first), &[], &[], &[], results]);
    let (carried, old_body) = (b.arguments(header).to_vec(), op.after_block(b));
    branch(b, entry, header, &first);
    branch(b, header, test, &[]);
    let passed = adopt(b, cx, op.before_block(b), test, &carried);
    end_with(b, test, spirv::BranchConditional::on(passed[0], &[], &passed[1..]).successor(body).successor(merge));
    let next = adopt(b, cx, old_body, body, &passed[1..]);
    branch(b, body, latch, &[]);
    branch(b, latch, header, &next);
    end_with(b, merge, spirv::Merge::on(b.arguments(merge)));
    spirv::Loop::on().attr("loop_control", Attr::Enum(&LOOP_CONTROL, 0)).region(region)
}
