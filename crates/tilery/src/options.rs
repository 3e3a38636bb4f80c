//! What a caller can choose when compiling.

use clap::ValueEnum;
use tilery_codegen::{Level, Target};
use tilery_schedule::Machine;

use crate::Error;

#[derive(Clone, Debug)]
pub struct Options {
    /// The function to compile. By default that is `main`, or else the only public one.
    pub entry: Option<String>,
    /// How many threads compile and run, the caller's included. By default, one for each core.
    pub threads: usize,
    pub backend: Backend,
    pub cpu: Cpu,
    /// Plans for caches and tasks this many times smaller than they are, so that small tests reach the code
    /// for large tensors.
    #[doc(hidden)]
    pub miniature: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// The x86 emitter for vector code, and Cranelift for the rest and on other processors
    #[default]
    Native,
    /// Cranelift alone, with 128-bit vectors
    Cranelift,
    /// The reference interpreter
    Interp,
    /// Tensor work on a GPU, through Vulkan, and the rest on the interpreter
    Vulkan,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Cpu {
    /// Everything that this processor has
    #[default]
    Host,
    /// AVX-512 with BW, DQ and VL
    Avx512,
    /// AVX2 and FMA, but no AVX-512
    Avx2,
    /// No optional extension; on x86, SSE4.2
    Baseline,
}

/// These read the names that the command line has.
macro_rules! from_names {
    ($($Choice:ty),*) => {$(
        impl std::str::FromStr for $Choice {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                ValueEnum::from_str(name, false).map_err(|_| format!("'{name}' is no {}", stringify!($Choice).to_lowercase()))
            }
        }
    )*};
}

from_names!(Backend, Cpu);

impl Default for Options {
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        Options { entry: None, threads, backend: Backend::default(), cpu: Cpu::default(), miniature: 1 }
    }
}

impl Options {
    pub const MOST_THREADS: usize = 4096;

    /// These options for each way of compiling that the host can run, with a name for each.
    pub fn for_each_back_end(&self) -> Vec<(&'static str, Options)> {
        let ways = [
            ("native", Backend::Native, Cpu::Host),
            ("cranelift", Backend::Cranelift, Cpu::Host),
            ("baseline", Backend::Native, Cpu::Baseline),
            ("avx2", Backend::Native, Cpu::Avx2),
        ];
        let ways = ways.into_iter().filter(|way| way.2 != Cpu::Avx2 || Level::of_host() == Some(Level::Avx512));
        ways.map(|(name, backend, cpu)| (name, Options { backend, cpu, ..self.clone() })).collect()
    }

    pub(crate) fn target(&self) -> Result<(Target, Machine), Error> {
        if !(1..=Self::MOST_THREADS).contains(&self.threads) {
            return Err(Error::new(format!("the number of threads must be from 1 to {}", Self::MOST_THREADS)));
        }
        let level = match self.cpu {
            Cpu::Host => Level::of_host(),
            Cpu::Avx512 => Some(Level::Avx512),
            Cpu::Avx2 => Some(Level::Avx2),
            Cpu::Baseline => None,
        };
        let target = match level.filter(|_| self.backend == Backend::Native) {
            Some(level) => Target::x86(level),
            None => Target::cranelift(self.cpu != Cpu::Baseline),
        };
        let target = target.map_err(Error::new)?;
        let machine = self.machine(&target, true);
        Ok((target, machine))
    }

    pub(crate) fn machine(&self, target: &Target, has_host_caches: bool) -> Machine {
        let machine = Machine::new(target.lanes(), target.vector_registers(), target.has_fma(), self.threads);
        let machine = if has_host_caches { machine.with_host_caches() } else { machine };
        let [l1, l2, smallest_task] =
            [machine.l1, machine.l2, machine.smallest_task].map(|size| (size / self.miniature.max(1)).max(16));
        let (has_scale, has_byte_dot) = (target.has_scale(), target.has_byte_dot());
        let balance = machine.balance / self.miniature.max(1);
        Machine {
            l1,
            l2,
            smallest_task,
            balance,
            has_scale,
            has_byte_dot,
            has_slow_maximum: target.has_slow_maximum(),
            ..machine
        }
    }
}
