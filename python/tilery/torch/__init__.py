"""The back end that `torch.compile(model, backend="tilery")` finds by its entry point."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from importlib.util import find_spec
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.utils._pytree import tree_leaves

from tilery.torch.graph import Graph, warn_of_fallback

__all__ = ["backend"]


def backend(
    module: torch.fx.GraphModule, examples: Sequence[Any], *, options: dict[str, Any] | None = None, mode: str = ""
) -> Callable[..., Any]:
    """`options` may hold `threads` and `cpu`, as for `tilery.compile`. Inductor's modes mean nothing here."""
    if unknown := set(options or {}) - {"threads", "cpu"}:
        raise TypeError(f"tilery has no option {unknown.pop()!r}")
    compiled: Callable[..., Any] = module.forward
    if obstacle := _obstacle(module):
        warn_of_fallback(obstacle)
        return compiled
    from tilery.torch.decompositions import decompositions

    def compile_graph(functional: torch.fx.GraphModule, _: Sequence[Any]) -> Graph:
        return Graph(functional, _weight_positions(), options or {})

    compiled = aot_autograd(fw_compiler=compile_graph, decompositions=decompositions())(module, examples)
    return compiled


def _obstacle(module: torch.fx.GraphModule) -> str | None:
    def tensors_of(nodes: Iterable[torch.fx.Node]) -> list[torch.Tensor]:
        values = tree_leaves([node.meta.get("example_value") for node in nodes])
        return [value for value in values if isinstance(value, torch.Tensor)]

    tensors = tensors_of(module.graph.nodes)
    if any(tensor.grad_fn is not None for tensor in tensors_of(module.graph.output_node().all_input_nodes)):
        return "it needs gradients; for inference, call it under torch.no_grad()"
    if others := [tensor for tensor in tensors if tensor.device.type != "cpu" or tensor.layout != torch.strided]:
        return f"it has a tensor of layout {others[0].layout} on the device {others[0].device}"
    return None if find_spec("torch_mlir") else "torch-mlir is missing; install tilery[torch]"


def _weight_positions() -> list[int]:
    """The arguments that are parameters or buffers, and that the graph does not change itself."""
    facts = torch._guards.TracingContext.get().fw_metadata
    return sorted(set(facts.static_input_indices) - set(facts.mutated_inp_runtime_indices)) if facts else []
