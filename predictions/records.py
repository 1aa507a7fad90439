"""All that the relapse models read of the registry, and questions about a patient on a day."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from django.utils import timezone

from predictions.episodes import Episodes, derive_episodes
from predictions.timeline import DAWN, Timeline, to_dates, to_days
from registry.details import CONDITIONS
from registry.models import Site
from registry.reading import Details, Patients, Responses, in_chunks, read_details, read_patients, read_responses

ADULT_AGE = 18
EXCLUDED_CONDITIONS = ("bipolar", "psychosis")
EXCLUSIONS = ("under_18", "bipolar_or_psychosis")
PHYSICAL_CONDITIONS = tuple(key for key in CONDITIONS if key not in EXCLUDED_CONDITIONS)
NO_CONDITION = "none"

# All that a patient's state and risk depend on. The rest matter only to a fit.
SCORING_KINDS = ("previous_depression", "depression_treatment", "condition", "follow_up")
FITTING_KINDS = (*SCORING_KINDS, "fitting")
EXPLORING_KINDS = (*FITTING_KINDS, "sex", "race", "employment", "relationship", "multimorbidity")
_DUSK = float(to_days(date.max))
_Rows = TypeVar("_Rows", Responses, Details)


@dataclass(frozen=True)
class Records:
    """Each question takes an array of patients and an array of days, and uses nothing dated after its day."""

    patients: Patients
    phq9_forms: Responses
    gad7_forms: Responses
    details: Details
    today: date

    @property
    def patient(self) -> np.ndarray:
        return self.patients.id

    @cached_property
    def phq9(self) -> Timeline:
        return self._totals(self.phq9_forms, "phq9_total")

    @cached_property
    def gad7(self) -> Timeline:
        return self._totals(self.gad7_forms, "gad7_total")

    @cached_property
    def episodes(self) -> Episodes:
        return derive_episodes(self.phq9)

    @cached_property
    def site_codes(self) -> dict[int, str]:
        return dict(Site.objects.values_list("pk", "code"))

    def for_fitting(self) -> "Records":
        return replace(self, patients=self.patients[self.may_be_fitted(self.patient)])

    def without_unscheduled_visits(self) -> "Records":
        return replace(self, phq9_forms=self.phq9_forms[self.phq9_forms.scheduled != 0])

    def row_of(self, patient: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.patient, patient)

    def site_of(self, patient: np.ndarray) -> np.ndarray:
        """Each patient's site, by its code."""
        sites, position = np.unique(self.patients.site[self.row_of(patient)], return_inverse=True)
        return np.array([self.site_codes[site] for site in sites.tolist()], dtype=str)[position]

    def may_be_fitted(self, patient: np.ndarray) -> np.ndarray:
        return self.details.state("fitting", patient) == "yes"

    def age(self, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        """In completed years; NaN without a date of birth."""
        born = self.patients.birth_date[self.row_of(patient)]
        return (_as_yyyymmdd(to_dates(day)) - _as_yyyymmdd(born)) // 10_000

    def state(self, kind: str, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        return self.details.state(kind, patient, to_dates(day))

    def had(
        self, kind: str, patient: np.ndarray, since: np.ndarray, by: np.ndarray, values: Collection[str] = ()
    ) -> np.ndarray:
        """Whether a period of this kind, with one of these values if any are given, covers a day in the range."""
        periods = self._periods[kind]
        chosen = np.isin(periods.value, list(values)) if values else np.ones(len(periods), dtype=bool)
        if not chosen.any():
            return np.zeros(len(patient), dtype=bool)
        starts, ends = (
            np.fmax(to_days(periods.starts_on[chosen]), DAWN),
            np.fmin(to_days(periods.ends_on[chosen]), _DUSK),
        )
        return Timeline.of(periods.patient[chosen], starts, ends).running_maximum().value_by(patient, by) >= since

    def exclusion(self, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        """Which of EXCLUSIONS puts a patient outside the protocol's population, or ""."""
        # Neither diagnosis lapses, so one that was given an end date still counts.
        diagnosed = self.had("condition", patient, np.full(len(patient), DAWN), day, EXCLUDED_CONDITIONS)
        return np.where(self.age(patient, day) < ADULT_AGE, EXCLUSIONS[0], np.where(diagnosed, EXCLUSIONS[1], ""))

    def has_physical_condition(self, patient: np.ndarray, day: np.ndarray) -> np.ndarray:
        return self.had("condition", patient, day, day, PHYSICAL_CONDITIONS)

    def groups(self, patient: np.ndarray, day: np.ndarray) -> dict[str, np.ndarray]:
        """Who has each physical condition, and who has none of them."""
        recorded, nobody = set(self._periods["condition"].value.tolist()), np.zeros(len(patient), dtype=bool)
        groups = {
            condition: self.had("condition", patient, day, day, [condition]) if condition in recorded else nobody
            for condition in PHYSICAL_CONDITIONS
        }
        return groups | {NO_CONDITION: ~np.any(list(groups.values()), axis=0)}

    @cached_property
    def _periods(self) -> dict[str, Details]:
        return {kind: self.details.of(kind) for kind in ("condition", "depression_treatment")}

    def _totals(self, forms: Responses, scale: str) -> Timeline:
        totals = np.where(np.isin(forms.patient, self.patient), forms.score(scale).values, np.nan)
        return Timeline.of(forms.patient, to_days(forms.day), totals)


def read_records(
    *, as_of: int | None = None, today: date | None = None, kinds: Collection[str] = EXPLORING_KINDS
) -> Records:
    patients = read_patients(as_of=as_of)
    # In chunks, because the driver's rows take several times the memory of the arrays that they become.
    chunks = [chunk.id for chunk in in_chunks(patients)] or [patients.id]
    forms = [read_responses(["phq9", "gad7"], ids, as_of=as_of) for ids in chunks]
    phq9, gad7 = (_stacked([chunk[instrument] for chunk in forms]) for instrument in ("phq9", "gad7"))
    details = _stacked([read_details(kinds, ids, as_of=as_of) for ids in chunks])
    return Records(patients, phq9, gad7, details, today or timezone.localdate())


def _stacked(chunks: list[_Rows]) -> _Rows:
    columns = [name for name, column in vars(chunks[0]).items() if isinstance(column, np.ndarray)]
    stacked: dict[str, Any] = {name: np.concatenate([getattr(chunk, name) for chunk in chunks]) for name in columns}
    return replace(chunks[0], **stacked)


def _as_yyyymmdd(dates: np.ndarray) -> np.ndarray:
    year, month = dates.astype("datetime64[Y]"), dates.astype("datetime64[M]")
    number = 10_000 * year.astype(float) + 100 * (month - year).astype(float) + (dates - month).astype(float)
    return np.where(np.isnat(dates), np.nan, number)
