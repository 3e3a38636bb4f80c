//! Finds where each name in MLIR text is defined and used.
//!
//! The parser needs every op's syntax and stops at the first error, so the index has a reader of its own that cannot
//! fail. `lex` cuts the text into tokens, `scan` finds ops and regions by what all custom forms have in common, and
//! `scopes` and `symbols` tie each use to its definition. A [`Query`] then selects mentions by name.

mod lex;
mod query;
mod scan;
mod scopes;
mod symbols;

use std::borrow::Cow;
use std::ops::Range;

use tilery_ir::{OpDef, Registry};

pub use query::Query;

/// A place in [`Index::mentions`].
pub type MentionId = usize;
/// A place in [`Index::ops`].
pub type OpId = usize;

/// The names and ops of one text, each list in the order of the text.
#[derive(Default)]
pub struct Index {
    pub mentions: Vec<Mention>,
    pub ops: Vec<OpSpan>,
    /// Each module of a split file counts as a region.
    pub regions: Vec<RegionSpan>,
}

/// One occurrence of a name.
#[derive(Clone, Debug)]
pub struct Mention {
    /// With its sign and quotes.
    pub span: Range<usize>,
    pub namespace: Namespace,
    /// A definition is its own. An op's name has none.
    pub definition: Option<MentionId>,
    /// The innermost op in whose text this lies.
    pub op: Option<OpId>,
    /// The region that this lies in or, for an argument, belongs to.
    pub region: usize,
    /// Whether this defines an argument of a region or a block.
    pub is_argument: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    Symbol,
    Value,
    Block,
    AttrAlias,
    TypeAlias,
    Op,
}

#[derive(Clone, Debug)]
pub struct OpSpan {
    /// From its first result to its last token.
    pub span: Range<usize>,
    /// The op's results are the mentions just before this one.
    pub name: MentionId,
    pub def: Option<&'static OpDef>,
    pub parent: Option<OpId>,
    /// The symbol that it defines.
    pub symbol: Option<MentionId>,
}

#[derive(Clone, Debug)]
pub struct RegionSpan {
    pub span: Range<usize>,
    pub parent: Option<usize>,
    /// The nearest region, this one included, from which the values around it are out of reach.
    pub isolated: usize,
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Function,
    Global,
    Module,
    /// Of an op that is none of the above.
    Symbol,
    Argument,
    Local,
    Block,
    Alias,
    Op,
    Undefined,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Function => "function",
            Kind::Global => "global",
            Kind::Module => "module",
            Kind::Symbol => "symbol",
            Kind::Argument => "argument",
            Kind::Local => "local",
            Kind::Block => "block",
            Kind::Alias => "alias",
            Kind::Op => "op",
            Kind::Undefined => "undefined",
        }
    }
}

impl Namespace {
    /// What its names start with.
    pub fn sign(self) -> &'static str {
        match self {
            Namespace::Symbol => "@",
            Namespace::Value => "%",
            Namespace::Block => "^",
            Namespace::AttrAlias => "#",
            Namespace::TypeAlias => "!",
            Namespace::Op => "",
        }
    }

    pub fn of_sign(sign: u8) -> Option<Namespace> {
        use Namespace::*;
        [Symbol, Value, Block, AttrAlias, TypeAlias].into_iter().find(|namespace| namespace.sign().as_bytes() == [sign])
    }
}

impl Index {
    /// Reads any bytes. `registry` knows which ops define symbols and which are isolated; for other ops that is guessed.
    pub fn new(text: &[u8], registry: &Registry) -> Index {
        scan::scan(text, registry)
    }

