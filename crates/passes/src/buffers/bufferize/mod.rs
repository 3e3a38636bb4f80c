//! One-shot bufferization: gives every tensor a buffer, and works in place wherever no live value is lost.
//!
//! Each function is walked once, callees first. [`liveness`] knows beforehand where the contents of each tensor
//! are read, and [`places`] tracks which tensors lie in which memory. An op that wants to write its destination
//! asks whether any tensor in that memory is still to be read; if so, it gets a new buffer.

mod alone;
mod conflicts;
mod control;
mod create;
mod functions;
mod liveness;
mod ops;
mod places;

use rustc_hash::FxHashMap;
use tilery_dialects::{bufferization, func, linalg, memref, shaped, tensor};
use tilery_ir::{
    Attr, Builder, Diagnostic, IndexExpr, Ir, Layout, Op, Position, Strided, Symbols, Traits, Type, TypeKind, Value,
};

pub use alone::{AllocationOptions, CopyOp, bufferize_to_allocation};
use conflicts::Scope;
use functions::Summary;
use liveness::Liveness;
use places::{Access, Place, Places, View};

#[derive(Clone, Debug)]
pub struct BufferizeOptions {
    /// Whether the arguments and results of functions become memrefs too.
    pub function_boundaries: bool,
    pub boundary_layout: BoundaryLayout,
    /// Whether a buffer of unknown origin is taken to be row-major, rather than to have any strides.
    pub unknown_is_identity: bool,
    /// Whether ops that cannot be bufferized keep their tensors, rather than being an error.
    pub allow_unknown_ops: bool,
    /// Whether no op works in place.
    pub copy_before_write: bool,
    /// The dialects whose ops are bufferized; all if empty.
    pub dialects: Vec<String>,
    /// In bytes; 0 leaves it open.
    pub alignment: i64,
    /// Whether the module is a whole program. Then public functions only read arguments that are not marked
    /// `bufferization.writable`, and return a new row-major allocation for each result. Each use of a `tensor.empty`
    /// gets a buffer of its own, and memrefs that were there before are marked as managed by hand.
    pub whole_program: bool,
}

/// The layouts of the memrefs in function signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoundaryLayout {
    /// Any strides for arguments, and for results what the body gives.
    Inferred,
    Identity,
    FullyDynamic,
}

impl Default for BufferizeOptions {
    /// The defaults of `--one-shot-bufferize`.
    fn default() -> Self {
        BufferizeOptions {
            function_boundaries: false,
            boundary_layout: BoundaryLayout::Inferred,
            unknown_is_identity: false,
            allow_unknown_ops: false,
            copy_before_write: false,
            dialects: Vec::new(),
            alignment: 64,
            whole_program: false,
        }
    }
}

impl BufferizeOptions {
    /// The options of the default pipeline.
    pub fn whole_program() -> Self {
        let boundary_layout = BoundaryLayout::Identity;
        BufferizeOptions { function_boundaries: true, boundary_layout, whole_program: true, ..Self::default() }
    }
}

/// Replaces the tensors inside `root` by memrefs. Nothing is freed; see [`deallocate`](super::deallocate).
pub fn bufferize(ir: &mut Ir, root: Op, options: &BufferizeOptions) -> Result<(), Diagnostic> {
    if options.dialects.is_empty() && ir.def(root).has(Traits::SYMBOL_TABLE) {
        crate::scalar::lower_ml_globals(ir, root)?;
    }
    for op in ir.descendants(root).into_iter().filter(|_| !options.allow_unknown_ops && options.dialects.is_empty()) {
        if [&linalg::Pack, &linalg::UnPack, &tensor::Gather, &tensor::Scatter].contains(&ir.def(op))
            && ir.type_of(ir.operands(op)[0]).is_tensor()
        {
            crate::structured::decompose_op(ir, op)?;
        }
    }
    if options.whole_program {
        super::deallocate::mark_manual(ir, root);
        super::empty::unshare_empty_tensors(ir, root);
    }
    bufferize_table(ir, root, options)
}

fn bufferize_table(ir: &mut Ir, root: Op, options: &BufferizeOptions) -> Result<(), Diagnostic> {
    let symbols = Symbols::of(ir, ir.symbol_table(root));
    let mut module =
        Module { options, symbols, only: None, constants: FxHashMap::default(), summaries: FxHashMap::default() };
    if let Some(function) = ir.get::<func::Func>(root) {
        // The callers are out of reach, so the signature must stay.
        let options = BufferizeOptions { function_boundaries: false, ..options.clone() };
        return Module { options: &options, ..module }.function(ir, function);
    }
    for inner in ir.children(root).filter(|&op| ir.def(op).has(Traits::SYMBOL_TABLE)).collect::<Vec<_>>() {
        bufferize_table(ir, inner, options)?;
    }
    for function in module.callees_first(ir, root) {
        module.function(ir, function)?;
    }
    let mut body = Body::new(ir, &mut module, root);
    body.regions(ir, root)?;
    body.finish(ir);
    Ok(())
}

