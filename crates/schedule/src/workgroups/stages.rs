//! A product's reduction: a stretch of each load lies in shared memory, while the next is on its way in registers.

use tilery_dialects::gpu::{self, Matrix};
use tilery_dialects::{arith, scf};
use tilery_ir::{Attr, Builder, Type, Value};

use super::evaluate::{Cell, Evaluator};
use super::generate::{Writer, on_device};
use super::plan::Staging;
use super::product::{MATRIX, MATRIX_BLOCK, pitch};
use super::teams::{Tile, barrier, reduction_loop};
use crate::graph::element_bytes;
use crate::kernel::step_length;
use crate::nest::{Index, NodeId};

/// A workgroup's block, as one of its threads sees it.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub tile: &'a Tile<'a>,
    pub staging: &'a Staging,
    /// The block's first position in each loop.
    pub corner: &'a [Index],
    pub thread: &'a Index,
}

/// A load whose elements for one stretch of the reduction are in shared memory.
struct Stage {
    load: NodeId,
    /// The loop of the block along which it changes.
    d: usize,
    buffer: Value,
    pitch: i64,
    /// The step in the stretch and the place in the block of each element that this thread fetches.
    share: Vec<[Index; 2]>,
}

impl Writer<'_> {
    fn stage(&mut self, b: &mut Builder<'_>, member: Member<'_>, load: NodeId, side: usize) -> Stage {
        let (plan, Staging { loops, block, .. }) = (member.tile.plan, member.staging);
        let (node, d, width, size) = (&plan.nest.nodes[load], loops[side], block.width(side), self.device.workgroup);
        let (offset, bytes) = (node.access().expect("it is a load").offset(), element_bytes(node.ty));
        // Neighbouring threads take neighbouring elements. Along steps 32 bytes are enough, and more would meet in
        // the banks.
        let is_by_steps = step_length(offset, reduction_loop(plan)) < step_length(offset, d);
        let steps = (size / width).max(if is_by_steps { (32 / bytes).min(block.depth) } else { 1 });
        let places = size / steps;
        let bases = if is_by_steps { [steps, places] } else { [places, steps] };
        let digits = self.digits(b, member.thread, &bases.map(Index::constant));
        let (step, place) = (&digits[usize::from(!is_by_steps)], &digits[usize::from(is_by_steps)]);
        let share = (0..block.depth).step_by(steps as usize).flat_map(|later| {
            (0..width).step_by(places as usize).map(move |further| [step.clone() + later, place.clone() + further])
        });
        let pitch = pitch(width, bytes);
        let buffer = self.shared_memory(b, pitch * block.depth, on_device(node.ty));
        Stage { load, d, buffer, pitch, share: share.collect() }
    }

    /// This thread's share of the stretch from `start` on.
    fn fetch(&mut self, b: &mut Builder<'_>, member: Member<'_>, stage: &Stage, start: &Index) -> Vec<Value> {
        let (plan, k, d) = (member.tile.plan, reduction_loop(member.tile.plan), stage.d);
        let element = |[step, place]: &[Index; 2]| {
            let mut positions = member.tile.positions.clone();
            positions[d] = vec![self.clamped(b, member.corner[d].clone() + place, &plan.nest.loops[d].extent)];
            positions[k] = vec![self.clamped(b, start.clone() + step, &plan.nest.loops[k].extent)];
            Evaluator::new(plan, &positions).node(self, b, stage.load, &member.tile.cells[0], &[])
        };
        stage.share.iter().map(element).collect()
    }

    /// Runs `body` for each stretch of the reduction, with its first step, while `stages` hold it.
    fn by_stretches(
        &mut self,
        b: &mut Builder<'_>,
        member: Member<'_>,
        stages: &[Stage],
        sums: &[Value],
        body: impl FnOnce(&mut Self, &mut Builder<'_>, Index, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (plan, depth) = (member.tile.plan, member.staging.block.depth);
        let extent = &plan.nest.loops[reduction_loop(plan)].extent;
        let stretches = extent.clone().maximum(0).ceil_div(depth);
        // A round fetches one stretch and sums the one before. Without any there is no element to fetch.
        let rounds = stretches.clone() + stretches.clone().minimum(1);
        self.repeat(b, [0.into(), rounds], false, sums, |w, b, round, sums| {
            let start = w.clamped(b, round.clone(), &stretches) * depth;
            let fetched: Vec<Vec<Value>> = stages.iter().map(|stage| w.fetch(b, member, stage, &start)).collect();
            let is_later = w.is_below(b, &0.into(), &round).expect("the first round is not");
            let sum_up = |b: &mut Builder<'_>| {
                let start = w.named(b, &(round - 1), &stretches) * depth;
                body(w, b, start, sums)
            };
            let sums = scf::If::build(b, is_later, &b.types_of(sums), sum_up, |_| sums.to_vec()).results(b).to_vec();
            barrier(b);
            for (stage, values) in stages.iter().zip(fetched) {
                for ([step, place], mut value) in stage.share.iter().zip(values) {
                    // Matrices take all steps of a stretch, so those beyond the end must add nothing, not even to -0.
                    if let Some(factors) = member.staging.factors
                        && let Some(is_inside) = w.is_below(b, &(start.clone() + step), extent)
                    {
                        let zero =
                            arith::float_constant(b, if stage.load == factors[0] { -0.0 } else { 0.0 }, Type::F16);
                        value = arith::select(b, is_inside, value, zero);
                    }
                    w.write(b, stage.buffer, &(step.clone() * stage.pitch + place), value);
                }
            }
            barrier(b);
            sums
        })
    }

    pub fn reduce_staged(&mut self, b: &mut Builder<'_>, member: Member<'_>) -> Vec<Value> {
        let Member { tile, staging, corner, .. } = member;
        let (plan, k, depth) = (tile.plan, reduction_loop(tile.plan), staging.block.depth);
        let stage = |load: NodeId| {
            let side = staging.loops.iter().position(|&d| plan.facts.varies[load].contains(d))?;
            Some(self.stage(b, member, load, side))
        };
        let stages: Vec<Stage> = plan.facts.step_loads(&plan.nest).into_iter().filter_map(stage).collect();
        let first = self.initial_sums(b, tile);
        self.by_stretches(b, member, &stages, &first, |w, b, start, sums| {
            let take_steps = |w: &mut Self, b: &mut Builder<'_>, steps: Index, is_unrolled: bool| {
                w.repeat(b, [0.into(), steps], is_unrolled, sums, |w, b, step, sums| {
                    let mut positions = tile.positions.clone();
                    positions[k] = vec![start.clone() + &step];
                    let mut evaluator = Evaluator::new(plan, &positions);
                    for Stage { load, d, buffer, pitch, .. } in &stages {
                        for cell in tile.cells.iter().filter(|cell| cell.iter().sum::<usize>() == cell[*d]) {
                            let place = tile.starts[*d].clone() - &corner[*d] + cell[*d] as i64;
                            evaluator.set(*load, cell, w.read(b, *buffer, &(step.clone() * *pitch + place)));
                        }
                    }
                    w.step(b, tile, evaluator, sums)
                })
            };
            let left = plan.nest.loops[k].extent.clone() - &start;
            match w.is_below(b, &(depth - 1).into(), &left) {
                None => take_steps(w, b, depth.into(), staging.is_unrolled),
                Some(is_whole) if staging.is_unrolled && w.bounds(&left).max >= depth => {
                    let w = std::cell::RefCell::new(w);
                    let whole = |b: &mut Builder<'_>| take_steps(&mut w.borrow_mut(), b, depth.into(), true);
                    let last = |b: &mut Builder<'_>| take_steps(&mut w.borrow_mut(), b, left.minimum(depth), false);
                    scf::If::build(b, is_whole, &b.types_of(sums), whole, last).results(b).to_vec()
                }
                Some(_) => take_steps(w, b, left.minimum(depth), false),
            }
        })
    }

    /// Each subgroup sums a band of the block's rows in matrices. Threads get their tiles back through shared memory.
    pub fn multiply(&mut self, b: &mut Builder<'_>, member: Member<'_>, factors: [NodeId; 2]) -> Vec<Value> {
        let Member { tile, staging, corner, .. } = member;
        let stages = [0, 1].map(|side| self.stage(b, member, factors[side], side));
        let subgroups = self.device.workgroup / self.device.matrix_subgroup.expect("the plan multiplies matrices");
        let subgroup = b.value(gpu::SubgroupId::on());
        let band = self.counter(subgroup, &subgroups.into()) * (MATRIX_BLOCK / subgroups);
        let [rows, columns, steps] =
            [MATRIX_BLOCK / subgroups, MATRIX_BLOCK, staging.block.depth].map(|end| (0..end).step_by(MATRIX as usize));
        let matrix = |element, role| Matrix { shape: [MATRIX; 2], element, role }.ty();
        let zero = arith::float_constant(b, -0.0, Type::F32);
        let zeros = vec![
            b.value(gpu::ConstantMatrix::on(zero).result(matrix(Type::F32, 'C')));
            rows.clone().count() * columns.clone().count()
        ];
        let sums = self.by_stretches(b, member, &stages, &zeros, |w, b, _, sums| {
            steps.fold(sums.to_vec(), |sums, step| {
                // A stage holds steps by rows, so the left factor is read transposed.
                let mut load = |side: usize, place: Index| {
                    let Stage { buffer, pitch, .. } = stages[side];
                    let state = gpu::LoadMatrix::on(buffer, &[w.index(b, &(place + step * pitch))])
                        .attr("leadDimension", Attr::index(pitch))
                        .optional_attr("transpose", (side == 1).then_some(Attr::Unit));
                    b.value(state.result(matrix(Type::F16, ['B', 'A'][side])))
                };
                let left: Vec<Value> = rows.clone().map(|row| load(1, band.clone() + row)).collect();
                let right: Vec<Value> = columns.clone().map(|column| load(0, column.into())).collect();
                let pairs = left.iter().flat_map(|&left| right.iter().map(move |&right| (left, right)));
                pairs.zip(sums).map(|((left, right), sum)| b.value(gpu::Compute::on(left, right, sum))).collect()
            })
        });
        let block = self.shared_memory(b, MATRIX_BLOCK * MATRIX_BLOCK, Type::F32);
        let starts = rows.flat_map(|row| columns.clone().map(move |column| row * MATRIX_BLOCK + column));
        for (start, sum) in starts.zip(sums) {
            let start = self.index(b, &(band.clone() * MATRIX_BLOCK + start));
            b.create(gpu::StoreMatrix::on(sum, block, &[start]).attr("leadDimension", Attr::index(MATRIX_BLOCK)));
        }
        barrier(b);
        let first = self.initial_sums(b, tile);
        let total = |(cell, initial): (&Cell, Value)| {
            let [column, row] = staging.loops.map(|d| tile.starts[d].clone() - &corner[d] + cell[d] as i64);
            let sum = self.read(b, block, &(row * MATRIX_BLOCK + column));
            arith::binary(b, &arith::AddF, initial, sum)
        };
        tile.cells.iter().zip(first).map(total).collect()
    }
}
