//! The ops that compute indices.

use tilery_ir::decl::Directive;
use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{Attr, DYNAMIC, Folded, IndexExpr, Ir, Op, Type, ensure, ops};

use super::{OfInput, operands};
use crate::indices;

ops! {
    /// The result of a map for some dimensions and symbols.
    Apply = "affine.apply" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold,
    }

    /// The least result of a map.
    Min = "affine.min" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold,
    }

    /// The greatest result of a map.
    Max = "affine.max" {
        operands: { inputs: Many = Index },
        results: { result: One = Index },
        attrs: { map: One = Map },
        syntax: "{map}{@inputs} {attrs}",
        directives: [INPUTS],
        verify: verify_map,
        fold: fold,
    }

    /// Splits a row-major position into its indices. The outermost size may be left out.
    DelinearizeIndex = "affine.delinearize_index" {
        operands: { linear_index: One = Index, dynamic_basis: Many = Index },
        results: { multi_index: Many = Index },
        attrs: { static_basis: One = DenseArray(Type::I64) },
        syntax: "{linear_index} into {dynamic_basis:mixed()=static_basis} {attrs} : {multi_index:type}",
        verify: verify_basis,
        fold: fold,
    }

    /// The row-major position of some indices. The outermost size may be left out.
    LinearizeIndex = "affine.linearize_index" {
        operands: { multi_index: Many = Index, dynamic_basis: Many = Index },
        results: { linear_index: One = Index },
        attrs: { static_basis: One = DenseArray(Type::I64), disjoint: Opt = Unit },
        syntax: "{?disjoint{disjoint}?} [{multi_index}] by {dynamic_basis:mixed()=static_basis} {attrs} : \
                 {linear_index:type}",
        verify: verify_basis,
        fold: fold,
    }
}

/// The formula of each result, if `op` is one of the ops above.
pub fn result_formulas(ir: &Ir, op: Op, of_input: OfInput<'_>) -> Option<Vec<IndexExpr>> {
    if let Some(op) = ir.get::<LinearizeIndex>(op) {
        let indices: Vec<IndexExpr> = op.multi_index(ir).iter().map(|&index| of_input(index)).collect();
        let sizes = inner_sizes(ir, op.op, indices.len(), of_input);
        let step = |position: IndexExpr, (index, size)| position * size + index;
        return Some(vec![indices[1..].iter().zip(sizes).fold(indices[0].clone(), step)]);
    }
    let Some(op) = ir.get::<DelinearizeIndex>(op) else {
        return indices::of_affine_op(ir, op, of_input).map(|formula| vec![formula]);
    };
    let (mut rest, mut indices) = (of_input(op.linear_index(ir)), Vec::new());
    for size in inner_sizes(ir, op.op, ir.results(op).len(), of_input).into_iter().rev() {
        indices.push(rest.clone().modulo(&size));
        rest = rest.floor_div(size);
    }
    Some([rest].into_iter().chain(indices.into_iter().rev()).collect())
}

impl LinearizeIndex {
    /// Whether the op is `disjoint` although an inner index is out of its range, which makes it poison.
    pub fn breaks_promise(self, ir: &Ir, of_input: OfInput<'_>) -> bool {
        let (indices, sizes) = (self.multi_index(ir), inner_sizes(ir, self.op, self.multi_index(ir).len(), of_input));
        let is_outside = |(&index, size): (&tilery_ir::Value, IndexExpr)| {
            of_input(index)
                .as_constant()
                .zip(size.as_constant())
                .is_some_and(|(index, size)| !(0..size).contains(&index))
        };
        self.disjoint(ir).is_some() && indices[1..].iter().zip(sizes).any(is_outside)
    }
}

/// The sizes of all of `rank` dimensions but the outermost.
fn inner_sizes(ir: &Ir, op: Op, rank: usize, of_input: OfInput<'_>) -> Vec<IndexExpr> {
    let (entries, mut values) = (LinearizeIndex { op }.static_basis(ir).ints(), ir.operand_group(op, 1).iter());
    let size = |&entry: &i64| {
        (entry == DYNAMIC).then(|| values.next()).flatten().map_or(entry.into(), |&value| of_input(value))
    };
    entries.iter().map(size).collect::<Vec<_>>().split_off(entries.len() + 1 - rank)
}

const INPUTS: Directive = Directive { name: "inputs", parse: parse_inputs, print: print_inputs, attrs: &[] };

fn parse_inputs(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let map = p.state.attrs.get("map").and_then(Attr::as_map).cloned();
    operands::parse_inputs(p, "inputs", map.as_ref())
}

fn print_inputs(p: &mut Printer<'_>, op: Op) {
    operands::print_inputs(p, Apply { op }.map(p.ir).map(), p.ir.operands(op));
}

fn verify_map(ir: &Ir, op: Op) -> Verified {
    let map = Apply { op }.map(ir).map();
    ensure!(ir, op, !map.results().is_empty(), "needs a map with a result");
    ensure!(ir, op, map.results().len() == 1 || !ir.is(op, &Apply), "needs a map with one result");
    operands::verify_inputs(ir, op, map, ir.operands(op))
}

fn verify_basis(ir: &Ir, op: Op) -> Verified {
    let (basis, is_split) = (LinearizeIndex { op }.static_basis(ir).ints(), ir.is(op, &DelinearizeIndex));
    let rank = if is_split { ir.results(op) } else { ir.operand_group(op, 0) }.len();
    let fits = rank > 0 && (rank == basis.len() || rank == basis.len() + 1);
    ensure!(ir, op, fits, "has {rank} indices for {} sizes", basis.len());
    let dynamic = basis.iter().filter(|&&size| size == DYNAMIC).count();
    ensure!(ir, op, dynamic == ir.operand_group(op, 1).len(), "needs one operand for each dynamic size");
    ensure!(ir, op, !is_split || basis.iter().all(|&size| size > 0 || size == DYNAMIC), "needs positive sizes");
    Ok(())
}

fn fold(ir: &Ir, op: Op) -> Option<Vec<Folded>> {
    let folded = |formula: IndexExpr| {
        formula.as_constant().map(|value| Attr::index(value).into()).or(formula.as_var().map(Folded::Value))
    };
    result_formulas(ir, op, &mut |value| indices::shallow(ir, value))?.into_iter().map(folded).collect()
}
