//! Calls, globals that hold values, and the casts between types that stand for the same values.

use std::time::{SystemTime, UNIX_EPOCH};

use tilery_dialects::func::{self, Func};
use tilery_dialects::{builtin, index, ml_program, rt};
use tilery_ir::{Attr, Op, Type};

use crate::{Datum, Handlers, Machine, Run};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add(call).add(call_indirect).add(function_constant).add(parallel).add(cast);
    handlers.add_for(&ml_program::GlobalLoad, load_global).add_for(&ml_program::GlobalLoadConst, load_global);
    handlers.add(store_global).add_for(&index::SizeOf, |_, _| Ok(i64::from(i64::BITS)));
}

fn resolve(m: &mut Machine<'_>, user: Op, name: &Attr) -> Run<Func> {
    m.symbol(user, name.symbol_name()).map(|op| Func { op })
}

fn call(m: &mut Machine<'_>, op: func::Call) -> Run<Vec<Datum>> {
    let (callee, arguments) = (resolve(m, op.op, op.callee(m.ir))?, m.take_all(op, op.arguments(m.ir)));
    m.call(callee, arguments)
}

fn call_indirect(m: &mut Machine<'_>, op: func::CallIndirect) -> Run<Vec<Datum>> {
    let &Datum::Function(callee) = m.get(op.callee(m.ir)) else { return Err("calls a poison function".into()) };
    let arguments = m.take_all(op, op.arguments(m.ir));
    m.call(callee, arguments)
}

fn function_constant(m: &mut Machine<'_>, op: func::Constant) -> Run<Datum> {
    resolve(m, op.op, op.value(m.ir)).map(Datum::Function)
}

/// Runs the calls backwards, so that code that relies on their order goes wrong.
fn parallel(m: &mut Machine<'_>, op: rt::Parallel) -> Run<()> {
    let (callee, shared) = (resolve(m, op.op, op.callee(m.ir))?, m.get_all(op.arguments(m.ir)));
    for index in (0..m.index(op.count(m.ir))?).rev() {
        m.call(callee, [&[Datum::index(index)], &shared[..]].concat())?;
    }
    Ok(())
}

pub(crate) fn call_external(m: &mut Machine<'_>, func: Func, _arguments: &[Datum]) -> Run<Vec<Datum>> {
    match func.name(m.ir) {
        "rtclock" if func.function_type(m.ir).ty() == Type::function([], [Type::F64]) => {
            let now =
                SystemTime::now().duration_since(UNIX_EPOCH).ok().filter(|_| !m.is_repeatable).unwrap_or_default();
            Ok(vec![Datum::bits(now.as_secs_f64().to_bits().into())])
        }
        name => Err(format!("calls @{name}, which has no body").into()),
    }
}

/// Only casts between integers of one width have a meaning of their own.
fn cast(m: &mut Machine<'_>, op: builtin::UnrealizedCast) -> Run<Datum> {
    let (from, to) = (m.ir.types_of(op.inputs(m.ir)), m.ir.types_of(op.outputs(m.ir)));
    match (&from[..], &to[..]) {
        ([from], [to]) if builtin::is_same_data(*from, *to) => match m.get(op.inputs(m.ir)[0]) {
            Datum::Array(array) => array.reinterpreted(array.shape(), to.element()).map(Datum::Array),
            Datum::MemRef(view) => Ok(crate::MemRef { element: to.element(), ..(**view).clone() }.into()),
            other => Ok(other.clone()),
        },
        _ => Err(format!("cannot turn {from:?} into {to:?}").into()),
    }
}

fn load_global(m: &mut Machine<'_>, op: Op) -> Run<Datum> {
    let global = m.symbol(op, ml_program::GlobalLoad { op }.global(m.ir).symbol_name())?;
    let ty = m.ir.type_of(m.ir.result(op));
    match (m.globals.get(&global), ml_program::Global { op: global }.value(m.ir)) {
        (Some(stored), _) => Ok(stored.clone()),
        (None, None) => Datum::poison(ty),
        (None, Some(value)) => match Datum::from_attr(value, ty)? {
            datum if datum.fits(ty) => Ok(datum),
            _ => Err(format!("reads a global whose value is not a {ty}").into()),
        },
    }
}

fn store_global(m: &mut Machine<'_>, op: ml_program::GlobalStore) -> Run<()> {
    let (global, value) = (m.symbol(op.op, op.global(m.ir).symbol_name())?, m.take(op, op.value(m.ir)));
    m.globals.insert(global, value);
    Ok(())
}
