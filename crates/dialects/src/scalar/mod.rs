//! What each elementwise op computes on one element.

mod function;

pub use function::{Conversion, FloatFunction, Function, IntFunction};
