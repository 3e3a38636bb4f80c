//! The command-line names of the passes on structured ops.

use super::*;
use crate::canonicalize::tidy_blocks;
use crate::pass::pass;
use crate::{Pass, PassOption};

pub(crate) static PASSES: &[Pass] = &[
    pass!("linalg-generalize-named-ops", "Write every structured op as a linalg.generic", generalize),
    pass!(
        "linalg-specialize-generic-ops",
        "Write each linalg.generic as the named op that it equals, if any",
        specialize
    ),
    pass!(
        "linalg-fuse-elementwise-ops",
        "Merge elementwise generics and reshapes into their only user",
        fuse_elementwise
    ),
    pass!("tm-tensor-to-loops", "Write the ops of tm_tensor as loops on tensors and as linalg ops", lower_tm_tensor),
    pass!("linalg-decompose", "Write softmax, pack, concat, gather and their kin with simpler ops", decompose, ?),
    pass!(
        "convert-elementwise-to-linalg",
        "Write arith and math ops on tensors as linalg.generic",
        elementwise_to_generics
    ),
    pass!(
        "convert-tensor-to-linalg",
        "Write pad, generate, splat and from_elements in destination style",
        to_destination_style
    ),
    pass!("convert-linalg-to-loops", "Lower structured ops on buffers to scf.for", to_loops_and_tidy),
    pass!(
        "convert-linalg-to-parallel-loops",
        "Lower structured ops on buffers to scf.parallel and scf.for",
        |ir, root| { to_loops_of(ir, root, LoopKind::Parallel) }
    ),
    Pass {
        name: "linalg-fold-unit-extent-dims",
        about: "Drop loops and dimensions of size 1 from linalg.generic, pads and slices",
        options: &[PassOption::flag("use-rank-reducing-slices", "Drop dimensions by slices, not by reshapes")],
        run: |ir, root, options| {
            fold_unit_dims(
                ir,
                root,
                &UnitDimOptions { use_slices: options.flag("use-rank-reducing-slices"), may_drop: None },
            );
            tidy_blocks(ir, root);
            Ok(())
        },
    },
];

fn to_loops_and_tidy(ir: &mut Ir, root: Op) {
    to_loops_of(ir, root, LoopKind::Sequential);
    tidy_blocks(ir, root);
}
