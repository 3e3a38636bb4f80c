//! The verifier: structure, dominance and symbols for every op, then each op's own rules.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::decl::{Arity, Named, ValueGroup};
use crate::dominance::Dominators;
use crate::{Block, Constraint, Diagnostic, Ir, Op, Region, Symbols, Traits, Type, Value, ValueDef};

pub type Verified = Result<(), Diagnostic>;

/// Checks the whole module, and stops at the first error.
pub fn verify(ir: &Ir) -> Verified {
    let mut verifier = Verifier {
        ir,
        defined: EntitySet::new(),
        visiting: SecondaryMap::new(),
        dominators: FxHashMap::default(),
        symbol_users: Vec::new(),
    };
    verifier.op(ir.root(), 0)?;
    let mut tables = FxHashMap::default();
    for op in verifier.symbol_users {
        let table = ir.symbol_table(op);
        let symbols = tables.entry(table).or_insert_with(|| Symbols::of(ir, table));
        ir.def(op).verify_symbols.map_or(Ok(()), |check| check(ir, op, symbols))?;
    }
    Ok(())
}

/// Returns an error at an op from a verifier, unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($ir:expr, $op:expr, $condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($ir.error($op, format_args!($($message)+)));
        }
    };
}

struct Verifier<'ir> {
    ir: &'ir Ir,
    /// The ops that the walk has passed.
    defined: EntitySet<Op>,
    /// For each region around the walk: the block that it is in, and how many isolated ops enclose it.
    visiting: SecondaryMap<Region, Option<(Block, u32)>>,
    dominators: FxHashMap<Region, Dominators>,
    symbol_users: Vec<Op>,
}

impl Verifier<'_> {
    fn op(&mut self, op: Op, isolation: u32) -> Verified {
        let (ir, def) = (self.ir, self.ir.def(op));
        for (index, &operand) in ir.operands(op).iter().enumerate() {
            if let Some(problem) = self.visibility_problem(operand, isolation) {
                return Err(ir.error(op, format!("uses operand {index} {problem}")));
            }
        }
        declaration(ir, op)?;
        for &region in ir.regions(op) {
            self.region(op, region, isolation + u32::from(def.has(Traits::ISOLATED)))?;
        }
        if def.has(Traits::SYMBOL_TABLE) {
            let mut names = FxHashSet::default();
            for (child, name) in ir.children(op).filter_map(|child| Some((child, ir.symbol_name(child)?))) {
                ensure!(ir, child, names.insert(name), "defines the symbol '@{name}' a second time");
            }
        }
        def.verify.map_or(Ok(()), |check| check(ir, op))?;
        branches(ir, op)?;
        if def.verify_symbols.is_some() {
            self.symbol_users.push(op);
        }
        self.defined.insert(op);
        Ok(())
    }

    fn region(&mut self, owner: Op, region: Region, isolation: u32) -> Verified {
        let (ir, traits) = (self.ir, self.ir.def(owner).traits);
        let blocks = ir.blocks(region);
        if blocks.len() > 1 {
            ensure!(
                ir,
                owner,
                !traits.contains(Traits::SINGLE_BLOCK),
                "takes one block in a region, not {}",
                blocks.len()
            );
        }
        let needs_terminator = blocks.len() > 1 || !traits.intersects(Traits::NO_TERMINATOR | Traits::UNREGISTERED);
        for &block in blocks {
            let last = ir.last_op(block);
            let may_end = |op| ir.def(op).traits.intersects(Traits::TERMINATOR | Traits::UNREGISTERED);
            let ends = !needs_terminator || last.is_some_and(may_end);
            ensure!(ir, last.unwrap_or(owner), ends, "leaves its block without a terminator");
            if let (Some(last), Some(wanted)) = (last, ir.def(owner).implicit_terminator) {
                ensure!(ir, owner, ir.is(last, wanted), "must end its regions with '{}'", wanted.name);
            }
            for &successor in last.map_or(&[][..], |last| ir.successors(last)) {
                let stays = ir.parent_region(successor) == Some(region) && successor != blocks[0];
                ensure!(ir, ir.terminator(block), stays, "must branch to a block of its region other than the first");
            }
        }
        if blocks.len() > 1 {
            self.dominators.insert(region, Dominators::new(ir, region));
        }
        for &block in blocks {
            self.visiting[region] = Some((block, isolation));
            for op in ir.ops(block) {
                let ends = ir.def(op).has(Traits::TERMINATOR) || !ir.successors(op).is_empty();
                ensure!(ir, op, !ends || ir.next_op(op).is_none(), "must be the last op of its block");
                self.op(op, isolation)?;
            }
        }
        self.visiting[region] = None;
        self.dominators.remove(&region);
        Ok(())
    }

    fn visibility_problem(&self, value: Value, isolation: u32) -> Option<&'static str> {
        let ir = self.ir;
        let home = ir.defining_block(value).and_then(|block| Some((block, ir.parent_region(block)?)));
        let is_listed = match ir.value_def(value) {
            ValueDef::Result(op, index) => ir.results(op).get(index) == Some(&value),
            ValueDef::Argument(block, index) => ir.arguments(block).get(index) == Some(&value),
        };
        let Some((block, region)) = home.filter(|_| is_listed) else { return Some("after its definition was erased") };
        let Some((current, depth)) = self.visiting[region] else {
            return Some("outside the region that defines it");
        };
        if depth < isolation {
            return Some("from outside an isolated region");
        }
        let dominators = self.dominators.get(&region);
        let is_graph = || {
            let traits = ir.region_parent(region).map_or(Traits::empty(), |owner| ir.def(owner).traits);
            traits.intersects(Traits::GRAPH_REGIONS | Traits::UNREGISTERED) && dominators.is_none()
        };
        let dominates = match ir.value_def(value) {
            _ if block != current => dominators.is_some_and(|tree| tree.dominates(block, current)),
            ValueDef::Argument(..) => true,
            ValueDef::Result(producer, _) => {
                self.defined.contains(producer)
                    || is_graph()
                    || dominators.is_some_and(|tree| !tree.is_reachable(block))
            }
        };
        (!dominates).then_some("where its definition does not dominate")
    }
}

