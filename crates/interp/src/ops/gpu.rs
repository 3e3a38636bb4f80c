//! The `gpu` dialect, but for the launches. The device's memory is the host's, and nothing is asynchronous.

use tilery_dialects::gpu::{self, Matrix, MatrixFunction};
use tilery_dialects::scalar::ScalarOp;
use tilery_dialects::{arith, scalar};
use tilery_ir::attr::sign_extend;
use tilery_ir::{Attr, Op, OpDef, Signedness, Type, TypeKind, Value};

use super::grid::{self, SUBGROUP_SIZE, Thread};
use crate::{Array, Datum, Handlers, Machine, Origin, Run, Scalar, for_each_index};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add_for(&gpu::Launch, grid::launch).add_for(&gpu::LaunchFunc, grid::launch);
    for def in [&gpu::ThreadId, &gpu::BlockId, &gpu::BlockDim, &gpu::GridDim, &gpu::GlobalId] {
        handlers.add_for(def, position);
    }
    for def in [&gpu::LaneId, &gpu::SubgroupId, &gpu::SubgroupSize, &gpu::NumSubgroups] {
        handlers.add_for(def, position);
    }
    for def in [&gpu::Barrier, &gpu::AllReduce, &gpu::SubgroupReduce, &gpu::Shuffle] {
        handlers.add_for(def, |_, _| -> Run<()> {
            Err("can only be interpreted in a kernel's own branches and scf ops".into())
        });
    }
    for def in [&gpu::Wait, &gpu::HostRegister, &gpu::HostUnregister] {
        handlers.add_for(def, |_, _| Ok(token()));
    }
    handlers.add(allocate).add(free).add(copy).add(fill).add(shared_bytes).add(printf);
    handlers.add(load_matrix).add(store_matrix).add(constant_matrix).add(compute).add(elementwise);
}

/// The results of an op that may have a token.
pub(super) fn token() -> Vec<Datum> {
    vec![Datum::bits(0)]
}

fn thread<'m>(m: &'m Machine<'_>) -> Run<&'m Thread> {
    m.thread.as_deref().ok_or_else(|| "is outside a kernel".into())
}

fn position(m: &mut Machine<'_>, op: Op) -> Run<i64> {
    let (Thread { block_id, thread_id, grid, block, .. }, axis) = (thread(m)?, m.ir.attr(op, "dimension"));
    let (d, number) = (axis.map_or(0, Attr::case) as usize, thread(m)?.number());
    Ok(match m.ir.name(op) {
        "gpu.thread_id" => thread_id[d],
        "gpu.block_id" => block_id[d],
        "gpu.block_dim" => block[d],
        "gpu.grid_dim" => grid[d],
        "gpu.global_id" => block_id[d] * block[d] + thread_id[d],
        "gpu.lane_id" => number % SUBGROUP_SIZE,
        "gpu.subgroup_id" => number / SUBGROUP_SIZE,
        "gpu.subgroup_size" => SUBGROUP_SIZE,
        _ => (block.iter().product::<i64>() + SUBGROUP_SIZE - 1) / SUBGROUP_SIZE,
    })
}

fn shared_bytes(m: &mut Machine<'_>, _: gpu::DynamicSharedMemory) -> Run<Datum> {
    Ok(thread(m)?.shared_bytes.clone())
}

fn allocate(m: &mut Machine<'_>, op: gpu::Alloc) -> Run<Vec<Datum>> {
    let ty = m.ir.type_of(op.memref(m.ir));
    let sizes = m.mixed(ty.shape(), op.sizes(m.ir))?;
    Ok([vec![m.memory.allocate_as(ty, &sizes, Origin::Heap, m.ir.loc(op))?.into()], token()].concat())
}

fn free(m: &mut Machine<'_>, op: gpu::Dealloc) -> Run<Vec<Datum>> {
    m.memory.free(&*m.memref(op.memref(m.ir))?).map(|()| token())
}

fn copy(m: &mut Machine<'_>, op: gpu::Memcpy) -> Run<Vec<Datum>> {
    let contents = m.memory.read(&*m.memref(op.source(m.ir))?)?;
    m.memory.write(&*m.memref(op.target(m.ir))?, &contents).map(|()| token())
}

fn fill(m: &mut Machine<'_>, op: gpu::Memset) -> Run<Vec<Datum>> {
    let target = m.memref(op.target(m.ir))?;
    let contents = Array::filled(&target.sizes, target.element, m.get(op.value(m.ir)))?;
    m.memory.write(&target, &contents).map(|()| token())
}

