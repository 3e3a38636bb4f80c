//! The `arith` dialect: constants, and integer and floating-point arithmetic.

mod casts;
mod enums;
mod float;
pub(crate) mod folds;
mod integer;

use tilery_ir::decl::{Directive, is_like};
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::types::compatible_shapes;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, Constraint, Ir, Op, OpDef, OpState, Registry, Type, TypeKind, Value, ensure, ops};

pub use casts::*;
pub use enums::*;
pub use float::*;
pub use folds::{has_flags, is_float, is_int, operands_of, uniform_constant};
pub use integer::*;

use crate::scalar::Function;

ops! {
    /// A number, or a tensor or vector of numbers.
    Constant = "arith.constant" {
        results: { result: One = SameAs("value") },
        attrs: { value: One = Typed },
        traits: [CONSTANT],
        syntax: "{attrs} {value}",
        name_hint: constant_name,
        verify: verify_constant,
    }

    /// One of two values, chosen as a whole or element by element. Poison in the other does no harm.
    Select = "arith.select" {
        operands: {
            condition: One = Where(|ty| is_like(ty, |element| element == Type::I1), "made of i1"),
            true_value: One = SameAs("result"),
            false_value: One = SameAs("result"),
        },
        results: { result: One = Any },
        traits: [ELEMENTWISE],
        syntax: "{condition}, {true_value}, {false_value} {attrs} : {@types}",
        directives: [Directive { name: "types", parse: parse_select_types, print: print_select_types, attrs: &[] }],
        interfaces: [&Function::Select],
        verify: verify_select,
        fold: folds::select,
    }
}

pub(crate) fn register(registry: &mut Registry) {
    for ops in [OPS, integer::OPS, float::OPS, casts::OPS] {
        registry.add_ops(ops);
    }
    registry.add_enums(&[&FASTMATH, &OVERFLOW]);
}

pub(crate) const INT_LIKE: Constraint = Constraint::Where(
    |ty| is_like(ty, |element| element.is_signless_int() || element.is_index()),
    "made of signless integers or indices",
);
pub(crate) const FLOAT_LIKE: Constraint = Constraint::Where(|ty| is_like(ty, Type::is_float), "made of floats");

/// The type of a comparison of two `ty`.
pub fn bool_like(ty: Type) -> Type {
    ty.with_element(Type::I1)
}

pub fn constant(b: &mut Builder<'_>, value: Attr) -> Value {
    b.value(Constant::on().attr("value", value))
}

/// An integer or index constant, repeated if `ty` is a vector or tensor.
pub fn int_constant(b: &mut Builder<'_>, value: i64, ty: Type) -> Value {
    constant(b, Attr::splat(Attr::integer(value, ty.element()), ty))
}

/// A float constant, repeated if `ty` is a vector or tensor.
pub fn float_constant(b: &mut Builder<'_>, value: f64, ty: Type) -> Value {
    constant(b, Attr::splat(Attr::real(value, ty.element()), ty))
}

pub fn index_constant(b: &mut Builder<'_>, value: i64) -> Value {
    constant(b, Attr::index(value))
}

/// The op of this dialect that computes `function`.
pub fn op_computing(function: Function) -> Option<&'static OpDef> {
    [OPS, integer::OPS, float::OPS, casts::OPS]
        .into_iter()
        .flatten()
        .copied()
        .find(|def| def.interface() == Some(&function))
}

pub fn bool_constant(b: &mut Builder<'_>, value: bool) -> Value {
    constant(b, Attr::bool(value))
}

/// The zero of any number type, repeated if `ty` is a vector or tensor.
pub fn zero(b: &mut Builder<'_>, ty: Type) -> Value {
    let attr = match ty.is_shaped() {
        true => Attr::Elements(tilery_ir::Elements::from_bytes(ty, vec![0; ty.element().byte_size().unwrap_or(1)])),
        false => Attr::from_bits(0, ty),
    };
    constant(b, attr)
}

/// An elementwise op of one operand, of any dialect. Like the builders below, it folds where it can.
pub fn unary(b: &mut Builder<'_>, def: &'static OpDef, x: Value) -> Value {
    b.folded(OpState::new(def).group(&[x]))
}

pub fn binary(b: &mut Builder<'_>, def: &'static OpDef, x: Value, y: Value) -> Value {
    b.folded(OpState::new(def).group(&[x, y]))
}

/// Converts the elements of `x` to those of `to`; `x` itself if they are the same.
pub fn cast(b: &mut Builder<'_>, def: &'static OpDef, x: Value, to: Type) -> Value {
    let from = b.type_of(x);
    let to = from.with_element(to.element());
    if from == to { x } else { b.folded(OpState::new(def).group(&[x]).result(to)) }
}

