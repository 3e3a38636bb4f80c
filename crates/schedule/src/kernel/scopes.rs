//! Builds a kernel's loops, and its index arithmetic at the outermost place where it can be.
//!
//! Every formula is built once, as the sum of a part that is known further out and a part that is not. So
//! the code needs no pass to hoist or merge it, and an address in the innermost loop costs one addition.

use rustc_hash::FxHashMap;
use tilery_dialects::arith::{self, IntPredicate};
use tilery_dialects::{scf, vector};
use tilery_ir::formula::{Bounds, Operator, Term};
use tilery_ir::{Attr, Block, Builder, Ir, Loc, OpDef, Position, Region, Type, Value};

use crate::nest::{Index, LARGEST_EXTENT, Var};

pub struct Scopes<'ir> {
    ir: &'ir mut Ir,
    pub loc: Loc,
    pub lanes: i64,
    /// The blocks around the place where code is being added. The op that owns each is created when
    /// the block is complete, so the end of an outer block is just before it.
    open: Vec<Scope>,
    vars: FxHashMap<Var, Known>,
    constants: FxHashMap<Attr, Value>,
}

#[derive(Default)]
struct Built {
    indices: FxHashMap<Index, Value>,
    masks: FxHashMap<Index, Value>,
}

struct Scope {
    block: Block,
    built: Built,
}

struct Known {
    value: Value,
    depth: usize,
    bounds: Bounds,
}

impl<'ir> Scopes<'ir> {
    pub fn new(ir: &'ir mut Ir, entry: Block, loc: Loc, lanes: i64) -> Self {
        let (vars, constants) = Default::default();
        Scopes { ir, loc, lanes, open: vec![Scope { block: entry, built: Built::default() }], vars, constants }
    }

