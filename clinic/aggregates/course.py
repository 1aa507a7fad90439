"""The expected course: how the PHQ-9 went for registry patients who began at about the same total."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from clinic.aggregates.rates import FEWEST_IN_A_CELL
from predictions.episodes import CASE_SCORE, derive_episodes
from predictions.timeline import Timeline, spans

FEWEST_PATIENTS = 30
SIMILAR_POINTS = 2
HIGHEST_TOTAL = 27
PERCENTILES = (25, 50, 75)
# The start, then windows around 1, 2, 3, 4.5, 6, 9 and 12 months. Each includes its first day and not its last.
WINDOW_EDGES = (15, 46, 76, 107, 161, 221, 321, 411)
WINDOWS = ((0, 1), *pairwise(WINDOW_EDGES))
WINDOW_DAYS = (0, 30, 61, 91, 137, 183, 274, 365)


def expected_courses(visits: Timeline, site_of: Mapping[int, int]) -> dict[str, list[list[float]]]:
    """For each starting total, rows of day, patients and percentiles. A window with too few patients is left out.

    A total of 10 or more starts a patient's first episode, and a lower one is their first PHQ-9.
    """
    episodes = derive_episodes(visits)
    first_visits = np.unique(visits.patient, return_index=True)[1]
    starts = np.concatenate(
        [episodes.index[episodes.number == 1], first_visits[visits.value[first_visits] < CASE_SCORE]]
    )
    began_at = visits.value[starts]
    sites = np.array([site_of[patient] for patient in visits.patient[starts].tolist()], dtype=np.int64)
    later = [_nearest_totals(visits, starts, window, day) for window, day in zip(WINDOWS, WINDOW_DAYS, strict=True)]

    courses = {}
    for total in range(HIGHEST_TOTAL + 1):
        similar = (np.abs(began_at - total) <= SIMILAR_POINTS) & ((began_at >= CASE_SCORE) == (total >= CASE_SCORE))
        rows = []
        for day, totals in zip(WINDOW_DAYS, later, strict=True):
            seen = similar & ~np.isnan(totals)
            known = _without_a_small_remainder(totals[seen], sites[seen])
            if len(known) >= FEWEST_PATIENTS:
                rows.append([day, len(known), *np.percentile(known, PERCENTILES).tolist()])
        if len(rows) > 1:
            courses[str(total)] = rows
    return courses


def _without_a_small_remainder(totals: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """A site that holds nearly all of a window could subtract its own patients and be left with the few others."""
    at_the_largest = sites == np.bincount(sites, minlength=1).argmax()
    return totals if np.count_nonzero(~at_the_largest) >= FEWEST_IN_A_CELL else totals[at_the_largest]


def _nearest_totals(visits: Timeline, starts: np.ndarray, window: tuple[int, int], day: int) -> np.ndarray:
    """One total for each start, so that patients who come often, who are mostly the more ill, count no more."""
    began_on = visits.day[starts]
    start, visit = spans(*visits.between(visits.patient[starts], began_on + window[0], began_on + window[1] - 1))
    order = np.lexsort((np.abs(visits.day[visit] - began_on[start] - day), start))
    seen, nearest = np.unique(start[order], return_index=True)
    totals = np.full(len(starts), np.nan)
    totals[seen] = visits.value[visit[order][nearest]]
    return totals
