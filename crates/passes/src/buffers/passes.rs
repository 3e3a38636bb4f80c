//! The buffer transformations under their command-line names.

use tilery_dialects::memref;
use tilery_ir::{Diagnostic, Ir, Op};

use super::{BoundaryLayout, BufferizeOptions};
use crate::canonicalize::canonicalize;
use crate::pass::pass;
use crate::scalar::{cse, merge_identical_blocks};
use crate::{Options, Pass, PassOption};

pub(crate) static PASSES: &[Pass] = &[
    Pass {
        name: "one-shot-bufferize",
        about: "Give every tensor a buffer, working in place wherever no live value is lost",
        options: BUFFERIZE_OPTIONS,
        run: run_bufferize,
    },
    Pass {
        name: "buffer-deallocation-pipeline",
        about: "Tidy up, and free each buffer after its last use",
        options: &[DYNAMIC_OWNERSHIP],
        run: run_deallocation_pipeline,
    },
    Pass {
        name: "ownership-based-buffer-deallocation",
        about: "Free each buffer after its last use",
        options: &[DYNAMIC_OWNERSHIP],
        run: run_deallocate,
    },
    pass!(
        "bufferization-lower-deallocations",
        "Turn bufferization.dealloc into memref.dealloc",
        super::lower_deallocations
    ),
    Pass {
        name: "convert-bufferization-to-memref",
        about: "Turn bufferization.clone and bufferization.dealloc into memref ops",
        options: &[],
        run: |ir, root, _| {
            super::lower_deallocations(ir, root);
            super::lower_clones(ir, root);
            Ok(())
        },
    },
    Pass {
        name: "expand-realloc",
        about: "Turn memref.realloc into an allocation, a copy and a deallocation",
        options: &[PassOption { name: "emit-deallocs", about: "Free the old buffer", default: "true", choices: &[] }],
        run: |ir, root, options| {
            super::expand_reallocs(ir, root, options.flag("emit-deallocs"));
            Ok(())
        },
    },
    pass!(
        "eliminate-empty-tensors",
        "Compute into the slice that a result is inserted at",
        super::eliminate_empty_tensors
    ),
    pass!("buffer-hoisting", "Move allocations out of branches", super::hoist_from_branches),
    pass!("buffer-loop-hoisting", "Move allocations out of sequential loops", super::hoist_from_loops),
    pass!("fold-memref-alias-ops", "Access the source of a subview or a reshape directly", super::fold_alias_ops),
    Pass {
        name: "promote-buffers-to-stack",
        about: "Turn small allocations that stay in their block into memref.alloca",
        options: &[PassOption {
            name: "max-alloc-size-in-bytes",
            about: "The largest such buffer",
            default: "1024",
            choices: &[],
        }],
        run: |ir, root, options| {
            super::promote_to_stack(ir, root, options.number("max-alloc-size-in-bytes").max(0) as usize);
            Ok(())
        },
    },
    pass!(
        "empty-tensor-to-alloc-tensor",
        "Turn tensor.empty into bufferization.alloc_tensor",
        super::empty_to_alloc_tensor
    ),
    pass!(
        "expand-strided-metadata",
        "Spell views out as a buffer, an offset, sizes and strides",
        run_expand_strided_metadata
    ),
    pass!(
        "zero-visible-empty-tensors",
        "Fill each tensor.empty whose elements may be seen",
        super::zero_visible_empty_tensors
    ),
    pass!("check-tensor-shapes", "Assert that the dynamic sizes of tensors agree", super::check_tensor_shapes),
    pass!(
        "carry-stored-values",
        "Pass to a loop's next trip what it would load right back",
        super::carry_stored_values
    ),
    pass!(
        "check-transfers",
        "Assert that vector transfers are in bounds where they promise it",
        super::check_transfers
    ),
    pass!("insert-checks", "Assert that accesses are in bounds and divisors are not zero", super::insert_checks),
    pass!("plan-memory", "Pack the temporaries of each function into one allocation", super::plan_memory),
    pass!("lower-memref-ops", "Replace the memref ops that stand for several simpler ones", super::lower_memref_ops, ?),
    pass!("flatten-buffers", "Leave only memrefs of rank 1 that hold scalars and have the identity layout", super::flatten, ?),
];

