//! Canonical forms of the ops that tensors and memrefs both have: casts, sizes, slices and reshapes.
//!
//! Types become as static as the operands allow, and casts that only forget move towards the users.

use std::iter::zip;
use std::ops::Range;

use tilery_dialects::shaped::{self, Groups, SizeVar, Slice};
use tilery_dialects::{arith, bufferization, indices, memref, tensor};
use tilery_ir::types::{Shape, compatible_shapes};
use tilery_ir::{Builder, DYNAMIC, IndexExpr, Ir, Match, Op, OpState, Patterns, Rewrite, Rewritten, Type, Value};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for def in [&tensor::Cast, &memref::Cast] {
        patterns.add_for(def, cast_of_cast);
    }
    for def in [&tensor::Dim, &memref::Dim] {
        patterns.add_for(def, dim_of_origin).add_for(def, dim_of_reshape);
    }
    for def in [&tensor::Empty, &tensor::Generate, &tensor::Splat, &bufferization::AllocTensor] {
        patterns.add_for(def, constant_sizes);
    }
    for def in [&memref::Alloc, &memref::Alloca, &memref::View] {
        patterns.add_for(def, constant_sizes);
    }
    for def in [&tensor::ExtractSlice, &memref::SubView] {
        patterns.add_for(def, whole_slice).add_for(def, refine_slice);
    }
    for def in [&tensor::CollapseShape, &memref::CollapseShape] {
        patterns.add_for(def, reshape_of_reshape).add_for(def, collapse_of_cast);
    }
    for def in [&tensor::ExpandShape, &memref::ExpandShape] {
        patterns.add_for(def, reshape_of_reshape).add_for(def, refine_expansion);
    }
}

/// Replaces `op` by a value whose type may say more or less than that of its result.
pub(super) fn replace_by_cast(b: &mut Builder<'_>, op: impl Into<Op>, value: Value) -> Rewritten {
    let op = op.into();
    let ty = b.type_of(b.result(op));
    let cast = shaped::cast(b, value, ty);
    b.replace(op, &[cast])
}

pub(super) fn can_cast(from: Type, to: Type) -> bool {
    if from.is_memref() {
        return from == to || memref::can_cast(from, to);
    }
    !from.is_ranked() || !to.is_ranked() || compatible_shapes(from.shape(), to.shape())
}

/// What two shapes of one value say together.
pub(super) fn join_shapes(a: &[i64], b: &[i64]) -> Shape {
    zip(a, b).map(|(&a, &b)| if a == DYNAMIC { b } else { a }).collect()
}

/// The middle cast may only go if it checks nothing that the other two types leave open.
fn cast_of_cast(m: Match<'_>, op: Op) -> Rewrite {
    let middle = m.operands(op)[0];
    let inner =
        m.defining_op(middle).filter(|&inner| m.def(inner) == m.def(op)).ok_or(m.reject("the source is no cast"))?;
    let source = m.operands(inner)[0];
    let [from, via, to] = [source, middle, m.result(op)].map(|value| m.type_of(value));
    m.require(can_cast(from, to), "the outer types contradict each other")?;
    let is_implied = from.is_tensor()
        && from.is_ranked()
        && to.is_ranked()
        && shaped::is_relaxation(from.with_shape(&join_shapes(from.shape(), to.shape())), via);
    m.require(
        is_implied || shaped::is_relaxation(from, via) || shaped::is_relaxation(to, via),
        "the middle type says more",
    )?;
    Ok(replace_by_cast(&mut m.rewrite(), op, source))
}

fn dim_of_origin(m: Match<'_>, op: Op) -> Rewrite {
    let source = m.operands(op)[0];
    if let Some(uncast) = shaped::before_relaxing_cast(&m, source).filter(|&uncast| m.type_of(uncast).rank() > 0) {
        let mut b = m.rewrite();
        b.set_operand(op, 0, uncast);
        return Ok(b.done());
    }
    let (_, d) = shaped::as_dim(&m, op).ok_or(m.reject("the dimension is not known"))?;
    let Some(SizeVar::Dim(origin, at)) = shaped::shallow_size(&m, source, d).as_var() else {
        return Err(m.reject("the size is computed"));
    };
    m.require(origin != source && at == d, "the size comes from no earlier value")?;
    let def = if m.type_of(origin).is_tensor() { &tensor::Dim } else { &memref::Dim };
    let state = OpState::new(def).group(&[origin, m.operands(op)[1]]);
    Ok(m.rewrite().replace_with(op, state))
}

