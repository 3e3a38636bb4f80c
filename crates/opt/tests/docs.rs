//! Keeps the reference pages for ops and passes equal to their declarations.
//! `UPDATE_DOCS=1 cargo test -p tilery-opt --test docs` writes them anew.

use std::fmt::Write;
use std::path::Path;

use tilery_dialects::spellings;
use tilery_ir::OpDef;
use tilery_opt::Driver;

const ORIGIN: &str =
    "This page is generated from the declarations, by `UPDATE_DOCS=1 cargo test -p tilery-opt --test docs`.";

fn check(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    let is_current = std::fs::read_to_string(&path).is_ok_and(|found| found == text);
    assert!(is_current, "docs/{name} is out of date; run this test with UPDATE_DOCS=1");
}

fn summary(def: &OpDef) -> String {
    def.summary().replace('|', "\\|")
}

#[test]
fn the_page_on_ops_is_current() {
    let mut text = format!("# Ops\n\n{ORIGIN}\nSyntax and meaning are those of LLVM 22.\n");
    for ops in Driver::default().registry.ops().chunk_by(|a, b| a.dialect() == b.dialect()) {
        writeln!(text, "\n## {}\n\n| Op | What it does |\n|---|---|", ops[0].dialect()).unwrap();
        for group in ops.chunk_by(|a, b| summary(a) == summary(b)) {
            let names: Vec<String> = group.iter().map(|def| format!("`{}`", def.name)).collect();
            writeln!(text, "| {} | {} |", names.join(", "), summary(group[0])).unwrap();
        }
    }
    text.push_str("\n## Spellings of LLVM 15 to 21\n\n| Spelling | How it is read |\n|---|---|\n");
    let renamed = spellings::RENAMED.iter().map(|(name, def)| (*name, format!("`{}`.", def.name)));
    let mut rows: Vec<_> = renamed.chain(spellings::OPS.iter().map(|def| (def.name, summary(def)))).collect();
    rows.sort();
    rows.iter().for_each(|(name, reading)| writeln!(text, "| `{name}` | {reading} |").unwrap());
    check("ops.md", &text);
}

#[test]
fn the_page_on_passes_is_current() {
    let mut passes = Driver::default().passes;
    passes.sort_by_key(|pass| pass.name);
    let mut text =
        format!("# Passes\n\n{ORIGIN}\n[opt.md](opt.md) says how to run them.\n\n| Pass | What it does |\n|---|---|\n");
    passes.iter().for_each(|pass| writeln!(text, "| `--{}` | {} |", pass.name, pass.about).unwrap());
    for pass in passes.iter().filter(|pass| !pass.options.is_empty()) {
        writeln!(text, "\n## Options of `--{}`\n\n| Option | Default | Meaning |\n|---|---|---|", pass.name).unwrap();
        for option in pass.options {
            let default = if option.default.is_empty() { "none".to_owned() } else { format!("`{}`", option.default) };
            let choices =
                if option.choices.is_empty() { String::new() } else { format!(" (`{}`)", option.choices.join("`, `")) };
            writeln!(text, "| `{}` | {default} | {}{choices} |", option.name, option.about).unwrap();
        }
    }
    check("passes.md", &text);
}
