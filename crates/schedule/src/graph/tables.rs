//! Simplifies the gathers whose indices are known before the program runs.
//!
//! PyTorch's resizing and reflected padding compute their indices from positions, often through floats. Such an index
//! needs no check. It becomes a formula where one fits, and else a constant table. Whatever it was computed from
//! becomes a constant too, so that weights which share those steps are not rounded in another way.

use tilery_ir::attr::sign_extend;
use tilery_ir::{Attr, Elements, Type};

use super::evaluate::{Evaluator, Series};
use super::{Graph, Source, Step};
use crate::nest::{Access, Index, Nest, Node, NodeId, NodeKind, TensorId, Var, position};

/// A shorter row is not worth cutting into three.
const SHORTEST_ROW: usize = 16;

pub fn tabulate_indices(graph: &mut Graph) {
    let mut evaluator = Evaluator::new(graph);
    for number in 0..graph.steps.len() {
        if offsets(&graph.steps[number].nest).next().is_some() {
            graph.steps[number].nest = simplified(graph, &mut evaluator, &graph.steps[number].nest.clone());
        }
    }
    for number in 0..graph.steps.len() {
        let id = graph.steps[number].nest.store.tensor;
        if let Some(Some(table)) = evaluator.tensors.get(&id) {
            let (shape, element) = (graph.tensors[id].shape.clone(), graph.tensors[id].element);
            let source = Access::identity(constant(graph, &shape, element, table), shape.len());
            let copy =
                Nest::of_leaf(&shape, Node::leaf(NodeKind::Load(source), element), Access::identity(id, shape.len()));
            graph.steps[number].nest = copy.without_unit_loops();
        }
    }
}

/// Cuts the ends off each row whose middle follows a formula, as it does where indices are clamped or reflected.
pub fn cut_off_ends(graph: &mut Graph) {
    for step in std::mem::take(&mut graph.steps) {
        // Other steps are out of reach here, but the tables have become constants by now.
        let mut evaluator = Evaluator::new(&Graph::default());
        let Some((d, cuts)) = regular_middle(graph, &mut evaluator, &step.nest) else {
            graph.steps.push(step);
            continue;
        };
        graph.tensors[step.nest.store.tensor].source = Source::Joined;
        for (start, end) in
            [(cuts[1], cuts[2]), (cuts[0], cuts[1]), (cuts[2], cuts[3])].into_iter().filter(|part| part.0 < part.1)
        {
            let (mut loops, mut positions) =
                (step.nest.loops.clone(), (0..step.nest.loops.len()).map(position).collect::<Vec<_>>());
            (loops[d].extent, positions[d]) = ((end - start).into(), position(d) + start);
            let nest = simplified(graph, &mut evaluator, &step.nest.with_loops(loops, &positions).without_unit_loops());
            graph.steps.push(Step { nest, anchor: step.anchor });
        }
    }
}

/// The loop along the rows, and the bounds of its three parts.
fn regular_middle(graph: &Graph, evaluator: &mut Evaluator, nest: &Nest) -> Option<(usize, [i64; 4])> {
    let Var::Loop(d) = nest.store.indices.last()?.as_var()? else { return None };
    let is_whole = matches!(graph.tensors[nest.store.tensor].source, Source::Computed);
    offsets(nest).next().filter(|_| is_whole && !nest.is_reduction())?;
    let known = evaluator.series(graph, nest, offsets(nest));
    let along_rows = offsets(nest)
        .filter_map(|id| Some(signed(known[id].as_ref().filter(|series| series.along == Some(d))?, nest.nodes[id].ty)));
    let middles = along_rows.map(|values| (longest_fit(&values).1, values.len()));
    let (middle, length) = middles.reduce(|(a, length), (b, _)| (a.start.max(b.start)..a.end.min(b.end), length))?;
    let is_worth_it = middle.len() >= SHORTEST_ROW.max(length / 2) && middle.len() < length;
    is_worth_it.then(|| (d, [0, middle.start, middle.end, length].map(|bound| bound as i64)))
}

/// The nodes that gathers add to their addresses.
fn offsets(nest: &Nest) -> impl Iterator<Item = NodeId> {
    nest.loads().flat_map(|(id, _)| nest.nodes[id].operands.iter().copied())
}

