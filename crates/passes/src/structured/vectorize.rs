//! Replaces a structured op by vector ops that take all steps of its loops at once.

use std::iter::zip;

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::linalg::{self, IteratorType, Structured};
use tilery_dialects::vector::{self, Kind, Transfer};
use tilery_dialects::{affine, cf, indices, scalar, shaped, tensor};
use tilery_ir::affine::AffineVar;
use tilery_ir::{
    AffineExpr, AffineMap, Attr, Builder, Diagnostic, IndexExpr, Ir, Mapping, Op, OpState, Traits, Type, Value, ensure,
};

use super::expect_structured;
use super::layout::{factors, upper_bound};
use crate::scalar::{is_harmless, lower_affine};

/// `sizes` has the number of lanes for each loop, at least its range; lanes past the range are masked off. If
/// it is empty, the ranges must be static and are the sizes.
pub fn vectorize(ir: &mut Ir, op: Op, sizes: &[i64]) -> Result<(), Diagnostic> {
    let old = expect_structured(ir, op)?;
    let known = old.static_ranges(ir);
    let shape = if sizes.is_empty() { known.to_vec() } else { sizes.to_vec() };
    let fits = shape.len() == known.len() && zip(&shape, &known).all(|(size, range)| size >= range && *size > 0);
    ensure!(
        ir,
        op,
        fits,
        "needs a vector size for each of its {} loops that is at least the loop's range",
        known.len()
    );
    let places = old.maps.iter().map(|map| Place::of(map, &known)).collect::<Option<Vec<Place>>>();
    let places = places
        .ok_or_else(|| ir.error(op, "cannot be vectorized, as an index moves with several loops or skips elements"))?;
    check_body(ir, &old, &places, shape[..] != known[..])?;
    if !ir.find_all::<affine::Apply>(op).is_empty() {
        lower_affine(ir, op);
    }

    let b = &mut Builder::before(ir, op);
    let ranges = old.ranges(b);
    for (range, &size) in zip(&ranges, &shape) {
        if upper_bound(b, range).is_none_or(|bound| bound > size) {
            let [range, size] = [range, &size.into()].map(|bound| indices::build(b, bound));
            let fits = arith::cmpi(b, IntPredicate::Sle, range, size);
            b.create(
                cf::Assert::on(fits).attr("msg", Attr::string("a loop is longer than the vectors that it was given")),
            );
        }
    }
    let results =
        Vectorizer { old: &old, shape, ranges, places, vectors: Default::default(), uniform: Mapping::default() }
            .run(b);
    b.replace(op, &results);
    Ok(())
}

/// Where the elements of an operand lie: for each dimension, the first index and the loop that moves it.
struct Place(Vec<(i64, Option<usize>)>);

impl Place {
    fn of(map: &AffineMap, ranges: &[i64]) -> Option<Place> {
        let dimension = |expr: &AffineExpr| {
            let is_still = |d: usize| ranges[d] == 1 && expr.as_dim().is_none();
            let formula = expr.to_formula(&|var| {
                if matches!(var, AffineVar::Dim(d) if is_still(d)) { 0.into() } else { tilery_ir::Formula::var(var) }
            });
            let start = formula.constant_part();
            match (formula.terms().len(), (formula - start).as_var()) {
                (0, _) => Some((start, None)),
                (_, Some(AffineVar::Dim(d))) => Some((start, Some(d))),
                _ => None,
            }
        };
        let place = Place(map.results().iter().map(dimension).collect::<Option<_>>()?);
        AffineMap::projection(ranges.len(), place.loops()).as_projection().map(|_| place)
    }

    fn loops(&self) -> Vec<usize> {
        self.0.iter().filter_map(|dimension| dimension.1).collect()
    }
}

fn check_body(ir: &Ir, old: &Structured, places: &[Place], is_masked: bool) -> Result<(), Diagnostic> {
    let is_number = |ty: Type| ty.is_float() || ty.is_index() || ty.is_signless_int();
    let has_numbers = |values: &[Value]| values.iter().all(|&value| is_number(ir.type_of(value)));
    ensure!(ir, old.op, has_numbers(ir.arguments(old.body)), "can only be vectorized on signless numbers");
    for inner in ir.ops(old.body).filter(|&inner| !ir.is(inner, &linalg::Yield)) {
        let is_known = [&linalg::Index, &tensor::Extract, &affine::Apply].contains(&ir.def(inner));
        let is_lanewise =
            ir.def(inner).traits.intersects(Traits::ELEMENTWISE | Traits::CONSTANT) && has_numbers(ir.operands(inner));
        let is_safe = !is_masked || is_harmless(ir, inner) || ir.is(inner, &tensor::Extract);
        ensure!(
            ir,
            inner,
            (is_known || is_lanewise) && has_numbers(ir.results(inner)) && is_safe,
            "keeps the op around it from being vectorized"
        );
    }
    for (output, place) in places[old.inputs.len()..].iter().enumerate() {
        let is_combined = place.loops().len() == old.loop_count() || reduction_kind(ir, old, output).is_some();
        ensure!(ir, old.op, is_combined, "cannot be vectorized, as it does not reduce by one known op");
    }
    Ok(())
}

