//! torch-mlir's dialect for what linalg cannot say. Its ops are taken on tensors only.

use std::iter::zip;

use tilery_ir::types::compatible_shapes;
use tilery_ir::verify::Verified;
use tilery_ir::{Ir, Op, Region, Type, Value, ensure, ops};

use crate::linalg::syntax::OPERANDS as INS_OUTS;
use crate::regions::verify_entry;

ops! {
    /// Combines each element with all before it along a dimension. The second output is where an exclusive scan
    /// starts, and gets the last element of the first.
    Scan = "tm_tensor.scan" {
        operands: { inputs: Many = Tensor, outputs: Many = Tensor },
        results: { results: Many = EachAs("outputs") },
        attrs: { dimension: One = Int(Type::I64), inclusive: One = Int(Type::I1) },
        regions: { region: One },
        syntax: "dimension({dimension}) inclusive({inclusive}) {attrs} {@operands} {region} -> {results:type}",
        directives: [INS_OUTS],
        traits: [SINGLE_BLOCK],
        verify: verify_scan,
    }

    /// Combines each slice of the first input, in order, with the slice of the output that starts at its row of
    /// the second.
    Scatter = "tm_tensor.scatter" {
        operands: { inputs: Many = Tensor, outputs: Many = Tensor },
        results: { results: Many = EachAs("outputs") },
        attrs: { dimension_map: One = DenseArray(Type::I64), unique_indices: Opt = Int(Type::I1) },
        regions: { region: One },
        syntax: "{attrs} {?unique_indices({unique_indices})?} {@operands} {region} -> {results:type}",
        directives: [INS_OUTS],
        traits: [SINGLE_BLOCK, MAY_FAIL],
        verify: verify_scatter,
    }

    /// Sorts its outputs together along a dimension, stably. The region gets two elements of each, and says whether
    /// the first come first.
    Sort = "tm_tensor.sort" {
        operands: { inputs: Many = Tensor, outputs: Many = Tensor },
        results: { results: Many = EachAs("outputs") },
        attrs: { dimension: One = Int(Type::I64) },
        regions: { region: One },
        syntax: "{attrs} dimension({dimension}) {@operands} {region} -> {results:type}",
        directives: [INS_OUTS],
        traits: [SINGLE_BLOCK],
        verify: verify_sort,
    }

    /// Merges the elements along a dimension, and their indices, into the best ones that the outputs hold so far. The
    /// region says whether its first argument is better; of equals, the lower index is.
    TopK = "tm_tensor.topk" {
        operands: { inputs: Many = Tensor, outputs: Many = Tensor },
        results: { results: Many = EachAs("outputs") },
        attrs: { dimension: One = Int(Type::I64) },
        regions: { region: One },
        syntax: "{attrs} dimension({dimension}) {@operands} {region} -> {results:type}",
        directives: [INS_OUTS],
        traits: [SINGLE_BLOCK],
        verify: verify_top_k,
    }

    /// `softmax(scale Q Kᵀ + mask) V`, where the scale is 1/√d by default. A mask of booleans says which keys take
    /// part, and a row without any gives zeros.
    Attention = "tm_tensor.attention" {
        operands: { inputs: Many = Tensor, outputs: Many = Tensor },
        results: { results: Many = EachAs("outputs") },
        attrs: { scale: Opt = Where(|attr| attr.as_f64().is_some(), "a float") },
        syntax: "{attrs} {@operands} -> {results:type}",
        directives: [INS_OUTS],
        verify: verify_attention,
    }

    /// Passes values from a region to its op.
    Yield = "tm_tensor.yield" {
        operands: { values: Many = Any },
        traits: [TERMINATOR],
        parents: ["tm_tensor.scan", "tm_tensor.scatter", "tm_tensor.sort", "tm_tensor.topk"],
        syntax: "{attrs} {values} {?: {values:type}?}",
    }
}

fn verify_region(ir: &Ir, op: impl Into<Op>, region: Region, arguments: &[Type], result: Type) -> Verified {
    let op = op.into();
    let end = ir.terminator(verify_entry(ir, op, region, arguments)?);
    ensure!(
        ir,
        op,
        ir.is(end, &Yield) && ir.types_of(ir.operands(end)) == [result],
        "needs its region to yield one {result}"
    );
    Ok(())
}

/// The shape of `value` without the op's dimension.
fn other_sizes(ir: &Ir, op: Op, value: Value) -> Result<Vec<i64>, tilery_ir::Diagnostic> {
    let (mut shape, dimension) =
        (ir.type_of(value).shape().to_vec(), ir.attr(op, "dimension").map_or(0, |axis| axis.int()));
    ensure!(
        ir,
        op,
        (0..shape.len() as i64).contains(&dimension),
        "must run along a dimension of {}",
        ir.type_of(value)
    );
    shape.remove(dimension as usize);
    Ok(shape)
}

