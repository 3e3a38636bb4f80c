//! A compiled function, and the checking of what it is called with.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use tilery_ir::types::compatible_shapes;
use tilery_ir::{Diagnostic, Ir, Loc, Source, Type};

use crate::array::holds;
use crate::native::Native;
use crate::{Array, Error, Statistics};

/// One compilation serves every size of a dynamic dimension, and calls from any number of threads.
pub struct Function {
    pub(crate) name: String,
    pub(crate) loc: Loc,
    pub(crate) inputs: &'static [Type],
    pub(crate) results: &'static [Type],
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
}

pub(crate) enum Code {
    Native(Box<Native>),
    Interpreted(Box<Ir>),
}

impl Function {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn inputs(&self) -> &[Type] {
        self.inputs
    }

    pub fn results(&self) -> &[Type] {
        self.results
    }

    /// What the back ends made; `None` for the interpreter.
    pub fn statistics(&self) -> Option<Statistics> {
        if let Code::Native(native) = &self.code { Some(native.statistics()) } else { None }
    }

    /// Calls the function, which never changes its inputs. What it prints goes to standard output.
    pub fn call(&self, inputs: &[Array]) -> Result<Vec<Array>, Error> {
        self.call_printing_to(inputs, &mut std::io::stdout())
    }

    pub fn call_printing_to(&self, inputs: &[Array], output: &mut (dyn Write + Send)) -> Result<Vec<Array>, Error> {
        let results = self.check(inputs).and_then(|()| match &self.code {
            Code::Native(native) => native.call(self, inputs, output, None),
            Code::Interpreted(ir) => crate::interpreted::call(ir, self, inputs, output),
        });
        results.map_err(|error| Error::at(&self.source, &error))
    }

    /// Calls the function `runs` times, and gives the kernels that ran, slowest first. The interpreter has none.
    pub fn profile(&self, inputs: &[Array], runs: usize) -> Result<Vec<KernelTime>, Error> {
        let Code::Native(native) = &self.code else { return Ok(Vec::new()) };
        let (mut least, mut timings) = (Vec::<(usize, Duration)>::new(), Vec::new());
        for _ in 0..runs {
            let called =
                self.check(inputs).and_then(|()| native.call(self, inputs, &mut std::io::sink(), Some(&mut timings)));
            called.map_err(|error| Error::at(&self.source, &error))?;
            least = timings
                .iter()
                .enumerate()
                .map(|(place, &now)| least.get(place).filter(|old| old.0 == now.0).map_or(now, |&old| old.min(now)))
                .collect();
        }
        let total = |(address, loc, plan): &(usize, Loc, String)| {
            let times = least.iter().filter(|launch| launch.0 == *address).map(|launch| launch.1);
            let (launches, time) = (times.clone().count(), times.sum());
            (launches > 0).then(|| KernelTime {
                line: self.source.line_and_column(*loc).0,
                plan: plan.clone(),
                launches,
                time,
            })
        };
        let mut kernels: Vec<KernelTime> = native.kernels.iter().filter_map(total).collect();
        kernels.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
        Ok(kernels)
    }

    pub(crate) fn error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.loc, format!("@{} {message}", self.name))
    }

    fn check(&self, inputs: &[Array]) -> Result<(), Diagnostic> {
        if inputs.len() != self.inputs.len() {
            let wanted: Vec<String> = self.inputs.iter().map(Type::to_string).collect();
            let count = |count: usize| format!("{count} input{}", if count == 1 { "" } else { "s" });
            return Err(self.error(format!(
                "takes {} ({}), but is given {}",
                count(wanted.len()),
                wanted.join(", "),
                inputs.len()
            )));
        }
        for (number, (array, &wanted)) in inputs.iter().zip(self.inputs).enumerate() {
            if !holds(array.element(), wanted.element()) || !compatible_shapes(&array.signed_shape(), wanted.shape()) {
                let found = if array.shape().is_empty() && !wanted.is_shaped() { array.element() } else { array.ty() };
                return Err(self.error(format!("takes {wanted} as argument {number}, but is given {found}")));
            }
        }
        Ok(())
    }
}
