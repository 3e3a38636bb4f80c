//! Making masks, and applying one to an op.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Elements, Ir, Op, OpState, Position, Type, Value, ensure, ops};

use super::{Contract, Gather, MASK, MultiReduction, OuterProduct, Reduction, Transfer, dims, vector_of};
use crate::permutation::positions;

ops! {
    /// The mask whose first `counts[d]` entries along each dimension are set. Counts are clamped.
    CreateMask = "vector.create_mask" {
        operands: { counts: Many = Index },
        results: { result: One = MASK },
        syntax: "{counts} {attrs} : {result:type}",
        verify: verify_create,
        fold: fold_create,
    }

    /// Like `vector.create_mask`, with constant counts.
    ConstantMask = "vector.constant_mask" {
        results: { result: One = MASK },
        attrs: { mask_dim_sizes: One = DenseArray(Type::I64) },
        syntax: "{mask_dim_sizes} {attrs} : {result:type}",
        verify: verify_constant,
        fold: fold_constant,
    }

    /// Runs the one op inside only where the mask is set.
    Mask = "vector.mask" {
        operands: { mask: One = MASK, passthru: Opt = Any },
        results: { results: Many = Any },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        parse: parse_mask,
        print: print_mask,
        verify: verify_mask,
    }

    /// Ends the region of a `vector.mask`.
    Yield = "vector.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }
}

impl Mask {
    /// The op inside, if there is one.
    pub fn masked(self, ir: &Ir) -> Option<Op> {
        ir.first_op(ir.body(self)).filter(|&op| !ir.is(op, &Yield))
    }
}

/// The `vector.mask` that applies to `op`.
pub fn masking(ir: &Ir, op: Op) -> Option<Mask> {
    ir.get(ir.parent_op(op)?)
}

/// The elements of the fixed-length mask whose first `counts[d]` entries along each dimension are set.
pub fn constant_mask_value(counts: &[i64], ty: Type) -> Attr {
    uniform_mask(counts, ty).unwrap_or_else(|| {
        let is_set = |position: &[i64]| position.iter().zip(counts).all(|(at, count)| at < count);
        Attr::Elements(Elements::from_bits(ty, positions(ty.shape()).map(|position| is_set(&position).into())))
    })
}

fn uniform_mask(counts: &[i64], ty: Type) -> Option<Attr> {
    let is_empty = counts.iter().any(|&count| count <= 0);
    let is_full = counts.iter().zip(ty.shape()).all(|(count, size)| count >= size);
    (is_empty || is_full).then(|| Attr::splat(Attr::bool(!is_empty), ty))
}

fn fold_create(ir: &Ir, mask: CreateMask) -> Option<Attr> {
    let ty = ir.type_of(mask.result(ir));
    // A count that is unknown, or that faces a scalable size, is taken as neither empty nor full.
    let counts: Vec<Option<i64>> = mask.counts(ir).iter().map(|&count| ir.constant_int(count)).collect();
    if counts.iter().flatten().any(|&count| count <= 0) {
        return uniform_mask(&[0], ty);
    }
    uniform_mask(&counts.into_iter().collect::<Option<Vec<_>>>().filter(|_| !ty.is_scalable())?, ty)
}

fn fold_constant(ir: &Ir, mask: ConstantMask) -> Option<Attr> {
    uniform_mask(mask.mask_dim_sizes(ir).ints(), ir.type_of(mask.result(ir)))
}

fn verify_count(ir: &Ir, op: Op, found: usize) -> Verified {
    let wanted = ir.type_of(ir.result(op)).rank().max(1);
    ensure!(ir, op, found == wanted, "needs {wanted} counts, but has {found}");
    Ok(())
}

fn verify_create(ir: &Ir, op: Op) -> Verified {
    verify_count(ir, op, ir.operands(op).len())
}

fn verify_constant(ir: &Ir, mask: ConstantMask) -> Verified {
    let (counts, sizes) = (mask.mask_dim_sizes(ir).ints(), dims(ir.type_of(mask.result(ir))));
    verify_count(ir, mask.op, counts.len())?;
    for (d, &count) in counts.iter().enumerate() {
        let (size, is_scalable) = sizes.get(d).copied().unwrap_or((1, false));
        let fits = if is_scalable { count == 0 || count == size } else { (0..=size).contains(&count) };
        ensure!(ir, mask, fits, "cannot set {count} entries in a dimension of size {size}");
    }
    ensure!(ir, mask, !counts.contains(&0) || counts.iter().all(|&count| count == 0), "needs all counts 0 if one is");
    Ok(())
}

