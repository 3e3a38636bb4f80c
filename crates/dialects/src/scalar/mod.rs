//! What each elementwise op computes on one element: the one table behind the constant folder, the
//! interpreter, and the back ends' fallback for ops that they lack.
//!
//! An element is its bit pattern, zero-extended to 128 bits. A complex number is its two parts as
//! they lie in memory.

mod complex;
mod convert;
mod float;
mod format;
mod function;
mod integer;

use tilery_ir::attr::zero_extend;
use tilery_ir::{Attr, Attrs, Ir, Op, OpDef, Type};

pub use complex::{Reals, expand_complex};
pub use format::format;
pub use function::{ComplexFunction, Conversion, FloatFunction, Function, IntFunction};

use crate::arith;

/// One result of one elementwise op, with its types and attributes resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScalarOp {
    pub function: Function,
    first: Type,
    last: Type,
    output: Type,
    result: u8,
    /// The predicate or the rounding mode.
    case: u8,
    /// The overflow flags; for a division or a right shift, 1 if it is exact.
    promises: u8,
}

/// Why an op gives no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undefined {
    /// Any value will do.
    Poison,
    /// The program is in error. The text completes a sentence that starts with the op's name.
    Fault(&'static str),
}

pub type Outcome = Result<u128, Undefined>;

impl ScalarOp {
    /// `None` if `op` is not in the table, or works on `f80`, `f128` or integers of over 128 bits.
    pub fn of(ir: &Ir, op: Op) -> Option<ScalarOp> {
        Self::of_result(ir, op, 0)
    }

    pub fn of_result(ir: &Ir, op: Op, result: usize) -> Option<ScalarOp> {
        let element = |value: Option<&tilery_ir::Value>| Some(ir.type_of(*value?).element());
        ir.def(op).interface::<Function>()?;
        let types =
            [element(ir.operands(op).first())?, element(ir.operands(op).last())?, element(ir.results(op).get(result))?];
        Some(ScalarOp { result: result as u8, ..Self::new(ir.def(op), ir.attrs(op), types)? })
    }

    /// The first result of an op that is in no module. `types` are those that [`Self::types`] gives.
    pub fn new(def: &OpDef, attrs: &Attrs, [first, last, output]: [Type; 3]) -> Option<ScalarOp> {
        let mut scalar =
            ScalarOp { function: *def.interface::<Function>()?, first, last, output, result: 0, case: 0, promises: 0 };
        for (name, attr) in attrs.iter().filter(|(name, _)| def.declares_attr(name)) {
            match name {
                "predicate" | "pred" | "roundingmode" => scalar.case = attr.case() as u8,
                "overflowFlags" => scalar.promises = attr.case() as u8,
                "isExact" => scalar.promises = 1,
                _ => {}
            }
        }
        [scalar.first, scalar.last, scalar.output].into_iter().all(is_supported).then_some(scalar)
    }

    /// An op without attributes whose operands and result all have the element type of `ty`.
    pub fn uniform(def: &OpDef, ty: Type) -> Option<ScalarOp> {
        Self::new(def, &Attrs::default(), [ty.element(); 3])
    }

    /// The element types of the first and the last operand, and of the result.
    pub fn types(&self) -> [Type; 3] {
        [self.first, self.last, self.output]
    }

    /// The same op, but wrapping around and rounding where its flags would make the result poison.
    pub fn without_promises(self) -> ScalarOp {
        ScalarOp { promises: 0, ..self }
    }

    /// Bits above the width of an operand's type are ignored.
    #[inline]
    pub fn eval(&self, operands: &[u128]) -> Outcome {
        match self.function {
            Function::Int(function) => integer::eval(self, function, operands),
            Function::Float(function) => Ok(float::eval(self, function, operands)),
            Function::Convert(conversion) => convert::eval(self, conversion, operands),
            Function::Complex(function) => complex::eval(self, function, operands),
            Function::Select => Ok(operands[if operands[0] & 1 == 1 { 1 } else { 2 }]),
        }
    }
}

/// Whether an element of this type fits the table's 128 bits, and can be computed with.
pub fn is_supported(ty: Type) -> bool {
    let part = ty.complex_part().unwrap_or(ty);
    part.bits().is_some_and(|bits| bits <= if ty.is_int() { 128 } else { 64 })
}

/// The element that an attribute spells: a number, or the two parts of a complex one.
pub fn bits_of(attr: &Attr) -> Option<u128> {
    let Some([real, imaginary]) = attr.as_array() else { return attr.as_bits() };
    let part = real.value_type().filter(|&part| part.bits() <= Some(64))?;
    Some(join(real.as_bits()?, imaginary.as_bits()?, part))
}

