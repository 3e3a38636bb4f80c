//! The ops of a thread: where it is in the grid, and how it meets the others.

use tilery_ir::decl::Directive;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, Ir, Op, OpDef, OpState, Type, Value, ensure, ops};

use super::{WORD, Yield};
use crate::{regions, vector};

crate::keywords! {
    /// An axis of the grid.
    Dimension, DIMENSION = "gpu dim" { X = "x", Y = "y", Z = "z" }
}

crate::keywords! {
    /// How the threads' values are combined.
    Reduction, REDUCTION = "gpu all_reduce_op" {
        Add = "add", Mul = "mul", MinUI = "minui", MinSI = "minsi", MinNumF = "minnumf", MaxUI = "maxui", MaxSI = "maxsi",
        MaxNumF = "maxnumf", And = "and", Or = "or", Xor = "xor", MinimumF = "minimumf", MaximumF = "maximumf",
    }
}

crate::keywords! {
    /// Which lane a shuffle reads from.
    ShuffleMode, SHUFFLE_MODE = "gpu shuffle_mode" { Xor = "xor", Down = "down", Up = "up", Idx = "idx" }
}

macro_rules! thread_ops {
    (
        axes: { $($Axis:ident $axis_name:literal $axis_doc:literal;)* }
        counts: { $($Count:ident $count_name:literal $syntax:literal $count_doc:literal;)* }
        $($rest:tt)*
    ) => {
        ops! {
            $(#[doc = $axis_doc] $Axis = $axis_name {
                results: { result: One = Index },
                attrs: { dimension: One = Enum(&DIMENSION), upper_bound: Opt = Int(Type::INDEX) },
                syntax: "{@word} {?upper_bound {upper_bound}?} {attrs}",
                directives: [WORD],
                name_hint: axis_name,
            })*
            $(#[doc = $count_doc] $Count = $count_name {
                results: { result: One = Index },
                attrs: { upper_bound: Opt = Int(Type::INDEX) },
                syntax: $syntax,
            })*
            $($rest)*
        }
    };
}

thread_ops! {
    axes: {
        ThreadId "gpu.thread_id" "The thread's position in its block.";
        BlockId "gpu.block_id" "The block's position in the grid.";
        BlockDim "gpu.block_dim" "How many threads a block has along an axis.";
        GridDim "gpu.grid_dim" "How many blocks the grid has along an axis.";
        GlobalId "gpu.global_id" "The thread's position in the grid.";
    }
    counts: {
        LaneId "gpu.lane_id" "{?upper_bound {upper_bound}?} {attrs}" "The thread's number in its subgroup.";
        SubgroupId "gpu.subgroup_id" "{?upper_bound {upper_bound}?} {attrs} : {result:type}" "The subgroup's number in its block.";
        SubgroupSize "gpu.subgroup_size" "{?upper_bound {upper_bound}?} {attrs} : {result:type}" "How many threads a subgroup has.";
        NumSubgroups "gpu.num_subgroups" "{?upper_bound {upper_bound}?} {attrs} : {result:type}" "How many subgroups a block has.";
    }

    /// Waits for all threads of the block, and lets each see what the others wrote.
    Barrier = "gpu.barrier" {
        effects: [Unknown],
        syntax: "{attrs}",
    }

    /// Combines one value of each thread of the block, by a named op or by the region.
    AllReduce = "gpu.all_reduce" {
        operands: { value: One = Where(Type::is_scalar, "a number") },
        results: { result: One = SameAs("value") },
        attrs: { op: Opt = Enum(&REDUCTION), uniform: Opt = Unit },
        regions: { body: One },
        traits: [ISOLATED],
        effects: [Unknown],
        syntax: "{@word} {value} {?uniform{uniform}?} {@body} {attrs} : {signature}",
        directives: [WORD, BODY],
        verify: verify_reduction,
    }

    /// Combines one value of each thread of the subgroup.
    SubgroupReduce = "gpu.subgroup_reduce" {
        operands: { value: One = Where(Type::is_scalar, "a number") },
        results: { result: One = SameAs("value") },
        attrs: { op: One = Enum(&REDUCTION), uniform: Opt = Unit, cluster_stride: Opt = Int(Type::I32) },
        effects: [Unknown],
        syntax: "{@word} {value} {?uniform{uniform}?} {attrs} : {signature}",
        directives: [WORD],
        verify: verify_reduction,
    }

    /// The value of another lane of the subgroup, and whether that lane is among the first `width`.
    Shuffle = "gpu.shuffle" {
        operands: { value: One = Any, offset: One = Is(Type::I32), width: One = Is(Type::I32) },
        results: { result: One = SameAs("value"), valid: One = Bool },
        attrs: { mode: One = Enum(&SHUFFLE_MODE) },
        effects: [Unknown],
        syntax: "{@word} {value}, {offset}, {width} {attrs} : {value:type}",
        directives: [WORD],
    }

    /// The bytes of shared memory that the launch asked for.
    DynamicSharedMemory = "gpu.dynamic_shared_memory" {
        results: { result: One = Where(|ty| ty.is_memref() && ty.shape() == [tilery_ir::DYNAMIC] && ty.element() == Type::I8, "a memref<?xi8>") },
        syntax: "{attrs} : {result:type}",
    }

    /// Prints as C's `printf` does.
    Printf = "gpu.printf" {
        operands: { arguments: Many = Where(Type::is_scalar, "a number") },
        attrs: { format: One = Str },
        effects: [Observable],
        syntax: "{format} {attrs}{?, {arguments} : {arguments:type}?}",
    }
}

