//! Pass pipelines, and their text form `builtin.module(func.func(cse),canonicalize{option=value})`.

use tilery_ir::diagnostic::suggest;
use tilery_passes::{Options, Pass};

pub(crate) enum Step {
    Pass(&'static Pass, Options),
    /// Steps for each op of this name that is directly inside the current one; `any` stands for all
    /// isolated ops.
    Nested(String, Vec<Step>),
}

const MOST_NESTING: usize = 100;

pub(crate) fn parse(text: &str, passes: &[&'static Pass]) -> Result<Vec<Step>, String> {
    let mut rest = text;
    let mut steps = list(&mut rest, passes, 0)?;
    if !rest.is_empty() {
        return Err(format!("the pass pipeline goes wrong at '{rest}'"));
    }
    match (steps.pop(), steps.is_empty()) {
        (None, _) => Ok(Vec::new()),
        (Some(Step::Nested(name, steps)), true) if name == "builtin.module" || name == "any" => Ok(steps),
        _ => Err("a pass pipeline has the form 'builtin.module(..)'".to_owned()),
    }
}

pub(crate) fn find_pass(name: &str, passes: &[&'static Pass]) -> Result<&'static Pass, String> {
    let found = passes.iter().find(|pass| pass.name == name).copied();
    found.ok_or_else(|| format!("unknown pass '{name}'{}", suggest(name, passes.iter().map(|pass| pass.name))))
}

fn eat(rest: &mut &str, token: char) -> bool {
    *rest = rest.trim_start();
    rest.strip_prefix(token).map(|after| *rest = after.trim_start()).is_some()
}

fn list(rest: &mut &str, passes: &[&'static Pass], depth: usize) -> Result<Vec<Step>, String> {
    let mut steps = Vec::new();
    *rest = rest.trim_start();
    while !rest.is_empty() && !rest.starts_with(')') {
        let (name, after) = rest.split_at(rest.find([',', '(', ')', '{']).unwrap_or(rest.len()));
        *rest = after;
        if depth < MOST_NESTING && eat(rest, '(') {
            steps.push(Step::Nested(name.trim().to_owned(), list(rest, passes, depth + 1)?));
            if !eat(rest, ')') {
                return Err(format!("the pass pipeline lacks the ')' of '{name}('"));
            }
        } else {
            let pass = find_pass(name.trim(), passes)?;
            steps.push(Step::Pass(pass, pass.parse_options(options(rest)?)?));
        }
        if !eat(rest, ',') {
            break;
        }
    }
    Ok(steps)
}

/// The text in the braces that come next, if any do.
fn options<'t>(rest: &mut &'t str) -> Result<&'t str, String> {
    if !eat(rest, '{') {
        return Ok("");
    }
    let mut depth = 1;
    let end = rest.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    });
    let (inside, after) = rest.split_at(end.ok_or("the pass pipeline lacks a '}'")?);
    *rest = &after[1..];
    Ok(inside)
}
