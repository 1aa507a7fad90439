"""One patient's data, read once and shared by every part of the chart."""

import math
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from clinic.chart import msfc
from clinic.chart.worsening import RULES, Measure, Period, Worsening, find_worsenings
from predictions.panel import RiskPanel
from predictions.records import Records
from predictions.risk import Assessment, Models
from refits.versions import active_versions
from registry.instruments import NOT_DONE
from registry.models import Patient
from registry.reading import Patients, read_details, read_responses
from scoring.adjustment.panel import Panel, adjusted_panels
from scoring.scales.norms import ScaleNorms


@dataclass(frozen=True)
class Score(Measure):
    """The value may be UNABLE. `partial` marks a prorated sum, or a mean that lacks a trial."""

    partial: bool = False


class Record:
    def __init__(self, patient: Patient) -> None:
        self.patient, self.today = patient, patient.site.today()
        self.responses = read_responses(patients=[patient.pk])
        self.details = read_details(patients=[patient.pk])
        versions = active_versions()
        self.norms = ScaleNorms(versions.get(("scales", "")))
        born = np.array([patient.identity.birth_date], dtype="datetime64[D]")
        alone = Patients(np.array([patient.pk]), np.array([patient.site_id]), born)
        records = Records(alone, self.responses["phq9"], self.responses["gad7"], self.details, self.today)
        self.assessment = Assessment(records, Models.among(versions))
        self.risk = RiskPanel(self.assessment)

    @cached_property
    def adjustments(self) -> list[Panel]:
        return adjusted_panels(self.responses, self.details)

    def adjustment_of(self, scale: str) -> Panel | None:
        return next((panel for panel in self.adjustments if panel.scale == scale), None)

    @cached_property
    def visits(self) -> list[date]:
        return sorted({day for rows in self.responses.values() for day in rows.day.tolist()})

    @cached_property
    def scores(self) -> dict[str, list[Score]]:
        """Each scale's scores by date."""
        found = {}
        for rows in (each.one_per_visit() for each in self.responses.values() if len(each)):
            for key, scale in rows.instrument.scales.items():
                if scale.export_only:
                    continue
                scored = rows.score(key)
                every = map(Score, rows.day.tolist(), scored.values.tolist(), scored.partial.tolist())
                if usable := [score for score in every if not math.isnan(score.value) and score.value != NOT_DONE]:
                    found[key] = usable
        return found

    @cached_property
    def self_harm_answers(self) -> list[Measure]:
        """Item 9 of every PHQ-9, scored or not, by date; NaN where it was left blank."""
        rows = self.responses["phq9"]
        return list(map(Measure, rows.day.tolist(), rows.answers[:, rows.instrument.self_harm_column].tolist()))

    @cached_property
    def ms_relapses(self) -> list[Period]:
        relapses = self.details.of("ms_relapse")
        return list(zip(relapses.starts_on.tolist(), relapses.ends_on.tolist(), strict=True))

    @cached_property
    def worsenings(self) -> dict[str, list[Worsening]]:
        return {key: find_worsenings(key, self.scores[key], self.ms_relapses) for key in RULES if key in self.scores}

    @cached_property
    def msfc(self) -> list[Score]:
        """At each visit that has all three parts."""
        parts = []
        for instrument, z_scores in msfc.PARTS.items():
            rows = self.responses[instrument].one_per_visit()
            if not len(rows):
                return []
            parts.append(dict(zip(rows.day.tolist(), z_scores(rows.answers).tolist(), strict=True)))
        means = {day: sum(part.get(day, math.nan) for part in parts) / len(parts) for day in parts[0]}
        return [Score(day, mean) for day, mean in means.items() if not math.isnan(mean)]

    def state(self, kind: str) -> str:
        return str(self.details.state(kind, [self.patient.pk])[0])