    /// Builds in the innermost open block.
    pub fn b(&mut self) -> Builder<'_> {
        self.at_depth(self.open.len() - 1)
    }

    pub fn at_depth(&mut self, depth: usize) -> Builder<'_> {
        Builder::new(self.ir, Position::End(self.open[depth].block), self.loc)
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.ir.type_of(value)
    }

    pub fn vector_type(&self, element: Type) -> Type {
        Type::vector(&[self.lanes], element)
    }

    pub fn constant(&mut self, attr: Attr) -> Value {
        self.constants.get(&attr).copied().unwrap_or_else(|| {
            let value = arith::constant(&mut self.at_depth(0), attr.clone());
            self.constants.insert(attr, value);
            value
        })
    }

    pub fn splat(&mut self, scalar: Attr) -> Value {
        let ty = self.vector_type(scalar.value_type().expect("a scalar has a type"));
        self.constant(Attr::splat(scalar, ty))
    }

    pub fn broadcast(&mut self, scalar: Value) -> Value {
        let ty = self.vector_type(self.type_of(scalar));
        self.b().value(vector::Broadcast::on(scalar).result(ty))
    }

    /// Whether a condition, or each lane of one, is true.
    pub fn all(&mut self, holds: Value) -> Value {
        if !self.type_of(holds).is_vector() {
            return holds;
        }
        self.b().value(vector::Reduction::on(holds, None).attr("kind", vector::Kind::And.attr()).result(Type::I1))
    }

    /// Makes `var` stand for `value` from here on.
    pub fn bind(&mut self, var: Var, value: Value, bounds: Bounds) {
        self.vars.insert(var, Known { value, depth: self.open.len() - 1, bounds });
    }

    pub fn value_of(&self, var: Var) -> Value {
        self.vars[&var].value
    }

    /// A new variable for a `value` that lies below `end`, and is not negative.
    pub fn counter(&mut self, value: Value, end: &Index) -> Index {
        let (var, max) = (Var::Counter(self.vars.len()), self.bounds(end).max.clamp(1, LARGEST_EXTENT) - 1);
        self.bind(var, value, Bounds { min: 0, max });
        Index::var(var)
    }

    pub fn bounds(&self, index: &Index) -> Bounds {
        index.bounds(&|var| self.vars[&var].bounds)
    }

    pub fn simplified(&self, index: &Index) -> Index {
        index.simplify_within(&|var| self.vars[&var].bounds)
    }

    fn depth(&self, index: &Index) -> usize {
        let mut depth = 0;
        index.for_each_var(&mut |var| depth = depth.max(self.vars[&var].depth));
        depth
    }

    pub fn index(&mut self, index: &Index) -> Value {
        self.build(&self.simplified(index))
    }

    /// The mask of the first `count` lanes, or `None` if that is all of them.
    pub fn mask(&mut self, count: &Index) -> Option<Value> {
        let count = self.simplified(count);
        if self.bounds(&count).min >= self.lanes {
            return None;
        }
        let depth = self.depth(&count);
        Some(self.open[depth].built.masks.get(&count).copied().unwrap_or_else(|| {
            let (value, ty) = (self.build(&count), self.vector_type(Type::I1));
            let mask = self.at_depth(depth).value(vector::CreateMask::on(&[value]).result(ty));
            self.open[depth].built.masks.insert(count, mask);
            mask
        }))
    }

    fn build(&mut self, index: &Index) -> Value {
        if let Some(constant) = index.as_constant() {
            return self.constant(Attr::index(constant));
        }
        let depth = self.depth(index);
        if let Some(&value) = self.open[depth].built.indices.get(index) {
            return value;
        }
        let alone = |term: &Term<Var>| Index::of_term(term.clone(), 1);
        let (term, factor) =
            index.terms().iter().max_by_key(|(term, _)| self.depth(&alone(term))).expect("it is not a constant");
        let last = Index::of_term(term.clone(), *factor);
        let value = match (index.constant_part(), term) {
            // The constant comes last, where an address can absorb it.
            (constant, _) if constant != 0 => {
                self.binary(depth, &arith::AddI, &(index.clone() - constant), &constant.into())
            }
            _ if index.terms().len() > 1 => self.binary(depth, &arith::AddI, &(index.clone() - &last), &last),
            _ if *factor > 1 && factor.count_ones() == 1 => {
                self.binary(depth, &arith::ShLI, &alone(term), &i64::from(factor.ilog2()).into())
            }
            _ if *factor != 1 => self.binary(depth, &arith::MulI, &alone(term), &(*factor).into()),
            (_, Term::Var(var)) => self.vars[var].value,
            (_, Term::Apply(operator, sides)) => self.operation(depth, *operator, &sides[0], &sides[1]),
        };
        self.open[depth].built.indices.insert(index.clone(), value);
        value
    }

    fn binary(&mut self, depth: usize, def: &'static OpDef, a: &Index, b: &Index) -> Value {
        let (a, b) = (self.build(a), self.build(b));
        arith::binary(&mut self.at_depth(depth), def, a, b)
    }

    fn operation(&mut self, depth: usize, operator: Operator, a: &Index, b: &Index) -> Value {
        let (bounds, divisor) = (self.bounds(a), b.as_constant().filter(|&divisor| divisor > 0));
        match (operator, divisor) {
            (Operator::Mul, _) => self.binary(depth, &arith::MulI, a, b),
            (Operator::Min, _) => self.binary(depth, &arith::MinSI, a, b),
            (Operator::Max, _) => self.binary(depth, &arith::MaxSI, a, b),
            (Operator::CeilDiv, _) => self.build(&(a.clone() + b - 1).floor_div(b)),
            (Operator::Mod, Some(divisor)) if divisor.count_ones() == 1 => {
                self.binary(depth, &arith::AndI, a, &(divisor - 1).into())
            }
            (Operator::Mod, _) => self.build(&(a.clone() - a.clone().floor_div(b) * b)),
            (_, Some(divisor)) if divisor.count_ones() == 1 => {
                self.binary(depth, &arith::ShRSI, a, &i64::from(divisor.ilog2()).into())
            }
            // With both numbers below 2^20, the rounding of the reciprocal never reaches the quotient.
            (_, Some(divisor @ ..0x10_0000)) if bounds.min >= 0 && bounds.max < 1 << 20 => {
                let (value, reciprocal) = (self.build(a), self.build(&((1 << 40) / divisor + 1).into()));
                let (product, shift) =
                    (arith::binary(&mut self.at_depth(depth), &arith::MulI, value, reciprocal), self.build(&40.into()));
                arith::binary(&mut self.at_depth(depth), &arith::ShRUI, product, shift)
            }
            // This may be built outside a loop that has no trips, and then the divisor may be zero.
            _ => self.binary(
                depth,
                if bounds.min >= 0 { &arith::DivSI } else { &arith::FloorDivSI },
                a,
                &b.clone().maximum(1),
            ),
        }
    }

    fn open(&mut self, arguments: &[Type]) -> (Region, Vec<Value>) {
        let (region, block) = self.ir.new_region_with_block(arguments);
        self.open.push(Scope { block, built: Built::default() });
        (region, self.ir.arguments(block).to_vec())
    }

    fn close(&mut self, yielded: &[Value]) {
        self.b().create(scf::Yield::on(yielded));
        self.open.pop();
    }
}

