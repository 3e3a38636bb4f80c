//! Writes a module as bytecode of version 6.
//!
//! It takes the forms that every version of MLIR reads alike: an attribute or a type is its text unless it holds
//! data, and an op's properties are among its attributes unless MLIR keeps one of them as plain data.

use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tilery_ir::diagnostic::{BYTECODE_MAGIC, Lines};
use tilery_ir::elements::{Data, Resource};
use tilery_ir::print::FOREIGN_PROPERTIES;
use tilery_ir::{Attr, Attrs, Block, Ir, Op, OpDef, Region, Source, Traits, Type, Value};

use crate::format::{BLOB, PADDING, attr, has, section, version};
use crate::properties::{Layout, SEGMENT_SIZES, Stored, has_segment_sizes, layouts};

/// Each op records its place in `source`, if that is given.
pub fn write(ir: &Ir, source: Option<&Source>, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = Writer { ir, source: source.map(|source| (source, source.lines())), tables: Tables::default() };
    let mut ops = Encoded::default();
    ops.flagged(1, false);
    writer.op(&mut ops, ir.root(), &mut Numbers::default());
    writer.tables.write(ops, out)
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Encoded(Vec<u8>);

impl Encoded {
    fn of(numbers: impl IntoIterator<Item = u64>) -> Encoded {
        let mut encoded = Encoded::default();
        numbers.into_iter().for_each(|number| encoded.number(number));
        encoded
    }

    fn number(&mut self, number: u64) {
        match number.checked_ilog2().unwrap_or(0) as usize / 7 {
            more @ ..8 => self.0.extend(&((number << 1 | 1) << more).to_le_bytes()[..=more]),
            _ => self.0.extend([0].into_iter().chain(number.to_le_bytes())),
        }
    }

    fn flagged(&mut self, number: u64, flag: bool) {
        self.number(number << 1 | u64::from(flag));
    }

    fn list(&mut self, numbers: impl ExactSizeIterator<Item = u64>) {
        self.number(numbers.len() as u64);
        numbers.for_each(|number| self.number(number));
    }

    fn sized(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.0.extend(bytes);
    }

    fn section(&mut self, number: u8, contents: &Encoded) {
        self.0.push(number);
        self.sized(&contents.0);
    }

    /// Pads to a multiple of `alignment`, if the bytes are to follow `offset` others.
    fn pad(&mut self, offset: usize, alignment: usize) {
        self.0.resize((offset + self.0.len()).next_multiple_of(alignment) - offset, PADDING);
    }
}

/// Distinct items, numbered in the order of their first use.
struct Table<T>(FxHashMap<T, u64>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table(FxHashMap::default())
    }
}

impl<T: Eq + std::hash::Hash> Table<T> {
    fn number(&mut self, item: T) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(item).or_insert(next)
    }

    fn into_items(self) -> Vec<T> {
        let mut items: Vec<_> = self.0.into_iter().collect();
        items.sort_by_key(|item| item.1);
        items.into_iter().map(|item| item.0).collect()
    }
}

#[derive(Default)]
struct Tables {
    strings: Table<Vec<u8>>,
    op_names: Table<&'static OpDef>,
    /// Each with whether it is binary.
    attrs: Table<(Encoded, bool)>,
    known_attrs: FxHashMap<Attr, u64>,
    types: Table<Type>,
    resource_names: Table<String>,
    resources: Vec<Arc<Resource>>,
    properties: Table<Encoded>,
    /// For each op that has been seen, its layout if it needs one.
    layouts: FxHashMap<&'static OpDef, Option<Layout>>,
}

/// The numbers of the values and blocks of the regions around an op.
#[derive(Default)]
struct Numbers {
    values: FxHashMap<Value, u64>,
    blocks: FxHashMap<Block, u64>,
}

struct Writer<'a> {
    ir: &'a Ir,
    source: Option<(&'a Source, Lines)>,
    tables: Tables,
}

