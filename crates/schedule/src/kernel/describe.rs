//! A plan in words, for people who wonder where the time goes.

use std::fmt;

use super::plan::{KernelPlan, Plan};
use crate::nest::{Index, Nest};

fn number(index: &Index) -> String {
    index.as_constant().map_or("?".into(), |constant| constant.to_string())
}

/// The tasks, and a line for each nest that does more than fill.
impl fmt::Display for KernelPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tasks: {}", number(&self.tasks))?;
        self.nests.iter().filter(|plan| plan.nest.loads().next().is_some()).try_for_each(|plan| write!(f, "\n{plan}"))
    }
}

impl Nest {
    /// Each loop's trips and, after a slash, those of a tile. The vector loop has a `v`.
    pub fn outline(&self, tiles: &[i64], vector: Option<usize>) -> String {
        let list = |loops: &mut dyn Iterator<Item = usize>| {
            let one = |d: usize| {
                let tile = if tiles[d] > 1 { format!("/{}", tiles[d]) } else { String::new() };
                format!("{}{tile}{}", number(&self.loops[d].extent), if vector == Some(d) { "v" } else { "" })
            };
            loops.map(one).collect::<Vec<_>>().join(" x ")
        };
        let (results, steps) = (list(&mut self.parallel_loops()), list(&mut self.reduction_loops()));
        if self.is_reduction() { format!("[{results}] over [{steps}]") } else { format!("[{results}]") }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.nest.outline(&self.tiles, self.vector))?;
        if let Some(block) = self.reduction_block {
            write!(f, " in blocks of {block}")?;
        }
        let notes = [
            (self.nest.panel.is_some(), "packed"),
            (self.staged.is_some(), "staged"),
            (self.prefetch.is_some(), "prefetched"),
            (self.nest.estimate.is_some(), "from Winograd's products"),
        ];
        write!(f, ", {} nodes", self.nest.nodes.len())?;
        notes.iter().filter(|note| note.0).try_for_each(|note| write!(f, ", {}", note.1))
    }
}
