//! What compiled code needs while it runs: threads, memory, and the convention by which it is called.

mod context;
mod memory;
mod threads;

pub use context::{Call, Context, Function, SCRATCH_BYTES, STOPPED, Status, Timing, services};
pub use memory::{Allocator, Buffer};
pub use threads::ThreadPool;
