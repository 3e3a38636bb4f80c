//! Punctuation, words, numbers, strings and lists.

use std::borrow::Cow;

use super::{MAX_NESTING, Parsed, Parser};
use crate::{Diagnostic, Loc};

#[inline]
fn is_word_byte(byte: u8) -> bool {
    static IS_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

fn ascii(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the caller matched ASCII bytes only")
}

/// A number as written, before its type is known.
#[derive(Clone, Copy)]
pub(super) struct Number<'s> {
    pub loc: Loc,
    pub negative: bool,
    pub digits: &'s str,
}

impl Number<'_> {
    pub fn is_float(&self) -> bool {
        self.digits.contains('.')
    }

    pub fn is_hex(&self) -> bool {
        self.digits.starts_with("0x")
    }

    pub fn magnitude(&self) -> Parsed<u128> {
        let parsed = match self.digits.strip_prefix("0x") {
            Some(hex) => u128::from_str_radix(hex, 16),
            None => self.digits.parse(),
        };
        let problem = if self.is_float() { "expected an integer" } else { "this integer needs more than 128 bits" };
        parsed.map_err(|_| Diagnostic::new(self.loc, problem))
    }
}

impl<'s> Parser<'s> {
    pub fn loc(&self) -> Loc {
        Loc(self.at)
    }

