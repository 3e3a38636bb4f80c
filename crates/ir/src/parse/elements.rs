//! Reads `dense<..>` and `dense_resource<..>`.

use std::sync::Arc;

use super::{Parsed, Parser};
use crate::elements::{Bytes, Resource, Sparse, push_scalar, scalar_size};
use crate::{Attr, Diagnostic, Elements, Loc, Type};

impl Parser<'_> {
    /// Reads what follows `dense`. The type comes last, so the literal is skipped and read afterwards.
    pub(super) fn dense_elements(&mut self, loc: Loc) -> Parsed<Attr> {
        let start = self.loc();
        let literal = self.balanced()?;
        let ty = self.elements_type()?;
        if !ty.element().is_scalar() && ty.element().complex_part().is_none() {
            return Ok(Attr::Opaque(format!("dense{literal}").into(), Some(ty)));
        }
        let end = self.loc();
        self.rewind(start);
        let elements = self.angled(|p| p.dense_literal(loc, ty))?;
        self.rewind(end);
        Ok(Attr::Elements(elements))
    }

    /// Reads `dense<..>` or `dense_resource<..>` where the type is known and not written.
    pub fn untyped_elements(&mut self, ty: Type) -> Parsed<Attr> {
        let loc = self.loc();
        if self.eat("dense_resource") {
            let name = self.angled(|p| p.keyword_or_string())?.into_owned();
            return self.resource_of(loc, name, ty);
        }
        let is_dense = ty.element().is_scalar() || ty.element().complex_part().is_some();
        if self.eat("sparse") {
            return self.sparse_literal(loc, ty);
        }
        self.expect("dense")?;
        if is_dense {
            return self.angled(|p| p.dense_literal(loc, ty)).map(Attr::Elements);
        }
        Ok(Attr::Opaque(format!("dense{}", self.balanced()?).into(), Some(ty)))
    }

    /// Reads a literal for a known type: a hex string, one element, or nested lists.
    pub fn dense_literal(&mut self, loc: Loc, ty: Type) -> Parsed<Elements> {
        let mut bytes = Vec::new();
        match self.peek() {
            b'"' => return self.hex_elements(ty),
            b'[' => self.element_list(ty, ty.shape(), &mut bytes)?,
            b'>' if ty.element_count() == Some(0) => {}
            b'>' => return Err(Diagnostic::new(loc, format!("{ty} needs elements"))),
            _ => self.element(ty, &mut bytes)?,
        }
        Ok(Elements::from_bytes(ty, bytes))
    }

    /// Reads what follows `sparse`: the indices of some elements and their values. All others are zero.
    pub(super) fn sparse_elements(&mut self, loc: Loc) -> Parsed<Attr> {
        let start = self.loc();
        let (_, ty, end) = (self.balanced()?, self.elements_type()?, self.loc());
        self.rewind(start);
        let elements = self.sparse_literal(loc, ty)?;
        self.rewind(end);
        Ok(elements)
    }

    fn sparse_literal(&mut self, loc: Loc, ty: Type) -> Parsed<Attr> {
        /// A larger constant is only carried along as text, as its elements are stored in full.
        const MOST_BYTES: usize = 1 << 28;
        let sizes = ty.element().byte_size().zip(ty.element_count());
        let Some((size, count)) =
            sizes.filter(|&(size, count)| count.saturating_mul(size) <= MOST_BYTES && !ty.element().is_vector())
        else {
            return Ok(Attr::Opaque(format!("sparse{}", self.balanced()?).into(), Some(ty)));
        };
        let mut bytes = vec![0; count * size];
        self.expect("<")?;
        let rows = if self.is_next(">") { Vec::new() } else { self.sparse_indices(ty)? };
        if !rows.is_empty() {
            self.expect(",")?;
        }
        let values = self.dense_literal(loc, Type::tensor(&[rows.len() as i64], ty.element()))?;
        // The first of two values for one element counts.
        for (index, row) in rows.iter().enumerate().rev() {
            let position = row.iter().zip(ty.shape()).fold(0, |position, (index, size)| position * size + index);
            values.read_into(index, &mut bytes[position as usize * size..][..size])?;
        }
        self.expect(">")?;
        let table = Type::tensor(&[rows.len() as i64, ty.rank() as i64], Type::I64);
        let indices = Elements::from_bits(table, rows.into_iter().flatten().map(|index| index as u128));
        Ok(Attr::Elements(Elements::from_sparse(bytes, Sparse { ty, indices, values })))
    }

    /// Reads `[[0, 1], [2, 3]]`. A bare number stands for all indices of one element.
    fn sparse_indices(&mut self, ty: Type) -> Parsed<Vec<Vec<i64>>> {
        let row = |p: &mut Self| {
            let loc = p.loc();
            let row =
                if p.peek() == b'[' { p.delimited("[", "]", Self::integer)? } else { vec![p.integer()?; ty.rank()] };
            let is_inside =
                row.len() == ty.rank() && row.iter().zip(ty.shape()).all(|(index, &size)| (0..size).contains(index));
            if is_inside { Ok(row) } else { Err(Diagnostic::new(loc, format!("{ty} has no element {row:?}"))) }
        };
        if self.peek() == b'[' { self.delimited("[", "]", row) } else { Ok(vec![row(self)?]) }
    }

    fn elements_type(&mut self) -> Parsed<Type> {
        self.expect(":")?;
        let (loc, ty) = (self.loc(), self.ty()?);
        if !ty.has_static_shape() {
            return Err(Diagnostic::new(loc, format!("constant elements need a static shape, but this is {ty}")));
        }
        Ok(ty)
    }

    fn element_list(&mut self, ty: Type, shape: &[i64], bytes: &mut Vec<u8>) -> Parsed<()> {
        let loc = self.loc();
        let Some((&size, inner)) = shape.split_first() else { return self.element(ty, bytes) };
        let found = self.nested(|p| p.delimited("[", "]", |p| p.element_list(ty, inner, bytes)))?.len();
        if found as i64 != size {
            return Err(Diagnostic::new(loc, format!("this list has {found} entries, but {ty} has {size} here")));
        }
        Ok(())
    }

    fn element(&mut self, ty: Type, bytes: &mut Vec<u8>) -> Parsed<()> {
        let size = scalar_size(ty);
        let Some(part) = ty.element().complex_part() else {
            push_scalar(bytes, self.scalar_bits(ty.element())?, size);
            return Ok(());
        };
        for before in ["(", ","] {
            self.expect(before)?;
            push_scalar(bytes, self.scalar_bits(part)?, size);
        }
        self.expect(")")
    }

    fn hex_elements(&mut self, ty: Type) -> Parsed<Elements> {
        let (loc, text) = (self.loc(), self.string()?);
        let raw = text.starts_with(b"0x").then(|| const_hex::decode(&text).ok()).flatten();
        let raw = raw.ok_or_else(|| Diagnostic::new(loc, "expected hex digits that start with 0x"))?;
        let length = raw.len();
        Elements::from_packed(ty, Bytes::Owned(raw))
            .ok_or_else(|| Diagnostic::new(loc, format!("these {length} bytes are not a {ty}")))
    }

    pub(super) fn resource_elements(&mut self, loc: Loc) -> Parsed<Attr> {
        let name = self.angled(|p| p.keyword_or_string())?.into_owned();
        let ty = self.elements_type()?;
        self.resource_of(loc, name, ty)
    }

    fn resource_of(&mut self, loc: Loc, name: String, ty: Type) -> Parsed<Attr> {
        let Some(element_size) = ty.element().byte_size() else {
            return Err(Diagnostic::new(loc, format!("a resource cannot hold {}", ty.element())));
        };
        let size = ty.element_count().unwrap_or(usize::MAX).saturating_mul(element_size);
        let new = || (Arc::new(Resource::new(name.clone(), loc, None)), size);
        let resource = self.resources.entry(name.clone()).or_insert_with(new).0.clone();
        Ok(Attr::Elements(Elements::from_resource(ty, resource)))
    }
}
