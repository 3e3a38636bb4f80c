//! Reads attributes.

use std::borrow::Cow;
use std::sync::Arc;

use super::cursor::Number;
use super::{Parsed, Parser};
use crate::attr::zero_extend;
use crate::{
    AffineMap, Attr, AttrKind, Attrs, DYNAMIC, Diagnostic, EnumDef, Signedness, Strided, Type, TypeKind, intern,
};

impl<'s> Parser<'s> {
    pub fn attr(&mut self) -> Parsed<Attr> {
        self.nested(|p| match p.peek() {
            b'[' => Ok(Attr::array(p.delimited("[", "]", Self::attr)?)),
            b'{' => p.dictionary().map(|attrs| Attr::Dict(Arc::new(attrs))),
            b'#' => p.dialect_attr(),
            b'@' => p.symbol_ref(),
            b'"' => p.string_attr(),
            _ if p.peek_number() => {
                let number = p.number()?;
                let default = if number.is_float() { Type::F64 } else { Type::I64 };
                let ty = if p.eat(":") { p.ty()? } else { default };
                Ok(Attr::from_bits(number_bits(number, ty)?, ty))
            }
            _ => p.keyword_attr(),
        })
    }

    fn keyword_attr(&mut self) -> Parsed<Attr> {
        if self.peek_type() {
            return self.ty().map(Attr::Type);
        }
        let (loc, word) = (self.loc(), self.peek_keyword());
        self.advance(word.len());
        match word {
            "true" | "false" => Ok(Attr::bool(word == "true")),
            "unit" => Ok(Attr::Unit),
            "affine_map" => self.shared_map().map(Attr::Map),
            "affine_set" => self.angled(Self::integer_set).map(|set| Attr::Set(Arc::new(set))),
            "strided" => self.angled(Self::strided),
            "array" => self.angled(Self::dense_array),
            "dense" => self.dense_elements(loc),
            "dense_resource" => self.resource_elements(loc),
            "loc" => Ok(Attr::Opaque(format!("loc{}", self.balanced()?).into(), None)),
            "distinct" => Ok(Attr::Opaque(format!("distinct{}{}", self.balanced()?, self.balanced()?).into(), None)),
            "sparse" => self.sparse_elements(loc),
            _ => {
                self.rewind(loc);
                Err(self.expected("an attribute"))
            }
        }
    }

    /// Reads `<..>`. A file has few different maps, and those that are spelled alike share their memory.
    fn shared_map(&mut self) -> Parsed<AffineMap> {
        let (start, nearby) = (self.at, &self.rest()[..self.rest().len().min(512)]);
        let spelling = &nearby[..memchr::memchr_iter(b'>', nearby).nth(1).map_or(0, |end| end + 1)];
        if let Some(map) = self.known_maps.get(spelling).cloned() {
            self.advance(spelling.len());
            return Ok(map);
        }
        self.expect("<")?;
        let map = self.affine_map()?;
        if self.at + 1 == start + spelling.len() {
            self.known_maps.insert(spelling, map.clone());
        }
        self.expect(">").map(|()| map)
    }

    /// Reads an attribute as a template spells one of this kind.
    pub fn attr_of_kind(&mut self, kind: AttrKind) -> Parsed<Attr> {
        match kind {
            AttrKind::Unit => Ok(Attr::Unit),
            _ if self.peek() == b'#' => self.attr(),
            AttrKind::Int(ty) => self.scalar_bits(ty).map(|bits| Attr::from_bits(bits, ty)),
            AttrKind::Str => Ok(Attr::Str(self.string()?.into())),
            AttrKind::SymbolName => Ok(Attr::string(&self.symbol_name()?)),
            AttrKind::DenseArray(ty) if self.peek() == b'[' => {
                Ok(Attr::DenseArray(ty, self.delimited("[", "]", |p| p.array_entry(ty))?.into()))
            }
            AttrKind::Keyword(def, ty) => Ok(Attr::integer(self.enum_case(def)?, ty)),
            AttrKind::Enum(def) => self.angled(|p| p.enum_case(def)).map(|case| Attr::Enum(def, case)),
            _ => self.attr(),
        }
    }

    /// Reads a keyword of `def`, or several if they are flags.
    pub fn enum_case(&mut self, def: &EnumDef) -> Parsed<u32> {
        let mut case = 0;
        loop {
            let (loc, word) = (self.loc(), self.keyword_or_string()?);
            case |= def.value_of(&word).ok_or_else(|| {
                let known: Vec<&str> = def.cases.iter().map(|case| case.0).collect();
                Diagnostic::new(loc, format!("'{word}' is none of {}", known.join(", ")))
            })?;
            if !def.separator.is_some_and(|separator| self.eat(separator.trim())) {
                return Ok(case);
            }
        }
    }

