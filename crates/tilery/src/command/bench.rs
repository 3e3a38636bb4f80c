//! `tilery bench`. Each timed run is a whole call, from checking the inputs to owning the results.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use tilery::Error;

use super::{Invocation, finish_printing};

/// Long enough for the threads to start and the caches to fill.
const WARM_UP: Duration = Duration::from_millis(30);
const MEASURE: Duration = Duration::from_millis(200);
const FEWEST_RUNS: usize = 5;

pub fn bench(invocation: &Invocation, as_json: bool, shows_kernels: bool) -> Result<(), Error> {
    let inputs = invocation.read_inputs()?;
    let start = Instant::now();
    let function = invocation.compile()?;
    let compile_ms = milliseconds(start.elapsed());
    let call = || function.call_printing_to(&inputs, &mut io::sink());
    tilery::files::write(&invocation.outputs, &call()?)?;
    let time = |duration: Duration, fewest: usize| {
        let (begin, mut times) = (Instant::now(), Vec::new());
        while times.len() < fewest || begin.elapsed() < duration {
            let start = Instant::now();
            call()?;
            times.push(milliseconds(start.elapsed()));
        }
        Ok::<_, Error>(times)
    };
    time(WARM_UP, 1)?;
    let mut times = time(MEASURE, FEWEST_RUNS)?;
    times.sort_by(f64::total_cmp);
    let (min, median, runs) = (times[0], times[times.len() / 2], times.len());
    let mut report =
        serde_json::json!({ "compile_ms": compile_ms, "run_ms": { "min": min, "median": median }, "runs": runs });
    let mut text =
        format!("compile  {compile_ms:.2} ms\nrun      {median:.4} ms median, {min:.4} ms least, of {runs} runs");
    if let Some(code) = function.statistics() {
        report["functions"] = serde_json::json!({ "x86": code.x86_functions, "cranelift": code.cranelift_functions });
        report["spills_in_loops"] = code.spills_in_loops.into();
        text += &format!(
            "\ncode     {} bytes; functions: {} by the x86 emitter, {} by Cranelift",
            code.code_bytes, code.x86_functions, code.cranelift_functions
        );
    }
    for kernel in if shows_kernels { function.profile(&inputs, runs)? } else { Vec::new() } {
        let plan = kernel.plan.replace('\n', "; ");
        text +=
            &format!("\n{:8.4} ms {:3} x  line {:<5} {plan}", milliseconds(kernel.time), kernel.launches, kernel.line);
    }
    finish_printing(writeln!(io::stdout(), "{}", if as_json { report.to_string() } else { text }))
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
