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


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def attention_of_one_token(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return (q @ k.transpose(-1, -2) / 8).softmax(-1) @ v


def gated_unit(gate: nn.Module, up: nn.Module, down: nn.Module, x: Tensor) -> Tensor:
    result: Tensor = down(functional.silu(gate(x)) * up(x))
    return result


def swiglu() -> Case:
    layers = nn.Linear(576, 1536, bias=False), nn.Linear(576, 1536, bias=False), nn.Linear(1536, 576, bias=False)
    return Apply(gated_unit, *layers), normal((8, 576))


def lstm_step() -> Case:
    return Apply(lambda cell, x, h, c: cell(x, (h, c))[0], nn.LSTMCell(256, 256)), normal(*[(16, 256)] * 3)


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, None] - b[None]).pow(2).sum(-1)


def interleaved_rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack((even * cos - odd * sin, even * sin + odd * cos), -1).flatten(-2)


def shifted_windows(x: Tensor) -> Tensor:
    return x.roll((-3, -3), (1, 2)).view(1, 8, 7, 8, 7, 96).transpose(2, 3).reshape(64, 49, 96)


def grouped_queries(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attention_of_one_token(q, k.repeat_interleave(3, 1), v.repeat_interleave(3, 1))


def loss() -> Case:
    def per_row(scores: Tensor, labels: Tensor) -> Tensor:
        return scores.logsumexp(-1) - scores.gather(1, labels[:, None])[:, 0]

    return Apply(per_row), (*normal((128, 5000)), torch.randint(5000, (128,)))


def in_bytes() -> Case:
    a, b = (torch.randint(-128, 128, shape, dtype=torch.int8) for shape in [(128, 512), (512, 256)])
    return Apply(lambda a, b: a.int() @ b.int()), (a, b)


def excited_block() -> nn.Module:
    gate = nn.Sequential(
        nn.AdaptiveAvgPool2d(1), nn.Conv2d(96, 24, 1), nn.ReLU(), nn.Conv2d(24, 96, 1), nn.Hardsigmoid()
    )
    block: nn.Module = Apply(lambda gate, project, x: project(x * gate(x)), gate, nn.Conv2d(96, 40, 1))
    return block


def token_mixer() -> nn.Module:
    mix = nn.Sequential(nn.Linear(196, 128), nn.GELU("tanh"), nn.Linear(128, 196))
    block: nn.Module = Apply(lambda norm, mix, x: x + mix(norm(x).mT).mT, nn.LayerNorm(160), mix)
    return block


def cosine_scores(queries: Tensor, items: Tensor) -> Tensor:
    return functional.normalize(queries) @ functional.normalize(items).t()


def temporal_block() -> nn.Module:
    return nn.Sequential(nn.Conv1d(48, 96, 5, padding=8, dilation=4), nn.GLU(1), nn.Conv1d(48, 48, 1), nn.ELU())


def unet_step() -> nn.Module:
    norm = randomized(nn.InstanceNorm2d(24, affine=True))
    return nn.Sequential(nn.ConvTranspose2d(48, 24, 2, stride=2), nn.Conv2d(24, 24, 3, padding=1), norm, nn.LeakyReLU())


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
    "matmul_few_rows": lambda: product(functional.linear, (4, 2048), (1024, 2048)),
    "matmul_gram": lambda: product(lambda a: a.t() @ a, (3000, 100)),
    "matmul_tiny_batch": lambda: product(torch.bmm, (4096, 4, 4), (4096, 4, 4)),
    "causal_attention": lambda: product(causal_attention, *[(1, 8, 200, 40)] * 3),
    "one_token_attention": lambda: product(attention_of_one_token, (1, 12, 1, 64), *[(1, 12, 900, 64)] * 2),
    "swiglu": swiglu,
    "lstm_step": lstm_step,
    "distances": lambda: product(squared_distances, (300, 48), (400, 48)),
    "conv_transposed": lambda: layer(nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1), 1, 64, 28, 28),
    "conv_to_rgb": lambda: layer(nn.Conv2d(32, 3, 5, padding=2), 1, 32, 96, 96),
    "conv_patches": lambda: layer(nn.Conv2d(3, 192, 16, stride=16), 1, 3, 224, 224),
    "pixel_shuffle": lambda: layer(nn.PixelShuffle(2), 1, 64, 64, 64),
    "bilinear": lambda: layer(nn.Upsample(scale_factor=2, mode="bilinear"), 1, 32, 48, 48),
    "reflected_pad": lambda: layer(nn.ReflectionPad2d(3), 1, 32, 96, 96),
    "short_rows": lambda: layer(nn.Softmax(-1), 40000, 10),
    "matmul_i8": in_bytes,
    "interleaved_rotary": lambda: product(interleaved_rotary, (1, 16, 256, 64), (256, 32), (256, 32)),
    "shifted_windows": lambda: product(shifted_windows, (1, 56, 56, 96)),
    "grouped_queries": lambda: product(grouped_queries, (1, 9, 1, 64), *[(1, 3, 700, 64)] * 2),
    "loss": loss,
    "adaptive_pool": lambda: layer(nn.AdaptiveAvgPool2d(7), 1, 256, 20, 20),
    "padded_average": lambda: layer(nn.AvgPool2d(3, 1, 1, count_include_pad=False), 1, 64, 56, 56),
    "depthwise_1d": lambda: layer(nn.Conv1d(256, 256, 31, padding=15, groups=256), 1, 256, 400),
    "conv_1d_strided": lambda: layer(nn.Conv1d(1, 128, 10, stride=5), 1, 1, 16000),
    "flip": lambda: product(lambda x: x.flip(-1, -2), (16, 200, 200)),
    "variance": lambda: product(lambda x: x.var(0), (1000, 700)),
    "bicubic": lambda: layer(nn.Upsample(size=(100, 100), mode="bicubic"), 1, 8, 37, 37),
    "aligned_corners": lambda: layer(nn.Upsample(size=(100, 100), mode="bilinear", align_corners=True), 1, 32, 37, 37),
    "softplus": lambda: layer(nn.Mish(), 256, 1024),
    "channel_shuffle": lambda: product(lambda x: x.view(4, 2, 58, 196).transpose(1, 2).contiguous(), (4, 116, 196)),
    "channel_means": lambda: product(lambda x: x.mean((2, 3)), (8, 512, 7, 7)),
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

