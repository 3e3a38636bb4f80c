//! Reads a `linalg.generic` as one nest for each result, so that a result which nobody uses costs nothing.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::IntPredicate;
use tilery_dialects::scalar::{Function, IntFunction, ScalarOp};
use tilery_dialects::shaped::SizeVar;
use tilery_dialects::{affine, arith, cf, linalg, tensor};
use tilery_ir::{Attr, Attrs, Diagnostic, Op, Type, Value};

use super::read::{Reader, is_supported};
use crate::nest::{Access, Accumulator, Body, Index, Loop, LoopSet, Nest, Node, NodeId, NodeKind, position};

impl Reader<'_> {
    /// The nests' stores name no tensor yet.
    pub fn generic(&mut self, op: Op) -> Option<Vec<Nest>> {
        let (ir, structured) = (self.ir, linalg::Structured::of(self.ir, op)?);
        let (maps, operands) = (&structured.maps, ir.operands(op));
        let first_output = structured.inputs.len();
        let is_reduction: Vec<bool> =
            structured.iterators.iter().map(|kind| *kind == linalg::IteratorType::Reduction).collect();
        if is_reduction.len() >= LoopSet::CAPACITY / 4 || maps.iter().any(|map| map.symbol_count() > 0) {
            return None;
        }
        let positions: Vec<Index> = (0..is_reduction.len()).map(position).collect();
        let indices: Vec<Vec<Index>> = maps.iter().map(|map| map.apply(&positions)).collect();
        let shapes: Vec<Vec<Index>> = operands.iter().map(|&operand| self.shape(operand)).collect();
        let loop_of = |(d, is_reduction): (usize, bool)| {
            let sizes = structured
                .range_sources(d)
                .map(|(operand, axis)| &shapes[operands.iter().position(|&own| own == operand).unwrap_or(0)][axis]);
            Some(Loop { extent: sizes.min_by_key(|size| size.as_constant().is_none())?.clone(), is_reduction })
        };
        let loops: Vec<Loop> = is_reduction.into_iter().enumerate().map(loop_of).collect::<Option<_>>()?;
        let shell =
            Nest { loops, ..Nest::of_leaf(&[], Node::leaf(NodeKind::Running(0), Type::I1), Access::identity(0, 0)) };
        let is_reduction = shell.reduction_loops().next().is_some();

        let mut translator = BodyReader {
            reader: self,
            shell: &shell,
            body: Body::default(),
            nodes: FxHashMap::default(),
            checks: Vec::new(),
        };
        let (block, mut initials) = (ir.body(op), Vec::new());
        for (number, (&operand, &argument)) in operands.iter().zip(ir.arguments(block)).enumerate() {
            let ty = ir.type_of(argument);
            let mut node = match ir.type_of(operand).is_shaped() {
                true => {
                    let tensor = translator.reader.tensor(operand);
                    translator.body.add(translator.reader.load(Access { tensor, indices: indices[number].clone() }, ty))
                }
                false => translator.node(operand),
            };
            if number >= first_output {
                let store = Access { tensor: 0, indices: indices[number].clone() };
                let is_plain = store.indices.iter().all(|index| index.as_var().is_some() || index.is(0));
                let is_whole = is_plain && shell.locate(&store, &shapes[number], &store.indices).is_some();
                if !is_whole
                    || shell.reduction_loops().any(|d| store.indices.iter().any(|index| LoopSet::of(index).contains(d)))
                {
                    return None;
                }
                initials.push(node);
                if is_reduction {
                    node = translator.body.add(Node::leaf(NodeKind::Running(number - first_output), ty));
                }
            }
            translator.nodes.insert(argument, node);
        }
        let terminator = ir.terminator(block);
        ir.ops(block).take_while(|&inner| inner != terminator).try_for_each(|inner| translator.op(inner))?;
        let yielded: Vec<NodeId> = ir.operands(terminator).iter().map(|&value| translator.guarded(value)).collect();

        let accumulators: Vec<_> =
            initials.into_iter().zip(&yielded).map(|(initial, &next)| Accumulator { initial, next }).collect();
        let mut body = translator.body;
        let nest_of = |(number, &yielded): (usize, &NodeId)| {
            let result = if is_reduction {
                body.add(Node::leaf(NodeKind::Reduced(number), body.nodes[yielded].ty))
            } else {
                yielded
            };
            let store = Access { tensor: 0, indices: indices[first_output + number].clone() };
            Nest { nodes: body.nodes.clone(), accumulators: accumulators.clone(), result, store, ..shell.clone() }
                .pruned()
        };
        Some(yielded.iter().enumerate().map(nest_of).collect())
    }
}

