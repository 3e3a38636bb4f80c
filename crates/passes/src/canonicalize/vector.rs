//! Canonical forms of vector ops.

use std::iter::zip;

use tilery_dialects::permutation::{self, flatten, unflatten};
use tilery_dialects::vector::{self, Kind, Movement, Transfer};
use tilery_dialects::{arith, indices, shaped};
use tilery_ir::{Attr, Builder, DYNAMIC, Folded, IndexExpr, Ir, Match, Op, OpState, Patterns, Rewrite, Type, Value};

pub(super) fn add_patterns(patterns: &mut Patterns<'_>) {
    for def in [&vector::Extract, &vector::Insert] {
        patterns.add_for(def, constant_position);
    }
    for def in [&vector::Broadcast, &vector::ShapeCast, &vector::BitCast] {
        patterns.add_for(def, repeated_op);
    }
    patterns.add(transpose_of_transpose).add(extract_of_extract).add(constant_mask);
    patterns
        .add(extract_of_broadcast)
        .add(elements_of_broadcast)
        .add(interleaving_shuffle)
        .add(masked_reduction_of_one);
    for &def in vector::MOVEMENTS {
        patterns.add_for(def, moved_splat).add_for(def, moved_mask).add_for(def, shortcut);
    }
    for def in [&vector::TransferRead, &vector::TransferWrite] {
        patterns.add_for(def, simplify_transfer);
    }
    for def in [
        &vector::MaskedLoad,
        &vector::MaskedStore,
        &vector::ExpandLoad,
        &vector::CompressStore,
        &vector::Gather,
        &vector::Scatter,
    ] {
        patterns.add_for(def, uniform_mask).add_for(def, access_through_cast);
    }
    for def in [&vector::Load, &vector::Store, &vector::TransferRead, &vector::TransferWrite] {
        patterns.add_for(def, access_through_cast);
    }
    patterns.add_for(&vector::Reduction, reduction_of_one).add_for(&vector::MultiReduction, reduction_of_one);
    patterns.add(overwritten_write).add(read_of_write).add(needless_mask).add(overwritten_insert);
}

fn constant_position(m: Match<'_>, op: Op) -> Rewrite {
    let (entries, dynamic) =
        (vector::Extract { op }.static_position(&m).ints(), m.operands_named(op, "dynamic_position"));
    m.require(dynamic.iter().any(|&index| m.constant_int(index).is_some()), "no dynamic index is a constant")?;
    let whole = m.type_of(m.operands(op)[usize::from(m.is(op, &vector::Insert))]);
    let fit = |(index, &size): (IndexExpr, &i64)| match index.as_constant() {
        Some(at) if !(0..size).contains(&at) => vector::POISON_INDEX.into(),
        _ => index,
    };
    let position: Vec<IndexExpr> = zip(indices::shallow_mixed(&m, entries, dynamic), whole.shape()).map(fit).collect();
    m.require(!whole.is_scalable(), "the size is not known")?;
    let mut b = m.rewrite();
    let (entries, dynamic) = indices::build_mixed(&mut b, &position);
    b.set_attr(op, "static_position", entries);
    b.set_operands_named(op, "dynamic_position", &dynamic);
    Ok(b.done())
}

/// Two broadcasts or two casts in a row are one.
fn repeated_op(m: Match<'_>, op: Op) -> Rewrite {
    let earlier = m.defining_op(m.operands(op)[0]).filter(|&earlier| m.def(earlier) == m.def(op));
    let source = m.operands(earlier.ok_or(m.reject("the source comes from another kind of op"))?)[0];
    let mut b = m.rewrite();
    b.set_operand(op, 0, source);
    Ok(b.done())
}

fn transpose_of_transpose(m: Match<'_>, op: vector::Transpose) -> Rewrite {
    let (source, order) = (op.source(&m), op.permutation(&m).ints().to_vec());
    if order.is_sorted() {
        return Ok(m.rewrite().replace(op, &[source]));
    }
    let earlier = m.producer::<vector::Transpose>(source).ok_or(m.reject("the source is no transpose"))?;
    let state = vector::Transpose::on(earlier.source(&m));
    let order = permutation::apply(earlier.permutation(&m).ints(), &order);
    Ok(m.rewrite().replace_with(op, state.attr("permutation", Attr::i64_array(&order))))
}

