//! MLIR's bytecode, versions 0 to 6.
//!
//! A file is a few sections: tables of strings, op names, attributes and types, the ops, which refer to those by
//! number, and the resources. Weights are not copied out of it.

mod format;
mod properties;
mod read;
mod write;

use std::sync::Arc;

use tilery_ir::parse::{ParseOptions, Parsed, parse};
use tilery_ir::{Ir, Registry, Source};

pub use write::write;

/// Reads and verifies a module, whether `source` is bytecode or text.
pub fn read(source: &Arc<Source>, registry: &Arc<Registry>, options: &ParseOptions) -> Parsed<Ir> {
    match source.is_bytecode() {
        true => read::module(source, registry, options.allow_unregistered),
        false => parse(source, registry, options),
    }
}