/// The attribute that spells an element.
pub fn attr_of(bits: u128, ty: Type) -> Attr {
    match ty.complex_part() {
        Some(part) => Attr::array(split(bits, part).map(|bits| Attr::from_bits(bits, part))),
        None => Attr::from_bits(bits, ty),
    }
}

/// The real and the imaginary part of a complex number whose parts have the type `part`.
pub fn split(bits: u128, part: Type) -> [u128; 2] {
    [bits, bits.unbounded_shr(stored_width(part))].map(|bits| zero_extend(bits as i128, width(part)))
}

pub fn join(real: u128, imaginary: u128, part: Type) -> u128 {
    real | imaginary.unbounded_shl(stored_width(part))
}

fn stored_width(ty: Type) -> u32 {
    8 * ty.byte_size().expect("a number has a size") as u32
}

fn width(ty: Type) -> u32 {
    ty.bits().or(ty.complex_part().map(|part| 2 * stored_width(part))).expect("the op works on numbers")
}

/// The value `n` for which `def(n, x)` is `x` for every `x` of the scalar type `ty`, to start a
/// reduction with or to fill its unused lanes.
pub fn neutral(def: &OpDef, ty: Type) -> Option<Attr> {
    use {FloatFunction::*, IntFunction::*};
    let sign = || 1u128 << ty.bits().unwrap_or(1).clamp(1, 128).saturating_sub(1);
    let bits = match (*def.interface::<Function>()?, ty.float_kind()) {
        (Function::Int(AddI | OrI | XOrI | MaxUI), None) => 0,
        (Function::Int(MulI), None) => 1,
        (Function::Int(AndI | MinUI), None) => zero_extend(-1, ty.bits()?),
        (Function::Int(MaxSI), None) => sign(),
        (Function::Int(MinSI), None) => sign() - 1,
        (Function::Float(AddF), Some(kind)) => kind.encode(-0.0),
        (Function::Float(MulF), Some(kind)) => kind.encode(1.0),
        (Function::Float(MaxNumF | MinNumF), Some(kind)) if kind.decode(kind.encode(f64::NAN)).is_nan() => {
            kind.encode(f64::NAN)
        }
        (Function::Float(function @ (MaximumF | MinimumF | MaxNumF | MinNumF)), Some(kind)) => {
            let infinity = kind.encode(f64::INFINITY);
            let greatest = [infinity, sign() - 1, sign() - 2].into_iter().find(|&bits| !kind.decode(bits).is_nan())?;
            if matches!(function, MaximumF | MaxNumF) { greatest | sign() } else { greatest }
        }
        _ => return None,
    };
    Some(Attr::from_bits(bits, ty))
}

impl arith::AtomicKind {
    /// The op that combines the old value with the new one; `None` for `assign`.
    pub fn op(self) -> Option<&'static OpDef> {
        Some(match self {
            Self::Assign => return None,
            Self::AddF => &arith::AddF,
            Self::AddI => &arith::AddI,
            Self::AndI => &arith::AndI,
            Self::MaximumF => &arith::MaximumF,
            Self::MaxNumF => &arith::MaxNumF,
            Self::MaxS => &arith::MaxSI,
            Self::MaxU => &arith::MaxUI,
            Self::MinimumF => &arith::MinimumF,
            Self::MinNumF => &arith::MinNumF,
            Self::MinS => &arith::MinSI,
            Self::MinU => &arith::MinUI,
            Self::MulF => &arith::MulF,
            Self::MulI => &arith::MulI,
            Self::OrI => &arith::OrI,
            Self::XOrI => &arith::XOrI,
        })
    }
}

#[cfg(test)]
mod tests {
    use tilery_ir::FloatKind;

    use super::*;

    #[test]
    fn a_neutral_changes_no_element() {
        let small = [FloatKind::F8E5M2, FloatKind::F8E4M3FN, FloatKind::F8E4M3FNUZ, FloatKind::F4E2M1FN];
        for ty in small.map(Type::float).into_iter().chain([Type::I1, Type::I8]) {
            for def in arith::AtomicKind::ALL.iter().filter_map(|kind| kind.op()) {
                let Some(neutral) = neutral(def, ty).and_then(|attr| attr.as_bits()) else { continue };
                let is_nan = |bits| ty.float_kind().is_some_and(|kind| kind.decode(bits).is_nan());
                for x in 0..1 << width(ty) {
                    let result = ScalarOp::uniform(def, ty).unwrap().eval(&[neutral, x]).unwrap();
                    assert!(result == x || (is_nan(x) && is_nan(result)), "{def:?} on {x:#x} : {ty}");
                }
            }
        }
    }
}
