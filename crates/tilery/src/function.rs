//! A compiled function, and the checking of what it is called with.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use tilery_ir::{Diagnostic, Ir, Loc, Source, Type};

use crate::boundary::{Signature, fits};
use crate::native::Native;
use crate::vulkan::OnDevice;
use crate::{Array, AsView, Error, Statistics, View};

/// One compilation serves every size of a dynamic dimension, and calls from any number of threads.
pub struct Function {
    pub(crate) name: String,
    pub(crate) loc: Loc,
    pub(crate) signature: Signature,
    pub(crate) code: Code,
    pub(crate) source: Arc<Source>,
}

/// What one kernel takes of a call.
#[derive(Clone, Debug)]
pub struct KernelTime {
    /// The line of the last op that went into it.
    pub line: usize,
    /// Its loops and tiles, in words.
    pub plan: String,
    pub launches: usize,
    /// The sum of each launch's least time.
    pub time: Duration,
    pub(crate) number: usize,
    /// What each launch was given.
    pub(crate) slots: Vec<Vec<u64>>,
}

/// What a call may have besides its arrays.
#[derive(Default)]
pub struct Hooks<'a> {
    /// Takes what the program prints, in place of standard output.
    pub output: Option<&'a mut (dyn Write + Send)>,
    /// Is asked often, and from any of the call's threads: before each task of a kernel, and in the loops of an
    /// [interruptible](crate::Module::interruptible) module. Once it says yes, the call ends with an error.
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
}

pub(crate) struct LaunchTime {
    pub kernel: usize,
    pub time: Duration,
    /// On a processor, the number of tasks and the kernel's other arguments.
    pub slots: Vec<u64>,
}

pub(crate) type Timings = Vec<LaunchTime>;

/// A call's [`Hooks`] with their defaults filled in, and where its launches leave their times.
pub(crate) struct Session<'a> {
    pub output: &'a mut (dyn Write + Send),
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
    pub timings: Option<&'a mut Timings>,
}

pub(crate) enum Code {
    Native(Box<Native>),
    Interpreted(Box<Ir>),
    Vulkan(Box<OnDevice>),
}

impl Function {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The types of the arguments that are not bound.
    pub fn inputs(&self) -> &[Type] {
        self.signature.inputs
    }

    pub fn results(&self) -> &[Type] {
        self.signature.results
    }

    pub fn is_donated(&self, input: usize) -> bool {
        self.signature.parameters[input].is_donated
    }

    /// The donated input that this result is left in, if any.
    pub fn home_of(&self, result: usize) -> Option<usize> {
        self.signature.homes[result]
    }

    /// What the back ends made; `None` for the interpreter and for Vulkan.
    pub fn statistics(&self) -> Option<Statistics> {
        if let Code::Native(native) = &self.code { Some(native.statistics()) } else { None }
    }

    /// Calls the function, which never changes its inputs. What it prints goes to standard output.
    pub fn call(&self, inputs: &[Array]) -> Result<Vec<Array>, Error> {
        self.call_into(&mut views(inputs), &mut [])
    }

    pub fn call_printing_to(&self, inputs: &[Array], output: &mut (dyn Write + Send)) -> Result<Vec<Array>, Error> {
        self.call_with(&mut views(inputs), &mut [], Hooks { output: Some(output), ..Hooks::default() })
    }

    /// Calls the function on the caller's memory. Only donated inputs are changed, and those must be writable.
    ///
    /// A result goes into the view at its place in `outputs`, or else into its [home](Self::home_of). The others are
    /// returned. After an error, what the outputs and the donated inputs hold is unspecified.
    pub fn call_into(&self, inputs: &mut [View<'_>], outputs: &mut [Option<View<'_>>]) -> Result<Vec<Array>, Error> {
        self.call_with(inputs, outputs, Hooks::default())
    }

