//! A pool for many short parallel loops.
//!
//! Each thread has a run of the loop's tasks, which it takes from the front, so that it tends to find
//! its data in its own cache. A thread that is done takes from the back of the others' runs. The caller
//! waits for tasks to finish, never for threads to arrive, so a worker that has lost its core costs little.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// Longer than the gaps between the loops of one model, and short enough not to matter afterwards.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(2);

pub struct ThreadPool {
    shared: Arc<Shared>,
    /// Started by the first loop, so that a small program never pays for them.
    workers: Mutex<Workers>,
    in_use: AtomicBool,
}

#[derive(Default)]
struct Workers {
    /// The [`generation`] in which they were started, or 0.
    generation: usize,
    threads: Vec<JoinHandle<()>>,
}

/// Counts the forks that have led to this process, from 1. A child has none of its parent's threads.
fn generation() -> usize {
    static GENERATION: AtomicUsize = AtomicUsize::new(1);
    #[cfg(target_os = "linux")]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        extern "C" fn in_child() {
            GENERATION.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler only changes an atomic, which a new child may do.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
    }
    GENERATION.load(Relaxed)
}

type Task<'a> = &'a (dyn Fn(usize) + Sync);

struct Shared {
    /// One for each thread; the caller is number 0.
    runs: Box<[CacheLine<Run>]>,
    /// Points to the caller's [`Task`]. It is valid for whoever holds an unfinished task.
    task: CacheLine<AtomicPtr<()>>,
    unfinished: CacheLine<AtomicUsize>,
    is_closing: AtomicBool,
}

/// Two lines, as processors fetch them in pairs.
#[derive(Default)]
#[repr(align(128))]
struct CacheLine<T>(T);

#[derive(Default)]
struct Run {
    /// The first unclaimed task in the low half, and the end in the high half.
    bounds: AtomicU64,
    is_parked: AtomicBool,
}

impl Run {
    fn is_empty(&self) -> bool {
        let bounds = self.bounds.load(SeqCst);
        bounds as u32 == (bounds >> 32) as u32
    }

    fn claim(&self, from_front: bool) -> Option<usize> {
        let step = |bounds: u64| {
            (bounds as u32 != (bounds >> 32) as u32).then(|| if from_front { bounds + 1 } else { bounds - (1 << 32) })
        };
        let bounds = self.bounds.try_update(AcqRel, Acquire, step).ok()?;
        Some(if from_front { bounds as u32 } else { (bounds >> 32) as u32 - 1 } as usize)
    }
}

impl ThreadPool {
    /// A pool in which `threads` threads work, the caller included.
    pub fn new(threads: usize) -> ThreadPool {
        let runs = (0..threads.max(1)).map(|_| CacheLine::default()).collect();
        let (task, unfinished, is_closing) = Default::default();
        let shared = Arc::new(Shared { runs, task, unfinished, is_closing });
        ThreadPool { shared, workers: Mutex::default(), in_use: AtomicBool::new(false) }
    }

    pub fn threads(&self) -> usize {
        self.shared.runs.len()
    }

    /// As `copy_from_slice`, which on one thread reaches only a part of the memory's bandwidth.
    pub fn copy(&self, from: &[u8], to: &mut [u8]) {
        const PIECE: usize = 128 << 10;
        assert_eq!(from.len(), to.len());
        let pieces: Vec<_> = from.chunks(PIECE).zip(to.chunks_mut(PIECE).map(Mutex::new)).collect();
        self.for_each(pieces.len(), &|number| {
            let (from, to) = &pieces[number];
            to.lock().unwrap_or_else(PoisonError::into_inner).copy_from_slice(from);
        });
    }

    /// Calls `task` once for each number below `count`. If the pool is in use, this thread does it all.
    ///
    /// A task that panics aborts the process, as the other threads still borrow from the caller.
    pub fn for_each(&self, count: usize, task: Task<'_>) {
        let (shared, threads) = (&*self.shared, self.threads());
        if count < 2 || threads < 2 || u32::try_from(count).is_err() || self.in_use.swap(true, Acquire) {
            return (0..count).for_each(task);
        }
        let mut workers = self.workers.lock().unwrap_or_else(PoisonError::into_inner);
        if workers.generation != generation() {
            let started = Workers { generation: generation(), threads: self.start_workers() };
            std::mem::forget(std::mem::replace(&mut *workers, started));
        }
        shared.task.0.store(std::ptr::from_ref(&task).cast_mut().cast(), Relaxed);
        shared.unfinished.0.store(count, Relaxed);
        for (index, run) in shared.runs.iter().enumerate().rev() {
            let boundary = |index: usize| (count * index).div_ceil(threads) as u64;
            run.0.bounds.store(boundary(index) | boundary(index + 1) << 32, SeqCst);
        }
        for (worker, run) in workers.threads.iter().zip(&shared.runs[1..]) {
            if run.0.is_parked.load(SeqCst) {
                worker.thread().unpark();
            }
        }
        drop(workers);
        shared.work(0);
        while !wait_briefly(|| shared.unfinished.0.load(Acquire) == 0) {}
        self.in_use.store(false, Release);
    }

    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        let start = |index| {
            let shared = self.shared.clone();
            thread::Builder::new().name("tilery-worker".into()).spawn(move || shared.serve(index)).ok()
        };
        // The run of a worker that could not start is taken by the others.
        (1..self.threads()).map_while(start).collect()
    }
}

impl Shared {
    fn serve(&self, index: usize) {
        let run = &self.runs[index].0;
        let is_wanted = || !run.is_empty() || self.is_closing.load(SeqCst);
        while !self.is_closing.load(SeqCst) {
            if !wait_briefly(is_wanted) {
                run.is_parked.store(true, SeqCst);
                if !is_wanted() {
                    thread::park();
                }
                run.is_parked.store(false, SeqCst);
            }
            self.work(index);
        }
    }

    /// `extern "C"` turns a panic into an abort.
    extern "C" fn work(&self, index: usize) {
        let mut finished = 0;
        for owner in (index..self.runs.len()).chain(0..index) {
            while let Some(number) = self.runs[owner].0.claim(owner == index) {
                // SAFETY: the caller of `for_each` set the pointer before it published the runs, and it
                // does not return until this thread has reported the task that it just claimed.
                let task = unsafe { *self.task.0.load(Relaxed).cast::<Task<'_>>() };
                task(number);
                finished += 1;
            }
        }
        if finished > 0 {
            self.unfinished.0.fetch_sub(finished, Release);
        }
    }
}

/// Spins and then yields until `is_ready`, and gives up after a while.
fn wait_briefly(is_ready: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if is_ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited < SPIN => {}
            waited if waited < YIELD => thread::yield_now(),
            _ => return false,
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, SeqCst);
        let workers = std::mem::take(self.workers.get_mut().unwrap_or_else(PoisonError::into_inner));
        if workers.generation != generation() {
            return std::mem::forget(workers);
        }
        for worker in workers.threads {
            worker.thread().unpark();
            worker.join().expect("workers abort rather than unwind");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_also_when_loops_nest() {
        let pool = ThreadPool::new(3);
        for count in 0..200 {
            let runs: Vec<AtomicUsize> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            pool.for_each(count, &|i| pool.for_each(2, &|_| _ = runs[i].fetch_add(1, Relaxed)));
            assert!(runs.iter().all(|runs| runs.load(Relaxed) == 2));
        }
    }
}
