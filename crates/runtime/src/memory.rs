//! Aligned buffers, and an allocator that keeps freed ones so that repeated calls touch no new pages.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use memmap2::MmapMut;

const ALIGNMENT: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// From this size on, one huge page is cheaper to get than the small pages it replaces.
const SMALLEST_MAPPING: usize = 512 << 10;

/// Initialized bytes, aligned to 64.
pub struct Buffer {
    block: Option<Block>,
    length: usize,
    /// Where the block goes when this is dropped.
    home: Weak<Allocator>,
}

struct Block {
    start: NonNull<u8>,
    capacity: usize,
    /// Absent for a block from the global allocator. Boxed, as each call moves its buffers several times.
    mapping: Option<Box<MmapMut>>,
}

// SAFETY: a block owns its bytes, like a `Box<[u8]>`.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    fn zeroed(size: usize) -> Option<Block> {
        if size < SMALLEST_MAPPING {
            let capacity = size.max(1).next_multiple_of(ALIGNMENT);
            // SAFETY: the size is not zero.
            let start = unsafe { std::alloc::alloc_zeroed(Layout::from_size_align(capacity, ALIGNMENT).ok()?) };
            return Some(Block { start: NonNull::new(start)?, capacity, mapping: None });
        }
        // A last part too small for a huge page of its own lies outside the advice.
        let huge = (size.checked_add(HUGE_PAGE - SMALLEST_MAPPING)?) / HUGE_PAGE * HUGE_PAGE;
        let mut mapping = MmapMut::map_anon(size.max(huge).checked_add(HUGE_PAGE)?).ok()?;
        let padding = mapping.as_ptr().align_offset(HUGE_PAGE);
        #[cfg(target_os = "linux")]
        let _only_a_hint = mapping.advise_range(memmap2::Advice::HugePage, padding, huge);
        Some(Block {
            start: NonNull::from(&mut mapping[padding..]).cast(),
            capacity: size,
            mapping: Some(mapping.into()),
        })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.mapping.is_none() {
            // SAFETY: `zeroed` allocated the block with this layout.
            unsafe {
                std::alloc::dealloc(self.start.as_ptr(), Layout::from_size_align_unchecked(self.capacity, ALIGNMENT))
            }
        }
    }
}

impl Buffer {
    /// `None` if the memory is not to be had.
    pub fn zeroed(length: usize) -> Option<Buffer> {
        Some(Buffer { block: Some(Block::zeroed(length)?), length, home: Weak::new() })
    }

    /// The first byte, for compiled code to read and write.
    pub fn address(&self) -> *mut u8 {
        self.block.as_ref().expect("only dropping takes the block").start.as_ptr()
    }
}

impl std::ops::Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the block has at least `length` bytes, which were zeroed when it was made.
        unsafe { std::slice::from_raw_parts(self.address(), self.length) }
    }
}

impl std::ops::DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.address(), self.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let (Some(home), Some(block)) = (self.home.upgrade(), self.block.take()) {
            home.keep(block);
        }
    }
}

/// Hands out buffers, and takes them back when they are dropped.
#[derive(Default)]
pub struct Allocator {
    /// Oldest first.
    spare: Mutex<Vec<Block>>,
}

impl Allocator {
    const MOST_SPARE_BLOCKS: usize = 64;
    /// Spare memory beyond this is given up before more is asked for.
    const MOST_IDLE_BYTES: usize = 32 << 20;

    /// A buffer that holds zeros, or what an earlier buffer of this allocator held.
    pub fn allocate(self: &Arc<Self>, length: usize) -> Option<Buffer> {
        let mut spare = self.spare();
        let fits = |block: &Block| (length..=length.saturating_add(length / 4 + ALIGNMENT)).contains(&block.capacity);
        let block = match spare.iter().rposition(fits) {
            Some(index) => spare.remove(index),
            None => {
                while spare.iter().map(|block| block.capacity).sum::<usize>() > Self::MOST_IDLE_BYTES {
                    spare.remove(0);
                }
                drop(spare);
                Block::zeroed(length)?
            }
        };
        Some(Buffer { block: Some(block), length, home: Arc::downgrade(self) })
    }

    fn keep(&self, block: Block) {
        let mut spare = self.spare();
        if spare.len() == Self::MOST_SPARE_BLOCKS {
            spare.remove(0);
        }
        spare.push(block);
    }

    fn spare(&self) -> MutexGuard<'_, Vec<Block>> {
        self.spare.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_buffer_is_used_again() {
        let allocator = Arc::new(Allocator::default());
        for length in [0, 100, 3 << 20] {
            let first = allocator.allocate(length).unwrap().address();
            assert_eq!(first.align_offset(ALIGNMENT), 0);
            assert_eq!(allocator.allocate(length).unwrap().address(), first);
        }
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert!(Buffer::zeroed(usize::MAX).is_none());
        assert!(Buffer::zeroed(1 << 60).is_none());
    }
}
