//! The command line. The exit status is 0, 1 for an error in the input or the program, and 2 for one in usage.

mod bench;
mod compile;
mod completions;
mod explain;
mod probe;
mod run;
mod xref;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use tilery::{Array, Backend, Cpu, Error, Function, Module, Options};
use tilery_opt::terminal::{Progress, highlight};

/// A tensor compiler and runtime that speaks MLIR
#[derive(Parser)]
#[command(name = "tilery", version)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a function and run it
    #[command(
        after_help = "Examples:\n  tilery run model.mlir --input x.npy --output y.npy\n  tilery run add.mlir -e add --input 2x3xf32=1.5 --input f32=2"
    )]
    Run(Invocation),
    /// Compile a function and time it
    #[command(after_help = "Example:\n  tilery bench model.mlir --input x.npy --threads 2 --json")]
    Bench {
        #[command(flatten)]
        invocation: Invocation,
        /// Print the figures as JSON
        #[arg(long)]
        json: bool,
        /// Also show each kernel's time, its ops, its tiles and its share of this machine's limits
        #[arg(long, visible_alias = "kernels")]
        profile: bool,
    },
    /// Time a function, and write a page that shows its kernels, its memory, and its code at each stage
    #[command(
        after_help = "Example:\n  tilery explain model.mlir --input x.npy -o report.html",
        mut_arg("outputs", |arg| arg.help("The page, REPORT.html. Any other takes a result, as for run"))
    )]
    Explain(Invocation),
    /// Compile a function ahead of time, for a C program to link
    #[command(
        after_help = "Examples:\n  tilery compile model.mlir --emit obj -o model.o\n  tilery compile model.mlir --emit llvm --target riscv64-linux-gnu -o model.ll"
    )]
    Compile(compile::Compile),
    /// Measure this machine's peak of multiply-adds, and how fast it reads from each cache and from memory
    #[command(after_help = "Example:\n  tilery probe --threads 1 --json")]
    Probe {
        #[command(flatten)]
        processor: Processor,
        /// Print the figures as JSON
        #[arg(long)]
        json: bool,
    },
    /// Run passes on a module and print it, as mlir-opt does
    #[command(disable_help_flag = true)]
    Opt {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Find where a name is defined or used, in files or whole folders
    #[command(
        after_help = "Examples:\n  tilery xref refs:@matmul tests/\n  tilery xref defs:@main::%3 model.mlir\n  tilery xref 'refs:linalg.*' --json"
    )]
    Xref(xref::Search),
    /// Be a language server for an editor, on standard input and output
    Lsp {
        /// Some editors pass this, and it changes nothing
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Print a script that has a shell complete tilery's commands, flags and passes
    #[command(after_help = "Example:\n  source <(tilery completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Invocation {
    /// A file of MLIR text or bytecode, or - for standard input
    file: PathBuf,
    /// The function to call [default: main, or the only public function]
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    /// An argument: A.npy, A.safetensors (all its tensors), A.safetensors:NAME, or a literal such as 2x3xf32=1.5
    #[arg(short, long = "input", value_name = "ARRAY")]
    inputs: Vec<String>,
    /// Where a result goes: R.npy, or R.safetensors, which can take them all [default: print them]
    #[arg(short, long = "output", value_name = "FILE")]
    outputs: Vec<PathBuf>,
    #[command(flatten)]
    processor: Processor,
    #[arg(long, value_enum, default_value_t)]
    backend: Backend,
    /// Leave out the checks of bounds, shapes and divisors; a faulty program may then crash
    #[arg(long)]
    unchecked: bool,
}

#[derive(Args)]
struct Processor {
    /// [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=Options::MOST_THREADS as i64))]
    threads: Option<u16>,
    #[arg(long, value_enum, default_value_t)]
    cpu: Cpu,
}

impl Processor {
    fn options(&self) -> Options {
        let usual = Options::default();
        Options { threads: self.threads.map_or(usual.threads, usize::from), cpu: self.cpu, ..usual }
    }
}

/// The first argument is the name of the command.
pub fn main(arguments: impl IntoIterator<Item = std::ffi::OsString>) -> ExitCode {
    let done = match CommandLine::parse_from(arguments).command {
        Command::Run(invocation) => run::run(&invocation),
        Command::Bench { invocation, json, profile } => bench::bench(&invocation, json, profile),
        Command::Explain(invocation) => explain::explain(invocation),
        Command::Compile(command) => compile::compile(&command),
        Command::Probe { processor, json } => probe::probe(&processor.options(), json),
        Command::Xref(search) => return xref::xref(&search),
        Command::Lsp { .. } => tilery_lsp::serve(tilery_dialects::registry()).map_err(Error::new),
        Command::Completions { shell } => completions::completions(shell),
        Command::Opt { arguments } => {
            return driver().main(&arguments);
        }
    };
    done.map_or_else(
        |error| {
            eprintln!("{}", highlight(&error.to_string()));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn driver() -> tilery_opt::Driver {
    let mut driver = tilery_opt::Driver::default();
    driver.passes.extend(tilery::PASSES);
    driver
}

impl Invocation {
    fn read_inputs(&self) -> Result<Vec<Array>, Error> {
        let arrays = self.inputs.iter().map(|argument| tilery::files::read(argument));
        Ok(arrays.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    fn options(&self) -> Options {
        Options { entry: self.entry.clone(), backend: self.backend, ..self.processor.options() }
    }

    fn compile(&self) -> Result<Function, Error> {
        let (options, _progress) = (self.options(), Progress::new("Compiling"));
        // SAFETY: the user asked to run this program, and the process holds nothing else that it could harm.
        let function = unsafe { Module::open(&self.file)?.compile_trusted(&options, !self.unchecked) }?;
        tilery::files::check_outputs(&self.outputs, function.results())?;
        Ok(function)
    }
}

/// A reader that has gone away, as `head` does, is no error.
fn finish_printing(printed: std::io::Result<()>) -> Result<(), Error> {
    match printed {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}
