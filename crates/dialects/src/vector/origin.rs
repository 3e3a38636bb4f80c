//! Where each element of a rearranging op comes from. The folds, the interpreter and the lowering to
//! machine vectors all read this one description.

use tilery_ir::attr::sign_extend;
use tilery_ir::types::Shape;
use tilery_ir::{Attr, DYNAMIC, Elements, Folded, Ir, Op, Type, Value};

use super::movement::list;
use super::*;
use crate::permutation::{self, flatten, unflatten};
use crate::ub;

/// The ops that only rearrange elements.
pub static MOVEMENTS: &[&tilery_ir::OpDef] = &[
    &Broadcast,
    &Extract,
    &Insert,
    &Shuffle,
    &FromElements,
    &ToElements,
    &ExtractStridedSlice,
    &InsertStridedSlice,
    &ShapeCast,
    &Transpose,
    &Interleave,
    &Deinterleave,
];

/// An element of an operand, counted in row-major order. A scalar has the one element 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    pub operand: usize,
    pub element: usize,
}

/// What an op that only rearranges elements does.
pub struct Movement {
    rule: Rule,
    source: &'static [i64],
    result: &'static [i64],
}

enum Rule {
    Poison,
    Broadcast,
    /// The result is a run of the source that starts at this element.
    Run(usize),
    /// The source replaces this run of operand 1.
    Overwrite(std::ops::Range<usize>),
    Shuffle(Vec<i64>),
    FromElements,
    ToElements,
    ExtractBox(Vec<i64>),
    InsertBox(Vec<i64>),
    /// For each dimension of the source, its place in the result.
    Transpose(Vec<i64>),
    Interleave,
    Deinterleave,
}

impl Movement {
    /// `None` if `op` is no such op, is scalable, or has a position that is not a constant.
    pub fn of(ir: &Ir, op: Op) -> Option<Movement> {
        Movement::with_indices(ir, op, |index| ir.constant_int(index))
    }

    /// Like [`Self::of`], given a way to learn the dynamic entries of a position.
    pub fn with_indices(ir: &Ir, op: Op, index: impl Fn(Value) -> Option<i64>) -> Option<Movement> {
        let (source, result) = (ir.type_of(*ir.operands(op).first()?), ir.type_of(*ir.results(op).first()?));
        if source.is_scalable() || result.is_scalable() {
            return None;
        }
        let (length, _) = (source.element_count()?, result.element_count()?);
        let at_position = |shape: &[i64], rule: &dyn Fn(usize) -> Rule| {
            let mut dynamic = ir.operands_named(op, "dynamic_position").iter();
            let entry = |&entry: &i64| if entry == DYNAMIC { index(*dynamic.next()?) } else { Some(entry) };
            let position: Shape = Extract { op }.static_position(ir).ints().iter().map(entry).collect::<Option<_>>()?;
            let is_inside = position.iter().zip(shape).all(|(entry, &size)| (0..size).contains(entry));
            Some(if is_inside { rule(flatten(&position, shape)) } else { Rule::Poison })
        };
        let rule = match ir.name(op).strip_prefix("vector.")? {
            "broadcast" => Rule::Broadcast,
            "shape_cast" => Rule::Run(0),
            "extract" => at_position(source.shape(), &Rule::Run)?,
            "insert" => at_position(result.shape(), &|start| Rule::Overwrite(start..start + length))?,
            "shuffle" => Rule::Shuffle(Shuffle { op }.mask(ir).ints().to_vec()),
            "from_elements" => Rule::FromElements,
            "to_elements" => Rule::ToElements,
            "extract_strided_slice" => Rule::ExtractBox(list(ExtractStridedSlice { op }.offsets(ir))),
            "insert_strided_slice" => Rule::InsertBox(list(InsertStridedSlice { op }.offsets(ir))),
            "transpose" => Rule::Transpose(permutation::inverse(Transpose { op }.permutation(ir).ints())),
            "interleave" => Rule::Interleave,
            "deinterleave" => Rule::Deinterleave,
            _ => return None,
        };
        Some(Movement { rule, source: source.shape(), result: result.shape() })
    }

    /// The elements that a `vector.insert` replaces.
    pub fn overwritten(&self) -> Option<std::ops::Range<usize>> {
        if let Rule::Overwrite(run) = &self.rule { Some(run.clone()) } else { None }
    }

