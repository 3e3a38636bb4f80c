//! Writes the ops of `tm_tensor` as loops on tensors, and attention as structured ops. This also is their meaning.

use std::iter::zip;

use tilery_dialects::arith::{self, FloatPredicate, IntPredicate};
use tilery_dialects::linalg::{self, Generic};
use tilery_dialects::tm_tensor::{Attention, Scan, Scatter, Sort, TopK};
use tilery_dialects::{math, scf, shaped, tensor};
use tilery_ir::{AffineMap, Attr, Builder, IndexExpr, Ir, Mapping, Op, Type, Value};

use super::replace_casting;

type B<'a, 'ir> = &'a mut Builder<'ir>;

pub fn lower_tm_tensor(ir: &mut Ir, root: Op) {
    let mut found = Vec::new();
    ir.walk(root, &mut |op| found.extend(ir.name(op).starts_with("tm_tensor.").then_some(op)));
    // Those inside another's region come first, as that region is copied.
    found.sort_by_cached_key(|&op| std::cmp::Reverse(ir.ancestors(op).count()));
    found.retain(|&op| !ir.results(op).is_empty());
    for op in found {
        let b = &mut Builder::before(ir, op);
        let values = match b.name(op) {
            "tm_tensor.scan" => scan(b, Scan { op }),
            "tm_tensor.scatter" => scatter(b, Scatter { op }),
            "tm_tensor.sort" => sort(b, Sort { op }),
            "tm_tensor.topk" => top_k(b, TopK { op }),
            _ => vec![attention(b, Attention { op })],
        };
        replace_casting(b, op, &values);
    }
}

/// What the region of `op` yields for these arguments.
fn apply(b: B, op: Op, arguments: &[Value]) -> Value {
    b.clone_body(b.body(op), arguments, &mut Mapping::default())[0]
}

fn get(b: B, tensor: Value, at: &[Value]) -> Value {
    b.value(tensor::Extract::on(tensor, at))
}

fn put(b: B, element: Value, tensor: Value, at: &[Value]) -> Value {
    b.value(tensor::Insert::on(element, tensor, at))
}

/// `others`, with `index` put in at `axis`.
fn along(others: &[Value], axis: usize, index: Value) -> Vec<Value> {
    [&others[..axis], &[index], &others[axis..]].concat()
}

