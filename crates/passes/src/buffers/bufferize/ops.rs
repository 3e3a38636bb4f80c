//! What each op on tensors becomes.

use std::iter::zip;

use rustc_hash::FxHashMap;
use tilery_dialects::interfaces::DestinationStyle;
use tilery_dialects::shaped;
use tilery_dialects::{arith, bufferization, builtin, func, memref, scf, tensor};
use tilery_ir::{Attr, Block, Builder, Diagnostic, Effect, Ir, Op, OpState, Position, Traits, Type, Value};

use super::conflicts::Write;
use super::create::{arrangement, copy_into_slice, fill};
use super::places::{Access, Place};
use super::{Body, Module, builder_for, is_view, recast_type};
use crate::buffers::flow::{Control, Join, block_joins};
use crate::buffers::loops::for_each_index;

type Done = Result<(), Diagnostic>;

impl Module<'_> {
    /// Whether the options ask for `op` to be bufferized.
    pub(super) fn handles(&self, ir: &Ir, op: Op) -> bool {
        let (dialect, chosen) = (ir.def(op).dialect(), &self.options.dialects);
        self.only.is_none_or(|only| only.contains(&op))
            && (chosen.is_empty() || dialect == "bufferization" || chosen.iter().any(|name| name == dialect))
            && (self.options.function_boundaries || dialect != "func")
    }

    /// The joins between `blocks` whose branches are bufferized.
    pub(super) fn block_joins(&self, ir: &Ir, blocks: &[Block]) -> FxHashMap<Block, Join> {
        let mut joins = block_joins(ir, blocks);
        joins.retain(|_, join| self.handles(ir, join.edges[0].op()));
        joins
    }

    /// The name of a constant global that holds `value`.
    fn global_for(&mut self, ir: &mut Ir, user: Op, value: &Attr, ty: Type) -> String {
        if let Some(name) = self.constants.get(value) {
            return name.clone();
        }
        let shape: Vec<String> = ty.shape().iter().map(i64::to_string).collect();
        let state = memref::Global::on()
            .attr("sym_name", Attr::string(&format!("__constant_{}x{}", shape.join("x"), ty.element())))
            .attr("sym_visibility", Attr::string("private"))
            .attr("constant", Attr::Unit)
            .attr("type", Attr::Type(ty))
            .attr("initial_value", value.clone())
            .optional_attr("alignment", (self.options.alignment > 0).then(|| Attr::i64(self.options.alignment)));
        let position = Position::start(ir, ir.body(ir.symbol_table(user)));
        let global = Builder::before(ir, user).at(position).create(state);
        let name = self.symbols.insert(ir, global);
        self.constants.insert(value.clone(), name.clone());
        name
    }
}

