//! The vector dialect. The shared lowerings first leave ops on rows, which LLVM has.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::vector::{self, Kind, Punctuation, Transfer};
use tilery_dialects::{indices, llvm, shaped};
use tilery_ir::{Attr, Builder, Elements, Ir, Op, OpDef, OpState, Signedness, Type, TypeKind, Value};
use tilery_passes::vectors::{lower_masks, lower_op_to_1d};

use super::access::{self, advance, in_memory, widen};
use super::descriptor::Descriptor;
use super::scalars::{self, by_rows, fastmath, has_foreign_floats};
use super::types::{self, from_rows, lower, lower_value, resize, row, row_type};
use super::{Context, Converted, Settings, memref, movement};

/// Rewrites, within the vector and arith dialects, the ops that have no single form in LLVM.
pub(super) fn prepare(ir: &mut Ir, root: Op, settings: Settings) {
    lower_masks(ir, root);
    for op in ir.descendants(root) {
        if let Some(transfer) = Transfer::of(ir, op).filter(|transfer| transfer.vector.is_scalable()) {
            lower_scalable_transfer(&mut Builder::before(ir, op), op, &transfer);
        } else if ir.def(op).dialect() == "vector" && !has_own_form(ir, op) && vector::masking(ir, op).is_none() {
            lower_op_to_1d(ir, op);
        }
    }
    for op in ir.find_all::<vector::CreateMask>(root) {
        if types::lowered(ir.type_of(op.result(ir))).is_some() {
            let b = &mut Builder::before(ir, op);
            let (counts, ty) = (op.counts(b).to_vec(), b.type_of(op.result(b)));
            let mask = compare_with_steps(b, &counts, ty, if settings.narrow_masks { Type::I32 } else { Type::I64 });
            b.replace(op, &[mask]);
        }
    }
}

fn has_own_form(ir: &Ir, op: Op) -> bool {
    match ir.name(op) {
        "vector.bitcast" => true,
        "vector.expandload" | "vector.compressstore" => is_row_access(ir, op),
        "vector.load" | "vector.store" => ir.type_of(ir.operands_named(op, "base")[0]).element() == moved_type(ir, op),
        _ => false,
    }
}

fn moved_type(ir: &Ir, op: Op) -> Type {
    ir.type_of(ir.results(op).first().copied().unwrap_or_else(|| ir.operands_named(op, "value")[0]))
}

fn is_dense(base: Type) -> bool {
    base.strided().is_some_and(|layout| layout.strides.last().is_none_or(|&stride| stride == 1))
}

fn is_row_access(ir: &Ir, op: Op) -> bool {
    let (base, ty) = (ir.type_of(ir.operands_named(op, "base")[0]), moved_type(ir, op));
    ty.rank() == 1 && is_dense(base) && base.element() == ty.element()
}

fn lower_scalable_transfer(b: &mut Builder<'_>, op: Op, transfer: &Transfer) {
    let Transfer { base, ref indices, vector: ty, mut mask, .. } = *transfer;
    let fits = ty.rank() == 1 && transfer.is_trailing() && is_dense(b.type_of(base));
    if !fits || b.type_of(base).element() != ty.element() {
        return;
    }
    if !transfer.in_bounds[0] {
        let room = shaped::size(b, base, indices.len() - 1) - indices::of(b, indices[indices.len() - 1]);
        let room = indices::build(b, &room);
        let inside = b.value(vector::CreateMask::on(&[room]).result(ty.with_element(Type::I1)));
        mask = Some(mask.map_or(inside, |mask| arith::binary(b, &arith::AndI, mask, inside)));
    }
    let state = match (b.get::<vector::TransferRead>(op), mask) {
        (Some(_), None) => vector::Load::on(base, indices),
        (Some(read), Some(mask)) => {
            vector::MaskedLoad::on(base, indices, mask, vector::broadcast(b, read.padding(b), ty))
        }
        (None, None) => vector::Store::on(b.operands(op)[0], base, indices),
        (None, Some(mask)) => vector::MaskedStore::on(base, indices, mask, b.operands(op)[0]),
    };
    b.replace_with(op, state);
}

