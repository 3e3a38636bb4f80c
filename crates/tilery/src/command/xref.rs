//! `tilery xref`. The exit status is grep's: 0 with hits, 1 without, and 2 if something could not be read.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use rayon::prelude::*;
use serde_json::json;
use tilery::Error;
use tilery_index::{Index, Kind, Query};
use tilery_ir::{Loc, Source};
use walkdir::WalkDir;

use super::finish_printing;

#[derive(Args)]
pub struct Search {
    /// defs:NAME or refs:NAME, where NAME is @symbol, %value, ^block, #alias, !alias, an op's name, or any of them
    /// without its sign. It may have * in it, and @function:: before it
    query: Query,
    /// Files, folders to look through for *.mlir, or - for standard input
    #[arg(default_value = ".")]
    paths: Vec<PathBuf>,
    /// Do not cut long groups short
    #[arg(long)]
    all: bool,
    /// Print every hit, as a JSON array
    #[arg(long)]
    json: bool,
}

const HITS_PER_FILE: usize = 10;
const FILES_PER_FOLDER: usize = 20;
/// The bytes shown on each side of a match. A line can hold a whole weight matrix.
const CONTEXT: usize = 100;

struct FileHits {
    path: PathBuf,
    count: usize,
    shown: Vec<Hit>,
}

struct Hit {
    line: usize,
    column: usize,
    name: String,
    kind: Kind,
    /// The innermost symbol around it.
    within: Option<String>,
    /// For a use, the line of its definition.
    defined_at: Option<usize>,
    /// The line before the match, the match, and the rest.
    text: [String; 3],
}

pub fn xref(search: &Search) -> ExitCode {
    let files: Vec<_> = search.paths.iter().flat_map(|path| files_in(path)).collect();
    let results: Vec<_> = files.into_par_iter().with_max_len(1).map(|path| search.in_file(path?)).collect();
    let (mut found, mut errors) = (Vec::new(), Vec::new());
    for result in results {
        match result {
            Ok(file) => found.extend((file.count > 0).then_some(file)),
            Err(error) => errors.push(error),
        }
    }
    found.sort_by(|a, b| (a.path.parent(), &a.path).cmp(&(b.path.parent(), &b.path)));
    found.dedup_by(|a, b| a.path == b.path);
    let mut out = BufWriter::new(io::stdout().lock());
    let printed = if search.json { print_json(&mut out, &found) } else { print_groups(&mut out, &found, search.all) };
    errors.extend(finish_printing(printed.and_then(|()| out.flush())).err());
    errors.iter().for_each(|error| eprintln!("{error}"));
    ExitCode::from(if errors.is_empty() { u8::from(found.is_empty()) } else { 2 })
}

/// A file that is named is read whatever its name. Hidden folders and links to folders are passed over.
fn files_in(path: &Path) -> Vec<Result<PathBuf, Error>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let wanted = |entry: Result<walkdir::DirEntry, walkdir::Error>| match entry {
        Ok(entry) => {
            let is_mlir = entry.path().extension().is_some_and(|extension| extension == "mlir");
            (is_mlir && entry.path().is_file()).then(|| Ok(entry.into_path()))
        }
        Err(error) => {
            let place = error.path().unwrap_or(path).to_owned();
            Some(Err(Error::in_file(&place, error.io_error().map_or(error.to_string(), io::Error::to_string))))
        }
    };
    WalkDir::new(path).into_iter().filter_entry(|entry| !is_hidden(entry)).filter_map(wanted).collect()
}

impl Search {
    fn in_file(&self, path: PathBuf) -> Result<FileHits, Error> {
        let source = Source::open(&path).map_err(|error| Error::in_file(&path, error))?;
        let text = source.bytes();
        match text {
            _ if source.is_bytecode() => {
                return Err(Error::in_file(&path, "this is bytecode; `tilery opt` prints it as text"));
            }
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
                return Err(Error::in_file(&path, "this file is UTF-16; save it as UTF-8"));
            }
            _ => {}
        }
        let index = Index::new(text, tilery_dialects::registry());
        let found = self.query.find(&index, text);
        let lines = std::cell::LazyCell::new(|| source.lines());
        let hit = |&id: &usize| {
            let mention = &index.mentions[id];
            let (line, column) = match lines.line_and_column(Loc(mention.span.start)) {
                (1, column) if text.starts_with(tilery_ir::diagnostic::BYTE_ORDER_MARK) => (1, column - 3),
                place => place,
            };
            let definition = mention.definition.filter(|&definition| definition != id);
            Hit {
                line,
                column,
                name: index.label(text, id),
                kind: index.kind(text, id),
                within: index.enclosing_symbols(id).next().map(|symbol| index.label(text, symbol)),
                defined_at: definition.map(|other| lines.line_and_column(Loc(index.mentions[other].span.start)).0),
                text: excerpt(text, mention.span.clone(), column - 1),
            }
        };
        let most = if self.all || self.json { usize::MAX } else { HITS_PER_FILE };
        Ok(FileHits {
            path: source.name().into(),
            count: found.len(),
            shown: found.iter().take(most).map(hit).collect(),
        })
    }
}

