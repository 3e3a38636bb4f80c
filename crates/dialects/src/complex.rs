//! The `complex` dialect. [`crate::scalar::expand_complex`] says what each op computes.

use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Constraint, Folded, Ir, Op, Type, ensure, ops};

use crate::arith::{self, FASTMATH, folds};
use crate::scalar::{ComplexFunction, Conversion, Function};

const COMPLEX: Constraint = Constraint::Where(|ty| ty.complex_part().is_some_and(Type::is_float), "a complex float");

fn part(ty: Type) -> Type {
    ty.complex_part().unwrap_or(ty)
}

macro_rules! complex_ops {
    ($($syntax:literal $operands:tt $results:tt $attrs:tt { $($Op:ident $name:literal $doc:literal;)* })* ; $($rest:tt)*) => {
        ops! {
            $($(#[doc = $doc] $Op = $name {
                operands: $operands,
                results: $results,
                attrs: $attrs,
                traits: [ELEMENTWISE],
                syntax: $syntax,
                interfaces: [&Function::Complex(ComplexFunction::$Op)],
                fold: fold,
            })*)*
            $($rest)*
        }
    };
}

complex_ops! {
    "{lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {result:type}"
    { lhs: One = SameAs("result"), rhs: One = SameAs("result") } { result: One = COMPLEX }
    { fastmath: Opt = Enum(&FASTMATH) } {
        Add "complex.add" "The sum.";
        Sub "complex.sub" "The difference.";
        Mul "complex.mul" "The product.";
        Div "complex.div" "The quotient.";
        Pow "complex.pow" "`lhs` to the power `rhs`.";
        Atan2 "complex.atan2" "The inverse tangent of `lhs / rhs`, by quadrant.";
    }
    "{complex} {?fastmath{fastmath}?} {attrs} : {complex:type}"
    { complex: One = COMPLEX } { result: One = SameAs("complex") } { fastmath: Opt = Enum(&FASTMATH) } {
        Neg "complex.neg" "The negation.";
        Conj "complex.conj" "The conjugate.";
        Sign "complex.sign" "The number of the same angle and of magnitude 1, or zero for zero.";
        Exp "complex.exp" "e to this power.";
        Expm1 "complex.expm1" "e to this power, minus one.";
        Log "complex.log" "The natural logarithm.";
        Log1p "complex.log1p" "The natural logarithm of one plus this.";
        Sqrt "complex.sqrt" "The square root whose real part is not negative.";
        Rsqrt "complex.rsqrt" "One over the square root.";
        Sin "complex.sin" "The sine.";
        Cos "complex.cos" "The cosine.";
        Tan "complex.tan" "The tangent.";
        Tanh "complex.tanh" "The hyperbolic tangent.";
    }
    "{complex} {?fastmath{fastmath}?} {attrs} : {complex:type}"
    { complex: One = COMPLEX } { result: One = Derived("complex", part) } { fastmath: Opt = Enum(&FASTMATH) } {
        Re "complex.re" "The real part.";
        Im "complex.im" "The imaginary part.";
        Abs "complex.abs" "The magnitude.";
        Angle "complex.angle" "The angle.";
    }
    "{lhs}, {rhs} {attrs} : {lhs:type}" { lhs: One = COMPLEX, rhs: One = SameAs("lhs") } { result: One = Bool } {} {
        Eq "complex.eq" "Whether both parts are equal.";
        Neq "complex.neq" "Whether either part differs.";
    }
    "{lhs}, {rhs} {?fastmath{fastmath}?} {attrs} : {result:type}, {rhs:type}"
    { lhs: One = SameAs("result"), rhs: One = Where(Type::is_signless_int, "a signless integer") }
    { result: One = COMPLEX } { fastmath: Opt = Enum(&FASTMATH) } {
        Powi "complex.powi" "`lhs` to a signed integer power.";
    }
    "{real}, {imaginary} {attrs} : {result:type}"
    { real: One = Derived("result", part), imaginary: One = Derived("result", part) } { result: One = COMPLEX } {} {
        Create "complex.create" "The number with these parts.";
    };

    /// A complex number.
    Constant = "complex.constant" {
        results: { result: One = Where(|ty| ty.complex_part().is_some(), "complex") },
        attrs: { value: One = Array },
        traits: [CONSTANT],
        syntax: "{value} {attrs} : {result:type}",
        name_hint: "cst",
        verify: verify_constant,
    }

    /// The bits of a complex number as one scalar, the real part lowest, or the other way round.
    Bitcast = "complex.bitcast" {
        operands: { operand: One = Any },
        results: { result: One = Any },
        syntax: "{operand} {attrs} : {operand:type} to {result:type}",
        interfaces: [&Function::Convert(Conversion::Bitcast)],
        verify: verify_bitcast,
        fold: folds::cast,
    }
}

fn verify_constant(ir: &Ir, op: Constant) -> Verified {
    let part = part(ir.type_of(op.result(ir)));
    let is_part = |attr: &Attr| attr.as_bits().is_some() && attr.value_type() == Some(part);
    ensure!(
        ir,
        op,
        matches!(op.value(ir).items(), [a, b] if is_part(a) && is_part(b)),
        "needs two numbers of type {part}"
    );
    Ok(())
}

fn verify_bitcast(ir: &Ir, op: Bitcast) -> Verified {
    let (from, to) = (ir.type_of(op.operand(ir)), ir.type_of(op.result(ir)));
    let fits = |whole: Type, pair: Type| {
        !whole.is_index() && pair.complex_part().and_then(Type::bits).is_some_and(|bits| whole.bits() == Some(2 * bits))
    };
    let holds = from == to || fits(from, to) || fits(to, from);
    ensure!(ir, op, holds, "converts between a complex number and a scalar of its width, not {from} to {to}");
    Ok(())
}

fn fold(ir: &Ir, op: Op) -> Option<Folded> {
    use ComplexFunction as F;
    let Function::Complex(function) = *ir.def(op).interface()? else { return None };
    folds::constants(ir, op).or_else(|| {
        let (x, y) = (ir.operands(op)[0], *ir.operands(op).last()?);
        let operand_of =
            |value, def| ir.defining_op(value).filter(|&inner| ir.is(inner, def)).map(|inner| ir.operands(inner)[0]);
        let y_is = |wanted: f64| {
            let parts = ir.constant(y).and_then(Attr::as_array).unwrap_or_default();
            parts.iter().filter(|part| part.as_f64().map(f64::to_bits) == Some(wanted.to_bits())).count() == 2
        };
        let found = match function {
            F::Re => arith::operands_of(ir, x, &Create).map(|parts| parts.0),
            F::Im => arith::operands_of(ir, x, &Create).map(|parts| parts.1),
            F::Create => operand_of(x, &Re).filter(|&whole| operand_of(y, &Im) == Some(whole)),
            F::Neg | F::Conj => operand_of(x, ir.def(op)),
            F::Add => y_is(-0.0).then_some(x),
            F::Sub => y_is(0.0).then_some(x),
            _ => None,
        };
        found.map(Folded::Value)
    })
}
