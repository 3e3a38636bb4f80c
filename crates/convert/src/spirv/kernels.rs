//! The gpu dialect: modules, kernels, the threads' positions, barriers and matrices.

use std::sync::Arc;

use tilery_dialects::arith;
use tilery_dialects::gpu::{self, Matrix, MatrixFunction};
use tilery_dialects::spirv::keywords::{
    ADDRESSING, MATRIX_LAYOUT, MATRIX_OPERANDS, MEMORY_MODEL, SCOPE, SEMANTICS, case,
};
use tilery_dialects::spirv::{self, types::pointer};
use tilery_ir::{
    Attr, Builder, Diagnostic, Ir, Mapping, Op, OpDef, Position, Signedness, Type, TypeKind, Value, ensure,
};

use super::interface::{ENTRY_POINT, VARIABLE, numbers_in};
use super::types::{integer, storage_class};
use super::{Context, Converted, DIALECTS, control, memory};
use crate::bridge::cast;

/// Puts a `spirv.module` with the same kernels before `module`, which stays for the launches that name it.
pub fn convert_module(ir: &mut Ir, module: gpu::Module, index: Type) -> Result<spirv::Module, Diagnostic> {
    let b = &mut Builder::before(ir, module);
    let (name, old) = (format!("__spv__{}", module.sym_name(b).str()), module.body(b));
    let body = b.clone_region(old, &mut Mapping::default());
    let state = spirv::Module::on()
        .attr("sym_name", Attr::string(&name))
        .attr("addressing_model", case(&ADDRESSING, &["Logical"]));
    let new = b.create(state.attr("memory_model", case(&MEMORY_MODEL, &["GLSL450"])).region(body));
    for kernel in b.find_all::<gpu::Func>(new).into_iter().filter(|func| func.is_kernel(b)) {
        ensure!(b, kernel, workgroup_size(b, kernel.op).is_some(), "needs a {ENTRY_POINT} or a known_block_size");
    }
    super::convert(ir, new, DIALECTS, index);
    let mut left = ir.descendants(new).into_iter().filter(|&op| !matches!(ir.def(op).dialect(), "spirv" | "builtin"));
    match left.next() {
        Some(op) => {
            let types = ir.operands(op).iter().copied().chain(ir.values_defined_by(op)).map(|value| ir.type_of(value));
            Err(ir.error(op, format!("has no form in SPIR-V on {:?}", types.collect::<Vec<_>>())))
        }
        None => Ok(spirv::Module { op: new }),
    }
}

pub(super) fn workgroup_size(ir: &Ir, kernel: Op) -> Option<Vec<i64>> {
    let stated = ir.attr(kernel, ENTRY_POINT).and_then(|abi| numbers_in(abi, "workgroup_size"));
    stated.or_else(|| ir.attr(kernel, "known_block_size")?.to_ints()).filter(|sizes| sizes.len() == 3)
}

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let axis = b.attr(op, "dimension").map(Attr::case);
    let built_in = match b.name(op) {
        "gpu.func" => return function(b, cx, gpu::Func { op }),
        "gpu.return" => return control::leave(b, cx, op),
        "gpu.barrier" => {
            let (scope, semantics) = (
                case(&SCOPE, &["Workgroup"]),
                case(&SEMANTICS, &["AcquireRelease", "UniformMemory", "WorkgroupMemory"]),
            );
            let state = spirv::ControlBarrier::on().attr("execution_scope", scope.clone()).attr("memory_scope", scope);
            b.create(state.attr("memory_semantics", semantics));
            return Some(Vec::new());
        }
        "gpu.block_dim" => {
            let sizes = b.ancestors(op).find_map(|outer| workgroup_size(b, outer))?;
            return Some(vec![arith::index_constant(b, sizes[axis? as usize])]);
        }
        "gpu.thread_id" => "LocalInvocationId",
        "gpu.block_id" => "WorkgroupId",
        "gpu.grid_dim" => "NumWorkgroups",
        "gpu.global_id" => "GlobalInvocationId",
        "gpu.lane_id" => "SubgroupLocalInvocationId",
        "gpu.subgroup_id" => "SubgroupId",
        "gpu.subgroup_size" => "SubgroupSize",
        "gpu.num_subgroups" => "NumSubgroups",
        _ => return matrix(b, cx, op),
    };
    let ty = pointer(axis.map_or(Type::I32, |_| Type::vector(&[3], Type::I32)), "Input");
    let state = spirv::GlobalVariable::on().attr("built_in", Attr::string(built_in));
    let address = memory::global(b, cx, &format!("__builtin__{built_in}__"), ty, state);
    let mut number = b.value(spirv::Load::on(address));
    if let Some(axis) = axis {
        number = b.value(
            spirv::CompositeExtract::on(number).attr("indices", spirv::numbers(&[axis.into()])).result(Type::I32),
        );
    }
    Some(vec![arith::convert(b, number, Type::INDEX, true)])
}

