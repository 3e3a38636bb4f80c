//! What the scheduler knows about the processor.

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The 32-bit lanes of a vector register. Every vector has this many, whatever its element type.
    pub lanes: i64,
    pub vector_registers: i64,
    pub has_fma: bool,
    /// Whether `rt.scale` and `rt.dot_bytes` are one instruction each.
    pub has_scale: bool,
    pub has_byte_dot: bool,
    /// Whether `maximumf` takes more instructions than `minimumf` and a negation.
    pub has_slow_maximum: bool,
    /// The bytes of one core's caches.
    pub l1: i64,
    pub l2: i64,
    /// No task takes fewer cycles than this, unless it is the only one.
    pub smallest_task: i64,
    /// How many multiply-adds with a weight take as long as fetching it from memory.
    pub balance: i64,
    /// Only decides how work is cut into tasks, and never the order of a sum.
    pub threads: i64,
}

impl Machine {
    /// A processor with caches that any current core has at least.
    pub fn new(lanes: usize, vector_registers: usize, has_fma: bool, threads: usize) -> Machine {
        let (lanes, vector_registers, threads) = (lanes as i64, vector_registers as i64, threads as i64);
        // Handing out a loop takes half a microsecond on Zen 5, and up to three times that between chiplets.
        Machine {
            lanes,
            vector_registers,
            has_fma,
            has_scale: false,
            has_byte_dot: false,
            has_slow_maximum: false,
            l1: 32 << 10,
            l2: 512 << 10,
            smallest_task: 6_000,
            balance: 36,
            threads,
        }
    }

    /// How many tasks to cut large work into: enough for a thread that falls behind to be helped by the others.
    pub fn tasks(&self) -> i64 {
        if self.threads == 1 { 1 } else { 8 * self.threads }
    }

    /// Takes the cache sizes from the host, where it tells them.
    pub fn with_host_caches(self) -> Machine {
        let size = |index: u32| {
            let text = std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
            text.trim()
                .strip_suffix('K')?
                .parse::<i64>()
                .ok()
                .filter(|&kilobytes| kilobytes >= 16)
                .map(|kilobytes| kilobytes << 10)
        };
        Machine { l1: size(0).unwrap_or(self.l1), l2: size(2).unwrap_or(self.l2), ..self }
    }
}
