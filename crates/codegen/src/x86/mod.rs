//! The x86 back end, for AVX-512 and AVX2 under the System V convention.
//!
//! `select` picks instructions over virtual registers, `constants` gives spare ones to constants, regalloc2
//! assigns real ones, and `encode` lays the code out. Nothing is reordered, so the code keeps the schedule that the kernel was written in.

mod builder;
mod code;
mod constants;
mod encode;
mod opcodes;
mod select;

pub use select::X86Emitter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// With FMA, F16C and BMI2.
    Avx2,
    /// With BW, DQ and VL.
    Avx512,
}

impl Level {
    /// The best level that this processor has.
    pub fn of_host() -> Option<Level> {
        #[cfg(all(target_arch = "x86_64", unix))]
        {
            use std::arch::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("f16c") && has!("bmi2") {
                let has_avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
                return Some(if has_avx512 { Level::Avx512 } else { Level::Avx2 });
            }
        }
        None
    }

    /// Whether code of this level can use VNNI on this processor.
    pub fn has_byte_dot(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self == Level::Avx512 && std::arch::is_x86_feature_detected!("avx512vnni");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    pub fn vector_bytes(self) -> usize {
        if self == Level::Avx512 { 64 } else { 32 }
    }

    pub fn vector_registers(self) -> usize {
        if self == Level::Avx512 { 32 } else { 16 }
    }
}
