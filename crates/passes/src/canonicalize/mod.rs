//! Rewrites that are always worth making, one file for each dialect.

mod arith;
mod control;

mod bufferization;
mod memref;
mod shaped;
mod tensor;

mod linalg;
mod vector;

use std::sync::LazyLock;

use tilery_ir::{Ir, Op, Patterns};

use crate::Pass;

pub(crate) static PASSES: &[Pass] = &[Pass {
    name: "canonicalize",
    about: "Fold constants, drop dead code and bring ops into their simplest form",
    options: &[],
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
}

pub fn add_patterns(patterns: &mut Patterns<'_>) {
    arith::add_patterns(patterns);
    control::add_patterns(patterns);

    bufferization::add_patterns(patterns);
    shaped::add_patterns(patterns);
    memref::add_patterns(patterns);
    tensor::add_patterns(patterns);

    linalg::add_patterns(patterns);
    vector::add_patterns(patterns);
}
