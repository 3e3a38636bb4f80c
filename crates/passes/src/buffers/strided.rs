//! Views as a buffer, an offset, sizes and strides, and `--expand-strided-metadata`, which spells them out.

use std::iter::zip;

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{indices, memref, rt, shaped};
use tilery_ir::{Builder, DYNAMIC, IndexExpr, Ir, Match, Op, Patterns, Rewrite, Type, Value};

/// Turns subviews and reshapes into `reinterpret_cast`s of the buffer under them, and answers the questions about
/// views that their producers decide.
pub fn expand_strided_metadata(ir: &mut Ir, root: Op) {
    let mut patterns = Patterns::default();
    for def in [&memref::SubView, &memref::ExpandShape, &memref::CollapseShape] {
        patterns.add_for(def, expand_view);
    }
    patterns.add(resolve_metadata).add(pointer_of_source);
    patterns.apply(ir, root);
}

/// Rows 2, 4 and 6 of a `memref<8x16xf32>` start at offset 32 and have strides `[32, 1]`.
fn expand_view(m: Match<'_>, op: Op) -> Rewrite {
    let (result, ty) = (m.result(op), m.type_of(m.result(op)));
    m.require(m.type_of(m.operands(op)[0]).strided().is_some(), "the source's layout is not strided")?;
    m.require(
        ty.strided().is_some_and(|layout| layout.offset >= 0 || layout.offset == DYNAMIC),
        "the offset is negative",
    )?;
    let mut b = m.rewrite();
    let view = StridedView::of(&mut b, result);
    let cast = memref::reinterpret_cast(&mut b, view.buffer, ty, &view.offset, &view.sizes, &view.strides);
    Ok(b.replace(op, &[cast]))
}

fn resolve_metadata(m: Match<'_>, query: memref::ExtractStridedMetadata) -> Rewrite {
    m.require(is_transparent(&m, query.source(&m)), "the source's producer tells nothing")?;
    let mut b = m.rewrite();
    let view = {
        let source = query.source(&b);
        StridedView::of(&mut b, source)
    };
    let numbers: Vec<IndexExpr> = [view.offset].into_iter().chain(view.sizes).chain(view.strides).collect();
    let parts = [vec![view.buffer], indices::build_all(&mut b, &numbers)].concat();
    Ok(b.replace(query, &parts))
}

fn pointer_of_source(m: Match<'_>, query: memref::ExtractAlignedPointerAsIndex) -> Rewrite {
    let view = query.source(&m);
    let source = memref::view_source(&m, view).filter(|_| m.producer::<memref::View>(view).is_none());
    let source = source.ok_or(m.reject("the source is not a view with the same address"))?;
    let mut b = m.rewrite();
    b.set_operand(query, 0, source);
    Ok(b.done())
}

/// Whether the op that made `value` says what its offset, sizes and strides are.
fn is_transparent(ir: &Ir, value: Value) -> bool {
    let Some(op) = ir.defining_op(value) else { return false };
    match ir.name(op) {
        "memref.alloc" | "memref.alloca" | "memref.get_global" => ir.type_of(value).has_identity_layout(),
        "memref.view" | "memref.reshape" | "vector.type_cast" | "rt.scalars" => false,
        _ => memref::view_source(ir, value).is_some_and(|source| ir.type_of(source).strided().is_some()),
    }
}

/// Element `[i, j]` is element `offset + i * strides[0] + j * strides[1]` of `buffer`.
#[derive(Clone)]
pub struct StridedView {
    pub buffer: Value,
    pub offset: IndexExpr,
    pub sizes: Vec<IndexExpr>,
    pub strides: Vec<IndexExpr>,
}

/// A formula with this many terms is built, so that a long chain of views does not make each next one larger.
const MOST_TERMS: usize = 32;

impl StridedView {
    /// Describes a strided memref in terms of a rank-0 memref at the start of its buffer.
    pub fn of(b: &mut Builder<'_>, value: Value) -> StridedView {
        let mut chain = vec![value];
        while let Some(source) =
            chain.last().filter(|&&last| is_transparent(b, last)).and_then(|&last| memref::view_source(b, last))
        {
            chain.push(source);
        }
        let root = chain.pop().unwrap_or(value);
        let mut view = StridedView::of_root(b, root);
        for &step in chain.iter().rev() {
            view = view.through(b, step);
        }
        let wanted = b.type_of(value).with_shape(&[]);
        if b.type_of(view.buffer) != wanted {
            view.buffer = b.value(memref::MemorySpaceCast::on(view.buffer).result(wanted));
        }
        view
    }

    fn of_root(b: &mut Builder<'_>, root: Value) -> StridedView {
        let ty = b.type_of(root);
        if is_transparent(b, root) {
            let buffer = if ty.rank() == 0 {
                root
            } else {
                memref::reinterpret_cast(b, root, ty.with_shape(&[]), &0.into(), &[], &[])
            };
            return StridedView::row_major(buffer, shaped::sizes(b, root));
        }
        let parts = memref::extract_strided_metadata(b, root);
        let formulas = |values: &[Value]| values.iter().copied().map(IndexExpr::var).collect();
        let (sizes, strides) = (formulas(parts.sizes(b)), formulas(parts.strides(b)));
        StridedView { buffer: parts.base_buffer(b), offset: IndexExpr::var(parts.offset(b)), sizes, strides }
            .refined(ty)
    }

    pub fn row_major(buffer: Value, sizes: Vec<IndexExpr>) -> StridedView {
        StridedView { buffer, offset: 0.into(), strides: row_major_strides(&sizes, 1.into()), sizes }
    }

    /// The position in the buffer of the element at `index`.
    pub fn position(&self, index: &[IndexExpr]) -> IndexExpr {
        zip(index, &self.strides).fold(self.offset.clone(), |sum, (index, stride)| sum + index.clone() * stride)
    }

