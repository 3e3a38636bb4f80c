//! Divides a long row by one number with multiplications, which are several times as fast.

use tilery_dialects::arith::{self, FloatPredicate};
use tilery_dialects::math;
use tilery_ir::{Attr, Attrs, Type};

use crate::Machine;
use crate::nest::{Body, Facts, Nest, NodeId};

/// A shorter row does not pay for finding the reciprocal.
const SHORTEST_ROW: i64 = 8;

pub fn with_reciprocals(nest: Nest, vector: Option<usize>, machine: &Machine) -> Nest {
    let is_long = |d: &usize| nest.static_extent(*d).is_some_and(|extent| extent >= SHORTEST_ROW * machine.lanes);
    let divides = !nest.is_reduction() && nest.nodes.iter().any(|node| node.is(&arith::DivF));
    let Some(vector) = vector.filter(|d| divides && is_long(d)) else { return nest };
    let facts = Facts::of(&nest);
    nest.rewritten(|body, id, node| match nest.nodes[id].operands[..] {
        [x, by]
            if node.is(&arith::DivF)
                && [Type::F32, Type::F64].contains(&node.ty)
                && facts.varies[x].contains(vector)
                && !facts.varies[by].contains(vector)
                && nest.nodes[by].constant().is_none() =>
        {
            quotient(body, node.operands[0], node.operands[1])
        }
        _ => body.add(node),
    })
}

/// `x * (1 / (divisor * scale)) * scale`, where the scale is a power of two that keeps the reciprocal a normal
/// number. Zeros, infinities and NaN then come out as in a division.
fn quotient(body: &mut Body, x: NodeId, divisor: NodeId) -> NodeId {
    let ty = body.nodes[x].ty;
    let (limit, lift) = (2f64.powi(if ty == Type::F32 { 125 } else { 1021 }), 2f64.powi(64));
    let (one, size) = (body.constant(Attr::real(1.0, ty)), body.apply(&math::AbsF, Attrs::default(), &[divisor], ty));
    let cases = [(FloatPredicate::Olt, 1.0 / limit, lift), (FloatPredicate::Ogt, limit, 1.0 / lift)];
    let scale = cases.into_iter().fold(one, |otherwise, (predicate, bound, scale)| {
        let [bound, scale] = [bound, scale].map(|value| body.constant(Attr::real(value, ty)));
        let holds =
            body.apply(&arith::CmpF, Attrs::from_iter([("predicate", predicate.attr())]), &[size, bound], Type::I1);
        body.apply(&arith::Select, Attrs::default(), &[holds, scale, otherwise], ty)
    });
    let mut apply = |def, a, b| body.apply(def, Attrs::default(), &[a, b], ty);
    let scaled = apply(&arith::MulF, divisor, scale);
    let reciprocal = apply(&arith::DivF, one, scaled);
    let product = apply(&arith::MulF, x, reciprocal);
    apply(&arith::MulF, product, scale)
}
