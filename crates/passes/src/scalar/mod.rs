//! Passes on scalars, loops, branches and functions.

mod complex;
mod cse;
mod expand;
mod globals;
mod hoist;
mod legalize;
mod lower_affine;
mod lower_control;
mod merge_blocks;
mod peel;
mod runner;
mod sccp;
mod symbols;
mod threads;
mod to_branches;
mod unroll;

use tilery_dialects::builtin::UnrealizedCast;
use tilery_ir::{Builder, Diagnostic, Ir, Op, OpHandle};

pub(crate) use lower_control::parallel_to_for;
pub(crate) use to_branches::flatten;

pub use complex::{expand_complex_ops, split_complex};
pub use cse::{are_equivalent, cse, erase_dead_ops};
pub use expand::{
    division as expand_division, expand_arith, extreme as expand_extreme, index_to_arith,
    two_results as expand_two_results,
};
pub use globals::lower_ml_globals;
pub use hoist::{hoist_invariants, is_harmless};
pub use legalize::legalize;
pub use lower_affine::{build_arithmetic, lower_affine};
pub use lower_control::{inline_yielding, lower_control, replace_by_block};
pub use merge_blocks::merge_identical_blocks;
pub use peel::{peel_first_iteration, peel_last_iteration};
pub use runner::lower_runner_calls;
pub use sccp::propagate_constants;
pub use symbols::{inline, symbol_dce};
pub use threads::share_parallel_loops;
pub use to_branches::scf_to_cf;
pub use unroll::unroll;

use crate::pass::pass;
use crate::{Pass, PassOption};

pub(crate) static PASSES: &[Pass] = &[
    pass!("cse", "Merge ops that compute the same values", cse),
    pass!("inline", "Inline calls, canonicalize, and drop the functions left unused", inline_and_clean_up),
    pass!("sccp", "Propagate constants through branches and loops", propagate_constants),
    pass!("reconcile-unrealized-casts", "Drop conversion casts that undo each other", reconcile_casts),
    Pass {
        name: "scf-for-loop-peeling",
        about: "Split a partial last iteration off each loop",
        options: &[
            PassOption::flag("peel-front", "Split off the first iteration instead"),
            PassOption {
                default: "true",
                ..PassOption::flag("skip-partial", "Leave the loops inside a split-off iteration alone")
            },
        ],
        run: |ir, root, options| {
            peel::peel_loops(ir, root, options.flag("peel-front"), options.flag("skip-partial"));
            Ok(())
        },
    },
    pass!("symbol-dce", "Drop private symbols that nothing uses", symbol_dce),
    pass!("loop-invariant-code-motion", "Move ops that cannot fail out of loops", hoist_invariants),
    pass!("lower-affine", "Lower affine ops to arith, scf, memref and vector", lower_affine),
    pass!("lower-control", "Lower control flow to what the low form has", lower_control, ?),
    pass!("convert-scf-to-cf", "Lower structured control flow to branches", scf_to_cf, ?),
    pass!("scf-forall-to-for", "Turn each scf.forall into nested loops", |ir, root| each(ir, root, lower_control::forall_to_for), ?),
    pass!("scf-forall-to-parallel", "Turn each scf.forall into an scf.parallel", |ir, root| each(ir, root, lower_control::forall_to_parallel), ?),
    pass!("arith-expand", "Write rounding divisions, minima and maxima with simpler ops", expand_arith),
    pass!("convert-index-to-arith", "Turn ops of the index dialect into those of arith", index_to_arith),
    pass!("convert-complex-to-standard", "Compute on the parts of complex numbers", expand_complex_ops),
    pass!("split-complex", "Hold complex values and flat buffers of them as reals", split_complex, ?),
    pass!("legalize-scalars", "Rewrite the elementwise ops that the low form lacks", legalize, ?),
    pass!("lower-ml-program-globals", "Hold the globals of ml_program in memrefs", lower_ml_globals, ?),
    pass!("lower-runner-calls", "Write printMemrefF32 and its kin with vector.print", lower_runner_calls, ?),
];

fn inline_and_clean_up(ir: &mut Ir, root: Op) {
    inline(ir, root);
    crate::canonicalize::canonicalize(ir, root);
    symbol_dce(ir, root);
}

/// Drops the conversion casts that undo each other.
pub fn reconcile_casts(ir: &mut Ir, root: Op) {
    let casts = ir.find_all::<UnrealizedCast>(root);
    for &cast in &casts {
        let feeding = |cast: &UnrealizedCast| {
            let inputs = cast.inputs(ir);
            ir.producer::<UnrealizedCast>(*inputs.first()?).filter(|earlier| earlier.outputs(ir) == inputs)
        };
        let mut chain = std::iter::successors(Some(cast), feeding).take(casts.len()).map(|cast| cast.inputs(ir));
        let origin = chain.find(|inputs| ir.types_of(inputs) == ir.types_of(cast.outputs(ir))).map(<[_]>::to_vec);
        if let Some(origin) = origin.filter(|origin| origin != cast.outputs(ir)) {
            ir.replace_op(cast, &origin);
        }
    }
    for cast in casts.into_iter().rev() {
        if !ir.is_erased(cast.op) && ir.is_dead(cast.op) {
            ir.erase_op(cast);
        }
    }
}

fn each<T: OpHandle>(
    ir: &mut Ir,
    root: Op,
    lower: fn(&mut Builder<'_>, T) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    ir.find_all::<T>(root).into_iter().try_for_each(|op| lower(&mut Builder::before(ir, op), op))
}
