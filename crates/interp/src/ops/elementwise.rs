//! The ops of the scalar table, on scalars, vectors and tensors.

use smallvec::SmallVec;
use tilery_dialects::arith;
use tilery_dialects::scalar::{Function, ScalarOp, Undefined};
use tilery_ir::types::compatible_shapes;
use tilery_ir::{Op, Type};

use crate::{Array, Datum, Handlers, Machine, Run, Scalar};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add(select);
}

pub(crate) fn elementwise(m: &mut Machine<'_>, op: Op, first: ScalarOp) -> Run<()> {
    let ir = m.ir;
    for (index, &result) in ir.results(op).iter().enumerate() {
        let scalar =
            if index == 0 { first } else { ScalarOp::of_result(ir, op, index).ok_or("cannot be interpreted")? };
        let operands: SmallVec<&Datum, 3> = ir.operands(op).iter().map(|&value| m.get(value)).collect();
        let datum = scalar_or_array(&scalar, &operands, ir.type_of(result))?;
        drop(operands);
        m.set(result, datum);
    }
    Ok(())
}

fn scalar_or_array(scalar: &ScalarOp, operands: &[&Datum], ty: Type) -> Run<Datum> {
    if !ty.is_shaped() {
        return apply(scalar, operands.iter().map(|operand| operand.scalar())).map(Datum::Scalar);
    }
    if ty.is_memref() {
        return Err("has no meaning on memrefs".into());
    }
    let Some(arrays) = operands.iter().map(|operand| operand.as_array()).collect::<Option<SmallVec<&Array, 3>>>()
    else {
        return Datum::poison(ty);
    };
    let shape = arrays[0].shape();
    let shapes = arrays.iter().map(|array| array.shape()).chain(ty.is_ranked().then(|| ty.shape()));
    if let Some(other) = shapes.into_iter().find(|other| !compatible_shapes(shape, other)) {
        return Err(format!("combines the shapes {shape:?} and {other:?}, which disagree").into());
    }
    let element = |position| apply(scalar, arrays.iter().map(|array| array.scalar(position)));
    if !arrays[0].is_empty() && arrays.iter().all(|array| array.is_splat()) {
        return Array::filled(shape, ty.element(), &element(0)?.into()).map(Datum::Array);
    }
    Array::from_scalars(shape, ty.element(), element).map(Datum::Array)
}

/// One element of an op. Poison spreads to the result, unless a `select` passes it over.
#[inline]
pub(crate) fn apply(op: &ScalarOp, operands: impl IntoIterator<Item = Scalar>) -> Run<Scalar> {
    let (mut operands, mut bits) = (operands.into_iter(), [0; 3]);
    if op.function == Function::Select {
        return Ok(operands.next().flatten().and_then(|condition| operands.nth(usize::from(condition == 0))?));
    }
    let mut count = 0;
    for operand in operands {
        let Some(operand) = operand else { return Ok(None) };
        bits[count] = operand;
        count += 1;
    }
    match op.eval(&bits[..count]) {
        Ok(result) => Ok(Some(result)),
        Err(Undefined::Poison) => Ok(None),
        Err(Undefined::Fault(message)) => Err(message.into()),
    }
}

/// One element of an op without attributes whose operands and result have the elements of `ty`.
pub(super) fn calculate(def: &tilery_ir::OpDef, ty: Type, operands: impl IntoIterator<Item = Scalar>) -> Run<Scalar> {
    apply(&ScalarOp::uniform(def, ty).ok_or_else(|| format!("cannot be interpreted on {ty}"))?, operands)
}

fn select(m: &mut Machine<'_>, op: arith::Select) -> Run<()> {
    let (ir, result) = (m.ir, op.result(m.ir));
    let chosen = match m.get(op.condition(ir)) {
        Datum::Scalar(Some(condition)) => m.take(op, ir.operands(op)[2 - *condition as usize]),
        Datum::Scalar(None) => Datum::poison(ir.type_of(result))?,
        _ => return elementwise(m, op.op, ScalarOp::of(ir, op.op).ok_or("cannot be interpreted")?),
    };
    m.set(result, chosen);
    Ok(())
}
