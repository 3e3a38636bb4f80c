//! The ops that access a memref at the results of a map.

use std::ops::Range;

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineMap, Attr, Ir, Op, Type, ensure, ops};

use super::operands::{InlineMap, print_inline, verify_inputs};
use crate::memref;

ops! {
    /// Reads an element.
    Load = "affine.load" {
        operands: { memref: One = MemRef, inputs: Many = Index },
        results: { result: One = ElementOf("memref") },
        attrs: { map: One = Map },
        effects: [Reads("memref")],
        syntax: "{memref}{@subscripts} {attrs} : {memref:type}",
        directives: [SUBSCRIPTS],
        verify: verify_accesses,
    }

    /// Writes an element.
    Store = "affine.store" {
        operands: { value: One = ElementOf("memref"), memref: One = MemRef, inputs: Many = Index },
        attrs: { map: One = Map },
        effects: [Writes("memref")],
        syntax: "{value}, {memref}{@subscripts} {attrs} : {memref:type}",
        directives: [SUBSCRIPTS],
        verify: verify_accesses,
    }

    /// Reads a vector that starts at an element.
    VectorLoad = "affine.vector_load" {
        operands: { memref: One = MemRef, inputs: Many = Index },
        results: { result: One = Vector },
        attrs: { map: One = Map },
        effects: [Reads("memref")],
        syntax: "{memref}{@subscripts} {attrs} : {memref:type}, {result:type}",
        directives: [SUBSCRIPTS],
        verify: verify_vector,
    }

    /// Writes a vector that starts at an element.
    VectorStore = "affine.vector_store" {
        operands: { value: One = Vector, memref: One = MemRef, inputs: Many = Index },
        attrs: { map: One = Map },
        effects: [Writes("memref")],
        syntax: "{value}, {memref}{@subscripts} {attrs} : {memref:type}, {value:type}",
        directives: [SUBSCRIPTS],
        verify: verify_vector,
    }

    /// A hint that an element is about to be used.
    Prefetch = "affine.prefetch" {
        operands: { memref: One = MemRef, inputs: Many = Index },
        attrs: { map: One = Map, isWrite: One = Int(Type::I1), localityHint: One = Int(Type::I32), isDataCache: One = Int(Type::I1) },
        effects: [Observable],
        syntax: "{memref}{@subscripts}, {@access}, locality<{localityHint}>, {@cache} {attrs} : {memref:type}",
        directives: [SUBSCRIPTS, memref::ACCESS, memref::CACHE],
        verify: verify_accesses,
    }

    /// Starts to copy elements from one memref to another; see `memref.dma_start`.
    DmaStart = "affine.dma_start" {
        operands: { operands: Many = Any },
        effects: [Reads("operands"), Writes("operands")],
        parse: parse_dma,
        print: print_dma,
        verify: verify_dma,
    }

    /// Waits for the copy that has this tag.
    DmaWait = "affine.dma_wait" {
        operands: { operands: Many = Any },
        effects: [Unknown],
        parse: parse_dma,
        print: print_dma,
        verify: verify_dma,
    }
}

/// One memref of an op, which is the operand just before the inputs of its map.
pub struct Access {
    pub attr: &'static str,
    pub map: AffineMap,
    /// Positions among the op's operands.
    pub inputs: Range<usize>,
}

/// Empty if `op` is none of the ops above.
pub fn accesses(ir: &Ir, op: Op) -> Vec<Access> {
    let mut next = usize::from(ir.is(op, &Store) || ir.is(op, &VectorStore));
    let access = |&attr: &&'static str| {
        let map = ir.attr(op, attr)?.as_map()?.clone();
        let inputs = next + 1..next + 1 + map.input_count();
        next = inputs.end;
        Some(Access { attr, map, inputs })
    };
    map_names(ir.def(op)).iter().map_while(access).collect()
}

