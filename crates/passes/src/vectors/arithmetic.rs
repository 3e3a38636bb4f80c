//! Lowers products, reductions and scans to elementwise ops on rows. Elements are combined in the order
//! that the ops define.

use tilery_dialects::vector::{self, Kind};
use tilery_dialects::{arith, permutation};
use tilery_ir::{AffineMap, Builder, Type, Value};

use super::masking::neutral;
use super::{assemble, formulas, part};

pub(super) fn combine(b: &mut Builder<'_>, kind: Kind, x: Value, y: Value) -> Value {
    let def = kind.op(b, b.type_of(x).element()).expect("the verifier matched the kind and the type");
    arith::binary(b, def, x, y)
}

/// A vector or scalar in a space of loops.
struct Operand {
    value: Value,
    /// The loop along each dimension.
    loops: Vec<usize>,
}

impl Operand {
    fn new(value: Value, loops: impl IntoIterator<Item = usize>) -> Operand {
        Operand { value, loops: loops.into_iter().collect() }
    }

    /// The same operand with the dimension along `inner` last.
    fn facing(self, b: &mut Builder<'_>, inner: usize) -> Operand {
        let mut order: Vec<usize> = (0..self.loops.len()).collect();
        order.sort_by_key(|&d| self.loops[d] == inner);
        let value = if order.is_sorted() { self.value } else { vector::transpose(b, self.value, &order) };
        Operand::new(value, order.into_iter().map(|d| self.loops[d]))
    }

    /// What it has along `inner`, which it must be facing, at one step of the other loops.
    fn row(&self, b: &mut Builder<'_>, step: &[i64], inner: usize, length: i64) -> Value {
        let position: Vec<i64> = self.loops.iter().filter(|&&d| d != inner).map(|&d| step[d]).collect();
        let (found, element) = (part(b, self.value, &position), b.type_of(self.value).element());
        vector::broadcast(b, found, Type::vector(&[length], element))
    }
}

/// Combines `acc` with the product of `factors` in each step of some loops at which `mask` is set.
fn accumulate(
    b: &mut Builder<'_>,
    kind: Kind,
    sizes: &[i64],
    acc: Operand,
    factors: Vec<Operand>,
    mask: Option<Value>,
) -> Value {
    // Rows run along the last dimension of the result; for a scalar result, along the last loop.
    let inner = acc.loops.last().copied().unwrap_or(sizes.len() - 1);
    let factors: Vec<Operand> = factors.into_iter().map(|factor| factor.facing(b, inner)).collect();
    let mask = mask.map(|mask| Operand::new(mask, 0..sizes.len()).facing(b, inner));
    let is_folded = |d: usize| d != inner && !acc.loops.contains(&d);
    let folded: Vec<i64> = (0..sizes.len()).map(|d| if is_folded(d) { sizes[d] } else { 1 }).collect();
    let ty = b.type_of(acc.value);
    assemble(b, ty, ty.rank().saturating_sub(1), |b, position| {
        let start = part(b, acc.value, position);
        permutation::positions(&folded).fold(start, |sum, mut step| {
            acc.loops.iter().zip(position).for_each(|(&d, &at)| step[d] = at);
            let rows: Vec<Value> = factors.iter().map(|factor| factor.row(b, &step, inner, sizes[inner])).collect();
            let mask = mask.as_ref().map(|mask| mask.row(b, &step, inner, sizes[inner]));
            if ty.is_vector() { add_row(b, kind, sum, &rows, mask) } else { add_elements(b, kind, sum, &rows, mask) }
        })
    })
}

fn product(b: &mut Builder<'_>, rows: &[Value]) -> Value {
    rows[1..].iter().fold(rows[0], |product, &row| combine(b, Kind::Mul, product, row))
}

fn add_row(b: &mut Builder<'_>, kind: Kind, sum: Value, rows: &[Value], mask: Option<Value>) -> Value {
    let new = match *rows {
        [lhs, rhs] if kind == Kind::Add && b.type_of(sum).element().is_float() => {
            b.value(vector::Fma::on(lhs, rhs, sum))
        }
        _ => {
            let product = product(b, rows);
            combine(b, kind, sum, product)
        }
    };
    mask.map_or(new, |mask| arith::select(b, mask, new, sum))
}

