//! Replaces math functions on vectors by arithmetic that runs in all lanes at once.
//!
//! NaN, infinities, signed zeros and denormals behave as in the exact functions. `docs/numbers.md` has the
//! error bounds. Functions that are not replaced are computed lane by lane.

mod coefficients;
mod functions;
mod lanes;

use tilery_dialects::scalar::{FloatFunction, Function};
use tilery_dialects::{math, rt};
use tilery_ir::{Builder, Ir, Op, Position, Type, Value};

use crate::{Pass, PassOption};
use lanes::Lanes;

pub(crate) static PASSES: &[Pass] = &[Pass {
    name: "approximate-vector-math",
    about: "Replace exp, log, tanh, erf, sin, cos, pow and their relatives on vectors by polynomials",
    options: &[PassOption::flag("no-fma", "Use no fused multiply-add")],
    run: |ir, root, options| {
        approximate_vector_math(ir, root, Instructions { has_fma: !options.flag("no-fma"), has_scale: false });
        Ok(())
    },
}];

/// Which ops the target has an instruction for.
#[derive(Clone, Copy)]
pub struct Instructions {
    pub has_fma: bool,
    /// `rt.scale`
    pub has_scale: bool,
}

pub fn approximate_vector_math(ir: &mut Ir, root: Op, instructions: Instructions) {
    let function_of = |ir: &Ir, op: Op| match (ir.def(op).interface::<Function>(), ir.results(op)) {
        (Some(&Function::Float(function)), &[result]) if ir.def(op).dialect() == "math" => {
            let ty = ir.type_of(result);
            let is_plain = ty.is_vector() && !ty.is_scalable() && ty.rank() > 0;
            (is_plain && [Type::F32, Type::F64].contains(&ty.element())).then_some((function, ty))
        }
        _ => None,
    };
    let found: Vec<_> = ir.descendants(root).into_iter().filter_map(|op| Some((op, function_of(ir, op)?))).collect();
    let runs: Vec<_> = found.chunk_by(|a, b| a.1 == b.1 && ir.next_op(a.0) == Some(b.0)).collect();
    for run in runs.into_iter().flat_map(|run| run.chunks(MOST_INTERLEAVED)) {
        let reads_other =
            |op: Op| ir.operands(op).iter().any(|&operand| run.iter().any(|other| ir.result(other.0) == operand));
        let after =
            ir.next_op(run[run.len() - 1].0).filter(|_| run.len() > 1 && !run.iter().any(|own| reads_other(own.0)));
        let expand = |&(op, (function, ty)): &(Op, (FloatFunction, Type))| {
            let (before, mut b) = (ir.previous_op(op), Builder::before(ir, op));
            let value = approximate(&mut Lanes { b: &mut b, ty, instructions }, op, function)?;
            let added = std::iter::successors(b.previous_op(op), |&own| b.previous_op(own))
                .take_while(|&own| Some(own) != before);
            let added: Vec<Op> = added.collect();
            b.replace(op, &[value]);
            Some(added)
        };
        let expansions: Vec<Option<Vec<Op>>> = run.iter().map(expand).collect();
        if let Some((after, expansions)) = after.zip(expansions.into_iter().collect()) {
            interleave(ir, expansions, after);
        }
    }
}

/// The arithmetic for one math op on scalars of `f32` or `f64`, if it needs no exact function for any argument.
pub fn approximate_scalar(b: &mut Builder<'_>, op: Op, instructions: Instructions) -> Option<Value> {
    use FloatFunction::*;
    let (ty, &Function::Float(function)) = (b.type_of(b.result(op)), b.def(op).interface()?) else { return None };
    let is_whole = match function {
        PowF | FPowI => small_exponent(b, b.operands(op)[1]).is_some(),
        _ => !matches!(function, Sin | Cos),
    };
    is_whole.then(|| approximate(&mut Lanes { b, ty, instructions }, op, function))?
}

/// The sine or cosine of an `f32`, by way of `f64`, and whether the argument is small enough for that.
pub fn approximate_sine(b: &mut Builder<'_>, x: Value, is_cosine: bool, instructions: Instructions) -> (Value, Value) {
    functions::sine(&mut Lanes { b, ty: Type::F32, instructions }, x, is_cosine)
}

/// The exponent, if it is a constant for which a power is a few multiplications.
pub fn small_exponent(ir: &Ir, exponent: Value) -> Option<i64> {
    let exponent = ir.constant(exponent)?.as_uniform()?;
    let exponent = exponent.as_f64().or(exponent.as_int().map(|int| int as f64))?;
    [-1.0, 1.0, 2.0, 3.0, 4.0].contains(&exponent).then_some(exponent as i64)
}

/// Each needs a few registers.
const MOST_INTERLEAVED: usize = 4;

/// A polynomial is one long chain of dependent ops. Independent ones take turns, so that a processor has work
/// while each waits. `chains` are last op first, and end up just before `after`.
fn interleave(ir: &mut Ir, mut chains: Vec<Vec<Op>>, after: Op) {
    while chains.iter().any(|chain| !chain.is_empty()) {
        chains.iter_mut().filter_map(Vec::pop).for_each(|op| ir.move_op(op, Position::Before(after)));
    }
}

fn approximate(l: &mut Lanes<'_, '_>, op: Op, function: FloatFunction) -> Option<Value> {
    use FloatFunction::*;
    let (x, is_single) = (l.b.operands(op)[0], l.is_single());
    Some(match function {
        Exp if l.b.attr(op, rt::NEVER_POSITIVE).is_some() => functions::exp_up_to_one(l, x),
        Exp => functions::exp(l, x),
        Exp2 => functions::exp2(l, x),
        ExpM1 => functions::exp_minus_one(l, x),
        Log => functions::log(l, x, std::f64::consts::LN_2, 1.0),
        Log2 => functions::log(l, x, 1.0, std::f64::consts::LOG2_E),
        Log10 => functions::log(l, x, std::f64::consts::LOG10_2, std::f64::consts::LOG10_E),
        Log1p => functions::log_of_one_plus(l, x),
        Tanh => functions::tanh(l, x),
        Erf => functions::erf(l, x),
        Sin | Cos if is_single => {
            let (value, is_handled) = functions::sine(l, x, function == Cos);
            l.or_exactly(op, value, is_handled)
        }
        PowF | FPowI => {
            let y = l.b.operands(op)[1];
            match small_exponent(l.b, y) {
                Some(whole) => functions::small_power(l, x, whole),
                _ if is_single && l.b.is(op, &math::PowF) => {
                    let (value, is_handled) = functions::power(l, x, y);
                    l.or_exactly(op, value, is_handled)
                }
                _ => return None,
            }
        }
        _ => return None,
    })
}
