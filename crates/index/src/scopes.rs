//! Ties the uses of values, blocks and aliases to their definitions, in one pass over the text.

use rustc_hash::FxHashMap;

use crate::{Index, MentionId, Namespace};

/// Names are keyed by their spelling, whose sign keeps the namespaces apart.
#[derive(Default)]
pub struct Scopes<'t> {
    names: FxHashMap<&'t [u8], Name>,
    /// The names that the open regions define, outermost first.
    defined: Vec<&'t [u8]>,
    /// For each open region, its first place in `defined`.
    marks: Vec<usize>,
}

#[derive(Default)]
struct Name {
    /// In the open regions, innermost last.
    definitions: Vec<MentionId>,
    /// The uses for which no definition has come yet.
    waiting: Vec<MentionId>,
}

impl<'t> Scopes<'t> {
    pub fn enter(&mut self) {
        self.marks.push(self.defined.len());
    }

    pub fn leave(&mut self) {
        for name in self.defined.drain(self.marks.pop().unwrap_or(0)..) {
            self.names.get_mut(name).and_then(|name| name.definitions.pop());
        }
    }

    fn reaches(index: &Index, usage: MentionId, definition: MentionId) -> bool {
        let (usage, definition) = (&index.mentions[usage], &index.mentions[definition]);
        match usage.namespace {
            Namespace::Value => index.regions[usage.region].isolated == index.regions[definition.region].isolated,
            Namespace::Block => usage.region == definition.region,
            _ => true,
        }
    }

    pub fn resolve(&mut self, index: &mut Index, text: &'t [u8], id: MentionId) {
        let name = self.names.entry(&text[index.mentions[id].span.clone()]).or_default();
        let found = name.definitions.last().copied().filter(|&last| Self::reaches(index, id, last));
        index.mentions[id].definition = found;
        if found.is_none() {
            name.waiting.push(id);
        }
    }

    /// Makes a mention the definition of its name in the innermost region, for earlier uses there too.
    pub fn define(&mut self, index: &mut Index, text: &'t [u8], id: MentionId) {
        index.mentions[id].definition = Some(id);
        let spelling = &text[index.mentions[id].span.clone()];
        let (name, start) =
            (self.names.entry(spelling).or_default(), index.regions[index.mentions[id].region].span.start);
        while let Some(usage) = name.waiting.pop_if(|usage| index.mentions[*usage].span.start >= start) {
            if index.mentions[usage].definition.is_none() && Self::reaches(index, usage, id) {
                index.mentions[usage].definition = Some(id);
            }
        }
        name.definitions.push(id);
        self.defined.push(spelling);
    }
}
