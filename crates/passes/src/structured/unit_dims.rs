//! Drops loops that take one step, and the dimensions of size 1 that go with them.

use std::iter::zip;

use tilery_dialects::linalg::{self, Generic, Structured, shape_of};
use tilery_dialects::shaped::{self, Groups, Slice};
use tilery_dialects::{arith, indices, memref, tensor};
use tilery_ir::affine::AffineVar;
use tilery_ir::{AffineExpr, AffineMap, Builder, IndexExpr, Ir, Match, Op, Patterns, Position, Rewrite, Type, Value};

use super::{reindex, replace_casting};

/// Says whether a loop of a `linalg.generic`, or a dimension of a `tensor.pad`, may be dropped.
pub type DimChoice<'a> = &'a (dyn Fn(&Ir, Op, usize) -> bool + Sync);

#[derive(Clone, Copy, Default)]
pub struct UnitDimOptions<'a> {
    /// Whether operands lose dimensions by rank-reducing slices rather than by reshapes.
    pub use_slices: bool,
    /// Without a choice, every dimension may go.
    pub may_drop: Option<DimChoice<'a>>,
}

/// Rewrites each `linalg.generic`, `tensor.pad` and, when reshaping, each tensor slice. A parallel generic on
/// tensors also gets the inits that it reads as inputs, as dropping a reduction loop leaves many such.
pub fn fold_unit_dims(ir: &mut Ir, root: Op, options: &UnitDimOptions<'_>) {
    let mut patterns = Patterns::default();
    add_unit_dim_patterns(&mut patterns, *options);
    patterns.apply(ir, root);
}

pub fn add_unit_dim_patterns<'a>(patterns: &mut Patterns<'a>, options: UnitDimOptions<'a>) {
    patterns.add(move |m, op| drop_from_generic(m, op, &options)).add(move_inits_to_inputs);
    patterns.add(move |m, op| drop_from_pad(m, op, &options));
    if !options.use_slices {
        patterns.add(drop_from_extract);
        patterns
            .add_for(&tensor::InsertSlice, drop_from_insert)
            .add_for(&tensor::ParallelInsertSlice, drop_from_insert);
    }
    patterns.add_for(&tensor::Concat, crate::canonicalize::linalg::reshaped_fill);
    add_empty_patterns(patterns).add_for(&tensor::Dim, resolve_size).add_for(&memref::Dim, resolve_size);
}

/// Adds the patterns by which what is made of empty tensors is an empty tensor itself.
pub fn add_empty_patterns<'a, 'p>(patterns: &'a mut Patterns<'p>) -> &'a mut Patterns<'p> {
    for def in [&tensor::CollapseShape, &tensor::ExpandShape, &tensor::ExtractSlice, &tensor::Concat] {
        patterns.add_for(def, view_of_empty);
    }
    patterns
}

/// Asks for a size where it is first known, so that a reshape is not kept for its sizes alone.
fn resolve_size(m: Match<'_>, op: Op) -> Rewrite {
    let (source, rank) = (m.operands(op)[0], m.type_of(m.operands(op)[0]).rank() as i64);
    let d = m
        .constant_int(m.operands(op)[1])
        .filter(|d| (0..rank).contains(d))
        .ok_or(m.reject("the dimension is not known"))? as usize;
    // The size of a result is the range of a loop, which an input tells without waiting for the output.
    let first_source = m.defining_op(source).and_then(|op| Structured::of(&m, op)).and_then(|producer| {
        producer.range_sources(producer.output_maps()[m.value_index(source)].results()[d].as_dim()?).next()
    });
    let size = first_source
        .map_or_else(|| shaped::trace_size(&m, source, d), |(operand, dim)| shaped::trace_size(&m, operand, dim));
    m.require(!size.mentions(shaped::SizeVar::Dim(source, d)), "no producer tells the size")?;
    let mut b = m.rewrite();
    let size = shaped::build_size(&mut b, &size);
    let size = indices::build(&mut b, &size);
    Ok(b.replace(op, &[size]))
}

