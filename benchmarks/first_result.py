"""The time to a model's first result: a whole `tilery run` on bytecode, against ONNX Runtime's load and first run.

Each folder holds `model.mlirbc`, `model.onnx` and `input_0.npy` and so on. A first round that does not count brings
the files into the page cache. Python's start and imports are left out of ONNX Runtime's time.
"""

import argparse
import statistics
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime


def with_tilery(command: str, folder: Path, inputs: list[Path], threads: int) -> float:
    line = [command, "run", str(folder / "model.mlirbc"), f"--threads={threads}", *(f"--input={x}" for x in inputs)]
    start = time.perf_counter()
    subprocess.run(line, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def with_onnx_runtime(folder: Path, inputs: list[Path], threads: int) -> float:
    options, arrays = onnxruntime.SessionOptions(), [np.load(path) for path in inputs]
    options.intra_op_num_threads = threads
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    session.run(None, {wanted.name: array for wanted, array in zip(session.get_inputs(), arrays, strict=True)})
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--tilery", default="target/release/tilery")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    ratios = []
    print("| Model | tilery (ms) | ONNX Runtime (ms) | Times sooner |\n|---|---|---|---|")
    for folder in arguments.folders:
        job = (folder, sorted(folder.glob("input_*.npy"), key=lambda path: int(path.stem[6:])), arguments.threads)
        rounds = [(with_tilery(arguments.tilery, *job), with_onnx_runtime(*job)) for _ in range(arguments.rounds + 1)]
        ours, theirs = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
        ratios.append(theirs / ours)
        print(f"| {folder.name} | {ours * 1e3:.0f} | {theirs * 1e3:.0f} | {ratios[-1]:.2f} |", flush=True)
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")


if __name__ == "__main__":
    main()
