//! The one form in which the scheduler sees all tensor work.
//!
//! A [`Nest`] runs over its parallel loops and stores one element for each point. The element is an
//! expression, which may use accumulators that run over the reduction loops. A copy, a transpose, a fill,
//! a pooling and a convolution with its bias and activation differ only in their index formulas and nodes.

mod facts;
mod loops;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tilery_ir::formula::Bounds;
use tilery_ir::{Attr, Attrs, Diagnostic, Formula, Loc, OpDef, Type};

pub use facts::{Facts, LoopSet, covering_runs, lane_offsets, stride};

pub type Index = Formula<Var>;

/// In the order in which they become known, from the outside in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    /// A value from the surrounding program.
    Param(usize),
    /// Which block of rows a task of a fused kernel works on.
    Row(usize),
    /// The counter of a generated loop.
    Counter(usize),
    /// The position in one of the nest's loops.
    Loop(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Nest {
    pub loops: Vec<Loop>,
    /// Operands come before their users.
    pub nodes: Vec<Node>,
    pub accumulators: Vec<Accumulator>,
    pub result: NodeId,
    pub store: Access,
    /// The loop along which constants were packed, and the width of their panels.
    pub panel: Option<(usize, i64)>,
    /// A quicker way to the final value of the only accumulator. The reduction runs only where this is not finite.
    pub estimate: Option<NodeId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    pub extent: Index,
    pub is_reduction: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Accumulator {
    pub initial: NodeId,
    pub next: NodeId,
}

pub type NodeId = usize;
pub type TensorId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub tensor: TensorId,
    /// One for each axis, or one offset into the row-major elements.
    pub indices: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: NodeKind,
    pub operands: SmallVec<NodeId, 3>,
    pub ty: Type,
    pub origin: Origin,
}

/// The op that a node comes from, which its code is attributed to. It plays no part in comparing nodes.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Origin(pub Option<Loc>);

impl PartialEq for Origin {
    fn eq(&self, _: &Origin) -> bool {
        true
    }
}

impl std::hash::Hash for Origin {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeKind {
    Constant(Attr),
    Param(usize),
    Position(Index),
    /// Each operand is a further offset in elements, which depends on data.
    Load(Access),
    Apply(&'static OpDef, Attrs),
    /// An accumulator before this step of the reduction.
    Running(usize),
    /// An accumulator after the last step.
    Reduced(usize),
    /// The second operand, once the first is known to be true.
    Checked(Loc, String),
}

impl Node {
    pub fn leaf(kind: NodeKind, ty: Type) -> Node {
        Node { kind, operands: SmallVec::new(), ty, origin: Origin::default() }
    }

    pub fn access(&self) -> Option<&Access> {
        if let NodeKind::Load(access) = &self.kind { Some(access) } else { None }
    }

    pub fn is(&self, def: &'static OpDef) -> bool {
        matches!(self.kind, NodeKind::Apply(found, _) if found == def)
    }

    /// Whether this is one of the math functions that take a polynomial.
    pub fn is_function(&self) -> bool {
        use tilery_dialects::math::{AbsF, Ceil, Floor, Fma, RoundEven, Rsqrt, Sqrt, Trunc};
        let is_simple =
            [&AbsF, &Ceil, &Floor, &Fma, &RoundEven, &Rsqrt, &Sqrt, &Trunc].into_iter().any(|def| self.is(def));
        matches!(self.kind, NodeKind::Apply(def, _) if def.dialect() == "math") && self.ty.is_float() && !is_simple
    }

    pub fn constant(&self) -> Option<&Attr> {
        if let NodeKind::Constant(attr) = &self.kind { Some(attr) } else { None }
    }

    /// The same node with each formula changed.
    pub fn map_indices(mut self, change: &impl Fn(&Index) -> Index) -> Node {
        match &mut self.kind {
            NodeKind::Position(index) => *index = change(index),
            NodeKind::Load(access) => access.indices.iter_mut().for_each(|index| *index = change(index)),
            _ => {}
        }
        self
    }
}

/// Nodes under construction, in which equal nodes are one.
#[derive(Default)]
pub struct Body {
    pub nodes: Vec<Node>,
    ids: FxHashMap<Node, NodeId>,
}

impl Body {
    pub fn add(&mut self, node: Node) -> NodeId {
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    pub fn constant(&mut self, attr: Attr) -> NodeId {
        let ty = attr.value_type().expect("a scalar has a type");
        self.add(Node::leaf(NodeKind::Constant(attr), ty))
    }

    pub fn apply(&mut self, def: &'static OpDef, attrs: Attrs, operands: &[NodeId], ty: Type) -> NodeId {
        self.add(Node { operands: operands.into(), ..Node::leaf(NodeKind::Apply(def, attrs), ty) })
    }

    pub fn checked(&mut self, holds: NodeId, value: NodeId, otherwise: Diagnostic) -> NodeId {
        let kind = NodeKind::Checked(otherwise.loc, otherwise.message);
        self.add(Node { operands: [holds, value][..].into(), ..Node::leaf(kind, self.nodes[value].ty) })
    }

    /// Copies the nodes of `nest`, and returns the new id of each. `place` adds a node, whose operands are
    /// already the new ones, or something in its stead.
    pub fn import(&mut self, nest: &Nest, mut place: impl FnMut(&mut Body, NodeId, Node) -> NodeId) -> Vec<NodeId> {
        let mut ids: Vec<NodeId> = Vec::with_capacity(nest.nodes.len());
        for (id, node) in nest.nodes.iter().enumerate() {
            let node = Node { operands: node.operands.iter().map(|&operand| ids[operand]).collect(), ..node.clone() };
            let (origin, first_new) = (node.origin.0, self.nodes.len());
            ids.push(place(self, id, node));
            self.nodes[first_new..].iter_mut().for_each(|new| new.origin.0 = new.origin.0.or(origin));
        }
        ids
    }
}

impl Nest {
    /// The nest that stores `node` over a box of these sizes.
    pub fn of_leaf(extents: &[Index], node: Node, store: Access) -> Nest {
        let loops = extents.iter().map(|extent| Loop { extent: extent.clone(), is_reduction: false }).collect();
        Nest { loops, nodes: vec![node], accumulators: Vec::new(), result: 0, store, panel: None, estimate: None }
    }

    /// Rebuilds the nodes with [`Body::import`], and drops those that are no longer needed.
    pub fn rewritten(&self, place: impl FnMut(&mut Body, NodeId, Node) -> NodeId) -> Nest {
        let mut body = Body::default();
        let ids = body.import(self, place);
        let accumulators = self.accumulators.iter().map(|old| old.renumbered(&ids)).collect();
        let (loops, store) = (self.loops.clone(), self.store.clone());
        let (result, estimate) = (ids[self.result], self.estimate.map(|id| ids[id]));
        Nest { loops, nodes: body.nodes, accumulators, result, store, panel: self.panel, estimate }.pruned()
    }

    /// The nest whose only accumulator starts from what `start` makes of its old start.
    pub fn with_initial(&self, start: impl FnOnce(&mut Body, NodeId) -> NodeId) -> Nest {
        let mut body = Body::default();
        let ids = body.import(self, |body, _, node| body.add(node));
        let old = self.accumulators[0].renumbered(&ids);
        let accumulators = vec![Accumulator { initial: start(&mut body, old.initial), ..old }];
        Nest { nodes: body.nodes, accumulators, result: ids[self.result], ..self.clone() }.pruned()
    }

    /// Keeps only the nodes and accumulators that the result depends on.
    pub fn pruned(mut self) -> Nest {
        let (mut is_live, mut kept) = (vec![false; self.nodes.len()], Vec::new());
        let mut pending: Vec<NodeId> = self.estimate.into_iter().chain([self.result]).collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_live[id], true) {
                pending.extend(&self.nodes[id].operands);
                if let NodeKind::Running(number) | NodeKind::Reduced(number) = self.nodes[id].kind {
                    kept.push(number);
                    pending.extend([self.accumulators[number].initial, self.accumulators[number].next]);
                }
            }
        }
        kept.sort_unstable();
        kept.dedup();
        let ids: Vec<NodeId> = is_live
            .iter()
            .scan(0, |next, &is_live| Some(std::mem::replace(next, *next + usize::from(is_live))))
            .collect();
        let mut is_live = is_live.into_iter();
        self.nodes.retain(|_| is_live.next() == Some(true));
        for node in &mut self.nodes {
            node.operands.iter_mut().for_each(|operand| *operand = ids[*operand]);
            if let NodeKind::Running(number) | NodeKind::Reduced(number) = &mut node.kind {
                *number = kept.partition_point(|other| other < number);
            }
        }
        self.accumulators = kept.iter().map(|&number| self.accumulators[number].renumbered(&ids)).collect();
        (self.result, self.estimate) = (ids[self.result], self.estimate.map(|id| ids[id]));
        self
    }

    /// Changes every formula but the loops' extents.
    pub fn map_indices(&self, change: impl Fn(&Index) -> Index) -> Nest {
        let mut nest = self.rewritten(|body, _, node| body.add(node.map_indices(&change)));
        nest.store.indices.iter_mut().for_each(|index| *index = change(index));
        nest
    }

    pub fn loads(&self) -> impl Iterator<Item = (NodeId, &Access)> {
        self.nodes.iter().enumerate().filter_map(|(id, node)| Some((id, node.access()?)))
    }

    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.loads().map(|load| load.1).chain([&self.store])
    }

    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        let loads = self
            .nodes
            .iter_mut()
            .filter_map(|node| if let NodeKind::Load(access) = &mut node.kind { Some(access) } else { None });
        loads.chain([&mut self.store])
    }

    /// The formulas of all accesses and positions.
    pub fn indices(&self) -> impl Iterator<Item = &Index> {
        let positions = self
            .nodes
            .iter()
            .filter_map(|node| if let NodeKind::Position(index) = &node.kind { Some(index) } else { None });
        self.accesses().flat_map(|access| &access.indices).chain(positions)
    }

    /// The op that its loops are attributed to.
    pub fn origin(&self) -> Option<Loc> {
        self.nodes[self.accumulators.first().map_or(self.result, |accumulator| accumulator.next)].origin.0
    }

    pub fn is_reduction(&self) -> bool {
        !self.accumulators.is_empty()
    }

    /// Whether this only moves or repeats data.
    pub fn is_movement(&self) -> bool {
        self.nodes.len() == 1
    }

    pub fn parallel_loops(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.loops.len()).filter(|&d| !self.loops[d].is_reduction)
    }

    pub fn reduction_loops(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.loops.len()).filter(|&d| self.loops[d].is_reduction)
    }

    pub fn static_extent(&self, d: usize) -> Option<i64> {
        self.loops[d].extent.as_constant()
    }

    /// The points that these loops span, guessing at dynamic extents.
    pub fn volume(&self, loops: impl IntoIterator<Item = usize>) -> f64 {
        loops.into_iter().map(|d| likely(&self.loops[d].extent) as f64).product()
    }

    pub fn bounds(&self, var: Var) -> Bounds {
        match var {
            Var::Loop(d) => {
                Bounds { min: 0, max: self.static_extent(d).map_or(LARGEST_EXTENT, |extent| (extent - 1).max(0)) }
            }
            _ => Bounds::ANY,
        }
    }
}

