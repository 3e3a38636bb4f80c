//! A module that has been read and verified, and the ways to compile it.

use std::path::Path;
use std::sync::Arc;

use tilery_dialects::func::Func;
use tilery_dialects::{bufferization, memref};
use tilery_ir::diagnostic::suggest;
use tilery_ir::parse::ParseOptions;
use tilery_ir::{Diagnostic, Ir, OpDef, Source, Type, with_deep_stack};

use crate::boundary::Boundary;
use crate::function::Code;
use crate::native::Native;
use crate::{AsView, Backend, Error, Function, Options};

pub struct Module {
    pub(crate) ir: Ir,
    pub(crate) source: Arc<Source>,
    boundary: Boundary,
}

impl Module {
    /// Reads a file of MLIR text or bytecode; `-` is standard input. Weights stay in the file until they are needed.
    pub fn open(path: impl AsRef<Path>) -> Result<Module, Error> {
        let path = path.as_ref();
        Module::read(Arc::new(Source::open(path).map_err(|error| Error::in_file(path, error))?))
    }

    pub fn parse(text: &str) -> Result<Module, Error> {
        Module::read(Arc::new(Source::new("<text>", text)))
    }

    /// Reads text or bytecode from a source that may be read again.
    pub fn read(source: Arc<Source>) -> Result<Module, Error> {
        let ir =
            with_deep_stack(|| tilery_bytecode::read(&source, tilery_dialects::registry(), &ParseOptions::default()));
        Ok(Module { ir: ir.map_err(|error| Error::at(&source, &error))?, source, boundary: Boundary::default() })
    }

    /// Verifies a module that was built or changed in memory. Errors point into `source`, if it was read from one.
    pub fn from_ir(ir: Ir, source: Option<Arc<Source>>) -> Result<Module, Error> {
        let source = source.unwrap_or_else(|| Arc::new(Source::new("<built>", "")));
        with_deep_stack(|| tilery_ir::verify::verify(&ir)).map_err(|error| Error::at(&source, &error))?;
        Ok(Module { ir, source, boundary: Boundary::default() })
    }

    /// The types of all arguments of the entry that `options` choose.
    pub fn inputs(&self, options: &Options) -> Result<&'static [Type], Error> {
        let entry = find_entry(&self.ir, options.entry.as_deref());
        entry.map(|entry| entry.inputs(&self.ir)).map_err(|error| Error::at(&self.source, &error))
    }

    /// Makes an argument of the entry a constant, which is folded and packed once, as the module's own weights are.
    /// Calls leave it out. To change it, compile again.
    pub fn bind(mut self, argument: usize, value: impl AsView + Send + Sync + 'static) -> Module {
        self.boundary.bound.insert(argument, Arc::new(value));
        self
    }

    /// Lets calls write to an argument of the entry. A memref is passed as it is. A tensor becomes the home of the
    /// result that updates it, or else of the first other that has its static type; without one it is scratch.
    pub fn donate(mut self, argument: usize) -> Module {
        self.boundary.donated.insert(argument);
        self
    }

    /// Has the loops that the program spells out ask [`Hooks::should_stop`](crate::Hooks::should_stop) too.
    pub fn interruptible(mut self) -> Module {
        self.boundary.is_interruptible = true;
        self
    }

    /// Compiles one function, with every access checked.
    ///
    /// Checks cannot make it safe to free memory by hand or to let a stack buffer outlive its function, so a
    /// module with ops that could is refused; see [`Module::compile_trusted`].
    pub fn compile(self, options: &Options) -> Result<Function, Error> {
        let manual: [&OpDef; 5] =
            [&memref::Dealloc, &memref::Realloc, &memref::Alloca, &bufferization::Dealloc, &bufferization::ToTensor];
        let found = with_deep_stack(|| {
            self.ir.descendants(self.ir.root()).into_iter().find(|&op| manual.contains(&self.ir.def(op)))
        });
        if let Some(op) = found.filter(|_| options.backend != Backend::Interp) {
            return Err(Error::at(
                &self.source,
                &self.ir.error(op, "manages memory by hand, which needs `compile_trusted`"),
            ));
        }
        // SAFETY: the checks are on, and all memory is managed by the compiler.
        unsafe { self.compile_trusted(options, true) }
    }

    /// Compiles one function of any module.
    ///
    /// # Safety
    ///
    /// No call of the function may use a buffer after its lifetime. Unless `is_checked`, no call may access
    /// anything out of bounds or have dynamic shapes that disagree either.
    pub unsafe fn compile_trusted(self, options: &Options, is_checked: bool) -> Result<Function, Error> {
        let Module { mut ir, source, boundary } = self;
        let located = |error: Diagnostic| Error::at(&source, &error);
        let entry = find_entry(&ir, options.entry.as_deref()).map_err(located)?;
        let (name, loc) = (entry.name(&ir).to_owned(), ir.loc(entry));
        let signature = with_deep_stack(|| boundary.apply(&mut ir, entry)).map_err(located)?;
        let code = if options.backend == Backend::Interp {
            with_deep_stack(|| crate::pipeline::for_interpreter(&mut ir)).map_err(located)?;
            Code::Interpreted(Box::new(ir))
        } else if options.backend == Backend::Vulkan {
            Code::Vulkan(Box::new(crate::vulkan::OnDevice::compile(ir, entry, options, is_checked).map_err(located)?))
        } else {
            let (target, machine) = options.target()?;
            let native =
                Native::compile(ir, entry, &signature, &target, machine, is_checked, boundary.is_interruptible);
            Code::Native(Box::new(native.map_err(located)?))
        };
        Ok(Function { name, loc, signature, code, source })
    }
}

pub(crate) fn find_entry(ir: &Ir, name: Option<&str>) -> Result<Func, Diagnostic> {
    let defined: Vec<Func> =
        ir.ops(ir.top()).filter_map(|op| ir.get::<Func>(op)).filter(|func| func.entry(ir).is_some()).collect();
    let public: Vec<Func> = defined.iter().copied().filter(|&func| ir.is_public(func)).collect();
    let wanted = name.map_or("main", |name| name.trim_start_matches('@'));
    let only = if let (None, &[only]) = (name, &public[..]) { Some(only) } else { None };
    let entry = defined.iter().copied().find(|func| func.name(ir) == wanted).or(only).ok_or_else(|| {
        let nearest = suggest(wanted, defined.iter().map(|func| func.name(ir)));
        let advice =
            if name.is_none() && nearest.is_empty() && !defined.is_empty() { "; name the entry to run" } else { "" };
        Diagnostic::new(ir.loc(ir.root()), format!("there is no function @{wanted}{nearest}{advice}"))
    })?;
    let can_pass = |ty: &&Type| {
        let is_array = (ty.is_tensor() || ty.strided().is_some()) && ty.is_ranked();
        (is_array || !ty.is_shaped())
            && ty.element().complex_part().unwrap_or(ty.element()).bits().is_some_and(|bits| bits <= 64)
    };
    match entry.inputs(ir).iter().chain(entry.result_types(ir)).find(|ty| !can_pass(ty)) {
        Some(ty) => Err(ir.error(entry, format!("cannot be the entry, as a {ty} cannot be passed from outside"))),
        None => Ok(entry),
    }
}
