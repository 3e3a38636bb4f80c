//! Attributes: the constant data that ops carry. They are cheap to clone and compare by content.
//!
//! The `as_*` accessors ask; their plain twins are for verified IR, and panic on another kind.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::{AffineMap, Elements, IntegerSet, Signedness, Strided, Type, TypeKind};

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    /// Sign-extended from the type's width, or zero-extended for an unsigned type. `true` is -1.
    Int(i128, Type),
    /// The bit pattern in the type's format.
    Float(u128, Type),
    /// Any bytes: escapes can spell text that is not UTF-8.
    Str(Arc<[u8]>),
    Type(Type),
    Array(Arc<[Attr]>),
    Dict(Arc<Attrs>),
    /// `@root::@nested`, outermost first.
    Symbol(Arc<[Arc<str>]>),
    Map(AffineMap),
    Set(Arc<IntegerSet>),
    /// `array<i64: 1, 2>`. Floats are stored as their bit patterns.
    DenseArray(Type, Arc<[i64]>),
    Elements(Elements),
    Strided(Arc<Strided>),
    Enum(&'static EnumDef, u32),
    /// An attribute that is only carried along, as it is written.
    Opaque(Arc<str>, Option<Type>),
}

/// A set of keywords, or of flags that can be combined.
pub struct EnumDef {
    /// The name in `#arith.fastmath<fast>`. With a space for its dot, it is spelled as in
    /// `#index<cmp_predicate eq>`.
    pub name: &'static str,
    /// For flags, a case that combines others comes before them.
    pub cases: &'static [(&'static str, u32)],
    /// What stands between flags when they are printed, or `None` if only one case can be chosen.
    pub separator: Option<&'static str>,
}

impl EnumDef {
    pub fn value_of(&self, keyword: &str) -> Option<u32> {
        self.cases.iter().find(|case| case.0 == keyword).map(|case| case.1)
    }

    pub fn keyword_of(&self, value: u32) -> Option<&'static str> {
        self.cases.iter().find(|case| case.1 == value).map(|case| case.0)
    }
}

impl PartialEq for EnumDef {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for EnumDef {}

impl Hash for EnumDef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Keeps the low `bits` bits of `value`, as a signed number.
pub fn sign_extend(value: i128, bits: u32) -> i128 {
    match bits {
        0 => 0,
        128.. => value,
        _ => (value << (128 - bits)) >> (128 - bits),
    }
}

/// Keeps the low `bits` bits of `value`.
pub fn zero_extend(value: i128, bits: u32) -> u128 {
    if bits >= 128 { value as u128 } else { value as u128 & ((1 << bits) - 1) }
}

impl Attr {
    /// An integer or index of type `ty`; `value` wraps around.
    pub fn integer(value: impl Into<i128>, ty: Type) -> Attr {
        let value = value.into();
        match *ty.kind() {
            TypeKind::Int(bits, Signedness::Unsigned) => Attr::Int(zero_extend(value, bits) as i128, ty),
            _ => Attr::Int(sign_extend(value, ty.bits().expect("an integer has a width")), ty),
        }
    }

    pub fn i64(value: i64) -> Attr {
        Attr::Int(value.into(), Type::I64)
    }

    pub fn index(value: i64) -> Attr {
        Attr::Int(value.into(), Type::INDEX)
    }

    pub fn bool(value: bool) -> Attr {
        Attr::Int(-i128::from(value), Type::I1)
    }

    /// The float of type `ty` that is nearest to `value`.
    pub fn real(value: f64, ty: Type) -> Attr {
        Attr::Float(ty.float_kind().expect("a real needs a float type").encode(value), ty)
    }

    /// The scalar of type `ty` with this bit pattern.
    pub fn from_bits(bits: u128, ty: Type) -> Attr {
        if ty.is_float() { Attr::Float(bits, ty) } else { Attr::integer(bits as i128, ty) }
    }

    pub fn string(text: &str) -> Attr {
        Attr::Str(text.as_bytes().into())
    }

    pub fn symbol(name: &str) -> Attr {
        Attr::Symbol([name.into()].into())
    }

    pub fn array(items: impl IntoIterator<Item = Attr>) -> Attr {
        Attr::Array(items.into_iter().collect())
    }

    pub fn i64_array(values: &[i64]) -> Attr {
        Attr::DenseArray(Type::I64, values.into())
    }

    /// `scalar` itself if `ty` is a scalar type, or else a splat of it.
    pub fn splat(scalar: Attr, ty: Type) -> Attr {
        if ty.is_shaped() { Attr::Elements(Elements::splat(ty, &scalar)) } else { scalar }
    }

    /// The type of the value that this attribute spells, if it spells one.
    pub fn value_type(&self) -> Option<Type> {
        match self {
            Attr::Int(_, ty) | Attr::Float(_, ty) => Some(*ty),
            Attr::Elements(elements) => Some(elements.ty()),
            Attr::Opaque(_, ty) => *ty,
            _ => None,
        }
    }

