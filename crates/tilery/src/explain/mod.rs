//! Shows what the compiler made of a module, and where the time goes.
//!
//! An [`Explanation`] takes the source through the pipeline again, with remarks on, so that a plain
//! compilation pays nothing for it. The compiler is deterministic, so its kernels are those of the compiled function.
//! `profile` sets their times against the machine's limits. For the page, `listing` captures each stage, `memory` and
//! `checks` say what remains and why, and `source` puts all that in the source's own names and lines.

mod checks;
mod listing;
mod memory;
mod page;
mod profile;
mod source;

use std::sync::Arc;

use tilery_codegen::Target;
use tilery_dialects::func::Func;
use tilery_ir::parse::ParseOptions;
use tilery_ir::{Ir, Source, with_deep_stack};
use tilery_schedule::{Machine, Schedule};

pub use profile::{KernelProfile, Profile};
pub use source::SourceOp;

use crate::boundary::{Boundary, Signature};
use crate::{Backend, Error, Function, Options, pipeline};
use source::SourceMap;

pub struct Explanation {
    source: SourceMap,
    /// With a launch for each kernel.
    ir: Ir,
    entry: Func,
    signature: Signature,
    schedule: Schedule,
    target: Target,
    machine: Machine,
    is_checked: bool,
}

impl Explanation {
    /// Follows how `function` was compiled with these arguments. Lines of bytecode are those of its printed text.
    pub fn new(function: &Function, options: &Options, is_checked: bool) -> Result<Explanation, Error> {
        if !matches!(options.backend, Backend::Native | Backend::Cranelift) {
            return Err(Error::new("only the native and cranelift back ends have kernels to show"));
        }
        let (target, machine) = options.target()?;
        with_deep_stack(|| {
            let read = |source: &Arc<Source>| {
                let ir = tilery_bytecode::read(source, tilery_dialects::registry(), &ParseOptions::default());
                ir.map_err(|error| Error::at(source, &error))
            };
            let source = match &function.source {
                bytecode if bytecode.is_bytecode() => {
                    Arc::new(Source::new(bytecode.name(), read(bytecode)?.to_string()))
                }
                text => text.clone(),
            };
            let (mut ir, located) = (read(&source)?, |error| Error::at(&source, &error));
            ir.remarks = Some(Vec::new());
            let entry = crate::module::find_entry(&ir, Some(function.name())).map_err(located)?;
            let signature = Boundary::default().apply(&mut ir, entry).map_err(located)?;
            if signature.inputs != function.inputs() || function.signature.parameters.iter().any(|own| own.is_donated) {
                return Err(Error::new("a function with bound or donated arguments cannot be explained"));
            }
            let scheduling = tilery_schedule::Options { machine, is_checked, prepares_constants: true };
            let schedule = pipeline::to_launches(&mut ir, entry, &scheduling).map_err(located)?;
            Ok(Explanation {
                source: SourceMap::new(source.clone()),
                ir,
                entry,
                signature,
                schedule,
                target,
                machine,
                is_checked,
            })
        })
    }
}

/// A copy, an allocation or a check that the compiler could not do away with.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Remainder {
    at: SourceOp,
    kind: &'static str,
    what: String,
    reason: String,
}
