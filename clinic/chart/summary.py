"""What the chart opens with: the latest scores, how they changed, and the flags for self-harm."""

import math
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from clinic.change import reliable_from, tracked_scales
from clinic.chart.record import Record, Score
from clinic.chart.worsening import RULES, Worsening, during_relapse
from clinic.screening import short_label
from registry.details import DETAIL_KINDS
from registry.instruments import INSTRUMENTS, UNABLE, Scale

CURRENT_TREATMENTS = ("depression_treatment", "dmt")


def amount(scale: Scale, value: float) -> str:
    if value == UNABLE:
        return _("unable")
    if scale.unit:
        return f"{value:.1f} s"
    return f"{value:.1f}" if scale.key == "edss" else f"{value:g}"


@dataclass(frozen=True)
class Latest:
    """A scale's latest score beside the one before."""

    record: Record
    scale: Scale

    @property
    def label(self) -> str:
        return short_label(self.scale.key)

    @property
    def now(self) -> Score:
        return self.record.scores[self.scale.key][-1]

    @property
    def before(self) -> Score | None:
        scores = self.record.scores[self.scale.key]
        return scores[-2] if len(scores) > 1 else None

    @property
    def text(self) -> str:
        return amount(self.scale, self.now.value)

    @property
    def is_positive(self) -> bool:
        return self.scale.positive_from is not None and self.now.value >= self.scale.positive_from

    def is_part_of(self, whole: "Latest") -> bool:
        return self.now.day == whole.now.day and set(self.scale.items) < set(whole.scale.items)

    @cached_property
    def remarks(self) -> str:
        """The band or, on a scale that has none, the place in the registry."""
        remarks, norms = [], self.record.norms
        if band := self.scale.band(self.now.value):
            remarks.append(band.label)
        elif self.scale.method == "sum" and math.isfinite(place := norms.percentile(self.scale.key, self.now.value)):
            remarks.append(_("registry percentile {place:.0f} by {version}").format(place=place, version=norms.label))
        if self.now.partial:
            remarks.append(_("prorated") if self.scale.method == "sum" else _("one trial"))
        if self.scale.key in RULES and during_relapse(self.now.day, self.record.ms_relapses):
            remarks.append(_("during an MS relapse"))
        return ", ".join(remarks)

    @property
    def error(self) -> str:
        """The standard error of measurement at this score, where the active scale analysis gives one."""
        error = float(self.record.norms.error(self.scale.key, self.now.value))
        return f"{error:.1f}" if math.isfinite(error) else ""

    @cached_property
    def change(self) -> str:
        if self.before is None:
            return _("First score")
        before, now = self.before.value, self.now.value
        facts = {"before": amount(self.scale, before), "day": date_format(self.before.day)}
        if now == before:
            return _("No change since {day}").format(**facts)
        if UNABLE in (before, now):
            return _("Was {before} on {day}").format(**facts)
        size = f"{abs(now / before - 1):.0%}" if self.scale.unit else f"{abs(now - before):g}"
        if size == "0%":
            return _("About the same as on {day}").format(**facts)
        wording = _("Up {size} from {before} on {day}") if now > before else _("Down {size} from {before} on {day}")
        return wording.format(size=size, **facts)

    @cached_property
    def verdict(self) -> tuple[str, str] | None:
        """Whether the change is reliable, as a tone and words; None where there is no change or no way to tell."""
        if self.before is None or self.before.value == self.now.value or UNABLE in (self.before.value, self.now.value):
            return None
        difference = self.now.value - self.before.value
        threshold = float(reliable_from(self.scale, self.before.value, self.now.value, self.record.norms))
        if math.isnan(threshold):
            return None
        if abs(difference) < threshold:
            return "", _("Not a reliable change")
        if (difference > 0) == self.scale.higher_is_better:
            return "ok", _("Reliably better")
        return "warning", _("Reliably worse")

    @property
    def judged_by(self) -> str:
        """The version whose errors of measurement gave the verdict, where no published threshold did."""
        return self.record.norms.label if self.verdict and self.scale.reliable_change is None else ""

    @property
    def worsenings(self) -> list[tuple[bool, str]]:
        """The last confirmed worsening and any that awaits confirmation, each with whether it is confirmed."""
        every = self.record.worsenings.get(self.scale.key, [])
        shown = [each for each in every if each.confirmed][-1:] + [each for each in every if not each.confirmed]
        return [(each.confirmed is not None, self._worsening_text(each)) for each in shown]

    def _worsening_text(self, worsening: Worsening) -> str:
        facts = {
            "reference": amount(self.scale, worsening.reference.value),
            "onset": amount(self.scale, worsening.onset.value),
            "day": date_format(worsening.onset.day),
        }
        if worsening.confirmed is None:
            return _("from {reference} to {onset} on {day}").format(**facts)
        wording = _("from {reference} to {onset} on {day}, confirmed on {confirmed}")
        return wording.format(confirmed=date_format(worsening.confirmed.day), **facts)


