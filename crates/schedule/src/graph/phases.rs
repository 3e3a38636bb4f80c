//! Saves the multiplications by the filler that a transposed convolution puts between the elements of its image.
//!
//! Where those lie `s` apart, an output meets them with only every `s`th tap, and with which ones depends on its
//! position modulo `s`, its *phase*. So each phase becomes a smaller convolution of its own. What the other taps add is
//! the same for all its outputs, and is summed once: with a filler of zero, that is a zero or a NaN.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::permutation::positions;
use tilery_ir::{Attr, Attrs, Type};

use super::{Graph, Source, Step};
use crate::nest::{Access, Body, Facts, Index, Nest, Node, NodeId, NodeKind, TensorId, Var, position};

const MOST_PHASES: i64 = 16;

/// Says whether it split any, whose results are then views that can be fused.
pub fn split_phases(graph: &mut Graph) -> bool {
    let (mut fillers, mut spread) = (FxHashMap::<TensorId, Attr>::default(), FxHashMap::default());
    let tensors = graph.tensors.len();
    for step in std::mem::take(&mut graph.steps) {
        let (nest, id) = (&step.nest, step.nest.store.tensor);
        // The parts of one tensor must stay together.
        let is_first_part = graph.steps.last().is_none_or(|last| last.nest.store.tensor != id);
        match (&graph.tensors[id].source, nest.nodes[nest.result].constant()) {
            (Source::Updated(old), _) => {
                spread.extend(fillers.get(old).map(|filler| (id, (filler.clone(), nest.store.clone()))))
            }
            (Source::Computed, Some(filler)) => drop(fillers.insert(id, filler.clone())),
            _ => {}
        }
        match Convolution::of(nest, &spread).filter(|_| is_first_part && !spread.contains_key(&id)) {
            Some(convolution) => convolution.split(graph, &step),
            None => graph.steps.push(step),
        }
    }
    graph.tensors.len() > tensors
}

struct Convolution {
    image: NodeId,
    filler: Attr,
    windows: Vec<Window>,
}

/// An axis of the image that is read at `output + tap`, and has data only where that is `phase` modulo `step`.
struct Window {
    output: usize,
    tap: usize,
    step: i64,
    phase: i64,
}

impl Convolution {
    /// `spread` has the filler of each image, and where its data was stored.
    fn of(nest: &Nest, spread: &FxHashMap<TensorId, (Attr, Access)>) -> Option<Convolution> {
        let product = &nest.nodes[nest.summed_product(&arith::AddF, &arith::MulF)?];
        let read = |id: NodeId| nest.nodes[id].access().filter(|_| nest.nodes[id].operands.is_empty());
        let place = product
            .operands
            .iter()
            .position(|&id| read(id).is_some_and(|access| spread.contains_key(&access.tensor)))?;
        let (image, filter) = (product.operands[place], product.operands[1 - place]);
        let (access, facts) = (read(image)?, Facts::of(nest));
        let (filler, stored) = spread[&access.tensor].clone();
        let window = |(index, stored): (&Index, &Index)| {
            let (&[(_, step @ 2..)], [_, _]) = (stored.terms(), index.terms()) else { return None };
            let is_read = |&d: &usize| index.factor_of(Var::Loop(d)) == 1;
            let (output, tap) = (nest.parallel_loops().find(is_read)?, nest.reduction_loops().find(is_read)?);
            let phase = (stored.constant_part() - index.constant_part()).rem_euclid(step);
            let is_own = |d: usize| access.indices.iter().filter(|index| index.mentions(Var::Loop(d))).count() == 1;
            let is_plain = is_own(output) && is_own(tap) && !facts.varies[filter].contains(output);
            (is_plain && nest.static_extent(output)? >= step).then_some(Window { output, tap, step, phase })
        };
        let windows: Vec<Window> = access.indices.iter().zip(&stored.indices).filter_map(window).collect();
        let phases = windows.iter().try_fold(1i64, |count, window| count.checked_mul(window.step))?;
        let is_static = nest.loops.iter().all(|looped| looped.extent.as_constant().is_some());
        let is_simple = read(filter).is_some();
        let applies = is_static
            && is_simple
            && (2..=MOST_PHASES).contains(&phases)
            && [Type::F32, Type::F64].contains(&product.ty);
        applies.then_some(Convolution { image, filler, windows })
    }

