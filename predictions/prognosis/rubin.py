"""Rubin's rules for estimates made on several imputed tables. One table passes through unchanged."""

from dataclasses import dataclass

import numpy as np

from predictions.prognosis.arrays import Floats


@dataclass(frozen=True, slots=True)
class Pooled:
    estimate: Floats
    covariance: Floats
    degrees_of_freedom: Floats

    @property
    def se(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))


def pool(estimates: Floats, covariances: Floats) -> Pooled:
    """Pool a row of estimates, and its covariance matrix, from each table."""
    tables = len(estimates)
    mean, within = estimates.mean(axis=0), covariances.mean(axis=0)
    if tables == 1:
        return Pooled(mean, within, np.full(len(mean), np.inf))
    spread = estimates - mean
    between = (1 + 1 / tables) * (spread.T @ spread) / (tables - 1)
    total = within + between
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return Pooled(mean, total, (tables - 1) * (np.diag(total) / np.diag(between)) ** 2)


def pool_one(estimates: Floats, errors: Floats) -> tuple[float, float]:
    """The pooled estimate and standard error of a single quantity."""
    pooled = pool(estimates[:, None], errors[:, None, None] ** 2)
    return float(pooled.estimate[0]), float(pooled.se[0])
