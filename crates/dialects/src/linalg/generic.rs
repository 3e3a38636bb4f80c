//! The structured ops that spell their body or their maps: `generic`, `map`, `reduce`, `transpose` and
//! `broadcast`.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{
    AffineMap, Attr, Attrs, Builder, Constraint, EnumDef, Ir, Op, OpDef, OpState, Position, Region, Type, Value,
    ensure, ops,
};

use super::structured::{DESTINATION, LoopParts, Loops, verify_structured};
use super::{IteratorType, Structured, element_of, is_structured, syntax};
use crate::iteration::{self, MAPS};
use crate::permutation;

pub(super) const STORAGE: Constraint = Constraint::Where(|ty| ty.is_tensor() || ty.is_memref(), "a tensor or memref");
pub(super) static ITERATOR: EnumDef = iteration::iterator_enum("linalg.iterator_type");

ops! {
    /// Runs its body over a space of loops; see [`Structured`].
    Generic = "linalg.generic" {
        operands: { inputs: Many = Any, outputs: Many = STORAGE },
        results: { results: Many = Tensor },
        attrs: { indexing_maps: One = MAPS, iterator_types: One = Array, doc: Opt = Str, library_call: Opt = Str },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        effects: [Reads("inputs"), Reads("outputs"), Writes("outputs")],
        interfaces: [&Loops(generic_loops), &DESTINATION],
        parse: parse_generic,
        print: print_generic,
        name_hint: value_name,
        verify: verify_generic,
    }

    /// Computes each element of the output from the same element of each input.
    Map = "linalg.map" {
        operands: { inputs: Many = STORAGE, outputs: One = STORAGE },
        results: { results: Many = Tensor },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        effects: [Reads("inputs"), Reads("outputs"), Writes("outputs")],
        interfaces: [&Loops(map_loops), &DESTINATION],
        parse: parse_with_payload,
        print: print_with_payload,
        name_hint: value_name,
        verify: verify_exact_shapes,
    }

    /// Folds the inputs along some dimensions into the outputs.
    Reduce = "linalg.reduce" {
        operands: { inputs: Many = STORAGE, outputs: Many = STORAGE },
        results: { results: Many = Tensor },
        attrs: { dimensions: One = DenseArray(Type::I64) },
        regions: { region: One },
        traits: [SINGLE_BLOCK, EVEN_GROUPS],
        effects: [Reads("inputs"), Reads("outputs"), Writes("outputs")],
        interfaces: [&Loops(reduce_loops), &DESTINATION],
        parse: parse_with_payload,
        print: print_with_payload,
        name_hint: value_name,
        verify: verify_reduce,
    }

    /// Dimension `d` of the output is dimension `permutation[d]` of the input.
    Transpose = "linalg.transpose" {
        operands: { inputs: One = STORAGE, outputs: One = STORAGE },
        results: { results: Many = Tensor },
        attrs: { permutation: One = DenseArray(Type::I64) },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        effects: [Reads("inputs"), Writes("outputs")],
        interfaces: [&Loops(transpose_loops), &DESTINATION],
        parse: parse_copying,
        print: print_middle,
        name_hint: value_name,
        verify: verify_transpose,
    }

    /// Repeats the input along the listed dimensions of the output.
    Broadcast = "linalg.broadcast" {
        operands: { inputs: One = STORAGE, outputs: One = STORAGE },
        results: { results: Many = Tensor },
        attrs: { dimensions: One = DenseArray(Type::I64) },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        effects: [Reads("inputs"), Writes("outputs")],
        interfaces: [&Loops(broadcast_loops), &DESTINATION],
        parse: parse_copying,
        print: print_middle,
        name_hint: value_name,
        verify: verify_broadcast,
    }

    /// The step that one loop of the enclosing structured op is at.
    Index = "linalg.index" {
        results: { result: One = Index },
        attrs: { dim: One = Int(Type::I64) },
        syntax: "{dim} {attrs} : {result:type}",
        verify: verify_index,
        fold: fold_index,
    }

    /// Ends the body of a structured op with the new element of each output.
    Yield = "linalg.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        syntax: "{values} {attrs} {?: {values:type}?}",
        verify: verify_yield,
    }
}

impl Generic {
    /// `body` is given an element of each input and output, and returns the new element of each output.
    pub fn build(
        b: &mut Builder<'_>,
        inputs: &[Value],
        outputs: &[Value],
        maps: &[AffineMap],
        iterators: &[IteratorType],
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
    ) -> Generic {
        let region = body_region(b, &[inputs, outputs].concat(), body);
        Generic::with_region(b, inputs, outputs, maps, iterators, region)
    }

