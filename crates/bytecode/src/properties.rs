//! How ops store their properties.
//!
//! The bytes carry no names: each op has its attributes in alphabetical order, then what it keeps as plain data,
//! then the sizes of its operand groups. For most ops that follows from tilery's declaration.

use tilery_ir::decl::Arity;
use tilery_ir::{OpDef, Traits};

use crate::format::version;

pub type Layout = Vec<(&'static str, Stored)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stored {
    /// The number of an attribute.
    Required,
    /// The number of an attribute with a flag, or 0. An attribute that has a default is stored like this too.
    Optional,
    /// A byte.
    Flag,
    /// What the generic form spells as an `i32`.
    Number,
    /// The sizes of this many operand groups.
    Segments(usize),
}

pub const SEGMENT_SIZES: &str = "operandSegmentSizes";

/// The ops whose properties differ from the declaration: their names, the changes that give LLVM 22's, and the further
/// changes that give LLVM 24's. A change is `name` for a required attribute, `name?` for an optional one, `name!` for
/// a flag, `name#` for a number, `-name` for one that is not stored, and a digit for the sizes of operand groups.
#[rustfmt::skip]
const CHANGES: &[(&str, &str, &str)] = &[
    ("transform.structured.tile_using_forall", "5", ""),
    ("affine.dma_start", "", "dst_map src_map tag_map"),
    ("affine.dma_wait", "", "tag_map"),
    ("affine.linearize_index", "disjoint!", ""),
    ("arith.addf arith.divf arith.mulf arith.subf math.fma", "", "roundingmode?"),
    ("arith.extui arith.index_castui arith.uitofp", "", "nonNeg?"),
    ("gpu.func", "known_cluster_size? private_attrib_attrs? workgroup_attrib_attrs?", ""),
    ("gpu.launch", "function? module?", ""),
    ("gpu.module", "offloadingHandler?", ""),
    ("gpu.subgroup_reduce", "cluster_size?", ""),
    ("llvm.add llvm.mul llvm.shl llvm.sub llvm.trunc", "overflowFlags#", ""),
    ("llvm.br llvm.cond_br", "loop_annotation?", ""),
    ("llvm.call", "access_groups? alias_scopes? always_inline? arg_attrs? convergent? inline_hint? memory_effects? no_inline? \
         no_unwind? noalias_scopes? res_attrs? tbaa? will_return?", "allocsize? builtin? cold? default_func_attrs? hot? minsize? modular_format? no_caller_saved_registers? \
         nobuiltin? nobuiltins? nocallback? noduplicate? noreturn? optsize? returns_twice? save_reg_params? \
         trap_func_name? zero_call_used_regs?"),
    ("llvm.cmpxchg llvm.atomicrmw", "access_groups? alias_scopes? noalias_scopes? tbaa?", ""),
    ("llvm.func", "alignment? always_inline? arm_in_za? arm_inout_za? arm_locally_streaming? arm_new_za? arm_out_za? \
         arm_preserves_za? arm_streaming? arm_streaming_compatible? comdat? convergent? denormal_fp_math? \
         denormal_fp_math_f32? dso_local? fp_contract? frame_pointer? function_entry_count? garbageCollector? \
         inline_hint? instrument_function_entry? instrument_function_exit? intel_reqd_sub_group_size? \
         memory_effects? no_infs_fp_math? no_inline? no_nans_fp_math? no_signed_zeros_fp_math? no_unwind? \
         optimize_none? passthrough? personality? prefer_vector_width? reciprocal_estimates? reqd_work_group_size? \
         section? target_cpu? target_features? tune_cpu? uwtable_kind? vec_type_hint? vscale_range? will_return? \
         work_group_size_hint?", "allocsize? cold? default_func_attrs? denormal_fpenv? hot? minsize? modular_format? \
         no_caller_saved_registers? nobuiltins? nocallback? noduplicate? noreturn? optsize? returns_twice? \
         save_reg_params? use_sample_profile? zero_call_used_regs? -denormal_fp_math -denormal_fp_math_f32 \
         -no_infs_fp_math -no_nans_fp_math"),
    ("llvm.getelementptr", "noWrapFlags#", ""),
    ("llvm.intr.experimental.constrained.fptrunc llvm.fpext llvm.fptrunc", "", "fastmathFlags?"),
    ("llvm.intr.masked.compressstore llvm.intr.masked.expandload transform.include", "arg_attrs? res_attrs?", ""),
    ("llvm.intr.masked.load", "nontemporal?", ""),
    ("llvm.intr.masked.store", "", "nontemporal?"),
    ("llvm.intr.memcpy llvm.intr.memmove llvm.intr.memset", "access_groups? alias_scopes? arg_attrs? noalias_scopes? res_attrs? tbaa?", ""),
    ("llvm.inttoptr", "dereferenceable?", ""),
    ("llvm.load", "access_groups? alias_scopes? dereferenceable? invariantGroup? noalias_scopes? tbaa?", ""),
    ("llvm.mlir.global", "comdat? dbg_exprs? dso_local? externally_initialized? linkage section? target_specific_attrs?", "tls_mode? -thread_local_"),
    ("llvm.store", "access_groups? alias_scopes? invariantGroup? noalias_scopes? tbaa?", ""),
    ("llvm.switch", "branch_weights?", ""),
    ("memref.load", "", "invariant?"),
    ("spirv.BranchConditional", "branch_weights?", ""),
    ("spirv.FunctionCall", "arg_attrs? res_attrs?", ""),
    ("spirv.GlobalVariable", "initializer? linkage_attributes? location?", ""),
    ("spirv.KHR.CooperativeMatrixLoad spirv.KHR.CooperativeMatrixStore", "alignment? memory_operand?", ""),
    ("spirv.Load spirv.Store", "alignment? memory_access?", ""),
    ("spirv.func", "linkage_attributes?", ""),
    ("transform.apply_patterns", "max_iterations? max_num_rewrites?", ""),
    ("transform.apply_patterns.tensor.fold_tensor_empty", "fold_single_use_only?", ""),
    ("transform.apply_patterns.vector.lower_contraction", "lowering_strategy?", ""),
    ("transform.apply_patterns.vector.lower_transfer", "max_transfer_rank?", ""),
    ("transform.apply_patterns.vector.lower_transpose", "avx2_lowering_strategy? lowering_strategy?", ""),
    ("transform.apply_patterns.vector.transfer_to_scf", "full_unroll? max_transfer_rank?", ""),
    ("transform.bufferization.one_shot_bufferize", "allow_return_allocs_from_loops? check_parallel_regions? dump_alias_sets? memcpy_op? print_conflicts? \
         test_analysis_only?", ""),
    ("transform.foreach", "with_zip_shortest?", ""),
    ("transform.get_parent_op", "allow_empty_results?", ""),
    ("transform.loop.peel", "fail_if_already_divisible?", ""),
    ("transform.split_handle", "fail_on_payload_too_small? pass_through_empty_handle?", ""),
    ("transform.structured.fuse", "3 apply_cleanup? static_tile_sizes? use_forall?", "inner_tile_alignments?"),
    ("transform.structured.fuse_into_containing_op", "", "inner_tile_alignments?"),
    ("transform.structured.interchange", "iterator_interchange?", ""),
    ("transform.structured.match", "filter_operand_types?", ""),
    ("transform.structured.pack", "static_packed_sizes?", ""),
    ("transform.structured.pad", "transpose_paddings? use_prescribed_tensor_shapes?", ""),
    ("transform.structured.specialize", "", "emit_category?"),
    ("transform.structured.tile_reduction_using_for", "reduction_dims? tile_sizes?", ""),
    ("transform.structured.tile_using_for", "scalable_sizes? static_sizes?", "inner_tile_alignments?"),
    ("transform.structured.vectorize", "assume_dynamic_dims_match_vec_sizes? create_named_contraction? scalable_sizes? vectorize_nd_extract?", ""),
    ("transform.structured.vectorize_children_and_apply_patterns", "disable_multi_reduction_to_contract_patterns? disable_transfer_permutation_map_lowering_patterns? \
         flatten_1d_depthwise_conv? fold_type_extensions_into_contract? vectorize_nd_extract?", ""),
    ("ub.poison", "value?", ""),
    ("vector.contract", "", "fastmath?"),
];

