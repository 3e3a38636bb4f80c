//! Compiles ahead of time, to files that need no tilery to run.

use std::io::{self, Write};

use clap::ValueEnum;
use tilery_codegen::{Architecture, Entry, InitialValue, Level, Linker, Processor, Standalone, Target};
use tilery_ir::Diagnostic;
use tilery_schedule::{Machine, Schedule};

use crate::module::find_entry;
use crate::{Cpu, Error, Module, Options, constants, generate, vulkan};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Emit {
    /// An ELF object for x86-64 or AArch64, and a C header
    Obj,
    /// The instructions of that object, for reading
    Asm,
    /// LLVM IR with the same C interface, also for RISC-V and POWER
    Llvm,
    /// The kernels as one SPIR-V module for Vulkan, and a header that says how to dispatch them
    Spirv,
}

/// What [`Module::compile_ahead`] makes.
pub struct Artifact {
    contents: Contents,
}

enum Contents {
    Program(Box<Standalone>, Emit),
    Shaders { words: Vec<u32>, header: String },
}

impl Artifact {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        match &self.contents {
            Contents::Program(program, Emit::Obj) => program.write_object(out),
            Contents::Program(program, Emit::Asm) => program.write_listing(out),
            Contents::Program(program, _) => program.write_llvm(out),
            Contents::Shaders { words, .. } => words.iter().try_for_each(|word| out.write_all(&word.to_le_bytes())),
        }
    }

    /// The C header that declares the entry.
    pub fn header(&self) -> &str {
        match &self.contents {
            Contents::Program(program, _) => &program.header,
            Contents::Shaders { header, .. } => header,
        }
    }
}

impl Module {
    /// Compiles one function, with its weights and a small runtime, for the Linux `triple` or else for the host.
    pub fn compile_ahead(
        self,
        options: &Options,
        emit: Emit,
        triple: Option<&str>,
        is_checked: bool,
    ) -> Result<Artifact, Error> {
        let Module { mut ir, source, .. } = self;
        if emit == Emit::Spirv {
            if triple.is_some() {
                return Err(Error::new("SPIR-V is the same for every target"));
            }
            let shaders =
                find_entry(&ir, options.entry.as_deref()).and_then(|entry| vulkan::shaders(ir, entry, is_checked));
            let shaders = shaders.map_err(|error| Error::at(&source, &error))?;
            return Ok(Artifact { contents: Contents::Shaders { header: shaders.describe(), words: shaders.words } });
        }
        let host = Options { cpu: Cpu::Host, ..options.clone() }.target()?;
        let (target, is_for_host) = target(options.cpu, emit, triple).map_err(Error::new)?;
        let machine = options.machine(&target, is_for_host);
        let located = |error: Diagnostic| Error::at(&source, &error);
        let func = find_entry(&ir, options.entry.as_deref()).map_err(located)?;
        let name = func.name(&ir).to_owned();
        let entry = Entry { name: &name, loc: ir.loc(func), inputs: func.inputs(&ir), results: func.result_types(&ir) };
        let program = generate::on_threads(Options::default().threads, entry.loc, || {
            let (linker, lines) = (Linker::new(&target), source.lines());
            let schedule = generate::program(&mut ir, func, &linker, machine, is_checked, |_, _| {})?;
            let describe = |error: &Diagnostic| {
                let (line, column) = lines.line_and_column(error.loc);
                format!("{}:{line}:{column}: error: {}", source.name(), error.message)
            };
            linker.finish_standalone(&entry, options.threads, |globals| prepare(&schedule, &host, globals), describe)
        });
        Ok(Artifact { contents: Contents::Program(Box::new(program.map_err(located)?), emit) })
    }
}

/// Also says whether the target is the host, with all that it has.
fn target(cpu: Cpu, emit: Emit, triple: Option<&str>) -> Result<(Target, bool), String> {
    let host = Processor::host()?;
    let mut processor = triple.map_or(Ok(host.clone()), Processor::of_triple)?;
    let is_for_host = processor.architecture == host.architecture && cpu == Cpu::Host;
    processor.level = match (cpu, processor.architecture == Architecture::X86_64) {
        (Cpu::Host, true) => Level::of_host(),
        (Cpu::Avx2, true) => Some(Level::Avx2),
        (Cpu::Avx512, true) => Some(Level::Avx512),
        (Cpu::Host | Cpu::Baseline, _) => None,
        _ => return Err(format!("{} has no {cpu:?}", processor.triple)),
    };
    Ok((
        if emit == Emit::Llvm { Target::llvm(processor) } else { Target::object(processor, is_for_host)? },
        is_for_host,
    ))
}

/// Folds and packs the weights here, in the layouts that were chosen for the target.
fn prepare(
    schedule: &Schedule,
    host: &(Target, Machine),
    globals: Vec<(&InitialValue, &mut [u8])>,
) -> Result<(), Diagnostic> {
    let (schedule, linker) = (schedule.preparations_for(&host.1), Linker::new(&host.0));
    generate::kernels(&schedule, &linker, &host.1)?;
    constants::fill(&linker.finish(1)?, &schedule, globals)
}
