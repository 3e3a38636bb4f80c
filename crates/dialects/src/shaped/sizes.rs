//! The sizes of tensors and memrefs as formulas, found by looking through the ops that made them.

use tilery_ir::{Attr, Builder, Constraint, DYNAMIC, Folded, Formula, IndexExpr, Ir, Op, Traits, Value};

use super::{groups, output_shape, shallow_slices};
use crate::interfaces::DestinationStyle;
use crate::{arith, bufferization, indices, memref, tensor, vector};

/// The sizes of a ranked tensor, memref or vector. `dim` ops are built only for what no producer tells.
pub fn sizes(b: &mut Builder<'_>, value: Value) -> Vec<IndexExpr> {
    (0..b.type_of(value).rank()).map(|d| size(b, value, d)).collect()
}

pub fn size(b: &mut Builder<'_>, value: Value, d: usize) -> IndexExpr {
    build_size(b, &trace_size(b, value, d))
}

/// A formula over index values and sizes. Two sizes with equal formulas are provably equal.
pub type SizeExpr = Formula<SizeVar>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SizeVar {
    Index(Value),
    /// The size of a tensor or memref in one dimension.
    Dim(Value, usize),
}

/// How many ops one trace looks through. Without a limit, a chain of ops would take quadratic time.
const MOST_STEPS: usize = 64;

/// A size in terms of the earliest values that determine it. Builds nothing.
pub fn trace_size(ir: &Ir, value: Value, d: usize) -> SizeExpr {
    Tracer { ir, steps: MOST_STEPS, is_shallow: false }.size(value, d)
}

/// Like [`trace_size`], but stops at the index operands that it finds.
pub fn shallow_size(ir: &Ir, value: Value, d: usize) -> SizeExpr {
    Tracer { ir, steps: MOST_STEPS, is_shallow: true }.size(value, d)
}

/// An index with each `dim` op in it traced as by [`trace_size`].
pub fn trace_index(ir: &Ir, index: &IndexExpr) -> SizeExpr {
    Tracer { ir, steps: MOST_STEPS, is_shallow: false }.index(index)
}

/// Whether `index` provably is the size of `value` in dimension `d`.
pub fn is_size_of(ir: &Ir, index: &IndexExpr, value: Value, d: usize) -> bool {
    trace_index(ir, index) == trace_size(ir, value, d)
}

pub fn build_size(b: &mut Builder<'_>, size: &SizeExpr) -> IndexExpr {
    size.substitute(&mut |var| match var {
        SizeVar::Index(value) => IndexExpr::var(value),
        SizeVar::Dim(value, d) => IndexExpr::var(dim(b, value, d)),
    })
}

/// Builds a `tensor.dim` or `memref.dim`.
pub fn dim(b: &mut Builder<'_>, value: Value, d: usize) -> Value {
    let d = arith::index_constant(b, d as i64);
    let is_tensor = b.type_of(value).is_tensor();
    b.value(if is_tensor { tensor::Dim::on(value, d) } else { memref::Dim::on(value, d) })
}

pub(crate) fn fold_dim(ir: &Ir, op: Op) -> Option<Folded> {
    let (source, d) = as_dim(ir, op)?;
    let size = Some(trace_size(ir, source, d))
        .filter(|size| size.as_constant().is_some())
        .unwrap_or_else(|| shallow_size(ir, source, d));
    match (size.as_constant(), size.as_var()) {
        (Some(size), _) => Some(Attr::index(size).into()),
        (_, Some(SizeVar::Index(value))) => Some(value.into()),
        _ => None,
    }
}

/// What a `dim` op measures, if its index is a constant within the rank.
pub fn as_dim(ir: &Ir, op: Op) -> Option<(Value, usize)> {
    let &[source, index] = ir.operands(op) else { return None };
    let d = usize::try_from(ir.constant_int(index)?).ok()?;
    ((ir.is(op, &tensor::Dim) || ir.is(op, &memref::Dim)) && d < ir.type_of(source).rank()).then_some((source, d))
}

struct Tracer<'ir> {
    ir: &'ir Ir,
    steps: usize,
    is_shallow: bool,
}

