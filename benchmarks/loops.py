"""Time hand-written loops in tilery, and under `mlir-runner-22 -O3` if that is installed.

python benchmarks/loops.py target/release/tilery
"""

import shutil
import subprocess
import sys
from pathlib import Path

N = 256
MATRIX = f"memref<{N}x{N}xf32>"
LOWERING = [
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def nest(loops: str, body: str, margin: int = 0) -> str:
    for name in reversed(loops):
        body = f"affine.for %{name} = {margin} to {N - margin} {{\n{body}\n}}"
    return body.replace("$", MATRIX)


PRODUCT = """%x = affine.load %a[%i, %k] : $
%y = affine.load %b[%k, %j] : $
%z = affine.load %c[%i, %j] : $
%p = arith.mulf %x, %y : f32
%s = arith.addf %z, %p : f32
affine.store %s, %c[%i, %j] : $"""

STENCIL = """%n = affine.load %a[%i - 1, %j] : $
%s = affine.load %a[%i + 1, %j] : $
%w = affine.load %a[%i, %j - 1] : $
%e = affine.load %a[%i, %j + 1] : $
%v = arith.addf %n, %s : f32
%h = arith.addf %w, %e : f32
%t = arith.addf %v, %h : f32
affine.store %t, %c[%i, %j] : $"""

RUNNING_SUM = """%x = affine.load %c[%i, %j - 1] : $
%y = affine.load %a[%i, %j] : $
%s = arith.addf %x, %y : f32
affine.store %s, %c[%i, %j] : $"""

COUNT = f"""%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%n = arith.constant {N} : index
%none = arith.constant 0 : i32
scf.for %i = %c0 to %n step %c1 {{
  %count = scf.for %j = %c0 to %n step %c1 iter_args(%so_far = %none) -> i32 {{
    %x = memref.load %a[%i, %j] : {MATRIX}
    %y = memref.load %b[%i, %j] : {MATRIX}
    %is_less = arith.cmpf olt, %x, %y : f32
    %one = arith.extui %is_less : i1 to i32
    %next = arith.addi %so_far, %one : i32
    scf.yield %next : i32
  }}
  %total = arith.sitofp %count : i32 to f32
  memref.store %total, %c[%i, %c0] : {MATRIX}
}}"""

# Each has the number of times that it is repeated.
LOOPS = {
    "matrix product, ijk": (nest("ijk", PRODUCT), 5),
    "matrix product, ikj": (nest("ikj", PRODUCT), 40),
    "stencil": (nest("ij", STENCIL, margin=1), 5000),
    "running sum": (nest("ij", RUNNING_SUM, margin=1), 1000),
    "transpose": (nest("ij", "%x = affine.load %a[%j, %i] : $\naffine.store %x, %c[%i, %j] : $"), 1000),
    "count": (COUNT, 5000),
}


def program(body: str, repeats: int) -> str:
    """Prints the seconds that the repeats take, and then an element, so that the work is needed."""
    buffers = "\n".join(f"%{name} = memref.alloc() : {MATRIX}" for name in "abc")
    fill = nest("ij", "\n".join(f"affine.store %half, %{name}[%i, %j] : $" for name in "abc"))
    return f"""func.func private @rtclock() -> f64
func.func @work(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) attributes {{no_inline}} {{
{body}
return
}}
func.func @main() {{
{buffers}
%half = arith.constant 0.5 : f32
{fill}
%start = func.call @rtclock() : () -> f64
affine.for %repeat = 0 to {repeats} {{
  func.call @work(%a, %b, %c) : ({MATRIX}, {MATRIX}, {MATRIX}) -> ()
}}
%end = func.call @rtclock() : () -> f64
%seconds = arith.subf %end, %start : f64
vector.print %seconds : f64
%some = affine.load %c[9, 0] : {MATRIX}
vector.print %some : f32
return
}}"""


def output(command: list[str], text: str) -> str:
    return subprocess.run(command, input=text, check=True, capture_output=True, text=True).stdout


def microseconds(command: list[str], text: str, repeats: int) -> float:
    return min(float(output(command, text).split()[0]) for _ in range(3)) / repeats * 1e6


def main() -> None:
    runner = shutil.which("mlir-runner-22")
    print(f"{'µs':24}{'tilery':>12}{'mlir-runner' if runner else '':>14}")
    for name, (body, repeats) in LOOPS.items():
        text = program(body, repeats)
        line = f"{name:24}{microseconds([sys.argv[1], 'run', '-'], text, repeats):12.1f}"
        if runner:
            library = next(Path(runner).resolve().parents[1].glob("lib/libmlir_c_runner_utils.so*"))
            command = [runner, "-O3", "--entry-point-result=void", f"--shared-libs={library}"]
            line += f"{microseconds(command, output(['mlir-opt-22', *LOWERING], text), repeats):14.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