    /// Where an element of the result with this index comes from; `None` if it is poison.
    pub fn origin(&self, result: usize, element: usize) -> Option<Origin> {
        let from = |operand, element| Some(Origin { operand, element });
        let position = || unflatten(element, self.result);
        let added = self.result.len().saturating_sub(self.source.len());
        match &self.rule {
            Rule::Poison => None,
            Rule::Broadcast if self.source.is_empty() => from(0, 0),
            Rule::Broadcast => {
                let kept: Shape = position()[added..].iter().zip(self.source).map(|(at, size)| at % size).collect();
                from(0, flatten(&kept, self.source))
            }
            Rule::Run(start) => from(0, start + element),
            Rule::Overwrite(run) if run.contains(&element) => from(0, element - run.start),
            Rule::Overwrite(_) => from(1, element),
            Rule::Shuffle(picks) => {
                let row = self.result[1..].iter().product::<i64>() as usize;
                let pick = usize::try_from(picks[element / row]).ok()?;
                match pick.checked_sub(self.source.first().map_or(1, |&length| length as usize)) {
                    Some(pick) => from(1, pick * row + element % row),
                    None => from(0, pick * row + element % row),
                }
            }
            Rule::FromElements => from(element, 0),
            Rule::ToElements => from(0, result),
            Rule::ExtractBox(offsets) => {
                let mut position = position();
                position.iter_mut().zip(offsets).for_each(|(at, offset)| *at += offset);
                from(0, flatten(&position, self.source))
            }
            Rule::InsertBox(offsets) => {
                let within: Shape = position().iter().zip(offsets).map(|(at, offset)| at - offset).collect();
                let sizes = std::iter::repeat_n(&1, added).chain(self.source);
                match within.iter().zip(sizes).all(|(at, &size)| (0..size).contains(at)) {
                    true => from(0, flatten(&within[added..], self.source)),
                    false => from(1, element),
                }
            }
            Rule::Transpose(places) => from(0, flatten(&permutation::apply(&position(), places), self.source)),
            Rule::Interleave => from(element % 2, element / 2),
            Rule::Deinterleave => from(0, 2 * element + result),
        }
    }
}

/// The scalar that every element of `value` is, as a value or as a constant.
pub fn splat_source(ir: &Ir, mut value: Value) -> Option<Folded> {
    while let Some(broadcast) = ir.producer::<Broadcast>(value) {
        value = broadcast.source(ir);
    }
    match ir.constant(value).and_then(Attr::as_uniform) {
        Some(scalar) => Some(scalar.into()),
        None => (!ir.type_of(value).is_vector()).then_some(value.into()),
    }
}

/// The first element of a constant vector of integers and the step to each next one, if that is always the same.
pub fn constant_progression(ir: &Ir, value: Value) -> Option<(i64, i64)> {
    let (elements, element) = (ir.constant(value)?.as_elements()?, ir.type_of(value).element());
    let bits = element.bits().filter(|&bits| bits <= 64 && !element.is_float() && elements.len() <= MOST_TRACED)?;
    let lane = |bytes: &[u8]| bytes.iter().rev().fold(0, |lane, &byte| lane << 8 | i128::from(byte));
    let bytes = elements.to_bytes().ok()?;
    let lanes: Vec<i128> = bytes.chunks(element.byte_size()?).map(|bytes| sign_extend(lane(bytes), bits)).collect();
    let step = lanes.get(1).map_or(0, |second| second - lanes[0]);
    lanes.windows(2).all(|pair| pair[1] - pair[0] == step).then_some((*lanes.first()? as i64, step.try_into().ok()?))
}

/// Elements are followed one by one only in vectors up to this size.
pub const MOST_TRACED: usize = 1024;
/// How many ops an element is followed through, which keeps folding linear on long chains.
const MOST_STEPS: usize = 64;

/// The operands of a rearranging op that are not indices.
fn data(ir: &Ir, op: Op) -> &[Value] {
    let has_position = ir.def(op).declares_attr("static_position");
    &ir.operands(op)
        [..ir.operands(op).len() - if has_position { ir.operands_named(op, "dynamic_position").len() } else { 0 }]
}