/// Checks what the op's declaration says about it.
fn declaration(ir: &Ir, op: Op) -> Verified {
    let def = ir.def(op);
    if def.has_segments() {
        let sizes = ir.segments(op);
        let total: u64 = sizes.iter().map(|&size| u64::from(size)).sum();
        let fits = sizes.len() == def.operands.len() && total == ir.operands(op).len() as u64;
        ensure!(
            ir,
            op,
            fits,
            "needs 'operandSegmentSizes' with {} sizes that add up to its operands",
            def.operands.len()
        );
        for (group, &size) in def.operands.iter().zip(sizes) {
            count(ir, op, group.name, std::iter::once(group.arity), size as usize)?;
        }
    } else {
        count(ir, op, "operands", def.operands.iter().map(|group| group.arity), ir.operands(op).len())?;
    }
    let arity = |part: &Named| part.arity;
    count(ir, op, "results", def.results.iter().map(|group| group.arity), ir.results(op).len())?;
    count(ir, op, "regions", def.regions.iter().map(arity), ir.regions(op).len())?;
    count(ir, op, "successors", def.successors.iter().map(arity), ir.successors(op).len())?;
    for declared in def.attrs {
        match ir.attr(op, declared.name) {
            None => ensure!(ir, op, declared.arity == Arity::Opt, "needs the attribute '{}'", declared.name),
            Some(attr) => {
                if let Some(wanted) = declared.kind.mismatch(attr) {
                    return Err(ir.error(op, format!("needs its attribute '{}' to be {wanted}", declared.name)));
                }
            }
        }
    }
    // A type is only derived from one that has passed its own test.
    for derived in [false, true] {
        let chosen = |(_, group): &(usize, &ValueGroup)| group.constraint.source().is_some() == derived;
        for (index, group) in def.operands.iter().enumerate().filter(chosen) {
            types(ir, op, group, ir.operand_group(op, index))?;
        }
        for (index, group) in def.results.iter().enumerate().filter(chosen) {
            types(ir, op, group, ir.result_group(op, index))?;
        }
    }
    if !def.parents.is_empty() {
        let fits = ir.parent_op(op).is_some_and(|parent| def.parents.contains(&ir.name(parent)));
        ensure!(ir, op, fits, "must be directly inside '{}'", def.parents.join("' or '"));
    }
    Ok(())
}

fn count(ir: &Ir, op: Op, what: &str, arities: impl Iterator<Item = Arity>, found: usize) -> Verified {
    let (least, most) = arities.fold((0, 0usize), |(least, most), arity| match arity {
        Arity::One => (least + 1, most.saturating_add(1)),
        Arity::Opt => (least, most.saturating_add(1)),
        Arity::Many => (least, usize::MAX),
    });
    let bound = if least == most {
        ""
    } else if found < least {
        "at least "
    } else {
        "at most "
    };
    ensure!(
        ir,
        op,
        (least..=most).contains(&found),
        "takes {bound}{} {what}, but has {found}",
        found.clamp(least, most)
    );
    Ok(())
}

fn values_named<'ir>(ir: &'ir Ir, op: Op, name: &str) -> Option<&'ir [Value]> {
    let position = |groups: &[ValueGroup]| groups.iter().position(|group| group.name == name);
    match position(ir.def(op).operands) {
        Some(group) => Some(ir.operand_group(op, group)),
        None => Some(ir.result_group(op, position(ir.def(op).results)?)),
    }
}

fn types(ir: &Ir, op: Op, group: &ValueGroup, values: &[Value]) -> Verified {
    let name = group.name;
    let type_of = |source: &str, index: usize| -> Option<Type> {
        match values_named(ir, op, source) {
            Some(values) => values.get(index).map(|&value| ir.type_of(value)),
            None => ir.attr(op, source)?.value_type(),
        }
    };
    if let Constraint::EachAs(source) = group.constraint {
        let wanted = values_named(ir, op, source).map_or(0, <[Value]>::len);
        ensure!(ir, op, values.len() == wanted, "has {wanted} {source}, but {} {name}", values.len());
    }
    for (index, &value) in values.iter().enumerate() {
        let found = ir.type_of(value);
        if let Constraint::Where(test, wanted) = group.constraint {
            ensure!(ir, op, test(found), "needs '{name}' to be {wanted}, but it is {found}");
        } else if let Some(wanted) = group.constraint.infer(index, type_of) {
            ensure!(ir, op, found == wanted, "needs '{name}' to be {wanted}, but it is {found}");
        }
    }
    Ok(())
}

fn branches(ir: &Ir, op: Op) -> Verified {
    if ir.def(op).has(Traits::UNREGISTERED) {
        return Ok(());
    }
    for (index, &block) in ir.successors(op).iter().enumerate() {
        let passed = ir.types_of(&ir.operands(op)[ir.successor_operands(op, index)]);
        let taken = ir.types_of(ir.arguments(block));
        ensure!(ir, op, passed == taken, "passes {passed:?} to a block that takes {taken:?}");
    }
    Ok(())
}
