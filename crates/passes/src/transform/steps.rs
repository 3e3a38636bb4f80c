//! What each step of a schedule does to the ops of its handles.

use tilery_dialects::{bufferization, linalg, scf, transform};
use tilery_ir::{Attr, Builder, Diagnostic, Ir, Op, Traits, ensure};

use super::{Handles, join, patterns};
use crate::buffers::{self, AllocationOptions, BoundaryLayout, BufferizeOptions, CopyOp};
use crate::structured::{self, LoopKind, PadOptions, Shares, Tiled};
use crate::{canonicalize::canonicalize, scalar};

type Done = Result<Handles, Diagnostic>;

pub(super) fn apply(ir: &mut Ir, step: Op, operands: &[Vec<Op>]) -> Done {
    ensure!(ir, step, ir.def(step).dialect() == "transform" && !operands.is_empty(), "is no step of a schedule");
    let (targets, count) = (&operands[0], ir.results(step).len());
    let mut results = match ir.name(step).trim_start_matches("transform.") {
        "cast" | "merge_handles" => vec![operands.concat()],
        "split_handle" => split(ir, step, targets)?,
        "structured.fuse_into_containing_op" => {
            fuse_into(ir, step, targets, operands.get(1).map_or(&[], Vec::as_slice))?
        }
        name => {
            let mut results = Vec::new();
            for &target in targets {
                ensure!(ir, step, !ir.is_erased(target), "has itself replaced an op of its handle before its turn");
                results.push(apply_to(ir, step, name, target)?);
            }
            join(results, count)
        }
    };
    if ir.attr(step, "deduplicate").is_some() {
        let mut seen = rustc_hash::FxHashSet::default();
        results.iter_mut().for_each(|ops| ops.retain(|&op| seen.insert(op)));
    }
    Ok(results)
}

fn numbers(ir: &Ir, step: Op, name: &str) -> Vec<i64> {
    ir.attr(step, name).and_then(Attr::to_ints).unwrap_or_default()
}

fn number(ir: &Ir, step: Op, name: &str) -> Option<i64> {
    ir.attr(step, name)?.as_int()
}

fn is_set(ir: &Ir, step: Op, name: &str) -> bool {
    ir.attr(step, name).is_some_and(|flag| *flag != Attr::bool(false))
}

fn text<'ir>(ir: &'ir Ir, step: Op, name: &str) -> Option<&'ir str> {
    ir.attr(step, name)?.as_str()
}

fn one_each(ops: impl IntoIterator<Item = Op>) -> Handles {
    ops.into_iter().map(|op| vec![op]).collect()
}

fn with_loops(tiled: Tiled) -> Handles {
    one_each([tiled.op].into_iter().chain(tiled.loops))
}

