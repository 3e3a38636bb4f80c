//! Definitions, references, renaming and the outline.

use serde_json::{Value, json};
use tilery_index::{Index, Kind, MentionId, Namespace};
use tilery_ir::Attr;

use crate::Answer;
use crate::document::{Document, is_name_char};

fn location(document: &Document, mention: MentionId) -> Value {
    json!({ "uri": document.uri, "range": document.range_of(mention) })
}

fn definition_at(document: &Document, cursor: usize) -> Option<MentionId> {
    document.index().mentions[document.index().mention_at(cursor)?].definition
}

fn occurrences_at(document: &Document, cursor: usize) -> impl Iterator<Item = MentionId> {
    let index = document.index();
    index.mention_at(cursor).into_iter().flat_map(|id| index.occurrences(document.bytes(), id))
}

pub fn definition(document: &Document, cursor: usize, _: &Value) -> Answer {
    Ok(definition_at(document, cursor).map(|definition| location(document, definition)).into())
}

pub fn references(document: &Document, cursor: usize, parameters: &Value) -> Answer {
    let wants_definition = parameters["context"]["includeDeclaration"] == true;
    let found = occurrences_at(document, cursor).filter(|&id| wants_definition || !document.index().is_definition(id));
    Ok(found.map(|id| location(document, id)).collect())
}

pub fn highlights(document: &Document, cursor: usize, _: &Value) -> Answer {
    const READ: u8 = 2;
    const WRITE: u8 = 3;
    let kind = |id| if document.index().is_definition(id) { WRITE } else { READ };
    let found = definition_at(document, cursor).into_iter().flat_map(|_| occurrences_at(document, cursor));
    Ok(found.map(|id| json!({ "range": document.range_of(id), "kind": kind(id) })).collect())
}

const NOTHING_TO_RENAME: &str = "only a name that this file defines can be renamed";

pub fn prepare_rename(document: &Document, cursor: usize, _: &Value) -> Answer {
    let index = document.index();
    let id = index.mention_at(cursor).filter(|&id| index.mentions[id].definition.is_some()).ok_or(NOTHING_TO_RENAME)?;
    Ok(json!({ "range": document.range_of(id), "placeholder": index.label(document.bytes(), id) }))
}

/// The new name may come with its sign or without.
pub fn rename(document: &Document, cursor: usize, parameters: &Value) -> Answer {
    let (index, definition) = (document.index(), definition_at(document, cursor).ok_or(NOTHING_TO_RENAME)?);
    let namespace = index.mentions[definition].namespace;
    let wanted = parameters["newName"].as_str().unwrap_or("");
    let name = wanted.strip_prefix(namespace.sign()).unwrap_or(wanted);
    let spelled = spelling(namespace, name)
        .ok_or_else(|| format!("'{wanted}' is not a name that can follow '{}'", namespace.sign()))?;
    let new_text = |id: MentionId| match document.bytes()[index.mentions[id].span.start] {
        b'"' => Attr::string(name).to_string(),
        _ => spelled.clone(),
    };
    let renamed = index.occurrences(document.bytes(), definition);
    let (mut text, mut copied) = (String::new(), 0);
    for &id in &renamed {
        text.extend([&document.text[copied..index.mentions[id].span.start], &new_text(id)]);
        copied = index.mentions[id].span.end;
    }
    text.push_str(&document.text[copied..]);
    if !means_the_same(index, &Index::new(text.as_bytes(), &document.registry), text.as_bytes(), definition) {
        return Err(format!("{spelled} is already in use here"));
    }
    let edits: Value =
        renamed.into_iter().map(|id| json!({ "range": document.range_of(id), "newText": new_text(id) })).collect();
    Ok(json!({ "changes": { &document.uri: edits } }))
}

fn spelling(namespace: Namespace, name: &str) -> Option<String> {
    let is_word = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| is_name_char(letter) || (letter == '-' && namespace != Namespace::Symbol));
    let is_number = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_digit());
    let is_bare = match namespace {
        Namespace::Value | Namespace::Block => is_word || is_number,
        Namespace::Symbol => is_word && !name.starts_with(['$', '.']),
        _ => is_word && !name.contains('.'),
    };
    match namespace {
        _ if is_bare => Some(format!("{}{name}", namespace.sign())),
        Namespace::Symbol if !name.is_empty() => Some(format!("@{}", Attr::string(name))),
        _ => None,
    }
}

/// Whether every use still has its definition, and the renamed one neither repeats nor hides another.
fn means_the_same(old: &Index, new: &Index, text: &[u8], renamed: MentionId) -> bool {
    if !old.mentions.iter().map(|mention| mention.definition).eq(new.mentions.iter().map(|mention| mention.definition))
    {
        return false;
    }
    let (own, name) = (&new.mentions[renamed], new.name(text, renamed));
    let hides = |inner: MentionId, outer: MentionId| {
        let (inner, outer) = (&new.mentions[inner], &new.mentions[outer]);
        let defined_at = outer.op.filter(|_| !outer.is_argument).map_or(outer.span.end, |op| new.ops[op].span.end);
        let is_in_reach = new.regions[inner.region].isolated == new.regions[outer.region].isolated;
        is_in_reach && (defined_at..new.regions[outer.region].span.end).contains(&inner.span.start)
    };
    let is_rival = |&id: &MentionId| {
        id != renamed
            && new.is_definition(id)
            && new.mentions[id].namespace == own.namespace
            && new.name(text, id) == name
    };
    !(0..new.mentions.len()).filter(is_rival).any(|rival| {
        new.mentions[rival].region == own.region
            || (own.namespace == Namespace::Value && (hides(rival, renamed) || hides(renamed, rival)))
    })
}

/// The symbols, each with those inside it, and the aliases.
pub fn symbols(document: &Document, _: usize, _: &Value) -> Answer {
    /// Clients read the outline recursively.
    const DEEPEST: usize = 32;
    let (index, text) = (document.index(), document.bytes());
    // The symbols whose ops have not ended yet: where each ends, and its entry.
    let mut open = vec![(usize::MAX, json!({ "children": [] }))];
    let close_until = |open: &mut Vec<(usize, Value)>, at: usize| {
        while open.len() > 1 && (open.len() > DEEPEST || open[open.len() - 1].0 <= at) {
            let entry = open.pop().unwrap_or_default().1;
            open.last_mut()
                .and_then(|outer| outer.1["children"].as_array_mut())
                .into_iter()
                .zip([entry])
                .for_each(|(list, entry)| list.push(entry));
        }
    };
    let is_listed = |&id: &MentionId| {
        index.is_definition(id) && !matches!(index.mentions[id].namespace, Namespace::Value | Namespace::Block)
    };
    let span_of =
        |id: MentionId| index.mentions[id].op.map_or(&index.mentions[id].span, |op| &index.ops[op].span).clone();
    let mut listed: Vec<MentionId> = (0..index.mentions.len()).filter(is_listed).collect();
    listed.sort_by_key(|&id| span_of(id).start);
    for id in listed {
        close_until(&mut open, span_of(id).start);
        let kind = match index.kind(text, id) {
            Kind::Module => 2,
            Kind::Function => 12,
            Kind::Global => 13,
            Kind::Alias => 14,
            _ => 19,
        };
        let entry = json!({
            "name": index.label(text, id), "kind": kind, "children": [],
            "detail": index.mentions[id].op.map_or(String::new(), |op| index.label(text, index.ops[op].name)),
            "range": document.range(span_of(id)), "selectionRange": document.range_of(id),
        });
        open.push((span_of(id).end, entry));
    }
    close_until(&mut open, usize::MAX);
    Ok(open[0].1["children"].take())
}
