//! Checks that a transformation kept the meaning of each function, by running it on seeded inputs.
//!
//! Poison may become any value. Floats may differ by rounding, as sums may be reordered, but NaN and
//! the infinities must stay what they are.

use tilery_dialects::func::Func;
use tilery_dialects::scalar;
use tilery_ir::{DYNAMIC, Diagnostic, Ir, Symbols, Type};

use crate::machine::TOO_LONG;
use crate::{Array, Datum, Finished, Run, run_with_limit};

/// The size of every dynamic dimension, and the greatest index, in each trial. Dimensions must often
/// agree with each other, and small indices are the likeliest to be in bounds.
const TRIALS: [(i64, u64); 6] = [(4, 1), (3, 3), (1, 0), (8, 4), (2, 2), (16, 0)];
const MOST_ELEMENTS: usize = 1 << 18;
const MOST_STEPS: u64 = 100_000;

/// Compares the top-level functions that both modules have. The error completes a sentence that starts
/// with the transformation; each note names a function that could not be compared.
pub fn compare_modules(before: &Ir, after: &Ir) -> Result<Vec<Diagnostic>, Diagnostic> {
    let (symbols, mut notes) = (Symbols::of(after, after.root()), Vec::new());
    for old in
        before.ops(before.top()).filter_map(|op| before.get::<Func>(op)).filter(|func| func.entry(before).is_some())
    {
        let Some(new) = symbols.get(old.name(before)).and_then(|op| after.get::<Func>(op)) else { continue };
        let report = |text: String| Diagnostic::new(before.loc(old), text);
        match compare_functions((before, old), (after, new)) {
            Verdict::Same => {}
            Verdict::Unknown(why) => notes.push(report(format!("@{} was not compared: {why}", old.name(before)))),
            Verdict::Changed(how) => return Err(report(format!("changes @{}: {how}", old.name(before)))),
        }
    }
    Ok(notes)
}

enum Verdict {
    Same,
    Unknown(String),
    Changed(String),
}

fn compare_functions((before, old): (&Ir, Func), (after, new): (&Ir, Func)) -> Verdict {
    let is_like = |a: &[Type], b: &[Type]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.element() == b.element() && a.rank() == b.rank())
    };
    let (inputs, results) = (old.inputs(before), old.result_types(before));
    if !is_like(inputs, new.inputs(after)) || !is_like(results, new.result_types(after)) {
        return Verdict::Unknown("its signature has changed".to_owned());
    }
    let is_large = |value| before.type_of(value).element_count().is_some_and(|count| count > MOST_ELEMENTS);
    if before.any_op(old.op, &mut |op| before.values_defined_by(op).any(is_large)) {
        return Verdict::Unknown(format!("it has a value of more than {MOST_ELEMENTS} elements"));
    }
    let mut failures = Vec::new();
    let trials = &TRIALS[..if inputs.is_empty() { 1 } else { TRIALS.len() }];
    for (seed, &trial) in (0..).zip(trials) {
        let mut random = Random(seed);
        let arguments = match inputs.iter().map(|&ty| random.argument(ty, trial)).collect::<Run<Vec<_>>>() {
            Ok(arguments) => arguments,
            Err(fault) => return Verdict::Unknown(format!("it {fault}")),
        };
        let (mut old_text, mut new_text) = (Vec::new(), Vec::new());
        let expected = match run_with_limit(before, old, arguments.clone(), MOST_STEPS, &mut old_text) {
            Ok(finished) => finished,
            Err(error) => {
                // Other inputs would most likely take as long.
                if error.message.ends_with(TOO_LONG) && failures.len() as u64 == seed {
                    return Verdict::Unknown(error.message);
                }
                failures.push(error.message);
                continue;
            }
        };
        // Lowering turns single ops into loops of many steps.
        let difference = match run_with_limit(after, new, arguments.clone(), 100 * MOST_STEPS, &mut new_text) {
            Ok(found) => {
                outcome_difference(&expected, &found, results).or_else(|| text_difference(&old_text, &new_text))
            }
            Err(error) if error.message.contains("cannot be interpreted") => return Verdict::Unknown(error.message),
            Err(error) => Some(format!("now {error}")),
        };
        if let Some(difference) = difference {
            let shown: Vec<String> = arguments.iter().zip(inputs).map(|(argument, &ty)| show(argument, ty)).collect();
            return Verdict::Changed(format!("{difference}, for the inputs ({})", shown.join(", ")));
        }
    }
    if failures.len() < trials.len() { Verdict::Same } else { Verdict::Unknown(failures.swap_remove(0)) }
}

fn outcome_difference(expected: &Finished, found: &Finished, types: &[Type]) -> Option<String> {
    let result = |(index, &ty): (usize, &Type)| {
        let [expected, found] = [expected, found].map(|finished| finished.results[index].clone().into_array(ty).ok());
        Some(format!("result {index} {}", difference(&expected?, &found?)?))
    };
    let argument = |(index, pair): (usize, (&Option<Array>, &Option<Array>))| {
        Some(format!("argument {index} {}", difference(pair.0.as_ref()?, pair.1.as_ref()?)?))
    };
    let mut arguments = expected.arguments.iter().zip(&found.arguments).enumerate();
    types.iter().enumerate().find_map(result).or_else(|| arguments.find_map(argument))
}

