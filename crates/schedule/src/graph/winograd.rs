//! Winograd's F(2, 3): two neighbouring outputs of a window of three cost four multiplications, not six.
//!
//! A convolution with one or two such windows becomes a transform of its image, a contraction for each of the 4 or
//! 16 transformed points, and a sum of those. The coefficients are 1 and 1/2, so the error stays near that of the
//! direct sum, and small integers stay exact. But the transforms make NaN of an infinity. So that sum is only the
//! convolution's [estimate](Nest::estimate), and an element for which it is not finite is computed directly.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_ir::{Attr, Attrs, Elements, Type};

use super::{Graph, Source, Step, element_bytes};
use crate::Machine;
use crate::nest::{Access, Body, Index, Loop, LoopSet, Nest, Node, NodeId, NodeKind, TensorId, Var, likely, position};

/// Point `p` of the image is `x[min(p, 1)] + IMAGE_SIGNS[p] * x[max(p, 2)]`.
const IMAGE_SIGNS: [f64; 4] = [-1.0, 1.0, -1.0, -1.0];
/// For each tap, its share in each point of the filter.
const FILTER_SHARES: [[f64; 4]; 3] = [[1.0, 0.5, -0.5, 0.0], [0.0, 0.5, 0.5, 0.0], [0.0, 0.5, -0.5, -1.0]];
/// Output `i` of the products `m` is `m[3 * i] + m[1] + OUTPUT_SIGNS[i] * m[2]`.
const OUTPUT_SIGNS: [f64; 2] = [1.0, -1.0];

/// Transformed filters may add this much to a program's constants, and a third of those.
const SPARE_BYTES: i64 = 12 << 20;

pub fn transform_convolutions(graph: &mut Graph, machine: &Machine) {
    let is_constant = graph.constant_tensors();
    let weights = graph.tensors.iter().filter(|tensor| tensor.is_constant()).map(super::Tensor::likely_bytes);
    let mut spare = weights.fold(0, i64::saturating_add) / 3 + SPARE_BYTES;
    let steps = std::mem::take(&mut graph.steps);
    for writers in steps.chunk_by(|a, b| a.nest.store.tensor == b.nest.store.tensor) {
        let mut writers = writers.to_vec();
        for step in &mut writers {
            let Some(convolution) = Convolution::of(graph, &step.nest) else { continue };
            let filter = convolution.filter.tensor;
            let added = graph.tensors[filter].likely_bytes() / convolution.per_tile(3) * convolution.per_tile(4);
            if added <= spare && convolution.gains(machine, is_constant[filter]) {
                spare -= added;
                step.nest = Transformer { graph, convolution, anchor: step.anchor }.transform();
            }
        }
        graph.steps.extend(writers);
    }
}

struct Convolution {
    nest: Nest,
    image: Access,
    filter: Access,
    windows: Vec<Window>,
    /// The longest loops that run over the channels of the image and of the result.
    channels: [usize; 2],
    /// The axes along which those run in the image and in the filter.
    channel_axes: [usize; 2],
}

/// An axis of the image that is read at `output + tap + start`.
struct Window {
    output: usize,
    tap: usize,
    start: i64,
    image_axis: usize,
    filter_axis: usize,
}

impl Convolution {
    fn of(graph: &Graph, nest: &Nest) -> Option<Convolution> {
        let product = &nest.nodes[nest.summed_product(&arith::AddF, &arith::MulF)?];
        if ![Type::F32, Type::F64].contains(&product.ty) {
            return None;
        }
        let load = |id: NodeId| nest.nodes[id].access().filter(|_| nest.nodes[id].operands.is_empty());
        let (a, b) = (load(product.operands[0])?, load(product.operands[1])?);
        let is_update = matches!(graph.tensors[nest.store.tensor].source, Source::Updated(_));
        Self::with_roles(graph, nest, a, b).or_else(|| Self::with_roles(graph, nest, b, a)).filter(|_| !is_update)
    }

