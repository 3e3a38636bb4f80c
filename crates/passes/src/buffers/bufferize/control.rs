//! Bufferizing blocks, branches and loops.
//!
//! At the head of a loop, each carried tensor has a writable storage that nothing else lives in. Entering the
//! loop counts as a write, which establishes that. The yield restores it, as a parallel move: buffers change slots
//! without a copy, unless they come from outside the loop or would fill two slots.

use std::iter::zip;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::{scf, shaped, tensor};
use tilery_ir::types::Strided;
use tilery_ir::{Block, Builder, DYNAMIC, Diagnostic, Ir, Layout, Op, Region, Type, Value};

use super::conflicts::Scope;
use super::places::{Access, Place, Places, StorageId};
use super::{Body, buffer_type, builder_for};
use crate::buffers::flow::{Control, Edge, Join, Target, ordered_blocks};

/// One tensor that a loop carries.
#[derive(Clone, Copy)]
struct Carried {
    slot: usize,
    /// Its place at the head of the loop. The buffer is the block argument.
    head: Place,
}

impl Body<'_, '_> {
    /// Bufferizes the regions of an op that runs them once.
    pub(super) fn regions(&mut self, ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
        ir.regions(op).to_vec().into_iter().try_for_each(|region| self.region(ir, region))
    }

    /// Bufferizes regions that may run many times, and at the same time.
    pub(super) fn parallel_regions(&mut self, ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
        self.enter_loop(op, true);
        self.regions(ir, op)?;
        self.scopes.pop();
        Ok(())
    }

    fn enter_loop(&mut self, op: Op, is_parallel: bool) -> u32 {
        let horizon = self.liveness.position(op);
        self.scopes.push(Scope::Loop { start: horizon + 1, horizon, is_parallel });
        horizon + 1
    }

    fn block(&mut self, ir: &mut Ir, block: Block) -> Result<(), Diagnostic> {
        let ops: Vec<Op> = ir.ops(block).filter(|&op| self.liveness.knows(op)).collect();
        ops.into_iter().try_for_each(|op| self.op(ir, op))
    }

    pub(super) fn control(&mut self, ir: &mut Ir, op: Op, control: Control) -> Result<(), Diagnostic> {
        match control {
            Control::For(join) => self.structured_loop(ir, op, &join, None),
            Control::While(head, exit) => self.structured_loop(ir, op, &head, Some(&exit)),
            Control::Choice(join) => {
                let (position, end) = (self.liveness.position(op), self.liveness.end(op));
                for region in ir.regions(op).to_vec() {
                    let last = ir.blocks(region).iter().map(|&block| self.liveness.span(block).1).max();
                    self.scopes.push(Scope::Branch { position, skips: (last.unwrap_or(end), end) });
                    self.region(ir, region)?;
                    self.scopes.pop();
                }
                self.meet(ir, &join, position, &|ir, buffer| !ir.is_defined_inside(buffer, op))
            }
        }
    }

    /// Places the outputs of a join whose edges are all bufferized.
    fn meet(
        &mut self,
        ir: &mut Ir,
        join: &Join,
        since: u32,
        is_visible: &dyn Fn(&Ir, Value) -> bool,
    ) -> Result<(), Diagnostic> {
        for slot in join.slots(ir, Type::is_tensor) {
            let outputs = join.outputs(ir, slot);
            let sources: Vec<Place> = join.edges.iter().map(|edge| self.place(ir, edge.values(ir)[slot])).collect();
            let first = sources.first().filter(|first| sources.iter().all(|other| other.buffer == first.buffer));
            if let Some(&place) = first.filter(|place| is_visible(ir, place.buffer)) {
                outputs.iter().for_each(|&output| self.places.assign(output, place, since));
                self.idle_slots.push((join.clone(), slot));
                continue;
            }
            let mut sites: Vec<(Op, Place)> = zip(join.edges.iter().map(|edge| edge.op()), sources).collect();
            let place = self.unite(ir, outputs[0], &mut sites)?;
            zip(&join.edges, &sites).for_each(|(edge, site)| edge.set(ir, slot, site.1.buffer));
            for output in outputs {
                ir.set_type(output, ir.type_of(place.buffer));
                self.places.assign(output, Place { buffer: output, ..place }, since);
            }
        }
        Ok(())
    }

