//! From a kernel of the schedule to a SPIR-V module.
//!
//! A shader's first buffer is the status: a failed check writes its number there, at the kernel's own place. The buffers
//! of its tensors follow, and its scalars are push constants.

mod functions;
mod halves;

use std::fmt::Write;

use tilery_convert::spirv::{capabilities, convert_module, lower_abi, serialize};
use tilery_dialects::spirv::keywords::{EXECUTION_MODE, case};
use tilery_dialects::{arith, cf, func, gpu, memref, scf, spirv};
use tilery_ir::{AffineExpr, AffineMap, Attr, Builder, DYNAMIC, Diagnostic, Ir, Op, Position, Type};
use tilery_passes::scalar;
use tilery_schedule::{Device, Dispatch, Launch, Schedule};

/// What every device of Vulkan has.
pub const PORTABLE: Device = Device {
    workgroup: 128,
    enough_threads: 32_768,
    multiprocessors: 64,
    launch_cycles: 5_000,
    is_hardware: true,
    shared_bytes: 16 << 10,
    matrix_subgroup: None,
    most_trips: None,
    buffer_bytes: 128 << 20,
    takes: functions::has_shader_form,
};

/// A kernel's number, and how many buffers each of its tensors lies in.
pub(crate) type Variant = (usize, Vec<usize>);

/// One module, with an entry point for each of its kernels.
pub struct Shaders {
    pub words: Vec<u32>,
    pub(crate) capabilities: Vec<&'static str>,
    pub(crate) entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub kernel: usize,
    pub name: String,
    pub dispatch: Dispatch,
    /// The element type of each buffer after the status.
    pub buffers: Vec<Type>,
    /// What each number in the status stands for, from 1 on.
    pub checks: Vec<Diagnostic>,
}

pub(crate) fn buffer_count(bytes: usize, device: &Device) -> usize {
    bytes.div_ceil(device.buffer_bytes as usize).max(1)
}

/// The variants that the program's launches need, if each tensor of dynamic size fits in one buffer.
pub(crate) fn expected_variants(ir: &Ir, device: &Device) -> Vec<Variant> {
    let variant = |launch: Launch| {
        let tensors = ir.types_of(ir.operands(launch)).into_iter().filter(|ty| ty.is_shaped());
        let bytes =
            tensors.map(|ty| ty.element_count().unwrap_or(0).saturating_mul(ty.element().byte_size().unwrap_or(0)));
        // A tensor that needs more is refused when it is made.
        (launch.kernel(ir).int() as usize, bytes.map(|bytes| buffer_count(bytes, device).min(1 << 10)).collect())
    };
    let mut variants: Vec<Variant> = ir.find_all(ir.root()).into_iter().map(variant).collect();
    variants.sort_unstable();
    variants.dedup();
    variants
}

impl Shaders {
    /// The kernels of all launches in `ir`.
    pub fn of_program(ir: &Ir, schedule: &Schedule, device: &Device) -> Result<Shaders, Diagnostic> {
        let mut variants = expected_variants(ir, device);
        // A kernel that takes more buffers serves smaller tensors too.
        variants.dedup_by(|later, earlier| {
            let is_same = later.0 == earlier.0;
            earlier
                .1
                .iter_mut()
                .zip(&later.1)
                .filter(|_| is_same)
                .for_each(|(count, other)| *count = *other.max(count));
            is_same
        });
        if variants.is_empty() {
            return Err(Diagnostic::new(ir.loc(ir.root()), "the program has no tensor work to make a shader of"));
        }
        Shaders::new(schedule, &variants, &[])
    }

    /// `modes` are execution modes that the device has, each with the width of the floats that it is for.
    pub(crate) fn new(schedule: &Schedule, variants: &[Variant], modes: &[(&str, i64)]) -> Result<Shaders, Diagnostic> {
        let mut ir = Ir::new(tilery_dialects::registry().clone());
        let (top, loc, mut dispatches) = (ir.top(), ir.loc(ir.root()), Vec::new());
        let b = &mut Builder::new(&mut ir, Position::End(top), loc);
        let body = b.region(&[], |b, _| {
            dispatches
                .extend(variants.iter().map(|(kernel, buffers)| schedule.generate_for_device(*kernel, b, buffers)));
        });
        let module = b.create(gpu::Module::on().attr("sym_name", Attr::string("kernels")).region(body));
        scalar::legalize(&mut ir, module)?;
        functions::expand(&mut ir, module);
        halves::hold_as_integers(&mut ir, module);
        ir.find_all(module).into_iter().for_each(|kernel| hide_zeros(&mut ir, kernel));
        let kernels = ir.find_all::<gpu::Func>(module).into_iter().zip(variants).zip(dispatches);
        let entries: Vec<Entry> =
            kernels.map(|((kernel, variant), dispatch)| with_status(&mut ir, kernel, variant.0, dispatch)).collect();
        scalar::cse(&mut ir, module);
        scalar::erase_dead_ops(&mut ir, module);
        let converted = convert_module(&mut ir, gpu::Module { op: module }, Type::I32)?;
        lower_abi(&mut ir, converted.op)?;
        let (has_doubles, end) = (capabilities(&ir, converted).contains(&"Float64"), Position::End(ir.body(converted)));
        for entry in &entries {
            for &(mode, width) in modes.iter().filter(|mode| mode.1 == 32 || has_doubles) {
                let state = spirv::ExecutionMode::on()
                    .attr("fn", Attr::symbol(&entry.name))
                    .attr("values", spirv::numbers(&[width]));
                Builder::new(&mut ir, end, loc).create(state.attr("execution_mode", case(&EXECUTION_MODE, &[mode])));
            }
        }
        Ok(Shaders { words: serialize(&ir, converted)?, capabilities: capabilities(&ir, converted), entries })
    }

