//! Takes from a `linalg.generic` the operands and results that it can do without.

use tilery_dialects::linalg::{self, Generic, Structured};
use tilery_dialects::{arith, tensor};
use tilery_ir::{AffineMap, Attr, Ir, Match, Op, Rewrite};

use super::replace_by_generic;

/// Whether some map still gives the range of each of so many loops.
pub(super) fn give_ranges<'a>(maps: impl IntoIterator<Item = &'a AffineMap>, loops: usize) -> bool {
    let mut is_given = vec![false; loops];
    maps.into_iter().flat_map(AffineMap::results).filter_map(|expr| expr.as_dim()).for_each(|d| is_given[d] = true);
    !is_given.contains(&false)
}

fn can_spare(op: &Structured, operand: usize) -> bool {
    give_ranges(op.maps[..operand].iter().chain(&op.maps[operand + 1..]), op.loop_count())
}

/// If an output's result is unused and its old element serves only to compute its new one: the ops that do that.
fn dead_updates(ir: &Ir, op: &Structured, output: usize) -> Option<Vec<Op>> {
    let (end, mut updates) = (ir.terminator(op.body), Vec::new());
    let mut tainted = vec![ir.arguments(op.body)[op.inputs.len() + output]];
    ir.results(op.op).get(output).filter(|&&result| ir.is_unused(result))?;
    for inner in ir.ops(op.body).filter(|&inner| inner != end) {
        if ir.any_op(inner, &mut |user| ir.operands(user).iter().any(|operand| tainted.contains(operand))) {
            tainted.extend(ir.results(inner));
            updates.push(inner);
        }
    }
    let mut others = ir.operands(end).iter().enumerate().filter(|&(position, _)| position != output);
    (updates.iter().all(|&update| ir.is_pure(update)) && !others.any(|(_, value)| tainted.contains(value)))
        .then_some(updates)
}

/// Drops an input that is unused or that repeats another, or an output that is dead.
pub fn drop_unneeded_operands(m: Match<'_>, generic: Generic) -> Rewrite {
    let (inputs, arguments) = (generic.inputs(&m), m.arguments(m.body(generic)));
    let is_suspect = |(index, input)| m.is_unused(arguments[index]) || inputs[..index].contains(input);
    let has_spare_result =
        generic.results(&m).len() > 1 && generic.results(&m).iter().any(|&result| m.is_unused(result));
    m.require(has_spare_result || inputs.iter().enumerate().any(is_suspect), "everything is in use")?;
    let mut op = Structured::of(&m, generic).expect("a generic is structured");
    let twin = |index: usize| {
        (0..index).find(|&other| op.inputs[other] == op.inputs[index] && op.maps[other] == op.maps[index])
    };
    let is_spare = |index: usize| twin(index).is_some() || (!op.body_uses(&m, index) && can_spare(&op, index));
    if let Some(index) = (0..op.inputs.len()).rfind(|&index| is_spare(index)) {
        let (old, new, mut b) = (arguments[index], arguments[twin(index).unwrap_or(index)], m.rewrite());
        b.replace_uses(old, new);
        op.remove_input(&mut b, index);
        return Ok(replace_by_generic(&mut b, &op));
    }
    let mut spare =
        (0..op.outputs.len()).filter(|&output| has_spare_result && can_spare(&op, op.inputs.len() + output));
    let dead = spare.find_map(|output| Some((output, dead_updates(&m, &op, output)?)));
    let (output, updates) = dead.ok_or(m.reject("every operand is needed"))?;
    let (mut yielded, mut b) = (op.yielded(&m).to_vec(), m.rewrite());
    yielded.remove(output);
    let end = b.terminator(op.body);
    b.set_operands_named(end, "values", &yielded);
    updates.into_iter().rev().for_each(|update| b.erase_op(update));
    b.remove_argument(op.body, op.inputs.len() + output);
    op.maps.remove(op.inputs.len() + output);
    let unused = op.outputs.remove(output);
    let mut results = op.build_generic(&mut b).results(&b).to_vec();
    results.insert(output, unused);
    Ok(b.replace(generic, &results))
}

/// Lets the body use the scalar itself in place of an input that is a fill, a splat or a constant scalar.
pub fn inline_uniform_input(m: Match<'_>, generic: Generic) -> Rewrite {
    let arguments = m.arguments(m.body(generic));
    let uniform = |(index, &input)| {
        let filled = m.producer::<linalg::Fill>(input).map(|fill| fill.inputs(&m)[0]);
        let scalar = filled.or_else(|| Some(m.producer::<tensor::Splat>(input)?.input(&m)));
        let constant = m.constant(input).filter(|_| !m.type_of(input).is_vector()).and_then(Attr::as_uniform);
        let constant =
            constant.filter(|constant| constant.value_type().is_some_and(|ty| !ty.is_int() || ty.is_signless_int()));
        (!m.is_unused(arguments[index]) && (scalar.is_some() || constant.is_some())).then_some((
            arguments[index],
            scalar,
            constant,
        ))
    };
    let (argument, scalar, constant) =
        generic.inputs(&m).iter().enumerate().find_map(uniform).ok_or(m.reject("no input is uniform"))?;
    let mut b = m.rewrite();
    let scalar = scalar
        .or_else(|| constant.map(|constant| arith::constant(&mut b, constant)))
        .expect("one of the two was found");
    b.replace_uses(argument, scalar);
    // This tells the driver to look at the op again.
    let first = b.operands(generic)[0];
    b.set_operand(generic, 0, first);
    Ok(b.done())
}
