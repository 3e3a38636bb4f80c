//! Builds the graph of a block. An op that has no form as a nest stays outside, and its results are inputs.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::shaped::{self, SizeExpr, SizeVar};
use tilery_dialects::{func, linalg, tensor};
use tilery_ir::{Attr, Block, IndexExpr, Ir, Op, Type, Value};

use super::{Graph, Source, Step};
use crate::Options;
use crate::nest::{Access, Index, LARGEST_EXTENT, LoopSet, Nest, Node, NodeKind, TensorId, Var, position};

/// Inserting fewer elements is not worth a kernel.
const SMALLEST_INSERTION: usize = 64;
/// The most parts of a tensor that one kernel writes.
const MOST_PARTS: usize = 40;

pub struct Reader<'a> {
    pub ir: &'a Ir,
    pub graph: Graph,
    pub is_checked: bool,
    tensors: FxHashMap<Value, TensorId>,
    params: FxHashMap<SizeVar, usize>,
    /// The tensors that hold one value everywhere.
    uniform: FxHashMap<TensorId, Node>,
}

/// Only ops that `takes` allows are read.
pub fn read(ir: &Ir, block: Block, options: &Options, takes: fn(&Ir, Op) -> bool) -> Graph {
    let mut reader = Reader::new(ir, options);
    for op in ir.ops(block) {
        let values = ir.operands(op).iter().chain(ir.results(op)).map(|&value| ir.type_of(value));
        if !ir.results(op).is_empty() && values.clone().all(is_supported) && takes(ir, op) && reader.op(op).is_some() {
            reader.graph.ops.push(op);
        }
    }
    reader.mark_escapes(block);
    reader.graph
}

pub fn is_supported(ty: Type) -> bool {
    let element = ty.element();
    let is_number = [Type::F32, Type::F64, Type::F16, Type::BF16, Type::INDEX].contains(&element)
        || (element.is_signless_int() && element.bits().is_some_and(|bits| (1..=64).contains(&bits)));
    let static_part =
        ty.shape().iter().filter(|&&size| size > 0).try_fold(1i64, |product, &size| product.checked_mul(size));
    let is_plain_tensor =
        ty.is_tensor() && ty.is_ranked() && ty.encoding().is_none() && ty.rank() < LoopSet::CAPACITY / 4;
    is_number && (!ty.is_shaped() || is_plain_tensor) && static_part.is_some_and(|count| count < LARGEST_EXTENT)
}

impl<'a> Reader<'a> {
    pub fn new(ir: &'a Ir, options: &Options) -> Self {
        let (graph, tensors, params, uniform) = Default::default();
        Reader { ir, graph, is_checked: options.is_checked, tensors, params, uniform }
    }

    fn op(&mut self, op: Op) -> Option<()> {
        let (ir, result) = (self.ir, self.ir.result(op));
        let (rank, element) = (ir.type_of(result).rank(), ir.type_of(result).element());
        if ir.is(op, &linalg::Generic) {
            for (&result, mut nest) in ir.results(op).iter().zip(self.generic(op)?) {
                nest.store.tensor = self.define(result, Source::Computed);
                self.add_step(op, nest);
            }
            return Some(());
        }
        if ir.is(op, &tensor::InsertSlice) {
            return self.insertion(op);
        }
        // What was never written reads as zero, so that no result holds what memory held before.
        let node = if ir.is(op, &tensor::Empty) {
            Node::leaf(NodeKind::Constant(Attr::from_bits(0, element)), element)
        } else {
            let indices = self.view(op)?;
            let source = self.tensor(ir.operands(op)[0]);
            self.load(Access { tensor: source, indices }, element)
        };
        let tensor = self.define(result, Source::Computed);
        self.add_step(op, Nest::of_leaf(&self.graph.tensors[tensor].shape, node, Access::identity(tensor, rank)));
        Some(())
    }

    /// For an op that only renames elements: which element of its source each one is.
    fn view(&mut self, op: Op) -> Option<Vec<Index>> {
        let (ir, result) = (self.ir, self.ir.result(op));
        if ir.is(op, &tensor::Cast) {
            Some((0..ir.type_of(result).rank()).map(position).collect())
        } else if ir.is(op, &tensor::ExtractSlice) {
            Some(self.sliced(op))
        } else if ir.is(op, &tensor::ExpandShape) {
            let sizes = self.shape(result);
            let join = |group: std::ops::Range<usize>| {
                group.fold(Index::constant(0), |index, d| index * &sizes[d] + position(d))
            };
            Some(shaped::groups(ir, op).into_iter().map(join).collect())
        } else if ir.is(op, &tensor::CollapseShape) {
            let sizes = self.shape(ir.operands(op)[0]);
            let mut indices = vec![Index::constant(0); sizes.len()];
            for (d, group) in shaped::groups(ir, op).into_iter().enumerate() {
                let mut rest = position(d);
                for axis in group.clone().skip(1).rev() {
                    let size = if sizes[axis].is(0) { Index::constant(1) } else { sizes[axis].clone() };
                    (indices[axis], rest) = (rest.clone().modulo(&size), rest.floor_div(size));
                }
                indices[group.start] = rest;
            }
            Some(indices)
        } else {
            None
        }
    }

