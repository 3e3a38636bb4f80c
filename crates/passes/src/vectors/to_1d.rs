//! Lowers the vector ops that do much at once to ops on rows.

use tilery_dialects::vector::{self, Transfer};
use tilery_ir::{Builder, Diagnostic, Ir, Op, OpDef, Type, Value, ensure};

use super::{access, arithmetic, bitcast, masking, print};

/// Unrolling stops being a way to compile beyond this many elements in one vector.
const MOST_ELEMENTS: usize = 1 << 20;

/// Leaves of the vector dialect only 1-D loads, stores, gathers and scatters on memrefs, `fma`, `reduction`,
/// masks, steps, scalar prints and the ops that move elements. Values may still have any shape.
pub fn lower_to_1d(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let mut has_masks = false;
    for op in ir.descendants(root).into_iter().filter(|&op| ir.def(op).dialect() == "vector") {
        check_sizes(ir, op)?;
        has_masks |= ir.is(op, &vector::Mask);
    }
    if has_masks {
        lower_masks(ir, root);
    }
    for op in ir.descendants(root) {
        if ir.def(op).dialect() == "vector" {
            let b = &mut Builder::before(ir, op);
            lower(b, op)?.into_iter().for_each(|results| _ = b.replace(op, &results));
        }
    }
    // Back ends do no arithmetic on narrow floats, and only whole ops are widened for them.
    for op in ir.find_all::<vector::Reduction>(root) {
        let ty = ir.type_of(op.result(ir));
        if ty.is_float() && ty != Type::F32 && ty != Type::F64 {
            let b = &mut Builder::before(ir, op);
            let result = arithmetic::reduce_in_order(b, op);
            b.replace(op, &[result]);
        }
    }
    Ok(())
}

/// Does to one vector op what [`lower_to_1d`] would, and leaves an op that it would refuse.
pub fn lower_op_to_1d(ir: &mut Ir, op: Op) {
    if can_unroll(ir, op) {
        let b = &mut Builder::before(ir, op);
        lower(b, op).into_iter().flatten().for_each(|results| _ = b.replace(op, &results));
    }
}

pub(super) fn check_sizes(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    ensure!(ir, op, !ir.is(op, &vector::VScale), "cannot be compiled, as only vectors of fixed length can");
    ir.operands(op).iter().chain(ir.results(op)).try_for_each(|&value| check_size(ir, op, ir.type_of(value)))
}

pub(super) fn check_size(ir: &Ir, op: Op, ty: Type) -> Result<(), Diagnostic> {
    ensure!(
        ir,
        op,
        is_unrollable(ty),
        "uses {ty}, but only vectors of a fixed length up to {MOST_ELEMENTS} can be compiled"
    );
    Ok(())
}

fn is_unrollable(ty: Type) -> bool {
    !ty.is_vector() || (!ty.is_scalable() && ty.element_count().is_some_and(|count| count <= MOST_ELEMENTS))
}

pub(super) fn can_unroll(ir: &Ir, op: Op) -> bool {
    ir.operands(op).iter().chain(ir.results(op)).all(|&value| is_unrollable(ir.type_of(value)))
}

fn lower(b: &mut Builder<'_>, op: Op) -> Result<Option<Vec<Value>>, Diagnostic> {
    if let Some(transfer) = Transfer::of(b, op) {
        return Ok(Some(access::lower_transfer(b, op, &transfer)?.into_iter().collect()));
    }
    let result = match b.name(op).trim_start_matches("vector.") {
        "load" | "store" | "maskedload" | "maskedstore" | "gather" | "scatter" if access::is_row_access(b, op) => {
            return Ok(None);
        }
        "load" | "store" | "maskedload" | "maskedstore" => access::lower_box(b, op)?,
        "gather" | "scatter" | "expandload" | "compressstore" => access::lower_scattered(b, op)?,
        "bitcast" => Some(bitcast::lower_bitcast(b, vector::BitCast { op })),
        _ => match print::printed_vector(b, op) {
            Some(source) => {
                print::lower_print(b, vector::Print { op }, source);
                None
            }
            None => return Ok(unroll_arithmetic(b, op)),
        },
    };
    Ok(Some(result.into_iter().collect()))
}

fn unroll_arithmetic(b: &mut Builder<'_>, op: Op) -> Option<Vec<Value>> {
    Some(match b.name(op) {
        "vector.contract" => vec![arithmetic::contract(b, vector::Contract { op }, None)],
        "vector.multi_reduction" => vec![arithmetic::multi_reduction(b, vector::MultiReduction { op })],
        "vector.outerproduct" => vec![arithmetic::outer_product(b, vector::OuterProduct { op })],
        "vector.scan" => arithmetic::scan(b, vector::Scan { op }),
        _ => return None,
    })
}

/// Lowers the contractions, multi-reductions, outer products or scans that `kinds` names, unless they are masked.
pub fn lower_arithmetic(ir: &mut Ir, root: Op, kinds: &[&'static OpDef]) {
    for op in ir.descendants(root) {
        if kinds.contains(&ir.def(op)) && vector::masking(ir, op).is_none() && can_unroll(ir, op) {
            let b = &mut Builder::before(ir, op);
            unroll_arithmetic(b, op).into_iter().for_each(|results| _ = b.replace(op, &results));
        }
    }
}

/// Lowers the transfers on memrefs that no `vector.mask` applies to.
pub fn lower_transfers(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    for op in ir.descendants(root) {
        let is_ready = |transfer: &Transfer| {
            ir.type_of(transfer.base).is_memref() && vector::masking(ir, op).is_none() && can_unroll(ir, op)
        };
        if let Some(transfer) = Transfer::of(ir, op).filter(is_ready) {
            let b = &mut Builder::before(ir, op);
            let result = access::lower_transfer(b, op, &transfer)?;
            b.replace(op, result.as_slice());
        }
    }
    Ok(())
}

pub fn lower_masks(ir: &mut Ir, root: Op) {
    for mask in ir.find_all::<vector::Mask>(root) {
        if !mask.masked(ir).is_some_and(|op| ir.is(op, &vector::Contract) && !can_unroll(ir, op)) {
            let b = &mut Builder::before(ir, mask);
            let results = masking::unmask(b, mask);
            b.replace(mask, &results);
        }
    }
}
