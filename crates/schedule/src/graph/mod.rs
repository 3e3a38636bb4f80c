//! The tensor work of one block as a graph of nests, and the steps that turn it into kernels.
//!
//! | Step | What it does |
//! |---|---|
//! | `read` | Builds the graph |
//! | `tables` | Simplifies gathers whose indices `evaluate` can compute |
//! | `phases`, `winograd` | Save multiplications in convolutions |
//! | `bytes`, `widen` | Take conversions out of contractions |
//! | `fuse` | Merges nests |
//! | `hoist` | Makes tables of what follows from a few positions |
//! | `split` | Parts long reductions |
//! | `algebra`, `maxima` | Cheapen bodies |
//! | `layout` | Orders each tensor's axes |
//! | `group`, `work` | Gather nests that work on the same rows, and cut those down to one task |
//! | `pack` | Reorders constants |
//! | `write` | Puts launches of the kernels in place of the ops; `sources` tells which those were |

mod algebra;
mod buffers;
mod bytes;
mod evaluate;
mod fuse;
mod group;
mod halo;
mod hoist;
mod layout;
mod maxima;
mod pack;
mod phases;
mod read;
mod read_body;
mod sources;
mod split;
mod tables;
mod widen;
mod winograd;
mod work;
mod write;

use tilery_dialects::shaped::SizeVar;
use tilery_ir::{Block, Elements, Ir, Op, Type, Value};

use crate::nest::{Index, Nest, TensorId, likely};
use crate::{Device, Machine, Options, Schedule};

#[derive(Default)]
pub struct Graph {
    pub tensors: Vec<Tensor>,
    /// Each after the steps whose tensors it reads.
    pub steps: Vec<Step>,
    /// What each [`Var::Param`](crate::nest::Var::Param) stands for.
    pub params: Vec<SizeVar>,
    /// The ops that the graph replaces, in order.
    pub ops: Vec<Op>,
}

pub struct Tensor {
    /// In the order in which the axes lie in memory.
    pub shape: Vec<Index>,
    pub element: Type,
    pub source: Source,
    /// The value whose remaining users need this tensor.
    pub escapes_as: Option<Value>,
    /// Whether the tensor must exist in memory, with its axes in their original order.
    pub is_pinned: bool,
    /// The order of the axes, where it is not left to the producer.
    pub order: Option<Vec<usize>>,
}

#[derive(Clone)]
pub enum Source {
    /// Made by an op outside the graph.
    Value(Value),
    Constant(Elements),
    /// Written whole by one step.
    Computed,
    /// Written by several steps, each a part: first the interior, then the borders around it.
    Padded,
    /// Like `Padded`, but more than one of the parts has data.
    Joined,
    /// Another tensor, of which one step overwrites a part.
    Updated(TensorId),
    /// Computed once, before the program runs.
    Prepared,
}

#[derive(Clone)]
pub struct Step {
    pub nest: Nest,
    /// The op before which the step is to run. Everything that it reads exists there.
    pub anchor: Op,
}

/// Replaces the tensor work of `block`, and of the blocks inside it, by launches of kernels.
pub fn schedule_block(ir: &mut Ir, block: Block, options: &Options, schedule: &mut Schedule) {
    let takes = schedule.device.map_or((|_, _| true) as fn(&Ir, Op) -> bool, |device| device.takes);
    let mut on_tensors = read::read(ir, block, options, takes);
    tables::tabulate_indices(&mut on_tensors);
    schedule_graph(ir, on_tensors, options, schedule);
    for op in ir.ops(block).collect::<Vec<Op>>() {
        if let Some(on_buffers) = buffers::read(ir, op, options).filter(|_| takes(ir, op)) {
            schedule_graph(ir, on_buffers, options, schedule);
        }
    }
    // The body of an op that computes into a destination is scalar code.
    let nested =
        ir.ops(block).filter(|&op| ir.def(op).interface::<tilery_dialects::interfaces::DestinationStyle>().is_none());
    let blocks: Vec<Block> =
        nested.flat_map(|op| ir.regions(op)).flat_map(|&region| ir.blocks(region)).copied().collect();
    blocks.into_iter().for_each(|block| schedule_block(ir, block, options, schedule));
}

fn schedule_graph(ir: &mut Ir, mut graph: Graph, options: &Options, schedule: &mut Schedule) {
    for step in &mut graph.steps {
        step.nest.nodes.iter_mut().for_each(|node| node.origin.0 = Some(ir.loc(step.anchor)));
    }
    let lineage = ir.remarks.is_some().then(|| sources::Lineage::of(ir, &graph));
    graph.pin_gathered();
    let work = match &schedule.device {
        Some(device) => work_for_device(&mut graph, &options.machine, device),
        None => work_for_processor(&mut graph, options),
    };
    let sources = lineage.map_or(Vec::new(), |lineage| lineage.sources(ir, &work));
    write::write(ir, &graph, work, sources, options, schedule);
}