fn extract_of_extract(m: Match<'_>, op: vector::Extract) -> Rewrite {
    let earlier = m.producer::<vector::Extract>(op.source(&m)).ok_or(m.reject("the source is no extract"))?;
    let entries = [earlier, op].map(|extract| extract.static_position(&m).ints()).concat();
    let is_plain = earlier.dynamic_position(&m).is_empty() && entries.len() <= m.type_of(earlier.source(&m)).rank();
    m.require(is_plain, "the source's position is dynamic, or that of an element")?;
    let state = vector::Extract::on(earlier.source(&m), op.dynamic_position(&m));
    Ok(m.rewrite().replace_with(op, state.attr("static_position", Attr::i64_array(&entries))))
}

/// Extracts first and broadcasts what is left, wherever the position is.
fn extract_of_broadcast(m: Match<'_>, op: vector::Extract) -> Rewrite {
    let broadcast = m.producer::<vector::Broadcast>(op.source(&m)).ok_or(m.reject("the source is no broadcast"))?;
    let (source, ty) = (broadcast.source(&m), m.type_of(op.result(&m)));
    let (from, whole) = (m.type_of(source), m.type_of(op.source(&m)));
    let position = indices::shallow_mixed(&m, op.static_position(&m).ints(), op.dynamic_position(&m));
    let kept = zip(position.into_iter().skip(whole.rank() - from.rank()), from.shape());
    let position: Vec<IndexExpr> = kept.map(|(index, &size)| if size == 1 { 0.into() } else { index }).collect();
    m.require(from.is_vector() && !whole.is_scalable(), "the source is a splat, or scalable")?;
    let mut b = m.rewrite();
    let part = if position.is_empty() && ty.is_vector() { source } else { vector::extract(&mut b, source, &position) };
    let result = vector::broadcast(&mut b, part, ty);
    Ok(b.replace(op, &[result]))
}

fn elements_of_broadcast(m: Match<'_>, op: vector::ToElements) -> Rewrite {
    let broadcast = m.producer::<vector::Broadcast>(op.source(&m)).ok_or(m.reject("the source is no broadcast"))?;
    let (source, count) = (broadcast.source(&m), op.elements(&m).len());
    let movement = Movement::of(&m, broadcast.op).filter(|_| m.type_of(source).is_vector());
    let (movement, ty, mut b) = (movement.ok_or(m.reject("the source is a splat"))?, m.type_of(source), m.rewrite());
    let fewer = b.create(vector::ToElements::on(source).results(&vec![ty.element(); ty.element_count().unwrap_or(0)]));
    let elements: Vec<Value> =
        (0..count).filter_map(|at| Some(b.results(fewer)[movement.origin(0, at)?.element])).collect();
    Ok(b.replace(op, &elements))
}

fn interleaving_shuffle(m: Match<'_>, op: vector::Shuffle) -> Rewrite {
    let (ty, state) = (m.type_of(op.v1(&m)), vector::Interleave::on(op.v1(&m), op.v2(&m)));
    let length = ty.shape().first().copied().unwrap_or(1);
    let alternates = op.mask(&m).ints().iter().copied().eq((0..length).flat_map(|lane| [lane, length + lane]));
    m.require(ty.rank() <= 1 && ty == m.type_of(op.v2(&m)) && alternates, "the shuffle does not alternate")?;
    Ok(m.rewrite().replace_with(op, state))
}

fn overwritten_insert(m: Match<'_>, op: vector::Insert) -> Rewrite {
    let place = |insert: vector::Insert| (insert.static_position(&m).clone(), insert.dynamic_position(&m).to_vec());
    let earlier = m.producer::<vector::Insert>(op.dest(&m)).filter(|&earlier| place(earlier) == place(op));
    let dest = earlier.ok_or(m.reject("no insert at this position comes just before"))?.dest(&m);
    let mut b = m.rewrite();
    b.set_operand(op, 1, dest);
    Ok(b.done())
}

fn constant_mask(m: Match<'_>, op: vector::CreateMask) -> Rewrite {
    let ty = m.type_of(op.result(&m));
    let count = |(&count, &size): (&Value, &i64)| Some(m.constant_int(count)?.clamp(0, size));
    let counts: Option<Vec<i64>> = zip(op.counts(&m), ty.shape()).map(count).collect();
    let counts = counts.filter(|counts| !ty.is_scalable() && ty.rank() > 0 && !counts.contains(&0));
    let counts = Attr::i64_array(&counts.ok_or(m.reject("the counts are not all constants"))?);
    Ok(m.rewrite().replace_with(op, vector::ConstantMask::on().attr("mask_dim_sizes", counts)))
}

