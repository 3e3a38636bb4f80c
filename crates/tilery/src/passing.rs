//! Puts arrays into the slots of a call, and takes results out of them.

use smallvec::SmallVec;
use tilery_codegen::slots::{declared_layout, scalar_size};
use tilery_ir::{DYNAMIC, Strided, Type};
use tilery_runtime::Call;

use crate::array::byte_length;
use crate::{Array, View};

pub type Slots = SmallVec<u64, 32>;

#[inline]
pub fn push_scalar(slots: &mut Slots, view: &View<'_>, ty: Type) {
    let bits = |part: &[u8]| part.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    slots.extend(view.bytes().chunks_exact(scalar_size(ty)).map(bits));
}

/// Whether a row-major array can be passed as a `ty` as it is.
#[inline]
pub fn is_row_major(ty: Type) -> bool {
    ty.is_tensor() || ty.has_identity_layout()
}

#[inline]
pub fn push_buffer(slots: &mut Slots, address: *mut u8, bytes: usize, ty: Type) {
    slots.push(address as u64);
    slots.push((bytes >> scalar_size(ty).trailing_zeros()) as u64);
}

#[inline]
pub fn push_row_major(slots: &mut Slots, view: &View<'_>, ty: Type) {
    push_buffer(slots, view.address(), view.bytes().len(), ty);
    for (_, &size) in ty.shape().iter().zip(view.shape()).filter(|pair| *pair.0 == DYNAMIC) {
        slots.push(size as u64);
    }
}

/// A copy of an argument, with its elements where the layout of its type has them.
pub struct Staged {
    flat: Array,
    layout: Strided,
}

impl Staged {
    /// `None` if there is no such layout, or no memory for it.
    pub fn new(view: &View<'_>, ty: Type) -> Option<Staged> {
        let (layout, size) = (layout_for(&view.signed_shape(), ty)?, view.element().byte_size()?);
        let count = view.bytes().len() / size;
        if layout == Strided::row_major(&view.signed_shape()) || count == 0 {
            return Some(Staged { flat: Array::from_bytes(&[count], view.element(), view.bytes()).ok()?, layout });
        }
        let place = |mut position: usize| {
            let mut steps = view.shape().iter().zip(&layout.strides).rev().map(|(&size, &stride)| {
                let index = position % size;
                position /= size;
                index.checked_mul(stride as usize)
            });
            steps.try_fold(layout.offset as usize, |place, step| place.checked_add(step?))
        };
        let mut flat = Array::zeros(&[place(count - 1)?.checked_add(1)?], view.element()).ok()?;
        for (position, element) in view.bytes().chunks_exact(size).enumerate() {
            flat.bytes_mut()[place(position)? * size..][..size].copy_from_slice(element);
        }
        Some(Staged { flat, layout })
    }

    pub fn push(&mut self, slots: &mut Slots, view: &View<'_>, ty: Type) {
        push_buffer(slots, self.flat.address(), self.flat.bytes().len(), ty);
        let actual = [self.layout.offset].into_iter().chain(view.signed_shape()).chain(self.layout.strides.clone());
        slots.extend(declared_layout(ty).zip(actual).filter(|pair| pair.0 == DYNAMIC).map(|pair| pair.1 as u64));
    }

    /// What the argument holds now.
    pub fn read(&self, view: &View<'_>) -> Option<Array> {
        let mut array = Array::zeros(view.shape(), view.element()).ok()?;
        array.copy_view(self.flat.bytes(), self.layout.offset, &self.layout.strides).map(|()| array)
    }
}

/// Where the elements must lie to be a `ty`: as its layout says, and else as densely as they can.
fn layout_for(shape: &[i64], ty: Type) -> Option<Strided> {
    let Some(mut layout) = ty.strided().filter(|_| !ty.has_identity_layout()) else {
        return Some(Strided::row_major(shape));
    };
    let known = layout.strides.iter().zip(shape).filter(|pair| *pair.0 != DYNAMIC);
    let mut span = known.map(|(stride, size)| stride.saturating_mul(*size)).fold(1, i64::max);
    for (stride, size) in layout.strides.iter_mut().zip(shape).rev().filter(|pair| *pair.0 == DYNAMIC) {
        (*stride, span) = (span, span.checked_mul((*size).max(1))?);
    }
    layout.offset = if layout.offset == DYNAMIC { 0 } else { layout.offset };
    (layout.offset >= 0 && layout.strides.iter().all(|&stride| stride >= 0)).then_some(layout)
}

/// How many slots a result takes.
pub fn slot_count(ty: Type) -> usize {
    match ty.is_shaped() {
        true => 2 + declared_layout(ty).filter(|&number| number == DYNAMIC).count(),
        false => 1 + usize::from(ty.complex_part().is_some()),
    }
}

/// Makes an array of the result that `slots` describe.
///
/// # Safety
///
/// `call` must have returned these slots as a `ty`, and what it was given must still be alive.
#[inline]
pub unsafe fn take_result(call: &mut Call<'_>, ty: Type, slots: &[u64]) -> Option<Array> {
    if !ty.is_shaped() {
        let parts = slots.iter().flat_map(|part| part.to_le_bytes().into_iter().take(scalar_size(ty)));
        return Array::from_bytes(&[], ty, &parts.collect::<SmallVec<u8, 16>>()).ok();
    }
    let (address, mut dynamic) = (slots[0] as usize, slots[2..].iter());
    let mut given = |number| if number == DYNAMIC { dynamic.next().map_or(0, |&slot| slot as i64) } else { number };
    if ty.is_tensor() {
        let mut shape = SmallVec::new();
        for &size in ty.shape() {
            shape.push(usize::try_from(given(size)).ok()?);
        }
        let buffer = call.claim(address)?;
        return match byte_length(&shape, ty.element())? {
            bytes if bytes == buffer.len() => Some(Array::from_buffer(shape, ty.element(), buffer)),
            bytes => Array::from_bytes(&shape, ty.element(), buffer.get(..bytes)?).ok(),
        };
    }
    let numbers: Vec<i64> = declared_layout(ty).map(&mut given).collect();
    let (sizes, strides) = numbers[1..].split_at(ty.rank());
    let shape: Vec<usize> = sizes.iter().map(|&size| usize::try_from(size).ok()).collect::<Option<_>>()?;
    let (mut array, dense) = (Array::zeros(&shape, ty.element()).ok()?, Strided::row_major(sizes));
    // SAFETY: a memref that a function returns lies in a live buffer of this length: an argument, a global, or an
    // allocation that the call still holds.
    let source =
        unsafe { std::slice::from_raw_parts(address as *const u8, (slots[1] as usize).checked_mul(scalar_size(ty))?) };
    array.copy_view(source, numbers[0], if ty.has_identity_layout() { &dense.strides } else { strides })?;
    Some(array)
}
