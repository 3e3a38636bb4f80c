//! From locations back to the source's lines, ops and names.

use std::sync::Arc;

use tilery_index::{Index, MentionId, Namespace, OpId};
use tilery_ir::diagnostic::Lines;
use tilery_ir::remark::{Origin, Remark};
use tilery_ir::{Loc, Source};

pub struct SourceMap {
    pub source: Arc<Source>,
    index: Index,
    lines: Lines,
}

/// An op as the source has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceOp {
    pub line: usize,
    pub name: String,
    /// Its name without the dialect; for a `linalg.generic`, those of the ops in its body.
    pub label: String,
    /// Whether it only reshapes, repeats or moves elements.
    pub is_movement: bool,
}

impl SourceMap {
    pub fn new(source: Arc<Source>) -> SourceMap {
        SourceMap { index: Index::new(source.bytes(), tilery_dialects::registry()), lines: source.lines(), source }
    }

    pub fn line(&self, loc: Loc) -> usize {
        self.lines.line_and_column(loc).0
    }

    fn op_at(&self, loc: Loc) -> Option<OpId> {
        self.index.mentions[self.index.mention_at(loc.0)?].op
    }

    fn label(&self, mention: MentionId) -> String {
        self.index.label(self.source.bytes(), mention)
    }

    pub fn op(&self, loc: Loc) -> SourceOp {
        let (line, ops) = (self.line(loc), &self.index.ops);
        let Some(op) = self.op_at(loc) else {
            return SourceOp { line, name: String::new(), label: String::new(), is_movement: false };
        };
        let short = |name: &str| name.rsplit('.').next().unwrap_or(name).to_owned();
        let (name, mut body) = (self.label(ops[op].name), Vec::new());
        let inside =
            ops[op + 1..].iter().take_while(|inner| name == "linalg.generic" && inner.span.start < ops[op].span.end);
        for inner in inside.map(|inner| short(&self.label(inner.name))) {
            if !body.contains(&inner) && !["yield", "constant", "index"].contains(&&*inner) {
                body.push(inner);
            }
        }
        let label = match body.len() {
            0 if name == "linalg.generic" => "copy".into(),
            0 => short(&name),
            1..=3 => body.join("·"),
            _ => body[..3].join("·") + "…",
        };
        let is_movement = name.starts_with("tensor.") || ["copy", "transpose", "broadcast", "fill"].contains(&&*label);
        SourceOp { line, name, label, is_movement }
    }

    fn definition(&self, origin: Origin) -> Option<MentionId> {
        let (Origin::Result(loc, number) | Origin::Argument(loc, number)) = origin;
        let is_named = |&id: &MentionId| {
            let mention = &self.index.mentions[id];
            self.index.is_definition(id)
                && mention.namespace == Namespace::Value
                && mention.is_argument == matches!(origin, Origin::Argument(..))
        };
        let mut named = self.index.mentions_of(self.op_at(loc)?).filter(is_named);
        match origin {
            // Several results may share one name.
            Origin::Result(..) => named.take(number + 1).last(),
            Origin::Argument(..) => named.nth(number),
        }
    }

    pub fn name(&self, origin: Origin) -> Option<String> {
        self.definition(origin).map(|definition| self.label(definition))
    }

    /// A remark's reason, in the source's terms.
    pub fn reason(&self, remark: &Remark) -> String {
        let definition = remark.value.and_then(|value| self.definition(value));
        // A kernel has the location of its last op, but an earlier one may be the one that names the value.
        let last_use = |place: Loc| {
            let end = self.index.ops[self.op_at(place)?].span.end;
            let own = self.index.ops[self.index.mentions[definition?].op?].span.start;
            let before =
                &self.index.mentions[..self.index.mentions.partition_point(|mention| mention.span.start < end)];
            let found = before
                .iter()
                .rev()
                .take_while(|mention| mention.span.start > own)
                .find(|mention| mention.definition == definition)?;
            Some(Loc(self.index.mentions[self.index.ops[found.op?].name].span.start))
        };
        let line = remark.place.map_or(0, |place| self.line(last_use(place).unwrap_or(place)));
        let name = definition.map_or("the tensor".into(), |definition| self.label(definition));
        remark.reason.replace("{place}", &format!("line {line}")).replace("{value}", &name)
    }
}
