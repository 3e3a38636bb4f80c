//! What an op declaration holds. [`ops!`](crate::ops) writes these as static data.

use std::any::Any;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::parse::{OpParser, Parsed};
use crate::print::Printer;
use crate::syntax::Element;
use crate::verify::Verified;
use crate::{Attr, EnumDef, Ir, Op, Symbols, Type, TypeKind, Value};

/// Everything that the parser, printer, verifier and rewriter know about one kind of op.
pub struct OpDef {
    pub name: &'static str,
    /// The declaration's doc comment, line by line.
    pub doc: &'static [&'static str],
    pub operands: &'static [ValueGroup],
    pub results: &'static [ValueGroup],
    pub attrs: &'static [AttrDecl],
    pub regions: &'static [Named],
    pub successors: &'static [Named],
    pub traits: Traits,
    /// What the op does besides computing its results. Its regions' effects come on top.
    pub effects: &'static [Effect],
    /// The custom form, as a template; see [`ops!`](crate::ops).
    pub syntax: Option<&'static str>,
    /// The parts of the template that are written as code.
    pub directives: &'static [Directive],
    /// The whole custom form, for an op without a template.
    pub parse: Option<fn(&mut OpParser<'_, '_>) -> Parsed<()>>,
    pub print: Option<fn(&mut Printer<'_>, Op)>,
    /// Runs once the declared constraints hold and the op's regions are verified.
    pub verify: Option<fn(&Ir, Op) -> Verified>,
    /// Checks the op's symbol references, once everything else in the module is verified.
    pub verify_symbols: Option<fn(&Ir, Op, &Symbols) -> Verified>,
    /// Finds existing values or constants for all results.
    pub fold: Option<fn(&Ir, Op) -> Option<Folds>>,
    /// Suggests a name for a result, or for an argument of one of the op's entry blocks.
    pub name_hint: Option<NameHint>,
    /// The operands that become the arguments of the successor with this index.
    pub successor_operands: Option<SuccessorOperands>,
    /// The dialect whose prefix may be left out directly inside the op's regions.
    pub default_dialect: &'static str,
    /// The op that must directly enclose this one, or any if empty.
    pub parents: &'static [&'static str],
    /// The terminator that the custom form may leave out when it has no operands.
    pub implicit_terminator: Option<&'static OpDef>,
    /// Further descriptions, which dialects define and passes look up by type.
    pub interfaces: &'static [&'static (dyn Any + Sync)],
    #[doc(hidden)]
    pub template: OnceLock<Vec<Element>>,
}

type NameHint = fn(&Ir, Op, Value) -> Option<String>;
type SuccessorOperands = fn(&Ir, Op, usize) -> std::ops::Range<usize>;

impl OpDef {
    pub const fn new(name: &'static str) -> OpDef {
        OpDef {
            name,
            doc: &[],
            operands: &[],
            results: &[],
            attrs: &[],
            regions: &[],
            successors: &[],
            traits: Traits::empty(),
            effects: &[],
            syntax: None,
            directives: &[],
            parse: None,
            print: None,
            verify: None,
            verify_symbols: None,
            fold: None,
            name_hint: None,
            successor_operands: None,
            default_dialect: "",
            parents: &[],
            implicit_terminator: None,
            interfaces: &[],
            template: OnceLock::new(),
        }
    }

    pub fn dialect(&self) -> &'static str {
        self.name.split_once('.').map_or("", |parts| parts.0)
    }

    /// The first paragraph of the doc comment, without Rust's links.
    pub fn summary(&self) -> String {
        let lines: Vec<&str> = self.doc.iter().map(|line| line.trim()).take_while(|line| !line.is_empty()).collect();
        lines.join(" ").replace("[`", "`").replace("`]", "`")
    }

    pub fn has(&self, traits: Traits) -> bool {
        self.traits.contains(traits)
    }

    pub fn interface<T: Any>(&self) -> Option<&'static T> {
        self.interfaces.iter().find_map(|&interface| (interface as &dyn Any).downcast_ref())
    }

    /// The position of the operand group `name`.
    #[track_caller]
    pub fn operand_group(&self, name: &str) -> usize {
        let found = self.operands.iter().position(|group| group.name == name);
        found.unwrap_or_else(|| panic!("{} declares no operand '{name}'", self.name))
    }

    /// Whether the operand count alone cannot tell the groups apart.
    pub fn has_segments(&self) -> bool {
        self.operands.iter().filter(|group| group.arity != Arity::One).count() > 1
    }

    pub fn declares_attr(&self, name: &str) -> bool {
        self.attrs.iter().any(|attr| attr.name == name)
    }
}

