//! The text of one function while it is written: its values, its blocks and what it calls.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use super::global_name;
use crate::Processor;
use crate::emitter::{Address, CSignature, CType, Kind, MachineCode};

pub struct LlvmEmitter<'a> {
    pub(super) processor: &'a Processor,
    header: String,
    pub(super) parameters: Vec<(CType, Reg)>,
    pub(super) result: Option<CType>,
    /// The type of each value, and its name or its literal.
    values: Vec<(String, String)>,
    blocks: Vec<Block>,
    /// In the order in which they were entered.
    layout: Vec<usize>,
    declarations: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Reg(usize);

#[derive(Default)]
struct Block {
    /// Each with the entries of its `phi`.
    parameters: Vec<(Reg, Vec<String>)>,
    text: String,
}

pub(super) fn c_type(ty: CType) -> String {
    match ty {
        CType::Bool => "i8".into(),
        CType::Int(bits) => format!("i{bits}"),
        CType::Pointer => "ptr".into(),
        CType::Float => "float".into(),
        CType::Double => "double".into(),
    }
}

/// The attribute by which C's convention widens a narrow integer.
pub(super) fn extension(ty: Option<CType>) -> &'static str {
    if matches!(ty, Some(CType::Bool | CType::Int(..64))) { " signext" } else { "" }
}

impl<'a> LlvmEmitter<'a> {
    pub fn new(processor: &'a Processor, name: &str) -> Self {
        let word = CType::Int(64);
        Self::for_c(processor, name, CSignature { parameters: &[word; 3], result: Some(word) }, false)
    }

    pub fn for_c(processor: &'a Processor, name: &str, signature: CSignature<'_>, is_exported: bool) -> Self {
        let (header, parameters, values, declarations) = Default::default();
        let (result, blocks, layout) = (signature.result, vec![Block::default()], vec![0]);
        let mut this = Self { processor, header, parameters, result, values, blocks, layout, declarations };
        let mut list = Vec::new();
        for &ty in signature.parameters {
            let value = this.fresh(c_type(ty));
            list.push(format!("{}{} {}", c_type(ty), extension(Some(ty)), this.name(value)));
            this.parameters.push((ty, value));
        }
        let (linkage, returned) = (if is_exported { "" } else { " internal" }, result.map_or("void".into(), c_type));
        this.header =
            format!("define{linkage}{} {returned} {}({})", extension(result), global_name(name), list.join(", "));
        this
    }

    pub(super) fn literal(&mut self, ty: String, text: String) -> Reg {
        self.values.push((ty, text));
        Reg(self.values.len() - 1)
    }

    fn fresh(&mut self, ty: String) -> Reg {
        self.literal(ty, format!("%v{}", self.values.len()))
    }

    pub(super) fn name(&self, value: Reg) -> &str {
        &self.values[value.0].1
    }

    pub(super) fn type_of(&self, value: Reg) -> String {
        self.values[value.0].0.clone()
    }

    /// A value as an operand, after its type.
    pub(super) fn typed(&self, value: Reg) -> String {
        format!("{} {}", self.values[value.0].0, self.name(value))
    }

    fn current(&self) -> usize {
        self.layout[self.layout.len() - 1]
    }

    pub(super) fn line(&mut self, instruction: impl Display) {
        let block = self.current();
        _ = writeln!(self.blocks[block].text, "  {instruction}");
    }

    pub(super) fn value(&mut self, ty: String, instruction: impl Display) -> Reg {
        let value = self.fresh(ty);
        self.line(format_args!("%v{} = {instruction}", value.0));
        value
    }

    /// Does nothing if the value has the type already.
    pub(super) fn cast(&mut self, opcode: &str, value: Reg, to: String) -> Reg {
        let instruction = format!("{opcode} {} to {to}", self.typed(value));
        if self.type_of(value) == to { value } else { self.value(to, instruction) }
    }

    pub(super) fn binary(&mut self, opcode: &str, a: Reg, b: Reg) -> Reg {
        self.value(self.type_of(a), format!("{opcode} {}, {}", self.typed(a), self.name(b)))
    }

    pub(super) fn declare(&mut self, declaration: String) {
        self.declarations.insert(declaration);
    }

