//! `tilery bench`. Each timed run is a whole call, from checking the inputs to owning the results.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use tilery::explain::{Explanation, KernelProfile, Profile};
use tilery::{Array, Error, Function, KernelTime, Limits};

use super::{Invocation, Progress, finish_printing};

/// Long enough for the threads to start and the caches to fill.
const WARM_UP: Duration = Duration::from_millis(30);
const MEASURE: Duration = Duration::from_millis(200);
const FEWEST_RUNS: usize = 5;
/// On a GPU, whose own clock varies little.
const MOST_PROFILED: usize = 100;

pub fn bench(invocation: &Invocation, as_json: bool, shows_kernels: bool) -> Result<(), Error> {
    let inputs = invocation.read_inputs()?;
    let start = Instant::now();
    let function = invocation.compile()?;
    let compile_ms = milliseconds(start.elapsed());
    let times = time(invocation, &function, &inputs)?;
    let (min, median, runs) = (milliseconds(times[0]), milliseconds(times[times.len() / 2]), times.len());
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
    if shows_kernels && function.statistics().is_some() {
        let profile = profile(invocation, &function, &inputs, &times)?.1;
        report["kernels"] = profile.kernels.iter().map(KernelProfile::to_json).collect();
        text += &format!("\n\n{profile}");
    } else if shows_kernels && let kernels @ [_, ..] = &function.profile(&inputs, runs.min(MOST_PROFILED))?[..] {
        let plan = |kernel: &KernelTime| kernel.plan.lines().map(String::from).collect::<Vec<_>>();
        let to_json = |kernel: &KernelTime| {
            let (ms, plan) = (milliseconds(kernel.time), plan(kernel));
            serde_json::json!({ "ms": ms, "launches": kernel.launches, "line": kernel.line, "plan": plan })
        };
        report["kernels"] = kernels.iter().map(to_json).collect();
        text += "\n\n       ms  runs  line   loops with their tiles";
        for kernel @ KernelTime { time, launches, line, .. } in kernels {
            text += &format!("\n{:9.4} {launches:5}  {line:<6} {}", milliseconds(*time), plan(kernel).join("; "));
        }
    }
    finish_printing(writeln!(io::stdout(), "{}", if as_json { report.to_string() } else { text }))
}

/// Writes the results of one call, and then gives the times of many, least first.
pub fn time(invocation: &Invocation, function: &Function, inputs: &[Array]) -> Result<Vec<Duration>, Error> {
    let _progress = Progress::new("Timing");
    let call = || function.call_printing_to(inputs, &mut io::sink());
    tilery::files::write(&invocation.outputs, &call()?)?;
    let repeat = |duration: Duration, fewest: usize| {
        let (begin, mut times) = (Instant::now(), Vec::new());
        while times.len() < fewest || begin.elapsed() < duration {
            let start = Instant::now();
            call()?;
            times.push(start.elapsed());
        }
        Ok::<_, Error>(times)
    };
    repeat(WARM_UP, 1)?;
    let mut times = repeat(MEASURE, FEWEST_RUNS)?;
    times.sort();
    Ok(times)
}

/// Times each kernel in as many calls as there are `times`, and measures the machine's limits.
pub fn profile(
    invocation: &Invocation,
    function: &Function,
    inputs: &[Array],
    times: &[Duration],
) -> Result<(Explanation, Profile), Error> {
    let options = invocation.options();
    let explanation = Explanation::new(function, &options, !invocation.unchecked)?;
    let _progress = Progress::new("Profiling");
    let profile = explanation.profile(function, inputs, times.len(), Limits::measure(&options)?)?;
    Ok((explanation, profile))
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
