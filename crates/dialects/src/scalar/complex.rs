//! The functions on complex numbers, written once in terms of reals: over numbers they evaluate an
//! op, and over IR values they lower it.

use tilery_ir::{OpDef, Type};

use super::float::{decode, kind_of};
use super::{ComplexFunction, Outcome, ScalarOp, convert, join, split};
use crate::arith::{self, FloatPredicate};
use crate::math;

/// Reals of one type, and truth values.
pub trait Reals {
    type Value: Copy;
    fn constant(&mut self, value: f64) -> Self::Value;
    /// An arith or math op whose result has the type of its last operand.
    fn apply(&mut self, def: &'static OpDef, operands: &[Self::Value]) -> Self::Value;
    fn compare(&mut self, predicate: FloatPredicate, x: Self::Value, y: Self::Value) -> Self::Value;
}

/// The parts of the result of `function` for two complex numbers, of which a unary function ignores the
/// second. A result that is not complex is given as the first part. `powi` takes its exponent as
/// a complex number, and `create` its operands as the first.
pub fn expand_complex<R: Reals>(
    reals: &mut R,
    function: ComplexFunction,
    z: [R::Value; 2],
    w: [R::Value; 2],
) -> [R::Value; 2] {
    use ComplexFunction::*;
    let (mut c, [x, y]) = (Complex(reals), z);
    match function {
        Create | Re => z,
        Im => [y, y],
        Abs => [c.abs(z); 2],
        Angle => [c.binary(&math::Atan2, y, x); 2],
        Eq | Neq => {
            let predicate = if function == Eq { FloatPredicate::Oeq } else { FloatPredicate::Une };
            let [a, b] = [0, 1].map(|part| c.0.compare(predicate, z[part], w[part]));
            [if function == Eq { c.select(a, b, a) } else { c.select(a, a, b) }; 2]
        }
        Add => c.partwise(&arith::AddF, z, w),
        Sub => c.partwise(&arith::SubF, z, w),
        Mul => c.mul(z, w),
        Div => c.div(z, w),
        Neg => [c.neg(x), c.neg(y)],
        Conj => [x, c.neg(y)],
        Sign => {
            let magnitude = c.abs(z);
            let (is_zero, unit) = (c.is(magnitude, 0.0), c.partwise(&arith::DivF, z, [magnitude; 2]));
            c.choose(is_zero, z, unit)
        }
        Exp => c.exp(z),
        Expm1 => c.expm1(z),
        Log => c.log(z),
        Log1p => c.log1p(z),
        Sqrt => c.sqrt(z),
        Rsqrt => {
            let (one, root) = ([c.0.constant(1.0), c.0.constant(0.0)], c.sqrt(z));
            c.div(one, root)
        }
        Pow | Powi => c.pow(z, w),
        Sin | Cos => {
            let [sin, cos] = [&math::Sin, &math::Cos].map(|def| c.unary(def, x));
            let hyperbolic = [&math::Cosh, &math::Sinh].map(|def| c.unary(def, y));
            let circular = if function == Sin { [sin, cos] } else { [cos, c.neg(sin)] };
            c.partwise(&arith::MulF, circular, hyperbolic)
        }
        Tanh => c.tanh(z),
        Tan => {
            let [a, b] = c.tanh([y, x]);
            [b, a]
        }
        Atan2 => c.atan2(z, w),
    }
}

struct Complex<'r, R>(&'r mut R);

