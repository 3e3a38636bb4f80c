//! Runs a kernel for each thread of a grid.
//!
//! Blocks run one after another. In a block, each thread runs until it must meet others, as at a barrier. It is then
//! put aside with its values and its place, and goes on once all whom it waits for are there.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tilery_dialects::gpu::{self, Reduction, ShuffleMode};
use tilery_dialects::scf;
use tilery_ir::{Block, Op, Symbols, Traits, Type, Value};

use super::gpu::{apply, token};
use crate::{Datum, Fault, Machine, Origin, Run, for_each_index};

pub(super) const SUBGROUP_SIZE: i64 = 32;
/// As on every current GPU.
const MOST_THREADS: i64 = 1024;

#[derive(Clone)]
pub(crate) struct Thread {
    pub block_id: [i64; 3],
    pub thread_id: [i64; 3],
    pub grid: [i64; 3],
    pub block: [i64; 3],
    pub shared_bytes: Datum,
}

impl Thread {
    pub fn number(&self) -> i64 {
        (self.thread_id[2] * self.block[1] + self.thread_id[1]) * self.block[0] + self.thread_id[0]
    }
}

struct Kernel {
    op: Op,
    /// The ops at which threads meet, and the ops around those.
    meetings: FxHashSet<Op>,
    /// What each thread has for itself, if there are any meetings.
    values: Vec<Value>,
}

/// A thread that has been put aside.
struct Waiting {
    thread: Arc<Thread>,
    values: Vec<Option<Datum>>,
    /// Where it waits. `None` once it has ended.
    at: Option<Op>,
}

pub(super) fn launch(m: &mut Machine<'_>, launch: Op) -> Run<Vec<Datum>> {
    let ir = m.ir;
    if m.thread.is_some() {
        return Err("is inside a kernel".into());
    }
    let sizes = m.indices(&gpu::launch_sizes(ir, launch))?;
    let [grid, block] = [0, 3].map(|first| [0, 1, 2].map(|d| sizes[first + d]));
    if sizes.iter().any(|&size| size < 0) || block.into_iter().fold(1, i64::saturating_mul) > MOST_THREADS {
        return Err(format!(
            "has a grid of {grid:?} and blocks of {block:?}, but a block has up to {MOST_THREADS} threads"
        )
        .into());
    }
    let call = ir.get::<gpu::LaunchFunc>(launch);
    let op =
        call.and_then(|call| call.target(ir, &Symbols::of(ir, ir.symbol_table(launch)))).map_or(launch, |func| func.op);
    let (kernel, passed) = (Kernel::of(m, op), call.map(|call| m.get_all(call.arguments(ir))));
    let bytes = ir.operands_named(launch, "shared_bytes").first().map_or(Ok(0), |&bytes| m.index(bytes))?;
    let (shared, private) = gpu::attributions(ir, op);
    for_each_index(&[grid[2], grid[1], grid[0]], |at| {
        let height = m.memory.stack_height();
        let shared_bytes: Datum = m.memory.allocate(Type::I8, &[bytes], Origin::Stack, ir.loc(op))?.into();
        let (shared, mut threads) = (buffers(m, shared, op)?, Vec::new());
        for_each_index(&[block[2], block[1], block[0]], |own| {
            let [block_id, thread_id] = [at, own].map(|at| [at[2], at[1], at[0]]);
            let positions = || [block_id, thread_id, grid, block].concat().into_iter().map(Datum::index).collect();
            let arguments =
                [passed.clone().unwrap_or_else(positions), shared.clone(), buffers(m, private, op)?].concat();
            let thread = Arc::new(Thread { block_id, thread_id, grid, block, shared_bytes: shared_bytes.clone() });
            let mut waiting = Waiting { thread, values: vec![None; kernel.values.len()], at: None };
            waiting.at = kernel.as_thread(m, &mut waiting, |m| {
                let first = enter(m, ir.body(op), arguments)?;
                kernel.run_from(m, first)
            })?;
            threads.push(waiting);
            Ok(())
        })?;
        kernel.finish(m, &mut threads)?;
        m.memory.unwind_stack(height);
        Ok(())
    })?;
    Ok(token())
}

fn buffers(m: &mut Machine<'_>, arguments: &[Value], op: Op) -> Run<Vec<Datum>> {
    let allocate = |&argument: &Value| {
        let ty =
            Some(m.ir.type_of(argument)).filter(|ty| ty.has_static_shape()).ok_or("has a buffer of dynamic size")?;
        Ok(m.memory.allocate_as(ty, ty.shape(), Origin::Stack, m.ir.loc(op))?.into())
    };
    arguments.iter().map(allocate).collect()
}