impl UnitDimOptions<'_> {
    fn allows(&self, ir: &Ir, op: Op, d: usize) -> bool {
        self.may_drop.is_none_or(|may_drop| may_drop(ir, op, d))
    }

    fn can_reduce(&self, ty: Type) -> bool {
        let has_usable_layout = if self.use_slices { ty.strided().is_some() } else { ty.has_identity_layout() };
        has_usable_layout || (ty.is_tensor() && ty.encoding().is_none())
    }

    fn can_cut(&self, ty: Type) -> bool {
        self.use_slices && self.can_reduce(ty)
    }

    /// `value` without some dimensions of size 1.
    fn reduce(&self, b: &mut Builder<'_>, value: Value, dropped: &[bool]) -> Value {
        if !dropped.contains(&true) {
            value
        } else if self.use_slices {
            let slices = slices_without(shaped::sizes(b, value), dropped);
            let ty = b.type_of(value);
            shaped::slice_as(b, value, &slices, shaped::sliced_type(ty, &slices, &kept(ty.shape(), dropped)))
        } else {
            shaped::collapse(b, value, &groups_without(dropped))
        }
    }

    /// The inverse of [`Self::reduce`], for a tensor with the type and the sizes of `model`.
    fn restore(&self, b: &mut Builder<'_>, value: Value, model: Value, dropped: &[bool]) -> Value {
        if !dropped.contains(&true) {
            return value;
        }
        let (sizes, shape) = (shaped::sizes(b, model), b.type_of(model).shape());
        match self.use_slices {
            true => tensor::insert_slice(b, value, model, &slices_without(sizes, dropped)),
            false => shaped::expand_as(b, value, &groups_without(dropped), &sizes, shape),
        }
    }
}

fn kept<T: Clone>(items: &[T], dropped: &[bool]) -> Vec<T> {
    zip(items, dropped).filter(|(_, is_dropped)| !**is_dropped).map(|(item, _)| item.clone()).collect()
}

fn slices_without(sizes: Vec<IndexExpr>, dropped: &[bool]) -> Vec<Slice> {
    zip(sizes, dropped).map(|(size, &is_dropped)| if is_dropped { Slice::at(0) } else { Slice::whole(size) }).collect()
}

/// Each dropped dimension joins the kept one before it, or else the first.
fn groups_without(dropped: &[bool]) -> Groups {
    let starts: Vec<usize> = (0..dropped.len()).filter(|&d| !dropped[d]).collect();
    let end = |group: usize| starts.get(group + 1).copied().unwrap_or(dropped.len());
    (0..starts.len()).map(|group| if group == 0 { 0 } else { starts[group] }..end(group)).collect()
}

/// The loop that alone is left of the index `expr` without the unit loops, if an axis of `size` may outrun it.
///
/// An operand may be longer than `i + j` reaches, but must be exactly as long as a plain `i`.
fn outrun_loop(expr: &AffineExpr, size: i64, ranges: &[i64], is_unit: &[bool]) -> Option<usize> {
    let rest =
        expr.substitute(&|var| if matches!(var, AffineVar::Dim(d) if is_unit[d]) { 0.into() } else { var.into() });
    rest.as_dim().filter(|&d| rest != *expr && (size != ranges[d] || size == tilery_ir::DYNAMIC))
}

/// The loops of one trip that can go. One stays if an operand would outrun another loop and cannot be cut to fit.
fn unit_loops(ir: &Ir, op: &Structured, options: &UnitDimOptions<'_>) -> Vec<bool> {
    let ranges = op.static_ranges(ir);
    let mut is_unit: Vec<bool> =
        ranges.iter().enumerate().map(|(d, &range)| range == 1 && options.allows(ir, op.op, d)).collect();
    let axes = || {
        let uncut =
            op.operands().zip(&op.maps).enumerate().filter(|(position, (operand, _))| {
                *position >= op.inputs.len() || !options.can_cut(ir.type_of(*operand))
            });
        uncut.flat_map(|(_, (operand, map))| zip(map.results(), shape_of(ir.type_of(operand))))
    };
    loop {
        let too_long = axes().find(|&(expr, &size)| outrun_loop(expr, size, &ranges, &is_unit).is_some());
        let Some((expr, _)) = too_long else { return is_unit };
        let Some(kept) = (0..is_unit.len()).find(|&d| is_unit[d] && expr.uses_dim(d)) else { return is_unit };
        is_unit[kept] = false;
    }
}

