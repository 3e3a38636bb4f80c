//! Processors, and the code generators for each.

use crate::cranelift::Isa;

/// The code generators for one processor.
pub struct Target {
    pub(crate) processor: Processor,
    /// Without it, the output is LLVM IR.
    pub(crate) cranelift: Option<Isa>,
    has_byte_dot: bool,
}

#[derive(Clone, Debug)]
pub struct Processor {
    pub architecture: Architecture,
    /// On x86-64; `None` is x86-64-v2.
    pub level: Option<Level>,
    pub triple: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
    /// With the vector extension.
    Riscv64,
    /// POWER8 or later, little-endian.
    Power,
}

impl Target {
    /// For the host, with the x86 emitter at `level` for functions with vectors.
    pub fn x86(level: Level) -> Result<Target, String> {
        if Level::of_host().is_none_or(|host| host.vector_bytes() < level.vector_bytes()) {
            return Err(format!("this processor does not have {level:?}"));
        }
        let processor = Processor { level: Some(level), ..Processor::host()? };
        Ok(Target { processor, cranelift: Some(Isa::host(true)?), has_byte_dot: level.has_byte_dot() })
    }

    /// For the host, with Cranelift alone, and with the host's extensions or without any.
    pub fn cranelift(with_extensions: bool) -> Result<Target, String> {
        Ok(Target { processor: Processor::host()?, cranelift: Some(Isa::host(with_extensions)?), has_byte_dot: false })
    }

    /// For an object file. If that `is_for_host`, it may use all that the host has beyond the processor's level.
    pub fn object(processor: Processor, is_for_host: bool) -> Result<Target, String> {
        let has_byte_dot = is_for_host && processor.level.is_some_and(Level::has_byte_dot);
        Ok(Target { cranelift: Some(Isa::of(&processor)?), processor, has_byte_dot })
    }

    pub fn llvm(processor: Processor) -> Target {
        Target { processor, cranelift: None, has_byte_dot: false }
    }

    /// The level of the x86 emitter, if that is used.
    pub(crate) fn x86_level(&self) -> Option<Level> {
        self.processor.level.filter(|_| self.cranelift.is_some())
    }

    /// The lanes of every vector in the low form.
    pub fn lanes(&self) -> usize {
        self.processor.lanes()
    }

    pub fn vector_registers(&self) -> usize {
        match self.processor.architecture {
            Architecture::X86_64 => self.processor.level.map_or(16, Level::vector_registers),
            Architecture::Aarch64 | Architecture::Power => 32,
            // The extension promises only 128 bits, so a vector takes a pair of its 32 registers.
            Architecture::Riscv64 => 16,
        }
    }

    /// Whether `rt.scale` is one instruction.
    pub fn has_scale(&self) -> bool {
        self.x86_level() == Some(Level::Avx512)
    }

    /// Whether `maximumf` takes five instructions, where `minimumf` takes three.
    pub fn has_slow_maximum(&self) -> bool {
        self.x86_level() == Some(Level::Avx2)
    }

    /// Whether `rt.dot_bytes` is one instruction.
    pub fn has_byte_dot(&self) -> bool {
        self.has_byte_dot
    }

    pub fn has_fma(&self) -> bool {
        self.processor.has_fma() || self.cranelift.as_ref().is_some_and(Isa::has_fma)
    }
}

impl Processor {
    /// The host, without any extension.
    pub fn host() -> Result<Processor, String> {
        Processor::of_triple(std::env::consts::ARCH)
    }

    /// Reads a triple for Linux. The architecture alone will do.
    pub fn of_triple(triple: &str) -> Result<Processor, String> {
        let (name, rest) = triple.split_once('-').unwrap_or((triple, "unknown-linux-gnu"));
        let (architecture, name) = match name {
            "x86_64" | "amd64" => (Architecture::X86_64, "x86_64"),
            "aarch64" | "arm64" => (Architecture::Aarch64, "aarch64"),
            "riscv64" | "riscv64gc" => (Architecture::Riscv64, "riscv64"),
            "powerpc64le" | "ppc64le" => (Architecture::Power, "powerpc64le"),
            _ => return Err(format!("'{name}' is not x86_64, aarch64, riscv64 or powerpc64le")),
        };
        let library = match rest.rsplit_once("linux").map(|parts| parts.1) {
            Some("" | "-gnu") => "gnu",
            Some("-musl") => "musl",
            _ => return Err(format!("'{triple}' is not a triple for Linux, such as {name}-unknown-linux-gnu")),
        };
        Ok(Processor { architecture, level: None, triple: format!("{name}-unknown-linux-{library}") })
    }

    pub(crate) fn lanes(&self) -> usize {
        if self.architecture == Architecture::Riscv64 { 8 } else { self.level.map_or(16, Level::vector_bytes) / 4 }
    }

    pub(crate) fn has_fma(&self) -> bool {
        self.architecture != Architecture::X86_64 || self.level.is_some()
    }

    /// The least processor that runs the code, as LLVM and Cranelift call it.
    pub fn name(&self) -> &'static str {
        match (self.architecture, self.level) {
            (Architecture::X86_64, None) => "x86-64-v2",
            (Architecture::X86_64, Some(Level::Avx2)) => "x86-64-v3",
            (Architecture::X86_64, Some(Level::Avx512)) => "x86-64-v4",
            (Architecture::Aarch64, _) => "generic",
            (Architecture::Riscv64, _) => "generic-rv64",
            (Architecture::Power, _) => "pwr8",
        }
    }
}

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
