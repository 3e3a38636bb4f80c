//! A small FileCheck: `CHECK:` with `-NEXT`, `-SAME`, `-NOT`, `-DAG`, `-LABEL` and `-COUNT-n`, and the
//! patterns `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]`. Runs of spaces count as one.

use std::collections::HashMap;
use std::ops::Range;

use regex_lite::{Regex, escape};

#[derive(Clone)]
struct Check {
    line: usize,
    /// What follows the prefix, such as "-NEXT".
    kind: String,
    pattern: String,
}

pub fn check(test: &str, prefixes: &[&str], output: &str) -> Result<(), String> {
    let checks = read_checks(test, prefixes);
    if checks.is_empty() {
        return Err(format!("the file has no checks with the prefix {prefixes:?}"));
    }
    let mut matcher = Matcher { text: squeeze(output), variables: HashMap::new() };
    // The labels divide the output, so that no check can match in another one's part.
    let (mut start, mut remaining) = (0, &checks[..]);
    while let Some(index) = remaining.iter().position(|check| check.kind == "-LABEL") {
        let label = matcher.require(&remaining[index], start..matcher.text.len())?;
        matcher.section(&remaining[..index], start..label.start)?;
        (start, remaining) = (label.end, &remaining[index + 1..]);
    }
    matcher.section(remaining, start..matcher.text.len())
}

fn squeeze(text: &str) -> String {
    Regex::new("[ \t]+").unwrap().replace_all(text, " ").into_owned()
}

fn read_checks(test: &str, prefixes: &[&str]) -> Vec<Check> {
    let directive =
        Regex::new(&format!(r"// *(?:{})(|-NEXT|-SAME|-NOT|-DAG|-LABEL|-COUNT-(\d+)):(.*)", prefixes.join("|")))
            .unwrap();
    let read = |(index, line): (usize, &str)| {
        let found = directive.captures(line)?;
        let check = Check { line: index + 1, kind: found[1].to_owned(), pattern: squeeze(found[3].trim()) };
        Some(vec![check; found.get(2).map_or(1, |count| count.as_str().parse().unwrap())])
    };
    test.lines().enumerate().filter_map(read).flatten().collect()
}

impl Check {
    fn failure(&self, problem: &str) -> String {
        format!("line {}: CHECK{}: {}\n{problem}", self.line, self.kind, self.pattern)
    }
}

struct Matcher {
    text: String,
    variables: HashMap<String, String>,
}

impl Matcher {
    fn section(&mut self, checks: &[Check], range: Range<usize>) -> Result<(), String> {
        let (mut at, mut forbidden) = (range.start, Vec::new());
        for group in checks.chunk_by(|a, b| a.kind == "-DAG" && b.kind == "-DAG") {
            if group[0].kind == "-NOT" {
                forbidden.push(&group[0]);
                continue;
            }
            let found = self.in_any_order(group, at..range.end)?;
            match (group[0].kind.as_str(), self.text[at..found.start].matches('\n').count()) {
                ("-NEXT", 0 | 2..) => return Err(group[0].failure("is not on the next line")),
                ("-SAME", 1..) => return Err(group[0].failure("is not on the same line")),
                _ => self.forbid(&std::mem::take(&mut forbidden), at..found.start)?,
            }
            at = found.end;
        }
        self.forbid(&forbidden, at..range.end)
    }

    /// Gives each check a match of its own, and returns the stretch that holds them all.
    fn in_any_order(&mut self, checks: &[Check], range: Range<usize>) -> Result<Range<usize>, String> {
        let mut taken: Vec<Range<usize>> = Vec::new();
        for check in checks {
            let mut found = self.require(check, range.clone())?;
            while let Some(other) = taken.iter().find(|other| other.start < found.end && found.start < other.end) {
                found = self.require(check, other.end..range.end)?;
            }
            taken.push(found);
        }
        Ok(taken.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap())
    }

    fn forbid(&mut self, checks: &[&Check], range: Range<usize>) -> Result<(), String> {
        for check in checks {
            if self.find(check, range.clone())?.is_some() {
                return Err(check.failure("occurs"));
            }
        }
        Ok(())
    }

    fn require(&mut self, check: &Check, range: Range<usize>) -> Result<Range<usize>, String> {
        self.find(check, range)?.ok_or_else(|| check.failure("is not found"))
    }

    fn find(&mut self, check: &Check, range: Range<usize>) -> Result<Option<Range<usize>>, String> {
        let (regex, captured) = self.compile(check)?;
        for found in regex.captures_iter(&self.text[range.clone()]) {
            let mut bound = HashMap::new();
            let agrees = captured.iter().enumerate().all(|(index, name)| {
                let text = &found[format!("v{index}").as_str()];
                bound.entry(name.clone()).or_insert_with(|| text.to_owned()) == text
            });
            if agrees {
                self.variables.extend(bound);
                let whole = found.get(0).unwrap();
                return Ok(Some(range.start + whole.start()..range.start + whole.end()));
            }
        }
        Ok(None)
    }

    /// The regular expression, and the variable that each of its named groups stands for.
    fn compile(&self, check: &Check) -> Result<(Regex, Vec<String>), String> {
        let holes = Regex::new(r"\{\{(.+?\}*)\}\}|\[\[(\$?[A-Za-z_]\w*)(?::((?:\[[^\]]*\]|[^\]])+))?\]\]").unwrap();
        let (mut regex, mut defined, mut at) = ("(?m)".to_owned(), Vec::<(String, String)>::new(), 0);
        for hole in holes.captures_iter(&check.pattern) {
            let whole = hole.get(0).unwrap();
            regex += &escape(&check.pattern[at..whole.start()]);
            at = whole.end();
            let Some(name) = hole.get(2).map(|name| name.as_str()) else {
                regex += &format!("(?:{})", &hole[1]);
                continue;
            };
            let on_this_line = defined.iter().find(|(known, _)| known == name).map(|(_, pattern)| pattern.clone());
            match hole.get(3).map(|pattern| pattern.as_str().to_owned()).or(on_this_line) {
                Some(pattern) => {
                    regex += &format!("(?P<v{}>{pattern})", defined.len());
                    defined.push((name.to_owned(), pattern));
                }
                None => {
                    regex += &escape(self.variables.get(name).ok_or_else(|| check.failure("uses an unset variable"))?)
                }
            }
        }
        regex += &escape(&check.pattern[at..]);
        let regex = Regex::new(&regex).map_err(|error| check.failure(&error.to_string()))?;
        Ok((regex, defined.into_iter().map(|(name, _)| name).collect()))
    }
}
