"""Manifest invariant item ordering (Ligtvoet, Van der Ark, Te Marvelde and Sijtsma, 2010)."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtr, stdtr

from scoring.psychometrics.mokken.restscores import MIN_VIOLATION_PERCENT, Violations, group_starts
from scoring.psychometrics.mokken.scalability import Association
from scoring.psychometrics.mokken.scores import Scores
from scoring.psychometrics.mokken.selection import ALPHA, first_largest


@dataclass(frozen=True)
class Ordering:
    """Items are given by position."""

    order: tuple[int, ...]
    violations: tuple[Violations, ...]
    conflicts: np.ndarray
    removed: tuple[int, ...]
    ht: float | None
    ht_selected: float | None


def check_ordering(scores: Scores, association: Association, min_size: int) -> Ordering:
    n_items = len(scores.items)
    order = [int(item) for item in np.argsort(scores.sums, kind="stable")[::-1]]
    pairs = np.array(list(combinations(order, 2)))
    grouped = _grouped_differences(scores, order, min_size)
    n_groups = np.array([len(groups) for groups in grouped])
    sizes, sums, squares = np.concatenate(grouped).T

    violated = 100 * sums > MIN_VIOLATION_PERCENT * scores.steps * sizes
    ahead, behind = np.repeat(pairs, n_groups, axis=0)[violated].T
    sizes, sums, squares = sizes[violated], sums[violated], squares[violated]
    statistics, significant = _paired_t(sizes, sums, squares) if scores.steps > 1 else _sign_test(sums, squares)
    conflict = np.zeros((n_items, n_items), dtype=bool)
    conflict[ahead[significant], behind[significant]] = True
    conflict |= conflict.T

    active = np.bincount(pairs.ravel(), weights=np.repeat(n_groups - 1, 2))
    differences = sums / sizes
    involved = [(ahead == item) | (behind == item) for item in range(n_items)]
    removed = _remove_conflicts(conflict, order, association)
    return Ordering(
        order=tuple(order),
        violations=tuple(
            Violations.among(int(active[item]), differences[own], statistics[own], significant[own])
            for item, own in enumerate(involved)
        ),
        conflicts=conflict.sum(axis=1),
        removed=tuple(removed),
        ht=transposed_h(scores.values),
        ht_selected=transposed_h(np.delete(scores.values, removed, axis=0)),
    )


def transposed_h(values: np.ndarray) -> float | None:
    """HT, the H of the transposed table: how well people agree on the order of the items (the rows of `values`).

    Worked in whole numbers, scaled by the number of items, so that a zero denominator is exactly zero.
    """
    n_items = len(values)
    totals = np.zeros(values.shape[1], dtype=np.int64)
    sorted_sums = np.zeros(n_items, dtype=np.int64)
    squares = 0
    for step in range(1, int(values.max()) + 1):
        passed = (values >= step).sum(axis=0, dtype=np.int16)
        totals += passed
        squares += (2 * step - 1) * int(passed.sum())
        # A person's k-th highest score reaches this step if k or more of their items do.
        sorted_sums += np.bincount(passed, minlength=n_items + 1)[:0:-1].cumsum()
    constant = int(totals.sum()) ** 2 + n_items * squares - int(totals @ totals)
    observed, largest = (
        n_items * sum(value**2 for value in sums.tolist()) - constant for sums in (values.sum(axis=1), sorted_sums)
    )
    return observed / largest if largest else None


def _grouped_differences(scores: Scores, order: Sequence[int], min_size: int) -> list[np.ndarray]:
    """For each pair, a line per rest-score group: its size, and the sum and sum of squares of behind − ahead."""
    steps, width = scores.steps, 2 * scores.steps + 1
    n_cells = ((len(order) - 2) * steps + 1) * width
    powers = np.arange(-steps, steps + 1)[:, None] ** np.arange(3)
    # A person's cell, rest score × width + difference + steps, splits into a part for each of the two items.
    cell_type = np.min_scalar_type(-n_cells - 2 * steps * width)
    as_behind = scores.values.astype(cell_type) * (1 - width)
    base = (scores.totals * width + steps).astype(cell_type)
    grouped = []
    for position, ahead in enumerate(order):
        as_ahead = base - scores.values[ahead].astype(cell_type) * (1 + width)
        for behind in order[position + 1 :]:
            moments = np.bincount(as_ahead + as_behind[behind], minlength=n_cells).reshape(-1, width) @ powers
            grouped.append(np.add.reduceat(moments, group_starts(moments[:, 0], min_size)))
    return grouped


def _paired_t(sizes: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spread = sizes * squares - sums**2
    unanimous = spread == 0
    t = np.where(unanimous, 0, sums * np.sqrt((sizes - 1) / np.maximum(spread, 1)))
    return t, unanimous | (stdtr(sizes - 1, -t) < ALPHA)


def _sign_test(sums: np.ndarray, differing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Molenaar's normal approximation, for items scored 0 or 1."""
    fewer = (differing - sums) / 2
    correction = ((2 * fewer + 1 - differing) ** 2 - 10 * differing) / (12 * differing)
    z = np.abs(np.sqrt(2 * fewer + 2 + correction) - np.sqrt(2 * differing - 2 * fewer + correction))
    return z, ndtr(-z) < ALPHA


def _remove_conflicts(conflict: np.ndarray, order: Sequence[int], association: Association) -> list[int]:
    terms = association.pair_terms()[:2]
    left, removed = list(order), []
    while (counts := conflict[left][:, left].sum(axis=1)).any():
        # Two items alone leave no H to compare, so the first in the order goes.
        h_without = np.zeros(len(left))
        if len(left) > 2:
            of_item = terms[:, left][:, :, left].sum(axis=2)
            covariance, maximum = of_item.sum(axis=1, keepdims=True) / 2 - of_item
            h_without = covariance / maximum
        removed.append(left.pop(first_largest(np.where(counts == counts.max(), h_without, -np.inf))))
    return removed
