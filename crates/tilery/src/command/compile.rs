//! `tilery compile`

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use tilery::{Emit, Error, Module, Options};
use tilery_opt::write_whole;

use super::{Processor, Progress, finish_printing};

#[derive(Args)]
pub struct Compile {
    /// A file of MLIR, or - for standard input
    file: PathBuf,
    /// The function that C calls [default: main, or the only public function]
    #[arg(short, long, value_name = "NAME")]
    entry: Option<String>,
    #[arg(long, value_enum, default_value = "obj")]
    emit: Emit,
    /// A triple for Linux on x86_64, aarch64, riscv64 or powerpc64le [default: this machine]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The file to write, or - for standard output. The header goes beside it, ending in .h
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    processor: Processor,
    /// Leave out the checks of bounds, shapes and divisors; a faulty program may then crash
    #[arg(long)]
    unchecked: bool,
}

pub fn compile(command: &Compile) -> Result<(), Error> {
    let Compile { file, entry, emit, target, output, processor, unchecked } = command;
    let header = output.with_extension("h");
    if header == *output {
        return Err(Error::in_file(output, "the header takes this name; choose another ending"));
    }
    let options = Options { entry: entry.clone(), ..processor.options() };
    let progress = Progress::new("Compiling");
    let artifact = Module::open(file)?.compile_ahead(&options, *emit, target.as_deref(), !unchecked)?;
    drop(progress);
    if output.as_os_str() == "-" {
        let mut out = std::io::BufWriter::new(std::io::stdout().lock());
        return finish_printing(artifact.write(&mut out).and_then(|()| out.flush()));
    }
    write_whole(output, |out| artifact.write(out)).map_err(Error::new)?;
    // A device, such as /dev/null, has nothing beside it.
    if *emit != Emit::Asm && output.is_file() {
        write_whole(&header, |out| out.write_all(artifact.header().as_bytes())).map_err(Error::new)?;
    }
    Ok(())
}
