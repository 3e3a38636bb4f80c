//! Reads MLIR's text form, custom and generic.
//!
//! There is no token stream, because what a token is depends on the context (`4x?xf32`). [`Parser`]
//! is a cursor that always rests on the start of the next token. An op's own parse function gets an
//! [`OpParser`], which also collects the parts of that op.

mod affine;
mod attrs;
mod cursor;
mod elements;
mod op;
mod regions;
mod types;

use std::iter::repeat;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use op::OpParser;
pub use regions::{Argument, ValueRef};

use crate::diagnostic::BYTE_ORDER_MARK;
use crate::elements::{ALIGNMENT_DIGITS, Blob, Resource};
use crate::registry::Upgrade;
use crate::verify::verify;
use crate::{AffineMap, Attr, Builder, Diagnostic, Ir, Loc, Op, Registry, Source, Type};

pub type Parsed<T> = Result<T, Diagnostic>;

/// The line between the modules of a file that holds several.
pub const SPLIT_MARKER: &str = "// -----";

/// How deep regions, attributes, types and affine expressions may nest.
pub const MAX_NESTING: usize = 2_000;

/// How much text the aliases inside one alias may stand for. A few lines could otherwise double it many times.
pub const MAX_ALIAS_EXPANSION: usize = 1 << 22;

/// How deep and how long an alias would be, written out.
#[derive(Clone, Copy, Default)]
struct Expansion {
    depth: usize,
    bytes: usize,
}

#[derive(Clone, Default)]
pub struct ParseOptions {
    pub allow_unregistered: bool,
    /// The bytes of the source to read, if not all.
    pub range: Option<Range<usize>>,
}

/// Reads and verifies a module. Top-level ops that are not one module are wrapped in one.
pub fn parse(source: &Arc<Source>, registry: &Arc<Registry>, options: &ParseOptions) -> Parsed<Ir> {
    let mut parser = Parser::new(source, registry, options);
    parser.file()?;
    finish(parser.ir, parser.upgrades)
}

/// The last step of any reader: verifies the top-level ops that it has put into `ir`, and upgrades the old ones.
pub fn finish(mut ir: Ir, upgrades: Vec<(Op, &'static Upgrade)>) -> Parsed<Ir> {
    let only = ir.first_op(ir.top()).filter(|&op| ir.next_op(op).is_none());
    if let Some(module) = only.filter(|&op| ir.is(op, ir.registry().module)) {
        ir.detach_op(module);
        ir.set_root(module);
    }
    verify(&ir)?;
    if !upgrades.is_empty() {
        upgrades.into_iter().try_for_each(|(op, upgrade)| upgrade.0(&mut Builder::before(&mut ir, op), op))?;
        verify(&ir)?;
    }
    Ok(ir)
}

/// The type of each value up to the first error, with the place where its name is defined.
pub fn value_types(source: &Arc<Source>, registry: &Arc<Registry>, options: &ParseOptions) -> Vec<(Loc, Type)> {
    let mut parser = Parser { definitions: Some(Vec::new()), ..Parser::new(source, registry, options) };
    _ = parser.file();
    parser.definitions.unwrap_or_default()
}

/// The parts of a text between the lines that hold only `marker`, or the heading of an IR dump that starts with it.
pub fn parts(text: &[u8], marker: Option<&str>) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut seen) = (Vec::new(), 0, 0);
    for (at, marker) in
        marker.into_iter().flat_map(|marker| memchr::memmem::find_iter(text, marker).zip(repeat(marker)))
    {
        if at < seen {
            continue;
        }
        let line_start = memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
        seen = memchr::memchr(b'\n', &text[at..]).map_or(text.len(), |length| at + length + 1);
        let rest = text[line_start..seen].trim_ascii().strip_prefix(marker.as_bytes());
        if rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"// IR Dump")) {
            parts.push(start..line_start);
            start = seen;
        }
    }
    parts.push(start..text.len());
    parts
}

/// Reads a type that stands alone, such as one from the command line.
pub fn parse_type(text: &str, registry: &Arc<Registry>) -> Parsed<Type> {
    parse_alone(text, registry, |parser| parser.ty())
}

/// Reads an attribute that stands alone.
pub fn parse_attr(text: &str, registry: &Arc<Registry>) -> Parsed<Attr> {
    parse_alone(text, registry, |parser| parser.attr())
}

