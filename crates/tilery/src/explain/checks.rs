//! The run-time checks that remain, and what kept each from being proved.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_codegen::slots::declared_layout;
use tilery_dialects::func::Func;
use tilery_dialects::{cf, scf};
use tilery_ir::remark::Origin;
use tilery_ir::{DYNAMIC, Effect, Ir, Op, Type, Value, ValueDef};

use super::Remainder;
use super::source::SourceMap;

/// For each function, by its name, what each of its arguments in the low form stands for.
pub type Arguments = FxHashMap<String, Vec<String>>;

/// Reads the signatures while a memref is still one argument.
pub fn arguments(ir: &Ir, source: &SourceMap) -> Arguments {
    let of_one = |func: Func| {
        let parts = |(number, &ty): (usize, &Type)| {
            let name = source.name(Origin::Argument(ir.loc(func), number)).unwrap_or("a result".into());
            match ty.is_memref() && ty.is_ranked() {
                true => {
                    vec![format!("the size of {name}"); 2 + declared_layout(ty).filter(|&part| part == DYNAMIC).count()]
                }
                false => vec![format!("the value of {name}"); 1 + usize::from(ty.complex_part().is_some())],
            }
        };
        (func.name(ir).to_owned(), func.inputs(ir).iter().enumerate().flat_map(parts).collect())
    };
    ir.find_all::<Func>(ir.root()).into_iter().map(of_one).collect()
}

fn argument(ir: &Ir, owner: Op, number: usize, arguments: &Arguments) -> Option<String> {
    let func = ir.get::<Func>(owner)?;
    let known = arguments.get(func.name(ir)).filter(|known| known.len() == func.inputs(ir).len());
    Some(known.and_then(|known| known.get(number)).map_or("a size or a value that is passed in".into(), String::clone))
}

/// The checks of a module in low form.
pub fn checks(ir: &Ir, source: &SourceMap, arguments: &Arguments) -> Vec<Remainder> {
    let remainder = |check: cf::Assert| {
        let (at, unknowns) = (source.op(ir.loc(check)), unknowns(ir, ir.operands(check)[0], source, arguments));
        let reason = match &unknowns[..] {
            [] => "the compiler found no proof that it holds".into(),
            [only] => format!("only the run tells {only}"),
            [others @ .., last] => format!("only the run tells {} and {last}", others.join(", ")),
        };
        let reason = if at.name == "cf.assert" { format!("the program asserts it, and {reason}") } else { reason };
        Remainder { at, kind: "check", what: check.msg(ir).as_str().unwrap_or("").into(), reason }
    };
    ir.find_all::<cf::Assert>(ir.root()).into_iter().map(remainder).collect()
}

/// The first few things that a condition is computed from, other than constants.
fn unknowns(ir: &Ir, condition: Value, source: &SourceMap, arguments: &Arguments) -> Vec<String> {
    const MOST_VALUES: usize = 200;
    const MOST_UNKNOWNS: usize = 3;
    let (mut pending, mut seen, mut found) = (vec![condition], FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_VALUES && found.len() < MOST_UNKNOWNS) {
        let unknown = match ir.value_def(value) {
            _ if !seen.insert(value) => continue,
            ValueDef::Result(op, _) => {
                let line = source.line(ir.loc(op));
                match ir.own_effects(op).next() {
                    Some(Effect::Reads(_)) => format!("the element that line {line} reads"),
                    None if ir.regions(op).is_empty() => {
                        pending.extend(ir.operands(op).iter().rev());
                        continue;
                    }
                    Some(Effect::Allocates) => {
                        pending.extend(ir.operands(op));
                        continue;
                    }
                    _ => format!("the result of line {line}"),
                }
            }
            ValueDef::Argument(block, number) => {
                let Some(owner) = ir.block_parent_op(block) else { continue };
                if number == 0 && ir.is(owner, &scf::For) {
                    pending.extend(&ir.operands(owner)[..3]);
                    continue;
                }
                let is_entry = ir.parent_region(block).and_then(|region| ir.entry(region)) == Some(block);
                let named = argument(ir, owner, number, arguments).filter(|_| is_entry);
                named.unwrap_or_else(|| format!("what line {} carries", source.line(ir.loc(owner))))
            }
        };
        if !found.contains(&unknown) {
            found.push(unknown);
        }
    }
    found
}
