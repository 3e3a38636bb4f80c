//! Decides the loops of a kernel: their order, their tiles, their cache blocks and their tasks.

use super::vector_loop::{Freedom, choose_vector_loop, transposing_loop};
use super::{Contraction, Kernel};
use crate::Machine;
use crate::graph::element_bytes;
use crate::nest::{Facts, Index, Nest, NodeId, TensorId, Var, likely, stride};

pub struct KernelPlan {
    pub nests: Vec<Plan>,
    /// The digits of a task's number, slowest first.
    pub counts: Vec<Index>,
}

/// How one nest runs.
pub struct Plan {
    pub nest: Nest,
    pub facts: Facts,
    pub vector: Option<usize>,
    /// The parallel loop, other than the vector loop, of which a tile takes several trips.
    pub unrolled: Option<usize>,
    /// For each loop, how many trips one tile takes.
    pub tiles: Vec<i64>,
    /// What runs around a tile, outermost first. The reduction loops run inside it.
    pub levels: Vec<Level>,
    /// The loops that are cut between tasks, slowest first.
    pub cuts: Vec<Cut>,
    /// How many trips of the outermost reduction loop run before the tile's sums go back to the output.
    pub reduction_block: Option<i64>,
    /// A load that is copied to a contiguous panel first.
    pub staged: Option<NodeId>,
    pub prefetch: Option<Prefetch>,
    /// Whether a short last tile of the vector loop keeps the full width, with all its vectors masked.
    pub keeps_width: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Loop(usize),
    ReductionBlocks,
    Staging,
}

pub struct Cut {
    pub along: usize,
    /// The trips of one task; a multiple of the tile.
    pub size: Index,
    pub count: Index,
}

/// While the row tiles pass over one block of a packed constant, they share the fetching of the next.
pub struct Prefetch {
    pub load: NodeId,
    /// The loops that the passes run over.
    pub rows: Vec<usize>,
}

impl KernelPlan {
    pub fn new(kernel: &Kernel, machine: &Machine) -> KernelPlan {
        let threads = |number: usize| if kernel.rows.is_empty() && number == 0 { machine.threads } else { 1 };
        let plan = |(number, nest)| Plan::new(nest, &Machine { threads: threads(number), ..*machine });
        let mut nests: Vec<Plan> = kernel.nests.iter().enumerate().map(plan).collect();
        if !kernel.rows.is_empty() {
            // The later nests of a task read all that the first one makes of its rows.
            nests[0].cuts.clear();
        }
        let counts = kernel.rows.iter().chain(nests[0].cuts.iter().map(|cut| &cut.count)).cloned().collect();
        KernelPlan { nests, counts }
    }

    pub fn tasks(&self) -> Index {
        self.counts.iter().fold(Index::constant(1), |tasks, count| tasks * count)
    }
}

/// About how many elements `offset` moves with one trip of loop `d`.
pub fn step_length(offset: &Index, d: usize) -> i64 {
    let trip = |trips: i64| {
        offset.substitute(&mut |var| {
            if let Var::Loop(own) = var { Index::constant(if own == d { trips } else { 0 }) } else { Index::var(var) }
        })
    };
    let step = trip(1) - trip(0);
    step.as_constant().map_or_else(|| likely(&step), i64::saturating_abs)
}

/// A flattened nest with its parallel loops in the order of the store, and its reduction loops, if they may
/// move, in that of the largest load that is not `is_constant`. Loops that run on from each other are merged.
pub fn ordered_for_locality(nest: &Nest, is_constant: &dyn Fn(TensorId) -> bool) -> Nest {
    let facts = Facts::of(nest);
    let (mut order, mut reductions): (Vec<usize>, Vec<usize>) =
        (nest.parallel_loops().collect(), nest.reduction_loops().collect());
    order.sort_by_key(|&d| std::cmp::Reverse(step_length(nest.store.offset(), d)));
    let size = |id: NodeId| nest.volume((0..nest.loops.len()).filter(|&d| facts.varies[id].contains(d))) as i64;
    let main = nest
        .loads()
        .filter(|load| facts.is_in_step[load.0])
        .max_by_key(|(id, access)| (!is_constant(access.tensor), size(*id)));
    if let Some((_, access)) = main.filter(|_| facts.combiners.is_some() && nest.panel.is_none()) {
        reductions.sort_by_key(|&d| std::cmp::Reverse(step_length(access.offset(), d)));
    }
    order.extend(reductions);
    nest.reordered(&order).coalesced()
}

