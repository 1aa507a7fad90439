"""P(relapse found at b | none at a) = 1 - exp(-exp(α + γ log(b - a) + z'β)), with time in months."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from predictions.predictors import FEWEST_DIFFERING
from predictions.prognosis.arrays import NORMAL_95
from predictions.prognosis.errors import PrognosisError
from predictions.timeline import first_rows
from predictions.trajectory.cloglog import clustered_covariance, fit_cloglog, probability
from predictions.trajectory.landmarks import FEATURES, Intervals

TERMS = ("intercept", "log_gap", *FEATURES)
HORIZON_MONTHS = 6
# Scores cross the threshold and come back, so risk depends on how often one looks. This is the gap it is shown for.
STANDARD_GAP_MONTHS = 3
LEAST_SD_OF_LOG_GAPS = 0.1
FIRST_FEW_LANDMARKS = 1000


@dataclass(frozen=True)
class LandmarkModel:
    """Arrays follow TERMS, but `means` follows FEATURES. A term that was not `estimated` has no variance."""

    coefficients: np.ndarray
    covariance: np.ndarray
    estimated: np.ndarray
    means: np.ndarray

    @classmethod
    def from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        return cls(
            coefficients=np.array([parameters["coefficients"][term] for term in TERMS], dtype=float),
            covariance=np.array(parameters["covariance"], dtype=float),
            estimated=np.array([term not in parameters["not_estimated"] for term in TERMS]),
            means=np.array([parameters["means"][name] for name in FEATURES], dtype=float),
        )

    def as_parameters(self) -> dict[str, Any]:
        return {
            "coefficients": dict(zip(TERMS, self.coefficients.tolist(), strict=True)),
            "covariance": self.covariance.tolist(),
            "not_estimated": [term for term, estimated in zip(TERMS, self.estimated, strict=True) if not estimated],
            "means": dict(zip(FEATURES, self.means.tolist(), strict=True)),
        }

    @property
    def gap_power(self) -> float:
        return float(self.coefficients[1])

    def eta(self, features: np.ndarray) -> np.ndarray:
        """The log of the hazard over one standard gap. Unlike z'β, it means the same in every fit."""
        return _design(features, STANDARD_GAP_MONTHS, self.means) @ self.coefficients

    def gap_offset(self, gap_months: np.ndarray) -> np.ndarray:
        return self.gap_power * np.log(gap_months / STANDARD_GAP_MONTHS)

    def chance_of_finding(self, intervals: Intervals) -> np.ndarray:
        return probability(self.eta(intervals.features) + self.gap_offset(intervals.gap_months))

    def risk(
        self, features: np.ndarray, months: np.ndarray | float = HORIZON_MONTHS
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The risk within so many months with a PHQ-9 every three, and the ends of its 95% interval."""
        design = _design(features, STANDARD_GAP_MONTHS, self.means)
        linear = design @ self.coefficients + np.log(months / STANDARD_GAP_MONTHS)
        margin = NORMAL_95 * np.sqrt(((design @ self.covariance) * design).sum(axis=1))
        return probability(linear), probability(linear - margin), probability(linear + margin)

    def contributions(self, features: np.ndarray) -> dict[str, np.ndarray]:
        """What each feature adds to the log hazard, against a patient at the mean. A missing one adds nothing."""
        effects = np.nan_to_num(features - self.means) * self.coefficients[2:]
        return {name: effects[:, place] for place, name in enumerate(FEATURES) if self.estimated[2 + place]}


def _design(features: np.ndarray, gap_months: np.ndarray | float, means: np.ndarray) -> np.ndarray:
    design = np.empty((len(features), len(TERMS)), order="F")
    design[:, 0], design[:, 1], design[:, 2:] = 1, np.log(gap_months), features
    row, feature = _gaps(features)
    design[row, 2 + feature] = means[feature]
    return design


def _gaps(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.divmod(np.flatnonzero(np.isnan(features)), len(FEATURES))


def fit_model(intervals: Intervals, fold_of: LandmarkModel | None = None) -> LandmarkModel:
    """Fit the model, leaving out any feature that the registry has recorded too little of.

    A fold takes its features and its start from the whole fit, and goes without a covariance, which it never uses.
    """
    if not intervals.relapsed.any():
        raise PrognosisError("There are no events: no relapse has been found after a remission.")
    if intervals.relapsed.all():
        raise PrognosisError("There are only events: every visit after a remission found a relapse.")

    design = _design(intervals.features, intervals.gap_months, np.zeros(len(FEATURES)))
    row, feature = _gaps(intervals.features)
    recorded = len(intervals) - np.bincount(feature, minlength=len(FEATURES))
    means = design[:, 2:].sum(axis=0) / np.maximum(recorded, 1)
    design[row, 2 + feature] = means[feature]
    estimated = np.ptp(design, axis=0) > 1e-9
    estimated[2:] &= fold_of.estimated[2:] if fold_of else _recorded_enough(intervals)
    estimated[:2] = True, design[:, 1].std() >= LEAST_SD_OF_LOG_GAPS
    coefficients = np.zeros(len(TERMS))
    coefficients[1] = 0 if estimated[1] else 1
    offset, design = coefficients[1] * design[:, 1], design if estimated.all() else design[:, estimated]
    products = design.T @ design
    _refuse_collinear(products, np.array(TERMS)[estimated])

    guess = fold_of.coefficients[estimated] if fold_of and (fold_of.estimated == estimated).all() else None
    coefficients[estimated] = fit_cloglog(design, products, intervals.relapsed, offset, guess)
    covariance = np.zeros((len(TERMS), len(TERMS)))
    if not fold_of:
        linear = design @ coefficients[estimated] + offset
        covariance[np.ix_(estimated, estimated)] = clustered_covariance(
            design, intervals.relapsed, linear, intervals.patient
        )
    return LandmarkModel(coefficients, covariance, estimated, means)


def _recorded_enough(intervals: Intervals) -> np.ndarray:
    """For each feature, whether it sets enough patients apart from the rest."""
    landmarks = np.flatnonzero(intervals.is_next)
    # What the first few patients are enough for, all are.
    for rows in (landmarks[:FIRST_FEW_LANDMARKS], landmarks):
        if (enough := _set_apart(intervals.features[rows], intervals.patient[rows])).all():
            break
    return enough


def _set_apart(features: np.ndarray, patient: np.ndarray) -> np.ndarray:
    columns = dict(zip(FEATURES, features.T, strict=True))

    def is_enough(rows: np.ndarray) -> bool:
        return len(first_rows(patient[rows])) >= FEWEST_DIFFERING

    def varies(column: np.ndarray) -> bool:
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        return bool(len(values)) and is_enough(np.abs(column - values[counts.argmax()]) > 0)

    enough = {name: varies(column) for name, column in columns.items()}
    # Where the GAD-7 is given once, the latest is the first again.
    if enough["gad7"]:
        enough["gad7_latest"] &= is_enough(~np.isclose(columns["gad7_latest"], columns["gad7"], equal_nan=True))
    return np.array(list(enough.values()))


def _refuse_collinear(products: np.ndarray, terms: np.ndarray) -> None:
    lengths = np.sqrt(np.diag(products))
    values, vectors = np.linalg.eigh(products / np.outer(lengths, lengths))
    if values[0] < 1e-11:
        involved = ", ".join(term for term in terms[np.abs(vectors[:, 0]) > 1e-4] if term != "intercept")
        raise PrognosisError(f"These terms are collinear, so their effects cannot be told apart: {involved}.")
