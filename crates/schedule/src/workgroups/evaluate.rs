//! Computes a nest's nodes for the cells of one thread's tile, each distinct value once.

use rustc_hash::FxHashMap;
use tilery_dialects::{arith, cf};
use tilery_ir::{Attr, Builder, OpState, Type, Value};

use super::generate::{Writer, on_device};
use super::plan::Plan;
use crate::nest::{Index, NodeId, NodeKind, TensorId, at};

/// For each loop, a place in the tile.
pub type Cell = Vec<usize>;

/// Works at one place in the code.
pub struct Evaluator<'p> {
    plan: &'p Plan,
    /// For each loop, the position at each place in the tile.
    positions: &'p [Vec<Index>],
    known: FxHashMap<(NodeId, Cell), Value>,
    loaded: FxHashMap<(TensorId, Index, Vec<Value>), Value>,
}

impl<'p> Evaluator<'p> {
    pub fn new(plan: &'p Plan, positions: &'p [Vec<Index>]) -> Self {
        Evaluator { plan, positions, known: FxHashMap::default(), loaded: FxHashMap::default() }
    }

    pub fn at(&self, formula: &Index, cell: &[usize]) -> Index {
        at(
            formula,
            &self.positions.iter().zip(cell).map(|(positions, &place)| positions[place].clone()).collect::<Vec<_>>(),
        )
    }

    fn key(&self, id: NodeId, cell: &[usize]) -> (NodeId, Cell) {
        (
            id,
            cell.iter()
                .enumerate()
                .map(|(d, &place)| if self.plan.facts.varies[id].contains(d) { place } else { 0 })
                .collect(),
        )
    }

    /// Gives a node a value that was found in another way.
    pub fn set(&mut self, id: NodeId, cell: &[usize], value: Value) {
        self.known.insert(self.key(id, cell), value);
    }

    /// `sums` are the cell's accumulators.
    pub fn node(&mut self, w: &Writer<'_>, b: &mut Builder<'_>, id: NodeId, cell: &[usize], sums: &[Value]) -> Value {
        let key = self.key(id, cell);
        if let Some(&value) = self.known.get(&key) {
            return value;
        }
        let node = &self.plan.nest.nodes[id];
        let (operands, ty): (Vec<Value>, _) =
            (node.operands.iter().map(|&operand| self.node(w, b, operand, cell, sums)).collect(), on_device(node.ty));
        let value = match &node.kind {
            NodeKind::Constant(attr) => {
                arith::constant(b, Attr::from_bits(attr.as_bits().expect("a constant is a number"), ty))
            }
            NodeKind::Param(number) => w.params[*number],
            NodeKind::Running(number) | NodeKind::Reduced(number) => sums[*number],
            NodeKind::Position(formula) => w.number(b, &self.at(formula, cell), ty),
            NodeKind::Load(access) => {
                let offset = self.at(access.offset(), cell);
                *self.loaded.entry((access.tensor, offset, operands)).or_insert_with_key(
                    |(tensor, offset, gathered)| {
                        let start = w.index(b, offset);
                        let offset = gathered.iter().fold(start, |sum, &further| {
                            let further = arith::convert(b, further, Type::INDEX, false);
                            arith::binary(b, &arith::AddI, sum, further)
                        });
                        w.access(b, *tensor, offset, None)[0]
                    },
                )
            }
            NodeKind::Apply(def, _) if [&arith::IndexCast, &arith::IndexCastUI].contains(def) => {
                arith::convert(b, operands[0], ty, *def == &arith::IndexCastUI)
            }
            NodeKind::Apply(def, attrs) => {
                b.value(OpState { attrs: attrs.clone(), ..OpState::new(def).group(&operands).result(ty) })
            }
            // A thread goes on after a failed check, so it gets an index that is safe.
            NodeKind::Checked(loc, message) => {
                let b = &mut b.at(b.position);
                b.loc = *loc;
                cf::assert(b, operands[0], message);
                let zero = arith::zero(b, ty);
                arith::select(b, operands[0], operands[1], zero)
            }
        };
        self.known.insert(key, value);
        value
    }
}
