"""Checks public models through `torch.compile` against PyTorch, and times them beside Inductor.

    pip install '.[torch]' transformers timm
    python benchmarks/torch_compile/models.py [--backends tilery,inductor] [--only NAME,..] [--threads N]

Each model runs in a process of its own for each back end, with empty caches. The first call includes tracing and
compiling. The exit status is 1 if tilery is wrong or leaves any graph to PyTorch.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch

#: Makes the model, and gives a function that calls it, or the compiled model, on fixed inputs.
Loader = Callable[[], tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]]
#: An element may differ by this share of its size plus the root mean square of its tensor.
TOLERANCE = 1e-3


def from_timm(name: str) -> Loader:
    def load() -> tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]:
        import timm

        picture = torch.randn(1, 3, 224, 224)
        return timm.create_model(name, pretrained=True), lambda model: model(picture)

    return load


def from_hub(name: str, kind: str = "AutoModel", **inputs: Callable[[], Any]) -> Loader:
    def load() -> tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]:
        import transformers

        values = {key: make() for key, make in inputs.items()}
        model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
        return model, lambda model: model(**values)[0]

    return load


def decoder_step(name: str) -> Loader:
    """One more token after 64, which are in a KV cache."""

    def load() -> tuple[torch.nn.Module, Callable[[Any], torch.Tensor]]:
        import transformers

        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        cache, token = model(tokens(64)()).past_key_values, tokens(1)()
        past = [(layer.keys.contiguous(), layer.values.contiguous()) for layer in cache.layers]

        def step(model: Any) -> torch.Tensor:
            for layer, (keys, values) in zip(cache.layers, past, strict=True):
                layer.keys, layer.values = keys, values
            return model(token, past_key_values=cache)[0]

        return model, step

    return load


def tokens(count: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randint(100, 20000, (1, count))


def noise(*shape: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randn(1, *shape)


def padding_mask() -> torch.Tensor:
    return (torch.arange(128) < 100).long()[None]


PICTURE = noise(3, 224, 224)
MODELS: dict[str, Loader] = {
    "mobilenet-v3": from_timm("mobilenetv3_small_100.lamb_in1k"),
    "vit": from_hub("google/vit-base-patch16-224", "AutoModelForImageClassification", pixel_values=PICTURE),
    "dinov2": from_hub("facebook/dinov2-small", pixel_values=PICTURE),
    "detr": from_hub("facebook/detr-resnet-50", "AutoModelForObjectDetection", pixel_values=PICTURE),
    "distilbert": from_hub("distilbert/distilbert-base-uncased", input_ids=tokens(128), attention_mask=padding_mask),
    "mpnet": from_hub("sentence-transformers/all-mpnet-base-v2", input_ids=tokens(128), attention_mask=padding_mask),
    "roberta": from_hub("FacebookAI/roberta-base", input_ids=tokens(128), attention_mask=padding_mask),
    "gpt2": decoder_step("openai-community/gpt2"),
    "smollm2": decoder_step("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "t5": from_hub("google-t5/t5-small", "AutoModelForSeq2SeqLM", input_ids=tokens(64), decoder_input_ids=tokens(16)),
    "whisper": from_hub(
        "openai/whisper-tiny", "AutoModelForSpeechSeq2Seq", input_features=noise(80, 3000), decoder_input_ids=tokens(16)
    ),
    "wav2vec2": from_hub("facebook/wav2vec2-base-960h", "AutoModelForCTC", input_values=noise(32000)),
}


def measure(name: str, backend: str) -> dict[str, Any]:
    torch.manual_seed(0)
    with torch.no_grad(), warnings.catch_warnings(record=True) as caught:
        model, call = MODELS[name]()
        expected = call(model.eval())
        compiled = torch.compile(model, backend=backend)
        times: list[float] = []
        while len(times) < 6 or sum(times[1:]) < 1:
            start = time.perf_counter()
            result = call(compiled)
            times.append(time.perf_counter() - start)
    error = ((result - expected).abs() / (expected.abs() + expected.square().mean().sqrt())).max().item()
    fallbacks = [str(warning.message) for warning in caught if "tilery" in str(warning.message)]
    return {"first": times[0], "steady": statistics.median(times[1:]), "error": error, "fallbacks": fallbacks}


def in_own_process(name: str, backend: str, threads: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as cache:
        command = [
            sys.executable,
            __file__,
            "--child",
            "--only",
            name,
            "--backends",
            backend,
            "--threads",
            str(threads),
        ]
        done = subprocess.run(
            command, env={**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache}, capture_output=True, text=True
        )
    if done.returncode:
        sys.exit(f"{name} failed on {backend}:\n{done.stderr}")
    return dict(json.loads(done.stdout.splitlines()[-1]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backends", default="tilery,inductor")
    parser.add_argument("--only", default=",".join(MODELS))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        torch.set_num_threads(arguments.threads)
        print(json.dumps(measure(arguments.only, arguments.backends)))
        return 0
    rows: dict[str, list[dict[str, Any]]] = {backend: [] for backend in arguments.backends.split(",")}
    print("| Model | Back end | First call (s) | Steady (ms) | Error |\n|---|---|---|---|---|")
    for name in arguments.only.split(","):
        for backend, measured in rows.items():
            measured.append(row := in_own_process(name, backend, arguments.threads))
            cells = f"{name} | {backend} | {row['first']:.1f} | {row['steady'] * 1e3:.2f} | {row['error']:.0e}"
            print(f"| {cells} |", *row["fallbacks"], flush=True)
    for backend, measured in rows.items():
        first, steady = (statistics.geometric_mean(row[key] for row in measured) for key in ["first", "steady"])
        print(f"| Geometric mean | {backend} | {first:.1f} | {steady * 1e3:.2f} | |")
    return int(not all(row["error"] <= TOLERANCE and not row["fallbacks"] for row in rows.get("tilery", [])))


if __name__ == "__main__":
    sys.exit(main())
