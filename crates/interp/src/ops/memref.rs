//! The `memref` and `bufferization` dialects.

use std::iter::zip;
use std::sync::Arc;

use tilery_dialects::arith::AtomicKind;
use tilery_dialects::scalar::ScalarOp;
use tilery_dialects::{bufferization, memref, rt, shaped};
use tilery_ir::types::Shape;
use tilery_ir::{Attr, DYNAMIC, Layout, Op, Strided, Value};

use super::tensor::{Window, check_shape, dim, given_shape, integers, lists, rank, regrouped_shape, result_type};
use crate::{Array, Datum, Handlers, Machine, MemRef, Origin, Run};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add_for(&memref::Alloc, |m, op| allocate(m, op, Origin::Heap));
    handlers.add_for(&memref::Alloca, |m, op| allocate(m, op, Origin::Stack));
    handlers.add(reallocate).add(free).add(scope).add(get_global);
    handlers.add(load).add(store).add(copy).add(atomic).add(generic_atomic).add(dma);
    handlers.add(cast).add(subview).add(reinterpret).add(view).add(reshape).add(expand).add(collapse).add(transpose);
    handlers.add(metadata).add(address).add(length).add(scalars);
    handlers.add_for(&memref::Dim, dim).add_for(&memref::Rank, rank);
    for def in [&memref::MemorySpaceCast, &memref::AssumeAlignment, &memref::DistinctObjects] {
        handlers.add_for(def, |m, op| Ok(m.get_all(m.ir.operands(op))));
    }
    for def in [&memref::Prefetch, &memref::DmaWait, &bufferization::DeallocTensor] {
        handlers.add_for(def, |_, _| Ok(()));
    }
    handlers.add(alloc_tensor).add(to_tensor).add(to_buffer).add(materialize).add(clone).add(free_unless_retained);
}

fn allocate(m: &mut Machine<'_>, op: Op, origin: Origin) -> Run<MemRef> {
    let (ty, sizes, loc) = (result_type(m, op), given_shape(m, op)?, m.ir.loc(op));
    let Some(Layout::Strided(layout)) = ty.layout() else { return m.memory.allocate_as(ty, &sizes, origin, loc) };
    let mut strides = m.mixed(&[&[layout.offset], &layout.strides[..]].concat(), m.ir.operands_named(op, "symbols"))?;
    let offset = strides.remove(0);
    m.memory.allocate_strided(ty.element(), &sizes, Strided { offset, strides }, origin, loc)
}

fn reallocate(m: &mut Machine<'_>, op: memref::Realloc) -> Run<MemRef> {
    let (old, new) = (m.memref(op.source(m.ir))?, allocate(m, op.op, Origin::Heap)?);
    for index in 0..old.sizes[0].min(new.sizes[0]) {
        m.memory.store(&new, &[index], &m.memory.load(&old, &[index])?)?;
    }
    m.memory.free(&old).map(|()| new)
}

fn free(m: &mut Machine<'_>, op: memref::Dealloc) -> Run<()> {
    m.memory.free(&*m.memref(op.memref(m.ir))?)
}

fn scope(m: &mut Machine<'_>, op: memref::AllocaScope) -> Run<Vec<Datum>> {
    let height = m.memory.stack_height();
    let results = m.run_region(op.body(m.ir), Vec::new())?;
    m.memory.unwind_stack(height);
    Ok(results)
}

fn get_global(m: &mut Machine<'_>, op: memref::GetGlobal) -> Run<Datum> {
    let (ir, ty) = (m.ir, result_type(m, op));
    let global = memref::Global { op: m.symbol(op.op, op.name(ir).symbol_name())? };
    if !m.globals.contains_key(&global.op) {
        let view = m.memory.allocate_as(ty, ty.shape(), Origin::Global, ir.loc(global))?;
        if let Some(value) = Some(global.initial_value(ir).ok_or("names a global of another module")?)
            .filter(|&value| *value != Attr::Unit)
        {
            m.memory.write(&view, &Datum::from_attr(value, ty)?.into_array(ty)?)?;
        }
        if global.constant(ir).is_some() {
            m.memory.protect(&view);
        }
        m.globals.insert(global.op, view.into());
    }
    Ok(m.globals[&global.op].clone())
}

