//! The ops of arith, index, ub and complex. An elementwise op on a vector of higher rank is repeated for each row.

use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::scalar::{Conversion, FloatFunction, Function, IntFunction};
use tilery_dialects::{complex, index, llvm, permutation};
use tilery_ir::{Attr, Builder, Elements, Op, OpDef, OpState, Type, Value};
use tilery_passes::scalar::expand_division;

use super::Converted;
use super::types::{self, from_rows, lower, lower_value, member, poison, resize, row, row_type};

pub(super) fn convert(b: &mut Builder<'_>, op: Op) -> Converted {
    if b.name(op) == "ub.unreachable" {
        b.create(llvm::Unreachable::on());
        return Some(Vec::new());
    }
    let ty = b.type_of(*b.results(op).first()?);
    let value = match b.name(op) {
        "arith.constant" if ty.is_memref() => return None,
        "ub.poison" => poison(b, lower(ty)),
        "index.sizeof" => types::integer(b, 64, Type::I64),
        "arith.constant" | "index.constant" | "index.bool.constant" => constant(b, b.attr(op, "value")?.clone(), ty),
        "complex.constant" => {
            let parts = complex::Constant { op }.value(b).items().to_vec();
            let parts: Vec<Value> =
                parts.into_iter().map(|part| constant(b, part, ty.complex_part().unwrap_or(ty))).collect();
            types::structure(b, &parts)
        }
        "complex.create" => {
            let parts = types::lower_operands(b, op);
            types::structure(b, &parts)
        }
        name @ ("complex.re" | "complex.im") => {
            let whole = lower_value(b, b.operands(op)[0]);
            member(b, whole, &[(name == "complex.im").into()], lower(ty))
        }
        "arith.select" if !b.type_of(b.operands(op)[0]).is_vector() => {
            let operands = types::lower_operands(b, op);
            b.value(OpState::new(&llvm::Select).group(&operands))
        }
        "arith.select" => by_rows(b, op, OpState::new(&llvm::Select)),
        "index.cmp" => {
            let predicate = IntPredicate::of(index::Cmp { op }.pred(b)).attr();
            by_rows(b, op, OpState::new(&llvm::ICmp).attr("predicate", predicate))
        }
        _ => return compute(b, op),
    };
    Some(vec![value])
}

pub(super) fn constant(b: &mut Builder<'_>, value: Attr, ty: Type) -> Value {
    let value = match value {
        Attr::Elements(elements) if ty.is_scalable() && ty.rank() > 1 => {
            let splat = Attr::Elements(elements.with_type(row_type(ty)));
            let row = b.value(llvm::Constant::on().attr("value", splat).result(row_type(ty)));
            return from_rows(b, ty, |_, _| row);
        }
        Attr::Elements(elements) => Attr::Elements(match ty.rank() {
            0 => elements.with_type(lower(ty)),
            _ => lower_elements(&elements),
        }),
        scalar => Attr::from_bits(scalar.as_bits().expect("a scalar constant is a number"), lower(ty)),
    };
    b.value(llvm::Constant::on().attr("value", value).result(lower(ty)))
}

pub(super) fn lower_elements(elements: &Elements) -> Elements {
    let ty = elements.ty();
    if ty.element().is_scalar() { elements.with_type(ty.with_element(lower(ty.element()))) } else { elements.clone() }
}

/// Whether the op computes with floats that LLVM only knows as bits.
pub(super) fn has_foreign_floats(b: &Builder<'_>, op: Op) -> bool {
    let mut kinds = b.operands(op).iter().chain(b.results(op)).filter_map(|&x| b.type_of(x).element().float_kind());
    !kinds.all(types::is_native)
}