fn simplified(graph: &mut Graph, evaluator: &mut Evaluator, nest: &Nest) -> Nest {
    let conditions =
        nest.nodes.iter().filter(|node| matches!(node.kind, NodeKind::Checked(..))).map(|node| node.operands[0]);
    let known = evaluator.series(graph, nest, offsets(nest).chain(conditions));
    nest.rewritten(|body, id, mut node| {
        let old = &nest.nodes[id];
        match (&mut node.kind, &known[id]) {
            (_, Some(Series { values, .. })) if values.iter().all(|&bits| bits == values[0]) => {
                return body.constant(Attr::from_bits(values[0], old.ty));
            }
            (NodeKind::Apply(..) | NodeKind::Checked(..), Some(Series { along: Some(d), values })) => {
                let tensor = constant(graph, &[(values.len() as i64).into()], old.ty, values);
                node = Node::leaf(NodeKind::Load(Access { tensor, indices: vec![position(*d)] }), old.ty);
            }
            (NodeKind::Checked(..), _)
                if body.nodes[node.operands[0]].constant().and_then(Attr::as_bits) == Some(1) =>
            {
                return node.operands[1];
            }
            (NodeKind::Load(access), _) => {
                let shape = &graph.tensors[access.tensor].shape;
                let mut old_offsets = old.operands.iter().map(|&id| (&known[id], nest.nodes[id].ty));
                node.operands.retain(|_| match old_offsets.next() {
                    Some((Some(series), ty)) => absorb(access, shape, series, ty).is_none(),
                    _ => true,
                });
            }
            _ => {}
        }
        body.add(node)
    })
}

fn constant(graph: &mut Graph, shape: &[Index], element: Type, values: &[u128]) -> TensorId {
    let ty = Type::tensor(&shape.iter().filter_map(Index::as_constant).collect::<Vec<_>>(), element);
    graph.add_tensor(shape.to_vec(), element, Source::Constant(Elements::from_bits(ty, values.iter().copied())))
}

fn signed(series: &Series, ty: Type) -> Vec<i64> {
    series.values.iter().map(|&bits| sign_extend(bits as i128, ty.bits().unwrap_or(64)) as i64).collect()
}

/// Makes an offset the index of an axis, if it follows a formula and stays within one that has no index yet.
fn absorb(access: &mut Access, shape: &[Index], series: &Series, ty: Type) -> Option<()> {
    let (offsets, mut stride) = (signed(series, ty), 1);
    for (index, size) in access.indices.iter_mut().zip(shape).rev() {
        let size = size.as_constant().filter(|&size| size > 0)?;
        let fits = |offset: &i64| offset % stride == 0 && (0..size).contains(&(offset / stride));
        if offsets.iter().all(fits) && (index.is(0) || offsets.iter().all(|&offset| offset == 0)) {
            let ([a, b, c], run) = longest_fit(&offsets.iter().map(|offset| offset / stride).collect::<Vec<_>>());
            (run.len() == offsets.len()).then_some(())?;
            *index += (series.along.map_or(0.into(), position) * a + b).floor_div(c);
            return Some(());
        }
        stride *= size;
    }
    None
}

/// The `[a, b, c]` for which `values[i]` is `(a * i + b) floordiv c` in the longest run through the middle, and that run.
fn longest_fit(values: &[i64]) -> ([i64; 3], std::ops::Range<usize>) {
    let middle = values.len() / 2;
    let slopes = [1, 2, 4, 8].into_iter().flat_map(|c| [0].into_iter().chain(-8..=8).map(move |a| (a, c)));
    let through_middle = |a: i64, c: i64| values[middle].clamp(-1 << 48, 1 << 48) * c - a * middle as i64;
    let formulas = slopes.flat_map(|(a, c)| (0..c).map(move |rest| [a, through_middle(a, c) + rest, c]));
    let runs = formulas.map(|[a, b, c]| {
        let agrees = |&i: &usize| (a * i as i64 + b).div_euclid(c) == values[i];
        let (before, after) =
            ((0..middle).rev().take_while(agrees).count(), (middle..values.len()).take_while(agrees).count());
        ([a, b, c], middle - before..middle + after)
    });
    runs.min_by_key(|(_, run)| std::cmp::Reverse(run.len())).expect("there are formulas")
}
