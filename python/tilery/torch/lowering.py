"""Has torch-mlir turn a graph of ATen ops into linalg on tensors."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import torch
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_importer import FxImporter
from torch_mlir.passmanager import PassManager

from tilery import _bytecode
from tilery.torch.views import spell_out_dynamic_views

aten = torch.ops.aten

_PIPELINE = """builtin.module(
    func.func(torch-match-quantized-custom-ops),
    torchdynamo-export-to-torch-backend-pipeline{backend-legal-ops=aten.flatten.using_ints,aten.unflatten.int},
    torch-backend-to-linalg-on-tensors-backend-pipeline
)"""


class Unsupported(Exception):
    pass


@dataclass
class _Tensor:
    """An output that is result `number` of the function, with its axes in the order that they have in memory."""

    number: int
    dtype: torch.dtype
    #: Puts the axes back, if they were moved.
    axes: list[int] | None

    def __call__(self, results: Sequence[Any]) -> torch.Tensor:
        tensor = torch.utils.dlpack.from_dlpack(results[self.number].__dlpack__())
        # MLIR's integers have no sign.
        tensor = tensor if tensor.dtype == self.dtype else tensor.view(self.dtype)
        return tensor.permute(self.axes) if self.axes else tensor


@dataclass
class Program:
    bytecode: bytes
    #: For each output of the graph, how it follows from the function's results.
    makers: list[Callable[[Sequence[Any]], Any]]

    def outputs(self, results: Sequence[Any]) -> list[Any]:
        return [make(results) for make in self.makers]


def new_context() -> ir.Context:
    context = ir.Context()
    torch_dialect.register_dialect(context)
    return context


def lower(module: torch.fx.GraphModule) -> Program:
    graph = copy.deepcopy(module.graph)
    graph.owning_module = module
    for node in graph.nodes:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise Unsupported(f"{node.target} draws from PyTorch's random numbers")
    spell_out_dynamic_views(graph)
    makers = _settle_outputs(graph)
    context = new_context()
    importer = FxImporter(context=context)
    try:
        importer.import_stateless_graph(graph, func_name="main")
        PassManager.parse(_PIPELINE, context).run(importer.module.operation)
    except Exception as error:  # The importer raises whatever it runs into.
        lines = [line for line in str(error).splitlines() if line.startswith("error")] or [repr(error)]
        raise Unsupported(f"torch-mlir reports {lines[0][:500]}") from error
    return Program(_bytecode(importer.module), makers)


def _settle_outputs(graph: torch.fx.Graph) -> list[Callable[[Sequence[Any]], Any]]:
    """Leaves only computed values as the graph's outputs, each row-major, so that none needs a copy for its strides."""
    end = graph.output_node()
    kept: list[torch.fx.Node] = []
    makers: list[Callable[[Sequence[Any]], Any]] = []
    for output in end.args[0]:
        if not isinstance(output, torch.fx.Node):
            makers.append(partial(_constant, output))
            continue
        value = output.meta.get("val")
        if isinstance(value, torch.Tensor):
            order = memory_order(value)
            axes = None if order == sorted(order) else [order.index(axis) for axis in range(len(order))]
            if axes:
                with graph.inserting_before(end):
                    output = graph.call_function(aten.permute.default, (output, order))
                output.meta["val"] = value.permute(order)
            makers.append(_Tensor(len(kept), value.dtype, axes))
        else:
            makers.append(itemgetter(len(kept)))
        kept.append(output)
    end.args = (tuple(kept),)
    return makers


def _constant(value: Any, _: Sequence[Any]) -> Any:
    return value


def memory_order(value: torch.Tensor) -> list[int]:
    """The axes, outermost first. Those of one element, and those that only repeat, stay where they are."""

    def known(number: int | torch.SymInt) -> int:
        return number if isinstance(number, int) else number.node.hint or 2

    strides = [known(stride) for stride in value.stride()]
    moving = [axis for axis, size in enumerate(value.shape) if known(size) > 1 and strides[axis] > 0]
    ordered = iter(sorted(moving, key=lambda axis: -strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(value.ndim)]
