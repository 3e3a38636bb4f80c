//! Packs the temporaries of a function into one allocation.

use rustc_hash::FxHashMap;
use tilery_dialects::{arith, memref};
use tilery_ir::{Attr, Block, Builder, Ir, Op, Type, Value};

/// A cache line, and the widest vector.
const ALIGNMENT: usize = 64;

/// In each function, turns the buffers of static size that its entry block both allocates and frees into views of
/// one allocation. Buffers that are not alive together share space. Returns the replaced ops, with their offsets.
pub fn plan_memory(ir: &mut Ir, root: Op) -> Vec<(Op, usize)> {
    let entries: Vec<Block> =
        super::functions(ir, root).into_iter().filter_map(|function| function.entry(ir)).collect();
    entries.into_iter().flat_map(|entry| plan_block(ir, entry)).collect()
}

fn plan_block(ir: &mut Ir, block: Block) -> Vec<(Op, usize)> {
    let (mut arena, mut live) = (Arena::default(), FxHashMap::<Value, (usize, usize)>::default());
    let (mut allocs, mut frees) = (Vec::new(), Vec::new());
    for op in ir.ops(block) {
        if let Some(size) = ir.get(op).and_then(|alloc| planned_size(ir, alloc, block)) {
            let offset = arena.take(size);
            live.insert(ir.result(op), (offset, size));
            allocs.push((op, offset));
        } else if let Some((offset, size)) =
            ir.get::<memref::Dealloc>(op).and_then(|free| live.remove(&free.memref(ir)))
        {
            arena.give_back(offset, size);
            frees.push(op);
        }
    }
    let (&[(first, _), _, ..], Some(&last), Ok(size)) = (&allocs[..], frees.last(), i64::try_from(arena.size)) else {
        return Vec::new();
    };
    let state = memref::Alloc::on(&[], &[]).attr("alignment", Attr::i64(ALIGNMENT as i64));
    let whole = Builder::before(ir, first).value(state.result(Type::memref(&[size], Type::I8)));
    ir.remark(ir.defining_op(whole).expect("a result has an op"), "it is the arena of the planned buffers", None, None);
    Builder::before(ir, last).create(memref::Dealloc::on(whole));
    frees.into_iter().for_each(|free| ir.erase_op(free));
    for &(alloc, offset) in &allocs {
        let mut b = Builder::before(ir, alloc);
        let shift = arith::index_constant(&mut b, offset as i64);
        b.replace_with(alloc, memref::View::on(whole, shift, &[]));
    }
    allocs
}

/// The bytes that an allocation takes in the arena, if it can go there.
fn planned_size(ir: &Ir, alloc: memref::Alloc, block: Block) -> Option<usize> {
    /// Far beyond any memory, and small enough that sums cannot overflow.
    const MOST_BYTES: usize = 1 << 40;
    let ty = ir.type_of(alloc.result(ir));
    let mut frees = ir.users(alloc.result(ir)).filter(|&user| ir.is(user, &memref::Dealloc));
    let is_freed_once = frees.next().is_some_and(|free| ir.parent_block(free) == Some(block)) && frees.next().is_none();
    let is_plain = ty.has_identity_layout() && ty.memory_space().is_none();
    let fits = is_freed_once && is_plain && alloc.alignment(ir).is_none_or(|bytes| bytes.int() <= ALIGNMENT as i64);
    let bytes = ty.element_count()?.checked_mul(ty.element().byte_size()?)?;
    (fits && bytes <= MOST_BYTES).then(|| bytes.max(1).next_multiple_of(ALIGNMENT))
}

#[derive(Default)]
struct Arena {
    size: usize,
    /// The free ranges, none next to another, with the most recently freed last: it is likeliest to be in cache.
    gaps: Vec<std::ops::Range<usize>>,
}

impl Arena {
    fn take(&mut self, size: usize) -> usize {
        let fitting = self.gaps.iter().rposition(|gap| gap.len() >= size);
        let Some(index) = fitting.or_else(|| self.gaps.iter().position(|gap| gap.end == self.size)) else {
            self.size += size;
            return self.size - size;
        };
        let offset = self.gaps[index].start;
        self.gaps[index].start += size;
        self.size = self.size.max(offset + size);
        if self.gaps[index].is_empty() {
            self.gaps.remove(index);
        }
        offset
    }

    fn give_back(&mut self, offset: usize, size: usize) {
        let mut freed = offset..offset + size;
        self.gaps.retain(|gap| {
            let touches = gap.end == freed.start || gap.start == freed.end;
            if touches {
                freed = gap.start.min(freed.start)..gap.end.max(freed.end);
            }
            !touches
        });
        self.gaps.push(freed);
    }
}
