//! Reads regions and blocks, and keeps track of the names of values and blocks.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::{Parsed, Parser};
use crate::{Attrs, Block, Diagnostic, Ir, Loc, OpDef, OpState, Position, Region, Traits, Type, Value};

/// A mention of a value, before its type is known.
#[derive(Clone, Copy, Debug)]
pub struct ValueRef {
    pub loc: Loc,
    length: u32,
    number: u32,
}

/// An entry block's argument that the op's own syntax names.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub name: ValueRef,
    pub ty: Type,
}

#[derive(Default)]
pub(super) struct Scopes<'s> {
    /// One for each isolated region around the cursor. An op's results have consecutive handles.
    values: Vec<FxHashMap<&'s [u8], (Value, u32)>>,
    regions: Vec<Scope<'s>>,
    /// Stand-ins for the values that were used before their definition.
    forward: FxHashMap<(usize, &'s [u8], u32), (Value, Loc)>,
}

struct Scope<'s> {
    default_dialect: &'static str,
    is_isolated: bool,
    defined: Vec<&'s [u8]>,
    blocks: FxHashMap<&'s str, (Block, Loc)>,
}

impl Scopes<'_> {
    pub fn enter(&mut self, default_dialect: &'static str, is_isolated: bool) {
        if is_isolated {
            self.values.push(FxHashMap::default());
        }
        self.regions.push(Scope { default_dialect, is_isolated, defined: Vec::new(), blocks: FxHashMap::default() });
    }

    pub fn leave(&mut self, ir: &Ir) -> Parsed<()> {
        let scope = self.regions.pop().expect("scopes are entered and left in pairs");
        let missing = scope.blocks.iter().filter(|(_, (block, _))| ir.parent_region(*block).is_none());
        if let Some((loc, name)) = missing.map(|(name, (_, loc))| (*loc, name)).min() {
            return Err(Diagnostic::new(loc, format!("the block '^{name}' is not defined")));
        }
        if scope.is_isolated {
            self.check_forward(self.values.len())?;
            self.values.pop();
        } else if let Some(values) = self.values.last_mut() {
            for name in scope.defined {
                values.remove(name);
            }
        }
        Ok(())
    }

    fn check_forward(&self, level: usize) -> Parsed<()> {
        let missing = self.forward.iter().filter(|(key, _)| key.0 == level);
        match missing.map(|(key, (_, loc))| (*loc, key.1)).min() {
            Some((loc, name)) => {
                Err(Diagnostic::new(loc, format!("the value '{}' is not defined here", name.escape_ascii())))
            }
            None => Ok(()),
        }
    }

    pub fn default_dialect(&self) -> &'static str {
        self.regions.last().map_or("", |scope| scope.default_dialect)
    }
}

impl<'s> Parser<'s> {
    pub fn peek_value(&self) -> bool {
        self.peek() == b'%'
    }

    /// Reads `%name` or `%name#1`.
    pub fn value_ref(&mut self) -> Parsed<ValueRef> {
        if !self.peek_value() {
            return Err(self.expected("a value such as %name"));
        }
        let (loc, length) = (self.loc(), 1 + self.sigil_name_length()?);
        self.advance(length);
        let mut number = 0;
        if let [b'#', b'0'..=b'9', ..] = self.rest() {
            self.at += 1;
            number = self.size()?.min(u32::MAX.into()) as u32;
        }
        Ok(ValueRef { loc, length: length as u32, number })
    }

    /// Reads any number of values. A comma that no value follows is left alone.
    pub fn value_refs(&mut self) -> Parsed<Vec<ValueRef>> {
        let mut values = Vec::new();
        let mut end = self.loc();
        while (values.is_empty() || self.eat(",")) && self.peek_value() {
            values.push(self.value_ref()?);
            end = self.loc();
        }
        self.rewind(end);
        Ok(values)
    }

