//! Transfers: reads and writes that may permute, broadcast, be masked and reach out of bounds.

use tilery_ir::parse::{OpParser, Parsed};
use tilery_ir::print::Printer;
use tilery_ir::verify::Verified;
use tilery_ir::{AffineMap, Attr, AttrKind, Builder, Ir, Op, OpState, Type, Value, ensure, ops};

use super::memory::verify_updated_tensor;
use super::{MASK, STORAGE, dims, vector_of};

const FLAGS: AttrKind = AttrKind::Where(
    |attr| attr.as_array().is_some_and(|items| items.iter().all(|item| item.as_bool().is_some())),
    "a list of booleans",
);

ops! {
    /// Reads a vector that starts at `indices`. Places that are masked off or out of bounds give `padding`.
    TransferRead = "vector.transfer_read" {
        operands: { base: One = STORAGE, indices: Many = Index, padding: One = ElementOf("base"), mask: Opt = MASK },
        results: { result: One = Vector },
        attrs: { permutation_map: One = Map, in_bounds: One = FLAGS },
        effects: [Reads("base")],
        parse: parse_transfer,
        print: print_transfer,
        verify: verify_transfer,
        fold: fold_read,
    }

    /// Writes a vector that starts at `indices`, except where it is masked off or out of bounds.
    TransferWrite = "vector.transfer_write" {
        operands: { value: One = Vector, base: One = STORAGE, indices: Many = Index, mask: Opt = MASK },
        results: { result: Opt = Tensor },
        attrs: { permutation_map: One = Map, in_bounds: One = FLAGS },
        effects: [Writes("base")],
        parse: parse_transfer,
        print: print_transfer,
        verify: verify_transfer,
        fold: fold_write,
    }
}

/// The parts of a read or a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub base: Value,
    pub indices: Vec<Value>,
    /// The type of the vector that is read or written.
    pub vector: Type,
    /// For each dimension of the vector, the dimension of `base` that it runs along, or `None` if it
    /// repeats. The dimensions that belong to a vector element of `base` are not listed.
    pub along: Vec<Option<usize>>,
    pub in_bounds: Vec<bool>,
    /// It has the dimensions of `base` that the vector runs along, in their order in `base`.
    pub mask: Option<Value>,
}

impl Transfer {
    pub fn of(ir: &Ir, op: Op) -> Option<Transfer> {
        let vector = moved_vector(ir, op)?;
        Some(Transfer {
            base: ir.operands_named(op, "base")[0],
            indices: ir.operands_named(op, "indices").to_vec(),
            vector: ir.type_of(vector),
            along: TransferRead { op }.permutation_map(ir).map().results().iter().map(|expr| expr.as_dim()).collect(),
            in_bounds: TransferRead { op }.in_bounds(ir).items().iter().map(|flag| flag == &Attr::bool(true)).collect(),
            mask: ir.operands_named(op, "mask").first().copied(),
        })
    }

    /// An unmasked transfer along the trailing dimensions, which stays in bounds.
    pub fn trailing(base: Value, indices: &[Value], vector: Type) -> Transfer {
        let along = (indices.len() - vector.rank()..indices.len()).map(Some).collect();
        Transfer { base, indices: indices.to_vec(), vector, along, in_bounds: vec![true; vector.rank()], mask: None }
    }

    /// The dimensions of the vector in the order in which the mask has them.
    pub fn mask_dims(&self) -> Vec<usize> {
        mask_dims(&self.along)
    }

    pub fn mask_type(&self) -> Type {
        mask_type(self.vector, &self.along)
    }

    /// Whether every element of the vector is read or written.
    pub fn is_full(&self) -> bool {
        self.mask.is_none() && !self.in_bounds.contains(&false)
    }

    /// Whether the vector runs along the trailing dimensions of `base`, in their order.
    pub fn is_trailing(&self) -> bool {
        self.along.iter().rev().zip(1..).all(|(&along, back)| along.is_some_and(|d| d + back == self.indices.len()))
    }

    /// How many indices of dimension `d` of `base` the vector spans.
    pub fn extent(&self, d: usize) -> i64 {
        self.along.iter().position(|&along| along == Some(d)).map_or(1, |at| self.vector.shape()[at])
    }

