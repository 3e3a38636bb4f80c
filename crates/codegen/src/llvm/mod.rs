//! The back end that prints LLVM IR, for the user's own `llc`.
//!
//! `function` keeps the text of one function, `select` picks its instructions, and `foreign` those that only the
//! runtime needs. An address is an `i64` until it is used.

mod foreign;
mod function;
mod select;

use std::fmt::Write;

pub use function::LlvmEmitter;

use crate::{Architecture, Processor};

/// Bytes between quotes, as names and strings are written.
pub fn quoted(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
    let mut text = String::with_capacity(bytes.len() + 2);
    text.push('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => text.extend([b'\\', DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]].map(char::from)),
        }
    }
    text + "\""
}

pub fn global_name(name: &str) -> String {
    format!("@{}", quoted(name.as_bytes()))
}

/// What a module says about its processor. Every function has the attributes `#0`.
pub fn preamble(processor: &Processor) -> String {
    let (extra, abi) = match processor.architecture {
        Architecture::X86_64 => (r#" "min-legal-vector-width"="512""#, None),
        Architecture::Aarch64 => (r#" "target-features"="+neon""#, None),
        Architecture::Riscv64 => (r#" "target-features"="+64bit,+m,+a,+f,+d,+c,+v""#, Some("lp64d")),
        Architecture::Power => ("", None),
    };
    let (triple, cpu) = (&processor.triple, processor.name());
    let mut text =
        format!("target triple = \"{triple}\"\n\nattributes #0 = {{ nounwind \"target-cpu\"=\"{cpu}\"{extra} }}\n");
    if let Some(abi) = abi {
        _ = writeln!(text, "!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"target-abi\", !\"{abi}\"}}");
    }
    text
}