/// Has `d`, `i`, `u`, `x`, `c`, `f` and `g`, with a width and a precision.
fn printf(m: &mut Machine<'_>, op: gpu::Printf) -> Run<()> {
    let mut rest = op.format(m.ir).as_str().ok_or("has a format that is not UTF-8")?;
    let (mut arguments, mut text) = (op.arguments(m.ir).iter(), String::new());
    while let Some((plain, after)) = rest.split_once('%') {
        text += plain;
        let end =
            after.find(|c: char| !c.is_ascii_digit() && !".lhz".contains(c)).ok_or("has a format that ends in '%'")?;
        let (spec, letter) =
            (after[..end].trim_end_matches(['l', 'h', 'z']), after[end..].chars().next().unwrap_or('%'));
        rest = &after[end + letter.len_utf8()..];
        if letter == '%' {
            text.push('%');
            continue;
        }
        let value = *arguments.next().ok_or("has too few arguments for its format")?;
        let (bits, ty) = (m.bits(value)?, m.ir.type_of(value));
        let (width, precision) = spec.split_once('.').unwrap_or((spec, "6"));
        let [width, precision] = [width, precision].map(|digits| usize::from(digits.parse::<u8>().unwrap_or(0)));
        let shown = match (letter, ty.float_kind()) {
            ('d' | 'i', None) => sign_extend(bits as i128, ty.bits().unwrap_or(64).max(2)).to_string(),
            ('u', None) => bits.to_string(),
            ('x', None) => format!("{bits:x}"),
            ('c', None) => char::from(bits as u8).to_string(),
            ('f', Some(kind)) => format!("{:.precision$}", kind.decode(bits)).to_lowercase(),
            ('g', Some(_)) if !spec.contains('.') => scalar::format(bits, ty),
            _ => return Err(format!("cannot print a {ty} as '%{spec}{letter}'").into()),
        };
        text += &if spec.starts_with('0') && !shown.starts_with('-') {
            format!("{shown:0>width$}")
        } else {
            format!("{shown:>width$}")
        };
    }
    m.print(text + rest)
}

fn matrix_of(m: &Machine<'_>, value: Value) -> Matrix {
    Matrix::of(m.ir.type_of(value)).expect("the verifier saw a matrix")
}

/// The offset of each element of the matrix that `op` reads or writes, given its row and column.
fn matrix_offsets(m: &Machine<'_>, op: Op) -> Run<impl Fn(&[i64]) -> i64 + use<>> {
    let view = m.memref(m.ir.operands_named(op, "memref")[0])?;
    let first = view.offset_of(&m.indices(m.ir.operands_named(op, "indices"))?)?;
    let (lead, major) =
        (m.ir.attr(op, "leadDimension").map_or(0, Attr::int), usize::from(m.ir.attr(op, "transpose").is_some()));
    Ok(move |at: &[i64]| first.saturating_add(at[major].saturating_mul(lead)).saturating_add(at[1 - major]))
}

/// Each thread holds a whole copy of a matrix.
fn load_matrix(m: &mut Machine<'_>, op: gpu::LoadMatrix) -> Run<Array> {
    let (matrix, view, offset) = (matrix_of(m, op.result(m.ir)), m.memref(op.memref(m.ir))?, matrix_offsets(m, op.op)?);
    Array::from_fn(&matrix.shape, matrix.element, |at| m.memory.load_offset(&view, offset(at)))
}

fn store_matrix(m: &mut Machine<'_>, op: gpu::StoreMatrix) -> Run<()> {
    let (matrix, view, offset) = (m.array(op.value(m.ir))?, m.memref(op.memref(m.ir))?, matrix_offsets(m, op.op)?);
    for_each_index(matrix.shape(), |at| m.memory.store_offset(&view, offset(at), &matrix.get_at(at)?))
}

fn constant_matrix(m: &mut Machine<'_>, op: gpu::ConstantMatrix) -> Run<Array> {
    let matrix = matrix_of(m, op.result(m.ir));
    Array::filled(&matrix.shape, matrix.element, m.get(op.value(m.ir)))
}

pub(super) fn apply(def: &'static OpDef, ty: Type, operands: &[Scalar]) -> Run<Scalar> {
    let function = ScalarOp::uniform(def, ty).ok_or("has elements that cannot be interpreted")?;
    Ok(operands.iter().copied().collect::<Option<Vec<u128>>>().and_then(|operands| function.eval(&operands).ok()))
}

fn widened(matrix: &Array, position: usize, to: Type) -> Scalar {
    let (bits, from) = (matrix.scalar(position)?, matrix.element());
    match (from.kind(), to.float_kind()) {
        (TypeKind::Float(from), Some(to)) => Some(to.encode(from.decode(bits))),
        (TypeKind::Int(_, Signedness::Unsigned), _) => Some(bits),
        _ => Attr::integer(sign_extend(bits as i128, from.bits()?), to).as_bits(),
    }
}

/// Sums in order, as `vector.contract` does.
fn compute(m: &mut Machine<'_>, op: gpu::Compute) -> Run<Array> {
    let (a, b, c) = (m.array(op.a(m.ir))?, m.array(op.b(m.ir))?, m.array(op.c(m.ir))?);
    let (ty, depth, columns) = (c.element(), a.shape()[1] as usize, c.shape()[1] as usize);
    let (times, plus) = if ty.is_float() { (&arith::MulF, &arith::AddF) } else { (&arith::MulI, &arith::AddI) };
    Array::from_scalars(c.shape(), ty, |at| {
        (0..depth).try_fold(c.scalar(at), |sum, k| {
            let factors = [widened(&a, at / columns * depth + k, ty), widened(&b, k * columns + at % columns, ty)];
            apply(plus, ty, &[sum, apply(times, ty, &factors)?])
        })
    })
}

fn elementwise(m: &mut Machine<'_>, op: gpu::MatrixElementwise) -> Run<Array> {
    let (result, function) = (matrix_of(m, op.result(m.ir)), MatrixFunction::of(op.opType(m.ir)));
    let operands: Vec<Array> = op.operands(m.ir).iter().map(|&operand| m.array(operand)).collect::<Run<_>>()?;
    Array::from_scalars(&result.shape, result.element, |at| match function {
        MatrixFunction::ExtF => Ok(widened(&operands[0], at, result.element)),
        _ => apply(function.op(), result.element, &operands.iter().map(|matrix| matrix.scalar(at)).collect::<Vec<_>>()),
    })
}
