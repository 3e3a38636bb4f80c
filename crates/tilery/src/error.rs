//! The one error type of the library.

use std::fmt;

use tilery_ir::{Diagnostic, Source};

/// Prints as `FILE:LINE:COL: error: MESSAGE` and the source line, or as `error: MESSAGE` if it has no place.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    pub fn new(message: impl fmt::Display) -> Error {
        Error(format!("error: {message}"))
    }

    pub(crate) fn at(source: &Source, diagnostic: &Diagnostic) -> Error {
        Error(source.render(diagnostic))
    }

    /// An error about a whole file.
    pub fn in_file(path: &std::path::Path, message: impl fmt::Display) -> Error {
        Error(format!("{}: error: {message}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
