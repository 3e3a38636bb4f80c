//! The ops that rearrange elements. Where each element comes from is in [`super::origin`].

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, AttrKind, DYNAMIC, Elements, Folded, Ir, Op, Type, Value, ensure, ops};

use super::origin::fold_movement;
use super::{RANKED, dims, inner_type, splat_source, vector_of};
use crate::permutation;

/// The position or shuffle entry whose element is poison.
pub const POISON_INDEX: i64 = -1;

const I64_LIST: AttrKind = AttrKind::Where(
    |attr| attr.as_array().is_some_and(|items| items.iter().all(|item| item.value_type() == Some(Type::I64))),
    "a list of i64",
);

ops! {
    /// Repeats a scalar or a vector along new leading dimensions, and along its own dimensions of size 1.
    Broadcast = "vector.broadcast" {
        operands: { source: One = Any },
        results: { result: One = Vector },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_broadcast,
        fold: fold_movement,
    }

    /// The element or the smaller vector at a position in the leading dimensions.
    Extract = "vector.extract" {
        operands: { source: One = Vector, dynamic_position: Many = Index },
        results: { result: One = Any },
        attrs: { static_position: One = DenseArray(Type::I64) },
        syntax: "{source}{dynamic_position:mixed=static_position} {attrs} : {@types}",
        directives: [Directive { name: "types", parse: parse_extract_types, print: print_extract_types, attrs: &[] }],
        verify: verify_extract,
        fold: fold_movement,
    }

    /// A copy of `dest` with an element or a smaller vector at a position in the leading dimensions.
    Insert = "vector.insert" {
        operands: { value: One = Any, dest: One = Vector, dynamic_position: Many = Index },
        results: { result: One = SameAs("dest") },
        attrs: { static_position: One = DenseArray(Type::I64) },
        syntax: "{value}, {dest} {dynamic_position:mixed=static_position} {attrs} : {value:type} into {dest:type}",
        verify: verify_insert,
        fold: fold_movement,
    }

    /// Picks entries of the leading dimension, counting through `v1` and on through `v2`.
    Shuffle = "vector.shuffle" {
        operands: { v1: One = Vector, v2: One = Vector },
        results: { result: One = RANKED },
        attrs: { mask: One = DenseArray(Type::I64) },
        syntax: "{v1}, {v2} {mask} {attrs} : {v1:type}, {v2:type}{@result}",
        directives: [Directive { name: "result", parse: infer_shuffle, print: |_, _| {}, attrs: &[] }],
        verify: verify_shuffle,
        fold: fold_movement,
    }

    /// A vector of these elements, in row-major order.
    FromElements = "vector.from_elements" {
        operands: { elements: Many = ElementOf("result") },
        results: { result: One = Vector },
        syntax: "{elements} {attrs} : {result:type}",
        verify: verify_from_elements,
        fold: fold_movement,
    }

    /// The elements of a vector, in row-major order.
    ToElements = "vector.to_elements" {
        operands: { source: One = Vector },
        results: { elements: Many = ElementOf("source") },
        syntax: "{source} {attrs} : {source:type}{@results}",
        directives: [Directive { name: "results", parse: infer_elements, print: |_, _| {}, attrs: &[] }],
        verify: verify_to_elements,
        fold: fold_movement,
    }

    /// A box of the leading dimensions.
    ExtractStridedSlice = "vector.extract_strided_slice" {
        operands: { source: One = RANKED },
        results: { result: One = RANKED },
        attrs: { offsets: One = I64_LIST, sizes: One = I64_LIST, strides: One = I64_LIST },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_extract_slice,
        fold: fold_movement,
    }

    /// A copy of `dest` with `value` in a box of its trailing dimensions.
    InsertStridedSlice = "vector.insert_strided_slice" {
        operands: { value: One = RANKED, dest: One = RANKED },
        results: { result: One = SameAs("dest") },
        attrs: { offsets: One = I64_LIST, strides: One = I64_LIST },
        syntax: "{value}, {dest} {attrs} : {value:type} into {dest:type}",
        verify: verify_insert_slice,
        fold: fold_movement,
    }

    /// The same elements in the same row-major order, under another shape.
    ShapeCast = "vector.shape_cast" {
        operands: { source: One = Vector },
        results: { result: One = Vector },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_shape_cast,
        fold: fold_movement,
    }

    /// Dimension `d` of the result is dimension `permutation[d]` of the source.
    Transpose = "vector.transpose" {
        operands: { source: One = Vector },
        results: { result: One = Vector },
        attrs: { permutation: One = DenseArray(Type::I64) },
        syntax: "{source}, {permutation} {attrs} : {source:type} to {result:type}",
        verify: verify_transpose,
        fold: fold_movement,
    }

    /// Takes elements from `lhs` and `rhs` in turn, along the last dimension.
    Interleave = "vector.interleave" {
        operands: { lhs: One = Vector, rhs: One = SameAs("lhs") },
        results: { result: One = Derived("lhs", |ty| with_last_size(ty, |size| size.saturating_mul(2))) },
        syntax: "{lhs}, {rhs} {attrs} : {lhs:type} -> {result:type}",
        fold: fold_movement,
    }

    /// The even and the odd elements along the last dimension.
    Deinterleave = "vector.deinterleave" {
        operands: { source: One = Where(has_even_rows, "a vector whose last size is even") },
        results: { res1: One = Derived("source", |ty| with_last_size(ty, |size| size / 2)), res2: One = SameAs("res1") },
        syntax: "{source} {attrs} : {source:type} -> {res1:type}",
        name_hint: deinterleave_name,
        fold: fold_movement,
    }

    /// The same bits as other elements; the first element of a row holds its lowest bits.
    BitCast = "vector.bitcast" {
        operands: { source: One = Vector },
        results: { result: One = Vector },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        verify: verify_bitcast,
        fold: fold_bitcast,
    }

    /// The indices 0, 1, 2 and so on.
    Step = "vector.step" {
        results: { result: One = Where(|ty| is_row(ty) && ty.element().is_index(), "a 1-D vector of index") },
        syntax: "{attrs} : {result:type}",
    }

    /// The factor by which scalable dimensions are multiplied.
    VScale = "vector.vscale" {
        results: { result: One = Index },
        syntax: "{attrs}",
        name_hint: "vscale",
    }

    /// A run of a scalable vector.
    ScalableExtract = "vector.scalable.extract" {
        operands: { source: One = Where(|ty| is_row(ty) && ty.is_scalable(), "a scalable 1-D vector") },
        results: { result: One = Where(is_row, "a 1-D vector") },
        attrs: { pos: One = Int(Type::I64) },
        syntax: "{source}[{pos}] {attrs} : {result:type} from {source:type}",
        verify: verify_scalable_run,
    }

    /// A copy of a scalable vector with a run replaced.
    ScalableInsert = "vector.scalable.insert" {
        operands: {
            value: One = Where(is_row, "a 1-D vector"),
            dest: One = Where(|ty| is_row(ty) && ty.is_scalable(), "a scalable 1-D vector"),
        },
        results: { result: One = SameAs("dest") },
        attrs: { pos: One = Int(Type::I64) },
        syntax: "{value}, {dest}[{pos}] {attrs} : {value:type} into {dest:type}",
        verify: verify_scalable_run,
    }
}

