//! A standalone program's memory, all from `malloc`.
//!
//! A *session* is what one call owns: its scratch, the list of its live blocks, and one spare block. A call leaves
//! its session for the next one, so that repeated calls touch no new pages.

use std::mem::offset_of;

use tilery_runtime::{Context, SCRATCH_BYTES};

use super::glue::{CFunction, Glue, Operand, Word};
use super::threads::YIELD;
use super::{Data, Runtime};
use crate::emitter::CType::{Int, Pointer};
use crate::emitter::{Foreign, Primitive};

const MALLOC: CFunction<1> = CFunction("malloc", [Int(64)], Some(Pointer));
const FREE: CFunction<1> = CFunction("free", [Pointer], None);
const MADVISE: CFunction<3> = CFunction("madvise", [Pointer, Int(64), Int(32)], Some(Int(32)));
pub const MEMMOVE: CFunction<3> = CFunction("memmove", [Pointer, Pointer, Int(64)], Some(Pointer));

/// The fields of a session, which its scratch follows.
const LOCK: usize = 0;
const LIVE: usize = 8;
const SPARE: usize = 16;
/// The fields of a block, which its bytes follow.
const NEXT: usize = 0;
const CAPACITY: usize = 8;
/// Room for the fields, and for aligning what follows them.
const OVERHEAD: i64 = 128;

/// How deep calls may nest below the entry. Threads have 8 MB by default under glibc.
const STACK_BYTES: i64 = 1 << 20;
const IDLE_SESSION: &str = "tilery.idle_session";

/// The first aligned byte after the fields of a block or a session.
pub fn contents<E: Foreign>(block: Word<'_, E>) -> Word<'_, E> {
    (block + 32).aligned_up(64)
}

/// A session, or 0.
pub fn new_session<E: Foreign>(g: &Glue<E>) -> Word<'_, E> {
    let session = g.call_c(&MALLOC, [&(SCRATCH_BYTES as i64 + OVERHEAD)]);
    g.when(session.is_not(0), || [LOCK, LIVE, SPARE].into_iter().for_each(|field| session.set(field, 0)));
    session
}

/// A context in this frame, for the scratch of `own`.
pub fn new_context<'g, E: Foreign>(g: &'g Glue<E>, own: Word<'g, E>) -> Word<'g, E> {
    let context = g.local(size_of::<Context>());
    context.set(offset_of!(Context, table), g.symbol(super::TABLE));
    context.set(offset_of!(Context, stack_limit), context - STACK_BYTES);
    context.set(offset_of!(Context, scratch_end), contents(own) + SCRATCH_BYTES as i64);
    context.set(SESSION, own);
    context
}

/// The field of a context that names the session whose blocks it uses.
pub const SESSION: usize = offset_of!(Context, call);

/// The idle session or a new one, or else 0.
pub fn begin_call<E: Foreign>(g: &Glue<E>) -> Word<'_, E> {
    let session = g.variable(g.symbol(IDLE_SESSION).swap(0));
    g.when(session.at(0).is(0), || session.set(0, new_session(g)));
    session.at(0)
}

/// Frees what the call left allocated.
pub fn end_call<'g, E: Foreign>(g: &'g Glue<E>, session: Word<'g, E>) {
    g.repeat_while(|| session.at(LIVE).is_not(0), || retire(g, session, unlink(session.field(LIVE))));
    let other = g.symbol(IDLE_SESSION).swap(session);
    g.when(other.is_not(0), || {
        g.call_c(&FREE, [&other.at(SPARE)]);
        g.call_c(&FREE, [&other]);
    });
}

/// Takes the block that `address` lies in out of the session's list, and gives it, or else 0.
pub fn claim<'g, E: Foreign>(g: &'g Glue<E>, session: Word<'g, E>, address: Word<'g, E>) -> Word<'g, E> {
    g.symbol("tilery.claim").call([&session, &address, &0])
}

