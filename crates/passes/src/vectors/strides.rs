//! Finds the gathers and scatters whose offsets are a base plus each lane's number times a stride.
//!
//! Such a *progression* starts from splats, steps and constants, and stays one through sums, and through products and
//! shifts by splats, also round a loop. Its two scalars are computed in its place. The access then takes the base in its
//! index, and `step * splat(stride)` as its offsets, which back ends recognize.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{scf, vector};
use tilery_ir::{Builder, Ir, Op, OpState, Position, Type, Value};

pub fn scalarize_strides(ir: &mut Ir, root: Op) {
    let mut accesses = Vec::new();
    ir.walk(root, &mut |op| accesses.extend((ir.is(op, &vector::Gather) || ir.is(op, &vector::Scatter)).then_some(op)));
    if accesses.is_empty() {
        return;
    }
    let mut scalars = Scalars { shapes: find_shapes(ir, root), built: FxHashMap::default(), carried: Vec::new() };
    for access in accesses {
        scalars.rewrite(ir, access);
    }
    for carried in std::mem::take(&mut scalars.carried) {
        scalars.stop_carrying(ir, carried);
    }
    if !scalars.built.is_empty() {
        crate::scalar::erase_dead_ops(ir, root);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shape {
    Splat,
    Progression,
}

/// Carried vectors are taken to be progressions until a round shows otherwise.
fn find_shapes(ir: &Ir, root: Op) -> FxHashMap<Value, Shape> {
    const MOST_ROUNDS: usize = 8;
    let (loops, mut refuted) = (ir.find_all::<scf::For>(root), FxHashSet::default());
    for _ in 0..MOST_ROUNDS {
        let carried = loops.iter().flat_map(|looped| looped.iter_args(ir));
        let assumed = carried.filter(|&&value| is_candidate(ir.type_of(value)) && !refuted.contains(&value));
        let mut shapes: FxHashMap<Value, Shape> = assumed.map(|&value| (value, Shape::Progression)).collect();
        ir.walk(root, &mut |op| {
            if let Some(shape) = shape_of(ir, op, &shapes) {
                shapes.insert(ir.result(op), shape);
            }
        });
        let before = refuted.len();
        for looped in &loops {
            for ((&argument, init), next) in
                looped.iter_args(ir).iter().zip(looped.init_args(ir)).zip(looped.yielded(ir))
            {
                if shapes.contains_key(&argument) && !(shapes.contains_key(init) && shapes.contains_key(next)) {
                    refuted.insert(argument);
                }
            }
        }
        if refuted.len() == before {
            return shapes;
        }
    }
    FxHashMap::default()
}

fn is_candidate(ty: Type) -> bool {
    let is_integer =
        ty.element().is_index() || (ty.element().is_signless_int() && matches!(ty.element().bits(), Some(8..=64)));
    ty.is_vector() && ty.rank() == 1 && !ty.is_scalable() && is_integer
}

fn shape_of(ir: &Ir, op: Op, shapes: &FxHashMap<Value, Shape>) -> Option<Shape> {
    let &[result] = ir.results(op) else { return None };
    is_candidate(ir.type_of(result)).then_some(())?;
    let operands = || Some((*shapes.get(ir.operands(op).first()?)?, *shapes.get(ir.operands(op).get(1)?)?));
    match ir.name(op) {
        "vector.step" => Some(Shape::Progression),
        "vector.broadcast" => (!ir.type_of(ir.operands(op)[0]).is_vector()).then_some(Shape::Splat),
        "arith.constant" => vector::constant_progression(ir, result)
            .map(|(_, step)| if step == 0 { Shape::Splat } else { Shape::Progression }),
        "arith.addi" | "arith.subi" => operands().map(|(a, b)| a.max(b)),
        "arith.muli" => operands().filter(|&(a, b)| a.min(b) == Shape::Splat).map(|(a, b)| a.max(b)),
        "arith.shli" => operands().filter(|pair| pair.1 == Shape::Splat).map(|pair| pair.0),
        _ => None,
    }
}

/// Lane `i` is `base + i * stride`, wrapping around. A splat has no stride.
#[derive(Clone, Copy)]
struct Progression {
    base: Value,
    stride: Option<Value>,
}

impl Progression {
    fn stride_or_zero(self, b: &mut Builder<'_>) -> Value {
        let ty = b.type_of(self.base);
        self.stride.unwrap_or_else(|| arith::zero(b, ty))
    }
}

struct Scalars {
    shapes: FxHashMap<Value, Shape>,
    built: FxHashMap<Value, Progression>,
    /// The vectors that a loop now also carries as two scalars.
    carried: Vec<(scf::For, Value)>,
}

impl Scalars {
    fn rewrite(&mut self, ir: &mut Ir, access: Op) {
        let mut offsets = ir.operands_named(access, "offsets")[0];
        let widens = |op: Op| {
            ir.is(op, &arith::ExtSI) || (ir.is(op, &arith::IndexCast) && ir.type_of(offsets).element().is_index())
        };
        offsets = ir.defining_op(offsets).filter(|&op| widens(op)).map_or(offsets, |op| ir.operands(op)[0]);
        let (ty, buffer) = (ir.type_of(offsets), ir.type_of(ir.operands(access)[0]));
        if self.shapes.get(&offsets) != Some(&Shape::Progression) || !buffer.is_memref() || buffer.rank() != 1 {
            return;
        }
        let progression = self.progression(ir, offsets);
        let b = &mut Builder::before(ir, access);
        let stride = progression.stride_or_zero(b);
        let [base, stride] = [progression.base, stride].map(|value| arith::convert(b, value, Type::INDEX, false));
        let strided = |b: &mut Builder<'_>| {
            let index = b.operands_named(access, "indices")[0];
            let (index, offsets) =
                (arith::binary(b, &arith::AddI, index, base), steps(b, stride, ty.with_element(Type::INDEX)));
            let new = copy(b, access);
            b.set_operands_named(new, "indices", &[index]);
            b.set_operands_named(new, "offsets", &[offsets]);
            b.results(new).to_vec()
        };
        let results = match ty.element().bits().filter(|&bits| bits < 64) {
            None => strided(b),
            // Narrow offsets wrap around where addresses do not. If the last lane does not, none does.
            Some(_) => {
                let lanes = arith::index_constant(b, ty.shape()[0] - 1);
                let reach = arith::binary(b, &arith::MulI, stride, lanes);
                let last = arith::binary(b, &arith::AddI, base, reach);
                let narrow = arith::convert(b, last, ty.element(), false);
                let wrapped = arith::convert(b, narrow, Type::INDEX, false);
                let (fits, types) = (arith::cmpi(b, IntPredicate::Eq, wrapped, last), b.types_of(b.results(access)));
                let plain = |b: &mut Builder<'_>| {
                    let new = copy(b, access);
                    b.results(new).to_vec()
                };
                let branch = scf::If::build(b, fits, &types, strided, plain);
                b.results(branch).to_vec()
            }
        };
        b.replace(access, &results);
    }

    /// Builds the scalars where the vector is defined.
    fn progression(&mut self, ir: &mut Ir, vector: Value) -> Progression {
        if let Some(&known) = self.built.get(&vector) {
            return known;
        }
        let Some(op) = ir.defining_op(vector) else { return self.carry(ir, vector) };
        let sources = ir.operands(op).to_vec();
        let parts: Vec<Progression> = if sources.len() == 2 {
            sources.iter().map(|&source| self.progression(ir, source)).collect()
        } else {
            Vec::new()
        };
        let (element, b) = (ir.type_of(vector).element(), &mut Builder::before(ir, op));
        let (def, name) = (b.def(op), b.name(op));
        let (base, stride) = match (name, &parts[..]) {
            ("vector.broadcast", _) => (sources[0], None),
            ("arith.addi" | "arith.subi", &[x, y]) => {
                let combine = |second| {
                    let first = x.stride_or_zero(b);
                    arith::binary(b, def, first, second)
                };
                let stride = y.stride.map(combine).or(x.stride);
                (arith::binary(b, def, x.base, y.base), stride)
            }
            (_, &[x, y]) => {
                let factors = x.stride.zip(Some(y.base)).or(y.stride.zip(Some(x.base)));
                (arith::binary(b, def, x.base, y.base), factors.map(|(stride, by)| arith::binary(b, def, stride, by)))
            }
            _ => {
                let (first, step) = vector::constant_progression(b, vector).unwrap_or((0, 1));
                (arith::int_constant(b, first, element), (step != 0).then(|| arith::int_constant(b, step, element)))
            }
        };
        *self.built.entry(vector).or_insert(Progression { base, stride })
    }

    /// Has the loop carry the two scalars of its argument `vector` as well.
    fn carry(&mut self, ir: &mut Ir, vector: Value) -> Progression {
        let looped = ir.defining_block(vector).and_then(|body| ir.get::<scf::For>(ir.block_parent_op(body)?));
        let looped = looped.expect("only loops' arguments have shapes");
        let (body, element, place) = (looped.body(ir), ir.type_of(vector).element(), place_of(ir, looped, vector));
        let start = self.progression(ir, looped.init_args(ir)[place]);
        let starts = [start.base, start.stride_or_zero(&mut Builder::before(ir, looped))];
        let (terminator, first) = (ir.terminator(body), looped.iter_args(ir).len());
        let [base, stride] = [(); 2].map(|()| {
            ir.add_result(looped.op, element);
            ir.add_argument(body, element)
        });
        ir.set_operands_named(looped, "init_args", &[looped.init_args(ir), &starts].concat());
        ir.set_operands_named(terminator, "values", &[looped.yielded(ir), &[base, stride]].concat());
        self.built.insert(vector, Progression { base, stride: Some(stride) });
        self.carried.push((looped, vector));
        let next = self.progression(ir, looped.yielded(ir)[place]);
        let next_stride = next.stride_or_zero(&mut Builder::before(ir, terminator));
        ir.set_operand(terminator, first, next.base);
        ir.set_operand(terminator, first + 1, next_stride);
        self.built[&vector]
    }

    /// Whatever still uses the vector gets it from the scalars.
    fn stop_carrying(&self, ir: &mut Ir, (looped, vector): (scf::For, Value)) {
        let (base, ty, loc) = (self.built[&vector].base, ir.type_of(vector), ir.loc(looped));
        let (place, first) = (place_of(ir, looped, vector), place_of(ir, looped, base));
        let sides = [
            (
                looped.iter_args(ir).to_vec(),
                Position::Before(ir.first_op(looped.body(ir)).expect("a body has a terminator")),
            ),
            (ir.results(looped).to_vec(), Position::after(ir, looped.op)),
        ];
        for (values, position) in sides {
            let b = &mut Builder::new(ir, position, loc);
            let (splat, steps) = (vector::broadcast(b, values[first], ty), steps(b, values[first + 1], ty));
            let rebuilt = arith::binary(b, &arith::AddI, splat, steps);
            b.replace_uses(values[place], rebuilt);
        }
        let (stride, start) = (looped.iter_args(ir)[first + 1], looped.init_args(ir)[first + 1]);
        if looped.yielded(ir)[first + 1] == stride {
            ir.replace_uses(stride, start);
            ir.replace_uses(ir.results(looped)[first + 1], start);
            remove_carried(ir, looped, first + 1);
        }
        remove_carried(ir, looped, place);
    }
}

fn copy(b: &mut Builder<'_>, op: Op) -> Op {
    let state = OpState::like(b, op);
    b.create(state)
}

/// Each lane's number times `stride`.
fn steps(b: &mut Builder<'_>, stride: Value, ty: Type) -> Value {
    let numbers = b.value(vector::Step::on().result(ty.with_element(Type::INDEX)));
    let (numbers, splat) = (arith::convert(b, numbers, ty.element(), false), vector::broadcast(b, stride, ty));
    arith::binary(b, &arith::MulI, numbers, splat)
}

fn place_of(ir: &Ir, looped: scf::For, argument: Value) -> usize {
    looped.iter_args(ir).iter().position(|&own| own == argument).expect("the loop carries it")
}

fn remove_carried(ir: &mut Ir, looped: scf::For, place: usize) {
    let without = |values: &[Value]| [&values[..place], &values[place + 1..]].concat();
    ir.set_operands_named(looped, "init_args", &without(looped.init_args(ir)));
    ir.set_operands_named(ir.terminator(looped.body(ir)), "values", &without(looped.yielded(ir)));
    ir.remove_argument(looped.body(ir), place + 1);
    ir.remove_result(looped.op, place);
}
