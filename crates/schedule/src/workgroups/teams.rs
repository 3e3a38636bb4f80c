//! What one workgroup does for a nest: each thread finds its tile, the reduction is run in the plan's way, and the
//! results are stored.

use tilery_dialects::spirv::keywords::{LOOP_CONTROL, case};
use tilery_dialects::{arith, gpu, permutation, scalar, scf};
use tilery_ir::{Builder, Value};

use super::evaluate::{Cell, Evaluator};
use super::generate::{Writer, guarded, on_device};
use super::plan::{Plan, Staging, Team};
use super::stages::Member;
use crate::nest::Index;

/// One thread's results.
pub struct Tile<'p> {
    pub plan: &'p Plan,
    /// The first position in each loop, which may lie beyond its end.
    pub starts: Vec<Index>,
    /// Those of each place in the tile, kept inside the loop.
    pub positions: Vec<Vec<Index>>,
    pub cells: Vec<Cell>,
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

pub fn barrier(b: &mut Builder<'_>) {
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
                    let sums = self.repeat(
                        b,
                        [0.into(), parts.into()],
                        self.device.is_hardware,
                        &first,
                        |w, b, other, sums| {
                            let combine = |((&def, &sum), &buffer)| {
                                let partial = w.read(
                                    b,
                                    buffer,
                                    &(other.clone() * if is_along { 1 } else { size / parts } + thread),
                                );
                                arith::binary(b, def, sum, partial)
                            };
                            plan.facts.combiners.iter().flatten().zip(sums).zip(&buffers).map(combine).collect()
                        },
                    );
                    self.finish(b, &tile, &sums);
                });
            }
            Team::Staged(ref staging @ Staging { loops, block, factors, .. }) => {
                let (blocks, within) =
                    (self.digits(b, group, &units), self.digits(b, thread, &block.threads.map(Index::constant)));
                let (mut digits, mut corner) = (Vec::new(), vec![Index::constant(0); plan.tile.len()]);
                for (&d, block) in plan.order.iter().zip(blocks) {
                    let own = loops.iter().position(|&side| side == d).map_or(0.into(), |side| within[side].clone());
                    corner[d] = block.clone() * (plan.threads_along(d) * plan.tile[d]);
                    digits.push(block * plan.threads_along(d) + own);
                }
                let tile = self.tile(b, plan, &digits);
                let member = Member { tile: &tile, staging, corner: &corner, thread };
                let sums = match factors {
                    Some(factors) => self.multiply(b, member, factors),
                    None => self.reduce_staged(b, member),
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
    pub fn repeat(
        &mut self,
        b: &mut Builder<'_>,
        [start, end]: [Index; 2],
        is_unrolled: bool,
        sums: &[Value],
        body: impl FnOnce(&mut Self, &mut Builder<'_>, Index, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let [lower, upper, step] = [&start, &end, &1.into()].map(|bound| self.index(b, bound));
        let looped = scf::For::build(b, lower, upper, step, sums, |b, counter, sums| {
            let counter = self.counter(counter, &end);
            body(self, b, counter, sums)
        });
        if is_unrolled {
            b.set_attr(looped, "spirv.loop_control", case(&LOOP_CONTROL, &["Unroll"]));
        }
        looped.results(b).to_vec()
    }

    /// A short loop of a reduction is spelled out, so that its loads are on their way together.
    fn should_unroll(&self, tile: &Tile<'_>, trips: &Index) -> bool {
        let ops = tile.plan.tile.iter().product::<i64>() * tile.plan.nest.nodes.len() as i64;
        self.device.is_hardware && trips.as_constant().is_some_and(|trips| trips <= 64 && trips * ops <= 1024)
    }

    /// By cell, and then by accumulator.
    pub fn initial_sums(&self, b: &mut Builder<'_>, tile: &Tile<'_>) -> Vec<Value> {
        let mut evaluator = Evaluator::new(tile.plan, &tile.positions);
        let places =
            tile.cells.iter().flat_map(|cell| tile.plan.nest.accumulators.iter().map(move |sum| (cell, sum.initial)));
        places.map(|(cell, initial)| evaluator.node(self, b, initial, cell, &[])).collect()
    }

    /// The steps of the reduction that are unrolled, or else one.
    pub fn step(
        &self,
        b: &mut Builder<'_>,
        tile: &Tile<'_>,
        mut evaluator: Evaluator<'_>,
        sums: &[Value],
    ) -> Vec<Value> {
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
                let trips = tile.plan.nest.loops[d].extent.clone();
                let is_unrolled = inner.is_empty() && self.should_unroll(tile, &trips);
                self.repeat(b, [0.into(), trips], is_unrolled, sums, |w, b, position, sums| {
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
        let extent = &plan.nest.loops[k].extent;
        let trips = match extent.as_constant().filter(|extent| extent % parts == 0) {
            Some(extent) => (extent / parts).into(),
            None => (extent.clone() - part).ceil_div(parts),
        };
        let is_unrolled = self.should_unroll(tile, &trips);
        let sums = self.repeat(b, [0.into(), trips], is_unrolled, &neutrals, |w, b, trip, sums| {
            tile.positions[k] = vec![w.named(b, &(trip * parts + part), extent)];
            w.reduce(b, tile, &[], sums)
        });
        let share = |&sum: &Value| {
            let buffer = self.shared_memory(b, self.device.workgroup, b.type_of(sum));
            self.write(b, buffer, thread, sum);
            buffer
        };
        let buffers = sums.iter().map(share).collect();
        barrier(b);
        buffers
    }
}

pub fn reduction_loop(plan: &Plan) -> usize {
    plan.nest.reduction_loops().next().expect("a team shares a reduction of one loop")
}
