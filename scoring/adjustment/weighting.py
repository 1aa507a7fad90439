"""One version of an adjustment, or its published weights, ready to score answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scoring.adjustment.covariates import Limits, within_limits
from scoring.adjustment.declaration import Declaration
from scoring.psychometrics.adjusted_scale import AdjustedScale, ItemWeights

PUBLISHED = 0
SCORES = ("adjusted", "rounded", "low", "high", "factor", "weighted", "weighted_transformed", "downweighted")


@dataclass(frozen=True, eq=False)
class Weighting:
    number: int
    declaration: Declaration
    weights: ItemWeights
    fitted: AdjustedScale | None = None
    limits: Limits = field(default_factory=dict)
    window_days: int = 0

    @classmethod
    def published(cls, declaration: Declaration) -> "Weighting | None":
        if not declaration.published:
            return None
        loadings = np.array([declaration.published[item] for item in declaration.items])
        return cls(PUBLISHED, declaration, ItemWeights(loadings[:, -1], loadings[:, 0]))

    @classmethod
    def stored(cls, number: int, declaration: Declaration, parameters: dict[str, Any]) -> "Weighting":
        fitted = AdjustedScale.from_dict(parameters)
        return cls(number, declaration, fitted.weights, fitted, parameters["limits"], parameters["window_days"])

    @property
    def covariates(self) -> Sequence[str]:
        return self.fitted.covariates if self.fitted else ()

    def score(self, answers: np.ndarray, covariates: np.ndarray) -> dict[str, np.ndarray]:
        """Those of `SCORES` that it can give: published weights give the two item-weight scores alone."""
        weighted, downweighted = self.weights.score(answers)
        scores = {"weighted": weighted, "downweighted": downweighted}
        if self.fitted is None:
            return scores
        found = self.fitted.factor_scores(answers, within_limits(covariates, self.covariates, self.limits))
        on_scale = {
            "adjusted": found.transformed,
            "rounded": np.maximum(np.ceil(found.transformed - 0.5), 0) + 0.0,
            "low": found.low,
            "weighted_transformed": self.fitted.weighted_transform.extended(weighted),
        }
        # Severe physical symptoms alone can lift the model's score to 1 or 2, but no symptom was reported.
        ceiling = np.where((answers > 0).any(axis=1), self.declaration.scale.maximum, 0)
        scores |= {name: np.clip(values, 0, ceiling) for name, values in on_scale.items()}
        return scores | {"factor": found.factor, "high": np.clip(found.high, 0, self.declaration.scale.maximum)}