    /// The phases go side by side into one tensor, of which the result is a view.
    fn split(&self, graph: &mut Graph, &Step { ref nest, anchor }: &Step) {
        let (steps, element): (Vec<i64>, _) =
            (self.windows.iter().map(|window| window.step).collect(), nest.nodes[nest.result].ty);
        let step_of = |d: usize| self.windows.iter().find(|window| window.output == d).map_or(1, |window| window.step);
        let sizes = nest.parallel_loops().map(|d| nest.loops[d].extent.clone().ceil_div(step_of(d)));
        let joined =
            graph.add_tensor(steps.iter().map(|&step| step.into()).chain(sizes).collect(), element, Source::Joined);
        let mut parts = Vec::new();
        for phases in positions(&steps) {
            let (mut loops, mut places) = (nest.loops.clone(), (0..nest.loops.len()).map(position).collect::<Vec<_>>());
            for (window, &phase) in self.windows.iter().zip(&phases) {
                for (d, first) in [(window.output, phase), (window.tap, window.first_tap(phase))] {
                    loops[d].extent = (loops[d].extent.clone() - first).ceil_div(window.step);
                    places[d] = position(d) * window.step + first;
                }
            }
            let (rest, own) = self.other_taps(graph, nest, &phases);
            let sum = rest.nodes[rest.result].ty;
            let load = Node::leaf(NodeKind::Load(own), sum);
            graph.steps.push(Step { nest: rest, anchor });
            let mut part = nest.with_loops(loops, &places).with_initial(|body, old| {
                let rest = body.add(load);
                body.apply(&arith::AddF, Attrs::default(), &[old, rest], sum)
            });
            let indices = phases.iter().map(|&phase| phase.into()).chain(nest.parallel_loops().map(position)).collect();
            part.store = Access { tensor: joined, indices };
            parts.push(Step { nest: part.without_unit_loops(), anchor });
        }
        graph.steps.extend(parts);
        let phases = self.windows.iter().map(|window| position(window.output).modulo(window.step));
        let indices = phases.chain(nest.parallel_loops().map(|d| position(d).floor_div(step_of(d)))).collect();
        let extents: Vec<Index> = nest.loops.iter().map(|looped| looped.extent.clone()).collect();
        let view = Nest::of_leaf(
            &extents,
            Node::leaf(NodeKind::Load(Access { tensor: joined, indices }), element),
            nest.store.clone(),
        );
        graph.steps.push(Step { nest: view.reordered(&nest.parallel_loops().collect::<Vec<_>>()), anchor });
    }

    /// The nest that sums the products with the filler for one phase, and how the convolution reads that sum.
    fn other_taps(&self, graph: &mut Graph, nest: &Nest, phases: &[i64]) -> (Nest, Access) {
        let product = nest.summed_product(&arith::AddF, &arith::MulF).expect("the nest is a convolution");
        let element = nest.nodes[product].ty;
        let nothing = Attr::real(-0.0, element);
        let meets_data = |body: &mut Body, (window, &phase): (&Window, &i64)| {
            let distance = (position(window.tap) + window.step - window.first_tap(phase)).modulo(window.step);
            let operands =
                [body.add(Node::leaf(NodeKind::Position(distance), Type::INDEX)), body.constant(Attr::index(0))];
            body.apply(&arith::CmpI, Attrs::from_iter([("predicate", IntPredicate::Eq.attr())]), &operands, Type::I1)
        };
        let rest = nest.rewritten(|body, id, node| match id {
            _ if id == self.image => body.constant(self.filler.clone()),
            _ if id == nest.result => body.add(Node::leaf(NodeKind::Reduced(0), element)),
            _ if id == product => {
                let tests: Vec<NodeId> =
                    self.windows.iter().zip(phases).map(|window| meets_data(body, window)).collect();
                let all =
                    tests.into_iter().reduce(|a, b| body.apply(&arith::AndI, Attrs::default(), &[a, b], Type::I1));
                let operands = [all.expect("there is a window"), body.constant(nothing.clone()), body.add(node)];
                body.apply(&arith::Select, Attrs::default(), &operands, element)
            }
            _ => body.add(node),
        });
        let mut rest = rest.with_initial(|body, _| body.constant(nothing.clone()));
        let is_read =
            |d: &usize| rest.loads().any(|load| load.1.indices.iter().any(|index| index.mentions(Var::Loop(*d))));
        let kept: Vec<usize> = nest.parallel_loops().filter(is_read).collect();
        let tensor =
            graph.add_tensor(kept.iter().map(|&d| nest.loops[d].extent.clone()).collect(), element, Source::Computed);
        rest.store = Access { tensor, indices: kept.iter().copied().map(position).collect() };
        (rest.reordered(&kept.into_iter().chain(nest.reduction_loops()).collect::<Vec<_>>()), rest.store)
    }
}

impl Window {
    fn first_tap(&self, phase: i64) -> i64 {
        (self.phase - phase).rem_euclid(self.step)
    }
}
