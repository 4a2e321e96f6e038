"""Fits the polynomials of kernels/simd/functions.hpp and prints them, lowest power first.

Each is a weighted minimax fit. Its coefficients are rounded to float32 one at a time, and the rest
are fitted again to make up for that. measure_ulp.cpp then gives the error of the functions as they
are really computed.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]
Curve = Callable[[Reals], Reals]


def minimax(basis: Reals, target: Reals) -> Reals:
    """Lawson's iteration: least squares, with more weight each round where the error is large."""
    weights = np.ones(len(target))
    for _ in range(300):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target) + 1e-30
        weights /= weights.sum()
    return solution


def fit(
    name: str, terms: int, low: float, high: float, function: Curve, sensitivity: Curve
) -> None:
    """`sensitivity` is the relative error of the result per unit of error in the polynomial."""
    count = 1000
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    weight = np.abs(sensitivity(x))
    basis = np.vander(x, terms, increasing=True) * weight[:, None]
    rest = function(x) * weight
    literals = []
    for power in range(terms):
        coefficient = np.float32(minimax(basis[:, power:], rest)[0])
        rest -= basis[:, power] * float(coefficient)
        literals.append(f"{coefficient!s}F")
    print(f"{name}: relative error {np.abs(rest).max():.2g}\n  {', '.join(literals)}")


def main() -> None:
    erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
    reach = math.log(2) / 2 + 1e-4

    def exp_tail(r: Reals) -> Reals:
        return (np.expm1(r) - r) / r**2

    fit("exp", 5, -reach, reach, exp_tail, lambda r: r**2 / np.exp(r))
    fit("one_minus_exp", 5, -reach, reach, lambda r: -exp_tail(-r), lambda r: r**2 / np.expm1(-r))
    fit("erf", 9, 0, 4, lambda a: -np.log(erfc(a)) / a - 1, lambda a: a * erfc(a) / erf(a))
    fit("log", 9, -1 / 3, 1 / 3, lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f))


if __name__ == "__main__":
    main()
