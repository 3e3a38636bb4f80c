//! A program whose launches run on the device, while the interpreter runs the rest.
//!
//! A launch only queues its work. A tensor comes back to the host when an op there needs its elements.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::func::Func;
use tilery_dialects::tensor;
use tilery_interp::{Accelerator, Array, Datum, Fault, Finished, Machine, Remote, Run};
use tilery_ir::{Attr, Diagnostic, Elements, Formula, Ir, Op, Type, Value};
use tilery_runtime::ThreadPool;
use tilery_schedule::{Device, Launch, Schedule, scalar_words};

use crate::shader::{Shaders, Variant, buffer_count, expected_variants};
use crate::vulkan::{Buffer, Gpu, Pipeline, Queue};

/// A long loop of launches is run in pieces of this many commands.
const MOST_PENDING: usize = 1024;
/// These copy faster than the bus to a device.
const MOST_COPYING_THREADS: usize = 8;

pub struct Program {
    ir: Ir,
    entry: Func,
    schedule: Schedule,
    gpu: &'static Gpu,
    device: Device,
    /// For copies to and from the device.
    threads: ThreadPool,
    /// The launches whose results depend on constants alone.
    foldable: FxHashSet<Op>,
    /// Held during a call.
    state: Mutex<State>,
}

struct State {
    queue: Queue,
    pipelines: FxHashMap<Variant, Pipeline>,
    /// One word for each kernel.
    status: Arc<Buffer>,
    /// The constants that launches read.
    weights: FxHashMap<Value, Datum>,
    /// The results of foldable launches.
    folded: FxHashMap<Op, Vec<Datum>>,
}

/// The elements of a tensor on the device, in as many buffers as they need.
struct Tensor {
    element: Type,
    bytes: usize,
    buffers: Vec<Arc<Buffer>>,
}

impl Program {
    /// Compiles the kernels, and puts the weights on the device. `schedule` was made for `device`.
    pub fn new(
        ir: Ir,
        entry: Func,
        schedule: Schedule,
        gpu: &'static Gpu,
        device: Device,
        threads: usize,
    ) -> Result<Program, Diagnostic> {
        let at_entry = |message: String| Diagnostic::new(ir.loc(entry), message);
        // A description for hardware gets hardware's way with memory too, so that tests reach it on any device.
        let mut queue = Queue::new(gpu, !gpu.shares_memory || device.is_hardware != gpu.description.is_hardware);
        let status = queue.allocate_for_host(4 * schedule.kernel_count()).map_err(at_entry)?;
        queue.inspect(&status, 4 * schedule.kernel_count(), |words| words.fill(0)).map_err(at_entry)?;
        let compiled = expected_variants(&ir, &device)
            .into_par_iter()
            .map(|variant| Ok((variant.clone(), compile(&schedule, gpu, variant)?)));
        let pipelines = compiled.collect::<Vec<Result<_, Diagnostic>>>().into_iter().collect::<Result<_, _>>()?;
        let mut state = State { queue, pipelines, status, weights: FxHashMap::default(), folded: FxHashMap::default() };
        let mut foldable = FxHashSet::default();
        for launch in ir.find_all::<Launch>(ir.root()) {
            for &input in launch.inputs(&ir) {
                if let (Some(elements), Entry::Vacant(place)) =
                    (ir.constant(input).and_then(Attr::as_elements), state.weights.entry(input))
                {
                    place.insert(
                        upload_weight(&mut state.queue, &device, elements).map_err(|fault| fault.at(&ir, launch.op))?,
                    );
                }
            }
            let is_fixed = |&value: &Value| {
                ir.constant(value).is_some() || ir.defining_op(value).is_some_and(|op| foldable.contains(&op))
            };
            let is_new =
                |&value: &Value| ir.producer::<tensor::Empty>(value).is_some() && ir.type_of(value).has_static_shape();
            // What is made from nothing, as a fill is, costs less to make again than to keep.
            let reads = launch.inputs(&ir).iter().any(|&input| ir.type_of(input).is_shaped());
            if reads && launch.inputs(&ir).iter().all(is_fixed) && launch.outputs(&ir).iter().all(is_new) {
                foldable.insert(launch.op);
            }
        }
        state.queue.end_call();
        let threads = ThreadPool::new(threads.min(MOST_COPYING_THREADS));
        Ok(Program { ir, entry, schedule, gpu, device, threads, foldable, state: Mutex::new(state) })
    }

    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// Waits for other calls to end. The caller provides a deep stack.
    pub fn begin_call<'p>(&'p self, should_stop: Option<&'p (dyn Fn() -> bool + Sync)>) -> Call<'p> {
        Call {
            program: self,
            should_stop,
            state: RefCell::new(self.state.lock().unwrap_or_else(PoisonError::into_inner)),
        }
    }
}

