//! Loads and stores of whole vectors, with or without a mask.

use tilery_ir::verify::Verified;
use tilery_ir::{AttrKind, Constraint, Ir, Op, Type, Value, ensure, ops};

use super::{MASK, RANKED, STORAGE, dims};

const ALIGNMENT: AttrKind = AttrKind::Where(
    |attr| {
        attr.value_type() == Some(Type::I64) && attr.as_int().is_some_and(|bytes| bytes > 0 && bytes.count_ones() == 1)
    },
    "an i64 that is a power of two",
);
const OFFSETS: Constraint =
    Constraint::Where(|ty| super::has_dimensions(ty) && ty.element().is_int_or_index(), "a vector of integers");

ops! {
    /// Reads the box of the trailing dimensions that starts at `indices`.
    Load = "vector.load" {
        operands: { base: One = MemRef, indices: Many = Index },
        results: { result: One = Vector },
        attrs: { nontemporal: Opt = Int(Type::I1), alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}] {attrs} : {base:type}, {result:type}",
        effects: [Reads("base")],
        verify: verify_whole,
    }

    /// Writes the box of the trailing dimensions that starts at `indices`.
    Store = "vector.store" {
        operands: { value: One = Vector, base: One = MemRef, indices: Many = Index },
        attrs: { nontemporal: Opt = Int(Type::I1), alignment: Opt = ALIGNMENT },
        syntax: "{value}, {base}[{indices}] {attrs} : {base:type}, {value:type}",
        effects: [Writes("base")],
        verify: verify_whole,
    }

    /// Like `vector.load`, but where the mask is clear nothing is read and `pass_thru` shows.
    MaskedLoad = "vector.maskedload" {
        operands: { base: One = MemRef, indices: Many = Index, mask: One = MASK, pass_thru: One = SameAs("result") },
        results: { result: One = RANKED },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}], {mask}, {pass_thru} {attrs} : {base:type}, {mask:type}, {pass_thru:type} into {result:type}",
        effects: [Reads("base")],
        verify: verify_masked,
    }

    /// Like `vector.store`, but where the mask is clear nothing is written.
    MaskedStore = "vector.maskedstore" {
        operands: { base: One = MemRef, indices: Many = Index, mask: One = MASK, value: One = RANKED },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}], {mask}, {value} {attrs} : {base:type}, {mask:type}, {value:type}",
        effects: [Writes("base")],
        verify: verify_masked,
    }

    /// Reads the elements that lie `offsets` past the one at `indices`, where the mask is set.
    Gather = "vector.gather" {
        operands: {
            base: One = STORAGE,
            indices: Many = Index,
            offsets: One = OFFSETS,
            mask: One = MASK,
            pass_thru: One = SameAs("result"),
        },
        results: { result: One = RANKED },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}] [{offsets}], {mask}, {pass_thru} {attrs} : {base:type}, {offsets:type}, {mask:type}, {pass_thru:type} into {result:type}",
        effects: [Reads("base")],
        verify: verify_scattered,
    }

    /// Writes the elements that lie `offsets` past the one at `indices`, in order, where the mask is set.
    Scatter = "vector.scatter" {
        operands: { base: One = STORAGE, indices: Many = Index, offsets: One = OFFSETS, mask: One = MASK, value: One = RANKED },
        results: { result: Opt = Tensor },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}] [{offsets}], {mask}, {value} {attrs} : {base:type}, {offsets:type}, {mask:type}, {value:type} {?-> {result:type}?}",
        effects: [Writes("base")],
        verify: verify_scattered,
    }

    /// Reads consecutive elements into the places where the mask is set.
    ExpandLoad = "vector.expandload" {
        operands: { base: One = MemRef, indices: Many = Index, mask: One = MASK, pass_thru: One = SameAs("result") },
        results: { result: One = RANKED },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}], {mask}, {pass_thru} {attrs} : {base:type}, {mask:type}, {pass_thru:type} into {result:type}",
        effects: [Reads("base")],
        verify: verify_masked,
    }

    /// Writes the elements whose mask is set to consecutive places.
    CompressStore = "vector.compressstore" {
        operands: { base: One = MemRef, indices: Many = Index, mask: One = MASK, value: One = RANKED },
        attrs: { alignment: Opt = ALIGNMENT },
        syntax: "{base}[{indices}], {mask}, {value} {attrs} : {base:type}, {mask:type}, {value:type}",
        effects: [Writes("base")],
        verify: verify_masked,
    }

    /// Views the trailing dimensions of a memref as vectors.
    TypeCast = "vector.type_cast" {
        operands: { source: One = Where(|ty| ty.is_memref() && ty.has_static_shape(), "a memref of static shape") },
        results: { result: One = MemRef },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_type_cast,
    }
}

