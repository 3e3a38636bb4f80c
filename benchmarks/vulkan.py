"""Check and time `--backend vulkan` against IREE's Vulkan back end, on the same device.

python benchmarks/vulkan.py target/release/tilery WORKLOADS [--only softmax,attention] [--no-peer]

Each folder in WORKLOADS has a `model.mlir`, and `input_N.npy` and `expected_N.npy` files. A timed call takes arrays of
the host and gives arrays of the host. Each tilery module must also pass `spirv-val`. The peer needs the packages
iree-base-compiler and iree-base-runtime; its figure is the best over the targets for which it builds and is right.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCE = 1e-4
MOST_SECONDS = 180
# IREE's default, which every device runs, and one whose tiles are chosen for a phone's GPU.
IREE_TARGETS = ["vp_android_baseline_2022", "valhall4"]


def numbered(folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}_{number}.npy" for number in range(len(list(folder.glob(f"{stem}_*.npy"))))]


def is_right(outputs: list[Any], folder: Path) -> bool:
    def agrees(got: Any, path: Path) -> bool:
        want = np.load(path)
        slack = TOLERANCE * np.sqrt(np.mean(np.square(want, dtype=np.float64)))
        return bool(got.shape == want.shape and np.allclose(got, want, rtol=TOLERANCE, atol=slack))

    return all(agrees(got, path) for got, path in zip(outputs, numbered(folder, "expected"), strict=True))


def output_of(*command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=MOST_SECONDS)
    except subprocess.TimeoutExpired:
        raise RuntimeError(f"takes over {MOST_SECONDS} s") from None
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        raise RuntimeError(next((line for line in lines if "error" in line.lower()), lines[-1]))
    return done.stdout


def time_tilery(tilery: str, folder: Path, scratch: Path) -> float:
    model, module = folder / "model.mlir", scratch / "kernels.spv"
    output_of(tilery, "compile", model, "--emit", "spirv", "-o", module)
    output_of("spirv-val", "--target-env", "vulkan1.2", module)
    outputs = [scratch / path.name for path in numbered(folder, "expected")]
    arguments = [f"--input={path}" for path in numbered(folder, "input")] + [f"--output={path}" for path in outputs]
    report = json.loads(output_of(tilery, "bench", model, "--backend", "vulkan", "--json", *arguments))
    if not is_right([np.load(path) for path in outputs], folder):
        raise RuntimeError("the result is wrong")
    return float(report["run_ms"]["median"])


def time_iree(folder: Path, scratch: Path) -> float | None:
    def with_target(target: str) -> float | None:
        binary, compiler = scratch / "model.vmfb", Path(sys.executable).with_name("iree-compile")
        flags = ["--iree-hal-target-device=vulkan", f"--iree-vulkan-target={target}", "--iree-opt-level=O3"]
        try:
            output_of(compiler, folder / "model.mlir", "-o", binary, *flags)
            # In a process of its own, as a failure may end it.
            return float(output_of(sys.executable, __file__, "--run-iree", binary, folder))
        except RuntimeError as error:
            print(f"  IREE for {target}: {str(error)[:150]}", file=sys.stderr)
            return None

    return min(filter(None, map(with_target, IREE_TARGETS)), default=None)


def run_iree(binary: str, folder: Path) -> None:
    from iree import runtime

    config = runtime.Config("vulkan")
    function = runtime.load_vm_module(runtime.VmModule.mmap(config.vm_instance, binary), config).main
    inputs = [np.load(path) for path in numbered(folder, "input")]

    def to_host(result: Any) -> Any:
        """`result.to_host()` gives lavapipe memory that is not aligned as it needs."""
        source, done = result._buffer_view.get_buffer(), config.device.create_semaphore(0)
        kind = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
        usage = runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED
        target = config.device.allocator.allocate_buffer(int(kind), int(usage), source.byte_length())
        before, after = (runtime.HalFence.create_at(done, value) for value in (0, 1))
        config.device.queue_copy(source, target, wait_semaphores=before, signal_semaphores=after)
        after.wait()
        return target.map().asarray(result._buffer_view.shape, result.dtype)

    def call() -> list[Any]:
        results = function(*inputs)
        return [to_host(result) for result in (results if isinstance(results, tuple | list) else [results])]

    if not is_right(call(), folder):
        sys.exit("the result is wrong")
    times: list[float] = []
    while len(times) < 5 or sum(times) < 200:
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    print(statistics.median(times))


def main() -> int:
    if sys.argv[1:2] == ["--run-iree"]:
        run_iree(sys.argv[2], Path(sys.argv[3]))
        return 0
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tilery")
    parser.add_argument("workloads", type=Path)
    parser.add_argument("--only", help="names of workloads, separated by commas")
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    folders = sorted(path.parent for path in options.workloads.glob("*/model.mlir"))
    ratios, failures = [], 0
    print("| Workload | tilery, ms | IREE, ms | Times faster |\n|---|---|---|---|")
    for folder in (folder for folder in folders if not options.only or folder.name in options.only.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                ours = time_tilery(options.tilery, folder, Path(scratch))
            except RuntimeError as error:
                print(f"| {folder.name} | fails: {error} | | |", flush=True)
                failures += 1
                continue
            theirs = None if options.no_peer else time_iree(folder, Path(scratch))
        ratios += [theirs / ours] if theirs else []
        peer = f"{theirs:.2f} | {theirs / ours:.2f}" if theirs else "|"
        print(f"| {folder.name} | {ours:.2f} | {peer} |", flush=True)
    if ratios:
        print(f"\nGeometric mean over the {len(ratios)} that IREE runs: {statistics.geometric_mean(ratios):.2f}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