/// The one scalar that all elements are that a rearranging op is given.
pub fn uniform_source(ir: &Ir, op: Op) -> Option<Folded> {
    let (&first, others) = data(ir, op).split_first()?;
    splat_source(ir, first)
        .filter(|scalar| others.iter().all(|&other| splat_source(ir, other).as_ref() == Some(scalar)))
}

/// Folds any rearranging op whose results are constants, or turn out to be earlier values.
pub(super) fn fold_movement(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    let (data, ty) = (data(ir, op), ir.type_of(*ir.results(op).first()?));
    let uniform = uniform_source(ir, op);
    let whole = match uniform {
        Some(Folded::Constant(scalar)) => Some(Attr::splat(scalar, ty).into()),
        Some(scalar) if !ty.is_vector() => Some(scalar),
        Some(_) => data.iter().find(|&&value| ir.type_of(value) == ty).map(|&value| value.into()),
        None => None,
    };
    if let Some(whole) = whole {
        return Some(vec![whole; ir.results(op).len()]);
    }
    let Some(movement) = Movement::of(ir, op) else {
        let is_copy = ir.is(op, &Broadcast) || ir.is(op, &ShapeCast);
        return (is_copy && ir.type_of(data[0]) == ty).then(|| vec![data[0].into()]);
    };
    (0..ir.results(op).len()).map(|result| fold_result(ir, op, &movement, result, ty)).collect()
}

/// The values that one element of `value` passed through, nearest first, each with its place there.
pub fn trace(ir: &Ir, value: Value, element: usize) -> impl Iterator<Item = (Value, usize)> {
    let back = move |&(value, element): &(Value, usize)| {
        let op = ir.defining_op(value).filter(|&op| ir.name(op).starts_with("vector."))?;
        let origin = Movement::of(ir, op)?.origin(ir.value_index(value), element)?;
        Some((ir.operands(op)[origin.operand], origin.element))
    };
    std::iter::successors(Some((value, element)), back).skip(1).take(MOST_STEPS)
}

/// The bits of one element of `value`, if that is a constant.
fn constant_bits(ir: &Ir, value: Value, element: usize) -> Option<u128> {
    if let Some(mask) = ir.producer::<ConstantMask>(value) {
        let position = unflatten(element, ir.type_of(value).shape());
        return Some(position.iter().zip(mask.mask_dim_sizes(ir).ints()).all(|(at, count)| at < count).into());
    }
    let constant = ir.constant(value)?;
    constant.as_bits().or_else(|| constant.as_elements()?.get(element)?.as_bits())
}

fn fold_result(ir: &Ir, op: Op, movement: &Movement, result: usize, ty: Type) -> Option<Folded> {
    let count = ty.element_count()?;
    if count > MOST_TRACED {
        let is_copy = matches!(movement.rule, Rule::Run(0) | Rule::Broadcast | Rule::Overwrite(_));
        return is_copy.then(|| ir.operands(op)[0].into());
    }
    let path = |element| trace(ir, ir.results(op)[result], element);
    let in_place = |element| path(element).filter(move |step| step.1 == element).map(|step| step.0);
    let mut candidates: Vec<Value> = in_place(0).filter(|&value| ir.type_of(value) == ty).collect();
    // The last element goes first, as it is the likeliest to have moved.
    for element in (1..count).rev() {
        if !candidates.is_empty() {
            let holders: Vec<Value> = in_place(element).collect();
            candidates.retain(|value| holders.contains(value));
        }
    }
    if let Some(same) = candidates.pop() {
        return Some(same.into());
    }
    // Poison may be any value, so among constants it is taken as 0.
    let end = |element| path(element).last().filter(|end| !ub::is_poison(ir, end.0));
    if (0..count).all(|element| end(element).is_none()) {
        return Some(ub::poison_attr().into());
    }
    let may_invent = ir.is(op, &Shuffle) && ty.element().is_scalar();
    let bits =
        |element| end(element).map_or(may_invent.then_some(0), |(value, element)| constant_bits(ir, value, element));
    let bits: Vec<u128> = (0..count).map(bits).collect::<Option<_>>()?;
    let constant =
        if ty.is_vector() { Attr::Elements(Elements::from_bits(ty, bits)) } else { Attr::from_bits(bits[0], ty) };
    Some(constant.into())
}
