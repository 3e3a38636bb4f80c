//! The predicates and flags of arith ops.

use tilery_ir::{Attr, EnumDef, Type};

/// Declares a Rust enum together with the [`EnumDef`] that spells its cases, which count from 0.
#[macro_export]
macro_rules! keywords {
    ($(#[$doc:meta])* $Enum:ident, $DEF:ident = $name:literal { $($Case:ident = $word:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $Enum { $($Case),* }

        pub static $DEF: tilery_ir::EnumDef =
            tilery_ir::EnumDef { name: $name, cases: &[$(($word, $Enum::$Case as u32)),*], separator: None };

        impl $Enum {
            pub const ALL: &[$Enum] = &[$($Enum::$Case),*];

            /// The case that a verified attribute holds.
            pub fn of(attr: &tilery_ir::Attr) -> Self {
                Self::ALL[attr.case() as usize]
            }
        }
    };
}

keywords! {
    /// How `arith.cmpi` compares.
    IntPredicate, INT_PREDICATE = "arith.cmpi_predicate" {
        Eq = "eq", Ne = "ne", Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
        Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    }
}

keywords! {
    /// How `arith.cmpf` compares. With a NaN, the ordered cases are false and the unordered ones true.
    FloatPredicate, FLOAT_PREDICATE = "arith.cmpf_predicate" {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", Uno = "uno", True = "true",
    }
}

keywords! {
    /// Which way `arith.truncf` rounds.
    Rounding, ROUNDING = "arith.rounding_mode" {
        NearestEven = "to_nearest_even", Downward = "downward", Upward = "upward", TowardZero = "toward_zero",
        NearestAway = "to_nearest_away",
    }
}

keywords! {
    /// How an atomic update or an `affine.parallel` combines values. It is stored as an `i64`.
    AtomicKind, ATOMIC_KIND = "arith.atomic_rmw_kind" {
        AddF = "addf", AddI = "addi", AndI = "andi", Assign = "assign", MaximumF = "maximumf", MaxNumF = "maxnumf",
        MaxS = "maxs", MaxU = "maxu", MinimumF = "minimumf", MinNumF = "minnumf", MinS = "mins", MinU = "minu",
        MulF = "mulf", MulI = "muli", OrI = "ori", XOrI = "xori",
    }
}

pub static FASTMATH: EnumDef = EnumDef {
    name: "arith.fastmath",
    cases: &[
        ("none", 0),
        ("fast", 127),
        ("reassoc", 1),
        ("nnan", NO_NAN),
        ("ninf", NO_INFINITY),
        ("nsz", NO_SIGNED_ZERO),
        ("arcp", 16),
        ("contract", CONTRACT),
        ("afn", 64),
    ],
    separator: Some(","),
};

pub const REASSOCIATE: u32 = 1;
pub const NO_NAN: u32 = 2;
pub const NO_INFINITY: u32 = 4;
pub const NO_SIGNED_ZERO: u32 = 8;
pub const CONTRACT: u32 = 32;

pub static OVERFLOW: EnumDef = EnumDef {
    name: "arith.overflow",
    cases: &[("none", 0), ("nsw", NO_SIGNED_WRAP), ("nuw", NO_UNSIGNED_WRAP)],
    separator: Some(", "),
};

pub const NO_SIGNED_WRAP: u32 = 1;
pub const NO_UNSIGNED_WRAP: u32 = 2;

impl IntPredicate {
    pub fn attr(self) -> Attr {
        Attr::integer(self as u32, Type::I64)
    }

    /// The predicate that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The predicate that gives the same answer with the operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Slt | Self::Ult => order.is_lt(),
            Self::Sle | Self::Ule => order.is_le(),
            Self::Sgt | Self::Ugt => order.is_gt(),
            Self::Sge | Self::Uge => order.is_ge(),
        }
    }
}

impl FloatPredicate {
    pub fn attr(self) -> Attr {
        Attr::integer(self as u32, Type::I64)
    }

    /// The predicate that holds exactly when this one does not.
    pub fn negated(self) -> Self {
        use FloatPredicate::*;
        [True, Une, Ule, Ult, Uge, Ugt, Ueq, Uno, One, Ole, Olt, Oge, Ogt, Oeq, Ord, False][self as usize]
    }

    /// `order` is `None` if either side is NaN.
    pub fn holds(self, order: Option<std::cmp::Ordering>) -> bool {
        let Some(order) = order else { return self as u32 >= Self::Ueq as u32 };
        match self {
            Self::False | Self::Uno => false,
            Self::True | Self::Ord => true,
            Self::Oeq | Self::Ueq => order.is_eq(),
            Self::One | Self::Une => order.is_ne(),
            Self::Ogt | Self::Ugt => order.is_gt(),
            Self::Oge | Self::Uge => order.is_ge(),
            Self::Olt | Self::Ult => order.is_lt(),
            Self::Ole | Self::Ule => order.is_le(),
        }
    }
}