/// The memref and the indices of an op that accesses one element.
fn element(m: &Machine<'_>, op: Op) -> Run<(Arc<MemRef>, Shape)> {
    Ok((m.memref(m.ir.operands_named(op, "memref")[0])?, m.indices(m.ir.operands_named(op, "indices"))?))
}

fn load(m: &mut Machine<'_>, op: memref::Load) -> Run<Datum> {
    m.memory.load(&*m.memref(op.memref(m.ir))?, &m.indices(op.indices(m.ir))?)
}

fn store(m: &mut Machine<'_>, op: memref::Store) -> Run<()> {
    let value = m.get(op.value(m.ir)).clone();
    m.memory.store(&*m.memref(op.memref(m.ir))?, &m.indices(op.indices(m.ir))?, &value)
}

fn contents(m: &Machine<'_>, memref: Value) -> Run<Array> {
    m.memory.read(&*m.memref(memref)?)
}

fn copy(m: &mut Machine<'_>, op: memref::Copy) -> Run<()> {
    m.memory.write(&*m.memref(op.target(m.ir))?, &contents(m, op.source(m.ir))?)
}

fn atomic(m: &mut Machine<'_>, op: memref::AtomicRmw) -> Run<Datum> {
    let ((view, indices), value) = (element(m, op.op)?, m.scalar(op.value(m.ir)));
    let old = m.memory.load(&view, &indices)?;
    let new = match AtomicKind::of(op.kind(m.ir)).op() {
        Some(def) => {
            let combine = ScalarOp::uniform(def, view.element).ok_or("has elements that cannot be interpreted")?;
            old.scalar().zip(value).and_then(|(old, value)| combine.eval(&[old, value]).ok())
        }
        None => value,
    };
    m.memory.store(&view, &indices, &new.into()).map(|()| old)
}

fn generic_atomic(m: &mut Machine<'_>, op: memref::GenericAtomicRmw) -> Run<Datum> {
    let (view, indices) = element(m, op.op)?;
    let old = m.memory.load(&view, &indices)?;
    let new = m.run_block(m.ir.body(op), [old.clone()])?;
    m.memory.store(&view, &indices, &new[0]).map(|()| old)
}

fn dma(m: &mut Machine<'_>, op: memref::DmaStart) -> Run<()> {
    let parts = op.parts(m.ir);
    let (from, to) = (m.indices(&parts.source[1..])?, m.indices(&parts.target[1..])?);
    transfer(m, [(parts.source[0], &from), (parts.target[0], &to)], parts.count, parts.chunks)
}

/// A DMA from one memref and indices to another.
pub(super) fn transfer(
    m: &mut Machine<'_>,
    places: [(Value, &[i64]); 2],
    count: Value,
    chunks: Option<[Value; 2]>,
) -> Run<()> {
    let (source, target, is_source_spread) =
        (m.memref(places[0].0)?, m.memref(places[1].0)?, memref::is_source_spread(m.ir, places[0].0, places[1].0));
    if source.element != target.element {
        return Err("copies between different element types".into());
    }
    let (from, to) = (source.offset_of(places[0].1)?, target.offset_of(places[1].1)?);
    let [stride, length] = chunks.map_or(Ok([1, 1]), |[a, b]| Run::Ok([m.index(a)?, m.index(b)?]))?;
    if length <= 0 {
        return Err("needs chunks of positive length".into());
    }
    for index in 0..m.index(count)? {
        let spread = (index / length).saturating_mul(stride).saturating_add(index % length);
        let (read, written) = if is_source_spread { (spread, index) } else { (index, spread) };
        m.memory.store_offset(
            &target,
            to.saturating_add(written),
            &m.memory.load_offset(&source, from.saturating_add(read))?,
        )?;
    }
    Ok(())
}

/// The first operand, to be changed into another view.
fn source(m: &Machine<'_>, op: impl Into<Op>) -> Run<MemRef> {
    Ok(Arc::unwrap_or_clone(m.memref(m.ir.operands(op)[0])?))
}

fn row_major_strides(sizes: &[i64], innermost: i64) -> Shape {
    let outward =
        sizes.iter().rev().scan(innermost, |stride, &size| Some(std::mem::replace(stride, stride.wrapping_mul(size))));
    outward.collect::<Shape>().into_iter().rev().collect()
}