    /// Whether this covers every element of `base`, so that a write leaves nothing of the old contents.
    pub fn covers_base(&self, ir: &Ir) -> bool {
        let mut dims = ir.type_of(self.base).shape().iter().zip(&self.indices).enumerate();
        self.mask.is_none()
            && !self.vector.is_scalable()
            && dims
                .all(|(d, (&size, &index))| ir.constant_int(index) == Some(0) && (0..=self.extent(d)).contains(&size))
    }

    pub fn build_read(&self, b: &mut Builder<'_>, padding: Value) -> Value {
        b.value(self.with_attrs(TransferRead::on(self.base, &self.indices, padding, self.mask)).result(self.vector))
    }

    /// Gives the new tensor, if `base` is one.
    pub fn build_write(&self, b: &mut Builder<'_>, value: Value) -> Option<Value> {
        let result = Some(b.type_of(self.base)).filter(|ty| ty.is_tensor());
        let state = TransferWrite::on(value, self.base, &self.indices, self.mask).results(result.as_slice());
        let op = b.create(self.with_attrs(state));
        b.results(op).first().copied()
    }

    fn with_attrs(&self, state: OpState) -> OpState {
        let results = self.along.iter().map(|along| along.map_or(0.into(), tilery_ir::AffineExpr::Dim));
        state
            .attr("permutation_map", Attr::Map(AffineMap::new(self.indices.len(), 0, results)))
            .attr("in_bounds", Attr::array(self.in_bounds.iter().map(|&flag| Attr::bool(flag))))
    }
}

fn moved_vector(ir: &Ir, op: Op) -> Option<Value> {
    ir.get::<TransferRead>(op).map(|read| read.result(ir)).or_else(|| Some(ir.get::<TransferWrite>(op)?.value(ir)))
}

fn mask_dims(along: &[Option<usize>]) -> Vec<usize> {
    let mut moving: Vec<usize> = (0..along.len()).filter(|&d| along[d].is_some()).collect();
    moving.sort_by_key(|&d| along[d]);
    moving
}

/// A vector that runs along nothing has a mask of one element.
fn mask_type(vector: Type, along: &[Option<usize>]) -> Type {
    let sizes = dims(vector);
    let picked: Vec<_> = mask_dims(along).into_iter().filter_map(|d| sizes.get(d).copied()).collect();
    vector_of(if picked.is_empty() { &[(1, false)] } else { &picked }, Type::I1)
}

/// The map that a transfer has if it spells none: the trailing dimensions of `base`.
pub fn minor_identity(base: Type, vector: Type) -> Option<AffineMap> {
    if base.rank() == 0 && vector.shape() == [1] {
        return Some(AffineMap::new(0, 0, [0.into()]));
    }
    let first = base.rank().checked_sub(vector.rank().checked_sub(base.element().rank())?)?;
    Some(AffineMap::projection(base.rank(), first..base.rank()))
}

fn parse_transfer(p: &mut OpParser<'_, '_>) -> Parsed<()> {
    let is_read = p.def() == &TransferRead;
    if !is_read {
        p.operands("value")?;
        p.expect(",")?;
    }
    p.operands("base")?;
    p.expect("[")?;
    p.operands("indices")?;
    p.expect("]")?;
    if is_read {
        p.expect(",")?;
        p.operands("padding")?;
    }
    let mask = if p.eat(",") { Some(p.value_ref()?) } else { None };
    p.attrs()?;
    let first = p.colon_type()?;
    p.expect(",")?;
    let (base, vector) = if is_read { (first, p.ty()?) } else { (p.ty()?, first) };
    p.add_types("base", [base]);
    p.add_types(if is_read { "result" } else { "value" }, [vector]);
    p.add_types("result", Some(base).filter(|base| !is_read && base.is_tensor()));
    let map = p.state.attrs.get("permutation_map").and_then(Attr::as_map).cloned();
    let map = map.or_else(|| minor_identity(base, vector));
    let map = map.ok_or_else(|| p.op_error(format!("needs a 'permutation_map' between {base} and {vector}")))?;
    let along: Vec<_> = map.results().iter().map(|expr| expr.as_dim()).collect();
    p.add_operands("mask", mask);
    p.add_types("mask", mask.map(|_| mask_type(vector, &along)));
    for (name, default) in
        [("in_bounds", Attr::array(along.iter().map(|_| Attr::bool(false)))), ("permutation_map", Attr::Map(map))]
    {
        if p.state.attrs.get(name).is_none() {
            p.set_attr(name, default);
        }
    }
    Ok(())
}