fn reduction_kind(ir: &Ir, op: &Structured, output: usize) -> Option<Kind> {
    Kind::of_op_name(ir.name(op.combiner(ir, output)?))
}

struct Vectorizer<'a> {
    old: &'a Structured,
    shape: Vec<i64>,
    ranges: Vec<IndexExpr>,
    places: Vec<Place>,
    /// For values of the body, their vectors over all loops.
    vectors: FxHashMap<Value, Value>,
    /// The copies of the body's values that are the same in every step.
    uniform: Mapping,
}

impl Vectorizer<'_> {
    fn run(mut self, b: &mut Builder<'_>) -> Vec<Value> {
        let (old, all): (_, Vec<usize>) = (self.old, (0..self.shape.len()).collect());
        if let Some(results) = self.as_contraction(b) {
            return results;
        }
        let is_reduced = |output: usize| self.places[old.inputs.len() + output].loops().len() < all.len();
        let combiners: Vec<Option<Op>> =
            (0..old.outputs.len()).map(|output| old.combiner(b, output).filter(|_| is_reduced(output))).collect();
        for (operand, argument) in b.arguments(old.body).to_vec().into_iter().enumerate() {
            if operand.checked_sub(old.inputs.len()).is_none_or(|output| combiners[output].is_none())
                && !b.is_unused(argument)
            {
                let read = self.read(b, operand, &all);
                self.vectors.insert(argument, read);
            }
        }
        let end = b.terminator(old.body);
        for inner in
            b.ops(old.body).filter(|&inner| inner != end && !combiners.contains(&Some(inner))).collect::<Vec<_>>()
        {
            self.translate(b, inner);
        }
        let mut results = Vec::new();
        for (output, combiner) in combiners.into_iter().enumerate() {
            let operand = old.inputs.len() + output;
            let kept: Vec<usize> = all.iter().copied().filter(|d| self.places[operand].loops().contains(d)).collect();
            let value = match combiner {
                Some(combiner) => self.reduce(b, operand, combiner, &kept),
                None => {
                    let yielded = old.yielded(b)[output];
                    self.vector_of(b, yielded)
                }
            };
            results.extend(self.write(b, operand, &kept, value));
        }
        results
    }

    fn sizes_of(&self, loops: &[usize]) -> Vec<i64> {
        loops.iter().map(|&d| self.shape[d]).collect()
    }

    /// The mask of the steps that these loops take, unless that is all lanes.
    fn mask(&self, b: &mut Builder<'_>, loops: &[usize]) -> Option<Value> {
        let counts: Vec<IndexExpr> = loops.iter().map(|&d| self.ranges[d].clone()).collect();
        loops
            .iter()
            .any(|&d| !self.ranges[d].is(self.shape[d]))
            .then(|| vector::create_mask(b, &counts, &self.sizes_of(loops)))
    }

    fn transfer(&self, b: &mut Builder<'_>, operand: usize, loops: &[usize]) -> Transfer {
        let (base, place) = (b.operands(self.old.op)[operand], &self.places[operand]);
        Transfer {
            base,
            indices: place.0.iter().map(|dimension| arith::index_constant(b, dimension.0)).collect(),
            vector: Type::vector(&self.sizes_of(loops), b.type_of(base).element()),
            along: loops.iter().map(|&d| place.0.iter().position(|dimension| dimension.1 == Some(d))).collect(),
            in_bounds: vec![true; loops.len()],
            mask: self.mask(b, &place.loops()),
        }
    }

    /// An operand as a vector over these loops. Lanes that are masked off are zero.
    fn read(&self, b: &mut Builder<'_>, operand: usize, loops: &[usize]) -> Value {
        let transfer = self.transfer(b, operand, loops);
        if !b.type_of(transfer.base).is_shaped() {
            return vector::broadcast(b, transfer.base, transfer.vector);
        }
        let zero = arith::zero(b, transfer.vector.element());
        transfer.build_read(b, zero)
    }

    /// An output as what a reduction starts from: a scalar, if no loop is kept.
    fn read_start(&self, b: &mut Builder<'_>, operand: usize, kept: &[usize]) -> Value {
        let start = self.read(b, operand, kept);
        if kept.is_empty() { vector::extract(b, start, &[]) } else { start }
    }

    fn write(&self, b: &mut Builder<'_>, operand: usize, loops: &[usize], value: Value) -> Option<Value> {
        let transfer = self.transfer(b, operand, loops);
        let value = vector::broadcast(b, value, transfer.vector);
        transfer.build_write(b, value)
    }

    fn vector_of(&self, b: &mut Builder<'_>, value: Value) -> Value {
        let ty = Type::vector(&self.shape, b.type_of(value));
        self.vectors.get(&value).copied().unwrap_or_else(|| vector::broadcast(b, self.uniform.apply(value), ty))
    }

    fn translate(&mut self, b: &mut Builder<'_>, op: Op) {
        let vectors = if let Some(index) = b.get::<linalg::Index>(op) {
            let (d, rank) = (index.position(b), self.shape.len());
            let steps = b.value(vector::Step::on().result(Type::vector(&[self.shape[d]], Type::INDEX)));
            let column = vector::shape_cast(b, steps, &[&[self.shape[d]], &vec![1; rank - d - 1][..]].concat());
            vec![vector::broadcast(b, column, Type::vector(&self.shape, Type::INDEX))]
        } else if !b.operands(op).iter().any(|operand| self.vectors.contains_key(operand)) {
            b.clone_op(op, &mut self.uniform);
            return;
        } else if let Some(extract) = b.get::<tensor::Extract>(op) {
            vec![self.gather(b, extract)]
        } else {
            let mut state = OpState::like(b, op);
            state.operands.iter_mut().for_each(|operand| *operand = self.vector_of(b, *operand));
            state.results.iter_mut().for_each(|ty| *ty = Type::vector(&self.shape, *ty));
            let new = b.create(state);
            b.results(new).to_vec()
        };
        self.vectors.extend(zip(b.results(op).iter().copied(), vectors));
    }

    /// Gathers from the flattened tensor, as only then are offsets the same in every layout.
    fn gather(&self, b: &mut Builder<'_>, extract: tensor::Extract) -> Value {
        let (source, ty) = (extract.tensor(b), Type::vector(&self.shape, b.type_of(extract.result(b))));
        let (mut offsets, rank) = (arith::zero(b, ty.with_element(Type::INDEX)), b.type_of(source).rank());
        for (size, index) in zip(shaped::sizes(b, source), extract.indices(b).to_vec()) {
            let size = indices::build(b, &size);
            let [size, index] = [size, index].map(|value| self.vector_of(b, value));
            let scaled = arith::binary(b, &arith::MulI, offsets, size);
            offsets = arith::binary(b, &arith::AddI, scaled, index);
        }
        let mask = self.mask(b, &(0..self.shape.len()).collect::<Vec<_>>());
        let mask = mask.unwrap_or_else(|| arith::int_constant(b, 1, ty.with_element(Type::I1)));
        let row = [self.shape.iter().product()];
        let [offsets, mask, zeros] =
            [offsets, mask, arith::zero(b, ty)].map(|value| vector::shape_cast(b, value, &row));
        let (flat, start) =
            (shaped::collapse(b, source, std::slice::from_ref(&(0..rank))), arith::index_constant(b, 0));
        let gathered = b.value(vector::Gather::on(flat, &[start], offsets, mask, zeros));
        vector::shape_cast(b, gathered, &self.shape)
    }

    fn reduce(&self, b: &mut Builder<'_>, operand: usize, combiner: Op, kept: &[usize]) -> Value {
        let (old, all): (Value, Vec<usize>) = (b.arguments(self.old.body)[operand], (0..self.shape.len()).collect());
        let term = b.operands(combiner)[usize::from(b.operands(combiner)[0] == old)];
        let (mut terms, kind) =
            (self.vector_of(b, term), Kind::of_op_name(b.name(combiner)).expect("the body was checked"));
        if let Some(mask) = self.mask(b, &all) {
            let ty = b.type_of(terms);
            let neutral =
                scalar::neutral(b.def(combiner), ty.element()).expect("each kind of reduction has a neutral element");
            let neutral = arith::constant(b, Attr::splat(neutral, ty));
            terms = arith::select(b, mask, terms, neutral);
        }
        let reduced: Vec<i64> = all.iter().filter(|d| !kept.contains(d)).map(|&d| d as i64).collect();
        let state = vector::MultiReduction::on(terms, self.read_start(b, operand, kept));
        b.value(state.attr("kind", kind.attr()).attr("reduction_dims", Attr::i64_array(&reduced)))
    }

    /// A sum of products needs no vector over all loops, and no mask, as the lanes past the ranges are zero.
    fn as_contraction(&self, b: &mut Builder<'_>) -> Option<Vec<Value>> {
        let ([lhs, rhs], output, count) = (factors(b, self.old)?, self.old.inputs.len(), self.shape.len());
        let loops = [lhs, rhs, output].map(|operand| self.places[operand].loops());
        let is_regular = |d: usize| match [0, 1, 2].map(|side| loops[side].contains(&d)) {
            [true, true, false] => self.old.iterators[d] == IteratorType::Reduction,
            [lhs, rhs, true] => lhs || rhs,
            _ => false,
        };
        let elements = [lhs, rhs].map(|input| b.type_of(self.old.inputs[input]).element());
        if !(0..count).all(is_regular) || loops[2].len() == count || elements[0] != elements[1] {
            return None;
        }
        let operands =
            [self.read(b, lhs, &loops[0]), self.read(b, rhs, &loops[1]), self.read_start(b, output, &loops[2])];
        let maps = loops.each_ref().map(|loops| AffineMap::projection(count, loops.iter().copied()));
        let sum = vector::Contract::build(b, operands, &maps, Kind::Add);
        Some(self.write(b, output, &loops[2], sum).into_iter().collect())
    }
}