fn apply_to(ir: &mut Ir, step: Op, name: &str, target: Op) -> Done {
    let refuse = |ir: &Ir| ir.error(step, format!("does not apply to this '{}'", ir.name(target)));
    let list = |ir: &Ir, name| numbers(ir, step, name);
    Ok(match name.trim_start_matches("structured.") {
        "match" => vec![matches(ir, step, target)],
        "get_parent_op" => one_each([parent(ir, step, target).ok_or_else(|| refuse(ir))?]),
        "get_producer_of_operand" => {
            let operand = number(ir, step, "operand_number").and_then(|index| ir.operands(target).get(index as usize));
            one_each([operand.and_then(|&operand| ir.defining_op(operand)).ok_or_else(|| refuse(ir))?])
        }
        "get_consumers_of_result" => {
            let result = number(ir, step, "result_number").and_then(|index| ir.results(target).get(index as usize));
            let users: Vec<Op> = ir.users(*result.ok_or_else(|| refuse(ir))?).collect();
            vec![ir.descendants(ir.root()).into_iter().filter(|op| users.contains(op)).collect()]
        }
        "tile_using_for" | "fuse" => {
            let tile = if name.ends_with("fuse") { structured::tile_and_fuse } else { structured::tile_using_for };
            let sizes = [list(ir, "static_sizes"), list(ir, "static_tile_sizes")].concat();
            let order = [list(ir, "interchange"), list(ir, "static_tile_interchange")].concat();
            with_loops(tile(ir, target, &sizes, &order)?)
        }
        "tile_using_forall" => {
            let (counts, sizes) = (list(ir, "static_num_threads"), list(ir, "static_tile_sizes"));
            let tiled = structured::tile_using_forall(
                ir,
                target,
                if counts.is_empty() { Shares::Sizes(&sizes) } else { Shares::Counts(&counts) },
            )?;
            ir.attr(step, "mapping")
                .cloned()
                .into_iter()
                .for_each(|mapping| ir.set_attr(tiled.loops[0], "mapping", mapping));
            with_loops(tiled)
        }
        "tile_reduction_using_for" => {
            let tiled = structured::tile_reduction(ir, target, &list(ir, "tile_sizes"))?;
            [one_each(tiled.fills), vec![vec![tiled.partial.op], tiled.combinations, vec![tiled.partial.loops[0]]]]
                .concat()
        }
        "pad" => pad(ir, step, target)?,
        "pack" => one_each([structured::pack_operands(ir, target, &list(ir, "static_packed_sizes"))?.op]),
        "interchange" => one_each([structured::interchange(ir, target, &list(ir, "iterator_interchange"))?.op]),
        "generalize" => one_each([structured::generalize_op(ir, target).ok_or_else(|| refuse(ir))?.op]),
        "specialize" => one_each([ir
            .get(target)
            .map_or(Some(target), |generic| structured::specialize_op(ir, generic))
            .ok_or_else(|| refuse(ir))?]),
        "decompose_interface" => {
            let values = structured::decompose_op(ir, target)?.ok_or_else(|| refuse(ir))?;
            vec![values.into_iter().filter_map(|value| ir.defining_op(value)).collect()]
        }
        "convert_to_loops" => {
            vec![structured::op_to_loops(ir, target, LoopKind::Sequential).ok_or_else(|| refuse(ir))?]
        }
        "rewrite_in_destination_passing_style" => {
            one_each([structured::into_destination_style(ir, target).ok_or_else(|| refuse(ir))?])
        }
        "bufferize_to_allocation" => to_allocation(ir, step, target)?,
        "loop.peel" => {
            let op = ir.get::<scf::For>(target).ok_or_else(|| refuse(ir))?;
            let peel =
                if is_set(ir, step, "peel_front") { scalar::peel_first_iteration } else { scalar::peel_last_iteration };
            vec![vec![target], peel(ir, op).map(|rest| rest.op).into_iter().collect()]
        }
        _ => {
            change_in_place(ir, step, name, target)?;
            vec![vec![target]; ir.results(step).len()]
        }
    })
}

/// The steps that give nothing, or their target.
fn change_in_place(ir: &mut Ir, step: Op, name: &str, target: Op) -> Result<(), Diagnostic> {
    match name {
        "annotate" => ir.set_attr(target, tilery_ir::intern(text(ir, step, "name").unwrap_or_default()), Attr::Unit),
        "structured.vectorize" => structured::vectorize(ir, target, &numbers(ir, step, "static_vector_sizes"))?,
        "structured.vectorize_children_and_apply_patterns" => {
            if is_set(ir, step, "vectorize_padding") {
                structured::to_destination_style(ir, target);
            }
            // An op that cannot be vectorized is left as it is.
            for op in ir.descendants(target) {
                _ = (!ir.is_erased(op)).then(|| structured::vectorize(ir, op, &[]));
            }
            canonicalize(ir, target);
        }
        "loop.unroll" => {
            let op = ir
                .get(target)
                .ok_or_else(|| ir.error(step, format!("needs an 'scf.for', not '{}'", ir.name(target))))?;
            scalar::unroll(ir, op, number(ir, step, "factor").unwrap_or(1))?;
        }
        "bufferization.one_shot_bufferize" => bufferize(ir, step, target)?,
        "bufferization.eliminate_empty_tensors" => buffers::eliminate_empty_tensors(ir, target),
        "apply_registered_pass" => run_pass(ir, step, target)?,
        "apply_patterns" => {
            ir.children(step).collect::<Vec<_>>().into_iter().try_for_each(|set| patterns::apply(ir, set, target))?;
            if is_set(ir, step, "apply_cse") {
                scalar::cse(ir, target);
            }
        }
        "apply_cse" => scalar::cse(ir, target),
        "apply_dce" => scalar::erase_dead_ops(ir, target),
        "apply_licm" => scalar::hoist_invariants(
            ir,
            if ir.def(target).has(Traits::ISOLATED) { target } else { ir.parent_op(target).unwrap_or(target) },
        ),
        _ => return Err(ir.error(step, "is no step of a schedule")),
    }
    Ok(())
}

