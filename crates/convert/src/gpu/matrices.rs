//! Vectors as the matrices of a subgroup.
//!
//! A matrix cannot be turned into a vector, so all the values that are tied to a contraction are converted, or none.

use rustc_hash::{FxHashMap, FxHashSet};
use tilery_dialects::gpu::{self, MATRIX_FUNCTION, Matrix, MatrixFunction};
use tilery_dialects::vector::{self, Kind, Transfer};
use tilery_dialects::{arith, scf};
use tilery_ir::{Attr, Builder, DYNAMIC, Ir, Op, OpState, Value};

/// How a vector is held.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    role: char,
    is_transposed: bool,
}

/// Values that must be converted together, and the ops that make or use them.
#[derive(Default)]
struct Web {
    forms: FxHashMap<Value, Form>,
    pending: Vec<Value>,
    ops: FxHashSet<Op>,
}

pub fn convert_vectors(ir: &mut Ir, root: Op) {
    let mut refused = FxHashSet::default();
    for contract in ir.find_all::<vector::Contract>(root) {
        if !ir.is_erased(contract.op) && !refused.contains(&contract.op) {
            let mut web = Web::default();
            match web.grow(ir, contract) {
                Some(()) => web.convert(ir),
                None => refused.extend(web.ops),
            }
        }
    }
}

impl Web {
    fn grow(&mut self, ir: &Ir, first: vector::Contract) -> Option<()> {
        self.add_contraction(ir, first)?;
        while let Some(value) = self.pending.pop() {
            let owner = ir.defining_op(value).or_else(|| ir.block_parent_op(ir.defining_block(value)?))?;
            // The induction variable comes before a loop's carried arguments, and its three bounds before their values.
            self.follow(ir, owner, value, ir.value_index(value).checked_sub(ir.defining_op(value).is_none().into())?)?;
            for usage in ir.uses(value) {
                match ir.is(usage.op, &scf::Yield) {
                    true => self.follow(ir, ir.parent_op(usage.op)?, value, usage.index as usize)?,
                    false => self.follow(ir, usage.op, value, (usage.index as usize).saturating_sub(3))?,
                }
            }
        }
        Some(())
    }

    fn tie(&mut self, ir: &Ir, value: Value, form: Form) -> Option<()> {
        let ty = ir.type_of(value);
        (ty.is_vector() && ty.rank() == 2 && !ty.is_scalable() && Matrix::can_hold(ty.element())).then_some(())?;
        let known = self.forms.insert(value, form);
        self.pending.extend(known.is_none().then_some(value));
        known.is_none_or(|known| known == form).then_some(())
    }

    /// Takes in an op that makes or uses `value`. In a loop, that is the carried value number `slot`.
    fn follow(&mut self, ir: &Ir, op: Op, value: Value, slot: usize) -> Option<()> {
        let form = self.forms[&value];
        if let Some(looped) = ir.get::<scf::For>(op) {
            let lists = [looped.init_args(ir), looped.iter_args(ir), looped.yielded(ir), looped.results(ir)];
            return lists.into_iter().try_for_each(|list| self.tie(ir, list[slot], form));
        }
        vector::masking(ir, op).is_none().then_some(())?;
        self.ops.insert(op);
        match ir.name(op) {
            "vector.contract" => self.add_contraction(ir, vector::Contract { op }),
            "vector.transfer_read" => layout(ir, op).map(drop),
            "vector.transfer_write" => layout(ir, op).filter(|_| form.role == 'C').map(drop),
            "vector.broadcast" => ir.type_of(ir.operands(op)[0]).is_scalar().then_some(()),
            "arith.constant" => ir.constant(value)?.as_uniform().map(drop),
            "vector.transpose" => {
                let swaps = vector::Transpose { op }.permutation(ir).ints() == [1, 0];
                let other = if value == ir.result(op) { ir.operands(op)[0] } else { ir.result(op) };
                self.tie(ir, other, Form { is_transposed: form.is_transposed != swaps, ..form })
            }
            _ => {
                function(ir, op)?;
                ir.operands(op).iter().chain(ir.results(op)).try_for_each(|&other| self.tie(ir, other, form))
            }
        }
    }

