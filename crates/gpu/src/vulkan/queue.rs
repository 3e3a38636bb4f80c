//! Collects commands, and runs them when the host needs a result.
//!
//! Buffers come from a pool, always the first that is free. So calls with the same shapes make the same batches of
//! commands, and each batch is recorded only once.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};

use ash::vk;

use super::{Buffer, Gpu, Pipeline, Place, failed};

/// A buffer that so many calls have not needed is freed.
const MOST_IDLE_CALLS: u64 = 8;
const MOST_RECORDINGS: usize = 64;

#[derive(PartialEq, Eq)]
enum Command {
    Copy {
        from: vk::Buffer,
        to: vk::Buffer,
        bytes: usize,
    },
    Dispatch {
        pipeline: vk::Pipeline,
        layouts: (vk::PipelineLayout, vk::DescriptorSetLayout),
        buffers: Vec<vk::Buffer>,
        scalars: Vec<u8>,
        grid: [u32; 2],
    },
}

pub(crate) struct Queue {
    gpu: &'static Gpu,
    /// Whether tensors lie where the host cannot see them.
    is_staged: bool,
    /// Every buffer that commands may name, with the last call that took it. One that nobody else holds is free.
    pool: Vec<(Arc<Buffer>, u64)>,
    pending: Vec<Command>,
    /// The last used first.
    recordings: Vec<Recording>,
    /// The numbers of the pending batch and of the current call.
    batch: u64,
    call: u64,
}

impl Queue {
    pub fn new(gpu: &'static Gpu, is_staged: bool) -> Queue {
        Queue { gpu, is_staged, pool: Vec::new(), pending: Vec::new(), recordings: Vec::new(), batch: 1, call: 0 }
    }

    pub fn pending_commands(&self) -> usize {
        self.pending.len()
    }

    /// A buffer for kernels to write.
    pub fn allocate(&mut self, bytes: usize) -> Result<Arc<Buffer>, String> {
        self.take(bytes, if self.is_staged { Place::Device } else { Place::Host }, false)
    }

    /// A buffer that the host may write at once.
    pub fn allocate_for_host(&mut self, bytes: usize) -> Result<Arc<Buffer>, String> {
        self.take(bytes, Place::Host, true)
    }

    fn take(&mut self, bytes: usize, place: Place, must_be_idle: bool) -> Result<Arc<Buffer>, String> {
        // There are eight sizes for each power of two, so that tensors of nearly one size share buffers.
        let size = bytes.max(256).next_multiple_of(1 << (bytes.max(256).ilog2() - 3));
        let is_free = |buffer: &Arc<Buffer>| {
            Arc::strong_count(buffer) == 1 && !(must_be_idle && buffer.batch.load(Relaxed) == self.batch)
        };
        let found =
            self.pool.iter().position(|(buffer, _)| buffer.size == size && buffer.place == place && is_free(buffer));
        if found.is_none() {
            let buffer = Buffer::new(self.gpu, size, place).or_else(|_| {
                self.flush()?;
                self.release(self.call + 1);
                Buffer::new(self.gpu, size, place)
            });
            self.pool.push((Arc::new(buffer?), 0));
        }
        let last = self.pool.len() - 1;
        let entry = &mut self.pool[found.unwrap_or(last)];
        entry.1 = self.call;
        Ok(entry.0.clone())
    }

    /// Frees the buffers that nobody holds and no call has taken since `call`. No command may be pending.
    fn release(&mut self, call: u64) {
        let is_kept = |(buffer, used): &(Arc<Buffer>, u64)| Arc::strong_count(buffer) > 1 || *used >= call;
        if !self.pool.iter().all(is_kept) {
            self.recordings.clear();
            self.pool.retain(is_kept);
        }
    }

    /// Drops the commands that nobody waited for.
    pub fn end_call(&mut self) {
        self.pending.clear();
        (self.batch, self.call) = (self.batch + 1, self.call + 1);
        self.release(self.call.saturating_sub(MOST_IDLE_CALLS));
    }

