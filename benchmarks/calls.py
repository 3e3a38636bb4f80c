"""What a call costs from Python. The kernel adds four floats, so nearly all of the time is the call's."""

import statistics
import timeit

import numpy as np

import tilery


def main() -> None:
    x, y = np.ones(4, np.float32), np.ones(4, np.float32)
    for ty in ["tensor<4xf32>", "tensor<?xf32>"]:
        body = f"%c = arith.addf %a, %b : {ty}\n return %c : {ty}"
        names = {"add": tilery.compile(f"func.func @main(%a: {ty}, %b: {ty}) -> {ty} {{ {body} }}"), "x": x, "y": y}
        new, own = (
            statistics.median(timeit.repeat(call, globals=names, number=20_000, repeat=21)) / 20_000 * 1e6
            for call in ["add(x, x)", "add(x, x, out=y)"]
        )
        print(f"{ty}: {new:.2f} µs with a new result, {own:.2f} µs into the caller's")


if __name__ == "__main__":
    main()
