//! Decides the loops of a kernel: their order, their tiles, their cache blocks and their tasks.

use super::reciprocal::with_reciprocals;
use super::streams::{self, Stream};
use super::vector_loop::{Freedom, choose_vector_loop};
use super::{Contraction, Kernel};
use crate::Machine;
use crate::nest::{Facts, Index, Nest, NodeId, TensorId, Var, likely};

pub struct KernelPlan {
    pub nests: Vec<Plan>,
    pub tasks: Index,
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
    /// What the tiles fetch, a little each, for other nests or for the next task.
    pub streams: Vec<Stream>,
    /// A rough guess at its time on one core.
    pub cycles: f64,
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
    /// Whether each part of the rows is another thread's, which fetches all of the block for itself.
    pub is_per_part: bool,
}

impl KernelPlan {
    pub fn new(kernel: &Kernel, machine: &Machine) -> KernelPlan {
        let (by_rows, whole) = kernel.nests.split_at(kernel.by_rows);
        // The later nests of a task read all that the earlier ones make of its rows.
        let uncut = |nest| Plan { cuts: Vec::new(), ..Plan::new(nest, &Machine { threads: 1, ..*machine }) };
        let mut nests: Vec<Plan> = by_rows.iter().map(uncut).collect();
        streams::assign(kernel, &mut nests, machine);
        nests.extend(whole.iter().map(|nest| Plan::new(nest, machine)));
        let tasks = match (by_rows, whole) {
            ([], _) => nests.iter().max_by(|a, b| a.cycles.total_cmp(&b.cycles)).map_or(1.into(), Plan::tasks),
            (_, []) => product(&kernel.rows),
            _ => product(&kernel.rows).maximum(1),
        };
        KernelPlan { nests, tasks }
    }
}

pub fn product<'a>(factors: impl IntoIterator<Item = &'a Index>) -> Index {
    factors.into_iter().fold(Index::constant(1), |product, factor| product * factor)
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

/// The nest, or the same with a very short innermost loop merged into the next, as an enlarged image has one.
fn with_best_vector_loop(nest: Nest, machine: &Machine) -> (Nest, Option<usize>, f64) {
    let is_short =
        |inner: &usize| nest.static_extent(*inner).is_some_and(|extent| (2..machine.lanes).contains(&extent));
    let inner = nest.loops.len().checked_sub(1).filter(|inner| *inner > 0 && is_short(inner));
    let merged =
        inner.filter(|_| !nest.is_reduction() && nest.panel.is_none()).map(|inner| nest.merged(inner - 1, inner));
    let rated = [nest].into_iter().chain(merged).map(|nest| {
        let (vector, cost) = choose_vector_loop(&nest, &Facts::of(&nest), machine, &Freedom::NONE);
        (nest, vector, cost)
    });
    rated.min_by(|a, b| a.2.total_cmp(&b.2)).expect("the nest itself is a choice")
}

impl Plan {
    pub fn new(nest: &Nest, machine: &Machine) -> Plan {
        let (nest, chosen, instructions) = with_best_vector_loop(ordered_for_locality(nest, &|_| false), machine);
        let vector = nest.panel.map(|panel| panel.0).or(chosen);
        let mut plan = Plan::plain(with_reciprocals(nest, vector, machine), vector);
        let contraction = Contraction::of(&plan.nest, &plan.facts, plan.vector);
        let cycles = plan.guess_cycles(instructions, contraction.is_some(), machine);
        let wanted = (cycles as i64 / machine.smallest_task).clamp(1, machine.tasks());
        let wanted = if wanted > machine.threads { wanted / machine.threads * machine.threads } else { wanted };
        match contraction {
            Some(contraction) => plan.block_contraction(contraction, machine, wanted),
            None => {
                plan.choose_tiles(machine);
                plan.cut(&plan.loops_in_order(), wanted, machine);
            }
        }
        Plan { cycles, ..plan }
    }

    pub fn tasks(&self) -> Index {
        product(self.cuts.iter().map(|cut| &cut.count))
    }

    /// One trip at a time, with the vector loop innermost.
    pub(super) fn plain(nest: Nest, vector: Option<usize>) -> Plan {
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

            streams: Vec::new(),
            cycles: 0.0,
            keeps_width: false,
            nest,
        }
    }

    pub(super) fn loops_in_order(&self) -> Vec<usize> {
        self.levels.iter().filter_map(|level| if let Level::Loop(d) = *level { Some(d) } else { None }).collect()
    }

    pub(super) fn extent(&self, d: usize) -> i64 {
        likely(&self.nest.loops[d].extent).max(1)
    }

    pub(super) fn tile_count(&self, d: usize) -> i64 {
        (self.extent(d) + self.tiles[d] - 1) / self.tiles[d]
    }

    /// Partial results wait in the output, so it must be able to hold them exactly.
    pub(super) fn can_block_reduction(&self) -> bool {
        let nest = &self.nest;
        matches!(nest.accumulators[..], [only] if nest.nodes[only.next].ty == nest.nodes[nest.result].ty)
            && nest.reduction_loops().next().is_some()
    }

    /// Unrolls the innermost reduction loops whole while they have at most `whole` steps, or else the
    /// innermost by up to `partly`.
    pub(super) fn unroll_reductions(&mut self, whole: i64, partly: i64) {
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
}
