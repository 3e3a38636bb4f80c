//! Lowers the programs to the llvm dialect with `tilery opt`, and runs them in MLIR's runner.

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};

const RUNNER: &str = "mlir-runner-22";
const LIBRARIES: &str = "/usr/lib/llvm-22/lib";
const PASSES: [&str; 8] = [
    "--tm-tensor-to-loops",
    "--fix-vector-scale",
    "--lower-ml-program-globals",
    "--linalg-decompose",
    "--convert-tensor-to-linalg",
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--test-lower-to-llvm",
];
/// Nothing is checked at run time, and these ops have no conversion.
const LEFT_OUT: [&str; 5] = ["// ERROR:", " rt.", ".dma_start", "arith.scaling_", "transform."];

pub fn trials(root: &Path, programs: &[PathBuf]) -> Vec<Trial> {
    let is_skipped =
        std::env::var_os("TILERY_SKIP_NOTHING").is_none() && Command::new(RUNNER).arg("--version").output().is_err();
    let is_lowered = |path: &&PathBuf| {
        let text = std::fs::read_to_string(path).unwrap();
        !path.starts_with(root.join("kernels")) && !LEFT_OUT.iter().any(|mark| text.contains(mark))
    };
    let trial = |path: &PathBuf| {
        let (name, path) = (format!("{} in mlir-runner", path.strip_prefix(root).unwrap().display()), path.clone());
        Trial::test(name, move || check(&path)).with_ignored_flag(is_skipped)
    };
    programs.iter().filter(is_lowered).map(trial).collect()
}

fn check(path: &Path) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let lowered = folder.path().join("lowered.mlir");
    output_of(Command::new(env!("CARGO_BIN_EXE_tilery")).arg("opt").arg(path).args(PASSES).arg("-o").arg(&lowered))?;
    let libraries = std::fs::read_dir(LIBRARIES)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let libraries = libraries
        .filter(|name| name.starts_with("libmlir_runner_utils.so") || name.starts_with("libmlir_c_runner_utils.so"));
    let flags = libraries.map(|name| format!("-shared-libs={LIBRARIES}/{name}"));
    super::compare(
        path,
        output_of(Command::new(RUNNER).arg("-entry-point-result=void").args(flags).arg(lowered))?,
        Ok(()),
    )
}

fn output_of(command: &mut Command) -> Result<Vec<u8>, Failed> {
    let output = command.output()?;
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}
