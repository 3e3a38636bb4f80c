"""Fit the polynomials behind the vector math functions, and print them as Rust.

python scripts/fit_polynomials.py > crates/passes/src/approximate/coefficients.rs && cargo fmt
"""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.dps = 60
Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    """A function to fit, and what one unit of error in the fit costs in the final result."""

    name: str
    about: str
    function: Function
    weight: Function
    low: mpf
    high: mpf
    terms: int
    is_single: bool

    def coefficients(self) -> list[float]:
        """Least squares on Chebyshev points. Each coefficient is rounded before the next are fitted."""
        count = 8 * self.terms
        middle, radius = (self.high + self.low) / 2, (self.high - self.low) / 2
        points = [middle + radius * mp.cos(mp.pi * (i + 0.5) / count) for i in range(count)]
        weights = [self.weight(x) for x in points]
        rest = [self.function(x) for x in points]
        fixed: list[float] = []
        for first in range(self.terms):
            rows = [[w * x**power for power in range(first, self.terms)] for x, w in zip(points, weights, strict=True)]
            wanted = [w * y for w, y in zip(weights, rest, strict=True)]
            value = float(mp.lu_solve(mp.matrix(rows), mp.matrix(wanted))[0])
            fixed.append(struct.unpack("f", struct.pack("f", value))[0] if self.is_single else value)
            rest = [y - fixed[-1] * x**first for x, y in zip(points, rest, strict=True)]
        return fixed


def fits(is_single: bool) -> list[Fit]:
    suffix = "32" if is_single else "64"
    half_ln2 = mp.log(2) / 2 * mpf("1.001")
    top = (3 - 2 * mp.sqrt(2)) ** 2 * mpf("1.001")
    erf_end = mpf(4 if is_single else 6)

    def fit(name: str, about: str, function: Function, weight: Function, span: tuple[mpf, mpf], terms: int) -> Fit:
        return Fit(name + suffix, about, function, weight, *span, terms, is_single)

    return [
        fit(
            "EXP_",
            "`(e^r - 1 - r) / r^2` for `|r| <= ln(2) / 2`",
            lambda r: (mp.expm1(r) - r) / r**2,
            abs,
            (-half_ln2, half_ln2),
            5 if is_single else 11,
        ),
        fit(
            "LOG_",
            "`(2 atanh(s) - 2s) / s^3` in `s^2`, for `|s| <= 3 - sqrt(8)`",
            lambda z: (2 * mp.atanh(mp.sqrt(z)) - 2 * mp.sqrt(z)) / z**1.5,
            abs,
            (mpf(0), top),
            3 if is_single else 7,
        ),
        fit(
            "ERF_NEAR_",
            "`erf(x) / x - 1` in `x^2`, for `|x| <= 1`",
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda _: mpf(1),
            (mpf(0), mpf(1)),
            7 if is_single else 12,
        ),
        fit(
            "ERF_FAR_",
            f"`ln(erfc(x))` in `x - 1`, for `1 <= x <= {int(erf_end)}`",
            lambda t: mp.log(mp.erfc(t + 1)),
            lambda t: mp.erfc(t + 1),
            (mpf(0), erf_end - 1),
            6 if is_single else 16,
        ),
    ]


def main() -> None:
    sine = Fit(
        "SINE",
        "`(sin(r) - r) / r^3` in `r^2`, for `|r| <= pi / 2`, well enough for an f32 result",
        lambda z: (mp.sin(mp.sqrt(z)) - mp.sqrt(z)) / z**1.5,
        abs,
        mpf(0),
        (mp.pi / 2) ** 2 * mpf("1.001"),
        5,
        is_single=False,
    )
    print("//! Polynomials, lowest power first. `scripts/fit_polynomials.py` writes this file.")
    for fit in [*fits(is_single=True), *fits(is_single=False), sine]:
        print(f"\n/// {fit.about}")
        print(f"pub const {fit.name}: &[f64] = &{fit.coefficients()};")


if __name__ == "__main__":
    main()