# Nothing in tilery was tuned for these. Replace any that it comes to be tuned for.
HELD_OUT: dict[str, Callable[[], Case]] = {
    "squeeze_and_excite": lambda: layer(excited_block(), 4, 96, 20, 20),
    "token_mixer": lambda: layer(token_mixer(), 2, 196, 160),
    "cosine_scores": lambda: product(cosine_scores, (24, 384), (5000, 384)),
    "temporal_block": lambda: layer(temporal_block(), 2, 48, 1500),
    "unet_step": lambda: layer(unet_step(), 1, 48, 40, 40),
}

WORKLOADS = [
    *(Workload(name, "kernels", build) for name, build in HELD_OUT.items()),
    *(Workload(name, "kernels", build) for name, build in KERNELS.items()),
    Workload("linear_bf16", "kernels", lambda: in_bf16(nn.Linear(512, 512), 128, 512), tolerance=2e-2),
    Workload("dynamic_classifier", "kernels", lambda: layer(mlp(), 37, 256), dynamic_batch=True),
    Workload("dynamic_conv", "kernels", lambda: layer(conv_block(), 3, 32, 28, 28), dynamic_batch=True),
    *(Workload(name, "models", build) for name, build in MODELS.items()),
    Workload("dynamic_encoder", "models", lambda: encoder(5), dynamic_batch=True),
]
