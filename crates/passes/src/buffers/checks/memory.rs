//! The checks on buffers, and on the scalar code around them.

use std::iter::zip;

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::shaped::{self, SizeExpr};
use tilery_dialects::{indices, memref, rt, scf, vector};
use tilery_ir::{DYNAMIC, IndexExpr, Ir, Layout, Op, Strided, Type, Value};

use super::{Checker, Loops, product, prover};
use crate::buffers::flatten::MOST_DYNAMIC_RANK;
use crate::buffers::strided::StridedView;

/// Makes every access or view out of bounds, wrong cast, division by zero, impossible allocation and loop step that
/// is not positive end in an error. Vector ops must be of rank 1 or less, and structured ops must be loops by now.
pub fn insert_checks(ir: &mut Ir, root: Op) {
    let mut loops = Loops::default();
    for op in ir.descendants(root) {
        if ir.parent_op(op).is_some_and(|parent| !ir.is(parent, &vector::Mask)) {
            Checker::new(ir, op, &mut loops).buffer_op();
        }
    }
}

const OUTSIDE: &str = "reaches outside its allocation";

impl Checker<'_, '_> {
    fn buffer_op(&mut self) {
        let op = self.op;
        let first = self.b.operands(op).first().copied();
        match (self.b.name(op), first) {
            ("memref.load" | "memref.store" | "memref.atomic_rmw" | "memref.generic_atomic_rmw", _) => {
                let index = self.b.operands_named(op, "indices").to_vec();
                self.element(self.b.operands_named(op, "memref")[0], &index);
            }
            ("memref.alloc" | "memref.alloca", _) => self.allocation(),
            ("memref.subview", Some(source)) => self.slices(source, &shaped::slices(&self.b, op)),
            ("memref.expand_shape", Some(source)) => self.expansion(source),
            ("memref.collapse_shape", Some(source)) => self.contiguity(source),
            ("memref.cast", Some(source)) => self.cast(source),
            ("memref.reinterpret_cast", Some(source)) => self.reinterpretation(source),
            ("memref.view", Some(source)) => self.byte_view(source),
            ("memref.reshape", Some(source)) => self.reshape(source),
            ("memref.copy", Some(source)) => self.copy(source, self.b.operands(op)[1]),
            ("memref.dim", Some(source)) => {
                let (index, rank) = (self.value(self.b.operands(op)[1]), self.rank(source));
                self.below(&index, &rank, &[], "asks for a dimension that does not exist");
            }
            ("vector.load" | "vector.store" | "vector.maskedload" | "vector.maskedstore", _)
            | ("vector.gather" | "vector.scatter" | "vector.expandload" | "vector.compressstore", _) => self.lanes(),
            ("scf.for", _) => {
                self.step(scf::For { op });
            }
            (name, _) => {
                let divides = ["divs", "divu", "rems", "remu", "ceildiv", "floordiv"];
                let name = name.strip_prefix("arith.").or(name.strip_prefix("index."));
                if name.is_some_and(|name| divides.iter().any(|prefix| name.starts_with(prefix))) {
                    self.divisor(self.b.operands(op)[1]);
                }
            }
        }
    }

    fn is_positive(&self, value: Value) -> bool {
        self.b.constant(value).and_then(|attr| attr.as_uniform()?.as_int()).is_some_and(|known| known > 0)
            || (self.b.type_of(value).is_index() && prover::is_not_negative(&self.b, &(self.value(value) - 1)))
    }

    fn divisor(&mut self, value: Value) {
        let ty = self.b.type_of(value);
        if !(self.is_positive(value) || ty.is_tensor()) {
            let zero = arith::zero(&mut self.b, ty);
            let holds = arith::cmpi(&mut self.b, IntPredicate::Ne, value, zero);
            self.assert_all(holds, "divides by zero");
        }
    }

    /// The step of a loop that does not run is of no account.
    fn step(&mut self, repeat: scf::For) {
        let [lower, upper, step] = [0, 1, 2].map(|operand| self.b.operands(repeat)[operand]);
        if self.is_positive(step) {
            return;
        }
        let b = &mut self.b;
        let (above, at_least) = if repeat.is_unsigned(b) {
            (IntPredicate::Ugt, IntPredicate::Uge)
        } else {
            (IntPredicate::Sgt, IntPredicate::Sge)
        };
        let zero = arith::zero(b, b.type_of(step));
        let (advances, is_idle) = (arith::cmpi(b, above, step, zero), arith::cmpi(b, at_least, lower, upper));
        let holds = arith::binary(b, &arith::OrI, advances, is_idle);
        self.assert(holds, "needs a positive step");
    }

    /// Like [`Self::assert`], for every lane if `holds` is a vector.
    pub(super) fn assert_all(&mut self, mut holds: Value, problem: &str) {
        let ty = self.b.type_of(holds);
        if let Some(count) = ty.element_count().filter(|_| ty.is_vector()) {
            let row = vector::shape_cast(&mut self.b, holds, &[count as i64]);
            holds = self.b.folded(vector::Reduction::on(row, None).attr("kind", vector::Kind::And.attr()));
        }
        self.assert(holds, problem);
    }

