//! The entry's buffers over time, and the copies and allocations that remain.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tilery_dialects::{bufferization, memref};
use tilery_ir::remark::Origin;
use tilery_ir::{Block, Effect, Ir, Op, Type};
use tilery_schedule::Schedule;

use super::{Explanation, Remainder};

/// The steps of the entry's first block, and the buffers that it allocates.
pub struct Timeline {
    steps: Vec<Value>,
    buffers: Vec<(Op, Value)>,
}

fn bytes_of(ty: Type) -> Option<usize> {
    ty.element_count()?.checked_mul(ty.element().byte_size()?)
}

impl Explanation {
    /// The module must have its allocations and deallocations, but no plan yet.
    pub(super) fn timeline(&self) -> Timeline {
        let (ir, mut timeline, mut live) =
            (&self.ir, Timeline { steps: Vec::new(), buffers: Vec::new() }, FxHashMap::default());
        for op in self.entry.entry(ir).into_iter().flat_map(|block| ir.ops(block)) {
            let (at, step) = (self.source.op(ir.loc(op)), timeline.steps.len());
            if ir.is(op, &memref::Alloc) {
                let (ty, name) = (ir.type_of(ir.result(op)), self.source.name(Origin::Result(ir.loc(op), 0)));
                live.insert(ir.result(op), timeline.buffers.len());
                let entry = json!({ "name": name, "line": at.line, "type": ty.to_string(), "bytes": bytes_of(ty), "from": step });
                timeline.buffers.push((op, entry));
            } else if let Some(free) = ir.get::<memref::Dealloc>(op) {
                live.remove(&free.memref(ir))
                    .into_iter()
                    .for_each(|buffer| timeline.buffers[buffer].1["to"] = step.into());
            } else if !ir.regions(op).is_empty()
                || ir.own_effects(op).any(|effect| matches!(effect, Effect::Writes(_) | Effect::Unknown))
            {
                let kernel = Schedule::launched(ir, op).map(|number| self.schedule.kernel_name(number));
                timeline.steps.push(json!({ "kernel": kernel, "label": at.label, "line": at.line }));
            }
        }
        timeline
    }

    /// The module must be planned, and not yet lowered.
    pub(super) fn copies_and_allocations(&self) -> Vec<Remainder> {
        let ir = &self.ir;
        let remarks: FxHashMap<Op, _> = ir.remarks.iter().flatten().map(|remark| (remark.op, remark)).collect();
        let remainder = |op: Op| {
            let is_copy = ir.is(op, &memref::Copy) || ir.is(op, &bufferization::Clone);
            let buffer = if is_copy { ir.operands(op)[0] } else { ir.get::<memref::Alloc>(op)?.result(ir) };
            let (ty, at) = (ir.type_of(buffer), self.source.op(ir.loc(op)));
            let reason = match remarks.get(&op) {
                Some(remark) => self.source.reason(remark),
                None if at.name == ir.name(op) => "the program asks for it".into(),
                None if ir.is(op, &bufferization::Clone) => {
                    "the caller owns each result, and this buffer may not be the function's to give".into()
                }
                None if is_copy => format!("{} moves data that was not computed in its place", at.name),
                None => {
                    let name =
                        self.source.name(Origin::Result(ir.loc(op), 0)).unwrap_or(format!("the result of {}", at.name));
                    format!("it holds {name}, outside the arena: {}", why_unplanned(ir, op))
                }
            };
            let plain = ty.layout().map_or(ty, |_| Type::memref(ty.shape(), ty.element()));
            Some(Remainder { at, kind: if is_copy { "copy" } else { "allocation" }, what: plain.to_string(), reason })
        };
        ir.descendants(ir.root()).into_iter().filter_map(remainder).collect()
    }
}

fn why_unplanned(ir: &Ir, alloc: Op) -> &'static str {
    let (buffer, block) = (ir.result(alloc), ir.parent_block(alloc));
    let is_first = |block: Block| {
        ir.block_parent_op(block).and_then(|op| ir.get::<tilery_dialects::func::Func>(op)?.entry(ir)) == Some(block)
    };
    if bytes_of(ir.type_of(buffer)).is_none() {
        "its size is only known at run time"
    } else if !block.is_some_and(is_first) {
        "it is made inside a loop or a branch"
    } else if ir.users(buffer).any(|user| ir.is(user, &memref::Dealloc) && ir.parent_block(user) == block) {
        "there is no other temporary to share space with"
    } else {
        "it is returned, or passed on to a loop or a branch"
    }
}

impl Timeline {
    /// `offsets` has the place in the arena of each allocation that went there.
    pub fn to_json(&self, offsets: &[(Op, usize)]) -> Value {
        let offsets: FxHashMap<Op, usize> = offsets.iter().copied().collect();
        let placed = |(op, buffer): &(Op, Value)| {
            let mut buffer = buffer.clone();
            buffer["offset"] = offsets.get(op).copied().into();
            buffer
        };
        json!({ "steps": self.steps, "buffers": self.buffers.iter().map(placed).collect::<Value>() })
    }
}
