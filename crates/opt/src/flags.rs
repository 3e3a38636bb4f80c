//! The command line. As with LLVM's tools, each flag may start with one dash or two.

use std::fmt::Write;

use tilery_ir::diagnostic::suggest;
use tilery_ir::parse::ParseOptions;
use tilery_ir::parse::SPLIT_MARKER;
use tilery_ir::print::PrintOptions;
use tilery_passes::Pass;

use crate::expectations::Matching;
use crate::pipeline::{self, Step};

#[derive(Default)]
pub(crate) struct Settings {
    pub action: Action,
    pub input: String,
    pub output: String,
    pub pipeline: Vec<Step>,
    /// The line that divides the input into parts, if it is divided.
    pub split_marker: Option<String>,
    pub reading: ParseOptions,
    pub printing: PrintOptions,
    pub prints_locations: bool,
    pub emits_bytecode: bool,
    pub expectations: Option<Matching>,
    pub skips_verifier: bool,
    pub dumps: Dumps,
    pub is_timed: bool,
    pub checks_leaks: bool,
    pub checks_semantics: bool,
    /// Whether the process ends with this command.
    pub ends_process: bool,
    pipeline_text: Option<String>,
}

#[derive(Default)]
pub(crate) enum Action {
    #[default]
    Print,
    Run(String),
    Help,
    Version,
    ShowDialects,
}

/// The passes around which the IR is shown; "all" stands for each.
#[derive(Default)]
pub(crate) struct Dumps {
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub only_changes: bool,
    pub on_failure: bool,
    pub whole_module: bool,
}

struct Flag {
    name: &'static str,
    about: &'static str,
    takes: Takes,
}

type Setter = fn(&mut Settings, &str) -> Result<(), String>;

