//! The default pipeline: from what a front end wrote to the low form that the back ends take.
//!
//! Every step is a pass that `tilery opt` also offers. `docs/architecture.md` says what each stage leaves.

use tilery_dialects::func::Func;
use tilery_ir::{Attr, Diagnostic, Ir, Op};
use tilery_passes::approximate::{Instructions, approximate_vector_math};
use tilery_passes::buffers::{self, BufferizeOptions};
use tilery_passes::canonicalize::canonicalize;
use tilery_passes::{Pass, PassOption, scalar, structured, vectors};
use tilery_schedule::{Device, Machine, Options, Schedule};

type Done = Result<(), Diagnostic>;

/// The interpreter takes a module as it is, but for its schedule, its scale, `tm_tensor` and the runner's printing functions.
pub fn for_interpreter(ir: &mut Ir) -> Done {
    tilery_passes::transform::apply_schedule(ir)?;
    structured::lower_tm_tensor(ir, ir.root());
    vectors::fix_scale(ir, ir.root())?;
    scalar::lower_runner_calls(ir, ir.root())
}

/// Simplifies the tensor program that `entry` reaches, and has the scheduler group it into kernels.
pub fn to_launches(ir: &mut Ir, entry: Func, options: &Options) -> Result<Schedule, Diagnostic> {
    to_launches_on(ir, entry, options, None)
}

/// As [`to_launches`], for a GPU if there is a `device`.
pub fn to_launches_on(
    ir: &mut Ir,
    entry: Func,
    options: &Options,
    device: Option<Device>,
) -> Result<Schedule, Diagnostic> {
    let name = entry.name(ir).to_owned();
    tilery_passes::transform::apply_schedule(ir)?;
    for op in ir.ops(ir.top()).filter(|&op| ir.symbol_name(op).is_some()).collect::<Vec<Op>>() {
        let visibility = if ir.symbol_name(op) == Some(&name) { "public" } else { "private" };
        ir.set_attr(op, "sym_visibility", Attr::string(visibility));
    }
    simplify_and_schedule(ir, options, device)
}

fn simplify_and_schedule(ir: &mut Ir, options: &Options, device: Option<Device>) -> Result<Schedule, Diagnostic> {
    let root = ir.root();
    scalar::symbol_dce(ir, root);
    vectors::fix_scale(ir, root)?;
    scalar::lower_ml_globals(ir, root)?;
    scalar::index_to_arith(ir, root);
    scalar::inline(ir, root);
    scalar::symbol_dce(ir, root);
    structured::lower_tm_tensor(ir, root);
    structured::decompose(ir, root)?;
    // Before any rewrite that takes the shapes to agree.
    if options.is_checked {
        buffers::check_tensor_shapes(ir, root);
    }
    structured::to_destination_style(ir, root);
    structured::generalize(ir, root);
    structured::fold_unit_dims(ir, root, &Default::default());
    canonicalize(ir, root);
    scalar::cse(ir, root);
    let schedule = tilery_schedule::schedule(ir, options, device);
    scalar::erase_dead_ops(ir, root);
    buffers::zero_visible_empty_tensors(ir, root);
    Ok(schedule)
}

pub fn to_buffers(ir: &mut Ir, schedule: &Schedule) -> Done {
    to_allocations(ir)?;
    to_planned_calls(ir, schedule);
    Ok(())
}

pub fn to_allocations(ir: &mut Ir) -> Done {
    buffers::bufferize(ir, ir.root(), &BufferizeOptions::whole_program())?;
    buffers::deallocate(ir, ir.root());
    Ok(())
}

/// Returns the allocations that went into an arena, with their offsets.
pub fn to_planned_calls(ir: &mut Ir, schedule: &Schedule) -> Vec<(Op, usize)> {
    let offsets = buffers::plan_memory(ir, ir.root());
    // Buffers that share a place in the arena then share their views, and the checks on those.
    scalar::cse(ir, ir.root());
    schedule.lower_launches(ir);
    offsets
}

