//! Completes the names that are in scope, ops, and types.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tilery_index::{Kind, Namespace};

use crate::Answer;
use crate::document::{Document, is_name_char};

/// A longer list is cut, and the client asks again as the user types on.
const MOST_ITEMS: usize = 1000;
const TYPES: [&str; 14] =
    ["i1", "i8", "i16", "i32", "i64", "index", "f16", "bf16", "f32", "f64", "complex", "tensor", "memref", "vector"];

pub fn complete(document: &Document, cursor: usize, _: &Value) -> Answer {
    let before = document.text[..cursor].trim_end_matches(is_name_char);
    let typed = &document.text[before.len()..cursor];
    let namespace = before.bytes().next_back().and_then(Namespace::of_sign);
    let range = document.range(before.len() - usize::from(namespace.is_some())..cursor);
    let mut items = match namespace {
        Some(namespace) => names(document, cursor, namespace, typed),
        None if typed.starts_with(|first: char| first.is_ascii_digit()) => Vec::new(),
        None if before.trim_end_matches([' ', '\t']).ends_with([':', '>', '<', ',', '(']) => {
            TYPES.iter().map(|name| json!({ "label": name, "kind": 25 })).collect()
        }
        None => ops(document, typed),
    };
    let is_cut = items.len() > MOST_ITEMS;
    items.truncate(MOST_ITEMS);
    for item in &mut items {
        item["textEdit"] = json!({ "range": range, "newText": item["label"] });
    }
    Ok(json!({ "isIncomplete": is_cut, "items": items }))
}

/// The nearest definition comes first.
fn names(document: &Document, cursor: usize, namespace: Namespace, typed: &str) -> Vec<Value> {
    let (index, text) = (document.index(), document.bytes());
    let mut found = BTreeMap::new();
    for id in index.visible_at(cursor).filter(|&id| index.mentions[id].namespace == namespace) {
        let spelling = &document.text[index.mentions[id].span.clone()];
        let spelling = if spelling.starts_with('"') { format!("@{spelling}") } else { spelling.into() };
        if spelling.contains(typed) && index.mentions[id].span.end != cursor {
            found.insert(spelling, id);
        }
    }
    let mut found: Vec<_> = found.into_iter().collect();
    found.sort_by_key(|&(_, id)| index.mentions[id].span.start.abs_diff(cursor));
    let item = |(rank, (label, id)): (usize, (String, usize))| {
        let types = if namespace == Namespace::Value { document.types(id) } else { Vec::new() };
        let kind = index.kind(text, id);
        let detail =
            types.iter().map(ToString::to_string).reduce(|all, next| all + ", " + &next).unwrap_or(kind.name().into());
        json!({ "label": label, "kind": if kind == Kind::Function { 3 } else { 6 }, "detail": detail, "sortText": format!("{rank:04}") })
    };
    found.into_iter().take(MOST_ITEMS + 1).enumerate().map(item).collect()
}

fn ops(document: &Document, typed: &str) -> Vec<Value> {
    let dialect = typed.rfind('.').map_or("", |dot| &typed[..=dot]);
    let ops = document.registry.ops().into_iter().filter(|def| def.name.starts_with(dialect));
    let item = |def: &tilery_ir::OpDef| json!({ "label": def.name, "kind": 24, "documentation": { "kind": "markdown", "value": crate::hover::documentation(def) } });
    ops.map(item).collect()
}
