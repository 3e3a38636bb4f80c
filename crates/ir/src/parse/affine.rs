//! Reads affine expressions, maps and sets.

use std::sync::Arc;

use super::{Parsed, Parser};
use crate::affine::AffineOp;
use crate::{AffineExpr, AffineMap, Diagnostic, IntegerSet};

/// Reads the variable at the cursor: a name in a map, or a value in an op such as `affine.load`.
type Variable<'f, 's> = &'f mut dyn FnMut(&mut Parser<'s>) -> Parsed<AffineExpr>;

struct Names<'s> {
    dims: Vec<&'s str>,
    symbols: Vec<&'s str>,
}

impl<'s> Names<'s> {
    fn read(&self, p: &mut Parser<'s>) -> Parsed<AffineExpr> {
        let name = p.peek_keyword();
        let position = |names: &[&str]| names.iter().position(|known| *known == name);
        let found = position(&self.dims).map(AffineExpr::Dim).or(position(&self.symbols).map(AffineExpr::Symbol));
        let found = found.ok_or_else(|| p.expected("a dimension, a symbol or a number"))?;
        p.keyword()?;
        Ok(found)
    }
}

impl<'s> Parser<'s> {
    /// Reads `(d0)[s0] -> (d0 + s0)`.
    pub fn affine_map(&mut self) -> Parsed<AffineMap> {
        let names = self.affine_names()?;
        self.expect("->")?;
        let results = self.delimited("(", ")", |p| p.affine_expr(&mut |p| names.read(p)))?;
        Ok(AffineMap::new(names.dims.len(), names.symbols.len(), results))
    }

    /// Reads `(d0)[s0] : (d0 >= s0, d0 == 4)`.
    pub fn integer_set(&mut self) -> Parsed<IntegerSet> {
        let names = self.affine_names()?;
        self.expect(":")?;
        let mut constraints = self.delimited("(", ")", |p| {
            let lhs = p.affine_expr(&mut |p| names.read(p))?;
            let relation = [">=", "<=", "=="].into_iter().find(|relation| p.eat(relation));
            let relation = relation.ok_or_else(|| p.expected("'>=', '<=' or '=='"))?;
            let rhs = p.affine_expr(&mut |p| names.read(p))?;
            Ok((if relation == "<=" { rhs - lhs } else { lhs - rhs }, relation == "=="))
        })?;
        if constraints.is_empty() {
            constraints.push((AffineExpr::Constant(0), true));
        }
        let (exprs, equalities): (Vec<_>, Vec<_>) = constraints.into_iter().unzip();
        let map = AffineMap::new(names.dims.len(), names.symbols.len(), exprs);
        Ok(IntegerSet { map, equalities: Arc::new(equalities) })
    }

    fn affine_names(&mut self) -> Parsed<Names<'s>> {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut name = |p: &mut Self| {
            let (loc, name) = (p.loc(), p.keyword()?);
            if seen.insert(name) { Ok(name) } else { Err(Diagnostic::new(loc, format!("'{name}' is declared twice"))) }
        };
        let dims = self.delimited("(", ")", &mut name)?;
        let symbols = if self.eat("[") { self.list_until("]", &mut name)? } else { Vec::new() };
        Ok(Names { dims, symbols })
    }

    pub fn affine_expr(&mut self, variable: Variable<'_, 's>) -> Parsed<AffineExpr> {
        // Each operator makes the tree one level deeper.
        let depth = self.depth;
        let mut sum = self.affine_product(variable)?;
        loop {
            sum = match self.peek() {
                b'+' if self.eat("+") => sum + self.affine_product(variable)?,
                b'-' if !self.peek_is("->") && self.eat("-") => sum - self.affine_product(variable)?,
                _ => break,
            };
            self.descend()?;
        }
        self.depth = depth;
        Ok(sum)
    }

    fn affine_product(&mut self, variable: Variable<'_, 's>) -> Parsed<AffineExpr> {
        const OPERATORS: [(&str, AffineOp); 4] = [
            ("*", AffineOp::Mul),
            ("floordiv", AffineOp::FloorDiv),
            ("ceildiv", AffineOp::CeilDiv),
            ("mod", AffineOp::Mod),
        ];
        let mut product = self.affine_operand(variable)?;
        loop {
            let loc = self.loc();
            let Some((word, op)) = OPERATORS.into_iter().find(|(word, _)| self.eat(word)) else { return Ok(product) };
            let rhs = self.affine_operand(variable)?;
            if !(rhs.is_symbolic() || (op == AffineOp::Mul && product.is_symbolic())) {
                return Err(Diagnostic::new(loc, format!("this '{word}' by a dimension is not affine")));
            }
            product = AffineExpr::binary(op, product, rhs);
            self.descend()?;
        }
    }

    fn affine_operand(&mut self, variable: Variable<'_, 's>) -> Parsed<AffineExpr> {
        match self.rest() {
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => self.integer().map(AffineExpr::Constant),
            _ if self.eat("-") => self.nested(|p| p.affine_operand(variable)).map(|operand| -operand),
            _ if self.eat("(") => {
                let inner = self.nested(|p| p.affine_expr(variable))?;
                self.expect(")").map(|()| inner)
            }
            _ => variable(self),
        }
    }
}
