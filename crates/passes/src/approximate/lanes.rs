//! Short names for the vector ops that the functions are written in.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::{math, scf, vector};
use tilery_ir::{Builder, Mapping, Op, OpDef, Type, Value};

use super::Instructions;

/// Builds arithmetic on vectors of one float type.
pub struct Lanes<'b, 'ir> {
    pub b: &'b mut Builder<'ir>,
    pub ty: Type,
    pub instructions: Instructions,
}

/// A value, or a number for all lanes.
pub trait Operand: Copy {
    fn value(self, l: &mut Lanes<'_, '_>) -> Value;
}

impl Operand for Value {
    fn value(self, _: &mut Lanes<'_, '_>) -> Value {
        self
    }
}

impl Operand for f64 {
    fn value(self, l: &mut Lanes<'_, '_>) -> Value {
        arith::float_constant(l.b, self, l.ty)
    }
}

impl Operand for i64 {
    fn value(self, l: &mut Lanes<'_, '_>) -> Value {
        let ty = l.bits_type();
        arith::int_constant(l.b, self, ty)
    }
}

impl<'ir> Lanes<'_, 'ir> {
    pub fn is_single(&self) -> bool {
        self.ty.element() == Type::F32
    }

    pub fn by_width<T>(&self, single: T, double: T) -> T {
        if self.is_single() { single } else { double }
    }

    pub fn mantissa_bits(&self) -> i64 {
        self.by_width(23, 52)
    }

    pub fn bias(&self) -> i64 {
        self.by_width(127, 1023)
    }

    /// The same lanes as f64.
    pub fn doubled(&mut self) -> Lanes<'_, 'ir> {
        Lanes { b: self.b, ty: self.ty.with_element(Type::F64), instructions: self.instructions }
    }

    fn bits_type(&self) -> Type {
        self.ty.with_element(self.by_width(Type::I32, Type::I64))
    }

    pub fn op(&mut self, def: &'static OpDef, a: impl Operand, b: impl Operand) -> Value {
        let (a, b) = (a.value(self), b.value(self));
        arith::binary(self.b, def, a, b)
    }

    pub fn add(&mut self, a: impl Operand, b: impl Operand) -> Value {
        self.op(&arith::AddF, a, b)
    }

    pub fn sub(&mut self, a: impl Operand, b: impl Operand) -> Value {
        self.op(&arith::SubF, a, b)
    }

    pub fn mul(&mut self, a: impl Operand, b: impl Operand) -> Value {
        self.op(&arith::MulF, a, b)
    }

    pub fn div(&mut self, a: impl Operand, b: impl Operand) -> Value {
        self.op(&arith::DivF, a, b)
    }

    pub fn mul_add(&mut self, a: impl Operand, b: impl Operand, c: impl Operand) -> Value {
        if !self.instructions.has_fma {
            let product = self.mul(a, b);
            return self.add(product, c);
        }
        let (a, b, c) = (a.value(self), b.value(self), c.value(self));
        self.b.value(math::Fma::on(a, b, c))
    }

    pub fn abs(&mut self, x: Value) -> Value {
        arith::unary(self.b, &math::AbsF, x)
    }

    /// Converts floats of the other width to these.
    pub fn convert(&mut self, x: Value) -> Value {
        let def = self.by_width(&arith::TruncF, &arith::ExtF);
        arith::cast(self.b, def, x, self.ty)
    }

    pub fn bits(&mut self, x: Value) -> Value {
        let ty = self.bits_type();
        arith::cast(self.b, &arith::Bitcast, x, ty)
    }

    pub fn float(&mut self, bits: Value) -> Value {
        arith::cast(self.b, &arith::Bitcast, bits, self.ty)
    }

    pub fn test(&mut self, a: impl Operand, predicate: FloatPredicate, b: impl Operand) -> Value {
        let (a, b) = (a.value(self), b.value(self));
        arith::cmpf(self.b, predicate, a, b)
    }

    pub fn select(&mut self, holds: Value, then: impl Operand, otherwise: impl Operand) -> Value {
        let (then, otherwise) = (then.value(self), otherwise.value(self));
        arith::select(self.b, holds, then, otherwise)
    }

    /// Keeps NaN, in the form that processors have one instruction for.
    pub fn at_most(&mut self, x: Value, limit: f64) -> Value {
        let limit = limit.value(self);
        let is_beyond = self.test(limit, FloatPredicate::Olt, x);
        self.select(is_beyond, limit, x)
    }

    pub fn at_least(&mut self, x: Value, limit: f64) -> Value {
        let limit = limit.value(self);
        let is_beyond = self.test(limit, FloatPredicate::Ogt, x);
        self.select(is_beyond, limit, x)
    }

    /// `coefficients` start with the lowest power.
    pub fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let (highest, lower) = coefficients.split_last().expect("a polynomial has a coefficient");
        let highest = highest.value(self);
        lower.iter().rev().fold(highest, |sum, &coefficient| self.mul_add(sum, x, coefficient))
    }

    /// `value`, but for the rare lanes that it does not handle, which get the result of `op` itself.
    pub fn or_exactly(&mut self, op: Op, value: Value, is_handled: Value) -> Value {
        let count = self.ty.element_count().expect("a vector has a static shape") as i64;
        let flat = if self.ty.rank() == 1 { is_handled } else { vector::shape_cast(self.b, is_handled, &[count]) };
        let all =
            self.b.value(vector::Reduction::on(flat, None).attr("kind", vector::Kind::And.attr()).result(Type::I1));
        let mixed = |b: &mut Builder<'_>| {
            let exact = b.clone_op(op, &mut Mapping::default());
            vec![arith::select(b, is_handled, value, b.result(exact))]
        };
        let branch = scf::If::build(self.b, all, &[self.ty], |_| vec![value], mixed);
        self.b.result(branch)
    }
}
