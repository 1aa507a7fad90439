"""Four years of illness, treatment and visits, stepped week by week for all patients together. Rates are per month."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from moodbase.demo.population import HISTORY_DAYS, PRIMARY_CARE, Population
from moodbase.demo.symptoms import Symptoms
from predictions.episodes import CASE_SCORE
from predictions.timeline import DAYS_PER_MONTH, Table, joined, rows_of

_MONTHS_PER_WEEK = 7 / DAYS_PER_MONTH
_RUN_IN_WEEKS = 260
_DRIFT_KEPT_EACH_WEEK = 0.5 ** (_MONTHS_PER_WEEK / 3)
_NEEDLESS_TREATMENT_DAYS = 84


@dataclass(frozen=True)
class Course:
    """`visits` has patient, day, scheduled, mood, scored and phq9; `treatments` has patient, start and end."""

    visits: Table
    treatments: Table
    left_on: np.ndarray


def _happens(rng: np.random.Generator, monthly_rate: np.ndarray) -> np.ndarray:
    return rng.standard_exponential(len(monthly_rate)) < monthly_rate * _MONTHS_PER_WEEK


class _Illness:
    """Who is depressed this week. The clinic never sees this, only the answers that follow from it."""

    def __init__(self, rng: np.random.Generator, population: Population) -> None:
        self._rng = rng
        self._vulnerability = population.vulnerability
        site_effect = np.array([site.onset_effect for site in population.sites])[population.site]
        self._onset = 0.015 * np.exp(
            0.2 * self._vulnerability + 0.3 * (population.earlier_depression - 0.5) + site_effect
        )
        self._recovery = 0.05 * np.exp(-0.15 * self._vulnerability)
        self._drift = rng.standard_normal(len(population))
        self._fragile_until = np.full(len(population), -np.inf)
        self.depressed = np.zeros(len(population), dtype=bool)
        self.treated = np.zeros(len(population), dtype=bool)

        for week in range(-_RUN_IN_WEEKS, 0):
            self.step(7 * week)
        limit = NormalDist().inv_cdf(1 - 0.25 / len(population))
        self._normal_scores = np.linspace(-limit, limit, 201)
        ranks = [NormalDist().cdf(score) for score in self._normal_scores]
        self._moods_at_start = np.quantile(self._raw_mood(np.arange(len(population))), ranks)

    def step(self, day: int) -> np.ndarray:
        """Move on a week, and return the patients whose treatment has ended in recovery."""
        self._drift *= _DRIFT_KEPT_EACH_WEEK
        self._drift += np.sqrt(1 - _DRIFT_KEPT_EACH_WEEK**2) * self._rng.standard_normal(len(self._drift))
        recovery, onset = self._recovery * (1 + 2 * self.treated), self._onset * (1 + (day < self._fragile_until))
        changes = _happens(self._rng, np.where(self.depressed, recovery, onset))
        self._fragile_until[changes & self.depressed] = day + 6 * DAYS_PER_MONTH
        self.depressed ^= changes
        finished = np.flatnonzero(changes & self.treated)
        self.treated[finished] = False
        return finished

    def mood(self, patient: np.ndarray) -> np.ndarray:
        """Standard normal across the population on the first day."""
        return np.interp(self._raw_mood(patient), self._moods_at_start, self._normal_scores)

    def _raw_mood(self, patient: np.ndarray) -> np.ndarray:
        return self.depressed[patient] + 0.26 * self._vulnerability[patient] + 0.14 * self._drift[patient]


def run_course(rng: np.random.Generator, population: Population, symptoms: Symptoms) -> Course:
    patients = len(population)
    illness = _Illness(rng, population)
    usual_gap = np.array([site.median_gap_days for site in population.sites])[population.site]
    arrives_depressed = population.attends(PRIMARY_CARE) & (rng.random(patients) < 0.6)
    due = population.first_day.copy()
    attending = np.zeros(patients, dtype=bool)
    left_on, treated_since = np.full(patients, np.nan), np.full(patients, np.nan)
    visits: list[Table] = []
    treatments: list[Table] = []

    def record_treatment(patient: np.ndarray, start: np.ndarray, end: np.ndarray | float) -> None:
        treatments.append({"patient": patient, "start": start, "end": np.zeros(len(patient)) + end})

    for monday in range(0, HISTORY_DAYS, 7):
        recovered = illness.step(monday)
        record_treatment(recovered, treated_since[recovered], monday)

        leaves = attending & _happens(rng, 0.01 + 0.005 * illness.depressed)
        left_on[leaves] = monday
        arrives = population.first_day // 7 == monday // 7
        illness.depressed |= arrives & arrives_depressed
        attending = (attending & ~leaves) | arrives

        is_due = due < monday + 7
        patient = np.flatnonzero(attending & (is_due | (illness.depressed & (rng.random(patients) < 0.01))))
        day = np.where(is_due[patient], due[patient], monday + rng.integers(0, 7, len(patient)))
        mood = illness.mood(patient)
        phq9 = symptoms.phq9(patient, mood)
        scored = rng.random(len(patient)) >= 0.02
        visits.append(
            {"patient": patient, "day": day, "scheduled": is_due[patient], "mood": mood, "scored": scored, "phq9": phq9}
        )

        positive = scored & (phq9.sum(axis=1) >= CASE_SCORE)
        gap = np.where(positive, 60, usual_gap[patient]) * rng.lognormal(0, 0.4, len(patient))
        due[patient] = day + np.maximum(gap.round(), 14)

        starts = positive & ~illness.treated[patient] & (rng.random(len(patient)) < 0.3)
        helped, needless = starts & illness.depressed[patient], starts & ~illness.depressed[patient]
        illness.treated[patient[helped]] = True
        treated_since[patient[helped]] = day[helped]
        record_treatment(patient[needless], day[needless], day[needless] + _NEEDLESS_TREATMENT_DAYS)

    record_treatment(np.flatnonzero(illness.treated), treated_since[illness.treated], np.nan)
    return Course(_in_patient_order(visits, "day"), _in_patient_order(treatments, "start"), left_on)


def _in_patient_order(weeks: list[Table], day: str) -> Table:
    table = joined(weeks)
    order = np.argsort(table["patient"], kind="stable")
    # The last week runs past the end of the history.
    return rows_of(table, order[table[day][order] < HISTORY_DAYS])
