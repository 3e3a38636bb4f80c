//! The ops that run one of their regions once.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::{Printer, RegionStyle};
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Block, Builder, Ir, Op, Region, Type, Value, ensure, ops};

use super::{Yield, yielding_region};
use crate::regions::{print_result_types, verify_entry, verify_yield};

ops! {
    /// Runs one of two regions. The second may be left out if there are no results.
    If = "scf.if" {
        operands: { condition: One = Bool },
        results: { results: Many = Any },
        regions: { then_region: One, else_region: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        syntax: "{condition} {@results} {then_region} {?else {else_region}?} {attrs}",
        directives: [BRACKETED_RESULTS],
        verify: verify_branches,
    }

    /// Runs the region of the case that equals `arg`, or else the default.
    IndexSwitch = "scf.index_switch" {
        operands: { arg: One = Index },
        results: { results: Many = Any },
        attrs: { cases: One = DenseArray(Type::I64) },
        regions: { default_region: One, case_regions: Many },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        parse: parse_switch,
        print: print_switch,
        verify: verify_switch,
    }

    /// Runs a region, which may have several blocks.
    ExecuteRegion = "scf.execute_region" {
        results: { results: Many = Any },
        attrs: { no_inline: Opt = Unit },
        regions: { region: One },
        traits: [MAY_FAIL],
        syntax: "{@results} {?no_inline{no_inline}?} {region} {attrs}",
        directives: [ARROW_RESULTS],
        verify: verify_execute,
    }
}

const BRACKETED_RESULTS: Directive =
    Directive { name: "results", parse: parse_results, print: print_result_types, attrs: &[] };

pub(crate) const ARROW_RESULTS: Directive = Directive { print: print_arrow_results, ..BRACKETED_RESULTS };

fn parse_results(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let types = p.arrow_types()?;
    p.add_types("results", types);
    Ok(())
}

fn print_arrow_results(p: &mut Printer<'_>, op: Op) {
    let types = p.ir.types_of(p.ir.results(op));
    p.arrow_types(&types);
}

impl If {
    /// Each closure returns what its region yields.
    pub fn build(
        b: &mut Builder<'_>,
        condition: Value,
        types: &[Type],
        then: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Builder<'_>) -> Vec<Value>,
    ) -> If {
        let then = yielding_region(b, &[], |b, _| then(b));
        let otherwise = yielding_region(b, &[], |b, _| otherwise(b));
        If { op: b.create(If::on(condition).results(types).region(then).region(otherwise)) }
    }

    /// A branch without results and without a second region.
    pub fn build_then(b: &mut Builder<'_>, condition: Value, then: impl FnOnce(&mut Builder<'_>)) -> If {
        let then = yielding_region(b, &[], |b, _| {
            then(b);
            Vec::new()
        });
        let otherwise = b.new_region();
        If { op: b.create(If::on(condition).region(then).region(otherwise)) }
    }

    pub fn then_block(self, ir: &Ir) -> Block {
        ir.body(self)
    }

    pub fn else_block(self, ir: &Ir) -> Option<Block> {
        ir.entry(self.else_region(ir))
    }
}

impl IndexSwitch {
    /// The region that runs for this value of `arg`.
    pub fn region_for(self, ir: &Ir, arg: i64) -> Region {
        let case = self.cases(ir).ints().iter().position(|&case| case == arg);
        case.map_or(self.default_region(ir), |index| self.case_regions(ir)[index])
    }
}

/// Checks the regions of an `if` of any dialect.
pub(crate) fn verify_branches(ir: &Ir, op: Op) -> Verified {
    let terminator = ir.def(op).implicit_terminator.expect("a branch implies its terminator");
    for (index, &region) in ir.regions(op).iter().enumerate() {
        if index == 1 && ir.entry(region).is_none() {
            ensure!(ir, op, ir.results(op).is_empty(), "has results, so it needs an 'else' region");
        } else {
            verify_yield(ir, op, verify_entry(ir, op, region, &[])?, terminator, ir.results(op))?;
        }
    }
    Ok(())
}

fn parse_switch(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    p.operands("arg")?;
    p.attrs()?;
    if p.eat("->") {
        let types = p.types()?;
        p.add_types("results", types);
    }
    let mut cases = Vec::new();
    while p.eat("case") {
        cases.push(p.integer()?);
        p.region(&[])?;
    }
    p.set_attr("cases", Attr::i64_array(&cases));
    p.expect("default")?;
    p.region(&[])?;
    p.state.regions.rotate_right(1);
    Ok(())
}

fn print_switch(p: &mut Printer<'_>, op: IndexSwitch) {
    let ir = p.ir;
    p.space();
    p.value(op.arg(ir));
    p.attrs(op, &["cases"]);
    if !op.results(ir).is_empty() {
        p.text(" -> ");
        p.types_of(op.results(ir));
    }
    p.text(" ");
    for (case, &region) in op.cases(ir).ints().iter().zip(op.case_regions(ir)) {
        p.newline(0);
        write!(p, "case {case} ");
        p.region(region, RegionStyle { arguments: false, terminator: true });
    }
    p.newline(0);
    p.text("default");
    crate::regions::print_region(p, op.default_region(ir));
}

fn verify_switch(ir: &Ir, op: IndexSwitch) -> Verified {
    let (cases, regions) = (op.cases(ir).ints(), op.case_regions(ir).len());
    ensure!(ir, op, cases.len() == regions, "has {} cases, but {regions} regions for them", cases.len());
    let mut seen = rustc_hash::FxHashSet::default();
    for case in cases {
        ensure!(ir, op, seen.insert(case), "has the case {case} twice");
    }
    ir.regions(op)
        .iter()
        .try_for_each(|&region| verify_yield(ir, op.op, verify_entry(ir, op.op, region, &[])?, &Yield, op.results(ir)))
}

fn verify_execute(ir: &Ir, op: ExecuteRegion) -> Verified {
    verify_entry(ir, op.op, op.region(ir), &[])?;
    let mut exits = ir.blocks(op.region(ir)).iter().filter(|&&block| ir.is(ir.terminator(block), &Yield));
    exits.try_for_each(|&block| verify_yield(ir, op.op, block, &Yield, op.results(ir)))
}
