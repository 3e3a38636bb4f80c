//! Functions, calls and returns, in MLIR's calling convention: a memref argument is spread into its fields, and
//! several results share one structure.

use rustc_hash::FxHashSet;
use tilery_dialects::func;
use tilery_dialects::llvm::{self, types::Function};
use tilery_ir::{Attr, Attrs, Block, Builder, DYNAMIC, Ir, Op, OpState, Position, Region, Type, Value};

use super::descriptor::{self, Descriptor, Unranked, spill};
use super::types::{self, lower, lower_value, lowered, member, pointer_for};
use super::{Context, Converted, Settings, control, library};
use crate::bridge::cast;

pub(super) const WANTS_C_INTERFACE: &str = "llvm.emit_c_interface";

/// The parameters that an argument of type `ty` becomes.
fn parameters(ty: Type, settings: Settings) -> Option<Vec<Type>> {
    let whole = lowered(ty)?;
    Some(match ty.is_memref() {
        true if settings.bare_pointers => vec![bare_pointer(ty)?],
        true => descriptor::fields(ty).into_iter().map(|field| field.1).collect(),
        false => vec![whole],
    })
}

fn bare_pointer(ty: Type) -> Option<Type> {
    let layout = ty.strided().filter(|_| ty.has_static_shape())?;
    pointer_for(ty).filter(|_| layout.offset != DYNAMIC && !layout.strides.contains(&DYNAMIC))
}

fn returned(ty: Type, settings: Settings) -> Option<Type> {
    lowered(ty).and_then(|whole| if ty.is_memref() && settings.bare_pointers { bare_pointer(ty) } else { Some(whole) })
}

fn signature(inputs: &[Type], results: &[Type], settings: Settings) -> Option<Function> {
    let inputs: Vec<Vec<Type>> = inputs.iter().map(|&ty| parameters(ty, settings)).collect::<Option<_>>()?;
    let results: Vec<Type> = results.iter().map(|&ty| returned(ty, settings)).collect::<Option<_>>()?;
    let results = if results.len() > 1 { vec![llvm::types::structure(&results)] } else { results };
    Some(Function { inputs: inputs.concat(), results, is_variadic: false })
}

fn spread(b: &mut Builder<'_>, argument: Value, settings: Settings) -> Vec<Value> {
    let (ty, whole) = (b.type_of(argument), lower_value(b, argument));
    match ty.is_memref() {
        true if settings.bare_pointers => vec![Descriptor::of(b, argument).view.buffer],
        true => descriptor::unpack(b, whole, ty),
        false => vec![whole],
    }
}

/// The value of the old type `ty` that these parameters stand for.
fn gather(b: &mut Builder<'_>, parameters: &[Value], ty: Type, settings: Settings) -> Value {
    let whole = match ty.is_memref() {
        true if settings.bare_pointers => {
            let mut descriptor = Descriptor::row_major(parameters[0], parameters[0], vec![0.into(); ty.rank()]);
            descriptor.view = descriptor.view.refined(ty);
            descriptor.build(b, ty)
        }
        true => descriptor::pack(b, parameters, ty),
        false => parameters[0],
    };
    cast(b, whole, ty)
}

pub(super) fn convert_function(ir: &mut Ir, cx: &mut Context, op: func::Func) {
    let (inputs, settings) = (op.inputs(ir), cx.settings);
    let Some(mut new) = signature(inputs, op.result_types(ir), settings) else { return };
    new.is_variadic = ir.attr(op, "func.varargs").and_then(Attr::as_bool) == Some(true);
    let b = &mut Builder::before(ir, op);
    let old_body = op.body(b);
    let mut body = b.take_region(old_body);
    if let Some(entry) = b.entry(body) {
        spread_arguments(b, entry, settings);
        lower_unreachable_blocks(b, body);
    }
    let mut state = llvm::Func::on().attr("function_type", Attr::Type(new.ty()));
    for (name, attr) in b.attrs(op).iter() {
        match name {
            "llvm.linkage" => _ = state.attrs.set("linkage", attr.clone()),
            "arg_attrs" => _ = state.attrs.set(name, parameter_attrs(attr, inputs, settings)),
            "function_type" | "res_attrs" | "func.varargs" => {}
            _ => _ = state.attrs.set(name, attr.clone()),
        }
    }
    let wants_wrapper = b.attr(op, WANTS_C_INTERFACE).is_some() && !settings.bare_pointers && !new.is_variadic;
    let wrapper = wants_wrapper.then(|| CInterface::of(b, op, &new));
    if let Some(wrapper) = wrapper.as_ref().filter(|_| b.entry(body).is_none()) {
        body = wrapper.called_from(b, &new);
        state.attrs.set("linkage", types::case(b, "llvm.linkage", &["private"]));
        let declaration = b.new_region();
        b.create(wrapper.function(declaration));
    } else if let Some(wrapper) = wrapper {
        let region = wrapper.calling(b, op.name(b).to_owned(), &new);
        let after = Position::after(b, op.op);
        b.at(after).create(wrapper.function(region));
    }
    b.create(state.region(body));
    b.erase(op);
    cx.library.forget_symbols();
}

