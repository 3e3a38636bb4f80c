//! The ops of the `vector` dialect that read and write tensors and memrefs.
//!
//! Each element that is moved must lie within the buffer, but a row may run on into the next.

use std::iter::zip;

use tilery_dialects::permutation::{flatten, unflatten};
use tilery_dialects::vector::{self, Transfer};
use tilery_ir::attr::sign_extend;
use tilery_ir::types::Shape;
use tilery_ir::{Op, Strided, Type, Value};

use super::contents::Contents;
use super::vector::{element, fixed_shape, is_set, outer_mask};
use crate::{Array, Datum, Handlers, Machine, MemRef, Run};

pub(super) fn register(handlers: &mut Handlers) {
    for def in [&vector::Load, &vector::MaskedLoad, &vector::Gather, &vector::ExpandLoad, &vector::TransferRead] {
        handlers.add_for(def, read);
    }
    for def in [&vector::Store, &vector::MaskedStore, &vector::Scatter, &vector::CompressStore, &vector::TransferWrite]
    {
        handlers.add_for(def, write);
    }
    handlers.add(type_cast);
}

fn named(m: &Machine<'_>, op: Op, name: &str) -> Option<Value> {
    m.ir.def(op)
        .operands
        .iter()
        .any(|group| group.name == name)
        .then(|| m.ir.operands_named(op, name).first().copied())?
}

/// What happens to one element of the base's element type.
enum Place {
    At(Shape),
    OutOfBounds,
    MaskedOff,
    /// By a `vector.mask` around the op.
    MaskedOffOutside,
}

/// The place of each part of a `vector` that is an element of the base, in row-major order.
fn places(m: &Machine<'_>, op: Op, vector: Type) -> Run<Vec<Place>> {
    let (ir, base) = (m.ir, m.ir.operands_named(op, "base")[0]);
    let (part, start, sizes) =
        (ir.type_of(base).element(), m.indices(ir.operands_named(op, "indices"))?, m.shape(base)?);
    let shape = fixed_shape(vector)?.strip_suffix(part.shape()).filter(|_| part.element() == vector.element());
    let shape = shape.ok_or_else(|| format!("cannot be interpreted, as {part} is no part of {vector}"))?;
    let (transfer, offsets) = (Transfer::of(ir, op), named(m, op, "offsets"));
    let is_packed = ir.is(op, &vector::ExpandLoad) || ir.is(op, &vector::CompressStore);
    let (mask, outside, mut moved) = (named(m, op, "mask"), outer_mask(m, op), 0);
    let mask_dims = transfer.as_ref().map_or_else(|| (0..shape.len()).collect(), Transfer::mask_dims);
    let place = |flat: usize| {
        let (position, mut at) = (unflatten(flat, shape), start.clone());
        let in_mask = mask_dims.iter().fold(0, |index, &d| index * shape[d] + position[d]) as usize;
        if !is_set(m, outside, in_mask)? {
            return Ok(Place::MaskedOffOutside);
        } else if !is_set(m, mask, in_mask)? {
            return Ok(Place::MaskedOff);
        }
        if let Some(transfer) = &transfer {
            for ((&along, offset), &is_promised) in zip(zip(&transfer.along, position), &transfer.in_bounds) {
                let Some(d) = along else { continue };
                at[d] = at[d].wrapping_add(offset);
                if !is_promised && !(0..sizes[d]).contains(&at[d]) {
                    return Ok(Place::OutOfBounds);
                }
            }
            // Unlike a load, a transfer may not run on into the rest of the allocation.
            if !zip(&at, &sizes).all(|(index, &size)| (0..size).contains(index)) {
                return Err(format!("accesses {at:?}, which is out of bounds for the shape {sizes:?}").into());
            }
            return Ok(Place::At(at));
        }
        let distance = match offsets {
            Some(offsets) => {
                let bits = element(m, offsets, flat).ok_or("depends on a poison offset")?;
                [sign_extend(bits as i128, ir.type_of(offsets).element().bits().unwrap_or(64)) as i64]
                    .into_iter()
                    .collect()
            }
            None if is_packed => Shape::from([moved]),
            None => position,
        };
        moved += 1;
        at.resize(at.len().max(distance.len().min(1)), 0);
        zip(at.iter_mut().rev(), distance.iter().rev()).for_each(|(at, distance)| *at = at.wrapping_add(*distance));
        Ok(Place::At(at))
    };
    (0..vector.with_shape(shape).element_count().ok_or("has a vector that is too large")?).map(place).collect()
}

/// The number of scalars in an element of the base.
fn part_size(m: &Machine<'_>, op: Op) -> usize {
    m.ir.type_of(m.ir.operands_named(op, "base")[0]).element().element_count().unwrap_or(1)
}

fn read(m: &mut Machine<'_>, op: Op) -> Run<Array> {
    let (ir, ty) = (m.ir, m.ir.type_of(m.ir.result(op)));
    let mut result = Array::poison(fixed_shape(ty)?, ty.element())?;
    let (base, size) = (Contents::of(m, ir.operands_named(op, "base")[0])?, part_size(m, op));
    let (padding, pass_thru) = (named(m, op, "padding"), named(m, op, "pass_thru"));
    let outer_pass_thru = vector::masking(ir, op).and_then(|mask| mask.passthru(ir));
    for (index, place) in places(m, op, ty)?.into_iter().enumerate() {
        let (found, first) = match (place, outer_pass_thru, pass_thru) {
            (Place::At(at), ..) => (base.get_loosely(m, &at)?, 0),
            (Place::MaskedOffOutside, Some(whole), _) | (_, _, Some(whole)) => (m.get(whole).clone(), index * size),
            _ => (m.get(padding.expect("a read without a pass-through value has padding")).clone(), 0),
        };
        for within in 0..size {
            result.set(
                index * size + within,
                &found.as_array().map_or(found.clone(), |array| array.get(first + within)),
            )?;
        }
    }
    Ok(result)
}

fn write(m: &mut Machine<'_>, op: Op) -> Run<Vec<Datum>> {
    let (value, base) = (m.array(m.ir.operands_named(op, "value")[0])?, m.ir.operands_named(op, "base")[0]);
    let (part, size) = (m.ir.type_of(base).element(), part_size(m, op));
    let places = places(m, op, Type::vector(value.shape(), value.element()))?;
    let mut base = Contents::take(m, op, base)?;
    for (index, place) in places.into_iter().enumerate() {
        let Place::At(at) = place else { continue };
        let stored = match part.is_vector() {
            true => Array::from_fn(part.shape(), part.element(), |within| {
                Ok(value.get(index * size + flatten(within, part.shape())))
            })?
            .into(),
            false => value.get(index),
        };
        base.set_loosely(m, &at, &stored)?;
    }
    Ok(base.into_tensor().into_iter().collect())
}

fn type_cast(m: &mut Machine<'_>, op: vector::TypeCast) -> Run<MemRef> {
    let (source, ty) = (m.memref(op.source(m.ir))?, m.ir.type_of(op.result(m.ir)));
    let strides = Strided::row_major(ty.shape()).strides;
    Ok(MemRef { element: ty.element(), sizes: ty.shape().into(), strides, ..MemRef::clone(&source) })
}
