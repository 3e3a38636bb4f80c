//! Canonical forms of bufferization ops.

use std::iter::zip;

use tilery_dialects::{arith, bufferization, memref, shaped, tensor};
use tilery_ir::{Attr, Effect, Ir, Match, Op, Patterns, Rewrite, Value};

use super::shaped::{can_cast, replace_by_cast};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    patterns.add(buffer_of_tensor).add(load_of_tensor).add(clone_of_dying_buffer).add(prune_dealloc);
}

fn buffer_of_tensor(m: Match<'_>, export: bufferization::ToBuffer) -> Rewrite {
    let (tensor, ty) = (export.tensor(&m), m.type_of(export.result(&m)));
    if let Some(source) = shaped::before_relaxing_cast(&m, tensor).filter(|_| ty.is_ranked()) {
        let state = bufferization::ToBuffer::on(source).optional_attr("read_only", export.read_only(&m).cloned());
        let state = state.result(shaped::with_sizes(ty, m.type_of(source).shape()));
        let mut b = m.rewrite();
        let buffer = b.value(state);
        return Ok(replace_by_cast(&mut b, export, buffer));
    }
    let buffer = m.producer::<bufferization::ToTensor>(tensor).ok_or(m.reject("the tensor has no buffer"))?.buffer(&m);
    m.require(
        can_cast(m.type_of(buffer), ty) && shaped::is_relaxation(m.type_of(buffer), ty),
        "the layouts may differ",
    )?;
    Ok(replace_by_cast(&mut m.rewrite(), export, buffer))
}

fn load_of_tensor(m: Match<'_>, load: memref::Load) -> Rewrite {
    let export = m.producer::<bufferization::ToBuffer>(load.memref(&m)).ok_or(m.reject("the buffer is no tensor's"))?;
    let only_reads = |user: Op| m.is(user, &memref::Load) || m.is(user, &memref::Dim);
    m.require(
        export.read_only(&m).is_some() || m.users(export.result(&m)).all(only_reads),
        "the buffer may be written",
    )?;
    let state = tensor::Extract::on(export.tensor(&m), load.indices(&m));
    Ok(m.rewrite().replace_with(load, state))
}

/// If the original or the clone is freed before anything else is, one buffer can serve as both.
fn clone_of_dying_buffer(m: Match<'_>, clone: bufferization::Clone) -> Rewrite {
    let (input, result) = (clone.input(&m), clone.result(&m));
    m.require(
        shaped::is_relaxation(m.type_of(input), m.type_of(result)) && can_cast(m.type_of(input), m.type_of(result)),
        "the layouts may differ",
    )?;
    let frees = |ir: &Ir, op: Op| {
        ir.any_op(op, &mut |op| ir.own_effects(op).any(|effect| matches!(effect, Effect::Frees(_) | Effect::Unknown)))
    };
    let later = std::iter::successors(m.next_op(clone.op), |&op| m.next_op(op));
    let free = later.take(MOST_DISTANCE).find(|&op| frees(&m, op)).and_then(|op| m.get::<memref::Dealloc>(op));
    let root = |value| Some(memref::view_root(&m, value));
    // Whoever frees the clone will free the input instead, and a view need not start where its allocation does.
    let uncast =
        std::iter::successors(Some(input), |&value| Some(m.producer::<memref::Cast>(value)?.source(&m))).last();
    let free = free.filter(|free| [uncast, Some(result)].contains(&root(free.memref(&m))));
    let (free, mut b) = (free.ok_or(m.reject("neither buffer is the next to be freed"))?, m.rewrite());
    b.erase(free);
    Ok(replace_by_cast(&mut b, clone, input))
}

/// How far ahead a clone looks for a deallocation, which keeps time linear.
const MOST_DISTANCE: usize = 256;

/// Drops the memrefs that are never freed, and merges those that are listed twice.
fn prune_dealloc(m: Match<'_>, free: bufferization::Dealloc) -> Rewrite {
    let base = |value: Value| {
        m.producer::<memref::ExtractStridedMetadata>(value)
            .map(|query| query.source(&m))
            .filter(|&source| m.defining_op(source).is_some_and(|op| m.def(op).effects.contains(&Effect::Allocates)))
    };
    let mut freed: Vec<(Value, Vec<Value>)> = Vec::new();
    for (&memref, &condition) in
        zip(free.memrefs(&m), free.conditions(&m)).filter(|pair| m.constant(*pair.1) != Some(&Attr::bool(false)))
    {
        let memref = base(memref).unwrap_or(memref);
        match freed.iter_mut().find(|entry| entry.0 == memref) {
            Some(entry) => entry.1.push(condition),
            None => freed.push((memref, vec![condition])),
        }
    }
    let is_needed = |memref: Value| {
        m.producer::<memref::Alloc>(memref).is_none() || !m.has_one_use(memref) || !free.memrefs(&m).contains(&memref)
    };
    freed.retain(|entry| is_needed(entry.0));
    let old = free.retained(&m).to_vec();
    let retained: Vec<Value> =
        old.iter().enumerate().filter(|(index, value)| !old[..*index].contains(value)).map(|pair| *pair.1).collect();
    let memrefs: Vec<Value> = freed.iter().map(|entry| entry.0).collect();
    m.require(memrefs.is_empty() || memrefs != free.memrefs(&m) || retained != old, "every operand matters")?;
    let mut b = m.rewrite();
    if memrefs.is_empty() {
        let no = arith::bool_constant(&mut b, false);
        return Ok(b.replace(free, &vec![no; old.len()]));
    }
    let any = |entry: &(Value, Vec<Value>)| {
        entry.1[1..].iter().fold(entry.1[0], |any, &next| arith::binary(&mut b, &arith::OrI, any, next))
    };
    let conditions: Vec<Value> = freed.iter().map(any).collect();
    let new = b.create(
        bufferization::Dealloc::on(&memrefs, &conditions, &retained)
            .results(&vec![tilery_ir::Type::I1; retained.len()]),
    );
    let flags: Vec<Value> =
        old.iter().filter_map(|value| Some(b.results(new)[retained.iter().position(|kept| kept == value)?])).collect();
    Ok(b.replace(free, &flags))
}
