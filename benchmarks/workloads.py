"""More workloads for the race: other ranks, strides, layouts, element types and model families.

Pass this file to the race's `export.py` and `race.py` with `--workloads`.
"""

from collections.abc import Callable

import torch
from suite import Apply, Case, Workload, normal, randomized
from torch import Tensor, nn
from torch.nn import functional


def product(function: Callable[..., Tensor], *shapes: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Case:
    inputs = normal(*shapes)
    scale = 1 if dtype.is_floating_point else 5
    return Apply(function), tuple((x * scale).to(dtype) for x in inputs)


def layer(module: nn.Module, *shape: int) -> Case:
    return module, normal(shape)


def in_bf16(module: nn.Module, *shape: int) -> Case:
    return Apply(lambda inner, x: inner(x.bfloat16()).float(), module.bfloat16()), normal(shape)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * weight


def rotary(x: Tensor, angles: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * angles.cos() + torch.cat((-second, first), dim=-1) * angles.sin()


def embedding_bag() -> Case:
    return Apply(lambda table, ids: table(ids).mean(1), nn.Embedding(20000, 128)), (torch.randint(20000, (256, 40)),)


def encoder(batch: int) -> Case:
    block = nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True, activation="gelu")
    return block, normal((batch, 64, 256))


def vision(name: str, size: int = 224, batch: int = 1) -> Case:
    import timm

    return timm.create_model(name), normal((batch, 3, size, size))


def conv_block() -> nn.Module:
    return nn.Sequential(nn.Conv2d(32, 64, 3, padding=1), randomized(nn.BatchNorm2d(64)), nn.SiLU())


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(256, 512), nn.LayerNorm(512), nn.Tanh(), nn.Linear(512, 10), nn.LogSoftmax(-1))


KERNELS: dict[str, Callable[[], Case]] = {
    "matmul_f64": lambda: product(torch.matmul, (384, 384), (384, 384), dtype=torch.float64),
    "matmul_f16": lambda: product(torch.matmul, (256, 512), (512, 256), dtype=torch.float16),
    "matmul_i32": lambda: product(torch.matmul, (256, 256), (256, 256), dtype=torch.int32),
    "matmul_transposed": lambda: product(lambda a, b: a @ b.t(), (300, 700), (500, 700)),
    "matmul_deep": lambda: product(torch.matmul, (96, 8192), (8192, 96)),
    "matmul_skinny": lambda: product(torch.matmul, (8192, 128), (128, 8)),
    "matvec": lambda: product(torch.mv, (2048, 2048), (2048,)),
    "conv_1d": lambda: layer(nn.Conv1d(80, 384, 3, padding=1), 1, 80, 1000),
    "conv_3d": lambda: layer(nn.Conv3d(16, 32, 3, padding=1), 1, 16, 16, 28, 28),
    "conv_strided": lambda: layer(nn.Conv2d(128, 256, 3, stride=2, padding=1), 1, 128, 28, 28),
    "conv_dilated": lambda: layer(nn.Conv2d(64, 64, 3, padding=2, dilation=2), 1, 64, 33, 33),
    "conv_grouped": lambda: layer(nn.Conv2d(128, 128, 3, padding=1, groups=8), 1, 128, 28, 28),
    "conv_pointwise": lambda: layer(nn.Conv2d(256, 64, 1), 1, 256, 56, 56),
    "conv_batch_32": lambda: layer(conv_block(), 32, 32, 16, 16),
    "depthwise_5x5": lambda: layer(nn.Conv2d(240, 240, 5, stride=2, padding=2, groups=240), 1, 240, 28, 28),
    "average_pool": lambda: layer(nn.AvgPool2d(2), 8, 64, 56, 56),
    "group_norm": lambda: layer(randomized(nn.GroupNorm(32, 128)), 2, 128, 32, 32),
    "rms_norm": lambda: product(rms_norm, (512, 2048), (2048,)),
    "column_softmax": lambda: layer(nn.Softmax(dim=1), 4, 21, 96, 96),
    "total": lambda: product(lambda x: (x * x).sum().reshape(1), (2048, 2048)),
    "argmax": lambda: product(lambda x: x.argmax(-1), (256, 8000)),
    "permute": lambda: product(lambda x: x.permute(0, 2, 3, 1).contiguous(), (8, 64, 56, 56)),
    "rotary": lambda: product(rotary, (1, 16, 256, 64), (256, 64)),
    "upsample": lambda: product(lambda x: functional.interpolate(x, scale_factor=2), (1, 64, 64, 64)),
    "embedding_bag": embedding_bag,
}

MODELS: dict[str, Callable[[], Case]] = {
    "encoder_batch_1": lambda: encoder(1),
    "encoder_batch_32": lambda: encoder(32),
    "mobilenet_v2": lambda: vision("mobilenetv2_100"),
    "efficientnet_b0": lambda: vision("efficientnet_b0"),
    "densenet_121": lambda: vision("densenet121"),
    "vit_tiny": lambda: vision("vit_tiny_patch16_224"),
    "convnext_atto": lambda: vision("convnext_atto"),
}

WORKLOADS = [
    *(Workload(name, "kernels", build) for name, build in KERNELS.items()),
    Workload("linear_bf16", "kernels", lambda: in_bf16(nn.Linear(512, 512), 128, 512), tolerance=2e-2),
    Workload("dynamic_classifier", "kernels", lambda: layer(mlp(), 37, 256), dynamic_batch=True),
    Workload("dynamic_conv", "kernels", lambda: layer(conv_block(), 3, 32, 28, 28), dynamic_batch=True),
    *(Workload(name, "models", build) for name, build in MODELS.items()),
    Workload("dynamic_encoder", "models", lambda: encoder(5), dynamic_batch=True),
]
