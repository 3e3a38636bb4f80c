//! The loops and the branch whose bounds are affine.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{Argument, OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineExpr, AffineMap, Attr, Elements, IndexExpr, Ir, Op, Type, Value, ensure, ops};

use super::operands::{InlineMap, parse_inputs, print_inline, print_inputs, verify_inputs};
use super::{OfInput, apply_map};
use crate::arith::{ATOMIC_KIND, AtomicKind};
use crate::regions::{self, verify_entry, verify_yield};
use crate::{scalar, scf};

ops! {
    /// Counts from the greatest result of one map up to the least result of another.
    For = "affine.for" {
        operands: { lower_inputs: Many = Index, upper_inputs: Many = Index, inits: Many = Any },
        results: { results: Many = EachAs("inits") },
        attrs: { lowerBoundMap: One = Map, upperBoundMap: One = Map, step: One = Int(Type::INDEX) },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        parse: parse_for,
        print: print_for,
        verify: verify_for,
    }

    /// Runs the first region if its inputs lie in a set, and else the second.
    If = "affine.if" {
        operands: { inputs: Many = Index },
        results: { results: Many = Any },
        attrs: { condition: One = Set },
        regions: { then_region: One, else_region: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        syntax: "{condition}{@inputs} {@results} {then_region} {?else {else_region}?} {attrs}",
        directives: [SET_INPUTS, scf::ARROW_RESULTS],
        verify: verify_if,
    }

    /// Runs its body for each point of a grid, in any order, and reduces what it yields.
    Parallel = "affine.parallel" {
        operands: { inputs: Many = Index },
        results: { results: Many = Any },
        attrs: {
            reductions: One = Array,
            lowerBoundsMap: One = Map,
            lowerBoundsGroups: One = Typed,
            upperBoundsMap: One = Map,
            upperBoundsGroups: One = Typed,
            steps: One = Array,
        },
        regions: { region: One },
        traits: [SINGLE_BLOCK],
        implicit_terminator: Yield,
        parse: parse_parallel,
        print: print_parallel,
        verify: verify_parallel,
    }

    /// Passes values from a region to its op.
    Yield = "affine.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["affine.for", "affine.if", "affine.parallel"],
        syntax: "{attrs} {?{values} : {values:type}?}",
    }
}

/// The lower or the upper bounds of a loop: each index has a group of the map's results.
struct Side<'ir> {
    map: &'ir AffineMap,
    inputs: &'ir [Value],
    groups: Vec<i64>,
}

const EXTREMES: [&str; 2] = ["max", "min"];
const FOR_BOUNDS: [(&str, &str); 2] = [("lowerBoundMap", "lower_inputs"), ("upperBoundMap", "upper_inputs")];
const PARALLEL_BOUNDS: [(&str, &str); 2] =
    [("lowerBoundsMap", "lowerBoundsGroups"), ("upperBoundsMap", "upperBoundsGroups")];

fn sides(ir: &Ir, op: Op) -> [Side<'_>; 2] {
    let attr = |name| ir.attr(op, name).expect("a loop has the attributes of its bounds");
    if ir.is(op, &For) {
        return FOR_BOUNDS.map(|(name, group)| {
            let map = attr(name).map();
            Side { map, inputs: ir.operands_named(op, group), groups: vec![map.results().len() as i64] }
        });
    }
    let split = attr(PARALLEL_BOUNDS[0].0).map().input_count().min(ir.operands(op).len());
    let inputs = [&ir.operands(op)[..split], &ir.operands(op)[split..]];
    [0, 1].map(|index| {
        let (map, groups) = PARALLEL_BOUNDS[index];
        let is_short =
            |groups: &&Attr| groups.as_elements().is_some_and(|list| list.len() <= attr(map).map().results().len());
        let groups = Some(attr(groups)).filter(is_short).and_then(Attr::to_ints).unwrap_or(vec![0]);
        Side { map: attr(map).map(), inputs: inputs[index], groups }
    })
}

fn steps(ir: &Ir, op: Op) -> Vec<i64> {
    match ir.get::<For>(op) {
        Some(op) => vec![op.step(ir).int()],
        None => Parallel { op }.steps(ir).to_ints().unwrap_or(vec![0]),
    }
}

impl Side<'_> {
    fn grouped<'r, T>(&self, mut results: &'r [T]) -> impl Iterator<Item = &'r [T]> {
        self.groups.iter().map_while(move |&size| results.split_off(..size as usize))
    }
}

