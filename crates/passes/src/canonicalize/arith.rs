//! Canonical forms of arith ops: those rewrites that need a new op, and so are not folds.

use tilery_dialects::arith::{self, *};
use tilery_dialects::index;
use tilery_dialects::scalar::{Function, IntFunction};
use tilery_ir::attr::zero_extend;
use tilery_ir::{Attr, Ir, Match, NoMatch, Op, OpDef, OpState, Patterns, Rewrite, Type, Value};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for def in [&AddI, &SubI] {
        patterns.add_for(def, merge_offsets).add_for(def, absorb_negation);
    }
    for def in [&MulI, &AndI, &OrI, &XOrI, &MaxSI, &MinSI, &MaxUI, &MinUI, &index::Add, &index::Mul] {
        patterns.add_for(def, merge_constants);
    }
    for def in [&AndI, &OrI, &XOrI, &CmpI] {
        patterns.add_for(def, work_before_extending);
    }
    for def in [&ExtSI, &ExtUI, &TruncI, &IndexCast, &IndexCastUI, &ExtF, &TruncF, &SIToFP, &UIToFP, &Bitcast] {
        patterns.add_for(def, merge_casts);
    }
    for def in [&AddUIExtended, &MulSIExtended, &MulUIExtended] {
        patterns.add_for(def, drop_second_result);
    }
    patterns.add_for(&MulF, cancel_signs).add_for(&DivF, cancel_signs);
    patterns.add(negate_comparison).add(put_constant_right).add(simplify_select).add(select_of_constants);
}

fn int_constant_of(ir: &Ir, value: Value) -> Option<i128> {
    match uniform_constant(ir, value)? {
        Attr::Int(constant, ty) if ty.bits() <= Some(128) => Some(constant),
        _ => None,
    }
}

/// Reads `value` as `x + c` or, if the flag is set, as `-x + c`.
fn as_offset(ir: &Ir, value: Value) -> Option<(bool, Value, i128)> {
    if let Some((x, y)) = operands_of(ir, value, &AddI) {
        return Some((false, x, int_constant_of(ir, y)?));
    }
    let (x, y) = operands_of(ir, value, &SubI)?;
    int_constant_of(ir, y).map(|c| (false, x, c.wrapping_neg())).or_else(|| Some((true, y, int_constant_of(ir, x)?)))
}

/// `(5 - x) + 2` is `7 - x`.
fn merge_offsets(m: Match<'_>, op: Op) -> Rewrite {
    let (outer_negates, inner, outer) = as_offset(&m, m.result(op)).ok_or(NoMatch("no operand is constant"))?;
    let (inner_negates, x, offset) = as_offset(&m, inner).ok_or(NoMatch("the operand has no offset"))?;
    let (ty, total) =
        (m.type_of(x), if outer_negates { outer.wrapping_sub(offset) } else { outer.wrapping_add(offset) });
    let mut b = m.rewrite();
    let total = constant(&mut b, Attr::splat(Attr::integer(total, ty.element()), ty));
    Ok(b.replace_with(op, if outer_negates == inner_negates { AddI::on(x, total) } else { SubI::on(total, x) }))
}

/// `x + y * -1` is `x - y`, and `(x - y) - x` is `0 - y`.
fn absorb_negation(m: Match<'_>, op: Op) -> Rewrite {
    let (x, y) = (m.operands(op)[0], m.operands(op)[1]);
    let negated =
        |value| operands_of(&m, value, &MulI).filter(|&(_, factor)| is_int(&m, factor, -1)).map(|pair| pair.0);
    let state = match (m.is(op, &AddI), negated(x), negated(y)) {
        (true, _, Some(y)) => SubI::on(x, y),
        (true, Some(x), _) => SubI::on(y, x),
        (false, _, Some(y)) => AddI::on(x, y),
        (is_sum, ..) => {
            let ty = m.type_of(x);
            let inner =
                operands_of(&m, x, &SubI).filter(|inner| !is_sum && inner.0 == y && ty.element_count().is_some());
            let (_, subtrahend) = inner.ok_or(NoMatch("nothing is negated"))?;
            let mut b = m.rewrite();
            let zero = zero(&mut b, ty);
            return Ok(b.replace_with(op, SubI::on(zero, subtrahend)));
        }
    };
    Ok(m.rewrite().replace_with(op, state))
}