struct BodyReader<'r, 'a> {
    reader: &'r mut Reader<'a>,
    /// A nest that has only its loops.
    shell: &'r Nest,
    body: Body,
    nodes: FxHashMap<Value, NodeId>,
    /// The body's assertions.
    checks: Vec<(NodeId, Diagnostic)>,
}

impl BodyReader<'_, '_> {
    fn node(&mut self, value: Value) -> NodeId {
        let (ir, ty) = (self.reader.ir, self.reader.ir.type_of(value));
        self.nodes.get(&value).copied().unwrap_or_else(|| {
            let kind = match ir.constant(value).filter(|attr| attr.as_bits().is_some()) {
                Some(attr) => NodeKind::Constant(attr.clone()),
                None => NodeKind::Param(self.reader.param(SizeVar::Index(value))),
            };
            self.body.add(Node::leaf(kind, ty))
        })
    }

    /// `value`, after the body's assertions.
    fn guarded(&mut self, value: Value) -> NodeId {
        let node = self.node(value);
        self.checks.iter().rev().fold(node, |node, (holds, error)| self.body.checked(*holds, node, error.clone()))
    }

    fn formula(&self, id: NodeId) -> Option<Index> {
        let node = Some(&self.body.nodes[id]).filter(|node| node.ty.is_index())?;
        match &node.kind {
            NodeKind::Position(index) => Some(index.clone()),
            NodeKind::Constant(attr) => attr.as_int().map(Index::constant),
            NodeKind::Param(number) => Some(Index::var(crate::nest::Var::Param(*number))),
            _ => None,
        }
    }

    fn position(&mut self, index: Index) -> NodeId {
        match index.as_constant() {
            Some(constant) => self.body.constant(Attr::index(constant)),
            None => self.body.add(Node::leaf(NodeKind::Position(index), Type::INDEX)),
        }
    }

    fn op(&mut self, op: Op) -> Option<()> {
        let ir = self.reader.ir;
        let values = ir.operands(op).iter().chain(ir.results(op));
        let is_scalar = |value: &Value| !ir.type_of(*value).is_shaped();
        let scalars = values.clone().skip(usize::from(ir.is(op, &tensor::Extract)));
        if !values.clone().all(|&value| is_supported(ir.type_of(value))) || !scalars.clone().all(is_scalar) {
            return None;
        }
        let operands: Vec<NodeId> =
            ir.operands(op).iter().copied().filter(is_scalar).map(|value| self.node(value)).collect();
        if let Some(assertion) = ir.get::<cf::Assert>(op) {
            self.checks.push((operands[0], Diagnostic::new(ir.loc(op), assertion.msg(ir).as_str()?)));
            return Some(());
        }
        let &[result] = ir.results(op) else { return None };
        let formulas: Option<Vec<Index>> = operands.iter().map(|&id| self.formula(id)).collect();
        let node = match formulas.as_deref() {
            _ if ir.is(op, &arith::Constant) => self.node(result),
            _ if ir.is(op, &linalg::Index) => self.position(position(ir.attr(op, "dim")?.int() as usize)),
            _ if ir.is(op, &tensor::Extract) => self.extraction(op, &operands),
            Some(inputs) if ir.is(op, &affine::Apply) => {
                self.position(ir.attr(op, "map")?.map().apply(inputs).remove(0))
            }
            Some([a, b]) if ir.is(op, &arith::AddI) => self.position(a.clone() + b),
            Some([a, b]) if ir.is(op, &arith::SubI) => self.position(a.clone() - b),
            Some([a, b]) if ir.is(op, &arith::MulI) && a.size(16) * b.size(16) < 16 => self.position(a.clone() * b),
            _ => self.computation(op, operands)?,
        };
        self.nodes.insert(result, node);
        Some(())
    }

