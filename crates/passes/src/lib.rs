//! The transformations. Each is a plain function with typed options, which the compiler calls directly,
//! and a [`Pass`] that gives it a name on the command line.

mod pass;

pub mod approximate;
pub mod canonicalize;
pub mod scalar;

pub mod buffers;

pub mod structured;
pub mod transform;
pub mod vectors;

pub use pass::{Options, Pass, PassOption};

/// Every pass of this crate.
pub fn passes() -> impl Iterator<Item = &'static Pass> {
    [
        approximate::PASSES,
        canonicalize::PASSES,
        scalar::PASSES,
        buffers::PASSES,
        structured::PASSES,
        vectors::PASSES,
        transform::PASSES,
    ]
    .into_iter()
    .flatten()
}