    /// Where in the larger tensor each element of a slice lies.
    fn sliced(&mut self, op: Op) -> Vec<Index> {
        let (slices, mut kept) = (shaped::slices(self.ir, op), 0..);
        let mut locate = |slice: shaped::Slice| match slice.is_dropped {
            true => self.index(&slice.start),
            false => self.index(&slice.start) + self.index(&slice.step) * position(kept.next().unwrap_or(0)),
        };
        slices.into_iter().map(&mut locate).collect()
    }

    fn insertion(&mut self, op: Op) -> Option<()> {
        let (ir, insert) = (self.ir, tensor::InsertSlice { op });
        let ty = ir.type_of(insert.source(ir));
        if ty.element_count().is_some_and(|count| count < SMALLEST_INSERTION) {
            return None;
        }
        let (source, dest) = (self.tensor(insert.source(ir)), self.tensor(insert.dest(ir)));
        let slices = shaped::slices(ir, op);
        if self.join(insert, source, dest).is_some() {
            return Some(());
        }
        let border = self.uniform.get(&dest).filter(|_| slices.iter().all(|slice| slice.step.is(1))).cloned();
        self.graph.tensors[dest].is_pinned |= border.is_none();
        let tensor =
            self.define(insert.result(ir), if border.is_some() { Source::Padded } else { Source::Updated(dest) });
        let (copied, store) =
            (self.load(Access::identity(source, ty.rank()), ty.element()), Access { tensor, indices: self.sliced(op) });
        self.add_step(op, Nest::of_leaf(&self.graph.tensors[source].shape, copied, store));
        let Some(border) = border else { return Some(()) };
        // Along each axis in turn, the parts before and after the interior are cut off the box.
        let mut extents = self.graph.tensors[tensor].shape.clone();
        let mut store = Access::identity(tensor, extents.len());
        for (axis, slice) in slices.iter().enumerate() {
            let (start, size, whole) = (self.index(&slice.start), self.index(&slice.size), extents[axis].clone());
            let end = start.clone() + &size;
            for (from, length) in [(0.into(), start.clone()), (end.clone(), whole - end)] {
                (store.indices[axis], extents[axis]) = (position(axis) + from, length);
                if !extents[axis].is(0) {
                    self.add_step(op, Nest::of_leaf(&extents, border.clone(), store.clone()));
                }
            }
            (store.indices[axis], extents[axis]) = (position(axis) + start, size);
        }
        Some(())
    }

    /// An insertion into the start of a border that nothing else sees, as in a concatenation, becomes one more
    /// part of the same tensor.
    fn join(&mut self, insert: tensor::InsertSlice, source: TensorId, dest: TensorId) -> Option<()> {
        let ir = self.ir;
        let parts = self.graph.steps.iter().rev().take_while(|step| step.nest.store.tensor == dest).count();
        let is_open = matches!(self.graph.tensors[dest].source, Source::Padded | Source::Joined);
        let slices = shaped::slices(ir, insert.op);
        if !is_open
            || !(1..MOST_PARTS).contains(&parts)
            || ir.uses(insert.dest(ir)).len() > 1
            || slices.iter().any(|slice| !slice.step.is(1))
        {
            return None;
        }
        let wanted: Vec<(Index, Index)> =
            slices.iter().map(|slice| (self.index(&slice.start), self.index(&slice.size))).collect();
        let (shape, last) = (&self.graph.tensors[dest].shape, &self.graph.steps.last()?.nest);
        let mut rest = stored_box(last).filter(|_| last.loads().next().is_none())?;
        let mut differing = (0..rest.len()).filter(|&axis| rest[axis] != wanted[axis]);
        let axis = differing.next().or(rest.len().checked_sub(1)).filter(|_| differing.next().is_none())?;
        let ((start, size), taken) = (rest[axis].clone(), &wanted[axis].1);
        if start != wanted[axis].0 || start.clone() + &size != shape[axis] {
            return None;
        }
        rest[axis] = (start + taken, size - taken);
        let border = self.graph.steps.pop()?.nest.nodes.pop()?;
        self.graph.steps.iter_mut().rev().take(parts - 1).for_each(|step| step.anchor = insert.op);
        self.graph.tensors[dest].source = Source::Joined;
        self.tensors.insert(insert.result(ir), dest);
        let (from, store) = (&self.graph.tensors[source], Access { tensor: dest, indices: Vec::new() });
        let (shape, copied) = (from.shape.clone(), self.load(Access::identity(source, from.shape.len()), from.element));
        let indices = self.sliced(insert.op);
        self.add_step(insert.op, Nest::of_leaf(&shape, copied, Access { indices, ..store }));
        if !rest[axis].1.is(0) {
            let (indices, extents): (Vec<Index>, Vec<Index>) =
                rest.into_iter().enumerate().map(|(d, (start, size))| (position(d) + start, size)).unzip();
            self.add_step(insert.op, Nest::of_leaf(&extents, border, Access { indices, ..store }));
        }
        Some(())
    }

