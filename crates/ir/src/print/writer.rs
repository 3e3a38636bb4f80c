//! Writes types and attributes, and collects the aliases and resources that they need.

use std::fmt::{self, Write as _};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{PrintOptions, numbers};
use crate::affine::{AffineOp, AffineVar};
use crate::elements::{Data, Resource, Sparse, scalar_size};
use crate::{
    AffineExpr, AffineMap, Attr, AttrKind, DYNAMIC, Elements, EnumDef, IntegerSet, Layout, Signedness, Strided, Type,
    TypeKind,
};

/// Constants with more elements than this are written in hex.
const LONGEST_LIST: usize = 100;

pub struct Writer {
    out: String,
    space: Space,
    pub(super) options: PrintOptions,
    /// The maps and the sets that have an alias, each with its number.
    aliases: [FxHashMap<Attr, usize>; 2],
    resources: Vec<Arc<Resource>>,
    /// Where each type and float was first written, to be copied from there.
    spelled: FxHashMap<(Type, Option<u128>), (Range<usize>, bool)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Space {
    None,
    Pending,
    Suppressed,
}

const ALIAS_NAMES: [&str; 2] = ["#map", "#set"];

impl Writer {
    pub(super) fn new(options: &PrintOptions) -> Self {
        let (out, aliases, resources, spelled) = Default::default();
        Self { out, space: Space::None, options: options.clone(), aliases, resources, spelled }
    }

    pub(super) fn into_string(self) -> String {
        self.out
    }

    pub(super) fn finish(self, out: &mut dyn io::Write) -> io::Result<()> {
        for (name, aliases) in ALIAS_NAMES.into_iter().zip(&self.aliases) {
            let mut aliases: Vec<_> = aliases.iter().collect();
            aliases.sort_by_key(|alias| alias.1);
            for (attr, &number) in aliases {
                writeln!(out, "{name}{} = {attr}", if number == 0 { String::new() } else { number.to_string() })?;
            }
        }
        out.write_all(self.out.as_bytes())?;
        let mut seen = FxHashSet::default();
        let mut separator = "\n{-#\n  dialect_resources: {\n    builtin: {\n";
        for resource in &self.resources {
            if let Some(digits) = resource.digits().filter(|_| seen.insert(&resource.name)) {
                let mut name = Writer::new(&self.options);
                name.name(&resource.name);
                write!(out, "{}      {}: \"0x", std::mem::replace(&mut separator, ",\n"), name.out)?;
                out.write_all(&digits)?;
                out.write_all(b"\"")?;
            }
        }
        if seen.is_empty() { Ok(()) } else { out.write_all(b"\n    }\n  }\n#-}\n") }
    }

    /// Asks for one space before the next text on this line, if there is any.
    pub fn space(&mut self) -> &mut Self {
        if self.space == Space::None {
            self.space = Space::Pending;
        }
        self
    }

    /// Takes back the requests for a space until the next text.
    pub fn no_space(&mut self) -> &mut Self {
        self.space = Space::Suppressed;
        self
    }

    #[inline]
    pub(super) fn out(&mut self) -> &mut String {
        if std::mem::replace(&mut self.space, Space::None) == Space::Pending {
            self.out.push(' ');
        }
        &mut self.out
    }

    #[inline]
    pub fn text(&mut self, text: &str) {
        self.out().push_str(text);
    }

    /// Makes `write!(writer, ..)` work, without a result to handle.
    pub fn write_fmt(&mut self, arguments: fmt::Arguments<'_>) {
        self.out().write_fmt(arguments).expect("a string takes any text");
    }

    pub fn number(&mut self, value: i64) {
        let mut digits = [0; 20];
        let (mut at, mut rest) = (digits.len(), value.unsigned_abs());
        while rest > 0 || at == digits.len() {
            at -= 1;
            (digits[at], rest) = (b'0' + (rest % 10) as u8, rest / 10);
        }
        let out = self.out();
        out.extend((value < 0).then_some('-'));
        out.extend(digits[at..].iter().map(|&digit| char::from(digit)));
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            write(self, item);
        }
    }