fn spread_arguments(b: &mut Builder<'_>, entry: Block, settings: Settings) {
    let (old, start) = (b.arguments(entry).to_vec(), Position::start(b, entry));
    let b = &mut b.at(start);
    for &argument in &old {
        let ty = b.type_of(argument);
        let types = parameters(ty, settings).expect("the signature was checked");
        let parameters: Vec<Value> = types.into_iter().map(|ty| b.add_argument(entry, ty)).collect();
        let value = gather(b, &parameters, ty, settings);
        b.replace_uses(argument, value);
    }
    (0..old.len()).rev().for_each(|index| b.remove_argument(entry, index));
}

/// No branch would convert the arguments of these.
fn lower_unreachable_blocks(b: &mut Builder<'_>, body: Region) {
    let blocks = b.blocks(body).to_vec();
    let targets: FxHashSet<Block> =
        blocks.iter().flat_map(|&block| b.successors(b.terminator(block))).copied().collect();
    for block in blocks.into_iter().skip(1).filter(|block| !targets.contains(block)) {
        if b.arguments(block).iter().all(|&argument| lowered(b.type_of(argument)).is_some()) {
            control::lower_arguments(b, block);
        }
    }
}

/// Keeps LLVM's attributes of each argument. Those of a memref go to its aligned pointer.
fn parameter_attrs(old: &Attr, inputs: &[Type], settings: Settings) -> Attr {
    let spread = old.items().iter().zip(inputs).flat_map(|(attrs, &ty)| {
        let count = parameters(ty, settings).map_or(0, |parameters| parameters.len());
        let own = attrs.as_dict().into_iter().flat_map(Attrs::iter).filter(|(name, _)| name.starts_with("llvm."));
        let own: Attrs = own.map(|(name, attr)| (name, attr.clone())).collect();
        (0..count)
            .map(move |index| Attr::Dict(if index == 1.min(count - 1) { own.clone() } else { Attrs::default() }.into()))
    });
    Attr::array(spread)
}

/// `_mlir_ciface_NAME`, which takes descriptors by address, and gives a structure through its first argument.
struct CInterface {
    name: String,
    inputs: &'static [Type],
    signature: Function,
    returns_in_memory: bool,
}

impl CInterface {
    fn of(ir: &Ir, op: func::Func, new: &Function) -> CInterface {
        let (inputs, pointer) = (op.inputs(ir), llvm::types::pointer());
        let returns_in_memory = new.results.first().is_some_and(|&ty| llvm::types::is_aggregate(ty));
        let parameters = inputs.iter().map(|&ty| if ty.is_memref() { pointer } else { lower(ty) });
        let signature = Function {
            inputs: returns_in_memory.then_some(pointer).into_iter().chain(parameters).collect(),
            results: if returns_in_memory { Vec::new() } else { new.results.clone() },
            is_variadic: false,
        };
        CInterface { name: format!("_mlir_ciface_{}", op.name(ir)), inputs, signature, returns_in_memory }
    }

    fn function(&self, body: Region) -> OpState {
        let state = llvm::Func::on().attr("sym_name", Attr::string(&self.name)).attr(WANTS_C_INTERFACE, Attr::Unit);
        state.attr("function_type", Attr::Type(self.signature.ty())).region(body)
    }

    /// Its body, for a function that the module defines.
    fn calling(&self, b: &mut Builder<'_>, callee: String, new: &Function) -> Region {
        b.region(&self.signature.inputs, |b, parameters| {
            let mut arguments = Vec::new();
            for (&parameter, &ty) in parameters[self.returns_in_memory.into()..].iter().zip(self.inputs) {
                if ty.is_memref() {
                    let whole = b.value(llvm::Load::on(parameter).result(lower(ty)));
                    arguments.extend(descriptor::unpack(b, whole, ty));
                } else {
                    arguments.push(parameter);
                }
            }
            let call = b.create(library::call(&arguments, &new.results).attr("callee", Attr::symbol(&callee)));
            let mut result = b.results(call).first().copied();
            if let Some(result) = result.take_if(|_| self.returns_in_memory) {
                b.create(llvm::Store::on(result, parameters[0]));
            }
            b.create(llvm::Return::on(result));
        })
    }

