//! The `arith` dialect: constants, and integer and floating-point arithmetic.

use tilery_ir::{Attr, Builder, Ir, Registry, Type, Value, ops};

ops! {
    /// A number, or a tensor or vector of numbers.
    Constant = "arith.constant" {
        results: { result: One = SameAs("value") },
        attrs: { value: One = Typed },
        traits: [CONSTANT],
        syntax: "{attrs} {value}",
        name_hint: constant_name,
    }
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add_ops(OPS);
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

fn constant_name(ir: &Ir, constant: Constant, _: Value) -> Option<String> {
    Some(match *constant.value(ir) {
        Attr::Int(value, ty) if ty == Type::I1 => (value != 0).to_string(),
        Attr::Int(value, ty) if ty.is_index() => format!("c{value}"),
        Attr::Int(value, ty) => format!("c{value}_{ty}"),
        _ => "cst".to_owned(),
    })
}
