//! The text of one stage, with the source line of each of its lines and the definition of each of its names.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tilery_codegen::Instruction;
use tilery_index::{Index, Namespace};
use tilery_ir::print::{PrintOptions, print};
use tilery_ir::{Ir, Loc, Source};

use super::source::SourceMap;

pub struct Listing {
    title: &'static str,
    text: String,
    /// For each line, the source line that it comes from, or 0.
    origins: Vec<usize>,
    names: Vec<Name>,
}

struct Name {
    span: std::ops::Range<usize>,
    role: Role,
}

enum Role {
    /// The place of its definition among the names.
    Defined(usize),
    Op,
}

impl Listing {
    pub fn of_source(source: &Source) -> Listing {
        let text = without_weights(source.bytes());
        let own_lines = (1..=text.split('\n').count()).map(Some).collect();
        Listing::indexed("Source", text, own_lines, |lines| lines.0)
    }

    pub fn of_ir(title: &'static str, ir: &Ir, source: &SourceMap) -> Listing {
        // In a source without lines, a location's column is its offset plus 1.
        let locations = Some(Arc::new(Source::new("", "")));
        let (options, mut printed) =
            (PrintOptions { elide_larger_than: Some(16), locations, ..Default::default() }, Vec::new());
        print(ir, ir.root(), &options, &mut printed).expect("memory can be written");
        let (mut text, mut origins) = (String::new(), Vec::new());
        for line in without_weights(&printed).lines() {
            let located = line
                .rsplit_once(" loc(\"\":1:")
                .and_then(|(op, rest)| Some((op, rest.strip_suffix(')')?.parse::<usize>().ok()?)));
            text.extend([located.map_or(line, |located| located.0), "\n"]);
            origins.push(located.map(|located| source.line(Loc(located.1 - 1))));
        }
        // An op's location is printed at its end.
        Listing::indexed(title, text, origins, |lines| lines.1)
    }

    /// Each op's lines get the origin of one of them, which `pick` chooses of its name's line and its last.
    fn indexed(
        title: &'static str,
        text: String,
        given: Vec<Option<usize>>,
        pick: fn((usize, usize)) -> usize,
    ) -> Listing {
        let index = Index::new(text.as_bytes(), tilery_dialects::registry());
        let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let line_of = |at: usize| starts.partition_point(|&start| start <= at);
        let (mut origins, mut is_whole) = (vec![0; starts.len() + 1], vec![false; index.ops.len()]);
        for (id, op) in index.ops.iter().enumerate() {
            // The body of a linalg op or a pad is attributed to the op.
            is_whole[id] = op.def.is_some_and(|def| def.dialect() == "linalg" || def.name == "tensor.pad");
            if !op.parent.is_some_and(|parent| is_whole[parent]) {
                let (first, last) = (line_of(op.span.start), line_of(op.span.end));
                let origin = given.get(pick((line_of(index.mentions[op.name].span.start), last))).copied().flatten();
                origins[first..=last].fill(origin.unwrap_or(0));
            }
        }
        let kept: Vec<usize> = (0..index.mentions.len())
            .filter(|&id| index.mentions[id].definition.is_some() || index.mentions[id].namespace == Namespace::Op)
            .collect();
        let name = |&id: &usize| {
            let mention = &index.mentions[id];
            let place = mention.definition.map(|definition| kept.partition_point(|&other| other < definition));
            Name { span: mention.span.clone(), role: place.map_or(Role::Op, Role::Defined) }
        };
        Listing { title, names: kept.iter().map(name).collect(), text, origins }
    }

