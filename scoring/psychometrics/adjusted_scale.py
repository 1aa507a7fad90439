"""The three adjusted scores of a questionnaire, from published or fitted weights. Needs numpy alone."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from scoring.psychometrics.equating import Transform
from scoring.psychometrics.factor_scores import FactorScoring

Z_95 = 1.959964


class ItemWeights(NamedTuple):
    loadings: np.ndarray  # standardised, in the model with overlap paths
    baseline_loadings: np.ndarray  # standardised, in the model without covariates

    @property
    def downweights(self) -> np.ndarray:
        return self.loadings / self.baseline_loadings

    def score(self, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted and the down-weighted score. A blank counts as the mean of the rest, as in the raw total."""
        blank = np.isnan(answers)
        filled = np.where(blank, 0, answers)
        weights = np.column_stack([self.loadings, self.downweights])
        means = filled.sum(axis=1) / np.maximum(answers.shape[1] - blank.sum(axis=1), 1)
        weighted, downweighted = (filled @ weights + means[:, None] * (blank @ weights)).T
        return weighted, downweighted


class FactorScores(NamedTuple):
    factor: np.ndarray  # centred on the cohort's mean
    transformed: np.ndarray  # on the scale of the raw total
    low: np.ndarray  # the 95% interval, on that scale
    high: np.ndarray


@dataclass(frozen=True, eq=False)
class AdjustedScale:
    """All that scoring needs of a fit. It holds no patient's data."""

    items: tuple[str, ...]
    covariates: tuple[str, ...]
    weights: ItemWeights
    scoring: FactorScoring
    factor_transform: Transform
    weighted_transform: Transform

    def factor_scores(self, answers: np.ndarray, covariates: np.ndarray) -> FactorScores:
        """Score from whatever is present; NaN is a missing answer or covariate."""
        factor, sd = self.scoring.score(np.hstack([answers, covariates]))
        with_interval = np.array([factor, factor - Z_95 * sd, factor + Z_95 * sd])
        return FactorScores(factor, *self.factor_transform.extended(with_interval))

    def as_dict(self) -> dict[str, Any]:
        def table(transform: Transform) -> dict[str, Any]:
            columns = {"scores": transform.scores.tolist(), "totals": transform.totals.round(6).tolist()}
            return {"bandwidth": transform.bandwidth, **columns}

        def by_item(values: np.ndarray) -> dict[str, float]:
            return dict(zip(self.items, values.tolist(), strict=True))

        return {
            "covariates": list(self.covariates),
            "item_weights": by_item(self.weights.loadings),
            "baseline_loadings": by_item(self.weights.baseline_loadings),
            "downweights": by_item(self.weights.downweights),
            "means": self.scoring.means.tolist(),
            "covariance": self.scoring.covariance.tolist(),
            "transforms": {"factor": table(self.factor_transform), "weighted": table(self.weighted_transform)},
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "AdjustedScale":
        def transform(table: dict[str, Any]) -> Transform:
            return Transform(table["bandwidth"], np.array(table["scores"]), np.array(table["totals"]))

        items = tuple(stored["item_weights"])
        loadings = (np.array([stored[key][item] for item in items]) for key in ("item_weights", "baseline_loadings"))
        return cls(
            items,
            tuple(stored["covariates"]),
            ItemWeights(*loadings),
            FactorScoring(np.array(stored["means"]), np.array(stored["covariance"])),
            transform(stored["transforms"]["factor"]),
            transform(stored["transforms"]["weighted"]),
        )
