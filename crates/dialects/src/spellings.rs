//! The spellings that LLVM 15 to 21 wrote. Each is read as an op of today, and never printed.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::registry::Upgrade;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Op, OpDef, OpState, Registry, Type, Value, ensure, ops};

use crate::{arith, bufferization, indices, linalg, math, memref, scf, shaped, tensor, vector};

/// The ops of which only the name has changed.
pub static RENAMED: &[(&str, &OpDef)] = &[
    ("arith.maxf", &arith::MaximumF),
    ("arith.minf", &arith::MinimumF),
    ("math.abs", &math::AbsF),
    ("scf.foreach_thread", &scf::Forall),
    ("scf.foreach_thread.perform_concurrently", &scf::InParallel),
    ("tensor.pack", &linalg::Pack),
    ("tensor.unpack", &linalg::UnPack),
];

/// The first rows are named linalg ops that have become forms of others.
macro_rules! old_ops {
    ([$($Op:ident $name:literal $upgrade:expr, $doc:literal;)*] $($rest:tt)*) => {
        ops! {
            $(#[doc = $doc] $Op = $name {
                operands: { inputs: Many = Any, outputs: Many = Shaped },
                results: { results: Many = Tensor },
                syntax: "{attrs} ins({inputs} : {inputs:type}) outs({outputs} : {outputs:type}) {?-> {results:type}?}",
                interfaces: [&Upgrade($upgrade)],
            })*
            $($rest)*
        }
    };
}

old_ops! {
    [
        MatmulTransposeA "linalg.matmul_transpose_a" |b, op| transpose_factor(b, op, &linalg::Matmul, 0),
            "`linalg.matmul` with indexing maps.";
        MatmulTransposeB "linalg.matmul_transpose_b" |b, op| transpose_factor(b, op, &linalg::Matmul, 1),
            "`linalg.matmul` with indexing maps.";
        BatchMatmulTransposeA "linalg.batch_matmul_transpose_a" |b, op| transpose_factor(b, op, &linalg::BatchMatmul, 0),
            "`linalg.batch_matmul` with indexing maps.";
        BatchMatmulTransposeB "linalg.batch_matmul_transpose_b" |b, op| transpose_factor(b, op, &linalg::BatchMatmul, 1),
            "`linalg.batch_matmul` with indexing maps.";
        ElemwiseUnary "linalg.elemwise_unary" |b, op| name_function(b, op, "exp"),
            "The op that `fun` names, if the operands all have one type.";
        ElemwiseBinary "linalg.elemwise_binary" |b, op| name_function(b, op, "add"),
            "The op that `fun` names, if the operands all have one type.";
    ]

    /// `bufferization.to_buffer`; the tensor's type may be left out.
    ToMemRef = "bufferization.to_memref" {
        operands: { tensor: One = Derived("result", tensor_like) },
        results: { result: One = AnyMemRef },
        attrs: { read_only: Opt = Unit },
        syntax: "{tensor} {?read_only{read_only}?} {attrs} : {@types}",
        directives: [Directive { name: "types", parse: parse_to_memref_types, print: |_, _| {}, attrs: &[] }],
        interfaces: [&Upgrade(|b, op| rename(b, op, &bufferization::ToBuffer))],
    }

    /// Without the tensor's type.
    ToTensor = "bufferization.to_tensor" {
        operands: { buffer: One = AnyMemRef },
        results: { result: One = Derived("buffer", tensor_like) },
        attrs: { restrict: Opt = Unit, writable: Opt = Unit },
        syntax: "{buffer} {?restrict{restrict}?} {?writable{writable}?} {attrs} : {buffer:type}",
        interfaces: [&Upgrade(|b, op| rename(b, op, &bufferization::ToTensor))],
    }

    /// `bufferization.materialize_in_destination`.
    TensorStore = "memref.tensor_store" {
        operands: { tensor: One = Derived("memref", tensor_like), memref: One = AnyMemRef },
        syntax: "{tensor}, {memref} {attrs} : {memref:type}",
        interfaces: [&Upgrade(|b, op| {
            b.set_attr(op, "writable", Attr::Unit);
            rename(b, op, &bufferization::MaterializeInDestination)
        })],
    }

    /// `tensor.empty`, with all sizes listed.
    InitTensor = "linalg.init_tensor" {
        operands: { sizes: Many = Index },
        results: { result: One = Tensor },
        attrs: { static_sizes: One = DenseArray(Type::I64) },
        syntax: "{sizes:mixed=static_sizes} {attrs} : {result:type}",
        interfaces: [&Upgrade(|b, op| {
            b.remove_attr(op, "static_sizes");
            rename(b, op, &tensor::Empty)
        })],
    }

    /// Without `output_shape`; each group may then have one dynamic size.
    ExpandTensor = "tensor.expand_shape" {
        operands: { src: One = Tensor },
        results: { result: One = Tensor },
        attrs: { reassociation: One = Array },
        syntax: "{src} {reassociation} {attrs} : {src:type} into {result:type}",
        interfaces: [&Upgrade(|b, op| add_output_shape(b, op, &tensor::ExpandShape))],
    }

    /// Without `output_shape`; each group may then have one dynamic size.
    ExpandMemRef = "memref.expand_shape" {
        operands: { src: One = MemRef },
        results: { result: One = MemRef },
        attrs: { reassociation: One = Array },
        syntax: "{src} {reassociation} {attrs} : {src:type} into {result:type}",
        interfaces: [&Upgrade(|b, op| add_output_shape(b, op, &memref::ExpandShape))],
    }

    /// `vector.broadcast` of a scalar.
    Splat = "vector.splat" {
        operands: { input: One = ElementOf("result") },
        results: { result: One = Vector },
        syntax: "{input} {attrs} : {result:type}",
        interfaces: [&Upgrade(|b, op| rename(b, op, &vector::Broadcast))],
    }

    /// Without the result's type.
    Extract = "vector.extract" {
        operands: { source: One = Vector, dynamic_position: Many = Index },
        results: { result: One = Any },
        attrs: { static_position: One = DenseArray(Type::I64) },
        syntax: "{source}{@position} {attrs} : {source:type}{@part}",
        directives: [
            Directive { name: "position", parse: parse_position, print: |_, _| {}, attrs: &[] },
            Directive { name: "part", parse: infer_part, print: |_, _| {}, attrs: &[] },
        ],
        interfaces: [&Upgrade(|b, op| rename(b, op, &vector::Extract))],
    }

    /// `vector.extract` of one element.
    ExtractElement = "vector.extractelement" {
        operands: { vector: One = Vector, position: Opt = Where(Type::is_int_or_index, "an integer") },
        results: { result: One = ElementOf("vector") },
        syntax: "{vector}[{?{position} : {position:type}?}] {attrs} : {vector:type}",
        interfaces: [&Upgrade(index_one_element)],
    }

    /// `vector.insert` of one element.
    InsertElement = "vector.insertelement" {
        operands: {
            source: One = ElementOf("vector"),
            vector: One = Vector,
            position: Opt = Where(Type::is_int_or_index, "an integer"),
        },
        results: { result: One = SameAs("vector") },
        syntax: "{source}, {vector}[{?{position} : {position:type}?}] {attrs} : {vector:type}",
        interfaces: [&Upgrade(index_one_element)],
    }

    /// `vector.transpose` of a flattened, column-major matrix.
    FlatTranspose = "vector.flat_transpose" {
        operands: { matrix: One = Vector },
        results: { result: One = SameAs("matrix") },
        attrs: { rows: One = Int(Type::I32), columns: One = Int(Type::I32) },
        syntax: "{matrix} {attrs} : {matrix:type} -> {result:type}",
        interfaces: [&Upgrade(transpose_flat)],
    }
}

