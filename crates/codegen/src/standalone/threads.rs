//! A standalone program's threads, which share work by the rules of [`tilery_runtime::ThreadPool`].

use std::mem::offset_of;

use tilery_runtime::Context;

use super::glue::{CFunction, Glue, Word};
use super::memory::{self, MEMMOVE, SESSION};
use super::{Data, Runtime};
use crate::emitter::CType::{Int, Pointer};
use crate::emitter::{CSignature, Foreign, Primitive};

pub const YIELD: CFunction<0> = CFunction("sched_yield", [], Some(Int(32)));
const PROCESSORS: CFunction<0> = CFunction("get_nprocs", [], Some(Int(32)));
const CREATE: CFunction<4> = CFunction("pthread_create", [Pointer; 4], Some(Int(32)));
const SEMAPHORE: CFunction<3> = CFunction("sem_init", [Pointer, Int(32), Int(32)], Some(Int(32)));
const SLEEP: CFunction<1> = CFunction("sem_wait", [Pointer], Some(Int(32)));
const WAKE: CFunction<1> = CFunction("sem_post", [Pointer], Some(Int(32)));

const POOL: &str = "tilery.pool";
/// The fields of the pool. Those that different threads write are two cache lines apart.
const IN_USE: usize = 0;
const THREADS: usize = 128;
/// The slots of the loop that is running, and its caller's session.
const LOOP: usize = 256;
const CALLER: usize = 264;
/// The least task that failed in the high half, and its status in the low one.
const FAILURE: usize = 272;
const UNFINISHED: usize = 384;
const RUNS: i64 = 512;

/// The fields of a thread's run. `BOUNDS` has the first unclaimed task in the low half, and the end in the high one.
const BOUNDS: usize = 0;
const IS_PARKED: usize = 8;
const ALARM: usize = 128;
const RUN_BYTES: i64 = 256;

const LOW_HALF: i64 = 0xFFFF_FFFF;
/// Some tens of microseconds, and some milliseconds.
const SPINS: i64 = 20_000;
const YIELDS: i64 = 5_000;

fn run_of<'g, E: Foreign>(pool: Word<'g, E>, thread: Word<'g, E>) -> Word<'g, E> {
    pool + RUNS + thread * RUN_BYTES
}

fn unclaimed<E: Foreign>(bounds: Word<'_, E>) -> Word<'_, E> {
    (bounds >> 32) - (bounds & LOW_HALF)
}

/// Runs one task of the loop in `slots`, with its own copy of the arguments in the scratch.
fn run_task<'g, E: Foreign>(
    g: &'g Glue<E>,
    [context, slots, scratch]: [Word<'g, E>; 3],
    task: Word<'g, E>,
) -> Word<'g, E> {
    let bytes = slots.at(8) * 8;
    g.call_c(&MEMMOVE, [&scratch, &(slots + 16), &bytes]);
    scratch.set(0, task);
    slots.at(0).call([&context, &scratch, &(scratch + bytes.aligned_up(64))])
}

/// Lets `trips` grow by one, and gives up the processor once it is large.
fn pause<'g, E: Foreign>(g: &'g Glue<E>, trips: Word<'g, E>) {
    trips.set(0, trips.at(0) + 1);
    g.when(g.word(SPINS).less(trips.at(0)), || _ = g.call_c(&YIELD, []));
}

