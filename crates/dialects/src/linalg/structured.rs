//! One view of every op that runs a body over a space of loops, and the rules that all of them obey.

use tilery_ir::types::Shape;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineMap, Block, Builder, DYNAMIC, IndexExpr, Ir, Op, Type, Value, ensure};

use super::{Generic, Index, IteratorType, Yield};
use crate::interfaces::DestinationStyle;
use crate::shaped;

/// A structured op. In each step of its loops, the body is given one element of each operand, found by
/// that operand's map, and yields the new element of each output.
///
/// An input that is no tensor or memref is given as it is.
#[derive(Clone, Debug)]
pub struct Structured {
    pub op: Op,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
    /// One for each input, and then one for each output.
    pub maps: Vec<AffineMap>,
    pub iterators: Vec<IteratorType>,
    pub body: Block,
}

/// The interface of a structured op: its maps and iterator types.
pub(super) struct Loops(pub fn(&Ir, Op) -> LoopParts);
pub(super) type LoopParts = (Vec<AffineMap>, Vec<IteratorType>);

pub(super) static DESTINATION: DestinationStyle = DestinationStyle {
    reads_output: |ir, op, output| Structured::of(ir, op).is_none_or(|op| op.reads_output(ir, output)),
    may_share: |ir, op, input, output| Structured::of(ir, op).is_some_and(|op| op.may_share(input, output)),
};

pub fn is_structured(ir: &Ir, op: Op) -> bool {
    is_structured_kind(ir.def(op))
}

pub fn is_structured_kind(def: &tilery_ir::OpDef) -> bool {
    def.interface::<Loops>().is_some()
}

/// The type that an operand of type `ty` has in a body.
pub fn element_of(ty: Type) -> Type {
    if ty.is_vector() { ty } else { ty.element() }
}

/// The sizes that a structured op sees in an operand of type `ty`.
pub fn shape_of(ty: Type) -> &'static [i64] {
    if ty.is_vector() { &[] } else { ty.shape() }
}

impl Structured {
    pub fn of(ir: &Ir, op: impl Into<Op>) -> Option<Structured> {
        let op = op.into();
        let (maps, iterators) = ir.def(op).interface::<Loops>()?.0(ir, op);
        let (inputs, outputs) = (ir.operand_group(op, 0).to_vec(), ir.operand_group(op, 1).to_vec());
        Some(Structured { op, inputs, outputs, maps, iterators, body: ir.body(op) })
    }

    pub fn loop_count(&self) -> usize {
        self.iterators.len()
    }

