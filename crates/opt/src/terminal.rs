//! What a person at a terminal gets and a pipe does not: colour, and a sign of life during long work.

use std::io::{IsTerminal, Write, stderr};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

fn is_watched() -> bool {
    stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// An error as it is to be written to standard error: with its place in bold and the word "error" in red.
pub fn highlight(error: &str) -> String {
    let has_colour = is_watched() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    match error.split_once("error:").filter(|_| has_colour) {
        Some((place, rest)) => format!("\x1b[1m{place}\x1b[31merror:\x1b[0m{rest}"),
        None => error.to_owned(),
    }
}

/// A bar on standard error, from a second after it is made until it is dropped. Nothing else may be printed meanwhile.
///
/// How long a program runs cannot be known, so the bar shows that time passes and not how much is left.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn new(label: &'static str) -> Progress {
        const WIDTH: usize = 24;
        let (start, (sender, receiver)) = (Instant::now(), mpsc::channel());
        let draw = move || {
            let mut frames = 0usize;
            let pause = |frames| Duration::from_millis(if frames == 0 { 1000 } else { 100 });
            while receiver.recv_timeout(pause(frames)) == Err(RecvTimeoutError::Timeout) {
                let (before, seconds) = (WIDTH - (frames % (2 * WIDTH)).abs_diff(WIDTH), start.elapsed().as_secs());
                _ = write!(stderr(), "\r{label} [{:before$}===={:after$}] {seconds} s", "", "", after = WIDTH - before);
                frames += 1;
            }
            if frames > 0 {
                _ = write!(stderr(), "\r\x1b[K");
            }
        };
        Progress(is_watched().then(|| thread::Builder::new().spawn(draw).ok()).flatten().map(|thread| (sender, thread)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}
