//! Finds ops, regions and definitions without knowing any op's syntax.
//!
//! An op starts at `%results =` or at a name with a dot, outside of brackets, and lasts until the next one starts.
//! Its text may name the arguments of its next region, in one of a few ways; see [`Candidate`].

use tilery_ir::parse::{MAX_NESTING, SPLIT_MARKER, parts};
use tilery_ir::{OpDef, Registry, Traits};

use crate::lex::{Class, Lexer, Token, unquoted};
use crate::scopes::Scopes;
use crate::{Index, Kind, Mention, MentionId, Namespace, OpId, OpSpan, RegionSpan, symbols};

const VALUE: Class = Class::Name(Namespace::Value);
const BLOCK: Class = Class::Name(Namespace::Block);

pub fn scan(text: &[u8], registry: &Registry) -> Index {
    let mut index = Index::default();
    for part in parts(text, Some(SPLIT_MARKER)) {
        let (first, lexer) = (index.mentions.len(), Lexer::new(text, part.clone()));
        let previous = Token { class: Class::End, start: part.start, end: part.start, indent: None };
        let (scopes, levels) = Default::default();
        let mut scanner = Scanner { text, registry, index: &mut index, lexer, previous, scopes, levels };
        scanner.enter_region(part.start, true, "builtin");
        scanner.read();
        while !scanner.levels.is_empty() {
            scanner.leave_region(part.end);
        }
        symbols::resolve(&mut index, text, first);
    }
    index
}

struct Scanner<'a, 't> {
    text: &'t [u8],
    registry: &'a Registry,
    index: &'a mut Index,
    lexer: Lexer<'t>,
    previous: Token,
    scopes: Scopes<'t>,
    /// The open regions, outermost first.
    levels: Vec<Level>,
}

struct Level {
    region: usize,
    default_dialect: &'static str,
    brackets: Vec<Bracket>,
    op: Option<OpenOp>,
    is_in_label: bool,
}

struct Bracket {
    closer: u8,
    /// The first mention inside it.
    first: MentionId,
    /// Whether it follows `ins` or `outs`.
    holds_operands: bool,
}

struct OpenOp {
    id: OpId,
    first_result: MentionId,
    indent: Option<usize>,
    /// Whether it defines a symbol in custom form, so that the typed values in its text are its arguments.
    has_signature: bool,
    /// A symbol right after the name of an unknown op, which the op defines if it turns out to have a region.
    likely_symbol: Option<MentionId>,
    candidates: Vec<(MentionId, Candidate)>,
}

/// A value in an op's text that may name an argument of the op's next region.
#[derive(Clone, Copy, PartialEq)]
enum Candidate {
    /// `%i = ..`, `(%i, %j) = ..`, `(%i, %j) in ..` or `as %a`.
    Bound,
    /// `(%a : type)`, which is an operand if the name is taken.
    Typed,
    /// `(%a: type)`, which in an unknown op may hide a name from outside.
    Declared,
}

