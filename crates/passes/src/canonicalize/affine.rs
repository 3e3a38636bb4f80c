//! Canonical forms of affine ops: each map takes in the constants and the maps that feed it.

use tilery_dialects::affine::{self, DelinearizeIndex, LinearizeIndex};
use tilery_dialects::{indices, shaped};
use tilery_ir::formula::{Operator, Term};
use tilery_ir::{
    AffineExpr, AffineMap, Attr, Builder, DYNAMIC, IndexExpr, IntegerSet, Ir, Match, NoMatch, Op, OpState, Patterns,
    Rewrite, Value,
};

use super::control::{drop_empty_else, drop_unused_results, take_region_instead};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for def in [&affine::Apply, &affine::Min, &affine::Max] {
        patterns.add_for(def, compose_index).add_for(def, shorten_map);
    }
    for def in [&affine::Load, &affine::Store, &affine::VectorLoad, &affine::VectorStore, &affine::Prefetch] {
        patterns.add_for(def, compose_access).add_for(def, shorten_map).add_for(def, skip_cast);
    }
    patterns.add(compose_bounds).add(compose_parallel_bounds).add(choose_branch).add(compose_condition);
    patterns.add_for(&affine::If, drop_empty_else).add_for(&affine::If, drop_unused_results);
    patterns.add_for(&DelinearizeIndex, make_basis_static).add_for(&LinearizeIndex, make_basis_static);
    patterns.add(undo_linearize).add(undo_delinearize).add(drop_unit_dimensions);
}

/// Takes in the `affine.apply`s that feed a map, which have been composed themselves, unless the results
/// would grow large. So each op of a long chain costs the same.
fn composed(ir: &Ir, map: &AffineMap, inputs: &[Value]) -> Vec<IndexExpr> {
    const MOST_TERMS: usize = 24;
    let shallow = &mut |input| indices::shallow(ir, input);
    let formulas = affine::apply_map(map, inputs, &mut |input| {
        let inner = ir.producer::<affine::Apply>(input).and_then(|apply| indices::of_affine_op(ir, apply.op, shallow));
        inner.unwrap_or_else(|| shallow(input))
    });
    let are_small = formulas.iter().all(|formula| formula.size(MOST_TERMS) < MOST_TERMS);
    if are_small { formulas } else { affine::apply_map(map, inputs, shallow) }
}

/// Whether the formulas need other values than the `inputs` of `map`, or fewer mentions of them, or
/// whether one of its dimensions can be a symbol.
fn has_other_inputs(ir: &Ir, formulas: &[IndexExpr], map: &AffineMap, inputs: &[Value]) -> bool {
    let (mut needed, mut given) = (Vec::new(), inputs.to_vec());
    formulas.iter().for_each(|formula| formula.for_each_var(&mut |value| needed.push(value)));
    needed.sort();
    needed.dedup();
    given.sort();
    needed != given || inputs[..map.dim_count()].iter().any(|&input| affine::role(ir, input) == affine::Role::Symbol)
}

/// Brings a map into its normal form if that is shorter.
fn shorten_map(m: Match<'_>, op: Op) -> Rewrite {
    fn size(expr: &AffineExpr) -> usize {
        if let AffineExpr::Binary(_, sides) = expr { 1 + size(&sides[0]) + size(&sides[1]) } else { 1 }
    }
    let map = affine::Apply { op }.map(&m).map();
    m.require(map.results().iter().any(|result| size(result) > 3), "the map is short")?;
    let (normal, total) = (map.simplified(), |map: &AffineMap| map.results().iter().map(size).sum::<usize>());
    m.require(total(&normal) < total(map), "the normal form is no shorter")?;
    let mut b = m.rewrite();
    b.set_attr(op, "map", Attr::Map(normal));
    Ok(b.done())
}

/// The sides of nested minima, or of nested maxima, without those that another always beats.
fn flatten_extreme(formula: IndexExpr, operator: Operator, sides: &mut Vec<IndexExpr>) {
    match formula.as_term() {
        Some(Term::Apply(found, pair)) if *found == operator => {
            pair.iter().for_each(|side| flatten_extreme(side.clone(), operator, sides));
        }
        _ => match sides.iter_mut().find(|side| ((**side).clone() - &formula).as_constant().is_some()) {
            Some(rival) => *rival = rival.clone().apply(operator, formula),
            None => sides.push(formula),
        },
    }
}