impl Tracer<'_> {
    fn index(&mut self, index: &IndexExpr) -> SizeExpr {
        if self.is_shallow {
            return index.substitute(&mut |value| SizeExpr::var(SizeVar::Index(value)));
        }
        let composed = index.substitute(&mut |value| indices::of(self.ir, value));
        composed.substitute(&mut |value| match self.ir.defining_op(value).and_then(|op| as_dim(self.ir, op)) {
            Some((source, d)) if self.steps > 0 => self.size(source, d),
            _ => SizeExpr::var(SizeVar::Index(value)),
        })
    }

    fn size(&mut self, value: Value, d: usize) -> SizeExpr {
        let written = self.ir.type_of(value).shape()[d];
        if written != DYNAMIC {
            return written.into();
        }
        let producer = self.ir.defining_op(value).filter(|_| self.steps > 0);
        self.steps = self.steps.saturating_sub(1);
        producer.and_then(|op| self.size_from(op, value, d)).unwrap_or(SizeExpr::var(SizeVar::Dim(value, d)))
    }

    fn size_from(&mut self, op: Op, value: Value, d: usize) -> Option<SizeExpr> {
        let (ir, def) = (self.ir, self.ir.def(op));
        let source = ir.operands(op).first().copied();
        let is_any = |defs: &[&'static tilery_ir::OpDef]| defs.contains(&def);
        if let Some(twin) = same_shaped_operand(ir, op, value) {
            return ir.type_of(twin).is_ranked().then(|| self.size(twin, d));
        }
        if is_any(&[&tensor::CollapseShape, &memref::CollapseShape]) {
            return source
                .map(|source| groups(ir, op)[d].clone().fold(1.into(), |n: SizeExpr, d| n * self.size(source, d)));
        }
        if let Some(pad) = ir.get::<tensor::Pad>(op) {
            return Some(self.size(source?, d) + self.index(&(pad.low_pad(ir)[d].clone() + &pad.high_pad(ir)[d])));
        }
        if let Some(concat) = ir.get::<tensor::Concat>(op) {
            let parts = concat.inputs(ir).iter().take(if concat.axis(ir) == d { usize::MAX } else { 1 });
            return Some(parts.fold(0.into(), |sum: SizeExpr, &part| sum + self.size(part, d)));
        }
        if let Some(transpose) = ir.get::<memref::Transpose>(op) {
            return Some(self.size(source?, transpose.order(ir)[d]));
        }
        let size = if is_any(&[&tensor::ExtractSlice, &memref::SubView]) {
            shallow_slices(ir, op).into_iter().filter(|slice| !slice.is_dropped).nth(d)?.size
        } else if is_any(&[&tensor::ExpandShape, &memref::ExpandShape]) {
            output_shape(ir, op).swap_remove(d)
        } else if let Some(cast) = ir.get::<memref::ReinterpretCast>(op) {
            indices::shallow_mixed(ir, cast.static_sizes(ir).ints(), cast.sizes(ir)).swap_remove(d)
        } else if is_any(&[&tensor::Empty, &tensor::Generate, &tensor::Splat, &bufferization::AllocTensor])
            || is_any(&[&memref::Alloc, &memref::Alloca, &memref::View, &memref::Realloc])
        {
            indices::shallow_mixed(ir, ir.type_of(value).shape(), ir.operands_named(op, "sizes")).swap_remove(d)
        } else {
            return None;
        };
        Some(self.index(&size))
    }
}

/// An operand of `op` that has the same sizes as its result `value`.
fn same_shaped_operand(ir: &Ir, op: Op, value: Value) -> Option<Value> {
    let def = ir.def(op);
    let keeps_shape = [
        &tensor::Cast,
        &tensor::Bitcast,
        &memref::Cast,
        &memref::MemorySpaceCast,
        &memref::AssumeAlignment,
        &bufferization::ToTensor,
        &bufferization::ToBuffer,
        &bufferization::Clone,
        &bufferization::MaterializeInDestination,
    ];
    // A choice between whole values need not be between equal shapes.
    let is_choice = def == &arith::Select && !ir.type_of(ir.operands(op)[0]).is_shaped();
    if keeps_shape.contains(&def) || (def.has(Traits::ELEMENTWISE) && !is_choice) {
        return ir.operands(op).iter().copied().find(|&operand| ir.type_of(operand).is_shaped());
    }
    match ir.get::<bufferization::AllocTensor>(op) {
        Some(alloc) => alloc.copy(ir),
        None => destination_of(ir, value).map(|operand| ir.operands(op)[operand]),
    }
}

/// The position of the operand that the result `value` is an updated version of.
pub fn destination_of(ir: &Ir, value: Value) -> Option<usize> {
    let op = ir.defining_op(value)?;
    let def = ir.def(op);
    let tied = match def.results.first()?.constraint {
        _ if def.interface::<DestinationStyle>().is_some() => "outputs",
        _ if def == &vector::TransferWrite || def == &vector::Scatter => "base",
        Constraint::SameAs(name @ "dest") | Constraint::EachAs(name @ "outputs") => name,
        _ => return None,
    };
    let mut tensors =
        ir.operand_range(op, def.operand_group(tied)).filter(|&at| ir.type_of(ir.operands(op)[at]).is_tensor());
    tensors.nth(ir.value_index(value))
}
