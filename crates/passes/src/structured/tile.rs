//! Cuts the loops of a structured op into tiles: loops over the tiles, and the same op on slices inside.

use std::iter::zip;

use tilery_dialects::linalg::{self, Generic, IteratorType, Structured};
use tilery_dialects::shaped::{self, Slice};
use tilery_dialects::{arith, indices, memref, permutation, scalar, scf, tensor};
use tilery_ir::{
    AffineExpr, AffineMap, Builder, Diagnostic, Formula, IndexExpr, Ir, Mapping, Op, Position, Value, ensure,
};

use super::{expect_structured, generalize_op, reindex};

/// The op that computes one tile, and the loops around it, outermost first.
pub struct Tiled {
    pub op: Op,
    pub loops: Vec<Op>,
}

/// The steps of one loop that a tile takes.
#[derive(Clone)]
pub(super) struct Span {
    pub start: IndexExpr,
    pub size: IndexExpr,
    pub is_whole: bool,
}

impl Span {
    pub fn whole(size: IndexExpr) -> Span {
        Span { start: 0.into(), size, is_whole: true }
    }

    /// The tile of `step` steps that begins at `start`, cut short at the end of the range.
    fn at(start: IndexExpr, step: &IndexExpr, range: &IndexExpr) -> Span {
        let size = match (range.as_constant(), step.as_constant()) {
            (Some(range), Some(step @ 1..)) if range % step == 0 || range < step => step.min(range).into(),
            _ => (range.clone() - &start).minimum(step),
        };
        Span { start, size, is_whole: false }
    }
}

/// Tiles by `scf.for` loops, nested as `interchange` says. A size of 0, or none, leaves a loop whole.
pub fn tile_using_for(ir: &mut Ir, op: Op, sizes: &[i64], interchange: &[i64]) -> Result<Tiled, Diagnostic> {
    let (old, sizes) = prepare(ir, op, sizes)?;
    ensure!(
        ir,
        old.op,
        permutation::is_selection(interchange, sizes.len()),
        "has no loops to interchange as {interchange:?}"
    );
    let rest = (0..sizes.len() as i64).filter(|d| !interchange.contains(d));
    let order: Vec<usize> =
        interchange.iter().copied().chain(rest).map(|d| d as usize).filter(|&d| sizes[d] > 0).collect();
    let b = &mut Builder::before(ir, old.op);
    let carried = old.outputs[..b.results(old.op).len()].to_vec();
    let (tiled, results) = nest(b, &old, &sizes, &order, &carried, |b, spans, carried| {
        let mut inside = old.clone();
        inside.outputs[..carried.len()].copy_from_slice(carried);
        build_tile(b, &inside, spans)
    });
    b.replace(old.op, &results);
    Ok(tiled)
}

