//! Adapts the entry function to its caller: arguments that are bound or donated, and results in the caller's memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tilery_dialects::func::{self, Func};
use tilery_dialects::{arith, memref, scf, shaped, tensor};
use tilery_ir::elements::{Bytes, Resource};
use tilery_ir::types::compatible_shapes;
use tilery_ir::{Attr, Attrs, Builder, Diagnostic, Elements, Ir, Op, Position, Type, Value, ensure};

use crate::array::holds;
use crate::{AsView, View};

const WRITABLE: &str = "bufferization.writable";

/// What the caller has asked for. Arguments have the numbers that they have in the source.
#[derive(Default)]
pub struct Boundary {
    pub bound: BTreeMap<usize, Arc<dyn AsView + Send + Sync>>,
    pub donated: BTreeSet<usize>,
    pub is_interruptible: bool,
}

/// The entry as its caller sees it.
pub struct Signature {
    pub inputs: &'static [Type],
    pub results: &'static [Type],
    /// For each input.
    pub parameters: Vec<Parameter>,
    /// For each result, the input whose memory it is left in.
    pub homes: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    /// Its number in the source, where the bound arguments count too.
    pub number: usize,
    pub is_donated: bool,
    /// Whether the code may write to it.
    pub is_written: bool,
}

impl Boundary {
    /// Turns the bound arguments into constants, and lets the code write to the donated ones.
    pub fn apply(&self, ir: &mut Ir, entry: Func) -> Result<Signature, Diagnostic> {
        let (block, count) = (ir.body(entry), entry.inputs(ir).len());
        if let Some(number) = self.bound.keys().chain(&self.donated).find(|&&number| number >= count) {
            return Err(ir.error(entry, format!("has no argument {number} to bind or to donate")));
        }
        for &number in &self.donated {
            let can_donate = entry.inputs(ir)[number].is_shaped() && !self.bound.contains_key(&number);
            ensure!(ir, entry, can_donate, "cannot have argument {number} donated, as it is a scalar or is bound");
        }
        ensure!(ir, entry, self.bound.is_empty() || !is_called(ir, entry), "is called, so it cannot be bound");
        for (&number, owner) in &self.bound {
            bind(ir, entry, number, owner)?;
        }
        let (mut parameters, mut lists) = (Vec::new(), Vec::new());
        for number in (0..count).filter(|number| !self.bound.contains_key(number)) {
            let given = ir.attr(entry, "arg_attrs").and_then(|lists| lists.items()[number].as_dict());
            let (mut attrs, is_donated): (Attrs, _) =
                (given.cloned().unwrap_or_default(), self.donated.contains(&number));
            if is_donated {
                attrs.set(WRITABLE, Attr::bool(true));
            }
            let is_written = entry.inputs(ir)[number].is_memref() || attrs.get(WRITABLE) == Some(&Attr::bool(true));
            parameters.push(Parameter { number, is_donated, is_written });
            lists.push(Attr::Dict(attrs.into()));
        }
        self.bound.keys().rev().for_each(|&number| ir.remove_argument(block, number));
        ir.set_attr(entry, "arg_attrs", Attr::array(lists));
        entry.set_signature(ir, &ir.types_of(ir.arguments(block)), entry.result_types(ir));
        let homes = homes(ir, entry, &parameters);
        Ok(Signature { inputs: entry.inputs(ir), results: entry.result_types(ir), parameters, homes })
    }
}

/// Whether `view` can be passed as a `ty`.
#[inline]
pub fn fits(view: &View<'_>, ty: Type) -> bool {
    let agree = |(&found, &wanted): (&usize, &i64)| found as i64 == wanted || wanted == tilery_ir::DYNAMIC;
    holds(view.element(), ty.element())
        && view.shape().len() == ty.rank()
        && view.shape().iter().zip(ty.shape()).all(agree)
}

fn is_called(ir: &Ir, entry: Func) -> bool {
    let name = Attr::symbol(entry.name(ir));
    ir.any_op(ir.root(), &mut |op| ir.attrs(op).iter().any(|(_, attr)| *attr == name))
}

fn bind(ir: &mut Ir, entry: Func, number: usize, owner: &Arc<dyn AsView + Send + Sync>) -> Result<(), Diagnostic> {
    struct Owner(Arc<dyn AsView + Send + Sync>);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            let view = self.0.view();
            // SAFETY: the view borrows the bytes for as long as `self` is borrowed.
            unsafe { &*std::ptr::from_ref(view.bytes()) }
        }
    }
    let (block, view, loc) = (ir.body(entry), owner.view(), ir.loc(entry));
    let (argument, ty) = (ir.arguments(block)[number], entry.inputs(ir)[number]);
    ensure!(ir, entry, ty.is_tensor() || ty.is_scalar(), "cannot have argument {number} bound, as it is a {ty}");
    ensure!(ir, entry, fits(&view, ty), "takes {ty} as argument {number}, but is bound to {}", view.ty());
    let value = if ty.is_scalar() {
        Attr::from_bits(view.bytes().iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte)), ty)
    } else {
        let bytes = Bytes::Shared(Arc::new(Owner(owner.clone())), 0..view.bytes().len());
        let resource = Resource::new(format!("argument_{number}"), loc, Some((1, bytes)));
        Attr::Elements(Elements::from_resource(ty.with_shape(&view.signed_shape()), Arc::new(resource)))
    };
    let mut b = Builder::new(ir, Position::start(ir, block), loc);
    let constant = arith::constant(&mut b, value);
    let constant = if ty.is_scalar() { constant } else { shaped::cast(&mut b, constant, ty) };
    ir.replace_uses(argument, constant);
    Ok(())
}