    /// The name without its sign, quotes and escapes. An op's is given in full.
    pub fn name<'t>(&self, text: &'t [u8], id: MentionId) -> Cow<'t, [u8]> {
        let mention = &self.mentions[id];
        match mention.op.filter(|_| mention.namespace == Namespace::Op).and_then(|op| self.ops[op].def) {
            Some(def) if !text[mention.span.clone()].contains(&b'.') => Cow::Borrowed(def.name.as_bytes()),
            _ => lex::unquoted(&text[mention.span.clone()]),
        }
    }

    /// The name with its sign, for people to read.
    pub fn label(&self, text: &[u8], id: MentionId) -> String {
        format!("{}{}", self.mentions[id].namespace.sign(), String::from_utf8_lossy(&self.name(text, id)))
    }

    pub fn is_definition(&self, id: MentionId) -> bool {
        self.mentions[id].definition == Some(id)
    }

    pub fn kind(&self, text: &[u8], id: MentionId) -> Kind {
        let mention = &self.mentions[id];
        match (mention.namespace, mention.definition.map(|definition| &self.mentions[definition])) {
            (Namespace::Op, _) => Kind::Op,
            (_, None) => Kind::Undefined,
            (Namespace::Value, Some(definition)) if definition.is_argument => Kind::Argument,
            (Namespace::Value, _) => Kind::Local,
            (Namespace::Block, _) => Kind::Block,
            (Namespace::AttrAlias | Namespace::TypeAlias, _) => Kind::Alias,
            (Namespace::Symbol, Some(definition)) => definition
                .op
                .and_then(|op| symbols::kind_by_name(&self.name(text, self.ops[op].name)))
                .unwrap_or(Kind::Symbol),
        }
    }

    /// The mention that `offset` lies in, or just after.
    pub fn mention_at(&self, offset: usize) -> Option<MentionId> {
        let id = self.mentions.partition_point(|mention| mention.span.start <= offset).checked_sub(1)?;
        (offset <= self.mentions[id].span.end).then_some(id)
    }

    /// The definition of what `id` names and all its uses. For an op, all ops of that name.
    pub fn occurrences(&self, text: &[u8], id: MentionId) -> Vec<MentionId> {
        match (self.mentions[id].namespace, self.mentions[id].definition) {
            (Namespace::Op, _) => {
                let name = self.name(text, id);
                self.ops.iter().map(|op| op.name).filter(|&other| self.name(text, other) == name).collect()
            }
            (_, None) => vec![id],
            (_, wanted) => {
                (0..self.mentions.len()).filter(|&other| self.mentions[other].definition == wanted).collect()
            }
        }
    }

    /// The symbols whose ops lie around a mention, innermost first.
    pub fn enclosing_symbols(&self, id: MentionId) -> impl Iterator<Item = MentionId> {
        let ops = std::iter::successors(self.mentions[id].op, |&op| self.ops[op].parent);
        ops.filter_map(|op| self.ops[op].symbol).filter(move |&symbol| symbol != id)
    }

    /// The mentions that lie in an op's own text, and not in that of an op inside it.
    pub fn mentions_of(&self, op: OpId) -> impl Iterator<Item = MentionId> {
        let span = self.ops[op].span.clone();
        let [first, end] =
            [span.start, span.end].map(|at| self.mentions.partition_point(|other| other.span.start < at));
        (first..end).filter(move |&id| self.mentions[id].op == Some(op))
    }

    /// The definitions that a use at `offset` could name.
    pub fn visible_at(&self, offset: usize) -> impl Iterator<Item = MentionId> {
        let innermost = self.regions.iter().rposition(|region| (region.span.start..=region.span.end).contains(&offset));
        let around: Vec<usize> = std::iter::successors(innermost, |&region| self.regions[region].parent).collect();
        let reach = around.iter().position(|&region| self.regions[region].isolated == region).unwrap_or(0);
        (0..self.mentions.len()).filter(|&id| self.is_definition(id)).filter(move |&id| {
            let mention = &self.mentions[id];
            let Some(level) = around.iter().position(|&region| region == mention.region) else { return false };
            let is_complete = || mention.is_argument || mention.op.is_none_or(|op| self.ops[op].span.end < offset);
            match mention.namespace {
                Namespace::Value => level <= reach && mention.span.end < offset && is_complete(),
                Namespace::Block => level == 0,
                _ => true,
            }
        })
    }
}
