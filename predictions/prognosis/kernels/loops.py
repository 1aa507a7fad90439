"""Small loops that the kernels share, each simple enough for the compiler to vectorise."""

import math
from typing import Any

from numba import njit

from predictions.prognosis.arrays import Floats

# Sums may be reordered, but infinities and NaN keep their meaning. Without the GIL, threads use every core.
OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}
kernel = njit(**OPTIONS)
# Only kernels call a helper, so it is spared the compiling of an entry from Python.
NO_ENTRY: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
helper = njit(**OPTIONS, **NO_ENTRY)

# Log-odds are capped here, where risk is 1 to machine precision, so that products of odds cannot overflow.
CERTAIN = 100.0
# Longer Newton steps in log-odds can overshoot back and forth.
LONGEST_STEP = 1.5


@helper
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@helper
def combine(columns: Floats, coefficients: Floats, out: Floats) -> None:
    """Write `coefficients @ columns` to `out`. Coefficients beyond the last column are ignored."""
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(columns)):
        column, coefficient = columns[j], coefficients[j]
        for i in range(len(out)):
            out[i] += coefficient * column[i]


@helper
def add_cross_products(columns: Floats, weights: Floats, scratch: Floats, out: Floats) -> None:
    """Add the weighted cross-products of the columns to the lower triangle of `out`."""
    for j in range(len(columns)):
        column = columns[j]
        for i in range(len(weights)):
            scratch[i] = weights[i] * column[i]
        for k in range(j + 1):
            out[j, k] += dot(columns[k], scratch)


@helper
def risk_sums(odds: Floats, counts: Floats, shift: float) -> tuple[float, float]:
    """The sums of p and of p (1 - p) once `shift` is added to every log-odds. This needs no exponential per row."""
    factor = math.exp(shift)
    expected = variance = 0.0
    for i in range(len(odds)):
        spared = 1.0 / (1.0 + odds[i] * factor)
        risk = counts[i] * odds[i] * factor * spared
        expected += risk
        variance += risk * spared
    return expected, variance
