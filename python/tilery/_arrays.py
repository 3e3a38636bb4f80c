"""The conversions that the native module leaves to NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def row_major(array: NDArray[Any]) -> NDArray[Any]:
    return np.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def convert(value: object, dtype: str | None) -> NDArray[Any]:
    """Python's numbers and lists take the wanted type if they fit it. All else keeps its own, and is checked later."""
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"expected an array or a number, not {type(value).__name__}")
    if dtype is None or type(value) not in (bool, int, float, complex, list, tuple):
        return array
    rank = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
    return np.asarray(value, dtype) if array.size == 0 or rank[array.dtype.kind] <= rank[dtype[0]] else array
