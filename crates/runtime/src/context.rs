//! The calling convention.
//!
//! Every compiled function, and every service that it calls, is a [`Function`]. Arguments and results
//! pass through an array of 64-bit slots, and a failure is a status; compiled code never traps. It holds
//! no addresses either: it finds functions and globals in the context's table.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use memmap2::MmapMut;

use crate::{Allocator, Buffer, ThreadPool};

/// Reads its arguments from `slots`, and writes its results there. The bytes from `scratch` up to the
/// context's `scratch_end` are free for its temporaries.
pub type Function = unsafe extern "C" fn(context: &Context<'_>, slots: *mut u64, scratch: *mut u8) -> Status;

/// Zero for success. Any other value means what the compiler says that it means.
pub type Status = u64;

/// The status of a call that was told to stop.
pub const STOPPED: Status = u64::MAX;

/// Each thread's space for `memref.alloca`. Only the pages that are touched cost anything.
pub const SCRATCH_BYTES: usize = 64 << 20;

/// One thread's view of a call.
#[repr(C)]
pub struct Context<'call> {
    pub table: *const usize,
    /// A function whose frame lies below this address must not call another.
    pub stack_limit: usize,
    pub scratch_end: usize,
    pub call: &'call Call<'call>,
}

/// What the threads of one call from outside share. Dropping it frees what the call left allocated.
pub struct Call<'a> {
    table: &'a [usize],
    threads: &'a ThreadPool,
    allocator: &'a Arc<Allocator>,
    live: Mutex<Live>,
    output: Mutex<&'a mut (dyn Write + Send)>,
    /// Is asked before each task, and by [`services::poll`].
    pub should_stop: Option<&'a (dyn Fn() -> bool + Sync)>,
    /// If this is set, each parallel loop adds its own.
    pub timings: Option<Mutex<Vec<Timing>>>,
}

/// A call's allocations. Most calls have one at a time, which then costs no node of the map.
#[derive(Default)]
struct Live {
    latest: Option<Buffer>,
    by_address: BTreeMap<usize, Buffer>,
}

impl Live {
    fn insert(&mut self, buffer: Buffer) {
        if let Some(earlier) = self.latest.replace(buffer) {
            self.by_address.insert(earlier.address() as usize, earlier);
        }
    }

    #[inline]
    fn remove(&mut self, address: usize) -> Option<Buffer> {
        self.latest.take_if(|latest| latest.address() as usize == address).or_else(|| self.by_address.remove(&address))
    }
}

pub struct Timing {
    /// The address of the function that the loop calls.
    pub function: usize,
    pub time: Duration,
    /// The number of tasks, and the function's other arguments.
    pub slots: Vec<u64>,
}

impl<'a> Call<'a> {
    pub fn new(
        table: &'a [usize],
        threads: &'a ThreadPool,
        allocator: &'a Arc<Allocator>,
        output: &'a mut (dyn Write + Send),
    ) -> Self {
        Call {
            table,
            threads,
            allocator,
            live: Mutex::default(),
            output: Mutex::new(output),
            should_stop: None,
            timings: None,
        }
    }

    /// Runs `function` on this thread.
    ///
    /// # Safety
    ///
    /// `function` must have been compiled for this call's table, and `slots` must hold its arguments and
    /// have room for its results.
    pub unsafe fn run(&self, function: Function, slots: &mut [u64]) -> Status {
        // SAFETY: passed on to the caller.
        unsafe { self.run_above(function, slots, 0..0) }
    }

