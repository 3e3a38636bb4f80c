"""Spells out which axes a view of dynamic shape merges and splits. torch-mlir guesses that, and can guess wrong."""

from collections.abc import Iterator
from math import prod
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten


def spell_out_dynamic_views(graph: torch.fx.Graph) -> None:
    for view in [node for node in graph.nodes if node.target in (aten.view.default, aten._unsafe_view.default)]:
        source, sizes = view.args
        old, new = source.meta["val"].shape, view.meta["val"].shape
        if not old or not new or all(isinstance(size, int) for size in [*old, *new]):
            continue
        with graph.inserting_before(view):
            # From the back, so that the axes in front keep their numbers.
            for merged, split in reversed(list(_groups(old, new))):
                front, back = old[: merged.start], new[split.stop :]
                if len(old[merged]) > 1:
                    shape = [*front, prod(old[merged]), *back]
                    source = _call(aten.flatten.using_ints, (source, merged.start, merged.stop - 1), shape)
                if len(new[split]) > 1:
                    source = _call(
                        aten.unflatten.int, (source, merged.start, sizes[split]), [*front, *new[split], *back]
                    )
        view.replace_all_uses_with(source)
        graph.erase_node(view)


def _call(op: Any, arguments: tuple[Any, ...], shape: list[Any]) -> torch.fx.Node:
    node = arguments[0].graph.call_function(op, arguments)
    node.meta["val"] = arguments[0].meta["val"].new_empty(shape)
    return node


def _groups(old: torch.Size, new: torch.Size) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of axes that are known to have as many elements on both sides."""
    i = j = 0
    for end_i in range(1, len(old)):
        for end_j in range(j + 1, len(new)):
            if statically_known_true(prod(old[i:end_i]) == prod(new[j:end_j])):
                yield slice(i, end_i), slice(j, end_j)
                i, j = end_i, end_j
                break
    yield slice(i, len(old)), slice(j, len(new))
