//! The op that stands for a kernel while its tensors are bufferized, and its lowering to a parallel call.

use rustc_hash::FxHashMap;
use tilery_dialects::func::Func;
use tilery_dialects::interfaces::DestinationStyle;
use tilery_dialects::{memref, rt, shaped};
use tilery_ir::{Attr, Block, Builder, DYNAMIC, IndexExpr, Ir, Position, Type, Value, ops};

use crate::Schedule;

ops! {
    /// Runs a kernel of the schedule. The inputs are its tensors, its scalars, and the number of its tasks.
    Launch = "schedule.launch" {
        operands: { inputs: Many = Any, outputs: Many = Any },
        results: { results: Many = Any },
        attrs: { kernel: One = Int(Type::I64), keeps: One = DenseArray(Type::I64), shares: One = DenseArray(Type::I64) },
        effects: [Reads("inputs"), Reads("outputs"), Writes("outputs")],
        interfaces: [&DestinationStyle {
            reads_output: |ir, op, output| Launch { op }.keeps(ir).ints()[output] != 0,
            may_share: |ir, op, input, output| Launch { op }.shares(ir).ints()[output] == input as i64,
        }],
    }
}

const STRIDED: &str = "a kernel takes row-major buffers, and this one is a strided view";

/// Replaces each bufferized launch by a parallel call, and declares the kernels.
pub fn lower_launches(ir: &mut Ir, schedule: &Schedule) {
    let mut flat_views: FxHashMap<(Value, Option<Block>), Value> = FxHashMap::default();
    for launch in ir.find_all::<Launch>(ir.root()) {
        let (name, mut inputs) = (schedule.kernel_name(launch.kernel(ir).int() as usize), launch.inputs(ir).to_vec());
        let tasks = inputs.pop().expect("a launch has a number of tasks");
        let (mut buffers, params): (Vec<Value>, Vec<Value>) =
            inputs.into_iter().partition(|&input| ir.type_of(input).is_memref());
        let first_output = buffers.len();
        buffers.extend(launch.outputs(ir));
        let keeps = launch.keeps(ir).ints().to_vec();
        let mut b = Builder::before(ir, launch);
        let is_read = |place: usize| place < first_output || keeps[place - first_output] != 0;
        let dense: Vec<Value> =
            buffers.iter().enumerate().map(|(place, &buffer)| contiguous(&mut b, buffer, is_read(place))).collect();
        let block = b.parent_block(launch);
        let view_of = |&buffer: &Value| *flat_views.entry((buffer, block)).or_insert_with(|| flat(&mut b, buffer));
        let arguments: Vec<Value> = dense.iter().map(view_of).chain(params).collect();
        rt::Parallel::build(&mut b, &name, tasks, &arguments);
        for (place, (&buffer, &copy)) in
            buffers.iter().zip(&dense).enumerate().filter(|(_, (buffer, copy))| buffer != copy)
        {
            if place >= first_output {
                let back = b.create(memref::Copy::on(copy, buffer));
                b.remark(back, STRIDED, None, None);
            }
            b.create(memref::Dealloc::on(copy));
        }
        b.erase(launch);
    }
    let (top, loc) = (ir.top(), ir.loc(ir.root()));
    let mut b = Builder::new(ir, Position::End(top), loc);
    for (number, (kernel, _)) in schedule.kernels.iter().enumerate() {
        let (name, body) = (Attr::string(&schedule.kernel_name(number)), b.new_region());
        let state = Func::on().attr("sym_name", name).attr("sym_visibility", Attr::string("private")).region(body);
        b.create(state.attr("function_type", Attr::Type(Type::function(kernel.signature(), []))));
    }
}

/// Kernels take row-major buffers, so any other view is given to them as a copy.
fn contiguous(b: &mut Builder<'_>, buffer: Value, is_read: bool) -> Value {
    let ty = b.type_of(buffer);
    if ty.has_identity_layout() && ty.memory_space().is_none() {
        return buffer;
    }
    let sizes = shaped::sizes(b, buffer);
    let copy = memref::alloc_as(b, &sizes, Type::memref(ty.shape(), ty.element()));
    for op in b.defining_op(copy).into_iter().chain(is_read.then(|| b.create(memref::Copy::on(buffer, copy)))) {
        b.remark(op, STRIDED, None, None);
    }
    copy
}

fn flat(b: &mut Builder<'_>, buffer: Value) -> Value {
    let length = shaped::sizes(b, buffer).into_iter().fold(IndexExpr::constant(1), |length, size| length * size);
    let ty = Type::memref(&[DYNAMIC], b.type_of(buffer).element());
    memref::reinterpret_cast(b, buffer, ty, &0.into(), &[length], &[1.into()])
}