fn cast(m: &mut Machine<'_>, op: memref::Cast) -> Run<MemRef> {
    let (view, ty) = (source(m, op)?, result_type(m, op));
    check_shape(m, op, &view.sizes)?;
    let Some(mut layout) = ty.strided().filter(|_| !view.sizes.contains(&0)) else { return Ok(view) };
    if ty.has_identity_layout() {
        layout.strides = row_major_strides(&view.sizes, 1);
    }
    let agrees = |typed: i64, found: i64| typed == DYNAMIC || typed == found;
    let strides_agree = (0..ty.rank()).all(|d| view.sizes[d] == 1 || agrees(layout.strides[d], view.strides[d]));
    if strides_agree && agrees(layout.offset, view.offset) {
        return Ok(view);
    }
    Err(format!("has the offset {} and the strides {:?}, unlike a {ty}", view.offset, view.strides).into())
}

fn subview(m: &mut Machine<'_>, op: memref::SubView) -> Run<MemRef> {
    let view = source(m, op)?;
    let window = Window::of(m, op, &view.sizes)?;
    let offset = zip(&window.starts, &view.strides)
        .fold(view.offset, |sum, (start, &stride)| sum.wrapping_add(start.wrapping_mul(stride)));
    let strides = window.kept.iter().map(|&d| window.steps[d].wrapping_mul(view.strides[d])).collect();
    Ok(MemRef { offset, sizes: window.shape(), strides, ..view })
}

fn reinterpret(m: &mut Machine<'_>, op: memref::ReinterpretCast) -> Run<MemRef> {
    let [offsets, sizes, strides] = lists(m, op.op)?;
    check_shape(m, op, &sizes)?;
    Ok(MemRef { offset: offsets[0], sizes, strides, ..source(m, op)? })
}

fn view(m: &mut Machine<'_>, op: memref::View) -> Run<MemRef> {
    let (bytes, sizes, element) = (source(m, op)?, given_shape(m, op.op)?, result_type(m, op).element());
    let shift = m.index(op.byte_shift(m.ir))?;
    check_shape(m, op, &sizes)?;
    let length = sizes.iter().copied().fold(element.byte_size().unwrap_or(1) as i64, i64::saturating_mul);
    if shift < 0 || shift.saturating_add(length) > bytes.sizes[0] {
        return Err(format!("takes {length} bytes from {shift}, which is out of bounds for {}", bytes.sizes[0]).into());
    }
    Ok(MemRef {
        base: bytes.base + bytes.offset + shift,
        element,
        offset: 0,
        strides: row_major_strides(&sizes, 1),
        sizes,
        ..bytes
    })
}

fn reshape(m: &mut Machine<'_>, op: memref::Reshape) -> Run<MemRef> {
    let sizes = integers(&contents(m, op.shape(m.ir))?)?;
    check_shape(m, op, &sizes)?;
    Ok(MemRef { strides: row_major_strides(&sizes, 1), sizes, ..source(m, op)? })
}

fn expand(m: &mut Machine<'_>, op: memref::ExpandShape) -> Run<MemRef> {
    let (view, sizes) = (source(m, op)?, regrouped_shape(m, op.op)?);
    let mut strides: Shape = zip(shaped::groups(m.ir, op), &view.strides)
        .flat_map(|(group, &stride)| row_major_strides(&sizes[group], stride))
        .collect();
    strides.resize(sizes.len(), 1);
    Ok(MemRef { sizes, strides, ..view })
}

fn collapse(m: &mut Machine<'_>, op: memref::CollapseShape) -> Run<MemRef> {
    let (view, sizes) = (source(m, op)?, regrouped_shape(m, op.op)?);
    let mut strides = Shape::new();
    for group in shaped::groups(m.ir, op) {
        let stride = view.strides[group.clone().rfind(|&d| view.sizes[d] != 1).unwrap_or(group.start)];
        let wanted = row_major_strides(&view.sizes[group.clone()], stride);
        if !sizes.contains(&0) && zip(group, wanted).any(|(d, wanted)| view.sizes[d] != 1 && view.strides[d] != wanted)
        {
            return Err(format!("joins dimensions that the strides {:?} leave gaps in", view.strides).into());
        }
        strides.push(stride);
    }
    Ok(MemRef { sizes, strides, ..view })
}

