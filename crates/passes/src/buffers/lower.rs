//! Replaces the memref ops that stand for several simpler ones.

use std::iter::zip;

use rustc_hash::FxHashSet;
use tilery_dialects::arith::{self, AtomicKind, IntPredicate};
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{bufferization, complex, indices, memref, rt, scf, vector};
use tilery_ir::{Builder, DYNAMIC, Diagnostic, IndexExpr, Ir, Mapping, Op, OpState, Position, Type, Value, ensure};

use super::deallocate::{Returns, free_in_function};
use super::freed::Freed;
use super::loops::{alloc_like_unranked, for_each_index};
use super::strided::StridedView;

/// A larger `memref.alloca` goes to the heap, as threads have small stacks.
const MOST_STACK_BYTES: usize = 16 << 10;

/// Leaves of the memref and bufferization dialects only allocations, views, copies, and loads and stores of scalars.
///
/// Atomic updates become plain ones: a program's own parallel loops run on one thread.
pub fn lower_memref_ops(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    for function in super::functions(ir, root) {
        let mut moved = FxHashSet::default();
        for op in ir.descendants(function.op) {
            if let Some(alloca) = ir.get::<memref::Alloca>(op).filter(|&alloca| !fits_stack(ir, alloca)) {
                let state = OpState { def: &memref::Alloc, ..OpState::like(ir, alloca) };
                let mut b = Builder::before(ir, op);
                let buffer = b.value(state);
                b.replace(op, &[buffer]);
                moved.insert(buffer);
            } else if !ir.is_erased(op) {
                ensure!(ir, op, ir.def(op).dialect() != "tensor", "must be bufferized first");
                lower(&mut Builder::before(ir, op), op);
            }
        }
        if !moved.is_empty() {
            free_in_function(ir, function, Returns::Unmanaged, &Freed::default(), &|_, value| moved.contains(&value));
        }
    }
    Ok(())
}

/// A back end has one stack slot for each op, so a buffer that may outlive a trip of a loop cannot have one.
fn fits_stack(ir: &Ir, alloca: memref::Alloca) -> bool {
    let ty = ir.type_of(alloca.result(ir));
    let bytes = ty.element_count().and_then(|count| count.checked_mul(ty.element().byte_size()?));
    bytes.is_some_and(|bytes| bytes <= MOST_STACK_BYTES)
        && ty.has_identity_layout()
        && !super::is_passed_on(ir, alloca.result(ir))
}

fn lower(b: &mut Builder<'_>, op: Op) {
    let results = match b.name(op) {
        "memref.realloc" => vec![reallocate(b, memref::Realloc { op }, true)],
        "bufferization.clone" => vec![clone(b, bufferization::Clone { op })],
        "bufferization.dealloc" => free_unless_retained(b, bufferization::Dealloc { op }),
        "memref.atomic_rmw" | "memref.generic_atomic_rmw" => vec![update(b, op)],
        "memref.dma_start" => transfer(b, memref::DmaStart { op }),
        "memref.dma_wait" | "memref.prefetch" => Vec::new(),
        "memref.alloca_scope" => {
            let (body, end) = (b.body(op), b.terminator(b.body(op)));
            let results = b.operands(end).to_vec();
            b.erase_op(end);
            b.inline_block(body, &[], Position::Before(op));
            results
        }
        "memref.load" | "memref.store" | "vector.load" | "vector.store" => match access_by_scalars(b, op) {
            Some(results) => results,
            None => return,
        },
        _ => return,
    };
    b.replace(op, &results);
}

/// Replaces each `bufferization.dealloc` inside `root` by comparisons of addresses and `memref.dealloc`s.
pub fn lower_deallocations(ir: &mut Ir, root: Op) {
    for free in ir.find_all::<bufferization::Dealloc>(root) {
        let mut b = Builder::before(ir, free);
        let flags = free_unless_retained(&mut b, free);
        b.replace(free, &flags);
    }
}

/// Replaces each `bufferization.clone` inside `root` by an allocation and a copy.
pub fn lower_clones(ir: &mut Ir, root: Op) {
    ir.find_all::<bufferization::Clone>(root).into_iter().for_each(|op| lower(&mut Builder::before(ir, op), op.op));
}

