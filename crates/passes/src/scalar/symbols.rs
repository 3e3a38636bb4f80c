//! Inlining calls, and dropping the symbols that nothing uses.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::func::{Call, Func, Return};
use tilery_dialects::{affine, memref, scf};
use tilery_ir::{Attr, Builder, Ir, Mapping, Op, Symbols, Traits};

/// A function with more ops than this is inlined only where it has one caller, so that chains of
/// calls cannot make the module grow exponentially.
const MOST_COPIED_OPS: usize = 2_000;

/// Replaces calls by the bodies of their callees, except those of recursive functions.
pub fn inline(ir: &mut Ir, root: Op) {
    let mut tables = FxHashMap::default();
    let mut calls = FxHashMap::<Op, Vec<(Call, Op)>>::default();
    let mut call_counts = FxHashMap::<Op, usize>::default();
    let functions: Vec<Op> = ir.get::<Func>(root).into_iter().chain(ir.find_all(root)).map(|func| func.op).collect();
    for &caller in &functions {
        for call in ir.find_all::<Call>(caller) {
            let table = ir.symbol_table(call.op);
            let Some(callee) = call.target(ir, tables.entry(table).or_insert_with(|| Symbols::of(ir, table))) else {
                continue;
            };
            calls.entry(caller).or_default().push((call, callee.op));
            *call_counts.entry(callee.op).or_default() += 1;
        }
    }
    let (order, recursive) = callees_first(&functions, &calls);
    let mut bodies = FxHashMap::default();
    for &(call, callee) in order.iter().filter_map(|caller| calls.get(caller)).flatten() {
        let callee = Func { op: callee };
        let is_barred = recursive.contains(&callee.op) || call.no_inline(ir).or(callee.no_inline(ir)).is_some();
        if is_barred || callee.entry(ir).is_none() {
            continue;
        }
        let (size, needs_own_scope) = *bodies.entry(callee.op).or_insert_with(|| survey(ir, callee));
        let is_at_top = ir.parent_op(call).and_then(|op| ir.get::<Func>(op)?.entry(ir)) == ir.parent_block(call);
        if (size <= MOST_COPIED_OPS || call_counts[&callee.op] == 1) && (is_at_top || !needs_own_scope) {
            inline_call(ir, call, callee);
        }
    }
}

/// The number of ops in a function, and whether any would change its meaning inside a loop: stack
/// buffers would pile up, and affine ops would lose their symbols.
fn survey(ir: &Ir, func: Func) -> (usize, bool) {
    let ops = ir.descendants(func.op);
    (ops.len(), ops.iter().any(|&op| ir.is(op, &memref::Alloca) || affine::restricts_operands(ir.def(op))))
}

/// The functions, each after those that it calls, and a set that holds one of every cycle of calls.
fn callees_first(functions: &[Op], calls: &FxHashMap<Op, Vec<(Call, Op)>>) -> (Vec<Op>, FxHashSet<Op>) {
    let (mut order, mut recursive) = (Vec::new(), FxHashSet::default());
    let mut is_open = FxHashMap::default();
    let mut stack: Vec<(Op, bool)> = functions.iter().rev().map(|&func| (func, false)).collect();
    while let Some((func, is_leaving)) = stack.pop() {
        match is_open.get(&func) {
            _ if is_leaving => {
                is_open.insert(func, false);
                order.push(func);
            }
            Some(true) => drop(recursive.insert(func)),
            Some(false) => {}
            None => {
                is_open.insert(func, true);
                stack.push((func, true));
                stack.extend(calls.get(&func).into_iter().flatten().map(|&(_, callee)| (callee, false)));
            }
        }
    }
    (order, recursive)
}

fn inline_call(ir: &mut Ir, call: Call, callee: Func) {
    let (arguments, body) = (call.arguments(ir).to_vec(), callee.body(ir));
    let mut b = Builder::before(ir, call);
    if let [block] = *b.blocks(body)
        && b.is(b.terminator(block), &Return)
    {
        let results = b.clone_body(block, &arguments, &mut Mapping::default());
        b.replace(call, &results);
        return;
    }
    let region = b.clone_region(body, &mut Mapping::default());
    let blocks = b.blocks(region).to_vec();
    for (index, &argument) in arguments.iter().enumerate().rev() {
        let parameter = b.arguments(blocks[0])[index];
        b.replace_uses(parameter, argument);
        b.remove_argument(blocks[0], index);
    }
    for block in blocks {
        if let Some(exit) = b.get::<Return>(b.terminator(block)) {
            let state = scf::Yield::on(exit.values(&b));
            Builder::before(&mut b, exit).replace_with(exit, state);
        }
    }
    b.replace_with(call, scf::ExecuteRegion::on().region(region));
}

/// Erases the private symbols that no other op needs.
pub fn symbol_dce(ir: &mut Ir, root: Op) {
    let (mut unused, mut needed) = (FxHashMap::<&str, Vec<Op>>::default(), vec![root]);
    while let Some(table) = needed.pop() {
        for op in ir.children(table) {
            match ir.symbol_name(op) {
                Some(name) if !ir.is_public(op) && ir.results(op).is_empty() => {
                    unused.entry(name).or_default().push(op)
                }
                _ if ir.def(op).has(Traits::SYMBOL_TABLE) => needed.push(op),
                _ => {}
            }
        }
    }
    // A name keeps every symbol that has it, in whichever table.
    let candidates: FxHashSet<Op> = unused.values().flatten().copied().collect();
    needed.push(root);
    while let Some(op) = needed.pop() {
        for (_, attr) in ir.attrs(op).iter() {
            for_each_reference(attr, &mut |name| needed.extend(unused.remove(name).into_iter().flatten()));
        }
        needed.extend(ir.children(op).filter(|child| !candidates.contains(child)));
    }
    let mut unused: Vec<Op> = unused.into_values().flatten().collect();
    unused.sort();
    unused.into_iter().for_each(|op| ir.erase_op(op));
}

fn for_each_reference(attr: &Attr, visit: &mut impl FnMut(&str)) {
    match attr {
        Attr::Symbol(path) => path.iter().for_each(|name| visit(name)),
        Attr::Array(items) => items.iter().for_each(|item| for_each_reference(item, visit)),
        Attr::Dict(entries) => entries.iter().for_each(|(_, item)| for_each_reference(item, visit)),
        _ => {}
    }
}