    pub fn angled<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("<")?;
        let item = read(self)?;
        self.expect(">")?;
        Ok(item)
    }

    /// Reads `{name = value, flag}`.
    pub fn dictionary(&mut self) -> Parsed<Attrs> {
        let mut attrs = Attrs::default();
        self.dictionary_into(&mut attrs, &[])?;
        Ok(attrs)
    }

    /// Adds a dictionary's entries to `attrs`. Names in `declared` need no interning.
    pub(super) fn dictionary_into(&mut self, attrs: &mut Attrs, declared: &[crate::decl::AttrDecl]) -> Parsed<()> {
        self.delimited("{", "}", |p| {
            let (loc, name) = (p.loc(), p.keyword_or_string()?);
            let name =
                declared.iter().map(|attr| attr.name).find(|known| *known == name).unwrap_or_else(|| intern(&name));
            let value = if p.eat("=") { p.attr()? } else { Attr::Unit };
            match attrs.set(name, value) {
                None if name.is_empty() => Err(Diagnostic::new(loc, "an attribute needs a name")),
                None => Ok(()),
                Some(_) => Err(Diagnostic::new(loc, format!("the attribute '{name}' is given twice"))),
            }
        })
        .map(drop)
    }

    /// Steps over `loc(..)` if it is there.
    pub fn skip_location(&mut self) -> Parsed<()> {
        if self.eat("loc") {
            self.balanced()?;
        }
        Ok(())
    }

    /// Reads `#name` or `!name`, and the text in angle brackets that directly follows.
    pub(super) fn dialect_item(&mut self) -> Parsed<(&'s str, Option<Cow<'s, str>>)> {
        let has_body = self.rest().get(1 + self.sigil_name_length()?) == Some(&b'<');
        let name = self.sigil_name()?;
        Ok((name, if has_body { Some(self.balanced()?) } else { None }))
    }

    fn dialect_attr(&mut self) -> Parsed<Attr> {
        let (loc, name) = (self.loc(), self.sigil_name()?);
        if let Some(def) = self.ir.registry().enum_def(name) {
            return self.attr_of_kind(AttrKind::Enum(def));
        }
        if self.eat("<") {
            let word = self.peek_keyword();
            if let Some(def) = self.ir.registry().enum_def(&format!("{name} {word}")) {
                self.advance(word.len());
                let case = self.enum_case(def)?;
                return self.expect(">").map(|()| Attr::Enum(def, case));
            }
        }
        self.rewind(loc);
        match self.dialect_item()?.1 {
            None if !name.contains('.') => (self.attr_aliases.get(name).cloned())
                .ok_or_else(|| Diagnostic::new(loc, format!("the attribute alias '#{name}' is not defined")))
                .and_then(|alias| self.expand(alias)),
            body => {
                let text = format!("#{name}{}", body.unwrap_or_default());
                Ok(Attr::Opaque(text.into(), if self.eat(":") { Some(self.ty()?) } else { None }))
            }
        }
    }

    fn symbol_ref(&mut self) -> Parsed<Attr> {
        let mut path = vec![self.symbol_name()?.into()];
        while self.eat("::") {
            path.push(self.symbol_name()?.into());
        }
        Ok(Attr::Symbol(path.into()))
    }

    fn string_attr(&mut self) -> Parsed<Attr> {
        let string = Attr::Str(self.string()?.into());
        Ok(if self.eat(":") { Attr::Opaque(string.to_string().into(), Some(self.ty()?)) } else { string })
    }

    fn strided(&mut self) -> Parsed<Attr> {
        let entry = |p: &mut Self| if p.eat("?") { Ok(DYNAMIC) } else { p.integer() };
        let mut layout = Strided { offset: 0, strides: self.delimited("[", "]", entry)?.into() };
        if self.eat(",") {
            self.expect("offset")?;
            self.expect(":")?;
            layout.offset = entry(self)?;
        }
        Ok(Attr::Strided(Arc::new(layout)))
    }

    fn dense_array(&mut self) -> Parsed<Attr> {
        let (loc, ty) = (self.loc(), self.ty()?);
        if ty.is_index() || !ty.bits().is_some_and(|bits| bits == 1 || (bits % 8 == 0 && bits <= 64)) {
            return Err(Diagnostic::new(loc, format!("an array cannot hold {ty}")));
        }
        let values = if self.eat(":") { self.list(|p| p.array_entry(ty))? } else { Vec::new() };
        Ok(Attr::DenseArray(ty, values.into()))
    }

    fn array_entry(&mut self, ty: Type) -> Parsed<i64> {
        let bits = self.scalar_bits(ty)?;
        Ok(match Attr::from_bits(bits, ty) {
            Attr::Int(value, _) if ty != Type::I1 => value as i64,
            _ => bits as i64,
        })
    }

    /// Reads a number or a boolean of a known type, and returns its bit pattern.
    pub fn scalar_bits(&mut self, ty: Type) -> Parsed<u128> {
        if ty.bits() == Some(1) && matches!(self.peek_keyword(), "true" | "false") {
            return Ok((self.keyword()? == "true").into());
        }
        number_bits(self.number()?, ty)
    }
}

fn number_bits(number: Number<'_>, ty: Type) -> Parsed<u128> {
    let fail = |message: String| Err(Diagnostic::new(number.loc, message));
    let Some(bits) = ty.bits() else { return fail(format!("a number cannot have the type {ty}")) };
    if let Some(kind) = ty.float_kind() {
        return match number.digits.parse::<f64>() {
            Ok(value) if number.is_float() => Ok(kind.encode(if number.negative { -value } else { value })),
            _ if !number.is_hex() => fail(format!("a number of type {ty} needs a decimal point")),
            _ => match number.magnitude()? {
                pattern if !number.negative && pattern == zero_extend(pattern as i128, bits) => Ok(pattern),
                _ => fail(format!("this is no bit pattern of {ty}")),
            },
        };
    }
    let magnitude = number.magnitude()?;
    let needed = 128 - (magnitude - u128::from(number.negative && magnitude > 0)).leading_zeros();
    let fits = match ty.kind() {
        _ if magnitude == 0 => true,
        TypeKind::Int(_, Signedness::Unsigned) => !number.negative && needed <= bits,
        TypeKind::Int(_, Signedness::Signless) if !number.negative => needed <= bits,
        _ => needed < bits,
    };
    if !fits || (bits > 128 && needed == 128) {
        return fail(format!("this integer does not fit {ty}"));
    }
    Ok(zero_extend(if number.negative { magnitude.wrapping_neg() } else { magnitude } as i128, bits))
}
