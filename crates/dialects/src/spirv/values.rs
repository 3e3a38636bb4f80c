//! Constants, composites, memory, and cooperative matrices.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Constraint, Ir, Op, Type, Value, ensure, ops};

use super::Instruction;
use super::arithmetic::{INTEGERS, VALUE, VECTOR};
use super::keywords::{MATRIX_LAYOUT, MATRIX_OPERANDS, SCOPE, SEMANTICS, STORAGE_CLASS, case};
use super::types::{self, Spirv, as_pointer};

pub(super) const POINTER: Constraint = Constraint::Where(|ty| as_pointer(ty).is_some(), "a !spirv.ptr");
const MATRIX: Constraint =
    Constraint::Where(|ty| matches!(Spirv::of(ty), Some(Spirv::Matrix { .. })), "a !spirv.coopmatrix");
pub(super) const NUMBERS: tilery_ir::AttrKind =
    tilery_ir::AttrKind::Where(|attr| attr.as_array().and(attr.to_ints()).is_some(), "a list of integers");

ops! {
    /// A constant number or vector.
    Constant = "spirv.Constant" {
        results: { result: One = SameAs("value") },
        attrs: { value: One = Where(|attr| attr.value_type().is_some_and(types::is_value), "a number or a vector") },
        traits: [CONSTANT],
        syntax: "{value} {attrs}",
        name_hint: "cst",
    }

    /// An unspecified value.
    Undef = "spirv.Undef" {
        results: { result: One = VALUE },
        syntax: "{attrs} : {result:type}",
        interfaces: [&Instruction::Core(1)],
    }

    /// A vector of its scalars and shorter vectors, or a matrix with one value everywhere.
    CompositeConstruct = "spirv.CompositeConstruct" {
        operands: { parts: Many = VALUE },
        results: { result: One = VALUE },
        syntax: "{parts} {attrs} : {signature}",
        interfaces: [&Instruction::Core(80)],
        verify: verify_construct,
    }

    /// A member of a composite.
    CompositeExtract = "spirv.CompositeExtract" {
        operands: { composite: One = VALUE },
        results: { result: One = VALUE },
        attrs: { indices: One = NUMBERS },
        syntax: "{composite}{indices} {attrs} : {composite:type}{@member}",
        directives: [Directive { name: "member", parse: infer_member, print: |_, _| {}, attrs: &[] }],
        interfaces: [&Instruction::Core(81)],
        verify: verify_member,
    }

    /// A composite with one member replaced.
    CompositeInsert = "spirv.CompositeInsert" {
        operands: { value: One = VALUE, composite: One = VALUE },
        results: { result: One = SameAs("composite") },
        attrs: { indices: One = NUMBERS },
        syntax: "{value}, {composite}{indices} {attrs} : {value:type} into {composite:type}",
        interfaces: [&Instruction::Core(82)],
        verify: verify_member,
    }

    /// Lanes picked from two vectors.
    VectorShuffle = "spirv.VectorShuffle" {
        operands: { first: One = VECTOR, second: One = VECTOR },
        results: { result: One = VECTOR },
        attrs: { components: One = NUMBERS },
        syntax: "{attrs} {components} {first}, {second} : {first:type}, {second:type} -> {result:type}",
        interfaces: [&Instruction::Core(79)],
    }

    /// Memory of one thread, for as long as its function runs.
    Variable = "spirv.Variable" {
        results: { result: One = POINTER },
        attrs: { storage_class: One = Enum(&STORAGE_CLASS) },
        effects: [Allocates],
        syntax: "{attrs} : {result:type}{@class}",
        directives: [Directive { name: "class", parse: set_class, print: |_, _| {}, attrs: &["storage_class"] }],
    }

    /// The address of a member.
    AccessChain = "spirv.AccessChain" {
        operands: { base: One = POINTER, indices: Many = INTEGERS },
        results: { result: One = POINTER },
        syntax: "{base}[{indices}] {attrs} : {base:type}, {indices:type} -> {result:type}",
        interfaces: [&Instruction::Core(65)],
        verify: verify_chain,
    }

    /// Reads a value.
    Load = "spirv.Load" {
        operands: { pointer: One = POINTER },
        results: { result: One = Derived("pointer", pointee) },
        effects: [Unknown],
        parse: parse_access,
        print: print_access,
        interfaces: [&Instruction::Core(61)],
    }

    /// Writes a value.
    Store = "spirv.Store" {
        operands: { pointer: One = POINTER, value: One = Derived("pointer", pointee) },
        effects: [Unknown],
        parse: parse_access,
        print: print_access,
        interfaces: [&Instruction::Core(62)],
    }

    /// Waits for the other threads of a scope.
    ControlBarrier = "spirv.ControlBarrier" {
        attrs: { execution_scope: One = Enum(&SCOPE), memory_scope: One = Enum(&SCOPE), memory_semantics: One = Enum(&SEMANTICS) },
        effects: [Unknown],
        syntax: "{execution_scope}, {memory_scope}, {memory_semantics} {attrs}",
    }

    /// Reads a matrix whose rows or columns start `stride` elements apart.
    MatrixLoad = "spirv.KHR.CooperativeMatrixLoad" {
        operands: { pointer: One = POINTER, stride: One = INTEGERS },
        results: { result: One = MATRIX },
        attrs: { matrix_layout: One = Enum(&MATRIX_LAYOUT) },
        effects: [Unknown],
        syntax: "{pointer}, {stride}, {matrix_layout} {attrs} : {pointer:type}, {stride:type} -> {result:type}",
    }

    /// Writes a matrix.
    MatrixStore = "spirv.KHR.CooperativeMatrixStore" {
        operands: { pointer: One = POINTER, value: One = MATRIX, stride: One = INTEGERS },
        attrs: { matrix_layout: One = Enum(&MATRIX_LAYOUT) },
        effects: [Unknown],
        syntax: "{pointer}, {value}, {stride}, {matrix_layout} {attrs} : {pointer:type}, {value:type}, {stride:type}",
    }

    /// `a * b + c`.
    MatrixMulAdd = "spirv.KHR.CooperativeMatrixMulAdd" {
        operands: { a: One = MATRIX, b: One = MATRIX, c: One = MATRIX },
        results: { result: One = SameAs("c") },
        attrs: { matrix_operands: Opt = Enum(&MATRIX_OPERANDS) },
        syntax: "{a}, {b}, {c}{?, {matrix_operands}?} {attrs} : {a:type}, {b:type} -> {c:type}",
        interfaces: [&Instruction::Core(4459)],
    }
}

