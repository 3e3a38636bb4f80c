//! Writes a kernel's function: the task's share of the work, and the loops down to a tile.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilery_dialects::func::{self, Func};
use tilery_dialects::memref;
use tilery_ir::formula::Bounds;
use tilery_ir::{Builder, Type, Value};

use super::Kernel;
use super::evaluate::Known;
use super::plan::{KernelPlan, Level, Plan, product};
use super::scopes::{ControlFlow, Scopes};
use crate::Machine;
use crate::nest::{Access, Index, Nest, NodeId, Var, at, position};

pub fn generate(b: &mut Builder<'_>, name: &str, kernel: &Kernel, plan: &KernelPlan, machine: &Machine) {
    let (loc, func) = (b.loc, Func::build(b, name, &kernel.signature(), &[]));
    let entry = b.body(func);
    let arguments = b.arguments(entry).to_vec();
    let (buffers, params) = arguments[1..].split_at(kernel.buffers.len());
    let mut writer =
        Writer { s: Scopes::new(b, entry, loc, machine.lanes), machine, buffers: buffers.to_vec(), loaded: None };
    for (number, &value) in params.iter().enumerate() {
        writer.s.bind(Var::Param(number), value, Bounds::ANY);
    }
    for scratch in &kernel.scratch {
        writer.add_scratch(scratch.length, scratch.element);
    }
    let (task, (by_rows, whole)) = (writer.s.counter(arguments[0], &plan.tasks), plan.nests.split_at(kernel.by_rows));
    let block_of_rows = |writer: &mut Writer<'_>, is_left: bool| {
        if is_left {
            for (g, digit) in writer.digits(&task, &kernel.rows).iter().enumerate() {
                let (value, bounds) = (writer.s.index(digit), writer.s.bounds(digit));
                writer.s.bind(Var::Row(g), value, bounds);
            }
            by_rows.iter().for_each(|nest| writer.nest(nest, &[]));
        }
        Vec::new()
    };
    match (by_rows, whole) {
        ([], _) => Vec::new(),
        (_, []) => block_of_rows(&mut writer, true),
        _ => writer.if_less(&task, &product(&kernel.rows), block_of_rows),
    };
    for nest in whole {
        let (own, counts) = (nest.tasks(), nest.cuts.iter().map(|cut| cut.count.clone()).collect::<Vec<_>>());
        let first = |task: Index| if own == plan.tasks { task } else { (task * &own).ceil_div(&plan.tasks) };
        writer.for_each(&first(task.clone()), &first(task.clone() + 1), Vec::new(), |writer, part, nothing| {
            let digits = writer.digits(&part, &counts);
            writer.nest(nest, &digits);
            nothing
        });
    }
    writer.s.b().create(func::Return::on(&[]));
}

pub struct Writer<'a> {
    pub s: Scopes<'a>,
    pub machine: &'a Machine,
    pub buffers: Vec<Value>,
    /// While the unrolled steps of a reduction are written: what each load has read, by offset and column.
    pub loaded: Option<FxHashMap<(NodeId, Index, i64), Value>>,
}

impl<'a> ControlFlow<'a> for Writer<'a> {
    fn scopes(&mut self) -> &mut Scopes<'a> {
        &mut self.s
    }
}

/// Where in a nest the code that is being written stands.
#[derive(Clone)]
pub struct Place<'p> {
    pub plan: &'p Plan,
    /// For each loop, the trips that the enclosing code leaves to run: the first, and the end.
    pub ranges: Vec<(Index, Index)>,
    /// For each loop that was entered, the current tile.
    pub tiles: Vec<Span>,
    /// The load that reads a staged panel instead, and how.
    pub staged: Option<(NodeId, Access)>,
    /// What was computed before the loops that are being written.
    pub hoisted: Rc<Known>,
}

/// The trips of one loop that a tile takes.
#[derive(Clone)]
pub struct Span {
    pub start: Index,
    /// How many trips there is code for.
    pub size: i64,
    /// How many of them run. Only the vector loop has fewer than `size`.
    pub count: Index,
}

impl Place<'_> {
    pub fn positions(&self) -> Vec<Index> {
        self.tiles.iter().map(|span| span.start.clone()).collect()
    }
}

