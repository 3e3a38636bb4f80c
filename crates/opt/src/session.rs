//! Taking one input through the parser, the passes and the printer.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tilery_interp::equivalence;
use tilery_ir::parse::{ParseOptions, parts};
use tilery_ir::print::{PrintOptions, print};
use tilery_ir::verify::verify;
use tilery_ir::{Diagnostic, Ir, Op, Registry, Source, Traits};
use tilery_passes::{Options, Pass, scalar, structured};

use crate::flags::{Action, Settings};
use crate::pipeline::Step;
use crate::terminal::{Progress, highlight};

pub(crate) struct Session<'a> {
    registry: &'a Arc<Registry>,
    settings: &'a Settings,
    source: &'a Arc<Source>,
    printing: PrintOptions,
    stderr: &'a mut dyn Write,
    times: Vec<(&'static str, Duration)>,
}

impl<'a> Session<'a> {
    pub fn new(
        registry: &'a Arc<Registry>,
        settings: &'a Settings,
        source: &'a Arc<Source>,
        stderr: &'a mut dyn Write,
    ) -> Self {
        let printing =
            PrintOptions { locations: settings.prints_locations.then(|| source.clone()), ..settings.printing.clone() };
        Session { registry, settings, source, printing, stderr, times: Vec::new() }
    }

    /// Says whether every part of the input came through as it should.
    pub fn process(&mut self, out: &mut (dyn Write + Send)) -> io::Result<bool> {
        let marker = self.settings.split_marker.as_deref().filter(|_| !self.source.is_bytecode());
        let (mut is_clean, mut last) = (true, None);
        for (index, part) in parts(self.source.bytes(), marker).into_iter().enumerate() {
            if let Some(marker) = marker.filter(|_| index > 0) {
                writeln!(out, "{marker}")?;
            }
            let error = match self.transform(part.clone()) {
                Ok(ir) => self.finish(last.insert(ir), out)?.err(),
                Err(error) => Some(error),
            };
            let errors = match self.settings.expectations {
                Some(matching) => matching.compare(self.source, part, error),
                None => error.into_iter().collect(),
            };
            for error in errors {
                is_clean = false;
                out.flush()?;
                let shown = self.source.render(&error);
                _ = writeln!(self.stderr, "{}", if self.settings.ends_process { highlight(&shown) } else { shown });
            }
        }
        if self.settings.is_timed {
            _ = self.report_times();
        }
        if self.settings.ends_process {
            // Freeing a large module op by op takes a tenth of the time that reading it took.
            std::mem::forget(last);
        }
        Ok(is_clean)
    }

    fn transform(&mut self, part: Range<usize>) -> Result<Ir, Diagnostic> {
        let Settings { dumps, checks_semantics, ends_process, .. } = self.settings;
        let is_silent = dumps.before.is_empty() && dumps.after.is_empty() && !dumps.on_failure && !checks_semantics;
        let _progress = (*ends_process && is_silent).then(|| Progress::new("Transforming"));
        let reading = ParseOptions { range: Some(part), ..self.settings.reading.clone() };
        let mut ir = self.timed("(parse)", |s| tilery_bytecode::read(s.source, s.registry, &reading))?;
        let root = ir.root();
        self.run_steps(&mut ir, &[root], &self.settings.pipeline)?;
        Ok(ir)
    }

    fn finish(&mut self, ir: &mut Ir, out: &mut (dyn Write + Send)) -> io::Result<Result<(), Diagnostic>> {
        if let Action::Run(entry) = &self.settings.action {
            return Ok(self.timed("(run)", |s| interpret(ir, entry, s.settings.checks_leaks, out)));
        }
        if self.settings.emits_bytecode {
            return self.timed("(print)", |s| tilery_bytecode::write(ir, Some(s.source), out)).map(Ok);
        }
        self.timed("(print)", |s| print(ir, ir.root(), &s.printing, out))?;
        writeln!(out).map(Ok)
    }

    fn run_steps(&mut self, ir: &mut Ir, targets: &[Op], steps: &[Step]) -> Result<(), Diagnostic> {
        for step in steps {
            match step {
                Step::Pass(pass, options) => self.run_pass(ir, targets, pass, options)?,
                Step::Nested(name, steps) => {
                    let is_chosen =
                        |&op: &Op| ir.name(op) == name || (name == "any" && ir.def(op).has(Traits::ISOLATED));
                    let inner: Vec<Op> = targets.iter().flat_map(|&op| ir.children(op)).filter(is_chosen).collect();
                    self.run_steps(ir, &inner, steps)?;
                }
            }
        }
        Ok(())
    }