/// However the elements of a splat are rearranged, it is a splat.
fn moved_splat(m: Match<'_>, op: Op) -> Rewrite {
    let is_broadcast_of_scalar = m.is(op, &vector::Broadcast) && !m.type_of(m.operands(op)[0]).is_vector();
    let source = vector::uniform_source(&m, op).filter(|_| !is_broadcast_of_scalar);
    let Some(Folded::Value(scalar)) = source else { return Err(m.reject("the operands are not all one value")) };
    let (count, ty, mut b) = (m.results(op).len(), m.type_of(m.result(op)), m.rewrite());
    let splat = vector::broadcast(&mut b, scalar, ty);
    Ok(b.replace(op, &vec![splat; count]))
}

/// A transpose or a box of a mask is a mask of other counts.
fn moved_mask(m: Match<'_>, op: Op) -> Rewrite {
    let mask = m.producer::<vector::CreateMask>(m.operands(op)[0]).ok_or(m.reject("the source is no mask"))?;
    let counts: Vec<IndexExpr> = mask.counts(&m).iter().map(|&count| indices::shallow(&m, count)).collect();
    let (from, ty) = (m.type_of(mask.result(&m)), m.type_of(m.result(op)));
    m.require(ty.is_vector() && !from.is_scalable() && from.rank() > 0, "the mask has no fixed dimensions")?;
    let counts = if let Some(transpose) = m.get::<vector::Transpose>(op) {
        permutation::apply(&counts, transpose.permutation(&m).ints())
    } else if let Some(slice) = m.get::<vector::ExtractStridedSlice>(op) {
        let offsets = slice.offsets(&m).to_ints().into_iter().flatten().chain(std::iter::repeat(0));
        zip(counts, offsets)
            .map(|(count, offset)| if offset == 0 { count } else { count.maximum(0) - offset })
            .collect()
    } else {
        let position = m.get::<vector::Extract>(op).ok_or(m.reject("the op is neither a transpose nor an extract"))?;
        let position = position.static_position(&m).ints();
        let is_set = |(&at, count): (&i64, &IndexExpr)| at >= 0 && count.as_constant().is_some_and(|count| at < count);
        m.require(position.len() < counts.len() && zip(position, &counts).all(is_set), "the part may be clear")?;
        counts[position.len()..].to_vec()
    };
    let mut b = m.rewrite();
    let mask = vector::create_mask(&mut b, &counts, ty.shape());
    Ok(b.replace(op, &[mask]))
}

/// One op that takes all elements of a result from one value.
enum Shortcut {
    Broadcast,
    ShapeCast,
    Extract(Vec<i64>),
    Box(Vec<i64>),
    Transpose(Vec<usize>),
}

impl Shortcut {
    /// The op, if any, that gives a `to` whose elements are the `picked` ones of a `from`.
    fn find(from: Type, to: Type, picked: &[usize]) -> Option<Shortcut> {
        let (source, shape, first) = (from.shape(), to.shape(), unflatten(picked[0], from.shape()));
        let follows = |place: &dyn Fn(&[i64]) -> Vec<i64>| {
            zip(permutation::positions(shape), picked).all(|(at, &pick)| flatten(&place(&at), source) == pick)
        };
        let is_run = picked.iter().copied().eq(picked[0]..picked[0] + picked.len());
        let stretches =
            source.len() <= shape.len() && zip(source.iter().rev(), shape.iter().rev()).all(|(a, b)| a == b || *a == 1);
        if to.is_vector()
            && stretches
            && follows(&|at| zip(&at[shape.len() - source.len()..], source).map(|(at, size)| at % size).collect())
        {
            return Some(Shortcut::Broadcast);
        }
        if from.is_vector()
            && is_run
            && source.ends_with(shape)
            && picked[0].is_multiple_of(picked.len())
            && !(to.is_vector() && shape.is_empty())
        {
            return Some(Shortcut::Extract(first[..source.len() - shape.len()].to_vec()));
        }
        if is_run && from.is_vector() && from.element_count() == Some(picked.len()) {
            return Some(Shortcut::ShapeCast);
        }
        if source.len() != shape.len() {
            return None;
        }
        if zip(zip(&first, shape), source).all(|((start, size), limit)| start + size <= *limit)
            && follows(&|at| zip(at, &first).map(|(at, start)| at + start).collect())
        {
            return Some(Shortcut::Box(first.to_vec()));
        }
        // One step along a dimension of the result shows which dimension of the source it is.
        let mut units = (0..source.len()).filter(|&d| source[d] == 1);
        let mut along = |d: usize| match shape[d] {
            1 => units.next(),
            _ => unflatten(picked[shape[d + 1..].iter().product::<i64>() as usize], source)
                .iter()
                .position(|&at| at == 1),
        };
        let order: Vec<i64> = (0..shape.len()).map(|d| along(d).map(|d| d as i64)).collect::<Option<_>>()?;
        let fits = permutation::is_valid(&order, source.len()) && permutation::apply(source, &order) == shape;
        (fits && follows(&|at| permutation::apply(at, &permutation::inverse(&order))))
            .then(|| Shortcut::Transpose(order.iter().map(|&d| d as usize).collect()))
    }