/// `(x * 2) * 3` is `x * 6`, and so for each associative op.
fn merge_constants(m: Match<'_>, op: Op) -> Rewrite {
    let (def, outer) = (m.def(op), m.operands(op)[1]);
    let (x, inner) = operands_of(&m, m.operands(op)[0], def).ok_or(NoMatch("the operand is another kind of op"))?;
    m.require(int_constant_of(&m, inner).and(int_constant_of(&m, outer)).is_some(), "an operand is not constant")?;
    m.require(m.constant(x).is_none(), "the operand is yet to be folded")?;
    let mut b = m.rewrite();
    let merged = binary(&mut b, def, inner, outer);
    Ok(b.replace_with(op, OpState::new(def).group(&[x, merged])))
}

/// A bitwise op, or a test for equality, can be done on the narrow values.
fn work_before_extending(m: Match<'_>, op: Op) -> Rewrite {
    let is_ordered = m.get::<CmpI>(op).is_some_and(|op| !matches!(op.kind(&m), IntPredicate::Eq | IntPredicate::Ne));
    let [Some(x), Some(y)] = [0, 1].map(|index| m.defining_op(m.operands(op)[index])) else {
        return Err(m.reject("an operand is an argument"));
    };
    let extension = m.def(x);
    m.require(
        !is_ordered && m.is(y, extension) && (extension == &ExtSI || extension == &ExtUI),
        "not both are extended",
    )?;
    let mut narrow = OpState::like(&m, op).results(&[]);
    narrow.operands = [m.operands(x)[0], m.operands(y)[0]].into_iter().collect();
    m.require(m.type_of(narrow.operands[0]) == m.type_of(narrow.operands[1]), "the widths differ")?;
    let (ty, mut b) = (m.type_of(m.result(op)), m.rewrite());
    let result = b.value(narrow);
    let result = cast(&mut b, extension, result, ty);
    Ok(b.replace(op, &[result]))
}

fn merge_casts(m: Match<'_>, op: Op) -> Rewrite {
    use tilery_dialects::scalar::Conversion as C;
    let inner = m.defining_op(m.operands(op)[0]).ok_or(NoMatch("the operand is an argument"))?;
    let (Some(&Function::Convert(first)), Some(&Function::Convert(second))) =
        (m.def(inner).interface(), m.def(op).interface())
    else {
        return Err(m.reject("the operand is no conversion"));
    };
    m.require(m.def(inner).dialect() == "arith", "the operand is of another dialect")?;
    let source = m.operands(inner)[0];
    let [from, middle, to] = [source, m.result(inner), m.result(op)].map(|value| m.type_of(value).element());
    let is_exact = || Some(middle.float_kind()?.contains(from.float_kind()?));
    let def: &OpDef = match (first, second) {
        (C::ExtSI, C::ExtSI | C::IndexCast | C::SIToFP) | (C::TruncI, C::TruncI) | (C::Bitcast, C::Bitcast) => {
            m.def(op)
        }
        (C::ExtUI, C::ExtUI | C::ExtSI) => &ExtUI,
        (C::ExtUI, C::IndexCast | C::IndexCastUI) => &IndexCastUI,
        (C::ExtUI, C::SIToFP | C::UIToFP) => &UIToFP,
        (C::ExtSI | C::ExtUI, C::TruncI) if from.bits() < to.bits() => m.def(inner),
        (C::ExtSI | C::ExtUI, C::TruncI) if from.bits() > to.bits() => &TruncI,
        (C::ExtF, C::ExtF) if is_exact() == Some(true) => &ExtF,
        (C::ExtF, C::TruncF) if is_exact() == Some(true) && from.bits() > to.bits() => &TruncF,
        (C::ExtF, C::TruncF) if is_exact() == Some(true) && from.bits() < to.bits() && m.attrs(op).is_empty() => &ExtF,
        _ => return Err(m.reject("the two conversions are not one")),
    };
    let state = OpState::new(def).group(&[source]).optional_attr("roundingmode", m.attr(op, "roundingmode").cloned());
    Ok(m.rewrite().replace_with(op, state))
}

