//! Lowers every way to read or write a vector to accesses of one row, without branches.

use tilery_dialects::vector::{self, Transfer};
use tilery_dialects::{arith, indices, memref, permutation, scf, shaped};
use tilery_ir::{Builder, Diagnostic, IndexExpr, Ir, Op, OpState, Type, Value, ensure};

use super::transfer::{Data, in_memory_order, on_scalars, only_element, part_at};
use super::{assemble, both, formulas, part, rows, table};
use crate::buffers::StridedView;

pub(super) fn named(ir: &Ir, op: Op, name: &str) -> Option<Value> {
    ir.def(op).operands.iter().any(|group| group.name == name).then(|| ir.operands_named(op, name)[0])
}

fn has_unit_stride(ty: Type, d: usize) -> bool {
    ty.strided().is_some_and(|layout| layout.strides[d] == 1)
}

fn check_base(ir: &Ir, op: Op, vector: Type) -> Result<(), Diagnostic> {
    let base = ir.type_of(ir.operands_named(op, "base")[0]);
    ensure!(ir, op, base.strided().is_some(), "can only be lowered on a strided memref, not on {base}");
    let fits = base.element().element() == vector.element() && vector.shape().ends_with(base.element().shape());
    ensure!(ir, op, fits, "cannot be lowered, as the elements of {base} are no parts of {vector}");
    Ok(())
}

pub(super) fn lower_transfer(b: &mut Builder<'_>, op: Op, transfer: &Transfer) -> Result<Option<Value>, Diagnostic> {
    check_base(b, op, transfer.vector)?;
    let (data, transfer) = (Data::of(b, op), on_scalars(b, transfer));
    // The padding of a memref of vectors is a vector, which is laid over the result afterwards.
    if let Data::Padding(padding) = data
        && b.type_of(padding).is_vector()
    {
        return Ok(Some(read_vectors(b, &transfer, padding)));
    }
    Ok(in_memory_order(b, &transfer, data, |b, transfer, data| match data {
        Data::Padding(padding) => {
            let row = transfer.vector.with_shape(transfer.vector.shape().last().map_or(&[], std::slice::from_ref));
            let padding = if transfer.is_full() { padding } else { vector::broadcast(b, padding, row) };
            Some(read(b, transfer, |_, _| padding))
        }
        Data::Stored(value) => {
            write(b, transfer, value);
            None
        }
    }))
}

fn read_vectors(b: &mut Builder<'_>, transfer: &Transfer, padding: Value) -> Value {
    let inner = b.type_of(padding).rank();
    let lower = |b: &mut Builder<'_>, transfer: &Transfer, _| {
        let within = |position: &[i64]| position[position.len().saturating_sub(inner.saturating_sub(1))..].to_vec();
        Some(read(b, transfer, |b, position| {
            let row = part(b, padding, &within(position));
            let shape = transfer.vector.shape().last().map_or(&[][..], std::slice::from_ref);
            vector::broadcast(b, row, transfer.vector.with_shape(shape))
        }))
    };
    in_memory_order(b, transfer, Data::Padding(padding), lower).expect("a read gives a vector")
}

