//! The bodies of the named ops, which follow from their element types.

use tilery_ir::{Attr, Builder, EnumDef, Ir, OpDef, OpState, Type, Value};

use super::Index;
use crate::{arith, complex};

/// What a named op computes in each step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    /// The input, converted to the output's type.
    Convert,
    /// A function of the inputs as they are.
    Apply(Function),
    /// The function that the attribute `kind` names.
    ApplyKind,
    /// `out + lhs * rhs`, in the output's type.
    MultiplyAdd,
    /// `out + (lhs - lhs_zero) * (rhs - rhs_zero)`, in the output's type.
    QuantizedMultiplyAdd,
    /// Combines the output with the first input; the second only gives the window's shape.
    Pool(Function),
    /// A number between two bounds, made from a seed and the position.
    Random,
}

macro_rules! functions {
    ($($variant:ident $keyword:literal $arity:literal [$float:literal $integer:literal $bool:literal $complex:literal];)*) => {
        /// The scalar functions that ops can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function { $($variant),* }

        pub(super) static FUNCTION: EnumDef =
            EnumDef { name: "linalg.elementwise_kind", cases: &[$(($keyword, Function::$variant as u32)),*], separator: None };
        /// The arity, and the op for floats, integers, booleans and complex numbers.
        const FUNCTIONS: &[(Function, usize, [&str; 4])] = &[$((Function::$variant, $arity, [$float, $integer, $bool, $complex])),*];
    };
}

functions! {
    Exp "exp" 1 ["math.exp" "" "" ""];
    Log "log" 1 ["math.log" "" "" ""];
    Abs "abs" 1 ["math.absf" "" "" ""];
    Ceil "ceil" 1 ["math.ceil" "" "" ""];
    Floor "floor" 1 ["math.floor" "" "" ""];
    NegF "negf" 1 ["arith.negf" "" "" ""];
    Reciprocal "reciprocal" 1 ["arith.divf" "" "" ""];
    Round "round" 1 ["math.round" "" "" ""];
    Sqrt "sqrt" 1 ["math.sqrt" "" "" ""];
    Rsqrt "rsqrt" 1 ["math.rsqrt" "" "" ""];
    Square "square" 1 ["arith.mulf" "" "" ""];
    Tanh "tanh" 1 ["math.tanh" "" "" ""];
    Erf "erf" 1 ["math.erf" "" "" ""];
    Add "add" 2 ["arith.addf" "arith.addi" "arith.ori" "complex.add"];
    Sub "sub" 2 ["arith.subf" "arith.subi" "" "complex.sub"];
    Mul "mul" 2 ["arith.mulf" "arith.muli" "arith.andi" "complex.mul"];
    Div "div" 2 ["arith.divf" "arith.divsi" "" "complex.div"];
    DivUnsigned "div_unsigned" 2 ["" "arith.divui" "" ""];
    MaxSigned "max_signed" 2 ["arith.maximumf" "arith.maxsi" "arith.maxsi" ""];
    MinSigned "min_signed" 2 ["arith.minimumf" "arith.minsi" "arith.minsi" ""];
    MaxUnsigned "max_unsigned" 2 ["" "arith.maxui" "" ""];
    MinUnsigned "min_unsigned" 2 ["" "arith.minui" "" ""];
    PowF "powf" 2 ["math.powf" "" "" ""];
    Select "select" 3 ["arith.select" "arith.select" "arith.select" "arith.select"];
}

pub(super) static CAST: EnumDef =
    EnumDef { name: "linalg.type_fn", cases: &[("cast_signed", 0), ("cast_unsigned", 1)], separator: None };

/// The attribute `cast` of an op whose integers are unsigned.
pub fn unsigned_cast() -> Attr {
    Attr::Enum(&CAST, 1)
}

/// The error completes a sentence that starts with the op's name.
type Built = Result<Value, String>;

impl Function {
    pub fn arity(self) -> usize {
        FUNCTIONS[self as usize].1
    }

    fn of(attr: &Attr) -> Option<Function> {
        matches!(attr, Attr::Enum(def, _) if **def == FUNCTION).then(|| FUNCTIONS[attr.case() as usize].0)
    }

    /// The op that computes this on elements of type `ty`.
    pub fn op(self, ir: &Ir, ty: Type) -> Option<&'static OpDef> {
        let classes = [ty.is_float(), ty.is_int() && ty != Type::I1, ty == Type::I1, ty.complex_part().is_some()];
        let class = classes.iter().position(|&holds| holds).or((self == Function::Select).then_some(0))?;
        ir.registry().op(FUNCTIONS[self as usize].2[class])
    }

    fn build(self, b: &mut Builder<'_>, operands: &[Value]) -> Built {
        let ty = b.type_of(operands[operands.len() - 1]);
        let name = FUNCTION.cases[self as usize].0;
        let def = self.op(b, ty).ok_or_else(|| format!("has no '{name}' for {ty}"))?;
        let operands = match self {
            Function::Reciprocal => vec![arith::float_constant(b, 1.0, ty), operands[0]],
            Function::Square => vec![operands[0]; 2],
            _ => operands.to_vec(),
        };
        Ok(b.value(OpState::new(def).group(&operands).result(ty)))
    }
}