/// A kernel's arguments are bound in order, unless they say otherwise or are push constants.
fn function(b: &mut Builder<'_>, cx: &mut Context, op: gpu::Func) -> Converted {
    let (entry, inputs) = (b.body(op), op.inputs(b));
    let (shared, start) = (gpu::attributions(b, op.op).0.len(), Position::start(b, entry));
    let buffers = b.arguments(entry)[inputs.len()..].to_vec();
    let is_own = |(number, &buffer): (usize, &Value)| match storage_class(b.type_of(buffer)) {
        Some("Workgroup") => number < shared,
        class => number >= shared && matches!(class, Some("Function" | "Private")),
    };
    buffers.iter().enumerate().all(is_own).then_some(())?;
    for buffer in buffers {
        let (ty, b) = (b.type_of(buffer), &mut b.at(start));
        let address = memory::allocate(b, cx, ty)?;
        let address = cast(b, address, ty);
        b.replace_uses(buffer, address);
        b.remove_argument(entry, inputs.len());
    }
    let sizes = workgroup_size(b, op.op).filter(|_| op.is_kernel(b));
    let new = control::function(b, cx, op.op)?;
    let Some(sizes) = sizes else { return Some(Vec::new()) };
    let opaque = |text: String| Attr::Opaque(text.into(), None);
    let mut bindings = 0..;
    let abi = |(number, &ty): (usize, &Type)| {
        let mut attrs = op.arg_attrs(b).and_then(|all| all.items().get(number)?.as_dict()).cloned().unwrap_or_default();
        if attrs.get(VARIABLE).is_none() && !(ty.is_memref() && storage_class(ty) == Some("PushConstant")) {
            let class = if ty.is_memref() { "" } else { ", StorageBuffer" };
            attrs.set(VARIABLE, opaque(format!("#{VARIABLE}<(0, {}){class}>", bindings.next().unwrap_or(0))));
        }
        Attr::Dict(Arc::new(attrs))
    };
    let attrs = Attr::array(inputs.iter().enumerate().map(abi));
    b.set_attr(new, "arg_attrs", attrs);
    b.set_attr(new, ENTRY_POINT, opaque(format!("#{ENTRY_POINT}<workgroup_size = {sizes:?}>")));
    Some(Vec::new())
}

fn matrix(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let (operands, ty) = (b.operands(op).to_vec(), b.results(op).first().map(|&result| b.type_of(result)));
    let state = match b.name(op) {
        "gpu.subgroup_mma_load_matrix" | "gpu.subgroup_mma_store_matrix" => {
            let (address, lead) = (memory::address(b, cx, op), b.attr(op, "leadDimension")?.int());
            let (stride, layout) =
                (integer(b, lead, Type::I32), Attr::Enum(&MATRIX_LAYOUT, b.attr(op, "transpose").is_some().into()));
            match ty {
                Some(_) => spirv::MatrixLoad::on(address, stride),
                None => spirv::MatrixStore::on(address, cx.value(b, operands[0]), stride),
            }
            .attr("matrix_layout", layout)
        }
        "gpu.subgroup_mma_constant_matrix" => spirv::CompositeConstruct::on(&operands),
        "gpu.subgroup_mma_compute" => {
            let is_signed = |value: &Value| {
                Matrix::of(b.type_of(*value)).is_some_and(
                    |matrix| matches!(matrix.element.kind(), TypeKind::Int(_, sign) if *sign != Signedness::Unsigned),
                )
            };
            let signs: u32 = [0, 1, 2, 2]
                .into_iter()
                .zip(0..)
                .map(|(operand, bit)| u32::from(is_signed(&operands[operand])) << bit)
                .sum();
            let lowered = cx.values(b, &operands);
            spirv::MatrixMulAdd::on(lowered[0], lowered[1], lowered[2])
                .optional_attr("matrix_operands", (signs != 0).then_some(Attr::Enum(&MATRIX_OPERANDS, signs)))
        }
        "gpu.subgroup_mma_elementwise" => {
            use {MatrixFunction::*, spirv::*};
            let def: &'static OpDef = match MatrixFunction::of(b.attr(op, "opType")?) {
                AddF => &FAdd,
                SubF => &FSub,
                MulF => &FMul,
                DivF => &FDiv,
                AddI => &IAdd,
                SubI => &ISub,
                MulI => &IMul,
                DivS => &SDiv,
                DivU => &UDiv,
                NegateF => &FNegate,
                ExtF => &FConvert,
                MaxF | MinF => return None,
            };
            return Some(vec![cx.apply(b, def, &operands, ty?)]);
        }
        _ => return None,
    };
    let new = b.create(state.results(ty.map(|ty| cx.lower(ty)).as_slice()));
    Some(b.results(new).to_vec())
}
