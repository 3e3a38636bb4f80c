//! The sets of patterns that `transform.apply_patterns` can list.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::{Attr, Op, ops};

macro_rules! pattern_sets {
    ($($Op:ident $name:literal $doc:literal;)*) => {
        ops! {$(
            #[doc = $doc]
            $Op = $name {
                syntax: "{@options}",
                directives: [Directive { name: "options", parse: parse_options, print: print_options, attrs: &[] }],
                effects: [Unknown],
                parents: ["transform.apply_patterns"],
            }
        )*}
    };
}

pattern_sets! {
    Canonicalization "transform.apply_patterns.canonicalization" "All canonical forms.";
    TilingCanonicalization "transform.apply_patterns.linalg.tiling_canonicalization" "All canonical forms.";
    LoopCanonicalization "transform.apply_patterns.scf.for_loop_canonicalization" "All canonical forms.";
    UnitDimsByReshapes "transform.apply_patterns.linalg.fold_unit_extent_dims_via_reshapes" "Drops unit dimensions by reshapes.";
    UnitDimsBySlices "transform.apply_patterns.linalg.fold_unit_extent_dims_via_slices" "Drops unit dimensions by slices.";
    UnneededInputs "transform.apply_patterns.linalg.erase_unnecessary_inputs" "Drops the unused operands of generics.";
    DecomposePad "transform.apply_patterns.linalg.decompose_pad" "Writes pads in destination style.";
    DecomposePack "transform.apply_patterns.linalg.decompose_pack_unpack" "Writes packs as pads, reshapes and transposes.";
    FoldEmpty "transform.apply_patterns.tensor.fold_tensor_empty" "Folds slices and reshapes of empty tensors.";
    StridedMetadata "transform.apply_patterns.memref.expand_strided_metadata" "Writes views as offsets and strides.";
    AliasOps "transform.apply_patterns.memref.fold_memref_alias_ops" "Folds views into the accesses through them.";
    LowerBroadcast "transform.apply_patterns.vector.lower_broadcast" "Builds broadcasts row by row.";
    LowerTranspose "transform.apply_patterns.vector.lower_transpose" "Builds transposes element by element.";
    LowerShapeCast "transform.apply_patterns.vector.lower_shape_cast" "Builds shape casts element by element.";
    LowerContraction "transform.apply_patterns.vector.lower_contraction" "Writes contractions as multiply-adds of rows.";
    LowerOuterProduct "transform.apply_patterns.vector.lower_outerproduct" "Writes outer products as multiply-adds of rows.";
    LowerMultiReduction "transform.apply_patterns.vector.lower_multi_reduction" "Writes reductions as ops on rows.";
    LowerScan "transform.apply_patterns.vector.lower_scan" "Writes scans as ops on slices.";
    LowerMaskedTransfers "transform.apply_patterns.vector.lower_masked_transfers" "Moves each `vector.mask` into its op.";
    LowerTransfer "transform.apply_patterns.vector.lower_transfer" "Writes transfers on memrefs as accesses of rows.";
    TransferToScf "transform.apply_patterns.vector.transfer_to_scf" "Writes transfers as loops over those of lower rank.";
}

/// Reads any number of `name = value`, where a value may be a bare word.
fn parse_options(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    while !p.peek_keyword().is_empty() && !p.peek_keyword().contains('.') && !p.is_next("loc") {
        let name = tilery_ir::intern(p.keyword()?);
        p.expect("=")?;
        let value =
            if matches!(p.peek_keyword(), "" | "true" | "false") { p.attr()? } else { Attr::string(p.keyword()?) };
        p.set_attr(name, value);
    }
    p.attrs()
}

fn print_options(p: &mut Printer<'_>, op: Op) {
    for (name, value) in p.ir.attrs(op).iter() {
        write!(p.space(), "{name} = ");
        p.untyped_attr(value);
    }
}
