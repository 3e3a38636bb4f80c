//! Writes a `linalg.generic` as the named op that it equals: same maps up to the names of the loops, and
//! the very same body.

use std::iter::zip;

use tilery_dialects::linalg::{self, Generic, Row, Structured};
use tilery_ir::affine::AffineVar;
use tilery_ir::{AffineExpr, AffineMap, Attr, Builder, Elements, Formula, Ir, Op, OpDef, OpState, Traits, Type, Value};

pub fn specialize(ir: &mut Ir, root: Op) {
    for generic in ir.find_all::<Generic>(root) {
        specialize_op(ir, generic);
    }
}

/// Gives the named op that has replaced `generic`, if there is one.
pub fn specialize_op(ir: &mut Ir, generic: Generic) -> Option<Op> {
    let old = Structured::of(ir, generic).filter(|old| old.outputs.len() == 1 && old.index_ops(ir).is_empty())?;
    let b = &mut Builder::before(ir, generic);
    let new = as_copy(b, &old).or_else(|| linalg::OPS.iter().find_map(|def| as_named(b, &old, def)))?;
    let results = b.results(new).to_vec();
    b.replace(generic, &results);
    Some(new)
}

/// A fill with a value from outside, a transpose or a broadcast.
fn as_copy(b: &mut Builder<'_>, old: &Structured) -> Option<Op> {
    let (yielded, output) = (old.yielded(b)[0], old.outputs[0]);
    let to_loops = old.output_maps()[0]
        .inverse()
        .filter(|_| b.ops(old.body).count() == 1 && old.output_maps()[0].is_permutation())?;
    if !b.is_defined_inside(yielded, old.op) {
        linalg::fill(b, yielded, output);
    } else {
        let (&[input], shape) = (&old.inputs[..], b.type_of(output).shape()) else { return None };
        let picked = old.maps[0].compose(&to_loops).as_projection().filter(|_| yielded == b.arguments(old.body)[0])?;
        let picked: Vec<i64> = picked.into_iter().map(|d| d as i64).collect();
        let ty = b.type_of(input);
        let is_exact =
            linalg::element_of(ty) != ty && tilery_dialects::permutation::apply(shape, &picked) == ty.shape();
        match (is_exact, picked.is_sorted(), picked.len() == shape.len()) {
            (true, false, true) => linalg::transpose(b, input, output, &tilery_dialects::permutation::inverse(&picked)),
            (true, true, false) => linalg::broadcast(
                b,
                input,
                output,
                &(0..shape.len() as i64).filter(|d| !picked.contains(d)).collect::<Vec<_>>(),
            ),
            _ => return None,
        };
    }
    b.previous_op(old.op)
}

fn as_named(b: &mut Builder<'_>, old: &Structured, def: &'static OpDef) -> Option<Op> {
    let row = def
        .interface::<Row>()
        .filter(|_| ![&linalg::Elementwise, &linalg::Contract, &linalg::FillRng2D].contains(&def))?;
    let ranks = |maps: &[AffineMap]| maps.iter().map(|map| map.results().len()).collect::<Vec<_>>();
    let defaults = row.maps(&Default::default());
    let fills = old.inputs.first().is_some_and(|&input| b.type_of(input) == b.type_of(old.outputs[0]).element());
    if defaults.as_ref().is_some_and(|maps| ranks(maps) != ranks(&old.maps)) || (def == &linalg::Fill && !fills) {
        return None;
    }
    let swaps = if old.inputs.len() == 2 && defaults.is_none() { &[false, true][..] } else { &[false] };
    let casts = if def.declares_attr("cast") { vec![None, Some(linalg::unsigned_cast())] } else { vec![None] };
    swaps.iter().flat_map(|&swap| casts.iter().map(move |cast| (swap, cast))).find_map(|(swap, cast)| {
        let mut order: Vec<usize> = (0..old.maps.len()).collect();
        order.swap(0, usize::from(swap));
        let inputs: Vec<Value> = order[..old.inputs.len()].iter().map(|&input| old.inputs[input]).collect();
        let mut state = OpState::new(def).group(&inputs).group(&old.outputs).optional_attr("cast", cast.clone());
        if let Some(defaults) = defaults.as_ref().filter(|_| def.declares_attr("strides")) {
            let [strides, dilations] = window_steps(old, defaults)?;
            state = state.attr("strides", strides).attr("dilations", dilations);
        }
        let new = linalg::build_named(b, state).ok()?;
        let is_equal = Structured::of(b, new).is_some_and(|new| are_equal(b, old, &new, &order));
        if !is_equal {
            b.erase_op(new);
        }
        is_equal.then_some(new)
    })
}

