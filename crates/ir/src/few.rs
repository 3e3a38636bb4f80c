//! A list of handles that takes 16 bytes. Every op has three, and a module may have millions of ops.

use std::ops::{Deref, DerefMut};

use cranelift_entity::packed_option::ReservedValue;

const INLINE: usize = 3;

pub(crate) enum Few<T> {
    Inline(u8, [T; INLINE]),
    // The box makes the pointer thin.
    #[allow(clippy::box_collection)]
    Spilled(Box<Vec<T>>),
}

impl<T: Copy + ReservedValue> Default for Few<T> {
    fn default() -> Self {
        Few::Inline(0, [T::reserved_value(); INLINE])
    }
}

impl<T: Copy> Few<T> {
    #[inline]
    pub fn push(&mut self, item: T) {
        match self {
            Few::Inline(length, items) if usize::from(*length) < INLINE => {
                items[usize::from(*length)] = item;
                *length += 1;
            }
            Few::Inline(_, items) => {
                let mut list = Vec::with_capacity(2 * INLINE);
                list.extend(items.iter().copied().chain([item]));
                *self = Few::Spilled(Box::new(list));
            }
            Few::Spilled(items) => items.push(item),
        }
    }
}

impl<T: Copy + ReservedValue> FromIterator<T> for Few<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Few::default();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T> Deref for Few<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        match self {
            Few::Inline(length, items) => &items[..usize::from(*length).min(INLINE)],
            Few::Spilled(items) => items,
        }
    }
}

impl<T> DerefMut for Few<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        match self {
            Few::Inline(length, items) => &mut items[..usize::from(*length).min(INLINE)],
            Few::Spilled(items) => items,
        }
    }
}
