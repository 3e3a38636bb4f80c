//! The same fused nests, scheduled for a GPU.
//!
//! `plan` decides what the threads of a workgroup share: a block of a `product`, parts of a reduction, or nothing but
//! a `thread_tile` each. `generate` writes that as a `gpu.func`, with `evaluate` for the nodes, and `teams` and `stages`
//! for the ways through a reduction.

mod evaluate;
mod generate;
mod plan;
mod product;
mod stages;
mod teams;
mod thread_tile;

use tilery_ir::{Builder, Formula, Ir, Op, Type};

pub(crate) use plan::best_parts;

use crate::Schedule;
use crate::nest::{Index, Var};

/// What the scheduler knows about a GPU.
#[derive(Clone, Copy, Debug)]
pub struct Device {
    /// The threads of a workgroup: 64 or 128.
    pub workgroup: i64,
    /// How many threads keep it busy.
    pub enough_threads: i64,
    /// How many workgroups it runs side by side at full speed.
    pub multiprocessors: i64,
    /// What one more launch costs.
    pub launch_cycles: i64,
    /// Whether shared memory is quicker than the rest, and neighbouring threads read neighbouring elements at once.
    /// Neither holds where a processor stands in for the GPU.
    pub is_hardware: bool,
    pub shared_bytes: i64,
    /// The threads of a subgroup, if those can multiply matrices of 16 by 16 `f16` into `f32`.
    pub matrix_subgroup: Option<i64>,
    /// How many trips of loops the driver lets one thread make, before it silently cuts them short.
    pub most_trips: Option<i64>,
    /// A larger tensor lies in several buffers of this size, a power of two.
    pub buffer_bytes: i64,
    /// Whether an op may go into a kernel.
    pub takes: fn(&Ir, Op) -> bool,
}

/// What is needed to run a kernel that [`Schedule::generate_for_device`] wrote.
pub struct Dispatch {
    /// In terms of the scalars, by their numbers.
    pub workgroups: Formula<usize>,
    /// The types of the scalars. They are passed in order as words of 32 bits, low word first.
    pub scalars: Vec<Type>,
}

/// How many words a scalar is passed in.
pub fn scalar_words(ty: Type) -> usize {
    if ty.bits() > Some(32) { 2 } else { 1 }
}

/// A line about each nest of a kernel that does more than fill.
pub(crate) fn describe(kernel: &crate::kernel::Kernel, device: &Device) -> String {
    let nests = kernel.nests.iter().filter(|nest| nest.loads().next().is_some());
    nests.map(|nest| plan::Plan::of(nest, device).to_string()).collect::<Vec<_>>().join("\n")
}

impl Schedule {
    /// Writes a kernel as a `gpu.func`. It takes `buffers[t]` flat buffers for each of its tensors, and then a buffer
    /// of push constants if it has scalars. The grid has a depth of 1, and enough workgroups in `x` and `y` together.
    pub fn generate_for_device(&self, number: usize, b: &mut Builder<'_>, buffers: &[usize]) -> Dispatch {
        let (kernel, device) = (&self.kernels[number].0, self.device.as_ref().expect("the schedule is for a device"));
        b.loc = self.locations[number];
        let plans: Vec<_> = kernel.nests.iter().map(|nest| plan::Plan::of(nest, device)).collect();
        generate::generate(b, &self.kernel_name(number), kernel, &plans, device, buffers);
        let total = plans.iter().fold(Index::constant(0), |total, plan| total + &plan.workgroups);
        let workgroups =
            total.substitute(&mut |var| if let Var::Param(number) = var { Formula::var(number) } else { 0.into() });
        Dispatch { workgroups, scalars: kernel.params.clone() }
    }
}
