//! Finds the sections of a file, and the entries of its tables.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tilery_ir::diagnostic::BYTECODE_MAGIC;
use tilery_ir::elements::{Bytes, Resource};
use tilery_ir::parse::Parsed;
use tilery_ir::{Diagnostic, Loc, Source};

use super::cursor::Cursor;
use crate::format::{BLOB, section, version};

pub struct Tables<'s> {
    pub version: u64,
    /// The program that wrote the file.
    pub producer: String,
    pub strings: Vec<&'s [u8]>,
    pub op_names: Vec<OpName<'s>>,
    pub attrs: Vec<Entry<'s>>,
    pub types: Vec<Entry<'s>>,
    /// Those of all dialects, as they share their numbers.
    pub resources: Vec<Arc<Resource>>,
    pub properties: Vec<Cursor<'s>>,
    pub ops: Cursor<'s>,
}

pub struct OpName<'s> {
    pub dialect: &'s str,
    pub name: &'s str,
    /// Whether the producer knew the op, and so stored its properties in the op's own way.
    pub was_registered: bool,
}

/// An attribute or a type.
#[derive(Clone, Copy)]
pub struct Entry<'s> {
    pub dialect: &'s str,
    pub data: Cursor<'s>,
    pub is_text: bool,
}

impl<'s> Tables<'s> {
    pub fn read(source: &'s Arc<Source>) -> Parsed<Self> {
        let mut file = Cursor::new(source.bytes());
        file.take(BYTECODE_MAGIC.len() as u64)?;
        let (version, producer) =
            (file.number()?, file.until_zero()?.escape_ascii().take(80).map(char::from).collect());
        if version > version::NEWEST {
            let message = format!("this is bytecode of version {version}, and tilery reads up to {}", version::NEWEST);
            return Err(Diagnostic::new(Loc::default(), message));
        }
        let mut sections = [None; section::COUNT];
        while !file.is_empty() {
            let (number, contents) = file.section()?;
            match sections.get_mut(usize::from(number)) {
                Some(place @ None) => *place = Some(contents),
                _ => return Err(contents.damaged(format!("section {number} is unknown or comes twice"))),
            }
        }
        let optional = |number: u8| sections[usize::from(number)];
        let required = |number| optional(number).ok_or_else(|| file.damaged(format!("section {number} is missing")));
        let strings = strings(required(section::STRINGS)?)?;
        let (dialects, op_names) = names(required(section::DIALECTS)?, &strings, version)?;
        let (attrs, types) = entries(required(section::ENTRY_SIZES)?, required(section::ENTRIES)?, &dialects)?;
        let resources = match optional(section::RESOURCE_SIZES) {
            Some(sizes) => resources(sizes, required(section::RESOURCES)?, &strings, source)?,
            None => Vec::new(),
        };
        let properties = match version >= version::PROPERTIES {
            true => Some(required(section::PROPERTIES)?).filter(|section| !section.is_empty()),
            false => None,
        };
        let properties = properties.map_or(Ok(Vec::new()), |mut section| section.list(Cursor::sized))?;
        let ops = required(section::OPS)?;
        Ok(Tables { version, producer, strings, op_names, attrs, types, resources, properties, ops })
    }
}

/// The lengths come first, and backwards. Each string ends in a zero.
fn strings(mut section: Cursor<'_>) -> Parsed<Vec<&[u8]>> {
    let lengths = section.list(Cursor::number)?;
    let string =
        |length| section.take(length).map(|string| string.rest().split_last().map_or(&[][..], |parts| parts.1));
    lengths.into_iter().rev().map(string).collect()
}

fn names<'s>(mut section: Cursor<'s>, strings: &[&'s [u8]], version: u64) -> Parsed<(Vec<&'s str>, Vec<OpName<'s>>)> {
    let name = |c: &mut Cursor<'s>, has_flag| {
        let (number, flag) = c.flagged_if(has_flag)?;
        Ok((c.text(c.at(strings, number, "string")?)?, flag))
    };
    let dialects = section.list(|c| {
        let (dialect, has_version) = name(c, version >= version::DIALECT_VERSIONS)?;
        if has_version {
            c.section()?;
        }
        Ok(dialect)
    })?;
    if version >= version::OPTIONAL_ARGUMENT_LOCATIONS {
        let _op_count = section.number()?;
    }
    let mut ops = Vec::new();
    while !section.is_empty() {
        let dialect = *section.pick(&dialects, "dialect")?;
        let names = section.list(|c| name(c, version >= version::PROPERTIES))?;
        ops.extend(names.into_iter().map(|(name, was_registered)| OpName { dialect, name, was_registered }));
    }
    Ok((dialects, ops))
}

/// The attributes and the types.
fn entries<'s>(
    mut sizes: Cursor<'s>,
    mut data: Cursor<'s>,
    dialects: &[&'s str],
) -> Parsed<(Vec<Entry<'s>>, Vec<Entry<'s>>)> {
    let (attr_count, type_count, mut attrs) = (sizes.number()?, sizes.number()?, Vec::new());
    while !sizes.is_empty() {
        let dialect = *sizes.pick(dialects, "dialect")?;
        attrs.extend(sizes.list(|c| {
            let (size, is_binary) = c.flagged()?;
            Ok(Entry { dialect, data: data.take(size)?, is_text: !is_binary })
        })?);
    }
    if attr_count.checked_add(type_count) != Some(attrs.len() as u64) {
        return Err(sizes.damaged("the attributes and types are miscounted"));
    }
    let types = attrs.split_off(attr_count as usize);
    Ok((attrs, types))
}

fn resources<'s>(
    mut sizes: Cursor<'s>,
    mut data: Cursor<'s>,
    strings: &[&'s [u8]],
    source: &Arc<Source>,
) -> Parsed<Vec<Arc<Resource>>> {
    let mut group = |c: &mut Cursor<'s>| {
        let (_owner, mut seen) = (c.number()?, FxHashSet::default());
        c.list(|c| {
            let (name, mut entry, kind) = (*c.pick(strings, "string")?, data.take(c.number()?)?, c.byte()?);
            if !seen.insert(name) {
                return Err(c.damaged("a resource is defined twice"));
            }
            let (loc, mut blob) = (entry.loc(), None);
            if kind == BLOB && !entry.is_empty() {
                let (alignment, size) = (entry.number()?, entry.number()?);
                entry.align(alignment)?;
                blob = Some((alignment as u32, Bytes::Shared(source.clone(), entry.take(size)?.range())));
            }
            Ok(Arc::new(Resource::new(c.text(name)?.to_owned(), loc, blob)))
        })
    };
    // These belong to tools, and no op refers to them.
    sizes.list(&mut group)?;
    let mut resources = Vec::new();
    while !sizes.is_empty() {
        resources.extend(group(&mut sizes)?);
    }
    Ok(resources)
}