impl Body {
    /// Builds the body of the op that `state` describes, given an element of each input and of the output.
    pub(super) fn build(self, b: &mut Builder<'_>, state: &OpState, elements: &[Value]) -> Built {
        let function = match self {
            Body::ApplyKind => {
                Some(state.attrs.get("kind").and_then(Function::of).ok_or("needs the attribute 'kind'")?)
            }
            Body::Apply(function) => Some(function),
            _ => None,
        };
        let arity = match self {
            Body::Convert => 1,
            Body::Random => 3,
            Body::QuantizedMultiplyAdd => 4,
            _ => function.map_or(2, Function::arity),
        };
        let Some((&out, inputs)) = elements.split_last().filter(|parts| parts.1.len() == arity) else {
            return Err(format!("takes {arity} inputs and one output"));
        };
        let is_unsigned = matches!(self, Body::Pool(Function::MaxUnsigned | Function::MinUnsigned))
            || state.attrs.get("cast") == Some(&unsigned_cast());
        let ty = b.type_of(out);
        let factor = |b: &mut Builder<'_>, index: usize| {
            let value = convert(b, inputs[index], ty, is_unsigned)?;
            let Some(&zero) = inputs.get(index + 2) else { return Ok(value) };
            let zero = convert(b, zero, ty, is_unsigned)?;
            Function::Sub.build(b, &[value, zero])
        };
        match self {
            Body::Convert => factor(b, 0),
            Body::Apply(_) | Body::ApplyKind => function.expect("these bodies have a function").build(b, inputs),
            Body::MultiplyAdd | Body::QuantizedMultiplyAdd => {
                let factors = [factor(b, 0)?, factor(b, 1)?];
                let product = Function::Mul.build(b, &factors)?;
                Function::Add.build(b, &[out, product])
            }
            Body::Pool(function) => factor(b, 0).and_then(|value| function.build(b, &[out, value])),
            Body::Random => random(b, inputs, ty),
        }
    }
}

fn convert(b: &mut Builder<'_>, value: Value, to: Type, is_unsigned: bool) -> Built {
    let from = b.type_of(value);
    let is_number = |ty: Type| ty.is_signless_int() || ty.is_float();
    let is_same_width = from.is_float() && to.is_float() && from.bits() == to.bits();
    match (from.complex_part(), to.complex_part()) {
        _ if from == to => Ok(value),
        (None, None) if is_number(from) && is_number(to) && !is_same_width => {
            Ok(arith::convert(b, value, to, is_unsigned))
        }
        (None, None) if from.is_index() && to.is_signless_int() => Ok(arith::convert(b, value, to, false)),
        (Some(old), Some(part)) => {
            let parts = [b.value(complex::Re::on(value).result(old)), b.value(complex::Im::on(value).result(old))];
            let parts = [convert(b, parts[0], part, is_unsigned)?, convert(b, parts[1], part, is_unsigned)?];
            Ok(b.value(complex::Create::on(parts[0], parts[1]).result(to)))
        }
        (None, Some(part)) => {
            let (real, imaginary) = (convert(b, value, part, is_unsigned)?, arith::zero(b, part));
            Ok(b.value(complex::Create::on(real, imaginary).result(to)))
        }
        _ => Err(format!("cannot convert {from} to {to}")),
    }
}

/// One step of a linear congruential generator for each index, scaled into the bounds.
fn random(b: &mut Builder<'_>, inputs: &[Value], ty: Type) -> Built {
    if b.types_of(inputs) != [Type::F64, Type::F64, Type::I32] {
        return Err("takes two bounds of type f64 and a seed of type i32".into());
    }
    let (low, high, mut state) = (inputs[0], inputs[1], inputs[2]);
    for dim in 0..2 {
        let index = Index::build(b, dim);
        let index = arith::convert(b, index, Type::I32, false);
        let [factor, increment] = [1_103_515_245, 12_345].map(|value| arith::int_constant(b, value, Type::I32));
        state = arith::binary(b, &arith::AddI, index, state);
        state = arith::binary(b, &arith::MulI, state, factor);
        state = arith::binary(b, &arith::AddI, state, increment);
    }
    let [offset, unit] = [f64::from(i32::MAX), 2.328_306_4e-10].map(|value| arith::float_constant(b, value, Type::F64));
    let signed = arith::convert(b, state, Type::F64, false);
    let (draw, width) = (arith::binary(b, &arith::AddF, offset, signed), arith::binary(b, &arith::SubF, high, low));
    let scale = arith::binary(b, &arith::MulF, width, unit);
    let scaled = arith::binary(b, &arith::MulF, draw, scale);
    let value = arith::binary(b, &arith::AddF, scaled, low);
    convert(b, value, ty, false)
}