fn compile(schedule: &Schedule, gpu: &'static Gpu, variant: Variant) -> Result<Pipeline, Diagnostic> {
    let loc = schedule.location(variant.0);
    Pipeline::new(gpu, Shaders::new(schedule, &[variant], &gpu.float_modes)?)
        .map_err(|message| Diagnostic::new(loc, message))
}

fn upload_weight(queue: &mut Queue, device: &Device, elements: &Elements) -> Run<Datum> {
    let ty = elements.ty();
    let fill =
        |start: usize, bytes: &mut [u8]| Ok(elements.read_into(start / ty.element().byte_size().unwrap_or(1), bytes)?);
    let weight =
        new_tensor(device, ty.shape(), ty.element(), |start, length| queue.upload(length, |bytes| fill(start, bytes)))?;
    queue.flush()?;
    Ok(weight)
}

/// `make` gives the buffer for each run of bytes, from its start and its length.
fn new_tensor(
    device: &Device,
    shape: &[i64],
    element: Type,
    mut make: impl FnMut(usize, usize) -> Run<Arc<Buffer>>,
) -> Run<Datum> {
    let count = shape.iter().fold(1, |count: i64, &size| count.saturating_mul(size));
    let count = i32::try_from(count)
        .map_err(|_| format!("needs a tensor of {count} elements, but the GPU takes fewer than 2^31"))?;
    let (bytes, most) =
        (count as usize * element.byte_size().expect("kernels take numbers"), device.buffer_bytes as usize);
    let buffers = (0..buffer_count(bytes, device)).map(|number| make(number * most, most.min(bytes - number * most)));
    let data = Arc::new(Tensor { element, bytes, buffers: buffers.collect::<Run<_>>()? });
    Ok(Datum::Remote(Arc::new(Remote { shape: shape.into(), data })))
}

fn tensor_of(remote: &Remote) -> &Tensor {
    remote.data.downcast_ref().expect("only this back end makes remote tensors")
}

fn buffers_of(datum: &Datum) -> &[Arc<Buffer>] {
    if let Datum::Remote(remote) = datum { &tensor_of(remote).buffers } else { &[] }
}

/// One call of a [`Program`].
pub struct Call<'p> {
    program: &'p Program,
    should_stop: Option<&'p (dyn Fn() -> bool + Sync)>,
    state: RefCell<MutexGuard<'p, State>>,
}