    /// The inputs and then the outputs, as the maps and the body's arguments have them.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.inputs.iter().chain(&self.outputs).copied()
    }

    pub fn input_maps(&self) -> &[AffineMap] {
        &self.maps[..self.inputs.len()]
    }

    pub fn output_maps(&self) -> &[AffineMap] {
        &self.maps[self.inputs.len()..]
    }

    /// What the body yields, one value for each output.
    pub fn yielded<'ir>(&self, ir: &'ir Ir) -> &'ir [Value] {
        ir.operands(ir.terminator(self.body))
    }

    pub fn is_parallel(&self) -> bool {
        !self.iterators.contains(&IteratorType::Reduction)
    }

    pub fn is_on_tensors(&self, ir: &Ir) -> bool {
        self.operands().all(|operand| !ir.type_of(operand).is_memref())
    }

    pub fn is_on_buffers(&self, ir: &Ir) -> bool {
        self.operands().all(|operand| !ir.type_of(operand).is_tensor())
    }

    /// The `linalg.index` ops that refer to these loops.
    pub fn index_ops(&self, ir: &Ir) -> Vec<Index> {
        ir.find_all::<Index>(self.op).into_iter().filter(|index| index.owner(ir) == Some(self.op)).collect()
    }

    /// The operands and dimensions whose size is the range of loop `d`.
    pub fn range_sources(&self, d: usize) -> impl Iterator<Item = (Value, usize)> {
        self.operands().zip(&self.maps).flat_map(move |(operand, map)| {
            let dims = map.results().iter().enumerate();
            dims.filter(move |(_, expr)| expr.as_dim() == Some(d)).map(move |(dim, _)| (operand, dim))
        })
    }

    /// The number of steps of each loop, or [`DYNAMIC`] where no operand's type tells.
    pub fn static_ranges(&self, ir: &Ir) -> Shape {
        let size =
            |(operand, dim): (Value, usize)| Some(ir.type_of(operand).shape()[dim]).filter(|&size| size != DYNAMIC);
        (0..self.loop_count()).map(|d| self.range_sources(d).find_map(size).unwrap_or(DYNAMIC)).collect()
    }

    /// The number of steps of each loop.
    pub fn ranges(&self, b: &mut Builder<'_>) -> Vec<IndexExpr> {
        let known = self.static_ranges(b);
        let range = |(d, known): (usize, i64)| match self.range_sources(d).next() {
            Some((operand, dim)) if known == DYNAMIC => shaped::size(b, operand, dim),
            _ => known.into(),
        };
        known.into_iter().enumerate().map(range).collect()
    }

    /// Whether the body uses the element of the operand with this index.
    pub fn body_uses(&self, ir: &Ir, operand: usize) -> bool {
        !ir.is_unused(ir.arguments(self.body)[operand])
    }

    /// Whether the loops certainly write every element of this output.
    pub fn covers_output(&self, ir: &Ir, output: usize) -> bool {
        let (map, shape) = (&self.output_maps()[output], ir.type_of(self.outputs[output]).shape());
        let spans = |(dim, expr): (usize, &tilery_ir::AffineExpr)| match expr.as_dim() {
            Some(_) => !map.results()[..dim].contains(expr),
            None => expr.as_constant() == Some(0) && shape[dim] == 1,
        };
        // Another loop that takes no step would leave the output as it is.
        let runs = |(d, range): (usize, i64)| range > 0 || map.uses_dim(d);
        map.results().iter().enumerate().all(spans) && self.static_ranges(ir).into_iter().enumerate().all(runs)
    }

    /// Whether the old contents of this output matter, because the body reads them or some may stay.
    pub fn reads_output(&self, ir: &Ir, output: usize) -> bool {
        self.body_uses(ir, self.inputs.len() + output) || !self.covers_output(ir, output)
    }

    fn may_share(&self, input: usize, output: usize) -> bool {
        self.maps[input] == self.output_maps()[output] && self.maps[input].is_permutation()
    }

    /// The op that folds each new value into this output, if the body has the form `op(old, new)` or
    /// `op(new, old)` and does nothing else with the old element.
    pub fn combiner(&self, ir: &Ir, output: usize) -> Option<Op> {
        let (old, yielded) = (ir.arguments(self.body)[self.inputs.len() + output], self.yielded(ir)[output]);
        let op = ir.defining_op(yielded).filter(|&op| ir.operands(op).len() == 2 && ir.operands(op).contains(&old))?;
        (ir.has_one_use(old) && ir.has_one_use(yielded) && ir.parent_block(op) == Some(self.body)).then_some(op)
    }
}

/// Making another op of the parts.
impl Structured {
    /// Creates a `linalg.generic` of these parts, which takes the body away from `self.op`.
    pub fn build_generic(&self, b: &mut Builder<'_>) -> Generic {
        let region = b.regions(self.op)[0];
        let region = b.take_region(region);
        Generic::with_region(b, &self.inputs, &self.outputs, &self.maps, &self.iterators, region)
    }

    /// Adds an input before the one with this index, and gives the body's argument for it. Until
    /// [`Self::build_generic`], the op itself is not valid.
    pub fn insert_input(&mut self, ir: &mut Ir, index: usize, input: Value, map: AffineMap) -> Value {
        self.inputs.insert(index, input);
        self.maps.insert(index, map);
        ir.insert_argument(self.body, index, element_of(ir.type_of(input)))
    }

