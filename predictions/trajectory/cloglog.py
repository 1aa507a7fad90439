"""Binomial regression with the complementary log-log link, and errors clustered by patient."""

import numpy as np

from predictions.prognosis.errors import PrognosisError
from predictions.prognosis.newton import maximise

_HIGHEST_LINEAR = 6
_FLAT = 1e-8


def probability(linear: np.ndarray) -> np.ndarray:
    return -np.expm1(-np.exp(linear))


def _row_terms(linear: np.ndarray, outcome: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood, and each row's score, observed information and expected information."""
    hazard = np.exp(np.clip(linear, -700, _HIGHEST_LINEAR))
    chance = -np.expm1(-hazard)
    event_score = hazard * (1 - chance) / chance
    return (
        float(np.where(outcome, np.log(chance), -hazard).sum()),
        np.where(outcome, event_score, -hazard),
        np.where(outcome, event_score * (event_score + hazard - 1), hazard),
        event_score * hazard,
    )


def fit_cloglog(
    design: np.ndarray, outcome: np.ndarray, offset: np.ndarray | float = 0.0, start: np.ndarray | None = None
) -> np.ndarray:
    """Maximum likelihood by Newton's method. The first column is the constant, and the design has full rank."""
    if start is None:
        start = np.zeros(design.shape[1])
        start[0] = np.log(outcome.mean() / np.mean(np.exp(offset)))

    def evaluate(points: np.ndarray, _problems: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        likelihood, score, information, _ = _row_terms(design @ points[0] + offset, outcome)
        return np.array([likelihood]), (score @ design)[None], ((design.T * information) @ design)[None]

    found = maximise(evaluate, start[None])
    # Under separation the likelihood goes flat in some direction, which can pass for convergence.
    lengths = np.linalg.norm(design, axis=0)
    curvature = np.linalg.eigvalsh(found.information[0] / np.outer(lengths, lengths))
    if not found.converged[0] or curvature[0] < _FLAT:
        raise PrognosisError(
            "The predictors tell some relapses from the other visits perfectly (separation), so their effects cannot "
            "be estimated."
        )
    return found.position[0]


def clustered_covariance(
    design: np.ndarray, outcome: np.ndarray, linear: np.ndarray, cluster: np.ndarray
) -> np.ndarray:
    """The sandwich, times G / (G - 1) for G clusters."""
    _, score, _, information = _row_terms(linear, outcome)
    labels, member = np.unique(cluster, return_inverse=True)
    totals = np.column_stack([np.bincount(member, score * column) for column in design.T])
    influence = np.linalg.solve((design.T * information) @ design, totals.T)
    return influence @ influence.T * len(labels) / max(len(labels) - 1, 1)