    /// Casts the buffers of `sites` to one type, each before its op, and makes `output` a buffer that is any of them.
    pub(super) fn unite(&mut self, ir: &mut Ir, output: Value, sites: &mut [(Op, Place)]) -> Result<Place, Diagnostic> {
        let types: Vec<Type> = sites.iter().map(|site| ir.type_of(site.1.buffer)).collect();
        let ty = match types.first() {
            Some(&first) if types.iter().all(|&ty| ty == first) => first,
            first => buffer_type(*first.unwrap_or(&ir.type_of(output)), false),
        };
        ir.set_type(output, ty);
        let mut united = self.places.new_storage(output, Access::Owned, u32::MAX);
        for (op, place) in &mut *sites {
            *place = self.convert(&mut builder_for(ir, *op), *op, *place, ty)?;
            self.places.merge(united.storage, place.storage);
        }
        if let Some(first) = sites.first().filter(|first| sites.iter().all(|site| site.1.view == first.1.view)) {
            united.view = first.1.view;
        }
        Ok(united)
    }

    /// An `scf.while` has an `exit`, through which its results leave; any other loop leaves from its head.
    fn structured_loop(&mut self, ir: &mut Ir, op: Op, head: &Join, exit: Option<&Join>) -> Result<(), Diagnostic> {
        let (position, slots) = (self.liveness.position(op), head.slots(ir, Type::is_tensor));
        let inits = self.claim_edge(ir, head.edges[0], &slots);
        let start = self.enter_loop(op, false);
        let carried = self.open_head(ir, head, &slots, &inits, start);
        self.pass(ir, head.edges[0], &carried, &inits)?;
        self.block(ir, ir.body(op))?;
        let mut leaving = Vec::new();
        if let Some(exit) = exit {
            let after = scf::While { op }.after_block(ir);
            for slot in exit.slots(ir, Type::is_tensor) {
                let place = self.place(ir, exit.edges[0].values(ir)[slot]);
                exit.edges[0].set(ir, slot, place.buffer);
                exit.outputs(ir, slot).into_iter().for_each(|output| ir.set_type(output, ir.type_of(place.buffer)));
                let argument = ir.arguments(after)[slot];
                self.places.assign(argument, Place { buffer: argument, ..place }, self.liveness.span(after).0);
                leaving.push((slot, place));
            }
            self.block(ir, after)?;
        }
        let yielded = self.repeat_edge(ir, head.edges[1], &carried, start)?;
        self.scopes.pop();

        // A slot that comes back unchanged is not needed. The others may have swapped their buffers in any way.
        let mut stable = FxHashMap::default();
        let mut moving = None;
        for ((carried, &init), yielded) in zip(zip(&carried, &inits), yielded) {
            self.places.unpin(init);
            self.places.merge(init.storage, carried.head.storage);
            if yielded.view == carried.head.view {
                let passed = head.edges[0].values(ir)[carried.slot];
                ir.replace_uses(carried.head.buffer, passed);
                self.idle_slots.push((head.clone(), carried.slot));
                stable.insert(carried.head.view, (init, passed));
            } else {
                self.places.merge(init.storage, yielded.storage);
                self.places.merge(init.storage, *moving.get_or_insert(init.storage));
            }
        }
        if exit.is_none() {
            leaving = carried.iter().map(|carried| (carried.slot, carried.head)).collect();
        }
        for (slot, inside) in leaving {
            let result = ir.results(op)[slot];
            let place = match (stable.get(&inside.view), exit) {
                (None, _) => self.places.somewhere_in(inside.storage, result),
                (Some(&(init, _)), None) => init,
                (Some(&(init, passed)), Some(exit)) if exit.edges[0].values(ir)[slot] == passed => {
                    ir.replace_uses(exit.outputs(ir, slot)[0], passed);
                    self.idle_slots.push((exit.clone(), slot));
                    init
                }
                (Some(&(init, _)), Some(_)) => Place { buffer: result, ..init },
            };
            self.places.assign(result, place, position);
        }
        Ok(())
    }

    /// Gives the tensors that enter a loop buffers that it may write. They stay pinned.
    fn claim_edge(&mut self, ir: &mut Ir, edge: Edge, slots: &[usize]) -> Vec<Place> {
        let operands: Vec<usize> = slots.iter().map(|slot| edge.range(ir).start + slot).collect();
        self.destinations(ir, edge.op(), &operands, &|_, _, _| false)
    }

    fn open_head(&mut self, ir: &mut Ir, join: &Join, slots: &[usize], inits: &[Place], start: u32) -> Vec<Carried> {
        let open = |(&slot, init): (&usize, &Place)| {
            let (outputs, ty) = (join.outputs(ir, slot), carried_type(ir.type_of(init.buffer)));
            outputs.iter().for_each(|&output| ir.set_type(output, ty));
            let head = self.places.new_storage(outputs[0], Access::Owned, start);
            self.places.assign(outputs[0], head, start);
            Carried { slot, head }
        };
        zip(slots, inits).map(open).collect()
    }

