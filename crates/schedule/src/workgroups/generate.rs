//! A kernel's function: its arguments, which nest a workgroup works on, and index arithmetic and accesses in it.
//!
//! An `index` has 32 bits on the device, which is enough for any offset. Indices that are data become `i64`.

use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::gpu::{self, AddressSpace, Dimension};
use tilery_dialects::spirv::keywords::{STORAGE_CLASS, case};
use tilery_dialects::{cf, memref, scf};
use tilery_ir::formula::{Bounds, Operator, Term};
use tilery_ir::{Attr, Block, Builder, DYNAMIC, Layout, OpDef, Position, Type, Value};

use super::plan::Plan;
use super::{Device, scalar_words};
use crate::kernel::Kernel;
use crate::nest::{Index, TensorId, Var};

pub struct Writer<'a> {
    pub device: &'a Device,
    entry: Block,
    /// The buffers of each tensor.
    tensors: Vec<Vec<Value>>,
    pub params: Vec<Value>,
    /// What each [`Var::Counter`] stands for.
    counters: Vec<(Value, Bounds)>,
}

pub fn on_device(ty: Type) -> Type {
    if ty.is_index() { Type::I64 } else { ty }
}

pub fn generate(b: &mut Builder<'_>, name: &str, kernel: &Kernel, plans: &[Plan], device: &Device, buffers: &[usize]) {
    let flat = |(&element, &count): (&Type, &usize)| vec![Type::memref(&[DYNAMIC], on_device(element)); count];
    let mut inputs: Vec<Type> = kernel.buffers.iter().zip(buffers).flat_map(flat).collect();
    let words = kernel.params.iter().map(|&ty| scalar_words(ty) as i64).sum();
    let pushed =
        Type::memref_with(&[words], Type::I32, Layout::Identity, Some(case(&STORAGE_CLASS, &["PushConstant"])));
    inputs.extend((words > 0).then_some(pushed));
    let (body, entry) = b.new_region_with_block(&inputs);
    let function = b.create(
        gpu::Func::on()
            .attr("sym_name", Attr::string(name))
            .attr("function_type", Attr::Type(Type::function(&*inputs, [])))
            .attr("known_block_size", Attr::DenseArray(Type::I32, [device.workgroup, 1, 1].into()))
            .attr("gpu.kernel", Attr::Unit)
            .region(body),
    );
    let b = &mut b.at(Position::End(entry));
    let mut arguments = b.arguments(entry).to_vec().into_iter();
    let tensors = buffers.iter().map(|&count| arguments.by_ref().take(count).collect()).collect();
    let params = arguments.next().map_or(Vec::new(), |words| read_scalars(b, words, &kernel.params));
    let mut w = Writer { device, entry, tensors, params, counters: Vec::new() };
    let [x, y, width] = [(&gpu::BlockId, Dimension::X), (&gpu::BlockId, Dimension::Y), (&gpu::GridDim, Dimension::X)]
        .map(|(def, axis)| gpu::along(b, def, axis));
    let rows = arith::binary(b, &arith::MulI, y, width);
    let (mut group, thread) = (arith::binary(b, &arith::AddI, rows, x), gpu::along(b, &gpu::ThreadId, Dimension::X));
    let thread = w.counter(thread, &device.workgroup.into());
    for plan in plans.iter().filter(|plan| !plan.workgroups.is(0)) {
        let count = w.index(b, &plan.workgroups);
        let is_here = arith::cmpi(b, IntPredicate::Ult, group, count);
        scf::If::build_then(b, is_here, |b| {
            let group = w.counter(group, &plan.workgroups);
            w.workgroup(b, plan, &group, &thread);
            if let Some(trips) = device.most_trips.filter(|&trips| plan.may_exceed(trips)) {
                check_trips(b, trips);
            }
        });
        group = arith::binary(b, &arith::SubI, group, count);
    }
    b.create(gpu::Return::on(&[]));
    let shared = b.arguments(entry).len() - inputs.len();
    b.set_attr(function, "workgroup_attributions", Attr::i64(shared as i64));
}

