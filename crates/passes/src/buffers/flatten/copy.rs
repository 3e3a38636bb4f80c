//! Copies between views of flat buffers.

use tilery_dialects::{indices, memref};
use tilery_ir::{Builder, IndexExpr, Type};

use crate::buffers::loops::for_each_index;
use crate::buffers::strided::StridedView;

/// Copies with as few loops as the strides allow, and with none from one whole static buffer to another.
pub(super) fn copy(b: &mut Builder<'_>, element: Type, source: &StridedView, target: &StridedView) {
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
    for_each_index(b, &sizes, &mut |b, index| {
        let index = indices::of_all(b, index);
        let [from, to] = views.each_ref().map(|view| indices::build(b, &view.position(&index)));
        let value = b.value(memref::Load::on(views[0].buffer, &[from]));
        b.create(memref::Store::on(value, views[1].buffer, &[to]));
    });
}
