//! What one workgroup does for a nest: each thread finds its tile, the reduction is run in the plan's way, and the
//! results are stored.

use tilery_dialects::gpu::{self, Matrix};
use tilery_dialects::{arith, permutation, scalar, scf};
use tilery_ir::{Attr, Builder, Type, Value};

use super::evaluate::{Cell, Evaluator};
use super::generate::{Writer, guarded, on_device};
use super::plan::{BLOCK, DEPTH, Plan, Team};
use crate::kernel::step_length;
use crate::nest::{Index, NodeId};

/// One thread's results.
struct Tile<'p> {
    plan: &'p Plan,
    /// The first position in each loop, which may lie beyond its end.
    starts: Vec<Index>,
    /// Those of each place in the tile, kept inside the loop.
    positions: Vec<Vec<Index>>,
    cells: Vec<Cell>,
}

/// A load whose elements for one stretch of the reduction are in shared memory.
struct Stage {
    load: NodeId,
    /// The loop of the block along which it changes.
    d: usize,
    buffer: Value,
    /// The distance between steps of the reduction.
    pitch: i64,
}

fn cells(plan: &Plan, of_reduction: bool) -> Vec<Cell> {
    let sizes = plan
        .tile
        .iter()
        .zip(&plan.nest.loops)
        .map(|(&size, looped)| if looped.is_reduction == of_reduction { size } else { 1 });
    permutation::positions(&sizes.collect::<Vec<_>>())
        .map(|cell| cell.iter().map(|&place| place as usize).collect())
        .collect()
}

fn barrier(b: &mut Builder<'_>) {
    b.create(gpu::Barrier::on());
}

