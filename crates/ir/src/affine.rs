//! Affine expressions, maps and sets, as trees that keep the shape in which they were written.
//!
//! To compute with an expression, turn it into a [`Formula`], which has a normal form.

use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use crate::formula::{Operator, Term};
use crate::{DYNAMIC, Formula, Strided};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AffineExpr {
    Dim(usize),
    Symbol(usize),
    Constant(i64),
    Binary(AffineOp, Arc<[AffineExpr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AffineOp {
    Add,
    Mul,
    FloorDiv,
    CeilDiv,
    Mod,
}

/// An input of an affine map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum AffineVar {
    Dim(usize),
    Symbol(usize),
}

impl AffineOp {
    fn operator(self) -> Option<Operator> {
        match self {
            AffineOp::Add => None,
            AffineOp::Mul => Some(Operator::Mul),
            AffineOp::FloorDiv => Some(Operator::FloorDiv),
            AffineOp::CeilDiv => Some(Operator::CeilDiv),
            AffineOp::Mod => Some(Operator::Mod),
        }
    }
}

impl AffineExpr {
    /// Builds `lhs op rhs`, with the local simplifications that MLIR's reader also makes.
    pub fn binary(op: AffineOp, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr {
        simplify_locally(op, &lhs, &rhs).unwrap_or_else(|| AffineExpr::Binary(op, Arc::new([lhs, rhs])))
    }

    pub fn floor_div(self, by: impl Into<AffineExpr>) -> AffineExpr {
        AffineExpr::binary(AffineOp::FloorDiv, self, by.into())
    }

    pub fn ceil_div(self, by: impl Into<AffineExpr>) -> AffineExpr {
        AffineExpr::binary(AffineOp::CeilDiv, self, by.into())
    }

    pub fn modulo(self, by: impl Into<AffineExpr>) -> AffineExpr {
        AffineExpr::binary(AffineOp::Mod, self, by.into())
    }

    pub fn as_dim(&self) -> Option<usize> {
        if let AffineExpr::Dim(d) = self { Some(*d) } else { None }
    }

    pub fn as_constant(&self) -> Option<i64> {
        if let AffineExpr::Constant(value) = self { Some(*value) } else { None }
    }

    /// The two sides, if this is an `op`.
    pub fn as_binary(&self, op: AffineOp) -> Option<(&AffineExpr, &AffineExpr)> {
        match self {
            AffineExpr::Binary(found, sides) if *found == op => Some((&sides[0], &sides[1])),
            _ => None,
        }
    }

    /// `x` and `c`, if this is `x op c` for a constant `c`.
    pub fn with_constant(&self, op: AffineOp) -> Option<(&AffineExpr, i64)> {
        let (lhs, rhs) = self.as_binary(op)?;
        Some((lhs, rhs.as_constant()?))
    }

    pub fn any_var(&self, test: &impl Fn(AffineVar) -> bool) -> bool {
        match self {
            AffineExpr::Dim(d) => test(AffineVar::Dim(*d)),
            AffineExpr::Symbol(s) => test(AffineVar::Symbol(*s)),
            AffineExpr::Constant(_) => false,
            AffineExpr::Binary(_, sides) => sides.iter().any(|side| side.any_var(test)),
        }
    }

    pub fn uses_dim(&self, d: usize) -> bool {
        self.any_var(&|var| var == AffineVar::Dim(d))
    }

    /// Whether no dimension occurs in this.
    pub fn is_symbolic(&self) -> bool {
        !self.any_var(&|var| matches!(var, AffineVar::Dim(_)))
    }

    /// Whether nothing is divided by a dimension, and no two dimensions are multiplied.
    pub fn is_affine(&self) -> bool {
        let AffineExpr::Binary(op, sides) = self else { return true };
        let is_allowed =
            *op == AffineOp::Add || sides[1].is_symbolic() || (*op == AffineOp::Mul && sides[0].is_symbolic());
        is_allowed && sides.iter().all(AffineExpr::is_affine)
    }

    pub fn substitute(&self, with: &impl Fn(AffineVar) -> AffineExpr) -> AffineExpr {
        match self {
            AffineExpr::Dim(d) => with(AffineVar::Dim(*d)),
            AffineExpr::Symbol(s) => with(AffineVar::Symbol(*s)),
            AffineExpr::Constant(_) => self.clone(),
            AffineExpr::Binary(op, sides) => {
                AffineExpr::binary(*op, sides[0].substitute(with), sides[1].substitute(with))
            }
        }
    }

    /// `None` for a division by zero, or a modulus that is not positive.
    pub fn evaluate(&self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match self {
            AffineExpr::Dim(d) => Some(dims[*d]),
            AffineExpr::Symbol(s) => Some(symbols[*s]),
            AffineExpr::Constant(value) => Some(*value),
            AffineExpr::Binary(op, sides) => {
                let (a, b) = (sides[0].evaluate(dims, symbols)?, sides[1].evaluate(dims, symbols)?);
                op.operator().map_or(Some(a.wrapping_add(b)), |operator| operator.evaluate(a, b))
            }
        }
    }

    pub fn to_formula<V: Copy + Ord>(&self, of_var: &impl Fn(AffineVar) -> Formula<V>) -> Formula<V> {
        match self {
            AffineExpr::Dim(d) => of_var(AffineVar::Dim(*d)),
            AffineExpr::Symbol(s) => of_var(AffineVar::Symbol(*s)),
            AffineExpr::Constant(value) => Formula::constant(*value),
            AffineExpr::Binary(op, sides) => {
                let (a, b) = (sides[0].to_formula(of_var), sides[1].to_formula(of_var));
                match op.operator() {
                    Some(operator) => a.apply(operator, b),
                    None => a + b,
                }
            }
        }
    }

    /// `leaf` is given each variable, and each minimum and maximum, which affine syntax lacks.
    pub fn from_formula<V: Copy + Ord>(
        formula: &Formula<V>,
        leaf: &mut impl FnMut(&Term<V>) -> AffineExpr,
    ) -> AffineExpr {
        let mut sum = AffineExpr::Constant(0);
        for (term, factor) in formula.terms() {
            let op = match term {
                Term::Apply(Operator::Mul, sides) => Some((AffineOp::Mul, sides)),
                Term::Apply(Operator::FloorDiv, sides) => Some((AffineOp::FloorDiv, sides)),
                Term::Apply(Operator::CeilDiv, sides) => Some((AffineOp::CeilDiv, sides)),
                Term::Apply(Operator::Mod, sides) => Some((AffineOp::Mod, sides)),
                _ => None,
            };
            let expr = match op {
                Some((op, sides)) => {
                    let lhs = Self::from_formula(&sides[0], leaf);
                    AffineExpr::binary(op, lhs, Self::from_formula(&sides[1], leaf))
                }
                None => leaf(term),
            };
            sum = sum + expr * *factor;
        }
        sum + formula.constant_part()
    }

    /// The same function, by way of its normal form.
    pub fn simplified(&self) -> AffineExpr {
        AffineExpr::from_formula(&self.to_formula(&Formula::var), &mut |term| match term {
            Term::Var(var) => (*var).into(),
            Term::Apply(..) => unreachable!("an affine expression has no minimum or maximum"),
        })
    }

    /// A positive number that always divides this, or 0 if this is 0.
    fn known_divisor(&self) -> i64 {
        let common = |a: i64, b: i64| if a == 0 { b } else { crate::formula::gcd(a, b) };
        match self {
            AffineExpr::Constant(value) => value.checked_abs().unwrap_or(1),
            AffineExpr::Binary(AffineOp::Mul, sides) => {
                sides[0].known_divisor().checked_mul(sides[1].known_divisor()).unwrap_or(1)
            }
            AffineExpr::Binary(AffineOp::Add | AffineOp::Mod, sides) => {
                common(sides[0].known_divisor(), sides[1].known_divisor())
            }
            _ => 1,
        }
    }
}

fn simplify_locally(op: AffineOp, lhs: &AffineExpr, rhs: &AffineExpr) -> Option<AffineExpr> {
    use AffineExpr::Constant;
    let (l, r) = (|| lhs.clone(), || rhs.clone());
    if let (Some(a), Some(b)) = (lhs.as_constant(), rhs.as_constant()) {
        return match op {
            AffineOp::Add => a.checked_add(b),
            AffineOp::Mul => a.checked_mul(b),
            _ => op.operator()?.evaluate(a, b),
        }
        .map(Constant);
    }
    if matches!(op, AffineOp::Add | AffineOp::Mul) {
        let out_of_order = match (lhs, rhs) {
            (Constant(_), _) => true,
            (AffineExpr::Dim(a), AffineExpr::Dim(b)) | (AffineExpr::Symbol(a), AffineExpr::Symbol(b)) => a > b,
            _ => rhs.as_constant().is_none() && !rhs.is_symbolic() && lhs.is_symbolic(),
        };
        if out_of_order {
            return Some(AffineExpr::binary(op, r(), l()));
        }
    }
    let divides = |expr: &AffineExpr, by: i64| expr.known_divisor() % by == 0;
    match (op, rhs.as_constant(), lhs.with_constant(op)) {
        (AffineOp::Add, Some(0), _) => Some(l()),
        (AffineOp::Add, Some(b), Some((x, a))) => Some(x.clone() + a.checked_add(b)?),
        (AffineOp::Add, None, Some((x, a))) => Some(x.clone() + r() + a),
        (AffineOp::Add, None, None) => {
            let (x, a) = lhs.with_constant(AffineOp::Mul).unwrap_or((lhs, 1));
            let (y, b) = rhs.with_constant(AffineOp::Mul).unwrap_or((rhs, 1));
            if x == y {
                return Some(x.clone() * a.checked_add(b)?);
            }
            let (dividend, by) = y.with_constant(AffineOp::FloorDiv)?;
            (dividend == lhs && by > 0 && b == -by).then(|| l().modulo(by))
        }
        (AffineOp::Mul | AffineOp::FloorDiv | AffineOp::CeilDiv, Some(1), _) => Some(l()),
        (AffineOp::Mul, Some(0), _) => Some(Constant(0)),
        (AffineOp::Mul, Some(b), Some((x, a))) => Some(x.clone() * a.checked_mul(b)?),
        (AffineOp::Mul, None, Some((x, a))) => Some(x.clone() * r() * a),
        (AffineOp::FloorDiv | AffineOp::CeilDiv, Some(by @ 1..), _) => {
            if let Some((x, factor)) = lhs.with_constant(AffineOp::Mul) {
                return (factor % by == 0).then(|| x.clone() * (factor / by));
            }
            let (a, b) = lhs.as_binary(AffineOp::Add).filter(|_| op == AffineOp::FloorDiv)?;
            (divides(a, by) || divides(b, by)).then(|| a.clone().floor_div(by) + b.clone().floor_div(by))
        }
        (AffineOp::Mod, Some(by @ 1..), _) if divides(lhs, by) => Some(Constant(0)),
        (AffineOp::Mod, Some(by @ 1..), Some((x, inner @ 1..))) if inner % by == 0 => Some(x.clone().modulo(by)),
        (AffineOp::Mod, Some(by @ 1..), _) => match lhs.as_binary(AffineOp::Add)? {
            (a, b) if divides(a, by) => Some(b.clone().modulo(by)),
            (a, b) if divides(b, by) => Some(a.clone().modulo(by)),
            _ => None,
        },
        _ => None,
    }
}

impl From<i64> for AffineExpr {
    fn from(value: i64) -> Self {
        AffineExpr::Constant(value)
    }
}

impl From<AffineVar> for AffineExpr {
    fn from(var: AffineVar) -> Self {
        match var {
            AffineVar::Dim(d) => AffineExpr::Dim(d),
            AffineVar::Symbol(s) => AffineExpr::Symbol(s),
        }
    }
}

impl<R: Into<AffineExpr>> Add<R> for AffineExpr {
    type Output = Self;

    fn add(self, other: R) -> Self {
        AffineExpr::binary(AffineOp::Add, self, other.into())
    }
}

impl<R: Into<AffineExpr>> Mul<R> for AffineExpr {
    type Output = Self;

    fn mul(self, other: R) -> Self {
        AffineExpr::binary(AffineOp::Mul, self, other.into())
    }
}

impl Neg for AffineExpr {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}

impl<R: Into<AffineExpr>> Sub<R> for AffineExpr {
    type Output = Self;

    fn sub(self, other: R) -> Self {
        self.add(other.into().neg())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AffineMap {
    dims: u32,
    symbols: u32,
    results: Arc<[AffineExpr]>,
}

impl AffineMap {
    pub fn new(dims: usize, symbols: usize, results: impl IntoIterator<Item = AffineExpr>) -> Self {
        Self { dims: dims as u32, symbols: symbols as u32, results: results.into_iter().collect() }
    }

    pub fn identity(rank: usize) -> Self {
        Self::projection(rank, 0..rank)
    }

    /// The map that picks the dimensions `picked` out of `dims`.
    pub fn projection(dims: usize, picked: impl IntoIterator<Item = usize>) -> Self {
        Self::new(dims, 0, picked.into_iter().map(AffineExpr::Dim))
    }

    pub fn dim_count(&self) -> usize {
        self.dims as usize
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols as usize
    }

    pub fn input_count(&self) -> usize {
        self.dim_count() + self.symbol_count()
    }

    pub fn results(&self) -> &[AffineExpr] {
        &self.results
    }

    pub fn uses_dim(&self, d: usize) -> bool {
        self.results.iter().any(|result| result.uses_dim(d))
    }

    pub fn is_identity(&self) -> bool {
        self.results.len() == self.dim_count()
            && self.results.iter().enumerate().all(|(d, result)| result.as_dim() == Some(d))
    }

    /// The picked dimensions, if every result is a dimension and none comes twice.
    pub fn as_projection(&self) -> Option<Vec<usize>> {
        let picked: Vec<usize> = self.results.iter().map(AffineExpr::as_dim).collect::<Option<_>>()?;
        let distinct = picked.iter().enumerate().all(|(i, d)| !picked[..i].contains(d));
        distinct.then_some(picked)
    }

    pub fn is_permutation(&self) -> bool {
        self.results.len() == self.dim_count() && self.as_projection().is_some()
    }

    /// Maps results back to dimensions, if each dimension is some result.
    pub fn inverse(&self) -> Option<AffineMap> {
        let position = |d| self.results.iter().position(|result| result.as_dim() == Some(d));
        let picked: Option<Vec<usize>> = (0..self.dim_count()).map(position).collect();
        Some(AffineMap::projection(self.results.len(), picked?))
    }

    /// The map `x -> self(inner(x))`. The symbols of `self` come first.
    pub fn compose(&self, inner: &AffineMap) -> AffineMap {
        let shift = |var| match var {
            AffineVar::Symbol(s) => AffineExpr::Symbol(s + self.symbol_count()),
            dim => dim.into(),
        };
        self.substitute(inner.dim_count(), self.symbol_count() + inner.symbol_count(), |var| match var {
            AffineVar::Dim(d) => inner.results[d].substitute(&shift),
            symbol => symbol.into(),
        })
    }

    /// Replaces each input by an expression over `dims` new dimensions and `symbols` new symbols.
    pub fn substitute(&self, dims: usize, symbols: usize, with: impl Fn(AffineVar) -> AffineExpr) -> Self {
        Self::new(dims, symbols, self.results.iter().map(|result| result.substitute(&with)))
    }

    pub fn simplified(&self) -> AffineMap {
        Self::new(self.dim_count(), self.symbol_count(), self.results.iter().map(AffineExpr::simplified))
    }

    /// The results for `inputs`, which are the dimensions and then the symbols.
    pub fn apply<V: Copy + Ord>(&self, inputs: &[Formula<V>]) -> Vec<Formula<V>> {
        let input = |var| match var {
            AffineVar::Dim(d) => inputs[d].clone(),
            AffineVar::Symbol(s) => inputs[self.dim_count() + s].clone(),
        };
        self.results.iter().map(|result| result.to_formula(&input)).collect()
    }

    /// This map as a memref layout, if it is a sum of dimensions times strides.
    pub fn as_strided(&self) -> Option<Strided> {
        let [result] = &self.results[..] else { return None };
        let formula = result.to_formula(&Formula::var);
        let mut layout =
            Strided { offset: formula.constant_part(), strides: std::iter::repeat_n(0, self.dim_count()).collect() };
        for (term, factor) in formula.terms() {
            let alone = Formula::of_term(term.clone(), 1);
            let dims: Vec<usize> = (0..self.dim_count()).filter(|&d| alone.mentions(AffineVar::Dim(d))).collect();
            match (&dims[..], term) {
                ([], _) => layout.offset = DYNAMIC,
                ([d], Term::Var(_)) if layout.strides[*d] != DYNAMIC => layout.strides[*d] = *factor,
                ([d], Term::Apply(Operator::Mul, _)) => layout.strides[*d] = DYNAMIC,
                _ => return None,
            }
        }
        Some(layout)
    }
}

impl std::fmt::Debug for AffineMap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// The points at which each result of `map` is zero or, where it is no equality, at least zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IntegerSet {
    pub map: AffineMap,
    pub equalities: Arc<Vec<bool>>,
}
