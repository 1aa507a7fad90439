"""Predictive mean matching of one column, in one group of rows, on every table."""

import math

import numpy as np

from predictions.prognosis.arrays import Floats, Integers
from predictions.prognosis.kernels.loops import add_cross_products, combine, dot, helper, kernel

DONORS = 5
RIDGE = 1e-5


@kernel
def match(
    tables: Floats, target: int, known: Integers, gaps: Integers, normals: Floats, scales: Floats, chances: Floats
) -> None:
    """Fill term `target` in the rows `gaps` from the rows `known`, regressing it on every other term that varies.

    Each table brings its own draws: `normals`, one for each term; `scales`, a chi-square for each number of terms
    that the regression may use; and `chances`, a uniform for each gap.
    """
    terms, n = tables.shape[1], len(known)
    observed, wanted = np.empty((terms, n)), np.empty((terms, len(gaps)))
    ones, scratch, scores, ranked, goals = np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(len(gaps))
    factor, fitted, drawn = np.empty((terms, terms)), np.empty(terms), np.empty(terms)
    order, buckets = np.empty(n, np.int64), np.empty(n + 1, np.int64)
    for i in range(n):
        ones[i] = 1.0
    for t in range(len(tables)):
        used = 0
        for j in range(terms):
            column = tables[t, j]
            if j != target and (j == 0 or _varies(column, known)):
                _gather(column, known, observed[used])
                _gather(column, gaps, wanted[used])
                used += 1
        values = observed[used]
        _gather(tables[t, target], known, values)

        # With the target as a last column, the Cholesky factor's last row is the forward solve.
        for j in range(used + 1):
            for k in range(j + 1):
                factor[j, k] = 0.0
        add_cross_products(observed[: used + 1], ones, scratch, factor)
        for j in range(used + 1):
            factor[j, j] *= 1 + RIDGE
            for k in range(j + 1):
                rest = factor[j, k] - dot(factor[j, :k], factor[k, :k])
                factor[j, k] = rest / factor[k, k] if k < j else math.sqrt(max(rest, 0.0))
        _back_solve(factor, factor[used, :used], fitted)
        combine(observed[:used], fitted, scores)
        squares = 0.0
        for i in range(n):
            squares += (values[i] - scores[i]) * (values[i] - scores[i])
        _back_solve(factor, normals[t, :used], drawn)
        for j in range(used):
            drawn[j] = fitted[j] + math.sqrt(squares / scales[t, used]) * drawn[j]
        combine(wanted[:used], drawn, goals)

        _sort(scores, ranked, order, buckets)
        for g in range(len(gaps)):
            tables[t, target, gaps[g]] = values[order[_donor(ranked, goals[g], chances[t, g])]]


@helper
def _varies(column: Floats, rows: Integers) -> bool:
    i = 1
    while i < len(rows) and column[rows[i]] == column[rows[0]]:
        i += 1
    return i < len(rows)


@helper
def _gather(column: Floats, rows: Integers, out: Floats) -> None:
    for i in range(len(rows)):
        out[i] = column[rows[i]]


@helper
def _back_solve(factor: Floats, right: Floats, out: Floats) -> None:
    for j in range(len(right) - 1, -1, -1):
        rest = right[j]
        for k in range(j + 1, len(right)):
            rest -= factor[k, j] * out[k]
        out[j] = rest / factor[j, j]


@helper
def _sort(scores: Floats, ranked: Floats, order: Integers, buckets: Integers) -> None:
    """Deal the scores into as many buckets as there are scores, then Shell-sort each: linear time if they spread."""
    n = len(scores)
    lowest = highest = scores[0]
    for i in range(n):
        lowest, highest = min(lowest, scores[i]), max(highest, scores[i])
        buckets[i + 1] = 0
    buckets[0] = 0
    density = (n - 1) / (highest - lowest + 1e-200)
    for i in range(n):
        buckets[max(0, min(n - 1, int((scores[i] - lowest) * density))) + 1] += 1
    fullest = 0
    for i in range(n):
        fullest = max(fullest, buckets[i + 1])
        buckets[i + 1] += buckets[i]
    for i in range(n):
        bucket = max(0, min(n - 1, int((scores[i] - lowest) * density)))
        ranked[buckets[bucket]], order[buckets[bucket]] = scores[i], i
        buckets[bucket] += 1
    stride = 1
    while 27 * stride < fullest:
        stride = 3 * stride + 1
    while stride:
        for i in range(stride, n):
            score, row, place = ranked[i], order[i], i
            while place >= stride and ranked[place - stride] > score:
                ranked[place], order[place] = ranked[place - stride], order[place - stride]
                place -= stride
            ranked[place], order[place] = score, row
        stride //= 3


@helper
def _donor(ranked: Floats, goal: float, chance: float) -> int:
    """One of the nearest scores' places at random, and then any place that ties with it."""
    n = len(ranked)
    above = _places_below(ranked, goal)
    below, place = above - 1, above
    chance *= min(DONORS, n)
    for _ in range(int(chance) + 1):
        if above == n or (below >= 0 and goal - ranked[below] < ranked[above] - goal):
            place, below = below, below - 1
        else:
            place, above = above, above + 1
    first = _places_below(ranked, ranked[place])
    stop = _places_below(ranked, np.nextafter(ranked[place], math.inf))
    return min(first + int((chance - int(chance)) * (stop - first)), n - 1)


@helper
def _places_below(ranked: Floats, score: float) -> int:
    low, size = 0, len(ranked)
    while size > 1:
        half = size // 2
        low += half * (ranked[low + half] < score)
        size -= half
    return low + (ranked[low] < score)