/// The types of the storage and of the vector that is read or written.
fn accessed(ir: &Ir, op: Op) -> Result<(Type, Type), tilery_ir::Diagnostic> {
    let base = ir.type_of(ir.operands_named(op, "base")[0]);
    let is_write = ir.def(op).operands.iter().any(|group| group.name == "value");
    let vector: Value = if is_write { ir.operands_named(op, "value")[0] } else { ir.result(op) };
    ensure!(ir, op, ir.operands_named(op, "indices").len() == base.rank(), "needs {} indices", base.rank());
    Ok((base, ir.type_of(vector)))
}

fn verify_whole(ir: &Ir, op: Op) -> Verified {
    let (base, vector) = accessed(ir, op)?;
    ensure!(ir, op, [vector, vector.element()].contains(&base.element()), "cannot find {vector} in {base}");
    ensure!(
        ir,
        op,
        base.element() == vector || vector.rank() <= base.rank(),
        "needs {base} to have the rank of {vector}"
    );
    let is_single = !vector.is_scalable() && vector.element_count() == Some(1);
    let is_dense = base.strided().is_some_and(|layout| layout.strides.last().is_none_or(|&stride| stride == 1));
    ensure!(ir, op, is_single || is_dense, "needs the last stride of {base} to be 1");
    Ok(())
}

fn verify_masked(ir: &Ir, op: Op) -> Verified {
    let (base, vector) = accessed(ir, op)?;
    let mask = ir.type_of(ir.operands_named(op, "mask")[0]);
    ensure!(ir, op, base.element() == vector.element(), "cannot find {vector} in {base}");
    ensure!(ir, op, dims(mask) == dims(vector), "cannot mask {vector} with {mask}");
    Ok(())
}

fn verify_scattered(ir: &Ir, op: Op) -> Verified {
    verify_masked(ir, op)?;
    let (base, vector) = accessed(ir, op)?;
    let offsets = ir.type_of(ir.operands_named(op, "offsets")[0]);
    ensure!(ir, op, dims(offsets) == dims(vector), "needs an offset for each element of {vector}");
    if ir.is(op, &Scatter) { verify_updated_tensor(ir, op, base) } else { Ok(()) }
}

/// A write to a tensor gives the new tensor, and a write to a memref gives nothing.
pub(super) fn verify_updated_tensor(ir: &Ir, op: Op, base: Type) -> Verified {
    let wanted = base.is_tensor().then_some(base);
    ensure!(ir, op, ir.types_of(ir.results(op)) == wanted.as_slice(), "has a result exactly if it writes a tensor");
    Ok(())
}

fn verify_type_cast(ir: &Ir, cast: TypeCast) -> Verified {
    let (source, result) = (ir.type_of(cast.source(ir)), ir.type_of(cast.result(ir)));
    let is_dense = |ty: Type| ty.strided() == Some(tilery_ir::Strided::row_major(ty.shape()));
    ensure!(ir, cast, is_dense(source) && is_dense(result), "needs memrefs in row-major layout");
    let contents = |ty: Type| ([ty.shape(), ty.element().shape()].concat(), ty.element().element(), ty.memory_space());
    ensure!(ir, cast, contents(source) == contents(result), "needs {source} and {result} to hold the same scalars");
    Ok(())
}