    fn compare(&mut self, predicate: IntPredicate, a: NodeId, b: NodeId) -> NodeId {
        self.body.apply(&arith::CmpI, Attrs::from_iter([("predicate", predicate.attr())]), &[a, b], Type::I1)
    }

    fn computation(&mut self, op: Op, mut operands: Vec<NodeId>) -> Option<NodeId> {
        use IntFunction::*;
        let (ir, ty) = (self.reader.ir, self.reader.ir.type_of(self.reader.ir.result(op)));
        let divides = matches!(
            ScalarOp::of(ir, op)?.function,
            Function::Int(DivSI | DivUI | CeilDivSI | CeilDivUI | FloorDivSI | RemSI | RemUI)
        );
        if divides
            && self.reader.is_checked
            && self.body.nodes[operands[1]].constant().is_none_or(|divisor| divisor.as_bits() == Some(0))
        {
            let zero = self.body.constant(Attr::integer(0, ty));
            let is_nonzero = self.compare(IntPredicate::Ne, operands[1], zero);
            operands[1] = self.body.checked(is_nonzero, operands[1], ir.error(op, "divides by zero"));
        }
        let attrs = ir.attrs(op).iter().filter(|(name, _)| ir.def(op).declares_attr(name));
        Some(self.body.apply(ir.def(op), attrs.map(|(name, attr)| (name, attr.clone())).collect(), &operands, ty))
    }

    /// Indices that follow from the position and stay in bounds go into the access. The others are
    /// checked, and become offsets.
    fn extraction(&mut self, op: Op, indices: &[NodeId]) -> NodeId {
        let ir = self.reader.ir;
        let tensor = self.reader.tensor(ir.operands(op)[0]);
        let shape = self.reader.graph.tensors[tensor].shape.clone();
        let (mut access, mut offsets) = (Access { tensor, indices: Vec::new() }, smallvec::SmallVec::new());
        // Processors gather faster by narrow offsets.
        let is_small =
            self.reader.graph.tensors[tensor].size().as_constant().is_some_and(|size| i32::try_from(size).is_ok());
        for (axis, mut index) in indices.iter().copied().enumerate() {
            let is_inside = |formula: &Index| {
                let bounds = formula.bounds(&|var| self.shell.bounds(var));
                let spans_axis = (0..self.shell.loops.len())
                    .any(|d| *formula == position(d) && self.shell.loops[d].extent == shape[axis]);
                spans_axis || (bounds.min >= 0 && shape[axis].as_constant().is_some_and(|size| bounds.max < size))
            };
            if let Some(formula) = self.formula(index).filter(is_inside) {
                access.indices.push(formula);
                continue;
            }
            access.indices.push(0.into());
            if self.reader.is_checked {
                let size = self.position(shape[axis].clone());
                let is_inside = self.compare(IntPredicate::Ult, index, size);
                index =
                    self.body.checked(is_inside, index, ir.error(op, format!("is out of bounds in dimension {axis}")));
            }
            let stride = shape[axis + 1..].iter().fold(Index::constant(1), |stride, size| stride * size);
            let narrowed = |body: &mut Body, wide| {
                if is_small { body.apply(&arith::IndexCast, Attrs::default(), &[wide], Type::I32) } else { wide }
            };
            index = narrowed(&mut self.body, index);
            if !stride.is(1) {
                let stride = self.position(stride);
                let (stride, ty) = (narrowed(&mut self.body, stride), self.body.nodes[index].ty);
                index = self.body.apply(&arith::MulI, Attrs::default(), &[index, stride], ty);
            }
            offsets.push(index);
        }
        let ty = ir.type_of(ir.result(op));
        self.body.add(match offsets.is_empty() {
            true => self.reader.load(access, ty),
            false => Node { operands: offsets, ..Node::leaf(NodeKind::Load(access), ty) },
        })
    }
}
