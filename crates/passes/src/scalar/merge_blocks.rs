//! Lets blocks that do the same, perhaps to different values, become one.

use std::iter::zip;

use rustc_hash::FxHashMap;
use tilery_dialects::cf;
use tilery_ir::{Block, Builder, Ir, Mapping, Op, Position, Region, Type, Use, Value};

/// Moves the ops that several blocks have alike into one new block, to which each passes the values that differ.
pub fn merge_identical_blocks(ir: &mut Ir, root: Op) {
    let mut regions = Vec::new();
    ir.walk(root, &mut |op| regions.extend(ir.regions(op).iter().filter(|&&region| ir.blocks(region).len() > 2)));
    regions.into_iter().for_each(|region| merge_in(ir, region));
}

fn merge_in(ir: &mut Ir, region: Region) {
    let (mut numbers, mut groups) = (FxHashMap::default(), Vec::<Vec<Block>>::new());
    for &block in ir.blocks(region)[1..].iter().filter(|&&block| is_self_contained(ir, block)) {
        // What is the same in two such blocks: everything but the values that come from outside their ops.
        let places: FxHashMap<Value, usize> = zip(ir.ops(block).flat_map(|op| ir.results(op)).copied(), 0..).collect();
        let describe = |op: Op| {
            let operands: Vec<_> =
                ir.operands(op).iter().map(|value| (places.get(value).copied(), ir.type_of(*value))).collect();
            let rest = (ir.segments(op).to_vec(), ir.successors(op).to_vec(), ir.types_of(ir.results(op)));
            (ir.def(op), ir.attrs(op).clone(), operands, rest)
        };
        let number = *numbers.entry(ir.ops(block).map(describe).collect::<Vec<_>>()).or_insert(groups.len());
        groups.resize(groups.len().max(number + 1), Vec::new());
        groups[number].push(block);
    }
    groups.into_iter().filter(|group| group.len() > 1).for_each(|group| share(ir, region, &group));
}

/// Whether the block does more than branch, has no regions, and no other block uses its values.
fn is_self_contained(ir: &Ir, block: Block) -> bool {
    let is_local = |&value: &Value| ir.users(value).all(|user| ir.parent_block(user) == Some(block));
    let is_plain =
        |op: Op| ir.regions(op).is_empty() && ir.def(op).dialect() != "affine" && ir.results(op).iter().all(is_local);
    let does_something = ir.first_op(block).is_some_and(|op| ir.successors(op).is_empty());
    does_something && ir.arguments(block).iter().all(is_local) && ir.ops(block).all(is_plain)
}

fn share(ir: &mut Ir, region: Region, group: &[Block]) {
    let inputs = |block: Block| -> Vec<(Use, Value)> {
        let operands = ir
            .ops(block)
            .flat_map(|op| zip(0.., ir.operands(op)).map(move |(index, &value)| (Use { op, index }, value)));
        operands
            .filter(|&(_, value)| ir.defining_op(value).is_none_or(|op| ir.parent_block(op) != Some(block)))
            .collect()
    };
    let inputs: Vec<Vec<(Use, Value)>> = group.iter().copied().map(inputs).collect();
    let differing: Vec<usize> =
        (0..inputs[0].len()).filter(|&at| inputs.iter().any(|other| other[at].1 != inputs[0][at].1)).collect();
    let types: Vec<Type> = differing.iter().map(|&at| ir.type_of(inputs[0][at].1)).collect();
    let (shared, mut mapping) = (ir.new_block(&types), Mapping::default());
    ir.append_block(region, shared);
    for (&at, argument) in zip(&differing, ir.arguments(shared).to_vec()) {
        ir.set_operand(inputs[0][at].0.op, inputs[0][at].0.index as usize, argument);
    }
    for op in ir.ops(group[0]).collect::<Vec<_>>() {
        Builder::before(ir, op).at(Position::End(shared)).clone_op(op, &mut mapping);
    }
    for (&block, inputs) in zip(group, inputs) {
        let loc = ir.loc(ir.terminator(block));
        while let Some(op) = ir.last_op(block) {
            ir.erase_op(op);
        }
        let passed: Vec<Value> = differing.iter().map(|&at| inputs[at].1).collect();
        cf::br(&mut Builder::new(ir, Position::End(block), loc), shared, &passed);
    }
}
