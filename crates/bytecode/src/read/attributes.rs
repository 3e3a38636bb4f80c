//! Decodes the builtin attributes.

use std::sync::Arc;

use tilery_ir::attr::zero_extend;
use tilery_ir::elements::Bytes;
use tilery_ir::parse::{Parsed, parse_attr};
use tilery_ir::{Attr, Attrs, Elements, Strided, Type, intern};

use super::affine;
use super::cursor::Cursor;
use super::entries::Entries;
use crate::format::attr;

impl<'s> Entries<'_, 's> {
    pub fn builtin_attr(&mut self, c: &mut Cursor<'s>) -> Parsed<Attr> {
        let start = c.loc();
        Ok(match c.number()? {
            attr::ARRAY => Attr::array(c.list(|c| self.attr(c))?),
            attr::DICTIONARY => Attr::Dict(Arc::new(self.dictionary(c)?)),
            attr::STRING => Attr::Str(self.string(c)?.into()),
            attr::TYPED_STRING => Attr::Opaque(Attr::Str(self.string(c)?.into()).to_string().into(), Some(self.ty(c)?)),
            attr::SYMBOL => Attr::Symbol([self.name(c)?].into()),
            attr::NESTED_SYMBOL => {
                let root = self.name(c)?;
                let nested =
                    c.list(|c| self.attr(c)?.as_symbol().map(Arc::from).ok_or_else(|| c.damaged("expected a symbol")))?;
                Attr::Symbol([root].into_iter().chain(nested).collect())
            }
            attr::TYPE => Attr::Type(self.ty(c)?),
            attr::UNIT => Attr::Unit,
            attr::INTEGER | attr::FLOAT => {
                let ty = self.ty(c)?;
                Attr::from_bits(bits(c, ty)?, ty)
            }
            attr::RESOURCE => {
                let ty = self.elements_type(c, |element| element.byte_size().is_some())?;
                Attr::Elements(Elements::from_resource(ty, c.pick(&self.tables.resources, "resource")?.clone()))
            }
            attr::DENSE_ARRAY => self.dense_array(c)?,
            attr::DENSE => {
                let ty = self.elements_type(c, |element| element.is_scalar() || element.complex_part().is_some())?;
                let elements = Elements::from_packed(ty, Bytes::Shared(self.source.clone(), c.sized()?.range()));
                Attr::Elements(elements.ok_or_else(|| c.damaged(format!("these bytes are not a {ty}")))?)
            }
            attr::DENSE_STRINGS => self.dense_strings(c)?,
            attr::SPARSE => self.sparse(c)?,
            // The entry's place in the file tells it from the others.
            attr::DISTINCT => Attr::Opaque(format!("distinct[{}]<{}>", start.0, self.attr(c)?).into(), None),
            attr::AFFINE_MAP => Attr::Map(affine::map(c)?),
            attr::INTEGER_SET => Attr::Set(Arc::new(affine::set(c)?)),
            attr::STRIDED => {
                Attr::Strided(Arc::new(Strided { offset: c.signed()?, strides: c.list(Cursor::signed)?.into() }))
            }
            code => Attr::Opaque(format!("loc({})", self.spell_place(c, code)?).into(), None),
        })
    }

    fn dictionary(&mut self, c: &mut Cursor<'s>) -> Parsed<Attrs> {
        let mut attrs = Attrs::default();
        for _ in 0..c.number()? {
            let name = intern(&self.name(c)?);
            if attrs.set(name, self.attr(c)?).is_some() || name.is_empty() {
                return Err(c.damaged("the name of an attribute is empty or comes twice"));
            }
        }
        Ok(attrs)
    }

    fn elements_type(&mut self, c: &mut Cursor<'s>, can_hold: fn(Type) -> bool) -> Parsed<Type> {
        match self.ty(c)? {
            ty if ty.has_static_shape() && can_hold(ty.element()) => Ok(ty),
            ty => Err(c.damaged(format!("these elements cannot be a {ty}"))),
        }
    }

    fn dense_array(&mut self, c: &mut Cursor<'s>) -> Parsed<Attr> {
        let (ty, count, data) = (self.ty(c)?, c.number()?, c.sized()?.rest());
        let bits =
            ty.bits().filter(|bits| !ty.is_index() && (*bits == 1 || (bits % 8 == 0 && (8..=64).contains(bits))));
        let size = bits.map(|bits| bits.div_ceil(8) as usize);
        let size = size.filter(|&size| count.checked_mul(size as u64) == Some(data.len() as u64));
        let size = size.ok_or_else(|| c.damaged(format!("these bytes are not an array of {count} {ty}")))?;
        let entry = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            match Attr::from_bits(bits, ty) {
                _ if ty == Type::I1 => i64::from(bits != 0),
                Attr::Int(value, _) => value as i64,
                _ => bits as i64,
            }
        };
        Ok(Attr::DenseArray(ty, data.chunks_exact(size).map(entry).collect()))
    }

    fn dense_strings(&mut self, c: &mut Cursor<'s>) -> Parsed<Attr> {
        let ty = self.elements_type(c, |element| !element.is_scalar() && element.complex_part().is_none())?;
        let is_splat = c.number()? != 0;
        let count = if is_splat { 1 } else { ty.element_count().unwrap_or(usize::MAX) };
        let strings = (0..count).map(|_| Ok(Attr::Str(self.string(c)?.into()).to_string())).collect::<Parsed<_>>()?;
        Ok(Attr::Opaque(
            format!("dense<{}>", nested(strings, if is_splat { &[] } else { ty.shape() })).into(),
            Some(ty),
        ))
    }

    fn sparse(&mut self, c: &mut Cursor<'s>) -> Parsed<Attr> {
        let (ty, indices, values) = (self.elements_type(c, |_| true)?, self.attr(c)?, self.attr(c)?.to_string());
        // A splat could stand for any number of rows, all but one of which would be repeats.
        let indices =
            indices.as_elements().filter(|indices| !indices.is_splat() || indices.len() <= ty.rank().max(1) << 8);
        let indices = indices.and_then(|indices| Attr::Elements(indices.clone()).to_ints());
        let values = values.strip_prefix("dense<").and_then(|values| values.rsplit_once("> : "));
        let (indices, (values, _)) = indices.zip(values).ok_or_else(|| c.damaged("expected indices and values"))?;
        let rows: Vec<_> = indices.chunks(ty.rank().max(1)).collect();
        let literal = match (values, &rows[..]) {
            ("", _) => String::new(),
            (_, []) => format!("[[]], {values}"),
            _ => format!("{rows:?}, {values}"),
        };
        self.parse(c, &format!("sparse<{literal}> : {ty}"), parse_attr)
    }
}

