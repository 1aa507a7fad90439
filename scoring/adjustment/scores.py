"""Adjusted scores, worked out on reading. The same code serves one chart and a million exported visits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from refits.models import Version
from refits.versions import ActivationHistory, activation_history, active_version, kind_settings
from registry.reading import Details, Responses
from scoring.adjustment.covariates import covariates_of, has_condition
from scoring.adjustment.declaration import Declaration
from scoring.adjustment.declarations import DEFAULT, KIND, get_declaration
from scoring.adjustment.measures import MEASURES
from scoring.adjustment.weighting import SCORES, Weighting

History = Literal["active", "as_shown"]
NO_VERSION = -1


@dataclass(frozen=True, eq=False)
class AdjustedScores:
    """A value for each response; NaN where there is none."""

    adjusted: np.ndarray  # the factor score on the scale of the raw total
    rounded: np.ndarray
    low: np.ndarray  # its 95% interval
    high: np.ndarray
    factor: np.ndarray
    weighted: np.ndarray
    weighted_transformed: np.ndarray
    downweighted: np.ndarray
    overlap: np.ndarray
    version: np.ndarray  # its number; 0 for published weights, -1 where nothing was scored
    covariates_missing: np.ndarray
    missing: np.ndarray  # why there is no `adjusted`: not_applicable, too_few_items or no_model


@dataclass(frozen=True, eq=False)
class Scorer:
    """Holds its versions, so an activation half-way through an export changes nothing in it."""

    declaration: Declaration
    # The last one applies where `activations` names none, and everywhere when there are no `activations`.
    weightings: list[Weighting | None]
    activations: ActivationHistory | None = None

    @classmethod
    def load(cls, history: History | None = None, key: str = DEFAULT) -> "Scorer":
        """Score every visit by the active version, or each by that of its day. By default, as the registry is set."""
        return cls.under(history or kind_settings(KIND)["history"], active_version(KIND, key), key)

    @classmethod
    def under(cls, history: History, active: Version | None, key: str = DEFAULT) -> "Scorer":
        scorer = cls.pinned(active, key)
        if history == "active":
            return scorer
        return cls.over(scorer.declaration, activation_history(KIND, key))

    @classmethod
    def over(cls, declaration: Declaration, activations: ActivationHistory) -> "Scorer":
        """Score each visit by the version that `activations` gives for its day."""
        # An operator may have reused the file's name for another scale, whose versions cannot score this one.
        weightings = [
            past if past.declaration.scale == declaration.scale else None
            for past in map(weighting_of, activations.versions)
        ]
        return cls(declaration, [*weightings, Weighting.published(declaration)], activations)

    @classmethod
    def pinned(cls, version: Version | None, key: str = DEFAULT) -> "Scorer":
        """Score every visit by one version or, given none, by the published weights."""
        if version is None:
            declaration = get_declaration(key)
            return cls(declaration, [Weighting.published(declaration)])
        weighting = weighting_of(version)
        return cls(weighting.declaration, [weighting])

    @property
    def history(self) -> History:
        return "active" if self.activations is None else "as_shown"

    @property
    def instruments(self) -> list[str]:
        """Those whose responses `score` needs."""
        names = [name for weighting in self.weightings if weighting for name in weighting.covariates]
        return list(
            dict.fromkeys([self.declaration.instrument.key, *(MEASURES[name].instrument.key for name in names)])
        )

    def weighting_indices(self, days: np.ndarray) -> np.ndarray:
        if self.activations is None:
            return np.zeros(len(days), dtype=int)
        return self.activations.index_on(days) % len(self.weightings)

    def score(self, responses: Mapping[str, Responses], details: Details) -> AdjustedScores:
        """Score each row of the scale's instrument. `details` must hold the patients' conditions. Runs no query."""
        declaration = self.declaration
        forms = responses[declaration.instrument.key]
        answers = declaration.instrument.select(forms.answers, declaration.items)
        applies = has_condition(details, declaration.condition, forms)
        answered = np.isfinite(declaration.instrument.score_items(forms.answers, declaration.scale)[0])
        scores = {name: np.full(len(forms), np.nan) for name in (*SCORES, "overlap", "covariates_missing")}
        version = np.full(len(forms), NO_VERSION)
        indices = self.weighting_indices(forms.day)
        for index, weighting in enumerate(self.weightings):
            rows = np.flatnonzero(applies & answered & (indices == index))
            if weighting is None or not len(rows):
                continue
            covariates = covariates_of(forms[rows], weighting.covariates, responses, weighting.window_days).values
            for name, values in weighting.score(answers[rows], covariates).items():
                scores[name][rows] = values
            # From the unrounded total, lest the rounding of a prorated one pass for overlap.
            scores["overlap"][rows] = (
                np.nanmean(answers[rows], axis=1) * answers.shape[1] - scores["downweighted"][rows]
            )
            if weighting.fitted:
                scores["covariates_missing"][rows] = np.isnan(covariates).sum(axis=1)
            version[rows] = weighting.number
        reasons = {"not_applicable": ~applies, "too_few_items": ~answered, "no_model": np.isnan(scores["adjusted"])}
        return AdjustedScores(**scores, version=version, missing=np.select([*reasons.values()], [*reasons], ""))


def weighting_of(version: Version) -> Weighting:
    return _weighting_of(version, version.created_at)


@lru_cache(maxsize=256)
def _weighting_of(version: Version, created_at: object) -> Weighting:
    """The time is in the key because a rolled-back row's id is used again."""
    parameters = version.parameters
    return Weighting.stored(version.number, get_declaration(version.variant, parameters["declaration"]), parameters)
