//! Folds of elementwise ops: on constants by the scalar table, and by identities that hold for every
//! operand, NaN, infinities and signed zeros included.

use smallvec::SmallVec;
use tilery_ir::{Attr, Elements, Folded, Ir, Op, OpDef, Traits, Type, Value};

use super::*;
use crate::scalar::{Conversion, FloatFunction, IntFunction, ScalarOp, attr_of, bits_of, neutral};
use crate::ub;

/// Larger constants are weights, which are left to be computed at native speed.
const MOST_ELEMENTS: usize = 4096;

pub(crate) fn constants(ir: &Ir, op: Op) -> Option<Folded> {
    constant_result(ir, op, 0).map(Folded::Constant)
}

fn constant_result(ir: &Ir, op: Op, index: usize) -> Option<Attr> {
    let operands: SmallVec<Option<&Attr>, 3> = ir.operands(op).iter().map(|&value| ir.constant(value)).collect();
    if !ir.is(op, &Select) && operands.iter().flatten().any(|attr| ub::is_poison_attr(attr)) {
        return Some(ub::poison_attr());
    }
    let operands: SmallVec<&Attr, 3> = operands.into_iter().collect::<Option<_>>()?;
    let (scalar, ty) = (ScalarOp::of_result(ir, op, index)?.without_promises(), ir.type_of(ir.results(op)[index]));
    let element = |position: usize| {
        let bits = operands.iter().map(|attr| element_bits(attr, position)).collect::<Option<SmallVec<u128, 3>>>()?;
        scalar.eval(&bits).ok()
    };
    if !ty.is_shaped() {
        return element(0).map(|bits| attr_of(bits, ty));
    }
    let are_splats = operands.iter().all(|attr| attr.as_elements().is_none_or(Elements::is_splat));
    let count = if are_splats { 1 } else { ty.element_count().filter(|&count| count <= MOST_ELEMENTS)? };
    let elements: Vec<u128> = (0..count).map(element).collect::<Option<_>>()?;
    ty.has_static_shape().then(|| Attr::Elements(Elements::from_bits(ty, elements)))
}

fn element_bits(attr: &Attr, position: usize) -> Option<u128> {
    match attr {
        Attr::Elements(elements) => elements.get(position)?.as_bits(),
        _ => bits_of(attr),
    }
}

/// The scalar that `value` is a constant of, or a constant splat of.
pub fn uniform_constant(ir: &Ir, value: Value) -> Option<Attr> {
    ir.constant(value)?.as_uniform()
}

/// Whether `value` is this integer, wrapped to its width, in every element.
pub fn is_int(ir: &Ir, value: Value, wanted: i64) -> bool {
    matches!(uniform_constant(ir, value), Some(found @ Attr::Int(_, ty)) if found == Attr::integer(wanted, ty))
}

/// Whether `value` is this float in every element; the two zeros differ.
pub fn is_float(ir: &Ir, value: Value, wanted: f64) -> bool {
    let found = uniform_constant(ir, value).filter(|attr| attr.value_type().and_then(Type::bits) <= Some(64));
    found.and_then(|attr| attr.as_f64()).is_some_and(|found| found.to_bits() == wanted.to_bits())
}

/// The operands of the op that produces `value`, if it is a binary `def`.
pub fn operands_of(ir: &Ir, value: Value, def: &'static OpDef) -> Option<(Value, Value)> {
    let op = ir.defining_op(value).filter(|&op| ir.is(op, def))?;
    Some((ir.operands(op)[0], ir.operands(op)[1]))
}

/// Whether the op has all of these fastmath or overflow flags.
pub fn has_flags(ir: &Ir, op: Op, flags: u32) -> bool {
    let found = ir.attr(op, "fastmath").or(ir.attr(op, "overflowFlags")).and_then(Attr::as_case);
    found.unwrap_or(0) & flags == flags
}

fn filled(ir: &Ir, result: Value, value: i64) -> Option<Folded> {
    let ty = ir.type_of(result);
    (!ty.is_shaped() || ty.has_static_shape()).then(|| Attr::splat(Attr::integer(value, ty.element()), ty).into())
}

/// Tries `rule` on the two operands, and both ways round if the op is commutative.
fn either_way(ir: &Ir, op: Op, rule: impl Fn(Value, Value) -> Option<Folded>) -> Option<Folded> {
    let (x, y) = (ir.operands(op)[0], ir.operands(op)[1]);
    constants(ir, op).or_else(|| rule(x, y)).or_else(|| ir.def(op).has(Traits::COMMUTATIVE).then(|| rule(y, x))?)
}

