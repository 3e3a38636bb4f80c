//! Keeps in a register what one trip of a loop stores and the next one loads, as a sum in memory is.
//!
//! The store stays. As it is the loop's only one, nothing else can change the element, whatever aliases it.

use std::iter::zip;

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::shaped::{self, SizeExpr, SizeVar};
use tilery_dialects::{indices, memref, scf};
use tilery_ir::{Builder, Ir, Mapping, Op, Value};

use super::checks::read_formula;
use crate::scalar::is_harmless;

/// Bounds must have been checked by now, as a loop that asserts anything is left alone.
pub fn carry_stored_values(ir: &mut Ir, root: Op) {
    for looped in ir.find_all::<scf::For>(root) {
        if let Some(carried) = Carried::of(ir, looped) {
            carried.rewrite(&mut Builder::before(ir, looped));
        }
    }
}

struct Carried {
    looped: scf::For,
    load: memref::Load,
    store: memref::Store,
    /// The load's indices on the first trip.
    first: Vec<SizeExpr>,
}

impl Carried {
    fn of(ir: &Ir, looped: scf::For) -> Option<Carried> {
        let (counter, step) = (looped.induction_var(ir), ir.constant_int(looped.step(ir))?);
        let body: Vec<Op> = ir.ops(looped.body(ir)).collect();
        let mut others = body
            .iter()
            .filter(|&&op| !(ir.is(op, &memref::Load) || (is_harmless(ir, op) && ir.regions(op).is_empty())));
        let store = ir.get::<memref::Store>(*others.next()?).filter(|_| others.next().is_none())?;
        if !ir.type_of(counter).is_index()
            || looped.is_unsigned(ir)
            || ir.is_defined_inside(store.memref(ir), looped.op)
        {
            return None;
        }
        let variable = |value: Value| SizeExpr::var(SizeVar::Index(value));
        let on_trip = |indices: &[Value], trip: &SizeExpr| {
            let mut is_known = true;
            let mut replace = |var: SizeVar| {
                let (SizeVar::Index(value) | SizeVar::Dim(value, _)) = var;
                is_known &= value == counter || !ir.is_defined_inside(value, looped.op);
                if value == counter { trip.clone() } else { SizeExpr::var(var) }
            };
            let formulas: Vec<SizeExpr> =
                indices.iter().map(|&index| read_formula(ir, &variable(index)).substitute(&mut replace)).collect();
            is_known.then_some(formulas)
        };
        let stored = on_trip(store.indices(ir), &variable(counter))?;
        let mut loads = body.iter().take_while(|&&op| op != store.op).filter_map(|&op| ir.get::<memref::Load>(op));
        let load = loads.find(|load| {
            load.memref(ir) == store.memref(ir)
                && on_trip(load.indices(ir), &(variable(counter) + step)).as_ref() == Some(&stored)
        })?;
        Some(Carried { looped, load, store, first: on_trip(load.indices(ir), &variable(looped.lower_bound(ir)))? })
    }

    fn rewrite(&self, b: &mut Builder<'_>) {
        let Carried { looped, load, store, .. } = *self;
        let ([lower, upper, step], inits) =
            ([0, 1, 2].map(|place| b.operands(looped)[place]), looped.init_args(b).to_vec());
        let (runs, types) = (arith::cmpi(b, IntPredicate::Slt, lower, upper), b.types_of(&inits));
        let trip = |b: &mut Builder<'_>, counter: Value, carried: &[Value]| {
            let (mut mapping, body) = (Mapping::default(), looped.body(b));
            let old = b.arguments(body).iter().copied().chain([b.result(load)]);
            zip(old, [counter].iter().chain(carried)).for_each(|(old, &new)| mapping.insert(old, new));
            for op in b.ops(body).filter(|&op| op != load.op && op != b.terminator(body)).collect::<Vec<_>>() {
                b.clone_op(op, &mut mapping);
            }
            looped.yielded(b).iter().chain([&store.value(b)]).map(|&value| mapping.apply(value)).collect()
        };
        let carrying = |b: &mut Builder<'_>| {
            let build = |formula: &SizeExpr| {
                let formula = shaped::build_size(b, formula);
                indices::build(b, &formula)
            };
            let first: Vec<Value> = self.first.iter().map(build).collect();
            let buffer = load.memref(b);
            let starts = [&inits[..], &[b.value(memref::Load::on(buffer, &first))]].concat();
            let new = scf::For::build(b, lower, upper, step, &starts, trip);
            b.results(new)[..inits.len()].to_vec()
        };
        let branch = scf::If::build(b, runs, &types, carrying, |_| inits.clone());
        let results = b.results(branch).to_vec();
        b.replace(looped, &results);
    }
}
