//! Lowers `vector.bitcast` to shuffles and integer arithmetic, which keep the number of lanes.

use tilery_dialects::{arith, vector};
use tilery_ir::formula::gcd;
use tilery_ir::{Builder, Type, Value};

use super::table;

pub(super) fn lower_bitcast(b: &mut Builder<'_>, op: vector::BitCast) -> Value {
    let (source, to) = (op.source(b), b.type_of(op.result(b)));
    let from = b.type_of(source);
    let [old, new] = [from, to].map(|ty| ty.element().bits().expect("the verifier saw numbers"));
    let mut bits = retype(b, source, Type::int(old));
    if old != new {
        let common = gcd(old.into(), new.into()) as u32;
        bits = vector::shape_cast(b, bits, &[from.shape().iter().product()]);
        bits = split(b, bits, old, common);
        bits = join(b, bits, common, new);
        bits = vector::shape_cast(b, bits, to.shape());
    }
    retype(b, bits, to.element())
}

/// The same bits as other elements of the same width.
fn retype(b: &mut Builder<'_>, value: Value, element: Type) -> Value {
    let has_index = element.is_index() || b.type_of(value).element().is_index();
    arith::cast(b, if has_index { &arith::IndexCast } else { &arith::Bitcast }, value, element)
}

fn split(b: &mut Builder<'_>, row: Value, wide: u32, narrow: u32) -> Value {
    let (ratio, count) = (i64::from(wide / narrow), b.type_of(row).shape()[0]);
    let repeated = vector::shuffle(b, row, row, &(0..count * ratio).map(|lane| lane / ratio).collect::<Vec<_>>());
    let distances = table(b, Type::vector(&[count * ratio], Type::int(wide)), |lane| lane % ratio * i64::from(narrow));
    let shifted = arith::binary(b, &arith::ShRUI, repeated, distances);
    arith::convert(b, shifted, Type::int(narrow), true)
}

fn join(b: &mut Builder<'_>, row: Value, narrow: u32, wide: u32) -> Value {
    let ratio = i64::from(wide / narrow);
    let ty = Type::vector(&[b.type_of(row).shape()[0] / ratio], Type::int(wide));
    let nothing = arith::zero(b, ty);
    (0..ratio).fold(nothing, |lower, digit| {
        let digits =
            vector::shuffle(b, row, row, &(0..ty.shape()[0]).map(|lane| lane * ratio + digit).collect::<Vec<_>>());
        let (widened, distance) =
            (arith::convert(b, digits, ty, true), arith::int_constant(b, digit * i64::from(narrow), ty));
        let shifted = arith::binary(b, &arith::ShLI, widened, distance);
        arith::binary(b, &arith::OrI, lower, shifted)
    })
}
