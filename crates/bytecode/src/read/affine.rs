//! Decodes affine maps and integer sets, which LLVM 22 still stores as text.

use std::sync::Arc;

use tilery_ir::affine::AffineOp;
use tilery_ir::parse::{MAX_NESTING, Parsed};
use tilery_ir::{AffineExpr, AffineMap, IntegerSet};

use super::cursor::Cursor;
use super::entries::too_deep;

/// An identity map is stored as its rank alone, so that must have a limit.
const MOST_VARIABLES: u64 = 1 << 12;

/// The lowest two bits of the first number say which of four forms the map has.
pub fn map(c: &mut Cursor<'_>) -> Parsed<AffineMap> {
    let header = c.number()?;
    let dims = variable_count(c, header >> 2)?;
    let dim = |c: &mut Cursor<'_>| variable(c, dims).map(AffineExpr::Dim);
    Ok(match header & 3 {
        0 => AffineMap::identity(dims),
        1 => AffineMap::new(dims, 0, (0..dims).map(|_| dim(c)).collect::<Parsed<Vec<_>>>()?),
        2 => AffineMap::new(dims, 0, c.list(dim)?),
        _ => general_map(c, dims)?,
    })
}

pub fn set(c: &mut Cursor<'_>) -> Parsed<IntegerSet> {
    let dims = c.number().and_then(|count| variable_count(c, count))?;
    let map = general_map(c, dims)?;
    let equalities: Vec<bool> = c.take(map.results().len() as u64)?.rest().iter().map(|&flag| flag != 0).collect();
    if equalities.is_empty() {
        return Err(c.damaged("a set has no constraints"));
    }
    Ok(IntegerSet { map, equalities: Arc::new(equalities) })
}

fn general_map(c: &mut Cursor<'_>, dims: usize) -> Parsed<AffineMap> {
    let symbols = c.number().and_then(|count| variable_count(c, count))?;
    let results = c.list(|c| expr(c, dims, symbols, 0))?;
    if !results.iter().all(AffineExpr::is_affine) {
        return Err(c.damaged("an expression is not affine"));
    }
    Ok(AffineMap::new(dims, symbols, results))
}

fn expr(c: &mut Cursor<'_>, dims: usize, symbols: usize, depth: usize) -> Parsed<AffineExpr> {
    const OPERATORS: [AffineOp; 5] =
        [AffineOp::Add, AffineOp::Mul, AffineOp::Mod, AffineOp::FloorDiv, AffineOp::CeilDiv];
    Ok(match c.number()? {
        0 => AffineExpr::Dim(variable(c, dims)?),
        1 => AffineExpr::Symbol(variable(c, symbols)?),
        2 => AffineExpr::Constant(c.signed()?),
        _ if depth >= MAX_NESTING => return Err(too_deep(c)),
        code => {
            let operator = *c.at(&OPERATORS, code - 3, "affine operator")?;
            AffineExpr::binary(operator, expr(c, dims, symbols, depth + 1)?, expr(c, dims, symbols, depth + 1)?)
        }
    })
}

fn variable_count(c: &Cursor<'_>, count: u64) -> Parsed<usize> {
    if count <= MOST_VARIABLES { Ok(count as usize) } else { Err(c.damaged(format!("a map has {count} variables"))) }
}

fn variable(c: &mut Cursor<'_>, count: usize) -> Parsed<usize> {
    match c.number()? {
        number if number < count as u64 => Ok(number as usize),
        number => Err(c.damaged(format!("a map has no variable number {number}"))),
    }
}
