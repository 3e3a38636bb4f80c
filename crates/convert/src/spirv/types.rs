//! What each type becomes.

use tilery_dialects::gpu::{ADDRESS_SPACE, AddressSpace, Matrix};
use tilery_dialects::spirv;
use tilery_dialects::spirv::keywords::STORAGE_CLASS;
use tilery_dialects::spirv::types::{self, Spirv};
use tilery_ir::{Attr, Builder, DYNAMIC, Op, OpDef, OpState, Type, TypeKind, Value};

use super::Context;
use crate::bridge::cast;

impl Context {
    pub(super) fn lowered(&self, ty: Type) -> Option<Type> {
        let lowered = match ty.kind() {
            TypeKind::Index => self.index,
            TypeKind::Float(_) if ty == Type::BF16 || ty.bits() < Some(16) => return None,
            TypeKind::Vector { .. } if ty.is_scalable() => return None,
            TypeKind::Vector { shape, element, .. } => match shape[..] {
                [] | [1] => self.lowered(*element)?,
                [2..=4] => ty.with_element(self.lowered(*element)?),
                _ => return None,
            },
            TypeKind::MemRef { .. } => self.pointer_to_buffer(ty)?,
            _ => Matrix::of(ty).map_or(ty, |Matrix { shape, element, role }| {
                Spirv::Matrix { shape, element, role: role as usize - 'A' as usize }.ty()
            }),
        };
        types::is_value(lowered).then_some(lowered)
    }

    /// For types that the driver has checked.
    pub(super) fn lower(&self, ty: Type) -> Type {
        self.lowered(ty).unwrap_or_else(|| panic!("{ty} was checked to have a type in SPIR-V"))
    }

    pub(super) fn value(&self, b: &mut Builder<'_>, value: Value) -> Value {
        let ty = self.lower(b.type_of(value));
        cast(b, value, ty)
    }

    pub(super) fn values(&self, b: &mut Builder<'_>, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.value(b, value)).collect()
    }

    pub(super) fn operands(&self, b: &mut Builder<'_>, op: Op) -> Vec<Value> {
        (0..b.operands(op).len()).map(|index| self.value(b, b.operands(op)[index])).collect()
    }

    /// The op `def` on the lowered `operands`, with a result of the old type `ty`.
    pub(super) fn apply(&self, b: &mut Builder<'_>, def: &'static OpDef, operands: &[Value], ty: Type) -> Value {
        let operands = self.values(b, operands);
        let result = b.value(OpState::new(def).group(&operands).result(self.lower(ty)));
        cast(b, result, ty)
    }

    /// How an element lies in a buffer. An `i1` takes a byte.
    pub(super) fn stored(&self, element: Type) -> Option<Type> {
        let lowered = self.lowered(element).filter(|ty| ty.is_scalar() || (ty.is_vector() && ty.shape() != [3]))?;
        if lowered.element() == Type::I1 { lowered.is_scalar().then_some(Type::I8) } else { Some(lowered) }
    }

    /// A structure of one flat array. Only memory that the host sees has an explicit layout.
    fn pointer_to_buffer(&self, memref: Type) -> Option<Type> {
        let (layout, class, element) = (memref.strided()?, storage_class(memref)?, self.stored(memref.element())?);
        (layout.offset >= 0 && layout.strides.iter().all(|&stride| stride >= 0)).then_some(())?;
        let mut spans =
            memref.shape().iter().zip(&layout.strides).map(|(&size, &stride)| (size.max(1) - 1).checked_mul(stride));
        let length = spans.try_fold(layout.offset.checked_add(1)?, |length, span| length.checked_add(span?))?;
        let length = (!memref.shape().contains(&DYNAMIC)).then_some(length);
        let is_shared_with_host = matches!(class, "StorageBuffer" | "Uniform" | "PushConstant");
        (length.is_some() || class == "StorageBuffer").then_some(())?;
        let stride = element.byte_size().filter(|_| is_shared_with_host).map(|bytes| bytes as i64);
        let array = Spirv::Array { length, element, stride }.ty();
        Spirv::of(array)?;
        Some(types::pointer(Spirv::Struct(vec![(array, is_shared_with_host.then_some(0))]).ty(), class))
    }
}

/// The numbers are those that MLIR gives Vulkan's classes.
pub(super) fn storage_class(memref: Type) -> Option<&'static str> {
    match memref.memory_space() {
        None => Some("StorageBuffer"),
        Some(Attr::Enum(def, case)) if *def == &STORAGE_CLASS => def.keyword_of(*case),
        Some(space @ Attr::Enum(def, _)) if *def == &ADDRESS_SPACE => Some(match AddressSpace::of(space) {
            AddressSpace::Global => "StorageBuffer",
            AddressSpace::Workgroup => "Workgroup",
            AddressSpace::Private => "Function",
        }),
        Some(space) => match space.as_int()? {
            0 => Some("StorageBuffer"),
            number @ 3..=7 => {
                Some(["Workgroup", "Uniform", "Private", "Function", "PushConstant"][number as usize - 3])
            }
            _ => None,
        },
    }
}

pub(super) fn integer(b: &mut Builder<'_>, value: i64, ty: Type) -> Value {
    b.value(spirv::Constant::on().attr("value", Attr::splat(Attr::integer(value, ty.element()), ty)))
}