    fn with_roles(graph: &Graph, nest: &Nest, image: &Access, filter: &Access) -> Option<Convolution> {
        let axes_of = |access: &Access, d: usize| -> Vec<usize> {
            (0..access.indices.len()).filter(|&axis| access.indices[axis].mentions(Var::Loop(d))).collect()
        };
        let window = |tap: usize| {
            let (&[image_axis], &[filter_axis]) = (&axes_of(image, tap)[..], &axes_of(filter, tap)[..]) else {
                return None;
            };
            let start = image.indices[image_axis].constant_part();
            let Var::Loop(output) = (image.indices[image_axis].clone() - start - position(tap)).as_var()? else {
                return None;
            };
            let fits = nest.static_extent(tap) == Some(3)
                && filter.indices[filter_axis] == position(tap)
                && !nest.loops[output].is_reduction
                && nest.static_extent(output).is_some_and(|extent| extent > 0 && extent % 2 == 0)
                && axes_of(image, output).len() == 1
                && axes_of(filter, output).is_empty();
            fits.then_some(Window { output, tap, start, image_axis, filter_axis })
        };
        let mut windows: Vec<Window> = nest.reduction_loops().filter_map(window).collect();
        windows.sort_by_key(|window| window.image_axis);
        windows.drain(..windows.len().saturating_sub(2));
        let summed = nest.reduction_loops().filter(|&d| windows.iter().all(|window| window.tap != d));
        let input = summed.max_by_key(|&d| nest.static_extent(d))?;
        let output =
            nest.parallel_loops().filter(|&d| axes_of(image, d).is_empty()).max_by_key(|&d| nest.static_extent(d))?;
        let channel_axes = [*axes_of(image, input).first()?, *axes_of(filter, output).first()?];
        // The transforms take whole tensors, so the convolution should not read just a small part.
        let is_mostly_read = |access: &Access| {
            let read = nest.volume((0..nest.loops.len()).filter(|&d| !axes_of(access, d).is_empty()));
            read >= likely(&graph.tensors[access.tensor].size()) as f64
        };
        let fits = !windows.is_empty()
            && nest.loops.len() < LoopSet::CAPACITY / 2
            && is_mostly_read(image)
            && is_mostly_read(filter);
        let (nest, image, filter) = (nest.clone(), image.clone(), filter.clone());
        fits.then_some(Convolution { nest, image, filter, windows, channels: [input, output], channel_axes })
    }

    /// How many of something a tile has, if each window has `count`.
    fn per_tile(&self, count: i64) -> i64 {
        count.pow(self.windows.len() as u32)
    }

    /// Whether the multiplications that are saved outweigh the transforms, and the larger filter.
    fn gains(&self, machine: &Machine, is_filter_constant: bool) -> bool {
        let nest = &self.nest;
        let [inputs, outputs] = self.channels.map(|d| nest.volume([d]));
        let summed = nest.volume(nest.reduction_loops()) / self.per_tile(3) as f64;
        let saved = (self.per_tile(6) - self.per_tile(4)) as f64 * summed * outputs;
        let transforms = self.per_tile(4) as f64 * (inputs + outputs) * machine.balance as f64 / 2.0;
        let is_row = |&d: &usize| self.filter.indices.iter().all(|index| !index.mentions(Var::Loop(d)));
        let tiles: i64 = nest.parallel_loops().filter(is_row).filter_map(|d| nest.static_extent(d)).product();
        saved >= transforms && tiles / self.per_tile(2) >= machine.balance * if is_filter_constant { 1 } else { 8 }
    }
}

struct Transformer<'g> {
    graph: &'g mut Graph,
    convolution: Convolution,
    anchor: tilery_ir::Op,
}

/// One summand of a transform along an axis: the index that it reads, and what it multiplies by, if anything.
type Summand = (Index, Option<NodeId>);