fn is_row(ty: Type) -> bool {
    ty.is_vector() && ty.rank() == 1
}

fn has_even_rows(ty: Type) -> bool {
    ty.is_vector() && ty.shape().last().is_some_and(|size| size % 2 == 0)
}

fn with_last_size(ty: Type, change: fn(i64) -> i64) -> Type {
    let mut dims = dims(ty);
    let (size, is_scalable) = dims.pop().unwrap_or((1, false));
    dims.push((change(size), is_scalable));
    vector_of(&dims, ty.element())
}

fn deinterleave_name(ir: &Ir, _: Op, result: Value) -> Option<String> {
    Some(format!("res{}", ir.value_index(result) + 1))
}

/// Reads `part from whole`, or `whole` alone as LLVM wrote it before version 18.
fn parse_extract_types(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let first = p.ty()?;
    let depth = p.state.attrs.get("static_position").and_then(Attr::as_ints).map_or(0, <[i64]>::len);
    let (part, whole) = if p.eat("from") { (first, p.ty()?) } else { (inner_type(first, depth), first) };
    p.add_types("source", [whole]);
    p.add_types("result", [part]);
    Ok(())
}

fn print_extract_types(p: &mut tilery_ir::print::Printer<'_>, op: Op) {
    p.types_of(p.ir.results(op));
    p.text(" from ");
    p.types_of(&p.ir.operands(op)[..1]);
}

fn shuffled_type(source: Type, picks: usize) -> Type {
    source.with_shape(&[&[picks as i64], source.shape().get(1..).unwrap_or_default()].concat())
}

fn infer_shuffle(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let picks = p.state.attrs.get("mask").and_then(Attr::as_ints).map_or(0, <[i64]>::len);
    let source = p.given_types("v1")[0];
    if picks == 0 || !source.is_vector() {
        return Err(p.op_error("needs vectors, and a mask with an entry"));
    }
    p.add_types("result", [shuffled_type(source, picks)]);
    Ok(())
}

