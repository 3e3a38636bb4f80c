//! Changing a nest's loops without changing what it computes: splitting, merging and reordering.

use tilery_ir::formula::{Operator, Term};

use super::{Access, Index, Loop, Nest, Var, at, position};

impl Nest {
    /// Runs over `loops` instead; `positions` gives each old loop's position in terms of the new ones.
    pub fn with_loops(&self, loops: Vec<Loop>, positions: &[Index]) -> Nest {
        let shell = Nest { loops, nodes: Vec::new(), accumulators: Vec::new(), store: self.store.clone(), ..*self };
        let mut nest = self.map_indices(|index| at(index, positions).simplify_within(&|var| shell.bounds(var)));
        nest.panel = self.panel.and_then(|(d, width)| {
            let Some(Var::Loop(new)) = positions[d].as_var() else { return None };
            Some((new, width))
        });
        nest.loops = shell.loops;
        nest
    }

    /// Keeps the loops in `order`, which may leave out those with one trip.
    pub fn reordered(&self, order: &[usize]) -> Nest {
        let place = |d| order.iter().position(|&kept| kept == d).map_or(Index::constant(0), position);
        let positions: Vec<Index> = (0..self.loops.len()).map(place).collect();
        self.with_loops(order.iter().map(|&d| self.loops[d].clone()).collect(), &positions)
    }

    pub fn without_unit_loops(&self) -> Nest {
        self.reordered(&(0..self.loops.len()).filter(|&d| self.static_extent(d) != Some(1)).collect::<Vec<_>>())
    }

    /// Splits loops until no load divides a position, as far as that is possible.
    ///
    /// Reading `x[i floordiv 32, i mod 32]` for `i < 384` becomes reading `x[h, j]` for `h < 12` and `j < 32`.
    pub fn split_for_divisions(mut self) -> Nest {
        loop {
            let split = self.loads().flat_map(|load| &load.1.indices).find_map(|index| self.useful_split(index));
            let Some((d, inner)) = split.filter(|_| self.loops.len() < super::LoopSet::CAPACITY / 2) else {
                return self;
            };
            let mut loops = self.loops.clone();
            loops[d].extent = loops[d].extent.clone().floor_div(inner);
            loops.insert(d + 1, Loop { extent: inner.into(), ..loops[d] });
            let place = |old: usize| {
                if old == d { position(d) * inner + position(d + 1) } else { position(old + usize::from(old > d)) }
            };
            self = self.with_loops(loops, &(0..self.loops.len()).map(place).collect::<Vec<_>>());
        }
    }

    fn useful_split(&self, index: &Index) -> Option<(usize, i64)> {
        index.terms().iter().find_map(|(term, _)| {
            let Term::Apply(Operator::FloorDiv | Operator::Mod, sides) = term else { return None };
            let divisor = sides[1].as_constant()?;
            let own = sides[0].terms().iter().find_map(|(term, factor)| match *term {
                Term::Var(Var::Loop(d)) if *factor > 0 && divisor % factor == 0 && divisor > *factor => {
                    let inner = divisor / factor;
                    let extent = &self.loops[d].extent;
                    (extent.clone().modulo(inner).is(0) && !extent.is(inner) && !extent.is(0)).then_some((d, inner))
                }
                _ => None,
            });
            self.useful_split(&sides[0]).or(own)
        })
    }

    pub fn with_one_reduction_loop(&self) -> Nest {
        let mut nest = self.clone();
        while let [outer, inner, ..] = nest.reduction_loops().collect::<Vec<_>>()[..] {
            nest = nest.merged(outer, inner);
        }
        nest
    }

    /// Makes one loop of two. The `outer` one's place is given up.
    pub fn merged(&self, outer: usize, inner: usize) -> Nest {
        let size = &self.loops[inner].extent;
        let joint = position(inner - usize::from(inner > outer));
        let is_seamless = self.is_seamless(outer, inner);
        let place = |d: usize| match (d == outer, d == inner) {
            (true, _) if is_seamless => Index::constant(0),
            (_, true) if is_seamless => joint.clone(),
            (true, _) => joint.clone().floor_div(size),
            // Spelled without `mod`, so that it cancels wherever the two loops are contiguous.
            (_, true) => joint.clone() - joint.clone().floor_div(size) * size,
            _ => position(d - usize::from(d > outer)),
        };
        let mut loops = self.loops.clone();
        loops[inner].extent = size.clone() * &self.loops[outer].extent;
        loops.remove(outer);
        self.with_loops(loops, &(0..self.loops.len()).map(place).collect::<Vec<_>>())
    }

    /// Whether, in every formula, a step of `outer` goes as far as all the steps of `inner`.
    fn is_seamless(&self, outer: usize, inner: usize) -> bool {
        let joint = position(outer) * &self.loops[inner].extent + position(inner);
        let place = |d| {
            if d == outer {
                Index::constant(0)
            } else if d == inner {
                joint.clone()
            } else {
                position(d)
            }
        };
        let positions: Vec<Index> = (0..self.loops.len()).map(place).collect();
        self.indices().all(|index| at(index, &positions) == *index)
    }

