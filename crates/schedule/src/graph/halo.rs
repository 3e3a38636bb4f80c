//! Lets each task of a group make the part of a tensor that it reads, where neighbouring tasks' parts overlap.
//!
//! That is how a convolution reads a padded or transposed image that is never stored whole: each task copies its
//! own rows, and the few around them, into its scratch.

use super::group::Rows;
use crate::nest::{Index, Loop, LoopSet, Nest, TensorId, Var, position};

/// The steps that write one tensor, which only the group reads.
#[derive(Clone)]
pub struct Feeder {
    pub tensor: TensorId,
    pub steps: Vec<usize>,
    /// One for each of the group's shared dimensions.
    pub halos: Vec<Halo>,
}

/// Row `r` of a shared dimension reads an axis from `r * stride + first` to `r * stride + last`.
#[derive(Clone, Copy)]
pub struct Halo {
    pub axis: usize,
    pub stride: i64,
    pub first: i64,
    pub last: i64,
}

impl Halo {
    /// How much of the axis a block of rows reads.
    pub fn span(&self, block: i64) -> i64 {
        (block - 1) * self.stride + self.last - self.first + 1
    }
}

/// The halos of the leading dimensions of `rows`, for as long as the `members` read `tensor` in that way, and its
/// `writers` can write just a part.
pub fn halos(rows: &Rows, members: &[&Nest], tensor: TensorId, writers: &[&Nest]) -> Vec<Halo> {
    let mut halos: Vec<Halo> = Vec::new();
    for g in 0..rows.extents.len() {
        let reads = members.iter().zip(&rows.loops).flat_map(|(&nest, loops)| {
            let own = nest.loads().filter(move |load| load.1.tensor == tensor);
            own.map(move |(_, access)| halo_of(nest, &access.indices, loops[g]))
        });
        let joined = reads.reduce(|a, b| {
            let (a, b) = a.zip(b).filter(|(a, b)| (a.axis, a.stride) == (b.axis, b.stride))?;
            Some(Halo { first: a.first.min(b.first), last: a.last.max(b.last), ..a })
        });
        let can_be_cut = |halo: &Halo| {
            halos.iter().all(|other| other.axis != halo.axis)
                && writers
                    .iter()
                    .all(|nest| nest.loops.len() < LoopSet::CAPACITY / 2 && along(nest, halo.axis).is_some())
        };
        let Some(halo) = joined.flatten().filter(can_be_cut) else { break };
        halos.push(halo);
    }
    halos
}

fn halo_of(nest: &Nest, indices: &[Index], d: usize) -> Option<Halo> {
    let mut axes = (0..indices.len()).filter(|&axis| indices[axis].mentions(Var::Loop(d)));
    let axis = axes.next().filter(|_| axes.next().is_none())?;
    let stride = indices[axis].factor_of(Var::Loop(d));
    let rest = indices[axis].clone() - position(d) * stride;
    let bounds = rest.bounds(&|var| nest.bounds(var));
    let is_near = bounds.min >= 0 && bounds.max < 1 << 20;
    (stride > 0 && is_near && !rest.mentions(Var::Loop(d))).then_some(Halo {
        axis,
        stride,
        first: bounds.min,
        last: bounds.max,
    })
}

/// The loop that alone runs along an axis of the store, if the index is not fixed, and where it starts.
fn along(nest: &Nest, axis: usize) -> Option<(Option<usize>, Index)> {
    let index = &nest.store.indices[axis];
    let own = nest.parallel_loops().find(|&d| index.mentions(Var::Loop(d)));
    let start = own.map_or(index.clone(), |d| index.clone() - position(d));
    let mentions = |d: usize| nest.store.indices.iter().filter(|index| index.mentions(Var::Loop(d))).count();
    let is_plain = (0..nest.loops.len()).all(|d| !start.mentions(Var::Loop(d))) && own.is_none_or(|d| mentions(d) == 1);
    is_plain.then_some((own, start))
}

/// Makes a writer of the feeder's tensor run over one task's part of it, and store relative to that part. Returns
/// each loop's position in the whole.
pub fn restrict_to_halos(nest: &mut Nest, rows: &Rows, halos: &[Halo]) -> Vec<Index> {
    let mut positions: Vec<Index> = (0..nest.loops.len()).map(position).collect();
    for (g, halo) in halos.iter().enumerate() {
        let (own, start) = along(nest, halo.axis).expect("the halo was checked");
        let d = own.unwrap_or_else(|| {
            positions.push(position(nest.loops.len()));
            nest.loops.push(Loop { extent: 1.into(), is_reduction: false });
            nest.loops.len() - 1
        });
        let (block, extent) = (rows.block_of(g), nest.loops[d].extent.clone());
        let wanted = rows.start(g) * halo.stride + halo.first - start;
        let is_exact = halo.span(block) == block && wanted == rows.start(g) && extent == rows.extents[g];
        let (from, count) = if is_exact {
            (wanted.clone(), rows.count(g))
        } else {
            let (from, to) = (wanted.clone().maximum(0), (wanted.clone() + halo.span(block)).minimum(extent));
            (from.clone(), (to - from).maximum(0))
        };
        nest.loops[d].extent = rows.simplified(&count);
        nest.store.indices[halo.axis] = position(d) + rows.simplified(&(from.clone() - wanted));
        positions[d] += rows.simplified(&from);
    }
    positions
}