impl Body<'_, '_> {
    pub(super) fn op(&mut self, ir: &mut Ir, op: Op) -> Done {
        let def = ir.def(op);
        if !self.module.handles(ir, op) {
            return self.leave(ir, op);
        }
        if let Some(control) = Control::of(ir, op) {
            return self.control(ir, op, control);
        }
        if let Some(forall) = ir.get::<scf::Forall>(op) {
            return self.forall(ir, forall);
        }
        if self.module.callee(ir, op).is_some() {
            return self.call(ir, op);
        }
        if let Some(&place) = ir.get::<memref::Dealloc>(op).and_then(|free| self.imported.get(&free.memref(ir))) {
            // If a tensor outlives the buffer that it lies in, freeing that is left to deallocation.
            return if self.loss(ir, place, &Write::whole(op, 0)).is_none() { Ok(()) } else { self.retire(op) };
        }
        if self.tensor_operands(ir, op).is_empty()
            && !ir.results(op).iter().any(|&result| ir.type_of(result).is_tensor())
        {
            return self.parallel_regions(ir, op);
        }
        if let Some(style) = def.interface::<DestinationStyle>() {
            return self.destination_style(ir, op, style);
        }
        if is_view(ir, op) {
            return self.view(ir, op);
        }
        match def.name {
            "tensor.dim" => self.reader(ir, op, OpState { def: &memref::Dim, ..OpState::like(ir, op) }),
            "tensor.rank" => self.reader(ir, op, OpState { def: &memref::Rank, ..OpState::like(ir, op) }),
            "tensor.extract" => self.reader(ir, op, OpState { def: &memref::Load, ..OpState::like(ir, op) }),
            "tensor.insert" => self.writer(ir, op, 1, OpState { def: &memref::Store, ..OpState::like(ir, op) }),
            "vector.transfer_read" | "vector.gather" => self.reader(ir, op, OpState::like(ir, op)),
            "vector.transfer_write" => self.writer(ir, op, 1, OpState::like(ir, op)),
            "vector.scatter" => self.writer(ir, op, 0, OpState::like(ir, op)),
            "tensor.insert_slice" => self.insert_slice(ir, op),
            "tensor.empty"
            | "tensor.splat"
            | "tensor.generate"
            | "tensor.from_elements"
            | "tensor.pad"
            | "tensor.concat"
            | "bufferization.alloc_tensor" => self.maker(ir, op),
            "ub.poison" if ir.type_of(ir.result(op)).has_static_shape() => self.maker(ir, op),
            "arith.constant" => self.constant(ir, arith::Constant { op }),
            "arith.select" if ir.type_of(ir.operands(op)[0]) == Type::I1 => self.select(ir, op),
            "bufferization.to_tensor" => self.import(ir, bufferization::ToTensor { op }),
            "bufferization.to_buffer" => self.export(ir, bufferization::ToBuffer { op }),
            "bufferization.materialize_in_destination" => self.materialize(ir, op),
            "bufferization.dealloc_tensor" if self.options.whole_program => self.retire(op),
            "bufferization.dealloc_tensor" => {
                self.reader(ir, op, OpState { def: &memref::Dealloc, ..OpState::like(ir, op) })
            }
            _ if def.has(Traits::TERMINATOR) && self.is_passed_on(ir, op) => Ok(()),
            _ if self.options.allow_unknown_ops => self.leave(ir, op),
            _ if (def.has(Traits::ELEMENTWISE) || def == &tensor::Bitcast) && ir.type_of(ir.result(op)).is_ranked() => {
                self.elementwise(ir, op)
            }
            _ if ir.is_dead(op) => self.retire(op),
            _ => Err(ir.error(op, "works on tensors, and cannot be bufferized")),
        }
    }

    /// Whether the op around a terminator, or the region, sees to its operands.
    fn is_passed_on(&self, ir: &Ir, end: Op) -> bool {
        let is_handled = |parent: Op| self.module.handles(ir, parent) && Control::of(ir, parent).is_some();
        match ir.is(end, &func::Return) || ir.def(end).successor_operands.is_some() {
            true => self.module.handles(ir, end),
            false => ir.parent_op(end).is_some_and(is_handled),
        }
    }

    fn tensor_operands(&self, ir: &Ir, op: Op) -> Vec<(usize, Value)> {
        ir.operands(op).iter().copied().enumerate().filter(|&(index, _)| self.liveness.is_tensor(op, index)).collect()
    }

    /// Puts the buffers of the tensor operands of `op` into a copy of it.
    fn use_buffers(&mut self, ir: &mut Ir, op: Op, state: &mut OpState) {
        for (index, tensor) in self.tensor_operands(ir, op) {
            state.operands[index] = self.buffer(ir, tensor);
        }
    }

    fn retire(&mut self, op: Op) -> Done {
        self.replaced.push(op);
        Ok(())
    }

    /// Retires an op whose one result lies in `place`.
    fn finish_op(&mut self, ir: &Ir, op: Op, place: Place) -> Done {
        self.places.assign(ir.result(op), place, self.liveness.position(op));
        self.retire(op)
    }

    /// Keeps an op on tensors. As its results may share its operands' buffers, those are not written again.
    fn leave(&mut self, ir: &mut Ir, op: Op) -> Done {
        if ir.def(op).has(Traits::TERMINATOR) && self.is_passed_on(ir, op) {
            return Ok(());
        }
        for (index, tensor) in self.tensor_operands(ir, op) {
            let Some(place) = self.places.of(tensor).filter(|place| !is_buffer_of(ir, place.buffer, tensor)) else {
                continue;
            };
            let ty = tensor_type(ir.type_of(tensor));
            let state = bufferization::ToTensor::on(place.buffer).attr("restrict", Attr::Unit).result(ty);
            let converted = builder_for(ir, op).value(state);
            ir.set_operand(op, index, converted);
            if !ir.def(op).has(Traits::TERMINATOR) {
                self.places.storage(place.storage).access = Access::ReadOnly;
            }
        }
        self.parallel_regions(ir, op)
    }