    fn add_step(&mut self, anchor: Op, nest: Nest) {
        let is_whole = matches!(self.graph.tensors[nest.store.tensor].source, Source::Computed);
        if let (true, [only @ Node { kind: NodeKind::Constant(_) | NodeKind::Param(_), .. }]) =
            (is_whole, &nest.nodes[..])
        {
            self.uniform.insert(nest.store.tensor, only.clone());
        }
        self.graph.steps.push(Step { nest: nest.without_unit_loops(), anchor });
    }

    pub fn load(&self, access: Access, ty: Type) -> Node {
        self.uniform.get(&access.tensor).cloned().unwrap_or(Node::leaf(NodeKind::Load(access), ty))
    }

    fn define(&mut self, value: Value, source: Source) -> TensorId {
        let shape = self.shape(value);
        let tensor = self.graph.add_tensor(shape, self.ir.type_of(value).element(), source);
        self.tensors.insert(value, tensor);
        tensor
    }

    pub fn tensor(&mut self, value: Value) -> TensorId {
        if let Some(&tensor) = self.tensors.get(&value) {
            return tensor;
        }
        let elements = self.ir.constant(value).and_then(Attr::as_elements);
        let tensor = self.define(value, elements.cloned().map_or(Source::Value(value), Source::Constant));
        if let Some(one) = elements.and_then(|elements| elements.splat_value()) {
            self.uniform.insert(tensor, Node::leaf(NodeKind::Constant(one), self.ir.type_of(value).element()));
        }
        tensor
    }

    pub fn shape(&mut self, value: Value) -> Vec<Index> {
        let ir = self.ir;
        (0..ir.type_of(value).rank()).map(|d| self.size(&shaped::trace_size(ir, value, d))).collect()
    }

    fn index(&mut self, index: &IndexExpr) -> Index {
        self.size(&shaped::trace_index(self.ir, index))
    }

    fn size(&mut self, size: &SizeExpr) -> Index {
        size.substitute(&mut |var| Index::var(Var::Param(self.param(var))))
    }

    pub fn param(&mut self, var: SizeVar) -> usize {
        *self.params.entry(var).or_insert_with(|| {
            self.graph.params.push(var);
            self.graph.params.len() - 1
        })
    }

    /// Finds the results that ops outside the graph use. A view that they use stays an op, which costs
    /// nothing, and then its source is what they need.
    fn mark_escapes(&mut self, block: Block) {
        let ir = self.ir;
        let mut inside: FxHashSet<Op> = self.graph.ops.iter().copied().collect();
        for &op in self.graph.ops.iter().rev() {
            for &result in ir.results(op) {
                if ir.users(result).all(|user| ir.ancestor_in(block, user).is_some_and(|user| inside.contains(&user))) {
                    continue;
                }
                let is_reshape = [&tensor::Cast, &tensor::ExpandShape, &tensor::CollapseShape].contains(&ir.def(op));
                if is_reshape || (ir.is(op, &tensor::ExtractSlice) && is_better_as_view(ir, op, &inside)) {
                    inside.remove(&op);
                } else {
                    self.graph.tensors[self.tensors[&result]].escapes_as = Some(result);
                }
            }
        }
        self.graph.ops.retain(|op| inside.contains(op));
    }
}

/// The start and the size, on each axis, of what a nest stores, if that is a box.
fn stored_box(nest: &Nest) -> Option<Vec<(Index, Index)>> {
    let side = |index: &Index| match nest.parallel_loops().find(|&d| index.mentions(Var::Loop(d))) {
        Some(d) => {
            (index.factor_of(Var::Loop(d)) == 1).then(|| (index.clone() - position(d), nest.loops[d].extent.clone()))
        }
        None => Some((index.clone(), 1.into())),
    };
    nest.store.indices.iter().map(side).collect()
}

/// A slice that is returned has to be copied anyway, a fixed slice of a constant can be cut out once, and the
/// source of a computed slice need not be computed whole. But the runner's printing functions, which take
/// unranked tensors, show a slice's strides.
fn is_better_as_view(ir: &Ir, slice: Op, inside: &FxHashSet<Op>) -> bool {
    let (source, mut users) = (ir.operands(slice)[0], ir.users(ir.result(slice)));
    if ir.constant(source).is_some() && ir.operands(slice).len() == 1 {
        return false;
    }
    match ir.defining_op(source).is_some_and(|producer| inside.contains(&producer)) {
        true => users.any(|user| ir.is(user, &tensor::Cast) && !ir.type_of(ir.result(user)).is_ranked()),
        false => !users.any(|user| ir.is(user, &func::Return)),
    }
}
