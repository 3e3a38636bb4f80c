//! The `bufferization` dialect: the ops that stand between tensors and buffers.

use tilery_ir::decl::Directive;
use tilery_ir::types::compatible_shapes;
use tilery_ir::verify::Verified;
use tilery_ir::{Ir, Op, Registry, Type, Value, ensure, ops};

use crate::{memref, shaped};

ops! {
    /// A tensor that gets a buffer of its own, either unspecified or a `copy`.
    AllocTensor = "bufferization.alloc_tensor" {
        operands: { sizes: Many = Index, copy: Opt = SameAs("result"), size_hint: Opt = Index },
        results: { result: One = Tensor },
        attrs: { memory_space: Opt = Any },
        effects: [Allocates],
        syntax: "({sizes}) {?copy({copy})?} {?size_hint={size_hint}?} {attrs} : {result:type}",
        verify: verify_alloc_tensor,
    }

    /// Frees the buffer that a tensor gets.
    DeallocTensor = "bufferization.dealloc_tensor" {
        operands: { tensor: One = AnyTensor },
        effects: [Observable],
        syntax: "{tensor} {attrs} : {tensor:type}",
    }

    /// The elements of `source`, placed in the memref `dest`, or in the buffer that the tensor `dest` gets.
    MaterializeInDestination = "bufferization.materialize_in_destination" {
        operands: { source: One = AnyTensor, dest: One = Where(|ty| ty.is_tensor() || ty.is_memref(), "a tensor or memref") },
        results: { result: Opt = SameAs("dest") },
        attrs: { restrict: Opt = Unit, writable: Opt = Unit },
        traits: [MAY_FAIL],
        effects: [Writes("dest")],
        syntax: "{source} in {?restrict{restrict}?} {?writable{writable}?} {dest} {attrs} : {signature}",
        verify: verify_materialize,
    }

    /// The elements of a buffer as a tensor. If `writable`, ops on the tensor may work in the buffer.
    ToTensor = "bufferization.to_tensor" {
        operands: { buffer: One = AnyMemRef },
        results: { result: One = AnyTensor },
        attrs: { restrict: Opt = Unit, writable: Opt = Unit },
        effects: [Reads("buffer")],
        syntax: "{buffer} {?restrict{restrict}?} {?writable{writable}?} {attrs} : {buffer:type} to {result:type}",
        verify: verify_counterpart,
        fold: fold_to_tensor,
    }

    /// A buffer that holds the elements of a tensor.
    ToBuffer = "bufferization.to_buffer" {
        operands: { tensor: One = AnyTensor },
        results: { result: One = AnyMemRef },
        attrs: { read_only: Opt = Unit },
        syntax: "{tensor} {?read_only{read_only}?} {attrs} : {tensor:type} to {result:type}",
        verify: verify_counterpart,
        fold: fold_to_buffer,
    }

    /// A new buffer with the elements of `input`. Neither may be written afterwards.
    Clone = "bufferization.clone" {
        operands: { input: One = AnyMemRef },
        results: { result: One = AnyMemRef },
        effects: [Reads("input"), Allocates],
        syntax: "{input} {attrs} : {input:type} to {result:type}",
        verify: verify_clone,
    }

    /// Frees, once, each of `memrefs` whose condition holds and whose buffer none of `retained` shares.
    /// Each result says whether a retained memref shares the buffer of one whose condition holds.
    Dealloc = "bufferization.dealloc" {
        operands: { memrefs: Many = AnyMemRef, conditions: Many = Bool, retained: Many = AnyMemRef },
        results: { updated: Many = Bool },
        effects: [Frees("memrefs")],
        syntax: "{?({memrefs} : {memrefs:type}) if ({conditions})?} {?retain ({retained} : {retained:type})?}{@flags} {attrs}",
        directives: [FLAGS],
        verify: verify_dealloc,
    }
}

pub(crate) fn register(registry: &mut Registry) {
    registry.add_ops(OPS);
}

/// Spells nothing: the results' types follow from the number of retained memrefs.
const FLAGS: Directive = Directive {
    name: "flags",
    parse: |p| {
        let types = vec![Type::I1; p.operand_count("retained")];
        p.add_types("updated", types);
        Ok(())
    },
    print: |_, _| {},
    attrs: &[],
};

fn verify_alloc_tensor(ir: &Ir, op: AllocTensor) -> Verified {
    if op.copy(ir).is_none() {
        return shaped::verify_dynamic_sizes(ir, op.op);
    }
    ensure!(ir, op, op.sizes(ir).is_empty(), "takes its sizes from the tensor that it copies");
    Ok(())
}

fn verify_materialize(ir: &Ir, op: MaterializeInDestination) -> Verified {
    let (source, dest) = (ir.type_of(op.source(ir)), ir.type_of(op.dest(ir)));
    ensure!(ir, op, op.result(ir).is_some() == dest.is_tensor(), "has a result exactly if its destination is a tensor");
    ensure!(
        ir,
        op,
        op.writable(ir).is_some() == dest.is_memref(),
        "is 'writable' exactly if its destination is a memref"
    );
    ensure!(ir, op, op.restrict(ir).is_none() || dest.is_memref(), "can be 'restrict' only with a memref");
    let fits = source.is_ranked() == dest.is_ranked() && compatible_shapes(source.shape(), dest.shape());
    ensure!(ir, op, fits && source.element() == dest.element(), "cannot place a {source} in a {dest}");
    Ok(())
}

fn verify_counterpart(ir: &Ir, op: Op) -> Verified {
    let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
    let contents = |ty: Type| (ty.is_ranked(), ty.shape(), ty.element());
    ensure!(ir, op, contents(from) == contents(to), "needs the same shape and elements in {from} and {to}");
    Ok(())
}

fn verify_clone(ir: &Ir, op: Clone) -> Verified {
    let (from, to) = (ir.type_of(op.input(ir)), ir.type_of(op.result(ir)));
    let fits = from == to
        || memref::can_cast(from, to)
        || (from.is_ranked() && from.with_shape(from.shape()) == to.with_shape(to.shape()));
    ensure!(ir, op, fits, "cannot turn {from} into {to}");
    Ok(())
}

fn verify_dealloc(ir: &Ir, op: Dealloc) -> Verified {
    ensure!(ir, op, op.memrefs(ir).len() == op.conditions(ir).len(), "needs one condition for each memref");
    ensure!(ir, op, op.retained(ir).len() == op.updated(ir).len(), "needs one result for each retained memref");
    Ok(())
}

/// Only right after the `to_buffer` is the buffer sure not to have been written.
fn fold_to_tensor(ir: &Ir, op: ToTensor) -> Option<Value> {
    let inner = ir.producer::<ToBuffer>(op.buffer(ir))?;
    (ir.next_op(inner.op) == Some(op.op)).then(|| inner.tensor(ir))
}

fn fold_to_buffer(ir: &Ir, op: ToBuffer) -> Option<Value> {
    Some(ir.producer::<ToTensor>(op.tensor(ir))?.buffer(ir))
}