/// A buffer of sizes may change, so it is read right after the reshape.
fn dim_of_reshape(m: Match<'_>, op: Op) -> Rewrite {
    let is_reshape = |inner: &Op| m.is(*inner, &tensor::Reshape) || m.is(*inner, &memref::Reshape);
    let reshape = m.defining_op(m.operands(op)[0]).filter(is_reshape).ok_or(m.reject("the source is no reshape"))?;
    let (shape, index) = (m.operands(reshape)[1], m.operands(op)[1]);
    let is_tensor = m.type_of(shape).is_tensor();
    let home = m.parent_block(reshape);
    let is_early = match m.defining_op(index) {
        Some(maker) if m.parent_block(maker) == home => m.is_before(maker, reshape),
        _ => m.ancestors(reshape).any(|outer| m.parent_block(outer) == m.defining_block(index)),
    };
    m.require(is_tensor || is_early, "the index does not exist yet at the reshape")?;
    let mut b = m.rewrite();
    let size = match is_tensor {
        true => b.value(tensor::Extract::on(shape, &[index])),
        false => Builder::after(&mut b, reshape).value(memref::Load::on(shape, &[index])),
    };
    let size = arith::convert(&mut b, size, Type::INDEX, false);
    Ok(b.replace(op, &[size]))
}

fn constant_sizes(m: Match<'_>, op: Op) -> Rewrite {
    let (ty, given) = (m.type_of(m.result(op)), m.operands_named(op, "sizes"));
    m.require(given.iter().any(|&size| m.constant_int(size).is_some_and(|size| size >= 0)), "no size is a constant")?;
    let sizes = indices::shallow_mixed(&m, ty.shape(), given);
    let shape: Shape = sizes.iter().map(shaped::static_size).collect();
    Ok(set_result_shape(&mut m.rewrite(), op, &shape))
}

/// Makes the type of an op with a group `sizes` more static, and casts back for its users.
fn set_result_shape(b: &mut Builder<'_>, op: Op, shape: &[i64]) -> Rewritten {
    let ty = b.type_of(b.result(op));
    let open = zip(ty.shape(), shape).filter(|pair| *pair.0 == DYNAMIC).map(|pair| *pair.1 == DYNAMIC);
    let kept: Vec<Value> = zip(b.operands_named(op, "sizes"), open).filter(|pair| pair.1).map(|pair| *pair.0).collect();
    b.set_operands_named(op, "sizes", &kept);
    retype_result(b, op, shaped::with_sizes(ty, shape))
}

/// Changes the type of the one result of `op`, and casts back for its users.
pub(super) fn retype_result(b: &mut Builder<'_>, op: Op, ty: Type) -> Rewritten {
    let mut state = OpState::like(b, op).results(&[ty]);
    state.regions = b.regions(op).to_vec().into_iter().map(|region| b.take_region(region)).collect();
    let new = b.at(tilery_ir::Position::Before(op)).value(state);
    replace_by_cast(b, op, new)
}

fn whole_slice(m: Match<'_>, op: Op) -> Rewrite {
    let (source, slices) = (m.operands(op)[0], shaped::slices(&m, op));
    let keeps_all =
        slices.iter().all(|slice| !slice.is_dropped && slice.step.is(1)) && shaped::is_whole(&m, &slices, source);
    m.require(keeps_all && can_cast(m.type_of(source), m.type_of(m.result(op))), "the slice leaves something out")?;
    Ok(replace_by_cast(&mut m.rewrite(), op, source))
}

/// The shape of the smaller side of `slices`, with every size that is a constant.
pub(super) fn static_shape(slices: &[Slice]) -> Shape {
    slices.iter().filter(|slice| !slice.is_dropped).map(|slice| shaped::static_size(&slice.size)).collect()
}

