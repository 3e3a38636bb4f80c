//! The ops that combine elements: products, reductions and scans.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineMap, Attr, Attrs, EnumDef, Ir, Op, Type, Value, ensure, ops};

use super::{Dim, RANKED, dims, vector_of};
use crate::iteration::{self, IteratorType, MAPS};
use crate::permutation;

ops! {
    /// `lhs * rhs + acc`, rounded once.
    Fma = "vector.fma" {
        operands: {
            lhs: One = Where(|ty| ty.is_vector() && ty.element().is_float(), "a vector of floats"),
            rhs: One = SameAs("lhs"),
            acc: One = SameAs("lhs"),
        },
        results: { result: One = SameAs("lhs") },
        traits: [ELEMENTWISE],
        syntax: "{lhs}, {rhs}, {acc} {attrs} : {lhs:type}",
    }

    /// Combines `acc` and then each element, in order.
    Reduction = "vector.reduction" {
        operands: {
            source: One = Where(|ty| ty.is_vector() && ty.rank() <= 1, "a vector of at most one dimension"),
            acc: Opt = SameAs("result"),
        },
        results: { result: One = ElementOf("source") },
        attrs: { kind: One = Enum(&KIND), fastmath: Opt = Enum(&crate::arith::FASTMATH) },
        syntax: "{kind}, {source}{?, {acc}?} {?fastmath{fastmath}?} {attrs} : {source:type} into {result:type}",
        verify: verify_kind,
    }

    /// Combines `acc` with the elements along some dimensions.
    MultiReduction = "vector.multi_reduction" {
        operands: { source: One = RANKED, acc: One = SameAs("result") },
        results: { result: One = Any },
        attrs: { kind: One = Enum(&KIND), reduction_dims: One = DenseArray(Type::I64) },
        syntax: "{kind}, {source}, {acc} {attrs} {reduction_dims} : {source:type} to {result:type}",
        verify: verify_multi_reduction,
    }

    /// Combines `acc` with the products of `lhs` and `rhs` over a space of loops.
    Contract = "vector.contract" {
        operands: { lhs: One = RANKED, rhs: One = RANKED, acc: One = SameAs("result") },
        results: { result: One = Any },
        attrs: { indexing_maps: One = MAPS, iterator_types: One = Array, kind: Opt = Enum(&KIND) },
        syntax: "{@loops} {lhs}, {rhs}, {acc} {attrs} : {lhs:type}, {rhs:type}{@acc} into {result:type}",
        directives: [Directive { name: "loops", parse: parse_loops, print: print_loops, attrs: LOOP_ATTRS }, Directive { name: "acc", parse: skip_acc_type, print: |_, _| {}, attrs: &[] }],
        verify: verify_contract,
    }

    /// The product of each element of `lhs` with each of `rhs`, which may be a scalar, combined with `acc`.
    OuterProduct = "vector.outerproduct" {
        operands: {
            lhs: One = Where(|ty| ty.is_vector() && ty.rank() == 1, "a 1-D vector"),
            rhs: One = Any,
            acc: Opt = SameAs("result"),
        },
        results: { result: One = RANKED },
        attrs: { kind: Opt = Enum(&KIND) },
        syntax: "{lhs}, {rhs}{?, {acc}?}{@rest}",
        directives: [Directive { name: "rest", parse: parse_outer, print: print_outer, attrs: &[] }],
        verify: verify_outer,
    }

    /// The running combination along one dimension, and its last slice. An exclusive scan starts with
    /// `initial_value`; an inclusive one starts with the source's first slice.
    Scan = "vector.scan" {
        operands: { source: One = RANKED, initial_value: One = Vector },
        results: { dest: One = SameAs("source"), accumulated_value: One = SameAs("initial_value") },
        attrs: { kind: One = Enum(&KIND), reduction_dim: One = Int(Type::I64), inclusive: One = Int(Type::I1) },
        syntax: "{kind}, {source}, {initial_value} {attrs} : {source:type}, {initial_value:type}",
        name_hint: scan_name,
        verify: verify_scan,
    }
}

macro_rules! kinds {
    ($($variant:ident $keyword:literal $on_integers:literal $on_floats:literal;)*) => {
        /// A way to combine two elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind { $($variant),* }

        /// The last two cases are how LLVM 17 and earlier spelled two others.
        pub(super) static KIND: EnumDef = EnumDef {
            name: "vector.kind",
            cases: &[$(($keyword, Kind::$variant as u32),)* ("minf", Kind::MinimumF as u32), ("maxf", Kind::MaximumF as u32)],
            separator: None,
        };
        const KINDS: &[(Kind, &str, &str)] = &[$((Kind::$variant, $on_integers, $on_floats)),*];
    };
}

kinds! {
    Add "add" "arith.addi" "arith.addf";
    Mul "mul" "arith.muli" "arith.mulf";
    MinUI "minui" "arith.minui" "";
    MinSI "minsi" "arith.minsi" "";
    MinNumF "minnumf" "" "arith.minnumf";
    MaxUI "maxui" "arith.maxui" "";
    MaxSI "maxsi" "arith.maxsi" "";
    MaxNumF "maxnumf" "" "arith.maxnumf";
    And "and" "arith.andi" "";
    Or "or" "arith.ori" "";
    Xor "xor" "arith.xori" "";
    MinimumF "minimumf" "" "arith.minimumf";
    MaximumF "maximumf" "" "arith.maximumf";
}

