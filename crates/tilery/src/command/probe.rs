//! `tilery probe`.

use std::io::{self, Write};

use serde_json::json;
use tilery::{Bandwidth, Error, Limits, Options};

use super::{Progress, finish_printing};

pub fn probe(options: &Options, as_json: bool) -> Result<(), Error> {
    let progress = Progress::new("Measuring");
    let limits = Limits::measure(options)?;
    drop(progress);
    let read =
        |read: &Bandwidth| json!({ "level": read.level, "bytes": read.bytes, "gb_s": read.bytes_per_second / 1e9 });
    let reads: Vec<_> = limits.bandwidths.iter().map(read).collect();
    let report = json!({ "threads": options.threads, "gflop_s": limits.flops / 1e9, "reads": reads });
    let mut text = format!("threads  {:8}\nf32      {:8.1} GFLOP/s", options.threads, limits.flops / 1e9);
    for read in &limits.bandwidths {
        let (level, speed) = (read.level, read.bytes_per_second / 1e9);
        text += &format!("\n{level:8} {speed:8.1} GB/s, reading {} KB in each thread", read.bytes >> 10);
    }
    finish_printing(writeln!(io::stdout(), "{}", if as_json { report.to_string() } else { text }))
}
