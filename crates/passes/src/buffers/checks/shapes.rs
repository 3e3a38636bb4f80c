//! The checks on the sizes of tensors, after which code that is generated for whole tensors needs none.

use std::iter::zip;

use tilery_dialects::linalg::Structured;
use tilery_dialects::shaped::{self, SizeExpr};
use tilery_dialects::{arith, tensor};
use tilery_ir::affine::AffineVar;
use tilery_ir::formula::{Operator, Term};
use tilery_ir::{AffineExpr, Formula, Ir, Op, Traits, Type, Value};

use super::{Checker, Loops, product};

/// Makes dynamic sizes that are negative or that disagree, wrong casts and reshapes, and slices out of bounds end in
/// an error. Single elements are left to [`insert_checks`](super::insert_checks).
pub fn check_tensor_shapes(ir: &mut Ir, root: Op) {
    let mut loops = Loops::default();
    for op in ir.descendants(root) {
        if ir.operands(op).iter().chain(ir.results(op)).any(|&value| ir.type_of(value).is_shaped()) {
            Checker::new(ir, op, &mut loops).tensor_op();
        }
    }
}

impl Checker<'_, '_> {
    fn tensor_op(&mut self) {
        let (op, operands) = (self.op, self.b.operands(self.op).to_vec());
        match self.b.name(op) {
            "tensor.empty" | "tensor.splat" | "tensor.generate" | "bufferization.alloc_tensor" => {
                for size in self.b.operands_named(op, "sizes").to_vec() {
                    self.not_negative(self.value(size), &[], "has a negative size");
                }
            }
            "tensor.cast" if self.b.type_of(self.b.result(op)).is_ranked() => {
                let (rank, wanted) =
                    (self.b.folded(tensor::Rank::on(operands[0])), self.b.type_of(self.b.result(op)).rank());
                self.equal(&self.value(rank), &(wanted as i64).into(), &format!("needs the rank {wanted}"));
                self.cast_sizes(operands[0]);
            }
            "tensor.expand_shape" => self.expansion(operands[0]),
            "tensor.reshape" => self.tensor_reshape(operands[0], operands[1]),
            "tensor.extract_slice" => self.slices(operands[0], &shaped::slices(&self.b, op)),
            "tensor.insert_slice" | "tensor.parallel_insert_slice" => {
                let slices = shaped::slices(&self.b, op);
                self.slices(operands[1], &slices);
                let sizes: Vec<SizeExpr> =
                    slices.iter().filter(|slice| !slice.is_dropped).map(|slice| self.index(&slice.size)).collect();
                self.has_sizes(operands[0], &sizes, None);
            }
            "tensor.pad" => {
                let pad = tensor::Pad { op };
                let mut sizes = self.sizes(operands[0]);
                for widths in [pad.low_pad(&self.b), pad.high_pad(&self.b)] {
                    for (size, width) in zip(&mut sizes, widths) {
                        self.not_negative(self.index(&width), &[], "has a negative width");
                        *size += self.index(&width);
                    }
                }
                self.gives_sizes(&sizes);
            }
            "tensor.concat" => {
                let (axis, mut sizes) = (tensor::Concat { op }.axis(&self.b), self.sizes(operands[0]));
                for &input in &operands[1..] {
                    self.has_sizes(input, &sizes, Some(axis));
                    sizes[axis] += self.size(input, axis);
                }
                self.gives_sizes(&sizes);
            }
            name if name == "bufferization.materialize_in_destination" || self.b.def(op).has(Traits::ELEMENTWISE) => {
                let is_array =
                    |&&value: &&Value| self.b.type_of(value).is_ranked() && !self.b.type_of(value).is_vector();
                let arrays: Vec<Value> = operands.iter().filter(is_array).copied().collect();
                let is_choice = self.b.is(op, &arith::Select) && self.b.type_of(operands[0]) == Type::I1;
                for pair in arrays.windows(2).filter(|_| !is_choice) {
                    self.has_sizes(pair[1], &self.sizes(pair[0]), None);
                }
            }
            _ => self.structured_op(),
        }
    }

    fn has_sizes(&mut self, value: Value, sizes: &[SizeExpr], except: Option<usize>) {
        for (d, wanted) in sizes.iter().enumerate().filter(|&(d, _)| Some(d) != except) {
            self.equal(&self.size(value, d), wanted, &format!("has sizes that differ in dimension {d}"));
        }
    }

