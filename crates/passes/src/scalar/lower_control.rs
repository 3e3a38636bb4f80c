//! Lowers control flow to the few forms that back ends take: `scf.for`, `if` and `while` with one
//! block, `cf.br`, `cf.cond_br` and direct calls.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::func::{self, Func};
use tilery_dialects::{builtin, cf, scf, ub};
use tilery_ir::{Attr, Block, Builder, DYNAMIC, Diagnostic, Ir, Op, Position, Region, Type, Value};

use super::to_branches::flatten_up_to_function;

/// `scf.forall` must have been bufferized. Parallel loops become sequential ones.
pub fn lower_control(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let (mut regions, mut has_function_values) = (Vec::new(), false);
    for op in ir.descendants(root) {
        if ir.is_erased(op) {
            continue;
        }
        let b = &mut Builder::before(ir, op);
        has_function_values |= b.is(op, &func::Constant) || b.is(op, &func::CallIndirect);
        regions.extend(b.get::<scf::ExecuteRegion>(op));
        if let Some(op) = b.get(op) {
            forall_to_for(b, op)?;
        } else if let Some(op) = b.get(op) {
            parallel_to_for(b, op);
        } else if let Some(op) = b.get(op) {
            switch_to_if(b, op);
        } else if let Some(op) = b.get(op) {
            switch_to_branches(b, op);
        } else if b.is(op, &ub::Unreachable) {
            trap(b, op);
        }
    }
    for op in regions.into_iter().rev() {
        if !ir.is_erased(op.op) && !inline_single_block(ir, op) {
            flatten_up_to_function(ir, op.op)?;
        }
    }
    if has_function_values {
        number_functions(ir, root);
    }
    Ok(())
}

/// Puts the ops of a block that does not branch before `position`, and returns what it yields.
pub fn inline_yielding(ir: &mut Ir, block: Block, arguments: &[Value], position: Position) -> Vec<Value> {
    let last = ir.terminator(block);
    ir.inline_block(block, arguments, position);
    let yielded = ir.operands(last).to_vec();
    ir.erase_op(last);
    yielded
}

/// Replaces `op` by one of its blocks.
pub fn replace_by_block(ir: &mut Ir, op: Op, block: Block, arguments: &[Value]) {
    let results = inline_yielding(ir, block, arguments, Position::Before(op));
    ir.replace_op(op, &results);
}

fn inline_single_block(ir: &mut Ir, op: scf::ExecuteRegion) -> bool {
    let block = ir.body(op);
    let is_plain = ir.blocks(op.region(ir)).len() == 1 && ir.is(ir.terminator(block), &scf::Yield);
    if is_plain {
        replace_by_block(ir, op.op, block, &[]);
    }
    is_plain
}

