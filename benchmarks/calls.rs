//! What a call costs from Rust: `cargo run --release -p tilery-examples --bin call-cost`.
//!
//! The kernel adds four floats, so nearly all of the time is the call's.

use std::hint::black_box;
use std::time::Instant;

use tilery::{Error, Module, Options, View};

fn main() -> Result<(), Error> {
    for size in ["4", "?"] {
        let ty = format!("tensor<{size}xf32>");
        let text =
            format!("func.func @main(%a: {ty}, %b: {ty}) -> {ty} {{ %c = arith.addf %a, %b : {ty} return %c : {ty} }}");
        let (add, x, mut y) = (Module::parse(&text)?.compile(&Options::default())?, [1f32; 4], [0f32; 4]);
        let inputs = || Ok::<_, Error>([View::new(&[4], black_box(&x))?, View::new(&[4], black_box(&x))?]);
        let new = nanoseconds(|| add.call_into(&mut inputs()?, &mut []))?;
        let own = nanoseconds(|| add.call_into(&mut inputs()?, &mut [Some(View::new_mut(&[4], &mut y)?)]))?;
        println!("{ty}: {new:.0} ns with a new result, {own:.0} ns into the caller's");
    }
    Ok(())
}

/// The median of some rounds.
fn nanoseconds<T>(mut call: impl FnMut() -> Result<T, Error>) -> Result<f64, Error> {
    const CALLS: u32 = 20_000;
    let mut rounds = [0.0; 21];
    for round in &mut rounds {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call().map(|results| drop(black_box(results))))?;
        *round = start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS);
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[rounds.len() / 2])
}
