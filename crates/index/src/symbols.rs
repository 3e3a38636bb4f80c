//! Ties the uses of symbols to their definitions, once a module has been read.

use rustc_hash::FxHashMap;
use tilery_ir::Traits;

use crate::{Index, Kind, MentionId, Namespace};

/// What an op of this name defines, by the habits of all dialects.
pub fn kind_by_name(op: &[u8]) -> Option<Kind> {
    match op.rsplit(|&byte| byte == b'.').next()? {
        b"func" | b"function" | b"named_sequence" => Some(Kind::Function),
        b"global" | b"GlobalVariable" => Some(Kind::Global),
        b"module" => Some(Kind::Module),
        _ => None,
    }
}

/// Resolves the mentions from `first` on. An unknown op may or may not be a symbol table, so a lookup goes past it.
pub fn resolve(index: &mut Index, text: &[u8], first: MentionId) {
    let symbols: Vec<MentionId> =
        (first..index.mentions.len()).filter(|&id| index.mentions[id].namespace == Namespace::Symbol).collect();
    let table_of = |index: &Index, id: MentionId| index.mentions[id].op.and_then(|op| index.ops[op].parent);
    let mut tables = FxHashMap::default();
    for &id in symbols.iter().filter(|&&id| index.is_definition(id)) {
        tables.entry((table_of(index, id), index.name(text, id))).or_insert(id);
    }
    for id in symbols {
        if index.is_definition(id) {
            continue;
        }
        let mut key = (table_of(index, id), index.name(text, id));
        index.mentions[id].definition = if let Some(outer) = qualifier(index, text, id) {
            key.0 = index.mentions[outer].definition.and_then(|definition| index.mentions[definition].op);
            key.0.and_then(|_| tables.get(&key).copied())
        } else {
            loop {
                let table = key.0.map(|op| &index.ops[op]);
                match (tables.get(&key), table.filter(|op| !op.def.is_some_and(|def| def.has(Traits::SYMBOL_TABLE)))) {
                    (None, Some(op)) => key.0 = op.parent,
                    (found, _) => break found.copied(),
                }
            }
        };
    }
}

/// For the `@inner` of `@outer::@inner`, the `@outer`.
fn qualifier(index: &Index, text: &[u8], id: MentionId) -> Option<MentionId> {
    let before = &index.mentions[id.checked_sub(1)?];
    let between = text[before.span.end..index.mentions[id].span.start].trim_ascii();
    (before.namespace == Namespace::Symbol && between == b"::").then_some(id - 1)
}
