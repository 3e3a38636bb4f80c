//! Checks random programs for as long as asked.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Check that passes and back ends agree with the interpreter on random programs
#[derive(Parser)]
struct CommandLine {
    /// The first program's number
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long, default_value_t = 1000)]
    count: u64,
    /// Where the shrunken program of each failure goes
    #[arg(long, default_value = "target/fuzz")]
    failures: PathBuf,
    /// Print the programs instead of checking them, as is needed when one crashes
    #[arg(long)]
    print: bool,
    /// Leave out the Vulkan back end, as happens anyway without a driver
    #[arg(long)]
    no_vulkan: bool,
}

fn main() -> std::io::Result<ExitCode> {
    let CommandLine { seed, count, failures, print, no_vulkan } = CommandLine::parse();
    if print {
        (seed..seed + count).for_each(|seed| println!("{}// -----", tilery_fuzz::generate(seed)));
        return Ok(ExitCode::SUCCESS);
    }
    let on_vulkan =
        !no_vulkan && tilery::vulkan_device().inspect_err(|error| println!("skipping Vulkan: {error}")).is_ok();
    let mut failed = 0;
    for seed in seed..seed + count {
        if let Err(failure) = tilery_fuzz::run(seed, on_vulkan) {
            let path = failures.join(format!("{seed}.mlir"));
            std::fs::create_dir_all(&failures)?;
            std::fs::write(&path, failure.program.to_string())?;
            println!("{}: {}", path.display(), failure.problem);
            failed += 1;
        }
    }
    println!("{} passed, {failed} failed", count - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