    /// The body of a function that C defines.
    fn called_from(&self, b: &mut Builder<'_>, new: &Function) -> Region {
        b.region(&new.inputs, |b, mut parameters| {
            let slot = self.returns_in_memory.then(|| descriptor::stack_slots(b, &1.into(), new.results[0]));
            let mut arguments = Vec::from_iter(slot);
            for &ty in self.inputs {
                let count = if ty.is_memref() { descriptor::fields(ty).len() } else { 1 };
                let own = parameters.split_off(..count).expect("the signature has these parameters");
                let whole = ty.is_memref().then(|| descriptor::pack(b, own, ty));
                arguments.push(whole.map_or(own[0], |whole| spill(b, whole)));
            }
            let call = library::call(&arguments, &self.signature.results).attr("callee", Attr::symbol(&self.name));
            let call = b.create(call);
            let loaded = slot.map(|slot| b.value(llvm::Load::on(slot).result(new.results[0])));
            b.create(llvm::Return::on(loaded.or(b.results(call).first().copied())));
        })
    }
}

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    if let Some(name) = b.attr(op, "callee").or(b.attr(op, "value")).cloned() {
        // A function with a tensor in its signature stays, and so do its calls.
        cx.library.find(b, name.symbol_name()).filter(|&callee| b.is(callee, &llvm::Func))?;
        if b.is(op, &func::Constant) {
            return Some(vec![b.value(llvm::AddressOf::on().attr("global_name", name).result(llvm::types::pointer()))]);
        }
    }
    match b.name(op) {
        "func.call" | "func.call_indirect" => call(b, cx, op),
        "func.return" if b.is(b.parent_op(op)?, &llvm::Func) => {
            let results: Vec<Value> = b.operands(op).to_vec().into_iter().map(|value| give(b, cx, value)).collect();
            let whole = if results.len() > 1 { Some(types::structure(b, &results)) } else { results.first().copied() };
            b.create(llvm::Return::on(whole));
            Some(Vec::new())
        }
        _ => None,
    }
}

fn call(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let (operands, results) = (b.operands(op).to_vec(), b.types_of(b.results(op)));
    let new = signature(&b.types_of(&operands), &results, cx.settings)?;
    let arguments: Vec<Value> = operands.into_iter().flat_map(|operand| spread(b, operand, cx.settings)).collect();
    let mut state = library::call(&arguments, &new.results);
    if let Some(name) = b.attr(op, "callee").cloned() {
        let callee = llvm::Func { op: cx.library.find(b, name.symbol_name())? };
        let ty = callee.signature(b).is_variadic.then(|| callee.function_type(b).clone());
        state = state.attr("callee", name).optional_attr("var_callee_type", ty);
    }
    let call = b.create(state);
    let result = |(index, &ty): (i64, &Type)| {
        let position = if results.len() > 1 { &[index][..] } else { &[] };
        let value = member(b, b.result(call), position, returned(ty, cx.settings).expect("the signature was checked"));
        take(b, cx, value, ty)
    };
    Some((0..).zip(&results).map(result).collect())
}

/// A value as it is returned. The descriptor behind an unranked memref moves to the heap, to outlive its frame.
fn give(b: &mut Builder<'_>, cx: &mut Context, value: Value) -> Value {
    let ty = b.type_of(value);
    if ty.is_memref() && !ty.is_ranked() {
        let unranked = Unranked::of(b, value);
        let bytes = unranked.bytes(b);
        let room = cx.library.call(b, "malloc", &[bytes], &[llvm::types::pointer()])[0];
        return unranked.moved_to(b, room).build(b);
    }
    if ty.is_memref() && cx.settings.bare_pointers { spread(b, value, cx.settings)[0] } else { lower_value(b, value) }
}

/// Undoes [`give`], in the caller.
fn take(b: &mut Builder<'_>, cx: &mut Context, value: Value, ty: Type) -> Value {
    if ty.is_memref() && !ty.is_ranked() {
        let memref = cast(b, value, ty);
        let unranked = Unranked::of(b, memref);
        let room = Unranked::on_stack(b, unranked.rank.clone()).address;
        let moved = unranked.moved_to(b, room).build(b);
        cx.library.call(b, "free", &[unranked.address], &[]);
        return moved;
    }
    if ty.is_memref() && cx.settings.bare_pointers { gather(b, &[value], ty, cx.settings) } else { value }
}