impl Writer<'_> {
    fn op(&mut self, out: &mut Encoded, op: Op, numbers: &mut Numbers) {
        let (ir, def, mut attrs) = (self.ir, self.ir.def(op), self.ir.attrs(op).clone());
        if has_segment_sizes(def) {
            attrs.set(
                SEGMENT_SIZES,
                Attr::DenseArray(Type::I32, ir.segments(op).iter().map(|&size| size.into()).collect()),
            );
        }
        let properties = self.tables.take_properties(def, &mut attrs);
        let parts = [
            (has::ATTRS, attrs.is_empty()),
            (has::PROPERTIES, properties.is_none()),
            (has::RESULTS, ir.results(op).is_empty()),
            (has::OPERANDS, ir.operands(op).is_empty()),
            (has::SUCCESSORS, ir.successors(op).is_empty()),
            (has::REGIONS, ir.regions(op).is_empty()),
        ];
        let parts: u8 = parts.iter().filter(|part| !part.1).map(|part| part.0).sum();
        out.number(self.tables.op_names.number(def));
        out.0.push(parts);
        out.number(self.place(op));
        if parts & has::ATTRS != 0 {
            out.number(self.tables.attr(&Attr::Dict(Arc::new(attrs))));
        }
        properties.into_iter().for_each(|number| out.number(number));
        if parts & has::RESULTS != 0 {
            out.list(ir.results(op).iter().map(|&result| self.tables.types.number(ir.type_of(result))));
        }
        if parts & has::OPERANDS != 0 {
            out.list(ir.operands(op).iter().map(|operand| numbers.values[operand]));
        }
        if parts & has::SUCCESSORS != 0 {
            out.list(ir.successors(op).iter().map(|block| numbers.blocks[block]));
        }
        if parts & has::REGIONS != 0 {
            // To call a region isolated only lets a reader skip it.
            out.flagged(ir.regions(op).len() as u64, false);
            ir.regions(op).iter().for_each(|&region| self.region(out, region, numbers));
        }
    }

    fn region(&mut self, out: &mut Encoded, region: Region, numbers: &mut Numbers) {
        let (ir, blocks) = (self.ir, self.ir.blocks(region));
        out.number(blocks.len() as u64);
        if blocks.is_empty() {
            return;
        }
        let defined = |&block: &Block| ir.arguments(block).iter().chain(ir.ops(block).flat_map(|op| ir.results(op)));
        let values: Vec<Value> = blocks.iter().flat_map(defined).copied().collect();
        numbers.values.extend(values.iter().copied().zip(numbers.values.len() as u64..));
        numbers.blocks.extend(blocks.iter().copied().zip(0..));
        out.number(values.len() as u64);
        for &block in blocks {
            let arguments = ir.arguments(block);
            out.flagged(ir.ops(block).count() as u64, !arguments.is_empty());
            if !arguments.is_empty() {
                // Each type's flag says that no location follows, and the last byte that no order of uses does.
                out.list(arguments.iter().map(|&argument| self.tables.types.number(ir.type_of(argument)) << 1));
                out.0.push(0);
            }
            ir.ops(block).for_each(|op| self.op(out, op, numbers));
        }
        values.iter().for_each(|value| _ = numbers.values.remove(value));
    }

    fn place(&mut self, op: Op) -> u64 {
        let encoded = match &self.source {
            Some((source, lines)) => {
                let (file, line, column) = source.place(lines, self.ir.loc(op));
                Encoded::of([attr::FILE_PLACE, self.tables.attr(&Attr::string(file)), line as u64, column as u64])
            }
            None => Encoded::of([attr::UNKNOWN_PLACE]),
        };
        self.tables.attrs.number((encoded, true))
    }
}

