//! Decodes the builtin types. Those with rules are spelled out for the parser, which has the rules.

use tilery_ir::parse::{Parsed, parse_type};
use tilery_ir::{DYNAMIC, Type, TypeKind};

use super::cursor::Cursor;
use super::entries::Entries;
use crate::format::ty;

impl<'s> Entries<'_, 's> {
    pub fn builtin_type(&mut self, c: &mut Cursor<'s>) -> Parsed<Type> {
        let code = c.number()?;
        let last = match code {
            ty::MEMREF_IN_SPACE | ty::UNRANKED_MEMREF_IN_SPACE | ty::ENCODED_TENSOR => format!(", {}", self.attr(c)?),
            _ => String::new(),
        };
        let text = match code {
            ty::FUNCTION => return Ok(Type::function(c.list(|c| self.ty(c))?, c.list(|c| self.ty(c))?)),
            ty::TUPLE => return Ok(Type::new(TypeKind::Tuple(c.list(|c| self.ty(c))?))),
            ty::INTEGER => {
                let number = c.number()?;
                format!("{}{}", c.at(&["i", "si", "ui"], number & 3, "signedness")?, number >> 2)
            }
            ty::COMPLEX => format!("complex<{}>", self.ty(c)?),
            ty::MEMREF | ty::MEMREF_IN_SPACE => {
                format!("memref<{}{}, {}{last}>", shape(c, &[])?, self.ty(c)?, self.attr(c)?)
            }
            ty::UNRANKED_MEMREF | ty::UNRANKED_MEMREF_IN_SPACE => format!("memref<*x{}{last}>", self.ty(c)?),
            ty::TENSOR | ty::ENCODED_TENSOR => format!("tensor<{}{}{last}>", shape(c, &[])?, self.ty(c)?),
            ty::UNRANKED_TENSOR => format!("tensor<*x{}>", self.ty(c)?),
            ty::VECTOR | ty::SCALABLE_VECTOR => {
                let scalable = if code == ty::VECTOR { &[] } else { c.sized()?.rest() };
                format!("vector<{}{}>", shape(c, scalable)?, self.ty(c)?)
            }
            _ => {
                let mut plain = ty::PLAIN.iter().flat_map(|&(first, names)| (first..).zip(names.split(' ')));
                let found = plain.find(|plain| plain.0 == code);
                found.ok_or_else(|| self.unreadable(c, format!("builtin type number {code}")))?.1.to_owned()
            }
        };
        self.parse(c, &text, parse_type)
    }
}

/// Reads sizes, and spells them as in `4x?x[8]x`.
fn shape(c: &mut Cursor<'_>, scalable: &[u8]) -> Parsed<String> {
    let spell = |(axis, size)| match (size, scalable.get(axis)) {
        (DYNAMIC, _) => "?x".to_owned(),
        (_, Some(1..)) => format!("[{size}]x"),
        _ => format!("{size}x"),
    };
    Ok(c.list(Cursor::signed)?.into_iter().enumerate().map(spell).collect())
}