/// How `found` fails to be an allowed outcome where `expected` is the reference, if it does.
pub fn difference(expected: &Array, found: &Array) -> Option<String> {
    if expected.shape() != found.shape() {
        return Some(format!("has the shape {:?} instead of {:?}", found.shape(), expected.shape()));
    }
    let ty = expected.element().element();
    let count = if expected.is_splat() && found.is_splat() { expected.len().min(1) } else { expected.len() };
    (0..count).find_map(|position| match (expected.get(position), found.get(position)) {
        (Datum::Array(expected), Datum::Array(found)) => difference(&expected, &found),
        (expected, found) => {
            let expected = expected.scalar()?;
            let is_right = found.scalar().is_some_and(|found| is_close(expected, found, ty));
            (!is_right)
                .then(|| format!("has {} instead of {} at {position}", show(&found, ty), scalar::format(expected, ty)))
        }
    })
}

fn is_close(expected: u128, found: u128, ty: Type) -> bool {
    if let Some(part) = ty.complex_part() {
        let ([a, b], [c, d]) = (scalar::split(expected, part), scalar::split(found, part));
        return is_close(a, c, part) && is_close(b, d, part);
    }
    let Some(kind) = ty.float_kind() else { return expected == found };
    let tolerance = 0.5f64.powi(kind.mantissa_bits().min(23) as i32 / 2 + 1);
    are_close(kind.decode(expected), kind.decode(found), tolerance)
}

fn are_close(x: f64, y: f64, tolerance: f64) -> bool {
    x == y || (x.is_nan() && y.is_nan()) || (x.is_finite() && (x - y).abs() <= tolerance * x.abs().max(1.0))
}

fn text_difference(expected: &[u8], found: &[u8]) -> Option<String> {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        // Where a buffer lies is not part of a program's meaning.
        let lines = text.lines().filter(|line| !line.contains("base@"));
        lines.flat_map(|line| line.split([' ', ',', '[', ']'])).filter(|word| !word.is_empty()).chain(["nothing"])
    }
    let (expected, found) = (String::from_utf8_lossy(expected), String::from_utf8_lossy(found));
    let is_allowed = |a: &str, b: &str| {
        let are_fractions = a.parse::<i128>().is_err() || b.parse::<i128>().is_err();
        a == b
            || a == "poison"
            || (are_fractions && a.parse().ok().zip(b.parse().ok()).is_some_and(|(a, b)| are_close(a, b, 1e-3)))
    };
    let first = words(&expected).zip(words(&found)).find(|(a, b)| !is_allowed(a, b));
    first.map(|(expected, found)| format!("it prints {found} instead of {expected}"))
}

fn show(datum: &Datum, ty: Type) -> String {
    const MOST_SHOWN: usize = 16;
    let Datum::Array(array) = datum else {
        return datum.scalar().map_or("poison".to_owned(), |bits| scalar::format(bits, ty));
    };
    let shown: Vec<String> =
        (0..array.len().min(MOST_SHOWN)).map(|position| show(&array.get(position), array.element())).collect();
    format!("{:?} of [{}{}]", array.shape(), shown.join(", "), if array.len() > MOST_SHOWN { ", .." } else { "" })
}

/// A linear congruential generator, of which the high bits are used.
struct Random(u64);

impl Random {
    fn up_to(&mut self, greatest: u64) -> u64 {
        self.0 = self.0.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (self.0 >> 33) % (greatest + 1)
    }

    fn argument(&mut self, ty: Type, trial @ (dynamic_size, greatest_index): (i64, u64)) -> Run<Datum> {
        if ty.is_shaped() && !ty.is_scalable() {
            let shape = if ty.is_ranked() { ty.shape() } else { &[DYNAMIC] };
            let shape: Vec<i64> = shape.iter().map(|&size| if size == DYNAMIC { dynamic_size } else { size }).collect();
            if Type::tensor(&shape, ty.element()).element_count().is_none_or(|count| count > MOST_ELEMENTS) {
                return Err(format!("takes {ty}, which is too large").into());
            }
            return Array::from_fn(&shape, ty.element(), |_| self.argument(ty.element(), trial)).map(Datum::Array);
        }
        // Small multiples of a quarter keep most sums exact.
        let mut real = |ty: Type| Some(ty.float_kind()?.encode(self.up_to(24) as f64 / 4.0 - 2.0));
        let bits = match ty.complex_part() {
            _ if !scalar::is_supported(ty) => None,
            Some(part) => real(part).zip(real(part)).map(|(x, y)| scalar::join(x, y, part)),
            None if ty.is_float() => real(ty),
            None if ty.is_index() => Some(self.up_to(greatest_index).into()),
            None => {
                let value =
                    i128::from(self.up_to(3 * greatest_index + 1)) - i128::from(greatest_index.saturating_sub(1));
                ty.bits().map(|bits| tilery_ir::attr::zero_extend(value, bits))
            }
        };
        bits.map(Datum::bits).ok_or_else(|| format!("takes {ty}, for which there are no inputs").into())
    }
}
