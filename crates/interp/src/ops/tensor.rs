//! The `tensor` dialect.

use std::iter::zip;

use tilery_dialects::{shaped, tensor};
use tilery_ir::types::{Shape, compatible_shapes};
use tilery_ir::{Op, Type, Value};

use crate::{Array, Datum, Handlers, Machine, Run, for_each_index};

pub(super) fn register(handlers: &mut Handlers) {
    handlers.add(empty).add(from_elements).add(splat).add(generate).add(pad).add(concat);
    handlers.add(extract).add(insert).add(extract_slice).add(insert_slice).add(parallel_insert_slice);
    handlers.add(gather).add(scatter).add(cast).add(bitcast).add(reshape);
    handlers.add_for(&tensor::Dim, dim).add_for(&tensor::Rank, rank);
    for def in [&tensor::ExpandShape, &tensor::CollapseShape] {
        handlers.add_for(def, |m, op| m.array(m.ir.operands(op)[0])?.reshaped(&regrouped_shape(m, op)?));
    }
}

pub(super) fn dim(m: &mut Machine<'_>, op: Op) -> Run<i64> {
    let (shape, d) = (m.shape(m.ir.operands(op)[0])?, m.index(m.ir.operands(op)[1])?);
    shape.get(d as usize).copied().ok_or_else(|| format!("asks for dimension {d} of the shape {shape:?}").into())
}

pub(super) fn rank(m: &mut Machine<'_>, op: Op) -> Run<i64> {
    Ok(m.shape(m.ir.operands(op)[0])?.len() as i64)
}

/// The shape of the result of an op that has a size for each dynamic dimension.
pub(super) fn given_shape(m: &Machine<'_>, op: Op) -> Run<Shape> {
    m.mixed(result_type(m, op).shape(), m.ir.operands_named(op, "sizes"))
}

pub(super) fn result_type(m: &Machine<'_>, op: impl Into<Op>) -> Type {
    m.ir.type_of(m.ir.result(op))
}

/// Checks that the type of the op's result allows `shape`.
pub(crate) fn check_shape(m: &Machine<'_>, op: impl Into<Op>, shape: &[i64]) -> Run<()> {
    let ty = result_type(m, op);
    let fits = (!ty.is_ranked() || compatible_shapes(shape, ty.shape())) && shape.iter().all(|&size| size >= 0);
    if fits { Ok(()) } else { Err(format!("gives the shape {shape:?}, which is not that of a {ty}").into()) }
}

/// The shape of the result of an `expand_shape` or `collapse_shape`.
pub(crate) fn regrouped_shape(m: &Machine<'_>, op: Op) -> Run<Shape> {
    let (ir, source) = (m.ir, m.shape(m.ir.operands(op)[0])?);
    let joined = |shape: &[i64]| -> Shape {
        shaped::groups(ir, op)
            .into_iter()
            .map(|group| shape[group].iter().copied().fold(1, i64::saturating_mul))
            .collect()
    };
    let Some(written) = ir.attr(op, "static_output_shape") else { return Ok(joined(&source)) };
    let shape = m.mixed(written.ints(), &ir.operands(op)[1..])?;
    check_shape(m, op, &shape)?;
    if joined(&shape) == source {
        Ok(shape)
    } else {
        Err(format!("cannot split the shape {source:?} into {shape:?}").into())
    }
}

/// The integers of a tensor or of a memref's contents, as signed ones.
pub(super) fn integers(array: &Array) -> Run<Shape> {
    let bits = array.element().bits().unwrap_or(64);
    let read = |position| {
        Ok(tilery_ir::attr::sign_extend(array.scalar(position).ok_or("depends on a poison value")? as i128, bits)
            as i64)
    };
    (0..array.len()).map(read).collect()
}

/// What a slicing op selects, checked against the shape of the larger value.
pub(super) struct Window {
    pub starts: Shape,
    pub sizes: Shape,
    pub steps: Shape,
    /// The dimensions that the smaller value has.
    pub kept: Vec<usize>,
}

impl Window {
    pub fn of(m: &Machine<'_>, op: impl Into<Op>, larger: &[i64]) -> Run<Window> {
        let op = op.into();
        let [starts, sizes, steps] = lists(m, op)?;
        for (d, &extent) in larger.iter().enumerate() {
            let ends = [0, i128::from(sizes[d]) - 1].map(|trip| i128::from(starts[d]) + trip * i128::from(steps[d]));
            if sizes[d] < 0 || (sizes[d] > 0 && !ends.iter().all(|end| (0..extent.into()).contains(end))) {
                let part = format!("{} elements from {} in steps of {}", sizes[d], starts[d], steps[d]);
                return Err(format!("takes {part}, which is out of bounds for dimension {d} of {larger:?}").into());
            }
        }
        let kept = shaped::slices(m.ir, op)
            .iter()
            .enumerate()
            .filter(|(_, slice)| !slice.is_dropped)
            .map(|(d, _)| d)
            .collect();
        Ok(Window { starts, sizes, steps, kept })
    }

