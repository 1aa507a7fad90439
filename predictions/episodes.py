"""Episodes of depression, from raw PHQ-9 totals.

The score thresholds are the PREDICTR protocol's (Moriarty et al., 2021). The limits in days are moodbase's own;
docs/methods/trajectory.md gives the reasons. Every range includes both ends.
"""

from dataclasses import dataclass

import numpy as np

from predictions.timeline import Timeline, pick

CASE_SCORE = 10
RELIABLE_CHANGE = 5
EARLIEST_REMISSION_DAYS = 56
LATEST_REMISSION_DAYS = 365
LONGEST_GAP_DAYS = 365
CLOSING_DAYS = (183, 365)
TRIAL_CLOSING_DAYS = (183, 244)


def relapse_threshold(remission_score: np.ndarray) -> np.ndarray:
    """The lowest total that counts as a relapse."""
    return np.maximum(CASE_SCORE, remission_score + RELIABLE_CHANGE)


@dataclass(frozen=True)
class Episodes:
    """Episodes in order of patient and date. Each field is a position in `visits`, or -1 if that visit never came."""

    visits: Timeline
    index: np.ndarray
    remission: np.ndarray
    relapse: np.ndarray
    last: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Episodes":
        return Episodes(self.visits, self.index[rows], self.remission[rows], self.relapse[rows], self.last[rows])

    @property
    def patient(self) -> np.ndarray:
        return self.visits.patient[self.index]

    @property
    def index_day(self) -> np.ndarray:
        return self.visits.day[self.index]

    @property
    def baseline(self) -> np.ndarray:
        return self.visits.value[self.index]

    @property
    def remission_day(self) -> np.ndarray:
        return pick(self.visits.day, self.remission)

    @property
    def remission_score(self) -> np.ndarray:
        return pick(self.visits.value, self.remission)

    @property
    def relapse_day(self) -> np.ndarray:
        return pick(self.visits.day, self.relapse)

    @property
    def number(self) -> np.ndarray:
        """1 for a patient's first episode, and so on."""
        return np.arange(len(self.index)) - self._patients_first + 1

    @property
    def earlier_remissions(self) -> np.ndarray:
        remitted = self.remission >= 0
        before: np.ndarray = np.cumsum(remitted) - remitted
        return before - before[self._patients_first]

    @property
    def open_until(self) -> np.ndarray:
        """The last day on which another visit would still belong to the episode."""
        return np.where(
            self.remission >= 0, self.visits.day[self.last] + LONGEST_GAP_DAYS, self.index_day + LATEST_REMISSION_DAYS
        )

    @property
    def outcome(self) -> np.ndarray:
        """1 if relapse was found by the first visit after six months, 0 if not, NaN without such a visit.

        An early relapse does not count without that visit either: relapsed and well patients must pass the same
        test to be counted, or the relapse rate comes out too high.
        """
        closing = self._closing_visit(*CLOSING_DAYS)
        return np.where(closing >= 0, (self.relapse >= 0) & (self.relapse <= closing), np.nan)

    @property
    def trial_outcome(self) -> np.ndarray:
        """The outcome as the protocol's trials saw it: the score at six to eight months, whatever came between."""
        closing = self._closing_visit(*TRIAL_CLOSING_DAYS)
        relapsed = pick(self.visits.value, closing) >= relapse_threshold(self.remission_score)
        return np.where(closing >= 0, relapsed, np.nan)

    @property
    def _patients_first(self) -> np.ndarray:
        return np.searchsorted(self.patient, self.patient)

    def _closing_visit(self, first_day: int, last_day: int) -> np.ndarray:
        return self.visits.earliest(self.patient, self.remission_day + first_day, self.remission_day + last_day)


def derive_episodes(visits: Timeline) -> Episodes:
    """Walk each patient's visits by date. Plain Python suits both one chart and a million visits."""
    found: list[int] = []
    index = remission = -1
    earliest_remission = open_until = improved_at = relapse_at = 0.0
    thresholds = relapse_threshold(visits.value)

    # The next patient's days are later than any episode stays open.
    for visit, (day, total) in enumerate(zip(visits.keys.tolist(), visits.value.tolist(), strict=True)):
        if index >= 0:
            if day > open_until:
                found += index, remission, -1, visit - 1
            elif remission < 0:
                if total < CASE_SCORE and total <= improved_at and day >= earliest_remission:
                    remission, open_until, relapse_at = visit, day + LONGEST_GAP_DAYS, thresholds.item(visit)
                continue
            elif total < relapse_at:
                open_until = day + LONGEST_GAP_DAYS
                continue
            else:
                found += index, remission, visit, visit
            index = remission = -1
        if total >= CASE_SCORE:
            index, improved_at = visit, total - RELIABLE_CHANGE
            earliest_remission, open_until = day + EARLIEST_REMISSION_DAYS, day + LATEST_REMISSION_DAYS
    if index >= 0:
        found += index, remission, -1, len(visits.day) - 1
    return Episodes(visits, *np.array(found, dtype=np.int64).reshape(-1, 4).T)