    /// As `run`, but uses only the `free` part of the scratch if that is this thread's.
    unsafe fn run_above(&self, function: Function, slots: &mut [u64], free: std::ops::Range<usize>) -> Status {
        thread_local!(static SPACE: OnceCell<(Option<MmapMut>, usize)> = const { OnceCell::new() });
        SPACE.with(|space| {
            let (scratch, stack_limit) = space.get_or_init(|| (MmapMut::map_anon(SCRATCH_BYTES).ok(), stack_limit()));
            let range = scratch.as_ref().map_or(std::ptr::null()..std::ptr::null(), |map| map.as_ptr_range());
            let start = if range.end as usize == free.end { free.start as *mut u8 } else { range.start.cast_mut() };
            // SAFETY: only the lifetime changes, and the context does not outlive `self`.
            let call = unsafe { &*std::ptr::from_ref(self).cast::<Call<'_>>() };
            let context = Context {
                table: self.table.as_ptr(),
                stack_limit: *stack_limit,
                scratch_end: range.end as usize,
                call,
            };
            // SAFETY: passed on to the caller.
            unsafe { function(&context, slots.as_mut_ptr(), start) }
        })
    }

    /// Takes over the allocation at `address`, if this call made one there.
    #[inline]
    pub fn claim(&mut self, address: usize) -> Option<Buffer> {
        self.live.get_mut().unwrap_or_else(PoisonError::into_inner).remove(address)
    }

    pub fn print(&self, text: &[u8]) {
        // A reader that has gone away does not change what the program computes.
        _ = lock(&self.output).write_all(text);
    }

    fn poll(&self) -> Status {
        if self.should_stop.is_some_and(|should_stop| should_stop()) { STOPPED } else { 0 }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An address in this thread's stack that leaves room for one more frame and the services.
fn stack_limit() -> usize {
    const RESERVE: usize = 256 << 10;
    #[cfg(target_os = "linux")]
    // SAFETY: the attributes are initialized by the first call, and destroyed after their last use.
    unsafe {
        let (mut attributes, mut lowest, mut size) = (std::mem::zeroed(), std::ptr::null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
            return lowest as usize + RESERVE.min(size / 2);
        }
    }
    // Where the stack's size is unknown, assume the least that threads get.
    let here = 0u8;
    std::ptr::from_ref(&here) as usize - RESERVE
}

/// The functions that the runtime offers to compiled code.
///
/// # Safety
///
/// Each needs `slots` to hold what its first line lists.
#[allow(clippy::missing_safety_doc)]
pub mod services {
    use super::*;

    /// `[bytes] -> [address]`
    pub unsafe extern "C" fn allocate(context: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
        // SAFETY: see the module.
        let slot = unsafe { &mut *slots };
        let Some(buffer) = context.call.allocator.allocate(*slot as usize) else { return 1 };
        *slot = buffer.address() as u64;
        lock(&context.call.live).insert(buffer);
        0
    }

    /// `[address]`; fails unless it is the start of a live allocation.
    pub unsafe extern "C" fn free(context: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
        // SAFETY: see the module.
        let freed = lock(&context.call.live).remove(unsafe { *slots } as usize);
        freed.is_none().into()
    }

    /// The function that a program declares to get [`poll`].
    pub const POLL: &str = "tilery.poll";

    /// `[]`; fails with [`STOPPED`] if the call is to stop.
    pub unsafe extern "C" fn poll(context: &Context<'_>, _: *mut u64, _: *mut u8) -> Status {
        context.call.poll()
    }

    /// `[from, to, bytes]`
    pub unsafe extern "C" fn copy(_: &Context<'_>, slots: *mut u64, _: *mut u8) -> Status {
        // SAFETY: see the module; the compiler checked that both ranges lie in buffers.
        unsafe { std::ptr::copy(*slots as *const u8, *slots.add(1) as *mut u8, *slots.add(2) as usize) };
        0
    }

    /// `[function, length, count, arguments..]`, where `length` counts the slots from `count` on.
    /// Calls `function(index, arguments..)` for each index below `count`.
    pub unsafe extern "C" fn parallel(context: &Context<'_>, slots: *mut u64, scratch: *mut u8) -> Status {
        // SAFETY: see the module.
        let (function, arguments) = unsafe {
            (
                std::mem::transmute::<usize, Function>(*slots as usize),
                std::slice::from_raw_parts(slots.add(2), *slots.add(1) as usize),
            )
        };
        let (call, free) = (context.call, scratch as usize..context.scratch_end);
        // The task with the least index decides the error, whichever thread fails first.
        let (failed_at, failure) = (AtomicU64::new(u64::MAX), Mutex::new((u64::MAX, 0)));
        let timing = call.timings.as_ref().map(|timings| (timings, Instant::now()));
        call.threads.for_each((arguments[0] as i64).max(0) as usize, &|index| {
            let index = index as u64;
            if index > failed_at.load(Relaxed) {
                return;
            }
            let mut own = smallvec::SmallVec::<u64, 64>::from(arguments);
            own[0] = index;
            let status = match call.poll() {
                // SAFETY: the compiler passes a function that takes an index and these arguments.
                0 => unsafe { call.run_above(function, &mut own, free.clone()) },
                stopped => stopped,
            };
            if status != 0 {
                failed_at.fetch_min(index, Relaxed);
                let mut first = lock(&failure);
                *first = (index, status).min(*first);
            }
        });
        if let Some((timings, start)) = timing {
            lock(timings).push(Timing {
                time: start.elapsed(),
                function: function as usize,
                slots: arguments.to_vec(),
            });
        }
        lock(&failure).1
    }
}
