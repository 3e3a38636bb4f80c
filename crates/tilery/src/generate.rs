//! Takes a module through the pipeline and the back ends, on all threads.

use rayon::prelude::*;
use tilery_codegen::Linker;
use tilery_dialects::func::Func;
use tilery_ir::{Diagnostic, Ir, Loc};
use tilery_schedule::{Machine, Schedule};

use crate::pipeline;

/// Runs `work` with `threads` threads for rayon, whose stacks are deep enough for any module.
pub fn on_threads<T: Send>(
    threads: usize,
    loc: Loc,
    work: impl FnOnce() -> Result<T, Diagnostic> + Send,
) -> Result<T, Diagnostic> {
    let workers = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(64 << 20).build();
    workers
        .map_err(|error| Diagnostic::new(loc, format!("cannot compile, as threads do not start: {error}")))?
        .install(work)
}

/// What a program has been brought to.
pub enum Stage {
    Buffers,
    LowForm,
}

/// Adds all that `entry` reaches to the linker. The schedule says how to prepare the constants.
/// `adapt` may change the program after each stage.
pub fn program(
    ir: &mut Ir,
    entry: Func,
    linker: &Linker<'_>,
    machine: Machine,
    is_checked: bool,
    mut adapt: impl FnMut(&mut Ir, Stage) + Send,
) -> Result<Schedule, Diagnostic> {
    let options = tilery_schedule::Options { machine, is_checked, prepares_constants: true };
    let schedule = pipeline::to_launches(ir, entry, &options)?;
    let program = || {
        pipeline::to_buffers(ir, &schedule)?;
        adapt(ir, Stage::Buffers);
        pipeline::to_low_form(ir, &machine, is_checked)?;
        adapt(ir, Stage::LowForm);
        linker.add_module(ir)
    };
    let (program, kernels) = rayon::join(program, || kernels(&schedule, linker, &machine));
    program.and(kernels).map(|()| schedule)
}

pub fn kernels(schedule: &Schedule, linker: &Linker<'_>, machine: &Machine) -> Result<(), Diagnostic> {
    let kernel = |number| {
        let mut ir = Ir::new(tilery_dialects::registry().clone());
        schedule.generate(number, &mut ir, machine);
        pipeline::kernel_to_low_form(&mut ir, machine)?;
        linker.add_module(&ir)
    };
    // All are tried, so that the error does not depend on which thread comes first.
    (0..schedule.kernel_count()).into_par_iter().with_max_len(1).map(kernel).collect::<Vec<_>>().into_iter().collect()
}
