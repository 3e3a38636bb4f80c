//! The ops that stand for several structured ops: softmax, and the three transforms of a Winograd
//! convolution.

use tilery_ir::decl::Directive;
use tilery_ir::types::{compatible_shapes, static_add, static_mul};
use tilery_ir::verify::Verified;
use tilery_ir::{AffineExpr, AffineMap, Constraint, DYNAMIC, EnumDef, Ir, Op, Type, ensure, ops};

use super::generic::STORAGE;
use super::structured::verify_operands;
use super::syntax::{self, OPERANDS as INS_OUTS};
use crate::interfaces::DestinationStyle;

const RANK_4: Constraint = Constraint::Where(|ty| ty.is_tensor() && ty.rank() == 4, "a tensor of rank 4");
const RANK_6: Constraint = Constraint::Where(|ty| ty.is_tensor() && ty.rank() == 6, "a tensor of rank 6");
static FMR: EnumDef =
    EnumDef { name: "linalg.fmr", cases: &[("F_2_3", 0), ("F_4_3", 1), ("F_2_5", 2)], separator: None };

ops! {
    /// `exp(x - max(x)) / sum(exp(x - max(x)))` along one dimension.
    Softmax = "linalg.softmax" {
        operands: { inputs: One = STORAGE, outputs: One = STORAGE },
        results: { results: Many = Tensor },
        attrs: { dimension: One = Int(Type::I64) },
        syntax: "{attrs} dimension({dimension}) {@operands}{@results}",
        directives: [INS_OUTS, Directive { name: "results", parse: syntax::parse_results, print: syntax::print_results, attrs: &[] }],
        effects: [Reads("inputs"), Writes("outputs")],
        interfaces: [&DestinationStyle { reads_output: |_, _, _| false, may_share: |_, _, _, _| false }],
        verify: verify_softmax,
    }

    /// `G g Gᵀ` for each filter and channel: from `[F, H, W, C]` to `[αH, αW, C, F]`.
    WinogradFilterTransform = "linalg.winograd_filter_transform" {
        operands: { inputs: One = RANK_4, outputs: One = RANK_4 },
        results: { result: One = SameAs("outputs") },
        attrs: { fmr: One = Keyword(&FMR, Type::I32) },
        syntax: "{attrs} fmr({fmr}) {@operands} -> {result:type}",
        directives: [INS_OUTS],
        verify: verify_filter,
    }

    /// `Bᵀ d B` for each overlapping tile: from `[N, H, W, C]` to `[αH, αW, tiles H, tiles W, N, C]`.
    WinogradInputTransform = "linalg.winograd_input_transform" {
        operands: { inputs: One = RANK_4, outputs: One = RANK_6 },
        results: { result: One = SameAs("outputs") },
        attrs: { fmr: One = Keyword(&FMR, Type::I32) },
        syntax: "{attrs} fmr({fmr}) {@operands} -> {result:type}",
        directives: [INS_OUTS],
        verify: verify_input,
    }

    /// Adds `Aᵀ m A` for each tile: from `[αH, αW, tiles H, tiles W, N, F]` to `[N, H, W, F]`.
    WinogradOutputTransform = "linalg.winograd_output_transform" {
        operands: { inputs: One = RANK_6, outputs: One = RANK_4 },
        results: { result: One = SameAs("outputs") },
        attrs: { fmr: One = Keyword(&FMR, Type::I32) },
        syntax: "{attrs} fmr({fmr}) {@operands} -> {result:type}",
        directives: [INS_OUTS],
        verify: verify_output,
    }
}

/// The algorithm F(m, r), which makes `m` outputs of a filter of `r` taps from `m + r - 1` products.
#[derive(Clone, Copy, Debug)]
pub struct Winograd {
    pub m: i64,
    pub r: i64,
    /// Where the polynomials are evaluated, besides infinity.
    points: &'static [f64],
}

/// A sum over the products of an input and two constant matrices. The loops are the dimensions of the
/// output, and then the columns of each matrix.
pub struct Sandwich {
    pub matrices: [Vec<Vec<f64>>; 2],
    /// For the input and the two matrices.
    pub maps: [AffineMap; 3],
    /// Whether the sum starts at the old output rather than at zero.
    pub accumulates: bool,
}

impl Winograd {
    pub fn of(ir: &Ir, op: Op) -> Winograd {
        match (WinogradFilterTransform { op }).fmr(ir).case() {
            0 => Winograd { m: 2, r: 3, points: &[0.0, -1.0, 1.0] },
            1 => Winograd { m: 4, r: 3, points: &[0.0, -1.0, 1.0, -2.0, 2.0] },
            _ => Winograd { m: 2, r: 5, points: &[0.0, -1.0, 1.0, -2.0, 2.0] },
        }
    }

    /// The size of a transformed tile.
    pub fn alpha(self) -> i64 {
        self.m + self.r - 1
    }