/// Reads a transfer in memory order; `fallback` gives what each row has where nothing is read.
fn read(
    b: &mut Builder<'_>,
    transfer: &Transfer,
    mut fallback: impl FnMut(&mut Builder<'_>, &[i64]) -> Value,
) -> Value {
    if transfer.along.is_empty() {
        let load = |b: &mut Builder<'_>| vec![b.value(memref::Load::on(transfer.base, &transfer.indices))];
        let element = match transfer.mask.map(|mask| only_element(b, mask)) {
            None => load(b)[0],
            Some(is_set) => {
                let padding = fallback(b, &[]);
                let padding = only_element(b, padding);
                scf::If::build(b, is_set, &[transfer.vector.element()], load, |_| vec![padding]).results(b)[0]
            }
        };
        return vector::broadcast(b, element, transfer.vector);
    }
    assemble(b, transfer.vector, transfer.vector.rank() - 1, |b, position| {
        let row = Row::of(b, transfer, position);
        let state = match (row.offsets, row.mask) {
            (None, None) => vector::Load::on(row.base, &row.indices),
            (None, Some(mask)) => vector::MaskedLoad::on(row.base, &row.indices, mask, fallback(b, position)),
            (Some(offsets), mask) => {
                let fallback = if mask.is_some() { fallback(b, position) } else { arith::zero(b, row.ty) };
                vector::Gather::on(row.base, &row.indices, offsets, row.full_mask(b), fallback)
            }
        };
        b.value(state.result(row.ty))
    })
}

fn write(b: &mut Builder<'_>, transfer: &Transfer, value: Value) {
    if transfer.along.is_empty() {
        let element = only_element(b, value);
        let store = |b: &mut Builder<'_>| _ = b.create(memref::Store::on(element, transfer.base, &transfer.indices));
        return match transfer.mask.map(|mask| only_element(b, mask)) {
            None => store(b),
            Some(is_set) => _ = scf::If::build_then(b, is_set, store),
        };
    }
    for position in permutation::positions(rows(transfer.vector).0) {
        let (row, value) = (Row::of(b, transfer, &position), part(b, value, &position));
        let state = match (row.offsets, row.mask) {
            (None, None) => vector::Store::on(value, row.base, &row.indices),
            (None, Some(mask)) => vector::MaskedStore::on(row.base, &row.indices, mask, value),
            (Some(offsets), _) => vector::Scatter::on(row.base, &row.indices, offsets, row.full_mask(b), value),
        };
        b.create(state);
    }
}

/// Where one row of a transfer lies.
struct Row {
    ty: Type,
    base: Value,
    indices: Vec<Value>,
    /// Unless the elements are adjacent.
    offsets: Option<Value>,
    mask: Option<Value>,
}

impl Row {
    fn of(b: &mut Builder<'_>, transfer: &Transfer, position: &[i64]) -> Row {
        let (row, is_inside) = part_at(b, transfer, &formulas(position));
        let (d, ty) = (row.along[0].expect("a transfer in memory order repeats nothing"), row.vector);
        let mut mask = is_inside.map(|is_inside| vector::broadcast(b, is_inside, ty.with_element(Type::I1)));
        if !row.in_bounds[0] {
            let start = indices::of(b, row.indices[d]);
            let room = shaped::size(b, row.base, d) - &start;
            let [before_end, before_start] = [room, -start].map(|count| vector::create_mask(b, &[count], ty.shape()));
            let from_start = arith::not(b, before_start);
            let inside = arith::binary(b, &arith::AndI, before_end, from_start);
            mask = Some(both(b, mask, inside));
        }
        if let Some(given) = transfer.mask {
            let given = part(b, given, position);
            mask = Some(both(b, mask, given));
        }
        let mask = mask.filter(|&mask| !arith::is_int(b, mask, 1));
        if d + 1 == row.indices.len() && has_unit_stride(b.type_of(row.base), d) {
            return Row { ty, base: row.base, indices: row.indices, offsets: None, mask };
        }
        let steps = table(b, ty.with_element(Type::INDEX), |lane| lane);
        let (base, offsets) = in_buffer(b, row.base, &row.indices, d, steps);
        Row { ty, base, indices: Vec::new(), offsets: Some(offsets), mask }
    }

    fn full_mask(&self, b: &mut Builder<'_>) -> Value {
        self.mask.unwrap_or_else(|| arith::int_constant(b, 1, self.ty.with_element(Type::I1)))
    }
}

/// The buffer under `base`, and the offsets in it of the elements that lie `steps` along dimension `d` from `start`.
fn in_buffer(b: &mut Builder<'_>, base: Value, start: &[Value], d: usize, steps: Value) -> (Value, Value) {
    let (view, steps) = (StridedView::of(b, base), arith::convert(b, steps, Type::INDEX, false));
    let [first, stride] =
        [view.position(&indices::of_all(b, start)), view.strides[d].clone()].map(|formula: IndexExpr| {
            let (scalar, ty) = (indices::build(b, &formula), b.type_of(steps));
            vector::broadcast(b, scalar, ty)
        });
    let distances = arith::binary(b, &arith::MulI, steps, stride);
    (view.buffer, arith::binary(b, &arith::AddI, first, distances))
}

pub(super) fn moved_type(ir: &Ir, op: Op) -> Type {
    ir.type_of(named(ir, op, "value").unwrap_or_else(|| ir.result(op)))
}

/// Whether a load, store, gather or scatter moves one row, and counts its offsets in adjacent elements.
pub(super) fn is_row_access(ir: &Ir, op: Op) -> bool {
    let base = ir.type_of(ir.operands_named(op, "base")[0]);
    let is_dense = base.rank().checked_sub(1).is_none_or(|last| has_unit_stride(base, last));
    moved_type(ir, op).rank() == 1 && base.is_memref() && is_dense && !base.element().is_vector()
}

/// Lowers a load or a store, with or without a mask.
pub(super) fn lower_box(b: &mut Builder<'_>, op: Op) -> Result<Option<Value>, Diagnostic> {
    let (ty, base, start) =
        (moved_type(b, op), b.operands_named(op, "base")[0], b.operands_named(op, "indices").to_vec());
    check_base(b, op, ty)?;
    let rank = ty.rank() - b.type_of(base).element().rank();
    ensure!(b, op, rank <= start.len(), "cannot be lowered, as {ty} has more dimensions than its memref");
    let along = (start.len() - rank..start.len()).map(Some).collect();
    let whole =
        Transfer { base, indices: start, vector: ty, along, in_bounds: vec![true; rank], mask: named(b, op, "mask") };
    let (transfer, fallback) = (on_scalars(b, &whole), named(b, op, "pass_thru"));
    Ok(match named(b, op, "value") {
        Some(value) => {
            write(b, &transfer, value);
            None
        }
        None => {
            Some(read(b, &transfer, |b, position| part(b, fallback.expect("only a masked load falls back"), position)))
        }
    })
}

/// Lowers a gather, a scatter, an expanding load or a compressing store.
pub(super) fn lower_scattered(b: &mut Builder<'_>, op: Op) -> Result<Option<Value>, Diagnostic> {
    let (ty, mut base, mut start) =
        (moved_type(b, op), b.operands_named(op, "base")[0], b.operands_named(op, "indices").to_vec());
    check_base(b, op, ty)?;
    let (mask, stored) = (b.operands_named(op, "mask")[0], named(b, op, "value"));
    let mut offsets = named(b, op, "offsets").unwrap_or_else(|| ranks_among_set(b, mask));
    if let Some(last) = start.len().checked_sub(1).filter(|&last| !has_unit_stride(b.type_of(base), last)) {
        (base, offsets) = in_buffer(b, base, &std::mem::take(&mut start), last, offsets);
    }
    let data = stored.unwrap_or_else(|| b.operands_named(op, "pass_thru")[0]);
    let access = |b: &mut Builder<'_>, def, position: &[i64]| {
        let parts = [offsets, mask, data].map(|whole| part(b, whole, position));
        b.create(OpState::new(def).group(&[base]).group(&start).group(&parts))
    };
    if stored.is_some() {
        permutation::positions(rows(ty).0).for_each(|position| _ = access(b, &vector::Scatter, &position));
        return Ok(None);
    }
    Ok(Some(assemble(b, ty, ty.rank() - 1, |b, position| {
        let gather = access(b, &vector::Gather, position);
        b.result(gather)
    })))
}

/// For each entry of a mask, the number of set entries before it, as sums over doubling distances.
fn ranks_among_set(b: &mut Builder<'_>, mask: Value) -> Value {
    let shape = b.type_of(mask).shape();
    let count: i64 = shape.iter().product();
    let flat = vector::shape_cast(b, mask, &[count]);
    let (ones, zeros) = (arith::convert(b, flat, Type::I32, true), arith::zero(b, Type::vector(&[count], Type::I32)));
    let distances =
        std::iter::successors(Some(1), |distance| Some(distance * 2)).take_while(|&distance| distance < count);
    let sums = distances.fold(ones, |sums, distance| {
        let shifted = vector::shuffle(b, zeros, sums, &(count - distance..2 * count - distance).collect::<Vec<_>>());
        arith::binary(b, &arith::AddI, sums, shifted)
    });
    let ranks = arith::binary(b, &arith::SubI, sums, ones);
    vector::shape_cast(b, ranks, shape)
}
