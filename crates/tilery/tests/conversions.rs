//! The ops that back ends put together from simpler ones give the interpreter's bits, in vectors and as scalars.

use tilery::{Array, Backend, Module, Options, Type};

/// Applies `op` to each element of `%x`, with a loop that either is vectorized or is not.
fn program(op: &str, from: Type, to: Type, in_vectors: bool) -> String {
    let (input, output) = (format!("tensor<?x{from}>"), format!("tensor<?x{to}>"));
    let work = match in_vectors {
        true => format!(
            "%r = linalg.map ins(%x : {input}) outs(%empty : {output}) (%a: {from}, %old: {to}) {{\n%b = {op}\nlinalg.yield %b : {to}\n}}"
        ),
        false => format!(
            "%r = scf.for %i = %n to %twice step %c1 iter_args(%t = %empty) -> {output} {{
               %back = arith.subi %last, %i : index
               %a = tensor.extract %x[%back] : {input}
               %b = {op}
               %u = tensor.insert %b into %t[%back] : {output}
               scf.yield %u : {output}
             }}"
        ),
    };
    format!(
        "func.func @main(%x: {input}) -> {output} {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %n = tensor.dim %x, %c0 : {input}
           %twice = arith.addi %n, %n : index
           %last = arith.subi %twice, %c1 : index
           %empty = tensor.empty(%n) : {output}
           {work}
           return %r : {output}
         }}"
    )
}

/// Patterns whose top 12 bits take every value, over tails that lie on, just below and just above rounding ties.
fn patterns(bits: u32) -> Vec<u64> {
    let mix = |seed: u64| seed.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let around = |top: u64| {
        let tie = (top << 52 | mix(top) >> 12) >> (64 - bits) >> (mix(!top) % u64::from(bits))
            << (mix(!top) % u64::from(bits));
        [tie, tie.wrapping_add(1), tie.wrapping_sub(1), top << 52 >> (64 - bits)]
    };
    (0..1 << 12).flat_map(around).collect()
}

fn check(op: &str, from: Type, to: Type, samples: &[u64]) {
    let bytes: Vec<u8> =
        samples.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(from.byte_size().unwrap())).collect();
    let input = [Array::from_bytes(&[samples.len()], from, &bytes).unwrap()];
    let run = |in_vectors, options: &Options| {
        let function = Module::parse(&program(op, from, to, in_vectors)).unwrap().compile(options).unwrap();
        function.call(&input).unwrap().remove(0)
    };
    let expected = run(true, &Options { backend: Backend::Interp, ..Options::default() });
    let is_nan = |bits| to.float_kind().is_some_and(|kind| kind.decode(bits).is_nan());
    for (way, options) in Options::default().for_each_back_end() {
        for found in [run(true, &options), run(false, &options)] {
            for (place, sample) in samples.iter().enumerate() {
                let (found, wanted) = (found.bits(place), expected.bits(place));
                assert!(
                    found == wanted || (is_nan(found) && is_nan(wanted)),
                    "{op} of {sample:#x} on {way}: {found:#x}, not {wanted:#x}"
                );
            }
        }
    }
}

fn check_cast(name: &str, from: Type, to: Type, samples: &[u64]) {
    check(&format!("arith.{name} %a : {from} to {to}"), from, to, samples);
}

#[test]
fn narrow_floats_are_widened_and_rounded_exactly() {
    for narrow in [Type::F16, Type::BF16] {
        let kind = narrow.float_kind().unwrap();
        // The middle between each of some narrow floats and the next.
        let ties = || (0..0x7BFF).step_by(29).map(|bits| (kind.decode(bits) + kind.decode(bits + 1)) / 2.0);
        let near = |ties: Vec<u64>| ties.into_iter().flat_map(|bits| [bits - 1, bits, bits + 1]);
        let singles = near(ties().map(|tie| (tie as f32).to_bits().into()).collect()).chain(patterns(32));
        let doubles = near(ties().map(f64::to_bits).collect()).chain(patterns(64));
        check_cast("truncf", Type::F32, narrow, &singles.collect::<Vec<_>>());
        check_cast("truncf", Type::F64, narrow, &doubles.collect::<Vec<_>>());
        [Type::F32, Type::F64].into_iter().for_each(|wide| check_cast("extf", narrow, wide, &patterns(16)));
    }
}

#[test]
fn unsigned_integers_that_fill_their_lanes_convert() {
    for (int, float) in [(Type::I32, Type::F32), (Type::I64, Type::F64), (Type::I64, Type::F32)] {
        check_cast("uitofp", int, float, &patterns(int.bits().unwrap()));
        let fits = |&bits: &u64| {
            (0.0..2f64.powi(int.bits().unwrap() as i32)).contains(&float.float_kind().unwrap().decode(bits.into()))
        };
        let floats =
            patterns(float.bits().unwrap()).into_iter().map(|bits| bits & u64::MAX >> (64 - float.bits().unwrap()));
        check_cast("fptoui", float, int, &floats.filter(fits).collect::<Vec<_>>());
    }
}

#[test]
fn bits_are_counted() {
    for ty in [Type::I8, Type::I32, Type::I64] {
        for name in ["ctpop", "ctlz", "cttz"] {
            check(&format!("math.{name} %a : {ty}"), ty, ty, &patterns(ty.bits().unwrap()));
        }
    }
}

#[test]
fn floats_are_rounded_and_classified() {
    for ty in [Type::F32, Type::F64] {
        for (name, to) in [("round", ty), ("isinf", Type::I1), ("isfinite", Type::I1), ("isnormal", Type::I1)] {
            check(&format!("math.{name} %a : {ty}"), ty, to, &patterns(ty.bits().unwrap()));
        }
    }
}
