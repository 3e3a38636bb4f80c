//! Lowers transfers to loops over transfers of lower rank, as `--convert-vector-to-scf` does in MLIR.

use tilery_dialects::vector::{self, Transfer};
use tilery_dialects::{arith, indices, memref, scf, tensor};
use tilery_ir::{Attr, Builder, Folded, IndexExpr, Ir, Op, Position, Type, Value};

use super::print::{lower_print, printed_vector};
use super::to_1d::can_unroll;
use super::transfer::{Data, in_memory_order, is_in_memory_order, only_element, part_at};
use super::{both, part};

pub struct ToScfOptions {
    /// Whether each row gets code of its own, rather than a trip of a loop and a place in a buffer.
    pub full_unroll: bool,
    /// The rank that transfers may keep; at least 1.
    pub target_rank: usize,
    pub lower_tensors: bool,
}

/// Leaves transfers of the target rank that run along adjacent elements, and prints of scalars.
pub fn to_scf(ir: &mut Ir, root: Op, options: &ToScfOptions) {
    for mask in ir.find_all::<vector::Mask>(root) {
        let folded = ir.defining_op(mask.mask(ir)).and_then(|op| ir.def(op).fold?(ir, op));
        let folds_to_set =
            matches!(folded.as_deref(), Some([Folded::Constant(all)]) if all.as_uniform() == Some(Attr::bool(true)));
        if folds_to_set || arith::is_int(ir, mask.mask(ir), 1) {
            crate::scalar::replace_by_block(ir, mask.op, ir.body(mask), &[]);
        }
    }
    for op in ir.descendants(root) {
        if let Some(source) = printed_vector(ir, op) {
            let b = &mut Builder::before(ir, op);
            lower_print(b, vector::Print { op }, source);
            b.erase(op);
        } else if let Some(transfer) = Transfer::of(ir, op).filter(|transfer| options.applies(ir, op, transfer)) {
            let (data, b) = (Data::of(ir, op), &mut Builder::before(ir, op));
            let result = in_memory_order(b, &transfer, data, |b, transfer, data| options.lower(b, transfer, data));
            b.replace(op, result.as_slice());
        }
    }
}

impl ToScfOptions {
    fn applies(&self, ir: &Ir, op: Op, transfer: &Transfer) -> bool {
        let is_plain =
            ir.type_of(transfer.base).element() == transfer.vector.element() && vector::masking(ir, op).is_none();
        let is_in_reach = if self.full_unroll { can_unroll(ir, op) } else { !transfer.vector.is_scalable() };
        is_plain && is_in_reach && !(is_in_memory_order(transfer) && self.keeps(ir, transfer))
    }

    fn keeps(&self, ir: &Ir, transfer: &Transfer) -> bool {
        let base = ir.type_of(transfer.base);
        let is_dense = base.is_tensor() || base.strided().is_some_and(|layout| layout.strides.last() == Some(&1));
        match transfer.along.len() {
            0 => transfer.mask.is_none(),
            _ if base.is_tensor() && !self.lower_tensors => true,
            1 => transfer.is_trailing() && is_dense,
            rank => rank <= self.target_rank,
        }
    }

    /// Gives the vector that is read, or the tensor that is written.
    fn lower(&self, b: &mut Builder<'_>, transfer: &Transfer, data: Data) -> Option<Value> {
        match transfer.along.len() {
            _ if self.keeps(b, transfer) => data.build(b, transfer),
            0 => {
                let is_set = transfer.mask.map(|mask| only_element(b, mask));
                guarded(b, transfer, data, is_set, |b| data.build(b, &Transfer { mask: None, ..transfer.clone() }))
            }
            1 => by_elements(b, transfer, data),
            _ if self.full_unroll || transfer.vector.shape()[0] == 1 => self.unrolled(b, transfer, data),
            _ => self.through_buffer(b, transfer, data),
        }
    }

    fn unrolled(&self, b: &mut Builder<'_>, transfer: &Transfer, data: Data) -> Option<Value> {
        let start = untouched(b, transfer, data);
        (0..transfer.vector.shape()[0]).fold(start, |so_far, index| {
            let (mut row, is_inside) = part_at(b, transfer, &[index.into()]);
            row.mask = transfer.mask.map(|mask| part(b, mask, &[index]));
            match data {
                Data::Stored(value) => {
                    row.base = so_far.unwrap_or(row.base);
                    guarded(b, &row, data, is_inside, |b| {
                        let stored = Data::Stored(part(b, value, &[index]));
                        self.lower(b, &row, stored)
                    })
                }
                Data::Padding(_) => when(b, is_inside, so_far, |b| {
                    let read = self.lower(b, &row, data)?;
                    Some(vector::insert(b, read, so_far?, &[index.into()]))
                }),
            }
        })
    }

