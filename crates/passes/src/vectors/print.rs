//! Lowers the printing of a vector to loops that print its elements.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::vector::{self, Print, Punctuation};
use tilery_dialects::{indices, scf};
use tilery_ir::{Builder, IndexExpr, Ir, Op, Value};

/// The vector of fixed length that `op` prints.
pub(super) fn printed_vector(ir: &Ir, op: Op) -> Option<Value> {
    ir.get::<Print>(op)?
        .source(ir)
        .filter(|&source| ir.type_of(source).is_vector() && !ir.type_of(source).is_scalable())
}

pub(super) fn lower_print(b: &mut Builder<'_>, op: Print, source: Value) {
    let (shape, end) = (b.type_of(source).shape(), op.mark(b));
    // Only the last index of an extraction can be dynamic everywhere.
    let flat = vector::shape_cast(b, source, &[shape.iter().product()]);
    print_part(b, flat, if shape.is_empty() { &[1] } else { shape }, 0.into());
    print(b, None, end);
}

fn print(b: &mut Builder<'_>, value: Option<Value>, mark: Punctuation) {
    b.create(Print::on(value).attr("punctuation", mark.attr()));
}

/// Prints the part of this shape that is number `position` among those in `flat`.
fn print_part(b: &mut Builder<'_>, flat: Value, shape: &[i64], position: IndexExpr) {
    let Some((&size, inner)) = shape.split_first() else {
        let lane = crate::scalar::build_arithmetic(b, &position);
        let element = vector::extract(b, flat, &[indices::shallow(b, lane)]);
        return print(b, Some(element), Punctuation::None);
    };
    let [zero, one, end, last] = [0, 1, size, size - 1].map(|bound| arith::index_constant(b, bound));
    print(b, None, Punctuation::Open);
    scf::For::build(b, zero, end, one, &[], |b, index, _| {
        print_part(b, flat, inner, position * size + IndexExpr::var(index));
        let has_next = arith::cmpi(b, IntPredicate::Ult, index, last);
        scf::If::build_then(b, has_next, |b| print(b, None, Punctuation::Comma));
        Vec::new()
    });
    print(b, None, Punctuation::Close);
}
