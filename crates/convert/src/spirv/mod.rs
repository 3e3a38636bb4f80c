//! From gpu kernels, and the arith, math, memref, scf and vector ops in them, to the spirv dialect and to binary
//! modules for Vulkan.
//!
//! As in the conversion to LLVM, a rule may write its result with ops of other dialects, which are converted in turn.

mod binary;
mod control;
mod interface;
mod kernels;
mod memory;
mod passes;
mod scalars;
mod types;
mod vector;

pub use binary::serialize;
pub use interface::{capabilities, lower_abi, update_requirements};
pub use kernels::convert_module;
pub(crate) use passes::PASSES;
pub use scalars::signed_power;

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::vector::Mask;
use tilery_dialects::{func, indices};
use tilery_ir::{Builder, Ir, Op, Symbols, Type, Value};
use tilery_passes::scalar::build_arithmetic;

use crate::bridge::{self, Watermark};

/// The dialects that have a conversion.
pub const DIALECTS: &[&str] =
    &["affine", "arith", "cf", "func", "gpu", "index", "math", "memref", "scf", "ub", "vector"];

struct Context {
    /// What `index` becomes.
    index: Type,
    tables: FxHashMap<Op, Symbols>,
    /// The functions that are used as values, which SPIR-V does not have.
    kept: FxHashSet<String>,
}

/// What stands for an op's results, in SPIR-V's types or in the old ones; `None` leaves the op as it is.
type Converted = Option<Vec<Value>>;

/// Converts the ops of `dialects` inside `root`, and `index` to the given integer. An op that SPIR-V has no form for
/// stays.
pub fn convert(ir: &mut Ir, root: Op, dialects: &[&str], index: Type) {
    let kept =
        ir.find_all::<func::Constant>(root).into_iter().map(|op| op.value(ir).symbol_name().to_owned()).collect();
    let (start, mut cx) = (Watermark::of(ir, root), Context { index, tables: FxHashMap::default(), kept });
    let mut seen: Option<Watermark> = None;
    loop {
        let is_wanted = |&op: &Op| match seen {
            None => dialects.contains(&ir.def(op).dialect()),
            Some(seen) => seen.is_new(op) && DIALECTS.contains(&ir.def(op).dialect()),
        };
        let pending: Vec<Op> = ir.descendants(root).into_iter().filter(is_wanted).collect();
        if pending.is_empty() {
            return start.tidy(ir, root);
        }
        seen = Some(Watermark::of(ir, root));
        for op in pending {
            let has_type = |value| cx.lowered(ir.type_of(value)).is_some();
            if !ir.is_erased(op)
                && !ir.parent_op(op).is_some_and(|parent| ir.is(parent, &Mask))
                && ir.values_defined_by(op).chain(ir.operands(op).iter().copied()).all(has_type)
            {
                let b = &mut Builder::before(ir, op);
                convert_op(b, &mut cx, op).into_iter().for_each(|results| bridge::replace(b, op, &results));
            }
        }
    }
}

fn convert_op(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    match b.def(op).dialect() {
        "arith" | "index" | "math" | "ub" => scalars::convert(b, cx, op),
        "cf" | "func" | "scf" => control::convert(b, cx, op),
        "gpu" => kernels::convert(b, cx, op),
        "memref" => memory::convert(b, cx, op),
        "vector" => vector::convert(b, cx, op),
        _ => {
            let formula = indices::of_affine_op(b, op, &mut |input| indices::shallow(b, input))?;
            Some(vec![build_arithmetic(b, &formula)])
        }
    }
}
