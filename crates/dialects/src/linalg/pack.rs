//! Cutting a tensor into tiles that become its trailing dimensions, and putting it together again.

use tilery_ir::verify::Verified;
use tilery_ir::{Attr, Builder, DYNAMIC, IndexExpr, Ir, Op, OpState, Type, Value, ensure, ops};

use crate::{indices, permutation, shaped, tensor};

ops! {
    /// Cuts some dimensions into tiles. Incomplete tiles are filled up with `padding_value`.
    Pack = "linalg.pack" {
        operands: { source: One = Tensor, dest: One = Tensor, padding_value: Opt = ElementOf("source"), inner_tiles: Many = Index },
        results: { result: One = SameAs("dest") },
        attrs: {
            outer_dims_perm: Opt = DenseArray(Type::I64),
            inner_dims_pos: One = DenseArray(Type::I64),
            static_inner_tiles: One = DenseArray(Type::I64),
        },
        syntax: "{source} {?padding_value({padding_value} : {padding_value:type})?} {?outer_dims_perm = {outer_dims_perm}?} inner_dims_pos = {inner_dims_pos} inner_tiles = {inner_tiles:mixed=static_inner_tiles} into {dest} {attrs} : {source:type} -> {dest:type}",
        name_hint: "pack",
        verify: verify_tiling,
    }

    /// The inverse of `linalg.pack`; what lies beyond the sizes of `dest` is dropped.
    UnPack = "linalg.unpack" {
        operands: { source: One = Tensor, dest: One = Tensor, inner_tiles: Many = Index },
        results: { result: One = SameAs("dest") },
        attrs: {
            outer_dims_perm: Opt = DenseArray(Type::I64),
            inner_dims_pos: One = DenseArray(Type::I64),
            static_inner_tiles: One = DenseArray(Type::I64),
        },
        syntax: "{source} {?outer_dims_perm = {outer_dims_perm}?} inner_dims_pos = {inner_dims_pos} inner_tiles = {inner_tiles:mixed=static_inner_tiles} into {dest} {attrs} : {source:type} -> {dest:type}",
        name_hint: "unpack",
        verify: verify_tiling,
    }
}

/// How a plain tensor relates to its packed form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tiling {
    /// The plain dimension behind each leading dimension of the packed form.
    pub outer: Vec<i64>,
    /// The plain dimension behind each trailing dimension of the packed form.
    pub inner: Vec<i64>,
    pub sizes: Vec<IndexExpr>,
}

impl Tiling {
    /// The tiling of a `pack` or `unpack`.
    pub fn of(ir: &Ir, op: impl Into<Op>) -> Tiling {
        let pack = Pack { op: op.into() };
        let outer = match pack.outer_dims_perm(ir).map(Attr::ints) {
            None | Some([]) => (0..sides(ir, pack.op).0.rank() as i64).collect(),
            Some(order) => order.to_vec(),
        };
        let sizes =
            indices::of_mixed(ir, pack.static_inner_tiles(ir).ints(), ir.operands_named(pack.op, "inner_tiles"));
        Tiling { outer, inner: pack.inner_dims_pos(ir).ints().to_vec(), sizes }
    }

    /// The place among the tiles of the plain dimension `d`, if it is cut.
    pub fn tile_of(&self, d: usize) -> Option<usize> {
        self.inner.iter().position(|&inner| inner as usize == d)
    }

    pub fn packed_sizes(&self, plain: &[IndexExpr]) -> Vec<IndexExpr> {
        let count = |&d: &i64| {
            let size = plain[d as usize].clone();
            self.tile_of(d as usize).map_or(size.clone(), |tile| size.ceil_div(&self.sizes[tile]))
        };
        self.outer.iter().map(count).chain(self.sizes.iter().cloned()).collect()
    }

    /// Packs `source` into a new tensor.
    pub fn pack(&self, b: &mut Builder<'_>, source: Value, padding: Option<Value>) -> Value {
        let (sizes, element) = (self.packed_sizes(&shaped::sizes(b, source)), b.type_of(source).element());
        let dest = tensor::empty(b, &sizes, element);
        self.pack_into(b, source, dest, padding)
    }

