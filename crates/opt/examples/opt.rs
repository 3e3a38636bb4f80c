//! An `opt` command of one's own, which needs no code generator.

fn main() -> std::process::ExitCode {
    tilery_opt::Driver::default().main(&std::env::args().skip(1).collect::<Vec<_>>())
}
