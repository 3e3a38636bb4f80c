//! The services that a standalone program gets from the C library: math functions, printing and the time.

use tilery_dialects::scalar::{FloatFunction, Function, IntFunction, ScalarOp};
use tilery_ir::{Diagnostic, Loc, Signedness, Type, TypeKind};

use super::Runtime;
use super::glue::{CFunction, Glue, Word};
use crate::emitter::CType::{self, Double, Float, Int, Pointer};
use crate::emitter::{CSignature, Foreign, Kind, Primitive, Relation};

const PUTCHAR: CFunction<1> = CFunction("putchar", [Int(32)], Some(Int(32)));
/// `%g` with a number of digits. Unlike `printf`, it is called by the plain convention.
const FORMAT: CFunction<3> = CFunction("gcvt", [Double, Int(32), Pointer], Some(Pointer));
const CLOCK: CFunction<2> = CFunction("clock_gettime", [Int(32), Pointer], Some(Int(32)));

/// The C function on doubles, and how many it takes.
fn c_function(function: FloatFunction) -> Option<(String, usize)> {
    use FloatFunction::*;
    let (name, count) = match function {
        RemF => ("fmod".into(), 2),
        PowF | FPowI => ("pow".into(), 2),
        RoundEven => ("rint".into(), 1),
        Atan2 | Fma | Ceil | Floor | Trunc | Cbrt | Exp | Exp2 | ExpM1 | Log | Log2 | Log10 | Log1p | Erf | Erfc
        | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => (
            format!("{function:?}").to_lowercase(),
            1 + usize::from(function == Atan2) + 2 * usize::from(function == Fma),
        ),
        _ => return None,
    };
    Some((name, count))
}

fn convert<'g, E: Foreign>(g: &'g Glue<E>, value: Word<'g, E>, from: CType, to: CType) -> Word<'g, E> {
    let converted = |e: &mut E| e.convert(from.kind(), to.kind(), value.reg).expect("every back end converts scalars");
    if from == to { value } else { g.emit(converted) }
}

