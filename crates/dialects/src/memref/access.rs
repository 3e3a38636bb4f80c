//! The ops that read and write the elements of buffers.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed, ValueRef};
use tilery_ir::print::Printer;
use tilery_ir::types::compatible_shapes;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Ir, Op, Type, Value, ensure, ops};

use super::ALIGNMENT;
use crate::arith::ATOMIC_KIND;
use crate::shaped;

ops! {
    /// Reads the element of `memref` at `indices`.
    Load = "memref.load" {
        operands: { memref: One = MemRef, indices: Many = Index },
        results: { result: One = ElementOf("memref") },
        attrs: { nontemporal: Opt = Int(Type::I1), alignment: Opt = ALIGNMENT },
        traits: [MAY_FAIL],
        effects: [Reads("memref")],
        syntax: "{memref}[{indices}]{@hints} : {memref:type}",
        directives: [HINTS],
        verify: verify_indices,
    }

    /// Writes the element of `memref` at `indices`.
    Store = "memref.store" {
        operands: { value: One = ElementOf("memref"), memref: One = MemRef, indices: Many = Index },
        attrs: { nontemporal: Opt = Int(Type::I1), alignment: Opt = ALIGNMENT },
        traits: [MAY_FAIL],
        effects: [Writes("memref")],
        syntax: "{value}, {memref}[{indices}]{@hints} : {memref:type}",
        directives: [HINTS],
        verify: verify_indices,
    }

    /// Copies all elements. The layouts may differ.
    Copy = "memref.copy" {
        operands: { source: One = AnyMemRef, target: One = AnyMemRef },
        traits: [MAY_FAIL],
        effects: [Reads("source"), Writes("target")],
        syntax: "{source}, {target} {attrs} : {source:type} to {target:type}",
        verify: verify_copy,
    }

    /// Combines an element with `value` in one indivisible step, and gives the old element.
    AtomicRmw = "memref.atomic_rmw" {
        operands: { value: One = ElementOf("memref"), memref: One = MemRef, indices: Many = Index },
        results: { result: One = ElementOf("memref") },
        attrs: { kind: One = Keyword(&ATOMIC_KIND, Type::I64) },
        traits: [MAY_FAIL],
        effects: [Reads("memref"), Writes("memref")],
        syntax: "{kind} {value}, {memref}[{indices}] {attrs} : ({value:type}, {memref:type}) -> {result:type}",
        verify: verify_atomic,
    }

    /// Replaces an element by what the region makes of it in one indivisible step, and gives the old element.
    GenericAtomicRmw = "memref.generic_atomic_rmw" {
        operands: { memref: One = MemRef, indices: Many = Index },
        results: { result: One = ElementOf("memref") },
        regions: { atomic_body: One },
        traits: [SINGLE_BLOCK, MAY_FAIL],
        implicit_terminator: AtomicYield,
        effects: [Reads("memref"), Writes("memref")],
        syntax: "{memref}[{indices}] : {memref:type} {atomic_body} {attrs}",
        verify: verify_generic_atomic,
    }

    /// Gives the new element of a `memref.generic_atomic_rmw`.
    AtomicYield = "memref.atomic_yield" {
        operands: { value: One = Any },
        traits: [TERMINATOR],
        parents: ["memref.generic_atomic_rmw"],
        syntax: "{value} {attrs} : {value:type}",
    }

    /// A hint that an element will soon be used.
    Prefetch = "memref.prefetch" {
        operands: { memref: One = MemRef, indices: Many = Index },
        attrs: { isWrite: One = Int(Type::I1), localityHint: One = Int(Type::I32), isDataCache: One = Int(Type::I1) },
        effects: [Observable],
        syntax: "{memref}[{indices}], {@access}, locality<{localityHint}>, {@cache} {attrs} : {memref:type}",
        directives: [ACCESS, CACHE],
        verify: verify_prefetch,
    }

    /// Starts to copy a run of elements; see [`DmaParts`] for the operands.
    DmaStart = "memref.dma_start" {
        operands: { operands: Many = Any },
        effects: [Reads("operands"), Writes("operands")],
        parse: parse_dma,
        print: print_dma,
        verify: verify_dma,
    }

    /// Waits for the copy that was started with this tag.
    DmaWait = "memref.dma_wait" {
        operands: { memref: One = MemRef, indices: Many = Index, count: One = Index },
        effects: [Reads("memref"), Writes("memref")],
        syntax: "{memref}[{indices}], {count} {attrs} : {memref:type}",
        verify: verify_indices,
    }
}

