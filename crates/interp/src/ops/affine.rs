//! The `affine` dialect, by the formulas of its ops.

use tilery_dialects::affine::{self, OfInput};
use tilery_dialects::scalar::{self, ScalarOp};
use tilery_ir::types::Shape;
use tilery_ir::{IndexExpr, Op};

use super::control::for_each_point;
use super::elementwise::apply;
use crate::{Array, Datum, Handlers, Machine, MemRef, Run};

pub(super) fn register(handlers: &mut Handlers) {
    for def in [&affine::Apply, &affine::Min, &affine::Max, &affine::DelinearizeIndex, &affine::LinearizeIndex] {
        handlers.add_for(def, compute);
    }
    handlers.add(for_loop).add(branch).add(parallel).add(load).add(store);
    handlers.add(load_vector).add(store_vector).add(dma);
    handlers.add_for(&affine::Prefetch, |_, _| Ok(())).add_for(&affine::DmaWait, |_, _| Ok(()));
}

/// Gives `read` the running values as constants, and a variable for each that is poison.
fn with_inputs<T>(m: &Machine<'_>, read: impl FnOnce(OfInput<'_>) -> T) -> T {
    read(&mut |value| m.index(value).map_or(IndexExpr::var(value), IndexExpr::constant))
}

const UNDEFINED: &str = "depends on a poison value, divides by zero or takes a modulus that is not positive";

fn constants(formulas: &[IndexExpr]) -> Run<Shape> {
    formulas.iter().map(|formula| Ok(formula.as_constant().ok_or(UNDEFINED)?)).collect()
}

fn compute(m: &mut Machine<'_>, op: Op) -> Run<Vec<Datum>> {
    let overlaps =
        m.ir.get::<affine::LinearizeIndex>(op)
            .is_some_and(|op| with_inputs(m, |of_input| op.breaks_promise(m.ir, of_input)));
    if overlaps || m.ir.operands(op).iter().any(|&input| m.scalar(input).is_none()) {
        // A division by zero is an error even if the dividend is poison.
        let is_zero = |&size: &tilery_ir::Value| m.index(size).is_ok_and(|size| size == 0);
        if m.ir.is(op, &affine::DelinearizeIndex) && m.ir.operands(op)[1..].iter().any(is_zero) {
            return Err("divides by zero".into());
        }
        return Ok(vec![Datum::POISON; m.ir.results(op).len()]);
    }
    let formulas = with_inputs(m, |of_input| affine::result_formulas(m.ir, op, of_input)).unwrap_or_default();
    let results = constants(&formulas).map_err(|_| "divides by zero, or takes a modulus that is not positive")?;
    Ok(results.into_iter().map(Datum::index).collect())
}

fn bounds(m: &Machine<'_>, op: Op) -> Run<[Shape; 3]> {
    let [lower, upper, steps] = with_inputs(m, |of_input| affine::loop_bounds(m.ir, op, of_input));
    Ok([constants(&lower)?, constants(&upper)?, constants(&steps)?])
}

fn for_loop(m: &mut Machine<'_>, op: affine::For) -> Run<Vec<Datum>> {
    let [lower, upper, steps] = bounds(m, op.op)?;
    let mut carried = m.take_all(op, op.inits(m.ir));
    for_each_point([&lower, &upper, &steps], |index| {
        carried = m.run_block(m.ir.body(op), index.into_iter().chain(std::mem::take(&mut carried)))?;
        Ok(())
    })?;
    Ok(carried)
}

fn branch(m: &mut Machine<'_>, op: affine::If) -> Run<Vec<Datum>> {
    let holds = with_inputs(m, |of_input| op.holds(m.ir, of_input)).ok_or(UNDEFINED)?;
    m.run_region(if holds { op.then_region(m.ir) } else { op.else_region(m.ir) }, Vec::new())
}

fn parallel(m: &mut Machine<'_>, op: affine::Parallel) -> Run<Vec<Datum>> {
    let ([lower, upper, steps], types) = (bounds(m, op.op)?, m.ir.types_of(op.results(m.ir)));
    let reductions = || op.kinds(m.ir).into_iter().map(|kind| kind.op()).zip(types.iter().copied());
    let combiners: Vec<_> = reductions().map(|(def, ty)| def.map(|def| ScalarOp::uniform(def, ty))).collect();
    let start = |(def, ty): (Option<_>, _)| def.and_then(|def| scalar::neutral(def, ty)?.as_bits()).into();
    let mut totals: Vec<Datum> = reductions().map(start).collect();
    for_each_point([&lower, &upper, &steps], |indices| {
        for ((total, value), combiner) in totals.iter_mut().zip(m.run_block(m.ir.body(op), indices)?).zip(&combiners) {
            *total = match combiner {
                Some(combiner) => {
                    apply(&combiner.ok_or("cannot be interpreted")?, [total.scalar(), value.scalar()])?.into()
                }
                None => value,
            };
        }
        Ok(())
    })?;
    Ok(totals)
}

/// The indices of each memref that the op accesses.
fn subscripts(m: &Machine<'_>, op: Op) -> Run<Vec<Shape>> {
    let indices = |access: affine::Access| {
        constants(&with_inputs(m, |of_input| {
            affine::apply_map(&access.map, &m.ir.operands(op)[access.inputs], of_input)
        }))
    };
    affine::accesses(m.ir, op).into_iter().map(indices).collect()
}

fn load(m: &mut Machine<'_>, op: affine::Load) -> Run<Datum> {
    m.memory.load(&*m.memref(op.memref(m.ir))?, &subscripts(m, op.op)?[0])
}

fn store(m: &mut Machine<'_>, op: affine::Store) -> Run<()> {
    let (view, indices, value) = (m.memref(op.memref(m.ir))?, subscripts(m, op.op)?, m.get(op.value(m.ir)).clone());
    m.memory.store(&view, &indices[0], &value)
}

/// The part of the op's memref that a vector of this shape covers.
fn window(m: &Machine<'_>, op: Op, shape: &[i64]) -> Run<MemRef> {
    let (view, start) = (m.memref(m.ir.operands_named(op, "memref")[0])?, subscripts(m, op)?.swap_remove(0));
    let outer = start.len().checked_sub(shape.len()).ok_or("has a vector of more dimensions than its memref")?;
    let mut last = start.clone();
    last[outer..].iter_mut().zip(shape).for_each(|(index, size)| *index = index.saturating_add(size - 1));
    view.offset_of(&last)?;
    Ok(MemRef { offset: view.offset_of(&start)?, sizes: shape.into(), strides: view.strides[outer..].into(), ..*view })
}

fn load_vector(m: &mut Machine<'_>, op: affine::VectorLoad) -> Run<Array> {
    m.memory.read(&window(m, op.op, m.ir.type_of(op.result(m.ir)).shape())?)
}

fn store_vector(m: &mut Machine<'_>, op: affine::VectorStore) -> Run<()> {
    let vector = m.array(op.value(m.ir))?;
    m.memory.write(&window(m, op.op, vector.shape())?, &vector)
}

fn dma(m: &mut Machine<'_>, op: affine::DmaStart) -> Run<()> {
    let (operands, accesses, indices) = (m.ir.operands(op), affine::accesses(m.ir, op.op), subscripts(m, op.op)?);
    let places = [0, 1].map(|side| (operands[accesses[side].inputs.start - 1], &indices[side][..]));
    let counts = &operands[accesses[2].inputs.end..];
    super::memref::transfer(m, places, counts[0], counts[1..].try_into().ok())
}
