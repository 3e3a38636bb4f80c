"""Runs one functional graph of ATen ops."""

from __future__ import annotations

import threading
import warnings
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils.dlpack import to_dlpack

from tilery import Error, _native
from tilery.torch.weights import Weight, watchable


def warn_of_fallback(cause: object) -> None:
    warnings.warn(f"tilery leaves a graph to PyTorch, as {cause}", stacklevel=2)


@dataclass
class _Binding:
    """The graph, compiled for the values that some weights had."""

    function: _native.Function
    weights: dict[int, Weight]
    #: The positions of the other arguments.
    passed: list[int]
    #: Weights are often loaded after a trial run, so their first change is no sign of more to come.
    is_first: bool
    #: These drop the binding when any of its tensors is freed.
    owners: list[weakref.ref[torch.Tensor]]
    calls: int = 0


class Graph:
    #: Tells AOTAutograd to pass the arguments as one list.
    _boxed_call = True
    #: A weight that changes within fewer calls than this is not worth compiling in.
    _CALLS_TO_PAY_OFF = 32
    #: Nor are any, once this many sets of them were freed that soon, as when each call replaces a buffer.
    _MOST_SHORT_LIVES = 3

    def __init__(self, module: torch.fx.GraphModule, weight_positions: list[int], options: dict[str, Any]) -> None:
        from tilery.torch.lowering import Unsupported, lower

        self._module, self._weight_positions, self._options = module, weight_positions, options
        # Dynamo gives one graph to all modules of a class, so there is a binding for each set of weights.
        self._bindings: dict[tuple[int, ...], _Binding] = {}
        self._short_lives = 0
        self._lock, self._has_warned = threading.Lock(), False
        try:
            self._program = lower(module)
        except Unsupported as error:
            self._give_up(error)

    def __call__(self, arguments: list[Any]) -> Sequence[Any]:
        if self._has_warned:
            return self._run_in_pytorch(arguments)
        try:
            with self._lock:
                binding = self._binding_for(arguments)
            results = binding.function(*[_lend(arguments[position]) for position in binding.passed])
        except Error as error:
            # If the fault is the caller's, such as an index out of range, PyTorch raises its usual exception.
            outputs = self._run_in_pytorch(arguments)
            self._give_up(str(error).splitlines()[0])
            return outputs
        return self._program.outputs(results if isinstance(results, tuple) else (results,))

    def _run_in_pytorch(self, arguments: list[Any]) -> Sequence[Any]:
        results: Sequence[Any] = self._module(*arguments)
        return results

    def _give_up(self, cause: object) -> None:
        self._has_warned = True
        self._bindings.clear()
        warn_of_fallback(f"it cannot be compiled: {cause}")

    def _binding_for(self, arguments: list[Any]) -> _Binding:
        key = tuple([id(arguments[position]) for position in self._weight_positions])
        old = self._bindings.get(key)
        if old is None and self._short_lives < self._MOST_SHORT_LIVES:
            return self._bind(key, arguments, self._weight_positions, True)
        if old is None:
            return self._bindings.get(()) or self._bind((), arguments, [], True)
        changed = [position for position, weight in old.weights.items() if not weight.is_still(arguments[position])]
        if not changed:
            old.calls += 1
            return old
        has_paid_off = old.is_first or old.calls >= self._CALLS_TO_PAY_OFF
        return self._bind(key, arguments, sorted(old.weights.keys() - ([] if has_paid_off else changed)), False)

    def _bind(self, key: tuple[int, ...], arguments: list[Any], positions: list[int], is_first: bool) -> _Binding:
        """Compiles the graph with the arguments at `positions` as constants."""
        positions = watchable({position: arguments[position] for position in positions})
        function = _native.Function(
            "<graph>",
            self._program.bytecode,
            bind={position: _lend(arguments[position]) for position in positions},
            numpy=False,
            **{"threads": torch.get_num_threads(), **self._options},
        )
        weights = {position: Weight(arguments[position]) for position in positions}
        passed = [position for position in range(len(arguments)) if position not in weights]
        forget = partial(_forget, weakref.ref(self), key)
        owners = [weakref.ref(arguments[position], forget) for position in self._weight_positions if key]
        self._bindings[key] = binding = _Binding(function, weights, passed, is_first, owners)
        return binding


def _forget(graph: weakref.ref[Graph], key: tuple[int, ...], _: object) -> None:
    if (alive := graph()) and (binding := alive._bindings.pop(key, None)):
        alive._short_lives += binding.calls < Graph._CALLS_TO_PAY_OFF


def _lend(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.requires_grad or value.is_neg() or value.is_conj():
        value = value.detach().resolve_neg().resolve_conj()
    return to_dlpack(value.contiguous())