const BODY: Directive = Directive {
    name: "body",
    parse: |p| p.region(&[]).map(drop),
    print: |p, op| p.region(p.ir.regions(op)[0], tilery_ir::print::RegionStyle { arguments: true, terminator: true }),
    attrs: &[],
};

/// The op `def`, which is one of those that take an axis.
pub fn along(b: &mut Builder<'_>, def: &'static OpDef, axis: Dimension) -> Value {
    b.value(OpState::new(def).attr("dimension", Attr::Enum(&DIMENSION, axis as u32)))
}

fn axis_name(ir: &Ir, op: Op, _: Value) -> Option<String> {
    let axis = DIMENSION.keyword_of(ir.attr(op, "dimension")?.as_case()?)?;
    Some(format!("{}_{axis}", ir.name(op).trim_start_matches("gpu.")))
}

impl Reduction {
    /// The arith op that combines two values of type `ty`.
    pub fn op(self, ir: &Ir, ty: Type) -> Option<&'static OpDef> {
        let word = REDUCTION.keyword_of(self as u32)?;
        let kinds = ir.registry().enum_def("vector.kind")?;
        vector::Kind::of_case(kinds.value_of(word)?).op(ir, ty)
    }
}

fn verify_reduction(ir: &Ir, op: Op) -> Verified {
    let ty = ir.type_of(ir.result(op));
    let body = ir.regions(op).first().copied().filter(|&region| ir.entry(region).is_some());
    ensure!(ir, op, ir.attr(op, "cluster_size").is_none(), "has clusters, which tilery lacks");
    match (ir.attr(op, "op"), body) {
        (Some(kind), None) => {
            ensure!(ir, op, Reduction::of(kind).op(ir, ty).is_some(), "cannot combine {ty} in this way")
        }
        (None, Some(body)) => {
            regions::verify_entry(ir, op, body, &[ty, ty])?;
            let ends = ir.blocks(body).iter().map(|&block| ir.terminator(block));
            for end in ends.filter(|&end| ir.successors(end).is_empty()) {
                ensure!(ir, end, ir.is(end, &Yield) && ir.types_of(ir.operands(end)) == [ty], "must yield one {ty}");
            }
        }
        _ => return Err(ir.error(op, "needs either a named op or a region")),
    }
    Ok(())
}