/// The strides and dilations that `old` has where the default maps have windows.
fn window_steps(old: &Structured, defaults: &[AffineMap]) -> Option<[Attr; 2]> {
    let mut steps = [Vec::new(), Vec::new()];
    for (expr, _) in zip(old.maps[0].results(), defaults[0].results()).filter(|(_, default)| default.as_dim().is_none())
    {
        let formula = expr.to_formula(&Formula::var);
        for d in (0..old.loop_count()).filter(|&d| expr.uses_dim(d)) {
            let factor = Some(formula.factor_of(AffineVar::Dim(d))).filter(|&factor| factor > 0)?;
            steps[usize::from(!old.output_maps()[0].uses_dim(d))].push(factor as u128);
        }
    }
    let as_attr =
        |steps: Vec<u128>| Attr::Elements(Elements::from_bits(Type::tensor(&[steps.len() as i64], Type::I64), steps));
    (steps[0].len() == steps[1].len() && !steps[0].is_empty()).then(|| steps.map(as_attr))
}

/// `order` has the operand of `old` for each operand of `new`.
fn are_equal(ir: &Ir, old: &Structured, new: &Structured, order: &[usize]) -> bool {
    let results = || zip(order, &new.maps).flat_map(|(&operand, map)| zip(old.maps[operand].results(), map.results()));
    let renamed = |d: usize| results().find(|pair| pair.0.as_dim() == Some(d)).and_then(|pair| pair.1.as_dim());
    let Some(names) = (0..old.loop_count()).map(renamed).collect::<Option<Vec<usize>>>() else { return false };
    let rename = |var| if let AffineVar::Dim(d) = var { AffineExpr::Dim(names[d]) } else { var.into() };
    let is_reduced = |&d: &usize| new.iterators[d] == linalg::IteratorType::Reduction;
    let arguments: Vec<Value> = order.iter().map(|&operand| ir.arguments(old.body)[operand]).collect();
    AffineMap::projection(new.loop_count(), names.iter().copied()).is_permutation()
        && zip(&names, &old.iterators).all(|(&name, iterator)| new.iterators[name] == *iterator)
        && names.iter().copied().filter(is_reduced).count() + new.output_maps()[0].results().len() == names.len()
        && zip(order, &new.maps).all(|(&operand, map)| old.maps[operand].results().len() == map.results().len())
        && results().all(|(ours, theirs)| ours.substitute(&rename).simplified() == theirs.simplified())
        && ir.ops(old.body).all(|op| ir.is_pure(op))
        && computes_alike(ir, old.yielded(ir)[0], new.yielded(ir)[0], &arguments)
}

/// Whether `ours` is computed from `arguments` as `theirs` is from the arguments of its block.
fn computes_alike(ir: &Ir, ours: Value, theirs: Value, arguments: &[Value]) -> bool {
    let Some(model) = ir.defining_op(theirs) else { return ours == arguments[ir.value_index(theirs)] };
    let Some(op) =
        ir.defining_op(ours).filter(|&op| ir.def(op) == ir.def(model) && ir.type_of(ours) == ir.type_of(theirs))
    else {
        return false;
    };
    let all_alike = |operands: &[Value]| {
        zip(operands, ir.operands(model)).all(|(&ours, &theirs)| computes_alike(ir, ours, theirs, arguments))
    };
    let swapped: Vec<Value> = ir.operands(op).iter().rev().copied().collect();
    ir.attrs(op) == ir.attrs(model)
        && (all_alike(ir.operands(op)) || (ir.def(op).has(Traits::COMMUTATIVE) && all_alike(&swapped)))
}