    fn rank(&mut self, memref: Value) -> SizeExpr {
        let rank = self.b.folded(memref::Rank::on(memref));
        self.value(rank)
    }

    fn length(&mut self, memref: Value) -> Value {
        self.b.value(rt::Length::on(memref))
    }

    fn allocation(&mut self) {
        let result = self.b.result(self.op);
        let bytes = self.b.type_of(result).element().byte_size().unwrap_or(1) as i64;
        self.shape(&[self.sizes(result), vec![bytes.into()]].concat());
    }

    fn cast(&mut self, mut source: Value) {
        let (from, to) = (self.b.type_of(source), self.b.type_of(self.b.result(self.op)));
        if shaped::is_relaxation(from, to) {
            return;
        }
        if !from.is_ranked() {
            let rank = self.rank(source);
            self.equal(&rank, &(to.rank() as i64).into(), &format!("needs the rank {}", to.rank()));
            let any = to
                .with_shape(&vec![DYNAMIC; to.rank()])
                .with_layout(Layout::Strided(Strided::fully_dynamic(to.rank())));
            source = shaped::cast(&mut self.b, source, any);
        }
        self.cast_sizes(source);
        let Some(layout) =
            to.strided().filter(|_| from.layout() != to.layout() && self.b.type_of(source).strided().is_some())
        else {
            return;
        };
        let found = StridedView::of(&mut self.b, source);
        let row_major = StridedView::row_major(found.buffer, found.sizes.clone());
        let count = self.index(&crate::buffers::strided::product(&found.sizes));
        let differs = |this: &mut Self, found: &IndexExpr, wanted: IndexExpr, counts: &[SizeExpr], problem: &str| {
            let difference = this.index(&(found.clone() - wanted));
            [difference.clone(), -difference].into_iter().for_each(|side| this.not_negative(side, counts, problem));
        };
        if layout.offset != DYNAMIC {
            differs(
                self,
                &found.offset,
                layout.offset.into(),
                std::slice::from_ref(&count),
                &format!("needs the offset {}", layout.offset),
            );
        }
        for (d, &stride) in
            layout.strides.iter().enumerate().filter(|&(_, &stride)| stride != DYNAMIC || to.has_identity_layout())
        {
            let wanted = if stride == DYNAMIC { row_major.strides[d].clone() } else { stride.into() };
            let counts = [count.clone(), self.index(&found.sizes[d]) - 1];
            differs(self, &found.strides[d], wanted, &counts, &format!("needs another stride in dimension {d}"));
        }
    }

    fn contiguity(&mut self, source: Value) {
        let groups = shaped::groups(&self.b, self.op);
        if shaped::is_contiguous_collapse(self.b.type_of(source), &groups) {
            return;
        }
        let view = StridedView::of(&mut self.b, source);
        let count = self.index(&crate::buffers::strided::product(&view.sizes));
        for group in groups {
            for (outer, inner) in
                group.clone().flat_map(|outer| (outer + 1..group.end).map(move |inner| (outer, inner)))
            {
                let wanted = crate::buffers::strided::product(&view.sizes[outer + 1..=inner]) * &view.strides[inner];
                let difference = self.index(&(wanted - &view.strides[outer]));
                let counts = [count.clone(), self.index(&view.sizes[outer]) - 1, self.index(&view.sizes[inner]) - 1];
                for side in [difference.clone(), -difference] {
                    self.not_negative(side, &counts, "joins dimensions that are not contiguous");
                }
            }
        }
    }

    fn reinterpretation(&mut self, source: Value) {
        let result = self.b.result(self.op);
        // Such a view only names the buffer, which may be empty.
        if self.b.users(result).all(|user| self.b.is(user, &memref::ReinterpretCast)) {
            return;
        }
        let [mut offsets, sizes, strides] = shaped::slice_lists(&self.b, self.op);
        let view = StridedView { buffer: source, offset: offsets.swap_remove(0), sizes, strides };
        let counts: Vec<SizeExpr> = view.sizes.iter().map(|size| self.index(size)).collect();
        for (size, stride) in zip(&counts, &view.strides) {
            self.not_negative(size.clone(), &[], "has a negative size");
            self.small_product(&[size.clone(), self.index(stride)], OUTSIDE);
        }
        let ([least, greatest], length) = (view.reach(), self.length(source));
        self.not_negative(self.index(&least), &counts, OUTSIDE);
        self.below(&self.index(&greatest), &self.value(length), &counts, OUTSIDE);
    }

    fn byte_view(&mut self, source: Value) {
        let (result, shift) = (self.b.result(self.op), self.value(self.b.operands(self.op)[1]));
        let bytes = product(&self.sizes(result)) * self.b.type_of(result).element().byte_size().unwrap_or(1) as i64;
        self.allocation();
        self.not_negative(shift.clone(), &[], OUTSIDE);
        self.not_negative(self.size(source, 0) - shift - bytes, &[], OUTSIDE);
    }

