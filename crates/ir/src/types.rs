//! Types. They are interned, so a [`Type`] is a pointer that compares in one instruction.

use std::fmt;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use crate::intern::Interner;
use crate::{AffineMap, Attr, FloatKind};

/// A size, stride or offset that is only known at run time.
pub const DYNAMIC: i64 = i64::MIN;

pub type Shape = SmallVec<i64, 4>;

#[derive(Clone, Copy)]
pub struct Type(&'static TypeKind);

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Index,
    Int(u32, Signedness),
    Float(FloatKind),
    Complex(Type),
    None,
    Tuple(Vec<Type>),
    Function {
        inputs: Vec<Type>,
        results: Vec<Type>,
    },
    /// Bit `d` of `scalable` is set if dimension `d` is scalable.
    Vector {
        shape: Shape,
        element: Type,
        scalable: u64,
    },
    Tensor {
        shape: Shape,
        element: Type,
        encoding: Option<Attr>,
    },
    UnrankedTensor {
        element: Type,
    },
    MemRef {
        shape: Shape,
        element: Type,
        layout: Layout,
        space: Option<Attr>,
    },
    UnrankedMemRef {
        element: Type,
        space: Option<Attr>,
    },
    /// A dialect's type, as it is written after the `!`.
    Opaque(Box<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    Signless,
    Signed,
    Unsigned,
}

/// How a memref's indices map to positions in its buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Identity,
    Strided(Strided),
    Map(AffineMap),
}

/// An offset and strides, in elements. Each may be [`DYNAMIC`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    pub offset: i64,
    pub strides: Shape,
}

impl Strided {
    /// As in MLIR, the strides outside a size of 0 are left open.
    pub fn row_major(shape: &[i64]) -> Self {
        let mut strides: Shape = std::iter::repeat_n(1, shape.len()).collect();
        for d in (1..shape.len()).rev() {
            strides[d - 1] = if shape[d] == 0 { DYNAMIC } else { static_mul(strides[d], shape[d]) };
        }
        Self { offset: 0, strides }
    }

    pub fn fully_dynamic(rank: usize) -> Self {
        Self { offset: DYNAMIC, strides: std::iter::repeat_n(DYNAMIC, rank).collect() }
    }
}

/// Multiplies two sizes; the product is [`DYNAMIC`] if either is, or if it overflows.
pub fn static_mul(a: i64, b: i64) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { a.checked_mul(b).unwrap_or(DYNAMIC) }
}

/// Adds two sizes; the sum is [`DYNAMIC`] if either is, or if it overflows.
pub fn static_add(a: i64, b: i64) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { a.checked_add(b).unwrap_or(DYNAMIC) }
}