/// `operand` cut to the range of each loop that it would outrun.
fn cut_to_ranges(b: &mut Builder<'_>, op: &Structured, operand: Value, map: &AffineMap, is_unit: &[bool]) -> Value {
    let (ranges, ty) = (op.static_ranges(b), b.type_of(operand));
    let outrun: Vec<Option<usize>> =
        zip(map.results(), shape_of(ty)).map(|(expr, &size)| outrun_loop(expr, size, &ranges, is_unit)).collect();
    if outrun.iter().all(Option::is_none) {
        return operand;
    }
    let (mut sizes, mut shape, lengths) = (shaped::sizes(b, operand), ty.shape().to_vec(), op.ranges(b));
    for (axis, d) in outrun.into_iter().enumerate().filter_map(|(axis, d)| Some((axis, d?))) {
        (sizes[axis], shape[axis]) = (lengths[d].clone(), ranges[d]);
    }
    let slices: Vec<Slice> = sizes.into_iter().map(Slice::whole).collect();
    shaped::slice_as(b, operand, &slices, shaped::sliced_type(ty, &slices, &shape))
}

fn drop_from_generic(m: Match<'_>, generic: Generic, options: &UnitDimOptions<'_>) -> Rewrite {
    let has_unit = m.operands(generic).iter().any(|&operand| shape_of(m.type_of(operand)).contains(&1));
    m.require(has_unit, "no operand has a dimension of size 1")?;
    let old = Structured::of(&m, generic).expect("a generic is structured");
    let is_unit = unit_loops(&m, &old, options);
    let iterators = kept(&old.iterators, &is_unit);
    let renumber = |d: usize| (!is_unit[d]).then(|| is_unit[..d].iter().filter(|&&is_unit| !is_unit).count());
    let in_new_loops = |var| match var {
        AffineVar::Dim(d) => renumber(d).map_or(0.into(), AffineExpr::Dim),
        symbol => symbol.into(),
    };
    // For each operand: its new map before any result is dropped, and which of its dimensions go.
    let plan = |(operand, map): (Value, &AffineMap)| {
        let (ty, map) = (m.type_of(operand), map.substitute(iterators.len(), 0, in_new_loops));
        let goes =
            |(expr, &size): (&AffineExpr, &i64)| size == 1 && expr.as_constant() == Some(0) && options.can_reduce(ty);
        let dropped: Vec<bool> = zip(map.results(), shape_of(ty)).map(goes).collect();
        (map, dropped)
    };
    let plans: Vec<(AffineMap, Vec<bool>)> = old.operands().zip(&old.maps).map(plan).collect();
    m.require(is_unit.contains(&true) || plans.iter().any(|plan| plan.1.contains(&true)), "nothing can be dropped")?;

    let mut b = m.rewrite();
    reindex(&mut b, &old, |d, index| renumber(d).map_or(0.into(), index));
    let originals: Vec<Value> = old
        .operands()
        .zip(&old.maps)
        .map(|(operand, map)| cut_to_ranges(&mut b, &old, operand, map, &is_unit))
        .collect();
    let operands: Vec<Value> =
        zip(&originals, &plans).map(|(&operand, plan)| options.reduce(&mut b, operand, &plan.1)).collect();
    let maps: Vec<AffineMap> =
        plans.iter().map(|(map, dropped)| AffineMap::new(iterators.len(), 0, kept(map.results(), dropped))).collect();
    let (inputs, outputs) = operands.split_at(old.inputs.len());
    let region = generic.region(&b);
    let region = b.take_region(region);
    let new = Generic::with_region(&mut b, inputs, outputs, &maps, &iterators, region);
    let results = new.results(&b).to_vec();
    let restore = |(result, (&model, plan)): (Value, (&Value, &(AffineMap, Vec<bool>)))| {
        options.restore(&mut b, result, model, &plan.1)
    };
    let results: Vec<Value> = zip(results, zip(&originals, &plans).skip(inputs.len())).map(restore).collect();
    Ok(replace_casting(&mut b, old.op, &results))
}

