"""The visits at which a risk is given, and the intervals between visits from which the model learns."""

from dataclasses import dataclass

import numpy as np

from predictions.episodes import Episodes, relapse_threshold
from predictions.predictors import PROTOCOL
from predictions.timeline import DAYS_PER_MONTH, Table, Timeline, first_rows, rows_of, spans

FEATURES = (*PROTOCOL, "relapse_threshold", "phq9_latest", "phq9_mean", "gad7_latest", "log_months")
LAST_LANDMARK_MONTHS = 24
LOOK_AHEAD_MONTHS = 8


def find_landmarks(episodes: Episodes, predictors: Table, gad7: Timeline) -> Table:
    """Each relapse-free visit in the first two years of a remission, with what was known by then.

    Columns: patient, episode (a row of `episodes`), visit (a position in its visits), day, and the FEATURES.
    """
    visits = episodes.visits
    well_until = np.where(episodes.remission < 0, -1, episodes.last + (episodes.relapse < 0))
    episode, visit = spans(episodes.remission, well_until)
    remission = episodes.remission[episode]
    months = (visits.day[visit] - visits.day[remission]) / DAYS_PER_MONTH
    running_total = np.concatenate([[0], np.cumsum(visits.value)])
    patient, day = visits.patient[visit], visits.day[visit]
    landmarks = {
        "patient": patient,
        "episode": episode,
        "visit": visit,
        "day": day,
        **{name: predictors[name][episode] for name in PROTOCOL},
        "relapse_threshold": relapse_threshold(visits.value[remission]),
        "phq9_latest": visits.value[visit],
        "phq9_mean": (running_total[visit + 1] - running_total[remission]) / (visit + 1 - remission),
        "gad7_latest": gad7.value_by(patient, day),
        "log_months": np.log1p(months),
    }
    return rows_of(landmarks, months < LAST_LANDMARK_MONTHS)


def feature_matrix(landmarks: Table) -> np.ndarray:
    return np.column_stack([landmarks[name] for name in FEATURES])


@dataclass(frozen=True)
class Intervals:
    """A row for each landmark and each pair of consecutive visits that starts within eight months of it.

    Rows are in order of patient.
    """

    landmark: np.ndarray
    patient: np.ndarray
    features: np.ndarray
    gap_months: np.ndarray
    relapsed: np.ndarray
    landmark_day: np.ndarray
    end_day: np.ndarray
    # The interval that starts at the landmark itself.
    is_next: np.ndarray

    def __len__(self) -> int:
        return len(self.patient)

    def __getitem__(self, rows: np.ndarray) -> "Intervals":
        # A fold copies most rows, which `take` does several times as fast as a mask.
        places = np.arange(len(self))[rows]
        return Intervals(**{name: column.take(places, axis=0) for name, column in vars(self).items()})

    @property
    def patients(self) -> int:
        return len(first_rows(self.patient))

    @property
    def relapses(self) -> int:
        """Distinct relapses: one relapse is the outcome of a row under each of several landmarks."""
        return len(Timeline.of(self.patient, self.end_day, np.where(self.relapsed, 1, np.nan)).day)


def find_intervals(episodes: Episodes, landmarks: Table) -> Intervals:
    visits = episodes.visits
    # Days are whole and eight months is not, so no visit falls on this limit.
    look_until = landmarks["day"] + LOOK_AHEAD_MONTHS * DAYS_PER_MONTH
    _, stop = visits.between(landmarks["patient"], landmarks["day"], look_until)
    landmark, start = spans(landmarks["visit"], np.minimum(stop, episodes.last[landmarks["episode"]]))
    return Intervals(
        landmark=landmark,
        patient=landmarks["patient"][landmark],
        features=feature_matrix(landmarks)[landmark],
        gap_months=(visits.day[start + 1] - visits.day[start]) / DAYS_PER_MONTH,
        relapsed=start + 1 == episodes.relapse[landmarks["episode"][landmark]],
        landmark_day=landmarks["day"][landmark],
        end_day=visits.day[start + 1],
        is_next=start == landmarks["visit"][landmark],
    )
