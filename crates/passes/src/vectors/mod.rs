//! From vectors of any shape to those of the machine.

mod access;
mod arithmetic;
mod bitcast;
mod lanes;
mod legalize;
mod loops;
mod masking;
mod print;
mod rows;
mod scale;
mod strides;
mod to_1d;
mod to_scf;
mod transfer;

pub use legalize::legalize;
pub use loops::vectorize_loops;
pub(crate) use masking::unmask;
pub use rows::lower_movements;
pub use scale::fix_scale;
pub use strides::scalarize_strides;
pub use to_1d::{lower_arithmetic, lower_masks, lower_op_to_1d, lower_to_1d, lower_transfers};
pub use to_scf::{ToScfOptions, to_scf};
pub(crate) use transfer::from_memory_order;

use tilery_dialects::{arith, ub, vector};
use tilery_ir::{Attr, Builder, Elements, IndexExpr, Type, Value};

use crate::pass::pass;
use crate::{Pass, PassOption};

const LANES: PassOption = PassOption {
    name: "lanes",
    about: "The length of the vectors",
    default: "8",
    choices: &["2", "4", "8", "16", "32", "64"],
};

pub(crate) static PASSES: &[Pass] = &[
    pass!("lower-vector-to-1d", "Leave only 1-D accesses, elementwise ops, reductions and moves of elements", lower_to_1d, ?),
    pass!("fix-vector-scale", "Give scalable vectors a scale of 1", fix_scale, ?),
    pass!(
        "scalarize-strided-offsets",
        "Give each gather and scatter whose offsets lie evenly apart a scalar base and a stride",
        scalarize_strides
    ),
    pass!("lower-vector-mask", "Move each vector.mask into the op that it masks", lower_masks),
    pass!("lower-vector-multi-reduction", "Write each vector.multi_reduction with elementwise ops", |ir, root| {
        lower_arithmetic(ir, root, &[&vector::MultiReduction])
    }),
    Pass {
        name: "legalize-vectors",
        about: "Cut all vectors into pieces of one length",
        options: &[LANES],
        run: |ir, root, options| legalize(ir, root, options.number("lanes") as usize),
    },
    Pass {
        name: "vectorize-loops",
        about: "Run innermost scf.for loops on memrefs in vectors, where that changes no result",
        options: &[LANES],
        run: |ir, root, options| {
            vectorize_loops(ir, root, options.number("lanes") as usize);
            Ok(())
        },
    },
    Pass {
        name: "convert-vector-to-scf",
        about: "Write transfers of higher rank, strided transfers and prints of vectors as loops",
        options: &[
            PassOption::flag("full-unroll", "Repeat the code for each row, with no loop and no buffer"),
            PassOption { name: "target-rank", about: "The rank that transfers may keep", default: "1", choices: &[] },
            PassOption::flag("lower-tensors", "Also lower transfers on tensors"),
        ],
        run: |ir, root, options| {
            let (full_unroll, lower_tensors) = (options.flag("full-unroll"), options.flag("lower-tensors"));
            to_scf(
                ir,
                root,
                &ToScfOptions {
                    full_unroll,
                    lower_tensors,
                    target_rank: options.number("target-rank").max(1) as usize,
                },
            );
            Ok(())
        },
    },
];

fn formulas(position: &[i64]) -> Vec<IndexExpr> {
    position.iter().map(|&entry| entry.into()).collect()
}

/// The sizes of all dimensions but the last, and the length of a row. A 0-D vector is one row of one element.
fn rows(ty: Type) -> (&'static [i64], i64) {
    ty.shape().split_last().map_or((&[], 1), |(&length, outer)| (outer, length))
}

/// The part of a vector at a position in its leading dimensions; at the empty position, all of it.
fn part(b: &mut Builder<'_>, whole: Value, position: &[i64]) -> Value {
    if position.is_empty() { whole } else { vector::extract(b, whole, &formulas(position)) }
}

/// Puts a vector of type `ty` together from its parts at each position in its first `depth` dimensions.
fn assemble(
    b: &mut Builder<'_>,
    ty: Type,
    depth: usize,
    mut part: impl FnMut(&mut Builder<'_>, &[i64]) -> Value,
) -> Value {
    if depth == 0 {
        return part(b, &[]);
    }
    let unset = ub::poison(b, ty);
    tilery_dialects::permutation::positions(&ty.shape()[..depth]).fold(unset, |whole, position| {
        let part = part(b, &position);
        b.value(vector::Insert::on(part, whole, &[]).attr("static_position", Attr::i64_array(&position)))
    })
}

/// A constant vector of type `ty` whose integers follow from their row-major positions.
fn table(b: &mut Builder<'_>, ty: Type, entry: impl Fn(i64) -> i64) -> Value {
    let bits = (0..ty.shape().iter().product()).filter_map(|flat| Attr::integer(entry(flat), ty.element()).as_bits());
    arith::constant(b, Attr::Elements(Elements::from_bits(ty, bits)))
}

/// Both masks at once. The second may be poison where the first is clear.
fn both(b: &mut Builder<'_>, first: Option<Value>, second: Value) -> Value {
    let Some(first) = first else { return second };
    let ty = b.type_of(first);
    let never = arith::zero(b, ty);
    arith::select(b, first, second, never)
}