fn read_scalars(b: &mut Builder<'_>, words: Value, types: &[Type]) -> Vec<Value> {
    let mut places = 0..;
    let scalar = |ty: Type| {
        let bits = Type::int(ty.bits().expect("a scalar has a width"));
        let mut whole = arith::zero(b, bits);
        for word in 0..scalar_words(ty) as i64 {
            let (place, shift) =
                (arith::index_constant(b, places.next().unwrap_or(0)), arith::int_constant(b, 32 * word, bits));
            let part = b.value(memref::Load::on(words, &[place]));
            let part = arith::convert(b, part, bits, true);
            let part = arith::binary(b, &arith::ShLI, part, shift);
            whole = arith::binary(b, &arith::OrI, whole, part);
        }
        if ty.is_float() { arith::cast(b, &arith::Bitcast, whole, ty) } else { whole }
    };
    types.iter().copied().map(scalar).collect()
}

/// A driver that has cut one loop short cuts all later ones, so a loop of two trips shows it.
fn check_trips(b: &mut Builder<'_>, most: i64) {
    // The grid's depth is 1, but the driver cannot know that and unroll the loop.
    let (depth, [zero, one]) =
        (gpu::along(b, &gpu::GridDim, Dimension::Z), [0, 1].map(|value| arith::index_constant(b, value)));
    let two = arith::binary(b, &arith::AddI, depth, one);
    let trips =
        scf::For::build(b, zero, two, one, &[zero], |b, _, trips| vec![arith::binary(b, &arith::AddI, trips[0], one)]);
    let is_whole = arith::cmpi(b, IntPredicate::Eq, b.result(trips), two);
    cf::assert(
        b,
        is_whole,
        &format!("a reduction here is too long for this driver, which stops a thread after {most} trips of loops"),
    );
}