    pub fn pack_into(&self, b: &mut Builder<'_>, source: Value, dest: Value, padding: Option<Value>) -> Value {
        let packed = b.type_of(dest);
        self.build(b, OpState::new(&Pack).group(&[source]).group(&[dest]).group(padding.as_slice()), packed)
    }

    pub fn unpack_into(&self, b: &mut Builder<'_>, source: Value, dest: Value) -> Value {
        let packed = b.type_of(source);
        self.build(b, OpState::new(&UnPack).group(&[source]).group(&[dest]), packed)
    }

    fn build(&self, b: &mut Builder<'_>, state: OpState, packed: Type) -> Value {
        let entries = &packed.shape()[self.outer.len()..];
        let state = state
            .group(&indices::build_dynamic(b, entries, &self.sizes))
            .optional_attr("outer_dims_perm", (!self.outer.is_sorted()).then(|| Attr::i64_array(&self.outer)))
            .attr("inner_dims_pos", Attr::i64_array(&self.inner));
        b.value(state.attr("static_inner_tiles", Attr::i64_array(entries)))
    }
}

/// The plain and the packed type.
fn sides(ir: &Ir, op: Op) -> (Type, Type) {
    let (source, dest) = (ir.type_of(ir.operands(op)[0]), ir.type_of(ir.operands(op)[1]));
    if ir.is(op, &Pack) { (source, dest) } else { (dest, source) }
}

fn verify_tiling(ir: &Ir, op: Op) -> Verified {
    let ((plain, packed), pack) = (sides(ir, op), Pack { op });
    let (inner, tiles) = (pack.inner_dims_pos(ir).ints(), pack.static_inner_tiles(ir).ints());
    let dynamic = tiles.iter().filter(|&&size| size == DYNAMIC).count();
    ensure!(ir, op, ir.operands_named(op, "inner_tiles").len() == dynamic, "needs {dynamic} dynamic tile sizes");
    ensure!(ir, op, plain.element() == packed.element(), "needs {plain} and {packed} to have one element type");
    ensure!(ir, op, permutation::is_selection(inner, plain.rank()), "must cut distinct dimensions of {plain}");
    let outer = pack.outer_dims_perm(ir).map_or(&[][..], Attr::ints);
    ensure!(
        ir,
        op,
        outer.is_empty() || permutation::is_valid(outer, plain.rank()),
        "needs 'outer_dims_perm' to be a permutation"
    );
    let are_valid = tiles.len() == inner.len() && tiles.iter().all(|&size| size > 0 || size == DYNAMIC);
    ensure!(ir, op, are_valid, "needs a positive tile size for each dimension that it cuts");
    ensure!(ir, op, packed.shape().get(plain.rank()..) == Some(tiles), "needs {packed} to end in its tiles");
    let may_pad = !ir.is(op, &Pack) || pack.padding_value(ir).is_some();
    let fits = can_pack(&Tiling::of(ir, op), plain.shape(), packed.shape(), may_pad);
    ensure!(ir, op, fits, "cannot cut {plain} into {packed}{}", if may_pad { "" } else { " without padding" });
    Ok(())
}

/// Whether the static sizes allow `packed` to be the packed form of `plain`, with the tiles that it ends in.
pub fn can_pack(tiling: &Tiling, plain: &[i64], packed: &[i64], may_pad: bool) -> bool {
    let (counts, tiles) = packed.split_at(plain.len());
    tiling.outer.iter().zip(counts).all(|(&d, &count)| {
        match (plain[d as usize], tiling.tile_of(d as usize).map_or(1, |tile| tiles[tile])) {
            (_, 0) => false,
            (DYNAMIC, _) | (_, DYNAMIC) => true,
            (size, tile) => {
                (may_pad || size % tile == 0) && [DYNAMIC, size / tile + i64::from(size % tile > 0)].contains(&count)
            }
        }
    })
}