    /// Removes an input that the body does not use; see [`Self::insert_input`].
    pub fn remove_input(&mut self, ir: &mut Ir, index: usize) {
        self.inputs.remove(index);
        self.maps.remove(index);
        ir.remove_argument(self.body, index);
    }
}

/// The rules that an op must obey before its maps can be asked for.
pub(super) fn verify_operands(ir: &Ir, op: Op) -> Verified {
    let (types, outputs) = (ir.types_of(ir.operands(op)), ir.types_of(ir.operand_group(op, 1)));
    ensure!(ir, op, types.iter().all(|ty| !ty.is_shaped() || ty.is_ranked()), "needs operands of known rank");
    let is_mixed = types.iter().any(|ty| ty.is_tensor()) && types.iter().any(|ty| ty.is_memref());
    ensure!(ir, op, !is_mixed, "works on tensors or on memrefs, not on both");
    let tensors: Vec<Type> = outputs.into_iter().filter(|ty| ty.is_tensor()).collect();
    ensure!(ir, op, ir.types_of(ir.results(op)) == tensors, "needs a result like each output that is a tensor");
    Ok(())
}

pub(super) fn verify_structured(ir: &Ir, op: Op) -> Verified {
    verify_operands(ir, op)?;
    let elements: Vec<Type> = ir.operands(op).iter().map(|&operand| element_of(ir.type_of(operand))).collect();
    let body = crate::regions::verify_entry(ir, op, ir.regions(op)[0], &elements)?;
    let structured = Structured::of(ir, op).expect("the op is structured");
    let end = ir.terminator(body);
    ensure!(ir, op, ir.is(end, &Yield), "must end its body with 'linalg.yield'");
    let wanted = &elements[structured.inputs.len()..];
    ensure!(ir, end, ir.types_of(ir.operands(end)) == wanted, "must yield {wanted:?}, the elements of the outputs");
    let loops = structured.loop_count();
    ensure!(ir, op, structured.maps.len() == elements.len(), "needs a map for each of its {} operands", elements.len());
    for (map, operand) in structured.maps.iter().zip(structured.operands()) {
        let ty = ir.type_of(operand);
        ensure!(ir, op, map.dim_count() == loops && map.symbol_count() == 0, "needs {map} to take its {loops} loops");
        ensure!(ir, op, map.results().len() == shape_of(ty).len(), "cannot index {ty} by {map}");
    }
    for index in structured.index_ops(ir) {
        ensure!(ir, index, (0..loops as i64).contains(&index.dim(ir).int()), "must name one of the {loops} loops");
    }
    verify_sizes(ir, &structured)
}

/// Sizes are compared only if each loop's first operand tells its range; the rest is checked at run time.
fn verify_sizes(ir: &Ir, structured: &Structured) -> Verified {
    let (op, mut ranges) = (structured.op, Shape::new());
    for d in 0..structured.loop_count() {
        let Some((operand, dim)) = structured.range_sources(d).next() else {
            return Err(ir.error(op, format!("has no operand dimension that gives the range of loop {d}")));
        };
        ranges.push(ir.type_of(operand).shape()[dim]);
    }
    if ranges.contains(&DYNAMIC) {
        return Ok(());
    }
    let corners: [Shape; 2] =
        [std::iter::repeat_n(0, ranges.len()).collect(), ranges.iter().map(|range| range - 1).collect()];
    for (map, operand) in structured.maps.iter().zip(structured.operands()) {
        let ty = ir.type_of(operand);
        for (expr, &size) in map.results().iter().zip(shape_of(ty)).filter(|(_, size)| **size > 0) {
            if let Some(d) = expr.as_dim() {
                ensure!(ir, op, ranges[d] == size, "has {} steps in loop {d}, but {ty} has {size}", ranges[d]);
            } else if !ranges.contains(&0) {
                for reached in corners.iter().filter_map(|corner| expr.evaluate(corner, &[])) {
                    ensure!(
                        ir,
                        op,
                        (0..size).contains(&reached),
                        "reaches index {reached} in a size of {size} in {ty}"
                    );
                }
            }
        }
    }
    Ok(())
}
