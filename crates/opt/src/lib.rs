//! The driver behind `tilery opt`: it reads a module, runs passes on it and prints it.

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use tilery_ir::parse::{ParseOptions, parse};
use tilery_ir::print::{PrintOptions, print};
use tilery_ir::{Registry, Source};
use tilery_passes::Pass;

pub struct Driver {
    pub registry: Arc<Registry>,
    pub passes: Vec<&'static Pass>,
}

impl Driver {
    /// Runs the command with the arguments that follow its name.
    pub fn main(&self, arguments: &[String]) -> ExitCode {
        match self.run(arguments) {
            Ok(()) => ExitCode::SUCCESS,
            Err(message) => {
                eprintln!("{message}");
                ExitCode::FAILURE
            }
        }
    }

    fn run(&self, arguments: &[String]) -> Result<(), String> {
        let (mut input, mut pipeline) = ("-", Vec::new());
        let (mut reading, mut printing) = (ParseOptions::default(), PrintOptions::default());
        let mut entry = None;
        for argument in arguments {
            let flag = argument.trim_start_matches('-');
            match flag.split_once('=').unwrap_or((flag, "")) {
                _ if flag == argument || flag.is_empty() => input = argument,
                ("allow-unregistered-dialect", _) => reading.allow_unregistered = true,
                ("run", name) => entry = Some(if name.is_empty() { "main" } else { name }),
                ("mlir-print-op-generic", _) => printing.generic = true,
                (name, options) => {
                    let pass = self.passes.iter().find(|pass| pass.name == name).ok_or(format!("unknown {name}"))?;
                    pipeline.push((pass, pass.parse_options(options)?));
                }
            }
        }
        let source = Arc::new(Source::open(Path::new(input)).map_err(|error| error.to_string())?);
        let mut ir = parse(&source, &self.registry, &reading).map_err(|error| source.render(&error))?;
        let root = ir.root();
        for (pass, options) in pipeline {
            let done = (pass.run)(&mut ir, root, &options).and_then(|()| tilery_ir::verify::verify(&ir));
            done.map_err(|error| source.render(&error))?;
        }
        if let Some(entry) = entry {
            let finished = tilery_interp::run(&ir, entry, Vec::new(), &mut std::io::stdout());
            return finished.map(drop).map_err(|error| source.render(&error));
        }
        let mut out = std::io::stdout().lock();
        print(&ir, root, &printing, &mut out).and_then(|()| writeln!(out)).map_err(|error| error.to_string())
    }
}
