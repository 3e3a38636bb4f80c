//! Calls a function on the reference interpreter.

use std::io::Write;

use tilery_interp::{Datum, Fault, Finished, Remote, Run};
use tilery_ir::{Diagnostic, Ir, Type};

use crate::{Array, Function, View};

pub fn call(
    ir: &Ir,
    function: &Function,
    inputs: &mut [View<'_>],
    output: &mut (dyn Write + Send),
) -> Result<Vec<Array>, Diagnostic> {
    let argument =
        |(array, &ty): (&View<'_>, &Type)| Datum::from_bytes(ty, &array.signed_shape(), array.bytes().to_vec());
    let arguments: Run<_> = inputs.iter().zip(function.inputs()).map(argument).collect();
    let finished =
        tilery_interp::run(ir, &function.name, arguments.map_err(|fault| located(function, fault))?, output)?;
    results(function, finished, inputs, &|_, _| unreachable!("there is no accelerator"))
}

pub fn located(function: &Function, fault: Fault) -> Diagnostic {
    match fault {
        Fault::Message(message) => function.error(message),
        Fault::Located(error) => error,
    }
}

/// Also updates the donated memrefs. `read` fetches a tensor of some element type that an accelerator holds.
pub fn results(
    function: &Function,
    finished: Finished,
    inputs: &mut [View<'_>],
    read: &dyn Fn(&Remote, Type) -> Run<Array>,
) -> Result<Vec<Array>, Diagnostic> {
    let located = |fault| located(function, fault);
    for (input, contents) in finished.arguments.iter().enumerate().filter(|(input, _)| function.is_donated(*input)) {
        if let (Some(contents), Some(bytes)) = (contents, inputs[input].bytes_mut()) {
            bytes.copy_from_slice(&contents.to_bytes().map_err(located)?.0);
        }
    }
    let sizes = |shape: &[i64]| shape.iter().map(|&extent| extent as usize).collect::<Vec<_>>();
    let result = |(datum, &ty): (Datum, &Type)| match datum {
        Datum::Remote(tensor) => read(&tensor, ty.element()).map_err(located),
        datum => {
            let array = datum.into_array(ty).map_err(located)?;
            Array::from_bytes(&sizes(array.shape()), ty.element(), &array.to_bytes().map_err(located)?.0)
                .map_err(|error| function.error(error))
        }
    };
    finished.results.into_iter().zip(function.results()).map(result).collect()
}
