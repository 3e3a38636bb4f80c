//! Computes a nest's nodes for the cells of a tile.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilery_dialects::{arith, cf};
use tilery_ir::{Attr, OpState, Value};

use super::loops::{Place, Writer};
use super::tile::Cell;
use crate::nest::{Index, NodeId, NodeKind, Var, at};

/// The value of a node in a cell, as a vector or not.
pub type Known = FxHashMap<(NodeId, Cell, bool), Value>;

/// Works at one step of the reduction, or outside it.
pub struct Evaluator<'p> {
    pub place: &'p Place<'p>,
    /// The loop that lanes run along, or `None` where the code is scalar.
    pub vector: Option<usize>,
    /// The position of the first cell's first lane.
    pub origin: Vec<Index>,
    /// The accumulators' values, by cell and then by number.
    sums: &'p [Value],
    columns: i64,
    pub known: Known,
}

impl Writer<'_> {
    /// Computes what stays the same in all trips of `loops`, which are about to be entered and include the vector
    /// loop, as far as there are registers to keep it in. `is_wanted` says which nodes those trips compute.
    pub fn hoist<'p>(&mut self, place: &Place<'p>, loops: &[usize], is_wanted: &[bool]) -> Place<'p> {
        let (plan, nest) = (place.plan, &place.plan.nest);
        let varies = |id: NodeId| loops.iter().any(|&d| plan.facts.varies[id].contains(d));
        let mut kept: Vec<(NodeId, bool)> = Vec::new();
        for user in (0..nest.nodes.len()).filter(|&id| is_wanted[id] && varies(id)).map(|id| &nest.nodes[id]) {
            let fixed = user.operands.iter().filter(|&&id| !varies(id) && nest.nodes[id].constant().is_none());
            kept.extend(fixed.map(|&id| (id, matches!(user.kind, NodeKind::Apply(..)))));
        }
        kept.sort_unstable();
        kept.dedup();
        kept.drain(..kept.len().saturating_sub((self.machine.vector_registers / 4 / place.rows()) as usize));
        // A loop without trips must not load or check anything.
        if loops.iter().any(|&d| self.s.bounds(&nest.loops[d].extent).min < 1) {
            kept.clear();
        }
        let (mut evaluator, mut hoisted) = (Evaluator::new(place, plan.vector, &[], 1), Known::default());
        for (cell, &(id, as_vector)) in place.cells(1).flat_map(|cell| std::iter::repeat(cell).zip(&kept)) {
            hoisted.insert((id, cell, as_vector), evaluator.node(self, id, cell, as_vector));
        }
        Place { hoisted: Rc::new(hoisted), ..place.clone() }
    }
}

impl<'p> Evaluator<'p> {
    pub fn new(place: &'p Place<'p>, vector: Option<usize>, sums: &'p [Value], columns: i64) -> Self {
        Evaluator { place, vector, origin: place.positions(), sums, columns, known: Known::clone(&place.hoisted) }
    }

    pub fn slot(&self, cell: Cell, number: usize) -> usize {
        (cell.row * self.columns + cell.column) as usize * self.place.plan.nest.accumulators.len() + number
    }

    /// The position of one lane of a cell.
    pub fn positions(&self, cell: Cell, lane: impl Into<Index>, lanes: i64) -> Vec<Index> {
        let mut positions = self.origin.clone();
        if let Some(d) = self.place.plan.unrolled {
            positions[d] += cell.row;
        }
        if let Some(d) = self.vector {
            positions[d] += lane.into() + cell.column * lanes;
        }
        positions
    }

    /// How many lanes of a cell are in use. It may be more than there are, or less than none.
    pub fn active_lanes(&self, cell: Cell, lanes: i64) -> Index {
        self.vector.map_or(1.into(), |d| self.place.tiles[d].count.clone() - cell.column * lanes)
    }

    pub fn mask(&self, w: &mut Writer<'_>, cell: Cell) -> Option<Value> {
        self.vector.and_then(|_| w.s.mask(&self.active_lanes(cell, w.machine.lanes)))
    }

    pub fn varies_by_lane(&self, id: NodeId) -> bool {
        self.vector.is_some_and(|d| self.place.plan.facts.varies[id].contains(d))
    }

