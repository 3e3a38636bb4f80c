//! SPIR-V's types. The core holds each as its text, which is taken apart here.

use tilery_ir::parse::parse_type;
use tilery_ir::{Type, TypeKind};

use super::keywords::STORAGE_CLASS;
use crate::llvm::types::split;

#[derive(Clone, PartialEq, Eq)]
pub enum Spirv {
    /// The storage class is a case of [`STORAGE_CLASS`].
    Pointer { pointee: Type, class: &'static str },
    /// Without a length, it is as long as its buffer. The stride counts bytes.
    Array { length: Option<i64>, element: Type, stride: Option<i64> },
    /// Each member, with its offset in bytes if it has one.
    Struct(Vec<(Type, Option<i64>)>),
    /// Of a subgroup. The role is a place in [`MATRIX_ROLES`].
    Matrix { shape: [i64; 2], element: Type, role: usize },
}

pub const MATRIX_ROLES: [&str; 3] = ["MatrixA", "MatrixB", "MatrixAcc"];

impl Spirv {
    pub fn of(ty: Type) -> Option<Spirv> {
        let TypeKind::Opaque(text) = ty.kind() else { return None };
        let (kind, body) = text.strip_prefix("spirv.")?.strip_suffix('>')?.split_once('<')?;
        let (parts, inner) =
            (split(body, ',').collect::<Vec<_>>(), |text: &str| parse_type(text, crate::registry()).ok());
        let number =
            |text: &str| text.trim().parse::<i64>().ok().filter(|&number| (0..=u32::MAX.into()).contains(&number));
        Some(match (kind, &parts[..]) {
            ("ptr", &[pointee, class]) => Spirv::Pointer {
                pointee: inner(pointee)?,
                class: STORAGE_CLASS.keyword_of(STORAGE_CLASS.value_of(class)?)?,
            },
            ("array" | "rtarray", &[elements, ref rest @ ..]) => {
                let (length, element) = if kind == "array" { elements.split_once('x')? } else { ("", elements) };
                let stride = rest.first().and_then(|stride| number(stride.split_once('=')?.1));
                let length = if kind == "array" { Some(number(length)?) } else { None };
                Spirv::Array { length, element: inner(element.trim())?, stride }
            }
            ("struct", &[members, ..]) => {
                let member = |text: &str| match text.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
                    Some((ty, offset)) => Some((inner(ty.trim())?, number(offset.split(',').next()?))),
                    None => Some((inner(text)?, None)),
                };
                Spirv::Struct(
                    split(members.strip_prefix('(')?.strip_suffix(')')?, ',').map(member).collect::<Option<_>>()?,
                )
            }
            ("coopmatrix", &[sizes, "Subgroup", role]) => {
                let vector = inner(&format!("vector<{sizes}>"))?;
                let role = MATRIX_ROLES.iter().position(|&known| known == role)?;
                Spirv::Matrix { shape: vector.shape().try_into().ok()?, element: vector.element(), role }
            }
            _ => return None,
        })
    }

    pub fn ty(&self) -> Type {
        let text = match self {
            Spirv::Pointer { pointee, class } => format!("ptr<{pointee}, {class}>"),
            Spirv::Array { length, element, stride } => {
                let stride = stride.map_or(String::new(), |stride| format!(", stride={stride}"));
                length.map_or(format!("rtarray<{element}{stride}>"), |length| {
                    format!("array<{length} x {element}{stride}>")
                })
            }
            Spirv::Struct(members) => {
                let member =
                    |(ty, offset): &(Type, Option<i64>)| offset.map_or(ty.to_string(), |at| format!("{ty} [{at}]"));
                format!("struct<({})>", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
            Spirv::Matrix { shape: [rows, columns], element, role } => {
                format!("coopmatrix<{rows}x{columns}x{element}, Subgroup, {}>", MATRIX_ROLES[*role])
            }
        };
        Type::new(TypeKind::Opaque(format!("spirv.{text}").into()))
    }
}

pub fn pointer(pointee: Type, class: &'static str) -> Type {
    Spirv::Pointer { pointee, class }.ty()
}

/// What a pointer points to, and its storage class.
pub fn as_pointer(ty: Type) -> Option<(Type, &'static str)> {
    if let Spirv::Pointer { pointee, class } = Spirv::of(ty)? { Some((pointee, class)) } else { None }
}

/// The type of a member of a composite. Only a structure needs its index.
pub fn member(ty: Type, index: Option<i64>) -> Option<Type> {
    if ty.is_vector() {
        return index.is_none_or(|index| (0..ty.shape()[0]).contains(&index)).then(|| ty.element());
    }
    match Spirv::of(ty)? {
        Spirv::Array { element, .. } | Spirv::Matrix { element, .. } => Some(element),
        Spirv::Struct(members) => Some(members.get(usize::try_from(index?).ok()?)?.0),
        Spirv::Pointer { .. } => None,
    }
}

/// Whether `ty` is a scalar for which `test` holds, or a vector or a matrix of such.
pub fn is_made_of(ty: Type, test: impl Fn(Type) -> bool) -> bool {
    let is_scalar = |ty: Type| matches!(ty.bits(), Some(1 | 8 | 16 | 32 | 64)) && !ty.is_index();
    match Spirv::of(ty) {
        Some(Spirv::Matrix { element, .. }) => test(element),
        _ if ty.is_vector() => matches!(ty.shape(), [2..=4 | 8 | 16]) && is_scalar(ty.element()) && test(ty.element()),
        _ => is_scalar(ty) && test(ty),
    }
}

pub fn is_value(ty: Type) -> bool {
    is_made_of(ty, |_| true) || Spirv::of(ty).is_some()
}