fn count(
    b: B,
    [lower, upper]: [Value; 2],
    inits: &[Value],
    body: impl FnOnce(B, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let one = arith::index_constant(b, 1);
    scf::For::build(b, lower, upper, one, inits, body).results(b).to_vec()
}

type Body<'a> = &'a dyn Fn(B, &[Value], &[Value]) -> Vec<Value>;

/// Carries `inits` through `body` for each position in `shaped`, leaving out the dimension `skipped`.
fn for_each(b: B, shaped: Value, skipped: Option<usize>, inits: &[Value], body: Body) -> Vec<Value> {
    fn from(b: B, sizes: &[Value], position: &[Value], inits: &[Value], body: Body) -> Vec<Value> {
        let Some(&size) = sizes.get(position.len()) else { return body(b, position, inits) };
        let zero = arith::index_constant(b, 0);
        count(b, [zero, size], inits, |b, index, carried| from(b, sizes, &[position, &[index]].concat(), carried, body))
    }
    let axes = (0..b.type_of(shaped).rank()).filter(|&axis| Some(axis) != skipped);
    let sizes: Vec<Value> = axes.map(|axis| shaped::dim(b, shaped, axis)).collect();
    from(b, &sizes, &[], inits, body)
}

fn scan(b: B, op: Scan) -> Vec<Value> {
    let (input, axis, outputs) = (op.inputs(b)[0], op.dimension(b).int() as usize, op.outputs(b).to_vec());
    let is_inclusive = op.inclusive(b).as_bool() == Some(true);
    let (zero, one, length) = (arith::index_constant(b, 0), arith::index_constant(b, 1), shaped::dim(b, input, axis));
    let has_any = arith::cmpi(b, IntPredicate::Sgt, length, zero);
    let row = |b: B, others: &[Value], carried: &[Value]| {
        let start = along(others, axis, zero);
        let first = if is_inclusive { get(b, input, &start) } else { get(b, carried[1], others) };
        let output = put(b, first, carried[0], &start);
        let done = count(b, [one, length], &[output, first], |b, index, carried| {
            let read = if is_inclusive { index } else { arith::binary(b, &arith::SubI, index, one) };
            let element = get(b, input, &along(others, axis, read));
            let total = apply(b, op.op, &[carried[1], element]);
            vec![put(b, total, carried[0], &along(others, axis, index)), total]
        });
        vec![done[0], put(b, done[1], carried[1], others)]
    };
    let rows = |b: B| for_each(b, input, Some(axis), &outputs, &row);
    match b.constant_int(length) {
        Some(1..) => rows(b),
        _ => scf::If::build(b, has_any, &b.types_of(&outputs), rows, |_| outputs.clone()).results(b).to_vec(),
    }
}

fn scatter(b: B, op: Scatter) -> Vec<Value> {
    let (updates, indices, output) = (op.inputs(b)[0], op.inputs(b)[1], op.outputs(b)[0]);
    let (axes, rank, zero) =
        (op.dimension_map(b).ints().to_vec(), b.type_of(output).rank(), arith::index_constant(b, 0));
    for_each(b, updates, None, &[output], &|b, position, carried| {
        let mut place = [&vec![zero; rank + 1 - position.len()], &position[1..]].concat();
        for (column, &axis) in zip(0.., &axes) {
            let column = arith::index_constant(b, column);
            let start = get(b, indices, &[position[0], column]);
            let start = arith::convert(b, start, Type::INDEX, false);
            place[axis as usize] = arith::binary(b, &arith::AddI, start, place[axis as usize]);
        }
        let pair = [get(b, updates, position), get(b, carried[0], &place)];
        let combined = apply(b, op.op, &pair);
        vec![put(b, combined, carried[0], &place)]
    })
}

/// Finds each row's order by a merge sort of its indices, and then moves the elements once.
fn sort(b: B, op: Sort) -> Vec<Value> {
    let (sources, axis) = (op.outputs(b).to_vec(), op.dimension(b).int() as usize);
    let (zero, length) = (arith::index_constant(b, 0), shaped::dim(b, sources[0], axis));
    let size = shaped::size(b, sources[0], axis);
    let mut inits: Vec<Value> = sources.iter().map(|&source| tensor::empty_like(b, source)).collect();
    inits.push(tensor::empty(b, &[2.into(), size], Type::INDEX));
    let mut sorted = for_each(b, sources[0], Some(axis), &inits, &|b, others, carried| {
        let precedes = |b: B, pair: [Value; 2]| {
            let elements =
                sources.iter().flat_map(|&source| pair.map(|index| get(b, source, &along(others, axis, index))));
            let elements: Vec<Value> = elements.collect();
            apply(b, op.op, &elements)
        };
        let (order, side) = merge_sort(b, carried[sources.len()], length, &precedes);
        let mut moved = count(b, [zero, length], &carried[..sources.len()], |b, index, outputs| {
            let (from, to) = (along(others, axis, get(b, order, &[side, index])), along(others, axis, index));
            let moved = zip(&sources, outputs).map(|(&source, &output)| {
                let element = get(b, source, &from);
                put(b, element, output, &to)
            });
            moved.collect()
        });
        moved.push(order);
        moved
    });
    sorted.pop();
    sorted
}

/// Sorts the numbers below `length`, from one row of `order` into the other and back. Gives it, and the last row.
fn merge_sort(b: B, order: Value, length: Value, precedes: &dyn Fn(B, [Value; 2]) -> Value) -> (Value, Value) {
    let [zero, one] = [0, 1].map(|number| arith::index_constant(b, number));
    let add = |b: B, x, y| arith::binary(b, &arith::AddI, x, y);
    let order = count(b, [zero, length], &[order], |b, index, order| vec![put(b, index, order[0], &[zero, index])])[0];
    let last = arith::binary(b, &arith::SubI, length, one);
    let pass = |b: B, carried: &[Value]| {
        let (width, from) = (carried[1], carried[2]);
        let (both, to) = (add(b, width, width), arith::binary(b, &arith::XOrI, from, one));
        let merge = |b: B, start, order: &[Value]| {
            let [middle, end] = [width, both].map(|reach| {
                let end = add(b, start, reach);
                arith::binary(b, &arith::MinSI, end, length)
            });
            let merged = count(b, [start, end], &[order[0], start, middle], |b, place, carried| {
                let [left, right] = [carried[1], carried[2]].map(|next| {
                    let inside = arith::binary(b, &arith::MinSI, next, last);
                    get(b, carried[0], &[from, inside])
                });
                // Asking both ways keeps equals in order, whether the region tests `<` or `<=`.
                let (right_first, left_first) = (precedes(b, [right, left]), precedes(b, [left, right]));
                let overtakes = arith::cmpi(b, IntPredicate::Ugt, right_first, left_first);
                let has_right = arith::cmpi(b, IntPredicate::Slt, carried[2], end);
                let has_left = arith::cmpi(b, IntPredicate::Slt, carried[1], middle);
                let overtakes = arith::binary(b, &arith::AndI, overtakes, has_right);
                let takes_right = arith::select(b, has_left, overtakes, has_right);
                let taken = arith::select(b, takes_right, right, left);
                let (next_left, next_right) = (add(b, carried[1], one), add(b, carried[2], one));
                let next_left = arith::select(b, takes_right, carried[1], next_left);
                vec![
                    put(b, taken, carried[0], &[to, place]),
                    next_left,
                    arith::select(b, takes_right, next_right, carried[2]),
                ]
            });
            vec![merged[0]]
        };
        vec![scf::For::build(b, zero, length, both, &carried[..1], merge).results(b)[0], both, to]
    };
    let goes_on = |b: B, carried: &[Value]| (arith::cmpi(b, IntPredicate::Slt, carried[1], length), carried.to_vec());
    let passes = scf::While::build(b, &[order, one, zero], goes_on, pass);
    (b.results(passes)[0], b.results(passes)[2])
}

/// Each element walks down the list of the best, and changes places with any that it beats.
fn top_k(b: B, op: TopK) -> Vec<Value> {
    let (inputs, outputs, axis) = (op.inputs(b).to_vec(), op.outputs(b).to_vec(), op.dimension(b).int() as usize);
    let (zero, k) = (arith::index_constant(b, 0), shaped::dim(b, outputs[0], axis));
    let index_type = b.type_of(outputs[1]).element();
    for_each(b, inputs[0], None, &outputs, &|b, position, best| {
        let index = match inputs.get(1) {
            Some(&indices) => get(b, indices, position),
            None => arith::convert(b, position[axis], index_type, false),
        };
        let inits = [best[0], best[1], get(b, inputs[0], position), index];
        let walked = count(b, [zero, k], &inits, |b, rank, carried| {
            let mut place = position.to_vec();
            place[axis] = rank;
            let (new, old) = ([carried[2], carried[3]], [0, 1].map(|part| get(b, carried[part], &place)));
            let (wins, loses) = (apply(b, op.op, &[new[0], old[0]]), apply(b, op.op, &[old[0], new[0]]));
            let is_tie = arith::cmpi(b, IntPredicate::Eq, wins, loses);
            // Unsigned, so that the -1 of a place that is still empty comes last.
            let is_earlier = arith::cmpi(b, IntPredicate::Ult, new[1], old[1]);
            let is_better = arith::select(b, is_tie, is_earlier, wins);
            let kept = [0, 1].map(|part| {
                let kept = arith::select(b, is_better, new[part], old[part]);
                put(b, kept, carried[part], &place)
            });
            [kept, [0, 1].map(|part| arith::select(b, is_better, old[part], new[part]))].concat()
        });
        walked[..2].to_vec()
    })
}

fn attention(b: B, op: Attention) -> Value {
    let (inputs, output) = (op.inputs(b).to_vec(), op.outputs(b)[0]);
    let (element, rank) = (b.type_of(output).element(), b.type_of(output).rank());
    // Sums of narrower floats would lose too much.
    let wide = if element.bits() < Some(32) { Type::F32 } else { element };
    let widen = |b: B, x: Value| arith::convert(b, x, wide, false);
    let filled = |b: B, sizes: &[IndexExpr], value: f64| {
        let (value, empty) = (arith::float_constant(b, value, wide), tensor::empty(b, sizes, wide));
        linalg::fill(b, value, empty)
    };
    // The loops are the batch's, the rows, the columns, and what is summed over.
    let (row, column, summed) = (rank - 2, rank - 1, rank);
    let product = |b: B, factors: [Value; 2], second: [usize; 2], sizes: &[IndexExpr]| {
        let maps =
            [[row, summed], second, [row, column]].map(|last| AffineMap::projection(rank + 1, (0..row).chain(last)));
        let zeros = filled(b, sizes, 0.0);
        Generic::compute(b, &factors, zeros, &maps, |b, x| {
            let (left, right) = (widen(b, x[0]), widen(b, x[1]));
            let term = arith::binary(b, &arith::MulF, left, right);
            arith::binary(b, &arith::AddF, x[2], term)
        })
    };
    let mut sizes = shaped::sizes(b, inputs[0]);
    sizes[column] = shaped::size(b, inputs[1], row);
    let (whole, rows) = (AffineMap::identity(rank), AffineMap::projection(rank, 0..column));
    let depth = shaped::dim(b, inputs[0], column);
    let depth = arith::convert(b, depth, Type::I64, false);
    let (depth, [zero, one, never]) =
        (widen(b, depth), [0.0, 1.0, f64::NEG_INFINITY].map(|x| arith::float_constant(b, x, wide)));
    let root = arith::unary(b, &math::Sqrt, depth);
    let scale = match op.scale(b).and_then(Attr::as_f64) {
        Some(scale) => arith::float_constant(b, scale, wide),
        None => arith::binary(b, &arith::DivF, one, root),
    };

    let products = product(b, [inputs[0], inputs[1]], [column, summed], &sizes);
    let (empty, operands) = (tensor::empty(b, &sizes, wide), [&[products], &inputs[3..]].concat());
    let scores = Generic::compute(b, &operands, empty, &vec![whole.clone(); operands.len() + 1], |b, x| {
        let score = arith::binary(b, &arith::MulF, x[0], scale);
        match x[..operands.len()] {
            [_, mask] if b.type_of(mask) == Type::I1 => arith::select(b, mask, score, never),
            [_, mask] => {
                let mask = widen(b, mask);
                arith::binary(b, &arith::AddF, score, mask)
            }
            _ => score,
        }
    });
    let reduce = |b: B, source, def, start| {
        let init = filled(b, &sizes[..column], start);
        Generic::compute(b, &[source], init, &[whole.clone(), rows.clone()], |b, x| arith::binary(b, def, x[0], x[1]))
    };
    // From the least finite number, so that a row of -∞ gives zeros rather than NaN.
    let top = reduce(b, scores, &arith::MaximumF, if wide == Type::F32 { f32::MIN.into() } else { f64::MIN });
    let by_row = [whole.clone(), rows.clone(), whole.clone()];
    let powers = Generic::compute(b, &[scores, top], empty, &by_row, |b, x| {
        let shifted = arith::binary(b, &arith::SubF, x[0], x[1]);
        arith::unary(b, &math::Exp, shifted)
    });
    let (sums, sizes) = (reduce(b, powers, &arith::AddF, 0.0), shaped::sizes(b, output));
    let weighted = product(b, [powers, inputs[2]], [summed, column], &sizes);
    Generic::compute(b, &[weighted, sums], output, &by_row, |b, x| {
        let is_empty = arith::cmpf(b, FloatPredicate::Oeq, x[1], zero);
        let sum = arith::select(b, is_empty, one, x[1]);
        let mean = arith::binary(b, &arith::DivF, x[0], sum);
        arith::convert(b, mean, element, false)
    })
}