enum Takes {
    /// Nothing, or `=true` or `=false`.
    Switch(fn(&mut Settings, bool)),
    /// A value after `=`, or the next argument.
    Value(&'static str, Setter),
    /// A value after `=`, or else the empty text.
    OptionalValue(&'static str, Setter),
}

const fn switch(name: &'static str, about: &'static str, set: fn(&mut Settings, bool)) -> Flag {
    Flag { name, about, takes: Takes::Switch(set) }
}

const fn valued(name: &'static str, what: &'static str, about: &'static str, set: Setter) -> Flag {
    Flag { name, about, takes: Takes::Value(what, set) }
}

const fn optional(name: &'static str, what: &'static str, about: &'static str, set: Setter) -> Flag {
    Flag { name, about, takes: Takes::OptionalValue(what, set) }
}

fn store<T>(place: &mut T, value: T) -> Result<(), String> {
    *place = value;
    Ok(())
}

fn append(list: &mut Vec<String>, names: &str) -> Result<(), String> {
    list.extend(names.split(',').map(str::to_owned));
    Ok(())
}

fn or_default(value: &str, default: &str) -> String {
    if value.is_empty() { default } else { value }.to_owned()
}

static FLAGS: &[Flag] = &[
    valued("o", "FILE", "Write to this file, whole or not at all", |s, path| store(&mut s.output, path.to_owned())),
    valued("pass-pipeline", "TEXT", "The passes, as in builtin.module(func.func(cse),canonicalize)", |s, text| {
        store(&mut s.pipeline_text, Some(text.to_owned()))
    }),
    optional("split-input-file", "MARKER", "Treat the parts between lines of '// -----' as files", |s, marker| {
        store(&mut s.split_marker, Some(or_default(marker, SPLIT_MARKER)))
    }),
    optional(
        "verify-diagnostics",
        "all|only-expected|by-line",
        "Compare errors with the 'expected-error' comments; by-line ignores their wording",
        |s, mode| store(&mut s.expectations, Some(Matching::parse(mode)?)),
    ),
    switch("allow-unregistered-dialect", "Carry along ops of unknown dialects, in generic form", |s, on| {
        s.reading.allow_unregistered = on
    }),
    switch("verify-each", "Verify the IR after each pass (the default)", |s, on| s.skips_verifier = !on),
    switch("check-semantics", "Interpret each function around each pass, and stop if a result changes", |s, on| {
        s.checks_semantics = on
    }),
    optional("run", "ENTRY", "Interpret @main, or this function, instead of printing the IR", |s, entry| {
        store(&mut s.action, Action::Run(or_default(entry, "main")))
    }),
    switch("check-leaks", "With --run, fail if a buffer is neither freed nor returned", |s, on| s.checks_leaks = on),
    switch("emit-bytecode", "Write MLIR bytecode instead of text", |s, on| s.emits_bytecode = on),
    switch("mlir-print-op-generic", "Print every op in generic form", |s, on| s.printing.generic = on),
    switch("mlir-print-local-scope", "Print maps and sets in place, without aliases", |s, on| {
        s.printing.local_scope = on
    }),
    switch("mlir-print-debuginfo", "Print each op's location", |s, on| s.prints_locations = on),
    valued("mlir-elide-elementsattrs-if-larger", "N", "Leave out constants of more elements than this", |s, limit| {
        store(&mut s.printing.elide_larger_than, Some(limit.parse().map_err(|_| format!("'{limit}' is not a count"))?))
    }),
    valued("mlir-print-ir-before", "PASSES", "Show the IR before these passes", |s, names| {
        append(&mut s.dumps.before, names)
    }),
    valued("mlir-print-ir-after", "PASSES", "Show the IR after these passes", |s, names| {
        append(&mut s.dumps.after, names)
    }),
    switch("mlir-print-ir-before-all", "Show the IR before each pass", |s, on| {
        s.dumps.before.extend(on.then(|| "all".to_owned()))
    }),
    switch("mlir-print-ir-after-all", "Show the IR after each pass", |s, on| {
        s.dumps.after.extend(on.then(|| "all".to_owned()))
    }),
    switch("mlir-print-ir-after-change", "Show it after a pass only if the pass changed it", |s, on| {
        s.dumps.only_changes = on
    }),
    switch("mlir-print-ir-after-failure", "Show the IR after a pass that fails", |s, on| s.dumps.on_failure = on),
    switch("mlir-print-ir-module-scope", "Show the whole module for a nested pass", |s, on| s.dumps.whole_module = on),
    switch("mlir-timing", "Report the time that each step took", |s, on| s.is_timed = on),
    switch("mlir-disable-threading", "Accepted; passes run on one thread", |_, _| {}),
    switch("show-dialects", "List the dialects", |s, _| s.action = Action::ShowDialects),
    switch("version", "Print the version", |s, _| s.action = Action::Version),
    switch("help", "Print this text", |s, _| s.action = Action::Help),
];

impl Settings {
    pub fn parse(arguments: &[String], passes: &[&'static Pass], ends_process: bool) -> Result<Settings, String> {
        let mut settings = Settings { output: "-".to_owned(), ends_process, ..Settings::default() };
        let (mut input, mut arguments) = (None, arguments.iter());
        while let Some(argument) = arguments.next() {
            let Some(flag) = argument.strip_prefix("--").or(argument.strip_prefix('-')).filter(|flag| !flag.is_empty())
            else {
                if let Some(first) = input.replace(argument) {
                    return Err(format!("there are two input files, '{first}' and '{argument}'"));
                }
                continue;
            };
            let (name, value) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let name = match name {
                "h" => "help",
                "p" => "pass-pipeline",
                _ => name,
            };
            match FLAGS.iter().find(|flag| flag.name == name).map(|flag| &flag.takes) {
                Some(Takes::Switch(set)) => match value {
                    None | Some("true" | "1") => set(&mut settings, true),
                    Some("false" | "0") => set(&mut settings, false),
                    Some(other) => return Err(format!("--{name} is true or false, not '{other}'")),
                },
                Some(Takes::Value(_, set)) => {
                    let value = value.or_else(|| arguments.next().map(String::as_str));
                    set(&mut settings, value.ok_or_else(|| format!("--{name} needs a value"))?)?;
                }
                Some(Takes::OptionalValue(_, set)) => set(&mut settings, value.unwrap_or(""))?,
                None => {
                    let pass = passes.iter().find(|pass| pass.name == name).ok_or_else(|| {
                        let known = FLAGS.iter().map(|flag| flag.name).chain(passes.iter().map(|pass| pass.name));
                        format!("unknown pass or flag '{name}'{}", suggest(name, known))
                    })?;
                    settings.pipeline.push(Step::Pass(pass, pass.parse_options(value.unwrap_or(""))?));
                }
            }
        }
        settings.input = input.map_or("-", String::as_str).to_owned();
        if let Some(text) = settings.pipeline_text.take() {
            if !settings.pipeline.is_empty() {
                return Err("--pass-pipeline cannot be combined with the flags of single passes".to_owned());
            }
            settings.pipeline = pipeline::parse(&text, passes)?;
        }
        for name in settings.dumps.before.iter().chain(&settings.dumps.after).filter(|name| *name != "all") {
            pipeline::find_pass(name, passes)?;
        }
        Ok(settings)
    }
}

pub(crate) fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    FLAGS.iter().map(|flag| (flag.name, flag.about))
}

pub(crate) fn help(passes: &[&'static Pass]) -> String {
    let mut text =
        "Reads MLIR, runs passes on it and prints it.\n\nUsage: tilery opt [FILE|-] [FLAGS] [PASSES]\n\nFlags:\n"
            .to_owned();
    let row = |text: &mut String, left: String, about: &str| _ = writeln!(text, "  {left:<44} {about}");
    for flag in FLAGS {
        let dashes = if flag.name.len() == 1 { "-" } else { "--" };
        let value = match flag.takes {
            Takes::Switch(_) => String::new(),
            Takes::Value(what, _) => format!("={what}"),
            Takes::OptionalValue(what, _) => format!("[={what}]"),
        };
        row(&mut text, format!("{dashes}{}{value}", flag.name), flag.about);
    }
    text.push_str("\nPasses, with their options (--pass=\"option=value flag\"):\n");
    let mut passes = passes.to_vec();
    passes.sort_by_key(|pass| pass.name);
    for pass in passes {
        row(&mut text, format!("--{}", pass.name), pass.about);
        for option in pass.options {
            row(&mut text, format!("    {}={}", option.name, option.default), option.about);
        }
    }
    text + "\nExamples:\n  tilery opt model.mlir --canonicalize --cse\n  tilery opt model.mlir --emit-bytecode -o model.mlirbc\n"
}