fn signed<E: Foreign>(bits: Word<'_, E>, ty: Type) -> Word<'_, E> {
    let spare = 64 - i64::from(ty.bits().unwrap_or(64));
    (bits << spare).apply(Primitive::ShiftRight, spare)
}

fn float_type(ty: Type) -> Option<CType> {
    [(Type::F32, Float), (Type::F64, Double)].into_iter().find(|pair| pair.0 == ty).map(|pair| pair.1)
}

impl<E: Foreign> Runtime<'_, E> {
    /// A service whose first slot is, here, the function that does the work.
    pub(super) fn forward(&mut self, name: &str) -> String {
        self.define(name, |_, [context, slots, scratch]| slots.at(0).call([&context, &slots, &scratch]))
    }

    /// Computes an op that the back end lacks, on the slots of [`Service::Evaluate`](crate::services::Service).
    pub(super) fn evaluator(&mut self, name: &str, op: ScalarOp, loc: Loc) -> Result<String, Diagnostic> {
        let [first, last, output] = op.types();
        let lacking = || {
            let what = format!("this op from {first} to {output}");
            Diagnostic::new(loc, format!("{what} needs tilery's own library, so it cannot be compiled ahead of time"))
        };
        let function = match op.function {
            Function::Float(function) => function,
            Function::Int(IntFunction::IPowI) => return Ok(self.integer_power(name, first)),
            _ => return Err(lacking()),
        };
        let ((mut callee, count), own) = c_function(function).zip(float_type(first)).ok_or_else(lacking)?;
        // Floats are computed as doubles, as the interpreter does. Only a fused sum would be rounded twice.
        let wide = if function == FloatFunction::Fma { own } else { Double };
        callee.extend((wide == Float).then_some('f'));
        Ok(self.define(name, |g, [_, slots, _]| {
            let operand = |place: usize| match (function, place) {
                (FloatFunction::FPowI, 1) => convert(g, signed(slots.at(24), last), Int(64), Double).reg,
                _ => convert(g, slots.load(own, 16 + 8 * place), own, wide).reg,
            };
            let operands: Vec<E::Reg> = (0..count).map(operand).collect();
            let signature = CSignature { parameters: &[wide; 3][..count], result: Some(wide) };
            let result = g.emit(|e| e.call_c(&callee, signature, &operands).expect("it has a result"));
            slots.store(own, 0, convert(g, result, wide, own));
            if function == FloatFunction::FPowI {
                // A large exponent loses its parity on the way to a double.
                let sign = 1 << (8 * own.bytes() - 1);
                slots.set(0, slots.at(0) & !sign | slots.at(16) & ((slots.at(24) & 1) * sign));
            }
            g.word(0)
        }))
    }

    fn integer_power(&mut self, name: &str, ty: Type) -> String {
        self.define(name, |g, [_, slots, _]| {
            let (base, exponent) = (signed(slots.at(16), ty), signed(slots.at(24), ty));
            // Only 1 and -1 have whole inverses, and for those the exponent's sign does not matter.
            let start = g.choose(exponent.less(0), g.choose((base + 1).below(3), 1, 0), 1);
            let (square, rest) = (g.variable(base), g.variable(exponent));
            slots.set(0, start);
            g.repeat_while(
                || rest.at(0).is_not(0),
                || {
                    slots.set(0, slots.at(0) * g.choose((rest.at(0) & 1).is(0), 1, square.at(0)));
                    square.set(0, square.at(0) * square.at(0));
                    rest.set(0, rest.at(0) >> 1);
                },
            );
            g.word(0)
        })
    }

    /// Prints as [`tilery_dialects::scalar::format`] does.
    pub(super) fn printer(&mut self, name: &str, ty: Type, loc: Loc) -> Result<String, Diagnostic> {
        if ty.is_float() && float_type(ty).is_none() {
            return Err(Diagnostic::new(loc, format!("a program that prints a {ty} cannot be compiled ahead of time")));
        }
        Ok(self.define(name, |g, [_, slots, _]| {
            let text = g.local(32);
            let cursor = g.variable(text);
            match float_type(ty) {
                Some(own) => {
                    let value = convert(g, slots.load(own, 8), own, Double);
                    g.call_c(&FORMAT, [&value, &6, &text]);
                    let is_nan = g.emit(|e| e.compare(Relation::Ordered, true, Kind::F64, value.reg, value.reg));
                    g.when(text.load(Int(8), 0).is(i64::from(b'-')), || cursor.set(0, text + is_nan));
                }
                None => write_integer(g, slots.at(8), ty, text + 31, cursor),
            }
            g.repeat_while(
                || cursor.at(0).load(Int(8), 0).is_not(0),
                || {
                    g.call_c(&PUTCHAR, [&cursor.at(0).load(Int(8), 0)]);
                    cursor.set(0, cursor.at(0) + 1);
                },
            );
            g.word(0)
        }))
    }

    pub(super) fn print_text(&mut self) -> String {
        self.define("tilery.print_text", |g, [_, slots, _]| {
            g.count(0, slots.at(8), |place| _ = g.call_c(&PUTCHAR, [&(slots.at(0) + place).load(Int(8), 0)]));
            g.word(0)
        })
    }

    pub(super) fn clock(&mut self) -> String {
        self.define("tilery.clock", |g, [_, slots, _]| {
            let time = g.local(16);
            g.call_c(&CLOCK, [&0, &time]);
            let nanoseconds = convert(g, time.at(0) * 1_000_000_000 + time.at(8), Int(64), Double);
            let seconds = g.emit(|e| {
                let billion = e.constant(Kind::F64, &[1e9f64.to_bits()]);
                e.apply(Primitive::Div, Kind::F64, &[nanoseconds.reg, billion]).expect("every back end divides")
            });
            slots.store(Double, 0, seconds);
            g.word(0)
        })
    }
}

/// Writes a C string that ends at `end`, and leaves its start in `cursor`.
fn write_integer<'g, E: Foreign>(g: &'g Glue<E>, bits: Word<'g, E>, ty: Type, end: Word<'g, E>, cursor: Word<'g, E>) {
    let is_signed =
        matches!(*ty.kind(), TypeKind::Int(2.., Signedness::Signless) | TypeKind::Int(_, Signedness::Signed));
    let value = if is_signed { signed(bits, ty) } else { bits & (u64::MAX >> (64 - ty.bits().unwrap_or(64))) as i64 };
    let is_negative = if is_signed { value.less(0) } else { g.word(0).is(1) };
    let rest = g.variable(g.choose(is_negative, value * -1, value));
    let prepend = |character: Word<'g, E>| {
        cursor.set(0, cursor.at(0) - 1);
        cursor.at(0).store(Int(8), 0, character);
    };
    end.store(Int(8), 0, 0);
    cursor.set(0, end);
    let write_digit = || {
        prepend(rest.at(0) % 10 + i64::from(b'0'));
        rest.set(0, rest.at(0) / 10);
        rest.at(0).is_not(0)
    };
    g.repeat_while(write_digit, || ());
    g.when(is_negative, || prepend(g.word(i64::from(b'-'))));
}
