"""Prints the coefficients of the math functions in src/codegen/math, lowest power first.

A fit for f32 minimises the largest weighted error (Lawson's iteration). One for f64 minimises the squares at
Chebyshev's nodes, which comes close to that. The coefficients are rounded one at a time, and those that remain are
fitted again to make up for it. Needs NumPy, SciPy and mpmath.
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp  # type: ignore[import-untyped,import-not-found,unused-ignore]
import numpy as np
from numpy.typing import NDArray
from scipy import special  # type: ignore[import-untyped,unused-ignore]

Array = NDArray[np.float64]


def nodes(low: float, high: float, count: int = 2000) -> Array:
    return np.asarray(low + (high - low) * (1 - np.cos(np.pi * (np.arange(count) + 0.5) / count)) / 2)


def minimax(basis: Array, target: Array) -> Array:
    emphasis = np.ones(len(target))
    scale = np.abs(basis).max(axis=0)
    for _ in range(200):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis / scale * root[:, None], target * root, rcond=None)[0] / scale
        emphasis *= np.abs(basis @ solution - target) + 1e-30
        emphasis /= emphasis.sum()
    return np.asarray(solution)


def rounded_fit(basis: Array, target: Array) -> Array:
    chosen: list[float] = []
    for done in range(basis.shape[1]):
        rest = target - basis[:, :done] @ np.array(chosen)
        chosen.append(float(np.float32(minimax(basis[:, done:], rest)[0])))
    return np.array(chosen)


def polynomial(name: str, x: Array, y: Array, weight: Array, terms: int) -> None:
    basis = np.vander(x, terms, increasing=True) * weight[:, None]
    fit = rounded_fit(basis, y * weight)
    print(f"{name} ({np.abs(basis @ fit - y * weight).max():.1e}):", ", ".join(str(np.float32(c)) for c in fit))


def rational(name: str, x: Array, y: Array, above: int, below: int) -> None:
    """Both constant terms are 1. The error is relative, made linear with the last round's denominator."""
    powers = np.vander(x, below + 1, increasing=True)[:, 1:]
    denominator = np.ones(len(x))
    for _ in range(6):
        weight = 1 / (y * denominator)
        basis = np.hstack([powers[:, :above], -y[:, None] * powers]) * weight[:, None]
        denominator = 1 + powers @ minimax(basis, (y - 1) * weight)[above:]
    fit = rounded_fit(basis, (y - 1) * weight)
    error = np.abs(basis @ fit - (y - 1) * weight).max()
    print(f"{name} ({error:.1e}):", ", ".join(str(np.float32(c)) for c in fit))


def wide_polynomial(name: str, low: float, high: float, terms: int, point: Callable[[Any], tuple[Any, ...]]) -> None:
    """`point` gives the polynomial's variable, its value and the weight of an error."""
    points = [point(mp.mpf(x)) for x in nodes(low, high, 120)]
    chosen: list[float] = []
    for done in range(terms):
        basis = mp.matrix([[weight * x**power for power in range(done, terms)] for x, _, weight in points])
        rest = mp.matrix([weight * (y - mp.polyval(chosen[::-1], x)) for x, y, weight in points])
        chosen.append(float(mp.lu_solve(basis, rest)[0]))
    error = max(abs(weight * (y - mp.polyval(chosen[::-1], x))) for x, y, weight in points)
    print(f"{name} ({float(error):.1e}):", ", ".join(map(str, chosen)))


def in_parts(name: str, value: Any, *widths: int) -> None:
    parts = []
    for bits in widths:
        with mp.workprec(bits):
            parts.append(float(+value))
        value -= parts[-1]
    print(f"{name}:", ", ".join(part.hex() for part in parts))


