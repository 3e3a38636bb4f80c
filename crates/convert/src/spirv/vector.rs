//! Vectors of up to four lanes. One of a single lane is its scalar.

use tilery_dialects::vector::{self, Kind, Movement};
use tilery_dialects::{arith, memref, spirv};
use tilery_ir::{Attr, Builder, Elements, Op, Type, Value};

use super::{Context, Converted};
use crate::bridge::cast;

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    if let Some(movement) = Movement::of(b, op) {
        return Some((0..b.results(op).len()).map(|result| rearrange(b, cx, op, &movement, result)).collect());
    }
    if matches!(b.name(op), "vector.load" | "vector.store") {
        return access(b, cx, op);
    }
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(*b.results(op).first()?));
    let value = match b.name(op) {
        "vector.extract" if !cx.lower(b.type_of(operands[0])).is_vector() => cx.value(b, operands[0]),
        "vector.insert" if !cx.lower(ty).is_vector() => cx.value(b, operands[0]),
        "vector.extract" => cx.apply(b, &spirv::VectorExtractDynamic, &operands, ty),
        "vector.insert" => cx.apply(b, &spirv::VectorInsertDynamic, &[operands[1], operands[0], operands[2]], ty),
        "vector.fma" => cx.apply(b, &spirv::GlFma, &operands, ty),
        "vector.bitcast" if cx.lower(ty) == cx.lower(b.type_of(operands[0])) => cx.value(b, operands[0]),
        "vector.bitcast"
            if [ty, b.type_of(operands[0])]
                .iter()
                .all(|ty| ty.element().is_float() || ty.element().is_int() && ty.element() != Type::I1) =>
        {
            cx.apply(b, &spirv::Bitcast, &operands, ty)
        }
        "vector.step" => arith::constant(b, Attr::Elements(Elements::from_bits(ty, 0..ty.element_count()? as u128))),
        "vector.reduction" => {
            let (def, count) = (Kind::of(b, op).op(b, ty)?, b.type_of(operands[0]).element_count()?);
            let lanes: Vec<Value> = (0..count).map(|at| lane(b, cx, operands[0], at)).collect();
            operands.get(1).copied().into_iter().chain(lanes).reduce(|sum, next| arith::binary(b, def, sum, next))?
        }
        _ => return None,
    };
    Some(vec![value])
}

/// One element of a vector or a scalar, in its old type.
fn lane(b: &mut Builder<'_>, cx: &Context, value: Value, lane: usize) -> Value {
    let (element, mut lowered) = (b.type_of(value).element(), cx.value(b, value));
    if b.type_of(lowered).is_vector() {
        let state = spirv::CompositeExtract::on(lowered).attr("indices", spirv::numbers(&[lane as i64]));
        lowered = b.value(state.result(cx.lower(element)));
    }
    cast(b, lowered, element)
}

fn from_lanes(b: &mut Builder<'_>, cx: &Context, lanes: &[Value], ty: Type) -> Value {
    if let [only] = *lanes { cx.value(b, only) } else { cx.apply(b, &spirv::CompositeConstruct, lanes, ty) }
}

fn rearrange(b: &mut Builder<'_>, cx: &Context, op: Op, movement: &Movement, result: usize) -> Value {
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.results(op)[result]));
    let count = if ty.is_vector() { ty.element_count().unwrap_or(1) } else { 1 };
    let origins: Vec<_> = (0..count).map(|element| movement.origin(result, element)).collect();
    let is_row = |b: &Builder<'_>, value: Value| cx.lower(b.type_of(value)).is_vector();
    if b.is(op, &vector::Insert)
        && count > 1
        && !is_row(b, operands[0])
        && let Some(run) = movement.overwritten()
    {
        let state = spirv::CompositeInsert::on(cx.value(b, operands[0]), cx.value(b, operands[1]));
        return b.value(state.attr("indices", spirv::numbers(&[run.start as i64])));
    }
    let rows = &operands[..operands.len().min(2)];
    if count > 1 && rows.iter().all(|&row| is_row(b, row)) {
        let length = b.type_of(rows[0]).shape()[0];
        let picks = origins
            .iter()
            .map(|origin| origin.map_or(0, |origin| origin.operand as i64 * length + origin.element as i64));
        let state = spirv::VectorShuffle::on(cx.value(b, rows[0]), cx.value(b, rows[rows.len() - 1]));
        return b.value(state.attr("components", spirv::numbers(&picks.collect::<Vec<_>>())).result(cx.lower(ty)));
    }
    let element = |origin: Option<vector::Origin>| match origin {
        Some(origin) => lane(b, cx, operands[origin.operand], origin.element),
        None => tilery_dialects::ub::poison(b, ty.element()),
    };
    let lanes: Vec<Value> = origins.into_iter().map(element).collect();
    from_lanes(b, cx, &lanes, ty)
}

/// Lane by lane, as a pointer to a scalar cannot be cast to one to a vector.
fn access(b: &mut Builder<'_>, cx: &Context, op: Op) -> Converted {
    let (base, start) = (b.operands_named(op, "base")[0], b.operands_named(op, "indices").to_vec());
    let stored = b.is(op, &vector::Store).then(|| b.operands(op)[0]);
    let (ty, element) = (b.type_of(stored.unwrap_or_else(|| b.result(op))), b.type_of(base).element());
    let count = if element == ty { 1 } else { ty.element_count()? };
    (element == ty || (element == ty.element() && (count == 1 || !start.is_empty()))).then_some(())?;
    let mut lanes = Vec::new();
    for number in 0..count {
        let (mut indices, step) = (start.clone(), arith::index_constant(b, number as i64));
        indices.last_mut().into_iter().for_each(|last| *last = arith::binary(b, &arith::AddI, *last, step));
        match stored.map(|value| if element == ty { value } else { lane(b, cx, value, number) }) {
            Some(value) => _ = b.create(memref::Store::on(value, base, &indices)),
            None => lanes.push(b.value(memref::Load::on(base, &indices))),
        }
    }
    Some(Vec::from_iter(stored.is_none().then(|| from_lanes(b, cx, &lanes, ty))))
}