/// Whether writing `slices` of a `larger` anew would put more constants into the lists of `op`, and lose none.
/// `None` if it would lose some, which happens when they are out of bounds.
pub(super) fn gains_constants(ir: &Ir, op: Op, larger: Type, slices: &[Slice], shape: &[i64]) -> Option<bool> {
    let new = shaped::written_lists(larger, slices, shape);
    let old = ["static_offsets", "static_sizes", "static_strides"]
        .map(|name| ir.attr(op, name).map_or(&[][..], tilery_ir::Attr::ints));
    let pairs = || zip(old, &new).flat_map(|(old, new)| zip(old, new));
    pairs().all(|(old, new)| *old == DYNAMIC || old == new).then(|| pairs().any(|(old, new)| old != new))
}

/// Moves constants into the lists, and looks through a cast of the source.
fn refine_slice(m: Match<'_>, op: Op) -> Rewrite {
    let (source, slices) = (m.operands(op)[0], shaped::shallow_slices(&m, op));
    let (shape, ty) = (static_shape(&slices), m.type_of(m.result(op)));
    m.require(!slices.iter().any(|slice| slice.step.is(0)), "a stride of 0 is kept out of types")?;
    let is_better = |candidate: &Value| {
        let from = m.type_of(*candidate);
        let gains = gains_constants(&m, op, from, &slices, &shape).is_some_and(|gains| gains || *candidate != source);
        gains
            && (from.is_tensor() || from.strided().is_some())
            && can_cast(shaped::sliced_type(from, &slices, &shape), ty)
    };
    let source = shaped::before_relaxing_cast(&m, source).into_iter().chain([source]).find(is_better);
    let source = source.ok_or(m.reject("nothing more is static"))?;
    let mut b = m.rewrite();
    let sliced = shaped::slice_with_shape(&mut b, source, &slices, &shape);
    Ok(replace_by_cast(&mut b, op, sliced))
}

fn collapse_of_cast(m: Match<'_>, op: Op) -> Rewrite {
    let source =
        shaped::before_relaxing_cast(&m, m.operands(op)[0]).ok_or(m.reject("the source is no relaxing cast"))?;
    let groups = shaped::groups(&m, op);
    let ty = shaped::collapsed_type(m.type_of(source), &groups);
    m.require(ty.is_some_and(|ty| can_cast(ty, m.type_of(m.result(op)))), "the layouts disagree")?;
    let mut b = m.rewrite();
    let collapsed = shaped::collapse(&mut b, source, &groups);
    Ok(replace_by_cast(&mut b, op, collapsed))
}

/// Takes in the sizes that a cast of the source hides.
fn refine_expansion(m: Match<'_>, op: Op) -> Rewrite {
    let source =
        shaped::before_relaxing_cast(&m, m.operands(op)[0]).ok_or(m.reject("the source is no relaxing cast"))?;
    let (from, groups, mut sizes) = (m.type_of(source), shaped::groups(&m, op), shaped::output_shape(&m, op));
    for (group, &total) in zip(&groups, from.shape()).filter(|pair| *pair.1 != DYNAMIC) {
        let (open, known): (Vec<usize>, Vec<usize>) = group.clone().partition(|&d| sizes[d].as_constant().is_none());
        let product = known.iter().filter_map(|&d| sizes[d].as_constant()).fold(1, i64::saturating_mul);
        if let (&[d], 1..) = (&open[..], product) {
            sizes[d] = (total / product).into();
        }
    }
    let ty = m.type_of(m.result(op));
    let mut shape: Shape = sizes.iter().map(shaped::static_size).collect();
    for (group, _) in zip(&groups, from.shape()).filter(|pair| *pair.1 == DYNAMIC && pair.0.len() > 1) {
        if !shape[group.clone()].contains(&DYNAMIC) {
            shape[group.clone()].copy_from_slice(&ty.shape()[group.clone()]);
        }
    }
    let needed = shaped::collapsed_type(Type::tensor(&shape, from.element()), &groups)
        .map(|joined| shaped::with_sizes(from, joined.shape()));
    let needed = needed.filter(|&needed| can_cast(from, needed) && (needed == from || shape[..] != *ty.shape()));
    let refined = needed.and_then(|needed| expands_to(needed, &groups, &shape));
    m.require(refined.is_some_and(|refined| can_cast(refined, ty)), "the sizes do not become static")?;
    let mut b = m.rewrite();
    let expanded = shaped::expand_as(&mut b, source, &groups, &sizes, &shape);
    Ok(replace_by_cast(&mut b, op, expanded))
}

