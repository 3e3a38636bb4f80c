//! Merges an elementwise `linalg.generic` into the one generic that uses it, so that its result is never stored.

use std::iter::zip;

use tilery_dialects::linalg::{Generic, Structured};
use tilery_dialects::{arith, cf, permutation, tensor};
use tilery_ir::{AffineMap, Attr, Elements, IndexExpr, Ir, Match, Op, Patterns, Position, Rewrite, Value};

use super::operands::{give_ranges, inline_uniform_input};
use super::{expand, inline_body, reindex, replace_by_generic};

/// Also moves reshapes out of the way, inlines uniform inputs, and canonicalizes.
pub fn fuse_elementwise(ir: &mut Ir, root: Op) {
    // Starting from the last consumer, each body is moved once, however long the chain.
    for generic in ir.find_all::<Generic>(root).into_iter().rev() {
        let (mut current, next) = (Some(generic).filter(|generic| !ir.is_erased(generic.op)), ir.next_op(generic.op));
        while let Some(consumer) = current {
            current =
                fuse_producer(Match::new(ir, consumer), consumer).ok().and_then(|_| ir.get(ir.previous_op(next?)?));
        }
    }
    let mut patterns = Patterns::default();
    add_fusion_patterns(&mut patterns);
    crate::canonicalize::add_patterns(&mut patterns);
    patterns.apply(ir, root);
}

pub fn add_fusion_patterns(patterns: &mut Patterns<'_>) {
    patterns.add(fuse_producer).add(inline_uniform_input).add(forget_unread_outputs);
    patterns.add_for_any(permute_constant);
    expand::add_patterns(patterns);
}

/// The producer of an input, if it can be computed in place of the input's elements, and the map from the
/// consumer's loops to its own.
fn fusable(ir: &Ir, consumer: &Structured, input: usize) -> Option<(Structured, AffineMap)> {
    let value = consumer.inputs[input];
    let producer = Structured::of(ir, ir.producer::<Generic>(value)?)?;
    let uses: usize = ir.results(producer.op).iter().map(|&result| ir.uses(result).len()).sum();
    // A failed assertion ends the program, so it does not matter how often it is checked.
    let has_effect = |op| !ir.is(op, &cf::Assert) && ir.own_effects(op).next().is_some();
    let mut outputs = producer.output_maps().iter().enumerate();
    let is_pointwise = outputs.all(|(output, map)| {
        map.is_permutation()
            || (output != ir.value_index(value) && !producer.body_uses(ir, producer.inputs.len() + output))
    });
    if uses > 1 || !producer.is_parallel() || !is_pointwise || ir.any_op(producer.op, &mut { has_effect }) {
        return None;
    }
    let to_producer = producer.output_maps()[ir.value_index(value)].inverse()?.compose(&consumer.maps[input]);
    let inherited: Vec<AffineMap> =
        taken_operands(ir, &producer).map(|operand| producer.maps[operand].compose(&to_producer)).collect();
    let maps = consumer.maps[..input].iter().chain(&consumer.maps[input + 1..]).chain(&inherited);
    give_ranges(maps, consumer.loop_count()).then_some((producer, to_producer))
}

/// The producer's operands that become inputs of the consumer.
fn taken_operands(ir: &Ir, producer: &Structured) -> impl Iterator<Item = usize> {
    (0..producer.maps.len()).filter(|&operand| operand < producer.inputs.len() || producer.body_uses(ir, operand))
}