    /// The least and the greatest position of an element, if the view has any.
    pub fn reach(&self) -> [IndexExpr; 2] {
        let spans = || zip(&self.sizes, &self.strides).map(|(size, stride)| (size.clone() - 1, stride.clone()));
        let least = spans().fold(self.offset.clone(), |sum, (last, stride)| sum + last * stride.minimum(0));
        [least, spans().fold(self.offset.clone(), |sum, (last, stride)| sum + last * stride.maximum(0))]
    }

    /// This view, with the constants that a type for it holds.
    pub fn refined(mut self, ty: Type) -> StridedView {
        let refine = |formula: &mut IndexExpr, &typed: &i64| {
            if typed != DYNAMIC {
                *formula = typed.into();
            }
        };
        zip(&mut self.sizes, ty.shape()).for_each(|(size, typed)| refine(size, typed));
        if let Some(layout) = ty.strided() {
            refine(&mut self.offset, &layout.offset);
            zip(&mut self.strides, &layout.strides).for_each(|(stride, typed)| refine(stride, typed));
        }
        self
    }

    /// The view that `result` is, given that this is the source of the view op that made it. Ops that start a new
    /// buffer or read memory are left to the caller.
    pub fn through(&self, b: &mut Builder<'_>, result: Value) -> StridedView {
        let (op, ty) = (b.defining_op(result).expect("a view is an op's result"), b.type_of(result));
        let mut view =
            StridedView { buffer: self.buffer, offset: self.offset.clone(), sizes: Vec::new(), strides: Vec::new() };
        match b.name(op) {
            "memref.subview" => {
                for (slice, stride) in zip(shaped::slices(b, op), &self.strides) {
                    view.offset += slice.start * stride;
                    // A dropped dimension still moves the offset.
                    if !slice.is_dropped {
                        view.push_dimension(slice.size, slice.step * stride);
                    }
                }
            }
            "memref.expand_shape" => {
                view.sizes = shaped::output_shape(b, op);
                for (group, stride) in zip(shaped::groups(b, op), &self.strides) {
                    view.strides.extend(row_major_strides(&view.sizes[group], stride.clone()));
                }
                view.strides.resize(ty.rank(), 1.into());
            }
            "memref.collapse_shape" => {
                for group in shaped::groups(b, op) {
                    view.push_dimension(product(&self.sizes[group.clone()]), self.joined_stride(b, group));
                }
            }
            "memref.transpose" => {
                for d in (memref::Transpose { op }).order(b) {
                    view.push_dimension(self.sizes[d].clone(), self.strides[d].clone());
                }
            }
            "memref.reinterpret_cast" => {
                let [mut offsets, sizes, strides] = shaped::slice_lists(b, op);
                (view.offset, view.sizes, view.strides) = (offsets.swap_remove(0), sizes, strides);
            }
            "memref.extract_strided_metadata" => view.offset = 0.into(),
            _ if b.is(op, &rt::Scalars) => view = self.of_scalars(b.type_of(b.operands(op)[0]).element()),
            _ => {
                view = self.clone();
                if ty.is_ranked() {
                    view.sizes.truncate(ty.rank());
                    view.strides.truncate(ty.rank());
                }
            }
        }
        let mut view = view.refined(ty);
        for formula in view.sizes.iter_mut().chain(&mut view.strides).chain([&mut view.offset]) {
            if formula.size(MOST_TERMS) == MOST_TERMS {
                *formula = IndexExpr::var(indices::build(b, formula));
            }
        }
        view
    }

    /// This view of `element`s, counted in their scalars.
    pub fn of_scalars(&self, element: Type) -> StridedView {
        let inner: Vec<IndexExpr> = memref::scalars_of(element).1.iter().map(|&size| size.into()).collect();
        let count = product(&inner);
        let strides =
            self.strides.iter().map(|stride| stride.clone() * &count).chain(row_major_strides(&inner, 1.into()));
        StridedView {
            buffer: self.buffer,
            offset: self.offset.clone() * &count,
            strides: strides.collect(),
            sizes: [&self.sizes[..], &inner].concat(),
        }
    }

    fn push_dimension(&mut self, size: IndexExpr, stride: IndexExpr) {
        self.sizes.push(size);
        self.strides.push(stride);
    }

    /// The stride of dimensions that are joined: that of the innermost whose size is not 1.
    fn joined_stride(&self, b: &mut Builder<'_>, group: std::ops::Range<usize>) -> IndexExpr {
        let mut dims = group.clone().filter(|&d| !self.sizes[d].is(1));
        let outermost = self.strides[dims.next().unwrap_or(group.start)].clone();
        dims.fold(outermost, |outer, d| {
            let (size, stride) = (&self.sizes[d], &self.strides[d]);
            if size.as_constant().is_some() || outer == size.clone() * stride {
                return stride.clone();
            }
            let [size, one, outer, stride] =
                [size, &1.into(), &outer, stride].map(|formula| indices::build(b, formula));
            let is_unit = arith::cmpi(b, IntPredicate::Eq, size, one);
            IndexExpr::var(arith::select(b, is_unit, outer, stride))
        })
    }
}

pub(super) fn product(sizes: &[IndexExpr]) -> IndexExpr {
    sizes.iter().fold(1.into(), |product: IndexExpr, size| product * size)
}

fn row_major_strides(sizes: &[IndexExpr], innermost: IndexExpr) -> Vec<IndexExpr> {
    let mut strides = vec![innermost; sizes.len()];
    for d in (1..sizes.len()).rev() {
        strides[d - 1] = strides[d].clone() * &sizes[d];
    }
    strides
}
