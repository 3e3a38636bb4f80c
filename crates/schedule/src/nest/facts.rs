//! What can be read off a nest: which loops each node depends on, and how its accumulators combine.

use tilery_dialects::{arith, math, rt, scalar};
use tilery_ir::OpDef;

use super::{Index, Nest, NodeId, NodeKind, TensorId, Var};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct LoopSet(u64);

impl LoopSet {
    pub const CAPACITY: usize = 64;

    pub fn of(index: &Index) -> LoopSet {
        let mut set = LoopSet::default();
        index.for_each_var(&mut |var| {
            if let Var::Loop(d) = var {
                set.0 |= 1 << d;
            }
        });
        set
    }

    pub fn contains(self, d: usize) -> bool {
        self.0 >> d & 1 == 1
    }

    fn union(self, other: LoopSet) -> LoopSet {
        LoopSet(self.0 | other.0)
    }
}

pub struct Facts {
    /// For each node, the loops along which it can change.
    pub varies: Vec<LoopSet>,
    /// For each node, whether every step of the reduction computes it.
    pub is_in_step: Vec<bool>,
    /// For each accumulator, the op that combines its partial results. `None` if the steps of the
    /// reduction must be taken in order.
    pub combiners: Option<Vec<&'static OpDef>>,
}

impl Facts {
    pub fn of(nest: &Nest) -> Facts {
        let (mut varies, mut is_carried): (Vec<LoopSet>, Vec<bool>) = Default::default();
        for node in &nest.nodes {
            let own = match &node.kind {
                NodeKind::Position(index) => LoopSet::of(index),
                NodeKind::Load(access) => {
                    access.indices.iter().map(LoopSet::of).fold(LoopSet::default(), LoopSet::union)
                }
                NodeKind::Running(_) | NodeKind::Reduced(_) => LoopSet(u64::MAX),
                _ => LoopSet::default(),
            };
            varies.push(node.operands.iter().fold(own, |set, &operand| set.union(varies[operand])));
            is_carried.push(
                matches!(node.kind, NodeKind::Running(_)) || node.operands.iter().any(|&operand| is_carried[operand]),
            );
        }
        let combiner = |(number, accumulator): (usize, &super::Accumulator)| {
            let node = &nest.nodes[accumulator.next];
            let NodeKind::Apply(def, _) = node.kind else { return None };
            let mut carried = node.operands.iter().enumerate().filter(|&(_, &operand)| is_carried[operand]);
            let (place, &only) = carried.next().filter(|_| carried.next().is_none())?;
            let def = match place {
                2 if def == &math::Fma => &arith::AddF,
                2 if def == &rt::DotBytes => &arith::AddI,
                _ => def,
            };
            (nest.nodes[only].kind == NodeKind::Running(number) && scalar::neutral(def, node.ty).is_some())
                .then_some(def)
        };
        let combiners = nest.accumulators.iter().enumerate().map(combiner).collect();
        Facts {
            varies,
            is_in_step: nest.needed_by(nest.accumulators.iter().map(|accumulator| accumulator.next)),
            combiners,
        }
    }

    /// The loads that each step of the reduction makes.
    pub fn step_loads(&self, nest: &Nest) -> Vec<NodeId> {
        nest.loads().map(|load| load.0).filter(|&id| self.is_in_step[id]).collect()
    }
}

impl Nest {
    /// Whether the result may be written over `old`: each element of it is read only just before it is written.
    /// A reduction may park partial results in its output, so it must not read them as old ones later.
    pub fn updates_in_place(&self, old: TensorId) -> bool {
        let roots = self
            .accumulators
            .iter()
            .map(|accumulator| accumulator.next)
            .chain(self.is_reduction().then_some(self.result));
        let is_late = self.needed_by(roots);
        let mut reads = self.loads().filter(|load| load.1.tensor == old);
        reads.all(|(id, access)| {
            access.indices == self.store.indices && self.nodes[id].operands.is_empty() && !is_late[id]
        })
    }

    /// The product, if each step just adds one to the only accumulator.
    pub fn summed_product(&self, add: &'static OpDef, multiply: &'static OpDef) -> Option<NodeId> {
        self.folded_by(add).filter(|&id| self.nodes[id].is(multiply))
    }

    /// What each step combines with the only accumulator, if it does just that with `op`.
    pub fn folded_by(&self, op: &'static OpDef) -> Option<NodeId> {
        let &[accumulator] = &self.accumulators[..] else { return None };
        let next = Some(&self.nodes[accumulator.next]).filter(|next| next.is(op))?;
        let running = next.operands.iter().position(|&id| self.nodes[id].kind == NodeKind::Running(0))?;
        Some(next.operands[1 - running])
    }

    /// For each node, whether computing `roots` takes it.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut is_needed = vec![false; self.nodes.len()];
        roots.into_iter().for_each(|root| is_needed[root] = true);
        for id in (0..self.nodes.len()).rev() {
            for &operand in self.nodes[id].operands.iter().filter(|_| is_needed[id]).collect::<Vec<_>>() {
                is_needed[operand] = true;
            }
        }
        is_needed
    }
}

/// How far `offset` moves from lane to lane, where each vector starts at a multiple of `lanes` in loop `d`.
/// `None` if that is not one constant.
pub fn stride(offset: &Index, d: usize, lanes: i64) -> Option<i64> {
    let (var, factor) = (Var::Loop(d), offset.factor_of(Var::Loop(d)));
    if !(offset.clone() - Index::var(var) * factor).mentions(var) {
        return Some(factor);
    }
    let offsets = lane_offsets(offset, d, lanes)?;
    offsets.iter().zip(0..).all(|(&own, lane)| own == lane * offsets[1]).then_some(offsets[1])
}

/// Where the fewest runs of `lanes` elements start that hold all of `offsets`.
pub fn covering_runs(offsets: impl IntoIterator<Item = i64>, lanes: i64) -> Vec<i64> {
    let mut starts: Vec<i64> = offsets.into_iter().collect();
    starts.sort_unstable();
    starts.dedup_by(|later, start| later.abs_diff(*start) < lanes as u64);
    starts
}

/// How far each lane's `offset` is from the first lane's, if those distances are constants.
pub fn lane_offsets(offset: &Index, d: usize, lanes: i64) -> Option<Vec<i64>> {
    let var = Var::Loop(d);
    let in_lane = |lane| {
        offset.substitute(&mut |other| if other == var { Index::var(var) * lanes + lane } else { Index::var(other) })
    };
    let first = in_lane(0);
    (0..lanes).map(|lane| (in_lane(lane) - &first).as_constant()).collect()
}
