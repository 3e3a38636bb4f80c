//! Reads one op: in generic form, by its template, or with its own function.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::{Argument, Parsed, Parser, ValueRef};
use crate::decl::{Arity, ValueGroup};
use crate::registry::Upgrade;
use crate::syntax::Element;
use crate::{Attr, AttrKind, Block, DYNAMIC, Diagnostic, Loc, OpDef, OpState, Position, Type};

/// The parser, and the parts of the op that it is reading.
///
/// Operands and types are handed over by group name, in any order. Types that the declaration implies
/// can be left out.
pub struct OpParser<'p, 's> {
    parser: &'p mut Parser<'s>,
    /// Holds the attributes, regions and successors; operands and results are filled in at the end.
    pub state: OpState,
    /// Where the op's name starts.
    pub op_loc: Loc,
    operands: SmallVec<(usize, ValueRef), 6>,
    /// The operand groups' types, and then the result groups'.
    types: SmallVec<(usize, Type), 6>,
}

impl<'s> Parser<'s> {
    pub(super) fn op(&mut self, block: Block) -> Parsed<()> {
        const KEPT_BYTES: usize = 1 << 20;
        if self.at > self.released + KEPT_BYTES {
            self.source.release(std::mem::replace(&mut self.released, self.at)..self.at);
        }
        let mut names = SmallVec::<(ValueRef, u32), 2>::new();
        while self.peek_value() {
            let name = self.value_ref()?;
            names.push((name, if self.eat(":") { self.size()?.min(u32::MAX.into()) as u32 } else { 1 }));
            if !self.eat(",") {
                self.expect("=")?;
                break;
            }
        }
        let loc = self.loc();
        let mut state = if self.peek() == b'"' { self.generic_op()? } else { self.custom_op()? };
        self.skip_location()?;
        state.drop_empty_flags();
        let upgrade = state.def.interface::<Upgrade>();
        let op = self.ir.new_op(state, loc);
        self.upgrades.extend(upgrade.map(|upgrade| (op, upgrade)));
        self.ir.move_op(op, Position::End(block));
        let (named, found) = (names.iter().map(|name| name.1 as usize).sum::<usize>(), self.ir.results(op).len());
        if !names.is_empty() && (named != found || names.iter().any(|name| name.1 == 0)) {
            return Err(self.ir.error(op, format!("has {found} results, but {named} are named")));
        }
        let mut next = 0;
        for (name, count) in names {
            self.define(name, self.ir.results(op)[next], count)?;
            next += count as usize;
        }
        Ok(())
    }

    fn generic_op(&mut self) -> Parsed<OpState> {
        let (loc, name) = (self.loc(), self.keyword_or_string()?);
        let def = self.ir.registry().generic_op(&name, self.allow_unregistered, loc)?;
        let mut state = OpState::new(def);
        let operands = self.delimited("(", ")", Self::value_ref)?;
        if self.eat("[") {
            state.successors = self.list_until("]", Self::block_ref)?.into();
        }
        if self.peek() == b'<' && def.has(crate::Traits::UNREGISTERED) {
            state.attrs.set(crate::print::FOREIGN_PROPERTIES, self.angled(Self::attr)?);
        } else if self.peek() == b'<' {
            self.angled(|p| p.dictionary_into(&mut state.attrs, def.attrs))?;
        }
        if self.eat("(") {
            state.regions = self.list_until(")", |p| p.region_of(def, &[], false))?.into();
        }
        if self.peek() == b'{' {
            self.dictionary_into(&mut state.attrs, def.attrs)?;
        }
        self.expect(":")?;
        let (types_loc, (inputs, results)) = (self.loc(), self.signature()?);
        if inputs.len() != operands.len() {
            return Err(Diagnostic::new(types_loc, format!("{} operands have {} types", operands.len(), inputs.len())));
        }
        for (operand, ty) in operands.into_iter().zip(inputs) {
            state.operands.push(self.resolve(operand, ty)?);
        }
        state.settle_generic_form();
        Ok(state.results(&results))
    }

    fn custom_op(&mut self) -> Parsed<OpState> {
        let (loc, name) = (self.loc(), self.peek_keyword());
        if name.is_empty() {
            return Err(self.expected("an op"));
        }
        self.advance(name.len());
        let registry = self.ir.registry();
        let prefixed = |dialect: &str| {
            let mut full = SmallVec::<u8, 64>::new();
            [dialect, ".", name].iter().for_each(|part| full.extend(part.as_bytes()));
            registry.op(str::from_utf8(&full).ok()?)
        };
        let def = registry.op(name).or_else(|| prefixed(self.scopes.default_dialect()));
        let (start, depth) = (self.loc(), self.depth);
        let current = def.ok_or(None).and_then(|def| self.custom_form(def, loc).map_err(Some));
        current.or_else(|error| match self.ir.registry().old_op(name) {
            Some(old) => {
                (self.at, self.depth) = (start.0, depth);
                self.custom_form(old, loc).map_err(|old_error| error.unwrap_or(old_error))
            }
            None => Err(error.unwrap_or_else(|| self.ir.registry().unknown_op(name, loc))),
        })
    }