impl Plan {
    pub fn new(nest: &Nest, machine: &Machine) -> Plan {
        let nest = ordered_for_locality(nest, &|_| false);
        let facts = Facts::of(&nest);
        let (chosen, cost) = choose_vector_loop(&nest, &facts, machine, &Freedom::NONE);
        let vector = nest.panel.map(|panel| panel.0).or(chosen);
        let mut plan = Plan::plain(nest, vector);
        let wanted = (cost as i64 / machine.smallest_task).clamp(1, machine.tasks());
        match Contraction::of(&plan.nest, &plan.facts, vector) {
            Some(contraction) => plan.contraction(contraction, machine, wanted),
            None => {
                plan.choose_tiles(machine);
                plan.cut(&plan.loops_in_order(), wanted, machine);
            }
        }
        plan
    }

    /// One trip at a time, with the vector loop innermost.
    fn plain(nest: Nest, vector: Option<usize>) -> Plan {
        let mut order: Vec<usize> = (0..nest.loops.len()).collect();
        order.sort_by_key(|&d| (nest.loops[d].is_reduction, Some(d) == vector));
        let vector = vector.and_then(|vector| order.iter().position(|&d| d == vector));
        let nest = if order.is_sorted() { nest } else { nest.reordered(&order) };
        Plan {
            facts: Facts::of(&nest),
            vector,
            unrolled: None,
            tiles: vec![1; nest.loops.len()],
            levels: nest.parallel_loops().map(Level::Loop).collect(),
            cuts: Vec::new(),
            reduction_block: None,
            staged: None,
            prefetch: None,
            keeps_width: false,
            nest,
        }
    }

    fn loops_in_order(&self) -> Vec<usize> {
        self.levels.iter().filter_map(|level| if let Level::Loop(d) = *level { Some(d) } else { None }).collect()
    }

    fn extent(&self, d: usize) -> i64 {
        likely(&self.nest.loops[d].extent).max(1)
    }

    /// Enough independent vectors to hide the latency of an operation, and no more code than that takes.
    fn choose_tiles(&mut self, machine: &Machine) {
        let (nest, lanes) = (&self.nest, machine.lanes);
        let Some(vector) = self.vector else { return };
        let is_heavy =
            nest.nodes.len() > 16 || nest.nodes.iter().any(|node| node.operands.len() == 1 && node.access().is_some());
        let needed = (self.extent(vector) + lanes - 1) / lanes;
        let next_to_vector = nest.parallel_loops().rev().find(|&d| d != vector);
        if let Some(across) = nest.loads().find_map(|load| transposing_loop(nest, load.0, vector, lanes)) {
            (self.unrolled, self.tiles[across], self.tiles[vector]) = (Some(across), lanes, lanes);
            self.levels.sort_by_key(|&level| {
                [Level::Loop(across), Level::Loop(vector)].iter().position(|&inner| inner == level)
            });
            return;
        }
        if !nest.is_reduction() {
            self.tiles[vector] = lanes * needed.min(if is_heavy { 2 } else { 4 });
            return;
        }
        let widest = nest
            .accumulators
            .iter()
            .map(|accumulator| element_bytes(nest.nodes[accumulator.next].ty) / 4)
            .max()
            .unwrap_or(1);
        let chains = (8 / widest.max(1) / nest.accumulators.len() as i64).max(1).min(if is_heavy { 4 } else { 8 });
        let vectors = nest.panel.map_or(needed.min(4).min(chains), |panel| panel.1 / lanes);
        self.tiles[vector] = lanes * vectors;
        let loads = self.facts.step_loads(nest);
        let shares_loads = |d: &usize| loads.iter().any(|&id| !self.facts.varies[id].contains(*d));
        if let Some(d) = next_to_vector.filter(|d| shares_loads(d) || vectors < 4) {
            (self.unrolled, self.tiles[d]) = (Some(d), (chains / vectors).clamp(1, self.extent(d)));
        }
        if nest.loops[vector].is_reduction {
            return;
        }
        // Summing down the columns of a wide matrix: a few rows at a time, so that they are read in order.
        let outermost = nest.reduction_loops().next();
        let is_far = |id: &NodeId| {
            outermost.zip(nest.nodes[*id].access()).is_some_and(|(d, access)| step_length(access.offset(), d) >= 256)
        };
        if self.can_block_reduction()
            && needed >= 4 * vectors
            && loads.iter().any(is_far)
            && outermost.is_some_and(|d| self.extent(d) >= 64)
        {
            self.reduction_block = Some(8);
            self.levels.insert(self.levels.len() - 1, Level::ReductionBlocks);
        }
        self.unroll_reductions(if is_heavy { 1 } else { 9 }, 1);
    }