impl<E: Foreign> Runtime<'_, E> {
    /// Uses at most `most` threads.
    pub(super) fn parallel(&mut self, most: i64) -> String {
        self.data(POOL.into(), Data::Zeros((RUNS + most * RUN_BYTES) as usize));
        let (work, worker) = (self.work(), self.worker());
        let too_deep = self.failure("parallel loops are nested too deeply".into());
        self.define("tilery.parallel", |g, arguments @ [context, slots, scratch]| {
            let (pool, count) = (g.symbol(POOL), slots.at(16));
            let room = context.at(offset_of!(Context, scratch_end)) - scratch;
            g.return_if(room.less(slots.at(8) * 8 + 64), || too_deep);
            let is_alone = g.variable(1);
            if most > 1 {
                g.when((count - 2).below(i32::MAX as i64), || is_alone.set(0, pool.field(IN_USE).swap(1)));
            }
            g.return_if(is_alone.at(0).is_not(0), || {
                g.count(0, count, |task| {
                    let status = run_task(g, arguments, task);
                    g.return_if(status.is_not(0), || status);
                });
                0
            });
            g.when(pool.at(THREADS).is(0), || {
                let threads = g.call_c(&PROCESSORS, []).apply(Primitive::Smaller, most).apply(Primitive::Larger, 1);
                pool.set(THREADS, threads);
                // The run of a worker that could not start is taken by the others.
                g.count(1, threads, |thread| {
                    g.call_c(&SEMAPHORE, [&run_of(pool, thread).field(ALARM), &0, &0]);
                    g.call_c(&CREATE, [&g.local(8), &0, &g.symbol(&worker), &thread]);
                });
            });
            let threads = pool.at(THREADS);
            pool.set(LOOP, slots);
            pool.set(CALLER, context.at(SESSION));
            pool.set(FAILURE, -1 << 32);
            pool.set(UNFINISHED, count);
            g.count(0, threads, |number| {
                let (thread, boundary) = (threads - 1 - number, |thread| (count * thread + threads - 1) / threads);
                let run = run_of(pool, thread);
                run.field(BOUNDS).swap(boundary(thread) | boundary(thread + 1) << 32);
                g.when(run.field(IS_PARKED).load_shared().is_not(0), || {
                    g.when(run.field(IS_PARKED).swap(0).is_not(0), || _ = g.call_c(&WAKE, [&run.field(ALARM)]));
                });
            });
            g.symbol(&work).call([&context, &0, &scratch]);
            let trips = g.variable(0);
            g.repeat_while(|| pool.field(UNFINISHED).load_shared().is_not(0), || pause(g, trips));
            let status = pool.at(FAILURE) & LOW_HALF;
            pool.field(IN_USE).swap(0);
            status
        })
    }

    /// Takes tasks from the front of a thread's own run, and then from the back of the others'.
    fn work(&mut self) -> String {
        self.define("tilery.work", |g, [context, thread, scratch]| {
            let (pool, finished) = (g.symbol(POOL), g.variable(0));
            let (threads, failure) = (pool.at(THREADS), pool.field(FAILURE));
            g.count(0, threads, |distance| {
                let (place, seen) = (run_of(pool, (thread + distance) % threads).field(BOUNDS), g.variable(0));
                let has_tasks = || {
                    seen.set(0, place.load_shared());
                    unclaimed(seen.at(0)).is_not(0)
                };
                g.repeat_while(has_tasks, || {
                    let (bounds, is_own) = (seen.at(0), distance.is(0));
                    g.when(place.compare_and_swap(bounds, bounds + g.choose(is_own, 1, -1 << 32)).is(bounds), || {
                        let task = g.choose(is_own, bounds & LOW_HALF, (bounds >> 32) - 1);
                        g.when(task.below(failure.load_shared() >> 32), || {
                            context.set(SESSION, pool.at(CALLER));
                            let status = run_task(g, [context, pool.at(LOOP), scratch], task);
                            g.when(status.is_not(0), || {
                                let (own, least) = (task << 32 | status, g.variable(failure.load_shared()));
                                let lower = || least.set(0, failure.compare_and_swap(least.at(0), own));
                                g.repeat_while(|| own.below(least.at(0)), lower);
                            });
                        });
                        finished.set(0, finished.at(0) + 1);
                    });
                });
            });
            g.when(finished.at(0).is_not(0), || _ = pool.field(UNFINISHED).fetch_add(finished.at(0) * -1));
            g.word(0)
        })
    }

    /// Spins, then yields, then parks.
    fn worker(&mut self) -> String {
        let (name, signature) = ("tilery.worker", CSignature { parameters: &[Pointer], result: Some(Pointer) });
        self.define_for_c(name, signature, false, |g, arguments| {
            let (thread, own) = (arguments[0], memory::new_session(g));
            g.return_if(own.is(0), || 0);
            let (context, run) = (memory::new_context(g, own), run_of(g.symbol(POOL), thread));
            let is_idle = || unclaimed(run.field(BOUNDS).load_shared()).is(0);
            g.forever(|| {
                let trips = g.variable(0);
                g.repeat_while(is_idle, || {
                    pause(g, trips);
                    g.when(trips.at(0).is(SPINS + YIELDS), || {
                        run.field(IS_PARKED).swap(1);
                        g.when(is_idle(), || _ = g.call_c(&SLEEP, [&run.field(ALARM)]));
                        run.field(IS_PARKED).swap(0);
                        trips.set(0, 0);
                    });
                });
                g.symbol("tilery.work").call([&context, &thread, &memory::contents(own)]);
            });
            Some(g.word(0))
        });
        name.into()
    }
}
