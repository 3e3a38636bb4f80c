//! The steps of a schedule that take one or two handles and find or change ops. Sizes are constants.

use tilery_ir::decl::Directive;
use tilery_ir::{Attr, AttrKind, EnumDef, Type, ops};

use super::HANDLE;

pub static INTERFACES: EnumDef = EnumDef {
    name: "transform.interface",
    cases: &[("LinalgOp", 0), ("TilingInterface", 1), ("LoopLikeInterface", 2)],
    separator: None,
};
pub static LAYOUTS: EnumDef = EnumDef {
    name: "transform.layout",
    cases: &[("InferLayoutMap", 0), ("IdentityLayoutMap", 1), ("FullyDynamicLayoutMap", 2)],
    separator: None,
};

const SIZES: AttrKind = AttrKind::DenseArray(Type::I64);
const NUMBERS: AttrKind =
    AttrKind::Where(|attr| attr.as_array().is_some() && attr.to_ints().is_some(), "a list of integers");
const DICTIONARY: AttrKind = AttrKind::Where(|attr| matches!(attr, Attr::Dict(_)), "a dictionary");
const NUMBER: AttrKind = AttrKind::Int(Type::I64);
const FLAG: AttrKind = AttrKind::Int(Type::I1);

/// Each row gives the attributes, and the template up to the op's types.
macro_rules! steps {
    ($($(#[doc = $doc:literal])* $Op:ident $name:literal $attrs:tt $syntax:literal;)*) => {
        ops! {$(
            $(#[doc = $doc])*
            $Op = $name {
                operands: { target: One = HANDLE, container: Opt = HANDLE },
                results: { results: Many = HANDLE },
                attrs: $attrs,
                syntax: $syntax,
                directives: [NAMES, INTERFACE, LAYOUT, ALLOCATION],
                effects: [Unknown],
            }
        )*}
    };
}

#[rustfmt::skip]
steps! {
    /// The ops in the target, itself included, that meet every condition; inner ones come first.
    Match "transform.structured.match"
        { ops: Opt = Array, interface: Opt = Keyword(&INTERFACES, Type::I32), op_attrs: Opt = DICTIONARY, filter_result_type: Opt = TypeAttr }
        "{@ops} {@interface} {?attributes {op_attrs}?} {?filter_result_type = {filter_result_type}?} in {target} {attrs} : {signature}";
    /// One handle for each op.
    SplitHandle "transform.split_handle" { overflow_result: Opt = NUMBER } "{target} {attrs} : {signature}";
    /// The nearest enclosing op that meets every condition.
    GetParentOp "transform.get_parent_op"
        { op_name: Opt = Str, isolated_from_above: Opt = Unit, deduplicate: Opt = Unit, nth_parent: Opt = NUMBER }
        "{target} {attrs} : {signature}";
    /// The op that defines an operand.
    GetProducer "transform.get_producer_of_operand" { operand_number: One = NUMBER } "{target}[{operand_number}] {attrs} : {signature}";
    /// The ops that use a result.
    GetConsumers "transform.get_consumers_of_result" { result_number: One = NUMBER } "{target}[{result_number}] {attrs} : {signature}";
    /// Tiles by `scf.for` loops. Gives the tiled op and each loop; a size of 0 leaves a loop whole.
    TileUsingFor "transform.structured.tile_using_for" { static_sizes: One = SIZES, interchange: Opt = SIZES }
        "{target} tile_sizes {static_sizes} {?interchange = {interchange}?} {attrs} : {signature}";
    /// Tiles parallel loops by one `scf.forall`. Gives the tiled op and the loop.
    TileUsingForall "transform.structured.tile_using_forall" { static_num_threads: Opt = SIZES, static_tile_sizes: Opt = SIZES, mapping: Opt = Array }
        "{target} {?num_threads {static_num_threads}?} {?tile_sizes {static_tile_sizes}?} {?(mapping = {mapping})?} {attrs} : {signature}";
    /// Tiles reduction loops into partial results. Gives the fills, the tiled op, the final reduction and the loop.
    TileReduction "transform.structured.tile_reduction_using_for" { tile_sizes: One = NUMBERS }
        "{target} by tile_sizes = {tile_sizes} {attrs} : {signature}";
    /// Tiles by `scf.for` loops, and computes the op's producers tile by tile too. Gives the tiled op and each loop.
    Fuse "transform.structured.fuse" { static_tile_sizes: One = SIZES, static_tile_interchange: Opt = SIZES }
        "{target} {?tile_sizes {static_tile_sizes}?} {?interchange {static_tile_interchange}?} {attrs} : {signature}";
    /// Computes the slices of a producer that a loop takes inside that loop. Gives the new ops and the loop.
    FuseInto "transform.structured.fuse_into_containing_op" {} "{target} into {container} {attrs} : {signature}";
    /// Pads the operands to static sizes. Gives the padded op, the pads and the copies back.
    Pad "transform.structured.pad"
        { static_pad_to_multiple_of: Opt = SIZES, padding_values: Opt = Array, padding_dimensions: Opt = NUMBERS, nofold_flags: Opt = NUMBERS, copy_back_op: Opt = Str }
        "{target} {?pad_to_multiple_of {static_pad_to_multiple_of}?} {attrs} : {signature}";
    /// Packs the operands, so that the op gets an inner loop for each size that is not 0.
    Pack "transform.structured.pack" { static_packed_sizes: One = SIZES } "{target} packed_sizes = {static_packed_sizes} {attrs} : {signature}";
    /// Reorders the loops of a generic.
    Interchange "transform.structured.interchange" { iterator_interchange: One = SIZES }
        "{target} iterator_interchange = {iterator_interchange} {attrs} : {signature}";
    /// Writes a named op as a generic.
    Generalize "transform.structured.generalize" {} "{target} {attrs} : {signature}";
    /// Writes a generic as the named op that it equals.
    Specialize "transform.structured.specialize" {} "{target} {attrs} : {signature}";
    /// Writes a softmax with simpler ops.
    Decompose "transform.structured.decompose_interface" {} "{target} {attrs} : {signature}";
    /// Lowers an op on buffers to `scf.for` loops, and gives those.
    ToLoops "transform.structured.convert_to_loops" {} "{target} {attrs} : {signature}";
    /// Replaces an op by vector ops, masked if the sizes exceed its ranges.
    Vectorize "transform.structured.vectorize" { static_vector_sizes: Opt = SIZES }
        "{target} {?vector_sizes {static_vector_sizes}?} {attrs} : {target:type}";
    /// Vectorizes each op of static shape inside the target that allows it, and canonicalizes.
    VectorizeChildren "transform.structured.vectorize_children_and_apply_patterns" { vectorize_padding: Opt = Unit }
        "{target} {attrs} : {signature}";
    /// Writes a pad, generate, splat or from_elements in destination style.
    ToDestinationStyle "transform.structured.rewrite_in_destination_passing_style" {} "{target} {attrs} : {signature}";
    /// Gives an op's result a buffer of its own. Gives that and the new ops.
    ToAllocation "transform.structured.bufferize_to_allocation"
        { memory_space: Opt = Any, memcpy_op: Opt = Str, alloc_op: Opt = Str, emit_dealloc: Opt = Unit, bufferize_destination_only: Opt = Unit }
        "{target} {attrs} : {target:type}{@allocation}";
    /// Repeats the body of an `scf.for`; a second loop runs what is left over.
    Unroll "transform.loop.unroll" { factor: One = NUMBER } "{target} {attrs} : {target:type}";
    /// Splits off the last, partial step of an `scf.for`, or its first. Gives both loops.
    Peel "transform.loop.peel" { peel_front: Opt = FLAG } "{target} {attrs} : {signature}";
    /// Bufferizes everything inside the target.
    Bufferize "transform.bufferization.one_shot_bufferize"
        { function_boundary_type_conversion: Opt = Keyword(&LAYOUTS, Type::I32), bufferize_function_boundaries: Opt = FLAG, allow_unknown_ops: Opt = FLAG }
        "{@layout} {target} {attrs} : {signature}";
    /// Lets ops compute straight into the tensors that their results are inserted into.
    EliminateEmpty "transform.bufferization.eliminate_empty_tensors" {} "{target} {attrs} : {target:type}";
    /// Runs a pass on the target.
    ApplyPass "transform.apply_registered_pass" { pass_name: One = Str, options: Opt = Any }
        "{pass_name} {?with options = {options}?} to {target} {attrs} : {signature}";
    /// Merges the ops in the target that compute the same.
    ApplyCse "transform.apply_cse" {} "to {target} {attrs} : {target:type}";
    /// Drops the dead ops in the target.
    ApplyDce "transform.apply_dce" {} "to {target} {attrs} : {target:type}";
    /// Moves invariant ops out of the target's loops.
    ApplyLicm "transform.apply_licm" {} "to {target} {attrs} : {target:type}";
}

/// `keyword{value}`, if the op has the attribute.
macro_rules! braced {
    ($keyword:literal, $attr:literal, $kind:expr) => {
        Directive {
            name: $keyword,
            parse: |p| {
                if p.eat($keyword) {
                    p.expect("{")?;
                    let value = p.attr_of_kind($kind)?;
                    p.set_attr($attr, value);
                    p.expect("}")?;
                }
                Ok(())
            },
            print: |p, op| {
                if let Some(value) = p.ir.attr(op, $attr) {
                    p.text(concat!($keyword, "{"));
                    p.attr_of_kind(value, $kind);
                    p.text("}");
                }
            },
            attrs: &[$attr],
        }
    };
}

const NAMES: Directive = braced!("ops", "ops", AttrKind::Array);
const INTERFACE: Directive = braced!("interface", "interface", AttrKind::Keyword(&INTERFACES, Type::I32));
const LAYOUT: Directive =
    braced!("layout", "function_boundary_type_conversion", AttrKind::Keyword(&LAYOUTS, Type::I32));

/// The two results that `bufferize_to_allocation` does not spell.
const ALLOCATION: Directive = Directive {
    name: "allocation",
    parse: |p| {
        let handle = |name: &str| Type::new(tilery_ir::TypeKind::Opaque(name.into()));
        p.add_types("results", ["transform.any_value", "transform.any_op"].map(handle));
        Ok(())
    },
    print: |_, _| {},
    attrs: &[],
};
