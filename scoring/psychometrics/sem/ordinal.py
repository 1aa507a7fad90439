"""Thresholds, slopes and polychoric correlations of ordinal items given covariates, with their covariance.

The stages and the covariance are Muthén's (1984).
"""

from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import combinations

import numpy as np
from scipy.special import ndtr, ndtri

from scoring.psychometrics.errors import PsychometricsError
from scoring.psychometrics.sem.newton import invert, minimise

MAX_CATEGORIES = 20
# Stands in for an infinite threshold: the normal tail beyond it is below rounding.
FAR = 12.0
TINY = 1e-16
LARGEST_ANGLE = float(np.arcsin(0.999))


@dataclass(frozen=True)
class OrdinalMoments:
    thresholds: list[np.ndarray]
    slopes: np.ndarray  # items by covariates
    correlations: np.ndarray  # of each pair, in the order of `combinations`
    gamma: np.ndarray  # N times the covariance of `stacked`

    @property
    def stacked(self) -> np.ndarray:
        return np.concatenate([*self.thresholds, self.slopes.ravel(), self.correlations])


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


class Probit:
    """An ordered probit regression at given thresholds and slopes. Arrays have the upper bound first."""

    def __init__(self, answers: np.ndarray, design: np.ndarray, parameters: np.ndarray) -> None:
        self.answers, self.design, self.parameters = answers, design, parameters
        self.bounds = parameters @ design
        self.bounds[0, answers == answers.max()] = FAR
        self.bounds[1, answers == 0] = -FAR
        # Mirrored, so that a small probability is never the difference of two numbers near 1.
        side = np.where(self.bounds[1] > 0, -1, 1)
        self.probability = side * np.subtract(*ndtr(side * self.bounds))
        if self.probability.min() <= 0:
            raise np.linalg.LinAlgError
        self.value = -float(np.log(self.probability).mean())

    @cached_property
    def _pulls(self) -> np.ndarray:
        return _density(self.bounds) / self.probability * [[1], [-1]]

    @cached_property
    def residuals(self) -> np.ndarray:
        """The latent response's expected residual, to unit length."""
        residuals = -self._pulls.sum(axis=0)
        return residuals / np.linalg.norm(residuals)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.design[0] * self._pulls[0] + self.design[1] * self._pulls[1]

    @cached_property
    def gradient(self) -> np.ndarray:
        return -self.scores.mean(axis=1)

    @cached_property
    def hessian(self) -> np.ndarray:
        curvature = (self.design * (self._pulls * self.bounds)[:, None]) @ self.design.transpose(0, 2, 1)
        return (self.scores @ self.scores.T + curvature.sum(axis=0)) / len(self.answers)

    @property
    def information(self) -> np.ndarray:
        return self.hessian


def _fit_probit(name: str, values: np.ndarray, covariates: np.ndarray) -> Probit:
    categories, answers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(categories) > MAX_CATEGORIES:
        raise PsychometricsError(
            f"WLSMV treats {name} as ordinal, but it has {len(categories)} values; the limit is {MAX_CATEGORIES}."
        )
    cuts = np.arange(len(categories) - 1)[:, None]
    design = np.array([np.vstack([answers == cuts + side, -covariates]) for side in (0, 1)], dtype=float)
    start = np.append(ndtri(np.cumsum(counts)[:-1] / len(values)), np.zeros(len(covariates)))
    evaluate = partial(Probit, answers, design)
    try:
        probit = minimise(evaluate, evaluate(start))
        if np.linalg.cond(probit.scores @ probit.scores.T) < 1e12:
            return probit
    except PsychometricsError:
        pass
    raise PsychometricsError(f"The covariates predict some answers to {name} perfectly, so WLSMV cannot be used.")