    /// What the transform `op` computes.
    pub fn sandwich(ir: &Ir, op: Op) -> Sandwich {
        let (winograd, (input, output)) = (Winograd::of(ir, op), shapes(ir, op));
        let is_output = ir.is(op, &WinogradOutputTransform);
        let is_skipped = |side: usize| if is_output { input[side] == 1 } else { output[side] == 1 };
        let tile = |side: usize| if is_skipped(side) { 1 } else { winograd.m };
        let (loops, d) = (output.len() + 2, AffineExpr::Dim);
        let summed = |side: usize| d(output.len() + side);
        let row = |side: usize| if is_output { d(1 + side).modulo(tile(side)) } else { d(side) };
        let source = if is_output {
            vec![summed(0), summed(1), d(1).floor_div(tile(0)), d(2).floor_div(tile(1)), d(0), d(3)]
        } else if ir.is(op, &WinogradInputTransform) {
            vec![d(4), d(2) * tile(0) + summed(0), d(3) * tile(1) + summed(1), d(5)]
        } else {
            vec![d(3), summed(0), summed(1), d(2)]
        };
        let maps = [source, vec![row(0), summed(0)], vec![row(1), summed(1)]];
        Sandwich {
            matrices: [0, 1].map(|side| if is_skipped(side) { vec![vec![1.0]] } else { winograd.matrix(ir, op) }),
            maps: maps.map(|results| AffineMap::new(loops, 0, results)),
            accumulates: is_output,
        }
    }

    /// The rows of the matrix that the transform `op` applies along each of its two dimensions.
    fn matrix(self, ir: &Ir, op: Op) -> Vec<Vec<f64>> {
        let alpha = self.alpha() as usize;
        let others = |skipped: usize| {
            self.points.iter().enumerate().filter(move |(i, _)| *i != skipped).map(|(_, &point)| point)
        };
        // The powers of a point; at infinity only the highest counts.
        let powers = |i: usize, count: i64| -> Vec<f64> {
            let power = |k| self.points.get(i).map_or(f64::from(k + 1 == count), |point| point.powi(k as i32));
            (0..count).map(power).collect()
        };
        if ir.is(op, &WinogradFilterTransform) {
            let weight =
                |i: usize| self.points.get(i).map_or(1.0, |point| others(i).map(|other| point - other).product());
            (0..alpha).map(|i| powers(i, self.r).into_iter().map(|power| power / weight(i)).collect()).collect()
        } else if ir.is(op, &WinogradInputTransform) {
            let times_root = |polynomial: Vec<f64>, root: f64| -> Vec<f64> {
                (0..alpha).map(|k| if k == 0 { 0.0 } else { polynomial[k - 1] } - root * polynomial[k]).collect()
            };
            (0..alpha).map(|i| others(i).fold((0..alpha).map(|k| f64::from(k == 0)).collect(), times_root)).collect()
        } else {
            (0..self.m as usize).map(|k| (0..alpha).map(|i| powers(i, self.m)[k]).collect()).collect()
        }
    }
}

fn shapes(ir: &Ir, op: Op) -> (&'static [i64], &'static [i64]) {
    (ir.type_of(ir.operands(op)[0]).shape(), ir.type_of(ir.operands(op)[1]).shape())
}

fn verify_output_shape(ir: &Ir, op: Op, wanted: &[i64]) -> Verified {
    let (input, output) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.operands(op)[1]));
    ensure!(
        ir,
        op,
        ir.is(op, &Softmax) || input.element() == output.element(),
        "needs {input} and {output} to have one element type"
    );
    ensure!(
        ir,
        op,
        compatible_shapes(wanted, output.shape()),
        "turns {input} into {}, not {output}",
        output.with_shape(wanted)
    );
    Ok(())
}

fn verify_softmax(ir: &Ir, softmax: Softmax) -> Verified {
    verify_operands(ir, softmax.op)?;
    let input = shapes(ir, softmax.op).0;
    ensure!(
        ir,
        softmax,
        (0..input.len() as i64).contains(&softmax.dimension(ir).int()),
        "must run along a dimension of its input"
    );
    verify_output_shape(ir, softmax.op, input)
}

fn verify_filter(ir: &Ir, op: Op) -> Verified {
    let (winograd, filter) = (Winograd::of(ir, op), shapes(ir, op).0);
    let fits = filter[1..3].iter().all(|&size| size == winograd.r || size == 1) && filter[1..3] != [1, 1];
    ensure!(ir, op, fits, "needs a filter of {} taps along its height, its width or both", winograd.r);
    let alpha = |size| if size == 1 { 1 } else { winograd.alpha() };
    verify_output_shape(ir, op, &[alpha(filter[1]), alpha(filter[2]), filter[3], filter[0]])
}

fn verify_input(ir: &Ir, op: Op) -> Verified {
    let (winograd, (input, output)) = (Winograd::of(ir, op), shapes(ir, op));
    let [(alpha_h, tiles_h), (alpha_w, tiles_w)] = [0, 1].map(|d| match (output[d], input[1 + d]) {
        (1, size) => (1, size),
        (_, DYNAMIC) => (winograd.alpha(), DYNAMIC),
        (_, size) => (winograd.alpha(), (static_add(size, 1 - winograd.r) / winograd.m).max(0)),
    });
    verify_output_shape(ir, op, &[alpha_h, alpha_w, tiles_h, tiles_w, input[0], input[3]])
}

fn verify_output(ir: &Ir, op: Op) -> Verified {
    let (winograd, value) = (Winograd::of(ir, op), shapes(ir, op).0);
    let fits = value[..2].iter().all(|size| [1, winograd.alpha(), DYNAMIC].contains(size));
    ensure!(ir, op, fits, "needs its first two sizes to be {} or 1", winograd.alpha());
    let size = |d: usize| static_mul(value[2 + d], if value[d] == 1 { 1 } else { winograd.m });
    verify_output_shape(ir, op, &[value[4], size(0), size(1), value[5]])
}