/// Structured control flow for anything that holds [`Scopes`], so that the bodies can use all of it.
pub trait ControlFlow<'ir>: Sized {
    fn scopes(&mut self) -> &mut Scopes<'ir>;

    /// Runs `body` for each number from `first`, which is not negative, up to `end`.
    fn for_each(
        &mut self,
        first: &Index,
        end: &Index,
        carried: Vec<Value>,
        body: impl FnOnce(&mut Self, Index, Vec<Value>) -> Vec<Value>,
    ) -> Vec<Value> {
        let s = self.scopes();
        let (first, end) = (s.simplified(first), s.simplified(end));
        let trips = s.bounds(&s.simplified(&(end.clone() - &first)));
        if trips.max <= 0 {
            return carried;
        }
        if trips == (Bounds { min: 1, max: 1 }) {
            return body(self, first, carried);
        }
        let [lower, upper, step] = [&first, &end, &1.into()].map(|bound| s.build(bound));
        let types = s.ir.types_of(&carried);
        let (region, arguments) = s.open(&[&[Type::INDEX], &types[..]].concat());
        let counter = s.counter(arguments[0], &end);
        let yielded = body(self, counter, arguments[1..].to_vec());
        let s = self.scopes();
        s.close(&yielded);
        let looped = s.b().create(scf::For::on(lower, upper, step, &carried).results(&types).region(region));
        s.ir.results(looped).to_vec()
    }

    /// Builds `arm(true)` for when `a < b`, and `arm(false)` for when not.
    fn if_less(&mut self, a: &Index, b: &Index, mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>) -> Vec<Value> {
        let s = self.scopes();
        let gap = s.bounds(&s.simplified(&(b.clone() - a)));
        if gap.min > 0 || gap.max <= 0 {
            return arm(self, gap.min > 0);
        }
        let (a, b) = (s.index(a), s.index(b));
        let is_less = arith::cmpi(&mut s.b(), IntPredicate::Slt, a, b);
        self.branch(is_less, arm)
    }

    fn branch(&mut self, condition: Value, mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>) -> Vec<Value> {
        let mut state = scf::If::on(condition);
        for holds in [true, false] {
            let region = self.scopes().open(&[]).0;
            let yielded = arm(self, holds);
            let s = self.scopes();
            s.close(&yielded);
            state = state.results(&s.ir.types_of(&yielded)).region(region);
        }
        let s = self.scopes();
        let branch = s.b().create(state);
        s.ir.results(branch).to_vec()
    }
}