fn add_elements(b: &mut Builder<'_>, kind: Kind, sum: Value, rows: &[Value], mask: Option<Value>) -> Value {
    let (mut row, ty) = (product(b, rows), b.type_of(rows[0]));
    if let Some(mask) = mask {
        let neutral = neutral(b, kind, ty);
        row = arith::select(b, mask, row, neutral);
    }
    b.value(vector::Reduction::on(row, Some(sum)).attr("kind", kind.attr()))
}

pub(super) fn contract(b: &mut Builder<'_>, op: vector::Contract, mask: Option<Value>) -> Value {
    let (maps, sizes, kind, acc) = (op.maps(b), op.loop_sizes(b), Kind::of(b, op), op.acc(b));
    let operand = |value, map: &AffineMap| Operand::new(value, map.as_projection().into_iter().flatten());
    let (ty, sides) = (b.type_of(acc), [op.lhs(b), op.rhs(b)]);
    let factors =
        sides.into_iter().zip(&maps).map(|(side, map)| operand(arith::convert(b, side, ty, false), map)).collect();
    accumulate(b, kind, &sizes, operand(acc, &maps[2]), factors, mask)
}

pub(super) fn multi_reduction(b: &mut Builder<'_>, op: vector::MultiReduction) -> Value {
    let (source, reduced, kind) = (op.source(b), op.reduction_dims(b).ints(), Kind::of(b, op));
    let sizes = b.type_of(source).shape();
    let acc = Operand::new(op.acc(b), (0..sizes.len()).filter(|&d| !reduced.contains(&(d as i64))));
    accumulate(b, kind, sizes, acc, vec![Operand::new(source, 0..sizes.len())], None)
}

pub(super) fn outer_product(b: &mut Builder<'_>, op: vector::OuterProduct) -> Value {
    let (ty, kind) = (b.type_of(op.result(b)), Kind::of(b, op));
    let (sizes, inner) = (ty.shape(), ty.rank() - 1);
    let factors = vec![Operand::new(op.lhs(b), [0]), Operand::new(op.rhs(b), 1..ty.rank())];
    match op.acc(b) {
        Some(acc) => accumulate(b, kind, sizes, Operand::new(acc, 0..ty.rank()), factors, None),
        None => assemble(b, ty, inner, |b, step| {
            let rows: Vec<Value> = factors.iter().map(|factor| factor.row(b, step, inner, sizes[inner])).collect();
            product(b, &rows)
        }),
    }
}

pub(super) fn scan(b: &mut Builder<'_>, op: vector::Scan) -> Vec<Value> {
    let (source, initial, kind, axis) =
        (op.source(b), op.initial_value(b), Kind::of(b, op), op.reduction_dim(b).int() as usize);
    let (is_inclusive, rank) = (op.inclusive(b).as_bool() == Some(true), b.type_of(source).rank());
    let order: Vec<usize> = [axis].into_iter().chain((0..rank).filter(|&d| d != axis)).collect();
    let slices = vector::transpose(b, source, &order);
    let mut running = if rank == 1 { vector::extract(b, initial, &[]) } else { initial };
    let ty = b.type_of(slices);
    let scanned = assemble(b, ty, 1, |b, position| {
        let taken = position[0] - i64::from(!is_inclusive);
        if taken >= 0 {
            let slice = part(b, slices, &[taken]);
            running = if position[0] == 0 { slice } else { combine(b, kind, running, slice) };
        }
        running
    });
    let back: Vec<usize> = (0..rank).map(|d| if d == axis { 0 } else { d + usize::from(d < axis) }).collect();
    let last = b.type_of(initial);
    vec![vector::transpose(b, scanned, &back), vector::broadcast(b, running, last)]
}

/// A reduction as scalar ops, one for each element.
pub(super) fn reduce_in_order(b: &mut Builder<'_>, op: vector::Reduction) -> Value {
    let (source, kind) = (op.source(b), Kind::of(b, op));
    let sum = permutation::positions(b.type_of(source).shape()).fold(op.acc(b), |sum, position| {
        let element = vector::extract(b, source, &formulas(&position));
        Some(sum.map_or(element, |sum| combine(b, kind, sum, element)))
    });
    sum.expect("a vector has an element")
}

/// Whether the elements of a reduction may be combined in any order.
pub(super) fn may_reorder(ir: &tilery_ir::Ir, op: vector::Reduction) -> bool {
    let rounds = ir.type_of(op.result(ir)).is_float() && matches!(Kind::of(ir, op), Kind::Add | Kind::Mul);
    !rounds || arith::has_flags(ir, op.op, arith::REASSOCIATE)
}