    fn build(&self, b: &mut Builder<'_>, source: Value, ty: Type) -> Value {
        match self {
            Shortcut::Broadcast => vector::broadcast(b, source, ty),
            Shortcut::ShapeCast => vector::shape_cast(b, source, ty.shape()),
            Shortcut::Extract(position) => {
                vector::extract(b, source, &position.iter().map(|&at| at.into()).collect::<Vec<_>>())
            }
            Shortcut::Box(offsets) => vector::extract_box(b, source, offsets, ty.shape()),
            Shortcut::Transpose(order) => vector::transpose(b, source, order),
        }
    }
}

/// Replaces a chain of rearrangements by one op on the earliest value that allows it, or on the scalars.
fn shortcut(m: Match<'_>, op: Op) -> Rewrite {
    let (&[result], ty) = (m.results(op), m.type_of(m.result(op))) else {
        return Err(m.reject("the op has several results"));
    };
    let count = ty.element_count().filter(|&count| count <= vector::MOST_TRACED && Movement::of(&m, op).is_some());
    let count = count.ok_or(m.reject("the elements cannot be followed"))?;
    let has_one_source = m.operands(op).len() == 1;
    let mut sources: Vec<(Value, Vec<usize>)> = vector::trace(&m, result, 0)
        .skip(usize::from(has_one_source))
        .map(|(value, element)| (value, vec![element]))
        .collect();
    for element in 1..count {
        if sources.is_empty() {
            break;
        }
        let path: Vec<(Value, usize)> = vector::trace(&m, result, element).collect();
        sources.retain_mut(|(value, picked)| {
            path.iter().find(|step| step.0 == *value).map(|step| picked.push(step.1)).is_some()
        });
    }
    let is_same_op = |source: Value| m.is(op, &vector::Extract) && m.operands(op)[0] == source;
    let found = sources
        .iter()
        .rev()
        .filter(|source| !is_same_op(source.0))
        .find_map(|(source, picked)| Some((*source, Shortcut::find(m.type_of(*source), ty, picked)?)));
    if let Some((source, shortcut)) = found {
        let mut b = m.rewrite();
        let value = shortcut.build(&mut b, source, ty);
        return Ok(b.replace(op, &[value]));
    }
    let scalar =
        |element| vector::trace(&m, result, element).map(|step| step.0).find(|&value| !m.type_of(value).is_vector());
    let may_list = ty.is_vector() && !m.is(op, &vector::FromElements) && !m.is(op, &vector::Broadcast);
    let scalars: Option<Vec<Value>> = may_list.then(|| (0..count).map(scalar).collect()).flatten();
    let scalars = scalars.ok_or(m.reject("no single op gives these elements"))?;
    Ok(m.rewrite().replace_with(op, vector::FromElements::on(&scalars)))
}

/// Whether each element of a reduction's result has one element of the source behind it.
fn reduces_one(ir: &Ir, op: Op) -> bool {
    let is_reduction = ir.is(op, &vector::Reduction) || ir.is(op, &vector::MultiReduction);
    is_reduction && {
        let (from, to) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.result(op)));
        !from.is_scalable() && from.element_count() == to.element_count()
    }
}

/// Builds such a reduction as an elementwise op.
fn reduce_one(b: &mut Builder<'_>, op: Op, mask: Option<Value>) -> Value {
    let (source, acc, ty) = (b.operands(op)[0], b.operands(op).get(1).copied(), b.type_of(b.result(op)));
    let (def, flags) = (Kind::of(b, op).op(b, ty.element()), b.attr(op, "fastmath").filter(|_| ty.is_float()).cloned());
    let position = vec![0.into(); b.type_of(source).rank()];
    let reshape = |b: &mut Builder<'_>, value| {
        if ty.is_vector() { vector::shape_cast(b, value, ty.shape()) } else { vector::extract(b, value, &position) }
    };
    let (only, mask) = (reshape(b, source), mask.map(|mask| reshape(b, mask)));
    let Some((acc, def)) = acc.zip(def) else { return only };
    let combined = b.value(OpState::new(def).group(&[acc, only]).optional_attr("fastmath", flags));
    mask.map_or(combined, |mask| arith::select(b, mask, combined, acc))
}

