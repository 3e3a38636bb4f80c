//! Leaves only flat buffers: memrefs of rank 1 that hold scalars and have the identity layout.
//!
//! Every memref is described by formulas, so views vanish and each access gets one linear index. A layout that is
//! not strided cannot be observed, and is stored row-major. Memory spaces are dropped.

mod copy;
mod parts;

use std::iter::zip;

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{func, indices, memref, shaped, ub};
use tilery_ir::{
    Attr, Builder, DYNAMIC, Diagnostic, Elements, IndexExpr, Ir, Op, OpState, Region, Type, Value, ensure,
};

use super::flow::{Control, Join, block_joins, ordered_blocks};
use super::strided::{StridedView, product};
use parts::{Flat, Splitter};

/// Flattens the functions and globals inside `root`. [`lower_memref_ops`](super::lower_memref_ops) must have run.
///
/// A memref that crosses a function, a loop or a branch becomes its flat buffer, the buffer's length in elements, and
/// then what its type leaves open: the offset, the sizes and the strides.
pub fn flatten(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    flatten_with_lanes(ir, root, 1)
}

/// Like [`flatten`], but copies contiguous elements as vectors of this many lanes.
pub fn flatten_with_lanes(ir: &mut Ir, root: Op, lanes: usize) -> Result<(), Diagnostic> {
    let splitter = Splitter::for_module(ir, root);
    for global in ir.find_all::<memref::Global>(root) {
        flatten_global(ir, global)?;
    }
    for function in super::functions(ir, root) {
        let (views, joins, replaced) = Default::default();
        Flattener { splitter, lanes, views, joins, replaced }.function(ir, function)?;
    }
    Ok(())
}

/// For a `memref.reshape` whose rank is only known at run time.
pub(super) const MOST_DYNAMIC_RANK: usize = 8;

struct Flattener {
    splitter: Splitter,
    lanes: usize,
    views: FxHashMap<Value, Flat>,
    /// The joins whose targets have been split, with their memref slots. Their edges follow at the end.
    joins: Vec<(Join, Vec<usize>)>,
    /// These stay until the end, as later ops are read in terms of their results.
    replaced: Vec<Op>,
}

impl Flattener {
    fn function(mut self, ir: &mut Ir, function: func::Func) -> Result<(), Diagnostic> {
        let (inputs, results) = (function.inputs(ir), function.result_types(ir));
        if inputs.iter().chain(results).any(|&ty| self.splitter.types(&[ty]) != [ty]) {
            function.set_signature(ir, &self.splitter.types(inputs), &self.splitter.types(results));
            ["arg_attrs", "res_attrs"].into_iter().for_each(|name| _ = ir.remove_attr(function, name));
        }
        let Some(entry) = function.entry(ir) else { return Ok(()) };
        let old = ir.arguments(entry).to_vec();
        let new: Vec<Value> = function.inputs(ir).iter().map(|&ty| ir.add_argument(entry, ty)).collect();
        self.bind(ir, &old, &new);
        self.region(ir, function.body(ir))?;
        for (join, slots) in std::mem::take(&mut self.joins) {
            for edge in &join.edges {
                let passed: Vec<Value> = slots.iter().map(|&slot| edge.values(ir)[slot]).collect();
                let parts = self.split(&mut Builder::before(ir, edge.op()), &passed);
                edge.push(ir, &parts);
            }
            slots.iter().rev().for_each(|&slot| join.remove(ir, slot));
        }
        self.replaced.iter().rev().for_each(|&op| ir.erase_op(op));
        (0..old.len()).rev().for_each(|index| ir.remove_argument(entry, index));
        Ok(())
    }

    /// Lets `parts` stand for `values`, as [`Splitter::types`] lists them.
    fn bind(&mut self, ir: &mut Ir, values: &[Value], parts: &[Value]) {
        let mut parts = parts.iter().copied();
        for &value in values {
            if ir.type_of(value).is_memref() {
                self.views.insert(value, self.splitter.assemble(ir.type_of(value), &mut parts));
            } else if let Some(new) = parts.next() {
                ir.replace_uses(value, new);
            }
        }
    }

    fn split(&self, b: &mut Builder<'_>, values: &[Value]) -> Vec<Value> {
        let split = |&value: &Value| match self.views.get(&value) {
            Some(flat) => self.splitter.split(b, flat, b.type_of(value)),
            None => vec![value],
        };
        values.iter().flat_map(split).collect()
    }

    fn region(&mut self, ir: &mut Ir, region: Region) -> Result<(), Diagnostic> {
        let blocks = ordered_blocks(ir, region);
        let mut joins = block_joins(ir, &blocks);
        for block in blocks {
            joins.remove(&block).into_iter().for_each(|join| self.open(ir, join));
            for op in ir.ops(block).collect::<Vec<_>>() {
                self.op(ir, op)?;
            }
        }
        Ok(())
    }

