//! Finds the formula behind an index that a body computes from its position in some roundabout way.
//!
//! PyTorch's nearest-neighbour resizing, for one, goes through floats to get `i floordiv 2`. As a formula, that
//! needs no check and no gather.

use rustc_hash::FxHashMap;
use tilery_dialects::linalg;
use tilery_dialects::scalar::ScalarOp;
use tilery_ir::{Ir, Value};

use crate::nest::{Index, Nest, position};

const MOST_OPS: usize = 32;
const LONGEST_LOOP: i64 = 4096;

/// `(a * i + b) floordiv c`, if `index` is that for each position `i` in one loop of `nest`, and `c` is a small
/// power of two.
pub fn fitted(ir: &Ir, index: Value, nest: &Nest) -> Option<Index> {
    let mut tables = Tables { ir, nest, along: None, known: FxHashMap::default(), budget: MOST_OPS };
    let values: Vec<i64> = tables.of(index)?.into_iter().map(|bits| bits as i64).collect();
    let (d, first) = (tables.along?, *values.first().filter(|first| first.unsigned_abs() < 1 << 32)?);
    let mut candidates =
        [1, 2, 4, 8].into_iter().flat_map(|c| (-8..=8).flat_map(move |a| (0..c).map(move |b| (a, c * first + b, c))));
    let (a, b, c) = candidates
        .find(|&(a, b, c)| (0..).zip(&values).all(|(i, &value): (i64, _)| (a * i + b).div_euclid(c) == value))?;
    Some((position(d) * a + b).floor_div(c))
}

/// For each value, its bits at each position in one loop, or just once if they are constant.
struct Tables<'a> {
    ir: &'a Ir,
    nest: &'a Nest,
    along: Option<usize>,
    known: FxHashMap<Value, Vec<u128>>,
    budget: usize,
}

impl Tables<'_> {
    fn of(&mut self, value: Value) -> Option<Vec<u128>> {
        if let Some(bits) = self.ir.constant(value) {
            return Some(vec![bits.as_bits()?]);
        }
        if !self.known.contains_key(&value) {
            self.budget = self.budget.checked_sub(1)?;
            let table = self.computed(value)?;
            self.known.insert(value, table);
        }
        self.known.get(&value).cloned()
    }

    fn computed(&mut self, value: Value) -> Option<Vec<u128>> {
        let (ir, op) = (self.ir, self.ir.defining_op(value)?);
        if ir.is(op, &linalg::Index) {
            let d = ir.attr(op, "dim")?.int() as usize;
            let extent = self.nest.static_extent(d).filter(|extent| (1..=LONGEST_LOOP).contains(extent))?;
            return (*self.along.get_or_insert(d) == d).then(|| (0..extent as u128).collect());
        }
        let scalar = ScalarOp::of(ir, op).filter(|_| ir.results(op).len() == 1)?;
        let operands: Vec<Vec<u128>> =
            ir.operands(op).iter().map(|&operand| self.of(operand)).collect::<Option<_>>()?;
        let at = |i: usize| scalar.eval(&operands.iter().map(|table| table[i % table.len()]).collect::<Vec<_>>()).ok();
        (0..operands.iter().map(Vec::len).max()?).map(at).collect()
    }
}
