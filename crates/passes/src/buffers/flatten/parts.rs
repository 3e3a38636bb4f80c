//! The values that stand for a memref where it crosses a function, a loop or a branch.

use std::iter::{repeat_n, zip};

use tilery_dialects::{indices, memref, shaped};
use tilery_ir::{Builder, DYNAMIC, IndexExpr, Ir, Op, Type, Value};

use super::MOST_DYNAMIC_RANK;
use crate::buffers::strided::StridedView;

/// A memref as a view of a flat buffer. Offsets, strides and the length count the memref's own elements.
#[derive(Clone)]
pub(super) struct Flat {
    pub view: StridedView,
    pub length: IndexExpr,
    pub rank: IndexExpr,
}

impl Flat {
    pub fn new(view: StridedView, length: IndexExpr) -> Flat {
        Flat { rank: (view.sizes.len() as i64).into(), view, length }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Splitter {
    /// An unranked memref has this many dimensions, of which those beyond its rank have size 1.
    pub most_rank: usize,
}

impl Splitter {
    pub fn for_module(ir: &Ir, root: Op) -> Splitter {
        let mut most_rank = 0;
        ir.walk(root, &mut |op| {
            if let Some(cast) = ir.get::<memref::Cast>(op) {
                let (from, to) = (ir.type_of(cast.source(ir)), ir.type_of(cast.result(ir)));
                most_rank =
                    most_rank.max(if from.is_ranked() && to.is_ranked() { 0 } else { from.rank().max(to.rank()) });
            } else if let Some(reshape) =
                ir.get::<memref::Reshape>(op).filter(|_| !ir.type_of(ir.result(op)).is_ranked())
            {
                most_rank = most_rank
                    .max(usize::try_from(ir.type_of(reshape.shape(ir)).shape()[0]).unwrap_or(MOST_DYNAMIC_RANK));
            }
        });
        Splitter { most_rank }
    }

    pub fn unranked(self, mut view: StridedView, length: IndexExpr, rank: IndexExpr) -> Flat {
        view.sizes.resize(self.most_rank, 1.into());
        view.strides.resize(self.most_rank, 0.into());
        Flat { view, length, rank }
    }

    /// The offset, the sizes and the strides as far as `ty` fixes them. Strides that follow from the sizes are left
    /// out, and an unranked type has its rank at the end.
    fn entries(self, ty: Type) -> Vec<i64> {
        match ty.strided().filter(|_| !ty.has_identity_layout()) {
            _ if !ty.is_ranked() => vec![DYNAMIC; 2 + 2 * self.most_rank],
            Some(layout) => [&[layout.offset], ty.shape(), &layout.strides].concat(),
            None => [&[0], ty.shape()].concat(),
        }
    }

    /// `types`, with the parts of each memref in its place.
    pub fn types(self, types: &[Type]) -> Vec<Type> {
        let mut parts = Vec::new();
        for &ty in types {
            if ty.is_memref() {
                parts.push(passed_type(ty));
                parts.extend(repeat_n(
                    Type::INDEX,
                    1 + self.entries(ty).iter().filter(|&&entry| entry == DYNAMIC).count(),
                ));
            } else {
                parts.push(
                    ty.signature()
                        .map_or(ty, |(inputs, results)| Type::function(self.types(inputs), self.types(results))),
                );
            }
        }
        parts
    }

    pub fn split(self, b: &mut Builder<'_>, flat: &Flat, ty: Type) -> Vec<Value> {
        let Flat { view, length, rank } = flat;
        let numbers = [&view.offset].into_iter().chain(&view.sizes).chain(&view.strides).chain([rank]);
        let open = zip(self.entries(ty), numbers).filter(|pair| pair.0 == DYNAMIC).map(|pair| pair.1);
        let buffer = shaped::cast(b, view.buffer, passed_type(ty));
        [buffer].into_iter().chain([length].into_iter().chain(open).map(|formula| indices::build(b, formula))).collect()
    }

    pub fn assemble(self, ty: Type, parts: &mut dyn Iterator<Item = Value>) -> Flat {
        let mut next = || parts.next().expect("each memref has all its parts");
        let (buffer, length) = (next(), IndexExpr::var(next()));
        let mut numbers = self
            .entries(ty)
            .into_iter()
            .map(|entry| if entry == DYNAMIC { IndexExpr::var(next()) } else { entry.into() });
        let rank = if ty.is_ranked() { ty.rank() } else { self.most_rank };
        let offset = numbers.next().expect("the offset comes first");
        let mut view = StridedView { offset, ..StridedView::row_major(buffer, numbers.by_ref().take(rank).collect()) };
        zip(&mut view.strides, numbers.by_ref()).for_each(|(stride, passed)| *stride = passed);
        Flat { view, length, rank: numbers.next().unwrap_or((rank as i64).into()) }
    }
}

/// The scalars in one element of a memref.
pub(super) fn scalar_count(ty: Type) -> i64 {
    memref::scalars_of(ty.element()).1.iter().product()
}

/// The flat buffer for `length` elements of a memref of type `ty`.
pub(super) fn flat_type(ty: Type, length: &IndexExpr) -> Type {
    Type::memref(&[shaped::static_size(&(length.clone() * scalar_count(ty)))], memref::scalars_of(ty.element()).0)
}

fn passed_type(ty: Type) -> Type {
    Type::memref(&[DYNAMIC], memref::scalars_of(ty.element()).0)
}
