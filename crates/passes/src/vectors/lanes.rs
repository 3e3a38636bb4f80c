//! Building one machine vector from the lanes of others.

use rustc_hash::FxHashMap;
use tilery_dialects::{ub, vector};
use tilery_ir::{Attr, Builder, Type, Value};

/// What one lane is to hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Lane {
    Anything,
    Scalar(Value),
    Of(Value, usize),
}

/// Builds pieces at one place in a block, each distinct one once.
#[derive(Default)]
pub(super) struct Weaver(FxHashMap<Vec<Lane>, Value>);

impl Weaver {
    pub fn piece(&mut self, b: &mut Builder<'_>, ty: Type, mut lanes: Vec<Lane>) -> Value {
        lanes.resize(ty.shape()[0] as usize, Lane::Anything);
        for lane in &mut lanes {
            *lane = lane.simplified(b);
        }
        // All of a splat is filled, so that pieces of different lengths share it.
        let mut wanted = lanes.iter().copied().filter(|&lane| lane != Lane::Anything);
        if let Some(first @ Lane::Scalar(_)) = wanted.next()
            && wanted.all(|lane| lane == first)
        {
            lanes.fill(first);
        }
        *self.0.entry(lanes).or_insert_with_key(|lanes| weave(b, ty, lanes))
    }
}

impl Lane {
    fn simplified(self, b: &Builder<'_>) -> Lane {
        match self {
            Lane::Of(piece, _) | Lane::Scalar(piece) if ub::is_poison(b, piece) => Lane::Anything,
            Lane::Of(piece, _) => {
                b.producer::<vector::Broadcast>(piece).map_or(self, |splat| Lane::Scalar(splat.source(b)))
            }
            _ => self,
        }
    }

    /// The scalar that this is.
    pub fn scalar(self, b: &mut Builder<'_>, ty: Type) -> Value {
        match self.simplified(b) {
            Lane::Anything => ub::poison(b, ty),
            Lane::Scalar(scalar) => scalar,
            Lane::Of(piece, lane) => vector::extract(b, piece, &[(lane as i64).into()]),
        }
    }
}

/// Shuffles in one source after another, and then inserts the scalars.
fn weave(b: &mut Builder<'_>, ty: Type, lanes: &[Lane]) -> Value {
    let mut sources = Vec::new();
    for lane in lanes {
        if let Lane::Of(piece, _) = *lane
            && !sources.contains(&piece)
        {
            sources.push(piece);
        }
    }
    let taken_from = |source: Value, at: usize| match lanes[at] {
        Lane::Of(piece, lane) if piece == source => Some(lane),
        _ => None,
    };
    let mut scalars = lanes
        .iter()
        .enumerate()
        .filter_map(|(at, lane)| if let Lane::Scalar(scalar) = lane { Some((at, *scalar)) } else { None });
    let mut repeated = None;
    let mut woven = match sources[..] {
        [] => {
            repeated = scalars.next().map(|first| first.1);
            match repeated {
                Some(scalar) => vector::broadcast(b, scalar, ty),
                None => ub::poison(b, ty),
            }
        }
        [first, ..] => first,
    };
    // Where each lane lies in `woven` for now.
    let mut picks: Vec<usize> =
        (0..lanes.len()).map(|at| sources.first().and_then(|&first| taken_from(first, at)).unwrap_or(at)).collect();
    let is_in_place = picks.iter().copied().eq(0..lanes.len());
    for &source in sources.iter().skip(usize::from(sources.len() > 1 || is_in_place)) {
        let pick = |at: usize| {
            taken_from(source, at).filter(|_| source != sources[0]).map_or(picks[at], |lane| lanes.len() + lane) as i64
        };
        let mask: Vec<i64> = (0..lanes.len()).map(pick).collect();
        woven = b.value(vector::Shuffle::on(woven, source).attr("mask", Attr::i64_array(&mask)).result(ty));
        picks = (0..lanes.len()).collect();
    }
    scalars.filter(|&(_, scalar)| Some(scalar) != repeated).fold(woven, |woven, (at, scalar)| {
        b.value(vector::Insert::on(scalar, woven, &[]).attr("static_position", Attr::i64_array(&[at as i64])))
    })
}
