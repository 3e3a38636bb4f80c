//! Integer arithmetic that folds as it is built.
//!
//! A [`Formula`] is always in one normal form, a sorted sum of terms with constant factors, so equal
//! formulas are usually `==`. It borrows nothing and creates no ops. Arithmetic wraps at 64 bits, as
//! `index` does, and division assumes, as affine maps do, that its dividend has not wrapped.

use std::ops::{Add, AddAssign, Mul, Neg, Sub};
use std::sync::Arc;

use crate::Value;

/// An index that is a constant, a value, or a formula over them.
pub type IndexExpr = Formula<Value>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Formula<V> {
    /// Sorted by term; no factor is zero.
    terms: Vec<(Term<V>, i64)>,
    constant: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Term<V> {
    Var(V),
    Apply(Operator, Arc<[Formula<V>; 2]>),
}

/// The operations that a sum cannot express.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operator {
    Mul,
    FloorDiv,
    CeilDiv,
    Mod,
    Min,
    Max,
}

impl Operator {
    /// `None` for a division by zero, or a modulus that is not positive.
    pub fn evaluate(self, a: i64, b: i64) -> Option<i64> {
        let inexact = || a.wrapping_rem(b) != 0;
        match self {
            Operator::Mul => Some(a.wrapping_mul(b)),
            Operator::FloorDiv => Some(a.checked_div(b)? - i64::from(inexact() && (a < 0) != (b < 0))),
            Operator::CeilDiv => Some(a.checked_div(b)? + i64::from(inexact() && (a < 0) == (b < 0))),
            Operator::Mod => (b > 0).then(|| a.rem_euclid(b)),
            Operator::Min => Some(a.min(b)),
            Operator::Max => Some(a.max(b)),
        }
    }
}

/// The least and the greatest value that something can take, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: i64,
    pub max: i64,
}

impl Bounds {
    pub const ANY: Bounds = Bounds { min: i64::MIN, max: i64::MAX };

    fn spanning(corners: [Option<i64>; 4]) -> Bounds {
        match corners {
            [Some(a), Some(b), Some(c), Some(d)] => Bounds { min: a.min(b).min(c).min(d), max: a.max(b).max(c).max(d) },
            _ => Bounds::ANY,
        }
    }

    fn combine(self, other: Bounds, f: impl Fn(i64, i64) -> Option<i64>) -> Bounds {
        let (a, b) = (self, other);
        Bounds::spanning([f(a.min, b.min), f(a.min, b.max), f(a.max, b.min), f(a.max, b.max)])
    }
}

impl<V: Copy + Ord> Formula<V> {
    pub fn constant(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }

    pub fn var(var: V) -> Self {
        Self::of_term(Term::Var(var), 1)
    }

