"""Check exported workloads compiled ahead of time, and time them beside the JIT.

python benchmarks/ahead.py target/release/tilery WORKLOAD... [--emit llvm] [--target riscv64]

A workload is a folder with model.mlir, input_N.npy and expected_N.npy. Other targets than the host run under qemu,
untimed, and need clang-22 and lld-22.
"""

import argparse
import json
import platform
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

EMULATORS = {
    "aarch64": ["qemu-aarch64"],
    "riscv64": ["qemu-riscv64", "-cpu", "rv64,v=true,vlen=256,vext_spec=v1.0"],
    "powerpc64le": ["qemu-ppc64le"],
}
TOLERANCES = {"float16": 2e-3, "float32": 1e-4, "float64": 1e-11}


def run(folder: Path, *words: object) -> str:
    return subprocess.run(
        [str(word) for word in words], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def tables(inputs: list[Any], outputs: list[Any]) -> str:
    def listed(numbers: Any) -> str:
        return "{" + ", ".join(map(str, numbers)) + "}"

    descriptors = (listed([0, 0, 0, *x.shape, *(stride // x.itemsize for stride in x.strides)]) for x in inputs)
    places = accumulate((3 + 2 * y.ndim for y in outputs), initial=0)
    return f"""enum {{ INPUTS = {len(inputs)}, OUTPUTS = {len(outputs)} }};
static int64_t inputs[][32] = {listed(descriptors)}, input_bytes[] = {listed(x.nbytes for x in inputs)};
static int64_t output_places[] = {listed(places)}, output_bytes[] = {listed(y.nbytes for y in outputs)};
const char *_mlir_ciface_main(void *{", void *" * len(inputs)});
#define CALL(results) _mlir_ciface_main(results{"".join(f", inputs[{i}]" for i in range(len(inputs)))})
"""


def is_right(found: bytes, outputs: list[Any]) -> bool:
    ends = list(accumulate(y.nbytes for y in outputs))
    for y, end in zip(outputs, ends, strict=True):
        own, wanted = np.frombuffer(found[end - y.nbytes : end], y.dtype).astype(float), y.ravel().astype(float)
        allowed = TOLERANCES.get(y.dtype.name, 0) * (abs(wanted) + np.sqrt(np.mean(wanted**2)))
        if not np.all(abs(own - wanted) <= allowed):
            return False
    return True


def measure(options: argparse.Namespace, workload: Path, folder: Path) -> bool:
    files = sorted(workload.glob("input_*.npy"))
    inputs = [np.load(file).copy(order="C") for file in files]
    outputs = [np.load(file) for file in sorted(workload.glob("expected_*.npy"))]
    (folder / "inputs").write_bytes(b"".join(x.tobytes() for x in inputs))
    (folder / "call.h").write_text(tables(inputs, outputs))
    tilery, model, triple = options.tilery.resolve(), workload / "model.mlir", f"{options.target}-linux-gnu"
    output = "model.o" if options.emit == "obj" else "model.ll"
    run(folder, tilery, "compile", model, "--emit", options.emit, "--target", triple, "-o", output)
    if options.emit == "llvm":
        features = "+d" if options.target == "riscv64" else ""
        run(folder, "llc-22", f"-mattr={features}", "--relocation-model=pic", "-filetype=obj", output)
    sources = ["-O2", "-I.", Path(__file__).resolve().with_suffix(".c"), "model.o"]
    if options.target == platform.machine():
        run(folder, "cc", *sources, "-lm", "-pthread")
        ahead = float(run(folder, "./a.out", 300))
        jit = json.loads(run(folder, tilery, "bench", model, "--json", *(f"--input={file}" for file in files)))
        times = f"{ahead:10.4f} ms, {ahead / jit['run_ms']['median']:.2f} of the JIT's"
    else:
        root = Path("/usr") / triple
        libraries = (root / "lib" / name for name in ["Scrt1.o", "libm.so.6", "libc.so.6"])
        flags = [f"--target={triple}", f"-isystem{root}/include", "-fuse-ld=lld", "-nostdlib"]
        run(folder, "clang-22", *flags, *sources, *libraries)
        run(folder, *EMULATORS[options.target], "-L", root, "./a.out")
        times = ""
    right = is_right((folder / "outputs").read_bytes(), outputs)
    print(f"{workload.name:20}{'right' if right else 'WRONG'}{times}", flush=True)
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tilery", type=Path)
    parser.add_argument("workloads", type=Path, nargs="+")
    parser.add_argument("--emit", choices=["obj", "llvm"], default="obj")
    parser.add_argument("--target", default=platform.machine())
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(options, workload.resolve(), Path(folder)) for workload in options.workloads]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