impl Writer<'_> {
    fn add_scratch(&mut self, length: i64, element: Type) -> usize {
        let scratch = self.s.at_depth(0).value(memref::Alloca::on(&[], &[]).result(Type::memref(&[length], element)));
        self.buffers.push(scratch);
        self.buffers.len() - 1
    }

    /// The digits of `number`, slowest first, where each has one of `counts` as its base.
    fn digits(&mut self, number: &Index, counts: &[Index]) -> Vec<Index> {
        let (mut digits, mut rest) = (Vec::new(), number.clone());
        for (place, count) in counts.iter().enumerate().rev() {
            let value = self.s.index(&if place == 0 { rest.clone() } else { rest.clone().modulo(count) });
            digits.insert(0, self.s.counter(value, count));
            rest = rest.floor_div(count);
        }
        digits
    }

    /// `digits` says which part of each of the plan's cuts to run.
    fn nest(&mut self, plan: &Plan, digits: &[Index]) {
        self.s.loc = plan.nest.origin().unwrap_or(self.s.loc);
        let mut ranges: Vec<(Index, Index)> =
            plan.nest.loops.iter().map(|looped| (0.into(), looped.extent.clone())).collect();
        for (cut, digit) in plan.cuts.iter().zip(digits) {
            ranges[cut.along] = (digit.clone() * &cut.size, (digit.clone() + 1) * &cut.size);
        }
        let tiles = vec![Span { start: 0.into(), size: 1, count: 1.into() }; ranges.len()];
        self.levels(&Place { plan, ranges, tiles, staged: None, hoisted: Rc::default() }, &plan.levels);
    }

    fn levels(&mut self, place: &Place<'_>, levels: &[Level]) {
        let Some((&level, inner)) = levels.split_first() else { return self.tile(place) };
        match level {
            Level::Loop(d) => {
                let (plan, nest) = (place.plan, &place.plan.nest);
                let is_plain_row = inner.is_empty() && plan.vector == Some(d) && !nest.is_reduction();
                let place =
                    if is_plain_row { self.hoist(place, &[d], &vec![true; nest.nodes.len()]) } else { place.clone() };
                self.each_tile(&place, d, Vec::new(), &mut |this, place, nothing| {
                    this.levels(place, inner);
                    nothing
                });
            }
            Level::ReductionBlocks => {
                let (nest, mut place) = (&place.plan.nest, place.clone());
                let (d, block) =
                    nest.reduction_loops().next().zip(place.plan.reduction_block).expect("the plan has blocks");
                // A reduction without steps still has its results to store.
                let blocks = nest.loops[d].extent.clone().ceil_div(block).maximum(1);
                self.for_each(&0.into(), &blocks, Vec::new(), |this, number, nothing| {
                    place.ranges[d] = (number.clone() * block, (number + 1) * block);
                    this.levels(&place, inner);
                    nothing
                });
            }
            Level::Staging => {
                let staged = Some(self.stage(place));
                self.levels(&Place { staged, ..place.clone() }, inner);
            }
        }
    }

    /// Runs `body` for each tile of loop `d`: first the whole tiles, then smaller ones for what is left.
    pub fn each_tile(
        &mut self,
        place: &Place<'_>,
        d: usize,
        mut carried: Vec<Value>,
        body: &mut impl FnMut(&mut Self, &Place<'_>, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (plan, lanes) = (place.plan, self.machine.lanes);
        let (extent, tile, (first, end)) =
            (self.s.simplified(&plan.nest.loops[d].extent), plan.tiles[d], &place.ranges[d]);
        let is_vector = plan.vector == Some(d);
        // Each run has the size of its tiles, and whether its last tile may be short.
        let mut runs = vec![(tile, false)];
        match extent.clone().modulo(tile).as_constant() {
            Some(0) => {}
            Some(rest) => runs.push((rest, false)),
            None if is_vector && plan.keeps_width => runs.push((tile, true)),
            None if is_vector => {
                runs.extend([(lanes, false), (lanes, true)].into_iter().skip(usize::from(tile == lanes)))
            }
            None => runs.extend([(2, false), (1, false)].into_iter().skip(usize::from(tile < 5))),
        }
        let (mut start, mut place) = (Index::constant(0), place.clone());
        for (number, (size, may_be_short)) in runs.into_iter().enumerate() {
            // A range ends at a multiple of the tile or beyond the extent, so the rest is in it whole or not at all.
            let available = self.s.simplified(&end.clone().minimum(&extent)) - &start;
            let from = if number == 0 { first.clone().floor_div(size) } else { 0.into() };
            let to = if may_be_short { available.ceil_div(size).minimum(1) } else { available.floor_div(size) };
            carried = self.for_each(&from, &to, carried, |this, counter, carried| {
                let at = this.s.simplified(&(start.clone() + counter * size));
                let count = if may_be_short { extent.clone() - &at } else { size.into() };
                place.tiles[d] = Span { start: at, size, count };
                body(this, &place, carried)
            });
            start = start.clone() + (extent.clone() - start).floor_div(size) * size;
        }
        carried
    }

    /// Copies the streamed operand's part for this panel and block, and returns how to read the copy.
    fn stage(&mut self, place: &Place<'_>) -> (NodeId, Access) {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let (id, vector) = plan.staged.zip(plan.vector).expect("the plan stages a load along its vector loop");
        let (load, steps) = (&nest.nodes[id], plan.panel_steps().expect("only a panel of known size is staged"));
        let panel = self.add_scratch(steps * plan.tiles[vector], load.ty);
        let (mut origin, mut extents) = (place.positions(), vec![Index::constant(1); nest.loops.len()]);
        let (mut offset, mut pitch) = (position(vector), plan.tiles[vector]);
        extents[vector] = place.tiles[vector].count.clone();
        for d in nest.reduction_loops().rev() {
            let (first, end) = &place.ranges[d];
            (origin[d], extents[d]) =
                (first.clone(), self.s.simplified(&(end.clone().minimum(&nest.loops[d].extent) - first)));
            offset += position(d) * pitch;
            pitch *= nest.static_extent(d).unwrap_or(1);
        }
        let shifted = |sign: i64| (0..origin.len()).map(|d| position(d) + origin[d].clone() * sign).collect::<Vec<_>>();
        let source = load.clone().map_indices(&|index| at(index, &shifted(1)));
        let copy = Nest::of_leaf(&extents, source, Access { tensor: panel, indices: vec![offset.clone()] });
        self.nest(&Plan::new(&copy, &Machine { threads: 1, ..*self.machine }), &[]);
        (id, Access { tensor: panel, indices: vec![at(&offset, &shifted(-1))] })
    }
}
