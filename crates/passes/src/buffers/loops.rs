//! Loops over the indices or the dimensions of a shape.

use tilery_dialects::{arith, indices, memref, scf};
use tilery_ir::{Builder, DYNAMIC, IndexExpr, Type, Value};

/// Builds `body` for each index below `sizes`, in row-major order. A size of 1 gets no loop.
pub(super) fn for_each_index(
    b: &mut Builder<'_>,
    sizes: &[IndexExpr],
    body: &mut dyn FnMut(&mut Builder<'_>, &[Value]),
) {
    let (zero, one) = (arith::index_constant(b, 0), arith::index_constant(b, 1));
    let (mut index, mut position) = (Vec::new(), b.position);
    let ends: Vec<Option<Value>> = sizes.iter().map(|size| (!size.is(1)).then(|| indices::build(b, size))).collect();
    for end in ends {
        let Some(end) = end else {
            index.push(zero);
            continue;
        };
        let repeat = scf::For::build(&mut b.at(position), zero, end, one, &[], |_, _, _| Vec::new());
        index.push(repeat.induction_var(b));
        position = tilery_ir::Position::start(b, repeat.body(b));
    }
    body(&mut b.at(position), &index);
}

/// A new row-major buffer with the sizes of an unranked memref, and its type.
pub(super) fn alloc_like_unranked(b: &mut Builder<'_>, model: Value) -> Value {
    let (ty, rank) = (b.type_of(model), b.value(memref::Rank::on(model)));
    let (zero, one) = (arith::index_constant(b, 0), arith::index_constant(b, 1));
    let shape = memref::alloc(b, &[IndexExpr::var(rank)], Type::INDEX);
    let count = scf::For::build(b, zero, rank, one, &[one], |b, d, count| {
        let size = b.value(memref::Dim::on(model, d));
        b.create(memref::Store::on(size, shape, &[d]));
        vec![arith::binary(b, &arith::MulI, count[0], size)]
    });
    let flat = memref::alloc_as(b, &[IndexExpr::var(b.result(count))], ty.with_shape(&[DYNAMIC]));
    let buffer = b.value(memref::Reshape::on(flat, shape).result(ty));
    b.create(memref::Dealloc::on(shape));
    buffer
}
