//! Whether an op may write a tensor's buffer in place.

use tilery_dialects::tensor;
use tilery_ir::{Ir, Op};

use super::liveness::Read;
use super::places::{Access, Holder, Place, View};
use super::{Body, Why, builder_for};

/// A stretch of code around the op in hand.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// Code from `start` on that may run again. Then everything after `horizon` may follow the op in hand.
    Loop { start: u32, horizon: u32, is_parallel: bool },
    /// One region of the op at `position`. The positions after `skips.0` up to `skips.1` are its other regions.
    Branch { position: u32, skips: (u32, u32) },
}

/// A wish to write.
pub(super) struct Write<'t> {
    pub op: Op,
    pub operand: usize,
    /// The part of the operand's buffer that is written, if it is not all.
    pub part: Option<View>,
    /// Whether the op copes with another of its operands lying in the written memory, given if in the very same view.
    pub tolerates: &'t dyn Fn(&Ir, usize, bool) -> bool,
}

impl Write<'_> {
    pub fn whole(op: Op, operand: usize) -> Self {
        Write { op, operand, part: None, tolerates: &|_, _, _| false }
    }
}

/// A write that would have to be cleared against more reads than this gets a new buffer, which keeps time linear.
const MOST_READS: usize = 256;

impl Body<'_, '_> {
    /// The place that an op writes its result to: that of the operand, or else a new one, with the operand's
    /// elements if they matter.
    pub(super) fn destination(&mut self, ir: &mut Ir, write: &Write<'_>) -> Place {
        let place = self.place(ir, ir.operands(write.op)[write.operand]);
        let Some(why) = self.obstacle(ir, place, write) else {
            self.places.note_write(place);
            return place;
        };
        let is_copy = self.liveness.needs(ir, write.op, write.operand);
        self.duplicate(&mut builder_for(ir, write.op), write.op, place.buffer, is_copy, why)
    }

    /// Destinations for several operands of one op, apart from each other. They stay pinned for the caller.
    pub(super) fn destinations(
        &mut self,
        ir: &mut Ir,
        op: Op,
        operands: &[usize],
        shares: &dyn Fn(&Ir, usize, usize) -> bool,
    ) -> Vec<Place> {
        let claim = |&operand: &usize| {
            // Another of these operands in the same memory finds it pinned, and is copied before the op runs.
            let tolerates =
                |ir: &Ir, other, is_same| operands.contains(&other) || (is_same && shares(ir, other, operand));
            let place = self.destination(ir, &Write { op, operand, part: None, tolerates: &tolerates });
            self.places.pin(place);
            place
        };
        operands.iter().map(claim).collect()
    }

    /// Whether later ops overwrite the same tensor while this op's result is still needed. One new buffer now spares
    /// each of them one. A slice or a loop's tensor may be where the result has to end up, so that is not given up.
    fn is_better_left(&self, ir: &Ir, write: &Write<'_>) -> bool {
        let dest = ir.operands(write.op)[write.operand];
        let is_free =
            ir.defining_op(dest).is_some_and(|op| !super::is_view(ir, op)) && self.liveness.is_unspecified(dest);
        let (&[result], true) = (ir.results(write.op), is_free) else { return false };
        let next = self.liveness.next_overwrite(dest, self.liveness.end(write.op));
        next.zip(self.liveness.reads(result).last()).is_some_and(|(next, last)| last.position > next)
    }

    fn obstacle(&mut self, ir: &Ir, place: Place, write: &Write<'_>) -> Option<Why> {
        let (dest, storage) = (ir.operands(write.op)[write.operand], self.places.storage(place.storage));
        let is_shared =
            |scope: &Scope| matches!(*scope, Scope::Loop { start, is_parallel: true, .. } if storage.born < start);
        let reason = if storage.access == Access::ReadOnly {
            "{value} lies in an argument or a constant, which must not change"
        } else if self.scopes.iter().any(is_shared) {
            "{value} is shared by the trips of a parallel loop"
        } else if self.is_better_left(ir, write) {
            "a later op overwrites {value} while this result is still needed"
        } else if self.options.copy_before_write && !self.liveness.is_unspecified(dest) {
            "copy-before-write is set"
        } else {
            return self.loss(ir, place, write);
        };
        Some(Why::about(dest, reason))
    }