    /// Partial results wait in the output, so it must be able to hold them exactly.
    fn can_block_reduction(&self) -> bool {
        let nest = &self.nest;
        matches!(nest.accumulators[..], [only] if nest.nodes[only.next].ty == nest.nodes[nest.result].ty)
            && nest.reduction_loops().next().is_some()
    }

    /// Unrolls the innermost reduction loops whole while they have at most `whole` steps, or else the
    /// innermost by up to `partly`.
    fn unroll_reductions(&mut self, whole: i64, partly: i64) {
        let mut steps = 1;
        let first = self.nest.reduction_loops().next();
        for d in self.nest.reduction_loops().rev() {
            let is_blocked = self.reduction_block.is_some() && Some(d) == first;
            match self.nest.static_extent(d).filter(|&extent| extent > 0 && steps * extent <= whole && !is_blocked) {
                Some(extent) => (self.tiles[d], steps) = (extent, steps * extent),
                None if steps == 1 => {
                    self.tiles[d] =
                        (partly / 2 + 1..=partly).rev().find(|&by| self.extent(d) % by == 0).unwrap_or(partly);
                    return;
                }
                None => return,
            }
        }
    }

    fn contraction(&mut self, mut contraction: Contraction, machine: &Machine, wanted: i64) {
        let tile = contraction.tile(&self.nest, machine, self.nest.panel.map(|panel| panel.1));
        while let (true, &[.., outer, inner]) = (tile.merges_rows, &contraction.rows[..]) {
            let vector = contraction.vector - usize::from(outer < contraction.vector);
            *self = Plan::plain(self.nest.merged(outer, inner), Some(vector));
            contraction =
                Contraction::of(&self.nest, &self.facts, self.vector).expect("merging rows leaves a contraction");
        }
        let Contraction { vector, streamed, ref rows, .. } = contraction;
        (self.tiles[vector], self.unrolled, self.keeps_width) = (tile.width, rows.last().copied(), true);
        if let Some(d) = self.unrolled {
            self.tiles[d] = tile.rows;
        }
        let (height, steps) = (self.nest.volume(rows.iter().copied()), self.nest.volume(self.nest.reduction_loops()));
        let bytes = element_bytes(self.nest.nodes[streamed].ty) as f64;
        let (passes, panel_bytes) = (height / tile.rows as f64, steps * tile.width as f64 * bytes);
        self.unroll_reductions(7, if tile.rows * tile.width >= 16 * machine.lanes { 2 } else { 4 });
        let is_packed = self.nest.panel.is_some()
            && self.nest.nodes[streamed]
                .access()
                .is_some_and(|access| crate::nest::divisions(access.offset()) > 0 || self.extent(vector) <= tile.width);
        let wants_staging = !is_packed && self.is_worth_staging(streamed, passes, machine);
        if let Some(d) = self.nest.reduction_loops().next().filter(|_| self.can_block_reduction() && passes > 1.0) {
            let is_unbounded = wants_staging && self.nest.static_extent(d).is_none();
            if panel_bytes > machine.l2 as f64 / 4.0 || is_unbounded {
                let per_trip = panel_bytes / self.extent(d) as f64;
                let most = ((machine.l2 as f64 / 6.0 / per_trip) as i64 / self.tiles[d]).max(1) * self.tiles[d];
                let even =
                    (most / 2 + 1..=most).rev().find(|block| self.extent(d) % block == 0 && block % self.tiles[d] == 0);
                self.reduction_block = Some(even.filter(|_| !is_unbounded).unwrap_or(most));
            }
        }
        self.staged = Some(streamed)
            .filter(|_| wants_staging && self.panel_steps().is_some_and(|steps| steps * tile.width <= 1 << 20));
        let shared: Vec<usize> = self.nest.parallel_loops().filter(|d| *d != vector && !rows.contains(d)).collect();
        self.levels = shared.iter().chain([&vector]).copied().map(Level::Loop).collect();
        self.levels.extend(
            self.reduction_block.map(|_| Level::ReductionBlocks).into_iter().chain(self.staged.map(|_| Level::Staging)),
        );
        self.levels.extend(rows.iter().copied().map(Level::Loop));

        let streamed_bytes = steps * self.extent(vector) as f64 * bytes;
        let panels = [&shared[..], &[vector]].concat();
        if self.staged.is_none() && streamed_bytes <= machine.l2 as f64 / 2.0 && height > self.extent(vector) as f64 {
            // The streamed operand stays in the cache, so a task takes a few rows past all of it.
            let for_cache = (height * steps * bytes / (machine.l2 as f64 / 8.0)) as i64
                * self.nest.volume(shared.iter().copied()) as i64;
            return self.cut(&[&shared[..], &rows[..]].concat(), wanted.max(for_cache), machine);
        }
        self.prefetch = (is_packed && passes > 1.0).then(|| Prefetch { load: streamed, rows: rows.clone() });
        // Each task that shares a panel stages it again, so rows are only cut to keep all threads busy.
        let panel_count = panels.iter().map(|&d| (self.extent(d) + self.tiles[d] - 1) / self.tiles[d]).product::<i64>();
        let is_even = |tasks: i64| tasks * 10 >= (tasks + machine.threads - 1) / machine.threads * machine.threads * 9;
        let enough =
            (1..=machine.threads).map(|cuts| panel_count * cuts).find(|&tasks| is_even(tasks)).unwrap_or(wanted);
        self.cut(
            &[&panels[..], &rows[..]].concat(),
            if self.staged.is_some() { wanted.min(enough) } else { wanted },
            machine,
        );
    }

