//! The memref dialect: allocation, views, copies, and accesses of one element.

use tilery_dialects::arith::{self, AtomicKind, IntPredicate};
use tilery_dialects::{indices, llvm, memref, scf};
use tilery_ir::{Attr, Builder, Elements, IndexExpr, Ir, Mapping, Op, OpDef, Position, Type, Value};
use tilery_passes::buffers::StridedView;
use tilery_passes::scalar::build_arithmetic;

use super::access::{self, advance, stored};
use super::descriptor::{Descriptor, Unranked, spill, word};
use super::types::{self, integer, lower, lower_value, lowered, member, pointer_for};
use super::{Context, Converted, scalars};
use crate::bridge::cast;

/// LLVM's numbers for two orderings of atomic accesses.
const MONOTONIC: i64 = 2;
const ACQUIRE_RELEASE: i64 = 6;

pub(super) fn convert(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Converted {
    let operands = b.operands(op).to_vec();
    let result_type = b.results(op).first().map(|&result| b.type_of(result));
    let value = match b.name(op) {
        "memref.alloc" | "memref.alloca" => allocate(b, cx, op)?,
        "memref.dealloc" => {
            let allocated = Descriptor::of(b, operands[0]).allocated;
            let allocated = b.folded(llvm::AddrSpaceCast::on(allocated).result(llvm::types::pointer()));
            let name = if cx.settings.generic_allocation { "_mlir_memref_to_llvm_free" } else { "free" };
            return Some(cx.library.call(b, name, &[allocated], &[]));
        }
        "memref.alloca_scope" => return Some(scope(b, op)),
        "memref.global" => return global(b, memref::Global { op }),
        "memref.get_global" => {
            let (ty, name) = (result_type?, memref::GetGlobal { op }.name(b).clone());
            let address = b.value(llvm::AddressOf::on().attr("global_name", name).result(pointer_for(ty)?));
            let null = b.value(llvm::Zero::on().result(pointer_for(ty)?));
            Descriptor::row_major(null, address, ty.shape().iter().map(|&size| size.into()).collect()).build(b, ty)
        }
        "memref.load" => {
            let address = address(b, op, "memref");
            access::load(b, op, address, result_type?)
        }
        "memref.store" => {
            let address = address(b, op, "memref");
            access::store(b, op, address, operands[0]);
            return Some(Vec::new());
        }
        "memref.prefetch" => {
            let mut state = llvm::Prefetch::on(address(b, op, "memref"));
            for (old, new) in [("isWrite", "rw"), ("localityHint", "hint"), ("isDataCache", "cache")] {
                state.attrs.set(new, Attr::integer(b.attr(op, old)?.as_bits()? as i64, Type::I32));
            }
            b.create(state);
            return Some(Vec::new());
        }
        "memref.copy" => return Some(copy(b, cx, operands[0], operands[1])),
        "memref.atomic_rmw" | "memref.generic_atomic_rmw" => update(b, op)?,
        "memref.dim" => size(b, operands[0], operands[1]),
        "memref.rank" if b.type_of(operands[0]).is_ranked() => {
            integer(b, b.type_of(operands[0]).rank() as i64, Type::I64)
        }
        "memref.rank" => {
            let rank = Unranked::of(b, operands[0]).rank;
            word(b, &rank)
        }
        "memref.distinct_objects" => return Some(operands),
        "memref.assume_alignment" => operands[0],
        "memref.cast" => change_rank(b, operands[0], result_type?),
        "memref.extract_aligned_pointer_as_index" => {
            let aligned = Descriptor::of(b, operands[0]).view.buffer;
            b.value(llvm::PtrToInt::on(aligned).result(Type::I64))
        }
        "memref.extract_strided_metadata" => {
            let Descriptor { allocated, view } = Descriptor::of(b, operands[0]);
            let buffer = Descriptor::row_major(allocated, view.buffer, Vec::new()).build(b, result_type?);
            let numbers = [view.offset].into_iter().chain(view.sizes).chain(view.strides);
            return Some([buffer].into_iter().chain(numbers.map(|number| word(b, &number))).collect());
        }
        "memref.memory_space_cast" => change_space(b, operands[0], result_type?)?,
        "memref.view" => {
            let (source, ty) = (Descriptor::of(b, operands[0]), result_type?);
            let (start, sizes) = (source.address(b, &operands[1..2], Type::I8), mixed_sizes(b, ty, &operands[2..]));
            Descriptor::row_major(source.allocated, start, sizes).build(b, ty)
        }
        "memref.reshape" => reshape(b, operands[0], operands[1], result_type?),
        "memref.subview"
        | "memref.reinterpret_cast"
        | "memref.expand_shape"
        | "memref.collapse_shape"
        | "memref.transpose"
        | "rt.scalars" => {
            let Descriptor { allocated, view } = Descriptor::of(b, operands[0]);
            Descriptor { allocated, view: view.through(b, b.result(op)) }.build(b, result_type?)
        }
        _ => return None,
    };
    Some(vec![value])
}

/// The address of the element at the `indices` of `op`, in its operand `name`.
pub(super) fn address(b: &mut Builder<'_>, op: Op, name: &str) -> Value {
    let (memref, indices) = (b.operands_named(op, name)[0], b.operands_named(op, "indices").to_vec());
    Descriptor::of(b, memref).address(b, &indices, b.type_of(memref).element())
}

fn mixed_sizes(ir: &Ir, ty: Type, dynamic: &[Value]) -> Vec<IndexExpr> {
    indices::shallow_mixed(ir, ty.shape(), dynamic)
}

fn product(sizes: &[IndexExpr]) -> IndexExpr {
    sizes.iter().fold(1.into(), |product, size| product * size)
}

fn allocate(b: &mut Builder<'_>, cx: &mut Context, op: Op) -> Option<Value> {
    let ty = Some(b.type_of(b.result(op))).filter(|ty| ty.has_identity_layout())?;
    let (sizes, pointer) = (mixed_sizes(b, ty, b.operands_named(op, "sizes")), pointer_for(ty)?);
    let alignment = b.attr(op, "alignment").map(Attr::int);
    if b.is(op, &memref::Alloca) {
        let state = llvm::Alloca::on(word(b, &product(&sizes))).attr("elem_type", Attr::Type(stored(ty.element())));
        let slots = b.value(state.optional_attr("alignment", alignment.map(Attr::i64)).result(pointer));
        return Some(Descriptor::row_major(slots, slots, sizes).build(b, ty));
    }
    let bytes = access::bytes(b, &product(&sizes), ty.element());
    let (name, arguments) = match (cx.settings.aligned_alloc, alignment.unwrap_or(16).max(16)) {
        // C wants a size that is a multiple of the alignment.
        (true, unit) => ("aligned_alloc", vec![unit.into(), bytes.ceil_div(unit) * unit]),
        _ => (if cx.settings.generic_allocation { "alloc" } else { "malloc" }, vec![bytes + alignment.unwrap_or(0)]),
    };
    let name = if cx.settings.generic_allocation { format!("_mlir_memref_to_llvm_{name}") } else { name.to_owned() };
    let arguments: Vec<Value> = arguments.iter().map(|argument| word(b, argument)).collect();
    let allocated = cx.library.call(b, &name, &arguments, &[llvm::types::pointer()])[0];
    let allocated = b.folded(llvm::AddrSpaceCast::on(allocated).result(pointer));
    let aligned = alignment.filter(|_| !cx.settings.aligned_alloc).map_or(allocated, |unit| {
        let [zero, low_bits] = [0, unit - 1].map(|value| integer(b, value, Type::I64));
        let number = b.value(llvm::PtrToInt::on(allocated).result(Type::I64));
        let negated = b.value(llvm::Sub::on(zero, number));
        let gap = b.value(llvm::And::on(negated, low_bits));
        advance(b, allocated, gap, Type::I8)
    });
    Some(Descriptor::row_major(allocated, aligned, sizes).build(b, ty))
}

fn scope(b: &mut Builder<'_>, op: Op) -> Vec<Value> {
    let saved = b.value(llvm::Stacksave::on().result(llvm::types::pointer()));
    let (body, end) = (b.body(op), b.terminator(b.body(op)));
    let results = b.operands(end).to_vec();
    b.erase_op(end);
    b.inline_block(body, &[], Position::Before(op));
    b.create(llvm::Stackrestore::on(saved));
    results
}

fn global(b: &mut Builder<'_>, op: memref::Global) -> Converted {
    let ty = op.r#type(b).ty();
    lowered(ty)?;
    // Only a number can be spelled outside an array.
    let shape = if ty.rank() == 0 && !ty.element().is_scalar() { &[1] } else { ty.shape() };
    let (whole, initial) = (types::nested(shape, stored(ty.element())), op.initial_value(b).cloned());
    let reshaped = |elements: &Elements| scalars::lower_elements(&elements.with_type(elements.ty().with_shape(shape)));
    let value = match initial.as_ref().and_then(Attr::as_elements).filter(|elements| !elements.is_empty()) {
        Some(elements) if shape.is_empty() => Some(reshaped(elements).get(0)?),
        elements => elements.map(|elements| Attr::Elements(reshaped(elements))),
    };
    let initializer = match initial.is_some() && value.is_none() {
        true => b.region(&[], |b, _| {
            let zeros = b.value(llvm::Zero::on().result(whole));
            b.create(llvm::Return::on(Some(zeros)));
        }),
        false => b.new_region(),
    };
    let linkage = if initial.is_none() || b.is_public(op) { "external" } else { "private" };
    let mut state = llvm::Global::on()
        .attr("global_type", Attr::Type(whole))
        .optional_attr("value", value)
        .attr("linkage", types::case(b, "llvm.linkage", &[linkage]))
        .attr("addr_space", Attr::integer(types::address_space(ty)?, Type::I32));
    for name in ["sym_name", "constant", "alignment"] {
        state = state.optional_attr(name, b.attr(op, name).cloned());
    }
    b.create(state.region(initializer));
    Some(Vec::new())
}

fn size(b: &mut Builder<'_>, memref: Value, dimension: Value) -> Value {
    let d = indices::shallow(b, dimension);
    if !b.type_of(memref).is_ranked() {
        return Unranked::of(b, memref).load(b, d + 3, Type::INDEX);
    }
    let sizes = Descriptor::of(b, memref).view.sizes;
    let unset = types::poison(b, Type::I64);
    let unset = cast(b, unset, Type::INDEX);
    (0..).zip(&sizes).fold(unset, |earlier, (candidate, size)| {
        let (candidate, size) = (arith::index_constant(b, candidate), build_arithmetic(b, size));
        let is_wanted = arith::cmpi(b, IntPredicate::Eq, dimension, candidate);
        arith::select(b, is_wanted, size, earlier)
    })
}

fn change_rank(b: &mut Builder<'_>, source: Value, ty: Type) -> Value {
    match (b.type_of(source).is_ranked(), ty.is_ranked()) {
        (true, false) => Unranked::of(b, source).build(b),
        (false, true) => {
            let address = Unranked::of(b, source).address;
            b.value(llvm::Load::on(address).result(lower(ty)))
        }
        _ => lower_value(b, source),
    }
}

fn change_space(b: &mut Builder<'_>, source: Value, ty: Type) -> Option<Value> {
    let (mut descriptor, pointer) = (Descriptor::of(b, source), pointer_for(ty)?);
    for address in [&mut descriptor.allocated, &mut descriptor.view.buffer] {
        *address = b.folded(llvm::AddrSpaceCast::on(*address).result(pointer));
    }
    if ty.is_ranked() {
        return Some(descriptor.build(b, ty));
    }
    let old = Unranked::of(b, source);
    let room = Unranked::on_stack(b, old.rank.clone()).address;
    let new = old.moved_to(b, room);
    new.store(b, 0.into(), descriptor.allocated);
    new.store(b, 1.into(), descriptor.view.buffer);
    Some(new.build(b))
}

fn load_size(b: &mut Builder<'_>, shape: Value, d: Value) -> Value {
    let size = b.value(memref::Load::on(shape, &[d]));
    arith::convert(b, size, Type::INDEX, false)
}

fn loaded_sizes(b: &mut Builder<'_>, shape: Value, ty: Type) -> Vec<IndexExpr> {
    let size = |(d, &typed): (i64, &i64)| match typed {
        tilery_ir::DYNAMIC => {
            let d = arith::index_constant(b, d);
            IndexExpr::var(load_size(b, shape, d))
        }
        _ => typed.into(),
    };
    (0..).zip(ty.shape()).map(size).collect()
}

fn reshape(b: &mut Builder<'_>, source: Value, shape: Value, ty: Type) -> Value {
    let old = Descriptor::of(b, source);
    let start = old.address(b, &[], ty.element());
    if ty.is_ranked() {
        let sizes = loaded_sizes(b, shape, ty);
        return Descriptor::row_major(old.allocated, start, sizes).build(b, ty);
    }
    let rank = Descriptor::of(b, shape).view.sizes.swap_remove(0);
    let new = Unranked::on_stack(b, rank.clone());
    let [zero, one, end] = [0.into(), 1.into(), rank.clone()].map(|bound| build_arithmetic(b, &bound));
    (0..).zip([old.allocated, start, zero]).for_each(|(field, value)| new.store(b, field.into(), value));
    scf::For::build(b, zero, end, one, &[one], |b, step, stride| {
        let d = rank.clone() - 1 - IndexExpr::var(step);
        let index = build_arithmetic(b, &d);
        let size = load_size(b, shape, index);
        new.store(b, d.clone() + 3, size);
        new.store(b, d + &rank + 3, stride[0]);
        vec![arith::binary(b, &arith::MulI, stride[0], size)]
    });
    new.build(b)
}

/// Turns each `memref.reshape` to a known rank into a `memref.reinterpret_cast`.
pub(super) fn expand_reshapes(ir: &mut Ir, root: Op) {
    for op in ir.find_all::<memref::Reshape>(root) {
        let (source, shape, ty) = (op.source(ir), op.shape(ir), ir.type_of(op.result(ir)));
        if ty.is_ranked() && ir.type_of(source).is_ranked() {
            let b = &mut Builder::before(ir, op);
            let view = StridedView::row_major(source, loaded_sizes(b, shape, ty)).refined(ty);
            let mut as_values = |formulas: &[IndexExpr]| -> Vec<IndexExpr> {
                let values: Vec<Value> = formulas.iter().map(|formula| build_arithmetic(b, formula)).collect();
                values.into_iter().map(|value| indices::shallow(b, value)).collect()
            };
            let (sizes, strides) = (as_values(&view.sizes), as_values(&view.strides));
            let cast = memref::reinterpret_cast(b, source, ty, &view.offset, &sizes, &strides);
            b.replace(op, &[cast]);
        }
    }
}

/// Copies runs that are contiguous on both sides whole, in loops over the other dimensions.
fn copy(b: &mut Builder<'_>, cx: &mut Context, source: Value, target: Value) -> Vec<Value> {
    let element = b.type_of(source).element();
    if !(b.type_of(source).is_ranked() && b.type_of(target).is_ranked()) {
        let saved = b.value(llvm::Stacksave::on().result(llvm::types::pointer()));
        let [source, target] = [source, target].map(|memref| {
            let unranked = Unranked::of(b, memref).build(b);
            spill(b, unranked)
        });
        let size = access::bytes(b, &1.into(), element);
        let size = word(b, &size);
        cx.library.call(b, "memrefCopy", &[size, source, target], &[]);
        b.create(llvm::Stackrestore::on(saved));
        return Vec::new();
    }
    let is_dense = b.type_of(source).has_identity_layout() && b.type_of(target).has_identity_layout();
    let (from, to) = (Descriptor::of(b, source), Descriptor::of(b, target));
    let (mut outer, mut run) = (&from.view.sizes[..], IndexExpr::constant(1));
    while let Some((size, rest)) = outer.split_last()
        && (is_dense || size.is(1) || (from.view.strides[rest.len()] == run && to.view.strides[rest.len()] == run))
    {
        (outer, run) = (rest, run * size);
    }
    let bytes = access::bytes(b, &run, element);
    let bytes = word(b, &bytes);
    for_each_index(b, outer, &[], &mut |b, indices| {
        let [from, to] = [&from, &to].map(|side| side.address(b, indices, element));
        access::copy_bytes(b, to, from, bytes);
    });
    Vec::new()
}

fn for_each_index(
    b: &mut Builder<'_>,
    sizes: &[IndexExpr],
    outer: &[Value],
    body: &mut dyn FnMut(&mut Builder<'_>, &[Value]),
) {
    let Some((size, inner)) = sizes.split_first() else { return body(b, outer) };
    let [zero, one, end] = [&0.into(), &1.into(), size].map(|bound| build_arithmetic(b, bound));
    scf::For::build(b, zero, end, one, &[], |b, index, _| {
        for_each_index(b, inner, &[outer, &[index]].concat(), body);
        Vec::new()
    });
}

/// An atomic update: LLVM's own where it has one, and else a loop of compare-and-swap.
fn update(b: &mut Builder<'_>, op: Op) -> Option<Value> {
    use AtomicKind::*;
    let ty = b.type_of(b.result(op));
    let bits = Type::int(ty.bits().filter(|bits| bits.is_power_of_two() && *bits >= 8)?);
    let (address, kind) = (address(b, op, "memref"), b.attr(op, "kind").map(AtomicKind::of));
    let native = [Assign, AddI, AndI, OrI, XOrI, MaxS, MinS, MaxU, MinU, AddF, MaxNumF, MinNumF];
    let numbers = [0, 1, 3, 5, 6, 7, 8, 9, 10, 11, 13, 14];
    if let Some(index) = native.iter().position(|&native| Some(native) == kind) {
        let state = llvm::AtomicRmw::on(address, lower_value(b, b.operands(op)[0]));
        return Some(
            b.value(state.attr("bin_op", Attr::i64(numbers[index])).attr("ordering", Attr::i64(ACQUIRE_RELEASE))),
        );
    }
    let first = b.value(llvm::Load::on(address).result(bits));
    let attempt = |b: &mut Builder<'_>, expected: &[Value]| {
        let current = b.folded(llvm::Bitcast::on(expected[0]).result(lower(ty)));
        let current = cast(b, current, ty);
        let combine = |b: &mut Builder<'_>, def: &'static OpDef| arith::binary(b, def, current, b.operands(op)[0]);
        let new = match kind {
            None => b.clone_body(b.body(op), &[current], &mut Mapping::default())[0],
            Some(MaximumF) => combine(b, &arith::MaximumF),
            Some(MinimumF) => combine(b, &arith::MinimumF),
            Some(MulF) => combine(b, &arith::MulF),
            Some(_) => combine(b, &arith::MulI),
        };
        let new = lower_value(b, new);
        let state = llvm::CmpXchg::on(address, expected[0], b.folded(llvm::Bitcast::on(new).result(bits)));
        let pair = b.value(
            state.attr("success_ordering", Attr::i64(ACQUIRE_RELEASE)).attr("failure_ordering", Attr::i64(MONOTONIC)),
        );
        let (found, is_done) = (member(b, pair, &[0], bits), member(b, pair, &[1], Type::I1));
        (arith::not(b, is_done), vec![found])
    };
    let old = scf::While::build(b, &[first], attempt, |_, found| found.to_vec()).results(b)[0];
    Some(b.folded(llvm::Bitcast::on(old).result(lower(ty))))
}
