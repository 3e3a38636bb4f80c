//! Bufferizing functions and calls.
//!
//! A call knows its callee by a [`Summary`]. A recursive function has none yet when it is first called, so it gets a
//! contract instead: it writes no argument, and each result is a new buffer. A function without a body may write
//! what `bufferization.access` does not rule out, and its results are new buffers too.

use std::iter::zip;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::{func, memref, shaped};
use tilery_ir::{Attr, Attrs, Builder, Diagnostic, Ir, Layout, Op, OpState, Type, Value};

use super::places::{Access, Place, StorageId};
use super::{Body, BoundaryLayout, Module, buffer_type, recast_type};

#[derive(Clone)]
pub(super) struct Summary {
    pub arguments: Vec<Argument>,
    /// `None` for a result that is no tensor.
    results: Vec<Option<Outcome>>,
}

#[derive(Clone, Copy)]
pub(super) struct Argument {
    ty: Type,
    pub is_read: bool,
    is_written: bool,
}

#[derive(Clone)]
struct Outcome {
    ty: Type,
    access: Access,
    /// The argument that has the very same view.
    same_as: Option<usize>,
    /// The arguments that it may overlap.
    arguments: Vec<usize>,
    /// The first result that it may overlap.
    group: usize,
}

impl Module<'_> {
    /// The summary of the function that `op` calls, if it is a call that is bufferized.
    pub(super) fn callee(&self, ir: &Ir, op: Op) -> Option<&Summary> {
        self.summaries.get(&ir.get::<func::Call>(op)?.target(ir, &self.symbols)?.op)
    }

    /// The functions in `table`, each after those that it calls. Those that close a cycle get their contracts.
    pub(super) fn callees_first(&mut self, ir: &Ir, table: Op) -> Vec<func::Func> {
        let (mut order, mut is_done) = (Vec::new(), FxHashMap::<Op, bool>::default());
        let mut stack: Vec<(func::Func, bool)> =
            ir.children(table).filter_map(|op| Some((ir.get(op)?, false))).collect();
        stack.reverse();
        while let Some((function, has_visited_callees)) = stack.pop() {
            if has_visited_callees {
                is_done.insert(function.op, true);
                order.push(function);
            } else if let std::collections::hash_map::Entry::Vacant(entry) = is_done.entry(function.op) {
                entry.insert(false);
                stack.push((function, true));
                for callee in
                    ir.find_all::<func::Call>(function.op).into_iter().filter_map(|call| call.target(ir, &self.symbols))
                {
                    match is_done.get(&callee.op) {
                        None => stack.push((callee, false)),
                        Some(false) if self.options.function_boundaries => {
                            _ = self.summaries.insert(callee.op, self.contract(ir, callee))
                        }
                        Some(_) => {}
                    }
                }
            }
        }
        order
    }

    fn boundary_type(&self, ty: Type, layout: Option<&Attr>) -> Type {
        if !ty.is_tensor() {
            return ty;
        }
        let plain = buffer_type(ty, self.options.boundary_layout == BoundaryLayout::Identity);
        match layout {
            Some(Attr::Map(map)) if ty.is_ranked() && map.dim_count() == ty.rank() => {
                plain.with_layout(Layout::Map(map.clone()))
            }
            Some(Attr::Strided(layout)) if ty.is_ranked() && layout.strides.len() == ty.rank() => {
                plain.with_layout(Layout::Strided((**layout).clone()))
            }
            _ => plain,
        }
    }

    /// What can be said of a function without looking at its body.
    fn contract(&self, ir: &Ir, function: func::Func) -> Summary {
        let is_external = function.entry(ir).is_none();
        let default_access = if self.options.whole_program { "read" } else { "read-write" };
        let argument = |(index, &ty): (usize, &Type)| {
            let attr = |name| function.argument_attr(ir, index, name);
            let access = attr("bufferization.access").and_then(Attr::as_str).unwrap_or(default_access);
            let is_written = is_external && ty.is_tensor() && access.ends_with("write");
            Argument {
                ty: self.boundary_type(ty, attr("bufferization.buffer_layout")),
                is_read: access.starts_with("read"),
                is_written,
            }
        };
        let inputs = function.inputs(ir);
        let outcome = |(group, &ty): (usize, &Type)| {
            let (access, arguments) = (Access::Owned, Vec::new());
            ty.is_tensor().then(|| Outcome {
                ty: self.boundary_type(ty, None),
                access,
                same_as: None,
                arguments,
                group,
            })
        };
        let results = function.result_types(ir).iter().enumerate().map(outcome).collect();
        Summary { arguments: inputs.iter().enumerate().map(argument).collect(), results }
    }

    pub(super) fn function(&mut self, ir: &mut Ir, function: func::Func) -> Result<(), Diagnostic> {
        let has_tensors = |ir: &Ir, values: &[Value]| values.iter().any(|&value| ir.type_of(value).is_tensor());
        let is_bufferized = self.handles(ir, function.op);
        let is_recursive = self.summaries.contains_key(&function.op);
        let mut summary = self.contract(ir, function);
        let has_work = function.inputs(ir).iter().any(|ty| ty.is_tensor())
            || ir.any_op(function.op, &mut |op| has_tensors(ir, ir.results(op)) || has_tensors(ir, ir.operands(op)));
        if let Some(entry) = function.entry(ir).filter(|_| has_work) {
            let mut body = Body::new(ir, self, function.op);
            let is_exported = body.options.whole_program && ir.is_public(function);
            let mut arguments = Vec::new();
            for (index, argument) in ir.arguments(entry).to_vec().into_iter().enumerate() {
                if is_bufferized && ir.type_of(argument).is_tensor() {
                    let marked = function.argument_attr(ir, index, "bufferization.writable").and_then(Attr::as_bool);
                    let access = if marked.unwrap_or(!is_exported) && !is_recursive {
                        Access::Borrowed
                    } else {
                        Access::ReadOnly
                    };
                    ir.set_type(argument, summary.arguments[index].ty);
                    let place = body.places.new_storage(argument, access, 0);
                    body.places.storage(place.storage).arguments.push(index);
                    body.places.assign(argument, place, 0);
                    summary.arguments[index].is_read = body.liveness.is_read(argument);
                    arguments.push((index, place));
                }
            }
            body.regions(ir, function.op)?;
            if is_bufferized {
                body.returns(ir, function, &mut summary, &arguments, is_exported || is_recursive, is_recursive)?;
                body.places.written_arguments.iter().for_each(|&index| summary.arguments[index].is_written = true);
            }
            body.finish(ir);
        }
        if is_bufferized {
            let inputs: Vec<Type> = summary.arguments.iter().map(|argument| argument.ty).collect();
            let results = zip(&summary.results, function.result_types(ir))
                .map(|(outcome, &ty)| outcome.as_ref().map_or(ty, |o| o.ty));
            function.set_signature(ir, &inputs, &results.collect::<Vec<_>>());
            remove_tensor_attrs(ir, function);
            self.summaries.insert(function.op, summary);
        }
        Ok(())
    }
}