impl<'t> Scanner<'_, 't> {
    fn read(&mut self) {
        loop {
            let token = self.lexer.next();
            match token.class {
                Class::End => return,
                VALUE | Class::Word | Class::String if self.starts_op(token) => self.op(token),
                VALUE => self.value(token),
                BLOCK => self.block(token),
                Class::Name(Namespace::Symbol) => self.symbol(token),
                Class::Name(namespace) => self.alias(token, namespace),
                Class::Word | Class::String if matches!(self.spelling(token), b"sym_name" | b"\"sym_name\"") => {
                    self.symbol_attribute()
                }
                Class::Punctuation(b'{') if self.starts_region() => self.region(token),
                Class::Punctuation(opener @ (b'(' | b'[' | b'{' | b'<')) => self.open(opener),
                Class::Punctuation(closer @ (b')' | b']' | b'}' | b'>')) => self.close(token, closer),
                _ => {}
            }
            self.previous = Token { end: self.lexer.position(), ..token };
        }
    }

    fn spelling(&self, token: Token) -> &'t [u8] {
        &self.text[token.span()]
    }

    fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("the module is open until the text ends")
    }

    fn enclosing_op(&self) -> Option<OpId> {
        self.levels.iter().rev().take(2).find_map(|level| Some(level.op.as_ref()?.id))
    }

    fn mention(&mut self, token: Token, namespace: Namespace) -> MentionId {
        let (op, region) = (self.enclosing_op(), self.level().region);
        let mention = Mention { span: token.span(), namespace, definition: None, op, region, is_argument: false };
        self.index.mentions.push(mention);
        self.index.mentions.len() - 1
    }

    /// The declaration of the op that `token` names in a region with this default dialect.
    fn known_op(&self, token: Token, dialect: &str) -> Option<&'static OpDef> {
        let name = unquoted(self.spelling(token));
        let name = str::from_utf8(&name).ok()?;
        if name.contains('.') {
            return self.registry.op(name).or_else(|| self.registry.old_op(name));
        }
        let dialects = [dialect, "builtin", "func"].into_iter().filter(|_| token.class == Class::Word);
        dialects.filter_map(|dialect| self.registry.op(&format!("{dialect}.{name}"))).next()
    }

    /// Reads `%a, %b:2 =` from its first token on, and gives the token after it.
    fn after_results(lexer: &mut Lexer<'_>, mut token: Token, mut visit: impl FnMut(Token)) -> Option<Token> {
        while token.class == VALUE {
            visit(token);
            token = lexer.next();
            if token.is(b':') {
                lexer.next();
                token = lexer.next();
            }
            match token.class {
                Class::Punctuation(b'=') => return Some(lexer.next()),
                Class::Punctuation(b',') => token = lexer.next(),
                _ => break,
            }
        }
        None
    }

    fn starts_op(&mut self, token: Token) -> bool {
        let (is_nested, dialect) = (!self.level().brackets.is_empty(), self.level().default_dialect);
        if self.previous.is(b',') && (token.class == VALUE || is_nested) {
            return false;
        }
        let is_first = token.indent.is_some() || self.previous.is(b'{');
        if is_nested && token.indent.is_none() {
            return false;
        }
        let mut ahead = self.lexer;
        let name = if token.class == VALUE { Self::after_results(&mut ahead, token, |_| {}) } else { Some(token) };
        let Some(name) = name else { return false };
        let has_dot = || self.spelling(name).contains(&b'.');
        match name.class {
            // `emitc.call_opaque "a.b"(..)` is one op.
            Class::String => {
                let is_operand = token.class != VALUE && !is_first && self.is_after_op_name();
                !is_operand && ahead.peek().is(b'(') && (has_dot() || (is_first && !is_nested))
            }
            // Brackets that were left open end where an op surely starts.
            Class::Word if is_nested => {
                has_dot() && (token.class == VALUE || (self.known_op(name, "").is_some() && !ahead.peek().is(b'=')))
            }
            Class::Word if has_dot() => true,
            Class::Word if token.class == VALUE => {
                (is_first && !self.is_after_op_name()) || self.known_op(name, dialect).is_some()
            }
            Class::Word => {
                (is_first || matches!(self.spelling(name), b"return" | b"call" | b"module"))
                    && self.known_op(name, dialect).is_some()
            }
            _ => false,
        }
    }

    fn is_after_op_name(&self) -> bool {
        self.index
            .mentions
            .last()
            .is_some_and(|last| last.namespace == Namespace::Op && last.span.end == self.previous.end)
    }

    fn op(&mut self, first: Token) {
        let mut results = Vec::new();
        let name = match first.class {
            VALUE => Self::after_results(&mut self.lexer, first, |result| results.push(result)).unwrap_or(first),
            _ => first,
        };
        let dialect = self.level().default_dialect;
        let def = self.known_op(name, dialect);
        if let (Some(indent), true) = (first.indent, def.is_some_and(|def| def.has(Traits::SYMBOL | Traits::ISOLATED)))
        {
            self.close_unfinished_function(indent);
        }
        self.finish_op();
        let (id, parent, first_result) = (self.index.ops.len(), self.enclosing_op(), self.index.mentions.len());
        let span = first.start..name.end;
        self.index.ops.push(OpSpan { span, name: first_result + results.len(), def, parent, symbol: None });
        let (indent, candidates) = (first.indent, Vec::new());
        self.level().op =
            Some(OpenOp { id, first_result, indent, has_signature: false, likely_symbol: None, candidates });
        results.into_iter().for_each(|result| _ = self.mention(result, Namespace::Value));
        self.mention(name, Namespace::Op);
    }

    /// A function that starts no further in than the one around it shows that the latter lacks a brace.
    fn close_unfinished_function(&mut self, indent: usize) {
        let is_isolated = |level: &Level| self.index.regions[level.region].isolated == level.region;
        let Some(body @ 1..) = self.levels.iter().rposition(is_isolated) else { return };
        let is_unfinished = self.levels[body - 1].op.as_ref().is_some_and(|open| {
            open.indent.is_some_and(|own| indent <= own)
                && self.index.ops[open.id].def.is_some_and(|def| !def.has(Traits::SYMBOL_TABLE))
        });
        while is_unfinished && self.levels.len() > body {
            self.leave_region(self.previous.end);
        }
    }

    /// Results are only defined now, so that the op's regions can use their names for something else.
    fn finish_op(&mut self) {
        let level = self.level();
        level.brackets.clear();
        level.is_in_label = false;
        if level.op.as_ref().is_some_and(|open| open.has_signature && !open.candidates.is_empty()) {
            let nowhere = Token { start: self.previous.end, ..self.previous };
            self.region(nowhere);
            self.leave_region(nowhere.end);
        }
        let Some(open) = self.level().op.take() else { return };
        self.index.ops[open.id].span.end = self.previous.end;
        for result in open.first_result..self.index.ops[open.id].name {
            self.scopes.define(self.index, self.text, result);
        }
    }

    fn value(&mut self, token: Token) {
        let id = self.mention(token, Namespace::Value);
        if self.level().is_in_label {
            self.index.mentions[id].is_argument = true;
            return self.scopes.define(self.index, self.text, id);
        }
        self.scopes.resolve(self.index, self.text, id);
        let (next, is_after_as) = (self.lexer.peek(), self.spelling(self.previous) == b"as");
        let level = self.level();
        let may_declare =
            level.brackets.last().is_some_and(|bracket| bracket.closer == b')' && !bracket.holds_operands);
        let candidate = match next.class {
            _ if is_after_as => Candidate::Bound,
            Class::Punctuation(b'=') => Candidate::Bound,
            Class::Punctuation(b':') if may_declare && next.start == token.end => Candidate::Declared,
            Class::Punctuation(b':') if may_declare => Candidate::Typed,
            _ => return,
        };
        if let Some(open) = &mut level.op {
            open.candidates.push((id, candidate));
        }
    }

    fn block(&mut self, token: Token) {
        let mut ahead = self.lexer;
        let mut after = ahead.next();
        let has_arguments = after.is(b'(');
        let mut depth = usize::from(has_arguments);
        while depth > 0 && !matches!(after.class, Class::End | BLOCK) {
            after = ahead.next();
            depth = depth + usize::from(after.is(b'(')) - usize::from(after.is(b')'));
            if depth == 0 {
                after = ahead.next();
            }
        }
        // `llvm.invoke` has its signature after a block.
        if !after.is(b':') || (token.indent.is_none() && ahead.peek().is(b'(')) {
            let id = self.mention(token, Namespace::Block);
            return self.scopes.resolve(self.index, self.text, id);
        }
        self.finish_op();
        let id = self.mention(token, Namespace::Block);
        self.scopes.define(self.index, self.text, id);
        self.level().is_in_label = has_arguments;
    }

    fn alias(&mut self, token: Token, namespace: Namespace) {
        let is_outermost = self.levels.len() == 1 && (token.indent.is_some() || self.level().brackets.is_empty());
        if is_outermost && self.lexer.peek().is(b'=') {
            self.finish_op();
            let id = self.mention(token, namespace);
            self.scopes.define(self.index, self.text, id);
        } else {
            let id = self.mention(token, namespace);
            self.scopes.resolve(self.index, self.text, id);
        }
    }

    fn symbol(&mut self, token: Token) {
        let id = self.mention(token, Namespace::Symbol);
        let is_qualified = self.spelling(self.lexer.peek()) == b"::";
        let has_visibility = matches!(self.spelling(self.previous), b"public" | b"private" | b"nested");
        let Some(Level { op: Some(open), brackets, .. }) = self.levels.last_mut() else { return };
        let op = &self.index.ops[open.id];
        if id != op.name + 1 || open.first_result != op.name || !brackets.is_empty() || is_qualified {
            return;
        }
        let is_sure = match op.def {
            Some(def) => def.traits.intersects(Traits::SYMBOL | Traits::SYMBOL_TABLE),
            None => has_visibility || symbols::kind_by_name(&self.index.name(self.text, op.name)).is_some(),
        };
        if is_sure {
            open.has_signature = true;
            self.define_symbol(id);
        } else if op.def.is_none() {
            open.likely_symbol = Some(id);
        }
    }

    fn symbol_attribute(&mut self) {
        let mut ahead = self.lexer;
        let (equals, name, level) = (ahead.next(), ahead.next(), self.level());
        let dictionaries = level.brackets.iter().take(3).filter(|bracket| bracket.closer == b'}').count();
        if equals.is(b'=') && name.class == Class::String && level.op.is_some() && dictionaries == 1 {
            self.lexer = ahead;
            let id = self.mention(name, Namespace::Symbol);
            self.define_symbol(id);
        }
    }

    fn define_symbol(&mut self, id: MentionId) {
        self.index.mentions[id].definition = Some(id);
        if let Some(op) = self.index.mentions[id].op {
            self.index.ops[op].symbol = Some(id);
        }
    }

    fn open(&mut self, opener: u8) {
        let closer = if opener == b'(' { b')' } else { opener + 2 };
        let (first, holds_operands) =
            (self.index.mentions.len(), matches!(self.spelling(self.previous), b"ins" | b"outs"));
        self.level().brackets.push(Bracket { closer, first, holds_operands });
    }

    fn close(&mut self, token: Token, closer: u8) {
        /// How many open brackets a closing one may end besides its own. A `>` may also be a comparison.
        const REACH: usize = 8;
        let brackets = &mut self.level().brackets;
        let reach = if closer == b'>' { 1 } else { REACH };
        let Some(depth) = brackets.iter().rev().take(reach).position(|bracket| bracket.closer == closer) else {
            if closer == b'}' && self.levels.len() > 1 {
                self.leave_region(token.start);
            }
            return;
        };
        let first = brackets[brackets.len() - 1 - depth].first;
        brackets.truncate(brackets.len() - 1 - depth);
        if closer != b')' || !brackets.is_empty() {
            return;
        }
        self.level().is_in_label = false;
        let mut ahead = self.lexer;
        let (next, mentions) = (ahead.next(), &self.index.mentions);
        if (next.is(b'=') || self.spelling(next) == b"in")
            && ahead.next().is(b'(')
            && ahead.next().class != Class::End
            && !ahead.next().is(b':')
            && let Some(Level { op: Some(open), .. }) = self.levels.last_mut()
        {
            let values = (first..mentions.len()).filter(|&id| mentions[id].namespace == Namespace::Value);
            open.candidates.extend(values.map(|id| (id, Candidate::Bound)));
        }
    }

    /// Whether the `{` just read starts a region rather than a dictionary.
    fn starts_region(&mut self) -> bool {
        let level = self.level();
        let is_in_attribute = level.brackets.last().is_some_and(|bracket| bracket.closer != b')');
        if level.op.is_none() || is_in_attribute || self.spelling(self.previous) == b"attributes" {
            return false;
        }
        let mut ahead = self.lexer;
        let first = ahead.next();
        let second = ahead.peek();
        let is_region = match (first.class, second.class) {
            (Class::Word | Class::String, Class::Punctuation(b'=' | b',')) => false,
            (Class::Word, Class::Punctuation(b'}')) => {
                self.known_op(first, "").is_some() || (first.indent.is_some() && self.spelling(first).contains(&b'.'))
            }
            (Class::String, Class::Punctuation(b'}')) => false,
            // Some dialects write `tensor<?xf32>{%size}`.
            (VALUE, _) if self.previous.is(b'>') => Self::after_results(&mut ahead, first, |_| {}).is_some(),
            // An empty dictionary can stand before the types or the region.
            (Class::Punctuation(b'}'), Class::Punctuation(b'{')) => false,
            _ => true,
        };
        is_region && self.levels.len() < MAX_NESTING
    }

    fn region(&mut self, brace: Token) {
        let Some(open) = &mut self.level().op else { return };
        let (id, candidates, likely_symbol) =
            (open.id, std::mem::take(&mut open.candidates), open.likely_symbol.take());
        open.has_signature |= likely_symbol.is_some();
        let (has_signature, op) = (open.has_signature, &self.index.ops[id]);
        let def = op.def;
        let is_isolated = match def {
            Some(def) => def.has(Traits::ISOLATED),
            None => {
                has_signature && symbols::kind_by_name(&self.index.name(self.text, op.name)) == Some(Kind::Function)
            }
        };
        likely_symbol.into_iter().for_each(|symbol| self.define_symbol(symbol));
        self.enter_region(brace.start, is_isolated, def.map_or("", |def| def.default_dialect));
        let region = self.level().region;
        for (id, candidate) in candidates {
            let mention = &mut self.index.mentions[id];
            let may_hide =
                has_signature || candidate == Candidate::Bound || (candidate == Candidate::Declared && def.is_none());
            if may_hide || mention.definition.is_none() {
                (mention.region, mention.is_argument) = (region, true);
                self.scopes.define(self.index, self.text, id);
            }
        }
    }

    fn enter_region(&mut self, start: usize, is_isolated: bool, default_dialect: &'static str) {
        let (region, parent) = (self.index.regions.len(), self.levels.last().map(|level| level.region));
        let isolated = parent.filter(|_| !is_isolated).map_or(region, |outer| self.index.regions[outer].isolated);
        self.index.regions.push(RegionSpan { span: start..start, parent, isolated });
        self.scopes.enter();
        self.levels.push(Level { region, default_dialect, brackets: Vec::new(), op: None, is_in_label: false });
    }

    fn leave_region(&mut self, end: usize) {
        self.finish_op();
        let region = self.level().region;
        self.index.regions[region].span.end = end;
        self.scopes.leave();
        self.levels.pop();
    }
}
