//! Conversions to the dialects of other tool chains, so that a whole lowering pipeline runs in `tilery opt`.
//!
//! Each conversion changes the ops of one dialect and leaves the rest. Where a changed op meets one that is not, an
//! `unrealized_conversion_cast` stands between them, until the other is changed too.

mod affine;
mod bridge;
pub mod gpu;
pub mod llvm;
pub mod spirv;

use tilery_passes::Pass;

/// Every pass of this crate.
pub fn passes() -> impl Iterator<Item = &'static Pass> {
    [affine::PASSES, gpu::PASSES, llvm::PASSES, spirv::PASSES].into_iter().flatten()
}