    /// Puts the buffers of `places` on an edge to the head of a loop, and returns them as they were passed.
    fn pass(
        &mut self,
        ir: &mut Ir,
        edge: Edge,
        carried: &[Carried],
        places: &[Place],
    ) -> Result<Vec<Place>, Diagnostic> {
        let pass = |(carried, &place): (&Carried, &Place)| {
            let ty = ir.type_of(carried.head.buffer);
            let passed = self.convert(&mut Builder::before(ir, edge.op()), edge.op(), place, ty)?;
            self.places.made.push(passed.buffer);
            edge.set(ir, carried.slot, passed.buffer);
            Ok(passed)
        };
        zip(carried, places).map(pass).collect()
    }

    /// Bufferizes an edge back to the head of the loop that begins at `start`.
    fn repeat_edge(
        &mut self,
        ir: &mut Ir,
        edge: Edge,
        carried: &[Carried],
        start: u32,
    ) -> Result<Vec<Place>, Diagnostic> {
        let mut places: Vec<Place> =
            carried.iter().map(|carried| self.place(ir, edge.values(ir)[carried.slot])).collect();
        let stays = |(carried, place): &(&Carried, &Place)| place.view == carried.head.view;
        let mut taken: FxHashSet<StorageId> =
            zip(carried, &places).filter(stays).map(|pair| self.places.class(pair.1.storage)).collect();
        for (carried, place) in zip(carried, &mut places) {
            if place.view == carried.head.view {
                *place = carried.head;
                continue;
            }
            let storage = self.places.storage(place.storage);
            let is_local = storage.born >= start && storage.access == Access::Owned;
            if !(is_local && taken.insert(self.places.class(place.storage))) {
                let is_copy = self.liveness.needs(ir, edge.op(), edge.range(ir).start + carried.slot);
                let why = super::Why::about(
                    edge.values(ir)[carried.slot],
                    "the loop may overwrite what it carries, and the memory of {value} is not its own",
                );
                *place = self.duplicate(&mut Builder::before(ir, edge.op()), edge.op(), place.buffer, is_copy, why);
            }
        }
        self.pass(ir, edge, carried, &places)
    }

    fn region(&mut self, ir: &mut Ir, region: Region) -> Result<(), Diagnostic> {
        let blocks = ordered_blocks(ir, region);
        if blocks.len() < 2 {
            return blocks.into_iter().try_for_each(|block| self.block(ir, block));
        }
        let joins = self.module.block_joins(ir, &blocks);
        let is_loop_head = |block: &Block| {
            let is_back = |edge: &Edge| self.liveness.position(edge.op()) > self.liveness.span(*block).0;
            joins.get(block).is_some_and(|join| join.edges.iter().any(is_back))
        };
        let mut heads: FxHashMap<Block, Option<Vec<Carried>>> =
            blocks.iter().copied().filter(is_loop_head).map(|b| (b, None)).collect();
        let horizon = blocks
            .iter()
            .find(|block| heads.contains_key(block))
            .map_or(u32::MAX, |&block| self.liveness.span(block).0);
        let (mut pinned, mut merges) = (Vec::new(), Vec::new());
        for block in blocks {
            let (start, depth) = (self.liveness.span(block).0, self.scopes.len());
            self.scopes.extend((start >= horizon).then_some(Scope::Loop { start, horizon, is_parallel: false }));
            if let Some(join) = joins.get(&block).filter(|_| !heads.contains_key(&block)) {
                self.meet(ir, join, start, &|_, _| false)?;
            }
            self.block(ir, block)?;
            let branch = ir.terminator(block);
            for (index, target) in ir.successors(branch).to_vec().into_iter().enumerate() {
                let Some(carried) = heads.get_mut(&target).filter(|_| ir.def(branch).successor_operands.is_some())
                else {
                    continue;
                };
                let (edge, head_start) = (Edge::Successor(branch, index), self.liveness.span(target).0);
                let passed = if let Some(carried) = carried.as_ref().filter(|_| head_start <= start) {
                    self.repeat_edge(ir, edge, carried, head_start)?
                } else {
                    let slots: Vec<usize> = match carried {
                        Some(carried) => carried.iter().map(|carried| carried.slot).collect(),
                        None => joins[&target].slots(ir, Type::is_tensor),
                    };
                    let inits = self.claim_edge(ir, edge, &slots);
                    pinned.extend(&inits);
                    let carried =
                        carried.get_or_insert_with(|| self.open_head(ir, &joins[&target], &slots, &inits, head_start));
                    self.pass(ir, edge, carried, &inits)?
                };
                merges.extend(
                    zip(carried.iter().flatten(), passed).map(|(carried, place)| (carried.head.storage, place.storage)),
                );
            }
            self.scopes.truncate(depth);
        }
        pinned.into_iter().for_each(|place| self.places.unpin(place));
        merges.into_iter().for_each(|(a, b)| self.places.merge(a, b));
        Ok(())
    }

