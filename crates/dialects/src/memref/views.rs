//! The ops that give another view of a buffer, or ask about a view. None touches an element.

use std::iter::zip;

use tilery_ir::decl::Directive;
use tilery_ir::types::{Shape, compatible_shapes};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Layout, Op, OpDef, Strided, Type, Value, ensure, ops};

use crate::{indices, shaped};

ops! {
    /// The size of one dimension.
    Dim = "memref.dim" {
        operands: { source: One = AnyMemRef, index: One = Index },
        results: { result: One = Index },
        syntax: "{attrs} {source}, {index} : {source:type}",
        name_hint: "dim",
        verify: shaped::verify_dim,
        fold: shaped::fold_dim,
    }

    /// The number of dimensions.
    Rank = "memref.rank" {
        operands: { memref: One = AnyMemRef },
        results: { result: One = Index },
        syntax: "{memref} {attrs} : {memref:type}",
        fold: shaped::fold_rank,
    }

    /// The same view under a type that says more, or less, about it.
    Cast = "memref.cast" {
        operands: { source: One = AnyMemRef },
        results: { result: One = AnyMemRef },
        traits: [MAY_FAIL],
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        name_hint: "cast",
        verify: verify_cast,
        fold: shaped::fold_to_source,
    }

    /// The same view, as seen from another memory space.
    MemorySpaceCast = "memref.memory_space_cast" {
        operands: { source: One = AnyMemRef },
        results: { result: One = AnyMemRef },
        syntax: "{source} {attrs} : {source:type} to {result:type}",
        name_hint: "memspacecast",
        verify: verify_space_cast,
        fold: shaped::fold_to_source,
    }

    /// A strided part of a view, less any dimensions of size 1 that the result's type leaves out.
    SubView = "memref.subview" {
        operands: { source: One = MemRef, offsets: Many = Index, sizes: Many = Index, strides: Many = Index },
        results: { result: One = MemRef },
        attrs: {
            static_offsets: One = DenseArray(Type::I64),
            static_sizes: One = DenseArray(Type::I64),
            static_strides: One = DenseArray(Type::I64),
        },
        traits: [MAY_FAIL],
        syntax: "{source}{offsets:mixed=static_offsets} {sizes:mixed=static_sizes} {strides:mixed=static_strides} {attrs} : {source:type} to {result:type}",
        name_hint: "subview",
        verify: shaped::verify_slice,
        fold: fold_subview,
    }

    /// A view of the buffer under `source`, with an offset from the buffer's start, sizes and strides.
    ReinterpretCast = "memref.reinterpret_cast" {
        operands: { source: One = AnyMemRef, offsets: Many = Index, sizes: Many = Index, strides: Many = Index },
        results: { result: One = MemRef },
        attrs: {
            static_offsets: One = DenseArray(Type::I64),
            static_sizes: One = DenseArray(Type::I64),
            static_strides: One = DenseArray(Type::I64),
        },
        traits: [MAY_FAIL],
        syntax: "{source} to offset: {offsets:mixed=static_offsets}, sizes: {sizes:mixed=static_sizes}, strides: {strides:mixed=static_strides} {attrs} : {source:type} to {result:type}",
        name_hint: "reinterpret_cast",
        verify: verify_reinterpret_cast,
    }

    /// A row-major view of the bytes of `source` from `byte_shift` on.
    View = "memref.view" {
        operands: { source: One = MemRef, byte_shift: One = Index, sizes: Many = Index },
        results: { result: One = MemRef },
        traits: [MAY_FAIL],
        syntax: "{source}[{byte_shift}][{sizes}] {attrs} : {source:type} to {result:type}",
        name_hint: "view",
        verify: verify_view,
        fold: fold_view,
    }

    /// The same elements in the shape that a buffer of sizes gives.
    Reshape = "memref.reshape" {
        operands: { source: One = AnyMemRef, shape: One = MemRef },
        results: { result: One = AnyMemRef },
        traits: [MAY_FAIL],
        effects: [Reads("shape")],
        syntax: "{source}({shape}) {attrs} : {signature}",
        name_hint: "reshape",
        verify: verify_reshape,
    }

    /// The same elements with dimensions split.
    ExpandShape = "memref.expand_shape" {
        operands: { src: One = MemRef, output_shape: Many = Index },
        results: { result: One = MemRef },
        attrs: { reassociation: One = Array, static_output_shape: One = DenseArray(Type::I64) },
        traits: [MAY_FAIL],
        syntax: "{src} {reassociation} output_shape {output_shape:mixed=static_output_shape} {attrs} : {src:type} into {result:type}",
        name_hint: "expand_shape",
        verify: shaped::verify_expand,
        fold: shaped::fold_reshape,
    }

    /// The same elements with adjacent dimensions joined, which must be contiguous.
    CollapseShape = "memref.collapse_shape" {
        operands: { src: One = MemRef },
        results: { result: One = MemRef },
        attrs: { reassociation: One = Array },
        traits: [MAY_FAIL],
        syntax: "{src} {reassociation} {attrs} : {src:type} into {result:type}",
        name_hint: "collapse_shape",
        verify: shaped::verify_collapse,
        fold: shaped::fold_reshape,
    }

    /// The same elements with the dimensions in another order.
    Transpose = "memref.transpose" {
        operands: { source: One = MemRef },
        results: { result: One = MemRef },
        attrs: { permutation: One = Map },
        syntax: "{source} {@permutation} {attrs} : {source:type} to {result:type}",
        directives: [PERMUTATION],
        name_hint: "transpose",
        verify: verify_transpose,
        fold: fold_transpose,
    }

    /// The same view, with the promise that its first element is aligned.
    AssumeAlignment = "memref.assume_alignment" {
        operands: { memref: One = MemRef },
        results: { result: One = SameAs("memref") },
        attrs: { alignment: One = Int(Type::I32) },
        syntax: "{memref}, {alignment} {attrs} : {memref:type}",
        name_hint: "assume_align",
        verify: verify_assume_alignment,
        fold: fold_assume_alignment,
    }

    /// The same views, with the promise that they do not overlap.
    DistinctObjects = "memref.distinct_objects" {
        operands: { operands: Many = MemRef },
        results: { results: Many = EachAs("operands") },
        syntax: "{operands} {attrs} : {operands:type}",
        verify: verify_distinct_objects,
    }

    /// The buffer under a view, and then the view's offset, sizes and strides.
    ExtractStridedMetadata = "memref.extract_strided_metadata" {
        operands: { source: One = MemRef },
        results: { parts: Many = Any },
        syntax: "{source} : {source:type} -> {parts:type} {attrs}",
        name_hint: metadata_name,
        verify: verify_metadata,
    }

    /// The address of the buffer under a view.
    ExtractAlignedPointerAsIndex = "memref.extract_aligned_pointer_as_index" {
        operands: { source: One = AnyMemRef },
        results: { result: One = Index },
        syntax: "{source} : {source:type} -> {result:type} {attrs}",
        name_hint: "intptr",
    }
}