/// Removes what was said about arguments that no longer are tensors.
fn remove_tensor_attrs(ir: &mut Ir, function: func::Func) {
    let Some(lists) = ir.remove_attr(function, "arg_attrs") else { return };
    let is_kept = |entry: &(&str, &Attr)| !matches!(entry.0, "bufferization.writable" | "bufferization.buffer_layout");
    let kept = |attrs: &Attrs| attrs.iter().filter(is_kept).map(|(name, attr)| (name, attr.clone())).collect();
    let lists: Vec<Attrs> = lists.items().iter().filter_map(Attr::as_dict).map(kept).collect();
    if lists.iter().any(|attrs| !attrs.is_empty()) {
        ir.set_attr(function, "arg_attrs", Attr::array(lists.into_iter().map(|attrs| Attr::Dict(attrs.into()))));
    }
}

impl Body<'_, '_> {
    /// Bufferizes the function's returns, and describes its results in `summary`.
    fn returns(
        &mut self,
        ir: &mut Ir,
        function: func::Func,
        summary: &mut Summary,
        arguments: &[(usize, Place)],
        gives_new_buffers: bool,
        has_fixed_types: bool,
    ) -> Result<(), Diagnostic> {
        let ends = ir.blocks(function.body(ir)).iter().map(|&block| ir.terminator(block));
        let returns: Vec<Op> = ends.filter(|&end| ir.is(end, &func::Return)).collect();
        let mut given = FxHashSet::<(Op, StorageId)>::default();
        let mut storages = Vec::new();
        for (index, outcome) in summary.results.iter_mut().enumerate() {
            let Some(outcome) = outcome else { continue };
            let mut places: Vec<Place> = returns.iter().map(|&end| self.place(ir, ir.operands(end)[index])).collect();
            for (&end, place) in zip(&returns, &mut places) {
                let storage = self.places.storage(place.storage);
                let (is_own, is_on_stack) = (storage.access == Access::Owned, storage.is_on_stack);
                if is_on_stack
                    || (gives_new_buffers && !(is_own && given.insert((end, self.places.class(place.storage)))))
                {
                    let is_copy = self.liveness.needs(ir, end, index);
                    let why = super::Why::about(
                        ir.operands(end)[index],
                        "each result needs a buffer of its own, which {value} lacks",
                    );
                    *place = self.duplicate(&mut Builder::before(ir, end), end, place.buffer, is_copy, why);
                }
            }
            if self.options.boundary_layout == BoundaryLayout::Inferred && !has_fixed_types {
                let uncast = |place: &Place| match ir.producer::<memref::Cast>(place.buffer) {
                    Some(cast) if ir.type_of(place.buffer) == outcome.ty => cast.source(ir),
                    _ => place.buffer,
                };
                let buffers: Vec<Value> = places.iter().map(uncast).collect();
                if let [first, rest @ ..] = &ir.types_of(&buffers)[..]
                    && rest.iter().all(|ty| ty == first)
                {
                    outcome.ty = *first;
                    zip(&mut places, buffers).for_each(|(place, buffer)| place.buffer = buffer);
                }
            }
            for (&end, place) in zip(&returns, &mut places) {
                *place = self.convert(&mut Builder::before(ir, end), end, *place, outcome.ty)?;
                ir.set_operand(end, index, place.buffer);
            }
            let is_everywhere = |argument: &&(usize, Place)| {
                !places.is_empty() && places.iter().all(|place| place.view == argument.1.view)
            };
            outcome.same_as = arguments.iter().find(is_everywhere).map(|argument| argument.0);
            storages.push((index, places));
        }
        if gives_new_buffers {
            return Ok(());
        }
        for pair in storages.iter().flat_map(|(_, places)| places.windows(2)) {
            self.places.merge(pair[0].storage, pair[1].storage);
        }
        let mut groups = FxHashMap::default();
        for (index, places) in storages {
            let (Some(outcome), Some(place)) = (&mut summary.results[index], places.first()) else { continue };
            outcome.group = *groups.entry(self.places.class(place.storage)).or_insert(index);
            let storage = self.places.storage(place.storage);
            (outcome.access, outcome.arguments) = (storage.access, storage.arguments.to_vec());
        }
        Ok(())
    }

