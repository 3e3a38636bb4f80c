//! Buffers, and the views of them that memrefs are. Every access is checked.

use std::ops::Range;

use tilery_ir::types::Shape;
use tilery_ir::{DYNAMIC, Loc, Strided, Type};

use crate::array::check_bounds;
use crate::storage::{Storage, element_count, element_size};
use crate::{Array, Datum, Run, for_each_index};

/// A view of a buffer. The offset and the strides count elements, starting at byte `base`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemRef {
    pub buffer: BufferId,
    /// Zero, except in what `memref.view` makes.
    pub base: i64,
    pub element: Type,
    pub offset: i64,
    pub sizes: Shape,
    pub strides: Shape,
}

/// Never reused, so a dangling view stays recognizable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferId(usize);

/// Where a buffer comes from, which decides how it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Must be freed or returned.
    Heap,
    /// Ends with its function or its `alloca_scope`.
    Stack,
    Global,
    /// The caller's, which the program may free.
    Argument,
}

#[derive(Default)]
pub struct Memory {
    buffers: Vec<Buffer>,
    stack: Vec<BufferId>,
}

struct Buffer {
    /// `None` once it has ended.
    storage: Option<Storage>,
    origin: Origin,
    is_read_only: bool,
    loc: Loc,
}

impl MemRef {
    /// The offset of the element at `indices`, which are checked against the sizes.
    pub fn offset_of(&self, indices: &[i64]) -> Run<i64> {
        check_bounds(indices, &self.sizes)?;
        let step = |offset: i64, (index, &stride): (&i64, &i64)| offset.checked_add(index.checked_mul(stride)?);
        indices.iter().zip(&self.strides).try_fold(self.offset, step).ok_or_else(|| "overflows an address".into())
    }
}

impl Memory {
    /// A new row-major buffer, full of poison.
    pub fn allocate(&mut self, element: Type, sizes: &[i64], origin: Origin, loc: Loc) -> Run<MemRef> {
        self.allocate_strided(element, sizes, Strided::row_major(sizes), origin, loc)
    }

    /// A new buffer with the layout of the memref type `ty`. What that leaves dynamic is chosen densely.
    pub fn allocate_as(&mut self, ty: Type, sizes: &[i64], origin: Origin, loc: Loc) -> Run<MemRef> {
        let Some(mut layout) = ty.strided().filter(|_| !ty.has_identity_layout()) else {
            return self.allocate(ty.element(), sizes, origin, loc);
        };
        let extent = |(&size, &stride): (&i64, &i64)| size.saturating_mul(stride.saturating_abs());
        let mut dense =
            sizes.iter().zip(&layout.strides).filter(|(_, stride)| **stride != DYNAMIC).map(extent).fold(1, i64::max);
        for (stride, &size) in layout.strides.iter_mut().zip(sizes).rev().filter(|(stride, _)| **stride == DYNAMIC) {
            (*stride, dense) = (dense, dense.saturating_mul(size.max(1)));
        }
        if layout.offset == DYNAMIC {
            let backwards = sizes.iter().zip(&layout.strides).filter(|(_, stride)| **stride < 0);
            layout.offset = backwards.map(extent).fold(0, i64::saturating_add);
        }
        self.allocate_strided(ty.element(), sizes, layout, origin, loc)
    }

    /// A new buffer that is just long enough for this layout.
    pub fn allocate_strided(
        &mut self,
        element: Type,
        sizes: &[i64],
        layout: Strided,
        origin: Origin,
        loc: Loc,
    ) -> Run<MemRef> {
        let size = element_size(element)?;
        let reach = |(size, &stride): (&i64, &i64)| (size - 1).saturating_mul(stride.max(0));
        let length = match element_count(sizes, size)? {
            0 => 0,
            _ => {
                sizes.iter().zip(&layout.strides).map(reach).fold(layout.offset, i64::saturating_add).saturating_add(1)
            }
        };
        let storage = Storage::poison(element_count(&[length], size)? * size)?;
        let buffer = BufferId(self.buffers.len());
        self.buffers.push(Buffer { storage: Some(storage), origin, is_read_only: false, loc });
        self.stack.extend((origin == Origin::Stack).then_some(buffer));
        Ok(MemRef { buffer, base: 0, element, offset: layout.offset, sizes: sizes.into(), strides: layout.strides })
    }

