//! The loops whose iterations may run in any order.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Block, Builder, DYNAMIC, IndexExpr, Ir, Op, Type, Value, ensure, ops};

use crate::indices;
use crate::regions::{self, print_bracketed, verify_entry, verify_yield};

ops! {
    /// Runs its body for each point of a grid. The iterations fill disjoint parts of `outputs`.
    Forall = "scf.forall" {
        operands: {
            dynamic_lower_bound: Many = Index,
            dynamic_upper_bound: Many = Index,
            dynamic_step: Many = Index,
            outputs: Many = Tensor,
        },
        results: { results: Many = EachAs("outputs") },
        attrs: {
            staticLowerBound: One = DenseArray(Type::I64),
            staticUpperBound: One = DenseArray(Type::I64),
            staticStep: One = DenseArray(Type::I64),
            mapping: Opt = Array,
        },
        regions: { region: One },
        traits: [SINGLE_BLOCK, MAY_FAIL],
        implicit_terminator: InParallel,
        parse: parse_forall,
        print: print_forall,
        verify: verify_forall,
    }

    /// Ends an `scf.forall` with the ops that write one iteration's parts of the outputs.
    InParallel = "scf.forall.in_parallel" {
        regions: { region: One },
        traits: [TERMINATOR, SINGLE_BLOCK, NO_TERMINATOR],
        parents: ["scf.forall"],
        parse: parse_in_parallel,
        print: print_in_parallel,
        verify: verify_in_parallel,
    }

    /// Runs its body for each point of a grid, and reduces values over all points.
    Parallel = "scf.parallel" {
        operands: { lower_bound: Many = Index, upper_bound: Many = Index, step: Many = Index, init_vals: Many = Any },
        results: { results: Many = EachAs("init_vals") },
        regions: { region: One },
        traits: [SINGLE_BLOCK, MAY_FAIL],
        implicit_terminator: Reduce,
        parse: parse_parallel,
        print: print_parallel,
        verify: verify_parallel,
    }

    /// Ends an `scf.parallel` with the values to reduce, and for each a region that combines two.
    Reduce = "scf.reduce" {
        operands: { values: Many = Any },
        regions: { reductions: Many },
        traits: [TERMINATOR, SINGLE_BLOCK],
        parents: ["scf.parallel"],
        syntax: "~{?({values} : {values:type})?}{@space}{reductions} {attrs}",
        directives: [Directive { name: "space", parse: |_| Ok(()), print: |p, _| p.text(" "), attrs: &[] }],
        verify: verify_reduce,
    }

    /// The combination of two values of a reduction.
    ReduceReturn = "scf.reduce.return" {
        operands: { value: One = Any },
        traits: [TERMINATOR],
        parents: ["scf.reduce"],
        syntax: "{value} {attrs} : {value:type}",
    }
}

/// The operand group and the attribute of the lower bounds, the upper bounds and the steps.
pub const LISTS: [(&str, &str); 3] = [
    ("dynamic_lower_bound", "staticLowerBound"),
    ("dynamic_upper_bound", "staticUpperBound"),
    ("dynamic_step", "staticStep"),
];
const ROUND: [&str; 2] = ["(", ")"];

