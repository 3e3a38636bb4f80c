//! Makes the loops of a program in the low form ask now and then whether the call is to stop.
//!
//! Kernels need none of this, as the runtime asks before each of their tasks.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::func::{self, Func};
use tilery_dialects::scf;
use tilery_ir::{Attr, Block, Builder, Ir, Op, Position, Type};
use tilery_runtime::services::POLL;

/// The trips that may pass between two polls: a millisecond's worth, or less.
const STRETCH: u128 = 1 << 16;

pub fn insert(ir: &mut Ir) {
    let (root, top) = (ir.root(), ir.top());
    trips(ir, root);
    let (mut b, ty) = (Builder::new(ir, Position::End(top), ir.loc(root)), Attr::Type(Type::function([], [])));
    let declaration = Func::on().attr("sym_name", Attr::string(POLL)).attr("function_type", ty).region(b.new_region());
    b.create(declaration.attr("sym_visibility", Attr::string("private")));
}

/// Adds the polls that `op` needs, and gives the most trips of loops that it runs; `None` if there is no small bound.
fn trips(ir: &mut Ir, op: Op) -> Option<u128> {
    let mut inner = Some(0);
    for child in ir.children(op).collect::<Vec<_>>() {
        inner = inner.zip(trips(ir, child)).map(|(sum, more)| sum + more);
    }
    if let Some(repeat) = ir.get::<scf::For>(op) {
        let all = inner.zip(repeat.trip_count(ir)).and_then(|(inner, count)| count.checked_mul(inner + 1));
        let small = all.filter(|&all| all <= STRETCH);
        if small.is_none() && inner.and_then(|inner| cut_into_stretches(ir, repeat, STRETCH / (inner + 1))).is_none() {
            poll_in(ir, repeat.body(ir));
        }
        return small;
    }
    if let Some(repeat) = ir.get::<scf::While>(op) {
        poll_in(ir, repeat.after_block(ir));
        return None;
    }
    for region in ir.regions(op).to_vec() {
        let blocks = ir.blocks(region).to_vec();
        let places: rustc_hash::FxHashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
        for (place, &block) in blocks.iter().enumerate() {
            if ir.last_op(block).is_some_and(|end| ir.successors(end).iter().any(|next| places[next] <= place)) {
                poll_in(ir, block);
            }
        }
    }
    inner.filter(|_| !ir.is(op, &func::Call))
}

fn poll_in(ir: &mut Ir, block: Block) {
    func::Call::build(&mut Builder::before(ir, ir.terminator(block)), POLL, &[], &[]);
}

/// Runs the loop `trips` at a time with a poll between, so that its own body stays as fast as it was.
fn cut_into_stretches(ir: &mut Ir, repeat: scf::For, trips: u128) -> Option<()> {
    let (op, &[lower, upper, step, ..]) = (repeat.op, ir.operands(repeat)) else { return None };
    let (ty, length) = (ir.type_of(lower), ir.constant_int(step)?.checked_mul(trips as i64)?);
    if length <= 0 || u128::from(length.ilog2()) + 1 >= ty.bits()?.into() || repeat.is_unsigned(ir) {
        return None;
    }
    let body = ir.regions(op)[0];
    let inits = [&[lower], &ir.operands(op)[3..]].concat();
    let outer = scf::While::build(
        &mut Builder::before(ir, op),
        &inits,
        |b, carried| (arith::cmpi(b, IntPredicate::Slt, carried[0], upper), carried.to_vec()),
        |b, carried| {
            let (length, left) =
                (arith::int_constant(b, length, ty), arith::binary(b, &arith::SubI, upper, carried[0]));
            let length = arith::binary(b, &arith::MinUI, length, left);
            let end = arith::binary(b, &arith::AddI, carried[0], length);
            let operands = [&[carried[0], end, step], &carried[1..]].concat();
            let mut state = tilery_ir::OpState::like(b, op);
            (state.operands, state.regions) = (operands.into(), [b.take_region(body)].into_iter().collect());
            let inner = b.create(state);
            let goes_on = arith::cmpi(b, IntPredicate::Ne, end, upper);
            scf::If::build_then(b, goes_on, |b| _ = func::Call::build(b, POLL, &[], &[]));
            [&[end], b.results(inner)].concat()
        },
    );
    let results = ir.results(outer)[1..].to_vec();
    ir.replace_op(op, &results);
    Some(())
}