    /// As [`Self::call_into`], with hooks.
    pub fn call_with(
        &self,
        inputs: &mut [View<'_>],
        outputs: &mut [Option<View<'_>>],
        hooks: Hooks<'_>,
    ) -> Result<Vec<Array>, Error> {
        self.run(inputs, outputs, hooks, None).map_err(|error| Error::at(&self.source, &error))
    }

    fn run(
        &self,
        inputs: &mut [View<'_>],
        outputs: &mut [Option<View<'_>>],
        hooks: Hooks<'_>,
        timings: Option<&mut Timings>,
    ) -> Result<Vec<Array>, Diagnostic> {
        self.check_inputs(inputs)?;
        self.check_outputs(outputs)?;
        let (mut stdout, mut returned) = (std::io::stdout(), Vec::new());
        let output = match hooks.output {
            Some(output) => output,
            None => &mut stdout as &mut (dyn Write + Send),
        };
        let session = Session { output, should_stop: hooks.should_stop, timings };
        // Filled and emptied in place, as moving it would take a tenth of a small call.
        let mut results = SmallVec::<Option<Array>, 2>::new();
        match &self.code {
            Code::Native(native) => {
                self.results().iter().for_each(|_| results.push(None));
                native.call(self, inputs, outputs, &mut results, session)?;
            }
            Code::Vulkan(program) => results.extend(program.call(self, inputs, session)?.into_iter().map(Some)),
            Code::Interpreted(ir) => {
                results.extend(crate::interpreted::call(ir, self, inputs, session.output)?.into_iter().map(Some))
            }
        }
        for (number, result) in results.iter_mut().enumerate() {
            let Some(array) = result else { continue };
            let copy_to = |view: &mut View<'_>| {
                if view.shape() != array.shape() {
                    return Err(self.misfit(number, array.ty(), view));
                }
                view.bytes_mut().expect("that was checked").copy_from_slice(array.bytes());
                Ok(())
            };
            match (outputs.get_mut(number), self.home_of(number)) {
                (Some(Some(view)), _) => copy_to(view)?,
                (_, Some(input)) => copy_to(&mut inputs[input])?,
                _ => returned.extend(result.take()),
            }
        }
        Ok(returned)
    }

    /// Calls the function `runs` times, and gives the kernels that ran, slowest first. The interpreter has none.
    pub fn profile(&self, inputs: &[Array], runs: usize) -> Result<Vec<KernelTime>, Error> {
        self.time_parts(inputs, runs).map(|parts| parts.0)
    }

    /// The kernels, and the least time that a call spent outside them.
    pub(crate) fn time_parts(&self, inputs: &[Array], runs: usize) -> Result<(Vec<KernelTime>, Duration), Error> {
        let described = match &self.code {
            Code::Native(native) => native.kernels.clone(),
            Code::Vulkan(program) => program.kernels(),
            Code::Interpreted(_) => return Ok(Default::default()),
        };
        let (mut least, mut timings, mut rest) = (Timings::new(), Timings::new(), Duration::MAX);
        for _ in 0..runs {
            let start = Instant::now();
            let called = self.run(
                &mut views(inputs),
                &mut [],
                Hooks { output: Some(&mut std::io::sink()), ..Hooks::default() },
                Some(&mut timings),
            );
            called.map_err(|error| Error::at(&self.source, &error))?;
            rest = rest.min(start.elapsed().saturating_sub(timings.iter().map(|launch| launch.time).sum()));
            for (now, old) in timings.iter_mut().zip(&least).filter(|(now, old)| now.kernel == old.kernel) {
                now.time = now.time.min(old.time);
            }
            least = std::mem::take(&mut timings);
        }
        let total = |(number, (loc, plan)): (usize, (Loc, String))| {
            let own = least.iter().filter(|launch| launch.kernel == number);
            let (launches, time) = (own.clone().count(), own.clone().map(|launch| launch.time).sum());
            (launches > 0).then(|| KernelTime {
                number,
                slots: own.map(|launch| launch.slots.clone()).collect(),
                line: self.source.line_and_column(loc).0,
                plan,
                launches,
                time,
            })
        };
        let mut kernels: Vec<KernelTime> = described.into_iter().enumerate().filter_map(total).collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
        Ok((kernels, rest))
    }

    pub(crate) fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.loc, format!("@{} {message}", self.name))
    }

    /// The error that calling the function with this many inputs gives, if any.
    pub fn check_count(&self, count: usize) -> Result<(), Error> {
        if count == self.inputs().len() { Ok(()) } else { Err(Error::at(&self.source, &self.miscount(count))) }
    }

    #[cold]
    fn miscount(&self, count: usize) -> Diagnostic {
        let wanted: Vec<String> = self.inputs().iter().map(Type::to_string).collect();
        let noun = if wanted.len() == 1 { "input" } else { "inputs" };
        self.error(format!("takes {} {noun} ({}), but is given {count}", wanted.len(), wanted.join(", ")))
    }

    #[cold]
    fn misfit(&self, number: usize, result: Type, view: &View<'_>) -> Diagnostic {
        self.error(format!("gives {result} as result {number}, but the place for it is {}", view.ty()))
    }

    fn check_inputs(&self, inputs: &[View<'_>]) -> Result<(), Diagnostic> {
        if inputs.len() != self.inputs().len() {
            return Err(self.miscount(inputs.len()));
        }
        for ((view, &wanted), parameter) in inputs.iter().zip(self.inputs()).zip(&self.signature.parameters) {
            let number = parameter.number;
            if !fits(view, wanted) {
                let found = if view.shape().is_empty() && !wanted.is_shaped() { view.element() } else { view.ty() };
                return Err(self.error(format!("takes {wanted} as argument {number}, but is given {found}")));
            }
            if parameter.is_donated && !view.is_writable() {
                return Err(self.error(format!("cannot write to argument {number}, which is donated")));
            }
        }
        Ok(())
    }

    fn check_outputs(&self, outputs: &[Option<View<'_>>]) -> Result<(), Diagnostic> {
        if !outputs.is_empty() && outputs.len() != self.results().len() {
            return Err(self.error(format!(
                "has {} results, but is given places for {}",
                self.results().len(),
                outputs.len()
            )));
        }
        for (number, (view, &ty)) in outputs.iter().zip(self.results()).enumerate() {
            match view {
                Some(view) if !fits(view, ty) => return Err(self.misfit(number, ty, view)),
                Some(view) if !view.is_writable() => {
                    return Err(self.error(format!("cannot write to the place for result {number}")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn views(arrays: &[Array]) -> SmallVec<View<'_>, 4> {
    arrays.iter().map(AsView::view).collect()
}