impl Call<'_> {
    /// The argument of type `ty` with these elements. A tensor that a kernel may read goes straight to the device.
    pub fn argument(&self, ty: Type, shape: &[i64], bytes: &[u8]) -> Run<Datum> {
        match ty.is_tensor() && ty.element().is_scalar() && i32::try_from(bytes.len()).is_ok() {
            true => self.upload(shape, ty.element(), bytes),
            false => Datum::from_bytes(ty, shape, bytes.to_vec()),
        }
    }

    /// From here on, the device times each launch, if it has a clock.
    pub fn start_timing(&self) {
        let has_clock = self.program.gpu.limits.timestamp_compute_and_graphics != 0;
        self.state.borrow_mut().queue.timings = has_clock.then(Vec::new);
    }

    /// The kernel and the time of each launch that has run.
    pub fn take_timings(&self) -> Vec<(usize, Duration)> {
        self.state.borrow_mut().queue.timings.take().unwrap_or_default()
    }

    /// `finish` gets the results, and may [`read`](Self::read) those that are [`Datum::Remote`]. The last launches
    /// are still queued then, so that they go to the device together with the first copy back.
    pub fn run<T>(
        &self,
        arguments: Vec<Datum>,
        out: &mut dyn Write,
        finish: impl FnOnce(Finished) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let Program { ir, entry, .. } = self.program;
        let finished = tilery_interp::run_accelerated(ir, *entry, arguments, self, out).and_then(finish);
        // An error of a kernel comes before one that the host met later.
        self.wait().map_err(|fault| fault.at(ir, entry.op)).and(finished)
    }

    /// Fills `bytes` with all elements of a tensor.
    pub fn read(&self, remote: &Remote, bytes: &mut [u8]) -> Run<()> {
        let parts = bytes.chunks_mut(self.program.device.buffer_bytes as usize);
        for (buffer, part) in tensor_of(remote).buffers.iter().zip(parts) {
            self.state
                .borrow_mut()
                .queue
                .inspect(buffer, part.len(), |found| self.program.threads.copy(found, part))?;
        }
        self.wait()
    }

    fn upload(&self, shape: &[i64], element: Type, bytes: &[u8]) -> Run<Datum> {
        let queue = &mut self.state.borrow_mut().queue;
        new_tensor(&self.program.device, shape, element, |start, length| {
            queue.upload(length, |part| {
                self.program.threads.copy(&bytes[start..][..length], part);
                Ok(())
            })
        })
    }

    /// Runs what is queued, and fails if one of its checks has.
    fn wait(&self) -> Run<()> {
        let State { queue, pipelines, status, folded, .. } = &mut **self.state.borrow_mut();
        let failure = queue.inspect(status, 4 * self.program.schedule.kernel_count(), |bytes| {
            let failure = bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_ne_bytes(word))
                .enumerate()
                .find(|kernel| kernel.1 != 0);
            bytes.fill(0);
            failure
        });
        if failure != Ok(None) {
            folded.clear();
        }
        let Some((kernel, code)) = failure? else { return Ok(()) };
        let check = pipelines
            .iter()
            .find(|entry| entry.0.0 == kernel)
            .and_then(|entry| entry.1.entry.checks.get(code as usize - 1));
        Err(check.cloned().map_or("went wrong on the GPU".into(), Fault::from))
    }

    /// An operand of a launch, on the device.
    fn operand(&self, m: &mut Machine<'_>, launch: Launch, value: Value) -> Run<Datum> {
        if let Some(weight) = self.state.borrow().weights.get(&value) {
            return Ok(weight.clone());
        }
        let array = match m.take(launch, value) {
            Datum::MemRef(view) => m.memory.read(&view)?,
            Datum::Array(array) => array,
            remote @ Datum::Remote(_) => return Ok(remote),
            _ => return Err("uses a poison value of unknown shape".into()),
        };
        self.upload(array.shape(), array.element(), &array.to_bytes()?.0)
    }

    /// Where a launch writes. What it updates in part is copied first, unless nothing else needs it.
    fn destination(&self, m: &mut Machine<'_>, launch: Launch, value: Value, keeps: bool) -> Run<Datum> {
        let (shape, element, device) = (m.shape(value)?, m.ir.type_of(value).element(), &self.program.device);
        if !keeps {
            return new_tensor(device, &shape, element, |_, length| {
                Ok(self.state.borrow_mut().queue.allocate(length)?)
            });
        }
        let old = self.operand(m, launch, value)?;
        if matches!(&old, Datum::Remote(remote) if Arc::strong_count(remote) == 1 && Arc::strong_count(&remote.data) == 1)
        {
            return Ok(old);
        }
        let part = |start: usize| &buffers_of(&old)[start / device.buffer_bytes as usize];
        new_tensor(device, &shape, element, |start, length| {
            Ok(self.state.borrow_mut().queue.duplicate(part(start), length)?)
        })
    }

    fn launch(&self, m: &mut Machine<'_>, launch: Launch) -> Run<Vec<Datum>> {
        let ir = m.ir;
        if self.should_stop.is_some_and(|should_stop| should_stop()) {
            return Err(Diagnostic::new(ir.loc(launch), "the call was interrupted").into());
        }
        // The last input is a number of tasks, for a processor.
        let (inputs, outputs) = (launch.inputs(ir).split_last().map_or(&[][..], |inputs| inputs.1), launch.outputs(ir));
        let (shaped, scalars): (Vec<Value>, Vec<Value>) =
            inputs.iter().partition(|&&input| ir.type_of(input).is_shaped());
        let mut tensors: Vec<Datum> = shaped.iter().map(|&input| self.operand(m, launch, input)).collect::<Run<_>>()?;
        for (&output, &keeps) in outputs.iter().zip(launch.keeps(ir).ints()) {
            tensors.push(self.destination(m, launch, output, keeps != 0)?);
        }
        let bits: Vec<u64> = scalars.iter().map(|&scalar| m.scalar(scalar).unwrap_or(0) as u64).collect();
        self.dispatch(launch.kernel(ir).int() as usize, &tensors, outputs.len(), &bits)?;
        let results = tensors.split_off(shaped.len());
        for (&output, result) in outputs.iter().zip(&results).filter(|pair| ir.type_of(*pair.0).is_memref()) {
            let Datum::Remote(result) = result else { unreachable!("a destination is on the device") };
            m.memory.write(&*m.memref(output)?, &self.fetch(result)?)?;
        }
        if self.state.borrow().queue.pending_commands() >= MOST_PENDING {
            self.wait()?;
        }
        Ok(results)
    }

    /// The kernel writes the last `outputs` tensors.
    fn dispatch(&self, kernel: usize, tensors: &[Datum], outputs: usize, scalars: &[u64]) -> Run<()> {
        let (Program { schedule, gpu, device, .. }, mut state) = (self.program, self.state.borrow_mut());
        let State { queue, pipelines, status, .. } = &mut **state;
        let pipeline = match pipelines.entry((kernel, tensors.iter().map(|tensor| buffers_of(tensor).len()).collect()))
        {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let pipeline = compile(schedule, gpu, place.key().clone())?;
                place.insert(pipeline)
            }
        };
        let dispatch = &pipeline.entry.dispatch;
        let count = dispatch
            .workgroups
            .substitute(&mut |number| Formula::<usize>::constant(scalars[number] as i64))
            .as_constant();
        let count = count
            .filter(|&count| count <= i64::from(i32::MAX) / device.workgroup)
            .ok_or("needs 2^31 threads or more")?;
        let words = scalars
            .iter()
            .zip(&dispatch.scalars)
            .flat_map(|(bits, &ty)| bits.to_le_bytes().into_iter().take(4 * scalar_words(ty)));
        if count > 0 {
            let buffers = [&*status].into_iter().chain(tensors.iter().flat_map(buffers_of));
            let outputs = tensors.iter().rev().take(outputs).flat_map(buffers_of).count();
            queue.dispatch(pipeline, buffers, outputs, words.collect(), count as u32);
        }
        Ok(())
    }
}

