//! The checks on `vector.transfer_read` and `transfer_write`, which must come before those are lowered: a plain
//! vector load may run on into the next row, and a transfer may not.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::shaped::SizeExpr;
use tilery_dialects::vector::{self, Transfer};
use tilery_ir::{Ir, Op, Type, Value};

use super::{Checker, Loops, prover};

/// Makes a transfer end in an error if it leaves its memref in a dimension that it promises to stay in.
pub fn check_transfers(ir: &mut Ir, root: Op) {
    let mut loops = Loops::default();
    for op in ir.descendants(root) {
        if let Some(transfer) = Transfer::of(ir, op).filter(|transfer| !transfer.vector.is_scalable()) {
            Checker::new(ir, op, &mut loops).transfer(&transfer);
        }
    }
}

/// The indices of one dimension of the memref that a transfer spans.
struct Reach {
    first: SizeExpr,
    count: SizeExpr,
    size: SizeExpr,
    is_promised: bool,
    /// Its place among the mask's dimensions.
    in_mask: Option<usize>,
}

impl Checker<'_, '_> {
    fn transfer(&mut self, transfer: &Transfer) {
        let reach = |(d, &index): (usize, &Value)| {
            let own = transfer.along.iter().position(|&along| along == Some(d));
            Reach {
                first: self.value(index),
                count: transfer.extent(d).into(),
                size: self.size(transfer.base, d),
                is_promised: own.is_none_or(|own| transfer.in_bounds[own]),
                in_mask: transfer.mask_dims().iter().position(|&dim| Some(dim) == own),
            }
        };
        let mut reaches: Vec<Reach> = transfer.indices.iter().enumerate().map(reach).collect();
        let room = |reach: &Reach| reach.size.clone() - &reach.first - &reach.count;
        let is_inside =
            |reach: &Reach| [reach.first.clone(), room(reach)].iter().all(|gap| prover::is_not_negative(&self.b, gap));
        if reaches.iter().all(|reach| !reach.is_promised || is_inside(reach)) {
            return;
        }
        let outer = self.b.parent_op(self.op).filter(|&parent| self.b.is(parent, &vector::Mask));
        let mut conditions = Vec::new();
        if let Some(mask) = transfer.mask.or(outer.map(|outer| self.b.operands(outer)[0])) {
            let Some(made) = self.b.producer::<vector::CreateMask>(mask) else {
                return self.masked_lanes(&reaches, mask);
            };
            conditions = self.b.operands(made).iter().map(|&count| self.value(count)).collect();
            for reach in &mut reaches {
                if let Some(place) = reach.in_mask {
                    reach.count = reach.count.clone().minimum(&conditions[place]);
                }
            }
        }
        // A transfer that lies wholly outside a dimension for which it makes no promise touches nothing.
        for reach in reaches.iter().filter(|reach| !reach.is_promised) {
            let end = reach.first.clone() + &reach.count;
            conditions.extend([reach.size.clone() - &reach.first, end, reach.size.clone()]);
        }
        for (d, reach) in reaches.iter().enumerate().filter(|(_, reach)| reach.is_promised) {
            for gap in [reach.first.clone(), room(reach)] {
                self.not_negative(gap, &conditions, &format!("is out of bounds in dimension {d}"));
            }
        }
    }

    /// Under a mask of any pattern, each lane is checked.
    fn masked_lanes(&mut self, reaches: &[Reach], mask: Value) {
        let ty = self.b.type_of(mask);
        let (mut is_touched, mut is_inside) = (mask, mask);
        for reach in reaches {
            let (first, size) = (self.build(&reach.first), self.build(&reach.size));
            let (b, count) = (&mut self.b, reach.count.as_constant().expect("a vector's size is static"));
            let row = Type::vector(&[count], Type::INDEX);
            let (first, size) = (vector::broadcast(b, first, row), vector::broadcast(b, size, row));
            let steps = b.value(vector::Step::on().result(row));
            let indices = arith::binary(b, &arith::AddI, first, steps);
            let own = arith::cmpi(b, IntPredicate::Ult, indices, size);
            let shape: Vec<i64> = (0..ty.rank()).map(|d| if reach.in_mask == Some(d) { count } else { 1 }).collect();
            let own = vector::shape_cast(b, own, &shape);
            let own = vector::broadcast(b, own, ty);
            let all = if reach.is_promised { &mut is_inside } else { &mut is_touched };
            *all = arith::binary(b, &arith::AndI, *all, own);
        }
        let is_untouched = arith::not(&mut self.b, is_touched);
        let holds = arith::binary(&mut self.b, &arith::OrI, is_inside, is_untouched);
        self.assert_all(holds, "is out of bounds");
    }
}