impl Forall {
    /// `body` is given the indices and the shared outputs. The ops that write to those go in
    /// [`Self::writes_block`] afterwards.
    pub fn build(
        b: &mut Builder<'_>,
        lower: &[IndexExpr],
        upper: &[IndexExpr],
        steps: &[IndexExpr],
        outputs: &[Value],
        body: impl FnOnce(&mut Builder<'_>, &[Value], &[Value]),
    ) -> Forall {
        let lists = [lower, upper, steps].map(|list| indices::build_mixed(b, list));
        let types = [vec![Type::INDEX; upper.len()], b.types_of(outputs)].concat();
        let region = b.region(&types, |b, arguments| {
            body(b, &arguments[..upper.len()], &arguments[upper.len()..]);
            let (writes, _) = b.new_region_with_block(&[]);
            b.create(InParallel::on().region(writes));
        });
        let mut state = Forall::on(&lists[0].1, &lists[1].1, &lists[2].1, outputs).region(region);
        for ((_, name), (entries, _)) in LISTS.into_iter().zip(lists) {
            state = state.attr(name, entries);
        }
        Forall { op: b.create(state) }
    }

    pub fn rank(self, ir: &Ir) -> usize {
        self.staticUpperBound(ir).ints().len()
    }

    /// The lower bounds, the upper bounds and the steps.
    pub fn bounds(self, ir: &Ir) -> [Vec<IndexExpr>; 3] {
        self.mixed_bounds(ir).map(|(entries, values)| indices::of_mixed(ir, entries, values))
    }

    /// The same three lists as they are stored: entries, and values for the dynamic ones.
    pub fn mixed_bounds(self, ir: &Ir) -> [(&[i64], &[Value]); 3] {
        LISTS.map(|(group, attr)| (ir.attr(self, attr).map_or(&[][..], Attr::ints), ir.operands_named(self.op, group)))
    }

    pub fn body(self, ir: &Ir) -> Block {
        ir.body(self)
    }

    pub fn induction_vars(self, ir: &Ir) -> &[Value] {
        &ir.arguments(self.body(ir))[..self.rank(ir)]
    }

    /// The body's arguments for the outputs.
    pub fn shared_outs(self, ir: &Ir) -> &[Value] {
        &ir.arguments(self.body(ir))[self.rank(ir)..]
    }

    /// The block of the `scf.forall.in_parallel`.
    pub fn writes_block(self, ir: &Ir) -> Block {
        ir.body(ir.terminator(self.body(ir)))
    }
}

impl Parallel {
    /// A loop without reductions.
    pub fn build(
        b: &mut Builder<'_>,
        lower: &[Value],
        upper: &[Value],
        steps: &[Value],
        body: impl FnOnce(&mut Builder<'_>, &[Value]),
    ) -> Parallel {
        let region = b.region(&vec![Type::INDEX; steps.len()], |b, indices| {
            body(b, indices);
            b.create(Reduce::on(&[]));
        });
        Parallel { op: b.create(Parallel::on(lower, upper, steps, &[]).region(region)) }
    }

    pub fn induction_vars(self, ir: &Ir) -> &[Value] {
        ir.arguments(ir.body(self))
    }

    pub fn reduce(self, ir: &Ir) -> Reduce {
        Reduce { op: ir.terminator(ir.body(self)) }
    }
}

fn parse_forall(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let mut arguments = regions::parse_indices(p)?;
    if p.eat("in") {
        p.mixed(LISTS[1].0, LISTS[1].1, ROUND)?;
        p.set_attr(LISTS[0].1, Attr::i64_array(&vec![0; arguments.len()]));
        p.set_attr(LISTS[2].1, Attr::i64_array(&vec![1; arguments.len()]));
    } else {
        for (before, (group, attr)) in ["=", "to", "step"].into_iter().zip(LISTS) {
            p.expect(before)?;
            p.mixed(group, attr, ROUND)?;
        }
    }
    arguments.extend(regions::parse_carried(p, "shared_outs", "outputs")?);
    p.region(&arguments)?;
    p.attrs()
}

fn print_forall(p: &mut Printer<'_>, op: Forall) {
    let (ir, lists) = (p.ir, op.mixed_bounds(p.ir));
    print_bracketed(p, op.induction_vars(ir));
    let is_normal = lists[0].0.iter().all(|&lower| lower == 0) && lists[2].0.iter().all(|&step| step == 1);
    let words = if is_normal { ["", " in ", ""] } else { [" = ", " to ", " step "] };
    for (word, (entries, values)) in words.into_iter().zip(lists).filter(|(word, _)| !word.is_empty()) {
        p.text(word);
        p.mixed(values, entries, ROUND);
    }
    regions::print_assignments(p, "shared_outs", op.shared_outs(ir), op.outputs(ir));
    regions::print_result_types(p, op.op);
    p.space();
    let terminator = !op.results(ir).is_empty() || !ir.attrs(ir.terminator(op.body(ir))).is_empty();
    p.region(op.region(ir), tilery_ir::print::RegionStyle { arguments: false, terminator });
    p.attrs(op, &LISTS.map(|list| list.1));
}

fn verify_forall(ir: &Ir, op: Forall) -> Verified {
    let rank = op.rank(ir);
    for (entries, values) in op.mixed_bounds(ir) {
        let fits = entries.len() == rank && entries.iter().filter(|&&entry| entry == DYNAMIC).count() == values.len();
        ensure!(ir, op, fits, "needs a lower bound, an upper bound and a step for each of its {rank} indices");
    }
    verify_entry(ir, op.op, op.region(ir), &[vec![Type::INDEX; rank], ir.types_of(op.outputs(ir))].concat())?;
    let mapping = op.mapping(ir).map_or(&[][..], Attr::items);
    let mapped = mapping.iter().filter(|entry| !entry.to_string().starts_with("#gpu.mask")).count();
    ensure!(ir, op, mapping.is_empty() || mapped == rank, "maps {mapped} indices, but has {rank}");
    for write in ir.ops(op.writes_block(ir)) {
        let is_write = ir.def(write).dialect() == "tensor" && ir.name(write).contains("parallel");
        ensure!(ir, write, is_write, "cannot stand in 'scf.forall.in_parallel'");
        let is_shared = op.shared_outs(ir).contains(&ir.operands(write)[1]);
        ensure!(ir, write, is_shared, "must write to a shared output of its loop");
    }
    Ok(())
}

fn parse_in_parallel(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let region = p.region(&[])?;
    if p.ir.entry(region).is_none() {
        let block = p.ir.new_block(&[]);
        p.ir.append_block(region, block);
    }
    p.attrs()
}

fn print_in_parallel(p: &mut Printer<'_>, op: InParallel) {
    regions::print_region(p, op.region(p.ir));
    p.attrs(op, &[]);
}

fn verify_in_parallel(ir: &Ir, op: InParallel) -> Verified {
    verify_entry(ir, op.op, op.region(ir), &[]).map(drop)
}

fn parse_parallel(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let arguments = regions::parse_indices(p)?;
    for (before, group) in [("=", "lower_bound"), ("to", "upper_bound"), ("step", "step"), ("init", "init_vals")] {
        if before != "init" || p.is_next(before) {
            p.expect(before)?;
            let values = p.delimited("(", ")", |p| p.value_ref())?;
            p.add_operands(group, values);
        }
    }
    let types = p.arrow_types()?;
    p.add_types("init_vals", types);
    p.region(&arguments)?;
    p.attrs()
}

fn print_parallel(p: &mut Printer<'_>, op: Parallel) {
    let ir = p.ir;
    print_bracketed(p, op.induction_vars(ir));
    for (group, word) in [" =", " to", " step", " init"].into_iter().enumerate() {
        if !ir.operand_group(op.op, group).is_empty() {
            p.text(word);
            print_bracketed(p, ir.operand_group(op.op, group));
        }
    }
    p.arrow_types(&ir.types_of(op.results(ir)));
    p.space();
    p.region(op.region(ir), tilery_ir::print::RegionStyle { arguments: false, terminator: true });
    p.attrs(op, &[]);
}

fn verify_parallel(ir: &Ir, op: Parallel) -> Verified {
    let rank = op.step(ir).len();
    let fits = rank > 0 && op.lower_bound(ir).len() == rank && op.upper_bound(ir).len() == rank;
    ensure!(ir, op, fits, "needs at least one index, and two bounds and a step for each");
    let advances = op.step(ir).iter().all(|&step| ir.constant_int(step).is_none_or(|step| step > 0));
    ensure!(ir, op, advances, "needs positive steps");
    let body = verify_entry(ir, op.op, op.region(ir), &vec![Type::INDEX; rank])?;
    verify_yield(ir, op.op, body, &Reduce, op.results(ir))
}

fn verify_reduce(ir: &Ir, op: Op) -> Verified {
    let (values, regions) = (ir.operands(op), ir.regions(op));
    ensure!(ir, op, values.len() == regions.len(), "needs one region for each value");
    for (&value, &region) in values.iter().zip(regions) {
        let block = verify_entry(ir, op, region, &[ir.type_of(value); 2])?;
        verify_yield(ir, op, block, &ReduceReturn, &[value])?;
    }
    Ok(())
}