const DYNAMIC_OWNERSHIP: PassOption =
    PassOption::flag("private-function-dynamic-ownership", "Accepted; a caller always owns what it is returned");

const LAYOUTS: &[&str] = &["infer-layout-map", "identity-layout-map", "fully-dynamic-layout-map"];

const BUFFERIZE_OPTIONS: &[PassOption] = &[
    PassOption::flag("bufferize-function-boundaries", "Turn the arguments and results of functions into memrefs too"),
    PassOption {
        name: "function-boundary-type-conversion",
        about: "The layouts in function signatures",
        default: "infer-layout-map",
        choices: LAYOUTS,
    },
    PassOption {
        name: "unknown-type-conversion",
        about: "The layout of a buffer of unknown origin",
        default: "fully-dynamic-layout-map",
        choices: LAYOUTS,
    },
    PassOption::flag("allow-unknown-ops", "Leave ops that cannot be bufferized on tensors"),
    PassOption::flag("copy-before-write", "Never work in place"),
    PassOption {
        name: "dialect-filter",
        about: "Bufferize only these dialects, separated by commas",
        default: "",
        choices: &[],
    },
    PassOption {
        name: "buffer-alignment",
        about: "The alignment of new buffers, in bytes",
        default: "64",
        choices: &[],
    },
    PassOption::flag(
        "whole-program",
        "Bufferize as `tilery run` does: inputs stay unchanged, and results are new buffers",
    ),
    PassOption::flag("allow-return-allocs-from-loops", "Accepted; every loop can be bufferized"),
    PassOption { name: "analysis-heuristic", about: "Accepted; ops are taken in order", default: "", choices: &[] },
    PassOption { name: "check-parallel-regions", about: "Accepted; they always are", default: "true", choices: &[] },
];

fn run_bufferize(ir: &mut Ir, root: Op, given: &Options) -> Result<(), Diagnostic> {
    let alignment = given.number("buffer-alignment");
    tilery_ir::ensure!(
        ir,
        root,
        alignment >= 0 && alignment.count_ones() < 2,
        "needs a buffer-alignment that is a power of two"
    );
    let options = BufferizeOptions {
        function_boundaries: given.flag("bufferize-function-boundaries"),
        boundary_layout: match given.text("function-boundary-type-conversion") {
            "identity-layout-map" => BoundaryLayout::Identity,
            "fully-dynamic-layout-map" => BoundaryLayout::FullyDynamic,
            _ => BoundaryLayout::Inferred,
        },
        unknown_is_identity: given.text("unknown-type-conversion") == "identity-layout-map",
        allow_unknown_ops: given.flag("allow-unknown-ops"),
        copy_before_write: given.flag("copy-before-write"),
        dialects: given.text("dialect-filter").split_terminator(',').map(str::to_owned).collect(),
        alignment,
        whole_program: false,
    };
    super::bufferize(ir, root, &if given.flag("whole-program") { BufferizeOptions::whole_program() } else { options })
}

/// Tidying first matters: a copy of a view onto itself, or a loop's idle slot, would keep a buffer alive.
fn run_deallocation_pipeline(ir: &mut Ir, root: Op, options: &Options) -> Result<(), Diagnostic> {
    for function in super::functions(ir, root) {
        let frees_by_hand = !ir.find_all::<memref::Dealloc>(function.op).is_empty();
        super::expand_reallocs(ir, function.op, frees_by_hand);
    }
    canonicalize(ir, root);
    cse(ir, root);
    canonicalize(ir, root);
    run_deallocate(ir, root, options)?;
    canonicalize(ir, root);
    Ok(())
}

fn run_deallocate(ir: &mut Ir, root: Op, _: &Options) -> Result<(), Diagnostic> {
    super::lower_deallocations(ir, root);
    super::deallocate(ir, root);
    Ok(())
}

/// As in MLIR, whose pattern driver also shares the blocks that have come out alike.
fn run_expand_strided_metadata(ir: &mut Ir, root: Op) {
    super::expand_strided_metadata(ir, root);
    merge_identical_blocks(ir, root);
}