    /// How to dispatch each entry point, as a comment for C.
    pub fn describe(&self) -> String {
        let mut text = format!("/* Capabilities: {}\n", self.capabilities.join(", "));
        text += " * The grid's depth must be 1.\n";
        text += " * Binding 0 of set 0 has an i32 for each kernel, which a failed check makes nonzero.\n";
        for Entry { name, dispatch, buffers, .. } in &self.entries {
            let count = dispatch
                .workgroups
                .substitute(&mut |number| tilery_ir::Formula::var(tilery_ir::affine::AffineVar::Symbol(number)));
            let count = AffineMap::new(0, dispatch.scalars.len(), [expression(&count)]);
            _ = writeln!(text, " *\n * {name}\n *   bindings from 1 on: {buffers:?}");
            _ = writeln!(text, " *   push constants: {:?}\n *   workgroups: {count:?}", dispatch.scalars);
        }
        text + " */\n"
    }
}

/// A count is never negative, so the maxima with 0 that guard it are left out.
fn expression(formula: &tilery_ir::Formula<tilery_ir::affine::AffineVar>) -> AffineExpr {
    use tilery_ir::formula::Term;
    AffineExpr::from_formula(formula, &mut |term| match term {
        Term::Var(var) => (*var).into(),
        Term::Apply(_, sides) => expression(&sides[usize::from(sides[0].is(0))]),
    })
}

/// Computes the constant zeros of floats from the grid's depth, which is 1. Mesa turns `x + 0.0` into `x`, and a choice
/// between -1.0 and 0.0 into a negation, even where it has promised to keep the sign of zero.
fn hide_zeros(ir: &mut Ir, kernel: gpu::Func) {
    // Such a choice may also hide in a conversion, whose -0 this sum makes +0 again.
    for op in ir.find_all::<arith::SIToFP>(kernel.op) {
        let (number, b) = (op.result(ir), &mut Builder::after(ir, op));
        let zero = arith::zero(b, b.type_of(number));
        let sum = b.create(arith::AddF::on(number, zero));
        let mended = b.result(sum);
        b.replace_uses_if(number, mended, |_, usage| usage.op != sum);
    }
    for op in ir.find_all::<arith::Constant>(kernel.op) {
        let Some(zero) = op.value(ir).as_f64().filter(|&value| value == 0.0) else { continue };
        let (ty, b) = (ir.type_of(op.result(ir)), &mut Builder::before(ir, op));
        let depth = gpu::along(b, &gpu::GridDim, gpu::Dimension::Z);
        let depth = arith::convert(b, depth, Type::I32, false);
        let rest = arith::int_constant(b, i64::from((zero as f32).to_bits()) - 1, Type::I32);
        let bits = arith::binary(b, &arith::AddI, depth, rest);
        let single = arith::cast(b, &arith::Bitcast, bits, Type::F32);
        let hidden = arith::convert(b, single, ty, false);
        b.replace(op, &[hidden]);
    }
}

/// Gives a kernel its status buffer, and has its assertions write to that.
fn with_status(ir: &mut Ir, kernel: gpu::Func, number: usize, dispatch: Dispatch) -> Entry {
    let (plain, entry, ty) = (func::Func { op: kernel.op }, ir.body(kernel), Type::memref(&[DYNAMIC], Type::I32));
    let buffers = plain.inputs(ir).iter().filter(|ty| ty.memory_space().is_none()).map(|ty| ty.element()).collect();
    let status = ir.insert_argument(entry, 0, ty);
    plain.set_signature(ir, &[&[ty], plain.inputs(ir)].concat(), &[]);
    let mut checks: Vec<Diagnostic> = Vec::new();
    for assertion in ir.find_all::<cf::Assert>(kernel.op) {
        let (op, message): (Op, _) = (assertion.op, assertion.msg(ir).as_str().unwrap_or("a check failed"));
        let known = checks.iter().position(|check| check.loc == ir.loc(op) && check.message == message);
        checks.extend(known.is_none().then(|| Diagnostic::new(ir.loc(op), message)));
        let b = &mut Builder::before(ir, op);
        let fails = arith::not(b, assertion.condition(b));
        scf::If::build_then(b, fails, |b| {
            let code = arith::int_constant(b, known.map_or(checks.len(), |index| index + 1) as i64, Type::I32);
            let place = arith::index_constant(b, number as i64);
            b.create(memref::Store::on(code, status, &[place]));
        });
        b.erase(op);
    }
    Entry { kernel: number, name: plain.name(ir).to_owned(), dispatch, buffers, checks }
}