    /// Like [`Self::build`], for one output; the loops that its map leaves out are the reductions. Gives the
    /// new tensor, or the memref itself.
    pub fn compute(
        b: &mut Builder<'_>,
        inputs: &[Value],
        output: Value,
        maps: &[AffineMap],
        body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Value,
    ) -> Value {
        let iterators = iterators_of(&maps[inputs.len()]);
        let generic = Generic::build(b, inputs, &[output], maps, &iterators, |b, elements| vec![body(b, elements)]);
        generic.results(b).first().copied().unwrap_or(output)
    }

    pub fn with_region(
        b: &mut Builder<'_>,
        inputs: &[Value],
        outputs: &[Value],
        maps: &[AffineMap],
        iterators: &[IteratorType],
        region: Region,
    ) -> Generic {
        let state = Generic::on(inputs, outputs)
            .attr("indexing_maps", iteration::maps_attr(maps))
            .attr("iterator_types", iteration::iterators_attr(iterators, &ITERATOR));
        Generic { op: b.create(state.results(&tensor_types(b, outputs)).region(region)) }
    }
}

impl Index {
    pub fn build(b: &mut Builder<'_>, dim: usize) -> Value {
        b.value(Index::on().attr("dim", Attr::i64(dim as i64)))
    }

    pub fn position(self, ir: &Ir) -> usize {
        self.dim(ir).int() as usize
    }

    /// The structured op whose loop this names.
    pub fn owner(self, ir: &Ir) -> Option<Op> {
        ir.ancestors(self.op).find(|&op| is_structured(ir, op))
    }
}

/// Builds a `linalg.transpose`. Gives the new tensor, or the memref itself.
pub fn transpose(b: &mut Builder<'_>, input: Value, output: Value, permutation: &[i64]) -> Value {
    copying(b, Transpose::on(input, output).attr("permutation", Attr::i64_array(permutation)))
}

/// Builds a `linalg.broadcast`. Gives the new tensor, or the memref itself.
pub fn broadcast(b: &mut Builder<'_>, input: Value, output: Value, dimensions: &[i64]) -> Value {
    copying(b, Broadcast::on(input, output).attr("dimensions", Attr::i64_array(dimensions)))
}

fn copying(b: &mut Builder<'_>, state: OpState) -> Value {
    let output = state.operands[1];
    let region = body_region(b, &state.operands, |_, elements| vec![elements[0]]);
    let op = b.create(state.results(&tensor_types(b, &[output])).region(region));
    b.results(op).first().copied().unwrap_or(output)
}

pub(super) fn tensor_types(ir: &Ir, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| ir.type_of(value)).filter(|ty| ty.is_tensor()).collect()
}

fn body_region(
    b: &mut Builder<'_>,
    operands: &[Value],
    body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
) -> Region {
    let elements: Vec<Type> = operands.iter().map(|&operand| element_of(b.type_of(operand))).collect();
    yielding(b, &elements, body)
}

pub(super) fn yielding(
    b: &mut Builder<'_>,
    types: &[Type],
    body: impl FnOnce(&mut Builder<'_>, &[Value]) -> Vec<Value>,
) -> Region {
    b.region(types, |b, arguments| {
        let values = body(b, arguments);
        b.create(Yield::on(&values));
    })
}

/// A builder for the regions of the op that is being read.
pub(super) fn region_builder<'a>(p: &'a mut OpParser<'_, '_>) -> Builder<'a> {
    let (loc, nowhere) = (p.op_loc, Position::Before(p.ir.root()));
    Builder::new(&mut p.ir, nowhere, loc)
}

fn generic_loops(ir: &Ir, op: Op) -> LoopParts {
    let iterators = iteration::iterators(Generic { op }.iterator_types(ir), &ITERATOR);
    (iteration::maps(Generic { op }.indexing_maps(ir)), iterators.expect("the verifier checked the iterator types"))
}

fn rank_of(ir: &Ir, op: Op, group: usize) -> usize {
    ir.type_of(ir.operand_group(op, group)[0]).rank()
}

fn map_loops(ir: &Ir, op: Op) -> LoopParts {
    let rank = rank_of(ir, op, 1);
    (vec![AffineMap::identity(rank); ir.operands(op).len()], vec![IteratorType::Parallel; rank])
}

/// The map that leaves out the dimensions that `op` lists.
fn without_dimensions(ir: &Ir, op: Op, rank: usize) -> AffineMap {
    let listed = Reduce { op }.dimensions(ir).ints();
    AffineMap::projection(rank, (0..rank).filter(|&d| !listed.contains(&(d as i64))))
}

/// The loops that `output` leaves out are the reductions.
pub(super) fn iterators_of(output: &AffineMap) -> Vec<IteratorType> {
    let iterator = |d| if output.uses_dim(d) { IteratorType::Parallel } else { IteratorType::Reduction };
    (0..output.dim_count()).map(iterator).collect()
}

