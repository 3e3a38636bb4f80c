//! Runs each `.mlir` file under `tests/files` by its `// RUN:` lines, in this process.
//!
//! A line is a pipeline of `tilery opt ..` and `FileCheck %s [--check-prefix=NAME]`. `%s` is the file,
//! `not` before a command expects it to fail, and `2>&1` after it adds its errors to its output.

mod file_check;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use tilery_opt::{Driver, Status, Streams};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name, move || Ok(check_file(&path)?))
    };
    libtest_mimic::run(&Arguments::from_args(), files_in(&root).into_iter().map(trial).collect()).exit();
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

fn check_file(path: &Path) -> Result<(), String> {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let lines: Vec<&str> = text.lines().filter_map(|line| Some(line.split_once("// RUN:")?.1.trim())).collect();
    if lines.is_empty() {
        return Err("the file has no RUN line".to_owned());
    }
    for line in lines.join("\n").replace("\\\n", " ").lines() {
        let words: Vec<String> =
            split_words(line).iter().map(|word| word.replace("%s", path.to_str().unwrap())).collect();
        let piped = words.split(|word| word == "|").try_fold(Vec::new(), |input, command| run(command, &input, &text));
        piped.map_err(|problem| format!("RUN: {line}\n{problem}"))?;
    }
    Ok(())
}

fn split_words(line: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for character in line.chars() {
        match (character, quote) {
            ('"' | '\'', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().unwrap().push(character),
        }
    }
    words.into_iter().filter(|word| !word.is_empty()).collect()
}

/// Runs one command of a pipeline, and returns its output.
fn run(command: &[String], mut input: &[u8], test: &str) -> Result<Vec<u8>, String> {
    let words: Vec<&str> = command.iter().map(String::as_str).filter(|word| *word != "2>&1").collect();
    let (must_fail, arguments) = match &words[..] {
        ["tilery", "opt", arguments @ ..] => (false, arguments),
        ["not", "tilery", "opt", arguments @ ..] => (true, arguments),
        ["FileCheck", _, options @ ..] => {
            let names = options.last().map_or("CHECK", |option| option.rsplit('=').next().unwrap());
            let output = String::from_utf8_lossy(input);
            let checked = file_check::check(test, &names.split(',').collect::<Vec<_>>(), &output);
            return checked.map(|()| Vec::new()).map_err(|problem| format!("{problem}\nThe output was:\n{output}"));
        }
        _ => return Err(format!("unknown command {words:?}")),
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let arguments: Vec<String> = arguments.iter().map(|&word| word.to_owned()).collect();
    let status =
        Driver::default().run(&arguments, Streams { stdin: &mut input, stdout: &mut stdout, stderr: &mut stderr });
    if (status == Status::Success) == must_fail {
        return Err(format!("the command ended in {status:?}\n{}", String::from_utf8_lossy(&stderr)));
    }
    Ok(if words.len() < command.len() { [stderr, stdout].concat() } else { stdout })
}