/// What the functions of one symbol table share.
struct Module<'a> {
    options: &'a BufferizeOptions,
    symbols: Symbols,
    /// The ops to bufferize, if not all.
    only: Option<&'a [Op]>,
    /// The name of the global for each constant.
    constants: FxHashMap<Attr, String>,
    summaries: FxHashMap<Op, Summary>,
}

/// The reason for a new buffer, as a [`Remark`](tilery_ir::remark::Remark) has it.
#[derive(Clone, Copy)]
struct Why {
    reason: &'static str,
    value: Option<Value>,
    reader: Option<Op>,
}

impl From<&'static str> for Why {
    fn from(reason: &'static str) -> Why {
        Why { reason, value: None, reader: None }
    }
}

impl Why {
    fn about(value: Value, reason: &'static str) -> Why {
        Why { value: Some(value), ..reason.into() }
    }
}

/// The walk over one function.
struct Body<'m, 'a> {
    module: &'m mut Module<'a>,
    options: &'a BufferizeOptions,
    liveness: Liveness,
    places: Places,
    /// The loops and branches around the op in hand, outermost first.
    scopes: Vec<Scope>,
    /// The ops that have been replaced. They stay until the end, as liveness refers to them.
    replaced: Vec<Op>,
    /// The slots that turned out to pass a buffer on unchanged.
    idle_slots: Vec<(super::flow::Join, usize)>,
    /// Where the memrefs lie that have become tensors without a copy.
    imported: FxHashMap<Value, Place>,
    owner: Op,
}

impl<'m, 'a> Body<'m, 'a> {
    fn new(ir: &mut Ir, module: &'m mut Module<'a>, owner: Op) -> Self {
        let liveness = Liveness::of(ir, module, owner);
        let (places, scopes, replaced, idle_slots, imported) = Default::default();
        Body { options: module.options, module, liveness, places, scopes, replaced, idle_slots, imported, owner }
    }

    fn finish(mut self, ir: &mut Ir) {
        self.replaced.iter().rev().for_each(|&op| ir.erase_op(op));
        self.idle_slots.sort_by_key(|&(_, slot)| std::cmp::Reverse(slot));
        self.idle_slots.iter().for_each(|(join, slot)| join.remove(ir, *slot));
        // Many a `tensor.empty` or slice only served as a destination that was then not used.
        for &buffer in self.places.made.iter().rev() {
            let op = ir.defining_op(buffer).filter(|&op| !ir.is_erased(op) && ir.regions(op).is_empty());
            if let Some(op) = op.filter(|&op| ir.is_dead(op)) {
                ir.erase_op(op);
            }
        }
    }

    /// Where a tensor lies. One that no bufferized op made is read through a `to_buffer`.
    fn place(&mut self, ir: &mut Ir, tensor: Value) -> Place {
        if let Some(place) = self.places.of(tensor) {
            return place;
        }
        let ty = buffer_type(ir.type_of(tensor), self.options.unknown_is_identity);
        let loc = ir.loc(ir.defining_op(tensor).unwrap_or(self.owner));
        let state = bufferization::ToBuffer::on(tensor).attr("read_only", Attr::Unit).result(ty);
        let buffer = Builder::new(ir, Position::after_value(ir, tensor), loc).value(state);
        let place = self.places.new_storage(buffer, Access::ReadOnly, 0);
        self.places.assign(tensor, place, 0);
        place
    }

    /// The part of `view` that a slicing op selects.
    fn sliced(&mut self, ir: &Ir, view: View, op: Op) -> View {
        if self.liveness.is_whole_slice(op) { view } else { self.places.slice(view, shaped::slices(ir, op)) }
    }

    fn buffer(&mut self, ir: &mut Ir, tensor: Value) -> Value {
        self.place(ir, tensor).buffer
    }

    /// A new buffer for a tensor of type `ty`, made for the sake of `op`.
    fn allocate(&mut self, b: &mut Builder<'_>, op: Op, ty: Type, sizes: &[IndexExpr], space: Option<&Attr>) -> Place {
        let buffer =
            memref::alloc_as(b, sizes, Type::memref_with(ty.shape(), ty.element(), Layout::Identity, space.cloned()));
        if let (Some(alloc), alignment @ 1..) = (b.defining_op(buffer), self.options.alignment) {
            b.set_attr(alloc, "alignment", Attr::i64(alignment));
        }
        self.places.new_storage(buffer, Access::Owned, self.liveness.position(op))
    }