    fn custom_form(&mut self, def: &'static OpDef, loc: Loc) -> Parsed<OpState> {
        let name = def.name;
        let (operands, types) = Default::default();
        let mut op = OpParser { parser: self, state: OpState::new(def), op_loc: loc, operands, types };
        match (def.parse, def.elements()) {
            (Some(parse), _) => parse(&mut op)?,
            (None, Some(elements)) => op.elements(elements)?,
            (None, None) => return Err(Diagnostic::new(loc, format!("'{name}' is written in generic form only"))),
        }
        op.finish()
    }
}

const SEGMENT_NAMES: [&str; 2] = ["operandSegmentSizes", "operand_segment_sizes"];

impl OpState {
    /// Turns what the generic form spells as attributes into what the declaration has. The operands must be there.
    pub fn settle_generic_form(&mut self) {
        let def = self.def;
        // MLIR spells some flags among the properties as booleans.
        for declared in def.attrs.iter().filter(|declared| matches!(declared.kind, AttrKind::Unit)) {
            match self.attrs.get(declared.name).and_then(Attr::as_bool) {
                Some(true) => drop(self.attrs.set(declared.name, Attr::Unit)),
                Some(false) => drop(self.attrs.remove(declared.name)),
                None => {}
            }
        }
        if def.has(crate::Traits::EVEN_GROUPS) {
            self.segments = def.operands.iter().map(|_| (self.operands.len() / def.operands.len()) as u32).collect();
        } else if def.has_segments() {
            let sizes = SEGMENT_NAMES.into_iter().find_map(|name| self.attrs.remove(name)?.to_ints());
            self.segments = sizes.into_iter().flatten().map(|size| size as u32).collect();
        }
    }

    /// An empty set of flags is the same as none.
    pub fn drop_empty_flags(&mut self) {
        for declared in self.def.attrs {
            if let AttrKind::Enum(def) = declared.kind
                && def.separator.is_some()
                && self.attrs.get(declared.name) == Some(&Attr::Enum(def, 0))
            {
                self.attrs.remove(declared.name);
            }
        }
    }
}