pub(crate) fn register(registry: &mut Registry) {
    RENAMED.iter().for_each(|&(name, def)| registry.add_spelling(name, def));
    registry.add_old_ops(OPS);
}

/// For an op whose operands and attributes are already those of `def`.
fn rename(b: &mut Builder<'_>, op: Op, def: &'static OpDef) -> Verified {
    b.replace_with(op, OpState { def, ..OpState::like(b, op) });
    Ok(())
}

/// Like [`rename`], for a named linalg op, which needs its body built.
fn rename_structured(b: &mut Builder<'_>, op: Op, def: &'static OpDef) -> Verified {
    let state = OpState { def, ..OpState::like(b, op) };
    let new = linalg::build_named(b, state).map_err(|problem| b.error(op, problem))?;
    let results = b.results(new).to_vec();
    ensure!(
        b,
        op,
        b.types_of(&results) == b.types_of(b.results(op)),
        "needs a result for each tensor that it computes"
    );
    b.replace(op, &results);
    Ok(())
}

fn transpose_factor(b: &mut Builder<'_>, op: Op, def: &'static OpDef, factor: usize) -> Verified {
    let m = usize::from(def == &linalg::BatchMatmul);
    let (n, k) = (m + 1, m + 2);
    let mut matrices = [[m, k], [k, n], [m, n]];
    matrices[factor].reverse();
    let maps = matrices.map(|matrix| Attr::Map(tilery_ir::AffineMap::projection(k + 1, (0..m).chain(matrix))));
    b.set_attr(op, "indexing_maps", Attr::array(maps));
    rename_structured(b, op, def)
}

