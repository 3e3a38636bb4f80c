//! Reads a linalg op on memrefs, as a graph of its own: what lies between two such ops may touch their buffers.

use tilery_dialects::func::Func;
use tilery_dialects::{linalg, memref};
use tilery_ir::{Ir, Op, Value, ValueDef};

use super::read::{Reader, is_supported};
use super::{Graph, Source};
use crate::Options;

/// A strided view is copied for a kernel, which only pays if the op works on each element this often.
const LEAST_REUSE: f64 = 8.0;

pub fn read(ir: &Ir, op: Op, options: &Options) -> Option<Graph> {
    let generic = ir.get::<linalg::Generic>(op)?;
    let (&[output], operands) = (generic.outputs(ir), ir.operands(op)) else { return None };
    let as_tensor = |value: Value| match ir.type_of(value) {
        ty if ty.strided().is_some() => Some(tilery_ir::Type::tensor(ty.shape(), ty.element())),
        ty => (!ty.is_shaped()).then_some(ty),
    };
    let is_apart = |&input: &Value| input == output || !ir.type_of(input).is_memref() || are_apart(ir, input, output);
    if !operands.iter().all(|&operand| as_tensor(operand).is_some_and(is_supported)) || !operands.iter().all(is_apart) {
        return None;
    }
    let mut reader = Reader::new(ir, options);
    let (mut nest, old) = (reader.generic(op)?.pop()?, reader.tensor(output));
    let mut graph = reader.graph;
    let largest = graph.tensors.iter().map(|tensor| crate::nest::likely(&tensor.size())).max()?;
    let is_dense =
        operands.iter().map(|&operand| ir.type_of(operand)).all(|ty| !ty.is_memref() || ty.has_identity_layout());
    let is_reread = generic.inputs(ir).contains(&output);
    if !(is_dense || nest.volume(0..nest.loops.len()) >= LEAST_REUSE * largest as f64)
        || (is_reread && (nest.is_reduction() || !nest.updates_in_place(old)))
    {
        return None;
    }
    nest.store.tensor =
        graph.add_tensor(graph.tensors[old].shape.clone(), graph.tensors[old].element, Source::Updated(old));
    graph.tensors[nest.store.tensor].is_pinned = true;
    graph.steps.push(super::Step { nest: nest.without_unit_loops(), anchor: op });
    graph.ops.push(op);
    Some(graph)
}

/// Whether two memrefs are views of different buffers for certain. Those that come from outside the program are.
fn are_apart(ir: &Ir, a: Value, b: Value) -> bool {
    let [a, b] = [a, b]
        .map(|view| std::iter::successors(Some(view), |&view| memref::view_source(ir, view)).last().unwrap_or(view));
    let is_allocated = |buffer: Value| {
        ir.defining_op(buffer).is_some_and(|op| ir.is(op, &memref::Alloc) || ir.is(op, &memref::Alloca))
    };
    let global = |buffer: Value| ir.producer::<memref::GetGlobal>(buffer).map(|global| global.name(ir));
    let function_of = |buffer: Value| match ir.value_def(buffer) {
        ValueDef::Argument(block, _) => {
            ir.get::<Func>(ir.block_parent_op(block)?).filter(|func| func.entry(ir) == Some(block))
        }
        ValueDef::Result(..) => None,
    };
    let is_never_called = |func: Func| {
        !ir.any_op(ir.root(), &mut |op| ir.attrs(op).iter().any(|(_, attr)| attr.as_symbol() == Some(func.name(ir))))
    };
    let is_root = |buffer: Value| is_allocated(buffer) || global(buffer).is_some() || function_of(buffer).is_some();
    let is_own = |buffer: Value| global(buffer).is_some() || function_of(buffer).is_some_and(is_never_called);
    a != b
        && is_root(a)
        && is_root(b)
        && (is_allocated(a)
            || is_allocated(b)
            || (is_own(a) && is_own(b) && global(a).is_none_or(|name| Some(name) != global(b))))
}
