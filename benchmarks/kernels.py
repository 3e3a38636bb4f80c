"""Time linalg kernels against this machine's limits. Needs nothing but tilery.

python benchmarks/kernels.py target/release/tilery [--threads N] [--cpu avx2]
"""

import json
import math
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

BYTES = {"i8": 1, "f16": 2, "bf16": 2, "f32": 4, "i32": 4, "f64": 8}


@dataclass
class Kernel:
    """One named op on arguments, into a result that starts at zero."""

    op: str
    inputs: list[str]
    result: str
    # The f32 operations that it is worth: a multiply-add is two, and four of f64.
    flops: int = 0

    def text(self) -> str:
        element, result = self.result.split("x")[-1], f"tensor<{self.result}>"
        names = ", ".join(f"%x{i}" for i in range(len(self.inputs)))
        types = [f"tensor<{ty}>" for ty in self.inputs]
        head, _, tail = self.op.partition("|")
        return f"""func.func @main({", ".join(f"%x{i}: {ty}" for i, ty in enumerate(types))}) -> {result} {{
%zero = arith.constant {"0" if element[0] == "i" else "0.0"} : {element}
%empty = tensor.empty() : {result}
%start = linalg.fill ins(%zero : {element}) outs(%empty : {result}) -> {result}
%y = linalg.{head} ins({names} : {", ".join(types)}) outs(%start : {result}) {tail or f"-> {result}"}
return %y : {result}
}}"""

    def bytes(self) -> int:
        parts = [ty.split("x") for ty in [*self.inputs, self.result]]
        return sum(math.prod(map(int, sizes)) * BYTES[element] for *sizes, element in parts)


def matmul(m: int, k: int, n: int, element: str = "f32", total: str = "f32", worth: float = 2) -> Kernel:
    return Kernel("matmul", [f"{m}x{k}x{element}", f"{k}x{n}x{element}"], f"{m}x{n}x{total}", int(worth * m * k * n))


def convolution(size: int, taps: int, inputs: int, outputs: int, element: str = "f32", total: str = "f32") -> Kernel:
    image = size + taps - 1
    shapes = [f"1x{image}x{image}x{inputs}x{element}", f"{taps}x{taps}x{inputs}x{outputs}x{element}"]
    flops = 2 * (size * taps) ** 2 * inputs * outputs * BYTES[element] // 4
    return Kernel("conv_2d_nhwc_hwcf", shapes, f"1x{size}x{size}x{outputs}x{total}", flops)


KERNELS = {
    "matmul 1024": matmul(1024, 1024, 1024),
    "matmul 131x257x97": matmul(131, 257, 97),
    "matmul f64": matmul(512, 512, 512, "f64", "f64", 4),
    "matmul f16": matmul(512, 512, 512, "f16"),
    "matmul bf16": matmul(512, 512, 512, "bf16"),
    "matmul i32": matmul(512, 512, 512, "i32", "i32"),
    "matmul i8": matmul(512, 1024, 512, "i8", "i32", 0.5),
    "matvec": Kernel("matvec", ["1024x1024xf32", "1024xf32"], "1024xf32", 2 << 20),
    "convolution 3x3": convolution(56, 3, 64, 64),
    "convolution 5x5": convolution(28, 5, 32, 96),
    "convolution i8": convolution(28, 3, 128, 128, "i8", "i32"),
    "depthwise 3x3": Kernel(
        "depthwise_conv_2d_nhwc_hwc", ["1x58x58x128xf32", "3x3x128xf32"], "1x56x56x128xf32", 18 * 56 * 56 * 128
    ),
    "transpose": Kernel("transpose|permutation = [1, 0]", ["1000x1000xf32"], "1000x1000xf32"),
    "add": Kernel("add", ["1024x1024xf32"] * 2, "1024x1024xf32"),
    "row sums": Kernel("reduce { arith.addf }|dimensions = [1]", ["16384x64xf32"], "16384xf32"),
}


def report(words: list[str], text: str = "") -> Any:
    command = [sys.argv[1], *words, "--json", *sys.argv[2:]]
    return json.loads(subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout)


def least_ms(limits: Any, flops: float, moved: float) -> float:
    """The roofline: the time at the peak, or at the speed of the nearest cache that holds the data, if longer."""
    fitting = [read for read in limits["reads"] if moved <= 2 * read["bytes"] * limits["threads"]]
    return float(max(flops / limits["gflop_s"], moved / (fitting or limits["reads"][-1:])[0]["gb_s"]) / 1e6)


def main() -> None:
    limits = report(["probe"])
    print(f"{'':20}{'compile ms':>12}{'run ms':>10}{'of the roofline':>18}")
    for name, kernel in KERNELS.items():
        times = report(["bench", "-", *(f"--input={ty}=1" for ty in kernel.inputs)], kernel.text())
        run_ms = times["run_ms"]["median"]
        share = least_ms(limits, kernel.flops, kernel.bytes()) / run_ms
        print(f"{name:20}{times['compile_ms']:12.1f}{run_ms:10.4f}{share:18.0%}", flush=True)


if __name__ == "__main__":
    main()
