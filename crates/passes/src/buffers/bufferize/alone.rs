//! Bufferizing one op into an allocation of its own, while the code around it stays on tensors.

use std::iter::zip;

use tilery_dialects::{bufferization, linalg, memref, shaped, tensor, vector};
use tilery_ir::{Attr, Builder, Diagnostic, IndexExpr, Ir, Layout, Op, OpState, Symbols, Traits, Type, Value, ensure};

use super::create::{arrangement, fill};
use super::{Body, BufferizeOptions, Module, buffer_type};

#[derive(Clone, Default)]
pub struct AllocationOptions {
    pub memory_space: Option<Attr>,
    pub copy_op: CopyOp,
    /// Whether to use `memref.alloca` rather than `memref.alloc`.
    pub on_stack: bool,
    /// Whether a heap buffer is freed at the end of its block.
    pub emit_dealloc: bool,
    /// Whether an op with a destination gets the new buffer as that, but stays on tensors itself.
    pub destination_only: bool,
}

/// How the elements of a tensor get into the new buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum CopyOp {
    #[default]
    Materialize,
    MemRef,
    Linalg,
}

/// Gives the one tensor result of `op` a new buffer. Returns that and the ops that were made.
pub fn bufferize_to_allocation(
    ir: &mut Ir,
    op: Op,
    options: &AllocationOptions,
) -> Result<(Value, Vec<Op>), Diagnostic> {
    let tensors: Vec<Value> = ir.results(op).iter().copied().filter(|&result| ir.type_of(result).is_tensor()).collect();
    ensure!(
        ir,
        op,
        tensors.len() == 1 && ir.type_of(tensors[0]).is_ranked(),
        "needs exactly one result that is a ranked tensor"
    );
    let (result, block) = (tensors[0], ir.parent_block(op).expect("the op is in a block"));
    let old: rustc_hash::FxHashSet<Op> = ir.ops(block).collect();
    let writer = ir.get::<vector::Mask>(op).and_then(|mask| mask.masked(ir)).unwrap_or(op);
    let written = if writer == op { Some(result) } else { ir.results(writer).first().copied() };
    let buffer = match written.and_then(|written| shaped::destination_of(ir, written)) {
        Some(operand) => replace_destination(ir, op, writer, operand, options)?,
        None => replace_maker(&mut Builder::before(ir, op), op, options)?,
    };
    if options.emit_dealloc && !options.on_stack {
        let end = ir.terminator(block);
        Builder::before(ir, end).create(memref::Dealloc::on(buffer));
    }
    let mut made = Vec::new();
    ir.ops(block).filter(|op| !old.contains(op)).for_each(|op| ir.walk(op, &mut |op| made.push(op)));
    Ok((buffer, made))
}

fn replace_maker(b: &mut Builder<'_>, op: Op, options: &AllocationOptions) -> Result<Value, Diagnostic> {
    let makers = [
        &tensor::Pad,
        &tensor::Concat,
        &tensor::Generate,
        &tensor::Splat,
        &tensor::FromElements,
        &tensor::Empty,
        &bufferization::AllocTensor,
    ];
    ensure!(b, op, makers.contains(&b.def(op)), "neither makes a tensor nor has a destination");
    let sources: Vec<Value> =
        b.operands(op).iter().copied().filter(|&operand| b.type_of(operand).is_tensor()).collect();
    let ((sizes, parts), ty) = (arrangement(b, op, &sources), b.type_of(b.result(op)));
    let buffer = allocate(b, ty, &sizes, options);
    fill(b, op, buffer);
    for (source, part) in zip(sources, parts.into_iter().map(Some).chain([None])) {
        let target = part.map_or(buffer, |part| shaped::slice_with_shape(b, buffer, &part, b.type_of(source).shape()));
        copy(b, source, target, options.copy_op);
    }
    let tensor = as_tensor(b, buffer, ty);
    b.replace(op, &[tensor]);
    Ok(buffer)
}

fn replace_destination(
    ir: &mut Ir,
    op: Op,
    writer: Op,
    operand: usize,
    options: &AllocationOptions,
) -> Result<Value, Diagnostic> {
    let (dest, b) = (ir.operands(writer)[operand], &mut Builder::before(ir, op));
    let (ty, sizes) = (b.type_of(dest), shaped::sizes(b, dest));
    let buffer = allocate(b, ty, &sizes, options);
    let style = b.def(writer).interface::<tilery_dialects::interfaces::DestinationStyle>();
    let first = |b: &Builder<'_>| b.operand_range(writer, b.def(writer).operand_group("outputs")).start;
    if style.is_none_or(|style| (style.reads_output)(b, writer, operand - first(b)))
        && b.producer::<tensor::Empty>(dest).is_none()
    {
        copy(b, dest, buffer, options.copy_op);
    }
    let tensor = as_tensor(b, buffer, ty);
    ir.set_operand(writer, operand, tensor);
    if options.destination_only {
        return Ok(buffer);
    }
    let mut only: Vec<Op> = ir.defining_op(tensor).into_iter().collect();
    ir.walk(op, &mut |inner| only.push(inner));
    let owner = ir.ancestors(op).find(|&outer| ir.def(outer).has(Traits::ISOLATED)).unwrap_or(ir.root());
    let (options, symbols) =
        (BufferizeOptions { allow_unknown_ops: true, ..Default::default() }, Symbols::of(ir, ir.symbol_table(op)));
    let mut module = Module {
        options: &options,
        symbols,
        only: Some(&only),
        constants: Default::default(),
        summaries: Default::default(),
    };
    let mut body = Body::new(ir, &mut module, owner);
    body.regions(ir, owner)?;
    body.finish(ir);
    Ok(buffer)
}

fn allocate(b: &mut Builder<'_>, tensor: Type, sizes: &[IndexExpr], options: &AllocationOptions) -> Value {
    let ty = Type::memref_with(tensor.shape(), tensor.element(), Layout::Identity, options.memory_space.clone());
    let sizes = tilery_dialects::indices::build_dynamic(b, ty.shape(), sizes);
    b.value(
        OpState::new(if options.on_stack { &memref::Alloca } else { &memref::Alloc })
            .group(&sizes)
            .group(&[])
            .result(ty),
    )
}

fn as_tensor(b: &mut Builder<'_>, buffer: Value, ty: Type) -> Value {
    b.value(bufferization::ToTensor::on(buffer).attr("restrict", Attr::Unit).attr("writable", Attr::Unit).result(ty))
}

fn copy(b: &mut Builder<'_>, tensor: Value, target: Value, copy_op: CopyOp) {
    if copy_op == CopyOp::Materialize {
        b.create(bufferization::MaterializeInDestination::on(tensor, target).attr("writable", Attr::Unit));
        return;
    }
    let ty = buffer_type(b.type_of(tensor), false);
    let source = b.value(bufferization::ToBuffer::on(tensor).attr("read_only", Attr::Unit).result(ty));
    if copy_op == CopyOp::Linalg {
        linalg::copy(b, source, target);
    } else {
        b.create(memref::Copy::on(source, target));
    }
}