/// Whether no two steps reach the same element, as each loop alone moves some index.
fn visits_once(map: &AffineMap) -> bool {
    let moves_alone = |d: usize, expr: &AffineExpr| {
        let formula = expr.to_formula(&tilery_ir::Formula::var);
        formula.terms().len() == 1 && formula.factor_of(AffineVar::Dim(d)) != 0
    };
    (0..map.dim_count()).all(|d| map.results().iter().any(|expr| moves_alone(d, expr)))
}

fn move_inits_to_inputs(m: Match<'_>, generic: Generic) -> Rewrite {
    let mut old = Structured::of(&m, generic).expect("a generic is structured");
    m.require(old.is_parallel() && old.is_on_tensors(&m), "the op is not a parallel one on tensors")?;
    let moves =
        |&output: &usize| old.body_uses(&m, old.inputs.len() + output) && visits_once(&old.output_maps()[output]);
    let moved: Vec<usize> = (0..old.outputs.len()).filter(moves).collect();
    m.require(!moved.is_empty(), "no init is read")?;

    let mut b = m.rewrite();
    for output in moved {
        let (count, init) = (old.inputs.len(), old.outputs[output]);
        let (read, map) = (b.arguments(old.body)[count + output], old.output_maps()[output].clone());
        let argument = old.insert_input(&mut b, count, init, map);
        b.replace_uses(read, argument);
        if old.covers_output(&b, output) {
            old.outputs[output] = tensor::empty_like(&mut b, init);
        }
    }
    Ok(super::replace_by_generic(&mut b, &old))
}

fn drop_from_pad(m: Match<'_>, pad: tensor::Pad, options: &UnitDimOptions<'_>) -> Rewrite {
    let (source, ty, low, high) = (pad.source(&m), m.type_of(pad.result(&m)), pad.low_pad(&m), pad.high_pad(&m));
    let goes = |(d, &size): (usize, &i64)| size == 1 && low[d].is(0) && high[d].is(0) && options.allows(&m, pad.op, d);
    let dropped: Vec<bool> = m.type_of(source).shape().iter().enumerate().map(goes).collect();
    m.require(dropped.contains(&true) && options.can_reduce(ty), "no dimension of size 1 is left unpadded")?;

    let mut b = m.rewrite();
    let (body, zero) = (b.body(pad), arith::index_constant(&mut b, 0));
    for d in (0..dropped.len()).rev().filter(|&d| dropped[d]) {
        let index = b.arguments(body)[d];
        b.replace_uses(index, zero);
        b.remove_argument(body, d);
    }
    let sizes: Vec<IndexExpr> =
        zip(shaped::sizes(&mut b, source), zip(&low, &high)).map(|(size, (low, high))| size + low + high).collect();
    let reduced = options.reduce(&mut b, source, &dropped);
    let [(static_low, low), (static_high, high)] =
        [("static_low", low), ("static_high", high)].map(|(name, widths)| {
            let entries = kept(b.attr(pad, name).expect("a pad has its widths").ints(), &dropped);
            (tilery_ir::Attr::i64_array(&entries), indices::build_dynamic(&mut b, &entries, &kept(&widths, &dropped)))
        });
    let state = tensor::Pad::on(reduced, &low, &high).attr("static_low", static_low).attr("static_high", static_high);
    let (nofold, region) = (pad.nofold(&b).cloned(), pad.body(&b));
    let state = state.optional_attr("nofold", nofold).region(b.take_region(region));
    let padded = b.value(state.result(ty.with_shape(&kept(ty.shape(), &dropped))));
    let shape: Vec<i64> =
        zip(ty.shape(), &dropped).map(|(&size, &is_dropped)| if is_dropped { 1 } else { size }).collect();
    let dynamic = indices::build_dynamic(&mut b, &shape, &sizes);
    let model = b.value(tensor::Empty::on(&dynamic).result(ty.with_shape(&shape)));
    let result = options.restore(&mut b, padded, model, &dropped);
    Ok(replace_casting(&mut b, pad.op, &[result]))
}