    /// Computes each math function that `roots` need for all `cells` in a row, so that their long chains of
    /// dependent instructions can be interleaved.
    pub fn compute_functions(&mut self, w: &mut Writer<'_>, roots: &[NodeId], cells: &[Cell]) {
        let nest = &self.place.plan.nest;
        if !nest.nodes.iter().any(|node| node.is_function()) {
            return;
        }
        let is_needed = nest.needed_by(roots.iter().copied());
        for (id, node) in nest.nodes.iter().enumerate().filter(|&(id, node)| is_needed[id] && node.is_function()) {
            for part in
                node.operands.iter().copied().chain([id]).filter(|_| self.varies_by_lane(id)).collect::<Vec<_>>()
            {
                cells.iter().for_each(|&cell| _ = self.value(w, part, cell));
            }
        }
    }

    /// A node as a vector, or as a scalar where the code is scalar.
    pub fn value(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        self.node(w, id, cell, self.vector.is_some())
    }

    pub fn node(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell, as_vector: bool) -> Value {
        let plan = self.place.plan;
        let varies_by_row = plan.unrolled.is_some_and(|d| plan.facts.varies[id].contains(d));
        let cell = Cell {
            row: if varies_by_row { cell.row } else { 0 },
            column: if self.varies_by_lane(id) { cell.column } else { 0 },
        };
        if let Some(&value) = self.known.get(&(id, cell, as_vector)) {
            return value;
        }
        let outer = w.s.loc;
        w.s.loc = plan.nest.nodes[id].origin.0.unwrap_or(outer);
        let value = self.compute(w, id, cell, as_vector);
        w.s.loc = outer;
        self.known.insert((id, cell, as_vector), value);
        value
    }

    fn compute(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell, as_vector: bool) -> Value {
        let node = &self.place.plan.nest.nodes[id];
        match &node.kind {
            NodeKind::Constant(attr) if as_vector => w.s.splat(attr.clone()),
            NodeKind::Constant(attr) => w.s.constant(attr.clone()),
            NodeKind::Running(number) | NodeKind::Reduced(number) => self.sums[self.slot(cell, *number)],
            // Floats are computed in vectors even where all lanes agree: those have the fast math functions.
            NodeKind::Apply(def, attrs)
                if !as_vector || self.varies_by_lane(id) || node.ty.is_float() || node.is(&arith::CmpF) =>
            {
                let operands: Vec<Value> =
                    node.operands.iter().map(|&operand| self.node(w, operand, cell, as_vector)).collect();
                let ty = if as_vector { w.s.vector_type(node.ty) } else { node.ty };
                w.s.b().value(OpState { attrs: attrs.clone(), ..OpState::new(def).group(&operands).result(ty) })
            }
            NodeKind::Checked(loc, message) => {
                let holds = self.holds_in_all_lanes(w, node.operands[0], cell);
                let mut b = w.s.b();
                b.loc = *loc;
                cf::assert(&mut b, holds, message);
                self.node(w, node.operands[1], cell, as_vector)
            }
            _ if as_vector && !self.varies_by_lane(id) => {
                let scalar = self.node(w, id, cell, false);
                w.s.broadcast(scalar)
            }
            NodeKind::Load(_) => self.load_once(w, id, cell),
            NodeKind::Position(index) if as_vector => self.in_lanes(w, index, cell),
            NodeKind::Position(index) => w.s.index(&at(index, &self.positions(cell, 0, w.machine.lanes))),
            NodeKind::Param(number) => w.s.value_of(Var::Param(*number)),
            NodeKind::Apply(..) => unreachable!("the arms above take every application"),
        }
    }

    fn holds_in_all_lanes(&mut self, w: &mut Writer<'_>, id: NodeId, cell: Cell) -> Value {
        let mut holds = self.node(w, id, cell, self.varies_by_lane(id));
        if !self.varies_by_lane(id) {
            return holds;
        }
        if let Some(mask) = self.mask(w, cell) {
            let yes = w.s.splat(Attr::bool(true));
            holds = arith::select(&mut w.s.b(), mask, holds, yes);
        }
        w.s.all(holds)
    }
}
