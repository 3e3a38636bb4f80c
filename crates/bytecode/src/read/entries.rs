//! Decodes each attribute and type once, within the limits that aliases have in the text form.

use std::sync::Arc;

use tilery_ir::parse::{MAX_ALIAS_EXPANSION, MAX_NESTING, Parsed, parse_attr, parse_type};
use tilery_ir::{Attr, Diagnostic, Registry, Source, Type};

use super::cursor::Cursor;
use super::tables::{Entry, Tables};

pub struct Entries<'t, 's> {
    pub tables: &'t Tables<'s>,
    pub source: &'s Arc<Source>,
    pub registry: &'s Arc<Registry>,
    attrs: Vec<Option<(Attr, Expansion)>>,
    types: Vec<Option<(Type, Expansion)>>,
    /// For each entry that is being decoded, its parts so far.
    open: Vec<Expansion>,
}

/// How deep and how long an entry would be, written out.
#[derive(Clone, Copy, Default)]
struct Expansion {
    depth: usize,
    bytes: usize,
}

impl<'t, 's> Entries<'t, 's> {
    pub fn new(tables: &'t Tables<'s>, source: &'s Arc<Source>, registry: &'s Arc<Registry>) -> Self {
        let (attrs, types) = (vec![None; tables.attrs.len()], vec![None; tables.types.len()]);
        Entries { tables, source, registry, attrs, types, open: Vec::new() }
    }

    /// The attribute whose number comes next.
    pub fn attr(&mut self, c: &mut Cursor<'s>) -> Parsed<Attr> {
        let number = c.number()?;
        self.attr_at(c, number)
    }

    pub fn attr_at(&mut self, c: &Cursor<'s>, number: u64) -> Parsed<Attr> {
        let known = match c.at(&self.attrs, number, "attribute")?.clone() {
            Some(known) => known,
            None => {
                let decoded = self.decode(self.tables.attrs[number as usize], parse_attr, Self::builtin_attr)?;
                self.attrs[number as usize].insert(decoded).clone()
            }
        };
        self.count(c, known.1).map(|()| known.0)
    }

    /// The type whose number comes next.
    pub fn ty(&mut self, c: &mut Cursor<'s>) -> Parsed<Type> {
        let number = c.number()?;
        self.type_at(c, number)
    }

    pub fn type_at(&mut self, c: &Cursor<'s>, number: u64) -> Parsed<Type> {
        let known = match *c.at(&self.types, number, "type")? {
            Some(known) => known,
            None => {
                let decoded = self.decode(self.tables.types[number as usize], parse_type, Self::builtin_type)?;
                *self.types[number as usize].insert(decoded)
            }
        };
        self.count(c, known.1).map(|()| known.0)
    }

    /// The string whose number comes next.
    pub fn string(&mut self, c: &mut Cursor<'s>) -> Parsed<&'s [u8]> {
        let string = *c.pick(&self.tables.strings, "string")?;
        self.count(c, Expansion { depth: 0, bytes: string.len() }).map(|()| string)
    }

    /// The text of the string attribute whose number comes next.
    pub fn name(&mut self, c: &mut Cursor<'s>) -> Parsed<Arc<str>> {
        self.attr(c)?.as_str().map(Arc::from).ok_or_else(|| c.damaged("expected a name"))
    }

    /// Has the parser read `text`, so that its rules hold here too.
    pub fn parse<T>(&self, c: &Cursor<'s>, text: &str, parse: fn(&str, &Arc<Registry>) -> Parsed<T>) -> Parsed<T> {
        parse(text, self.registry).map_err(|error| Diagnostic { loc: c.loc(), ..error })
    }

    /// The error for something that a newer MLIR, or a dialect, stores in a way of its own.
    pub fn unreadable(&self, c: &Cursor<'s>, what: impl std::fmt::Display) -> Diagnostic {
        let producer = &self.tables.producer;
        Diagnostic::new(c.loc(), format!("cannot read {what} as {producer} wrote it; use the text form"))
    }

    fn decode<T>(
        &mut self,
        Entry { dialect, mut data, is_text }: Entry<'s>,
        parse: fn(&str, &Arc<Registry>) -> Parsed<T>,
        builtin: fn(&mut Self, &mut Cursor<'s>) -> Parsed<T>,
    ) -> Parsed<(T, Expansion)> {
        if self.open.len() >= MAX_NESTING {
            return Err(too_deep(&data));
        }
        self.open.push(Expansion { depth: 0, bytes: data.rest().len() });
        let item = match (is_text, dialect) {
            (true, _) => data.until_zero().and_then(|text| self.parse(&data, data.text(text)?, parse)),
            (false, "builtin") => builtin(self, &mut data),
            (false, _) => Err(self.unreadable(&data, format!("an attribute or a type of the dialect '{dialect}'"))),
        };
        let expansion = self.open.pop().expect("it was pushed above");
        item.and_then(|item| data.expect_end().map(|()| (item, expansion)))
    }

    /// Counts a part towards the entry that is being decoded.
    fn count(&mut self, c: &Cursor<'s>, part: Expansion) -> Parsed<()> {
        /// A long list of small entries takes this many times its own bytes, at most.
        const GROWTH: usize = 16;
        let Some(whole) = self.open.last_mut() else { return Ok(()) };
        *whole = Expansion { depth: whole.depth.max(part.depth + 1), bytes: whole.bytes + part.bytes };
        let most = MAX_ALIAS_EXPANSION + GROWTH * self.source.bytes().len();
        match *whole {
            Expansion { depth: MAX_NESTING.., .. } => Err(too_deep(c)),
            Expansion { bytes, .. } if bytes > most => {
                Err(Diagnostic::new(c.loc(), format!("this attribute or type stands for more than {most} bytes")))
            }
            _ => Ok(()),
        }
    }
}

pub fn too_deep(c: &Cursor<'_>) -> Diagnostic {
    Diagnostic::new(c.loc(), format!("this is nested more than {MAX_NESTING} levels deep"))
}
