//! Runs each program under `tests/programs` on the interpreter and on every back end, also ahead of time
//! for other processors.
//!
//! A program is a `@main` that prints. Its `// OUT:` lines are what it must print, and an `// ERROR:` line,
//! on the line before the op at fault, is part of the error that it must end with. One that is marked
//! `// NOT AHEAD OF TIME` must be refused there.

mod ahead;
mod lowered;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use libtest_mimic::{Arguments, Failed, Trial};
use tilery::{Backend, Module, Options};
use tilery_ir::Source;

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs");
    let mut ways = Options { threads: 3, miniature: 256, ..Options::default() }.for_each_back_end();
    ways.push(("interp", Options { backend: Backend::Interp, ..Options::default() }));
    ways.push(("vulkan", Options { backend: Backend::Vulkan, ..Options::default() }));
    let lacks_vulkan = tilery::vulkan_device().is_err() && std::env::var_os("TILERY_SKIP_NOTHING").is_none();
    let all = programs(&root);
    let mut trials = vec![Trial::test("every op is in some program", move || check_coverage(&all))];
    for path in programs(&root) {
        for (way, options) in ways.clone() {
            let (name, path) = (format!("{} on {way}", path.strip_prefix(&root).unwrap().display()), path.clone());
            trials.push(
                Trial::test(name, move || check(&path, &options)).with_ignored_flag(way == "vulkan" && lacks_vulkan),
            );
        }
    }
    trials.extend(ahead::trials(&root, &programs(&root)));
    trials.extend(lowered::trials(&root, &programs(&root)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn programs(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { programs(&path) } else { vec![path] }).collect()
}

/// The llvm and spirv dialects are only read and written, the gpu dialect is only interpreted, and the transform
/// dialect is run by the compiler.
fn check_coverage(paths: &[PathBuf]) -> Result<(), Failed> {
    let registry = tilery_dialects::registry();
    let mut missing: BTreeSet<&str> = registry
        .ops()
        .iter()
        .filter(|def| !["gpu", "llvm", "spirv", "transform"].contains(&def.dialect()))
        .map(|def| def.name)
        .collect();
    for path in paths {
        let ir = tilery_ir::parse::parse(&Arc::new(Source::open(path)?), registry, &Default::default())?;
        ir.walk(ir.root(), &mut |op| _ = missing.remove(ir.name(op)));
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("no program has {missing:?}").into()) }
}

fn check(path: &Path, options: &Options) -> Result<(), Failed> {
    let mut printed = Vec::new();
    // SAFETY: the programs are the project's own, and use no buffer after its lifetime.
    let function = unsafe { Module::open(path)?.compile_trusted(options, true) }?;
    let ending = function.call_printing_to(&[], &mut printed).map(drop).map_err(|error| error.to_string());
    compare(path, printed, ending)
}

/// Compares what a program printed, and how it ended, with what its file says.
fn compare(path: &Path, printed: Vec<u8>, ending: Result<(), String>) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let marked = |mark| {
        text.lines().enumerate().filter_map(move |(number, line)| Some((number + 2, line.split_once(mark)?.1.trim())))
    };
    match (ending, marked("// ERROR:").next()) {
        (Ok(_), None) => {}
        (Ok(_), Some((_, wanted))) => return Err(format!("ran to its end, without the error '{wanted}'").into()),
        (Err(error), Some((line, wanted))) => {
            let first = error.lines().next().unwrap_or("").to_owned();
            if !first.contains(&format!(".mlir:{line}:")) || !first.contains(wanted) {
                return Err(format!("expected '{wanted}' on line {line}, but got\n{error}").into());
            }
        }
        (Err(error), None) => return Err(error.into()),
    }
    let printed = String::from_utf8(printed)?;
    let (found, wanted): (Vec<&str>, Vec<&str>) =
        (printed.lines().collect(), marked("// OUT:").map(|line| line.1).collect());
    if wanted.is_empty() && marked("// ERROR:").next().is_none() {
        return Err("the program expects nothing".into());
    }
    match (0..found.len().max(wanted.len()))
        .find(|&line| !found.get(line).zip(wanted.get(line)).is_some_and(|(a, b)| agree(a, b)))
    {
        Some(line) => {
            Err(format!("line {} is {:?}, but should be {:?}", line + 1, found.get(line), wanted.get(line)).into())
        }
        None => Ok(()),
    }
}

/// Integers must be equal. A float may differ in its last printed digit, as vector math functions round
/// differently from exact ones, and a NaN may have either sign.
fn agree(found: &str, wanted: &str) -> bool {
    let words = |line: &str| {
        line.replace(',', " , ").replace("-nan", "nan").split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    let close = |(a, b): (&String, &String)| match (a.parse::<f64>(), b.parse::<f64>()) {
        (Ok(x), Ok(y)) if a != b && (a.contains('.') || b.contains('.')) => (x - y).abs() <= 1.1e-5 * y.abs(),
        _ => a == b || (b.starts_with("0x") && a.starts_with("0x")),
    };
    let (found, wanted) = (words(found), words(wanted));
    found.len() == wanted.len() && found.iter().zip(&wanted).all(close)
}
