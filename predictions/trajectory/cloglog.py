"""Binomial regression with the complementary log-log link, and errors clustered by patient."""

import numpy as np

from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.newton import Derivatives, maximise
from predictions.timeline import first_rows

_HIGHEST_LINEAR = 6
_FLAT = 1e-8
_BLOCK_ROWS = 2048


def probability(linear: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(linear))


def _hazard(linear: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(linear, -700, _HIGHEST_LINEAR))


def _row_terms(hazard: np.ndarray, events: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-likelihood, and each row's score and observed information. Without an event, all are ± the hazard."""
    at_events = hazard[events]
    score, information = -hazard, hazard.copy()
    score[events] = event_score = at_events / np.expm1(at_events)
    information[events] = event_score * (event_score + at_events - 1)
    return float(np.log(-np.expm1(-at_events)).sum() + at_events.sum() - hazard.sum()), score, information


def _weighted_products(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X'WX, in blocks that stay in the processor's cache."""
    blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(design), _BLOCK_ROWS))
    return np.sum([(design[rows].T * weights[rows]) @ design[rows] for rows in blocks], axis=0)


def fit_cloglog(
    design: np.ndarray, products: np.ndarray, outcome: np.ndarray, offset: np.ndarray, start: np.ndarray | None = None
) -> np.ndarray:
    """Maximum likelihood by Newton's method. The first column is the constant, and `products` is X'X, of full rank."""
    events = np.flatnonzero(outcome)
    if start is None:
        # One step from a constant hazard, at which the information is nearly a multiple of X'X.
        exposure = np.exp(offset)
        rate = len(events) / exposure.sum()
        start = np.linalg.solve(products, (outcome - rate * exposure) @ design) / outcome.mean()
        start[0] += np.log(rate)

    def evaluate(points: np.ndarray, _problems: np.ndarray) -> Derivatives:
        likelihood, score, information = _row_terms(_hazard(design @ points[0] + offset), events)
        return np.array([likelihood]), (score @ design)[None], _weighted_products(design, information)[None]

    # The last step is still taken, which leaves an error of about its square.
    found = maximise(evaluate, start[None], tolerance=1e-3)
    # Under separation the likelihood goes flat in some direction, which can pass for convergence.
    lengths = np.sqrt(np.diag(products))
    curvature = np.linalg.eigvalsh(found.information[0] / np.outer(lengths, lengths))
    if not found.converged[0] or curvature[0] < _FLAT:
        raise PrognosisError(
            "The predictors tell some relapses from the other visits perfectly (separation), so their effects cannot "
            "be estimated."
        )
    return found.position[0]


def clustered_covariance(
    design: np.ndarray, outcome: np.ndarray, linear: np.ndarray, patient: np.ndarray
) -> np.ndarray:
    """The sandwich, times G / (G - 1) for G patients, each of whose rows are together."""
    hazard = _hazard(linear)
    _, score, _ = _row_terms(hazard, np.flatnonzero(outcome))
    expected_information = _weighted_products(design, hazard * (hazard / np.expm1(hazard)))
    starts = first_rows(patient)
    totals = np.array([np.add.reduceat(score * column, starts) for column in design.T])
    influence = np.linalg.inv(expected_information) @ totals
    return influence @ influence.T * len(starts) / max(len(starts) - 1, 1)
