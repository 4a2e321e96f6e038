"""Derives the constants of the functions in kernels/simd/, and prints them.

Each polynomial is a weighted minimax fit, printed lowest power first. Its coefficients are rounded
one at a time, and the rest are fitted again to make up for that. measure_ulp.cpp then gives the
error of the functions as they are really computed.
"""

import math
from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]
Curve = Callable[[Reals], Reals]
PreciseCurve = Callable[[mp.mpf], mp.mpf]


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


def fit_in_double(
    name: str,
    terms: int,
    span: tuple[float, float],
    function: PreciseCurve,
    sensitivity: PreciseCurve,
) -> None:
    """As `fit`. Float64 solves for corrections only, and mpmath keeps what remains to be fitted."""
    count = 200
    low, high = span
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    points = [mp.mpf(each) for each in x]
    weights = [abs(sensitivity(point)) for point in points]
    basis = np.array(
        [[w * p**k for k in range(terms)] for p, w in zip(points, weights, strict=True)]
    )
    rest = np.array([w * function(p) for p, w in zip(points, weights, strict=True)])
    coefficients = np.full(terms, mp.mpf(0))
    for power in [0, 0, 0, *range(terms)]:
        orthogonal, triangle = np.linalg.qr(basis[:, power:].astype(float))
        scale = np.abs(rest).max()
        solution = np.linalg.solve(triangle, minimax(orthogonal, (rest / scale).astype(float)))
        correction = solution.astype(object) * scale
        correction[0] = mp.mpf(float(coefficients[power] + correction[0])) - coefficients[power]
        coefficients[power:] += correction
        rest -= basis[:, power:] @ correction
    error = float(mp.log(np.abs(rest).max(), 2))
    print(
        f"{name}: relative error 2^{error:.1f}\n  {', '.join(repr(float(c)) for c in coefficients)}"
    )


def fit_ratio(name: str, terms: int, span: tuple[float, float], function: Curve) -> None:
    """Fits P / Q, where Q(0) = 1. P - function * Q is linear, and weighted by the last fit's Q."""
    count = 400
    low, high = span
    x = low + (high - low) * (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2
    powers, values = np.vander(x, terms, increasing=True), function(x)
    below = np.eye(terms)[0]
    for _ in range(4):
        weight = 1 / (values * (powers @ below))
        basis = np.hstack([powers, -values[:, None] * powers[:, 1:]]) * weight[:, None]
        solution = minimax(basis, values * weight)
        above, below[1:] = solution[:terms], solution[terms:]
    error = np.abs(powers @ above / (powers @ below) / values - 1).max()
    print(f"{name}: relative error 2^{math.log2(error):.1f}")
    print(f"  {above.tolist()}\n  over {below.tolist()}")


def print_in_parts(name: str, value: mp.mpf, count: int = 2) -> None:
    """Prints doubles whose sum is `value`."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(value - mp.fsum(parts)))
    print(f"{name}: {', '.join(map(repr, parts))}")


def fit_odd_series(
    name: str, terms: int, reach: float, function: PreciseCurve, cubic: mp.mpf
) -> None:
    """Fits P in function(x) = x + x^3 (cubic + x^2 P(x^2)), for x up to `reach`."""

    def tail(z: mp.mpf) -> mp.mpf:
        return ((function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z - cubic) / z

    print_in_parts(f"{name}, cubic term", cubic)
    fit_in_double(name, terms, (0, reach**2), tail, lambda z: z**2.5 / function(mp.sqrt(z)))


def derive_float64() -> None:
    with mp.workprec(1400):
        bits = int(mp.floor(2 / mp.pi * 2 ** (64 * 20)))
    print("2 / pi:", ", ".join(f"0x{bits >> 64 * i & 2**64 - 1:016x}" for i in reversed(range(20))))
    mp.mp.prec = 200
    print_in_parts("pi / 2", mp.pi / 2, 3)
    print_in_parts("ln 2", mp.log(2))
    print_in_parts("2 / sqrt(pi)", 2 / mp.sqrt(mp.pi))
    third = mp.mpf(1) / 3
    exp_reach, log_reach, eighth_turn = 0.3466, 0.1716, 0.7854

    def exp_tail(r: mp.mpf) -> mp.mpf:
        return (mp.expm1(r) - r - r**2 / 2) / r**3

    def cos_tail(z: mp.mpf) -> mp.mpf:
        return (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2

    def erfc_argument(t: mp.mpf) -> mp.mpf:
        return (1 + 3 * t) / (1 - t)

    fit_in_double("exp", 10, (-exp_reach, exp_reach), exp_tail, lambda r: r**3 / mp.expm1(r))
    fit_odd_series("atanh", 8, log_reach, mp.atanh, third)
    fit_odd_series("sin", 6, eighth_turn, mp.sin, -third / 2)
    fit_in_double("cos", 6, (0, eighth_turn**2), cos_tail, lambda z: z**2 / mp.cos(mp.sqrt(z)))
    fit_odd_series("atan", 11, 0.4143, mp.atan, -third)
    fit_odd_series("erf", 11, 1, lambda a: mp.erf(a) * mp.sqrt(mp.pi) / 2, -third)
    fit_in_double(
        "erfc",
        14,
        (0, 5 / 9),
        lambda t: mp.erfc(erfc_argument(t)) * mp.exp(erfc_argument(t) ** 2),
        lambda t: mp.exp(-(erfc_argument(t) ** 2)),
    )

    def fit_estimate(name: str, terms: int, span: tuple[float, float], f: PreciseCurve) -> None:
        fit_in_double(f"estimate of {name}", terms, span, f, lambda x: 1 / f(x))

    fit_estimate("sin", 7, (0, (2 * eighth_turn) ** 2), lambda z: mp.sinc(mp.sqrt(z)))
    fit_estimate(
        "log2", 6, (0, log_reach**2), lambda z: 2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) / mp.log(2)
    )
    fit_estimate("exp2", 9, (-0.5, 0.5), lambda r: 2**r)
    fit_ratio("estimate of atan", 5, (0, 1), lambda z: np.arctan(np.sqrt(z)) / np.sqrt(z))
    fit_estimate("acos", 13, (0, 1), lambda a: mp.acos(a) / mp.sqrt(1 - a))
    fit_estimate("asin", 9, (0, 0.25), lambda z: mp.asin(mp.sqrt(z)) / mp.sqrt(z))


def derive_float32() -> None:
    erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
    reach = math.log(2) / 2 + 1e-4

    def exp_tail(r: Reals) -> Reals:
        return (np.expm1(r) - r) / r**2

    fit("exp", 5, -reach, reach, exp_tail, lambda r: r**2 / np.exp(r))
    fit("one_minus_exp", 5, -reach, reach, lambda r: -exp_tail(-r), lambda r: r**2 / np.expm1(-r))
    fit("erf", 9, 0, 4, lambda a: -np.log(erfc(a)) / a - 1, lambda a: a * erfc(a) / erf(a))
    fit("log", 9, -1 / 3, 1 / 3, lambda f: (np.log1p(f) - f) / f**2, lambda f: f**2 / np.log1p(f))


if __name__ == "__main__":
    derive_float32()
    derive_float64()