impl Writer<'_> {
    pub fn workgroup(&mut self, b: &mut Builder<'_>, plan: &Plan, group: &Index, thread: &Index) {
        let units: Vec<Index> = plan.order.iter().map(|&d| plan.units(d)).collect();
        let (count, size) =
            (units.iter().fold(Index::constant(1), |count, units| count * units), self.device.workgroup);
        match plan.team {
            Team::Alone => {
                let number = group.clone() * size + thread;
                let is_needed = self.is_below(b, &number, &count);
                guarded(b, [is_needed], |b| {
                    let digits = self.digits(b, &number, &units);
                    let mut tile = self.tile(b, plan, &digits);
                    let first = self.initial_sums(b, &tile);
                    let sums = self.reduce(b, &mut tile, &plan.nest.reduction_loops().collect::<Vec<_>>(), &first);
                    self.finish(b, &tile, &sums);
                });
            }
            Team::Parts { parts, is_along } => {
                let bases = if is_along { [parts, size / parts] } else { [size / parts, parts] };
                let mut digits = self.digits(b, thread, &bases.map(Index::constant));
                let (part, number) =
                    (digits.remove(usize::from(!is_along)), group.clone() * (size / parts) + &digits[0]);
                let conditions = [self.is_below(b, &number, &count), self.is_below(b, &part, &1.into())];
                let number = self.clamped(b, number, &count);
                let digits = self.digits(b, &number, &units);
                let mut tile = self.tile(b, plan, &digits);
                let buffers = self.reduce_part(b, &mut tile, &part, parts, thread);
                guarded(b, conditions, |b| {
                    let first = self.initial_sums(b, &tile);
                    let sums = self.repeat(b, [0.into(), parts.into()], 1, &first, |w, b, other, sums| {
                        let combine = |((&def, &sum), &buffer)| {
                            let partial =
                                w.read(b, buffer, &(other.clone() * if is_along { 1 } else { size / parts } + thread));
                            arith::binary(b, def, sum, partial)
                        };
                        plan.facts.combiners.iter().flatten().zip(sums).zip(&buffers).map(combine).collect()
                    });
                    self.finish(b, &tile, &sums);
                });
            }
            Team::Staged { loops, threads, factors } => {
                let (blocks, within) =
                    (self.digits(b, group, &units), self.digits(b, thread, &threads.map(Index::constant)));
                let (mut digits, mut corner) = (Vec::new(), vec![Index::constant(0); plan.tile.len()]);
                for (&d, block) in plan.order.iter().zip(blocks) {
                    let own = loops.iter().position(|&side| side == d).map_or(0.into(), |side| within[side].clone());
                    corner[d] = block.clone() * (plan.threads_along(d) * plan.tile[d]);
                    digits.push(block * plan.threads_along(d) + own);
                }
                let tile = self.tile(b, plan, &digits);
                let sums = match factors {
                    Some(factors) => self.multiply(b, &tile, loops, factors, &corner, thread),
                    None => self.reduce_staged(b, &tile, loops, &corner, thread),
                };
                let conditions = loops.map(|d| self.is_below(b, &tile.starts[d], &plan.nest.loops[d].extent));
                guarded(b, conditions, |b| self.finish(b, &tile, &sums));
            }
        }
    }

    /// `digits` count tiles along the loops of the plan's order.
    fn tile<'p>(&mut self, b: &mut Builder<'_>, plan: &'p Plan, digits: &[Index]) -> Tile<'p> {
        let mut starts = vec![Index::constant(0); plan.tile.len()];
        plan.order.iter().zip(digits).for_each(|(&d, digit)| starts[d] = digit.clone() * plan.tile[d]);
        let along = |(d, start): (usize, &Index)| {
            let (looped, is_inside) = (&plan.nest.loops[d], plan.tile[d] * plan.threads_along(d) == 1);
            let position = |place| {
                if looped.is_reduction || is_inside {
                    start.clone() + place
                } else {
                    self.clamped(b, start.clone() + place, &looped.extent)
                }
            };
            (0..plan.tile[d]).map(position).collect()
        };
        Tile { plan, positions: starts.iter().enumerate().map(along).collect(), starts, cells: cells(plan, false) }
    }

    /// A loop that carries `sums`.
    fn repeat(
        &mut self,
        b: &mut Builder<'_>,
        [start, end]: [Index; 2],
        step: i64,
        sums: &[Value],
        body: impl FnOnce(&mut Self, &mut Builder<'_>, Index, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let [lower, upper, step] = [&start, &end, &step.into()].map(|bound| self.index(b, bound));
        let looped = scf::For::build(b, lower, upper, step, sums, |b, counter, sums| {
            let counter = self.counter(counter, &end);
            body(self, b, counter, sums)
        });
        looped.results(b).to_vec()
    }

    /// By cell, and then by accumulator.
    fn initial_sums(&self, b: &mut Builder<'_>, tile: &Tile<'_>) -> Vec<Value> {
        let mut evaluator = Evaluator::new(tile.plan, &tile.positions);
        let places =
            tile.cells.iter().flat_map(|cell| tile.plan.nest.accumulators.iter().map(move |sum| (cell, sum.initial)));
        places.map(|(cell, initial)| evaluator.node(self, b, initial, cell, &[])).collect()
    }

    /// The steps of the reduction that are unrolled, or else one.
    fn step(&self, b: &mut Builder<'_>, tile: &Tile<'_>, mut evaluator: Evaluator<'_>, sums: &[Value]) -> Vec<Value> {
        let (accumulators, mut sums) = (&tile.plan.nest.accumulators, sums.to_vec());
        for step in cells(tile.plan, true) {
            for (cell, own) in tile.cells.iter().zip(sums.chunks_mut(accumulators.len().max(1))) {
                let (cell, old): (Cell, _) = (cell.iter().zip(&step).map(|(a, b)| a + b).collect(), own.to_vec());
                own.iter_mut()
                    .zip(accumulators)
                    .for_each(|(sum, next)| *sum = evaluator.node(self, b, next.next, &cell, &old));
            }
        }
        sums
    }

    fn reduce(&mut self, b: &mut Builder<'_>, tile: &mut Tile<'_>, loops: &[usize], sums: &[Value]) -> Vec<Value> {
        match loops.split_first().filter(|(d, _)| tile.plan.tile[**d] == 1) {
            Some((&d, inner)) => {
                self.repeat(b, [0.into(), tile.plan.nest.loops[d].extent.clone()], 1, sums, |w, b, position, sums| {
                    tile.positions[d] = vec![position];
                    w.reduce(b, tile, inner, sums)
                })
            }
            None => self.step(b, tile, Evaluator::new(tile.plan, &tile.positions), sums),
        }
    }

    /// All results are computed before any is stored, as the output may be an input too.
    fn finish(&self, b: &mut Builder<'_>, tile: &Tile<'_>, sums: &[Value]) {
        let (nest, mut evaluator) = (&tile.plan.nest, Evaluator::new(tile.plan, &tile.positions));
        let count = nest.accumulators.len();
        let result = |(number, cell): (usize, &Cell)| {
            evaluator.node(self, b, nest.result, cell, &sums[number * count..][..count])
        };
        let results: Vec<Value> = tile.cells.iter().enumerate().map(result).collect();
        for (cell, result) in tile.cells.iter().zip(results) {
            let later = nest.parallel_loops().filter(|&d| cell[d] > 0);
            let conditions: Vec<_> = later
                .map(|d| self.is_below(b, &(tile.starts[d].clone() + cell[d] as i64), &nest.loops[d].extent))
                .collect();
            guarded(b, conditions, |b| {
                let offset = self.index(b, &evaluator.at(nest.store.offset(), cell));
                self.access(b, nest.store.tensor, offset, Some(result));
            });
        }
    }

    /// Leaves this thread's share of each accumulator in shared memory, and returns those buffers.
    fn reduce_part(
        &mut self,
        b: &mut Builder<'_>,
        tile: &mut Tile<'_>,
        part: &Index,
        parts: i64,
        thread: &Index,
    ) -> Vec<Value> {
        let (plan, k) = (tile.plan, reduction_loop(tile.plan));
        let neutral = |(&def, sum): (_, &crate::nest::Accumulator)| {
            arith::constant(
                b,
                scalar::neutral(def, on_device(plan.nest.nodes[sum.next].ty)).expect("a combiner has a neutral value"),
            )
        };
        let neutrals: Vec<Value> =
            plan.facts.combiners.iter().flatten().zip(&plan.nest.accumulators).map(neutral).collect();
        let sums = self.repeat(
            b,
            [part.clone(), plan.nest.loops[k].extent.clone()],
            parts,
            &neutrals,
            |w, b, position, sums| {
                tile.positions[k] = vec![position];
                w.reduce(b, tile, &[], sums)
            },
        );
        let share = |&sum: &Value| {
            let buffer = self.shared_memory(b, self.device.workgroup, b.type_of(sum));
            self.write(b, buffer, thread, sum);
            buffer
        };
        let buffers = sums.iter().map(share).collect();
        barrier(b);
        buffers
    }

    /// Copies a block of a load to shared memory, for the steps from `start` on. Neighbouring threads take neighbouring
    /// elements. Steps beyond the end get zeros.
    fn stage(
        &mut self,
        b: &mut Builder<'_>,
        tile: &Tile<'_>,
        stage: &Stage,
        corner: &[Index],
        start: &Index,
        thread: &Index,
    ) {
        let (plan, k, d) = (tile.plan, reduction_loop(tile.plan), stage.d);
        let (width, offset) = (
            plan.tile[d] * plan.threads_along(d),
            plan.nest.nodes[stage.load].access().expect("it is a load").offset(),
        );
        let is_by_steps = step_length(offset, k) < step_length(offset, d);
        let bases = if is_by_steps { [DEPTH, width] } else { [width, DEPTH] }.map(Index::constant);
        for first in (0..width * DEPTH).step_by(self.device.workgroup as usize) {
            let digits = self.digits(b, &(thread.clone() + first), &bases);
            let (step, place) = (&digits[usize::from(!is_by_steps)], &digits[usize::from(is_by_steps)]);
            let mut positions = tile.positions.clone();
            positions[d] = vec![self.clamped(b, corner[d].clone() + place, &plan.nest.loops[d].extent)];
            positions[k] = vec![self.clamped(b, start.clone() + step, &plan.nest.loops[k].extent)];
            let mut value = Evaluator::new(plan, &positions).node(self, b, stage.load, &tile.cells[0], &[]);
            if let Some(is_inside) = self.is_below(b, &(start.clone() + step), &plan.nest.loops[k].extent) {
                let zero = arith::zero(b, b.type_of(value));
                value = arith::select(b, is_inside, value, zero);
            }
            self.write(b, stage.buffer, &(step.clone() * stage.pitch + place), value);
        }
    }

    /// Runs `body` for each stretch of the reduction, with its first step, while `stages` hold it.
    fn by_stretches(
        &mut self,
        b: &mut Builder<'_>,
        (tile, stages): (&Tile<'_>, &[Stage]),
        (corner, thread): (&[Index], &Index),
        sums: &[Value],
        body: impl FnOnce(&mut Self, &mut Builder<'_>, Index, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let stretches = tile.plan.nest.loops[reduction_loop(tile.plan)].extent.clone().ceil_div(DEPTH);
        self.repeat(b, [0.into(), stretches], 1, sums, |w, b, stretch, sums| {
            let start = stretch * DEPTH;
            stages.iter().for_each(|stage| w.stage(b, tile, stage, corner, &start, thread));
            barrier(b);
            let sums = body(w, b, start, sums);
            barrier(b);
            sums
        })
    }

    fn reduce_staged(
        &mut self,
        b: &mut Builder<'_>,
        tile: &Tile<'_>,
        loops: [usize; 2],
        corner: &[Index],
        thread: &Index,
    ) -> Vec<Value> {
        let (plan, k) = (tile.plan, reduction_loop(tile.plan));
        let stage = |load: NodeId| {
            let d = loops.into_iter().find(|&d| plan.facts.varies[load].contains(d))?;
            // An odd pitch spreads a column over all banks of the memory.
            let pitch = plan.tile[d] * plan.threads_along(d) + 1;
            Some(Stage {
                load,
                d,
                pitch,
                buffer: self.shared_memory(b, pitch * DEPTH, on_device(plan.nest.nodes[load].ty)),
            })
        };
        let stages: Vec<Stage> = plan.facts.step_loads(&plan.nest).into_iter().filter_map(stage).collect();
        let first = self.initial_sums(b, tile);
        self.by_stretches(b, (tile, &stages), (corner, thread), &first, |w, b, start, sums| {
            let left = plan.nest.loops[k].extent.clone() - &start;
            let steps = if w.bounds(&left).min >= DEPTH { DEPTH.into() } else { left.minimum(DEPTH) };
            w.repeat(b, [0.into(), steps], 1, sums, |w, b, step, sums| {
                let mut positions = tile.positions.clone();
                positions[k] = vec![start + &step];
                let mut evaluator = Evaluator::new(plan, &positions);
                for Stage { load, d, buffer, pitch } in &stages {
                    for cell in tile.cells.iter().filter(|cell| cell.iter().sum::<usize>() == cell[*d]) {
                        let place = tile.starts[*d].clone() - &corner[*d] + cell[*d] as i64;
                        evaluator.set(*load, cell, w.read(b, *buffer, &(step.clone() * *pitch + place)));
                    }
                }
                w.step(b, tile, evaluator, sums)
            })
        })
    }

    /// Each subgroup sums a band of the block's rows in matrices. Threads get their tiles back through shared memory.
    fn multiply(
        &mut self,
        b: &mut Builder<'_>,
        tile: &Tile<'_>,
        loops: [usize; 2],
        factors: [NodeId; 2],
        corner: &[Index],
        thread: &Index,
    ) -> Vec<Value> {
        let stages = [0, 1].map(|side| Stage {
            load: factors[side],
            d: loops[side],
            pitch: BLOCK,
            buffer: self.shared_memory(b, BLOCK * DEPTH, Type::F16),
        });
        let subgroups = self.device.workgroup / self.device.matrix_subgroup.expect("the plan multiplies matrices");
        let subgroup = b.value(gpu::SubgroupId::on());
        let band = self.counter(subgroup, &subgroups.into()) * (BLOCK / subgroups);
        let (rows, columns) = ((0..BLOCK / subgroups).step_by(DEPTH as usize), (0..BLOCK).step_by(DEPTH as usize));
        let matrix = |element, role| Matrix { shape: [DEPTH; 2], element, role }.ty();
        let zero = arith::float_constant(b, -0.0, Type::F32);
        let zeros = vec![
            b.value(gpu::ConstantMatrix::on(zero).result(matrix(Type::F32, 'C')));
            rows.clone().count() * columns.clone().count()
        ];
        let sums = self.by_stretches(b, (tile, &stages), (corner, thread), &zeros, |w, b, _, sums| {
            // A stage holds steps by rows, so the left factor is read transposed.
            let mut load = |side: usize, start: Index| {
                let state = gpu::LoadMatrix::on(stages[side].buffer, &[w.index(b, &start)])
                    .attr("leadDimension", Attr::index(BLOCK));
                b.value(
                    state
                        .optional_attr("transpose", (side == 1).then_some(Attr::Unit))
                        .result(matrix(Type::F16, ['B', 'A'][side])),
                )
            };
            let left: Vec<Value> = rows.clone().map(|row| load(1, band.clone() + row)).collect();
            let right: Vec<Value> = columns.clone().map(|column| load(0, column.into())).collect();
            let pairs = left.iter().flat_map(|&left| right.iter().map(move |&right| (left, right)));
            pairs.zip(sums).map(|((left, right), &sum)| b.value(gpu::Compute::on(left, right, sum))).collect()
        });
        let block = self.shared_memory(b, BLOCK * BLOCK, Type::F32);
        for (start, sum) in rows.flat_map(|row| columns.clone().map(move |column| row * BLOCK + column)).zip(sums) {
            let start = self.index(b, &(band.clone() * BLOCK + start));
            b.create(gpu::StoreMatrix::on(sum, block, &[start]).attr("leadDimension", Attr::index(BLOCK)));
        }
        barrier(b);
        let first = self.initial_sums(b, tile);
        let total = |(cell, initial): (&Cell, Value)| {
            let [column, row] = loops.map(|d| tile.starts[d].clone() - &corner[d] + cell[d] as i64);
            let sum = self.read(b, block, &(row * BLOCK + column));
            arith::binary(b, &arith::AddF, initial, sum)
        };
        tile.cells.iter().zip(first).map(total).collect()
    }
}

fn reduction_loop(plan: &Plan) -> usize {
    plan.nest.reduction_loops().next().expect("a team shares a reduction of one loop")
}
