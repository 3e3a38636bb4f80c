//! Each kernel's time, set against what it has to do and what the machine can do.

use std::fmt;
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tilery_schedule::Cost;

use super::{Explanation, SourceOp};
use crate::{Array, Error, Function, KernelTime, Limits};

/// Prints as a table.
pub struct Profile {
    /// The sum of the least times of a call's launches and of all else in it.
    pub time: Duration,
    pub limits: Limits,
    /// Slowest first.
    pub kernels: Vec<KernelProfile>,
}

/// One kernel, summed over its launches in a call.
pub struct KernelProfile {
    pub(super) number: usize,
    pub name: String,
    pub time: Duration,
    pub launches: usize,
    /// Of its largest launch.
    pub tasks: usize,
    pub threads: usize,
    /// The loops and tiles of each nest.
    pub plan: Vec<String>,
    /// What was fused into its first launch.
    pub ops: Vec<SourceOp>,
    /// The first line of each other place that launches it.
    pub other_lines: Vec<usize>,
    pub flops: f64,
    pub bytes: f64,
    /// `compute`, or the level of memory whose bandwidth allows less.
    pub limit: &'static str,
    /// The time that the limit allows, over the time that it takes.
    pub share: f64,
}

impl Explanation {
    /// Times the kernels in `runs` calls of the function that this explains.
    pub fn profile(
        &self,
        function: &Function,
        inputs: &[Array],
        runs: usize,
        limits: Limits,
    ) -> Result<Profile, Error> {
        let (kernels, rest) = function.time_parts(inputs, runs.max(1))?;
        let time = rest + kernels.iter().map(|kernel| kernel.time).sum::<Duration>();
        let is_known = |kernel: &KernelTime| {
            let slots = || {
                self.schedule
                    .signature(kernel.number)
                    .iter()
                    .map(|ty| if ty.is_memref() { 3 } else { 1 })
                    .sum::<usize>()
            };
            kernel.number < self.schedule.kernel_count()
                && self.schedule.describe(kernel.number).1 == kernel.plan
                && kernel.slots.iter().all(|own| own.len() >= slots())
        };
        if !kernels.iter().all(is_known) {
            return Err(Error::new("the function was compiled in another way than its explanation"));
        }
        Ok(Profile { kernels: kernels.iter().map(|kernel| self.kernel(kernel, &limits)).collect(), time, limits })
    }

    fn kernel(&self, timed: &KernelTime, limits: &Limits) -> KernelProfile {
        let (signature, mut known) = (self.schedule.signature(timed.number), FxHashMap::default());
        let (mut total, mut largest, mut tasks) = (Cost::default(), 0f64, 0);
        for slots in &timed.slots {
            // A flat buffer's last slot of three is its size.
            let mut rest = slots[1..].iter().map(|&slot| slot as i64);
            let arguments: Vec<i64> =
                signature[1..].iter().filter_map(|ty| rest.nth(if ty.is_memref() { 2 } else { 0 })).collect();
            let cost =
                *known.entry(arguments).or_insert_with_key(|arguments| self.schedule.cost(timed.number, arguments));
            total = Cost { flops: total.flops + cost.flops, bytes: total.bytes + cost.bytes };
            (largest, tasks) = (largest.max(cost.bytes), tasks.max(slots[0] as i64));
        }
        let (seconds, threads) = (timed.time.as_secs_f64().max(1e-9), self.machine.threads);
        // The nearest level that holds a launch's data, unless it reads faster than that one can.
        let holding = limits.bandwidths.iter().position(|level| largest <= 2.0 * level.bytes as f64 * threads as f64);
        let levels = &limits.bandwidths[..holding.map_or(limits.bandwidths.len(), |level| level + 1)];
        let level = levels.iter().rfind(|level| level.bytes_per_second * seconds >= total.bytes).or(levels.first());
        let moving = level.map(|level| (level.level, total.bytes / level.bytes_per_second));
        let computing = ("compute", total.flops / limits.flops);
        let (limit, least) = moving.filter(|moving| moving.1 > computing.1).unwrap_or(computing);
        let places = self.schedule.sources.iter().filter(|launch| launch.0 == timed.number);
        let mut places = places.map(|launch| {
            let ops = launch.1.iter().map(|&loc| self.source.op(loc));
            ops.filter(|op| op.name != "tensor.empty" || launch.1.len() == 1).collect::<Vec<_>>()
        });
        KernelProfile {
            number: timed.number,
            name: self.schedule.kernel_name(timed.number),
            time: timed.time,
            launches: timed.launches,
            tasks: tasks as usize,
            threads: tasks.min(threads) as usize,
            plan: timed.plan.lines().skip(1).map(String::from).collect(),
            ops: places.next().unwrap_or_default(),
            other_lines: places.filter_map(|ops| Some(ops.first()?.line)).collect(),
            flops: total.flops,
            bytes: total.bytes,
            limit,
            share: least / seconds,
        }
    }
}

impl KernelProfile {
    /// The ops that compute, or all if none does.
    fn main_ops(&self) -> Vec<&SourceOp> {
        let only_moves = self.ops.iter().all(|op| op.is_movement);
        self.ops.iter().filter(|op| only_moves || !op.is_movement).collect()
    }

    pub fn to_json(&self) -> Value {
        let ops: Value = self
            .ops
            .iter()
            .map(|op| json!({ "line": op.line, "name": op.name, "label": op.label, "is_movement": op.is_movement }))
            .collect();
        json!({
            "name": self.name, "ms": self.time.as_secs_f64() * 1e3, "launches": self.launches, "tasks": self.tasks,
            "threads": self.threads, "plan": self.plan, "ops": ops, "other_lines": self.other_lines,
            "flops": self.flops, "bytes": self.bytes, "limit": self.limit, "share": self.share,
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_OPS: usize = 10;
        let columns = |time: Duration| {
            format!(
                "{:9.4} {:4.0}%",
                time.as_secs_f64() * 1e3,
                100.0 * time.as_secs_f64() / self.time.as_secs_f64().max(1e-9)
            )
        };
        write!(
            f,
            "       ms  call  runs threads GFLOP/s    GB/s  of the limit  line   fused ops, and loops with their tiles"
        )?;
        for kernel in &self.kernels {
            let [flops, bytes] =
                [kernel.flops, kernel.bytes].map(|amount| amount / kernel.time.as_secs_f64().max(1e-9) / 1e9);
            let main = kernel.main_ops();
            let (share, line) = (100.0 * kernel.share, main.first().map_or(0, |op| op.line));
            let mut ops: Vec<String> = main.iter().take(MOST_OPS).map(|op| op.label.clone()).collect();
            let others = kernel.ops.len() - ops.len();
            ops.extend((others > 0).then(|| format!("and {others} more")));
            write!(f, "\n{} {:5} {:7} {flops:7.1} {bytes:7.1}", columns(kernel.time), kernel.launches, kernel.threads)?;
            write!(f, "  {share:3.0}% {:7}  {line:<6} {}", kernel.limit, ops.join(", "))?;
            kernel.plan.iter().try_for_each(|nest| write!(f, "\n{:70}{nest}", ""))?;
        }
        let rest = self.time.saturating_sub(self.kernels.iter().map(|kernel| kernel.time).sum());
        write!(f, "\n{}{:53}outside kernels", columns(rest), "")
    }
}
