//! A short, seeded run of the random programs.

use std::io::Write;

fn check(seeds: std::ops::Range<u64>, on_vulkan: bool) {
    for seed in seeds {
        if let Err(failure) = tilery_fuzz::run(seed, on_vulkan) {
            panic!("program {seed}: {}\n{}", failure.problem, failure.program);
        }
    }
}

#[test]
fn the_first_programs_agree_everywhere() {
    check(0..200, false);
}

#[test]
fn the_next_programs_agree_everywhere() {
    check(200..400, false);
}

#[test]
fn some_programs_agree_on_vulkan_too() {
    match tilery::vulkan_device() {
        Ok(_) => check(400..460, true),
        Err(error) => {
            assert!(std::env::var_os("TILERY_SKIP_NOTHING").is_none(), "{error}");
            _ = writeln!(std::io::stderr(), "skipped: {error}");
        }
    }
}