/// The slices of `op` with the unit dimensions of its smaller value dropped too, and which those are.
fn narrower_slices(ir: &Ir, op: Op, smaller: Type) -> Option<(Vec<Slice>, Vec<bool>)> {
    let dropped: Vec<bool> = smaller.shape().iter().map(|&size| size == 1).collect();
    let mut slices = shaped::slices(ir, op);
    zip(slices.iter_mut().filter(|slice| !slice.is_dropped), &dropped)
        .for_each(|(slice, &goes)| slice.is_dropped = goes);
    (dropped.contains(&true) && smaller.encoding().is_none()).then_some((slices, dropped))
}

fn drop_from_extract(m: Match<'_>, extract: tensor::ExtractSlice) -> Rewrite {
    let (source, ty) = (extract.source(&m), m.type_of(extract.result(&m)));
    let (slices, dropped) = narrower_slices(&m, extract.op, ty).ok_or(m.reject("the result has no unit dimension"))?;
    let sizes: Vec<IndexExpr> =
        shaped::slices(&m, extract).into_iter().filter(|s| !s.is_dropped).map(|s| s.size).collect();
    let mut b = m.rewrite();
    let narrow = shaped::slice_as(&mut b, source, &slices, ty.with_shape(&kept(ty.shape(), &dropped)));
    let result = shaped::expand_as(&mut b, narrow, &groups_without(&dropped), &sizes, ty.shape());
    Ok(b.replace(extract, &[result]))
}

fn drop_from_insert(m: Match<'_>, op: Op) -> Rewrite {
    let (source, is_parallel) = (m.operands(op)[0], m.is(op, &tensor::ParallelInsertSlice));
    let (_, dropped) =
        narrower_slices(&m, op, m.type_of(source)).ok_or(m.reject("the source has no unit dimension"))?;
    let mut b = m.rewrite();
    if let Some(writes) = b.parent_op(op).filter(|_| is_parallel) {
        b.position = Position::Before(writes);
    }
    let narrow = shaped::collapse(&mut b, source, &groups_without(&dropped));
    b.set_operand(op, 0, narrow);
    Ok(b.done())
}

/// A reshape or a slice of an empty or a filled empty tensor is one itself.
fn view_of_empty(m: Match<'_>, op: Op) -> Rewrite {
    let (source, result) = (m.operands(op)[0], m.result(op));
    let fill = m.producer::<linalg::Fill>(source).filter(|_| !m.is(op, &tensor::ExtractSlice) || m.has_one_use(source));
    let is_empty = m.producer::<tensor::Empty>(fill.map_or(source, |fill| fill.outputs(&m)[0])).is_some();
    let mut parts = m.operands(op).iter().filter(|_| m.is(op, &tensor::Concat));
    m.require(parts.all(|&part| m.producer::<tensor::Empty>(part).is_some()), "a part is not empty")?;
    m.require(is_empty, "the source is not an empty tensor")?;
    let value = fill.map(|fill| fill.inputs(&m)[0]);
    let mut b = m.rewrite();
    let empty = tensor::empty_like(&mut b, result);
    let new = value.map_or(empty, |value| linalg::fill(&mut b, value, empty));
    Ok(b.replace(op, &[new]))
}