impl PartialEq for OpDef {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for OpDef {}

impl std::hash::Hash for OpDef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl std::fmt::Debug for OpDef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// An [`Op`] that is known to be of one kind.
pub trait OpHandle: Copy + Into<Op> {
    fn def() -> &'static OpDef;
    fn unchecked(op: Op) -> Self;
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        const TERMINATOR = 1 << 0;
        /// The result is the attribute `value`.
        const CONSTANT = 1 << 1;
        /// The first two operands can be swapped.
        const COMMUTATIVE = 1 << 2;
        /// Works on scalars, and on vectors and tensors element by element.
        const ELEMENTWISE = 1 << 3;
        /// The regions use no value from outside.
        const ISOLATED = 1 << 4;
        /// Each region has at most one block.
        const SINGLE_BLOCK = 1 << 5;
        const NO_TERMINATOR = 1 << 6;
        /// Values in the regions may be used before they are defined.
        const GRAPH_REGIONS = 1 << 7;
        /// The ops directly inside have distinct `sym_name`s.
        const SYMBOL_TABLE = 1 << 8;
        /// Defines the symbol `sym_name`.
        const SYMBOL = 1 << 9;
        /// Can fail or loop for some operands, so it may be dropped but must not be run on a guess.
        const MAY_FAIL = 1 << 10;
        /// No dialect declares this op.
        const UNREGISTERED = 1 << 11;
        /// Contributes to the results of an op around it, so it is never dead by itself.
        const PART_OF_PARENT = 1 << 20;
        /// All operand groups have one size, so the generic form does not spell the sizes.
        const EVEN_GROUPS = 1 << 21;
    }
}