/// The operands of a `memref.dma_start`. Each place is a memref followed by its indices.
pub struct DmaParts<'ir> {
    pub source: &'ir [Value],
    pub target: &'ir [Value],
    pub count: Value,
    pub tag: &'ir [Value],
    /// The distance between chunks in the slower memory, and the elements in each chunk.
    pub chunks: Option<[Value; 2]>,
}

/// Whether the chunks of a DMA lie apart in the source, rather than in the target. They do in the slower memory,
/// which has the lower space number.
pub fn is_source_spread(ir: &Ir, source: Value, target: Value) -> bool {
    let space = |memref: Value| ir.type_of(memref).memory_space().and_then(Attr::as_int).unwrap_or(0);
    space(source) <= space(target)
}

impl DmaStart {
    pub fn is_source_spread(self, ir: &Ir) -> bool {
        is_source_spread(ir, self.parts(ir).source[0], self.parts(ir).target[0])
    }

    pub fn parts(self, ir: &Ir) -> DmaParts<'_> {
        split_dma(ir, self.operands(ir)).expect("the verifier checked the operands")
    }
}

fn split_dma<'ir>(ir: &Ir, operands: &'ir [Value]) -> Option<DmaParts<'ir>> {
    let are_indices = |values: &[Value]| values.iter().all(|&value| ir.type_of(value).is_index());
    let place = |values: &'ir [Value]| {
        let ty = Some(ir.type_of(*values.first()?)).filter(|ty| ty.is_memref() && ty.is_ranked())?;
        values.split_at_checked(ty.rank() + 1).filter(|(place, _)| are_indices(&place[1..]))
    };
    let (source, rest) = place(operands)?;
    let (target, rest) = place(rest)?;
    let (&count, rest) = rest.split_first()?;
    let (tag, rest) = place(rest)?;
    let chunks = rest.try_into().ok();
    let is_valid = are_indices(&[count]) && are_indices(rest) && (rest.is_empty() || chunks.is_some());
    is_valid.then_some(DmaParts { source, target, count, tag, chunks })
}

fn parse_dma(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let mut entries: Vec<(ValueRef, Option<Vec<ValueRef>>)> = Vec::new();
    while entries.is_empty() || p.eat(",") {
        let value = p.value_ref()?;
        entries.push((value, if p.is_next("[") { Some(p.delimited("[", "]", |p| p.value_ref())?) } else { None }));
    }
    p.attrs()?;
    p.expect(":")?;
    let mut types = p.types()?.into_iter();
    for (value, indices) in entries {
        let ty = if indices.is_some() { types.next() } else { Some(Type::INDEX) };
        let ty = ty.ok_or_else(|| p.op_error("needs a type for each memref"))?;
        let indices = indices.unwrap_or_default();
        p.add_types("operands", [ty].into_iter().chain(indices.iter().map(|_| Type::INDEX)));
        p.add_operands("operands", [value].into_iter().chain(indices));
    }
    types.next().map_or(Ok(()), |_| Err(p.op_error("has more types than memrefs")))
}

fn print_dma(p: &mut Printer<'_>, dma: DmaStart) {
    let DmaParts { source, target, count, tag, chunks } = dma.parts(p.ir);
    let singles = chunks.iter().flatten().map(std::slice::from_ref);
    p.space();
    p.each([source, target, &[count], tag].into_iter().chain(singles), |p, entry| {
        p.value(entry[0]);
        if p.ir.type_of(entry[0]).is_memref() {
            p.text("[");
            p.values(&entry[1..]);
            p.text("]");
        }
    });
    p.attrs(dma, &[]);
    p.text(" : ");
    p.types_of(&[source[0], target[0], tag[0]]);
}

