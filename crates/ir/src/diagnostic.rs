//! Source text, locations in it, and the errors that point there.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// An error in the user's program or input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub loc: Loc,
    pub message: String,
}

impl Diagnostic {
    pub fn new(loc: Loc, message: impl Into<String>) -> Self {
        Self { loc, message: message.into() }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

/// A byte offset into the module's [`Source`]. Lines are only counted when an error is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loc(pub usize);

/// The text or the bytecode of a module. Weights stay in here until they are needed.
pub struct Source {
    name: String,
    bytes: Bytes,
    /// For bytecode, sorted by `loc`.
    origins: OnceLock<Vec<Origin>>,
}

/// The place in another file that bytecode records for the op at `loc`.
pub struct Origin {
    pub loc: Loc,
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
}

pub const BYTECODE_MAGIC: &[u8] = b"ML\xEFR";

impl AsRef<[u8]> for Source {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

enum Bytes {
    Owned(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: Bytes::Owned(text.into()), origins: OnceLock::new() }
    }

    /// Maps a file, or reads it if it is a pipe. The path `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Self::read("<stdin>".into(), io::stdin().lock());
        }
        let name = path.display().to_string();
        let file = File::open(path)?;
        if !file.metadata()?.is_file() {
            return Self::read(name, file);
        }
        // SAFETY: the mapping is only read, and as bytes. As with any compiler that maps its input,
        // the file must not be changed while it is being compiled.
        let map = unsafe { memmap2::Mmap::map(&file)? };
        Ok(Self { name, bytes: Bytes::Mapped(map), origins: OnceLock::new() })
    }

    fn read(name: String, mut reader: impl Read) -> io::Result<Self> {
        let mut text = Vec::new();
        reader.read_to_end(&mut text)?;
        Ok(Self::new(name, text))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Owned(bytes) => bytes,
            Bytes::Mapped(map) => map,
        }
    }

    /// Lets the system take back the pages of a mapped file that are unlikely to be read again.
    pub(crate) fn release(&self, range: std::ops::Range<usize>) {
        #[cfg(unix)]
        if let Bytes::Mapped(map) = &self.bytes {
            // SAFETY: the mapping is read-only and backed by the file, so a later read finds the same bytes.
            _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, range.start, range.len()) };
        }
    }

    pub fn is_bytecode(&self) -> bool {
        self.bytes().starts_with(BYTECODE_MAGIC)
    }

    /// Every reading of the bytecode finds the same origins, so the first are kept.
    pub fn set_origins(&self, origins: Vec<Origin>) {
        _ = self.origins.set(origins);
    }

    fn origin(&self, loc: Loc) -> Option<&Origin> {
        let origins = self.origins.get()?;
        Some(&origins[origins.binary_search_by_key(&loc, |origin| origin.loc).ok()?])
    }

    /// The file, line and column that `loc` comes from. `lines` are this source's.
    pub fn place(&self, lines: &Lines, loc: Loc) -> (&str, usize, usize) {
        let (line, column) = if self.is_bytecode() { self.line_and_column(loc) } else { lines.line_and_column(loc) };
        (self.origin(loc).map_or(&*self.name, |origin| &origin.file), line, column)
    }

    /// The one-based line and column of `loc`. For bytecode they are those that it records, or zeros.
    pub fn line_and_column(&self, loc: Loc) -> (usize, usize) {
        if self.is_bytecode() {
            return self.origin(loc).map_or((0, 0), |origin| (origin.line, origin.column));
        }
        let before = &self.bytes()[..loc.0.min(self.bytes().len())];
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        (memchr::memchr_iter(b'\n', before).count() + 1, before.len() - line_start + 1)
    }

    /// An index of the lines, for looking up many locations.
    pub fn lines(&self) -> Lines {
        let text = if self.is_bytecode() { &[] } else { self.bytes() };
        Lines([0].into_iter().chain(memchr::memchr_iter(b'\n', text).map(|at| at + 1)).collect())
    }

    /// Formats an error as `FILE:LINE:COL: error: MESSAGE`, followed by the source line.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        /// A line can hold a whole weight matrix.
        const CONTEXT: usize = 120;
        if self.is_bytecode() {
            let from = |at: &Origin| format!(", in an op from {}:{}:{}", at.file, at.line, at.column);
            let (byte, from) = (diagnostic.loc.0, self.origin(diagnostic.loc).map(from).unwrap_or_default());
            return format!("{}:0:0: error: {}\n  at byte {byte}{from}", self.name, diagnostic.message);
        }
        let (line, column) = self.line_and_column(diagnostic.loc);
        let (head, tail) = self.bytes().split_at(diagnostic.loc.0.min(self.bytes().len()));
        let before = String::from_utf8_lossy(&head[head.len() - (column - 1).min(CONTEXT)..]);
        let after = String::from_utf8_lossy(&tail[..tail.len().min(CONTEXT)]);
        let text = format!("{before}{}", after.lines().next().unwrap_or(""));
        let mark = AnnotationKind::Primary.span(before.len()..before.len());
        let snippet = Snippet::source(text.as_str()).line_start(line).annotation(mark);
        let shown = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        format!("{}:{line}:{column}: error: {}\n{shown}", self.name, diagnostic.message)
    }
}

/// Where each line of a source starts.
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn line_and_column(&self, loc: Loc) -> (usize, usize) {
        let line = self.0.partition_point(|&start| start <= loc.0);
        (line, loc.0 - self.0[line - 1] + 1)
    }

    /// Where the one-based `line` starts, if there is one.
    pub fn start(&self, line: usize) -> Option<Loc> {
        self.0.get(line.checked_sub(1)?).copied().map(Loc)
    }
}

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The ending "; did you mean 'x'?" for a message about an unknown name, if a known one is close.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let nearest = known.into_iter().map(|name| (strsim::levenshtein(unknown, name), name)).min();
    match nearest {
        Some((distance, name)) if distance <= unknown.len().div_ceil(2) => {
            format!("; did you mean '{name}'?")
        }
        _ => String::new(),
    }
}
