"""Exploratory factor analysis and Horn's parallel analysis, on Pearson correlations."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg import qr

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.rotation import rotate
from scoring.psychometrics.sem import Fit, Model, Sample, fit_ml
from scoring.psychometrics.sem.syntax import LOADING, Term, covariance

METHODS = ("ml", "paf")
MAX_ITERATIONS = 50_000


@dataclass(frozen=True, eq=False)
class ParallelAnalysis:
    eigenvalues: np.ndarray  # largest first
    thresholds: np.ndarray  # the 95th percentiles of those of noise

    @property
    def factors(self) -> int:
        return int(np.cumprod(self.eigenvalues > self.thresholds).sum())


def parallel_analysis(sample: Sample, *, seed: int = 0, replicates: int = 200) -> ParallelAnalysis:
    """Compare the eigenvalues with those of independent normal data of the same shape (Horn, 1965)."""
    random, size = np.random.default_rng(seed), len(sample.names)
    # Bartlett's decomposition draws such data's correlation matrix directly, at a cost that ignores the rows.
    roots = np.tril(random.normal(size=(replicates, size, size)), -1)
    roots[:, range(size), range(size)] = np.sqrt(random.chisquare(sample.n - 1 - np.arange(size), (replicates, size)))
    roots /= np.linalg.norm(roots, axis=2, keepdims=True)
    thresholds = np.quantile(np.linalg.eigvalsh(roots @ roots.mT), 0.95, axis=0)
    return ParallelAnalysis(np.linalg.eigvalsh(sample.correlation)[::-1], thresholds[::-1])


@dataclass(frozen=True, eq=False)
class Exploration:
    items: tuple[str, ...]
    loadings: np.ndarray  # the standardised pattern, items by factors
    factor_correlations: np.ndarray
    communalities: np.ndarray
    fit: Fit | None  # under maximum likelihood

    @property
    def admissible(self) -> bool:
        return bool(self.communalities.max() <= 1)

    def as_dict(self) -> dict[str, Any]:
        factors = [f"f{number + 1}" for number in range(self.loadings.shape[1])]

        def named(rows: Any, matrix: np.ndarray) -> dict[str, dict[str, float]]:
            return {row: dict(zip(factors, line, strict=True)) for row, line in zip(rows, matrix.tolist(), strict=True)}

        return {
            "admissible": self.admissible,
            "communalities": dict(zip(self.items, self.communalities.tolist(), strict=True)),
            "loadings": named(self.items, self.loadings),
            "factor_correlations": named(factors, self.factor_correlations),
            **(self.fit.summary() if self.fit else {}),
        }


def explore(
    sample: Sample, *, factors: int, method: str = "ml", rotation: str = "geomin", robust: bool = False, seed: int = 0
) -> Exploration:
    """Extract by maximum likelihood (`ml`) or principal axes (`paf`), and rotate by `geomin` or `oblimin`."""
    size = len(sample.names)
    if factors < 1:
        raise PsychometricsError("The number of factors must be at least 1.")
    if factors >= size or (size - factors) ** 2 < size + factors:
        raise PsychometricsError(f"The model is not identified: {size} items are too few for {factors} factor(s).")
    if not sample.complete:
        raise PsychometricsError("Exploratory factor analysis needs complete rows.")
    if method == "ml":
        fit, unrotated = _maximum_likelihood(sample, factors, robust)
    else:
        fit, unrotated = None, _principal_axes(sample.correlation, factors)
    return Exploration(sample.names, *rotate(unrotated, rotation, seed), (unrotated**2).sum(axis=1), fit)


def _leading(matrix: np.ndarray, factors: int, floor: float) -> np.ndarray:
    sizes, directions = np.linalg.eigh(matrix)
    return directions[:, -factors:] * np.sqrt(np.maximum(sizes[-factors:], floor))


def _principal_axes(correlation: np.ndarray, factors: int) -> np.ndarray:
    reduced = correlation.copy()
    communalities = 1 - 1 / np.diag(np.linalg.inv(correlation))
    for _ in range(MAX_ITERATIONS):
        np.fill_diagonal(reduced, communalities)
        loadings = _leading(reduced, factors, 0)
        before, communalities = communalities, (loadings**2).sum(axis=1)
        if np.abs(communalities - before).max() < 1e-8:
            return loadings
        if communalities.max() > 2:
            break
    raise PsychometricsError(f"Principal axes did not converge: the data does not support {factors} factor(s).")


def _maximum_likelihood(sample: Sample, factors: int, robust: bool) -> tuple[Fit, np.ndarray]:
    """Fit the confirmatory model that is equivalent: uncorrelated unit factors, with a triangle of zeros."""
    unique = (1 - factors / (2 * len(sample.names))) / np.diag(np.linalg.inv(sample.correlation))
    for _ in range(15):
        scale = np.sqrt(unique)[:, None]
        loadings = scale * _leading(sample.correlation / scale / scale.T - np.eye(len(scale)), factors, 0.01)
        unique = np.maximum(1 - (loadings**2).sum(axis=1), 0.02)
    # The zeros go to the items that tell the factors apart best, which keeps the model well identified.
    turn, _, anchors = qr(loadings.T, pivoting=True)
    loadings = loadings @ turn * sample.sds[:, None]

    names = [f"factor {number + 1}" for number in range(factors)]
    terms = [covariance(name, name, 1.0) for name in names] + [covariance(*p, 0.0) for p in combinations(names, 2)]
    start = {f"{item} ~~ {item}": v for item, v in zip(sample.names, unique * sample.sds**2, strict=True)}
    for column, name in enumerate(names):
        for row, item in enumerate(sample.names):
            terms.append(Term(name, LOADING, item, 0.0 if row in anchors[:column] else None))
            start[terms[-1].name] = loadings[row, column]
    fit = fit_ml(Model(tuple(terms)), sample, robust=robust, start=start)
    return fit, np.array([[fit.parameters[f"{name} =~ {item}"].std for name in names] for item in sample.names])
