//! Between [`IndexExpr`] and the IR: reading formulas off values, and building values for formulas.

use tilery_ir::affine::AffineVar;
use tilery_ir::formula::{Operator, Term};
use tilery_ir::types::Shape;
use tilery_ir::{AffineExpr, AffineMap, Attr, Builder, DYNAMIC, IndexExpr, Ir, Op, OpDef, OpState, Value};

use crate::{affine, arith};

/// Composing formulas stops at this many terms, as nested divisions can double with each step.
const MOST_TERMS: usize = 64;

/// The formula of an index value, looking through constants and `affine.apply`.
pub fn of(ir: &Ir, value: Value) -> IndexExpr {
    fn compose(ir: &Ir, value: Value, budget: &mut usize) -> IndexExpr {
        let Some(apply) = ir.producer::<affine::Apply>(value).filter(|_| *budget > 0) else {
            return shallow(ir, value);
        };
        *budget -= 1;
        let formula = of_affine_op(ir, apply.op, &mut |input| compose(ir, input, budget));
        formula.filter(|formula| formula.size(MOST_TERMS) < MOST_TERMS).unwrap_or_else(|| IndexExpr::var(value))
    }
    compose(ir, value, &mut { MOST_TERMS })
}

pub fn of_all(ir: &Ir, values: &[Value]) -> Vec<IndexExpr> {
    values.iter().map(|&value| of(ir, value)).collect()
}

/// The value's constant if it has one, and else the value itself.
pub fn shallow(ir: &Ir, value: Value) -> IndexExpr {
    ir.constant_int(value).map_or_else(|| IndexExpr::var(value), IndexExpr::constant)
}

/// The formula of an `affine.apply`, `min` or `max`, given a way to read its operands.
pub fn of_affine_op(ir: &Ir, op: Op, of_input: &mut dyn FnMut(Value) -> IndexExpr) -> Option<IndexExpr> {
    let is_min = ir.is(op, &affine::Min);
    let map = ir.attr(op, "map").filter(|_| is_min || ir.is(op, &affine::Apply) || ir.is(op, &affine::Max))?.map();
    let inputs: Vec<IndexExpr> = ir.operands(op).iter().map(|&input| of_input(input)).collect();
    map.apply(&inputs).into_iter().reduce(|a, b| if is_min { a.minimum(b) } else { a.maximum(b) })
}

/// The entries of a list such as `[%a, 3]`, where `values` fill the dynamic places of `entries`.
pub fn of_mixed(ir: &Ir, entries: &[i64], values: &[Value]) -> Vec<IndexExpr> {
    mixed_with(entries, values, |value| of(ir, value))
}

/// Like [`of_mixed`], but each entry is a constant or one of `values`.
pub fn shallow_mixed(ir: &Ir, entries: &[i64], values: &[Value]) -> Vec<IndexExpr> {
    mixed_with(entries, values, |value| shallow(ir, value))
}

pub(crate) fn mixed_with(entries: &[i64], values: &[Value], read: impl Fn(Value) -> IndexExpr) -> Vec<IndexExpr> {
    let mut values = values.iter();
    let mut next = || read(*values.next().expect("the verifier counted the dynamic entries"));
    entries.iter().map(|&entry| if entry == DYNAMIC { next() } else { entry.into() }).collect()
}

/// The constants among `formulas`, with [`DYNAMIC`] for the others.
pub fn static_parts(formulas: &[IndexExpr]) -> Shape {
    formulas.iter().map(|formula| formula.as_constant().unwrap_or(DYNAMIC)).collect()
}

/// The two halves of a list such as `[%a, 3]`: the `array<i64>`, and values for its dynamic places.
pub fn build_mixed(b: &mut Builder<'_>, formulas: &[IndexExpr]) -> (Attr, Vec<Value>) {
    let entries = static_parts(formulas);
    (Attr::i64_array(&entries), build_dynamic(b, &entries, formulas))
}

/// Values for those of `formulas` whose place in `entries` is dynamic.
pub fn build_dynamic(b: &mut Builder<'_>, entries: &[i64], formulas: &[IndexExpr]) -> Vec<Value> {
    let dynamic = entries.iter().zip(formulas).filter(|(entry, _)| **entry == DYNAMIC);
    dynamic.map(|(_, formula)| build(b, formula)).collect()
}

pub fn build_all(b: &mut Builder<'_>, formulas: &[IndexExpr]) -> Vec<Value> {
    formulas.iter().map(|formula| build(b, formula)).collect()
}

/// A value for `formula`: one of its own, a constant, or the result of affine ops.
pub fn build(b: &mut Builder<'_>, formula: &IndexExpr) -> Value {
    if let Some(constant) = formula.as_constant() {
        return arith::index_constant(b, constant);
    }
    match formula.as_term() {
        Some(Term::Var(value)) => *value,
        Some(Term::Apply(Operator::Min, sides)) => build_map(b, &affine::Min, &sides[..]),
        Some(Term::Apply(Operator::Max, sides)) => build_map(b, &affine::Max, &sides[..]),
        _ => build_map(b, &affine::Apply, std::slice::from_ref(formula)),
    }
}

fn build_map(b: &mut Builder<'_>, def: &'static OpDef, results: &[IndexExpr]) -> Value {
    let (map, inputs) = to_map(b, results);
    b.value(OpState::new(def).group(&inputs).attr("map", Attr::Map(map)))
}

/// A map with these results, and its operands. They become symbols where they can, as only those may
/// be multiplied with each other.
pub fn to_map(b: &mut Builder<'_>, results: &[IndexExpr]) -> (AffineMap, Vec<Value>) {
    let mut inputs = Vec::new();
    let mut symbol = |term: &Term<Value>| {
        let value = build(b, &IndexExpr::of_term(term.clone(), 1));
        AffineExpr::Symbol(inputs.iter().position(|&input| input == value).unwrap_or_else(|| {
            inputs.push(value);
            inputs.len() - 1
        }))
    };
    let results: Vec<AffineExpr> = results.iter().map(|result| AffineExpr::from_formula(result, &mut symbol)).collect();
    assign_roles(b, AffineMap::new(0, inputs.len(), results), &inputs)
}

/// Turns those symbols of a map into dimensions that depend on an affine loop, as MLIR demands,
/// unless the map would then not be affine.
fn assign_roles(ir: &Ir, map: AffineMap, inputs: &[Value]) -> (AffineMap, Vec<Value>) {
    let (dims, symbols): (Vec<Value>, Vec<Value>) =
        inputs.iter().partition(|&&input| affine::role(ir, input) == affine::Role::Dimension);
    if dims.is_empty() {
        return (map, symbols);
    }
    let renamed = map.substitute(dims.len(), symbols.len(), |(AffineVar::Symbol(index) | AffineVar::Dim(index))| {
        let position = |list: &[Value]| list.iter().position(|&value| value == inputs[index]);
        position(&dims).map_or_else(|| AffineExpr::Symbol(position(&symbols).unwrap_or(0)), AffineExpr::Dim)
    });
    match renamed.results().iter().all(AffineExpr::is_affine) {
        true => (renamed, [dims, symbols].concat()),
        false => (map, inputs.to_vec()),
    }
}