type Body<'f> = &'f mut dyn FnMut(&mut Builder<'_>, &[Value], &[Value]) -> Vec<Value>;

/// One loop for each lower bound, upper bound and step; `body` is given the indices and the carried values.
fn nest(
    b: &mut Builder<'_>,
    bounds: [&[Value]; 3],
    indices: &[Value],
    carried: &[Value],
    body: Body<'_>,
) -> Vec<Value> {
    let [Some(&lower), Some(&upper), Some(&step)] = bounds.map(|list| list.get(indices.len())) else {
        return body(b, indices, carried);
    };
    let inner =
        |b: &mut Builder<'_>, index, carried: &[Value]| nest(b, bounds, &[indices, &[index]].concat(), carried, body);
    scf::For::build(b, lower, upper, step, carried, inner).results(b).to_vec()
}

fn forall_bounds(b: &mut Builder<'_>, op: scf::Forall) -> Result<[Vec<Value>; 3], Diagnostic> {
    if !op.outputs(b).is_empty() {
        return Err(b.error(op, "has tensors as outputs; bufferize it first"));
    }
    let lists = op.mixed_bounds(b).map(|(entries, values)| (entries.to_vec(), values.to_vec()));
    Ok(lists.map(|(entries, values)| {
        let mut values = values.into_iter();
        let value = |entry| {
            (entry == DYNAMIC).then(|| values.next()).flatten().unwrap_or_else(|| arith::index_constant(b, entry))
        };
        entries.into_iter().map(value).collect()
    }))
}

pub(super) fn forall_to_for(b: &mut Builder<'_>, op: scf::Forall) -> Result<(), Diagnostic> {
    let ([lower, upper, steps], block) = (forall_bounds(b, op)?, op.body(b));
    nest(b, [&lower, &upper, &steps], &[], &[], &mut |b, indices, _| {
        let position = b.position;
        inline_yielding(b, block, indices, position)
    });
    b.erase(op);
    Ok(())
}

pub(super) fn forall_to_parallel(b: &mut Builder<'_>, op: scf::Forall) -> Result<(), Diagnostic> {
    if op.rank(b) == 0 {
        return forall_to_for(b, op);
    }
    let ([lower, upper, steps], block) = (forall_bounds(b, op)?, op.body(b));
    scf::Parallel::build(b, &lower, &upper, &steps, |b, indices| {
        let position = b.position;
        inline_yielding(b, block, indices, position);
    });
    b.erase(op);
    Ok(())
}

pub(crate) fn parallel_to_for(b: &mut Builder<'_>, op: scf::Parallel) {
    let [lower, upper, steps, inits] = [0, 1, 2, 3].map(|group| b.operand_group(op.op, group).to_vec());
    let (block, reduce) = (b.body(op), op.reduce(b));
    let results = nest(b, [&lower, &upper, &steps], &[], &inits, &mut |b, indices, totals| {
        let position = b.position;
        b.inline_block(block, indices, position);
        let combine = |(index, &total): (usize, &Value)| {
            let (block, value) = (b.blocks(reduce.reductions(b)[index])[0], reduce.values(b)[index]);
            inline_yielding(b, block, &[total, value], position)[0]
        };
        let totals = totals.iter().enumerate().map(combine).collect();
        b.erase_op(reduce);
        totals
    });
    b.replace(op, &results);
}

/// Bisects the cases, so that the nesting stays shallow.
pub(super) fn switch_to_if(b: &mut Builder<'_>, op: scf::IndexSwitch) {
    let (arg, types) = (op.arg(b), b.types_of(op.results(b)));
    let mut cases: Vec<(i64, Region)> =
        op.cases(b).ints().iter().copied().zip(op.case_regions(b).iter().copied()).collect();
    cases.sort();
    let mut is_listed = arith::bool_constant(b, false);
    for &(case, _) in &cases {
        let case = arith::index_constant(b, case);
        let is_this = arith::cmpi(b, IntPredicate::Eq, arg, case);
        is_listed = arith::binary(b, &arith::OrI, is_listed, is_this);
    }
    let run = |b: &mut Builder<'_>, region: Region| {
        let (block, position) = (b.blocks(region)[0], b.position);
        inline_yielding(b, block, &[], position)
    };
    let default = op.default_region(b);
    let results = if cases.is_empty() {
        run(b, default)
    } else {
        let listed = |b: &mut Builder<'_>| bisect(b, arg, &types, &cases, &run);
        scf::If::build(b, is_listed, &types, listed, |b| run(b, default)).results(b).to_vec()
    };
    b.replace(op, &results);
}