fn reduction_of_one(m: Match<'_>, op: Op) -> Rewrite {
    m.require(
        reduces_one(&m, op) && vector::masking(&m, op).is_none(),
        "several elements are combined, or a mask applies",
    )?;
    let mut b = m.rewrite();
    let result = reduce_one(&mut b, op, None);
    Ok(b.replace(op, &[result]))
}

fn masked_reduction_of_one(m: Match<'_>, op: vector::Mask) -> Rewrite {
    let reduction = op.masked(&m).filter(|&inner| reduces_one(&m, inner) && m.operands(inner).len() == 2);
    let (reduction, mask, mut b) =
        (reduction.ok_or(m.reject("no one element is combined with another"))?, op.mask(&m), m.rewrite());
    let result = reduce_one(&mut b, reduction, Some(mask));
    Ok(b.replace(op, &[result]))
}

fn access_through_cast(m: Match<'_>, op: Op) -> Rewrite {
    let base = m.operands_named(op, "base")[0];
    let is_updated = m.results(op).iter().any(|&result| m.type_of(result).is_tensor());
    let source = shaped::before_relaxing_cast(&m, base).filter(|&source| !is_updated && m.type_of(source).is_ranked());
    let source = source.ok_or(m.reject("the base is no relaxing cast"))?;
    let mut b = m.rewrite();
    b.set_operands_named(op, "base", &[source]);
    Ok(b.done())
}

fn uniform_mask(m: Match<'_>, op: Op) -> Rewrite {
    let [base, mask] = ["base", "mask"].map(|name| m.operands_named(op, name)[0]);
    let (data, indices) = (m.operands(op)[m.operands(op).len() - 1], m.operands_named(op, "indices").to_vec());
    let is_read = m.results(op).first().is_some_and(|&result| m.type_of(result).is_vector());
    m.require(vector::masking(&m, op).is_none(), "another mask applies")?;
    if arith::is_int(&m, mask, 0) {
        let kept = vec![if is_read { data } else { base }; m.results(op).len()];
        return Ok(m.rewrite().replace(op, &kept));
    }
    let is_dense = m.type_of(base).strided().is_some_and(|layout| layout.strides.last() == Some(&1));
    let rank = m.type_of(data).rank();
    m.require(is_dense && rank == 1, "the access is not to one row of adjacent elements")?;
    let state = if m.is(op, &vector::Gather) || m.is(op, &vector::Scatter) {
        m.require(counts_up(&m, m.operands_named(op, "offsets")[0]), "the offsets are not 0, 1, 2 and so on")?;
        (if is_read { vector::MaskedLoad::on } else { vector::MaskedStore::on })(base, &indices, mask, data)
    } else {
        m.require(arith::is_int(&m, mask, 1), "the mask is not known")?;
        if is_read { vector::Load::on(base, &indices) } else { vector::Store::on(data, base, &indices) }
    };
    let alignment = m.attr(op, "alignment").cloned();
    Ok(m.rewrite().replace_with(op, state.optional_attr("alignment", alignment)))
}

fn counts_up(ir: &Ir, offsets: Value) -> bool {
    let listed = ir.constant(offsets).filter(|_| !ir.type_of(offsets).is_scalable()).and_then(Attr::as_elements);
    let is_at = |elements: &tilery_ir::Elements, lane: usize| {
        elements.get(lane).and_then(|offset| offset.as_int()) == Some(lane as i64)
    };
    ir.producer::<vector::Step>(offsets).is_some()
        || listed.is_some_and(|elements| (0..elements.len()).all(|lane| is_at(elements, lane)))
}

