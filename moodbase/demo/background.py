"""Who the simulated patients are: demographics, conditions, treatments, permissions and why they left."""

import numpy as np
from numpy.typing import ArrayLike

from moodbase.demo.course import Course
from moodbase.demo.population import CARDIAC, HISTORY_DAYS, MS, Population
from moodbase.demo.symptoms import TRAITS, categories
from predictions.timeline import Table, joined, rows_of
from registry.details import DETAIL_KINDS

YEAR = 365.25
_OTHER_CONDITIONS = {
    "diabetes": 0.08,
    "respiratory": 0.08,
    "arthritis": 0.06,
    "cancer": 0.03,
    "stroke": 0.02,
    "kidney": 0.02,
}
_MENTAL_CONDITIONS = {"bipolar": 0.012, "psychosis": 0.005}


class Background:
    """Draws each kind of detail. Only `earlier_depression` and the MS traits bear on anyone's mood."""

    def __init__(
        self, rng: np.random.Generator, population: Population, course: Course, first_traits: np.ndarray
    ) -> None:
        self._rng, self._population, self._course = rng, population, course
        self._everyone = np.arange(len(population))
        self._enrolled = population.first_day
        self._last_day = np.fmin(course.left_on, HISTORY_DAYS - 1)
        self._has_ms = population.attends(MS)
        self._traits = dict(zip(TRAITS, first_traits.T, strict=True))
        self._tables: list[Table] = []

        mean_age = np.where(population.attends(CARDIAC), 63, 45.6)
        self._age = np.clip(mean_age + 11.7 * self._traits["age"], 18, 85)
        self.born_on = np.floor(self._enrolled - self._age * YEAR) - 1
        self.progressive = self._has_ms & (categories(self._traits["progressive"], [0.835, 0.165]) == 1)
        self.may_be_emailed = self._share(0.5)

        self._demographics()
        self._conditions()
        self._depression()
        self._ms()
        self._permissions()
        self._leaving()
        table = joined(self._tables)
        self.details = rows_of(table, np.argsort(table["patient"], kind="stable"))

    def _add(
        self, kind: str, patient: np.ndarray, value: ArrayLike, start: ArrayLike = np.nan, end: ArrayLike = np.nan
    ) -> None:
        """Add rows. What would happen after the end of the history is not yet known."""
        columns = {"kind": kind, "patient": patient, "value": value, "start": start, "end": end}
        table = {
            name: np.broadcast_to(np.asarray(column, dtype=object if name in ("kind", "value") else None), len(patient))
            for name, column in columns.items()
        }
        table["start"] = np.floor(table["start"].astype(float))
        table["end"] = np.where(table["end"] < HISTORY_DAYS, np.floor(table["end"]), np.nan)
        self._tables.append(rows_of(table, ~(table["start"] >= HISTORY_DAYS)))

    def _add_at_enrolment(self, kind: str, recorded: np.ndarray, value: np.ndarray) -> None:
        start = np.nan if DETAIL_KINDS[kind].dated == "never" else self._enrolled[recorded]
        self._add(kind, self._everyone[recorded], value[recorded], start)

    def _share(self, share: float | np.ndarray) -> np.ndarray:
        return self._rng.random(len(self._everyone)) < share

    def _one_of(self, count: int, **shares: float) -> np.ndarray:
        return self._rng.choice(list(shares), count, p=list(shares.values()))

    def _demographics(self) -> None:
        count = len(self._everyone)
        female = self._share(np.select([self._has_ms, self._population.attends(CARDIAC)], [0.735, 0.35], 0.65))
        self._add_at_enrolment("sex", self._share(1), np.where(female, "female", "male"))
        race = self._one_of(count, white=0.843, black=0.097, asian=0.03, mixed=0.02, other=0.01)
        self._add_at_enrolment("race", self._share(0.99), race)
        self._add_at_enrolment("employment", self._share(0.95), self._one_of(count, employed=0.8, unemployed=0.2))
        self._add_at_enrolment("relationship", self._share(0.92), self._one_of(count, partnered=0.6, single=0.4))

    def _conditions(self) -> None:
        # The Wilson-Hilferty cube turns the normal trait into a gamma of shape 1.3 and scale 9.2.
        years_with_ms = 1.3 * 9.2 * (1 - 1 / 11.7 + self._traits["years"] / np.sqrt(11.7)) ** 3
        diagnosed = self._enrolled - YEAR * np.clip(years_with_ms, 0, self._age - 12)
        self._add("condition", self._everyone[self._has_ms], "ms", diagnosed[self._has_ms])

        physical = self._has_ms.copy()
        for condition, share in {"cardiac": 0, **_OTHER_CONDITIONS, **_MENTAL_CONDITIONS}.items():
            has = self._population.attends(CARDIAC) if condition == "cardiac" else self._share(share)
            diagnosed = self._enrolled[has] - self._rng.uniform(0, 5 * YEAR, has.sum())
            self._add("condition", self._everyone[has], condition, diagnosed)
            if condition not in _MENTAL_CONDITIONS:
                physical |= has
        self._add_at_enrolment("multimorbidity", self._share(1), np.where(physical, "yes", "no"))

    def _depression(self) -> None:
        earlier = np.where(self._population.earlier_depression, "yes", "no")
        self._add_at_enrolment("previous_depression", self._share(1), earlier)
        treatments = self._course.treatments
        value = self._one_of(len(treatments["patient"]), antidepressant=0.65, therapy=0.35)
        self._add("depression_treatment", treatments["patient"], value, treatments["start"], treatments["end"])

    def _ms(self) -> None:
        progressive = self._one_of(len(self._everyone), secondary_progressive=0.65, primary_progressive=0.35)
        ms_type = np.where(self.progressive, progressive, "relapsing")
        self._add_at_enrolment("ms_type", self._has_ms & self._share(0.967), ms_type)

        relapsing = self._everyone[self._has_ms & ~self.progressive]
        # At most one MS relapse in each half-year, so that none overlaps the next.
        patient, half_year = np.nonzero(self._rng.random((len(relapsing), 8)) < 0.1)
        patient = relapsing[patient]
        onset = np.floor(self._enrolled[patient] + 182 * half_year + self._rng.uniform(7, 120, len(patient)))
        seen = onset <= self._last_day[patient]
        patient, onset = patient[seen], onset[seen]
        end = onset + self._rng.integers(14, 57, len(patient))
        self.ms_relapses = {"patient": patient, "start": onset, "end": end}
        self._add("ms_relapse", patient, "relapse", onset, end)
        given = self._rng.random(len(patient)) < 0.6
        route = self._one_of(given.sum(), oral=0.6, intravenous=0.4)
        self._add("steroids", patient[given], route, onset[given] + 3, onset[given] + 7)

        patient = relapsing[self._rng.random(len(relapsing)) < 0.8]
        switch = self._enrolled[patient] + self._rng.uniform(90, 8 * YEAR, len(patient))
        switches = switch <= self._last_day[patient]
        first = self._one_of(len(patient), interferon=0.25, glatiramer=0.2, fumarate=0.4, teriflunomide=0.15)
        self._add("dmt", patient, first, self._enrolled[patient], np.where(switches, switch - 1, np.nan))
        second = self._one_of(switches.sum(), anti_cd20=0.5, natalizumab=0.2, s1p=0.15, cladribine=0.15)
        self._add("dmt", patient[switches], second, switch[switches])

    def _permissions(self) -> None:
        consents = self._share(0.9)
        self._add_at_enrolment("research", self._share(1), np.where(consents, "yes", "no"))
        self._add_at_enrolment("contact", self._share(1), np.where(self.may_be_emailed, "yes", "no"))
        for kind, objects in [("research", consents & self._share(0.01)), ("fitting", self._share(0.01))]:
            day = self._enrolled[objects] + self._rng.uniform(1, YEAR, objects.sum())
            self._add(kind, self._everyone[objects], "no", day)

    def _leaving(self) -> None:
        # The others are lost to follow-up, and so stay on the overdue list.
        known = np.isfinite(self._course.left_on) & self._share(0.9)
        reason = self._one_of(known.sum(), discharged=0.85, withdrawn=0.12, died=0.03)
        self._add("follow_up", self._everyone[known], reason, self._course.left_on[known])
