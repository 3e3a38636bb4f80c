//! Overlaps a task's memory traffic with its arithmetic.
//!
//! In a group of nests, some only move data and others only compute, so the processor would do one thing at a time.
//! Instead, the nests with time to spare prefetch what the others will read or write, in this task or the next.

use super::Kernel;
use super::plan::{Plan, step_length};
use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{Access, Index, Nest, Var, at, likely};

/// The part of a buffer that one task touches: `runs` of `length` elements, each `pitch` after the last.
pub struct Stream {
    pub buffer: usize,
    pub start: Index,
    pub length: i64,
    pub runs: i64,
    pub pitch: i64,
    /// The elements in a cache line.
    pub line: i64,
    pub fits_first_level: bool,
}

/// `plans` are those of the nests that run by rows.
pub fn assign(kernel: &Kernel, plans: &mut [Plan], machine: &Machine) {
    let Some(last) = kernel.rows.len().checked_sub(1).map(Var::Row) else { return };
    let mut found: Vec<(usize, Stream)> = Vec::new();
    for (user, plan) in plans.iter().enumerate() {
        let nest = &plan.nest;
        let loads = nest.loads().filter(|&(id, _)| {
            nest.nodes[id].operands.is_empty() && (nest.estimate.is_none() || !plan.facts.is_in_step[id])
        });
        for access in loads.map(|load| load.1).chain([&nest.store]) {
            let is_new = found.iter().all(|(_, stream)| stream.buffer != access.tensor);
            if let Some(&element) =
                kernel.buffers.get(access.tensor).filter(|_| is_new && access.offset().mentions(last))
            {
                found.extend(footprint(nest, access, element_bytes(element), machine).map(|stream| (user, stream)));
            }
        }
    }
    let mut burdens = vec![1.0; plans.len()];
    found.iter().for_each(|&(user, _)| burdens[user] += 1.0);
    for (user, mut stream) in found {
        let spare = |number: &usize| plans[*number].cycles / burdens[*number];
        let host = (0..plans.len()).max_by(|a, b| spare(a).total_cmp(&spare(b))).expect("the user is a candidate");
        if user <= host {
            stream.start = stream.start.substitute(&mut |var| Index::var(var) + i64::from(var == last));
        }
        burdens[host] += 1.0;
        plans[host].streams.push(stream);
    }
}

fn footprint(nest: &Nest, access: &Access, bytes: i64, machine: &Machine) -> Option<Stream> {
    let extent = |d: usize| likely(&nest.loops[d].extent);
    let mut steps: Vec<(i64, i64)> =
        (0..nest.loops.len()).map(|d| (step_length(access.offset(), d), extent(d))).collect();
    steps.sort_unstable();
    let (line, mut length, mut outer) = (64 / bytes, 1, Vec::new());
    for (step, extent) in steps.into_iter().filter(|&(step, extent)| step > 0 && extent > 1) {
        if step <= length + length / 8 + line {
            length += step.checked_mul(extent - 1).filter(|reach| *reach < 1 << 40)?;
        } else {
            outer.push((step, extent));
        }
    }
    let (pitch, runs) = if let [only] = outer[..] { only } else { outer.is_empty().then_some((0, 1))? };
    let total = length.checked_mul(runs)?.checked_mul(bytes)?;
    let start = at(access.offset(), &vec![0.into(); nest.loops.len()]);
    let stream =
        Stream { buffer: access.tensor, start, length, runs, pitch, line, fits_first_level: total <= machine.l1 / 5 };
    (length >= 2 * line && total <= machine.l2 / 4).then_some(stream)
}