/// The layouts that the properties of `def` may have, the likelier first. Mostly their number of fields tells them
/// apart, so a producer that does not name its version of MLIR is read too.
pub fn layouts(def: &OpDef, version: u64, producer: &str) -> Vec<Layout> {
    if def.has(Traits::UNREGISTERED) {
        return Vec::new();
    }
    let row = CHANGES.iter().find(|row| row.0.split_whitespace().any(|name| name == def.name));
    let (changes, newer) = row.map_or(("", ""), |row| (row.1, row.2));
    let mut layouts = vec![layout(def, &[changes], version), layout(def, &[changes, newer], version)];
    let major = producer.strip_prefix("MLIR").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
    if major > Some(22) {
        layouts.reverse();
    }
    layouts
}

fn layout(def: &OpDef, changes: &[&'static str], version: u64) -> Layout {
    let declared = |arity| if arity == Arity::One { Stored::Required } else { Stored::Optional };
    let segments = |groups| {
        (SEGMENT_SIZES, if version >= version::NATIVE_SEGMENTS { Stored::Segments(groups) } else { Stored::Required })
    };
    let mut layout: Layout = def.attrs.iter().map(|attr| (attr.name, declared(attr.arity))).collect();
    if has_segment_sizes(def) {
        layout.push(segments(def.operands.len()));
    }
    for change in changes.iter().flat_map(|changes| changes.split_whitespace()) {
        let name = change.trim_matches(['-', '?', '!', '#']);
        layout.retain(|field| field.0 != name);
        layout.push(match change.as_bytes() {
            [b'-', ..] => continue,
            [groups @ b'0'..=b'9'] => segments((groups - b'0').into()),
            [.., b'?'] => (name, Stored::Optional),
            [.., b'!'] => (name, Stored::Flag),
            [.., b'#'] => (name, Stored::Number),
            _ => (name, Stored::Required),
        });
    }
    layout.sort_by_key(|&(name, stored)| (stored.max(Stored::Optional), name));
    layout
}

pub fn has_segment_sizes(def: &OpDef) -> bool {
    def.has_segments() && !def.has(Traits::EVEN_GROUPS)
}