    /// A tensor that is still to be read, or an unfinished op, that has something in the written memory.
    pub(super) fn loss(&mut self, ir: &Ir, place: Place, write: &Write<'_>) -> Option<Why> {
        let (written, position) = (write.part.unwrap_or(place.view), self.liveness.position(write.op));
        let storage = self.places.storage(place.storage);
        let (pins, mut holders) = (storage.pins.clone(), std::mem::take(&mut storage.holders));
        let is_pinned = pins.iter().any(|&pinned| !self.places.are_disjoint(pinned, written, false));
        let mut loss = is_pinned.then(|| "this op, or one around it, already works in that memory".into());
        let (mut index, mut budget) = (holders.len(), MOST_READS);
        while loss.is_none() && index > 0 {
            index -= 1;
            let holder = holders[index];
            let repeats = self.scopes.iter().find_map(|scope| match *scope {
                Scope::Loop { start, horizon, .. } if holder.since < start => Some(horizon),
                _ => None,
            });
            let reads = self.liveness.reads(holder.tensor);
            let first = reads.partition_point(|read| read.position < repeats.map_or(position, |horizon| horizon + 1));
            if first == reads.len() {
                holders.swap_remove(index);
                continue;
            }
            loss = (first..reads.len()).find_map(|at| {
                let read = self.liveness.reads(holder.tensor)[at];
                budget = budget.saturating_sub(1);
                let reason = match budget {
                    0 => "{value} has too many later reads to rule out a conflict",
                    _ if self.is_harmless(ir, holder, read, write, written, repeats) => return None,
                    _ if read.position > position => "{value} is read again at {place}",
                    _ if repeats.is_some() => "{value} is read again at {place}, on the loop's next trip",
                    _ => "the same op also reads {value}",
                };
                Some(Why { reason, value: Some(holder.tensor), reader: Some(read.op) })
            });
        }
        self.places.storage(place.storage).holders = holders;
        loss
    }

    /// Whether `read` sees the same after the write. `repeats` is the horizon of the outermost loop that can run
    /// the write again without defining the holder anew.
    fn is_harmless(
        &mut self,
        ir: &Ir,
        holder: Holder,
        read: Read,
        write: &Write<'_>,
        written: View,
        repeats: Option<u32>,
    ) -> bool {
        let excludes = |scope: &Scope| match *scope {
            Scope::Branch { position, skips } => {
                (skips.0 + 1..=skips.1).contains(&read.position) && repeats.is_none_or(|horizon| horizon > position)
            }
            Scope::Loop { .. } => false,
        };
        if self.scopes.iter().any(excludes) {
            return true;
        }
        let across_trips = repeats.is_some();
        let is_own = || read.operand == write.operand || (write.tolerates)(ir, read.operand, holder.view == written);
        if read.op == write.op && !across_trips && is_own() {
            return true;
        }
        let mut seen = holder.view;
        if ir.is(read.op, &tensor::ExtractSlice) {
            seen = self.sliced(ir, seen, read.op);
        }
        self.places.are_disjoint(seen, written, across_trips)
            || insertions_into(ir, read).into_iter().any(|insertion| {
                let replaced = self.sliced(ir, holder.view, insertion);
                self.places.contains(replaced, written) && (!across_trips || self.places.is_fixed(replaced))
            })
    }
}

/// If `read` is the destination of an insertion: the ops that replace parts of it, which it thus does not read.
fn insertions_into(ir: &Ir, read: Read) -> Vec<Op> {
    match ir.parent_block(read.op) {
        _ if read.operand != 1 => Vec::new(),
        Some(block) if ir.is(read.op, &tensor::ParallelInsertSlice) => {
            ir.ops(block).filter(|&other| ir.operands(other).get(1) == ir.operands(read.op).get(1)).collect()
        }
        _ => ir.is(read.op, &tensor::InsertSlice).then_some(read.op).into_iter().collect(),
    }
}