/// No tensor that fits in memory has a longer axis.
pub const LARGEST_EXTENT: i64 = 1 << 44;

/// The size that plans assume where only the run will tell.
pub fn likely(size: &Index) -> i64 {
    let guess = size.substitute(&mut |var| Index::constant(if matches!(var, Var::Row(_)) { 0 } else { 256 }));
    size.as_constant().unwrap_or_else(|| guess.as_constant().unwrap_or(256).max(1))
}

pub fn position(d: usize) -> Index {
    Index::var(Var::Loop(d))
}

/// `index` with the position in each loop replaced.
pub fn at(index: &Index, positions: &[Index]) -> Index {
    index.substitute(&mut |var| if let Var::Loop(d) = var { positions[d].clone() } else { Index::var(var) })
}

impl Accumulator {
    pub fn renumbered(self, ids: &[NodeId]) -> Accumulator {
        Accumulator { initial: ids[self.initial], next: ids[self.next] }
    }
}

impl Access {
    /// Reads or writes each element at the nest's own position.
    pub fn identity(tensor: TensorId, rank: usize) -> Access {
        Access { tensor, indices: (0..rank).map(position).collect() }
    }

    /// The offset of a flattened access.
    pub fn offset(&self) -> &Index {
        &self.indices[0]
    }

    /// The offset in a row-major tensor of this shape.
    pub fn flat_offset(&self, shape: &[Index]) -> Index {
        if let [offset] = &self.indices[..] {
            return offset.clone();
        }
        let offset =
            self.indices.iter().zip(shape).fold(Index::constant(0), |offset, (index, size)| offset * size + index);
        // The quotient and the remainder of a collapsed axis add up to what was divided.
        let recombined = loops::without_remainders(&offset);
        if loops::divisions(&recombined) == 0 { recombined } else { offset }
    }
}

pub use loops::divisions;
