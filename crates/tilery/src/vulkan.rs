//! Compiles a function for a GPU, and passes arrays to it and back.

use std::sync::Arc;

use tilery_dialects::func::{self, Func};
use tilery_gpu::{Gpu, PORTABLE, Program, Shaders};
use tilery_interp::{Fault, Remote};
use tilery_ir::{Diagnostic, Ir, Loc, Op, Type, with_deep_stack};
use tilery_runtime::Allocator;
use tilery_schedule::{Device, Machine, Schedule};

use crate::function::{LaunchTime, Session};
use crate::{Array, Error, Function, Options, View, generate, interpreted, pipeline};

/// The name of the device that [`Backend::Vulkan`](crate::Backend::Vulkan) runs on, or why there is none.
pub fn vulkan_device() -> Result<&'static str, Error> {
    Gpu::get().map(|gpu| gpu.name.as_str()).map_err(Error::new)
}

pub struct OnDevice {
    program: Program,
    /// For the results.
    allocator: Arc<Allocator>,
    /// Whether the host's part has neither regions nor calls, so that any thread's stack is deep enough for it.
    is_flat: bool,
}

impl OnDevice {
    pub fn compile(mut ir: Ir, entry: Func, options: &Options, is_checked: bool) -> Result<OnDevice, Diagnostic> {
        let (loc, threads) = (ir.loc(entry), options.threads.clamp(1, Options::MOST_THREADS));
        let gpu = Gpu::get().map_err(|message| Diagnostic::new(loc, message))?;
        let mut device = gpu.description;
        if options.miniature > 1 {
            let scale = options.miniature.ilog2().min(14);
            device = Device {
                is_hardware: true,
                workgroup: PORTABLE.workgroup,
                enough_threads: 512,
                multiprocessors: scale.into(),
                launch_cycles: PORTABLE.launch_cycles >> scale,
                buffer_bytes: device.buffer_bytes.min(PORTABLE.buffer_bytes) >> scale,
                ..device
            };
        }
        generate::on_threads(threads, loc, || {
            let schedule = to_launches(&mut ir, entry, device, is_checked)?;
            let is_plain = |op: Op| {
                let is_known = matches!(ir.def(op).dialect(), "arith" | "cf" | "tensor") || ir.is(op, &func::Return);
                (is_known && ir.regions(op).is_empty()) || Schedule::launched(&ir, op).is_some()
            };
            let is_flat = ir.blocks(entry.body(&ir)).iter().flat_map(|&block| ir.ops(block)).all(is_plain);
            let program = Program::new(ir, entry, schedule, gpu, device, threads)?;
            Ok(OnDevice { program, allocator: Arc::default(), is_flat })
        })
    }

    /// For each kernel, where it comes from and what it does.
    pub fn kernels(&self) -> Vec<(Loc, String)> {
        let schedule = self.program.schedule();
        (0..schedule.kernel_count()).map(|number| schedule.describe(number)).collect()
    }

    pub fn call(
        &self,
        function: &Function,
        inputs: &mut [View<'_>],
        Session { output, should_stop, timings }: Session<'_>,
    ) -> Result<Vec<Array>, Diagnostic> {
        let work = || {
            let call = self.program.begin_call(should_stop);
            timings.is_some().then(|| call.start_timing());
            let argument = |(view, &ty): (&View<'_>, &Type)| call.argument(ty, &view.signed_shape(), view.bytes());
            let arguments: Result<_, Fault> = inputs.iter().zip(function.inputs()).map(argument).collect();
            let read = |tensor: &Remote, element: Type| {
                let mut array =
                    Array::recycled(&self.allocator, &tensor.shape, element).ok_or("has no memory for a result")?;
                call.read(tensor, array.bytes_mut()).map(|()| array)
            };
            let arguments = arguments.map_err(|fault| interpreted::located(function, fault))?;
            let results =
                call.run(arguments, output, |finished| interpreted::results(function, finished, inputs, &read));
            if let Some(timings) = timings {
                timings.extend(call.take_timings().into_iter().map(|(kernel, time)| LaunchTime {
                    kernel,
                    time,
                    slots: Vec::new(),
                }));
            }
            results
        };
        if self.is_flat { work() } else { with_deep_stack(work) }
    }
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