    /// Each thread works on its slices of the outputs where they lie.
    pub(super) fn forall(&mut self, ir: &mut Ir, forall: scf::Forall) -> Result<(), Diagnostic> {
        let (op, shared) = (forall.op, forall.shared_outs(ir).to_vec());
        let operands: Vec<usize> = (ir.operands(op).len() - shared.len()..ir.operands(op).len()).collect();
        let outputs = self.destinations(ir, op, &operands, &|_, _, _| false);
        let start = self.enter_loop(op, true);
        let writes: Vec<Op> = ir.ops(forall.writes_block(ir)).collect();
        for (&argument, output) in zip(&shared, &outputs) {
            let is_inserted = writes.iter().any(|&write| ir.operands(write).get(1) == Some(&argument));
            let place = self.places.new_storage(
                output.buffer,
                if is_inserted { Access::Borrowed } else { Access::ReadOnly },
                start,
            );
            self.places.assign(argument, place, start);
        }
        let (body, end) = (forall.body(ir), ir.terminator(forall.body(ir)));
        for inner in ir.ops(body).take_while(|&inner| inner != end).collect::<Vec<_>>() {
            self.op(ir, inner)?;
        }
        self.insert_in_parallel(ir, &writes, end)?;
        self.scopes.pop();
        let join = Join {
            edges: vec![Edge::Operands(op, ir.operands(op).len() - shared.len())],
            targets: vec![Target::Arguments(body, forall.rank(ir)), Target::Results(op)],
        };
        for (slot, output) in outputs.into_iter().enumerate() {
            self.places.unpin(output);
            self.places.assign(ir.results(op)[slot], output, start - 1);
            self.idle_slots.push((join.clone(), slot));
        }
        Ok(())
    }

    /// The `writes` of a forall happen at once, so a source that would be overwritten first is copied aside.
    fn insert_in_parallel(&mut self, ir: &mut Ir, writes: &[Op], end: Op) -> Result<(), Diagnostic> {
        let (mut written, mut copies) = (Vec::new(), Vec::new());
        for &write in writes {
            tilery_ir::ensure!(ir, write, ir.is(write, &tensor::ParallelInsertSlice), "cannot be bufferized");
            let [mut source, dest] = [0, 1].map(|operand| self.place(ir, ir.operands(write)[operand]));
            let part = self.sliced(ir, dest.view, write);
            let [from, to] = [source, dest].map(|place| self.places.class(place.storage));
            let is_overwritten = |written: &[_], places: &Places| {
                written.iter().any(|&(storage, part)| storage == from && !places.are_disjoint(part, source.view, false))
            };
            let moves = part != source.view || is_overwritten(&written, &self.places);
            if moves && self.liveness.needs(ir, write, 0) {
                written.push((to, part));
                if is_overwritten(&written, &self.places) {
                    let why =
                        super::Why::about(ir.operands(write)[0], "an insertion overwrites {value} before it is read");
                    source = self.duplicate(&mut Builder::before(ir, end), write, source.buffer, true, why);
                }
                copies.push((source.buffer, dest.buffer, shaped::shallow_slices(ir, write)));
            }
            self.replaced.push(write);
        }
        for (source, dest, slices) in copies {
            super::create::copy_into_slice(&mut Builder::before(ir, end), source, dest, &slices);
        }
        Ok(())
    }
}

/// A type that both a buffer of type `first` and any new buffer can have.
fn carried_type(first: Type) -> Type {
    match first.strided().filter(|_| !first.has_identity_layout()) {
        Some(layout) => {
            let common = |(&a, b): (&i64, i64)| if a == b { a } else { DYNAMIC };
            let strides = zip(&layout.strides, Strided::row_major(first.shape()).strides).map(common).collect();
            first.with_layout(Layout::Strided(Strided { offset: common((&layout.offset, 0)), strides }))
        }
        None => first,
    }
}