    /// A scalar's bit pattern, zero-extended.
    pub fn as_bits(&self) -> Option<u128> {
        match self {
            Attr::Int(value, ty) => Some(zero_extend(*value, ty.bits()?)),
            Attr::Float(bits, _) => Some(*bits),
            _ => None,
        }
    }

    /// The scalar that this is, or that every element of this is.
    pub fn as_uniform(&self) -> Option<Attr> {
        match self {
            Attr::Int(..) | Attr::Float(..) => Some(self.clone()),
            Attr::Elements(elements) => elements.splat_value(),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Attr::Int(value, _) => i64::try_from(*value).ok(),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Attr::Int(value, ty) if *ty == Type::I1 => Some(*value != 0),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Attr::Float(bits, ty) => Some(ty.float_kind()?.decode(*bits)),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Attr::Str(bytes) => str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    /// The name in a symbol reference without nesting.
    pub fn as_symbol(&self) -> Option<&str> {
        match self {
            Attr::Symbol(path) if path.len() == 1 => Some(&path[0]),
            _ => None,
        }
    }

    pub fn as_type(&self) -> Option<Type> {
        if let Attr::Type(ty) = self { Some(*ty) } else { None }
    }

    pub fn as_array(&self) -> Option<&[Attr]> {
        if let Attr::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Attrs> {
        if let Attr::Dict(attrs) = self { Some(attrs) } else { None }
    }

    pub fn as_map(&self) -> Option<&AffineMap> {
        if let Attr::Map(map) = self { Some(map) } else { None }
    }

    pub fn as_set(&self) -> Option<&IntegerSet> {
        if let Attr::Set(set) = self { Some(set) } else { None }
    }

    /// The entries of an `array<..>`.
    pub fn as_ints(&self) -> Option<&[i64]> {
        if let Attr::DenseArray(_, values) = self { Some(values) } else { None }
    }

    pub fn as_elements(&self) -> Option<&Elements> {
        if let Attr::Elements(elements) = self { Some(elements) } else { None }
    }

    /// The case of an enum, whether it is stored as a dialect attribute or as an integer.
    pub fn as_case(&self) -> Option<u32> {
        match self {
            Attr::Enum(_, value) => Some(*value),
            _ => u32::try_from(self.as_int()?).ok(),
        }
    }

    /// The integers of `array<..>`, `[1, 2]` or `dense<..>`.
    pub fn to_ints(&self) -> Option<Vec<i64>> {
        match self {
            Attr::DenseArray(_, values) => Some(values.to_vec()),
            Attr::Array(items) => items.iter().map(Attr::as_int).collect(),
            Attr::Elements(elements) => (0..elements.len()).map(|i| elements.get(i)?.as_int()).collect(),
            _ => None,
        }
    }
}

macro_rules! verified_accessors {
    ($($name:ident = $ask:ident -> $out:ty;)*) => {
        impl Attr {
            $(#[track_caller]
            pub fn $name(&self) -> $out {
                self.$ask().expect("the verifier checked this attribute's kind")
            })*
        }
    };
}

verified_accessors! {
    int = as_int -> i64;
    str = as_str -> &str;
    symbol_name = as_symbol -> &str;
    ty = as_type -> Type;
    items = as_array -> &[Attr];
    map = as_map -> &AffineMap;
    set = as_set -> &IntegerSet;
    ints = as_ints -> &[i64];
    case = as_case -> u32;
}

impl fmt::Debug for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Named attributes, sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(Box<[(&'static str, Attr)]>);

impl Attrs {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    /// Sets an attribute, and returns the one it replaces.
    pub fn set(&mut self, name: &'static str, attr: Attr) -> Option<Attr> {
        match self.0.binary_search_by_key(&name, |entry| entry.0) {
            Ok(at) => Some(std::mem::replace(&mut self.0[at].1, attr)),
            Err(at) => {
                // Most ops have one or two attributes, and there are many ops, so none has room to spare.
                let mut entries = std::mem::take(&mut self.0).into_vec();
                entries.reserve_exact(1);
                entries.insert(at, (name, attr));
                self.0 = entries.into();
                None
            }
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        let at = self.0.iter().position(|entry| entry.0 == name)?;
        let mut entries = std::mem::take(&mut self.0).into_vec();
        let (_, removed) = entries.remove(at);
        self.0 = entries.into();
        Some(removed)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'static str, &Attr)> + Clone {
        self.0.iter().map(|(name, attr)| (*name, attr))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(&'static str, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (&'static str, Attr)>>(entries: I) -> Self {
        let mut attrs = Attrs::default();
        for (name, attr) in entries {
            attrs.set(name, attr);
        }
        attrs
    }
}