class Summary:
    def __init__(self, record: Record) -> None:
        self.record = record

    @cached_property
    def mood(self) -> list[Latest]:
        return self._latest("mood")

    @property
    def tiles(self) -> list[tuple[Latest, list[Latest]]]:
        """Each mood score, with any shorter scale of the same form tucked under it."""
        parts = [(whole, [part for part in self.mood if part.is_part_of(whole)]) for whole in self.mood]
        return [(whole, own) for whole, own in parts if not any(map(whole.is_part_of, self.mood))]

    @cached_property
    def ms(self) -> list[Latest]:
        # Each hand is followed alone, so their mean would only repeat them.
        return [latest for latest in self._latest("ms") if latest.scale.key != "peg"]

    @property
    def confirmed_worsening(self) -> list[str]:
        return [short_label(key) for key, each in self.record.worsenings.items() if any(one.confirmed for one in each)]

    @cached_property
    def unscored(self) -> list[str]:
        """Questionnaires whose latest form gave no score, lest an older score pass for the present one."""
        sentences = []
        for rows in self.record.responses.values():
            if rows.instrument.kind == "mood" and len(rows):
                day, scales = rows.day[-1].item(), tracked_scales(rows.instrument)
                if not any(
                    self.record.scores[each.key][-1].day == day for each in scales if each.key in self.record.scores
                ):
                    wording = _("The {form} of {day} has too few answers for a score.")
                    sentences.append(wording.format(form=rows.instrument.label, day=date_format(day)))
        return sentences

    @cached_property
    def self_harm(self) -> "SelfHarm":
        answers = self.record.self_harm_answers
        answered = [each for each in answers if not math.isnan(each.value)]
        # A later form that leaves the question blank does not take an answer back.
        latest = max(answered, key=lambda each: (each.day, each.value), default=None)
        earlier = sorted({each.day for each in answered if each.value > 0 and latest and each.day < latest.day})
        blank_on = answers[-1].day if answers and (latest is None or latest.day < answers[-1].day) else None
        if latest is None:
            return SelfHarm(None, "", earlier, blank_on)
        item = INSTRUMENTS["phq9"].item("phq9")
        return SelfHarm(latest.day, item.options[int(latest.value)].label if latest.value else "", earlier, blank_on)

    @property
    def age(self) -> int | None:
        died = self.record.state("follow_up") == "died"
        return None if died else self.record.patient.identity.age_on(self.record.today)

    @property
    def sex(self) -> str:
        return DETAIL_KINDS["sex"].values.get(self.record.state("sex"), "")

    @property
    def conditions(self) -> list[str]:
        labels = self._current("condition")
        if ms_type := self.record.state("ms_type"):
            ms = DETAIL_KINDS["condition"].values["ms"]
            labels = [
                f"{label} ({DETAIL_KINDS['ms_type'].values[ms_type].lower()})" if label == ms else label
                for label in labels
            ]
        return labels

    @property
    def treatments(self) -> list[str]:
        return [label for kind in CURRENT_TREATMENTS for label in self._current(kind)]

    @property
    def follow_up_ended(self) -> str:
        state = self.record.state("follow_up")
        return "" if state == "active" else DETAIL_KINDS["follow_up"].values[state]

    def _current(self, kind: str) -> list[str]:
        periods = self.record.details.of(kind)
        held = zip(periods.value.tolist(), periods.ends_on.tolist(), strict=True)
        values = dict.fromkeys(value for value, end in held if end is None or end >= self.record.today)
        return [DETAIL_KINDS[kind].values[value] for value in values]

    def _latest(self, kind: str) -> list[Latest]:
        scales = (scale for each in INSTRUMENTS.values() if each.kind == kind for scale in tracked_scales(each))
        return [Latest(self.record, scale) for scale in scales if scale.key in self.record.scores]


@dataclass(frozen=True)
class SelfHarm:
    """`answer` is the latest one if it is above zero; `blank_on` is a later form that has none."""

    answered_on: date | None
    answer: str
    earlier: list[date]
    blank_on: date | None