fn transpose(m: &mut Machine<'_>, op: memref::Transpose) -> Run<MemRef> {
    let view = source(m, op)?;
    let (sizes, strides) = op.order(m.ir).into_iter().map(|d| (view.sizes[d], view.strides[d])).unzip();
    Ok(MemRef { sizes, strides, ..view })
}

fn metadata(m: &mut Machine<'_>, op: memref::ExtractStridedMetadata) -> Run<Vec<Datum>> {
    let view = source(m, op)?;
    let base = MemRef { offset: 0, sizes: Shape::new(), strides: Shape::new(), ..view };
    let numbers = [view.offset].into_iter().chain(view.sizes).chain(view.strides);
    Ok([base.into()].into_iter().chain(numbers.map(Datum::index)).collect())
}

fn address(m: &mut Machine<'_>, op: memref::ExtractAlignedPointerAsIndex) -> Run<i64> {
    Ok(m.memory.address(&source(m, op)?))
}

fn length(m: &mut Machine<'_>, op: rt::Length) -> Run<i64> {
    let view = source(m, op)?;
    Ok((m.memory.byte_length(&view)? as i64 - view.base) / view.element.byte_size().unwrap_or(1) as i64)
}

fn scalars(m: &mut Machine<'_>, op: rt::Scalars) -> Run<MemRef> {
    let mut view = source(m, op)?;
    let (element, inner) = memref::scalars_of(view.element);
    let count: i64 = inner.iter().product();
    view.strides =
        view.strides.iter().map(|stride| stride.wrapping_mul(count)).chain(row_major_strides(inner, 1)).collect();
    view.sizes.extend(inner);
    Ok(MemRef { element, offset: view.offset.wrapping_mul(count), ..view })
}

fn alloc_tensor(m: &mut Machine<'_>, op: bufferization::AllocTensor) -> Run<Array> {
    op.copy(m.ir)
        .map_or_else(|| Array::poison(&given_shape(m, op.op)?, result_type(m, op).element()), |copy| m.array(copy))
}

fn to_tensor(m: &mut Machine<'_>, op: bufferization::ToTensor) -> Run<Array> {
    contents(m, op.buffer(m.ir))
}

fn new_buffer(m: &mut Machine<'_>, op: Op, array: &Array, origin: Origin) -> Run<MemRef> {
    let view = m.memory.allocate_as(result_type(m, op), array.shape(), origin, m.ir.loc(op))?;
    m.memory.write(&view, array).map(|()| view)
}

/// The buffer is the tensor's, so the program may free it but need not.
fn to_buffer(m: &mut Machine<'_>, op: bufferization::ToBuffer) -> Run<MemRef> {
    new_buffer(m, op.op, &m.array(op.tensor(m.ir))?, Origin::Argument)
}

fn clone(m: &mut Machine<'_>, op: bufferization::Clone) -> Run<MemRef> {
    new_buffer(m, op.op, &contents(m, op.input(m.ir))?, Origin::Heap)
}

fn materialize(m: &mut Machine<'_>, op: bufferization::MaterializeInDestination) -> Run<Vec<Array>> {
    let (source, dest) = (m.array(op.source(m.ir))?, op.dest(m.ir));
    if op.result(m.ir).is_none() {
        return m.memory.write(&*m.memref(dest)?, &source).map(|()| Vec::new());
    }
    match m.shape(dest)? {
        shape if shape[..] == *source.shape() => Ok(vec![source]),
        shape => Err(format!("places the shape {:?} in the shape {shape:?}", source.shape()).into()),
    }
}

fn free_unless_retained(m: &mut Machine<'_>, op: bufferization::Dealloc) -> Run<Vec<bool>> {
    let retained = op.retained(m.ir).iter().map(|&memref| Ok(m.memref(memref)?.buffer)).collect::<Run<Vec<_>>>()?;
    let mut due = Vec::new();
    for (&memref, &condition) in zip(op.memrefs(m.ir), op.conditions(m.ir)) {
        let view = m.memref(memref)?;
        if m.condition(condition)? && !due.contains(&view.buffer) {
            due.push(view.buffer);
            if !retained.contains(&view.buffer) {
                m.memory.free(&view)?;
            }
        }
    }
    Ok(retained.iter().map(|buffer| due.contains(buffer)).collect())
}
