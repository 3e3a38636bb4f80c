//! What a name stands for: a value's type and definition, or an op's documentation.

use serde_json::{Value, json};
use tilery_index::{MentionId, Namespace};
use tilery_ir::OpDef;
use tilery_ir::decl::Arity;

use crate::Answer;
use crate::document::Document;

pub fn hover(document: &Document, cursor: usize, _: &Value) -> Answer {
    let index = document.index();
    let Some(id) = index.mention_at(cursor) else { return Ok(Value::Null) };
    let mention = &index.mentions[id];
    let text = match mention.namespace {
        Namespace::Op => mention.op.and_then(|op| index.ops[op].def).map(documentation),
        _ => mention.definition.map(|definition| about(document, id, definition)),
    };
    Ok(text
        .map(|text| json!({ "contents": { "kind": "markdown", "value": text }, "range": document.range_of(id) }))
        .into())
}

pub fn documentation(def: &OpDef) -> String {
    let list = |title: &str, parts: &mut dyn Iterator<Item = (&str, Arity)>| {
        let mark = |arity| {
            [(Arity::Opt, "?"), (Arity::Many, "...")].into_iter().find(|mark| mark.0 == arity).map_or("", |mark| mark.1)
        };
        let names: Vec<String> = parts.map(|(name, arity)| format!("`{name}{}`", mark(arity))).collect();
        if names.is_empty() { String::new() } else { format!("\n- {title}: {}", names.join(", ")) }
    };
    [
        format!("`{}`\n\n{}\n", def.name, def.summary()),
        list("Operands", &mut def.operands.iter().map(|group| (group.name, group.arity))),
        list("Results", &mut def.results.iter().map(|group| (group.name, group.arity))),
        list("Attributes", &mut def.attrs.iter().map(|attr| (attr.name, attr.arity))),
        list("Regions", &mut def.regions.iter().map(|region| (region.name, region.arity))),
    ]
    .concat()
}

fn about(document: &Document, id: MentionId, definition: MentionId) -> String {
    let (index, text) = (document.index(), document.bytes());
    let defined = &index.mentions[definition];
    let mut types = if defined.namespace == Namespace::Value { document.types(definition) } else { Vec::new() };
    let mut name = index.label(text, id);
    let number = document.text[index.mentions[id].span.end..].strip_prefix('#');
    let number = number.and_then(|rest| rest.split(|next: char| !next.is_ascii_digit()).next()?.parse::<usize>().ok());
    if let Some((number, &ty)) = number.and_then(|number| Some((number, types.get(number)?))) {
        (name, types) = (format!("{name}#{number}"), vec![ty]);
    }
    let types: Vec<String> = types.iter().map(ToString::to_string).collect();
    let typed = if types.is_empty() { String::new() } else { code(&format!("{name} : {}", types.join(", "))) };
    let uses = match index.occurrences(text, definition).len() - 1 {
        1 => "1 use".into(),
        count => format!("{count} uses"),
    };
    let (kind, line) = (index.kind(text, id).name(), document.line_of(defined.span.start) + 1);
    format!("{typed}{kind}, defined at line {line}, {uses}\n{}", code(&line_around(&document.text, defined.span.start)))
}

/// A line can hold a whole weight matrix.
fn line_around(text: &str, at: usize) -> String {
    const CONTEXT: usize = 200;
    let before =
        text[text.floor_char_boundary(at.saturating_sub(CONTEXT))..at].rsplit(['\n', '\r']).next().unwrap_or("");
    let after = text[at..text.floor_char_boundary(at + CONTEXT)].split(['\n', '\r']).next().unwrap_or("");
    format!("{}{}{}", before.trim_start(), after.trim_end(), if after.len() + 4 > CONTEXT { "…" } else { "" })
}

/// The fence is longer than any run of backticks in the text, so the text cannot end it.
fn code(text: &str) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    format!("{0}mlir\n{text}\n{0}\n", "`".repeat(longest.max(2) + 1))
}
