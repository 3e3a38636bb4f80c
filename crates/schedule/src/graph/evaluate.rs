//! Computes, while compiling, the small tensors and the nodes that follow from positions and constants alone.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilery_dialects::scalar::ScalarOp;

use super::{Graph, Source};
use crate::nest::{Facts, Index, Nest, NodeId, NodeKind, TensorId, at};

const LONGEST_TABLE: i64 = 4096;
/// How many elements are computed for one graph, which bounds the time.
const BUDGET: usize = 1 << 20;

/// The bits of each element.
pub type Table = Rc<[u128]>;

/// A node's values along one loop, or its only value.
#[derive(Clone)]
pub struct Series {
    pub along: Option<usize>,
    pub values: Table,
}

pub struct Evaluator {
    /// For each computed tensor, its step.
    producers: FxHashMap<TensorId, usize>,
    /// `None` for a tensor that was tried in vain.
    pub tensors: FxHashMap<TensorId, Option<Table>>,
    budget: usize,
}

impl Evaluator {
    pub fn new(graph: &Graph) -> Evaluator {
        let producers = graph.steps.iter().zip(0..).map(|(step, number)| (step.nest.store.tensor, number)).collect();
        Evaluator { producers, tensors: FxHashMap::default(), budget: BUDGET }
    }

    /// The series of `roots` and of what they need, for those nodes that have one.
    pub fn series(
        &mut self,
        graph: &Graph,
        nest: &Nest,
        roots: impl IntoIterator<Item = NodeId>,
    ) -> Vec<Option<Series>> {
        let (facts, mut known) = (Facts::of(nest), Vec::<Option<Series>>::new());
        for (id, is_needed) in nest.needed_by(roots).into_iter().enumerate() {
            let mut loops = (0..nest.loops.len()).filter(|&d| facts.varies[id].contains(d));
            let first = loops.next();
            let along = (is_needed && loops.next().is_none()).then_some(first);
            let series = along.and_then(|along| {
                let length = along
                    .map_or(Some(1), |d| nest.static_extent(d))
                    .filter(|length| (1..=LONGEST_TABLE).contains(length))?;
                let point = |trip| {
                    (0..nest.loops.len()).map(|d| Index::constant(if Some(d) == along { trip } else { 0 })).collect()
                };
                let operands = nest.nodes[id].operands.iter().map(|&operand| Some(known[operand].clone()?.values));
                let operands: Vec<Table> = operands.collect::<Option<_>>()?;
                Some(Series { along, values: self.node(graph, nest, id, &operands, (0..length).map(point))? })
            });
            known.push(series);
        }
        known
    }

    /// A node at each of some points. An operand has as many values, or one.
    fn node(
        &mut self,
        graph: &Graph,
        nest: &Nest,
        id: NodeId,
        operands: &[Table],
        points: impl Iterator<Item = Vec<Index>>,
    ) -> Option<Table> {
        let (node, count) = (&nest.nodes[id], operands.iter().map(|table| table.len()).max());
        self.budget = self.budget.checked_sub(count.unwrap_or(points.size_hint().0))?;
        match &node.kind {
            NodeKind::Constant(attr) => Some([attr.as_bits()?].into()),
            NodeKind::Position(index) => {
                points.map(|point| Some(at(index, &point).as_constant()? as u64 as u128)).collect()
            }
            NodeKind::Load(access) if operands.is_empty() => {
                let (table, offset) =
                    (self.tensor(graph, access.tensor)?, access.flat_offset(&graph.tensors[access.tensor].shape));
                points
                    .map(|point| table.get(usize::try_from(at(&offset, &point).as_constant()?).ok()?).copied())
                    .collect()
            }
            NodeKind::Checked(..) => operands[0].iter().all(|&holds| holds == 1).then(|| operands[1].clone()),
            NodeKind::Apply(def, attrs) => {
                let [first, last] =
                    [node.operands.first()?, node.operands.last()?].map(|&operand| nest.nodes[operand].ty);
                let op = ScalarOp::new(def, attrs, [first, last, node.ty])?;
                let at = |place: usize| {
                    op.eval(&operands.iter().map(|table| table[place % table.len()]).collect::<Vec<_>>()).ok()
                };
                (0..count?).map(at).collect()
            }
            _ => None,
        }
    }

    /// In row-major order.
    fn tensor(&mut self, graph: &Graph, id: TensorId) -> Option<Table> {
        if !self.tensors.contains_key(&id) {
            let table = self.compute(graph, id);
            self.tensors.insert(id, table);
        }
        self.tensors[&id].clone()
    }

    fn compute(&mut self, graph: &Graph, id: TensorId) -> Option<Table> {
        let tensor = &graph.tensors[id];
        let size = tensor.size().as_constant().filter(|size| (1..=LONGEST_TABLE).contains(size))?;
        let nest = match &tensor.source {
            Source::Constant(elements) => return (0..size as usize).map(|place| elements.scalar_bits(place)).collect(),
            Source::Computed => &graph.steps[*self.producers.get(&id)?].nest,
            _ => return None,
        };
        if nest.is_reduction() || nest.loads().any(|load| self.tensor(graph, load.1.tensor).is_none()) {
            return None;
        }
        let sizes: Vec<i64> = tensor.shape.iter().map(Index::as_constant).collect::<Option<_>>()?;
        let locate = |indices: smallvec::SmallVec<i64, 4>| {
            nest.locate(&nest.store, &tensor.shape, &indices.into_iter().map(Index::constant).collect::<Vec<_>>())
        };
        let points: Vec<Vec<Index>> =
            tilery_dialects::permutation::positions(&sizes).map(locate).collect::<Option<_>>()?;
        let mut tables: Vec<Table> = Vec::new();
        for (id, node) in nest.nodes.iter().enumerate() {
            let operands: Vec<Table> = node.operands.iter().map(|&operand| tables[operand].clone()).collect();
            tables.push(self.node(graph, nest, id, &operands, points.iter().cloned())?);
        }
        Some(tables[nest.result].iter().copied().cycle().take(size as usize).collect())
    }
}