fn parse_mask(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.operands("mask")?;
    if p.eat(",") {
        p.operands("passthru")?;
    }
    let region = p.region(&[])?;
    // The terminator that is left out passes on the results of the masked op.
    if let Some(block) = p.ir.entry(region)
        && let [masked, end] = p.ir.ops(block).take(3).collect::<Vec<_>>()[..]
        && p.ir.is(end, &Yield)
        && p.ir.operands(end).is_empty()
    {
        let (state, loc) = (OpState::new(&Yield).group(p.ir.results(masked)), p.ir.loc(end));
        p.ir.erase_op(end);
        let end = p.ir.new_op(state, loc);
        p.ir.move_op(end, Position::End(block));
    }
    p.attrs()?;
    let (mask, results) = (p.colon_type()?, p.arrow_types()?);
    p.add_types("mask", [mask]);
    if p.operand_count("passthru") > 0 {
        p.add_types("passthru", results.first().copied());
    }
    p.add_types("results", results);
    Ok(())
}

fn print_mask(p: &mut Printer<'_>, mask: Mask) {
    let ir = p.ir;
    p.space();
    p.values(ir.operands(mask));
    p.text(" { ");
    p.op_without_results(mask.masked(ir).unwrap_or_else(|| ir.terminator(ir.body(mask))));
    p.text(" }");
    p.attrs(mask, &[]);
    p.text(" : ");
    p.types_of(&[mask.mask(ir)]);
    if !mask.results(ir).is_empty() {
        p.text(" -> ");
        p.result_types(&ir.types_of(mask.results(ir)));
    }
}

/// The mask that `op` takes from a `vector.mask` around it, if it can take one.
fn wanted_mask(ir: &Ir, op: Op) -> Option<Type> {
    let like = |value: Value| Some(vector_of(&dims(ir.type_of(value)), Type::I1));
    if let Some(transfer) = Transfer::of(ir, op) {
        transfer.mask.is_none().then(|| transfer.mask_type())
    } else if let Some(contract) = ir.get::<Contract>(op) {
        Some(vector_of(&contract.loop_dims(ir), Type::I1))
    } else if ir.is(op, &Reduction) || ir.is(op, &MultiReduction) {
        like(ir.operands(op)[0])
    } else {
        (ir.is(op, &Gather) || ir.is(op, &OuterProduct)).then(|| like(ir.result(op)))?
    }
}

/// Whether a mask without an op can choose between what it yields and `passthru`.
fn is_selectable(ir: &Ir, mask: Mask, passthru: Value) -> bool {
    let ty = ir.type_of(passthru);
    ir.types_of(mask.results(ir)) == [ty] && (!ty.is_shaped() || ty.with_element(Type::I1) == ir.type_of(mask.mask(ir)))
}

fn verify_mask(ir: &Ir, mask: Mask) -> Verified {
    let is_small = |block| ir.arguments(block).is_empty() && ir.ops(block).count() <= 2;
    ensure!(ir, mask, ir.entry(mask.region(ir)).is_some_and(is_small), "holds one block with at most one op to mask");
    let yielded = ir.operands(ir.terminator(ir.body(mask)));
    ensure!(ir, mask, ir.types_of(yielded) == ir.types_of(mask.results(ir)), "must yield the types of its results");
    let Some(masked) = mask.masked(ir) else {
        ensure!(
            ir,
            mask,
            mask.passthru(ir).is_none_or(|passthru| is_selectable(ir, mask, passthru)),
            "cannot pass that value through"
        );
        return Ok(());
    };
    let Some(wanted) = wanted_mask(ir, masked) else {
        return Err(ir.error(mask, format!("cannot mask this '{}'", ir.name(masked))));
    };
    ensure!(ir, mask, yielded == ir.results(masked), "must yield the results of the op that it masks");
    ensure!(ir, mask, ir.type_of(mask.mask(ir)) == wanted, "needs a mask of type {wanted}");
    if let Some(passthru) = mask.passthru(ir) {
        let is_read = ir.is(masked, &super::TransferRead) || ir.is(masked, &Gather);
        let fits = is_read && ir.type_of(passthru) == ir.type_of(ir.result(masked));
        ensure!(ir, mask, fits, "takes a pass-through value only for a read, and of its type");
    }
    Ok(())
}