fn map_names(def: &'static tilery_ir::OpDef) -> &'static [&'static str] {
    match def {
        _ if def == &DmaStart => &["src_map", "dst_map", "tag_map"],
        _ if def == &DmaWait => &["tag_map"],
        _ if OPS.contains(&def) => &["map"],
        _ => &[],
    }
}

const SUBSCRIPTS: Directive = Directive {
    name: "subscripts",
    parse: |p| parse_subscripts(p, "inputs", "map").map(drop),
    print: |p, op| print_subscripts(p, op, &accesses(p.ir, op)[0]),
    attrs: &["map"],
};

/// Returns the number of operands that it read.
fn parse_subscripts(p: &mut OpParser<'_, '_>, group: &str, attr: &'static str) -> Parsed<usize> {
    let mut inline = InlineMap::default();
    let results = p.delimited("[", "]", |p| inline.expr(p))?;
    let (map, inputs) = inline.finish(results);
    p.add_operands(group, inputs.iter().copied());
    p.set_attr(attr, Attr::Map(map));
    Ok(inputs.len())
}

fn print_subscripts(p: &mut Printer<'_>, op: Op, access: &Access) {
    p.text("[");
    print_inline(p, &access.map, access.map.results(), &p.ir.operands(op)[access.inputs.clone()]);
    p.text("]");
}

fn verify_accesses(ir: &Ir, op: Op) -> Verified {
    let (operands, accesses) = (ir.operands(op), accesses(ir, op));
    ensure!(ir, op, accesses.len() == map_names(ir.def(op)).len(), "needs a map for each memref");
    for Access { map, inputs, .. } in accesses {
        let end = if ir.def(op).declares_attr("map") { operands.len() } else { inputs.end };
        let found = operands.get(inputs.start..end).ok_or_else(|| ir.error(op, "has too few operands"))?;
        let ty = ir.type_of(operands[inputs.start - 1]);
        let fits = ty.is_memref() && ty.is_ranked() && ty.rank() == map.results().len();
        ensure!(ir, op, fits, "has {} subscripts for {ty}", map.results().len());
        verify_inputs(ir, op, &map, found)?;
    }
    let hint = ir.attr(op, "localityHint").and_then(Attr::as_int);
    ensure!(ir, op, hint.is_none_or(|hint| (0..=3).contains(&hint)), "needs a locality from 0 to 3");
    Ok(())
}

fn verify_vector(ir: &Ir, op: Op) -> Verified {
    let vector = ir.type_of(*ir.results(op).first().unwrap_or(&ir.operands(op)[0]));
    let memref = ir.type_of(ir.operands_named(op, "memref")[0]);
    ensure!(ir, op, vector.element() == memref.element(), "needs {vector} and {memref} to have the same elements");
    ensure!(ir, op, vector.rank() > 0, "needs a vector with a dimension");
    verify_accesses(ir, op)
}

fn parse_dma(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let mut input_counts = Vec::new();
    for &attr in map_names(p.def()) {
        let memref = p.value_ref()?;
        p.add_operands("operands", [memref]);
        input_counts.push(parse_subscripts(p, "operands", attr)?);
        p.expect(",")?;
    }
    let counts = p.value_refs()?;
    p.add_operands("operands", counts.iter().copied());
    p.attrs()?;
    for (index, count) in input_counts.into_iter().enumerate() {
        p.expect(if index == 0 { ":" } else { "," })?;
        let ty = p.ty()?;
        p.add_types("operands", [ty].into_iter().chain(vec![Type::INDEX; count]));
    }
    p.add_types("operands", vec![Type::INDEX; counts.len()]);
    Ok(())
}

fn print_dma(p: &mut Printer<'_>, op: Op) {
    let (operands, accesses) = (p.ir.operands(op), accesses(p.ir, op));
    let memrefs: Vec<_> = accesses.iter().map(|access| operands[access.inputs.start - 1]).collect();
    p.space();
    for (access, &memref) in accesses.iter().zip(&memrefs) {
        p.value(memref);
        print_subscripts(p, op, access);
        p.text(", ");
    }
    p.values(&operands[accesses[accesses.len() - 1].inputs.end..]);
    p.attrs(op, map_names(p.ir.def(op)));
    p.text(" : ");
    p.types_of(&memrefs);
}

fn verify_dma(ir: &Ir, op: Op) -> Verified {
    verify_accesses(ir, op)?;
    let counts = &ir.operands(op)[accesses(ir, op).last().map_or(0, |access| access.inputs.end)..];
    let fits = counts.len() == 1 || (counts.len() == 3 && ir.is(op, &DmaStart));
    let are_indices = counts.iter().all(|&count| ir.type_of(count).is_index());
    ensure!(ir, op, fits && are_indices, "needs a number of elements, and a stride only with its length");
    Ok(())
}
