//! Any bytes are either refused with an error that can be shown, or are a module that can be written and read again.
//! The files in `crates/bytecode/tests/files` make a corpus to start from.

#![no_main]

use std::sync::Arc;

use tilery_ir::diagnostic::BYTECODE_MAGIC;
use tilery_ir::parse::ParseOptions;
use tilery_ir::{Ir, Source};

fn read(bytes: &[u8]) -> Result<Ir, String> {
    let source = Arc::new(Source::new("input", bytes));
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    tilery_bytecode::read(&source, tilery_dialects::registry(), &options).map_err(|error| source.render(&error))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(Ok(ir)) = bytes.starts_with(BYTECODE_MAGIC).then(|| read(bytes)) else { return };
    let mut written = Vec::new();
    tilery_bytecode::write(&ir, None, &mut written).unwrap();
    if let Err(error) = read(&written) {
        panic!("{error}\n{ir}");
    }
});
