//! Tokens. Any bytes have them: a string that does not end stops at its line, and a stray byte is punctuation.

use std::borrow::Cow;
use std::ops::Range;

use crate::Namespace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Name(Namespace),
    Word,
    String,
    Punctuation(u8),
    /// A number, an arrow, a comparison, or a type or attribute of a dialect.
    Other,
    End,
}

#[derive(Clone, Copy)]
pub struct Token {
    pub class: Class,
    pub start: usize,
    pub end: usize,
    /// How far it is indented, if it is the first on its line.
    pub indent: Option<usize>,
}

impl Token {
    pub fn is(&self, punctuation: u8) -> bool {
        self.class == Class::Punctuation(punctuation)
    }

    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }
}

/// A copy looks ahead.
#[derive(Clone, Copy)]
pub struct Lexer<'t> {
    text: &'t [u8],
    at: usize,
    is_fresh: bool,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'t> Lexer<'t> {
    pub fn new(text: &'t [u8], part: Range<usize>) -> Self {
        let mark = tilery_ir::diagnostic::BYTE_ORDER_MARK;
        let at = part.start + if text[part.clone()].starts_with(mark) { mark.len() } else { 0 };
        Lexer { text: &text[..part.end], at, is_fresh: true }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    pub fn peek(mut self) -> Token {
        self.next()
    }

    pub fn next(&mut self) -> Token {
        let mut line_start = std::mem::take(&mut self.is_fresh).then_some(self.at);
        loop {
            match self.text[self.at..] {
                [b' ' | b'\t', ..] => self.at += 1,
                [b'\n' | b'\r', ..] => {
                    self.at += 1;
                    line_start = Some(self.at);
                }
                [b'/', b'/', ref rest @ ..] => self.at += 2 + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()),
                _ => break,
            }
        }
        let start = self.at;
        let (class, end) = self.classify(start);
        self.at = end;
        Token { class, start, end, indent: line_start.map(|line| start - line) }
    }

    fn classify(&self, start: usize) -> (Class, usize) {
        let word_end = |from| self.end_of(from, is_word_byte);
        match self.text[start..] {
            [] => (Class::End, start),
            [b'"', ..] => (Class::String, self.string_end(start)),
            [b'@', b'"', ..] => (Class::Name(Namespace::Symbol), self.string_end(start + 1)),
            [b'@', first, ..] if is_word_byte(first) => (Class::Name(Namespace::Symbol), word_end(start + 1)),
            [b'-', b'>', ..] | [b'<', b'=', ..] | [b'=', b'=', ..] | [b':', b':', ..] => (Class::Other, start + 2),
            [b'{', b'-', b'#', ref rest @ ..] => {
                (Class::Other, memchr::memmem::find(rest, b"#-}").map_or(self.text.len(), |length| start + length + 6))
            }
            [sign @ (b'%' | b'^' | b'#' | b'!'), first, ..] if is_word_byte(first) || first == b'-' => {
                let end = match first.is_ascii_digit() {
                    true => self.end_of(start + 1, |byte| byte.is_ascii_digit()),
                    false => self.end_of(start + 1, |byte| is_word_byte(byte) || byte == b'-'),
                };
                let is_result_number =
                    sign == b'#' && start > 0 && is_word_byte(self.text[start - 1]) && first.is_ascii_digit();
                let is_of_dialect = matches!(sign, b'#' | b'!')
                    && (self.text[start..end].contains(&b'.') || self.text.get(end) == Some(&b'<'));
                let namespace = Namespace::of_sign(sign).filter(|_| !is_result_number && !is_of_dialect);
                (namespace.map_or(Class::Other, Class::Name), end)
            }
            [b'0'..=b'9', ..] => (Class::Other, word_end(start)),
            [first, ..] if first.is_ascii_alphabetic() || first == b'_' => (Class::Word, word_end(start)),
            [other, ..] => (Class::Punctuation(other), start + 1),
        }
    }

    fn end_of(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        self.text[from..].iter().position(|&byte| !test(byte)).map_or(self.text.len(), |length| from + length)
    }

    fn string_end(&self, quote: usize) -> usize {
        let mut at = quote + 1;
        while let Some(length) = self.text.get(at..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
            match self.text[at + length..] {
                [b'"', ..] => return at + length + 1,
                [b'\n', ..] | [_, b'\n', ..] => return at + length,
                _ => at += length + 2,
            }
        }
        self.text.len()
    }
}

/// A name as written, without its sign, quotes and escapes.
pub fn unquoted(spelling: &[u8]) -> Cow<'_, [u8]> {
    let has_sign = spelling.first().and_then(|&sign| Namespace::of_sign(sign)).is_some();
    let bare = &spelling[usize::from(has_sign)..];
    let Some(quoted) = bare.strip_prefix(b"\"") else { return Cow::Borrowed(bare) };
    let mut rest = quoted.strip_suffix(b"\"").unwrap_or(quoted);
    if !rest.contains(&b'\\') {
        return Cow::Borrowed(rest);
    }
    let (mut name, digit) = (Vec::new(), |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8));
    loop {
        let (byte, length) = match *rest {
            [] => return Cow::Owned(name),
            [b'\\', high, low, ..] if let (Some(high), Some(low)) = (digit(high), digit(low)) => (high << 4 | low, 3),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}
