//! An `opt` command of one's own, which needs no code generator.

fn main() -> std::process::ExitCode {
    let driver =
        tilery_opt::Driver { registry: tilery_dialects::registry().clone(), passes: tilery_passes::passes().collect() };
    driver.main(&std::env::args().skip(1).collect::<Vec<_>>())
}
