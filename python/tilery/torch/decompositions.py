"""Other spellings of the ATen ops that torch-mlir lacks, lowers to more work than they need, or gets wrong for NaN."""

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import _core_aten_decompositions_post_autograd
from torch.nn import functional
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

from tilery.torch.lowering import memory_order, new_context

aten = torch.ops.aten


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    context = new_context()

    def is_known(op: Any) -> bool:
        return bool(context.is_registered_operation(f"torch.{op}".removesuffix(".default")))

    return {
        **{op: parts for op, parts in _core_aten_decompositions_post_autograd().items() if not is_known(op)},
        **get_decomposition_table(),
        aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
        aten._native_multi_head_attention.default: _multi_head_attention,
        aten._transformer_encoder_layer_fwd.default: _encoder_layer,
        aten.fmod.Scalar: lambda x, by: torch.fmod(x, torch.full_like(x, by, dtype=torch.result_type(x, by))),
        aten.clamp.default: _clamp,
        aten.hardtanh.default: lambda x, min_val=-1, max_val=1: x.clamp(min_val, max_val),
        aten.maximum.default: lambda x, y: torch.where((x > y) | (x != x), x, y),
        aten.minimum.default: lambda x, y: torch.where((x < y) | (x != x), x, y),
        aten.index_put.default: _outermost(_index_put),
        aten.sort.default: _outermost(_sort),
        # tilery's sort is always stable.
        aten.sort.stable: lambda x, *, stable, dim=-1, descending=False: aten.sort.default(x, dim, descending),
        aten.topk.default: _top_k,
        aten.argmax.default: _outermost(partial(_extreme_index, torch.argmax)),
        aten.argmin.default: _outermost(partial(_extreme_index, torch.argmin)),
        aten.max.dim: lambda x, dim, keepdim=False: (x.amax(dim, keepdim), x.argmax(dim, keepdim)),
        aten.min.dim: lambda x, dim, keepdim=False: (x.amin(dim, keepdim), x.argmin(dim, keepdim)),
    }


def _outermost(parts: Callable[..., Any]) -> Callable[..., Any]:
    """For a spelling that uses the op itself, which is then left as it is."""
    state = threading.local()

    def spell(*arguments: Any, **options: Any) -> Any:
        if getattr(state, "is_inside", False):
            return NotImplemented
        state.is_inside = True
        try:
            return parts(*arguments, **options)
        finally:
            state.is_inside = False

    return spell


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Passes over the scores three times, where the usual spelling takes five. PyTorch has no dropout in this op."""
    wide = torch.promote_types(query.dtype, torch.float32)
    group = query.shape[1] // key.shape[1]
    key, value = (x.to(wide).unsqueeze(2).expand(-1, -1, group, -1, -1).flatten(1, 2) for x in (key, value))
    scores = (query.to(wide) * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.transpose(-2, -1)
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        rows, columns = (torch.arange(size) for size in scores.shape[-2:])
        scores = torch.where(rows[:, None] >= columns, scores, -torch.inf)
    # A row that is all masked gives zeros.
    top = scores.amax(-1, keepdim=True)
    top = torch.where(top == -torch.inf, 0.0, top)
    powers = (scores - top).exp()
    total = powers.sum(-1, keepdim=True)
    total = torch.where(total == 0, 1.0, total)
    result = (powers @ value / total).to(query.dtype)
    # Views that follow count on the result being laid out as the query is.
    order = memory_order(query)
    result = result.permute(order).contiguous().permute([order.index(axis) for axis in range(4)])
    return result, (top + total.log()).squeeze(-1)


def _multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor]:
    """What `nn.MultiheadAttention` calls for inference. Any mask is taken as booleans that hide."""
    parts = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    query, key, value = (functional.linear(*part).unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
    scores = (query * (width // heads) ** -0.5) @ key.transpose(-2, -1)
    if mask is not None:
        is_for_keys = mask_type == 1 and mask.ndim == 2
        scores = scores.masked_fill((mask[:, None, None] if is_for_keys else mask).bool(), -torch.inf)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ value).transpose(1, 2).flatten(2), out_weight, out_bias)
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(x: Tensor, width: int, heads: int, *rest: Any) -> Tensor:
    """What `nn.TransformerEncoderLayer` calls for inference."""
    projections, (uses_gelu, norm_first, eps), norms, dense = rest[:4], rest[4:7], rest[7:11], rest[11:15]
    mask, mask_type = (*rest[15:], None, None)[:2]

    def attend(x: Tensor) -> Tensor:
        return aten._native_multi_head_attention(x, x, x, width, heads, *projections, mask, False, True, mask_type)[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = functional.linear(x, *dense[:2])
        return functional.linear(functional.gelu(hidden) if uses_gelu else hidden.relu(), *dense[2:])

    for step, (weight, bias) in [(attend, norms[:2]), (feed_forward, norms[2:])]:
        normalize = partial(functional.layer_norm, normalized_shape=[width], weight=weight, bias=bias, eps=eps)
        x = x + step(normalize(x)) if norm_first else normalize(x + step(x))
    return x


def _index_put(x: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False) -> Any:
    """Negative indices count from the end."""
    if any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in indices):
        return NotImplemented
    wrapped = [i if i is None else torch.where(i < 0, i + size, i) for i, size in zip(indices, x.shape, strict=False)]
    return aten.index_put.default(x, wrapped, values, accumulate)


def _clamp(x: Tensor, min: float | None = None, max: float | None = None) -> Any:
    """NaN stays."""
    if not x.is_floating_point():
        return NotImplemented
    x = x if min is None else torch.where(x < min, min, x)
    return x if max is None else torch.where(x > max, max, x)


def _sort(x: Tensor, dim: int = -1, descending: bool = False) -> Any:
    """NaN is greatest. It is sorted as a flag of its own, after the numbers."""
    if not x.is_floating_point():
        return NotImplemented
    order = aten.sort.default(torch.where(x.isnan(), 0.0, x), dim, descending)[1]
    order = order.gather(dim, aten.sort.default(x.isnan().int().gather(dim, order), dim, descending)[1])
    return x.gather(dim, order), order


def _top_k(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, ...]:
    return tuple(part.narrow(dim, 0, k).contiguous() for part in aten.sort.default(x, dim, largest))


def _extreme_index(find: Callable[..., Tensor], x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The first NaN wins."""
    if not x.is_floating_point():
        return NotImplemented
    flags = x.isnan().int()
    has_nan = flags.amax(() if dim is None else dim, keepdim) > 0
    return torch.where(has_nan, aten.argmax.default(flags, dim, keepdim), find(x, dim, keepdim))
