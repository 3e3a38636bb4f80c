//! The driver behind `tilery opt`: it reads a module, runs passes on it and prints it.
//!
//! A [`Driver`] takes any dialects and passes, so a project can have an `opt` command of its own.

mod expectations;
mod flags;
mod output;
mod pipeline;
mod session;
pub mod terminal;

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use tilery_ir::{Registry, Source};
use tilery_passes::Pass;

pub use output::write_whole;

use flags::{Action, Settings};
use session::Session;

pub struct Driver {
    pub registry: Arc<Registry>,
    pub passes: Vec<&'static Pass>,
}

/// What stands for the process's standard streams.
pub struct Streams<'a> {
    pub stdin: &'a mut (dyn Read + Send),
    pub stdout: &'a mut (dyn Write + Send),
    pub stderr: &'a mut (dyn Write + Send),
}

/// How a command ended. The numbers are its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    /// There is an error in the input, or the output could not be written.
    Failure = 1,
    /// There is an error in the command line.
    Usage = 2,
}

impl Default for Driver {
    /// All of tilery's dialects, and the passes of `tilery-passes` and `tilery-convert`.
    fn default() -> Self {
        let passes = tilery_passes::passes().chain(tilery_convert::passes()).collect();
        Driver { registry: tilery_dialects::registry().clone(), passes }
    }
}

impl Driver {
    /// Runs the command with the arguments that follow its name.
    pub fn main(&self, arguments: &[String]) -> ExitCode {
        let streams = Streams { stdin: &mut io::stdin(), stdout: &mut io::stdout(), stderr: &mut io::stderr() };
        ExitCode::from(self.command(arguments, streams, true) as u8)
    }

    /// Like [`Self::main`], on the given streams.
    pub fn run(&self, arguments: &[String], streams: Streams<'_>) -> Status {
        self.command(arguments, streams, false)
    }

    /// The name and the description of each long flag and of each pass.
    pub fn flags(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        flags::all()
            .filter(|flag| flag.0.len() > 1)
            .chain(self.passes.clone().into_iter().map(|pass| (pass.name, pass.about)))
    }

    fn command(&self, arguments: &[String], streams: Streams<'_>, ends_process: bool) -> Status {
        let Streams { stdin, stdout, stderr } = streams;
        let (status, message) = match Settings::parse(arguments, &self.passes, ends_process) {
            Err(message) => (Status::Usage, message),
            Ok(settings) => match tilery_ir::with_deep_stack(|| self.perform(&settings, stdin, stdout, stderr)) {
                Ok(true) => return Status::Success,
                Ok(false) => return Status::Failure,
                // The reader has all that it wants.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Status::Success,
                Err(error) => (Status::Failure, error.to_string()),
            },
        };
        // If this fails too, there is nowhere left to say so.
        let message = format!("error: {message}");
        _ = writeln!(stderr, "{}", if ends_process { terminal::highlight(&message) } else { message });
        status
    }

    /// Says whether the input was free of errors.
    fn perform(
        &self,
        settings: &Settings,
        stdin: &mut dyn Read,
        stdout: &mut (dyn Write + Send),
        stderr: &mut dyn Write,
    ) -> io::Result<bool> {
        match settings.action {
            Action::Help => return stdout.write_all(flags::help(&self.passes).as_bytes()).map(|()| true),
            Action::Version => return writeln!(stdout, "tilery {}", env!("CARGO_PKG_VERSION")).map(|()| true),
            Action::ShowDialects => {
                let mut names: Vec<&str> = self.registry.ops().iter().map(|def| def.dialect()).collect();
                names.dedup();
                return writeln!(stdout, "Available Dialects: {}", names.join(",")).map(|()| true);
            }
            Action::Print | Action::Run(_) => {}
        }
        let source = Arc::new(read_source(&settings.input, stdin)?);
        let mut session = Session::new(&self.registry, settings, &source, stderr);
        match settings.output.as_str() {
            "-" => {
                let mut out = io::BufWriter::new(stdout);
                session.process(&mut out).and_then(|is_clean| out.flush().map(|()| is_clean))
            }
            path => output::write_whole_if(Path::new(path), |out| session.process(out)),
        }
    }
}

fn read_source(path: &str, stdin: &mut dyn Read) -> io::Result<Source> {
    let mut text = Vec::new();
    let source = match path {
        "-" => stdin.read_to_end(&mut text).map(|_| Source::new("<stdin>", text)),
        _ => Source::open(Path::new(path)),
    };
    source.map_err(|error| io::Error::other(format!("cannot read '{path}': {error}")))
}