/// The entry's one `return`, if it has no other block.
fn only_return(ir: &Ir, entry: Func) -> Option<Op> {
    Some(ir.terminator(ir.body(entry))).filter(|&end| ir.is(end, &func::Return) && ir.blocks(entry.body(ir)).len() == 1)
}

/// A donated tensor takes the result that updates it, or else the first other that has its static type.
fn homes(ir: &Ir, entry: Func, parameters: &[Parameter]) -> Vec<Option<usize>> {
    let (results, arguments) = (entry.result_types(ir), ir.arguments(ir.body(entry)));
    let (mut homes, returned) = (vec![None; results.len()], only_return(ir, entry).map(|end| ir.operands(end)));
    let updates = |result: usize, input: usize| {
        let is_alike = compatible_shapes(results[result].shape(), ir.type_of(arguments[input]).shape());
        is_alike && returned.is_some_and(|values| first_version(ir, values[result]) == arguments[input])
    };
    let has_type = |result: usize, input: usize| {
        results[result] == ir.type_of(arguments[input]) && results[result].has_static_shape()
    };
    for is_suited in [&updates as &dyn Fn(usize, usize) -> bool, &has_type] {
        for input in (0..arguments.len()).filter(|&input| parameters[input].is_donated) {
            let is_free =
                |&result: &usize| homes[result].is_none() && results[result].is_tensor() && is_suited(result, input);
            if let Some(result) = (0..results.len()).find(is_free).filter(|_| !homes.contains(&Some(input))) {
                homes[result] = Some(input);
            }
        }
    }
    homes
}

/// The tensor that `value` is an update of, and so has the shape of.
fn first_version(ir: &Ir, value: Value) -> Value {
    let earlier = |&value: &Value| {
        let op = ir.defining_op(value)?;
        match ir.get::<scf::For>(op) {
            Some(repeat) => {
                let place = ir.value_index(value);
                let keeps_shape = first_version(ir, repeat.yielded(ir)[place]) == repeat.iter_args(ir)[place];
                keeps_shape.then(|| ir.operands(op)[3 + place])
            }
            None if ir.is(op, &tensor::Cast) => Some(ir.operands(op)[0]),
            None => Some(ir.operands(op)[shaped::destination_of(ir, value)?]),
        }
    };
    std::iter::successors(Some(value), earlier).last().unwrap_or(value)
}

/// Once the entry is bufferized, spares it the allocations of its results. A donated tensor that was updated in place
/// is returned as it is. A result of static size gets its buffer as a further argument; gives the numbers of those.
pub fn take_result_buffers(ir: &mut Ir, entry: Func, signature: &Signature) -> Vec<usize> {
    /// A size that may be more than the machine has is better refused where the program asks for it.
    const MOST_ELEMENTS: usize = 1 << 30;
    let Some(end) = only_return(ir, entry).filter(|_| !is_called(ir, entry)) else { return Vec::new() };
    let (block, mut supplied) = (ir.body(entry), Vec::new());
    for (result, ty) in signature.results.iter().enumerate().filter(|(_, ty)| ty.is_tensor()) {
        let Some(alloc) = allocation_of(ir, ir.operands(end)[result]) else { continue };
        let buffer = ir.result(alloc);
        let count = ir.type_of(buffer).element_count().filter(|&count| count <= MOST_ELEMENTS);
        if let Some(input) = signature.homes[result] {
            let argument = ir.arguments(block)[input];
            if let Some(copy) = last_copy(ir, argument, buffer) {
                ir.erase_op(copy);
                ir.replace_op(alloc, &[argument]);
            }
        } else if count.is_some() && count == ty.element_count() && ir.type_of(buffer).has_identity_layout() {
            let argument = ir.add_argument(block, ir.type_of(buffer));
            ir.replace_op(alloc, &[argument]);
            supplied.push(result);
        }
    }
    ir.remove_attr(entry, "arg_attrs");
    entry.set_signature(ir, &ir.types_of(ir.arguments(block)), entry.result_types(ir));
    supplied
}

/// The allocation that `value` is all of.
fn allocation_of(ir: &Ir, mut value: Value) -> Option<Op> {
    loop {
        match ir.defining_op(value)? {
            op if ir.is(op, &memref::Alloc) => return Some(op),
            op if [&memref::Cast, &memref::CollapseShape, &memref::ExpandShape].contains(&ir.def(op)) => {
                value = ir.operands(op)[0]
            }
            _ => return None,
        }
    }
}

/// The copy from `argument` that is all that `buffer` is used for, if `argument` stays as it is from then on.
fn last_copy(ir: &Ir, argument: Value, buffer: Value) -> Option<Op> {
    let mut users = ir.users(buffer).filter(|&user| !ir.is(user, &func::Return));
    let copy = users.next().filter(|&copy| ir.is(copy, &memref::Copy) && ir.operands(copy) == [argument, buffer])?;
    let is_harmless = |op: Op| {
        let fills_new = ir.is(op, &memref::Copy) && allocation_of(ir, ir.operands(op)[1]).is_some();
        fills_new || ir.is_pure(op) || [&memref::Alloc, &memref::Dealloc, &func::Return].contains(&ir.def(op))
    };
    let is_last = std::iter::successors(ir.next_op(copy), |&op| ir.next_op(op)).all(is_harmless);
    let is_alike = ir.type_of(argument) == ir.type_of(buffer) && ir.parent_block(copy) == ir.defining_block(argument);
    (users.next().is_none() && is_last && is_alike).then_some(copy)
}