impl<V: Copy, R: Reals<Value = V>> Complex<'_, R> {
    fn unary(&mut self, def: &'static OpDef, x: V) -> V {
        self.0.apply(def, &[x])
    }

    fn binary(&mut self, def: &'static OpDef, x: V, y: V) -> V {
        self.0.apply(def, &[x, y])
    }

    fn with_constant(&mut self, def: &'static OpDef, x: V, constant: f64) -> V {
        let y = self.0.constant(constant);
        self.binary(def, x, y)
    }

    fn neg(&mut self, x: V) -> V {
        self.unary(&arith::NegF, x)
    }

    fn is(&mut self, x: V, constant: f64) -> V {
        let y = self.0.constant(constant);
        self.0.compare(FloatPredicate::Oeq, x, y)
    }

    fn select(&mut self, condition: V, then: V, otherwise: V) -> V {
        self.0.apply(&arith::Select, &[condition, then, otherwise])
    }

    fn choose(&mut self, condition: V, then: [V; 2], otherwise: [V; 2]) -> [V; 2] {
        [0, 1].map(|part| self.select(condition, then[part], otherwise[part]))
    }

    fn partwise(&mut self, def: &'static OpDef, z: [V; 2], w: [V; 2]) -> [V; 2] {
        [0, 1].map(|part| self.binary(def, z[part], w[part]))
    }

    /// `a * b + c`, rounded twice.
    fn mul_add(&mut self, a: V, b: V, c: V) -> V {
        let product = self.binary(&arith::MulF, a, b);
        self.binary(&arith::AddF, product, c)
    }

    fn mul(&mut self, z: [V; 2], [u, v]: [V; 2]) -> [V; 2] {
        let ([xu, yv], [xv, yu]) = (self.partwise(&arith::MulF, z, [u, v]), self.partwise(&arith::MulF, z, [v, u]));
        [self.binary(&arith::SubF, xu, yv), self.binary(&arith::AddF, yu, xv)]
    }

    /// Divides through by the divisor's larger part first, so that no square can overflow.
    fn div(&mut self, [x, y]: [V; 2], [u, v]: [V; 2]) -> [V; 2] {
        let [size_u, size_v] = [u, v].map(|part| self.unary(&math::AbsF, part));
        let is_upright = self.0.compare(FloatPredicate::Olt, size_u, size_v);
        let (minus_x, minus_u) = (self.neg(x), self.neg(u));
        // Turning both numbers by a right angle leaves their quotient as it is.
        let ([x, y], [u, v]) =
            (self.choose(is_upright, [y, minus_x], [x, y]), self.choose(is_upright, [v, minus_u], [u, v]));
        let (is_real, quotient) = (self.is(v, 0.0), self.binary(&arith::DivF, v, u));
        let ratio = self.select(is_real, v, quotient);
        let (scale, minus_ratio) = (self.mul_add(v, ratio, u), self.neg(ratio));
        let turned = [self.mul_add(y, ratio, x), self.mul_add(x, minus_ratio, y)];
        let dividend = self.choose(is_real, [x, y], turned);
        self.partwise(&arith::DivF, dividend, [scale; 2])
    }

    fn abs(&mut self, z: [V; 2]) -> V {
        let [x, y] = z.map(|part| self.unary(&math::AbsF, part));
        let (larger, smaller) = (self.binary(&arith::MaximumF, x, y), self.binary(&arith::MinimumF, x, y));
        let (are_equal, one) = (self.0.compare(FloatPredicate::Oeq, x, y), self.0.constant(1.0));
        let quotient = self.binary(&arith::DivF, smaller, larger);
        let ratio = self.select(are_equal, one, quotient);
        let square = self.mul_add(ratio, ratio, one);
        let root = self.unary(&math::Sqrt, square);
        self.binary(&arith::MulF, larger, root)
    }

    fn exp(&mut self, [x, y]: [V; 2]) -> [V; 2] {
        let (magnitude, unit) = (self.unary(&math::Exp, x), [&math::Cos, &math::Sin].map(|def| self.unary(def, y)));
        let (is_real, scaled) = (self.is(y, 0.0), self.partwise(&arith::MulF, unit, [magnitude; 2]));
        self.choose(is_real, [magnitude, y], scaled)
    }

    /// The real part is `expm1(x) cos(y) - 2 sin(y / 2)^2`, which does not cancel near zero.
    fn expm1(&mut self, [x, y]: [V; 2]) -> [V; 2] {
        let half = self.with_constant(&arith::MulF, y, 0.5);
        let sin = self.unary(&math::Sin, half);
        let square = self.binary(&arith::MulF, sin, sin);
        let cos_minus_one = self.with_constant(&arith::MulF, square, -2.0);
        let (growth, cos) = (self.unary(&math::ExpM1, x), self.unary(&math::Cos, y));
        [self.mul_add(growth, cos, cos_minus_one), self.exp([x, y])[1]]
    }

    fn log(&mut self, z: [V; 2]) -> [V; 2] {
        let magnitude = self.abs(z);
        [self.unary(&math::Log, magnitude), self.binary(&math::Atan2, z[1], z[0])]
    }

    /// Near zero, the real part is `log1p(x (2 + x) + y^2) / 2`.
    fn log1p(&mut self, [x, y]: [V; 2]) -> [V; 2] {
        let [one_more, two_more] = [1.0, 2.0].map(|constant| self.with_constant(&arith::AddF, x, constant));
        let ([far, angle], square) = (self.log([one_more, y]), self.binary(&arith::MulF, y, y));
        let excess = self.mul_add(x, two_more, square);
        let twice = self.unary(&math::Log1p, excess);
        let (near, magnitude, limit) =
            (self.with_constant(&arith::MulF, twice, 0.5), self.abs([x, y]), self.0.constant(0.5));
        let is_near = self.0.compare(FloatPredicate::Olt, magnitude, limit);
        [self.select(is_near, near, far), angle]
    }

    /// The larger part is `sqrt((|x| + |z|) / 2)`, and the other is `|y| / 2` over it.
    fn sqrt(&mut self, [x, y]: [V; 2]) -> [V; 2] {
        let sizes = [self.unary(&math::AbsF, x), self.abs([x, y]), self.unary(&math::AbsF, y)];
        let [half_x, half_z, half_y] = sizes.map(|size| self.with_constant(&arith::MulF, size, 0.5));
        let mean = self.binary(&arith::AddF, half_x, half_z);
        let larger = self.unary(&math::Sqrt, mean);
        let (quotient, is_plain) =
            (self.binary(&arith::DivF, half_y, larger), self.0.compare(FloatPredicate::Oeq, half_y, larger));
        let is_infinite = self.is(half_y, f64::INFINITY);
        let is_real = self.is(half_y, 0.0);
        let is_edge = self.select(is_infinite, is_plain, is_real);
        let (smaller, zero) = (self.select(is_edge, half_y, quotient), self.0.constant(0.0));
        let is_left = self.0.compare(FloatPredicate::Olt, x, zero);
        let [real, size] = self.choose(is_left, [smaller, larger], [larger, smaller]);
        [real, self.binary(&math::CopySign, size, y)]
    }

    fn pow(&mut self, z: [V; 2], w: [V; 2]) -> [V; 2] {
        let logarithm = self.log(z);
        let exponent = self.mul(w, logarithm);
        let (general, zero, one) = (self.exp(exponent), self.0.constant(0.0), self.0.constant(1.0));
        let (base_size, exponent_size) = (self.abs(z), self.abs(w));
        let (base_is_zero, grows) = (self.is(base_size, 0.0), self.0.compare(FloatPredicate::Ogt, w[0], zero));
        let (vanishes, is_trivial) = (self.select(base_is_zero, grows, base_is_zero), self.is(exponent_size, 0.0));
        let power = self.choose(vanishes, [zero; 2], general);
        self.choose(is_trivial, [one, zero], power)
    }

    /// `(tanh x + i tan y) / (1 + i tanh x tan y)`, in which nothing overflows.
    fn tanh(&mut self, [x, y]: [V; 2]) -> [V; 2] {
        let (tanh, tan) = (self.unary(&math::Tanh, x), self.unary(&math::Tan, y));
        let divisor = [self.0.constant(1.0), self.binary(&arith::MulF, tanh, tan)];
        self.div([tanh, tan], divisor)
    }

    /// `-i log((w + i z) / sqrt(w^2 + z^2))`.
    fn atan2(&mut self, z: [V; 2], w: [V; 2]) -> [V; 2] {
        let (z_squared, w_squared, turned) = (self.mul(z, z), self.mul(w, w), [self.neg(z[1]), z[0]]);
        let (sum, point) = (self.partwise(&arith::AddF, w_squared, z_squared), self.partwise(&arith::AddF, w, turned));
        let radius = self.sqrt(sum);
        let unit = self.div(point, radius);
        let [real, imaginary] = self.log(unit);
        [imaginary, self.neg(real)]
    }
}

