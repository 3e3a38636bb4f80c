//! A batch of commands as the driver holds it, ready to run any number of times.

use std::sync::PoisonError;
use std::time::Duration;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};

use super::Gpu;

#[derive(PartialEq, Eq)]
pub(super) enum Command {
    Copy {
        from: vk::Buffer,
        to: vk::Buffer,
        bytes: usize,
    },
    Dispatch {
        kernel: usize,
        pipeline: vk::Pipeline,
        layouts: (vk::PipelineLayout, vk::DescriptorSetLayout),
        buffers: Vec<vk::Buffer>,
        outputs: usize,
        scalars: Vec<u8>,
        grid: [u32; 2],
    },
}

impl Command {
    /// The buffers that it only reads, and those that it writes. Each kernel has its own word of the status.
    fn touches(&self) -> (&[vk::Buffer], &[vk::Buffer]) {
        match self {
            Command::Copy { from, to, .. } => (std::slice::from_ref(from), std::slice::from_ref(to)),
            Command::Dispatch { buffers, outputs, .. } => buffers.split_at(buffers.len() - outputs),
        }
    }

    /// Whether it must wait for an `earlier` one.
    fn follows(&self, earlier: &Command) -> bool {
        let ((reads, writes), (read, written)) = (self.touches(), earlier.touches());
        reads.iter().chain(writes).any(|buffer| written.contains(buffer))
            || writes.iter().any(|buffer| read.contains(buffer))
    }
}

/// How many commands may run side by side. It bounds the time to find out whether they can.
const MOST_CONCURRENT: usize = 16;

pub(super) struct Recording {
    gpu: &'static Gpu,
    commands: Vec<Command>,
    pool: vk::CommandPool,
    descriptors: vk::DescriptorPool,
    buffer: vk::CommandBuffer,
    fence: vk::Fence,
    /// Null, or the times before the first command and after each.
    clock: vk::QueryPool,
}

impl Recording {
    /// Timed commands run one at a time.
    pub fn new(gpu: &'static Gpu, commands: Vec<Command>, is_timed: bool) -> Result<Recording, vk::Result> {
        let (device, (pool, descriptors, buffer, fence, clock)) = (&gpu.device, Default::default());
        let mut new = Recording { gpu, commands, pool, descriptors, buffer, fence, clock };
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
            if is_timed {
                let count = new.commands.len() as u32 + 1;
                let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(count);
                new.clock = device.create_query_pool(&info, None)?;
                device.cmd_reset_query_pool(new.buffer, new.clock, 0, count);
            }
            let stamp = |number: usize| {
                if is_timed {
                    device.cmd_write_timestamp(new.buffer, Stage::BOTTOM_OF_PIPE, new.clock, number as u32);
                }
            };
            let mut since_barrier = 0;
            for (number, command) in new.commands.iter().enumerate() {
                let running = &new.commands[since_barrier..number];
                if is_timed || running.len() == MOST_CONCURRENT || running.iter().any(|other| command.follows(other)) {
                    new.barrier(Stage::empty(), Access::empty());
                    since_barrier = number;
                }
                stamp(number);
                new.record(command)?;
            }
            new.barrier(Stage::HOST, Access::HOST_READ);
            stamp(new.commands.len());
            device.end_command_buffer(new.buffer)?;
        }
        Ok(new)
    }

    pub fn is_of(&self, commands: &[Command], is_timed: bool) -> bool {
        (self.clock != vk::QueryPool::null()) == is_timed && self.commands == commands
    }

    fn record(&self, command: &Command) -> Result<(), vk::Result> {
        let (device, compute) = (&self.gpu.device, vk::PipelineBindPoint::COMPUTE);
        // SAFETY: the command buffer is being recorded. The handles are alive, as the queue drops its recordings before
        // any buffer, and the bindings and scalars are those of the pipeline's layout.
        unsafe {
            match command {
                Command::Copy { from, to, bytes } => {
                    device.cmd_copy_buffer(self.buffer, *from, *to, &[vk::BufferCopy::default().size(*bytes as u64)])
                }
                Command::Dispatch { pipeline, layouts: (layout, set_layout), buffers, scalars, grid, .. } => {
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
        }
        Ok(())
    }

    /// Later commands, and a `further` stage, wait for all earlier ones and see what those wrote.
    fn barrier(&self, further: Stage, its_access: Access) {
        let (stages, writes) = (Stage::COMPUTE_SHADER | Stage::TRANSFER, Access::SHADER_WRITE | Access::TRANSFER_WRITE);
        let later = writes | Access::SHADER_READ | Access::TRANSFER_READ | its_access;
        let (barriers, flags) =
            ([vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(later)], Default::default());
        // SAFETY: the command buffer is being recorded.
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(self.buffer, stages, stages | further, flags, &barriers, &[], &[])
        }
    }

    /// Each dispatch's kernel and its time in the last run, which was timed.
    pub fn timings(&self) -> Result<Vec<(usize, Duration)>, vk::Result> {
        let (mut ticks, flags) =
            (vec![0u64; self.commands.len() + 1], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: the pool has that many queries, and the run has written them all.
        unsafe { self.gpu.device.get_query_pool_results(self.clock, 0, &mut ticks, flags)? };
        let timing = |(command, &[before, after]): (&Command, &[u64; 2])| {
            let nanoseconds = after.saturating_sub(before) as f64 * f64::from(self.gpu.limits.timestamp_period);
            let &Command::Dispatch { kernel, .. } = command else { return None };
            Some((kernel, Duration::from_nanos(nanoseconds as u64)))
        };
        Ok(self.commands.iter().zip(ticks.array_windows()).filter_map(timing).collect())
    }

    pub fn run(&self) -> Result<(), vk::Result> {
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
            self.gpu.device.destroy_query_pool(self.clock, None);
            self.gpu.device.destroy_fence(self.fence, None);
        }
    }
}