    /// A vector can be indexed by a loop only in memory, so the rows go through a buffer on the stack.
    fn through_buffer(&self, b: &mut Builder<'_>, transfer: &Transfer, data: Data) -> Option<Value> {
        let depth = transfer.along.len() - self.target_rank;
        let stored = if let Data::Stored(value) = data { Some(value) } else { None };
        let (whole, rows) = buffer(b, transfer.vector, depth, stored);
        let masks = transfer.mask.map(|mask| buffer(b, transfer.mask_type(), depth, Some(mask)).1);
        let base = Some(transfer.base).filter(|&base| stored.is_some() && b.type_of(base).is_tensor());
        let written = nest(b, &transfer.vector.shape()[..depth], &[], base, &|b, position, base| {
            let (mut row, is_inside) =
                part_at(b, transfer, &position.iter().copied().map(IndexExpr::var).collect::<Vec<_>>());
            row.base = base.unwrap_or(row.base);
            row.mask = masks.map(|masks| b.value(memref::Load::on(masks, position)));
            let data = if stored.is_some() { Data::Stored(b.value(memref::Load::on(rows, position))) } else { data };
            let result = guarded(b, &row, data, is_inside, |b| self.lower(b, &row, data));
            result
                .filter(|_| stored.is_none())
                .into_iter()
                .for_each(|read| _ = b.create(memref::Store::on(read, rows, position)));
            result.filter(|_| stored.is_some())
        });
        if stored.is_some() { written } else { Some(b.value(memref::Load::on(whole, &[]))) }
    }
}

/// What a transfer gives if it touches nothing: a splat of the padding, or the tensor as it was.
fn untouched(b: &mut Builder<'_>, transfer: &Transfer, data: Data) -> Option<Value> {
    match data {
        Data::Padding(padding) => Some(vector::broadcast(b, padding, transfer.vector)),
        Data::Stored(_) => b.type_of(transfer.base).is_tensor().then_some(transfer.base),
    }
}

type Step<'a> = dyn Fn(&mut Builder<'_>, &[Value], Option<Value>) -> Option<Value> + 'a;

/// Runs `then` only if `condition` holds, and else gives `otherwise`.
fn when(
    b: &mut Builder<'_>,
    condition: Option<Value>,
    otherwise: Option<Value>,
    then: impl FnOnce(&mut Builder<'_>) -> Option<Value>,
) -> Option<Value> {
    match (condition, otherwise) {
        (None, _) => then(b),
        (Some(condition), None) => scf::If::build_then(b, condition, |b| _ = then(b)).results(b).first().copied(),
        (Some(condition), Some(otherwise)) => {
            let ty = b.type_of(otherwise);
            Some(
                scf::If::build(b, condition, &[ty], |b| then(b).into_iter().collect(), |_| vec![otherwise]).results(b)
                    [0],
            )
        }
    }
}

fn guarded(
    b: &mut Builder<'_>,
    transfer: &Transfer,
    data: Data,
    condition: Option<Value>,
    then: impl FnOnce(&mut Builder<'_>) -> Option<Value>,
) -> Option<Value> {
    let otherwise = condition.and_then(|_| untouched(b, transfer, data));
    when(b, condition, otherwise, then)
}

/// Loops over the positions in `shape` that start with `outer`, carrying at most one value.
fn nest(b: &mut Builder<'_>, shape: &[i64], outer: &[Value], carried: Option<Value>, step: &Step<'_>) -> Option<Value> {
    let Some(&size) = shape.get(outer.len()) else { return step(b, outer, carried) };
    let [zero, end, one] = [0, size, 1].map(|bound| arith::index_constant(b, bound));
    let body = |b: &mut Builder<'_>, index, carried: &[Value]| {
        nest(b, shape, &[outer, &[index]].concat(), carried.first().copied(), step).into_iter().collect()
    };
    scf::For::build(b, zero, end, one, carried.as_slice(), body).results(b).first().copied()
}

fn by_elements(b: &mut Builder<'_>, transfer: &Transfer, data: Data) -> Option<Value> {
    let (start, is_tensor) = (untouched(b, transfer, data), b.type_of(transfer.base).is_tensor());
    nest(b, transfer.vector.shape(), &[], start, &|b, lane, so_far| {
        let lane = [indices::shallow(b, lane[0])];
        let (place, mut is_moved) = part_at(b, transfer, &lane);
        if let Some(mask) = transfer.mask {
            let is_set = vector::extract(b, mask, &lane);
            is_moved = Some(both(b, is_moved, is_set));
        }
        when(b, is_moved, so_far, |b| match data {
            Data::Padding(_) => {
                let read = if is_tensor { tensor::Extract::on } else { memref::Load::on };
                let element = b.value(read(place.base, &place.indices));
                Some(vector::insert(b, element, so_far?, &lane))
            }
            Data::Stored(value) => {
                let write = if is_tensor { tensor::Insert::on } else { memref::Store::on };
                let state = write(vector::extract(b, value, &lane), so_far.unwrap_or(place.base), &place.indices);
                let op = b.create(state);
                b.results(op).first().copied()
            }
        })
    })
}

/// A place on the stack for a vector, and a view of it as parts at positions of `depth` indices. It is made
/// outside the sequential loops around `b`, or else each of their trips would use more stack.
fn buffer(b: &mut Builder<'_>, ty: Type, depth: usize, contents: Option<Value>) -> (Value, Value) {
    let is_transparent =
        |ir: &Ir, op: Op| matches!(ir.name(op), "scf.for" | "scf.if" | "scf.while" | "affine.for" | "affine.if");
    let mut home = b.position.block(b);
    while let Some(outer) =
        b.block_parent_op(home).filter(|&op| is_transparent(b, op)).and_then(|op| b.parent_block(op))
    {
        home = outer;
    }
    let start = Position::start(b, b.parent_region(home).and_then(|region| b.entry(region)).unwrap_or(home));
    let whole = b.at(start).value(memref::Alloca::on(&[], &[]).result(Type::memref(&[], ty)));
    contents.into_iter().for_each(|contents| _ = b.create(memref::Store::on(contents, whole, &[])));
    (
        whole,
        b.value(vector::TypeCast::on(whole).result(Type::memref(&ty.shape()[..depth], vector::inner_type(ty, depth)))),
    )
}