fn verify_scan(ir: &Ir, scan: Scan) -> Verified {
    let (&[input], &[output, total]) = (scan.inputs(ir), scan.outputs(ir)) else {
        return Err(ir.error(scan, "takes one input and two outputs"));
    };
    let (rest, [input, output, total]) =
        (other_sizes(ir, scan.op, input)?, [input, output, total].map(|value| ir.type_of(value)));
    let element = input.element();
    ensure!(ir, scan, output.element() == element && total.element() == element, "needs one element type");
    let fits = compatible_shapes(input.shape(), output.shape()) && compatible_shapes(&rest, total.shape());
    ensure!(ir, scan, fits, "cannot scan {input} into {output} and {total}");
    verify_region(ir, scan, scan.region(ir), &[element; 2], element)
}

fn verify_scatter(ir: &Ir, scatter: Scatter) -> Verified {
    let (&[updates, indices], &[output]) = (scatter.inputs(ir), scatter.outputs(ir)) else {
        return Err(ir.error(scatter, "takes updates, indices and one output"));
    };
    let ([updates, indices, output], axes) =
        ([updates, indices, output].map(|value| ir.type_of(value)), scatter.dimension_map(ir).ints());
    let is_new_axis =
        |(place, axis): (usize, &i64)| (0..output.rank() as i64).contains(axis) && !axes[..place].contains(axis);
    ensure!(
        ir,
        scatter,
        axes.iter().enumerate().all(is_new_axis),
        "must map its indices to distinct dimensions of {output}"
    );
    let has_slices = (1..=output.rank() + 1).contains(&updates.rank()) && updates.rank() + axes.len() > output.rank();
    ensure!(ir, scatter, has_slices && updates.element() == output.element(), "cannot update {output} with {updates}");
    let has_rows = indices.element().is_int_or_index()
        && compatible_shapes(indices.shape(), &[updates.shape()[0], axes.len() as i64]);
    ensure!(ir, scatter, has_rows, "needs a row of {} integers for each update, not {indices}", axes.len());
    verify_region(ir, scatter, scatter.region(ir), &[output.element(); 2], output.element())
}

fn verify_sort(ir: &Ir, sort: Sort) -> Verified {
    let (&[], &[first, ..]) = (sort.inputs(ir), sort.outputs(ir)) else {
        return Err(ir.error(sort, "takes outputs and no inputs"));
    };
    other_sizes(ir, sort.op, first)?;
    let types = ir.types_of(sort.outputs(ir));
    ensure!(
        ir,
        sort,
        types.iter().all(|ty| compatible_shapes(ty.shape(), types[0].shape())),
        "needs outputs of one shape"
    );
    let pairs: Vec<Type> = types.iter().flat_map(|ty| [ty.element(); 2]).collect();
    verify_region(ir, sort, sort.region(ir), &pairs, Type::I1)
}

fn verify_top_k(ir: &Ir, top: TopK) -> Verified {
    let (inputs @ (&[values] | &[values, _]), outputs @ &[best, indices]) = (top.inputs(ir), top.outputs(ir)) else {
        return Err(ir.error(top, "takes values, perhaps their indices, and two outputs"));
    };
    let are_alike = |list: &[Value]| {
        list.iter().all(|&value| compatible_shapes(ir.type_of(value).shape(), ir.type_of(list[0]).shape()))
    };
    let fits = compatible_shapes(&other_sizes(ir, top.op, values)?, &other_sizes(ir, top.op, best)?);
    ensure!(
        ir,
        top,
        fits && are_alike(inputs) && are_alike(outputs),
        "needs shapes that differ in its dimension alone"
    );
    let element = |value: &Value| ir.type_of(*value).element();
    let agree = zip(inputs, outputs).all(|(input, output)| element(input) == element(output));
    ensure!(
        ir,
        top,
        agree && element(&indices).is_signless_int(),
        "needs values of one type and integer indices of one type"
    );
    verify_region(ir, top, top.region(ir), &[element(&values); 2], Type::I1)
}

fn verify_attention(ir: &Ir, attention: Attention) -> Verified {
    let (inputs, outputs) = (ir.types_of(attention.inputs(ir)), ir.types_of(attention.outputs(ir)));
    let (&[query, key, value] | &[query, key, value, _], &[output]) = (&inputs[..], &outputs[..]) else {
        return Err(ir.error(attention, "takes queries, keys, values, perhaps a mask, and one output"));
    };
    let (element, mask) = (query.element(), inputs.get(3));
    let agree = [key, value, output].iter().all(|ty| ty.element() == element) && element.is_float();
    ensure!(
        ir,
        attention,
        agree && mask.is_none_or(|mask| [element, Type::I1].contains(&mask.element())),
        "needs floats of one type"
    );
    let ([batch @ .., rows, depth], [.., keys, width]) = (query.shape(), value.shape()) else {
        return Err(ir.error(attention, "needs operands of rank 2 or more"));
    };
    let fits = |ty: Type, last: [&i64; 2]| compatible_shapes(ty.shape(), &[batch, &last.map(|size| *size)].concat());
    let all_fit = fits(key, [keys, depth]) && fits(value, [keys, width]) && fits(output, [rows, width]);
    ensure!(
        ir,
        attention,
        all_fit && mask.is_none_or(|&mask| fits(mask, [rows, keys])),
        "has shapes that do not agree"
    );
    Ok(())
}