    /// A buffer with the bytes that `fill` writes.
    pub fn upload<E: From<String>>(
        &mut self,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Arc<Buffer>, E> {
        let mapped = self.allocate_for_host(bytes)?;
        // SAFETY: nobody else holds the buffer, and no command names it.
        unsafe { mapped.with_bytes(bytes, fill) }?;
        Ok(if self.is_staged { self.copy(&mapped, bytes, Place::Device)? } else { mapped })
    }

    /// Runs all commands, and lends out the first bytes of `buffer`. To change them is to change a buffer of the host.
    pub fn inspect<T>(
        &mut self,
        buffer: &Arc<Buffer>,
        bytes: usize,
        visit: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, String> {
        let mapped = if buffer.place == Place::Host { buffer.clone() } else { self.copy(buffer, bytes, Place::Host)? };
        self.flush()?;
        // SAFETY: the device is done, and buffers are reached only through their queue, which is borrowed.
        Ok(unsafe { mapped.with_bytes(bytes, visit) })
    }

    pub fn duplicate(&mut self, buffer: &Buffer, bytes: usize) -> Result<Arc<Buffer>, String> {
        self.copy(buffer, bytes, buffer.place)
    }

    fn copy(&mut self, from: &Buffer, bytes: usize, place: Place) -> Result<Arc<Buffer>, String> {
        let to = self.take(bytes, place, false)?;
        if bytes > 0 {
            self.pending.push(Command::Copy { from: self.name(from), to: self.name(&to), bytes });
        }
        Ok(to)
    }

    fn name(&self, buffer: &Buffer) -> vk::Buffer {
        buffer.batch.store(self.batch, Relaxed);
        buffer.handle
    }

    /// The caller keeps the pipeline for as long as the queue.
    pub fn dispatch<'b>(
        &mut self,
        pipeline: &Pipeline,
        buffers: impl Iterator<Item = &'b Arc<Buffer>>,
        scalars: Vec<u8>,
        workgroups: u32,
    ) {
        let rows = workgroups.div_ceil(self.gpu.limits.max_compute_work_group_count[0]);
        let (layouts, buffers) =
            ((pipeline.layout, pipeline.set_layout), buffers.map(|buffer| self.name(buffer)).collect());
        self.pending.push(Command::Dispatch {
            pipeline: pipeline.handle,
            layouts,
            buffers,
            scalars,
            grid: [workgroups.div_ceil(rows), rows],
        });
    }

    pub fn flush(&mut self) -> Result<(), String> {
        if self.pending.is_empty() {
            return Ok(());
        }
        let commands = std::mem::take(&mut self.pending);
        self.batch += 1;
        let recording = match self.recordings.iter().position(|known| known.commands == commands) {
            Some(index) => self.recordings.remove(index),
            None => Recording::new(self.gpu, commands).map_err(failed("record commands"))?,
        };
        self.recordings.truncate(MOST_RECORDINGS - 1);
        self.recordings.insert(0, recording);
        self.recordings[0].run().map_err(failed("run the kernels"))
    }
}

struct Recording {
    gpu: &'static Gpu,
    commands: Vec<Command>,
    pool: vk::CommandPool,
    descriptors: vk::DescriptorPool,
    buffer: vk::CommandBuffer,
    fence: vk::Fence,
}

impl Recording {
    fn new(gpu: &'static Gpu, commands: Vec<Command>) -> Result<Recording, vk::Result> {
        let (device, (pool, descriptors, buffer, fence)) = (&gpu.device, Default::default());
        let mut new = Recording { gpu, commands, pool, descriptors, buffer, fence };
        let bound = new
            .commands
            .iter()
            .map(|command| if let Command::Dispatch { buffers, .. } = command { buffers.len() as u32 } else { 1 });
        let sizes = [vk::DescriptorPoolSize { ty: vk::DescriptorType::STORAGE_BUFFER, descriptor_count: bound.sum() }];
        // SAFETY: the pools are this recording's own, and have room for all its commands. An early return frees what
        // was made.
        unsafe {
            new.pool = device
                .create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(gpu.family), None)?;
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(new.commands.len() as u32).pool_sizes(&sizes);
            new.descriptors = device.create_descriptor_pool(&info, None)?;
            new.fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
            new.buffer = device.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default().command_pool(new.pool).command_buffer_count(1),
            )?[0];
            device.begin_command_buffer(new.buffer, &vk::CommandBufferBeginInfo::default())?;
            new.commands.iter().try_for_each(|command| new.record(command))?;
            device.end_command_buffer(new.buffer)?;
        }
        Ok(new)
    }

    /// Each command is followed by a barrier, for the next one and for the host.
    fn record(&self, command: &Command) -> Result<(), vk::Result> {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let (device, compute) = (&self.gpu.device, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the command buffer is being recorded. The handles are alive, as the queue drops its recordings before
        // any buffer, and the bindings and scalars are those of the pipeline's layout.
        unsafe {
            match command {
                Command::Copy { from, to, bytes } => {
                    device.cmd_copy_buffer(self.buffer, *from, *to, &[vk::BufferCopy::default().size(*bytes as u64)])
                }
                Command::Dispatch { pipeline, layouts: (layout, set_layout), buffers, scalars, grid } => {
                    let set_layouts = [*set_layout];
                    let sets = device.allocate_descriptor_sets(
                        &vk::DescriptorSetAllocateInfo::default()
                            .descriptor_pool(self.descriptors)
                            .set_layouts(&set_layouts),
                    )?;
                    let ranges: Vec<_> = buffers
                        .iter()
                        .map(|&buffer| [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }])
                        .collect();
                    let write = |(binding, range)| {
                        let write = vk::WriteDescriptorSet::default().dst_set(sets[0]).dst_binding(binding);
                        write.descriptor_type(vk::DescriptorType::STORAGE_BUFFER).buffer_info(range)
                    };
                    device.update_descriptor_sets(
                        &(0..).zip(ranges.iter().map(|range| &range[..])).map(write).collect::<Vec<_>>(),
                        &[],
                    );
                    device.cmd_bind_pipeline(self.buffer, compute, *pipeline);
                    device.cmd_bind_descriptor_sets(self.buffer, compute, *layout, 0, &sets, &[]);
                    if !scalars.is_empty() {
                        device.cmd_push_constants(self.buffer, *layout, vk::ShaderStageFlags::COMPUTE, 0, scalars);
                    }
                    device.cmd_dispatch(self.buffer, grid[0], grid[1], 1);
                }
            }
            let (stages, writes) =
                (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
            let reads = Access::SHADER_READ | Access::TRANSFER_READ | Access::HOST_READ;
            let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(writes | reads);
            device.cmd_pipeline_barrier(
                self.buffer,
                stages,
                stages | Stage::HOST,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            );
        }
        Ok(())
    }

    fn run(&self) -> Result<(), vk::Result> {
        let (device, buffers) = (&self.gpu.device, [self.buffer]);
        // SAFETY: the queue is locked while it is used, and the commands are not running, as each run is waited for.
        unsafe {
            device.reset_fences(&[self.fence])?;
            let queue = self.gpu.queue.lock().unwrap_or_else(PoisonError::into_inner);
            device.queue_submit(*queue, &[vk::SubmitInfo::default().command_buffers(&buffers)], self.fence)?;
            drop(queue);
            device.wait_for_fences(&[self.fence], true, u64::MAX)
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        // SAFETY: its commands are not running. Null handles are allowed.
        unsafe {
            self.gpu.device.destroy_command_pool(self.pool, None);
            self.gpu.device.destroy_descriptor_pool(self.descriptors, None);
            self.gpu.device.destroy_fence(self.fence, None);
        }
    }
}
