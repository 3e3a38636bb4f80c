//! Compiles a function to machine code, and passes arrays to it and back.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use tilery_codegen::{Executable, Linker, Statistics, Target};
use tilery_dialects::func::Func;
use tilery_dialects::{memref, ml_program};
use tilery_ir::{Diagnostic, Ir, Loc};
use tilery_runtime::{Allocator, STOPPED, Timing};
use tilery_schedule::Machine;

use crate::boundary::{Signature, take_result_buffers};
use crate::function::{LaunchTime, Session};
use crate::generate::Stage;
use crate::passing::{self, Slots, Staged};
use crate::{Array, Function, View, constants, generate, polls};

pub struct Native {
    executable: Executable,
    /// For each kernel, where it comes from and what it does.
    pub kernels: Vec<(Loc, String)>,
    /// The number of the kernel at each address.
    kernel_numbers: FxHashMap<usize, usize>,
    entry: tilery_runtime::Function,
    /// The results whose buffers the code takes as further arguments, and where those come from by default.
    supplied: Vec<usize>,
    allocator: Arc<Allocator>,
    result_slots: Vec<Range<usize>>,
    /// Held during a call, if calls share a global that they can change.
    exclusive: Option<Mutex<()>>,
}

impl Native {
    pub fn compile(
        mut ir: Ir,
        entry: Func,
        signature: &Signature,
        target: &Target,
        machine: Machine,
        is_checked: bool,
        is_interruptible: bool,
    ) -> Result<Native, Diagnostic> {
        let (name, mut supplied) = (entry.name(&ir).to_owned(), Vec::new());
        let has_state = ir.ops(ir.top()).any(|op| ir.is(op, &memref::Global) || ir.is(op, &ml_program::Global));
        let (executable, schedule) = generate::on_threads(machine.threads as usize, ir.loc(entry), || {
            let linker = Linker::new(target);
            let schedule = generate::program(&mut ir, entry, &linker, machine, is_checked, |ir, stage| match stage {
                Stage::Buffers => supplied = take_result_buffers(ir, entry, signature),
                Stage::LowForm if is_interruptible => polls::insert(ir),
                Stage::LowForm => {}
            })?;
            let mut executable = linker.finish(machine.threads as usize)?;
            executable.initialize(|executable, globals| constants::fill(executable, &schedule, globals))?;
            Ok((executable, schedule))
        })?;
        let kernels = (0..schedule.kernel_count()).map(|number| schedule.describe(number)).collect();
        let numbered = |number| Some((executable.function(&schedule.kernel_name(number))? as usize, number));
        let kernel_numbers = (0..schedule.kernel_count()).filter_map(numbered).collect();
        let entry = executable.function(&name).expect("the entry was compiled");
        let after = |end: &mut usize, &ty| Some(std::mem::replace(end, *end + passing::slot_count(ty))..*end);
        let (result_slots, exclusive) =
            (signature.results.iter().scan(0, after).collect(), has_state.then(Mutex::default));
        Ok(Native {
            executable,
            kernels,
            kernel_numbers,
            entry,
            supplied,
            allocator: Arc::default(),
            result_slots,
            exclusive,
        })
    }

    pub fn statistics(&self) -> Statistics {
        self.executable.statistics
    }

    /// The views have been checked against the signature. `results` gets those that are not in their places yet.
    pub fn call(
        &self,
        function: &Function,
        inputs: &mut [View<'_>],
        outputs: &mut [Option<View<'_>>],
        results: &mut [Option<Array>],
        Session { output, should_stop, timings }: Session<'_>,
    ) -> Result<(), Diagnostic> {
        let (signature, mut slots, mut copies) = (&function.signature, Slots::new(), Vec::new());
        for (input, (view, &ty)) in inputs.iter().zip(signature.inputs).enumerate() {
            let parameter = signature.parameters[input];
            if !ty.is_shaped() {
                passing::push_scalar(&mut slots, view, ty);
            } else if (parameter.is_donated || !parameter.is_written) && passing::is_row_major(ty) {
                passing::push_row_major(&mut slots, view, ty);
            } else {
                let failure =
                    || function.error(format!("cannot lay out a copy of argument {} as a {ty}", parameter.number));
                copies.push_mut((input, Staged::new(view, ty).ok_or_else(failure)?)).1.push(&mut slots, view, ty);
            }
        }
        for &number in &self.supplied {
            let ty = signature.results[number];
            let (address, bytes) = match outputs.get(number) {
                Some(Some(view)) => (view.address(), view.bytes().len()),
                _ => {
                    let failure = || function.error(format!("has no memory for result {number}"));
                    let array = Array::recycled(&self.allocator, ty.shape(), ty.element()).ok_or_else(failure)?;
                    let array = results[number].insert(array);
                    (array.address(), array.bytes().len())
                }
            };
            passing::push_buffer(&mut slots, address, bytes, ty);
        }
        slots.resize(slots.len().max(self.result_slots.last().map_or(0, |last| last.end)).max(1), 0);
        let _alone = self.exclusive.as_ref().map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner));
        let mut call = self.executable.begin_call(output);
        (call.timings, call.should_stop) = (timings.is_some().then(Mutex::default), should_stop);
        // SAFETY: the slots follow the entry's signature, and each buffer is as long as its slot says. The code
        // writes only to copies and to writable views, which are borrowed exclusively. That it stays within buffers
        // is checked, or promised by whoever compiled it.
        match unsafe { call.run(self.entry, &mut slots) } {
            STOPPED => return Err(function.error("was interrupted")),
            status => self.executable.check(status)?,
        }
        if let (Some(wanted), Some(taken)) = (timings, call.timings.take()) {
            let of_kernel = |Timing { function, time, slots }| {
                Some(LaunchTime { kernel: *self.kernel_numbers.get(&function)?, time, slots })
            };
            *wanted =
                taken.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().filter_map(of_kernel).collect();
        }
        let unreadable = |ty| function.error(format!("returns a {ty} that cannot be read"));
        for (number, &ty) in signature.results.iter().enumerate().filter(|(number, _)| !self.supplied.contains(number))
        {
            let slots = &slots[self.result_slots[number].clone()];
            results[number] = match signature.homes[number].map(|input| &inputs[input]) {
                Some(home) if home.address() as u64 == slots[0] => match outputs.get(number) {
                    Some(Some(_)) => Some(home.to_array().map_err(|_| unreadable(ty))?),
                    _ => None,
                },
                // SAFETY: these are the result's slots, and the call and the copies are still here.
                _ => Some(unsafe { passing::take_result(&mut call, ty, slots) }.ok_or_else(|| unreadable(ty))?),
            };
        }
        for (input, copy) in copies.iter().filter(|copy| signature.parameters[copy.0].is_donated) {
            let array = copy.read(&inputs[*input]).ok_or_else(|| unreadable(signature.inputs[*input]))?;
            inputs[*input].bytes_mut().expect("a donated input is writable").copy_from_slice(array.bytes());
        }
        Ok(())
    }
}
