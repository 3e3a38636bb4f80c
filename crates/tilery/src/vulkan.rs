//! Compiles a function for a GPU, and passes arrays to it and back.

use std::io::Write;

use tilery_dialects::func::Func;
use tilery_gpu::{Gpu, PORTABLE, Program, Shaders};
use tilery_interp::Fault;
use tilery_ir::{Diagnostic, Ir, Type, with_deep_stack};
use tilery_schedule::{Device, Machine, Schedule};

use crate::{Array, Error, Function, Options, View, generate, interpreted, pipeline};

/// The name of the device that [`Backend::Vulkan`](crate::Backend::Vulkan) runs on, or why there is none.
pub fn vulkan_device() -> Result<&'static str, Error> {
    Gpu::get().map(|gpu| gpu.name.as_str()).map_err(Error::new)
}

pub fn compile(mut ir: Ir, entry: Func, options: &Options, is_checked: bool) -> Result<Program, Diagnostic> {
    let loc = ir.loc(entry);
    let gpu = Gpu::get().map_err(|message| Diagnostic::new(loc, message))?;
    let mut device = gpu.description;
    if options.miniature > 1 {
        let buffer_bytes = device.buffer_bytes >> options.miniature.ilog2().min(14);
        device =
            Device { is_hardware: true, workgroup: PORTABLE.workgroup, enough_threads: 512, buffer_bytes, ..device };
    }
    generate::on_threads(options.threads.clamp(1, Options::MOST_THREADS), loc, || {
        let schedule = to_launches(&mut ir, entry, device, is_checked)?;
        Program::new(ir, entry, schedule, gpu, device)
    })
}

/// The kernels of a function, for any device.
pub fn shaders(mut ir: Ir, entry: Func, is_checked: bool) -> Result<Shaders, Diagnostic> {
    with_deep_stack(|| {
        let schedule = to_launches(&mut ir, entry, PORTABLE, is_checked)?;
        Shaders::of_program(&ir, &schedule, &PORTABLE)
    })
}

fn to_launches(ir: &mut Ir, entry: Func, device: Device, is_checked: bool) -> Result<Schedule, Diagnostic> {
    // Of a processor's description, a device's schedule reads only that multiply-adds may be fused, and which
    // reductions are long enough to split.
    let options =
        tilery_schedule::Options { machine: Machine::new(8, 32, true, 1), is_checked, prepares_constants: false };
    let schedule = pipeline::to_launches_on(ir, entry, &options, Some(device))?;
    tilery_passes::scalar::lower_runner_calls(ir, ir.root())?;
    Ok(schedule)
}

pub fn call(
    program: &Program,
    function: &Function,
    inputs: &mut [View<'_>],
    output: &mut (dyn Write + Send),
    should_stop: Option<&(dyn Fn() -> bool + Sync)>,
) -> Result<Vec<Array>, Diagnostic> {
    with_deep_stack(|| {
        let call = program.begin_call(should_stop);
        let argument = |(view, &ty): (&View<'_>, &Type)| call.argument(ty, &view.signed_shape(), view.bytes());
        let arguments: Result<_, Fault> = inputs.iter().zip(function.inputs()).map(argument).collect();
        let finished = call.run(arguments.map_err(|fault| interpreted::located(function, fault))?, output)?;
        interpreted::results(function, finished, inputs, &|tensor, bytes| call.read(tensor, bytes))
    })
}