fn compute(b: &mut Builder<'_>, op: Op) -> Converted {
    use {Conversion::*, FloatFunction::*, IntFunction::*};
    let function: Function = *b.def(op).interface()?;
    if function != Function::Convert(Bitcast) && has_foreign_floats(b, op) {
        return None;
    }
    let def: &'static OpDef = match function {
        Function::Int(function) => match function {
            AddI => &llvm::Add,
            SubI => &llvm::Sub,
            MulI => &llvm::Mul,
            ShLI => &llvm::Shl,
            DivSI => &llvm::SDiv,
            DivUI => &llvm::UDiv,
            RemSI => &llvm::SRem,
            RemUI => &llvm::URem,
            ShRSI => &llvm::AShr,
            ShRUI => &llvm::LShr,
            AndI => &llvm::And,
            OrI => &llvm::Or,
            XOrI => &llvm::XOr,
            MaxSI => &llvm::SMax,
            MaxUI => &llvm::UMax,
            MinSI => &llvm::SMin,
            MinUI => &llvm::UMin,
            CmpI => &llvm::ICmp,
            AddUIExtended | MulSIExtended | MulUIExtended => return Some(extended(b, op, function)),
            _ => return expand_division(b, op).map(|value| vec![value]),
        },
        Function::Float(function) => match function {
            AddF => &llvm::FAdd,
            SubF => &llvm::FSub,
            MulF => &llvm::FMul,
            DivF => &llvm::FDiv,
            RemF => &llvm::FRem,
            NegF => &llvm::FNeg,
            MaximumF => &llvm::Maximum,
            MinimumF => &llvm::Minimum,
            MaxNumF => &llvm::Maxnum,
            MinNumF => &llvm::Minnum,
            CmpF => &llvm::FCmp,
            _ => return None,
        },
        Function::Convert(function) => match function {
            ExtSI => &llvm::SExt,
            ExtUI => &llvm::ZExt,
            TruncI => &llvm::Trunc,
            SIToFP => &llvm::SIToFP,
            UIToFP => &llvm::UIToFP,
            FPToSI => &llvm::FPToSI,
            FPToUI => &llvm::FPToUI,
            ExtF => &llvm::FPExt,
            TruncF if b.attr(op, "roundingmode").is_some() => {
                return Some(vec![round_as_told(b, arith::TruncF { op })]);
            }
            TruncF => &llvm::FPTrunc,
            Bitcast | IndexCast | IndexCastUI => return Some(vec![reinterpret(b, op, function)?]),
            _ => return None,
        },
        _ => return None,
    };
    Some(vec![by_rows(b, op, OpState::new(def))])
}

/// Repeats `model`, with the flags of `op`, for each row of its operands.
pub(super) fn by_rows(b: &mut Builder<'_>, op: Op, mut model: OpState) -> Value {
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    for (name, attr) in b.attrs(op).iter() {
        let (name, attr) = match (name, attr) {
            ("fastmath", _) if attr.case() != 0 => ("fastmathFlags", fastmath(b, attr.case())),
            ("overflowFlags", _) if attr.case() != 0 => (name, Attr::integer(attr.case(), Type::I32)),
            ("predicate" | "isExact", _) => (name, attr.clone()),
            _ => continue,
        };
        if model.def.declares_attr(name) {
            model.attrs.set(name, attr);
        }
    }
    from_rows(b, ty, |b, position| {
        let rows: Vec<Value> = operands.iter().map(|&operand| row(b, operand, position)).collect();
        b.value(model.clone().group(&rows).result(row_type(ty)))
    })
}

/// The two dialects number their flags differently.
pub(super) fn fastmath(b: &Builder<'_>, flags: u32) -> Attr {
    let set = arith::FASTMATH.cases.iter().filter(|case| case.1.is_power_of_two() && flags & case.1 != 0);
    types::case(b, "llvm.fastmath", &set.map(|case| case.0).collect::<Vec<_>>())
}

fn reinterpret(b: &mut Builder<'_>, op: Op, conversion: Conversion) -> Option<Value> {
    let (input, ty) = (b.operands(op)[0], b.type_of(b.result(op)));
    if ty.is_memref() {
        let keeps_size = ty.element().bits() == b.type_of(input).element().bits();
        return keeps_size.then(|| lower_value(b, input));
    }
    Some(from_rows(b, ty, |b, position| {
        let row = row(b, input, position);
        match conversion {
            Conversion::Bitcast => b.folded(llvm::Bitcast::on(row).result(row_type(ty))),
            _ => resize(b, row, row_type(ty), conversion == Conversion::IndexCastUI),
        }
    }))
}