/// The memref that `value` is a view of, if a view op made it.
pub fn view_source(ir: &Ir, value: Value) -> Option<Value> {
    static VIEWS: [&OpDef; 14] = [
        &SubView,
        &Cast,
        &ExpandShape,
        &CollapseShape,
        &ReinterpretCast,
        &View,
        &Reshape,
        &Transpose,
        &MemorySpaceCast,
        &crate::rt::Scalars,
        &crate::vector::TypeCast,
        &AssumeAlignment,
        &DistinctObjects,
        &ExtractStridedMetadata,
    ];
    let op = ir.defining_op(value).filter(|&op| ir.type_of(value).is_memref() && VIEWS.contains(&ir.def(op)))?;
    Some(ir.operands(op)[ir.value_index(value)])
}

/// The first memref in the chain of views that ends in `value`.
pub fn view_root(ir: &Ir, value: Value) -> Value {
    std::iter::successors(Some(value), |&value| view_source(ir, value)).last().unwrap_or(value)
}

/// Builds a `memref.reinterpret_cast` to `ty`. What the type says wins over the formulas.
pub fn reinterpret_cast(
    b: &mut Builder<'_>,
    source: Value,
    ty: Type,
    offset: &IndexExpr,
    sizes: &[IndexExpr],
    strides: &[IndexExpr],
) -> Value {
    let layout = ty.strided().expect("only a strided view can be described by strides");
    let mut list = |typed: &[i64], formulas: &[IndexExpr], least: i64| {
        let constant = |formula: &IndexExpr| formula.as_constant().filter(|&known| known >= least).unwrap_or(DYNAMIC);
        let entries: Shape = zip(typed, formulas)
            .map(|(&typed, formula)| if typed == DYNAMIC { constant(formula) } else { typed })
            .collect();
        (Attr::i64_array(&entries), indices::build_dynamic(b, &entries, formulas))
    };
    let offsets = list(&[layout.offset], std::slice::from_ref(offset), 0);
    let (sizes, strides) = (list(ty.shape(), sizes, 0), list(&layout.strides, strides, i64::MIN));
    let state = ReinterpretCast::on(source, &offsets.1, &sizes.1, &strides.1)
        .attr("static_offsets", offsets.0)
        .attr("static_sizes", sizes.0)
        .attr("static_strides", strides.0);
    b.value(state.result(ty))
}

