//! Matrices that the threads of a subgroup hold and multiply together.

use tilery_ir::parse::parse_type;
use tilery_ir::verify::Verified;
use tilery_ir::{Constraint, Ir, Op, OpDef, Type, TypeKind, ensure, ops};

use super::WORD;
use crate::arith;

const MATRIX: Constraint = Constraint::Where(|ty| Matrix::of(ty).is_some(), "a !gpu.mma_matrix");

crate::keywords! {
    /// What is done to each element of a matrix.
    MatrixFunction, MATRIX_FUNCTION = "gpu mma_element_wise" {
        AddF = "addf", MulF = "mulf", SubF = "subf", MaxF = "maxf", MinF = "minf", DivF = "divf", AddI = "addi",
        MulI = "muli", SubI = "subi", DivS = "divs", DivU = "divu", NegateF = "negatef", ExtF = "extf",
    }
}

ops! {
    /// Reads a matrix whose rows, or with `transpose` whose columns, start `leadDimension` elements apart.
    LoadMatrix = "gpu.subgroup_mma_load_matrix" {
        operands: { memref: One = MemRef, indices: Many = Index },
        results: { result: One = MATRIX },
        attrs: { leadDimension: One = Int(Type::INDEX), transpose: Opt = Unit },
        effects: [Reads("memref")],
        syntax: "{memref}[{indices}] {attrs} : {memref:type} -> {result:type}",
        verify: verify_access,
    }

    /// Writes a matrix as `gpu.subgroup_mma_load_matrix` reads one.
    StoreMatrix = "gpu.subgroup_mma_store_matrix" {
        operands: { value: One = MATRIX, memref: One = MemRef, indices: Many = Index },
        attrs: { leadDimension: One = Int(Type::INDEX), transpose: Opt = Unit },
        effects: [Writes("memref")],
        syntax: "{value}, {memref}[{indices}] {attrs} : {value:type}, {memref:type}",
        verify: verify_access,
    }

    /// `c + a * b`. The flags only say how the operands were loaded.
    Compute = "gpu.subgroup_mma_compute" {
        operands: { a: One = MATRIX, b: One = MATRIX, c: One = SameAs("result") },
        results: { result: One = MATRIX },
        attrs: { a_transpose: Opt = Unit, b_transpose: Opt = Unit },
        syntax: "{a}, {b}, {c} {attrs} : {a:type}, {b:type} -> {result:type}",
        verify: verify_compute,
    }

    /// A matrix with one value everywhere.
    ConstantMatrix = "gpu.subgroup_mma_constant_matrix" {
        operands: { value: One = Derived("result", |ty| Matrix::of(ty).map_or(ty, |matrix| matrix.element)) },
        results: { result: One = MATRIX },
        syntax: "{value} {attrs} : {result:type}",
    }

    /// Applies a function to each element.
    MatrixElementwise = "gpu.subgroup_mma_elementwise" {
        operands: { operands: Many = MATRIX },
        results: { result: One = MATRIX },
        attrs: { opType: One = Enum(&MATRIX_FUNCTION) },
        syntax: "{@word} {operands} {attrs} : {signature}",
        directives: [WORD],
        verify: verify_elementwise,
    }
}

/// The parts of a `!gpu.mma_matrix<16x8xf16, "AOp">`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Matrix {
    pub shape: [i64; 2],
    pub element: Type,
    /// `'A'`, `'B'` or `'C'`, as in `gpu.subgroup_mma_compute`.
    pub role: char,
}

impl Matrix {
    pub fn of(ty: Type) -> Option<Matrix> {
        let TypeKind::Opaque(text) = ty.kind() else { return None };
        let (sizes, role) = text.strip_prefix("gpu.mma_matrix<")?.strip_suffix('>')?.split_once(',')?;
        let vector = parse_type(&format!("vector<{sizes}>"), crate::registry()).ok().filter(|ty| !ty.is_scalable())?;
        let role = ['A', 'B', 'C'].into_iter().find(|letter| role.trim() == format!("\"{letter}Op\""))?;
        let matrix = Matrix { shape: vector.shape().try_into().ok()?, element: vector.element(), role };
        Matrix::can_hold(matrix.element).then_some(matrix)
    }

    pub fn can_hold(element: Type) -> bool {
        let is_byte = element.is_int() && element.bits() == Some(8) && !element.is_signless_int();
        is_byte || [Type::F16, Type::F32, Type::F64, Type::I32].contains(&element)
    }

    pub fn ty(self) -> Type {
        let Matrix { shape: [rows, columns], element, role } = self;
        Type::new(TypeKind::Opaque(format!("gpu.mma_matrix<{rows}x{columns}x{element}, \"{role}Op\">").into()))
    }
}

impl MatrixFunction {
    pub fn op(self) -> &'static OpDef {
        use arith::{AddF, AddI, DivF, DivSI, DivUI, ExtF, MaximumF, MinimumF, MulF, MulI, NegF, SubF, SubI};
        [&AddF, &MulF, &SubF, &MaximumF, &MinimumF, &DivF, &AddI, &MulI, &SubI, &DivSI, &DivUI, &NegF, &ExtF]
            [self as usize]
    }
}

fn matrices(ir: &Ir, op: Op) -> Vec<Matrix> {
    ir.operands(op).iter().chain(ir.results(op)).filter_map(|&value| Matrix::of(ir.type_of(value))).collect()
}

fn verify_access(ir: &Ir, op: Op) -> Verified {
    let (memref, matrix) = (ir.type_of(ir.operands_named(op, "memref")[0]), matrices(ir, op)[0]);
    ensure!(ir, op, ir.operands_named(op, "indices").len() == memref.rank(), "needs one index for each dimension");
    let is_dense = memref.strided().is_some_and(|layout| layout.strides.last() == Some(&1));
    ensure!(ir, op, is_dense, "needs a memref whose last stride is 1");
    ensure!(
        ir,
        op,
        crate::builtin::is_same_data(memref.element(), matrix.element),
        "cannot hold its matrix in a {memref}"
    );
    ensure!(ir, op, ir.is(op, &LoadMatrix) || matrix.role == 'C', "stores only a \"COp\"");
    Ok(())
}

fn verify_compute(ir: &Ir, op: Compute) -> Verified {
    let [a, b, c, _] = matrices(ir, op.op)[..] else { unreachable!("the declaration has four matrices") };
    ensure!(ir, op, [a.role, b.role, c.role] == ['A', 'B', 'C'], "takes an \"AOp\", a \"BOp\" and a \"COp\"");
    ensure!(ir, op, a.shape[1] == b.shape[0] && c.shape == [a.shape[0], b.shape[1]], "has shapes that do not multiply");
    let widens = |from: Type| from.is_float() == c.element.is_float() && from.bits() <= c.element.bits();
    ensure!(ir, op, widens(a.element) && widens(b.element), "cannot sum its products in {}", c.element);
    Ok(())
}

fn verify_elementwise(ir: &Ir, op: MatrixElementwise) -> Verified {
    let (def, all) = (MatrixFunction::of(op.opType(ir)).op(), matrices(ir, op.op));
    let (result, is_float) = (all[all.len() - 1], def.name.ends_with('f'));
    let fits = |matrix: &Matrix| {
        let keeps_type = matrix.element == result.element || def == &arith::ExtF;
        matrix.shape == result.shape && matrix.element.is_float() == is_float && keeps_type
    };
    ensure!(
        ir,
        op,
        all.len() == def.operands.len() + 1 && all.iter().all(fits),
        "has operands that {def:?} cannot take"
    );
    Ok(())
}
