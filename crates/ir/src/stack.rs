//! Room for recursion. Everything that walks regions recurses, up to the nesting limit.

/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs `work` on a thread whose stack holds the deepest module that the parser accepts.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("the system can start a thread").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