    fn spelling(&self, value: ValueRef) -> &'s [u8] {
        &self.text[value.loc.0..][..value.length as usize]
    }

    /// Whether two mentions name the same value.
    pub fn is_same_value(&self, a: ValueRef, b: ValueRef) -> bool {
        self.spelling(a) == self.spelling(b) && a.number == b.number
    }

    /// The type of a value that is already defined.
    pub fn known_type(&self, value: ValueRef) -> Option<Type> {
        let &(first, count) = self.scopes.values.last()?.get(self.spelling(value))?;
        (value.number < count).then(|| self.ir.type_of(Value::new(first.index() + value.number as usize)))
    }

    pub(super) fn resolve(&mut self, mention: ValueRef, ty: Type) -> Parsed<Value> {
        let name = self.spelling(mention);
        let fail = |problem: String| Err(Diagnostic::new(mention.loc, format!("'{}' {problem}", name.escape_ascii())));
        let value = match self.scopes.values.last().and_then(|values| values.get(name)) {
            Some(&(first, count)) if mention.number < count => Value::new(first.index() + mention.number as usize),
            Some(&(_, count)) => return fail(format!("has {count} results, so none is number {}", mention.number)),
            None => {
                let stand_in = || {
                    let block = self.ir.new_block(&[ty]);
                    (self.ir.arguments(block)[0], mention.loc)
                };
                self.scopes.forward.entry((self.scopes.values.len(), name, mention.number)).or_insert_with(stand_in).0
            }
        };
        match self.ir.type_of(value) {
            found if found == ty => Ok(value),
            found => fail(format!("is used as {ty}, but it is {found}")),
        }
    }

    pub(super) fn define(&mut self, mention: ValueRef, first: Value, count: u32) -> Parsed<()> {
        let name = self.spelling(mention);
        let values = self.scopes.values.last_mut().expect("the file is an isolated scope");
        if mention.number != 0 || values.insert(name, (first, count)).is_some() {
            return Err(Diagnostic::new(mention.loc, format!("'{}' is defined twice", name.escape_ascii())));
        }
        if let Some(definitions) = &mut self.definitions {
            let values = (first.index()..first.index() + count as usize).map(Value::new);
            definitions.extend(values.map(|value| (mention.loc, self.ir.type_of(value))));
        }
        if let Some(scope) = self.scopes.regions.last_mut().filter(|scope| !scope.is_isolated) {
            scope.defined.push(name);
        }
        for number in (0..count).take_while(|_| !self.scopes.forward.is_empty()).collect::<Vec<_>>() {
            if let Some((stand_in, loc)) = self.scopes.forward.remove(&(self.scopes.values.len(), name, number)) {
                let value =
                    self.resolve(ValueRef { loc, length: mention.length, number }, self.ir.type_of(stand_in))?;
                self.ir.replace_uses(stand_in, value);
            }
        }
        Ok(())
    }

    /// Reads `^name`.
    pub fn block_ref(&mut self) -> Parsed<Block> {
        if self.peek() != b'^' {
            return Err(self.expected("a block such as ^name"));
        }
        let (loc, name) = (self.loc(), self.sigil_name()?);
        let scope = self.scopes.regions.last_mut().expect("the file is a scope");
        Ok(scope.blocks.entry(name).or_insert_with(|| (self.ir.new_block(&[]), loc)).0)
    }

    /// Reads `%name: type`, with the attributes and the location that may follow.
    pub fn argument(&mut self) -> Parsed<(Argument, Attrs)> {
        let argument = Argument { name: self.value_ref()?, ty: self.colon_type()? };
        let attrs = if self.peek() == b'{' { self.dictionary()? } else { Attrs::default() };
        self.skip_location()?;
        Ok((argument, attrs))
    }

    fn add_argument(&mut self, block: Block, argument: Argument) -> Parsed<()> {
        let value = self.ir.add_argument(block, argument.ty);
        self.define(argument.name, value, 1)
    }

    /// Reads a region of an `owner`. If `arguments` is not empty, the entry block has no label.
    pub(super) fn region_of(&mut self, owner: &OpDef, arguments: &[Argument], is_custom: bool) -> Parsed<Region> {
        let loc = self.loc();
        self.expect("{")?;
        self.descend()?;
        self.scopes.enter(owner.default_dialect, is_custom && owner.has(Traits::ISOLATED));
        let region = self.ir.new_region();
        if !arguments.is_empty() && self.peek() == b'^' {
            return Err(self.error("this block's arguments are already named, so it takes no label"));
        }
        let is_implied = is_custom && owner.implicit_terminator.is_some() && self.peek() != b'^';
        if is_implied || !arguments.is_empty() || !matches!(self.peek(), b'^' | b'}') {
            let block = self.ir.new_block(&[]);
            self.ir.append_block(region, block);
            arguments.iter().try_for_each(|&argument| self.add_argument(block, argument))?;
            self.block_body(block)?;
        }
        while !self.eat("}") {
            let block = self.block_label(region)?;
            self.block_body(block)?;
        }
        if let (true, Some(terminator), Some(&block)) =
            (is_custom, owner.implicit_terminator, self.ir.blocks(region).last())
            && !self.ir.last_op(block).is_some_and(|op| self.ir.def(op).has(Traits::TERMINATOR))
        {
            let mut state = OpState::new(terminator);
            for _ in terminator.regions.iter().filter(|region| region.arity == crate::decl::Arity::One) {
                state.regions.push(self.ir.new_region_with_block(&[]).0);
            }
            let op = self.ir.new_op(state, loc);
            self.ir.move_op(op, Position::End(block));
        }
        self.scopes.leave(&self.ir)?;
        self.depth -= 1;
        Ok(region)
    }

    fn block_label(&mut self, region: Region) -> Parsed<Block> {
        let (loc, block) = (self.loc(), self.block_ref()?);
        if self.ir.parent_region(block).is_some() {
            return Err(Diagnostic::new(loc, "this block is defined twice"));
        }
        self.ir.append_block(region, block);
        if self.eat("(") {
            self.list_until(")", |p| p.argument().and_then(|(argument, _)| p.add_argument(block, argument)))?;
        }
        self.expect(":").map(|()| block)
    }

    fn block_body(&mut self, block: Block) -> Parsed<()> {
        while !matches!(self.peek(), b'^' | b'}') {
            self.op(block)?;
        }
        Ok(())
    }
}
