//! Canonical forms of memref ops.

use std::iter::zip;

use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{arith, indices, memref, vector};
use tilery_ir::types::{Shape, compatible_shapes};
use tilery_ir::{AffineMap, Attr, DYNAMIC, Effect, Ir, Layout, Match, Op, Patterns, Rewrite, Strided, Value};

use super::shaped::{can_cast, replace_by_cast};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    patterns
        .add(idle_copy)
        .add(inline_scope)
        .add(known_metadata)
        .add(transpose_of_transpose)
        .add(space_cast_of_space_cast);
    patterns.add(reinterpret_same_view).add(reinterpret_buffer).add(refine_reinterpretation).add(subview_of_subview);
    for def in [&memref::Alloc, &memref::Alloca, &memref::Realloc] {
        patterns.add_for(def, unread_buffer);
    }
    let accesses =
        [&memref::Load, &memref::Store, &memref::AtomicRmw, &memref::Prefetch, &memref::DmaStart, &memref::DmaWait];
    let others = [&memref::Copy, &memref::Dealloc, &memref::View, &memref::ExtractStridedMetadata];
    let vectors = [&vector::TransferRead, &vector::TransferWrite, &vector::Load, &vector::Store];
    for def in accesses.into_iter().chain(others).chain(vectors) {
        patterns.add_for(def, use_uncast);
    }
}

/// These ops do the same on a memref of any type that can be cast to the one they have.
fn use_uncast(m: Match<'_>, op: Op) -> Rewrite {
    let uncast = |(index, &operand): (usize, &Value)| {
        let source = m.producer::<memref::Cast>(operand)?.source(&m);
        let from = Some(m.type_of(source)).filter(|ty| ty.is_ranked())?;
        let fits = match m.name(op) {
            // A memref that is stored in another must keep its type.
            _ if index == 0 && m.def(op).operands[0].name == "value" => false,
            "memref.dealloc" => true,
            "memref.extract_strided_metadata" => from.strided().is_some(),
            _ if m.def(op).dialect() == "vector" => shaped::is_relaxation(from, m.type_of(operand)),
            "memref.view" => from.has_identity_layout(),
            "memref.copy" => {
                let other = m.type_of(m.operands(op)[1 - index]);
                shaped::is_relaxation(from, m.type_of(operand))
                    && (!other.is_ranked() || compatible_shapes(from.shape(), other.shape()))
            }
            _ => shaped::is_relaxation(from, m.type_of(operand)) || from.shape() == m.type_of(operand).shape(),
        };
        fits.then_some((index, source))
    };
    let (index, source) = m.operands(op).iter().enumerate().find_map(uncast).ok_or(m.reject("no operand is a cast"))?;
    let mut b = m.rewrite();
    b.set_operand(op, index, source);
    Ok(b.done())
}

fn unread_buffer(m: Match<'_>, op: Op) -> Rewrite {
    let buffer = m.result(op);
    let is_idle = |usage: &tilery_ir::Use| {
        m.is(usage.op, &memref::Dealloc) || (m.is(usage.op, &memref::Store) && usage.index == 1)
    };
    m.require(m.uses(buffer).iter().all(is_idle), "the buffer may be read")?;
    let mut b = m.rewrite();
    b.users(buffer).collect::<Vec<_>>().into_iter().for_each(|user| _ = b.erase(user));
    if let Some(realloc) = b.get::<memref::Realloc>(op) {
        let old = realloc.source(&b);
        b.create(memref::Dealloc::on(old));
    }
    Ok(b.erase(op))
}

fn idle_copy(m: Match<'_>, copy: memref::Copy) -> Rewrite {
    let is_empty = m.operands(copy).iter().any(|&operand| m.type_of(operand).shape().contains(&0));
    m.require(is_empty || copy.source(&m) == copy.target(&m), "the copy may change something")?;
    Ok(m.rewrite().erase(copy))
}

/// A scope is needless if nothing in it takes stack space, or if its function ends right after it.
fn inline_scope(m: Match<'_>, scope: memref::AllocaScope) -> Rewrite {
    let is_last =
        m.next_op(scope.op).is_some_and(|next| matches!(m.name(next), "func.return" | "memref.alloca_scope.return"));
    let may_allocate = |op: Op| {
        m.is(op, &memref::Alloca) || (m.def(op).effects.contains(&Effect::Unknown) && m.def(op).dialect() != "func")
    };
    m.require(is_last || !m.any_op(scope.op, &mut { may_allocate }), "the scope frees something")?;
    let (body, mut b) = (m.body(scope), m.rewrite());
    crate::scalar::replace_by_block(&mut b, scope.op, body, &[]);
    Ok(b.done())
}

/// The offset, sizes and strides as the type has them.
fn typed_numbers(ir: &Ir, view: Value) -> Option<Vec<i64>> {
    let ty = ir.type_of(view);
    ty.strided().map(|layout| [&[layout.offset], ty.shape(), &layout.strides].concat())
}