fn print_transfer(p: &mut Printer<'_>, op: Op) {
    let (ir, is_read) = (p.ir, p.ir.is(op, &TransferRead));
    let transfer = Transfer::of(ir, op).expect("the op is a transfer");
    let indices = ir.operand_range(op, ir.def(op).operand_group("indices"));
    p.space();
    p.values(&ir.operands(op)[..indices.start]);
    p.text("[");
    p.values(&transfer.indices);
    p.text("]");
    for &operand in &ir.operands(op)[indices.end..] {
        p.text(", ");
        p.value(operand);
    }
    let implied = [("permutation_map", transfer.is_trailing()), ("in_bounds", !transfer.in_bounds.contains(&true))];
    p.attrs(op, &implied.map(|(name, is_implied)| if is_implied { name } else { "" }));
    p.text(" : ");
    let base = ir.type_of(transfer.base);
    p.types(if is_read { [base, transfer.vector] } else { [transfer.vector, base] });
}

fn verify_transfer(ir: &Ir, op: Op) -> Verified {
    let transfer = Transfer::of(ir, op).expect("the op is a transfer");
    let (base, vector, map) =
        (ir.type_of(transfer.base), transfer.vector, TransferRead { op }.permutation_map(ir).map());
    let element = base.element();
    ensure!(ir, op, transfer.indices.len() == base.rank(), "needs {} indices", base.rank());
    ensure!(
        ir,
        op,
        map.dim_count() == base.rank() && map.symbol_count() == 0,
        "needs a map from the indices of {base}"
    );
    let rank = map.results().len();
    ensure!(ir, op, rank + element.rank() == vector.rank(), "needs a map to the dimensions of {vector}");
    ensure!(ir, op, transfer.in_bounds.len() == rank, "needs {rank} entries in 'in_bounds'");
    let row_bits = |ty: Type| Some(i128::from(ty.element().bits()?) * i128::from(*ty.shape().last().unwrap_or(&1)));
    let divides = row_bits(vector).zip(row_bits(element)).is_some_and(|(row, part)| part > 0 && row % part == 0);
    ensure!(ir, op, divides || vector.element() == element, "cannot make the rows of {vector} from {element}");
    let is_read = ir.is(op, &TransferRead);
    for (d, (expr, along)) in map.results().iter().zip(&transfer.along).enumerate() {
        let is_new = along.is_some() && !transfer.along[..d].contains(along);
        let repeats = is_read && expr.as_constant() == Some(0);
        ensure!(ir, op, is_new || repeats, "needs distinct dimensions in its map, or 0 where a read repeats");
    }
    if let Some(mask) = transfer.mask {
        ensure!(ir, op, !element.is_vector(), "takes no mask for a memref of vectors");
        ensure!(ir, op, ir.type_of(mask) == transfer.mask_type(), "needs a mask of type {}", transfer.mask_type());
    }
    if is_read { Ok(()) } else { verify_updated_tensor(ir, op, base) }
}

/// Whether two transfers move the same vector at the same places of their bases.
fn same_places(a: &Transfer, b: &Transfer) -> bool {
    a.is_full() && Transfer { base: a.base, ..b.clone() } == *a
}

/// Reading what was just written to a tensor gives that vector.
fn fold_read(ir: &Ir, read: TransferRead) -> Option<Value> {
    let write = ir.producer::<TransferWrite>(read.base(ir)).filter(|_| super::masking(ir, read.op).is_none())?;
    same_places(&Transfer::of(ir, read.op)?, &Transfer::of(ir, write.op)?).then(|| write.value(ir))
}

/// Writing back what was read from a tensor gives that tensor.
fn fold_write(ir: &Ir, write: TransferWrite) -> Option<Value> {
    let (result, read) = (write.result(ir)?, ir.producer::<TransferRead>(write.value(ir))?);
    let (written, source) = (Transfer::of(ir, write.op)?, read.base(ir));
    let is_same_tensor =
        source == written.base || (written.covers_base(ir) && ir.type_of(source) == ir.type_of(result));
    let is_plain = super::masking(ir, write.op).is_none();
    (is_plain && is_same_tensor && same_places(&written, &Transfer::of(ir, read.op)?)).then_some(source)
}
