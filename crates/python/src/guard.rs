//! Runs native work without the GIL, so that signals still stop it and a fork never catches it half way.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock, RwLockWriteGuard};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

/// Work reads, and a fork writes: a lock that some thread held would stay locked in the child.
static WORK: RwLock<()> = RwLock::new(());

thread_local! {
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
    static FORK: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
}

pub fn detached<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    struct Working;
    impl Drop for Working {
        fn drop(&mut self) {
            IS_WORKING.set(false);
        }
    }
    if IS_WORKING.replace(true) {
        return Err(PyRuntimeError::new_err("a signal handler cannot use tilery while it interrupts tilery"));
    }
    let _working = Working;
    Ok(py.detach(|| {
        let _no_fork = WORK.read().unwrap_or_else(PoisonError::into_inner);
        work()
    }))
}

/// Waits for the work of other threads to end, and lets none start until [`after_fork`].
#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    if !IS_WORKING.get() {
        py.detach(|| FORK.set(Some(WORK.write().unwrap_or_else(PoisonError::into_inner))));
    }
}

#[pyfunction]
pub fn after_fork() {
    FORK.take();
}

/// Lets Python's signal handlers run now and then during a call, and keeps what they raise.
#[derive(Default)]
pub struct Signals {
    /// When they are next to run, in milliseconds; 0 until the first question.
    due: AtomicU64,
    has_raised: AtomicBool,
    raised: Mutex<Option<PyErr>>,
}

impl Signals {
    /// Soon enough for a person, and rare enough that waiting for the GIL costs little.
    const INTERVAL_MS: u64 = 50;

    pub fn should_stop(&self) -> bool {
        // Only the calling thread can run handlers. The workers follow it.
        if IS_WORKING.get() && !self.has_raised.load(Relaxed) {
            let (now, due) = (milliseconds(), self.due.load(Relaxed));
            if now >= due {
                self.due.store(now + Self::INTERVAL_MS, Relaxed);
                if let Some(error) =
                    (due != 0).then(|| Python::try_attach(|py| py.check_signals().err())).flatten().flatten()
                {
                    *self.raised.lock().unwrap_or_else(PoisonError::into_inner) = Some(error);
                    self.has_raised.store(true, Relaxed);
                }
            }
        }
        self.has_raised.load(Relaxed)
    }

    pub fn finish(self) -> PyResult<()> {
        self.raised.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }
}

/// Loops ask very often, and this clock takes a fraction of the time of the exact one.
#[cfg(target_os = "linux")]
fn milliseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a local.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

#[cfg(not(target_os = "linux"))]
fn milliseconds() -> u64 {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed().as_millis() as u64
}
