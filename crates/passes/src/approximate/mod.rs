//! Replaces math functions on vectors by arithmetic that runs in all lanes at once.
//!
//! NaN, infinities, signed zeros and denormals behave as in the exact functions. `docs/numbers.md` has the
//! error bounds. Functions that are not replaced are computed lane by lane.

mod coefficients;
mod functions;
mod lanes;

use tilery_dialects::math;
use tilery_dialects::scalar::{FloatFunction, Function};
use tilery_ir::{Builder, Ir, Op, Type, Value};

use crate::{Pass, PassOption};
use lanes::Lanes;

pub(crate) static PASSES: &[Pass] = &[Pass {
    name: "approximate-vector-math",
    about: "Replace exp, log, tanh, erf, sin, cos, pow and their relatives on vectors by polynomials",
    options: &[PassOption::flag("no-fma", "Use no fused multiply-add")],
    run: |ir, root, options| {
        approximate_vector_math(ir, root, !options.flag("no-fma"));
        Ok(())
    },
}];

pub fn approximate_vector_math(ir: &mut Ir, root: Op, has_fma: bool) {
    for op in ir.descendants(root) {
        let (Some(&Function::Float(function)), &[result]) = (ir.def(op).interface::<Function>(), ir.results(op)) else {
            continue;
        };
        let ty = ir.type_of(result);
        if ty.is_vector() && !ty.is_scalable() && ty.rank() > 0 && [Type::F32, Type::F64].contains(&ty.element()) {
            let mut b = Builder::before(ir, op);
            if let Some(value) = approximate(&mut Lanes { b: &mut b, ty, has_fma }, op, function) {
                b.replace(op, &[value]);
            }
        }
    }
}

fn approximate(l: &mut Lanes<'_, '_>, op: Op, function: FloatFunction) -> Option<Value> {
    use FloatFunction::*;
    let (x, is_single) = (l.b.operands(op)[0], l.is_single());
    Some(match function {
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
            let exponent = l.b.constant(y).and_then(|attr| attr.as_uniform());
            match exponent.and_then(|exponent| exponent.as_f64().or(exponent.as_int().map(|int| int as f64))) {
                Some(whole @ (-1.0 | 1.0 | 2.0 | 3.0 | 4.0)) => functions::small_power(l, x, whole as i64),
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