    fn add_contraction(&mut self, ir: &Ir, op: vector::Contract) -> Option<()> {
        let loops: Vec<[usize; 2]> =
            op.maps(ir).iter().map(|map| map.as_projection()?.try_into().ok()).collect::<Option<_>>()?;
        let (a, b, c) = (loops[0], loops[1], loops[2]);
        let only_in = |own: [usize; 2], other: [usize; 2]| own.into_iter().find(|d| !other.contains(d));
        let (m, n, k) = (only_in(a, b)?, only_in(b, a)?, only_in(a, c)?);
        let elements = [op.lhs(ir), op.rhs(ir), op.acc(ir)].map(|value| ir.type_of(value).element());
        let widens =
            elements.iter().all(|ty| ty.is_float() == elements[2].is_float() && ty.bits() <= elements[2].bits());
        let is_product = op.loop_sizes(ir).len() == 3 && c.contains(&m) && c.contains(&n) && b.contains(&k);
        (is_product && widens && Kind::of(ir, op) == Kind::Add && vector::masking(ir, op.op).is_none()).then_some(())?;
        self.ops.insert(op.op);
        let sum = Form { role: 'C', is_transposed: c[0] == n };
        self.tie(ir, op.lhs(ir), Form { role: 'A', is_transposed: a[0] == k })?;
        self.tie(ir, op.rhs(ir), Form { role: 'B', is_transposed: b[0] == n })?;
        self.tie(ir, op.acc(ir), sum).and_then(|()| self.tie(ir, op.result(ir), sum))
    }

    fn convert(self, ir: &mut Ir) {
        let mut ops: Vec<Op> = self.ops.into_iter().collect();
        ops.sort_unstable();
        let states: Vec<Option<OpState>> =
            ops.iter().map(|&op| matrix_op(&mut Builder::before(ir, op), op, &self.forms)).collect();
        for (&value, form) in &self.forms {
            let ty = ir.type_of(value);
            let shape = [0, 1].map(|d| ty.shape()[d ^ usize::from(form.is_transposed)]);
            ir.set_type(value, Matrix { shape, element: ty.element(), role: form.role }.ty());
        }
        for (op, mut state) in ops.into_iter().zip(states) {
            let b = &mut Builder::before(ir, op);
            // Operands may have been replaced since the state was made.
            let matrices = b.operands(op).iter().filter(|&&operand| Matrix::of(b.type_of(operand)).is_some());
            state
                .iter_mut()
                .for_each(|state| state.operands.iter_mut().zip(matrices.clone()).for_each(|(old, &new)| *old = new));
            match state {
                Some(state) => b.replace_with(op, state),
                None => b.replace(op, &[b.operands(op)[0]]),
            };
        }
    }
}

/// What takes the place of `op`, with its matrices as its first operands. A transpose is only a change of form.
fn matrix_op(b: &mut Builder<'_>, op: Op, forms: &FxHashMap<Value, Form>) -> Option<OpState> {
    let operands = b.operands(op).to_vec();
    if let Some((transfer, lead, is_by_columns)) = layout(b, op) {
        let (state, value) = match b.results(op).first() {
            Some(result) => (gpu::LoadMatrix::on(transfer.base, &transfer.indices), result),
            None => (gpu::StoreMatrix::on(operands[0], transfer.base, &transfer.indices), &operands[0]),
        };
        let transpose = (is_by_columns != forms[value].is_transposed).then_some(Attr::Unit);
        return Some(state.attr("leadDimension", Attr::index(lead)).optional_attr("transpose", transpose));
    }
    Some(match b.name(op) {
        "vector.transpose" => return None,
        "vector.contract" => OpState::new(&gpu::Compute).group(&operands),
        "vector.broadcast" => gpu::ConstantMatrix::on(operands[0]),
        "arith.constant" => {
            let one = b.constant(b.result(op))?.as_uniform()?;
            gpu::ConstantMatrix::on(arith::constant(b, one))
        }
        _ => {
            gpu::MatrixElementwise::on(&operands).attr("opType", Attr::Enum(&MATRIX_FUNCTION, function(b, op)? as u32))
        }
    })
}

fn function(ir: &Ir, op: Op) -> Option<MatrixFunction> {
    MatrixFunction::ALL.iter().copied().find(|function| ir.is(op, function.op()))
}

/// For a whole transfer with adjacent elements along one dimension of its vector: the stride along the other, and
/// whether that is the second.
fn layout(ir: &Ir, op: Op) -> Option<(Transfer, i64, bool)> {
    let transfer = Transfer::of(ir, op).filter(|transfer| transfer.is_full())?;
    let base = ir.type_of(transfer.base);
    let strides = base.strided().filter(|_| base.element() == transfer.vector.element())?.strides;
    let minor = transfer.along.iter().position(|&d| d.is_some_and(|d| d + 1 == strides.len() && strides[d] == 1))?;
    let lead = transfer.along[1 - minor].map_or(0, |d| strides[d]);
    (lead != DYNAMIC && lead >= 0).then_some((transfer, lead, minor == 0))
}
