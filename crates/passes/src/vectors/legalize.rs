//! Cuts every vector into pieces of the machine's length.
//!
//! Each row of a vector becomes as many pieces as it needs, rows in order. The lanes of a row's last piece
//! that lie past its end hold anything, so they are masked off wherever they could be seen.

mod ops;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tilery_dialects::func::Func;
use tilery_dialects::vector::{self, POISON_INDEX};
use tilery_ir::{Builder, Diagnostic, Ir, Op, OpState, Region, Traits, Type, Value};

use super::rows;
use super::to_1d::{check_size, check_sizes};
use crate::buffers::flow::{Control, Join, block_joins, ordered_blocks};

/// Leaves only vectors of exactly `lanes` elements, a power of two, and on them only the ops of the low form.
/// [`lower_to_1d`](super::lower_to_1d) must have run. Functions take and give the pieces one after another.
pub fn legalize(ir: &mut Ir, root: Op, lanes: usize) -> Result<(), Diagnostic> {
    for function in crate::buffers::functions(ir, root) {
        let (pieces, set_lanes, joins, replaced) = Default::default();
        Legalizer { lanes, pieces, set_lanes, joins, replaced }.function(ir, function)?;
    }
    Ok(())
}

type Pieces = SmallVec<Value, 4>;

struct Legalizer {
    lanes: usize,
    /// For the values whose type is not legal.
    pieces: FxHashMap<Value, Pieces>,
    /// For some pieces of masks, the number of lanes past which none is set.
    set_lanes: FxHashMap<Value, usize>,
    /// The joins whose targets have been cut, with those slots. Their edges follow at the end.
    joins: Vec<(Join, Vec<usize>)>,
    /// These stay until the end, as later ops are read in terms of their results.
    replaced: Vec<Op>,
}

/// Types and pieces.
impl Legalizer {
    fn is_legal(&self, ty: Type) -> bool {
        match ty.signature() {
            Some((inputs, results)) => inputs.iter().chain(results).all(|&ty| self.is_legal(ty)),
            None => !ty.is_vector() || (ty.shape() == [self.lanes as i64] && !ty.is_scalable()),
        }
    }

    fn piece_type(&self, ty: Type) -> Type {
        match ty.signature() {
            Some((inputs, results)) => Type::function(self.piece_types(inputs), self.piece_types(results)),
            None if ty.is_vector() => Type::vector(&[self.lanes as i64], ty.element()),
            None => ty,
        }
    }

    fn pieces_per_row(&self, ty: Type) -> usize {
        (rows(ty).1 as usize).div_ceil(self.lanes)
    }

    fn piece_count(&self, ty: Type) -> usize {
        if ty.is_vector() { rows(ty).0.iter().product::<i64>() as usize * self.pieces_per_row(ty) } else { 1 }
    }

    fn piece_types(&self, types: &[Type]) -> Vec<Type> {
        types.iter().flat_map(|&ty| std::iter::repeat_n(self.piece_type(ty), self.piece_count(ty))).collect()
    }

    /// The row-major numbers of the elements that one piece holds.
    fn elements_of(&self, ty: Type, piece: usize) -> std::ops::Range<usize> {
        let (length, per_row) = (rows(ty).1 as usize, self.pieces_per_row(ty));
        let (row, start) = (piece / per_row * length, piece % per_row * self.lanes);
        row + start..row + length.min(start + self.lanes)
    }

    fn pieces_of(&self, value: Value) -> Pieces {
        self.pieces.get(&value).cloned().unwrap_or_else(|| Pieces::from([value]))
    }

    fn piece(&self, value: Value, index: usize) -> Value {
        self.pieces.get(&value).map_or(value, |pieces| pieces[index])
    }

    fn all_pieces(&self, values: &[Value]) -> Vec<Value> {
        values.iter().flat_map(|&value| self.pieces_of(value)).collect()
    }

    /// Lets `pieces` stand for `values`, as [`Self::piece_types`] lists them.
    fn bind(&mut self, ir: &mut Ir, values: &[Value], mut pieces: &[Value]) {
        for &value in values {
            let own = pieces.split_off(..self.piece_count(ir.type_of(value))).expect("each value has its pieces");
            match self.is_legal(ir.type_of(value)) {
                true => ir.replace_uses(value, own[0]),
                false => _ = self.pieces.insert(value, own.into()),
            }
        }
    }
}

/// The walk.
impl Legalizer {
    fn function(mut self, ir: &mut Ir, function: Func) -> Result<(), Diagnostic> {
        let (inputs, results) = (function.inputs(ir), function.result_types(ir));
        let mut old = Vec::new();
        if !self.is_legal(Type::function(inputs, results)) {
            inputs.iter().chain(results).try_for_each(|&ty| check_size(ir, function.op, ty))?;
            function.set_signature(ir, &self.piece_types(inputs), &self.piece_types(results));
            ["arg_attrs", "res_attrs"].into_iter().for_each(|name| _ = ir.remove_attr(function, name));
            if let Some(entry) = function.entry(ir) {
                old = ir.arguments(entry).to_vec();
                let new: Vec<Value> = function.inputs(ir).iter().map(|&ty| ir.add_argument(entry, ty)).collect();
                self.bind(ir, &old, &new);
            }
        }
        self.region(ir, function.body(ir))?;
        for (join, slots) in std::mem::take(&mut self.joins) {
            for edge in &join.edges {
                let passed: Vec<Value> = slots.iter().map(|&slot| edge.values(ir)[slot]).collect();
                edge.push(ir, &self.all_pieces(&passed));
            }
            slots.iter().rev().for_each(|&slot| join.remove(ir, slot));
        }
        self.replaced.iter().rev().for_each(|&op| ir.erase_op(op));
        (0..old.len()).rev().for_each(|index| ir.remove_argument(ir.body(function), index));
        Ok(())
    }