/// Rounds to the nearest, and then steps to a neighbour. The mode of LLVM's constrained intrinsic is only a promise
/// about the processor's state, and changes no result.
fn round_as_told(b: &mut Builder<'_>, op: arith::TruncF) -> Value {
    use {FloatPredicate::*, arith::Rounding::*};
    let (x, ty, mode) = (op.input(b), b.type_of(op.result(b)), op.roundingmode(b).map(arith::Rounding::of));
    let (wide, integers) = (b.type_of(x), ty.with_element(Type::int(ty.element().bits().unwrap_or(0))));
    let nearest = arith::cast(b, &arith::TruncF, x, ty);
    let (bits, one) = (arith::cast(b, &arith::Bitcast, nearest, integers), arith::int_constant(b, 1, integers));
    let [outer, inner] = [&arith::AddI, &arith::SubI].map(|step| {
        let bits = arith::binary(b, step, bits, one);
        arith::cast(b, &arith::Bitcast, bits, ty)
    });
    let (back, zero) = (arith::cast(b, &arith::ExtF, nearest, wide), arith::zero(b, wide));
    let is_positive = arith::cmpf(b, Ogt, x, zero);
    let (up, down) = (arith::select(b, is_positive, outer, inner), arith::select(b, is_positive, inner, outer));
    let (is_low, is_high) = (arith::cmpf(b, Olt, back, x), arith::cmpf(b, Ogt, back, x));
    match mode {
        Some(Upward) => arith::select(b, is_low, up, nearest),
        Some(Downward) => arith::select(b, is_high, down, nearest),
        Some(TowardZero) => {
            let is_beyond = arith::select(b, is_positive, is_high, is_low);
            arith::select(b, is_beyond, inner, nearest)
        }
        Some(NearestAway) => {
            let next = arith::cast(b, &arith::ExtF, outer, wide);
            let (behind, ahead) = (arith::binary(b, &arith::SubF, x, back), arith::binary(b, &arith::SubF, next, x));
            let is_tie = arith::cmpf(b, Oeq, behind, ahead);
            arith::select(b, is_tie, outer, nearest)
        }
        _ => nearest,
    }
}

/// An op with two results, in terms of those with one.
fn extended(b: &mut Builder<'_>, op: Op, function: IntFunction) -> Vec<Value> {
    let (x, y) = (b.operands(op)[0], b.operands(op)[1]);
    if function == IntFunction::AddUIExtended {
        let sum = arith::binary(b, &arith::AddI, x, y);
        return vec![sum, arith::cmpi(b, IntPredicate::Ult, sum, x)];
    }
    let ty = b.type_of(x);
    let bits = ty.element().bits().expect("an integer has a width");
    let wide = ty.with_element(Type::int(2 * bits));
    let [x, y] = [x, y].map(|value| arith::convert(b, value, wide, function == IntFunction::MulUIExtended));
    let (product, shift) = (arith::binary(b, &arith::MulI, x, y), arith::int_constant(b, bits.into(), wide));
    let high = arith::binary(b, &arith::ShRUI, product, shift);
    vec![arith::convert(b, product, ty, true), arith::convert(b, high, ty, true)]
}

/// Computes an elementwise op with `scalar`, one element at a time.
pub(super) fn by_elements(
    b: &mut Builder<'_>,
    op: Op,
    mut scalar: impl FnMut(&mut Builder<'_>, &[Value]) -> Value,
) -> Value {
    let (operands, ty) = (b.operands(op).to_vec(), b.type_of(b.result(op)));
    if !ty.is_vector() {
        return scalar(b, &operands);
    }
    let element = |position: Vec<i64>| {
        let position: Vec<_> = position.into_iter().map(Into::into).collect();
        let inputs: Vec<Value> = operands.iter().map(|&x| tilery_dialects::vector::extract(b, x, &position)).collect();
        scalar(b, &inputs)
    };
    let elements: Vec<Value> =
        permutation::positions(ty.shape()).map(|position| position.to_vec()).map(element).collect();
    b.value(tilery_dialects::vector::FromElements::on(&elements).result(ty))
}
