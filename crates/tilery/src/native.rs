//! Compiles a function to machine code, and passes arrays to it and back.

use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tilery_codegen::slots::{declared_layout, scalar_size};
use tilery_codegen::{Executable, Linker, Statistics, Target};
use tilery_dialects::func::Func;
use tilery_dialects::{memref, ml_program};
use tilery_ir::{Attr, DYNAMIC, Diagnostic, Ir, Loc, Strided, Type};
use tilery_runtime::Call;
use tilery_schedule::Machine;

use crate::{Array, Function, constants, generate};

pub struct Native {
    executable: Executable,
    /// For the address of each kernel, where it comes from and what it does.
    pub kernels: Vec<(usize, Loc, String)>,
    /// For each argument, whether the code may write to it, so that it is given a copy.
    is_written: Vec<bool>,
    /// Held during a call, if calls share a global that they can change.
    exclusive: Option<Mutex<()>>,
}

impl Native {
    pub fn compile(
        mut ir: Ir,
        entry: Func,
        target: &Target,
        machine: Machine,
        is_checked: bool,
    ) -> Result<Native, Diagnostic> {
        let is_writable = |number: usize| {
            entry.argument_attr(&ir, number, "bufferization.writable").and_then(Attr::as_bool) == Some(true)
        };
        let is_written =
            entry.inputs(&ir).iter().enumerate().map(|(number, ty)| ty.is_memref() || is_writable(number)).collect();
        let has_state = ir.ops(ir.top()).any(|op| ir.is(op, &memref::Global) || ir.is(op, &ml_program::Global));
        let (executable, schedule) = generate::on_threads(machine.threads as usize, ir.loc(entry), || {
            let linker = Linker::new(target);
            let schedule = generate::program(&mut ir, entry, &linker, machine, is_checked)?;
            let mut executable = linker.finish(machine.threads as usize)?;
            executable.initialize(|executable, globals| constants::fill(executable, &schedule, globals))?;
            Ok((executable, schedule))
        })?;
        let described = |number| {
            let (loc, plan) = schedule.describe(number);
            Some((executable.function(&schedule.kernel_name(number))? as usize, loc, plan))
        };
        let kernels = (0..schedule.kernel_count()).filter_map(described).collect();
        Ok(Native { executable, kernels, is_written, exclusive: has_state.then(Mutex::default) })
    }

    pub fn statistics(&self) -> Statistics {
        self.executable.statistics
    }

    /// `inputs` have the function's types. `timings` gets the address and the time of each kernel that runs.
    pub fn call(
        &self,
        function: &Function,
        inputs: &[Array],
        output: &mut (dyn Write + Send),
        timings: Option<&mut Vec<(usize, Duration)>>,
    ) -> Result<Vec<Array>, Diagnostic> {
        let (mut slots, mut copies) = (Vec::with_capacity(16), Vec::new());
        for (number, (array, &ty)) in inputs.iter().zip(function.inputs).enumerate() {
            if !ty.is_shaped() {
                let (part, bits) = (ty.complex_part(), array.bits(0));
                slots.extend(
                    part.map_or(vec![bits], |part| tilery_dialects::scalar::split(bits, part).into())
                        .into_iter()
                        .map(|bits| bits as u64),
                );
                continue;
            }
            let layout =
                layout_for(array, ty).ok_or_else(|| function.error(format!("cannot be given an array as a {ty}")))?;
            let mut bytes = array.bytes().as_ptr_range();
            if self.is_written[number] {
                copies.push(
                    laid_out(array, &layout)
                        .ok_or_else(|| function.error(format!("has no memory for a copy of argument {number}")))?,
                );
                bytes = copies.last_mut().map_or(bytes, |copy: &mut Array| copy.bytes().as_ptr_range());
            }
            slots.extend([bytes.start as u64, ((bytes.end as usize - bytes.start as usize) / scalar_size(ty)) as u64]);
            let actual = [layout.offset].into_iter().chain(array.signed_shape()).chain(layout.strides);
            slots.extend(declared_layout(ty).zip(actual).filter(|pair| pair.0 == DYNAMIC).map(|pair| pair.1 as u64));
        }
        slots.resize(slots.len().max(function.results.iter().map(|ty| 3 + 2 * ty.rank()).sum()), 0);
        let _alone = self.exclusive.as_ref().map(|lock| lock.lock().unwrap_or_else(PoisonError::into_inner));
        let (mut call, entry) = (
            self.executable.begin_call(output),
            self.executable.function(&function.name).expect("the entry was compiled"),
        );
        call.timings = timings.is_some().then(Mutex::default);
        // SAFETY: the slots follow the entry's signature, and each buffer is as long as its slot says. The code
        // writes only to the copies. That it stays within buffers is checked, or promised by whoever compiled it.
        self.executable.check(unsafe { call.run(entry, &mut slots) })?;
        if let (Some(wanted), Some(taken)) = (timings, call.timings.take()) {
            *wanted = taken.into_inner().unwrap_or_else(PoisonError::into_inner);
        }
        let mut slots = slots.into_iter();
        function
            .results
            .iter()
            .map(|&ty| {
                take_result(&call, ty, &mut slots)
                    .ok_or_else(|| function.error(format!("returns a {ty} that cannot be read")))
            })
            .collect()
    }
}

