//! A program that runs without tilery: its code, its data, and a runtime that needs only the C library.
//!
//! The runtime is generated like any other code, so one description serves every processor and LLVM. `glue` is the
//! notation for it. `memory`, `threads` and `library` are the services, `interface` is what C calls, and `header`
//! declares that. `files` writes the result.

mod files;
mod glue;
mod header;
mod interface;
mod library;
mod memory;
mod threads;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_ir::{Diagnostic, Loc, Type};
use tilery_runtime::Buffer;

use crate::cranelift::CraneliftEmitter;
use crate::emitter::{CSignature, CType, Foreign, MachineCode};
use crate::link::{Import, Linked, undefined};
use crate::llvm::LlvmEmitter;
use crate::services::Service;
use crate::{InitialValue, Linker, Processor};
use glue::{Glue, Word};

pub struct Standalone {
    processor: Processor,
    functions: Vec<Definition>,
    data: Vec<(String, Data)>,
    /// Declares the functions that C may call.
    pub header: String,
}

/// The function that C calls, with the types that it had on tensors.
pub struct Entry<'a> {
    pub name: &'a str,
    pub loc: Loc,
    pub inputs: &'a [Type],
    pub results: &'a [Type],
}

struct Definition {
    name: String,
    code: MachineCode,
    is_exported: bool,
}

/// All are aligned to 64.
enum Data {
    Bytes { bytes: Buffer, is_constant: bool },
    Text(Vec<u8>),
    Zeros(usize),
    Addresses(Vec<String>),
}

/// The symbol for a name of the module. No C function, and nothing of the runtime, has one like it.
pub(crate) fn own_symbol(name: &str) -> String {
    format!("mlir.{}", name.escape_default())
}

const TABLE: &str = "tilery.table";
/// The text of each status, counting from 1.
const ERRORS: &str = "tilery.errors";

impl Linker<'_> {
    /// `fill` gets each global that the code uses, with its zeroed bytes. `describe` words an error for the caller.
    pub fn finish_standalone(
        self,
        entry: &Entry<'_>,
        threads: usize,
        fill: impl FnOnce(Vec<(&InitialValue, &mut [u8])>) -> Result<(), Diagnostic>,
        describe: impl Fn(&Diagnostic) -> String,
    ) -> Result<Standalone, Diagnostic> {
        let (target, header) = (self.target, header::write(entry, self.target)?);
        let mut linked = self.into_linked();
        let processor = target.processor.clone();
        let mut program = Standalone { processor, functions: Vec::new(), data: Vec::new(), header };
        let globals = match &target.cranelift {
            Some(isa) => {
                let start = |_: &str, signature: CSignature<'_>, _| CraneliftEmitter::for_c(isa, signature);
                Runtime::new(&start, &mut program, &mut linked, entry).link(entry, threads)?
            }
            None => {
                let start = |name: &str, signature: CSignature<'_>, is_exported| {
                    LlvmEmitter::for_c(&target.processor, name, signature, is_exported)
                };
                Runtime::new(&start, &mut program, &mut linked, entry).link(entry, threads)?
            }
        };
        program.add_globals(&globals, fill)?;
        let mut numbers: FxHashMap<String, usize> = FxHashMap::default();
        let mut name_of = |failure: &Diagnostic| {
            let next = numbers.len();
            let number = numbers.entry(describe(failure)).or_insert_with_key(|text| {
                program.data.push((format!("tilery.error.{next}"), Data::Text(format!("{text}\0").into())));
                next
            });
            format!("tilery.error.{number}")
        };
        let errors = linked.failures.iter().map(&mut name_of).collect();
        program.data.push((ERRORS.into(), Data::Addresses(errors)));
        let own = linked.functions.into_iter();
        program.functions.extend(own.map(|(name, code)| Definition {
            name: own_symbol(&name),
            code,
            is_exported: false,
        }));
        Ok(program)
    }
}

impl Standalone {
    fn add_globals(
        &mut self,
        globals: &[InitialValue],
        fill: impl FnOnce(Vec<(&InitialValue, &mut [u8])>) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let mut stored = Vec::new();
        for global in globals {
            let too_large = || Diagnostic::new(global.loc, "there is not enough memory for this constant");
            let length = global.bytes().filter(|&length| length < 1 << 40).ok_or_else(too_large)?;
            match &global.elements {
                Some(elements) if elements.splat_value().and_then(|one| one.as_bits()) != Some(0) => {
                    stored.push((global, Buffer::zeroed(length).ok_or_else(too_large)?));
                }
                _ => self.data.push((own_symbol(&global.name), Data::Zeros(length))),
            }
        }
        fill(stored.iter_mut().map(|(global, bytes)| (*global, &mut bytes[..])).collect())?;
        for (global, bytes) in stored {
            self.data.push((own_symbol(&global.name), Data::Bytes { bytes, is_constant: global.is_constant }));
        }
        Ok(())
    }
}