impl Accelerator for Call<'_> {
    fn run(&self, m: &mut Machine<'_>, op: Op) -> Run<bool> {
        let ir = m.ir;
        let known = || match ir.results(op) {
            [result] if ir.constant(*result).is_some() => Some(vec![self.state.borrow().weights.get(result)?.clone()]),
            _ => self.state.borrow().folded.get(&op).cloned(),
        };
        let results = match (known(), ir.get::<Launch>(op)) {
            (Some(results), _) => results,
            (None, Some(launch)) => {
                // The launch is no op of the user's, so an error does not name it.
                let results = self.launch(m, launch).map_err(|fault| match fault {
                    Fault::Message(message) => {
                        Diagnostic::new(ir.loc(op), format!("this op cannot run on the GPU: {message}")).into()
                    }
                    located => located,
                })?;
                if self.program.foldable.contains(&op) {
                    self.state.borrow_mut().folded.insert(op, results.clone());
                }
                results
            }
            // What the program prints must not come before an earlier kernel's error.
            (None, None) if ir.name(op) == "vector.print" => return self.wait().map(|()| false),
            (None, None) => return Ok(false),
        };
        m.set_all(ir.results(op), results);
        Ok(true)
    }

    fn fetch(&self, remote: &Remote) -> Run<Array> {
        let mut bytes = vec![0; tensor_of(remote).bytes];
        self.read(remote, &mut bytes)?;
        Array::from_bytes(&remote.shape, tensor_of(remote).element, bytes)
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.state.get_mut().queue.end_call();
    }
}
