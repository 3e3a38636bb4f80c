//! Machine code in memory, with everything that it refers to.

use std::io::Write;
use std::sync::Arc;

use memmap2::{Mmap, MmapMut};
use rustc_hash::FxHashMap;
use tilery_ir::{Diagnostic, Loc};
use tilery_runtime::{Allocator, Buffer, Call, Function, Status, ThreadPool, services};

use crate::link::{Import, InitialValue, Linked, undefined};
use crate::services::Service;

pub struct Executable {
    code: Mmap,
    entries: FxHashMap<String, usize>,
    table: Vec<usize>,
    /// The table points into these, so they stay where they are.
    imports: Box<[Import]>,
    globals: Option<Buffer>,
    uninitialized: Vec<InitialValue>,
    failures: Vec<Diagnostic>,
    threads: ThreadPool,
    allocator: Arc<Allocator>,
    pub statistics: Statistics,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub x86_functions: usize,
    pub cranelift_functions: usize,
    pub code_bytes: usize,
    /// Vector registers that the x86 emitter moves to or from the stack in innermost loops.
    pub spills_in_loops: usize,
}

impl Executable {
    pub(crate) fn new(mut linked: Linked, threads: usize) -> Result<Executable, Diagnostic> {
        let (imports, places): (Vec<Import>, Vec<Loc>) = linked.take_table().into_iter().unzip();
        let (mut bytes, mut entries) = (vec![0], FxHashMap::default());
        for (name, code) in linked.functions {
            bytes.resize(bytes.len().next_multiple_of(64), 0);
            entries.insert(name, bytes.len() + code.entry);
            bytes.extend(code.bytes);
        }
        let code =
            map_code(&bytes).map_err(|error| Diagnostic::new(Loc::default(), format!("cannot map code: {error}")))?;
        let imports = imports.into_boxed_slice();
        let mut globals: FxHashMap<_, _> =
            linked.globals.into_iter().map(|global| (global.name.clone(), global)).collect();
        let mut uninitialized = Vec::new();
        let mut address = |(import, &loc): (&Import, &Loc)| match import {
            Import::Service(service) => Ok(service.function() as usize),
            Import::Text(text) => Ok(text.as_ptr() as usize),
            Import::Evaluator(op) => Ok(std::ptr::from_ref(op) as usize),
            Import::Type(ty) => Ok(std::ptr::from_ref(ty) as usize),
            Import::Symbol(name) => match (entries.get(name), globals.remove(name), Service::named(name)) {
                (Some(entry), ..) => Ok(code.as_ptr() as usize + entry),
                (_, Some(global), _) => {
                    uninitialized.push(global);
                    Ok(0)
                }
                (.., Some(service)) => Ok(service.function() as usize),
                _ if name == services::POLL => Ok(services::poll as Function as usize),
                _ => Err(undefined(name, loc)),
            },
        };
        let table = imports.iter().zip(&places).map(&mut address).collect::<Result<_, _>>()?;
        let (globals, allocator) = Default::default();
        let Linked { failures, statistics, .. } = linked;
        let threads = ThreadPool::new(threads);
        Ok(Executable {
            code,
            entries,
            table,
            imports,
            globals,
            uninitialized,
            failures,
            threads,
            allocator,
            statistics,
        })
    }

    /// Gives memory to the globals that the code uses, side by side in the order of their first use. `fill`
    /// gets each with its zeroed bytes, and may call functions that use no global.
    pub fn initialize(
        &mut self,
        fill: impl FnOnce(&Executable, Vec<(&InitialValue, &mut [u8])>) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let wanted = std::mem::take(&mut self.uninitialized);
        let total = wanted
            .iter()
            .try_fold(0usize, |total, global| total.checked_add(global.bytes()?.checked_next_multiple_of(64)?));
        let Some(mut memory) = total.and_then(Buffer::zeroed) else {
            let largest = wanted.iter().max_by_key(|global| global.bytes().unwrap_or(usize::MAX));
            return Err(Diagnostic::new(
                largest.map_or(Loc::default(), |global| global.loc),
                "there is not enough memory for this constant",
            ));
        };
        let (mut rest, mut parts) = (&mut memory[..], Vec::new());
        for global in &wanted {
            let length = global.bytes().expect("the total was counted");
            let part = rest.split_off_mut(..length.next_multiple_of(64)).expect("the total was counted");
            parts.push((global, &mut part[..length]));
        }
        let addresses: FxHashMap<&str, usize> =
            parts.iter().map(|(global, part)| (&*global.name, part.as_ptr() as usize)).collect();
        fill(self, parts)?;
        self.globals = Some(memory);
        for (import, entry) in self.imports.iter().zip(&mut self.table) {
            if let Import::Symbol(name) = import {
                *entry = addresses.get(&**name).copied().unwrap_or(*entry);
            }
        }
        Ok(())
    }

    pub fn function(&self, name: &str) -> Option<Function> {
        let entry = &self.code[*self.entries.get(name)?..];
        // SAFETY: the back ends compile every function with this signature.
        Some(unsafe { std::mem::transmute::<*const u8, Function>(entry.as_ptr()) })
    }

    /// Starts a call from outside, which prints to `output`.
    pub fn begin_call<'a>(&'a self, output: &'a mut (dyn Write + Send)) -> Call<'a> {
        Call::new(&self.table, &self.threads, &self.allocator, output)
    }

    /// The error that a function's status stands for.
    pub fn check(&self, status: Status) -> Result<(), Diagnostic> {
        status.checked_sub(1).map_or(Ok(()), |index| Err(self.failures[index as usize].clone()))
    }
}

fn map_code(bytes: &[u8]) -> std::io::Result<Mmap> {
    let mut map = MmapMut::map_anon(bytes.len())?;
    map.copy_from_slice(bytes);
    // x86 keeps its instruction cache coherent by itself.
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: the range is the mapping that was just written.
    unsafe {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        __clear_cache(map.as_ptr_range().start, map.as_ptr_range().end);
    }
    map.make_exec()
}