    /// Goes back to an earlier place, to read it again in another way.
    pub fn rewind(&mut self, loc: Loc) {
        self.at = loc.0;
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.loc(), message)
    }

    /// The error "expected `what`, found ...".
    pub fn expected(&self, what: &str) -> Diagnostic {
        let length = 1 + self.span(self.at + 1, is_word_byte).min(40);
        match self.rest().utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
            None if self.at_end() => self.error(format!("expected {what}, but the input ends here")),
            None => self.error(format!("expected {what}, found a byte that is not UTF-8")),
            Some(first) if !first.is_ascii_graphic() => {
                self.error(format!("expected {what}, found the character U+{:04X}", u32::from(first)))
            }
            Some(_) => self.error(format!("expected {what}, found '{}'", ascii(&self.rest()[..length]))),
        }
    }

    #[inline]
    pub(super) fn rest(&self) -> &'s [u8] {
        &self.text[self.at..]
    }

    pub fn at_end(&self) -> bool {
        self.at == self.text.len()
    }

    /// The first byte of the next token, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    /// Whether the next token is this punctuation or starts with this text.
    #[inline]
    pub fn peek_is(&self, text: &str) -> bool {
        // Tokens are so short that a call to `memcmp` would cost more than the comparison.
        let rest = self.rest();
        rest.len() >= text.len() && rest.iter().zip(text.as_bytes()).all(|(a, b)| a == b)
    }

    #[inline]
    pub(super) fn span(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        self.text.get(from..).map_or(0, |rest| rest.iter().position(|&b| !test(b)).unwrap_or(rest.len()))
    }

    /// Steps over `length` bytes, and over the spaces and comments after them.
    #[inline]
    pub(super) fn advance(&mut self, length: usize) {
        self.at += length;
        loop {
            match self.peek() {
                b' ' | b'\n' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.peek_is("//") => {
                    self.at += memchr::memchr2(b'\n', b'\r', self.rest()).unwrap_or(self.rest().len());
                }
                _ => return,
            }
        }
    }

    fn take(&mut self, length: usize) -> &'s str {
        let taken = ascii(&self.rest()[..length]);
        self.advance(length);
        taken
    }

    /// Whether the next token is this punctuation or this whole word.
    #[inline]
    pub fn is_next(&self, token: &str) -> bool {
        let continues = || self.rest().get(token.len()).is_some_and(|&byte| is_word_byte(byte));
        self.peek_is(token) && !(token.bytes().next_back().is_some_and(is_word_byte) && continues())
    }

    /// Steps over this punctuation or whole word, if it is next.
    #[inline]
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.is_next(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    /// The bare word that is next, or "".
    pub fn peek_keyword(&self) -> &'s str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        ascii(&self.rest()[..if starts { self.span(self.at, is_word_byte) } else { 0 }])
    }

    pub fn keyword(&mut self) -> Parsed<&'s str> {
        match self.peek_keyword() {
            "" => Err(self.expected("a name")),
            word => {
                self.advance(word.len());
                Ok(word)
            }
        }
    }

    pub fn keyword_or_string(&mut self) -> Parsed<Cow<'s, str>> {
        if self.peek() != b'"' {
            return self.keyword().map(Cow::Borrowed);
        }
        let loc = self.loc();
        let text = match self.string()? {
            Cow::Borrowed(bytes) => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::Owned),
        };
        text.ok_or_else(|| Diagnostic::new(loc, "a name must be UTF-8"))
    }

    /// Reads `@name`.
    pub fn symbol_name(&mut self) -> Parsed<Cow<'s, str>> {
        if self.peek() != b'@' {
            return Err(self.expected("a symbol such as @name"));
        }
        self.at += 1;
        self.keyword_or_string()
    }

    /// The length of the name after a `%`, `^`, `#` or `!`.
    pub(super) fn sigil_name_length(&self) -> Parsed<usize> {
        let length = match self.rest().get(1) {
            Some(first) if first.is_ascii_digit() => self.span(self.at + 1, |byte| byte.is_ascii_digit()),
            _ => self.span(self.at + 1, |byte| is_word_byte(byte) || byte == b'-'),
        };
        if length == 0 { Err(self.error("expected a name after this sign")) } else { Ok(length) }
    }

    pub(super) fn sigil_name(&mut self) -> Parsed<&'s str> {
        let length = self.sigil_name_length()?;
        self.at += 1;
        Ok(self.take(length))
    }

    pub fn string(&mut self) -> Parsed<Cow<'s, [u8]>> {
        if self.peek() != b'"' {
            return Err(self.expected("a string"));
        }
        let mut bytes = Cow::Borrowed(&[][..]);
        let mut at = self.at + 1;
        loop {
            let stop = memchr::memchr3(b'"', b'\\', b'\n', &self.text[at..]).map(|length| at + length);
            let stop = stop.filter(|&stop| self.text[stop] != b'\n');
            let stop = stop.ok_or_else(|| self.error("this string does not end on its line"))?;
            match &mut bytes {
                Cow::Borrowed(plain) => *plain = &self.text[at..stop],
                Cow::Owned(bytes) => bytes.extend_from_slice(&self.text[at..stop]),
            }
            let (byte, length) = match self.text[stop..] {
                [b'"', ..] => {
                    self.advance(stop + 1 - self.at);
                    return Ok(bytes);
                }
                [_, quoted @ (b'"' | b'\\'), ..] => (Some(quoted), 2),
                [_, b'n', ..] => (Some(b'\n'), 2),
                [_, b't', ..] => (Some(b'\t'), 2),
                [_, high, low, ..] => (const_hex::decode_to_array([high, low]).ok().map(|[byte]| byte), 3),
                _ => (None, 0),
            };
            bytes.to_mut().push(byte.ok_or_else(|| Diagnostic::new(Loc(stop), "unknown escape in a string"))?);
            at = stop + length;
        }
    }

    pub fn peek_number(&self) -> bool {
        self.peek().is_ascii_digit() || (self.peek() == b'-' && !self.peek_is("->"))
    }

    pub(super) fn number(&mut self) -> Parsed<Number<'s>> {
        let (loc, negative) = (self.loc(), self.eat("-"));
        let digits = |from| self.span(from, |byte| byte.is_ascii_digit());
        let hex = if self.peek_is("0x") { self.span(self.at + 2, |byte| byte.is_ascii_hexdigit()) } else { 0 };
        let mut length = if hex > 0 { 2 + hex } else { digits(self.at) };
        if length == 0 {
            return Err(self.expected("a number"));
        }
        if hex == 0 && self.rest().get(length) == Some(&b'.') {
            length += 1 + digits(self.at + length + 1);
            let marker = match self.rest()[length..] {
                [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
                [b'e' | b'E', b'0'..=b'9', ..] => 1,
                _ => 0,
            };
            length += marker + digits(self.at + length + marker);
        }
        Ok(Number { loc, negative, digits: self.take(length) })
    }

    /// Reads an integer that fits 64 signed bits.
    pub fn integer(&mut self) -> Parsed<i64> {
        let number = self.number()?;
        let value = i128::try_from(number.magnitude()?).map(|value| if number.negative { -value } else { value });
        let value = value.ok().and_then(|value| i64::try_from(value).ok());
        value.ok_or_else(|| Diagnostic::new(number.loc, "this integer needs more than 64 bits"))
    }

    /// Reads decimal digits alone, so that `0x4` is a size of 0 and then `x4`.
    pub(super) fn size(&mut self) -> Parsed<i64> {
        let loc = self.loc();
        let digits = self.take(self.span(self.at, |byte| byte.is_ascii_digit()));
        digits.parse().map_err(|_| Diagnostic::new(loc, "expected a size that fits 64 bits"))
    }

    /// Reads one or more items with commas between them.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads any number of items, and then `close`.
    pub fn list_until<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let items = if self.is_next(close) { Vec::new() } else { self.list(item)? };
        if self.eat(close) { Ok(items) } else { Err(self.expected(&format!("',' or '{close}'"))) }
    }

    pub fn delimited<T>(
        &mut self,
        open: &str,
        close: &str,
        item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        self.expect(open)?;
        self.list_until(close, item)
    }

    /// Steps over a bracketed text of any content, and returns it with its brackets.
    pub fn balanced(&mut self) -> Parsed<Cow<'s, str>> {
        let start = self.at;
        let mut closers = Vec::new();
        loop {
            match self.peek() {
                _ if self.at_end() => return Err(Diagnostic::new(Loc(start), "this bracket is never closed")),
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'-' if self.peek_is("->") => self.at += 1,
                b'>' if self.peek_is(">=") && closers.last() != Some(&b'>') => {}
                b'(' => closers.push(b')'),
                open @ (b'<' | b'[' | b'{') => closers.push(open + 2),
                close @ (b')' | b'>' | b']' | b'}') if closers.pop() != Some(close) => {
                    return Err(self.error("this bracket closes nothing"));
                }
                _ => {}
            }
            self.at += 1;
            if closers.is_empty() {
                let text = String::from_utf8_lossy(&self.text[start..self.at]);
                self.advance(0);
                return Ok(text);
            }
        }
    }

    /// Runs `read` one level deeper, if the limit allows.
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.descend()?;
        let item = read(self);
        self.depth -= 1;
        item
    }

    pub(super) fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if let Some(own) = &mut self.expansion {
            own.depth = own.depth.max(self.depth);
        }
        if self.depth > MAX_NESTING {
            return Err(self.error(format!("this is nested more than {MAX_NESTING} levels deep")));
        }
        Ok(())
    }
}
