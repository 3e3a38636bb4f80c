//! Makes each memref local to one block of its region, so that ownership only moves along edges.

use rustc_hash::FxHashMap;
use tilery_dialects::memref;
use tilery_ir::{Block, Ir, Op, Region, Value};

use crate::buffers::flow::{Edge, block_joins, ordered_blocks, split_edges};

/// Passes every memref that a later block uses as a block argument.
///
/// Afterwards all edges of one branch carry the same memrefs, to blocks that have no other predecessor.
pub(super) fn localize_memrefs(ir: &mut Ir, function: Op) {
    let mut regions = Vec::new();
    ir.walk(function, &mut |op| regions.extend(ir.regions(op).iter().filter(|&&region| ir.blocks(region).len() > 1)));
    for region in regions {
        if ordered_blocks(ir, region).len() > 1 {
            split_edges(ir, region);
            localize_in(ir, region);
        }
    }
}

fn localize_in(ir: &mut Ir, region: Region) {
    let blocks = ordered_blocks(ir, region);
    let joins = block_joins(ir, &blocks);
    let defined = |&block: &Block| {
        ir.arguments(block).iter().chain(ir.ops(block).flat_map(|op| ir.results(op))).map(move |&value| (block, value))
    };
    let memrefs: Vec<(Block, Value)> =
        blocks.iter().flat_map(defined).filter(|&(_, value)| may_be_owned(ir, value)).collect();
    for (home, value) in memrefs {
        let block_of = |ir: &Ir, user: Op| {
            let mut blocks = ir.ancestors(user).filter_map(|op| ir.parent_block(op));
            blocks.find(|&block| ir.parent_region(block) == Some(region)).unwrap_or(home)
        };
        let uses: Vec<_> = ir.uses(value).iter().map(|&usage| (usage, block_of(ir, usage.op))).collect();
        let mut pending: Vec<Block> = uses.iter().map(|entry| entry.1).collect();
        let (mut local, mut edges) = (FxHashMap::from_iter([(home, value)]), Vec::<Edge>::new());
        while let Some(block) = pending.pop() {
            let Some(join) = joins.get(&block).filter(|_| !local.contains_key(&block)) else { continue };
            local.insert(block, ir.add_argument(block, ir.type_of(value)));
            for &edge in &join.edges {
                pending.push(block_of(ir, edge.op()));
                pending.extend(ir.successors(edge.op()));
                edges.push(edge);
            }
        }
        for (usage, block) in uses {
            ir.set_operand(usage.op, usage.index as usize, local.get(&block).copied().unwrap_or(value));
        }
        for edge in edges {
            let passed = local.get(&block_of(ir, edge.op())).copied().unwrap_or(value);
            edge.push(ir, &[passed]);
        }
    }
}

/// Views of globals, of the stack and of the function's arguments are not.
fn may_be_owned(ir: &Ir, value: Value) -> bool {
    let root = memref::view_root(ir, value);
    let is_foreign = match ir.defining_op(root) {
        Some(op) => ir.is(op, &memref::GetGlobal) || ir.is(op, &memref::Alloca),
        None => {
            let function = ir
                .defining_block(root)
                .and_then(|block| ir.get::<tilery_dialects::func::Func>(ir.block_parent_op(block)?));
            function.is_some_and(|function| function.entry(ir) == ir.defining_block(root))
        }
    };
    ir.type_of(value).is_memref() && !is_foreign
}
