//! How much one launch of a kernel computes and moves, to compare its time with the machine's limits.

use rustc_hash::FxHashMap;
use tilery_dialects::{arith, math, rt};

use super::Kernel;
use crate::graph::element_bytes;
use crate::nest::{Access, Facts, Index, LoopSet, Nest, Node, NodeKind, Var};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    /// Operations on elements, of any type. A multiply-add is two, and a math function one.
    pub flops: f64,
    /// The part of its inputs and outputs that it touches, each byte once.
    pub bytes: f64,
}

/// The tasks of a fused kernel differ only at its edges, so of more than this many a sample is counted.
const MOST_TASKS: i64 = 509;

impl Kernel {
    /// `lengths` has the elements of each buffer, and `params` the values of the parameters.
    pub fn cost(&self, lengths: &[i64], params: &[i64]) -> Cost {
        let value = |index: &Index, rows: &[i64]| {
            let known = index.substitute(&mut |var| match var {
                Var::Param(number) => Index::constant(params[number]),
                Var::Row(number) => Index::constant(rows[number]),
                _ => Index::constant(0),
            });
            known.as_constant().unwrap_or(0).max(0)
        };
        let counts: Vec<i64> = self.rows.iter().map(|count| value(count, &[])).collect();
        let (mut flops, mut touched) = (0.0, FxHashMap::<usize, f64>::default());
        for (number, nest) in self.nests.iter().enumerate() {
            let tasks = if number < self.by_rows {
                counts.iter().fold(1, |all: i64, &count| all.saturating_mul(count))
            } else {
                1
            };
            let (facts, samples) = (Facts::of(nest), tasks.min(MOST_TASKS));
            for sample in 0..samples {
                let mut task = (i128::from(sample) * i128::from(tasks) / i128::from(samples)) as i64;
                let digit = |&count: &i64| {
                    let rest = task / count.max(1);
                    std::mem::replace(&mut task, rest) % count.max(1)
                };
                let rows: Vec<i64> = counts.iter().map(digit).collect();
                let extents: Vec<f64> = nest.loops.iter().map(|looped| value(&looped.extent, &rows) as f64).collect();
                count(nest, &facts, &extents, tasks as f64 / samples as f64, &mut flops, &mut touched);
            }
        }
        let bytes = |(buffer, (&element, &length))| {
            touched.get(&buffer).map_or(0.0, |count: &f64| count.min(length as f64)) * element_bytes(element) as f64
        };
        Cost { flops, bytes: self.buffers.iter().zip(lengths).enumerate().map(bytes).sum() }
    }
}

/// Adds the operations of `runs` runs of a nest, and the elements that they access in each buffer.
fn count(nest: &Nest, facts: &Facts, extents: &[f64], runs: f64, flops: &mut f64, touched: &mut FxHashMap<usize, f64>) {
    let volume = |counts: &dyn Fn(usize) -> bool| {
        (0..extents.len()).filter(|&d| counts(d)).map(|d| extents[d]).product::<f64>() * runs
    };
    let starts = nest.accumulators.iter().map(|accumulator| accumulator.initial);
    let outside_steps = nest.needed_by(starts.chain(nest.estimate).chain([nest.result]));
    for (id, node) in nest.nodes.iter().enumerate() {
        // Where there is an estimate, the reduction all but never runs.
        let is_in_step = facts.is_in_step[id] && nest.estimate.is_none();
        if is_in_step || outside_steps[id] {
            let points = volume(&|d| facts.varies[id].contains(d) && (is_in_step || !nest.loops[d].is_reduction));
            *flops += operations(node) * points;
            node.access().into_iter().for_each(|access: &Access| *touched.entry(access.tensor).or_default() += points);
        }
    }
    let stored = LoopSet::of(nest.store.offset());
    *touched.entry(nest.store.tensor).or_default() += volume(&|d| stored.contains(d));
}

fn operations(node: &Node) -> f64 {
    match node.kind {
        _ if node.is(&rt::DotBytes) => 8.0,
        _ if node.is(&math::Fma) => 2.0,
        NodeKind::Apply(..) if !node.is(&arith::IndexCast) => 1.0,
        _ => 0.0,
    }
}