/// The bit pattern of a scalar.
fn bits(c: &mut Cursor<'_>, ty: Type) -> Parsed<u128> {
    let width = ty.bits().ok_or_else(|| c.damaged(format!("a number cannot have the type {ty}")))?;
    let value = match width {
        ..=8 => c.byte()?.into(),
        9..=64 => c.signed()?.into(),
        _ => {
            let words = c.list(Cursor::signed)?;
            let value = words.iter().take(2).rev().fold(0, |high, &word| high << 64 | i128::from(word as u64));
            // A wider number must be the sign extension of these two words.
            let extension = |index: u32| zero_extend(value >> 127, (width - 64 * index).min(64)) as i64;
            let is_unsigned = matches!(ty.kind(), tilery_ir::TypeKind::Int(_, tilery_ir::Signedness::Unsigned));
            if (2..width.div_ceil(64)).any(|index| words.get(index as usize).copied().unwrap_or(0) != extension(index))
                || (is_unsigned && width > 128 && value < 0)
            {
                return Err(tilery_ir::Diagnostic::new(c.loc(), "this integer needs more than 128 bits"));
            }
            value
        }
    };
    Ok(zero_extend(value, width))
}

/// Spells row-major items as nested lists.
fn nested(mut items: Vec<String>, shape: &[i64]) -> String {
    for &size in shape.iter().rev() {
        items = items.chunks(size.max(1) as usize).map(|row| format!("[{}]", row.join(", "))).collect();
    }
    items.concat()
}