    fn open(&mut self, ir: &mut Ir, join: Join) {
        let slots = join.slots(ir, Type::is_memref);
        for &slot in &slots {
            let outputs = join.outputs(ir, slot);
            let parts: Vec<Vec<Value>> =
                self.splitter.types(&[ir.type_of(outputs[0])]).into_iter().map(|ty| join.add_outputs(ir, ty)).collect();
            for (target, output) in outputs.into_iter().enumerate() {
                self.bind(ir, &[output], &parts.iter().map(|part| part[target]).collect::<Vec<_>>());
            }
        }
        self.joins.extend((!slots.is_empty()).then_some((join, slots)));
    }

    fn op(&mut self, ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
        let control = Control::of(ir, op);
        let is_on_edge =
            control.is_some() || (ir.def(op).has(tilery_ir::Traits::TERMINATOR) && !ir.is(op, &func::Return));
        control.into_iter().flat_map(Control::into_joins).for_each(|join| self.open(ir, join));
        for index in 0..ir.regions(op).len() {
            self.region(ir, ir.regions(op)[index])?;
        }
        let is_affected = |&value: &Value| ir.type_of(value).is_memref() || ir.type_of(value).signature().is_some();
        if is_on_edge || !ir.operands(op).iter().chain(ir.results(op)).any(is_affected) {
            return Ok(());
        }
        for ty in ir.types_of(ir.results(op)).into_iter().filter(|ty| ty.is_memref()) {
            ensure!(ir, op, ty.element().byte_size().is_some(), "gives a {ty}, whose elements are not numbers");
        }
        let b = &mut Builder::before(ir, op);
        if matches!(b.def(op).dialect(), "func") || b.name(op) == "rt.parallel" {
            return self.pass_parts(b, op);
        }
        if let Some(group) =
            ["memref", "base"].into_iter().find(|name| b.def(op).operands.iter().any(|group| group.name == *name))
            && b.def(op).operands.iter().any(|group| group.name == "indices")
        {
            return self.access(b, op, group);
        }
        let source = b.operands(op).first().and_then(|source| self.views.get(source)).cloned();
        match (b.name(op), source) {
            ("memref.alloc" | "memref.alloca", _) => self.allocation(b, op),
            ("memref.get_global", _) => {
                let ty = b.type_of(b.result(op));
                let (sizes, length) = (ty.shape().iter().map(|&size| size.into()).collect(), global_length(ty));
                let buffer = b.value(OpState::like(b, op).results(&[parts::flat_type(ty, &length.into())]));
                self.views
                    .insert(b.result(op), Flat::new(StridedView::row_major(buffer, sizes).refined(ty), length.into()));
            }
            ("arith.select", _) => {
                let (condition, result) = (b.operands(op)[0], b.result(op));
                let [then, otherwise] = [1, 2].map(|operand| self.split(b, &[b.operands(op)[operand]]));
                let parts: Vec<Value> = zip(then, otherwise).map(|(x, y)| arith::select(b, condition, x, y)).collect();
                self.bind(b, &[result], &parts);
            }
            ("ub.poison", _) => {
                let result = b.result(op);
                let parts: Vec<Value> =
                    self.splitter.types(&[b.type_of(result)]).into_iter().map(|ty| ub::poison(b, ty)).collect();
                self.bind(b, &[result], &parts);
            }
            (_, Some(source)) => self.derived(b, op, source)?,
            _ => return Err(b.error(op, "works on memrefs in a way that cannot be compiled")),
        }
        self.replaced.push(op);
        Ok(())
    }

    /// Replaces a call, a return or the like by one that passes the parts.
    fn pass_parts(&mut self, b: &mut Builder<'_>, op: Op) -> Result<(), Diagnostic> {
        let (operands, results) = (b.operands(op).to_vec(), b.results(op).to_vec());
        let mut state = OpState::like(b, op).results(&self.splitter.types(&b.types_of(&results)));
        state.operands = self.split(b, &operands).into();
        state.attrs = state
            .attrs
            .iter()
            .filter(|attr| !attr.0.ends_with("_attrs") && !attr.0.starts_with("bufferization."))
            .map(|(name, attr)| (name, attr.clone()))
            .collect();
        let new = b.create(state);
        let parts = b.results(new).to_vec();
        self.bind(b, &results, &parts);
        self.replaced.push(op);
        Ok(())
    }

