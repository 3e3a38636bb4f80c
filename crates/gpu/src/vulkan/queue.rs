//! Collects commands, and runs them when the host needs a result.
//!
//! Buffers come from a pool, always the first that is free. So calls with the same shapes make the same batches of
//! commands, and each batch is recorded only once.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::vk;

use super::recording::{Command, Recording};
use super::{Buffer, Gpu, Pipeline, Place, failed};

/// A buffer that so many calls have not needed is freed.
const MOST_IDLE_CALLS: u64 = 8;
const MOST_RECORDINGS: usize = 64;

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
    /// If this is set, each dispatch that has run adds its kernel and its time.
    pub timings: Option<Vec<(usize, Duration)>>,
}

impl Queue {
    pub fn new(gpu: &'static Gpu, is_staged: bool) -> Queue {
        let (pool, pending, recordings) = Default::default();
        Queue { gpu, is_staged, pool, pending, recordings, batch: 1, call: 0, timings: None }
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
        self.timings = None;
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

    /// The caller keeps the pipeline for as long as the queue. The kernel writes the last `outputs` buffers.
    pub fn dispatch<'b>(
        &mut self,
        pipeline: &Pipeline,
        buffers: impl Iterator<Item = &'b Arc<Buffer>>,
        outputs: usize,
        scalars: Vec<u8>,
        workgroups: u32,
    ) {
        let rows = workgroups.div_ceil(self.gpu.limits.max_compute_work_group_count[0]);
        let (layouts, buffers) =
            ((pipeline.layout, pipeline.set_layout), buffers.map(|buffer| self.name(buffer)).collect());
        self.pending.push(Command::Dispatch {
            kernel: pipeline.entry.kernel,
            pipeline: pipeline.handle,
            layouts,
            buffers,
            outputs,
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
        let is_timed = self.timings.is_some();
        let recording = match self.recordings.iter().position(|known| known.is_of(&commands, is_timed)) {
            Some(index) => self.recordings.remove(index),
            None => Recording::new(self.gpu, commands, is_timed).map_err(failed("record commands"))?,
        };
        self.recordings.truncate(MOST_RECORDINGS - 1);
        self.recordings.insert(0, recording);
        self.recordings[0].run().map_err(failed("run the kernels"))?;
        if let Some(timings) = &mut self.timings {
            timings.extend(self.recordings[0].timings().map_err(failed("time the kernels"))?);
        }
        Ok(())
    }
}