    /// Loops are indented, and the targets of branches get labels.
    pub fn of_code(functions: &[(String, Vec<Instruction>)], source: &SourceMap) -> Listing {
        let (mut text, mut origins, mut names) = (String::new(), Vec::new(), Vec::<Name>::new());
        for (function, instructions) in functions {
            text.extend([&function.replace(char::is_control, " "), ":\n"]);
            origins.push(0);
            let place = |offset: usize| instructions.binary_search_by_key(&offset, |other| other.offset).ok();
            let targets: Vec<Option<usize>> =
                instructions.iter().map(|instruction| place(instruction.target?)).collect();
            let (mut labels, mut loop_ends) =
                (targets.iter().flatten().copied().collect::<Vec<_>>(), FxHashMap::default());
            labels.sort_unstable();
            labels.dedup();
            loop_ends.extend(
                targets.iter().enumerate().filter_map(|(at, &target)| Some((target.filter(|&start| start <= at)?, at))),
            );
            let (mut open_loops, mut definitions, mut uses) = (Vec::<usize>::new(), Vec::new(), Vec::new());
            for (at, instruction) in instructions.iter().enumerate() {
                open_loops.retain(|&end| end >= at);
                let origin = instruction.origin.map_or(0, |loc| source.line(loc));
                let mut add_name = |text: &mut String, name: &str, role| {
                    names.push(Name { span: text.len()..text.len() + name.len(), role });
                    text.push_str(name);
                    names.len() - 1
                };
                if let Ok(label) = labels.binary_search(&at) {
                    text.push_str(&"  ".repeat(open_loops.len().min(16)));
                    definitions.push(add_name(&mut text, &format!(".L{label}"), Role::Op));
                    uses.push((definitions[label], label));
                    text.push_str(":\n");
                    origins.push(origin);
                }
                open_loops.extend(loop_ends.get(&at));
                text.push_str(&"  ".repeat(open_loops.len().min(16) + 1));
                let (mnemonic, operands) = instruction.text.split_once(' ').unwrap_or((&instruction.text, ""));
                add_name(&mut text, mnemonic, Role::Op);
                text.push(' ');
                match targets[at].and_then(|target| labels.binary_search(&target).ok()) {
                    Some(label) => uses.push((add_name(&mut text, &format!(".L{label}"), Role::Op), label)),
                    None => text.push_str(operands),
                }
                text.push('\n');
                origins.push(origin);
            }
            uses.into_iter().for_each(|(name, label)| names[name].role = Role::Defined(definitions[label]));
        }
        Listing { title: "Assembly", text, origins, names }
    }

    /// Each name is three numbers: its gap from the last name and its length, both in UTF-16 as a script counts, and
    /// how many names back its definition is, or null for an op. Small numbers that repeat compress well.
    pub fn to_json(&self) -> Value {
        let (mut names, mut end) = (Vec::<Value>::new(), 0);
        let units = |text: &str| if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
        for (place, name) in self.names.iter().enumerate() {
            let back = if let Role::Defined(definition) = name.role {
                json!(place as i64 - definition as i64)
            } else {
                Value::Null
            };
            names.extend([
                units(&self.text[end..name.span.start]).into(),
                units(&self.text[name.span.clone()]).into(),
                back,
            ]);
            end = name.span.end;
        }
        json!({ "title": self.title, "text": self.text, "origins": self.origins, "names": names })
    }
}

/// The text with its strings of hex digits and its long lists of elements left out. Every line keeps its number.
fn without_weights(mut rest: &[u8]) -> String {
    const LONGEST_KEPT: usize = 100;
    let mut kept = Vec::new();
    rest = rest.strip_prefix(tilery_ir::diagnostic::BYTE_ORDER_MARK).unwrap_or(rest);
    while let Some(at) = memchr::memchr3(b'"', b'<', b'/', rest) {
        let (before, inside) = rest.split_at(at + 1);
        kept.extend_from_slice(before);
        let line_or = |closer| {
            memchr::memchr2(closer, b'\n', inside).map_or(inside.len(), |end| end + usize::from(inside[end] == b'"'))
        };
        let (length, is_data) = match rest[at..] {
            [b'"', ..] => (line_or(b'"'), inside.starts_with(b"0x")),
            [b'/', b'/', ..] => (line_or(b'\n'), false),
            [b'<', b'[', ..] if before.ends_with(b"dense<") || before.ends_with(b"sparse<") => {
                let end = memchr::memchr(b'>', inside).unwrap_or(inside.len());
                (end, end > LONGEST_KEPT)
            }
            _ => (0, false),
        };
        if is_data {
            kept.extend_from_slice(if rest[at] == b'"' { "…\"" } else { "…" }.as_bytes());
            kept.extend(memchr::memchr_iter(b'\n', &inside[..length]).map(|_| b'\n'));
        } else {
            kept.extend_from_slice(&inside[..length]);
        }
        rest = &inside[length..];
    }
    kept.extend_from_slice(rest);
    String::from_utf8_lossy(&kept).replace('\r', "")
}

#[test]
fn weights_are_left_out_and_lines_stay() {
    let text = format!(
        "a \"b\" // \"\ndense<[{}\n1]> dense<[1, 2]> dense<\"0x0102\">\r\nw: \"0x04000000\"\n",
        "1.5, ".repeat(30)
    );
    assert_eq!(without_weights(text.as_bytes()), "a \"b\" // \"\ndense<…\n> dense<[1, 2]> dense<\"…\">\nw: \"…\"\n");
}