/// The mask of type `ty` whose first `counts[d]` entries along each dimension are set.
fn compare_with_steps(b: &mut Builder<'_>, counts: &[Value], ty: Type, number: Type) -> Value {
    if ty.rank() > 1 {
        let inner = vector::inner_type(ty, 1);
        let (set, clear) = (compare_with_steps(b, &counts[1..], inner, number), arith::zero(b, inner));
        let none = arith::zero(b, ty);
        return (0..ty.shape()[0]).fold(none, |mask, position| {
            let index = arith::index_constant(b, position);
            let is_set = arith::cmpi(b, IntPredicate::Slt, index, counts[0]);
            let part = arith::select(b, is_set, set, clear);
            vector::insert(b, part, mask, &[position.into()])
        });
    }
    let (numbers, bound) = (ty.with_element(number), arith::convert(b, counts[0], number, false));
    let steps = if ty.is_scalable() {
        let steps = b.value(vector::Step::on().result(ty.with_element(Type::INDEX)));
        arith::convert(b, steps, number, false)
    } else {
        arith::constant(b, steps(numbers))
    };
    let bounds = vector::broadcast(b, bound, numbers);
    arith::cmpi(b, IntPredicate::Sgt, bounds, steps)
}

fn steps(ty: Type) -> Attr {
    Attr::Elements(Elements::from_bits(ty, 0..ty.element_count().unwrap_or(0) as u128))
}

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    match b.name(op) {
        "vector.print" => return print(b, cx, vector::Print { op }),
        "vector.load"
        | "vector.store"
        | "vector.maskedload"
        | "vector.maskedstore"
        | "vector.gather"
        | "vector.scatter"
        | "vector.expandload"
        | "vector.compressstore" => return access_row(b, op),
        _ if vector::MOVEMENTS.contains(&b.def(op)) => return movement::convert(b, op),
        _ => {}
    }
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(*b.results(op).first()?));
    let value = match b.name(op) {
        "vector.fma" if !has_foreign_floats(b, op) => by_rows(b, op, OpState::new(&llvm::Fma)),
        "vector.reduction" if !has_foreign_floats(b, op) => reduce(b, vector::Reduction { op }, cx.settings)?,
        "vector.bitcast" => from_rows(b, ty, |b, position| {
            let row = row(b, operands[0], position);
            b.folded(llvm::Bitcast::on(row).result(row_type(ty)))
        }),
        "vector.step" if ty.is_scalable() => b.value(llvm::Stepvector::on().result(lower(ty))),
        "vector.step" => scalars::constant(b, steps(ty), ty),
        "vector.vscale" => b.value(llvm::Vscale::on().result(Type::I64)),
        "vector.scalable.extract" | "vector.scalable.insert" => {
            let def: &OpDef = if operands.len() == 1 { &llvm::VectorExtract } else { &llvm::VectorInsert };
            let operands: Vec<Value> = operands.iter().rev().map(|&operand| lower_value(b, operand)).collect();
            b.value(OpState::new(def).group(&operands).attr("pos", b.attr(op, "pos")?.clone()).result(lower(ty)))
        }
        "vector.constant_mask" => {
            let counts = vector::ConstantMask { op }.mask_dim_sizes(b).ints().to_vec();
            if !ty.is_scalable() {
                return Some(vec![scalars::constant(b, vector::constant_mask_value(&counts, ty), ty)]);
            }
            // A scalable dimension is all set or all clear.
            let mut counts: Vec<Value> = counts.into_iter().map(|count| arith::index_constant(b, count)).collect();
            if !arith::is_int(b, *counts.last()?, 0) {
                *counts.last_mut()? = arith::index_constant(b, i32::MAX.into());
            }
            compare_with_steps(b, &counts, ty, Type::I32)
        }
        "vector.type_cast" => {
            let source = Descriptor::of(b, operands[0]);
            let start = source.address(b, &[], b.type_of(operands[0]).element());
            Descriptor::row_major(source.allocated, start, ty.shape().iter().map(|&size| size.into()).collect())
                .build(b, ty)
        }
        _ => return None,
    };
    Some(vec![value])
}

fn access_row(b: &mut Builder<'_>, op: Op) -> Converted {
    (has_own_form(b, op) || is_row_access(b, op)).then_some(())?;
    let (ty, mut address) = (moved_type(b, op), memref::address(b, op, "base"));
    let named = |b: &mut Builder<'_>, name: &str| lower_value(b, b.operands_named(op, name)[0]);
    let def: &'static OpDef = match b.name(op) {
        "vector.load" => return Some(vec![access::load(b, op, address, ty)]),
        "vector.store" => {
            access::store(b, op, address, b.operands(op)[0]);
            return Some(Vec::new());
        }
        "vector.maskedload" => &llvm::MaskedLoad,
        "vector.maskedstore" => &llvm::MaskedStore,
        "vector.gather" => &llvm::MaskedGather,
        "vector.scatter" => &llvm::MaskedScatter,
        "vector.expandload" => &llvm::MaskedExpandload,
        _ => &llvm::MaskedCompressstore,
    };
    if def == &llvm::MaskedGather || def == &llvm::MaskedScatter {
        let offsets = named(b, "offsets");
        address = advance(b, address, offsets, access::stored(ty.element()));
    }
    let alignment = def.declares_attr("alignment").then(|| Attr::integer(access::alignment(b, op, ty), Type::I32));
    let (state, mask) = (OpState::new(def).optional_attr("alignment", alignment), named(b, "mask"));
    let is_load = !b.results(op).is_empty();
    let data = named(b, if is_load { "pass_thru" } else { "value" });
    let data = widen(b, data);
    if !is_load {
        b.create(state.group(&[data, address, mask]));
        return Some(Vec::new());
    }
    let row = b.value(state.group(&[address, mask, data]).result(in_memory(lower(ty))));
    Some(vec![resize(b, row, lower(ty), true)])
}