    /// Writes `[1, 2]`.
    pub fn numbers(&mut self, values: &[i64]) {
        self.text("[");
        self.list(values.iter().copied(), Self::number);
        self.text("]");
    }

    pub fn string(&mut self, bytes: &[u8]) {
        self.text("\"");
        for &byte in bytes {
            match byte {
                b'\\' => self.text("\\\\"),
                b' '..=b'~' if byte != b'"' => self.out.push(byte.into()),
                _ => write!(self, "\\{byte:02X}"),
            }
        }
        self.text("\"");
    }

    /// Writes a name bare if it can be, and else in quotes.
    pub fn name(&mut self, name: &str) {
        let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$.".contains(&byte));
        if is_bare { self.text(name) } else { self.string(name.as_bytes()) }
    }

    pub fn symbol(&mut self, name: &str) {
        self.text("@");
        self.name(name);
    }

    fn memoized(&mut self, key: (Type, Option<u128>), write: impl FnOnce(&mut Self) -> bool) -> bool {
        let start = self.out().len();
        if let Some((range, flag)) = self.spelled.get(&key) {
            self.out.extend_from_within(range.clone());
            return *flag;
        }
        let flag = write(self);
        self.spelled.insert(key, (start..self.out.len(), flag));
        flag
    }

    pub fn ty(&mut self, ty: Type) {
        match ty.kind() {
            TypeKind::Index => self.text("index"),
            TypeKind::Float(kind) => self.text(kind.name()),
            _ => drop(self.memoized((ty, None), |writer| {
                writer.spell_type(ty);
                true
            })),
        }
    }

    pub fn types(&mut self, types: impl IntoIterator<Item = Type>) {
        self.list(types, Self::ty);
    }

    /// Writes one type bare, and any other number in round brackets.
    pub fn result_types(&mut self, types: &[Type]) {
        match types {
            [ty] if ty.signature().is_none() => self.ty(*ty),
            _ => self.bracketed_types(types),
        }
    }

    pub fn bracketed_types(&mut self, types: &[Type]) {
        self.text("(");
        self.types(types.iter().copied());
        self.text(")");
    }

    /// Writes ` -> types`, if there are any.
    pub fn arrow_types(&mut self, types: &[Type]) {
        if !types.is_empty() {
            self.space().text("-> ");
            self.result_types(types);
        }
    }

    pub fn signature(&mut self, inputs: &[Type], results: &[Type]) {
        self.bracketed_types(inputs);
        self.text(" -> ");
        self.result_types(results);
    }

    fn spell_type(&mut self, ty: Type) {
        let (name, scalable) = match ty.kind() {
            TypeKind::Index | TypeKind::Float(_) => return self.ty(ty),
            TypeKind::None => return self.text("none"),
            TypeKind::Int(bits, Signedness::Signless) => return write!(self, "i{bits}"),
            TypeKind::Int(bits, Signedness::Signed) => return write!(self, "si{bits}"),
            TypeKind::Int(bits, Signedness::Unsigned) => return write!(self, "ui{bits}"),
            TypeKind::Opaque(text) => return write!(self, "!{text}"),
            TypeKind::Complex(part) => return write!(self, "complex<{part}>"),
            TypeKind::Function { inputs, results } => return self.signature(inputs, results),
            TypeKind::Tuple(types) => {
                self.text("tuple<");
                self.types(types.iter().copied());
                return self.text(">");
            }
            TypeKind::Vector { scalable, .. } => ("vector<", *scalable),
            TypeKind::Tensor { .. } => ("tensor<", 0),
            TypeKind::MemRef { .. } => ("memref<", 0),
            TypeKind::UnrankedTensor { .. } => ("tensor<*x", 0),
            TypeKind::UnrankedMemRef { .. } => ("memref<*x", 0),
        };
        self.text(name);
        for (d, &size) in ty.shape().iter().enumerate() {
            if d < 64 && scalable >> d & 1 == 1 {
                write!(self, "[{size}]");
            } else {
                self.size(size);
            }
            self.text("x");
        }
        self.ty(ty.element());
        let layout = match ty.layout() {
            Some(Layout::Strided(strided)) => Some(Attr::Strided(Arc::new(strided.clone()))),
            Some(Layout::Map(map)) => Some(Attr::Map(map.clone())),
            _ => None,
        };
        for attr in layout.iter().chain(ty.memory_space()) {
            self.text(", ");
            self.terse_attr(attr);
        }
        if let Some(encoding) = ty.encoding() {
            self.text(", ");
            self.attr(encoding);
        }
        self.text(">");
    }

