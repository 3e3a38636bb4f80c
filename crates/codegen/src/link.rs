//! Compiles modules, and joins them into an [`Executable`].

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use tilery_dialects::func::Func;
use tilery_dialects::memref::Global;
use tilery_dialects::scalar::ScalarOp;
use tilery_ir::{Attr, Diagnostic, Elements, Ir, Loc, Type};
use tilery_runtime::Status;

use crate::Target;
use crate::cranelift::CraneliftEmitter;
use crate::emitter::MachineCode;
use crate::executable::{Executable, Statistics};
use crate::llvm::LlvmEmitter;
use crate::services::Service;
use crate::translate::translate;

/// Modules that are compiled into one linker share their symbols.
pub struct Linker<'t> {
    pub(crate) target: &'t Target,
    /// Whether the code notes which op each instruction was made for.
    pub(crate) keeps_origins: bool,
    state: Mutex<Linked>,
}

/// Something whose address compiled code finds in the context's table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Import {
    Symbol(String),
    Service(Service),
    Text(Vec<u8>),
    Evaluator(ScalarOp),
    Type(Type),
}

#[derive(Default)]
pub(crate) struct Linked {
    /// Each with its place in the table, and the first op that needs it.
    pub imports: FxHashMap<Import, (usize, Loc)>,
    /// The error that each status stands for, counting from 1.
    pub failures: Vec<Diagnostic>,
    pub functions: Vec<(String, MachineCode)>,
    pub globals: Vec<InitialValue>,
    pub statistics: Statistics,
}

impl Linked {
    /// The imports in the order of the table, each with the first op that needs it.
    pub fn take_table(&mut self) -> Vec<(Import, Loc)> {
        let mut imports: Vec<_> = std::mem::take(&mut self.imports).into_iter().collect();
        imports.sort_by_key(|import| import.1.0);
        imports.into_iter().map(|(import, (_, loc))| (import, loc)).collect()
    }
}

pub(crate) fn undefined(name: &str, loc: Loc) -> Diagnostic {
    Diagnostic::new(loc, format!("@{name} is only declared, and tilery does not provide it"))
}

/// A global that needs memory.
pub struct InitialValue {
    pub name: String,
    pub loc: Loc,
    pub ty: Type,
    pub elements: Option<Elements>,
    pub is_constant: bool,
}

impl InitialValue {
    /// `None` if it is too large to count.
    pub(crate) fn bytes(&self) -> Option<usize> {
        self.ty.element_count()?.checked_mul(self.ty.element().byte_size()?)
    }
}

impl<'t> Linker<'t> {
    pub fn new(target: &'t Target) -> Self {
        Self { target, keeps_origins: false, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, Linked> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Compiles the functions of a module in low form, and notes its globals.
    pub fn add_module(&self, ir: &Ir) -> Result<(), Diagnostic> {
        for op in ir.ops(ir.top()) {
            if let Some(func) = ir.get::<Func>(op).filter(|func| func.entry(ir).is_some()) {
                self.add_function(ir, func)?;
            } else if let Some(global) = ir.get::<Global>(op).filter(|global| global.initial_value(ir).is_some()) {
                self.state().globals.push(InitialValue {
                    name: global.sym_name(ir).str().to_owned(),
                    loc: ir.loc(op),
                    ty: global.r#type(ir).ty(),
                    elements: global.initial_value(ir).and_then(Attr::as_elements).cloned(),
                    is_constant: ir.attr(op, "constant").is_some(),
                });
            }
        }
        Ok(())
    }

    fn add_function(&self, ir: &Ir, func: Func) -> Result<(), Diagnostic> {
        let has_vectors = ir.any_op(func.op, &mut |op| {
            ir.results(op).iter().chain(ir.operands(op)).any(|&value| ir.type_of(value).is_vector())
        });
        let is_vector = |ty: &Type| ty.is_vector();
        let has_vector_parameters = || {
            let blocks = ir.blocks(func.body(ir));
            blocks.iter().any(|&block| ir.types_of(ir.arguments(block)).iter().any(is_vector))
        };
        let level = self.target.x86_level().filter(|_| has_vectors || has_vector_parameters());
        let code = match (level, &self.target.cranelift) {
            #[cfg(target_arch = "x86_64")]
            (Some(level), _) => translate(ir, func, crate::x86::X86Emitter::new(level), self)?,
            (_, Some(isa)) => translate(ir, func, CraneliftEmitter::new(isa), self)?,
            (_, None) => {
                let name = crate::standalone::own_symbol(func.name(ir));
                translate(ir, func, LlvmEmitter::new(&self.target.processor, &name), self)?
            }
        };
        let mut state = self.state();
        let statistics = &mut state.statistics;
        *if level.is_some() { &mut statistics.x86_functions } else { &mut statistics.cranelift_functions } += 1;
        statistics.code_bytes += code.bytes.len();
        statistics.spills_in_loops += code.spills_in_loops;
        state.functions.push((func.name(ir).to_owned(), code));
        Ok(())
    }

    /// The place of `import` in the table.
    pub(crate) fn import(&self, import: Import, loc: Loc) -> usize {
        let imports = &mut self.state().imports;
        let next = imports.len();
        imports.entry(import).or_insert((next, loc)).0
    }

    /// A status that stands for `error`.
    pub(crate) fn failure(&self, error: Diagnostic) -> Status {
        let failures = &mut self.state().failures;
        failures.push(error);
        failures.len() as Status
    }

    /// Maps the code. Its globals have no memory until [`Executable::initialize`] gives them some.
    pub fn finish(self, threads: usize) -> Result<Executable, Diagnostic> {
        Executable::new(self.into_linked(), threads)
    }

    pub(crate) fn into_linked(self) -> Linked {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