fn matches(ir: &Ir, step: Op, within: Op) -> Vec<Op> {
    if ir.def(within).dialect() == "transform" {
        return Vec::new();
    }
    let mut found: Vec<Op> = ir.children(within).flat_map(|child| matches(ir, step, child)).collect();
    let has_interface = |interface: &Attr| match transform::INTERFACES.keyword_of(interface.case()) {
        Some("LoopLikeInterface") => {
            matches!(ir.name(within), "scf.for" | "scf.forall" | "scf.parallel" | "scf.while" | "affine.for")
        }
        _ => linalg::is_structured(ir, within),
    };
    let has_attrs = |wanted: &Attr| {
        wanted.as_dict().is_some_and(|wanted| wanted.iter().all(|(name, attr)| ir.attr(within, name) == Some(attr)))
    };
    let is_match = ir.attr(step, "ops").is_none_or(|names| names.items().contains(&Attr::string(ir.name(within))))
        && ir.attr(step, "interface").is_none_or(has_interface)
        && ir.attr(step, "op_attrs").is_none_or(has_attrs)
        && ir.attr(step, "filter_result_type").is_none_or(|ty| ir.types_of(ir.results(within)) == [ty.ty()]);
    found.extend(is_match.then_some(within));
    found
}

fn parent(ir: &Ir, step: Op, target: Op) -> Option<Op> {
    let (name, isolated) = (text(ir, step, "op_name"), is_set(ir, step, "isolated_from_above"));
    let fits =
        |&op: &Op| name.is_none_or(|name| name == ir.name(op)) && (!isolated || ir.def(op).has(Traits::ISOLATED));
    ir.ancestors(target)
        .skip(1)
        .filter(fits)
        .nth(usize::try_from(number(ir, step, "nth_parent").unwrap_or(1)).ok()?.checked_sub(1)?)
}

fn split(ir: &Ir, step: Op, ops: &[Op]) -> Done {
    let count = ir.results(step).len();
    let overflow = number(ir, step, "overflow_result").map(|index| index as usize).filter(|&index| index < count);
    let fits = ops.is_empty() || ops.len() == count || (ops.len() > count && overflow.is_some());
    ensure!(ir, step, fits, "has {count} results, but its handle holds {} ops", ops.len());
    let mut handles = vec![Vec::new(); count];
    ops.iter()
        .enumerate()
        .for_each(|(index, &op)| handles[if index < count { index } else { overflow.unwrap_or(0) }].push(op));
    Ok(handles)
}

fn fuse_into(ir: &mut Ir, step: Op, producers: &[Op], containers: &[Op]) -> Done {
    let is_loop = matches!(containers, &[op] if ir.regions(op).first().and_then(|&region| ir.entry(region)).is_some());
    ensure!(ir, step, is_loop, "needs exactly one op with a body to fuse into");
    let mut fused = Vec::new();
    // A producer can only follow its consumer into the loop, and a match lists producers first.
    for &producer in producers.iter().rev() {
        ensure!(ir, step, !ir.is_erased(producer), "is given the same producer twice");
        fused.extend(structured::fuse_into(ir, producer, containers[0])?);
    }
    Ok(vec![fused, containers.to_vec()])
}

