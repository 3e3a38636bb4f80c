//! Copies between views of flat buffers.

use tilery_dialects::{indices, memref, vector};
use tilery_ir::{Builder, IndexExpr, Type};

use crate::buffers::loops::for_each_index;
use crate::buffers::strided::StridedView;

/// Copies with as few loops as the strides allow, and with none from one whole static buffer to another.
pub(super) fn copy(b: &mut Builder<'_>, element: Type, source: &StridedView, target: &StridedView, lanes: i64) {
    let rank = source.sizes.len().min(target.sizes.len());
    let given = [source, target].map(|view| {
        let (sizes, strides) = (view.sizes[..rank].to_vec(), view.strides[..rank].to_vec());
        StridedView { sizes, strides, ..view.clone() }.of_scalars(element)
    });
    let mut views = given.clone().map(|view| StridedView { sizes: Vec::new(), strides: Vec::new(), ..view });
    let mut sizes: Vec<IndexExpr> = Vec::new();
    for d in 0..given[0].sizes.len() {
        let size = &given[usize::from(given[1].sizes[d].as_constant().is_some())].sizes[d];
        if size.is(1) {
            continue;
        }
        let continues =
            |side: usize| views[side].strides.last() == Some(&(given[side].strides[d].clone() * &given[side].sizes[d]));
        match sizes.last_mut().filter(|_| continues(0) && continues(1)) {
            Some(outer) => {
                *outer = outer.clone() * size;
                views.iter_mut().for_each(|view| _ = view.strides.pop());
            }
            None => sizes.push(size.clone()),
        }
        (0..2).for_each(|side| views[side].strides.push(given[side].strides[d].clone()));
    }
    let is_whole = |view: &StridedView| {
        let length = b.type_of(view.buffer).element_count().map(|length| IndexExpr::from(length as i64));
        view.offset.is(0) && view.strides == [1.into()] && length.as_slice() == sizes
    };
    if views.iter().all(is_whole) {
        b.create(memref::Copy::on(views[0].buffer, views[1].buffer));
        return;
    }
    let is_contiguous = lanes > 1 && views.iter().all(|view| view.strides.last().is_some_and(|stride| stride.is(1)));
    let Some(row) = sizes.pop_if(|_| is_contiguous) else {
        return for_each_index(b, &sizes, &mut |b, index| move_elements(b, &views, &indices::of_all(b, index), None));
    };
    let (pieces, vector) = (row.clone().floor_div(lanes), Type::vector(&[lanes], b.type_of(views[0].buffer).element()));
    let parts =
        [(pieces.clone(), IndexExpr::from(0), lanes, Some(vector)), (row.modulo(lanes), pieces * lanes, 1, None)];
    for_each_index(b, &sizes, &mut |b, outer| {
        for (count, start, step, vector) in parts.iter().filter(|part| !part.0.is(0)) {
            for_each_index(b, std::slice::from_ref(count), &mut |b, inner| {
                let index = [indices::of_all(b, outer), vec![indices::of(b, inner[0]) * *step + start]].concat();
                move_elements(b, &views, &index, *vector);
            });
        }
    });
}

/// Copies one scalar, or one `vector` of them.
fn move_elements(b: &mut Builder<'_>, [source, target]: &[StridedView; 2], index: &[IndexExpr], vector: Option<Type>) {
    let [from, to] = [source, target].map(|view| [indices::build(b, &view.position(index))]);
    if let Some(vector) = vector {
        let value = b.value(vector::Load::on(source.buffer, &from).result(vector));
        b.create(vector::Store::on(value, target.buffer, &to));
    } else {
        let value = b.value(memref::Load::on(source.buffer, &from));
        b.create(memref::Store::on(value, target.buffer, &to));
    }
}
