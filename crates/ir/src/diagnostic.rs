//! Source text, locations in it, and the errors that point there.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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

/// The text of a module. Weights stay in here until they are needed.
pub struct Source {
    name: String,
    bytes: Bytes,
}

enum Bytes {
    Owned(Vec<u8>),
    Mapped(memmap2::Mmap),
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: Bytes::Owned(text.into()) }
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
        Ok(Self { name, bytes: Bytes::Mapped(map) })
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

    /// The one-based line and column of `loc`.
    pub fn line_and_column(&self, loc: Loc) -> (usize, usize) {
        let before = &self.bytes()[..loc.0.min(self.bytes().len())];
        let before = before.strip_prefix(BYTE_ORDER_MARK).unwrap_or(before);
        let line_start = memchr::memrchr(b'\n', before).map_or(0, |at| at + 1);
        (memchr::memchr_iter(b'\n', before).count() + 1, before.len() - line_start + 1)
    }

    /// An index of the lines, for looking up many locations.
    pub fn lines(&self) -> Lines {
        Lines([0].into_iter().chain(memchr::memchr_iter(b'\n', self.bytes()).map(|at| at + 1)).collect())
    }

    /// Formats an error as `FILE:LINE:COL: error: MESSAGE`, followed by the source line.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        /// A line can hold a whole weight matrix.
        const CONTEXT: usize = 120;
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
}

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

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