impl Transformer<'_> {
    /// Adds the steps that compute the products, and returns the convolution with its estimate.
    fn transform(mut self) -> Nest {
        let (image, filter) = (self.transformed_image(), self.transformed_filter());
        let products = self.products(image, filter);
        self.with_estimate(products)
    }

    fn element(&self) -> Type {
        self.graph.tensors[self.convolution.image.tensor].element
    }

    /// Adds a tensor whose axes stay in their order, and the step that computes each element from its position.
    fn tabulate(&mut self, shape: Vec<Index>, element: impl FnOnce(&mut Self, &mut Body) -> NodeId) -> TensorId {
        let (mut body, rank) = (Body::default(), shape.len());
        let result = element(self, &mut body);
        let tensor = self.graph.add_tensor(shape.clone(), self.element(), Source::Computed);
        self.graph.tensors[tensor].order = Some((0..rank).collect());
        let shell = Nest::of_leaf(&shape, body.nodes[0].clone(), Access::identity(tensor, rank));
        let nest = Nest { nodes: body.nodes, result, ..shell }.without_unit_loops();
        self.graph.steps.push(Step { nest, anchor: self.anchor });
        tensor
    }

    /// Redirects `access` to a copy of its tensor, which has the axes in this order.
    fn transposed(&mut self, access: &Access, order: &[usize]) -> Access {
        let shape = order.iter().map(|&axis| self.graph.tensors[access.tensor].shape[axis].clone()).collect();
        let mut source = access.clone();
        order.iter().enumerate().for_each(|(place, &axis)| source.indices[axis] = position(place));
        let tensor = self.tabulate(shape, |this, body| body.add(Node::leaf(NodeKind::Load(source), this.element())));
        Access { tensor, indices: order.iter().map(|&axis| access.indices[axis].clone()).collect() }
    }

    /// The entry of a small table.
    fn coefficient(&mut self, body: &mut Body, table: &[f64], index: Index) -> Option<NodeId> {
        let (element, length) = (self.element(), table.len() as i64);
        let bits = table.iter().filter_map(|&value| Attr::real(value, element).as_bits());
        let elements = Elements::from_bits(Type::tensor(&[length], element), bits);
        let tensor = self.graph.add_tensor(vec![length.into()], element, Source::Constant(elements));
        Some(body.add(Node::leaf(NodeKind::Load(Access { tensor, indices: vec![index] }), element)))
    }

    /// Sums over the summands of each axis. The first axis is summed first.
    fn combine(&self, body: &mut Body, mut access: Access, axes: &[(usize, Vec<Summand>)]) -> NodeId {
        let ty = self.element();
        let Some(((axis, summands), inner)) = axes.split_last() else {
            return body.add(Node::leaf(NodeKind::Load(access), ty));
        };
        let add = |sum: Option<NodeId>, (index, factor): &Summand| {
            access.indices[*axis] = index.clone();
            let term = self.combine(body, access.clone(), inner);
            let term = factor.map_or(term, |factor| body.apply(&arith::MulF, Attrs::default(), &[factor, term], ty));
            Some(sum.map_or(term, |sum| body.apply(&arith::AddF, Attrs::default(), &[sum, term], ty)))
        };
        summands.iter().fold(None, add).expect("a transform has summands")
    }

    /// The tiles and the points of each window, in the order in which transformed tensors have them: a row of tiles
    /// comes first, as a task takes whole rows, and its tiles come last, as a contraction takes those of one point.
    fn spatial<T>(&self, mut tile: impl FnMut(usize) -> T, point: impl FnMut(usize) -> T) -> Vec<T> {
        let count = self.convolution.windows.len();
        [tile(0)].into_iter().chain((0..count).map(point)).chain((1..count).map(tile)).collect()
    }

    /// Returns how the contraction reads it, if its loops over outputs and taps run over tiles and points.
    fn transformed_image(&mut self) -> Access {
        let (image, channel) = (self.convolution.image.clone(), self.convolution.channel_axes[0]);
        let spatial: Vec<usize> = self.convolution.windows.iter().map(|window| window.image_axis).collect();
        let others: Vec<usize> =
            (0..image.indices.len()).filter(|axis| *axis != channel && !spatial.contains(axis)).collect();
        let order = [&others[..], &spatial, &[channel]].concat();
        // From here on, `axes` says where each of `order` is in the tensor that is read.
        let mut axes = order.clone();
        if self.graph.tensors[image.tensor].is_private() {
            self.graph.tensors[image.tensor].order = Some(order);
        } else if channel + 1 != order.len() {
            self.convolution.image = self.transposed(&image, &order);
            axes.sort_unstable();
        }
        let (mut source, first, count) = (self.convolution.image.clone(), others.len(), spatial.len());
        let (nest, windows) = (&self.convolution.nest, &self.convolution.windows);
        let carried =
            |axis: &usize| (self.graph.tensors[image.tensor].shape[*axis].clone(), image.indices[*axis].clone());
        let tiles = |w: usize| (nest.loops[windows[w].output].extent.clone().floor_div(2), position(windows[w].output));
        let middle = self.spatial(tiles, |w| (4.into(), position(windows[w].tap)));
        let (shape, indices): (Vec<Index>, Vec<Index>) =
            others.iter().map(carried).chain(middle).chain([carried(&channel)]).unzip();
        (0..first).for_each(|place| source.indices[axes[place]] = position(place));
        source.indices[axes[first + count]] = position(shape.len() - 1);
        let tensor = self.tabulate(shape, |this, body| {
            let along = |w: usize| {
                let (tile, point) = (position(first + w * (count + 1)), position(first + 1 + w));
                let (start, sign) =
                    (tile * 2 + this.convolution.windows[w].start, this.coefficient(body, &IMAGE_SIGNS, point.clone()));
                (
                    axes[first + w],
                    vec![(start.clone() + point.clone().minimum(1), None), (start + point.maximum(2), sign)],
                )
            };
            let sums: Vec<_> = (0..count).map(along).collect();
            this.combine(body, source, &sums)
        });
        Access { tensor, indices }
    }

    fn transformed_filter(&mut self) -> Access {
        let (filter, channel) = (self.convolution.filter.clone(), self.convolution.channel_axes[1]);
        let mut order: Vec<usize> = self.convolution.windows.iter().map(|window| window.filter_axis).collect();
        let (count, rank) = (order.len(), filter.indices.len());
        order.extend((0..rank).filter(|axis| *axis != channel && !order.contains(axis)).collect::<Vec<_>>());
        order.push(channel);
        self.convolution.filter = self.transposed(&filter, &order);
        let Access { tensor: source, indices } = self.convolution.filter.clone();
        let mut shape = self.graph.tensors[source].shape.clone();
        shape[..count].fill(4.into());
        let tensor = self.tabulate(shape, |this, body| {
            let mut along = |w: usize| {
                let share = |(tap, shares): (i64, &[f64; 4])| (tap.into(), this.coefficient(body, shares, position(w)));
                (w, (0..).zip(&FILTER_SHARES).map(share).collect())
            };
            let sums: Vec<_> = (0..count).map(&mut along).collect();
            this.combine(body, Access::identity(source, rank), &sums)
        });
        Access { tensor, indices }
    }

    /// Returns the contraction's store.
    fn products(&mut self, image: Access, filter: Access) -> Access {
        let Convolution { nest, windows, channels: [_, channel], .. } = &self.convolution;
        let (mut loops, ty) = (nest.loops.clone(), self.element());
        for window in windows {
            loops[window.output].extent = loops[window.output].extent.clone().floor_div(2);
            loops[window.tap] = Loop { extent: 4.into(), is_reduction: false };
        }
        let others = nest.parallel_loops().filter(|d| d != channel && windows.iter().all(|window| window.output != *d));
        let axes: Vec<usize> =
            others.chain(self.spatial(|w| windows[w].output, |w| windows[w].tap)).chain([*channel]).collect();
        let tensor =
            self.graph.add_tensor(axes.iter().map(|&d| loops[d].extent.clone()).collect(), ty, Source::Computed);
        self.graph.tensors[tensor].order = Some((0..axes.len()).collect());
        let (store, mut body) = (Access { tensor, indices: axes.into_iter().map(position).collect() }, Body::default());
        let leaves = [NodeKind::Load(image), NodeKind::Load(filter), NodeKind::Running(0), NodeKind::Reduced(0)];
        let [image, filter, running, result] = leaves.map(|kind| body.add(Node::leaf(kind, ty)));
        let product = body.apply(&arith::MulF, Attrs::default(), &[image, filter], ty);
        let next = body.apply(&arith::AddF, Attrs::default(), &[running, product], ty);
        let accumulators = vec![crate::nest::Accumulator { initial: body.constant(Attr::real(0.0, ty)), next }];
        let nest = Nest { loops, nodes: body.nodes, accumulators, result, store: store.clone(), ..nest.clone() };
        self.graph.steps.push(Step { nest: nest.without_unit_loops(), anchor: self.anchor });
        store
    }

    fn with_estimate(mut self, products: Access) -> Nest {
        let (mut nest, ty) = (self.convolution.nest.clone(), self.element());
        let product = nest.summed_product(&arith::AddF, &arith::MulF).expect("it is a convolution");
        let mut body = Body::default();
        let factors = [&self.convolution.image, &self.convolution.filter]
            .map(|access| body.add(Node::leaf(NodeKind::Load(access.clone()), ty)));
        let ids = body.import(&nest, |body, id, node| {
            body.add(if id == product { Node { operands: factors[..].into(), ..node } } else { node })
        });
        (nest.accumulators[0], nest.result, nest.nodes) =
            (nest.accumulators[0].renumbered(&ids), ids[nest.result], body.nodes);

        let (mut loops, first) = (nest.loops.clone(), nest.loops.len());
        let mut positions: Vec<Index> = (0..first).map(position).collect();
        for window in &self.convolution.windows {
            loops[window.output].extent = loops[window.output].extent.clone().floor_div(2);
            positions[window.output] = position(window.output) * 2 + position(loops.len());
            loops.push(Loop { extent: 2.into(), is_reduction: false });
        }
        let (mut nest, mut body) = (nest.with_loops(loops, &positions), Body::default());
        body.import(&nest, |body, _, node| body.add(node));
        let mut along = |w: usize| {
            let (tap, output) = (position(self.convolution.windows[w].tap), position(first + w));
            let axis = products.indices.iter().position(|index| *index == tap).expect("each point has an axis");
            let sign = self.coefficient(&mut body, &OUTPUT_SIGNS, output.clone());
            (axis, vec![(1.into(), None), (2.into(), sign), (output * 3, None)])
        };
        let sums: Vec<_> = (0..nest.loops.len() - first).map(&mut along).collect();
        let (total, start) =
            (self.combine(&mut body, products, &sums), unless_negative_zero(&mut body, nest.accumulators[0].initial));
        nest.estimate = Some(body.apply(&arith::AddF, Attrs::default(), &[total, start], ty));
        Nest { nodes: body.nodes, ..nest }.without_unit_loops()
    }
}

/// A sum that starts at -0 may end there, which the estimate cannot tell. So that start becomes NaN.
fn unless_negative_zero(body: &mut Body, start: NodeId) -> NodeId {
    let ty = body.nodes[start].ty;
    let (width, sign) = (Type::int(8 * element_bytes(ty) as u32), Attr::real(-0.0, ty).as_bits().unwrap_or(0));
    if body.nodes[start].constant().is_some_and(|known| known.as_bits() != Some(sign)) {
        return start;
    }
    let operands =
        [body.apply(&arith::Bitcast, Attrs::default(), &[start], width), body.constant(Attr::from_bits(sign, width))];
    let is_it =
        body.apply(&arith::CmpI, Attrs::from_iter([("predicate", IntPredicate::Eq.attr())]), &operands, Type::I1);
    let nan = body.constant(Attr::real(f64::NAN, ty));
    body.apply(&arith::Select, Attrs::default(), &[is_it, nan, start], ty)
}
