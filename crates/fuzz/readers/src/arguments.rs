//! The small languages of the command line: array literals, pass pipelines and pass options.

#![no_main]

use tilery_opt::{Driver, Streams};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A literal may rightly ask for a huge splat, and any text may name a file; neither is the reader's work.
    let sizes = text.split(['x', '=']).filter_map(|size| size.trim().parse::<f64>().ok());
    if sizes.product::<f64>() < 1e3 && text.contains('=') && !text.contains('/') {
        let _ = tilery::files::read(text).map(|arrays| arrays[0].to_string());
    }
    for argument in [format!("--pass-pipeline={text}"), format!("--one-shot-bufferize={text}")] {
        let streams = Streams { stdin: &mut &b"module {}"[..], stdout: &mut std::io::sink(), stderr: &mut std::io::sink() };
        Driver::default().run(&[argument], streams);
    }
});