/// Builds loops over the tiles of the loops in `order`. `tile` gives the op for one tile, and where each of
/// its results goes in the carried tensors.
fn nest(
    b: &mut Builder<'_>,
    old: &Structured,
    sizes: &[i64],
    order: &[usize],
    carried: &[Value],
    tile: impl FnOnce(&mut Builder<'_>, &[Span], &[Value]) -> (Op, Vec<Vec<Slice>>),
) -> (Tiled, Vec<Value>) {
    let (ranges, outside) = (old.ranges(b), b.position);
    let bounds: Vec<[Value; 3]> = order
        .iter()
        .map(|&d| [0.into(), ranges[d].clone(), sizes[d].into()].map(|bound| indices::build(b, &bound)))
        .collect();
    let (mut spans, mut carried): (Vec<Span>, Vec<Value>) =
        (ranges.iter().cloned().map(Span::whole).collect(), carried.to_vec());
    let mut loops = Vec::new();
    for (&d, [lower, upper, step]) in zip(order, bounds) {
        let new = scf::For::build(b, lower, upper, step, &carried, |_, _, carried| carried.to_vec());
        spans[d] = Span::at(IndexExpr::var(new.induction_var(b)), &sizes[d].into(), &ranges[d]);
        (carried, b.position) = (new.iter_args(b).to_vec(), Position::start(b, new.body(b)));
        loops.push(new.op);
    }
    let (op, places) = tile(b, &spans, &carried);
    let parts = b.results(op).to_vec();
    let put_back = |((part, whole), place): ((Value, Value), Vec<Slice>)| tensor::insert_slice(b, part, whole, &place);
    let mut results: Vec<Value> = zip(zip(parts, carried), places).map(put_back).collect();
    for &new in loops.iter().rev() {
        let end = b.terminator(b.body(new));
        b.set_operands_named(end, "values", &results);
        results = b.results(new).to_vec();
    }
    b.position = outside;
    (Tiled { op, loops }, results)
}

/// How the parallel loops are shared out by an `scf.forall`; 0 leaves a loop whole.
#[derive(Clone, Copy)]
pub enum Shares<'a> {
    Sizes(&'a [i64]),
    Counts(&'a [i64]),
}

pub fn tile_using_forall(ir: &mut Ir, op: Op, shares: Shares<'_>) -> Result<Tiled, Diagnostic> {
    let (Shares::Sizes(numbers) | Shares::Counts(numbers)) = shares;
    let (mut old, numbers) = prepare(ir, op, numbers)?;
    let cut: Vec<usize> = (0..numbers.len()).filter(|&d| numbers[d] > 0).collect();
    let is_separate =
        |&d: &usize| old.iterators[d] == IteratorType::Parallel && old.output_maps().iter().all(|map| map.uses_dim(d));
    ensure!(
        ir,
        old.op,
        !cut.is_empty() && cut.iter().all(is_separate),
        "can only share out parallel loops, and at least one"
    );
    let b = &mut Builder::before(ir, old.op);
    let ranges = old.ranges(b);
    let share = |&d: &usize| {
        let (given, other) = (IndexExpr::constant(numbers[d]), ranges[d].clone().ceil_div(numbers[d]));
        if let Shares::Sizes(_) = shares { (given, other) } else { (other, given) }
    };
    let (steps, counts): (Vec<IndexExpr>, Vec<IndexExpr>) = cut.iter().map(share).unzip();
    let shared = old.outputs[..b.results(old.op).len()].to_vec();
    let forall =
        scf::Forall::build(b, &vec![0.into(); cut.len()], &counts, &vec![1.into(); cut.len()], &shared, |_, _, _| {});
    let mut spans: Vec<Span> = ranges.iter().cloned().map(Span::whole).collect();
    for ((&d, &index), (step, count)) in zip(zip(&cut, forall.induction_vars(b)), zip(steps, counts)) {
        // With more threads than tiles, the last ones start at the end and get nothing.
        let start = IndexExpr::var(index) * &step;
        let is_exact = matches!(shares, Shares::Sizes(_)) || (count * &step - &ranges[d]).is(0);
        spans[d] = match is_exact {
            true => Span::at(start, &step, &ranges[d]),
            false => Span {
                start: start.clone().minimum(&ranges[d]),
                size: (ranges[d].clone() - start).maximum(0).minimum(step),
                is_whole: false,
            },
        };
    }
    let shared = forall.shared_outs(b).to_vec();
    old.outputs[..shared.len()].copy_from_slice(&shared);
    let (start, writes) = (Position::start(b, forall.body(b)), Position::End(forall.writes_block(b)));
    let (tile, places) = build_tile(&mut b.at(start), &old, &spans);
    for ((part, whole), place) in zip(zip(b.results(tile).to_vec(), shared), places) {
        tensor::parallel_insert_slice(&mut b.at(writes), part, whole, &place);
    }
    let results = forall.results(b).to_vec();
    b.replace(old.op, &results);
    Ok(Tiled { op: tile, loops: vec![forall.op] })
}

/// The parts of a reduction that is computed as partial results, which are combined at the end.
pub struct TiledReduction {
    pub fills: Vec<Op>,
    pub partial: Tiled,
    pub combinations: Vec<Op>,
}

/// Gives each step of a tile of the reduction loops a partial result of its own, so that a tile is parallel.
pub fn tile_reduction(ir: &mut Ir, op: Op, sizes: &[i64]) -> Result<TiledReduction, Diagnostic> {
    let (old, sizes) = prepare(ir, op, sizes)?;
    let cut: Vec<usize> = (0..sizes.len()).filter(|&d| sizes[d] > 0).collect();
    let is_reduced = |&d: &usize| old.output_maps().iter().all(|map| !map.uses_dim(d) && map.as_projection().is_some());
    ensure!(
        ir,
        old.op,
        old.is_on_tensors(ir) && !cut.is_empty() && cut.iter().all(is_reduced),
        "must be on tensors, and have only reduction loops cut"
    );
    let combiner = |output| {
        let combiner = old.combiner(ir, output)?;
        Some((ir.def(combiner), scalar::neutral(ir.def(combiner), ir.type_of(ir.result(combiner)))?))
    };
    let combiners: Option<Vec<_>> = (0..old.outputs.len()).map(combiner).collect();
    let combiners = combiners.ok_or_else(|| ir.error(old.op, "must reduce by an op that has a neutral element"))?;
    let b = &mut Builder::before(ir, old.op);
    let mut starts = Vec::new();
    for (&output, (_, neutral)) in zip(&old.outputs, &combiners) {
        let sizes: Vec<IndexExpr> =
            shaped::sizes(b, output).into_iter().chain(cut.iter().map(|&d| sizes[d].into())).collect();
        let (neutral, element) = (arith::constant(b, neutral.clone()), b.type_of(output).element());
        let empty = tensor::empty(b, &sizes, element);
        starts.push(linalg::fill(b, neutral, empty));
    }
    let (partial, parts) = nest(b, &old, &sizes, &cut, &starts, |b, spans, carried| {
        let (tile, _) = build_tile(b, &old, spans);
        let (mut new, mut places) = (Structured::of(b, tile).expect("a tile is structured"), Vec::new());
        cut.iter().for_each(|&d| new.iterators[d] = IteratorType::Parallel);
        for ((output, map), &whole) in zip(zip(&mut new.outputs, &mut new.maps[old.inputs.len()..]), carried) {
            let loops = [map.as_projection().unwrap_or_default(), cut.clone()].concat();
            places.push(loops.iter().map(|&d| Slice::whole(&spans[d].size)).collect::<Vec<_>>());
            (*output, *map) =
                (shaped::slice(b, whole, &places[places.len() - 1]), AffineMap::projection(spans.len(), loops));
        }
        let parallel = new.build_generic(b).op;
        b.erase_op(tile);
        (parallel, places)
    });
    let combine = |((&part, &output), (def, _)): ((&Value, &Value), &(&'static tilery_ir::OpDef, _))| {
        let rank = b.type_of(part).rank();
        let maps = [AffineMap::identity(rank), AffineMap::projection(rank, 0..rank - cut.len())];
        Generic::compute(b, &[part], output, &maps, |b, x| arith::binary(b, def, x[0], x[1]))
    };
    let results: Vec<Value> = zip(zip(&parts, &old.outputs), &combiners).map(combine).collect();
    b.replace(old.op, &results);
    let producers = |values: &[Value]| values.iter().filter_map(|&value| b.defining_op(value)).collect();
    Ok(TiledReduction { fills: producers(&starts), partial, combinations: producers(&results) })
}

/// Whether `expr` grows with each loop from a start that is not negative, so that its steps within a tile
/// are the same wherever the tile lies.
pub(super) fn is_increasing(expr: &AffineExpr) -> bool {
    let formula = expr.to_formula(&Formula::var);
    formula.is_linear() && formula.constant_part() >= 0 && formula.terms().iter().all(|term| term.1 > 0)
}

/// Checks the sizes and gives one for each loop. An input whose elements for a tile are no slice is from
/// then on read by the body itself, at indices that tiling can offset.
fn prepare(ir: &mut Ir, op: Op, sizes: &[i64]) -> Result<(Structured, Vec<i64>), Diagnostic> {
    let old = expect_structured(ir, op)?;
    ensure!(
        ir,
        op,
        sizes.len() <= old.loop_count() && sizes.iter().all(|&size| size >= 0),
        "has {} loops, which cannot be tiled by {sizes:?}",
        old.loop_count()
    );
    let sizes = [sizes, &vec![0; old.loop_count() - sizes.len()]].concat();
    let is_awkward =
        |expr: &AffineExpr| !is_increasing(expr) && (0..sizes.len()).any(|d| sizes[d] > 0 && expr.uses_dim(d));
    let awkward: Vec<usize> =
        (0..old.maps.len()).filter(|&operand| old.maps[operand].results().iter().any(is_awkward)).collect();
    ensure!(
        ir,
        op,
        awkward.iter().all(|&operand| operand < old.inputs.len()),
        "cannot be tiled, as a tile of an output is no slice of it"
    );
    if awkward.is_empty() {
        return Ok((old, sizes));
    }
    let generic = generalize_op(ir, op).expect("the op is structured");
    let mut new = expect_structured(ir, generic.op)?;
    for input in awkward {
        let (start, loc) = (Position::start(ir, new.body), ir.loc(generic));
        let (b, source) = (&mut Builder::new(ir, start, loc), new.inputs[input]);
        let step: Vec<IndexExpr> = (0..sizes.len()).map(|d| IndexExpr::var(linalg::Index::build(b, d))).collect();
        let (place, read) = (indices::build_all(b, &new.maps[input].apply(&step)), b.arguments(new.body)[input]);
        let element = b.value((if b.type_of(source).is_tensor() { tensor::Extract::on } else { memref::Load::on })(
            source, &place,
        ));
        b.replace_uses(read, element);
        // The input stays for the ranges that it gives.
        let results =
            new.maps[input].results().iter().map(|expr| if is_awkward(expr) { 0.into() } else { expr.clone() });
        new.maps[input] = AffineMap::new(sizes.len(), 0, results);
    }
    ir.set_attr(generic, "indexing_maps", tilery_ir::Attr::array(new.maps.iter().cloned().map(tilery_ir::Attr::Map)));
    Ok((new, sizes))
}

/// A copy of `old` that takes the given steps of each loop, and the slice of each output that it computes.
pub(super) fn build_tile(b: &mut Builder<'_>, old: &Structured, spans: &[Span]) -> (Op, Vec<Vec<Slice>>) {
    // Naming each size once lets all operands share it.
    let named = |b: &mut Builder<'_>, size: &IndexExpr| {
        if size.is_linear() { size.clone() } else { IndexExpr::var(indices::build(b, size)) }
    };
    let starts: Vec<IndexExpr> = spans.iter().map(|span| named(b, &span.start)).collect();
    let lasts: Vec<IndexExpr> = spans.iter().map(|span| named(b, &span.size) - 1).collect();
    let (mut operands, mut places) = (Vec::new(), Vec::new());
    for (operand, map) in old.operands().zip(&old.maps) {
        let (firsts, ends, origin) =
            (map.apply(&starts), map.apply(&lasts), map.apply(&vec![IndexExpr::constant(0); spans.len()]));
        let is_cut = |expr: &AffineExpr| (0..spans.len()).any(|d| !spans[d].is_whole && expr.uses_dim(d));
        let slice = |(dim, expr): (usize, &AffineExpr)| match is_cut(expr) {
            true => Slice::new(firsts[dim].clone() - &origin[dim], ends[dim].clone() + 1),
            false => Slice::whole(shaped::size(b, operand, dim)),
        };
        let place: Vec<Slice> = map.results().iter().enumerate().map(slice).collect();
        operands.push(if map.results().iter().any(is_cut) { shaped::slice(b, operand, &place) } else { operand });
        places.push(place);
    }
    let tile = b.clone_op(old.op, &mut Mapping::default());
    operands.iter().enumerate().for_each(|(index, &operand)| b.set_operand(tile, index, operand));
    for (result, &output) in zip(b.results(tile).to_vec(), &operands[old.inputs.len()..]) {
        let ty = b.type_of(output);
        b.set_type(result, ty);
    }
    let new = Structured::of(b, tile).expect("a copy of a structured op is one");
    reindex(b, &new, |d, index| index(d) + &starts[d]);
    (tile, places.split_off(old.inputs.len()))
}