fn pad(ir: &mut Ir, step: Op, target: Op) -> Done {
    let multiples = numbers(ir, step, "static_pad_to_multiple_of").into_iter().chain(std::iter::repeat(1));
    let options = PadOptions {
        loops: numbers(ir, step, "padding_dimensions").into_iter().map(|d| d as usize).zip(multiples).collect(),
        values: ir.attr(step, "padding_values").map_or(Vec::new(), |values| values.items().to_vec()),
        nofold: numbers(ir, step, "nofold_flags").into_iter().map(|flag| flag != 0).collect(),
    };
    let copy_op =
        if text(ir, step, "copy_back_op") == Some("none") { None } else { Some(copy_op(ir, step, "copy_back_op")?) };
    let (padded, mut copies) = (structured::pad_operands(ir, target, &options)?, Vec::new());
    for (result, output) in padded.results.into_iter().filter(|_| copy_op.is_some()) {
        let slice = ir.defining_op(result).expect("the result is a slice");
        let (ty, b) = (ir.type_of(result), &mut Builder::after(ir, slice));
        let copy = match copy_op {
            Some(CopyOp::Linalg) => linalg::copy(b, result, output),
            _ => b.value(bufferization::MaterializeInDestination::on(result, output).result(ty)),
        };
        b.replace_uses_if(result, copy, |ir, usage| ir.results(usage.op) != [copy]);
        copies.extend(b.defining_op(copy));
    }
    Ok(vec![vec![padded.op], padded.pads, copies])
}

fn copy_op(ir: &Ir, step: Op, name: &str) -> Result<CopyOp, Diagnostic> {
    match text(ir, step, name) {
        None | Some("bufferization.materialize_in_destination") => Ok(CopyOp::Materialize),
        Some("memref.copy") => Ok(CopyOp::MemRef),
        Some("linalg.copy") => Ok(CopyOp::Linalg),
        Some(other) => Err(ir.error(step, format!("cannot copy by '{other}'"))),
    }
}

fn to_allocation(ir: &mut Ir, step: Op, target: Op) -> Done {
    let allocator = text(ir, step, "alloc_op").unwrap_or("memref.alloc");
    ensure!(ir, step, matches!(allocator, "memref.alloc" | "memref.alloca"), "cannot allocate by '{allocator}'");
    let options = AllocationOptions {
        memory_space: ir.attr(step, "memory_space").cloned(),
        copy_op: copy_op(ir, step, "memcpy_op")?,
        on_stack: allocator == "memref.alloca",
        emit_dealloc: is_set(ir, step, "emit_dealloc"),
        destination_only: is_set(ir, step, "bufferize_destination_only"),
    };
    let (buffer, made) = buffers::bufferize_to_allocation(ir, target, &options)?;
    Ok(vec![ir.defining_op(buffer).into_iter().collect(), made])
}

fn bufferize(ir: &mut Ir, step: Op, target: Op) -> Result<(), Diagnostic> {
    let layout = ir
        .attr(step, "function_boundary_type_conversion")
        .and_then(|layout| transform::LAYOUTS.keyword_of(layout.case()));
    let options = BufferizeOptions {
        function_boundaries: is_set(ir, step, "bufferize_function_boundaries"),
        allow_unknown_ops: is_set(ir, step, "allow_unknown_ops"),
        boundary_layout: match layout {
            Some("IdentityLayoutMap") => BoundaryLayout::Identity,
            Some("FullyDynamicLayoutMap") => BoundaryLayout::FullyDynamic,
            _ => BoundaryLayout::Inferred,
        },
        ..BufferizeOptions::default()
    };
    buffers::bufferize(ir, target, &options)
}

fn run_pass(ir: &mut Ir, step: Op, target: Op) -> Result<(), Diagnostic> {
    let name = text(ir, step, "pass_name").unwrap_or_default();
    let Some(pass) = crate::passes().find(|pass| pass.name == name && pass.name != "transform-interpreter") else {
        let nearest = tilery_ir::diagnostic::suggest(name, crate::passes().map(|pass| pass.name));
        return Err(ir.error(step, format!("cannot run a pass named '{name}'{nearest}")));
    };
    ensure!(
        ir,
        step,
        ir.def(target).has(Traits::ISOLATED),
        "runs passes on modules and functions, not on '{}'",
        ir.name(target)
    );
    let spell = |value: &Attr| match (value.as_str(), value.as_bool(), value.as_int()) {
        (Some(text), ..) => text.to_owned(),
        (_, None, Some(number)) => number.to_string(),
        _ => (*value != Attr::bool(false)).to_string(),
    };
    let options = match ir.attr(step, "options") {
        Some(Attr::Dict(options)) => options.iter().map(|(name, value)| format!("{name}={} ", spell(value))).collect(),
        other => other.map(spell).unwrap_or_default(),
    };
    let options =
        pass.parse_options(&options).map_err(|problem| ir.error(step, format!("cannot run, as {problem}")))?;
    (pass.run)(ir, target, &options)
}
