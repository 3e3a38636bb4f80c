//! The steps that every lowering of a transfer shares: undoing its permutation, and splitting off rows.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::vector::{self, Transfer, TransferRead};
use tilery_dialects::{indices, permutation, rt, shaped};
use tilery_ir::{Builder, IndexExpr, Ir, Op, Type, Value};

/// What a transfer takes from the program.
#[derive(Clone, Copy)]
pub(super) enum Data {
    /// The padding of a read.
    Padding(Value),
    /// The vector that a write stores.
    Stored(Value),
}

impl Data {
    pub fn of(ir: &Ir, op: Op) -> Data {
        ir.get::<TransferRead>(op).map_or(Data::Stored(ir.operands(op)[0]), |read| Data::Padding(read.padding(ir)))
    }

    /// Builds the transfer. Gives the vector that it reads, or the tensor that it writes.
    pub fn build(self, b: &mut Builder<'_>, transfer: &Transfer) -> Option<Value> {
        match self {
            Data::Padding(padding) => Some(transfer.build_read(b, padding)),
            Data::Stored(value) => transfer.build_write(b, value),
        }
    }
}

/// Whether the vector has just the dimensions that it runs along, in their order in memory.
pub(super) fn is_in_memory_order(transfer: &Transfer) -> bool {
    !transfer.along.contains(&None) && transfer.along.is_sorted()
}

/// Replaces `transfer` by one in memory order, which `lower` builds, and a transpose and a broadcast. If
/// that has no dimension left, it may still have a mask of one element.
pub(super) fn in_memory_order(
    b: &mut Builder<'_>,
    transfer: &Transfer,
    data: Data,
    lower: impl FnOnce(&mut Builder<'_>, &Transfer, Data) -> Option<Value>,
) -> Option<Value> {
    if is_in_memory_order(transfer) {
        return lower(b, transfer, data);
    }
    let order = transfer.mask_dims();
    let picks: Vec<i64> = order.iter().map(|&d| d as i64).collect();
    let ordered = Transfer {
        vector: transfer.vector.with_shape(&permutation::apply(transfer.vector.shape(), &picks)),
        along: permutation::apply(&transfer.along, &picks),
        in_bounds: permutation::apply(&transfer.in_bounds, &picks),
        ..transfer.clone()
    };
    match data {
        Data::Stored(value) => {
            let value = vector::transpose(b, value, &order);
            lower(b, &ordered, Data::Stored(value))
        }
        Data::Padding(_) => lower(b, &ordered, data).map(|read| from_memory_order(b, transfer, read)),
    }
}

/// Spreads a vector or a mask in memory order to the shape of the vector of `transfer`.
pub(crate) fn from_memory_order(b: &mut Builder<'_>, transfer: &Transfer, ordered: Value) -> Value {
    let (shape, ty) = (transfer.vector.shape(), b.type_of(ordered));
    let repeated = (0..shape.len()).filter(|&d| transfer.along[d].is_none());
    let order: Vec<i64> = repeated.chain(transfer.mask_dims()).map(|d| d as i64).collect();
    let source = if transfer.mask_dims().is_empty() && ty.is_vector() { only_element(b, ordered) } else { ordered };
    let spread = vector::broadcast(b, source, Type::vector(&permutation::apply(shape, &order), ty.element()));
    vector::transpose(b, spread, &permutation::inverse(&order).into_iter().map(|d| d as usize).collect::<Vec<_>>())
}

pub(super) fn only_element(b: &mut Builder<'_>, single: Value) -> Value {
    let rank = b.type_of(single).rank();
    vector::extract(b, single, &vec![0.into(); rank])
}

/// The same transfer on the scalars of a memref of vectors.
pub(super) fn on_scalars(b: &mut Builder<'_>, transfer: &Transfer) -> Transfer {
    let (mut scalars, element) = (transfer.clone(), b.type_of(transfer.base).element());
    if element.is_vector() {
        scalars.base = b.value(rt::Scalars::on(transfer.base));
        for _ in element.shape() {
            scalars.along.push(Some(scalars.indices.len()));
            scalars.indices.push(arith::index_constant(b, 0));
            scalars.in_bounds.push(true);
        }
    }
    scalars
}

/// The transfer of the part at `position` in the leading dimensions of one in memory order, without its
/// mask, and whether that part lies in bounds unless that is promised.
pub(super) fn part_at(b: &mut Builder<'_>, transfer: &Transfer, position: &[IndexExpr]) -> (Transfer, Option<Value>) {
    let depth = position.len();
    let (mut indices, mut is_inside) = (transfer.indices.clone(), None);
    for ((offset, &d), &is_promised) in position.iter().zip(transfer.along.iter().flatten()).zip(&transfer.in_bounds) {
        let index = indices::of(b, indices[d]) + offset;
        indices[d] = indices::build(b, &index);
        if !is_promised {
            let size = shaped::size(b, transfer.base, d);
            let size = indices::build(b, &size);
            let fits = arith::cmpi(b, IntPredicate::Ult, indices[d], size);
            is_inside = Some(is_inside.map_or(fits, |earlier| arith::binary(b, &arith::AndI, earlier, fits)));
        }
    }
    let part = Transfer {
        base: transfer.base,
        indices,
        vector: transfer.vector.with_shape(&transfer.vector.shape()[depth..]),
        along: transfer.along[depth..].to_vec(),
        in_bounds: transfer.in_bounds[depth..].to_vec(),
        mask: None,
    };
    (part, is_inside.filter(|&fits| !arith::is_int(b, fits, 1)))
}
