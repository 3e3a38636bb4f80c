//! Which tensors lie in which memory.
//!
//! A storage is memory that is apart from every other storage. Where a value may lie in either of two, they
//! merge. Within a storage, views form trees of slices and reshapes, and equal views have equal numbers.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tilery_dialects::shaped::Slice;
use tilery_ir::{IndexExpr, Type, Value};

/// Where one tensor lies.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub buffer: Value,
    pub storage: StorageId,
    pub view: View,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct StorageId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct View(usize);

/// What a function may do with a storage. A merged storage has the greater of the two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Allocated by this function, or for it.
    Owned,
    /// Writable, but someone else's.
    Borrowed,
    ReadOnly,
}

pub(super) struct Storage {
    merged_into: Option<StorageId>,
    pub access: Access,
    /// The position at which its oldest part came to be.
    pub born: u32,
    /// Whether some of it ends with the function.
    pub is_on_stack: bool,
    /// The tensors in it that may still be read.
    pub holders: Vec<Holder>,
    /// The views that an unfinished op is working in.
    pub pins: SmallVec<View, 1>,
    /// The function's arguments that lie in it.
    pub arguments: SmallVec<usize, 1>,
}

#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub tensor: Value,
    pub view: View,
    /// The position of its definition.
    pub since: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Slice(Vec<Slice>),
    /// All elements, in a shape that this type determines.
    Reshape(Type),
}

#[derive(Default)]
pub(super) struct Places {
    by_tensor: FxHashMap<Value, Place>,
    storages: Vec<Storage>,
    /// How each view derives from its parent; `None` for a root.
    views: Vec<Option<(View, Step)>>,
    numbers: FxHashMap<(View, Step), View>,
    /// Every buffer that was given to a tensor, in order.
    pub made: Vec<Value>,
    pub written_arguments: Vec<usize>,
}

/// Slices of slices that are deeper than this are not told apart.
const MOST_DEPTH: usize = 16;

impl Places {
    pub fn of(&self, tensor: Value) -> Option<Place> {
        self.by_tensor.get(&tensor).copied()
    }

    pub fn assign(&mut self, tensor: Value, place: Place, since: u32) {
        self.by_tensor.insert(tensor, place);
        self.made.push(place.buffer);
        self.storage(place.storage).holders.push(Holder { tensor, view: place.view, since });
    }

    pub fn new_storage(&mut self, buffer: Value, access: Access, born: u32) -> Place {
        let (holders, pins, arguments) = Default::default();
        self.storages.push(Storage { merged_into: None, access, born, is_on_stack: false, holders, pins, arguments });
        self.somewhere_in(StorageId(self.storages.len() - 1), buffer)
    }

    /// A place in `storage` about which nothing more is known.
    pub fn somewhere_in(&mut self, storage: StorageId, buffer: Value) -> Place {
        self.views.push(None);
        Place { buffer, storage, view: View(self.views.len() - 1) }
    }

    /// The one number that all storages merged with `id` answer to.
    pub fn class(&mut self, mut id: StorageId) -> StorageId {
        while let Some(parent) = self.storages[id.0].merged_into {
            self.storages[id.0].merged_into = self.storages[parent.0].merged_into.or(Some(parent));
            id = parent;
        }
        id
    }

    pub fn storage(&mut self, id: StorageId) -> &mut Storage {
        let class = self.class(id);
        &mut self.storages[class.0]
    }

    pub fn merge(&mut self, a: StorageId, b: StorageId) {
        let mut pair = [self.class(a).0, self.class(b).0];
        pair.sort_by_key(|&id| self.storages[id].holders.len());
        if let Ok([small, large]) = self.storages.get_disjoint_mut(pair) {
            small.merged_into = Some(StorageId(pair[1]));
            (large.access, large.born) = (large.access.max(small.access), large.born.min(small.born));
            large.is_on_stack |= small.is_on_stack;
            large.holders.append(&mut small.holders);
            large.pins.append(&mut small.pins);
            large.arguments.append(&mut small.arguments);
        }
    }

    pub fn pin(&mut self, place: Place) {
        self.storage(place.storage).pins.push(place.view);
    }

    pub fn unpin(&mut self, place: Place) {
        let pins = &mut self.storage(place.storage).pins;
        pins.iter().rposition(|&view| view == place.view).map(|index| pins.swap_remove(index));
    }

    pub fn note_write(&mut self, place: Place) {
        let class = self.class(place.storage);
        self.written_arguments.extend(&self.storages[class.0].arguments);
    }

    pub fn slice(&mut self, parent: View, slices: Vec<Slice>) -> View {
        self.derive(parent, Step::Slice(slices))
    }

    /// The view of all of `view`, whose type is `from`, as a `to`.
    pub fn reshape(&mut self, view: View, from: Type, to: Type) -> View {
        let key = |ty: Type| Step::Reshape(Type::tensor(ty.shape(), ty.element()));
        let is_determined = |ty: Type| ty.is_ranked() && ty.dynamic_dim_count() < 2;
        let base = match &self.views[view.0] {
            Some((parent, Step::Reshape(_))) => *parent,
            _ => view,
        };
        if base == view && is_determined(from) {
            self.numbers.entry((base, key(from))).or_insert(base);
        }
        if is_determined(to) {
            return self.derive(base, key(to));
        }
        self.views.push(Some((base, key(to))));
        View(self.views.len() - 1)
    }

    fn derive(&mut self, parent: View, step: Step) -> View {
        *self.numbers.entry((parent, step)).or_insert_with_key(|key| {
            self.views.push(Some(key.clone()));
            View(self.views.len() - 1)
        })
    }

    fn ancestors(&self, view: View) -> impl Iterator<Item = View> {
        std::iter::successors(Some(view), |view| self.views[view.0].as_ref().map(|link| link.0)).take(MOST_DEPTH)
    }

    pub fn contains(&self, outer: View, inner: View) -> bool {
        self.ancestors(inner).any(|view| view == outer)
    }

    /// Whether two views share no element. If `across_trips`, index values may differ between the two.
    pub fn are_disjoint(&self, a: View, b: View, across_trips: bool) -> bool {
        let slices = |view: View| match &self.views[view.0] {
            Some((parent, Step::Slice(slices))) => Some((*parent, slices)),
            _ => None,
        };
        let ends_before = |a: &Slice, b: &Slice| {
            let is_fixed = |index: &IndexExpr| !across_trips || index.as_constant().is_some();
            let rises = |slice: &Slice| slice.step.as_constant().is_some_and(|step| step > 0);
            let last = a.start.clone() + (a.size.clone() - 1) * &a.step;
            rises(a) && rises(b) && is_fixed(&last) && (b.start.clone() - last).as_constant().is_some_and(|gap| gap > 0)
        };
        self.ancestors(a).filter_map(slices).any(|(parent, a)| {
            let mut siblings = self.ancestors(b).filter_map(slices).filter(|other| other.0 == parent);
            siblings.any(|(_, b)| {
                (!across_trips || self.is_fixed(parent))
                    && a.iter().zip(b).any(|(a, b)| ends_before(a, b) || ends_before(b, a))
            })
        })
    }

    /// Whether a view is the same part of its root on every trip of every loop.
    pub fn is_fixed(&self, view: View) -> bool {
        let is_constant =
            |slice: &Slice| [&slice.start, &slice.size, &slice.step].iter().all(|index| index.as_constant().is_some());
        self.ancestors(view).all(|view| match &self.views[view.0] {
            Some((_, Step::Slice(slices))) => slices.iter().all(is_constant),
            _ => true,
        })
    }
}
