//! Rewrites the scalar and elementwise ops that the low form lacks.

use tilery_dialects::scalar::{Conversion, Function};
use tilery_dialects::{arith, builtin, ub, vector};
use tilery_ir::{Builder, Diagnostic, IndexExpr, Ir, Op, OpState, Traits, Type, Value};

use super::complex::expand_complex_ops;
use super::expand::{self, expand_all, index_to_arith};

/// Leaves only single-result arith and math ops on integers, `f32` and `f64`. Other floats are still
/// converted and moved. Complex numbers are still moved, until [`split_complex`](super::split_complex).
pub fn legalize(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let (mut is_legal, mut unsupported) = (true, None);
    ir.walk(root, &mut |op| {
        let types = || ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.type_of(value).element());
        let too_wide = types().find(|ty| ty.complex_part().unwrap_or(*ty).bits() > Some(64));
        unsupported = unsupported.or(too_wide.map(|ty| (op, ty)));
        is_legal &= !types().any(|ty| is_narrow_float(ty) || ty.complex_part().is_some()) && is_kept(ir, op);
    });
    if let Some((op, ty)) = unsupported {
        return Err(ir.error(op, format!("works on {ty}, but only numbers of up to 64 bits can be compiled")));
    }
    if !is_legal {
        index_to_arith(ir, root);
        expand_complex_ops(ir, root);
        expand_all(ir, root, |b, op| {
            let single = expand::division(b, op).or_else(|| expand::scaling(b, op)).or_else(|| index_cast(b, op));
            single.map(|value| vec![value]).or_else(|| expand::two_results(b, op))
        });
        expand_all(ir, root, |b, op| compute_in_f32(b, op).map(|value| vec![value]));
        expand_all(ir, root, |b, op| convert_vector(b, op).map(|value| vec![value]));
    }
    Ok(())
}

/// Whether an op of this kind is left alone when its types are those of the low form.
fn is_kept(ir: &Ir, op: Op) -> bool {
    let def = ir.def(op);
    let rounds = [&arith::CeilDivSI, &arith::CeilDivUI, &arith::FloorDivSI].contains(&def);
    let has_two_results = def.has(Traits::ELEMENTWISE) && ir.results(op).len() > 1;
    let scales = def == &arith::ScalingExtF || def == &arith::ScalingTruncF;
    !(rounds || has_two_results || scales || def == &builtin::UnrealizedCast || def.dialect() == "index")
}

fn is_narrow_float(ty: Type) -> bool {
    ty.is_float() && ty != Type::F32 && ty != Type::F64
}

fn index_cast(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let (&[input], &[output]) = (b.operands(b.get::<builtin::UnrealizedCast>(op)?), b.results(op)) else { return None };
    let (from, to) = (b.type_of(input), b.type_of(output));
    let applies = builtin::is_same_data(from, to) && [from, to].iter().all(|&ty| ty == Type::INDEX || ty == Type::I64);
    applies.then(|| arith::cast(b, &arith::IndexCast, input, to))
}

fn compute_in_f32(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    use Conversion::*;
    let wide = match b.def(op).interface() {
        // Integers of more than 24 bits would be rounded twice on the way through `f32`.
        Some(Function::Convert(SIToFP | UIToFP)) => {
            let overflows_first = b.type_of(b.result(op)).element() == Type::F16;
            if overflows_first || b.type_of(b.operands(op)[0]).element().bits() <= Some(24) {
                Type::F32
            } else {
                Type::F64
            }
        }
        Some(Function::Float(_) | Function::Convert(FPToSI | FPToUI)) => Type::F32,
        _ if b.is(op, &vector::Fma) => Type::F32,
        _ => return None,
    };
    let is_narrow = |ir: &Ir, value: Value| is_narrow_float(ir.type_of(value).element());
    let (result, mut state) = (b.result(op), OpState::like(b, op));
    if !state.operands.iter().chain([&result]).any(|&value| is_narrow(b, value)) {
        return None;
    }
    for operand in &mut state.operands {
        if is_narrow(b, *operand) {
            *operand = arith::cast(b, &arith::ExtF, *operand, wide);
        }
    }
    let ty = b.type_of(result);
    let computed = b.value(if is_narrow(b, result) { state.results(&[ty.with_element(wide)]) } else { state });
    Some(arith::cast(b, &arith::TruncF, computed, ty))
}

/// Back ends convert whole vectors only between `f32` and `f16`, `bf16` or `f64`.
fn convert_vector(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    let input = b.get::<arith::ExtF>(op).map(|op| op.input(b)).or(b.get::<arith::TruncF>(op).map(|op| op.input(b)))?;
    let (from, to) = (b.type_of(input).element(), b.type_of(b.result(op)));
    let is_native = |a: Type, b: Type| a == Type::F32 && [Type::F16, Type::BF16, Type::F64].contains(&b);
    if !to.is_vector() || is_native(from, to.element()) || is_native(to.element(), from) {
        return None;
    }
    if to.element() == Type::F64 && is_native(Type::F32, from) {
        let single = arith::cast(b, &arith::ExtF, input, Type::F32);
        return Some(b.value(arith::ExtF::on(single).result(to)));
    }
    let mut converted = ub::poison(b, to);
    for mut lane in 0..to.element_count()? as i64 {
        let mut position = vec![IndexExpr::constant(0); to.rank()];
        for (index, size) in position.iter_mut().zip(to.shape()).rev() {
            (*index, lane) = ((lane % size).into(), lane / size);
        }
        let mut state = OpState::like(b, op).results(&[to.element()]);
        state.operands[0] = vector::extract(b, input, &position);
        let element = b.value(state);
        converted = vector::insert(b, element, converted, &position);
    }
    Some(converted)
}