fn known_metadata(m: Match<'_>, query: memref::ExtractStridedMetadata) -> Rewrite {
    let numbers = typed_numbers(&m, query.source(&m)).unwrap_or_default();
    let known: Vec<(Value, i64)> = zip(query.parts(&m)[1..].to_vec(), numbers)
        .filter(|&(part, number)| number != DYNAMIC && !m.is_unused(part))
        .collect();
    m.require(!known.is_empty(), "the type tells nothing that is used")?;
    let mut b = m.rewrite();
    for (part, number) in known {
        let constant = arith::index_constant(&mut b, number);
        b.replace_uses(part, constant);
    }
    Ok(b.done())
}

fn transpose_of_transpose(m: Match<'_>, outer: memref::Transpose) -> Rewrite {
    let inner = m.producer::<memref::Transpose>(outer.source(&m)).ok_or(m.reject("the source is no transpose"))?;
    let (first, second) = (inner.order(&m), outer.order(&m));
    let map = AffineMap::projection(first.len(), second.into_iter().map(|d| first[d]));
    let state = memref::Transpose::on(inner.source(&m)).attr("permutation", Attr::Map(map));
    Ok(m.rewrite().replace_with(outer, state))
}

fn space_cast_of_space_cast(m: Match<'_>, outer: memref::MemorySpaceCast) -> Rewrite {
    let inner =
        m.producer::<memref::MemorySpaceCast>(outer.source(&m)).ok_or(m.reject("the source is no such cast"))?;
    let state = memref::MemorySpaceCast::on(inner.source(&m));
    Ok(m.rewrite().replace_with(outer, state))
}

/// Putting a view together from its own parts gives that view.
fn reinterpret_same_view(m: Match<'_>, cast: memref::ReinterpretCast) -> Rewrite {
    let query = m.producer::<memref::ExtractStridedMetadata>(cast.source(&m));
    let view = query.map_or(cast.source(&m), |query| query.source(&m));
    let (given, typed) =
        (shaped::shallow_slice_lists(&m, cast.op).concat(), typed_numbers(&m, view).unwrap_or_default());
    let is_same = |(position, (given, &typed)): (usize, (&tilery_ir::IndexExpr, &i64))| {
        (typed != DYNAMIC && given.is(typed))
            || query.is_some_and(|query| given.as_var() == Some(query.parts(&m)[1 + position]))
    };
    m.require(given.len() == typed.len() && zip(&given, &typed).enumerate().all(is_same), "the view differs")?;
    m.require(can_cast(m.type_of(view), m.type_of(cast.result(&m))), "the types contradict each other")?;
    Ok(replace_by_cast(&mut m.rewrite(), cast, view))
}

/// Only the buffer under the source matters.
fn reinterpret_buffer(m: Match<'_>, cast: memref::ReinterpretCast) -> Rewrite {
    let is_same_buffer = |op: &Op| {
        [&memref::ReinterpretCast, &memref::Cast, &memref::SubView, &memref::ExtractStridedMetadata]
            .contains(&m.def(*op))
    };
    let inner = m.defining_op(cast.source(&m)).filter(is_same_buffer).ok_or(m.reject("the source is no plain view"))?;
    let (source, mut b) = (m.operands(inner)[0], m.rewrite());
    b.set_operand(cast, 0, source);
    Ok(b.done())
}

fn refine_reinterpretation(m: Match<'_>, cast: memref::ReinterpretCast) -> Rewrite {
    let [offsets, sizes, strides] = shaped::shallow_slice_lists(&m, cast.op);
    let (shape, ty): (Shape, _) = (sizes.iter().map(shaped::static_size).collect(), m.type_of(cast.result(&m)));
    let layout = Strided { offset: shaped::static_size(&offsets[0]), strides: indices::static_parts(&strides) };
    let open = shape.iter().chain(&layout.strides).chain([&layout.offset]).filter(|&&entry| entry == DYNAMIC).count();
    let refined = ty.with_shape(&shape).with_layout(Layout::Strided(layout));
    m.require(open + 1 < m.operands(cast).len(), "no operand is a constant")?;
    m.require(compatible_shapes(&shape, ty.shape()) && can_cast(refined, ty), "the types contradict each other")?;
    let (source, mut b) = (cast.source(&m), m.rewrite());
    let view = memref::reinterpret_cast(&mut b, source, refined, &offsets[0], &sizes, &strides);
    Ok(replace_by_cast(&mut b, cast, view))
}

/// A subview that only repeats the sizes of the subview under it.
fn subview_of_subview(m: Match<'_>, outer: memref::SubView) -> Rewrite {
    let inner = m.producer::<memref::SubView>(outer.source(&m)).ok_or(m.reject("the source is no subview"))?;
    let (first, second) = (shaped::shallow_slices(&m, inner), shaped::shallow_slices(&m, outer));
    m.require(second.iter().all(|slice| slice.start.is(0) && slice.step.is(1)), "the outer subview moves or skips")?;
    m.require(
        shaped::is_whole(&m, &second, outer.source(&m)) && m.has_one_use(outer.source(&m)),
        "the outer subview leaves something out",
    )?;
    let (slices, ty, source) = (Slice::compose(&first, &second), m.type_of(outer.result(&m)), inner.source(&m));
    m.require(
        can_cast(shaped::sliced_type(m.type_of(source), &slices, ty.shape()), ty),
        "the types contradict each other",
    )?;
    let mut b = m.rewrite();
    let view = shaped::slice_as(&mut b, source, &slices, ty);
    Ok(b.replace(outer, &[view]))
}
