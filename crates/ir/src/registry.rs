//! The set of dialects that a module may use.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::decl::{Arity, Named, ValueGroup};
use crate::diagnostic::suggest;
use crate::{Attr, Constraint, Diagnostic, Effect, EnumDef, Loc, OpDef, OpState, Traits, Type, intern};

pub struct Registry {
    ops: FxHashMap<&'static str, &'static OpDef>,
    old_ops: FxHashMap<&'static str, &'static OpDef>,
    enums: FxHashMap<&'static str, &'static EnumDef>,
    dialects: Vec<&'static str>,
    /// The op that holds a file's top-level ops.
    pub(crate) module: &'static OpDef,
    /// Makes the op that produces a folded constant, given the op that was folded.
    pub(crate) materialize: Materialize,
    /// Gives the one spelling of a dialect's type, as types are compared by their text.
    pub(crate) normalize_type: fn(&str) -> Option<String>,
}

pub type Materialize = fn(Attr, Type, &'static OpDef) -> Option<OpState>;

/// The interface of an op that only earlier versions of MLIR wrote. The function replaces the op, which
/// has been verified, by today's.
pub struct Upgrade(pub fn(&mut crate::Builder<'_>, crate::Op) -> crate::verify::Verified);

impl Registry {
    pub fn new(module: &'static OpDef, materialize: Materialize) -> Self {
        let (ops, old_ops, enums) = Default::default();
        Self { ops, old_ops, enums, dialects: Vec::new(), module, materialize, normalize_type: |_| None }
    }

    pub fn add_ops(&mut self, ops: &[&'static OpDef]) {
        for &def in ops {
            self.add_spelling(def.name, def);
        }
    }

    /// Makes the parser read `name` as `def`.
    pub fn add_spelling(&mut self, name: &'static str, def: &'static OpDef) {
        self.ops.insert(name, def);
        if !self.dialects.contains(&def.dialect()) {
            self.dialects.push(def.dialect());
        }
    }

    /// Adds ops that have an [`Upgrade`]. One that shares its name with a current op is tried where
    /// that op's custom form does not fit.
    pub fn add_old_ops(&mut self, ops: &[&'static OpDef]) {
        self.old_ops.extend(ops.iter().map(|&def| (def.name, def)));
    }

    pub fn old_op(&self, name: &str) -> Option<&'static OpDef> {
        self.old_ops.get(name).copied()
    }

    pub fn spell_types_with(&mut self, normalize: fn(&str) -> Option<String>) {
        self.normalize_type = normalize;
    }

    pub fn add_enums(&mut self, enums: &[&'static EnumDef]) {
        self.enums.extend(enums.iter().map(|&def| (def.name, def)));
    }

    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        self.ops.get(name).copied()
    }

    /// The op that a name in the generic form stands for.
    pub fn generic_op(&self, name: &str, allow_unregistered: bool, loc: Loc) -> Result<&'static OpDef, Diagnostic> {
        let is_foreign = || !name.is_empty() && !self.has_dialect(name.split('.').next().unwrap_or(""));
        match self.op(name).or_else(|| self.old_op(name)) {
            Some(def) => Ok(def),
            None if allow_unregistered && is_foreign() => Ok(unregistered(name)),
            None => Err(self.unknown_op(name, loc)),
        }
    }

    pub(crate) fn unknown_op(&self, name: &str, loc: Loc) -> Diagnostic {
        let hint = match name.split_once('.') {
            Some((dialect, _)) if !self.has_dialect(dialect) => format!(", of the unknown dialect '{dialect}'"),
            _ => String::new(),
        };
        let nearest = suggest(name, self.ops().iter().map(|def| def.name));
        Diagnostic::new(loc, format!("unknown op '{name}'{hint}{nearest}"))
    }

    pub fn enum_def(&self, name: &str) -> Option<&'static EnumDef> {
        self.enums.get(name).copied()
    }

    pub fn has_dialect(&self, name: &str) -> bool {
        self.dialects.contains(&name)
    }

    /// All ops, sorted by name.
    pub fn ops(&self) -> Vec<&'static OpDef> {
        let mut ops: Vec<_> = self.ops.values().copied().collect();
        ops.sort_by_key(|def| def.name);
        ops.dedup();
        ops
    }
}

/// The description of an op that no dialect declares: anything goes, and anything may happen.
pub fn unregistered(name: &str) -> &'static OpDef {
    static DEFS: Mutex<Option<FxHashMap<&'static str, &'static OpDef>>> = Mutex::new(None);
    static VALUES: [ValueGroup; 1] = [ValueGroup { name: "values", arity: Arity::Many, constraint: Constraint::Any }];
    static PARTS: [Named; 1] = [Named { name: "parts", arity: Arity::Many }];
    let name = intern(name);
    let mut defs = DEFS.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    defs.get_or_insert_default().entry(name).or_insert_with(|| {
        Box::leak(Box::new(OpDef {
            operands: &VALUES,
            results: &VALUES,
            regions: &PARTS,
            successors: &PARTS,
            traits: Traits::UNREGISTERED,
            effects: &[Effect::Unknown],
            ..OpDef::new(name)
        }))
    })
}