/// Bit patterns of one float type.
struct Numbers(Type);

impl Reals for Numbers {
    type Value = u128;

    fn constant(&mut self, value: f64) -> u128 {
        kind_of(self.0).encode(value)
    }

    fn apply(&mut self, def: &'static OpDef, operands: &[u128]) -> u128 {
        ScalarOp::uniform(def, self.0).and_then(|op| op.eval(operands).ok()).expect("functions of floats are total")
    }

    fn compare(&mut self, predicate: FloatPredicate, x: u128, y: u128) -> u128 {
        predicate.holds(decode(kind_of(self.0), x).partial_cmp(&decode(kind_of(self.0), y))).into()
    }
}

pub(super) fn eval(op: &ScalarOp, function: ComplexFunction, operands: &[u128]) -> Outcome {
    let (part, last) = (op.first.complex_part().unwrap_or(op.first), operands[operands.len() - 1]);
    let z = if function == ComplexFunction::Create { [operands[0], last] } else { split(operands[0], part) };
    let w = match function {
        ComplexFunction::Powi => {
            [convert::eval(&ScalarOp { first: op.last, output: part, ..*op }, super::Conversion::SIToFP, &[last])?, 0]
        }
        _ => split(last, part),
    };
    let [real, imaginary] = expand_complex(&mut Numbers(part), function, z, w);
    Ok(if op.output.complex_part().is_some() { join(real, imaginary, part) } else { real })
}