/// The attribute of a list of indices.
pub fn numbers(values: &[i64]) -> Attr {
    Attr::array(values.iter().map(|&value| Attr::integer(value, Type::I32)))
}

fn pointee(ty: Type) -> Type {
    as_pointer(ty).map_or(ty, |pointer| pointer.0)
}

fn member_at(ty: Type, indices: Option<&Attr>) -> Option<Type> {
    indices?.to_ints()?.into_iter().try_fold(ty, |ty, index| types::member(ty, Some(index)))
}

fn infer_member(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let member = member_at(p.given_types("composite")[0], p.state.attrs.get("indices"));
    let member = member.ok_or_else(|| p.op_error("finds no member at these indices"))?;
    p.add_types("result", [member]);
    Ok(())
}

fn verify_member(ir: &Ir, op: Op) -> Verified {
    let composite = ir.type_of(ir.operands_named(op, "composite")[0]);
    let member = ir.type_of(if ir.is(op, &CompositeInsert) { ir.operands(op)[0] } else { ir.result(op) });
    ensure!(
        ir,
        op,
        member_at(composite, ir.attr(op, "indices")) == Some(member),
        "finds no {member} there in {composite}"
    );
    Ok(())
}

fn verify_construct(ir: &Ir, op: CompositeConstruct) -> Verified {
    let (parts, ty) = (ir.types_of(op.parts(ir)), ir.type_of(op.result(ir)));
    let count: i64 = parts.iter().map(|part| part.shape().first().unwrap_or(&1)).sum();
    let fits = !ty.is_vector() || (ty.shape() == [count] && parts.iter().all(|part| part.element() == ty.element()));
    ensure!(ir, op, fits && !ty.is_scalar(), "cannot make a {ty} of {parts:?}");
    Ok(())
}

fn verify_chain(ir: &Ir, op: AccessChain) -> Verified {
    let [from, to] =
        [op.base(ir), op.result(ir)].map(|value| as_pointer(ir.type_of(value)).expect("both are pointers"));
    let member = op.indices(ir).iter().try_fold(from.0, |ty, &index: &Value| types::member(ty, ir.constant_int(index)));
    ensure!(ir, op, member == Some(to.0) && from.1 == to.1, "has indices that lead to no {} in {}", to.0, from.0);
    Ok(())
}

fn set_class(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.set_attr("storage_class", case(&STORAGE_CLASS, &["Function"]));
    Ok(())
}

/// `"Class" %pointer, %value : type`
fn parse_access(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let class = STORAGE_CLASS.keyword_of(p.enum_case(&STORAGE_CLASS)?).expect("the case was read by its keyword");
    let pointer = p.value_ref()?;
    p.add_operands("pointer", [pointer]);
    if p.def() == &Store {
        p.expect(",")?;
        p.operands("value")?;
    }
    p.attrs()?;
    let ty = p.colon_type()?;
    p.add_types("pointer", [types::pointer(ty, class)]);
    Ok(())
}

fn print_access(p: &mut tilery_ir::print::Printer<'_>, op: Op) {
    let ir = p.ir;
    let (ty, class) = as_pointer(ir.type_of(ir.operands(op)[0])).expect("the verifier saw a pointer");
    write!(p.space(), "\"{class}\" ");
    p.values(ir.operands(op));
    p.attrs(op, &[]);
    p.text(" : ");
    p.ty(ty);
}
