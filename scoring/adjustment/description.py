"""The study's Table 1: the cohort on either side of the screening cut-off. Imports no Django."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import chdtrc, stdtr


def compare_means(values: np.ndarray, positive: np.ndarray) -> dict[str, Any]:
    """Welch's t-test."""
    known = np.isfinite(values)
    sides = [values[known & ~positive], values[known & positive]]
    result: dict[str, Any] = {"missing": int((~known).sum()), "means": [None, None], "sds": [None, None], "p": None}
    counts = np.array([len(side) for side in sides])
    if counts.min() < 2:
        return result
    means, variances = np.array([[side.mean(), side.var(ddof=1)] for side in sides]).T
    errors = variances / counts
    if errors.any():
        df = errors.sum() ** 2 / (errors**2 / (counts - 1)).sum()
        result["p"] = float(2 * stdtr(df, -abs(means[1] - means[0]) / np.sqrt(errors.sum())))
    return result | {"means": means.tolist(), "sds": np.sqrt(variances).tolist()}


def compare_shares(labels: np.ndarray, levels: Sequence[str], positive: np.ndarray) -> dict[str, Any]:
    """Pearson's chi-square, without a continuity correction. Labels outside `levels` count as missing."""
    counts = {level: np.bincount(positive[labels == level], minlength=2).tolist() for level in levels}
    counts = {level: sides for level, sides in counts.items() if any(sides)}
    table = np.array(list(counts.values())).reshape(-1, 2)
    p = None
    if len(table) > 1 and table.sum(axis=0).all():
        expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
        p = float(chdtrc(len(table) - 1, ((table - expected) ** 2 / expected).sum()))
    return {"missing": len(labels) - int(table.sum()), "counts": counts, "p": p}
