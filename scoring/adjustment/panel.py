"""The adjusted-score panel of a patient's chart: the latest form, in numbers and words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.utils.translation import gettext as _

from refits.versions import active_versions, kind_settings
from registry.instruments import UNABLE
from registry.reading import Details, Responses
from scoring.adjustment.covariates import covariates_of, within_limits
from scoring.adjustment.declaration import Declaration
from scoring.adjustment.declarations import KIND, declarations
from scoring.adjustment.measures import MEASURES, condition_in_a_sentence
from scoring.adjustment.scores import AdjustedScores, Scorer
from scoring.adjustment.weighting import SCORES, Weighting


class CovariateUsed(NamedTuple):
    label: str
    value: str
    counted_as: str  # where that differs from the value
    day: date


@dataclass(frozen=True, eq=False)
class Panel:
    """`scores` has a row for each of `responses`; the words describe the one at `row`."""

    scorer: Scorer
    sources: Mapping[str, Responses]
    scores: AdjustedScores
    row: int

    @property
    def declaration(self) -> Declaration:
        return self.scorer.declaration

    @property
    def scale(self) -> str:
        return self.declaration.scale.key

    @property
    def responses(self) -> Responses:
        return self.sources[self.declaration.instrument.key]

    @property
    def condition(self) -> str:
        return condition_in_a_sentence(self.declaration.condition)

    @cached_property
    def form(self) -> Responses:
        return self.responses[[self.row]]

    @property
    def day(self) -> date:
        return self.form.day[0].item()

    @cached_property
    def weighting(self) -> Weighting | None:
        return self.scorer.weightings[self.scorer.weighting_indices(self.form.day)[0]]

    @cached_property
    def latest(self) -> dict[str, Any]:
        """The form's numbers; None for any that it lacks."""
        numbers = {name: getattr(self.scores, name)[self.row] for name in (*SCORES, "overlap")}
        total = self.form.score(self.scale)
        numbers |= {
            "total": total.values[0],
            "low": np.ceil(numbers["low"] - 0.5),
            "high": np.ceil(numbers["high"] - 0.5),
        }
        short = self.declaration.short_scale
        numbers["short"] = self.form.score(short.key).values[0] if short else math.nan
        found = {name: float(value) + 0.0 if math.isfinite(value) else None for name, value in numbers.items()}
        band = self.declaration.scale.band(total.values[0])
        return found | {"band": band, "prorated": total.partial[0], "missing": self.scores.missing[self.row]}

    @cached_property
    def positive(self) -> dict[str, bool]:
        scale, short = self.declaration.scale, self.declaration.short_scale
        cutoffs = {"total": scale.positive_from, "rounded": scale.positive_from, "short": short and short.positive_from}
        return {name: self.latest[name] is not None and self.latest[name] >= cutoff for name, cutoff in cutoffs.items()}

    @property
    def reading(self) -> str:
        """Nothing here calls a form negative: the other two scores miss many whom the raw total finds."""
        short = self.declaration.short_scale
        words = {
            "short": short and short.label,
            "cutoff": self.declaration.scale.positive_from,
            "condition": self.condition,
        }
        if self.positive["short"] and self.positive["rounded"]:
            sentence = _(
                "The %(short)s and the adjusted score are both positive. "
                "Together they point to more than the symptoms of %(condition)s."
            )
        elif self.positive["total"]:
            sentence = _(
                "The raw total is %(cutoff)g or more. That is a positive screen, whatever the other scores show."
            )
        elif self.positive["rounded"]:
            sentence = _("The adjusted score reaches %(cutoff)g, although the raw total does not.")
        else:
            return ""
        return sentence % words

    @cached_property
    def covariates(self) -> dict[str, CovariateUsed | None]:
        weighting = self.weighting
        if weighting is None or self.latest["rounded"] is None:
            return {}
        found = covariates_of(self.form, weighting.covariates, self.sources, weighting.window_days)
        counted = within_limits(found.values, weighting.covariates, weighting.limits)[0]
        used: dict[str, CovariateUsed | None] = dict.fromkeys(weighting.covariates)
        for name, value, limited, days in zip(used, found.values[0], counted, found.days_before[0], strict=True):
            if not math.isnan(value):
                day = self.day - timedelta(int(days))
                counted_as = "" if limited == value else _amount(name, limited)
                used[name] = CovariateUsed(MEASURES[name].label, _amount(name, value), counted_as, day)
        return used

    @property
    def used(self) -> list[CovariateUsed]:
        return [found for found in self.covariates.values() if found]

    @property
    def absent(self) -> list[str]:
        return [MEASURES[name].label for name, found in self.covariates.items() if found is None]

    @property
    def items(self) -> list[dict[str, Any]]:
        assert self.weighting
        weights, instrument = self.weighting.weights, self.declaration.instrument
        answers = instrument.select(self.form.answers, self.declaration.items)[0]
        counted = np.where(np.isnan(answers), np.nanmean(answers), answers) * weights.downweights
        return [
            {
                "label": instrument.item(key).label,
                "answer": None if math.isnan(answers[index]) else int(answers[index]),
                # Formatted here: the template's own filter would take a millisecond over these 27 numbers.
                "numbers": [f"{values[index]:.2f}" for values in (weights.loadings, weights.downweights, counted)],
            }
            for index, key in enumerate(self.declaration.items)
        ]


def _amount(name: str, value: float) -> str:
    return _("unable") if value == UNABLE else f"{round(value, 1):g} {MEASURES[name].unit}".strip()


def adjusted_panels(responses: Mapping[str, Responses], details: Details) -> list[Panel]:
    """A panel for each adjustment that applies to one patient, given all of that patient's responses and conditions."""
    if not len(details.of("condition")):
        return []
    active, history = active_versions(), kind_settings(KIND)["history"]
    panels = []
    for key in declarations():
        scorer = Scorer.under(history, active.get((KIND, key)), key)
        instrument = scorer.declaration.instrument.key
        sources = {**responses, instrument: responses[instrument].one_per_visit()}
        scores = scorer.score(sources, details)
        rows = np.flatnonzero(scores.missing != "not_applicable")
        if len(rows) and any(scorer.weightings):
            panels.append(Panel(scorer, sources, scores, int(rows[-1])))
    return panels
