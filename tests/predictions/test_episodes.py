import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predictions.episodes import derive_episodes
from predictions.timeline import Timeline, to_dates, to_days

HISTORIES = json.loads(Path(__file__).with_name("histories.json").read_text())
VISITS = st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 27)), max_size=25)


def derive(*histories):
    rows = [(patient, day, total) for patient, visits in enumerate(histories) for day, total in visits]
    return derive_episodes(Timeline.of(*np.array(rows, dtype=float).reshape(-1, 3).T))


def described(episodes, patient=0):
    episodes = episodes[episodes.patient == patient]
    names = ["index_day", "baseline", "remission_day", "remission_score", "relapse_day"]
    rows = []
    for row, outcome in enumerate(episodes.outcome):
        values = {name: getattr(episodes, name)[row] for name in names}
        words = {1: "relapsed", 0: "not_relapsed"}.get(outcome, "unknown") if episodes.remission[row] >= 0 else None
        rows.append({name: None if np.isnan(value) else value for name, value in values.items()} | {"outcome": words})
    return rows


@pytest.mark.parametrize("history", HISTORIES, ids=lambda history: history["name"])
def test_worked_history(history):
    assert described(derive(history["visits"])) == history["episodes"]


def test_patients_derived_together_do_not_touch_each_other():
    episodes = derive(*(history["visits"] for history in HISTORIES))

    assert [described(episodes, patient) for patient in range(len(HISTORIES))] == [h["episodes"] for h in HISTORIES]


def test_no_visits_give_no_episodes():
    episodes = derive([])

    assert len(episodes.outcome) == len(episodes.number) == len(episodes.open_until) == 0


def test_episodes_are_numbered_and_earlier_remissions_counted_within_each_patient():
    episodes = derive([(0, 15), (400, 15), (500, 3), (600, 15)], [(0, 12)])

    assert episodes.number.tolist() == [1, 2, 3, 1]
    assert episodes.earlier_remissions.tolist() == [0, 0, 1, 0]


def test_the_trials_outcome_reads_only_the_score_at_six_to_eight_months():
    recovered_again = [(0, 16), (100, 4), (160, 14), (290, 3)]
    last_day = [(0, 16), (100, 4), (344, 10)]
    day_late = [(0, 16), (100, 4), (345, 10)]
    episodes = derive(recovered_again, last_day, day_late)

    np.testing.assert_array_equal(episodes[episodes.number == 1].trial_outcome, [0, 1, np.nan])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VISITS, st.integers(0, 1500))
def test_later_visits_never_change_what_had_already_happened(visits, cut):
    def events(episodes):
        days = [episodes.index_day, episodes.remission_day, episodes.relapse_day]
        return [day[day <= cut].tolist() for day in days]

    assert events(derive(visits)) == events(derive([visit for visit in visits if visit[0] <= cut]))


def test_days_and_dates_convert_both_ways_with_gaps():
    dates = np.array(["1969-12-31", "NaT", "2026-03-01"], dtype="datetime64[D]")

    np.testing.assert_array_equal(to_days(dates), [-1, np.nan, 20513])
    np.testing.assert_array_equal(to_dates(to_days(dates)), dates)