    /// Whether the streamed operand is not contiguous along the vector, or is read often enough to pay for
    /// bringing its rows together.
    fn is_worth_staging(&self, streamed: NodeId, passes: f64, machine: &Machine) -> bool {
        let (nest, vector) = (&self.nest, self.vector.expect("a contraction has a vector loop"));
        let (Some(access), Some(inner)) = (nest.nodes[streamed].access(), nest.reduction_loops().next_back()) else {
            return false;
        };
        let distance = step_length(access.offset(), inner);
        let span =
            distance as f64 * nest.volume(nest.reduction_loops()) * element_bytes(nest.nodes[streamed].ty) as f64;
        let is_scattered =
            distance > self.tiles[vector] && (span > machine.l1 as f64 * 2.0 || distance % machine.lanes != 0);
        stride(access.offset(), vector, machine.lanes) != Some(1) || (is_scattered && passes >= 4.0)
    }

    /// The steps of the reduction that one block has at most, if that is known.
    pub fn panel_steps(&self) -> Option<i64> {
        let mut extents = self.nest.reduction_loops().map(|d| self.nest.static_extent(d));
        let first = extents.next().map_or(Some(1), |extent| self.reduction_block.or(extent))?;
        extents.try_fold(first, |steps, extent| steps.checked_mul(extent?))
    }

    /// Cuts `loops`, outermost first, until there are about `wanted` tasks.
    fn cut(&mut self, loops: &[usize], mut wanted: i64, machine: &Machine) {
        for (place, &d) in loops.iter().enumerate() {
            if wanted <= 1 {
                return;
            }
            let (extent, tile) = (self.nest.loops[d].extent.clone(), self.tiles[d]);
            let tiles = extent.clone().ceil_div(tile).maximum(1);
            let inner =
                self.nest.volume(loops[place + 1..].iter().copied().chain(self.nest.reduction_loops())) * tile as f64;
            let per_task = match tiles.as_constant() {
                Some(count) => Index::constant(((count + wanted / 2) / wanted).max(1)),
                // A dynamic extent may be 1, so where one trip is much work the inner loops are cut too.
                None if inner * self.nest.nodes.len() as f64 >= (machine.smallest_task * machine.lanes) as f64 => {
                    Index::constant(1)
                }
                None => tiles.clone().ceil_div(wanted),
            };
            let count = if per_task.as_constant().is_some() {
                tiles.clone().ceil_div(&per_task)
            } else {
                tiles.minimum(wanted)
            };
            wanted = match count.as_constant() {
                Some(count) if per_task.is(1) => (wanted + count / 2) / count,
                None if per_task.is(1) => wanted / 4,
                _ => 1,
            };
            if !count.is(1) {
                self.cuts.push(Cut { along: d, size: per_task * tile, count });
            }
        }
    }
}
