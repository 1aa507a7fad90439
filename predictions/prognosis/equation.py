"""A finished model of numeric predictors, stored as JSON and applied to new patients with numpy alone."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from predictions.prognosis.arrays import NORMAL_95, Flags, Floats, expit
from predictions.prognosis.forms import Form


@dataclass(frozen=True, slots=True)
class Predictor:
    """`lowest` and `highest` bound the development data. A curve is held level outside them, where it may explode."""

    name: str
    form: Form
    lowest: float
    highest: float

    def terms(self, values: Floats) -> list[Floats]:
        return self.form.terms(values if self.form.kind == "linear" else np.clip(values, self.lowest, self.highest))


@dataclass(frozen=True, slots=True)
class Prediction:
    """`contributions` are log-odds against the average patient; a predictor that is missing contributes 0."""

    linear: Floats
    risk: Floats
    low: Floats
    high: Floats
    contributions: dict[str, Floats]
    missing: dict[str, Flags]


@dataclass(frozen=True, slots=True)
class Equation:
    """`coefficients` and their `covariance` start with the intercept; the terms' own moments do not."""

    predictors: list[Predictor]
    coefficients: list[float]
    covariance: list[list[float]]
    term_means: list[float]
    term_covariance: list[list[float]]
    average_risk: float

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        predictors = [
            Predictor(**{**entry, "form": Form(**{**entry["form"], "powers": tuple(entry["form"]["powers"])})})
            for entry in stored["predictors"]
        ]
        return cls(**{**stored, "predictors": predictors})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def names(self) -> list[str]:
        return [predictor.name for predictor in self.predictors]

    def predict(self, columns: Mapping[str, Any]) -> Prediction:
        """Score patients from a column for each predictor, in which NaN is a gap.

        A missing term takes its expected value given the recorded ones, which needs no outcome. The interval
        widens by what the recorded terms leave unknown of it.
        """
        values = {name: np.atleast_1d(np.asarray(columns[name], dtype=float)) for name in self.names}
        parts = [predictor.terms(values[predictor.name]) for predictor in self.predictors]
        owner = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        means, slopes = np.array(self.term_means), np.array(self.coefficients[1:])
        deviations = np.array([term for part in parts for term in part]) - means[:, None]
        effects = np.nan_to_num(deviations) * slopes[:, None]
        unknown = self._fill_gaps(deviations, slopes)
        design = np.vstack([np.ones(deviations.shape[1]), deviations + means[:, None]])
        linear = np.array(self.coefficients) @ design
        margin = NORMAL_95 * np.sqrt(((np.array(self.covariance) @ design) * design).sum(axis=0) + unknown)
        return Prediction(
            linear=linear,
            risk=expit(linear),
            low=expit(linear - margin),
            high=expit(linear + margin),
            contributions={name: effects[owner == place].sum(axis=0) for place, name in enumerate(self.names)},
            missing={name: np.isnan(column) for name, column in values.items()},
        )

    def _fill_gaps(self, deviations: Floats, slopes: Floats) -> Floats:
        """Regress the missing terms on the recorded ones, in place. Returns the variance left in each log-odds."""
        gaps = np.isnan(deviations)
        spread = np.array(self.term_covariance)
        unknown = np.zeros(deviations.shape[1])
        waiting = np.flatnonzero(gaps.any(axis=0))
        while len(waiting):
            absent = gaps[:, waiting[0]]
            alike = (gaps[:, waiting] == absent[:, None]).all(axis=0)
            rows, waiting = waiting[alike], waiting[~alike]
            shared = spread[np.ix_(~absent, absent)]
            weights = np.linalg.solve(spread[np.ix_(~absent, ~absent)], shared).T
            deviations[np.ix_(absent, rows)] = weights @ deviations[np.ix_(~absent, rows)]
            unknown[rows] = slopes[absent] @ (spread[np.ix_(absent, absent)] - weights @ shared) @ slopes[absent]
        return unknown