    pub fn of_term(term: Term<V>, factor: i64) -> Self {
        let terms = (factor != 0).then_some((term, factor)).into_iter().collect();
        Self { terms, constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn is(&self, constant: i64) -> bool {
        self.as_constant() == Some(constant)
    }

    pub fn as_term(&self) -> Option<&Term<V>> {
        match &self.terms[..] {
            [(term, 1)] if self.constant == 0 => Some(term),
            _ => None,
        }
    }

    pub fn as_var(&self) -> Option<V> {
        if let Term::Var(var) = self.as_term()? { Some(*var) } else { None }
    }

    pub fn terms(&self) -> &[(Term<V>, i64)] {
        &self.terms
    }

    pub fn constant_part(&self) -> i64 {
        self.constant
    }

    /// The factor of `var` where it stands alone in the sum.
    pub fn factor_of(&self, var: V) -> i64 {
        self.terms.iter().find(|term| term.0 == Term::Var(var)).map_or(0, |term| term.1)
    }

    /// Whether every term is a plain variable.
    pub fn is_linear(&self) -> bool {
        self.terms.iter().all(|term| matches!(term.0, Term::Var(_)))
    }

    /// Calls `visit` for each mention of a variable.
    pub fn for_each_var(&self, visit: &mut impl FnMut(V)) {
        for (term, _) in &self.terms {
            match term {
                Term::Var(var) => visit(*var),
                Term::Apply(_, sides) => sides.iter().for_each(|side| side.for_each_var(visit)),
            }
        }
    }

    pub fn mentions(&self, var: V) -> bool {
        let mut found = false;
        self.for_each_var(&mut |other| found |= other == var);
        found
    }

    /// The number of terms at every depth, counted up to `limit`. Callers that compose formulas
    /// without end use it as their work budget.
    pub fn size(&self, limit: usize) -> usize {
        let mut size = 0;
        for (term, _) in &self.terms {
            size += 1;
            if let Term::Apply(_, sides) = term {
                for side in sides.iter() {
                    size += if size < limit { side.size(limit - size) } else { 0 };
                }
            }
        }
        size.min(limit)
    }

    /// Replaces each variable, and folds again.
    pub fn substitute<W: Copy + Ord>(&self, with: &mut impl FnMut(V) -> Formula<W>) -> Formula<W> {
        let mut sum = Formula::constant(self.constant);
        for (term, factor) in &self.terms {
            let value = match term {
                Term::Var(var) => with(*var),
                Term::Apply(operator, sides) => sides[0].substitute(with).apply(*operator, sides[1].substitute(with)),
            };
            sum += value * *factor;
        }
        sum
    }

    pub fn floor_div(self, divisor: impl Into<Self>) -> Self {
        self.apply(Operator::FloorDiv, divisor.into())
    }

    pub fn ceil_div(self, divisor: impl Into<Self>) -> Self {
        self.apply(Operator::CeilDiv, divisor.into())
    }

    pub fn modulo(self, modulus: impl Into<Self>) -> Self {
        self.apply(Operator::Mod, modulus.into())
    }

    pub fn minimum(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Min, other.into())
    }

    pub fn maximum(self, other: impl Into<Self>) -> Self {
        self.apply(Operator::Max, other.into())
    }

    pub fn apply(self, operator: Operator, other: Self) -> Self {
        use Operator::*;
        match (operator, self.as_constant(), other.as_constant()) {
            (_, Some(a), Some(b)) => match operator.evaluate(a, b) {
                Some(value) => Self::constant(value),
                None => self.opaque(operator, other),
            },
            (Mul, Some(a), None) => other * a,
            (Mul, None, Some(b)) => self * b,
            (Mul, None, None) => self.product(other),
            (FloorDiv | CeilDiv | Mod, None, Some(divisor @ 1..)) => self.divide(operator, divisor),
            (Min | Max, ..) => match (self.clone() - &other).as_constant() {
                Some(difference) if (difference <= 0) == (operator == Min) => self,
                Some(_) => other,
                None => self.commutative(operator, other),
            },
            _ => self.opaque(operator, other),
        }
    }

    fn opaque(self, operator: Operator, other: Self) -> Self {
        Self::of_term(Term::Apply(operator, Arc::new([self, other])), 1)
    }

    fn commutative(self, operator: Operator, other: Self) -> Self {
        if self <= other { self.opaque(operator, other) } else { other.opaque(operator, self) }
    }

    /// Multiplies out, so that `(i + 1) * n - i * n` is `n`, unless that would take many terms.
    fn product(self, other: Self) -> Self {
        const MOST_TERMS: usize = 16;
        if self.terms.len() * other.terms.len() > MOST_TERMS {
            return self.commutative(Operator::Mul, other);
        }
        let mut sum = other.clone() * self.constant;
        for (a, a_factor) in &self.terms {
            sum += Self::of_term(a.clone(), a_factor.wrapping_mul(other.constant));
            for (b, b_factor) in &other.terms {
                let (a, b) = (Self::of_term(a.clone(), 1), Self::of_term(b.clone(), 1));
                sum += a.commutative(Operator::Mul, b) * a_factor.wrapping_mul(*b_factor);
            }
        }
        sum
    }

    /// Splits into `quotient * divisor + rest`, moving into the quotient what divides evenly.
    fn split(&self, divisor: i64) -> (Self, Self) {
        let mut quotient = Self::constant(self.constant.div_euclid(divisor));
        let mut rest = Self::constant(self.constant.rem_euclid(divisor));
        for (term, factor) in &self.terms {
            match factor % divisor {
                0 => quotient.terms.push((term.clone(), factor / divisor)),
                _ => rest.terms.push((term.clone(), *factor)),
            }
        }
        (quotient, rest)
    }

    fn divide(self, operator: Operator, divisor: i64) -> Self {
        let (quotient, rest) = self.split(divisor);
        let common = rest.terms.iter().fold(divisor, |common, term| gcd(common, term.1));
        let inner = match rest.as_term() {
            Some(Term::Apply(inner, sides)) => sides[1].as_constant().map(|by| (*inner, &sides[0], by)),
            _ => None,
        };
        let divided = match (operator, inner) {
            _ if rest.terms.is_empty() => rest.apply(operator, divisor.into()),
            (Operator::FloorDiv, Some((Operator::FloorDiv, x, by @ 1..))) if by.checked_mul(divisor).is_some() => {
                x.clone().floor_div(by * divisor)
            }
            (Operator::Mod, Some((Operator::Mod, x, by @ 1..))) if by % divisor == 0 => x.clone().modulo(divisor),
            (Operator::FloorDiv, _) if common > 1 => rest.split(common).0.floor_div(divisor / common),
            (Operator::Mod, _) if common > 1 => {
                let (high, low) = rest.split(common);
                high.modulo(divisor / common) * common + low
            }
            _ => rest.opaque(operator, divisor.into()),
        };
        if operator == Operator::Mod { divided } else { quotient + divided }
    }

    /// What values this can take, given those of the variables.
    pub fn bounds(&self, of_var: &impl Fn(V) -> Bounds) -> Bounds {
        let exactly = |value| Bounds { min: value, max: value };
        self.terms.iter().fold(exactly(self.constant), |sum, (term, factor)| {
            let bounds = match term {
                Term::Var(var) => of_var(*var),
                Term::Apply(operator, sides) => {
                    let (a, b) = (sides[0].bounds(of_var), sides[1].bounds(of_var));
                    match operator {
                        Operator::Mul => a.combine(b, i64::checked_mul),
                        Operator::Min | Operator::Max => a.combine(b, |a, b| operator.evaluate(a, b)),
                        _ if b.min <= 0 => Bounds::ANY,
                        Operator::Mod if a.min >= 0 => Bounds { min: 0, max: a.max.min(b.max - 1) },
                        Operator::Mod => Bounds { min: 0, max: b.max - 1 },
                        _ => a.combine(b, |a, b| operator.evaluate(a, b)),
                    }
                }
            };
            sum.combine(bounds.combine(exactly(*factor), i64::checked_mul), i64::checked_add)
        })
    }

    /// Drops the divisions, minima and maxima that the variables' bounds decide.
    pub fn simplify_within(&self, of_var: &impl Fn(V) -> Bounds) -> Self {
        let mut sum = Self::constant(self.constant);
        for (term, factor) in &self.terms {
            let value = match term {
                Term::Var(var) => Self::var(*var),
                Term::Apply(operator, sides) => {
                    let (a, b) = (sides[0].simplify_within(of_var), sides[1].simplify_within(of_var));
                    a.apply_within(*operator, b, of_var)
                }
            };
            let bounds = value.bounds(of_var);
            sum += if bounds.min == bounds.max { bounds.min.into() } else { value } * *factor;
        }
        sum
    }

    fn apply_within(self, operator: Operator, other: Self, of_var: &impl Fn(V) -> Bounds) -> Self {
        match (operator, other.as_constant()) {
            (Operator::Mod, Some(modulus @ 1..)) => {
                let rest = self.split(modulus).1;
                let bounds = rest.bounds(of_var);
                let quotient = bounds.min.div_euclid(modulus);
                if quotient == bounds.max.div_euclid(modulus) {
                    return rest - quotient * modulus;
                }
            }
            (Operator::Min | Operator::Max, _) => {
                let difference = (self.clone() - &other).bounds(of_var);
                if difference.max <= 0 || difference.min >= 0 {
                    return if (difference.max <= 0) == (operator == Operator::Min) { self } else { other };
                }
            }
            _ => {}
        }
        self.apply(operator, other)
    }
}

/// The greatest common divisor of a positive number and any other.
pub fn gcd(a: i64, b: i64) -> i64 {
    match b.rem_euclid(a) {
        0 => a,
        rest => gcd(rest, a),
    }
}

impl<V: Copy + Ord> From<i64> for Formula<V> {
    fn from(constant: i64) -> Self {
        Self::constant(constant)
    }
}

impl<V: Copy + Ord> From<&Formula<V>> for Formula<V> {
    fn from(formula: &Formula<V>) -> Self {
        formula.clone()
    }
}

impl<V: Copy + Ord, R: Into<Formula<V>>> AddAssign<R> for Formula<V> {
    fn add_assign(&mut self, other: R) {
        let other = other.into();
        self.constant = self.constant.wrapping_add(other.constant);
        for (term, factor) in other.terms {
            match self.terms.binary_search_by(|entry| entry.0.cmp(&term)) {
                Err(at) => self.terms.insert(at, (term, factor)),
                Ok(at) => match self.terms[at].1.wrapping_add(factor) {
                    0 => drop(self.terms.remove(at)),
                    sum => self.terms[at].1 = sum,
                },
            }
        }
    }
}

impl<V: Copy + Ord, R: Into<Formula<V>>> Add<R> for Formula<V> {
    type Output = Self;

