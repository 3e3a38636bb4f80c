//! The ops that read or replace part of a tensor.

use std::iter::zip;

use tilery_ir::types::Shape;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, Elements, Folded, Ir, Op, OpDef, OpState, Type, Value, ensure, ops};

use super::{FromElements, Splat};
use crate::shaped::{self, Slice};

ops! {
    /// One element.
    Extract = "tensor.extract" {
        operands: { tensor: One = Tensor, indices: Many = Index },
        results: { result: One = ElementOf("tensor") },
        traits: [MAY_FAIL],
        syntax: "{tensor}[{indices}] {attrs} : {tensor:type}",
        name_hint: "extracted",
        verify: verify_extract,
        fold: fold_extract,
    }

    /// The tensor `dest` with one element replaced.
    Insert = "tensor.insert" {
        operands: { scalar: One = ElementOf("dest"), dest: One = Tensor, indices: Many = Index },
        results: { result: One = SameAs("dest") },
        traits: [MAY_FAIL],
        syntax: "{scalar} into {dest}[{indices}] {attrs} : {dest:type}",
        name_hint: "inserted",
        verify: verify_insert,
        fold: fold_insert,
    }

    /// A strided part of a tensor, less any dimensions of size 1 that the result's type leaves out.
    ExtractSlice = "tensor.extract_slice" {
        operands: { source: One = Tensor, offsets: Many = Index, sizes: Many = Index, strides: Many = Index },
        results: { result: One = Tensor },
        attrs: {
            static_offsets: One = DenseArray(Type::I64),
            static_sizes: One = DenseArray(Type::I64),
            static_strides: One = DenseArray(Type::I64),
        },
        traits: [MAY_FAIL],
        syntax: "{source}{offsets:mixed=static_offsets} {sizes:mixed=static_sizes} {strides:mixed=static_strides} {attrs} : {source:type} to {result:type}",
        name_hint: "extracted_slice",
        verify: shaped::verify_slice,
        fold: fold_extract_slice,
    }

    /// The tensor `dest` with a strided part replaced by `source`.
    InsertSlice = "tensor.insert_slice" {
        operands: { source: One = Tensor, dest: One = Tensor, offsets: Many = Index, sizes: Many = Index, strides: Many = Index },
        results: { result: One = SameAs("dest") },
        attrs: {
            static_offsets: One = DenseArray(Type::I64),
            static_sizes: One = DenseArray(Type::I64),
            static_strides: One = DenseArray(Type::I64),
        },
        traits: [MAY_FAIL],
        syntax: "{source} into {dest}{offsets:mixed=static_offsets} {sizes:mixed=static_sizes} {strides:mixed=static_strides} {attrs} : {source:type} into {dest:type}",
        name_hint: "inserted_slice",
        verify: shaped::verify_slice,
        fold: fold_insert_slice,
    }

    /// One thread's part of a result of the enclosing `scf.forall`.
    ParallelInsertSlice = "tensor.parallel_insert_slice" {
        operands: { source: One = Tensor, dest: One = Tensor, offsets: Many = Index, sizes: Many = Index, strides: Many = Index },
        attrs: {
            static_offsets: One = DenseArray(Type::I64),
            static_sizes: One = DenseArray(Type::I64),
            static_strides: One = DenseArray(Type::I64),
        },
        traits: [MAY_FAIL, PART_OF_PARENT],
        parents: ["scf.forall.in_parallel"],
        syntax: "{source} into {dest}{offsets:mixed=static_offsets} {sizes:mixed=static_sizes} {strides:mixed=static_strides} {attrs} : {source:type} into {dest:type}",
        verify: shaped::verify_slice,
    }

    /// For each list of coordinates in `indices`, the part of `source` that has them in `gather_dims`.
    Gather = "tensor.gather" {
        operands: { source: One = Tensor, indices: One = Tensor },
        results: { result: One = Tensor },
        attrs: { gather_dims: One = DenseArray(Type::I64), unique: Opt = Unit },
        traits: [MAY_FAIL],
        syntax: "{source}[{indices}] gather_dims({gather_dims}) {?unique{unique}?} {attrs} : {signature}",
        name_hint: "gather",
        verify: verify_gather,
        fold: fold_part_of_splat,
    }

    /// The tensor `dest` with the parts that `indices` select in `scatter_dims` replaced by those of `source`.
    Scatter = "tensor.scatter" {
        operands: { source: One = Tensor, dest: One = Tensor, indices: One = Tensor },
        results: { result: One = SameAs("dest") },
        attrs: { scatter_dims: One = DenseArray(Type::I64), unique: Opt = Unit },
        traits: [MAY_FAIL],
        syntax: "{source} into {dest}[{indices}] scatter_dims({scatter_dims}) {?unique{unique}?} {attrs} : {signature}",
        name_hint: "scatter",
        verify: verify_scatter,
    }
}

pub fn insert_slice(b: &mut Builder<'_>, source: Value, dest: Value, slices: &[Slice]) -> Value {
    let op = insertion(b, &InsertSlice, source, dest, slices);
    b.result(op)
}

/// Builds the op at `b`, which stands inside an `in_parallel`; its index arithmetic goes before that.
pub fn parallel_insert_slice(b: &mut Builder<'_>, source: Value, dest: Value, slices: &[Slice]) -> Op {
    let position = b.position;
    let terminator = b.block_parent_op(position.block(b)).expect("the builder stands inside an in_parallel");
    let op = insertion(&mut b.at(tilery_ir::Position::Before(terminator)), &ParallelInsertSlice, source, dest, slices);
    b.move_op(op, position);
    op
}