    pub(super) fn call(&mut self, ir: &mut Ir, call: Op) -> Result<(), Diagnostic> {
        let summary = self.module.callee(ir, call).expect("the callee has a summary").clone();
        let position = self.liveness.position(call);
        let written: Vec<usize> =
            (0..summary.arguments.len()).filter(|&index| summary.arguments[index].is_written).collect();
        let mut places: Vec<Option<Place>> = vec![None; summary.arguments.len()];
        for (&index, place) in zip(&written, self.destinations(ir, call, &written, &|_, _, _| false)) {
            self.places.unpin(place);
            places[index] = Some(place);
        }
        let mut state = OpState::like(ir, call);
        for (index, (place, argument)) in zip(&mut places, &summary.arguments).enumerate() {
            let operand = ir.operands(call)[index];
            if place.is_none() && self.liveness.is_tensor(call, index) {
                *place = Some(self.place(ir, operand));
            }
            if let Some(place) = place {
                let passed = self.convert(&mut Builder::before(ir, call), call, *place, argument.ty)?;
                state.operands[index] = passed.buffer;
                if passed.view != place.view {
                    *place = passed;
                }
            }
        }
        let mut groups = FxHashMap::default();
        zip(&mut state.results, &summary.results)
            .for_each(|(ty, outcome)| *ty = outcome.as_ref().map_or(*ty, |outcome| outcome.ty));
        let new = Builder::before(ir, call).create(state);
        self.replaced.push(call);
        for ((result, buffer), outcome) in
            zip(zip(ir.results(call).to_vec(), ir.results(new).to_vec()), &summary.results)
        {
            let Some(outcome) = outcome else {
                ir.replace_uses(result, buffer);
                continue;
            };
            let tensor = ir.type_of(result);
            let mut place = match outcome.same_as.and_then(|index| places[index]) {
                Some(place) => place,
                None => {
                    let born = if outcome.access == Access::Owned { position } else { 0 };
                    let place = self.places.new_storage(buffer, outcome.access, born);
                    self.places.merge(place.storage, *groups.entry(outcome.group).or_insert(place.storage));
                    outcome
                        .arguments
                        .iter()
                        .filter_map(|&index| places[index])
                        .for_each(|other| self.places.merge(place.storage, other.storage));
                    place
                }
            };
            let ty = recast_type(ir.type_of(place.buffer), tensor);
            place.buffer = shaped::cast(&mut Builder::before(ir, call), place.buffer, ty);
            self.places.assign(result, place, position);
        }
        Ok(())
    }
}