fn work_for_processor(graph: &mut Graph, options: &Options) -> Vec<work::Work> {
    bytes::contract_bytes(graph, &options.machine);
    widen::widen_operands(graph, &options.machine);
    fuse::fuse(graph);
    if phases::split_phases(graph) {
        fuse::fuse(graph);
    }
    tables::cut_off_ends(graph);
    hoist::hoist_positions(graph);
    winograd::transform_convolutions(graph, &options.machine);
    split::split_long_reductions(graph, &options.machine, None);
    for step in &mut graph.steps {
        step.nest = algebra::simplify(&step.nest, &options.machine);
    }
    maxima::simplify(graph, &options.machine);
    layout::lay_out(graph, options);
    let work = work::Work::of_groups(graph, &group::group(graph, options));
    pack::pack_constants(graph, work, options)
}

/// A GPU gets the fused nests as they are, with one kernel for each tensor.
fn work_for_device(graph: &mut Graph, machine: &Machine, device: &Device) -> Vec<work::Work> {
    fuse::fuse(graph);
    for step in &mut graph.steps {
        step.nest = algebra::simplify(&step.nest, machine);
    }
    maxima::simplify(graph, machine);
    split::split_long_reductions(graph, machine, Some(device));
    let work = graph.steps.chunk_by(|a, b| a.nest.store.tensor == b.nest.store.tensor).map(|steps| {
        let mut nests = steps.iter().map(|step| graph.flattened(&step.nest));
        let mut work = work::Work::of_nest(nests.next().expect("a chunk has a step"), steps[steps.len() - 1].anchor);
        work.nests.extend(nests);
        work
    });
    work.collect()
}

impl Graph {
    pub fn add_tensor(&mut self, shape: Vec<Index>, element: Type, source: Source) -> TensorId {
        self.tensors.push(Tensor { shape, element, source, escapes_as: None, is_pinned: false, order: None });
        self.tensors.len() - 1
    }

    /// An offset that depends on data counts elements in the original order.
    fn pin_gathered(&mut self) {
        for nest in self.steps.iter().map(|step| &step.nest) {
            nest.loads()
                .for_each(|(id, access)| self.tensors[access.tensor].is_pinned |= !nest.nodes[id].operands.is_empty());
        }
    }

    /// For each tensor, whether it depends on constants alone.
    pub fn constant_tensors(&self) -> Vec<bool> {
        let is_open = |tensor: &Tensor| matches!(tensor.source, Source::Value(_) | Source::Updated(_));
        let mut is_constant: Vec<bool> = self.tensors.iter().map(|tensor| !is_open(tensor)).collect();
        for nest in self.steps.iter().map(|step| &step.nest) {
            is_constant[nest.store.tensor] &= nest.loads().all(|load| is_constant[load.1.tensor]);
        }
        is_constant
    }

    /// For each tensor, the last step that reads it.
    pub fn last_readers(&self) -> Vec<usize> {
        let mut last = vec![0; self.tensors.len()];
        for (number, step) in self.steps.iter().enumerate() {
            step.nest.loads().for_each(|load| last[load.1.tensor] = number);
        }
        last
    }

    /// An intermediate whose place the result of a step may take, as that reads each element last, and just before
    /// it writes it.
    pub fn overwritten_by(&self, step: usize, last_reader: &[usize]) -> Option<TensorId> {
        let nest = &self.steps[step].nest;
        let result =
            Some(&self.tensors[nest.store.tensor]).filter(|tensor| matches!(tensor.source, Source::Computed))?;
        let is_alike = |old: &Tensor| old.is_private() && old.element == result.element && old.shape == result.shape;
        let mut read = nest.loads().map(|load| load.1.tensor).filter(|_| result.is_private() && !nest.is_reduction());
        read.find(|&old| last_reader[old] == step && is_alike(&self.tensors[old]) && nest.updates_in_place(old))
    }

    /// `nest` with one row-major offset in each access.
    pub fn flattened(&self, nest: &Nest) -> Nest {
        let mut nest = nest.clone();
        for access in nest.accesses_mut() {
            access.indices = vec![access.flat_offset(&self.tensors[access.tensor].shape)];
        }
        nest
    }
}

impl Tensor {
    pub fn size(&self) -> Index {
        self.shape.iter().fold(Index::constant(1), |product, size| product * size)
    }

    pub fn likely_bytes(&self) -> i64 {
        likely(&self.size()).saturating_mul(element_bytes(self.element))
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_) | Source::Prepared)
    }

    /// Whether the scheduler may choose how this lies in memory, or not store it at all.
    pub fn is_private(&self) -> bool {
        matches!(self.source, Source::Computed | Source::Padded | Source::Joined)
            && !self.is_pinned
            && self.escapes_as.is_none()
    }
}

pub fn element_bytes(element: Type) -> i64 {
    element.byte_size().expect("the graph holds numbers only") as i64
}
