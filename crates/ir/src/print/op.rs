//! Writes ops: in generic form, by their template, or with their own function.

use std::ops::{Deref, DerefMut};

use super::names::{Name, Names};
use super::{FOREIGN_PROPERTIES, PrintOptions, Writer};
use crate::affine::AffineVar;
use crate::decl::Arity;
use crate::syntax::Element;
use crate::{AffineExpr, Attr, Block, DYNAMIC, Ir, Op, Region, Type, Value};

/// A [`Writer`] that also knows the names of values and blocks. An op's print function starts right
/// after the op's name.
pub struct Printer<'ir> {
    pub ir: &'ir Ir,
    writer: Writer,
    names: Names,
    indent: usize,
    default_dialect: &'static str,
    lines: Option<crate::diagnostic::Lines>,
}

/// What the custom form of a region shows.
#[derive(Clone, Copy)]
pub struct RegionStyle {
    /// Whether the entry block gets a label if it has arguments.
    pub arguments: bool,
    pub terminator: bool,
}

impl<'ir> Printer<'ir> {
    pub(super) fn new(ir: &'ir Ir, scope: Op, options: &PrintOptions) -> Self {
        let names = Names::new(ir, scope, options.generic);
        Self { ir, writer: Writer::new(options), names, indent: 0, default_dialect: "builtin", lines: None }
    }

    pub(super) fn into_writer(self) -> Writer {
        self.writer
    }

    /// Starts a new line, `extra` levels deeper than the op.
    pub fn newline(&mut self, extra: usize) {
        let indent = self.indent + extra;
        let out = self.no_space().out();
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", indent));
        self.no_space();
    }