    /// Replaces an op that only reads its tensors.
    fn reader(&mut self, ir: &mut Ir, op: Op, mut state: OpState) -> Done {
        self.use_buffers(ir, op, &mut state);
        let new = Builder::before(ir, op).create(state);
        zip(ir.results(op).to_vec(), ir.results(new).to_vec()).for_each(|(old, new)| ir.replace_uses(old, new));
        self.retire(op)
    }

    /// Replaces an op that gives one operand back with some elements changed.
    fn writer(&mut self, ir: &mut Ir, op: Op, operand: usize, mut state: OpState) -> Done {
        let place = self.destination(ir, &Write::whole(op, operand));
        state.operands[operand] = place.buffer;
        state.results.clear();
        insert_without_results(ir, state, op);
        self.finish_op(ir, op, place)
    }

    fn destination_style(&mut self, ir: &mut Ir, op: Op, style: &DestinationStyle) -> Done {
        let [inputs, outputs] = ["inputs", "outputs"].map(|name| ir.operand_range(op, ir.def(op).operand_group(name)));
        let written: Vec<usize> = outputs.clone().filter(|&index| self.liveness.is_tensor(op, index)).collect();
        let shares = |ir: &Ir, input: usize, output: usize| {
            inputs.contains(&input) && (style.may_share)(ir, op, input - inputs.start, output - outputs.start)
        };
        let places = self.destinations(ir, op, &written, &shares);
        self.parallel_regions(ir, op)?;
        let mut state = OpState::like(ir, op).results(&[]);
        self.use_buffers(ir, op, &mut state);
        for ((index, place), result) in zip(zip(written, places), ir.results(op).to_vec()) {
            state.operands[index] = place.buffer;
            self.places.unpin(place);
            self.places.assign(result, place, self.liveness.position(op));
        }
        state.regions = ir.regions(op).to_vec().into_iter().map(|region| ir.take_region(region)).collect();
        insert_without_results(ir, state, op);
        self.retire(op)
    }

    fn view(&mut self, ir: &mut Ir, op: Op) -> Done {
        let (def, ty) = (ir.def(op), ir.type_of(ir.result(op)));
        let mut source = self.place(ir, ir.operands(op)[0]);
        let from = ir.type_of(source.buffer);
        let shape = (def == &tensor::Reshape).then(|| self.place(ir, ir.operands(op)[1]).buffer);
        let b = &mut Builder::before(ir, op);
        if def == &tensor::Cast {
            let buffer = shaped::cast(b, source.buffer, recast_type(from, ty));
            return self.finish_op(ir, op, Place { buffer, ..source });
        }
        let needs_copy = match def.name {
            "tensor.collapse_shape" => !shaped::is_contiguous_collapse(from, &shaped::groups(b, op)),
            "tensor.reshape" => from.is_ranked() && !from.has_identity_layout(),
            _ => from.strided().is_none(),
        };
        if needs_copy {
            let is_copy = self.liveness.needs(b, op, 0);
            let why = super::Why::about(b.operands(op)[0], "the strides of {value} do not allow this view");
            source = self.duplicate(b, op, source.buffer, is_copy, why);
        }
        if def == &tensor::ExtractSlice {
            let buffer = shaped::slice_with_shape(b, source.buffer, &shaped::literal_slices(b, op), ty.shape());
            let view = self.sliced(b, source.view, op);
            return self.finish_op(ir, op, Place { buffer, view, ..source });
        }
        let buffer = if let Some(shape) = shape {
            let result = super::in_space(super::buffer_type(ty, true), from.memory_space());
            b.value(memref::Reshape::on(source.buffer, shape).result(result))
        } else if def == &tensor::CollapseShape {
            shaped::collapse(b, source.buffer, &shaped::groups(b, op))
        } else {
            shaped::expand_as(b, source.buffer, &shaped::groups(b, op), &shaped::output_shape(b, op), ty.shape())
        };
        let view = self.places.reshape(source.view, from, ty);
        self.finish_op(ir, op, Place { buffer, view, ..source })
    }

