//! The `memref` dialect: allocating, viewing and accessing buffers.

mod access;
mod storage;
mod views;

pub(crate) use access::{ACCESS, CACHE};
pub use access::{
    AtomicRmw, AtomicYield, Copy, DmaParts, DmaStart, DmaWait, GenericAtomicRmw, Load, Prefetch, Store,
    is_source_spread,
};
pub use storage::{
    Alloc, Alloca, AllocaScope, AllocaScopeReturn, Dealloc, GetGlobal, Global, Realloc, alloc, alloc_as,
};
pub use views::{
    AssumeAlignment, Cast, CollapseShape, Dim, DistinctObjects, ExpandShape, ExtractAlignedPointerAsIndex,
    ExtractStridedMetadata, MemorySpaceCast, Rank, ReinterpretCast, Reshape, SubView, Transpose, View, can_cast,
    extract_strided_metadata, reinterpret_cast, scalar_view_type, scalars_of, transposed_type, view_root, view_source,
};

use tilery_ir::{Attr, AttrKind, Type};

pub(crate) fn register(registry: &mut tilery_ir::Registry) {
    [access::OPS, storage::OPS, views::OPS].into_iter().for_each(|ops| registry.add_ops(ops));
}

const ALIGNMENT: AttrKind = AttrKind::Where(is_alignment, "an i64 that is a power of two");

fn is_alignment(attr: &Attr) -> bool {
    matches!(*attr, Attr::Int(bytes @ 1.., ty) if ty == Type::I64 && bytes.count_ones() == 1)
}