fn reduce_loops(ir: &Ir, op: Op) -> LoopParts {
    let (rank, count) = (rank_of(ir, op, 0), ir.operand_group(op, 0).len());
    let output = without_dimensions(ir, op, rank);
    let iterators = iterators_of(&output);
    ([vec![AffineMap::identity(rank); count], vec![output; count]].concat(), iterators)
}

fn transpose_loops(ir: &Ir, op: Op) -> LoopParts {
    let places = permutation::inverse(Transpose { op }.permutation(ir).ints());
    let rank = places.len();
    let input = AffineMap::projection(rank, places.into_iter().map(|d| d as usize));
    (vec![input, AffineMap::identity(rank)], vec![IteratorType::Parallel; rank])
}

fn broadcast_loops(ir: &Ir, op: Op) -> LoopParts {
    let rank = rank_of(ir, op, 1);
    (vec![without_dimensions(ir, op, rank), AffineMap::identity(rank)], vec![IteratorType::Parallel; rank])
}

fn value_name(ir: &Ir, op: Op, value: Value) -> Option<String> {
    let is_generic = ir.is(op, &Generic);
    let name = match (ir.defining_op(value), ir.name(op)) {
        (None, _) if ir.value_index(value) < ir.operand_group(op, 0).len() => "in",
        (None, _) if is_generic => "out",
        (None, _) => "init",
        _ if is_generic || ir.value_index(value) > 0 => return None,
        (_, "linalg.map") => "mapped",
        (_, "linalg.reduce") => "reduced",
        (_, "linalg.transpose") => "transposed",
        _ => "broadcasted",
    };
    Some(name.to_owned())
}

const LOOP_ATTRS: &[&str] = &["doc", "indexing_maps", "iterator_types", "library_call"];

fn parse_generic(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    iteration::parse_dictionary(p, &ITERATOR)?;
    syntax::parse_operands(p)?;
    if p.eat("attrs") {
        p.expect("=")?;
        p.attrs()?;
    }
    p.region(&[])?;
    syntax::parse_results(p)
}

fn print_generic(p: &mut Printer<'_>, op: Op) {
    let ir = p.ir;
    p.space().dictionary(iteration::spelled_attrs(ir, op, LOOP_ATTRS).iter());
    syntax::print_operands(p, op);
    if ir.attrs(op).iter().any(|(name, _)| !LOOP_ATTRS.contains(&name)) {
        p.text(" attrs = ");
        p.attrs(op, LOOP_ATTRS);
    }
    p.space();
    p.region(ir.regions(op)[0], RegionStyle { arguments: true, terminator: true });
    syntax::print_results(p, op);
}

/// Reads the operands, then `name = [..]` if the op declares such a list, then the other attributes.
fn parse_middle(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.attrs()?;
    syntax::parse_operands(p)?;
    syntax::imply_results(p);
    if let Some(declared) = p.def().attrs.first() {
        p.expect(declared.name)?;
        p.expect("=")?;
        let list = p.attr_of_kind(declared.kind)?;
        p.set_attr(declared.name, list);
    }
    p.attrs()
}

fn print_middle(p: &mut Printer<'_>, op: Op) {
    syntax::print_operands(p, op);
    let list = p.ir.def(op).attrs.first().map_or("", |declared| declared.name);
    if let Some(attr) = p.ir.attr(op, list) {
        write!(p, " {list} = ");
        p.numbers(attr.ints());
        p.text(" ");
    }
    p.attrs(op, &[list]);
}

fn parse_copying(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    parse_middle(p)?;
    let types = syntax::argument_types(p);
    let region = yielding(&mut region_builder(p), &types, |_, elements| elements.iter().take(1).copied().collect());
    p.state.regions.push(region);
    Ok(())
}

/// The operands of the one op that a short form names: a map's inputs, or a reduction's init and input.
fn payload_operands(def: &OpDef, arguments: &[Value]) -> Vec<Value> {
    let Some((&last, others)) = arguments.split_last() else { return Vec::new() };
    if def == &Reduce { [&[last], others].concat() } else { others.to_vec() }
}