    /// Writes lines that lie one level deeper than the op.
    pub fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.indent += 1;
        write(self);
        self.indent -= 1;
    }

    pub fn each<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            write(self, item);
        }
    }

    pub fn value(&mut self, value: Value) {
        write_value(&mut self.writer, &self.names, self.ir, value);
    }

    pub fn values(&mut self, values: &[Value]) {
        self.each(values.iter().copied(), Self::value);
    }

    pub fn types_of(&mut self, values: &[Value]) {
        self.writer.types(values.iter().map(|&value| self.ir.type_of(value)));
    }

    /// Writes `%a, %b : t, u`, if there are any values.
    pub fn typed_values(&mut self, values: &[Value]) {
        if !values.is_empty() {
            self.values(values);
            self.text(" : ");
            self.types_of(values);
        }
    }

    /// Writes `%a: t`.
    pub fn argument(&mut self, value: Value) {
        self.value(value);
        self.text(": ");
        self.types_of(&[value]);
    }

    /// Writes `[%a, 3]`, where `values` fill the dynamic places of `entries`.
    pub fn mixed(&mut self, values: &[Value], entries: &[i64], [open, close]: [&str; 2]) {
        let mut values = values.iter();
        self.text(open);
        self.each(entries, |p, &entry| match (entry == DYNAMIC).then(|| values.next()).flatten() {
            Some(&value) => p.value(value),
            None => p.number(entry),
        });
        self.text(close);
    }

    /// Writes an expression over values, as in `%i + symbol(%n)`.
    pub fn affine_expr_of(&mut self, expr: &AffineExpr, dims: &[Value], symbols: &[Value]) {
        self.writer.affine_expr(expr, &mut |writer, var| match var {
            AffineVar::Dim(d) => write_value(writer, &self.names, self.ir, dims[d]),
            AffineVar::Symbol(s) => {
                writer.text("symbol(");
                write_value(writer, &self.names, self.ir, symbols[s]);
                writer.text(")");
            }
        });
    }

    pub fn block_name(&mut self, block: Block) {
        let number = self.names.blocks[block];
        write!(self, "^bb{number}");
    }

    /// Writes `^bb1(%a : t)`.
    pub fn successor(&mut self, block: Block, operands: &[Value]) {
        self.block_name(block);
        if !operands.is_empty() {
            self.text("(");
            self.typed_values(operands);
            self.text(")");
        }
    }

    /// Writes ` {..}` with the op's attributes but those `spelled`, if there are any.
    pub fn attrs(&mut self, op: impl Into<Op>, spelled: &[&str]) {
        self.attrs_after("", op.into(), spelled);
    }

    /// Writes ` attributes {..}` likewise.
    pub fn attrs_with_keyword(&mut self, op: impl Into<Op>, spelled: &[&str]) {
        self.attrs_after("attributes ", op.into(), spelled);
    }

    fn attrs_after(&mut self, keyword: &str, op: Op, spelled: &[&str]) {
        let shown = self.ir.attrs(op).iter().filter(|(name, _)| !spelled.contains(name));
        if shown.clone().next().is_some() {
            self.space().text(keyword);
            self.dictionary(shown);
        }
    }

    pub fn op_signature(&mut self, op: impl Into<Op>) {
        let (ir, op) = (self.ir, op.into());
        self.signature(&ir.types_of(ir.operands(op)), &ir.types_of(ir.results(op)));
    }

    pub fn region(&mut self, region: Region, style: RegionStyle) {
        let ir = self.ir;
        let dialect = ir.region_parent(region).map_or("", |owner| ir.def(owner).default_dialect);
        let outer_dialect = std::mem::replace(&mut self.default_dialect, dialect);
        let mut predecessors = rustc_hash::FxHashMap::<Block, Vec<Block>>::default();
        for &block in ir.blocks(region) {
            for &successor in crate::dominance::block_successors(ir, block) {
                predecessors.entry(successor).or_default().push(block);
            }
        }
        self.text("{");
        for (index, &block) in ir.blocks(region).iter().enumerate() {
            let is_bare = self.options.generic && ir.first_op(block).is_none();
            if index > 0 || is_bare || (style.arguments && !ir.arguments(block).is_empty()) {
                self.label(block, (index > 0).then(|| predecessors.remove(&block).unwrap_or_default()));
            }
            self.indent += 1;
            for op in ir.ops(block) {
                if style.terminator || ir.next_op(op).is_some() || !ir.def(op).has(crate::Traits::TERMINATOR) {
                    self.newline(0);
                    self.op(op);
                }
            }
            self.indent -= 1;
        }
        self.newline(0);
        self.text("}");
        self.default_dialect = outer_dialect;
    }

    /// Whether the region ends in more than the terminator that its op implies.
    pub fn needs_terminator(&self, region: Region) -> bool {
        let ir = self.ir;
        let implied = ir.region_parent(region).and_then(|owner| ir.def(owner).implicit_terminator);
        let last = ir.entry(region).and_then(|block| ir.last_op(block));
        !last.is_some_and(|op| Some(ir.def(op)) == implied && ir.operands(op).is_empty() && ir.attrs(op).is_empty())
    }

    fn label(&mut self, block: Block, predecessors: Option<Vec<Block>>) {
        self.newline(0);
        self.block_name(block);
        let arguments = self.ir.arguments(block);
        if !arguments.is_empty() {
            self.text("(");
            self.each(arguments.iter().copied(), Self::argument);
            self.text(")");
        }
        self.text(":");
        let Some(predecessors) = predecessors else { return };
        match predecessors.len() {
            0 => self.text("  // no predecessors"),
            1 => self.text("  // pred: "),
            count => write!(self, "  // {count} preds: "),
        }
        self.each(predecessors, Self::block_name);
    }

    pub(super) fn op(&mut self, op: Op) {
        self.result_names(op);
        self.op_without_results(op);
        if let Some(source) = self.options.locations.clone() {
            let (file, line, column) = source.place(self.lines.get_or_insert_with(|| source.lines()), self.ir.loc(op));
            self.text(" loc(");
            self.string(file.as_bytes());
            write!(self, ":{line}:{column})");
        }
    }

    /// Writes an op from its name on.
    pub fn op_without_results(&mut self, op: Op) {
        let (ir, def) = (self.ir, self.ir.def(op));
        if self.options.generic || (def.print.is_none() && def.syntax.is_none()) {
            return self.generic_op(op);
        }
        let short = def.name.strip_prefix(self.default_dialect).and_then(|rest| rest.strip_prefix('.'));
        self.text(short.filter(|short| !short.contains('.')).unwrap_or(ir.name(op)));
        match def.print {
            Some(print) => print(self, op),
            None => self.elements(op, def.elements().unwrap_or_default()),
        }
        self.no_space();
    }

    fn result_names(&mut self, op: Op) {
        let results = self.ir.results(op);
        let mut start = 0;
        while start < results.len() {
            let follows = |&&result: &&Value| matches!(self.names.values[result], Name::Following(..));
            let count = 1 + results[start + 1..].iter().take_while(follows).count();
            write_name(&mut self.writer, &self.names, results[start]);
            if count > 1 {
                write!(self, ":{count}");
            }
            start += count;
            self.text(if start < results.len() { ", " } else { " = " });
        }
    }

    fn generic_op(&mut self, op: Op) {
        let (ir, def) = (self.ir, self.ir.def(op));
        self.string(def.name.as_bytes());
        self.text("(");
        self.values(ir.operands(op));
        self.text(")");
        if !ir.successors(op).is_empty() {
            self.text("[");
            self.each(ir.successors(op).iter().copied(), Self::block_name);
            self.text("]");
        }
        let sizes = Attr::DenseArray(Type::I32, ir.segments(op).iter().map(|&size| size.into()).collect());
        let (mut properties, others): (Vec<_>, Vec<_>) =
            ir.attrs(op).iter().partition(|(name, _)| def.declares_attr(name) || *name == FOREIGN_PROPERTIES);
        let spells_sizes = def.has_segments() && !def.has(crate::Traits::EVEN_GROUPS);
        properties.extend(spells_sizes.then_some(("operandSegmentSizes", &sizes)));
        properties.sort_by_key(|property| property.0);
        if !properties.is_empty() {
            self.text(" <");
            match properties[..] {
                [(FOREIGN_PROPERTIES, attr)] => self.attr(attr),
                _ => self.dictionary(properties.into_iter()),
            }
            self.text(">");
        }
        if !ir.regions(op).is_empty() {
            self.text(" (");
            self.each(ir.regions(op), |p, &region| p.region(region, RegionStyle { arguments: true, terminator: true }));
            self.text(")");
        }
        if !others.is_empty() {
            self.space().dictionary(others.into_iter());
        }
        self.text(" : ");
        self.op_signature(op);
    }

    fn elements(&mut self, op: Op, elements: &[Element]) {
        let (ir, def) = (self.ir, self.ir.def(op));
        for element in elements {
            match *element {
                Element::Space => drop(self.space()),
                Element::NoSpace => drop(self.no_space()),
                Element::Literal(text) => self.text(text),
                Element::Operands(group) => self.values(ir.operand_group(op, group)),
                Element::OperandTypes(group) => self.types_of(ir.operand_group(op, group)),
                Element::ResultTypes(group) => self.types_of(ir.result_group(op, group)),
                Element::Attr(index) => {
                    if let Some(attr) = ir.attr(op, def.attrs[index].name) {
                        self.attr_of_kind(attr, def.attrs[index].kind);
                    }
                }
                Element::Regions(index) => {
                    let count = if def.regions[index].arity == Arity::One { 1 } else { usize::MAX };
                    self.each(ir.regions(op)[index..].iter().take(count), |p, &region| {
                        p.region(region, RegionStyle { arguments: true, terminator: p.needs_terminator(region) });
                    });
                }
                Element::Successors(index) => self.block_name(ir.successors(op)[index]),
                Element::SuccessorWithOperands { successor, group } => {
                    self.successor(ir.successors(op)[successor], ir.operand_group(op, group));
                }
                Element::Mixed { group, attr, brackets } => {
                    self.mixed(ir.operand_group(op, group), ir.attr(op, attr).map_or(&[], Attr::ints), brackets);
                }
                Element::Attrs { keyword: true, ref spelled } => self.attrs_with_keyword(op, spelled),
                Element::Attrs { ref spelled, .. } => self.attrs(op, spelled),
                Element::Signature => self.op_signature(op),
                Element::Directive(index) => (def.directives[index].print)(self, op),
                Element::Optional(ref elements) => {
                    if elements.iter().find_map(|element| self.is_present(op, element)) == Some(true) {
                        self.elements(op, elements);
                    }
                }
            }
        }
    }

    /// Whether a variable element has anything to show; `None` for any other element.
    fn is_present(&self, op: Op, element: &Element) -> Option<bool> {
        let ir = self.ir;
        let has = |name| ir.attr(op, name).is_some_and(|attr| !attr.as_ints().is_some_and(<[i64]>::is_empty));
        match *element {
            Element::Operands(group) | Element::OperandTypes(group) => Some(!ir.operand_group(op, group).is_empty()),
            Element::ResultTypes(group) => Some(!ir.result_group(op, group).is_empty()),
            Element::Attr(index) => Some(has(ir.def(op).attrs[index].name)),
            Element::Mixed { attr, .. } => Some(has(attr)),
            Element::Regions(index) => {
                Some(ir.regions(op).get(index).is_some_and(|&region| ir.entry(region).is_some()))
            }
            _ => None,
        }
    }
}

