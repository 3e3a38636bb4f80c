//! Lowers complex numbers to pairs of reals: first their arithmetic, and then the values themselves.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::func::Func;
use tilery_dialects::scalar::{ComplexFunction, Function, Reals, expand_complex};
use tilery_dialects::{complex, memref, ub};
use tilery_ir::types::static_mul;
use tilery_ir::{Attr, Block, Builder, Diagnostic, Elements, Ir, Op, OpDef, OpState, Position, Type, Value, ensure};

use super::expand::expand_all;

/// Leaves only `complex.create`, `re`, `im` and `constant` of the dialect.
pub fn expand_complex_ops(ir: &mut Ir, root: Op) {
    expand_all(ir, root, |b, op| {
        let function = match *b.def(op).interface()? {
            Function::Complex(ComplexFunction::Create | ComplexFunction::Re | ComplexFunction::Im) => return None,
            Function::Complex(function) => function,
            _ => return b.get(op).map(|op| vec![bitcast(b, op)]),
        };
        let (first, last, ty) = (b.operands(op)[0], *b.operands(op).last()?, b.type_of(b.result(op)));
        let (part, z) = (b.type_of(first).complex_part()?, parts(b, first));
        let w = match function {
            ComplexFunction::Powi => [arith::convert(b, last, part, false), arith::zero(b, part)],
            _ if last == first => z,
            _ => parts(b, last),
        };
        let result = expand_complex(&mut Built(b, part), function, z, w);
        Some(vec![if ty.complex_part().is_some() { create(b, result) } else { result[0] }])
    });
}

/// IR values of one float type.
struct Built<'b, 'ir>(&'b mut Builder<'ir>, Type);

impl Reals for Built<'_, '_> {
    type Value = Value;

    fn constant(&mut self, value: f64) -> Value {
        arith::float_constant(self.0, value, self.1)
    }

    fn apply(&mut self, def: &'static OpDef, operands: &[Value]) -> Value {
        self.0.folded(OpState::new(def).group(operands))
    }

    fn compare(&mut self, predicate: FloatPredicate, x: Value, y: Value) -> Value {
        arith::cmpf(self.0, predicate, x, y)
    }
}

fn parts(b: &mut Builder<'_>, value: Value) -> [Value; 2] {
    [arith::unary(b, &complex::Re, value), arith::unary(b, &complex::Im, value)]
}

fn create(b: &mut Builder<'_>, [real, imaginary]: [Value; 2]) -> Value {
    let ty = Type::complex(b.type_of(real));
    b.value(complex::Create::on(real, imaginary).result(ty))
}

fn bitcast(b: &mut Builder<'_>, op: complex::Bitcast) -> Value {
    let (input, from, to) = (op.operand(b), b.type_of(op.operand(b)), b.type_of(op.result(b)));
    let Some(part) = from.complex_part().xor(to.complex_part()) else { return input };
    let width = part.bits().expect("a part is a number");
    let (half, whole) = (Type::int(width), Type::int(2 * width));
    let shift = arith::int_constant(b, width.into(), whole);
    if to.complex_part().is_some() {
        let bits = arith::cast(b, &arith::Bitcast, input, whole);
        let halves = [bits, arith::binary(b, &arith::ShRUI, bits, shift)].map(|bits| {
            let bits = arith::cast(b, &arith::TruncI, bits, half);
            arith::cast(b, &arith::Bitcast, bits, part)
        });
        return create(b, halves);
    }
    let [low, high] = parts(b, input).map(|value| {
        let bits = arith::cast(b, &arith::Bitcast, value, half);
        arith::cast(b, &arith::ExtUI, bits, whole)
    });
    let high = arith::binary(b, &arith::ShLI, high, shift);
    let bits = arith::binary(b, &arith::OrI, low, high);
    arith::cast(b, &arith::Bitcast, bits, to)
}