    /// Checks the static sizes of the result's type.
    fn gives_sizes(&mut self, sizes: &[SizeExpr]) {
        let shape = self.b.type_of(self.b.result(self.op)).shape();
        for (d, (&typed, size)) in zip(shape, sizes).enumerate().filter(|(_, pair)| *pair.0 != tilery_ir::DYNAMIC) {
            self.equal(size, &typed.into(), &format!("needs the size {typed} in dimension {d}"));
        }
    }

    fn tensor_reshape(&mut self, source: Value, shape: Value) {
        let ty = self.b.type_of(self.b.result(self.op));
        if !ty.is_ranked() || !self.b.type_of(source).is_ranked() {
            return;
        }
        let read = |d: i64| {
            let position = arith::index_constant(&mut self.b, d);
            let size = self.b.folded(tensor::Extract::on(shape, &[position]));
            let size = arith::convert(&mut self.b, size, Type::INDEX, false);
            self.value(size)
        };
        let sizes: Vec<SizeExpr> = (0..ty.rank() as i64).map(read).collect();
        self.shape(&sizes);
        self.gives_sizes(&sizes);
        self.equal(&product(&sizes), &product(&self.sizes(source)), "changes the number of elements");
    }

    /// Each loop takes its size from the first dimension that it indexes directly, and every index must stay inside.
    fn structured_op(&mut self) {
        let Some(Structured { maps, .. }) = Structured::of(&self.b, self.op) else { return };
        let accesses: Vec<(usize, usize, Value, &AffineExpr)> = zip(self.b.operands(self.op), &maps)
            .enumerate()
            .filter(|(_, (operand, _))| self.b.type_of(**operand).is_ranked() && !self.b.type_of(**operand).is_vector())
            .flat_map(|(number, (&operand, map))| {
                map.results().iter().enumerate().map(move |(d, expr)| (number, d, operand, expr))
            })
            .collect();
        let mut loops: Vec<Option<SizeExpr>> = vec![None; maps.first().map_or(0, |map| map.dim_count())];
        for &(number, d, operand, expr) in &accesses {
            if let Some(known) = expr.as_dim().map(|dim| &mut loops[dim]) {
                let size = self.size(operand, d);
                let known = known.get_or_insert_with(|| size.clone());
                self.equal(
                    known,
                    &size,
                    &format!("has a size in dimension {d} of operand {number} that disagrees with the others"),
                );
                if size.as_constant().is_some() {
                    *known = size;
                }
            }
        }
        let Some(loops) = loops.into_iter().collect::<Option<Vec<SizeExpr>>>() else { return };
        for (number, d, operand, expr) in accesses.into_iter().filter(|access| access.3.as_dim().is_none()) {
            let [least, greatest] = extremes(&expr.to_formula(&Formula::var), &loops);
            let problem = format!("reaches outside dimension {d} of operand {number}");
            self.not_negative(least, &loops, &problem);
            self.not_negative(self.size(operand, d) - greatest - 1, &loops, &problem);
        }
    }
}

/// Bounds for an index expression, when each of its dimensions runs up to its entry of `loops`.
fn extremes(formula: &Formula<AffineVar>, loops: &[SizeExpr]) -> [SizeExpr; 2] {
    let mut sums = [formula.constant_part().into(), formula.constant_part().into()];
    for (term, factor) in formula.terms() {
        let mut range: [SizeExpr; 2] = match term {
            Term::Var(AffineVar::Dim(d)) => [0.into(), loops[*d].clone() - 1],
            Term::Var(AffineVar::Symbol(_)) => [0.into(), 0.into()],
            Term::Apply(operator, sides) => {
                let ([least, greatest], [_, by]) = (extremes(&sides[0], loops), extremes(&sides[1], loops));
                match operator {
                    Operator::Mod if least.as_constant().is_some_and(|least| least >= 0) => {
                        [0.into(), greatest.minimum(by - 1)]
                    }
                    Operator::Mod => [0.into(), by - 1],
                    _ => [least, greatest].map(|end| end.apply(*operator, by.clone())),
                }
            }
        };
        if *factor < 0 {
            range.reverse();
        }
        zip(&mut sums, range).for_each(|(sum, end): (&mut SizeExpr, _)| *sum += end * *factor);
    }
    sums
}
