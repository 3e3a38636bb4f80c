//! Rewrites that are always worth making, one file for each dialect.

mod affine;
mod arith;
mod blocks;
mod control;
mod loops;

mod bufferization;
mod memref;
mod shaped;
mod tensor;

pub(crate) mod linalg;
mod vector;

use std::sync::LazyLock;

use tilery_ir::{Ir, Op, Patterns};

use crate::{Pass, PassOption};

const IGNORED: &str = "Accepted for MLIR's sake; the pass always runs until nothing changes";

pub(crate) static PASSES: &[Pass] = &[Pass {
    name: "canonicalize",
    about: "Fold constants, drop dead code and bring ops into their simplest form",
    options: &[
        PassOption { name: "top-down", about: IGNORED, default: "true", choices: &[] },
        PassOption { name: "region-simplify", about: IGNORED, default: "normal", choices: &[] },
        PassOption { name: "max-iterations", about: IGNORED, default: "10", choices: &[] },
        PassOption { name: "max-num-rewrites", about: IGNORED, default: "-1", choices: &[] },
        PassOption::flag("test-convergence", IGNORED),
    ],
    run: |ir, root, _| {
        canonicalize(ir, root);
        Ok(())
    },
}];

pub fn canonicalize(ir: &mut Ir, root: Op) {
    static PATTERNS: LazyLock<Patterns<'static>> = LazyLock::new(|| {
        let mut patterns = Patterns::default();
        add_patterns(&mut patterns);
        patterns
    });
    PATTERNS.apply(ir, root);
    for scope in blocks::branching_scopes(ir, root) {
        while blocks::simplify_blocks(ir, scope) {
            PATTERNS.apply(ir, scope);
        }
    }
}

/// Drops needless blocks and block arguments, and merges blocks that are alike. MLIR's passes that apply
/// patterns do this too.
pub(crate) fn tidy_blocks(ir: &mut Ir, root: Op) {
    crate::scalar::merge_identical_blocks(ir, root);
    for scope in blocks::branching_scopes(ir, root) {
        while blocks::simplify_blocks(ir, scope) {}
    }
}

pub fn add_patterns(patterns: &mut Patterns<'_>) {
    arith::add_patterns(patterns);
    affine::add_patterns(patterns);
    control::add_patterns(patterns);
    loops::add_patterns(patterns);

    bufferization::add_patterns(patterns);
    shaped::add_patterns(patterns);
    memref::add_patterns(patterns);
    tensor::add_patterns(patterns);

    linalg::add_patterns(patterns);
    vector::add_patterns(patterns);
}