def fit_f64() -> None:
    mp.mp.dps = 100
    in_parts("ln 2", mp.log(2), 42, 53)
    in_parts("pi / 2", mp.pi / 2, 53, 53, 53)
    wide_polynomial("exp", -0.3466, 0.3466, 11, lambda r: (r, (mp.expm1(r) - r) / r**2, r**2 / mp.expm1(r)))
    wide_polynomial("log", 0, 0.1716, 7, lambda s: (s**2, 2 * (mp.atanh(s) - s) / s**3, s**2 / 2))
    wide_polynomial("pow log", 0, 0.1716, 8, lambda s: (s**2, 2 * (mp.atanh(s) - s - s**3 / 3) / s**5, s**4 / 2))
    wide_polynomial("sin", 0, 0.786, 6, lambda r: (r**2, (mp.sin(r) - r) / r**3, r**3 / mp.sin(r)))
    wide_polynomial("cos", 0, 0.786, 6, lambda r: (r**2, (mp.cos(r) - 1 + r**2 / 2) / r**4, r**4 / mp.cos(r)))
    wide_polynomial("erf", 0, 1, 12, lambda x: (x**2, mp.erf(x) / x - 1, x / mp.erf(x)))
    wide_polynomial("erf tail", 1, 6, 19, lambda x: (x - 1, mp.log(mp.erfc(x)), mp.erfc(x)))
    wide_polynomial("erfc", -7 / 9, 0.75, 22, erfc_point)
    wide_polynomial("erf_inv", 0, 6.25, 24, lambda w: erf_inv_point(w - 3.125, w))
    wide_polynomial("erf_inv tail", 2.5, 6.01, 28, lambda root: erf_inv_point(root - 4.25, root**2))
    wide_polynomial("lgamma", -0.5, 0.5, 19, lambda z: (z, mp.loggamma(2 + z) / z, 1))
    wide_polynomial("digamma", -0.5, 0.5, 20, lambda z: (z, mp.digamma(2 + z), 1))
    wide_polynomial("lgamma tail", 0, 1 / 8.5, 6, lambda t: (t**2, stirling_rest(1 / t) / t, t))
    wide_polynomial(
        "digamma tail", 0, 1 / 8.5, 6, lambda t: (t**2, (mp.digamma(1 / t) + mp.log(t) + t / 2) / t**2, t**2)
    )
    wide_polynomial("i1e", 0, 12, 18, lambda x: (x**2, mp.besseli(1, x) / x, x / mp.besseli(1, x)))
    wide_polynomial("i1e tail", 0, 1 / 12, 15, lambda t: (t, mp.besseli(1, 1 / t) / mp.exp(1 / t) / mp.sqrt(t), 1))


def erfc_point(q: Any) -> tuple[Any, ...]:
    x = 4 * (1 + q) / (1 - q)
    return q, mp.erfc(x) * mp.exp(x**2) * (1 + 2 * x) - 1, 1


def erf_inv_point(variable: Any, w: Any) -> tuple[Any, ...]:
    x = mp.sqrt(-mp.expm1(-w))
    ratio = mp.erfinv(x) / x
    return variable, ratio, 1 / ratio


def stirling_rest(x: Any) -> Any:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def fit_wide() -> None:
    """Of the functions that compute in f64 for either type: those for an f32 result, or one for each."""
    wide_polynomial("exp", -0.3466, 0.3466, 6, lambda r: (r, (mp.expm1(r) - r) / r**2, r**2 / mp.expm1(r)))
    wide_polynomial("log", 0, 0.1716, 5, lambda s: (s**2, 2 * mp.atanh(s) / s, 0.5))
    wide_polynomial("sin", 0, 0.786, 4, lambda r: (r**2, (mp.sin(r) - r) / r**3, r**3 / mp.sin(r)))
    wide_polynomial("cos", 0, 0.786, 4, lambda r: (r**2, (mp.cos(r) - 1) / r**2, r**2 / mp.cos(r)))
    for terms in 3, 5:
        wide_polynomial("sinh", 0, 0.3466, terms, lambda r: (r**2, (mp.sinh(r) - r) / r**3, r**2))
        wide_polynomial("cosh", 0, 0.3466, terms, lambda r: (r**2, (mp.cosh(r) - 1) / r**2, r**2))
    for terms in 6, 12:
        wide_polynomial("atan", 0, 0.5, terms, lambda t: (t**2, (mp.atan(t) - t) / t**3, t**2))
        wide_polynomial("asin", 0, 0.5, terms + 1, lambda t: (t**2, (mp.asin(t) - t) / t**3, t**2))


def fit_f32() -> None:
    r = nodes(-0.3467, 0.3467)
    polynomial("exp", r, (np.expm1(r) - r) / r**2, r**2 / np.abs(np.expm1(r)), 5)
    r = nodes(0.5**0.5 - 1, 2**0.5 - 1)
    polynomial("log", r, (np.log1p(r) - r) / r**2, r**2 / np.abs(np.log1p(r)), 8)
    r = nodes(1e-3, 0.83)
    polynomial("sin", r**2, (np.sin(r) - r) / r**3, r**3 / np.sin(r), 3)
    polynomial("cos", r**2, (np.cos(r) - 1) / r**2, r**2 / np.cos(r), 4)
    r = nodes(1e-3, 1)
    polynomial("atan", r**2, (np.arctan(r) - r) / r**3, r**3 / np.arctan(r), 8)
    r = nodes(1e-4, 4)
    rational("erf", r**2, special.erf(r) / r / np.float32(2 / np.pi**0.5), 4, 6)
    r = nodes(0, 10.1)
    rational("erfc", r, special.erfcx(r), 4, 5)
    near, far = nodes(1e-6, 5), nodes(5, 16)
    for name, w, variable in ("erf_inv", near, near), ("erf_inv tail", far, np.sqrt(far) - 3):
        x = np.sqrt(-np.expm1(-w))
        ratio = special.erfcinv(np.exp(-w) / (1 + x)) / x
        polynomial(name, variable, ratio, 1 / ratio, 9)


if __name__ == "__main__":
    fit_f32()
    print("f64")
    fit_f64()
    print("wide")
    fit_wide()
