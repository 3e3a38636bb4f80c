//! Bytecode holds the same module as its text, and damaged bytecode is an error.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use tilery_ir::parse::ParseOptions;
use tilery_ir::{Attr, Ir, Source};

const TEXT: &str = include_str!("files/sample.mlir");
const LLVM_22: &[u8] = include_bytes!("files/llvm22.mlirbc");
const LLVM_24: &[u8] = include_bytes!("files/llvm24.mlirbc");

fn read_source(source: &Arc<Source>) -> Result<Ir, String> {
    let options = ParseOptions { allow_unregistered: true, ..ParseOptions::default() };
    tilery_bytecode::read(source, tilery_dialects::registry(), &options).map_err(|error| source.render(&error))
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Ir, String> {
    read_source(&Arc::new(Source::new("input", bytes.as_ref())))
}

fn write(ir: &Ir, source: Option<&Source>) -> Vec<u8> {
    let mut bytes = Vec::new();
    tilery_bytecode::write(ir, source, &mut bytes).unwrap();
    bytes
}

#[test]
fn every_producer_gives_the_module_of_the_text() {
    let ir = read(TEXT).unwrap();
    for bytes in [LLVM_22, LLVM_24, include_bytes!("files/version5.mlirbc"), &write(&ir, None)] {
        assert_eq!(read(bytes).unwrap().to_string(), ir.to_string());
    }
    // Before version 5 there was no place for what MLIR keeps as plain data.
    let without_flags = TEXT.replace(" overflow<nsw>", "").replace(" disjoint", "");
    let oldest = read(include_bytes!("files/version1.mlirbc")).unwrap();
    assert_eq!(oldest.to_string(), read(without_flags).unwrap().to_string());
}

#[test]
fn mlir_opt_reads_what_is_written_and_writes_what_is_read() {
    let mlir_opt = |input: &[u8], flags: &[&str]| {
        let path = concat!(env!("CARGO_TARGET_TMPDIR"), "/for_mlir_opt");
        std::fs::write(path, input).unwrap();
        Some(Command::new("mlir-opt-22").arg(path).args(flags).output().ok()?.stdout)
    };
    let reprint = |input: &[u8]| Some(String::from_utf8(mlir_opt(input, &[])?).unwrap());
    for text in [TEXT, include_str!("files/shaders.mlir")] {
        let Some(expected) = reprint(text.as_bytes()) else {
            assert!(std::env::var_os("TILERY_SKIP_NOTHING").is_none(), "mlir-opt-22 is missing");
            return writeln!(std::io::stderr(), "skipped: mlir-opt-22 is missing").unwrap();
        };
        assert!(expected.contains("@main"));
        assert_eq!(reprint(&write(&read(text).unwrap(), None)).unwrap(), expected);
        let theirs = read(mlir_opt(text.as_bytes(), &["--emit-bytecode"]).unwrap()).unwrap();
        assert_eq!(reprint(theirs.to_string().as_bytes()).unwrap(), expected);
    }
}

#[test]
fn weights_stay_in_the_file() {
    let source = Arc::new(Source::new("input", LLVM_24));
    let ir = read_source(&source).unwrap();
    let weights = ir.descendants(ir.root()).into_iter().find_map(|op| ir.attr(op, "value").and_then(Attr::as_elements));
    assert!(source.bytes().as_ptr_range().contains(&weights.unwrap().as_bytes().unwrap().as_ptr()));
}

#[test]
fn an_op_of_an_unknown_dialect_keeps_its_properties() {
    let ir = read(r#""other.op"() <{size = 5}> {note} : () -> ()"#).unwrap();
    assert_eq!(read(write(&ir, None)).unwrap().to_string(), ir.to_string());
}

#[test]
fn an_error_names_the_place_that_the_op_comes_from() {
    let text = Arc::new(Source::new("model.mlir", "\n  \"other.op\"() : () -> ()"));
    let source = Arc::new(Source::new("model.mlirbc", write(&read_source(&text).unwrap(), Some(&text))));
    let error = tilery_bytecode::read(&source, tilery_dialects::registry(), &ParseOptions::default()).err().unwrap();
    let shown = source.render(&error);
    assert!(shown.starts_with("model.mlirbc:0:0: error: unknown op 'other.op'"), "{shown}");
    assert!(shown.ends_with("in an op from model.mlir:2:3"), "{shown}");
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    for length in 1..LLVM_24.len() {
        assert!(read(&LLVM_24[..length]).is_err(), "{length} bytes");
    }
}

#[test]
fn a_damaged_file_is_an_error_or_a_module_that_can_be_written() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for original in [LLVM_22, LLVM_24].repeat(500) {
        let mut bytes = original.to_vec();
        bytes[random.usize(4..original.len())] = random.u8(..) >> random.u8(..6) | u8::from(random.bool());
        match tilery_ir::with_deep_stack(|| read(&bytes).map(|ir| (ir.to_string(), write(&ir, None)))) {
            Ok(_) => {}
            Err(error) => refused += usize::from(error.starts_with("input:0:0: error: ")),
        }
    }
    assert!(refused > 500, "{refused}");
}

#[test]
fn a_wide_unsigned_number_is_not_taken_for_a_negative_one() {
    // A type's width and signedness, as a number of two bytes. The sample has `-5 : i200`.
    let [signless, unsigned] = [0, 2].map(|signedness: u16| ((200 << 2 | signedness) << 2 | 2).to_le_bytes());
    let (mut bytes, place) = (LLVM_22.to_vec(), LLVM_22.windows(2).position(|pair| pair == signless).unwrap());
    bytes[place..place + 2].copy_from_slice(&unsigned);
    assert!(read(bytes).is_err_and(|error| error.contains("needs more than 128 bits")));
}