fn verify_dma(ir: &Ir, dma: DmaStart) -> Verified {
    let is_valid = split_dma(ir, dma.operands(ir)).is_some();
    ensure!(
        ir,
        dma,
        is_valid,
        "needs a source and a target with indices, a count, a tag with indices, and maybe two strides"
    );
    Ok(())
}

/// The attributes, less `nontemporal` at its default.
const HINTS: Directive = Directive {
    name: "hints",
    parse: |p| p.attrs(),
    print: |p, op| {
        p.attrs(op, if p.ir.attr(op, "nontemporal") == Some(&Attr::bool(false)) { &["nontemporal"] } else { &[] })
    },
    attrs: &[],
};

pub(crate) const ACCESS: Directive = Directive {
    name: "access",
    parse: |p| parse_choice(p, "isWrite", ["read", "write"]),
    print: |p, op| print_choice(p, op, "isWrite", ["read", "write"]),
    attrs: &["isWrite"],
};

pub(crate) const CACHE: Directive = Directive {
    name: "cache",
    parse: |p| parse_choice(p, "isDataCache", ["instr", "data"]),
    print: |p, op| print_choice(p, op, "isDataCache", ["instr", "data"]),
    attrs: &["isDataCache"],
};

fn parse_choice(p: &mut OpParser<'_, '_>, attr: &'static str, [no, yes]: [&str; 2]) -> Parsed<()> {
    let is_set = p.eat(yes);
    if !is_set && !p.eat(no) {
        return Err(p.expected(&format!("'{no}' or '{yes}'")));
    }
    p.set_attr(attr, Attr::bool(is_set));
    Ok(())
}

fn print_choice(p: &mut Printer<'_>, op: Op, attr: &str, words: [&str; 2]) {
    let is_set = p.ir.attr(op, attr) == Some(&Attr::bool(true));
    p.text(words[usize::from(is_set)]);
}

fn verify_indices(ir: &Ir, op: Op) -> Verified {
    shaped::verify_indices(ir, op, "memref")
}

fn verify_prefetch(ir: &Ir, op: Prefetch) -> Verified {
    ensure!(ir, op, (0..=3).contains(&op.localityHint(ir).int()), "needs a locality from 0 to 3");
    verify_indices(ir, op.op)
}

fn verify_copy(ir: &Ir, copy: Copy) -> Verified {
    let (from, to) = (ir.type_of(copy.source(ir)), ir.type_of(copy.target(ir)));
    let shapes_fit = !from.is_ranked() || !to.is_ranked() || compatible_shapes(from.shape(), to.shape());
    ensure!(ir, copy, shapes_fit && from.element() == to.element(), "cannot copy a {from} to a {to}");
    Ok(())
}

fn verify_atomic(ir: &Ir, op: AtomicRmw) -> Verified {
    let (ty, kind) = (ir.type_of(op.result(ir)), ATOMIC_KIND.cases[op.kind(ir).case() as usize].0);
    let fits = match kind {
        "assign" => ty.is_float() || ty.is_signless_int(),
        _ if kind.ends_with('f') => ty.is_float(),
        _ => ty.is_signless_int(),
    };
    ensure!(ir, op, fits, "cannot apply '{kind}' to {ty}");
    verify_indices(ir, op.op)
}

fn verify_generic_atomic(ir: &Ir, op: GenericAtomicRmw) -> Verified {
    let ty = [ir.type_of(op.result(ir))];
    ensure!(ir, op, ty[0].is_float() || ty[0].is_signless_int(), "needs elements that are integers or floats");
    let maps = |body| ir.types_of(ir.arguments(body)) == ty && ir.types_of(ir.operands(ir.terminator(body))) == ty;
    ensure!(ir, op, ir.entry(op.atomic_body(ir)).is_some_and(maps), "needs a body that takes and gives one {}", ty[0]);
    ensure!(ir, op, ir.children(op.op).all(|inner| ir.is_pure(inner)), "needs a body without side effects");
    verify_indices(ir, op.op)
}
