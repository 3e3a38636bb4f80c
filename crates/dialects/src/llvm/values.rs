//! Constants, and the parts of structures, arrays and vectors.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Ir, Op, Type, Value, ensure, ops};

use super::{INTEGER, VALUE, VECTOR, types};

ops! {
    /// A constant. An integer may be spelled in another type than the result's.
    Constant = "llvm.mlir.constant" {
        results: { result: One = VALUE },
        attrs: { value: One = Any },
        traits: [CONSTANT],
        syntax: "({value}) {attrs} : {result:type}",
        verify: verify_constant,
    }

    /// A value whose bits are all zero.
    Zero = "llvm.mlir.zero" {
        results: { result: One = VALUE },
        traits: [CONSTANT],
        syntax: "{attrs} : {result:type}",
    }

    /// A value that may differ at each use.
    Undef = "llvm.mlir.undef" {
        results: { result: One = VALUE },
        traits: [CONSTANT],
        syntax: "{attrs} : {result:type}",
    }

    /// An unspecified value.
    Poison = "llvm.mlir.poison" {
        results: { result: One = VALUE },
        traits: [CONSTANT],
        syntax: "{attrs} : {result:type}",
    }

    /// A member of a structure or an array.
    ExtractValue = "llvm.extractvalue" {
        operands: { container: One = VALUE },
        results: { result: One = Any },
        attrs: { position: One = DenseArray(Type::I64) },
        syntax: "{container}{position} {attrs} : {container:type}{@member}",
        directives: [MEMBER],
        verify: verify_member,
        fold: fold_extract,
    }

    /// A structure or an array with one member replaced.
    InsertValue = "llvm.insertvalue" {
        operands: { container: One = VALUE, value: One = Any },
        results: { result: One = SameAs("container") },
        attrs: { position: One = DenseArray(Type::I64) },
        syntax: "{value}, {container}{position} {attrs} : {container:type}{@member}",
        directives: [MEMBER],
        verify: verify_member,
    }

    /// One lane of a vector.
    ExtractElement = "llvm.extractelement" {
        operands: { vector: One = VECTOR, position: One = INTEGER },
        results: { result: One = ElementOf("vector") },
        syntax: "{vector}[{position} : {position:type}] {attrs} : {vector:type}",
    }

    /// A vector with one lane replaced.
    InsertElement = "llvm.insertelement" {
        operands: { vector: One = VECTOR, value: One = ElementOf("vector"), position: One = INTEGER },
        results: { result: One = SameAs("vector") },
        syntax: "{value}, {vector}[{position} : {position:type}] {attrs} : {vector:type}",
    }

    /// Lanes picked from two vectors.
    ShuffleVector = "llvm.shufflevector" {
        operands: { v1: One = VECTOR, v2: One = SameAs("v1") },
        results: { result: One = VECTOR },
        attrs: { mask: One = DenseArray(Type::I32) },
        syntax: "{v1}, {v2} {mask} {attrs} : {v1:type}{@picked}",
        directives: [Directive { name: "picked", parse: infer_picked, print: print_space, attrs: &[] }],
        verify: verify_shuffle,
    }
}

/// Infers the type of the member. MLIR's printer leaves a space in its place.
const MEMBER: Directive = Directive { name: "member", parse: infer_member, print: print_space, attrs: &[] };

fn print_space(p: &mut tilery_ir::print::Printer<'_>, _: Op) {
    p.text(" ");
}

fn infer_member(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let (container, position) = (p.given_types("container")[0], p.state.attrs.get("position").and_then(Attr::as_ints));
    let member = position.and_then(|position| types::member_at(container, position));
    let member = member.ok_or_else(|| p.op_error(format!("finds no member of {container} at this position")))?;
    p.add_types(if p.def() == &InsertValue { "value" } else { "result" }, [member]);
    Ok(())
}

fn verify_member(ir: &Ir, op: Op) -> Verified {
    let (container, position) = (ir.type_of(ir.operands(op)[0]), ExtractValue { op }.position(ir).ints());
    let member = ir.type_of(ir.operands(op).get(1).copied().unwrap_or(ir.result(op)));
    let fits = types::is_aggregate(container) && types::member_at(container, position) == Some(member);
    ensure!(ir, op, fits, "finds no {member} at {position:?} in {container}");
    Ok(())
}

fn fold_extract(ir: &Ir, op: ExtractValue) -> Option<Value> {
    const MOST_STEPS: usize = 256;
    let wanted = op.position(ir).ints();
    let inserts =
        std::iter::successors(ir.producer::<InsertValue>(op.container(ir)), |insert| ir.producer(insert.container(ir)));
    let overlaps = |insert: &InsertValue| insert.position(ir).ints().iter().zip(wanted).all(|(a, b)| a == b);
    inserts
        .take(MOST_STEPS)
        .find(overlaps)
        .filter(|insert| insert.position(ir).ints() == wanted)
        .map(|insert| insert.value(ir))
}

fn infer_picked(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let (source, count) =
        (p.given_types("v1")[0], p.state.attrs.get("mask").and_then(Attr::as_ints).map_or(0, <[i64]>::len));
    if count == 0 || !source.is_vector() {
        return Err(p.op_error("needs vectors, and at least one lane to pick"));
    }
    p.add_types("result", [if source.is_scalable() { source } else { source.with_shape(&[count as i64]) }]);
    Ok(())
}

fn verify_shuffle(ir: &Ir, op: ShuffleVector) -> Verified {
    let (source, result) = (ir.type_of(op.v1(ir)), ir.type_of(op.result(ir)));
    let fits = result.element() == source.element() && result.shape() == [op.mask(ir).ints().len() as i64];
    ensure!(ir, op, fits, "does not give {result} with this mask");
    Ok(())
}

fn verify_constant(ir: &Ir, op: Constant) -> Verified {
    let (mut innermost, mut count) = (ir.type_of(op.result(ir)), 1usize);
    while let Some((length, element)) = types::as_array(innermost) {
        (innermost, count) = (element, count.saturating_mul(length as usize));
    }
    let is_scalar = innermost == ir.type_of(op.result(ir)) && innermost.is_scalar();
    let count = count.saturating_mul(innermost.element_count().unwrap_or(0));
    let fits = match op.value(ir) {
        Attr::Int(..) => is_scalar && innermost.is_int(),
        Attr::Float(_, ty) => is_scalar && (innermost == *ty || (innermost.is_int() && innermost.bits() == ty.bits())),
        Attr::Str(bytes) => innermost == Type::I8 && !is_scalar && count == bytes.len(),
        Attr::Elements(elements) => {
            let same_kind = elements.ty().element().is_float() == innermost.element().is_float();
            !is_scalar && same_kind && elements.len() == count
        }
        _ => !is_scalar,
    };
    ensure!(ir, op, fits, "has a value that is no {}", ir.type_of(op.result(ir)));
    Ok(())
}
