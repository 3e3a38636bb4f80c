//! Holds `f16` and `bf16` as `i16`. Vulkan has no `bf16`, and lets a driver round to `f16` in any direction.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{func, gpu};
use tilery_ir::{Attr, Builder, Ir, Op, OpDef, Type, Value};

/// By now such floats are only moved, and converted from and to `f32`.
pub(super) fn hold_as_integers(ir: &mut Ir, root: Op) {
    let is_half = |ty: Type| ty.element() == Type::F16 || ty.element() == Type::BF16;
    for op in ir
        .descendants(root)
        .into_iter()
        .filter(|&op| ir.is(op, &arith::ExtF) || ir.is(op, &arith::TruncF))
        .collect::<Vec<_>>()
    {
        let (x, ty, b) = (ir.operands(op)[0], ir.type_of(ir.result(op)), &mut Builder::before(ir, op));
        let value = if is_half(b.type_of(x)) {
            let single = widen(b, x);
            arith::convert(b, single, ty, false)
        } else if is_half(ty) {
            narrow(b, x, ty)
        } else {
            continue;
        };
        b.replace(op, &[value]);
    }
    for op in ir.descendants(root) {
        for value in ir.values_defined_by(op).filter(|&value| is_half(ir.type_of(value))).collect::<Vec<_>>() {
            ir.set_type(value, ir.type_of(value).with_element(Type::I16));
            if let Some(bits) = ir.constant(value).and_then(Attr::as_bits) {
                ir.set_attr(op, "value", Attr::from_bits(bits, Type::I16));
            }
        }
        if let Some(kernel) = ir.get::<gpu::Func>(op) {
            let inputs = ir.types_of(&ir.arguments(ir.body(op))[..kernel.inputs(ir).len()]);
            func::Func { op }.set_signature(ir, &inputs, &[]);
        }
    }
}

fn with(b: &mut Builder<'_>, def: &'static OpDef, x: Value, constant: i64) -> Value {
    let constant = arith::int_constant(b, constant, Type::I32);
    arith::binary(b, def, x, constant)
}

/// `then` where `x` is below `limit`.
fn below(b: &mut Builder<'_>, x: Value, limit: i64, then: Value, otherwise: Value) -> Value {
    let limit = arith::int_constant(b, limit, Type::I32);
    let is_below = arith::cmpi(b, IntPredicate::Ult, x, limit);
    arith::select(b, is_below, then, otherwise)
}

/// The difference between the exponent biases of `f32` and `f16`, in its place in an `f32`.
const REBIAS: i64 = (127 - 15) << 23;
const INFINITY: i64 = 0x7F80_0000;

fn widen(b: &mut Builder<'_>, half: Value) -> Value {
    let bits = arith::cast(b, &arith::Bitcast, half, Type::I16);
    let bits = arith::convert(b, bits, Type::I32, true);
    let mut wide = with(b, &arith::ShLI, bits, 16);
    if b.type_of(half) == Type::F16 {
        let (sign, size) = (with(b, &arith::AndI, wide, 1 << 31), with(b, &arith::AndI, bits, 0x7FFF));
        let moved = with(b, &arith::ShLI, size, 13);
        let (normal, special) = (with(b, &arith::AddI, moved, REBIAS), with(b, &arith::OrI, moved, INFINITY));
        let (count, least) =
            (arith::convert(b, size, Type::F32, false), arith::float_constant(b, 0.5f64.powi(24), Type::F32));
        let denormal = arith::binary(b, &arith::MulF, count, least);
        let denormal = arith::cast(b, &arith::Bitcast, denormal, Type::I32);
        let finite = below(b, size, 0x0400, denormal, normal);
        let magnitude = below(b, size, 0x7C00, finite, special);
        wide = arith::binary(b, &arith::OrI, sign, magnitude);
    }
    arith::cast(b, &arith::Bitcast, wide, Type::F32)
}

/// Shifts right, rounding to the nearest and ties to even.
fn round_off(b: &mut Builder<'_>, x: Value, distance: i64) -> Value {
    let kept = with(b, &arith::ShRUI, x, distance);
    let (is_odd, raised) = (with(b, &arith::AndI, kept, 1), with(b, &arith::AddI, x, (1 << (distance - 1)) - 1));
    let raised = arith::binary(b, &arith::AddI, raised, is_odd);
    with(b, &arith::ShRUI, raised, distance)
}

fn narrow(b: &mut Builder<'_>, single: Value, ty: Type) -> Value {
    let bits = arith::cast(b, &arith::Bitcast, single, Type::I32);
    let (size, high) = (with(b, &arith::AndI, bits, 0x7FFF_FFFF), with(b, &arith::ShRUI, bits, 16));
    let number = if ty == Type::BF16 {
        round_off(b, size, 16)
    } else {
        let rebiased = with(b, &arith::SubI, size, REBIAS);
        let normal = round_off(b, rebiased, 13);
        let normal = with(b, &arith::MinUI, normal, 0x7C00);
        // The last bit of a half is worth as much as the least `f16`, so the sum rounds to a count of those.
        let (magnitude, half) =
            (arith::cast(b, &arith::Bitcast, size, Type::F32), arith::float_constant(b, 0.5, Type::F32));
        let sum = arith::binary(b, &arith::AddF, magnitude, half);
        let sum = arith::cast(b, &arith::Bitcast, sum, Type::I32);
        let denormal = with(b, &arith::SubI, sum, 0.5f32.to_bits().into());
        below(b, size, REBIAS + (1 << 23), denormal, normal)
    };
    let nan = arith::int_constant(b, 0x7FFF, Type::I32);
    let (magnitude, sign) = (below(b, size, INFINITY + 1, number, nan), with(b, &arith::AndI, high, 0x8000));
    let whole = arith::binary(b, &arith::OrI, sign, magnitude);
    let whole = arith::convert(b, whole, Type::I16, true);
    arith::cast(b, &arith::Bitcast, whole, ty)
}