    pub fn shape(&self) -> Shape {
        self.kept.iter().map(|&d| self.sizes[d]).collect()
    }

    fn locate(&self, indices: &[i64]) -> Shape {
        let mut outer = self.starts.clone();
        zip(&self.kept, indices).for_each(|(&d, index)| outer[d] += index * self.steps[d]);
        outer
    }
}

/// The offsets, sizes and strides of a slicing op or a `memref.reinterpret_cast`.
pub(super) fn lists(m: &Machine<'_>, op: Op) -> Run<[Shape; 3]> {
    let list =
        |name, attr| m.mixed(m.ir.attr(op, attr).map_or(&[], tilery_ir::Attr::ints), m.ir.operands_named(op, name));
    Ok([list("offsets", "static_offsets")?, list("sizes", "static_sizes")?, list("strides", "static_strides")?])
}

fn empty(m: &mut Machine<'_>, op: tensor::Empty) -> Run<Array> {
    Array::poison(&given_shape(m, op.op)?, result_type(m, op).element())
}

fn from_elements(m: &mut Machine<'_>, op: tensor::FromElements) -> Run<Array> {
    let (ty, mut elements) = (result_type(m, op), m.get_all(op.elements(m.ir)).into_iter());
    Array::from_fn(ty.shape(), ty.element(), |_| Ok(elements.next().expect("the verifier counted the elements")))
}

fn splat(m: &mut Machine<'_>, op: tensor::Splat) -> Run<Array> {
    Array::filled(&given_shape(m, op.op)?, result_type(m, op).element(), m.get(op.input(m.ir)))
}

fn element_from_body(m: &mut Machine<'_>, op: Op, indices: &[i64]) -> Run<Datum> {
    Ok(m.run_block(m.ir.body(op), indices.iter().copied().map(Datum::index))?.swap_remove(0))
}

fn generate(m: &mut Machine<'_>, op: tensor::Generate) -> Run<Array> {
    Array::from_fn(&given_shape(m, op.op)?, result_type(m, op).element(), |indices| {
        element_from_body(m, op.op, indices)
    })
}

fn pad(m: &mut Machine<'_>, op: tensor::Pad) -> Run<Array> {
    let (ir, source) = (m.ir, m.array(op.source(m.ir))?);
    let (low, high) =
        (m.mixed(op.static_low(ir).ints(), op.low(ir))?, m.mixed(op.static_high(ir).ints(), op.high(ir))?);
    if low.iter().chain(&high).any(|&width| width < 0) {
        return Err("has a negative width".into());
    }
    let shape: Shape = zip(source.shape(), zip(&low, high))
        .map(|(size, (low, high))| size.saturating_add(*low).saturating_add(high))
        .collect();
    check_shape(m, op, &shape)?;
    Array::from_fn(&shape, source.element(), |indices| {
        let inner: Shape = zip(indices, &low).map(|(index, low)| index - low).collect();
        let is_inside = zip(&inner, source.shape()).all(|(index, &size)| (0..size).contains(index));
        if is_inside { source.get_at(&inner) } else { element_from_body(m, op.op, indices) }
    })
}

fn concat(m: &mut Machine<'_>, op: tensor::Concat) -> Run<Array> {
    let (axis, inputs) = (op.axis(m.ir), op.inputs(m.ir).iter().map(|&input| m.array(input)).collect::<Run<Vec<_>>>()?);
    let mut shape = Shape::from(inputs[0].shape());
    shape[axis] = inputs.iter().map(|input| input.shape()[axis]).fold(0, i64::saturating_add);
    check_shape(m, op, &shape)?;
    let (mut result, mut start) = (Array::poison(&shape, inputs[0].element())?, 0);
    for input in inputs {
        if (0..shape.len()).any(|d| d != axis && input.shape()[d] != shape[d]) {
            return Err(format!("cannot join the shape {:?} into {shape:?}", input.shape()).into());
        }
        for_each_index(input.shape(), |indices| {
            let mut outer = Shape::from(indices);
            outer[axis] += start;
            result.set_at(&outer, &input.get_at(indices)?)
        })?;
        start += input.shape()[axis];
    }
    Ok(result)
}

fn extract(m: &mut Machine<'_>, op: tensor::Extract) -> Run<Datum> {
    m.array(op.tensor(m.ir))?.get_at(&m.indices(op.indices(m.ir))?)
}