impl Writer<'_> {
    /// A variable for `value`, which lies from 0 to below `end`.
    pub fn counter(&mut self, value: Value, end: &Index) -> Index {
        self.counters.push((value, Bounds { min: 0, max: self.bounds(end).max.clamp(1, i32::MAX.into()) - 1 }));
        Index::var(Var::Counter(self.counters.len() - 1))
    }

    /// A variable for a formula that lies from 0 to below `end`.
    pub fn named(&mut self, b: &mut Builder<'_>, formula: &Index, end: &Index) -> Index {
        let value = self.index(b, formula);
        self.counter(value, end)
    }

    /// The digits of `number`, lowest first. The last has all that is left.
    pub fn digits(&mut self, b: &mut Builder<'_>, number: &Index, bases: &[Index]) -> Vec<Index> {
        let mut rest = self.index(b, number);
        let digit = |(place, base): (usize, &Index)| {
            let (mut digit, divisor) = (rest, self.index(b, base));
            if place + 1 < bases.len() {
                (digit, rest) =
                    (arith::binary(b, &arith::RemUI, rest, divisor), arith::binary(b, &arith::DivUI, rest, divisor));
            }
            self.counter(digit, base)
        };
        bases.iter().enumerate().map(digit).collect()
    }

    pub fn bounds(&self, formula: &Index) -> Bounds {
        formula.bounds(&|var| if let Var::Counter(number) = var { self.counters[number].1 } else { Bounds::ANY })
    }

    pub fn index(&self, b: &mut Builder<'_>, formula: &Index) -> Value {
        self.number(b, formula, Type::INDEX)
    }

    /// The constant is added last, so that the cells of a tile share the rest.
    pub fn number(&self, b: &mut Builder<'_>, formula: &Index, ty: Type) -> Value {
        let mut sum = arith::zero(b, ty);
        for (term, factor) in formula.terms() {
            let (value, factor) = (self.term(b, term, ty), arith::int_constant(b, *factor, ty));
            let product = arith::binary(b, &arith::MulI, value, factor);
            sum = arith::binary(b, &arith::AddI, sum, product);
        }
        let constant = arith::int_constant(b, formula.constant_part(), ty);
        arith::binary(b, &arith::AddI, sum, constant)
    }

    fn term(&self, b: &mut Builder<'_>, term: &Term<Var>, ty: Type) -> Value {
        let (operator, sides) = match term {
            Term::Var(Var::Param(number)) => return arith::convert(b, self.params[*number], ty, false),
            Term::Var(Var::Counter(number)) => return arith::convert(b, self.counters[*number].0, ty, false),
            Term::Var(_) => unreachable!("positions are replaced by counters"),
            Term::Apply(operator, sides) => (*operator, sides),
        };
        let [left, right] = [0, 1].map(|side| self.bounds(&sides[side]));
        let is_natural = left.min >= 0 && right.min > 0;
        // A division sees the high bits that a sum may lose.
        let is_wide = [left, right]
            .iter()
            .any(|bounds| *bounds != Bounds::ANY && (bounds.max > i32::MAX.into() || bounds.min < i32::MIN.into()));
        let inner = if is_wide && operator != Operator::Mul && sides.iter().all(|side| !has_param(side)) {
            Type::I64
        } else {
            ty
        };
        let [x, y] = [0, 1].map(|side| self.number(b, &sides[side], inner));
        let def: &'static OpDef = match operator {
            Operator::Mul => &arith::MulI,
            Operator::Min => &arith::MinSI,
            Operator::Max => &arith::MaxSI,
            Operator::CeilDiv => &arith::CeilDivSI,
            Operator::FloorDiv if is_natural => &arith::DivUI,
            Operator::Mod if is_natural => &arith::RemUI,
            Operator::FloorDiv | Operator::Mod => &arith::FloorDivSI,
        };
        let mut value = arith::binary(b, def, x, y);
        if operator == Operator::Mod && !is_natural {
            let multiple = arith::binary(b, &arith::MulI, value, y);
            value = arith::binary(b, &arith::SubI, x, multiple);
        }
        arith::convert(b, value, ty, false)
    }

    /// Whether `position` is below `end`, unless that is certain.
    pub fn is_below(&self, b: &mut Builder<'_>, position: &Index, end: &Index) -> Option<Value> {
        (self.bounds(&(position.clone() - end)).max >= 0).then(|| {
            let (position, end) = (self.index(b, position), self.index(b, end));
            arith::cmpi(b, IntPredicate::Slt, position, end)
        })
    }

    /// `position`, or else the last one below `end`. What lies beyond an edge is computed again, and not stored.
    pub fn clamped(&mut self, b: &mut Builder<'_>, position: Index, end: &Index) -> Index {
        if self.bounds(&(position.clone() - end)).max < 0 {
            position
        } else {
            self.named(b, &position.minimum(end.clone() - 1), end)
        }
    }

    pub fn shared_memory(&self, b: &mut Builder<'_>, length: i64, element: Type) -> Value {
        b.add_argument(
            self.entry,
            Type::memref_with(&[length], element, Layout::Identity, Some(AddressSpace::Workgroup.attr())),
        )
    }

    pub fn read(&self, b: &mut Builder<'_>, buffer: Value, offset: &Index) -> Value {
        let offset = self.index(b, offset);
        b.value(memref::Load::on(buffer, &[offset]))
    }

    pub fn write(&self, b: &mut Builder<'_>, buffer: Value, offset: &Index, value: Value) {
        let offset = self.index(b, offset);
        b.create(memref::Store::on(value, buffer, &[offset]));
    }

    /// Stores `value` in a tensor, or without one loads from it.
    pub fn access(&self, b: &mut Builder<'_>, tensor: TensorId, offset: Value, value: Option<Value>) -> Vec<Value> {
        self.access_among(b, &self.tensors[tensor], offset, value)
    }

    fn access_among(&self, b: &mut Builder<'_>, buffers: &[Value], offset: Value, value: Option<Value>) -> Vec<Value> {
        let (first, rest) = buffers.split_at(buffers.len() / 2);
        if first.is_empty() {
            let op = b
                .create(value.map_or(memref::Load::on(rest[0], &[offset]), |value| {
                    memref::Store::on(value, rest[0], &[offset])
                }));
            return b.results(op).to_vec();
        }
        let element = b.type_of(first[0]).element();
        let length = arith::index_constant(
            b,
            first.len() as i64 * self.device.buffer_bytes / crate::graph::element_bytes(element),
        );
        let (is_first, beyond) =
            (arith::cmpi(b, IntPredicate::Ult, offset, length), arith::binary(b, &arith::SubI, offset, length));
        let results = &[element][..usize::from(value.is_none())];
        let (near, far) = (
            |b: &mut Builder<'_>| self.access_among(b, first, offset, value),
            |b: &mut Builder<'_>| self.access_among(b, rest, beyond, value),
        );
        scf::If::build(b, is_first, results, near, far).results(b).to_vec()
    }
}

fn has_param(formula: &Index) -> bool {
    let mut found = false;
    formula.for_each_var(&mut |var| found |= matches!(var, Var::Param(_)));
    found
}

/// Runs `body` where all of `conditions` hold.
pub fn guarded(
    b: &mut Builder<'_>,
    conditions: impl IntoIterator<Item = Option<Value>>,
    body: impl FnOnce(&mut Builder<'_>),
) {
    match conditions.into_iter().flatten().reduce(|all, next| arith::binary(b, &arith::AndI, all, next)) {
        Some(holds) => _ = scf::If::build_then(b, holds, body),
        None => body(b),
    }
}