/// The other operand of the commutative `def` that produces `value`, if one of them is `known`.
fn other_operand(ir: &Ir, value: Value, def: &'static OpDef, known: Value) -> Option<Value> {
    let (a, b) = operands_of(ir, value, def)?;
    (b == known).then_some(a).or((a == known).then_some(b))
}

pub(crate) fn integer(ir: &Ir, op: Op) -> Option<Folded> {
    use IntFunction::*;
    let Function::Int(function) = *ir.def(op).interface()? else { return None };
    let (def, ty) = (ir.def(op), ir.type_of(ir.result(op)).element());
    let zero = || filled(ir, ir.result(op), 0);
    let is_neutral =
        |def, y| uniform_constant(ir, y).is_some_and(|y| ty.bits() <= Some(128) && Some(y) == neutral(def, ty));
    either_way(ir, op, |x, y| {
        let undoes_product = |flag| {
            let factor = other_operand(ir, x, &super::MulI, y)?;
            has_flags(ir, ir.defining_op(x)?, flag).then_some(factor.into())
        };
        match function {
            _ if is_neutral(def, y) => Some(x.into()),
            SubI | ShLI | ShRSI | ShRUI if is_int(ir, y, 0) => Some(x.into()),
            DivSI | DivUI | CeilDivSI | CeilDivUI | FloorDivSI if is_int(ir, y, 1) => Some(x.into()),
            RemSI | RemUI if is_int(ir, y, 1) => zero(),
            MulI | AndI | MinUI if is_int(ir, y, 0) => Some(y.into()),
            OrI | MaxUI if is_int(ir, y, -1) => Some(y.into()),
            MaxSI if is_neutral(&super::MinSI, y) => Some(y.into()),
            MinSI if is_neutral(&super::MaxSI, y) => Some(y.into()),
            SubI | XOrI if x == y => zero(),
            AndI | OrI | MaxSI | MaxUI | MinSI | MinUI if x == y || other_operand(ir, x, def, y).is_some() => {
                Some(x.into())
            }
            AndI | OrI if other_operand(ir, x, &super::XOrI, y).is_some_and(|ones| is_int(ir, ones, -1)) => {
                filled(ir, ir.result(op), if function == AndI { 0 } else { -1 })
            }
            XOrI => other_operand(ir, x, def, y).map(Folded::Value),
            AddI => operands_of(ir, x, &super::SubI).filter(|(_, b)| *b == y).map(|(a, _)| a.into()),
            SubI => other_operand(ir, x, &super::AddI, y)
                .or(operands_of(ir, y, &super::SubI).filter(|(a, _)| *a == x).map(|(_, b)| b))
                .map(Folded::Value),
            DivSI => undoes_product(NO_SIGNED_WRAP),
            DivUI => undoes_product(NO_UNSIGNED_WRAP),
            _ => None,
        }
    })
}

pub(crate) fn float(ir: &Ir, op: Op) -> Option<Folded> {
    use FloatFunction::*;
    let Function::Float(function) = *ir.def(op).interface()? else { return None };
    either_way(ir, op, |x, y| {
        let is = |wanted| is_float(ir, y, wanted);
        let is_any_zero = (is(0.0) || is(-0.0)) && has_flags(ir, op, NO_SIGNED_ZERO);
        let is_nan = || uniform_constant(ir, y).and_then(|attr| attr.as_f64()).is_some_and(f64::is_nan);
        let keeps_x = match function {
            AddF => is(-0.0) || is_any_zero,
            SubF => is(0.0) || is_any_zero,
            MulF if is_any_zero && has_flags(ir, op, NO_NAN) => return Some(y.into()),
            MulF | DivF => is(1.0),
            MaximumF => x == y || is(f64::NEG_INFINITY),
            MinimumF => x == y || is(f64::INFINITY),
            MaxNumF | MinNumF => x == y || is_nan(),
            _ => false,
        };
        keeps_x.then_some(x.into())
    })
}

pub(crate) fn unary(ir: &Ir, op: Op) -> Option<Folded> {
    use FloatFunction::*;
    constants(ir, op).or_else(|| {
        let inner = ir.defining_op(ir.operands(op)[0]).filter(|&inner| ir.is(inner, ir.def(op)))?;
        match ir.def(op).interface()? {
            Function::Float(NegF) => Some(ir.operands(inner)[0].into()),
            Function::Float(AbsF | Ceil | Floor | Round | RoundEven | Trunc) => Some(ir.result(inner).into()),
            _ => None,
        }
    })
}

