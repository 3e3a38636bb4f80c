//! `--verify-diagnostics`: the comments that say which error a test expects.
//!
//! tilery stops at its first error and has no notes, remarks or warnings, so comments that expect
//! those are passed over.

use std::ops::Range;

use tilery_ir::{Diagnostic, Loc, Source};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matching {
    All,
    /// An error that no comment expects is no failure.
    OnlyExpected,
    /// Only the line counts, for tests that were written against another tool's wording.
    ByLine,
}

struct Expectation {
    comment: Loc,
    /// The bytes of the line that the error must be on.
    line: Range<usize>,
    /// The pieces of text that the message must have, in order.
    words: Vec<String>,
}

impl Matching {
    pub fn parse(mode: &str) -> Result<Matching, String> {
        match mode {
            "" | "all" | "true" | "1" => Ok(Matching::All),
            "only-expected" => Ok(Matching::OnlyExpected),
            "by-line" => Ok(Matching::ByLine),
            _ => Err(format!("--verify-diagnostics is all, only-expected or by-line, not '{mode}'")),
        }
    }

    /// The ways in which the outcome of one part of the source differs from what its comments expect.
    pub fn compare(self, source: &Source, part: Range<usize>, error: Option<Diagnostic>) -> Vec<Diagnostic> {
        let mut missing = expectations(source, part);
        let mut differences = Vec::new();
        if let Some(error) = error {
            let fits = |wanted: &Expectation| {
                let has_words =
                    wanted.words.iter().try_fold(&*error.message, |rest, word| Some(rest.split_once(word)?.1));
                wanted.line.contains(&error.loc.0) && (self == Matching::ByLine || has_words.is_some())
            };
            match missing.iter().position(fits) {
                // Another tool may go on after its first error.
                Some(_) if self == Matching::ByLine => missing.clear(),
                Some(index) => drop(missing.remove(index)),
                None if self == Matching::OnlyExpected => {}
                None => differences.push(Diagnostic::new(error.loc, format!("unexpected error: {error}"))),
            }
        }
        let absent = |wanted: Expectation| {
            Diagnostic::new(wanted.comment, format!("the expected error \"{}\" did not occur", wanted.words.join("..")))
        };
        differences.into_iter().chain(missing.into_iter().map(absent)).collect()
    }
}

fn expectations(source: &Source, part: Range<usize>) -> Vec<Expectation> {
    let mut start = part.start;
    let lines = source.bytes()[part.clone()].split(|&byte| byte == b'\n').map(|line| {
        start += line.len() + 1;
        (start - line.len() - 1..start, String::from_utf8_lossy(line))
    });
    let lines: Vec<_> = lines.collect();
    let is_code =
        |&index: &usize| !lines[index].1.contains("expected-") || !lines[index].1.trim_start().starts_with("//");
    let read = |index: usize| {
        let (bytes, text) = &lines[index];
        let (before, rest) = text.split_once("expected-error")?;
        let (place, words) = rest.split_once("{{")?;
        let words = words.rsplit_once("}}")?.0;
        let (is_pattern, place) = place.strip_prefix("-re").map_or((false, place), |place| (true, place));
        let target = match place.trim().trim_start_matches('@') {
            "" => Some(index),
            "above" => (0..index).rfind(is_code),
            "below" => (index + 1..lines.len()).find(is_code),
            offset => offset.parse().ok().and_then(|offset| index.checked_add_signed(offset)),
        };
        let line = match target.and_then(|target| lines.get(target)) {
            _ if place.trim() == "@unknown" => 0..usize::MAX,
            target => target.map_or(0..0, |(bytes, _)| bytes.clone()),
        };
        // In the `-re` form, any text may stand for a `{{pattern}}`.
        let literal = |piece: &str| piece.rsplit("}}").next().unwrap_or("").to_owned();
        let words = if is_pattern { words.split("{{").map(literal).collect() } else { vec![words.to_owned()] };
        Some(Expectation { comment: Loc(bytes.start + before.len()), line, words })
    };
    (0..lines.len()).filter_map(read).collect()
}