fn compose_index(m: Match<'_>, op: Op) -> Rewrite {
    const MOST_SIDES: usize = 16;
    let (def, map) = (m.def(op), affine::Apply { op }.map(&m).map());
    let operator = if def == &affine::Min { Operator::Min } else { Operator::Max };
    let mut sides = Vec::new();
    for formula in composed(&m, map, m.operands(op)) {
        let inner = formula
            .as_var()
            .and_then(|value| m.defining_op(value))
            .filter(|&inner| m.is(inner, def) && def != &affine::Apply);
        let inner = inner.filter(|&inner| affine::Apply { op: inner }.map(&m).map().results().len() < MOST_SIDES);
        let whole = inner.and_then(|inner| indices::of_affine_op(&m, inner, &mut |input| indices::shallow(&m, input)));
        flatten_extreme(whole.unwrap_or(formula), operator, &mut sides);
    }
    let is_simpler = sides.len() < map.results().len() || (sides.len() == 1 && def != &affine::Apply);
    m.require(is_simpler || has_other_inputs(&m, &sides, map, m.operands(op)), "the map is composed")?;
    let mut b = m.rewrite();
    let (map, inputs) = indices::to_map(&mut b, &sides);
    let mut state = OpState { def: if sides.len() == 1 { &affine::Apply } else { def }, ..OpState::like(&b, op) };
    state.operands = inputs.into();
    Ok(b.replace_with(op, state.attr("map", Attr::Map(map))))
}

/// Composes one map of an op in place; its inputs are the operand group `group`.
fn compose_group(m: Match<'_>, op: Op, attr: &'static str, group: &str) -> Rewrite {
    let (old, inputs) = (m.attr(op, attr).expect("the op has this map").clone(), m.operands_named(op, group));
    let map = old.as_map().unwrap_or_else(|| &old.set().map);
    let formulas = composed(&m, map, inputs);
    m.require(has_other_inputs(&m, &formulas, map, inputs), "the map is composed")?;
    let mut b = m.rewrite();
    let (map, inputs) = indices::to_map(&mut b, &formulas);
    b.set_attr(
        op,
        attr,
        old.as_set().map_or(Attr::Map(map.clone()), |set| Attr::Set(IntegerSet { map, ..set.clone() }.into())),
    );
    b.set_operands_named(op, group, &inputs);
    Ok(b.done())
}

fn compose_access(m: Match<'_>, op: Op) -> Rewrite {
    compose_group(m, op, "map", "inputs")
}

fn compose_condition(m: Match<'_>, op: affine::If) -> Rewrite {
    compose_group(m, op.op, "condition", "inputs")
}

fn compose_bounds(m: Match<'_>, op: affine::For) -> Rewrite {
    let lower = composed(&m, op.lowerBoundMap(&m).map(), op.lower_inputs(&m));
    match has_other_inputs(&m, &lower, op.lowerBoundMap(&m).map(), op.lower_inputs(&m)) {
        true => compose_group(m, op.op, "lowerBoundMap", "lower_inputs"),
        false => compose_group(m, op.op, "upperBoundMap", "upper_inputs"),
    }
}

fn compose_parallel_bounds(m: Match<'_>, op: affine::Parallel) -> Rewrite {
    let (lower, upper) = (op.lowerBoundsMap(&m).map(), op.upperBoundsMap(&m).map());
    let inputs = op.inputs(&m).split_at(lower.input_count());
    let formulas = [composed(&m, lower, inputs.0), composed(&m, upper, inputs.1)];
    m.require(
        has_other_inputs(&m, &formulas[0], lower, inputs.0) || has_other_inputs(&m, &formulas[1], upper, inputs.1),
        "the maps are composed",
    )?;
    let mut b = m.rewrite();
    let [lower, upper] = formulas.map(|formulas| indices::to_map(&mut b, &formulas));
    b.set_attr(op, "lowerBoundsMap", Attr::Map(lower.0));
    b.set_attr(op, "upperBoundsMap", Attr::Map(upper.0));
    b.set_operands_named(op, "inputs", &[lower.1, upper.1].concat());
    Ok(b.done())
}

