//! The error of each vector math function, in units of the last place, on every back end.
//!
//! `cargo test --release -p tilery --test math -- --nocapture` prints what it measures.

use tilery::{Array, Module, Options};

/// The op, the exact function, and the bounds that `docs/numbers.md` promises for f32 and for f64.
type Row = (&'static str, fn(f64) -> f64, f64, f64);

const FUNCTIONS: &[Row] = &[
    ("exp", libm::exp, 1.5, 2.0),
    ("exp2", libm::exp2, 1.5, 2.0),
    ("expm1", libm::expm1, 2.5, 3.0),
    ("log", libm::log, 1.5, 2.0),
    ("log2", libm::log2, 2.5, 3.0),
    ("log10", libm::log10, 3.0, 3.0),
    ("log1p", libm::log1p, 2.0, 3.0),
    ("tanh", libm::tanh, 3.0, 4.0),
    ("erf", libm::erf, 2.0, 2.0),
    ("sin", libm::sin, 1.0, 1.0),
    ("cos", libm::cos, 1.0, 1.0),
    ("rsqrt", |x| 1.0 / x.sqrt(), 1.5, 1.0),
];

/// Special values, an even sweep of the range in which the functions bend, and patterns of every magnitude.
fn samples() -> Vec<f64> {
    let special =
        [0.0, f64::INFINITY, f64::NAN, 1.0, 1e-45, 5e-324, 88.72, 103.9, 709.78, 745.1, 1e6, 3.4e38, f64::MAX];
    let sweep = (0..12_000).map(|step| f64::from(step) * 0.001_003_7);
    let wide = (0..4_000).map(|step| f64::from(step) * 0.187_31);
    let singles = (0..6_000u32).map(|step| f64::from(f32::from_bits(step.wrapping_mul(2_654_435_761) >> 1)));
    let doubles = (0..3_000u64).map(|step| f64::from_bits(step.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 1));
    special.into_iter().chain(sweep).chain(wide).chain(singles).chain(doubles).flat_map(|x| [x, -x]).collect()
}

/// `expression` is in `%x`, and in `%y`, which holds the same values from back to front.
fn evaluate(expression: &str, is_single: bool, inputs: &[f64], options: &Options) -> Vec<f64> {
    let ty = if is_single { "tensor<?xf32>" } else { "tensor<?xf64>" };
    let text =
        format!("func.func @main(%x: {ty}, %y: {ty}) -> {ty} {{\n%r = math.{expression} : {ty}\nreturn %r : {ty}\n}}");
    let array = |values: Vec<f64>| match is_single {
        true => Array::from_slice(&[values.len()], &values.iter().map(|&x| x as f32).collect::<Vec<_>>()).unwrap(),
        false => Array::from_slice(&[values.len()], &values).unwrap(),
    };
    let function = Module::parse(&text).unwrap().compile(options).unwrap();
    as_doubles(&function.call(&[array(inputs.to_vec()), array(inputs.iter().rev().copied().collect())]).unwrap()[0])
}

fn as_doubles(array: &Array) -> Vec<f64> {
    array.to_vec::<f64>().unwrap_or_else(|| array.to_vec::<f32>().unwrap().into_iter().map(f64::from).collect())
}

fn error_in_ulps(found: f64, exact: f64, is_single: bool) -> f64 {
    let rounded = if is_single { f64::from(exact as f32) } else { exact };
    if !rounded.is_finite() || exact == 0.0 {
        return if found.to_bits() == rounded.to_bits() || (found.is_nan() && exact.is_nan()) {
            0.0
        } else {
            f64::INFINITY
        };
    }
    let (digits, least) = if is_single { (23, -149) } else { (52, -1074) };
    let error = (found - exact).abs() / libm::ldexp(1.0, (libm::ilogb(exact) - digits).max(least));
    if error.is_nan() || found.is_sign_negative() != exact.is_sign_negative() { f64::INFINITY } else { error }
}

fn check(expression: &str, is_single: bool, exact: impl Fn(f64, f64) -> f64, bound: f64) {
    let inputs: Vec<f64> = samples().into_iter().map(|x| if is_single { f64::from(x as f32) } else { x }).collect();
    let mut worst = 0f64;
    for (way, options) in Options::default().for_each_back_end() {
        for ((found, &x), &y) in
            evaluate(expression, is_single, &inputs, &options).into_iter().zip(&inputs).zip(inputs.iter().rev())
        {
            let error = error_in_ulps(found, exact(x, y), is_single);
            assert!(
                error <= bound,
                "{expression} on {way} gives {found:e} for {x:e}, not {:e}: {error} ulps",
                exact(x, y)
            );
            worst = worst.max(error);
        }
    }
    println!("{expression}, {}: {worst:.2}", if is_single { "f32" } else { "f64" });
}

#[test]
fn functions_of_one_argument_keep_their_bounds() {
    for &(name, exact, single, double) in FUNCTIONS {
        check(&format!("{name} %x"), true, |x, _| exact(x), single);
        check(&format!("{name} %x"), false, |x, _| exact(x), double);
    }
}

#[test]
fn powers_keep_their_bound() {
    check("powf %x, %y", true, libm::pow, 1.0);
    check("powf %x, %x", true, |x, _| libm::pow(x, x), 1.0);
}

/// `exp` has a cheaper form for an element less the maximum of its row, which a column's maximum must not get.
#[test]
fn exp_below_a_maximum_has_the_same_bits() {
    const SIDE: usize = 96;
    let mut values: Vec<f64> = (0..SIDE * SIDE).map(|at| (at * at % 8191) as f64 / 64.0 - 100.0).collect();
    (values[5], values[SIDE + 7], values[2 * SIDE + 9]) = (f64::NAN, f64::INFINITY, f64::NEG_INFINITY);
    let maximum = |a: f64, b: f64| if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) };
    for (element, stretch, axis) in [("f32", 1.0, 1), ("f32", 1.0, 0), ("f64", 8.0, 1)] {
        let (whole, side) = (format!("tensor<{SIDE}x{SIDE}x{element}>"), format!("tensor<{SIDE}x{element}>"));
        let text = format!(
            "func.func @main(%wide: tensor<{SIDE}x{SIDE}xf64>) -> {whole} {{
               %x = arith.{} %wide : tensor<{SIDE}x{SIDE}xf64> to {whole}
               %lowest = arith.constant dense<-1.0e30> : {side}
               %greatest = linalg.reduce {{ arith.maximumf }} ins(%x : {whole}) outs(%lowest : {side}) dimensions = [{axis}]
               %rows = linalg.broadcast ins(%greatest : {side}) outs(%x : {whole}) dimensions = [1]
               %below = arith.subf %x, %rows : {whole}
               %y = math.exp %below : {whole}
               return %y : {whole}
             }}",
            if element == "f32" { "truncf" } else { "bitcast" }
        );
        let values: Vec<f64> = values.iter().map(|x| x * stretch).collect();
        let along = |row: usize, at: usize| values[if axis == 1 { row * SIDE + at } else { at * SIDE + row }];
        let greatest = |row: usize| (0..SIDE).map(|at| along(row, at)).fold(-1e30, maximum);
        let below: Vec<f64> = values.iter().enumerate().map(|(at, x)| x - greatest(at / SIDE)).collect();
        for (way, options) in Options::default().for_each_back_end() {
            let function = Module::parse(&text).unwrap().compile(&options).unwrap();
            let found = as_doubles(&function.call(&[Array::from_slice(&[SIDE, SIDE], &values).unwrap()]).unwrap()[0]);
            for (found, plain) in found.into_iter().zip(evaluate("exp %x", element == "f32", &below, &options)) {
                assert!(found == plain || (found.is_nan() && plain.is_nan()), "{way} gives {found:e}, not {plain:e}");
            }
        }
    }
}