fn infer_elements(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    const MOST_RESULTS: usize = 1 << 20;
    let source = p.given_types("source")[0];
    let count = source.element_count().filter(|&count| count <= MOST_RESULTS);
    let count = count.ok_or_else(|| p.op_error(format!("cannot have a result for each element of {source}")))?;
    p.state.results = vec![source.element(); count].into();
    Ok(())
}

/// The types of the first operand and the first result, which must have one element type.
fn source_and_result(ir: &Ir, op: Op) -> Result<(Type, Type), tilery_ir::Diagnostic> {
    let (source, result) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    let element = |ty: Type| if ty.is_vector() { ty.element() } else { ty };
    ensure!(ir, op, element(source) == element(result), "needs {source} and {result} to have one element type");
    Ok((source, result))
}

fn verify_broadcast(ir: &Ir, op: Op) -> Verified {
    let (source, result) = source_and_result(ir, op)?;
    let mut pairs = dims(source).into_iter().rev().zip(dims(result).into_iter().rev());
    let fits = source.rank() <= result.rank() && pairs.all(|(from, to)| from == to || from == (1, false));
    ensure!(ir, op, fits, "cannot stretch {source} to {result}");
    Ok(())
}

fn verify_position(ir: &Ir, op: Op, whole: Type, part: Type) -> Verified {
    let position = Extract { op }.static_position(ir).ints();
    let dynamic = position.iter().filter(|&&entry| entry == DYNAMIC).count();
    ensure!(ir, op, dynamic == ir.operands_named(op, "dynamic_position").len(), "needs {dynamic} dynamic indices");
    ensure!(ir, op, position.len() <= whole.rank(), "has {} indices for {whole}", position.len());
    for (&entry, &size) in position.iter().zip(whole.shape()) {
        let fits = entry == DYNAMIC || (POISON_INDEX..size).contains(&entry);
        ensure!(ir, op, fits, "has the index {entry} for a dimension of size {size}");
    }
    let wanted = inner_type(whole, position.len());
    ensure!(ir, op, part == wanted, "finds {wanted} at its position, not {part}");
    Ok(())
}

fn verify_extract(ir: &Ir, op: Op) -> Verified {
    let (whole, part) = source_and_result(ir, op)?;
    // One element may also be taken as a vector of that element alone.
    let is_element = Extract { op }.static_position(ir).ints().len() == whole.rank() && dims(part) == [(1, false)];
    verify_position(ir, op, whole, if is_element { part.element() } else { part })
}

fn verify_insert(ir: &Ir, op: Op) -> Verified {
    let (part, whole) = source_and_result(ir, op)?;
    verify_position(ir, op, whole, part)
}

fn verify_shuffle(ir: &Ir, shuffle: Shuffle) -> Verified {
    let (first, result) = source_and_result(ir, shuffle.op)?;
    let (second, picks) = (ir.type_of(shuffle.v2(ir)), shuffle.mask(ir).ints());
    let fits = first.rank() == second.rank() && shuffled_type(first, picks.len()) == shuffled_type(second, picks.len());
    ensure!(ir, shuffle, fits, "needs {first} and {second} to differ in their first size only");
    ensure!(ir, shuffle, !first.is_scalable() && !second.is_scalable(), "needs vectors of fixed length");
    ensure!(ir, shuffle, result == shuffled_type(first, picks.len()), "cannot give {result} with this mask");
    let length = |ty: Type| ty.shape().first().copied().unwrap_or(1);
    let total = length(first).saturating_add(length(second));
    for pick in picks {
        ensure!(ir, shuffle, (POISON_INDEX..total).contains(pick), "picks entry {pick} out of {total}");
    }
    Ok(())
}

fn verify_element_count(ir: &Ir, op: Op, vector: Value, count: usize) -> Verified {
    let ty = ir.type_of(vector);
    ensure!(ir, op, !ty.is_scalable() && ty.element_count() == Some(count), "has {count} elements for {ty}");
    Ok(())
}

fn verify_from_elements(ir: &Ir, op: Op) -> Verified {
    verify_element_count(ir, op, ir.result(op), ir.operands(op).len())
}

fn verify_to_elements(ir: &Ir, op: Op) -> Verified {
    verify_element_count(ir, op, ir.operands(op)[0], ir.results(op).len())
}

pub(super) fn list(attr: &Attr) -> Vec<i64> {
    attr.items().iter().map(Attr::int).collect()
}