fn insert(m: &mut Machine<'_>, op: tensor::Insert) -> Run<Array> {
    let mut dest = m.take_array(op, op.dest(m.ir))?;
    dest.set_at(&m.indices(op.indices(m.ir))?, m.get(op.scalar(m.ir)))?;
    Ok(dest)
}

fn extract_slice(m: &mut Machine<'_>, op: tensor::ExtractSlice) -> Run<Array> {
    let source = m.array(op.source(m.ir))?;
    let window = Window::of(m, op, source.shape())?;
    Array::from_fn(&window.shape(), source.element(), |indices| source.get_at(&window.locate(indices)))
}

fn with_slice(m: &Machine<'_>, op: Op, source: &Array, mut dest: Array) -> Run<Array> {
    let window = Window::of(m, op, dest.shape())?;
    if window.shape()[..] != *source.shape() {
        return Err(
            format!("inserts the shape {:?} as a slice of the shape {:?}", source.shape(), window.shape()).into()
        );
    }
    for_each_index(source.shape(), |indices| dest.set_at(&window.locate(indices), &source.get_at(indices)?))?;
    Ok(dest)
}

fn insert_slice(m: &mut Machine<'_>, op: tensor::InsertSlice) -> Run<Array> {
    let (source, dest) = (m.array(op.source(m.ir))?, m.take_array(op, op.dest(m.ir))?);
    with_slice(m, op.op, &source, dest)
}

fn parallel_insert_slice(m: &mut Machine<'_>, op: tensor::ParallelInsertSlice) -> Run<()> {
    let (source, shared) = (m.array(op.source(m.ir))?, op.dest(m.ir));
    let dest = m.remove(shared).into_array(m.ir.type_of(shared))?;
    let dest = with_slice(m, op.op, &source, dest)?;
    m.set(shared, dest.into());
    Ok(())
}

/// The shape of the parts that a gather or scatter selects, and where in the whole each of their elements lies.
fn selection(m: &Machine<'_>, whole: &[i64], indices: Value, dims: &[i64], parts: Type) -> Run<(Shape, Vec<Shape>)> {
    let indices = m.array(indices)?;
    let (coordinates, outer) = (integers(&indices)?, &indices.shape()[..indices.shape().len() - 1]);
    let inner: Shape = zip(0.., whole).map(|(d, &size)| if dims.contains(&d) { 1 } else { size }).collect();
    let mut places = Vec::new();
    for point in coordinates.chunks(dims.len()) {
        for_each_index(&inner, |indices| {
            places.push(Shape::from(indices));
            zip(dims, point).for_each(|(&d, &index)| places.last_mut().expect("just pushed")[d as usize] = index);
            Ok(())
        })?;
    }
    let kept = zip(0.., &inner).filter(|(d, _)| parts.rank() == outer.len() + whole.len() || !dims.contains(d));
    Ok((outer.iter().chain(kept.map(|pair| pair.1)).copied().collect(), places))
}

fn gather(m: &mut Machine<'_>, op: tensor::Gather) -> Run<Array> {
    let (ir, source) = (m.ir, m.array(op.source(m.ir))?);
    let (shape, places) = selection(m, source.shape(), op.indices(ir), op.gather_dims(ir).ints(), result_type(m, op))?;
    let mut places = places.iter();
    Array::from_fn(&shape, source.element(), |_| source.get_at(places.next().expect("a place for each element")))
}

fn scatter(m: &mut Machine<'_>, op: tensor::Scatter) -> Run<Array> {
    let (ir, source, mut dest) = (m.ir, m.array(op.source(m.ir))?, m.array(op.dest(m.ir))?);
    let (shape, places) =
        selection(m, dest.shape(), op.indices(ir), op.scatter_dims(ir).ints(), ir.type_of(op.source(ir)))?;
    if shape[..] != *source.shape() {
        return Err(format!("has a source of the shape {:?} for parts of the shape {shape:?}", source.shape()).into());
    }
    places.iter().enumerate().try_for_each(|(position, place)| dest.set_at(place, &source.get(position)))?;
    Ok(dest)
}

fn cast(m: &mut Machine<'_>, op: tensor::Cast) -> Run<Array> {
    let source = m.take_array(op, op.source(m.ir))?;
    check_shape(m, op, source.shape()).map(|()| source)
}

fn bitcast(m: &mut Machine<'_>, op: tensor::Bitcast) -> Run<Array> {
    let source = m.array(op.source(m.ir))?;
    check_shape(m, op, source.shape())?;
    source.reinterpreted(source.shape(), result_type(m, op).element())
}

fn reshape(m: &mut Machine<'_>, op: tensor::Reshape) -> Run<Array> {
    let shape = integers(&m.array(op.shape(m.ir))?)?;
    check_shape(m, op, &shape)?;
    m.array(op.source(m.ir))?.reshaped(&shape)
}