    fn access(&mut self, b: &mut Builder<'_>, op: Op, group: &str) -> Result<(), Diagnostic> {
        let accessed = b.operands_named(op, group)[0];
        let flat = self.views.get(&accessed).filter(|_| b.type_of(accessed).element().is_scalar());
        let flat = flat.ok_or_else(|| b.error(op, format!("cannot be compiled on a {}", b.type_of(accessed))))?;
        let position = flat.view.position(&indices::of_all(b, b.operands_named(op, "indices")));
        let position = indices::build(b, &position);
        b.set_operands_named(op, group, &[flat.view.buffer]);
        b.set_operands_named(op, "indices", &[position]);
        Ok(())
    }

    fn allocation(&mut self, b: &mut Builder<'_>, op: Op) {
        let (result, ty) = (b.result(op), b.type_of(b.result(op)));
        let mut view = StridedView::row_major(result, indices::of_mixed(b, ty.shape(), b.operands_named(op, "sizes")));
        let mut length = product(&view.sizes);
        if let Some(tilery_ir::Layout::Strided(layout)) = ty.layout() {
            let entries: Vec<i64> = [layout.offset].into_iter().chain(layout.strides.iter().copied()).collect();
            view.strides = indices::of_mixed(b, &entries, b.operands_named(op, "symbols"));
            view.offset = view.strides.remove(0);
        }
        if !ty.has_identity_layout() && ty.strided().is_some() {
            view = view.refined(ty);
            length = (view.reach()[1].clone() + 1).maximum(0);
        }
        let flat = parts::flat_type(ty, &length);
        let sizes = indices::build_dynamic(b, flat.shape(), &[length.clone() * parts::scalar_count(ty)]);
        let state = OpState::new(b.def(op)).group(&sizes).group(&[]).result(flat);
        view.buffer = b.value(state.optional_attr("alignment", b.attr(op, "alignment").cloned()));
        self.views.insert(result, Flat::new(view, length));
    }

    /// Replaces an op whose first operand is the memref `source`.
    fn derived(&mut self, b: &mut Builder<'_>, op: Op, source: Flat) -> Result<(), Diagnostic> {
        let (operands, results) = (b.operands(op).to_vec(), b.results(op).to_vec());
        let (from, view) = (b.type_of(operands[0]), &source.view);
        let answer = |b: &mut Builder<'_>, result: Value, formula: &IndexExpr| {
            if !b.is_unused(result) {
                let value = indices::build(b, formula);
                b.replace_uses(result, value);
            }
        };
        match b.name(op) {
            "memref.dealloc" => _ = b.create(memref::Dealloc::on(view.buffer)),
            "memref.copy" => copy::copy(b, from.element(), view, &self.views[&operands[1]].view, self.lanes as i64),
            "memref.rank" => answer(b, results[0], &source.rank),
            "rt.length" => answer(b, results[0], &source.length),
            "memref.dim" => {
                let size = pick(b, &view.sizes, operands[1]);
                answer(b, results[0], &size);
            }
            "memref.extract_aligned_pointer_as_index" => {
                let pointer = b.value(memref::ExtractAlignedPointerAsIndex::on(view.buffer));
                b.replace_uses(results[0], pointer);
            }
            "memref.view" => {
                let ty = b.type_of(results[0]);
                let sizes = indices::of_mixed(b, ty.shape(), &operands[2..]);
                let (length, shift) = (product(&sizes), view.offset.clone() + indices::of(b, operands[1]));
                let (flat, shift) = (parts::flat_type(ty, &length), indices::build(b, &shift));
                let count = indices::build_dynamic(b, flat.shape(), &[length.clone() * parts::scalar_count(ty)]);
                let buffer = b.value(memref::View::on(view.buffer, shift, &count).result(flat));
                self.views.insert(results[0], Flat::new(StridedView::row_major(buffer, sizes), length));
            }
            "memref.reshape" => {
                let reshaped = self.reshape(b, op, source);
                self.views.insert(results[0], reshaped);
            }
            "vector.type_cast" => {
                let ty = b.type_of(results[0]);
                let length = (source.length * parts::scalar_count(from)).floor_div(parts::scalar_count(ty));
                let sizes = ty.shape().iter().map(|&size| size.into()).collect();
                self.views.insert(results[0], Flat::new(StridedView::row_major(view.buffer, sizes), length));
            }
            _ => {
                ensure!(
                    b,
                    op,
                    results.first().is_some_and(|&first| memref::view_source(b, first).is_some()),
                    "works on memrefs in a way that cannot be compiled"
                );
                if b.is(op, &memref::ExtractStridedMetadata) {
                    let numbers = [&view.offset].into_iter().chain(&view.sizes).chain(&view.strides);
                    zip(&results[1..], numbers).for_each(|(&result, formula)| answer(b, result, formula));
                }
                for &result in &results {
                    let Some(source) = memref::view_source(b, result).map(|source| &self.views[&source]) else {
                        continue;
                    };
                    let (ty, view) = (b.type_of(result), source.view.through(b, result));
                    let length = source.length.clone() * (parts::scalar_count(from) / parts::scalar_count(ty)).max(1);
                    let flat = if ty.is_ranked() {
                        Flat::new(view, length)
                    } else {
                        self.splitter.unranked(view, length, source.rank.clone())
                    };
                    self.views.insert(result, flat);
                }
            }
        }
        Ok(())
    }

    fn reshape(&self, b: &mut Builder<'_>, op: Op, source: Flat) -> Flat {
        let (ty, shape) = (b.type_of(b.result(op)), &self.views[&b.operands(op)[1]].view);
        let rank = shape.sizes[0].clone();
        let load = |b: &mut Builder<'_>, d: i64| {
            let position = indices::build(b, &shape.position(&[d.into()]));
            let size = b.value(memref::Load::on(shape.buffer, &[position]));
            arith::convert(b, size, Type::INDEX, false)
        };
        let size = |d: i64| match ty.shape().get(d as usize) {
            Some(&size) if size != DYNAMIC => size.into(),
            _ if rank.as_constant().is_some() => IndexExpr::var(load(b, d)),
            _ => {
                let [index, rank] = [&d.into(), &rank].map(|formula| indices::build(b, formula));
                let exists = arith::cmpi(b, IntPredicate::Slt, index, rank);
                let size = tilery_dialects::scf::If::build(
                    b,
                    exists,
                    &[Type::INDEX],
                    |b| vec![load(b, d)],
                    |b| vec![arith::index_constant(b, 1)],
                );
                IndexExpr::var(b.result(size))
            }
        };
        let sizes = (0..rank.as_constant().unwrap_or(self.splitter.most_rank as i64)).map(size).collect();
        let view = StridedView { offset: source.view.offset, ..StridedView::row_major(source.view.buffer, sizes) };
        if ty.is_ranked() { Flat::new(view, source.length) } else { self.splitter.unranked(view, source.length, rank) }
    }
}

