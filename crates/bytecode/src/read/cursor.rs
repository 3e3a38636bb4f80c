//! Reads the format's numbers, lists and sections from a stretch of the file.

use std::ops::Range;

use tilery_ir::parse::Parsed;
use tilery_ir::{Diagnostic, Loc};

use crate::format::{PADDING, section};

#[derive(Clone, Copy)]
pub struct Cursor<'s> {
    /// The file, up to the end of the stretch.
    bytes: &'s [u8],
    at: usize,
}

impl<'s> Cursor<'s> {
    pub fn new(bytes: &'s [u8]) -> Self {
        Cursor { bytes, at: 0 }
    }

    pub fn loc(&self) -> Loc {
        Loc(self.at)
    }

    pub fn range(&self) -> Range<usize> {
        self.at..self.bytes.len()
    }

    pub fn rest(&self) -> &'s [u8] {
        &self.bytes[self.at..]
    }

    pub fn is_empty(&self) -> bool {
        self.rest().is_empty()
    }

    pub fn damaged(&self, why: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.loc(), format!("the bytecode is damaged: {why}"))
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.is_empty() { Ok(()) } else { Err(self.damaged("a part has bytes left over")) }
    }

    /// Splits off the next `length` bytes.
    pub fn take(&mut self, length: u64) -> Parsed<Cursor<'s>> {
        if length > self.rest().len() as u64 {
            return Err(self.damaged("it is cut short"));
        }
        let at = self.at;
        self.at += length as usize;
        Ok(Cursor { bytes: &self.bytes[..self.at], at })
    }

    pub fn byte(&mut self) -> Parsed<u8> {
        Ok(self.take(1)?.rest()[0])
    }

    /// The trailing zeros of the first byte count the bytes that follow.
    pub fn number(&mut self) -> Parsed<u64> {
        let first = self.byte()?;
        let more = first.trailing_zeros();
        let high = self.take(more.into())?.rest().iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(if more == 8 { high } else { (high << 8 | u64::from(first)) >> (more + 1) })
    }

    pub fn signed(&mut self) -> Parsed<i64> {
        self.number().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// A number with a flag in its lowest bit, if `has_flag`.
    pub fn flagged_if(&mut self, has_flag: bool) -> Parsed<(u64, bool)> {
        self.number().map(|number| if has_flag { (number >> 1, number & 1 == 1) } else { (number, false) })
    }

    pub fn flagged(&mut self) -> Parsed<(u64, bool)> {
        self.flagged_if(true)
    }

    /// A length, and that many bytes.
    pub fn sized(&mut self) -> Parsed<Cursor<'s>> {
        let length = self.number()?;
        self.take(length)
    }

    pub fn until_zero(&mut self) -> Parsed<&'s [u8]> {
        let length = self.rest().iter().position(|&byte| byte == 0).unwrap_or(self.rest().len());
        Ok(&self.take(length as u64 + 1)?.rest()[..length])
    }

    /// A count, and that many items. Each must read at least a byte, so that a false count soon fails.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }

    /// The entry of `table` that has this number.
    pub fn at<'t, T>(&self, table: &'t [T], number: u64, what: &str) -> Parsed<&'t T> {
        let entry = usize::try_from(number).ok().and_then(|number| table.get(number));
        entry.ok_or_else(|| self.damaged(format!("there is no {what} number {number}")))
    }

    /// The entry of `table` whose number comes next.
    pub fn pick<'t, T>(&mut self, table: &'t [T], what: &str) -> Parsed<&'t T> {
        let number = self.number()?;
        self.at(table, number, what)
    }

    /// Steps over the padding up to a multiple of `alignment`.
    pub fn align(&mut self, alignment: u64) -> Parsed<()> {
        if !alignment.is_power_of_two() || alignment > u32::MAX.into() {
            return Err(self.damaged(format!("{alignment} is no alignment")));
        }
        let padding = self.take((self.at as u64).next_multiple_of(alignment) - self.at as u64)?;
        if padding.rest().iter().all(|&byte| byte == PADDING) {
            Ok(())
        } else {
            Err(padding.damaged("expected padding"))
        }
    }

    /// A section's number and contents.
    pub fn section(&mut self) -> Parsed<(u8, Cursor<'s>)> {
        let (number, length) = (self.byte()?, self.number()?);
        if number & section::IS_ALIGNED != 0 {
            let alignment = self.number()?;
            self.align(alignment)?;
        }
        Ok((number & !section::IS_ALIGNED, self.take(length)?))
    }

    pub fn text(&self, bytes: &'s [u8]) -> Parsed<&'s str> {
        str::from_utf8(bytes).map_err(|_| self.damaged("a name is not UTF-8"))
    }
}