fn insertion(b: &mut Builder<'_>, def: &'static OpDef, source: Value, dest: Value, slices: &[Slice]) -> Op {
    let (larger, shape) = (b.type_of(dest), b.type_of(source).shape());
    let state = shaped::with_slices(b, OpState::new(def).group(&[source]).group(&[dest]), larger, slices, shape);
    b.create(state)
}

fn verify_extract(ir: &Ir, op: Op) -> Verified {
    shaped::verify_indices(ir, op, "tensor")
}

fn verify_insert(ir: &Ir, op: Op) -> Verified {
    shaped::verify_indices(ir, op, "dest")
}

fn verify_gather(ir: &Ir, op: Gather) -> Verified {
    verify_parts(ir, op.op, op.gather_dims(ir).ints(), [op.source(ir), op.indices(ir), op.result(ir)])
}

fn verify_scatter(ir: &Ir, op: Scatter) -> Verified {
    ensure!(ir, op, op.unique(ir).is_some(), "must promise that its indices are 'unique'");
    verify_parts(ir, op.op, op.scatter_dims(ir).ints(), [op.dest(ir), op.indices(ir), op.source(ir)])
}

fn verify_parts(ir: &Ir, op: Op, dims: &[i64], values: [Value; 3]) -> Verified {
    let [whole, indices, parts] = values.map(|value| ir.type_of(value));
    let are_valid = dims.is_sorted_by(|a, b| a < b) && dims.iter().all(|&d| (d as usize) < whole.rank());
    ensure!(ir, op, are_valid && !dims.is_empty(), "needs dimensions of {whole}, in increasing order");
    let element = indices.element();
    ensure!(ir, op, element.is_signless_int() || element.is_index(), "needs integers as indices, not {element}");
    let outer = indices.shape().strip_suffix(&[dims.len() as i64]);
    let outer = outer.ok_or_else(|| ir.error(op, format!("needs indices whose last size is {}", dims.len())))?;
    let with_picked = |picked: Option<i64>| {
        let inner =
            zip(0.., whole.shape()).filter_map(|(d, &size)| if dims.contains(&d) { picked } else { Some(size) });
        whole.with_shape(&outer.iter().copied().chain(inner).collect::<Shape>())
    };
    let (full, reduced) = (with_picked(Some(1)), with_picked(None));
    ensure!(ir, op, parts == full || parts == reduced, "selects a {full} or a {reduced}, not a {parts}");
    Ok(())
}

fn fold_extract(ir: &Ir, extract: Extract) -> Option<Folded> {
    let (tensor, indices) = (extract.tensor(ir), extract.indices(ir));
    let elements = ir.constant(tensor).and_then(Attr::as_elements);
    if let Some(scalar) = elements.filter(|elements| elements.is_splat()).and_then(|elements| element_at(elements, 0)) {
        return Some(scalar.into());
    }
    if let Some(insert) = ir.producer::<Insert>(tensor) {
        return (insert.indices(ir) == indices).then(|| insert.scalar(ir).into());
    }
    let position = zip(indices, ir.type_of(tensor).shape()).try_fold(0i64, |position, (&index, &size)| {
        position.checked_mul(size)?.checked_add(ir.constant_int(index).filter(|index| (0..size).contains(index))?)
    })? as usize;
    if let Some(splat) = ir.producer::<Splat>(tensor) {
        return Some(splat.input(ir).into());
    }
    match ir.producer::<FromElements>(tensor) {
        Some(list) => Some(list.elements(ir)[position].into()),
        None => element_at(elements?, position).map(Folded::Constant),
    }
}

fn element_at(elements: &Elements, position: usize) -> Option<Attr> {
    let Some(part) = elements.ty().element().complex_part() else { return elements.get(position) };
    let parts = [elements.scalar_bits(2 * position)?, elements.scalar_bits(2 * position + 1)?];
    Some(Attr::array(parts.map(|bits| Attr::from_bits(bits, part))))
}

fn fold_insert(ir: &Ir, insert: Insert) -> Option<Value> {
    let uniform = ir.constant(insert.dest(ir))?.as_uniform()?;
    (ir.constant(insert.scalar(ir)) == Some(&uniform)).then(|| insert.dest(ir))
}

fn fold_part_of_splat(ir: &Ir, op: Op) -> Option<Attr> {
    let (elements, ty) = (ir.constant(ir.operands(op)[0])?.as_elements()?, ir.type_of(ir.result(op)));
    (elements.is_splat() && ty.has_static_shape()).then(|| Attr::Elements(elements.with_type(ty)))
}

fn fold_extract_slice(ir: &Ir, extract: ExtractSlice) -> Option<Folded> {
    let (source, slices) = (extract.source(ir), shaped::slices(ir, extract));
    if ir.type_of(source) == ir.type_of(extract.result(ir)) && shaped::is_whole(ir, &slices, source) {
        return Some(source.into());
    }
    match ir.producer::<InsertSlice>(source) {
        Some(insert) => (shaped::slices(ir, insert) == slices).then(|| insert.source(ir).into()),
        None => fold_part_of_splat(ir, extract.op).map(Folded::Constant),
    }
}

fn fold_insert_slice(ir: &Ir, insert: InsertSlice) -> Option<Value> {
    let (source, dest, slices) = (insert.source(ir), insert.dest(ir), shaped::slices(ir, insert));
    if ir.type_of(source) == ir.type_of(dest) && shaped::is_whole(ir, &slices, dest) {
        return Some(source);
    }
    let extract = ir.producer::<ExtractSlice>(source);
    let puts_back = extract.is_some_and(|extract| extract.source(ir) == dest && shaped::slices(ir, extract) == slices);
    (puts_back || slices.iter().any(|slice| slice.size.is(0))).then_some(dest)
}