fn skip_cast(m: Match<'_>, op: Op) -> Rewrite {
    let source = shaped::before_relaxing_cast(&m, m.operands_named(op, "memref")[0])
        .filter(|&source| m.type_of(source).is_ranked());
    let (source, mut b) = (source.ok_or(NoMatch("the memref is no cast"))?, m.rewrite());
    b.set_operands_named(op, "memref", &[source]);
    Ok(b.done())
}

fn choose_branch(m: Match<'_>, op: affine::If) -> Rewrite {
    let holds = op.holds(&m, &mut |input| indices::of(&m, input)).ok_or(NoMatch("the condition is not known"))?;
    let region = m.regions(op)[usize::from(!holds)];
    take_region_instead(m, op.op, region)
}

fn basis(ir: &Ir, op: Op) -> Vec<IndexExpr> {
    let mut values = ir.operands_named(op, "dynamic_basis").iter();
    let size = |&entry: &i64| {
        (entry == DYNAMIC).then(|| values.next()).flatten().map_or(entry.into(), |&value| IndexExpr::var(value))
    };
    LinearizeIndex { op }.static_basis(ir).ints().iter().map(size).collect()
}

fn set_basis(b: &mut Builder<'_>, op: Op, basis: &[IndexExpr]) {
    let (entries, values) = indices::build_mixed(b, basis);
    b.set_attr(op, "static_basis", entries);
    b.set_operands_named(op, "dynamic_basis", &values);
}

fn make_basis_static(m: Match<'_>, op: Op) -> Rewrite {
    let constant = |size: &IndexExpr| m.constant_int(size.as_var()?).filter(|&size| size > 0);
    let basis = basis(&m, op);
    m.require(basis.iter().any(|size| constant(size).is_some()), "no size is constant")?;
    let basis: Vec<IndexExpr> = basis.iter().map(|size| constant(size).map_or(size.clone(), Into::into)).collect();
    let mut b = m.rewrite();
    set_basis(&mut b, op, &basis);
    Ok(b.done())
}

/// Whether two ops on `rank` indices agree on all sizes but the outermost.
fn share_basis(ir: &Ir, ops: [Op; 2], rank: usize) -> bool {
    let [a, b] = ops.map(|op| basis(ir, op));
    a[a.len() + 1 - rank..] == b[b.len() + 1 - rank..]
}

fn undo_linearize(m: Match<'_>, op: DelinearizeIndex) -> Rewrite {
    let rank = op.multi_index(&m).len();
    let inverse = m.producer::<LinearizeIndex>(op.linear_index(&m)).filter(|inverse| {
        inverse.disjoint(&m).is_some()
            && inverse.multi_index(&m).len() == rank
            && share_basis(&m, [op.op, inverse.op], rank)
    });
    let indices = inverse.ok_or(NoMatch("the position is not made from such indices"))?.multi_index(&m).to_vec();
    Ok(m.rewrite().replace(op, &indices))
}

fn undo_delinearize(m: Match<'_>, op: LinearizeIndex) -> Rewrite {
    let indices = op.multi_index(&m);
    let inverse = m.producer::<DelinearizeIndex>(indices[0]);
    let inverse = inverse
        .filter(|inverse| inverse.multi_index(&m) == indices && share_basis(&m, [op.op, inverse.op], indices.len()));
    let position = inverse.ok_or(NoMatch("the indices are not split from one position"))?.linear_index(&m);
    Ok(m.rewrite().replace(op, &[position]))
}

/// The index along a dimension of size 1 is 0.
fn drop_unit_dimensions(m: Match<'_>, op: DelinearizeIndex) -> Rewrite {
    let (basis, results) = (basis(&m, op.op), op.multi_index(&m));
    let units = results.iter().rev().zip(basis.iter().rev()).take(results.len() - 1).filter(|(_, size)| size.is(1));
    let units: Vec<Value> = units.map(|(&result, _)| result).filter(|&result| !m.is_unused(result)).collect();
    m.require(!units.is_empty(), "no dimension has size 1")?;
    let mut b = m.rewrite();
    let zero = indices::build(&mut b, &0.into());
    units.into_iter().for_each(|result| b.replace_uses(result, zero));
    Ok(b.done())
}