/// The lower bounds, the upper bounds and the steps of an `affine.for` or `affine.parallel`.
pub fn loop_bounds(ir: &Ir, op: Op, of_input: OfInput<'_>) -> [Vec<IndexExpr>; 3] {
    let [lower, upper] = sides(ir, op);
    let mut bounds = |side: Side<'_>, pick: fn(IndexExpr, IndexExpr) -> IndexExpr| {
        let results = apply_map(side.map, side.inputs, of_input);
        side.grouped(&results).filter_map(|group| group.iter().cloned().reduce(pick)).collect()
    };
    [
        bounds(lower, IndexExpr::maximum),
        bounds(upper, IndexExpr::minimum),
        steps(ir, op).into_iter().map(Into::into).collect(),
    ]
}

fn verify_bounds(ir: &Ir, op: Op) -> Verified {
    let steps = steps(ir, op);
    ensure!(ir, op, steps.iter().all(|&step| step > 0), "needs positive steps");
    for Side { map, inputs, groups } in sides(ir, op) {
        let total = groups.iter().try_fold(0i64, |total, &size| total.checked_add(size).filter(|_| size > 0));
        let fits = groups.len() == steps.len() && total == Some(map.results().len() as i64);
        ensure!(ir, op, fits, "needs a lower bound, an upper bound and a step for each index");
        verify_inputs(ir, op, map, inputs)?;
    }
    Ok(())
}

fn parse_for(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let index = Argument { name: p.value_ref()?, ty: Type::INDEX };
    for ((before, extreme), (attr, group)) in ["=", "to"].into_iter().zip(EXTREMES).zip(FOR_BOUNDS) {
        p.expect(before)?;
        let map = parse_bound(p, extreme, group)?;
        p.set_attr(attr, Attr::Map(map));
    }
    let step = if p.eat("step") { p.integer()? } else { 1 };
    p.set_attr("step", Attr::index(step));
    let carried = regions::parse_carried(p, "iter_args", "inits")?;
    p.region(&[vec![index], carried].concat())?;
    p.attrs()
}

fn parse_bound(p: &mut OpParser<'_, '_>, extreme: &str, group: &str) -> Parsed<AffineMap> {
    let has_extreme = p.eat(extreme);
    if p.peek_value() {
        let value = p.value_ref()?;
        p.add_operands(group, [value]);
        return Ok(AffineMap::new(0, 1, [AffineExpr::Symbol(0)]));
    }
    match p.attr()? {
        Attr::Int(bound, _) => Ok(AffineMap::new(0, 0, [AffineExpr::Constant(bound as i64)])),
        Attr::Map(map) if has_extreme || map.results().len() <= 1 => parse_inputs(p, group, Some(&map)).map(|()| map),
        _ => Err(p.op_error(format!(
            "needs as a bound a number, a value or a map, after '{extreme}' if it has several results"
        ))),
    }
}

fn print_for(p: &mut Printer<'_>, op: For) {
    let (ir, arguments) = (p.ir, p.ir.arguments(p.ir.body(op)));
    p.space();
    p.value(arguments[0]);
    for ((before, extreme), side) in [" = ", " to "].into_iter().zip(EXTREMES).zip(sides(ir, op.op)) {
        p.text(before);
        match (side.map.results(), side.inputs) {
            (&[AffineExpr::Constant(bound)], []) => p.number(bound),
            ([AffineExpr::Symbol(_)], &[value]) => p.value(value),
            (results, inputs) => {
                if results.len() > 1 {
                    write!(p, "{extreme} ");
                }
                p.attr(&Attr::Map(side.map.clone()));
                print_inputs(p, side.map, inputs);
            }
        }
    }
    if op.step(ir).int() != 1 {
        write!(p, " step {}", op.step(ir).int());
    }
    regions::print_assignments(p, "iter_args", &arguments[1..], op.inits(ir));
    regions::print_result_types(p, op.op);
    regions::print_region(p, op.region(ir));
    p.attrs(op, &["lowerBoundMap", "upperBoundMap", "step"]);
}

fn verify_for(ir: &Ir, op: For) -> Verified {
    verify_bounds(ir, op.op)?;
    let body = verify_entry(ir, op.op, op.region(ir), &[vec![Type::INDEX], ir.types_of(op.inits(ir))].concat())?;
    verify_yield(ir, op.op, body, &Yield, op.results(ir))
}

const SET_INPUTS: Directive = Directive {
    name: "inputs",
    parse: |p| {
        let set = p.state.attrs.get("condition").and_then(Attr::as_set).cloned();
        parse_inputs(p, "inputs", set.as_ref().map(|set| &set.map))
    },
    print: |p, op| print_inputs(p, &If { op }.condition(p.ir).set().map, p.ir.operands(op)),
    attrs: &[],
};

fn verify_if(ir: &Ir, op: If) -> Verified {
    verify_inputs(ir, op.op, &op.condition(ir).set().map, op.inputs(ir))?;
    scf::verify_branches(ir, op.op)
}

