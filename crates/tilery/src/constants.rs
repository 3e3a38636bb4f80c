//! Fills a program's globals: decodes its weights, and runs the kernels that fold and pack them.

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use tilery_codegen::{Executable, InitialValue};
use tilery_ir::{Diagnostic, Elements, Loc};
use tilery_runtime::{Allocator, Buffer};
use tilery_schedule::{Preparation, Schedule};

/// Work on fewer bytes than this is not shared between threads.
const CHUNK: usize = 1 << 20;
/// How many preparations may wait for each other on one thread.
const LONGEST_CHAIN: usize = 4;

pub fn fill(
    executable: &Executable,
    schedule: &Schedule,
    globals: Vec<(&InitialValue, &mut [u8])>,
) -> Result<(), Diagnostic> {
    let preparations = &schedule.preparations;
    let numbers: FxHashMap<usize, usize> =
        preparations.iter().zip(0..).map(|(step, number)| (identity(&step.output), number)).collect();
    let number_of = |elements: &Elements| numbers.get(&identity(elements)).copied();
    let mut readers = vec![0; preparations.len()];
    preparations.iter().flat_map(|step| &step.inputs).filter_map(number_of).for_each(|number| readers[number] += 1);
    let (scratch, shared) = Default::default();
    let mut preparer = Preparer { executable, schedule, numbers: &numbers, scratch, shared };
    // A result that one other preparation reads is made just before that, on its thread. The others are few and small.
    let mut depths: Vec<usize> = Vec::new();
    for (step, readers) in preparations.iter().zip(readers) {
        let depth = 1 + step.inputs.iter().filter_map(number_of).map(|number| depths[number]).max().unwrap_or(0);
        let is_shared = readers > 1 || (readers == 1 && depth > LONGEST_CHAIN);
        if is_shared {
            let buffer = preparer.contents(&step.output)?;
            preparer.shared.insert(identity(&step.output), buffer);
        }
        depths.push(if is_shared { 0 } else { depth });
    }
    let results = globals.into_par_iter().with_max_len(1).map(|(global, bytes)| match &global.elements {
        None => Ok(()),
        Some(elements) => match number_of(elements) {
            Some(number) => preparer.run(&preparations[number], bytes),
            None if elements.splat_value().and_then(|one| one.as_bits()) == Some(0) => Ok(()),
            None => decode(elements, bytes),
        },
    });
    results.collect::<Vec<_>>().into_iter().collect()
}

/// A constant keeps its data when it is reshaped.
fn identity(elements: &Elements) -> usize {
    std::ptr::from_ref(elements.data()) as usize
}

struct Preparer<'a> {
    executable: &'a Executable,
    schedule: &'a Schedule,
    /// Which preparation makes each result.
    numbers: &'a FxHashMap<usize, usize>,
    /// A decoded weight is only needed until it is packed, so its memory is used again, still in the cache.
    scratch: Arc<Allocator>,
    shared: FxHashMap<usize, Buffer>,
}

impl Preparer<'_> {
    fn contents(&self, elements: &Elements) -> Result<Buffer, Diagnostic> {
        let bytes = elements.ty().element().byte_size().and_then(|size| size.checked_mul(elements.len()));
        let mut buffer = bytes.and_then(|bytes| self.scratch.allocate(bytes)).ok_or_else(|| {
            Diagnostic::new(Loc::default(), format!("there is not enough memory for a {}", elements.ty()))
        })?;
        match self.numbers.get(&identity(elements)) {
            Some(&number) => self.run(&self.schedule.preparations[number], &mut buffer)?,
            None => decode(elements, &mut buffer)?,
        }
        Ok(buffer)
    }

    fn run(&self, step: &Preparation, output: &mut [u8]) -> Result<(), Diagnostic> {
        let (mut slots, mut decoded) = (vec![0], Vec::new());
        for input in &step.inputs {
            let is_aligned = |bytes: &&[u8]| (bytes.as_ptr() as usize).is_multiple_of(bytes.len() / input.len().max(1));
            let address = match (self.shared.get(&identity(input)), input.as_bytes().filter(is_aligned)) {
                (Some(buffer), _) => buffer.as_ptr(),
                (None, Some(bytes)) => bytes.as_ptr(),
                (None, None) => decoded.push_mut(self.contents(input)?).as_ptr(),
            };
            slots.extend([address as u64, input.len() as u64, input.len() as u64]);
        }
        slots.extend([output.as_mut_ptr() as u64, step.output.len() as u64, step.output.len() as u64]);
        let kernel =
            self.executable.function(&self.schedule.kernel_name(step.kernel)).expect("every kernel was compiled");
        let task = |number: usize| {
            let (mut slots, mut silence) = (slots.clone(), std::io::sink());
            slots[0] = number as u64;
            // SAFETY: the kernel was generated for buffers of exactly these sizes, and its tasks write different
            // parts of the output.
            self.executable.check(unsafe { self.executable.begin_call(&mut silence).run(kernel, &mut slots) })
        };
        if output.len() < 8 * CHUNK {
            (0..step.tasks).try_for_each(task)
        } else {
            (0..step.tasks).into_par_iter().try_for_each(task)
        }
    }
}

fn decode(elements: &Elements, bytes: &mut [u8]) -> Result<(), Diagnostic> {
    let size = elements.ty().element().byte_size().expect("a constant holds numbers");
    if bytes.len() < 8 * CHUNK {
        return elements.read_into(0, bytes);
    }
    bytes
        .par_chunks_mut(CHUNK)
        .enumerate()
        .try_for_each(|(number, chunk)| elements.read_into(number * CHUNK / size, chunk))
}