pub fn extract_strided_metadata(b: &mut Builder<'_>, source: Value) -> ExtractStridedMetadata {
    let types = metadata_types(b.type_of(source));
    ExtractStridedMetadata { op: b.create(ExtractStridedMetadata::on(source).results(&types)) }
}

impl ExtractStridedMetadata {
    pub fn base_buffer(self, ir: &Ir) -> Value {
        self.parts(ir)[0]
    }

    pub fn offset(self, ir: &Ir) -> Value {
        self.parts(ir)[1]
    }

    pub fn sizes(self, ir: &Ir) -> &[Value] {
        &self.parts(ir)[2..][..ir.type_of(self.source(ir)).rank()]
    }

    pub fn strides(self, ir: &Ir) -> &[Value] {
        &self.parts(ir)[2 + ir.type_of(self.source(ir)).rank()..]
    }
}

impl Transpose {
    /// For each dimension of the result, that of the source.
    pub fn order(self, ir: &Ir) -> Vec<usize> {
        self.permutation(ir).map().as_projection().expect("the verifier checked the permutation")
    }
}

/// The type of a strided memref whose dimensions are taken in `order`.
pub fn transposed_type(from: Type, order: &[usize]) -> Option<Type> {
    let (layout, pick) = (from.strided()?, |list: &[i64]| order.iter().map(|&d| list[d]).collect::<Shape>());
    let layout = Layout::Strided(Strided { offset: layout.offset, strides: pick(&layout.strides) });
    Some(from.with_shape(&pick(from.shape())).with_layout(layout))
}

/// The scalar that `element` is made of, and the shape in which it holds them. A complex number holds two.
pub fn scalars_of(element: Type) -> (Type, &'static [i64]) {
    match element.complex_part() {
        Some(part) => (part, &[2]),
        None if element.is_vector() => (element.element(), element.shape()),
        None => (element, &[]),
    }
}

/// The type of the `rt.scalars` view of a ranked memref.
pub fn scalar_view_type(from: Type) -> Type {
    let (scalar, inner) = scalars_of(from.element());
    let plain = from.with_shape(&[from.shape(), inner].concat()).with_element(scalar);
    let Some(outer) = from.strided().filter(|_| !from.has_identity_layout()) else { return plain };
    let scaled = |&stride: &i64| inner.iter().copied().fold(stride, tilery_ir::types::static_mul);
    let strides = outer.strides.iter().map(scaled).chain(Strided::row_major(inner).strides).collect();
    plain.with_layout(Layout::Strided(Strided { offset: scaled(&outer.offset), strides }))
}

/// Whether `memref.cast` allows these types, so that some view may have both.
pub fn can_cast(from: Type, to: Type) -> bool {
    let layouts_fit = || match (from.strided(), to.strided()) {
        (Some(a), Some(b)) => compatible_shapes(&[a.offset], &[b.offset]) && compatible_shapes(&a.strides, &b.strides),
        _ => from.layout() == to.layout(),
    };
    let views_fit = match (from.is_ranked(), to.is_ranked()) {
        (true, true) => compatible_shapes(from.shape(), to.shape()) && layouts_fit(),
        (a, b) => a || b,
    };
    views_fit && from.element() == to.element() && from.memory_space() == to.memory_space()
}

const PERMUTATION: Directive = Directive {
    name: "permutation",
    parse: |p| p.affine_map().map(|map| p.set_attr("permutation", Attr::Map(map))),
    print: |p, op| {
        let map = Transpose { op }.permutation(p.ir).map();
        p.affine_map(map);
    },
    attrs: &["permutation"],
};

fn sides(ir: &Ir, op: Op) -> (Type, Type) {
    (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)))
}

fn verify_cast(ir: &Ir, op: Op) -> Verified {
    let (from, to) = sides(ir, op);
    ensure!(ir, op, can_cast(from, to), "cannot turn {from} into {to}");
    Ok(())
}

fn verify_space_cast(ir: &Ir, op: Op) -> Verified {
    let (from, to) = sides(ir, op);
    let view = |ty: Type| (ty.element(), ty.shape(), ty.layout());
    ensure!(ir, op, view(from) == view(to), "can change only the memory space, not {from} to {to}");
    Ok(())
}

