//! From arith, math, cf, func, memref, vector and their kin to the llvm dialect.
//!
//! Types and calling conventions are MLIR's, so the result links with its runner libraries. A rule may write its
//! result with ops of any dialect, loops included: the driver converts what a rule made, whichever dialects the
//! pass is for.

mod access;
mod control;
mod descriptor;
mod functions;
mod library;
mod math;
mod memref;
mod movement;
mod passes;
mod scalars;
mod types;
mod vector;

pub(crate) use passes::PASSES;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::{func, indices};
use tilery_ir::{Builder, Diagnostic, Ir, Op, Region, Traits, Value};
use tilery_passes::scalar::{build_arithmetic, expand_complex_ops, scf_to_cf};

use crate::bridge::{self, Watermark};
use library::Library;

/// The dialects that have a conversion.
pub const DIALECTS: &[&str] = &["arith", "cf", "complex", "func", "index", "math", "memref", "ub", "vector"];

#[derive(Clone, Copy, Default)]
pub struct Settings {
    /// Pass a memref of static shape as its address alone.
    pub bare_pointers: bool,
    pub aligned_alloc: bool,
    /// Allocate through `_mlir_memref_to_llvm_alloc` and its kin.
    pub generic_allocation: bool,
    pub reassociate_reductions: bool,
    /// Assume that the bounds of masks fit in 32 bits.
    pub narrow_masks: bool,
}

#[derive(Default)]
struct Context {
    settings: Settings,
    library: Library,
    /// Whether all block arguments of a region have types in LLVM.
    convertible_regions: FxHashMap<Region, bool>,
}

/// What stands for an op's results, in LLVM's types or in the old ones; `None` leaves the op as it is.
type Converted = Option<Vec<Value>>;

/// Converts the ops of `dialects` inside `root`. An op that LLVM has no form for, as on tensors, stays.
pub fn convert(ir: &mut Ir, root: Op, dialects: &[&str], settings: Settings) -> Result<(), Diagnostic> {
    let (start, mut cx) = (Watermark::of(ir, root), Context { settings, ..Context::default() });
    if dialects.contains(&"vector") {
        vector::prepare(ir, root, settings);
    }
    // The arithmetic that `prepare` makes is left to arith's own pass, as in MLIR.
    let prepared = Watermark::of(ir, root);
    if dialects.contains(&"complex") {
        expand_complex_ops(ir, root);
    }
    if dialects.contains(&"func") {
        ir.find_all::<func::Func>(root).into_iter().for_each(|op| functions::convert_function(ir, &mut cx, op));
    }
    let mut seen: Option<Watermark> = None;
    loop {
        flatten_new_loops(ir, root, start)?;
        let is_wanted = |&op: &Op| {
            let dialect = ir.def(op).dialect();
            let is_foreign = start.is_new(op) && !matches!(dialect, "arith" | "llvm" | "builtin");
            (dialects.contains(&dialect) || is_foreign || prepared.is_new(op))
                && !matches!(dialect, "llvm" | "builtin")
                && seen.is_none_or(|seen| seen.is_new(op))
        };
        let pending: Vec<Op> = ir.descendants(root).into_iter().filter(is_wanted).collect();
        if pending.is_empty() {
            break;
        }
        seen = Some(Watermark::of(ir, root));
        for op in pending {
            if !ir.is_erased(op) && ir.values_defined_by(op).chain(ir.operands(op).iter().copied()).all(has_type(ir)) {
                let b = &mut Builder::before(ir, op);
                convert_op(b, &mut cx, op).into_iter().for_each(|results| bridge::replace(b, op, &results));
            }
        }
    }
    start.tidy(ir, root);
    cx.library.conflict.map_or(Ok(()), Err)
}

fn has_type(ir: &Ir) -> impl Fn(Value) -> bool {
    |value| types::lowered(ir.type_of(value)).is_some()
}

fn convert_op(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    match b.def(op).dialect() {
        "arith" | "index" | "ub" | "complex" => scalars::convert(b, op),
        "math" => math::convert(b, cx, op),
        "cf" => control::convert(b, cx, op),
        "func" => functions::convert(b, cx, op),
        "memref" | "rt" => memref::convert(b, cx, op),
        "vector" => vector::convert(b, cx, op),
        "affine" => {
            let formula = indices::of_affine_op(b, op, &mut |input| indices::shallow(b, input))?;
            Some(vec![build_arithmetic(b, &formula)])
        }
        _ => None,
    }
}

/// Turns the scf ops that rules made into branches. A function with scf ops of its own has that pass still ahead.
fn flatten_new_loops(ir: &mut Ir, root: Op, start: Watermark) -> Result<(), Diagnostic> {
    let (mut with_new, mut with_old) = (Vec::new(), FxHashSet::default());
    for op in ir.descendants(root).into_iter().filter(|&op| ir.def(op).dialect() == "scf") {
        let function = ir.ancestors(op).find(|&outer| ir.def(outer).has(Traits::ISOLATED)).unwrap_or(root);
        if start.is_new(op) { with_new.push(function) } else { _ = with_old.insert(function) }
    }
    with_new.dedup();
    with_new
        .into_iter()
        .filter(|function| !with_old.contains(function))
        .try_for_each(|function| scf_to_cf(ir, function))
}