/// `indent` is how many bytes of the line come before the match.
fn excerpt(text: &[u8], span: Range<usize>, indent: usize) -> [String; 3] {
    let clean = |bytes: &[u8]| bytes.utf8_chunks().map(|chunk| printable(chunk.valid())).collect::<String>();
    let rest = &text[span.end..text.len().min(span.end + CONTEXT + 1)];
    let rest = rest.split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or(rest);
    let dots = |length: usize| if length > CONTEXT { "…" } else { "" };
    let before = clean(text[span.start - indent.min(CONTEXT)..span.start].trim_ascii_start());
    [format!("{}{before}", dots(indent)), clean(&text[span]), clean(rest.trim_ascii_end()) + dots(rest.len())]
}

/// A file's control characters must not reach the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn print_json(out: &mut impl Write, files: &[FileHits]) -> io::Result<()> {
    write!(out, "[")?;
    for (number, (file, hit)) in files.iter().flat_map(|file| std::iter::repeat(file).zip(&file.shown)).enumerate() {
        let entry = json!({
            "file": file.path.to_string_lossy(), "line": hit.line, "column": hit.column, "name": hit.name,
            "kind": hit.kind.name(), "function": hit.within, "defined_at": hit.defined_at, "text": hit.text.concat(),
        });
        write!(out, "{}\n{entry}", if number > 0 { "," } else { "" })?;
    }
    writeln!(out, "\n]")
}

fn print_groups(out: &mut impl Write, files: &[FileHits], shows_all: bool) -> io::Result<()> {
    let has_colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let [bold, faint, plain, open, close] =
        if has_colour { ["\x1b[1m", "\x1b[2m", "\x1b[0m", "\x1b[1;31m", "\x1b[0m"] } else { ["", "", "", "«", "»"] };
    let total = |files: &[FileHits]| {
        let hits = files.iter().map(|file| file.count).sum();
        format!("{} in {}", counted(hits, "hit"), counted(files.len(), "file"))
    };
    for group in files.chunk_by(|a, b| a.path.parent() == b.path.parent()) {
        let folder = group[0].path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        writeln!(
            out,
            "{bold}{}{plain}  {faint}{}{plain}",
            printable(&folder.join("").to_string_lossy()),
            total(group)
        )?;
        let (shown, left) = group.split_at(if shows_all { group.len() } else { group.len().min(FILES_PER_FOLDER) });
        for file in shown {
            let name = printable(&file.path.file_name().unwrap_or_default().to_string_lossy());
            writeln!(out, "  {bold}{name}{plain}  {faint}{}{plain}", counted(file.count, "hit"))?;
            let about = |hit: &Hit| {
                let within = hit.within.as_ref().map_or(String::new(), |symbol| format!(" in {}", printable(symbol)));
                format!(
                    "{}{within}{}",
                    hit.kind.name(),
                    hit.defined_at.map_or(String::new(), |line| format!(", from line {line}"))
                )
            };
            let width = file.shown.iter().map(|hit| about(hit).chars().count()).max().unwrap_or(0).min(48);
            for hit in &file.shown {
                let [before, found, after] = &hit.text;
                writeln!(
                    out,
                    "  {:6}  {faint}{:width$}{plain}  {before}{open}{found}{close}{after}",
                    hit.line,
                    about(hit)
                )?;
            }
            if file.count > file.shown.len() {
                writeln!(
                    out,
                    "          {faint}… and {} more; --all shows them{plain}",
                    file.count - file.shown.len()
                )?;
            }
        }
        if !left.is_empty() {
            writeln!(out, "  {faint}… and {} more; --all shows them{plain}", total(left))?;
        }
    }
    Ok(())
}

fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
