//! The tensor work of one block as a graph of nests, and the steps that turn it into kernels.
//!
//! `read` builds the graph, `widen` takes conversions out of contractions, `fuse` merges nests, `split` parts
//! long reductions, `algebra` cheapens bodies, `layout` orders each tensor's axes and packs constants, `group`
//! gathers nests that work on the same rows, and `write` puts launches of the kernels in place of the ops.

mod algebra;
mod buffers;
mod fuse;
mod group;
mod layout;
mod read;
mod read_body;
mod split;
mod widen;
mod write;

use tilery_dialects::shaped::SizeVar;
use tilery_ir::{Block, Elements, Ir, Op, Type, Value};

use crate::nest::{Index, Nest, TensorId};
use crate::{Options, Schedule};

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
    let on_tensors = read::read(ir, block, options);
    schedule_graph(ir, on_tensors, options, schedule);
    for op in ir.ops(block).collect::<Vec<Op>>() {
        if let Some(on_buffers) = buffers::read(ir, op, options) {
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
    widen::widen_operands(&mut graph);
    fuse::fuse(&mut graph);
    split::split_long_reductions(&mut graph, &options.machine);
    for step in &mut graph.steps {
        step.nest = algebra::simplify(&step.nest, &options.machine);
    }
    layout::lay_out(&mut graph, options);
    let groups = group::group(&graph, &options.machine);
    write::write(ir, &graph, &groups, options, schedule);
}

impl Graph {
    pub fn add_tensor(&mut self, shape: Vec<Index>, element: Type, source: Source) -> TensorId {
        self.tensors.push(Tensor { shape, element, source, escapes_as: None, is_pinned: false });
        self.tensors.len() - 1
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

    pub fn is_constant(&self) -> bool {
        matches!(self.source, Source::Constant(_) | Source::Prepared)
    }

    /// Whether the scheduler may choose how this lies in memory, or not store it at all.
    pub fn is_private(&self) -> bool {
        matches!(self.source, Source::Computed | Source::Padded) && !self.is_pinned && self.escapes_as.is_none()
    }
}

pub fn element_bytes(element: Type) -> i64 {
    element.byte_size().expect("the graph holds numbers only") as i64
}
