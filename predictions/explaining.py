"""A risk in words: as a frequency, with what moves it, what is missing and how far it can be trusted."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from predictions.episodes import CASE_SCORE, relapse_threshold
from predictions.labels import GROUP_LABELS, LABELS
from refits.models import Version

# A factor is named when it moves the odds or the hazard by about a tenth.
NOTABLE_EFFECT = 0.1
RESIDUAL_SYMPTOMS_FROM = 5
WEAK_BELOW, MODEST_BELOW = 0.65, 0.75

# The PHQ-9 terms overlap, so only their sum means anything. Treatment was not given at random, and is never named.
_FACTORS = {
    "symptoms": ("phq9_remission", "phq9_latest", "phq9_mean"),
    "threshold": ("relapse_threshold",),
    "history": ("previous_episodes",),
    "anxiety": ("gad7", "gad7_latest"),
    "severity": ("phq9_baseline",),
    "time": ("log_months",),
}


def in_100(risk: float) -> int:
    """Never 0 or 100, which would read as a promise."""
    return min(max(round(100 * risk), 1), 99)


@dataclass(frozen=True)
class ExplainedRisk:
    title: str
    period: str
    version: Version
    day: date
    out_of_date: bool
    risk: float
    low: float
    high: float
    average: float
    values: Mapping[str, float]
    # What each term of the model adds, against the average patient.
    effects: Mapping[str, float]
    groups: Iterable[str]

    @property
    def frequency(self) -> str:
        return _("about %(count)s in 100") % {"count": in_100(self.risk)}

    @property
    def interval(self) -> str:
        return _("%(low)s to %(high)s") % {"low": in_100(self.low), "high": in_100(self.high)}

    @property
    def average_in_100(self) -> int:
        return in_100(self.average)

    @property
    def raised_by(self) -> list[str]:
        return self._factors(direction=1)

    @property
    def lowered_by(self) -> list[str]:
        return self._factors(direction=-1)

    @property
    def missing(self) -> list[str]:
        return [str(LABELS[name]) for name in self.effects if math.isnan(self.values[name])]

    @property
    def validation(self) -> str:
        found = self.version.parameters["validation"]
        return _(
            "Tested on %(patients)s patients in this registry, it ranked one who relapsed above one who did not "
            "%(c)s times in 100, where guessing gives 50."
        ) % {"patients": f"{found['n']:,}", "c": in_100(found["c"])}

    @property
    def verdict(self) -> str:
        return self._verdicts[0]

    @property
    def short_verdict(self) -> str:
        return self._verdicts[1]

    @property
    def _verdicts(self) -> tuple[str, str]:
        c = self.version.parameters["validation"]["c"]
        if c < WEAK_BELOW:
            return _("The model is too weak to sort patients by."), _("Too weak to sort patients by")
        if c < MODEST_BELOW:
            return _("The model is a rough guide, and will often be wrong about one person."), _("A rough guide")
        return _("The model is a fair guide, but will still be wrong about some people."), _("A fair guide")

    @property
    def cautions(self) -> list[str]:
        doubtful = self.version.parameters["doubtful"]
        sentence = _("%(group)s: relapse was %(ratio).1f times as common in this group as the model predicted.")
        return [
            sentence % {"group": GROUP_LABELS[key], "ratio": doubtful[key]} for key in self.groups if key in doubtful
        ]

    def _factors(self, direction: int) -> list[str]:
        effects = {
            name: direction * sum(self.effects.get(term, 0) for term in terms) for name, terms in _FACTORS.items()
        }
        notable = sorted((name for name in effects if effects[name] >= NOTABLE_EFFECT), key=lambda name: -effects[name])
        return [_describe(name, self.values, direction) for name in notable]


def _describe(factor: str, values: Mapping[str, float], direction: int) -> str:
    """A score is named by its level, lest a low one read as "lowered by anxiety"."""
    threshold = int(relapse_threshold(np.asarray(values["phq9_remission"])))
    # The protocol's model has no term for the threshold, so there it is the residual symptoms that seem to protect.
    if factor == "symptoms" and direction < 0 and threshold > CASE_SCORE and "relapse_threshold" not in values:
        factor = "threshold"
    match factor:
        case "threshold" if direction < 0:
            return (
                _("A high bar for relapse: only a PHQ-9 of %d or more counts, though lower scores still matter")
                % threshold
            )
        case "threshold":
            return _("A low bar for relapse: a PHQ-9 of %d counts") % threshold
        case "symptoms" if values.get("log_months"):
            words = _(
                "The level of symptoms since remission "
                "(PHQ-9 of %(phq9_remission)d then, %(phq9_latest)d now, mean %(phq9_mean).1f)"
            )
        case "symptoms":
            words = _("The level of symptoms at remission (PHQ-9 of %(phq9_remission)d)")
        case "history":
            words = _("Earlier depression") if values["previous_episodes"] else _("No earlier depression")
        case "anxiety" if "gad7_latest" in values and not math.isnan(values["gad7"]):
            words = _("The level of anxiety (GAD-7 of %(gad7)d at the start, %(gad7_latest)d most recently)")
        case "anxiety":
            return _("The level of anxiety (GAD-7 of %d)") % values.get("gad7_latest", values["gad7"])
        case "severity":
            words = _("How severe the episode was (PHQ-9 of %(phq9_baseline)d at the start)")
        case _:
            months = int(math.expm1(values["log_months"]))
            if not months:
                return _("Being newly in remission")
            return ngettext("Time in remission (%d month)", "Time in remission (%d months)", months) % months
    return words % values


def known_risk_factors(values: Mapping[str, float]) -> list[tuple[str, str]]:
    """The protocol's predictors as they stand for a patient, which need no model."""
    unknown = _("Not recorded")
    remission = f"{values['phq9_remission']:g}"
    if values["phq9_remission"] >= RESIDUAL_SYMPTOMS_FROM:
        remission = _("%(score)s, residual symptoms") % {"score": remission}
    shown = {
        "phq9_remission": remission,
        "previous_episodes": {0.0: _("No"), 1.0: _("Yes")}.get(values["previous_episodes"], unknown),
        "gad7": unknown if math.isnan(values["gad7"]) else f"{values['gad7']:g}",
        "phq9_baseline": f"{values['phq9_baseline']:g}",
    }
    return [(str(LABELS[name]), text) for name, text in shown.items()]