    pub fn free(&mut self, view: &MemRef) -> Run<()> {
        let buffer = &mut self.buffers[view.buffer.0];
        if matches!(buffer.origin, Origin::Stack | Origin::Global) {
            return Err("frees a buffer that is not on the heap".into());
        }
        buffer.storage.take().map(drop).ok_or_else(|| "frees a buffer a second time".into())
    }

    /// Makes any later write to the buffer an error.
    pub fn protect(&mut self, view: &MemRef) {
        self.buffers[view.buffer.0].is_read_only = true;
    }

    /// A mark for [`Self::unwind_stack`].
    pub fn stack_height(&self) -> usize {
        self.stack.len()
    }

    /// Ends the stack buffers that were made since the stack had this height.
    pub fn unwind_stack(&mut self, height: usize) {
        for buffer in self.stack.drain(height..) {
            self.buffers[buffer.0].storage = None;
        }
    }

    /// A made-up, well aligned address for the view's base, which no other buffer has.
    pub fn address(&self, view: &MemRef) -> i64 {
        ((view.buffer.0 as i64 + 1) << 33).wrapping_add(view.base)
    }

    /// The length of the view's whole buffer.
    pub fn byte_length(&self, view: &MemRef) -> Run<usize> {
        self.storage(view).map(Storage::len)
    }

    pub fn load(&self, view: &MemRef, indices: &[i64]) -> Run<Datum> {
        self.load_offset(view, view.offset_of(indices)?)
    }

    pub fn store(&mut self, view: &MemRef, indices: &[i64], value: &Datum) -> Run<()> {
        self.store_offset(view, view.offset_of(indices)?, value)
    }

    /// The element `offset` elements from the view's base, which need only lie within the buffer.
    pub fn load_offset(&self, view: &MemRef, offset: i64) -> Run<Datum> {
        let storage = self.storage(view)?;
        Ok(storage.get(place(view, offset, storage)?, view.element))
    }

    pub fn store_offset(&mut self, view: &MemRef, offset: i64, value: &Datum) -> Run<()> {
        let buffer = &mut self.buffers[view.buffer.0];
        if buffer.is_read_only {
            return Err("writes to a constant".into());
        }
        let storage = buffer.storage.as_mut().ok_or(ENDED)?;
        storage.set(place(view, offset, storage)?, value);
        Ok(())
    }

    /// The view's contents.
    pub fn read(&self, view: &MemRef) -> Run<Array> {
        self.storage(view)?;
        Array::from_fn(&view.sizes, view.element, |indices| self.load(view, indices))
    }

    /// Fills the view from an array of its shape.
    pub fn write(&mut self, view: &MemRef, array: &Array) -> Run<()> {
        if array.shape() != &view.sizes[..] {
            return Err(format!("copies the shape {:?} to the shape {:?}", array.shape(), view.sizes).into());
        }
        let mut positions = 0..;
        for_each_index(&view.sizes, |indices| self.store(view, indices, &array.get(positions.next().unwrap_or(0))))
    }

    pub(crate) fn leaks(&self, returned: &[BufferId]) -> Vec<Loc> {
        let is_lost = |(index, buffer): &(usize, &Buffer)| {
            buffer.origin == Origin::Heap && buffer.storage.is_some() && !returned.contains(&BufferId(*index))
        };
        self.buffers.iter().enumerate().filter(is_lost).map(|(_, buffer)| buffer.loc).collect()
    }

    fn storage(&self, view: &MemRef) -> Run<&Storage> {
        Ok(self.buffers[view.buffer.0].storage.as_ref().ok_or(ENDED)?)
    }
}

const ENDED: &str = "uses a buffer after it was freed";

fn place(view: &MemRef, offset: i64, storage: &Storage) -> Run<Range<usize>> {
    let size = element_size(view.element)?;
    let start = i128::from(view.base) + i128::from(offset) * size as i128;
    if start < 0 || start + size as i128 > storage.len() as i128 {
        return Err(format!("accesses byte {start}, which is out of bounds for a buffer of {}", storage.len()).into());
    }
    Ok(start as usize..start as usize + size)
}