/// The named operand group may hold tensors or memrefs; only memrefs are affected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Reads(&'static str),
    Writes(&'static str),
    Frees(&'static str),
    /// The results are new, so two such ops are not interchangeable.
    Allocates,
    /// Visible outside the program, like printing or an assertion, but touches no buffer.
    Observable,
    /// May do anything, like a call.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    Opt,
    Many,
}

pub struct Named {
    pub name: &'static str,
    pub arity: Arity,
}

/// A named run of operands or results.
pub struct ValueGroup {
    pub name: &'static str,
    pub arity: Arity,
    pub constraint: Constraint,
}

/// What types a group may have. Where the type follows from another group or from a typed attribute,
/// the custom form need not spell it and the builder infers it.
#[derive(Clone, Copy)]
pub enum Constraint {
    Any,
    Is(Type),
    /// A test, and the words that complete "must be ...".
    Where(fn(Type) -> bool, &'static str),
    /// The type of the named operand, result or attribute.
    SameAs(&'static str),
    /// The types of the named group, one for one.
    EachAs(&'static str),
    /// The element type of the named operand or result.
    ElementOf(&'static str),
    /// A function of the named operand's or result's type.
    Derived(&'static str, fn(Type) -> Type),
}

#[allow(non_upper_case_globals)]
pub mod constraints {
    //! The names that a declaration can use for a [`Constraint`].
    pub use super::Constraint::*;
    use super::{Constraint, Type};

    pub const Index: Constraint = Is(Type::INDEX);
    pub const Bool: Constraint = Is(Type::I1);
    pub const Shaped: Constraint = Where(Type::is_shaped, "a tensor, memref or vector");
    pub const Vector: Constraint = Where(Type::is_vector, "a vector");
    pub const AnyTensor: Constraint = Where(Type::is_tensor, "a tensor");
    pub const Tensor: Constraint = Where(|ty| ty.is_tensor() && ty.is_ranked(), "a ranked tensor");
    pub const AnyMemRef: Constraint = Where(Type::is_memref, "a memref");
    pub const MemRef: Constraint = Where(|ty| ty.is_memref() && ty.is_ranked(), "a ranked memref");
}

pub struct AttrDecl {
    pub name: &'static str,
    /// `One` or `Opt`.
    pub arity: Arity,
    pub kind: AttrKind,
}

/// What an attribute must be, and how a template spells it.
#[derive(Clone, Copy)]
pub enum AttrKind {
    Any,
    Unit,
    /// An integer of this type, spelled without it. `Int(Type::I1)` is a boolean.
    Int(Type),
    Str,
    /// A string, spelled `@name`.
    SymbolName,
    SymbolRef,
    TypeAttr,
    Map,
    Set,
    Array,
    /// `array<..>` of this type, spelled `[1, 2]`.
    DenseArray(Type),
    /// A number or constant elements, spelled with its type.
    Typed,
    /// A case, stored as an integer of this type and spelled as a keyword.
    Keyword(&'static EnumDef, Type),
    /// `#dialect.name<case>`, spelled `<case>`. An empty set of flags is left out.
    Enum(&'static EnumDef),
    /// A test, and the words that complete "must be ...".
    Where(fn(&Attr) -> bool, &'static str),
}

impl AttrKind {
    /// If `attr` is not of this kind, the words that complete "must be ...".
    pub(crate) fn mismatch(self, attr: &Attr) -> Option<String> {
        let (holds, wanted) = match self {
            AttrKind::Any => return None,
            AttrKind::Unit => (*attr == Attr::Unit, "a unit attribute"),
            AttrKind::Int(ty) => {
                let holds = matches!(attr, Attr::Int(_, found) if *found == ty);
                return (!holds).then(|| format!("an integer of type {ty}"));
            }
            AttrKind::Str => (matches!(attr, Attr::Str(_)), "a string"),
            AttrKind::SymbolName => (attr.as_str().is_some(), "a string in UTF-8"),
            AttrKind::SymbolRef => (attr.as_symbol().is_some(), "a reference to a symbol"),
            AttrKind::TypeAttr => (attr.as_type().is_some(), "a type"),
            AttrKind::Map => (attr.as_map().is_some(), "an affine map"),
            AttrKind::Set => (attr.as_set().is_some(), "an integer set"),
            AttrKind::Array => (attr.as_array().is_some(), "an array"),
            AttrKind::DenseArray(ty) => {
                let holds = matches!(attr, Attr::DenseArray(found, _) if *found == ty);
                return (!holds).then(|| format!("an array<{ty}>"));
            }
            AttrKind::Typed => (attr.value_type().is_some(), "a value with a type"),
            AttrKind::Keyword(def, ty) => {
                let known = attr.as_case().and_then(|case| def.keyword_of(case)).is_some();
                let holds = known && attr.value_type() == Some(ty);
                return (!holds).then(|| format!("an {ty} that is a case of {}", def.name));
            }
            AttrKind::Enum(def) => {
                let holds = matches!(attr, Attr::Enum(found, _) if *found == def);
                return (!holds).then(|| format!("a #{}", def.name));
            }
            AttrKind::Where(test, wanted) => (test(attr), wanted),
        };
        (!holds).then(|| wanted.to_owned())
    }
}

/// A part of a template, `{@name}`, that is parsed and printed by code.
pub struct Directive {
    pub name: &'static str,
    pub parse: fn(&mut OpParser<'_, '_>) -> Parsed<()>,
    pub print: fn(&mut Printer<'_>, Op),
    /// The attributes that it spells, which `{attrs}` then leaves out.
    pub attrs: &'static [&'static str],
}

/// What one result folds to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Folded {
    Value(Value),
    Constant(Attr),
}

pub type Folds = SmallVec<Folded, 1>;

/// Lets a fold function return a value, an attribute, a [`Folded`] or a list of them.
pub trait IntoFolds {
    fn into_folds(self) -> Folds;
}

impl<T: Into<Folded>> IntoFolds for T {
    fn into_folds(self) -> Folds {
        Folds::from([self.into()])
    }
}

impl<T: Into<Folded>> IntoFolds for Vec<T> {
    fn into_folds(self) -> Folds {
        self.into_iter().map(Into::into).collect()
    }
}

impl From<Value> for Folded {
    fn from(value: Value) -> Self {
        Folded::Value(value)
    }
}

impl From<Attr> for Folded {
    fn from(attr: Attr) -> Self {
        Folded::Constant(attr)
    }
}

impl Constraint {
    /// The group or attribute that this constraint takes its type from.
    pub(crate) fn source(self) -> Option<&'static str> {
        match self {
            Constraint::SameAs(name)
            | Constraint::EachAs(name)
            | Constraint::ElementOf(name)
            | Constraint::Derived(name, _) => Some(name),
            _ => None,
        }
    }

    /// The type of the group's member `index`, given a way to look up the source's members.
    pub(crate) fn infer(self, index: usize, type_of: impl Fn(&str, usize) -> Option<Type>) -> Option<Type> {
        match self {
            Constraint::Any | Constraint::Where(..) => None,
            Constraint::Is(ty) => Some(ty),
            Constraint::SameAs(name) => type_of(name, 0),
            Constraint::EachAs(name) => type_of(name, index),
            Constraint::ElementOf(name) => type_of(name, 0).map(Type::element),
            Constraint::Derived(name, derive) => type_of(name, 0).map(derive),
        }
    }
}

/// The positions of group `index` among `total` values, where at most one group varies in size.
pub(crate) fn group_range(groups: &[ValueGroup], index: usize, total: usize) -> std::ops::Range<usize> {
    let variable = (total + 1).saturating_sub(groups.len());
    let size = |group: &ValueGroup| if group.arity == Arity::One { 1 } else { variable };
    let start = groups[..index].iter().map(size).sum();
    start..start + size(&groups[index])
}

/// Whether `ty` is a scalar for which `test` holds, or a vector or tensor of such.
pub fn is_like(ty: Type, test: impl Fn(Type) -> bool) -> bool {
    !matches!(ty.kind(), TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. }) && test(ty.element())
}
