//! The printing functions of MLIR's runner library, written as IR. The interpreter and compiled code
//! then need only `vector.print`.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::func::{Call, Func};
use tilery_dialects::vector::{Print, Punctuation};
use tilery_dialects::{bufferization, complex, indices, memref, scf, shaped, tensor};
use tilery_ir::{Attr, Builder, Diagnostic, IndexExpr, Ir, Op, Type, Value};

/// Replaces the calls of `printF32`, `printMemrefF32` and their kin, where these have no body.
///
/// A tensor is printed as a row-major buffer.
pub fn lower_runner_calls(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let is_printer = |func: &Func| func.entry(ir).is_none() && func.result_types(ir).is_empty();
    let printers = ir.find_all::<Func>(root).into_iter().filter(is_printer);
    let printers: Vec<_> =
        printers.filter_map(|func| Some((func.name(ir).to_owned(), func, Printer::of(ir, func)?))).collect();
    if printers.is_empty() {
        return Ok(());
    }
    let calls_of = |ir: &Ir| -> Vec<(Call, Printer)> {
        let printer = |call: Call| {
            printers.iter().find(|entry| {
                entry.0 == call.callee(ir).symbol_name() && ir.parent_op(entry.1) == Some(ir.symbol_table(call.op))
            })
        };
        ir.find_all::<Call>(root).into_iter().filter_map(|call| Some((call, printer(call)?.2))).collect()
    };
    let lacks_rank = |&(call, _): &(Call, Printer)| {
        call.arguments(ir).iter().any(|&value| ir.type_of(value).is_shaped() && ranked(ir, value).is_none())
    };
    if calls_of(ir).iter().any(lacks_rank) {
        super::inline(ir, root);
        super::symbol_dce(ir, root);
    }
    for (call, printer) in calls_of(ir) {
        let b = &mut Builder::before(ir, call);
        printer.build(b, call)?;
        b.erase(call);
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Printer {
    Mark(Punctuation),
    Number { is_unsigned: bool },
    Flops,
    Buffer { shows_data: bool },
}

impl Printer {
    fn of(ir: &Ir, func: Func) -> Option<Printer> {
        let name = func.name(ir).strip_prefix("print")?;
        Some(match (name, func.inputs(ir)) {
            ("Newline", []) => Printer::Mark(Punctuation::Newline),
            ("Comma", []) => Printer::Mark(Punctuation::Comma),
            ("Open", []) => Printer::Mark(Punctuation::Open),
            ("Close", []) => Printer::Mark(Punctuation::Close),
            ("F16" | "BF16" | "F32" | "F64" | "I64" | "U64", [ty]) if ty.is_scalar() => {
                Printer::Number { is_unsigned: name == "U64" }
            }
            ("Flops", &[ty]) if ty == Type::F64 => Printer::Flops,
            (_, [ty]) if name.starts_with("Memref") && (ty.is_tensor() || ty.is_memref()) => {
                Printer::Buffer { shows_data: !name.starts_with("MemrefShape") }
            }
            _ => return None,
        })
    }

    fn build(self, b: &mut Builder<'_>, call: Call) -> Result<(), Diagnostic> {
        match (self, call.arguments(b)) {
            (Printer::Mark(mark), _) => drop(b.create(Print::on(None).attr("punctuation", mark.attr()))),
            (Printer::Number { is_unsigned }, &[value]) if !b.type_of(value).is_float() => {
                let integer = arith::convert(b, value, if is_unsigned { Type::INDEX } else { Type::I64 }, is_unsigned);
                number(b, integer);
            }
            (Printer::Number { .. }, &[value]) => number(b, value),
            (Printer::Flops, &[flops]) => {
                let giga = arith::float_constant(b, 1e9, Type::F64);
                let rate = arith::binary(b, &arith::DivF, flops, giga);
                number(b, rate);
                text(b, " GFLOPS\n");
            }
            (Printer::Buffer { shows_data }, &[argument]) => {
                let value =
                    ranked(b, argument).ok_or_else(|| b.error(call, "prints a buffer whose rank is not known"))?;
                let is_unranked = !b.type_of(argument).is_ranked();
                text(b, if is_unranked { "Unranked Memref " } else { "Memref " });
                print_buffer(b, value, shows_data);
            }
            _ => unreachable!("a call has the arguments that its function takes"),
        }
        Ok(())
    }
}

/// The tensor or memref of known rank that `value` is a cast of.
fn ranked(ir: &Ir, mut value: Value) -> Option<Value> {
    let casts = [&tensor::Cast, &memref::Cast, &bufferization::ToBuffer, &bufferization::ToTensor];
    while !ir.type_of(value).is_ranked() {
        value = ir.operands(ir.defining_op(value).filter(|&op| casts.contains(&ir.def(op)))?)[0];
    }
    Some(value)
}

fn text(b: &mut Builder<'_>, text: &str) {
    b.create(Print::on(None).attr("stringLiteral", Attr::string(text)).attr("punctuation", Punctuation::None.attr()));
}

fn number(b: &mut Builder<'_>, value: Value) {
    if b.type_of(value).complex_part().is_some() {
        for (before, part) in [("(", &complex::Re), (",", &complex::Im)] {
            text(b, before);
            let part = arith::unary(b, part, value);
            number(b, part);
        }
        return text(b, ")");
    }
    b.create(Print::on(Some(value)).attr("punctuation", Punctuation::None.attr()));
}

fn signed_list(b: &mut Builder<'_>, before: &str, entries: &[IndexExpr]) {
    text(b, before);
    for (index, entry) in entries.iter().enumerate() {
        if index > 0 {
            text(b, ", ");
        }
        let value = indices::build(b, entry);
        let signed = arith::cast(b, &arith::IndexCast, value, Type::I64);
        number(b, signed);
    }
}

/// The address is shown as 0, so that a program's output does not change from run to run.
fn print_buffer(b: &mut Builder<'_>, value: Value, shows_data: bool) {
    let (ty, sizes) = (b.type_of(value), shaped::sizes(b, value));
    let (offset, strides) = if ty.strided().is_some() && !ty.has_identity_layout() {
        let metadata = memref::extract_strided_metadata(b, value);
        (indices::of(b, metadata.offset(b)), indices::of_all(b, metadata.strides(b)))
    } else {
        let stride = |d: usize| sizes[d + 1..].iter().fold(IndexExpr::constant(1), |product, size| product * size);
        (0.into(), (0..sizes.len()).map(stride).collect())
    };
    signed_list(b, &format!("base@ = 0x0 rank = {} offset = ", sizes.len()), &[offset]);
    signed_list(b, " sizes = [", &sizes);
    signed_list(b, "] strides = [", &strides);
    text(b, if shows_data { "] data = \n" } else { "]" });
    if shows_data {
        let sizes = indices::build_all(b, &sizes);
        let brackets = if sizes.is_empty() { ["[", "]"] } else { ["", ""] };
        text(b, brackets[0]);
        print_elements(b, value, &sizes, &[]);
        text(b, brackets[1]);
    }
    text(b, "\n");
}

fn print_elements(b: &mut Builder<'_>, value: Value, sizes: &[Value], indices: &[Value]) {
    let (rank, depth) = (sizes.len(), indices.len());
    if depth == rank {
        let is_tensor = b.type_of(value).is_tensor();
        let element =
            b.value(if is_tensor { tensor::Extract::on(value, indices) } else { memref::Load::on(value, indices) });
        return number(b, element);
    }
    let separator =
        if depth + 1 == rank { format!(", {}", " ".repeat(rank)) } else { format!(", \n{}", " ".repeat(depth + 1)) };
    let [zero, one] = [0, 1].map(|value| arith::index_constant(b, value));
    text(b, "[");
    scf::For::build(b, zero, sizes[depth], one, &[], |b, index, _| {
        let follows = arith::cmpi(b, IntPredicate::Ne, index, zero);
        scf::If::build_then(b, follows, |b| text(b, &separator));
        print_elements(b, value, sizes, &[indices, &[index]].concat());
        Vec::new()
    });
    text(b, "]");
}