/// Replaces each `memref.realloc` inside `root` by an allocation and a copy.
pub fn expand_reallocs(ir: &mut Ir, root: Op, frees_old: bool) {
    for op in ir.find_all::<memref::Realloc>(root) {
        let mut b = Builder::before(ir, op);
        let new = reallocate(&mut b, op, frees_old);
        b.replace(op, &[new]);
    }
}

fn reallocate(b: &mut Builder<'_>, op: memref::Realloc, frees_old: bool) -> Value {
    let (old, ty) = (op.source(b), b.type_of(op.result(b)));
    let new =
        b.value(memref::Alloc::on(op.sizes(b), &[]).optional_attr("alignment", op.alignment(b).cloned()).result(ty));
    let kept = [Slice::whole(shaped::size(b, old, 0).minimum(shaped::size(b, new, 0)))];
    let [from, to] = [old, new].map(|buffer| shaped::slice(b, buffer, &kept));
    b.create(memref::Copy::on(from, to));
    if frees_old {
        b.create(memref::Dealloc::on(old));
    }
    new
}

fn clone(b: &mut Builder<'_>, op: bufferization::Clone) -> Value {
    let (source, ty) = (op.input(b), b.type_of(op.result(b)));
    if !b.type_of(source).is_ranked() {
        let copy = alloc_like_unranked(b, source);
        b.create(memref::Copy::on(source, copy));
        return shaped::cast(b, copy, ty);
    }
    let from = b.type_of(source);
    let (sizes, plain) =
        (shaped::sizes(b, source), from.with_shape(if ty.is_ranked() { ty.shape() } else { from.shape() }));
    let copy = match ty.strided().filter(|_| !shaped::is_relaxation(plain, ty)) {
        None if ty.is_ranked() && !shaped::is_relaxation(plain, ty) => memref::alloc_as(b, &sizes, ty),
        None => memref::alloc_as(b, &sizes, plain),
        Some(layout) => {
            // Open strides go outside all that the type fixes.
            let mut view = StridedView::row_major(source, sizes);
            let fixed = zip(&layout.strides, &view.sizes).filter(|pair| *pair.0 != DYNAMIC);
            let mut next =
                fixed.fold(IndexExpr::from(1), |sum, (stride, size)| sum + (size.clone() - 1) * stride.abs());
            for d in (0..ty.rank()).rev().filter(|&d| layout.strides[d] == DYNAMIC) {
                view.strides[d] = next.clone();
                next = next * &view.sizes[d];
            }
            view = view.refined(ty);
            if layout.offset == DYNAMIC {
                view.offset = -view.reach()[0].clone();
            }
            let length = indices::build(b, &(view.reach()[1].clone() + 1).maximum(0));
            let buffer = b.value(memref::Alloc::on(&[length], &[]).result(ty.with_shape(&[DYNAMIC])));
            memref::reinterpret_cast(b, buffer, ty, &view.offset, &view.sizes, &view.strides)
        }
    };
    b.create(memref::Copy::on(source, copy));
    shaped::cast(b, copy, ty)
}

fn free_unless_retained(b: &mut Builder<'_>, op: bufferization::Dealloc) -> Vec<Value> {
    let addresses = |b: &mut Builder<'_>, memrefs: Vec<Value>| -> Vec<Value> {
        memrefs.into_iter().map(|memref| b.value(memref::ExtractAlignedPointerAsIndex::on(memref))).collect()
    };
    let (memrefs, conditions) = (op.memrefs(b).to_vec(), op.conditions(b).to_vec());
    let (freed, retained) = (addresses(b, memrefs.clone()), addresses(b, op.retained(b).to_vec()));
    let (yes, no) = (arith::bool_constant(b, true), arith::bool_constant(b, false));
    let is_among = |b: &mut Builder<'_>, address: Value, others: &mut dyn Iterator<Item = (&Value, &Value)>| {
        others.fold(no, |found, (&other, &counts)| {
            let is_same = arith::cmpi(b, IntPredicate::Eq, address, other);
            let is_hit = arith::binary(b, &arith::AndI, is_same, counts);
            arith::binary(b, &arith::OrI, is_hit, found)
        })
    };
    for (index, &memref) in memrefs.iter().enumerate() {
        let mut others = zip(&freed[..index], &conditions).chain(zip(&retained, std::iter::repeat(&yes)));
        let is_spared = is_among(b, freed[index], &mut others);
        let is_due = arith::not(b, is_spared);
        let is_due = arith::binary(b, &arith::AndI, conditions[index], is_due);
        scf::If::build_then(b, is_due, |b| _ = b.create(memref::Dealloc::on(memref)));
    }
    retained.iter().map(|&address| is_among(b, address, &mut zip(&freed, &conditions))).collect()
}