impl Tables {
    /// Moves out of `attrs` what must be stored as properties, and gives their number.
    fn take_properties(&mut self, def: &'static OpDef, attrs: &mut Attrs) -> Option<u64> {
        if let Some(foreign) = attrs.remove(FOREIGN_PROPERTIES) {
            let encoded = Encoded::of([self.attr(&foreign)]);
            return Some(self.properties.number(encoded));
        }
        let has_plain_data =
            |layout: &Layout| layout.iter().any(|field| matches!(field.1, Stored::Flag | Stored::Number));
        let needed = || layouts(def, version::NEWEST, "").into_iter().next().filter(has_plain_data);
        let mut out = Encoded::default();
        for (name, stored) in self.layouts.entry(def).or_insert_with(needed).clone()? {
            match (stored, attrs.remove(name)) {
                (Stored::Required, Some(attr)) => out.number(self.attr(&attr)),
                (Stored::Optional, Some(attr)) => out.flagged(self.attr(&attr), true),
                (Stored::Flag, attr) => out.0.push(attr.is_some().into()),
                (Stored::Number, Some(attr)) => out.number(attr.case().into()),
                (Stored::Segments(_), Some(sizes)) => {
                    out.flagged(sizes.ints().len() as u64, false);
                    sizes.ints().iter().for_each(|&size| out.number(size as u64));
                }
                (_, None) => out.number(0),
            }
        }
        Some(self.properties.number(out))
    }

    fn attr(&mut self, attr: &Attr) -> u64 {
        if let Some(&number) = self.known_attrs.get(attr) {
            return number;
        }
        let entry = self.binary(attr).map_or_else(|| (text(attr), false), |encoded| (encoded, true));
        let number = self.attrs.number(entry);
        self.known_attrs.insert(attr.clone(), number);
        number
    }

    fn binary(&mut self, value: &Attr) -> Option<Encoded> {
        Some(match value {
            Attr::Str(bytes) => Encoded::of([attr::STRING, self.strings.number(bytes.to_vec())]),
            Attr::Array(items) => Encoded::of(
                [attr::ARRAY, items.len() as u64].into_iter().chain(items.iter().map(|item| self.attr(item))),
            ),
            Attr::Dict(attrs) => {
                let entries = attrs.iter().flat_map(|(name, item)| [self.attr(&Attr::string(name)), self.attr(item)]);
                Encoded::of([attr::DICTIONARY, attrs.iter().len() as u64].into_iter().chain(entries))
            }
            Attr::Elements(elements) => {
                let (ty, scalar) =
                    (elements.ty(), elements.ty().element().complex_part().unwrap_or(elements.ty().element()));
                let has_whole_bytes =
                    scalar.bits().map(|bits| bits as usize) == scalar.byte_size().map(|size| 8 * size);
                match elements.data() {
                    Data::Resource(resource) => {
                        let number = self.resource_names.number(resource.name.clone());
                        self.resources.extend((number == self.resources.len() as u64).then(|| resource.clone()));
                        Encoded::of([attr::RESOURCE, self.types.number(ty), number])
                    }
                    Data::Dense(bytes) if has_whole_bytes && !elements.is_sparse() => {
                        let mut encoded = Encoded::of([attr::DENSE, self.types.number(ty)]);
                        encoded.sized(bytes);
                        encoded
                    }
                    _ => return None,
                }
            }
            _ => return None,
        })
    }

    fn write(mut self, ops: Encoded, out: &mut dyn Write) -> io::Result<()> {
        let mut file = Encoded(BYTECODE_MAGIC.to_vec());
        file.number(version::NEWEST);
        file.0.extend(text(format_args!("tilery {}", env!("CARGO_PKG_VERSION"))).0);
        file.section(section::DIALECTS, &dialects(self.op_names.into_items(), &mut self.strings));
        let types = self.types.into_items().into_iter().map(|ty| (text(ty), false)).collect();
        let (sizes, entries) = entries([self.attrs.into_items(), types]);
        file.section(section::ENTRY_SIZES, &sizes);
        file.section(section::ENTRIES, &entries);
        file.section(section::OPS, &ops);
        let mut properties = Encoded::of([self.properties.0.len() as u64]);
        self.properties.into_items().iter().for_each(|encoded| properties.sized(&encoded.0));
        file.section(section::PROPERTIES, &properties);
        let names: Vec<u64> =
            self.resources.iter().map(|resource| self.strings.number(resource.name.clone().into())).collect();
        let (strings, mut table) = (self.strings.into_items(), Encoded::default());
        table.list(strings.iter().rev().map(|string| string.len() as u64 + 1));
        table.0.extend(strings.iter().flat_map(|string| string.iter().chain(&[0])));
        file.section(section::STRINGS, &table);
        if names.is_empty() { out.write_all(&file.0) } else { write_with_resources(file, &self.resources, &names, out) }
    }
}