fn reduce(b: &mut Builder<'_>, op: vector::Reduction, settings: Settings) -> Option<Value> {
    let (ty, acc) = (b.type_of(op.result(b)), op.acc(b));
    let combine = Kind::of(b, op).op(b, ty)?;
    let source = lower_value(b, op.source(b));
    let flags =
        op.fastmath(b).map_or(0, Attr::case) | if settings.reassociate_reductions { arith::REASSOCIATE } else { 0 };
    let flags = (flags != 0 && ty.is_float()).then(|| fastmath(b, flags));
    let def: &'static OpDef = match combine.name.trim_start_matches("arith.") {
        name @ ("addf" | "mulf") => {
            let (def, neutral): (&'static OpDef, _) =
                if name == "addf" { (&llvm::VectorReduceFadd, -0.0) } else { (&llvm::VectorReduceFmul, 1.0) };
            let start = acc.unwrap_or_else(|| arith::float_constant(b, neutral, ty));
            return Some(b.value(OpState::new(def).group(&[start, source]).optional_attr("fastmathFlags", flags)));
        }
        "addi" => &llvm::VectorReduceAdd,
        "muli" => &llvm::VectorReduceMul,
        "andi" => &llvm::VectorReduceAnd,
        "ori" => &llvm::VectorReduceOr,
        "xori" => &llvm::VectorReduceXor,
        "maxsi" => &llvm::VectorReduceSmax,
        "minsi" => &llvm::VectorReduceSmin,
        "maxui" => &llvm::VectorReduceUmax,
        "minui" => &llvm::VectorReduceUmin,
        "maxnumf" => &llvm::VectorReduceFmax,
        "minnumf" => &llvm::VectorReduceFmin,
        "maximumf" => &llvm::VectorReduceFmaximum,
        _ => &llvm::VectorReduceFminimum,
    };
    let reduced = b.value(OpState::new(def).group(&[source]).optional_attr("fastmathFlags", flags));
    Some(acc.map_or(reduced, |acc| {
        let signless = if ty.is_index() { ty } else { lower(ty) };
        let [acc, reduced] = [acc, reduced].map(|value| crate::bridge::cast(b, value, signless));
        let combined = arith::binary(b, combine, acc, reduced);
        lower_value(b, combined)
    }))
}

/// Through the functions of MLIR's `c_runner_utils`.
fn print(b: &mut Builder<'_>, cx: &mut Context, op: vector::Print) -> Converted {
    if let Some(text) = op.stringLiteral(b).cloned() {
        let text = cx.library.string(b, &text);
        return Some(cx.library.call(b, "printString", &[text], &[]));
    }
    if let Some(source) = op.source(b) {
        let ty = b.type_of(source);
        let name = match ty.kind() {
            _ if ty.bits() > Some(64) => return None,
            TypeKind::Index | TypeKind::Int(_, Signedness::Unsigned) => "printU64".to_owned(),
            TypeKind::Int(..) => "printI64".to_owned(),
            TypeKind::Float(kind) if types::is_native(*kind) => format!("print{}", kind.name().to_uppercase()),
            _ => return None,
        };
        let value = lower_value(b, source);
        let value = match ty.bits() {
            _ if !ty.is_float() => resize(b, value, Type::I64, name == "printU64" || ty.bits() == Some(1)),
            Some(16) => b.value(llvm::Bitcast::on(value).result(Type::I16)),
            _ => value,
        };
        cx.library.call(b, &name, &[value], &[]);
    }
    let name = match op.mark(b) {
        Punctuation::None => return Some(Vec::new()),
        Punctuation::Newline => "printNewline",
        Punctuation::Comma => "printComma",
        Punctuation::Open => "printOpen",
        Punctuation::Close => "printClose",
    };
    Some(cx.library.call(b, name, &[], &[]))
}