/// Reads a `map` or `reduce`, whose body is a region or the name of one op in braces.
fn parse_with_payload(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if !p.eat("{") {
        parse_middle(p)?;
        let arguments = p.delimited("(", ")", |p| Ok(p.argument()?.0))?;
        let (region, types) = (p.region(&arguments)?, syntax::argument_types(p));
        // Up to LLVM 21, the body of a map took no element of the output.
        if let (true, Some(body), Some(&init)) =
            (p.def() == &Map && arguments.len() + 1 == types.len(), p.ir.entry(region), types.last())
        {
            p.ir.add_argument(body, init);
        }
        return Ok(());
    }
    let name = p.keyword()?;
    let def = p.ir.registry().op(name).ok_or_else(|| p.op_error(format!("names the unknown op '{name}'")))?;
    let attrs = if p.peek() == b'{' { p.dictionary()? } else { Attrs::default() };
    p.expect("}")?;
    parse_middle(p)?;
    let (types, owner) = (syntax::argument_types(p), p.def());
    let result = *types.last().ok_or_else(|| p.op_error("needs an output"))?;
    let region = yielding(&mut region_builder(p), &types, |b, elements| {
        vec![b.value(OpState { attrs, ..OpState::new(def) }.group(&payload_operands(owner, elements)).result(result))]
    });
    p.state.regions.push(region);
    Ok(())
}

fn print_with_payload(p: &mut Printer<'_>, op: Op) {
    let (ir, body) = (p.ir, p.ir.body(op));
    let end = ir.terminator(body);
    let is_whole_body = |&payload: &Op| {
        let operands = payload_operands(ir.def(op), ir.arguments(body));
        ir.next_op(payload) == Some(end)
            && (ir.operands(payload), ir.results(payload)) == (&operands, ir.operands(end))
            && !operands.is_empty()
            && ir.regions(payload).is_empty()
    };
    let Some(payload) = ir.first_op(body).filter(is_whole_body) else {
        print_middle(p, op);
        return p.indented(|p| {
            p.newline(0);
            p.text("(");
            p.each(ir.arguments(body).iter().copied(), Printer::argument);
            p.text(") ");
            p.region(ir.regions(op)[0], RegionStyle { arguments: false, terminator: true });
        });
    };
    write!(p, " {{ {}", ir.name(payload));
    p.attrs(payload, &[]);
    p.text(" }");
    print_middle(p, op);
}

fn verify_generic(ir: &Ir, generic: Generic) -> Verified {
    let is_known = iteration::iterators(generic.iterator_types(ir), &ITERATOR).is_some();
    ensure!(ir, generic, is_known, "needs each iterator type to be parallel or reduction");
    verify_structured(ir, generic.op)
}

/// Unlike a generic, these ops need sizes that they share to be dynamic alike.
fn verify_exact_shapes(ir: &Ir, op: Op) -> Verified {
    verify_structured(ir, op)?;
    let structured = Structured::of(ir, op).expect("the op is structured");
    for d in 0..structured.loop_count() {
        let mut sizes = structured.range_sources(d).map(|(operand, dim)| ir.type_of(operand).shape()[dim]);
        let first = sizes.next();
        ensure!(ir, op, sizes.all(|size| Some(size) == first), "needs its operands to agree in the size of loop {d}");
    }
    Ok(())
}

fn verify_reduce(ir: &Ir, reduce: Reduce) -> Verified {
    let (inputs, listed) = (reduce.inputs(ir), reduce.dimensions(ir).ints());
    ensure!(
        ir,
        reduce,
        !inputs.is_empty() && inputs.len() == reduce.outputs(ir).len(),
        "needs an output for each input"
    );
    let is_valid = listed.is_sorted() && permutation::is_selection(listed, rank_of(ir, reduce.op, 0));
    ensure!(ir, reduce, is_valid, "must list dimensions of its input in increasing order");
    verify_exact_shapes(ir, reduce.op)
}

fn verify_transpose(ir: &Ir, transpose: Transpose) -> Verified {
    let is_valid = permutation::is_valid(transpose.permutation(ir).ints(), rank_of(ir, transpose.op, 0));
    ensure!(ir, transpose, is_valid, "needs a permutation of its input's dimensions");
    verify_exact_shapes(ir, transpose.op)
}

fn verify_broadcast(ir: &Ir, broadcast: Broadcast) -> Verified {
    let is_valid = permutation::is_selection(broadcast.dimensions(ir).ints(), rank_of(ir, broadcast.op, 1));
    ensure!(ir, broadcast, is_valid, "must list distinct dimensions of its output");
    verify_exact_shapes(ir, broadcast.op)
}

fn verify_index(ir: &Ir, index: Index) -> Verified {
    ensure!(ir, index, index.owner(ir).is_some(), "must be inside a structured op");
    Ok(())
}

fn fold_index(ir: &Ir, index: Index) -> Option<Attr> {
    let structured = Structured::of(ir, index.owner(ir)?)?;
    let is_unit =
        structured.range_sources(index.position(ir)).any(|(operand, dim)| ir.type_of(operand).shape()[dim] == 1);
    is_unit.then(|| Attr::index(0))
}

fn verify_yield(ir: &Ir, op: Op) -> Verified {
    ensure!(
        ir,
        op,
        ir.parent_op(op).is_some_and(|parent| is_structured(ir, parent)),
        "must end a structured op's body"
    );
    Ok(())
}
