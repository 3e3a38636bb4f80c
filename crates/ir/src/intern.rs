//! Append-only interning, shared by all threads. Only small, often repeated things belong here.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashSet};

pub(crate) struct Interner<T: ?Sized + 'static>(RwLock<FxHashSet<&'static T>>);

impl<T: ?Sized + Eq + Hash> Interner<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(FxHashSet::with_hasher(FxBuildHasher)))
    }

    pub(crate) fn intern<K: Borrow<T>>(&self, key: K, keep: fn(K) -> &'static T) -> &'static T {
        if let Some(found) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(key.borrow()) {
            return found;
        }
        let mut set = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = set.get(key.borrow()) {
            return found;
        }
        let kept = keep(key);
        set.insert(kept);
        kept
    }
}

/// Returns a copy of a name that lives as long as the process.
pub fn intern(name: &str) -> &'static str {
    static NAMES: Interner<str> = Interner::new();
    NAMES.intern(name, |name| Box::leak(name.into()))
}