impl Kind {
    /// The kind of a reduction, scan or product; the products add unless they say otherwise.
    pub fn of(ir: &Ir, op: impl Into<Op>) -> Kind {
        ir.attr(op, "kind").map_or(Kind::Add, |kind| Kind::of_case(kind.case()))
    }

    pub(crate) fn of_case(case: u32) -> Kind {
        KINDS[case as usize].0
    }

    /// The kind that the `arith` op of this name combines by.
    pub fn of_op_name(name: &str) -> Option<Kind> {
        KINDS.iter().find(|row| row.1 == name || row.2 == name).map(|row| row.0)
    }

    pub fn attr(self) -> Attr {
        Attr::Enum(&KIND, self as u32)
    }

    /// The `arith` op that combines two such elements.
    pub fn op(self, ir: &Ir, element: Type) -> Option<&'static tilery_ir::OpDef> {
        ir.registry().op(self.op_name(element))
    }

    fn op_name(self, element: Type) -> &'static str {
        let (_, on_integers, on_floats) = KINDS[self as usize];
        if element.is_float() { on_floats } else { if element.is_int_or_index() { on_integers } else { "" } }
    }
}

pub(super) static ITERATOR: EnumDef = iteration::iterator_enum("vector.iterator_type");
const LOOP_ATTRS: &[&str] = &["indexing_maps", "iterator_types", "kind"];

impl Contract {
    /// The maps of `lhs`, `rhs` and `acc`.
    pub fn maps(self, ir: &Ir) -> Vec<AffineMap> {
        iteration::maps(self.indexing_maps(ir))
    }

    pub fn iterators(self, ir: &Ir) -> Vec<IteratorType> {
        iteration::iterators(self.iterator_types(ir), &ITERATOR).expect("the verifier checked the iterator types")
    }

    pub fn loop_sizes(self, ir: &Ir) -> Vec<i64> {
        self.loop_dims(ir).into_iter().map(|dim| dim.0).collect()
    }

    pub(super) fn loop_dims(self, ir: &Ir) -> Vec<Dim> {
        let mut loops = vec![(0, false); self.iterator_types(ir).items().len()];
        for (map, &operand) in self.maps(ir).iter().zip(ir.operands(self)).take(2) {
            let picked = map.as_projection().unwrap_or_default();
            picked.into_iter().zip(dims(ir.type_of(operand))).for_each(|(d, dim)| loops[d] = dim);
        }
        loops
    }

    pub fn build(b: &mut tilery_ir::Builder<'_>, [lhs, rhs, acc]: [Value; 3], maps: &[AffineMap], kind: Kind) -> Value {
        let kind_of = |d| if maps[2].uses_dim(d) { IteratorType::Parallel } else { IteratorType::Reduction };
        let iterators: Vec<_> = (0..maps[2].dim_count()).map(kind_of).collect();
        b.value(
            Contract::on(lhs, rhs, acc)
                .attr("indexing_maps", iteration::maps_attr(maps))
                .attr("iterator_types", iteration::iterators_attr(&iterators, &ITERATOR))
                .attr("kind", kind.attr()),
        )
    }
}

/// The accumulator's type may be given too, although it is the result's.
fn skip_acc_type(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    if p.eat(",") { p.ty().map(drop) } else { Ok(()) }
}

fn parse_loops(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.set_attr("kind", Kind::Add.attr());
    iteration::parse_dictionary(p, &ITERATOR)
}

fn print_loops(p: &mut Printer<'_>, op: Op) {
    let mut attrs: Attrs = iteration::spelled_attrs(p.ir, op, LOOP_ATTRS);
    attrs.set("kind", Kind::of(p.ir, op).attr());
    p.dictionary(attrs.iter());
}

fn outer_type(lhs: Type, rhs: Type) -> Type {
    vector_of(&[dims(lhs), dims(rhs)].concat(), lhs.element())
}

fn parse_outer(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.attrs()?;
    let lhs = p.colon_type()?;
    p.expect(",")?;
    let rhs = p.ty()?;
    if !lhs.is_vector() || (rhs.is_shaped() && !rhs.is_vector()) {
        return Err(p.op_error("multiplies a vector by a vector or a scalar"));
    }
    p.add_types("lhs", [lhs]);
    p.add_types("rhs", [rhs]);
    p.add_types("result", [outer_type(lhs, rhs)]);
    if p.state.attrs.get("kind").is_none() {
        p.set_attr("kind", Kind::Add.attr());
    }
    Ok(())
}

fn print_outer(p: &mut Printer<'_>, op: Op) {
    let is_implied = p.ir.operands(op).len() == 2 && Kind::of(p.ir, op) == Kind::Add;
    p.attrs(op, if is_implied { &["kind"] } else { &[] });
    p.text(" : ");
    p.types_of(&p.ir.operands(op)[..2]);
}

