//! Reads the ops, with their regions and properties.
//!
//! Values are numbered within each isolated op. A region sets its numbers aside on entry, so the values of the
//! regions inside it come after all of its own.

use std::rc::Rc;

use tilery_ir::diagnostic::Origin;
use tilery_ir::parse::{MAX_NESTING, Parsed};
use tilery_ir::print::FOREIGN_PROPERTIES;
use tilery_ir::registry::Upgrade;
use tilery_ir::{Attr, Attrs, Block, Diagnostic, Ir, Loc, Op, OpDef, OpState, Position, Region, Traits, Type, Value};

use super::cursor::Cursor;
use super::entries::{Entries, too_deep};
use crate::format::{has, version};
use crate::properties::{Layout, Stored, layouts};

pub struct Reader<'t, 's> {
    entries: Entries<'t, 's>,
    allow_unregistered: bool,
    /// For each op name that has been used.
    kinds: Vec<Option<Kind>>,
    /// The values of all open regions. One that is not defined yet may have a stand-in.
    values: Vec<Option<Value>>,
    depth: usize,
    pub ir: Ir,
    pub upgrades: Vec<(Op, &'static Upgrade)>,
    pub origins: Vec<Origin>,
}

/// An op's declaration, and the layouts that its properties may have.
type Kind = (&'static OpDef, Rc<[Layout]>);

/// A region that is being read.
struct Scope {
    blocks: Vec<Block>,
    /// Where in `values` number 0 is.
    base: usize,
    /// The places in `values` that the region has yet to fill.
    undefined: std::ops::Range<usize>,
}

impl<'t, 's> Reader<'t, 's> {
    pub fn new(entries: Entries<'t, 's>, allow_unregistered: bool) -> Self {
        let (kinds, ir) = (vec![None; entries.tables.op_names.len()], Ir::new(entries.registry.clone()));
        let (values, upgrades, origins) = Default::default();
        Reader { entries, allow_unregistered, kinds, values, depth: 0, ir, upgrades, origins }
    }

    pub fn file(&mut self) -> Parsed<()> {
        let mut c = self.entries.tables.ops;
        self.block(&mut c, self.ir.top(), &mut Scope { blocks: Vec::new(), base: 0, undefined: 0..0 })?;
        c.expect_end()
    }

    fn has(&self, feature: u64) -> bool {
        self.entries.tables.version >= feature
    }

    fn region(&mut self, c: &mut Cursor<'s>, region: Region, base: usize) -> Parsed<()> {
        let block_count = self.count(c)?;
        if block_count == 0 {
            return Ok(());
        }
        let start = self.values.len();
        let undefined = start..start + self.count(c)?;
        // Each value takes a byte of the section.
        if undefined.end > self.entries.tables.ops.rest().len() {
            return Err(c.damaged("the values of a region are miscounted"));
        }
        self.values.resize(undefined.end, None);
        let mut scope = Scope { blocks: (0..block_count).map(|_| self.ir.new_block(&[])).collect(), base, undefined };
        for index in 0..block_count {
            self.ir.append_block(region, scope.blocks[index]);
            self.block(c, scope.blocks[index], &mut scope)?;
        }
        self.values.truncate(start);
        if scope.undefined.is_empty() { Ok(()) } else { Err(c.damaged("the values of a region are miscounted")) }
    }

    /// A count of things that are yet to come.
    fn count(&self, c: &mut Cursor<'s>) -> Parsed<usize> {
        let count = c.number()?;
        c.clone().take(count).map(|_| count as usize)
    }

    fn block(&mut self, c: &mut Cursor<'s>, block: Block, scope: &mut Scope) -> Parsed<()> {
        let (op_count, has_arguments) = c.flagged()?;
        if has_arguments {
            let may_lack_location = self.has(version::OPTIONAL_ARGUMENT_LOCATIONS);
            for _ in 0..c.number()? {
                let (ty, has_location) = c.flagged_if(may_lack_location)?;
                let argument = self.ir.add_argument(block, self.entries.type_at(c, ty)?);
                self.define(c, argument, scope)?;
                if has_location || !may_lack_location {
                    c.number()?;
                }
            }
            if self.has(version::USE_LIST_ORDERS) && c.byte()? != 0 {
                skip_use_list_orders(c, self.ir.arguments(block).len())?;
            }
        }
        (0..op_count).try_for_each(|_| self.op(c, block, scope))
    }

    fn op(&mut self, c: &mut Cursor<'s>, block: Block, scope: &mut Scope) -> Parsed<()> {
        let (loc, name, parts) = (c.loc(), c.number()?, c.byte()?);
        self.origins.extend(self.entries.origin(loc, c.number()?));
        let (def, layouts) = self.kind(c, name, loc)?;
        let mut state = OpState::new(def);
        if parts & has::ATTRS != 0 {
            state.attrs = self.entries.attr(c)?.as_dict().ok_or_else(|| c.damaged("expected a dictionary"))?.clone();
        }
        if parts & has::PROPERTIES != 0 {
            let stored = *c.pick(&self.entries.tables.properties, "set of properties")?;
            let was_registered = self.entries.tables.op_names[name as usize].was_registered;
            let properties = self.properties(stored, def, was_registered.then_some(&layouts));
            for (name, attr) in properties.map_err(|error| Diagnostic { loc, ..error })?.iter() {
                state.attrs.set(name, attr.clone());
            }
        }
        if parts & has::RESULTS != 0 {
            state.results = c.list(|c| self.entries.ty(c))?.into();
        }
        if parts & has::OPERANDS != 0 {
            state.operands = c.list(|c| self.operand(c, scope))?.into();
        }
        if parts & has::SUCCESSORS != 0 {
            state.successors = c.list(|c| c.pick(&scope.blocks, "block").copied())?.into();
        }
        if parts & has::USE_LIST_ORDERS != 0 {
            skip_use_list_orders(c, state.results.len())?;
        }
        let (region_count, is_isolated) = if parts & has::REGIONS != 0 { c.flagged()? } else { (0, false) };
        c.clone().take(region_count)?;
        state.regions = (0..region_count).map(|_| self.ir.new_region()).collect();
        state.settle_generic_form();
        state.drop_empty_flags();
        let op = self.ir.new_op(state, loc);
        self.ir.move_op(op, Position::End(block));
        self.upgrades.extend(def.interface::<Upgrade>().map(|upgrade| (op, upgrade)));
        (0..self.ir.results(op).len()).try_for_each(|index| self.define(c, self.ir.results(op)[index], scope))?;
        match (region_count, is_isolated) {
            (0, _) => Ok(()),
            (_, false) => self.regions(c, op, scope.base),
            (_, true) if !self.has(version::NESTED_SECTIONS) => self.regions(c, op, self.values.len()),
            (_, true) => {
                let mut section = c.section()?.1;
                self.regions(&mut section, op, self.values.len()).and_then(|()| section.expect_end())
            }
        }
    }

    fn regions(&mut self, c: &mut Cursor<'s>, op: Op, base: usize) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(too_deep(c));
        }
        (0..self.ir.regions(op).len()).try_for_each(|index| self.region(c, self.ir.regions(op)[index], base))?;
        self.depth -= 1;
        Ok(())
    }

    fn kind(&mut self, c: &Cursor<'s>, number: u64, loc: Loc) -> Parsed<Kind> {
        if let Some(known) = c.at(&self.kinds, number, "op name")? {
            return Ok(known.clone());
        }
        let tables = self.entries.tables;
        let op = &tables.op_names[number as usize];
        let name = if op.name.is_empty() { op.dialect.to_owned() } else { format!("{}.{}", op.dialect, op.name) };
        let def = self.entries.registry.generic_op(&name, self.allow_unregistered, loc)?;
        Ok(self.kinds[number as usize].insert((def, layouts(def, tables.version, &tables.producer).into())).clone())
    }

    fn operand(&mut self, c: &mut Cursor<'s>, scope: &Scope) -> Parsed<Value> {
        let number = c.number()?;
        c.at(&self.values[scope.base..], number, "value")?;
        let stand_in = || {
            let block = self.ir.new_block(&[Type::NONE]);
            self.ir.arguments(block)[0]
        };
        Ok(*self.values[scope.base + number as usize].get_or_insert_with(stand_in))
    }

    fn define(&mut self, c: &Cursor<'s>, value: Value, scope: &mut Scope) -> Parsed<()> {
        let place = scope.undefined.next().ok_or_else(|| c.damaged("the values of a region are miscounted"))?;
        if let Some(stand_in) = self.values[place].replace(value) {
            self.ir.replace_uses(stand_in, value);
        }
        Ok(())
    }

    /// Without `layouts`, the producer did not know the op, and its properties are one attribute.
    fn properties(&mut self, mut c: Cursor<'s>, def: &OpDef, layouts: Option<&[Layout]>) -> Parsed<Attrs> {
        let Some(layouts) = layouts else {
            return match self.entries.attr(&mut c)? {
                attr if def.has(Traits::UNREGISTERED) => Ok([(FOREIGN_PROPERTIES, attr)].into_iter().collect()),
                attr => attr.as_dict().cloned().ok_or_else(|| c.damaged("expected a dictionary")),
            };
        };
        let Some(fields) = layouts.iter().find_map(|layout| fields(c, layout)) else {
            return Err(self.entries.unreadable(&c, format!("the properties of '{}'", def.name)));
        };
        let attr = |(name, field)| match field {
            Field::Entry(number) => Ok((name, self.entries.attr_at(&c, number)?)),
            Field::Native(attr) => Ok((name, attr)),
        };
        fields.into_iter().map(attr).collect()
    }
}

enum Field {
    Entry(u64),
    Native(Attr),
}

/// The properties that are there, or `None` if the bytes do not have this layout.
fn fields(mut c: Cursor<'_>, layout: &Layout) -> Option<Vec<(&'static str, Field)>> {
    let mut fields = Vec::new();
    for &(name, stored) in layout {
        let field = match stored {
            Stored::Required => Field::Entry(c.number().ok()?),
            Stored::Optional => match c.flagged().ok()? {
                (0, false) => continue,
                (number, true) => Field::Entry(number),
                _ => return None,
            },
            Stored::Flag if c.byte().ok()? == 0 => continue,
            Stored::Flag => Field::Native(Attr::Unit),
            Stored::Number => Field::Native(Attr::integer(c.number().ok()?, Type::I32)),
            Stored::Segments(groups) => Field::Native(Attr::DenseArray(Type::I32, segments(&mut c, groups)?.into())),
        };
        fields.push((name, field));
    }
    c.is_empty().then_some(fields)
}

/// Either all sizes, or those that are not zero, each with its position in its low bits.
fn segments(c: &mut Cursor<'_>, groups: usize) -> Option<Vec<i64>> {
    let ((count, is_sparse), mut sizes) = (c.flagged().ok()?, vec![0; groups]);
    let shift = if is_sparse && count > 0 { c.number().ok().filter(|&bits| bits <= 8)? } else { 0 };
    for index in 0..count {
        let number = c.number().ok()?;
        let position = if is_sparse { number & ((1 << shift) - 1) } else { index };
        *sizes.get_mut(position as usize)? = i32::try_from(number >> shift).ok()?.into();
    }
    Some(sizes)
}

/// The order of a value's uses means nothing here.
fn skip_use_list_orders(c: &mut Cursor<'_>, values: usize) -> Parsed<()> {
    for _ in 0..if values > 1 { c.number()? } else { 1 } {
        if values > 1 {
            c.number()?;
        }
        (0..c.flagged()?.0).try_for_each(|_| c.number().map(drop))?;
    }
    Ok(())
}