fn verify_box(ir: &Ir, op: Op, whole: Type, sizes: &[i64], stride_count: usize) -> Verified {
    let slice = InsertStridedSlice { op };
    let offsets = list(slice.offsets(ir));
    ensure!(ir, op, list(slice.strides(ir)) == vec![1; stride_count], "needs {stride_count} strides, each 1");
    ensure!(ir, op, offsets.len() == sizes.len(), "needs {} offsets", sizes.len());
    ensure!(ir, op, sizes.len() <= whole.rank(), "has more dimensions than {whole}");
    for ((offset, &size), (limit, is_scalable)) in offsets.into_iter().zip(sizes).zip(dims(whole)) {
        let fits = offset >= 0 && size > 0 && size <= limit - offset && (!is_scalable || size == limit);
        ensure!(ir, op, fits, "cannot place {size} elements at {offset} in a dimension of size {limit}");
    }
    Ok(())
}

fn verify_extract_slice(ir: &Ir, slice: ExtractStridedSlice) -> Verified {
    let (whole, part) = source_and_result(ir, slice.op)?;
    let sizes = list(slice.sizes(ir));
    verify_box(ir, slice.op, whole, &sizes, sizes.len())?;
    let mut wanted = dims(whole);
    wanted.iter_mut().zip(sizes).for_each(|(dim, size)| dim.0 = size);
    ensure!(ir, slice, dims(part) == wanted, "gives {}, not {part}", vector_of(&wanted, part.element()));
    Ok(())
}

fn verify_insert_slice(ir: &Ir, op: Op) -> Verified {
    let (part, whole) = source_and_result(ir, op)?;
    let sizes = [&vec![1; whole.rank().saturating_sub(part.rank())], part.shape()].concat();
    verify_box(ir, op, whole, &sizes, part.rank())?;
    let mut pairs = dims(part).into_iter().rev().zip(dims(whole).into_iter().rev());
    ensure!(ir, op, pairs.all(|(a, b)| a.1 == b.1), "needs {part} and {whole} to be scalable alike");
    Ok(())
}

fn verify_shape_cast(ir: &Ir, op: Op) -> Verified {
    let (source, result) = source_and_result(ir, op)?;
    let measure = |ty: Type| (ty.element_count(), dims(ty).iter().filter(|dim| dim.1).count());
    ensure!(ir, op, measure(source) == measure(result), "needs {source} and {result} to have as many elements");
    Ok(())
}

fn verify_transpose(ir: &Ir, transpose: Transpose) -> Verified {
    let (source, result) = source_and_result(ir, transpose.op)?;
    let order = transpose.permutation(ir).ints();
    ensure!(ir, transpose, permutation::is_valid(order, source.rank()), "needs a permutation of {source}'s dimensions");
    let wanted = vector_of(&permutation::apply(&dims(source), order), source.element());
    ensure!(ir, transpose, result == wanted, "gives {wanted}, not {result}");
    Ok(())
}

fn verify_bitcast(ir: &Ir, cast: BitCast) -> Verified {
    let (source, result) = (ir.type_of(cast.source(ir)), ir.type_of(cast.result(ir)));
    let rows = |ty: Type| {
        let (&length, outer) = ty.shape().split_last().unwrap_or((&1, &[]));
        Some((ty.rank(), outer, i128::from(length) * i128::from(ty.element().bits()?)))
    };
    let fits = rows(source).is_some() && rows(source) == rows(result);
    ensure!(ir, cast, fits, "needs {source} and {result} to have the same rows of as many bits");
    Ok(())
}

fn fold_bitcast(ir: &Ir, cast: BitCast) -> Option<Folded> {
    let (source, ty) = (cast.source(ir), ir.type_of(cast.result(ir)));
    let earlier = ir.producer::<BitCast>(source).map(|earlier| earlier.source(ir));
    if let Some(same) = [Some(source), earlier].into_iter().flatten().find(|&value| ir.type_of(value) == ty) {
        return Some(same.into());
    }
    let Folded::Constant(scalar) = splat_source(ir, source)? else { return None };
    let (from, to) = (scalar.value_type()?.bits()?, ty.element().bits().filter(|&bits| bits <= 128)?);
    let bits = scalar.as_bits().filter(|&bits| bits == 0 || to.is_multiple_of(from))?;
    let repeated = (0..to / from).fold(0, |sum, copy| sum | bits << (copy * from));
    Some(Attr::Elements(Elements::from_bits(ty, [repeated])).into())
}

fn verify_scalable_run(ir: &Ir, op: Op) -> Verified {
    let (source, result) = source_and_result(ir, op)?;
    let length = if ir.is(op, &ScalableInsert) { source.shape()[0] } else { result.shape()[0] };
    ensure!(
        ir,
        op,
        ScalableInsert { op }.pos(ir).int() % length == 0,
        "needs a position that is a multiple of {length}"
    );
    Ok(())
}