@cache
def _quadrature(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    places, weights = np.polynomial.legendre.leggauss(nodes)
    return (places + 1) / 2, weights / 2


class Rectangles:
    """Bivariate normal probabilities of the rectangles that two items' bounds make, as the correlation moves.

    A probability's derivative in the correlation is the density at the corners (Plackett, 1954). So each step
    integrates that density over the step alone, starting from independence, and short steps need few nodes.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, independent: np.ndarray) -> None:
        self.probability, self.angle = independent, 0.0
        one, other, self.row = np.nonzero((np.abs(first) < FAR)[:, None] & (np.abs(second) < FAR))
        self.sign = np.where(one == other, 1, -1) / (2 * np.pi)
        h, k = first[one, self.row], second[other, self.row]
        self.exponents = np.array([h * k, -(h * h + k * k) / 2])

    def _corners(self, angles: np.ndarray) -> np.ndarray:
        exponent = (np.array([np.sin(angles), np.ones_like(angles)]) / np.cos(angles) ** 2).T @ self.exponents
        return np.exp(np.maximum(exponent, -100, out=exponent), out=exponent)

    def _by_row(self, corners: np.ndarray) -> np.ndarray:
        return np.bincount(self.row, corners * self.sign, len(self.probability))

    def move(self, step: float) -> None:
        """Change the angle whose sine is the correlation."""
        sharpness = abs(step) / np.cos(max(abs(self.angle), abs(self.angle + step)))
        places, weights = _quadrature(min(2 + int(9 * np.sqrt(sharpness)), 60))
        self.probability = self.probability + step * self._by_row(weights @ self._corners(self.angle + step * places))
        self.angle += step

    def derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and second of each log-probability, in the angle."""
        sine, cosine = np.sin(self.angle), np.cos(self.angle)
        corners = self._corners(np.array([self.angle]))[0]
        growth = np.array([1 + sine**2, 2 * sine]) / cosine**3 @ self.exponents
        probability = np.maximum(self.probability, TINY)
        first = self._by_row(corners) / probability
        return first, self._by_row(corners * growth) / probability - first**2


def _polychoric(one: Probit, other: Probit, patterns: np.ndarray) -> tuple[float, np.ndarray, list[np.ndarray]]:
    """The correlation, each row's score for it, and that score's summed products with each item's scores."""
    # Rows with the same answers and covariates are worked out once.
    keys = (patterns * MAX_CATEGORIES + one.answers) * MAX_CATEGORIES + other.answers
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    rows = np.empty(len(counts), dtype=int)
    rows[inverse] = np.arange(len(keys))
    bounds = one.bounds.take(rows, axis=1), other.bounds.take(rows, axis=1)
    cells = Rectangles(*bounds, one.probability[rows] * other.probability[rows])

    low, high = -LARGEST_ANGLE, LARGEST_ANGLE
    guess = 1.25 * (one.residuals @ other.residuals)
    step = float(np.arcsin(np.clip(guess, -0.85, 0.85)))
    for _ in range(100):
        cells.move(step)
        first, second = cells.derivatives()
        slope, curvature = counts @ first, counts @ second
        low, high = (cells.angle, high) if slope > 0 else (low, cells.angle)
        step = -slope / curvature if curvature < 0 else np.inf
        if not low <= cells.angle + step <= high:
            step = (low + high) / 2 - cells.angle
        if abs(step) < 1e-8:
            break

    correlation, spread = np.sin(cells.angle), np.cos(cells.angle)
    score = first / spread
    products = []
    for item, own, partner in ((one, *bounds), (other, *bounds[::-1])):
        within = ndtr((partner[:, None] - correlation * own) / spread)
        pulls = _density(own) * (within[0] - within[1]) * [[1], [-1]] * (score / np.maximum(cells.probability, TINY))
        products.append(item.design[0] @ pulls[0, inverse] + item.design[1] @ pulls[1, inverse])
    return float(correlation), score[inverse], products


def ordinal_moments(names: list[str], items: np.ndarray, covariates: np.ndarray) -> OrdinalMoments:
    """`items` and `covariates` are variables by rows."""
    n, count = items.shape[1], len(covariates)
    means, sds = covariates.mean(axis=1), covariates.std(axis=1)
    standardised = (covariates - means[:, None]) / sds[:, None]
    probits = [_fit_probit(name, values, standardised) for name, values in zip(names, items, strict=True)]
    influences = [invert(probit.scores @ probit.scores.T) @ probit.scores for probit in probits]
    patterns = np.zeros(n, dtype=int)
    for values in covariates:
        patterns = np.unique(patterns * n + np.unique(values, return_inverse=True)[1], return_inverse=True)[1]

    correlations, pair_influences = [], []
    for one, other in combinations(range(len(items)), 2):
        correlation, score, products = _polychoric(probits[one], probits[other], patterns)
        if not score @ score > 1e-30:
            raise PsychometricsError(
                f"WLSMV cannot estimate the correlation of {names[one]} and {names[other]}: "
                "too many combinations of their answers never occur. Leave one of them out."
            )
        correlations.append(correlation)
        carried = products[0] @ influences[one] + products[1] @ influences[other]
        pair_influences.append((score - carried) / (score @ score))

    def in_own_units(estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cuts = len(estimates) - count
        slopes = (estimates[cuts:].T / sds).T
        return estimates[:cuts] + means @ slopes, slopes

    thresholds, slopes = zip(*(in_own_units(probit.parameters) for probit in probits), strict=True)
    threshold_influences, slope_influences = zip(*map(in_own_units, influences), strict=True)
    influence = np.vstack([*threshold_influences, *slope_influences, *pair_influences])
    return OrdinalMoments(list(thresholds), np.array(slopes), np.array(correlations), n * (influence @ influence.T))
