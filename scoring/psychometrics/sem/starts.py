"""Starting values that are near the solution and carry each loading's sign."""

import numpy as np

from scoring.psychometrics.sem.layout import Layout
from scoring.psychometrics.sem.syntax import LOADING, Model


def starting_values(model: Model, layout: Layout, means: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """A value for each of the layout's terms, from the observed variables' moments.

    Each factor is stood in for by a weighted sum of its indicators, so that every variable has moments.
    """
    size, observed = len(layout.variables), len(means)
    row, column, is_path = layout.cells
    is_variance, free = layout.cells.is_variance, layout.free
    is_loading = np.array([term.operator == LOADING for term in layout.terms])
    values = layout.fixed_values.copy()
    moments = np.eye(size)
    moments[:observed, :observed] = covariance
    unexplained = np.ones(size)

    def has_factors_below(factor: int) -> bool:
        return bool((row[is_loading & (column == factor)] >= observed).any())

    for factor in sorted(range(observed, size - 1), key=has_factors_below):
        own = np.flatnonzero(is_loading & (column == factor))
        items = row[own]
        sds = np.sqrt(moments[items, items])
        correlation = moments[np.ix_(items, items)] / np.outer(sds, sds)
        pattern = _one_factor(correlation)
        markers = np.flatnonzero(values[own])
        if len(markers):
            sd = pattern[markers[0]] * sds[markers[0]] / values[own[markers[0]]]
        else:
            sd = np.sqrt(values[is_variance & (row == factor)].max(initial=0) or 1) * np.sign(pattern[0])
        values[own] = np.where(free[own], pattern * sds / sd, values[own])
        weights = pattern / (1 - pattern**2)
        weights *= sd / np.sqrt(weights @ correlation @ weights) / sds
        moments[factor] = moments[:, factor] = weights @ moments[items]
        moments[factor, factor] = sd**2
        unexplained[items] = np.minimum(unexplained[items], 1 - pattern**2)

    is_root = np.array([name not in model.predicted for name in layout.variables])
    covarying = free & ~is_path & ~is_variance & is_root[row] & is_root[column]
    values[covarying] = moments[row, column][covarying]
    values[free & is_variance] = (np.diag(moments) * unexplained)[row[free & is_variance]]
    centre = np.append(means, np.zeros(size - observed))
    explained = np.bincount(row, values * centre[column] * is_path, size)
    intercepts = free & (column == size - 1)
    values[intercepts] = (centre - explained)[row[intercepts]]
    return values


def _one_factor(correlation: np.ndarray) -> np.ndarray:
    """Rough standardised loadings by principal axes, kept away from 0 and 1."""
    reduced = correlation.copy()
    pattern = np.full(len(reduced), 0.7)
    for _ in range(2):
        np.fill_diagonal(reduced, pattern**2)
        sizes, directions = np.linalg.eigh(reduced)
        pattern = directions[:, -1] * np.sqrt(sizes[-1])
    return np.copysign(np.clip(np.abs(pattern), 0.1, 0.93), pattern)