/// Builds `run` for the one of the sorted `cases` that equals `key`.
fn bisect<T: Copy>(
    b: &mut Builder<'_>,
    key: Value,
    types: &[Type],
    cases: &[(i64, T)],
    run: &impl Fn(&mut Builder<'_>, T) -> Vec<Value>,
) -> Vec<Value> {
    let (low, high) = cases.split_at(cases.len() / 2);
    if low.is_empty() {
        return run(b, high[0].1);
    }
    let pivot = arith::index_constant(b, high[0].0);
    let is_low = arith::cmpi(b, IntPredicate::Slt, key, pivot);
    let branch =
        scf::If::build(b, is_low, types, |b| bisect(b, key, types, low, run), |b| bisect(b, key, types, high, run));
    branch.results(b).to_vec()
}

fn switch_to_branches(b: &mut Builder<'_>, op: cf::Switch) {
    let (mut flag, ty) = (op.flag(b), Type::int(b.type_of(op.flag(b)).bits().expect("the flag is an integer")));
    if b.type_of(flag) != ty {
        flag = b.value(builtin::UnrealizedCast::on(&[flag]).result(ty));
    }
    let target = |ir: &Ir, index| (cf::target(ir, op.op, index).0, cf::target(ir, op.op, index).1.to_vec());
    for (index, case) in op.cases(b).into_iter().enumerate() {
        let case = arith::constant(b, Attr::from_bits(case, ty));
        let (is_this, (block, operands)) = (arith::cmpi(b, IntPredicate::Eq, flag, case), target(b, index + 1));
        let (tested, rest) = (b.position.block(b), b.split_block(op.op));
        cf::cond_br(&mut b.at(Position::End(tested)), is_this, (block, &operands), (rest, &[]));
    }
    let (block, operands) = target(b, 0);
    cf::br(b, block, &operands);
    b.erase(op);
}

/// A failing assertion, and then a way out of the region that is never taken.
fn trap(b: &mut Builder<'_>, op: Op) {
    let never = arith::bool_constant(b, false);
    cf::assert(b, never, "'ub.unreachable' was reached");
    let (block, spin) = (b.position.block(b), b.split_block(op));
    cf::br(&mut b.at(Position::End(block)), spin, &[]);
    b.replace_with(op, cf::Br::on(&[]).successor(spin));
}

/// Turns each function value into the number of its function, and each indirect call into a choice
/// among the functions of its type whose address is taken.
fn number_functions(ir: &mut Ir, root: Op) {
    let mut taken: Vec<(String, Type)> = Vec::new();
    let calls: Vec<_> =
        ir.find_all::<func::CallIndirect>(root).into_iter().map(|op| (op, ir.type_of(op.callee(ir)))).collect();
    for op in ir.find_all::<func::Constant>(root) {
        let entry = (op.value(ir).symbol_name().to_owned(), ir.type_of(op.result(ir)));
        let number = taken.iter().position(|known| *known == entry).unwrap_or(taken.len());
        taken.extend((number == taken.len()).then_some(entry));
        let b = &mut Builder::before(ir, op);
        let number = arith::index_constant(b, number as i64);
        b.replace(op, &[number]);
    }
    let plain = |ty: Type| if ty.signature().is_some() { Type::INDEX } else { ty };
    for op in ir.descendants(root) {
        for value in ir.values_defined_by(op).collect::<Vec<_>>() {
            ir.set_type(value, plain(ir.type_of(value)));
        }
        if let Some(func) = ir.get::<Func>(op) {
            let [inputs, results] = [func.inputs(ir), func.result_types(ir)]
                .map(|types| types.iter().copied().map(plain).collect::<Vec<_>>());
            func.set_signature(ir, &inputs, &results);
        }
    }
    for (op, ty) in calls {
        let (key, arguments, types) = (op.callee(ir), op.arguments(ir).to_vec(), ir.types_of(op.results(ir)));
        let cases: Vec<(i64, &str)> =
            (0..).zip(&taken).filter(|(_, entry)| entry.1 == ty).map(|(number, entry)| (number, &*entry.0)).collect();
        let b = &mut Builder::before(ir, op);
        let results = if cases.is_empty() {
            let never = arith::bool_constant(b, false);
            cf::assert(b, never, "the module has no function value of this type");
            types.iter().map(|&ty| ub::poison(b, ty)).collect()
        } else {
            bisect(b, key, &types, &cases, &|b, name| {
                func::Call::build(b, name, &arguments, &types).results(b).to_vec()
            })
        };
        b.replace(op, &results);
    }
}