fn write_value(writer: &mut Writer, names: &Names, ir: &Ir, value: Value) {
    let next = ir.defining_op(value).and_then(|op| ir.results(op).get(ir.value_index(value) + 1));
    let leads = next.is_some_and(|&next| matches!(names.values[next], Name::Following(..)));
    let (leader, number) = match names.values[value] {
        Name::Following(leader, distance) => (leader, Some(distance)),
        _ => (value, leads.then_some(0)),
    };
    write_name(writer, names, leader);
    if let Some(number) = number {
        write!(writer, "#{number}");
    }
}

fn write_name(writer: &mut Writer, names: &Names, value: Value) {
    writer.text("%");
    let (prefix, number) = match names.values[value] {
        Name::Number(number) => ("", Some(number)),
        Name::Argument(number) => ("arg", Some(number)),
        Name::Hinted(hint, suffix) => {
            writer.text(&names.hints[hint as usize]);
            ("_", suffix)
        }
        Name::Unknown | Name::Following(..) => return writer.text("<<unknown>>"),
    };
    if let Some(number) = number {
        writer.text(prefix);
        writer.number(number.into());
    }
}

impl Deref for Printer<'_> {
    type Target = Writer;

    fn deref(&self) -> &Writer {
        &self.writer
    }
}

impl DerefMut for Printer<'_> {
    fn deref_mut(&mut self) -> &mut Writer {
        &mut self.writer
    }
}
