"""Time long chains of ops at two lengths, to show that compile time grows linearly.

python benchmarks/scaling.py target/release/tilery
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

TENSOR = "tensor<16384xf32>"
MAP = "affine_map<(i) -> (i)>"


def chain(link: Callable[[int], str], length: int) -> str:
    """`link(i)` makes `%t{i + 1}` of `%t{i}`."""
    links = "\n".join(link(i) for i in range(length))
    return f"""func.func @main(%t0: {TENSOR}, %part: tensor<64xf32>, %x: f32, %n: index) -> {TENSOR} {{
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
{links}
return %t{length} : {TENSOR}
}}"""


def insertion(i: int, dest: str) -> str:
    return f"%t{i + 1} = tensor.insert_slice %part into {dest}[{i}] [64] [1] : tensor<64xf32> into {TENSOR}"


def insertion_that_copies(i: int) -> str:
    """The old tensor is read after the insertion."""
    return f"""{insertion(i, f"%t{i}").replace(f"%t{i + 1}", f"%u{i}")}
%old{i} = tensor.extract %t{i}[%n] : {TENSOR}
%t{i + 1} = tensor.insert %old{i} into %u{i}[%c0] : {TENSOR}"""


def elementwise(i: int, out: str) -> str:
    return f"""%e{i} = tensor.empty() : {TENSOR}
%t{i + 1} = linalg.generic {{indexing_maps = [{MAP}, {MAP}], iterator_types = ["parallel"]}}
    ins(%t{i} : {TENSOR}) outs({out} : {TENSOR}) {{
^bb0(%a: f32, %b: f32):
  %k = arith.constant {i}.5 : f32
  %s = arith.{"addf" if i % 2 else "maximumf"} %a, %k : f32
  linalg.yield %s : f32
}} -> {TENSOR}"""


def loop(i: int) -> str:
    return f"""%t{i + 1} = scf.for %i = %c0 to %n step %c1 iter_args(%it = %t{i}) -> {TENSOR} {{
  %new = tensor.insert %x into %it[%i] : {TENSOR}
  scf.yield %new : {TENSOR}
}}"""


CHAINS: dict[str, tuple[Callable[[int], str], int]] = {
    "insert_slice, in place": (lambda i: insertion(i, f"%t{i}"), 1000),
    "insert_slice, copying": (insertion_that_copies, 1000),
    "elementwise, in place": (lambda i: elementwise(i, f"%t{i}"), 1000),
    "elementwise, to new tensors": (lambda i: elementwise(i, f"%e{i}"), 1000),
    "loops": (loop, 200),
}
COMMANDS = {
    "canonicalize": ["opt", "--canonicalize"],
    "bufferize": ["opt", "--one-shot-bufferize=bufferize-function-boundaries"],
    "run": ["run", "--input=16384xf32=1", "--input=64xf32=2", "--input=f32=3", "--input=index=5"],
}


def milliseconds(command: list[str]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(1e3 * (time.perf_counter() - start))
    return min(times)


def main() -> None:
    print(f"{'ms':30}{'':14}{'short':>10}{'10 x longer':>14}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for name, (link, length) in CHAINS.items():
            files = [Path(folder, "short.mlir"), Path(folder, "long.mlir")]
            for file, factor in zip(files, (1, 10), strict=True):
                file.write_text(chain(link, length * factor))
            for step, words in COMMANDS.items():
                short, long = (milliseconds([sys.argv[1], *words, str(file)]) for file in files)
                print(f"{name:30}{step:14}{short:10.1f}{long:14.1f}{long / short:8.1f}", flush=True)


if __name__ == "__main__":
    main()