fn scan_name(ir: &Ir, op: Op, result: Value) -> Option<String> {
    Some(ir.def(op).results[ir.value_index(result)].name.to_owned())
}

fn verify_kind(ir: &Ir, op: Op) -> Verified {
    let (kind, element) = (Kind::of(ir, op), ir.type_of(ir.result(op)).element());
    ensure!(ir, op, !kind.op_name(element).is_empty(), "cannot combine {element} by {}", kind.attr());
    Ok(())
}

/// The type that is left of `source` without some dimensions; a scalar if that is all of them.
fn reduced_type(source: Type, reduced: &[i64]) -> Type {
    let kept: Vec<Dim> =
        dims(source).into_iter().zip(0..).filter(|(_, d)| !reduced.contains(d)).map(|kept| kept.0).collect();
    if kept.is_empty() { source.element() } else { vector_of(&kept, source.element()) }
}

fn verify_multi_reduction(ir: &Ir, reduction: MultiReduction) -> Verified {
    let (source, reduced) = (ir.type_of(reduction.source(ir)), reduction.reduction_dims(ir).ints());
    ensure!(ir, reduction, permutation::is_selection(reduced, source.rank()), "must reduce dimensions of {source}");
    let wanted = reduced_type(source, reduced);
    ensure!(ir, reduction, ir.type_of(reduction.result(ir)) == wanted, "needs its result to be {wanted}");
    verify_kind(ir, reduction.op)
}

fn verify_contract(ir: &Ir, contract: Contract) -> Verified {
    let Some(iterators) = iteration::iterators(contract.iterator_types(ir), &ITERATOR) else {
        return Err(ir.error(contract, "needs each iterator type to be parallel or reduction"));
    };
    let (maps, types) = (contract.maps(ir), ir.types_of(ir.operands(contract)));
    ensure!(ir, contract, maps.len() == 3, "needs a map for each of its three operands");
    ensure!(ir, contract, types[0].element() == types[1].element(), "needs 'lhs' and 'rhs' to have one element type");
    ensure!(ir, contract, types[2].is_scalar() || super::has_dimensions(types[2]), "accumulates a number or a vector");
    for (map, ty) in maps.iter().zip(&types) {
        let fits = map.input_count() == iterators.len() && map.symbol_count() == 0;
        let picks = map.as_projection().is_some_and(|picked| picked.len() == ty.rank());
        ensure!(ir, contract, fits && picks, "needs {map} to pick one of its loops for each dimension of {ty}");
    }
    let loops = contract.loop_dims(ir);
    for (d, &iterator) in iterators.iter().enumerate() {
        ensure!(ir, contract, loops[d].0 > 0, "needs 'lhs' or 'rhs' to run along loop {d}");
        let is_parallel = iterator == IteratorType::Parallel;
        ensure!(
            ir,
            contract,
            maps[2].uses_dim(d) || !is_parallel || loops[d].0 == 1,
            "leaves the parallel loop {d} out of its result"
        );
        ensure!(ir, contract, !maps[2].uses_dim(d) || is_parallel, "keeps the reduction loop {d} in its result");
    }
    let is_contracted =
        |d: usize| iterators[d] == IteratorType::Reduction && maps[0].uses_dim(d) && maps[1].uses_dim(d);
    ensure!(
        ir,
        contract,
        (0..iterators.len()).any(is_contracted),
        "needs a reduction loop that both factors run along"
    );
    for (map, &ty) in maps.iter().zip(&types) {
        let wanted: Vec<Dim> = map.as_projection().into_iter().flatten().map(|d| loops[d]).collect();
        ensure!(ir, contract, dims(ty) == wanted, "has sizes in {ty} that its other operands contradict");
    }
    verify_kind(ir, contract.op)
}

fn verify_outer(ir: &Ir, product: OuterProduct) -> Verified {
    let (lhs, rhs) = (ir.type_of(product.lhs(ir)), ir.type_of(product.rhs(ir)));
    let fits = rhs == lhs.element() || (rhs.is_vector() && rhs.rank() == 1 && rhs.element() == lhs.element());
    ensure!(ir, product, fits, "needs 'rhs' to be a scalar or a 1-D vector of {}", lhs.element());
    ensure!(
        ir,
        product,
        !lhs.is_scalable() || rhs.is_scalable() || !rhs.is_vector(),
        "cannot have only 'lhs' scalable"
    );
    let wanted = outer_type(lhs, rhs);
    ensure!(ir, product, ir.type_of(product.result(ir)) == wanted, "needs its result to be {wanted}");
    verify_kind(ir, product.op)
}

fn verify_scan(ir: &Ir, scan: Scan) -> Verified {
    let (source, along) = (ir.type_of(scan.source(ir)), [scan.reduction_dim(ir).int()]);
    ensure!(ir, scan, permutation::is_selection(&along, source.rank()), "must run along a dimension of {source}");
    let wanted = vector_of(&dims(reduced_type(source, &along)), source.element());
    ensure!(ir, scan, ir.type_of(scan.initial_value(ir)) == wanted, "needs its initial value to be {wanted}");
    verify_kind(ir, scan.op)
}