impl If {
    /// The answer, if the inputs' formulas decide it.
    pub fn holds(self, ir: &Ir, of_input: OfInput<'_>) -> Option<bool> {
        let set = self.condition(ir).set();
        let test = |(formula, &is_equality): (&IndexExpr, &bool)| {
            formula.as_constant().map(|x| x == 0 || (x > 0 && !is_equality))
        };
        let answers: Vec<_> =
            apply_map(&set.map, self.inputs(ir), of_input).iter().zip(set.equalities.iter()).map(test).collect();
        if answers.contains(&Some(false)) { Some(false) } else { (!answers.contains(&None)).then_some(true) }
    }
}

impl Parallel {
    /// How each result is reduced.
    pub fn kinds(self, ir: &Ir) -> Vec<AtomicKind> {
        self.reductions(ir).items().iter().map(AtomicKind::of).collect()
    }
}

fn parse_parallel(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let indices = regions::parse_indices(p)?;
    for ((before, extreme), (map_attr, groups_attr)) in ["=", "to"].into_iter().zip(EXTREMES).zip(PARALLEL_BOUNDS) {
        p.expect(before)?;
        let mut inline = InlineMap::default();
        let groups = p.delimited("(", ")", |p| match p.eat(extreme) {
            true => p.delimited("(", ")", |p| inline.expr(p)),
            false => Ok(vec![inline.expr(p)?]),
        })?;
        let sizes = groups.iter().map(|group| group.len() as u128);
        p.set_attr(
            groups_attr,
            Attr::Elements(Elements::from_bits(Type::tensor(&[groups.len() as i64], Type::I32), sizes)),
        );
        let (map, inputs) = inline.finish(groups.concat());
        p.set_attr(map_attr, Attr::Map(map));
        p.add_operands("inputs", inputs);
    }
    let steps = if p.eat("step") { p.delimited("(", ")", |p| p.integer())? } else { vec![1; indices.len()] };
    p.set_attr("steps", Attr::array(steps.into_iter().map(Attr::i64)));
    let kinds = if p.eat("reduce") { p.delimited("(", ")", |p| p.enum_case(&ATOMIC_KIND))? } else { Vec::new() };
    p.set_attr("reductions", Attr::array(kinds.into_iter().map(|kind| Attr::i64(kind.into()))));
    (scf::ARROW_RESULTS.parse)(p)?;
    p.region(&indices)?;
    p.attrs()
}

fn print_parallel(p: &mut Printer<'_>, op: Parallel) {
    let ir = p.ir;
    regions::print_bracketed(p, ir.arguments(ir.body(op)));
    for ((before, extreme), side) in [" = (", " to ("].into_iter().zip(EXTREMES).zip(sides(ir, op.op)) {
        p.text(before);
        p.each(side.grouped(side.map.results()), |p, group| {
            if group.len() > 1 {
                write!(p, "{extreme}(");
            }
            print_inline(p, side.map, group, side.inputs);
            p.text(if group.len() > 1 { ")" } else { "" });
        });
        p.text(")");
    }
    if steps(ir, op.op).iter().any(|&step| step != 1) {
        p.text(" step (");
        p.each(steps(ir, op.op), |p, step| p.number(step));
        p.text(")");
    }
    if !op.results(ir).is_empty() {
        p.text(" reduce (");
        p.each(op.kinds(ir), |p, kind| p.string(ATOMIC_KIND.cases[kind as usize].0.as_bytes()));
        p.text(")");
    }
    regions::print_result_types(p, op.op);
    regions::print_region(p, op.region(ir));
    p.attrs(op, &Parallel.attrs.iter().map(|attr| attr.name).collect::<Vec<_>>());
}

fn verify_parallel(ir: &Ir, op: Parallel) -> Verified {
    verify_bounds(ir, op.op)?;
    let (kinds, types) = (op.reductions(ir).items(), ir.types_of(op.results(ir)));
    ensure!(ir, op, kinds.len() == types.len(), "needs one kind of reduction for each result");
    for (kind, ty) in kinds.iter().zip(types) {
        let kind = kind.as_case().and_then(|case| AtomicKind::ALL.get(case as usize));
        let fits = |kind: &AtomicKind| kind.op().is_none_or(|def| ty.is_scalar() && scalar::neutral(def, ty).is_some());
        ensure!(ir, op, kind.is_some_and(fits), "has a kind of reduction that does not work on {ty}");
    }
    let body = verify_entry(ir, op.op, op.region(ir), &vec![Type::INDEX; steps(ir, op.op).len()])?;
    verify_yield(ir, op.op, body, &Yield, op.results(ir))
}