/// Turns each complex value into two reals, in signatures too, and each flat buffer of complex numbers
/// into one of twice as many reals. It runs last, on what is otherwise the low form.
pub fn split_complex(ir: &mut Ir, root: Op) -> Result<(), Diagnostic> {
    let ops = ir.descendants(root);
    if !ops.iter().any(|&op| types_in(ir, op).any(|ty| ty.element().complex_part().is_some())) {
        return Ok(());
    }
    for &op in &ops {
        let is_split = |ty: Type| !ty.is_shaped() || (ty.has_identity_layout() && ty.rank() == 1);
        for ty in types_in(ir, op).filter(|ty| ty.element().complex_part().is_some()) {
            ensure!(ir, op, is_split(ty), "cannot be compiled with {ty}, which is not a flat buffer");
        }
    }
    for op in ops {
        let blocks: Vec<Block> = ir.regions(op).iter().flat_map(|&region| ir.blocks(region)).copied().collect();
        let b = &mut Builder::before(ir, op);
        blocks.into_iter().for_each(|block| split_arguments(b, block));
        split_op(b, op)?;
    }
    for value in ir.descendants(root).into_iter().flat_map(|op| ir.values_defined_by(op)).collect::<Vec<_>>() {
        ir.set_type(value, real_buffer(ir.type_of(value)));
    }
    expand_all(ir, root, |b, op| {
        (b.is(op, &complex::Re) || b.is(op, &complex::Im)).then(|| b.fold(op))?.map(|parts| parts.to_vec())
    });
    super::erase_dead_ops(ir, root);
    Ok(())
}

