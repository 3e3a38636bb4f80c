//! Reads a file: first its tables, whose entries are decoded when an op first refers to them, and then its ops.

mod affine;
mod attributes;
mod cursor;
mod entries;
mod ops;
mod places;
mod tables;
mod types;

use std::sync::Arc;

use tilery_ir::parse::{Parsed, finish};
use tilery_ir::{Ir, Registry, Source};

pub fn module(source: &Arc<Source>, registry: &Arc<Registry>, allow_unregistered: bool) -> Parsed<Ir> {
    let tables = tables::Tables::read(source)?;
    let mut reader = ops::Reader::new(entries::Entries::new(&tables, source, registry), allow_unregistered);
    let outcome = reader.file();
    source.set_origins(reader.origins);
    outcome?;
    finish(reader.ir, reader.upgrades)
}
