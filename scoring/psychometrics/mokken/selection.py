"""Mokken's automated item selection procedure (AISP)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.mokken.scalability import Association, h_and_z

ALPHA = 0.05
TIE = 1e-10
# Hemker, Sijtsma and Molenaar (1995) read a test's structure from how its scales split over these bounds.
ALL_LOWER_BOUNDS = tuple(step / 20 for step in range(12))


@dataclass(frozen=True)
class Selection:
    lower_bound: float
    # 1 for the first scale formed, 2 for the next, and 0 for an unscalable item.
    scale_of: np.ndarray
    h: tuple[float, ...]


def check_lower_bounds(lower_bounds: Sequence[float]) -> None:
    for bound in lower_bounds:
        if not 0 <= bound <= 1:
            raise PsychometricsError(f"A lower bound must lie between 0 and 1, but {bound:g} does not.")


def select_items(association: Association, lower_bounds: Sequence[float]) -> tuple[Selection, ...]:
    check_lower_bounds(lower_bounds)
    terms = association.pair_terms()
    return tuple(_partition(terms, association.n, bound) for bound in lower_bounds)


def first_largest(values: np.ndarray) -> int:
    return int((values >= values.max() - TIE).argmax())


def _partition(terms: np.ndarray, n: int, bound: float) -> Selection:
    scale_of = np.zeros(terms.shape[1], dtype=int)
    scale_h: list[float] = []
    while formed := _form_scale(terms, n, bound, free=scale_of == 0):
        members, h = formed
        scale_h.append(h)
        scale_of[members] = len(scale_h)
    return Selection(bound, scale_of, tuple(scale_h))


def _form_scale(terms: np.ndarray, n: int, bound: float, free: np.ndarray) -> tuple[list[int], float] | None:
    # The lower triangle, row by row, puts tied pairs in their order of preference.
    later, earlier = np.nonzero(np.tril(np.outer(free, free), -1))
    tests = len(later)
    if not tests:
        return None
    pair_h, pair_z = h_and_z(terms[:, later, earlier], n)
    pair_h[pair_z < _critical_z(tests)] = -np.inf
    best = first_largest(pair_h)
    if pair_h[best] < bound - TIE:
        return None
    members, h = [int(earlier[best]), int(later[best])], pair_h[best]
    within = terms[:, members[0], members[1]]
    with_members = terms[:, members].sum(axis=1)
    eligible = free & (terms[0, members] >= 0).all(axis=0)
    eligible[members] = False
    while (candidates := eligible.nonzero()[0]).size:
        tests += len(candidates)
        added = with_members[:, candidates]
        item_h, item_z = h_and_z(added, n)
        enlarged_h = (within[0] + added[0]) / (within[1] + added[1])
        enlarged_h[(item_h < bound - TIE) | (item_z < _critical_z(tests))] = -np.inf
        best = first_largest(enlarged_h)
        if enlarged_h[best] < bound - TIE:
            break
        item, h = int(candidates[best]), enlarged_h[best]
        members.append(item)
        within = within + added[:, best]
        with_members += terms[:, item]
        eligible &= terms[0, item] >= 0
        eligible[item] = False
    return members, float(h)


def _critical_z(tests: int) -> float:
    return -float(ndtri(ALPHA / tests))