fn verify_reinterpret_cast(ir: &Ir, op: ReinterpretCast) -> Verified {
    let (from, to) = sides(ir, op.op);
    shaped::verify_lists(ir, op.op, [1, to.rank(), to.rank()])?;
    let keeps = from.element() == to.element() && from.memory_space() == to.memory_space();
    ensure!(ir, op, keeps, "cannot change the element type or the memory space");
    let layout = to.strided().ok_or_else(|| ir.error(op, "needs a result with a strided layout"))?;
    let lists = [
        ("sizes", op.static_sizes(ir), to.shape()),
        ("an offset", op.static_offsets(ir), &[layout.offset]),
        ("strides", op.static_strides(ir), &layout.strides),
    ];
    for (what, written, typed) in lists {
        let agrees = zip(written.ints(), typed).all(|(written, typed)| written == typed || *typed == DYNAMIC);
        ensure!(ir, op, agrees, "has {what} other than in its type {to}");
    }
    Ok(())
}

fn verify_view(ir: &Ir, op: Op) -> Verified {
    let (from, to) = sides(ir, op);
    ensure!(ir, op, from.rank() == 1 && from.element() == Type::I8, "needs a source of rank 1 that holds i8");
    ensure!(ir, op, from.has_identity_layout() && to.has_identity_layout(), "needs identity layouts");
    ensure!(ir, op, from.memory_space() == to.memory_space(), "cannot change the memory space");
    shaped::verify_dynamic_sizes(ir, op)
}

fn verify_reshape(ir: &Ir, op: Op) -> Verified {
    let (from, to) = sides(ir, op);
    ensure!(ir, op, [from, to].iter().all(|ty| !ty.is_ranked() || ty.has_identity_layout()), "needs identity layouts");
    shaped::verify_shape_operand(ir, op)
}

fn verify_transpose(ir: &Ir, op: Transpose) -> Verified {
    let ((from, to), map) = (sides(ir, op.op), op.permutation(ir).map());
    ensure!(
        ir,
        op,
        map.is_permutation() && map.dim_count() == from.rank(),
        "needs a permutation of the dimensions of {from}"
    );
    let wanted = transposed_type(from, &op.order(ir)).ok_or_else(|| ir.error(op, "needs a strided layout"))?;
    let view = |ty: Type| (ty.with_layout(Layout::Identity), ty.strided());
    ensure!(ir, op, view(wanted) == view(to), "gives a {wanted}, not a {to}");
    Ok(())
}

fn verify_assume_alignment(ir: &Ir, op: AssumeAlignment) -> Verified {
    let bytes = op.alignment(ir).int();
    ensure!(ir, op, bytes > 0 && bytes.count_ones() == 1, "needs an alignment that is a power of two");
    Ok(())
}

fn verify_distinct_objects(ir: &Ir, op: Op) -> Verified {
    ensure!(ir, op, !ir.operands(op).is_empty(), "needs a memref");
    Ok(())
}

fn metadata_types(source: Type) -> Vec<Type> {
    let mut types = vec![Type::INDEX; 2 + 2 * source.rank()];
    types[0] = source.with_shape(&[]);
    types
}

fn verify_metadata(ir: &Ir, op: ExtractStridedMetadata) -> Verified {
    let source = ir.type_of(op.source(ir));
    ensure!(ir, op, source.strided().is_some(), "needs a strided layout");
    let (found, wanted) = (ir.types_of(op.parts(ir)), metadata_types(source));
    ensure!(ir, op, found == wanted, "gives {wanted:?}, not {found:?}");
    Ok(())
}

fn metadata_name(ir: &Ir, op: ExtractStridedMetadata, value: Value) -> Option<String> {
    let starts = [0, 1, 2, 2 + ir.type_of(op.source(ir)).rank()];
    let group = starts.iter().position(|&start| start == ir.value_index(value))?;
    Some(["base_buffer", "offset", "sizes", "strides"][group].to_owned())
}

fn fold_subview(ir: &Ir, subview: SubView) -> Option<Value> {
    let (source, (from, to)) = (subview.source(ir), sides(ir, subview.op));
    (from == to && shaped::is_whole(ir, &shaped::slices(ir, subview), source)).then_some(source)
}

fn fold_view(ir: &Ir, view: View) -> Option<Value> {
    (ir.constant_int(view.byte_shift(ir)) == Some(0) && view.sizes(ir).is_empty()).then(|| view.source(ir))
}

fn fold_transpose(ir: &Ir, transpose: Transpose) -> Option<Value> {
    transpose.permutation(ir).map().is_identity().then(|| transpose.source(ir))
}

fn fold_assume_alignment(ir: &Ir, op: AssumeAlignment) -> Option<Value> {
    let inner = ir.producer::<AssumeAlignment>(op.memref(ir))?;
    (inner.alignment(ir).int() >= op.alignment(ir).int()).then(|| op.memref(ir))
}