    /// Merges the loops of a flattened nest that run on from each other. Reductions keep their order.
    pub fn coalesced(&self) -> Nest {
        let mut nest = self.without_unit_loops();
        loop {
            let parallel = nest.parallel_loops().flat_map(|a| nest.parallel_loops().map(move |b| (a, b)));
            let mut pairs = parallel.chain(nest.reduction_loops().zip(nest.reduction_loops().skip(1)));
            let is_packed = |d| nest.panel.is_some_and(|panel| panel.0 == d);
            let Some((outer, inner)) =
                pairs.find(|&(a, b)| a != b && !is_packed(a) && !is_packed(b) && nest.is_seamless(a, b))
            else {
                drop(pairs);
                return nest;
            };
            drop(pairs);
            nest = nest.merged(outer, inner);
        }
    }

    /// The position in each parallel loop at which `access` touches the element at `indices`.
    ///
    /// `None` unless the access touches each element of a tensor of this `shape` exactly once, counting
    /// along each axis with one loop or with several as digits. Where a size is dynamic, that the loops reach
    /// the end of the axis is not checked, as equal sizes can have different names.
    pub fn locate(&self, access: &Access, shape: &[Index], indices: &[Index]) -> Option<Vec<Index>> {
        let mut positions: Vec<Option<Index>> = vec![None; self.loops.len()];
        for ((own, size), wanted) in access.indices.iter().zip(shape).zip(indices) {
            let mut digits = Vec::new();
            for (term, factor) in own.terms() {
                let Term::Var(Var::Loop(d)) = *term else { return None };
                digits.push((*factor, d));
            }
            digits.sort_unstable();
            let (mut span, mut rest) = (Index::constant(1), wanted.clone());
            for (place, &(factor, d)) in digits.iter().enumerate() {
                let extent = &self.loops[d].extent;
                if !span.is(factor) || positions[d].is_some() || extent.is(0) {
                    return None;
                }
                positions[d] = Some(if place + 1 == digits.len() { rest.clone() } else { rest.clone().modulo(extent) });
                (span, rest) = (span * extent, rest.floor_div(extent));
            }
            let covers = span == *size || (!digits.is_empty() && span.as_constant().and(size.as_constant()).is_none());
            if !covers || own.constant_part() != 0 {
                return None;
            }
        }
        let unmentioned =
            |d: usize| (self.loops[d].is_reduction || self.loops[d].extent.is(1)).then(|| Index::constant(0));
        positions.into_iter().enumerate().map(|(d, found)| found.or_else(|| unmentioned(d))).collect()
    }

    /// Whether different points of `loops` always touch different elements.
    pub fn is_one_to_one(&self, access: &Access, loops: impl IntoIterator<Item = usize>) -> bool {
        let separates = |index: &Index| {
            let steps = index.terms().iter().filter_map(|(term, factor)| match *term {
                Term::Var(Var::Loop(d)) => Some((factor.saturating_abs(), d)),
                _ => None,
            });
            let mut steps: Vec<(i64, usize)> = steps.collect();
            steps.sort_unstable();
            let reach = |(step, d): (i64, usize)| step.saturating_mul(self.static_extent(d).unwrap_or(i64::MAX));
            divisions(index) == 0 && steps.windows(2).all(|pair| reach(pair[0]) <= pair[1].0)
        };
        loops.into_iter().all(|d| {
            self.loops[d].extent.is(1)
                || access.indices.iter().any(|index| index.mentions(Var::Loop(d)) && separates(index))
        })
    }
}

/// How many terms divide, or take the remainder of, a loop's position.
pub fn divisions(index: &Index) -> usize {
    let divides = |(term, _): &&(Term<Var>, i64)| match term {
        Term::Var(_) => false,
        Term::Apply(Operator::Mul, sides) => sides.iter().any(|side| divisions(side) > 0),
        Term::Apply(_, sides) => {
            let mut mentions_loop = false;
            sides[0].for_each_var(&mut |var| mentions_loop |= matches!(var, Var::Loop(_)));
            mentions_loop
        }
    };
    index.terms().iter().filter(divides).count()
}

/// Spells `x mod c` as `x - c * (x floordiv c)`.
pub fn without_remainders(index: &Index) -> Index {
    index.terms().iter().fold(Index::constant(index.constant_part()), |sum, (term, factor)| {
        let value = match term {
            Term::Apply(Operator::Mod, sides) => sides[0].clone() - sides[0].clone().floor_div(&sides[1]) * &sides[1],
            Term::Apply(Operator::Mul, sides) => without_remainders(&sides[0]) * without_remainders(&sides[1]),
            _ => Index::of_term(term.clone(), 1),
        };
        sum + value * *factor
    })
}