pub(crate) fn cmpi(ir: &Ir, op: Op) -> Option<Folded> {
    let (x, y) = (ir.operands(op)[0], ir.operands(op)[1]);
    let predicate = IntPredicate::of(ir.attr(op, "predicate").or(ir.attr(op, "pred"))?);
    if x == y {
        return filled(ir, ir.result(op), predicate.holds(std::cmp::Ordering::Equal).into());
    }
    constants(ir, op).or_else(|| {
        let extension = ir.defining_op(x).filter(|&inner| ir.is(inner, &ExtUI) || ir.is(inner, &ExtSI));
        let narrow = extension.map_or(x, |inner| ir.operands(inner)[0]);
        let keeps = match predicate {
            IntPredicate::Ne => is_int(ir, y, 0),
            IntPredicate::Eq => narrow == x && is_int(ir, y, 1),
            _ => false,
        };
        (keeps && ir.type_of(narrow).element() == Type::I1).then_some(narrow.into())
    })
}

pub(crate) fn cmpf(ir: &Ir, op: CmpF) -> Option<Folded> {
    let is_nan = |&value: &Value| uniform_constant(ir, value).and_then(|attr| attr.as_f64()).is_some_and(f64::is_nan);
    let is_decided = matches!(op.kind(ir), FloatPredicate::True | FloatPredicate::False);
    if is_decided || ir.operands(op).iter().any(is_nan) {
        return filled(ir, op.result(ir), op.kind(ir).holds(None).into());
    }
    constants(ir, op.op)
}

/// Folds a conversion that undoes the one before it without loss.
pub(crate) fn cast(ir: &Ir, op: Op) -> Option<Folded> {
    use Conversion::*;
    let (input, to) = (ir.operands(op)[0], ir.type_of(ir.result(op)));
    if ir.type_of(input) == to {
        return Some(input.into());
    }
    constants(ir, op).or_else(|| {
        let inner = ir.defining_op(input)?;
        let (&Function::Convert(first), &Function::Convert(second)) =
            (ir.def(inner).interface()?, ir.def(op).interface()?)
        else {
            return None;
        };
        let (middle, outer) = (ir.type_of(input).element(), to.element());
        let undoes = match (first, second) {
            (ExtSI | ExtUI, TruncI) | (Bitcast, Bitcast) => true,
            (IndexCast | IndexCastUI, IndexCast | IndexCastUI) => middle.bits() >= outer.bits(),
            (ExtF, TruncF) => middle.float_kind()?.contains(outer.float_kind()?),
            (TruncF, ExtF) => has_flags(ir, op, CONTRACT) && has_flags(ir, inner, CONTRACT),
            _ => false,
        };
        let source = ir.operands(inner)[0];
        (undoes && ir.type_of(source) == to).then_some(source.into())
    })
}

/// Folds an op with two results.
pub(crate) fn extended(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    if let (Some(first), Some(second)) = (constant_result(ir, op, 0), constant_result(ir, op, 1)) {
        return Some(vec![first.into(), second.into()]);
    }
    let &[x, y] = ir.operands(op) else { return None };
    let first = match ir.def(op).interface()? {
        Function::Int(IntFunction::AddUIExtended) if is_int(ir, y, 0) => x,
        Function::Int(IntFunction::MulUIExtended) if is_int(ir, y, 1) => x,
        Function::Int(IntFunction::MulUIExtended | IntFunction::MulSIExtended) if is_int(ir, y, 0) => y,
        _ => return None,
    };
    Some(vec![first.into(), filled(ir, ir.results(op)[1], 0)?])
}

pub(crate) fn select(ir: &Ir, op: Select) -> Option<Folded> {
    let (condition, then, otherwise) = (op.condition(ir), op.true_value(ir), op.false_value(ir));
    if then == otherwise || is_int(ir, condition, 1) || ub::is_poison(ir, otherwise) {
        return Some(then.into());
    }
    if is_int(ir, condition, 0) || ub::is_poison(ir, then) {
        return Some(otherwise.into());
    }
    if ir.type_of(then) == ir.type_of(condition) && is_int(ir, then, 1) && is_int(ir, otherwise, 0) {
        return Some(condition.into());
    }
    let compares_both =
        |compare: &CmpI| [[then, otherwise], [otherwise, then]].iter().any(|pair| ir.operands(*compare) == pair);
    match ir.producer::<CmpI>(condition).filter(compares_both).map(|compare| compare.kind(ir)) {
        Some(IntPredicate::Eq) => Some(otherwise.into()),
        Some(IntPredicate::Ne) => Some(then.into()),
        _ => constants(ir, op.op),
    }
}
