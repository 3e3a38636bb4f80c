//! Chooses the loop that the lanes of a vector run along.

use super::Contraction;
use crate::Machine;
use crate::nest::{Facts, Nest, NodeId, NodeKind, TensorId, covering_runs, lane_offsets, likely, stride};

/// What may still be changed to suit the choice.
pub struct Freedom<'a> {
    pub is_store_free: bool,
    pub can_repack: &'a dyn Fn(TensorId) -> bool,
}

impl Freedom<'_> {
    pub const NONE: Freedom<'static> = Freedom { is_store_free: false, can_repack: &|_| false };
}

/// Strides up to this are read as whole vectors and shuffled.
pub const LONGEST_SHUFFLED_STRIDE: i64 = 4;

/// The cheapest loop of a flattened nest, or `None` for scalar code, and about how many instructions it takes.
pub fn choose_vector_loop(
    nest: &Nest,
    facts: &Facts,
    machine: &Machine,
    freedom: &Freedom<'_>,
) -> (Option<usize>, f64) {
    let is_possible = |&d: &usize| match nest.loops[d].is_reduction {
        true => facts.combiners.is_some() && nest.estimate.is_none(),
        false => freedom.is_store_free || stride(nest.store.offset(), d, machine.lanes) == Some(1),
    };
    let options = (0..nest.loops.len()).rev().filter(is_possible).map(Some).chain([None]);
    let costs: Vec<_> =
        options.map(|vector| (vector, Estimate { nest, facts, machine, freedom, vector }.total())).collect();
    // A register tile shares its loads between rows, which sums along the lanes do not.
    const UNSHARED: f64 = 2.5;
    let has_rows = |contraction: Contraction| nest.volume(contraction.rows) >= 4.0;
    let can_share = costs.iter().any(|option| Contraction::of(nest, facts, option.0).is_some_and(has_rows));
    let rating = |&(vector, cost): &(Option<usize>, f64)| {
        if can_share && vector.is_none_or(|d| nest.loops[d].is_reduction) { UNSHARED * cost } else { cost }
    };
    costs.into_iter().min_by(|a, b| rating(a).total_cmp(&rating(b))).expect("scalar code is always possible")
}

/// A loop other than `vector` along which a load is contiguous, so that a square of it can be read by rows
/// and transposed in registers.
pub fn transposing_loop(nest: &Nest, id: NodeId, vector: usize, lanes: i64) -> Option<usize> {
    let offset =
        nest.nodes[id].access().filter(|_| nest.nodes[id].operands.is_empty() && !nest.is_reduction())?.offset();
    let is_scattered = !matches!(stride(offset, vector, lanes), Some(0..=LONGEST_SHUFFLED_STRIDE));
    nest.parallel_loops().find(|&d| is_scattered && d != vector && stride(offset, d, lanes) == Some(1))
}

struct Estimate<'a> {
    nest: &'a Nest,
    facts: &'a Facts,
    machine: &'a Machine,
    freedom: &'a Freedom<'a>,
    vector: Option<usize>,
}

impl Estimate<'_> {
    fn total(&self) -> f64 {
        const ACROSS_LANES: f64 = 10.0;
        let (nest, lanes) = (self.nest, self.machine.lanes);
        let (outputs, steps) = (nest.volume(nest.parallel_loops()), nest.volume(0..nest.loops.len()));
        let phase = |is_step: bool, vector| {
            let own = (0..nest.nodes.len()).filter(|&id| self.facts.is_in_step[id] == is_step);
            own.map(|id| self.node(id, vector)).sum::<f64>() + f64::from(!is_step)
        };
        let Some(d) = self.vector else { return steps * phase(true, None) + outputs * phase(false, None) };
        let extent = likely(&nest.loops[d].extent).max(1);
        // A masked vector costs a little more than a whole one.
        let per_element =
            ((extent + lanes - 1) / lanes) as f64 / extent as f64 * if extent < lanes { 1.1 } else { 1.0 };
        let finish = if nest.loops[d].is_reduction {
            ACROSS_LANES + phase(false, None)
        } else {
            per_element * phase(false, Some(d))
        };
        steps * per_element * phase(true, Some(d)) + outputs * finish
    }

    fn node(&self, id: NodeId, vector: Option<usize>) -> f64 {
        const TRANSPOSED: f64 = 5.0;
        // A step of a register tile takes a fifth of what its nodes add up to, and staging does not.
        const STAGED: f64 = 8.0 * TRANSPOSED;
        let (nest, node, lanes) = (self.nest, &self.nest.nodes[id], self.machine.lanes);
        let (access, d) = match (&node.kind, vector) {
            (NodeKind::Load(access), Some(d)) => (access, d),
            (NodeKind::Apply(def, _), None) if def.dialect() == "math" => return 4.0,
            (NodeKind::Load(_) | NodeKind::Apply(..) | NodeKind::Position(_), _) => return 1.0,
            _ => return 0.0,
        };
        let gathered = 1.5 * lanes as f64;
        if node.operands.iter().any(|&offset| self.facts.varies[offset].contains(d)) {
            return gathered;
        }
        let contraction = Contraction::of(nest, self.facts, vector).filter(|contraction| contraction.streamed == id);
        let slides = nest.reduction_loops().any(|other| other != d && stride(access.offset(), other, lanes) == Some(1));
        let direct = match stride(access.offset(), d, lanes) {
            Some(0) => return 0.5,
            _ if (self.freedom.can_repack)(access.tensor) && !nest.loops[d].is_reduction => return 0.9,
            // A window that slides along the vector loop mostly reads across two cache lines.
            Some(1) if slides => 1.5,
            Some(1) => 1.0,
            Some(step @ 2..=LONGEST_SHUFFLED_STRIDE) => 2.0 * step as f64,
            _ if transposing_loop(nest, id, d, lanes).is_some() => TRANSPOSED,
            _ => lane_offsets(access.offset(), d, lanes)
                .map(|offsets| covering_runs(offsets, lanes).len() as i64)
                .filter(|&runs| runs <= LONGEST_SHUFFLED_STRIDE)
                .map_or(gathered, |runs| gathered.min(2.0 * runs as f64)),
        };
        contraction.map_or(direct, |contraction| {
            direct.min(1.0 + STAGED / nest.volume(contraction.rows.iter().copied()) + 0.5 * f64::from(slides))
        })
    }
}
