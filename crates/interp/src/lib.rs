//! The reference interpreter, which says what a program means at every level from tensors to the
//! low form.
//!
//! It favours strictness over speed: unspecified values are poison, and whatever compiled code could
//! get wrong silently (an access out of bounds or after a free, a branch on poison) is an error at its op.

mod accelerator;
mod array;
mod datum;
pub mod equivalence;
mod handlers;
mod machine;
mod memory;
mod ops;
mod storage;

use std::io::Write;

use tilery_dialects::func::Func;
use tilery_ir::{Diagnostic, Ir, Loc, Symbols, Type};

pub use accelerator::{Accelerator, Remote, run_accelerated};
pub use array::{Array, for_each_index};
pub use datum::{Datum, Scalar};
pub use handlers::Handlers;
pub use machine::{Fault, Machine, Run};
pub use memory::{BufferId, MemRef, Memory, Origin};

/// What a call left behind. A memref is given as an [`Array`] of its contents.
pub struct Finished {
    pub results: Vec<Datum>,
    /// For each argument that is a memref and was not freed, its contents after the call.
    pub arguments: Vec<Option<Array>>,
    /// Where each buffer was allocated that was neither freed nor returned.
    pub leaks: Vec<Loc>,
}

/// Calls the top-level function `name`. An [`Array`] is passed for a tensor, vector or memref.
pub fn run(ir: &Ir, name: &str, arguments: Vec<Datum>, out: &mut (dyn Write + Send)) -> Result<Finished, Diagnostic> {
    let func = Symbols::of(ir, ir.root()).get(name).and_then(|op| ir.get(op));
    let func = func.ok_or_else(|| Diagnostic::new(ir.loc(ir.root()), format!("there is no function @{name}")))?;
    run_with_limit(ir, func, arguments, u64::MAX, out)
}

/// Like [`run`], but gives up with an error after `steps` blocks, and `rtclock` stands still.
pub fn run_with_limit(
    ir: &Ir,
    func: Func,
    arguments: Vec<Datum>,
    steps: u64,
    out: &mut (dyn Write + Send),
) -> Result<Finished, Diagnostic> {
    tilery_ir::with_deep_stack(|| {
        call_from_outside(&mut Machine::new(ir, out, steps), func, arguments).map_err(|fault| fault.at(ir, func.op))
    })
}

fn call_from_outside(m: &mut Machine<'_>, func: Func, arguments: Vec<Datum>) -> Run<Finished> {
    let inputs = func.inputs(m.ir);
    if inputs.len() != arguments.len() {
        return Err(format!("takes {} arguments, but is given {}", inputs.len(), arguments.len()).into());
    }
    let passed =
        arguments.into_iter().zip(inputs).enumerate().map(|(index, (datum, &ty))| pass_in(m, datum, ty, index));
    let passed: Vec<Datum> = passed.collect::<Run<_>>()?;
    let results = m.call(func, passed.clone())?;
    let returned: Vec<BufferId> = results.iter().filter_map(|result| Some(result.as_memref()?.buffer)).collect();
    let contents =
        |result: Datum| result.as_memref().map_or(Ok(result.clone()), |view| m.memory.read(view).map(Datum::Array));
    Ok(Finished {
        results: results.into_iter().map(contents).collect::<Run<_>>()?,
        arguments: passed.iter().map(|argument| m.memory.read(argument.as_memref()?).ok()).collect(),
        leaks: m.memory.leaks(&returned),
    })
}

fn pass_in(m: &mut Machine<'_>, datum: Datum, ty: Type, index: usize) -> Run<Datum> {
    if !datum.fits(ty) {
        return Err(format!("takes {ty} as argument {index}, which is not what it is given").into());
    }
    match datum {
        Datum::Array(array) if ty.is_memref() => {
            let view = m.memory.allocate_as(ty, array.shape(), Origin::Argument, Loc::default())?;
            m.memory.write(&view, &array)?;
            Ok(view.into())
        }
        other => Ok(other),
    }
}
