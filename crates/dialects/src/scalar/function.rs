//! The names of the functions that elementwise ops compute. An op lists its own under `interfaces`.

/// What an elementwise op computes on each element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Int(IntFunction),
    Float(FloatFunction),
    Convert(Conversion),
    Complex(ComplexFunction),
    Select,
}

/// From integers to integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum IntFunction {
    AddI, SubI, MulI, DivSI, DivUI, CeilDivSI, CeilDivUI, FloorDivSI, RemSI, RemUI,
    AndI, OrI, XOrI, ShLI, ShRSI, ShRUI, MaxSI, MaxUI, MinSI, MinUI, CmpI,
    AddUIExtended, MulSIExtended, MulUIExtended,
    AbsI, CountLeadingZeros, CountTrailingZeros, CtPop, IPowI, DotBytes,
}

/// From floats to floats, or to a boolean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum FloatFunction {
    AddF, SubF, MulF, DivF, RemF, NegF, MaximumF, MinimumF, MaxNumF, MinNumF, CmpF,
    AbsF, CopySign, Scale, Fma, ClampF, Ceil, Floor, Round, RoundEven, Trunc, Sqrt, Rsqrt, Cbrt,
    Exp, Exp2, ExpM1, Log, Log2, Log10, Log1p, PowF, FPowI, Erf, Erfc,
    Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, SinCos,
    IsNaN, IsInf, IsFinite, IsNormal,
}

/// From one type to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Conversion {
    ExtSI, ExtUI, TruncI, IndexCast, IndexCastUI, ExtF, TruncF, SIToFP, UIToFP, FPToSI, FPToUI, Bitcast,
    ScalingExtF, ScalingTruncF,
}

/// From or to complex numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum ComplexFunction {
    Create, Re, Im, Abs, Angle, Eq, Neq, Add, Sub, Mul, Div, Neg, Conj, Sign,
    Exp, Expm1, Log, Log1p, Sqrt, Rsqrt, Pow, Powi, Sin, Cos, Tan, Tanh, Atan2,
}
