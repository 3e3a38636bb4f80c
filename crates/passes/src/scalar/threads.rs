//! Shares the parallel loops that a program spells out between threads.

use tilery_dialects::func::{self, Func};
use tilery_dialects::{arith, cf, indices, memref, rt, scf};
use tilery_ir::{Attr, Builder, Effect, IndexExpr, Ir, Mapping, Op, Position, Symbols, Type, Value};

use super::lower_control::forall_to_parallel;

/// Handing out a loop costs about as much as a few thousand ops.
const LEAST_OPS: u64 = 20_000;
/// What a loop of unknown length is taken to run, and what a kernel is taken to hold.
const LIKELY_TRIPS: u64 = 256;

/// Makes each outermost `scf.forall` or `scf.parallel` on buffers a function that `rt.parallel` calls up to `tasks`
/// times. A loop stays if it is short, reduces, or does something whose order can be seen.
pub fn share_parallel_loops(ir: &mut Ir, root: Op, tasks: i64) {
    let mut symbols = Symbols::of(ir, ir.symbol_table(root));
    for op in ir.descendants(root) {
        let is_parallel = !ir.is_erased(op) && (ir.is(op, &scf::Parallel) || ir.is(op, &scf::Forall));
        if !is_parallel
            || !ir.results(op).is_empty()
            || ir.any_op(op, &mut |inner| is_ordered(ir, inner))
            || work(ir, op) < LEAST_OPS
        {
            continue;
        }
        let (next, block) = (ir.next_op(op), ir.parent_block(op));
        if let Some(forall) = ir.get::<scf::Forall>(op).filter(|forall| forall.rank(ir) > 0) {
            forall_to_parallel(&mut Builder::before(ir, op), forall).expect("a loop without results has no outputs");
        }
        let looped = next.map_or(block.and_then(|block| ir.last_op(block)), |next| ir.previous_op(next));
        if let Some(looped) = looped.and_then(|looped| ir.get::<scf::Parallel>(looped)) {
            outline(ir, looped, tasks, &mut symbols);
        }
    }
}

fn is_ordered(ir: &Ir, op: Op) -> bool {
    let is_exempt = ir.is(op, &cf::Assert) || ir.is(op, &rt::Parallel);
    let is_atomic = ir.is(op, &memref::AtomicRmw) || ir.is(op, &memref::GenericAtomicRmw);
    is_atomic || (!is_exempt && ir.own_effects(op).any(|effect| matches!(effect, Effect::Observable | Effect::Unknown)))
}

fn trips(lower: &IndexExpr, upper: &IndexExpr, step: &IndexExpr) -> u64 {
    let count = (upper.clone() - lower).ceil_div(step).as_constant();
    count.map_or(LIKELY_TRIPS, |count| count.max(0) as u64)
}

fn bounds(ir: &Ir, op: Op) -> [Vec<IndexExpr>; 3] {
    match ir.get::<scf::Forall>(op) {
        Some(forall) => forall.bounds(ir),
        None if ir.is(op, &scf::Parallel) || ir.is(op, &scf::For) => {
            [0, 1, 2].map(|group| indices::of_all(ir, ir.operand_group(op, group)))
        }
        None => Default::default(),
    }
}

/// About how many ops run.
fn work(ir: &Ir, op: Op) -> u64 {
    let [lower, upper, steps] = bounds(ir, op);
    let inner = ir
        .children(op)
        .map(|child| work(ir, child))
        .fold(if ir.is(op, &rt::Parallel) { LIKELY_TRIPS * LIKELY_TRIPS } else { 1 }, u64::saturating_add);
    (0..lower.len()).map(|d| trips(&lower[d], &upper[d], &steps[d])).fold(inner, u64::saturating_mul)
}

fn outline(ir: &mut Ir, looped: scf::Parallel, most_tasks: i64, symbols: &mut Symbols) {
    let [lower, upper, steps] = bounds(ir, looped.op);
    let count = |d: usize| trips(&lower[d], &upper[d], &steps[d]).min(most_tasks as u64);
    let has_step = |d: &usize| steps[*d].as_constant() > Some(0);
    let Some(d) = (0..lower.len()).rev().filter(has_step).max_by_key(|&d| count(d)).filter(|&d| count(d) > 1) else {
        return;
    };
    let (tasks, table) = (count(d) as i64, ir.symbol_table(looped.op));
    let mut outside: Vec<Value> = ir.operands(looped).to_vec();
    outside.extend(ir.captures(looped.op));
    let mut seen = rustc_hash::FxHashSet::default();
    outside.retain(|&value| seen.insert(value));
    let (constants, passed): (Vec<Value>, Vec<Value>) =
        outside.into_iter().partition(|&value| ir.constant(value).is_some());

    let (inputs, home, loc) = ([vec![Type::INDEX], ir.types_of(&passed)].concat(), ir.body(table), ir.loc(looped));
    let mut b = Builder::new(ir, Position::End(home), loc);
    let task = Func::build(&mut b, "task", &inputs, &[]);
    b.set_attr(task, "sym_visibility", Attr::string("private"));
    let (name, entry, mut mapping) = (symbols.insert(&mut b, task.op), b.body(task), Mapping::default());
    let arguments = b.arguments(entry).to_vec();
    b.position = Position::End(entry);
    mapping.insert_all(&passed, &arguments[1..]);
    for producer in constants.iter().filter_map(|&constant| b.defining_op(constant)).collect::<Vec<Op>>() {
        b.clone_op(producer, &mut mapping);
    }
    let [first, end] = [0, 1].map(|group| indices::shallow(&b, mapping.apply(b.operand_group(looped.op, group)[d])));
    let share = (end.clone().maximum(&first) - &first).ceil_div(steps[d].clone() * tasks) * &steps[d];
    let start = first + share.clone() * IndexExpr::var(arguments[0]);
    let own = [indices::build(&mut b, &start), indices::build(&mut b, &(start + share).minimum(end))];
    let copy = b.clone_op(looped.op, &mut mapping);
    b.set_operand(copy, d, own[0]);
    b.set_operand(copy, lower.len() + d, own[1]);
    b.create(func::Return::on(&[]));

    let mut b = Builder::before(ir, looped);
    let tasks = arith::index_constant(&mut b, tasks);
    rt::Parallel::build(&mut b, &name, tasks, &passed);
    b.erase(looped);
}
