//! Differential testing: random valid programs must give the same results on the interpreter, after each
//! single pass, and on each back end at each thread count.
//!
//! Floats hold small integers, NaN, infinities and signed zeros. Sums and products of those are exact in any
//! order, so results are compared bit for bit although the compiler may reorder them.

mod check;
mod generate;
mod program;

pub use generate::generate;
pub use program::Program;

/// The smallest part of a program on which something goes wrong, and what that is.
pub struct Failure {
    pub program: Program,
    pub problem: String,
}

/// Checks the program that `seed` stands for, on the Vulkan back end too if `on_vulkan`.
pub fn run(seed: u64, on_vulkan: bool) -> Result<(), Failure> {
    let program = generate(seed);
    let Err(problem) = check::check(&program, seed, on_vulkan) else { return Ok(()) };
    let smaller = program
        .parts()
        .find_map(|part| Some(Failure { problem: check::check(&part, seed, on_vulkan).err()?, program: part }));
    Err(smaller.unwrap_or(Failure { program, problem }))
}