/// The number of the builtin dialect, under which all attributes, types and resources are filed.
const BUILTIN: u64 = 0;

fn text(item: impl std::fmt::Display) -> Encoded {
    Encoded(format!("{item}\0").into_bytes())
}

fn dialects(ops: Vec<&'static OpDef>, strings: &mut Table<Vec<u8>>) -> Encoded {
    let (mut dialects, mut groups) = (Table::default(), Encoded::of([ops.len() as u64]));
    dialects.number("builtin");
    for def in ops {
        let (dialect, name) = def.name.split_once('.').unwrap_or((def.name, ""));
        groups.0.extend(Encoded::of([dialects.number(dialect), 1]).0);
        groups.flagged(strings.number(name.into()), !def.has(Traits::UNREGISTERED));
    }
    let mut section = Encoded::default();
    // Each name's flag says that no version follows.
    section.list(dialects.into_items().into_iter().map(|dialect| strings.number(dialect.into()) << 1));
    section.0.extend(groups.0);
    section
}

/// The sizes and the data of the attributes and the types.
fn entries(lists: [Vec<(Encoded, bool)>; 2]) -> (Encoded, Encoded) {
    let (mut sizes, mut data) = (Encoded::of(lists.iter().map(|list| list.len() as u64)), Encoded::default());
    for list in lists.into_iter().filter(|list| !list.is_empty()) {
        sizes.0.extend(Encoded::of([BUILTIN, list.len() as u64]).0);
        for (entry, is_binary) in list {
            sizes.flagged(entry.0.len() as u64, is_binary);
            data.0.extend(entry.0);
        }
    }
    (sizes, data)
}

/// The weights come last, and pass through memory a piece at a time.
fn write_with_resources(
    mut file: Encoded,
    resources: &[Arc<Resource>],
    names: &[u64],
    out: &mut dyn Write,
) -> io::Result<()> {
    const PIECE: usize = 1 << 20;
    /// `mlir-opt` refuses more than its own buffer has, which for a pipe or a small file is this.
    const MOST_ALIGNMENT: u32 = 16;
    let alignment_of = |resource: &Resource| {
        resource.alignment().filter(|alignment| alignment.is_power_of_two()).unwrap_or(1).min(MOST_ALIGNMENT) as usize
    };
    // No tool has resources, and one dialect has.
    let (mut sizes, mut headers, mut total) = (Encoded::of([0, BUILTIN, names.len() as u64]), Vec::new(), 0);
    for (resource, &name) in resources.iter().zip(names) {
        let mut header = Encoded::default();
        if let Some(size) = resource.size() {
            header = Encoded::of([alignment_of(resource) as u64, size as u64]);
            header.pad(total, alignment_of(resource));
        }
        let size = header.0.len() + resource.size().unwrap_or(0);
        sizes.0.extend(Encoded::of([name, size as u64]).0.into_iter().chain([BLOB]));
        total += size;
        headers.push(header);
    }
    file.section(section::RESOURCE_SIZES, &sizes);
    let alignment = resources.iter().map(|resource| alignment_of(resource)).max().unwrap_or(1);
    file.0.push(section::RESOURCES | section::IS_ALIGNED);
    file.0.extend(Encoded::of([total as u64, alignment as u64]).0);
    file.pad(0, alignment);
    out.write_all(&file.0)?;
    let mut buffer = vec![0; PIECE.min(total)];
    for (resource, header) in resources.iter().zip(headers) {
        out.write_all(&header.0)?;
        let size = resource.size().unwrap_or(0);
        for start in (0..size).step_by(PIECE) {
            let piece = &mut buffer[..PIECE.min(size - start)];
            resource.read_into(start, piece).map_err(io::Error::other)?;
            out.write_all(piece)?;
        }
    }
    Ok(())
}
