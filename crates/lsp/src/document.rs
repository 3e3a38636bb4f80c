//! One open file: its text, the protocol's positions in it, and what has been worked out since the last edit.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::sync::Arc;

use serde_json::{Value, json};
use tilery_index::{Index, MentionId};
use tilery_ir::parse::{ParseOptions, SPLIT_MARKER, parse, parts, value_types};
use tilery_ir::{Ir, Loc, Registry, Source, Type};

/// What a position's `character` counts.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Utf8,
    Utf16,
}

pub struct Document {
    pub uri: String,
    pub version: Option<i64>,
    pub text: String,
    pub registry: Arc<Registry>,
    encoding: Encoding,
    derived: Derived,
}

#[derive(Default)]
struct Derived {
    line_starts: OnceCell<Vec<usize>>,
    source: OnceCell<Arc<Source>>,
    index: OnceCell<Index>,
    /// For the module that was last asked about.
    types: RefCell<ValueTypes>,
}

#[derive(Default)]
struct ValueTypes {
    module: Range<usize>,
    by_place: Vec<(Loc, Type)>,
}

impl Document {
    pub fn new(uri: &str, text: String, registry: &Arc<Registry>, encoding: Encoding) -> Document {
        Document {
            uri: uri.into(),
            version: None,
            text,
            registry: registry.clone(),
            encoding,
            derived: Derived::default(),
        }
    }

    /// Replaces a range, or all of the text.
    pub fn edit(&mut self, range: Option<&Value>, new: &str) {
        let [start, end] =
            range.map_or([0, self.text.len()], |range| ["start", "end"].map(|end| self.offset(&range[end])));
        self.text.replace_range(start..end.max(start), new);
        self.derived = Derived::default();
    }

    pub fn bytes(&self) -> &[u8] {
        self.text.as_bytes()
    }

    pub fn index(&self) -> &Index {
        self.derived.index.get_or_init(|| Index::new(self.bytes(), &self.registry))
    }

    fn source(&self) -> &Arc<Source> {
        self.derived.source.get_or_init(|| Arc::new(Source::new("", self.bytes())))
    }

    fn modules(&self) -> impl Iterator<Item = Range<usize>> {
        parts(self.bytes(), Some(SPLIT_MARKER)).into_iter()
    }

    /// The first error of each module in the file, and the last module that had none.
    pub fn diagnostics(&self) -> (Vec<Value>, Option<Ir>) {
        let (mut diagnostics, mut last) = (Vec::new(), None);
        for part in self.modules() {
            match parse(self.source(), &self.registry, &options(part)) {
                Ok(ir) => last = Some(ir),
                Err(error) => {
                    let start = self.text.floor_char_boundary(error.loc.0);
                    let mut rest = self.text[start..].char_indices().skip(1);
                    let end =
                        rest.find(|&(_, next)| !is_name_char(next)).map_or(self.text.len(), |found| start + found.0);
                    let range = self.range(start..end);
                    diagnostics
                        .push(json!({ "range": range, "severity": 1, "source": "tilery", "message": error.message }));
                }
            }
        }
        (diagnostics, last)
    }

    /// The types of the values that a definition names, if the parser gets that far.
    pub fn types(&self, definition: MentionId) -> Vec<Type> {
        let (at, mut known) = (self.index().mentions[definition].span.start, self.derived.types.borrow_mut());
        if !known.module.contains(&at) {
            known.module = self.modules().find(|part| part.contains(&at)).unwrap_or_default();
            known.by_place = value_types(self.source(), &self.registry, &options(known.module.clone()));
            known.by_place.sort_by_key(|value| value.0);
        }
        let from = &known.by_place[known.by_place.partition_point(|value| value.0.0 < at)..];
        from.iter().take_while(|value| value.0.0 == at).map(|value| value.1).collect()
    }

    /// The protocol ends a line at a lone carriage return too.
    fn line_starts(&self) -> &[usize] {
        self.derived.line_starts.get_or_init(|| {
            let ends =
                memchr::memchr2_iter(b'\n', b'\r', self.bytes()).filter(|&at| !self.bytes()[at..].starts_with(b"\r\n"));
            [0].into_iter().chain(ends.map(|at| at + 1)).collect()
        })
    }

    /// A position past the end of its line or of the text is taken to be at that end.
    pub fn offset(&self, position: &Value) -> usize {
        let [line, character] = ["line", "character"].map(|key| position[key].as_u64().unwrap_or(0) as usize);
        let Some(&start) = self.line_starts().get(line) else { return self.text.len() };
        let mut count = 0;
        let mut chars = self.text[start..].char_indices();
        let found = chars.find(|&(_, next)| {
            count += if self.encoding == Encoding::Utf8 { next.len_utf8() } else { next.len_utf16() };
            count > character || matches!(next, '\n' | '\r')
        });
        found.map_or(self.text.len(), |(length, _)| start + length)
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    fn position(&self, offset: usize) -> Value {
        let line = self.line_of(offset);
        let before = &self.text[self.line_starts()[line]..self.text.floor_char_boundary(offset)];
        let is_plain = self.encoding == Encoding::Utf8 || before.is_ascii();
        json!({ "line": line, "character": if is_plain { before.len() } else { before.encode_utf16().count() } })
    }

    pub fn range(&self, span: Range<usize>) -> Value {
        json!({ "start": self.position(span.start), "end": self.position(span.end) })
    }

    pub fn range_of(&self, mention: MentionId) -> Value {
        self.range(self.index().mentions[mention].span.clone())
    }
}

/// Ops of unknown dialects are no error in generic form.
fn options(part: Range<usize>) -> ParseOptions {
    ParseOptions { allow_unregistered: true, range: Some(part) }
}

pub fn is_name_char(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$' | '.')
}
