"""Prints the coefficients of src/kernels/math/transcendental.h, lowest power first. Needs NumPy and SciPy.

Each fit minimises the largest weighted error (Lawson's iteration). The coefficients are rounded to f32 one at a time,
and those that remain are fitted again to make up for it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special  # type: ignore[import-untyped]

Array = NDArray[np.float64]


def nodes(low: float, high: float) -> Array:
    count = 2000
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


def rounded_fit(basis: Array, target: Array, dtype: type = np.float32) -> Array:
    chosen: list[float] = []
    for done in range(basis.shape[1]):
        rest = target - basis[:, :done] @ np.array(chosen)
        chosen.append(float(dtype(minimax(basis[:, done:], rest)[0])))
    return np.array(chosen)


def polynomial(name: str, x: Array, y: Array, weight: Array, terms: int, dtype: type = np.float32) -> None:
    basis = np.vander(x, terms, increasing=True) * weight[:, None]
    fit = rounded_fit(basis, y * weight, dtype)
    print(f"{name} ({np.abs(basis @ fit - y * weight).max():.1e}):", ", ".join(str(dtype(c)) for c in fit))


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


def main() -> None:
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
    r = nodes(1e-4, 0.1716)
    ratio = 2 * np.arctanh(r) / np.log(2) / r
    polynomial("pow log2", r**2, ratio, 1 / ratio, 5, np.float64)
    r = nodes(-0.5, 0.5)
    polynomial("pow exp2", r, np.expm1(r * np.log(2)) / r, np.abs(r) / 2**r, 7, np.float64)


if __name__ == "__main__":
    main()
