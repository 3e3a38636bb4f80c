//! The scheduler: from linalg ops on tensors to tiled, vectorized, threaded kernels.
//!
//! [`schedule`] reads each block as a `graph` of `nest`s, fuses them, lays out their tensors, and leaves a
//! launch op for each kernel. Once those are bufferized, [`Schedule::lower_launches`] makes them calls, and
//! [`Schedule::generate`] writes each kernel's function, to which the `kernel` module has given a plan.
//! For a GPU, `workgroups` plans and writes the kernels instead.

mod graph;
mod kernel;
mod launch;
mod machine;
mod nest;
mod workgroups;

use rustc_hash::FxHashMap;
use tilery_ir::{Builder, Elements, Ir, Loc, Op, Position, Type};

pub use kernel::Cost;
pub use launch::Launch;
pub use machine::Machine;
pub use workgroups::{Device, Dispatch, scalar_words};

use kernel::{Kernel, KernelPlan};
use nest::Index;

pub struct Options {
    pub machine: Machine,
    /// Whether gathers check their indices, and divisions their divisors.
    pub is_checked: bool,
    /// Whether work on constants is left to [`Schedule::preparations`], and weights are packed.
    pub prepares_constants: bool,
}

/// The kernels that a module's launches name.
#[derive(Default)]
pub struct Schedule {
    kernels: Vec<(Kernel, KernelPlan)>,
    locations: Vec<Loc>,
    numbers: FxHashMap<Kernel, usize>,
    /// Each after those whose outputs it reads.
    pub preparations: Vec<Preparation>,
    /// If the module keeps remarks: each launch's kernel, and the ops that went into it.
    pub sources: Vec<(usize, Vec<Loc>)>,
    /// Starts no symbol of the module.
    prefix: String,
    /// The GPU that the kernels are for, if any.
    device: Option<Device>,
}

/// A constant that a kernel computes from other constants.
pub struct Preparation {
    /// Takes a task's number, each input and then the output.
    pub kernel: usize,
    pub tasks: usize,
    pub inputs: Vec<Elements>,
    /// A resource without data, which stands for the result in the module and in other preparations.
    pub output: Elements,
}

/// Replaces the tensor work in the module's functions by launches, for a `device` or else for the processor.
pub fn schedule(ir: &mut Ir, options: &Options, device: Option<Device>) -> Schedule {
    let mut schedule = Schedule { prefix: "kernel_".into(), device, ..Schedule::default() };
    while ir.ops(ir.top()).filter_map(|op| ir.symbol_name(op)).any(|name| name.starts_with(&schedule.prefix)) {
        schedule.prefix.insert(0, '_');
    }
    let bodies = ir.ops(ir.top()).filter_map(|op| ir.get::<tilery_dialects::func::Func>(op));
    for block in bodies.flat_map(|func| ir.blocks(func.body(ir))).copied().collect::<Vec<_>>() {
        graph::schedule_block(ir, block, options, &mut schedule);
    }
    schedule
}

impl Schedule {
    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    pub fn kernel_name(&self, number: usize) -> String {
        format!("{}{number}", self.prefix)
    }

    /// Where a kernel first occurs.
    pub fn location(&self, number: usize) -> Loc {
        self.locations[number]
    }

    /// Where a kernel first occurs, and a line about each of its nests.
    pub fn describe(&self, number: usize) -> (Loc, String) {
        let (kernel, plan) = &self.kernels[number];
        let nests = self.device.map_or_else(|| plan.to_string(), |device| workgroups::describe(kernel, &device));
        (self.location(number), nests)
    }

    /// Only the preparations, planned anew for the machine that runs them, which need not be the program's.
    pub fn preparations_for(&self, machine: &Machine) -> Schedule {
        let mut own = Schedule { prefix: self.prefix.clone(), ..Schedule::default() };
        for step in &self.preparations {
            let (kernel, tasks) =
                own.add_kernel(self.kernels[step.kernel].0.clone(), self.locations[step.kernel], machine);
            let tasks = tasks.as_constant().expect("constants have static shapes") as usize;
            own.preparations.push(Preparation {
                kernel,
                tasks,
                inputs: step.inputs.clone(),
                output: step.output.clone(),
            });
        }
        own
    }

    /// What a kernel does with these arguments: for each buffer its length, and then the parameters.
    pub fn cost(&self, number: usize, arguments: &[i64]) -> Cost {
        let kernel = &self.kernels[number].0;
        let (lengths, params) = arguments.split_at(kernel.buffers.len());
        kernel.cost(lengths, params)
    }

    /// The task's number, the buffers and the parameters.
    pub fn signature(&self, number: usize) -> Vec<Type> {
        self.kernels[number].0.signature()
    }

    /// The kernel that `op` launches, if it is a launch.
    pub fn launched(ir: &Ir, op: Op) -> Option<usize> {
        ir.get::<launch::Launch>(op).map(|launch| launch.kernel(ir).int() as usize)
    }

    /// Replaces the launches, which must be on buffers by now, by calls of kernels that are only declared.
    pub fn lower_launches(&self, ir: &mut Ir) {
        launch::lower_launches(ir, self);
    }

    /// Adds a kernel's function to a module.
    pub fn generate(&self, number: usize, ir: &mut Ir, machine: &Machine) {
        let ((kernel, plan), top) = (&self.kernels[number], ir.top());
        kernel::generate(
            &mut Builder::new(ir, Position::End(top), self.locations[number]),
            &self.kernel_name(number),
            kernel,
            plan,
            machine,
        );
    }

    /// The kernel's number, which equal kernels share, and how many tasks it has.
    fn add_kernel(&mut self, kernel: Kernel, loc: Loc, machine: &Machine) -> (usize, Index) {
        let number = *self.numbers.entry(kernel).or_insert_with_key(|kernel| {
            self.kernels.push((kernel.clone(), KernelPlan::new(kernel, machine)));
            self.locations.push(loc);
            self.kernels.len() - 1
        });
        (number, self.kernels[number].1.tasks.clone())
    }
}