/// Starts a function with a name and a signature, and is told whether that is exported.
type Start<'a, E> = &'a dyn Fn(&str, CSignature<'_>, bool) -> E;

/// Adds the runtime's functions to a program.
struct Runtime<'a, E> {
    start: Start<'a, E>,
    program: &'a mut Standalone,
    linked: &'a mut Linked,
    /// Where the runtime's own errors are reported.
    loc: Loc,
}

impl<'a, E: Foreign> Runtime<'a, E> {
    fn new(start: Start<'a, E>, program: &'a mut Standalone, linked: &'a mut Linked, entry: &Entry<'_>) -> Self {
        Runtime { start, program, linked, loc: entry.loc }
    }

    /// Returns the globals that the code uses, in the order of their first use.
    fn link(mut self, entry: &Entry<'_>, threads: usize) -> Result<Vec<InitialValue>, Diagnostic> {
        let defined: FxHashSet<String> = self.linked.functions.iter().map(|function| function.0.clone()).collect();
        let mut globals: FxHashMap<String, InitialValue> =
            self.linked.globals.drain(..).map(|global| (global.name.clone(), global)).collect();
        let (mut table, mut used) = (Vec::new(), Vec::new());
        for (place, (import, loc)) in self.linked.take_table().into_iter().enumerate() {
            let numbered = |what: &str| format!("tilery.{what}.{place}");
            table.push(match import {
                Import::Service(service) => self.service(service, threads),
                Import::Text(text) => self.data(numbered("text"), Data::Text(text)),
                Import::Evaluator(op) => self.evaluator(&numbered("evaluate"), op, loc)?,
                Import::Type(ty) => self.printer(&numbered("print"), ty, loc)?,
                Import::Symbol(name) if defined.contains(&name) => own_symbol(&name),
                Import::Symbol(name) => match (globals.remove(&name), Service::named(&name)) {
                    (Some(global), _) => own_symbol(&used.push_mut(global).name),
                    (_, Some(service)) => self.service(service, threads),
                    _ => return Err(undefined(&name, loc)),
                },
            });
        }
        self.data(TABLE.into(), Data::Addresses(table));
        self.interface(entry);
        Ok(used)
    }

    fn service(&mut self, service: Service, threads: usize) -> String {
        match service {
            Service::Allocate => self.allocate(),
            Service::Free => self.free(),
            Service::Copy => self.copy(),
            Service::Parallel => self.parallel(threads as i64),
            Service::Evaluate => self.forward("tilery.evaluate"),
            Service::PrintScalar => self.forward("tilery.print"),
            Service::PrintText => self.print_text(),
            Service::Clock => self.clock(),
        }
    }

    fn data(&mut self, name: String, data: Data) -> String {
        self.program.data.push((name.clone(), data));
        name
    }

    /// A status that stands for an error of the entry.
    fn failure(&mut self, message: String) -> i64 {
        self.linked.failures.push(Diagnostic::new(self.loc, message));
        self.linked.failures.len() as i64
    }

    /// Defines a function of three words that returns one, as services are, and gives its name.
    fn define(
        &mut self,
        name: &str,
        body: impl for<'g> FnOnce(&'g Glue<E>, [Word<'g, E>; 3]) -> Word<'g, E>,
    ) -> String {
        let word = CType::Int(64);
        self.define_for_c(name, CSignature { parameters: &[word; 3], result: Some(word) }, false, |g, arguments| {
            Some(body(g, [arguments[0], arguments[1], arguments[2]]))
        });
        name.into()
    }

    fn define_for_c(
        &mut self,
        name: &str,
        signature: CSignature<'_>,
        is_exported: bool,
        body: impl for<'g> FnOnce(&'g Glue<E>, &[Word<'g, E>]) -> Option<Word<'g, E>>,
    ) {
        let code = Glue::write((self.start)(name, signature, is_exported), body);
        self.program.functions.push(Definition { name: name.into(), code, is_exported });
    }
}