fn parse_alone<T>(text: &str, registry: &Arc<Registry>, read: fn(&mut Parser<'_>) -> Parsed<T>) -> Parsed<T> {
    let source = Arc::new(Source::new("", text));
    let mut parser = Parser::new(&source, registry, &ParseOptions::default());
    let item = read(&mut parser)?;
    if parser.at_end() { Ok(item) } else { Err(parser.expected("nothing more")) }
}

pub struct Parser<'s> {
    source: &'s Arc<Source>,
    /// The source, up to the end of what is to be read.
    text: &'s [u8],
    at: usize,
    /// The text before this place has been given back to the system.
    released: usize,
    depth: usize,
    allow_unregistered: bool,
    pub ir: Ir,
    attr_aliases: FxHashMap<&'s str, (Attr, Expansion)>,
    type_aliases: FxHashMap<&'s str, (Type, Expansion)>,
    /// While an alias is being defined, what it stands for so far.
    expansion: Option<Expansion>,
    /// Shaped types by their spelling: most types in a file have been seen before.
    known_types: FxHashMap<&'s [u8], Type>,
    known_maps: FxHashMap<&'s [u8], AffineMap>,
    /// Each resource with the size in bytes that its first use implies.
    resources: FxHashMap<String, (Arc<Resource>, usize)>,
    scopes: regions::Scopes<'s>,
    upgrades: Vec<(Op, &'static Upgrade)>,
    /// Only kept for [`value_types`].
    definitions: Option<Vec<(Loc, Type)>>,
}

impl<'s> Parser<'s> {
    fn new(source: &'s Arc<Source>, registry: &Arc<Registry>, options: &ParseOptions) -> Self {
        let range = options.range.clone().unwrap_or(0..source.bytes().len());
        let mut parser = Parser {
            source,
            text: &source.bytes()[..range.end],
            at: range.start,
            depth: 0,
            allow_unregistered: options.allow_unregistered,
            ir: Ir::new(registry.clone()),
            attr_aliases: FxHashMap::default(),
            type_aliases: FxHashMap::default(),
            expansion: None,
            known_types: FxHashMap::default(),
            known_maps: FxHashMap::default(),
            released: range.start,
            resources: FxHashMap::default(),
            scopes: regions::Scopes::default(),
            upgrades: Vec::new(),
            definitions: None,
        };
        parser.advance(if parser.rest().starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
        parser
    }

    fn file(&mut self) -> Parsed<()> {
        if self.source.is_bytecode() {
            return Err(self.error("this is MLIR bytecode, but text is needed here"));
        }
        if self.rest().starts_with(b"\xFF\xFE") || self.rest().starts_with(b"\xFE\xFF") {
            return Err(self.error("this file is UTF-16; save it as UTF-8"));
        }
        let top = self.ir.top();
        self.scopes.enter("builtin", true);
        while !self.at_end() {
            match self.peek() {
                b'#' | b'!' => self.alias()?,
                _ if self.eat("{-#") => self.metadata()?,
                _ => self.op(top)?,
            }
        }
        self.scopes.leave(&self.ir)
    }

    fn alias(&mut self) -> Parsed<()> {
        let (loc, sigil) = (self.loc(), self.peek());
        let name = self.sigil_name()?;
        if name.contains('.') {
            return Err(Diagnostic::new(loc, "an alias cannot have a '.', which marks a dialect's name"));
        }
        self.expect("=")?;
        self.expansion = Some(Expansion::default());
        let measure = |p: &mut Self| {
            p.expansion
                .take()
                .map(|so_far| Expansion { bytes: so_far.bytes + p.at - loc.0, ..so_far })
                .unwrap_or_default()
        };
        let is_repeated = if sigil == b'#' {
            let entry = (self.attr()?, measure(self));
            self.attr_aliases.insert(name, entry).is_some()
        } else {
            let entry = (self.ty()?, measure(self));
            self.type_aliases.insert(name, entry).is_some()
        };
        if is_repeated { Err(Diagnostic::new(loc, format!("the alias '{name}' is defined twice"))) } else { Ok(()) }
    }

    /// Counts a use of an alias against the limits, as if it were written out.
    fn expand<T>(&mut self, (item, used): (T, Expansion)) -> Parsed<T> {
        let depth = self.depth;
        self.depth += used.depth;
        self.descend()?;
        self.depth = depth;
        if let Some(own) = &mut self.expansion {
            own.bytes += used.bytes;
            if own.bytes > MAX_ALIAS_EXPANSION {
                return Err(
                    self.error(format!("the aliases in this alias stand for more than {MAX_ALIAS_EXPANSION} bytes"))
                );
            }
        }
        Ok(item)
    }

    /// Reads `section: { dialect: { key: value, .. }, .. }, .. #-}`.
    fn metadata(&mut self) -> Parsed<()> {
        self.list_until("#-}", |p| {
            let section = p.key()?;
            p.expect("{")?;
            p.list_until("}", |p| {
                let is_builtin = p.key()? == "builtin" && section == "dialect_resources";
                p.expect("{")?;
                p.list_until("}", |p| {
                    let name = p.key()?;
                    if is_builtin { p.blob(&name) } else { p.attr().map(drop) }
                })
            })
        })
        .map(drop)
    }

    fn key(&mut self) -> Parsed<String> {
        let key = self.keyword_or_string()?.into_owned();
        self.expect(":")?;
        Ok(key)
    }

    fn blob(&mut self, name: &str) -> Parsed<()> {
        if !self.peek_is("\"0x") {
            return Err(self.expected("a string of hex digits that starts with 0x"));
        }
        let start = self.at + "\"0x".len();
        let resource = self.resources.get(name);
        // Jumping to where the string must end leaves its pages untouched. Decoding checks the digits.
        let likely_end = resource.and_then(|(_, size)| size.checked_mul(2)?.checked_add(start + ALIGNMENT_DIGITS));
        let end = likely_end
            .filter(|&end| self.text.get(end) == Some(&b'"') && self.text[end - 1].is_ascii_hexdigit())
            .or_else(|| Some(start + memchr::memchr(b'"', &self.text[start..])?))
            .ok_or_else(|| self.error("this string does not end"))?;
        if end - start < ALIGNMENT_DIGITS || !(end - start).is_multiple_of(2) {
            return Err(self.error("a resource is four bytes of alignment and then whole bytes, in hex"));
        }
        let blob = Blob::Hex(self.source.clone(), start..end);
        if resource.is_some_and(|(resource, _)| resource.blob.set(blob).is_err()) {
            return Err(self.error(format!("the resource '{name}' is defined twice")));
        }
        self.advance(end + 1 - self.at);
        Ok(())
    }
}