/// Returns the block's first op.
fn enter(m: &mut Machine<'_>, block: Block, arguments: Vec<Datum>) -> Run<Op> {
    m.count_step()?;
    m.set_all(m.ir.arguments(block), arguments);
    Ok(m.ir.first_op(block).expect("a block has a terminator"))
}

/// For an op at which threads meet, whether all of the block's do, and not only those of a subgroup.
fn meets_block(m: &Machine<'_>, op: Op) -> Option<bool> {
    match m.ir.name(op) {
        "gpu.barrier" | "gpu.all_reduce" => Some(true),
        "gpu.subgroup_reduce" | "gpu.shuffle" | "gpu.subgroup_mma_load_matrix" | "gpu.subgroup_mma_store_matrix" => {
            Some(false)
        }
        _ => None,
    }
}

impl Kernel {
    fn of(m: &Machine<'_>, op: Op) -> Kernel {
        let (ir, inner) = (m.ir, m.ir.descendants(op));
        let meetings: FxHashSet<Op> =
            inner.iter().filter(|&&own| meets_block(m, own).is_some()).flat_map(|&own| ir.ancestors(own)).collect();
        let arguments = ir.blocks(ir.regions(op)[0]).iter().flat_map(|&block| ir.arguments(block)).copied();
        let values = arguments.chain(inner.iter().flat_map(|&own| ir.values_defined_by(own)));
        Kernel { op, values: values.filter(|_| !meetings.is_empty()).collect(), meetings }
    }

    fn as_thread<T>(
        &self,
        m: &mut Machine<'_>,
        waiting: &mut Waiting,
        run: impl FnOnce(&mut Machine<'_>) -> Run<T>,
    ) -> Run<T> {
        m.thread = Some(waiting.thread.clone());
        m.exchange(&self.values, &mut waiting.values);
        let result = run(m);
        m.exchange(&self.values, &mut waiting.values);
        m.thread = None;
        result
    }

    /// Runs up to the next meeting, if there is one. A thread's place is just an op: its loops' state is in their
    /// arguments.
    fn run_from(&self, m: &mut Machine<'_>, mut op: Op) -> Run<Option<Op>> {
        while meets_block(m, op).is_none() {
            match self.step(m, op).map_err(|fault| fault.at(m.ir, op))? {
                Some(next) => op = next,
                None => return Ok(None),
            }
        }
        Ok(Some(op))
    }

    fn step(&self, m: &mut Machine<'_>, op: Op) -> Run<Option<Op>> {
        let ir = m.ir;
        let is_end = ir.def(op).has(Traits::TERMINATOR);
        if is_end && let Some(index) = super::successor(m, op)? {
            let arguments = m.get_all(&ir.operands(op)[ir.successor_operands(op, index)]);
            return enter(m, ir.successors(op)[index], arguments).map(Some);
        }
        let owner = if is_end { ir.parent_op(op).unwrap_or(self.op) } else { op };
        if owner == self.op {
            return Ok(None);
        }
        let mut data = if is_end { m.get_all(ir.operands(op)) } else { Vec::new() };
        let block = match ir.name(op) {
            _ if !self.meetings.contains(&owner) => return m.run_op(op).map(|()| ir.next_op(op)),
            _ if ir.is(owner, &scf::For) => {
                let looped = scf::For { op: owner };
                let number = |value| m.bits(value).map(|bits| looped.bound_value(ir, bits));
                let step =
                    Some(number(looped.step(ir))?).filter(|&step| step > 0).ok_or("has a step that is not positive")?;
                let index = if is_end {
                    number(looped.induction_var(ir))?.saturating_add(step)
                } else {
                    number(looped.lower_bound(ir))?
                };
                data = if is_end { data } else { m.get_all(looped.init_args(ir)) };
                let width = ir.type_of(looped.step(ir)).bits().unwrap_or(64);
                let goes_on = index < number(looped.upper_bound(ir))?;
                goes_on
                    .then(|| data.insert(0, Datum::bits(tilery_ir::attr::zero_extend(index, width))))
                    .map(|()| looped.body(ir))
            }
            "scf.if" if m.condition(ir.operands(op)[0])? => Some(scf::If { op }.then_block(ir)),
            "scf.if" => scf::If { op }.else_block(ir),
            "scf.execute_region" => Some(ir.body(op)),
            "scf.while" => {
                data = m.get_all(ir.operands(op));
                Some(ir.body(op))
            }
            "scf.condition" => {
                data.remove(0);
                m.condition(ir.operands(op)[0])?.then(|| scf::While { op: owner }.after_block(ir))
            }
            "scf.yield" => ir.is(owner, &scf::While).then(|| ir.body(owner)),
            _ => {
                return Err(
                    "holds an op at which threads meet, so it must be lowered to scf.for or scf.if first".into()
                );
            }
        };
        match block {
            Some(block) => enter(m, block, data).map(Some),
            None => {
                m.set_all(ir.results(owner), data);
                Ok(ir.next_op(owner))
            }
        }
    }

    /// Holds meetings until every thread has ended. Threads that have ended are not waited for.
    fn finish(&self, m: &mut Machine<'_>, threads: &mut [Waiting]) -> Run<()> {
        while let Some(op) = threads.iter().find_map(|waiting| waiting.at) {
            let within = |waiting: &Waiting| waiting.at.filter(|&at| meets_block(m, at) == Some(false));
            let is_shared = threads.iter().all(|waiting| waiting.at.is_none_or(|at| at == op));
            let mut subgroups = threads.chunks_mut(SUBGROUP_SIZE as usize);
            match subgroups.find_map(|lanes| Some((lanes.iter().find_map(within)?, lanes))) {
                Some((op, lanes)) => self.meet(m, op, lanes)?,
                None if is_shared => self.meet(m, op, threads)?,
                None => return Err(Fault::from(m.ir.error(op, "is not reached by all threads of the block"))),
            }
        }
        Ok(())
    }

    fn meet(&self, m: &mut Machine<'_>, op: Op, threads: &mut [Waiting]) -> Run<()> {
        let ir = m.ir;
        let is_access = ir.is(op, &gpu::LoadMatrix) || ir.is(op, &gpu::StoreMatrix);
        let mut offered: Vec<Option<Vec<Datum>>> = Vec::new();
        for waiting in threads.iter_mut() {
            let offer = |m: &mut Machine<'_>| {
                if is_access { m.run_op(op).map(|()| Vec::new()) } else { Ok(m.get_all(ir.operands(op))) }
            };
            offered.push(if waiting.at == Some(op) { Some(self.as_thread(m, waiting, offer)?) } else { None });
        }
        let total = ir
            .def(op)
            .declares_attr("op")
            .then(|| reduce(m, op, &offered))
            .transpose()
            .map_err(|fault| fault.at(ir, op))?;
        for (lane, waiting) in threads.iter_mut().enumerate().filter(|(_, waiting)| waiting.at == Some(op)) {
            waiting.at = self.as_thread(m, waiting, |m| {
                let shuffled = ir.get(op).map(|op| shuffle(m, op, lane as i64, &offered)).transpose();
                let results = shuffled.map_err(|fault| fault.at(ir, op))?.into_iter().flatten().chain(total.clone());
                m.set_all(ir.results(op), results);
                self.run_from(m, ir.next_op(op).expect("a meeting is no terminator"))
            })?;
        }
        Ok(())
    }
}

