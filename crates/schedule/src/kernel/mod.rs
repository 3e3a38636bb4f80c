//! One kernel: what it computes, the plan for it, and its code.
//!
//! The decisions are in `plan`, which asks `vector_loop`, `contraction`, `tiling`, `blocking`, `reciprocal`, `tasks`
//! and `streams`. The mechanisms, which take every size from the plan, are `loops`, `tile`, `across`, `evaluate`,
//! `reads`, `prefetch` and `scopes`.

mod across;
mod blocking;
mod contraction;
mod cost;
mod describe;
mod evaluate;
mod loops;
mod plan;
mod prefetch;
mod reads;
mod reciprocal;
mod scopes;
mod streams;
mod tasks;
mod tile;
mod tiling;
mod vector_loop;

use tilery_ir::{DYNAMIC, Type};

pub use contraction::Contraction;
pub use cost::Cost;
pub use loops::generate;
pub use plan::{KernelPlan, ordered_for_locality, step_length};
pub use tiling::sliding_window;
pub use vector_loop::{Freedom, choose_vector_loop};

use crate::nest::{Index, Nest, NodeKind, Var};

/// Flattened nests over numbered buffers: first those that are passed in, then the scratch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The element types of the inputs, and then of the outputs.
    pub buffers: Vec<Type>,
    pub scratch: Vec<Scratch>,
    pub params: Vec<Type>,
    /// How many values each [`Var::Row`] takes.
    pub rows: Vec<Index>,
    /// A task runs this many nests for one combination of those, and its share of each other nest.
    pub by_rows: usize,
    pub nests: Vec<Nest>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scratch {
    pub element: Type,
    pub length: i64,
}

impl Kernel {
    /// The task's number, the buffers and the parameters.
    pub fn signature(&self) -> Vec<Type> {
        let buffers = self.buffers.iter().map(|&element| Type::memref(&[DYNAMIC], element));
        [Type::INDEX].into_iter().chain(buffers).chain(self.params.iter().copied()).collect()
    }

    pub fn renumber_params(&mut self, number: &mut impl FnMut(usize) -> usize) {
        let mut formulas: Vec<&mut Index> = self.rows.iter_mut().collect();
        for nest in &mut self.nests {
            formulas.extend(nest.loops.iter_mut().map(|looped| &mut looped.extent).chain(&mut nest.store.indices));
            for node in &mut nest.nodes {
                match &mut node.kind {
                    NodeKind::Param(param) => *param = number(*param),
                    NodeKind::Position(index) => formulas.push(index),
                    NodeKind::Load(access) => formulas.extend(&mut access.indices),
                    _ => {}
                }
            }
        }
        for formula in formulas {
            *formula = formula.substitute(&mut |var| {
                Index::var(if let Var::Param(param) = var { Var::Param(number(param)) } else { var })
            });
        }
    }
}