/// Whether two shapes can describe the same data.
pub fn compatible_shapes(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

macro_rules! common_types {
    ($($name:ident = $kind:pat => $value:expr,)*) => {
        impl Type {
            $(pub const $name: Type = Type({
                static KIND: TypeKind = $value;
                &KIND
            });)*

            pub fn new(kind: TypeKind) -> Type {
                static TYPES: Interner<TypeKind> = Interner::new();
                match kind {
                    $($kind => Type::$name,)*
                    _ => Type(TYPES.intern(kind, |kind| Box::leak(Box::new(kind)))),
                }
            }
        }
    };
    ($($name:ident = $variant:ident $(($($field:tt)*))?;)*) => {
        common_types! {
            $($name = TypeKind::$variant $(($($field)*))? => TypeKind::$variant $(($($field)*))?,)*
        }
    };
}

common_types! {
    INDEX = Index;
    NONE = None;
    I1 = Int(1, Signedness::Signless);
    I8 = Int(8, Signedness::Signless);
    I16 = Int(16, Signedness::Signless);
    I32 = Int(32, Signedness::Signless);
    I64 = Int(64, Signedness::Signless);
    F16 = Float(FloatKind::F16);
    BF16 = Float(FloatKind::BF16);
    F32 = Float(FloatKind::F32);
    F64 = Float(FloatKind::F64);
}

impl Type {
    pub fn int(bits: u32) -> Type {
        Type::new(TypeKind::Int(bits, Signedness::Signless))
    }

    pub fn float(kind: FloatKind) -> Type {
        Type::new(TypeKind::Float(kind))
    }

    pub fn complex(part: Type) -> Type {
        Type::new(TypeKind::Complex(part))
    }

    pub fn function(inputs: impl Into<Vec<Type>>, results: impl Into<Vec<Type>>) -> Type {
        Type::new(TypeKind::Function { inputs: inputs.into(), results: results.into() })
    }

    pub fn vector(shape: &[i64], element: Type) -> Type {
        Type::new(TypeKind::Vector { shape: shape.into(), element, scalable: 0 })
    }

    pub fn tensor(shape: &[i64], element: Type) -> Type {
        Type::new(TypeKind::Tensor { shape: shape.into(), element, encoding: None })
    }

    /// A row-major memref in the default memory space.
    pub fn memref(shape: &[i64], element: Type) -> Type {
        Type::memref_with(shape, element, Layout::Identity, None)
    }

    pub fn memref_with(shape: &[i64], element: Type, layout: Layout, space: Option<Attr>) -> Type {
        let layout = match layout {
            Layout::Map(map) if map.is_identity() => Layout::Identity,
            other => other,
        };
        let space = space.filter(|space| space.as_int() != Some(0));
        Type::new(TypeKind::MemRef { shape: shape.into(), element, layout, space })
    }

    pub fn kind(self) -> &'static TypeKind {
        self.0
    }

    pub fn is_index(self) -> bool {
        self == Type::INDEX
    }

    /// Whether this is an integer of any width and signedness; `index` is not.
    pub fn is_int(self) -> bool {
        matches!(self.0, TypeKind::Int(..))
    }

    pub fn is_signless_int(self) -> bool {
        matches!(self.0, TypeKind::Int(_, Signedness::Signless))
    }

    pub fn is_int_or_index(self) -> bool {
        self.is_int() || self.is_index()
    }

    pub fn is_float(self) -> bool {
        matches!(self.0, TypeKind::Float(_))
    }

    /// Whether this is an integer, an index or a float.
    pub fn is_scalar(self) -> bool {
        self.is_int_or_index() || self.is_float()
    }

    pub fn is_vector(self) -> bool {
        matches!(self.0, TypeKind::Vector { .. })
    }

    /// Whether this is a tensor, ranked or not.
    pub fn is_tensor(self) -> bool {
        matches!(self.0, TypeKind::Tensor { .. } | TypeKind::UnrankedTensor { .. })
    }

    /// Whether this is a memref, ranked or not.
    pub fn is_memref(self) -> bool {
        matches!(self.0, TypeKind::MemRef { .. } | TypeKind::UnrankedMemRef { .. })
    }

    pub fn is_shaped(self) -> bool {
        self.is_vector() || self.is_tensor() || self.is_memref()
    }

    /// Whether this is a vector, or a tensor or memref of known rank.
    pub fn is_ranked(self) -> bool {
        matches!(self.0, TypeKind::Vector { .. } | TypeKind::Tensor { .. } | TypeKind::MemRef { .. })
    }

    pub fn is_scalable(self) -> bool {
        matches!(self.0, TypeKind::Vector { scalable: 1.., .. })
    }

    pub fn float_kind(self) -> Option<FloatKind> {
        match self.0 {
            TypeKind::Float(kind) => Some(*kind),
            _ => None,
        }
    }

    /// The type of a complex number's parts.
    pub fn complex_part(self) -> Option<Type> {
        match self.0 {
            TypeKind::Complex(part) => Some(*part),
            _ => None,
        }
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(&'static [Type], &'static [Type])> {
        match self.0 {
            TypeKind::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }

    /// The width of a scalar; `index` has 64 bits on every target.
    pub fn bits(self) -> Option<u32> {
        match self.0 {
            TypeKind::Index => Some(64),
            TypeKind::Int(bits, _) => Some(*bits),
            TypeKind::Float(kind) => Some(kind.bits()),
            _ => None,
        }
    }

    /// The bytes that one value takes in memory. A scalar is rounded up to a power of two, so an
    /// `i1` takes a whole byte, in vectors too.
    pub fn byte_size(self) -> Option<usize> {
        match self.0 {
            TypeKind::Complex(part) => Some(2 * part.byte_size()?),
            TypeKind::Vector { element, .. } => element.byte_size()?.checked_mul(self.element_count()?),
            _ => Some((self.bits()? as usize).div_ceil(8).next_power_of_two()),
        }
    }

    /// The element type of a shaped type; any other type is its own element.
    pub fn element(self) -> Type {
        match self.0 {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::UnrankedTensor { element }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedMemRef { element, .. } => *element,
            _ => self,
        }
    }

    /// The sizes of a ranked type; empty for any other.
    pub fn shape(self) -> &'static [i64] {
        match self.0 {
            TypeKind::Vector { shape, .. } | TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape,
            _ => &[],
        }
    }

    pub fn rank(self) -> usize {
        self.shape().len()
    }

    pub fn dynamic_dim_count(self) -> usize {
        self.shape().iter().filter(|&&size| size == DYNAMIC).count()
    }

    pub fn has_static_shape(self) -> bool {
        self.is_ranked() && !self.shape().contains(&DYNAMIC)
    }

    /// The number of elements (one for a scalar), if it is static and fits an `i64`.
    pub fn element_count(self) -> Option<usize> {
        if self.is_shaped() && !self.has_static_shape() {
            return None;
        }
        if self.shape().contains(&0) {
            return Some(0);
        }
        usize::try_from(self.shape().iter().copied().fold(1, static_mul)).ok()
    }

    /// The same container with another element type; for a scalar, just that type.
    pub fn with_element(self, new: Type) -> Type {
        let mut kind = self.0.clone();
        match &mut kind {
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::UnrankedTensor { element }
            | TypeKind::MemRef { element, .. }
            | TypeKind::UnrankedMemRef { element, .. } => *element = new,
            _ => return new,
        }
        Type::new(kind)
    }

    /// The same kind of container with another shape. A memref becomes row-major.
    pub fn with_shape(self, shape: &[i64]) -> Type {
        match self.0 {
            TypeKind::Tensor { element, encoding, .. } => {
                Type::new(TypeKind::Tensor { shape: shape.into(), element: *element, encoding: encoding.clone() })
            }
            TypeKind::UnrankedTensor { element } => Type::tensor(shape, *element),
            TypeKind::MemRef { element, space, .. } | TypeKind::UnrankedMemRef { element, space } => {
                Type::memref_with(shape, *element, Layout::Identity, space.clone())
            }
            _ => Type::vector(shape, self.element()),
        }
    }

    /// This ranked memref with another layout.
    pub fn with_layout(self, layout: Layout) -> Type {
        Type::memref_with(self.shape(), self.element(), layout, self.memory_space().cloned())
    }

    pub fn layout(self) -> Option<&'static Layout> {
        match self.0 {
            TypeKind::MemRef { layout, .. } => Some(layout),
            _ => None,
        }
    }

    pub fn has_identity_layout(self) -> bool {
        self.layout() == Some(&Layout::Identity)
    }

    /// The offset and strides of a ranked memref, if its layout can be put that way.
    pub fn strided(self) -> Option<Strided> {
        match self.layout()? {
            Layout::Identity => Some(Strided::row_major(self.shape())),
            Layout::Strided(strided) => Some(strided.clone()),
            Layout::Map(map) => map.as_strided(),
        }
    }

    pub fn memory_space(self) -> Option<&'static Attr> {
        match self.0 {
            TypeKind::MemRef { space, .. } | TypeKind::UnrankedMemRef { space, .. } => space.as_ref(),
            _ => None,
        }
    }

    pub fn encoding(self) -> Option<&'static Attr> {
        match self.0 {
            TypeKind::Tensor { encoding, .. } => encoding.as_ref(),
            _ => None,
        }
    }
}

impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
