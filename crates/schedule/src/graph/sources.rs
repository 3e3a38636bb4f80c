//! Which ops went into each kernel, for those who ask.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_ir::{Ir, Loc};

use super::work::Work;
use super::{Graph, Step};
use crate::nest::TensorId;

/// The steps that write each tensor, before anything is fused.
pub struct Lineage(FxHashMap<TensorId, Vec<Writer>>);

struct Writer {
    loc: Loc,
    reads: Vec<TensorId>,
    is_movement: bool,
}

impl Lineage {
    pub fn of(ir: &Ir, graph: &Graph) -> Lineage {
        let mut writers = FxHashMap::<_, Vec<_>>::default();
        for Step { nest, anchor } in &graph.steps {
            let reads = nest.loads().map(|load| load.1.tensor).collect();
            let writer = Writer { loc: ir.loc(*anchor), reads, is_movement: nest.is_movement() };
            writers.entry(nest.store.tensor).or_default().push(writer);
        }
        Lineage(writers)
    }

    /// For each piece of work, the ops that its nodes come from, and the data movement between them, which leaves no
    /// nodes.
    pub fn sources(&self, ir: &Ir, work: &[Work]) -> Vec<Vec<Loc>> {
        let stored: FxHashSet<TensorId> =
            work.iter().flat_map(|work| &work.nests).map(|nest| nest.store.tensor).collect();
        let of_one = |work: &Work| {
            let mut pending: Vec<TensorId> = work.nests.iter().map(|nest| nest.store.tensor).collect();
            let mut seen: FxHashSet<TensorId> = pending.iter().copied().collect();
            let origins = work.nests.iter().flat_map(|nest| &nest.nodes).filter_map(|node| node.origin.0);
            let mut locs: BTreeSet<Loc> = origins.chain([ir.loc(work.anchor)]).collect();
            while let Some(tensor) = pending.pop() {
                for writer in self.0.get(&tensor).into_iter().flatten() {
                    if writer.is_movement || locs.contains(&writer.loc) {
                        locs.insert(writer.loc);
                        pending
                            .extend(writer.reads.iter().filter(|&&read| !stored.contains(&read) && seen.insert(read)));
                    }
                }
            }
            locs.into_iter().collect()
        };
        work.iter().map(of_one).collect()
    }
}
