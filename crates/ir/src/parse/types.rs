//! Reads types.

use super::{Parsed, Parser};
use crate::types::Shape;
use crate::{Attr, DYNAMIC, Diagnostic, FloatKind, Layout, Loc, Signedness, Type, TypeKind};

const MAX_INT_BITS: u32 = (1 << 24) - 1;

impl<'s> Parser<'s> {
    pub fn ty(&mut self) -> Parsed<Type> {
        match self.peek() {
            b'(' => self.nested(|p| p.signature().map(|(inputs, results)| Type::function(inputs, results))),
            b'!' => self.dialect_type(),
            _ => self.named_type(),
        }
    }

    /// Whether a type starts here.
    pub fn peek_type(&self) -> bool {
        let word = self.peek_keyword();
        matches!(self.peek(), b'(' | b'!')
            || matches!(word, "tensor" | "memref" | "vector" | "complex" | "tuple")
            || scalar_type(word).is_some()
    }

    /// Reads one or more types.
    pub fn types(&mut self) -> Parsed<Vec<Type>> {
        self.list(Self::ty)
    }

    pub fn colon_type(&mut self) -> Parsed<Type> {
        self.expect(":")?;
        self.ty()
    }

    /// Reads one type, or any number in round brackets.
    pub fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.eat("(") { self.list_until(")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// Reads `-> types` if there is an arrow.
    pub fn arrow_types(&mut self) -> Parsed<Vec<Type>> {
        if self.eat("->") { self.result_types() } else { Ok(Vec::new()) }
    }

    /// Reads `(inputs) -> results`, or an alias of that.
    pub fn signature(&mut self) -> Parsed<(Vec<Type>, Vec<Type>)> {
        if self.peek() == b'!' {
            let error = self.expected("a function type");
            return self.ty()?.signature().map(|(inputs, results)| (inputs.into(), results.into())).ok_or(error);
        }
        let inputs = self.delimited("(", ")", Self::ty)?;
        self.expect("->")?;
        Ok((inputs, self.result_types()?))
    }

    fn dialect_type(&mut self) -> Parsed<Type> {
        let loc = self.loc();
        let (name, body) = self.dialect_item()?;
        match body {
            None if !name.contains('.') => (self.type_aliases.get(name).copied())
                .ok_or_else(|| Diagnostic::new(loc, format!("the type alias '!{name}' is not defined")))
                .and_then(|alias| self.expand(alias)),
            _ => {
                let spelling = self.text[loc.0..self.at].trim_ascii_end();
                let normalize = self.ir.registry().normalize_type;
                Ok(*self.known_types.entry(spelling).or_insert_with(|| {
                    let text = format!("{name}{}", body.unwrap_or_default());
                    Type::new(TypeKind::Opaque(normalize(&text).unwrap_or(text).into()))
                }))
            }
        }
    }

    fn named_type(&mut self) -> Parsed<Type> {
        let is_shaped = matches!(self.peek(), b't' | b'm' | b'v' | b'c');
        let spelling = if is_shaped { self.likely_spelling() } else { &[] };
        if let Some(&ty) = (is_shaped && self.expansion.is_none()).then(|| self.known_types.get(spelling)).flatten() {
            self.advance(spelling.len());
            return Ok(ty);
        }
        let (loc, word) = (self.loc(), self.peek_keyword());
        if !matches!(word, "tensor" | "memref" | "vector" | "complex" | "tuple") {
            let ty = scalar_type(word).ok_or_else(|| self.expected("a type"))?;
            self.advance(word.len());
            return Ok(ty);
        }
        self.advance(word.len());
        self.expect("<")?;
        let ty = self.nested(|p| match word {
            "tensor" => p.tensor_type(),
            "memref" => p.memref_type(),
            "vector" => p.vector_type(),
            "complex" => p.element_type("a complex", |ty| ty.is_int() || ty.is_float()).map(Type::complex),
            _ if p.peek() == b'>' => Ok(Type::new(TypeKind::Tuple(Vec::new()))),
            _ => Ok(Type::new(TypeKind::Tuple(p.types()?))),
        })?;
        if self.at + 1 == loc.0 + spelling.len() {
            self.known_types.insert(spelling, ty);
        }
        self.expect(">")?;
        Ok(ty)
    }

    /// The text up to the `>` that seems to close the type which starts here.
    fn likely_spelling(&self) -> &'s [u8] {
        let rest = &self.rest()[..self.rest().len().min(256)];
        let mut depth = 0;
        let end = rest.iter().position(|&byte| {
            depth += i32::from(byte == b'<') - i32::from(byte == b'>');
            byte == b'>' && depth == 0
        });
        &rest[..end.map_or(0, |end| end + 1)]
    }

    fn element_type(&mut self, container: &str, allowed: fn(Type) -> bool) -> Parsed<Type> {
        let (loc, ty) = (self.loc(), self.ty()?);
        if allowed(ty) { Ok(ty) } else { Err(Diagnostic::new(loc, format!("{container} cannot hold {ty}"))) }
    }

    fn times(&mut self) -> Parsed<()> {
        if self.peek() != b'x' {
            return Err(self.expected("'x' after a size"));
        }
        self.advance(1);
        Ok(())
    }

    /// Reads `4x?x`, or `*x` for `None`.
    fn shape(&mut self) -> Parsed<Option<Shape>> {
        if self.eat("*") {
            return self.times().map(|()| None);
        }
        let mut shape = Shape::new();
        while matches!(self.peek(), b'?' | b'0'..=b'9') {
            shape.push(if self.eat("?") { DYNAMIC } else { self.size()? });
            self.times()?;
        }
        Ok(Some(shape))
    }

    fn tensor_type(&mut self) -> Parsed<Type> {
        let shape = self.shape()?;
        let element = self.element_type("a tensor", is_storable)?;
        let Some(shape) = shape else { return Ok(Type::new(TypeKind::UnrankedTensor { element })) };
        let encoding = if self.eat(",") { Some(self.attr()?) } else { None };
        Ok(Type::new(TypeKind::Tensor { shape, element, encoding }))
    }

    fn memref_type(&mut self) -> Parsed<Type> {
        let shape = self.shape()?;
        let element = self.element_type("a memref", |ty| is_storable(ty) || ty.is_memref())?;
        let (mut layout, mut space) = (None, None);
        while self.eat(",") {
            let (loc, attr) = (self.loc(), self.attr()?);
            let (rank, found) = match attr {
                Attr::Strided(strided) => (strided.strides.len(), Layout::Strided((*strided).clone())),
                Attr::Map(map) => (map.dim_count(), Layout::Map(map)),
                Attr::Int(..) | Attr::Str(_) | Attr::Dict(_) | Attr::Opaque(..) | Attr::Enum(..) if space.is_none() => {
                    space = Some(attr);
                    continue;
                }
                _ => return Err(Diagnostic::new(loc, "expected a layout and then one memory space")),
            };
            check_layout(loc, rank, shape.as_ref(), layout.is_some() || space.is_some())?;
            layout = Some(found);
        }
        Ok(match shape {
            Some(shape) => Type::memref_with(&shape, element, layout.unwrap_or(Layout::Identity), space),
            None => Type::new(TypeKind::UnrankedMemRef { element, space: space.filter(|s| s.as_int() != Some(0)) }),
        })
    }

    fn vector_type(&mut self) -> Parsed<Type> {
        let (mut shape, mut scalable) = (Shape::new(), 0);
        while matches!(self.peek(), b'[' | b'0'..=b'9') {
            let (loc, is_scalable) = (self.loc(), self.eat("["));
            let size = self.size()?;
            if size == 0 || shape.len() == 64 {
                return Err(Diagnostic::new(loc, "a vector has at most 64 sizes, and each is positive"));
            }
            scalable |= u64::from(is_scalable) << shape.len();
            shape.push(size);
            if is_scalable {
                self.expect("]")?;
            }
            self.times()?;
        }
        let element = self.element_type("a vector", |ty| ty.is_scalar() || matches!(ty.kind(), TypeKind::Opaque(_)))?;
        Ok(Type::new(TypeKind::Vector { shape, element, scalable }))
    }
}

fn check_layout(loc: Loc, rank: usize, shape: Option<&Shape>, comes_late: bool) -> Parsed<()> {
    let problem = match shape {
        None => "an unranked memref has no layout".to_owned(),
        Some(_) if comes_late => "a memref has one layout, before its memory space".to_owned(),
        Some(shape) if shape.len() != rank => {
            format!("this layout has rank {rank}, but the memref has {}", shape.len())
        }
        Some(_) => return Ok(()),
    };
    Err(Diagnostic::new(loc, problem))
}

fn is_storable(ty: Type) -> bool {
    ty.is_scalar() || matches!(ty.kind(), TypeKind::Complex(_) | TypeKind::Vector { .. } | TypeKind::Opaque(_))
}

fn scalar_type(word: &str) -> Option<Type> {
    let (signedness, bits) = match word.as_bytes() {
        b"index" => return Some(Type::INDEX),
        b"none" => return Some(Type::NONE),
        [b'i', ..] => (Signedness::Signless, &word[1..]),
        [b's', b'i', ..] => (Signedness::Signed, &word[2..]),
        [b'u', b'i', ..] => (Signedness::Unsigned, &word[2..]),
        _ => return FloatKind::from_name(word).map(Type::float),
    };
    let bits = bits.parse().ok().filter(|&bits| bits <= MAX_INT_BITS)?;
    Some(Type::new(TypeKind::Int(bits, signedness)))
}
