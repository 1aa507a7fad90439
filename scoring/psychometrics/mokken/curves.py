"""Kernel-smoothed item curves and the conditional error of measurement (Ramsay, 1991)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scoring.psychometrics.mokken.scores import Scores

POINTS = 51


@dataclass(frozen=True)
class Curves:
    bandwidth: float
    theta: np.ndarray
    # These two are indexed [item, point].
    expected: np.ndarray
    se: np.ndarray
    expected_total: np.ndarray
    csem: np.ndarray


def smooth_curves(scores: Scores) -> Curves:
    """For drawing. The total contains each item, so the curves look more monotone than they are and csem runs low."""
    people = scores.counts_by_total[0].sum(axis=1)
    counts, people = scores.counts_by_total[:, people > 0], people[people > 0]
    trait = ndtri((people.cumsum() - (people - 1) / 2) / (scores.n + 1))
    theta = np.linspace(trait[0], trait[-1], POINTS)
    bandwidth = 1.06 * scores.n**-0.2
    distance = ((trait[:, None] - theta) / bandwidth) ** 2
    # Measured from the nearest total, so that the weights cannot all underflow in a wide gap.
    weights = np.exp((distance.min(axis=0) - distance) / 2)
    weights /= people @ weights
    levels = np.arange(scores.steps + 1)
    expected = counts @ levels @ weights
    variance = np.maximum(counts @ levels**2 @ weights - expected**2, 0)
    return Curves(
        bandwidth=bandwidth,
        theta=theta,
        expected=expected,
        se=np.sqrt(variance * (people @ weights**2)),
        expected_total=expected.sum(axis=0),
        csem=np.sqrt(variance.sum(axis=0)),
    )
