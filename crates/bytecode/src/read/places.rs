//! Decodes locations. An op keeps only the file, line and column that its location leads to.

use tilery_ir::parse::Parsed;
use tilery_ir::{Attr, diagnostic::Origin};

use super::cursor::Cursor;
use super::entries::Entries;
use crate::format::attr;

impl<'s> Entries<'_, 's> {
    /// Follows the first part of the location with this number. As it is only a hint, what cannot be read is `None`.
    pub fn origin(&mut self, loc: tilery_ir::Loc, mut number: u64) -> Option<Origin> {
        const MOST_STEPS: usize = 32;
        for _ in 0..MOST_STEPS {
            let entry = self.tables.attrs.get(usize::try_from(number).ok()?)?;
            let mut c = (!entry.is_text && entry.dialect == "builtin").then_some(entry.data)?;
            let code = c.number().ok()?;
            match code {
                attr::FILE_PLACE | attr::FILE_RANGE => {
                    let (file, numbers) = (self.name(&mut c).ok()?, file_numbers(&mut c, code).ok()?);
                    let [line, column] = [0, 1].map(|index| numbers.get(index).map_or(0, |&number| number as usize));
                    return Some(Origin { loc, file, line, column });
                }
                attr::CALL_SITE => {}
                // A name or a count comes first.
                attr::NAMED_PLACE | attr::FUSED | attr::FUSED_WITH_METADATA => _ = c.number().ok()?,
                _ => return None,
            }
            number = c.number().ok()?;
        }
        None
    }

    /// What stands in `loc(..)`, for a location that is the value of an attribute.
    pub fn spell_place(&mut self, c: &mut Cursor<'s>, code: u64) -> Parsed<String> {
        Ok(match code {
            attr::UNKNOWN_PLACE => "unknown".to_owned(),
            attr::CALL_SITE => format!("callsite({} at {})", self.inner_place(c)?, self.inner_place(c)?),
            attr::NAMED_PLACE => match (Attr::string(&self.name(c)?), self.inner_place(c)?) {
                (name, place) if place == "unknown" => name.to_string(),
                (name, place) => format!("{name}({place})"),
            },
            attr::FUSED | attr::FUSED_WITH_METADATA => {
                let parts = c.list(|c| self.inner_place(c))?.join(", ");
                let metadata = if code == attr::FUSED { String::new() } else { format!("<{}>", self.attr(c)?) };
                format!("fused{metadata}[{parts}]")
            }
            attr::FILE_PLACE | attr::FILE_RANGE => match (Attr::string(&self.name(c)?), &file_numbers(c, code)?[..]) {
                (file, [line, column, end_line, end]) => format!("{file}:{line}:{column} to {end_line}:{end}"),
                (file, [line, column, end]) => format!("{file}:{line}:{column} to :{end}"),
                (file, [line, column]) => format!("{file}:{line}:{column}"),
                (file, others) => format!("{file}:{}:0", others.first().unwrap_or(&0)),
            },
            _ => return Err(self.unreadable(c, format!("builtin attribute number {code}"))),
        })
    }

    fn inner_place(&mut self, c: &mut Cursor<'s>) -> Parsed<String> {
        let text = self.attr(c)?.to_string();
        let inner = text.strip_prefix("loc(").and_then(|text| text.strip_suffix(')'));
        inner.map(str::to_owned).ok_or_else(|| c.damaged("expected a location"))
    }
}

fn file_numbers(c: &mut Cursor<'_>, code: u64) -> Parsed<Vec<u64>> {
    if code == attr::FILE_PLACE { Ok(vec![c.number()?, c.number()?]) } else { c.list(Cursor::number) }
}
