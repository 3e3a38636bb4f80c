//! The floating-point formats, and conversions between their bit patterns and `f64`.

use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// What a format does with its largest exponent and its negative zero.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinity; all bits set is NaN.
    AllOnesNan,
    /// No infinity and no negative zero, whose pattern is NaN.
    NegativeZeroNan,
    FiniteOnly,
}

struct Format {
    name: &'static str,
    bits: u32,
    exponent_bits: u32,
    mantissa_bits: u32,
    bias: i32,
    specials: Specials,
}

macro_rules! formats {
    ($($kind:ident: $name:literal, $bits:literal, $exponent:literal, $mantissa:literal, $bias:literal, $specials:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum FloatKind { $($kind),* }

        impl FloatKind {
            pub const ALL: &[FloatKind] = &[$(FloatKind::$kind),*];

            const fn format(self) -> Format {
                match self {
                    $(FloatKind::$kind => Format {
                        name: $name,
                        bits: $bits,
                        exponent_bits: $exponent,
                        mantissa_bits: $mantissa,
                        bias: $bias,
                        specials: Specials::$specials,
                    }),*
                }
            }
        }
    };
}

formats! {
    F32: "f32", 32, 8, 23, 127, Ieee;
    F64: "f64", 64, 11, 52, 1023, Ieee;
    F16: "f16", 16, 5, 10, 15, Ieee;
    BF16: "bf16", 16, 8, 7, 127, Ieee;
    TF32: "tf32", 19, 8, 10, 127, Ieee;
    F80: "f80", 80, 15, 63, 16383, Ieee;
    F128: "f128", 128, 15, 112, 16383, Ieee;
    F8E5M2: "f8E5M2", 8, 5, 2, 15, Ieee;
    F8E4M3: "f8E4M3", 8, 4, 3, 7, Ieee;
    F8E3M4: "f8E3M4", 8, 3, 4, 3, Ieee;
    F8E4M3FN: "f8E4M3FN", 8, 4, 3, 7, AllOnesNan;
    F8E5M2FNUZ: "f8E5M2FNUZ", 8, 5, 2, 16, NegativeZeroNan;
    F8E4M3FNUZ: "f8E4M3FNUZ", 8, 4, 3, 8, NegativeZeroNan;
    F8E4M3B11FNUZ: "f8E4M3B11FNUZ", 8, 4, 3, 11, NegativeZeroNan;
    F8E8M0FNU: "f8E8M0FNU", 8, 8, 0, 127, AllOnesNan;
    F6E2M3FN: "f6E2M3FN", 6, 2, 3, 1, FiniteOnly;
    F6E3M2FN: "f6E3M2FN", 6, 3, 2, 3, FiniteOnly;
    F4E2M1FN: "f4E2M1FN", 4, 2, 1, 1, FiniteOnly;
}

impl FloatKind {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    pub const fn name(self) -> &'static str {
        self.format().name
    }

    pub const fn bits(self) -> u32 {
        self.format().bits
    }

    /// The stored bits of the significand, without the leading one.
    pub const fn mantissa_bits(self) -> u32 {
        self.format().mantissa_bits
    }

    /// The least positive number that is not denormal, for a format of up to 64 bits.
    pub fn smallest_normal(self) -> f64 {
        power_of_two(1 - self.format().bias.min(1023))
    }

    /// Whether every value of `other` is a value of this format.
    pub fn contains(self, other: FloatKind) -> bool {
        let (wide, narrow) = (self.format(), other.format());
        let has_range = wide.exponent_bits > narrow.exponent_bits
            || (wide.exponent_bits == narrow.exponent_bits && narrow.specials == Specials::Ieee);
        self == other || (wide.specials == Specials::Ieee && has_range && wide.mantissa_bits >= narrow.mantissa_bits)
    }

    /// The value of a bit pattern; exact for every format of up to 64 bits.
    pub fn decode(self, bits: u128) -> f64 {
        match self {
            Self::F32 => f64::from(f32::from_bits(bits as u32)),
            Self::F64 => f64::from_bits(bits as u64),
            Self::F80 => f64::from_bits(convert::<X87DoubleExtended, Double>(bits) as u64),
            Self::F128 => f64::from_bits(convert::<Quad, Double>(bits) as u64),
            Self::F8E8M0FNU if bits == 0xFF => f64::NAN,
            Self::F8E8M0FNU => power_of_two(bits as i32 - 127),
            _ => self.format().decode(bits as u32),
        }
    }

    /// The bit pattern nearest to `value`, with ties to even.
    pub fn encode(self, value: f64) -> u128 {
        match self {
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits().into(),
            Self::F80 => convert::<Double, X87DoubleExtended>(value.to_bits().into()),
            Self::F128 => convert::<Double, Quad>(value.to_bits().into()),
            Self::F8E8M0FNU if !value.is_finite() || value < 0.0 => 0xFF,
            Self::F8E8M0FNU => {
                let nearest = ((value.abs().to_bits() + (1 << 51)) >> 52) as i64 - 1023;
                (nearest + 127).clamp(0, 0xFF) as u128
            }
            _ => self.format().encode(value).into(),
        }
    }
}