/// Drops a mask that is all set, and promises the bounds that constants prove.
fn simplify_transfer(m: Match<'_>, op: Op) -> Rewrite {
    let old = Transfer::of(&m, op).expect("the op is a transfer");
    let sizes = m.type_of(old.base).shape();
    let fits = |d: usize, length: i64| {
        let start = m
            .constant_int(old.indices[d])
            .filter(|&start| start >= 0 && sizes[d] != DYNAMIC && !old.vector.is_scalable());
        start.is_some_and(|start| length <= sizes[d] - start)
    };
    let holds = |((along, &length), &is_promised): ((&Option<usize>, &i64), &bool)| {
        is_promised || along.is_none_or(|d| fits(d, length))
    };
    let in_bounds: Vec<bool> = zip(zip(&old.along, old.vector.shape()), &old.in_bounds).map(holds).collect();
    let mask = old.mask.filter(|&mask| !arith::is_int(&m, mask, 1));
    m.require(in_bounds != old.in_bounds || mask != old.mask, "nothing more is known")?;
    let mut b = m.rewrite();
    b.set_attr(op, "in_bounds", Attr::array(in_bounds.into_iter().map(Attr::bool)));
    b.set_operands_named(op, "mask", mask.as_slice());
    Ok(b.done())
}

/// The write that made the tensor that `op`, which no `vector.mask` applies to, works on, looking past writes
/// to other places; and the op, `op` or one of those, that takes that tensor.
fn earlier_write(ir: &Ir, op: Op) -> Option<(vector::TransferWrite, Transfer, Transfer, Op)> {
    const MOST_WRITES: usize = 16;
    let later = Transfer::of(ir, op).filter(|_| vector::masking(ir, op).is_none())?;
    let (mut user, mut base) = (op, later.base);
    for _ in 0..MOST_WRITES {
        let write = ir.producer::<vector::TransferWrite>(base)?;
        let earlier = Transfer::of(ir, write.op)?;
        let lies_apart = |d: usize| {
            let distance = (indices::of(ir, later.indices[d]) - indices::of(ir, earlier.indices[d])).as_constant();
            distance.is_some_and(|distance| distance >= earlier.extent(d) || distance <= -later.extent(d))
        };
        // Changing a write in between must not show to its other users.
        let may_pass = ir.is(op, &vector::TransferRead) || ir.has_one_use(base);
        if !may_pass
            || earlier.vector.is_scalable()
            || later.vector.is_scalable()
            || !(0..later.indices.len()).any(lies_apart)
        {
            return Some((write, earlier, later, user));
        }
        (user, base) = (write.op, earlier.base);
    }
    None
}

fn overwritten_write(m: Match<'_>, op: vector::TransferWrite) -> Rewrite {
    let found = earlier_write(&m, op.op)
        .filter(|(_, earlier, later, _)| Transfer { base: earlier.base, ..later.clone() } == *earlier);
    let (_, earlier, _, user) = found.ok_or(m.reject("the same places were not written before"))?;
    let mut b = m.rewrite();
    b.set_operands_named(user, "base", &[earlier.base]);
    Ok(b.done())
}

/// Reading what was just written in another order gives a transpose and a broadcast of it.
fn read_of_write(m: Match<'_>, op: vector::TransferRead) -> Rewrite {
    let (write, written, read, _) = earlier_write(&m, op.op).ok_or(m.reject("the tensor was not just written"))?;
    let is_plain = |transfer: &Transfer| {
        transfer.is_full()
            && !transfer.vector.is_scalable()
            && m.type_of(transfer.base).element() == transfer.vector.element()
    };
    let is_same_box =
        written.indices == read.indices && (0..read.indices.len()).all(|d| written.extent(d) == read.extent(d));
    m.require(is_plain(&written) && is_plain(&read) && is_same_box, "other places were written")?;
    let (value, mut b) = (write.value(&m), m.rewrite());
    let ordered = vector::transpose(&mut b, value, &written.mask_dims());
    let shape: Vec<i64> = read.mask_dims().into_iter().map(|d| read.vector.shape()[d]).collect();
    let ordered = vector::shape_cast(&mut b, ordered, &shape);
    let result = crate::vectors::from_memory_order(&mut b, &read, ordered);
    Ok(b.replace(op, &[result]))
}

fn needless_mask(m: Match<'_>, op: vector::Mask) -> Rewrite {
    if op.masked(&m).is_none() {
        let mut b = m.rewrite();
        let results = crate::vectors::unmask(&mut b, op);
        return Ok(b.replace(op, &results));
    }
    m.require(arith::is_int(&m, op.mask(&m), 1), "the mask has an effect")?;
    let body = m.body(op);
    let mut b = m.rewrite();
    crate::scalar::replace_by_block(&mut b, op.op, body, &[]);
    Ok(b.done())
}
