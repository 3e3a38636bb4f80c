//! `defs:NAME` and `refs:NAME`.

use std::str::FromStr;

use crate::lex::unquoted;
use crate::{Index, MentionId, Namespace};

/// Selects the definitions or the uses of a name.
///
/// A name without a sign is looked for in every namespace, `*` stands for any text, and `@outer::NAME` only takes
/// what is defined inside that symbol.
#[derive(Clone, Debug)]
pub struct Query {
    pub wants_definitions: bool,
    namespace: Option<Namespace>,
    name: Pattern,
    /// Innermost first.
    within: Vec<Pattern>,
}

/// The pieces of text between the stars.
#[derive(Clone, Debug)]
struct Pattern(Vec<Vec<u8>>);

impl FromStr for Query {
    type Err = String;

    fn from_str(text: &str) -> Result<Query, String> {
        let (wants_definitions, path) = match text.split_once(':') {
            Some(("defs", path)) => (true, path),
            Some(("refs", path)) => (false, path),
            _ => return Err("a query is defs:NAME or refs:NAME".into()),
        };
        let mut steps = steps(path);
        let name = steps.pop().unwrap_or_default();
        if steps.iter().chain([&name]).any(|step| unquoted(step.as_bytes()).is_empty()) {
            return Err("a name is missing; @*, %* and the like find all of a kind".into());
        }
        let namespace = Namespace::of_sign(name.as_bytes()[0]);
        if namespace == Some(Namespace::Value) && name.contains('#') {
            return Err("results that share a name are found together; leave out the '#'".into());
        }
        let within = steps.into_iter().rev().map(Pattern::new).collect();
        Ok(Query { wants_definitions, namespace, name: Pattern::new(name), within })
    }
}

/// Splits at each `::` outside of quotes.
fn steps(path: &str) -> Vec<&str> {
    let (mut steps, mut start) = (Vec::new(), 0);
    for (at, _) in path.match_indices("::").filter(|&(at, _)| path[..at].matches('"').count().is_multiple_of(2)) {
        steps.push(&path[start..at]);
        start = at + 2;
    }
    steps.push(&path[start..]);
    steps
}

impl Query {
    /// An op is where it is both defined and used, so either kind of query finds it.
    pub fn find(&self, index: &Index, text: &[u8]) -> Vec<MentionId> {
        let is_wanted = |&id: &MentionId| {
            let mention = &index.mentions[id];
            let is_op = mention.namespace == Namespace::Op;
            let is_named = || {
                self.name.matches(&index.name(text, id)) || (is_op && self.name.matches(&text[mention.span.clone()]))
            };
            let mut around = index.enclosing_symbols(mention.definition.unwrap_or(id));
            self.namespace.is_none_or(|namespace| namespace == mention.namespace)
                && (is_op || index.is_definition(id) == self.wants_definitions)
                && is_named()
                && self.within.iter().all(|outer| around.any(|symbol| outer.matches(&index.name(text, symbol))))
        };
        (0..index.mentions.len()).filter(is_wanted).collect()
    }
}

impl Pattern {
    /// A star in quotes is just a star.
    fn new(spelling: &str) -> Pattern {
        let (name, is_quoted) = (unquoted(spelling.as_bytes()), spelling.ends_with('"'));
        Pattern(name.split(|&byte| byte == b'*' && !is_quoted).map(<[u8]>::to_vec).collect())
    }

    fn matches(&self, name: &[u8]) -> bool {
        let [first, middle @ .., last] = &self.0[..] else { return self.0[0] == name };
        let inner = name.strip_prefix(&first[..]).and_then(|rest| rest.strip_suffix(&last[..]));
        let after = |rest, piece: &Vec<u8>| memchr::memmem::find(rest, piece).map(|at| &rest[at + piece.len()..]);
        inner.and_then(|inner| middle.iter().try_fold(inner, after)).is_some()
    }
}
