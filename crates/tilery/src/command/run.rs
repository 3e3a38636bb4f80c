//! `tilery run`

use std::io::{self, BufWriter, IsTerminal, Write};

use tilery::Error;

use super::{Invocation, Progress, finish_printing};

pub fn run(invocation: &Invocation) -> Result<(), Error> {
    let (inputs, function) = (invocation.read_inputs()?, invocation.compile()?);
    let mut out = BufWriter::with_capacity(if io::stdout().is_terminal() { 0 } else { 1 << 16 }, io::stdout());
    let results = function.call_printing_to(&inputs, &mut UntilPrinting(Some(Progress::new("Running")), &mut out));
    finish_printing(out.flush())?;
    let results = results?;
    tilery::files::write(&invocation.outputs, &results)?;
    let mut shown = results.iter().zip(function.results()).filter(|_| invocation.outputs.is_empty());
    let printed = shown.try_for_each(|(array, ty)| match ty.is_shaped() {
        true => writeln!(out, "{}\n{array}", array.ty()),
        false => writeln!(out, "{array}"),
    });
    // The system takes the memory back faster than it could be freed piece by piece.
    std::mem::forget(function);
    finish_printing(printed.and_then(|()| out.flush()))
}

/// Shows progress until the program prints, which is a sign of life itself.
struct UntilPrinting<W>(Option<Progress>, W);

impl<W: Write> Write for UntilPrinting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 = None;
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}