fn unlink<E: Foreign>(link: Word<'_, E>) -> Word<'_, E> {
    let block = link.at(0);
    link.set(0, block.at(NEXT));
    block
}

/// Keeps the larger of a block and the spare one, which is the arena in the end, and frees the other.
fn retire<'g, E: Foreign>(g: &'g Glue<E>, session: Word<'g, E>, block: Word<'g, E>) {
    let (spare, size) = (session.at(SPARE), g.variable(-1));
    g.when(spare.is_not(0), || size.set(0, spare.at(CAPACITY)));
    let is_larger = size.at(0).less(block.at(CAPACITY));
    session.set(SPARE, g.choose(is_larger, block, spare));
    g.call_c(&FREE, [&g.choose(is_larger, spare, block)]);
}

/// Only a hint, for the huge pages that lie wholly in a block. A kernel that strides through small ones waits for the
/// translation of its addresses.
fn ask_for_huge_pages<'g, E: Foreign>(g: &'g Glue<E>, block: Word<'g, E>, bytes: Word<'g, E>) {
    const HUGE_PAGE: i64 = 2 << 20;
    const MADV_HUGEPAGE: i64 = 14;
    let (start, end) = (block.aligned_up(HUGE_PAGE), (block + bytes + 1).aligned_up(HUGE_PAGE) - HUGE_PAGE);
    g.when(start.less(end), || _ = g.call_c(&MADVISE, [&start, &(end - start), &MADV_HUGEPAGE]));
}

/// Tasks may allocate too.
fn locked<'g, E: Foreign, R: Operand<E>>(g: &'g Glue<E>, session: Word<'g, E>, body: impl FnOnce() -> R) -> R {
    g.repeat_while(|| session.field(LOCK).swap(1).is_not(0), || _ = g.call_c(&YIELD, []));
    let result = body();
    session.field(LOCK).swap(0);
    result
}

impl<E: Foreign> Runtime<'_, E> {
    /// Defines what [`begin_call`] and [`claim`] use.
    pub(super) fn sessions(&mut self) {
        self.data(IDLE_SESSION.into(), Data::Zeros(8));
        self.define("tilery.claim", |g, [session, address, _]| {
            let link = g.variable(session.field(LIVE));
            g.repeat_while(
                || link.at(0).at(0).is_not(0),
                || {
                    let block = link.at(0).at(0);
                    g.return_if((address - contents(block)).below(block.at(CAPACITY) + 1), || unlink(link.at(0)));
                    link.set(0, block.field(NEXT));
                },
            );
            g.word(0)
        });
    }

    pub(super) fn allocate(&mut self) -> String {
        self.define("tilery.allocate", |g, [context, slots, _]| {
            let (session, bytes, found) = (context.at(SESSION), slots.at(0), g.variable(0));
            let block = locked(g, session, || {
                let spare = session.at(SPARE);
                g.when(spare.is_not(0), || {
                    g.when((spare.at(CAPACITY) - bytes).below(bytes / 4 + 1), || {
                        found.set(0, spare);
                        session.set(SPARE, 0);
                    });
                });
                g.when(found.at(0).is(0), || {
                    found.set(0, g.call_c(&MALLOC, [&(bytes.apply(Primitive::SmallerUnsigned, 1 << 62) + OVERHEAD)]));
                    g.when(found.at(0).is_not(0), || {
                        found.at(0).set(CAPACITY, bytes);
                        ask_for_huge_pages(g, found.at(0), bytes);
                    });
                });
                let block = found.at(0);
                g.when(block.is_not(0), || {
                    block.set(NEXT, session.at(LIVE));
                    session.set(LIVE, block);
                });
                block
            });
            slots.set(0, contents(block));
            g.choose(block.is(0), 1, 0)
        })
    }

    pub(super) fn free(&mut self) -> String {
        self.define("tilery.free", |g, [context, slots, _]| {
            let session = context.at(SESSION);
            locked(g, session, || {
                let block = claim(g, session, slots.at(0));
                g.when(block.is_not(0), || retire(g, session, block));
                g.choose(contents(block).is(slots.at(0)), 0, 1)
            })
        })
    }

    pub(super) fn copy(&mut self) -> String {
        self.define("tilery.copy", |g, [_, slots, _]| {
            g.call_c(&MEMMOVE, [&slots.at(8), &slots.at(0), &slots.at(16)]);
            g.word(0)
        })
    }
}