    fn run_pass(
        &mut self,
        ir: &mut Ir,
        targets: &[Op],
        pass: &'static Pass,
        options: &Options,
    ) -> Result<(), Diagnostic> {
        let dumps = &self.settings.dumps;
        let is_listed = |names: &[String]| names.iter().any(|name| name == "all" || name == pass.name);
        let original = self.settings.checks_semantics.then(|| (runnable(ir), self.text_of(ir, ir.root())));
        for &target in targets {
            if ir.is_erased(target) {
                continue;
            }
            let shown = if dumps.whole_module { ir.root() } else { target };
            if is_listed(&dumps.before) {
                self.dump("Before", pass, &self.text_of(ir, shown));
            }
            let before = (dumps.only_changes && is_listed(&dumps.after)).then(|| self.text_of(ir, shown));
            let outcome = self.timed(pass.name, |_| (pass.run)(ir, target, options));
            if outcome.is_err() && dumps.on_failure {
                self.dump("After Failed", pass, &self.text_of(ir, shown));
            }
            outcome?;
            let after = is_listed(&dumps.after).then(|| self.text_of(ir, shown));
            if let Some(after) = after.filter(|after| before.as_ref() != Some(after)) {
                self.dump("After", pass, &after);
            }
        }
        if !self.settings.skips_verifier {
            let blame =
                |error: Diagnostic| Diagnostic::new(error.loc, format!("after the pass '{}', {error}", pass.name));
            self.timed("(verify)", |_| verify(ir)).map_err(blame)?;
        }
        if let Some((original, _)) = original.filter(|(_, text)| *text != self.text_of(ir, ir.root())) {
            let blame = |error: Diagnostic| Diagnostic::new(error.loc, format!("the pass '{}' {error}", pass.name));
            for skipped in
                self.timed("(check)", |_| equivalence::compare_modules(&original, &runnable(ir))).map_err(blame)?
            {
                let (line, column) = self.source.line_and_column(skipped.loc);
                _ = writeln!(
                    self.stderr,
                    "{}:{line}:{column}: note: around '{}', {skipped}",
                    self.source.name(),
                    pass.name
                );
            }
        }
        Ok(())
    }

    fn text_of(&self, ir: &Ir, op: Op) -> Vec<u8> {
        let printing =
            PrintOptions { local_scope: self.printing.local_scope || op != ir.root(), ..self.printing.clone() };
        let mut text = Vec::new();
        print(ir, op, &printing, &mut text).expect("a vector takes any text");
        text
    }

    fn dump(&mut self, when: &str, pass: &Pass, text: &[u8]) {
        let heading = format!("// -----// IR Dump {when} ({}) //----- //\n", pass.name);
        _ = self.stderr.write_all(&[heading.as_bytes(), text, b"\n"].concat());
    }

    fn timed<T>(&mut self, name: &'static str, work: impl FnOnce(&Self) -> T) -> T {
        let (start, result) = (Instant::now(), work(self));
        match self.times.iter_mut().find(|entry| entry.0 == name) {
            Some(entry) => entry.1 += start.elapsed(),
            None => self.times.push((name, start.elapsed())),
        }
        result
    }

    fn report_times(&mut self) -> io::Result<()> {
        let total: Duration = self.times.iter().map(|entry| entry.1).sum();
        writeln!(self.stderr, "Execution time report\n   seconds   share  step")?;
        for (name, time) in self.times.iter().copied().chain([("Total", total)]) {
            let share = 100.0 * time.div_duration_f64(total);
            writeln!(self.stderr, "{:10.4} {share:6.1}%  {name}", time.as_secs_f64())?;
        }
        Ok(())
    }
}

/// A copy in which the runner's printing functions have a meaning, where that can be done.
fn runnable(ir: &Ir) -> Ir {
    let mut copy = ir.clone();
    let root = copy.root();
    structured::lower_tm_tensor(&mut copy, root);
    // The calls that are left make their callers impossible to run, which is reported for each.
    _ = scalar::lower_runner_calls(&mut copy, root);
    copy
}

fn interpret(ir: &mut Ir, entry: &str, checks_leaks: bool, out: &mut (dyn Write + Send)) -> Result<(), Diagnostic> {
    let root = ir.root();
    structured::lower_tm_tensor(ir, root);
    scalar::lower_runner_calls(ir, root)?;
    match tilery_interp::run(ir, entry, Vec::new(), out)?.leaks[..] {
        [loc, ..] if checks_leaks => Err(Diagnostic::new(loc, "this buffer is never freed")),
        _ => Ok(()),
    }
}