fn convert<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    fn sign_bit(&self) -> u32 {
        1 << (self.bits - 1)
    }

    fn top_exponent(&self) -> u32 {
        ((1 << self.exponent_bits) - 1) << self.mantissa_bits
    }

    fn decode(&self, bits: u32) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let exponent = (magnitude >> self.mantissa_bits) as i32;
        let fraction = magnitude & ((1 << self.mantissa_bits) - 1);
        let value = match self.specials {
            Specials::Ieee if magnitude == self.top_exponent() => f64::INFINITY,
            Specials::Ieee if magnitude > self.top_exponent() => f64::NAN,
            Specials::AllOnesNan if magnitude == self.sign_bit() - 1 => f64::NAN,
            Specials::NegativeZeroNan if bits == self.sign_bit() => f64::NAN,
            _ => {
                let significand = fraction | (u32::from(exponent > 0) << self.mantissa_bits);
                let scale = exponent.max(1) - self.bias - self.mantissa_bits as i32;
                f64::from(significand) * power_of_two(scale)
            }
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    fn encode(&self, value: f64) -> u32 {
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        let all_ones = self.sign_bit() - 1;
        let (largest, overflow, nan) = match self.specials {
            Specials::Ieee => {
                let infinity = self.top_exponent();
                (infinity - 1, sign | infinity, sign | infinity | (1 << (self.mantissa_bits - 1)))
            }
            Specials::AllOnesNan => (all_ones - 1, sign | all_ones, sign | all_ones),
            Specials::NegativeZeroNan => (all_ones, self.sign_bit(), self.sign_bit()),
            Specials::FiniteOnly => (all_ones, sign | all_ones, sign | all_ones),
        };
        if value.is_nan() {
            return nan;
        }
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(1 - self.bias);
        if exponent > 512 {
            return overflow;
        }
        let steps = value.abs() * power_of_two(self.mantissa_bits as i32 - exponent);
        // The leading one of a normal number, and a carry out of the rounding, add to the exponent.
        let magnitude = (((exponent + self.bias - 1) as u32) << self.mantissa_bits) + steps.round_ties_even() as u32;
        match magnitude {
            0 if self.specials == Specials::NegativeZeroNan => 0,
            _ if magnitude > largest => overflow,
            _ => sign | magnitude,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_small_pattern_survives_a_round_trip() {
        for &kind in FloatKind::ALL.iter().filter(|kind| kind.bits() <= 16) {
            for bits in 0..1u128 << kind.bits() {
                let value = kind.decode(bits);
                assert!(value.is_nan() || kind.encode(value) == bits, "{kind:?} {bits:#x}");
            }
        }
    }

    #[test]
    fn halves_round_to_even_and_overflow_to_infinity() {
        assert_eq!(FloatKind::F16.encode(2049.0), 0x6800);
        assert_eq!(FloatKind::F16.encode(2051.0), 0x6802);
        assert_eq!(FloatKind::F16.encode(65519.0), 0x7BFF);
        assert_eq!(FloatKind::F16.encode(65520.0), 0x7C00);
    }
}
