//! A short, seeded run of the random programs.

fn check(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        if let Err(failure) = tilery_fuzz::run(seed) {
            panic!("program {seed}: {}\n{}", failure.problem, failure.program);
        }
    }
}

#[test]
fn the_first_programs_agree_everywhere() {
    check(0..200);
}

#[test]
fn the_next_programs_agree_everywhere() {
    check(200..400);
}