impl OpParser<'_, '_> {
    pub fn def(&self) -> &'static OpDef {
        self.state.def
    }

    /// An error at the op's name.
    pub fn op_error(&self, message: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(self.op_loc, format!("'{}' {message}", self.def().name))
    }

    fn groups(&self) -> impl Iterator<Item = &'static ValueGroup> + use<> {
        self.def().operands.iter().chain(self.def().results)
    }

    fn group(&self, name: &str) -> Option<usize> {
        self.groups().position(|group| group.name == name)
    }

    /// Appends to the operand group `name`.
    pub fn add_operands(&mut self, name: &str, values: impl IntoIterator<Item = ValueRef>) {
        let group = self.def().operand_group(name);
        self.operands.extend(values.into_iter().map(|value| (group, value)));
    }

    /// Appends to the types of the operand or result group `name`.
    pub fn add_types(&mut self, name: &str, types: impl IntoIterator<Item = Type>) {
        let group = self.group(name).unwrap_or_else(|| panic!("{} has no group '{name}'", self.def().name));
        self.types.extend(types.into_iter().map(|ty| (group, ty)));
    }

    /// The types that the group `name` was given so far.
    pub fn given_types(&self, name: &str) -> Vec<Type> {
        self.group(name).map_or(Vec::new(), |group| self.types_in(group).collect())
    }

    pub fn operand_count(&self, name: &str) -> usize {
        self.count_in(self.def().operand_group(name))
    }

    fn count_in(&self, group: usize) -> usize {
        self.operands.iter().filter(|operand| operand.0 == group).count()
    }

    fn types_in(&self, group: usize) -> impl Iterator<Item = Type> {
        self.types.iter().filter(move |entry| entry.0 == group).map(|entry| entry.1)
    }

    pub fn set_attr(&mut self, name: &'static str, attr: Attr) {
        self.state.attrs.set(name, attr);
    }

    /// Reads the operand group `name`.
    pub fn operands(&mut self, name: &str) -> Parsed<()> {
        self.element(&Element::Operands(self.def().operand_group(name)))
    }

    /// Reads `%a, %b : t, u` or nothing, as the operand group `name`.
    pub fn typed_operands(&mut self, name: &str) -> Parsed<()> {
        self.typed_group(self.def().operand_group(name))
    }

    fn typed_group(&mut self, group: usize) -> Parsed<()> {
        let values = self.value_refs()?;
        if !values.is_empty() {
            self.expect(":")?;
            let types = self.parser.types()?;
            if types.len() != values.len() {
                return Err(self.op_error(format!("has {} values with {} types", values.len(), types.len())));
            }
            self.types.extend(types.into_iter().map(|ty| (group, ty)));
        }
        self.operands.extend(values.into_iter().map(|value| (group, value)));
        Ok(())
    }

    /// Reads `[%a, 3]`: the values go to the operand group `name`, and the list to the attribute.
    pub fn mixed(&mut self, name: &str, attr: &'static str, brackets: [&'static str; 2]) -> Parsed<()> {
        self.element(&Element::Mixed { group: self.def().operand_group(name), attr, brackets })
    }

    /// Reads `{..}` into the op's attributes, if it is there.
    pub fn attrs(&mut self) -> Parsed<()> {
        if self.peek() != b'{' {
            return Ok(());
        }
        self.parser.dictionary_into(&mut self.state.attrs, self.state.def.attrs)
    }

    /// Reads `attributes {..}`, if it is there.
    pub fn attrs_with_keyword(&mut self) -> Parsed<()> {
        match self.eat("attributes") {
            true => self.parser.dictionary_into(&mut self.state.attrs, self.state.def.attrs),
            false => Ok(()),
        }
    }

    /// Reads the op's next region, whose entry block takes `arguments`.
    pub fn region(&mut self, arguments: &[Argument]) -> Parsed<crate::Region> {
        let region = self.parser.region_of(self.state.def, arguments, true)?;
        self.state.regions.push(region);
        Ok(region)
    }

    /// Gives the op a region without blocks as its next.
    pub fn empty_region(&mut self) {
        let region = self.ir.new_region();
        self.state.regions.push(region);
    }

    fn elements(&mut self, elements: &[Element]) -> Parsed<()> {
        elements.iter().try_for_each(|element| self.element(element))
    }

    fn element(&mut self, element: &Element) -> Parsed<()> {
        let def = self.def();
        match *element {
            Element::Space | Element::NoSpace => {}
            Element::Literal(token) => self.expect(token)?,
            Element::Operands(group) => match def.operands[group].arity {
                Arity::Opt if !self.peek_value() => {}
                Arity::One | Arity::Opt => self.operands.push((group, self.parser.value_ref()?)),
                Arity::Many => self.operands.extend(self.parser.value_refs()?.into_iter().map(|value| (group, value))),
            },
            Element::OperandTypes(group) => {
                let count = if def.operands[group].arity == Arity::One { 1 } else { self.count_in(group) };
                for index in 0..count {
                    if index > 0 {
                        self.expect(",")?;
                    }
                    self.types.push((group, self.parser.ty()?));
                }
            }
            Element::ResultTypes(index) => {
                let group = def.operands.len() + index;
                match def.results[index].arity {
                    Arity::Opt | Arity::Many if !self.peek_type() => {}
                    Arity::Many => self.types.extend(self.parser.types()?.into_iter().map(|ty| (group, ty))),
                    Arity::One | Arity::Opt => self.types.push((group, self.parser.ty()?)),
                }
            }
            Element::Attr(index) => {
                let attr = self.attr_of_kind(def.attrs[index].kind)?;
                if self.state.attrs.set(def.attrs[index].name, attr).is_some() {
                    return Err(self.op_error(format!("is given '{}' twice", def.attrs[index].name)));
                }
            }
            Element::Regions(index) if def.regions[index].arity == Arity::One => drop(self.region(&[])?),
            Element::Regions(_) => {
                while self.peek() == b'{' {
                    self.region(&[])?;
                    self.eat(",");
                }
            }
            Element::Successors(_) => self.state.successors.push(self.parser.block_ref()?),
            Element::SuccessorWithOperands { group, .. } => {
                self.state.successors.push(self.parser.block_ref()?);
                if self.eat("(") {
                    self.typed_group(group)?;
                    self.expect(")")?;
                }
            }
            Element::Mixed { group, attr, brackets: [open, close] } => {
                let operands = &mut self.operands;
                let entries = self.parser.delimited(open, close, |p| match p.peek_value() {
                    true => p.value_ref().map(|value| operands.push((group, value))).map(|()| DYNAMIC),
                    false => p.integer(),
                })?;
                self.set_attr(attr, Attr::i64_array(&entries));
            }
            Element::Attrs { keyword: true, .. } => self.attrs_with_keyword()?,
            Element::Attrs { .. } => self.attrs()?,
            Element::Signature => self.op_signature()?,
            Element::Directive(index) => (def.directives[index].parse)(self)?,
            Element::Optional(ref elements) if self.starts(elements) => self.elements(elements)?,
            Element::Optional(ref elements) => {
                for element in elements {
                    match *element {
                        Element::Regions(index) if def.regions[index].arity == Arity::One => self.empty_region(),
                        Element::Mixed { attr, .. } => self.set_attr(attr, Attr::i64_array(&[])),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether an optional part is there, judging by its first element.
    fn starts(&self, elements: &[Element]) -> bool {
        match elements.iter().find(|element| !matches!(element, Element::Space | Element::NoSpace)) {
            Some(Element::Literal(token)) => self.is_next(token),
            Some(Element::Operands(_)) => self.peek_value(),
            Some(Element::Regions(_)) => self.peek() == b'{',
            Some(Element::Mixed { brackets, .. }) => self.is_next(brackets[0]),
            Some(&Element::Attr(index)) => match self.def().attrs[index].kind {
                AttrKind::SymbolName | AttrKind::SymbolRef => self.peek() == b'@',
                AttrKind::Str => self.peek() == b'"',
                AttrKind::Enum(_) => self.peek() == b'<',
                AttrKind::Array | AttrKind::DenseArray(_) => self.peek() == b'[',
                AttrKind::Keyword(def, _) => def.value_of(self.peek_keyword()).is_some(),
                _ => self.peek_number(),
            },
            other => panic!("an optional part of {} cannot start with {other:?}", self.def().name),
        }
    }

    /// Reads `(types) -> types` for all operands, which must have been read, and all results.
    pub fn op_signature(&mut self) -> Parsed<()> {
        let (loc, (inputs, results)) = (self.loc(), self.signature()?);
        if inputs.len() != self.operands.len() {
            return Err(Diagnostic::new(loc, format!("{} operands have {} types", self.operands.len(), inputs.len())));
        }
        self.operands.sort_by_key(|operand| operand.0);
        self.types.extend(self.operands.iter().map(|operand| operand.0).zip(inputs));
        let group = self.def().operands.len();
        self.state.results = results.into();
        self.types.extend(self.state.results.first().map(|&ty| (group, ty)));
        Ok(())
    }

    /// The type of a group's member: as given, or as the declaration implies.
    fn type_in(&self, group: usize, index: usize, budget: u32) -> Option<Type> {
        self.types_in(group).nth(index).or_else(|| {
            let budget = budget.checked_sub(1)?;
            self.groups().nth(group)?.constraint.infer(index, |name, index| match self.group(name) {
                Some(source) => self.type_in(source, index, budget),
                None => self.state.attrs.get(name)?.value_type(),
            })
        })
    }

    fn finish(mut self) -> Parsed<OpState> {
        const INFERENCE_DEPTH: u32 = 4;
        let def = self.def();
        let unknown = |p: &Self, name| p.op_error(format!("has no type for its '{name}'"));
        for (group, declared) in def.operands.iter().enumerate() {
            let given: SmallVec<Type, 4> = self.types_in(group).collect();
            let mut count = 0;
            for position in 0..self.operands.len() {
                if let (owner, operand) = self.operands[position]
                    && owner == group
                {
                    let ty = given.get(count).copied().or_else(|| self.type_in(group, count, INFERENCE_DEPTH));
                    let ty = ty.ok_or_else(|| unknown(&self, declared.name))?;
                    self.state.operands.push(self.parser.resolve(operand, ty)?);
                    count += 1;
                }
            }
            if given.len() > count {
                return Err(self.op_error(format!("has {count} {} with {} types", declared.name, given.len())));
            }
            self.state.segments.push(count as u32);
        }
        if def.has_segments() {
            SEGMENT_NAMES.into_iter().for_each(|name| drop(self.state.attrs.remove(name)));
        }
        if self.state.results.is_empty() {
            let mut results = SmallVec::new();
            for (group, declared) in (def.operands.len()..).zip(def.results) {
                let count = match (declared.arity, declared.constraint) {
                    (Arity::One, _) => 1,
                    (_, crate::Constraint::EachAs(source)) => self.operand_count(source),
                    _ => self.types_in(group).count(),
                };
                for index in 0..count {
                    results.push(
                        self.type_in(group, index, INFERENCE_DEPTH).ok_or_else(|| unknown(&self, declared.name))?,
                    );
                }
            }
            self.state.results = results;
        }
        Ok(self.state)
    }
}

impl<'s> Deref for OpParser<'_, 's> {
    type Target = Parser<'s>;

    fn deref(&self) -> &Parser<'s> {
        self.parser
    }
}

impl<'s> DerefMut for OpParser<'_, 's> {
    fn deref_mut(&mut self) -> &mut Parser<'s> {
        self.parser
    }
}