fn drop_second_result(m: Match<'_>, op: Op) -> Rewrite {
    m.require(m.is_unused(m.results(op)[1]), "the second result is used")?;
    let is_sum = m.def(op).interface() == Some(&Function::Int(IntFunction::AddUIExtended));
    let (state, mut b) = (OpState::new(if is_sum { &AddI } else { &MulI }).group(m.operands(op)), m.rewrite());
    let first = b.value(state);
    Ok(b.replace(op, &[first, first]))
}

fn cancel_signs(m: Match<'_>, op: Op) -> Rewrite {
    let [Some(x), Some(y)] =
        [0, 1].map(|index| m.producer::<NegF>(m.operands(op)[index]).map(|negation| negation.operand(&m)))
    else {
        return Err(m.reject("not both are negated"));
    };
    let mut b = m.rewrite();
    b.set_operand(op, 0, x);
    b.set_operand(op, 1, y);
    Ok(b.done())
}

/// The value that `value` is the complement of.
pub(super) fn complemented(ir: &Ir, value: Value) -> Option<Value> {
    operands_of(ir, value, &XOrI).filter(|&(_, ones)| is_int(ir, ones, -1)).map(|pair| pair.0)
}

fn negate_comparison(m: Match<'_>, op: XOrI) -> Rewrite {
    let inner =
        complemented(&m, op.result(&m)).and_then(|value| m.defining_op(value)).ok_or(NoMatch("no complement"))?;
    let negated = (m.get::<CmpI>(inner).map(|inner| inner.kind(&m).negated().attr()))
        .or(m.get::<CmpF>(inner).map(|inner| inner.kind(&m).negated().attr()));
    let state = OpState::like(&m, inner).attr("predicate", negated.ok_or(NoMatch("no comparison"))?);
    Ok(m.rewrite().replace_with(op, state))
}

fn put_constant_right(m: Match<'_>, op: CmpI) -> Rewrite {
    let (x, y) = (op.lhs(&m), op.rhs(&m));
    m.require(m.constant(x).is_some() && m.constant(y).is_none(), "the constant is in its place")?;
    let state = CmpI::on(y, x).attr("predicate", op.kind(&m).swapped().attr());
    Ok(m.rewrite().replace_with(op, state))
}

/// Drops the complement of a condition, and choices that an inner `select` cannot make.
fn simplify_select(m: Match<'_>, op: Select) -> Rewrite {
    let (condition, then, otherwise) = (op.condition(&m), op.true_value(&m), op.false_value(&m));
    let inner = |value| m.producer::<Select>(value).filter(|inner| inner.condition(&m) == condition);
    let state = match (complemented(&m, condition), inner(then), inner(otherwise)) {
        (Some(plain), ..) => Select::on(plain, otherwise, then),
        (_, Some(inner), _) => Select::on(condition, inner.true_value(&m), otherwise),
        (_, _, Some(inner)) => Select::on(condition, then, inner.false_value(&m)),
        _ => return Err(m.reject("nothing is chosen twice")),
    };
    Ok(m.rewrite().replace_with(op, state))
}

/// A choice between 1 and 0 is the condition itself, extended.
fn select_of_constants(m: Match<'_>, op: Select) -> Rewrite {
    let (condition, ty) = (op.condition(&m), m.type_of(op.result(&m)));
    m.require(ty.is_signless_int(), "the choices are no integers")?;
    let bits = |value| Some(zero_extend(int_constant_of(&m, value)?, ty.bits()?));
    let is_inverted = match (bits(op.true_value(&m)), bits(op.false_value(&m))) {
        (Some(1), Some(0)) => false,
        (Some(0), Some(1)) if ty == Type::I1 => true,
        _ => return Err(m.reject("the choices are not 1 and 0")),
    };
    let mut b = m.rewrite();
    let flag = if is_inverted { arith::not(&mut b, condition) } else { condition };
    let result = cast(&mut b, &ExtUI, flag, ty);
    Ok(b.replace(op, &[result]))
}