pub fn to_low_form(ir: &mut Ir, machine: &Machine, is_checked: bool) -> Done {
    let root = ir.root();
    structured::to_loops(ir, root)?;
    scalar::lower_runner_calls(ir, root)?;
    scalar::lower_affine(ir, root);
    if machine.threads > 1 {
        scalar::share_parallel_loops(ir, root, machine.tasks());
        scalar::lower_affine(ir, root);
    }
    scalar::lower_control(ir, root)?;
    buffers::lower_memref_ops(ir, root)?;
    if is_checked {
        buffers::check_transfers(ir, root);
    }
    vectors::lower_to_1d(ir, root)?;
    if is_checked {
        buffers::insert_checks(ir, root);
    }
    vectors::vectorize_loops(ir, root, machine.lanes as usize);
    buffers::carry_stored_values(ir, root);
    // Before vectors are padded to the machine's length, and again for the pieces that they are cut into.
    vectors::scalarize_strides(ir, root);
    legalize(ir, machine)?;
    vectors::scalarize_strides(ir, root);
    buffers::erase_settled_checks(ir, root);
    scalar::cse(ir, root);
    scalar::hoist_invariants(ir, root);
    Ok(())
}

/// A kernel has its checks, and its index arithmetic in place, from the start.
pub fn kernel_to_low_form(ir: &mut Ir, machine: &Machine) -> Done {
    vectors::lower_to_1d(ir, ir.root())?;
    legalize(ir, machine)
}

fn legalize(ir: &mut Ir, machine: &Machine) -> Done {
    let root = ir.root();
    scalar::legalize(ir, root)?;
    approximate_vector_math(ir, root, Instructions { has_fma: machine.has_fma, has_scale: machine.has_scale });
    vectors::legalize(ir, root, machine.lanes as usize)?;
    buffers::expand_strided_metadata(ir, root);
    buffers::flatten_with_lanes(ir, root, machine.lanes as usize)?;
    scalar::lower_affine(ir, root);
    scalar::split_complex(ir, root)
}

const MACHINE_OPTIONS: &[PassOption] = &[
    PassOption { name: "lanes", about: "The 32-bit lanes of a vector", default: "16", choices: &["4", "8", "16"] },
    PassOption { name: "threads", about: "The threads to cut the work for", default: "1", choices: &[] },
];

/// The stages of the pipeline, for `tilery opt`. Constants are computed in place, so the output stands alone.
pub static PASSES: &[Pass] = &[
    Pass {
        name: "tilery-to-kernels",
        about: "Fuse, tile, vectorize and bufferize the module, as `tilery run` does",
        options: MACHINE_OPTIONS,
        run: |ir, root, options| to_kernels(ir, root, &machine_of(options)),
    },
    Pass {
        name: "tilery-to-low-form",
        about: "Do everything that `tilery run` does before a back end takes over, but add no checks",
        options: MACHINE_OPTIONS,
        run: |ir, root, options| {
            to_kernels(ir, root, &machine_of(options)).and_then(|()| to_low_form(ir, &machine_of(options), false))
        },
    },
];

fn machine_of(options: &tilery_passes::Options) -> Machine {
    let lanes = options.text("lanes").parse().expect("every choice is a number");
    Machine::new(lanes, if lanes == 16 { 32 } else { 16 }, true, options.number("threads").clamp(1, 4096) as usize)
}

fn to_kernels(ir: &mut Ir, root: Op, machine: &Machine) -> Done {
    if root != ir.root() {
        return Err(ir.error(root, "is not the whole module, which this pass needs"));
    }
    let schedule =
        simplify_and_schedule(ir, &Options { machine: *machine, is_checked: false, prepares_constants: false }, None)?;
    to_buffers(ir, &schedule)?;
    let symbols = tilery_ir::Symbols::of(ir, root);
    for number in 0..schedule.kernel_count() {
        ir.erase_op(symbols.get(&schedule.kernel_name(number)).expect("the kernels are declared"));
        schedule.generate(number, ir, machine);
    }
    Ok(())
}