/// The entry of `formulas` at `index`.
fn pick(b: &mut Builder<'_>, formulas: &[IndexExpr], index: Value) -> IndexExpr {
    if let Some(known) = b.constant_int(index) {
        return formulas.get(known as usize).cloned().unwrap_or(0.into());
    }
    let mut picked = arith::index_constant(b, 0);
    for (formula, position) in zip(formulas, 0..) {
        let [entry, position] = [formula, &position.into()].map(|formula| indices::build(b, formula));
        let is_chosen = arith::cmpi(b, IntPredicate::Eq, index, position);
        picked = arith::select(b, is_chosen, entry, picked);
    }
    IndexExpr::var(picked)
}

/// The elements that the storage of a global has room for.
fn global_length(ty: Type) -> i64 {
    let count = ty.shape().iter().copied().fold(1, i64::saturating_mul);
    let Some(layout) = ty.strided().filter(|_| count > 0 && !ty.has_identity_layout()) else { return count };
    let reach = |(&size, &stride): (&i64, &i64)| (size - 1).saturating_mul(stride.max(0));
    zip(ty.shape(), &layout.strides).map(reach).fold(layout.offset.max(0).saturating_add(1), i64::saturating_add)
}

fn flatten_global(ir: &mut Ir, global: memref::Global) -> Result<(), Diagnostic> {
    let ty = global.r#type(ir).ty();
    let length = global_length(ty);
    let bytes =
        ty.element().byte_size().and_then(|size| length.checked_mul(size as i64)).filter(|&bytes| bytes < i64::MAX);
    ensure!(ir, global, bytes.is_some(), "is a {ty}, which cannot be stored");
    let flat = parts::flat_type(ty, &length.into());
    if let Some(value) = global.initial_value(ir).filter(|value| **value != Attr::Unit) {
        let elements =
            value.as_elements().ok_or_else(|| ir.error(global, "has an initial value that cannot be read"))?;
        let is_row_major = ty.strided().is_none_or(|_| shaped::is_relaxation(ty, ty.with_shape(ty.shape())));
        ensure!(ir, global, is_row_major || elements.is_splat(), "needs a row-major layout for its initial value");
        let scalars = Type::tensor(flat.shape(), flat.element());
        let elements = match elements.is_splat() && !ty.element().is_scalar() {
            true => Elements::from_bytes(
                scalars,
                elements.with_type(Type::tensor(&[length], ty.element())).to_bytes()?.into_owned(),
            ),
            false => elements.with_type(scalars),
        };
        ir.set_attr(global, "initial_value", Attr::Elements(elements));
    }
    ir.set_attr(global, "type", Attr::Type(flat));
    Ok(())
}
