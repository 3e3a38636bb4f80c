//! Any bytes are either refused with an error that can be shown, or are a module whose print can be read again.

#![no_main]

use std::sync::Arc;

use tilery_ir::parse::{ParseOptions, parse};
use tilery_ir::print::{PrintOptions, print};
use tilery_ir::{Ir, Source};

fn read(text: &[u8]) -> Result<Ir, String> {
    let source = Arc::new(Source::new("input", text));
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    parse(&source, tilery_dialects::registry(), &options).map_err(|error| source.render(&error))
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let Ok(ir) = read(text) else { return };
    for generic in [false, true] {
        let mut printed = Vec::new();
        print(&ir, ir.root(), &PrintOptions { generic, ..PrintOptions::default() }, &mut printed).unwrap();
        if let (true, Err(error)) = (generic, read(&printed)) {
            panic!("{error}\n{}", String::from_utf8_lossy(&printed));
        }
    }
});
