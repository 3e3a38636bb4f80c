//! How a running program prints a number.

use tilery_ir::attr::{sign_extend, zero_extend};
use tilery_ir::{Signedness, Type, TypeKind};

/// Spells one element as MLIR's runner does: floats like C's `%g`, and indices and `i1` unsigned.
pub fn format(bits: u128, ty: Type) -> String {
    let own = zero_extend(bits as i128, ty.bits().unwrap_or(128));
    match *ty.kind() {
        TypeKind::Float(kind) => general(kind.decode(own)),
        TypeKind::Int(width @ 2.., Signedness::Signless) | TypeKind::Int(width, Signedness::Signed) => {
            sign_extend(bits as i128, width).to_string()
        }
        TypeKind::Complex(part) => {
            let [real, imaginary] = super::split(bits, part).map(|bits| format(bits, part));
            format!("({real}, {imaginary})")
        }
        _ => own.to_string(),
    }
}

/// Six significant digits without trailing zeros, with an exponent outside 0.0001 to 999999. The sign
/// of a NaN is not shown, as processors disagree on it.
fn general(value: f64) -> String {
    const DIGITS: i32 = 6;
    if !value.is_finite() {
        return value.to_string().to_lowercase();
    }
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    let scientific = format!("{value:.*e}", DIGITS as usize - 1);
    let (mantissa, exponent) = scientific.split_once('e').expect("this format has an exponent");
    match exponent.parse::<i32>().expect("an exponent is a number") {
        exponent @ -4..DIGITS => trim(&format!("{value:.*}", (DIGITS - 1 - exponent) as usize)),
        exponent => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[test]
fn floats_print_as_in_c() {
    let values = [0.0, -0.0, 100.0, 0.1, 999999.5, 123456.7, 1.5e-5, 0.0001, 1e100, f64::NEG_INFINITY, f64::NAN];
    let expected = ["0", "-0", "100", "0.1", "1e+06", "123457", "1.5e-05", "0.0001", "1e+100", "-inf", "nan"];
    assert_eq!(values.map(general), expected);
}
