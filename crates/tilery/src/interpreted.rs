//! Calls a function on the reference interpreter.

use std::io::Write;

use tilery_interp::{Datum, Fault};
use tilery_ir::{Diagnostic, Ir, Type};

use crate::{Array, Function, View};

pub fn call(
    ir: &Ir,
    function: &Function,
    inputs: &mut [View<'_>],
    output: &mut (dyn Write + Send),
) -> Result<Vec<Array>, Diagnostic> {
    let located = |fault: Fault| Diagnostic { loc: function.loc, ..fault.at(ir, ir.root()) };
    let argument =
        |(array, &ty): (&View<'_>, &Type)| Datum::from_bytes(ty, &array.signed_shape(), array.bytes().to_vec());
    let arguments = inputs.iter().zip(function.inputs()).map(argument).collect::<Result<_, _>>().map_err(located)?;
    let result = |(datum, &ty): (Datum, &Type)| {
        let array = datum.into_array(ty).map_err(located)?;
        let shape: Vec<usize> = array.shape().iter().map(|&extent| extent as usize).collect();
        Array::from_bytes(&shape, ty.element(), &array.to_bytes().map_err(located)?.0)
            .map_err(|error| function.error(error))
    };
    let outcome = tilery_interp::run(ir, &function.name, arguments, output)?;
    for (input, contents) in outcome.arguments.iter().enumerate().filter(|(input, _)| function.is_donated(*input)) {
        if let (Some(contents), Some(bytes)) = (contents, inputs[input].bytes_mut()) {
            bytes.copy_from_slice(&contents.to_bytes().map_err(located)?.0);
        }
    }
    outcome.results.into_iter().zip(function.results()).map(result).collect()
}
