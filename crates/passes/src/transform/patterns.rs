//! What each set of patterns in a `transform.apply_patterns` does.

use tilery_dialects::{linalg, tensor, vector};
use tilery_ir::{Attr, Diagnostic, Ir, Op, Patterns};

use crate::structured::{self, UnitDimOptions};
use crate::vectors::{self, ToScfOptions};
use crate::{buffers, canonicalize::canonicalize};

pub(super) fn apply(ir: &mut Ir, set: Op, target: Op) -> Result<(), Diagnostic> {
    let name =
        ir.name(set).strip_prefix("transform.apply_patterns.").ok_or_else(|| ir.error(set, "is no set of patterns"))?;
    match name {
        "canonicalization" | "linalg.tiling_canonicalization" | "scf.for_loop_canonicalization" => {
            canonicalize(ir, target)
        }
        "linalg.fold_unit_extent_dims_via_reshapes" | "linalg.fold_unit_extent_dims_via_slices" => {
            structured::fold_unit_dims(
                ir,
                target,
                &UnitDimOptions { use_slices: name.ends_with("slices"), may_drop: None },
            );
        }
        "linalg.erase_unnecessary_inputs" => {
            _ = Patterns::default().add(structured::drop_unneeded_operands).apply(ir, target)
        }
        "linalg.decompose_pad" => {
            ir.find_all::<tensor::Pad>(target)
                .into_iter()
                .for_each(|pad| _ = structured::into_destination_style(ir, pad.op));
        }
        "linalg.decompose_pack_unpack" => {
            for op in ir.descendants(target) {
                if ir.is(op, &linalg::Pack) || ir.is(op, &linalg::UnPack) {
                    structured::decompose_op(ir, op)?;
                }
            }
        }
        "tensor.fold_tensor_empty" => _ = structured::add_empty_patterns(&mut Patterns::default()).apply(ir, target),
        "memref.expand_strided_metadata" => buffers::expand_strided_metadata(ir, target),
        "memref.fold_memref_alias_ops" => buffers::fold_alias_ops(ir, target),
        "vector.lower_broadcast" => vectors::lower_movements(ir, target, &[&vector::Broadcast]),
        "vector.lower_transpose" => vectors::lower_movements(ir, target, &[&vector::Transpose]),
        "vector.lower_shape_cast" => vectors::lower_movements(ir, target, &[&vector::ShapeCast]),
        "vector.lower_contraction" => vectors::lower_arithmetic(ir, target, &[&vector::Contract]),
        "vector.lower_outerproduct" => vectors::lower_arithmetic(ir, target, &[&vector::OuterProduct]),
        "vector.lower_multi_reduction" => vectors::lower_arithmetic(ir, target, &[&vector::MultiReduction]),
        "vector.lower_scan" => vectors::lower_arithmetic(ir, target, &[&vector::Scan]),
        "vector.lower_masked_transfers" => vectors::lower_masks(ir, target),
        "vector.lower_transfer" => vectors::lower_transfers(ir, target)?,
        "vector.transfer_to_scf" => {
            let target_rank = ir.attr(set, "max_transfer_rank").and_then(Attr::as_int).unwrap_or(1).max(1) as usize;
            let full_unroll = ir.attr(set, "full_unroll") == Some(&Attr::bool(true));
            vectors::to_scf(ir, target, &ToScfOptions { full_unroll, target_rank, lower_tensors: false });
        }
        _ => unreachable!("the set of patterns '{name}' is declared but does nothing"),
    }
    Ok(())
}