    /// A new row-major buffer with the sizes of `model`, and its elements too if `is_copy`.
    fn duplicate(&mut self, b: &mut Builder<'_>, op: Op, model: Value, is_copy: bool, why: Why) -> Place {
        let ty = b.type_of(model);
        if let Some(ranked) = shaped::before_relaxing_cast(b, model).filter(|_| !ty.is_ranked()) {
            let copy = self.duplicate(b, op, ranked, is_copy, why);
            return Place { buffer: shaped::cast(b, copy.buffer, ty), ..copy };
        }
        let place = if ty.is_ranked() {
            let sizes = shaped::sizes(b, model);
            self.allocate(b, op, ty, &sizes, ty.memory_space())
        } else {
            let buffer = super::loops::alloc_like_unranked(b, model);
            self.places.new_storage(buffer, Access::Owned, self.liveness.position(op))
        };
        let copy = is_copy.then(|| b.create(memref::Copy::on(model, place.buffer)));
        let read_at = why.reader.map(|reader| b.loc(reader));
        for made in b.defining_op(place.buffer).into_iter().chain(copy) {
            b.remark(made, why.reason, why.value, read_at);
        }
        place
    }

    /// `place` with a buffer of type `ty`: by a cast where that is sure to succeed, and else by a copy.
    fn convert(&mut self, b: &mut Builder<'_>, op: Op, place: Place, ty: Type) -> Result<Place, Diagnostic> {
        let place = match fits_layout(b.type_of(place.buffer), ty) {
            true => place,
            false => self.duplicate(b, op, place.buffer, true, "it is passed where another layout is needed".into()),
        };
        let mut buffer = place.buffer;
        if b.type_of(buffer).memory_space() != ty.memory_space() {
            let moved = in_space(b.type_of(buffer), ty.memory_space());
            buffer = b.value(memref::MemorySpaceCast::on(buffer).result(moved));
        }
        let found = b.type_of(buffer);
        let can_cast = found == ty || memref::can_cast(found, ty);
        tilery_ir::ensure!(b, op, can_cast, "needs a {ty}, which a new buffer cannot be");
        Ok(Place { buffer: shaped::cast(b, buffer, ty), ..place })
    }
}

/// Whether a buffer of type `from` has a layout that `to` allows, given that its sizes are right.
fn fits_layout(from: Type, to: Type) -> bool {
    let resized = |layout: &Layout| from.with_shape(to.shape()).with_layout(layout.clone());
    from.layout().filter(|_| to.is_ranked()).is_none_or(|layout| shaped::is_relaxation(resized(layout), to))
}

fn in_space(ty: Type, space: Option<&Attr>) -> Type {
    match ty.layout() {
        Some(layout) => Type::memref_with(ty.shape(), ty.element(), layout.clone(), space.cloned()),
        None => Type::new(TypeKind::UnrankedMemRef { element: ty.element(), space: space.cloned() }),
    }
}

/// The memref type for a shaped type, row-major or with any strides.
fn buffer_type(ty: Type, is_identity: bool) -> Type {
    if !ty.is_ranked() {
        return Type::new(TypeKind::UnrankedMemRef { element: ty.element(), space: ty.memory_space().cloned() });
    }
    let layout = if is_identity { Layout::Identity } else { Layout::Strided(Strided::fully_dynamic(ty.rank())) };
    Type::memref_with(ty.shape(), ty.element(), layout, ty.memory_space().cloned())
}

/// The type that a buffer of type `ty` has after its tensor is cast to `tensor`.
fn recast_type(ty: Type, tensor: Type) -> Type {
    match ty.layout().filter(|_| tensor.is_ranked()) {
        Some(layout) => ty.with_shape(tensor.shape()).with_layout(layout.clone()),
        None => in_space(buffer_type(tensor, false), ty.memory_space()),
    }
}

fn builder_for(ir: &mut Ir, op: Op) -> Builder<'_> {
    Builder::before(ir, super::anchor(ir, op))
}

/// Whether `op` gives a tensor that shares its operand's elements.
fn is_view(ir: &Ir, op: Op) -> bool {
    [&tensor::ExtractSlice, &tensor::Cast, &tensor::ExpandShape, &tensor::CollapseShape, &tensor::Reshape]
        .contains(&ir.def(op))
}
