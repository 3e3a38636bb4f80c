//! Lets something else, such as a GPU, run some ops and keep their results, while the interpreter runs the rest.

use std::any::Any;
use std::io::Write;
use std::sync::Arc;

use tilery_dialects::func::Func;
use tilery_ir::types::Shape;
use tilery_ir::{Diagnostic, Ir, Op};

use crate::ops::{check_shape, regrouped_shape};
use crate::{Array, Datum, Finished, Machine, Run};

pub trait Accelerator {
    /// Runs `op` and sets its results, or returns false to leave it to the interpreter.
    fn run(&self, m: &mut Machine<'_>, op: Op) -> Run<bool>;

    fn fetch(&self, tensor: &Remote) -> Run<Array>;
}

/// A tensor whose elements an [`Accelerator`] holds.
#[derive(Debug)]
pub struct Remote {
    pub shape: Shape,
    pub data: Arc<dyn Any + Send + Sync>,
}

/// Like [`run`](crate::run), but arguments and results may be remote. The caller provides a deep stack.
pub fn run_accelerated(
    ir: &Ir,
    func: Func,
    arguments: Vec<Datum>,
    accelerator: &dyn Accelerator,
    out: &mut dyn Write,
) -> Result<Finished, Diagnostic> {
    let mut m = Machine::new(ir, out, u64::MAX);
    m.accelerator = Some(accelerator);
    crate::call_from_outside(&mut m, func, arguments).map_err(|fault| fault.at(ir, func.op))
}

/// Runs `op` if it can do without the elements of its remote operands, and else fetches them for its handler.
pub(crate) fn offer(m: &mut Machine<'_>, accelerator: &dyn Accelerator, op: Op) -> Run<bool> {
    if accelerator.run(m, op)? {
        return Ok(true);
    }
    let ir = m.ir;
    for &operand in ir.operands(op) {
        let Datum::Remote(tensor) = m.get(operand).clone() else { continue };
        let shape = match ir.name(op) {
            "tensor.dim" | "tensor.rank" | "scf.for" | "scf.while" | "func.call" | "func.call_indirect" => break,
            "tensor.cast" => check_shape(m, op, &tensor.shape).map(|()| tensor.shape.clone())?,
            "tensor.expand_shape" | "tensor.collapse_shape" => regrouped_shape(m, op)?,
            _ => {
                m.set(operand, accelerator.fetch(&tensor)?.into());
                continue;
            }
        };
        m.take(op, operand);
        m.set(ir.result(op), Datum::Remote(Arc::new(Remote { shape, data: tensor.data.clone() })));
        return Ok(true);
    }
    Ok(false)
}