    fn region(&mut self, ir: &mut Ir, region: Region) -> Result<(), Diagnostic> {
        let blocks = ordered_blocks(ir, region);
        let mut joins = block_joins(ir, &blocks);
        for block in blocks {
            joins.remove(&block).into_iter().for_each(|join| self.open(ir, join));
            let mut next = ir.first_op(block);
            while let Some(op) = next {
                next = ir.next_op(op);
                self.op(ir, op)?;
            }
        }
        Ok(())
    }

    fn open(&mut self, ir: &mut Ir, join: Join) {
        let types = ir.types_of(join.targets[0].values(ir));
        let slots: Vec<usize> = (0..types.len()).filter(|&slot| !self.is_legal(types[slot])).collect();
        for &slot in &slots {
            let outputs = join.outputs(ir, slot);
            let added: Vec<Vec<Value>> =
                self.piece_types(&[types[slot]]).into_iter().map(|ty| join.add_outputs(ir, ty)).collect();
            for (target, output) in outputs.into_iter().enumerate() {
                self.pieces.insert(output, added.iter().map(|piece| piece[target]).collect());
            }
        }
        self.joins.extend((!slots.is_empty()).then_some((join, slots)));
    }

    fn op(&mut self, ir: &mut Ir, op: Op) -> Result<(), Diagnostic> {
        let has_legal_types =
            ir.operands(op).iter().chain(ir.results(op)).all(|&value| self.is_legal(ir.type_of(value)));
        let mut is_on_edge = ir.def(op).has(Traits::TERMINATOR) && ir.def(op).dialect() != "func";
        if !has_legal_types {
            check_sizes(ir, op)?;
            for join in Control::of(ir, op).into_iter().flat_map(Control::into_joins) {
                self.open(ir, join);
                is_on_edge = true;
            }
        }
        for index in 0..ir.regions(op).len() {
            self.region(ir, ir.regions(op)[index])?;
        }
        if is_on_edge || (has_legal_types && is_low(ir, op)) {
            return Ok(());
        }
        let is_cut = |operand: &Value| self.is_legal(ir.type_of(*operand)) || self.pieces.contains_key(operand);
        tilery_ir::ensure!(
            ir,
            op,
            ir.operands(op).iter().all(is_cut),
            "takes a vector from a region that cannot be compiled"
        );
        let b = &mut Builder::before(ir, op);
        let pieces = match b.def(op).dialect() {
            "func" | "rt" if !b.def(op).has(tilery_ir::Traits::ELEMENTWISE) => self.pass_pieces(b, op),
            _ => self.lower(b, op).ok_or_else(|| b.error(op, "works on vectors in a way that cannot be compiled"))?,
        };
        let results = b.results(op).to_vec();
        self.bind(b, &results, &pieces);
        self.replaced.push(op);
        Ok(())
    }

    /// Builds a call, a return or the like that passes the pieces.
    fn pass_pieces(&self, b: &mut Builder<'_>, op: Op) -> Vec<Value> {
        let mut state = OpState::like(b, op);
        state.operands = self.all_pieces(&state.operands).into();
        state.results = self.piece_types(&state.results).into();
        ["arg_attrs", "res_attrs"].into_iter().for_each(|name| _ = state.attrs.remove(name));
        let new = b.create(state);
        b.results(new).to_vec()
    }
}

/// Whether the low form has `op`, given that its types are legal.
fn is_low(ir: &Ir, op: Op) -> bool {
    let operand = |index: usize| ir.type_of(ir.operands(op)[index]);
    let Some(name) = ir.name(op).strip_prefix("vector.") else {
        return !ir.is(op, &tilery_dialects::arith::Select) || operand(0).is_vector() == operand(1).is_vector();
    };
    let avoids_poison = |name| ir.attr(op, name).is_some_and(|entries| !entries.ints().contains(&POISON_INDEX));
    match name {
        "fma" | "step" | "create_mask" | "load" | "store" | "maskedload" | "maskedstore" | "type_cast" => true,
        "print" => vector::Print { op }.source(ir).is_none() || !operand(0).is_vector(),
        "broadcast" => !operand(0).is_vector(),
        "extract" => avoids_poison("static_position") && !ir.type_of(ir.result(op)).is_vector(),
        "insert" => avoids_poison("static_position") && !operand(0).is_vector(),
        "shuffle" => avoids_poison("mask"),
        "gather" | "scatter" => {
            [Type::I32, Type::INDEX].contains(&ir.type_of(ir.operands_named(op, "offsets")[0]).element())
        }
        _ => false,
    }
}
