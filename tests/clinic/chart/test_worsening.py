from datetime import date, timedelta

import numpy as np
import pytest

from clinic.chart.msfc import arm_z, cognition_z, leg_z
from clinic.chart.worsening import Measure, find_worsenings, is_worse
from registry.instruments import INSTRUMENTS, NOT_DONE, UNABLE

START = date(2024, 1, 1)


def on(day):
    return None if day is None else START + timedelta(day)


def worsenings(scale, values, relapses=()):
    """As (reference, onset, confirmation) days."""
    measures = [Measure(on(day), value) for day, value in values.items()]
    return [
        tuple(measure and (measure.day - START).days for measure in (each.reference, each.onset, each.confirmed))
        for each in find_worsenings(scale, measures, [(on(onset), on(end)) for onset, end in relapses])
    ]


@pytest.mark.parametrize(
    ("scale", "reference", "not_yet", "worse"),
    [
        ("edss", 0, 1.0, 1.5),
        ("edss", 1.0, 1.5, 2.0),
        ("edss", 5.0, 5.5, 6.0),
        ("edss", 5.5, 5.5, 6.0),
        ("walk", 5.5, 6.59, 6.6),
        ("walk", 170, 180, UNABLE),
        ("peg_other", 20, 23.9, 24),
        ("sdmt", 50, 43, 42),
        ("sdmt", 5, 60, UNABLE),
    ],
)
def test_thresholds(scale, reference, not_yet, worse):
    assert not is_worse(scale, reference, not_yet)
    assert is_worse(scale, reference, worse)


@pytest.mark.parametrize(
    ("values", "relapses", "expected"),
    [
        pytest.param({0: 2, 100: 3, 184: 3}, [], [(0, 100, 184)], id="twelve weeks confirm"),
        pytest.param({0: 2, 100: 3, 183: 3}, [], [(0, 100, None)], id="a day short"),
        pytest.param({0: 2, 100: 3, 150: 2.5, 200: 3}, [], [(0, 200, None)], id="recovery between"),
        pytest.param({0: 2, 100: 3, 200: 3}, [(190, 200)], [(0, 100, None)], id="a relapse confirms nothing"),
        pytest.param({0: 2, 100: 3, 200: 3, 280: 3}, [(189, None)], [(0, 100, 280)], id="an open relapse ends"),
        pytest.param({0: 2, 100: 4, 200: 3}, [(95, 120)], [(0, 100, 200)], id="may begin in a relapse"),
        pytest.param({0: 5, 100: 2, 200: 3, 300: 3}, [(0, 20)], [(100, 200, 300)], id="no reference in a relapse"),
        pytest.param({0: 2, 100: 3, 200: 4, 300: 4}, [], [(0, 100, 200), (100, 200, 300)], id="twice"),
        pytest.param({0: 2, 100: 3, 200: 3, 300: 3}, [], [(0, 100, 200)], id="counted once"),
    ],
)
def test_edss_histories(values, relapses, expected):
    assert worsenings("edss", values, relapses) == expected


def test_nothing_is_worse_than_unable():
    assert worsenings("walk", {0: 9, 100: UNABLE, 200: UNABLE, 300: UNABLE, 400: UNABLE}) == [(0, 100, 200)]


def test_each_confirmed_worsening_was_sustained_and_ended_outside_a_relapse():
    random = np.random.default_rng(1)
    confirmed = 0
    for _ in range(200):
        days = np.cumsum(random.integers(20, 120, 12)).tolist()
        values = dict(zip(days, (60 + np.cumsum(random.integers(-7, 4, 12))).tolist(), strict=True))
        for reference, onset, end in worsenings("sdmt", values, [(300, 400)]):
            if end:
                confirmed += 1
                assert end - onset >= 84
                assert not 300 <= end <= 400
                assert all(values[day] <= values[reference] - 8 for day in days if onset <= day <= end)
    assert confirmed > 100


def test_msfc_parts_follow_the_task_force_formulas():
    pegs, walk, pasat = (INSTRUMENTS[key].row for key in ("pegs", "walk", "pasat"))
    hands = {"peg_dominant1": 19, "peg_dominant2": 21, "peg_other1": 25, "peg_other2": 25}
    unable = {"peg_other1": UNABLE, "peg_other2": UNABLE}

    assert arm_z(pegs(hands)) == pytest.approx((0.045 - 0.0439) / 0.0101)
    assert arm_z(pegs(hands | unable)) == pytest.approx(((0.05 + 1 / 777) / 2 - 0.0439) / 0.0101)
    assert leg_z(walk({"walk1": 5, "walk2": 7})) == pytest.approx(3.5353 / 11.4058)
    assert leg_z(walk({"walk1": UNABLE})) == -13.7
    assert cognition_z(pasat({"pasat": UNABLE})) == pytest.approx(-45.0311 / 12.0771)
    assert np.isnan(leg_z(walk({"walk1": NOT_DONE})))
    assert np.isnan(arm_z(pegs(hands | dict.fromkeys(unable, NOT_DONE))))
    assert np.isnan(cognition_z(pasat({"pasat": 40, "pasat_pace": 2})))