/// Where the elements of `array` must lie to be a `ty`: as its layout says, and else as densely as they can.
fn layout_for(array: &Array, ty: Type) -> Option<Strided> {
    let shape = array.signed_shape();
    let Some(mut layout) = ty.strided().filter(|_| !ty.has_identity_layout()) else {
        return Some(Strided::row_major(&shape));
    };
    let known = layout.strides.iter().zip(&shape).filter(|pair| *pair.0 != DYNAMIC);
    let mut span = known.map(|(stride, size)| stride.saturating_mul(*size)).fold(1, i64::max);
    for (stride, size) in layout.strides.iter_mut().zip(&shape).rev().filter(|pair| *pair.0 == DYNAMIC) {
        (*stride, span) = (span, span.checked_mul((*size).max(1))?);
    }
    layout.offset = if layout.offset == DYNAMIC { 0 } else { layout.offset };
    (layout.offset >= 0 && layout.strides.iter().all(|&stride| stride >= 0)).then_some(layout)
}

/// A flat copy with the elements at their places in `layout`.
fn laid_out(array: &Array, layout: &Strided) -> Option<Array> {
    if *layout == Strided::row_major(&array.signed_shape()) || array.is_empty() {
        return Array::from_bytes(&[array.len()], array.element(), array.bytes()).ok();
    }
    let place = |mut position: usize| {
        let mut steps = array.shape().iter().zip(&layout.strides).rev().map(|(&size, &stride)| {
            let index = position % size;
            position /= size;
            index.checked_mul(stride as usize)
        });
        steps.try_fold(layout.offset as usize, |place, step| place.checked_add(step?))
    };
    let mut copy = Array::zeros(&[place(array.len() - 1)?.checked_add(1)?], array.element()).ok()?;
    (0..array.len())
        .try_for_each(|position| place(position).map(|place| copy.set_bits(place, array.bits(position))))?;
    Some(copy)
}

fn take_result(call: &Call<'_>, ty: Type, slots: &mut impl Iterator<Item = u64>) -> Option<Array> {
    if !ty.is_shaped() {
        let parts = (0..ty.byte_size()? / scalar_size(ty))
            .flat_map(|_| slots.next().unwrap_or(0).to_le_bytes().into_iter().take(scalar_size(ty)));
        return Array::from_bytes(&[], ty, &parts.collect::<Vec<u8>>()).ok();
    }
    let (address, length) = (slots.next()? as usize, (slots.next()? as usize).checked_mul(scalar_size(ty))?);
    let numbers: Vec<i64> = declared_layout(ty)
        .map(|number| if number == DYNAMIC { slots.next().unwrap_or(0) as i64 } else { number })
        .collect();
    let (sizes, strides) = numbers[1..].split_at(ty.rank());
    let shape: Vec<usize> = sizes.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<_>>()?;
    if ty.is_tensor() {
        let bytes = shape.iter().try_fold(ty.element().byte_size()?, |bytes, &size| bytes.checked_mul(size));
        let buffer = call.claim(address)?;
        return match Some(buffer.len()) == bytes {
            true => Some(Array::from_buffer(shape, ty.element(), buffer)),
            false => Array::from_bytes(&shape, ty.element(), buffer.get(..bytes?)?).ok(),
        };
    }
    let (mut array, dense) = (Array::zeros(&shape, ty.element()).ok()?, Strided::row_major(sizes));
    // SAFETY: a memref that a function returns lies in a live buffer of this length: an argument, a global, or an
    // allocation that the call still holds.
    let source = unsafe { std::slice::from_raw_parts(address as *const u8, length) };
    array.copy_view(source, numbers[0], if ty.has_identity_layout() { &dense.strides } else { strides })?;
    Some(array)
}