    fn insert_slice(&mut self, ir: &mut Ir, op: Op) -> Done {
        let [source, dest] = [0, 1].map(|operand| self.place(ir, ir.operands(op)[operand]));
        let part = self.sliced(ir, dest.view, op);
        if part == source.view {
            return self.finish_op(ir, op, dest);
        }
        let place = self.destination(ir, &Write { part: Some(part), ..Write::whole(op, 1) });
        if self.liveness.needs(ir, op, 0) {
            let slices = shaped::shallow_slices(ir, op);
            copy_into_slice(&mut Builder::before(ir, op), source.buffer, place.buffer, &slices);
        }
        self.finish_op(ir, op, place)
    }

    /// Replaces an op whose result needs a new buffer.
    fn maker(&mut self, ir: &mut Ir, op: Op) -> Done {
        let ty = ir.type_of(ir.result(op));
        let sources: Vec<Value> =
            self.tensor_operands(ir, op).into_iter().map(|(_, tensor)| self.buffer(ir, tensor)).collect();
        self.parallel_regions(ir, op)?;
        let b = &mut Builder::before(ir, op);
        let (sizes, parts) = arrangement(b, op, &sources);
        let space =
            b.attr(op, "memory_space").or(sources.first().and_then(|&first| b.type_of(first).memory_space())).cloned();
        let place = self.allocate(b, op, ty, &sizes, space.as_ref());
        fill(b, op, place.buffer);
        for (index, source) in sources.into_iter().enumerate() {
            match parts.get(index) {
                Some(part) => copy_into_slice(b, source, place.buffer, part),
                None => _ = b.create(memref::Copy::on(source, place.buffer)),
            }
        }
        self.finish_op(ir, op, place)
    }

    fn elementwise(&mut self, ir: &mut Ir, op: Op) -> Done {
        let mut scalar = OpState::like(ir, op);
        scalar.results.iter_mut().for_each(|ty| *ty = ty.element());
        self.use_buffers(ir, op, &mut scalar);
        let b = &mut Builder::before(ir, op);
        let model = scalar.operands.iter().copied().find(|&operand| b.type_of(operand).is_ranked());
        let model = model.ok_or_else(|| b.error(op, "needs an operand of known rank to be bufferized"))?;
        let sizes = shaped::sizes(b, model);
        let types = b.types_of(b.results(op));
        let places: Vec<Place> = types.into_iter().map(|ty| self.allocate(b, op, ty, &sizes, None)).collect();
        for_each_index(b, &sizes, &mut |b, index| {
            let mut state = scalar.clone();
            for operand in &mut state.operands {
                if b.type_of(*operand).is_memref() {
                    *operand = b.value(memref::Load::on(*operand, index));
                }
            }
            let values = if state.def == &tensor::Bitcast {
                vec![reinterpret_bits(b, state.operands[0], state.results[0])]
            } else {
                let new = b.create(state);
                b.results(new).to_vec()
            };
            zip(values, &places).for_each(|(value, place)| _ = b.create(memref::Store::on(value, place.buffer, index)));
        });
        zip(ir.results(op), places)
            .for_each(|(&result, place)| self.places.assign(result, place, self.liveness.position(op)));
        self.retire(op)
    }

    fn constant(&mut self, ir: &mut Ir, constant: arith::Constant) -> Done {
        let (value, ty) = (constant.value(ir).clone(), super::buffer_type(ir.type_of(constant.result(ir)), true));
        let name = self.module.global_for(ir, constant.op, &value, ty);
        let buffer =
            Builder::before(ir, constant).value(memref::GetGlobal::on().attr("name", Attr::symbol(&name)).result(ty));
        let place = self.places.new_storage(buffer, Access::ReadOnly, 0);
        self.finish_op(ir, constant.op, place)
    }

    fn select(&mut self, ir: &mut Ir, op: Op) -> Done {
        let mut sites = [1, 2].map(|operand| (op, self.place(ir, ir.operands(op)[operand])));
        let place = self.unite(ir, ir.result(op), &mut sites)?;
        zip(1.., sites).for_each(|(operand, site)| ir.set_operand(op, operand, site.1.buffer));
        self.places.assign(place.buffer, place, self.liveness.position(op));
        Ok(())
    }

