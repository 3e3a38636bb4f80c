//! The set of dialects that a module may use.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use crate::decl::{Arity, Named, ValueGroup};
use crate::{Attr, Constraint, Effect, EnumDef, OpDef, OpState, Traits, Type, intern};

pub struct Registry {
    ops: FxHashMap<&'static str, &'static OpDef>,
    enums: FxHashMap<&'static str, &'static EnumDef>,
    dialects: Vec<&'static str>,
    /// The op that holds a file's top-level ops.
    pub(crate) module: &'static OpDef,
    /// Makes the op that produces a folded constant, given the op that was folded.
    pub(crate) materialize: Materialize,
}

pub type Materialize = fn(Attr, Type, &'static OpDef) -> Option<OpState>;

impl Registry {
    pub fn new(module: &'static OpDef, materialize: Materialize) -> Self {
        let (ops, enums) = Default::default();
        Self { ops, enums, dialects: Vec::new(), module, materialize }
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

    pub fn add_enums(&mut self, enums: &[&'static EnumDef]) {
        self.enums.extend(enums.iter().map(|&def| (def.name, def)));
    }

    pub fn op(&self, name: &str) -> Option<&'static OpDef> {
        self.ops.get(name).copied()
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
