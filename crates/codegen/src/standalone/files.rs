//! Writes a standalone program as an ELF object, as a listing, or as LLVM IR.

use std::collections::BTreeSet;
use std::io::{self, Write};

use object::write::{Object, Relocation, SectionId, StandardSection, Symbol, SymbolId, SymbolSection};
use object::{BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf};
use rustc_hash::FxHashMap;

use super::{Data, Definition, Standalone};
use crate::Architecture;
use crate::llvm::{global_name, preamble, quoted};

const ALIGNMENT: u64 = 64;

impl Standalone {
    /// The program must have been compiled to machine code.
    pub fn write_object(&self, out: &mut dyn Write) -> io::Result<()> {
        let (architecture, absolute) = match self.processor.architecture {
            Architecture::Aarch64 => (object::Architecture::Aarch64, elf::R_AARCH64_ABS64),
            _ => (object::Architecture::X86_64, elf::R_X86_64_64),
        };
        let object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
        let mut file = ObjectFile { object, symbols: FxHashMap::default() };
        // Without this section, linkers make the stack executable.
        file.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        let mut relocations = Vec::new();
        for Definition { name, code, is_exported } in &self.functions {
            let (section, start) = file.append(StandardSection::Text, &code.bytes);
            let scope = if *is_exported { SymbolScope::Dynamic } else { SymbolScope::Compilation };
            file.define(
                name,
                SymbolKind::Text,
                scope,
                Some(section),
                start + code.entry as u64,
                code.bytes.len() - code.entry,
            );
            let own = code.relocations.iter();
            relocations.extend(own.map(|own| (section, start + own.offset as u64, own.kind, &own.symbol, own.addend)));
        }
        for (name, data) in &self.data {
            let ((section, start), length) = match data {
                Data::Bytes { bytes, is_constant: false } => (file.append(StandardSection::Data, bytes), bytes.len()),
                Data::Bytes { bytes, .. } => (file.append(StandardSection::ReadOnlyData, bytes), bytes.len()),
                Data::Text(bytes) => (file.append(StandardSection::ReadOnlyData, bytes), bytes.len()),
                &Data::Zeros(length) => {
                    let section = file.object.section_id(StandardSection::UninitializedData);
                    ((section, file.object.append_section_bss(section, length as u64, ALIGNMENT)), length)
                }
                Data::Addresses(names) => {
                    let (section, start) = file.append(StandardSection::ReadOnlyDataWithRel, &vec![0; 8 * names.len()]);
                    relocations
                        .extend(names.iter().zip(0..).map(|(name, i)| (section, start + 8 * i, absolute, name, 0)));
                    ((section, start), 8 * names.len())
                }
            };
            file.define(name, SymbolKind::Data, SymbolScope::Compilation, Some(section), start, length);
        }
        for (section, offset, r_type, name, addend) in relocations {
            let known = file.symbols.get(name.as_str()).copied();
            let symbol = known.unwrap_or_else(|| file.define(name, SymbolKind::Text, SymbolScope::Dynamic, None, 0, 0));
            let relocation = Relocation { offset, symbol, addend, flags: RelocationFlags::Elf { r_type } };
            file.object.add_relocation(section, relocation).map_err(io::Error::other)?;
        }
        out.write_all(&file.object.write().map_err(io::Error::other)?)
    }

    /// The instructions of each function, for reading. The program must have been compiled to machine code.
    pub fn write_listing(&self, out: &mut dyn Write) -> io::Result<()> {
        for Definition { name, code, .. } in self.functions.iter().rev() {
            writeln!(out, "{name}:")?;
            match &code.listing {
                Some(listing) => write!(out, "{listing}")?,
                None => (crate::disassemble(&code.bytes, code.entry).iter())
                    .try_for_each(|crate::Instruction { offset, text, .. }| writeln!(out, "  {offset:#6x}  {text}"))?,
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The program must have been compiled for LLVM.
    pub fn write_llvm(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", preamble(&self.processor))?;
        for function in self.functions.iter().rev() {
            out.write_all(&function.code.bytes)?;
            writeln!(out)?;
        }
        let declarations: BTreeSet<&String> =
            self.functions.iter().flat_map(|function| &function.code.declarations).collect();
        declarations.into_iter().try_for_each(|declaration| writeln!(out, "{declaration}"))?;
        let string = |kind: &str, bytes: &[u8]| format!("{kind} [{} x i8] c{}", bytes.len(), quoted(bytes));
        for (name, data) in &self.data {
            let contents = match data {
                Data::Bytes { bytes, is_constant } => string(if *is_constant { "constant" } else { "global" }, bytes),
                Data::Text(bytes) => string("constant", bytes),
                Data::Zeros(length) => format!("global [{length} x i8] zeroinitializer"),
                Data::Addresses(names) => {
                    let entries: Vec<String> = names.iter().map(|name| format!("ptr {}", global_name(name))).collect();
                    format!("constant [{} x ptr] [{}]", names.len(), entries.join(", "))
                }
            };
            writeln!(out, "{} = internal {contents}, align {ALIGNMENT}", global_name(name))?;
        }
        Ok(())
    }
}

struct ObjectFile<'a> {
    object: Object<'a>,
    symbols: FxHashMap<&'a str, SymbolId>,
}

impl<'a> ObjectFile<'a> {
    fn append(&mut self, section: StandardSection, bytes: &[u8]) -> (SectionId, u64) {
        let section = self.object.section_id(section);
        (section, self.object.append_section_data(section, bytes, ALIGNMENT))
    }

    fn define(
        &mut self,
        name: &'a str,
        kind: SymbolKind,
        scope: SymbolScope,
        section: Option<SectionId>,
        value: u64,
        size: usize,
    ) -> SymbolId {
        let (section, size) = (section.map_or(SymbolSection::Undefined, SymbolSection::Section), size as u64);
        let symbol =
            Symbol { name: name.into(), value, size, kind, scope, weak: false, section, flags: SymbolFlags::None };
        *self.symbols.entry(name).or_insert(self.object.add_symbol(symbol))
    }
}