fn fuse_producer(m: Match<'_>, generic: Generic) -> Rewrite {
    // Each fusion builds the consumer anew, so an op that gathers inputs without end would take quadratic time.
    const MOST_INPUTS: usize = 64;
    m.require(generic.inputs(&m).len() < MOST_INPUTS, "the op has too many inputs")?;
    m.require(generic.inputs(&m).iter().any(|&input| m.producer::<Generic>(input).is_some()), "no input is a generic")?;
    let mut consumer = Structured::of(&m, generic).expect("a generic is structured");
    let found = (0..consumer.inputs.len()).find_map(|input| Some((input, fusable(&m, &consumer, input)?)));
    let (mut input, (producer, to_producer)) = found.ok_or(m.reject("no producer can be fused"))?;
    let (result, taken): (usize, Vec<usize>) =
        (m.value_index(consumer.inputs[input]), taken_operands(&m, &producer).collect());

    let mut b = m.rewrite();
    reindex(&mut b, &producer, |d, index| {
        let used = |other| if to_producer.results()[d].uses_dim(other) { index(other) } else { IndexExpr::constant(0) };
        to_producer.apply(&(0..to_producer.dim_count()).map(used).collect::<Vec<_>>()).swap_remove(d)
    });
    let (mut elements, operands): (Vec<Value>, Vec<Value>) =
        (b.arguments(producer.body).to_vec(), producer.operands().collect());
    for operand in taken {
        let (value, map) = (operands[operand], producer.maps[operand].compose(&to_producer));
        let twin = zip(&consumer.inputs, &consumer.maps).position(|other| other == (&value, &map));
        elements[operand] = match twin {
            Some(twin) => b.arguments(consumer.body)[twin],
            None => {
                input += 1;
                consumer.insert_input(&mut b, input - 1, value, map)
            }
        };
    }
    let start = Position::start(&b, consumer.body);
    let computed = inline_body(&mut b.at(start), producer.body, &elements)[result];
    let loaded = b.arguments(consumer.body)[input];
    b.replace_uses(loaded, computed);
    consumer.remove_input(&mut b, input);
    let done = replace_by_generic(&mut b, &consumer);
    b.erase_op(producer.op);
    Ok(done)
}

/// An output that is not read need not be computed first, nor keep its producer from being fused.
fn forget_unread_outputs(m: Match<'_>, generic: Generic) -> Rewrite {
    let is_forgettable = |output: Value| m.type_of(output).is_tensor() && m.producer::<tensor::Empty>(output).is_none();
    m.require(generic.outputs(&m).iter().any(|&output| is_forgettable(output)), "the outputs are empty")?;
    let op = Structured::of(&m, generic).expect("a generic is structured");
    let unread =
        (0..op.outputs.len()).find(|&output| is_forgettable(op.outputs[output]) && !op.reads_output(&m, output));
    let output = unread.ok_or(m.reject("each output is read"))?;
    let mut b = m.rewrite();
    let empty = tensor::empty_like(&mut b, op.outputs[output]);
    b.set_operand(generic, op.inputs.len() + output, empty);
    Ok(b.done())
}

/// Folds a transpose of a small constant that nothing else uses.
fn permute_constant(m: Match<'_>, op: Op) -> Rewrite {
    const MOST_ELEMENTS: usize = 1 << 12;
    let (&[input, _], &[result]) = (m.operands(op), m.results(op)) else {
        return Err(m.reject("the op is no transpose"));
    };
    let elements = m
        .constant(input)
        .and_then(Attr::as_elements)
        .filter(|elements| elements.len() <= MOST_ELEMENTS && m.has_one_use(input));
    let (elements, copy) = elements.zip(Structured::of(&m, op)).ok_or(m.reject("no small constant is the input"))?;
    let (ty, is_copy) =
        (m.type_of(result), copy.yielded(&m) == &m.arguments(copy.body)[..1] && m.ops(copy.body).count() == 1);
    let order = copy.maps[1]
        .inverse()
        .filter(|_| is_copy && copy.maps.iter().all(AffineMap::is_permutation) && ty.has_static_shape());
    let order = order
        .and_then(|order| copy.maps[0].compose(&order).as_projection())
        .ok_or(m.reject("the op does not only permute"))?;
    let order: Vec<i64> = order.into_iter().map(|d| d as i64).collect();
    let bits = |position: &[i64]| {
        elements.get(permutation::flatten(&permutation::apply(position, &order), elements.ty().shape()))?.as_bits()
    };
    let bits: Option<Vec<u128>> = permutation::positions(ty.shape()).map(|position| bits(&position)).collect();
    let permuted = Elements::from_bits(ty, bits.ok_or(m.reject("the elements are not at hand"))?);
    Ok(m.rewrite().replace_with(op, arith::Constant::on().attr("value", Attr::Elements(permuted))))
}