    fn size(&mut self, size: i64) {
        if size == DYNAMIC { self.text("?") } else { self.number(size) }
    }

    pub fn attr(&mut self, attr: &Attr) {
        self.untyped_attr(attr);
        if let Some(ty) = attr.value_type().filter(|_| attr.as_bool().is_none()) {
            self.text(" : ");
            self.ty(ty);
        }
    }

    /// Leaves out the type of an `i64` or `f64`, where it is implied.
    fn terse_attr(&mut self, attr: &Attr) {
        match *attr {
            Attr::Int(_, ty) if ty == Type::I64 => self.untyped_attr(attr),
            Attr::Float(bits, ty) if ty == Type::F64 => {
                if !self.scalar(bits, Type::F64) {
                    self.text(" : f64");
                }
            }
            _ => self.attr(attr),
        }
    }

    fn scalar(&mut self, bits: u128, ty: Type) -> bool {
        match ty.is_float() {
            true => self.memoized((ty, Some(bits)), |writer| numbers::scalar(writer.out(), bits, ty)),
            false => numbers::scalar(self.out(), bits, ty),
        }
    }

    /// Writes an attribute without the `: type` that may follow it.
    pub fn untyped_attr(&mut self, attr: &Attr) {
        match attr {
            Attr::Unit => self.text("unit"),
            Attr::Int(_, ty) | Attr::Float(_, ty) => _ = self.scalar(attr.as_bits().unwrap_or(0), *ty),
            Attr::Str(bytes) => self.string(bytes),
            Attr::Type(ty) => self.ty(*ty),
            Attr::Array(items) => {
                self.text("[");
                self.list(items.iter(), Self::terse_attr);
                self.text("]");
            }
            Attr::Dict(attrs) => self.dictionary(attrs.iter()),
            Attr::Symbol(path) => {
                for (index, name) in path.iter().enumerate() {
                    self.text(if index > 0 { "::" } else { "" });
                    self.symbol(name);
                }
            }
            Attr::Map(_) | Attr::Set(_) if !self.options.local_scope => self.alias(attr),
            Attr::Map(map) => {
                self.text("affine_map<");
                self.affine_map(map);
                self.text(">");
            }
            Attr::Set(set) => self.integer_set(set),
            Attr::DenseArray(ty, values) => {
                write!(self, "array<{ty}{}", if values.is_empty() { "" } else { ": " });
                self.array_entries(*ty, values);
                self.text(">");
            }
            Attr::Elements(elements) => self.elements(elements),
            Attr::Strided(strided) => self.strided(strided),
            Attr::Enum(def, case) if def.name.contains(' ') => {
                write!(self, "#{} ", def.name.replace(' ', "<"));
                self.enum_case(def, *case);
                self.text(">");
            }
            Attr::Enum(def, _) => {
                write!(self, "#{}", def.name);
                self.attr_of_kind(attr, AttrKind::Enum(def));
            }
            Attr::Opaque(text, _) => self.text(text),
        }
    }

    /// Writes an attribute as a template spells one of this kind.
    pub fn attr_of_kind(&mut self, attr: &Attr, kind: AttrKind) {
        match (kind, attr) {
            (AttrKind::Unit, _) => {}
            (AttrKind::Int(_), _) => self.untyped_attr(attr),
            (AttrKind::SymbolName, _) => self.symbol(attr.str()),
            (AttrKind::DenseArray(_), Attr::DenseArray(ty, values)) => {
                self.text("[");
                self.array_entries(*ty, values);
                self.text("]");
            }
            (AttrKind::Keyword(def, _), _) => self.enum_case(def, attr.case()),
            (AttrKind::Enum(def), _) => {
                self.text("<");
                self.enum_case(def, attr.case());
                self.text(">");
            }
            _ => self.attr(attr),
        }
    }