    /// Calls `llvm.NAME`, whose name must spell its types. A result of type `void` is no value.
    pub(super) fn intrinsic(&mut self, name: &str, result: String, arguments: &[Reg]) -> Reg {
        let types: Vec<String> = arguments.iter().map(|&value| self.type_of(value)).collect();
        self.declare(format!("declare {result} @llvm.{name}({})", types.join(", ")));
        let arguments: Vec<String> = arguments.iter().map(|&value| self.typed(value)).collect();
        let call = format!("call {result} @llvm.{name}({})", arguments.join(", "));
        if result == "void" {
            self.line(call);
            return self.literal(result, String::new());
        }
        self.value(result, call)
    }

    pub(super) fn small_int(&mut self, number: usize) -> Reg {
        self.literal("i32".into(), number.to_string())
    }

    pub(super) fn lane_count(&self, kind: Kind) -> usize {
        if kind.is_scalar() { 1 } else { 4 * self.processor.lanes() / kind.lane_bytes() }
    }

    /// A scalar or a vector like `kind`, of other elements.
    pub(super) fn shaped(&self, kind: Kind, element: impl Display) -> String {
        if kind.is_scalar() { element.to_string() } else { format!("<{} x {element}>", self.lane_count(kind)) }
    }

    pub(super) fn ty(&self, kind: Kind) -> String {
        self.stored(kind, kind.lane_bytes())
    }

    /// The type in memory, where a lane has `bytes`.
    pub(super) fn stored(&self, kind: Kind, bytes: usize) -> String {
        match kind.scalar() {
            _ if kind.is_mask() => self.shaped(kind, "i1"),
            Kind::F32 => self.shaped(kind, "float"),
            Kind::F64 => self.shaped(kind, "double"),
            _ => self.ints(kind, bytes),
        }
    }

    pub(super) fn ints(&self, kind: Kind, bytes: usize) -> String {
        self.shaped(kind, format_args!("i{}", 8 * bytes))
    }

    /// [`Self::stored`], as the names of intrinsics spell it.
    pub(super) fn suffix(&self, kind: Kind, bytes: usize) -> String {
        let element = format!("{}{}", if kind.is_float() { 'f' } else { 'i' }, 8 * bytes);
        if kind.is_scalar() { element } else { format!("v{}{element}", self.lane_count(kind)) }
    }

    pub(super) fn pointer_to(&mut self, word: Reg) -> Reg {
        self.cast("inttoptr", word, "ptr".into())
    }

    pub(super) fn pointer(&mut self, address: Address<Reg>) -> Reg {
        let mut pointer = match address.base {
            Some(base) => self.pointer_to(base),
            None => self.literal("ptr".into(), "%frame".into()),
        };
        let index = address.index.map(|(index, scale)| (8 * u32::from(scale), self.typed(index)));
        let offset = (address.offset != 0).then(|| (8, format!("i64 {}", address.offset)));
        for (bits, step) in index.into_iter().chain(offset) {
            pointer = self.value("ptr".into(), format!("getelementptr i{bits}, {}, {step}", self.typed(pointer)));
        }
        pointer
    }

    pub(super) fn add_block(&mut self, kinds: &[Kind]) -> (usize, Vec<Reg>) {
        let values: Vec<Reg> = kinds.iter().map(|&kind| self.fresh(self.ty(kind))).collect();
        let parameters = values.iter().map(|&value| (value, Vec::new())).collect();
        self.blocks.push(Block { parameters, text: String::new() });
        (self.blocks.len() - 1, values)
    }

    pub(super) fn switch_to(&mut self, block: usize) {
        self.layout.push(block);
    }

    pub(super) fn pass(&mut self, to: usize, arguments: &[Reg]) {
        for (place, &argument) in arguments.iter().enumerate() {
            let entry = format!("[ {}, %b{} ]", self.name(argument), self.current());
            self.blocks[to].parameters[place].1.push(entry);
        }
    }

    pub(super) fn into_text(self, frame_bytes: usize) -> MachineCode {
        let mut text = format!("{} #0 {{\n", self.header);
        for &number in &self.layout {
            _ = writeln!(text, "b{number}:");
            if number == 0 {
                _ = writeln!(text, "  %frame = alloca [{frame_bytes} x i8], align 16");
            }
            for (value, entries) in &self.blocks[number].parameters {
                _ = writeln!(text, "  {} = phi {} {}", self.name(*value), self.type_of(*value), entries.join(", "));
            }
            text += &self.blocks[number].text;
        }
        let declarations = self.declarations.into_iter().collect();
        MachineCode { bytes: (text + "}\n").into(), declarations, ..MachineCode::default() }
    }
}