/// The type that `from` expands to, if that takes no cast.
fn expands_to(from: Type, groups: &[Range<usize>], shape: &[i64]) -> Option<Type> {
    let needed = shaped::collapsed_type(Type::tensor(shape, from.element()), groups)?;
    (needed.shape() == from.shape() && (!groups.is_empty() || shape.iter().all(|&size| size == 1)))
        .then(|| shaped::expanded_type(from, groups, shape))?
}

/// Two reshapes are one if the dimensions at one end are groups of those at the other.
fn reshape_of_reshape(m: Match<'_>, op: Op) -> Rewrite {
    let is_reshape =
        |inner: &Op| m.def(*inner).dialect() == m.def(op).dialect() && m.def(*inner).declares_attr("reassociation");
    let inner = m.defining_op(m.operands(op)[0]).filter(is_reshape).ok_or(m.reject("the source is no reshape"))?;
    let source = m.operands(inner)[0];
    let [from, via, to] = [source, m.result(inner), m.result(op)].map(|value| m.type_of(value));
    let (first, second) = (shaped::groups(&m, inner), shaped::groups(&m, op));
    let expands = |op: Op| m.def(op).declares_attr("static_output_shape");
    let nest = |outer: &Groups, inner: &Groups| {
        outer.iter().map(|group| inner[group.start].start..inner[group.end - 1].end).collect()
    };
    let (is_collapse, larger, smaller) = if from.rank() >= to.rank() { (true, from, to) } else { (false, to, from) };
    let groups: Option<Groups> = match (expands(inner), expands(op)) {
        (false, false) => Some(nest(&second, &first)),
        (true, true) => Some(nest(&first, &second)),
        (true, false) if is_collapse => coarser_groups(&first, &second),
        (true, false) => coarser_groups(&second, &first),
        (false, true) if is_collapse => groups_within(from, &first, to, &second),
        (false, true) => groups_within(to, &second, from, &first),
    };
    let is_static = from.has_static_shape() && to.has_static_shape();
    let groups = groups.filter(|groups| groups.len() == smaller.rank() && (via.rank() > 0 || smaller.rank() == 0));
    let groups = groups.or_else(|| shaped::groups_between(larger.shape(), smaller.shape()).filter(|_| is_static));
    let groups = groups.ok_or(m.reject("the dimensions do not line up"))?;
    let sizes: Vec<IndexExpr> = match (is_collapse, expands(op)) {
        (true, _) => Vec::new(),
        (false, true) => shaped::output_shape(&m, op),
        (false, false) => {
            let middle = shaped::output_shape(&m, inner);
            second
                .iter()
                .map(|group| middle[group.clone()].iter().fold(1.into(), |product: IndexExpr, size| product * size))
                .collect()
        }
    };
    let ty = if is_collapse { shaped::collapsed_type(from, &groups) } else { expands_to(from, &groups, to.shape()) };
    m.require(ty.is_some_and(|ty| can_cast(ty, to)), "the types disagree")?;
    let mut b = m.rewrite();
    let reshaped = if is_collapse {
        shaped::collapse(&mut b, source, &groups)
    } else {
        shaped::expand_as(&mut b, source, &groups, &sizes, to.shape())
    };
    Ok(replace_by_cast(&mut b, op, reshaped))
}

/// Given two groupings of the same dimensions: which groups of `fine` make up each group of `coarse`.
fn coarser_groups(fine: &Groups, coarse: &Groups) -> Option<Groups> {
    let boundary = |at: usize| {
        if at == 0 { Some(0) } else { fine.iter().position(|group| group.end == at).map(|index| index + 1) }
    };
    coarse.iter().map(|group| Some(boundary(group.start)?..boundary(group.end)?)).collect()
}

/// Groups that collapse `larger` to `smaller`, given how each collapses to one common shape.
fn groups_within(larger: Type, of_larger: &Groups, smaller: Type, of_smaller: &Groups) -> Option<Groups> {
    let mut groups = Groups::new();
    for (wide, narrow) in zip(of_larger, of_smaller) {
        let whole = || Some(std::iter::once(0..wide.len()).collect());
        let inner = if narrow.len() == 1 {
            whole()
        } else {
            shaped::groups_between(&larger.shape()[wide.clone()], &smaller.shape()[narrow.clone()])
        };
        let inner: Groups = inner?;
        groups.extend(inner.into_iter().map(|group| wide.start + group.start..wide.start + group.end));
    }
    Some(groups)
}
