//! `--fold-memref-alias-ops`: accesses that go through a view go to its source instead.

use std::iter::zip;

use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{indices, memref, vector};
use tilery_ir::{AffineExpr, AffineMap, Attr, Builder, IndexExpr, Ir, Match, Op, Patterns, Rewrite, Value};

pub fn fold_alias_ops(ir: &mut Ir, root: Op) {
    let mut patterns = Patterns::default();
    for def in [&memref::Load, &memref::Store] {
        patterns.add_for(def, element_of_view);
    }
    for def in [
        &vector::Load,
        &vector::Store,
        &vector::MaskedLoad,
        &vector::MaskedStore,
        &vector::TransferRead,
        &vector::TransferWrite,
    ] {
        patterns.add_for(def, vector_of_subview);
    }
    patterns.add(subview_of_subview).apply(ir, root);
}

fn element_of_view(m: Match<'_>, op: Op) -> Rewrite {
    let is_view = |view: &Op| [&memref::SubView, &memref::ExpandShape, &memref::CollapseShape].contains(&m.def(*view));
    let view = m
        .defining_op(m.operands_named(op, "memref")[0])
        .filter(is_view)
        .ok_or(m.reject("the memref is no such view"))?;
    let (source, index) = (m.operands(view)[0], indices::of_all(&m, m.operands_named(op, "indices")));
    let mut b = m.rewrite();
    let index = if b.is(view, &memref::SubView) {
        Slice::locate(&shaped::slices(&b, view), &index)
    } else if b.is(view, &memref::ExpandShape) {
        let sizes = shaped::output_shape(&b, view);
        let joined =
            |group: std::ops::Range<usize>| group.fold(IndexExpr::from(0), |sum, d| sum * &sizes[d] + &index[d]);
        shaped::groups(&b, view).into_iter().map(joined).collect()
    } else {
        let mut split = vec![IndexExpr::from(0); b.type_of(source).rank()];
        for (group, mut rest) in zip(shaped::groups(&b, view), index) {
            for d in (group.start + 1..group.end).rev() {
                let size = shaped::size(&mut b, source, d);
                (split[d], rest) = (rest.clone().modulo(&size), rest.floor_div(size));
            }
            split[group.start] = rest;
        }
        split
    };
    redirect(&mut b, op, "memref", source, &index);
    Ok(b.done())
}

/// The vector must run along the same dimensions in the source, and not rely on the subview's bounds.
fn vector_of_subview(m: Match<'_>, op: Op) -> Rewrite {
    let view =
        m.producer::<memref::SubView>(m.operands_named(op, "base")[0]).ok_or(m.reject("the memref is no subview"))?;
    let (source, slices) = (view.source(&m), shaped::slices(&m, view));
    m.require(slices.iter().all(|slice| slice.step.is(1)), "the subview skips elements")?;
    let kept: Vec<usize> = (0..slices.len()).filter(|&d| !slices[d].is_dropped).collect();
    let transfer = vector::Transfer::of(&m, op);
    match &transfer {
        Some(transfer) => {
            m.require(transfer.in_bounds.iter().all(|&is_inside| is_inside), "the transfer may leave the subview")?
        }
        None => {
            let is_contiguous = m.type_of(source).strided().is_some_and(|layout| layout.strides.last() == Some(&1));
            m.require(
                is_contiguous && kept.iter().copied().eq(slices.len() - kept.len()..slices.len()),
                "an inner dimension is dropped",
            )?;
        }
    }
    let index = Slice::locate(&slices, &indices::of_all(&m, m.operands_named(op, "indices")));
    let anchor = super::anchor(&m, op);
    let mut b = m.rewrite();
    if let Some(transfer) = transfer {
        let results =
            transfer.along.iter().map(|along| along.map_or(AffineExpr::Constant(0), |d| AffineExpr::Dim(kept[d])));
        b.set_attr(op, "permutation_map", Attr::Map(AffineMap::new(slices.len(), 0, results)));
    }
    redirect(&mut Builder::before(&mut b, anchor), op, "base", source, &index);
    Ok(b.done())
}

fn redirect(b: &mut Builder<'_>, op: Op, group: &str, source: Value, index: &[IndexExpr]) {
    let index = indices::build_all(b, index);
    b.set_operands_named(op, group, &[source]);
    b.set_operands_named(op, "indices", &index);
}

fn subview_of_subview(m: Match<'_>, outer: memref::SubView) -> Rewrite {
    let inner = m.producer::<memref::SubView>(outer.source(&m)).ok_or(m.reject("the source is no subview"))?;
    let slices = Slice::compose(&shaped::slices(&m, inner), &shaped::slices(&m, outer));
    let (source, ty) = (inner.source(&m), m.type_of(outer.result(&m)));
    m.require(
        memref::can_cast(shaped::sliced_type(m.type_of(source), &slices, ty.shape()), ty),
        "the types contradict each other",
    )?;
    let mut b = m.rewrite();
    let view = shaped::slice_as(&mut b, source, &slices, ty);
    Ok(b.replace(outer, &[view]))
}
