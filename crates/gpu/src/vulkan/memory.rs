//! Buffers, each with an allocation of its own.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use ash::vk;

use super::{Gpu, failed};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Where kernels are fastest.
    Device,
    /// Mapped for the host too.
    Host,
}

pub(crate) struct Buffer {
    gpu: &'static Gpu,
    pub(super) handle: vk::Buffer,
    memory: vk::DeviceMemory,
    /// Of its mapping, or 0.
    address: usize,
    pub(super) size: usize,
    pub(super) place: Place,
    /// The last batch of commands that uses it.
    pub(super) batch: AtomicU64,
}

/// How many allocations the process has.
static LIVE: AtomicU32 = AtomicU32::new(0);

impl Buffer {
    pub(super) fn new(gpu: &'static Gpu, size: usize, place: Place) -> Result<Buffer, String> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Flags};
        let (device, most) = (&gpu.device, gpu.limits.max_memory_allocation_count);
        let (handle, memory, batch) = Default::default();
        // From here on, an early return frees what was made.
        let mut buffer = Buffer { gpu, handle, memory, address: 0, size, place, batch };
        if LIVE.fetch_add(1, Relaxed) >= most {
            return Err(format!("{} allows only {most} allocations (maxMemoryAllocationCount)", gpu.name));
        }
        let no_room = |error| format!("{} has no device memory for {size} more bytes: {error}", gpu.name);
        let info = vk::BufferCreateInfo::default()
            .size(size as u64)
            .usage(Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        // SAFETY: the size is not zero and within the device's limit, and the memory is of a type and a size that the
        // buffer asks for.
        unsafe {
            buffer.handle = device.create_buffer(&info, None).map_err(no_room)?;
            let needs = device.get_buffer_memory_requirements(buffer.handle);
            let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
            let choices = if place == Place::Host {
                [mapped | Flags::HOST_CACHED, mapped]
            } else {
                [Flags::DEVICE_LOCAL, Flags::empty()]
            };
            let with = |flags| {
                (0..gpu.memory.memory_type_count).find(|&kind| {
                    needs.memory_type_bits >> kind & 1 == 1
                        && gpu.memory.memory_types[kind as usize].property_flags.contains(flags)
                })
            };
            let kind =
                choices.into_iter().find_map(with).ok_or_else(|| format!("{} has no memory for buffers", gpu.name))?;
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
            buffer.memory = device.allocate_memory(&info, None).map_err(no_room)?;
            device.bind_buffer_memory(buffer.handle, buffer.memory, 0).map_err(no_room)?;
            if place == Place::Host {
                let address = device.map_memory(buffer.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
                buffer.address = address.map_err(failed("map a buffer"))? as usize;
            }
        }
        Ok(buffer)
    }

    /// Lends out the first `length` bytes of a buffer of the host.
    ///
    /// # Safety
    ///
    /// Neither the device nor another thread may use the buffer meanwhile.
    pub(super) unsafe fn with_bytes<T>(&self, length: usize, visit: impl FnOnce(&mut [u8]) -> T) -> T {
        assert!(self.address != 0 && length <= self.size, "the bytes are mapped");
        // SAFETY: the mapping is that long, and lasts as long as the buffer.
        visit(unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, length) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: a queue keeps its buffers until its commands have run. Null handles are allowed.
        unsafe {
            self.gpu.device.destroy_buffer(self.handle, None);
            self.gpu.device.free_memory(self.memory, None);
        }
        LIVE.fetch_sub(1, Relaxed);
    }
}