    fn add(mut self, other: R) -> Self {
        self += other;
        self
    }
}

impl<V: Copy + Ord, R: Into<Formula<V>>> Sub<R> for Formula<V> {
    type Output = Self;

    fn sub(self, other: R) -> Self {
        self.add(other.into().neg())
    }
}

impl<V: Copy + Ord> Neg for Formula<V> {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

impl<V: Copy + Ord, R: Into<Formula<V>>> Mul<R> for Formula<V> {
    type Output = Self;

    fn mul(mut self, other: R) -> Self {
        let other = other.into();
        let Some(by) = other.as_constant() else {
            return self.apply(Operator::Mul, other);
        };
        self.constant = self.constant.wrapping_mul(by);
        self.terms.retain_mut(|term| {
            term.1 = term.1.wrapping_mul(by);
            term.1 != 0
        });
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type F = Formula<u8>;

    #[test]
    fn a_tile_index_cancels_against_its_division() {
        let position = F::var(0) * 64 + 19;
        assert_eq!(position.clone().floor_div(64), F::var(0));
        assert_eq!(position.modulo(64), F::constant(19));
    }

    #[test]
    fn products_multiply_out() {
        assert_eq!((F::var(0) + 1) * F::var(1) - F::var(1) * F::var(0), F::var(1));
    }

    #[test]
    fn folding_agrees_with_evaluation() {
        let within = |_| Bounds { min: -3, max: 9 };
        for operator in [Operator::FloorDiv, Operator::CeilDiv, Operator::Mod, Operator::Min] {
            for (factor, offset, by) in [(6, -7, 4), (4, 3, 8), (-3, 5, 6), (1, 3, 16), (12, 0, 1)] {
                let formula = (F::var(0) * factor + offset).apply(operator, by.into());
                let simplified = formula.simplify_within(&within);
                for x in -3..=9 {
                    let expected = operator.evaluate(x * factor + offset, by).unwrap();
                    assert!(formula.substitute(&mut |_| F::constant(x)).is(expected));
                    assert!(simplified.substitute(&mut |_| F::constant(x)).is(expected));
                    let bounds = formula.bounds(&within);
                    assert!((bounds.min..=bounds.max).contains(&expected));
                }
            }
        }
    }
}