    pub fn enum_case(&mut self, def: &EnumDef, mut case: u32) {
        if let Some(keyword) = def.keyword_of(case) {
            return self.name(keyword);
        }
        let mut separator = "";
        for &(keyword, flags) in def.cases {
            if flags != 0 && case & flags == flags {
                write!(self, "{}{keyword}", std::mem::replace(&mut separator, def.separator.unwrap_or(",")));
                case &= !flags;
            }
        }
    }

    fn array_entries(&mut self, ty: Type, values: &[i64]) {
        self.list(values, |writer, &value| _ = writer.scalar((value as u64).into(), ty));
    }

    pub fn dictionary<'a>(&mut self, entries: impl Iterator<Item = (&'static str, &'a Attr)>) {
        self.text("{");
        self.list(entries, |writer, (name, attr)| {
            writer.name(name);
            if *attr != Attr::Unit {
                writer.text(" = ");
                writer.attr(attr);
            }
        });
        self.text("}");
    }

    fn alias(&mut self, attr: &Attr) {
        let kind = usize::from(matches!(attr, Attr::Set(_)));
        let next = self.aliases[kind].len();
        let number = *self.aliases[kind].entry(attr.clone()).or_insert(next);
        self.text(ALIAS_NAMES[kind]);
        if number > 0 {
            self.number(number as i64);
        }
    }

    fn strided(&mut self, layout: &Strided) {
        self.text("strided<[");
        self.list(layout.strides.iter().copied(), Self::size);
        self.text("]");
        if layout.offset != 0 {
            self.text(", offset: ");
            self.size(layout.offset);
        }
        self.text(">");
    }

    fn elements(&mut self, elements: &Elements) {
        if let Some(Sparse { indices, values, .. }) = elements.sparse() {
            self.text("sparse<");
            self.list([indices, values].into_iter().filter(|_| !values.is_empty()), |writer, list| {
                let is_short = list.is_splat() && (list == values || values.len() == 1);
                writer.element_list(list, if is_short { &[] } else { list.ty().shape() }, &mut 0);
            });
            return self.text(">");
        }
        let ty = elements.ty();
        let is_elided = self.options.elide_larger_than.is_some_and(|limit| elements.len() > limit);
        let bits = ty.element().complex_part().unwrap_or(ty.element()).bits().unwrap_or(0) as usize;
        let has_hex_form = bits > 1 && bits.div_ceil(8) == scalar_size(ty);
        match elements.data() {
            Data::Resource(resource) => {
                self.text("dense_resource<");
                self.name(&resource.name);
                self.resources.extend((!is_elided).then(|| resource.clone()));
            }
            Data::Dense(_) if is_elided => self.text("dense_resource<__elided__"),
            Data::Dense(bytes) if elements.len() > LONGEST_LIST && has_hex_form => {
                write!(self, "dense<\"0x{}\"", const_hex::encode_upper(&**bytes));
            }
            Data::Dense(bytes) if bytes.is_empty() => self.text("dense<"),
            Data::Dense(_) | Data::Splat(_) => {
                self.text("dense<");
                self.element_list(elements, if elements.is_splat() { &[] } else { ty.shape() }, &mut 0);
            }
        }
        self.text(">");
    }

    fn element_list(&mut self, elements: &Elements, shape: &[i64], next: &mut usize) {
        let element = elements.ty().element();
        let mut scalar = |writer: &mut Self, ty| {
            numbers::scalar(writer.out(), elements.scalar_bits(*next).unwrap_or(0), ty);
            *next += 1;
        };
        match (shape.split_first(), element.complex_part()) {
            (None, None) => scalar(self, element),
            (None, Some(part)) => {
                for before in ["(", ","] {
                    self.text(before);
                    scalar(self, part);
                }
                self.text(")");
            }
            (Some((&size, inner)), _) => {
                self.text("[");
                self.list(0..size, |writer, _| writer.element_list(elements, inner, next));
                self.text("]");
            }
        }
    }

    /// Writes `(d0)[s0] -> (d0 + s0)`.
    pub fn affine_map(&mut self, map: &AffineMap) {
        self.affine_inputs(map);
        self.text(" -> (");
        self.list(map.results(), |writer, result| writer.affine_expr(result, &mut Self::affine_var));
        self.text(")");
    }

    fn integer_set(&mut self, set: &IntegerSet) {
        self.text("affine_set<");
        self.affine_inputs(&set.map);
        self.text(" : (");
        self.list(set.map.results().iter().zip(set.equalities.iter()), |writer, (expr, &is_equality)| {
            writer.affine_expr(expr, &mut Self::affine_var);
            writer.text(if is_equality { " == 0" } else { " >= 0" });
        });
        self.text(")>");
    }

    fn affine_inputs(&mut self, map: &AffineMap) {
        self.text("(");
        self.list((0..map.dim_count()).map(AffineVar::Dim), Self::affine_var);
        self.text(")");
        if map.symbol_count() > 0 {
            self.text("[");
            self.list((0..map.symbol_count()).map(AffineVar::Symbol), Self::affine_var);
            self.text("]");
        }
    }

    pub(super) fn affine_var(&mut self, var: AffineVar) {
        match var {
            AffineVar::Dim(d) => write!(self, "d{d}"),
            AffineVar::Symbol(s) => write!(self, "s{s}"),
        }
    }

    /// Writes an expression, with `var` writing its variables.
    pub fn affine_expr(&mut self, expr: &AffineExpr, var: &mut dyn FnMut(&mut Self, AffineVar)) {
        let (op, [lhs, rhs]) = match expr {
            AffineExpr::Dim(d) => return var(self, AffineVar::Dim(*d)),
            AffineExpr::Symbol(s) => return var(self, AffineVar::Symbol(*s)),
            AffineExpr::Constant(value) => return self.number(*value),
            AffineExpr::Binary(op, sides) => (*op, &**sides),
        };
        let word = match op {
            AffineOp::Add => return self.affine_sum(lhs, rhs, var),
            AffineOp::Mul if rhs.as_constant() == Some(-1) => {
                self.text("-");
                return self.affine_operand(lhs, true, var);
            }
            AffineOp::Mul => " * ",
            AffineOp::FloorDiv => " floordiv ",
            AffineOp::CeilDiv => " ceildiv ",
            AffineOp::Mod => " mod ",
        };
        self.affine_operand(lhs, true, var);
        self.text(word);
        self.affine_operand(rhs, true, var);
    }

    fn affine_sum(&mut self, lhs: &AffineExpr, rhs: &AffineExpr, var: &mut dyn FnMut(&mut Self, AffineVar)) {
        const LEAST: i64 = i64::MIN + 1;
        self.affine_expr(lhs, var);
        match (rhs.with_constant(AffineOp::Mul), rhs.as_constant()) {
            (Some((negated, factor @ LEAST..0)), _) => {
                self.text(" - ");
                self.affine_operand(negated, factor != -1 || negated.as_binary(AffineOp::Add).is_some(), var);
                if factor != -1 {
                    write!(self, " * {}", -factor);
                }
            }
            (_, Some(constant @ LEAST..0)) => write!(self, " - {}", -constant),
            _ => {
                self.text(" + ");
                self.affine_expr(rhs, var);
            }
        }
    }

    fn affine_operand(&mut self, expr: &AffineExpr, binds: bool, var: &mut dyn FnMut(&mut Self, AffineVar)) {
        let needs_brackets = binds && matches!(expr, AffineExpr::Binary(..));
        self.text(if needs_brackets { "(" } else { "" });
        self.affine_expr(expr, var);
        self.text(if needs_brackets { ")" } else { "" });
    }
}