fn name_function(b: &mut Builder<'_>, op: Op, default: &str) -> Verified {
    let function = b.remove_attr(op, "fun").map_or(default.to_owned(), |fun| fun.to_string());
    let name = function.trim_end_matches('>').rsplit('<').next().unwrap_or(default).trim_end_matches("_signed");
    let def = b
        .registry()
        .op(&format!("linalg.{name}"))
        .filter(|def| linalg::is_structured_kind(def) && def.attrs.is_empty());
    let def = def.ok_or_else(|| b.error(op, format!("has the function '{name}', for which there is no named op")))?;
    b.remove_attr(op, "cast");
    rename_structured(b, op, def)
}

fn tensor_like(ty: Type) -> Type {
    match ty.is_ranked() {
        true => Type::tensor(ty.shape(), ty.element()),
        false => Type::new(tilery_ir::TypeKind::UnrankedTensor { element: ty.element() }),
    }
}

fn parse_to_memref_types(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let mut ty = p.ty()?;
    if p.eat("to") {
        p.add_types("tensor", [ty]);
        ty = p.ty()?;
    }
    p.add_types("result", [ty]);
    Ok(())
}

fn add_output_shape(b: &mut Builder<'_>, op: Op, def: &'static OpDef) -> Verified {
    let (source, ty) = (b.operands(op)[0], b.type_of(b.result(op)));
    let groups = ExpandTensor { op }.reassociation(b).clone();
    let mut dynamic = Vec::new();
    for (d, group) in groups.items().iter().enumerate().take(b.type_of(source).rank()) {
        let sizes = group.to_ints().into_iter().flatten().filter_map(|index| ty.shape().get(index as usize).copied());
        let (unknown, known): (Vec<i64>, Vec<i64>) = sizes.partition(|&size| size == DYNAMIC);
        ensure!(
            b,
            op,
            unknown.len() <= 1,
            "splits a dimension into several dynamic ones, so it needs an 'output_shape'"
        );
        if !unknown.is_empty() {
            let size = shaped::size(b, source, d).floor_div(known.into_iter().fold(1, i64::saturating_mul).max(1));
            dynamic.push(indices::build(b, &size));
        }
    }
    let state = OpState { attrs: b.attrs(op).clone(), ..OpState::new(def) }.group(&[source]).group(&dynamic);
    b.replace_with(op, state.attr("static_output_shape", Attr::i64_array(ty.shape())));
    Ok(())
}

/// Before LLVM 17, an entry could have a type, as in `[0 : i32]`.
fn parse_position(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let start = p.loc();
    match p.attr().ok().and_then(|position| position.to_ints()) {
        Some(position) => p.set_attr("static_position", Attr::i64_array(&position)),
        None => return Err(tilery_ir::Diagnostic::new(start, "expected a list of numbers")),
    }
    Ok(())
}

fn infer_part(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let (ty, depth) =
        (p.given_types("source")[0], p.state.attrs.get("static_position").map_or(0, |list| list.ints().len()));
    if !ty.is_vector() || depth > ty.rank() {
        return Err(p.op_error(format!("has {depth} indices for {ty}")));
    }
    p.add_types("result", [vector::inner_type(ty, depth)]);
    Ok(())
}

fn named(ir: &Ir, op: Op, name: &str) -> Option<Value> {
    ir.operands_named(op, name).first().copied()
}

fn index_one_element(b: &mut Builder<'_>, op: Op) -> Verified {
    let (whole, position) = (b.operands_named(op, "vector")[0], named(b, op, "position"));
    let rank = b.type_of(whole).rank();
    ensure!(b, op, rank == usize::from(position.is_some()), "needs a vector of rank 1 and a position, or of rank 0");
    let index = position.map(|position| IndexExpr::var(arith::convert(b, position, Type::INDEX, false)));
    let result = match b.get::<InsertElement>(op).map(|op| op.source(b)) {
        Some(element) => vector::insert(b, element, whole, index.as_slice()),
        None => vector::extract(b, whole, index.as_slice()),
    };
    b.replace(op, &[result]);
    Ok(())
}

fn transpose_flat(b: &mut Builder<'_>, op: Op) -> Verified {
    let op = FlatTranspose { op };
    let (flat, rows, columns) = (op.matrix(b), op.rows(b).int(), op.columns(b).int());
    let fits = rows > 0 && b.type_of(flat).shape() == [rows * columns];
    ensure!(b, op, fits, "needs a vector of {rows} times {columns} elements");
    let matrix = vector::shape_cast(b, flat, &[columns, rows]);
    let transposed = vector::transpose(b, matrix, &[1, 0]);
    let result = vector::shape_cast(b, transposed, &[rows * columns]);
    b.replace(op, &[result]);
    Ok(())
}