fn update(b: &mut Builder<'_>, op: Op) -> Value {
    let (memref, index) = (b.operands_named(op, "memref")[0], b.operands_named(op, "indices").to_vec());
    let old = b.value(memref::Load::on(memref, &index));
    let new = match b.get::<memref::AtomicRmw>(op).map(|rmw| (AtomicKind::of(rmw.kind(b)).op(), rmw.value(b))) {
        Some((Some(def), value)) => arith::binary(b, def, old, value),
        Some((None, value)) => value,
        None => b.clone_body(b.body(op), &[old], &mut Mapping::default())[0],
    };
    b.create(memref::Store::on(new, memref, &index));
    old
}

/// Does a DMA at once. Chunks are spread out in the memory with the lower space number, or else in the source.
fn transfer(b: &mut Builder<'_>, op: memref::DmaStart) -> Vec<Value> {
    let parts = op.parts(b);
    let (count, chunks) =
        (indices::of(b, parts.count), parts.chunks.map(|pair| pair.map(|value| indices::of(b, value))));
    let spread = usize::from(!op.is_source_spread(b));
    let places = [parts.source.to_vec(), parts.target.to_vec()];
    let runs = places.map(|place| {
        let view = StridedView::of(b, place[0]);
        (view.buffer, view.position(&indices::of_all(b, &place[1..])))
    });
    for_each_index(b, &[count], &mut |b, index| {
        let index = indices::of(b, index[0]);
        let [from, to] = std::array::from_fn(|side| {
            let distance = match chunks.as_ref().filter(|_| side == spread) {
                Some([stride, length]) => index.clone().floor_div(length) * stride + index.clone().modulo(length),
                None => index.clone(),
            };
            let layout = tilery_ir::Layout::Strided(tilery_ir::Strided::fully_dynamic(0));
            let (buffer, start) = &runs[side];
            memref::reinterpret_cast(b, *buffer, b.type_of(*buffer).with_layout(layout), &(distance + start), &[], &[])
        });
        b.create(memref::Copy::on(from, to));
    });
    Vec::new()
}

/// Replaces the load or store of an element that is a vector or a complex number.
fn access_by_scalars(b: &mut Builder<'_>, op: Op) -> Option<Vec<Value>> {
    let is_load = !b.results(op).is_empty();
    let (memref, index) =
        b.operands(op)[usize::from(!is_load)..].split_first().map(|(&memref, index)| (memref, index.to_vec()))?;
    let element = b.type_of(memref).element();
    let inner = memref::scalars_of(element).1;
    if !element.is_vector() && !element.complex_part().is_some_and(Type::is_float) {
        return None;
    }
    let (scalars, stored) = (b.value(rt::Scalars::on(memref)), b.operands(op)[0]);
    let at =
        |b: &mut Builder<'_>, position| [index.clone(), vec![arith::index_constant(b, position); inner.len()]].concat();
    let first = at(b, 0);
    match (element.is_vector(), is_load) {
        (true, true) => return Some(vec![b.value(vector::Load::on(scalars, &first).result(element))]),
        (true, false) => _ = b.create(vector::Store::on(stored, scalars, &first)),
        (false, true) => {
            let [real, imaginary] = [first, at(b, 1)].map(|index| b.value(memref::Load::on(scalars, &index)));
            return Some(vec![b.value(complex::Create::on(real, imaginary).result(element))]);
        }
        (false, false) => {
            let part: Type = b.type_of(scalars).element();
            for (def, index) in [(&complex::Re, first), (&complex::Im, at(b, 1))] {
                let value = b.value(OpState::new(def).group(&[stored]).result(part));
                b.create(memref::Store::on(value, scalars, &index));
            }
        }
    }
    Some(Vec::new())
}