    /// Without `restrict`, something else may change the buffer while the tensor is still needed.
    fn import(&mut self, ir: &mut Ir, import: bufferization::ToTensor) -> Done {
        let (op, buffer) = (import.op, import.buffer(ir));
        let is_trusted =
            import.restrict(ir).is_some() && !(self.options.whole_program && is_changed_later(ir, op, buffer));
        let access = if import.writable(ir).is_some() { Access::Borrowed } else { Access::ReadOnly };
        let is_local =
            ir.producer::<memref::Alloc>(buffer).is_some() && ir.defining_block(buffer) == ir.parent_block(op);
        let place = match is_trusted {
            true => self.places.new_storage(buffer, access, if is_local { self.liveness.position(op) } else { 0 }),
            false => self.duplicate(
                &mut Builder::before(ir, op),
                op,
                buffer,
                true,
                "the memref may change while the tensor is needed".into(),
            ),
        };
        self.places.storage(place.storage).is_on_stack =
            ir.producer::<memref::Alloca>(memref::view_root(ir, place.buffer)).is_some();
        self.imported.insert(place.buffer, place);
        self.finish_op(ir, op, place)
    }

    /// From here on the memref may be read at any time, so no tensor op writes it again.
    fn export(&mut self, ir: &mut Ir, export: bufferization::ToBuffer) -> Done {
        let (op, result) = (export.op, export.result(ir));
        let place = match export.read_only(ir) {
            Some(_) => self.place(ir, export.tensor(ir)),
            None => self.destination(ir, &Write::whole(op, 0)),
        };
        let ty = ir.type_of(result);
        let place = self.convert(&mut Builder::before(ir, op), op, place, ty)?;
        self.places.storage(place.storage).access = Access::ReadOnly;
        ir.replace_uses(result, place.buffer);
        self.retire(op)
    }

    fn materialize(&mut self, ir: &mut Ir, op: Op) -> Done {
        let (source, dest) = (self.place(ir, ir.operands(op)[0]), ir.operands(op)[1]);
        if ir.results(op).is_empty() {
            if source.buffer != dest {
                Builder::before(ir, op).create(memref::Copy::on(source.buffer, dest));
            }
            return self.retire(op);
        }
        let mut place = self.place(ir, dest);
        if place.view != source.view {
            place = self.destination(ir, &Write::whole(op, 1));
            Builder::before(ir, op).create(memref::Copy::on(source.buffer, place.buffer));
        }
        self.finish_op(ir, op, place)
    }
}

/// Creates an op that keeps none of the results that its declaration would infer.
fn insert_without_results(ir: &mut Ir, state: OpState, before: Op) {
    let new = ir.new_op(state, ir.loc(before));
    ir.move_op(new, Position::Before(before));
}

/// The type that a tensor had, even if the value has become a memref.
fn tensor_type(ty: Type) -> Type {
    match ty.is_ranked() {
        _ if ty.is_tensor() => ty,
        true => Type::tensor(ty.shape(), ty.element()),
        false => Type::new(tilery_ir::TypeKind::UnrankedTensor { element: ty.element() }),
    }
}

/// `arith.bitcast`, for integers with a sign too.
fn reinterpret_bits(b: &mut Builder<'_>, mut value: Value, to: Type) -> Value {
    let signless = |ty: Type| ty.bits().filter(|_| ty.is_int()).map_or(ty, Type::int);
    let steps = [
        (&builtin::UnrealizedCast, signless(b.type_of(value))),
        (&arith::Bitcast, signless(to)),
        (&builtin::UnrealizedCast, to),
    ];
    for (def, ty) in steps {
        if b.type_of(value) != ty {
            value = b.value(OpState::new(def).group(&[value]).result(ty));
        }
    }
    value
}

fn is_buffer_of(ir: &Ir, buffer: Value, tensor: Value) -> bool {
    ir.producer::<bufferization::ToBuffer>(buffer).is_some_and(|export| export.tensor(ir) == tensor)
}

/// Whether an op after `reader` writes or frees `buffer` directly.
fn is_changed_later(ir: &Ir, reader: Op, buffer: Value) -> bool {
    let block = ir.parent_block(reader).expect("the op is in a block");
    ir.users(buffer).any(|user| {
        let is_earlier = ir.ancestor_in(block, user).is_some_and(|user| ir.is_before(user, reader));
        !is_earlier && ir.own_effects(user).any(|effect| !matches!(effect, Effect::Reads(_) | Effect::Allocates))
    })
}