    /// The sizes are only known once the op has read them.
    fn reshape(&mut self, source: Value) {
        let result = self.b.result(self.op);
        if !self.b.type_of(result).is_ranked() {
            let rank = self.size(self.b.operands(self.op)[1], 0);
            let room = SizeExpr::from(MOST_DYNAMIC_RANK as i64) - &rank;
            let is_idle = rank.as_constant().map(|_| 0.into());
            return self.not_negative(
                room,
                is_idle.as_slice(),
                &format!("cannot give a rank above {MOST_DYNAMIC_RANK}"),
            );
        }
        self.b.position = tilery_ir::Position::after(&self.b, self.op);
        let sizes = self.sizes(result);
        for size in &sizes {
            let holds = self.compare(IntPredicate::Sge, size, &0.into());
            self.assert(holds, "has a negative size");
        }
        self.small_product(&sizes, OUTSIDE);
        let (length, count) = (self.length(source), product(&sizes));
        let holds = self.compare(IntPredicate::Ule, &count, &self.value(length));
        self.assert(holds, OUTSIDE);
    }

    fn copy(&mut self, source: Value, target: Value) {
        let types = [source, target].map(|value| self.b.type_of(value));
        if types.iter().all(|ty| ty.is_ranked()) {
            for (d, (x, y)) in zip(self.sizes(source), self.sizes(target)).enumerate() {
                self.equal(&x, &y, &format!("has sizes that differ in dimension {d}"));
            }
            return;
        }
        let (rank, other) = (self.rank(source), self.rank(target));
        self.equal(&rank, &other, "has ranks that differ");
        let b = &mut self.b;
        let rank = b.folded(memref::Rank::on(source));
        let (zero, one) = (arith::index_constant(b, 0), arith::index_constant(b, 1));
        scf::For::build(b, zero, rank, one, &[], |b, d, _| {
            let [x, y] = [source, target].map(|value| {
                if b.type_of(value).is_ranked() && b.type_of(value).rank() == 0 {
                    d
                } else {
                    b.value(memref::Dim::on(value, d))
                }
            });
            let holds = arith::cmpi(b, IntPredicate::Eq, x, y);
            tilery_dialects::cf::assert(b, holds, "'memref.copy' has sizes that differ");
            Vec::new()
        });
    }

    /// A vector may run on into the next row, so its lanes need only lie within the allocation.
    fn lanes(&mut self) {
        let op = self.op;
        let named = |name: &str| {
            self.b.def(op).operands.iter().any(|group| group.name == name).then(|| self.b.operands_named(op, name)[0])
        };
        let (Some(base), mask, offsets) = (named("base"), named("mask"), named("offsets")) else { return };
        let data = self.b.type_of(named("value").unwrap_or_else(|| self.b.result(op)));
        let (ty, index) = (self.b.type_of(base), self.b.operands_named(op, "indices").to_vec());
        let Some(count) = data.element_count().filter(|_| ty.strided().is_some() && data.rank() < 2) else { return };
        let last = if ty.element().is_vector() { 0 } else { count as i64 - 1 };
        let fits = |(d, &at): (usize, &Value)| {
            let room = self.size(base, d) - self.value(at) - 1 - if d + 1 == ty.rank() { last } else { 0 };
            prover::is_not_negative(&self.b, &self.value(at)) && prover::is_not_negative(&self.b, &room)
        };
        if offsets.is_none() && (ty.rank() > 0 || last == 0) && index.iter().enumerate().all(fits) {
            return;
        }
        let position = self.b.position;
        self.b.position = tilery_ir::Position::after_value(&self.b, base);
        let (view, length) = (StridedView::of(&mut self.b, base), self.length(base));
        self.b.position = position;
        let start = view.position(&indices::of_all(&self.b, &index));
        let Some(mask) = mask else {
            return self.below(&self.index(&start), &(self.value(length) - last), &[], OUTSIDE);
        };
        let (b, lanes) = (&mut self.b, data.with_element(Type::INDEX));
        let start = indices::build(b, &start);
        if b.is(op, &vector::ExpandLoad) || b.is(op, &vector::CompressStore) {
            let ones = arith::convert(b, mask, Type::I64, true);
            let used = b.value(vector::Reduction::on(ones, None).attr("kind", vector::Kind::Add.attr()));
            let used = arith::convert(b, used, Type::INDEX, true);
            let (start, used) = (self.value(start), self.value(used));
            return self.below(&start, &(self.value(length) - &used + 1), &[used], OUTSIDE);
        }
        let offsets = match offsets {
            Some(offsets) => arith::convert(b, offsets, Type::INDEX, false),
            None => b.value(vector::Step::on().result(lanes)),
        };
        let [start, length] = [start, length].map(|scalar| vector::broadcast(b, scalar, lanes));
        let positions = arith::binary(b, &arith::AddI, start, offsets);
        let (is_inside, is_off) = (arith::cmpi(b, IntPredicate::Ult, positions, length), arith::not(b, mask));
        // The offsets of lanes that are off may be poison.
        let holds = arith::select(b, mask, is_inside, is_off);
        self.assert_all(holds, OUTSIDE);
    }
}