fn reduce(m: &mut Machine<'_>, op: Op, offered: &[Option<Vec<Datum>>]) -> Run<Datum> {
    let (ir, mut values) = (m.ir, offered.iter().flatten().map(|operands| operands[0].clone()));
    let (ty, first) = (ir.type_of(ir.result(op)), values.next().expect("a thread waits at the op"));
    values.try_fold(first, |total, value| match ir.attr(op, "op").and_then(|kind| Reduction::of(kind).op(ir, ty)) {
        Some(def) => apply(def, ty, &[total.scalar(), value.scalar()]).map(Datum::from),
        None => Ok(m.run_region(ir.regions(op)[0], vec![total, value])?.swap_remove(0)),
    })
}

fn shuffle(m: &Machine<'_>, op: gpu::Shuffle, lane: i64, offered: &[Option<Vec<Datum>>]) -> Run<[Datum; 2]> {
    let (offset, width) = (m.index(op.offset(m.ir))?, m.index(op.width(m.ir))?);
    let source = match ShuffleMode::of(op.mode(m.ir)) {
        ShuffleMode::Xor => lane ^ offset,
        ShuffleMode::Down => lane + offset,
        ShuffleMode::Up => lane - offset,
        ShuffleMode::Idx => offset,
    };
    let is_valid = (0..width).contains(&source);
    let value =
        offered.get(source as usize).and_then(Option::as_ref).filter(|_| is_valid).map(|operands| operands[0].clone());
    Ok([value.map_or_else(|| Datum::poison(m.ir.type_of(op.value(m.ir))), Ok)?, is_valid.into()])
}
