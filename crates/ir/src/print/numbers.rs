//! Spells numbers so that they read back to the same bits.

use std::fmt::Write;

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};

use crate::attr::sign_extend;
use crate::{FloatKind, Signedness, Type, TypeKind};

/// Appends a scalar without its type. Returns false if a float had to be spelled as its bit pattern.
pub(super) fn scalar(out: &mut String, bits: u128, ty: Type) -> bool {
    let written = match *ty.kind() {
        TypeKind::Float(kind) => return float(out, bits, kind),
        TypeKind::Int(1, Signedness::Signless) => write!(out, "{}", bits != 0),
        TypeKind::Int(_, Signedness::Unsigned) => write!(out, "{bits}"),
        _ => write!(out, "{}", sign_extend(bits as i128, ty.bits().unwrap_or(64))),
    };
    written.is_ok()
}

fn float(out: &mut String, bits: u128, kind: FloatKind) -> bool {
    let value = kind.decode(bits);
    // Seven places, of which the last is always 0: MLIR rounds to six digits and pads.
    let (no_padding, digits) = (0, 6);
    let short = || format!("{:#no_padding$.digits$}", Double::from_bits(value.to_bits().into()));
    let long = || match kind {
        FloatKind::F64 => Double::from_bits(bits).to_string(),
        FloatKind::F80 => X87DoubleExtended::from_bits(bits).to_string(),
        FloatKind::F128 => Quad::from_bits(bits).to_string(),
        _ => Single::from_bits((value as f32).to_bits().into()).to_string(),
    };
    let reads_back = |text: &String| text.contains('.') && text.parse().is_ok_and(|read| kind.encode(read) == bits);
    let text = value.is_finite().then(|| Some(short()).filter(reads_back).or_else(|| Some(long()).filter(reads_back)));
    match text.flatten() {
        Some(text) => out.push_str(&text),
        None => return write!(out, "0x{bits:X}").is_err(),
    }
    true
}
