//! Loops over every index of a shape.

use tilery_dialects::{arith, indices, scf};
use tilery_ir::{Builder, IndexExpr, Value};

/// Builds `body` for each index below `sizes`, in row-major order. A size of 1 gets no loop.
pub(super) fn for_each_index(
    b: &mut Builder<'_>,
    sizes: &[IndexExpr],
    body: &mut dyn FnMut(&mut Builder<'_>, &[Value]),
) {
    let (zero, one) = (arith::index_constant(b, 0), arith::index_constant(b, 1));
    let (mut index, mut position) = (Vec::new(), b.position);
    let ends: Vec<Option<Value>> = sizes.iter().map(|size| (!size.is(1)).then(|| indices::build(b, size))).collect();
    for end in ends {
        let Some(end) = end else {
            index.push(zero);
            continue;
        };
        let repeat = scf::For::build(&mut b.at(position), zero, end, one, &[], |_, _, _| Vec::new());
        index.push(repeat.induction_var(b));
        position = tilery_ir::Position::start(b, repeat.body(b));
    }
    body(&mut b.at(position), &index);
}