pub fn cmpi(b: &mut Builder<'_>, predicate: IntPredicate, x: Value, y: Value) -> Value {
    b.folded(CmpI::on(x, y).attr("predicate", predicate.attr()))
}

pub fn cmpf(b: &mut Builder<'_>, predicate: FloatPredicate, x: Value, y: Value) -> Value {
    b.folded(CmpF::on(x, y).attr("predicate", predicate.attr()))
}

pub fn select(b: &mut Builder<'_>, condition: Value, then: Value, otherwise: Value) -> Value {
    b.folded(Select::on(condition, then, otherwise))
}

/// Flips every bit.
pub fn not(b: &mut Builder<'_>, x: Value) -> Value {
    let ty = b.type_of(x);
    let ones = int_constant(b, -1, ty);
    binary(b, &XOrI, x, ones)
}

/// Converts between any two of integers, indices and floats, by value.
pub fn convert(b: &mut Builder<'_>, x: Value, to: Type, is_unsigned: bool) -> Value {
    let (from, to) = (b.type_of(x).element(), to.element());
    let pick = |signed: &'static OpDef, unsigned| if is_unsigned { unsigned } else { signed };
    let def = match (from.is_float(), to.is_float()) {
        _ if from == to => return x,
        (true, true) if from.bits() == to.bits() => {
            let wide = cast(b, &ExtF, x, Type::F32);
            return cast(b, &TruncF, wide, to);
        }
        (true, true) if from.bits() < to.bits() => &ExtF,
        (true, true) => &TruncF,
        (false, false) if from.is_index() || to.is_index() => pick(&IndexCast, &IndexCastUI),
        (false, false) if from.bits() < to.bits() => pick(&ExtSI, &ExtUI),
        (false, false) => &TruncI,
        _ if from.is_index() || to.is_index() => {
            let integer = convert(b, x, Type::I64, is_unsigned);
            return convert(b, integer, to, is_unsigned);
        }
        (false, true) => pick(&SIToFP, &UIToFP),
        (true, false) => pick(&FPToSI, &FPToUI),
    };
    cast(b, def, x, to)
}

fn verify_constant(ir: &Ir, constant: Constant) -> Verified {
    let (value, ty) = (constant.value(ir), ir.type_of(constant.result(ir)));
    ensure!(ir, constant, !ty.is_int() || ty.is_signless_int(), "needs a signless integer, not {ty}");
    ensure!(ir, constant, ty.is_shaped() || value.as_bits().is_some(), "needs a number or constant elements");
    let is_list = value.as_elements().is_some_and(|elements| !elements.is_splat());
    ensure!(ir, constant, !(ty.is_scalable() && is_list), "can only fill a scalable vector with one value");
    Ok(())
}

fn parse_select_types(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let first = p.ty()?;
    let (condition, result) = if p.eat(",") { (first, p.ty()?) } else { (Type::I1, first) };
    p.add_types("condition", [condition]);
    p.add_types("result", [result]);
    Ok(())
}

fn print_select_types(p: &mut Printer<'_>, op: Op) {
    let (condition, result) = (p.ir.operands(op)[0], p.ir.result(op));
    if p.ir.type_of(condition).is_shaped() { p.types_of(&[condition, result]) } else { p.types_of(&[result]) }
}

fn verify_select(ir: &Ir, select: Select) -> Verified {
    let (condition, result) = (ir.type_of(select.condition(ir)), ir.type_of(select.result(ir)));
    let fits = condition == Type::I1 || condition == bool_like(result);
    ensure!(ir, select, fits, "needs its condition to be i1 or to have the shape of {result}, but it is {condition}");
    Ok(())
}

/// Checks that all operands are the same kind of container as the result, and can have its shape.
pub(crate) fn verify_same_shapes(ir: &Ir, op: Op) -> Verified {
    let result = ir.type_of(ir.result(op));
    for operand in ir.types_of(ir.operands(op)) {
        let fits = match (operand.kind(), result.kind()) {
            (TypeKind::Vector { .. }, _) | (_, TypeKind::Vector { .. }) => bool_like(operand) == bool_like(result),
            _ if operand.is_tensor() != result.is_tensor() || operand.is_memref() != result.is_memref() => false,
            _ => !(operand.is_ranked() && result.is_ranked()) || compatible_shapes(operand.shape(), result.shape()),
        };
        ensure!(ir, op, fits, "needs {operand} and {result} to have the same shape");
    }
    Ok(())
}

fn constant_name(ir: &Ir, constant: Constant, _: Value) -> Option<String> {
    Some(match *constant.value(ir) {
        Attr::Int(value, ty) if ty == Type::I1 => (value != 0).to_string(),
        Attr::Int(value, ty) if ty.is_index() => format!("c{value}"),
        Attr::Int(value, ty) => format!("c{value}_{ty}"),
        _ => "cst".to_owned(),
    })
}
