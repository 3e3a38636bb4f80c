//! The `scf` dialect: structured loops and branches.

mod branches;
mod loops;
mod parallel;

use tilery_ir::{Block, Builder, Ir, Region, Registry, Type, Value, ops};

pub(crate) use branches::{ARROW_RESULTS, verify_branches};
pub use branches::{ExecuteRegion, If, IndexSwitch};
pub use loops::{Condition, For, While, trip_count};
pub use parallel::{Forall, InParallel, LISTS as FORALL_LISTS, Parallel, Reduce, ReduceReturn};

ops! {
    /// Passes values from a region to its op.
    Yield = "scf.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["scf.for", "scf.if", "scf.while", "scf.execute_region", "scf.index_switch"],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }
}

pub(crate) fn register(registry: &mut Registry) {
    for ops in [OPS, loops::OPS, branches::OPS, parallel::OPS] {
        registry.add_ops(ops);
    }
}

/// The operands of the block's terminator.
pub fn yielded(ir: &Ir, block: Block) -> &[Value] {
    ir.operands(ir.terminator(block))
}

/// Builds a region that yields what `fill` returns.
pub fn yielding_region(
    b: &mut Builder<'_>,
    arguments: &[Type],
    fill: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
) -> Region {
    b.region(arguments, |b, arguments| {
        let values = fill(b, arguments);
        b.create(Yield::on(&values));
    })
}
