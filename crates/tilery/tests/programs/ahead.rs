//! Compiles programs ahead of time, links them with only the C library, and runs them, under qemu if need be.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use libtest_mimic::{Failed, Trial};
use tilery::{Emit, Module, Options};

struct Platform {
    architecture: &'static str,
    loader: &'static str,
    emulator: &'static [&'static str],
    /// The object of [`DRIVER`].
    driver: OnceLock<Result<Vec<u8>, String>>,
}

static X86: Platform = Platform::new("x86_64", "/lib64/ld-linux-x86-64.so.2", &[]);
static ARM: Platform = Platform::new("aarch64", "/lib/ld-linux-aarch64.so.1", &["qemu-aarch64"]);
static RISCV: Platform = Platform::new(
    "riscv64",
    "/lib/ld-linux-riscv64-lp64d.so.1",
    &["qemu-riscv64", "-cpu", "rv64,v=true,vlen=256,vext_spec=v1.0"],
);
static POWER: Platform = Platform::new("powerpc64le", "/lib64/ld64.so.2", &["qemu-ppc64le"]);

/// Calls `@main`, and prints its error.
const DRIVER: &str = r#"
@format = constant [3 x i8] c"%s\00"
declare ptr @tilery_main(ptr)
declare i32 @dprintf(i32, ptr, ...)
define i32 @main() {
  %results = alloca [1024 x i64]
  %error = call ptr @tilery_main(ptr %results)
  %fine = icmp eq ptr %error, null
  br i1 %fine, label %done, label %report
report:
  call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @format, ptr %error)
  br label %done
done:
  ret i32 0
}"#;

pub fn trials(root: &Path, programs: &[PathBuf]) -> Vec<Trial> {
    let is_demanded = std::env::var_os("TILERY_SKIP_NOTHING").is_some();
    let has_llvm = ["llc-22", "ld.lld-22"].iter().all(|tool| Command::new(tool).arg("--version").output().is_ok());
    let mut trials = Vec::new();
    let mut add = |platform: &'static Platform, emit: Emit, path: &PathBuf| {
        let name = format!("{} as {emit:?} for {}", path.strip_prefix(root).unwrap().display(), platform.architecture);
        let is_skipped = !(is_demanded || (has_llvm && platform.is_installed()));
        let path = path.clone();
        trials.push(Trial::test(name, move || platform.check(&path, emit)).with_ignored_flag(is_skipped));
    };
    for path in programs {
        [&X86, &ARM].into_iter().for_each(|platform| add(platform, Emit::Obj, path));
        [&X86, &ARM, &RISCV, &POWER].into_iter().for_each(|platform| add(platform, Emit::Llvm, path));
    }
    let instructions = [
        ("strided loads", &RISCV, "vector/strided_recurrences.mlir", "vlse32.v"),
        ("strided stores", &RISCV, "vector/strided_recurrences.mlir", "vsse32.v"),
        ("a splat", &POWER, "vector/strided_recurrences.mlir", "splt"),
    ];
    for (what, platform, file, instruction) in instructions {
        let path = root.join(file);
        let test = move || {
            let folder = tempfile::tempdir()?;
            let assembly = platform.llc(folder.path(), &platform.compile(&path, Emit::Llvm)?, "asm")?;
            if String::from_utf8(assembly)?.contains(instruction) {
                Ok(())
            } else {
                Err(format!("no {instruction}").into())
            }
        };
        let name = format!("the assembly for {} has {what}", platform.architecture);
        trials.push(Trial::test(name, test).with_ignored_flag(!(is_demanded || has_llvm)));
    }
    trials
}

impl Platform {
    const fn new(architecture: &'static str, loader: &'static str, emulator: &'static [&'static str]) -> Platform {
        Platform { architecture, loader, emulator, driver: OnceLock::new() }
    }

    fn triple(&self) -> String {
        format!("{}-linux-gnu", self.architecture)
    }

    /// Where Debian keeps the C library.
    fn libraries(&self) -> PathBuf {
        let triple = self.triple();
        if self.emulator.is_empty() { format!("/usr/lib/{triple}") } else { format!("/usr/{triple}/lib") }.into()
    }

    fn is_installed(&self) -> bool {
        let runs = |emulator: &&str| Command::new(emulator).arg("--version").output().is_ok();
        self.libraries().join("crt1.o").exists() && self.emulator.first().is_none_or(runs)
    }

    fn compile(&self, path: &Path, emit: Emit) -> Result<Vec<u8>, tilery::Error> {
        let (options, mut bytes) = (Options { threads: 3, miniature: 256, ..Options::default() }, Vec::new());
        let artifact = Module::open(path)?.compile_ahead(&options, emit, Some(&self.triple()), true)?;
        artifact.write(&mut bytes).expect("a vector takes any bytes");
        Ok(bytes)
    }

    fn llc(&self, folder: &Path, text: &[u8], kind: &str) -> Result<Vec<u8>, String> {
        std::fs::write(folder.join("in.ll"), text).map_err(|error| error.to_string())?;
        let features = if self.architecture == "riscv64" { "-mattr=+d" } else { "-mattr=" };
        let flags = ["-O1", "-mtriple", &self.triple(), features, "-filetype", kind, "-o", "-", "in.ll"];
        Ok(succeed(Command::new("llc-22").current_dir(folder).args(flags))?.stdout)
    }

    fn check(&self, path: &Path, emit: Emit) -> Result<(), Failed> {
        let is_refused = std::fs::read_to_string(path)?.contains("// NOT AHEAD OF TIME");
        let compiled = match self.compile(path, emit) {
            Err(error) if is_refused && error.to_string().contains("ahead of time") => return Ok(()),
            Ok(_) if is_refused => return Err("it compiles after all".into()),
            compiled => compiled?,
        };
        let temporary = tempfile::tempdir()?;
        let (folder, libraries) = (temporary.path(), self.libraries());
        let object = if emit == Emit::Llvm { self.llc(folder, &compiled, "obj")? } else { compiled };
        std::fs::write(folder.join("program.o"), object)?;
        std::fs::write(
            folder.join("driver.o"),
            self.driver.get_or_init(|| self.llc(folder, DRIVER.as_bytes(), "obj")).clone()?,
        )?;
        let mut link = Command::new("ld.lld-22");
        link.current_dir(folder).args(["--threads=1", "driver.o", "program.o", "--dynamic-linker", self.loader]);
        succeed(link.args(["crt1.o", "crti.o", "libm.so.6", "libc.so.6", "crtn.o"].map(|file| libraries.join(file))))?;
        let mut run = Command::new(self.emulator.first().map_or(folder.join("a.out"), PathBuf::from));
        if let [_, flags @ ..] = self.emulator {
            run.args(flags).arg("-L").arg(libraries.join("..")).arg(folder.join("a.out"));
        }
        let output = succeed(&mut run)?;
        let error = String::from_utf8(output.stderr)?;
        crate::compare(path, output.stdout, if error.is_empty() { Ok(()) } else { Err(error) })
    }
}

fn succeed(command: &mut Command) -> Result<std::process::Output, String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let complaint = format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    if output.status.success() { Ok(output) } else { Err(complaint) }
}
