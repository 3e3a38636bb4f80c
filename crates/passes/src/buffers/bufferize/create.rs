//! The contents of a new buffer for an op that makes a tensor: a splat, a list, a generate, a pad or a concat.

use std::iter::zip;

use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{arith, indices, linalg, memref, tensor};
use tilery_ir::{Builder, IndexExpr, Op, Value};

use crate::buffers::loops::for_each_index;

/// The sizes of the result, and for a pad or a concat the slices of it that its `sources` go to.
pub(super) fn arrangement(b: &mut Builder<'_>, op: Op, sources: &[Value]) -> (Vec<IndexExpr>, Vec<Vec<Slice>>) {
    let ty = b.type_of(b.result(op));
    let mut sizes = match sources.first() {
        Some(&first) => shaped::sizes(b, first),
        None if ty.has_static_shape() => ty.shape().iter().map(|&size| size.into()).collect(),
        None => indices::of_mixed(b, ty.shape(), b.operands_named(op, "sizes")),
    };
    let mut parts: Vec<Vec<Slice>> = Vec::new();
    if let Some(pad) = b.get::<tensor::Pad>(op) {
        parts.push(zip(pad.low_pad(b), &sizes).map(|(low, size)| Slice::new(low, size)).collect());
        zip(&mut sizes, zip(pad.low_pad(b), pad.high_pad(b))).for_each(|(size, (low, high))| *size += low + high);
    } else if let Some(concat) = b.get::<tensor::Concat>(op) {
        let axis = concat.axis(b);
        sizes[axis] = 0.into();
        for &source in sources {
            let mut part: Vec<Slice> = shaped::sizes(b, source).into_iter().map(Slice::whole).collect();
            part[axis].start = sizes[axis].clone();
            sizes[axis] += &part[axis].size;
            parts.push(part);
        }
    }
    (sizes, parts)
}

pub(super) fn copy_into_slice(b: &mut Builder<'_>, source: Value, dest: Value, slices: &[Slice]) {
    let part = shaped::slice_with_shape(b, dest, slices, b.type_of(source).shape());
    b.create(memref::Copy::on(source, part));
}

/// Stores the elements that `op` makes itself, rather than takes from a tensor.
pub(super) fn fill(b: &mut Builder<'_>, op: Op, buffer: Value) {
    let store = |b: &mut Builder<'_>, value, index: &[Value]| _ = b.create(memref::Store::on(value, buffer, index));
    if let Some(list) = b.get::<tensor::FromElements>(op) {
        let shape = b.type_of(buffer).shape();
        let longest = shape.iter().copied().max().filter(|_| !shape.contains(&0)).unwrap_or(0);
        let constants: Vec<Value> = (0..longest).map(|index| arith::index_constant(b, index)).collect();
        for (mut position, element) in list.elements(b).to_vec().into_iter().enumerate() {
            let mut index = vec![element; shape.len()];
            for (index, &size) in zip(&mut index, shape).rev() {
                (*index, position) = (constants[position % size as usize], position / size as usize);
            }
            store(b, element, &index);
        }
    } else if let Some(splat) = b.get::<tensor::Splat>(op) {
        fill_with(b, splat.input(b), buffer);
    } else if b
        .get::<tensor::Pad>(op)
        .is_some_and(|pad| pad.low_pad(b).iter().chain(&pad.high_pad(b)).all(|width| width.is(0)))
    {
        // The source covers everything.
    } else if let Some(value) =
        b.get::<tensor::Pad>(op).and_then(|pad| pad.invariant_value(b)).filter(|_| b.is_pure(op))
    {
        if let Some(constant) = b.defining_op(value).filter(|_| b.is_defined_inside(value, op)) {
            let position = b.position;
            b.move_op(constant, position);
        }
        fill_with(b, value, buffer);
    } else if !b.regions(op).is_empty() {
        let sizes = shaped::sizes(b, buffer);
        for_each_index(b, &sizes, &mut |b, index| {
            let (body, position) = (b.body(op), b.position);
            let end = b.terminator(body);
            b.inline_block(body, index, position);
            store(b, b.operands(end)[0], index);
            b.erase_op(end);
        });
    }
}

fn fill_with(b: &mut Builder<'_>, value: Value, buffer: Value) {
    if b.type_of(value).is_scalar() {
        linalg::fill(b, value, buffer);
    } else {
        let sizes = shaped::sizes(b, buffer);
        for_each_index(b, &sizes, &mut |b, index| _ = b.create(memref::Store::on(value, buffer, index)));
    }
}
