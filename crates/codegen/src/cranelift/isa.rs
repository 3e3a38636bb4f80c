//! Cranelift's settings for a processor.

use std::sync::Arc;

use cranelift_codegen::isa::{self, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};

use crate::{Architecture, Processor};

pub struct Isa {
    pub(super) optimizing: Arc<dyn TargetIsa>,
    /// For code without loops, such as a model's list of kernels, which runs too briefly to repay the time.
    pub(super) quick: Arc<dyn TargetIsa>,
    pub(super) has_fma: bool,
    pub(super) has_rounding: bool,
    /// Whether Cranelift prints the instructions, as nothing here could decode them.
    pub(super) keeps_listing: bool,
}

impl Isa {
    /// The host, with all its extensions or only with the baseline, which on x86 is x86-64-v2.
    pub fn host(with_extensions: bool) -> Result<Isa, String> {
        let mut builder = cranelift_native::builder_with_options(with_extensions)?;
        // Without SSSE3, Cranelift shuffles by calling a library.
        if cfg!(target_arch = "x86_64") && !with_extensions {
            builder.enable("x86-64-v2").map_err(|error| error.to_string())?;
        }
        Isa::new(&builder)
    }

    /// For an object file.
    pub fn of(processor: &Processor) -> Result<Isa, String> {
        let is_offered = matches!(processor.architecture, Architecture::X86_64 | Architecture::Aarch64);
        let mut builder = (isa::lookup_by_name(&processor.triple).ok().filter(|_| is_offered))
            .ok_or_else(|| format!("there is no machine code for {}, only LLVM IR", processor.triple))?;
        if processor.architecture == Architecture::X86_64 {
            builder.enable(processor.name()).map_err(|error| error.to_string())?;
            // Cranelift's presets leave it out, although every later extension needs it.
            if processor.level.is_some() {
                builder.enable("has_avx").map_err(|error| error.to_string())?;
            }
        }
        Ok(Isa { keeps_listing: processor.architecture != Architecture::X86_64, ..Isa::new(&builder)? })
    }

    fn new(builder: &isa::Builder) -> Result<Isa, String> {
        let at_level = |level| {
            let (mut flags, verify) = (settings::builder(), if cfg!(debug_assertions) { "true" } else { "false" });
            let chosen = [
                ("opt_level", level),
                ("enable_verifier", verify),
                ("enable_probestack", "true"),
                ("probestack_strategy", "inline"),
                ("is_pic", "true"),
            ];
            chosen
                .into_iter()
                .try_for_each(|(name, value)| flags.set(name, value))
                .map_err(|error| error.to_string())?;
            builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
        };
        let (optimizing, quick) = (at_level("speed")?, at_level("none")?);
        Ok(Isa {
            has_fma: quick.has_native_fma(),
            has_rounding: quick.has_round(),
            keeps_listing: false,
            optimizing,
            quick,
        })
    }

    pub fn has_fma(&self) -> bool {
        self.has_fma
    }
}
