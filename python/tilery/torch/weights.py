"""Notices when a weight that was compiled in changes.

A tensor's version does not count writes through `.data`. But PyTorch can mark a storage as copy-on-write, and it clears
the mark before it gives anyone a pointer to write through. With no second owner, neither step copies anything.
"""

from __future__ import annotations

import re
import weakref
from dataclasses import dataclass
from pathlib import Path

import torch

_is_marked = torch._C._is_cow_tensor


@dataclass
class _Storage:
    #: How often it was found without its mark. Several graphs may watch it, and any of them sets the mark again.
    changes: int = 0
    #: Where it was before, in case NumPy still looks there.
    former: torch.UntypedStorage | None = None


_storages: weakref.WeakKeyDictionary[torch.UntypedStorage, _Storage] = weakref.WeakKeyDictionary()


class Weight:
    """The state of a tensor at one time."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self._storage = _storages.setdefault(tensor.untyped_storage(), _Storage())
        if not _is_marked(tensor):
            self._storage.changes += 1
            torch._lazy_clone(tensor.detach())
        self._changes, self._address = self._storage.changes, tensor.const_data_ptr()
        self._alive = weakref.ref(tensor.untyped_storage())

    def is_still(self, tensor: torch.Tensor) -> bool:
        # While the storage lives, no other has its address.
        is_same = tensor.const_data_ptr() == self._address and self._alive() is not None
        return bool(is_same and _is_marked(tensor) and self._storage.changes == self._changes)


def watchable(tensors: dict[int, torch.Tensor]) -> list[int]:
    """The keys of those whose changes can be noticed: not in memory shared with NumPy or with other processes.

    A checkpoint that is mapped privately is not shared, but takes no mark, so its storages move to ordinary memory.
    """
    foreign = [tensor.untyped_storage() for tensor in tensors.values() if not tensor.untyped_storage().resizable()]
    mappings = _private_file_mappings() if foreign else []
    for storage in foreign:
        if not storage.resizable() and any(storage.data_ptr() in mapping for mapping in mappings):
            former = storage.clone()
            storage._swap_data_ptr_(former)
            _storages.setdefault(storage, _Storage()).former = former
    return [key for key, tensor in tensors.items() if tensor.untyped_storage().resizable() and not tensor.is_shared()]


def _private_file_mappings() -> list[range]:
    listing = Path("/proc/self/maps")
    found = re.findall(rb"^(\w+)-(\w+) rw-p \S+ \S+ [1-9]", listing.read_bytes() if listing.exists() else b"", re.M)
    return [range(int(start, 16), int(end, 16)) for start, end in found]