fn types_in(ir: &Ir, op: Op) -> impl Iterator<Item = Type> {
    ir.values_defined_by(op)
        .map(|value| ir.type_of(value))
        .chain(ir.get::<memref::Global>(op).map(|op| op.r#type(ir).ty()))
}

fn real_buffer(ty: Type) -> Type {
    match (ty.element().complex_part(), ty.shape()) {
        (Some(part), &[length]) => ty.with_element(part).with_shape(&[static_mul(length, 2)]),
        _ => ty,
    }
}

fn split_types(types: &[Type]) -> Vec<Type> {
    types.iter().flat_map(|ty| ty.complex_part().map_or(vec![*ty], |part| vec![part; 2])).collect()
}

fn split_arguments(b: &mut Builder<'_>, block: Block) {
    for (index, argument) in b.arguments(block).to_vec().into_iter().enumerate().rev() {
        if let Some(part) = b.type_of(argument).complex_part() {
            let (pair, start) =
                ([1, 2].map(|after| b.insert_argument(block, index + after, part)), Position::start(b, block));
            let whole = create(&mut b.at(start), pair);
            b.replace_uses(argument, whole);
            b.remove_argument(block, index);
        }
    }
}

fn doubled(b: &mut Builder<'_>, index: Value) -> Value {
    arith::binary(b, &arith::AddI, index, index)
}

/// The indices of the two parts of the element at `index`.
fn part_indices(b: &mut Builder<'_>, index: Value) -> [Value; 2] {
    let (real, one) = (doubled(b, index), arith::index_constant(b, 1));
    [real, arith::binary(b, &arith::AddI, real, one)]
}

/// Makes `op` work on parts, with `complex.re`, `im` and `create` as joints to the ops around it.
fn split_op(b: &mut Builder<'_>, op: Op) -> Result<(), Diagnostic> {
    let is_complex = |ir: &Ir, value: &Value| ir.type_of(*value).complex_part().is_some();
    let result = b.results(op).first().map(|&result| b.type_of(result));
    if let Some(func) = b.get::<Func>(op) {
        let [inputs, results] = [func.inputs(b), func.result_types(b)]
            .map(|types| split_types(types).into_iter().map(real_buffer).collect::<Vec<_>>());
        func.set_signature(b, &inputs, &results);
        ["arg_attrs", "res_attrs"].into_iter().for_each(|name| drop(b.remove_attr(func, name)));
    } else if let Some(global) = b.get::<memref::Global>(op) {
        split_global(b, global)?;
    } else if result.is_some_and(|ty| ty != real_buffer(ty))
        && b.def(op).operands.iter().any(|group| group.name == "sizes")
    {
        let sizes: Vec<Value> =
            b.operands_named(op, "sizes").to_vec().into_iter().map(|size| doubled(b, size)).collect();
        b.set_operands_named(op, "sizes", &sizes);
    } else if let Some(store) = b.get::<memref::Store>(op).filter(|store| is_complex(b, &store.value(b))) {
        let (value, buffer, index) = (store.value(b), store.memref(b), store.indices(b)[0]);
        for (part, index) in parts(b, value).into_iter().zip(part_indices(b, index)) {
            b.create(memref::Store::on(part, buffer, &[index]));
        }
        b.erase(store);
    } else if let Some(pair) = result.and_then(|ty| split_producer(b, op, ty.complex_part()?)) {
        let whole = create(b, pair);
        b.replace(op, &[whole]);
    } else if b.def(op).dialect() != "complex"
        && b.operands(op).iter().chain(b.results(op)).any(|value| is_complex(b, value))
    {
        split_carrier(b, op);
    }
    Ok(())
}

fn split_global(ir: &mut Ir, global: memref::Global) -> Result<(), Diagnostic> {
    let ty = real_buffer(global.r#type(ir).ty());
    if ty != global.r#type(ir).ty() {
        if let Some(Attr::Elements(elements)) = global.initial_value(ir) {
            let reals = Elements::from_bytes(Type::tensor(ty.shape(), ty.element()), elements.to_bytes()?.into_owned());
            ir.set_attr(global, "initial_value", Attr::Elements(reals));
        }
        ir.set_attr(global, "type", Attr::Type(ty));
    }
    Ok(())
}

fn split_producer(b: &mut Builder<'_>, op: Op, part: Type) -> Option<[Value; 2]> {
    if let Some(load) = b.get::<memref::Load>(op) {
        let (buffer, index) = (load.memref(b), load.indices(b)[0]);
        Some(part_indices(b, index).map(|index| b.value(memref::Load::on(buffer, &[index]).result(part))))
    } else if let Some(select) = b.get::<arith::Select>(op) {
        let (condition, choices) = (select.condition(b), [select.true_value(b), select.false_value(b)]);
        let [then, otherwise] = choices.map(|value| parts(b, value));
        Some([0, 1].map(|index| arith::select(b, condition, then[index], otherwise[index])))
    } else if let Some(constant) = b.get::<complex::Constant>(op) {
        let values = constant.value(b).clone();
        Some([0, 1].map(|index| arith::constant(b, values.items()[index].clone())))
    } else {
        b.is(op, &ub::Poison).then(|| [ub::poison(b, part); 2])
    }
}

/// Rebuilds an op that only passes values on, such as a call, a loop or a branch.
fn split_carrier(b: &mut Builder<'_>, op: Op) {
    let (def, types) = (b.def(op), b.types_of(b.results(op)));
    let mut state = OpState { attrs: b.attrs(op).clone(), successors: b.successors(op).into(), ..OpState::new(def) };
    for group in 0..def.operands.len() {
        let values = b.operand_group(op, group).to_vec();
        let split =
            |value| if b.type_of(value).complex_part().is_some() { parts(b, value).to_vec() } else { vec![value] };
        state = state.group(&values.into_iter().flat_map(split).collect::<Vec<_>>());
    }
    for region in b.regions(op).to_vec() {
        state = state.region(b.take_region(region));
    }
    let new = b.create(state.results(&split_types(&types)));
    let mut results = b.results(new).to_vec().into_iter();
    let mut next = || results.next().expect("each part has a result");
    let joined: Vec<Value> =
        types.iter().map(|ty| if ty.complex_part().is_some() { create(b, [next(), next()]) } else { next() }).collect();
    b.replace(op, &joined);
}
